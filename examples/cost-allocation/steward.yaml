# Cost allocation for VMs and managed groups made with the terraform-google-vm modules.
#
# A VM's labels reach the bill for its CPU and memory. Its disks and their snapshots are billed under their own labels.
version: 1
id: cost
mode: report
scope:
  organization: "123456789012"
  exclude_projects: ["sandbox-*"]

labels:
  - name: cost-labels
    keys: [team, env, cost-center]
    disks: all
    snapshots: true
    # A managed group's members are labelled either way, since only their template is in Terraform's state. A VM that
    # Terraform made itself gets a finding for its boot disk. `enforce` labels that too, which with a provider before
    # 7.3 can make Terraform replace the VM.
    terraform: report

checks:
  - name: vms-have-a-cost-center
    kind: instance
    assert: '"cost-center" in labels'
    message: the VM has no cost-center label, so its disks get none
    remedy: >-
      Add it to the VM's own `labels` in Terraform. New labels on an instance template make a new template, and the VMs
      that are made from it are then destroyed and re-created.
