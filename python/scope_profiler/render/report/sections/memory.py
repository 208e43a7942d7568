"""Likely leaks, each rank's RSS over time, and the lines and regions that hold the memory."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ....base.errors import NoDataError
from ....base.filters import is_chosen
from ....base.words import size
from ....export.sampled_stacks import SampledTree, memory_rows
from ....format.tables import Rows
from ....model.bins import RankBins
from ..blocks import Cell, Chart, Custom, Heading, Section, Table, count, duration, number
from ..figures import Figure, axis, css, figure, heatmap, rank_axis, rank_names, values
from ..run import Run
from ..sampled import MOST_ROWS, place_cell, source_cell, spread_cell, spread_notes, stack_flame
from .samples import region_of

if TYPE_CHECKING:
    from ....measurements.memory.records import MemoryUse, ProcessMemory

_METRICS = {"at_peak": "At the peak", "unfreed": "Not freed", "allocated": "Allocated"}
_COLORS = ("#5b9bd5", "#6cbf84", "#e08a3c", "#a98fd8", "#4cc3c7", "#d95f86", "#b0b93f", "#8a94a3")
_STEPS, _MOST_BINS, _MOST_PROCESSES = 200, 64, 32


def _names(run: Run, use: MemoryUse) -> list[Cell]:
    if not use.frame:
        return [run.region_cell(use.name)]
    return [place_cell(run, use.frame), source_cell(use.frame), region_of(run, use.regions)]


def _name_headings(is_line: bool) -> list[Heading]:
    if not is_line:
        return [Heading("Region", "with those inside it", is_text=True)]
    names = ("Line", "or library"), ("Source", "or function"), ("Region", "mostly")
    return [Heading(*name, is_text=True) for name in names]


def _uses(run: Run, title: str, uses: list[MemoryUse]) -> Table:
    has_ranks = len(run.memory.ranks) > 1
    most, highest = (
        "max of ranks" * has_ranks,
        max(p.peak for p in run.memory.by_rank.values()) or 1,
    )
    headings = [
        *(*_name_headings(bool(uses[0].frame)), Heading("Peak", most)),
        *[Heading("On rank"), Heading("By rank")] * has_ranks,
        *(Heading(name, most) for name in _METRICS.values()),
    ]
    rows = [
        [
            *_names(run, use),
            number(use.max("peak"), size, bar=use.max("peak") / highest),
            *[number(use.max_rank("peak"), count), spread_cell(use.per_rank("peak"), size)]
            * has_ranks,
            *(number(use.max(metric), size) for metric in _METRICS),
        ]
        for use in uses
    ]
    return Table(title, headings, rows)


def _leak_row(run: Run, use: MemoryUse, has_ranks: bool) -> list[Cell]:
    figures = use.by_rank[rank := use.max_rank("leaked")]
    return [
        *_names(run, use),
        number(figures.leaked, size, tone="bad", hint=f"± {size(figures.unfreed_error)}"),
        *[number(rank, count), spread_cell(use.per_rank("leaked"), size)] * has_ranks,
        number(figures.growth_steps, count),
        *(number(max(at or 0, 0), duration) for at in (figures.growth_start, figures.growth_end)),
    ]


def _leaks(run: Run, leaks: list[MemoryUse]) -> Table:
    has_ranks = len(run.memory.ranks) > 1
    headings = [
        *(*_name_headings(True), Heading("Leaked", "max of ranks" * has_ranks)),
        *[Heading("On rank"), Heading("By rank")] * has_ranks,
        *(Heading("Grew", what) for what in ("times", "from", "until")),
    ]
    return Table("Likely leaks", headings, [_leak_row(run, use, has_ranks) for use in leaks])


def _process_name(process: ProcessMemory) -> str:
    remarks = ["not the rank itself"] * (not process.is_rank)
    return ", ".join([str(process.pid), *remarks, *["did not end"] * (not process.has_ended)])


def _processes(processes: list[ProcessMemory]) -> Table:
    headings = [
        *(Heading("Rank"), Heading("Process", is_text=True), Heading("Peak RSS")),
        *(Heading("Peak", "of allocations"), Heading("Reached at"), Heading("Not freed")),
    ]
    highest = max(process.peak_rss or 1 for process in processes)
    rows = [
        [
            number(it.rank, count),
            Cell(_process_name(it)),
            number(it.peak_rss, size, bar=(it.peak_rss or 0) / highest),
            *(number(it.peak, size), number(max(it.peak_time, 0), duration)),
            number(it.unfreed, size),
        ]
        for it in processes
    ]
    return Table("Ranks", headings, rows)


def _in_steps(times: Rows, amounts: Rows, end: float) -> Rows:
    """The highest in each step of time, else the reading before it. NaN is outside the life."""
    highest: Rows = np.full(_STEPS, np.nan)
    if len(times):
        steps = np.clip(times / end * _STEPS, 0, _STEPS - 1).astype(int)
        lived = np.arange(steps[0], steps[-1] + 1)
        highest[lived] = amounts[np.searchsorted(steps, lived, "right") - 1]
        np.fmax.at(highest, steps, amounts)
    return highest


def _curves(ranks: Rows, z: Rows, seconds: list[float], unit: str) -> Figure:
    """A curve for each of a few ranks; of many, the highest, the median and the lowest."""
    names = [f"rank {rank}" for rank in ranks]
    if len(z) > len(_COLORS):
        ordered, lives = np.sort(z, axis=0), np.isfinite(z).sum(axis=0)
        places = lives - 1, lives // 2, lives * 0
        z = np.array([ordered[place, np.arange(_STEPS)] for place in places])
        names = ["highest rank", "median", "lowest rank"]
    traces = [
        {"type": "scatter", "mode": "lines", "name": name, "x": seconds, "y": values(row.round(3))}
        | {"line": {"color": color, "width": 2}, "hovertemplate": f"%{{y:.4g}} {unit}"}
        for name, row, color in zip(names, z, _COLORS, strict=False)
    ]
    looks = {"hovermode": "x", "showlegend": len(z) > 1, "legend": {"bgcolor": css("card")}}
    return figure(
        traces, 320, xaxis=axis("Time (s)"), yaxis=axis(unit, rangemode="tozero"), **looks
    )


def _map(ranks: Rows, z: Rows, seconds: list[float], unit: str) -> Figure:
    bins = RankBins.of(ranks, _MOST_BINS)
    z = bins.reduce(z.T)[2].T.round(3)
    hints = [
        [f"{name}: {value:.4g} {unit}" for value in row]
        for name, row in zip(rank_names(bins), z, strict=True)
    ]
    yaxis = rank_axis(bins, "Rank", 16, autorange="reversed")
    return figure([heatmap(z, hints, unit, x=seconds)], xaxis=axis("Time (s)"), yaxis=yaxis)


def _over_time(run: Run) -> list[Chart]:
    processes, ranks = list(run.memory.by_rank.values()), np.array(run.memory.ranks)
    if (end := max(process.times.max(initial=0) for process in processes)) <= 0:
        return []
    seconds, views = ((np.arange(_STEPS) + 0.5) * end / _STEPS).tolist(), {}
    for title, member in (("RSS", "rss"), ("Live allocations", "live")):
        z = np.array([_in_steps(it.times, getattr(it, member), end) for it in processes])
        scale, unit = (2**30, "GiB") if np.nanmax(z) >= 2**31 else (2**20, "MiB")
        if len(ranks) > len(_COLORS):
            views[f"{title} by rank"] = _map(ranks, z / scale, seconds, unit)
        views[title] = _curves(ranks, z / scale, seconds, unit)
    return [Chart("Over time", views)]


def _notes(run: Run) -> list[str]:
    ranks = len(run.memory.ranks)
    stretch = max(process.interval or 0 for process in run.memory.processes)
    notes = [
        f"Up to {MOST_ROWS} lines and regions, with {run.options.threshold:g}% or more of the "
        f"highest peak. A sample stands for up to {size(stretch)}.",
        *spread_notes(ranks),
    ]
    if ranks > _MOST_BINS and run.options.include_charts:
        notes.append(f"A row over time is the highest of {-(-ranks // _MOST_BINS):,} ranks.")
    if ranks > _MOST_PROCESSES:
        notes.append(f"The {_MOST_PROCESSES} of {ranks:,} ranks with the highest peaks are listed.")
    return notes


def memory(run: Run) -> Section:
    if not (memory := run.memory):
        cause = "the chosen ranks have none" if run.results.memory else "record it with --memory"
        raise NoDataError(f"No memory was sampled; {cause}.")
    options, notes = run.options, _notes(run)
    regions = memory.regions(MOST_ROWS, options.threshold)
    regions = [use for use in regions if is_chosen(use.name, None, options.exclude)]
    highest = sorted(memory.by_rank.values(), key=lambda process: -process.peak)
    blocks: list[Table | Chart | Custom] = []
    blocks += [_leaks(run, leaks)] if (leaks := memory.lines(MOST_ROWS, sort="leaked")) else []
    blocks += _over_time(run) if options.include_charts else []
    blocks += [_uses(run, "Lines", lines)] if (lines := run.memory_lines) else []
    blocks += [_uses(run, "Regions", regions)] if len(regions) > 1 else []
    blocks.append(_processes(highest[:_MOST_PROCESSES]))
    if options.include_charts and len(rows := memory_rows(memory, "at_peak")):
        stacks = SampledTree(run.results.view, "at_peak", rows).stacks("", memory.ranks)
        flame, cuts = stack_flame(run, stacks, len(memory.ranks), size)
        blocks += [Custom("title.html", "Stacks at each rank's peak"), flame]
        notes += cuts
    lead = (
        "Bytes that were asked for, touched or not. A peak is the most that a line held at once; "
        "at the peak is what it held when its process had the most."
    )
    return Section("memory", "Memory", lead, blocks, notes)
