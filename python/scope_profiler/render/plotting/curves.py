"""The plots of scaling, and the roofline."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...analysis.charts.roofline import Roofline
from ...analysis.charts.roofline import roofline as roofline_of
from ...analysis.charts.scaling import FIELD_NAMES, Scaling, scaling
from ...format.tables import Rows
from ...model.view import View
from .runs import Runs, gathered, panel_title, titled
from .scene import GREY, INK, Axis, Line, Panel, Scene, records, shortened, value_axis

_SPREAD_FOR_LOG = 8
_LEAST_TICK_GAP = 0.05  # of the axis


def _size_axis(chart: Scaling) -> tuple[Axis, Rows]:
    x = np.arange(len(chart.x), dtype=float) if chart.sizes is None else chart.sizes
    is_log = chart.sizes is not None and x[-1] >= _SPREAD_FOR_LOG * x[0]
    places = np.log(x) if is_log else x
    ticks, last = {}, -np.inf
    for size, place, text in zip(x.tolist(), places, chart.x, strict=True):
        if place - last >= _LEAST_TICK_GAP * np.ptp(places):
            ticks[size], last = shortened(text, 120 // len(x) + 4), place
    return Axis(FIELD_NAMES.get(chart.field, chart.field), is_log=is_log, ticks=ticks), x


def _scaling(title: str, chart: Scaling, column: str, label: str, values: Rows) -> Scene:
    x, places = _size_axis(chart)
    lines = [
        Line(name, at, places, row, marker=at)
        for at, (name, row) in enumerate(zip(chart.regions, values, strict=True))
    ]
    ideal = chart.ideal_speedup if column == "speedup" else np.ones(len(chart.x))
    lines += [] if ideal is None else [Line("ideal", INK, places, ideal, "dashed")]
    is_log = values.max() > _SPREAD_FOR_LOG or (x.is_log and column == "speedup")
    label += " (log scale)" if is_log else ""
    y = value_axis(label, "", [line.y for line in lines], is_log)
    notes = [f"Each region's time is that of its slowest rank, against {x.label} = {chart.x[0]}."]
    panel = Panel("", x, y, [*lines], 4.2)
    scene = Scene(title, [panel], [], notes + chart.notes, [*lines], inches=9.0)
    sizes = (
        chart.x if chart.sizes is None else [int(s) if s % 1 == 0 else s for s in places.tolist()]
    )
    for name, row, seconds in zip(chart.regions, values, chart.seconds, strict=True):
        scene.rows += records(
            **{"region": name, chart.field: sizes, column: row, "seconds": seconds}
        )
    return scene


def speedup(runs: Runs, x_field: str = "num_ranks", top_n: int = 10) -> Scene:
    chart = scaling(runs, x_field, None, top_n)
    return _scaling("Strong scaling", chart, "speedup", "speedup", chart.speedup)


def scaling_efficiency(runs: Runs, x_field: str = "num_ranks", top_n: int = 10) -> Scene:
    chart = scaling(runs, x_field, None, top_n)
    label = "speedup over the ideal one"
    return _scaling("Strong scaling efficiency", chart, "efficiency", label, chart.efficiency)


def weak_scaling(runs: Runs, x_field: str = "num_ranks", top_n: int = 10) -> Scene:
    chart = scaling(runs, x_field, None, top_n)
    label = "time over that of the first run"
    return _scaling("Weak scaling", chart, "normalized_runtime", label, 1 / chart.speedup)


def weak_scaling_efficiency(
    runs: Runs,
    x_field: str = "num_ranks",
    work_per_rank: Sequence[float] | None = None,
    top_n: int = 10,
) -> Scene:
    chart = scaling(runs, x_field, work_per_rank, top_n)
    label = "work per rank and second, over that of the first run"
    return _scaling("Weak scaling efficiency", chart, "efficiency", label, chart.weak_efficiency)


def _roofs(chart: Roofline) -> tuple[Axis, Axis, list[Line]]:
    flops, bandwidth = chart.peak_flops, chart.peak_bandwidth
    ridge = [flops / bandwidth] if flops and bandwidth else []
    left, right = min([*chart.intensity, *ridge]) / 3, max([*chart.intensity, *ridge]) * 3
    lines = []
    if bandwidth:
        x = np.array([left, *(ridge or [right])])
        lines.append(Line(f"peak: {bandwidth:,.6g} GB/s", GREY, x, x * bandwidth))
    if flops:
        lines.append(
            Line(f"peak: {flops:,.6g} GFLOP/s", INK, [*(ridge or [left]), right], [flops] * 2)
        )
    rates = np.concatenate([chart.gflops, *(np.ravel(line.y) for line in lines)])
    y = Axis("GFLOP/s", limits=(rates.min() / 2, rates.max() * 2), is_log=True)
    return Axis("FLOP per byte", limits=(left, right), is_log=True), y, lines


def _roofline_rows(run: View, chart: Roofline) -> list[dict[str, Any]]:
    return records(
        file=run.label,
        region=chart.regions,
        performance_gflops=chart.gflops,
        bandwidth_gbs=chart.gbytes,
        arithmetic_intensity_flops_per_byte=chart.intensity,
        flops_metric=chart.flops_metric,
        bandwidth_metric=chart.bandwidth_metric,
    )


def roofline(
    runs: Runs,
    flops_metric: str | None = None,
    bandwidth_metric: str | None = None,
    peak_flops: float | None = None,
    peak_bandwidth: float | None = None,
    top_n: int = 12,
) -> Scene:
    scene, notes = Scene(titled("Roofline", runs), [], [], inches=9.0), []
    numbers: dict[str, int] = {}
    for run in runs:
        chart = roofline_of(run, flops_metric, bandwidth_metric, peak_flops, peak_bandwidth, top_n)
        x, y, lines = _roofs(chart)
        for name, intensity, rate in zip(chart.regions, chart.intensity, chart.gflops, strict=True):
            at = numbers.setdefault(name, len(numbers))
            lines.append(Line(name, at, [intensity], [rate], "none", at))
        scene.panels.append(Panel(panel_title(run, runs), x, y, [*lines], 4.4))
        scene.legend = list({mark.name: mark for mark in [*scene.legend, *lines]}.values())
        scene.rows += _roofline_rows(run, chart)
        together = ", of all ranks together" if len(run.ranks) > 1 else ""
        notes.append(
            [f"{chart.flops_metric} and {chart.bandwidth_metric}{together}.", *chart.notes]
        )
    scene.notes = gathered(runs, notes)
    if not (peak_flops and peak_bandwidth):
        scene.notes.append("For the ceilings, give --peak-flops and --peak-bandwidth.")
    return scene
