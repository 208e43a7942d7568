"""Writes profiles in the formats of other tools, into a folder.

`scope-profiler export KIND --help` lists the options of a kind.
"""

from __future__ import annotations

import argparse
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..base.terminal import printable
from ..export import TABLES
from ..export.files import KINDS, export
from ..export.view import WEIGHTS
from ..results.profile import ProfilingResults
from .common import CommandError, open_runs
from .filters import add_filters, chosen_ranks
from .plot_options import add_data_arguments, export_data
from .values import percentage, positive


def add_arguments(parser: argparse.ArgumentParser) -> None:
    kinds = parser.add_subparsers(title="kinds", metavar="KIND", required=True)

    def kind(name: str, summary: str, ranks: str = "all") -> argparse.ArgumentParser:
        sub = kinds.add_parser(
            name, help=summary, description=f"Writes {summary}.", allow_abbrev=False
        )
        sub.set_defaults(_kind=name, _parser=sub)
        sub.add_argument("files", nargs="+", metavar="FILE", help="profiles, or patterns with *")
        sub.add_argument("-o", "--output", required=True, metavar="DIR", help="made if need be")
        sub.add_argument("--label", action="append", help="names a run; once for each file")
        add_filters(sub, ranks)
        return sub

    _add_stack_kinds(kind)
    kind("chrome-trace", "the timeline with message arrows, for Perfetto")
    kind("otf2", "the timeline with MPI records, for Vampir and other readers of OTF2")
    kind("cube", "totals by call path and thread, for Cube")
    add = kind("json", "the whole profile as JSON, which every command reads").add_argument
    add("--gzip", action="store_true", help="write profile.json.gz")
    add("--indent", type=int, metavar="N", help="indent by N spaces (default: one line)")
    for name, title in ("csv", "CSV"), ("parquet", "Parquet"):
        add = kind(name, f"tables of totals, calls, messages and samples as {title}").add_argument
        help = f"any of: {' '.join(TABLES)}, or a module's (default: all that the profile has)"
        add("--tables", nargs="+", metavar="TABLE", help=help)
    add_data_arguments(kind("plot-data", "the numbers behind the plots"))


def _add_stack_kinds(kind: Callable[..., argparse.ArgumentParser]) -> None:
    def stack_kind(name: str, summary: str) -> Any:
        add = kind(name, summary, "the first, or all with --sum-ranks").add_argument
        add("--sum-ranks", action="store_true", help="add the ranks up")
        help = (
            "the time of regions, sampled CPU time, or bytes: allocated, live at the peak, never "
            "freed (default: regions, or what was sampled if the program has none of its own)"
        )
        add("--weight", choices=WEIGHTS, type=lambda word: word.replace("-", "_"), help=help)
        if name in ("prof", "flamegraph"):
            help = "one entry for each region, whatever its callers"
            add("--no-call-paths", dest="call_paths", action="store_false", help=help)
        return add

    stack_kind("prof", "a file per rank for pstats, SnakeViz and gprof2dot")
    add = stack_kind("flamegraph", "a flame graph per rank as SVG")
    add("--width", type=positive, default=1200, metavar="PX", help="in pixels (default: 1200)")
    help = "leave out what has a smaller share of the whole (default: 0.1)"
    add(
        "--threshold",
        type=lambda word: percentage(word) / 100,
        default=0.001,
        metavar="PERCENT",
        help=help,
    )
    help = "keep that width, and do not scale to the page"
    add("--fixed-width", dest="scalable", action="store_false", help=help)
    stack_kind("folded", "folded stacks per rank, for flame graph tools")
    stack_kind("speedscope", "each thread's calls, for speedscope")


def _write(runs: list[ProfilingResults], arguments: argparse.Namespace) -> list[Path]:
    kind, options = arguments._kind, vars(arguments)
    if kind == "plot-data":
        return export_data(runs, arguments)
    name = "flamegraph" if kind == "flamegraph" else "profile"
    if options.get("weight") not in (None, "regions"):
        name += f"_{arguments.weight}"
    name += ".json.gz" if options.get("gzip") else KINDS[kind][0]
    path = os.path.join(arguments.output, name)
    return export(kind, options | {"profiling_data": runs, "filepath": path, "verbose": False})


def run(arguments: argparse.Namespace) -> int:
    if os.path.exists(arguments.output) and not os.path.isdir(arguments.output):
        raise CommandError(f"{arguments.output} is not a folder")
    runs = open_runs(arguments.files, arguments.label)
    arguments.ranks = chosen_ranks(arguments.ranks, max(results.num_ranks for results in runs))
    try:
        written = _write(runs, arguments)
    except (ValueError, ImportError) as error:
        raise CommandError(error) from None
    for file in written:
        print(printable(str(file)))
    return 0
