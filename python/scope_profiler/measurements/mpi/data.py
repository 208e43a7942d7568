"""The tables on MPI that can be large, so each is read only when it is asked for."""

from __future__ import annotations

from collections import Counter
from typing import Any

import h5py
import numpy as np

from ...format.tables import Rows, Tables, damage_reported, opened, plain
from ...model.tree import Tree
from ...model.view import View

KINDS = ("send", "receive", "collective", "put", "get", "read", "write")
_IDS = ("rank", "lane", "path", "end_path", "peer", "tag", "communicator")
_INSTANTS = ("posted_ns", "start_ns", "end_ns")
_MESSAGE = np.dtype(
    [*((name, "i4") for name in _IDS), ("kind", "U10"), *((n, "i8") for n in ("bytes", *_INSTANTS))]
)


def _rows(tables: Tables, name: str, *columns: str) -> list[tuple[Any, ...]]:
    with opened(tables.source) as h5:
        return h5[name][()][list(columns)].tolist() if name in h5 else []


def _read_messages(h5: h5py.File, rank: int | None) -> Rows:
    if "messages" not in h5:
        return np.zeros(0, _MESSAGE)
    first, count = 0, len(h5["messages"])
    if rank is not None:
        first, count = h5["rank_info"][rank][["first_message", "message_count"]].tolist()
    stored = h5["messages"][first : first + count]
    if ((stored["kind"] < 0) | (stored["kind"] >= len(KINDS))).any():
        raise ValueError("/messages has an unknown kind")
    rows = np.zeros(len(stored), _MESSAGE)
    for column in (*_IDS, "bytes", *_INSTANTS):
        rows[column] = stored[column]
    rows["kind"] = np.array(KINDS)[stored["kind"]]
    return rows


def messages(view: View, rank: int | None = None) -> Rows:
    """Of one rank, or of all that the profile has."""
    with opened(view.tables.source) as h5:
        return _read_messages(h5, rank)


def _expand(ranges: str) -> list[int]:
    bounds = (part.partition("-") for part in ranges.split(",") if part)
    return [rank for first, _, last in bounds for rank in range(int(first), int(last or first) + 1)]


def communicators(tables: Tables) -> list[dict[str, Any]]:
    rows = _rows(tables, "communicators", "name", "size", "ranks")
    with damage_reported(tables.source.path):
        return [
            {"name": plain(name), "size": size, "ranks": _expand(plain(ranks))}
            for name, size, ranks in rows
        ]


def matrix(view: View) -> dict[tuple[int, int], tuple[int, int]]:
    """(messages, bytes) by (sender, receiver), of all ranks."""
    pairs: dict[tuple[int, int], tuple[int, int]] = {}
    columns = ("sender", "receiver", "messages", "bytes")
    for sender, receiver, count, size in _rows(view.tables, "message_matrix", *columns):
        earlier = pairs.get((sender, receiver), (0, 0))
        pairs[sender, receiver] = earlier[0] + count, earlier[1] + size
    return pairs


def sizes(view: View) -> dict[tuple[int, int], int]:
    """The number of sends by their range of bytes."""
    counts: Counter[tuple[int, int]] = Counter()
    ranks = set(view.ranks)
    columns = ("rank", "min_bytes", "max_bytes", "messages")
    for sender, least, most, count in _rows(view.tables, "message_sizes", *columns):
        if sender in ranks:
            counts[least, most] += count
    return dict(sorted(counts.items()))


def traffic(tree: Tree, stats: Rows) -> dict[str, int]:
    """The sums of /mpi_stats over these rows of /stats and all below them, where they are not 0."""
    is_inside = np.isin(range(len(tree.parent_of) + 1), stats["path"]).tolist()
    for path, parent in enumerate(tree.parent_of.tolist()):
        is_inside[path] |= is_inside[parent]
    rows = tree.tables.mpi_stats
    rows = rows[np.array(is_inside)[rows["path"]] & np.isin(rows["lane"], stats["lane"])]
    columns = (name for name in rows.dtype.names if name not in ("rank", "lane", "path"))
    return {name: total for name in columns if (total := int(rows[name].sum()))}
