# One project's policy. Put in the id of the project that the agent runs in.
# prepare.sh gives it an id of its own, and adds the line that names its state store.
version: 1
id: set-by-prepare
mode: report
scope:
  projects: [my-project]

labels:
  - name: cost-labels
    keys: [application, team, env, cost-center]

snapshots:
  - name: prod-daily
    when: 'labels.?env.orValue("") == "prod"'
    schedule: {daily: "03:00"}
    retain_days: 14

checks:
  - use: baseline
