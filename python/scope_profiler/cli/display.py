"""Tables for people. Nothing that passes through here is read as markup or as control codes."""

from __future__ import annotations

import sys
from collections.abc import Collection

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..base.terminal import printable

_UNLIMITED_WIDTH = 10_000


def new_console() -> Console:
    """On standard output. Lines are wrapped only for a terminal, so that grep finds whole names."""
    width = None if sys.stdout and sys.stdout.isatty() else _UNLIMITED_WIDTH
    return Console(markup=False, emoji=False, highlight=False, width=width)


def text(content: str, style: str = "") -> Text:
    return Text(printable(content), style=style)


def new_table(*headers: str, right: Collection[str] = ()) -> Table:
    """The columns named in `right` hold numbers. Text that is too long is folded, never cut."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for header in headers:
        justify = "right" if header in right else "left"
        table.add_column(text(header), justify=justify, overflow="fold")  # type: ignore[arg-type]
    return table


def add_row(table: Table, *cells: str | Text, style: str | None = None) -> None:
    table.add_row(*(text(cell) if isinstance(cell, str) else cell for cell in cells), style=style)
