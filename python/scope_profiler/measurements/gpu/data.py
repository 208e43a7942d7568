"""Device times, and the readings of devices."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...format.tables import Rows, described
from ...model.arrays import Places, folded
from ...model.totals import Totals
from ...model.tree import Tree
from ...model.view import View

_STATS = ("rank", "lane", "path", "calls", "total_ns", "min_ns", "max_ns")
_FOLDS = {"readings": "sum", "utilization": "mean"}
_FOLDS |= dict.fromkeys(("memory_bytes", "peak_device_bytes", "peak_process_bytes"), "max")
_SAMPLE = ("rank", "device", "start_ns", "utilization", "device_bytes", "process_bytes")


class GpuTimes:
    """`stats` has the device times in the shape of /stats, so that Totals can add them up."""

    def __init__(self, tree: Tree) -> None:
        self._tables = tables = tree.tables
        # The files of the pure-Python package have a column of /events instead.
        self._is_in_events = "gpu_ns" in (tables.event_type.names or ())
        stored = tables.optional("gpu_stats", *_STATS)
        self.stats = np.zeros(len(stored), tables.stats.dtype)
        for column in _STATS:
            self.stats[column] = stored[column]
        if self._is_in_events:
            self.stats = np.append(self.stats, self._stats_of_events())
        self.stats = self.stats[self.stats["calls"] > 0]
        self.places = Places(self.stats)

    def _stats_of_events(self) -> Rows:
        stats: Rows = self._tables.stats.copy()
        for row in stats:
            times = self._tables.events(row["lane"], row["path"])["gpu_ns"]
            row["calls"], row["open_calls"] = len(times := times[times >= 0]), 0
            if len(times):
                row["total_ns"], row["min_ns"], row["max_ns"] = times.sum(), min(times), max(times)
        return stats

    @cached_property
    def _events(self) -> tuple[Rows, Places]:
        columns = ("lane", "path", "start_ns", "gpu_ns")
        rows = self._tables.optional("gpu_events", *columns)
        rows = rows[np.argsort(rows["start_ns"])]
        return rows, Places(rows)

    def of_starts(self, lane: int, path: int, starts_ns: Rows) -> Rows:
        """For the calls that start then, as the file counts: nanoseconds, or -1."""
        rows, places = self._events
        if not len(own := places.at(lane, path)):
            return np.full(len(starts_ns), -1)
        at = np.searchsorted(rows["start_ns"][own], starts_ns)
        found = rows[own[np.minimum(at, len(own) - 1)]]
        return np.where(found["start_ns"] == starts_ns, found["gpu_ns"], -1)

    def of_calls(self, lane: int, path: int) -> Rows:
        """For each event of one path: nanoseconds, or -1."""
        events = self._tables.events(lane, path)
        times = self.of_starts(lane, path, events["start_ns"] - self._tables.origin_ns)
        return np.where(times >= 0, times, events["gpu_ns"]) if self._is_in_events else times


def gpu_times(view: View) -> GpuTimes:
    return view.tree.measured(GpuTimes)


def has_gpu_times(view: View) -> bool:
    return len(gpu_times(view).stats) > 0


def on_gpu(host: Totals) -> Totals:
    """The same rows, of the calls that have a GPU time and by that time."""
    if on_gpu not in host.cache:
        times = host.tree.measured(GpuTimes)
        stats = host.stats if len(times.stats) else host.stats[:0]
        _, rows = times.places.find(stats["lane"], stats["path"])
        host.cache[on_gpu] = host.over(times.stats[rows])
    device: Totals = host.cache[on_gpu]
    return device


@dataclass(frozen=True)
class GpuRegion:
    """`calls` were timed on the GPU, of `host_calls` in all. Totals are sums over the ranks.

    `rank_*` are of the totals of the `ranks` that have a GPU time.
    """

    name: str
    ranks: int
    calls: int
    host_calls: int
    host_seconds: float
    total_seconds: float
    avg_seconds: float
    min_seconds: float
    max_seconds: float
    rank_mean_seconds: float
    rank_max_seconds: float
    slowest_rank: int


def gpu_regions(view: View) -> list[GpuRegion]:
    """The longest on the GPU first."""
    host, gpu = view.regions, on_gpu(view.regions)
    columns = [gpu.ranks, gpu.calls, host.calls, host.total, gpu.total, gpu.avg, gpu.min, gpu.max]
    columns += [gpu.rank_mean, gpu.rank_max, np.nan_to_num(gpu.slowest_rank).astype(int)]
    rows = zip(host.names, *(column.tolist() for column in columns), strict=True)
    timed = (region for row in rows if (region := GpuRegion(*row)).calls)
    return sorted(timed, key=lambda region: -region.total_seconds)


def devices(view: View) -> list[dict[str, Any]]:
    """For each rank and GPU that it used: its utilisation and memory. Unknown is None."""
    rows = view.tables.optional("gpu_devices", "rank", "device", "name", "uuid", *_FOLDS)
    # A rank has a row for each of its processes and checkpoints.
    found = described(folded(view.of_ranks(rows), ("rank", "device", "uuid"), _FOLDS))
    return [row | {key: None for key in _FOLDS if row[key] < 0} for row in found]


def samples(view: View) -> Rows:
    """The devices' readings over time, by rank, device and start."""
    rows = view.of_ranks(view.tables.optional("gpu_samples", *_SAMPLE))
    ordered: Rows = rows[np.lexsort((rows["start_ns"], rows["device"], rows["rank"]))]
    return ordered
