"""Neighbouring ranks in bins, which bound the size of a chart."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..format.tables import Rows


@dataclass(frozen=True)
class RankBins:
    """Neighbouring ranks, `size` to a bin. `first` and `last` are each bin's ranks."""

    size: int
    first: Rows
    last: Rows

    @staticmethod
    def of(ranks: Rows, limit: int) -> RankBins:
        size = max(-(-len(ranks) // limit), 1)
        starts = np.arange(0, len(ranks), size)
        return RankBins(size, ranks[starts], ranks[np.minimum(starts + size, len(ranks)) - 1])

    @property
    def labels(self) -> list[str]:
        pairs = zip(self.first.tolist(), self.last.tolist(), strict=True)
        return [str(first) if first == last else f"{first}-{last}" for first, last in pairs]

    @property
    def names(self) -> list[str]:
        """Such as `rank 2` and `ranks 4-7`."""
        return [f"ranks {label}" if "-" in label else f"rank {label}" for label in self.labels]

    def reduce(self, values: Rows) -> tuple[Rows, Rows, Rows]:
        """The least, mean and most of each bin, along the last axis. NaN is no value."""
        starts = np.arange(0, values.shape[-1], self.size)
        counts = np.add.reduceat(np.isfinite(values).astype(int), starts, axis=-1)
        sums = np.add.reduceat(np.nan_to_num(values), starts, axis=-1)
        mean = np.where(counts > 0, sums / np.maximum(counts, 1), np.nan)
        least, most = (pick.reduceat(values, starts, axis=-1) for pick in (np.fmin, np.fmax))
        return least, mean, most
