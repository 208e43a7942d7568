"""Runs a script or a module as `__main__`, the way that Python itself does."""

from __future__ import annotations

import builtins
import os
import runpy
import sys
from contextlib import nullcontext
from importlib.machinery import SourceFileLoader, SourcelessFileLoader
from types import ModuleType

from .. import _core
from ..base.installation import IMPORTED_FROM

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from contextlib import AbstractContextManager
    from subprocess import CompletedProcess
    from typing import Any


class Program:
    """A script, a folder or zip file with a `__main__.py`, or with `is_module` a module's name.

    A file is read at once, so a missing one raises OSError before any run starts.
    """

    def __init__(self, target: str, arguments: Iterable[str], *, is_module: bool = False) -> None:
        self.name = target if is_module else os.path.basename(target.rstrip("/"))
        self._argv = ["-m" if is_module else target, *arguments]
        self._module = target if is_module else None
        self._file = "" if is_module else os.path.join(os.getcwd(), target)
        self._folder = self._file or os.getcwd()
        self._content: bytes | None = None
        self._region: AbstractContextManager[object] = nullcontext()
        self._tracing: AbstractContextManager[object] = nullcontext()
        self._entrypoint: str | None = None
        if not is_module and not os.path.isdir(target):
            with open(target, "rb") as file:
                content = file.read()
            if not _is_zip_file(content, target):
                self._content = content
                self._folder = os.path.dirname(os.path.realpath(target))

    @property
    def search_folder(self) -> str | None:
        """What Python puts first on `sys.path` for this program."""
        is_safe = sys.flags.isolated or getattr(sys.flags, "safe_path", False)
        return self._folder if not is_safe or self._folder == self._file else None

    def enter(self) -> None:
        """Gives the process the program's `argv`, `__main__` and first entry of `sys.path`."""
        main = ModuleType("__main__")
        vars(main).update(__builtins__=builtins, __annotations__={})
        sys.modules["__main__"] = main
        sys.argv = list(self._argv)
        if self.search_folder:
            sys.path.insert(0, self.search_folder)

    def add_tracing(self, recorder: _core.Recorder, name: str, **filters: Any) -> None:
        """Has execute() trace the calls, under one region. `filters` are trace_program()'s."""
        from .tracing import trace_program

        self._region = recorder.region_at(name, None, self._file, -1)
        self._tracing = trace_program(recorder, **filters)
        self._entrypoint = filters.get("entrypoint") if recorder.is_active() else None

    def execute(self) -> None:
        namespace = vars(sys.modules["__main__"])
        code: Any = None
        if self._content is not None:
            is_compiled = self._file.endswith(".pyc")
            kind = SourcelessFileLoader if is_compiled else SourceFileLoader
            loader = kind("__main__", self._file)
            namespace.update(__file__=self._file, __cached__=None, __loader__=loader)
            if is_compiled:
                code = loader.get_code("__main__")
            else:
                code = compile(self._content, self._file, "exec", dont_inherit=True)
        try:
            with self._region, self._tracing:
                if code:
                    exec(code, namespace)
                else:  # as the interpreter does; the public functions use another namespace
                    runpy._run_module_as_main(self._module or "__main__", bool(self._module))  # type: ignore[attr-defined]
        except SystemExit:
            self._check_entrypoint()
            raise
        self._check_entrypoint()

    def _check_entrypoint(self) -> None:
        if not self._entrypoint or _core.job_rank()[0] != 0:
            return
        from .trace_names import met_entrypoints

        if self._entrypoint not in met_entrypoints:
            _core.warn(f"the entrypoint {self._entrypoint!r} matched no function that was traced")


def _is_zip_file(content: bytes, path: str) -> bool:
    if b"PK\x05\x06" not in content or path.endswith(".pyc"):
        return False
    from zipfile import is_zipfile

    return is_zipfile(path)


class AsMain:
    """A `with` block in which the process has a program's `argv`, `__main__` and `sys.path`."""

    def __init__(self, program: Program) -> None:
        self._program = program

    def __enter__(self) -> None:
        self._saved = sys.argv, sys.path[:], sys.modules["__main__"]
        self._program.enter()

    def __exit__(self, *exception: object) -> None:
        sys.argv, sys.path[:], sys.modules["__main__"] = self._saved


def run_command(
    command: str | Sequence[str | os.PathLike[str]], output: str, flags: list[str]
) -> CompletedProcess[bytes]:
    """Runs `scope-profiler run` in the Python that the command starts with, or else in this one."""
    import re
    import shlex
    import subprocess

    from ..base.snapshots import identity
    from ..results.files import load
    from .converted_output import readable_file

    words = shlex.split(command) if isinstance(command, str) else list(map(os.fsdecode, command))
    has_python = words and re.fullmatch(r"python[\d.]*", os.path.basename(words[0]))
    python = words.pop(0) if has_python else sys.executable
    if not words:
        raise ValueError("profile_command() needs a script to run")
    search_path = filter(None, [os.environ.get("PYTHONPATH"), IMPORTED_FROM])
    earlier = identity(output)
    done = subprocess.run(
        [python, "-m", "scope_profiler", "run", "-q", f"--outfile={output}", *flags, *words],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(search_path)},
    )
    results = None
    if identity(output) not in (None, earlier):
        try:
            results = load(readable_file(output))
        except ModuleNotFoundError as error:
            _core.warn(str(error))
    done.profile_results = results  # type: ignore[attr-defined]
    return done
