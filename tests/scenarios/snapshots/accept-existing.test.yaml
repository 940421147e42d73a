version: 1
name: somebody else's schedule does only if it is as frequent and keeps as long
policy: ../policies/snapshots-accept-existing.yaml
world:
  projects:
    - id: shop
      schedules:
        - {name: same, retain_days: 14}
        - name: hourly
          retain_days: 30
          set: {snapshotSchedulePolicy: {schedule: {hourlySchedule: {hoursInCycle: 6, startTime: '00:00'}}}}
        - {name: shorter, retain_days: 13}
        - name: weekly
          retain_days: 30
          set: {snapshotSchedulePolicy: {schedule: {weeklySchedule: {dayOfWeeks: [{day: MONDAY, startTime: '00:00'}]}}}}
        - {name: no-schedule, set: {diskConsistencyGroupPolicy: {}}}
      disks:
        - {name: same, schedules: [same]}
        - {name: hourly, schedules: [hourly]}
        - {name: shorter, schedules: [shorter]}
        - {name: weekly, schedules: [weekly]}
        - {name: no-schedule, schedules: [no-schedule]}
steps:
  - send: sweep
    expect:
      changes:
        - {action: create-schedule, resource: resourcePolicies/*}
        - {action: attach-schedule, resource: disks/shorter}
        - {action: attach-schedule, resource: disks/weekly}
        - {action: attach-schedule, resource: disks/no-schedule}
