"""The setting gpu_timing_backend."""

from __future__ import annotations

from .. import _core
from .modes import Mode

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .settings import Settings


class GPUBackend(Mode):
    """The choice holds for the whole process, until the run that made it ends."""

    _running: list[GPUBackend] = []  # noqa: RUF012

    def __init__(self, recorder: _core.Recorder, settings: Settings) -> None:
        super().__init__(recorder, settings)
        self._choice = settings.get("gpu_timing_backend")
        if isinstance(self._choice, str):
            return
        needed = ["record_event", "elapsed_time_ns", *["synchronize"] * settings.gpu_sync_on_exit]
        if missing := [name for name in needed if not callable(getattr(self._choice, name, None))]:
            raise TypeError(f"gpu_timing_backend {self._choice!r} has no method {missing[0]}()")

    def start(self) -> None:
        self._running.append(self)
        _core.use_gpu_backend(self._choice)

    def checkpoint(self) -> None:
        _core.settle_gpu_backend()

    def stop(self) -> None:
        self._running.remove(self)
        _core.use_gpu_backend(self._running[-1]._choice if self._running else "auto")
        _core.settle_gpu_backend()
