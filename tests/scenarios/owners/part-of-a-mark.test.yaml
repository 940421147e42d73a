version: 1
name: a VM with part of a service's mark, or with another value, keeps its backups
policy: ../policies/snapshots.yaml
world:
  projects:
    - id: shop
      vms:
        - {name: own-gateway, labels: {vendor: databricks}}
        - {name: own-proxy, labels: {vendor: databricks, clusterid: c1}}
        - {name: own-kafka, labels: {vendor: confluent, clusterid: c1, clustername: events}}
        - {name: own-controller, labels: {slurm_cluster_name: cfd, slurm_instance_role: controller}}
        - {name: own-head, labels: {ray-cluster-name: tune, ray-node-type: head}}
        - {name: own-desk, labels: {workstation_id: '42'}}
        - {name: own-billing, labels: {batch-job-id: invoices, batch-node: 'true'}}
        - {name: own-master, labels: {k8s-cluster-name: lab}}
steps:
  - send: sweep
    expect:
      changes:
        - {action: create-schedule, resource: resourcePolicies/*}
        - {action: attach-schedule, resource: disks/own-*, count: 8}
