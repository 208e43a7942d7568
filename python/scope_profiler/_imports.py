"""Acts once the program has imported a module, which we must not import for it."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

# By the name of their package: the module, a name that it defines last, and what to call.
_waiting: dict[str, tuple[str, str, Callable[[], None]]] = {}


def _act_if_defined(package: str) -> None:
    module, name, action = _waiting[package]
    if hasattr(sys.modules.get(module), name) and _waiting.pop(package, None):
        action()


class _Watcher:
    """An entry of sys.meta_path that finds nothing."""

    @staticmethod
    def find_spec(name: str, *where: object) -> None:
        if (package := name.partition(".")[0]) in _waiting:
            _act_if_defined(package)


def when_defined(module: str, name: str, action: Callable[[], None]) -> None:
    """Calls `action` now, or when the module's package imports the next of its modules."""
    package = module.partition(".")[0]
    _waiting[package] = module, name, action
    _act_if_defined(package)
    if _waiting and _Watcher not in sys.meta_path:
        sys.meta_path.insert(0, _Watcher)
