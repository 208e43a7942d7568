"""Names the functions that tracing records. Runs once per code object, inside the tracing hook, so
it imports nothing there and calls no code of the program's."""

from __future__ import annotations

import gc
import os
import sys
from types import CodeType, FunctionType, ModuleType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Container
    from typing import Any

    Place = tuple[str, int, str]

_PROFILERS = ("scope_profiler", "line_profiler", "memray")
_PACKAGE_FOLDERS = {"site-packages", "dist-packages"}
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_CO_OPTIMIZED = 0x1
_COMPREHENSIONS = ("<listcomp>", "<setcomp>", "<dictcomp>", "<genexpr>")


def _place(code: CodeType) -> Place:
    return code.co_filename, code.co_firstlineno, code.co_name


# Python 3.10 keeps qualified names in functions only, and the hook is not told the function.
_qualified_names: dict[Place, str] = {}


def _learn_names(code: CodeType, name: str) -> None:
    _qualified_names[_place(code)] = name
    is_function = code.co_flags & _CO_OPTIMIZED and code.co_name not in _COMPREHENSIONS
    prefix = "" if name == "<module>" else f"{name}.<locals>." if is_function else f"{name}."
    for inner in code.co_consts:
        if type(inner) is CodeType:
            _learn_names(inner, prefix + inner.co_name)


def _qualified_name(code: CodeType, variables: dict[str, Any]) -> str:
    if sys.version_info >= (3, 11):
        return code.co_qualname
    if code.co_name == "<module>":
        _learn_names(code, code.co_name)
    elif _place(code) not in _qualified_names:
        for function in gc.get_referrers(variables):
            if type(function) is FunctionType and _place(function.__code__) not in _qualified_names:
                own, name = function.__code__, function.__qualname__
                _learn_names(own, name if name.rpartition(".")[2] == own.co_name else own.co_name)
    return _qualified_names.get(_place(code), code.co_name)


def _text(variables: dict[str, Any], name: str) -> str:
    value = dict.get(variables, name)
    return value if type(value) is str else ""


def _cython_module(file: str) -> tuple[str, dict[str, Any]]:
    """The name and the globals of the module that was compiled from `file`, a relative path."""
    parts = file.rpartition(".")[0].removesuffix("/__init__").split("/")
    names = [".".join(parts[first:]) for first in range(len(parts))]
    names += [name for name in list(sys.modules) if name.endswith(f".{parts[-1]}")]
    for name in names:
        module = sys.modules.get(name)
        if type(module) is ModuleType and _text(vars(module), "__file__").endswith(".so"):
            return name, vars(module)
    return names[0], {}


# The place that each name of a Cython function was given to.
_cython_places: dict[tuple[str, str], Place] = {}


def _cython_name(code: CodeType, module: str, variables: dict[str, Any]) -> str:
    """A Cython function's qualified name, which its code object lacks. `cdef` functions are in no
    class, so those that share a name get their line number added."""
    classes = [vars(it) for it in list(variables.values()) if issubclass(type(it), type)]
    for scope in variables, *classes:
        function: Any = scope.get(code.co_name)
        if type(function) in (classmethod, staticmethod):
            function = function.__func__
        if type(function).__name__ == "cython_function_or_method" and function.__code__:
            _cython_places.setdefault((module, function.__qualname__), _place(function.__code__))
            if _place(function.__code__) == _place(code):
                return str(function.__qualname__)
    is_first = _cython_places.setdefault((module, code.co_name), _place(code)) == _place(code)
    return code.co_name if is_first else f"{code.co_name}:{code.co_firstlineno}"


def _is_multiprocessing_helper() -> bool:
    """Multiprocessing starts workers and servers as `python -c`, which is no user's program."""
    words = sys.orig_argv
    return "-c" in words[:-1] and "from multiprocessing." in words[words.index("-c") + 1][:40]


def _is_user_code(file: str, module: str) -> bool:
    main = getattr(sys.modules.get("__main__"), "__dict__", {})
    if file.startswith("<"):  # generated code, unless the program is no file either
        is_program = module == "__main__" and _text(main, "__file__")[:1] in ("", "<")
        return is_program and not _is_multiprocessing_helper()
    if module.partition(".")[0] in ("__main__", _text(main, "__package__").partition(".")[0]):
        return True
    return not file.startswith(_STANDARD_LIBRARY) and _PACKAGE_FOLDERS.isdisjoint(file.split("/"))


def _matcher(globs: tuple[str, ...]) -> Callable[[str], object] | None:
    if not globs:
        return None
    import fnmatch
    import re

    compiled = [re.compile(fnmatch.translate(glob)) for glob in globs]
    return lambda name: any(pattern.match(name) for pattern in compiled)


met_entrypoints: set[str] = set()


class Namer:
    def __init__(
        self,
        include: tuple[str, ...],
        exclude: tuple[str, ...],
        only_user_code: bool,
        entrypoint: str | None,
        decorated: Container[Place],
    ) -> None:
        self._is_included = _matcher(include)
        self._is_excluded = _matcher(exclude)
        self._only_user_code = only_user_code
        self._entrypoint = entrypoint
        self._decorated = decorated

    def name_of(self, code: CodeType, variables: dict[str, Any] | None) -> str | None:
        """The region of a function with these globals, or None to leave it out."""
        is_cython, file = variables is None, code.co_filename
        if variables is None:
            module, variables = _cython_module(file)
            file = _text(variables, "__file__") or file
        else:
            module = _text(variables, "__name__") or "<unknown>"
        if self._entrypoint == code.co_name and _place(code) in self._decorated:
            met_entrypoints.add(code.co_name)
        if module == "__mp_main__" and code.co_name != "<module>":
            module = "__main__"  # the script, as a spawned worker has imported it
        if (
            module.partition(".")[0] in _PROFILERS
            or _place(code) in self._decorated
            or (self._only_user_code and not _is_user_code(file, module))
        ):
            return None
        own = (
            _cython_name(code, module, variables) if is_cython else _qualified_name(code, variables)
        )
        name = f"{module}.{own}"
        if self._is_included and not self._is_included(name):
            return None
        if self._is_excluded and self._is_excluded(name):
            return None
        if self._entrypoint and self._entrypoint in (code.co_name, name):
            met_entrypoints.add(self._entrypoint)
            return self._entrypoint
        return name
