"""Device times, and the readings of devices."""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ...format.tables import Rows, Tables, described

_PEAKS = ("memory_bytes", "peak_device_bytes", "peak_process_bytes")
_SAMPLE = ("rank", "device", "start_ns", "utilization", "device_bytes", "process_bytes")


class GpuTotal(NamedTuple):
    """`total_ns` leaves out the inner calls of a recursion, which `all_levels_ns` has."""

    calls: int
    total_ns: float
    all_levels_ns: float


class GpuTimes:
    """`stats` are rows of /stats, and `is_in_total` is by path."""

    def __init__(self, tables: Tables, is_in_total: Rows) -> None:
        self._tables = tables
        self._is_in_total = is_in_total
        self._stats = self._sorted(tables.gpu_stats)
        # The files of the pure-Python package have a column of /events instead.
        self._is_in_events = "gpu_ns" in (tables.event_type.names or ())

    def _keys(self, rows: Rows) -> Rows:
        keys: Rows = rows["lane"].astype(np.int64) * len(self._tables.paths) + rows["path"]
        return keys

    def _sorted(self, rows: Rows) -> tuple[Rows, Rows]:
        keys = self._keys(rows)
        order = np.argsort(keys, kind="stable")
        return keys[order], rows[order]

    def _stats_of(self, stats: Rows) -> Rows:
        keys, rows = self._stats
        firsts = np.searchsorted(keys, wanted := self._keys(stats))
        counts = np.searchsorted(keys, wanted, "right") - firsts
        offsets = np.repeat(firsts - np.cumsum(counts) + counts, counts)
        chosen: Rows = rows[offsets + np.arange(len(offsets))]
        return chosen

    def total(self, stats: Rows) -> GpuTotal | None:
        rows = self._stats_of(stats) if len(self._stats[0]) else self._stats[1]
        calls, times, paths = int(rows["calls"].sum()), rows["total_ns"], rows["path"]
        if self._is_in_events:
            places = stats[["lane", "path"]].tolist()
            events = np.concatenate([self._tables.events(*place) for place in places])
            events = events[events["gpu_ns"] >= 0]
            calls += len(events)
            times, paths = np.append(times, events["gpu_ns"]), np.append(paths, events["path"])
        if not calls:
            return None
        outermost = times[self._is_in_total[paths]]
        return GpuTotal(calls, float(outermost.sum(dtype=float)), float(times.sum(dtype=float)))

    @cached_property
    def _events(self) -> tuple[Rows, Rows] | None:
        if not len(self._stats[0]) or self._tables.kept:
            return None
        rows = self._tables.optional("gpu_events", "lane", "path", "start_ns", "gpu_ns")
        return None if rows is None else self._sorted(rows[np.argsort(rows["start_ns"])])

    def of_starts(self, lane: int, path: int, starts_ns: Rows) -> Rows:
        """For the calls that start then, as the file counts: nanoseconds, or -1."""
        keys, rows = self._events or (np.zeros(0, int),) * 2
        key = lane * len(self._tables.paths) + path
        if not len(rows := rows[slice(*np.searchsorted(keys, [key, key + 1]))]):
            return np.full(len(starts_ns), -1)
        found = rows[np.minimum(np.searchsorted(rows["start_ns"], starts_ns), len(rows) - 1)]
        return np.where(found["start_ns"] == starts_ns, found["gpu_ns"], -1)

    def of_calls(self, lane: int, path: int) -> Rows:
        """Likewise for the events of one path."""
        events = self._tables.events(lane, path)
        times = self.of_starts(lane, path, events["start_ns"] - self._tables.origin_ns)
        return np.where(times >= 0, times, events["gpu_ns"]) if self._is_in_events else times


def _is_kept(tables: Tables, rank: int) -> bool:
    return not tables.kept or tables.kept[1] is None or rank in tables.kept[1]


def _device(parts: list[dict[str, Any]]) -> dict[str, Any]:
    """A rank has a row for each of its processes and checkpoints."""
    read = [part for part in parts if part["readings"] > 0]
    readings = sum(part["readings"] for part in read)
    busy = sum(part["readings"] * part["utilization"] for part in read)
    peaks = {key: max(part[key] for part in parts) for key in _PEAKS}
    return (
        parts[0]
        | {"readings": readings, "utilization": busy / readings if readings else None}
        | {key: peak if peak >= 0 else None for key, peak in peaks.items()}
    )


def devices(tables: Tables) -> list[dict[str, Any]]:
    parts: dict[tuple[int, int, str], list[dict[str, Any]]] = {}
    for row in described(tables.gpu_devices):
        if _is_kept(tables, row["rank"]):
            parts.setdefault((row["rank"], row["device"], row["uuid"]), []).append(row)
    return [_device(parts[key]) for key in sorted(parts)]


def samples(tables: Tables | None, rank: int | None) -> Rows:
    rows = tables.optional("gpu_samples", *_SAMPLE) if tables and not tables.kept else None
    if rows is None:
        return np.zeros(0, [(name, "f8" if name == "utilization" else "i8") for name in _SAMPLE])
    rows = rows if rank is None else rows[rows["rank"] == rank]
    ordered: Rows = rows[np.lexsort((rows["start_ns"], rows["device"], rows["rank"]))]
    return ordered
