version: 1
name: Autopilot's boot disks are compliant on the rule's key
policy: ../policies/cmek.yaml
world:
  projects:
    - id: shop
      clusters:
        - {name: bad, autopilot: true, secrets_key: disks}
        - name: good
          autopilot: true
          secrets_key: disks
          set:
            autoscaling:
              autoprovisioningNodePoolDefaults:
                bootDiskKmsKey: projects/kms-hub/locations/us-central1/keyRings/main/cryptoKeys/disks
    - {id: kms-hub, keys: [{name: disks, versions: 2, rotation_days: 30, granted: [shop]}, {name: old}]}
steps:
  - send: sweep
    expect:
      changes: [{action: grant, resource: cryptoKeys/disks}]
      findings: [{code: cluster-boot-disk-key, resource: clusters/bad}]
