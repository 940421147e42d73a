version: 1
name: a service's VM has no schedule on what is deleted with it, and a disk that outlives it has one
policy: ../policies/snapshots.yaml
world:
  projects:
    - id: shop
      vms:
        - name: render
          labels: {batch-node: '', batch-job-id: render, batch-job-uid: render-7f}
          disks:
            - {}
            - {name: frames}
            - {name: assets, auto_delete: false, labels: {batch-node: '', batch-job-id: render, batch-job-uid: render-7f}}
        - {name: slurm, labels: {slurm_cluster_name: cfd, slurm_instance_role: compute, ghpc_module: nodeset}}
        - {name: spark, labels: {vendor: databricks, clusterid: c1, clustername: etl}}
        - {name: pooled, labels: {vendor: databricks, databricksinstancepoolid: p1}}
        - {name: ray, labels: {ray-cluster-name: tune, ray-node-type: worker}}
        - {name: agent, labels: {jenkins_cloud_id: '17', jenkins_config_name: linux}}
        - {name: runner, labels: {garmcontrollerid: c1, garmpoolid: p1}}
        - {name: shoot, labels: {worker_gardener_cloud_pool: cpu, k8s-cluster-name: shoot--a--b}}
        - {name: cast, labels: {cast-managed-by: cast-ai}}
        - {name: importer, labels: {gce-image-import-tmp: 'true', gce-image-import-build-id: b1}}
steps:
  - send: sweep
    expect:
      changes:
        - {action: create-schedule, resource: resourcePolicies/*}
        - {action: attach-schedule, resource: disks/assets}
      skips:
        - {reason: other-owner, resource: disks/frames, message: a Batch job}
        - {reason: other-owner, resource: disks/slurm, message: a Slurm compute node}
