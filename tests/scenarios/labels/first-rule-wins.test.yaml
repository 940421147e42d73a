version: 1
name: the first matching rule wins a key, even in report mode
policy: ../policies/labels-three-rules.yaml
world:
  projects:
    - id: shop
      vms: [{name: web, labels: {team: a, env: prod}, disks: [{labels: {env: dev}}]}]
steps:
  - send: sweep
    expect:
      changes:
        - {action: set-labels, resource: disks/web, rule: all, status: applied, after: {env: prod, team: null}}
        # The sweep reports it, and so does the entry of the write above.
        - {action: set-labels, resource: disks/web, rule: watch, status: held, count: 2, after: {team: a}}
