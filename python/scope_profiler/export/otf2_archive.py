"""The timeline as an OTF2 archive: NAME.otf2, NAME.def and the folder NAME.

It uses the library's own interface, `_otf2`: the classes of `otf2` keep every lane's buffer.
"""

from __future__ import annotations

import ctypes
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from .._core import VERSION
from ..base.optional import require
from ..base.progress import progress
from ..base.terminal import printable
from ..format.tables import started_ns
from .otf2_events import LaneWriter
from .otf2_messages import Communicators, LaneMessages, role
from .timeline import Timeline, open_timeline
from .view import ExportView

_UNDEFINED = 2**32 - 1
_EVENT_CHUNK = 1 << 20
_LEAST_CHUNK = 1 << 18
_BYTES_PER_MEMBER = 10  # the group of all ranks must fit in one chunk of definitions

# The binding's own types for these lack the first parameter.
_BUFFER = ctypes.c_void_p, ctypes.c_uint8, ctypes.c_uint64, ctypes.POINTER(ctypes.c_void_p)
_Allocate = ctypes.CFUNCTYPE(ctypes.c_void_p, *_BUFFER, ctypes.c_uint64)
_Free = ctypes.CFUNCTYPE(None, *_BUFFER, ctypes.c_bool)
_Text = ctypes.c_char_p
_OnError = ctypes.CFUNCTYPE(
    ctypes.c_int, ctypes.c_void_p, _Text, ctypes.c_uint64, _Text, ctypes.c_int
)


class _MemoryCallbacks(ctypes.Structure):
    _fields_ = (("allocate", _Allocate), ("free_all", _Free))


def _one_chunk_per_writer() -> _MemoryCallbacks:
    """Refusing a second makes the library flush. By itself it would hold 128 MiB."""
    chunks: dict[int, Any] = {}

    def allocate(_: Any, kind: Any, location: Any, slot: Any, size: int) -> int | None:
        if slot[0]:
            return None
        chunk = ctypes.create_string_buffer(size)
        slot[0] = ctypes.addressof(chunk)
        chunks[slot[0]] = chunk
        return ctypes.addressof(chunk)

    def free(_: Any, kind: Any, location: Any, slot: Any, is_final: bool) -> None:
        chunks.pop(slot[0], None)
        slot[0] = None

    return _MemoryCallbacks(_Allocate(allocate), _Free(free))


@contextmanager
def _errors_raised(otf2: Any, path: str) -> Iterator[None]:
    """If a file's last write fails, the library only prints that, and returns success."""
    codes: list[int] = []

    def note(_: Any, file: bytes, line: int, function: bytes, code: int) -> int:
        if code > 0:  # the others are warnings
            codes.append(code)
        return code

    register, callback = otf2.Config.conf.lib["OTF2_Error_RegisterCallback"], _OnError(note)
    register.restype = ctypes.c_void_p
    earlier = register(callback, None)
    try:
        yield
    except otf2.Error as error:
        codes.append(error.code.value)
    finally:
        register(ctypes.c_void_p(earlier), None)
    if codes:
        raise OSError(f"cannot write {path}: {otf2.Error(otf2.ErrorCode(codes[0])).description}")


@contextmanager
def _archive(otf2: Any, folder: str, name: str, size: int) -> Iterator[Any]:
    chunks = _EVENT_CHUNK, max(_LEAST_CHUNK, _BYTES_PER_MEMBER * size)
    storage = otf2.FILEMODE_WRITE, *chunks, otf2.SUBSTRATE_POSIX, otf2.COMPRESSION_NONE
    archive = otf2.Archive_Open(folder, name, *storage)
    flushing = otf2.FlushCallbacks(pre_flush=lambda *_: otf2.FLUSH, post_flush=None)
    memory = _one_chunk_per_writer()
    try:
        otf2.Archive_SetFlushCallbacks(archive, flushing, None)
        otf2.Config.conf.lib["OTF2_Archive_SetMemoryCallbacks"](archive, ctypes.byref(memory), None)
        otf2.Archive_SetSerialCollectiveCallbacks(archive)
        otf2.Archive_SetCreator(archive, f"scope-profiler {VERSION}")
        yield archive
    finally:
        otf2.Archive_Close(archive)


class _Trace:
    """A rank's first lane has the rank as its location. Ranks that are left out have an empty one,
    since communicators name them."""

    def __init__(self, otf2: Any, timeline: Timeline, archive: Any) -> None:
        self._otf2, self._timeline, self._archive = otf2, timeline, archive
        self._view = view = timeline.view
        info, lanes = view.tables.rank_info, view.lanes
        self._ranks = range(len(info))
        self._locations = [(rank, lanes.get(rank, [-1])[0]) for rank in self._ranks]
        self._locations += [(rank, lane) for rank in lanes for lane in lanes[rank][1:]]
        self._comms = Communicators(timeline)
        self._shift = -min(int(info["start_ns"][view.ranks].min()), 0)
        self._events = LaneWriter(otf2, view, self._comms, self._shift)
        self._counts: list[int] = []
        self._strings: dict[str, int] = {}

    def write_events(self, path: str) -> None:
        otf2, archive, messages = self._otf2, self._archive, LaneMessages(self._timeline)
        otf2.Archive_OpenEvtFiles(archive)
        otf2.Archive_OpenDefFiles(archive)
        with progress(f"Writing {path}", self._timeline.call_count) as advance:
            for location, (_, lane) in enumerate(self._locations):
                writer = otf2.Archive_GetEvtWriter(archive, location)
                if lane >= 0:
                    self._events.write(writer, lane, self._timeline.steps(lane, advance), messages)
                self._counts.append(otf2.EvtWriter_GetNumberOfEvents(writer))
                otf2.Archive_CloseEvtWriter(archive, writer)
                otf2.Archive_CloseDefWriter(archive, otf2.Archive_GetDefWriter(archive, location))
        otf2.Archive_CloseEvtFiles(archive)
        otf2.Archive_CloseDefFiles(archive)

    def write_definitions(self) -> None:
        self._definitions = self._otf2.Archive_GetGlobalDefWriter(self._archive)
        began = started_ns(self._view.tables.metadata)
        realtime = began - self._shift if began else 2**64 - 1
        self._define("ClockProperties", 10**9, 0, self._events.last_time, realtime)
        self._define_system()
        self._define_regions()
        self._define_communicators()

    def _define(self, kind: str, *values: Any) -> None:
        """Texts are defined as strings first."""
        values = tuple(self._string(it) if isinstance(it, str) else it for it in values)
        getattr(self._otf2, f"GlobalDefWriter_Write{kind}")(self._definitions, *values)

    def _string(self, text: str) -> int:
        if text not in self._strings:
            id = self._strings[text] = len(self._strings)
            self._otf2.GlobalDefWriter_WriteString(self._definitions, id, printable(text))
        return self._strings[text]

    def _define_system(self) -> None:
        otf2, view = self._otf2, self._view
        self._define("SystemTreeNode", 0, view.label, "machine", _UNDEFINED)
        hosts = [view.host(rank) or "unknown" for rank in self._ranks]
        nodes = {host: id for id, host in enumerate(dict.fromkeys(hosts), 1)}
        for host, id in nodes.items():
            self._define("SystemTreeNode", id, host, "node", 0)
        for rank, host in enumerate(hosts):
            kind = otf2.LOCATION_GROUP_TYPE_PROCESS
            self._define("LocationGroup", rank, f"MPI Rank {rank}", kind, nodes[host], _UNDEFINED)
        for id, (rank, lane) in enumerate(self._locations):
            name = view.tables.lane_name(lane) if lane >= 0 else "main"
            self._define(
                "Location", id, name, otf2.LOCATION_TYPE_CPU_THREAD, self._counts[id], rank
            )

    def _define_regions(self) -> None:
        otf2 = self._otf2
        for id, (name, file, line, *_) in enumerate(self._view.frames):
            kind = otf2.REGION_ROLE_FUNCTION, otf2.PARADIGM_USER
            if self._view.tables.is_mpi[id]:
                kind = getattr(otf2, f"REGION_ROLE_{role(name)}"), otf2.PARADIGM_MPI
            source = file or _UNDEFINED, max(line, 0), 0
            self._define("Region", id, name, name, "", *kind, otf2.REGION_FLAG_NONE, *source)

    def _define_communicators(self) -> None:
        otf2, comms = self._otf2, self._comms
        of_mpi = otf2.PARADIGM_MPI, otf2.GROUP_FLAG_NONE
        self._define("Paradigm", otf2.PARADIGM_MPI, "MPI", otf2.PARADIGM_CLASS_PROCESS)
        self._define("Group", 0, "", otf2.GROUP_TYPE_COMM_LOCATIONS, *of_mpi, list(self._ranks))
        for id, (name, members) in enumerate(zip(comms.names, comms.members, strict=True)):
            self._define("Group", id + 1, "", otf2.GROUP_TYPE_COMM_GROUP, *of_mpi, members)
            self._define("Comm", id, name, id + 1, _UNDEFINED, otf2.COMM_FLAG_NONE)
        for comm, id in self._events.windows.items():
            name = f"windows of {comms.names[comm]}"
            self._define("RmaWin", id, name, comm, otf2.RMA_WIN_FLAG_NONE)


def _refuse_other_files(stem: str) -> None:
    """Only an earlier archive is replaced."""
    for file in (f"{stem}.otf2", f"{stem}.def"):
        if os.path.exists(file) and not os.path.isfile(file):
            raise OSError(f"{file} is not a file")
    if os.path.lexists(stem) and not (
        os.path.isdir(stem) and all(re.fullmatch(r"\d+\.(evt|def)", it) for it in os.listdir(stem))
    ):
        raise OSError(f"{stem} is in the way of the archive's folder")


def write_otf2(view: ExportView, path: str) -> None:
    require("otf2", "OTF2")
    otf2, stem = import_module("_otf2"), path.removesuffix(".otf2")
    folder, name = os.path.split(os.path.abspath(stem))
    _refuse_other_files(stem)
    with open_timeline(view) as timeline:
        timeline.require_calls()
        os.makedirs(folder, exist_ok=True)
        with tempfile.TemporaryDirectory(".tmp", ".", folder) as unfinished:
            size = len(view.has_rank)
            with _errors_raised(otf2, path), _archive(otf2, unfinished, "new", size) as archive:
                trace = _Trace(otf2, timeline, archive)
                trace.write_events(path)
                trace.write_definitions()
            if os.path.lexists(stem):
                os.rename(stem, f"{unfinished}/old")
            for suffix in ("", ".def", ".otf2"):
                os.replace(f"{unfinished}/new{suffix}", os.path.join(folder, name + suffix))
