"""Questions about the call tree and what was counted on it."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..format.tables import CONVERTED, ROOT_REGION, Rows, Tables, split
from ..measurements.counters.data import Counters
from ..measurements.gpu.data import GpuTimes
from .annotations import Annotations, Values
from .calls import Calls, callers, read_calls
from .lanes import Lanes, awaiting_paths


@dataclass(frozen=True)
class CallPath:
    """A region's calls on one lane under one chain of callers. `names` ends with the region."""

    names: tuple[str, ...]
    lane: int
    num_calls: int
    total_duration: float
    exclusive_duration: float
    counters: dict[str, float]
    metrics: dict[str, float]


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
    """Where a method takes `stats`, those are the rows of /stats of one region."""

    def __init__(self, tables: Tables) -> None:
        self.tables = tables
        self._children: list[list[int]] = [[] for _ in range(len(tables.paths) + 1)]
        for path, parent in enumerate(tables.paths["parent"].tolist()):
            self._children[parent].append(path)  # the roots are under -1, the last list
        self.is_outermost = self._find_outermost()
        # The pure-Python package adds all levels of a recursion, and its files keep its numbers.
        self.is_in_total = self.is_outermost | (CONVERTED in tables.metadata)
        self._is_awaiting = awaiting_paths(tables)
        self._calls: dict[int, Calls] = {}
        self._exclusive: dict[int, Rows] = {}

    def _find_outermost(self) -> Rows:
        """For each path, whether no caller is the same region."""
        regions = self.tables.paths["region"].tolist()
        outermost = np.ones(len(regions), bool)
        inside = [0] * len(self.tables.regions)
        pending = [(root, True) for root in self._children[-1]]
        while pending:
            path, entering = pending.pop()
            if entering:
                outermost[path] = inside[regions[path]] == 0
                pending.append((path, False))
                pending.extend((child, True) for child in self._children[path])
            inside[regions[path]] += 1 if entering else -1
        return outermost

    @cached_property
    def entered(self) -> Rows:
        """The rows of /stats that regions are made of."""
        stats = self.tables.stats
        if not (stats["calls"] > 0).all():
            stats = stats[(stats["calls"] > 0) | (stats["open_calls"] > 0)]
        return self._without_awaits(stats) if self._is_awaiting.any() else stats

    def by_region(self) -> list[Rows]:
        """The rows of each region that was entered, in the order in which /stats first has them."""
        stats = self.entered
        names = self.tables.paths["region"][stats["path"]]
        _, first_rows, name_index = np.unique(names, return_index=True, return_inverse=True)
        return [rows for _, rows in split(stats, first_rows[name_index])]

    def _without_awaits(self, stats: Rows) -> Rows:
        """Being suspended is no call: it is own time of the region, and in its `await_times`."""
        is_await = self._is_awaiting[stats["path"]]
        if not is_await.any():
            return stats
        awaits = stats[is_await]
        calls: Rows = stats[~is_await]
        row_of = {place: row for row, place in enumerate(calls[["lane", "path"]].tolist())}
        for lane, path, total in awaits[["lane", "path", "total_ns"]].tolist():
            row = row_of.get((lane, int(self.tables.paths["parent"][path])))
            if row is not None:
                calls["self_ns"][row] = min(calls["self_ns"][row] + total, calls["total_ns"][row])
        return calls

    def folded_paths(self, shown: Collection[int]) -> tuple[Rows, list[int]]:
        """Each path's row or -1, and each row's parent. All levels of a recursion are one row."""
        paths = self.tables.paths[["parent", "region"]].tolist()
        rows: dict[tuple[int, int], int] = {}
        row_of, around = np.full(len(paths), -1), [-1] * (len(paths) + 1)
        for path, (parent, region) in enumerate(paths):
            if region not in shown:
                around[path] = around[parent]
            elif self.is_outermost[path]:
                around[path] = row_of[path] = rows.setdefault((around[parent], region), len(rows))
            else:
                while paths[parent][1] != region:
                    parent = paths[parent][0]
                around[path] = row_of[path] = around[parent]
        return row_of, [parent for parent, _ in rows]

    def with_open_calls(self, stats: Rows) -> tuple[Rows, Rows]:
        """The total and own nanoseconds of whole lanes' rows, with calls that never ended."""
        total, own = stats["total_ns"].astype(np.int64), stats["self_ns"].astype(np.int64)
        if len(rows := np.flatnonzero(stats["open_calls"])):
            total[rows] += self.tables.open_ns(stats[rows])
            lanes = stats["lane"].astype(np.int64) * (len(self.tables.paths) + 1) + 1
            keys, index = np.unique(lanes[rows] + stats["path"][rows], return_inverse=True)
            callers = lanes + self.tables.paths["parent"][stats["path"]]
            place = np.minimum(np.searchsorted(keys, callers), len(keys) - 1)
            inner, is_inside = np.zeros(len(keys), np.int64), keys[place] == callers
            np.add.at(inner, place[is_inside], total[is_inside])
            own[rows] = total[rows] - inner[index]
        return total, np.maximum(own, 0, out=own)

    split = staticmethod(split)

    @staticmethod
    def by_rank(stats: Rows) -> Iterator[tuple[int, Rows]]:
        return split(stats, stats["rank"])

    def rank_totals(self, stats: Rows) -> Rows:
        _, rank_index = np.unique(stats["rank"], return_inverse=True)
        return np.bincount(rank_index, stats["total_ns"] * self.is_in_total[stats["path"]])

    def _gather(self, stats: Rows) -> tuple[Rows, Rows]:
        """The events row by row, and the order that sorts them by rank and start."""
        pieces = [self.tables.events(*place) for place in stats[["lane", "path"]].tolist()]
        events = np.concatenate(pieces)
        ranks = np.repeat(stats["rank"], [len(piece) for piece in pieces])
        return events, np.lexsort((-events["duration_ns"], events["start_ns"], ranks))

    def events(self, stats: Rows) -> Rows:
        """Rank by rank, in the order of their start."""
        events, order = self._gather(stats)
        ordered: Rows = events[order]
        return ordered

    def exclusive_ns(self, stats: Rows) -> Rows:
        """For each of events(), its duration less that of the calls directly inside it."""
        pieces = [self._path_exclusive_ns(*place) for place in stats[["lane", "path"]].tolist()]
        ordered: Rows = np.concatenate(pieces)[self._gather(stats)[1]]
        return ordered

    def _path_exclusive_ns(self, lane: int, path: int) -> Rows:
        if lane not in self._exclusive:
            events = self.tables.lane_events(lane)
            caller, own = callers(events, self.tables.paths["parent"]), events["duration_ns"].copy()
            caller[self._is_awaiting[events["path"]]] = -1
            np.subtract.at(own, caller[caller >= 0], events["duration_ns"][caller >= 0])
            self._exclusive[lane] = np.maximum(own, 0)
        chosen: Rows = self._exclusive[lane][self.tables.event_rows(lane, path)]
        return chosen

    @cached_property
    def gpu(self) -> GpuTimes:
        return GpuTimes(self.tables, self.is_in_total)

    def gpu_ns(self, stats: Rows) -> Rows:
        """For each of events(), its time on the GPU, or -1."""
        pieces = [self.gpu.of_calls(*place) for place in stats[["lane", "path"]].tolist()]
        ordered: Rows = np.concatenate(pieces)[self._gather(stats)[1]]
        return ordered

    def metadata(self, stats: Rows) -> tuple[Values, ...]:
        """For each of events()."""
        values = [
            self._annotations.of_call(lane, path, start)
            for lane, path in stats[["lane", "path"]].tolist()
            for start in self.tables.events(lane, path)["start_ns"].tolist()
        ]
        return tuple(values[index] for index in self._gather(stats)[1].tolist())

    @cached_property
    def _annotations(self) -> Annotations:
        return Annotations(self.tables)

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
        return int(first), int(
            max((rows["start_ns"] + rows["duration_ns"]).max() for rows in events)
        )

    def run_ns(self, ranks: Collection[int] | None) -> float:
        """The time of these ranks' main threads in their outermost regions, or else their life."""
        tables, stats = self.tables, self.tables.stats
        chosen = list(range(len(tables.rank_info)) if ranks is None else ranks)
        top = stats[(tables.paths["parent"] < 0)[stats["path"]]]
        top = top[np.isin(top["rank"], chosen) & (tables.lanes["kind"][top["lane"]] == b"main")]
        if CONVERTED in tables.metadata:  # its aggregated files have no nesting: all are roots
            is_root = tables.regions["name"] == ROOT_REGION.encode()
            sessions = top[is_root[tables.paths["region"][top["path"]]]]
            top = sessions if len(sessions) else top
        if len(top) and not top["open_calls"].any():
            return float(top["total_ns"].sum(dtype=float))
        info = tables.rank_info[np.isin(np.arange(len(tables.rank_info)), chosen)]
        return float((info["end_ns"] - info["start_ns"]).sum(dtype=float))

    def traffic(self, stats: Rows) -> dict[str, int]:
        """The sums of /mpi_stats over these paths and all below them, where they are not 0."""
        is_inside = np.zeros(len(self.tables.paths), bool)
        pending = np.unique(stats["path"][self.is_outermost[stats["path"]]]).tolist()
        while pending:
            is_inside[path := pending.pop()] = True
            pending += self._children[path]
        rows = self.tables.mpi_stats
        rows = rows[is_inside[rows["path"]] & np.isin(rows["lane"], stats["lane"])]
        columns = (name for name in rows.dtype.names if name not in ("rank", "lane", "path"))
        return {name: total for name in columns if (total := int(rows[name].sum()))}

    @cached_property
    def lanes(self) -> Lanes:
        return Lanes(self.tables)

    @cached_property
    def counters(self) -> Counters:
        return Counters(self.tables)

    def call_path(self, row: Rows) -> CallPath:
        """`row` is a slice of /stats with one row."""
        return CallPath(
            names=self.tables.path_names(row["path"].item()),
            lane=row["lane"].item(),
            num_calls=row["calls"].item(),
            total_duration=row["total_ns"].item() / 1e9,
            exclusive_duration=row["self_ns"].item() / 1e9,
            counters=self.counters.counts(row),
            metrics=self.counters.metrics(row),
        )
