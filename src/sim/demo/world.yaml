# The demo's organization, which `steward sim` also starts with.
organization: 123456789012
projects:
  - id: shop
    clusters:
      - {name: main, network: net-hub/shared, secrets_key: disks, pools: []}
  - id: net-hub
    dns_zones:
      - {name: corp, dns_name: corp.example., networks: [shared]}
      - {name: ten-reverse, dns_name: 10.in-addr.arpa., networks: [shared]}
  - id: kms-hub
    keys:
      - {name: disks, versions: 2, rotation_days: 365}
