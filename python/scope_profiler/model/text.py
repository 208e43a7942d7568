"""Sections as text. Summaries are printed inside jobs, so this needs no further package.

Lines are wrapped only for a terminal, so that grep finds whole names. Nothing that a user wrote is
read as a control code.
"""

from __future__ import annotations

import os
import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple, TextIO

from ..base.terminal import printable
from ..base.words import text_width
from .blocks import Block, Cards, Cell, Column, Facts, Fields, Note, Section, Table
from .findings import kind_title
from .units import LEVELS, Unit, formatted

_IN_ASCII = str.maketrans(f"─{LEVELS}", "-_.-=+*%#")
_STYLES = {"bold": "1", "dim": "2", "bad": "1;31", "good": "32", "fair": "33"}
_GAP = 2
_DEEPEST_INDENT = 20
_WIDEST_IN_A_PIPE = 160


def cell_text(cell: Cell, unit: Unit) -> str:
    text = formatted(cell.value, unit) if cell.text is None else printable(cell.text)
    return text + printable(cell.after)


class Paragraph(NamedTuple):
    """`head` is bold, and `text` follows it. Without either, it is a blank line."""

    head: str = ""
    text: str = ""
    tone: str = ""
    indent: int = 0


class Strip(NamedTuple):
    """A column as it is shown: the lines of its heading, and then its cells, each with its tone."""

    column: Column
    heading: list[tuple[str, str]]
    cells: list[tuple[str, str]]


class Grid(NamedTuple):
    strips: list[Strip]
    may_split: bool = False


def _heading(title: str, remark: str = "") -> list[Paragraph]:
    if not title:
        return []
    gap = "" if not remark or remark.startswith(":") else " "
    return [Paragraph(), Paragraph(printable(title), gap + printable(remark))]


def _indented(name: str, depth: int) -> str:
    indent = "  " * min(depth, _DEEPEST_INDENT)
    return f"{indent}[{depth}] {name}" if depth > _DEEPEST_INDENT else indent + name


def _grid(table: Table) -> Grid:
    """The title names the ranks, so a heading need not."""
    columns = [column for column in table.columns if column.unit != "spread"]
    is_stacked, strips = any(column.over for column in columns), list[Strip]()
    for column in columns:
        heading = [(printable(column.heading), "bold")]
        if is_stacked:
            heading.append((printable(column.over.removesuffix(" of ranks")), "dim"))
        cells = list(map(column.cell, table.rows))
        texts = [cell_text(cell, column.unit) for cell in cells]
        if table.depths and not strips and column.is_text:
            texts = list(map(_indented, texts, table.depths))
        tones = [cell.tone for cell in cells]
        strips.append(Strip(column, heading, list(zip(texts, tones, strict=True))))
    return Grid(strips, table.may_split)


def _pieces(block: Block) -> Iterator[Paragraph | Grid]:
    if isinstance(block, Table) and block.rows:
        yield from _heading(block.title, block.remark)
        yield _grid(block)
        if block.rest:
            yield Paragraph(text=f"... and {block.rest}; see {block.flag}")
    elif isinstance(block, Note) and block.tone == "bold":
        yield from _heading(block.text)
    elif isinstance(block, Note):
        yield Paragraph(text=printable(block.text), tone=block.tone)
    elif isinstance(block, Facts):
        yield from _heading(block.title)
        facts = (it.words.replace("{}", formatted(it.value, it.unit)) for it in block.facts)
        yield Paragraph(text=", ".join(facts))
    elif isinstance(block, Fields):
        yield from _heading(block.title)
        sides = [(printable(text), "") for pair in block.fields.items() for text in pair]
        yield Grid([Strip(Column("", side), [], sides[side::2]) for side in (0, 1)])
        if block.rest:
            yield Paragraph(text=f"... and {block.rest}; see --full")
    elif isinstance(block, Cards):
        for number, (it, _, cost, _) in enumerate(block.cards, 1):
            head = printable(f"{number}. {kind_title(it.kind)}: {it.message}")
            yield Paragraph(head, cost and f" ({cost})")
            for line in (*it.evidence, f"Next: {it.next_step}"):
                yield Paragraph(text=printable(line), indent=3)


def layout(sections: Iterable[Section]) -> list[Paragraph | Grid]:
    """What text shows of them, formatted but not yet fitted to a width."""
    pieces = [piece for it in sections for block in it.blocks for piece in _pieces(block)]
    return pieces[1:] if pieces[:1] == [Paragraph()] else pieces


def _width(strip: Strip) -> int:
    return max((text_width(text) for text, _ in strip.heading + strip.cells), default=0)


def _whole_width(strips: list[Strip]) -> int:
    return sum(_width(strip) + _GAP for strip in strips) - _GAP


def _parts(strips: list[Strip], room: int) -> Iterator[list[Strip]]:
    """Splits a table that is too wide even with its text folded. Each part has the names."""
    needs = [_GAP + (min(_width(s), room // 4) if s.column.is_text else _width(s)) for s in strips]
    first = 1
    for end in range(2, len(strips)):
        if needs[0] + sum(needs[first : end + 1]) - _GAP > room:
            yield [strips[0], *strips[first:end]]
            first = end
    yield [strips[0], *strips[first:]]


def _folded(text: str, width: int) -> list[str]:
    lines = [""]
    for character in text if text_width(text) > width else [text]:
        if lines[-1] and text_width(lines[-1] + character) > width:
            lines.append("")
        lines[-1] += character
    return lines


class _Screen(NamedTuple):
    """`width` is None for a pipe."""

    width: int | None = None
    is_styled: bool = False

    def styled(self, text: str, tone: str) -> str:
        is_styled = self.is_styled and tone and text
        return f"\x1b[{_STYLES[tone]}m{text}\x1b[0m" if is_styled else text

    def paragraph(self, it: Paragraph) -> Iterator[str]:
        """A NUL, which no printable text has, marks the end of the head while it is wrapped."""
        indent, is_head = " " * it.indent, bool(it.head)
        lines = [indent + (f"{it.head}\0{it.text}" if is_head else it.text)]
        if self.width and text_width(lines[0]) > self.width:
            lines = textwrap.wrap(
                lines[0], self.width, subsequent_indent=indent, break_on_hyphens=False
            )
            lines = [part for line in lines for part in _folded(line, self.width)]
        for line in lines:
            head, end, text = line.partition("\0") if is_head else ("", "", line)
            is_head &= not end
            yield self.styled(head, "bold") + self.styled(text, it.tone)

    def grid(self, grid: Grid) -> Iterator[str]:
        kept, left_out = list(grid.strips), []
        for strip in sorted(grid.strips, key=lambda strip: -strip.column.spare):
            if strip.column.spare and self.width and _whole_width(kept) > self.width:
                kept.remove(strip)
                left_out.append(" ".join(text for text, _ in strip.heading).strip())
        room = self.width or (_WIDEST_IN_A_PIPE if grid.may_split else 0)
        for number, strips in enumerate(_parts(kept, room) if room else [kept]):
            if number:
                yield ""
            widths = self._widths(strips)
            for cells in zip(*(strip.heading for strip in strips), strict=True):
                yield from self._row(cells, strips, widths)
            if strips[0].heading:
                yield "─" * (sum(widths) + _GAP * (len(widths) - 1))
            for cells in zip(*(strip.cells for strip in strips), strict=True):
                yield from self._row(cells, strips, widths)
        if left_out:
            hint = f"At {_whole_width(grid.strips)} columns, or in a pipe, also: "
            yield from self.paragraph(Paragraph(text=hint + ", ".join(left_out), tone="dim"))

    def _widths(self, strips: list[Strip]) -> list[int]:
        """On a terminal the widest text is folded, until all fits. A number is never folded."""
        widths = list(map(_width, strips))
        texts = [at for at, strip in enumerate(strips) if strip.column.is_text]
        while self.width and texts and sum(widths) + _GAP * (len(widths) - 1) > self.width:
            if widths[widest := max(texts, key=widths.__getitem__)] <= self.width // 4:
                break
            widths[widest] -= 1
        return widths

    def _row(
        self, cells: Sequence[tuple[str, str]], strips: list[Strip], widths: list[int]
    ) -> Iterator[str]:
        folded = (_folded(text, width) for (text, _), width in zip(cells, widths, strict=True))
        for texts in zip_longest(*folded, fillvalue=""):
            padded = []
            for text, (_, tone), strip, width in zip(texts, cells, strips, widths, strict=True):
                blanks, shown = " " * (width - text_width(text)), self.styled(text, tone)
                padded.append(shown + blanks if strip.column.is_text else blanks + shown)
            yield (" " * _GAP).join(padded).rstrip(" ")


def as_text(sections: Iterable[Section], width: int | None = None, is_styled: bool = False) -> str:
    screen, lines = _Screen(width, is_styled), list[str]()
    for piece in layout(sections):
        lines += screen.grid(piece) if isinstance(piece, Grid) else screen.paragraph(piece)
    return "\n".join(lines)


def _is_terminal(stream: TextIO) -> bool:
    return hasattr(stream, "isatty") and stream.isatty()


def has_styles(stream: TextIO) -> bool:
    is_plain = os.environ.get("TERM") == "dumb" or os.environ.get("NO_COLOR")
    return _is_terminal(stream) and not is_plain


def print_sections(sections: Iterable[Section], stream: TextIO | None = None) -> None:
    """Fits them to a terminal, and to an encoding that has no box characters."""
    if (stream := stream or sys.stdout) is None:
        return
    width = shutil.get_terminal_size().columns if _is_terminal(stream) else None
    text = as_text(sections, width, has_styles(stream))
    is_unicode = (getattr(stream, "encoding", None) or "utf").lower().startswith("utf")
    if text:
        print(text if is_unicode else text.translate(_IN_ASCII), file=stream)
