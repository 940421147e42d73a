# The demo's policy.
version: 1
id: demo
mode: enforce
scope:
  organization: "123456789012"

limits:
  max_overwrites: 3

labels:
  - name: cost-labels
    keys: [team, env]
    disks: all

snapshots:
  - name: prod-daily
    when: 'labels.?env.orValue("") == "prod"'
    schedule: {daily: "03:00"}
    retain_days: 14

dns:
  - name: internal
    zone: projects/net-hub/managedZones/corp
    hostname: "{name}.{project}"
    reverse_zones: [projects/net-hub/managedZones/ten-reverse]
    gke_nodes: true

cmek:
  - name: disks
    key: projects/kms-hub/locations/{region}/keyRings/main/cryptoKeys/disks
    rotation_period: 90d
    grant_to: {projects: [shop]}
    rewrap: true
