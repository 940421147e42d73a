#!/usr/bin/env bash
# The real Google provider creates VMs on the simulator, and has nothing to undo after the agent has run.
set -euo pipefail
cd "$(dirname "$0")/../.."
source .ci/isolation.sh

continue_isolated_with_cloud_tools .ci/steps/45-terraform.sh
policy=tests/clients/steward.yaml

world_with_module_grants $policy >"$HOME/world.yaml"
start_simulator --world "$HOME/world.yaml" --push "http://$AGENT_ADDRESS/events"
start_agent $policy

cp -r tests/clients/terraform "$HOME/team"
team() { terraform -chdir="$HOME/team" "$@"; }
# Prints what the next apply would do, as {"ADDRESS": "ACTIONS"}.
planned() {
  team plan -out=plan >/dev/null
  team show -json plan | jq -cS '[.resource_changes[] | {(.address): (.change.actions | join(","))}] | add | map_values(select(. != "no-op"))'
}
disk() { curl -fsS "$SIM/_sim/read/compute/v1/projects/shop/zones/us-central1-a/disks/$1" | jq -cS "$2"; }

team init >/dev/null
team apply -auto-approve | tail -n 1
curl -fsS -o /dev/null -d '{"rotate_key": {"key": "kms-hub/disks"}}' "$SIM/_sim/step"
settle
expect "a sweep meets no failure" '[]' "$(sweep | jq -c '.failures')"
settle

# An agent that did nothing would also leave the plan empty.
expect "every VM has a record" 5 "$(curl -fsS "$SIM/_sim/dump" | jq '[.rrsets[][] | select(.type == "A")] | length')"
expect "a group member's boot disk is labelled" '"storefront"' "$(disk api-0001 .labels.team)"
expect "Terraform's disk gains a label and keeps its own" '["prod","storage"]' "$(disk data '[.labels.env, .labels.team]')"
expect "the plan is empty" '{}' "$(planned)"
expect_no_stray_request
