"""The members of results and regions that tell of threads and tasks."""

from __future__ import annotations

from .measurements import MeasuredRegion

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, TypeVar

    from ..format.tables import Rows
    from ..model.lanes import TaskInfo, ThreadInfo
    from ..model.totals import Totals
    from ..model.view import View

    Self = TypeVar("Self", bound="RegionOfLanes")


class ResultsOfLanes:
    view: View

    @property
    def threads(self) -> dict[int, list[ThreadInfo]]:
        """By rank. Empty without track_threads."""
        return self.view.tree.lanes.threads

    @property
    def tasks(self) -> dict[int, list[TaskInfo]]:
        """By rank. Empty without track_async."""
        return self.view.tree.lanes.tasks

    def thread_summary(self, rank: int = 0) -> list[dict[str, Any]]:
        """For each thread: its times, and the calls on it and in its tasks."""
        return self.view.tree.lanes.thread_summary(rank, self.view.select(ranks=rank).stats)

    def lane_label(self, lane: int, rank: int = 0) -> str:
        """The name of a call's `lane`: a task's index, or -2 less a thread's index."""
        return self.view.tree.lanes.label(lane, rank)


class RegionOfLanes(MeasuredRegion):
    """Arrays have one element for each of `durations`. What was not tracked is None."""

    def __init__(self, totals: Totals, row: int, rank: int) -> None:
        super().__init__(totals, row)
        self.rank = rank

    @property
    def has_thread_data(self) -> bool:
        return self.rank in self._tree.lanes.threads

    @property
    def thread_ids(self) -> Rows | None:
        """Indices in the results' `threads[rank]`."""
        return self._tree.lanes.thread_of[self._lanes] if self.has_thread_data else None

    @property
    def task_ids(self) -> Rows | None:
        """Indices in the results' `tasks[rank]`; -1 outside a task that is listed there."""
        lanes = self._tree.lanes
        return lanes.task_of[self._lanes] if self.rank in lanes.tasks else None

    @property
    def threads(self) -> list[int]:
        """The indices of the threads that entered the region."""
        return sorted(set(self._tree.lanes.thread_of[self._stats["lane"]].tolist()) - {-1})

    def for_thread(self: Self, thread_index: int) -> Self:
        """The calls on one thread, those in its tasks included."""
        if not self.has_thread_data:
            raise ValueError("this run has no thread indices; profile with track_threads=True")
        stats = self._stats[self._tree.lanes.thread_of[self._stats["lane"]] == thread_index]
        return type(self)(self._totals.alone(self._row, stats), 0, self.rank)

    @property
    def await_times_ns(self) -> Rows | None:
        lanes = self._tree.lanes
        is_known = lanes.knows_awaits(self.rank, self._stats)
        return self._for_each_call(lanes.await_ns) if is_known else None

    @property
    def await_times(self) -> Rows | None:
        """How long each call was suspended. It ran for the rest of its duration."""
        ns = self.await_times_ns
        return None if ns is None else ns / 1e9

    @property
    def total_await_duration(self) -> float | None:
        """The part of `total_duration` that was spent suspended. Needs no timeline."""
        from ..model.lanes import awaited_ns

        if not self._tree.lanes.knows_awaits(self.rank, self._stats):
            return None
        return (
            int(awaited_ns(self._tree.tables, self._outermost, self._tree.stats_with_awaits).sum())
            / 1e9
        )
