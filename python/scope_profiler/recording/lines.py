"""use_line_profiler: one LineProfiler per region, whose counts go to the journal."""

from __future__ import annotations

import inspect
import os
import sys
import threading
from time import monotonic
from types import CodeType, FunctionType, SimpleNamespace
from typing import TYPE_CHECKING, Any

from .. import _core
from ..base.light import CO_SUSPENDS
from ..base.optional import require
from .modes import Mode
from .source_files import SourceFiles, is_edited

if TYPE_CHECKING:
    from .settings import Settings

    Label = tuple[str, int, str]  # line_profiler's for a function: file, first line and name

# Copying the counts to the journal takes about this share of the time.
_COPYING_SHARE = 0.02
_NOT_THE_PROGRAM = ("scope_profiler", "contextlib")

# Of the latest run that has entered each region.
_latest: dict[_core.ProfileRegion, _RegionLines] = {}


def _import_line_profiler() -> Any:
    """Asks for its sys.settrace() core: with the one on sys.monitoring, threads undo each other."""
    variable = "LINE_PROFILER_CORE"
    is_ours = variable not in os.environ
    os.environ.setdefault(variable, "legacy")
    try:
        return require("line_profiler", "line profiling")
    finally:
        if is_ours:
            del os.environ[variable]


def _source(lines: list[str], label: Label) -> dict[int, str]:
    """A function's lines by number. Of a module, all of them."""
    _, first, name = label
    lines = lines[first - 1 :]
    if name != "<module>":
        try:
            lines = inspect.getblock(lines)
        except Exception:  # the tokenizer has many ways to refuse a text
            lines = []
    return {number: line.rstrip("\n") for number, line in enumerate(lines, first)}


class _RegionLines:
    def __init__(self, name: str, profiler: Any, files: SourceFiles) -> None:
        self._files = files
        self._texts: dict[tuple[str, int], list[str]] = {}  # a function's file, as it was added
        self.name = name
        self.profiler = profiler
        self._known: dict[int, CodeType] = {}
        self._sources: dict[Label, dict[int, str]] = {}
        self._copied: dict[tuple[Label, int], tuple[int, int]] = {}
        self._in_journal: set[Label] = set()

    def _keep_text(self, code: CodeType) -> None:
        self._texts[code.co_filename, code.co_firstlineno] = self._files.lines(code.co_filename)

    def _text(self, label: Label) -> list[str]:
        return self._texts.get(label[:2]) or self._files.lines(label[0])

    def print_stats(self, *args: Any, **options: Any) -> None:
        """line_profiler reads the files again, so it must not find those that were edited."""
        stats = self.profiler.get_stats()
        for label in list(stats.timings):
            if is_edited(label[0], self._text(label)):
                renamed = f"{label[0]} (changed since it ran)", *label[1:]
                stats.timings[renamed] = stats.timings.pop(label)
        type(self.profiler).print_stats(SimpleNamespace(get_stats=lambda: stats), *args, **options)

    def add_function(self, function: Any) -> None:
        if type(function) is CodeType:
            self.add_running_code(function)
            return
        if type(function) is not FunctionType or hasattr(function, "__wrapped__"):
            function = _plain_function(function)
        if function is None or id(function.__code__) in self._known:
            return
        # A generator has its code by now, and the closures made in a loop should go on sharing one.
        if function.__code__.co_flags & (CO_SUSPENDS | inspect.CO_NESTED):
            self.add_running_code(function.__code__)
            return
        self._keep_text(function.__code__)
        self.profiler.add_function(function)
        self._known[id(function.__code__)] = function.__code__

    def add_running_code(self, code: CodeType) -> None:
        """line_profiler tells equal bytecode apart by padding it, for which it is too late here."""
        if id(code) in self._known:
            return
        self._known[id(code)] = code
        self._keep_text(code)
        paddings = getattr(self.profiler, "_all_paddings", {})
        padding = paddings.get(code.co_code, 1)
        paddings[code.co_code] = 0
        try:
            self.profiler.add_function(SimpleNamespace(__code__=code, __name__=code.co_name))
        finally:
            paddings[code.co_code] = padding

    def copy_to_journal(self, recorder: _core.Recorder | None) -> None:
        """Copies the counts that are new since the last call, or without a recorder drops them."""
        stats = self.profiler.get_stats()
        for label, timings in stats.timings.items():
            for line, hits, ticks in timings:
                old_hits, old_ticks = self._copied.get((label, line), (0, 0))
                self._copied[label, line] = hits, ticks
                if recorder and hits > old_hits:
                    time_ns = round((ticks - old_ticks) * stats.unit * 1e9)
                    self._count(recorder, label, line, hits - old_hits, time_ns)

    def _count(self, recorder: _core.Recorder, label: Label, line: int, hits: int, ns: int) -> None:
        if label not in self._sources:
            self._sources[label] = _source(self._text(label), label)
        source = self._sources[label]
        if label not in self._in_journal and label[2] != "<module>":
            self._in_journal.add(label)
            for number, text in source.items():
                _core.count_line(recorder, self.name, *label, number, text, 0, 0)
        _core.count_line(recorder, self.name, *label, line, source.get(line, ""), hits, ns)

    def start_journal(self) -> None:
        self._in_journal.clear()


def _plain_function(function: Any) -> FunctionType | None:
    """The Python function inside wrappers, methods, partials and callable objects."""
    for _ in range(100):
        inner = (
            getattr(function, "__wrapped__", None)
            or getattr(function, "__func__", None)
            or getattr(function, "func", None)
        )
        if not callable(inner):
            break
        function = inner
    if type(function) is not FunctionType and callable(function):
        function = type(function).__call__
    return function if type(function) is FunctionType else None


class LineMode(Mode):
    listens_to_regions = True

    def __init__(self, recorder: _core.Recorder, settings: Settings) -> None:
        super().__init__(recorder, settings)
        self._files = SourceFiles(recorder)
        self._package = _import_line_profiler()
        self._regions: dict[_core.ProfileRegion, _RegionLines] = {}
        self._changed: set[_RegionLines] = set()
        self._copying = threading.Lock()
        self._next_copy = 0.0
        self._pid = os.getpid()
        self._is_forked = False

    def _new_profiler(self) -> Any:
        profiler = self._package.LineProfiler()
        # Beside Memray, tracing has the hook that line_profiler takes.
        if sys.version_info < (3, 12) and "memray" in sys.modules:
            profiler.wrap_trace = True
        return profiler

    def enter(self, region: _core.ProfileRegion, function: Any) -> None:
        if not region._would_record():
            return
        if os.getpid() != self._pid:
            self._start_child()
        if not (lines := self._regions.get(region)):
            lines = _RegionLines(region.region_name, self._new_profiler(), self._files)
            lines = _latest[region] = self._regions.setdefault(region, lines)
        for listed in region.functions:
            lines.add_function(listed)
        if function is not None:
            lines.add_function(function)
        elif not region.functions:
            frame = sys._getframe(1)
            if str(frame.f_globals.get("__name__")).partition(".")[0] not in _NOT_THE_PROGRAM:
                lines.add_running_code(frame.f_code)
        lines.profiler.enable_by_count()

    def exit(self, region: _core.ProfileRegion, function: Any) -> None:
        if not (lines := self._regions.get(region)):
            return
        lines.profiler.disable_by_count()
        if os.getpid() != self._pid:
            self._start_child()
        self._changed.add(lines)
        # A forked worker leaves without a word, so it cannot put this off.
        if (self._is_forked or monotonic() >= self._next_copy) and self._copying.acquire(False):
            try:
                self._copy_changes()
            finally:
                self._copying.release()

    def _copy_changes(self) -> None:
        start = monotonic()
        untraced = _core.TraceBlock.current() and _core.TraceBlock(self.recorder, None)
        try:
            while self._changed:
                self._changed.pop().copy_to_journal(self.recorder)
        finally:
            if untraced:
                untraced.close(False)
        self._next_copy = start + min((monotonic() - start) / _COPYING_SHARE, 1)

    def _start_child(self) -> None:
        self._pid = os.getpid()
        self._is_forked = True
        self._copying = threading.Lock()
        for lines in self._regions.values():
            lines.copy_to_journal(None)
            lines.start_journal()

    def checkpoint(self) -> None:
        if os.getpid() != self._pid:
            self._start_child()
        with self._copying:
            self._changed.update(self._regions.values())
            self._copy_changes()
            for lines in list(self._regions.values()):
                lines.start_journal()

    def stop(self) -> None:
        for lines in list(self._regions.values()):
            while lines.profiler.enable_count:
                lines.profiler.disable_by_count()

    def print_stats(self) -> None:
        for lines in list(self._regions.values()):
            lines.print_stats(stripzeros=True)


def lines_of(region: _core.ProfileRegion) -> _RegionLines:
    if region not in _latest:
        raise RuntimeError(f"{region!r} has not been entered in a run with use_line_profiler=True")
    return _latest[region]
