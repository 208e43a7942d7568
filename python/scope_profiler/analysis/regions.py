"""The flat table: each region's statistics over the chosen ranks, without the timeline."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..model.arrays import pair_keys
from ..model.findings import SECOND
from .selection import Selection
from .totals import RegionTotals


@dataclass(frozen=True)
class RegionStatistics:
    """Times are None if no call was completed.

    Calls, `total_seconds` and `exclusive_seconds` are sums over the ranks and their threads. `avg`,
    `min` and `max` are of single calls. `rank_*` are of the totals of the ranks that completed a
    call, and `imbalance_pct` is the excess of their maximum over their mean.
    """

    name: str
    ranks: int
    calls: int
    open_calls: int
    total_seconds: float | None = None
    exclusive_seconds: float | None = None
    avg_seconds: float | None = None
    min_seconds: float | None = None
    max_seconds: float | None = None
    rank_min_seconds: float | None = None
    rank_mean_seconds: float | None = None
    rank_max_seconds: float | None = None
    slowest_rank: int | None = None
    imbalance_pct: float | None = None


def region_statistics(selection: Selection) -> list[RegionStatistics]:
    """In the order of first entry."""
    region_of = np.where(selection.is_kept, selection.region_of, -1)
    totals = RegionTotals(
        selection.stats, region_of, len(selection.names), selection.tree.is_in_total
    )
    order = np.argsort(totals.first_row)[: np.count_nonzero(totals.ranks)].tolist()
    return [_statistics(selection.names[region], totals, region) for region in order]


def _statistics(name: str, totals: RegionTotals, id: int) -> RegionStatistics:
    calls = int(totals.calls[id])
    counts = name, int(totals.ranks[id]), calls, int(totals.open_calls[id])
    if calls <= 0:
        return RegionStatistics(*counts)
    mean = float(totals.total[id] / totals.timed_ranks[id])
    return RegionStatistics(
        *counts,
        total_seconds=float(totals.total[id]) / SECOND,
        exclusive_seconds=float(totals.own[id]) / SECOND,
        avg_seconds=float(totals.all_levels[id]) / calls / SECOND,
        min_seconds=float(totals.shortest[id]) / SECOND,
        max_seconds=float(totals.longest[id]) / SECOND,
        rank_min_seconds=float(totals.rank_min[id]) / SECOND,
        rank_mean_seconds=mean / SECOND,
        rank_max_seconds=float(totals.rank_max[id]) / SECOND,
        slowest_rank=int(totals.slowest[id]),
        imbalance_pct=max(100 * (float(totals.rank_max[id]) / mean - 1), 0.0) if mean else 0.0,
    )


def caller_seconds(selection: Selection, region: str) -> float:
    """The time of the call paths that a region was entered from, on the lanes where it was."""
    tables, rows, stats = selection.tables, selection.outermost_rows_of(region), selection.stats
    parents, width = tables.paths["parent"][rows["path"]], len(tables.paths)
    wanted = pair_keys(rows["lane"], parents, width)[parents >= 0]
    callers = stats[np.isin(np.arange(width), parents)[stats["path"]]]
    callers = callers[np.isin(pair_keys(callers["lane"], callers["path"], width), wanted)]
    if callers["open_calls"].any():
        return 0.0
    return float(callers["total_ns"].sum(dtype=float)) / SECOND
