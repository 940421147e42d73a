# What people do in the demo. Each step writes the audit entries that Google would.
- title: A VM is created, with a boot disk on an old key version and a regional data disk
  step:
    create_vm:
      name: web
      labels: {team: storefront, env: prod, owner: ops}
      disks:
        - {key: disks, key_version: 1}
        - {name: orders, regional: true, key: disks}
      interfaces: [{network: net-hub/shared}]
- title: The VM moves to another team
  step:
    label_vm: {vm: web, labels: {team: checkout}}
- title: The VM is deleted
  step:
    delete_vm: web
- title: A managed group is created
  step:
    create_group:
      name: api
      template:
        labels: {team: api, env: prod}
        disks: [{key: disks}]
        interfaces: [{network: net-hub/shared}]
- title: The group scales out
  step:
    resize_group: {group: api, size: 2}
- title: A node pool is added
  step:
    add_node_pool: {cluster: main, name: batch, labels: {team: analytics}, key: disks}
- title: The key is rotated
  step:
    rotate_key: {key: kms-hub/disks}
- title: A database VM is created, whose disks have an owner of their own
  step:
    create_vm:
      name: db
      labels: {team: data, owner: ops}
      disks:
        - {key: disks, labels: {owner: dba}}
        - {name: db-data, key: disks, labels: {owner: dba}}
        - {name: db-index, key: disks, labels: {owner: dba}}
        - {name: db-logs, key: disks, labels: {owner: dba}}
        - {name: db-temp, key: disks, labels: {owner: dba}}
      interfaces: [{network: net-hub/shared}]
