version: 1
name: a file can refuse a project's `steward-ignore`
policy: ../policies/exemptions-no-label.yaml
world:
  projects:
    - id: shop
      labels: {steward-ignore: 'true'}
      vms: [{name: web, labels: {team: a}}]
steps:
  - send: sweep
    expect:
      changes: [{action: set-labels, resource: disks/web, after: {team: a, steward-ignore: null}}]
