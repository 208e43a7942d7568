"""What `diff` and `check` share: their arguments, and a comparison as JSON."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from ..analysis import Change, Comparison, compare
from ..analysis.comparison import METRICS
from ..model.quantities import Quantity
from ..results.profile import ProfilingResults
from .common import UsageError, open_runs
from .filters import add_filters, add_line_filters, chosen_ranks
from .values import positive

Sides = tuple[list[ProfilingResults], list[ProfilingResults]]


def add_arguments(parser: argparse.ArgumentParser, usual_metrics: str) -> None:
    add = parser.add_argument
    repeats = "a profile, or a quoted glob pattern for repeated runs"
    add("baseline", metavar="BASELINE", help=repeats)
    add("candidate", metavar="CANDIDATE", help="the profile or pattern to judge against it")
    add("surplus", nargs="*", help=argparse.SUPPRESS)
    help = f"{', '.join(METRICS)}; or a counter or derived metric. Repeatable"
    help += f" (default: {usual_metrics})"
    metric = add("-m", "--metric", action="append", metavar="NAME", help=help)
    metric.completions = list(METRICS)  # type: ignore[attr-defined]
    help = "which direction is an improvement (default: lower, but for rates such as FLOP/s)"
    add("--better", choices=("lower", "higher"), help=help)
    add("--by-rank", action="store_true", help="compare each rank with its counterpart")
    help = "show N rows of each metric (default: 20, or 10 of what was sampled; in JSON, all)"
    add("--top", type=positive, metavar="N", help=help)
    add("--json", action="store_true", help="print JSON, for scripts")
    add_filters(parser)
    add_line_filters(parser, "--min-share")


def open_sides(arguments: argparse.Namespace) -> Sides:
    if arguments.surplus:
        raise UsageError("expected two profiles; to give a glob pattern, quote it: 'before/*.h5'")
    return open_runs([arguments.baseline]), open_runs([arguments.candidate])


def compared(
    arguments: argparse.Namespace, sort: str, usual: str | None, sides: Sides | None = None
) -> Comparison:
    baseline, candidate = sides or open_sides(arguments)
    ranks = chosen_ranks(arguments.ranks, max(run.num_ranks for run in baseline + candidate))
    for run in baseline + candidate:
        chosen_ranks(arguments.ranks, run.num_ranks)  # each must have one of them
    return compare(
        baseline,
        candidate,
        arguments.metric or usual,
        include=arguments.include,
        exclude=arguments.exclude,
        ranks=ranks,
        by_rank=arguments.by_rank,
        sort=sort,
        higher_is_better=arguments.better and arguments.better == "higher",
        files=arguments.file,
        exclude_files=arguments.exclude_file,
        min_share=arguments.min_share,
    )


def _of_metric(changes: Sequence[Change], metric: Quantity) -> list[Change]:
    return [change for change in changes if change.metric == metric.key]


def _row(change: Change) -> dict[str, Any]:
    return vars(change) | {"code": change.code and vars(change.code)}


def rows_of(comparison: Comparison, changes: Sequence[Change], top: int | None) -> list[Any]:
    return [_row(c) for metric in comparison.metrics for c in _of_metric(changes, metric)[:top]]


def _metric(metric: Quantity) -> dict[str, Any]:
    keys = "unit", "meaning", "source", "higher_is_better", "subject"
    return {"name": metric.key} | {key: getattr(metric, key) for key in keys}


def describe(comparison: Comparison) -> dict[str, Any]:
    return {
        "baseline": asdict(comparison.baseline),
        "candidate": asdict(comparison.candidate),
        "metrics": [_metric(metric) for metric in comparison.metrics],
        "wall_time": vars(comparison.wall_time),
        "environment": [asdict(change) for change in comparison.environment],
        "notes": comparison.notes,
    }
