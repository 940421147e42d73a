version: 1
id: main
mode: enforce
scope: {organization: 123456789012}
labels:
  - name: cost
    keys: [team, vm, place, host]
    values: {team: Not Assigned, vm: "{name}", place: "{project}/{region}", host: "{hostname}"}
    disks: all
