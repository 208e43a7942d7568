"""Draws profiles, and writes each plot as <name>_plot.png beside region_statistics.json.

scope-profiler plot profile.h5                    the timeline and the durations
scope-profiler plot all profile.h5 -o plots
scope-profiler plot speedup n*.h5 -o speedup.pdf
scope-profiler plot list                          the kinds
"""

from __future__ import annotations

import argparse
import os

from ..base.terminal import printable
from ..export import plot_files
from ..render.plotting.kinds import KINDS, PRESETS
from .common import CommandError, UsageError, open_runs
from .filters import add_filters, chosen_ranks
from .plot_options import add_plot_options, add_statistics, check_kinds, options_by_kind

_FILE_SUFFIXES = (".png", ".pdf", ".svg", ".jpg", ".jpeg", ".eps", ".html", ".htm", ".txt")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [KIND] FILE [FILE ...] [options]"
    add = parser.add_argument
    add("kind", metavar="KIND", help="a kind or preset, which may be left out; or list")
    # With "*", files after an option would be refused.
    add("files", nargs="+", metavar="FILE", help="profiles, or patterns with *").required = False
    add("-o", "--output", metavar="PATH", help="a folder (default: .), or one plot's file")
    add("--show", action="store_true", help="open the plots; write files only with -o")
    add("--backend", default="matplotlib", help="matplotlib (default), or plotly for HTML")
    add("--label", action="append", help="names a run; once for each file")
    add("--cmap", metavar="NAME", help="one of matplotlib's colour maps")
    add("--log-scale", action="store_true", help="for the values of bars, lines and cells")
    add_filters(parser, "all; the first for flame_chart")
    add_plot_options(parser)


def _list_kinds() -> None:
    print("kinds:", *(f"  {name:25}{kind.summary}" for name, kind in KINDS.items()), sep="\n")
    presets = {name: ", ".join(kinds) for name, kinds in PRESETS.items()}
    presets["all"] = "each kind that the profiles have data for"
    print("presets:", *(f"  {name:25}{kinds}" for name, kinds in presets.items()), sep="\n")


def _kind_and_files(first: str, others: list[str]) -> tuple[str, list[str]]:
    is_known = first in KINDS or first in PRESETS
    if is_known and not others:
        raise UsageError(f"plot {first} needs a profile")
    is_misspelt = others and first.replace("-", "_").isidentifier() and not os.path.exists(first)
    return (first, others) if is_known or is_misspelt else ("default", [first, *others])


def _draw(word: str, files: list[str], arguments: argparse.Namespace) -> None:
    check_kinds([word])  # a wrong word is told before any file is read
    backend = plot_files.load_backend(arguments.backend)
    if arguments.show and not backend.can_show():
        raise CommandError("--show finds no display; write files with -o instead")
    place = arguments.output or ("" if arguments.show else os.curdir)
    is_file = place.lower().endswith(_FILE_SUFFIXES) and not os.path.isdir(place)
    if is_file and word in PRESETS:
        raise UsageError(f"{place} can hold one kind of plot; name that kind, or give a folder")
    results = open_runs(files, arguments.label)
    arguments.ranks = chosen_ranks(arguments.ranks, max(run.num_ranks for run in results))
    arguments.with_rows = False
    views, drawings = plot_files.select(results, vars(arguments)), []
    folder, name = os.path.split(place) if is_file else (place, "")
    kinds = options_by_kind([word], views, arguments)
    for _, drawing, path in plot_files.draw(kinds, views, backend, folder if place else None, name):
        if arguments.show:
            drawings.append(drawing)
        if path:
            print(printable(path), flush=True)
    if place and not is_file:
        print(printable(add_statistics(views, arguments, folder)), flush=True)
    for drawing in drawings:
        backend.show(drawing)


def run(arguments: argparse.Namespace) -> int:
    if arguments.kind == "list":
        _list_kinds()
        return 0
    try:
        _draw(*_kind_and_files(arguments.kind, arguments.files or []), arguments)
    except (ValueError, ImportError) as error:
        raise CommandError(error) from None
    return 0
