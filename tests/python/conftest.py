import shutil

import pytest

from support.harness import PREFIX, PYTHON, PYTHON_PACKAGE, installed, make
from support.pythons import Interpreter, find_interpreters


@pytest.fixture(scope="session")
def python():
    """The Python of the build, which has numpy, h5py and mpi4py."""
    return Interpreter(PYTHON, PYTHON_PACKAGE)


@pytest.fixture(scope="session")
def staged_prefix(tmp_path_factory):
    """A copy of the installation under a DESTDIR, which all interpreters are added to."""
    root = tmp_path_factory.mktemp("staged")
    return root, shutil.copytree(PREFIX, root / PREFIX.relative_to("/"), symlinks=True)


@pytest.fixture(scope="session", params=find_interpreters())
def each_python(request, staged_prefix):
    """Each CPython of this machine, with the extension built for it."""
    root, prefix = staged_prefix
    program = find_interpreters()[request.param]
    make("install-python", f"PYTHON={program}", f"DESTDIR={root}")
    return Interpreter(program, prefix / PYTHON_PACKAGE.relative_to(PREFIX))


@pytest.fixture(scope="session")
def sp():
    """The installed package, in this process. For reading only."""
    return installed("scope_profiler")
