# With world.yaml, this gives changes under every policy, and findings, skips and failures.
version: 1
id: main
mode: enforce
scope: {organization: 123456789012}
labels:
  - {name: cost, keys: [team]}
snapshots:
  - {name: daily, schedule: {daily: "03:00"}, retain_days: 14, mode: report}
dns:
  - {name: internal, zone: projects/net-hub/managedZones/corp, hostname: "{name}.{project}"}
cmek:
  - name: disks
    key: projects/kms-hub/locations/us-central1/keyRings/main/cryptoKeys/disks
    migrate_from: [projects/kms-hub/locations/us-central1/keyRings/main/cryptoKeys/old]
    rotation_period: 90d
    grant_to: {projects: [shop]}
    rewrap: true
checks:
  - {name: has-owner, kind: instance, assert: '"owner" in labels', message: it has no owner, remedy: Label it.}
exemptions:
  - {when: 'name == "nothing"', reason: It has ended., policies: [labels], until: 2020-01-01}
