"""The pure-Python package's settings that we spell otherwise or do not need, and its groups."""

from __future__ import annotations

import os

from .. import _core
from ..recording import checks
from ..recording.options import GROUPS, Options
from ..recording.settings import SETTINGS, Setting

_has_warned = False


class PerfEventError(RuntimeError):
    """For programs that catch it. Here, events that cannot be counted are a warning and a note."""


def _compression(name: str, value: object) -> bytes:
    checks.choice("gzip", "auto", "lzf", "zstd")(name, value)
    return b"1"  # always deflate, which every HDF5 can read


def _perf_events(name: str, value: object) -> bytes | None:
    from ..base.perf_events import OS_EVENTS, PERF_EVENTS

    global _has_warned
    events = list(filter(None, os.fsdecode(checks.words(name, value)).split(",")))
    for event in events:
        checks.choice(*PERF_EVENTS)(name, event)
    # The kernel switches contexts, and PAPI counts only in user mode.
    if "context-switches" in events:
        if OS_EVENTS.keys() >= set(events):
            return ",".join(part for event in events for part in OS_EVENTS[event]).encode()
        events.remove("context-switches")
        if not _has_warned and _core.job_rank()[0] == 0:
            _core.warn("context-switches is left out: it can be counted only with page-faults")
        _has_warned = True
    return ",".join(f"perf::{event.upper()}" for event in events).encode() or None


def _likwid(name: str, value: object) -> bytes | None:
    return b"likwid" if checks.flag(name, value) == b"1" else None


SETTINGS.update(
    hdf5_compression=Setting(_compression, "compress"),
    perf_events=Setting(_perf_events, "events"),
    use_likwid=Setting(_likwid, "counters", default=False),
    # Only checked: the recorder's memory is fixed, and the writer makes these choices itself.
    buffer_limit=Setting(checks.count, default=1024),
    hdf5_chunk_size=Setting(checks.count),
    hdf5_compression_level=Setting(checks.count),
    output_mode=Setting(checks.choice("auto", "direct", "parallel"), default="auto"),
)

GROUPS.update(
    hdf5={name: f"hdf5_{name}" for name in ("compression", "compression_level", "chunk_size")},
    gpu={
        "timing": "use_gpu_timing",
        "backend": "gpu_timing_backend",
        "nvtx": "use_nvtx",
        "sync_on_exit": "gpu_sync_on_exit",
    },
    memray={
        "enabled": "use_memray",
        "path": "memory_profile_path",
        "native_traces": "memray_native_traces",
        "trace_python_allocators": "memray_trace_python_allocators",
        "follow_fork": "memray_follow_fork",
    },
)


class HDF5Options(Options):
    """compression, compression_level and chunk_size."""

    _group = "hdf5"


class GPUOptions(Options):
    """timing, backend, nvtx and sync_on_exit."""

    _group = "gpu"


class MemrayOptions(Options):
    """enabled, path, native_traces, trace_python_allocators and follow_fork."""

    _group = "memray"
