"""Who is blamed when a job fails or is stopped, on constructed profiles. Times are milliseconds."""

from pathlib import Path

import pytest

from support.commands import command
from support.constructed import MS, Job


def stopped_in_a_loop(places, **rank_info):
    job = Job(len(places), **rank_info)
    for _ in range(10):
        job.work("sweep", 10)
        job.collective()
    for rank, place in enumerate(places):
        job.begin(place, rank)
    return job


def blame(diagnose, job):
    (finding,) = diagnose(job, dead=range(job.size)).findings
    return finding.ranks, finding.region


@pytest.mark.parametrize("outside", [[0], [2], [0, 1], [1, 2, 3]])
@pytest.mark.parametrize("first_status", [-1, 130, 143])
def test_a_job_that_is_stopped_as_a_whole_blames_no_rank(diagnose, outside, first_status):
    places = ["sweep" if rank in outside else "MPI_Allreduce" for rank in range(4)]
    job = stopped_in_a_loop(places, exit_status=[first_status, -1, -1, -1])
    assert blame(diagnose, job) == ([0, 1, 2, 3], None)


def test_ranks_that_all_exit_alike_share_the_blame(diagnose):
    job = stopped_in_a_loop(["sweep", "MPI_Allreduce", "sweep"], exit_status=1)
    assert blame(diagnose, job) == ([0, 1, 2], None)


@pytest.mark.parametrize("others_are_in", ["MPI_Allreduce", "sweep"])
def test_the_rank_that_the_others_outlive_is_blamed(diagnose, others_are_in):
    job = Job(3, end_ns=[1100 * MS, 100 * MS, 1100 * MS])
    job.work("sweep", 10)
    job.collective()
    if others_are_in == "sweep":
        for _ in range(100):
            job.work("sweep", [10, 0, 10])
    for rank, place in enumerate([others_are_in, "sweep", others_are_in]):
        job.begin(place, rank)
    finding = diagnose(job, dead=range(3)).findings[0]
    assert (finding.kind, finding.ranks, finding.region) == ("dead_ranks", [1], "sweep")


@pytest.mark.parametrize(
    ("statuses", "message"),
    [
        ([-2, 3], "rank 1 exited with status 3"),
        ([0, -2], "rank 1 crashed or got killed after MPI_Finalize"),
    ],
)
def test_every_view_says_that_a_job_failed(statuses, message):
    for file, status in (("good.h5", 0), ("bad.h5", statuses)):
        job = Job(2, exit_status=status)
        job.metadata["start_time_ns"] = 1 + (file == "bad.h5")
        job.work("sweep", 100)
        job.write(file)
    document = command("inspect", "bad.h5", "--json").json
    assert (document["state"], document["findings"][0]["message"]) == ("failed", message)
    assert document["placement"][1]["status"] == {"failed": 1}
    listed = command("history", "--json").json["profiles"]
    assert [row["status"] for row in listed] == ["finished", "failed"]
    assert "ended with an error in bad.h5" in command("check", "good.h5", "bad.h5", status=1)
    assert "The candidate bad.h5 failed" in command("diff", "good.h5", "bad.h5")
    assert "of the ranks failed" in command("export", "folded", "bad.h5", "-o", "out").errors
    command("report", "bad.h5", "--no-charts")
    assert "<b>failed</b> with an error" in Path("report.html").read_text()


@pytest.mark.parametrize(
    ("signals", "blamed"),
    [
        ([15, 11, -1], [1]),
        ([15, 15, 9], [2]),
        ([15, 15, 15], [0, 1, 2]),
        ([9, 9, 9], [0, 1, 2]),
        ([9, -1, -1], [0, 1, 2]),
    ],
)
def test_a_signal_that_one_rank_alone_got_is_evidence(diagnose, signals, blamed):
    job = stopped_in_a_loop(["MPI_Allreduce", "sweep", "sweep"], signal=signals)
    assert blame(diagnose, job)[0] == blamed
