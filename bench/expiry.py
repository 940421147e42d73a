"""What it costs a sweep to delete the results that have expired from a folder."""

import shutil
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from fixtures import HEAD, LABELS, VM, team_ids
from processes import Agent, Options, Simulator, check
from table import Table

DAYS = 410
KEPT_DAYS = 400


def expiry(options: Options) -> Table:
    """A sweep with a folder store that holds 410 days of 1,000 projects, against deleting as many files directly."""
    projects, today = team_ids(options.scaled(1000)), datetime.now(UTC).date()
    days = [str(today - timedelta(days=ago)) for ago in range(1, DAYS + 1)]
    kept, expired = days[:KEPT_DAYS], days[KEPT_DAYS:]
    with Simulator(options, [{"id": "shop", "vms": [VM]}]) as simulator, Agent(simulator, LABELS) as agent:
        results = Path(agent.state.name, str(HEAD["id"]), "results")
        fill(results, days, projects)
        start = time.monotonic()
        agent.sweep()
        seconds, peak_mib = time.monotonic() - start, agent.peak_mib()
        check(not any((results / day).exists() for day in expired), "expired results stayed")
        check(all(len(list((results / day).iterdir())) == len(projects) for day in kept), "results went too early")
    with tempfile.TemporaryDirectory() as folder:
        fill(Path(folder, "results"), expired, projects)
        start = time.monotonic()
        shutil.rmtree(Path(folder, "results"))
        directly = time.monotonic() - start
    table = Table(["Results", "Expired", "Seconds of the sweep", "Seconds to delete as many", "Ratio", "Peak MiB"])
    table.add(DAYS * len(projects), len(expired) * len(projects), seconds, directly, seconds / directly, peak_mib)
    return table


def fill(results: Path, days: list[str], projects: list[str]) -> None:
    """Only the names decide what expires, so the files are empty."""
    for day in days:
        (results / day).mkdir(parents=True)
        for project in projects:
            (results / day / f"060000.000000={project}=0-0-0-0-0.json.gz").touch()
