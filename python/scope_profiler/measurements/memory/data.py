"""Who allocated memory and who held it, by the samples of --memory."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...base.filters import Patterns, Ranks
from ...format.tables import Rows
from ...model.sampled_stacks import weighted_rows
from ...model.stacks import FileFilters, heaviest, narrowed
from ...model.view import View
from . import sums as adding
from .records import MemoryFigures, MemoryStack, MemoryUse, ProcessMemory, checked_metric
from .tables import MemoryTables


@dataclass(frozen=True, eq=False, repr=False)
class Memory:
    """False if memory was not sampled. `ranks` are those that count."""

    _view: View
    _file: MemoryTables
    _chosen: Rows  # rows of /memory
    ranks: list[int]
    _files: FileFilters = ((), ())

    def __bool__(self) -> bool:
        return bool(self.ranks)

    def __repr__(self) -> str:
        return f"<Memory: {len(self._chosen)} stacks, {len(self.ranks)} ranks>"

    def select(
        self,
        include: Patterns = None,
        exclude: Patterns = None,
        ranks: Ranks = None,
        files: Patterns = None,
        exclude_files: Patterns = None,
    ) -> Memory:
        """What was allocated inside a region that `include` matches, and none that `exclude` does.

        `files` and `exclude_files` are parts of paths, or globs. Memory goes to the innermost frame
        that they allow.
        """
        view, file = self._view.select(include, exclude, ranks), self._file
        rows, filters = file.rows[self._chosen], narrowed(self._files, files, exclude_files)
        chosen = self._chosen[view.is_inside[rows["path"]] & view.has_rank[rows["rank"]]]
        if any(filters):
            chosen = chosen[file.stacks.charged(*filters)[file.rows["stack"][chosen]] >= 0]
        return Memory(view, file, chosen, [r for r in self.ranks if view.has_rank[r]], filters)

    def of_process(self, process: ProcessMemory) -> Memory:
        """What one of `processes` allocated."""
        is_own = self._file.sums["process"][self._chosen] == self._file.processes.index(process)
        return replace(self, _chosen=self._chosen[is_own], ranks=[process.rank])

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
            self._line(self._chosen[lines == own["group"][0]], own, sort)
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
        file = self._file
        sums = file.sums[self._chosen]
        sums["leaked"] = sums["grown"] * self._is_in_leak()
        paths = adding.by_process(sums, file.rows["path"][self._chosen])
        index, regions = file.regions_around(paths["group"])
        sums = adding.by_process(paths[index], regions)
        file.limit_peaks(sums, "region")
        return [
            MemoryUse(None, (file.tables.names[own["group"][0]],), self._figures(own))
            for own in self._largest(adding.by_rank(sums), top, threshold, sort)
        ]

    def stacks(self) -> Iterator[MemoryStack]:
        """Every row, in the order of ranks. All but their `peak` can be added up in a process."""
        file = self._file
        sizes = ("allocated_bytes", "allocations", "peak_bytes", "at_peak_bytes", "unfreed_bytes")
        rows = file.rows[self._chosen][["rank", "lane", "path", "stack", *sizes]]
        names = {path: file.tables.path_names(path) for path in np.unique(rows["path"]).tolist()}
        walks = {stack: file.stacks.walk(stack) for stack in np.unique(rows["stack"]).tolist()}
        for rank, lane, path, stack, *figures in rows.tolist():
            yield MemoryStack(rank, lane, names[path], walks[stack], *figures)

    @cached_property
    def _frames(self) -> Rows:
        """The frame that each chosen row is charged to."""
        stacks = self._file.rows["stack"][self._chosen]
        frames: Rows = self._file.stacks.charged(*self._files)[stacks]
        return frames

    @cached_property
    def _line_sums(self) -> Rows:
        frames = adding.by_process(self._file.sums[self._chosen], self._frames)
        self._file.limit_peaks(frames, "frame")
        sums = adding.by_process(frames, self._file.line_of_frame[frames["group"]])
        adding.mark_leaks(sums, self._file.lives, len(self.ranks))
        return sums

    def _is_in_leak(self) -> Rows:
        leaks = self._line_sums[self._line_sums["leaked"] > 0]
        lines, processes = self._file.line_of_frame[self._frames], self._file.sums["process"]
        return np.isin(
            lines << 32 | processes[self._chosen], leaks["group"] << 32 | leaks["process"]
        )

    def _largest(self, sums: Rows, top: int | None, threshold: float, sort: str) -> Iterable[Rows]:
        """The sums of each group that is to be shown."""
        if not len(sums):
            return []
        starts = np.unique(sums["group"], return_index=True)[1]
        most = np.maximum.reduceat(sums[sort], starts)
        whole = max(process.peak for process in self.by_rank.values())
        if sort == "allocated":
            rows = self._file.sums[self._chosen]
            whole = np.bincount(rows["rank"], rows["allocated"]).max()
        order = np.argsort(-most, kind="stable")[:top]
        order = order[(most[order] > 0) & (most[order] >= whole * threshold / 100)]
        ends = np.append(starts[1:], len(sums))
        return [sums[starts[at] : ends[at]] for at in order]

    def _line(self, chosen: Rows, sums: Rows, sort: str) -> MemoryUse:
        weights = self._file.sums["grown" if sort == "leaked" else sort][chosen]
        largest = self._file.rows[chosen[weights.argmax()]]
        frame = self._file.stacks.frames[self._file.stacks.charged(*self._files)[largest["stack"]]]
        regions = self._file.tables.path_names(heaviest(self._file.rows["path"][chosen], weights))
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
    ranks = np.unique(file.lives.rank).tolist()
    return Memory(view, file, np.arange(len(file.rows)), ranks).select()


def memory_rows(found: Memory, weight: str) -> Rows:
    """What is held is that of each rank's process with the most: they need not live together."""
    file, rows = found._file, found._file.rows[found._chosen]
    if weight == "allocated":
        return weighted_rows(rows, rows["allocated_bytes"], rows["allocations"])
    held = [(p.peak if weight == "at_peak" else p.unfreed, p.is_rank) for p in file.processes]
    most = {file.processes[at].rank: at for at in sorted(range(len(held)), key=held.__getitem__)}
    rows = rows[np.isin(file.sums["process"][found._chosen], list(most.values()))]
    return weighted_rows(rows, rows[f"{weight}_bytes"], 0)
