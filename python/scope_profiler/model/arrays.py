"""Grouping of rows by integer keys, in memory that grows with the rows and not with the keys."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..format.tables import Rows, plain

_PIECE_ROWS = 1 << 15
_OPERATIONS: dict[str, Any] = {"sum": np.add, "min": np.minimum, "max": np.maximum}


def run_starts(*columns: Rows) -> Rows:
    """The rows at which any of the columns takes a new value."""
    is_start = np.zeros(len(columns[0]), bool)
    is_start[:1] = True
    for column in columns:
        is_start[1:] |= column[1:] != column[:-1]
    return np.flatnonzero(is_start)


def ordinals(*columns: Rows) -> Rows:
    """Numbers the rows of each run of equal values from 0."""
    starts, count = run_starts(*columns), len(columns[0])
    numbers: Rows = np.arange(count) - np.repeat(starts, np.diff(starts, append=count))
    return numbers


def latest_before(keys: Rows, instants: Rows, asked_keys: Rows, asked_instants: Rows) -> Rows:
    """For each asked row, the last of its key's instants that is not after its own; or -1."""
    all_keys, times = np.append(keys, asked_keys), np.append(instants, asked_instants)
    order = np.lexsort((times, all_keys))
    is_asked = order >= len(keys)
    known = np.maximum.accumulate(np.where(is_asked, -1, np.arange(len(order))))[is_asked]
    asked = order[is_asked]
    is_found = (known >= 0) & (all_keys[order[known]] == all_keys[asked])
    latest = np.empty(len(asked), np.int64)
    latest[asked - len(keys)] = np.where(is_found, times[order[known]], -1)
    return latest


def pair_keys(major: Rows, minor: Rows, minor_count: int) -> Rows:
    keys: Rows = np.multiply(major, minor_count, dtype=np.int64)
    keys += minor
    return keys


def sum_by(ids: Rows, values: Rows, count: int) -> Rows:
    """For each id below `count`, the sum of its values."""
    return np.bincount(ids, values, count).astype(float, copy=False)


def max_by(ids: Rows, values: Rows, count: int) -> Rows:
    """For each id below `count`, the largest of its values, or 0."""
    groups = Groups(ids)
    result = np.zeros(count)
    result[groups.keys] = groups.max(values)
    return result


def stable_order(keys: Rows) -> Rows | slice:
    """Sorts in linear time where it can."""
    if not (keys[1:] < keys[:-1]).any():
        return slice(None)
    least, most = int(keys.min()), int(keys.max())
    if least >= 0 and most < 1 << 16:
        return np.argsort(keys.astype(np.uint16), kind="stable")  # a radix sort
    if least >= 0 and len(keys) <= most + 1 <= 2 * len(keys):
        rows = np.full(most + 1, -1)
        rows[keys] = np.arange(len(keys))
        if np.count_nonzero(is_taken := rows >= 0) == len(keys):  # the keys are distinct
            return rows if len(rows) == len(keys) else rows[is_taken]
    return np.argsort(keys, kind="stable")


class Groups:
    """Rows with equal keys. Results are in the order of `keys`, which are distinct and rising."""

    def __init__(self, keys: Rows) -> None:
        self._order = stable_order(keys)
        ordered = keys[self._order]
        self._starts = run_starts(ordered)
        self._count = len(keys)
        self.keys: Rows = ordered if len(self._starts) == len(keys) else ordered[self._starts]

    def sizes(self) -> Rows:
        return np.diff(self._starts, append=self._count)

    def _reduce(self, operation: Any, values: Rows) -> Rows:
        is_sorted = isinstance(self._order, slice)
        if len(self.keys) == self._count:
            return values.astype(float, copy=is_sorted)[self._order]
        ordered = values.astype(float, copy=False)[self._order]
        reduced: Rows = operation.reduceat(ordered, self._starts)
        return reduced

    def sum(self, values: Rows) -> Rows:
        return self._reduce(np.add, values)

    def count(self, values: Rows) -> Rows:
        """The exact sum of whole numbers."""
        sums: Rows = np.add.reduceat(values[self._order], self._starts, dtype=np.int64)
        return sums

    def max(self, values: Rows) -> Rows:
        return self._reduce(np.maximum, values)

    def min(self, values: Rows) -> Rows:
        return self._reduce(np.minimum, values)

    def argmax(self, values: Rows) -> Rows:
        """The first row with each group's largest value."""
        if len(self.keys) == self._count:
            return np.arange(self._count)[self._order]
        ordered = values[self._order]
        largest = np.repeat(np.maximum.reduceat(ordered, self._starts), self.sizes())
        places = np.flatnonzero(ordered == largest)
        places = places[np.searchsorted(places, self._starts)]
        return places if isinstance(self._order, slice) else self._order[places]


def folded(rows: Rows, keys: Sequence[str], folds: Mapping[str, str]) -> Rows:
    """A row for each combination of the keys, in their order. -1 is unknown, and is skipped.

    `folds` has "sum", "min", "max" or "mean" by column; the first sum weighs the means. Any other
    column has the value of the first row.
    """
    if not len(rows):
        return rows
    codes = [_codes(rows[key]) for key in keys] or [np.zeros(len(rows))]
    order = np.lexsort(codes[::-1])
    rows, starts = rows.take(order), run_starts(*(code[order] for code in codes))
    sums = [name for name, fold in folds.items() if fold == "sum"]
    weights = np.maximum(rows[sums[0]], 0) if sums else np.ones(len(rows))
    result: Rows = rows.take(starts)
    for name, fold in folds.items():
        result[name] = _fold(fold, np.ascontiguousarray(rows[name]), weights, starts)
    return result


def _codes(keys: Rows) -> Rows:
    """Whole numbers that sort as the keys do."""
    return keys if keys.dtype.kind in "iu" else np.unique(keys, return_inverse=True)[1]


def _fold(fold: str, values: Rows, weights: Rows, starts: Rows) -> Rows:
    is_known = values != -1
    if fold == "mean":
        whole = np.add.reduceat(weights * is_known, starts)
        parts = np.add.reduceat(weights * is_known * values, starts)
        return np.where(whole > 0, parts / np.where(whole > 0, whole, 1), -1)
    if is_known.all():
        return np.asarray(_OPERATIONS[fold].reduceat(values, starts))
    neutral = 0 if fold == "sum" else values.max() if fold == "min" else values.min()
    result = _OPERATIONS[fold].reduceat(np.where(is_known, values, neutral), starts)
    return np.where(np.logical_or.reduceat(is_known, starts), result, -1)


def ratio(part: Rows, whole: Rows | float) -> Rows:
    """NaN where the whole is not positive."""
    quotient: Rows = part / np.where(np.asarray(whole) > 0, whole, np.nan)
    return quotient


class Places:
    """A table with the columns `lane` and `path`, searchable by those."""

    def __init__(self, rows: Rows) -> None:
        keys = pair_keys(rows["lane"], rows["path"], 1 << 32)
        self._order = np.argsort(keys, kind="stable")
        self._keys = keys[self._order]

    def at(self, lane: int, path: int) -> Rows:
        """The numbers of the rows at one place, in their order."""
        key = (int(lane) << 32) + int(path)
        return self._order[slice(*np.searchsorted(self._keys, [key, key + 1]))]

    def find(self, lanes: Rows, paths: Rows) -> tuple[Rows, Rows]:
        """For each row at one of these places: the index of that place, and the row's number."""
        wanted = pair_keys(lanes, paths, 1 << 32)
        firsts = np.searchsorted(self._keys, wanted)
        counts = np.searchsorted(self._keys, wanted, "right") - firsts
        asked = np.repeat(np.arange(len(wanted)), counts)
        found = np.arange(len(asked)) + (firsts - np.cumsum(counts) + counts)[asked]
        return asked, self._order[found]


def texts(values: Any) -> Rows:
    """A column of strings, which may have None."""
    return np.array([plain(value) for value in values], object)


def known(values: Rows, is_unknown: Rows | None = None) -> Rows:
    """A column in which what is unknown, by default what is negative, is masked."""
    masked: Callable[..., Rows] = np.ma.masked_array
    return masked(values, values < 0 if is_unknown is None else is_unknown)


def pieces(rows: Rows) -> Iterator[Rows]:
    return (rows[at : at + _PIECE_ROWS] for at in range(0, len(rows), _PIECE_ROWS))


def optional_column(rows: Rows, name: str, absent: Any = -1) -> Rows:
    """A column that older files lack, in which case it is `absent` throughout."""
    return rows[name] if name in (rows.dtype.names or ()) else np.full(len(rows), absent)
