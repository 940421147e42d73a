version: 1
id: main
mode: enforce
scope: {organization: 123456789012}
labels:
  - {name: a, when: 'labels.tier == "x"', keys: [team]}
  - {name: b, keys: [team, env]}
