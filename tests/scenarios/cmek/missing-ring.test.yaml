version: 1
name: a ring that exists nowhere is a finding
policy: ../policies/cmek-whole-ring.yaml
world:
  projects:
    - {id: shop}
    - {id: kms-hub, keys: [{name: disks, versions: 2, rotation_days: 30, granted: [shop]}, {name: old}]}
steps:
  - send: sweep
    expect:
      findings: [{code: key-missing, resource: keyRings/autokey*}]
