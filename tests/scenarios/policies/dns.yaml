version: 1
id: main
mode: enforce
scope: {organization: 123456789012}
dns:
  - name: internal
    zone: projects/net-hub/managedZones/corp
    hostname: '{name}.{project}'
