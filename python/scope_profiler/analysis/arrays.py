"""Grouping of rows by integer keys, in memory that grows with the rows and not with the keys."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._reader.tables import Rows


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
    keys: Rows = major.astype(np.int64) * minor_count + minor
    return keys


def sum_by(ids: Rows, values: Rows, count: int) -> Rows:
    """For each id below `count`, the sum of its values."""
    return np.bincount(ids, values, count).astype(float)


def max_by(ids: Rows, values: Rows, count: int) -> Rows:
    """Likewise the largest, or 0."""
    groups = Groups(ids)
    result = np.zeros(count)
    result[groups.keys] = groups.max(values)
    return result


class Groups:
    """Rows with equal keys. Results are in the order of `keys`, which are distinct and rising."""

    def __init__(self, keys: Rows) -> None:
        self._order = np.argsort(keys, kind="stable")
        ordered = keys[self._order]
        self._starts = run_starts(ordered)
        self.keys: Rows = ordered[self._starts]

    def _reduce(self, operation: Any, values: Rows) -> Rows:
        ordered = values[self._order].astype(float)
        if len(self.keys) == len(ordered):
            return ordered
        reduced: Rows = operation.reduceat(ordered, self._starts)
        return reduced

    def sum(self, values: Rows) -> Rows:
        return self._reduce(np.add, values)

    def max(self, values: Rows) -> Rows:
        return self._reduce(np.maximum, values)

    def min(self, values: Rows) -> Rows:
        return self._reduce(np.minimum, values)
