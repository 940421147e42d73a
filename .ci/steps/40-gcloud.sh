#!/usr/bin/env bash
# The real gcloud creates, relabels and deletes a VM on the simulator, and reads back what the agent did about it.
set -euo pipefail
cd "$(dirname "$0")/../.."
source .ci/isolation.sh

continue_isolated_with_cloud_tools .ci/steps/40-gcloud.sh
export CLOUDSDK_CORE_PROJECT=shop CLOUDSDK_COMPUTE_ZONE=us-central1-a
policy=tests/clients/steward.yaml
key=projects/kms-hub/locations/us-central1/keyRings/main/cryptoKeys/disks

world_with_module_grants $policy >"$HOME/world.yaml"
start_simulator --world "$HOME/world.yaml" --push "http://$AGENT_ADDRESS/events"
start_agent $policy
steward doctor --config $policy --api-endpoint "$SIM" --state "$HOME/state" || fail "doctor finds a gap in what the module grants"

records() { gcloud dns record-sets list --project=net-hub --zone=corp --format=json | jq -r "$1"; }

vm=$(gcloud compute instances create web --labels=team=storefront,env=prod,owner=ops --boot-disk-kms-key=$key --format=json)
settle
disk=$(gcloud compute disks describe web --format=json)
expect "the boot disk has the selected labels" '{"env":"prod","team":"storefront"}' \
  "$(jq -cS '.labels | with_entries(select(.key | startswith("steward-mark-") | not))' <<<"$disk")"
expect "the disk's schedule is the rule's" $'03:00\t14' "$(
  gcloud compute resource-policies describe "$(jq -r '.resourcePolicies[0] | split("/")[-1]' <<<"$disk")" --region=us-central1 \
    --format='value(snapshotSchedulePolicy.schedule.dailySchedule.startTime,snapshotSchedulePolicy.retentionPolicy.maxRetentionDays)'
)"
expect "the record has the VM's address" "web.shop.corp.example. $(jq -r '.[0].networkInterfaces[0].networkIP' <<<"$vm")" \
  "$(records '.[] | select(.type == "A") | "\(.name) \(.rrdatas[0])"')"

gcloud compute instances add-labels web --labels=team=checkout
settle
expect "the disk follows the VM's label" checkout "$(gcloud compute disks describe web --format='value(labels.team)')"

expect "a sweep meets no failure" '[]' "$(sweep | jq -c '.failures')"
expect "the key rotates every 90 days" 7776000s "$(gcloud kms keys describe $key --format='value(rotationPeriod)')"
expect "the project's Compute agent may use the key" serviceAccount:service-100000000001@compute-system.iam.gserviceaccount.com \
  "$(gcloud kms keys get-iam-policy $key --format='value(bindings[0].members[0])')"

gcloud compute instances delete web
settle
expect "the VM's records are gone" "NS SOA" "$(records 'map(.type) | sort | join(" ")')"
expect_no_stray_request
