"""Sections, and the blocks that they are made of: raw values with their units, for any renderer.

Text is the user's, unescaped. None and NaN are what was not measured.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence, Sized
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, NamedTuple

from ..base.words import counted
from .findings import Finding
from .plots import Chart, Flame
from .units import Unit

Tone = Literal["", "good", "fair", "bad", "dim", "bold"]
Place = tuple[str, int]  # a source file and a line


@dataclass(frozen=True)
class Detail:
    """How much a section shows. The View says of which ranks and regions.

    `top` is the most rows of a table, which `is_full` lifts for lists of ranks and devices.
    `files`, `exclude_files` and `threshold` (percent) choose sampled lines. `is_named` says that
    the user asked for the section by name. A page has more room than text, and only it has charts.
    """

    top: int = 20
    is_full: bool = False
    files: Sequence[str] | None = None
    exclude_files: Sequence[str] | None = None
    threshold: float = 1.0
    is_named: bool = False
    is_page: bool = False
    has_charts: bool = False


class Cell(NamedTuple):
    """A value with more to it. `after` follows the formatted value, and `text` replaces it.

    Only a page shows `hint`, and makes a link of `link`, which is an address or a line of source.
    """

    value: Any
    after: str = ""
    text: str | None = None
    tone: Tone = ""
    hint: str = ""
    link: str | Place = ""


class Spread(NamedTuple):
    """A value for each rank, which a page draws as small bars."""

    by_rank: Mapping[int, float]
    unit: Unit


class Column(NamedTuple):
    """`value` is a key or an index of each row, or a function of the row, for a value or a Cell.

    `over` is the heading's second line, such as "sum of ranks". A page draws a bar behind each
    value with `has_bar`. A narrow terminal leaves out columns by `spare`, the highest first.
    A page begins a heading with a capital, unless it `is_quoted` from the profile.
    """

    heading: str
    value: str | int | Callable[[Any], Any]
    unit: Unit = "text"
    over: str = ""
    has_bar: bool = False
    spare: int = 0
    is_quoted: bool = False

    @property
    def is_text(self) -> bool:
        return self.unit in ("text", "region", "code", "trend")

    def cell(self, row: Any) -> Cell:
        value = self.value(row) if callable(self.value) else row[self.value]
        return value if isinstance(value, Cell) else Cell(value)


def of_ranks(fold: str, ranks: Sized) -> str:
    """A column's `over`, such as "sum of ranks". One rank needs none."""
    return f"{fold} of ranks" if len(ranks) > 1 else ""


@dataclass(frozen=True)
class Table:
    """No renderer shows a table without rows.

    `remark` follows the title. `rest` counts the rows that are left out, as in "3 more regions",
    and `flag` is the option that shows them. With `depths` it is a tree, depth first. A table that
    `may_split` has columns without bound, so text has it in several parts even in a pipe.
    """

    title: str
    columns: Sequence[Column]
    rows: Sequence[Any]
    remark: str = ""
    rest: str = ""
    flag: str = "--top"
    depths: Sequence[int] | None = None
    may_split: bool = False


def more(count: int, noun: str) -> str:
    """A table's `rest`, such as "3 more regions"."""
    return counted(count, f"more {noun}") if count > 0 else ""


class Note(NamedTuple):
    """A sentence. A dim one says what was binned, estimated or lost; a page has those last."""

    text: str
    tone: Tone = "dim"


class Fact(NamedTuple):
    """`words` have {} in the place of the value."""

    words: str
    value: Any
    unit: Unit = "text"


# For each kind of finding whose cost a profile cannot tell: from its values, what a page shows.
Figures = Mapping[str, Callable[[dict[str, Any]], Fact]]


class Facts(NamedTuple):
    title: str
    facts: Sequence[Fact]


class Fields(NamedTuple):
    """Names with their texts. A page folds them away, unless they are `is_open`."""

    title: str
    fields: Mapping[str, str]
    rest: str = ""
    is_open: bool = False


class Card(NamedTuple):
    """`cost` is the finding's figure on a page, and `cost_text` what text says of that.

    `sections` are the ids of those that hold its evidence, if the page has them.
    """

    finding: Finding
    cost: Fact
    cost_text: str
    sections: Sequence[str] = ()


class Cards(NamedTuple):
    cards: Sequence[Card]
    title: str = ""


@dataclass
class Listing:
    """Source code with numbers beside its lines. `text` and `rows` are by line number.

    The columns take their values from `rows`, which are dicts that need not have every key.
    `first_line` is 0 for lines from all over a file; cells and cards can link to those.
    """

    file: str
    function: str
    first_line: int
    text: dict[int, str]
    region: str = ""
    seconds: float = 0.0
    columns: list[Column] = field(default_factory=list)
    rows: dict[int, dict[str, Any]] = field(default_factory=dict)
    hot_lines: set[int] = field(default_factory=set)

    def cell(self, column: Column, line: int) -> Cell:
        row = self.rows.get(line, {})
        return column.cell(row) if column.value in row else Cell(None, text="")

    def table(self, title: str, remark: str = "") -> Table:
        """For text, without the blank lines."""

        def code(line: int) -> Cell:
            tone: Tone = "bold" if line in self.hot_lines else ""
            return Cell(self.text[line].expandtabs(4), tone=tone)

        numbers = (column._replace(value=partial(self.cell, column)) for column in self.columns)
        columns = [Column("line", int, "id"), *numbers, Column("source", code, "code")]
        lines = [line for line in sorted(self.text) if line in self.rows or self.text[line].strip()]
        return Table(title, columns, lines, remark)


class Drawing(NamedTuple):
    """What only a page shows, by the template of this name."""

    template: str
    data: Any


Block = Table | Note | Facts | Fields | Cards | Chart | Flame | Drawing


@dataclass(frozen=True)
class Section:
    """`id` is its anchor on a page, which also shows `title` and `lead`; text has only the blocks.

    `data` are its keys in a JSON document. Without them, that has its tables under `id`.
    A page lists a section that has no blocks as left out, if `absent` gives the reason.
    `listings` go to the page's section of source code, where those of one place are joined.
    """

    id: str
    title: str
    blocks: Sequence[Block] = ()
    lead: str = ""
    data: Mapping[str, Any] | None = None
    absent: str = ""
    listings: Sequence[Listing] = ()
