version: 1
name: a disk with a customer-supplied key gets a finding and no schedule
policy: ../policies/snapshots.yaml
world:
  projects:
    - id: shop
      disks: [{name: secret, csek: true}]
steps:
  - send: sweep
    expect:
      findings: [{code: csek-disk, resource: disks/secret}]
