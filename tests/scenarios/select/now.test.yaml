version: 1
name: in a selector, `now` is the time of the pass
policy: ../policies/select-age.yaml
world:
  projects:
    - id: shop
      disks: [{name: old, set: {creationTimestamp: '2020-01-01T00:00:00.000-08:00'}}, {name: new}]
steps:
  - send: sweep
    expect:
      changes:
        - {action: create-schedule, resource: resourcePolicies/*}
        - {action: attach-schedule, resource: disks/old}
