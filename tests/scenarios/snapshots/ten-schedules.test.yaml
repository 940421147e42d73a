version: 1
name: other people's schedules stay, and ten is the limit
policy: ../policies/snapshots.yaml
world:
  projects:
    - id: shop
      schedules:
        - {name: s0}
        - {name: s1}
        - {name: s2}
        - {name: s3}
        - {name: s4}
        - {name: s5}
        - {name: s6}
        - {name: s7}
        - {name: s8}
        - {name: s9}
      disks:
        - {name: nine, schedules: [s0, s1, s2, s3, s4, s5, s6, s7, s8]}
        - {name: ten, schedules: [s0, s1, s2, s3, s4, s5, s6, s7, s8, s9]}
steps:
  - send: sweep
    expect:
      changes:
        - {action: create-schedule, resource: resourcePolicies/*}
        - {action: attach-schedule, resource: disks/nine}
      findings: [{code: too-many-schedules, resource: disks/ten}]
end:
  findings: [{code: too-many-schedules, resource: disks/ten}]
