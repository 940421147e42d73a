# Another file for the same world: it overwrites labels, notifies, and has no DNS rule that matches.
version: 1
id: main
mode: enforce
scope: {projects: [shop]}
limits: {max_overwrites: 0}
labels:
  - {name: cost, keys: [team], from: [project], on_conflict: overwrite}
snapshots:
  - {name: daily, schedule: {daily: "03:00"}, retain_days: 14}
dns:
  - {name: internal, when: 'name == "nothing"', zone: projects/net-hub/managedZones/corp, hostname: "{name}.{project}"}
notify:
  - {name: all, webhook_env: UNSET}
