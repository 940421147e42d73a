"""The module's topic and subscriptions: Google's emulator takes what the agent publishes, and this delivers it."""

import base64
import http.client
import json
import os
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from fixtures import Json
from processes import Agent, Simulator, check, compact, pubsub_message

TOPIC = "projects/ops/topics/commands"
SUBSCRIPTION = "projects/ops/subscriptions/commands"
CONCURRENCY = {"events": 128, "commands": 16}
FIRST_BACKOFF_SECONDS = 10
LONGEST_BACKOFF_SECONDS = 600
POLL_SECONDS = 0.1


@dataclass
class Traffic:
    seconds: float = 0
    commands: int = 0
    refusals: int = 0


class Emulator:
    def __init__(self) -> None:
        jar = os.environ.get("STEWARD_PUBSUB_EMULATOR_JAR", "")
        check(os.path.isfile(jar), "STEWARD_PUBSUB_EMULATOR_JAR does not name the jar of Google's Pub/Sub emulator")
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.host = f"127.0.0.1:{self.port}"
        with tempfile.NamedTemporaryFile("w+") as log, open(log.name) as output:
            command = ["java", "-jar", jar, "--host=127.0.0.1", f"--port={self.port}"]
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
            deadline, said = time.monotonic() + 60, ""
            while "Server started" not in said and self.process.poll() is None and time.monotonic() < deadline:
                time.sleep(POLL_SECONDS)
                said += output.read()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()

    def call(self, method: str, path: str, body: Json) -> Json:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)
        connection.request(method, f"/v1/{path}", compact(body), {"content-type": "application/json"})
        response = connection.getresponse()
        answer = response.read()
        connection.close()
        check(response.status == 200, f"the emulator refused {path}: {answer[:500]!r}")
        return json.loads(answer)

    def take(self) -> list[Json]:
        request = {"maxMessages": 1000, "returnImmediately": True}
        received = self.call("POST", f"{SUBSCRIPTION}:pull", request).get("receivedMessages", [])
        if received:
            self.call("POST", f"{SUBSCRIPTION}:acknowledge", {"ackIds": [it["ackId"] for it in received]})
        return [json.loads(base64.b64decode(it["message"]["data"])) for it in received]


class Deployment:
    """One instance of each service, with the module's concurrency and deadline, and a bucket between them."""

    def __init__(self, simulator: Simulator, emulator: Emulator, rules: Json) -> None:
        emulator.call("PUT", TOPIC, {})
        emulator.call("PUT", SUBSCRIPTION, {"topic": TOPIC})
        self.emulator = emulator
        self.timeout_seconds = 2 * simulator.options.timeout_seconds
        self.slots = {route: threading.Semaphore(slots) for route, slots in CONCURRENCY.items()}
        self.agents: dict[str, Agent] = {}
        for route, slots in CONCURRENCY.items():
            environment = {
                "PUBSUB_EMULATOR_HOST": emulator.host,
                "STEWARD_COMMANDS_TOPIC": TOPIC,
                "STEWARD_ACCEPT": route,
                "STEWARD_MAX_REQUESTS": str(slots),
            }
            self.agents[route] = Agent(simulator, rules, in_bucket=True, environment=environment)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for agent in self.agents.values():
            agent.__exit__()

    def drain(self, events: Sequence[Json] = (), commands: Sequence[Json] = (), deliveries: int = 1) -> Traffic:
        """Delivers these at once, and all the commands that follow. A refusal comes again after 10 s, doubling.

        Each message is acknowledged `deliveries` times, as when Pub/Sub repeats one.
        """
        start, traffic, acknowledged = time.monotonic(), Traffic(), []
        deadline = start + self.timeout_seconds
        refusals: list[str] = []

        def deliver(route: str, message: Json) -> None:
            backoff = FIRST_BACKOFF_SECONDS
            while time.monotonic() < deadline:
                # Cloud Run keeps a request waiting while the instance is full.
                with self.slots[route]:
                    status, _ = self.agents[route].request("POST", f"/{route}", {"message": pubsub_message(message)})
                    self.agents[route].disconnect()
                if status == 200:
                    acknowledged.append(time.monotonic())
                    return
                refusals.append(route)
                time.sleep(backoff)
                backoff = min(2 * backoff, LONGEST_BACKOFF_SECONDS)

        threads: list[threading.Thread] = []
        waiting = [("events", event) for event in events] + [("commands", command) for command in commands]
        is_busy = True
        while (waiting or is_busy) and time.monotonic() < deadline:
            for route, message in waiting * deliveries:
                traffic.commands += route == "commands"
                threads.append(threading.Thread(target=deliver, args=(route, message), daemon=True))
                threads[-1].start()
            time.sleep(POLL_SECONDS)
            is_busy = any(thread.is_alive() for thread in threads)
            waiting = [("commands", command) for command in self.emulator.take()]
        check(len(acknowledged) == len(threads) and not waiting, "not every message was acknowledged in time")
        traffic.seconds, traffic.refusals = max(acknowledged) - start, len(refusals)
        return traffic
