"""Shows what slowed a run down, the costliest finding first, and then an overview of the run.

A finding names the ranks and the region that caused it, the run time that it costs, the evidence,
and what to do next. Waiting is charged to where it was caused, not to where the ranks waited.
Then come the call tree, a table of the regions, their counters, the placement and the metadata.
"""

from __future__ import annotations

import argparse
import json
from importlib import import_module
from typing import Any

from ...analysis import TIMELINE_LIMIT
from ...base.output_files import is_among, replacing
from ...base.terminal import say
from ...export.overview import collect_file_metadata
from ...results.files import load
from ..common import (
    CommandError,
    UsageError,
    explain,
    finite,
    is_pattern,
    matching_files,
    print_json,
    unforeseen,
)
from ..display import new_console, text
from ..filters import add_filters, add_line_filters
from ..values import positive
from . import regions
from .view import View

# In the order in which they are printed. Each is a module here, with two functions:
# `describe(view)` gives its keys of the JSON document, and `show(console, view, document)` prints
# those. A section that has something to show begins with `heading()`.
SECTIONS = (
    "findings",
    "overview",
    "tree",
    "regions",
    "samples",
    "memory",
    "counters",
    "gpu",
    "placement",
    "metadata",
)
_NOT_OF_REGIONS = ("findings", "overview", "samples", "memory", "placement", "metadata")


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
    regions.add_arguments(parser)
    _add_choice_of_sections(parser)


def _add_choice_of_sections(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("what is shown")
    add, add_only = group.add_argument, group.add_mutually_exclusive_group().add_argument
    help = f"only these sections, of: {', '.join(SECTIONS)}"
    add_only("--sections", nargs="+", choices=SECTIONS, metavar="NAME", help=help)
    only: dict[str, Any] = {"dest": "sections", "action": "store_const"}
    add_only("--metadata-only", const=["metadata"], help="only the metadata", **only)
    of_regions = [name for name in SECTIONS if name not in _NOT_OF_REGIONS]
    add_only("--regions-only", const=of_regions, help="only the tables of regions", **only)
    add("--full", action="store_true", help="all metadata, uncut, and the place of every rank")
    help = "also print the source of these regions"
    add("--source", nargs="+", action="extend", metavar="NAME", help=help)
    add("--export-metadata", metavar="PATH", help="also write each file's metadata there, as JSON")
    add("-q", "--quiet", action="store_true", help="print nothing, as for --export-metadata")


def _inspect(view: View, title: str | None) -> dict[str, Any]:
    """Returns the document. All is worked out first, so that an error leaves no half output."""
    arguments = view.arguments
    names = [name for name in SECTIONS if name in (arguments.sections or SECTIONS)]
    names += ["source"] if arguments.source else []
    sections = [import_module(f"{__name__}.{name}") for name in names]
    document: dict[str, Any] = {"file_path": str(view.results.file_path)}
    for section in sections:
        document |= section.describe(view)
    if not arguments.json:
        console = new_console()
        with console.capture() as output:
            for section in sections:
                section.show(console, view, document)
        if title:
            console.print(text(f"==> {title} <==", "bold"))
        lines = output.get().strip("\n").split("\n")
        print(*(line.rstrip(" ") for line in lines), *[""] * bool(title), sep="\n")
    return document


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
                documents.append(_inspect(View(results, arguments), file if is_list else None))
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
        print_json(finite({"files": documents} if is_list else documents[0]))
    return status
