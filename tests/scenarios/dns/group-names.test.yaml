version: 1
name: names can come from managed and unmanaged groups
policy: ../policies/dns-groups.yaml
world:
  projects:
    - id: shop
      vms: [{name: a}, {name: b}]
      groups: [{name: hand, members: [a]}, {name: api, template: {}}]
    - {id: net-hub, dns_zones: [{name: corp, dns_name: corp.example.}]}
steps:
  - send: sweep
    expect:
      changes:
        - {action: change-records, resource: instances/a, after: {records: ['a.hand.shop.corp.example. 300 A *']}}
        - {action: change-records, resource: instances/api-0001, after: {records: ['api-0001.api.shop.corp.example. 300 A *']}}
