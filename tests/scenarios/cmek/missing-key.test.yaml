version: 1
name: a key that exists in no region is a finding
policy: ../policies/cmek-typo.yaml
world:
  projects:
    - {id: shop}
    - {id: kms-hub, keys: [{name: disks, versions: 2, rotation_days: 30, granted: [shop]}, {name: old}]}
steps:
  - send: sweep
    expect:
      findings: [{code: key-missing, resource: cryptoKeys/typo}]
