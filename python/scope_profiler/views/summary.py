"""Results as plain tables. They are printed inside jobs too, so they need no further package."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ..base.terminal import printable
from ..base.words import one_of, text_width
from ..format.tables import Rows
from ..model.tree import Tree, depth_first
from ..results.regions import MPIRegion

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


class _Row(MPIRegion):
    """A region under one chain of shown callers. All levels of a recursion are one row."""

    is_recursive = False

    def __init__(self, tree: Tree, stats: Rows) -> None:
        super().__init__(tree, stats)
        self._outermost = stats[tree.is_outermost[stats["path"]]]
        self.is_recursive = len(self._outermost) < len(stats)


def _outline(
    regions: Sequence[MPIRegion], ranks: Collection[int] | None, sort: str
) -> Iterator[tuple[int, _Row, _Row | None]]:
    """Depth first: the depth, the row and its caller."""
    tree = regions[0]._tree
    stats = np.concatenate([region._stats for region in regions])
    stats = stats if ranks is None else stats[np.isin(stats["rank"], list(ranks))]
    row_of, parents = tree.folded_paths({region._id for region in regions})
    rows = {id: _Row(tree, own) for id, own in tree.split(stats, row_of[stats["path"]])}

    def order(id: int) -> Any:
        if sort in ("start", "name"):
            return id if sort == "start" else rows[id].name
        return -(getattr(rows[id], _COLUMNS[sort][1]) or 0)

    for id, depth in depth_first(sorted(rows, key=order), parents):
        yield depth, rows[id], rows.get(parents[id])


def region_table(
    regions: Sequence[MPIRegion],
    ranks: Collection[int] | None,
    sort: str,
    columns: str | Iterable[str] | None,
    percentage_mode: str,
) -> str:
    columns = columns.split(",") if isinstance(columns, str) else columns
    shown = [one_of(_COLUMNS, column, "column") for column in columns or _DEFAULT_COLUMNS]
    one_of(_SORT_KEYS, sort, "sort key")
    one_of(("coverage", "exclusive"), percentage_mode, "percentage_mode")
    outline = list(_outline(regions, ranks, sort)) if regions else []
    if not outline:
        return "No region was recorded."
    if columns is None and len(regions[0]._tree.tables.rank_info) > 1:
        shown = ["region", "ranks", *shown[1:], "imbalance"]
    if columns is None and len(regions[0]._tree.tables.gpu_stats):
        shown += ["gpu_total", "gpu_avg"]
    whole = regions[0]._tree.run_ns(ranks) / 1e9

    def value(column: str, depth: int, row: _Row, caller: _Row | None) -> object:
        if column == "region":
            return "  " * min(depth, _DEEPEST_INDENT) + row.name + " (recursive)" * row.is_recursive
        if column.endswith("percent"):
            part = row.total_duration if percentage_mode == "coverage" else row.exclusive_duration
            base = whole if column == "percent" else caller.total_duration if caller else 0
            return round(100 * part / base, 2) if base else None
        return len(row) if column == "ranks" else getattr(row, _COLUMNS[column][1])

    cells = [[value(column, *entry) for column in shown] for entry in outline]
    return table([_COLUMNS[column][0] for column in shown], cells)


def likwid_tables(rows: Sequence[dict[str, Any]]) -> str:
    """A table for each rank, region and CPU."""
    tables = []
    for row in rows:
        rank, region, _, cpu, group, *_ = row.values()
        heading = f"{region} on rank {rank}, CPU {cpu}"
        tables.append(table([heading, group], list(row.items())[5:]))
    return "\n\n".join(tables) or "LIKWID counted nothing in this run."
