"""What the commands print, kept so that it can be shown as text or as HTML."""

from __future__ import annotations

import io
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from ..base.optional import require

_NO_WRAPPING = 10_000
_PLAIN: dict[str, Any] = {"force_jupyter": False, "force_terminal": False, "color_system": None}
_CSS = {
    "bold": "font-weight:bold;",
    "dim": "opacity:.7;",
    "red": "color:#e5484d;",  # both stand out on white and on black
    "green": "color:#2a9d55;",
}


class Collector(Console):
    """Keeps the texts and tables that it is given to print."""

    def __init__(self) -> None:
        super().__init__(file=io.StringIO(), width=_NO_WRAPPING, **_PLAIN)
        self.items: list[Any] = []

    def print(self, *objects: Any, **options: Any) -> None:
        self.items += objects or [Text()]


class Output:
    """For IPython's display()."""

    def __init__(self, collector: Collector) -> None:
        self._items = collector.items

    def __repr__(self) -> str:
        file = io.StringIO()
        console = Console(file=file, width=_NO_WRAPPING, **_PLAIN)
        for item in self._items:
            console.print(item)
        return "\n".join(line.rstrip() for line in file.getvalue().strip("\n").split("\n"))

    def _repr_html_(self) -> str | None:
        """None makes a notebook show the text."""
        try:
            template = _template()
        except ImportError:
            return None
        html: str = template.render(blocks=list(map(_block, self._items)))
        return html


@cache
def _template() -> Any:
    jinja2 = require("jinja2", "HTML output")
    source = Path(__file__).with_name("output.html").read_text("utf-8")
    return jinja2.Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True)


def _css(style: object) -> str:
    words = str(style or "").replace("not bold", "").split()
    return "".join(_CSS.get(word, "") for word in words)


def _spans(content: Any) -> list[tuple[str, str]]:
    """Pieces of text, each with its CSS. A style covers only its own pieces."""
    text = content if isinstance(content, Text) else Text(str(content))
    cuts = sorted({0, len(text), *(edge for span in text.spans for edge in span[:2])})
    pieces = []
    for start, end in pairwise(cuts):
        styles = [
            text.style,
            *(span.style for span in text.spans if span.start <= start < span.end),
        ]
        pieces.append((text.plain[start:end], "".join(map(_css, styles))))
    return pieces


def _block(item: Any) -> dict[str, Any]:
    if isinstance(item, Table):
        cells = zip(*(map(_spans, column.cells) for column in item.columns), strict=True)
        return {
            "columns": [(_spans(column.header), column.justify) for column in item.columns],
            "rows": list(zip(cells, (_css(row.style) for row in item.rows), strict=True)),
        }
    is_indented = isinstance(item, Padding)
    return {"text": _spans(item.renderable if is_indented else item), "is_indented": is_indented}
