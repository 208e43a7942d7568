"""The MPI calls, who sends to whom, and the sizes of the messages."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import compress, pairwise

import numpy as np

from ...base.errors import NoDataError
from ...base.words import size
from ...model.arrays import sum_by
from ...model.blocks import Block, Column, Detail, Note, Section, Table, of_ranks
from ...model.columns import column_of, records
from ...model.plots import Axis, Chart, Curves, Heatmap, Series
from ...model.quantities import CORE
from ...model.view import View
from .matrix import communication_matrix

_MOST_BINS = 128
_TRAFFIC = {"sent": "sent", "received": "received", "collective": "in collectives"}
_TRAFFIC |= {"put": "put", "get": "got", "read": "read", "written": "written"}
_LEAD = "The time in a call includes waiting for the other ranks."


def _calls_table(view: View) -> Table:
    totals, over = view.regions, of_ranks("sum", view.ranks)
    shown = [it for key in ("rank_mean", "calls", "avg") for it in CORE if it.key == key]
    rows = records(totals, [*shown, *(it for it in CORE if it.key == "open_calls")])
    time, *others = (column_of(it, view) for it in shown)
    columns = [Column("call", "name", "region"), time._replace(has_bar=True), *others]
    traffic = view.of_ranks(view.tables.mpi_stats)
    row_of = totals.row_of_path[traffic["path"]] + 1
    for kind, heading in _TRAFFIC.items():
        if f"{kind}_bytes" in (traffic.dtype.names or ()):
            messages, volume = (
                sum_by(row_of, traffic[f"{kind}_{unit}"], len(totals) + 1)[1:]
                for unit in ("messages", "bytes")
            )
            if messages.any():
                for row, count, amount in zip(rows, messages, volume, strict=True):
                    row[f"{kind}_bytes"] = int(amount) if count else None
                columns.append(Column(heading, f"{kind}_bytes", "B", over))
    calls = list(compress(rows, view.tables.is_mpi[totals.region_ids]))
    calls.sort(key=lambda row: -(row["rank_mean_seconds"] or 0))
    return Table("MPI calls", columns, calls, view.over_ranks)


def _matrix(view: View) -> Iterator[Block]:
    matrix = communication_matrix(view, _MOST_BINS)
    names, is_used = matrix.bins.names, matrix.messages > 0
    hints: list[list[list[str]]] = [[[] for _ in names] for _ in names]
    for sender, receiver in np.argwhere(is_used).tolist():
        messages, volume = matrix.messages[sender, receiver], matrix.bytes[sender, receiver]
        pair = f"{names[sender]} to {names[receiver]}"
        hints[sender][receiver] = [pair, size(volume), f"messages: {messages:,}"]
    x, y = (Axis(end, labels=matrix.bins.labels, most_labels=8) for end in ("receiver", "sender"))
    volumes, counts = (np.where(is_used, sums, np.nan) for sums in (matrix.bytes, matrix.messages))
    plots = {
        "Bytes": Heatmap(volumes, "B", x, y, hints, is_square=True),
        "Messages": Heatmap(counts, "count", x, y, hints, is_square=True),
    }
    yield Chart("Who sends to whom", plots, is_narrow=True)
    yield from map(Note, matrix.notes)


def _sizes(view: View) -> Iterator[Chart]:
    rows = view.tables.optional("message_sizes", "rank", "min_bytes", "messages")
    if not len(rows := view.of_ranks(rows)):
        return
    messages = np.bincount(np.frexp(np.maximum(rows["min_bytes"], 0))[1], rows["messages"], 22)
    least = [re.sub(r"\.0+ ", " ", size(2**power // 2)) for power in range(len(messages) + 1)]
    hints = [
        [f"from {a} to under {b}: {count:,.0f}"]
        for (a, b), count in zip(pairwise(least), messages, strict=True)
    ]
    bars = Series("messages", range(len(messages)), messages.tolist(), "bars", hints)
    x = Axis("size, at least", labels=least[1:-1:5], places=range(1, len(messages), 5))
    plot = Curves([bars], x, Axis("messages"))
    yield Chart("Sizes of point-to-point messages", {"Sizes": plot}, is_narrow=True)


def sections(view: View, detail: Detail) -> Iterator[Section]:
    """Text has the calls among the regions, so it has this only on request."""
    if not (detail.is_page or detail.is_named):
        return
    blocks: list[Block] = []
    with suppress(NoDataError):
        if detail.has_charts:
            blocks += [*_matrix(view), *_sizes(view)]
    if (calls := _calls_table(view)).rows:
        blocks.append(calls)
    is_expected = not blocks and len(view.has_rank) > 1
    absent = "No MPI calls were recorded, or none passes the filters." if is_expected else ""
    yield Section(
        "communication", "Communication", blocks, _LEAD, {"mpi_calls": calls.rows}, absent
    )
