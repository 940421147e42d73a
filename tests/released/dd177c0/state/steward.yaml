# The policy under which the release wrote state.json.
version: 1
id: main
mode: enforce
scope: {projects: [shop]}
limits: {max_overwrites: 1}
labels: [{name: cost, keys: [team], required: true}]
notify: [{name: all, webhook_env: HOOK}]
