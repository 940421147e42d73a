version: 1
name: the snapshots of an earlier disk of the same name do not count
policy: ../policies/snapshots-max-age.yaml
world:
  projects:
    - id: shop
      disks: [{name: data, age_hours: 99, snapshots: 1}]
steps:
  - send: sweep
    expect:
      changes:
        - {action: create-schedule, resource: resourcePolicies/*}
        - {action: attach-schedule, resource: disks/data}
  - do: {delete_disk: data}
  - do: {create_disk: {name: data, age_hours: 99}}
    expect:
      changes: [{action: attach-schedule, resource: disks/data}]
  - send: sweep
    expect:
      findings: [{code: backup-stale, resource: disks/data}]
