version: 1
name: GKE's nodes and members' disks are covered when the rule says so
policy: ../policies/owners-nodes-included.yaml
world:
  projects:
    - id: shop
      clusters: [{name: main, pools: [{name: p}]}]
    - {id: net-hub, dns_zones: [{name: corp, dns_name: corp.example.}]}
steps:
  - send: sweep
    expect:
      changes:
        - {action: create-schedule, resource: resourcePolicies/*}
        - {action: attach-schedule, resource: disks/gke-main-p-a-0001}
        - {action: change-records, resource: instances/gke-main-p-a-0001, after: {records: ['gke-main-p-a-0001.shop.corp.example. 300 A *']}}
