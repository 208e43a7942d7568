"""The statistics that need every call: percentiles and the like, in one pass and bounded memory."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ..base.progress import progress
from ..format.stream import open_stream
from ..format.tables import Rows
from ..model.arrays import Groups, sum_by
from ..model.findings import SECOND
from .regions import RegionStatistics
from .selection import Selection

_MOST_BINS = 1 << 20
_FRACTION_BITS = 52  # of a float64
_EXPONENT_BITS = 6  # enough for any number of nanoseconds
_ROUNDED_BITS = 13
_ONE = np.float64(1).view(np.int64)


@dataclass(frozen=True)
class Durations:
    """Of a region's calls on all chosen ranks. `first` starts first, and `last` ends last.

    The percentiles are off by the fraction `percentile_error` at most; 0 means exact.
    """

    first_seconds: float
    last_seconds: float
    std_seconds: float
    p50_seconds: float
    p95_seconds: float
    p99_seconds: float
    percentile_error: float


class _Histogram:
    """Counts each region's distinct durations. If there are too many, it rounds them."""

    def __init__(self, region_count: int) -> None:
        self._bits = min(63 - _EXPONENT_BITS - region_count.bit_length(), _FRACTION_BITS)
        self._parts: list[tuple[Rows, Rows]] = [(np.zeros(0, int), np.zeros(0, int))]
        self.error = 0.0

    def add(self, regions: Rows, nanoseconds: Rows) -> None:
        # The bits of a positive float rise with it, and the leading ones are a logarithmic bin.
        bins = ((nanoseconds + 1.0).view(np.int64) - _ONE) >> (_FRACTION_BITS - self._bits)
        keys = regions << (_EXPONENT_BITS + self._bits) | bins
        self._parts.append(np.unique(keys, return_counts=True))
        if sum(len(keys) for keys, _ in self._parts) > 2 * _MOST_BINS:
            self.settle()

    def _merge(self, dropped_bits: int) -> None:
        keys, counts = map(np.concatenate, zip(*self._parts, strict=True))
        groups = Groups(keys >> dropped_bits)
        self._parts = [(groups.keys, groups.sum(counts).astype(int))]
        self._bits -= dropped_bits

    def settle(self) -> None:
        self._merge(0)
        while len(self._parts[0][0]) > _MOST_BINS and self._bits:
            self._merge(max(self._bits - _ROUNDED_BITS, 1))
            self.error = 2.0**-self._bits

    def percentiles(self, region: int, percents: Rows) -> Rows:
        """After settle(). Between two calls it interpolates, as numpy does."""
        ((keys, counts),) = self._parts
        shift = _EXPONENT_BITS + self._bits
        rows = slice(*np.searchsorted(keys, [region << shift, region + 1 << shift]))
        bins = keys[rows] - (region << shift)
        values = ((bins << (_FRACTION_BITS - self._bits)) + _ONE).view(np.float64) - 1
        ends = np.cumsum(counts[rows])
        place = percents / 100 * (ends[-1] - 1)
        low, high = values[np.searchsorted(ends, [np.floor(place), np.ceil(place)], "right")]
        between: Rows = low + (high - low) * (place % 1)
        return between


class _Tally:
    """Arrays are by region. The means are known from the statistics."""

    def __init__(self, means: Rows) -> None:
        self._means = means
        self.calls, self.squares = np.zeros((2, len(means)))
        self.histogram = _Histogram(len(means))
        self.first, self.last = np.zeros((2, len(means)))
        self._earliness, self._lateness = np.full((2, len(means)), -np.inf)

    def add(self, regions: Rows, events: Rows) -> None:
        nanoseconds, count = np.maximum(events["duration_ns"], 0), len(self._means)
        self.calls += np.bincount(regions, minlength=count)
        self.squares += sum_by(regions, (nanoseconds - self._means[regions]) ** 2, count)
        self.histogram.add(regions, nanoseconds)
        groups, starts = Groups(regions), np.ascontiguousarray(events["start_ns"])
        for best, kept, scores in (
            (self._earliness, self.first, -starts),
            (self._lateness, self.last, starts + nanoseconds),
        ):
            rows = groups.argmax(scores)
            rows = rows[scores[rows] > best[groups.keys]]
            best[regions[rows]], kept[regions[rows]] = scores[rows], nanoseconds[rows]

    def durations(self, region: int, statistics: RegionStatistics) -> Durations:
        deviation = np.sqrt(self.squares[region] / self.calls[region])
        percentiles = self.histogram.percentiles(region, np.array([50, 95, 99])) / SECOND
        p50, p95, p99 = np.maximum(percentiles, statistics.min_seconds or 0).tolist()
        first, last, std = (
            float(ns) / SECOND for ns in (self.first[region], self.last[region], deviation)
        )
        return Durations(first, last, std, p50, p95, p99, self.histogram.error)


def event_count(selection: Selection) -> int:
    """How many events `read_durations` reads."""
    return int(selection.of_ranks(selection.tables.lanes)["event_count"].sum())


def read_durations(
    selection: Selection, regions: Iterable[RegionStatistics]
) -> dict[str, Durations]:
    """By name, for those of the selection's `regions` whose every call is in the timeline."""
    ids = {name: id for id, name in enumerate(selection.names)}
    wanted = {ids[region.name]: region for region in regions if region.calls}
    if not wanted or not (count := event_count(selection)):
        return {}
    means = np.full(len(selection.names), np.nan)
    means[list(wanted)] = [(region.avg_seconds or 0) * SECOND for region in wanted.values()]
    tally, is_wanted = _Tally(means), ~np.isnan(means[selection.region_of])
    with open_stream(selection.tables) as stream, progress("Percentiles", count) as advance:
        for events in stream.events_of(selection.of_ranks(selection.tables.lanes)):
            advance(len(events))
            if not (is_kept := is_wanted[events["path"]]).all():
                events = events[is_kept]
            if len(events):
                tally.add(selection.region_of[events["path"]], events)
    tally.histogram.settle()
    return {
        region.name: tally.durations(id, region)
        for id, region in wanted.items()
        if tally.calls[id] == region.calls
    }
