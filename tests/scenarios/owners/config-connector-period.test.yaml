version: 1
name: Config Connector's key keeps the rotation period that its spec sets
policy: ../policies/cmek.yaml
world:
  projects:
    - {id: shop}
    - {id: kms-hub, keys: [{name: disks, rotation_days: 365, labels: {managed-by-cnrm: 'true'}}, {name: old}]}
steps:
  - send: sweep
    expect:
      changes: [{action: grant, resource: cryptoKeys/disks}]
      findings: [{code: terraform-key, resource: cryptoKeys/disks}]
end:
  findings: [{code: terraform-key, resource: cryptoKeys/disks}]
