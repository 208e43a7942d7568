"""The tables of --memory, checked and linked."""

from __future__ import annotations

import numpy as np

from ...format.tables import Rows, checked, damage_reported
from ...model.arrays import run_starts
from ...model.stacks import line_key
from ...model.tree import Tree
from . import sums as adding
from .records import ProcessMemory

_SIZES = ("allocated", "peak", "at_peak", "unfreed", "unfreed_error")
_COLUMNS = {
    "memory": (
        *("lane", "path", "stack", "allocations", *(f"{name}_bytes" for name in _SIZES)),
        *("growth_steps", "growth_start_ns", "growth_end_ns"),
    ),
    "memory_peaks": ("frame", "region", "peak_bytes"),
    "memory_timeline": ("at_ns", "rss_bytes", "live_bytes"),
}
_OF_PROCESS = (
    *("rank", "pid", "is_rank", "has_ended"),
    *("peak_bytes", "at_ns", "unfreed_bytes", "interval_bytes"),
)


class MemoryTables:
    """`rows` are those of /memory, and `peaks` those of /memory_peaks."""

    def __init__(self, tree: Tree) -> None:
        tables, stacks = tree.tables, tree.stacks
        self._tables = tables
        self._processes = processes = tables.optional("memory_processes", "process", *_OF_PROCESS)
        self.rows, self.peaks = self._read("memory"), self._read("memory_peaks")
        with damage_reported(tables.source.path):
            checked(self.rows, "memory", -1, stack=len(stacks))
        self.line_of_frame = stacks.numbered(line_key)
        # By stack. What Python allocates to import a module is meant to stay.
        self.may_leak = stacks.charged("<frozen importlib._bootstrap") < 0
        self.processes = self._with_timelines(self._read("memory_timeline"))
        spans = [p.times[[0, -1]] if len(p.times) else [0, p.peak_time] for p in self.processes]
        self.lives = adding.Lives(processes["rank"], *np.array(spans).reshape(-1, 2).T * 1e9)

    def _read(self, name: str) -> Rows:
        """A table, whose column `process` is made an index in `processes`."""
        rows = self._tables.optional(name, "rank", "process", *_COLUMNS[name])
        numbers = {key: at for at, key in enumerate(self._processes[["rank", "process"]].tolist())}
        starts = run_starts(rows["rank"], rows["process"])
        owners = [numbers.get(key, -1) for key in rows[["rank", "process"]][starts].tolist()]
        with damage_reported(self._tables.source.path):
            if len(self._processes) and name not in self._tables.sizes:
                raise ValueError(f"the table /{name} is missing")
            if -1 in owners:
                raise ValueError(f"/{name} has a process that /memory_processes lacks")
        rows["process"] = np.repeat(owners, np.diff(starts, append=len(rows)))
        return rows

    def _with_timelines(self, points: Rows) -> list[ProcessMemory]:
        points = points[np.argsort(points["process"], kind="stable")]
        ends = np.cumsum(np.bincount(points["process"], minlength=len(self._processes)))
        processes = []
        for own, row in zip(np.split(points, ends), self._processes, strict=False):
            rank, pid, is_rank, has_ended, peak, at_ns, unfreed, interval = (
                int(row[n]) for n in _OF_PROCESS
            )
            series = own["at_ns"] / 1e9, own["rss_bytes"], own["live_bytes"]
            flags = bool(is_rank), bool(has_ended)
            processes.append(
                ProcessMemory(
                    rank, pid, *flags, peak, at_ns / 1e9, unfreed, max(interval, 0) or None, *series
                )
            )
        return processes

    def regions_around(self, paths: Rows) -> tuple[Rows, Rows]:
        """Pairs of an index in `paths` and a region on that path, each once."""
        pairs, index = [np.zeros(0, "i8")], np.arange(len(paths), dtype="i8")
        while (is_left := paths >= 0).any():
            paths, index = paths[is_left], index[is_left]
            pairs.append(index << 32 | self._tables.paths["region"][paths])
            paths = self._tables.paths["parent"][paths]
        distinct = np.unique(np.concatenate(pairs))
        return distinct >> 32, distinct & 0xFFFFFFFF
