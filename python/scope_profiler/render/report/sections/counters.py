"""Counts and metrics by region, and the roofline."""

from __future__ import annotations

from typing import Any

import numpy as np

from ....analysis.charts import roofline as chart
from ....analysis.charts.counters import counter_metrics
from ....base.errors import NoDataError
from ....format.tables import ROOT_REGION, Rows
from .. import figures
from ..blocks import Chart, Heading, Section, Table, number, quantity
from ..run import NEUTRAL, Run

_MOST_REGIONS = 100
_MARGIN = 4.0  # the factor by which the axes reach beyond the points
_TICKS = [digit * 10.0**power for power in range(-9, 10) for digit in (1, 3)]
_LOG_AXIS = {"type": "log", "tickvals": _TICKS, "ticktext": list(map(quantity, _TICKS))}


def _table(
    run: Run, title: str, regions: list[str], columns: dict[str, Rows], covers: str
) -> Table:
    tops = [np.nan_to_num(column).max() or 1 for column in columns.values()]
    rows = [
        [
            run.region_cell(region),
            *(
                number(column[row], quantity, bar=column[row] / top)
                for column, top in zip(columns.values(), tops, strict=True)
            ),
        ]
        for row, region in enumerate(regions)
    ]
    headings = [Heading("Region", is_text=True), *(Heading(name, covers) for name in columns)]
    return Table(title, headings, rows)


def counters(run: Run) -> Section:
    try:
        found = counter_metrics(run.selection.view, _MOST_REGIONS)
    except NoDataError:
        raise NoDataError("Nothing was counted in these regions; use --group.") from None
    covers = "sum of ranks" * (len(run.selection.ranks) > 1)
    parts = ("Metrics", found.metrics, ""), ("Counts", found.counts, covers)
    lead = (
        "Counts include the regions inside. A metric is its formula on the counts of all ranks, "
        "with the time of the longest."
    )
    section = Section("counters", "Counters", lead, [], found.notes)
    section.blocks.extend(_table(run, t, found.regions, c, note) for t, c, note in parts if c)
    return section


def _points(run: Run, roofline: chart.Roofline) -> list[dict[str, Any]]:
    traces = []
    for name, x, y in zip(roofline.regions, roofline.intensity, roofline.gflops, strict=True):
        region = run.region_id(name)
        color = NEUTRAL if region is None or name == ROOT_REGION else run.colors[region]
        facts = f"{quantity(y)} GFLOP/s<br>{quantity(y / x)} GB/s<br>{quantity(x)} FLOP per byte"
        traces.append(
            {"type": "scatter", "mode": "markers", "x": [x], "y": [y], "name": figures.label(name)}
            | {"hovertext": [f"{figures.plain_text(name)}<br>{facts}"], "hoverinfo": "text"}
            | {
                "marker": {
                    "size": 14,
                    "color": color,
                    "line": {"width": 1, "color": figures.css("text")},
                }
            }
        )
    return traces


def _roof(roofline: chart.Roofline, left: float, right: float) -> dict[str, Any]:
    """Without peaks, the most that a region reached."""
    flops = roofline.peak_flops or roofline.gflops.max()
    bandwidth = roofline.peak_bandwidth or roofline.gbytes.max()
    x = np.array([left, min(max(flops / bandwidth, left), right), right])
    is_given = bool(roofline.peak_flops and roofline.peak_bandwidth)
    name = f"{'peak' if roofline.peak_flops else 'best'} {quantity(flops)} GFLOP/s, "
    name += f"{'peak' if roofline.peak_bandwidth else 'best'} {quantity(bandwidth)} GB/s"
    line = {"color": figures.css("muted"), "dash": "solid" if is_given else "dot"}
    places = {"x": x.tolist(), "y": np.minimum(flops, x * bandwidth).tolist()}
    return {
        "type": "scatter",
        "mode": "lines",
        "name": name,
        "line": line,
        "hoverinfo": "skip",
        **places,
    }


def roofline(run: Run) -> Section | None:
    options = run.options
    try:
        found = chart.roofline(
            run.selection.view, None, None, options.peak_flops, options.peak_bandwidth
        )
    except NoDataError as error:
        if options.peak_flops or options.peak_bandwidth or _has_flops(run):
            raise NoDataError(f"None is drawn, since {error}.") from None
        return None
    ridge = (
        [found.peak_flops / found.peak_bandwidth]
        if found.peak_flops and found.peak_bandwidth
        else []
    )
    reach = np.append(found.intensity, ridge)
    left, right = reach.min() / _MARGIN, reach.max() * _MARGIN
    figure = figures.figure(
        [_roof(found, left, right), *_points(run, found)],
        height=440,
        showlegend=True,
        xaxis=figures.axis("FLOP per byte", **_LOG_AXIS),
        yaxis=figures.axis("GFLOP/s", **_LOG_AXIS),
    )
    lead = (
        f"From {found.flops_metric} and {found.bandwidth_metric}, of all ranks together. A region "
        "near the slope is limited by memory, and one near the top by arithmetic."
    )
    notes = list(found.notes)
    if not ridge:
        notes.append(
            "The dotted roof is the best that a region reached, not the machine's limit. Give that "
            "with --peak-flops and --peak-bandwidth."
        )
    return Section("roofline", "Roofline", lead, [Chart("", {"Roofline": figure})], notes)


def _has_flops(run: Run) -> bool:
    return any(b"FLOP" in name for name in run.selection.tables.metric_names["name"])
