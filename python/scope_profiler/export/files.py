"""Exports one or several runs: which files they get, and what the user should know of them."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from .._progress import progress
from .._terminal import printable, say
from .call_tree import stacks_by_rank
from .output import Runs, labelled, refuse_inputs, root_runs, split_extension
from .selection import Selection
from .stacks import Stacks
from .tables import FlatTables
from .timeline import open_timeline

if TYPE_CHECKING:
    from .._regions import Ranks
    from .._results import FilePath, Patterns


def _caveats(selection: Selection, is_timeline: bool) -> Iterator[str]:
    if selection.sampled and not selection.is_weight_given:
        yield f"the program has no regions, so the stacks weigh {selection.sampled.weight.meaning}"
    if not selection.sampled and (count := selection.kept_stats["open_calls"].sum()):
        yield f"{count:,} of the calls never ended; each lasts until its rank was last heard from"
    if is_timeline and (count := selection.losses("dropped_events").sum()):
        yield f"the timeline lacks {count:,} of the calls; prof, folded and cube have them all"
    if is_timeline and (count := selection.losses("dropped_messages").sum()):
        yield f"the timeline lacks {count:,} of the messages"
    if is_timeline and (count := np.count_nonzero(selection.losses("off_ns"))):
        yield f"{count:,} of the ranks were switched off for a time, so their messages do not pair"
    if count := (selection.tables.rank_info["status"] == b"missing").sum():
        yield f"{count:,} of the ranks left no data"


class Export:
    """Every run is checked against the filters before the first file is written."""

    def __init__(
        self,
        profiling_data: Runs,
        filepath: FilePath,
        extension: str,
        filters: tuple[Ranks, Patterns, Patterns],
        verbose: bool,
        one_rank: bool = False,
        weight: str | None = "regions",
    ) -> None:
        self._runs, self._verbose = root_runs(profiling_data), verbose
        stem, self._extension = split_extension(os.fsdecode(filepath), extension)
        selections = [Selection(results, *filters, one_rank, weight) for results in self._runs]
        self._parts = list(zip(selections, labelled(stem, self._runs), strict=True))
        self._written: list[Path] = []

    def _path(self, stem: str) -> str:
        refuse_inputs(stem + self._extension, self._runs)
        return stem + self._extension

    def _wrote(self, path: str) -> None:
        self._written.append(Path(path))
        if self._verbose:
            print(f"Wrote {printable(path)}")

    @staticmethod
    def _warn(selection: Selection, is_timeline: bool) -> None:
        for caveat in _caveats(selection, is_timeline):
            say(f"{selection.place}: {caveat}")

    def per_run(self, write: Callable[[Selection, str], None], is_timeline: bool) -> list[Path]:
        for selection, stem in self._parts:
            write(selection, path := self._path(stem))
            self._warn(selection, is_timeline)
            self._wrote(path)
        return self._written

    def per_rank(self, write: Callable[[Stacks, str], None], sum_ranks: bool) -> list[Path]:
        for selection, stem in self._parts:
            self._warn(selection, False)
            with progress(f"Writing {stem}", len(selection.ranks)) as advance:
                for rank, stacks in stacks_by_rank(selection, sum_ranks):
                    write(stacks, path := self._path(stem + f"_rank{rank}" * (rank is not None)))
                    self._wrote(path)
                    advance(1)
        return self._written

    def per_table(self, names: Iterable[str], are_required: bool) -> list[Path]:
        for selection, stem in self._parts:
            with open_timeline(selection) as timeline:
                tables = FlatTables(timeline)
                for name in names:
                    if tables.write(name, path := self._path(f"{stem}_{name}"), are_required):
                        self._wrote(path)
        return self._written
