"""A statistic of each region on each rank: the rank heatmap, and the imbalance."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from .._reader.tables import Rows
from .selection import RankBins, Selection

STATISTICS = {
    "total": "total time",
    "own": "own time",
    "avg": "mean call",
    "min": "shortest call",
    "max": "longest call",
}


@dataclass(frozen=True)
class RankHeatmap:
    """Seconds, with a row per region and a column per bin. NaN where no rank entered the region.

    `least`, `mean` and `most` are over a bin's ranks, and equal if it has one. `overall_mean` and
    `slowest_rank` are by region, over all ranks that entered it.
    """

    regions: list[str]
    bins: RankBins
    least: Rows
    mean: Rows
    most: Rows
    overall_mean: Rows
    slowest_rank: Rows
    notes: list[str]


def rank_heatmap(
    selection: Selection,
    statistic: str = "total",
    max_regions: int = 30,
    max_bins: int = 256,
    also: Collection[int] = (),
) -> RankHeatmap:
    """The regions in `also` are shown however little time they have in all."""
    if statistic not in STATISTICS:
        raise ValueError(f"no metric {statistic!r}; there are: {', '.join(STATISTICS)}")
    regions, notes = selection.largest(max_regions, own=statistic == "own")
    regions = [region for region in also if region not in regions] + regions
    if statistic in ("min", "max"):
        values = selection.extremes(regions, longest=statistic == "max")
    else:
        times = selection.by_rank(regions)
        values = np.where(times.is_entered, getattr(times, statistic), np.nan)
    bins = RankBins.of(selection.ranks, max_bins)
    if bins.size > 1:
        notes.append(f"{len(selection.ranks):,} ranks in bins of {bins.size}.")
    return RankHeatmap(
        [selection.names[region] for region in regions],
        bins,
        *bins.reduce(values),
        overall_mean=RankBins.of(selection.ranks, 1).reduce(values)[1][:, 0],
        slowest_rank=selection.ranks[np.nan_to_num(values, nan=-1).argmax(axis=1)],
        notes=notes + selection.notes,
    )
