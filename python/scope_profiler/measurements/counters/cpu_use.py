"""What the group OS says about a region: whether a rank computed, slept or was displaced."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...format.tables import Rows
from ...model.arrays import sum_by
from ...model.main_threads.times import Times


@dataclass(frozen=True)
class CpuUse:
    """Indexed by rank, and NaN where it was not counted."""

    cpu_ns: Rows
    voluntary_switches: Rows
    involuntary_switches: Rows


def cpu_use(times: Times, region: int) -> CpuUse | None:
    """None for a region with others inside: counts include those, and spinning in MPI calls."""
    tables = times.tables
    paths = np.flatnonzero(times.region_of == region)
    if not len(tables.counters) or np.isin(times.parent_of, paths).any():
        return None
    rows = tables.counters[np.isin(tables.counters["path"], paths)]
    rows = rows[tables.lanes["kind"][rows["lane"]] == b"main"]
    names = tables.counter_names["name"][rows["counter"]]

    def total(name: bytes) -> Rows:
        chosen = rows[names == name]
        sums = sum_by(chosen["rank"], chosen["value"], times.rank_count)
        return np.where(np.bincount(chosen["rank"], minlength=times.rank_count) > 0, sums, np.nan)

    return CpuUse(
        (total(b"USER_TIME") + total(b"SYSTEM_TIME")) * 1e9,
        total(b"VOLUNTARY_SWITCHES"),
        total(b"INVOLUNTARY_SWITCHES"),
    )
