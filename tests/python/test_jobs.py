"""Python programs under mpirun and scope-launch."""

import os
import re
from pathlib import Path

import pytest

from support.harness import PYTHON, SOURCE, mpirun, run
from support.profile import ROOT, Profile

NO_PATH = {"PYTHONPATH": None}


@pytest.mark.parametrize("mpi_starts", ["before", "inside"])
def test_a_session_writes_collectively_with_no_launcher(python, mpi_starts):
    script = f"""
        if "{mpi_starts}" == "before":
            from mpi4py import MPI
        with sp.session(output="p.h5", return_results=True) as session:
            from mpi4py import MPI
            rank = MPI.COMM_WORLD.rank
            for _ in range(rank + 1):
                with sp.region("work"):
                    pass
        assert MPI.COMM_WORLD.allreduce(1) == 3
        results = session.results
        assert results.is_root == (rank == 0)
        if rank == 0:
            assert results["work"].num_calls_per_rank() == {{0: 1, 1: 2, 2: 3}}
        else:
            assert results.summary() == []
    """
    done = python.run(script, under=mpirun(3))
    assert Profile("p.h5").check().attrs["writer"] == "collective"
    assert done.stderr.count("3 ranks on 1 node") == 1


def test_auto_finalize_and_runs_in_memory_are_collective(python):
    script = """
        memory = sp.ProfileManager()
        sp.setup(output="p.h5", auto_finalize=True)
        from mpi4py import MPI
        with memory.session(output=None, verbose=False, return_results=True) as session:
            with sp.region("a"), memory.region("b"):
                pass
        if MPI.COMM_WORLD.rank == 0:
            assert session.results["b"].ranks == [0, 1]
    """
    python.run(script, under=mpirun(2))
    profile = Profile("p.h5")
    assert (profile.attrs["writer"], profile.calls()) == ("collective", {("a",): 2})
    assert sorted(os.listdir()) == ["app.py", "p.h5"]


@pytest.mark.parametrize("output", ["p.h5", None])
def test_results_wait_for_a_slower_rank_and_never_show_an_older_file(python, output):
    python.profile("with sp.region('stale'): pass")
    script = f"""
        from mpi4py import MPI
        comm = MPI.COMM_WORLD
        session = sp.session(output={output!r}, verbose=False, return_results=True)
        with _contextlib.suppress(KeyError), session, sp.region("fresh"):
            comm.barrier()
            if comm.rank == 0:
                raise KeyError
            comm.recv(source=0)
            time.sleep(0.2)
        if comm.rank == 0:
            comm.send("left the session", dest=1)
            assert session.results["fresh"].ranks == [0, 1]
            assert session.results.metadata["mpi_size"] == 2
    """
    python.run(script, under=mpirun(2))


def test_the_launcher_needs_no_setup_and_a_session_keeps_its_own_file(python):
    script = """
        assert sp.is_active()
        with sp.region("before"):
            pass
        sp.finalize()
        with sp.session(verbose=False), sp.region("inside"):
            pass
        with sp.ProfileManager().region("after"):
            assert sp.is_active()
    """
    done = python.run(script, under=["scope-launch", "-q", "-o", "job.h5"], env=NO_PATH)
    assert done.stderr == ""
    assert Profile("job.h5").region_calls() == {ROOT: 1, "before": 1, "inside": 1, "after": 1}
    assert Profile("profiling_data.h5").region_calls() == {ROOT: 1, "inside": 1}


def test_pin_binds_the_ranks_and_its_absence_does_not(python):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two CPUs")
    script = """
        allowed = os.sched_getaffinity(0)
        with sp.session(output=None, verbose=False):
            assert os.sched_getaffinity(0) == allowed
        with sp.session(output="p.h5", pin="cores", verbose=False):
            with open("cpus" + os.environ["OMPI_COMM_WORLD_RANK"], "w") as file:
                print(*os.sched_getaffinity(0), file=file)
    """
    # Two CPUs may be one core's threads, so the topology is simulated; the binding is real.
    topology = f"HWLOC_SYNTHETIC=core:{max(os.sched_getaffinity(0)) + 1} pu:1"
    python.run(
        script, under=[*mpirun(2, "--bind-to", "none"), "env", topology, "HWLOC_THISSYSTEM=1"]
    )
    first, second = (set(Path(f"cpus{rank}").read_text().split()) for rank in range(2))
    assert first and second and not first & second
    assert len({row["cpus"] for row in Profile("p.h5").ranks}) == 2


def test_the_example_converges_and_its_counts_follow_from_the_iterations():
    done = run(*mpirun(3), "scope-launch", "-o", "p.h5", PYTHON, SOURCE / "examples/cg.py", 50)
    iterations, residual = re.search(r"(\d+) iterations.* (\S+)$", done.stdout).groups()
    assert float(residual) < 2e-8 and "halo exchange" in done.stderr
    profile = Profile("p.h5").check()
    for rank in range(3):
        calls = profile.calls(rank)
        assert calls[ROOT, "solve", "matvec", "halo exchange"] == int(iterations)
        assert calls[ROOT, "solve", "dot", "allreduce"] == 3 * int(iterations) + 3
