"""The call tree."""

from __future__ import annotations

from dataclasses import asdict

from rich.console import Console

from ...analysis.outline import outline
from ...base.words import counted
from ..display import add_row, stacked_table, text, time_cell
from .view import Document, View, calls_cell, heading

_DEEPEST_INDENT = 20


def describe(view: View) -> Document:
    nodes, left_out = outline(view.selection, view.arguments.top)
    return {"call_tree": [asdict(node) for node in nodes], "call_paths_left_out": left_out}


def _name(path: list[str]) -> str:
    depth = len(path) - 1
    return "  " * min(depth, _DEEPEST_INDENT) + f"[{depth}] " * (depth > _DEEPEST_INDENT) + path[-1]


def show(console: Console, view: View, document: Document) -> None:
    if not (nodes := document["call_tree"]):
        return
    has_open = any(node["open_calls"] for node in nodes)
    table = stacked_table(
        ("call path", ""),
        ("calls", "sum"),
        ("ranks", "entered"),
        ("time", "mean"),
        ("time", "max"),
        ("slowest", "rank"),
        *[("open for", "max")] * has_open,
    )
    for node in nodes:
        add_row(
            table,
            _name(node["path"]),
            calls_cell(node),
            f"{node['ranks']:,}",
            time_cell(node["mean_seconds"]),
            time_cell(node["max_seconds"]),
            "-" if node["slowest_rank"] is None else str(node["slowest_rank"]),
            *[time_cell(node["open_seconds"])] * has_open,
        )
    heading(console, "Call tree", view.over_ranks)
    console.print(table)
    if left_out := document["call_paths_left_out"]:
        console.print(text(f"... and {counted(left_out, 'shorter call path')}; see --top"))
