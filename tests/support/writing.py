"""What the tests of the writer share."""

import signal
from pathlib import Path

import pytest

from support.harness import fetched, run
from support.profile import ROOT, Profile

OUTPUT = "profiling_data.h5"


@pytest.fixture(scope="session")
def steps(build):
    """The program write_steps.c."""
    return build("writer/programs/write_steps.c", compiler="mpicc")


@pytest.fixture(scope="session")
def disk(build):
    """The preload write_disk.c."""
    return build("writer/programs/write_disk.c", "-shared", "-fPIC", instrumented=False)


def as_rank(rank, size, job="job"):
    """What mpirun tells a rank. With it, a test decides when each rank of a job comes and dies."""
    return {"OMPI_COMM_WORLD_RANK": rank, "OMPI_COMM_WORLD_SIZE": size, "PMIX_NAMESPACE": job}


def leave_dead_job(steps, *script, size=1, ranks=None, options=(), job="job"):
    """Runs the ranks of a job one after the other, and kills each at the end of its script."""
    for rank in range(size) if ranks is None else ranks:
        command = ["scope-launch", *options, steps, *script, "kill"]
        run(*command, env=as_rank(rank, size, job), status=-signal.SIGKILL)


def own_calls(profile):
    """The calls of the regions that the step "own" makes, by rank."""
    return {
        row["rank"]: row["calls"]
        for row in profile.stats
        if profile.paths[row["path"]] == (ROOT, f"rank-{row['rank']}")
    }


def load(file=OUTPUT):
    return Profile(file).check()


def files(folder="."):
    return sorted(path.name for path in Path(folder).iterdir())


def newer_hdf5_flags():
    """The compiler flags for conda-forge's HDF5."""
    prefix = fetched("conda-hdf5")
    return [f"-I{prefix}/include", f"{prefix}/lib/libhdf5.so", f"-Wl,-rpath,{prefix}/lib"]
