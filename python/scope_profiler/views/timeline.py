"""The timeline, as the data that timeline.js draws. Its times are whole nanoseconds."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..analysis.charts import timeline as chart
from ..analysis.charts.regions import caveats
from ..base.errors import NoDataError
from ..base.terminal import printable
from ..format.tables import ROOT_REGION, Rows
from ..model.blocks import Drawing, Note
from .charts import Content
from .page import MAIN_COLORS, NEUTRAL, OF_THE_REST, colors_of
from .run import Run

# These bound the page: a call takes about 9 bytes in it, and a cell up to 1 for each region.
_LIMITS: dict[str, Any] = {"most_tracks": 256, "most_calls": 500_000}
_LIMITS |= {"most_bins": 16_384, "most_cells": 1 << 18}
_FULL_BIN = 100


def _nanoseconds(seconds: Rows) -> Rows:
    whole: Rows = np.round(seconds * 1e9).astype(np.int64)
    return whole


def _calls(track: chart.Track) -> dict[str, list[int]]:
    """In the order of their start, which is given as the step from the call before."""
    bars = track.all_bars
    order = np.lexsort((bars.depth, bars.start))
    start, end = _nanoseconds(bars.start[order]), _nanoseconds(bars.end[order])
    return {
        "step": np.diff(start, prepend=0).tolist(),
        "length": (end - start).tolist(),
        "depth": bars.depth[order].tolist(),
        "region": bars.region[order].tolist(),
        "open": np.flatnonzero(order >= len(track.bars)).tolist(),
    }


def _mix(track: chart.Track, named: list[int], other: int) -> list[tuple[int, list[int]]]:
    """Each region's percent of each bin. Rounding the running sum keeps a full bin full."""
    regions = np.where(np.isin(track.mix_regions, named), track.mix_regions, other)
    distinct = np.unique(regions).tolist()
    shares = np.stack([track.mix[regions == region].sum(axis=0) for region in distinct])
    whole = np.diff(np.round(shares.cumsum(axis=0) * _FULL_BIN).astype(int), axis=0, prepend=0)
    return [(id, row.tolist()) for id, row in zip(distinct, whole, strict=True) if row.any()]


def _track(track: chart.Track, is_binned: bool, named: list[int], other: int) -> dict[str, Any]:
    stopped = int(_nanoseconds(track.open_bars.end).min()) if len(track.open_bars) else None
    content = {"mix": _mix(track, named, other)} if is_binned else {"calls": _calls(track)}
    return {"label": printable(track.label), "ranks": track.ranks, "stopped": stopped, **content}


def timeline(run: Run) -> Content:
    view, options, colors = run.view, run.options, colors_of(run)
    drawn = chart.timeline(view.select(start=options.start_time, end=options.end_time), **_LIMITS)
    if not drawn.tracks:
        raise NoDataError(drawn.notes[0])
    main = (name for name, color in colors.items() if color in MAIN_COLORS or name == ROOT_REGION)
    legend = {view.names.index(name): name for name in main}
    data = {
        "names": [*map(printable, view.names), "other regions"],
        "colors": [colors.get(name, NEUTRAL) for name in view.names]
        + [OF_THE_REST if ROOT_REGION in colors else NEUTRAL],
        "isMpi": [*view.is_waiting.tolist(), False],
        "span": _nanoseconds(np.array([drawn.start, drawn.end])).tolist(),
        "bins": drawn.bins,
        "tracks": [
            _track(it, drawn.bins > 0, list(legend), len(view.names)) for it in drawn.tracks
        ],
    }
    lead = "Where many calls share a pixel, the row's height is split by their time."
    if view.is_waiting.any():
        lead += " Warm colors are waiting, as in MPI calls."
    notes = drawn.notes + caveats(view)
    if drawn.bins:
        notes.append("For single calls, choose fewer with --ranks, --start-time and --end-time.")
    if (options.start_time, options.end_time) != (None, None):
        notes.append("Only the chosen span of time is drawn. All else is of the whole run.")
    drawing = {"data": data, "legend": legend, "unnamed": len(colors) - len(legend)}
    return lead, [Drawing("timeline", drawing), *map(Note, notes)]
