version: 1
name: records with the right address are taken over, and the others are left alone
policy: steward.yaml
mode: enforce
world_file: world.yaml

steps:
  - send: sweep
    expect:
      changes:
        - {action: change-records, resource: instances/web}
        - {action: change-records, resource: instances/db}
      findings: [{code: name-conflict, resource: instances/cache, message: A 10.0.0.99}]

  - name: a record that was taken over goes with its VM
    do: {delete_vm: db}
    expect:
      changes: [{action: change-records, resource: instances/db, after: {records: []}}]
