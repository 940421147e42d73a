version: 1
name: international keys and values are copied
policy: ../policies/labels-international.yaml
world:
  projects:
    - id: shop
      vms: [{name: web, labels: {équipe: été, 部門: 経理, leer: ''}}]
steps:
  - send: sweep
    expect:
      changes: [{action: set-labels, resource: disks/web, after: {équipe: été, 部門: 経理, leer: null}}]
