"""The simulator and the agent as processes, and what the kernel knows of their cost."""

import base64
import http.client
import json
import os
import re
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from fixtures import BUCKET, HEAD, VM, Json

MIB = 1 << 20
MAX_DELIVERIES = 20
# No call log, no waiting audit entries, and room for every record.
QUIET = {"keep_calls": 0, "keep_events": 0, "rrsets_per_zone": 1_000_000}


@dataclass(frozen=True)
class Options:
    agent: Path
    simulator: Path
    scale: float
    timeout_seconds: int

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.scale))


class VoidError(Exception):
    """A figure for work that was not done is no figure."""


def check(condition: bool, what: str) -> None:
    if not condition:
        raise VoidError(what)


def scratch_file(content: Json) -> str:
    with tempfile.NamedTemporaryFile("w", delete=False) as file:
        json.dump(content, file)
        return file.name


def run_measured(options: Options, *arguments: str) -> tuple[float, float]:
    """The seconds and the peak MiB of a command. The peak is polled, since `wait4` would count this process's too."""
    start, peak_kib = time.monotonic(), 0
    with subprocess.Popen([str(options.agent), *arguments], stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and time.monotonic() - start < options.timeout_seconds:
            found = re.search(r"^VmHWM:\s+(\d+) kB", Path(f"/proc/{process.pid}/status").read_text(), re.MULTILINE)
            peak_kib = int(found[1]) if found else peak_kib
            time.sleep(0.005)
        process.kill()
    check(process.returncode == 0, f"`{arguments[0]}` was not complete, or not in time")
    return time.monotonic() - start, peak_kib / 1024


class Server:
    """A `steward` command that listens on loopback, with its output in a file."""

    def __init__(self, options: Options, binary: Path, *arguments: str, environment: Mapping[str, str] = {}) -> None:
        self.options = options
        self.local = threading.local()
        self.log = Path(scratch_file(None))
        with self.log.open("w") as log:
            command = [str(binary), *arguments, "--listen", "127.0.0.1:0"]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env={**os.environ, **environment})
        try:
            self.port = self.wait_for_port()
        except BaseException:
            self.__exit__()
            raise
        self.url = f"http://127.0.0.1:{self.port}"

    def wait_for_port(self) -> int:
        deadline = time.monotonic() + self.options.timeout_seconds
        while not (found := re.search(r"listening on http://127\.0\.0\.1:(\d+)\D", self.log.read_text())):
            check(self.process.poll() is None and time.monotonic() < deadline, f"no start: {self.log.read_text()}")
            time.sleep(0.005)
        return int(found[1])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        self.log.unlink()

    def request(self, method: str, path: str, body: Json = None) -> tuple[int, Json]:
        if not hasattr(self.local, "connection"):
            timeout = self.options.timeout_seconds + 10
            self.local.connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=timeout)
        self.local.connection.request(method, path, None if body is None else compact(body))
        response = self.local.connection.getresponse()
        return response.status, json.loads(response.read() or "null")

    def disconnect(self) -> None:
        """Closes this thread's connection. Its next request opens another."""
        self.local.connection.close()

    def cpu_seconds(self) -> float:
        """User and system time of all its threads, including those that have ended."""
        # The id that clock_getcpuclockid(3) gives, which Python does not wrap.
        return time.clock_gettime((~self.process.pid << 3) | 2)

    def peak_mib(self) -> float:
        return self.memory_mib("VmHWM")

    def memory_mib(self, field: str = "VmRSS") -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        found = re.search(rf"^{field}:\s+(\d+) kB", status, re.MULTILINE)
        if not found:
            raise VoidError("the process has ended")
        return int(found[1]) / 1024


class Simulator(Server):
    def __init__(self, options: Options, projects: list[Json], **settings: Json) -> None:
        world = scratch_file({"projects": projects, "buckets": [BUCKET], "settings": {**QUIET, **settings}})
        super().__init__(options, options.simulator, "sim", "--world", world)

    def control(self, method: str, route: str, body: Json = None) -> Json:
        status, answer = self.request(method, f"/_sim/{route}", body)
        check(status == 200, f"{route}: {answer}"[:2000])
        return answer

    def entries(self, step: Json) -> list[Json]:
        """Plays a step, and returns the entries that say that something has finished."""
        self.control("POST", "settings", {"keep_events": 100_000})
        self.control("POST", "step", step)
        entries = self.control("GET", "events")
        self.control("POST", "settings", {"keep_events": 0})
        return [entry for entry in entries if entry.get("operation", {}).get("last") and is_insert(entry)]

    def new_vms(self, name: str, count: int, **fields: Json) -> list[Json]:
        return self.entries({"create_vm": {**VM, "name": name, "count": count, **fields}})

    def unlabelled_disks(self, projects: Iterable[str]) -> int:
        query = "aggregated/disks?filter=labels.team!%3Dshop&fields=items/*/disks/name"
        lists = (self.control("GET", f"read/compute/v1/projects/{project}/{query}") for project in projects)
        return sum(len(scope.get("disks", [])) for found in lists for scope in found["items"].values())


class Agent(Server):
    """With JSON logging on, as on Cloud Run. Its store is the simulator's bucket, or else a folder of its own."""

    def __init__(
        self, simulator: Simulator, rules: Json, *, in_bucket: bool = False, environment: Mapping[str, str] = {}
    ) -> None:
        options, config = simulator.options, scratch_file({**HEAD, **rules})
        flags = ["--api-endpoint", simulator.url, "--log-format", "json", "--deadline", str(options.timeout_seconds)]
        self.state = tempfile.TemporaryDirectory()
        store = f"gs://{BUCKET}" if in_bucket else self.state.name
        arguments = ["serve", "--config", config, "--state", store, *flags]
        super().__init__(options, options.agent, *arguments, environment=environment)

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        self.state.cleanup()

    def push(self, entry: Json) -> tuple[int, Json]:
        return self.request("POST", "/events", {"message": pubsub_message(entry)})

    def handle(self, entry: Json) -> Json:
        status, answer = self.push(entry)
        check(status == 200 and answer["outcome"] in ("done", "ignore"), str(answer)[:2000])
        return answer

    def sweep(self, **fields: Json) -> list[Json]:
        """Delivers a sweep again while it is refused, as Pub/Sub would, and returns every answer."""
        answers: list[Json] = []
        deadline = time.monotonic() + self.options.timeout_seconds
        while len(answers) < MAX_DELIVERIES and time.monotonic() < deadline:
            status, answer = self.request("POST", "/commands", {"command": "sweep", **fields})
            answers.append(answer)
            if status == 200:
                check(answer["outcome"] == "done", str(answer)[:2000])
                return answers
        raise VoidError(f"a sweep was refused {len(answers)} times: {answers[-1]}"[:2000])


def is_insert(entry: Json) -> bool:
    return bool(entry["protoPayload"]["methodName"].endswith(".insert"))


def compact(content: Json) -> bytes:
    return json.dumps(content, separators=(",", ":")).encode()


def pubsub_message(entry: Json) -> dict[str, str]:
    return {"data": base64.b64encode(compact(entry)).decode(), "messageId": "1"}
