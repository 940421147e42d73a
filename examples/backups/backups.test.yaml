version: 1
name: each production disk has one schedule, and is reported until it has a recent snapshot
policy: steward.yaml
mode: enforce
world_file: world.yaml

steps:
  - send: sweep
    expect:
      changes:
        - {action: create-schedule, resource: "steward-backups-production-*"}
        - {action: attach-schedule, resource: disks/reports}
      findings:
        - {code: backup-stale, resource: disks/queue}
        - {code: backup-stale, resource: disks/reports}

  - do: {take_snapshot: {name: queue-again, disk: queue}}
  - do: {take_snapshot: {name: reports-today, disk: reports}}
  - name: nothing is stale any more
    send: sweep
