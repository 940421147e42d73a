version: 1
name: what Cluster Toolkit made is Terraform's, even a disk that has the labels of the compute node that it is on
policy: ../policies/snapshots.yaml
world:
  projects:
    - id: shop
      vms:
        - {name: login, labels: {ghpc_module: login, slurm_cluster_name: cfd, slurm_instance_role: login}}
        - name: node
          labels: {ghpc_module: nodeset, slurm_cluster_name: cfd, slurm_instance_role: compute}
          disks:
            - labels: {ghpc_module: nodeset}
            - name: meshes
              auto_delete: false
              labels: {ghpc_module: disk, slurm_cluster_name: cfd, slurm_instance_role: compute}
steps:
  - send: sweep
    expect:
      findings:
        - {code: terraform-boot-disk, resource: disks/login, message: Terraform}
        - {code: terraform-resource, resource: disks/meshes, message: Terraform}
