# The built-in checks. GKE's own nodes and groups are left to the checks on their pool.
# A word in capitals stands for a value that only the reader can choose.
- name: vm-secure-boot
  kind: instance
  when: '!gke'
  assert: resource.?shieldedInstanceConfig.?enableSecureBoot.orValue(false)
  message: Secure Boot is off
  remedy: Stop the VM and run `gcloud compute instances update {name} --shielded-secure-boot {flags}`.
  setting: Secure Boot on
  by_owner:
    Workbench: >-
      Stop the Workbench instance and run
      `gcloud workbench instances update {name} --shielded-secure-boot=true --location={zone} --project={project}`.
  variants:
    - when: '!uefi'
      remedy: The boot disk of {name} lacks UEFI. Create the VM again from a UEFI image, with `--shielded-secure-boot`.
      setting: a UEFI image and Secure Boot on
- name: vm-vtpm
  kind: instance
  when: '!gke'
  assert: resource.?shieldedInstanceConfig.?enableVtpm.orValue(false)
  message: the vTPM is off
  remedy: Stop the VM and run `gcloud compute instances update {name} --shielded-vtpm {flags}`.
  setting: the vTPM on
  by_owner:
    Workbench: >-
      Stop the Workbench instance and run
      `gcloud workbench instances update {name} --shielded-vtpm=true --location={zone} --project={project}`.
  variants:
    - when: '!uefi'
      remedy: The boot disk of {name} lacks UEFI. Create the VM again from a UEFI image, with `--shielded-vtpm`.
      setting: a UEFI image and the vTPM on
- name: vm-integrity-monitoring
  kind: instance
  when: '!gke'
  assert: resource.?shieldedInstanceConfig.?enableIntegrityMonitoring.orValue(false)
  message: integrity monitoring is off
  remedy: >-
    Stop the VM and run
    `gcloud compute instances update {name} --shielded-vtpm --shielded-integrity-monitoring {flags}`.
  setting: integrity monitoring on
  by_owner:
    Workbench: >-
      Stop the Workbench instance and run
      `gcloud workbench instances update {name} --shielded-integrity-monitoring=true
      --location={zone} --project={project}`.
  variants:
    - when: '!uefi'
      remedy: >-
        The boot disk of {name} lacks UEFI. Create the VM again from a UEFI image, with `--shielded-integrity-monitoring`.
      setting: a UEFI image and integrity monitoring on
- name: vm-os-login
  kind: instance
  when: '!gke && !windows'
  assert: metadata[?"enable-oslogin"].orValue("").lowerAscii() in ["true", "1", "y", "yes"]
  message: OS Login is off
  remedy: Run `gcloud compute instances add-metadata {name} --metadata=enable-oslogin=TRUE {flags}`.
  setting: the metadata `enable-oslogin=TRUE`
- name: vm-serial-port
  kind: instance
  when: '!gke'
  assert: '!(metadata[?"serial-port-enable"].orValue("").lowerAscii() in ["true", "1", "y", "yes"])'
  message: the interactive serial console is on
  remedy: Run `gcloud compute instances add-metadata {name} --metadata=serial-port-enable=FALSE {flags}`.
  setting: the metadata `serial-port-enable=FALSE`
- name: vm-external-address
  kind: instance
  when: '!gke'
  assert: >-
    resource.?networkInterfaces.orValue([]).all(nic,
    size(nic.?accessConfigs.orValue([])) + size(nic.?ipv6AccessConfigs.orValue([])) == 0)
  message: the VM has an external address
  remedy: >-
    Run `gcloud compute instances delete-access-config {name} --network-interface={external_interface}
    --access-config-name={access_config} {flags}`, and use Cloud NAT and IAP instead.
  setting: no external address
  variants:
    - when: resource.networkInterfaces.all(nic, size(nic.?accessConfigs.orValue([])) == 0)
      remedy: >-
        Run `gcloud compute instances network-interfaces update {name} --network-interface={external_interface}
        --stack-type=IPV4_ONLY {flags}`, or move the VM to a subnet whose IPv6 range is internal.
- name: vm-ip-forwarding
  kind: instance
  when: '!gke'
  assert: '!resource.?canIpForward.orValue(false)'
  message: IP forwarding is on
  remedy: >-
    Unless the VM is a router, run `gcloud compute instances export {name} --destination={name}.yaml {flags}`, set
    `canIpForward` to false in that file, and run
    `gcloud compute instances update-from-file {name} --source={name}.yaml {flags}`.
  setting: IP forwarding off
- name: vm-default-service-account
  kind: instance
  when: '!gke'
  assert: resource.?serviceAccounts.orValue([]).all(a, !a.email.endsWith("-compute@developer.gserviceaccount.com"))
  message: the VM runs as the default Compute service account
  remedy: >-
    Stop the VM and run `gcloud compute instances set-service-account {name} --service-account=SERVICE_ACCOUNT
    --scopes=cloud-platform {flags}`.
  setting: a service account of its own
- name: vm-deletion-protection
  optional: true
  kind: instance
  # Compute does not allow it on a managed group's member.
  when: '!gke && !metadata[?"created-by"].orValue("").contains("/instanceGroupManagers/")'
  assert: resource.?deletionProtection.orValue(false)
  message: deletion protection is off
  remedy: Run `gcloud compute instances update {name} --deletion-protection {flags}`.
- name: vm-confidential-computing
  optional: true
  kind: instance
  when: '!gke'
  assert: >-
    resource.?confidentialInstanceConfig.?enableConfidentialCompute.orValue(false) ||
    resource.?confidentialInstanceConfig.?confidentialInstanceType.orValue("") in ["SEV", "SEV_SNP", "TDX", "CCA"]
  message: the VM is not a Confidential VM
  remedy: >-
    It cannot be changed in place. Create {name} again with `--confidential-compute-type`, on a machine type that
    supports it.
  setting: Confidential Computing on

- name: group-autohealing
  kind: instance-group
  when: '!gke'
  assert: resource.?autoHealingPolicies.orValue([]).exists(policy, policy.?healthCheck.orValue("") != "")
  message: the group has no autohealing health check
  remedy: Run `gcloud compute instance-groups managed update {name} --health-check=HEALTH_CHECK {flags}`.

- name: pool-secure-boot
  kind: node-pool
  assert: resource.?config.?shieldedInstanceConfig.?enableSecureBoot.orValue(false)
  message: Secure Boot is off
  remedy: >-
    Run `gcloud container node-pools create NEW_POOL --shielded-secure-boot --shielded-integrity-monitoring {flags}`
    with this pool's other settings, and drain {name}.
- name: pool-integrity-monitoring
  kind: node-pool
  assert: resource.?config.?shieldedInstanceConfig.?enableIntegrityMonitoring.orValue(false)
  message: integrity monitoring is off
  remedy: >-
    Run `gcloud container node-pools create NEW_POOL --shielded-secure-boot --shielded-integrity-monitoring {flags}`
    with this pool's other settings, and drain {name}.
- name: pool-auto-repair
  kind: node-pool
  assert: resource.?management.?autoRepair.orValue(false)
  message: auto-repair is off
  remedy: Run `gcloud container node-pools update {name} --enable-autorepair {flags}`.
- name: pool-auto-upgrade
  kind: node-pool
  assert: resource.?management.?autoUpgrade.orValue(false)
  message: auto-upgrade is off
  remedy: Run `gcloud container node-pools update {name} --enable-autoupgrade {flags}`.
- name: pool-workload-metadata
  kind: node-pool
  assert: resource.?config.?workloadMetadataConfig.?mode.orValue("") == "GKE_METADATA"
  message: pods can reach the node's own metadata server
  remedy: >-
    With Workload Identity on in {cluster}, run
    `gcloud container node-pools update {name} --workload-metadata=GKE_METADATA {flags}`, which recreates the nodes.
- name: pool-default-service-account
  kind: node-pool
  assert: >-
    !(resource.?config.?serviceAccount.orValue("") in ["", "default"]) &&
    !resource.config.serviceAccount.endsWith("-compute@developer.gserviceaccount.com")
  message: the nodes run as the default Compute service account
  remedy: >-
    Run `gcloud container node-pools create NEW_POOL --service-account=SERVICE_ACCOUNT {flags}` with this pool's
    other settings, and drain {name}.
- name: pool-private-nodes
  kind: node-pool
  # A pool that does not say follows its cluster, which has a check of its own.
  assert: resource.?networkConfig.?enablePrivateNodes.orValue(true)
  message: the pool's nodes get external addresses
  remedy: Run `gcloud container node-pools update {name} --enable-private-nodes {flags}`, which recreates the nodes.

- name: cluster-private-nodes
  kind: cluster
  assert: >-
    resource.?networkConfig.?defaultEnablePrivateNodes.orValue(
    resource.?privateClusterConfig.?enablePrivateNodes.orValue(false))
  message: nodes get external addresses
  remedy: Run `gcloud container clusters update {name} --enable-private-nodes {flags}`.
- name: cluster-shielded-nodes
  kind: cluster
  assert: resource.?shieldedNodes.?enabled.orValue(false)
  message: Shielded GKE Nodes are off
  remedy: Run `gcloud container clusters update {name} --enable-shielded-nodes {flags}`, which recreates the nodes.
- name: cluster-secrets-encryption
  kind: cluster
  # `state` is only what was asked for.
  assert: >-
    resource.?databaseEncryption.?state.orValue("") in ["ENCRYPTED", "ALL_OBJECTS_ENCRYPTION_ENABLED"] &&
    !resource.databaseEncryption.?currentState.orValue("").endsWith("_ERROR")
  message: secrets are not encrypted with a Cloud KMS key
  remedy: >-
    Run `gcloud container clusters update {name} --database-encryption-key=KEY {flags}` with a key in {region} that
    GKE's service agent may use. This restarts the control plane.
- name: cluster-workload-identity
  kind: cluster
  assert: resource.?workloadIdentityConfig.?workloadPool.orValue("") != ""
  message: Workload Identity is off
  remedy: Run `gcloud container clusters update {name} --workload-pool={project}.svc.id.goog {flags}`.
- name: cluster-authorized-networks
  kind: cluster
  # The control plane has no public address, or lets in only the listed networks, none of which is wider than a /8.
  assert: >-
    !resource.?controlPlaneEndpointsConfig.?ipEndpointsConfig.?enabled.orValue(true) ||
    !resource.?controlPlaneEndpointsConfig.?ipEndpointsConfig.?enablePublicEndpoint.orValue(
    !resource.?privateClusterConfig.?enablePrivateEndpoint.orValue(false)) ||
    [resource.?controlPlaneEndpointsConfig.?ipEndpointsConfig.?authorizedNetworksConfig.orValue({}),
    resource.?masterAuthorizedNetworksConfig.orValue({})].exists(networks,
    networks.?enabled.orValue(false) && !networks.?gcpPublicCidrsAccessEnabled.orValue(false) &&
    !networks.?cidrBlocks.orValue([]).exists(block, block.?cidrBlock.orValue("").matches("/[0-7]$")))
  message: the control plane's public address is open to the internet, or to all of Google Cloud
  remedy: >-
    Run `gcloud container clusters update {name} --enable-master-authorized-networks
    --master-authorized-networks=CIDRS --no-enable-google-cloud-access {flags}` with your own networks.
- name: cluster-dns-endpoint
  kind: cluster
  assert: '!resource.?controlPlaneEndpointsConfig.?dnsEndpointConfig.?allowExternalTraffic.orValue(false)'
  message: any address can reach the control plane's DNS endpoint, which authorized networks do not cover
  remedy: >-
    If you have another way in, run `gcloud container clusters update {name} --no-enable-dns-access {flags}`. If IAM
    or VPC Service Controls are protection enough, disable this check.
- name: cluster-default-service-account
  kind: cluster
  # Autopilot's pools are not checked, and all have this account.
  when: resource.?autopilot.?enabled.orValue(false)
  assert: >-
    !(resource.?autoscaling.?autoprovisioningNodePoolDefaults.?serviceAccount.orValue("") in ["", "default"]) &&
    !resource.autoscaling.autoprovisioningNodePoolDefaults.serviceAccount.endsWith(
    "-compute@developer.gserviceaccount.com")
  message: Autopilot's nodes run as the default Compute service account
  remedy: >-
    Run `gcloud container clusters create-auto NEW_CLUSTER --service-account=SERVICE_ACCOUNT {flags}`, and move the
    workloads of {name} there.
- name: cluster-release-channel
  kind: cluster
  assert: resource.?releaseChannel.?channel.orValue("UNSPECIFIED") != "UNSPECIFIED"
  message: the cluster is on no release channel
  remedy: Run `gcloud container clusters update {name} --release-channel=regular {flags}`.
- name: cluster-client-certificate
  kind: cluster
  assert: >-
    resource.?masterAuth.?clientCertificate.orValue("") == "" &&
    !resource.?masterAuth.?clientCertificateConfig.?issueClientCertificate.orValue(false)
  message: a client certificate was issued
  remedy: It cannot be changed in place. Create {name} again with `--no-issue-client-certificate`.
- name: cluster-binary-authorization
  optional: true
  kind: cluster
  # The old field `enabled` counts only while there is no mode.
  assert: >-
    resource.?binaryAuthorization.?evaluationMode.orValue("").endsWith("ENFORCE") ||
    resource.?binaryAuthorization.?enabled.orValue(false) &&
    resource.binaryAuthorization.?evaluationMode.orValue("") in ["", "EVALUATION_MODE_UNSPECIFIED"]
  message: Binary Authorization is not enforced
  remedy: >-
    Run `gcloud container clusters update {name} --binauthz-evaluation-mode=project-singleton-policy-enforce {flags}`.
