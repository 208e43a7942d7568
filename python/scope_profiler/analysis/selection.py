"""The part of a run that region and rank filters leave."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ..base.filters import as_patterns
from ..format.tables import Rows, split
from ..measurements.counters.data import Counters
from ..model.tree import Tree
from ..results.profile import ProfilingResults

if TYPE_CHECKING:
    from ..base.filters import Patterns, Ranks


class _Tree(Tree):
    @property
    def entered(self) -> Rows:
        return self.stats

    @property
    def counters(self) -> Counters:
        return self.measured(Counters)

    def run_ns(self, ranks: Collection[int] | None) -> float:
        everyone = range(len(self.tables.rank_info))
        return 1e9 * self.run_seconds([r for r in everyone if ranks is None or r in ranks])

    def folded_paths(self, shown: Collection[int]) -> tuple[Rows, list[int]]:
        """Each path's row or -1, and each row's parent. All levels of a recursion are one row."""
        paths = self.tables.paths[["parent", "region"]].tolist()
        rows: dict[tuple[int, int], int] = {}
        row_of, around = np.full(len(paths), -1), [-1] * (len(paths) + 1)
        for path, (parent, region) in enumerate(paths):
            if region not in shown:
                around[path] = around[parent]
            elif self.is_outermost[path]:
                around[path] = row_of[path] = rows.setdefault((around[parent], region), len(rows))
            else:
                while paths[parent][1] != region:
                    parent = paths[parent][0]
                around[path] = row_of[path] = around[parent]
        return row_of, [parent for parent, _ in rows]

    def with_open_calls(self, stats: Rows) -> tuple[Rows, Rows]:
        """The total and own nanoseconds of whole lanes' rows, with calls that never ended."""
        total, own = stats["total_ns"].astype(np.int64), stats["self_ns"].astype(np.int64)
        if len(rows := np.flatnonzero(stats["open_calls"])):
            total[rows] += self.tables.open_ns(stats[rows])
            lanes = stats["lane"].astype(np.int64) * (len(self.tables.paths) + 1) + 1
            keys, index = np.unique(lanes[rows] + stats["path"][rows], return_inverse=True)
            callers = lanes + self.tables.paths["parent"][stats["path"]]
            place = np.minimum(np.searchsorted(keys, callers), len(keys) - 1)
            inner, is_inside = np.zeros(len(keys), np.int64), keys[place] == callers
            np.add.at(inner, place[is_inside], total[is_inside])
            own[rows] = total[rows] - inner[index]
        return total, np.maximum(own, 0, out=own)

    split = staticmethod(split)


class Filtered:
    """A run under the filters. The analysis, the charts and the exports each add their statistics.

    A region is an index into `names` and `is_shown`, a path into `region_of` and `is_kept`, and a
    rank into `has_rank`.
    """

    def __init__(
        self, results: ProfilingResults, include: Patterns, exclude: Patterns, ranks: Ranks
    ) -> None:
        self.results = results
        self.tree = _Tree(results.view.tables)
        self.tables, self.names = self.tree.tables, self.tree.tables.names
        self.patterns = as_patterns(include), as_patterns(exclude)
        self.view = view = results.view.select(*self.patterns, ranks)
        self.is_shown, self.region_of, self.is_kept = view.is_shown, view.region_of, view.is_kept
        self.has_rank = view.has_rank

    def shown_tree(self) -> tuple[Rows, list[tuple[int, int]]]:
        """The tree without the regions that are filtered out.

        Gives each path's node, which for such a region is that of its nearest shown caller or -1,
        and each node's parent and region.
        """
        nodes: dict[tuple[int, int], int] = {}
        node_of = [-1] * (len(self.tables.paths) + 1)
        for path, (parent, region) in enumerate(self.tables.paths[["parent", "region"]].tolist()):
            node_of[path] = node_of[parent]
            if self.is_shown[region]:
                node_of[path] = nodes.setdefault((node_of[parent], region), len(nodes))
        return np.array(node_of[:-1], int), list(nodes)


class Selection(Filtered):
    """`ranks` are the chosen ones that the run has.

    `stats` are the chosen ranks' rows, in the order of ranks, of shown and hidden regions alike.
    """

    def __init__(
        self,
        results: ProfilingResults,
        include: Patterns = None,
        exclude: Patterns = None,
        ranks: Ranks = None,
    ) -> None:
        super().__init__(results, include, exclude, ranks)
        self.ranks: list[int] = np.flatnonzero(self.has_rank).tolist()
        self.has_all_ranks = bool(self.has_rank.all())
        self.stats = self.of_ranks(self.tree.entered)

    def of_ranks(self, rows: Rows) -> Rows:
        """The chosen ranks' rows of a table that has the column `rank`, in the order of ranks."""
        if not self.has_all_ranks:
            rows = rows[self.has_rank[rows["rank"]]]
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
        part.ranks, part.stats, part.view = ranks, stats, self.view.on_ranks(ranks)
        part.has_rank = np.zeros(len(self.has_rank), bool)
        part.has_rank[ranks] = True
        part.has_all_ranks = len(ranks) == len(self.has_rank)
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
