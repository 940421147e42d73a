version: 1
name: a snapshot of a disk that may not be labelled takes the VM's value before the project's
policy: ../policies/labels-every-kind.yaml
world:
  projects:
    - id: shop
      labels: {team: project, env: prod}
      vms: [{name: web, labels: {team: vm, goog-terraform-provisioned: 'true'}, disks: [{snapshots: 1}]}]
steps:
  - send: sweep
    expect:
      changes: [{action: set-labels, resource: snapshots/web-snap-1, after: {team: vm, env: prod}}]
      findings: [{code: terraform-boot-disk, resource: disks/web}]
