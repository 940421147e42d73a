# The cloud before the release wrote to it. Ids and addresses are fixed, because the records hold them.
settings: {operation_ms: 0}
projects:
  - id: shop
    vms:
      - name: web
        labels: {env: prod, host: www}
        interfaces: [{network: net-hub/shared, internal: 10.0.0.7, ipv6: "fd20::7"}]
        set: {id: "4711"}
      - name: db
        labels: {env: prod, backup: weekly}
        interfaces: [{network: net-hub/shared, internal: 10.0.0.8}]
        set: {id: "4712"}
  - id: net-hub
    dns_zones:
      - {name: corp, dns_name: corp.example., networks: [shared]}
      - {name: ten-reverse, dns_name: 10.in-addr.arpa., networks: [shared]}
