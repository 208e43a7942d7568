"""Prepares a function for the C wrapper of @profile. Nothing here runs per call."""

from __future__ import annotations

from .. import _core
from ..base.light import code_of, default_name, suspension_flag
from .modes import decorated, not_recursive

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any


_MAX_WRAPPERS = 100  # __wrapped__ can be a loop


def _innermost(function: Any) -> Any:
    for _ in range(_MAX_WRAPPERS):
        if not callable(inner := getattr(function, "__wrapped__", None)):
            break
        function = inner
    return function


def _prepare_tracing(
    recorder: _core.Recorder, code: Any, name: str, recursive: bool | None
) -> tuple[object, ...]:
    """Returns the function's listeners."""
    if recursive not in (None, False, True):
        raise TypeError(f"recursive must be True or False, not {recursive!r}")
    if hasattr(code, "co_name"):
        decorated.add((code.co_filename, code.co_firstlineno, code.co_name))
    (not_recursive.add if recursive is False else not_recursive.discard)(name)
    if not recursive:
        return ()
    from .tracing import Recursion

    return (Recursion(recorder),)


def decorate(
    recorder: _core.Recorder,
    function: Any,
    name: str | None,
    tags: Iterable[str] | None,
    recursive: bool | None = None,
    metadata: Any = None,
    record_outcome: bool = False,
) -> Any:
    if isinstance(function, classmethod | staticmethod):
        options = name, tags, recursive, metadata, record_outcome
        return type(function)(decorate(recorder, function.__func__, *options))
    if not callable(function):
        raise TypeError(f"profile() decorates a function, not {function!r}")
    if name is None:
        name = default_name(function)
    describe = None
    if metadata is not None:
        from .metadata import describer

        describe = describer(recorder, name, metadata)
    innermost = _innermost(function)
    code = code_of(innermost)
    place = getattr(code, "co_filename", ""), getattr(code, "co_firstlineno", -1)
    suspends = bool(suspension_flag(function))
    wrapper = _core.ProfiledFunction(
        function,
        recorder.region_at(name, tags, *place, True),
        time_call=not suspends,
        # Another decorator's plain wrapper may run the coroutine inside it, or hand it on.
        time_steps=suspends or bool(suspension_flag(innermost)),
        listeners=_prepare_tracing(recorder, code, name, recursive),
        describe=describe,
        record_outcome=record_outcome,
        options=(recursive, metadata, record_outcome),
    )
    from functools import update_wrapper

    return update_wrapper(wrapper, function) if _core.CAN_RECORD else function
