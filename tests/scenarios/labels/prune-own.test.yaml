version: 1
name: the setting `prune` removes Steward's values from any disk, under a wildcard too
policy: ../policies/labels-prune.yaml
world:
  projects:
    - id: shop
      vms: [{name: web, labels: {cost-x: a}, disks: [{}, {name: data, labels: {cost-y: own}, auto_delete: false}]}]
steps:
  - send: sweep
    expect:
      changes: [{action: set-labels, resource: "disks/*", after: {cost-x: a}, count: 2}]
  - do: {label_vm: {vm: web, remove: [cost-x]}}
    expect:
      changes:
        - {action: set-labels, resource: disks/web, after: {cost-x: null}}
        - {action: set-labels, resource: disks/data, after: {cost-x: null, cost-y: own}}
