version: 1
name: the first source that has a key gives its value
policy: ../policies/labels-project-first.yaml
world:
  projects:
    - id: shop
      labels: {team: project}
      vms: [{name: web, labels: {team: vm, env: vm}}]
steps:
  - send: sweep
    expect:
      changes: [{action: set-labels, resource: disks/web, after: {team: project, env: vm}}]
