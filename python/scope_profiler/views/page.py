"""What a page is made of, and the colors of its regions."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, cycle

import numpy as np

from ..base.words import name_ranks
from ..format.tables import ROOT_REGION, Rows
from ..model.blocks import Block, Drawing, Place, Section
from .run import Options, Run

# All take dark text. Warm colors are for waiting alone, so that it stands out.
_WORK = ("#5b9bd5", "#6cbf84", "#a98fd8", "#4cc3c7", "#c5cf5a", "#8fb8f2", "#3f9f8f", "#d79ad6")
_WAITING = ("#ee7a68", "#f5a957", "#d95f86", "#f3cd6b")
_MINOR_WORK = ("#bccfe3", "#c1dcc8", "#d1c8e6", "#b9dcde")
_MINOR_WAITING = ("#f2c4b8",)
NEUTRAL, OF_THE_REST = "#b9bfc8", "#d5dae1"
MAIN_COLORS = {*_WORK, *_WAITING}


@dataclass(frozen=True)
class Page:
    """`header` are the blocks under its title. `colors` and `region_ids` are by a region's name.

    The regions with an id are those of its call tree, to which their names link.
    """

    title: str
    subtitle: str
    header: Sequence[Block]
    sections: Sequence[Section]
    colors: Mapping[str, str]
    region_ids: Mapping[str, int] = field(default_factory=dict)

    @cached_property
    def titles(self) -> dict[str, str]:
        return {section.id: section.title for section in self.sections}

    @cached_property
    def places(self) -> set[Place]:
        """The lines that a link can lead to."""
        blocks = (block for section in self.sections for block in section.blocks)
        sources = (it.data for it in blocks if isinstance(it, Drawing) and it.template == "source")
        files = (listing for listings in sources for listing in listings if not listing.first_line)
        return {(listing.file, line) for listing in files for line in listing.rows}


def region_colors(names: list[str], own: Rows, is_waiting: Rows) -> dict[str, str]:
    """The regions with the most own time get a color each, and the rest share some pale ones."""
    palettes = chain(_WORK, cycle(_MINOR_WORK)), chain(_WAITING, cycle(_MINOR_WAITING))
    return {
        names[at]: NEUTRAL if names[at] == ROOT_REGION else next(palettes[int(is_waiting[at])])
        for at in np.argsort(-own, kind="stable").tolist()
    }


def colors_of(run: Run) -> dict[str, str]:
    """The region with the most own time first. Those that a finding names are never pale."""
    totals = run.view.regions
    own, is_blamed = (
        np.nan_to_num(totals.exclusive),
        np.array([it in run.blamed for it in totals.names], bool),
    )
    own[is_blamed] = np.maximum(own[is_blamed], np.sort(own)[-3:][:1])
    return region_colors(totals.names, own, run.view.is_waiting[totals.region_ids])


def describe_filters(options: Options) -> Iterator[str]:
    if options.ranks is not None:
        yield f"only {name_ranks(sorted(options.ranks))}"
    if options.include is not None:
        yield f"only regions that match {' or '.join(options.include)}"
    if options.exclude is not None:
        yield f"no regions that match {' or '.join(options.exclude)}"
    if options.files:
        yield f"only lines in {' or '.join(options.files)}"
    if options.exclude_files:
        yield f"no lines in {' or '.join(options.exclude_files)}"
