version: 1
name: a zone that is missing or takes no records is a finding
policy: ../policies/dns-reverse-zones.yaml
world:
  projects:
    - id: shop
      vms: [{name: web}]
    - id: net-hub
      dns_zones:
        - {name: corp, dns_name: corp.example.}
        - {name: ten, dns_name: 10.in-addr.arpa., set: {reverseLookupConfig: {}}}
steps:
  - send: sweep
    expect:
      changes:
        - {action: change-records, resource: instances/web, after: {records: ['web.shop.corp.example. 300 A *']}}
      findings:
        - {code: zone-unusable, resource: managedZones/ten}
        - {code: zone-missing, resource: managedZones/typo}
