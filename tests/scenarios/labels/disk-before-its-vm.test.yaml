version: 1
name: Terraform's disks give up the project's value for their VM's, and follow it
policy: ../policies/labels-chargeback.yaml
world:
  projects: [{id: shop, labels: {team: retail}}]
steps:
  - do: {create_disk: {name: root, labels: {goog-terraform-provisioned: "true"}}}
    expect:
      changes: [{action: set-labels, resource: disks/root, after: {team: retail}}]
  - do: {create_disk: {name: data, labels: {goog-terraform-provisioned: "true"}}}
    expect:
      changes: [{action: set-labels, resource: disks/data, after: {team: retail}}]
  - do: {create_vm: {name: db, labels: {team: ml, goog-terraform-provisioned: "true"}, disks: [{source: root}, {source: data}]}}
    expect:
      changes: [{action: set-labels, resource: "disks/*", after: {team: ml}, count: 2}]
  - do: {label_vm: {vm: db, labels: {team: search}}}
    expect:
      changes: [{action: set-labels, resource: "disks/*", after: {team: search}, count: 2}]
  - name: Terraform sets the label itself
    do: {label_disk: {disk: data, labels: {team: declared}}}
    expect:
      findings: [{code: terraform-resource, resource: disks/data}]
