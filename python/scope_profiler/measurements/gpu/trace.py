"""What the Chrome trace shows of GPUs: each call's device time, and the devices' readings."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...format.tables import Rows
from ...model.view import View
from .data import gpu_times, samples

_TRACKS = (
    ("utilization", "busy [%]", 1),
    ("process_bytes", "memory of the rank [MiB]", 2**20),
    ("device_bytes", "memory in use [MiB]", 2**20),
)


def call_arguments(view: View, lane: int, calls: Rows) -> dict[str, Rows]:
    if not view.tables.sizes.get("gpu_stats"):
        return {}
    times = np.full(len(calls), -1)
    for path in np.unique(calls["path"]).tolist():
        is_own = calls["path"] == path
        times[is_own] = gpu_times(view).of_starts(lane, path, calls["start"][is_own])
    return {"gpu_us": np.where(times >= 0, times / 1e3, np.nan)}


def counter_tracks(view: View) -> Iterator[list[tuple[str, int, int, float]]]:
    rows = samples(view)
    for column, name, unit in _TRACKS:
        known = rows[rows[column] >= 0][["device", "rank", "start_ns", column]].tolist()
        yield [
            (f"GPU {device} {name}", rank, at, value / unit) for device, rank, at, value in known
        ]
