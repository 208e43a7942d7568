"""A bar per region: durations, and what was counted."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ...analysis.charts.counters import CounterMetrics, counter_metrics
from ...analysis.charts.durations import METRICS, OWN, Combinations, Durations
from ...analysis.charts.regions import caveats, cut_note
from ...base.errors import NoDataError
from ...format.tables import Rows
from ...results.counters import _by_perf_names
from .runs import RegionColours, Runs, gathered, leading, run_legend, titled
from .scene import (
    PALE,
    ROW_INCHES,
    Axis,
    Boxes,
    Label,
    Panel,
    Scene,
    quantity,
    records,
    row_axis,
    shortened,
    swatch,
    value_axis,
)

_MOST_COUNTER_PANELS = 8
_INSTRUCTIONS = ("instructions", "PAPI_TOT_INS", "RETIRED_INSTRUCTIONS", "INSTR_RETIRED_ANY")
_CYCLES = ("cycles", "PAPI_TOT_CYC", "CPU_CLOCKS_UNHALTED", "CPU_CLK_UNHALTED_CORE")

ByName = Mapping[str, float]


def _table(by_run: Sequence[ByName], names: Sequence[str]) -> Rows:
    return np.array([[values.get(name, np.nan) for name in names] for values in by_run])


def _lanes(count: int, rows: int) -> tuple[Rows, float]:
    """By run and row, the middle of its bar; and half a bar's thickness."""
    thickness = 0.8 / count
    return np.arange(rows) + (
        np.arange(count)[:, None] - (count - 1) / 2
    ) * thickness, thickness / 2


def _bar_panel(runs: Runs, names: Sequence[str], values: Rows, x: Axis) -> Panel:
    middles, half = _lanes(*values.shape)
    marks: list[Any] = []
    base = x.limits[0] if x.limits and x.is_log else 0.0
    for colour, (run, row, middle) in enumerate(zip(runs, values, middles, strict=True)):
        at = np.isfinite(row)
        ends = np.maximum(row[at], base) if x.is_log else row[at]
        marks.append(Boxes(run.label, colour, base, ends, middle[at] - half, middle[at] + half))
        for value, y in zip(row.tolist(), middle.tolist(), strict=True):
            text = quantity(value, x.unit) if np.isfinite(value) else "no data"
            marks.append(Label(text, float(np.fmax(value, base)), y))
    inches = 0.2 + len(names) * max(ROW_INCHES, 0.17 * len(runs))
    return Panel("", x, row_axis(names), marks, inches)


def _chosen(
    weights: Sequence[ByName], sort_by: str | None, top_n: int, is_by_time: bool = True
) -> tuple[list[str], list[str]]:
    """The names in the order of their rows, and a note if those are not all."""
    names, count = leading(weights, top_n)
    if sort_by == "name":
        names.sort()
    elif sort_by:
        most = np.nan_to_num(np.fmax.reduce(_table(weights, names)), nan=-np.inf)
        names = [names[at] for at in np.argsort(-most, kind="stable")]
    which = "with the most time" if is_by_time else f"with the largest {sort_by}"
    return names, cut_note(len(names), count, which)


def durations(
    runs: Runs,
    metric: str = "total",
    sort_by: str | None = None,
    top_n: int = 30,
    combine_regions: Combinations | None = None,
    stack_children: bool = False,
    log_scale: bool = False,
) -> Scene:
    if stack_children and metric not in ("total", "avg"):
        raise ValueError(f"only total and avg can be split into callees, not {metric}")
    bars = [Durations(run, combine_regions) for run in runs]
    key = "total" if sort_by in (None, "name") else str(sort_by)
    names, notes = _chosen([run.values(key) for run in bars], sort_by, top_n, key == "total")
    values = _table([run.values(metric) for run in bars], names)
    is_summed = metric in ("total", "own") and any(len(run.ranks) > 1 for run in runs)
    label = f"{METRICS[metric]}, summed over ranks" if is_summed else METRICS[metric]
    x = value_axis(label, "s", values, log_scale, 0.1)
    panel = _bar_panel(runs, names, values, x)
    notes += gathered(runs, list(map(caveats, runs)))
    scene = Scene(titled("Time by region", runs), [panel], [], notes, run_legend(runs))
    if stack_children:
        _split(scene, runs, bars, names, metric)
    for run, row in zip(runs, values, strict=True) if not stack_children else ():
        scene.rows += records(file=run.label, region=names, metric=metric, value_seconds=row)
    return scene


def _split(scene: Scene, runs: Runs, bars: list[Durations], names: list[str], metric: str) -> None:
    """Replaces each bar by its own time and that of its callees."""
    panel, colours = scene.panels[0], RegionColours(runs)
    callees: set[str] = set()
    middles, half = _lanes(len(runs), len(names))
    panel.marks = [mark for mark in panel.marks if isinstance(mark, Label)]
    for run, own, row in zip(runs, bars, middles, strict=True):
        parts_of = dict(zip(own.names, own.parts(), strict=True))
        values = own.values(metric)
        for name, y in zip(names, row.tolist(), strict=True):
            if not values.get(name, 0) > 0 or not (whole := sum(parts_of[name].values())):
                continue
            parts = parts_of[name]
            seconds = np.array(list(parts.values())) * (
                values[name] / whole if metric == "avg" else 1
            )
            for part, end, width in zip(parts, np.cumsum(seconds), seconds, strict=True):
                colour = PALE if part == OWN else colours.of(part)
                panel.marks.append(Boxes(part, colour, end - width, end, y - half, y + half))
            callees.update(parts)
            place = {"file": run.label, "region": name, "metric": metric}
            scene.rows += records(**place, segment=list(parts), value_seconds=seconds)
    scene.legend = [swatch(OWN, PALE), *colours.legend(callees - {OWN})]
    if len(runs) > 1:
        scene.notes.append(f"Each region's bars, from the top: {', '.join(r.label for r in runs)}.")


def measures(counted: CounterMetrics) -> dict[str, Rows]:
    """Metrics, then counts, and both also under the names that Linux perf has for them."""
    counts = counted.counts | _by_perf_names(counted.counts)

    def first(names: Iterable[str]) -> Rows | None:
        found = next((counts[name] for name in names if name in counts), None)
        return None if found is None else np.where(found > 0, found, np.nan)

    instructions, cycles, derived = first(_INSTRUCTIONS), first(_CYCLES), {}
    if instructions is not None and cycles is not None:
        derived["ipc"] = instructions / cycles
    if instructions is not None and "cache-misses" in counts:
        derived["cache-misses-per-ki"] = 1000 * counts["cache-misses"] / instructions
    return counted.metrics | derived | counts


def _shown_measures(charts: list[CounterMetrics], metric: str | None) -> list[str]:
    if metric is None:
        names = [name for chart in charts for name in chart.metrics or chart.counts]
        return [name for name in dict.fromkeys(names) if not name.startswith("Runtime")] or names
    available = list(dict.fromkeys(name for chart in charts for name in measures(chart)))
    if found := [name for name in available if name.casefold() == metric.casefold()]:
        return [metric if metric in found else found[0]]
    raise NoDataError(f"no metric or counter {metric!r}; there are: {'; '.join(available)}")


def counters(
    runs: Runs,
    metric: str | None = None,
    sort_by: str | None = None,
    top_n: int | None = None,
    log_scale: bool = False,
) -> Scene:
    """One metric or count, or else a panel for each metric."""
    top_n = top_n or (30 if metric else 12)
    charts = [counter_metrics(run, top_n) for run in runs]
    shown, key = _shown_measures(charts, metric), "total" if sort_by in (None, "name") else sort_by
    weights = [Durations(run).values(str(key)) for run in runs]
    weights = [{name: w[name] for name in c.regions} for w, c in zip(weights, charts, strict=True)]
    names, notes = _chosen(weights, sort_by, top_n, key == "total")
    notes += gathered(runs, [chart.notes for chart in charts])
    if any(len(run.ranks) > 1 for run in runs):
        notes.append("Counts are summed over the ranks, and a metric is computed from those sums.")
    if len(shown) > _MOST_COUNTER_PANELS:
        notes.append(
            f"{_MOST_COUNTER_PANELS} of {len(shown)} metrics; choose others with --metric."
        )
    scene = Scene(titled("Counters", runs), [], [], notes, run_legend(runs), min(len(shown), 2))
    for name in shown[:_MOST_COUNTER_PANELS]:
        by_run = [dict(zip(c.regions, measures(c).get(name, ()), strict=False)) for c in charts]
        values = _table(by_run, names)
        panel = _bar_panel(runs, names, values, value_axis("", "", values, log_scale, 0.2))
        panel.title = shortened(name, 50)
        if len(scene.panels) % scene.columns:
            panel.y.ticks = {}
        scene.panels.append(panel)
        for run, row in zip(runs, values, strict=True):
            scene.rows += records(series=run.label, region=names, value=row, metric=name)
    return scene
