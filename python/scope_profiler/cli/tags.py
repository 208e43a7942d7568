"""Lists the opt-in tags of the installed libraries, which `run --enable-tag` takes.

A library announces its tags by an entry point in the group scope_profiler.opt_in_tags, which names
a module that registers them.
"""

from __future__ import annotations

import argparse
import sys
from contextlib import redirect_stdout
from importlib import import_module
from importlib.metadata import entry_points

from ..base.terminal import printable, say
from ..recording.tags import opt_in_tags
from .common import CommandError, print_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--import", dest="modules", action="append", metavar="MODULE", help="import this too")
    add("--no-entry-points", action="store_true", help="import no library of its own accord")
    add("--json", action="store_true", help="print JSON")


def _import_libraries(arguments: argparse.Namespace) -> None:
    for module in arguments.modules or ():
        try:
            import_module(module)
        except Exception as error:
            raise CommandError(f"cannot import {module}: {error!r}") from None
    if arguments.no_entry_points:
        return
    for entry in entry_points(group="scope_profiler.opt_in_tags"):
        try:
            entry.load()
        except Exception as error:
            say(f"cannot import {entry.value}: {error!r}")


def run(arguments: argparse.Namespace) -> int:
    with redirect_stdout(sys.stderr):
        _import_libraries(arguments)
    if arguments.json:
        print_json({"tags": opt_in_tags()})
    else:
        print("".join(f"{printable(tag)}\n" for tag in opt_in_tags()), end="")
    return 0
