"""What the stored report of a large organization costs. The results are copies of a real sweep's, with other names."""

import gzip
import json
import re
import tempfile
from pathlib import Path

from fixtures import EVERY_POLICY, HEAD, HUB, UNLIMITED, neglected_teams, team_ids
from processes import Agent, Options, Simulator, check, compact, run_measured, scratch_file
from table import Table

MAX_PEAK_MIB = 500
MAX_PAGE_MB = 20
TEMPLATE = "template-project"
# In report mode the sweep repairs nothing, so its result has every problem.
RULES = {**EVERY_POLICY, **UNLIMITED, "mode": "report"}


def stored_report(options: Options) -> Table:
    """The stored report of `first-sweep`'s 100,000 VMs, before any is repaired."""
    ids = team_ids(options.scaled(1000))
    table = Table([f"{100 * len(ids):,} VMs in {len(ids):,} projects", "Problems", "Seconds", "Peak MiB", "MB"])
    with tempfile.TemporaryDirectory() as state:
        problems = store_results(options, Path(state), ids)
        flags = ["--stored", "--config", scratch_file({**HEAD, **RULES}), "--state", state]
        for ending in ("html", "csv"):
            out = Path(state, f"report.{ending}")
            seconds, peak_mib = run_measured(options, "report", *flags, "--out", str(out))
            table.add(ending.upper(), problems, seconds, peak_mib, out.stat().st_size / 1e6)
            check(peak_mib < MAX_PEAK_MIB, f"it took {MAX_PEAK_MIB} MiB or more\n\n{table}")
        check(Path(state, "report.html").stat().st_size < MAX_PAGE_MB * 1e6, f"the page is too large\n\n{table}")
        with Path(state, "report.csv").open() as lines:
            check(sum(1 for _ in lines) > problems, "the report lacks some of the problems")
    return table


def store_results(options: Options, state: Path, ids: list[str]) -> int:
    """Sweeps one project, stores a copy of its result for each of `ids`, and returns how many problems those have."""
    project = {**neglected_teams(1), "id": TEMPLATE}
    del project["count"]
    with Simulator(options, [project, HUB]) as simulator, Agent(simulator, RULES) as agent:
        agent.sweep()
        paths = Path(agent.state.name).glob("*/results/*/*")
        swept = {path.relative_to(agent.state.name): gzip.decompress(path.read_bytes()).decode() for path in paths}
    problems = 0
    for path, text in swept.items():
        (state / path.parent).mkdir(parents=True, exist_ok=True)
        result = json.loads(text)
        if result["content"]["project"] != TEMPLATE:
            if result["content"]["project"] is None:
                result["content"]["projects_found"] = [*ids, HUB["id"]]
            (state / path).write_bytes(gzip.compress(compact(result)))
            continue
        problems = len(result["content"]["rows"]) * len(ids)
        for number, name in enumerate(ids):
            copy = with_own_addresses(text.replace(TEMPLATE, name), number)
            (state / str(path).replace(TEMPLATE, name)).write_bytes(gzip.compress(copy.encode(), compresslevel=1))
    check(problems >= 4 * 100 * len(ids), "the sweep found too few problems")
    return problems


def with_own_addresses(text: str, number: int) -> str:
    return re.sub(r"\b10\.\d+\.\d+\.(\d+)\b", rf"10.{number // 256}.{number % 256}.\1", text)
