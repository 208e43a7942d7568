"""Runs programs against the installed build, each under a timeout."""

import contextlib
import importlib
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SP_TEST_BUILD", SOURCE / "build")).resolve()
PREFIX = BUILD / "prefix"
PYTHON = sys.executable
PYTHON_PACKAGE = PREFIX / "lib/scope-profiler/python"

_FOREIGN = ("SCOPE_PROFILER_", "SLURM_", "OMPI_", "PMI", "OMP_", "LIKWID_", "PYTHONPATH")
# With it, print() writes a line in pieces, and the lines of several ranks mix.
_FOREIGN += ("PYTHONUNBUFFERED",)

_NEEDS_ROOT = re.compile(r"\b(unshare|setpriv|chown|bindfs) |\bmount -")

current_marks = None  # the names of the running test's marks; None outside pytest


def require_mark(name):
    """Fails a test that lacks the mark, so that `-m "not NAME"` can be relied on."""
    assert current_marks is None or name in current_marks, f"this test needs the mark `{name}`"


def environment(extra=None):
    """A clean environment with the installed commands first on PATH. None unsets a variable."""
    env = {key: value for key, value in os.environ.items() if not key.startswith(_FOREIGN)}
    env |= {
        "PATH": f"{PREFIX / 'bin'}:{env['PATH']}",
        "PKG_CONFIG_PATH": PREFIX / "lib/pkgconfig",
        "PYTHONDONTWRITEBYTECODE": "1",
        "OPENBLAS_NUM_THREADS": "1",
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "OMPI_MCA_pml": "ob1",
        "OMPI_MCA_btl": "self,vader",
        "OMPI_MCA_oob_tcp_if_include": "lo",
        "OMPI_MCA_mpi_yield_when_idle": "1",
    }
    env |= extra or {}
    return {key: str(value) for key, value in env.items() if value is not None}


def fetched(name):
    """The path of something that setup.sh puts in the build folder. The test fails without it."""
    assert (BUILD / name).exists(), f"{BUILD / name} is missing; run ./setup.sh --tests"
    return BUILD / name


def installed(name):
    """A module of the installed package, in this process."""
    sys.path.insert(0, str(PYTHON_PACKAGE))
    try:
        return importlib.import_module(name)
    finally:
        sys.path.remove(str(PYTHON_PACKAGE))


def mpirun(ranks, *options):
    return ["mpirun", "--oversubscribe", "-n", str(ranks), *options]


@contextlib.contextmanager
def started(*command, env=None, **popen):
    """Starts a command in a process group of its own, and ends it on leaving the block."""
    words = [str(word) for word in command]
    if _NEEDS_ROOT.search(" ".join(words)):
        require_mark("root")
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        words,
        env=environment(env),
        start_new_session=True,
        errors="backslashreplace",
        **(streams | popen),
    ) as process:
        try:
            yield process
        finally:
            # TERM first: mpirun and srun then end their ranks, which are in other groups.
            for number in (signal.SIGTERM, signal.SIGKILL):
                if process.poll() is None:
                    os.killpg(process.pid, number)
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        process.wait(5)


def run(*command, env=None, timeout=60, status=0, **popen):
    """Runs a command and checks its exit status, unless `status` is None."""
    with started(*command, env=env, **popen) as process:
        stdout, stderr = process.communicate(timeout=timeout)
    assert status in (None, process.returncode), (
        f"{shlex.join(process.args)} exited with {process.returncode}\n{stdout}\n{stderr}"
    )
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def make(*arguments):
    """Runs make in the build folder, for one test at a time."""
    return run("flock", BUILD / "Makefile", "make", "-C", BUILD, *arguments, timeout=300)


def wait_until(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return value
