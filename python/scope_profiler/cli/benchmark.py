"""Times repeated runs of a program, checks its results, and says whether to keep a change.

scope-profiler benchmark run solver.toml --label before
scope-profiler benchmark run solver.toml --label after
scope-profiler benchmark compare .scope-profiler/solver/before .scope-profiler/solver/after

The exit status is 1 if the correctness command fails, or the candidate is rejected.
"""

from __future__ import annotations

import argparse
from typing import Any

from ..base.terminal import printable
from ..base.words import duration
from ..benchmark import compare_benchmarks, load_config, run_benchmark
from ..render.documents import finite
from .common import print_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)
    help = "run the benchmark of a TOML file, and write its manifest"
    running = actions.add_parser("run", help=help, description=help, allow_abbrev=False)
    running.set_defaults(action=_run)
    running.add_argument("config", metavar="CONFIG", help="a TOML file with a table [benchmark]")
    help = "names these runs, and replaces earlier ones of that name (default: %(default)s)"
    running.add_argument("--label", default="candidate", metavar="TEXT", help=help)
    help = "keep a candidate that is correct, and faster beyond the threshold and the noise"
    comparing = actions.add_parser("compare", help=help, description=help, allow_abbrev=False)
    comparing.set_defaults(action=_compare)
    comparing.add_argument("baseline", metavar="BASELINE", help="a benchmark.json, or its folder")
    comparing.add_argument("candidate", metavar="CANDIDATE", help="that of the changed program")
    for action in running, comparing:
        action.add_argument("--json", action="store_true", help="print JSON, for scripts")


def _times(label: str, stats: dict[str, Any]) -> str:
    median, mean, stdev = (duration(stats[key]) for key in ("median", "mean", "stdev"))
    return f"{label}: median {median}, mean {mean} ± {stdev} over {stats['count']} runs"


def _show(arguments: argparse.Namespace, document: dict[str, Any], *lines: str) -> None:
    if arguments.json:
        print_json(finite(document))
    else:
        print(*map(printable, lines), sep="\n")


def _run(arguments: argparse.Namespace) -> bool:
    manifest = run_benchmark(load_config(arguments.config), arguments.label)
    check = manifest["correctness"]
    verdict = (check["failure"] or "passed") if check["configured"] else "is not set"
    _show(
        arguments,
        manifest,
        _times(f"{manifest['name']}, {manifest['label']}", manifest["total_time_seconds"]),
        f"The correctness command {verdict}",
        f"Wrote {manifest['manifest_path']}",
    )
    return bool(check["passed"])


def _compare(arguments: argparse.Namespace) -> bool:
    verdict = compare_benchmarks(arguments.baseline, arguments.candidate)
    _show(
        arguments,
        verdict,
        _times(f"Baseline  {verdict['baseline']['label']}", verdict["baseline"]["stats"]),
        _times(f"Candidate {verdict['candidate']['label']}", verdict["candidate"]["stats"]),
        f"Speedup {verdict['speedup']:.3g}, noise ±{duration(verdict['noise_seconds'])}",
        *(f"Note: {note}" for note in verdict["notes"]),
        f"{verdict['decision'].capitalize()}: {verdict['reason']}",
    )
    return bool(verdict["decision"] == "keep")


def run(arguments: argparse.Namespace) -> int:
    return 0 if arguments.action(arguments) else 1
