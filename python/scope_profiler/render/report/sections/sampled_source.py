"""A listing for each file in which time or memory was sampled."""

from __future__ import annotations

import math
import os
import tokenize
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from ....base.words import size
from ..blocks import Cell, Heading, duration, number, percent
from ..listing import Listing
from ..run import Run
from ..sampled import anchor, spread_cell

if TYPE_CHECKING:
    from ....measurements.memory.records import MemoryUse
    from ....measurements.samples.data import HotSpot

_CONTEXT = 3
_HOT_SHARE = 0.1
_LARGEST_FILE, _LONGEST_LINE = 8 << 20, 400
# A profile may come from anyone, and must not draw other files into a report.
_SOURCES = "py pyx c h cc cpp cxx hh hpp hxx cu f for f77 f90 f95 f03 f08 rs"


def _time_cells(spot: HotSpot, has_python: bool) -> Iterator[tuple[Heading, Cell]]:
    ranks = len(spot.rank_times)
    yield Heading("CPU time", "share"), number(spot.share, percent, bar=spot.share)
    for part in ("Python", "Native", "System")[not has_python :]:
        seconds = getattr(spot, f"{part.lower()}_time") / ranks
        yield (
            Heading(part, "mean" * (ranks > 1)),
            Cell(duration(seconds) * (seconds >= spot.mean_time / 200)),
        )
    if ranks > 1:
        yield Heading("Time", "by rank"), spread_cell(spot.rank_times, duration)


def _memory_cells(use: MemoryUse) -> Iterator[tuple[Heading, Cell]]:
    most, is_leak = "max" * (len(use.by_rank) > 1), use.max("leaked") > 0
    yield Heading("Peak", most), number(use.max("peak"), size)
    unfreed = size(use.max("unfreed")) * (use.max("unfreed") > 0)
    looks = {"tone": "bad" * is_leak, "hint": "a likely leak" * is_leak}
    yield Heading("Not freed", most), Cell(unfreed, **looks)  # type: ignore[arg-type]
    yield Heading("Allocated", most), number(use.max("allocated"), size)
    if most:
        yield Heading("Peak", "by rank"), spread_cell(use.per_rank("peak"), size)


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


def _add_context(listing: Listing, kept: dict[int, str], run: Run) -> None:
    start_ns = run.results.metadata.get("start_time_ns", math.inf)
    lines = _on_disk(listing.file, kept, start_ns / 1e9 + (run.results.total_time or 0)) or kept
    near = {line + step for line in listing.text for step in range(-_CONTEXT, _CONTEXT + 1)}
    listing.text = {line: lines[line] for line in near if line in lines}


def sampled_lines(run: Run) -> Iterator[Listing]:
    kept: dict[str, dict[int, str]] = {}
    for frame in run.frames:
        if frame.line and frame.text.strip():
            kept.setdefault(frame.file, {})[frame.line] = frame.text
    listings = {
        file: Listing(file, os.path.basename(file), 0, {}) for file, _ in sorted(run.listed_lines)
    }

    def add(file: str, line: int, cells: Iterator[tuple[Heading, Cell]], is_hot: bool) -> None:
        listing = listings[file]
        listing.text[line], listing.anchors[line] = kept[file][line], anchor(file, line)
        listing.hot_lines |= {line} if is_hot else set()
        for heading, cell in cells:
            listing.columns.setdefault(heading, {})[line] = cell

    for spot in run.hot_lines:
        if (frame := spot.frame).line and (frame.file, frame.line) in run.listed_lines:
            cells = _time_cells(spot, frame.kind == "python")
            add(frame.file, frame.line, cells, spot.share >= _HOT_SHARE)
            listings[frame.file].seconds += spot.mean_time
    for use in run.memory_lines:
        if use.frame and (line := use.frame.line) and (use.frame.file, line) in run.listed_lines:
            add(use.frame.file, line, _memory_cells(use), use.max("leaked") > 0)
    for file, listing in listings.items():
        _add_context(listing, kept[file], run)
        yield listing
