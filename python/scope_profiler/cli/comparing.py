"""What `diff` and `check` share: their arguments, and a comparison as text and as JSON."""

from __future__ import annotations

import argparse
import os
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from rich.console import Console

from ..analysis import Change, Comparison, compare
from ..analysis.comparison import METRICS, Side
from ..analysis.environment import EnvironmentChange
from ..base.words import counted, duration, listed, name_ranks, short_function, shortened, size
from ..measurements import UnknownQuantityError
from ..model.quantities import Quantity
from ..results.files import load
from ..results.profile import ProfilingResults
from .common import CommandError, UsageError, matching_files
from .display import add_row, new_table, number_cell, text
from .filters import add_filters, add_line_filters, chosen_ranks
from .values import positive

Sides = tuple[list[ProfilingResults], list[ProfilingResults]]

_STYLES = {"worse": "red", "better": "green", "noise": "dim", "same": "dim"}
_MOST_ITEMS = 8
_WIDEST_CODE = 48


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


def _runs(word: str) -> list[ProfilingResults]:
    return [load(file) for file in matching_files(word)]


def open_sides(arguments: argparse.Namespace) -> Sides:
    if arguments.surplus:
        raise UsageError("expected two profiles; to give a glob pattern, quote it: 'before/*.h5'")
    return _runs(arguments.baseline), _runs(arguments.candidate)


def compared(
    arguments: argparse.Namespace, sort: str, usual: str | None, sides: Sides | None = None
) -> Comparison:
    baseline, candidate = sides or open_sides(arguments)
    ranks = chosen_ranks(arguments.ranks, max(run.num_ranks for run in baseline + candidate))
    for run in baseline + candidate:
        chosen_ranks(arguments.ranks, run.num_ranks)  # each must have one of them
    try:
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
    except UnknownQuantityError as error:
        raise CommandError(str(error)) from None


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


def _amount(value: float | None, unit: str) -> str:
    if value is None or not unit:
        return number_cell(value)
    if unit in ("s", "B"):
        return duration(value) if unit == "s" else size(value)
    return f"{value:.1f}{unit}"


def _signed(value: float | None, unit: str) -> str:
    if not value:
        return "-" if value is None else "0"
    return ("+" if value > 0 else "-") + _amount(abs(value), unit)


def _side(side: Side) -> str:
    files = listed([file or "in memory" for file in side.files])
    runs = f", the mean of {len(side.files)} runs" if len(side.files) > 1 else ""
    sizes = sorted(set(side.num_ranks))
    ranks = counted(sizes[0], "rank") if len(sizes) == 1 else f"{sizes[0]} to {sizes[-1]} ranks"
    return f"{files} ({ranks}{runs})"


def show_runs(console: Console, comparison: Comparison) -> None:
    console.print(text(f"Baseline:  {_side(comparison.baseline)}"))
    console.print(text(f"Candidate: {_side(comparison.candidate)}"))
    if (wall := comparison.wall_time).delta is not None:
        sides = comparison.baseline, comparison.candidate
        old, new = ("at least " if side.incomplete else "" for side in sides)
        line = f"Wall time: {old}{_amount(wall.baseline, 's')} -> "
        line += f"{new}{_amount(wall.candidate, 's')}"
        line += "" if wall.pct is None or old or new else f", {_signed(wall.pct, '%')}"
        if wall.noise is not None:
            line += f" ({'within' if wall.status in ('noise', 'same') else 'beyond'} the noise of "
            line += f"±{duration(wall.noise)})"
        console.print(text(line, "bold"))
    for note in comparison.notes:
        console.print(text(f"Note: {note}", "dim"))


def _names(change: Change) -> list[str]:
    """And the source of a line, or else its function; of a function, its file."""
    if not (code := change.code):
        return [change.region]
    old, new = code.baseline_line, code.candidate_line
    if not (old or new):
        file = os.path.basename(code.file)
        return [short_function(change.region, _WIDEST_CODE), "" if file in change.region else file]
    moved = " (baseline)" if not new else f" (was {old})" if old and old != new else ""
    return [change.region + moved, shortened(code.text or code.function, _WIDEST_CODE)]


def _show_metric(console: Console, metric: Quantity, changes: Sequence[Change]) -> None:
    names = [metric.subject, "source"] if metric.subject == "line" else [metric.subject]
    numbers = {
        "rank": [str(it.rank) for it in changes],
        "baseline": [_amount(it.baseline, metric.unit) for it in changes],
        "candidate": [_amount(it.candidate, metric.unit) for it in changes],
        "change": [_signed(it.delta, metric.unit) for it in changes],
        "%": [_signed(it.pct, "%") for it in changes],
        "noise": ["-" if c.noise is None else f"±{_amount(c.noise, metric.unit)}" for c in changes],
    }
    for optional in "rank", "noise":
        if all(getattr(change, optional) is None for change in changes):
            del numbers[optional]
    table = new_table(*names, *numbers, "verdict", right=[*numbers, "verdict"])
    for change, *cells in zip(changes, *numbers.values(), strict=True):
        verdict = text(change.status, _STYLES.get(change.status, ""))
        add_row(table, *_names(change)[: len(names)], *cells, verdict)
    console.print(table)


def show_changes(
    console: Console, comparison: Comparison, changes: Sequence[Change], top: int | None
) -> None:
    ranks = name_ranks(comparison.ranks)
    for metric in comparison.metrics:
        if not (rows := _of_metric(changes, metric)):
            continue
        over = (
            f"each of {ranks} alone" if rows[0].rank is not None else f"{metric.meaning} ({ranks})"
        )
        direction = "higher" if metric.higher_is_better else "lower"
        console.print()
        console.print(text(metric.key, "bold") + text(f": {over}; {direction} is better"))
        _show_metric(console, metric, shown := rows[: top or (10 if metric.estimates else 20)])
        if len(shown) < len(rows):
            console.print(text(f"... and {counted(len(rows) - len(shown), 'more row')}; see --top"))


def _environment_line(change: EnvironmentChange) -> str:
    sides = [
        ["not set" if v is None else v for v in s] for s in (change.baseline, change.candidate)
    ]
    before, after = (listed(values, _MOST_ITEMS) for values in sides)
    if before and after:
        return f"  {change.name}: {before} -> {after}"
    return f"  {change.name}: {f'without {before}' if before else f'also {after}'}"


def show_environment(console: Console, comparison: Comparison) -> None:
    console.print()
    if not comparison.environment:
        console.print(text("The recorded environment is the same."))
        return
    console.print(text("What changed in the environment", "bold"))
    for change in comparison.environment:
        console.print(text(_environment_line(change)))
