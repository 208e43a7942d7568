"""What `compare` takes from the samples of CPU time and memory, and how uncertain it is."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from ..base.filters import is_chosen
from ..format.tables import Rows
from ..model.stacks import Frame
from ..results.profile import ProfilingResults
from .line_matching import LineMatching
from .quantities import Quantity

if TYPE_CHECKING:
    from ..measurements.memory.data import Memory
    from ..measurements.memory.records import MemoryFigures

WHOLE_RUN = "(whole run)"
_LEAST_STRETCH = 64 << 10
_NEGLIGIBLE = 0.05  # of the least share that is shown


@dataclass(frozen=True)
class LineFilters:
    """`min_share` is in percent."""

    include: list[str] | None
    exclude: list[str] | None
    ranks: set[int] | None
    files: tuple[str, ...]
    exclude_files: tuple[str, ...]
    min_share: float

    @property
    def of_select(self) -> tuple[Any, ...]:
        return self.include, self.exclude, self.ranks, self.files, self.exclude_files


@dataclass
class Estimate:
    """Of a line or function, which has a `frame`, or of a region. The arrays are by rank."""

    frame: Frame | None
    values: Rows
    variances: Rows


@dataclass
class Estimates:
    """Of one metric in one run. `whole` is what shares are of. The arrays go by `ranks`."""

    ranks: list[int]
    whole: Rows
    is_summed: bool
    by_key: dict[Hashable, Estimate] = field(default_factory=dict)

    def add(self, key: Hashable, frame: Frame | None, values: Rows, variances: Rows) -> None:
        if (known := self.by_key.get(key)) is not None:
            frame, values, variances = (
                known.frame,
                values + known.values,
                variances + known.variances,
            )
        self.by_key[key] = Estimate(frame, values, variances)

    def value(self, key: Hashable, rank: int | None) -> tuple[float, float]:
        """With its variance; over all ranks for None. What has no sample is 0."""
        if (found := self.by_key.get(key)) is None:
            return 0.0, 0.0
        if rank is None and self.is_summed:
            return float(found.values.sum()), float(found.variances.sum())
        at = found.values.argmax() if rank is None else np.searchsorted(self.ranks, rank)
        return float(found.values[at]), float(found.variances[at])

    @property
    def total(self) -> float:
        return float(self.whole.sum() if self.is_summed else self.whole.max())


def _memory_variance(figures: MemoryFigures, metric: str, stretch: int) -> float:
    """Each stretch of small allocations is one draw. Large allocations count exactly."""
    value = getattr(figures, metric)
    if metric == "unfreed" or (metric == "peak" and 2 * figures.unfreed >= value > 0):
        variance = figures.unfreed_error**2 * value / max(figures.unfreed, 1)
    else:
        variance = value * max(stretch - figures.allocated / max(figures.allocations, 1), 0)
    return float(max(variance, min(value, _LEAST_STRETCH) ** 2))


class SampledRun:
    """One run of `side`, 0 or 1."""

    def __init__(
        self, results: ProfilingResults, side: int, matching: LineMatching, filters: LineFilters
    ) -> None:
        self._results, self._side, self._matching, self._filters = results, side, matching, filters
        self._least = filters.min_share * _NEGLIGIBLE

    def estimates(self, quantity: Quantity) -> Estimates | None:
        """None if the run did not measure it."""
        if quantity.source == "process":
            return self._peak_rss()
        if quantity.source == "samples":
            return self._times(quantity.subject)
        memory = self._results.memory.select(*self._filters.of_select)
        return self._sizes(memory, *quantity.name.split("_", 1)) if memory else None

    def _times(self, subject: str) -> Estimates | None:
        """n samples are uncertain by the root of n."""
        samples = self._results.samples.select(*self._filters.of_select)
        if not samples.ranks:
            return None
        found = Estimates(samples.ranks, np.array([samples.time]), is_summed=True)
        is_line = subject == "line"
        key = self._matching.line if is_line else self._matching.function
        for spot in (samples.lines if is_line else samples.functions)(None, self._least):
            times = np.array(list(spot.rank_times.values()))
            variances = times * spot.time / max(spot.samples, 1)
            found.add(key(self._side, spot.frame), spot.frame, times, variances)
        return found

    def _sizes(self, memory: Memory, subject: str, metric: str) -> Estimates:
        assert memory._file
        processes = memory.by_rank
        whole = np.array([process.peak for process in processes.values()])
        if metric == "allocated":
            whole = memory._file.rows["allocated_bytes"][memory._chosen].sum(keepdims=True)
        found = Estimates(memory.ranks, whole, is_summed=metric == "allocated")
        for use in (memory.lines if subject == "line" else memory.regions)(
            None, self._least, metric
        ):
            if use.frame or is_chosen(use.name, self._filters.include, self._filters.exclude):
                variances = [
                    _memory_variance(figures, metric, processes[rank].interval or 0)
                    for rank, figures in use.by_rank.items()
                ]
                key = self._matching.line(self._side, use.frame) if use.frame else use.name
                values = np.array(list(use.per_rank(metric).values()), float)
                found.add(key, use.frame, values, np.array(variances))
        return found

    def _peak_rss(self) -> Estimates | None:
        wanted = self._filters.ranks
        peaks = {r: peak for r, peak in peak_rss(self._results) if wanted is None or r in wanted}
        if not peaks:
            return None
        values = np.array(list(peaks.values()), float)
        found = Estimates(list(peaks), np.zeros(1), is_summed=False)
        found.add(WHOLE_RUN, None, values, np.zeros(len(values)))
        return found


def peak_rss(results: ProfilingResults) -> Iterator[tuple[int, int]]:
    """By rank, where it is known. Of a killed rank, only --memory tells."""
    for rank, info in enumerate(results.rank_info):
        process = results.memory.by_rank.get(rank)
        if (peak := max(info.get("peak_rss_bytes") or 0, (process and process.peak_rss) or 0)) > 0:
            yield rank, peak
