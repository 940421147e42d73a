version: 1
name: a read-only visit changes neither a disk nor its snapshot
policy: ../policies/labels-overwrite.yaml
world:
  projects:
    - id: shop
      vms:
        - {name: db, labels: {team: orders}, disks: [{}, {name: data, auto_delete: false, snapshots: 1}]}
        - {name: rescue, labels: {team: sre, env: tools}}
      disks: [{name: blank}]
steps:
  - send: sweep
    expect:
      changes:
        - {action: set-labels, resource: "*", after: {team: orders}, count: 3}
        - {action: set-labels, resource: disks/rescue}
  - do: {detach_disk: {vm: db, disk: data}}
  - do: {attach_disk: {vm: rescue, disk: data, read_only: true}}
  - send: sweep
  - name: a disk with no labels takes its reader's, and follows them
    do: {attach_disk: {vm: rescue, disk: blank, read_only: true}}
    expect:
      changes: [{action: set-labels, resource: disks/blank, after: {team: sre, env: tools}}]
  - do: {label_vm: {vm: rescue, labels: {team: ops}}}
    expect:
      changes:
        - {action: set-labels, resource: disks/blank, after: {team: ops}}
        - {action: set-labels, resource: disks/rescue, after: {team: ops}}
