"""What the kinds of plot share: colours, titles and notes for one run or several."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from ...analysis.charts.regions import regions_of
from ...base.words import counted, name_ranks
from ...format.tables import ROOT_REGION
from ...model.view import View
from .scene import COLOUR_COUNT, GREY, PALE, Boxes, Line, shortened, swatch

Runs = Sequence[View]

OTHERS = "(other regions)"


class RegionColours:
    """The regions with the most own time get a colour, the same in each plot of these runs."""

    def __init__(self, runs: Runs) -> None:
        own: dict[str, float] = {}
        for run in runs:
            for name, seconds in zip(regions_of(run).names, run.regions.exclusive, strict=True):
                own[name] = own.get(name, 0.0) + np.nan_to_num(seconds)
        own.pop(ROOT_REGION, None)
        ranking = sorted(own, key=lambda name: -own[name])[:COLOUR_COUNT]
        self._colours = {name: colour for colour, name in enumerate(ranking)} | {ROOT_REGION: PALE}

    def of(self, name: str) -> int:
        return self._colours.get(name, GREY)

    def legend(self, names: Iterable[str]) -> list[Boxes | Line]:
        shown = set(names)
        colours = {name: colour for name, colour in self._colours.items() if name in shown}
        if shown - colours.keys():
            colours[OTHERS] = GREY
        return [swatch(name, colour) for name, colour in colours.items()]


def run_legend(runs: Runs) -> list[Boxes | Line]:
    return [swatch(run.label, at) for at, run in enumerate(runs) if len(runs) > 1]


def ranks_of(run: View) -> str:
    if run.has_all_ranks:
        return counted(len(run.ranks), "rank")
    return f"{name_ranks(run.ranks)} of {len(run.has_rank):,}"


def described(run: View) -> str:
    return f"{shortened(run.label, 50)} ({ranks_of(run)})"


def titled(what: str, runs: Runs) -> str:
    return f"{what}: {described(runs[0])}" if len(runs) == 1 else what


def panel_title(run: View, runs: Runs) -> str:
    return described(run) if len(runs) > 1 else ""


def gathered(runs: Runs, notes: Sequence[Sequence[str]]) -> list[str]:
    """Each run's notes. One that not all have names its run."""
    return list(
        dict.fromkeys(
            note if all(note in others for others in notes) else f"{run.label}: {note}"
            for run, own in zip(runs, notes, strict=True)
            for note in own
        )
    )


def leading(weights: Sequence[Mapping[str, float]], limit: int) -> tuple[list[str], int]:
    """The names with the most weight in any run, in their own order, and how many there are."""
    most: dict[str, float] = {}
    for run in weights:
        for name, weight in run.items():
            most[name] = max(most.get(name, -np.inf), weight if weight == weight else -np.inf)
    kept = set(sorted(most, key=lambda name: -most[name])[:limit])
    return [name for name in most if name in kept], len(most)
