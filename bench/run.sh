#!/usr/bin/env bash
# Builds the agent as the image has it and the simulator, installs Cloud Custodian, and runs the benchmark where only
# loopback exists.
# Usage: bench/run.sh [CASE...] [--agent BINARY] [--simulator BINARY] [--scale FACTOR] [--timeout SECONDS]
# Needs Linux, Python 3.11 and the right to make a network namespace. The cases with a topic also need Java, and
# STEWARD_PUBSUB_EMULATOR_JAR must name the jar of Google's Pub/Sub emulator.
set -euo pipefail
root=$(realpath "$(dirname "$0")/..")

venv=${STEWARD_TOOLS:-$HOME/.cache/steward-tools}/bench
[[ -x $venv/bin/python ]] || python3 -m venv "$venv"
"$venv/bin/pip" install --quiet --disable-pip-version-check --requirement "$root/bench/requirements.txt"

needs_build=true
for argument in "$@"; do
  case $argument in --agent | --agent=* | --help | -h) needs_build=false ;; esac
done
if [[ -z ${STEWARD_BINARY:-} ]] && $needs_build; then
  (cd "$root" && cargo build --locked --release)
  flags=$(sed -n 's/^ENV RUSTFLAGS="\(.*\)"$/\1/p' "$root/Dockerfile")
  (cd "$root" && RUSTFLAGS=$flags cargo build --locked --profile image --no-default-features --features mimalloc)
  target=$(cd "$root" && realpath "${CARGO_TARGET_DIR:-target}")
  set -- --agent "$target/image/steward" --simulator "$target/release/steward" "$@"
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unshare --net --map-root-user env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME="$scratch" TMPDIR="$scratch" \
  STEWARD_BINARY="${STEWARD_BINARY:-}" STEWARD_PUBSUB_EMULATOR_JAR="${STEWARD_PUBSUB_EMULATOR_JAR:-}" \
  sh -c 'ip link set lo up && exec "$@"' sh "$venv/bin/python" -B "$root/bench/main.py" "$@"
