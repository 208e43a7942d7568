"""What `plot` and `export plot-data` share: their options, and to which kinds they go."""

from __future__ import annotations

import argparse
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..analysis.charts.durations import METRICS
from ..analysis.charts.heatmap import STATISTICS
from ..base.terminal import say
from ..export.plot_data import DATA_FORMATS, STATISTICS_FILE, write_data, write_statistics
from ..export.plot_files import scenes, select, target
from ..model.view import View
from ..render.plotting.kinds import KINDS, PRESETS, kinds_of
from ..results.profile import ProfilingResults
from .common import UsageError
from .values import amount, pattern, positive

_OWN_METRICS = {
    "durations": METRICS,
    "imbalance": STATISTICS,
    "communication_matrix": ("bytes", "messages"),
}


def _depth(word: str) -> int:
    if not word.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a whole number from 0, not {word!r}")
    return int(word)


def _combination(word: str) -> tuple[str, list[str]]:
    name, _, patterns = word.partition("=")
    if not (name and patterns):
        raise argparse.ArgumentTypeError(f"expected NAME=REGEX[,REGEX...], not {word!r}")
    return name, list(map(pattern, patterns.split(",")))


def add_plot_options(parser: argparse.ArgumentParser) -> None:
    several: dict[str, Any] = {"nargs": "+", "action": "extend"}
    count: dict[str, Any] = {"type": positive, "metavar": "N"}
    seconds: dict[str, Any] = {"type": amount, "metavar": "SECONDS"}
    add = parser.add_argument_group("what to show").add_argument
    add("--top-n", **count, help="the N regions with the most time, or first by --sort-by")
    names = "--metric", "--likwid-metric", "--imbalance-metric"
    add(names[0], metavar="NAME", help="a statistic, a counter or its metric, bytes or messages")
    for name in names[1:]:
        add(name, metavar="NAME", help="--metric for this kind alone")
    help = f"a plot of durations for each of: {', '.join(METRICS)}"
    add("--metrics", **several, choices=METRICS, metavar="NAME", help=help)
    help = "orders the bars by name, or by one of those"
    add("--sort-by", choices=["name", *METRICS], metavar="KEY", help=help)
    help = "one bar for the regions that match"
    add("--combine-regions", **several, type=_combination, metavar="NAME=REGEX,...", help=help)
    add("--stack-children", action="store_true", help="split bars into own time and callees")
    add("--exclusive", action="store_true", help="own times in the rank heatmap")
    add("--bins", **count, help="of the histogram (default: 30) and the density (200)")

    add = parser.add_argument_group("timelines").add_argument
    add("--start-time", **seconds, help="from the start of the run")
    add("--end-time", **seconds, help="from the start of the run")
    add("--min-duration", **seconds, help="hide shorter calls")
    add("--collapse-depth", type=_depth, metavar="N", help="hide deeper calls; the outermost is 0")
    add("--aggregate-calls", **count, help="one bar for each N calls of a region")

    add = parser.add_argument_group("scaling and roofline").add_argument
    help = "num_ranks (default), num_nodes, omp_num_threads, total_cores, or a key of the metadata"
    add("--x", dest="x_field", metavar="FIELD", help=help)
    add("--work-per-rank", **several, type=amount, metavar="WORK", help="one for each file")
    add("--peak-flops", type=amount, metavar="GFLOP/S", help="of all the ranks' CPUs together")
    add("--peak-bandwidth", type=amount, metavar="GB/S", help="of all their memory together")
    add("--flops-metric", metavar="NAME", help="default: DP, or else SP")
    add("--bandwidth-metric", metavar="NAME", help="default: that of the memory")


def check_kinds(words: Sequence[str]) -> None:
    for word in words:
        if word not in KINDS and word not in PRESETS:
            raise UsageError(f"no plot {word!r}; `scope-profiler plot list` shows the kinds")


def _options(kind: str, arguments: argparse.Namespace, is_alone: bool) -> dict[str, Any]:
    """Among several kinds, --metric goes to those that have such a metric."""
    options = vars(arguments) | {"combine_regions": dict(arguments.combine_regions or ())}
    takers = [name for name, own in _OWN_METRICS.items() if arguments.metric in own]
    if not is_alone and (kind not in takers if kind in _OWN_METRICS else takers):
        options["metric"] = None
    if kind == "imbalance" or kind not in _OWN_METRICS:
        own = arguments.imbalance_metric if kind == "imbalance" else arguments.likwid_metric
        options["metric"] = own or options["metric"]
    return options


def options_by_kind(
    words: Sequence[str], views: list[View], arguments: argparse.Namespace
) -> dict[str, dict[str, Any]]:
    kinds = kinds_of(words, len(views))
    return {kind: _options(kind, arguments, len(kinds) == 1) for kind in kinds}


def add_statistics(views: list[View], arguments: argparse.Namespace, folder: str) -> str:
    path = target(os.path.join(folder, STATISTICS_FILE), views)
    write_statistics(views, vars(arguments), path)
    return path


def add_data_arguments(parser: argparse.ArgumentParser) -> None:
    help = "kinds or presets of `scope-profiler plot list` (default: gantt durations)"
    parser.add_argument("-p", "--plots", nargs="+", action="extend", metavar="KIND", help=help)
    parser.add_argument("--format", choices=DATA_FORMATS, default="csv", help="default: csv")
    add_plot_options(parser)


def export_data(results: list[ProfilingResults], arguments: argparse.Namespace) -> list[Path]:
    """`export plot-data`. A table has no room for a plot's notes, so they go to standard error."""
    check_kinds(words := arguments.plots or ["default"])
    views, written = select(results, vars(arguments)), []
    for kind, built in scenes(options_by_kind(words, views, arguments), views):
        name = f"{KINDS[kind].stem}_data.{arguments.format}"
        path = target(os.path.join(arguments.output, name), views)
        write_data(kind, [scene for scene, _ in built], path, arguments.format)
        written.append(path)
        if arguments.format != "json" and built[0][0].notes:
            say(f"{kind}: {' '.join(built[0][0].notes)}")
    return list(map(Path, [*written, add_statistics(views, arguments, arguments.output)]))
