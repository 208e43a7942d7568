"""What a lane did between two instants: its time by region, for many intervals at once."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...format.stream import Stream
from ...format.tables import Rows
from ...model.arrays import max_by, run_starts, sum_by
from ...model.main_threads.times import Times

_MOST_REGIONS = 30  # only the longest can be named as causes


class Activity:
    """Columns are `regions`, the root first, then `other` for all smaller ones, then `waiting`."""

    def __init__(self, times: Times, stream: Stream) -> None:
        self._stream = stream
        work = times.work
        longest = max_by(work.id, work.own, len(times.names))
        longest[times.root] = np.inf
        self.regions = np.argsort(-longest, kind="stable")[
            : min(_MOST_REGIONS, (longest > 0).sum())
        ]
        self.other, self.waiting = len(self.regions), len(self.regions) + 1
        self.width = len(self.regions) + 2
        of_region = np.full(len(times.names), self.other)
        of_region[self.regions] = range(len(self.regions))
        self._of_path = of_region[times.region_of]
        self._of_path[times.paths.id[times.is_waiting]] = self.waiting
        self._of_path[times.is_wait[times.region_of]] = self.waiting
        self._of_parent = np.where(times.parent_of >= 0, self._of_path[times.parent_of], 0)
        self._open = times.stats[times.stats["open_calls"] > 0]

    def _calls(self, lane: int, until: int) -> Iterator[tuple[Rows, Rows, Rows]]:
        for events in self._stream.events(lane):
            yield events["path"], events["start_ns"], events["start_ns"] + events["duration_ns"]
        if len(unended := self._open[self._open["lane"] == lane]):
            starts = unended["open_since_ns"]
            yield unended["path"], starts, np.maximum(starts, until)

    def _until(self, lane: int, instants: Rows) -> Rows:
        """Own time from the first instant to each. A call takes its time from its caller."""
        size = (len(instants) + 1) * self.width
        changes, parts = np.zeros(size), np.zeros(size)
        padded = np.append(instants, 0)
        for paths, starts, ends in self._calls(lane, instants[-1]):
            for edges, direction in ((starts, 1), (ends, -1)):
                following = np.searchsorted(instants, edges)
                rest = (padded[following] - edges).astype(float)
                for columns, sign in ((self._of_path, direction), (self._of_parent, -direction)):
                    cells = following * self.width + columns[paths]
                    changes += sign * np.bincount(cells, minlength=size)
                    parts += sign * sum_by(cells, rest, size)
        inside = np.cumsum(changes.reshape(-1, self.width)[:-2], axis=0)
        inside[:, 0] += 1  # outside all calls, the lane is in the root
        steps = parts.reshape(-1, self.width)[:-1]
        steps[0] = 0
        steps[1:] += inside * np.diff(instants)[:, None]
        return np.cumsum(steps, axis=0)

    def between(self, lanes: Rows, starts: Rows, ends: Rows) -> Rows:
        """A row for each interval. Each lane's events are read once, piece by piece."""
        result = np.empty((len(lanes), self.width), np.float32)
        order = np.argsort(lanes, kind="stable")
        for rows in np.split(order, run_starts(lanes[order])[1:]) if len(order) else ():
            instants, at = np.unique(np.append(starts[rows], ends[rows]), return_inverse=True)
            until = self._until(int(lanes[rows[0]]), instants)
            result[rows] = until[at[len(rows) :]] - until[at[: len(rows)]]
        return result
