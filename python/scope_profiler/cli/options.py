"""The options that `inspect` and `report` share."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from typing import Any

from ..results.summary import COLUMN_NAMES, SORT_KEYS
from ..views.run import Options
from .common import UsageError
from .filters import chosen_ranks


def add_columns(add: Callable[..., Any], usual_order: str) -> None:
    help = f"any of: {', '.join(COLUMN_NAMES)}"
    columns = add("--columns", nargs="+", action="extend", metavar="NAME", help=help)
    columns.completions = list(COLUMN_NAMES)
    help = "a column, the largest first; or name, or start (default: %(default)s)"
    add("--sort", choices=SORT_KEYS, default=usual_order, metavar="KEY", help=help)


def options_of(arguments: argparse.Namespace, num_ranks: int, **others: Any) -> Options:
    given = vars(arguments) | others
    given |= {"files": arguments.file, "exclude_files": arguments.exclude_file}
    given["ranks"] = chosen_ranks(arguments.ranks, num_ranks)
    given["columns"] = arguments.columns and ",".join(arguments.columns).split(",")
    try:
        return Options.among(given)
    except ValueError as error:
        raise UsageError(str(error)) from None
