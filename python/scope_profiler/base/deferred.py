"""Names whose modules are imported on first use. Python 3.6 can import this.

A module's __getattr__ would do the same, but it stops CPython from caching the lookup of
`sp.region`, which adds a fifth to a region's cost.
"""

import sys


def _find(module: str, name: str) -> object:
    __import__(module)
    return getattr(sys.modules[module], name) if name else sys.modules[module]


class Deferred:
    """A proxy for a function of a module, or without a name for the module itself."""

    _place: "tuple[str, str]"

    def __init__(self, module: str, name: str = "") -> None:
        object.__setattr__(self, "_place", (module, name))

    def __getattribute__(self, name: str) -> object:
        if name in ("_place", "__class__", "__reduce_ex__"):
            return object.__getattribute__(self, name)
        target = _find(*self._place)
        return target if name == "__wrapped__" and callable(target) else getattr(target, name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(_find(*self._place), name, value)

    def __delattr__(self, name: str) -> None:
        delattr(_find(*self._place), name)

    def __call__(self, *arguments: object, **keywords: object) -> object:
        return _find(*self._place)(*arguments, **keywords)  # type: ignore[operator]

    def __get__(self, instance: object, owner: object = None) -> object:
        """With this, help() takes it for a function."""
        return self

    def __reduce_ex__(self, protocol: object) -> "tuple[object, ...]":
        return _find, self._place

    def __repr__(self) -> str:
        return repr(_find(*self._place))
