"""What every subcommand may need: its errors, a profile by path, and JSON."""

from __future__ import annotations

import glob
import json
import os
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..base.errors import ExplainedError
from ..base.filters import as_tuple
from ..format.journals import profile_name
from ..results.files import load
from ..results.profile import ProfilingResults

_INPUTS = (
    *("files", "path", "baseline", "candidate"),
    *("file_path", "file_paths", "baseline_path", "candidate_path"),
)


class CommandError(ExplainedError):
    """Ends the command with its message and status 1."""


class UsageError(Exception):
    """Ends the command with its usage, the message and status 2."""


class Handover(Exception):
    """Ends the command. `action` then runs, with nothing around it to catch its exceptions."""

    def __init__(self, action: Callable[[], None]) -> None:
        self.action = action


# What the library raises for a user's mistake, as opposed to a fault or a damaged number.
MISTAKES = (OSError, ValueError, ImportError, ExplainedError, UsageError)


def explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        place = "" if error.filename is None else f"{os.fsdecode(error.filename)}: "
        return place + error.strerror
    return str(error)


def files_read(arguments: Mapping[str, Any]) -> list[str]:
    """The profiles among the arguments of a command, or of a tool of the MCP server."""
    values = [arguments.get(name) for name in _INPUTS]
    # A list under "file" is the filter --file, and `plot` takes a file in place of its kind.
    words = (arguments.get(name) for name in ("kind", "file"))
    values += [word for word in words if isinstance(word, str) and os.path.exists(word)]
    return [str(file) for value in values for file in as_tuple(value)]


def unforeseen(error: Exception | str, files: Sequence[str]) -> str:
    """A file has no checksum, so a damaged number can pass all checks and fail anywhere."""
    cause = error if isinstance(error, str) else f"{type(error).__name__}: {error}"
    return f"cannot work with {' or '.join(files)}, which may be damaged ({cause})"


def is_pattern(word: str) -> bool:
    """A name that exists, as a file or as journals, stands for itself."""
    return glob.escape(word) != word and not any(map(os.path.exists, (word, f"{word}.journal")))


def matching_files(word: str) -> list[str]:
    """The profiles that a file name or a glob pattern stands for, with numbers in their order."""
    if not is_pattern(word):
        return [word]
    found = {profile_name(path) for end in ("", ".journal") for path in glob.glob(word + end)}
    if not found:
        raise CommandError(f"no file matches {word}")
    return sorted(found, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), path))


def open_runs(words: list[str], labels: list[str] | None = None) -> list[ProfilingResults]:
    """The profiles of these names and patterns, each with its `--label`."""
    files = [file for word in words for file in matching_files(word)]
    if labels and len(labels) != len(files):
        raise UsageError(f"give --label once for each file: {len(files)} times, not {len(labels)}")
    runs = list(map(load, files))
    for results, label in zip(runs, labels or (), strict=False):
        results.label = label
    return runs


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2, allow_nan=False), flush=True)
