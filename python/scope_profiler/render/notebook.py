"""Sections for IPython's display(): what text shows of them, as text or as HTML."""

from __future__ import annotations

from collections.abc import Iterable

from ..model.blocks import Section
from ..model.text import as_text, layout
from .html import environment


class Output:
    def __init__(self, sections: Iterable[Section]) -> None:
        self._sections = list(sections)

    def __repr__(self) -> str:
        return as_text(self._sections)

    def _repr_html_(self) -> str | None:
        """None makes a notebook show the text."""
        try:
            template = environment().get_template("notebook.html")
        except ImportError:
            return None
        html: str = template.render(pieces=layout(self._sections))
        return html
