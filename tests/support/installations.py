"""What every way to install must give. Nothing here uses the checkout's own installation."""

import os
import shutil
import tarfile
from pathlib import Path

from support.harness import BUILD, PYTHON, SOURCE, make, mpirun, run
from support.modules import BARE, VERSION
from support.profile import ROOT, Profile

# The builds are about files and paths, so they need not be optimised.
QUICK = BARE | {"CFLAGS": "-O0", "CC": os.environ.get("CC")}
LONG = 1800

_CMAKE_PROJECT = """
cmake_minimum_required(VERSION 3.19)
project(app C)
find_package(scope-profiler REQUIRED)
add_executable(app app.c)
target_link_libraries(app scope-profiler::scope-profiler)
"""


def make_tarball(folder):
    make("dist")
    return Path(shutil.move(BUILD / f"scope-profiler-{VERSION}.tar.gz", folder))


def unpack(tarball, folder):
    run("tar", "-xf", tarball, "-C", folder)
    with tarfile.open(tarball) as archive:
        return folder / archive.next().name


def make_venv(folder, *options):
    run(PYTHON, "-m", "venv", *options, folder, env=BARE, timeout=300)
    return folder.resolve()


def pip(venv, *arguments, status=0):
    command = [venv / "bin/python", "-m", "pip", "--no-cache-dir", *arguments]
    return run(*command, env=QUICK, timeout=LONG, status=status)


def in_prefix(prefix, *command, **options):
    """Runs a command as a user would who has put only the prefix's bin on PATH."""
    env = BARE | {"PATH": f"{prefix}/bin:{BARE['PATH']}"} | options.pop("env", {})
    return run(*command, env=env, timeout=300, **options)


def assert_main_job_runs(prefix):
    """The README's job, on two ranks, and then a look at its profile."""
    shutil.copy(SOURCE / "examples/cg.py", ".")
    launch = ["scope-launch", "--group", "OS", "-o", "main.h5"]
    done = in_prefix(prefix, *mpirun(2), *launch, "python3", "cg.py", 16)
    assert "2 ranks on 1 node" in done.stderr
    profile = Profile("main.h5").check()
    assert profile.attrs["writer"] == "collective" and profile.notes() == ""
    for rank in 0, 1:
        calls = profile.region_calls(rank)
        assert calls["solve"] == 1 and calls["MPI_Sendrecv"] > 1
        assert profile.values("counter", rank, (ROOT, "solve"))["USER_TIME"] >= 0
    assert "matvec" in in_prefix(prefix, "scope-profiler", "inspect", "main.h5").stdout


def _assert_program_records(prefix, program):
    maps = in_prefix(prefix, program, "inert", 1, "cat /proc/$PPID/maps").stdout
    assert f"{prefix}/lib/libscope_profiler.so" in maps
    in_prefix(prefix, "scope-launch", "-o", "c.h5", program, "solve", 5)
    assert Profile("c.h5").check().calls()[ROOT, "solve"] == 5


def assert_programs_build(prefix):
    """With CMake, which finds the package by PATH, and with pkg-config."""
    shutil.copy(SOURCE / "tests/support/programs/launched.c", "app.c")
    Path("CMakeLists.txt").write_text(_CMAKE_PROJECT)
    in_prefix(prefix, "sh", "-c", "cmake -B out && cmake --build out")
    _assert_program_records(prefix, "out/app")
    compile_ = "cc app.c -o app $(pkg-config --cflags --libs scope-profiler)"
    in_prefix(prefix, "sh", "-c", compile_, env={"PKG_CONFIG_PATH": prefix / "lib/pkgconfig"})
    _assert_program_records(prefix, "./app")


def files_in(folder):
    found = (path for path in folder.rglob("*") if path.is_symlink() or path.is_file())
    return {str(path.relative_to(folder)) for path in found if path.suffix != ".pyc"}
