version: 1
name: a disk that only some of its VMs exempt is not written, and is still judged
policy: ../policies/exemptions-not-prod.yaml
world:
  projects:
    - id: shop
      disks: [{name: shared, age_hours: 99}]
      vms:
        - {name: prod, labels: {env: prod}, disks: [{}, {source: shared, read_only: true}]}
        - {name: dev, labels: {env: dev}, disks: [{}, {source: shared, read_only: true}]}
steps:
  - send: sweep
    expect:
      changes:
        - {action: create-schedule, resource: resourcePolicies/*}
        - {action: attach-schedule, resource: disks/prod}
      findings:
        - {code: backup-stale, resource: disks/shared}
        - {code: vms-disagree, resource: disks/shared}
