"""Tiny messages and short regions, on constructed profiles. Times are milliseconds."""

import pytest

from support.constructed import MS, Job
from support.constructed_jobs import brief, only

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def chatter(size, precond=0):
    job = Job(2)
    for _ in range(4):
        job.work("compute", 10)
        job.work("precond", [0, precond])
        with job.region("exchange"):
            for _ in range(1000):
                job.send(1, 0, size, cost=0.005)
    return job


def test_tiny_messages(diagnose):
    diagnosis = diagnose(chatter(8))
    assert brief(diagnosis) == [("tiny_messages", "exchange", [1], 20)]
    assert "sends 4,000 messages of 8 bytes on average in exchange" in diagnosis.findings[0].message
    assert diagnose(chatter(4096)).findings == []


def test_tiny_messages_do_not_count_the_wait_for_a_late_rank(diagnose):
    assert brief(diagnose(chatter(8, precond=30))) == [
        ("late_sender", "precond", [1], 60),
        ("tiny_messages", "exchange", [1], 20),
    ]


@pytest.mark.parametrize(("nanoseconds", "is_finding"), [(300, True), (3000, False)])
def test_regions_too_short_to_measure(diagnose, nanoseconds, is_finding):
    job = Job(1)
    job.metadata["event_cost_ns"] = 200.0
    for _ in range(10_000):
        job.work("cell", nanoseconds / MS)
    assert brief(diagnose(job)) == [("short_regions", "cell", [0], 2)] * is_finding


@pytest.mark.parametrize("latency", [0, 7])
def test_a_token_that_waits_for_work_is_no_tiny_message(diagnose, latency):
    job = Job(2)
    for step in range(1040):
        job.work("sweep", only(step % 2, 2, size=2))
        job.send(step % 2, 1 - step % 2, 8, cost=latency)
    assert brief(diagnose(job)) == [("late_sender", "sweep", [0, 1], 1040)]


def test_a_rank_that_only_answers_is_not_charged_its_waiting_as_tiny_messages(diagnose):
    job = Job(2)
    for _ in range(600):
        job.work("sweep", [0, 0.5])
        job.send(1, 0, 8, cost=0.001)
        job.send(0, 1, 8, cost=0.001)
    assert brief(diagnose(job)) == [("late_sender", "sweep", [1], 150)]


@pytest.mark.parametrize(("each", "cost"), [(0.01, 20), (0.2, 100)])
def test_tiny_collectives_cost_no_more_than_a_message_can(diagnose, each, cost):
    job = Job(2)
    job.work("compute", 10)
    with job.region("dots"):
        for _ in range(2000):
            job.collective(cost=each)
    diagnosis = diagnose(job)
    assert brief(diagnosis) == [("tiny_messages", "dots", [0, 1], cost)]
    assert diagnosis.findings[0].message == (
        "ranks 0-1 take part in 2,000 collectives of 8 bytes on average in dots"
    )
