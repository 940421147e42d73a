version: 1
name: under `keep`, a value of Steward's still follows its VM
policy: ../policies/labels-keep.yaml
world:
  projects: [{id: shop, vms: [{name: web, labels: {team: a}}]}]
steps:
  - send: sweep
    expect:
      changes: [{action: set-labels, resource: disks/web, after: {team: a}}]
  - do: {label_vm: {vm: web, labels: {team: b}}}
    expect:
      changes: [{action: set-labels, resource: disks/web, after: {team: b}}]
