version: 1
name: no record is written below a delegated name
policy: ../policies/dns.yaml
world:
  projects:
    - {id: shop}
    - id: net-hub
      dns_zones: [{name: corp, dns_name: corp.example., records: [{name: shop, type: NS, data: [ns1.elsewhere.example.]}]}]
steps:
  - do: {create_vm: {name: web}}
    expect:
      findings: [{code: name-delegated, resource: instances/web}]
end:
  findings: [{code: name-delegated, resource: instances/web}]
