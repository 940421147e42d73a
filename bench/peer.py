"""The cost of an event against Cloud Custodian's."""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from fixtures import LABELS, UNLIMITED, Json
from journal import as_update
from measure import check_labelled
from processes import Agent, Options, Simulator, check, pubsub_message, scratch_file
from table import Table

WARM_UP = 5
STARTS = 5


@dataclass(frozen=True)
class Run:
    first_event_ms: float
    each_event_ms: float
    peak_mib: float


def against_custodian(options: Options) -> Table:
    """CPU and memory against Cloud Custodian, with `setLabels` done at once and slow."""
    table = Table(["Measure", "Custodian", "Steward", "Ratio"])

    def compare(measure: str, theirs: float, ours: float) -> None:
        table.add(measure, theirs, ours, f"1/{theirs / ours:.1f}")

    with Simulator(options, [{"id": "shop"}], operation_ms=1) as simulator:
        shipped = run_custodian(simulator, "shipped", options.scaled(40), cache_client=False)
        starts = range(options.scaled(STARTS))
        theirs = median(run_custodian(simulator, f"cold{n}", 1, cache_client=False).first_event_ms for n in starts)
        ours = median(run_steward(simulator, f"first{n}", 1, at_once=1).first_event_ms for n in starts)
        compare("CPU ms from start to the first event done", theirs, ours)
        for speed in ("done", "slow"):
            simulator.control("POST", "settings", {"slow_set_labels": speed == "slow"})
            cached = run_custodian(simulator, f"cached-{speed}", options.scaled(1000), cache_client=True)
            for at_once in (16, 1):
                run = run_steward(simulator, f"{speed}{at_once}", options.scaled(2000), at_once)
                measure = f"CPU ms an event, `setLabels` {speed}, {at_once} at a time"
                compare(f"{measure}; Custodian's client cached", cached.each_event_ms, run.each_event_ms)
                if (speed, at_once) == ("done", 16):
                    update = run_steward(simulator, "update", options.scaled(2000), at_once, has_makers=False)
                    compare(f"{measure}, no maker; client cached", cached.each_event_ms, update.each_event_ms)
                    compare(f"{measure}; Custodian as shipped", shipped.each_event_ms, run.each_event_ms)
                    compare(
                        "Peak MiB: Steward with 16 events at once, Custodian with one", shipped.peak_mib, run.peak_mib
                    )
    return table


def run_steward(simulator: Simulator, name: str, count: int, at_once: int, has_makers: bool = True) -> Run:
    first, *entries = (it if has_makers else as_update(it) for it in simulator.new_vms(name, WARM_UP + count))
    # As the module runs the service for events. Each VM's entry names its maker, so no selector has to free it.
    rules: Json = {**LABELS, **UNLIMITED, "safe_to_write": None}
    if not has_makers:
        rules["labels"] = [{**LABELS["labels"][0], "terraform": "enforce"}]
    agent = Agent(simulator, rules, in_bucket=True, environment={"STEWARD_ACCEPT": "events"})
    with ThreadPoolExecutor(at_once) as pool, agent:
        agent.handle(first)
        after_first = agent.cpu_seconds()
        list(pool.map(agent.handle, entries[:-count]))
        warm = agent.cpu_seconds()
        list(pool.map(agent.handle, entries[-count:]))
        run = Run(after_first * 1e3, (agent.cpu_seconds() - warm) * 1e3 / count, agent.peak_mib())
    check_labelled(simulator, ["shop"])
    return run


def run_custodian(simulator: Simulator, name: str, count: int, cache_client: bool) -> Run:
    """Custodian cannot copy a VM's labels, so it gets less to do: a disk's own event, and fixed labels."""
    from c7n_gcp.mu import PolicyHandlerTemplate

    entries = simulator.entries({"create_disk": {"name": name, "count": WARM_UP + count}})
    messages = [pubsub_message(entry) for entry in entries]
    job = Path(scratch_file({"endpoint": simulator.url, "cache_client": cache_client, "messages": messages}))
    folder = Path(tempfile.mkdtemp())
    (folder / "function.py").write_text(PolicyHandlerTemplate)
    metadata = simulator.url.removeprefix("http://")
    environment = {
        **os.environ,
        "GCE_METADATA_HOST": metadata,
        "GCE_METADATA_IP": metadata,
        "NO_GCE_CHECK": "true",
        "AWS_EC2_METADATA_DISABLED": "true",
        "GOOGLE_CLOUD_PROJECT": "shop",
        "FUNCTION_SIGNATURE_TYPE": "event",
    }
    with (folder / "log").open("w") as log:
        command = [sys.executable, str(Path(__file__).resolve().with_name("custodian.py")), str(job)]
        timeout = simulator.options.timeout_seconds
        done = subprocess.run(command, cwd=folder, env=environment, stdout=log, stderr=log, timeout=timeout)
    simulator.control("POST", "settle")
    worked = done.returncode == 0 and simulator.unlabelled_disks(["shop"]) == 0
    check(worked, f"Custodian did not label its disks: {(folder / 'log').read_text()[-3000:]}")
    costs = json.loads(job.read_text())
    cpu = costs["cpu"]
    return Run(cpu[0] * 1e3, (cpu[-1] - cpu[WARM_UP - 1]) * 1e3 / count, costs["peak_kib"] / 1024)
