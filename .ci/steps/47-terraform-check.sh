#!/usr/bin/env bash
# `steward terraform-check` foretells the next plan: with Terraform and provider 7.2, and with OpenTofu and a later one.
# Steward then really writes, and each plan must do what was foretold.
set -euo pipefail
cd "$(dirname "$0")/../.."
source .ci/isolation.sh

if ! is_isolated; then
  install_cloud_tools
  install_old_provider
  find_steward
  need ip iproute2
  need curl curl
  run() { (isolate bash .ci/steps/47-terraform-check.sh "$@") 2>&1 | sed -u "s/^/$1: /"; }
  run terraform "$OLD_PLUGINS" replaced &
  status=0
  run tofu "$TOOLS/plugins" reverted || status=$?
  wait $!
  exit $status
fi
program=$1 plugins=$2 over_labels=$3
enter
configure_cloud_tools
start_simulator --world tests/clients/world.yaml
cp -r tests/clients/check "$HOME/team"
mkdir -p "$HOME/tmp" "$HOME/plugins"
cp -rs "$plugins/registry.terraform.io" "$HOME/plugins/registry.terraform.io"
cp -rs "$plugins/registry.terraform.io" "$HOME/plugins/registry.opentofu.org"
cd "$HOME"

team() { "$program" -chdir=team "$@"; }
files() { find team -type f -print0 | sort -z | xargs -0 sha256sum | sha256sum; }
# check [PLAN_ARGUMENT...] saves the report in check.json, and prints the exit code.
check() {
  local code=0
  TMPDIR=$HOME/tmp steward terraform-check team --program "$program" --output json -- "$@" >check.json 2>check.log || code=$?
  [[ -s check.json ]] || cat check.log >&2
  echo $code
}
# foretold WRITE prints each resource that is not safe, as {"NAME": "VERDICT"}.
foretold() {
  jq -cS --arg write "$1" '[.resources[] | select(.[$write].verdict != "safe") | {(.vm // .disk | split("/")[-1]): .[$write].verdict}] | add // {}' check.json
}
# reason ADDRESS prints the reason for its verdict on schedules.
reason() { jq -r --arg address "$1" '.resources[] | select(.address == $address).schedules.reason' check.json; }
plan() { team plan -out="$HOME/plan" >/dev/null && team show -json "$HOME/plan" >plan.json; }
# planned [FIELD] prints the plan in the form of `foretold`: all its changes, or the replacements over that field.
planned() {
  jq -cS --arg field "${1:-}" '[.resource_changes[].change | select(.actions != ["no-op"])
    | select($field == "" or any(.replace_paths[]?; index($field)))
    | {(.before.name): (if .actions == ["update"] then "reverted" else "replaced" end)}] | add // {}' plan.json
}
# write POLICY_LINES prints how many disks got a label or a schedule.
write() {
  printf 'version: 1\nid: check\nmode: enforce\nscope: {projects: [shop]}\n%s\n' "$1" >steward.yaml
  steward apply --api-endpoint "$SIM" --output json |
    jq '[.changes[] | select(.status == "applied" and .action != "create-schedule")] | length'
}
checked() { jq -cS 'del(.bypassing)'; }

team init -plugin-dir="$HOME/plugins" >/dev/null
team version | grep provider
team apply -auto-approve | tail -n 1
disks=$(curl -fsS "$SIM/_sim/dump" | jq '.disks | length')

before=$(files)
expect "the check exits with 3" 3 "$(check)"
expect "it changes no file and keeps no plan" "$before" "$(files)$(ls -A tmp)"
expect "it prints no secret" 0 "$(cat check.json check.log | grep -c hunter2)"
labels=$(foretold labels) schedules=$(foretold schedules)
expect "the verdicts on labels" \
  "{\"bypassing\":\"unchecked\",\"empty-labels\":\"$over_labels\",\"nested\":\"$over_labels\"}" "$labels"
expect "the verdicts on schedules" '{"bypassing":"unchecked","empty-schedules":"replaced","nested":"replaced"}' "$schedules"
expect "a provider that bypasses the view is named as the cause" not-read "$(reason google_compute_instance.bypassing)"
expect "a replacement that spreads is reported" '["google_compute_instance.follower"]' "$(jq -c '[.side_effects[].address]' check.json)"
expect "safe_to_write names what passed" 'shared spare api follower ignoring unset-0 unset-1' \
  "$(jq -r '[.safe_to_write[] | scan("\\[.*?\\]") | fromjson[]] | join(" ")' check.json)"
cp check.json first.json
printf 'version: 1\nid: check\nscope: {projects: [shop]}\nsafe_to_write: %s\n' "$(jq -c .safe_to_write check.json)" >steward.yaml
steward validate >/dev/null 2>validate.log || fail "the selector does not load: $(cat validate.log)"

expect "Steward labels every disk" "$disks" \
  "$(write 'labels: [{name: cost, keys: [cost], values: {cost: shop}, disks: all, terraform: enforce}]')"
plan
expect "the next plan does what was foretold of labels" "$(checked <<<"$labels")" "$(planned)"
expect "Steward attaches a schedule to every disk" "$disks" \
  "$(write 'snapshots: [{name: daily, schedule: {daily: "03:00"}, retain_days: 7, terraform: enforce}]')"
plan
expect "the next plan does what was foretold of schedules" "$(checked <<<"$schedules")" "$(planned resource_policies)"
expect "and nothing that was not foretold" \
  "$(jq -cSn "$labels + $schedules + {follower: \"replaced\"}" | checked)" "$(planned)"

# The disks have Steward's writes, and the configuration has changes of its own.
expect "earlier writes hide no danger" 3 "$(check -var is_edited=true '-replace=google_compute_instance.unset[1]' \
  -target=google_compute_instance.unset -target=module.team)"
expect "the plan already replaces a VM over them" already-differs "$(reason 'module.team.module.vm["nested"].google_compute_instance.this')"
expect "a pending update is not blamed on Steward" tolerated "$(reason 'google_compute_instance.unset[0]')"
expect "a pending replacement leaves the answer open" pending-replacement "$(reason 'google_compute_instance.unset[1]')"
expect "and so does -target" not-planned "$(reason google_compute_instance.ignoring)"

# Each block gets the HCL that was printed for it, by an override file.
while read -r block hcl; do
  folder=team
  [[ $block == module.* ]] && folder=team/modules/vm
  printf 'resource "google_compute_instance" "%s" {\n%b\n}\n' "${block##*.}" "$hcl" >>$folder/override.tf
done < <(jq -r '.remedies[] | .blocks[] as $block | [$block, .hcl] | @tsv' first.json)
sed -i '/compute_custom_endpoint/d' team/main.tf
plan
expect "with the printed HCL, the plan is empty" '{}' "$(planned)"
expect "and the check exits with 0, even if the environment turns the refresh off" 0 "$(TF_CLI_ARGS_plan=-refresh=false check)"
expect "everything is safe" '{}{}' "$(foretold labels)$(foretold schedules)"

if [[ $program == tofu ]]; then
  echo 'resource "terraform_data" "watcher" { input = google_compute_disk.data["spare"].label_fingerprint }' >team/watcher.tf
  team apply -auto-approve >/dev/null
  expect "a change that cannot be traced to a disk makes the check exit with 1" 1 "$(check)"
  expect "and nothing is safe to write" 'side-effect []' "$(jq -r '"\(.resources[0].labels.reason) \(.safe_to_write)"' check.json)"
else
  rm team/modules/vm/override.tf
  steward terraform-check team --output markdown --api-endpoint "$SIM" >check.md 2>check.log || true
  expect "Markdown has a table for the module, its HCL and the selector" 4 \
    "$(grep -cE '^#### .module\.team|^\| .google_compute_instance\.this. \| \*\*replaced|^lifecycle|^safe_to_write:' check.md)"
fi
expect_no_stray_request
