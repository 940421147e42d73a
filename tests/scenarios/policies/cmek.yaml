version: 1
id: main
mode: enforce
scope: {organization: 123456789012}
cmek:
  - name: disks
    key: projects/kms-hub/locations/{region}/keyRings/main/cryptoKeys/disks
    rotation_period: 90d
    grant_to: {projects: [shop]}
    rewrap: true
