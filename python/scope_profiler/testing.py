"""For the tests of instrumented programs and libraries."""

from __future__ import annotations

from .recording.manager import ProfileManager
from .recording.tags import opt_in_tags

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

__all__ = ["assert_opt_in_tag", "fresh_profiler", "recorded_region_names"]


class fresh_profiler:
    """A `with` block that has a new run, by default in memory. All runs before it are dropped,
    and at its end this one."""

    def __init__(self, **settings: Any) -> None:
        self._settings = settings if "file_path" in settings else {"output": None, **settings}

    def __enter__(self) -> type[ProfileManager]:
        ProfileManager.reset()
        ProfileManager.setup(**self._settings)
        return ProfileManager

    def __exit__(self, *exception: object) -> None:
        ProfileManager.reset()


def recorded_region_names(
    function: Callable[[], object] | None = None, **settings: Any
) -> tuple[str, ...]:
    """The regions that a call records in a fresh run, or without one those of the current run."""
    if function is None:
        return ProfileManager.recorded_regions()
    with fresh_profiler(**settings):
        function()
        return ProfileManager.recorded_regions()


def assert_opt_in_tag(tag: str, function: Callable[[], object] | None = None) -> None:
    """Checks that the tag is opt-in, and that `function` has regions which only it turns on."""
    if tag not in opt_in_tags():
        raise AssertionError(f"{tag!r} is not an opt-in tag; those are {opt_in_tags()}")
    if function is not None:
        always = recorded_region_names(function, enable_tags=[])
        if not set(recorded_region_names(function, enable_tags=[tag])) - set(always):
            raise AssertionError(f"enabling {tag!r} records no region that was off without it")
