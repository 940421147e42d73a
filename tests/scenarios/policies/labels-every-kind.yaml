version: 1
id: main
mode: enforce
scope: {organization: 123456789012}
labels: [{name: cost, keys: [team, env], from: [vm, project], snapshots: true, images: true, addresses: true}]
