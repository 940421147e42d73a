version: 1
id: main
mode: enforce
scope: {organization: 123456789012}
allow_ignore_label: false
labels: [{name: cost, keys: [team, env], disks: all}]
