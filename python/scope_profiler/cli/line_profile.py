"""Shows the time of each source line, from a run with --line-profile or use_line_profiler=True.

A line's time includes the calls that it makes. The source is the one that the profile has kept.
"""

from __future__ import annotations

import argparse
import re
from typing import Any

from ..base.words import number_list
from ..measurements.lines.section import listings
from ..model.blocks import Section
from ..model.text import print_sections
from ..results.files import load
from .common import CommandError
from .filters import add_filters, chosen_ranks
from .values import pattern


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="a profile; journals are merged if need be")
    regex: dict[str, Any] = {"type": pattern, "metavar": "REGEX", "default": ""}
    add("--function", help="only functions whose name contains a match", **regex)
    add("--region", help="only regions whose name contains a match", **regex)
    add_filters(parser, "the first that has lines", also_for_ranks=["--rank"])


def run(arguments: argparse.Namespace) -> int:
    results = load(arguments.file)
    if not (present := sorted(rank for rank, records in results.line_profile.items() if records)):
        raise CommandError(
            f"{arguments.file} has no line profile; record one with `scope-profiler run "
            "--line-profile` or use_line_profiler=True, on code that has regions"
        )
    view = results.view.select(arguments.include, arguments.exclude)
    tables = [
        it.table(f"Rank {rank}, region {it.region}: {it.function} ({it.file}:{it.first_line})")
        for rank in chosen_ranks(arguments.ranks, results.num_ranks) or present[:1]
        for it in listings(view.on_ranks([rank]))
        if re.search(arguments.function, it.function) and re.search(arguments.region, it.region)
    ]
    if not tables:
        raise CommandError(f"no lines match; the ranks that have lines are {number_list(present)}")
    print_sections([Section("lines", "Lines", tables)])
    return 0
