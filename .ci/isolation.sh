# shellcheck shell=bash
# What the steps share; above all `isolate`, which runs a script again with no network but loopback, an empty
# environment and made-up credentials. Source it.

SIM_ADDRESS=127.0.0.1:8089
SIM=http://$SIM_ADDRESS
AGENT_ADDRESS=127.0.0.1:8080

# need COMMAND PACKAGE
need() {
  command -v "$1" >/dev/null || { apt-get update -qq && apt-get install -y -qq --no-install-recommends "$2"; } >/dev/null
}

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# expect WHAT EXPECTED ACTUAL
expect() {
  [[ $3 == "$2" ]] || fail "$1: expected '$2', got '$3'"
  echo "ok: $1"
}

is_isolated() { [[ -n ${STEWARD_ISOLATED:-} ]]; }

# Builds the binary, unless STEWARD_BIN names one.
find_steward() {
  if [[ -z ${STEWARD_BIN:-} ]]; then
    need jq jq
    STEWARD_BIN=$(cargo build --locked --message-format=json-render-diagnostics | jq -r '.executable // empty')
  fi
}

install_cloud_tools() {
  TOOLS=${STEWARD_TOOLS:-$HOME/.cache/steward-tools}/cloud
  if ! [[ -x $TOOLS/bin/terraform && -x $TOOLS/bin/tofu && -x $TOOLS/bin/tflint && -x $TOOLS/bin/gcloud && -d $TOOLS/plugins/registry.terraform.io/hashicorp/time ]]; then
    local verb=create
    [[ -d $TOOLS/conda-meta ]] && verb=install
    micromamba "$verb" -y -q -p "$TOOLS" -c conda-forge \
      terraform opentofu 'terraform-provider-google>=7.33,<8' 'terraform-provider-time>=0.14,<1' tflint google-cloud-sdk
  fi
}

# Installs the last provider in which a boot disk's labels force a replacement, and names its folder in OLD_PLUGINS.
install_old_provider() {
  OLD_PLUGINS=$(dirname "$TOOLS")/provider-7.2/plugins
  [[ -d $OLD_PLUGINS ]] ||
    micromamba create -y -q --no-deps -p "$(dirname "$OLD_PLUGINS")" -c conda-forge terraform-provider-google=7.2.0
}

# isolate [NAME=VALUE...] COMMAND...
# The command gets a scratch folder as HOME, with `steward` on its PATH.
isolate() {
  need ip iproute2
  need jq jq
  need curl curl
  find_steward
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  mkdir "$scratch/bin"
  cp "$STEWARD_BIN" "$scratch/bin/steward"
  local namespaces=(--net)
  ((EUID == 0)) || namespaces+=(--map-root-user)
  unshare "${namespaces[@]}" env -i STEWARD_ISOLATED=1 HOME="$scratch" TOOLS="${TOOLS:-}" \
    PATH="$scratch/bin:${TOOLS:+$TOOLS/bin:}/usr/sbin:/usr/bin:/sbin:/bin" "$@"
}

# The first thing to call inside.
enter() {
  [[ $(ip -json link | jq -r 'map(select(.flags | index("UP"))) | length') == 0 ]] || fail "this is not a new network namespace"
  ip link set lo up
  started=()
  trap 'kill "${started[@]}" 2>/dev/null || true; wait' EXIT
}

# Points Terraform, OpenTofu and gcloud at the local provider and the simulator. The simulator is also their proxy,
# and counts each attempt to reach anything else.
configure_cloud_tools() {
  local registry
  for registry in registry.terraform.io registry.opentofu.org; do
    mkdir -p "$HOME/providers/$registry/hashicorp"
    cp -rs "$TOOLS/plugins/registry.terraform.io/hashicorp"/{google,time} "$HOME/providers/$registry/hashicorp/"
  done
  cat >"$HOME/terraformrc" <<HCL
disable_checkpoint = true
provider_installation {
  filesystem_mirror { path = "$HOME/providers" }
}
HCL
  export HTTP_PROXY=$SIM HTTPS_PROXY=$SIM http_proxy=$SIM https_proxy=$SIM NO_PROXY=127.0.0.1 no_proxy=127.0.0.1
  export GCE_METADATA_ROOT=$SIM_ADDRESS GCE_METADATA_HOST=$SIM_ADDRESS GCE_METADATA_IP=$SIM_ADDRESS
  export TF_CLI_CONFIG_FILE=$HOME/terraformrc TF_IN_AUTOMATION=1 TF_INPUT=0 TF_CLI_ARGS=-no-color
  export CHECKPOINT_DISABLE=1 TFLINT_DISABLE_VERSION_CHECK=1
  export GOOGLE_OAUTH_ACCESS_TOKEN=made-up GOOGLE_COMPUTE_CUSTOM_ENDPOINT=$SIM/compute/v1/ GOOGLE_KMS_CUSTOM_ENDPOINT=$SIM/v1/
  export CLOUDSDK_CONFIG=$HOME/gcloud CLOUDSDK_PYTHON=$TOOLS/bin/python3 CLOUDSDK_AUTH_ACCESS_TOKEN=made-up
  export CLOUDSDK_CORE_CHECK_GCE_METADATA=false CLOUDSDK_CORE_DISABLE_USAGE_REPORTING=true CLOUDSDK_CORE_DISABLE_PROMPTS=1
  export CLOUDSDK_COMPONENT_MANAGER_DISABLE_UPDATE_CHECK=true CLOUDSDK_SURVEY_DISABLE_PROMPTS=true
  export CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE=$SIM/compute/v1/ CLOUDSDK_API_ENDPOINT_OVERRIDES_DNS=$SIM/dns/v1/
  export CLOUDSDK_API_ENDPOINT_OVERRIDES_CLOUDKMS=$SIM/ CLOUDSDK_API_ENDPOINT_OVERRIDES_CONTAINER=$SIM/
  export CLOUDSDK_API_ENDPOINT_OVERRIDES_NOTEBOOKS=$SIM/ CLOUDSDK_API_ENDPOINT_OVERRIDES_SERVICEUSAGE=$SIM/
}

# continue_isolated_with_cloud_tools SCRIPT
# Outside, it runs the calling script again in isolation and exits with its status. Inside, it sets the tools up and
# returns, so the lines after this call only ever run in isolation.
continue_isolated_with_cloud_tools() {
  if ! is_isolated; then
    install_cloud_tools
    isolate bash "$1"
    exit
  fi
  enter
  configure_cloud_tools
}

# start NAME URL COMMAND...
# Runs a server until the script ends, and waits until the URL answers. Its process is then in $!.
start() {
  local name=$1 url=$2
  shift 2
  "$@" >"$HOME/$name.log" 2>&1 &
  started+=($!)
  for _ in {1..600}; do
    curl -fs -o /dev/null "$url" && return
    kill -0 $! 2>/dev/null || break
    sleep 0.1
  done
  fail "$name did not start: $(cat "$HOME/$name.log")"
}

# start_simulator [ARGUMENT...]
start_simulator() { start simulator "$SIM/_sim/" steward sim --listen "$SIM_ADDRESS" "$@"; }

# start_agent POLICY
# Each agent gets a new store, in the scratch folder.
start_agent() {
  start agent "http://$AGENT_ADDRESS/health" steward serve --config "$1" --listen "$AGENT_ADDRESS" --api-endpoint "$SIM" \
    --state "$(mktemp -d -p "$HOME")"
}

# Prints the answer to a sweep.
sweep() { curl -fsS -m 120 -d '{"command":"sweep"}' "http://$AGENT_ADDRESS/commands"; }

# Returns once every audit entry has been delivered and acted on.
settle() { curl -fsS -m 120 -X POST -o /dev/null "$SIM/_sim/settle"; }

expect_no_stray_request() { expect "nothing tried to reach another host" 0 "$(curl -fsS "$SIM/_sim/" | jq .tripwire)"; }

# complete_examples FOLDER
# Gives a copy of `deploy` an id and a store, as prepare.sh would in the project with the number 4242.
complete_examples() { sed -i 's|^id: set-by-prepare$|id: example\nstate: gs://steward-state-4242/state|' "$1"/*/steward.yaml; }

# world_with_module_grants POLICY
# Prints the clients' world, in which the agent has exactly what the Terraform module would grant for that file.
world_with_module_grants() {
  cp -r infra/modules/access "$HOME/access"
  TF_VAR_policy=$(cat "$1") terraform -chdir="$HOME/access" apply -auto-approve -var 'key_regions=["us-central1"]' >/dev/null
  cat tests/clients/world.yaml
  echo "agent: $(terraform -chdir="$HOME/access" output -json grants | jq -c '{grants: map({on, permissions})}')"
}
