"""The rank heatmap."""

from __future__ import annotations

import numpy as np

from ....analysis.charts.heatmap import RankHeatmap, rank_heatmap
from ....format.tables import Rows
from .. import figures
from ..blocks import Chart, Section, duration
from ..figures import Figure
from ..run import Run

_MOST_LABELLED_RANKS = 12
_ROW_PIXELS = 26


def _hints(chart: RankHeatmap) -> list[list[str]]:
    def hint(row: int, column: int, ranks: str) -> str:
        least, most = chart.least[row, column], chart.most[row, column]
        if np.isnan(most):
            return ""
        times = duration(most) if least == most else f"{duration(least)} to {duration(most)}"
        mean = duration(chart.overall_mean[row])
        return f"{figures.plain_text(chart.regions[row])}<br>{ranks}: {times}<br>mean: {mean}"

    ranks = figures.rank_names(chart.bins)
    return [[hint(row, *at) for at in enumerate(ranks)] for row in range(len(chart.regions))]


def _figure(run: Run, chart: RankHeatmap, seconds: Rows, is_signed: bool = False) -> Figure:
    factor, unit = figures.time_unit(seconds)
    limit = float(np.abs(np.nan_to_num(seconds)).max()) or 1 / factor
    scale = {"colorscale": figures.DIVERGING, "zmin": -limit * factor, "zmax": limit * factor}
    trace = figures.heatmap(seconds * factor, _hints(chart), unit, **(scale if is_signed else {}))
    labels = []
    if len(chart.bins.first) <= _MOST_LABELLED_RANKS:
        rows = np.nan_to_num(seconds).tolist()
        texts = [
            ["+" * (is_signed and value > 0) + duration(value) for value in row] for row in rows
        ]
        labels = figures.cell_labels(texts, np.abs(seconds) / limit)
    return figures.figure(
        [trace],
        height=max(90 + _ROW_PIXELS * len(chart.regions), 200),
        xaxis=figures.rank_axis(chart.bins, "rank", 16),
        yaxis=figures.named_axis(chart.regions, autorange="reversed", fixedrange=True),
        annotations=labels,
    ) | {"regions": [run.region_id(name) for name in chart.regions]}


def _furthest_from_mean(chart: RankHeatmap) -> Rows:
    above, below = (times - chart.overall_mean[:, None] for times in (chart.most, chart.least))
    return np.where(above >= -below, above, below)


def ranks(run: Run) -> Section | None:
    if len(run.selection.ranks) < 2:
        return None
    view, blamed = run.selection.view, [run.selection.names[id] for id in run.blamed]
    own, total = (rank_heatmap(view, key, also=blamed) for key in ("own", "total"))
    views = {
        "Own time": _figure(run, own, own.most),
        "Own time less the region's mean": _figure(run, own, _furthest_from_mean(own), True),
        "Time with the regions inside": _figure(run, total, total.most),
    }
    if len(own.bins.first) > _MOST_LABELLED_RANKS:  # among many, one looks for the odd one out
        views["Own time"] = views.pop("Own time")
    notes = own.notes + ["A bin shows its most extreme rank."] * (own.bins.size > 1)
    if run.blamed and len(own.regions) < len(run.selection.regions):
        notes.append("The regions of findings are always shown.")
    lead = "Each region's time on each rank. A cell is empty if the rank never entered the region."
    return Section("ranks", "Rank heatmap", lead, [Chart("Time by rank", views)], notes)
