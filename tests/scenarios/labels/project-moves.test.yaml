version: 1
name: what was filled from a project follows it, and nothing else does
policy: ../policies/labels-chargeback.yaml
world:
  projects:
    - id: shop
      labels: {team: retail}
      vms: [{name: bare}, {name: named, labels: {team: ml}}]
      disks: [{name: doomed, snapshots: 1}, {name: edited}, {name: theirs, labels: {team: retail}}]
steps:
  - send: sweep
    expect:
      changes:
        - {action: set-labels, resource: "*", after: {team: retail}, count: 4}
        - {action: set-labels, resource: disks/named, after: {team: ml}}
  - do: {delete_disk: doomed}
  - do: {label_disk: {disk: edited, labels: {team: mine}}}
  - do: {label_project: {project: shop, labels: {team: outlet}}}
    expect:
      changes:
        - {action: set-labels, resource: disks/bare, after: {team: outlet}}
        - {action: set-labels, resource: snapshots/doomed-snap-1, after: {team: outlet}}
