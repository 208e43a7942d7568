"""The members of regions and of results that tell of what is measured besides regions' times.

Each imports its measurement when it is used, since that needs numpy.
"""

from __future__ import annotations

from ..base.light import cached_property
from ..base.optional import reading
from .statistics import Statistics, member

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from ..format.tables import Rows
    from ..measurements.counters.data import Counters
    from ..measurements.memory.data import Memory
    from ..measurements.samples.data import Samples
    from ..measurements.tables import ModuleTable
    from ..model.lanes import TaskInfo, ThreadInfo
    from ..model.view import View


class MeasuredRegion(Statistics):
    @property
    def traffic(self) -> dict[str, int]:
        """Totals such as `sent_bytes`, of this MPI call or of those inside this region."""
        from ..measurements.mpi.data import traffic

        return traffic(self._tree, self._stats)

    @property
    def num_gpu_calls(self) -> int:
        """How many of the calls have a GPU time."""
        from ..measurements.gpu.data import on_gpu

        return int(on_gpu(self._totals).calls[self._row])

    @property
    def has_gpu_timing(self) -> bool:
        return self.num_gpu_calls > 0

    gpu_total_duration, gpu_average_duration = member("gpu_total"), member("gpu_avg")

    @property
    def gpu_durations_ns(self) -> Rows | None:
        """One for each of `durations`, -1 where there is none. None without any GPU time."""
        from ..measurements.gpu.data import GpuTimes

        times = self._tree.measured(GpuTimes)
        return self._for_each_call(times.of_calls) if self.has_gpu_timing else None

    @property
    def gpu_durations(self) -> Rows | None:
        """Of the calls in the timeline that have one."""
        times = self.gpu_durations_ns
        return None if times is None else times[times >= 0] / 1e9

    def _measured_of_calls(self) -> dict[str, Rows]:
        import numpy as np

        times = self.gpu_durations_ns
        return {} if times is None else {"gpu_duration": np.where(times >= 0, times / 1e9, np.nan)}

    @property
    def _counters(self) -> Counters:
        from ..measurements.counters.data import Counters

        return self._tree.measured(Counters)

    @property
    def counters(self) -> dict[str, float]:
        """Inclusive raw counts by name, over the completed calls."""
        return self._counters.counts(self._outermost)

    @property
    def counter_scopes(self) -> dict[str, str]:
        """What each of `counters` covers: "thread", "rank" or "socket"."""
        from ..measurements.counters.data import widest

        sums = widest(self._counters.sums(self._outermost))
        return {name: scope for name, (_, scope) in sums.items()}

    @property
    def metrics(self) -> dict[str, float]:
        """The group's formulas on `counters`. Their `time` is the longest of a rank or thread."""
        return self._counters.metrics(self._outermost)

    def _with_the_rest(self, summary: dict[str, Any], keys: Iterable[str]) -> dict[str, Any]:
        row = dict(summary) | {key: summary[key] for key in keys}
        measured = self.counters | self.metrics
        return row | {name: value for name, value in measured.items() if name not in row}


class ResultsOfMeasurements:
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

    @cached_property
    def line_profile(self) -> dict[int, list[dict[str, Any]]]:
        """By rank, a dict for each function that was line-profiled in a region."""
        from ..measurements.lines.data import line_profile

        return line_profile(self.view)

    @cached_property
    def samples(self) -> Samples:
        """The hottest lines and functions, and whole stacks. It is false without --sample."""
        with reading():
            from ..measurements.samples.data import samples

        return samples(self.view)

    @cached_property
    def memory(self) -> Memory:
        """Allocations by line and region, and RSS over time. It is false without --memory."""
        with reading():
            from ..measurements.memory.data import memory

        return memory(self.view)

    @cached_property
    def tables(self) -> dict[str, ModuleTable]:
        """By name, the tables of the modules that have no members of their own here."""
        with reading():
            from ..measurements.tables import module_tables

        return module_tables(self.view)

    def _on_rank(self, rank: int | None) -> View:
        if rank is not None and rank not in range(count := len(self.view.has_rank)):
            raise KeyError(f"no rank {rank!r}; the profile has {count}")
        return self.view.select(ranks=rank)

    @property
    def gpu_devices(self) -> list[dict[str, Any]]:
        """For each rank and GPU that it used: its utilisation and memory. Unknown is None."""
        from ..measurements.gpu.data import devices

        return devices(self.view)

    def gpu_samples(self, rank: int | None = None) -> Rows:
        """Utilisation and memory over time, of one rank or of all, as a structured array."""
        from ..measurements.gpu.data import samples

        return samples(self._on_rank(rank))

    def messages(self, rank: int | None = None) -> Rows:
        """The MPI messages of one rank or of all, as a structured array. They are timeline."""
        from ..measurements.mpi.data import messages

        return messages(self._on_rank(rank), rank)

    def path_names(self, path: int) -> tuple[str, ...]:
        """The regions of a message's `path` or `end_path`, from the outermost to the MPI call."""
        if not 0 <= path < len(self.view.tables.paths):
            raise KeyError(f"no path {path!r}")
        return self.view.tables.path_names(path)

    def communicators(self) -> list[dict[str, Any]]:
        """By a message's `communicator`: its name, size and world ranks."""
        from ..measurements.mpi.data import communicators

        return communicators(self.view.tables)

    def message_matrix(self) -> dict[tuple[int, int], tuple[int, int]]:
        """(messages, bytes) of point-to-point sends, for each (sender, receiver) that has any."""
        from ..measurements.mpi.data import matrix

        return matrix(self.view)

    def message_sizes(self, rank: int | None = None) -> dict[tuple[int, int], int]:
        """The number of point-to-point sends for each range of (least, most) bytes."""
        from ..measurements.mpi.data import sizes

        return sizes(self._on_rank(rank))
