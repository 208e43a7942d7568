"""A run that has not become a profile yet, as the runtime's journal reader sees it."""

from __future__ import annotations

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from .. import _core

SUFFIX = ".journal"

# On a network file system the time goes into waiting for the server.
_READERS = 8
_RANKS_PER_BATCH = 256


class Frame(NamedTuple):
    """An open call. `calls` are the completed ones of its call path."""

    region: str
    tags: str
    since_ns: int
    calls: int


class Lane(NamedTuple):
    kind: str
    pid: int
    tid: int
    stack: list[Frame]


@dataclass
class Rank:
    """The fields of runtime/journal/rank.h, with only the lanes that are inside a region.

    `steps` counts the entries and exits of regions.
    """

    rank: int
    status: str
    running: bool
    may_change: bool
    damaged: bool
    lags: bool
    exit_status: int
    start_ns: int
    end_ns: int
    steps: int
    host: str
    job_id: str
    step_id: str
    job_name: str
    user: str
    lanes: list[Lane]


def profile_name(path: str) -> str:
    """A shell completes a profile's name to its folder of journals, if that is all there is."""
    folder = path.rstrip("/")
    return (
        folder.removesuffix(SUFFIX) if os.path.isdir(folder) and folder.endswith(SUFFIX) else path
    )


def run_folders(profile: str) -> list[os.DirEntry[str]]:
    """A hidden folder is no run, but what a kill has left of one that was being removed."""
    with suppress(FileNotFoundError, NotADirectoryError), os.scandir(profile + SUFFIX) as entries:
        return [entry for entry in entries if entry.is_dir() and not entry.name.startswith(".")]
    return []


class Run:
    """The run `run_id` of a profile, or its newest. Raises FileNotFoundError if there is none."""

    def __init__(self, profile: str, run_id: str | None = None) -> None:
        self.profile = profile
        absolute = profile if os.path.isabs(profile) else os.path.join(os.getcwd(), profile)
        try:
            opened = _core.open_journals(os.fsencode(absolute), os.fsencode(run_id or ""))
        except FileNotFoundError:
            if not run_id and not all(os.access(run, os.X_OK) for run in run_folders(profile)):
                raise PermissionError(f"only the job's owner can read {profile}{SUFFIX}") from None
            raise
        self._folder, self.id, self.job_key, self.rank_count = opened[:4]
        self.created_ns, self.label, self.journal_dir, self.local_folder = opened[4:8]
        self.copy_period_ms = opened[8]

    def exists(self) -> bool:
        try:
            return Run(self.profile, self.id).created_ns == self.created_ns
        except FileNotFoundError:
            return False

    @property
    def owner(self) -> int:
        """The user whose job it is."""
        return os.lstat(os.path.join(self.profile + SUFFIX, self.id)).st_uid

    def has_process(self, pid: int) -> bool:
        return any(Path(self.local_folder).glob(f"rank-*/{pid}-*{SUFFIX}"))

    def other_ids(self) -> list[str]:
        """Of the other runs that have journals for this profile."""
        return sorted(run.name for run in run_folders(self.profile) if run.name != self.id)

    def next_part(self) -> Run | None:
        """A job starts a new run with each session, and after each finalize()."""
        try:
            newest = Run(self.profile)
        except FileNotFoundError:
            return None
        return newest if newest.job_key == self.job_key and newest.id != self.id else None

    def read_ranks(self) -> list[Rank]:
        firsts = range(0, self.rank_count, _RANKS_PER_BATCH)
        if len(firsts) == 1:
            return self._read_batch(0)
        with ThreadPoolExecutor(_READERS) as pool:
            return [rank for batch in pool.map(self._read_batch, firsts) for rank in batch]

    def _read_batch(self, first: int) -> list[Rank]:
        numbers = range(first, min(first + _RANKS_PER_BATCH, self.rank_count))
        return [self._read_rank(number) for number in numbers]

    def _read_rank(self, number: int) -> Rank:
        fields = _core.read_rank(self._folder, number)
        fields["lanes"] = [
            Lane(kind, pid, tid, [Frame(*frame) for frame in stack])
            for kind, pid, tid, stack in fields["lanes"]
        ]
        return Rank(**fields)


def runs_in(folder: str) -> Iterator[Run]:
    """The newest run of each profile in a folder. Those that cannot be read are left out."""
    for name in os.listdir(folder):
        if name.endswith(SUFFIX):
            with suppress(OSError):
                yield Run(os.path.join("" if folder == "." else folder, name.removesuffix(SUFFIX)))
