version: 1
id: main
mode: enforce
scope: {organization: 123456789012}
labels:
  - name: cost
    keys: [team, env]
    from: [vm, project]
    aliases: {team: [squad, crew], env: [environment]}
    prune: true
