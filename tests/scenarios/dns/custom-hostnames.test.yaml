version: 1
name: a custom hostname gets a record only under the zone, and in the listed projects
policy: ../policies/dns-custom-hostnames.yaml
world:
  projects:
    - id: shop
      vms:
        - {name: a, set: {hostname: mx.Mail.corp.example}}
        - {name: b, set: {hostname: mx.notcorp.example}}
        - {name: c, set: {hostname: corp.example}}
        - {name: d}
    - {id: stranger, vms: [{name: e, set: {hostname: bank.corp.example}}]}
    - {id: net-hub, dns_zones: [{name: corp, dns_name: corp.example.}]}
steps:
  - send: sweep
    expect:
      changes: [{action: change-records, resource: instances/a, after: {records: ['mx.mail.corp.example. 300 A *']}}]
