"""The settings of GPU timing. Importing this adds them."""

from __future__ import annotations

from .. import _core
from . import checks
from .modes import MODES, Mode
from .settings import SETTINGS, Setting, Settings, switch


def _check_backend(name: str, value: object) -> None:
    if isinstance(value, str):
        checks.choice("auto", "torch", "cupy")(name, value)


for _keyword in "gpu", "gpu_sync", "nvtx":
    SETTINGS.pop(_keyword, None)
SETTINGS.update(
    use_gpu_timing=switch("gpu", "also each region's GPU time, and the GPU's load and memory"),
    gpu_sync_on_exit=switch("gpu-sync", "as --gpu, and end each region only when the GPU has"),
    use_nvtx=switch("nvtx", "show regions to Nsight as NVTX ranges"),
    gpu_timing_backend=Setting(_check_backend, default="auto"),
)
# It comes first, so that no tracer sees its calls to the user's back end.
MODES.insert(0, ("gpu", "GPUBackend", ("gpu_timing_backend",)))


class GPUBackend(Mode):
    """The choice holds for the whole process, until the run that made it ends."""

    _running: list[GPUBackend] = []  # noqa: RUF012

    def __init__(self, recorder: _core.Recorder, settings: Settings) -> None:
        super().__init__(recorder, settings)
        self._choice = settings.get("gpu_timing_backend")
        if isinstance(self._choice, str):
            return
        needed = ["record_event", "elapsed_time_ns"]
        if settings.gpu_sync_on_exit:
            needed.append("synchronize")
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
