"""The table of call paths, and the summaries that results print."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from ..base.words import counted, one_of
from ..format.tables import plain
from ..measurements import COLUMNS, QUANTITIES
from ..model.blocks import Block, Cell, Column, Note, Section, Table
from ..model.columns import Record, column_of, records
from ..model.quantities import Quantity
from ..model.totals import CallTree
from ..model.tree import depth_first
from ..model.view import View

COLUMN_NAMES = ("region", *COLUMNS)
SORT_KEYS = ("start", "name", *COLUMNS)
PERCENTAGE_MODES = ("coverage", "exclusive")


def column_names(columns: str | Iterable[str] | None) -> list[str]:
    """Of a list, or of a text with commas. Raises ValueError for one that does not exist."""
    names = columns.split(",") if isinstance(columns, str) else columns or ()
    return [one_of(COLUMN_NAMES, name, "column") for name in names]


def quantities(keys: Iterable[str], percentage_mode: str = "coverage") -> list[Quantity]:
    """Each once. Of columns and sort keys, those that name no quantity are passed over."""
    is_own = percentage_mode == "exclusive"
    known = (key for key in dict.fromkeys(keys) if key in QUANTITIES)
    return [
        QUANTITIES[f"own_{key}" if is_own and key.endswith("percent") else key] for key in known
    ]


def sorted_rows(rows: Iterable[int], found: Sequence[Record], order: Quantity | str) -> list[int]:
    """By "start", by "name", or with the largest of a quantity first."""
    if isinstance(order, str):
        return sorted(rows, key=lambda row: found[row]["name"] if order == "name" else row)
    values = [record[order.field] for record in found]
    return sorted(rows, key=lambda row: (values[row] is None, -(values[row] or 0)))


def _longest(tree: CallTree) -> list[int]:
    """The entered rows, those with open calls first. A caller comes before its callees."""
    times = np.where(tree.open_calls > 0, np.inf, np.maximum(np.nan_to_num(tree.rank_max), 0))
    weights = [*np.where(tree.ranks > 0, times, -1).tolist(), 0]
    for row, parent in reversed(list(enumerate(tree.parents.tolist()))):
        weights[parent] = max(weights[parent], weights[row])
    used = (row for row in range(len(tree)) if weights[row] >= 0)
    return sorted(used, key=lambda row: -weights[row])


def _rest(
    view: View, tree: CallTree, left_out: list[int], wanted: list[Quantity]
) -> dict[int, Record]:
    """By the row of a caller that is shown, a record for all that is left out below it."""
    callers: dict[int, int] = {}
    group_of = np.full(len(tree) + 1, -1)
    for row in sorted(left_out):
        parent = int(tree.parents[row])
        is_top = group_of[parent] < 0
        group_of[row] = callers.setdefault(parent, len(callers)) if is_top else group_of[parent]
    sums = records(view.totals(group_of[tree.row_of_path], len(callers)), wanted)
    counts = np.bincount(group_of[left_out]).tolist()
    return {
        caller: record | {"name": Cell(None, text=f"({counted(count, 'shorter path')})")}
        for caller, record, count in zip(callers, sums, counts, strict=True)
    }


def _name(view: View, tree: CallTree, row: int) -> Cell:
    file, line = view.tables.regions[["file", "line"]][tree.region_ids[row]]
    after = " (recursive)" if tree.is_recursive[row] else ""
    return Cell(tree.names[row], after, hint=f"{plain(file)}:{line}" if file else "")


def call_tree_table(
    view: View,
    shown: Sequence[Quantity],
    order: Quantity | str | None = None,
    most: int | None = None,
    *,
    folds: bool = True,
) -> tuple[Table, int]:
    """The `most` longest paths, and how many are left out. Rows are records, with their `path`.

    Siblings are in `order`, or else the longest first. If it `folds`, all levels of a recursion
    are one row, and so is all that is left out below a caller.
    """
    tree = view.call_tree(fold_recursion=folds)
    wanted = [*quantities(["calls", "open_calls"]), *shown]
    wanted += [order] if isinstance(order, Quantity) else []
    found, longest, parents = records(tree, wanted), _longest(tree), tree.parents.tolist()
    rows, left_out = longest[:most], longest[most:] if most else []
    rows = sorted_rows(rows, found, order) if order else rows
    for row in rows:
        found[row] |= {"name": _name(view, tree, row), "path": tree.path(row)}
    if folds and left_out:
        for caller, record in _rest(view, tree, left_out, wanted).items():
            rows.append(len(found))
            found.append(record)
            parents.append(caller)
    walk = list(depth_first(rows, parents))
    columns = [Column("call path", "name", "region"), *(column_of(it, view) for it in shown)]
    ordered, depths = [found[row] for row, _ in walk], [depth for _, depth in walk]
    rest = counted(len(left_out), "shorter call path") if left_out and not folds else ""
    return Table("Call tree", columns, ordered, view.over_ranks, rest, depths=depths), len(left_out)


def order_of(sort: str, percentage_mode: str = "coverage") -> Quantity | str:
    """Raises ValueError for a key that does not exist."""
    return next(iter(quantities([one_of(SORT_KEYS, sort, "sort key")], percentage_mode)), sort)


def summary_section(
    view: View,
    title: str,
    notes: Iterable[str],
    sort: str,
    columns: str | Iterable[str] | None,
    percentage_mode: str,
) -> Section:
    """What print_summary() prints."""
    one_of(PERCENTAGE_MODES, percentage_mode, "percentage_mode")
    if not (names := column_names(columns)):
        names = ["region", "calls", "percent", "total", "exclusive", "avg"]
        if len(view.has_rank) > 1:
            names = ["region", "ranks", *names[1:], "imbalance"]
        names += [key for key, it in COLUMNS.items() if it.option and it.is_in(view)]
    shown, order = quantities(names, percentage_mode), order_of(sort, percentage_mode)
    table, _ = call_tree_table(view, shown, order)
    table = replace(table, title="", columns=table.columns[0 if "region" in names else 1 :])
    body = table if table.rows else Note("No region was recorded.", "")
    blocks: list[Block] = [Note(title, "bold"), body, *(Note(f"Note: {it}") for it in notes)]
    return Section("summary", title, blocks)


def likwid_section(rows: Sequence[Record]) -> Section:
    """What print_likwid_summary() prints: a table for each rank, region and CPU."""
    blocks: list[Block] = []
    for row in rows:
        rank, region, _, cpu, group, *_ = row.values()
        columns = [Column("counter or metric", 0), Column(group, 1, "")]
        blocks.append(Table(f"{region} on rank {rank}, CPU {cpu}", columns, [*row.items()][5:]))
    return Section("likwid", "LIKWID", blocks or [Note("LIKWID counted nothing in this run.", "")])
