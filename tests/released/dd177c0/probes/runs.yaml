# Run in order against one simulator, whose address replaces SIM. Each prints JSON.
# Runs of one command share a list of fields, which `fields_of` names.
- {name: plan, arguments: plan --check --all --output json --api-endpoint SIM projects/shop}
- {name: report, arguments: report --format json --api-endpoint SIM}
- {name: doctor, arguments: doctor --output json --api-endpoint SIM}
- {name: plan-against, arguments: plan --against wider.yaml --output json --api-endpoint SIM}
- {name: plan-summary, arguments: plan --summary --output json --api-endpoint SIM}
- name: key-status
  arguments: >-
    key-status --check --output json --api-endpoint SIM
    projects/kms-hub/locations/us-central1/keyRings/main/cryptoKeys/disks
- {name: explain, arguments: explain --output json --api-endpoint SIM projects/shop/zones/us-central1-a/instances/web}
- {name: apply, arguments: apply --output json --api-endpoint SIM --state gs://ops-state}
- {name: report-stored, fields_of: report, arguments: report --stored --format json --api-endpoint SIM --state gs://ops-state}
- {name: report-disks, fields_of: report, arguments: report --table disks --group-by team --format json --api-endpoint SIM}
- {name: plan-again, fields_of: plan, arguments: plan --all --output json --api-endpoint SIM}
- {name: plan-held, fields_of: plan, arguments: plan --config wider.yaml --max-deletes 0 --output json --api-endpoint SIM}
# The release was given a log in place of `--since` and `--state`. Its output is promised all the same.
- name: undo
  arguments: undo --since 1h --state gs://ops-state --config no-rules.yaml --rule cost --output json --api-endpoint SIM
- {name: retire, arguments: retire --config wider.yaml --keep-records --output json --api-endpoint SIM}
- {name: run-test-notify, fields_of: run, arguments: run test-notify --config wider.yaml --output json --api-endpoint SIM}
- {name: run-pause, fields_of: run, arguments: run pause --reason upgrade --output json --api-endpoint SIM --state gs://ops-state}
- {name: doctor-paused, fields_of: doctor, arguments: doctor --output json --api-endpoint SIM --state gs://ops-state}
- {name: run-resume, fields_of: run, arguments: run resume --output json --api-endpoint SIM --state gs://ops-state}
- {name: validate, arguments: validate --output json}
- {name: validate-invalid, arguments: validate --output json invalid.yaml}
- {name: test, arguments: test --output json failing.test.yaml}
- {name: decode, arguments: decode --output json entries.jsonl}
- {name: permissions, arguments: permissions --output json}
- {name: send-sweep, arguments: send sweep --print --dry-run --project shop --policies dns --max-deletes 5 --max-overwrites 5}
- {name: send-sweep-folder, arguments: send sweep --print --folder 345678901234}
- {name: send-reconcile, arguments: send reconcile --print projects/shop}
- {name: send-prune-dns, arguments: send prune-dns --print --project shop --max-deletes 5}
- name: send-rotate-key
  arguments: send rotate-key --print projects/kms-hub/locations/us-central1/keyRings/main/cryptoKeys/disks
- {name: send-migrate-key, arguments: send migrate-key --print projects/shop/zones/us-central1-a/disks/db}
- {name: send-pause, arguments: send pause --print --reason upgrade}
- {name: send-resume, arguments: send resume --print}
- {name: send-test-notify, arguments: send test-notify --print --rule all}
