"""Who allocated memory and who held it, by the samples of --memory."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from ...format.tables import Rows
from ...model.sampled_stacks import weighted_rows
from ...model.stacks import heaviest
from ...model.view import View
from ..charged import ChargedRows
from . import sums as adding
from .records import MemoryFigures, MemoryStack, MemoryUse, ProcessMemory, checked_metric
from .tables import MemoryTables


class Memory(ChargedRows):
    """False if memory was not sampled. `rows` are those of /memory."""

    def __bool__(self) -> bool:
        return bool(self.ranks)

    def __repr__(self) -> str:
        return f"<Memory: {len(self._charged)} stacks, {len(self.ranks)} ranks>"

    @property
    def _file(self) -> MemoryTables:
        return self._view.tree.measured(MemoryTables)

    def of_process(self, process: ProcessMemory) -> Memory:
        """What one of `processes` allocated."""
        is_own = self.rows["process"] == self._file.processes.index(process)
        return replace(self, rows=self.rows[is_own], ranks=[process.rank])

    @property
    def processes(self) -> list[ProcessMemory]:
        """In the order of ranks, with their RSS over time. Only the filter on ranks applies."""
        ranks = set(self.ranks)
        return [p for p in self._file.processes if p.rank in ranks]

    @cached_property
    def by_rank(self) -> dict[int, ProcessMemory]:
        """Each rank's process with the highest peak."""
        highest = {p.rank: p for p in sorted(self.processes, key=lambda p: (p.peak, p.is_rank))}
        return dict(sorted(highest.items()))

    def lines(
        self, top: int | None = None, threshold: float = 0.0, sort: str = "peak"
    ) -> list[MemoryUse]:
        """The lines that memory is charged to, by the most that they have of `sort` on any rank.

        Those with less than `threshold` percent of the highest peak of a rank are left out; for
        `allocated`, of the most that a rank allocated.
        """
        checked_metric(sort)
        sums = adding.by_rank(self._line_sums)
        lines = self._file.line_of_frame[self._frames]
        return [
            self._line(np.flatnonzero(lines == own["group"][0]), own, sort)
            for own in self._largest(sums, top, threshold, sort)
        ]

    def leaks(self) -> list[MemoryUse]:
        """The lines with growth that was never freed and looks like a leak, the largest first."""
        return self.lines(sort="leaked")

    def regions(
        self, top: int | None = None, threshold: float = 0.0, sort: str = "peak"
    ) -> list[MemoryUse]:
        """Like lines(). A region has what was allocated while it was open, also in inner ones."""
        checked_metric(sort)
        sums = self._sums.copy()
        sums["leaked"] = sums["grown"] * self._is_in_leak()
        paths = adding.by_process(sums, self._charged["path"])
        index, regions = self._file.regions_around(paths["group"])
        sums = adding.by_process(paths[index], regions)
        adding.limit_peaks(sums, self._file.peaks, "region")
        return [
            MemoryUse(None, (self._view.names[own["group"][0]],), self._figures(own))
            for own in self._largest(adding.by_rank(sums), top, threshold, sort)
        ]

    def stacks(self) -> Iterator[MemoryStack]:
        """Every row, in the order of ranks. All but their `peak` can be added up in a process."""
        sizes = ("allocated_bytes", "allocations", "peak_bytes", "at_peak_bytes", "unfreed_bytes")
        return (MemoryStack(*row) for row in self._walked(*sizes))

    @cached_property
    def _frames(self) -> Rows:
        """For each charged row, its frame."""
        frames: Rows = self._frame_of[self._charged["stack"]]
        return frames

    @cached_property
    def _sums(self) -> Rows:
        return adding.as_sums(self._charged, self._file.may_leak[self._charged["stack"]])

    @cached_property
    def _line_sums(self) -> Rows:
        frames = adding.by_process(self._sums, self._frames)
        adding.limit_peaks(frames, self._file.peaks, "frame")
        sums = adding.by_process(frames, self._file.line_of_frame[frames["group"]])
        adding.mark_leaks(sums, self._file.lives, len(self.ranks))
        return sums

    def _is_in_leak(self) -> Rows:
        leaks = self._line_sums[self._line_sums["leaked"] > 0]
        keys = self._file.line_of_frame[self._frames] << 32 | self._sums["process"]
        return np.isin(keys, leaks["group"] << 32 | leaks["process"])

    def _largest(self, sums: Rows, top: int | None, threshold: float, sort: str) -> Iterable[Rows]:
        """The sums of each group that is to be shown."""
        if not len(sums):
            return []
        starts = np.unique(sums["group"], return_index=True)[1]
        most = np.maximum.reduceat(sums[sort], starts)
        whole = max(process.peak for process in self.by_rank.values())
        if sort == "allocated":
            whole = np.bincount(self._sums["rank"], self._sums["allocated"]).max()
        order = np.argsort(-most, kind="stable")[:top]
        order = order[(most[order] > 0) & (most[order] >= whole * threshold / 100)]
        ends = np.append(starts[1:], len(sums))
        return [sums[starts[at] : ends[at]] for at in order]

    def _line(self, chosen: Rows, sums: Rows, sort: str) -> MemoryUse:
        weights = self._sums["grown" if sort == "leaked" else sort][chosen]
        frame = self._stacks.frames[self._frames[chosen[weights.argmax()]]]
        regions = self._view.tables.path_names(heaviest(self._charged["path"][chosen], weights))
        return MemoryUse(frame, regions, self._figures(sums))

    def _figures(self, sums: Rows) -> dict[int, MemoryFigures]:
        figures = dict.fromkeys(self.ranks, MemoryFigures())
        sizes = ["allocated", "allocations", "peak", "at_peak", "unfreed"]
        columns = ["rank", "variance", "leaked", "steps", "growth_start", "growth_end", *sizes]
        for rank, variance, leaked, steps, start, end, *values in sums[columns].tolist():
            allocated, allocations, peak, at_peak, unfreed = map(round, values)
            growth = (round(steps), start / 1e9, end / 1e9) if steps else (None, None, None)
            error = round(variance**0.5)
            figures[rank] = MemoryFigures(
                allocated, allocations, peak, at_peak, unfreed, error, round(leaked), *growth
            )
        return figures


def memory(view: View) -> Memory:
    """What was allocated inside the view's regions, on its ranks."""
    file = view.tree.measured(MemoryTables)
    return Memory(view, file.rows, np.unique(file.lives.rank).tolist()).select()


def memory_rows(found: Memory, weight: str) -> Rows:
    """What is held is that of each rank's process with the most: they need not live together."""
    file, rows = found._file, found._charged
    if weight == "allocated":
        return weighted_rows(rows, rows["allocated_bytes"], rows["allocations"])
    held = [(p.peak if weight == "at_peak" else p.unfreed, p.is_rank) for p in file.processes]
    most = {file.processes[at].rank: at for at in sorted(range(len(held)), key=held.__getitem__)}
    rows = rows[np.isin(rows["process"], list(most.values()))]
    return weighted_rows(rows, rows[f"{weight}_bytes"], 0)
