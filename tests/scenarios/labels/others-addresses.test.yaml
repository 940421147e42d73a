version: 1
name: an address is exempt with its VM, and Terraform's keeps its values
policy: ../policies/labels-every-kind.yaml
world:
  projects:
    - id: shop
      vms:
        - {name: shy, labels: {team: a, steward-ignore: 'true'}, interfaces: [{external: 192.0.2.1}]}
        - {name: web, labels: {team: a, env: b}, interfaces: [{external: 192.0.2.2}]}
      addresses:
        - {name: hidden, address: 192.0.2.1}
        - {name: coded, address: 192.0.2.2, labels: {team: own, goog-terraform-provisioned: 'true'}}
steps:
  - send: sweep
    expect:
      changes:
        - {action: set-labels, resource: disks/web, after: {team: a, env: b}}
        - {action: set-labels, resource: addresses/coded, after: {team: own, env: b, goog-terraform-provisioned: 'true'}}
      findings: [{code: terraform-resource, resource: addresses/coded}]
      skips: [{reason: exempt, resource: addresses/hidden}]
end:
  findings: [{code: terraform-resource, resource: addresses/coded}]
