# Operations finish at once, or the provider waits 10 s for each.
settings: {operation_ms: 0}
projects:
  - id: shop
    vms: [{name: bastion, labels: {team: ops}}]
