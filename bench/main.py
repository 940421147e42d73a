"""Runs the benchmark's cases and prints a Markdown table for each. Start it with run.sh."""

import argparse
import os
import socket
import sys
import time
from collections.abc import Callable
from http.client import HTTPException
from pathlib import Path
from subprocess import TimeoutExpired

from deployed import full_schedule, large_projects, late_primary, scale_out, slow_rewraps
from events import api_calls, burst, time_to_compliance
from evidence import evidence
from expiry import expiry
from isolation import dns_outage, neighbours, pattern
from journal import journal_calls, undo
from marks import migration
from memory import large_event, large_vms, many_snapshots
from peer import against_custodian
from processes import Options, VoidError
from recovery import brake_notice, send_and_wait
from report import stored_report
from sweeps import crowded_zone, equal_commands, first_sweep, one_project, repair
from table import Table
from webhook import webhook

CASES: dict[str, Callable[[Options], Table]] = {
    "scale-out": scale_out,
    "rewraps": slow_rewraps,
    "late-primary": late_primary,
    "full-schedule": full_schedule,
    "large-projects": large_projects,
    "brake-notice": brake_notice,
    "send-wait": send_and_wait,
    "expiry": expiry,
    "first-sweep": first_sweep,
    "repair": repair,
    "zone": crowded_zone,
    "migration": migration,
    "project": one_project,
    "commands": equal_commands,
    "large-vms": large_vms,
    "snapshots": many_snapshots,
    "large-event": large_event,
    "dns-outage": dns_outage,
    "neighbours": neighbours,
    "webhook": webhook,
    "pattern": pattern,
    "peer": against_custodian,
    "calls": api_calls,
    "latency": time_to_compliance,
    "burst": burst,
    "journal": journal_calls,
    "undo": undo,
    "evidence": evidence,
    "report": stored_report,
}


def read_arguments() -> tuple[list[str], Options]:
    parser = argparse.ArgumentParser(
        prog="bench/run.sh",
        epilog="cases:\n" + "\n".join(f"  {name:16}{case.__doc__}" for name, case in CASES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("cases", nargs="*", metavar="CASE", help="all of them by default")
    parser.add_argument("--agent", type=Path, help="the binary to measure; by default a new build, as the image has it")
    parser.add_argument(
        "--simulator", type=Path, help="the binary that simulates Google; with --agent, the same by default"
    )
    parser.add_argument("--scale", type=float, default=1, help="multiplies the sizes; try 0.01 for a quick trial")
    parser.add_argument("--timeout", type=int, default=900, metavar="SECONDS", help="the limit on a start or a sweep")
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"no such case: {', '.join(sorted(unknown))}; there are {', '.join(CASES)}")
    if not (0 < arguments.scale <= 2 and 0 < arguments.timeout <= 3600):
        parser.error("--scale must be above 0 and at most 2, and --timeout from 1 to 3600")
    agent = arguments.agent or Path(os.environ.get("STEWARD_BINARY", ""))
    simulator = arguments.simulator or agent
    for binary in (agent, simulator):
        if not (binary.is_file() and os.access(binary, os.X_OK)):
            parser.error(f"{binary} is not an executable file")
    options = Options(agent.resolve(), simulator.resolve(), arguments.scale, arguments.timeout)
    return arguments.cases or list(CASES), options


def main() -> None:
    names, options = read_arguments()
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("run this in a network namespace that has only loopback: use bench/run.sh")
    void = []
    for name in names:
        print(f"## {name}\n", flush=True)
        start = time.monotonic()
        try:
            print(CASES[name](options))
        except (VoidError, OSError, HTTPException, TimeoutExpired) as error:
            print(f"The case is void: {error}")
            void.append(name)
        print(f"\nThe case took {time.monotonic() - start:.0f} s, with its set-up.\n", flush=True)
    if void:
        sys.exit(f"void: {', '.join(void)}")


if __name__ == "__main__":
    main()
