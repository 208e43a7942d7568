"""How a way of measuring, such as line profiling, joins a run."""

from __future__ import annotations

from .. import _core

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .settings import Settings

# The module and class of each mode, and the settings of which any one turns it on. A module is
# imported only then. Modes start in this order, and stop in the opposite one.
MODES: list[tuple[str, str, tuple[str, ...]]] = [
    ("source_text", "SourceCapture", ("capture_region_source",)),
    ("concurrency", "ThreadTracking", ("track_threads", "track_async")),
    ("concurrency", "TaskTracking", ("track_async",)),
    ("memray", "MemrayMode", ("use_memray",)),
    ("lines", "LineMode", ("use_line_profiler",)),
    ("tracing", "RecursiveMode", ("recursive_profile",)),
]

# What the decorator leaves for tracing: the file, first line and name of the functions that are
# regions already, and the regions of @profile(recursive=False).
decorated: set[tuple[str, int, str]] = set()
not_recursive: set[str] = set()

# The regions that torch.compile has left out of its code, each with the note that says so.
compiled_away: dict[_core.ProfileRegion, str] = {}


class Mode:
    """The constructor runs before the run opens, and may refuse it by raising an exception.

    A later failure is a warning. The methods run on the thread that starts or ends the run.
    """

    # Whether enter() and exit() are called, which costs two Python calls for each region call.
    listens_to_regions = False

    def __init__(self, recorder: _core.Recorder, settings: Settings) -> None:
        self.recorder = recorder
        self.settings = settings

    def start(self) -> None:
        """Called when the run has opened."""

    def checkpoint(self) -> None:
        """Called when the profile is about to be written, for the last time or not."""

    def resume(self) -> None:
        """Called when the profile has been written, and the run goes on."""

    def stop(self) -> None:
        """Called once: before the last checkpoint, or when the run is dropped."""

    def print_stats(self) -> None:
        """Called by a finalize() that was given verbose_line_profiler."""

    def enter(self, region: _core.ProfileRegion, function: Callable[..., Any] | None) -> None:
        """Called before a region begins, on its thread. `function` is None for a `with` block.

        A decorated generator enters at each resumption, and a coroutine once.
        """

    def exit(self, region: _core.ProfileRegion, function: Callable[..., Any] | None) -> None:
        """Called after a region has ended, even one that began before start()."""


class Modes:
    """The modes of one run."""

    def __init__(self, recorder: _core.Recorder, settings: Settings) -> None:
        self.recorder = recorder
        self._modes: list[Mode] = []
        self._running = False
        for module, name, switches in MODES:
            if settings.enabled and any(map(settings.get, switches)):
                imported = __import__(module, globals(), fromlist=[name], level=1)
                self._modes.append(getattr(imported, name)(recorder, settings))

    def start(self) -> None:
        self._running = True
        self._modes = [mode for mode in self._modes if _attempt(mode.start)]
        listeners = (mode for mode in self._modes if mode.listens_to_regions)
        self.recorder.set_listeners((*(self.recorder.listeners or ()), *listeners))

    def call(self, method: str) -> None:
        """Calls that method of each mode."""
        for mode in self._modes:
            _attempt(getattr(mode, method))

    def stop(self) -> None:
        if self._running:
            self._running = False
            listeners = self.recorder.listeners or ()
            self.recorder.set_listeners(
                tuple(other for other in listeners if other not in self._modes)
            )
            for mode in reversed(self._modes):
                _attempt(mode.stop)


def _attempt(step: Callable[[], None]) -> bool:
    try:
        step()
    except Exception as error:
        _core.warn(f"{step.__qualname__} failed: {error!r}")
        return False
    return True
