"""What every subcommand may need: its errors, a profile by path, and JSON."""

from __future__ import annotations

import json
import os
from collections.abc import Callable

from .._files import load
from .._results import ProfilingResults


class CommandError(Exception):
    """Ends the command with its message and status 1."""


class UsageError(Exception):
    """Ends the command with its usage, the message and status 2."""


class Handover(Exception):
    """Ends the command. `action` then runs, with nothing around it to catch its exceptions."""

    def __init__(self, action: Callable[[], None]) -> None:
        self.action = action


def explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        place = "" if error.filename is None else f"{os.fsdecode(error.filename)}: "
        return place + error.strerror
    return str(error)


def open_profile(path: str) -> ProfilingResults:
    """Reads the profile that a command line names. One that exists as journals is merged."""
    return load(path)


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2, allow_nan=False), flush=True)
