settings: {operation_ms: 0}
buckets: [ops-state]
folders: [{id: 345678901234}]
projects:
  - id: shop
    folder: 345678901234
    labels: {team: shop}
    vms:
      - {name: web, labels: {team: a}, disks: [{key: disks, key_version: 1}]}
      - {name: db, labels: {team: b}, disks: [{key: old}]}
      - {name: spared, labels: {steward-ignore: "true"}}
  - {id: locked, denied: true}
  - id: net-hub
    dns_zones: [{name: corp, dns_name: corp.example., records: [{name: db.shop, data: [10.9.9.9]}]}]
  - id: kms-hub
    keys: [{name: disks, versions: 2, rotation_days: 365}, {name: old}]
