"""What comes after a failure that passes: a brake's notice, and the totals of `send --wait`."""

import json
import os
import subprocess
import time

from fixtures import BUCKET, HEAD, LABELS, VM, Json, team_ids, teams
from measure import check_labelled
from processes import Options, Simulator, check, scratch_file
from subscriptions import FIRST_BACKOFF_SECONDS, POLL_SECONDS, TOPIC, Deployment, Emulator
from table import Table
from webhook import NOTIFY, receiver


def brake_notice(options: Options) -> Table:
    """A sweep sets a brake, and the webhook answers its notice with one 503."""
    vms = {**VM, "count": 5, "disks": [{"labels": {"team": "other"}}]}
    rules = {**LABELS, **NOTIFY, "limits": {"max_overwrites": 2}}
    with (
        receiver(503, 0, then=200) as calls,
        Simulator(options, [{"id": "shop", "vms": [vms]}]) as simulator,
        Emulator() as emulator,
        Deployment(simulator, emulator, rules) as deployment,
    ):
        deployment.drain(commands=[{"command": "sweep", "project": "shop"}])
    tries = [call.time for call in calls if b"A brake is on" in call.body]
    check(len(tries) == 2, f"the notice was tried {len(tries)} times")
    seconds = tries[1] - tries[0]
    table = Table(["Case", "Seconds to the second try", "Seconds that the subscription forces", "Ratio"])
    table.add("One 503 on a brake's notice", seconds, FIRST_BACKOFF_SECONDS, seconds / FIRST_BACKOFF_SECONDS)
    return table


def send_and_wait(options: Options) -> Table:
    """`send sweep --wait` over 50 projects. Each part is delivered twice, and the first receipts meet a 503."""
    count = options.scaled(50)
    with (
        Simulator(options, [teams(count, VM)], latency_ms=50) as simulator,
        Emulator() as emulator,
        Deployment(simulator, emulator, LABELS) as deployment,
    ):
        simulator.control("POST", "fault", {"method": "PUT", "path": "receipts", "times": 8, "effect": {"status": 503}})
        with start_send(simulator, emulator) as send:
            commands: list[Json] = []
            while not commands and send.poll() is None:
                time.sleep(POLL_SECONDS)
                commands = emulator.take()
            check(bool(commands), "`send` published nothing")
            start = time.monotonic()
            traffic = deployment.drain(commands=commands, deliveries=2)
            output, _ = send.communicate()
            seconds = time.monotonic() - start
        refused = simulator.control("GET", "counts")["by_status"].get("503", 0)
        check_labelled(simulator, team_ids(count))
    result = json.loads(output)["result"]
    check(refused > 0, "no receipt met a 503")
    check((result["outcome"], result["applied"]) == ("done", count), f"`send` ended with {result}")
    table = Table(["Case", "Writes", "Writes that it reports", "Seconds", "Seconds of the work", "Ratio"])
    table.add("`send --wait`", count, result["applied"], seconds, traffic.seconds, seconds / traffic.seconds)
    return table


def start_send(simulator: Simulator, emulator: Emulator) -> subprocess.Popen[bytes]:
    options = simulator.options
    where = ["--config", scratch_file({**HEAD, **LABELS}), "--state", f"gs://{BUCKET}", "--api-endpoint", simulator.url]
    how = ["--commands-topic", TOPIC, "--wait", "--timeout", str(options.timeout_seconds), "--output", "json"]
    environment = {**os.environ, "PUBSUB_EMULATOR_HOST": emulator.host}
    command = [str(options.agent), "send", "sweep", *where, *how]
    return subprocess.Popen(command, stdout=subprocess.PIPE, env=environment)
