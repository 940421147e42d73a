version: 1
name: an empty value is not copied, hides no other source and does not count as the disk's own
policy: ../policies/labels-chargeback.yaml
world:
  projects:
    - id: shop
      labels: {team: retail}
      vms:
        - {name: owned, labels: {team: ""}, disks: [{labels: {team: ml}}]}
        - {name: bare, labels: {team: ""}}
      disks: [{name: blank, labels: {team: ""}}]
steps:
  - send: sweep
    expect:
      changes:
        - {action: set-labels, resource: disks/bare, after: {team: retail}}
        - {action: set-labels, resource: disks/blank, after: {team: retail}}
