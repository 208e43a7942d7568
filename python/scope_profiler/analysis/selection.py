"""The part of a run that region and rank filters leave."""

from __future__ import annotations

from collections.abc import Iterable
from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from .._reader.document import Document
from .._reader.tables import Rows, Tables, plain
from .._reader.tree import Tree
from .._regions import as_ranks
from .._results import ProfilingResults, is_chosen

if TYPE_CHECKING:
    from .._regions import Ranks
    from .._results import Patterns


class Selection:
    """A region is an index into `names` and `is_shown`. `ranks` are those that the run has.

    `stats` are the chosen ranks' rows, in the order of ranks, of shown and hidden regions alike.
    """

    def __init__(
        self,
        results: ProfilingResults,
        include: Patterns = None,
        exclude: Patterns = None,
        ranks: Ranks = None,
    ) -> None:
        self.results = results
        self.tree = results._tree or Tree(Tables(Document.empty().image("in memory")))
        self.tables = self.tree.tables
        self.names: list[str] = [plain(name) for name in self.tables.regions["name"]]
        self.is_shown = np.array([is_chosen(name, include, exclude) for name in self.names], bool)
        self.region_of: Rows = self.tables.paths["region"].astype(int)
        everyone, wanted = range(len(self.tables.rank_info)), as_ranks(ranks)
        self.ranks = [rank for rank in everyone if wanted is None or rank in wanted]
        self.has_all_ranks = len(self.ranks) == len(everyone)
        self.stats = self.of_ranks(self.tree.entered)

    def of_ranks(self, rows: Rows) -> Rows:
        """The chosen ranks' rows of a table that has the column `rank`, in the order of ranks."""
        if not self.has_all_ranks:
            rows = rows[np.isin(rows["rank"], self.ranks)]
        ranks = np.ascontiguousarray(rows["rank"])
        return rows[np.argsort(ranks, kind="stable")] if (ranks[1:] < ranks[:-1]).any() else rows

    def by_rank(self) -> Iterable[Selection]:
        """The same regions, on each of the ranks alone."""
        bounds = np.searchsorted(self.stats["rank"], np.add.outer(self.ranks, [0, 1]))
        for rank, (first, end) in zip(self.ranks, bounds.tolist(), strict=True):
            yield self._part([rank], self.stats[first:end])

    def on_ranks(self, ranks: list[int]) -> Selection:
        """The same regions, on some of the ranks."""
        if ranks == self.ranks:
            return self
        return self._part(ranks, self.stats[np.isin(self.stats["rank"], ranks)])

    def _part(self, ranks: list[int], stats: Rows) -> Selection:
        part = copy(self)
        vars(part).pop("_by_region", None)
        part.ranks, part.stats = ranks, stats
        part.has_all_ranks = len(ranks) == len(self.tables.rank_info)
        return part

    @cached_property
    def _by_region(self) -> dict[str, Rows]:
        regions = self.tree.split(np.arange(len(self.stats)), self.region_of[self.stats["path"]])
        return {self.names[region]: rows for region, rows in regions}

    def has(self, region: str) -> bool:
        """Whether these ranks entered it."""
        return region in self._by_region

    def rows_of(self, region: str) -> Rows:
        """Of a region that these ranks entered."""
        rows: Rows = self.stats[self._by_region[region]]
        return rows

    def outermost_rows_of(self, region: str) -> Rows:
        """Those that add up to its total time and its counts."""
        rows = self.rows_of(region)
        outermost: Rows = rows[self.tree.is_in_total[rows["path"]]]
        return outermost
