"""Adds up /stats over the threads of each rank, and then over the ranks. Times are nanoseconds."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .._reader.tables import Rows
from .arrays import Groups, pair_keys

_BLOCK_ROWS = 1 << 15  # fits the processor's cache


class Totals:
    """Each array is indexed by a group of paths: a region, or a node of a call tree.

    `ranks` entered the group. `timed_ranks` completed a call, and `rank_min`, `rank_max` and
    `slowest` are of their totals. `first_row` tells the order of first entry.
    """

    def __init__(self, stats: Rows, group_of: Rows, is_in_total: Rows, count: int) -> None:
        """`stats` is in the order of ranks. The arrays are by path; the group -1 is left out."""
        self.calls, self.open_calls, self.ranks, self.timed_ranks = np.zeros((4, count), int)
        self.total, self.own, self.all_levels, self.longest = np.zeros((4, count))
        self.shortest, self.rank_min, self.first_row = np.full((3, count), np.inf)
        self.rank_max, self.slowest = np.full(count, -1.0), np.full(count, -1)
        for first, rows in _blocks(stats):
            groups = group_of[rows["path"]]
            numbers = np.flatnonzero(groups >= 0)
            if len(numbers) < len(rows):
                rows, groups = rows[numbers], groups[numbers]
            if len(rows):
                totals = rows["total_ns"] * is_in_total[rows["path"]]
                self._add_calls(rows, Groups(groups), first + numbers)
                self._add_ranks(rows, groups, totals)

    def _add_calls(self, rows: Rows, groups: Groups, numbers: Rows) -> None:
        ids = groups.keys
        self.open_calls[ids] += groups.sum(rows["open_calls"]).astype(int)
        self.own[ids] += groups.sum(rows["self_ns"])
        self.all_levels[ids] += groups.sum(rows["total_ns"])
        self.longest[ids] = np.maximum(self.longest[ids], groups.max(rows["max_ns"]))
        shortest = groups.min(np.where(rows["calls"] > 0, rows["min_ns"], np.inf))
        self.shortest[ids] = np.minimum(self.shortest[ids], shortest)
        self.first_row[ids] = np.minimum(self.first_row[ids], groups.min(numbers))

    def _add_ranks(self, rows: Rows, group: Rows, totals: Rows) -> None:
        first_rank = int(rows["rank"][0])
        width = int(rows["rank"][-1]) - first_rank + 1
        cells = Groups(pair_keys(group, rows["rank"] - first_rank, width))
        group, rank = np.divmod(cells.keys, width)
        calls, totals = cells.sum(rows["calls"]), cells.sum(totals)
        groups, is_timed = Groups(group), calls > 0
        ids = groups.keys
        self.calls[ids] += groups.sum(calls).astype(int)
        self.total[ids] += groups.sum(totals)
        self.ranks[ids] += groups.sizes()
        self.timed_ranks[ids] += groups.sum(is_timed).astype(int)
        least = groups.min(np.where(is_timed, totals, np.inf))
        self.rank_min[ids] = np.minimum(self.rank_min[ids], least)
        most = groups.argmax(np.where(is_timed, totals, -1))
        most = most[is_timed[most] & (totals[most] > self.rank_max[ids])]
        self.rank_max[group[most]] = totals[most]
        self.slowest[group[most]] = first_rank + rank[most]


def _blocks(stats: Rows) -> Iterator[tuple[int, Rows]]:
    """Whole ranks at a time, with the number of their first row."""
    ranks = np.ascontiguousarray(stats["rank"])
    firsts = np.unique(np.searchsorted(ranks, ranks[::_BLOCK_ROWS])).tolist()
    for first, end in zip(firsts, [*firsts[1:], len(stats)], strict=False):
        yield first, stats[first:end]
