"""The part of a profile that a chart shows, and its statistics by region and by rank."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ...base.errors import NoDataError
from ...base.words import counted
from ...format.tables import Rows
from ...model.arrays import Groups
from ...model.endings import rank_states
from ...model.lanes import awaiting_paths
from ..selection import Filtered

if TYPE_CHECKING:
    from ...base.filters import Patterns, Ranks
    from ...results.profile import ProfilingResults


@dataclass(frozen=True)
class Times:
    """Sums, in seconds. `total` and `own` include calls that never ended; the others do not."""

    is_entered: Rows
    calls: Rows
    total: Rows
    own: Rows
    completed: Rows  # at every depth of a recursion

    @property
    def avg(self) -> Rows:
        return np.where(self.calls > 0, self.completed / np.maximum(self.calls, 1), np.nan)


class ChartSelection(Filtered):
    """With times in seconds. A column is an index into `ranks`.

    `stats` has the chosen ranks' rows of every region, and so have `region`, `total` and `own`.
    """

    def __init__(
        self,
        results: ProfilingResults,
        include: Patterns = None,
        exclude: Patterns = None,
        ranks: Ranks = None,
        label: str | None = None,
    ) -> None:
        super().__init__(results, include, exclude, ranks)
        self.view = results.view.select(include, exclude, ranks)
        self.label = results.display_label if label is None else label
        if not results._tree:
            raise NoDataError(f"{self.label} has no regions")
        count, stats = len(self.has_rank), self.tables.stats
        self.ranks: Rows = np.flatnonzero(self.has_rank)
        self.has_rank_filter = ranks is not None
        if self.has_rank_filter and not len(self.ranks):
            raise NoDataError(f"{self.label} has {counted(count, 'rank')}, none of them chosen")
        self.column_of = np.where(self.has_rank, np.cumsum(self.has_rank) - 1, -1)
        self.stats = stats if ranks is None else stats[self.has_rank[stats["rank"]]]
        self._read_times()

    def _read_times(self) -> None:
        stats, parents = self.stats, self.tables.paths["parent"]
        self.path: Rows = stats["path"].astype(np.int64)
        self.calls: Rows = stats["calls"].astype(float)
        self.completed: Rows = stats["total_ns"] / 1e9
        self.total, self.own = (ns / 1e9 for ns in self.tree.with_open_calls(stats))
        self.open_rows = np.flatnonzero(stats["open_calls"])
        # Being suspended is own time of the region around it, as in the results.
        is_await = awaiting_paths(self.tables) & (parents >= 0)
        if len(rows := np.flatnonzero(is_await[self.path])):
            self.path[rows] = parents[self.path[rows]]
            self.calls[rows] = self.total[rows] = self.completed[rows] = 0
        self.region: Rows = self.tables.paths["region"][self.path]

    def _sums(self, keys: Rows, rows: Rows | slice, shape: tuple[int, ...]) -> Times:
        def summed(values: Rows | None) -> Rows:
            return np.bincount(keys, values, int(np.prod(shape))).reshape(shape)

        outermost = self.total[rows] * self.tree.is_in_total[self.path[rows]]
        columns = (self.calls[rows], outermost, self.own[rows], self.completed[rows])
        return Times(summed(None) > 0, *map(summed, columns))

    @cached_property
    def by_region(self) -> Times:
        """Over the chosen ranks."""
        return self._sums(self.region, slice(None), (len(self.names),))

    def _cells(self, regions: Sequence[int]) -> tuple[Rows, Rows]:
        place = np.full(len(self.names), -1)
        place[list(regions)] = np.arange(len(regions))
        rows = np.flatnonzero(place[self.region] >= 0)
        columns = self.column_of[self.stats["rank"][rows]]
        return place[self.region[rows]] * len(self.ranks) + columns, rows

    def by_rank(self, regions: Sequence[int]) -> Times:
        """A row for each of `regions`, and a column for each rank."""
        return self._sums(*self._cells(regions), (len(regions), len(self.ranks)))

    def _extremes(self, keys: Rows, rows: Rows, count: int, longest: bool) -> Rows:
        is_timed = self.calls[rows] > 0
        groups = Groups(keys[is_timed])
        values = self.stats["max_ns" if longest else "min_ns"][rows[is_timed]]
        seconds = np.full(count, np.nan)
        seconds[groups.keys] = (groups.max if longest else groups.min)(values) / 1e9
        return seconds

    def extremes(self, regions: Sequence[int], longest: bool) -> Rows:
        """Likewise the shortest or the longest completed call, or NaN."""
        seconds = self._extremes(*self._cells(regions), len(regions) * len(self.ranks), longest)
        return seconds.reshape(len(regions), len(self.ranks))

    def region_extremes(self, longest: bool) -> Rows:
        """The same by region, over the chosen ranks."""
        return self._extremes(self.region, np.arange(len(self.region)), len(self.names), longest)

    @cached_property
    def regions(self) -> list[int]:
        """Those that pass the filters and were entered, callers first. NoDataError if none."""
        paths = np.flatnonzero(np.bincount(self.path))
        entered = self.tables.paths["region"][paths].tolist()
        regions = [region for region in dict.fromkeys(entered) if self.is_shown[region]]
        if not regions:
            cause = "region that passes the filters" if entered else "regions"
            raise NoDataError(f"{self.label} has no {cause}")
        return regions

    def largest(
        self, limit: int, among: Sequence[int] | None = None, own: bool = False
    ) -> tuple[list[int], list[str]]:
        """The regions with the most time, in their own order, and a note if that is not all."""
        regions = list(self.regions if among is None else among)
        if len(regions) <= limit:
            return regions, []
        times = (self.by_region.own if own else self.by_region.total)[regions]
        kept = np.sort(np.argsort(-times, kind="stable")[:limit])
        note = f"The {limit} of {len(regions):,} regions with the most {'own ' if own else ''}time."
        return [regions[index] for index in kept], [note]

    def rows_of(self, region: int) -> Rows:
        """Its outermost rows of /stats, as the tree's counters take them."""
        is_path = (self.tables.paths["region"] == region) & self.tree.is_in_total
        rows: Rows = self.stats[is_path[self.stats["path"]]]
        return rows

    @cached_property
    def notes(self) -> list[str]:
        """What a reader of any chart of these times must know."""
        status, notes = rank_states(self.tables.rank_info)[self.ranks], []
        if unfinished := int((status == b"unfinished").sum()):
            notes.append(
                f"{counted(unfinished, 'rank')} did not finish: "
                "in totals, open calls last until a rank was last heard from."
            )
        if failed := int((status == b"failed").sum()):
            notes.append(f"{counted(failed, 'rank')} failed, and may not have done all the work.")
        if missing := int((status == b"missing").sum()):
            notes.append(f"{counted(missing, 'rank')} left no data.")
        return notes
