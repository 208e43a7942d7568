"""The part of a profile that the filters leave, and what it is called."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from ..analysis.selection import Filtered
from ..base.filters import as_ranks
from ..base.words import one_of
from ..format.tables import Rows, plain
from ..model.lanes import TASK_KINDS
from ..results.profile import ProfilingResults
from .sampled_stacks import (
    SAMPLED,
    SampledTree,
    memory_rows,
    region_frames,
    time_rows,
    usual_weight,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..base.filters import Patterns, Ranks


class ExportSelection(Filtered):
    """`stats` has every row of `ranks`, by lane and path, wanted or not.

    `ranks` are the chosen ones that entered a wanted region. With `one_rank`, to choose none means
    the first such. It is a ValueError if there is no such rank. `sampled` has the stacks, if
    `weight` is not regions; then only ranks with some of it count. None is the usual weight.
    """

    def __init__(
        self,
        results: ProfilingResults,
        include: Patterns,
        exclude: Patterns,
        ranks: Ranks,
        one_rank: bool = False,
        weight: str | None = "regions",
    ) -> None:
        super().__init__(results, include, exclude, ranks := as_ranks(ranks))
        self.label, self.place = results.display_label, str(results.file_path or "the profile")
        tables, self.is_weight_given = self.tables, weight is not None
        self.frames = region_frames(tables)
        stats = tables.stats[(tables.stats["calls"] > 0) | (tables.stats["open_calls"] > 0)]
        if not len(stats):
            raise ValueError(f"{self.place} has no regions")
        self.ranks = self._ranks_with(stats[self.is_kept[stats["path"]]], ranks)
        self.sampled = self._sampled(usual_weight(results) if weight is None else weight)
        self.ranks = self.sampled.ranks if self.sampled else self.ranks
        if one_rank and ranks is None:
            del self.ranks[1:]
        self.has_rank = np.isin(np.arange(len(tables.rank_info)), self.ranks)
        stats = stats[self.has_rank[stats["rank"]]]
        self.stats: Rows = stats[np.lexsort((stats["path"], stats["lane"]))]

    def _ranks_with(self, stats: Rows, chosen: set[int] | None) -> list[int]:
        size = len(self.tables.rank_info)
        if chosen and not self.has_rank.any():
            raise ValueError(f"{self.place} has no rank {min(chosen)}; it has {size}")
        ranks = [rank for rank in np.unique(stats["rank"]).tolist() if self.has_rank[rank]]
        if not ranks:
            raise ValueError(f"no region of {self.place} matches the filters")
        return ranks

    def _sampled(self, weight: str) -> SampledTree | None:
        if one_of(("regions", *SAMPLED), weight, "weight") == "regions":
            return None
        results, filters = self.results, (*self.patterns, self.ranks)
        meaning, flag = SAMPLED[weight].meaning, SAMPLED[weight].flag
        if not (results.samples if weight == "samples" else results.memory):
            raise ValueError(f"{self.place} has no {meaning}; record with {flag}")
        if weight == "samples":
            rows = time_rows(results.samples.select(*filters))
        else:
            rows = memory_rows(results.memory.select(*filters), weight)
        if not len(rows):
            raise ValueError(f"{self.place} has no {meaning} in the chosen ranks and regions")
        return SampledTree(results, weight, rows)

    @cached_property
    def kept_stats(self) -> Rows:
        kept: Rows = self.stats[self.is_kept[self.stats["path"]]]
        return kept

    @cached_property
    def lanes(self) -> dict[int, list[int]]:
        """By rank, the lanes that entered a wanted region, the main one first."""
        lanes = self.tables.lanes
        used = np.unique(self.kept_stats["lane"])
        used = used[np.argsort(lanes["kind"][used] != b"main", kind="stable")]
        by_rank: dict[int, list[int]] = {rank: [] for rank in self.ranks}
        for lane, rank in zip(used.tolist(), lanes["rank"][used].tolist(), strict=True):
            by_rank.setdefault(rank, []).append(lane)
        return by_rank

    @cached_property
    def is_task(self) -> Rows:
        return np.isin(self.tables.lanes["kind"], TASK_KINDS)

    def lane_name(self, lane: int) -> str:
        row = self.tables.lanes[lane]
        if (kind := plain(row["kind"])) == "main":
            return "main"
        name = plain(row["name"]) if "name" in row.dtype.names else ""
        return f"{kind} {name} ({lane})" if name else f"{kind} {lane}"

    def host(self, rank: int) -> str:
        return str(plain(self.tables.rank_info["host"][rank]))

    def tags(self, region: int) -> list[str]:
        return list(filter(None, plain(self.tables.regions["tags"][region]).split(",")))

    def losses(self, column: str) -> Rows:
        """By rank, a column of /rank_info such as dropped_events, for the chosen ranks."""
        info = self.tables.rank_info
        counts = info[column] if column in (info.dtype.names or ()) else 0
        lost: Rows = np.maximum(counts, 0) * self.has_rank
        return lost
