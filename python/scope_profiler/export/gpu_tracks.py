"""The GPUs' utilisation and memory, as counter tracks of the Trace Event format."""

from __future__ import annotations

from collections.abc import Iterator

from ..measurements.gpu.data import samples
from .selection import ExportSelection

_TRACKS = (
    ("utilization", "busy [%]", 1),
    ("process_bytes", "memory of the rank [MiB]", 2**20),
    ("device_bytes", "memory in use [MiB]", 2**20),
)


def gpu_tracks(selection: ExportSelection) -> Iterator[list[str]]:
    rows = samples(selection.results.view)
    for column, name, unit in _TRACKS:
        known = rows[rows[column] >= 0][["rank", "device", "start_ns", column]]
        yield [
            f'{{"ph":"C","name":"GPU {device} {name}","pid":{rank + 1},"ts":{start / 1e3:.3f},'
            f'"args":{{"value":{value / unit:.1f}}}}}'
            for rank, device, start, value in known.tolist()
            if rank in selection.lanes
        ]
