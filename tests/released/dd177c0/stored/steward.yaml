# The policy under which the release wrote written.json.
version: 1
id: main
mode: enforce
scope: {projects: [shop]}
snapshots:
  - name: daily
    when: 'labels.?env.orValue("") == "prod"'
    schedule: {daily: "03:00"}
    retain_days: 14
    detach: true
  - name: weekly-with-a-name-so-long-that-it-is-cut
    when: '"backup" in labels'
    schedule: {weekly: [{day: saturday, at: "23:00"}]}
    retain_days: 60
    storage_location: US
    guest_flush: true
    on_disk_delete: keep
dns:
  - name: internal
    zone: projects/net-hub/managedZones/corp
    hostname: "{name}.{project}"
    reverse_zones: [projects/net-hub/managedZones/ten-reverse]
    aliases: ["{labels.backup}.{project}"]
  - name: alias
    when: '"host" in labels'
    zone: projects/net-hub/managedZones/corp
    hostname: "{labels.host}"
    projects: [shop]
