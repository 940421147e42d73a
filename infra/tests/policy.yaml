# A policy file that uses every policy, with one rule that is stricter than the file.
version: 1
id: main
state: gs://steward-state-4242/state
mode: report # file
scope:
  organization: 123456789012
labels:
  - {name: cost, keys: [team]}
snapshots:
  - {name: daily, schedule: {daily: "03:00"}, retain_days: 14}
dns:
  - name: internal
    zone: projects/net-hub/managedZones/corp
    hostname: "{name}.{project}"
    reverse_zones: [projects/net-hub/managedZones/reverse]
  - {name: trial, mode: report, zone: projects/net-hub/managedZones/trial, hostname: "{name}.{project}"}
cmek:
  - name: disks
    key: projects/kms-hub/locations/{region}/keyRings/main/cryptoKeys/disks
    rotation_period: 90d
checks:
  - use: baseline
exemptions:
  - {when: 'project == "legacy"', reason: about to be retired, until: 2099-03-31}
