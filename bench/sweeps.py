"""The time and the bytes that sweeps take."""

import re

from fixtures import (
    DNS,
    EVERY_POLICY,
    FOUR_POLICIES,
    HUB,
    LABELLED_DISK,
    LABELS,
    PROJECT_LABELS,
    RECENT_SNAPSHOTS,
    UNLIMITED,
    VM,
    ZONE,
    neglected_teams,
    team_ids,
    teams,
)
from measure import COST_COLUMNS, check_labelled, idle_sweep_cost, sweep_cost
from processes import MIB, Options, Simulator, check
from table import Table

DEFAULT_READS_PER_SECOND = 1200 / 60
DEFAULT_WRITES_PER_SECOND = 600 / 60


def first_sweep(options: Options) -> Table:
    """100,000 realistic VMs with everything to repair, then the sweep after it."""
    projects, rules = options.scaled(1000), {**EVERY_POLICY, **UNLIMITED}
    with Simulator(options, [neglected_teams(projects), HUB]) as simulator:
        first = sweep_cost(simulator, rules)
        check_labelled(simulator, team_ids(projects))
        disk = simulator.control("GET", f"read/compute/v1/projects/team-{projects}/zones/us-central1-a/disks/web-1")
        check(disk["labels"].get("cost-center") == "retail", "a disk lacks its project's label")
        for method in ("addResourcePolicies", "updateKmsKey"):
            check(first.by_permission[f"compute.disks.{method}"] >= 110 * projects, f"too few calls of {method}")
        check(first.by_permission["dns.changes.create"] > 0, "no record was added")
        second = idle_sweep_cost(simulator, rules)
    table = Table([f"{100 * projects:,} VMs in {projects:,} projects", "Changes", *COST_COLUMNS])
    table.add("The first sweep", first.applied, *first.cells())
    table.add("The next sweep", second.applied, *second.cells())
    return table


def repair(options: Options) -> Table:
    """The bytes that labelling 2,000 and 6,000 disks downloads, against one listing."""
    table = Table(["VMs to repair", *COST_COLUMNS, "Times a full listing", "Times an idle sweep"])
    rules = {**LABELS, **UNLIMITED}
    for count in map(options.scaled, (2000, 6000)):
        with Simulator(options, [teams(1, {**VM, "count": count, "pad_kb": 4})]) as simulator:
            cost = sweep_cost(simulator, rules)
            check_labelled(simulator, team_ids(1))
            idle, listing_mib = idle_sweep_cost(simulator, rules), full_listing_mib(simulator, "team-1")
        table.add(count, *cost.cells(), cost.json_mib / listing_mib, cost.json_mib / idle.json_mib)
    return table


def full_listing_mib(simulator: Simulator, project: str) -> float:
    """The size of a project's VMs and disks with all their fields."""
    simulator.control("DELETE", "counts")
    for collection in ("instances", "disks"):
        path, token = f"/compute/v1/projects/{project}/aggregated/{collection}", ""
        for _ in range(1000):
            token = simulator.request("GET", f"{path}?pageToken={token}")[1].get("nextPageToken", "")
            if not token:
                break
        check(not token, "a list did not end")
    return float(simulator.control("GET", "counts")["reply_bytes"] / MIB)


def crowded_zone(options: Options) -> Table:
    """16 projects of 400 new VMs and a zone of 90,000 record sets, at the default rate limits."""
    projects, each, foreign = team_ids(16), options.scaled(400), options.scaled(90_000)
    hub = {**HUB, "dns_zones": [{**ZONE, "records": [{"name": "host", "count": foreign, "data": ["10.0.0.9"]}]}]}
    with Simulator(options, [teams(len(projects), {**VM, "count": each}), hub]) as simulator:
        cost = sweep_cost(simulator, {**LABELS, **DNS}, projects)
        check_labelled(simulator, projects)
        sets = simulator.control("GET", "read/dns/v1/projects/hub/managedZones/corp/rrsets?fields=rrsets/type")
        added = sum(found["type"] == "A" for found in sets["rrsets"]) - foreign
        check(added == each * len(projects), f"only {added} records were added")
    changes = cost.by_permission["dns.changes.create"]
    reads = sum(count for name, count in cost.by_permission.items() if re.fullmatch(r"dns\..*\.(get|list)", name))
    paced = max(max(each, changes) / DEFAULT_WRITES_PER_SECOND, reads / DEFAULT_READS_PER_SECOND)
    columns = ["Deliveries", "DNS changes", "DNS reads", "Of single names", "Seconds of rate limit used"]
    table = Table(["Case", *COST_COLUMNS, *columns])
    case = f"16 projects of {each:,} VMs, {foreign:,} record sets"
    table.add(case, *cost.cells(), cost.deliveries, changes, reads, cost.dns_name_reads, paced)
    return table


def one_project(options: Options) -> Table:
    """How an idle sweep grows from 2,000 to 20,000 VMs in one project."""
    table = Table(["Compliant VMs", *COST_COLUMNS])
    for count in map(options.scaled, (2000, 20_000)):
        vms = {**VM, "count": count, "disks": [{**LABELLED_DISK, "key": "disks", "age_hours": 100, "snapshots": 1}]}
        rules = {**FOUR_POLICIES, **PROJECT_LABELS, **RECENT_SNAPSHOTS, **UNLIMITED}
        with Simulator(
            options, [{**teams(1, vms), "labels": {"cost-center": "retail"}}, HUB], operation_ms=0
        ) as simulator:
            sweep_cost(simulator, rules)
            runs = [idle_sweep_cost(simulator, rules) for _ in range(3)]
        table.add(count, *sorted(runs, key=lambda run: run.seconds)[1].cells())
    return table


def equal_commands(options: Options) -> Table:
    """One sweep of a project, against 16 equal ones at once."""
    table = Table(["Equal commands", *COST_COLUMNS, "Pages of VMs"])
    vms = {**VM, "count": options.scaled(2000), "pad_kb": 4, "disks": [LABELLED_DISK]}
    # The latency makes sure that all the commands arrive during the first one's work.
    with Simulator(options, [teams(1, vms)], latency_ms=50) as simulator:
        for copies in (1, 16):
            cost = sweep_cost(simulator, LABELS, team_ids(1) * copies)
            table.add(copies, *cost.cells(), cost.by_permission["compute.instances.list"])
    return table
