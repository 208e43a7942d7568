"""The files that an export writes."""

from __future__ import annotations

import io
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TextIO

from .._overview import run_names
from .._reader.formats import replacing
from .._results import ProfilingResults

_EXTENSION = re.compile(r"(\.speedscope\.json|\.trace\.json|\.json\.gz|(?<=[^/])\.[^./]+)$", re.I)
_LONGEST_LABEL = 50  # in letters of up to 4 bytes, of the 255 that a file's name can have

Runs = ProfilingResults | Iterable[ProfilingResults]


def root_runs(profiling_data: Runs) -> list[ProfilingResults]:
    given = [profiling_data] if isinstance(profiling_data, ProfilingResults) else profiling_data
    return [results for results in given if results.is_root]


@contextmanager
def text_file(path: str) -> Iterator[TextIO]:
    with (
        replacing(path) as file,
        io.TextIOWrapper(file, "utf-8", "backslashreplace", newline="") as text,
    ):
        yield text


def split_extension(path: str, default: str) -> tuple[str, str]:
    found = _EXTENSION.search(path)
    return (path[: found.start()], found[0]) if found else (path, default)


def file_word(label: str, longest: int) -> str:
    """The label as a part of a file's name, in letters that the locale has."""
    encoding = sys.getfilesystemencoding()
    return re.sub(r"[^\w.-]+", "_", label.encode(encoding, "replace").decode(encoding))[:longest]


def labelled(stem: str, runs: Sequence[ProfilingResults]) -> list[str]:
    """A stem for each run. That of a single run has no label."""
    if len(runs) == 1:
        return [stem]
    stems: list[str] = []
    for label in run_names(runs):
        name = f"{stem}_{file_word(label, _LONGEST_LABEL)}"
        numbered = (f"{name}_{number}" for number in range(2, len(runs) + 1))
        stems.append(next(it for it in (name, *numbered) if it not in stems))
    return stems


def refuse_inputs(path: str, runs: Iterable[ProfilingResults]) -> None:
    if os.path.exists(path):
        for results in runs:
            given = results.file_path
            if given and given.exists() and given.samefile(path):
                raise ValueError(f"{path} is being exported, and would be overwritten")
