"""A program's own `json.py` or `signal.py` must win over what the command has imported."""

from __future__ import annotations

import sys
from importlib.machinery import PathFinder
from types import ModuleType


def _imported_since_start() -> list[str]:
    """Python has the earlier ones before it runs any program."""
    names = list(sys.modules)
    last = max(names.index(name) for name in ("__main__", "site") if name in names)
    return names[last + 1 :]


def _origin(name: str) -> str | None:
    return getattr(getattr(sys.modules[name], "__spec__", None), "origin", None)


def _take_out(packages: set[str]) -> dict[str, ModuleType]:
    names = [name for name in list(sys.modules) if name.partition(".")[0] in packages]
    return {name: sys.modules.pop(name) for name in names}


class Shadowing:
    """Puts aside the imported modules that `folder` has its own of."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._aside = _take_out(set(filter(self._is_shadowed, _imported_since_start())))

    def _own_file(self, name: str) -> str | None:
        spec = None if "." in name else PathFinder.find_spec(name, [self._folder])
        return spec.origin if spec else None

    def _is_shadowed(self, name: str) -> bool:
        if name == "scope_profiler" or _origin(name) in ("built-in", "frozen"):
            return False
        return self._own_file(name) not in (None, _origin(name))

    def undo(self) -> None:
        """After the program: writing the profile may need the standard library."""
        standard = sys.stdlib_module_names.intersection(sys.modules)
        _take_out(
            {
                name
                for name in standard
                if (_origin(name) or "").startswith(self._folder)
                and _origin(name) == self._own_file(name)
            }
        )
        sys.modules.update(self._aside)
        if self._folder in sys.path:
            sys.path.remove(self._folder)
            sys.path.append(self._folder)
