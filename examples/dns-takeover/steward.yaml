version: 1
id: takeover
mode: report
scope: {organization: 123456789012}

dns:
  - name: internal
    zone: projects/net-hub/managedZones/corp
    hostname: "{name}.{project}"
    aliases: ["{labels.alias}.{project}"]
    adopt: true
