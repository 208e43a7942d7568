"""Which line of a candidate is which of the baseline, although edits have moved it.

A line goes by its file's name and its text without white space, or by its number if the profile
lacks the text. Lines of equal text are paired in their order, or by their function. A line that was
rewritten is two lines. A stripped function goes by its address, so it matches only within a build.
"""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Hashable, Iterable

from ..model.stacks import Frame

_Lines = dict[int, str]  # the function of each line
_Text = tuple[str, str]  # a file's name, and the text of a line in it


def _text(frame: Frame) -> str:
    return "".join(frame.text.split())


def _texts_by_file(frames: Iterable[Frame]) -> dict[str, set[str]]:
    texts: dict[str, set[str]] = defaultdict(set)
    for frame in frames:
        if frame.own and frame.line and (text := _text(frame)):
            texts[os.path.basename(frame.file)].add(text)
    return texts


def _renamed(baseline: list[Frame], candidate: list[Frame]) -> dict[str, str]:
    """The baseline's name of each file that only the candidate has, if half their lines agree."""
    old, new = _texts_by_file(baseline), _texts_by_file(candidate)
    gone, names = sorted(old.keys() - new.keys()), {}
    for name in sorted(new.keys() - old.keys()):
        shares = {it: len(old[it] & new[name]) / min(len(old[it]), len(new[name])) for it in gone}
        if shares and shares[best := max(shares, key=shares.__getitem__)] >= 0.5:
            names[name] = best
            gone.remove(best)
    return names


def _paired(old: _Lines, new: _Lines) -> list[dict[int, Hashable]]:
    """A key for each of some lines of equal text. Those that cannot be told apart share one."""
    if len(old) == len(new):
        return [{line: at for at, line in enumerate(sorted(side))} for side in (old, new)]
    keys: list[dict[int, Hashable]] = [{}, {}]
    for function in {*old.values(), *new.values()}:
        sides = [sorted(n for n, name in side.items() if name == function) for side in (old, new)]
        is_clear = len(sides[0]) == len(sides[1]) or not all(sides)
        for found, lines in zip(keys, sides, strict=True):
            found |= {line: (function, at * is_clear) for at, line in enumerate(lines)}
    return keys


class LineMatching:
    """Gives equal keys to the same code of both sides, 0 and 1. Folders are left out of account."""

    def __init__(self, baseline: list[Frame], candidate: list[Frame]) -> None:
        self._names = [{}, _renamed(baseline, candidate)]
        alike: dict[_Text, tuple[_Lines, _Lines]] = defaultdict(lambda: ({}, {}))
        for side, frames in enumerate((baseline, candidate)):
            for frame in frames:
                if frame.line and (text := _text(frame)):
                    lines = alike[self._file(side, frame), text][side]
                    # A comprehension's name sorts before that of the function around it.
                    name = frame.function.partition(".<locals>")[0]
                    lines[frame.line] = max(name, lines.get(frame.line, ""))
        self._keys = {text: _paired(*sides) for text, sides in alike.items()}

    def _file(self, side: int, frame: Frame) -> str:
        name = os.path.basename(frame.file)
        return self._names[side].get(name, name)

    def line(self, side: int, frame: Frame) -> Hashable:
        if frame.line is None:
            return self.function(side, frame)
        file, text = self._file(side, frame), _text(frame)
        return (
            (file, text, self._keys[file, text][side][frame.line]) if text else (file, frame.line)
        )

    def function(self, side: int, frame: Frame) -> Hashable:
        """A library's name holds its version, and two builds of a program go by two names."""
        return self._file(side, frame) if frame.kind == "python" else "", frame.function
