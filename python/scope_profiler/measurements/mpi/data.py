"""The tables on MPI that can be large, so each is read only when it is asked for."""

from __future__ import annotations

from typing import Any

import h5py
import numpy as np

from ...format.tables import Rows, Tables, damage_reported, opened
from ...model.arrays import folded
from ...model.tree import Tree
from ...model.view import View

KINDS = ("send", "receive", "collective", "put", "get", "read", "write")
_IDS = ("rank", "lane", "path", "end_path", "peer", "tag", "communicator")
_INSTANTS = ("posted_ns", "start_ns", "end_ns")
_MESSAGE = np.dtype(
    [*((name, "i4") for name in _IDS), ("kind", "U10"), *((n, "i8") for n in ("bytes", *_INSTANTS))]
)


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
    with damage_reported(tables.source.path):
        return [
            {"name": row["name"], "size": row["size"], "ranks": _expand(row["ranks"])}
            for row in tables.records("communicators")
            if "ranks" in row
        ]


def matrix(view: View) -> dict[tuple[int, int], tuple[int, int]]:
    """(messages, bytes) by (sender, receiver), of all ranks."""
    keys, sums = ["sender", "receiver"], {"messages": "sum", "bytes": "sum"}
    rows = folded(view.tables.optional("message_matrix", *keys, *sums), keys, sums)
    return dict(zip(rows[keys].tolist(), rows[list(sums)].tolist(), strict=True))


def sizes(view: View) -> dict[tuple[int, int], int]:
    """The number of sends by their range of bytes."""
    keys = ["min_bytes", "max_bytes"]
    rows = view.of_ranks(view.tables.optional("message_sizes", "rank", *keys, "messages"))
    rows = folded(rows, keys, {"messages": "sum"})
    return dict(zip(rows[keys].tolist(), rows["messages"].tolist(), strict=True))


def traffic(tree: Tree, stats: Rows) -> dict[str, int]:
    """The sums of /mpi_stats over these rows of /stats and all below them, where they are not 0."""
    is_inside = tree.below(np.isin(range(len(tree.parent_of)), stats["path"]))
    rows = tree.tables.mpi_stats
    rows = rows[is_inside[rows["path"]] & np.isin(rows["lane"], stats["lane"])]
    columns = (name for name in rows.dtype.names if name not in ("rank", "lane", "path"))
    return {name: total for name in columns if (total := int(rows[name].sum()))}
