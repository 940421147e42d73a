version: 1
name: an exemption that cannot be evaluated writes nothing
policy: ../policies/exemptions-failing-selector.yaml
world:
  projects:
    - id: shop
      vms: [{name: web, labels: {team: a}}]
steps:
  - send: sweep
    expect:
      findings: [{code: selector-failed, resource: web}]
