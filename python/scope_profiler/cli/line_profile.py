"""Shows the time of each source line, from a run with --line-profile or use_line_profiler=True.

A line's time includes the calls that it makes. The source is the one that the profile has kept.
"""

from __future__ import annotations

import argparse
import re
from typing import Any

from rich.table import Table

from ..base.filters import is_chosen
from ..base.words import duration, number_list
from ..results.files import load
from .common import CommandError
from .display import add_row, new_console, new_table, text
from .filters import add_filters, chosen_ranks
from .values import pattern


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="a profile; journals are merged if need be")
    regex: dict[str, Any] = {"type": pattern, "metavar": "REGEX"}
    add("--function", help="only functions whose name contains a match", **regex)
    add("--region", help="only regions whose name contains a match", **regex)
    add_filters(parser, "the first that has lines", also_for_ranks=["--rank"])


def _is_selected(record: dict[str, Any], arguments: argparse.Namespace) -> bool:
    return (
        bool(re.search(arguments.function or "", record["function"]))
        and bool(re.search(arguments.region or "", record["region"]))
        and is_chosen(record["region"], arguments.include, arguments.exclude)
    )


def line_table(record: dict[str, Any]) -> Table:
    first = record.get("source_first_lineno") or record["first_lineno"]
    source = dict(enumerate((record.get("source") or "").split("\n"), first))
    seconds = [float(time) * record["unit"] for time in record["times"]]
    counts = zip(map(int, record["hits"]), seconds, strict=True)
    timed = dict(zip(map(int, record["line_numbers"]), counts, strict=True))
    total = sum(seconds)
    numbers = ("Line", "Hits", "Time", "Per hit", "%")
    table = new_table(*numbers, "Source", right=numbers)
    for line in sorted({*timed, *(number for number, code in source.items() if code.strip())}):
        hits, time = timed.get(line, (0, 0.0))
        share = 100 * time / total if total else 0
        cells = [f"{hits:,}", duration(time), duration(time / hits), f"{share:.1f}"] if hits else []
        code = source.get(line, "").expandtabs(4)
        add_row(table, str(line), *(cells or [""] * 4), code, style="bold" if share >= 20 else None)
    return table


def run(arguments: argparse.Namespace) -> int:
    results = load(arguments.file)
    by_rank = results.line_profile
    if not any(by_rank.values()):
        raise CommandError(
            f"{arguments.file} has no line profile; record one with `scope-profiler run "
            "--line-profile` or use_line_profiler=True, on code that has regions"
        )
    present = sorted(rank for rank, records in by_rank.items() if records)
    ranks = chosen_ranks(arguments.ranks, results.num_ranks) or present[:1]
    selected = [
        (rank, record)
        for rank in ranks
        for record in by_rank.get(rank, ())
        if _is_selected(record, arguments)
    ]
    if not selected:
        raise CommandError(f"no lines match; the ranks that have lines are {number_list(present)}")
    console = new_console()
    for index, (rank, record) in enumerate(selected):
        place = f"{record['function']} ({record['filename']}:{record['first_lineno']})"
        if index:
            console.print()
        console.print(text(f"Rank {rank}, region {record['region']}: {place}", "bold"))
        console.print(line_table(record))
    return 0
