version: 1
id: estate
mode: report
scope: {projects: [shop]}

labels:
  - name: cost
    keys: [team]
    disks: all

snapshots:
  - name: daily
    schedule: {daily: "03:00"}
    retain_days: 14
