"""The call tree, and the flat table with a row for each region, whatever called it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ..analysis import TIMELINE_LIMIT
from ..analysis.charts.regions import caveats
from ..base.words import counted
from ..format.tables import ROOT_REGION
from ..measurements import QUANTITIES
from ..model.blocks import Block, Cell, Column, Note, Section, Table, more
from ..model.columns import Record, column_of, records
from ..model.quantities import Quantity
from ..results.summary import call_tree_table, order_of, quantities, sorted_rows
from .run import Run

_MOST_PATHS_OF_A_PAGE = 1000
_TREE_OF_ONE_RANK = ("percent", "total", "exclusive", "calls", "avg", "min", "max")
_TREE_OF_SEVERAL = ["percent", "rank_mean", "rank_max", "slowest_rank", "imbalance", "exclusive"]
_TREE_OF_SEVERAL += ["calls", "avg", "ranks"]
# A path's keys in JSON, and the quantities that they have.
_OF_A_PATH = {"calls": "calls", "open_calls": "open_calls", "ranks": "ranks"}
_OF_A_PATH |= {"mean_seconds": "rank_mean", "max_seconds": "rank_max"}
_OF_A_PATH |= {"slowest_rank": "slowest_rank", "open_seconds": "open"}

_OF_A_REGION = ["ranks", "calls", "open_calls", "total", "exclusive", "avg", "min", "max"]
_OF_A_REGION += ["rank_min", "rank_mean", "rank_max", "slowest_rank", "imbalance", "percent"]
_OF_THE_TIMELINE = [it for it in QUANTITIES.values() if it.source == "timeline"]
_USUAL_COLUMNS = ("calls", "percent", "total", "exclusive", "avg", "p50", "p95", "p99", "max")
_SPARE = {"avg": 1, "exclusive": 2, "p50": 3, "max": 4, "p99": 5}  # in a narrow terminal


def tree(run: Run) -> Iterator[Section]:
    """The longest paths, with each level of a recursion, and the time that tasks were suspended."""
    view, wanted = run.view.with_awaits(), quantities(_OF_A_PATH.values())
    table, left_out = call_tree_table(view, wanted, most=run.options.top, folds=False)
    paths = [
        {"path": row["path"], **{key: row[QUANTITIES[of].field] for key, of in _OF_A_PATH.items()}}
        for row in table.rows
    ]
    shown = ["calls", "ranks", "rank_mean", "rank_max", "slowest_rank"]
    shown = shown if len(view.ranks) > 1 else ["calls", "rank_max"]
    shown += ["open"] if any(path["open_calls"] for path in paths) else []
    columns = [table.columns[0], *(column_of(it, view) for it in quantities(shown))]
    data = {"call_tree": paths, "call_paths_left_out": left_out}
    yield Section("tree", "Call tree", [replace(table, columns=columns)], data=data)


def whole_tree(run: Run) -> Iterator[Section]:
    """A page's, where the reader can sort and fold."""
    view, options = run.view, run.options
    if not len(view.regions):
        return
    usual = _TREE_OF_SEVERAL if len(view.ranks) > 1 else _TREE_OF_ONE_RANK
    shown, order = quantities(options.columns or usual), order_of(options.sort)
    table, left_out = call_tree_table(view, shown, order, _MOST_PATHS_OF_A_PAGE)
    blamed = {it.region for it in run.diagnosis.findings if it.kind == "imbalance"}
    for row in table.rows:
        if row["name"].value in blamed and "imbalance_pct" in row:
            row["imbalance_pct"] = Cell(row["imbalance_pct"], tone="bad")
    lead = "Time includes the regions inside, and own time does not. Threads and tasks add up."
    if len(view.ranks) > 1:
        lead += " Means are over the ranks that entered the path."
    if ROOT_REGION not in view.names and not run.unfinished:
        lead += " A share of the run is here one of the time in regions."
    notes = caveats(view)
    if left_out:
        kept = f"The {_MOST_PATHS_OF_A_PAGE:,} longest paths have a row each"
        notes = [f"{kept}; the rest are added up by caller.", *notes]
    yield Section("tree", "Call tree", [table, *map(Note, notes)], lead)


def _timeline_obstacle(run: Run, is_asked_for: bool) -> str | None:
    count, wanted = run.view.event_count, run.options.timeline
    if not count:
        return "the profile has no timeline"
    if wanted is False:
        return "the timeline was not to be read"
    if count > TIMELINE_LIMIT and not wanted and not is_asked_for:
        return f"the timeline has {counted(count, 'event')}, and is read only with --timeline"
    return None


def _add_durations(run: Run, rows: list[Record], is_asked_for: bool) -> str | None:
    """Returns what the reader should know about them."""
    if obstacle := _timeline_obstacle(run, is_asked_for):
        for row in rows:
            row |= dict.fromkeys([*(it.field for it in _OF_THE_TIMELINE), "percentile_error"])
        return f"No percentiles: {obstacle}."
    totals, notes = run.view.regions, []
    error = totals.durations.error
    for row, own in zip(rows, records(totals, _OF_THE_TIMELINE), strict=True):
        row |= own | {"percentile_error": None if own["p50_seconds"] is None else error}
    if lacking := sum(row["calls"] > 0 and row["p50_seconds"] is None for row in rows):
        notes.append(f"No percentiles for {counted(lacking, 'region')}: the timeline lacks calls.")
    if error and any(row["percentile_error"] for row in rows):
        notes.append(f"Percentiles are rounded, by {100 * error:.2g}% at most.")
    return " ".join(notes) or None


def _first(rows: list[Record], order: Quantity | str, count: int) -> list[Record]:
    """In the order of name or start, those that are shown are still the longest."""
    size = QUANTITIES["total"] if isinstance(order, str) else order
    largest = sorted_rows(range(len(rows)), rows, size)[:count]
    return [rows[row] for row in sorted_rows(largest, rows, order)]


def _columns(run: Run, rows: list[Record]) -> Iterator[Column]:
    """Those that were asked for; or else those with something to say, and the one that sorts."""
    options = run.options
    usual = [*_USUAL_COLUMNS, "imbalance"] if len(run.view.ranks) > 1 else _USUAL_COLUMNS
    yield Column("region", "name", "region")
    for it in quantities(options.columns or [*usual, options.sort], options.percentage_mode):
        if options.columns or it.key == options.sort:
            yield column_of(it, run.view)
        elif any(row[it.field] is not None for row in rows):
            yield column_of(it, run.view)._replace(spare=_SPARE.get(it.key, 0))


def regions(run: Run) -> Iterator[Section]:
    view, options, mode = run.view, run.options, run.options.percentage_mode
    asked_for = quantities([*(options.columns or ()), options.sort], mode)
    wanted = [*quantities(_OF_A_REGION, mode), *(it for it in asked_for if it.source != "timeline")]
    rows = records(view.regions, wanted)
    note = _add_durations(run, rows, any(it.source == "timeline" for it in asked_for))
    shown = _first(rows, order_of(options.sort, mode), options.top)
    columns, rest = list(_columns(run, shown)), more(len(rows) - len(shown), "region")
    blocks: list[Block] = [Table("Regions", columns, shown, view.over_ranks, rest)]
    if not shown:
        is_filtered = len(view.tables.stats) > 0
        blocks.append(
            Note("No region matches." if is_filtered else "No region was recorded.", "bold")
        )
    elif note and (not options.columns or any(it.source == "timeline" for it in asked_for)):
        blocks.append(Note(note))
    data = {"regions": shown, "regions_left_out": len(rows) - len(shown), "percentiles_note": note}
    yield Section("regions", "Regions", blocks, data=data)
