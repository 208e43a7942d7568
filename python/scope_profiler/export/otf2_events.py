"""Writes one lane's events with the OTF2 library.

A non-blocking send is a plain MPI_SEND, since the profile lacks its completion. Receives and
collectives have their request records too. A put or get completes at once, on one window for each
communicator. MPI-IO calls are regions only.
"""

from __future__ import annotations

import ctypes
from collections.abc import Iterable
from typing import Any

from ..format.tables import Rows
from .otf2_messages import (
    COLLECTIVE,
    GET,
    PUT,
    RECEIVE,
    SEND,
    Communicators,
    LaneMessages,
    Message,
    operation,
    role,
)
from .view import ExportView

_UNDEFINED = 2**32 - 1


def _direct(otf2: Any, name: str) -> Any:
    """The binding's wrapper declares the function again at each call, which is ten times slower."""
    function = otf2.Config.conf.lib[f"OTF2_EvtWriter_{name}"]
    function.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_uint64, ctypes.c_uint32]
    return function


class LaneWriter:
    """A message is written inside its call, and left out if that call has no event.

    `shift` is added to every instant. `windows` collects the communicators of one-sided calls.
    """

    def __init__(self, otf2: Any, view: ExportView, comms: Communicators, shift: int) -> None:
        self._otf2, self._view, self._comms, self._shift = otf2, view, comms, shift
        self._enter, self._leave = _direct(otf2, "Enter"), _direct(otf2, "Leave")
        self._operations = [operation(name) for name in view.names]
        self._roles = [role(name) for name in view.names]
        self._requests: dict[Message, list[int]] = {}
        self._last_id = 0
        self.windows: dict[int, int] = {}
        self.last_time = 0

    def write(self, handle: Any, lane: int, pieces: Iterable[Rows], messages: LaneMessages) -> None:
        self._handle, self._rank = handle, int(self._view.tables.lanes["rank"][lane])
        self._recorded, self._requested = messages.recorded(lane), messages.requested(lane)
        self._next, self._next_request = next(self._recorded, None), next(self._requested, None)
        self._ending: list[Message] = []
        self._requests.clear()
        for steps in filter(len, pieces):
            self._write_steps(steps)
            self.last_time = max(self.last_time, int(steps["time"][-1]) + self._shift)

    def _write_steps(self, steps: Rows) -> None:
        handle = ctypes.cast(self._handle, ctypes.c_void_p)
        regions = self._view.region_of[steps["path"]]
        columns = steps["is_entry"], steps["time"] + self._shift, steps["path"], regions
        for is_entry, time, path, region in zip(*(it.tolist() for it in columns), strict=True):
            if self._ending and not is_entry and self._ending[0].end_path == path:
                self._end_messages(time)
            if code := (self._enter if is_entry else self._leave)(handle, None, time, region):
                raise self._otf2.Error(self._otf2.ErrorCode(code))
            if is_entry and self._next:
                self._begin_messages(time, path)

    def _record(self, name: str, time: int, *values: Any) -> None:
        getattr(self._otf2, f"EvtWriter_{name}")(self._handle, None, time, *values)

    def _begin_messages(self, time: int, path: int) -> None:
        now = time - self._shift
        while (it := self._next_request) and (it.posted_ns, it.path != path) <= (now, False):
            if it.posted_ns == now:
                self._request(it, time)
            self._next_request = next(self._requested, None)
        while (it := self._next) and (it.start_ns, it.end_path != path) <= (now, False):
            if it.start_ns == now:
                self._begin(it, time)
            self._next = next(self._recorded, None)

    def _request(self, message: Message, time: int) -> None:
        self._last_id += 1
        self._requests.setdefault(message, []).append(self._last_id)
        name = "MpiIrecvRequest" if message.kind == RECEIVE else "NonBlockingCollectiveRequest"
        self._record(name, time, self._last_id)

    def _begin(self, message: Message, time: int) -> None:
        comm, peer = self._comms.address(message)
        if message.kind == COLLECTIVE and self._operation(message):
            if message not in self._requests:
                self._record("MpiCollectiveBegin", time)
            self._ending.append(message)
        elif peer is None:
            return
        elif message.kind == SEND:
            self._record("MpiSend", time, peer, comm, max(message.tag, 0), message.bytes)
        elif message.kind == RECEIVE:
            self._ending.append(message)
        elif message.kind in (PUT, GET):
            self._last_id += 1
            window = self.windows.setdefault(comm, len(self.windows))
            name = "RmaPut" if message.kind == PUT else "RmaGet"
            self._record(name, time, window, peer, message.bytes, self._last_id)
            self._record("RmaOpCompleteBlocking", time, window, self._last_id)

    def _end_messages(self, time: int) -> None:
        for message in self._ending:
            request = [self._requests[message].pop(0)] if message in self._requests else []
            if request and not self._requests[message]:
                del self._requests[message]
            if message.kind == RECEIVE:
                comm, peer = self._comms.address(message)
                name = "MpiIrecv" if request else "MpiRecv"
                self._record(name, time, peer, comm, max(message.tag, 0), message.bytes, *request)
            else:
                name = "NonBlockingCollectiveComplete" if request else "MpiCollectiveEnd"
                self._record(name, time, *self._collective(message), *request)
        self._ending.clear()

    def _operation(self, message: Message) -> str | None:
        return self._operations[int(self._view.region_of[message.path])]

    def _collective(self, message: Message) -> tuple[Any, ...]:
        """The operation, communicator, root, and bytes sent and received."""
        comm, root = self._comms.address(message)
        kind = self._roles[self._view.region_of[message.path]]
        is_root = message.peer == self._rank
        sent = message.bytes if is_root or kind != "COLL_ONE2ALL" else 0
        received = message.bytes if is_root or kind != "COLL_ALL2ONE" else 0
        member = getattr(self._otf2, f"COLLECTIVE_OP_{self._operation(message)}")
        return member, comm, _UNDEFINED if root is None else root, sent, received
