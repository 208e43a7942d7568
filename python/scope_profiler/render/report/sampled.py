"""What the sections on samples of time and of memory share."""

from __future__ import annotations

import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...base.words import counted, short_function, shortened
from ...model.bins import RankBins
from ...model.stacks import Frame
from ...model.weighted_stacks import Node, Stacks
from .blocks import Cell, Custom, Format, percent
from .run import Run

MOST_ROWS = 100
_MOST_BARS = 32
_LONGEST_PLACE, _LONGEST_FUNCTION = 28, 46
_MOST_FRAMES, _LEAST_FRAME = 2000, 0.001
_OWN_CODE, _MPI = "#f0d58c", "#f2c4b8"
_LIBRARIES = ("#d5dae2", "#c3d3e6", "#c6dad9", "#d2cfe3", "#bec6d2")


def _hash(file: str) -> int:
    return zlib.crc32(file.encode(errors="backslashreplace"))


def anchor(file: str, line: int) -> str:
    return f"line-{_hash(file):x}-{line}"


def place_cell(run: Run, frame: Frame) -> Cell:
    """Links to the annotated source, where that has the line."""
    is_listed = frame.line and (frame.file, frame.line) in run.listed_lines
    link = f"#{anchor(frame.file, frame.line or 0)}" if is_listed else ""
    return Cell(shortened(frame.place, _LONGEST_PLACE), link=link, hint=frame.file or frame.module)


def source_cell(frame: Frame) -> Cell:
    if text := frame.text.strip():
        return Cell(text, tone="code", hint=f"in {frame.function}")
    return function_cell(frame)


def function_cell(frame: Frame) -> Cell:
    return Cell(short_function(frame.function, _LONGEST_FUNCTION), tone="code", hint=frame.function)


def spread_cell(by_rank: Mapping[int, float], format: Format) -> Cell:
    """A bar for each rank, or for the highest of some neighbours. It sorts by maximum / mean."""
    values = np.array(list(by_rank.values()), float)
    if not (most := values.max()):
        return Cell("")
    ranks = np.array(list(by_rank))
    bars = RankBins.of(ranks, _MOST_BARS).reduce(values)[2] / most
    hint = (
        f"least {format(values.min())} on rank {ranks[values.argmin()]}, mean "
        f"{format(values.mean())}, most {format(most)} on rank {ranks[values.argmax()]}"
    )
    return Cell("", most / values.mean(), hint=hint, spread=tuple(bars.tolist()))


def spread_notes(ranks: int) -> list[str]:
    size = -(-ranks // _MOST_BARS)
    return [f"A bar under By rank is the highest of {size:,} neighbouring ranks."] * (size > 1)


def _facts(node: Node, whole: int, stacks: Stacks, ranks: int, format: Format) -> str:
    count = f", {counted(node.calls, stacks.counted)}" if stacks.counted else ""
    each = " per rank" * (ranks > 1)
    amounts = f"{format(node.total / ranks)}{each}, own {format(node.own / ranks)}"
    return f"{percent(node.total / whole)}, {amounts}{count}"


def _color(function: str, file: str, own_files: set[str]) -> str:
    if function.startswith(("MPI_", "PMPI_")):
        return _MPI
    return _OWN_CODE if file in own_files else _LIBRARIES[_hash(file) % len(_LIBRARIES)]


def stack_flame(run: Run, stacks: Stacks, ranks: int, format: Format) -> tuple[Custom, list[str]]:
    """The flame graph of stacks that have some weight, and a note if it leaves any out."""
    root = stacks.root
    whole = root.total = sum(child.total for child in root.children.values())
    totals = sorted((stack[-1].total for stack in stacks.walk()), reverse=True)
    least = max([_LEAST_FRAME * whole, *(total + 1 for total in totals[_MOST_FRAMES:][:1])])
    own_files = {f.file or f.module for f in run.frames if f.own}
    frames: list[dict[str, Any]] = []
    pending = [(node, 0, start) for node, start in _placed(root, 0, 0)]
    while pending:
        node, depth, start = pending.pop()
        frame = node.frame
        frames.append(
            {
                "name": frame.label,
                "region": None if frame.is_code else run.region_id(frame.name),
                "color": _color(frame.name, frame.file, own_files),
                **{"depth": depth, "start": start / whole, "share": node.total / whole},
                "facts": _facts(node, whole, stacks, ranks, format),
            }
        )
        pending += [(child, depth + 1, left) for child, left in _placed(node, start, least)]
    note = f"The flame graph leaves out frames under {least / whole:.2%}; the exports have all."
    return Custom("flame.html", frames), [note] * (len(frames) < len(totals))


def _placed(node: Node, start: int, least: float) -> list[tuple[Node, int]]:
    """Its callees with where they start, the widest leftmost and last."""
    placed = []
    for child in sorted(node.children.values(), key=lambda child: -child.total)[:_MOST_FRAMES]:
        if child.total >= least:
            placed.append((child, start))
            start += child.total
    return placed[::-1]
