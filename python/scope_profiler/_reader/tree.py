"""Questions about the call tree and what was counted on it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .tables import Rows, Tables, plain

_SCOPE_WIDTH = {"thread": 0, "rank": 1, "socket": 2}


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


class _Values:
    """/counters or /metrics, searchable by lane and path."""

    def __init__(self, rows: Rows, column: str, names: Rows, path_count: int) -> None:
        self._path_count = path_count
        keys = rows["lane"].astype(np.int64) * path_count + rows["path"]
        order = np.argsort(keys, kind="stable")
        self._keys, self._ids, self._values = keys[order], rows[column][order], rows["value"][order]
        self._names = [(plain(row["name"]), plain(row["scope"])) for row in names]

    def sum_over(self, stats: Rows) -> dict[str, tuple[float, str]]:
        """The sum and scope by name. Scopes never add: a name keeps only its widest."""
        sums: dict[tuple[str, str], float] = {}
        for lane, path in stats[["lane", "path"]].tolist():
            key = lane * self._path_count + path
            for row in range(*np.searchsorted(self._keys, [key, key + 1])):
                name = self._names[self._ids[row]]
                sums[name] = sums.get(name, 0.0) + float(self._values[row])
        widest_last = sorted(sums, key=lambda name: _SCOPE_WIDTH.get(name[1], -1))
        return {name: (sums[name, scope], scope) for name, scope in widest_last}


def _split(rows: Rows, keys: Rows) -> Iterator[tuple[int, Rows]]:
    """Groups rows by their keys, in the order of the keys."""
    order = np.argsort(keys, kind="stable")
    distinct, starts = np.unique(keys[order], return_index=True)
    return zip(distinct.tolist(), np.split(rows[order], starts[1:]), strict=False)


class Tree:
    """Where a method takes `stats`, those are the rows of /stats of one region."""

    def __init__(self, tables: Tables) -> None:
        self.tables = tables
        self._children: list[list[int]] = [[] for _ in range(len(tables.paths) + 1)]
        for path, parent in enumerate(tables.paths["parent"].tolist()):
            self._children[parent].append(path)  # the roots are under -1, the last list
        self.is_outermost = self._find_outermost()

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

    def by_region(self) -> list[Rows]:
        """The rows of each region that was entered, in the order in which /stats first has them."""
        tables = self.tables
        stats = tables.stats[(tables.stats["calls"] > 0) | (tables.stats["open_calls"] > 0)]
        _, name_of_region = np.unique(tables.regions["name"], return_inverse=True)
        names = name_of_region[tables.paths["region"][stats["path"]]]
        _, first_rows, name_index = np.unique(names, return_index=True, return_inverse=True)
        return [rows for _, rows in _split(stats, first_rows[name_index])]

    @staticmethod
    def by_rank(stats: Rows) -> Iterator[tuple[int, Rows]]:
        return _split(stats, stats["rank"])

    def rank_totals(self, stats: Rows) -> Rows:
        _, rank_index = np.unique(stats["rank"], return_inverse=True)
        return np.bincount(rank_index, stats["total_ns"] * self.is_outermost[stats["path"]])

    def _gather(self, stats: Rows) -> tuple[Rows, Rows]:
        """The events row by row, and the order that sorts them by rank and start."""
        pieces = [self.tables.events(*place) for place in stats[["lane", "path"]].tolist()]
        events = np.concatenate(pieces)
        ranks = np.repeat(stats["rank"], [len(piece) for piece in pieces])
        return events, np.lexsort((events["start_ns"], ranks))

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
        events = self.tables.events(lane, path)
        exclusive: Rows = events["duration_ns"].copy()
        if not len(events):
            return exclusive
        ends = events["start_ns"] + events["duration_ns"]
        for child in self._children[path]:
            inner = self.tables.events(lane, child)
            caller = np.searchsorted(events["start_ns"], inner["start_ns"], side="right") - 1
            # The caller has no event if it never ended.
            inside = (caller >= 0) & (inner["start_ns"] + inner["duration_ns"] <= ends[caller])
            np.subtract.at(exclusive, caller[inside], inner["duration_ns"][inside])
        return exclusive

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
    def counters(self) -> _Values:
        tables = self.tables
        return _Values(tables.counters, "counter", tables.counter_names, len(tables.paths))

    @cached_property
    def metrics(self) -> _Values:
        tables = self.tables
        return _Values(tables.metrics, "metric", tables.metric_names, len(tables.paths))

    def call_path(self, row: Rows) -> CallPath:
        """`row` is a slice of /stats with one row."""
        return CallPath(
            names=self.tables.path_names(row["path"].item()),
            lane=row["lane"].item(),
            num_calls=row["calls"].item(),
            total_duration=row["total_ns"].item() / 1e9,
            exclusive_duration=row["self_ns"].item() / 1e9,
            counters={name: value for name, (value, _) in self.counters.sum_over(row).items()},
            metrics={name: value for name, (value, _) in self.metrics.sum_over(row).items()},
        )
