"""Shows the time of each source line, from a run with --line-profile or use_line_profiler=True.

A line's time includes the calls that it makes. The source is the one that the profile has kept.
"""

from __future__ import annotations

import argparse
import re
from typing import Any

from rich.table import Table

from ..analysis.findings import duration
from ._common import CommandError, open_profile
from ._display import add_row, new_console, new_table, text
from ._words import number_list


def _ranks(word: str) -> list[range]:
    if not re.fullmatch(r"\d+(-\d+)?(,\d+(-\d+)?)*", word):
        raise argparse.ArgumentTypeError(f"expected ranks such as 0,2,4-7, not {word!r}")
    spans = [part.split("-") for part in word.split(",")]
    return [range(int(span[0]), int(span[-1]) + 1) for span in spans]


def _pattern(word: str) -> re.Pattern[str]:
    try:
        return re.compile(word)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{word!r} is no regular expression: {error}") from None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="a profile; journals are merged if need be")
    several: dict[str, Any] = {"nargs": "+", "action": "extend"}
    help = "such as 0,2,4-7 (default: the first that has lines)"
    add("-r", "--ranks", "--rank", type=_ranks, metavar="RANKS", help=help, **several)
    one: dict[str, Any] = {"type": _pattern, "metavar": "REGEX"}
    add("--function", help="only functions whose name contains a match", **one)
    add("--region", help="only regions whose name contains a match", **one)
    add("-i", "--include", help="only regions whose name starts with a match", **one, **several)
    add("-e", "--exclude", help="no regions whose name starts with a match", **one, **several)


def _is_selected(record: dict[str, Any], arguments: argparse.Namespace) -> bool:
    region = record["region"]
    return (
        (not arguments.function or bool(arguments.function.search(record["function"])))
        and (not arguments.region or bool(arguments.region.search(region)))
        and (not arguments.include or any(pattern.match(region) for pattern in arguments.include))
        and not any(pattern.match(region) for pattern in arguments.exclude or ())
    )


def _table(record: dict[str, Any]) -> Table:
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
    by_rank = open_profile(arguments.file).line_profile
    if not any(by_rank.values()):
        raise CommandError(
            f"{arguments.file} has no line profile; record one with `scope-profiler run "
            "--line-profile` or use_line_profiler=True, on code that has regions"
        )
    present = sorted(rank for rank, records in by_rank.items() if records)
    spans = [span for word in arguments.ranks or () for span in word]
    ranks = [rank for rank in present if any(rank in span for span in spans)]
    selected = [
        (rank, record)
        for rank in (ranks if spans else present[:1])
        for record in by_rank[rank]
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
        console.print(_table(record))
    return 0
