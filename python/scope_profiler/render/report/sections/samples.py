"""The lines and functions with the most sampled CPU time, and the flame graph of their stacks."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ....base.errors import NoDataError
from ....base.words import counted
from ....export.sampled_stacks import SampledTree, time_rows
from ....format.tables import ROOT_REGION
from ..blocks import Cell, Chart, Custom, Heading, Section, Table, count, duration, number, percent
from ..run import Run
from ..sampled import (
    MOST_ROWS,
    function_cell,
    place_cell,
    source_cell,
    spread_cell,
    spread_notes,
    stack_flame,
)

if TYPE_CHECKING:
    from ....measurements.samples.data import HotSpot

_FEWEST_USEFUL = 100


def _time_headings(title: str, has_ranks: bool) -> list[Heading]:
    of_ranks = [Heading(title, "max of ranks"), Heading("On rank"), Heading("By rank")]
    return [Heading("Share"), Heading(title, "mean of ranks" * has_ranks), *of_ranks * has_ranks]


def _time_cells(spot: HotSpot, has_ranks: bool) -> list[Cell]:
    share = number(spot.share, percent, bar=spot.share, hint=counted(spot.samples, "sample"))
    most = [number(spot.max_time, duration), number(spot.max_rank, count)]
    of_ranks = [*most, spread_cell(spot.rank_times, duration)]
    return [share, number(spot.mean_time, duration), *of_ranks * has_ranks]


def _part(spot: HotSpot, part: str) -> Cell:
    share = getattr(spot, f"{part.lower()}_time") / spot.time
    return Cell(f"{share:.0%}" * (share >= 0.005), share)


def region_of(run: Run, regions: tuple[str, ...]) -> Cell:
    return run.region_cell(regions[-1]) if regions and regions[-1] != ROOT_REGION else Cell("")


def _lines(run: Run, spots: list[HotSpot], has_ranks: bool) -> Table:
    has_python = any(spot.frame.kind == "python" for spot in spots)
    parts = ["Python", "Native", "System"] if has_python else ["System"]
    headings = [
        Heading("Line", "or library", is_text=True),
        Heading("Source", "or function", is_text=True),
        Heading("Region", "mostly", is_text=True),
        *_time_headings("CPU time", has_ranks),
        *map(Heading, parts),
    ]
    rows = [
        [
            *(place_cell(run, spot.frame), source_cell(spot.frame), region_of(run, spot.regions)),
            *_time_cells(spot, has_ranks),
            *(_part(spot, part) for part in parts),
        ]
        for spot in spots
    ]
    return Table("Lines", headings, rows)


def _functions(run: Run, spots: list[HotSpot], has_ranks: bool) -> Table:
    headings = [
        *(Heading("Function", is_text=True), Heading("Where", "mostly", is_text=True)),
        *(*_time_headings("Own time", has_ranks), Heading("Share", "with callees")),
    ]
    rows = [
        [
            *(function_cell(spot.frame), place_cell(run, spot.frame)),
            *_time_cells(spot, has_ranks),
            number(spot.inclusive_time / run.samples.time, percent),
        ]
        for spot in spots
    ]
    return Table("Functions", headings, rows)


def _counts(spots: list[HotSpot]) -> dict[str, int]:
    return {spot.frame.function: spot.samples for spot in spots}


def hot_code(run: Run) -> Section:
    if not (samples := run.samples):
        if run.results.samples:
            raise NoDataError("The filters leave no samples.")
        if run.results.metadata.get("option_sample", "0") != "0":
            raise NoDataError("No sample was taken.")
        raise NoDataError("CPU time was not sampled; record it with --sample.")
    limits, has_ranks = (MOST_ROWS, run.options.threshold), len(samples.ranks) > 1
    blocks: list[Table | Chart | Custom] = []
    lines, functions = run.hot_lines[:MOST_ROWS], samples.functions(*limits)
    # Without debug information, the lines may be just the functions again.
    if any(spot.frame.line for spot in lines) or _counts(lines) != _counts(functions):
        blocks += [_lines(run, lines, has_ranks)] if lines else []
    blocks += [_functions(run, functions, has_ranks)] if functions else []
    lead = (
        f"{counted(samples.count, 'sample')} of {duration(samples.time)} of CPU time"
        f"{', so these are rough' * (samples.count < _FEWEST_USEFUL)}. A sample counts for the "
        "innermost line of your own code, and for the innermost function."
    )
    notes = [f"Up to {MOST_ROWS} of each, with a share of {run.options.threshold:g}% or more."]
    return Section("samples", "Hot code", lead, blocks, notes + spread_notes(len(samples.ranks)))


def sampled_stacks(run: Run) -> Section | None:
    if not len(rows := time_rows(run.samples)):
        return None
    stacks = SampledTree(run.results.view, "samples", rows).stacks("", run.samples.ranks)
    flame, notes = stack_flame(run, stacks, len(run.samples.ranks), lambda ns: duration(ns / 1e9))
    lead = (
        "CPU time on all ranks and threads: first the regions, then the call stacks sampled in "
        "them. Your own code is yellow, and each library has a pale color."
    )
    return Section("stacks", "Stacks", lead, [flame], notes)
