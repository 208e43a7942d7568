"""Ways to choose what is recorded: opt-in tags, libraries, sampled steps and whole modules."""

from __future__ import annotations

import sys
from _operator import index
from types import FunctionType

from .. import _core
from ..base.filters import as_tuple
from ..base.light import default_name
from .decorator import decorate

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from contextlib import AbstractContextManager
    from typing import Any, TypeVar, overload

    Function = TypeVar("Function", bound=Callable[..., Any])

_MAX_OPT_IN_BYTES = 4096
_opt_in_tags: set[str] = set()


def callers_place() -> tuple[str, int]:
    """Where the function that calls this was called."""
    frame = sys._getframe(2)
    return frame.f_code.co_filename, frame.f_lineno


def register_opt_in_tag(*tags: str) -> None:
    """Regions with one of these tags are off from now on, except in runs that enable the tag."""
    joined = _core.join_tags([*_opt_in_tags, *(tag for tag in tags if tag not in _opt_in_tags)])
    if "*" in tags:
        raise ValueError("'*' cannot be an opt-in tag: it stands for all of them")
    if len(joined) > _MAX_OPT_IN_BYTES:
        raise ValueError(f"the opt-in tags can have {_MAX_OPT_IN_BYTES} bytes in all")
    _opt_in_tags.update(tags)
    _core.set_opt_in_tags(joined)


def opt_in_tags() -> tuple[str, ...]:
    return tuple(sorted(_opt_in_tags))


class Library:
    """A library's own regions, named `<tag>.<name>`. They are off until a run enables the tag."""

    def __init__(self, recorder: _core.Recorder, tag: str) -> None:
        register_opt_in_tag(tag)
        self.tag = tag
        self._recorder = recorder
        self._regions: dict[str, _core.ProfileRegion] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Library, (self._recorder, self.tag)

    def _tags(self, more: Iterable[str] | None) -> tuple[str, ...]:
        return tuple(dict.fromkeys((self.tag, *as_tuple(more))))

    def region(
        self,
        region_name: str,
        functions: Iterable[Callable[..., Any]] | None = None,
        tags: Iterable[str] | None = None,
    ) -> _core.ProfileRegion:
        region = self._regions.get(region_name)
        if region is None or functions or tags:
            name, recorder = f"{self.tag}.{region_name}", self._recorder
            recorder.region_at(name, self._tags(tags), *callers_place(), True)
            region = self._regions[region_name] = recorder.region(name, functions)
        return region

    if TYPE_CHECKING:

        @overload
        def profile(self, region_name: Function, **options: Any) -> Function: ...
        @overload
        def profile(
            self, region_name: str | None = None, **options: Any
        ) -> Callable[[Function], Function]: ...

    def profile(self, region_name: Any = None, **options: Any) -> Any:
        """Takes the keywords of the manager's profile()."""
        options["tags"] = self._tags(options.get("tags"))
        is_named = isinstance(region_name, str)

        def decorator(function: Any) -> Any:
            name = region_name if is_named else default_name(function)
            return decorate(self._recorder, function, f"{self.tag}.{name}", **options)

        return decorator if is_named or region_name is None else decorator(region_name)


class Sampler:
    """What sample_every() returns. Inside it, only the chosen steps are recorded."""

    def __init__(self, set_paused: Callable[[bool], bool], every: int, start: int) -> None:
        self._set_paused = set_paused
        self._every, self._start = index(every), index(start)
        if self._every < 1:
            raise ValueError(f"every must be a positive integer, not {every!r}")
        self._was_paused = False

    def __enter__(self) -> Callable[[int], _Step]:
        self._was_paused = self._set_paused(True)
        return self._step

    def __exit__(self, *exception: object) -> None:
        self._set_paused(self._was_paused)

    def _step(self, number: int) -> _Step:
        # index() of an int would have torch.compile compile anew for each step.
        distance = (number if isinstance(number, int) else index(number)) - self._start
        return _Step(self._set_paused, distance >= 0 and distance % self._every == 0)


class _Step:
    def __init__(self, set_paused: Callable[[bool], bool], is_recorded: bool) -> None:
        self._set_paused = set_paused
        self._is_recorded = is_recorded

    def __enter__(self) -> bool:
        self._was_paused = self._set_paused(not self._is_recorded)
        return self._is_recorded

    def __exit__(self, *exception: object) -> None:
        self._set_paused(self._was_paused)


def _decorated_once(
    recorder: _core.Recorder, function: Any, name: str, tags: Iterable[str] | None
) -> Any:
    mark = id(recorder), name
    if getattr(getattr(function, "__func__", function), "_instrumented_as", None) != mark:
        function = decorate(recorder, function, name, tags)
        getattr(function, "__func__", function)._instrumented_as = mark
    return function


def instrument(
    recorder: _core.Recorder,
    module: Any,
    include: tuple[str, ...],
    exclude: tuple[str, ...],
    prefix: str | None,
    tags: tuple[str, ...] | None,
) -> dict[str, Any]:
    from fnmatch import fnmatchcase

    if not hasattr(module, "__dict__") or not hasattr(module, "__name__"):
        raise TypeError(f"instrument() takes a module or a class, not {module!r}")
    wrapped = {}
    for name, function in list(vars(module).items()):
        if (
            isinstance(function, FunctionType | classmethod | staticmethod)
            and any(fnmatchcase(name, glob) for glob in include)
            and not any(fnmatchcase(name, glob) for glob in exclude)
        ):
            region_name = f"{prefix or module.__name__}.{name}"
            wrapped[name] = _decorated_once(recorder, function, region_name, tags)
            setattr(module, name, wrapped[name])
    return wrapped


class RegionFactory:
    """Makes a `with` block of its region, with the keywords as metadata."""

    def __init__(self, region: _core.ProfileRegion) -> None:
        self._region = region

    def __call__(self, /, **values: Any) -> AbstractContextManager[_core.ProfileRegion]:
        from scope_profiler.recording.metadata import Metadata

        return Metadata(self._region._recorder, values, self._region)
