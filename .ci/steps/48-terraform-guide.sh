#!/usr/bin/env bash
# Follows the guide in examples/terraform-estate with the real Terraform, and looks for the output that it shows.
set -euo pipefail
cd "$(dirname "$0")/../.."
source .ci/isolation.sh

continue_isolated_with_cloud_tools .ci/steps/48-terraform-guide.sh
cp -r examples/terraform-estate "$HOME/guide"
cd "$HOME/guide"
start_simulator --world world.yaml
export STEWARD_API_ENDPOINT=$SIM

# As in tests/cli/guides.rs, the pieces of text after a command must be in its output, in order.
commands=0
while read -r line; do
  if [[ $line == '$ '* ]]; then
    echo "$line"
    eval "${line#'$ '}" >"$HOME/output" 2>&1 </dev/null || true
    rest=$(cat "$HOME/output")
    commands=$((commands + 1))
    continue
  fi
  while read -r piece; do
    [[ $rest == *"$piece"* ]] || fail "the output lacks '$piece': $(cat "$HOME/output")"
    rest=${rest#*"$piece"}
  done <<<"${line//.../$'\n'}"
done < <(awk '/^ *```/ { is_console = /console/; next } is_console' README.md)
expect "every command was run" "$(grep -c '^ *\$ ' README.md)" $commands

expect "every disk has its label and one schedule" '["bastion","db","orders","web-0","web-1"]' \
  "$(curl -fsS "$SIM/_sim/dump" | jq -c '[.disks[] | select(.labels.team and (.resourcePolicies | length) == 1).name] | sort')"
expect_no_stray_request
