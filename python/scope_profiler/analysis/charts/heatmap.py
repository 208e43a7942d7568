"""A statistic of each region on each rank: the rank heatmap, and the imbalance."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from ...format.tables import Rows
from ...model.bins import RankBins
from ...model.view import View
from .durations import METRICS, quantity_of
from .regions import caveats, largest

STATISTICS = {key: METRICS[key] for key in ("total", "own", "avg", "min", "max")}
_NOTABLE_SHARE = 0.01  # of a rank's run


@dataclass(frozen=True)
class RankHeatmap:
    """Seconds, with a row per region and a column per bin. NaN where no rank has a time there.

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


def _standing_out(view: View) -> list[int]:
    """The regions in which a rank's own time is well above the mean, the furthest first."""
    regions, count = view.regions, len(view.ranks)
    notable = _NOTABLE_SHARE * view.run_seconds / count
    excess = regions.own_rank_max - regions.exclusive / count
    order = np.argsort(-excess, kind="stable")
    return list(order[excess[order] > notable].tolist())


def _chosen(view: View, limit: int, own: bool) -> tuple[list[int], list[str]]:
    """One slow rank of thousands is lost in a sum, so up to half of the places go by excess."""
    regions, notes = largest(view, limit, own=own)
    odd = _standing_out(view)[: limit // 2] if notes else []
    if set(odd) <= set(regions):
        return regions, notes
    others = [region for region in range(len(view.regions)) if region not in odd]
    kept = {*odd, *largest(view, limit - len(odd), others, own)[0]}
    note = (
        f"{limit} of {len(view.regions):,} regions: {len(odd)} in which a rank stands out, "
        f"and those with the most {'own ' if own else ''}time."
    )
    return sorted(kept), [note]


def rank_heatmap(
    view: View,
    statistic: str = "total",
    max_regions: int = 30,
    max_bins: int = 256,
    also: Collection[str] = (),
) -> RankHeatmap:
    """The regions named in `also` are shown however little time they have in all."""
    quantity, ranks = quantity_of(statistic, STATISTICS), np.array(view.ranks)
    regions, notes = _chosen(view, max_regions, own=statistic == "own")
    added = [view.regions.index(name) for name in also if view.has(name)]
    regions = [region for region in added if region not in regions] + regions
    values = quantity.of(view.regions.by_rank(regions)).reshape(len(regions), -1)
    bins = RankBins.of(ranks, max_bins)
    if bins.size > 1:
        notes.append(f"{len(view.ranks):,} ranks in bins of {bins.size}.")
    return RankHeatmap(
        [view.regions.names[region] for region in regions],
        bins,
        *bins.reduce(values),
        overall_mean=RankBins.of(ranks, 1).reduce(values)[1][:, 0],
        slowest_rank=ranks[np.nan_to_num(values, nan=-1).argmax(axis=1)],
        notes=notes + caveats(view),
    )
