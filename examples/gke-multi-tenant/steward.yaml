# A private GKE cluster with encrypted secrets, shared by tenants that each have a tainted node pool.
version: 1
id: platform
mode: report
scope:
  projects: [platform]

cmek:
  - name: cluster-key
    when: gke
    key: projects/platform-keys/locations/{region}/keyRings/main/cryptoKeys/gke
    rotation_period: 90d
    grant_to: {projects: [platform]}   # Compute's agent for boot disks, and GKE's for secrets

checks:
  - use: baseline
  - name: tenant-pools-keep-others-out
    kind: node-pool
    when: '"tenant" in labels'
    assert: >-
      resource.config.?taints.orValue([]).exists(taint,
      taint.key == "tenant" && taint.?value.orValue("") == labels.tenant && taint.effect == "NO_SCHEDULE")
    message: other tenants' pods can be scheduled on this pool
    remedy: >-
      Unless Terraform manages the pool, which it may re-create over a taint, run
      `gcloud container node-pools update {name} --node-taints=tenant=TENANT:NoSchedule {flags}`.
