#!/usr/bin/env bash
# Holds the Terraform module and the examples against the code, and formats, validates, lints and tests them.
set -euo pipefail
cd "$(dirname "$0")/../.."
source .ci/isolation.sh

continue_isolated_with_cloud_tools .ci/steps/30-module.sh
start_simulator --world tests/clients/world.yaml

steward permissions --output json | diff -u infra/modules/access/needs.json - ||
  fail "the module's roles or sink filter differ from what the code needs; run scripts/generate-needs.sh"
for policy in deploy/*/steward.yaml infra/tests/policy.yaml; do
  steward validate --config "$policy"
done
inputs() { grep -oP '^variable "\K\w+' "$1" | grep -vx policy | sort | xargs; }
for example in deploy/{organization,project}; do
  expect "$example has every input of the module" "$(inputs infra/variables.tf)" "$(inputs "$example/variables.tf")"
  expect "and passes each one on" "$(inputs infra/variables.tf)" \
    "$(sed -n '/^module/,/^}/p' "$example/main.tf" | grep -oP '^  (\w+) += .*var\.\1\b' | awk '{print $1}' | sort | xargs)"
done
terraform fmt -check -diff -recursive infra deploy tests/clients

# Each tool gets a copy, because each writes a lock file that the other would reject.
for tool in terraform tofu; do
  mkdir "$HOME/$tool"
  git ls-files -z --cached --others --exclude-standard infra deploy | xargs -0 cp --parents -t "$HOME/$tool"
  complete_examples "$HOME/$tool/deploy"
done
tflint --chdir="$HOME/terraform" --recursive
for root in infra deploy/organization deploy/project; do
  echo "-- $root"
  terraform -chdir="$HOME/terraform/$root" init -backend=false >/dev/null
  terraform -chdir="$HOME/terraform/$root" validate
  terraform -chdir="$HOME/terraform/$root" test
  # OpenTofu cannot read mocks from a folder, and its init loads the tests.
  rm -r "$HOME/tofu/$root/tests"
  tofu -chdir="$HOME/tofu/$root" init -backend=false >/dev/null
  tofu -chdir="$HOME/tofu/$root" validate
done
expect_no_stray_request
