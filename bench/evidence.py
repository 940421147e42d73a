"""What a year's evidence of backups costs. The results are copies of a real sweep's, with other dates and names."""

import csv
import gzip
import json
import tempfile
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from fixtures import HEAD, SNAPSHOTS, UNLIMITED, VM, Json
from processes import MIB, Agent, Options, Simulator, check, compact, run_measured, scratch_file
from table import Table

DAYS = 365
# These stand in a template for the project, and for the day of the sweep and the two before it.
PROJECT = "template-project"
DAY_MARKS = ["@today@", "@yesterday@", "@earlier@"]


def evidence(options: Options) -> Table:
    """A year of daily results for 100,000 disks in 100 projects, and a fortnight's for as many in one."""
    table = Table(["Projects", "Disks", "Days", "MiB stored", "Seconds", "Peak MiB"])
    swept, shared = swept_project(options)
    for projects, each, days in [(options.scaled(100), 1000, DAYS), (1, options.scaled(100_000), 14)]:
        ids = [f"team-{number}" for number in range(projects)]
        dates = [datetime.now(UTC).date() - timedelta(days=ago) for ago in range(days, 0, -1)]
        with tempfile.TemporaryDirectory() as state:
            results = Path(state, str(HEAD["id"]), "results")
            store(results, template_of({**shared, "projects_found": ids}), ["_shared"], dates)
            store(results, template_of(with_disks(swept, each)), ids, dates)
            size = sum(path.stat().st_size for path in results.glob("*/*"))
            table.add(projects, projects * each, days, size / MIB, *measure(options, state, dates, projects * each))
    return table


def swept_project(options: Options) -> tuple[Json, Json]:
    """What a sweep stores for a project with one disk that is backed up, and for the scope."""
    world = [{"id": PROJECT, "disks": [{"name": "data", "age_hours": 9999, "snapshots": 1, "labels": VM["labels"]}]}]
    with Simulator(options, world) as simulator, Agent(simulator, {**SNAPSHOTS, **UNLIMITED}) as agent:
        agent.sweep()
        paths = [next(Path(agent.state.name).glob(f"*/results/*/*={name}=*")) for name in [PROJECT, "_shared"]]
        swept, shared = (json.loads(gzip.decompress(path.read_bytes()))["content"] for path in paths)
    return swept, shared


def with_disks(result: Json, count: int) -> Json:
    (disk,) = result["disks"]
    check(disk["backup"]["state"] == "fresh", "the sweep found no backup")
    taken = [f"{mark}T03:10:00Z" for mark in reversed(DAY_MARKS)]
    same = {**disk, "last_snapshot": taken[-1], "backup": {**disk["backup"], "taken": taken}}
    disks = [{**same, "resource": f"{disk['resource']}-{number}", "id": str(number)} for number in range(count)]
    return {**result, "disks": disks, "cases": {it["resource"]: result["cases"][disk["resource"]] for it in disks}}


def template_of(result: Json) -> bytes:
    swept = f"{DAY_MARKS[0]}T06:00:00Z"
    return compact({"format": 1, "content": {**result, "began": swept, "finished": swept}})


def store(results: Path, template: bytes, subjects: list[str], dates: list[date]) -> None:
    def store_day(day: date) -> None:
        text, folder = template, results / str(day)
        for ago, mark in enumerate(DAY_MARKS):
            text = text.replace(mark.encode(), str(day - timedelta(days=ago)).encode())
        folder.mkdir(parents=True, exist_ok=True)
        for subject in subjects:
            packed = gzip.compress(text.replace(PROJECT.encode(), subject.encode()), compresslevel=1)
            (folder / f"060000.000000={subject}=0-0-0-0-0.json.gz").write_bytes(packed)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(store_day, dates))


def measure(options: Options, state: str, dates: list[date], disks: int) -> tuple[float, float]:
    """Seconds and peak MiB."""
    out = Path(state, "evidence.csv")
    flags = ["--config", scratch_file({**HEAD, **SNAPSHOTS}), "--state", state, "--out", str(out)]
    period = ["--from", str(dates[0]), "--to", str(dates[-1])]
    seconds, peak_mib = run_measured(options, "report", "--stored", "--table", "backups", *period, *flags)
    with out.open() as file:
        rows = [(row["fresh_days"], row["longest_gap_hours"]) for row in csv.DictReader(file)]
    check(rows == [(str(len(dates)), "24")] * disks, "not every disk had a backup each day")
    check(peak_mib < 1024, "it took 1 GiB or more")
    return seconds, peak_mib
