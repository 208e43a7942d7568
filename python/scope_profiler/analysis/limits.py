"""How much worse a region may be before `check` fails, if the user gives no limit.

One run on each side has no noise band, so the limits allow for what equal runs differ by:

- USUAL_PCT, in any metric. A region with MPI calls inside gets that of the whole run, since it
  waits for whatever delays another rank.
- A least time or size. The counters of a shorter region are not judged.
- The time that the candidate's ranks waited for a CPU, as far as it can have been in the region.
- For the root region, a longer MPI_Init and the variation of start-up.
"""

from __future__ import annotations

from statistics import fmean

import numpy as np

from ..format.tables import ROOT_REGION
from ..model.arrays import optional_column
from ..model.findings import SECOND
from ..model.quantities import Quantity
from ..model.view import View
from .changes import Change

USUAL_PCT = 15
_LEAST_SECONDS = 0.01
_LEAST_SHARE = 0.01  # of the run
_LEAST_BYTES = 1 << 20
_TIME_SLICES = 0.02  # seconds, which one preemption can take from any region
_LEAST_STARTUP, _MOST_STARTUP = 0.1, 1.0  # seconds by which start-up may vary
_TYPICAL_CALLS = ("mean", "min", "p50")  # folds of calls that tell of all of them


def _mean_seconds(side: list[View], column: str) -> float:
    """Of a column of /rank_info, over all ranks that have it."""
    values = np.concatenate([optional_column(view.tables.rank_info, column) for view in side])
    return float(values[values >= 0].mean()) / SECOND if (values >= 0).any() else 0.0


def _regions_with_mpi(view: View) -> set[str]:
    paths = np.flatnonzero(view.tables.is_mpi[view.region_of])
    return {name for path in paths for name in view.tables.path_names(path)}


def _seconds_outside(side: list[View]) -> float:
    """A rank's mean time outside all regions."""
    roots = [(it.regions, it.regions.index(ROOT_REGION)) for it in side if it.has(ROOT_REGION)]
    own = [np.nan_to_num(regions.exclusive[root]) / regions.ranks[root] for regions, root in roots]
    return fmean(own) if own else 0.0


class DefaultLimits:
    """The views are of whole runs. Times here are those of one rank."""

    def __init__(self, baseline: list[View], candidate: list[View]) -> None:
        sides = baseline, candidate
        self._regions = {name: view.regions for view in baseline for name in view.regions.names}
        self._with_mpi = {name for view in baseline + candidate for name in _regions_with_mpi(view)}
        self._ranks = len(baseline[0].ranks)
        startup = [_mean_seconds(side, "startup_ns") for side in sides]
        wall = [fmean(max(view.wall_seconds or 0, 0) for view in side) for side in sides]
        waits = [_mean_seconds(side, "cpu_wait_ns") for side in sides]
        self._run = max(wall[0] - startup[0], 0)
        self._load = min(waits[1] / max(wall[1] - startup[1], 1e-9), 1)
        self._further_wait = max(waits[1] - waits[0], 0)
        outside = [_seconds_outside(side) - it for side, it in zip(sides, startup, strict=True)]
        self._wait_outside = max(outside[1] - outside[0], 0)
        # In a program that marks its work, the time outside is mostly start-up, such as imports.
        is_marked = bool(self._regions.keys() - self._with_mpi - {ROOT_REGION})
        jitter = min(outside[0], _MOST_STARTUP) if is_marked else 0
        self._later_start = max(jitter, _LEAST_STARTUP) + max(startup[1] - startup[0], 0)
        self._least = max(_LEAST_SECONDS, _LEAST_SHARE * self._run) + min(waits[1], _TIME_SLICES)

    def _slack(self, region: str, seconds: float) -> float:
        """For a region that took so long in the baseline."""
        if region in self._with_mpi:
            seconds = max(seconds, self._run)
        # The time without a CPU may all have been in this region, or have moved there.
        further = self._further_wait - (0 if region == ROOT_REGION else self._wait_outside)
        without_cpu = max(further, self._load * seconds)
        slack = max(USUAL_PCT / 100 * seconds, self._least) + without_cpu
        return slack + (self._later_start if region == ROOT_REGION else 0)

    def are_exceeded(self, change: Change, metric: Quantity, ranks_compared: int) -> bool:
        """Of a change for the worse."""
        old, delta = abs(change.baseline or 0), abs(change.delta or 0)
        if not change.exceeds(USUAL_PCT):
            return False
        if metric.unit == "B":
            return delta > _LEAST_BYTES
        ranks, calls, rank_seconds = self._ranks, self._ranks, 0.0
        if regions := self._regions.get(change.region):
            row = regions.index(change.region)
            ranks, calls = int(regions.ranks[row]), int(regions.calls[row])
            rank_seconds = float(np.nan_to_num(regions.rank_mean[row]))
        if metric.key == "imbalance":
            return delta / 100 * rank_seconds > self._slack(change.region, rank_seconds)
        if metric.unit != "s":  # what is counted in a very short region is mostly chance
            return metric.key == "calls" or rank_seconds > self._least
        scale = 1 / min(ranks, ranks_compared) if metric.fold == "sum" else 1.0
        if metric.of_call and metric.fold in _TYPICAL_CALLS:
            scale = calls / ranks
        return delta * scale > self._slack(change.region, old * scale)
