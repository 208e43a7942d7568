"""Tells the processes that a program starts of its runs, so that they record into them.

`runs` is a text with a line for each: the key of its manager, a space, and its address. It travels
in the environment, where the library finds the default manager's as it is loaded. It also goes with
each new process of multiprocessing and with pickled regions, which reach workers that are older.
"""

from __future__ import annotations

import os
import sys
from _weakref import ref

from . import _core

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Protocol

    class Run(Protocol):
        _recorder: _core.Recorder


DEFAULT_KEY = "default"
_VARIABLE = "SCOPE_PROFILER_RUNS"

# A worker that cannot import this package must still start.
_JOIN = """
try:
    from scope_profiler._manager import join_runs
except ImportError:
    pass
else:
    join_runs(runs)
"""

_inherited = os.environ.get(_VARIABLE, "")
_offered: dict[ref[Run], str] = {}  # with the key of its manager


def inherited() -> str:
    return _inherited


def inherit(runs: str) -> None:
    global _inherited
    _inherited = runs
    _export()


def addresses(key: str | None = None, *, is_needed_now: bool = True) -> str:
    """The runs of one manager, or of all."""
    lines = _inherited.split("\n")
    for reference, owner in list(_offered.items()):
        run = reference() if key in (None, owner) else None
        if run and (address := run._recorder.address(is_needed_now)):
            lines.append(f"{owner} {address}")
    return "\n".join(line for line in lines if line and key in (None, line.partition(" ")[0]))


def join(recorder: _core.Recorder, key: str, runs: str) -> None:
    for line in runs.split("\n"):
        owner, _, address = line.partition(" ")
        if owner == key:
            recorder.join(os.fsencode(address))


def _export() -> None:
    if runs := addresses(is_needed_now=False):
        os.environ[_VARIABLE] = runs
    else:
        os.environ.pop(_VARIABLE, None)


class _Invitation:
    """Multiprocessing pickles this along with each process that it does not fork itself."""

    def __reduce__(self) -> tuple[Any, ...]:
        return (exec, (_JOIN, {"runs": runs})) if (runs := addresses()) else (tuple, ())


def offer(run: Run, key: str) -> None:
    """From now on new processes join it."""
    _offered[ref(run, lambda dead: _offered.pop(dead, None))] = key
    _export()
    # If it is imported later, its fork server too starts with this run in its environment.
    if process := getattr(sys.modules.get("multiprocessing.process"), "_current_process", None):
        process._config["scope_profiler"] = _Invitation()


def withdraw(run: Run) -> None:
    _offered.pop(ref(run), None)
    _export()


def older_workers() -> list[str]:
    """A note for a profile that begins now, if there are workers that may not hear of it."""
    if not getattr(sys.modules.get("multiprocessing.process"), "active_children", list)():
        return []
    return [
        "worker processes were started before this run or its last finalize(), "
        "so their calls may be missing"
    ]
