# The id of the disk `fought` is fixed, because the hash of a write holds it.
settings: {operation_ms: 0}
projects:
  - id: shop
    vms:
      - {name: web, labels: {team: a}, disks: [{labels: {team: old}}]}
      - {name: db, labels: {team: b}, disks: [{labels: {team: old}}]}
      - {name: fought, labels: {team: c}, disks: [{set: {id: "4713"}}]}
      - {name: bare}
