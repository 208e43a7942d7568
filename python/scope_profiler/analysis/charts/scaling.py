"""How the regions' times change over runs of different size."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...base.errors import NoDataError
from ...base.words import counted
from ...format.tables import Rows
from ...model.view import View
from .regions import caveats, largest, regions_of

FIELD_NAMES = {
    "num_ranks": "MPI ranks",
    "num_nodes": "nodes",
    "omp_num_threads": "threads per rank",
    "total_cores": "cores",
}


@dataclass(frozen=True)
class Scaling:
    """`seconds` has a row per region, and a column for each of `x`. The first is the baseline.

    A time is that of the region's slowest rank, and the mean of the runs that have the same `x`.
    `sizes` are the values of `x`, rising, if all are positive numbers. Else there is no ideal.
    `work` is each column's work per rank.
    """

    field: str
    x: list[str]
    sizes: Rows | None
    regions: list[str]
    seconds: Rows
    work: Rows
    notes: list[str]

    @property
    def speedup(self) -> Rows:
        ratios: Rows = self.seconds[:, :1] / self.seconds
        return ratios

    @property
    def ideal_speedup(self) -> Rows | None:
        return None if self.sizes is None else self.sizes / self.sizes[0]

    @property
    def efficiency(self) -> Rows:
        """Of strong scaling: the speedup over the ideal one."""
        if (ideal := self.ideal_speedup) is None:
            raise NoDataError(f"an efficiency needs positive numbers, and {self.field} has others")
        ratios: Rows = self.speedup / ideal
        return ratios

    @property
    def weak_efficiency(self) -> Rows:
        ratios: Rows = self.speedup * self.work / self.work[0]
        return ratios


def _number(value: object) -> float | None:
    try:
        number = float(str(value))
    except ValueError:
        return None
    return number if math.isfinite(number) and number > 0 else None


def field_of(run: View, field: str) -> object:
    """A run's size, or any key of its metadata. Unless it says otherwise, a rank has one thread."""
    ranks = len(run.has_rank)
    threads = _number(str(run.metadata.get("omp_num_threads")).partition(",")[0]) or 1
    known = {"num_ranks": ranks, "omp_num_threads": threads}
    defaults = {"num_nodes": 1 if ranks == 1 else None, "total_cores": ranks * threads}
    value = (defaults | run.metadata | known).get(field)
    if value is None:
        raise NoDataError(f"{run.label} has no {field!r} in its metadata")
    return value


def _columns(runs: Sequence[View], field: str) -> tuple[list[str], Rows | None, Rows]:
    """The labels and sizes of the columns, and each run's column."""
    values = [field_of(run, field) for run in runs]
    numbers = [number for number in map(_number, values) if number is not None]
    if len(numbers) == len(values):
        sizes, columns = np.unique(numbers, return_inverse=True)
        return [f"{size:.10g}" for size in sizes], sizes, columns
    labels = list(dict.fromkeys(map(str, values)))
    return labels, None, np.array([labels.index(str(value)) for value in values])


def scaling(
    runs: Sequence[View],
    field: str = "num_ranks",
    work_per_rank: Sequence[float] | None = None,
    max_regions: int = 10,
) -> Scaling:
    """Of the regions that took time in every run, those with the most in the largest run."""
    if len(runs) < 2:
        raise NoDataError("scaling needs at least two profiles")
    work = np.ones(len(runs)) if work_per_rank is None else np.array(work_per_rank, float)
    if work.shape != (len(runs),) or not all(map(_number, work)):
        raise ValueError(f"the work per rank must be {len(runs)} positive numbers, one per profile")
    x, sizes, columns = _columns(runs, field)
    if len(x) < 2:
        raise NoDataError(
            f"all profiles have {field} = {x[0]}; choose another field for the x axis"
        )
    slowest = [zip(regions_of(run).names, run.regions.rank_max, strict=True) for run in runs]
    timed = [{name: seconds for name, seconds in pairs if seconds > 0} for pairs in slowest]
    common, last = set.intersection(*map(set, timed)), runs[int(columns.argmax())]
    if not common:
        raise NoDataError("no region took time in all of the profiles")
    regions, notes = largest(last, max_regions, sorted(map(last.regions.index, common)))
    names = [last.regions.names[region] for region in regions]
    if others := len(set().union(*timed) - common):
        notes.append(f"Left out: {counted(others, 'region')} that not every run has.")
    if len(x) < len(runs):
        notes.append("Runs of the same size are averaged.")
    notes += [f"{run.label}: {note}" for run in runs for note in caveats(run)]
    shares = (columns[:, None] == np.arange(len(x))) / np.bincount(columns)
    seconds = np.array([[run[name] for run in timed] for name in names]) @ shares
    return Scaling(field, x, sizes, names, seconds, work @ shares, notes)
