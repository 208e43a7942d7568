"""GPUs that idle, fill up, are shared, or have uneven work."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...base.words import counted, duration, name_ranks, size
from ...model.findings import Finding
from ...model.view import View
from .data import devices, gpu_regions, has_gpu_times

_IDLE_PERCENT = 30  # of the time with a kernel running
_LEAST_READINGS = 8  # two seconds
_FULL_SHARE = 0.95  # of a device's memory
_UNEVEN = 1.25  # the slowest rank's GPU time in a region, over the mean
_NOTABLE_SHARE = 0.05
_NOTABLE_SECONDS = 0.02

Device = dict[str, Any]


def _ranks(devices: list[Device]) -> list[int]:
    return sorted({device["rank"] for device in devices})


def _idle(devices: list[Device]) -> Iterator[Finding]:
    """A rank is judged by its busiest device: it may have touched others in passing."""
    busiest: dict[int, float] = {}
    for device in devices:
        if device["readings"] >= _LEAST_READINGS:
            busiest[device["rank"]] = max(busiest.get(device["rank"], 0), device["utilization"])
    if not (idle := {rank: busy for rank, busy in busiest.items() if busy < _IDLE_PERCENT}):
        return
    ranks, mean = sorted(idle), sum(idle.values()) / len(idle)
    yield Finding(
        "gpu_idle",
        None,
        ranks,
        None,
        f"The GPU of {name_ranks(ranks)} is busy {mean:.0f}% of the time.",
        ["That is the share of time with a kernel running, since the first CUDA context."],
        "Find what the host does meanwhile, with --sample. Overlap input and copies with kernels, "
        "or give each kernel more work.",
        {"utilization": mean},
    )


def _full(devices: list[Device]) -> Iterator[Finding]:
    def share(device: Device) -> float:
        return float((device["peak_device_bytes"] or 0) / (device["memory_bytes"] or np.inf))

    if not (full := [device for device in devices if share(device) >= _FULL_SHARE]):
        return
    worst = max(full, key=share)
    used, total, own = (
        worst[k] for k in ("peak_device_bytes", "memory_bytes", "peak_process_bytes")
    )
    yield Finding(
        "gpu_memory",
        None,
        _ranks(full),
        None,
        f"The GPU memory of {name_ranks(_ranks(full))} is up to {share(worst):.0%} full.",
        [
            f"Device {worst['device']} of rank {worst['rank']} had {size(used)} of "
            f"{size(total)} in use" + (f", and the rank {size(own)}." if own else ".")
        ],
        "A larger problem will not fit, unless most of that is a framework's cache of free memory.",
        {"peak_device_bytes": used, "memory_bytes": total},
    )


def _shared(devices: list[Device]) -> Iterator[Finding]:
    """Sharing several GPUs evenly is a choice. Device 0 is what ranks get who make none."""
    users: dict[str, set[int]] = {}
    for device in devices:
        if device["uuid"]:
            users.setdefault(device["uuid"], set()).add(device["rank"])
    most, fewest = (pick(map(len, users.values()), default=0) for pick in (max, min))
    is_all_on_first = most > 1 and all(device["device"] == 0 for device in devices)
    is_one_for_each_node = is_all_on_first and len(users) == len({d["host"] for d in devices})
    if not users or (most < 2 * fewest and not is_one_for_each_node):
        return
    ranks = sorted(set().union(*(group for group in users.values() if len(group) == most)))
    yield Finding(
        "gpu_shared",
        None,
        ranks,
        None,
        f"{most} ranks have a context on one GPU"
        + (f", and only {fewest} on another." if fewest < most else ", device 0 of their node."),
        [f"The job uses {counted(len(users), 'GPU')} for {counted(len(_ranks(devices)), 'rank')}."],
        "If a node has several GPUs, choose each rank's by its local rank before any other CUDA "
        "call, or use srun --gpus-per-task=1.",
        {"most_ranks": most, "fewest_ranks": fewest},
    )


def _uneven(view: View) -> Iterator[Finding]:
    """It has no cost of its own: the host waits for it somewhere, which other findings count."""
    run = (view.wall_seconds or 0) * _NOTABLE_SHARE
    uneven = {
        region.name: (region, excess)
        for region in gpu_regions(view)
        if (excess := region.rank_max_seconds - region.rank_mean_seconds)
        >= max(run, _NOTABLE_SECONDS)
        and region.rank_max_seconds >= _UNEVEN * region.rank_mean_seconds
    }
    if not uneven or (view.tables.rank_info["status"] != b"finished").any():
        return
    most = max(excess for _, excess in uneven.values())
    # Regions include those inside them, so the shortest that has the excess is the nearest.
    region = [region for region, excess in uneven.values() if excess >= 0.8 * most][-1]
    longest, mean = region.rank_max_seconds, region.rank_mean_seconds
    yield Finding(
        "gpu_imbalance",
        region.name,
        [region.slowest_rank],
        None,
        f"Rank {region.slowest_rank} has {longest / mean:.1f} times the mean GPU time in "
        f"{region.name}.",
        [f"It has {duration(longest)}, and the mean of {region.ranks} ranks is {duration(mean)}."],
        "Spread the work evenly. If it is even, see whether that GPU is shared or throttled.",
        {"rank_max_seconds": longest, "rank_mean_seconds": mean},
    )


def findings(view: View) -> Iterator[Finding]:
    hosts = view.tables.rank_info["host"]
    used = [device | {"host": hosts[device["rank"]]} for device in devices(view)]
    yield from _idle(used)
    yield from _full(used)
    yield from _shared(used)
    if has_gpu_times(view) and len(hosts) > 1:
        yield from _uneven(view)
