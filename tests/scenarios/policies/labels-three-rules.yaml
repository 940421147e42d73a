version: 1
id: main
mode: enforce
scope: {organization: 123456789012}
labels:
  - {name: other, when: 'name == "db"', keys: [env], on_conflict: keep}
  - {name: watch, keys: [team], mode: report}
  - {name: all, keys: ['*']}
