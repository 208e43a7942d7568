"""Where the CPU time went, by the samples of --sample."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...format.tables import Rows, checked, damage_reported
from ...model.sampled_stacks import weighted_rows
from ...model.stacks import Frame, heaviest, line_key
from ...model.tree import Tree
from ...model.view import View
from ..charged import ChargedRows

_PARTS = ("python_ns", "native_ns", "system_ns")
_COLUMNS = ("rank", "lane", "path", "stack", "samples", *_PARTS)


@dataclass(frozen=True)
class HotSpot:
    """A line or a function. Times are CPU seconds, over all threads and ranks."""

    frame: Frame
    samples: int
    python_time: float
    native_time: float
    system_time: float
    share: float  # of the time of the chosen ranks and regions, from 0 to 1
    rank_times: dict[int, float]  # has each rank that was sampled
    regions: tuple[str, ...]  # the path that most of its time is in
    innermost: Frame  # where most of its time was spent, perhaps in a callee
    inclusive_time: float  # of a function, with what it called; else `time`

    @property
    def time(self) -> float:
        return self.python_time + self.native_time + self.system_time

    @property
    def mean_time(self) -> float:
        return self.time / len(self.rank_times)

    @property
    def min_time(self) -> float:
        return min(self.rank_times.values())

    @property
    def max_time(self) -> float:
        return self.rank_times[self.max_rank]

    @property
    def max_rank(self) -> int:
        return max(self.rank_times, key=self.rank_times.__getitem__)

    def to_dict(self) -> dict[str, Any]:
        """For JSON or a table."""
        times = ("time", "python_time", "native_time", "system_time", "inclusive_time")
        spread = ("min_time", "mean_time", "max_time", "max_rank")
        return {
            **vars(self.frame),
            "place": self.frame.place,
            **{name: getattr(self, name) for name in ("samples", "share", *times, *spread)},
            "regions": list(self.regions),
            "innermost_function": self.innermost.function,
        }


@dataclass(frozen=True)
class SampledStack:
    """One call stack of one thread, under one path of regions. Both are outermost first."""

    rank: int
    lane: int
    regions: tuple[str, ...]
    frames: tuple[Frame, ...]
    samples: int
    python_time: float
    native_time: float
    system_time: float

    @property
    def time(self) -> float:
        return self.python_time + self.native_time + self.system_time


def samples(view: View) -> Samples:
    """Those inside the view's regions, on its ranks."""
    rows = view.tree.measured(_read)
    return Samples(view, rows, np.unique(rows["rank"]).tolist()).select()


def _read(tree: Tree) -> Rows:
    rows = tree.tables.optional("samples", *_COLUMNS)
    with damage_reported(tree.tables.source.path):
        checked(rows, "samples", -1, stack=len(tree.stacks))
    timed: Rows = rows[_nanoseconds(rows) > 0]
    return timed


def _nanoseconds(rows: Rows) -> Rows:
    total: Rows = sum((rows[part].astype(float) for part in _PARTS), np.zeros(len(rows)))
    return total


def _function_key(frame: Frame) -> Hashable:
    return frame.module or frame.file, frame.function


class Samples(ChargedRows):
    """False if there are none. `rows` are those of /samples."""

    def __bool__(self) -> bool:
        return len(self.rows) > 0

    def __repr__(self) -> str:
        return f"<Samples: {self.count} of {self.time:.3g} CPU seconds, {len(self.ranks)} ranks>"

    @property
    def count(self) -> int:
        return int(self.rows["samples"].sum())

    @property
    def time(self) -> float:
        """CPU seconds, over all threads and ranks. The filters on files do not change it."""
        return float(_nanoseconds(self.rows).sum()) / 1e9

    def on_paths(self, paths: Collection[int]) -> Samples:
        """Those whose innermost region is one of these rows of /paths. -1 is outside all."""
        return replace(self, rows=self.rows[np.isin(self.rows["path"], list(paths))])

    def lines(self, top: int | None = None, threshold: float = 0.0) -> list[HotSpot]:
        """The lines that the time is charged to, hottest first, down to `threshold` percent."""
        if not self:
            return []
        return self._spots(self._frame_of, self._stacks.numbered(line_key), top, threshold)

    def functions(
        self, top: int | None = None, threshold: float = 0.0, inclusive: bool = False
    ) -> list[HotSpot]:
        """The functions by their own time, or with `inclusive` by that and their callees'."""
        if not self:
            return []
        groups = self._stacks.numbered(_function_key)
        allowed = self._allowed_frames()
        totals = self._inclusive_ns(groups, allowed)
        if any(self._files):
            frames = self._stacks.charged(self._files[0] or "", self._files[1])
        else:
            frames = self._stacks.innermost()
        return self._spots(frames, groups, top, threshold, totals, inclusive)

    def stacks(self) -> Iterator[SampledStack]:
        """Every row, in the order of ranks. Filters on files keep the stacks that pass them."""
        for rank, lane, regions, frames, count, *parts in self._walked("samples", *_PARTS):
            yield SampledStack(rank, lane, regions, frames, count, *(ns / 1e9 for ns in parts))

    def _allowed_frames(self) -> list[bool]:
        wanted, unwanted = self._files
        frames = self._stacks.frames
        return [(not wanted or f.is_in(wanted)) and not f.is_in(unwanted) for f in frames]

    def _inclusive_ns(self, groups: Rows, allowed: list[bool]) -> Rows:
        stacks, index = np.unique(self.rows["stack"], return_inverse=True)
        totals, group_of = [0.0] * len(groups), groups.tolist()
        weights = np.bincount(index, _nanoseconds(self.rows)).tolist()
        for stack, weight in zip(stacks.tolist(), weights, strict=True):
            for group in {group_of[f] for f in self._stacks.frame_ids(stack) if allowed[f]}:
                totals[group] += weight
        return np.array(totals)

    def _spots(
        self,
        frames: Rows,
        groups: Rows,
        top: int | None,
        threshold: float,
        inclusive_ns: Rows | None = None,
        by_inclusive: bool = False,
    ) -> list[HotSpot]:
        """`frames` has a frame for each stack, and `groups` a group for each frame."""
        rows = self._charged
        group_of_row = groups[frames[rows["stack"]]]
        own_ns = np.bincount(group_of_row, _nanoseconds(rows), len(groups))
        inclusive_ns = own_ns if inclusive_ns is None else inclusive_ns
        weights, total_ns = inclusive_ns if by_inclusive else own_ns, self.time * 1e9
        hottest = np.argsort(-weights, kind="stable")[:top]
        hottest = hottest[(weights[hottest] > 0) & (weights[hottest] >= total_ns * threshold / 100)]
        order = np.argsort(group_of_row, kind="stable")
        starts, ends = np.searchsorted(group_of_row[order], [hottest, hottest + 1])
        innermost = self._stacks.innermost()
        return [
            replace(
                self._spot(rows[order[start:end]], group, frames, innermost),
                share=float(weights[group] / total_ns),
                inclusive_time=float(inclusive_ns[group]) / 1e9,
            )
            for group, start, end in zip(hottest.tolist(), starts, ends, strict=True)
        ]

    def _spot(self, rows: Rows, group: int, frames: Rows, innermost: Rows) -> HotSpot:
        weights, known = _nanoseconds(rows), self._stacks.frames
        by_rank = np.bincount(rows["rank"], weights, self.ranks[-1] + 1)[self.ranks] / 1e9
        python, native, system = (float(rows[part].sum(dtype=float)) / 1e9 for part in _PARTS)
        frame = inner = known[group]
        regions: tuple[str, ...] = ()
        if len(rows):
            frame = known[heaviest(frames[rows["stack"]], weights)]
            inner = known[heaviest(innermost[rows["stack"]], weights)]
            regions = self._view.tables.path_names(heaviest(rows["path"], weights))
        count = int(rows["samples"].sum())
        rank_times = dict(zip(self.ranks, by_rank.tolist(), strict=True))
        return HotSpot(frame, count, python, native, system, 0.0, rank_times, regions, inner, 0.0)


def time_rows(found: Samples) -> Rows:
    """For a SampledTree."""
    rows = found._charged
    return weighted_rows(rows, _nanoseconds(rows), rows["samples"])
