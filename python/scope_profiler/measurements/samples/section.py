"""The lines and functions with the most sampled CPU time, and the flame graph of their stacks."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from operator import attrgetter

from ...base.words import counted, duration, name_ranks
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
from ...model.sampled_stacks import SampledTree
from ...model.view import View
from ..code import file_listings, function_cell, line_columns, place_cell, stack_flame, unfiltered
from .data import HotSpot, Samples, samples, time_rows

FIGURES: Figures = {"hot_code": lambda it: Fact("{} of the CPU time", it["share"], "share")}

_FEWEST_USEFUL = 100
_MOST_LISTED_LINES = 300
_HOT_SHARE = 0.1
_LEAST_PART = 0.005


def _time_columns(heading: str, ranks: list[int]) -> Iterator[Column]:
    def share(spot: HotSpot) -> Cell:
        return Cell(100 * spot.share, hint=counted(spot.samples, "sample"))

    yield Column("share", share, "%", has_bar=True)
    yield Column(heading, attrgetter("mean_time"), "s", of_ranks("mean", ranks))
    if len(ranks) > 1:
        yield Column(heading, attrgetter("max_time"), "s", "max of ranks")
        yield Column("rank", attrgetter("max_rank"), "id", "of max")
        yield Column("by rank", lambda spot: Spread(spot.rank_times, "s"), "spread")


def _part(name: str, whole: float, spot: HotSpot) -> Cell:
    """Its time of one kind, as a part of `whole` or else of its own. Next to nothing is blank."""
    seconds = getattr(spot, f"{name.lower()}_time")
    text = "" if seconds < _LEAST_PART * spot.time else None
    return Cell(seconds / (whole or spot.time), text=text)


def _parts(spots: list[HotSpot]) -> list[str]:
    has_python = any(spot.frame.kind == "python" for spot in spots)
    return ["Python", "native", "system"] if has_python else ["system"]


def _tables(
    found: Samples, lines: list[HotSpot], functions: list[HotSpot], detail: Detail
) -> Iterator[Block]:
    ranks = f"{'over' if len(found.ranks) > 1 else 'on'} {name_ranks(found.ranks)}"
    remark = f"{ranks}; {counted(found.count, 'sample')} of {duration(found.time)}"
    if found.count < _FEWEST_USEFUL:
        remark += ", so these are rough"
    # Without debug information, the lines may be just the functions again.
    counts = [{spot.frame.function: spot.samples for spot in it} for it in (lines, functions)]
    if not lines:
        yield Note(f"No line in the chosen files has {detail.threshold:g}% of the time.", "bold")
    elif not detail.is_page or any(spot.frame.line for spot in lines) or counts[0] != counts[1]:
        parts = (Column(name, partial(_part, name, 0), "share") for name in _parts(lines))
        columns = [*line_columns(lines, detail), *_time_columns("CPU time", found.ranks), *parts]
        yield Table("Hottest lines", columns, lines, remark)
        remark = ranks
    columns = [
        Column("function", lambda spot: function_cell(spot.frame, detail), "code"),
        Column("where", lambda spot: place_cell(spot.frame, detail), over="mostly"),
        *_time_columns("own time", found.ranks),
        Column("share", lambda spot: 100 * spot.inclusive_time / found.time, "%", "with callees"),
    ]
    yield Table("Hottest functions", columns, functions, remark)
    if detail.is_page:
        yield Note(f"Up to {detail.top} of each, with a share of {detail.threshold:g}% or more.")


def _listings(lines: list[HotSpot], ranks: list[int]) -> Iterator[Listing]:
    for listing, spots in file_listings(lines):
        parts = list(dict.fromkeys(["native", *_parts(spots)][len(_parts(spots)) > 1 :]))
        listing.columns = [Column("CPU time", "share", "%", "share", has_bar=True)]
        listing.columns += [Column(name, name, "s", of_ranks("mean", ranks)) for name in parts]
        if len(ranks) > 1:
            listing.columns.append(Column("time", "times", "spread", "by rank"))
        for spot in spots:
            row = {"share": 100 * spot.share, "times": Spread(spot.rank_times, "s")}
            listing.rows[spot.frame.line] = row | {it: _part(it, len(ranks), spot) for it in parts}
        listing.hot_lines = {spot.frame.line for spot in spots if spot.share >= _HOT_SHARE}
        listing.seconds = sum(spot.mean_time for spot in spots)
        yield listing


def _hot_code(view: View, found: Samples, detail: Detail) -> Section:
    listed = found.lines(_MOST_LISTED_LINES if detail.is_page else detail.top, detail.threshold)
    lines, functions = listed[: detail.top], found.functions(detail.top, detail.threshold)
    data = {
        "count": found.count,
        "cpu_seconds": found.time,
        "ranks": found.ranks,
        "lines": [spot.to_dict() for spot in lines],
        "functions": [spot.to_dict() for spot in functions],
    }
    if not found:
        is_filtered = samples(unfiltered(view))
        absent = "The filters leave no samples." if is_filtered else "No sample was taken."
        cause = "see the notes" if view.tables.describe_notes() else "too little CPU time was used"
        note = Note(f"No samples: {'the filters leave none' if is_filtered else cause}", "bold")
        return Section("samples", "Hot code", [note], data={"samples": data}, absent=absent)
    lead = (
        "A sample counts for the innermost line of your own code, and for the innermost function."
    )
    blocks = list(_tables(found, lines, functions, detail))
    listings = list(_listings(listed, found.ranks))
    return Section("samples", "Hot code", blocks, lead, {"samples": data}, listings=listings)


def sections(view: View, detail: Detail) -> Iterator[Section]:
    if view.metadata.get("option_sample", "0") == "0" and not samples(unfiltered(view)):
        absent = "CPU time was not sampled; record it with --sample."
        yield Section("samples", "Hot code", data={"samples": None}, absent=absent)
        return
    found = samples(view).select(files=detail.files, exclude_files=detail.exclude_files)
    yield _hot_code(view, found, detail)
    if detail.has_charts and len(rows := time_rows(found)):
        stacks = SampledTree(view, "samples", rows).stacks("", found.ranks)
        lead = (
            "CPU time on all ranks and threads: first the regions, then the call stacks sampled in "
            "them. Your own code is yellow, and each library has a pale color."
        )
        yield Section("stacks", "Stacks", [*stack_flame(view, "", stacks, len(found.ranks))], lead)
