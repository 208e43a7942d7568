"""use_memray: Memray tracks the allocations of a run, into a file of its own for each rank."""

from __future__ import annotations

import _thread
import os
from typing import Any

from .. import _core
from ..base.optional import require
from .modes import Mode
from .settings import DEFAULT_FILE, Settings

_SUFFIX = ".memray.bin"
_OPTIONS = ("native_traces", "trace_python_allocators", "follow_fork")


def _capture_file(settings: Settings) -> str:
    profile = (settings.file or DEFAULT_FILE).removesuffix(".gz")
    named = settings.get("memory_profile_path")
    file = os.path.abspath(os.fsdecode(named or os.path.splitext(profile)[0] + _SUFFIX))
    rank, size = _core.job_rank()
    if size == 1:
        return file
    stem = file.removesuffix(_SUFFIX) if file.endswith(_SUFFIX) else os.path.splitext(file)[0]
    return f"{stem}.rank{rank}{file[len(stem) :]}"


def _start(tracker: Any) -> None:
    """On a thread of its own: Memray cuts from every stack of the thread that starts it as many
    frames as that thread has at the time, and ours are more than most of the program's."""
    errors: list[BaseException] = []
    done = _thread.allocate_lock()

    def enter() -> None:
        try:
            tracker.__enter__()
        except BaseException as error:
            errors.append(error)
        finally:
            done.release()

    done.acquire()
    _thread.start_new_thread(enter, ())
    done.acquire()
    if errors:
        raise errors[0]


class MemrayMode(Mode):
    def __init__(self, recorder: _core.Recorder, settings: Settings) -> None:
        super().__init__(recorder, settings)
        self._memray = require("memray", "memory profiling")
        self._file = _capture_file(settings)
        self._tracker: Any = None

    def start(self) -> None:
        options = {name: bool(self.settings.get(f"memray_{name}")) for name in _OPTIONS}
        try:
            os.makedirs(os.path.dirname(self._file), exist_ok=True)
            # Replacing the file spares one that another tracker has open, and what a link names.
            if os.path.isfile(self._file):
                os.remove(self._file)
            tracker = self._memray.Tracker(self._file, **options)
            _core.TraceBlock.step_aside(lambda: _start(tracker))
        except (OSError, RuntimeError) as error:
            _core.report(self.recorder, f"Memray recorded no allocations: {error}")
        else:
            self._tracker = tracker

    def stop(self) -> None:
        if self._tracker:
            _core.TraceBlock.step_aside(lambda: self._tracker.__exit__(None, None, None))
            self._tracker = None
