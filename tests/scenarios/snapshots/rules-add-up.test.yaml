version: 1
name: rules add up, and match on the disk's labels or its VM's
policy: ../policies/snapshots-two-rules.yaml
world:
  projects:
    - id: shop
      vms:
        - {name: web, labels: {env: prod}, disks: [{}, {name: data, labels: {backup: x}}]}
        - {name: dev, labels: {env: dev}}
steps:
  - send: sweep
    expect:
      changes:
        - {action: create-schedule, resource: resourcePolicies/*, count: 2}
        - {action: attach-schedule, resource: disks/web, rule: prod}
        - {action: attach-schedule, resource: disks/data, rule: prod}
        - {action: attach-schedule, resource: disks/data, rule: own}
