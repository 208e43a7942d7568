"""Source code: that of regions, and a page's listings with numbers beside their lines."""

from __future__ import annotations

import math
import os
import tokenize
from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np

from ..format.tables import described, plain
from ..model.blocks import Block, Drawing, Listing, Note, Section
from .run import Run

_MOST_LISTINGS, _MOST_LINES = 100, 20_000
_CONTEXT = 3
_LARGEST_FILE, _LONGEST_LINE = 8 << 20, 400
# A profile may come from anyone, and must not draw other files into a report.
_SOURCES = "py pyx c h cc cpp cxx hh hpp hxx cu f for f77 f90 f95 f03 f08 rs"


def _region_listing(name: str, file: str, line: int | None, text: str) -> Listing:
    first = max(line or 1, 1)
    return Listing(file, name, first, dict(enumerate(text.splitlines(), first)), name)


def named_sources(run: Run) -> Iterator[Section]:
    """Of the regions that the options name. Raises KeyError for one that does not exist."""
    blocks, sources = list[Block](), []
    for name in run.options.source or ():
        region = run.results[name]
        file, line, text = region.source_file, region.source_lineno, region.source_text
        sources.append({"name": name, "file": file, "line": line, "text": text})
        title, place = f"Source of {name}", f"({file}:{line})" if file else ""
        if text:
            blocks.append(_region_listing(name, file or "", line, text).table(title, place))
        else:
            hint = "In Python, capture_region_source=True keeps it."
            blocks.append(Note(f"{title} {place}".rstrip(), "bold"))
            blocks.append(Note(f"The profile does not have its text. {hint}"))
    if sources:
        yield Section("source", "Source", blocks, data={"sources": sources})


def _captured(run: Run) -> Iterator[Listing]:
    """The text that capture_region_source kept."""
    for row in described(run.view.tables.regions[run.view.regions.region_ids]):
        if text := row.get("source"):
            yield _region_listing(row["name"], row["file"], row["line"], plain(text))


def _joined(listings: Iterable[Listing]) -> list[Listing]:
    """Those of one place become one, with the columns of all. Sampled files come first."""
    joined: list[Listing] = []
    by_place: dict[tuple[str, int], Listing] = {}
    for listing in listings:
        known = by_place.setdefault((listing.file, listing.first_line), listing)
        if known is listing or any(column in known.columns for column in listing.columns):
            joined.append(listing)
            continue
        known.text = listing.text | known.text
        known.columns += listing.columns
        known.hot_lines |= listing.hot_lines
        for line, row in listing.rows.items():
            known.rows.setdefault(line, {}).update(row)
    return sorted(joined, key=lambda listing: (listing.first_line != 0, -listing.seconds))


def _read(file: str) -> list[str]:
    with open(file, "rb") as source:
        try:
            encoding = tokenize.detect_encoding(source.readline)[0]
        except SyntaxError:
            encoding = "utf-8"
    with open(file, encoding=encoding, errors="replace") as text:
        return text.readlines()


def _on_disk(file: str, kept: dict[int, str], end: float) -> dict[int, str]:
    """The file as it is here, if it is older than the run's end and has each line that was kept."""
    with suppress(OSError, ValueError, LookupError):
        is_source = os.path.realpath(file).rpartition(".")[2].lower() in _SOURCES.split()
        is_small = is_source and os.path.isfile(file) and os.path.getsize(file) <= _LARGEST_FILE
        if is_small and os.path.getmtime(file) <= end:
            lines = {n: text.rstrip()[:_LONGEST_LINE] for n, text in enumerate(_read(file), 1)}
            if all(lines.get(n, "").strip().startswith(text.strip()) for n, text in kept.items()):
                return lines
    return {}


def _add_context(listing: Listing, run: Run) -> None:
    """The profile keeps only the lines that were sampled, so those around come from the file."""
    frames = (frame for frame in run.view.tree.stacks.frames if frame.file == listing.file)
    kept = {frame.line: frame.text for frame in frames if frame.line and frame.text.strip()}
    end = run.view.metadata.get("start_time_ns", math.inf) / 1e9 + (run.view.wall_seconds or 0)
    lines = _on_disk(listing.file, kept, end) or kept
    near = {line + step for line in listing.text for step in range(-_CONTEXT, _CONTEXT + 1)}
    listing.text = {line: lines[line] for line in near if line in lines}


def annotated_source(run: Run, others: Iterable[Section]) -> Section:
    """Of the listings of a page's other sections."""
    listings = _joined([*(it for section in others for it in section.listings), *_captured(run)])
    if not listings:
        absent = "No lines were timed; in Python, record them with --line-profile."
        if run.results.samples or run.results.memory:
            absent = "No sampled line has source text; compile with -g to get it."
        return Section("source", "Source", absent=absent)
    fitting = np.searchsorted(np.cumsum([len(listing.text) for listing in listings]), _MOST_LINES)
    shown = listings[: min(int(fitting) + 1, _MOST_LISTINGS)]
    blocks: list[Block] = [Drawing("source", shown)]
    if len(shown) < len(listings):
        blocks.append(Note(f"The {len(shown)} longest of {len(listings):,} functions."))
    lead = "The longest function first. A line's time includes the calls that it makes."
    if sampled := [listing for listing in shown if not listing.first_line]:
        lead = "The sampled lines, by file. A line includes the library code that it calls."
        if len(sampled) < len(shown):
            lead += " In a timed function, it has all its calls."
    for listing in sampled:
        _add_context(listing, run)
    return Section("source", "Source", blocks, lead)
