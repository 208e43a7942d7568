"""Recursive tracing: which functions it records, and where it is on. The calls are seen in C."""

from __future__ import annotations

from contextvars import ContextVar

from .. import _core
from ..base.filters import Patterns, as_tuple
from ..base.light import CO_ASYNC_GENERATOR, CO_COROUTINE, suspension_flag
from .modes import Mode, decorated, not_recursive

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


_AWAITS = CO_COROUTINE | CO_ASYNC_GENERATOR

_filters: dict[tuple[object, ...], _core.TraceFilter] = {}


def _patterns(name: str, value: Patterns) -> tuple[str, ...]:
    patterns = as_tuple(value)
    if not all(isinstance(pattern, str) for pattern in patterns):
        raise TypeError(f"{name} must be a glob or a list of them, not {value!r}")
    return patterns


def _filter(
    include: Patterns = None,
    exclude: Patterns = None,
    only_user_code: bool = False,
    entrypoint: str | None = None,
) -> _core.TraceFilter:
    """Equal filters are one, and share their decisions."""
    key = (_patterns("include", include), _patterns("exclude", exclude), only_user_code, entrypoint)
    if key not in _filters:
        from .trace_names import Namer

        _filters[key] = _core.TraceFilter(Namer(*key, decorated).name_of)
    return _filters[key]


_has_warned = False


def _open(
    recorder: _core.Recorder, filter: _core.TraceFilter | None, **kind: bool
) -> _core.TraceBlock | None:
    global _has_warned
    try:
        return _core.TraceBlock(recorder, filter, **kind)
    except (RuntimeError, OverflowError) as error:
        if not _has_warned:
            _has_warned = True
            _core.report(recorder, f"calls were not traced: {error}")
    return None


class Tracing:
    """What tracing() returns. Without a filter it has that of the block around it, if any."""

    def __init__(
        self,
        recorder: _core.Recorder,
        filter: _core.TraceFilter | None,
        *,
        is_exempt: bool = False,
        is_global: bool = False,
    ) -> None:
        self._recorder = recorder
        self._filter = filter
        self._kind = {"is_exempt": is_exempt, "is_global": is_global}
        self._blocks: list[_core.TraceBlock | None] = []

    def __getstate__(self) -> dict[str, Any]:
        key = next((key for key, filter in _filters.items() if filter is self._filter), None)
        return vars(self) | {"_filter": key, "_blocks": []}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _filter=state["_filter"] and _filter(*state["_filter"]))

    def __enter__(self) -> None:
        outer = _core.TraceBlock.current()
        filter = self._filter or (outer.filter if outer else None)
        if self._kind["is_exempt"]:
            block = _open(self._recorder, filter, **self._kind)
        elif self._recorder.is_active():
            block = _open(self._recorder, filter or _filter(), **self._kind)
        else:
            block = None
        self._blocks.append(block)

    def __exit__(self, *exception: object) -> None:
        if block := self._blocks.pop():
            block.close(False)


def trace_block(
    recorder: _core.Recorder,
    enabled: bool,
    include: Patterns,
    exclude: Patterns,
    only_user_code: bool | None,
) -> Tracing:
    if enabled not in (False, True):
        raise TypeError(f"tracing() takes True or False, not {enabled!r}")
    has_filter = (include, exclude, only_user_code) != (None, None, None)
    filter = _filter(include, exclude, bool(only_user_code)) if has_filter else None
    return Tracing(recorder, filter, is_exempt=not enabled)


def trace_program(
    recorder: _core.Recorder,
    *,
    include: Patterns = None,
    exclude: Patterns = None,
    only_user_code: bool = True,
    entrypoint: str | None = None,
) -> Tracing:
    """A context manager that traces all threads. Enter it once the run has started."""
    return Tracing(recorder, _filter(include, exclude, only_user_code, entrypoint), is_global=True)


# The running calls of decorated functions, as a linked list: listener, block or None, and the rest.
_calls: ContextVar[Any] = ContextVar("scope_profiler.recursive", default=None)


class Recursion:
    """Observes decorated functions, and traces inside them unless a block around has a say."""

    def __init__(self, recorder: _core.Recorder) -> None:
        self._recorder = recorder
        self._filter = _filter()
        self.open_blocks: set[_core.TraceBlock] = set()

    def enter(self, region: _core.ProfileRegion, function: Any) -> None:
        outer = _core.TraceBlock.current()
        is_settled = outer and (outer.is_exempt or outer.recorder is self._recorder)
        filter = outer.filter if outer and is_settled else self._filter
        # A task can outlive the block that it was created in.
        if outer and not outer.is_exempt and suspension_flag(function) & _AWAITS:
            is_settled = False
        is_wanted = not is_settled and self._recorder.is_active()
        if block := _open(self._recorder, filter) if is_wanted else None:
            self.open_blocks.add(block)
        _calls.set((self, block, _calls.get()))

    def exit(self, region: _core.ProfileRegion, function: Any) -> None:
        call = _calls.get()
        if call and call[0] is self:
            _calls.set(call[2])
            if block := call[1]:
                self.open_blocks.discard(block)
                block.close(True)


class RecursiveMode(Mode):
    """recursive_profile: every decorated function traces the calls inside it."""

    listens_to_regions = True

    def start(self) -> None:
        self._recursion = Recursion(self.recorder)

    def stop(self) -> None:
        while self._recursion.open_blocks:
            self._recursion.open_blocks.pop().close(False)

    def enter(self, region: _core.ProfileRegion, function: Any) -> None:
        if function is not None and region.region_name not in not_recursive:
            self._recursion.enter(region, function)

    def exit(self, region: _core.ProfileRegion, function: Any) -> None:
        if function is not None and region.region_name not in not_recursive:
            self._recursion.exit(region, function)
