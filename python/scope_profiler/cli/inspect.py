"""Shows what slowed a run down, the costliest finding first, and then an overview of the run.

A finding names the ranks and the region that caused it, the run time that it costs, the evidence,
and what to do next. Waiting is charged to where it was caused, not to where the ranks waited.
Then come the call tree, a table of the regions, their counters, the placement and the metadata.
"""

from __future__ import annotations

import argparse
import json
from typing import Any

from ..analysis import TIMELINE_LIMIT
from ..base.output_files import is_among, replacing
from ..base.terminal import say
from ..export.overview import collect_file_metadata
from ..model.blocks import Note, Section
from ..model.text import print_sections
from ..render.documents import Document, as_document, finite
from ..results.files import load
from ..results.profile import ProfilingResults
from ..results.summary import PERCENTAGE_MODES
from ..views.run import Run
from ..views.sections import OF_REGIONS, SECTIONS, sections_of
from .common import (
    CommandError,
    UsageError,
    explain,
    is_pattern,
    matching_files,
    print_json,
    unforeseen,
)
from .filters import add_filters, add_line_filters
from .options import add_columns, options_of
from .values import positive


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    help = "profiles, or glob patterns; journals are merged if need be"
    add("files", nargs="+", metavar="FILE", help=help)
    add("--json", action="store_true", help="print JSON, for scripts")
    help = "show N call paths and N regions (default: %(default)s)"
    add("--top", type=positive, default=20, metavar="N", help=help)
    help = (
        "read the timeline, for percentiles and to trace single waits, or do not; without either, "
        f"timelines of up to {TIMELINE_LIMIT:,} events and messages are read"
    )
    add("--timeline", action=argparse.BooleanOptionalAction, help=help)
    add_filters(parser)
    add_line_filters(parser)
    add = parser.add_argument_group("the table of regions").add_argument
    add_columns(add, "total")
    help = "whether percentages are of a region's whole time or its own (default: %(default)s)"
    add("--percentage-mode", choices=PERCENTAGE_MODES, default="coverage", help=help)
    _add_choice_of_sections(parser)


def _add_choice_of_sections(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("what is shown")
    add, add_only = group.add_argument, group.add_mutually_exclusive_group().add_argument
    help = f"only these sections, of: {', '.join(SECTIONS)}"
    add_only("--sections", nargs="+", choices=SECTIONS, metavar="NAME", help=help)
    only: dict[str, Any] = {"dest": "sections", "action": "store_const"}
    add_only("--metadata-only", const=["metadata"], help="only the metadata", **only)
    add_only("--regions-only", action="store_true", help="only the tables of regions")
    help = "all metadata, uncut, and the place of every rank"
    add("--full", dest="is_full", action="store_true", help=help)
    help = "also print the source of these regions"
    add("--source", nargs="+", action="extend", metavar="NAME", help=help)
    add("--export-metadata", metavar="PATH", help="also write each file's metadata there, as JSON")
    add("-q", "--quiet", action="store_true", help="print nothing, as for --export-metadata")


def _inspect(results: ProfilingResults, arguments: argparse.Namespace, title: str) -> Document:
    """All is worked out first, so that an error leaves no half output."""
    try:
        list(map(results.get_region, arguments.source or ()))
    except KeyError as error:
        raise CommandError(f"--source: {error.args[0]}") from None
    options = options_of(arguments, results.num_ranks, is_named=bool(arguments.sections))
    names = ("tree", "regions", *OF_REGIONS) if arguments.regions_only else arguments.sections
    sections = sections_of(Run(results, options), names or SECTIONS)
    if arguments.json:
        return {"file_path": str(results.file_path)} | as_document(sections)
    if title:
        print_sections([Section("file", title, [Note(f"==> {title} <==", "bold")])])
    print_sections(sections)
    if title:
        print()
    return {}


def _export_metadata(path: str, metadata: list[dict[str, Any]]) -> None:
    with replacing(path) as file:
        file.write(json.dumps({"files": finite(metadata)}, indent=2).encode() + b"\n")


def run(arguments: argparse.Namespace) -> int:
    files = [file for word in arguments.files for file in matching_files(word)]
    target = arguments.export_metadata
    if target and is_among(target, files):
        raise CommandError(f"--export-metadata would replace the profile {target}")
    is_list = len(arguments.files) > 1 or is_pattern(arguments.files[0])
    documents, metadata, status = [], [], 0
    for file in files:
        try:
            results = load(file)
            if not arguments.quiet:
                documents.append(_inspect(results, arguments, file if is_list else ""))
            metadata += collect_file_metadata(results)["files"]
        except (OSError, CommandError) as error:
            if not is_list or isinstance(error, BrokenPipeError):
                raise
            say(explain(error) if file in explain(error) else f"{file}: {explain(error)}")
            status = 1
        except Exception as error:
            if not is_list or isinstance(error, ImportError | UsageError):
                raise
            say(unforeseen(error, [file]))
            status = 1
    if target and metadata:
        _export_metadata(target, metadata)
    if arguments.json and not arguments.quiet:
        print_json({"files": documents} if is_list else documents[0])
    return status
