version: 1
name: a volume of any Kubernetes cluster keeps its own labels
policy: ../policies/labels.yaml
world:
  projects:
    - id: shop
      vms: [{name: worker, labels: {team: a}}]
      disks: [{name: pvc, labels: {team: own}, set: {description: '{"kubernetes.io/created-for/pvc/name":"x"}'}}]
steps:
  - do: {attach_disk: {vm: worker, disk: pvc}}
    expect:
      changes: [{action: set-labels, resource: disks/worker, after: {team: a}}]
