version: 1
name: a detached disk keeps its labels until another VM takes it
policy: ../policies/labels-prune.yaml
world:
  projects:
    - id: shop
      vms:
        - {name: a, labels: {team: a, env: prod}, disks: [{}, {name: data}]}
        - {name: b, labels: {team: b}}
steps:
  - send: sweep
    expect:
      changes:
        - {action: set-labels, resource: disks/a, after: {team: a, env: prod}}
        - {action: set-labels, resource: disks/data, after: {team: a, env: prod}}
        - {action: set-labels, resource: disks/b, after: {team: b}}
  - do: {detach_disk: {vm: a, disk: data}}
  - send: sweep
  - do: {attach_disk: {vm: b, disk: data}}
    expect:
      changes: [{action: set-labels, resource: disks/data, after: {team: b}}]
