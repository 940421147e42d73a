"""What the journal adds to an event, and what undoing it costs. The store is the simulator's bucket."""

import os
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from itertools import product
from statistics import median

from fixtures import BUCKET, DNS, HEAD, HUB, LABELS, SNAPSHOTS, UNLIMITED, VM, Json, team_ids, teams
from processes import Agent, Options, Simulator, check, scratch_file
from table import Table

STORE_DELAY_MS = 500


def journal_calls(options: Options) -> Table:
    """The calls to the store that an event waits for, alone and 64 at a time."""
    table = Table(["Calls for", "Events at a time", "Calls waited for", "Objects an event", "Lists an event"])
    for has_makers, (at_once, count) in product([False, True], [(1, options.scaled(10)), (64, options.scaled(640))]):
        rules: Json = {**LABELS, **SNAPSHOTS, **DNS, **UNLIMITED}
        if not has_makers:
            rules |= {policy: [{**rules[policy][0], "terraform": "enforce"}] for policy in ["labels", "snapshots"]}
        with (
            Simulator(options, [teams(16), HUB], operation_ms=0) as simulator,
            Agent(simulator, rules, in_bucket=True) as agent,
            ThreadPoolExecutor(at_once) as pool,
        ):
            by_project = [simulator.new_vms("web", count // 16 + 2, project=project) for project in team_ids(16)]
            for of_project in by_project:
                agent.handle(of_project.pop())
            entries = [entry for same_number in zip(*by_project, strict=True) for entry in same_number][:count]
            if not has_makers:
                entries = [as_update(entry) for entry in entries]
            delay = {"api": "storage", "lasting": True, "effect": {"delay_ms": STORE_DELAY_MS}}
            simulator.control("POST", "fault", delay)
            simulator.control("DELETE", "counts")
            waits = list(pool.map(lambda entry: milliseconds_for(agent, entry), entries))
            calls = simulator.control("GET", "counts")["by_permission"]
        objects, lists = (calls.get(f"storage.objects.{verb}", 0) / count for verb in ["create", "list"])
        table.add(
            "journal and makers" if has_makers else "journal", at_once, median(waits) / STORE_DELAY_MS, objects, lists
        )
    return table


def as_update(entry: Json) -> Json:
    """An entry that leads to the same writes, and says nothing of who made the VM."""
    return {**entry, "protoPayload": {**entry["protoPayload"], "methodName": "v1.compute.instances.update"}}


def milliseconds_for(agent: Agent, entry: Json) -> float:
    start = time.monotonic()
    check(agent.handle(entry)["totals"]["applied"] == 3, "not every change was made")
    return (time.monotonic() - start) * 1e3


def undo(options: Options) -> Table:
    """Undoing 100,000 label writes in 100 projects: planned on the command line, and applied by the agent."""
    projects, each = options.scaled(100), 1000
    changes, since = projects * each, datetime.now(UTC).isoformat()
    corrected = {"labels": [{**LABELS["labels"][0], "keys": ["owner"]}], **UNLIMITED}
    table = Table(["Run", "Changes", "Seconds", "Peak MiB"])
    with Simulator(options, [teams(projects, {**VM, "count": each})], operation_ms=0) as simulator:
        with Agent(simulator, {**LABELS, **UNLIMITED}, in_bucket=True) as agent:
            check(agent.sweep()[-1]["totals"]["applied"] == changes, "not every disk was labelled")

        flags = ["--config", scratch_file({**HEAD, **corrected}), "--state", f"gs://{BUCKET}", "--since", since]
        with tempfile.TemporaryFile() as output:
            start = time.monotonic()
            process = subprocess.Popen([options.agent, "undo", *flags, "--api-endpoint", simulator.url], stdout=output)
            _, status, usage = os.wait4(process.pid, 0)
            output.seek(0)
            check(status == 0 and f"Changes: {changes} planned".encode() in output.read(), "the plan was not whole")
        table.add("`steward undo`", changes, time.monotonic() - start, usage.ru_maxrss / 1024)

        with Agent(simulator, corrected, in_bucket=True) as agent:
            start = time.monotonic()
            answer = agent.request("POST", "/commands", {"command": "undo", "since": since, "apply": True})[1]
            check(answer["outcome"] == "done", str(answer)[:2000])
            table.add("`steward send undo --apply`", changes, time.monotonic() - start, agent.peak_mib())
        check(simulator.unlabelled_disks(team_ids(projects)) == changes, "some labels were left")
    return table
