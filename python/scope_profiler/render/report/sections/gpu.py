"""Each region's time on the GPU, and the load and memory of the devices."""

from __future__ import annotations

from typing import Any

import numpy as np

from ....analysis.selection import Selection
from ....base.words import size
from ....format.tables import Rows
from ....measurements.gpu.data import GpuRegion, gpu_regions
from ....model.arrays import sum_by
from ..blocks import Cell, Chart, Custom, Heading, Section, Table, count, duration, number
from ..figures import axis, figure, heatmap, named_axis
from ..run import Run

_MOST_ROWS, _MOST_LINES, _COLUMNS = 256, 64, 120


def _region_table(run: Run, regions: list[GpuRegion]) -> Table:
    of_ranks = [Heading("GPU time", "slowest rank"), Heading("Slowest rank")]
    has_ranks = any(region.ranks > 1 for region in regions)
    headings = [
        Heading("Region", is_text=True),
        Heading("GPU time", "sum of ranks"),
        Heading("Host time", "sum of ranks"),
        Heading("Timed calls"),
        Heading("All calls"),
        Heading("Per call", "mean"),
        Heading("Per call", "longest"),
        *of_ranks * has_ranks,
    ]
    longest = regions[0].total_seconds or 1
    rows = [
        [
            run.region_cell(region.name),
            number(region.total_seconds, duration, bar=region.total_seconds / longest),
            number(region.host_seconds, duration),
            number(region.calls, count, tone="fair" * (region.calls < region.host_calls)),
            number(region.host_calls, count),
            number(region.avg_seconds, duration),
            number(region.max_seconds, duration),
            number(region.rank_max_seconds, duration),
            number(region.slowest_rank, count),
        ][: len(headings)]
        for region in regions
    ]
    return Table("Regions", headings, rows)


def _device_table(devices: list[dict[str, Any]]) -> Table:
    headings = [
        *(Heading("Rank"), Heading("Device"), Heading("GPU", is_text=True)),
        Heading("Busy", "mean"),
        *(Heading("Memory", what) for what in ("rank's peak", "GPU's peak", "GPU's size")),
    ]
    rows = [
        [
            number(device["rank"], count),
            number(device["device"], count),
            Cell(device["name"], hint=device["uuid"]),
            number(device["utilization"], "{:.0f}%".format, bar=(device["utilization"] or 0) / 100),
            number(device["peak_process_bytes"], size),
            number(device["peak_device_bytes"], size),
            number(device["memory_bytes"], size),
        ]
        for device in devices
    ]
    return Table("Devices", headings, rows)


def _binned(samples: Rows, column: str, edges: Rows) -> Rows:
    """The mean in each interval. One without a sample has the last, for as long as more follow."""
    known = samples[samples[column] >= 0]
    bins = np.clip(np.searchsorted(edges, known["start_ns"], "right") - 1, 0, len(edges) - 2)
    counts = np.bincount(bins, minlength=len(edges) - 1)
    means = sum_by(bins, known[column], len(counts)) / np.where(counts, counts, np.nan)
    places = np.arange(len(counts))
    latest = np.maximum.accumulate(np.where(counts, places, 0))
    return np.where(places <= bins.max(initial=-1), means[latest], np.nan)


def _chart(run: Run, devices: list[dict[str, Any]]) -> list[Chart]:
    samples = run.results.gpu_samples()
    lines = [
        samples[(samples["rank"] == device["rank"]) & (samples["device"] == device["device"])]
        for device in devices
    ]
    if max(map(len, lines), default=0) < 2:
        return []
    names = [f"rank {device['rank']}, device {device['device']}" for device in devices]
    edges = np.linspace(0, samples["start_ns"].max(), _COLUMNS + 1)
    seconds = ((edges[:-1] + edges[1:]) / 2e9).tolist()
    views = {}
    for title, column, unit, scale in (
        ("Busy", "utilization", "%", 1),
        ("Memory of the rank", "process_bytes", "GiB", 2**30),
        ("Memory of the GPU", "device_bytes", "GiB", 2**30),
    ):
        z = np.array([_binned(line, column, edges) for line in lines]) / scale
        if np.isfinite(z).any():
            hints = [
                [f"{n}: {value:.3g} {unit}" for value in row]
                for n, row in zip(names, z, strict=True)
            ]
            top = {"zmax": 100} if unit == "%" else {}
            views[title] = figure(
                [heatmap(z, hints, unit, x=seconds, **top)],
                height=min(180 + 20 * len(names), 700),
                xaxis=axis("Time (s)"),
                yaxis=named_axis(names, autorange="reversed"),
            )
    return [Chart("Over time", views)] if views else []


def gpu(run: Run) -> Section | None:
    options, tables = run.options, run.selection.tables
    if not tables.sizes.get("gpu_stats") and not tables.sizes.get("gpu_devices"):
        return None
    selection = Selection(run.results, options.include, options.exclude, options.ranks)
    regions, ranks = gpu_regions(selection.view), set(selection.ranks)
    devices = [device for device in run.results.gpu_devices if device["rank"] in ranks]
    notes = [f"The {_MOST_ROWS} longest regions are listed."] * (len(regions) > _MOST_ROWS)
    if len(devices) > _MOST_LINES:
        notes.append(f"The {_MOST_LINES} least busy of {len(devices):,} devices are shown.")
        devices = sorted(devices, key=lambda device: device["utilization"] or 0)[:_MOST_LINES]
    blocks: list[Table | Chart | Custom] = []
    blocks += [_region_table(run, regions[:_MOST_ROWS])] if regions else []
    blocks += [_device_table(devices)] if devices else []
    blocks += _chart(run, devices) if options.include_charts else []
    lead = "A region's GPU time runs from its start to its end in the stream, idle gaps included."
    return Section("gpu", "GPU", lead, blocks, notes) if blocks else None
