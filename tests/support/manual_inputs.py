"""The programs and profiles that the manual's examples take for granted."""

import functools
import shlex
import shutil
from pathlib import Path

from support.constructed import Job
from support.constructed_jobs import only, solver
from support.harness import PREFIX, PYTHON, SOURCE, mpirun, run

_SCRIPT = """\
import scope_profiler as sp

@sp.profile
def solve():
    return sum(range(1000))

solve()
"""
_MPI_JOB = """\
import time
from mpi4py import MPI
import scope_profiler as sp

world, kept = MPI.COMM_WORLD, []
for _ in range(3):
    with sp.region("solve"):
        with sp.region("matvec"):
            kept.append(bytes(1 << 20))
            until = time.process_time() + 0.02
            while time.process_time() < until:
                pass
        receiving = world.Irecv(bytearray(8), (world.rank - 1) % world.size)
        world.Send(bytes(8), (world.rank + 1) % world.size)
        receiving.Wait()
"""
_SOURCES = {
    "app.py": _SCRIPT,
    "package/main.py": _SCRIPT,
    "test_app.py": "def test_solve():\n    assert sum(range(4)) == 6\n",
    "app.c": '#include <scope_profiler.h>\nint main(void) { return sp_region("solve") < 0; }\n',
    "app.f90": 'use scope_profiler\nprint *, sp_region("solve")\nend\n',
    "solver.toml": '[benchmark]\ncommand = ["./app"]\nruns = 2\nwarmups = 0\n',
}
# Copies of one real job, with samples and memory.
_PROFILES = ("profile", "profiling_data", "n1", "n4", "baseline", "candidate")
_PROFILES += ("runs/1", "runs/2", "baseline/1", "baseline/2")
HOLD = "hold"  # ./app does not end while this file exists


def _write_script(file, body):
    file.parent.mkdir(exist_ok=True)
    file.write_text(f"#!/bin/sh\n{body}\n")
    file.chmod(0o755)


class ManualInputs:
    def __init__(self, folder, program):
        self._folder, self._program = folder, program
        python = shlex.quote(PYTHON)
        commands = {
            "python": python,
            "python3": python,
            "pytest": f"{python} -m pytest -p no:cacheprovider",
            "memray": f"{python} -m memray",
            "lmp": shlex.quote(str(program)),
        }
        self.bin = folder / "bin"
        for name, command in commands.items():
            _write_script(self.bin / name, f'exec {command} "$@"')

    def provide(self, text):
        """Fills the working folder with the programs, and the profiles that `text` needs."""
        for name, source in _SOURCES.items():
            Path(name).parent.mkdir(exist_ok=True)
            Path(name).write_text(source)
        for name in "app", "mesh", "serial-program":
            shutil.copy(self._program, name)
        Path("PREFIX").symlink_to(PREFIX)
        Path("examples").symlink_to(SOURCE / "examples")
        self._add_profiles(text)

    def _add_profiles(self, text):
        for name in _PROFILES:
            file = Path(f"{name}.h5")
            file.parent.mkdir(exist_ok=True)
            shutil.copy(self._job(1 if name == "n1" else 4), file)
        for name in "profile-4711.0.h5", "run.h5":
            if name in text or (name != "run.h5" and "watch" in text):
                run("scope-launch", "-o", name, "./app", "--die", status=-9)
        # Verdicts and findings must not depend on this machine's load.
        for folder, slowest in ("before", 10), ("after", 40):
            if f"{folder}/" in text:
                Path(folder).mkdir()
                for number in 1, 2:
                    solver(Job(4), only(2, slowest, 10)).write(f"{folder}/{number}.h5")
        if "diagnose(" in text:
            solver(Job(4), only(2, 30, 10)).write("profiling_data.h5")
        if "main.h5" in text:
            slow_suite = Job(1)
            slow_suite.work("pytest::test_app.py::test_solve::call", 600_000)
            slow_suite.write("main.h5")

    @functools.cache  # noqa: B019 - there is one object, and it lasts as long as the tests
    def _job(self, ranks):
        (self._folder / "job.py").write_text(_MPI_JOB)
        launch = ["scope-launch", "-o", f"n{ranks}.h5", "--sample=1000", "--memory"]
        run(*mpirun(ranks), *launch, PYTHON, "job.py", cwd=self._folder)
        return self._folder / f"n{ranks}.h5"
