version: 1
name: a disk gets the rule's schedule once the accepted one goes
policy: ../policies/snapshots-accept-existing.yaml
world:
  projects:
    - id: shop
      schedules: [{name: theirs}]
      disks: [{name: data, schedules: [theirs]}]
steps:
  - send: sweep
  - do: {detach_schedule: {disk: data, schedule: theirs}}
    expect:
      changes:
        - {action: create-schedule, resource: resourcePolicies/*}
        - {action: attach-schedule, resource: disks/data, after: {schedule: '*/steward-main-daily-*'}}
