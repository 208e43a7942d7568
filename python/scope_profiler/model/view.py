"""A selection of one profile: its ranks, regions, lanes and span of time."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..base.filters import Patterns, Ranks, as_patterns, as_ranks, is_chosen
from ..base.snapshots import Source
from ..base.words import name_ranks
from ..format.tables import Rows, Tables
from .arrays import stable_order
from .totals import CallTree, Totals
from .tree import Tree

_ROWS_AT_ONCE = 1 << 14


@dataclass(frozen=True, eq=False, repr=False)
class View:
    """Every front end takes its numbers from here. tree.py has the rule by which calls count.

    A region is an index into `names` and `is_shown`, a path into `region_of` and `is_kept`, and a
    rank into `has_rank`. `filters` has each (include, exclude) that was applied. `start` and `end`
    are seconds, and bound only the timeline: totals are of the whole run.
    """

    tree: Tree
    file_path: str | None
    is_shown: Rows
    has_rank: Rows
    has_lane: Rows | None = None
    filters: tuple[tuple[Patterns, Patterns], ...] = ()
    start: float | None = None
    end: float | None = None
    shows_awaits: bool = False
    given_label: str | None = None

    @staticmethod
    def of(source: Source, file_path: str | None = None) -> View:
        """All of a profile."""
        tables = Tables(source)
        regions, ranks = np.ones(len(tables.regions), bool), np.ones(len(tables.rank_info), bool)
        return View(Tree(tables), file_path, regions, ranks)

    def select(
        self,
        include: Patterns = None,
        exclude: Patterns = None,
        ranks: Ranks = None,
        lanes: Collection[int] | None = None,
        start: float | None = None,
        end: float | None = None,
    ) -> View:
        """A part of this view. None leaves a choice as it is."""
        changes: dict[str, Any] = {}
        if (patterns := (as_patterns(include), as_patterns(exclude))) != (None, None):
            is_shown = np.array([is_chosen(name, *patterns) for name in self.names], bool)
            changes |= {"is_shown": self.is_shown & is_shown, "filters": (*self.filters, patterns)}
        if (chosen := as_ranks(ranks)) is not None:
            changes["has_rank"] = self.has_rank & np.isin(range(len(self.has_rank)), list(chosen))
        if lanes is not None:
            has_lane = np.isin(range(len(self.tables.lanes)), list(lanes))
            changes["has_lane"] = has_lane if self.has_lane is None else has_lane & self.has_lane
        changes |= {key: at for key, at in (("start", start), ("end", end)) if at is not None}
        return replace(self, **changes) if changes else self

    def named(self, names: Collection[str]) -> View:
        """Only the regions with these whole names."""
        is_named = np.array([name in names for name in self.names], bool)
        return replace(self, is_shown=self.is_shown & is_named)

    def on_ranks(self, ranks: list[int]) -> View:
        return self if ranks == self.ranks else self.select(ranks=ranks)

    def by_rank(self) -> Iterator[View]:
        """The same, on each of the ranks alone."""
        bounds = np.searchsorted(self.stats["rank"], np.add.outer(self.ranks, [0, 1]))
        for rank, (first, end) in zip(self.ranks, bounds.tolist(), strict=True):
            part = replace(self, has_rank=np.arange(len(self.has_rank)) == rank)
            vars(part).update(stats=self.stats[first:end], ranks=[rank], is_kept=self.is_kept)
            yield part

    def with_awaits(self) -> View:
        """Shows the time that tasks were suspended as a region, and not as their own time."""
        return replace(self, shows_awaits=True) if self.tree.is_awaiting.any() else self

    @property
    def tables(self) -> Tables:
        return self.tree.tables

    @property
    def names(self) -> list[str]:
        return self.tables.names

    @property
    def region_of(self) -> Rows:
        return self.tree.region_of

    @property
    def metadata(self) -> dict[str, Any]:
        return self.tables.metadata

    @property
    def label(self) -> str:
        if self.given_label is not None:
            return self.given_label
        stem = Path(self.file_path).stem if self.file_path else "profile"
        return str(self.metadata.get("label") or stem)

    @property
    def wall_seconds(self) -> float | None:
        """From the first rank's start to the last one's end, whatever the choice of ranks."""
        nanoseconds = self.metadata.get("wall_time_ns")
        return None if nanoseconds is None else nanoseconds / 1e9

    @property
    def run_seconds(self) -> float:
        """What a share of the run is a share of."""
        return self.tree.run_seconds(self.ranks)

    @property
    def categories(self) -> Rows:
        """By region: `work`, or a kind of waiting."""
        return self.tables.categories

    @property
    def is_waiting(self) -> Rows:
        is_waiting: Rows = self.categories != "work"
        return is_waiting

    @cached_property
    def is_kept(self) -> Rows:
        is_kept: Rows = self.is_shown[self.region_of]
        return is_kept

    @cached_property
    def is_inside(self) -> Rows:
        """By path, and last for path -1: whether its samples count.

        They do inside a region that `include` matches, and inside none that `exclude` does.
        """
        is_inside = np.ones(len(self.region_of) + 1, bool)
        for include, exclude in self.filters:
            for patterns, is_wanted in ((include, True), (exclude, False)):
                if patterns is not None:
                    matches = np.array([is_chosen(it, patterns, None) for it in self.names], bool)
                    is_inside &= self.tree.below(matches[self.region_of]) == is_wanted
        return is_inside

    @cached_property
    def ranks(self) -> list[int]:
        ranks: list[int] = np.flatnonzero(self.has_rank).tolist()
        return ranks

    @property
    def has_all_ranks(self) -> bool:
        return len(self.ranks) == len(self.has_rank)

    @property
    def over_ranks(self) -> str:
        """For a heading: `over ranks 0-3`, or `on rank 2`."""
        return f"{'on' if len(self.ranks) == 1 else 'over'} {name_ranks(self.ranks)}"

    @cached_property
    def rank_info(self) -> list[dict[str, Any]]:
        """Of every rank of the profile. Unknown is None."""
        return self.tables.describe_ranks()

    @property
    def event_count(self) -> int:
        """How many events the chosen ranks have."""
        return int(self.of_ranks(self.tables.lanes)["event_count"].sum())

    def of_ranks(self, rows: Rows) -> Rows:
        """The chosen ranks' rows of a table that has the column `rank`, in the order of ranks."""
        if not self.has_all_ranks:
            rows = rows[self.has_rank[rows["rank"]]]
        ordered: Rows = rows[stable_order(np.ascontiguousarray(rows["rank"]))]
        return ordered

    def keeps(self, meaning: str, values: Rows) -> Rows:
        """Which values of a column pass. The meanings are those of docs/file-format.md."""
        if meaning == "path":
            is_outside_kept = all(include is None for include, _ in self.filters)
            return np.append(self.is_kept, is_outside_kept)[values]
        if meaning == "rank":
            return np.append(self.has_rank, True)[values]
        if meaning == "lane" and self.has_lane is not None:
            return np.append(self.has_lane, False)[values]
        if meaning == "instant":
            end = math.inf if self.end is None else self.end * 1e9
            return ((self.start or -math.inf) * 1e9 <= values) & (values <= end)
        return np.ones(len(values), bool)

    @cached_property
    def stats(self) -> Rows:
        """The chosen ranks' and lanes' rows, in the order of ranks. Hidden regions have theirs."""
        stats = self.tree.stats_with_awaits if self.shows_awaits else self.tree.stats
        stats = stats if self.has_all_ranks else stats[self.has_rank[stats["rank"]]]
        return stats if self.has_lane is None else stats[self.has_lane[stats["lane"]]]

    @cached_property
    def _entered(self) -> dict[str, int]:
        """The regions by name, in the order of first entry. Only a new path needs any sorting."""
        is_new, regions = np.ones(len(self.region_of), bool), list[int]()
        for first in range(0, len(self.stats), _ROWS_AT_ONCE):
            paths = self.stats["path"][first : first + _ROWS_AT_ONCE].astype(int)
            if len(paths := paths[is_new[paths]]):
                is_new[paths] = False
                regions += self.region_of[paths[np.sort(np.unique(paths, True)[1])]].tolist()
        return {self.names[region]: region for region in regions}

    @cached_property
    def regions(self) -> Totals:
        """A row for each shown region that was entered, in the order of first entry."""
        ids = np.array(list(self._entered.values()), int)
        ids, row_of = ids[self.is_shown[ids]], np.full(len(self.names), -1)
        row_of[ids] = np.arange(len(ids))
        is_in_total = self.tree.is_in_total
        return Totals(self.tree, self.stats, self.ranks, row_of[self.region_of], ids, is_in_total)

    def has(self, region: str) -> bool:
        """Whether it is shown, and these ranks entered it."""
        return region in self._entered and bool(self.is_shown[self._entered[region]])

    def rows_of(self, region: str) -> Rows:
        return self.regions.rows(self.regions.index(region))

    def outermost_rows_of(self, region: str) -> Rows:
        """Those that add up to its total time, and to its counts."""
        return self.regions.outermost_rows(self.regions.index(region))

    def totals(self, group_of: Rows, count: int) -> Totals:
        """A row for each group of paths, named for its first path. Group -1 is left out."""
        tree, regions = self.tree, np.zeros(count + 1, int)
        groups, firsts = np.unique(group_of, return_index=True)
        regions[groups] = self.region_of[firsts]
        is_in_total = tree.outermost(group_of) | (tree.is_in_total & ~tree.is_outermost)
        return Totals(tree, self.stats, self.ranks, group_of, regions[:-1], is_in_total)

    def shown_tree(self, fold_recursion: bool = False) -> tuple[Rows, list[tuple[int, int]]]:
        """Each path's node, and each node's parent and region, without the hidden regions.

        The path of a hidden region has the node of its nearest shown caller, or -1. With
        `fold_recursion`, all levels of a recursion have one node.
        """
        paths, is_shown = self.tables.paths[["parent", "region"]].tolist(), self.is_shown.tolist()
        nodes: dict[tuple[int, int], int] = {}
        node_of = [-1] * (len(paths) + 1)
        for path, (parent, region) in enumerate(paths):
            if not is_shown[region]:
                node_of[path] = node_of[parent]
            elif not fold_recursion or self.tree.is_outermost[path]:
                node_of[path] = nodes.setdefault((node_of[parent], region), len(nodes))
            else:
                while paths[parent][1] != region:
                    parent = paths[parent][0]
                node_of[path] = node_of[parent]
        return np.array(node_of[:-1], int), list(nodes)

    def call_tree(self, fold_recursion: bool = False) -> CallTree:
        """What is inside a hidden region moves to the nearest caller that is shown."""
        folds = fold_recursion and not self.tree.is_outermost.all()
        if folds not in self._call_trees:
            node_of, nodes = self.shown_tree(folds)
            parents, regions = np.array(nodes, int).reshape(-1, 2).T
            rows, is_in_total = (
                np.where(self.is_kept, node_of, -1),
                self.tree.is_in_total | (not folds),
            )
            self._call_trees[folds] = CallTree(
                self.tree, self.stats, self.ranks, rows, regions, is_in_total, parents=parents
            )
        return self._call_trees[folds]

    @cached_property
    def _call_trees(self) -> dict[bool, CallTree]:
        return {}
