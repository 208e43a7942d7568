"""Writes profiles in the formats of other tools, into a folder.

`scope-profiler export KIND --help` lists the options of a kind.
"""

from __future__ import annotations

import argparse
import os
from collections.abc import Callable
from pathlib import Path

from .._files import export_json
from .._results import ProfilingResults
from .._terminal import printable
from ._common import CommandError, open_runs
from ._filters import add_filters, chosen_ranks
from ._plot_options import add_data_arguments, export_data

# Writes one kind, and returns the files.
Exporter = Callable[[list[ProfilingResults], argparse.Namespace], list[Path]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    kinds = parser.add_subparsers(title="kinds", metavar="KIND", required=True)

    def kind(
        name: str, summary: str, write: Exporter, ranks: str = "all"
    ) -> argparse.ArgumentParser:
        sub = kinds.add_parser(
            name, help=summary, description=f"Writes {summary}.", allow_abbrev=False
        )
        sub.set_defaults(_write=write, _parser=sub)
        sub.add_argument("files", nargs="+", metavar="FILE", help="profiles, or patterns with *")
        sub.add_argument("-o", "--output", required=True, metavar="DIR", help="made if need be")
        sub.add_argument("--label", action="append", help="names a run; once for each file")
        add_filters(sub, ranks)
        return sub

    add = kind("json", "the whole profile as JSON, which every command reads", _json).add_argument
    add("--gzip", action="store_true", help="write profile.json.gz")
    add("--indent", type=int, metavar="N", help="indent by N spaces (default: one line)")
    add_data_arguments(kind("plot-data", "the numbers behind the plots", export_data))


def _json(runs: list[ProfilingResults], arguments: argparse.Namespace) -> list[Path]:
    file = os.path.join(arguments.output, "profile.json" + ".gz" * arguments.gzip)
    filters = arguments.ranks, arguments.include, arguments.exclude
    return export_json(runs, file, *filters, verbose=False, indent=arguments.indent)


def run(arguments: argparse.Namespace) -> int:
    """An exporter gets `arguments.ranks` as a list of numbers, or None."""
    runs = open_runs(arguments.files, arguments.label)
    arguments.ranks = chosen_ranks(arguments.ranks, max(results.num_ranks for results in runs))
    try:
        written = arguments._write(runs, arguments)
    except (ValueError, ImportError) as error:
        raise CommandError(error) from None
    for file in written:
        print(printable(str(file)))
    return 0
