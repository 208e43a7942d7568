"""By how much two runs of the same program may differ: the limits of `check`, if none is given."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from ..format.tables import ROOT_REGION, Tables
from ..results.profile import ProfilingResults
from .changes import Change
from .findings import SECOND
from .quantities import Quantity
from .regions import RegionStatistics, region_statistics
from .selection import Selection

USUAL_PCT = 15
_LEAST_SECONDS = 0.01
_LEAST_SHARE = 0.01  # of the run
_LEAST_BYTES = 1 << 20
_TIME_SLICES = 0.02  # seconds, which one preemption can take from any region
_LEAST_STARTUP, _MOST_STARTUP = 0.1, 1.0  # seconds by which start-up may vary

_SUMS = ("total", "exclusive", "gpu_total", "line_time", "function_time")
_TYPICAL_CALLS = ("avg", "min", "p50", "gpu_avg")


def _mean_seconds(runs: Sequence[Tables], column: str) -> float:
    """Of a column of /rank_info, over all ranks that have it."""
    infos = [run.rank_info for run in runs if column in (run.rank_info.dtype.names or ())]
    values = np.concatenate([np.zeros(0), *(info[column] for info in infos)])
    return float(values[values >= 0].mean()) / SECOND if (values >= 0).any() else 0.0


def _regions_with_mpi(tables: Tables) -> set[str]:
    paths = np.flatnonzero(tables.is_mpi[tables.paths["region"]])
    return {name for path in paths for name in tables.path_names(path)}


def _seconds_outside(rows: list[RegionStatistics]) -> float:
    """A rank's mean time outside all regions."""
    own = [(row.exclusive_seconds or 0) / row.ranks for row in rows if row.name == ROOT_REGION]
    return fmean(own) if own else 0.0


class Tolerance:
    """Times here are those of one rank."""

    def __init__(
        self, baseline: Sequence[ProfilingResults], candidate: Sequence[ProfilingResults]
    ) -> None:
        sides = [[Selection(run) for run in side] for side in (baseline, candidate)]
        old, new = ([selection.tables for selection in side] for side in sides)
        rows = [[row for it in side for row in region_statistics(it)] for side in sides]
        self._regions = {row.name: row for row in rows[0]}
        self._with_mpi = {name for tables in old + new for name in _regions_with_mpi(tables)}
        self._ranks = baseline[0].num_ranks
        startup = [_mean_seconds(side, "startup_ns") for side in (old, new)]
        wall = [fmean(max(run.total_time or 0, 0) for run in it) for it in (baseline, candidate)]
        waits = [_mean_seconds(side, "cpu_wait_ns") for side in (old, new)]
        self._run = max(wall[0] - startup[0], 0)
        self._load = min(waits[1] / max(wall[1] - startup[1], 1e-9), 1)
        self._further_wait = max(waits[1] - waits[0], 0)
        outside = [_seconds_outside(side) - it for side, it in zip(rows, startup, strict=True)]
        self._wait_outside = max(outside[1] - outside[0], 0)
        # In a program that marks its work, the time outside is mostly start-up, such as imports.
        is_marked = bool(self._regions.keys() - self._with_mpi - {ROOT_REGION})
        jitter = min(outside[0], _MOST_STARTUP) if is_marked else 0
        self._later_start = max(jitter, _LEAST_STARTUP) + max(startup[1] - startup[0], 0)
        self._least = max(_LEAST_SECONDS, _LEAST_SHARE * self._run) + min(waits[1], _TIME_SLICES)

    def _slack(self, region: str, seconds: float) -> float:
        """For a region that took so long in the baseline."""
        if region in self._with_mpi:  # it waits for whatever delays another rank
            seconds = max(seconds, self._run)
        # The time without a CPU may all have been in this region, or have moved there.
        further = self._further_wait - (0 if region == ROOT_REGION else self._wait_outside)
        without_cpu = max(further, self._load * seconds)
        slack = max(USUAL_PCT / 100 * seconds, self._least) + without_cpu
        return slack + (self._later_start if region == ROOT_REGION else 0)

    def is_exceeded(self, change: Change, metric: Quantity, ranks_compared: int) -> bool:
        """Of a change for the worse."""
        old, delta = abs(change.baseline or 0), abs(change.delta or 0)
        if change.size_pct <= USUAL_PCT:
            return False
        if metric.unit == "B":
            return delta > _LEAST_BYTES
        region = self._regions.get(change.region)
        ranks = min(region.ranks if region else self._ranks, ranks_compared)
        rank_seconds = (region.rank_mean_seconds if region else None) or 0
        if metric.name == "imbalance":
            return delta / 100 * rank_seconds > self._slack(change.region, rank_seconds)
        if metric.unit != "s":  # what is counted in a very short region is mostly chance
            return metric.name == "calls" or rank_seconds > self._least
        scale = 1 / ranks if metric.name in _SUMS else 1.0
        if region and metric.name in _TYPICAL_CALLS:
            scale = region.calls / region.ranks
        return delta * scale > self._slack(change.region, old * scale)
