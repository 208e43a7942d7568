"""Which rank may run on which CPU of each node, and what the ranks used."""

from __future__ import annotations

from collections.abc import Callable
from itertools import groupby
from typing import Any

from ....analysis.placement import parse_cpus
from ....base.errors import NoDataError
from ....base.words import counted, listed, name_ranks, number_list, size
from ....model.endings import rank_states
from ..blocks import Cell, Custom, Format, Heading, Section, Table, count, duration, number
from ..run import Run

Rank = dict[str, Any]

_MOST_MAPS = 12
_SPANS_PER_ROW = 32
_MOST_RANK_ROWS = 256
_NANOSECONDS: Format = lambda ns: duration(ns / 1e9)  # noqa: E731
_USE = {
    "cpu_time_ns": ("CPU time", _NANOSECONDS),
    "cpu_wait_ns": ("Waited for a CPU", _NANOSECONDS),
    "peak_rss_bytes": ("Peak memory", size),
}


def _spans(ranks: list[Rank]) -> list[dict[str, Any]]:
    """The node's CPUs, joined where neighbours have the same ranks. `width` is a part of a row."""
    by_mask: dict[int, list[int]] = {}
    for rank in ranks:
        by_mask.setdefault(parse_cpus(rank["cpus"].encode()), []).append(rank["rank"])
    cpus = max(*(mask.bit_length() for mask in by_mask), ranks[0].get("node_cpus") or 0)
    spans: list[dict[str, Any]] = []
    for masks, run in groupby(range(cpus), lambda cpu: [m for m in by_mask if m >> cpu & 1]):
        numbers, users = list(run), sorted(rank for mask in masks for rank in by_mask[mask])
        load = sum(len(by_mask[mask]) / mask.bit_count() for mask in masks)
        place = f"CPU{'s' * (len(numbers) > 1)} {number_list(numbers)}"
        spans.append(
            {"cpus": number_list(numbers), "width": len(numbers), "ranks": number_list(users)}
            | {"kind": "free" if not users else "shared" if load > 1.001 else "used"}
            | {"place": place, "users": name_ranks(users) if users else "no rank"}
        )
    rows = -(-len(spans) // _SPANS_PER_ROW)
    return [span | {"width": min(span["width"] / -(-cpus // rows), 1)} for span in spans]


def _maps(nodes: dict[str, list[Rank]]) -> tuple[list[dict[str, Any]], list[str]]:
    """Of many nodes, those with one layout share a map, and the rarest layouts come first."""
    layouts: dict[object, list[str]] = {}
    for host, ranks in nodes.items():
        layout = tuple(rank["cpus"] for rank in ranks), ranks[0].get("node_cpus")
        layouts.setdefault(layout if len(nodes) > _MOST_MAPS else host, []).append(host)
    groups = sorted(layouts.values(), key=len)
    maps = [
        {
            "host": host,
            "facts": f"{name_ranks([rank['rank'] for rank in nodes[host]])}"
            + f"; the same layout on {listed(others)}" * bool(others),
            "spans": _spans(nodes[host]),
        }
        for host, *others in groups[:_MOST_MAPS]
    ]
    note = f"The {_MOST_MAPS} rarest of {len(groups):,} layouts are drawn."
    return maps, [note] * (len(groups) > _MOST_MAPS)


def _use_cells(groups: list[list[Rank]], reduce: Callable[[list[int]], float]) -> list[list[Cell]]:
    """By group, a cell for each of _USE."""
    columns = []
    for key, (_, format) in _USE.items():
        known = [[rank[key] for rank in ranks if rank.get(key) is not None] for ranks in groups]
        values = [reduce(numbers) if numbers else None for numbers in known]
        top = max(filter(None, values), default=1)
        columns.append([number(value, format, bar=(value or 0) / top) for value in values])
    return [list(cells) for cells in zip(*columns, strict=True)]


def _rank_table(ranks: list[Rank]) -> Table:
    texts = {"host": "Node", "cpus": "CPUs", "pinning": "Pinning"}
    headings = [
        Heading("Rank"),
        *(Heading(text, is_text=True) for text in ("Status", *texts.values())),
        Heading("NUMA nodes"),
        *(Heading(text) for text, _ in _USE.values()),
    ]
    rows = [
        [
            Cell(str(rank["rank"]), rank["rank"]),
            Cell(rank["status"], tone="bad" * (rank["status"] != "finished")),
            *(Cell(rank.get(key, "")) for key in texts),
            number(rank.get("numa_nodes"), count),
            *use,
        ]
        for rank, use in zip(ranks, _use_cells([[rank] for rank in ranks], max), strict=True)
    ]
    return Table("Ranks", headings, rows)


def _node_table(nodes: dict[str, list[Rank]]) -> Table:
    headings = [
        Heading("Node", is_text=True),
        Heading("Ranks", is_text=True),
        Heading("Unfinished or failed"),
    ]
    headings += [Heading(text, "most of a rank") for text, _ in _USE.values()]
    rows = []
    for (host, ranks), use in zip(nodes.items(), _use_cells([*nodes.values()], max), strict=True):
        numbers = Cell(number_list(rank["rank"] for rank in ranks), ranks[0]["rank"])
        unfinished = sum(rank["status"] != "finished" for rank in ranks)
        rows.append(
            [Cell(host), numbers, number(unfinished, count, tone="bad" * (unfinished > 0)), *use]
        )
    return Table("Nodes", headings, rows)


def placement(run: Run) -> Section:
    states = rank_states(run.selection.tables.rank_info).tolist()
    info = [rank | {"status": states[rank["rank"]].decode()} for rank in run.results.rank_info]
    ranks = [info[rank] for rank in run.selection.ranks.tolist()]
    nodes: dict[str, list[Rank]] = {}
    for rank in ranks:
        if rank["host"] and rank["cpus"]:
            nodes.setdefault(rank["host"], []).append(rank)
    if not nodes:
        raise NoDataError("The profile does not say where the ranks ran.")
    maps, notes = _maps(nodes)
    is_large = len(ranks) > _MOST_RANK_ROWS
    if is_large:
        notes.append(f"The {counted(len(ranks), 'rank')} are listed by node.")
    table = _node_table(nodes) if is_large else _rank_table(ranks)
    lead = "The CPUs of each node, with the ranks that may run on them."
    return Section("placement", "Placement", lead, [Custom("placement.html", maps), table], notes)
