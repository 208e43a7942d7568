"""A statistic of each region on each rank: the rank heatmap, and the imbalance."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from ...base.words import one_of
from ...format.tables import Rows
from ...model.arrays import Groups
from ...model.bins import RankBins
from .selection import ChartSelection

STATISTICS = {
    "total": "total time",
    "own": "own time",
    "avg": "mean call",
    "min": "shortest call",
    "max": "longest call",
}
_NOTABLE_SHARE = 0.01  # of the busiest rank's time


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


def _standing_out(selection: ChartSelection) -> list[int]:
    """The regions in which a rank's own time is well above the mean, the furthest first."""
    width = len(selection.ranks)
    columns = selection.column_of[selection.stats["rank"]]
    cells = Groups(selection.region.astype(np.int64) * width + columns)
    regions = Groups(cells.keys // width)
    excess = regions.max(cells.sum(selection.own)) - selection.by_region.own[regions.keys] / width
    notable = _NOTABLE_SHARE * np.bincount(columns, selection.own).max()
    order = np.argsort(-excess, kind="stable")
    found = regions.keys[order[excess[order] > notable]]
    return list(found[selection.is_shown[found]].tolist())


def _chosen(selection: ChartSelection, limit: int, own: bool) -> tuple[list[int], list[str]]:
    """One slow rank of thousands is lost in a sum, so up to half of the places go by excess."""
    regions, notes = selection.largest(limit, own=own)
    odd = _standing_out(selection)[: limit // 2] if notes else []
    if set(odd) <= set(regions):
        return regions, notes
    others = [region for region in selection.regions if region not in odd]
    kept = {*odd, *selection.largest(limit - len(odd), others, own)[0]}
    note = (
        f"{limit} of {len(selection.regions):,} regions: {len(odd)} in which a rank stands out, "
        f"and those with the most {'own ' if own else ''}time."
    )
    return [region for region in selection.regions if region in kept], [note]


def rank_heatmap(
    selection: ChartSelection,
    statistic: str = "total",
    max_regions: int = 30,
    max_bins: int = 256,
    also: Collection[int] = (),
) -> RankHeatmap:
    """The regions in `also` are shown however little time they have in all."""
    one_of(STATISTICS, statistic, "metric")
    regions, notes = _chosen(selection, max_regions, own=statistic == "own")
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
