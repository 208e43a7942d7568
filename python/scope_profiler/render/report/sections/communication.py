"""The MPI calls, who sends to whom, and the sizes of the messages."""

from __future__ import annotations

import re
from contextlib import suppress

import numpy as np

from ....analysis.charts.selection import ChartSelection
from ....base.errors import NoDataError
from ....base.words import size
from ....format.tables import Rows
from ....measurements.mpi.matrix import CommunicationMatrix, communication_matrix
from ....model.arrays import sum_by
from .. import figures
from ..blocks import Chart, Custom, Format, Heading, Section, Table, count, duration, number
from ..figures import Figure
from ..run import Run

_MOST_BINS = 128
_MOST_LABELLED_RANKS = 6
_TRAFFIC = {"sent": "Sent", "received": "Received", "collective": "In collectives"}
_TRAFFIC |= {"put": "Put", "get": "Got", "read": "Read", "written": "Written"}


def _bytes_by_region(selection: ChartSelection) -> dict[str, Rows]:
    """By heading; NaN for a call that has no messages of that kind."""
    rows = selection.tables.mpi_stats
    regions = selection.tables.paths["region"][rows["path"]]
    is_chosen, size = selection.column_of[rows["rank"]] >= 0, len(selection.names)
    columns = {}
    for kind, heading in _TRAFFIC.items():
        if f"{kind}_bytes" in (rows.dtype.names or ()):
            messages, volume = (
                sum_by(regions, rows[f"{kind}_{unit}"] * is_chosen, size)
                for unit in ("messages", "bytes")
            )
            if messages.any():
                columns[heading] = np.where(messages > 0, volume, np.nan)
    return columns


def _calls_table(run: Run, regions: list[int]) -> Table:
    selection = run.selection
    times, traffic = selection.by_region, _bytes_by_region(selection)
    longest = times.total[regions].max() or 1
    headings = [
        Heading("Call", is_text=True),
        Heading("Time", "mean of all ranks"),
        Heading("Calls", "sum of ranks"),
        Heading("Per call", "mean"),
        *(Heading(heading, "sum of ranks") for heading in traffic),
    ]
    rows = [
        [
            run.region_cell(selection.names[id]),
            number(times.total[id] / len(selection.ranks), duration, bar=times.total[id] / longest),
            number(times.calls[id], count),
            number(times.avg[id], duration),
            *(number(column[id], size) for column in traffic.values()),
        ]
        for id in sorted(regions, key=lambda id: -times.total[id])
    ]
    return Table("MPI calls", headings, rows)


def _matrix_figure(matrix: CommunicationMatrix, sums: Rows, unit: str, format: Format) -> Figure:
    names = figures.rank_names(matrix.bins)
    hints = [[""] * len(names) for _ in names]
    for sender, receiver in np.argwhere(matrix.messages).tolist():
        messages, volume = matrix.messages[sender, receiver], matrix.bytes[sender, receiver]
        pair = f"{names[sender]} to {names[receiver]}"
        hints[sender][receiver] = f"{pair}<br>{size(volume)}<br>messages: {count(messages)}"
    z, labels = np.where(matrix.messages > 0, sums, np.nan), []
    if len(names) <= _MOST_LABELLED_RANKS:
        texts = [list(map(format, row)) for row in sums.tolist()]
        labels = figures.cell_labels(texts, z / max(sums.max(), 1))
    if unit == "B":
        unit = size(sums.max()).split()[1]
        z = z / 1024 ** "BKMGTP".index(unit[0])
    frame = {"showline": True, "mirror": True, "constrain": "domain"}
    return figures.figure(
        [figures.heatmap(z, hints, unit)],
        height=440,
        xaxis=figures.rank_axis(matrix.bins, "receiver", 8, **frame),
        yaxis=figures.rank_axis(
            matrix.bins, "sender", 8, autorange="reversed", scaleanchor="x", **frame
        ),
        annotations=labels,
    )


def _sizes_chart(selection: ChartSelection) -> list[Chart]:
    rows = selection.tables.optional("message_sizes", "rank", "min_bytes", "messages")
    if rows is None or not len(rows := rows[np.isin(rows["rank"], selection.ranks)]):
        return []
    messages = np.bincount(np.frexp(np.maximum(rows["min_bytes"], 0))[1], rows["messages"], 22)
    least = [re.sub(r"\.0+ ", " ", size(2**power // 2)) for power in range(len(messages) + 1)]
    hints = [
        f"from {a} to under {b}: {count(n)}"
        for a, b, n in zip(least, least[1:], messages, strict=False)
    ]
    bars = {"type": "bar", "y": messages.tolist(), "hovertext": hints, "hoverinfo": "text"}
    ticks = {"tickvals": list(range(1, len(messages), 5)), "ticktext": least[1:-1:5]}
    figure = figures.figure(
        [bars | {"marker": {"color": figures.css("accent")}}],
        height=440,
        xaxis=figures.axis("size, at least", showgrid=False, **ticks),
        yaxis=figures.axis("messages"),
    )
    return [Chart("Sizes of point-to-point messages", {"Sizes": figure}, is_narrow=True)]


def communication(run: Run) -> Section | None:
    selection = run.selection
    regions = [region for region in selection.regions if run.selection.tables.is_mpi[region]]
    if not regions and len(selection.column_of) == 1:
        return None
    blocks: list[Table | Chart | Custom] = []
    notes = []
    with suppress(NoDataError):
        if run.options.include_charts:
            matrix = communication_matrix(selection.view, _MOST_BINS)
            views = {
                "Bytes": _matrix_figure(matrix, matrix.bytes, "B", size),
                "Messages": _matrix_figure(matrix, matrix.messages, "messages", count),
            }
            blocks += [Chart("Who sends to whom", views, is_narrow=True), *_sizes_chart(selection)]
            notes = matrix.notes
    if regions:
        blocks.append(_calls_table(run, regions))
    if not blocks:
        raise NoDataError("No MPI calls were recorded, or none passes the filters.")
    lead = "The time in a call includes waiting for the other ranks."
    return Section("communication", "Communication", lead, blocks, notes)
