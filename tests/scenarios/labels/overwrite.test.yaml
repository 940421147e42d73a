version: 1
name: the setting `overwrite` replaces a value anywhere, but never with a fill
policy: ../policies/labels-overwrite.yaml
world:
  projects:
    - id: shop
      labels: {env: prod}
      vms:
        - name: web
          labels: {team: vm}
          disks: [{labels: {team: vm, env: prod}}, {name: data, labels: {team: own, env: own}, auto_delete: false}]
      snapshots: [{name: copy, disk: data, labels: {team: audit}}]
steps:
  - send: sweep
    expect:
      changes:
        - {action: set-labels, resource: disks/data, after: {team: vm, env: own}}
        - {action: set-labels, resource: snapshots/copy, after: {team: vm, env: own}}
