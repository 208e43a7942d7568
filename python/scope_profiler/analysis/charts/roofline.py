"""Each region's FLOP rate against its FLOP per byte of memory traffic."""

from __future__ import annotations

import math
import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from ...base.errors import NoDataError
from ...format.tables import Rows, described
from ...model.view import View
from .counters import counter_metrics

_TO_GIGA = {"": 1e-9, "K": 1e-6, "M": 1e-3, "G": 1.0, "T": 1e3}
_UNIT = r"\[([KMGT]?)(?:{})/s\]"
# What to look for, the best first. Cache levels' bandwidths are used only on request.
_FLOP_RATES = ("FLOPS?", [r"DP \[", r"SP \[", r"(?!AVX|Packed|Scalar)"])
_BANDWIDTHS = ("Bytes?|B", [r"Memory bandwidth \[", "Memory bandwidth", "Memory read bandwidth"])


@dataclass(frozen=True)
class Roofline:
    """GFLOP/s and GB/s of the chosen ranks together, by region. The peaks are the user's."""

    flops_metric: str
    bandwidth_metric: str
    regions: list[str]
    gflops: Rows
    gbytes: Rows
    peak_flops: float | None
    peak_bandwidth: float | None
    notes: list[str]

    @property
    def intensity(self) -> Rows:
        """FLOP per byte."""
        ratios: Rows = self.gflops / self.gbytes
        return ratios


def _find(
    names: Collection[str], given: str | None, kind: tuple[str, list[str]], what: str
) -> tuple[str, float]:
    """A metric, and the factor from its unit to giga."""
    units = {name: re.search(_UNIT.format(kind[0]), name, re.IGNORECASE) for name in names}
    factors = {name: _TO_GIGA[unit[1].upper()] for name, unit in units.items() if unit}
    found = [name for pattern in kind[1] for name in factors if re.match(pattern, name)]
    name = given or (found[0] if found else None)
    if name is None or name not in factors:
        wanted = what if given is None else f"{what} named {given!r}"
        have = f"it has: {'; '.join(factors)}" if factors else "count MEM_DP, or FLOPS_DP,MEM"
        raise NoDataError(f"a roofline needs a {wanted}, which the profile lacks; {have}")
    return name, factors[name]


def _to_all_ranks(view: View, group: str, regions: list[int]) -> Rows:
    """By region: the ranks that entered it, over those of them that counted this group."""
    tables = view.tables
    is_member = np.zeros(len(tables.rank_info), bool)
    in_group = (tables.counter_names["group"] == group.encode())[tables.counters["counter"]]
    is_member[tables.counters["rank"][in_group]] = True
    entered = view.regions.by_rank(regions).calls.reshape(len(regions), -1) > 0
    factors: Rows = entered.sum(1) / np.maximum((entered & is_member[view.ranks]).sum(1), 1)
    return factors


def _coverage(view: View, flops: str, bandwidth: str, regions: list[int]) -> tuple[Rows, list[str]]:
    """Factors by metric and region that make both metrics cover the same ranks."""
    tables, same = view.tables, np.ones((2, len(regions)))
    rows = described(tables.metric_names)
    groups = [
        next((r.get("group") for r in rows if r["name"] == n), "") for n in (flops, bandwidth)
    ]
    formulas = " ".join(row.get("formula", "") for row in rows if row["name"] == bandwidth)
    of_socket = any(
        row["scope"] == "socket" and row.get("symbol") in re.findall(r"\w+", formulas)
        for row in described(tables.counter_names)
    )
    if groups[0] == groups[1] or not (groups[0] and groups[1]):
        is_partial = of_socket and len(view.ranks) < len(tables.rank_info)
        note = "The bytes are those of whole sockets, with all their ranks."
        return same, [note] if is_partial else []
    if of_socket:
        raise NoDataError(
            f"{groups[1]} counts whole sockets and {groups[0]} only some of their ranks; "
            "a roofline needs one group that has both"
        )
    note = f"An estimate: the ranks that counted {groups[0]} and {groups[1]} each stand for all."
    return np.stack([_to_all_ranks(view, str(group), regions) for group in groups]), [note]


def roofline(
    view: View,
    flops_metric: str | None = None,
    bandwidth_metric: str | None = None,
    peak_flops: float | None = None,
    peak_bandwidth: float | None = None,
    max_regions: int = 20,
) -> Roofline:
    for peak in (peak_flops, peak_bandwidth):
        if peak is not None and not (math.isfinite(peak) and peak > 0):
            raise ValueError(f"a peak must be a positive number, not {peak}")
    counted = counter_metrics(view, max_regions)
    flops, to_gflops = _find(counted.metrics, flops_metric, _FLOP_RATES, "FLOP rate")
    bandwidth, to_gbytes = _find(counted.metrics, bandwidth_metric, _BANDWIDTHS, "memory bandwidth")
    factors, notes = _coverage(view, flops, bandwidth, counted.rows)
    gflops = counted.metrics[flops] * to_gflops * factors[0]
    gbytes = counted.metrics[bandwidth] * to_gbytes * factors[1]
    is_placed = (gflops > 0) & (gbytes > 0)
    if not is_placed.any():
        raise NoDataError(f"no region of {view.label} has both FLOP and bytes")
    if not is_placed.all():
        notes.append(f"Left out for lack of FLOP or bytes: {(~is_placed).sum()} of the regions.")
    notes = [note for note in counted.notes if not note.startswith("The ranks counted")] + notes
    regions = [name for name, placed in zip(counted.regions, is_placed, strict=True) if placed]
    rates = gflops[is_placed], gbytes[is_placed]
    return Roofline(flops, bandwidth, regions, *rates, peak_flops, peak_bandwidth, notes)
