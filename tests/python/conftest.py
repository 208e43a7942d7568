import functools
import shutil

import pytest

from support.harness import PREFIX, PYTHON, PYTHON_PACKAGE, installed, make
from support.pythons import Interpreter, find_interpreters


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
