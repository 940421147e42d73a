version: 1
name: a key that Terraform made is rotated on command
policy: ../policies/cmek.yaml
world:
  projects:
    - id: shop
      disks: [{name: data, key: disks}]
    - id: kms-hub
      keys: [{name: disks, versions: 2, rotation_days: 30, granted: [shop], labels: {goog-terraform-provisioned: 'true'}}]
steps:
  - send:
      command: rotate-key
      key: projects/kms-hub/locations/us-central1/keyRings/main/cryptoKeys/disks
      before: now
    expect:
      changes:
        - {action: create-version, resource: cryptoKeys/disks}
        - {action: promote-version, resource: cryptoKeys/disks}
        - {action: rewrap, resource: disks/data, after: {key: '*/disks/cryptoKeyVersions/3'}}
