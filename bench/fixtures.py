"""The policies and the parts of worlds that the cases share."""

from typing import Any

Json = Any

HEAD = {
    "version": 1,
    "id": "bench",
    "mode": "enforce",
    "scope": {"organization": 123456789012},
    "safe_to_write": 'maker == "unknown"',
}
BUCKET = "bench-state"
UNLIMITED = {"limits": {"reads_per_minute": 10_000_000, "writes_per_minute": 10_000_000}}
LABELS = {"labels": [{"name": "cost", "keys": ["team", "env"], "disks": "all"}]}
SNAPSHOTS = {
    "snapshots": [{"name": "daily", "when": '"env" in labels', "schedule": {"daily": "03:00"}, "retain_days": 14}]
}
PROJECT_LABELS = {
    "labels": [{"name": "cost", "keys": ["team", "env", "cost-center"], "disks": "all", "from": ["vm", "project"]}]
}
RECENT_SNAPSHOTS = {"snapshots": [{**SNAPSHOTS["snapshots"][0], "max_age": "26h"}]}
DNS = {"dns": [{"name": "internal", "zone": "projects/hub/managedZones/corp", "hostname": "{name}.{project}"}]}
KEY = "projects/hub/locations/us-central1/keyRings/main/cryptoKeys/disks"
CMEK = {"cmek": [{"name": "disks", "key": KEY, "rotation_period": "90d", "rewrap": True}]}
FOUR_POLICIES = {**LABELS, **SNAPSHOTS, **DNS, **CMEK}
BASELINE = {"checks": [{"use": "baseline"}]}
EVERY_POLICY = {**FOUR_POLICIES, **PROJECT_LABELS, **RECENT_SNAPSHOTS, **BASELINE}

ZONE = {"name": "corp", "dns_name": "corp.example."}
HUB = {"id": "hub", "dns_zones": [ZONE], "keys": [{"name": "disks", "versions": 2, "rotation_days": 30}]}
VM = {"name": "web", "labels": {"team": "shop", "env": "prod"}}
LABELLED_DISK = {"labels": VM["labels"]}


def teams(count: int, *vms: Json) -> Json:
    """The projects `team-1` and on, each with these VMs."""
    return {"id": "team", "count": count, "vms": list(vms)}


def neglected_teams(count: int) -> Json:
    """Each has 100 realistic VMs and 110 disks, with everything to repair."""
    stale = {"key": "disks", "key_version": 1, "age_hours": 100}
    vms = [
        {**VM, "name": "web", "count": 60, "pad_kb": 4, "disks": [stale]},
        {**VM, "name": "app", "count": 30, "pad_kb": 16, "disks": [stale], "zone": "us-central1-b"},
        {**VM, "name": "db", "count": 10, "pad_kb": 60, "disks": [stale, stale], "zone": "us-central1-c"},
    ]
    return {**teams(count, *vms), "labels": {"cost-center": "retail"}}


def team_ids(count: int) -> list[str]:
    return [f"team-{number}" for number in range(1, count + 1)]
