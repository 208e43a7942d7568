"""The modes track_threads and track_async: they put hooks in place, and take them out again."""

from __future__ import annotations

import sys
import threading
from contextlib import suppress
from functools import partial
from importlib import import_module

from .. import _core
from .modes import Mode

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .settings import Settings

_INHERITED = object()


class _Patches:
    """Replaces methods while at least one run needs that."""

    def __init__(self) -> None:
        self.users = 0
        self._made: list[tuple[type, str, object, object]] = []

    def replace(self, owner: type, name: str, wrap: Callable[[Any], object]) -> None:
        replacement = wrap(getattr(owner, name))
        self._made.append((owner, name, vars(owner).get(name, _INHERITED), replacement))
        setattr(owner, name, replacement)

    def release(self) -> None:
        """A method that someone has replaced since is theirs, and our hook in it does nothing."""
        self.users -= 1
        while self._made and not self.users:
            owner, name, original, replacement = self._made.pop()
            if vars(owner).get(name) is not replacement:
                continue
            if original is _INHERITED:
                delattr(owner, name)
            else:
                setattr(owner, name, original)


_thread_patches = _Patches()
_task_patches = _Patches()
_greenlet: Any = None


def _note(thread: threading.Thread, tid: int | None, has_ended: bool = False) -> None:
    if tid and _thread_patches.users:
        _core.note_thread(tid, thread.ident or 0, str(thread.name), thread.daemon, has_ended)


def _note_living_threads() -> None:
    """Under gevent a Thread is a greenlet, and has the id of the thread that came before it."""
    seen = set()
    for thread in threading.enumerate():
        if thread.native_id not in seen:
            seen.add(thread.native_id)
            _note(thread, thread.native_id)


def _trace_greenlets() -> _core.TaskHook | None:
    """Sets a hook on the greenlet switches of this thread alone."""
    if not _greenlet or not _task_patches.users:
        return None
    hook = _core.TaskHook("trace", _greenlet.gettrace())
    _greenlet.settrace(hook)
    return hook


def _watch_threads(bootstrap: Callable[[threading.Thread], None]) -> object:
    def _bootstrap_inner(thread: threading.Thread) -> None:
        tid = threading.get_native_id()
        if _greenlet_is_running():
            return bootstrap(thread)
        if _thread_patches.users:
            _core.note_thread(tid, threading.get_ident(), str(thread.name), thread.daemon, False)
        _trace_greenlets()
        try:
            return bootstrap(thread)
        finally:
            _note(thread, tid, has_ended=True)

    return _bootstrap_inner


def _greenlet_is_running() -> bool:
    current = getattr(sys.modules.get("greenlet"), "getcurrent", None)
    return bool(current and current().parent is not None)


class ThreadTracking(Mode):
    def start(self) -> None:
        _core.track_threads(self.recorder)
        if not _thread_patches.users:
            _thread_patches.replace(threading.Thread, "_bootstrap_inner", _watch_threads)
        _thread_patches.users += 1
        self._is_running = True
        _note_living_threads()

    def checkpoint(self) -> None:
        if self._is_running:
            _note_living_threads()

    def resume(self) -> None:
        _note_living_threads()

    def stop(self) -> None:
        _note_living_threads()
        self._is_running = False
        _thread_patches.release()


def _loop_classes() -> list[type]:
    classes: list[type] = [import_module("asyncio").BaseEventLoop]
    with suppress(ImportError):
        classes.append(import_module("uvloop").Loop)
    return classes


class TaskTracking(Mode):
    def __init__(self, recorder: _core.Recorder, settings: Settings) -> None:
        """Imports take long, so they come before the run."""
        global _greenlet
        super().__init__(recorder, settings)
        self._loop_classes = _loop_classes()
        with suppress(ImportError):
            _greenlet = import_module("greenlet")

    def start(self) -> None:
        for loop_class in () if _task_patches.users else self._loop_classes:
            for name in ("call_soon", "create_task"):
                _task_patches.replace(loop_class, name, partial(_core.TaskHook, name))
        _task_patches.users += 1
        self._earlier_tracer = _greenlet and _greenlet.gettrace()
        self._tracer = _trace_greenlets()
        _core.start_tracking_tasks(self.recorder)

    def stop(self) -> None:
        _core.stop_tracking_tasks()
        _task_patches.release()
        if self._tracer and _greenlet.gettrace() is self._tracer:
            _greenlet.settrace(self._earlier_tracer)
