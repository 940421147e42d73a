version: 1
name: expects a change that is not made
world_file: world.yaml
steps:
  - send: {command: sweep, project: shop, policies: [labels]}
    expect:
      changes: [{action: set-labels, resource: disks/absent}]
