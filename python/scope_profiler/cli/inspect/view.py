"""What the sections share."""

from __future__ import annotations

import argparse
from functools import cached_property
from typing import Any

import numpy as np
from rich.console import Console

from ...analysis import Diagnosis, diagnose
from ...analysis.regions import RegionStatistics, region_statistics
from ...analysis.selection import Selection
from ...base.words import name_ranks
from ...format.tables import Rows
from ...model.running import liveness
from ...results.profile import ProfilingResults
from ..display import text
from ..filters import chosen_ranks

Document = dict[str, Any]


class View:
    """One profile, under the command line's filters. `ranks` is None for all of them."""

    def __init__(self, results: ProfilingResults, arguments: argparse.Namespace) -> None:
        self.results = results
        self.arguments = arguments
        self.ranks = chosen_ranks(arguments.ranks, results.num_ranks)
        self.selection = Selection(results, arguments.include, arguments.exclude, self.ranks)

    @cached_property
    def diagnosis(self) -> Diagnosis:
        """Of the whole run, whatever the filters."""
        return diagnose(self.results, timeline=self.arguments.timeline)

    @cached_property
    def is_running(self) -> Rows:
        """By rank."""
        known = vars(self).get("diagnosis")
        running = known.running_ranks if known else liveness(self.results.view).running
        return np.isin(np.arange(self.results.num_ranks), running)

    @cached_property
    def regions(self) -> list[RegionStatistics]:
        return region_statistics(self.selection)

    @property
    def over_ranks(self) -> str:
        """For a heading: `over ranks 0-3`, or `on rank 2`."""
        ranks = self.selection.ranks
        return f"{'on' if len(ranks) == 1 else 'over'} {name_ranks(ranks)}"


def heading(console: Console, title: str, remark: str = "") -> None:
    console.print()
    console.print(text(title, "bold") + text(f" {remark}" if remark else ""))


def calls_cell(row: Document) -> str:
    return f"{row['calls']:,}" + (f" + {row['open_calls']:,} open" if row["open_calls"] else "")
