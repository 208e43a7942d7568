"""The profiler beside what else a process does."""

import shlex
from pathlib import Path

import h5py
import pytest

from support.harness import PYTHON, PYTHON_PACKAGE, mpirun, run
from support.play import assert_every_call_is_an_event, statuses
from support.profile import ROOT
from support.writing import OUTPUT, files, load, newer_hdf5_flags

UNLAUNCHED = {"PYTHONPATH": PYTHON_PACKAGE}


def hdf5_builds():
    """Compiler flags, and how the profile of a program built with them is written."""

    def flags(module):
        return shlex.split(run("pkg-config", "--cflags", "--libs", module).stdout)

    yield pytest.param(lambda: flags("hdf5-mpi"), "collective", id="ours")
    yield pytest.param(lambda: flags("hdf5-serial"), "collective", id="serial")
    # Exported from the program, these functions take the place of the writer's HDF5.
    static = ["-Wl,-Bstatic", "-lhdf5_serial", "-Wl,-Bdynamic", "-rdynamic", "-lsz", "-lz", "-lm"]
    yield pytest.param(lambda: [flags("hdf5-serial")[0], *static], "merge", id="static")
    yield pytest.param(newer_hdf5_flags, "merge", id="conda-forge")


@pytest.mark.parametrize(("flags", "writer"), list(hdf5_builds()))
def test_an_application_with_hdf5_of_its_own(build, flags, writer):
    program = build("regions/programs/own_hdf5.c", *flags(), compiler="mpicc")
    result = run(*mpirun(2), "scope-launch", "-q", program)
    assert result.stdout + result.stderr == ""
    for profile in (load(), load("session.h5")):
        assert profile.region_calls()["output"] == 2
        assert profile.attrs["writer"] == writer
    with h5py.File("own-0.h5") as own:
        assert list(own) == ["result"]
    assert not list(Path().glob("*.journal"))


def test_a_forked_child_has_a_lane_of_its_own(play):
    script = [
        "+outer",
        "calls:2:a",
        "fork:calls:20000:a",
        "fork:-outer",
        "fork:exit:0",
        "calls:3:a",
    ]
    result = run("scope-launch", "-q", play, *script, "-outer")
    profile = load()
    assert result.stderr == ""
    assert profile.calls() == {(ROOT,): 1, (ROOT, "outer"): 1, (ROOT, "outer", "a"): 20_005}
    lanes = [(lane["kind"], lane["event_count"]) for lane in profile.lanes]
    assert lanes == [("main", 7), ("process", 20_000)]


def test_forking_while_other_threads_record(play):
    busy = ["background:repeat:1000000000:threads:1:calls:1:b", "background:name:1000000"]
    run("scope-launch", "--aggregation-mode", play, *busy, "repeat:200:fork:calls:1:child")
    assert load().region_calls()["child"] == 200


POOL = """
import multiprocessing, subprocess, sys
import scope_profiler as sp

def work(_):
    with sp.region("work"):
        pass

if __name__ == "__main__":
    from mpi4py import MPI
    with multiprocessing.get_context(sys.argv[1]).Pool(2) as pool:
        pool.map(work, range(10 * (MPI.COMM_WORLD.rank + 1)))
    code = "import scope_profiler as sp\\nwith sp.region('tool'): pass"
    subprocess.run([sys.executable, "-c", code], check=True)
    subprocess.run(["true"], check=True)
"""


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_workers_and_subprocesses_appear_under_their_rank(method):
    Path("app.py").write_text(POOL)
    run(*mpirun(2), "scope-launch", PYTHON, "app.py", method)
    profile = load()
    for rank in range(2):
        assert profile.region_calls(rank) == {ROOT: 1, "work": 10 * (rank + 1), "tool": 1}
    assert statuses(profile) == ["finished"] * 2
    assert profile.attrs["writer"] == "collective"
    assert files() == ["app.py", OUTPUT]


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_tracing_leaves_out_the_helpers_of_multiprocessing(method):
    Path("app.py").write_text("""
import multiprocessing, sys
def work(_):
    pass
if __name__ == "__main__":
    with multiprocessing.get_context(sys.argv[1]).Pool(2) as pool:
        pool.map(work, range(6))
        pool.close()
        pool.join()  # or a worker may be killed while it makes its journal
""")
    run("scope-launch", "--recursive", PYTHON, "app.py", method)
    calls = load().region_calls()
    assert (calls["__main__.<module>"], calls["__main__.work"]) == (1, 6)
    assert files() == ["app.py", OUTPUT]


def test_a_run_in_memory_names_no_file():
    code = "import scope_profiler as sp\nwith sp.session(output=None): pass"
    summary = run(PYTHON, "-c", code, env=UNLAUNCHED).stderr
    assert ROOT in summary and "wrote" not in summary


def test_workers_forked_inside_a_session():
    code = """
import multiprocessing, scope_profiler as sp
def work(_):
    with sp.region("work"):
        pass
with sp.session():
    pool = multiprocessing.get_context("fork").Pool(2)
    pool.map(work, range(10))
pool.map(work, range(10))
pool.terminate()
"""
    run(PYTHON, "-c", code, env=UNLAUNCHED)
    assert load().region_calls() == {ROOT: 1, "work": 10}
    assert files() == [OUTPUT]


def test_a_child_forked_right_after_a_checkpoint():
    code = """
import os, scope_profiler as sp
sp.setup()
sp.finalize()
if not os.fork():
    with sp.region("child"):
        pass
    os._exit(0)
os.wait()
sp.finalize()
"""
    run(PYTHON, "-c", code, env=UNLAUNCHED)
    assert load().region_calls() == {"child": 1}
    assert files() == [OUTPUT]


def test_an_application_that_closes_all_descriptors(play):
    script = ["calls:50000:a", "descriptors:own", "calls:50000:a", "square:100", "descriptors:own"]
    result = run("scope-launch", "--group", "OS", play, *script, "exit:3", status=3)
    profile = load()
    assert profile.region_calls()["a"] == 100_000
    assert_every_call_is_an_event(profile)
    assert Path("own").read_bytes() == b""
    assert result.stderr.endswith(f"{OUTPUT}\n")


def run_with_sessions(body):
    code = f"""
import time, scope_profiler as sp
from mpi4py.MPI import COMM_WORLD as world
def work():
    for _ in range(world.rank + 1):
        with sp.region("work"):
            pass
{body}
if world.allreduce(1) == 3 and world.rank == 0:
    print("all well")
"""
    assert run(*mpirun(3), PYTHON, "-c", code, env=UNLAUNCHED, timeout=40).stdout == "all well\n"
    assert files() == [OUTPUT]
    profile = load()
    return profile, [profile.region_calls(rank).get("work") for rank in range(3)]


@pytest.mark.parametrize("rank", [0, 2])
def test_a_session_on_one_rank_only(rank):
    profile, calls = run_with_sessions(f"if world.rank == {rank}:\n with sp.session(): work()")
    assert calls == [rank + 1 if other == rank else None for other in range(3)]
    assert statuses(profile) == ["finished" if other == rank else "missing" for other in range(3)]


@pytest.mark.parametrize("rank", [0, 1])
def test_one_rank_leaves_its_session_by_a_caught_exception(rank):
    _, calls = run_with_sessions(f"""
try:
    with sp.session():
        work()
        if world.rank == {rank}:
            raise ValueError
except ValueError:
    pass""")
    assert calls == [1, 2, 3]


def test_a_rank_that_opens_its_session_after_the_others_have_left():
    _, calls = run_with_sessions("""
if world.rank == 2:
    world.recv(source=0), world.recv(source=1)
with sp.session():
    work()
if world.rank < 2:
    world.send(0, dest=2)""")
    assert calls == [1, 2, 3]


def test_a_rank_that_waits_inside_its_session_for_one_that_has_left():
    _, calls = run_with_sessions("""
with sp.session(wait=1):
    work()
    if world.rank == 2:
        world.recv(source=0)
if world.rank == 0:
    world.send(0, dest=2)""")
    assert calls == [1, 2, 3]


def test_regions_after_mpi_finalize(play_mpi):
    script = ["+main", "mpi:init", "calls:2:a", "mpi:finalize", "@1:calls:3:after", "-main"]
    result = run(*mpirun(2), "scope-launch", play_mpi, *script)
    profile = load()
    assert profile.region_calls(0) == {ROOT: 1, "main": 1, "a": 2}
    assert profile.region_calls(1) == {ROOT: 1, "main": 1, "a": 2, "after": 3}
    assert_every_call_is_an_event(profile)
    assert result.stderr.count(ROOT) == 1
    assert files() == [OUTPUT]


def test_a_region_around_mpi_finalize_needs_no_second_write(play_mpi):
    run(*mpirun(2), "scope-launch", play_mpi, "+main", "mpi:init", "mpi:finalize", "-main")
    assert load().region_calls() == {ROOT: 2, "main": 2}
    assert load().attrs["writer"] == "collective"
    assert files() == [OUTPUT]


def test_time_after_mpi_finalize_counts(play_mpi):
    script = ["+main", "mpi:init", "mpi:finalize", "@1:sleep:600", "-main"]
    run(*mpirun(2), "scope-launch", play_mpi, *script)
    profile = load()
    assert profile.region_calls(1)["main"] == 1
    assert profile.region_calls(1, "total_ns")["main"] > 600e6
    assert [row["exit_status"] for row in profile.ranks] == [0, 0]
    assert files() == [OUTPUT]


def test_a_slow_wrapper_is_noted(play_mpi):
    wrapper = ["sh", "-c", 'sleep "$1"; "$0" mpi:init mpi:finalize; true', play_mpi]
    run(*mpirun(1), "scope-launch", *wrapper, "1.1")
    assert "covers the MPI program alone" in load().notes()


def test_the_merge_raises_no_sigchld(play):
    run("scope-launch", play, "childless:", "calls:1:a")
    assert load().region_calls()["a"] == 1


def test_a_program_under_valgrind_gets_its_profile(play):
    steps = ["sp:init own", "calls:3:a", "sp:finalize", "exit:7"]
    run("valgrind", "--tool=none", "--quiet", play, *steps, status=7)
    assert load("own.h5").region_calls()["a"] == 3


def test_valgrind_hides_no_program_from_the_launcher(play):
    result = run("scope-launch", "-q", "valgrind", "--tool=none", "--quiet", play, "calls:3:a")
    assert result.stderr == "" and "cannot be loaded" not in load().notes()
    assert load().region_calls()["a"] == 3


@pytest.mark.parametrize("step", ["exit:7", "_exit:7"])
def test_a_thread_with_a_small_stack_records_and_exits(play, step):
    script = ["small:calls:20000:a", "small:-a", f"small:{step}"]
    run("scope-launch", "-g", "OS", play, *script, status=7)
    assert load().region_calls()["a"] == 20_000


@pytest.mark.parametrize("wrapper", [[], ["sh", "-c", '"$@"; true', "sh"]])
def test_a_file_with_the_number_of_stderr_gets_nothing(play_mpi, wrapper):
    script = ["mpi:init", "stderr:data", "-unmatched", "mpi:finalize"]
    result = run(*mpirun(1), "scope-launch", *wrapper, play_mpi, *script)
    assert Path("data").read_text() == ""
    assert wrapper or result.stderr.endswith(f"{OUTPUT}\n")


def test_the_applications_attributes_are_not_copied():
    code = """
import scope_profiler as sp
from mpi4py.MPI import COMM_WORLD as world
world.Set_attr(world.Create_keyval(copy_fn=lambda *_: print("copied")), 1)
with sp.session():
    pass
"""
    assert "copied" not in run(*mpirun(2), PYTHON, "-c", code, env=UNLAUNCHED).stdout
    assert load().attrs["writer"] == "collective"


def test_plain_srun_without_pmix(cluster, play):
    program = [play, "calls:5:a", "@3:sleep:300", "@2:exit:3"]
    cluster.srun("-N2", "-n4", "scope-launch", "-o", OUTPUT, *program, status=3)
    profile = load()
    assert [profile.region_calls(rank) for rank in range(4)] == [{ROOT: 1, "a": 5}] * 4
    assert [row["exit_status"] for row in profile.ranks] == [0, 0, 3, 0]
    assert {row["host"] for row in profile.ranks} == {"n1", "n2"}
    assert files() == [OUTPUT]


def test_a_user_who_is_not_root(cluster):
    folder = cluster.user_folder()
    code = """
import os, sys, scope_profiler as sp
from mpi4py.MPI import COMM_WORLD as world
with sp.region("a"):
    world.Barrier()
world.Barrier()
if sys.argv[1] == "dead.h5":
    os.kill(os.getpid(), 9)
"""
    as_user = {"user": "nobody", "cwd": folder}
    for name, status in [("whole.h5", 0), ("dead.h5", 137)]:
        launch = ["scope-launch", "-g", "OS", "-o", name, "/usr/bin/python3", "-c", code, name]
        cluster.srun("--mpi=pmix", "-N2", "-n2", *launch, status=status, **as_user)
    (journals,) = (folder / "dead.h5.journal").iterdir()
    assert journals.stat().st_mode & 0o777 == 0o700
    cluster.run("scope-merge", "--ended", "dead.h5", **as_user)
    for name in ("whole.h5", "dead.h5"):
        assert load(folder / name).region_calls()["a"] == 2
        assert (folder / name).owner() == "nobody"
    assert files(folder) == ["dead.h5", "whole.h5"]


def test_peak_memory_is_not_that_of_the_parent(play):
    code = "import subprocess, sys\nballast = b'x' * 200_000_000\nsubprocess.run(sys.argv[1:])"
    run(PYTHON, "-c", code, "scope-launch", play, "calls:1:a")
    assert 1e6 < load().ranks[0]["peak_rss_bytes"] < 50e6
