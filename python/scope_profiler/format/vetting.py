"""Tries an HDF5 file in a child process, before this one trusts the library with it.

Rows of numbers cannot mislead HDF5. Its own structures can, and so can strings, which are
references to a heap that has no checksum. The child goes through those, so the cost does not grow
with the timeline.
"""

from __future__ import annotations

import resource
import sys
from contextlib import suppress

import h5py

from ..base.errors import CorruptProfileError
from ..base.snapshots import Source
from .isolation import allow_time_for, read_each
from .tables import damage_reported, plain

_MOST_CHUNKS = 2048  # HDF5 looks each one up from the start
_SPARE_MEMORY = 1 << 28
_MEMORY_PER_BYTE = 64


def vet(source: Source) -> None:
    """Raises CorruptProfileError. Where no child can or may be started, the file is trusted."""
    if "mpi4py.MPI" in sys.modules:  # some networks' drivers do not survive a fork
        return
    try:
        (outcome,) = read_each(lambda _: _walk_file(source), [source.path])
    except OSError:
        return
    if isinstance(outcome, CorruptProfileError):
        raise outcome


def _limit_memory(size: int) -> None:
    """A damaged length can ask for gigabytes."""
    with suppress(OSError, ValueError), open("/proc/self/statm") as statm:
        used = int(statm.read().split()[0]) * resource.getpagesize()
        limit = used + _SPARE_MEMORY + _MEMORY_PER_BYTE * size
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))


def _walk_file(source: Source) -> None:
    allow_time_for(0)
    with source.open() as file:
        size = file.seek(0, 2)
        _limit_memory(size)
        with damage_reported(source.path), h5py.File(file) as h5:
            is_ours = plain(h5.attrs.get("format")) == "scope-profiler"
            _walk(h5, size, "ranks" if is_ours else None)


def _walk(item: h5py.HLObject, size: int, unread: str | None = None) -> None:
    """`size` is that of the file. `unread` is a member whose contents the reader never needs."""
    allow_time_for(0)
    dict(item.attrs)
    if isinstance(item, h5py.Group):
        for name in item:
            member = item[name]
            if name != unread:
                _walk(member, size)
    elif isinstance(item, h5py.Dataset):
        stored = item.id.get_storage_size()  # goes through the index of chunks
        if stored > size:
            raise ValueError(f"{item.name} is larger than the file")
        if item.dtype.hasobject:
            allow_time_for(stored)
            item[()]
        elif item.compression == "gzip" and hasattr(item.id, "get_chunk_info"):
            _check_chunks(item)


def _check_chunks(table: h5py.Dataset) -> None:
    """HDF5 reads past the end of a compressed chunk that is marked as plain."""
    for number in range(min(table.id.get_num_chunks(), _MOST_CHUNKS)):
        allow_time_for(0)
        if table.id.get_chunk_info(number).filter_mask:
            raise ValueError(f"a chunk of {table.name} is marked as not compressed")
