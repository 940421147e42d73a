#!/usr/bin/env bash
# Follows the remedies for Terraform's VMs with the real provider, on each side of 7.3. Neither may plan a replacement.
set -euo pipefail
cd "$(dirname "$0")/../.."
source .ci/isolation.sh

if ! is_isolated; then
  install_cloud_tools
  install_old_provider
  find_steward
  (isolate bash .ci/steps/46-terraform-remedies.sh "$OLD_PLUGINS" 3)
  isolate bash .ci/steps/46-terraform-remedies.sh "$TOOLS/plugins" 0
  exit
fi
plugins=$1 replaced_over_labels=$2
enter
configure_cloud_tools
start_simulator --world tests/clients/world.yaml
cp -r tests/clients/remedies "$HOME/team"

team() { terraform -chdir="$HOME/team" "$@"; }
# planned ACTION [ARGUMENT...] prints how many resources the next apply would do that to.
planned() {
  team plan -out=plan "${@:2}" >/dev/null &&
    team show -json plan | jq --arg action "$1" '[.resource_changes[] | select(.change.actions | index($action))] | length'
}
find_remedies() {
  steward plan --config tests/clients/steward.yaml --api-endpoint "$SIM" --state "$HOME/state" --output json >"$HOME/plan.json"
}
# quoted POLICY N prints, for each boot disk, the Nth piece of code in its remedy.
quoted() {
  jq -r --arg policy "$1" --argjson n "$2" \
    '.findings[] | select(.code == "terraform-boot-disk" and .policy == $policy).remedy | split("`")[2 * $n - 1]' "$HOME/plan.json"
}
# ignored_by POLICY prints the field in its remedy's `ignore_changes = [FIELD]`.
ignored_by() { quoted "$1" 3 | sort -u | sed -n 's/^ignore_changes = \[\(.*\)\]$/\1/p'; }
# ignore_changes FIELD,...
ignore_changes() {
  printf 'resource "google_compute_instance" "vm" {\n  lifecycle {\n    ignore_changes = [%s]\n  }\n}\n' "$1" >"$HOME/team/override.tf"
}

team init -plugin-dir="$plugins" >/dev/null
team version | grep provider
team apply -auto-approve | tail -n 1
find_remedies
expect "the control: labels in initialize_params replace this many VMs" "$replaced_over_labels" "$(planned delete -var 'boot_labels={team="a"}')"
expect "the baseline's settings and a label on the VM replace none" 0 "$(planned delete -var is_hardened=true)"
expect "and update each in place" 3 "$(planned update -var is_hardened=true)"

expect "each remedy begins with the command" "steward terraform-check" "$({ quoted labels 1 && quoted snapshots 1; } | sort -u)"

labels_field=$(ignored_by labels)
ignore_changes "$labels_field"
while read -ra words; do
  "${words[@]/KEY=VALUE/team=storefront}" </dev/null
done < <(quoted labels 4)
expect "the remedy for labels replaces no VM" 0 "$(planned delete)"

ignore_changes "$labels_field, $(ignored_by snapshots)"
cat >"$HOME/team/attachment.tf" <<HCL
resource "$(quoted snapshots 4 | sort -u)" "added" {
  for_each = toset(["unset", "empty", "listed"])
  disk     = each.key
  name     = google_compute_resource_policy.schedule["added"].name
}
HCL
expect "the remedy for schedules replaces no VM" 0 "$(planned delete)"
team apply plan | tail -n 1
expect "nor does the next plan" 0 "$(planned delete)"
find_remedies
expect "the boot disks have their labels" "" "$(quoted labels 1)"

rm "$HOME/team/override.tf"
expect "the control: without each remedy's ignore_changes, the VMs that set those fields are replaced" 2 "$(planned delete)"
expect_no_stray_request
