"""Results as plain tables. They are printed inside jobs too, so they need no further package."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..base.terminal import printable
from ..base.words import one_of, text_width
from ..measurements import COLUMNS, QUANTITIES
from ..model.view import View

# By column: its heading, and the member of a region that it shows.
_COLUMNS = {
    "region": ("region", "name"),
    "ranks": ("ranks", ""),
    "calls": ("calls", "num_calls"),
    "percent": ("% of run", ""),
    "parent_percent": ("% of caller", ""),
    "total": ("total [s]", "total_duration"),
    "exclusive": ("own [s]", "exclusive_duration"),
    "avg": ("avg [s]", "average_duration"),
    **{
        name: (f"{name} [s]", f"{name}_duration")
        for name in ("min", "max", "first", "last", "std", "p50", "p95", "p99")
    },
    "gpu_total": ("GPU total [s]", "gpu_total_duration"),
    "gpu_avg": ("GPU avg [s]", "gpu_average_duration"),
    "imbalance": ("imbalance [%]", "rank_imbalance_pct"),
}
_DEFAULT_COLUMNS = ("region", "calls", "percent", "total", "exclusive", "avg")
_SORT_KEYS = ("start", "name", *(key for key in _COLUMNS if _COLUMNS[key][1] and key != "region"))
_DEEPEST_INDENT = 40


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    return (
        "-" if value is None else f"{value:,}" if isinstance(value, int) else printable(str(value))
    )


def table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """A column of texts is flush left, any other flush right."""
    lines = [[_cell(value) for value in row] for row in (headings, *rows)]
    widths = [max(map(text_width, column)) for column in zip(*lines, strict=True)]
    is_text = [any(isinstance(row[at], str) for row in rows) for at in range(len(headings))]
    lines.insert(1, ["-" * width for width in widths])

    def padded(cell: str, width: int, is_left: bool) -> str:
        blanks = " " * (width - text_width(cell))
        return cell + blanks if is_left else blanks + cell

    return "\n".join("  ".join(map(padded, line, widths, is_text)).rstrip() for line in lines)


def region_table(
    view: View, sort: str, columns: str | Iterable[str] | None, percentage_mode: str
) -> str:
    columns = columns.split(",") if isinstance(columns, str) else columns
    shown = [one_of(_COLUMNS, column, "column") for column in columns or _DEFAULT_COLUMNS]
    one_of(_SORT_KEYS, sort, "sort key")
    is_own = one_of(("coverage", "exclusive"), percentage_mode, "percentage_mode") == "exclusive"
    tree = view.call_tree(fold_recursion=True)
    if not (rows := np.flatnonzero(tree.ranks).tolist()):
        return "No region was recorded."
    if columns is None and len(view.has_rank) > 1:
        shown = ["region", "ranks", *shown[1:], "imbalance"]
    if columns is None:
        shown += [key for key, it in COLUMNS.items() if it.is_recorded and it.is_in(view)]
    if sort != "start":
        keys = tree.names if sort == "name" else -np.nan_to_num(COLUMNS[sort].of(tree))
        rows.sort(key=keys.__getitem__)

    def value(column: str, row: int, depth: int) -> object:
        if column == "region":
            name = tree.names[row] + " (recursive)" * bool(tree.is_recursive[row])
            return "  " * min(depth, _DEEPEST_INDENT) + name
        if column.endswith("percent"):
            share = QUANTITIES["own_" * is_own + column].at(tree, row)
            return share and round(share, 2)
        return COLUMNS[column].at(tree, row)

    cells = [[value(column, *entry) for column in shown] for entry in tree.walk(rows)]
    return table([_COLUMNS[column][0] for column in shown], cells)


def likwid_tables(rows: Sequence[dict[str, Any]]) -> str:
    """A table for each rank, region and CPU."""
    tables = []
    for row in rows:
        rank, region, _, cpu, group, *_ = row.values()
        heading = f"{region} on rank {rank}, CPU {cpu}"
        tables.append(table([heading, group], list(row.items())[5:]))
    return "\n\n".join(tables) or "LIKWID counted nothing in this run."
