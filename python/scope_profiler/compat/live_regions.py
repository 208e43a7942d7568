"""What a region can tell of its calls while the program runs, on this rank alone."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from numpy.typing import NDArray

    from .._core import ProfileRegion


class LiveRegion:
    """A region's __getattr__ finds these members. The arrays are nanoseconds, in the order of
    start, and cover the calls that no file has yet."""

    def __init__(self, region: ProfileRegion) -> None:
        self._region = region

    @property
    def name(self) -> str:
        return self._region.region_name

    @property
    def num_calls(self) -> int:
        """Completed calls since the run started."""
        return self._region._recorder.count_calls().get(self.name, 0)

    def _calls(self) -> NDArray[Any]:
        import numpy as np

        recorder = self._region._recorder
        calls = np.frombuffer(recorder.timeline(self._region), np.int64).reshape(-1, 2)
        kept = recorder.kept_results
        if kept is not None and self.name in kept and 0 in kept[self.name].ranks:
            region = kept[self.name][0]
            starts = region.start_times_ns + kept.metadata["start_time_ns"]
            calls = np.concatenate([np.column_stack([starts, region.durations_ns]), calls])
        return calls[np.argsort(calls[:, 0], kind="stable")]

    def get_durations_numpy(self) -> NDArray[Any]:
        return self._calls()[:, 1]

    def get_start_times_numpy(self) -> NDArray[Any]:
        return self._calls()[:, 0]

    def get_end_times_numpy(self) -> NDArray[Any]:
        ends: NDArray[Any] = self._calls().sum(axis=1)
        return ends

    start_times = property(get_start_times_numpy)
    end_times = property(get_end_times_numpy)

    @property
    def has_source(self) -> bool:
        return self._region.source_lineno > 0

    @property
    def source_text(self) -> str | None:
        """Its function or `with` block, as the file has it now."""
        from ..recording.source_text import read_statement

        return read_statement(self._region.source_file, self._region.source_lineno)

    def add_function(self, func: Callable[..., Any]) -> None:
        """Its lines are profiled in this region, from the next entry on."""
        self._region._recorder.region(self.name, [func])

    def get_stats(self) -> Any:
        """The region's line timings so far, as line_profiler's LineStats."""
        from ..recording.lines import lines_of

        return lines_of(self._region).profiler.get_stats()

    def print_stats(self, *args: Any, **options: Any) -> None:
        """Prints its line timings. The arguments are those of LineProfiler.print_stats()."""
        from ..recording.lines import lines_of

        lines_of(self._region).print_stats(*args, **options)

    def wrap(self, func: Callable[..., Any]) -> Any:
        """The function, with each call recorded as this region."""
        from ..recording.decorator import decorate

        return decorate(self._region._recorder, func, self.name, None)


def attribute(region: ProfileRegion, name: str) -> Any:
    if name.startswith("_") or name not in vars(LiveRegion):
        raise AttributeError(f"a region has no attribute {name!r}")
    return getattr(LiveRegion(region), name)
