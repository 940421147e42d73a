version: 1
id: chargeback
mode: report
scope: {organization: 123456789012}

labels:
  - name: cost
    keys: [cost-center]
    from: [vm, cluster, project]
    aliases: {cost-center: [cost_center]}
    required: true
    disks: all
    snapshots: true
    addresses: true
    images: true
