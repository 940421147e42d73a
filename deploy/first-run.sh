#!/usr/bin/env bash
# Tries an enforcing deployment on one small VM in a test project, and prints what passed.
set -euo pipefail

usage() {
  cat <<'TEXT'
Usage: deploy/first-run.sh --project PROJECT --zone ZONE [OPTION...]

  --label KEY        a label that a rule copies to disks (default: team)
  --labels K=V,...   more labels for the VM, so that your rules select it (default: env=prod)
  --dns-zone NAME    projects/P/managedZones/Z, in which a rule makes a record with the VM's name
  --no-schedule      no snapshot rule selects the VM
  --subnet NAME      the VM's subnet, if the project has no default network
  --timeout SECONDS  how long to wait for each result (default: 300)
  --yes              do not ask first
TEXT
}

fail() {
  echo "error: $*" >&2
  exit 1
}

project='' zone='' label=team labels=env=prod dns_zone='' subnet='' timeout=300 has_schedule=true asks=true
while (($#)); do
  case $1 in
    --*=*) set -- "${1%%=*}" "${1#*=}" "${@:2}" && continue ;;
    --project) project=${2:-} && shift ;;
    --zone) zone=${2:-} && shift ;;
    --label) label=${2:-} && shift ;;
    --labels) labels=${2:-} && shift ;;
    --dns-zone) dns_zone=${2:-} && shift ;;
    --subnet) subnet=${2:-} && shift ;;
    --timeout) timeout=${2:-} && shift ;;
    --no-schedule) has_schedule=false ;;
    --yes) asks=false ;;
    -h | --help) usage && exit ;;
    *) fail "$1 is not an option. See --help." ;;
  esac
  shift || true
done
[[ -n $project && -n $zone ]] || fail "--project and --zone are needed. See --help."
[[ $timeout =~ ^[1-9][0-9]*$ ]] || fail "--timeout needs a number of seconds."
if [[ -n $dns_zone ]]; then
  [[ $dns_zone =~ ^projects/([^/]+)/managedZones/([^/]+)$ ]] || fail "write --dns-zone as projects/P/managedZones/Z."
  in_dns_zone=(--project="${BASH_REMATCH[1]}" --zone="${BASH_REMATCH[2]}")
fi
command -v gcloud >/dev/null || fail "gcloud is not installed."
export CLOUDSDK_CORE_PROJECT=$project CLOUDSDK_COMPUTE_ZONE=$zone CLOUDSDK_CORE_DISABLE_PROMPTS=1

# Everything that is deleted is found by this name, so nothing else can have it.
vm=steward-check-$(od -An -N5 -tx1 /dev/urandom | tr -d ' \n')
results=()
failures=0

disk() { gcloud compute disks describe "$vm" --format="value($1)"; }
label_is() { [[ $(disk "labels.$label") == "$1" ]]; }
has_a_schedule() { [[ -n $(disk resourcePolicies) ]]; }
records() { gcloud dns record-sets list "${in_dns_zone[@]}" --filter="name~$vm" --format="value($1)" --verbosity=error; }
has_its_record() { [[ $(records rrdatas) == *"$address"* ]]; }
has_no_record() { left=$(records name) && [[ -z $left ]]; }

# check WHAT COMMAND...
check() {
  local what=$1 began=$SECONDS
  shift
  echo "Waiting until $what." >&2
  until "$@"; do
    if ((SECONDS - began >= timeout)); then
      results+=("FAILED  $what")
      failures=$((failures + 1))
      return 1
    fi
    sleep 3
  done
  results+=("passed  $what, within $((SECONDS - began)) s")
}

delete_what_is_left() {
  local found name type status=0
  found=$(gcloud compute instances list --zones="$zone" --format='value(name)') || status=1
  if [[ $found == *"$vm"* ]]; then
    gcloud compute instances delete "$vm" || status=1
  fi
  found=$(gcloud compute snapshots list --format='value(name,sourceDisk.basename())') || status=1
  while read -r name _; do
    gcloud compute snapshots delete "$name" || status=1
  done < <(grep -F "$vm" <<<"$found")
  [[ -n $dns_zone ]] || return $status
  found=$(records name,type) || status=1
  # The agent may be deleting the same records, so the list decides.
  while read -r name type; do
    gcloud dns record-sets delete "$name" --type="$type" "${in_dns_zone[@]}" || true
  done < <(grep -F "$vm" <<<"$found")
  has_no_record && return $status
}

finish() {
  local status=$?
  trap '' INT TERM
  if ! delete_what_is_left; then
    results+=("FAILED  the clean-up. Delete what has $vm in its name")
    status=1
  fi
  echo
  ((${#results[@]} == 0)) || printf '%s\n' "${results[@]}"
  ((status == 0 && failures == 0)) || fail "the first run did not pass. docs/deployment.md says where to look."
}

[[ -z $dns_zone ]] || records name >/dev/null || fail "cannot read $dns_zone."
cat <<TEXT
This makes the e2-micro VM $vm in $project, $zone, with a 10 GB disk, no external address
and no service account. It deletes the VM, its records and any snapshot of it again, even if a step fails.
A snapshot schedule that Steward makes for it stays, because other disks share it.
TEXT
if $asks; then
  read -r -p "Go on? [y/N] " answer || true
  [[ ${answer:-} == [yY]* ]] || fail "nothing was made."
fi

trap finish EXIT
trap 'exit 1' INT TERM
address=$(gcloud compute instances create "$vm" --machine-type=e2-micro --boot-disk-size=10GB --no-address --no-service-account \
  --no-scopes --shielded-secure-boot --labels="${labels:+$labels,}$label=first" ${subnet:+"--subnet=$subnet"} \
  --format='value(networkInterfaces[0].networkIP)')

if check "the disk has the VM's label" label_is first; then
  gcloud compute instances add-labels "$vm" --labels="$label=second"
  check "the disk follows a change of the label" label_is second || true
fi
if $has_schedule; then
  check "the disk has a snapshot schedule" has_a_schedule || true
fi
if [[ -z $dns_zone ]]; then
  results+=("skipped the record, since there is no --dns-zone")
elif check "the VM has a record" has_its_record; then
  gcloud compute instances delete "$vm"
  check "the record has gone with the VM" has_no_record || true
fi
