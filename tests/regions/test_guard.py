"""The journal's SIGBUS handler stays in front of the application's, which cannot tell."""

import signal
from pathlib import Path

import pytest

from support.harness import PYTHON, PYTHON_PACKAGE, run

TRUNCATE = "sh:truncate -s 0 *.journal/*/*/*.journal"
RUNS = pytest.mark.parametrize(
    ("launcher", "opening"),
    [(["scope-launch"], []), ([], ["sp:init own"])],
    ids=["launched", "own"],
)


@RUNS
@pytest.mark.parametrize("how", ["sigaction", "signal", "sysv"])
def test_a_later_handler_gets_only_the_applications_faults(play, launcher, opening, how):
    script = [*opening, "calls:5:a", f"handle_bus:{how}", TRUNCATE, "calls:50000:a", "touch:on"]
    run(*launcher, play, *script, "crash:bus", status=100 + signal.SIGBUS)
    assert Path("on0").exists()


@pytest.mark.parametrize("launcher", [["scope-launch"], []], ids=["launched", "own"])
def test_faulthandler(launcher):
    code = """
import faulthandler, glob, mmap, os, scope_profiler as sp
sp.setup(file_path="own.h5")
with sp.region("a"):
    faulthandler.enable()
for journal in glob.glob("*.journal/*/*/*.journal"):
    os.truncate(journal, 0)
with sp.region("b"):
    print("survived", flush=True)
os.ftruncate(file := os.memfd_create("x"), 1)
mapping = mmap.mmap(file, 1)
os.ftruncate(file, 0)
mapping[0]
"""
    env = {"PYTHONPATH": PYTHON_PACKAGE}
    result = run(*launcher, PYTHON, "-c", code, env=env, status=-signal.SIGBUS)
    assert result.stdout == "survived\n"
    assert result.stderr.count("Fatal Python error: Bus error") == 1


@pytest.mark.parametrize("function", ["signal", "sysv_signal"])
def test_a_library_that_is_loaded_during_a_programs_own_run(function):
    code = f"""
import glob, os, signal, scope_profiler as sp
sp.setup(file_path="own.h5")
with sp.region("a"):
    import ctypes
    before = ctypes.CDLL("libc.so.6").{function}(signal.SIGBUS, ctypes.CDLL(None)._exit)
os.truncate(*glob.glob("*.journal/*/*/*.journal"), 0)
with sp.region("b"):
    print("it was", before, flush=True)
os.kill(os.getpid(), signal.SIGBUS)
"""
    result = run(PYTHON, "-c", code, env={"PYTHONPATH": PYTHON_PACKAGE}, status=signal.SIGBUS)
    assert result.stdout == "it was 0\n"


def test_a_program_that_takes_the_address_of_signal(build):
    run(build("regions/programs/signal_address.c", "-fno-pie", "-no-pie"))
    assert Path("own.h5").exists()
