#!/usr/bin/env bash
# What prepare.sh writes in the example's policy file.
set -euo pipefail
source .ci/isolation.sh
source tests/deployment/setting.sh
enter
configure_cloud_tools
start_control_plane
enter_copy_of_repository

policy=deploy/project/steward.yaml
prepare=(deploy/prepare.sh --project ops --example project)
state='state: gs://steward-state-4242/state'
scope='scope: {projects: [ops]}'

# The file is written before the APIs are enabled. This gcloud fails there, which saves the time that the rest takes.
mkdir "$HOME/stop"
# shellcheck disable=SC2016 # The wrapper expands its own arguments.
printf '#!/bin/sh\n[ "$1" = services ] || exec %s "$@"\nexit 1\n' "$(command -v gcloud)" >"$HOME/stop/gcloud"
chmod +x "$HOME/stop/gcloud"
run_prepare() {
  PATH=$HOME/stop:$PATH "${prepare[@]}" >"$HOME/output" 2>&1 || true
  grep -q '^+ gcloud services enable' "$HOME/output" || fail "$(cat "$HOME/output")"
}

# completes WHAT BEFORE AFTER, with escapes such as \r in both.
completes() {
  printf %b "$2" >$policy
  run_prepare
  expect "$1" "$(printf %b "$3" | cat -A)" "$(cat -A $policy)"
}

ids=()
cp $policy "$HOME/example.yaml"
for _ in 1 2; do
  cp "$HOME/example.yaml" $policy
  run_prepare
  ids+=("$(grep -oP '^id: \K[a-z][a-z0-9]+$' $policy)")
done
[[ ${ids[0]} != "${ids[1]}" ]] || fail "two copies of the example share the id ${ids[0]}"
echo "ok: each copy of the example gets an id of its own"

completes "CRLF and comments are kept" "version: 1\r\nid: main # ours\r\n# state: x\r\n$scope\r\n" \
  "version: 1\r\nid: main # ours\r\n$state\r\n# state: x\r\n$scope\r\n"
completes "the last line needs no newline" "version: 1\n$scope\nid: main" "version: 1\n$scope\nid: main\n$state"
quoted="{version: 1, id: main, $scope, state: 'gs://steward-state-4242/state'}"
completes "the right store is recognised in any layout" "$quoted" "$quoted"

echo "{version: 1, id: main, $scope}" >$policy
refused "a layout that cannot be edited" "\`$state\`" "${prepare[@]}"
printf 'version: 1\nid: main\nstate: gs://other/state\n%s\n' "$scope" | tee "$HOME/before" >$policy
refused "another store" "names the store gs://other/state" "${prepare[@]}"
cmp "$HOME/before" $policy

echo 'name = "second"' >deploy/project/terraform.tfvars
completes "the store follows the input name" "id: main\nversion: 1\n$scope\n" "id: main\n${state/steward/second}\nversion: 1\n$scope\n"
echo 'region = "europe-west1"' >deploy/project/prepared.auto.tfvars
quietly "${prepare[@]}" --dry-run
expect "a run with no --region keeps the last one's" 1 "$(grep -c '^+ gcloud builds submit.*_IMAGE=europe-west1-' "$HOME/quiet.log")"

cp "$HOME/example.yaml" $policy
curl -fsS -o /dev/null --json '{"name": "second-state-4242", "location": "us"}' "$CONTROL/storage/v1/b"
refused "a new id for a deployment whose own cannot be read" "its id cannot be read" "${prepare[@]}"
