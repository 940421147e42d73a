version: 1
name: a name that is not valid is a finding, and blocks no other
policy: ../policies/dns-long-names.yaml
world:
  projects:
    - id: shop
      vms:
        - {name: ok, labels: {host: a}}
        - {name: under, labels: {host: a_b}}
        - {name: long, labels: {host: xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx}}
        - {name: none}
    - {id: 'example.com:old', vms: [{name: scoped, labels: {host: a}}]}
    - {id: net-hub, dns_zones: [{name: corp, dns_name: corp.example.}]}
steps:
  - send: sweep
    expect:
      changes:
        - {action: change-records, resource: instances/ok, after: {records: ['a.a.a.a.shop.corp.example. 300 A *']}}
      findings:
        - {code: hostname-invalid, resource: instances/under}
        - {code: hostname-invalid, resource: instances/long}
        - {code: hostname-invalid, resource: instances/scoped}
        - {code: hostname-incomplete, resource: instances/none}
