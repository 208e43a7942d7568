"""One run as the report sees it. Each part is worked out once, when a section first needs it."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, cycle
from typing import TYPE_CHECKING

import numpy as np

from ...analysis import Diagnosis, diagnose
from ...analysis.charts.selection import ChartSelection
from ...format.tables import ROOT_REGION, Rows
from ...model.endings import run_state
from ...model.stacks import Frame, line_key
from ...results.profile import ProfilingResults
from .blocks import Cell
from .options import Options

if TYPE_CHECKING:
    from ...measurements.memory.data import Memory
    from ...measurements.memory.records import MemoryUse
    from ...measurements.samples.data import HotSpot, Samples

_MOST_LINES, _MOST_MEMORY_LINES, _FEW_LINES, _MOST_FILES = 300, 80, 10, 50

# All take dark text. Warm colors are for MPI alone, so that waiting stands out.
_WORK = ("#5b9bd5", "#6cbf84", "#a98fd8", "#4cc3c7", "#c5cf5a", "#8fb8f2", "#3f9f8f", "#d79ad6")
_MPI = ("#ee7a68", "#f5a957", "#d95f86", "#f3cd6b")
_MINOR_WORK = ("#bccfe3", "#c1dcc8", "#d1c8e6", "#b9dcde")
_MINOR_MPI = ("#f2c4b8",)
NEUTRAL = "#b9bfc8"
MAIN_COLORS = {*_WORK, *_MPI}


def region_colors(own: Rows, is_mpi: Rows, names: list[str]) -> list[str]:
    """The regions with the most own time get a color each, and the rest share some pale ones."""
    palettes = chain(_WORK, cycle(_MINOR_WORK)), chain(_MPI, cycle(_MINOR_MPI))
    colors = [NEUTRAL] * len(names)
    for region in np.argsort(-own, kind="stable").tolist():
        if names[region] != ROOT_REGION:
            colors[region] = next(palettes[int(is_mpi[region])])
    return colors


@dataclass
class Run:
    results: ProfilingResults
    options: Options
    label: str

    @cached_property
    def selection(self) -> ChartSelection:
        """Raises NoDataError if there is nothing to select from."""
        options = self.options
        return ChartSelection(
            self.results, options.include, options.exclude, options.ranks, self.label
        )

    @cached_property
    def diagnosis(self) -> Diagnosis:
        return diagnose(self.results, timeline=self.options.timeline)

    @cached_property
    def colors(self) -> list[str]:
        selection = self.selection
        own = selection.by_region.own * selection.is_shown
        own[self.blamed] = np.maximum(own[self.blamed], np.sort(own)[-3:][:1])  # never pale
        return region_colors(own, selection.tables.is_mpi, selection.names)

    @cached_property
    def _shown_ids(self) -> dict[str, int]:
        selection = self.selection
        shown = np.flatnonzero(selection.is_shown & selection.by_region.is_entered)
        return {selection.names[region]: region for region in shown.tolist()}

    def region_id(self, name: str | None) -> int | None:
        """None if the page does not show that region."""
        return None if name is None else self._shown_ids.get(name)

    @cached_property
    def blamed(self) -> list[int]:
        """The shown regions that a finding names."""
        ids = dict.fromkeys(self.region_id(finding.region) for finding in self.diagnosis.findings)
        return [id for id in ids if id is not None]

    @cached_property
    def samples(self) -> Samples:
        return self.results.samples.select(*self.options.of_lines)

    @cached_property
    def memory(self) -> Memory:
        return self.results.memory.select(*self.options.of_lines)

    @property
    def frames(self) -> list[Frame]:
        return self.results._stacks.frames if self.results._stacks else []

    @cached_property
    def hot_lines(self) -> list[HotSpot]:
        return self.samples.lines(_MOST_LINES, self.options.threshold)

    @cached_property
    def memory_lines(self) -> list[MemoryUse]:
        """Those that hold the most, the leaks, and a few that hold little but allocate much."""
        threshold, lines = self.options.threshold, dict[Hashable, "MemoryUse"]()
        for limits in (
            (_MOST_MEMORY_LINES, threshold, "peak"),
            (_FEW_LINES, 0, "leaked"),
            (_FEW_LINES, max(threshold, 10), "allocated"),
        ):
            for use in self.memory.lines(*limits):
                lines.setdefault(use.frame and line_key(use.frame), use)
        return list(lines.values())

    @cached_property
    def listed_lines(self) -> set[tuple[str, int]]:
        """The files and numbers of the sampled lines that the source section has."""
        frames = [spot.frame for spot in self.hot_lines] + [use.frame for use in self.memory_lines]
        places = [(f.file, f.line) for f in frames if f and f.line and f.text.strip()]
        files = list(dict.fromkeys(file for file, _ in places))[:_MOST_FILES]
        return {place for place in places if place[0] in files}

    def region_cell(self, name: str) -> Cell:
        return Cell(name, region=self.region_id(name))

    @property
    def state(self) -> str:
        return run_state(self.selection.tables.rank_info)

    @property
    def unfinished(self) -> int:
        return int((self.selection.tables.rank_info["status"] == b"unfinished").sum())
