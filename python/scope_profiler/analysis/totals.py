"""Adds up /stats over the threads of each rank, and then over the ranks. Times are nanoseconds."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator

import numpy as np

from ..format.tables import Rows
from ..model.arrays import Groups, run_starts, stable_order

_BLOCK_ROWS = 1 << 14  # fits the processor's cache


class _Block:
    """Some ranks' rows, in the order of their groups and then of ranks. Group -1 is left out."""

    def __init__(self, first: int, rows: Rows, group_of: Rows) -> None:
        group = group_of[rows["path"].astype(int)]
        order = np.flatnonzero(group >= 0)
        self._rows, self._order = rows, order[stable_order(group[order])]
        self.group, self.row_numbers = group[self._order], first + self._order
        self.groups = Groups(self.group)

    def __getitem__(self, column: str) -> Rows:
        return np.ascontiguousarray(self._rows[column]).take(self._order)


def _blocks(stats: Rows, group_of: Rows) -> Iterator[_Block]:
    ranks, first = stats["rank"], 0
    while first < len(stats):
        last_rank = ranks[min(first + _BLOCK_ROWS, len(stats)) - 1]
        end = bisect_right(ranks, last_rank, first)  # numpy would copy the column to search it
        if len((block := _Block(first, stats[first:end], group_of)).group):
            yield block
        first = end


class RankTotals:
    """Each array is indexed by a group of paths: a region, or a node of a call tree.

    `ranks` entered the group. `timed_ranks` completed a call, and `rank_min`, `rank_max` and
    `slowest` are of their totals.
    """

    def __init__(self, stats: Rows, group_of: Rows, count: int) -> None:
        """`stats` is in the order of ranks. `group_of` is by path, and -1 leaves one out."""
        self.calls, self.open_calls, self.ranks, self.timed_ranks = np.zeros((4, count), int)
        self.total, self.rank_min = np.zeros(count), np.full(count, np.inf)
        self.rank_max, self.slowest = np.full(count, -1.0), np.full(count, -1)
        for block in _blocks(stats, group_of):
            self._add(block, block["calls"], block["total_ns"])

    def _add(self, block: _Block, calls: Rows, totals: Rows) -> None:
        group, groups, rank, ids = block.group, block.groups, block["rank"], block.groups.keys
        self.open_calls[ids] += groups.count(block["open_calls"])
        if len(starts := run_starts(group, rank)) < len(rank):
            group, groups, rank = group[starts], Groups(group[starts]), rank[starts]
            calls, totals = np.add.reduceat(calls, starts), np.add.reduceat(totals, starts)
        is_timed, totals = calls > 0, totals.astype(float)
        self.calls[ids] += groups.count(calls)
        self.total[ids] += groups.sum(totals)
        self.ranks[ids] += groups.sizes()
        self.timed_ranks[ids] += groups.count(is_timed)
        least = groups.min(np.where(is_timed, totals, np.inf))
        self.rank_min[ids] = np.minimum(self.rank_min[ids], least)
        most = groups.argmax(np.where(is_timed, totals, -1))
        most = most[is_timed[most] & (totals[most] > self.rank_max[ids])]
        self.rank_max[group[most]], self.slowest[group[most]] = totals[most], rank[most]


class RegionTotals(RankTotals):
    """Of a recursion, the totals have the paths that are `is_in_total`, and `all_levels` has all.

    `shortest` and `longest` are single calls. `first_row` tells the order of first entry.
    """

    def __init__(self, stats: Rows, group_of: Rows, count: int, is_in_total: Rows) -> None:
        self._is_in_total = is_in_total
        self.own, self.all_levels, self.longest = np.zeros((3, count))
        self.shortest, self.first_row = np.full((2, count), np.inf)
        super().__init__(stats, group_of, count)

    def _add(self, block: _Block, calls: Rows, totals: Rows) -> None:
        groups, ids = block.groups, block.groups.keys
        self.own[ids] += groups.sum(block["self_ns"])
        self.all_levels[ids] += groups.sum(totals)
        self.longest[ids] = np.maximum(self.longest[ids], groups.max(block["max_ns"]))
        shortest = groups.min(np.where(calls > 0, block["min_ns"], np.inf))
        self.shortest[ids] = np.minimum(self.shortest[ids], shortest)
        self.first_row[ids] = np.minimum(self.first_row[ids], groups.min(block.row_numbers))
        if not self._is_in_total.all():
            totals = totals * self._is_in_total[block["path"]]
        super()._add(block, calls, totals)
