version: 1
name: somebody's value is overwritten only on a disk that boots its VM or goes with it
policy: ../policies/labels-chargeback.yaml
world:
  projects:
    - id: shop
      vms:
        - name: web
          labels: {team: vm}
          disks:
            - {labels: {team: own}, auto_delete: false}
            - {name: cache, labels: {team: own}, auto_delete: true}
            - {name: data, labels: {team: own}, auto_delete: false}
      snapshots: [{name: kept, disk: cache, labels: {team: audit}}]
steps:
  - send: sweep
    expect:
      changes:
        - {action: set-labels, resource: disks/web, after: {team: vm}}
        - {action: set-labels, resource: disks/cache, after: {team: vm}}
      findings:
        - {code: label-conflict, resource: disks/data}
        - {code: label-conflict, resource: snapshots/kept}
  - name: the remedy
    do: {label_disk: {disk: data, remove: [team]}}
    expect:
      changes: [{action: set-labels, resource: disks/data, after: {team: vm}}]
