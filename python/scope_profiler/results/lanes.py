"""The members of results and regions that tell of threads and tasks."""

from __future__ import annotations

from ..base.light import cached_property

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar

    from ..format.tables import Rows
    from ..model.lanes import TaskInfo, ThreadInfo
    from ..model.tree import Tree

    Self = TypeVar("Self", bound="RegionOfLanes")


class ResultsOfLanes:
    @property
    def _tree(self) -> Tree | None:
        raise NotImplementedError

    @property
    def threads(self) -> dict[int, list[ThreadInfo]]:
        """By rank. Empty without track_threads."""
        return self._tree.lanes.threads if self._tree else {}

    @property
    def tasks(self) -> dict[int, list[TaskInfo]]:
        """By rank. Empty without track_async."""
        return self._tree.lanes.tasks if self._tree else {}

    def thread_summary(self, rank: int = 0) -> list[dict[str, Any]]:
        """For each thread: its times, and the calls on it and in its tasks."""
        return self._tree.lanes.thread_summary(rank) if self._tree else []

    def lane_label(self, lane: int, rank: int = 0) -> str:
        """The name of a call's `lane`: a task's index, or -2 less a thread's index."""
        return self._tree.lanes.label(lane, rank) if self._tree else "unknown lane"


class RegionOfLanes:
    """Arrays have one element for each of `durations`. What was not tracked is None."""

    _tree: Tree
    _stats: Rows
    _outermost: Rows

    @property
    def has_thread_data(self) -> bool:
        return int(self._stats["rank"][0]) in self._tree.lanes.threads

    def _for_each_call(self, values: Callable[[int, Rows], Rows]) -> Rows:
        import numpy as np

        tables = self._tree.tables
        places = self._stats[["lane", "path"]].tolist()
        pieces = [values(lane, tables.events(lane, path)) for lane, path in places]
        ordered: Rows = np.concatenate(pieces)[self._tree._gather(self._stats)[1]]
        return ordered

    @cached_property
    def _lanes(self) -> Rows:
        import numpy as np

        return self._for_each_call(lambda lane, calls: np.full(len(calls), lane))

    @property
    def thread_ids(self) -> Rows | None:
        """Indices in the results' `threads[rank]`."""
        return self._tree.lanes.thread_of[self._lanes] if self.has_thread_data else None

    @property
    def task_ids(self) -> Rows | None:
        """Indices in the results' `tasks[rank]`; -1 outside a task that is listed there."""
        lanes = self._tree.lanes
        return lanes.task_of[self._lanes] if int(self._stats["rank"][0]) in lanes.tasks else None

    @property
    def threads(self) -> list[int]:
        """The indices of the threads that entered the region."""
        return sorted(set(self._tree.lanes.thread_of[self._stats["lane"]].tolist()) - {-1})

    def for_thread(self: Self, thread_index: int) -> Self:
        """The calls on one thread, those in its tasks included."""
        if not self.has_thread_data:
            raise ValueError("this run has no thread indices; profile with track_threads=True")
        stats = self._stats[self._tree.lanes.thread_of[self._stats["lane"]] == thread_index]
        if not len(stats):  # a region has at least one row
            stats = self._stats[:1].copy()
            for column in ("calls", "open_calls", "total_ns", "self_ns", "min_ns", "max_ns"):
                stats[column] = 0
        return type(self)(self._tree, stats)  # type: ignore[call-arg]

    @property
    def await_times_ns(self) -> Rows | None:
        lanes = self._tree.lanes
        return self._for_each_call(lanes.await_ns) if lanes.knows_awaits(self._stats) else None

    @property
    def await_times(self) -> Rows | None:
        """How long each call was suspended. It ran for the rest of its duration."""
        ns = self.await_times_ns
        return None if ns is None else ns / 1e9

    @property
    def total_await_duration(self) -> float | None:
        """The part of `total_duration` that was spent suspended. Needs no timeline."""
        from ..model.lanes import awaited_ns

        if not self._tree.lanes.knows_awaits(self._stats):
            return None
        return int(awaited_ns(self._tree.tables, self._outermost).sum()) / 1e9
