"""Healthy runs get no findings, on constructed profiles. Times are milliseconds."""

import pytest

from support.constructed import Job
from support.constructed_jobs import balanced, brief, only, solver, with_and_without_timeline

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def imports_after_init():
    job = Job(4, startup=300)
    job.work(None, [200, 900, 250, 210])
    return balanced(job)


def output_at_the_end():
    job = balanced(Job(4))
    job.work(None, only(0, 400))
    return job


def one_hiccup():
    job = balanced(Job(4))
    solver(job, only(1, 150, 10), steps=1)
    return job


def division_of_labour(records_mpi):
    job = Job(2, records_mpi=records_mpi)
    for _ in range(10):
        job.work("ocean", [30, 0])
        job.work("atmosphere", [0, 30])
        job.send(0, 1, cost=10)
        job.collective()
    return job


def compensating():
    job = Job(2)
    for _ in range(10):
        job.work("particles", [30, 10])
        job.work("fields", [10, 30])
        job.collective()
    return job


def polling():
    job = Job(2)
    job.work("compute", [100, 100])
    with job.region("progress", [1]):
        for _ in range(8000):
            job.work(None, [0, 0.004])
            job.work("MPI_Test", [0, 0.001])
    job.work("MPI_File_write", [40, 0])
    return job


HEALTHY = {
    "balanced": lambda: balanced(Job(4)),
    "one rank": lambda: balanced(Job(1)),
    "no regions at all": lambda: Job(3),
    "very short": lambda: solver(Job(4), only(2, 0.4, 0.1), matvec=0.1),
    "slightly uneven": lambda: solver(Job(4), [100, 104, 110, 97]),
    "slightly uneven without MPI calls": lambda: solver(
        Job(4, records_mpi=False), [100, 104, 110, 97]
    ),
    "mildly uneven for a moment": lambda: solver(Job(4), only(2, 52, 40), matvec=0),
    "uneven but unimportant": lambda: solver(Job(4), only(2, 40, 10), matvec=500),
    "late start": lambda: balanced(Job(4, start=[0, 0, 5000, 0], startup=[5300, 5300, 300, 5300])),
    "late session": lambda: balanced(Job(4, start=[0, 300, 700, 0])),
    "late session without MPI calls": lambda: balanced(
        Job(4, start=[0, 300, 700, 0], records_mpi=False)
    ),
    "imports after MPI_Init": imports_after_init,
    "output at the end": output_at_the_end,
    "one hiccup": one_hiccup,
    "division of labour": lambda: division_of_labour(True),
    "division of labour without MPI calls": lambda: division_of_labour(False),
    "compensating regions": compensating,
    "polling": polling,
    "unbound": lambda: balanced(Job(4, cpus="0-63")),
    "one rank on two sockets": lambda: balanced(Job(1, cpus="0-63", numa_nodes=2), steps=50),
    "like CPUs on other nodes": lambda: balanced(Job(2, cpus="0", host=["a", "b"])),
}


@with_and_without_timeline
@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_run_has_no_findings(diagnose, name, timeline):
    assert brief(diagnose(HEALTHY[name](), timeline=timeline)) == []
