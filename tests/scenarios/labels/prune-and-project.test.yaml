version: 1
name: the setting `prune` leaves a key that the project would fill again
policy: ../policies/labels-vm-then-project.yaml
world:
  projects:
    - id: shop
      labels: {team: project}
      vms: [{name: web, disks: [{labels: {team: old, env: old}}]}]
steps:
  - send: sweep
    expect:
      changes: [{action: set-labels, resource: disks/web, after: {team: old, env: null}}]
