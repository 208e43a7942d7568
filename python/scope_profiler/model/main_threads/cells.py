"""Times by rank, of call paths or of regions."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...format.tables import Rows
from ..arrays import Groups, pair_keys


@dataclass
class Cells:
    """One row for each id and rank, in that order. An id is a path or a region."""

    id: Rows
    rank: Rows
    calls: Rows
    total: Rows
    own: Rows  # without the regions inside
    longest: Rows

    def span(self, id: int) -> slice:
        return slice(*np.searchsorted(self.id, [id, id + 1]))

    def find(self, ids: Rows, ranks: Rows, rank_count: int) -> Rows:
        """The row of each pair, or -1. That of an id which all ranks have needs no search."""
        if not len(self.id) or not len(ids):
            return np.full(len(ids), -1)
        firsts = np.searchsorted(self.id, np.arange(ids.max() + 2))
        rows: Rows = firsts[ids] + ranks
        rows[ids < 0] = -1
        is_whole = np.append(np.diff(firsts) == rank_count, True)
        if len(rest := np.flatnonzero(~is_whole[ids])):
            keys = pair_keys(self.id, self.rank, rank_count)
            wanted = pair_keys(ids[rest], ranks[rest], rank_count)
            found = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
            rows[rest] = np.where(keys[found] == wanted, found, -1)
        return rows

    def select(self, rows: Rows) -> Cells:
        return Cells(**{name: column[rows] for name, column in vars(self).items()})

    def regrouped(self, rank_count: int) -> Cells:
        """In order, with one row for each id and rank."""
        keys = pair_keys(self.id, self.rank, rank_count)
        if self.calls.dtype == float and (keys[1:] > keys[:-1]).all():
            return self
        groups = Groups(keys)
        sums = (groups.sum(column) for column in (self.calls, self.total, self.own))
        return Cells(*np.divmod(groups.keys, rank_count), *sums, groups.max(self.longest))  # type: ignore[call-arg]
