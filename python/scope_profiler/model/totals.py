"""The statistics of regions, or of other groups of paths. Nothing else adds up rows of /stats."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..base.progress import progress
from ..format.stream import open_stream
from ..format.tables import Rows
from .arrays import Groups, Places, ratio, run_starts, stable_order, sum_by
from .durations import Durations, DurationTally, Ends, EndsTally
from .tree import Tree, depth_first

_BLOCK_ROWS = 1 << 14  # fits the processor's cache
_STATISTICS = (
    *("ranks", "calls", "open_calls", "avg", "min", "max", "open", "total", "exclusive"),
    *("rank_min", "rank_mean", "rank_max", "slowest_rank", "imbalance", "own_rank_max"),
)


class _Block:
    """Some ranks' rows, in the order of their groups and then of ranks. Group -1 is left out."""

    def __init__(self, rows: Rows, group: Rows) -> None:
        order = np.flatnonzero(group >= 0)
        self._rows, self._order = rows, order[stable_order(group[order])]
        self.group = group[self._order]
        self.groups = Groups(self.group)

    def __getitem__(self, column: str) -> Rows:
        return np.ascontiguousarray(self._rows[column]).take(self._order)


class _Sums:
    """Nanoseconds by group. `timed_ranks` have a time there, and `rank_*` are of their totals."""

    def __init__(self, tree: Tree, count: int, is_in_total: Rows) -> None:
        self._tree, self._is_in_total = tree, is_in_total
        self.calls, self.open_calls, self.ranks, self.timed_ranks = np.zeros((4, count), int)
        self.total, self.own, self.completed, self.longest, self.open = np.zeros((5, count))
        self.shortest, self.rank_min = np.full((2, count), np.inf)
        self.rank_max, self.slowest, self.own_rank_max = np.full((3, count), -1.0)

    def add(self, block: _Block) -> None:
        groups, ids = block.groups, block.groups.keys
        calls, totals, open_calls = block["calls"], block["total_ns"], block["open_calls"]
        completed = totals
        if open_calls.any():
            lasted = self._tree.tables.open_ns(block)
            completed = totals - lasted
            self.open[ids] = np.maximum(self.open[ids], groups.max(lasted))
            self.open_calls[ids] += groups.count(open_calls)
        self.completed[ids] += groups.sum(completed)
        self.longest[ids] = np.maximum(self.longest[ids], groups.max(block["max_ns"]))
        shortest = groups.min(np.where(calls > 0, block["min_ns"], np.inf))
        self.shortest[ids] = np.minimum(self.shortest[ids], shortest)
        if not self._is_in_total.all():
            totals = totals * self._is_in_total[block["path"]]
        self._add_ranks(block, calls, totals, block["self_ns"])

    def _add_ranks(self, block: _Block, calls: Rows, totals: Rows, own: Rows) -> None:
        group, groups, rank, ids = block.group, block.groups, block["rank"], block.groups.keys
        if len(starts := run_starts(group, rank)) < len(rank):
            group, groups, rank = group[starts], Groups(group[starts]), rank[starts]
            calls, totals, own = (np.add.reduceat(it, starts) for it in (calls, totals, own))
        is_timed, totals = (calls > 0) | (totals > 0), totals.astype(float)
        self.calls[ids] += groups.count(calls)
        self.total[ids] += groups.sum(totals)
        self.own[ids] += groups.sum(own)
        self.own_rank_max[ids] = np.maximum(self.own_rank_max[ids], groups.max(own))
        self.ranks[ids] += groups.sizes()
        self.timed_ranks[ids] += groups.count(is_timed)
        least = groups.min(np.where(is_timed, totals, np.inf))
        self.rank_min[ids] = np.minimum(self.rank_min[ids], least)
        most = groups.argmax(np.where(is_timed, totals, -1))
        most = most[is_timed[most] & (totals[most] > self.rank_max[ids])]
        self.rank_max[group[most]], self.slowest[group[most]] = totals[most], rank[most]

    def statistics(self) -> Iterator[Rows]:
        """Those of _STATISTICS."""
        yield from (self.ranks, self.calls, self.open_calls)
        for times in (ratio(self.completed, self.calls), self.shortest, self.longest):
            yield np.where(self.calls > 0, times / 1e9, np.nan)
        yield np.where(self.open_calls > 0, self.open / 1e9, np.nan)
        mean = ratio(self.total, self.timed_ranks)
        times = np.array([self.total, self.own, self.rank_min, mean, self.rank_max]) / 1e9
        excess = np.fmax(100 * (ratio(self.rank_max, mean) - 1), 0)
        of_ranks = [*times, self.slowest, excess, self.own_rank_max / 1e9]
        yield from np.where(self.timed_ranks > 0, of_ranks, np.nan)


@dataclass(frozen=True, eq=False, repr=False)
class Totals:
    """A table with a row for each group of paths, which is worked out when it is first read.

    Each of _STATISTICS is a member, and an array by row; quantities.py says what they mean. Times
    are seconds, and NaN is what was not measured. `rank_*` are of the ranks that have a time, and
    `own_rank_max` is the most own time that one has.

    `stats` are in the order of ranks. `row_of_path` has -1 for a path that is left out, and
    `is_in_total` is false for one inside another of its group. If `is_by_rank`, each group has a
    row for each of `chosen_ranks`.
    """

    tree: Tree
    stats: Rows
    chosen_ranks: Sequence[int]
    row_of_path: Rows
    region_ids: Rows
    is_in_total: Rows
    is_by_rank: bool = False
    cache: dict[object, Any] = field(default_factory=dict, init=False)  # for what quantities read

    def __len__(self) -> int:
        return len(self.region_ids)

    @cached_property
    def names(self) -> list[str]:
        return [self.tree.tables.names[region] for region in self.region_ids.tolist()]

    @cached_property
    def _row_of_name(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.names)}

    def index(self, name: str) -> int:
        return self._row_of_name[name]

    def _groups(self, paths: Rows, ranks: Rows | int) -> Rows:
        groups: Rows = self.row_of_path[paths.astype(int)].astype(int, copy=False)
        if self.is_by_rank:
            kept = np.flatnonzero(groups >= 0)
            places = np.searchsorted(self._ranks, np.broadcast_to(ranks, len(groups))[kept])
            groups[kept] = groups[kept] * len(self._ranks) + places
        return groups

    @cached_property
    def _ranks(self) -> Rows:
        return np.array(self.chosen_ranks, int)

    @cached_property
    def _rows(self) -> tuple[Rows, Rows]:
        groups = self._groups(self.stats["path"], self.stats["rank"]) + 1
        order = np.arange(len(groups))[stable_order(groups)]
        return order, np.cumsum(np.bincount(groups, minlength=len(self) + 1))

    def rows(self, row: int) -> Rows:
        """The rows of /stats that it adds up."""
        order, bounds = self._rows
        own: Rows = self.stats[order[bounds[row] : bounds[row + 1]]]
        return own

    def outermost_rows(self, row: int) -> Rows:
        """Those of rows() that add up to its total time, and to its counts."""
        rows = self.rows(row)
        outermost: Rows = rows[self.is_in_total[rows["path"]]]
        return outermost

    def alone(self, row: int, stats: Rows) -> Totals:
        """A table of one row, over these of its rows(), on the ranks that have any."""
        everywhere, ranks = np.broadcast_to(0, len(self.row_of_path)), np.unique(stats["rank"])
        region = self.region_ids[row : row + 1]
        return Totals(self.tree, stats, ranks.tolist(), everywhere, region, self.is_in_total)

    def by_rank(self, rows: Sequence[int] | None = None) -> Totals:
        """For each of these rows, or of all, a row for each of `chosen_ranks`."""
        row_of, regions = self.row_of_path, self.region_ids
        if rows is not None:
            places = np.full(len(self) + 1, -1)
            places[list(rows)] = np.arange(len(rows))
            row_of, regions = places[row_of], regions[list(rows)]
        ranks, regions = self.chosen_ranks, np.repeat(regions, len(self.chosen_ranks))
        return Totals(self.tree, self.stats, ranks, row_of, regions, self.is_in_total, True)

    def over(self, stats: Rows) -> Totals:
        """The same rows, of another table that has the columns and the order of /stats."""
        return replace(self, stats=stats)

    @cached_property
    def _statistics(self) -> dict[str, Rows]:
        sums = _Sums(self.tree, len(self), self.is_in_total)
        ranks, first = self.stats["rank"], 0
        while first < len(ranks):
            last_rank = ranks[min(first + _BLOCK_ROWS, len(ranks)) - 1]
            end = bisect_right(ranks, last_rank, first)  # numpy would copy the column to search it
            rows, first = self.stats[first:end], end
            if len((block := _Block(rows, self._groups(rows["path"], rows["rank"]))).group):
                sums.add(block)
        return dict(zip(_STATISTICS, sums.statistics(), strict=True))

    def __getattr__(self, key: str) -> Rows:
        if key not in _STATISTICS:
            raise AttributeError(key)
        return self._statistics[key]

    def percent(self, own: bool = False) -> Rows:
        """The total or own time, as a share of the ranks' run."""
        parts = [[rank] for rank in self.chosen_ranks] if self.is_by_rank else [self.chosen_ranks]
        run = np.resize([self.tree.run_seconds(ranks) for ranks in parts], len(self))
        return 100 * ratio(self.exclusive if own else self.total, run)

    def parent_percent(self, own: bool = False) -> Rows:
        """The total or own time, as a share of the callers' total."""
        return 100 * ratio(self.exclusive if own else self.total, self._callers_seconds)

    @cached_property
    def _callers_seconds(self) -> Rows:
        """Of the paths that a row was entered from, on the lanes where it was."""
        stats, paths = self.stats, self.stats["path"]
        groups = np.where(self.is_in_total[paths], self._groups(paths, stats["rank"]), -1)
        inner, outer = Places(stats).find(stats["lane"], self.tree.parent_of[paths])
        seconds: Rows = sum_by(groups[inner] + 1, stats["total_ns"][outer] / 1e9, len(self) + 1)[1:]
        return seconds

    @cached_property
    def durations(self) -> Durations:
        self._read_timeline(tally := DurationTally(self.avg * 1e9), "Percentiles")
        return tally.durations(self.calls, self.min)

    @cached_property
    def ends(self) -> Ends:
        self._read_timeline(tally := EndsTally(len(self)), "First and last calls")
        return tally.ends(self.calls)

    def _read_timeline(self, tally: DurationTally | EndsTally, purpose: str) -> None:
        """Gives it the events of this table's rows, in pieces."""
        tables = self.tree.tables
        lanes = tables.lanes[np.flatnonzero(np.bincount(self.stats["lane"]))]
        if (count := int(lanes["event_count"].sum())) and self.calls.any():
            starts = run_starts(lanes["rank"])[1:].tolist() if self.is_by_rank else []
            with open_stream(tables) as stream, progress(purpose, count) as advance:
                for part in np.split(lanes, starts):
                    for events in stream.events_of(part):
                        rows = self._groups(events["path"], part["rank"][0])
                        kept = slice(None) if (is_kept := rows >= 0).all() else is_kept
                        lengths = np.maximum(events["duration_ns"][kept], 0)
                        tally.add(rows[kept], events["start_ns"][kept], lengths)
                        advance(len(events))


@dataclass(frozen=True, eq=False, repr=False)
class CallTree(Totals):
    """A row for each node, after its parent's. One that no chosen rank entered has no `ranks`."""

    parents: Rows = field(kw_only=True)

    @cached_property
    def is_recursive(self) -> Rows:
        """Whether the row has several levels of a recursion."""
        outer = self.row_of_path[self.tree.is_outermost]
        inner = self.row_of_path[~self.tree.is_outermost]
        return np.isin(np.arange(len(self)), np.intersect1d(outer, inner))

    def walk(self, rows: Iterable[int] | None = None) -> Iterator[tuple[int, int]]:
        """Depth first, each of these rows, or of those that were entered, with its depth."""
        chosen = np.flatnonzero(self.ranks).tolist() if rows is None else list(rows)
        return depth_first(chosen, self.parents.tolist())

    def path(self, row: int) -> tuple[str, ...]:
        """The names from the root down to this row."""
        names = []
        while row >= 0:
            names.append(self.names[row])
            row = self.parents[row]
        return tuple(reversed(names))

    @cached_property
    def _callers_seconds(self) -> Rows:
        seconds: Rows = np.append(self.total, np.nan)[self.parents]
        return seconds
