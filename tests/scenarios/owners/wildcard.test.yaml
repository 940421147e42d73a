version: 1
name: a wildcard copies a service's cost labels, but neither its mark nor an order to a janitor
policy: ../policies/owners-wildcard.yaml
world:
  projects:
    - id: shop
      vms:
        - name: node
          labels:
            custodian_status: resource_policy-delete-2031_05_06__0_0
            ttl: '90'
            time-to-live: '2031-05-06'
            termination_date: '2031-05-06'
            ghpc_module: nodeset
            slurm_instance_role: compute
            slurm_cluster_name: cfd
            vendor: acme
            clusterid: c1
      snapshots: [{name: nightly, disk: node}]
steps:
  - send: sweep
    expect:
      changes:
        - action: set-labels
          resource: disks/node
          after: &copied
            slurm_cluster_name: cfd
            vendor: acme
            clusterid: c1
            custodian_status: null
            ttl: null
            time-to-live: null
            termination_date: null
            ghpc_module: null
            slurm_instance_role: null
        - {action: set-labels, resource: snapshots/nightly, after: *copied}
