"""Adds up calls by depth, region and bin of time. Exact: a call is split at the bins' borders."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ...format.tables import Rows, Tables
from ...model.calls import depths_of, nearest_above
from ...model.findings import SECOND

OTHER = -1  # the regions that are too short to be told apart in a binned timeline
_NO_CALLER = -2
_MOST_LEVELS = 48


@dataclass(frozen=True)
class Bars:
    """Arrays of one length, by depth and then by start, in seconds.

    `coverage` is the part of a bar's time that was spent in any call at that depth: 1 for a call.
    """

    start: Rows
    end: Rows
    depth: Rows
    region: Rows
    coverage: Rows

    def __len__(self) -> int:
        return len(self.start)

    @staticmethod
    def concatenated(parts: Iterable[Bars]) -> Bars:
        return Bars(*map(np.concatenate, zip(*(vars(it).values() for it in parts), strict=True)))


class Nesting:
    """For each path: its region, and its depth and caller among the regions that are kept."""

    def __init__(self, tables: Tables, is_region_kept: Rows) -> None:
        self.region = tables.paths["region"].astype(int)
        self.is_kept: Rows = is_region_kept[self.region]
        self.binned_as = np.append(np.arange(len(is_region_kept)), [_NO_CALLER, OTHER])
        callers = nearest_above(tables.paths["parent"], self.is_kept)
        self.depth, self.caller = depths_of(callers), np.append(self.region, _NO_CALLER)[callers]

    def keep_longest(self, stats: Rows, most: int) -> None:
        """All other regions are binned as OTHER. One that a dead rank was in counts as long."""
        weights = np.where(stats["open_calls"] > 0, np.inf, stats["total_ns"])
        totals = np.bincount(self.region[stats["path"]], weights, len(self.binned_as) - 2)
        self.binned_as[np.argsort(-totals, kind="stable")[most:]] = OTHER

    def bars(self, events: Rows, top: int) -> Bars:
        events = events[np.lexsort((events["start_ns"], self.depth[events["path"]]))]
        start, path = events["start_ns"], events["path"]
        end = start + events["duration_ns"]
        depth = np.maximum(self.depth[path] - top, 0)
        return Bars(start / SECOND, end / SECOND, depth, self.region[path], np.ones(len(path)))


class TimeBins:
    """The busy time of one track, with a row for each depth, region and caller of its `paths`."""

    def __init__(self, nesting: Nesting, paths: Rows, start: int, end: int, bins: int) -> None:
        paths = np.unique(paths)
        depth = np.minimum(nesting.depth[paths], _MOST_LEVELS)
        region, caller = (nesting.binned_as[ids[paths]] for ids in (nesting.region, nesting.caller))
        keys, rows = np.unique(np.stack([depth, region, caller]), axis=1, return_inverse=True)
        self._depth, self._region, self._caller = keys
        self._row_of = np.full(len(nesting.region), keys.shape[1])  # a spare row takes the rest
        self._row_of[paths] = rows.ravel()
        self._start, self._bins, self._bin_ns = start, bins, (end - start) / bins
        self._busy = np.zeros((keys.shape[1] + 1, bins + 1))
        self._steps = np.zeros_like(self._busy)  # its running sum counts the calls that fill a bin

    def _positions(self, nanoseconds: Rows) -> Rows:
        positions: Rows = np.clip((nanoseconds - self._start) / self._bin_ns, 0, self._bins)
        return positions

    def _add(self, table: Rows, cells: Rows, amounts: Rows | float) -> None:
        weights = np.broadcast_to(amounts, cells.shape)
        table += np.bincount(cells, weights, table.size).reshape(table.shape)

    def add(self, events: Rows) -> None:
        start = self._positions(events["start_ns"])
        end = np.maximum(self._positions(events["start_ns"] + events["duration_ns"]), start)
        row, first = self._row_of[events["path"]] * (self._bins + 1), start.astype(int)
        self._add(self._busy, row + first, np.minimum(end, first + 1) - start)
        longer = np.flatnonzero(end > first + 1)
        row, first, end = row[longer], first[longer], end[longer]
        last = end.astype(int)
        self._add(self._busy, row + last, end - last)
        cells = np.concatenate([row + first + 1, row + last])
        self._add(self._steps, cells, np.repeat([1.0, -1.0], len(row)))

    def _shares(self, lanes: int) -> Rows:
        shares: Rows = (self._busy + np.cumsum(self._steps, axis=1))[:-1, :-1] / lanes
        return shares

    def mix(self, lanes: int) -> tuple[Rows, Rows]:
        """The regions, and for each its own share of each bin."""
        shares, regions = self._shares(lanes), np.unique(self._region)
        signs = (regions[:, None] == self._region).astype(int) - (regions[:, None] == self._caller)
        own = np.stack([shares[s > 0].sum(axis=0) - shares[s < 0].sum(axis=0) for s in signs])
        return regions, np.clip(own, 0, 1).astype(np.float32)

    def bars(self, lanes: int, top: int) -> Bars:
        shares = self._shares(lanes)
        return Bars.concatenated(self._level(shares, at, top) for at in np.unique(self._depth))

    def _level(self, shares: Rows, depth: int, top: int) -> Bars:
        """Neighbouring bins with the same region, and about the same coverage, are one bar."""
        is_here = self._depth == depth
        regions = np.unique(self._region[is_here])
        busy = np.stack([shares[is_here & (self._region == id)].sum(axis=0) for id in regions])
        longest, coverage = busy.argmax(axis=0), np.minimum(busy.sum(axis=0), 1)
        looks = np.where(coverage > 1e-9, longest * 16 + np.ceil(coverage * 8 - 1e-6), -1)
        first = np.flatnonzero(np.diff(looks, prepend=-2))
        last = np.append(first[1:], self._bins)
        mean = np.add.reduceat(coverage, first) / (last - first)
        first, last, mean = (column[looks[first] >= 0] for column in (first, last, mean))
        start, end = ((self._start + at * self._bin_ns) / SECOND for at in (first, last))
        depths = np.full(len(first), max(depth - top, 0))
        return Bars(start, end, depths, regions[longest[first]], mean)
