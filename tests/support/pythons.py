"""The CPythons that the package claims to work on, and how to run scripts on them."""

import functools
import shutil
import sysconfig
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.harness import PREFIX, PYTHON, PYTHON_PACKAGE, fetched, installed, make, run
from support.profile import Profile

VERSIONS = ("3.10", "3.11", "3.12", "3.13")
OLD_VERSIONS = ("3.6", "3.7", "3.8", "3.9")  # a program runs on these, and records no regions
OWN_VERSION = sysconfig.get_python_version()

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


def python_program(version):
    return PYTHON if version == OWN_VERSION else str(fetched(f"pythons/{version}/bin/python3"))


@dataclass
class Interpreter:
    """Scripts have `sp`, `os`, `sys`, `time`, and `raises(kind, text)` like pytest's."""

    program: str
    package_folder: Path
    version: str = OWN_VERSION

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
    folder = fetched(f"profilers/{python.version}")
    return {"PYTHONPATH": f"{python.package_folder}:{folder}"}


@pytest.fixture(scope="session")
def python():
    """The Python of the build, which has numpy, h5py and mpi4py."""
    return Interpreter(PYTHON, PYTHON_PACKAGE)


@pytest.fixture(scope="session")
def stage(tmp_path_factory):
    """Adds a Python version, once, to a copy of the installation under a DESTDIR."""
    root = tmp_path_factory.mktemp("staged")
    prefix = shutil.copytree(PREFIX, root / PREFIX.relative_to("/"), symlinks=True)

    @functools.cache
    def add(version):
        program = python_program(version)
        make("install-python", f"PYTHON={program}", f"DESTDIR={root}")
        return Interpreter(program, prefix / PYTHON_PACKAGE.relative_to(PREFIX), version)

    return add


@pytest.fixture(scope="session", params=VERSIONS)
def each_python(request, python):
    """Each CPython that records, with the extension built for it."""
    if request.param == OWN_VERSION:
        return python
    return request.getfixturevalue("stage")(request.param)


@pytest.fixture(scope="session")
def sp():
    """The installed package, in this process. For reading only."""
    return installed("scope_profiler")
