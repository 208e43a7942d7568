"""A view as the exports need it: with its frames, its lanes' names and its sampled stacks."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from ..base.filters import Patterns
from ..base.words import one_of
from ..format.tables import ROOT_REGION, Rows, plain
from ..measurements.memory.data import memory, memory_rows
from ..measurements.samples.data import samples, time_rows
from ..model.arrays import optional_column
from ..model.lanes import TASK_KINDS
from ..model.sampled_stacks import SAMPLED, SampledTree, region_frames
from ..model.view import View
from ..model.weighted_stacks import Frame

WEIGHTS = ("regions", *SAMPLED)


@dataclass(frozen=True, eq=False, repr=False)
class ExportView(View):
    """Its ranks all have something to export. `sampled` is None if the stacks weigh regions."""

    sampled: SampledTree | None = None
    is_weight_given: bool = True

    @property
    def place(self) -> str:
        return self.file_path or "the profile"

    @cached_property
    def frames(self) -> list[Frame]:
        return region_frames(self.tables)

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

    def host(self, rank: int) -> str:
        return str(plain(self.tables.rank_info["host"][rank]))

    def tags(self, region: int) -> list[str]:
        return list(filter(None, plain(self.tables.regions["tags"][region]).split(",")))

    def losses(self, column: str) -> Rows:
        """By rank, a column of /rank_info such as dropped_events, for the chosen ranks."""
        lost: Rows = np.maximum(optional_column(self.tables.rank_info, column), 0) * self.has_rank
        return lost


def _usual_weight(view: View) -> str:
    """Regions, unless the program has none of its own, and something was sampled."""
    if any(view.names[region] != ROOT_REGION for region in np.flatnonzero(~view.is_waiting)):
        return "regions"
    return "samples" if samples(view) else "at_peak" if memory(view) else "regions"


def _sampled(whole: View, view: View, weight: str, place: str) -> SampledTree | None:
    if one_of(WEIGHTS, weight, "weight") == "regions":
        return None
    meaning, flag = SAMPLED[weight].meaning, SAMPLED[weight].flag
    if not (samples if weight == "samples" else memory)(whole):
        raise ValueError(f"{place} has no {meaning}; record with {flag}")
    rows = time_rows(samples(view)) if weight == "samples" else memory_rows(memory(view), weight)
    if not len(rows):
        raise ValueError(f"{place} has no {meaning} in the chosen ranks and regions")
    return SampledTree(view, weight, rows)


def to_export(
    whole: View,
    filters: tuple[Patterns, Patterns, set[int] | None],
    one_rank: bool,
    weight: str | None,
) -> ExportView:
    """With `one_rank`, to choose no rank means the first. None is the usual weight.

    It is a ValueError if the filters leave nothing.
    """
    view, place = whole.select(*filters).with_awaits(), whole.file_path or "the profile"
    if not len(whole.stats):
        raise ValueError(f"{place} has no regions")
    if filters[2] and not view.ranks:
        raise ValueError(f"{place} has no rank {min(filters[2])}; it has {len(whole.ranks)}")
    if not (ranks := np.unique(view.stats["rank"][view.is_kept[view.stats["path"]]]).tolist()):
        raise ValueError(f"no region of {place} matches the filters")
    chosen = _usual_weight(whole) if weight is None else weight
    sampled = _sampled(whole, view.on_ranks(ranks), chosen, place)
    ranks = sampled.ranks if sampled else ranks
    view = view.on_ranks(ranks[:1] if one_rank and filters[2] is None else ranks)
    choices = {it.name: getattr(view, it.name) for it in fields(View)}
    return ExportView(**choices, sampled=sampled, is_weight_given=weight is not None)
