version: 1
name: without safe_to_write, only the VM that is known not to be Terraform's is written
policy: steward.yaml
mode: enforce
world:
  projects:
    - id: shop
      vms:
        - {name: bastion, labels: {team: ops}}
        - {name: db, labels: {team: data, goog-terraform-provisioned: "true"}}

steps:
  - send: sweep
    expect:
      changes:
        - {action: set-labels, resource: disks/bastion}
        - {action: create-schedule, resource: "steward-estate-daily-*"}
        - {action: attach-schedule, resource: disks/bastion}
      findings:
        - {code: terraform-boot-disk, resource: disks/db, count: 2}
