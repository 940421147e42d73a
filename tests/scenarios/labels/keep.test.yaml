version: 1
name: the setting `keep` leaves a disk's own value
policy: ../policies/labels-keep.yaml
world:
  projects:
    - id: shop
      vms: [{name: web, labels: {team: a, env: prod}, disks: [{labels: {team: own}}]}]
steps:
  - send: sweep
    expect:
      changes: [{action: set-labels, resource: disks/web, after: {team: own, env: prod}}]
