"""Stands in for functools and inspect, each of which would add a third or more to our import."""

from __future__ import annotations

from _functools import partial as partial  # type: ignore[import-not-found]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from functools import cached_property as cached_property
    from typing import Any
else:

    class cached_property:
        def __init__(self, compute):
            self._compute = compute
            self.__doc__ = compute.__doc__

        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            return vars(instance).setdefault(self._compute.__name__, self._compute(instance))


# Flags of a code object.
CO_GENERATOR, CO_COROUTINE, CO_ASYNC_GENERATOR = 0x20, 0x80, 0x200
CO_SUSPENDS = CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR


def _without_partial(function: Any) -> Any:
    return function.func if isinstance(function, partial) else function


def code_of(function: Any) -> Any:
    function = _without_partial(function)
    return getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)


def suspension_flag(function: Any) -> int:
    """One of the CO_ flags, or 0 for a function that runs when it is called."""
    flags: int = getattr(code_of(function), "co_flags", 0)
    return flags & CO_SUSPENDS


def default_name(function: Any) -> str:
    return getattr(_without_partial(function), "__name__", type(function).__name__)
