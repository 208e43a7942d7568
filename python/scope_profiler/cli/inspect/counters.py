"""The counts and derived metrics of the longest regions, a table for each group."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

import numpy as np
from rich.cells import cell_len
from rich.console import Console

from ...analysis.quantities import metrics_of
from ...base.words import name_ranks
from ...format.tables import described
from ...measurements.counters.data import widest
from ..display import add_row, number_cell, stacked_table
from .view import Document, View, heading

_WIDEST_IN_A_PIPE = 160
_OF_WHOLE_RANKS = "RESOURCES"  # the placement shows these


def _groups(view: View) -> Iterator[Document]:
    tables = view.selection.tables
    counters, metrics = described(tables.counter_names), described(tables.metric_names)
    rows = view.selection.of_ranks(tables.counters)
    groups = [(row.get("group", ""), row.get("backend", "")) for row in counters]
    for group in dict.fromkeys(groups):
        ranks = np.unique(rows["rank"][np.array([g == group for g in groups])[rows["counter"]]])
        if len(ranks) and group[0] != _OF_WHOLE_RANKS:
            counts, derived = (
                [r["name"] for r in names if (r.get("group", ""), r.get("backend", "")) == group]
                for names in (counters, metrics)
            )
            yield {
                "group": group[0],
                "backend": group[1],
                "ranks": ranks.tolist(),
                "counters": list(dict.fromkeys(counts)),
                "metrics": list(dict.fromkeys(derived)),
            }


def _regions(view: View, group: Document) -> Iterator[Document]:
    """A name that several groups have is each one's own."""
    selection = view.selection.on_ranks(group["ranks"])
    for region in sorted(view.regions, key=lambda region: -(region.total_seconds or 0)):
        if not selection.has(region.name):
            continue
        sums = selection.tree.counters.sums(selection.outermost_rows_of(region.name))
        counts = widest([part for part in sums if part.group == (group["backend"], group["group"])])
        if counts:
            metrics = metrics_of(selection, region.name)
            yield {
                "name": region.name,
                "counters": {name: value for name, (value, _) in counts.items()},
                "scopes": {name: scope for name, (_, scope) in counts.items()},
                "metrics": {name: metrics[name] for name in group["metrics"] if name in metrics},
            }


def describe(view: View) -> Document:
    groups = list(_groups(view))
    for group in groups:
        group["regions"] = list(islice(_regions(view, group), view.arguments.top))
    return {"counter_groups": groups}


def _pages(widths: list[int], room: int) -> Iterator[range]:
    """Splits the columns among as many tables as it takes."""
    first = 0
    for end in range(1, len(widths) + 1):
        if end == len(widths) or sum(widths[first : end + 1]) > room:
            yield range(first, end)
            first = end


def _show_values(console: Console, group: Document, kind: str, over_ranks: str) -> None:
    rows = group["regions"]
    names = [name for name in group[kind] if any(name in row[kind] for row in rows)]
    cells = [[number_cell(row[kind].get(name)) for row in rows] for name in names]
    widths = [
        2 + max(map(cell_len, [n, over_ranks, *c])) for n, c in zip(names, cells, strict=True)
    ]
    room = min(console.width, _WIDEST_IN_A_PIPE) - max(cell_len(row["name"]) for row in rows)
    for page in _pages(widths, room):
        table = stacked_table(("region", ""), *((names[column], over_ranks) for column in page))
        for number, row in enumerate(rows):
            add_row(table, row["name"], *(cells[column][number] for column in page))
        if page.start:
            console.print()
        console.print(table)


def show(console: Console, view: View, document: Document) -> None:
    for group in document["counter_groups"]:
        if not group["regions"]:
            continue
        source = ", ".join(filter(None, [group["group"], group["backend"]]))
        ranks = f"{'on' if len(group['ranks']) == 1 else 'over'} {name_ranks(group['ranks'])}"
        remark = f"({source}) {ranks}" if source else ranks
        has_metrics = any(row["metrics"] for row in group["regions"])
        if has_metrics:
            heading(console, "Metrics", f"{remark}; a rate is per second of the slowest rank")
            _show_values(console, group, "metrics", "of the sums")
        heading(console, "Counters", remark)
        _show_values(console, group, "counters", "sum")
