"""Where the ranks ran, and what they used there: rank by rank if they are few, else by node."""

from __future__ import annotations

from collections import Counter
from functools import reduce
from operator import or_

import numpy as np
from rich.console import Console

from ...analysis.placement import cpu_list, parse_cpus
from ...base.words import counted, listed, number_list
from ...format.tables import Rows, plain
from ...model.endings import rank_states
from ...model.findings import SECOND
from ..display import add_row, size_cell, stacked_table, text, time_cell
from .view import Document, View, heading

_MOST_ROWS = 16


def _distinct(info: Rows, column: str) -> list[str]:
    values = info[column] if column in (info.dtype.names or ()) else ()
    return [plain(value) for value in dict.fromkeys(values) if value]


def _known(info: Rows, column: str) -> Rows:
    values = info[column] if column in (info.dtype.names or ()) else np.zeros(0)
    known: Rows = values[values >= 0]
    return known


def _place(view: View, ranks: list[int]) -> Document:
    info = view.selection.tables.rank_info[ranks]
    cpu, wait, peak = (_known(info, c) for c in ("cpu_time_ns", "cpu_wait_ns", "peak_rss_bytes"))
    states = np.where(view.is_running[ranks], b"running", rank_states(info))
    cpus = reduce(or_, map(parse_cpus, info["cpus"]))
    return {
        "host": plain(info["host"][0]) or None,
        "ranks": ranks,
        "cpus": (cpu_list(cpus) if len(ranks) > 1 else plain(info["cpus"][0])) or None,
        "pinning": _distinct(info, "pinning"),
        "cpu_model": _distinct(info, "cpu_model"),
        "status": {plain(state): count for state, count in Counter(states).items()},
        "mean_cpu_seconds": float(cpu.mean()) / SECOND if len(cpu) else None,
        "max_cpu_wait_seconds": float(wait.max()) / SECOND if len(wait) else None,
        "max_peak_rss_bytes": int(peak.max()) if len(peak) else None,
    }


def describe(view: View) -> Document:
    ranks, hosts = view.selection.ranks, view.selection.tables.rank_info["host"].tolist()
    is_by_rank = len(ranks) <= _MOST_ROWS or view.arguments.full
    places: dict[object, list[int]] = {}
    for rank in ranks:
        places.setdefault(rank if is_by_rank else hosts[rank], []).append(rank)
    return {"placement": [_place(view, ranks) for ranks in places.values()]}


def _cells(place: Document) -> list[str]:
    peak, states = place["max_peak_rss_bytes"], place["status"]
    return [
        number_list(place["ranks"]),
        place["host"] or "-",
        place["cpus"] or "-",
        ", ".join(f"{n} {state}" if len(states) > 1 else state for state, n in states.items()),
        time_cell(place["mean_cpu_seconds"]),
        time_cell(place["max_cpu_wait_seconds"]),
        size_cell(peak),
    ]


def show(console: Console, view: View, document: Document) -> None:
    places = document["placement"]
    if not any(place["host"] or place["cpus"] for place in places):
        return
    shown = places
    if not view.arguments.full and len(places) > _MOST_ROWS:
        shown = sorted(places, key=lambda place: list(place["status"]) == ["finished"])[:_MOST_ROWS]
    texts = ((name, "") for name in ("ranks", "host", "CPUs", "status"))
    numbers = ("CPU time", "mean"), ("without CPU", "max"), ("peak memory", "max")
    table = stacked_table(*texts, *numbers, left=4)
    for place in shown:
        add_row(table, *_cells(place))
    heading(console, "Placement", "over the ranks of each row")
    console.print(table)
    if len(shown) < len(places):
        console.print(text(f"... and {counted(len(places) - len(shown), 'more node')}; see --full"))
    if pinning := list(dict.fromkeys(how for place in places for how in place["pinning"])):
        console.print(text(f"Pinning: {listed(pinning)}", "dim"))
