"""Compares a candidate run with a baseline, region by region, and lists what changed around them.

Either side may be a quoted glob pattern, such as 'before/*.h5'. Its runs are averaged, and a change
within their 95% confidence interval is called noise. Runs with --sample or --memory are also
compared by line and function.
"""

from __future__ import annotations

import argparse

from ..analysis.comparison import ORDERS
from ..model.blocks import Note
from ..model.text import print_sections
from ..views.comparison import comparison_sections
from . import comparing
from .common import print_json
from .values import percent_change


def add_arguments(parser: argparse.ArgumentParser) -> None:
    comparing.add_arguments(parser, "total, and the main ones of what all runs sampled")
    add = parser.add_argument
    help = "by the size of the change, by its percentage, or by region (default: %(default)s)"
    add("--sort", choices=ORDERS, default="delta", help=help)
    help = "only changes of at least this percentage"
    add("--threshold", type=percent_change, default=0, metavar="PCT", help=help)


def run(arguments: argparse.Namespace) -> int:
    comparison = comparing.compared(arguments, arguments.sort, None)
    changes = [change for change in comparison.changes if change.size_pct >= arguments.threshold]
    if arguments.json:
        rows = comparing.rows_of(comparison, changes, arguments.top)
        left_out = len(comparison.changes) - len(rows)
        print_json(comparing.describe(comparison) | {"changes": rows, "changes_left_out": left_out})
        return 0
    unchanged = f"No region changed by {arguments.threshold:g}% or more."
    end = Note(unchanged if comparison.changes else "There is no region to compare.", "")
    print_sections(
        comparison_sections(comparison, changes, arguments.top, None if changes else end)
    )
    return 0
