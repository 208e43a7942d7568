"""A profile's call tree, and the one rule by which its calls count.

- A call that never ended lasts until its rank was last heard from. That is part of the times. It is
  not among the `calls`, nor in any statistic of single calls.
- Of a recursion, only the outermost call is in the total time. Calls count at every depth.
- The time that a task is suspended is own time of the region around it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from ..format.tables import CONVERTED, ROOT_REGION, Rows, Tables
from .annotations import Annotations
from .arrays import Places, stable_order, sum_by
from .calls import Calls, callers, read_calls
from .lanes import Lanes, awaiting_paths
from .stacks import Stacks

Data = TypeVar("Data")


def depth_first(nodes: Sequence[int], parents: Sequence[int]) -> Iterator[tuple[int, int]]:
    """Each node with its depth. Siblings keep their order; one whose parent is absent is a root."""
    children: dict[int, list[int]] = {node: [] for node in (-1, *nodes)}
    for node in reversed(nodes):
        children.get(parents[node], children[-1]).append(node)
    pending = [(node, 0) for node in children[-1]]
    while pending:
        node, depth = pending.pop()
        yield node, depth
        pending += [(child, depth + 1) for child in children[node]]


class Tree:
    """What all views of a profile share. Arrays whose names begin with `is_` are by path."""

    def __init__(self, tables: Tables) -> None:
        self.tables = tables
        self.region_of: Rows = tables.paths["region"].astype(int)
        self.parent_of: Rows = tables.paths["parent"].astype(int)
        self.is_outermost = self.outermost(self.region_of)
        # The pure-Python package adds all levels of a recursion, and its files keep its numbers.
        self.is_in_total = self.is_outermost | (CONVERTED in tables.metadata)
        self.is_awaiting = awaiting_paths(tables)
        self._calls: dict[int, Calls] = {}
        self._exclusive: dict[int, Rows] = {}
        self._measured: dict[object, Any] = {}

    @cached_property
    def _depth_first(self) -> list[tuple[int, int]]:
        return list(depth_first(range(len(self.parent_of)), self.parent_of.tolist()))

    def outermost(self, group_of: Rows) -> Rows:
        """For each path, whether no caller is of the same group. `group_of` is by path."""
        groups, is_outermost = group_of.tolist(), np.ones(len(group_of), bool)
        around: list[int] = []
        inside = dict.fromkeys(groups, 0)
        for path, depth in self._depth_first:
            while len(around) > depth:
                inside[around.pop()] -= 1
            is_outermost[path] = inside[groups[path]] == 0
            inside[groups[path]] += 1
            around.append(groups[path])
        return is_outermost

    def below(self, is_top: Rows) -> Rows:
        """For each path, and last for path -1: whether it is one of these, or inside one."""
        is_below = [*is_top.tolist(), False]
        for path, parent in enumerate(self.parent_of.tolist()):
            is_below[path] |= is_below[parent]
        return np.array(is_below)

    def measured(self, read: Callable[[Tree], Data]) -> Data:
        """What a measurement reads of the whole profile. `read` is called once."""
        if read not in self._measured:
            self._measured[read] = read(self)
        data: Data = self._measured[read]
        return data

    @cached_property
    def stats_with_awaits(self) -> Rows:
        """The rows of /stats that have a call, in the order of ranks, with open calls' times."""
        stats = self.tables.stats
        if not (stats["calls"] > 0).all():
            stats = stats[(stats["calls"] > 0) | (stats["open_calls"] > 0)]
        stats = stats[stable_order(np.ascontiguousarray(stats["rank"]))]
        if len(rows := np.flatnonzero(stats["open_calls"])):
            stats = stats.copy() if np.may_share_memory(stats, self.tables.stats) else stats
            stats["total_ns"][rows] += self.tables.open_ns(stats[rows])
            inner = self._sums_by_caller(stats[rows], stats)
            stats["self_ns"][rows] = np.maximum(stats["total_ns"][rows] - inner, 0)
        return stats

    @cached_property
    def stats(self) -> Rows:
        """Like `stats_with_awaits`, but awaits have become own time of their callers."""
        stats = self.stats_with_awaits
        if not self.is_awaiting.any():
            return stats
        is_await = self.is_awaiting[stats["path"]]
        calls: Rows = stats[~is_await]
        own = calls["self_ns"] + self._sums_by_caller(calls, stats[is_await])
        calls["self_ns"] = np.minimum(own, calls["total_ns"])
        return calls

    def _sums_by_caller(self, callers: Rows, rows: Rows) -> Rows:
        """For each of `callers`, the total of those `rows` that are directly inside it."""
        inner, outer = Places(callers).find(rows["lane"], self.parent_of[rows["path"]])
        return sum_by(outer, rows["total_ns"][inner], len(callers)).astype(np.int64)

    @cached_property
    def _run_ns(self) -> tuple[Rows, Rows]:
        """By rank: its main thread's time in the outermost regions, and its life."""
        tables, stats, info = self.tables, self.stats, self.tables.rank_info
        top = stats[(self.parent_of < 0)[stats["path"]]]
        is_session = (tables.regions["name"] == ROOT_REGION.encode())[self.region_of[top["path"]]]
        is_main = (tables.lanes["kind"] == b"main")[top["lane"]]
        # The pure-Python package's aggregated files have no nesting: all regions are roots.
        is_counted = is_session if CONVERTED in tables.metadata and is_session.any() else is_main
        in_regions = sum_by(top["rank"], top["total_ns"] * is_counted, len(info))
        lives = (info["end_ns"] - info["start_ns"]).astype(float)
        # Without a session around them, other lanes may run while the main thread is in no region.
        ranks = np.setdiff1d(top["rank"][~is_main], top["rank"][is_session])
        in_regions[ranks] = np.maximum(in_regions, lives)[ranks]
        return in_regions, lives

    def run_seconds(self, ranks: Sequence[int]) -> float:
        """The time of these ranks' main threads in their outermost regions, or else their life."""
        in_regions, lives = (by_rank[list(ranks)].sum() for by_rank in self._run_ns)
        return float(in_regions or lives) / 1e9

    def for_each_call(self, stats: Rows, values: Callable[[int, int], Rows]) -> Rows:
        """A value for each call of these rows that the timeline has, by rank and then by start.

        `values` takes a lane and a path, and gives one for each of their events.
        """
        if not (places := stats[["lane", "path"]].tolist()):
            return np.zeros(0, int)
        pieces = [self.tables.events(*place) for place in places]
        events, ranks = np.concatenate(pieces), np.repeat(stats["rank"], list(map(len, pieces)))
        order = np.lexsort((-events["duration_ns"], events["start_ns"], ranks))
        ordered: Rows = np.concatenate([values(*place) for place in places])[order]
        return ordered

    def exclusive_ns(self, lane: int, path: int) -> Rows:
        """For each event of a path, its duration less that of the calls directly inside it."""
        if lane not in self._exclusive:
            events = self.tables.lane_events(lane)
            caller, own = callers(events, self.parent_of), events["duration_ns"].copy()
            caller[self.is_awaiting[events["path"]]] = -1
            np.subtract.at(own, caller[caller >= 0], events["duration_ns"][caller >= 0])
            self._exclusive[lane] = np.maximum(own, 0)
        chosen: Rows = self._exclusive[lane][self.tables.event_rows(lane, path)]
        return chosen

    def calls(self, rank: int) -> Calls:
        self.tables.require_events()
        if rank not in self._calls:
            self._calls[rank] = read_calls(self.tables, rank)
        return self._calls[rank]

    @cached_property
    def span_ns(self) -> tuple[int, int]:
        """From the first call's start to the last one's end; without all calls, of the ranks."""
        tables = self.tables
        info, lanes = tables.rank_info, np.flatnonzero(tables.lanes["event_count"]).tolist()
        if not lanes or (info["dropped_events"] > 0).any():
            info = info[info["status"] != b"missing"]
            first, last = (info["start_ns"].min(), info["end_ns"].max()) if len(info) else (0, 0)
            return tables.origin_ns + int(first), tables.origin_ns + int(last)
        events = list(map(tables.lane_events, lanes))
        first = min(rows["start_ns"].min() for rows in events)
        last = max((rows["start_ns"] + rows["duration_ns"]).max() for rows in events)
        return int(first), int(last)

    @cached_property
    def annotations(self) -> Annotations:
        return Annotations(self.tables)

    @cached_property
    def lanes(self) -> Lanes:
        return Lanes(self.tables)

    @cached_property
    def stacks(self) -> Stacks:
        return Stacks(self.tables)
