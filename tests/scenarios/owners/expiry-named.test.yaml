version: 1
name: an expiry label that a rule names follows the VM
policy: ../policies/owners-expiry-named.yaml
world:
  projects: [{id: shop}]
steps:
  - do: {create_vm: {name: trial, labels: {ttl: '60'}}}
    expect:
      changes: [{action: set-labels, resource: disks/trial, after: {ttl: '60'}}]
  - do: {label_vm: {vm: trial, labels: {ttl: '600'}}}
    expect:
      changes: [{action: set-labels, resource: disks/trial, after: {ttl: '600'}}]
