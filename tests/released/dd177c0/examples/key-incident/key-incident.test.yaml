version: 1
name: a key that Terraform made is rotated, and the exempt disk is named
policy: steward.yaml
mode: enforce
world_file: world.yaml

steps:
  - send: {command: rotate-key, key: projects/kms-hub/locations/us-central1/keyRings/main/cryptoKeys/disks, before: now}
    expect:
      changes:
        - {action: create-version, resource: cryptoKeys/disks}
        - {action: promote-version, resource: cryptoKeys/disks}
        - {action: rewrap, resource: disks/web}
        - {action: rewrap, resource: snapshots/web-monday}
      findings: [{code: old-key-version, resource: disks/erp}]
