"""Each region's time on the GPU, and each rank's devices."""

from __future__ import annotations

from rich.console import Console

from ...base.words import counted
from ...measurements.gpu.data import gpu_regions
from ..display import add_row, size_cell, stacked_table, text, time_cell
from .view import Document, View, heading


def describe(view: View) -> Document:
    regions, ranks = gpu_regions(view.selection.view), set(view.selection.ranks)
    return {
        "gpu_regions": [vars(region) for region in regions[: view.arguments.top]],
        "gpu_regions_left_out": max(len(regions) - view.arguments.top, 0),
        "gpu_devices": [device for device in view.results.gpu_devices if device["rank"] in ranks],
    }


def _show_regions(console: Console, view: View, document: Document) -> None:
    columns = [("region", ""), ("timed calls", "sum"), ("GPU time", "sum"), ("host time", "sum")]
    columns += [("GPU call", "mean"), ("GPU call", "max")]
    has_ranks = len(view.selection.ranks) > 1
    table = stacked_table(*columns, *[("GPU time", "slowest rank")] * has_ranks)
    for row in document["gpu_regions"]:
        of_all = f" of {row['host_calls']:,}" if row["calls"] < row["host_calls"] else ""
        times = (time_cell(row[f"{key}_seconds"]) for key in ("total", "host", "avg", "max"))
        slowest = f"{time_cell(row['rank_max_seconds'])} ({row['slowest_rank']})"
        add_row(table, row["name"], f"{row['calls']:,}{of_all}", *times, *[slowest] * has_ranks)
    heading(console, "GPU time", view.over_ranks)
    console.print(table)
    if left_out := document["gpu_regions_left_out"]:
        console.print(text(f"... and {counted(left_out, 'more region')}; see --top"))


def _show_devices(console: Console, view: View, devices: list[Document]) -> None:
    left_out = 0 if view.arguments.full else max(len(devices) - view.arguments.top, 0)
    if left_out:
        devices = sorted(devices, key=lambda device: device["utilization"] or 0)[:-left_out]
    columns = [("GPU", ""), ("rank", ""), ("device", ""), ("busy", "mean")]
    table = stacked_table(*columns, ("memory", "rank's peak"), ("memory", "GPU's peak"), ("of", ""))
    for device in devices:
        busy = "-" if device["utilization"] is None else f"{device['utilization']:.0f}%"
        sizes = (device[key] for key in ("peak_process_bytes", "peak_device_bytes", "memory_bytes"))
        place = str(device["rank"]), str(device["device"])
        add_row(table, device["name"], *place, busy, *map(size_cell, sizes))
    heading(console, "GPUs", "that are least busy" if left_out else "")
    console.print(table)
    if left_out:
        console.print(text(f"... and {left_out:,} more; see --full"))


def show(console: Console, view: View, document: Document) -> None:
    if document["gpu_regions"]:
        _show_regions(console, view, document)
    if document["gpu_devices"]:
        _show_devices(console, view, document["gpu_devices"])
