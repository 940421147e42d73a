version: 1
id: main
mode: enforce
scope: {organization: 123456789012}
labels: [{name: cost, keys: [team, env], from: [vm, project], disks: all, snapshots: true, on_conflict: overwrite}]
