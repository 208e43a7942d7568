"""The section on scaling, for runs of different size."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ...analysis.charts.scaling import FIELD_NAMES, Scaling, field_of, scaling
from ...base.errors import NoDataError
from ...format.tables import ROOT_REGION, Rows
from . import figures
from .blocks import Chart, Section, duration, quantity
from .figures import Figure
from .options import SPEEDUP_FIELDS
from .run import Run

_CANDIDATES, _MOST_REGIONS = 200, 8
_LEAST_SHARE = 0.02


def _size(run: Run, field: str) -> float | None:
    try:
        return float(str(field_of(run.selection.view, field)))
    except ValueError:
        return None


def threads_of(run: Run) -> float | None:
    """None unless the run says."""
    return _size(run, "omp_num_threads") if run.results.metadata.get("omp_num_threads") else None


def _fields(runs: list[Run], wanted: str) -> list[str]:
    """Those that the runs differ in, the wanted one first, and none that repeats another."""
    fields: dict[tuple[float | None, ...], str] = {}
    for field in (SPEEDUP_FIELDS.get(wanted, "num_ranks"), *SPEEDUP_FIELDS.values()):
        sizes = tuple(_size(run, field) for run in runs)
        if all(sizes) and len(set(sizes)) > 1:
            fields.setdefault(sizes, field)
    return list(fields.values())


def _longest(found: Scaling) -> Scaling:
    """What takes no time in the smallest run, such as MPI on one rank, has no useful speedup."""
    first = found.seconds[:, 0]
    rows = np.argsort(-first, kind="stable")[:_MOST_REGIONS]
    rows = rows[first[rows] >= _LEAST_SHARE * first.max()]
    return replace(found, regions=[found.regions[row] for row in rows], seconds=found.seconds[rows])


def _figure(
    found: Scaling, ratios: Rows, ideal: Rows, colors: Mapping[str, str], **y_axis: Any
) -> Figure:
    line = {"type": "scatter", "x": figures.values(np.array(found.sizes))}
    traces: list[dict[str, Any]] = [
        line
        | {"y": figures.values(ideal), "name": "ideal", "mode": "lines", "hoverinfo": "skip"}
        | {"line": {"color": figures.css("muted"), "dash": "dot"}}
    ]
    for name, row, times in zip(found.regions, ratios, found.seconds, strict=True):
        words = figures.plain_text(name)
        hints = [
            f"{words}: {quantity(r)}<br>{duration(t)}" for r, t in zip(row, times, strict=True)
        ]
        style = (
            {"color": figures.css("text"), "width": 3}
            if name == ROOT_REGION
            else {"color": colors[name]}
        )
        traces.append(
            line
            | {"y": figures.values(row), "name": figures.label(name), "mode": "lines+markers"}
            | {"line": style, "hovertext": hints, "hoverinfo": "text"}
        )
    ticks = {"tickvals": line["x"], "ticktext": found.x}
    x_axis = figures.axis(FIELD_NAMES[found.field], type="log", **ticks)
    return figures.figure(traces, showlegend=True, xaxis=x_axis, yaxis=figures.axis(**y_axis))


def _strong(found: Scaling, colors: Mapping[str, str]) -> Figure:
    ideal = np.array(found.ideal_speedup)
    doublings = 2.0 ** np.arange(-20, 21)
    ticks = {"tickvals": doublings.tolist(), "ticktext": list(map(quantity, doublings))}
    return _figure(found, found.speedup, ideal, colors, title="speedup", type="log", **ticks)


def _weak(found: Scaling, colors: Mapping[str, str]) -> Figure:
    axis = {"title": "efficiency", "tickformat": ".0%", "rangemode": "tozero"}
    return _figure(found, found.weak_efficiency, np.ones(len(found.x)), colors, **axis)


_KINDS = {
    "strong": ("Strong scaling: if all runs solve the same problem", _strong),
    "weak": ("Weak scaling: if the problem grows with the run", _weak),
}


def scaling_section(runs: list[Run], colors: Mapping[str, str]) -> Section | None:
    options, notes = runs[0].options, []
    if any(run.unfinished or run.state == "failed" for run in runs):
        notes.append("Runs that did not finish, or failed, are left out.")
    runs = [run for run in runs if not (run.unfinished or run.state == "failed")]
    fields = _fields(runs, options.speedup_x)
    if options.speedup_x != "auto" and SPEEDUP_FIELDS[options.speedup_x] not in fields:
        notes.append(f"The runs do not differ in their {options.speedup_x}.")
    elif not fields:
        return None
    try:
        selections = [run.selection.view for run in runs]
        found = [_longest(scaling(selections, field, max_regions=_CANDIDATES)) for field in fields]
    except NoDataError as error:
        found, notes = [], [*notes, f"There is no chart: {error}."]
    if not found:
        return Section("scaling", "Scaling", "", [], notes)
    charts = [
        Chart(title, {f"By {FIELD_NAMES[each.field]}": draw(each, colors) for each in found})
        for kind, (title, draw) in _KINDS.items()
        if options.scaling in (kind, "both")
    ]
    lead = "Of the longest regions in the smallest run, by the time of their slowest rank."
    return Section("scaling", "Scaling", lead, [*charts], notes + found[0].notes)
