version: 1
name: the setting `prune` drops only keys that are named outright, and only from the boot disk
policy: ../policies/labels-prune.yaml
world:
  projects:
    - id: shop
      vms: [{name: web, disks: [{labels: {team: a, cost-x: b, mine: c}}, {name: data, labels: {team: a}}]}]
steps:
  - send: sweep
    expect:
      changes: [{action: set-labels, resource: disks/web, after: {team: null, cost-x: b, mine: c}}]
