"""The lines and regions with the most memory, and each rank's peak."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from rich.console import Console

from ...base.words import duration, name_ranks, size
from ..display import add_row, size_cell, stacked_table, text
from .view import Document, View, heading

if TYPE_CHECKING:
    from ...measurements.memory.data import Memory
    from ...measurements.memory.records import ProcessMemory

_COLUMNS = {
    "peak": "peak",
    "at_peak": "at the peak",
    "unfreed": "not freed",
    "allocated": "allocated",
}
_MOST_RANKS = 8
_CHURNERS = 3
_BARS = "▁▂▃▄▅▆▇█"
_STEPS = 24
_WIDEST_SOURCE = 48


def _rss_steps(process: ProcessMemory, seconds: float) -> list[int | None]:
    """The highest RSS in equal parts of the run. None is outside the process's life."""
    steps = np.clip(process.times / max(seconds, 1e-9) * _STEPS, 0, _STEPS - 1).astype(int)
    values: list[int | None] = [None] * _STEPS
    for step in range(steps.min(initial=_STEPS), steps.max(initial=-1) + 1):
        within = process.rss[steps == step]
        values[step] = int(within.max() if len(within) else process.rss[steps < step][-1])
    return values


def _lines(memory: Memory, top: int, threshold: float) -> list[Document]:
    """Those that hold the most, and a few that hold little but allocate much."""
    lines = memory.lines(top, threshold)
    shown = [line.frame.place + line.name for line in lines if line.frame]
    churners = memory.lines(_CHURNERS, max(threshold, 10), "allocated")
    lines += [line for line in churners if line.frame and line.frame.place + line.name not in shown]
    return [line.as_dict() for line in lines[:top]]


def describe(view: View) -> Document:
    arguments = view.arguments
    memory = view.results.memory.select(
        arguments.include, arguments.exclude, view.ranks, arguments.file, arguments.exclude_file
    )
    if not memory:
        return {"memory": None}
    seconds = view.results.total_time or 0
    processes = [
        process.as_dict() | {"rss_bytes": _rss_steps(process, seconds)}
        for process in sorted(memory.by_rank.values(), key=lambda process: -process.peak)
    ]
    regions = memory.regions(arguments.top, arguments.threshold)
    return {
        "memory": {
            "ranks": memory.ranks,
            "lines": _lines(memory, arguments.top, arguments.threshold),
            "regions": [region.as_dict() for region in regions],
            "processes": processes,
        }
    }


def _show_uses(console: Console, uses: list[Document], kind: str, has_ranks: bool) -> None:
    over = "max" * has_ranks
    columns = [(kind, ""), *[("source", "")] * (kind == "line")]
    left = len(columns)
    columns += [(title, over) for title in _COLUMNS.values()]
    columns += [("rank", "of max"), ("peak", "mean")] * has_ranks
    has_leaks = any(use["leaked_bytes"]["max"] for use in uses)
    table = stacked_table(*columns, *[("likely leak", over)] * has_leaks, left=left)
    for use in uses:
        source = " ".join(use.get("text", "").split()) or use.get("function", "") * bool(
            use.get("line")
        )
        source = source if len(source) <= _WIDEST_SOURCE else source[: _WIDEST_SOURCE - 3] + "..."
        peak, leaked = use["peak_bytes"], use["leaked_bytes"]["max"]
        add_row(
            table,
            *[use["name"], source][:left],
            *(size(use[f"{metric}_bytes"]["max"]) for metric in _COLUMNS),
            *[str(peak["max_rank"]), size(peak["mean"])] * has_ranks,
            *[size(leaked) if leaked else ""] * has_leaks,
        )
    console.print(table)


def _show_ranks(console: Console, processes: list[Document]) -> None:
    titles = (
        "rank",
        "RSS over the run",
        "peak RSS",
        "unexplained",
        "peak",
        "reached at",
        "not freed",
    )
    table = stacked_table(*((title, "") for title in titles), left=2)
    highest = max(process["peak_rss_bytes"] or 1 for process in processes)
    bars = _BARS if console.encoding.startswith("utf") else "_.-=+*%#"
    for process in sorted(processes[:_MOST_RANKS], key=lambda process: process["rank"]):
        levels = (" " if rss is None else bars[7 * rss // highest] for rss in process["rss_bytes"])
        add_row(
            table,
            f"{process['rank']}" + ("" if process["is_rank"] else f" (pid {process['pid']})"),
            "".join(levels),
            size_cell(process["peak_rss_bytes"]),
            size_cell(process["unexplained_bytes"]),
            size(process["peak_bytes"]),
            duration(max(process["peak_time"], 0)),
            size(process["unfreed_bytes"]),
        )
    console.print(table)
    if rest := processes[_MOST_RANKS:]:
        console.print(
            text(f"The other {len(rest)} peaked at {size(rest[0]['peak_bytes'])} or less.")
        )


def show(console: Console, view: View, document: Document) -> None:
    if not (memory := document["memory"]):
        return
    ranks, has_ranks = name_ranks(memory["ranks"]), len(memory["ranks"]) > 1
    interval = max(process["interval_bytes"] or 0 for process in memory["processes"])
    remark = f"{'over' if has_ranks else 'on'} {ranks}"
    if memory["lines"]:
        heading(console, "Memory by line", f"{remark}; a sample stands for up to {size(interval)}")
        _show_uses(console, memory["lines"], "line", has_ranks)
    if len(memory["regions"]) > 1:
        heading(console, "Memory by region", f"{remark}; with the regions inside")
        _show_uses(console, memory["regions"], "region", has_ranks)
    heading(console, "Memory by rank")
    _show_ranks(console, memory["processes"])
