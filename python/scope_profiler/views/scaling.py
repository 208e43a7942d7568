"""The section on scaling, for runs of different size."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ..analysis.charts.scaling import FIELD_NAMES, Scaling, field_of, scaling
from ..base.errors import NoDataError
from ..base.words import duration
from ..format.tables import Rows
from ..model.blocks import Block, Note, Section
from ..model.plots import Axis, Chart, Curves, Series
from .run import SPEEDUP_FIELDS, Run

_CANDIDATES, _MOST_REGIONS = 200, 8
_LEAST_SHARE = 0.02
_DOUBLINGS = [2.0**power for power in range(-20, 21)]


def size_of(run: Run, field: str) -> float | None:
    try:
        return float(str(field_of(run.view, field)))
    except ValueError:
        return None


def _fields(runs: list[Run], wanted: str) -> list[str]:
    """Those that the runs differ in, the wanted one first, and none that repeats another."""
    fields: dict[tuple[float | None, ...], str] = {}
    for field in (SPEEDUP_FIELDS.get(wanted, "num_ranks"), *SPEEDUP_FIELDS.values()):
        sizes = tuple(size_of(run, field) for run in runs)
        if all(sizes) and len(set(sizes)) > 1:
            fields.setdefault(sizes, field)
    return list(fields.values())


def _longest(found: Scaling) -> Scaling:
    """What takes no time in the smallest run, such as MPI on one rank, has no useful speedup."""
    first = found.seconds[:, 0]
    rows = np.argsort(-first, kind="stable")[:_MOST_REGIONS]
    rows = rows[first[rows] >= _LEAST_SHARE * first.max()]
    return replace(found, regions=[found.regions[row] for row in rows], seconds=found.seconds[rows])


def _curves(found: Scaling, ratios: Rows, ideal: Any, y: Axis) -> Curves:
    sizes = np.array(found.sizes).tolist()
    series = [Series("ideal", sizes, ideal, "guide")]
    for name, row, times in zip(found.regions, ratios, found.seconds, strict=True):
        hints = [[f"{name}: {r:.3g}", duration(time)] for r, time in zip(row, times, strict=True)]
        series.append(Series(name, sizes, row, "marked", hints))
    x = Axis(FIELD_NAMES[found.field], labels=found.x, places=sizes, is_log=True)
    return Curves(series, x, y)


def _strong(found: Scaling) -> Curves:
    y = Axis("speedup", labels=[f"{it:g}" for it in _DOUBLINGS], places=_DOUBLINGS, is_log=True)
    return _curves(found, found.speedup, found.ideal_speedup, y)


def _weak(found: Scaling) -> Curves:
    return _curves(found, found.weak_efficiency, [1] * len(found.x), Axis("efficiency", "share"))


_KINDS = {
    "strong": ("Strong scaling: if all runs solve the same problem", _strong),
    "weak": ("Weak scaling: if the problem grows with the run", _weak),
}


def scaling_section(given: list[Run]) -> Iterator[Section]:
    options, blocks = given[0].options, list[Block]()
    runs = [run for run in given if not (run.unfinished or run.state == "failed")]
    if len(runs) < len(given):
        blocks.append(Note("Runs that did not finish, or failed, are left out."))
    fields = _fields(runs, options.speedup_x)
    if options.speedup_x != "auto" and SPEEDUP_FIELDS[options.speedup_x] not in fields:
        blocks.append(Note(f"The runs do not differ in their {options.speedup_x}."))
    elif not fields:
        return
    try:
        views = [run.view for run in runs]
        found = [_longest(scaling(views, field, max_regions=_CANDIDATES)) for field in fields]
    except NoDataError as error:
        found, blocks = [], [*blocks, Note(f"There is no chart: {error}.")]
    for kind, (title, draw) in _KINDS.items():
        if found and options.scaling in (kind, "both"):
            blocks.append(Chart(title, {f"By {FIELD_NAMES[it.field]}": draw(it) for it in found}))
    blocks += (Note(note) for first in found[:1] for note in first.notes)
    lead = "Of the longest regions in the smallest run, by the time of their slowest rank."
    yield Section("scaling", "Scaling", blocks, lead if found else "")
