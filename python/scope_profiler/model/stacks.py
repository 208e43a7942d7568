"""The call stacks that samples of time and of memory refer to."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase

import numpy as np

from ..base.filters import Patterns, as_tuple
from ..format.tables import Rows, Tables, damage_reported

FileFilters = tuple[tuple[str, ...], tuple[str, ...]]  # what is wanted, and what is not

_FRAME_COLUMNS = ("function", "file", "line", "module", "kind", "own", "text")
_UNWANTED = -1


@dataclass(frozen=True)
class Frame:
    """One line of one function. Native code without debug information has no file or line."""

    function: str
    file: str
    line: int | None
    module: str
    kind: str
    own: bool
    text: str

    @property
    def place(self) -> str:
        """`file:line`, or else the program or library; without the folder."""
        if self.line is None:
            return os.path.basename(self.module)
        return f"{os.path.basename(self.file)}:{self.line}"

    @property
    def is_mpi_call(self) -> bool:
        return self.kind == "native" and self.function.startswith(("MPI_", "PMPI_"))

    def is_in(self, patterns: Iterable[str]) -> bool:
        """Whether its file or module has one of these in its path. They may be globs."""
        paths = [path for path in (self.file, self.module) if path]
        return any(p in path or fnmatchcase(path, f"*{p}") for p in patterns for path in paths)


UNKNOWN_FRAME = Frame("(unknown)", "", None, "", "native", False, "")


def line_key(frame: Frame) -> Hashable:
    return (frame.file, frame.line) if frame.line else (frame.module, frame.function)


def heaviest(values: Rows, weights: Rows) -> int:
    distinct, index = np.unique(values, return_inverse=True)
    return int(distinct[np.bincount(index, weights).argmax()])


def narrowed(filters: FileFilters, files: Patterns, exclude_files: Patterns) -> FileFilters:
    return as_tuple(files) or filters[0], filters[1] + as_tuple(exclude_files)


class Stacks:
    """/frames and /stacks. Frame -1 is UNKNOWN_FRAME, and stack -1 has only that."""

    def __init__(self, tables: Tables) -> None:
        stacks = tables.optional("stacks", "parent", "frame")
        self.frames = [_frame(row) for row in tables.records("frames", *_FRAME_COLUMNS)]
        self._parents: list[int] = stacks["parent"].tolist()
        self._frames: list[int] = stacks["frame"].tolist()
        with damage_reported(tables.source.path):
            if not all(-1 <= parent < stack for stack, parent in enumerate(self._parents)):
                raise ValueError("/stacks is not a tree")
            if not all(0 <= frame < len(self.frames) for frame in self._frames):
                raise ValueError("/stacks refers to a row that /frames lacks")
        self.frames.append(UNKNOWN_FRAME)
        self._charged: dict[tuple[tuple[str, ...], ...], Rows] = {}

    def __len__(self) -> int:
        return len(self._parents)

    def numbered(self, key: Callable[[Frame], Hashable]) -> Rows:
        """For each frame, the first that has the same key."""
        firsts: dict[Hashable, int] = {}
        return np.array([firsts.setdefault(key(it), at) for at, it in enumerate(self.frames)], "i8")

    def frame_ids(self, stack: int) -> list[int]:
        """Outermost first."""
        ids = []
        while stack >= 0:
            ids.append(self._frames[stack])
            stack = self._parents[stack]
        return ids[::-1] or [-1]

    def walk(self, stack: int) -> tuple[Frame, ...]:
        """Outermost first."""
        return tuple(self.frames[frame] for frame in self.frame_ids(stack))

    def innermost(self) -> Rows:
        """A frame id for each stack, and last for stack -1. An MPI call stands for its insides."""
        is_call = [frame.is_mpi_call for frame in self.frames]
        chosen = [-1] * (len(self) + 1)
        for stack, (parent, frame) in enumerate(zip(self._parents, self._frames, strict=True)):
            is_inside = is_call[chosen[parent]] and not (is_call[frame] or self.frames[frame].own)
            chosen[stack] = chosen[parent] if is_inside else frame
        return np.array(chosen)

    def charged(self, files: Patterns = None, exclude_files: Patterns = None) -> Rows:
        """Like innermost(), but the frame to blame: the innermost line of the user's own code.

        Failing that, it is their innermost function, or Python's innermost line, or the innermost
        frame. With `files` it is the innermost frame in those. No frame of `exclude_files` is
        chosen. Where the filters leave none, it is -1.
        """
        key = as_tuple(files), as_tuple(exclude_files)
        if key not in self._charged:
            claims = [_claim(frame, *key) for frame in self.frames[:-1]] + [0]
            chosen = [-1] * (len(self) + 1)
            for stack, (parent, frame) in enumerate(zip(self._parents, self._frames, strict=True)):
                chosen[stack] = frame if claims[frame] >= claims[chosen[parent]] else chosen[parent]
            self._charged[key] = np.array(chosen)
        return self._charged[key]


def _frame(row: dict[str, str]) -> Frame:
    function, file, line, module, kind, own, text = (row[name] for name in _FRAME_COLUMNS)
    number = line if isinstance(line, int) and line > 0 else None
    return Frame(str(function), str(file), number, str(module), str(kind), bool(own), str(text))


def _claim(frame: Frame, files: tuple[str, ...], exclude_files: tuple[str, ...]) -> int:
    if frame.is_in(exclude_files) or (files and not frame.is_in(files)):
        return _UNWANTED
    if files:
        return 0
    if frame.own:
        return 3 if frame.line is None else 4
    return 2 if frame.kind == "python" else int(frame.is_mpi_call)
