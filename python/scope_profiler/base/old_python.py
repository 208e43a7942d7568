"""Stands in for the whole package on Python 3.6 to 3.9, which cannot run its modules.

A program that marks regions runs on, with a warning. One that asks for more gets an ImportError.
"""

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

from .no_extension import cause, decline

_DECORATORS = ("profile", "session", "wrap", "")
_HARMLESS = {
    *_DECORATORS,
    *("setup", "setup_from_env", "finalize", "reset", "is_active", "is_configured"),
    *("region", "profile_region", "define_region", "region_factory", "metadata", "tracing"),
    *("ProfileManager", "library", "instrument", "register_opt_in_tag", "pause", "resume"),
}


class _Inert:
    """A function, a class, a `with` block, or what one of them returns, which has no name."""

    def __init__(self, name: str = "") -> None:
        self._name = name

    def __getattr__(self, name: str) -> object:
        if name.startswith("_"):
            raise AttributeError(name)
        return _Inert(name)

    def __call__(self, *arguments: object, **keywords: object) -> object:
        if self._name not in _HARMLESS and not self._name.endswith("Options"):
            raise ImportError(cause())
        decline()
        is_decorating = self._name in _DECORATORS and arguments and callable(arguments[0])
        return arguments[0] if is_decorating else _Inert()

    def __enter__(self) -> object:
        return self

    def __exit__(self, *exception: object) -> None:
        pass

    def __bool__(self) -> bool:
        return False


class _Module(ModuleType):
    def __getattr__(self, name: str) -> object:
        # pytest asks a plugin for its hooks.
        if name.startswith(("__", "pytest_")):
            raise AttributeError(name)
        return _Inert(name)


class _Importer:
    def find_spec(self, name: str, *others: object) -> "ModuleSpec | None":
        is_ours = name.startswith("scope_profiler.")
        return ModuleSpec(name, self, is_package=True) if is_ours else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _Module(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        pass


def replace_modules() -> None:
    sys.meta_path.insert(0, _Importer())
