# A small organization with a little of everything wrong.
projects:
  - id: payments
    schedules: [{name: nightly}]
    vms:
      - name: api
        count: 9
        labels: &payments {team: payments, cost-center: cc-100, env: prod}
        disks: [{key: disks, size_gb: 50, labels: *payments, schedules: [nightly], snapshots: 1}]
      - {name: batch, count: 5, labels: *payments, disks: [{key: disks, key_version: 1, size_gb: 100, labels: *payments, age_hours: 90}]}
      - {name: ledger, count: 3, labels: *payments, disks: [{key: disks, key_version: 1, size_gb: 500}]}
  - id: shop
    vms:
      - {name: vm, count: 12, labels: {team: shop}, disks: [{size_gb: 30}]}
      - {name: search, count: 6, labels: &search {team: search, cost-center: cc-200}, disks: [{size_gb: 80, labels: *search}]}
    disks: [{name: archive, size_gb: 1000, type: pd-standard}]
  - id: research
    vms: [{name: solver, count: 12, labels: &research {team: research, cost-center: cc-300}, disks: [{size_gb: 20, labels: *research}]}]
    groups: [{name: worker, size: 6, template: {labels: *research}}]
    disks:
      - {name: genomes, size_gb: 2000, type: pd-ssd, age_hours: 5000, creator: genomics@example.com}
      - {name: scratch, size_gb: 500, type: hyperdisk-balanced, age_hours: 300}
  - id: net-hub
    dns_zones: [{name: corp, dns_name: corp.example., records: [{name: search-1.shop, data: [10.9.9.9]}]}]
  - id: kms-hub
    keys: [{name: disks, versions: 2, rotation_days: 90, granted: [payments]}]
