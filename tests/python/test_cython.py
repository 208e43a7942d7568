"""Tracing names the functions of a module that Cython has built with profile=True."""

from pathlib import Path

import pytest

from support.harness import BUILD, PYTHON, run
from support.profile import ROOT

KERNEL = """\
# cython: language_level=3, profile=True
def step():
    return Fine().step() + Coarse().step()
cdef class Fine:
    def step(self): return self.sweep()
    cdef int sweep(self): return 1
cdef class Coarse:
    def step(self): return self.sweep() + self.sweep()
    cdef int sweep(self): return 1
"""


@pytest.fixture(scope="module")
def kernel_in_c(tmp_path_factory):
    (package := tmp_path_factory.mktemp("cython") / "grid").mkdir()
    (package / "__init__.py").touch()
    (package / "kernel.pyx").write_text(KERNEL)
    env = {"PYTHONPATH": BUILD / "workers"}
    run(PYTHON, "-m", "cython", "grid/kernel.pyx", env=env, cwd=package.parent)
    return package / "kernel.c"


def test_its_functions_have_their_own_module_and_class(each_python, kernel_in_c):
    Path("grid").mkdir()
    ask = "import sysconfig; print(sysconfig.get_path('include'))"
    include = run(each_python.program, "-c", ask).stdout.strip()
    run("cc", "-shared", "-fPIC", f"-I{include}", kernel_in_c, "-o", "grid/kernel.so")
    profile = each_python.profile("""
        from grid import kernel
        def step(): return kernel.step() + kernel.step()
        with sp.tracing(only_user_code=True):
            step()
    """)
    calls = {"step": 2, "Fine.step": 2, "Coarse.step": 2, "sweep": 2, "sweep:9": 4}
    if each_python.version == "3.12":  # Cython tells sys.monitoring nothing
        calls = {}
    named = {f"grid.kernel.{name}": count for name, count in calls.items()}
    assert profile.region_calls() == {ROOT: 1, "__main__.step": 1} | named
