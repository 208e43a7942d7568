"""Several runs side by side: which of them count, and the names that tell them apart."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from .profile import ProfilingResults

Runs = ProfilingResults | Iterable[ProfilingResults]

_EXTENSION = re.compile(r"(\.speedscope\.json|\.trace\.json|\.json\.gz|(?<=[^/])\.[^./]+)$", re.I)
_LONGEST_LABEL = 50  # in letters of up to 4 bytes, of the 255 that a file's name can have


def root_runs(profiling_data: Runs) -> list[ProfilingResults]:
    given = [profiling_data] if isinstance(profiling_data, ProfilingResults) else profiling_data
    return [results for results in given if results.is_root]


def _folders(paths: Sequence[Path]) -> list[str]:
    """Of each path's folder, the parts in which they differ."""
    parts = [path.absolute().parent.parts for path in paths]
    for end, rest in ((0, slice(1, None)), (-1, slice(-1))):
        while all(own[1:] and own[end] == parts[0][end] for own in parts):
            parts = [own[rest] for own in parts]
    return ["/".join(own) for own in parts]


def run_names(runs: Sequence[ProfilingResults]) -> list[str]:
    """Runs of one name go by their files, or else by their folders. If that fails, names repeat."""
    paths = [run.file_path for run in runs]
    stems = [it.stem.removesuffix(".html").removesuffix(".json") if it else "" for it in paths]
    labels = [str(run.label or stem or "profile") for run, stem in zip(runs, stems, strict=True)]
    if len(set(labels)) < len(runs) and all(paths):
        for names in (stems, _folders([path for path in paths if path])):
            if all(names) and len(set(names)) == len(runs):
                return names
    return labels


def distinct(names: Iterable[str], numbered: str = "{} ({})") -> list[str]:
    """A name that comes again is numbered from 2."""
    seen: list[str] = []
    for name in names:
        candidates = [name, *(numbered.format(name, number) for number in range(2, len(seen) + 2))]
        seen.append(next(candidate for candidate in candidates if candidate not in seen))
    return seen


def labels_of(runs: Sequence[ProfilingResults], given: Sequence[str] | None) -> list[str]:
    if runs and given is not None and len(given) != len(runs):
        raise ValueError(f"there are {len(given)} labels for {len(runs)} results")
    return distinct(given or run_names(runs))[: len(runs)]


def file_word(label: str, longest: int) -> str:
    """The label as a part of a file's name, in letters that the locale has."""
    encoding = sys.getfilesystemencoding()
    return re.sub(r"[^\w.-]+", "_", label.encode(encoding, "replace").decode(encoding))[:longest]


def file_stems(
    path: str | os.PathLike[str], extension: str, runs: Sequence[ProfilingResults]
) -> tuple[list[str], str]:
    """A stem for each run, with a label if there are several; and the path's extension, if any."""
    stem = os.fsdecode(path)
    if found := _EXTENSION.search(stem):
        stem, extension = stem[: found.start()], found[0]
    stems = (f"{stem}_{file_word(label, _LONGEST_LABEL)}" for label in run_names(runs))
    return [stem] if len(runs) == 1 else distinct(stems, "{}_{}"), extension
