"""Each region's time on the GPU, and the load and memory of the devices."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...format.tables import Rows
from ...model.arrays import sum_by
from ...model.blocks import (
    Block,
    Cell,
    Column,
    Detail,
    Fact,
    Figures,
    Section,
    Table,
    more,
    of_ranks,
)
from ...model.plots import Axis, Chart, Heatmap
from ...model.units import Unit
from ...model.view import View
from .data import devices, gpu_regions, samples

Row = dict[str, Any]

FIGURES: Figures = {
    "gpu_idle": lambda it: Fact("{} of the time busy", it["utilization"] / 100, "share"),
    "gpu_memory": lambda it: Fact("{} full", it["peak_device_bytes"] / it["memory_bytes"], "share"),
    "gpu_shared": lambda it: Fact("{} ranks on one GPU", it["most_ranks"], "count"),
    "gpu_imbalance": lambda it: Fact(
        "{} over the mean", it["rank_max_seconds"] - it["rank_mean_seconds"], "s"
    ),
}

_MOST_DEVICES_OF_A_PAGE, _STEPS = 64, 120
_OVER_TIME: dict[str, tuple[str, Unit]] = {
    "Busy": ("utilization", "%"),
    "Memory of the rank": ("process_bytes", "B"),
    "Memory of the GPU": ("device_bytes", "B"),
}
_LEAD = "A region's GPU time runs from its start to its end in the stream, idle gaps included."


def _timed_calls(row: Row) -> Cell:
    if row["calls"] < row["host_calls"]:
        return Cell(row["calls"], f" of {row['host_calls']:,}", tone="fair")
    return Cell(row["calls"])


def _region_table(view: View, regions: list[Row], top: int) -> Table:
    over = of_ranks("sum", view.ranks)
    columns = [
        Column("region", "name", "region"),
        Column("timed calls", _timed_calls, "count", over),
        Column("GPU time", "total_seconds", "s", over, has_bar=True),
        Column("host time", "host_seconds", "s", over),
        Column("GPU call", "avg_seconds", "s", "mean"),
        Column("GPU call", "max_seconds", "s", "max"),
    ]
    if len(view.ranks) > 1:
        columns.append(Column("GPU time", "rank_max_seconds", "s", "max of ranks"))
        columns.append(Column("slowest", "slowest_rank", "id", "rank"))
    rest = more(len(regions) - top, "region")
    return Table("GPU time", columns, regions[:top], view.over_ranks, rest)


def _device_table(found: list[Row], detail: Detail) -> Table:
    def busy(device: Row) -> float | None:
        return None if device["utilization"] is None else float(device["utilization"]) / 100

    columns = [
        Column("GPU", lambda device: Cell(device["name"], hint=device["uuid"])),
        Column("rank", "rank", "id"),
        Column("device", "device", "id"),
        Column("busy", busy, "share", "mean", has_bar=True),
        Column("memory", "peak_process_bytes", "B", "rank's peak"),
        Column("memory", "peak_device_bytes", "B", "GPU's peak"),
        Column("memory", "memory_bytes", "B", "GPU's size"),
    ]
    most = _MOST_DEVICES_OF_A_PAGE if detail.is_page else detail.top
    if detail.is_full or len(found) <= most:
        return Table("GPUs", columns, found)
    idlest = sorted(found, key=lambda device: device["utilization"] or 0)[:most]
    rest = more(len(found) - most, "device")
    return Table("GPUs", columns, idlest, "that are least busy", rest, "--full")


def _binned(readings: Rows, column: str, edges: Rows) -> Rows:
    """The mean in each interval. One without a reading has the last, for as long as more follow."""
    known = readings[readings[column] >= 0]
    bins = np.clip(np.searchsorted(edges, known["start_ns"], "right") - 1, 0, len(edges) - 2)
    counts = np.bincount(bins, minlength=len(edges) - 1)
    means = sum_by(bins, known[column], len(counts)) / np.where(counts, counts, np.nan)
    places = np.arange(len(counts))
    latest = np.maximum.accumulate(np.where(counts, places, 0))
    return np.where(places <= bins.max(initial=-1), means[latest], np.nan)


def _over_time(view: View, shown: Table) -> Iterator[Chart]:
    readings = samples(view)
    lines = [
        readings[(readings["rank"] == device["rank"]) & (readings["device"] == device["device"])]
        for device in shown.rows
    ]
    if max(map(len, lines), default=0) < 2:
        return
    edges, plots = np.linspace(0, readings["start_ns"].max(), _STEPS + 1), {}
    x = Axis("time", "s", places=((edges[:-1] + edges[1:]) / 2e9).tolist())
    y = Axis(labels=[f"rank {it['rank']}, device {it['device']}" for it in shown.rows])
    for title, (column, unit) in _OVER_TIME.items():
        values = np.array([_binned(line, column, edges) for line in lines])
        if np.isfinite(values).any():
            plots[title] = Heatmap(values, unit, x, y, top=100 if unit == "%" else None)
    if plots:
        yield Chart("Over time", plots)


def sections(view: View, detail: Detail) -> Iterator[Section]:
    regions, found = list(map(vars, gpu_regions(view))), devices(view)
    data = {
        "gpu_regions": regions[: detail.top],
        "gpu_regions_left_out": max(len(regions) - detail.top, 0),
        "gpu_devices": found,
    }
    table = _device_table(found, detail)
    blocks: list[Block] = [_region_table(view, regions, detail.top), table]
    if detail.has_charts:
        blocks += _over_time(view, table)
    yield Section("gpu", "GPU", blocks if regions or found else [], _LEAD, data)
