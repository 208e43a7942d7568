"""What OTF2 wants to know of messages: their operation, and ranks within their communicator."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..format.tables import Rows
from ..measurements.mpi.data import communicators
from .timeline import Timeline

SEND, RECEIVE, COLLECTIVE, PUT, GET = range(5)

_OPERATIONS = re.compile(
    "MPI_I?(?:neighbor_)?(barrier|bcast|(?:all)?gatherv?|scatterv?|alltoall[vw]?|(?:all)?reduce|"
    "reduce_scatter(?:_block)?|(?:ex)?scan)",
    re.IGNORECASE,
)
_ROLES = {
    "BARRIER": "BARRIER",
    "BCAST|SCATTERV?": "COLL_ONE2ALL",
    "GATHERV?|REDUCE": "COLL_ALL2ONE",
    "ALL.*|REDUCE_SCATTER.*": "COLL_ALL2ALL",
    "(EX)?SCAN": "COLL_OTHER",
}


class Message(NamedTuple):
    kind: int
    path: int
    end_path: int
    peer: int
    tag: int
    communicator: int
    bytes: int
    posted_ns: int
    start_ns: int
    end_ns: int


def operation(name: str) -> str | None:
    """The member of OTF2's CollectiveOp, for the call that began a collective."""
    if found := _OPERATIONS.fullmatch(name):
        return found[1].upper()
    if re.match("MPI_(Wait|Test|Request)", name):  # another thread began it
        return None
    if name.endswith(("_free", "_close", "_disconnect")):
        return "DESTROY_HANDLE"
    return "BARRIER" if name == "MPI_Win_fence" else "CREATE_HANDLE"


def role(name: str) -> str:
    """The member of OTF2's RegionRole, for an MPI call."""
    if found := _OPERATIONS.fullmatch(name):
        return next(it for names, it in _ROLES.items() if re.fullmatch(names, found[1].upper()))
    if re.search("send|recv|probe", name, re.IGNORECASE):
        return "POINT2POINT"
    if re.match("MPI_(Win_|R?put|R?get|R?accumulate|Fetch|Compare)", name, re.IGNORECASE):
        return "RMA"
    return "FILE_IO" if name.startswith("MPI_File_") else "FUNCTION"


class Communicators:
    """`names` and `members` are by id. MPI_COMM_WORLD stands in for one that is not known."""

    def __init__(self, timeline: Timeline) -> None:
        tables = timeline.view.tables
        rows = communicators(tables)
        self.names = [row["name"] or f"communicator {id}" for id, row in enumerate(rows)]
        world = range(len(tables.rank_info))
        self.members = [[rank for rank in row["ranks"] if rank in world] for row in rows]
        if "MPI_COMM_WORLD" not in self.names:
            self.names.append("MPI_COMM_WORLD")
            self.members.append(list(world))
        self._world = self.names.index("MPI_COMM_WORLD")
        self._places = [{rank: at for at, rank in enumerate(ranks)} for ranks in self.members]
        self._listed = len(rows)

    def address(self, message: Message) -> tuple[int, int | None]:
        """The communicator, and the peer's rank in it."""
        id = message.communicator if 0 <= message.communicator < self._listed else self._world
        return id, self._places[id].get(message.peer)


class LaneMessages:
    """Finds the pieces of /messages that hold each lane's."""

    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._spans: dict[int, list[slice]] = {}
        self._posted: dict[int, list[tuple[int, int, slice]]] = {}
        self._held = slice(0), np.zeros(0)
        for span in timeline.message_spans():
            rows = timeline.messages(span)
            for lane in np.unique(rows["lane"]).tolist():
                self._spans.setdefault(lane, []).append(span)
            for lane in np.unique((rows := _requests(rows))["lane"]).tolist():
                times = rows["posted_ns"][rows["lane"] == lane]
                self._posted.setdefault(lane, []).append((times.min(), times.max(), span))

    def _rows(self, lane: int, span: slice) -> Rows:
        if self._held[0] != span:  # many short lanes share a piece
            self._held = span, self._timeline.messages(span)
        rows: Rows = self._held[1][self._held[1]["lane"] == lane]
        return rows

    def recorded(self, lane: int) -> Iterator[Message]:
        """In the order of the calls that they were recorded at."""
        for span in self._spans.get(lane, ()):
            yield from _as_messages(self._rows(lane, span))

    def requested(self, lane: int) -> Iterator[Message]:
        """Those that an earlier call began, in the order of those calls."""
        pieces, done = self._posted.get(lane, []), np.iinfo(np.int64).min
        for until in sorted({last for _, last, _ in pieces}):
            parts = []
            for first, last, span in pieces:
                if first <= until and last > done:
                    rows = _requests(self._rows(lane, span))
                    parts.append(rows[(rows["posted_ns"] > done) & (rows["posted_ns"] <= until)])
            rows, done = np.concatenate(parts), until
            yield from _as_messages(rows[np.argsort(rows["posted_ns"], kind="stable")])


def _requests(rows: Rows) -> Rows:
    is_later = (rows["path"] != rows["end_path"]) & np.isin(rows["kind"], (RECEIVE, COLLECTIVE))
    chosen: Rows = rows[is_later]
    return chosen


def _as_messages(rows: Rows) -> Iterator[Message]:
    return map(Message._make, rows[list(Message._fields)].tolist())
