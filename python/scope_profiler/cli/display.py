"""The console of `watch`. Nothing that passes through it is read as markup or control codes."""

from __future__ import annotations

import sys

from rich.console import Console
from rich.text import Text

from ..base.terminal import printable

_UNLIMITED_WIDTH = 10_000


def new_console() -> Console:
    """On standard output. Lines are wrapped only for a terminal, so that grep finds whole names."""
    width = None if sys.stdout and sys.stdout.isatty() else _UNLIMITED_WIDTH
    return Console(markup=False, emoji=False, highlight=False, width=width)


def text(content: str, style: str = "") -> Text:
    return Text(printable(content), style=style)
