"""Exports one or several runs: which files they get, and what the user should know of them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..base.filters import as_patterns, as_ranks
from ..base.output_files import refuse_inputs
from ..base.progress import progress
from ..base.terminal import printable, say
from ..model.coverage import timeline_coverage
from ..model.endings import has_failed
from ..model.weighted_stacks import Stacks
from ..results.labels import file_stems, root_runs
from .call_tree import stacks_by_rank
from .json_profile import write_json_profile
from .tables import FlatTables, table_names
from .timeline import open_timeline
from .view import ExportView, to_export


def _timeline_losses(view: ExportView) -> Iterator[str]:
    if count := view.losses("dropped_events").sum():
        yield f"the timeline lacks {count:,} of the calls; prof, folded and cube have them all"
        for sentence in timeline_coverage(view.tables, view.ranks):
            yield f"t{sentence[1:-1]}"
    if count := view.losses("dropped_messages").sum():
        yield f"the timeline lacks {count:,} of the messages"


def _caveats(view: ExportView, is_timeline: bool) -> Iterator[str]:
    if view.sampled and not view.is_weight_given:
        yield f"the program has no regions, so the stacks weigh {view.sampled.weight.meaning}"
    if not view.sampled and (count := view.kept_stats["open_calls"].sum()):
        yield f"{count:,} of the calls never ended; each lasts until its rank was last heard from"
    if is_timeline:
        yield from _timeline_losses(view)
    if is_timeline and (count := np.count_nonzero(view.losses("off_ns"))):
        yield f"{count:,} of the ranks were switched off for a time, so their messages do not pair"
    if count := has_failed(view.tables.rank_info).sum():
        yield f"{count:,} of the ranks failed"
    if count := (view.tables.rank_info["status"] == b"missing").sum():
        yield f"{count:,} of the ranks left no data"


class Export:
    """`options` are the arguments of a function such as export_prof()."""

    def __init__(self, extension: str, options: Mapping[str, Any]) -> None:
        self._runs, self._verbose = root_runs(options["profiling_data"]), options["verbose"]
        self._stems, self._extension = file_stems(options["filepath"], extension, self._runs)
        patterns = as_patterns(options["include"]), as_patterns(options["exclude"])
        self._filters = *patterns, as_ranks(options["ranks"])
        self._sum_ranks = options.get("sum_ranks", True)
        self._weight = options.get("weight", "regions")
        self._written: list[Path] = []

    def _parts(self) -> Iterator[tuple[ExportView, str]]:
        """Every run is checked against the filters before the first file is written."""
        choices = self._filters, not self._sum_ranks, self._weight
        return zip([to_export(run.view, *choices) for run in self._runs], self._stems, strict=True)

    def _path(self, stem: str) -> str:
        return refuse_inputs(stem + self._extension, (run.file_path for run in self._runs))

    def _wrote(self, path: str) -> None:
        self._written.append(Path(path))
        if self._verbose:
            print(f"Wrote {printable(path)}")

    @staticmethod
    def _warn(view: ExportView, is_timeline: bool) -> None:
        for caveat in _caveats(view, is_timeline):
            say(f"{view.place}: {caveat}")

    def as_json(self, indent: int | None) -> list[Path]:
        """The filters may leave nothing."""
        for results, stem in zip(self._runs, self._stems, strict=True):
            write_json_profile(results, path := self._path(stem), *self._filters, indent)
            self._wrote(path)
        return self._written

    def per_run(self, write: Callable[[ExportView, str], None], is_timeline: bool) -> list[Path]:
        for view, stem in self._parts():
            write(view, path := self._path(stem))
            self._warn(view, is_timeline)
            self._wrote(path)
        return self._written

    def per_rank(self, write: Callable[[Stacks, str], None]) -> list[Path]:
        for view, stem in self._parts():
            self._warn(view, False)
            with progress(f"Writing {stem}", len(view.ranks)) as advance:
                for rank, stacks in stacks_by_rank(view, self._sum_ranks):
                    path = self._path(stem if rank is None else f"{stem}_rank{rank}")
                    write(stacks, path)
                    self._wrote(path)
                    advance(1)
        return self._written

    def per_table(self, wanted: Sequence[str] | None) -> list[Path]:
        """A table that is asked for by name must have rows."""
        for view, stem in self._parts():
            names, are_required = table_names(view, wanted), wanted is not None
            with open_timeline(view) as timeline:
                tables = FlatTables(timeline)
                for name in names:
                    if tables.write(name, path := self._path(f"{stem}_{name}"), are_required):
                        self._wrote(path)
                        for loss in _timeline_losses(view) if name == "events" else ():
                            say(f"{view.place}: {loss}")
        return self._written
