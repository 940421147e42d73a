folders: [{id: 345678901234, name: production}]
projects:
  - id: bank
    folder: 345678901234
    schedules: [{name: team-daily, retain_days: 30}]
    disks:
      - {name: ledger, age_hours: 9000, schedules: [team-daily]}
      - {name: reports, age_hours: 9000}
      - {name: queue, age_hours: 9000, schedules: [team-daily]}
    snapshots:
      - {name: ledger-today, disk: ledger, age_hours: 5}
      - {name: reports-autumn, disk: reports, age_hours: 2064}
      - {name: queue-today, disk: queue, age_hours: 5, set: {status: FAILED}}
  - id: lab
    disks: [{name: scratch, age_hours: 9000}]
