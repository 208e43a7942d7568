"""The part of a profile that the filters leave, and what it is called."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from .._reader.lanes import TASK_KINDS
from .._reader.tables import Rows, plain
from .._regions import as_ranks
from .._results import ProfilingResults, is_chosen
from .sampled_stacks import SAMPLED, SampledTree, memory_rows, time_rows, usual_weight
from .stacks import Frame

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .._regions import Ranks
    from .._results import Patterns


class Selection:
    """`stats` has every row of `ranks`, by lane and path; `is_kept` says which paths are wanted.

    `ranks` are the chosen ones that entered a wanted region. With `one_rank`, to choose none means
    the first such. It is a ValueError if there is no such rank. `sampled` has the stacks, if
    `weight` is not regions; then only ranks with some of it count. None is the usual weight.
    """

    def __init__(
        self,
        results: ProfilingResults,
        ranks: Ranks,
        include: Patterns,
        exclude: Patterns,
        one_rank: bool = False,
        weight: str | None = "regions",
    ) -> None:
        self.results, self.label = results, results.display_label
        self.place = str(results.file_path or "the profile")
        if not (tables := results._load()._tables):
            raise ValueError(f"{self.place} has no regions")
        self.tables, self.is_weight_given = tables, weight is not None
        self.include, self.exclude = include, exclude = _listed(include), _listed(exclude)
        places = tables.regions[["name", "file", "line"]].tolist()
        self.frames = [Frame(plain(name), plain(file), line) for name, file, line in places]
        self.names = [frame.name for frame in self.frames]
        self.region_of: Rows = tables.paths["region"]
        is_wanted = [is_chosen(name, include, exclude) for name in self.names]
        self.is_kept: Rows = np.array(is_wanted, bool)[self.region_of]
        stats = tables.stats[(tables.stats["calls"] > 0) | (tables.stats["open_calls"] > 0)]
        if not len(stats):
            raise ValueError(f"{self.place} has no regions")
        self.ranks = self._ranks_with(stats[self.is_kept[stats["path"]]], as_ranks(ranks))
        self.sampled = self._sampled(usual_weight(results) if weight is None else weight)
        self.ranks = self.sampled.ranks if self.sampled else self.ranks
        if one_rank and ranks is None:
            del self.ranks[1:]
        self.has_rank: Rows = np.isin(np.arange(len(tables.rank_info)), self.ranks)
        stats = stats[self.has_rank[stats["rank"]]]
        self.stats: Rows = stats[np.lexsort((stats["path"], stats["lane"]))]

    def _ranks_with(self, stats: Rows, chosen: set[int] | None) -> list[int]:
        size = len(self.tables.rank_info)
        if chosen and not any(0 <= rank < size for rank in chosen):
            raise ValueError(f"{self.place} has no rank {min(chosen)}; it has {size}")
        ranks = [r for r in np.unique(stats["rank"]).tolist() if chosen is None or r in chosen]
        if not ranks:
            raise ValueError(f"no region of {self.place} matches the filters")
        return ranks

    def _sampled(self, weight: str) -> SampledTree | None:
        if weight == "regions":
            return None
        if weight not in SAMPLED:
            raise ValueError(f"no weight {weight!r}; there are: regions, {', '.join(SAMPLED)}")
        results, filters = self.results, (self.include, self.exclude, self.ranks)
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

    def open_ns(self, stats: Rows) -> Rows:
        """For each row, how long its open call had lasted when the rank was last heard from."""
        lasted = self.tables.rank_info["end_ns"][stats["rank"]] - stats["open_since_ns"]
        known: Rows = np.maximum(lasted, 0) * (stats["open_calls"] > 0)
        return known


def _listed(patterns: Patterns) -> Patterns:
    return patterns if patterns is None or isinstance(patterns, str) else list(patterns)
