version: 1
name: what the policy would do to an exported inventory
policy: steward.yaml

# Made-up resources, in the form that `gcloud compute instances list --format=json` and `disks list` print.
inventory: [instances.json, disks.json]

# With no steps, the closing plan is the whole test. An inventory does not say who made a VM, so the boot disk is held.
end:
  findings:
    - {code: maker-unknown, resource: disks/web}
    - {code: check-failed, rule: vms-have-a-cost-center, resource: instances/jump}
