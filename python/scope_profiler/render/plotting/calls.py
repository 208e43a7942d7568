"""The plots of single calls' durations, with a panel per region."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...analysis.charts import calls
from ...analysis.charts.regions import cut_note, regions_of
from ...base.errors import NoDataError
from ...format.tables import ROOT_REGION
from .runs import Runs, gathered, leading, run_legend, titled
from .scene import Axis, Boxes, Line, Panel, Scene, records, shortened, value_axis

_MOST_MARKERS = 40


def _begin(title: str, runs: Runs, top_n: int) -> tuple[Scene, list[str], list[dict[str, int]]]:
    """An empty scene, its regions' names, and the rows of those that each run has.

    A region that runs once per rank says little here, so those that repeat come first, and the
    root is left out.
    """
    weights = []
    for run in runs:
        regions = regions_of(run)
        seconds = np.nan_to_num(regions.avg * regions.calls)
        seconds += seconds.sum() * (regions.calls > len(run.ranks))
        timed = {regions.names[row]: seconds[row] for row in np.flatnonzero(regions.calls)}
        weights.append({name: it for name, it in timed.items() if name != ROOT_REGION} or timed)
    names, count = leading(weights, top_n)
    if not names:
        raise NoDataError(f"{runs[0].label} has no completed call of these regions")
    ids = [
        {name: run.regions.index(name) for name in names if name in own}
        for run, own in zip(runs, weights, strict=True)
    ]
    notes = cut_note(len(names), count, "with the most time, those that repeat first")
    notes += gathered(runs, list(map(calls.loss_notes, runs)))
    scene = Scene(titled(title, runs), [], [], notes, run_legend(runs), min(len(names), 3))
    return scene, names, ids


def timeseries(runs: Runs, top_n: int = 9, log_scale: bool = False) -> Scene:
    scene, names, ids = _begin("Duration of each call", runs, top_n)
    by_run = [
        dict(zip(own, calls.duration_series(run, list(own.values())), strict=True))
        for run, own in zip(runs, ids, strict=True)
    ]
    every = [series for own in by_run for series in own.values()]
    starts = np.concatenate([series.start for series in every])
    if not len(starts):
        raise NoDataError(f"the timeline of {runs[0].label} has no call of these regions")
    margin = 0.04 * np.ptp(starts) or 1e-3
    x = Axis("start of the call", "s", (starts.min() - margin, starts.max() + margin))
    for name in names:
        parts = [(at, own[name]) for at, own in enumerate(by_run) if name in own]
        marks: list[Any] = []
        for at, series in parts:
            band = (series.least, series.most) if (series.count > 1).any() else None
            marker = 0 if len(series.mean) <= _MOST_MARKERS else None
            marks.append(Line(runs[at].label, at, series.start, series.mean, "solid", marker, band))
            scene.rows += records(
                file=runs[at].label,
                region=name,
                call_index=series.call_index,
                time_seconds=series.start,
                mean_duration_seconds=series.mean,
                min_duration_seconds=series.least,
                max_duration_seconds=series.most,
                num_calls=series.count,
            )
        y = value_axis("duration", "s", [(s.least, s.mean, s.most) for _, s in parts], log_scale)
        scene.panels.append(Panel(shortened(name), x, y, marks, 1.7))
    if (size := max(series.size for series in every)) > 1:
        scene.notes.append(f"Binned: a point stands for up to {size:,} consecutive calls.")
    if any((series.count > 1).any() for series in every):
        scene.notes.append("A line is the mean over ranks and threads, and the band the range.")
    return scene


def histogram(runs: Runs, bins: int = 30, top_n: int = 9, log_scale: bool = False) -> Scene:
    scene, names, ids = _begin("Distribution of call durations", runs, top_n)
    extremes = [np.array([run.regions.min, run.regions.max]) for run in runs]
    edges, is_log = {}, {}
    for name in names:
        ends = np.array(
            [e[:, own[name]] for e, own in zip(extremes, ids, strict=True) if name in own]
        )
        edges[name], is_log[name] = calls.histogram_edges(ends.min(), ends.max(), bins)
    by_run = [
        dict(zip(own, calls.histograms(run, [*own.values()], [edges[n] for n in own]), strict=True))
        for run, own in zip(runs, ids, strict=True)
    ]
    for name in names:
        parts = [(at, own[name]) for at, own in enumerate(by_run) if name in own]
        low, high = edges[name][:-1], edges[name][1:]
        y = value_axis("calls", "", [counts for _, counts in parts], log_scale)
        y.is_whole, base = True, (y.limits or (0, 1))[0]
        marks: list[Any] = []
        for at, counts in parts:
            heights = np.maximum(counts, base)
            if len(runs) == 1:
                marks.append(Boxes(runs[at].label, at, low, high, base, heights, is_upright=True))
            else:
                steps = np.repeat(edges[name], 2), np.r_[base, np.repeat(heights, 2), base]
                marks.append(Line(runs[at].label, at, *steps))
            span = {"bin_low_seconds": low, "bin_high_seconds": high}
            span["bin_center_seconds"] = (low + high) / 2
            scene.rows += records(file=runs[at].label, region=name, **span, count=counts)
        label = "duration (log scale)" if is_log[name] else "duration"
        x = Axis(label, "s", (low[0], high[-1]), is_log[name])
        scene.panels.append(Panel(shortened(name), x, y, marks, 1.7))
    return scene
