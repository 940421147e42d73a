version: 1
id: main
mode: enforce
scope: {organization: 123456789012}
labels: [{name: cost, keys: [team], from: [vm, cluster, project], disks: all, snapshots: true}]
