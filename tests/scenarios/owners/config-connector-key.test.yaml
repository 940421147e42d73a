version: 1
name: Config Connector's key gets a rotation period if its spec sets none
policy: ../policies/cmek.yaml
world:
  projects:
    - {id: shop}
    - {id: kms-hub, keys: [{name: disks, labels: {managed-by-cnrm: 'true'}}, {name: old}]}
steps:
  - send: sweep
    expect:
      changes:
        - {action: set-rotation, resource: cryptoKeys/disks}
        - {action: grant, resource: cryptoKeys/disks}
