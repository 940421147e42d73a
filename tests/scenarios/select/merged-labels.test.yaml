version: 1
name: a rule for what is not prod leaves out a prod VM's unlabelled disk
policy: ../policies/select-not-prod.yaml
world:
  projects:
    - id: shop
      vms: [{name: prod, labels: {env: prod}, disks: [{}, {name: own, labels: {env: dev}}]}, {name: plain}]
steps:
  - send: sweep
    expect:
      changes:
        - {action: create-schedule, resource: resourcePolicies/*}
        - {action: attach-schedule, resource: disks/own}
        - {action: attach-schedule, resource: disks/plain}
