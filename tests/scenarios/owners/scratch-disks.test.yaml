version: 1
name: a Dataflow job's disks get no schedule, on a worker or between two, until somebody takes one for a VM of their own
policy: ../policies/snapshots-max-age.yaml
world:
  projects:
    - id: shop
      vms:
        - name: harness
          labels: {goog-dataflow-job-id: j1}
          disks: [{}, {name: state-0, auto_delete: false, age_hours: 100, labels: {goog-dataflow-job-id: j1}}]
      disks: [{name: state-1, age_hours: 1, labels: {goog-dataflow-job-id: j1}}]
steps:
  - send: sweep
    expect:
      skips:
        - {reason: other-owner, resource: disks/state-0, message: Dataflow}
        - {reason: other-owner, resource: disks/state-1, message: Dataflow}
  - do: {create_vm: {name: forensics, disks: [{}, {source: state-1, auto_delete: false}]}}
    expect:
      changes:
        - {action: create-schedule, resource: resourcePolicies/*}
        - {action: attach-schedule, resource: disks/forensics}
        - {action: attach-schedule, resource: disks/state-1}
