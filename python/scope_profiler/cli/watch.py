"""Shows where each rank of a running job is, and for how long it has been there.

Like ranks are grouped. The view is renewed until the job ends, and only reads its journals.

The ranks that the others seem to wait for stand out, and come first. They are the first of these:
  1. dead ranks, while others live;
  2. the smallest group that is stalled outside MPI, while others are inside it or finishing;
  3. ranks that still move, as in a polling loop, while as many or more are stalled inside MPI;
  4. the smallest stalled group, if some group is larger.
"""

from __future__ import annotations

import argparse
import json
import os
import sys
import time
from collections.abc import Iterator
from typing import Any

from ..base.terminal import say
from ..base.words import counted, listed
from ..format.journals import Frame, Run, profile_name, run_folders, runs_in
from ..model.job import AT_WORK, Group, Observer, View, main_stack, regions_of
from ..results.files import load
from .common import CommandError, print_json
from .values import seconds

# However slow the file system is, reading takes at most a fifth of the time.
_REST_PER_LOOK = 4


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    help = "the profile that the job will write, or a folder for its newest job (default: .)"
    add("path", nargs="?", default=".", metavar="FILE|DIR", help=help)
    add("--once", action="store_true", help="look once, and exit")
    add("--json", action="store_true", help="print JSON; without --once, one line for each look")
    span: dict[str, Any] = {"type": seconds, "metavar": "SECONDS"}
    add("--interval", default=2.0, help="the time between looks (default: 2)", **span)
    help = "a rank is stalled if it enters or leaves no region for this long (default: 5)"
    add("--stall", default=5.0, help=help, **span)
    add("--run", metavar="ID", help="watch this run, a folder of FILE.journal, and not the newest")


def run(arguments: argparse.Namespace) -> int:
    profile = profile_name(arguments.path)
    job = choose_run(profile, arguments.run)
    if job is None:
        _report_end(profile, arguments)
        return 0
    last = _show(_views(job, arguments), arguments)
    if last is None or not (arguments.once or last.run.exists()):
        _report_end(job.profile, arguments)
    return 0


def choose_run(path: str, run_id: str | None) -> Run | None:
    """Returns None if `path` is the profile of a job that has ended."""
    if not os.path.isdir(path):
        if os.path.isfile(path) and not run_folders(path):
            load(path)
            return None
        chosen = Run(path, run_id)
        if not run_id and (others := chosen.other_ids()):
            say(f"{path} has {counted(len(others), 'older run')}, for --run: {listed(others)}")
        return chosen
    runs = sorted(runs_in(path), key=lambda found: -found.created_ns)
    if not runs:
        raise CommandError(f"no job has journals in {os.path.abspath(path)}")
    if len(runs) > 1:
        say(f"this is the newest job; there are also: {listed([r.profile for r in runs[1:]])}")
    return choose_run(runs[0].profile, run_id)


def _views(job: Run, arguments: argparse.Namespace) -> Iterator[View]:
    """Ends with the job, whose journals then go away unless it has died."""
    observer = Observer(arguments.stall)
    while True:
        began = time.monotonic()
        view = observer.look(job)
        rest = max(arguments.interval, _REST_PER_LOOK * (time.monotonic() - began))
        # The journals may have been removed in the middle of the look.
        if job.exists():
            yield view
            if arguments.once or (view.is_over and view.has("dead")):
                return
            time.sleep(rest)
        if view.is_over or not job.exists():
            if not (later := job.next_part()):
                return
            job = later


def _show(views: Iterator[View], arguments: argparse.Namespace) -> View | None:
    """Returns the last view."""
    view = None
    if arguments.json:
        for view in views:
            _print_document(view_document(view), arguments)
        return view

    from ..model.text import as_text, has_styles, print_sections
    from .job_text import describe

    if sys.stdout.isatty() and os.environ.get("TERM") != "dumb" and not arguments.once:
        from rich.live import Live
        from rich.text import Text

        with Live(auto_refresh=False) as live:
            for view in views:
                text = as_text([describe(view)], is_styled=has_styles(sys.stdout))
                live.update(Text.from_ansi(text), refresh=True)
        return view
    for number, view in enumerate(views):
        if number:
            print()
        print_sections([describe(view)])
        sys.stdout.flush()
    return view


def _report_end(profile: str, arguments: argparse.Namespace) -> None:
    if arguments.json:
        _print_document(ended_document(profile), arguments)
    result = f"its profile is {profile}" if os.path.exists(profile) else "its journals are gone"
    say(f"the job has ended; {result}")


def _print_document(document: dict[str, Any], arguments: argparse.Namespace) -> None:
    if arguments.once:
        print_json(document)
    else:
        print(json.dumps(document), flush=True)


def ended_document(profile: str) -> dict[str, Any]:
    return {"profile": profile, "ended": True, "groups": [], "ranks": []}


def view_document(view: View) -> dict[str, Any]:
    ranks = [rank for group in view.groups for rank in _describe_ranks(view, group)]
    return {
        "profile": view.run.profile,
        "ended": view.is_over,
        "run_id": view.run.id,
        "label": view.run.label or None,
        **{name: view.job_property(name) or None for name in ("job_id", "step_id", "job_name")},
        "time_ns": view.now_ns,
        "start_time_ns": view.run.created_ns,
        "groups": [
            {
                "ranks": [rank.rank for rank in group.ranks],
                "state": group.state,
                "stalled": group.is_stalled,
                "stands_out": group.stands_out,
                "stack": regions_of(main_stack(group.ranks[0])),
            }
            for group in view.groups
        ],
        "ranks": sorted(ranks, key=lambda rank: rank["rank"]),
    }


def _describe_ranks(view: View, group: Group) -> Iterator[dict[str, Any]]:
    def describe(stack: list[Frame]) -> list[dict[str, Any]]:
        return [
            {
                "region": frame.region,
                "seconds": view.seconds_since(frame.since_ns) if group.state in AT_WORK else None,
                "since_ns": frame.since_ns,
                "calls": frame.calls,
            }
            for frame in stack
        ]

    for rank in group.ranks:
        yield {
            "rank": rank.rank,
            "host": rank.host or None,
            "state": group.state,
            "stalled": group.is_stalled,
            "damaged": rank.damaged,
            "exit_status": rank.exit_status if rank.exit_status >= 0 else None,
            "silent_seconds": view.seconds_since(rank.end_ns) if rank.end_ns else None,
            "stack": describe(main_stack(rank)),
            "threads": [
                {"kind": lane.kind, "pid": lane.pid, "tid": lane.tid, "stack": describe(lane.stack)}
                for lane in rank.lanes
                if lane.kind != "main"
            ],
        }
