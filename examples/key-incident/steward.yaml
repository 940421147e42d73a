version: 1
id: incident
mode: report
scope: {organization: 123456789012}

cmek:
  - name: disks
    key: projects/kms-hub/locations/us-central1/keyRings/main/cryptoKeys/disks
    rewrap: true

exemptions:
  - {when: 'name == "erp"', reason: no changes before the audit}
