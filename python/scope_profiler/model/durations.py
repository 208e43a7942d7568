"""The statistics that need every call: percentiles and the like, in bounded memory."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..format.tables import Rows
from .arrays import Groups, sum_by

_MOST_BINS = 1 << 20
_FRACTION_BITS = 52  # of a float64
_EXPONENT_BITS = 6  # enough for any number of nanoseconds
_ROUNDED_BITS = 13
_ONE = np.float64(1).view(np.int64)


@dataclass(frozen=True)
class Durations:
    """Seconds by row, and NaN for a row of which the timeline lacks a call.

    The percentiles are off by the fraction `error` at most; 0 means exact.
    """

    std: Rows
    p50: Rows
    p95: Rows
    p99: Rows
    error: float


@dataclass(frozen=True)
class Ends:
    """Seconds by row, and NaN for a row of which the timeline lacks a call.

    `first` starts first, and `last` ends last; of several, it is the longest.
    """

    first: Rows
    last: Rows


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


class DurationTally:
    """Arrays are nanoseconds by row. The statistics give the means, but for rounding."""

    def __init__(self, means: Rows) -> None:
        self._means = means
        self.calls, self.offsets, self.squares = np.zeros((3, len(means)))
        self.histogram = _Histogram(len(means))

    def add(self, rows: Rows, starts: Rows, nanoseconds: Rows) -> None:
        count = len(self._means)
        self.calls += np.bincount(rows, minlength=count)
        offsets = nanoseconds - self._means[rows]
        self.offsets += sum_by(rows, offsets, count)
        self.squares += sum_by(rows, offsets**2, count)
        self.histogram.add(rows, nanoseconds)

    def durations(self, calls: Rows, shortest_seconds: Rows) -> Durations:
        self.histogram.settle()
        values = np.full((4, len(calls)), np.nan)
        for row in np.flatnonzero((self.calls == calls) & (calls > 0)).tolist():
            percentiles = self.histogram.percentiles(row, np.array([50, 95, 99]))
            variance = self.squares[row] / calls[row] - (self.offsets[row] / calls[row]) ** 2
            values[:, row] = np.sqrt(max(variance, 0)), *percentiles
        least = shortest_seconds if self.histogram.error else 0  # rounding goes down
        p50, p95, p99 = np.maximum(values[1:] / 1e9, least)
        return Durations(values[0] / 1e9, p50, p95, p99, self.histogram.error)


class _Leaders:
    """By row, the nanoseconds of the call with the highest score; of several, the longest."""

    def __init__(self, count: int) -> None:
        self._best, self.nanoseconds = np.full(count, np.iinfo(np.int64).min), np.zeros(count)

    def add(self, rows: Rows, scores: Rows, nanoseconds: Rows) -> None:
        if not len(rivals := np.flatnonzero(scores >= self._best[rows])):
            return
        if len(rivals) < len(rows):
            rows, scores, nanoseconds = rows[rivals], scores[rivals], nanoseconds[rivals]
        groups = Groups(rows)
        best = scores[groups.argmax(scores)]
        self.nanoseconds[groups.keys[best > self._best[groups.keys]]] = 0
        self._best[groups.keys] = best
        leaders = np.flatnonzero(scores == self._best[rows])
        np.maximum.at(self.nanoseconds, rows[leaders], nanoseconds[leaders])


class EndsTally:
    def __init__(self, count: int) -> None:
        self._calls = np.zeros(count, int)
        self._first, self._last = _Leaders(count), _Leaders(count)

    def add(self, rows: Rows, starts: Rows, nanoseconds: Rows) -> None:
        self._calls += np.bincount(rows, minlength=len(self._calls))
        self._first.add(rows, -starts, nanoseconds)
        self._last.add(rows, starts + nanoseconds, nanoseconds)

    def ends(self, calls: Rows) -> Ends:
        is_whole = (self._calls == calls) & (calls > 0)
        times = np.array([self._first.nanoseconds, self._last.nanoseconds]) / 1e9
        return Ends(*np.where(is_whole, times, np.nan))
