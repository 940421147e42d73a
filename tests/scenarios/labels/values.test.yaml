version: 1
name: the setting `values` gives a valid value where no source has one
policy: ../policies/labels-values.yaml
world:
  projects:
    - id: shop
      vms:
        - name: web
          labels: {team: a}
          set: {hostname: www.corp.example}
          disks: [{}, {name: data, auto_delete: false}]
      disks: [{name: loose}]
steps:
  - send: sweep
    expect:
      changes:
        - {action: set-labels, resource: "disks/*", after: {team: a, vm: web, place: shop-us-central1, host: www-corp-example}, count: 2}
        - {action: set-labels, resource: disks/loose, after: {team: not-assigned, place: shop-us-central1, vm: null}}
  - name: a detached disk keeps its last VM's name
    do: {detach_disk: {vm: web, disk: data}}
  - send: sweep
  - do: {attach_disk: {vm: web, disk: loose}}
    expect:
      changes: [{action: set-labels, resource: disks/loose, after: {team: a, vm: web}}]
