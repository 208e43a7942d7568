"""The counts and derived metrics of the longest regions, with tables for each group."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from ...format.tables import described
from ...model.blocks import Block, Column, Detail, Note, Section, Table, of_ranks
from ...model.view import View
from .data import counters, group_of, metrics_of, widest

Row = dict[str, Any]

_OF_WHOLE_RANKS = "RESOURCES"  # the placement shows these
_LEAD = (
    "Counts include the regions inside. A metric is its formula on the counts of all ranks, "
    "with the time of the longest."
)


def _groups(view: View) -> Iterator[Row]:
    counted, derived = described(view.tables.counter_names), described(view.tables.metric_names)
    rows = view.of_ranks(view.tables.counters)
    groups = list(map(group_of, counted))
    for backend, name in dict.fromkeys(groups):
        is_own = np.array([group == (backend, name) for group in groups])
        ranks = np.unique(rows["rank"][is_own[rows["counter"]]]).tolist()
        if ranks and name != _OF_WHOLE_RANKS:
            found = {"group": name, "backend": backend, "ranks": ranks}
            for kind, names in (("counters", counted), ("metrics", derived)):
                own = (row["name"] for row in names if group_of(row) == (backend, name))
                found[kind] = list(dict.fromkeys(own))
            yield found


def _regions(view: View, group: Row) -> Iterator[Row]:
    """The longest first. A name that several groups have is each one's own."""
    own, names = view.on_ranks(group["ranks"]), view.regions.names
    longest = np.argsort(-np.nan_to_num(view.regions.total), kind="stable").tolist()
    for name in filter(own.has, (names[row] for row in longest)):
        sums = counters(own).sums(own.outermost_rows_of(name))
        counts = widest([part for part in sums if part.group == (group["backend"], group["group"])])
        if counts:
            metrics = metrics_of(own, name)
            yield {
                "name": name,
                "counters": {counter: value for counter, (value, _) in counts.items()},
                "scopes": {counter: scope for counter, (_, scope) in counts.items()},
                "metrics": {key: metrics[key] for key in group["metrics"] if key in metrics},
            }


def value_table(title: str, values: dict[str, dict[str, float]], over: str, remark: str) -> Table:
    """`values` are by region, and then by the name of a counter or a metric."""

    def column(name: str) -> Column:
        return Column(name, lambda it: values[it].get(name), "", over, has_bar=True, is_quoted=True)

    names = dict.fromkeys(name for row in values.values() for name in row)
    columns = [Column("region", str, "region"), *map(column, names)]
    return Table(title, columns, list(values) if names else [], remark, may_split=True)


def _tables(view: View, group: Row) -> Iterator[Table]:
    source = ", ".join(filter(None, [group["group"], group["backend"]]))
    remark = view.on_ranks(group["ranks"]).over_ranks
    remark = f"({source}) {remark}" if source else remark
    metrics, counts = (
        {row["name"]: row[kind] for row in group["regions"]} for kind in ("metrics", "counters")
    )
    rates = f"{remark}; a rate is per second of the slowest rank"
    yield value_table("Metrics", metrics, "of the sums", rates)
    yield value_table("Counts", counts, of_ranks("sum", group["ranks"]), remark)


def sections(view: View, detail: Detail) -> Iterator[Section]:
    groups, blocks = list(_groups(view)), list[Block]()
    for group in groups:
        group["regions"] = list(islice(_regions(view, group), detail.top))
        blocks += _tables(view, group) if group["regions"] else ()
    if blocks and view.regions.open_calls.any():
        blocks.append(Note("Calls that never ended have no counts."))
    if detail.is_page and any(len(group["regions"]) == detail.top for group in groups):
        blocks.append(Note(f"The {detail.top} regions with the most time."))
    absent = "" if blocks else "Nothing was counted in these regions; use --group."
    yield Section("counters", "Counters", blocks, _LEAD, {"counter_groups": groups}, absent)
