version: 1
name: everything that is billed gets a cost centre, or says where to add one
policy: steward.yaml
mode: enforce
world_file: world.yaml

steps:
  - send: sweep
    expect:
      changes:
        - {action: set-labels, resource: disks/web, after: {cost-center: retail}}
        - {action: set-labels, resource: disks/archive, after: {cost-center: retail}}
        - {action: set-labels, resource: addresses/spare, after: {cost-center: retail}}
        - {action: set-labels, resource: disks/search, after: {cost-center: search}}
        - {action: set-labels, resource: images/search-golden, after: {cost-center: search}}
        - {action: set-labels, resource: disks/pvc-orders, after: {cost-center: platform}}
      findings: [{code: label-missing, resource: disks/scratch}]

  - name: the project gets its label
    do: {label_project: {project: lab, labels: {cost-center: research}}}
    expect:
      changes: [{action: set-labels, resource: disks/scratch, after: {cost-center: research}}]

  - name: the project moves to another cost centre
    do: {label_project: {project: lab, labels: {cost-center: products}}}
    expect:
      changes: [{action: set-labels, resource: disks/scratch, after: {cost-center: products}}]

  - name: a new VM needs no safe_to_write
    do: {create_vm: {project: shop, name: cart, labels: {cost-center: checkout}}}
    expect:
      changes: [{action: set-labels, resource: disks/cart, after: {cost-center: checkout}}]
