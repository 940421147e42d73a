version: 1
name: a disk keeps its last VM's value until another VM takes it, and then gives it up
policy: ../policies/labels-chargeback.yaml
world:
  projects:
    - id: shop
      labels: {team: retail}
      vms:
        - {name: trainer, labels: {team: ml}, disks: [{labels: {team: ml}}, {name: scratch, auto_delete: false}]}
        - {name: till, disks: [{labels: {team: retail}}]}
steps:
  - send: sweep
    expect:
      changes: [{action: set-labels, resource: disks/scratch, after: {team: ml}}]
  - do: {delete_vm: trainer}
  - send: sweep
  - do: {attach_disk: {vm: till, disk: scratch}}
    expect:
      changes: [{action: set-labels, resource: disks/scratch, before: {team: ml}, after: {team: retail}}]
