version: 1
name: what cannot be re-wrapped in place is listed with its version
policy: ../policies/cmek.yaml
world:
  projects:
    - id: shop
      vms:
        - {name: c3, machine_type: c3-standard-4, disks: [{key: disks, key_version: 1, type: hyperdisk-balanced}]}
        - {name: n2, machine_type: n2-standard-4, disks: [{key: disks, key_version: 1, type: hyperdisk-balanced}]}
      disks: [{name: other, key: old}, {name: plain}]
    - {id: kms-hub, keys: [{name: disks, versions: 2, rotation_days: 30, granted: [shop]}, {name: old}]}
steps:
  - send: sweep
    expect:
      changes: [{action: rewrap, resource: disks/n2, after: {key: '*/disks/cryptoKeyVersions/2'}}]
      findings:
        - {code: old-key-version, resource: disks/c3, message: cryptoKeyVersions/1 (the primary is 2)}
        - {code: other-key, resource: disks/other}
        - {code: not-cmek, resource: disks/plain}
  - do: {stop_vm: c3}
    expect:
      changes: [{action: rewrap, resource: disks/c3, after: {key: '*/disks/cryptoKeyVersions/2'}}]
