"""Regions that are too short to measure, and called so often that recording them costs time."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..base.words import counted, duration, duration_ns, listed
from ..format.tables import Rows
from ..model.arrays import max_by, sum_by
from ..model.findings import SECOND, Finding
from ..model.main_threads.times import Times
from ..model.view import View

_LEAST_NS = 1e6
_SHORT_IN_COSTS = 10  # a short region's mean call, in costs of recording one
_MANY_CALLS = 10_000
_NOTABLE_OVERHEAD = 0.01  # of the run


def _most_calls(view: View, stats: Rows) -> Rows:
    """By rank. Threads run side by side, so the cost is that of the lane with the most calls."""
    by_lane = sum_by(stats["lane"], stats["calls"], len(view.tables.lanes))
    return max_by(view.tables.lanes["rank"], by_lane, len(view.has_rank))


def short_regions(view: View, times: Times) -> Iterator[Finding]:
    cost_ns = view.metadata.get("event_cost_ns", 0)
    least = max(_NOTABLE_OVERHEAD * times.run_ns, _LEAST_NS)
    if not cost_ns * _most_calls(view, view.stats).max() >= least:  # even with all calls
        return
    regions = view.regions
    is_short = (regions.calls >= _MANY_CALLS) & (regions.avg * SECOND < _SHORT_IN_COSTS * cost_ns)
    if not len(rows := np.flatnonzero(is_short & ~view.is_waiting[regions.region_ids])):
        return
    by_rank = _most_calls(view, view.stats[np.isin(regions.row_of_path, rows)[view.stats["path"]]])
    if (cost := by_rank.max() * cost_ns) < least:
        return
    main, *others = rows[np.argsort(-regions.calls[rows], kind="stable")].tolist()
    name, calls = regions.names[main], int(regions.calls[main])
    evidence = [
        f"Recording one call costs {duration_ns(cost_ns)}, which its callers' times include."
    ]
    if others:
        evidence.append(f"Also too short: {listed([regions.names[other] for other in others])}.")
    yield Finding(
        "short_regions",
        name,
        np.flatnonzero(by_rank >= by_rank.max() / 10).tolist(),
        float(cost) / SECOND,
        f"{name} is too short to measure: {counted(calls, 'call')} of "
        f"{duration(regions.avg[main])} on average",
        evidence,
        "Put the region around the loop that calls it.",
        {"calls": calls, "event_cost_seconds": cost_ns / SECOND},
    )
