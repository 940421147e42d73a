version: 1
name: a selector that fails writes nothing, and lets no later rule have its keys
policy: ../policies/labels-failing-selector.yaml
world:
  projects:
    - id: shop
      vms: [{name: web, labels: {team: a, env: prod}}]
steps:
  - send: sweep
    expect:
      changes: [{action: set-labels, resource: disks/web, after: {env: prod, team: null}}]
      findings: [{code: selector-failed, resource: web, rule: a}]
end:
  findings: [{code: selector-failed, resource: web}]
