version: 1
id: main
mode: enforce
scope: {organization: 123456789012}
labels: [{name: cost, keys: [team, env], disks: all}]
exemptions: [{when: 'labels.tier == "x"', reason: agreed}]
