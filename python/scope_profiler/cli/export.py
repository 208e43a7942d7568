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
from ..export.functions import (
    WEIGHTS,
    export_chrome_trace,
    export_cube,
    export_flamegraph_svg,
    export_folded,
    export_json,
    export_otf2,
    export_prof,
    export_speedscope,
    export_tables,
)
from ..results.profile import ProfilingResults
from .common import CommandError, open_runs
from .filters import add_filters, chosen_ranks
from .plot_options import add_data_arguments, export_data
from .values import percentage, positive

# Writes one kind, and returns the files.
Exporter = Callable[[list[ProfilingResults], argparse.Namespace], list[Path]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    kinds = parser.add_subparsers(title="kinds", metavar="KIND", required=True)

    def kind(
        name: str, summary: str, write: Exporter, ranks: str = "all"
    ) -> argparse.ArgumentParser:
        sub = kinds.add_parser(
            name, help=summary, description=f"Writes {summary}.", allow_abbrev=False
        )
        sub.set_defaults(_write=write, _parser=sub)
        sub.add_argument("files", nargs="+", metavar="FILE", help="profiles, or patterns with *")
        sub.add_argument("-o", "--output", required=True, metavar="DIR", help="made if need be")
        sub.add_argument("--label", action="append", help="names a run; once for each file")
        add_filters(sub, ranks)
        return sub

    _add_stack_kinds(kind)
    summary = "the timeline with message arrows, for Perfetto"
    kind("chrome-trace", summary, _calling(export_chrome_trace, "profile.trace.json"))
    summary = "the timeline with MPI records, for Vampir and other readers of OTF2"
    kind("otf2", summary, _calling(export_otf2, "profile.otf2"))
    kind("cube", "totals by call path and thread, for Cube", _calling(export_cube, "profile.cubex"))
    add = kind("json", "the whole profile as JSON, which every command reads", _json).add_argument
    add("--gzip", action="store_true", help="write profile.json.gz")
    add("--indent", type=int, metavar="N", help="indent by N spaces (default: one line)")
    for name, title in ("csv", "CSV"), ("parquet", "Parquet"):
        write = _calling(export_tables, f"profile.{name}", "tables")
        add = kind(
            name, f"tables of totals, calls, messages and samples as {title}", write
        ).add_argument
        help = f"any of: {' '.join(TABLES)}, or a module's (default: all that the profile has)"
        add("--tables", nargs="+", metavar="TABLE", help=help)
    add_data_arguments(kind("plot-data", "the numbers behind the plots", export_data))


def _add_stack_kinds(kind: Callable[..., argparse.ArgumentParser]) -> None:
    def stack_kind(name: str, summary: str, function: Any, file: str, *options: str) -> Any:
        write = _calling(function, file, "sum_ranks", "weight", *options)
        add = kind(name, summary, write, "the first, or all with --sum-ranks").add_argument
        add("--sum-ranks", action="store_true", help="add the ranks up")
        help = (
            "the time of regions, sampled CPU time, or bytes: allocated, live at the peak, never "
            "freed (default: regions, or what was sampled if the program has none of its own)"
        )
        add("--weight", choices=WEIGHTS, type=lambda word: word.replace("-", "_"), help=help)
        if "call_paths" in options:
            help = "one entry for each region, whatever its callers"
            add("--no-call-paths", dest="call_paths", action="store_false", help=help)
        return add

    summary = "a file per rank for pstats, SnakeViz and gprof2dot"
    stack_kind("prof", summary, export_prof, "profile.prof", "call_paths")
    summary = "a flame graph per rank as SVG"
    options = "call_paths", "width", "threshold", "scalable"
    add = stack_kind("flamegraph", summary, export_flamegraph_svg, "flamegraph.svg", *options)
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
    summary = "folded stacks per rank, for flame graph tools"
    stack_kind("folded", summary, export_folded, "profile.folded")
    summary = "each thread's calls, for speedscope"
    stack_kind("speedscope", summary, export_speedscope, "profile.speedscope.json")


def _calling(function: Callable[..., list[Path]], file: str, *options: str) -> Exporter:
    """`options` are the arguments that the function takes besides the filters."""

    def write(runs: list[ProfilingResults], arguments: argparse.Namespace) -> list[Path]:
        given = {name: vars(arguments)[name] for name in ("ranks", "include", "exclude", *options)}
        is_sampled = given.get("weight") not in (None, "regions")
        name = file.replace(".", f"_{given['weight']}.", 1) if is_sampled else file
        return function(runs, os.path.join(arguments.output, name), verbose=False, **given)

    return write


def _json(runs: list[ProfilingResults], arguments: argparse.Namespace) -> list[Path]:
    file = "profile.json.gz" if arguments.gzip else "profile.json"
    return _calling(export_json, file, "indent")(runs, arguments)


def run(arguments: argparse.Namespace) -> int:
    """An exporter gets `arguments.ranks` as a list of numbers, or None."""
    if os.path.exists(arguments.output) and not os.path.isdir(arguments.output):
        raise CommandError(f"{arguments.output} is not a folder")
    runs = open_runs(arguments.files, arguments.label)
    arguments.ranks = chosen_ranks(arguments.ranks, max(results.num_ranks for results in runs))
    try:
        written = arguments._write(runs, arguments)
    except (ValueError, ImportError) as error:
        raise CommandError(error) from None
    for file in written:
        print(printable(str(file)))
    return 0
