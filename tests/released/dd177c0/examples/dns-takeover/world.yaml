projects:
  - id: shop
    vms:
      - {name: web, labels: {alias: www}, interfaces: [{internal: 10.0.0.7}]}
      - {name: db, interfaces: [{internal: 10.0.0.8}]}
      - {name: cache, interfaces: [{internal: 10.0.0.9}]}
  - id: net-hub
    dns_zones:
      - name: corp
        dns_name: corp.example.
        records:
          - {name: web.shop, data: [10.0.0.7]}
          - {name: www.shop, data: [10.0.0.7]}
          - {name: db.shop, ttl: 3600, data: [10.0.0.8]}
          - {name: cache.shop, data: [10.0.0.99]}
          - {name: printer, data: [10.0.1.1]}
