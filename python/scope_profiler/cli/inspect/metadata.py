"""The metadata."""

from __future__ import annotations

from rich.console import Console
from rich.table import Table

from ...base.words import counted
from ..display import add_row, text
from .view import Document, View, heading

_LONGEST_VALUE = 100
_OF_FIRST_INTEREST = (
    *("timestamp", "command", "working_directory", "user", "job_id", "step_id", "job_name"),
    *("cpu_model", "chip_information", "modules", "omp_num_threads", "mpi_version"),
    *("python_version", "scope_profiler_version", "archive_of"),
)


def describe(view: View) -> Document:
    return {"metadata": dict(sorted(view.results.metadata.items()))}


def show(console: Console, view: View, document: Document) -> None:
    metadata, is_full = document["metadata"], view.arguments.full
    keys = [key for key in _OF_FIRST_INTEREST if key in metadata]
    if is_full or view.arguments.sections:
        keys = list(metadata)
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for key in keys:
        value = str(metadata[key])
        is_cut = not is_full and len(value) > _LONGEST_VALUE
        add_row(table, key, f"{value[:_LONGEST_VALUE]}..." if is_cut else value)
    heading(console, "Metadata", "" if metadata else "is absent")
    if keys:
        console.print(table)
    if left_out := len(metadata) - len(keys):
        console.print(text(f"... and {counted(left_out, 'more key')}; see --full"))
