"""The flat table: a row for each region, whatever called it."""

from __future__ import annotations

import argparse
from dataclasses import fields
from typing import NamedTuple

from rich.console import Console
from rich.table import Table

from ...analysis import TIMELINE_LIMIT
from ...analysis.durations import Durations, event_count, read_durations
from ...analysis.quantities import gpu_seconds
from ...analysis.regions import caller_seconds
from ...base.words import counted
from ...model.findings import SECOND
from ..display import add_row, stacked_table, text, time_cell
from .view import Document, View, calls_cell, heading


class Column(NamedTuple):
    heading: str
    over_ranks: str
    key: str  # in the document


_OF_TIMELINE = ("first", "last", "std", "p50", "p95", "p99")
_OF_GPU = ("gpu_total", "gpu_avg")
_COLUMNS = {
    "region": Column("region", "", "name"),
    "ranks": Column("ranks", "entered", "ranks"),
    "calls": Column("calls", "sum", "calls"),
    "percent": Column("of run", "sum", "run_pct"),
    "parent_percent": Column("of callers", "sum", "parent_pct"),
    "total": Column("time", "sum", "total_seconds"),
    "exclusive": Column("own time", "sum", "exclusive_seconds"),
    "rank_mean": Column("time", "mean", "rank_mean_seconds"),
    "rank_max": Column("time", "max", "rank_max_seconds"),
    "avg": Column("call", "mean", "avg_seconds"),
    **{name: Column("call", name, f"{name}_seconds") for name in ("min", "max", *_OF_TIMELINE)},
    "gpu_total": Column("GPU time", "sum", "gpu_total_seconds"),
    "gpu_avg": Column("GPU call", "mean", "gpu_avg_seconds"),
    "imbalance": Column("imbalance", "max/mean", "imbalance_pct"),
}
_DEFAULT = [
    "region",
    "calls",
    "percent",
    "total",
    "exclusive",
    "avg",
    "p50",
    "p95",
    "p99",
    "max",
    "imbalance",
]
_FIRST_TO_GO = ("p99", "max", "p50", "exclusive", "avg")  # in a narrow terminal
_ORDERS = ("start", "name", *(name for name in _COLUMNS if name != "region"))


def _column_names(word: str) -> list[str]:
    for name in word.split(","):
        if name not in _COLUMNS:
            raise argparse.ArgumentTypeError(
                f"no column {name!r}; there are: {', '.join(_COLUMNS)}"
            )
    return word.split(",")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the table of regions").add_argument
    help = f"any of: {', '.join(_COLUMNS)}"
    add("--columns", nargs="+", action="extend", type=_column_names, metavar="NAME", help=help)
    help = "a column, the largest first; or name, or start (default: %(default)s)"
    add("--sort", choices=_ORDERS, default="total", metavar="KEY", help=help)
    help = "whether percentages are of a region's whole time or its own (default: %(default)s)"
    add("--percentage-mode", choices=("coverage", "exclusive"), default="coverage", help=help)


def _chosen_columns(view: View) -> list[str]:
    return [name for word in view.arguments.columns or () for name in word]


def _timeline_obstacle(view: View, is_asked_for: bool) -> str | None:
    count, wanted = event_count(view.selection), view.arguments.timeline
    if not count:
        return "the profile has no timeline"
    if wanted is False:
        return "the timeline was not to be read"
    if count > TIMELINE_LIMIT and not wanted and not is_asked_for:
        return f"the timeline has {counted(count, 'event')}, and is read only with --timeline"
    return None


def _add_durations(view: View, rows: list[Document], is_asked_for: bool) -> str | None:
    """Returns what the reader should know about them."""
    obstacle = _timeline_obstacle(view, is_asked_for)
    found = {} if obstacle else read_durations(view.selection, view.regions)
    absent = dict.fromkeys(field.name for field in fields(Durations))
    for row in rows:
        row |= vars(found[row["name"]]) if row["name"] in found else absent
    if obstacle:
        return f"No percentiles: {obstacle}."
    notes = []
    if lacking := sum(row["calls"] > 0 and row["name"] not in found for row in rows):
        notes.append(f"No percentiles for {counted(lacking, 'region')}: the timeline lacks calls.")
    if error := max((durations.percentile_error for durations in found.values()), default=0):
        notes.append(f"Percentiles are rounded, by {100 * error:.2g}% at most.")
    return " ".join(notes) or None


def _add_shares(view: View, rows: list[Document], asked_for: list[str]) -> None:
    part = "total_seconds" if view.arguments.percentage_mode == "coverage" else "exclusive_seconds"
    run = view.selection.tree.run_ns(view.ranks) / SECOND if rows else 0

    def percent(row: Document, whole: float) -> float | None:
        return 100 * row[part] / whole if row["calls"] and whole > 0 else None

    for row in rows:
        row["run_pct"] = percent(row, run)
        if "parent_percent" in asked_for:
            row["parent_pct"] = percent(row, caller_seconds(view.selection, row["name"]))


def _first(rows: list[Document], order: str, count: int) -> list[Document]:
    """In the order of name or start, those that are shown are still the longest."""
    key = _COLUMNS.get(order, _COLUMNS["total"]).key
    largest = sorted(rows, key=lambda row: (row[key] is None, -(row[key] or 0)))[:count]
    if order in _COLUMNS:
        return largest
    names = {row["name"] for row in largest}
    kept = [row for row in rows if row["name"] in names]
    return kept if order == "start" else sorted(kept, key=lambda row: row["name"])


def describe(view: View) -> Document:
    asked_for = [*_chosen_columns(view), view.arguments.sort]
    rows = [dict(vars(region)) for region in view.regions]
    _add_shares(view, rows, asked_for)
    note = _add_durations(view, rows, any(name in _OF_TIMELINE for name in asked_for))
    for name in set(asked_for).intersection(_OF_GPU):
        for row in rows:
            row[_COLUMNS[name].key] = gpu_seconds(view.selection, row["name"], name)
    shown = _first(rows, view.arguments.sort, view.arguments.top)
    return {"regions": shown, "regions_left_out": len(rows) - len(shown), "percentiles_note": note}


def _cell(row: Document, key: str) -> str:
    value = row[key]
    if key.endswith("_seconds") or value is None:
        return time_cell(value)
    if key.endswith("_pct"):
        return f"+{value:.0f}%" if key == "imbalance_pct" else f"{value:.1f}%"
    return calls_cell(row) if key == "calls" else value if key == "name" else f"{value:,}"


def _table(rows: list[Document], names: list[str]) -> Table:
    columns = [_COLUMNS[name] for name in dict.fromkeys(["region", *names])]
    table = stacked_table(*((column.heading, column.over_ranks) for column in columns))
    for row in rows:
        add_row(table, *(_cell(row, column.key) for column in columns))
    return table


def _default_columns(console: Console, view: View, rows: list[Document]) -> list[str]:
    """Those that have something to say and fit, and the one that the rows are sorted by."""
    names = [name for name in _DEFAULT if any(row[_COLUMNS[name].key] is not None for row in rows)]
    if len(view.selection.ranks) < 2 and "imbalance" in names:
        names.remove("imbalance")
    order = view.arguments.sort
    names += [order] if order in _COLUMNS else []
    unlimited = console.options.update_width(10_000)
    for name in _FIRST_TO_GO if console.is_terminal else ():
        if console.measure(_table(rows, names), options=unlimited).maximum > console.width:
            names = [kept for kept in names if kept != name or kept == order]
    return names


def show(console: Console, view: View, document: Document) -> None:
    if not (rows := document["regions"]):
        is_filtered = len(view.selection.tables.stats) > 0
        heading(console, "No region matches." if is_filtered else "No region was recorded.")
        return
    chosen = _chosen_columns(view)
    heading(console, "Regions", view.over_ranks)
    console.print(_table(rows, chosen or _default_columns(console, view, rows)))
    if left_out := document["regions_left_out"]:
        console.print(text(f"... and {counted(left_out, 'more region')}; see --top"))
    if document["percentiles_note"] and (not chosen or set(chosen).intersection(_OF_TIMELINE)):
        console.print(text(document["percentiles_note"], "dim"))
