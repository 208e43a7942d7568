"""A region of the results: on one rank, and over all of them. Durations are seconds."""

from __future__ import annotations

from ..base.filters import Ranks, as_ranks
from ..base.light import cached_property
from .measurements import MeasuredRegion
from .statistics import FROM_EVENTS, Summary, member

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Iterator
    from typing import Any

    from ..format.tables import Rows
    from ..model.totals import Totals
    from .call_paths import CallPath


def _time(region: MeasuredRegion) -> str:
    return "" if region.total_duration is None else f", {region.total_duration:.6g} s"


def _by_rank(name: str) -> Callable[[MPIRegion], dict[int, Any]]:
    """A method that gives this member of each rank's region."""
    return lambda region: {rank: getattr(part, name) for rank, part in region.regions.items()}


class Region(MeasuredRegion):
    """One region on one rank, over all of its threads and child processes.

    Arrays have one element for each of `durations`. What was not tracked is None.
    """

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

    def for_thread(self, thread_index: int) -> Region:
        """The calls on one thread, those in its tasks included."""
        if not self.has_thread_data:
            raise ValueError("this run has no thread indices; profile with track_threads=True")
        stats = self._stats[self._tree.lanes.thread_of[self._stats["lane"]] == thread_index]
        return Region(self._totals.alone(self._row, stats), 0, self.rank)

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

    def __len__(self) -> int:
        return self.num_calls

    def __repr__(self) -> str:
        return f"<Region {self.name!r} on rank {self.rank}: {self.num_calls} calls{_time(self)}>"

    def get_summary(self) -> dict[str, Any]:
        return Summary(self, {})

    def _table_row(self) -> dict[str, Any]:
        keys = (key for key in FROM_EVENTS if key.endswith("_duration"))
        return self._with_the_rest(Summary(self, {"name": self.name, "rank": self.rank}), keys)

    @property
    def start_times_ns(self) -> Rows:
        return self._events["start_ns"].copy()

    @property
    def durations_ns(self) -> Rows:
        return self._events["duration_ns"].copy()

    @property
    def end_times_ns(self) -> Rows:
        ends: Rows = self._events["start_ns"] + self._events["duration_ns"]
        return ends

    @property
    def start_times(self) -> Rows:
        return self.start_times_ns / 1e9

    @property
    def end_times(self) -> Rows:
        return self.end_times_ns / 1e9

    @property
    def call_paths(self) -> list[CallPath]:
        from .call_paths import call_paths

        return call_paths(self._tree, self._stats)

    @property
    def exclusive_durations_ns(self) -> Rows:
        return self._for_each_call(self._tree.exclusive_ns)

    inclusive_durations_ns = durations_ns

    @property
    def call_ids(self) -> Rows:
        """Each call's place among all calls of the rank, in the order of their start."""
        return self._tree.calls(self.rank).of(self._id, self._stats["lane"])

    @property
    def parent_ids(self) -> Rows:
        """The id of each call's caller, or -1."""
        parents: Rows = self._tree.calls(self.rank).parent[self.call_ids]
        return parents

    @property
    def event_metadata(self) -> tuple[dict[str, Any], ...]:
        """The metadata of each call."""
        return tuple(self._for_each_call(self._tree.annotations.of_calls).tolist())

    def _event_columns(self, origin: float) -> dict[str, Rows]:
        import numpy as np

        self._tree.tables.require_events()
        columns = {
            "call_index": np.arange(len(self._events)),
            "start": self.start_times - origin,
            "end": self.end_times - origin,
            "duration": self.durations,
        }
        return columns | self._measured_of_calls()

    def events(self, origin: float = 0.0) -> list[dict[str, Any]]:
        """One dict per call. `origin` is taken off its start and end."""
        columns = self._event_columns(origin)
        columns |= {"call_id": self.call_ids, "parent_id": self.parent_ids}
        tracked = {
            "thread": self.thread_ids,
            "task": self.task_ids,
            "await_duration": self.await_times,
        }
        columns |= {key: column for key, column in tracked.items() if column is not None}
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        events = [dict(zip(columns, row, strict=True)) for row in rows]
        for event, metadata in zip(events, self.event_metadata, strict=True):
            event |= {"metadata": metadata} if metadata else {}
        return events


class MPIRegion(MeasuredRegion):
    """One region over the ranks that entered it. Counts and totals are sums."""

    @cached_property
    def regions(self) -> dict[int, Region]:
        parts = self._totals.alone(self._row, self._stats).by_rank()
        return {rank: Region(parts, row, rank) for row, rank in enumerate(parts.chosen_ranks)}

    @property
    def ranks(self) -> list[int]:
        return list(self.regions)

    def __len__(self) -> int:
        return int(self._totals.ranks[self._row])

    def __iter__(self) -> Iterator[int]:
        return iter(self.regions)

    def __contains__(self, rank: object) -> bool:
        return rank in self.regions

    def __getitem__(self, rank: int) -> Region:
        if rank not in self.regions:
            raise KeyError(f"rank {rank!r} never entered the region {self.name!r}")
        return self.regions[rank]

    def __repr__(self) -> str:
        calls = f"{self.num_calls} calls on {len(self)} ranks"
        return f"<MPIRegion {self.name!r}: {calls}{_time(self)}>"

    def _parts(self, ranks: Collection[int] | None) -> list[Region]:
        return [part for rank, part in self.regions.items() if ranks is None or rank in ranks]

    def events(self, ranks: Ranks = None, origin: float = 0.0) -> list[dict[str, Any]]:
        """One dict per call, rank by rank."""
        return [
            {"name": self.name, "rank": part.rank} | event
            for part in self._parts(as_ranks(ranks))
            for event in part.events(origin)
        ]

    num_calls_per_rank, total_durations = _by_rank("num_calls"), _by_rank("total_duration")
    average_durations = _by_rank("average_duration")
    min_durations, max_durations = _by_rank("min_duration"), _by_rank("max_duration")
    rank_imbalance_pct = member("imbalance")

    @property
    def rank_imbalance(self) -> float | None:
        """The largest total of a rank over the mean; 0 with only one rank."""
        excess = self.rank_imbalance_pct
        return None if excess is None else 1 + excess / 100 if len(self) > 1 else 0.0

    def get_summary(self) -> dict[str, Any]:
        return Summary(self, {"name": self.name, "num_ranks": len(self)})

    def _summary_row(self) -> dict[str, Any]:
        row = self.get_summary()
        row["tags"] = self.tags
        row["rank_imbalance"] = self.rank_imbalance
        row["rank_imbalance_pct"] = row["imbalance"] = self.rank_imbalance_pct
        return row

    def _table_row(self) -> dict[str, Any]:
        return self._with_the_rest(self._summary_row(), FROM_EVENTS)
