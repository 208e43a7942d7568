"""Finds the CPythons to test the extension with, and runs scripts on them."""

import functools
import os
import shutil
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.harness import BUILD, PREFIX, PYTHON, PYTHON_PACKAGE, installed, make, run
from support.profile import Profile

VERSIONS = ("3.10", "3.11", "3.12", "3.13")

_PROBE = """
import os, sys, sysconfig
assert sys.implementation.name == "cpython" and not sysconfig.get_config_var("Py_GIL_DISABLED")
assert os.path.exists(sysconfig.get_path("include") + "/Python.h")
print(sysconfig.get_python_version(), sys.executable)
"""

_PRELUDE = """\
import contextlib as _contextlib, os, sys, time
import scope_profiler as sp

@_contextlib.contextmanager
def raises(kind, text=""):
    try:
        yield
    except kind as error:
        assert text in str(error), error
    else:
        raise AssertionError(f"no {kind.__name__}")
"""


@functools.cache
def find_interpreters():
    """One program per version: from SP_TEST_PYTHONS, else this one, pyenv's, or one on PATH."""
    found = {}

    def probe(program, status=None):
        if answer := run(program, "-c", _PROBE, status=status).stdout.strip():
            found.setdefault(*answer.split(maxsplit=1))

    for program in os.environ.get("SP_TEST_PYTHONS", "").split():
        probe(program, status=0)
    probe(PYTHON, status=0)
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    for version in VERSIONS:
        installed = sorted(pyenv.glob(f"versions/{version}.*/bin/python3"))
        for program in [*installed, shutil.which(f"python{version}")]:
            if program and version not in found:
                probe(program)
    return dict(sorted(found.items()))


@dataclass
class Interpreter:
    """Scripts have `sp`, `os`, `sys`, `time`, and `raises(kind, text)` like pytest's."""

    program: str
    package_folder: Path

    def run(self, script, *, under=(), env=None, **options):
        Path("app.py").write_text(_PRELUDE + textwrap.dedent(script))
        env = {"PYTHONPATH": self.package_folder} | (env or {})
        return run(*under, self.program, "-W", "error", "app.py", env=env, **options)

    def profile(self, script, **options):
        """Runs a script as the body of a session, which must end without a warning."""
        body = textwrap.indent(textwrap.dedent(script), "    ")
        done = self.run(f'with sp.session(output="p.h5", verbose=False):\n{body}', **options)
        assert done.stderr == ""
        return Profile("p.h5").check()


def with_profilers(python):
    """An environment in which it also finds line_profiler, Memray, VizTracer and yappi."""
    (version,) = (key for key, program in find_interpreters().items() if program == python.program)
    folder = BUILD / "profilers" / version
    assert folder.is_dir(), f"{folder} is missing; run ./setup.sh --tests"
    return {"PYTHONPATH": f"{python.package_folder}:{folder}"}


@pytest.fixture(scope="session")
def python():
    """The Python of the build, which has numpy, h5py and mpi4py."""
    return Interpreter(PYTHON, PYTHON_PACKAGE)


@pytest.fixture(scope="session")
def stage(tmp_path_factory):
    """Adds an interpreter, once, to a copy of the installation under a DESTDIR."""
    root = tmp_path_factory.mktemp("staged")
    prefix = shutil.copytree(PREFIX, root / PREFIX.relative_to("/"), symlinks=True)

    @functools.cache
    def add(program):
        make("install-python", f"PYTHON={program}", f"DESTDIR={root}")
        return Interpreter(program, prefix / PYTHON_PACKAGE.relative_to(PREFIX))

    return add


@pytest.fixture(scope="session", params=find_interpreters())
def each_python(request, stage):
    """Each CPython of this machine, with the extension built for it."""
    return stage(find_interpreters()[request.param])


@pytest.fixture(scope="session")
def sp():
    """The installed package, in this process. For reading only."""
    return installed("scope_profiler")
