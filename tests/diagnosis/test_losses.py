"""Dead and missing ranks, and dropped data, on constructed profiles. Times are milliseconds."""

import pytest
from pytest import approx

from support.constructed import Job
from support.constructed_jobs import brief, only, solver, with_and_without_timeline
from support.profile import ROOT

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@with_and_without_timeline
def test_a_dead_job_names_the_rank_outside_mpi_and_keeps_its_imbalance(diagnose, timeline):
    job = Job(4, cpu_time_ns=-1, cpu_wait_ns=-1)
    with job.region("main"):
        pass
    for rank in range(4):
        job.begin("main", rank)
    solver(job, only(2, 40, 10))
    for rank in range(4):
        job.begin("checkpoint" if rank == 3 else "MPI_Barrier", rank)
    diagnosis = diagnose(job, dead=range(4), timeline=timeline)
    assert brief(diagnosis) == [
        ("dead_ranks", "checkpoint", [3], 610),
        ("imbalance", "precond", [2], 225),
    ]
    assert diagnosis.findings[0].values == {"unfinished_ranks": [0, 1, 2, 3]}
    assert diagnosis.region_efficiencies[0].seconds == approx(0.61)


def test_a_rank_that_exited_with_an_error_is_the_suspect(diagnose):
    job = Job(3, exit_status=[-1, -1, 3])
    job.work("sweep", 100)
    for rank, region in enumerate(["output", "sweep", "sweep"]):
        job.begin(region, rank)
    assert brief(diagnose(job, dead=range(3))) == [("dead_ranks", "sweep", [2], 100)]


def test_survivors_are_not_blamed_for_outliving_a_rank(diagnose):
    job = Job(3)
    job.work("sweep", [900, 100, 900])
    assert brief(diagnose(job, dead=[1])) == [("dead_ranks", ROOT, [1], 900)]


def test_missing_ranks_and_dropped_data(diagnose):
    job = Job(3, status=["finished", "finished", "missing"], dropped_events=[0, 700, 0])
    job.work("sweep", [100, 100, 0])
    assert brief(diagnose(job)) == [
        ("dropped_data", None, [1], 0),
        ("missing_ranks", None, [2], None),
    ]


def test_ranks_that_run_are_not_dead_and_those_out_of_reach_may_be(diagnose, analysis, monkeypatch):
    from scope_profiler.model import running

    def message(**ranks):
        alive = running.Liveness(**ranks)
        monkeypatch.setattr(analysis.diagnosis, "liveness", lambda view: alive)
        job = solver(Job(2), 10)
        job.begin("stuck", 0), job.begin("stuck", 1)
        return diagnose(job, dead=[0, 1]).findings[0].message

    assert message(running=[0]) == "rank 1 stopped in stuck"
    assert message(unknown=[0, 1]) == "ranks 0-1 stopped, or are still running, in stuck"
