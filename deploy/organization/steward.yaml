# The organization's policy. Put in your organization's number; `gcloud organizations list` shows it.
# prepare.sh gives it an id of its own, and adds the line that names its state store.
version: 1
id: set-by-prepare
mode: report
scope:
  organization: "123456789012"

labels:
  - name: cost-labels
    keys: [application, team, env, cost-center]

snapshots:
  - name: prod-daily
    when: 'labels.?env.orValue("") == "prod"'
    schedule: {daily: "03:00"}
    retain_days: 14

checks:
  - use: baseline

# These name a zone and keys that must exist before the apply.
#
# dns:
#   - name: internal
#     zone: projects/net-hub/managedZones/corp
#     hostname: "{name}.{project}"
#
# cmek:
#   - name: disks
#     key: projects/kms-hub/locations/{region}/keyRings/main/cryptoKeys/disks
#     rotation_period: 90d
#     rewrap: true
