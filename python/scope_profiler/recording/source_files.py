"""Reads the source of running code, unless the file has changed since Python read it."""

from __future__ import annotations

import gc
import linecache
import os
import stat
import sys
import time
import tokenize
import warnings
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, FunctionType

from .. import _core


def _process_start() -> float:
    """When this process began, rounded up to a tick. Python needs longer than that to start."""
    with suppress(OSError), open("/proc/self/stat", "rb") as file:
        ticks = int(file.read().rpartition(b")")[2].split()[19]) + 1
        age = time.clock_gettime(time.CLOCK_BOOTTIME) - ticks / os.sysconf("SC_CLK_TCK")
        return time.time() - age
    return 0


def _may_have_changed(file: str) -> bool:
    """Whether a file, or a link or folder on its path, is newer than this process. Raises OSError
    if the file is absent."""
    start, path = _process_start(), os.path.abspath(file)
    if os.stat(path).st_ctime > start:
        return True
    while path != os.path.dirname(path):
        entry = os.lstat(path)
        has_only_new_files = stat.S_ISDIR(entry.st_mode) and entry.st_ctime == entry.st_mtime
        if entry.st_ctime > start and not has_only_new_files:
            return True
        path = os.path.dirname(path)
    return False


def _running_code(file: str) -> list[CodeType]:
    found = [each.__code__ for each in gc.get_objects() if type(each) is FunctionType]
    frame = sys._getframe()
    while frame.f_back:
        frame = frame.f_back
        found.append(frame.f_code)
    return [code for code in found if code.co_filename == file]


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_nested(constant)


def _outline(code: CodeType) -> tuple[object, ...]:
    constants = tuple(each for each in code.co_consts if not isinstance(each, CodeType))
    lines = frozenset(line for _, _, line in code.co_lines() if line)
    return code.co_firstlineno, code.co_names, code.co_varnames, constants, lines


def _compiles_to(lines: list[str], running: list[CodeType]) -> bool:
    """Whether these lines give the running code, which line_profiler may have padded."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the program has had them
            module = compile("".join(lines), "<source>", "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError):
        return False
    fresh: dict[tuple[object, ...], list[bytes]] = {}
    for code in _with_nested(module):
        fresh.setdefault(_outline(code), []).append(code.co_code)
    return bool(running) and all(
        code.co_code.startswith(tuple(fresh.get(_outline(code), ()))) for code in running
    )


def read_lines(file: str) -> list[str] | None:
    """None if the file has changed or gone. Empty for code that never had one."""
    lines = linecache.getlines(file)
    try:
        if not _may_have_changed(file):
            return lines
    except OSError as error:
        is_gone = isinstance(error, FileNotFoundError) and os.path.isabs(file) and not lines
        return None if is_gone else lines
    running = _running_code(file)
    if _compiles_to(lines, running):
        return lines
    # A module may have been loaded again since linecache read it.
    with suppress(OSError, SyntaxError, ValueError), tokenize.open(file) as source:
        if _compiles_to(lines := source.readlines(), running):
            return lines
    return None


def _version(file: str) -> tuple[int, int] | None:
    with suppress(OSError, ValueError):
        status = os.stat(file)
        return status.st_ino, status.st_ctime_ns
    return None


class SourceFiles:
    """A run's source files. Each version is read once, and lost text is noted in the profile."""

    def __init__(self, recorder: _core.Recorder) -> None:
        self._recorder = recorder
        self._lines: dict[tuple[str, object], list[str]] = {}

    def lines(self, file: str) -> list[str]:
        key = file, _version(file)
        if key not in self._lines:
            if (lines := read_lines(file)) is None:
                note = f"{file} has changed or gone since Python started, so its lines have no text"
                _core.report(self._recorder, note)
            self._lines[key] = lines or []
        return self._lines[key]


def is_edited(file: str, lines: list[str]) -> bool:
    """Whether there is such a file, with other lines than these."""
    try:
        with tokenize.open(file) as source:
            return source.read().splitlines() != "".join(lines).splitlines()
    except (OSError, SyntaxError, ValueError):
        return os.path.isfile(file)
