"""Source code with numbers beside its lines.

Each of ANNOTATORS yields listings. Those of one function are joined, with the columns of all.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from ....base.errors import NoDataError
from ....base.filters import is_chosen
from ....format.tables import Rows, described, plain
from ....model.arrays import Groups, max_by, pair_keys, sum_by
from ..blocks import Cell, Custom, Heading, Section, count, duration, number, percent
from ..listing import Listing
from ..run import Run
from .sampled_source import sampled_lines

_MOST_LISTINGS = 100
_MOST_LINES = 20_000
_HOT_SHARE = 0.2


def _line_columns(
    lines: list[int], hits: Rows, total: Rows, most: Rows, ranks: int
) -> dict[Heading, dict[int, Cell]]:
    ran, shares = np.flatnonzero(hits).tolist(), total / (total.sum() or 1)
    cells: dict[Heading, Callable[[int], Cell]] = {
        Heading("Share"): lambda at: number(shares[at], percent, bar=shares[at]),
        Heading("Time", "mean of ranks" * (ranks > 1)): lambda at: number(
            total[at] / ranks, duration
        ),
        Heading("Time", "slowest rank"): lambda at: number(most[at], duration),
        Heading("Hits", "sum of ranks" * (ranks > 1)): lambda at: number(hits[at], count),
        Heading("Per hit"): lambda at: number(total[at] / hits[at], duration),
    }
    if ranks == 1:
        del cells[Heading("Time", "slowest rank")]
    return {heading: {lines[at]: cell(at) for at in ran} for heading, cell in cells.items()}


def timed_lines(run: Run) -> Iterator[Listing]:
    """From line profiling. Means are over the ranks that have any lines."""
    selection, tables = run.selection, run.selection.tables
    rows = tables.optional("lines", "rank", "source_line", "hits", "time_ns")
    source = tables.records(
        "source_lines", "region", "file", "function", "first_line", "line", "text"
    )
    if rows is None or not len(rows := rows[np.isin(rows["rank"], selection.ranks)]):
        return
    # Each checkpoint of a run has rows of its own for the same line.
    ids: dict[tuple[str, str, int, str, int], int] = {}
    functions: dict[tuple[str, str, int, str], dict[int, str]] = {}
    id_of = []
    for row in source:
        key = row["file"], row["function"], row["first_line"], row["region"]
        functions.setdefault(key, {})[row["line"]] = row["text"]
        id_of.append(ids.setdefault((*key, row["line"]), len(ids)))
    rows = rows[(rows["source_line"] >= 0) & (rows["source_line"] < len(id_of))]
    line_ids, width = np.array(id_of, int)[rows["source_line"]], len(selection.column_of)
    groups = Groups(pair_keys(line_ids, rows["rank"], width))
    most = max_by(groups.keys // width, groups.sum(rows["time_ns"]), len(ids)) / 1e9
    hits, total = (sum_by(line_ids, rows[name], len(ids)) for name in ("hits", "time_ns"))
    ranks, total = len(np.unique(rows["rank"])), total / 1e9
    for key, text in functions.items():
        at = [ids[(*key, line)] for line in text]
        if hits[at].any() and is_chosen(key[3], run.options.include, run.options.exclude):
            columns = _line_columns(list(text), hits[at], total[at], most[at], ranks)
            is_hot = total[at] >= _HOT_SHARE * total[at].sum()
            hot = set(np.array(list(text))[is_hot].tolist())
            yield Listing(*key[:3], text, total[at].sum() / ranks, key[3], columns, hot)


def captured_regions(run: Run) -> Iterator[Listing]:
    """The text that capture_region_source kept."""
    selection = run.selection
    for row in described(selection.tables.regions[selection.regions]):
        if text := row.get("source"):
            first = max(row["line"], 1)
            lines = dict(enumerate(plain(text).splitlines(), first))
            yield Listing(row["file"], row["name"], first, lines, region=row["name"])


ANNOTATORS: list[Callable[[Run], Iterable[Listing]]] = [
    sampled_lines,
    timed_lines,
    captured_regions,
]


def _joined(run: Run) -> list[Listing]:
    listings: list[Listing] = []
    by_place: dict[tuple[str, int], Listing] = {}
    for annotator in ANNOTATORS:
        for listing in annotator(run):
            known = by_place.setdefault((listing.file, listing.first_line), listing)
            if known is listing or known.columns.keys() & listing.columns.keys():
                listings.append(listing)
            else:
                known.text = listing.text | known.text
                known.columns |= listing.columns
                known.hot_lines |= listing.hot_lines
    return sorted(listings, key=lambda listing: (not listing.anchors, -listing.seconds))


def source(run: Run) -> Section:
    listings = _joined(run)
    if not listings:
        if run.samples or run.memory:
            raise NoDataError("No sampled line has source text; compile with -g to get it.")
        raise NoDataError("No lines were timed; in Python, record them with --line-profile.")
    fitting = np.searchsorted(np.cumsum([len(listing.text) for listing in listings]), _MOST_LINES)
    shown = listings[: min(int(fitting) + 1, _MOST_LISTINGS)]
    notes = [f"The {len(shown)} longest of {len(listings):,} functions."] * (
        len(shown) < len(listings)
    )
    lead = "The longest function first. A line's time includes the calls that it makes."
    if shown[0].anchors:
        lead = "The sampled lines, by file. A line includes the library code that it calls."
        lead += " In a timed function, it has all its calls." * (not shown[-1].anchors)
    return Section("source", "Source", lead, [Custom("source.html", shown)], notes)
