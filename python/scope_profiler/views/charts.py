"""A page's flame graph, rank heatmap and roofline."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from ..analysis.charts import heatmap
from ..analysis.charts import roofline as roofs
from ..analysis.charts.counters import counter_metrics
from ..analysis.charts.flame import flame_graph
from ..base.errors import NoDataError
from ..base.words import duration
from ..format.tables import CONVERTED, Rows
from ..measurements.counters.section import value_table
from ..model.blocks import Block, Note, Section, of_ranks
from ..model.plots import Axis, Chart, Curves, Heatmap, Series
from ..model.units import formatted
from .run import Run

Content = tuple[str, list[Block]] | None  # a section's lead and blocks

_FEW_RANKS = 12
_MARGIN = 4.0  # the factor by which a roofline's axes reach beyond the points


def chart_section(
    id: str, title: str, draw: Callable[[Run], Content], run: Run
) -> Iterator[Section]:
    """`draw` returns None if the chart does not apply, and raises NoDataError without its data."""
    try:
        if run.options.has_charts and (content := draw(run)):
            yield Section(id, title, content[1], content[0])
    except NoDataError as error:
        yield Section(id, title, absent=str(error))


def flame(run: Run) -> Content:
    graph, notes = flame_graph(run.view)
    lead = "A bar is as wide as its time on all ranks and threads, and has its callees under it."
    return lead, [graph, *map(Note, notes)]


def _by_rank(chart: heatmap.RankHeatmap, seconds: Rows, is_signed: bool = False) -> Heatmap:
    def hint(row: int, column: int, ranks: str) -> list[str]:
        least, most = chart.least[row, column], chart.most[row, column]
        if np.isnan(most):
            return []
        times = duration(most) if least == most else f"{duration(least)} to {duration(most)}"
        return [
            chart.regions[row],
            f"{ranks}: {times}",
            f"mean: {duration(chart.overall_mean[row])}",
        ]

    names = chart.bins.names
    hints = [[hint(row, *at) for at in enumerate(names)] for row in range(len(chart.regions))]
    x = Axis("rank", labels=chart.bins.labels, most_labels=16)
    return Heatmap(seconds, "s", x, Axis("", "region", chart.regions), hints, is_signed=is_signed)


def rank_heatmap(run: Run) -> Content:
    if len(run.view.ranks) < 2:
        return None
    own, total = (heatmap.rank_heatmap(run.view, key, also=run.blamed) for key in ("own", "total"))
    above, below = (times - own.overall_mean[:, None] for times in (own.most, own.least))
    furthest = np.where(above >= -below, above, below)
    plots = {
        "Own time": _by_rank(own, own.most),
        "Own time less the region's mean": _by_rank(own, furthest, is_signed=True),
        "Time with the regions inside": _by_rank(total, total.most),
    }
    if len(own.bins.first) > _FEW_RANKS:  # among many, one looks for the odd one out
        plots["Own time"] = plots.pop("Own time")
    notes = list(own.notes)
    if own.bins.size > 1:
        notes.append("A bin shows its most extreme rank.")
    if run.blamed and len(own.regions) < len(run.view.regions):
        notes.append("The regions of findings are always shown.")
    lead = "Each region's time on each rank. A cell is empty if the rank never entered the region."
    return lead, [Chart("Time by rank", plots), *map(Note, notes)]


def _roof(found: roofs.Roofline) -> Series:
    """Without peaks, the most that a region reached."""
    flops = found.peak_flops or found.gflops.max()
    bandwidth = found.peak_bandwidth or found.gbytes.max()
    is_given = bool(found.peak_flops and found.peak_bandwidth)
    reach = np.append(found.intensity, [flops / bandwidth] if is_given else [])
    left, right = reach.min() / _MARGIN, reach.max() * _MARGIN
    x = np.array([left, min(max(flops / bandwidth, left), right), right])
    name = f"{'peak' if found.peak_flops else 'best'} {flops:.3g} GFLOP/s, "
    name += f"{'peak' if found.peak_bandwidth else 'best'} {bandwidth:.3g} GB/s"
    y = np.minimum(flops, x * bandwidth)
    return Series(name, x.tolist(), y.tolist(), "limit" if is_given else "guide")


def roofline(run: Run) -> Content:
    peaks = run.options.peak_flops, run.options.peak_bandwidth
    try:
        found = roofs.roofline(run.view, None, None, *peaks)
    except NoDataError as error:
        if any(peaks) or any(b"FLOP" in name for name in run.view.tables.metric_names["name"]):
            raise NoDataError(f"None is drawn, since {error}.") from None
        return None
    series, notes = [_roof(found)], list(found.notes)
    for name, x, y in zip(found.regions, found.intensity, found.gflops, strict=True):
        rates = {"GFLOP/s": y, "GB/s": y / x, "FLOP per byte": x}
        hint = [name, *(f"{formatted(rate, '')} {unit}" for unit, rate in rates.items())]
        series.append(Series(name, [x], [y], "points", [hint]))
    if series[0].style == "guide":
        notes.append(
            "The dotted roof is the best that a region reached, not the machine's limit. Give that "
            "with --peak-flops and --peak-bandwidth."
        )
    lead = (
        f"From {found.flops_metric} and {found.bandwidth_metric}, of all ranks together. A region "
        "near the slope is limited by memory, and one near the top by arithmetic."
    )
    plot = Curves(series, Axis("FLOP per byte", is_log=True), Axis("GFLOP/s", is_log=True))
    return lead, [Chart("", {"Roofline": plot}), *map(Note, notes)]


def converted_counters(run: Run) -> Iterator[Section]:
    """The pure-Python package's files keep their counts apart, and without formulas."""
    if CONVERTED not in run.view.metadata:
        return
    try:
        found = counter_metrics(run.view, run.options.top)
    except NoDataError:
        return
    parts = (
        ("Metrics", found.metrics, ""),
        ("Counts", found.counts, of_ranks("sum", run.view.ranks)),
    )
    blocks: list[Block] = []
    for title, columns, over in parts:
        rows = (
            {name: it[row] for name, it in columns.items()} for row in range(len(found.regions))
        )
        blocks.append(value_table(title, dict(zip(found.regions, rows, strict=True)), over, ""))
    yield Section("counters", "Counters", [*blocks, *map(Note, found.notes)])
