"""Where the ranks ran, and what they used there: rank by rank if they are few, else by node."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from functools import reduce
from itertools import groupby
from operator import or_
from typing import Any

import numpy as np

from ..analysis.placement import cpu_list, parse_cpus
from ..base.words import counted, listed, name_ranks, number_list
from ..format.tables import Rows, plain
from ..model.arrays import optional_column
from ..model.blocks import Block, Cell, Column, Drawing, Note, Section, Table, more
from ..model.endings import rank_states
from .run import Run

Place = dict[str, Any]

_MOST_ROWS, _MOST_RANKS_OF_A_PAGE = 16, 256
_MOST_MAPS = 12
_SPANS_PER_ROW = 32


def _place(info: Rows, ranks: list[int], states: Rows) -> Place:
    """`info` and `states` are of these ranks."""

    def distinct(name: str) -> list[str]:
        return [plain(value) for value in dict.fromkeys(optional_column(info, name, b"")) if value]

    names = "cpu_time_ns", "cpu_wait_ns", "peak_rss_bytes", "numa_nodes"
    cpu, wait, peak, numa = (it[it >= 0] for it in (optional_column(info, name) for name in names))
    cpus = reduce(or_, map(parse_cpus, info["cpus"]))
    return {
        "host": plain(info["host"][0]) or None,
        "ranks": ranks,
        "cpus": (cpu_list(cpus) if len(ranks) > 1 else plain(info["cpus"][0])) or None,
        "pinning": distinct("pinning"),
        "cpu_model": distinct("cpu_model"),
        "status": {plain(state): count for state, count in Counter(states).items()},
        "mean_cpu_seconds": float(cpu.mean()) / 1e9 if len(cpu) else None,
        "max_cpu_wait_seconds": float(wait.max()) / 1e9 if len(wait) else None,
        "max_peak_rss_bytes": int(peak.max()) if len(peak) else None,
        "max_numa_nodes": int(numa.max()) if len(numa) else None,
    }


def _is_finished(place: Place) -> bool:
    return list(place["status"]) == ["finished"]


def _status(place: Place) -> Cell:
    counts = place["status"]
    text = ", ".join(f"{n} {state}" if len(counts) > 1 else state for state, n in counts.items())
    return Cell(text, tone="" if _is_finished(place) else "bad")


def _table(run: Run, places: list[Place]) -> Iterator[Block]:
    columns = [
        Column("ranks", lambda it: Cell(it["ranks"][0], text=number_list(it["ranks"]))),
        Column("host", "host"),
        Column("CPUs", "cpus"),
        Column("status", _status),
        Column("CPU time", "mean_cpu_seconds", "s", "mean", has_bar=True),
        Column("without CPU", "max_cpu_wait_seconds", "s", "max", has_bar=True),
        Column("peak memory", "max_peak_rss_bytes", "B", "max", has_bar=True),
    ]
    shown, options = places, run.options
    if options.is_page:
        columns.insert(4, Column("pinning", lambda it: listed(it["pinning"])))
        columns.insert(5, Column("NUMA nodes", "max_numa_nodes", "count", "max"))
    elif not options.is_full and len(places) > _MOST_ROWS:
        shown = sorted(places, key=_is_finished)[:_MOST_ROWS]
    rest = more(len(places) - len(shown), "node")
    yield Table("Placement", columns, shown, "over the ranks of each row", rest, "--full")
    pinning = list(dict.fromkeys(how for place in places for how in place["pinning"]))
    if options.is_page and len(places) < len(run.view.ranks):
        yield Note(f"The {counted(len(run.view.ranks), 'rank')} are listed by node.")
    elif pinning and not options.is_page:
        yield Note(f"Pinning: {listed(pinning)}")


def _spans(info: Rows, ranks: list[int]) -> list[dict[str, Any]]:
    """A node's CPUs, joined where neighbours have the same ranks. `width` is a part of a row."""
    by_mask: dict[int, list[int]] = {}
    for rank in ranks:
        by_mask.setdefault(parse_cpus(info["cpus"][rank]), []).append(rank)
    cpus = max(
        [*map(int.bit_length, by_mask), *optional_column(info[ranks[:1]], "node_cpus").tolist()]
    )
    spans: list[dict[str, Any]] = []
    for masks, run in groupby(range(cpus), lambda cpu: [m for m in by_mask if m >> cpu & 1]):
        numbers, users = list(run), sorted(rank for mask in masks for rank in by_mask[mask])
        load = sum(len(by_mask[mask]) / mask.bit_count() for mask in masks)
        place = f"{'CPUs' if len(numbers) > 1 else 'CPU'} {number_list(numbers)}"
        spans.append(
            {"cpus": number_list(numbers), "width": len(numbers), "ranks": number_list(users)}
            | {"kind": "free" if not users else "shared" if load > 1.001 else "used"}
            | {"place": place, "users": name_ranks(users) if users else "no rank"}
        )
    rows = -(-len(spans) // _SPANS_PER_ROW)
    return [span | {"width": min(span["width"] / -(-cpus // rows), 1)} for span in spans]


def _maps(info: Rows, nodes: dict[bytes, list[int]]) -> Iterator[Block]:
    """Of many nodes, those with one layout share a map, and the rarest layouts come first."""
    layouts: dict[object, list[bytes]] = {}
    for host, ranks in nodes.items():
        if host and any(info["cpus"][ranks]):
            layout = *info["cpus"][ranks], *optional_column(info[ranks[:1]], "node_cpus")
            layouts.setdefault(layout if len(nodes) > _MOST_MAPS else host, []).append(host)
    maps = []
    for host, *others in sorted(layouts.values(), key=len)[:_MOST_MAPS]:
        facts = name_ranks(nodes[host])
        if others:
            facts += f"; the same layout on {listed(list(map(plain, others)))}"
        maps.append({"host": plain(host), "facts": facts, "spans": _spans(info, nodes[host])})
    if maps:
        yield Drawing("placement", maps)
    if len(layouts) > _MOST_MAPS:
        yield Note(f"The {_MOST_MAPS} rarest of {len(layouts):,} layouts are drawn.")


def placement(run: Run) -> Iterator[Section]:
    info, ranks, options = run.view.tables.rank_info, run.view.ranks, run.options
    hosts, nodes = info["host"].tolist(), dict[bytes, list[int]]()
    for rank in ranks:
        nodes.setdefault(hosts[rank], []).append(rank)
    most = _MOST_RANKS_OF_A_PAGE if options.is_page else _MOST_ROWS
    groups = [[rank] for rank in ranks] if len(ranks) <= most or options.is_full else nodes.values()
    states = np.where(np.isin(range(len(info)), run.running_ranks), b"running", rank_states(info))
    places = [_place(info[group], group, states[group]) for group in groups]
    blocks: list[Block] = []
    if any(place["host"] or place["cpus"] for place in places):
        blocks += [*(_maps(info, nodes) if options.is_page else ()), *_table(run, places)]
    absent = "" if blocks else "The profile does not say where the ranks ran."
    lead = "The CPUs of each node, with the ranks that may run on them."
    yield Section("placement", "Placement", blocks, lead, {"placement": places}, absent)
