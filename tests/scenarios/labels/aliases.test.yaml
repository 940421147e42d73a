version: 1
name: another spelling counts at each source, and the key itself wins
policy: ../policies/labels-vm-then-project.yaml
world:
  projects:
    - id: shop
      labels: {environment: prod}
      vms: [{name: one, labels: {squad: b, crew: c}}, {name: two, labels: {team: a, squad: b}}]
steps:
  - send: sweep
    expect:
      changes:
        - {action: set-labels, resource: disks/one, after: {team: b, env: prod, squad: null, crew: null, environment: null}}
        - {action: set-labels, resource: disks/two, after: {team: a, env: prod, squad: null, environment: null}}
