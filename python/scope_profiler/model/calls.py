"""The single calls of a rank, and which of them is inside which."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..format.tables import Rows, Tables
from .arrays import ordinals
from .lanes import awaiting_paths


@dataclass(frozen=True)
class Calls:
    """In the order of their start. `parent` is an index of these arrays, or -1."""

    start: Rows
    end: Rows
    region: Rows
    lane: Rows
    parent: Rows

    @cached_property
    def depth(self) -> Rows:
        return depths_of(self.parent)

    @cached_property
    def exclusive(self) -> Rows:
        durations = self.end - self.start
        own: Rows = durations.copy()
        np.subtract.at(own, self.parent[self.parent >= 0], durations[self.parent >= 0])
        return own

    @cached_property
    def _by_region(self) -> tuple[Rows, Rows]:
        order = np.argsort(self.region, kind="stable")
        return order, self.region[order]

    @cached_property
    def call_index(self) -> Rows:
        """How many calls of its region came before each."""
        order, regions = self._by_region
        indices = np.empty(len(order), int)
        indices[order] = ordinals(regions)
        return indices

    def of(self, region: int, lanes: Rows) -> Rows:
        order, regions = self._by_region
        ids = order[slice(*np.searchsorted(regions, [region, region + 1]))]
        chosen: Rows = ids[np.isin(self.lane[ids], lanes)]
        return chosen

    def only(self, is_kept: Rows) -> Calls:
        """A call whose caller goes is then inside the nearest one that stays."""
        numbers = np.append(np.cumsum(is_kept) - 1, -1)
        return self._taken(is_kept, numbers[nearest_above(self.parent, is_kept)])

    def _taken(self, rows: Rows, parent: Rows) -> Calls:
        columns = {name: getattr(self, name)[rows] for name in ("start", "end", "region", "lane")}
        return replace(self, parent=parent[rows], **columns)


def depths_of(parent: Rows) -> Rows:
    """Each round doubles the length of the jumps, so a deep recursion takes few."""
    above = np.append(parent, -1)
    depths: Rows = (above >= 0).astype(int)
    while (above >= 0).any():
        depths, above = depths + depths[above], above[above]
    return depths[:-1]


def nearest(above: Rows, is_goal: Rows) -> Rows:
    """For each row, the first goal on the way up from itself, or -1."""
    reached = np.append(np.where(is_goal, np.arange(len(above)), above), -1)
    while ((further := reached[reached]) != reached).any():
        reached = further
    return reached[:-1]


def nearest_above(above: Rows, is_goal: Rows) -> Rows:
    """For each row, the first goal on the way up from its parent, or -1."""
    reached: Rows = np.append(nearest(above, is_goal), -1)[above]
    return reached


def open_events(tables: Tables, stats: Rows) -> Rows:
    """For rows with an open call: an event that lasts until the rank was last heard from."""
    events = np.zeros(len(stats), tables.event_type)
    events["path"], events["start_ns"] = stats["path"], stats["open_since_ns"]
    events["duration_ns"] = tables.open_ns(stats)
    return events


def callers(events: Rows, parent_of_path: Rows) -> Rows:
    """For one lane's events: a call's caller is the next to end on the path above."""
    count, paths = len(events), events["path"].astype(np.int64)
    keys = np.sort(paths * count + np.arange(count))
    above = parent_of_path[paths].astype(np.int64)
    found = np.searchsorted(keys, above * count + np.arange(count))
    path, row = np.divmod(keys[np.minimum(found, count - 1)], max(count, 1))
    # The caller has no event if it never ended, or if that was dropped.
    is_there = (found < count) & (path == above) & (events["start_ns"][row] <= events["start_ns"])
    return np.where(is_there, row, -1)


def read_calls(tables: Tables, rank: int) -> Calls:
    pieces, count = [np.zeros((5, 0), np.int64)], 0
    for lane in np.flatnonzero(tables.lanes["rank"] == rank).tolist():
        events = tables.lane_events(lane)
        starts, parents = events["start_ns"], callers(events, tables.paths["parent"])
        parents[parents >= 0] += count
        region, lanes = tables.paths["region"][events["path"]], np.full(len(events), lane)
        pieces.append(np.stack([starts, starts + events["duration_ns"], region, lanes, parents]))
        count += len(events)
    calls = Calls(*np.concatenate(pieces, axis=1))
    calls = calls.only(~np.isin(calls.region, tables.paths["region"][awaiting_paths(tables)]))
    order = np.lexsort((calls.depth, -calls.end, calls.start))
    return calls._taken(order, np.append(np.argsort(order), -1)[calls.parent])
