#!/usr/bin/env bash
# Builds the Dockerfile with buildah and no registry, runs the image against the simulator, and asks it for /health.
#
#   scripts/check-image.sh [PROFILE]      a cargo profile: image (the default), release or dev
#
# Needs root on Debian. The build stage's base is this machine's /usr and Rust toolchain, and the runtime's is its
# glibc and CA certificates, so this checks the Dockerfile's steps and not the default base images.
set -euo pipefail
cd "$(dirname "$0")/.."
source .ci/isolation.sh
profile=${1:-image}

if ! is_isolated; then
  need buildah buildah
  need jq jq
  cargo fetch --locked --target "$(rustc --print host-tuple)"
  target=$(cargo metadata --locked --no-deps --format-version 1 | jq -r .target_directory)
  mkdir -p "$target"
  isolate bash scripts/check-image.sh "$profile" "$(rustc --print sysroot)" "${CARGO_HOME:-$HOME/.cargo}" "$target"
  exit
fi
enter
toolchain=$2 cargo_home=$3 target=$4

export BUILDAH_ISOLATION=chroot CONTAINERS_STORAGE_CONF=$HOME/storage.conf
printf '[storage]\ndriver = "vfs"\ngraphroot = "%s/graph"\nrunroot = "%s/run"\n' "$HOME" "$HOME" >"$CONTAINERS_STORAGE_CONF"

# base NAME [BUILDAH CONFIG OPTION...] makes an image of the folder $HOME/NAME.
base() {
  local name=$1 container
  shift
  container=$(buildah from scratch)
  buildah copy --quiet "$container" "$HOME/$name" /
  buildah config "$@" "$container"
  buildah commit --quiet --rm "$container" "localhost/$name" >/dev/null
}

mkdir -p "$HOME"/build/{usr,tmp,etc}
for folder in bin lib lib64; do ln -s "usr/$folder" "$HOME/build/$folder"; done
cp -a /etc/alternatives "$HOME/build/etc/"
base build --env "PATH=$toolchain/bin:/usr/bin" --env "CARGO_HOME=$cargo_home" --env CARGO_NET_OFFLINE=true

mkdir "$HOME/runtime"
ldd "$HOME/bin/steward" | grep -o '/[^ ]*' | xargs cp --parents --dereference -t "$HOME/runtime" /etc/ssl/certs/ca-certificates.crt
base runtime --env PATH=/usr/local/bin

buildah build --pull-never --tag localhost/steward \
  --build-arg BUILD_IMAGE=localhost/build --build-arg RUNTIME_IMAGE=localhost/runtime --build-arg "PROFILE=$profile" \
  --volume /usr:/usr:ro --volume "$toolchain:$toolchain:ro" --volume "$cargo_home:$cargo_home" --volume "$target:/src/target" .

image=$(buildah inspect --type image localhost/steward | jq .OCIv1.config)
mapfile -t entrypoint < <(jq -r '.Entrypoint[]' <<<"$image")
mapfile -t arguments < <(jq -r '.Cmd[]' <<<"$image")
container=$(buildah from --pull-never localhost/steward)

help=$(buildah run "$container" -- "${entrypoint[@]}" --help)
expect "the image has serve and doctor, and no simulator" "doctor serve" \
  "$(awk '$1 ~ /^(serve|doctor|sim|demo)$/ { print $1 }' <<<"$help" | sort | xargs)"

# As on Cloud Run: the file is mounted read-only, the store is elsewhere, and K_SERVICE and PORT are set.
install -D -m 644 tests/clients/steward.yaml "$HOME/policy/steward.yaml"
install -d -m 777 "$HOME/state"
start_simulator --world tests/clients/world.yaml
start image "http://$AGENT_ADDRESS/health" buildah run --volume "$HOME/policy:/etc/steward:ro" \
  --volume "$HOME/state:/var/lib/steward" --env STEWARD_STATE=/var/lib/steward \
  --env K_SERVICE=steward --env "PORT=${AGENT_ADDRESS#*:}" --env "STEWARD_API_ENDPOINT=$SIM" \
  "$container" -- "${entrypoint[@]}" "${arguments[@]}"
# buildah does not pass signals on. The namespace is this script's own, so the listener is the image's process.
process=$(ss -Hltnp "sport = :${AGENT_ADDRESS#*:}" | grep -oP 'pid=\K[0-9]+')
started+=("$process")

expect "/health answers" 200 "$(curl -s -o /dev/null -w '%{http_code}' "http://$AGENT_ADDRESS/health")"
expect "the agent is not root" 65532 "$(awk '$1 == "Uid:" { print $2 }' "/proc/$process/status")"
expect "a sweep makes its changes" true "$(sweep | jq '.totals.applied > 0')"
