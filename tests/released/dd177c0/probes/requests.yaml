# Sent in order to one server, or to its simulator if the path starts with /_sim.
- {name: health, route: GET /health}

- name: dry-sweep
  route: POST /commands
  body: {command: sweep, project: shop, policies: [labels, snapshots, dns, cmek, checks], max_deletes: 5, dry_run: true}
- name: dry-reconcile
  route: POST /commands
  body: {command: reconcile, targets: [projects/shop/zones/us-central1-a/instances/web], dry_run: true}
- name: dry-migrate-key
  route: POST /commands
  body: {command: migrate-key, targets: [projects/shop/zones/us-central1-a/disks/db], dry_run: true}
- name: dry-rotate-key
  route: POST /commands
  body:
    command: rotate-key
    key: projects/kms-hub/locations/us-central1/keyRings/main/cryptoKeys/disks
    before: "2020-01-01T00:00:00Z"
    dry_run: true

- name: entry
  route: POST /events
  headers: {traceparent: 00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01}
  body: &entry
    insertId: e1
    protoPayload:
      serviceName: compute.googleapis.com
      methodName: v1.compute.instances.insert
      resourceName: projects/shop/zones/us-central1-a/instances/web
- name: binary-cloud-event
  route: POST /events
  headers: {ce-specversion: "1.0", ce-id: e2, ce-source: audit, ce-type: google.cloud.audit.log.v1.written}
  body: *entry
- name: structured-cloud-event
  route: POST /events
  headers: {content-type: application/cloudevents+json}
  body: {specversion: "1.0", id: e3, source: audit, type: google.cloud.audit.log.v1.written, data: *entry}
- {name: sim-fault, route: POST /_sim/fault, body: {path: /disks/db/setLabels, effect: denied}}
- name: pushed-entry-for-db
  route: POST /events
  body:
    message:
      messageId: e4
      data: eyJpbnNlcnRJZCI6ImU0IiwicHJvdG9QYXlsb2FkIjp7InNlcnZpY2VOYW1lIjoiY29tcHV0ZS5nb29nbGVhcGlzLmNvbSIsIm1ldGhvZE5hbWUiOiJ2MS5jb21wdXRlLmluc3RhbmNlcy5pbnNlcnQiLCJyZXNvdXJjZU5hbWUiOiJwcm9qZWN0cy9zaG9wL3pvbmVzL3VzLWNlbnRyYWwxLWEvaW5zdGFuY2VzL2RiIn19Cg==
- {name: unusable-entry, route: POST /events, body: {}}
- {name: from-a-browser, route: POST /events, headers: {origin: "https://example.test"}, body: *entry}

- name: migrate-key
  route: POST /commands
  body: {command: migrate-key, targets: [projects/shop/zones/us-central1-a/disks/db]}
- {name: pushed-sweep, route: POST /commands, body: {message: {messageId: c1, data: eyJjb21tYW5kIjoic3dlZXAifQ==}}}
- {name: sweep-folder, route: POST /commands, body: {command: sweep, folder: "345678901234"}}
- {name: sim-step, route: POST /_sim/step, body: {delete_vm: shop/web}}
- {name: dry-prune-dns, route: POST /commands, body: {command: prune-dns, project: shop, max_deletes: 5, dry_run: true}}
- {name: misspelt-field, route: POST /commands, body: {command: sweep, dryrun: true}}
- {name: approval, route: POST /commands, body: {command: sweep, project: shop, max_overwrites: 5, dry_run: true}}
- {name: test-notify, route: POST /commands, body: {command: test-notify, rule: all, dry_run: true}}
- name: tracked
  route: POST /commands
  body:
    command: reconcile
    targets: [projects/shop/zones/us-central1-a/disks/db]
    tracking: {day: 2026-01-05, command: 5f0c6d1e-8a7b-4c3d-9e2f-1a0b3c4d5e6f, part: 5f0c6d1e-8a7b-4c3d-9e2f-1a0b3c4d5e6f}

# What the release publishes to itself, which may be on the topic during an upgrade.
- name: part-of-prune-dns
  route: POST /commands
  body: {command: prune-dns, project: shop, dry_run: false, part: {since: "2020-01-01T00:00:00Z", shared_keys: false}}
- name: part-of-sweep
  route: POST /commands
  body: {command: sweep, project: shop, dry_run: false, part: {since: "2020-01-01T00:00:00Z", shared_keys: true}}

- {name: pause, route: POST /commands, body: {command: pause, reason: upgrade}}
- {name: sim-new-vm, route: POST /_sim/step, body: {create_vm: {name: new, labels: {team: c}}}}
- {name: paused-sweep, route: POST /commands, body: {command: sweep, project: shop, policies: [labels]}}
- {name: resume, route: POST /commands, body: {command: resume}}

- {name: sim-status, route: GET /_sim/}
- {name: sim-clear-faults, route: DELETE /_sim/fault}
- {name: sim-settings, route: POST /_sim/settings, body: {page_size: 10}}
- {name: sim-events, route: GET /_sim/events}
- {name: sim-settle, route: POST /_sim/settle}
- {name: sim-calls, route: GET /_sim/calls}
- {name: sim-clear-calls, route: DELETE /_sim/calls}
- {name: sim-counts, route: GET /_sim/counts}
- {name: sim-clear-counts, route: DELETE /_sim/counts}
- {name: sim-read, route: GET /_sim/read/v3/projects/shop}
- {name: sim-dump, route: GET /_sim/dump}
