"""The source of the regions that --source names, as the profile has kept it."""

from __future__ import annotations

from rich.console import Console

from ..common import CommandError
from ..display import text
from .view import Document, View, heading


def describe(view: View) -> Document:
    try:
        regions = [view.results[name] for name in view.arguments.source]
    except KeyError as error:
        raise CommandError(f"--source: {error.args[0]}") from None
    return {
        "sources": [
            {"name": r.name, "file": r.source_file, "line": r.source_lineno, "text": r.source_text}
            for r in regions
        ]
    }


def show(console: Console, view: View, document: Document) -> None:
    for source in document["sources"]:
        place = f"({source['file']}:{source['line']})" if source["file"] else ""
        heading(console, f"Source of {source['name']}", place)
        if not source["text"]:
            hint = "In Python, capture_region_source=True keeps it."
            console.print(text(f"The profile does not have its text. {hint}", "dim"))
        for line in (source["text"] or "").expandtabs(4).splitlines():
            console.print(text(line), soft_wrap=True)
