"""The plots that compare ranks."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ...analysis.charts import heatmap
from ...analysis.charts.heatmap import STATISTICS, RankHeatmap
from ...base.words import one_of
from ...format.tables import ROOT_REGION
from ...measurements.mpi import matrix
from ...model.bins import RankBins
from ...model.view import View
from .runs import Runs, gathered, panel_title, run_legend, titled
from .scene import (
    INK,
    ROW_INCHES,
    Axis,
    Boxes,
    Cells,
    Line,
    Panel,
    Scene,
    records,
    row_axis,
    shortened,
    value_axis,
)

_MOST_WRITTEN_COLUMNS = 12
_MOST_BARS = 48


def _rank_axis(bins: RankBins, label: str = "rank", most_ticks: int = 16) -> Axis:
    """Bin i is centred on i. A tick of a wider bin is at its first rank."""
    count = len(bins.first)
    step = 1 << max(-(-count // most_ticks) - 1, 0).bit_length()
    offset = 0.5 / bins.size - 0.5
    ticks = {at + offset: str(bins.first[at]) for at in range(0, count, step)}
    return Axis(label, limits=(-0.5, count - 0.5), ticks=ticks)


def _cells(values: Any, scale: Axis) -> Cells:
    rows, columns = values.shape
    shows_texts = columns <= _MOST_WRITTEN_COLUMNS
    return Cells(values, (-0.5, columns - 0.5), (-0.5, rows - 0.5), scale, shows_texts)


def _bin_columns(run: View, chart: RankHeatmap, row: int) -> dict[str, Any]:
    return {"file": run.label, "region": chart.regions[row], "rank": chart.bins.first}


def rank_heatmap(
    runs: Runs, exclusive: bool = False, top_n: int = 30, log_scale: bool = False
) -> Scene:
    statistic = "own" if exclusive else "total"
    charts = [heatmap.rank_heatmap(run, statistic, top_n) for run in runs]
    scene = Scene(titled("Time by region and rank", runs), [], [])
    # The root's time would leave all other regions in one colour.
    inner = [chart.most[[name != ROOT_REGION for name in chart.regions]] for chart in charts]
    inner = inner if any(part.size for part in inner) else [chart.most for chart in charts]
    scale = value_axis(STATISTICS[statistic], "s", inner, log_scale, 0)
    column = f"{'exclusive' if exclusive else 'total'}_duration_seconds"
    for run, chart in zip(runs, charts, strict=True):
        axes = _rank_axis(chart.bins), row_axis(chart.regions)
        inches = max(ROW_INCHES * len(chart.regions), 1.6)
        scene.panels.append(
            Panel(panel_title(run, runs), *axes, [_cells(chart.most, scale)], inches)
        )
        if chart.bins.size > 1:
            chart.notes.append("A bin shows its slowest rank.")
        if np.isnan(chart.most).any():
            chart.notes.append("Blank: the rank never entered the region, or stopped at once.")
        for row, values in enumerate(chart.most):
            place = _bin_columns(run, chart, row)
            scene.rows += records(**place, **{column: values}, last_rank=chart.bins.last)
    scene.notes = gathered(runs, [chart.notes for chart in charts])
    if scale.limits and any((chart.most > 1.001 * scale.limits[1]).any() for chart in charts):
        scene.notes.append(f"{ROOT_REGION} is beyond the scale.")
    scene.inches = min(6.0 + 0.6 * max(len(chart.bins.first) for chart in charts), scene.inches)
    return scene


def _imbalance_panel(
    name: str, parts: list[tuple[int, RankHeatmap, int]], runs: Runs, y: Axis
) -> Panel:
    """`parts` has the number of each run with this region, its chart, and the region's row."""
    marks: list[Any] = []
    title, x = shortened(name), Axis("rank", is_whole=True)
    for at, chart, row in parts:
        ranks, mean = (chart.bins.first + chart.bins.last) / 2, chart.mean[row]
        if len(runs) == 1 and chart.bins.size == 1 and np.ptp(ranks) < _MOST_BARS:
            base, known = (y.limits or (0, 1))[0], np.isfinite(mean)
            sides = ranks[known] - 0.4, ranks[known] + 0.4, base, mean[known]
            marks.append(Boxes(runs[at].label, at, *sides, is_upright=True))
        else:
            band = (chart.least[row], chart.most[row]) if chart.bins.size > 1 else None
            marker = 0 if len(ranks) <= _MOST_BARS or np.isnan(mean).any() else None
            marks.append(Line(runs[at].label, at, ranks, mean, marker=marker, band=band))
    if len(runs) == 1:
        _, chart, row = parts[0]
        x.limits, mean = (
            (chart.bins.first[0] - 0.6, chart.bins.last[-1] + 0.6),
            chart.overall_mean[row],
        )
        if np.ptp(x.limits) < _MOST_WRITTEN_COLUMNS:
            x.ticks = {float(rank): str(rank) for rank in chart.bins.first.tolist()}
        marks.append(Line("mean of the ranks", INK, x.limits, [mean, mean], "dashed"))
        if mean > 0 and (excess := 100 * (np.nanmax(chart.most[row]) / mean - 1)) >= 0.5:
            title += f"\nrank {chart.slowest_rank[row]}: {excess:,.0f} % above the mean"
    return Panel(title, x, y, marks, 1.6)


def imbalance(runs: Runs, metric: str = "total", top_n: int = 12, log_scale: bool = False) -> Scene:
    charts = [heatmap.rank_heatmap(run, metric, top_n, max_bins=128) for run in runs]
    for chart in charts:
        if chart.bins.size > 1:
            chart.notes.append("A line is the mean of a bin, and the band its range.")
    notes = gathered(runs, [chart.notes for chart in charts])
    scene = Scene(titled("Imbalance", runs), [], [], notes, run_legend(runs))
    for name in dict.fromkeys(name for chart in charts for name in chart.regions):
        parts = [(at, c, c.regions.index(name)) for at, c in enumerate(charts) if name in c.regions]
        values = [column[row] for _, c, row in parts for column in (c.least, c.mean, c.most)]
        y = value_axis(STATISTICS[metric], "s", values, log_scale)
        scene.panels.append(_imbalance_panel(name, parts, runs, y))
        for at, chart, row in parts:
            scene.rows += records(
                **_bin_columns(runs[at], chart, row),
                value_seconds=chart.mean[row],
                mean_over_ranks_seconds=chart.overall_mean[row],
                last_rank=chart.bins.last,
                min_seconds=chart.least[row],
                max_seconds=chart.most[row],
            )
    if len(runs) == 1:
        scene.legend.append(Line("mean of the ranks", INK, [], [], "dashed"))
    scene.columns = min(len(scene.panels), 3)
    return scene


def communication_matrix(runs: Runs, metric: str = "bytes", log_scale: bool = False) -> Scene:
    one_of(("bytes", "messages"), metric, "metric")
    charts = [matrix.communication_matrix(run, max_bins=128) for run in runs]
    side = min(2.0 + 0.4 * max(len(chart.messages) for chart in charts), 5.4)
    scene = Scene(titled("Messages", runs), [], [], inches=max(side + 2.1, 6.0))
    values = [np.where(chart.messages > 0, getattr(chart, metric), np.nan) for chart in charts]
    scale = value_axis(f"{metric} sent", "B" if metric == "bytes" else "", values, log_scale, 0)
    for run, chart, shown in zip(runs, charts, values, strict=True):
        x = _rank_axis(chart.bins, "receiving rank", 8)
        y = replace(x, label="sending rank", limits=(len(shown) - 0.5, -0.5))
        scene.panels.append(Panel(panel_title(run, runs), x, y, [_cells(shown, scale)], side))
        senders, receivers = at = np.nonzero(chart.messages)
        first, last = chart.bins.first, chart.bins.last
        ends = {"sender": first[senders], "receiver": first[receivers]}
        sums = {"messages": chart.messages[at], "bytes": chart.bytes[at]}
        bounds = {"last_sender": last[senders], "last_receiver": last[receivers]}
        scene.rows += records(file=run.label, **ends, **sums, **bounds)
    scene.notes = [
        *gathered(runs, [chart.notes for chart in charts]),
        "Point-to-point sends; blank is none.",
    ]
    if not all(run.is_shown.all() for run in runs):
        scene.notes.append("The region filters do not apply: these are all messages.")
    return scene
