"""What the sections on sampled time and memory share: cells of code, listings and flame graphs."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..base.words import brief, counted, short_function, shortened
from ..format.tables import ROOT_REGION
from ..model.blocks import Cell, Column, Detail, Listing, Note
from ..model.plots import Flame, FlameFrame
from ..model.stacks import Frame
from ..model.units import Unit
from ..model.view import View
from ..model.weighted_stacks import Node, Stacks

_LONGEST_PLACE, _LONGEST_FUNCTION, _LONGEST_SOURCE = 28, 46, 48
_MOST_FRAMES, _LEAST_FRAME = 2000, 0.001


def unfiltered(view: View) -> View:
    return replace(view, filters=(), has_rank=np.ones_like(view.has_rank))


def place_cell(frame: Frame, detail: Detail) -> Cell:
    place = shortened(frame.place, _LONGEST_PLACE) if detail.is_page else frame.place
    link = (frame.file, frame.line) if frame.line else ""
    return Cell(place, hint=frame.file or frame.module, link=link)


def function_cell(frame: Frame, detail: Detail) -> Cell:
    """A page has the whole name in a tooltip, so it can be shorter there."""
    name = frame.function
    return Cell(
        short_function(name, _LONGEST_FUNCTION) if detail.is_page else brief(name), hint=name
    )


def line_columns(lines: Sequence[Any], detail: Detail) -> list[Column]:
    """Of rows that have a `frame` and its `regions`: the place, the source, and the region."""

    def source(line: Any) -> Cell:
        if not (text := line.frame.text.strip()):
            return function_cell(line.frame, detail)
        if not detail.is_page and len(text) > _LONGEST_SOURCE:
            text = f"{text[: _LONGEST_SOURCE - 3]}..."
        return Cell(text, hint=f"in {line.frame.function}")

    def region(line: Any) -> str:
        return line.regions[-1] if line.regions and line.regions[-1] != ROOT_REGION else ""

    columns = [
        Column("line", lambda line: place_cell(line.frame, detail), over="or library"),
        Column("source", source, "code", "or function"),
    ]
    if any(map(region, lines)):
        columns.append(Column("region", region, "region", "mostly", spare=1))
    return columns


def file_listings(lines: Iterable[Any]) -> Iterator[tuple[Listing, list[Any]]]:
    """For each file, a listing without numbers yet, and those of the lines that have text in it."""
    by_file: dict[str, list[Any]] = {}
    for line in lines:
        if line.frame.line and line.frame.text.strip():
            by_file.setdefault(line.frame.file, []).append(line)
    for file, own in by_file.items():
        text = {line.frame.line: line.frame.text for line in own}
        yield Listing(file, os.path.basename(file), 0, text), own


def _kinds(view: View) -> Callable[[Node], str]:
    own_files = {frame.file or frame.module for frame in view.tree.stacks.frames if frame.own}

    def kind(node: Node) -> str:
        if not node.frame.is_code:
            return "region"
        if node.frame.name.startswith(("MPI_", "PMPI_")):
            return "mpi"
        return "own" if node.frame.file in own_files else node.frame.file

    return kind


def stack_flame(view: View, title: str, stacks: Stacks, ranks: int) -> Iterator[Flame | Note]:
    """The flame graph of stacks that have some weight, and a note if it leaves any out."""
    nodes, (boxes, whole, wanted) = stacks.laid_out(_LEAST_FRAME, _MOST_FRAMES)
    unit: Unit = "B" if stacks.unit == "bytes" else "s"
    scale, kind, frames = 1 if unit == "B" else 1e-9, _kinds(view), []
    for number, depth, start, width in boxes:
        node = nodes[number]
        count = counted(node.calls, stacks.counted) if stacks.counted else ""
        amounts = start * scale, width * scale, node.own * scale
        frames.append(FlameFrame(node.frame.label, kind(node), depth, *amounts, count))
    if frames:
        yield Flame(title, frames, whole * scale, unit, ranks)
    if len(frames) < wanted:
        least = _LEAST_FRAME if len(boxes) < _MOST_FRAMES else min(b.width for b in boxes) / whole
        yield Note(f"The flame graph leaves out frames under {least:.2%}; the exports have all.")
