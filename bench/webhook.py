"""What a webhook that is slow or busy costs a sweep's writes."""

import os
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from fixtures import LABELS, VM, team_ids, teams
from processes import Agent, Options, Simulator, check
from table import Table

VARIABLE = "BENCH_WEBHOOK"
# No VM has `owner`, so every project has a digest.
RULES = {"labels": [{**LABELS["labels"][0], "keys": ["team", "owner"], "required": True}]}
NOTIFY = {"notify": [{"name": "chat", "webhook_env": VARIABLE, "format": "slack"}]}


@dataclass(frozen=True)
class Call:
    time: float
    body: bytes


@contextmanager
def receiver(status: int, seconds: float, then: int | None = None) -> Iterator[list[Call]]:
    """A webhook on loopback, for the agents that start meanwhile. `then` is its answer after the first."""
    calls: list[Call] = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            answer = then if calls and then else status
            calls.append(Call(time.monotonic(), self.rfile.read(int(self.headers["Content-Length"]))))
            time.sleep(seconds)
            # The agent is killed once its writes are done.
            with suppress(OSError):
                self.send_response_only(answer)
                self.send_header("Content-Length", "0")
                self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        os.environ[VARIABLE] = f"http://127.0.0.1:{server.server_port}/"
        try:
            yield calls
        finally:
            del os.environ[VARIABLE]
            server.shutdown()


def webhook(options: Options) -> Table:
    """Labelling a disk in each of 200 projects, whose digests go to a webhook that is slow or answers 429."""
    projects, without_rule = options.scaled(200), 0.0
    table = Table(["Webhook", "Disks", "Seconds until all are labelled", "Times those with no rule"])
    for name, status, delay in [("no rule", 0, 0), ("takes 3 s", 200, 3), ("answers 429", 429, 0)]:
        with (
            receiver(status, delay) as calls,
            ThreadPoolExecutor(1) as pool,
            Simulator(options, [teams(projects, VM)], operation_ms=0, latency_ms=50) as simulator,
            Agent(simulator, {**RULES, **(NOTIFY if status else {})}) as agent,
        ):
            start = time.monotonic()
            pool.submit(agent.sweep)
            while agent.log.read_text().count('"change applied"') < projects:
                check(time.monotonic() < start + options.timeout_seconds, "the sweep did not finish")
                time.sleep(0.05)
            seconds = time.monotonic() - start
            check(simulator.unlabelled_disks(team_ids(projects)) == 0, "not every disk was labelled")
            while status and not calls:
                check(time.monotonic() < start + seconds + 10, "the webhook was never called")
                time.sleep(0.05)
        without_rule = without_rule or seconds
        table.add(name, projects, seconds, seconds / without_rule)
    return table
