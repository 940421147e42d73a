version: 1
name: a value of Steward's that no source has any more is a finding
policy: ../policies/labels.yaml
world:
  projects:
    - id: shop
      vms: [{name: web, labels: {team: a}, disks: [{labels: {env: own}}]}]
steps:
  - send: sweep
    expect:
      changes: [{action: set-labels, resource: disks/web, after: {team: a}}]
  - do: {label_vm: {vm: web, remove: [team]}}
    expect:
      findings: [{code: label-stale, resource: disks/web, message: team left over}]
