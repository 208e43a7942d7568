"""What `history` says of each profile in a folder."""

from __future__ import annotations

import os
import pwd
import re
import zlib
from dataclasses import dataclass, field

from ..base.snapshots import Snapshot
from ..format.formats import without_calls
from ..format.journals import SUFFIX, Run
from ..format.tables import CONVERTED, read_header, started_ns
from ..measurements import QUANTITIES
from ..model.endings import run_state
from ..results.profile import ProfilingResults

_SUFFIXES = (".h5", ".hdf5")
_SIGNATURE = re.compile(rb'\x89HDF\r\n\x1a\n|\s*{\s*"format":\s*"scope-profiler(-profile)?"')
_GZIP_BITS = 16 + zlib.MAX_WBITS


@dataclass
class RegionTimes:
    """A region's inclusive time, over the ranks that entered it."""

    calls: int
    ranks: int
    mean_seconds: float
    max_seconds: float
    slowest_rank: int


@dataclass
class Record:
    file: str
    start_time_ns: int
    ranks: int
    wall_seconds: float | None
    status: str
    run_id: str | None
    job_id: str | None
    step_id: str | None
    job_name: str | None
    label: str | None
    user: str | None
    region: RegionTimes | None = field(default=None, init=False)


def survey(folder: str) -> tuple[list[str], list[str]]:
    """The paths that should be profiles, now or once they are merged, and the other files."""
    profiles, others = set(), []
    with os.scandir(folder) as entries:
        for entry in entries:
            path = entry.name if folder == "." else entry.path
            if entry.name.startswith(".") or entry.name.endswith((".tmp", ".out", ".err")):
                continue
            if not os.path.isdir(path):
                if entry.name.lower().endswith(_SUFFIXES) or _begins_as_profile(path):
                    profiles.add(path)
                else:
                    others.append(path)
            elif entry.name.endswith(SUFFIX):
                profiles.add(path.removesuffix(SUFFIX))
    return sorted(profiles), sorted(others)


def _begins_as_profile(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    try:
        with open(path, "rb", buffering=0) as file:
            start = file.read(4096)
        if path.lower().endswith(".gz"):
            start = zlib.decompressobj(_GZIP_BITS).decompress(start, 4096)
    except (OSError, zlib.error):
        return False
    return bool(_SIGNATURE.match(start))


def running_job(path: str) -> Record | None:
    """The job that is known to be recording for this profile, or has nothing to merge here."""
    try:
        run = Run(path)
    except OSError:
        return None
    ranks = run.read_ranks()
    rank = next((rank for rank in ranks if rank.running), None)
    is_unseen = all(rank.status == "missing" and rank.may_change for rank in ranks)
    if not rank and (not is_unseen or os.path.exists(path)):
        return None
    rank, status = (rank, "running") if rank else (ranks[0], "unseen")
    texts = run.id, rank.job_id, rank.step_id, rank.job_name, run.label, _user_name(rank.user)
    return Record(path, run.created_ns, run.rank_count, None, status, *(t or None for t in texts))


def _user_name(user: str) -> str:
    """A journal has the user's id."""
    try:
        return pwd.getpwuid(int(user)).pw_name
    except (KeyError, ValueError, OverflowError):
        return user


def read_record(file: Snapshot) -> Record:
    path = file.path
    texts = ("run_id", "job_id", "step_id", "job_name", "label", "user")
    keys = [*texts, "start_time_ns", "wall_time_ns", "timestamp", CONVERTED]
    metadata, ranks = read_header(without_calls(file), keys)
    start_ns = started_ns(metadata)
    if start_ns is None and CONVERTED in metadata:
        start_ns = os.stat(path).st_mtime_ns
    wall_ns = metadata.get("wall_time_ns")
    return Record(
        file=path,
        **{name: str(metadata[name]) if name in metadata else None for name in texts},
        start_time_ns=_nanoseconds(start_ns),
        ranks=len(ranks),
        wall_seconds=None if wall_ns is None else _nanoseconds(wall_ns) / 1e9,
        status=run_state(ranks),
    )


def read_region(file: Snapshot, name: str) -> tuple[RegionTimes | None, list[str]]:
    """Also returns the names of all regions."""
    view = ProfilingResults([without_calls(file)], file.path).view
    regions, keys = view.regions, ("calls", "ranks", "rank_mean", "rank_max", "slowest_rank")
    values = [QUANTITIES[key].at(regions, regions.index(name)) for key in keys if view.has(name)]
    return RegionTimes(*values) if values and None not in values else None, regions.names


def _nanoseconds(value: object) -> int:
    if not isinstance(value, int) or value < 0:
        raise ValueError(f"{value!r} is not a time")
    return value
