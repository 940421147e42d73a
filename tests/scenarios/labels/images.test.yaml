version: 1
name: images follow their disk, and are filled from the project
policy: ../policies/labels-every-kind.yaml
world:
  projects:
    - id: shop
      labels: {team: project, env: prod}
      vms: [{name: web, labels: {team: vm}}]
      images: [{name: golden, disk: web}, {name: imported}]
steps:
  - send: sweep
    expect:
      changes:
        - {action: set-labels, resource: disks/web, after: {team: vm, env: prod}}
        - {action: set-labels, resource: images/golden, after: {team: vm, env: prod}}
        - {action: set-labels, resource: images/imported, after: {team: project, env: prod}}
  - do: {create_image: {name: later, disk: web}}
    expect:
      changes: [{action: set-labels, resource: images/later, after: {team: vm, env: prod}}]
