projects:
  - id: shop
    vms:
      - {name: web, disks: [{key: disks}]}
      - {name: erp, disks: [{key: disks}]}
    snapshots: [{name: web-monday, disk: web}]
  - id: kms-hub
    keys: [{name: disks, granted: [shop], labels: {goog-terraform-provisioned: "true"}}]
