version: 1
name: a selector sees every folder above the project, nearest first
policy: ../policies/select-folders.yaml
world:
  folders: [{id: 10}, {id: 11, parent: 10}, {id: 20}]
  projects:
    - {id: shop, folder: 11, vms: [{name: web}]}
    - {id: lab, folder: 20, vms: [{name: db}]}
    - {id: toy, vms: [{name: play}]}
steps:
  - send: sweep
    expect:
      changes:
        - {action: create-schedule, resource: resourcePolicies/*, count: 2}
        - {action: attach-schedule, resource: disks/web}
        - {action: attach-schedule, resource: disks/play}
