"""The statistics of a view, on the tree of the regions that it keeps."""

from __future__ import annotations

from collections.abc import Collection, Iterator

import numpy as np

from ..format.tables import Rows
from ..model.arrays import Groups, Places, pair_keys
from ..model.calls import nearest
from ..model.weighted_stacks import Node, Stacks
from .view import ExportView


class CallTree:
    """`nodes` are (parent, region), each after its parent. The arrays have a value for each row of
    the view's `stats`, and `above` is the row of the caller on the same lane, or -1.

    An open call counts as a call that lasted until its rank was last heard from. A region that is
    filtered out has its caller's node, and adds only to its `own`. A task starts a tree of its own:
    it runs beside the regions that its thread is in, and so would not fit inside them.
    """

    def __init__(self, view: ExportView) -> None:
        self.view = view
        stats = view.stats
        self._parents, self._places = view.tree.parent_of, Places(stats)
        self.above = self.rows_of(stats["lane"], self._parents[stats["path"]])
        is_kept = view.is_kept[stats["path"]]
        self.total, self.own = stats["total_ns"] * is_kept, stats["self_ns"]
        self.calls = (stats["calls"] + stats["open_calls"]) * is_kept
        self._ids: dict[tuple[int, int], int] = {}
        self.node = self._find_nodes()
        self.nodes = list(self._ids)

    def rows_of(self, lanes: Rows, paths: Rows) -> Rows:
        """For each of these places, its row of the statistics, or -1."""
        rows = np.full(len(lanes), -1)
        asked, found = self._places.find(lanes, paths)
        rows[asked] = found
        return rows

    def _find_nodes(self) -> Rows:
        stats, width = self.view.stats, len(self._parents)
        outside = self._parents[stats["path"][nearest(self.above, self.above < 0)]]
        outside[~self.view.is_task[stats["lane"]]] = -1
        keys, index = np.unique(pair_keys(outside + 1, stats["path"], width), return_inverse=True)
        known: dict[int, dict[int, int]] = {}
        nodes = []
        for key in keys.tolist():
            stop, path = key // width - 1, key % width
            nodes.append(self._node_of(path, known.setdefault(stop, {stop: -1})))
        by_row: Rows = np.array(nodes)[index]
        return by_row

    def _node_of(self, path: int, known: dict[int, int]) -> int:
        chain = []
        while path not in known:
            chain.append(path)
            path = int(self._parents[path])
        node = known[path]
        for path in reversed(chain):
            if self.view.is_kept[path]:
                region = int(self.view.region_of[path])
                node = self._ids.setdefault((node, region), len(self._ids))
            known[path] = node
        return node

    def stacks(self, name: str, ranks: Collection[int]) -> Stacks:
        """Summed over these ranks and their lanes."""
        rows = np.flatnonzero(np.isin(self.view.stats["rank"], list(ranks)) & (self.node >= 0))
        groups, stacks = Groups(self.node[rows]), Stacks(name)
        sums = (groups.count(it[rows]).tolist() for it in (self.own, self.total, self.calls))
        made = {-1: stacks.root}
        for id, *values in zip(groups.keys.tolist(), *sums, strict=True):
            node = self._made(id, made)
            node.own, node.total, node.calls = values
        return stacks

    def _made(self, id: int, made: dict[int, Node]) -> Node:
        """A caller may have no row, as when a checkpoint was written inside it."""
        chain = [id]
        while chain[-1] not in made:
            chain.append(self.nodes[chain[-1]][0])
        for missing in reversed(chain[:-1]):
            parent, region = self.nodes[missing]
            made[missing] = made[parent].child(self.view.frames[region])
        return made[id]


def stacks_by_rank(view: ExportView, sum_ranks: bool) -> Iterator[tuple[int | None, Stacks]]:
    tree, ranks = view.sampled or CallTree(view), view.ranks
    if sum_ranks:
        yield None, tree.stacks(f"{view.label}, sum of {len(ranks)} ranks", ranks)
        return
    for rank in ranks:
        yield rank, tree.stacks(f"{view.label} rank {rank}", [rank])
