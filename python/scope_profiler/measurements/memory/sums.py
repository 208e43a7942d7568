"""Adds up the rows of /memory by line or region: first in each process, then in each rank."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...format.tables import Rows
from ...model.arrays import folded

METRICS = ("allocated", "peak", "at_peak", "unfreed", "leaked")

# A likely leak is at least this large, was not freed, and rose at least this often.
LEAST_LEAK = 8 << 20
_LEAST_STEPS = 5
_LEAST_ERRORS = 3
# It also grew for this part of its process's life, or in its second half, or unlike other ranks'.
_LONG = 0.25
_UNLIKE = 4

_ADDED = ("allocated", "allocations", "peak", "at_peak", "unfreed", "variance", "grown", "steps")
_IN_A_PROCESS = dict.fromkeys((*_ADDED, "leaked"), "sum")
_IN_A_PROCESS |= {"growth_start": "min", "growth_end": "max"}
_IN_A_RANK = dict.fromkeys(("allocated", "allocations"), "sum")
_IN_A_RANK |= dict.fromkeys(("peak", "at_peak", "leaked"), "max")
SUMS = np.dtype(
    [
        *((name, "i8") for name in ("group", "process", "rank")),
        *((name, "f8") for name in _IN_A_PROCESS),
    ]
)


@dataclass(frozen=True)
class Lives:
    """Arrays by process. Instants are nanoseconds."""

    rank: Rows
    start: Rows
    end: Rows


def as_sums(rows: Rows, may_leak: Rows) -> Rows:
    """One for each row of /memory."""
    sums: Rows = np.zeros(len(rows), SUMS)
    for name in ("process", "rank", "allocations"):
        sums[name] = rows[name]
    for name in ("allocated", "peak", "at_peak", "unfreed"):
        sums[name] = rows[f"{name}_bytes"]
    sums["variance"] = rows["unfreed_error_bytes"].astype(float) ** 2
    grew = may_leak & (sums["unfreed"] > 0) & (2 * sums["unfreed"] >= sums["peak"])
    sums["grown"], sums["steps"] = sums["unfreed"] * grew, rows["growth_steps"] * grew
    sums["growth_start"] = np.where(grew, rows["growth_start_ns"], np.inf)
    sums["growth_end"] = np.where(grew, rows["growth_end_ns"], -np.inf)
    return sums


def by_process(sums: Rows, groups: Rows) -> Rows:
    """Their `peak` is only a bound, since the parts need not have peaked together."""
    sums = sums.copy()
    sums["group"] = groups
    return folded(sums, ("group", "process"), _IN_A_PROCESS)


def limit_peaks(sums: Rows, peaks: Rows, column: str) -> None:
    """Lowers the peaks of by_process() to those of /memory_peaks, for a `frame` or a `region`."""
    if not len(peaks := peaks[peaks[column] >= 0]) or not len(sums):
        return
    keys = peaks[column].astype("i8") << 32 | peaks["process"]
    keys, index = np.unique(keys, return_inverse=True)
    wanted = sums["group"] << 32 | sums["process"]
    at = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    recorded = np.where(keys[at] == wanted, np.bincount(index, peaks["peak_bytes"])[at], np.inf)
    least = np.maximum(sums["at_peak"], sums["unfreed"])
    sums["peak"] = np.maximum(np.minimum(sums["peak"], recorded), least)


def mark_leaks(sums: Rows, lives: Lives, rank_count: int) -> None:
    """For the lines of by_process()."""
    start, end = lives.start[sums["process"]], lives.end[sums["process"]]
    is_late = sums["growth_end"] >= (start + end) / 2
    is_long = sums["growth_end"] - sums["growth_start"] >= _LONG * (end - start)
    sizable = np.flatnonzero(sums["grown"] >= LEAST_LEAK)
    for group in np.unique(sums["group"][sizable]).tolist():
        own = slice(*np.searchsorted(sums["group"], [group, group + 1]))
        held = np.zeros(rank_count)
        np.maximum.at(
            held, np.unique(sums["rank"][own], return_inverse=True)[1], sums["grown"][own]
        )
        is_long[own] |= (rank_count > 2) & (sums["grown"][own] >= _UNLIKE * np.median(held))
    is_real = sums["grown"] >= np.maximum(LEAST_LEAK, _LEAST_ERRORS * np.sqrt(sums["variance"]))
    sums["leaked"] = sums["grown"] * (
        is_real & (sums["steps"] >= _LEAST_STEPS) & (is_late | is_long)
    )


def by_rank(sums: Rows) -> Rows:
    """What a rank's processes allocated adds up. The rest is that of the one with the most, since
    they need not have lived at the same time."""
    most_first = sums[np.argsort(-sums["unfreed"], kind="stable")]
    return folded(most_first, ("group", "rank"), _IN_A_RANK)
