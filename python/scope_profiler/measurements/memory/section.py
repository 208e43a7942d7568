"""Likely leaks, each rank's RSS over time, and the lines and regions that hold the memory."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from operator import attrgetter, methodcaller

import numpy as np

from ...base.filters import is_chosen
from ...base.words import size
from ...format.tables import Rows
from ...model.bins import RankBins
from ...model.blocks import (
    Block,
    Cell,
    Column,
    Detail,
    Fact,
    Figures,
    Listing,
    Note,
    Section,
    Spread,
    Table,
    of_ranks,
)
from ...model.plots import Axis, Chart, Curves, Heatmap, Series
from ...model.sampled_stacks import SampledTree
from ...model.stacks import line_key
from ...model.view import View
from ..code import file_listings, line_columns, stack_flame, unfiltered
from .data import Memory, memory, memory_rows
from .records import MemoryFigures, MemoryUse, ProcessMemory

FIGURES: Figures = dict.fromkeys(
    ("memory_leak", "memory_imbalance", "memory_at_kill"),
    lambda it: Fact("{} on one rank", it["bytes"], "B"),
)

_METRICS = {"at_peak": "at the peak", "unfreed": "not freed", "allocated": "allocated"}
_STEPS_OF_TEXT, _STEPS_OF_A_CHART = 24, 200
_MOST_CURVES, _MOST_BINS = 8, 64
_LEAD = (
    "Bytes that were asked for, touched or not. A peak is the most that a line held at once; "
    "at the peak is what it held when its process had the most."
)


def _lines(found: Memory, detail: Detail) -> list[MemoryUse]:
    """Those that hold the most, the leaks, and a few that hold little but allocate much."""
    few, lines = 10 if detail.is_page else 3, dict[Hashable, MemoryUse]()
    for limits in (
        (detail.top, detail.threshold, "peak"),
        (few, 0, "leaked"),
        (few, max(detail.threshold, 10), "allocated"),
    ):
        for use in found.lines(*limits):
            lines.setdefault(use.frame and line_key(use.frame), use)
    return list(lines.values())[: detail.top]


def _spread_columns(heading: str, metric: str, ranks: list[int]) -> Iterator[Column]:
    yield Column(heading, methodcaller("max", metric), "B", of_ranks("max", ranks), has_bar=True)
    if len(ranks) > 1:
        yield Column("rank", methodcaller("max_rank", metric), "id", "of max")
        yield Column("by rank", lambda use: Spread(use.per_rank(metric), "B"), "spread")


def _leaked(use: MemoryUse) -> Cell:
    return Cell(use.max("leaked"), text=None if use.max("leaked") else "", tone="bad")


def _use_columns(uses: list[MemoryUse], ranks: list[int]) -> Iterator[Column]:
    yield from _spread_columns("peak", "peak", ranks)
    if len(ranks) > 1:
        yield Column("peak", methodcaller("mean", "peak"), "B", "mean of ranks", spare=2)
    for metric, heading in _METRICS.items():
        yield Column(heading, methodcaller("max", metric), "B", of_ranks("max", ranks))
    if any(use.max("leaked") for use in uses):
        yield Column("likely leak", _leaked, "B", of_ranks("max", ranks))


def _leaks(found: Memory, detail: Detail) -> Table:
    def worst(use: MemoryUse) -> MemoryFigures:
        return use.by_rank[use.max_rank("leaked")]

    def leaked(use: MemoryUse) -> Cell:
        return _leaked(use)._replace(hint=f"± {size(worst(use).unfreed_error)}")

    leaks = found.lines(detail.top, sort="leaked")
    most, *of_several = _spread_columns("leaked", "leaked", found.ranks)
    columns = [
        *line_columns(leaks, detail),
        most._replace(value=leaked, has_bar=False),
        *of_several,
        Column("grew", lambda use: worst(use).growth_steps, "count", "times"),
        Column("grew", lambda use: max(worst(use).growth_start or 0, 0), "s", "from"),
        Column("grew", lambda use: max(worst(use).growth_end or 0, 0), "s", "until"),
    ]
    return Table("Likely leaks", columns, leaks)


def _in_steps(times: Rows, amounts: Rows, end: float, count: int) -> Rows:
    """The highest in each step of time, else the reading before it. NaN is outside the life."""
    highest: Rows = np.full(count, np.nan)
    if len(times):
        steps = np.clip(times / max(end, 1e-9) * count, 0, count - 1).astype(int)
        lived = np.arange(steps[0], steps[-1] + 1)
        highest[lived] = amounts[np.searchsorted(steps, lived, "right") - 1]
        np.fmax.at(highest, steps, amounts)
    return highest


def _rss_steps(view: View, process: ProcessMemory) -> list[int | None]:
    steps = _in_steps(process.times, process.rss, view.wall_seconds or 0, _STEPS_OF_TEXT)
    return [None if np.isnan(rss) else int(rss) for rss in steps]


def _processes(view: View, processes: list[ProcessMemory], detail: Detail) -> Iterator[Block]:
    """`processes` are those of all ranks, the highest peak first."""
    highest = max(process.peak_rss or 1 for process in processes)

    def process(it: ProcessMemory) -> str:
        remarks = {"not the rank itself": not it.is_rank, "did not end": not it.has_ended}
        return ", ".join([str(it.pid), *(remark for remark, holds in remarks.items() if holds)])

    def trend(it: ProcessMemory) -> list[float | None]:
        return [None if rss is None else rss / highest for rss in _rss_steps(view, it)]

    columns = [
        Column("rank", attrgetter("rank"), "id"),
        Column("process", process, spare=1),
        *([] if detail.is_page else [Column("RSS over the run", trend, "trend")]),
        Column("peak RSS", attrgetter("peak_rss"), "B", has_bar=True),
        Column("unexplained", attrgetter("unexplained"), "B"),
        Column("peak", attrgetter("peak"), "B"),
        Column("reached at", lambda it: max(it.peak_time, 0), "s"),
        Column("not freed", attrgetter("unfreed"), "B"),
    ]
    most = 32 if detail.is_page else 8
    yield Table("Memory by rank", columns, sorted(processes[:most], key=attrgetter("rank")))
    if rest := processes[most:]:
        yield Note(f"The other {len(rest):,} ranks peaked at {size(rest[0].peak)} or less.")


def _curves(ranks: list[int], amounts: Rows, x: Axis, title: str) -> Curves:
    """A curve for each of a few ranks; of many, the highest, the median and the lowest."""
    names = [f"rank {rank}" for rank in ranks]
    if len(ranks) > _MOST_CURVES:
        ordered, lives = np.sort(amounts, axis=0), np.isfinite(amounts).sum(axis=0)
        places = lives - 1, lives // 2, lives * 0
        amounts = np.array([ordered[place, np.arange(len(lives))] for place in places])
        names = ["highest rank", "median", "lowest rank"]
    series = [Series(name, x.places or (), row) for name, row in zip(names, amounts, strict=True)]
    return Curves(series, x, Axis(title, "B"))


def _over_time(found: Memory) -> Iterator[Block]:
    processes, count = list(found.by_rank.values()), _STEPS_OF_A_CHART
    if (end := max(process.times.max(initial=0) for process in processes)) <= 0:
        return
    x = Axis("time", "s", places=((np.arange(count) + 0.5) * end / count).tolist())
    bins, plots = RankBins.of(np.array(found.ranks), _MOST_BINS), dict[str, Heatmap | Curves]()
    for title, member in (("RSS", "rss"), ("Live allocations", "live")):
        rows = np.array([_in_steps(it.times, getattr(it, member), end, count) for it in processes])
        if len(found.ranks) > _MOST_CURVES:
            y = Axis("rank", labels=bins.labels, most_labels=16)
            plots[f"{title} by rank"] = Heatmap(bins.reduce(rows.T)[2].T, "B", x, y)
        plots[title] = _curves(found.ranks, rows, x, title)
    yield Chart("Over time", plots)
    if bins.size > 1:
        yield Note(f"A row over time is the highest of {bins.size:,} ranks.")


def _listings(lines: list[MemoryUse], ranks: list[int]) -> Iterator[Listing]:
    most = of_ranks("max", ranks)
    for listing, uses in file_listings(lines):
        names = {"peak": "peak", "unfreed": "not freed", "allocated": "allocated"}
        listing.columns = [Column(heading, key, "B", most) for key, heading in names.items()]
        if len(ranks) > 1:
            listing.columns.append(Column("peak", "peaks", "spread", "by rank"))
        for use in uses:
            unfreed = Cell(use.max("unfreed"), text=None if use.max("unfreed") else "")
            if use.max("leaked"):
                unfreed = unfreed._replace(tone="bad", hint="a likely leak")
                listing.hot_lines.add(use.frame.line)
            others = {"unfreed": unfreed, "peaks": Spread(use.per_rank("peak"), "B")}
            listing.rows[use.frame.line] = {key: use.max(key) for key in names} | others
        yield listing


def _section(view: View, found: Memory, detail: Detail) -> Section:
    ranks, lines = found.ranks, _lines(found, detail)
    regions = found.regions(detail.top, detail.threshold)
    regions = [it for it in regions if all(is_chosen(it.name, None, no) for _, no in view.filters)]
    processes = sorted(found.by_rank.values(), key=lambda process: -process.peak)
    over = view.on_ranks(ranks).over_ranks
    interval = max(process.interval or 0 for process in found.processes)
    blocks: list[Block] = [_leaks(found, detail)] if detail.is_page else []
    if detail.has_charts:
        blocks += _over_time(found)
    columns = [*line_columns(lines, detail), *_use_columns(lines, ranks)]
    remark = f"{over}; a sample stands for up to {size(interval)}"
    blocks.append(Table("Memory by line", columns, lines, remark))
    if len(regions) > 1:
        columns = [Column("region", attrgetter("name"), "region"), *_use_columns(regions, ranks)]
        remark = f"{over}; with the regions inside"
        blocks.append(Table("Memory by region", columns, regions, remark))
    blocks += _processes(view, processes, detail)
    if detail.has_charts and len(rows := memory_rows(found, "at_peak")):
        stacks = SampledTree(view, "at_peak", rows).stacks("", ranks)
        blocks += stack_flame(view, "Stacks at each rank's peak", stacks, len(ranks))
    if detail.is_page:
        least = f"{detail.threshold:g}% or more of the highest peak"
        blocks.append(Note(f"Up to {detail.top} lines and regions, with {least}."))
    data = {
        "ranks": ranks,
        "lines": [line.as_dict() for line in lines],
        "regions": [region.as_dict() for region in regions],
        "processes": [it.as_dict() | {"rss_bytes": _rss_steps(view, it)} for it in processes],
    }
    listings = list(_listings(lines, ranks))
    return Section("memory", "Memory", blocks, _LEAD, {"memory": data}, listings=listings)


def sections(view: View, detail: Detail) -> Iterator[Section]:
    if found := memory(view).select(files=detail.files, exclude_files=detail.exclude_files):
        yield _section(view, found, detail)
    else:
        is_filtered = memory(unfiltered(view))
        cause = "the chosen ranks have none" if is_filtered else "record it with --memory"
        absent = f"No memory was sampled; {cause}."
        yield Section("memory", "Memory", data={"memory": None}, absent=absent)
