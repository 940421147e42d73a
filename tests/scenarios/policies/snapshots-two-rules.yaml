version: 1
id: main
mode: enforce
scope: {organization: 123456789012}
snapshots:
  - {name: prod, when: 'labels.env == "prod"', schedule: {daily: '1:00'}, retain_days: 1}
  - {name: own, when: '"backup" in labels && !boot', schedule: {daily: '1:00'}, retain_days: 1}
