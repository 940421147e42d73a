version: 1
name: a workstation's home disk is backed up, though it inherits Terraform's label from the configuration
policy: ../policies/snapshots.yaml
world:
  projects:
    - id: shop
      vms:
        - name: desk
          labels: {workstation_id: ada, workstation_config_id: dev, goog-terraform-provisioned: 'true'}
          disks:
            - {}
            - name: home
              regional: true
              auto_delete: false
              labels: {workstation_id: ada, workstation_config_id: dev, goog-terraform-provisioned: 'true'}
steps:
  - send: sweep
    expect:
      changes:
        - {action: create-schedule, resource: resourcePolicies/*}
        - {action: attach-schedule, resource: disks/home}
