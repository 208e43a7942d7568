"""Waits that are traced in the timeline, on constructed profiles. Times are milliseconds."""

import tracemalloc

import h5py
import numpy as np
import pytest
from pytest import approx

from support.constructed import MS, Job, write_large_job
from support.constructed_jobs import brief, only, with_and_without_timeline

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

WAITS = "scope_profiler.measurements.mpi.waits"


@with_and_without_timeline
def test_a_late_sender(diagnose, timeline):
    job = Job(4)
    for _ in range(10):
        job.work("compute", 10)
        job.work("pack", only(1, 20))
        with job.region("exchange"):
            job.send(1, 0)
        job.collective()
    diagnosis = diagnose(job, timeline=timeline)
    assert brief(diagnosis) == [("late_sender", "pack", [1], 150)]
    assert "Rank 0 waits up to 200 ms longer for a late sender in MPI_Recv under exchange." in (
        diagnosis.findings[0].evidence
    )


def relay():
    """All ranks work equally long, but rank 0 does it before the message and the rest after it."""
    job = Job(5)
    for _ in range(10):
        job.work("update", only(0, 20, size=5))
        for rank in range(4):
            job.send(rank, rank + 1)
        job.work("update", only(0, 0, 20, size=5))
        job.collective()
    return job


def test_waiting_that_is_passed_on_is_charged_to_its_origin(diagnose):
    # Ranks 1 to 4 wait 200 ms each for the message, and rank 0 as long in the collective.
    (finding,) = diagnose(relay()).findings
    assert (finding.kind, finding.region, finding.ranks) == ("late_sender", "update", [0])
    assert finding.seconds == approx(0.2)


def test_a_late_receiver(diagnose):
    job = Job(2)
    for _ in range(10):
        job.work("update", [0, 30])
        job.send(0, 1, synchronous=True)
        job.work("write", [30, 0])
        job.collective()
    assert sorted(brief(diagnose(job))) == [
        ("collective_wait", "write", [0], 150),
        ("late_receiver", "update", [1], 150),
    ]


def test_ranks_that_take_turns_are_late_senders(diagnose):
    job = Job(2)
    for step in range(100):
        job.work("turn", only(step % 2, 5, size=2))
        job.send(step % 2, 1 - step % 2)
    assert brief(diagnose(job)) == [("late_sender", "turn", [0, 1], 250)]


def by_turns(meet, steps=12, **options):
    job = Job(4, **options)
    for step in range(steps):
        job.work("refine", only(step % 4, 40, 10))
        job.work("smooth", 5)
        meet(job)
    return job


def test_a_delay_that_moves_from_rank_to_rank_needs_the_timeline(diagnose):
    diagnosis = diagnose(by_turns(Job.collective))
    assert brief(diagnosis) == [("collective_wait", "refine", [0, 1, 2, 3], 12 * 30 * 3 / 4)]
    diagnosis = diagnose(by_turns(Job.collective), timeline=False)
    assert diagnosis.findings == []
    assert "the profile has no timeline" in diagnosis.notes[0]
    assert diagnosis.notes[1].startswith("50% of the run is MPI time that no finding explains")


def test_a_call_that_waits_for_several_senders_counts_once(diagnose):
    job = Job(3)
    for step in range(12):
        job.work("refine", np.roll([40, 25, 10], step))
        job.halo()
    assert brief(diagnose(job)) == [("late_sender", "refine", [0, 1, 2], 12 * (15 + 30) / 3)]


def test_members_of_a_broadcast_wait_for_its_root_and_not_for_the_last(diagnose):
    job = Job(4)
    for _ in range(10):
        job.work("step", [20, 0, 0, 30])
        job.collective("MPI_Bcast", root=0)
        job.work("step", [10, 30, 30, 0])
        job.collective()
    # Ranks 1 and 2 wait 200 ms each, and then make ranks 0 and 3 wait as long.
    (finding,) = diagnose(job).findings
    assert finding.ranks[0] == 0 and 3 not in finding.ranks and finding.seconds == approx(0.2)


@pytest.mark.parametrize("meet", [Job.collective, Job.halo])
def test_reading_in_pieces_and_sampling_keep_the_result(diagnose, monkeypatch, meet):
    (whole,) = diagnose(by_turns(meet, 400)).findings
    monkeypatch.setattr(f"{WAITS}.SLAB_ROWS", 211)
    monkeypatch.setattr("scope_profiler.format.stream._CHUNK_ROWS", 97)
    (pieced,) = diagnose(by_turns(meet, 400)).findings
    assert (pieced.kind, pieced.region, pieced.ranks) == (whole.kind, "refine", [0, 1, 2, 3])
    assert pieced.seconds == approx(whole.seconds, rel=0.01)
    monkeypatch.setattr(f"{WAITS}.MOST_WAITS", 300)
    (sampled,) = diagnose(by_turns(meet, 400)).findings
    assert sampled.seconds == approx(whole.seconds, rel=0.15)


def test_memory_does_not_grow_with_the_messages(sp, analysis, monkeypatch):
    monkeypatch.setattr(f"{WAITS}.SLAB_ROWS", 1 << 15)
    monkeypatch.setattr(f"{WAITS}.MOST_WAITS", 1 << 13)
    monkeypatch.setattr("scope_profiler.format.stream._CHUNK_ROWS", 1 << 14)
    peaks = []
    for steps in (1024, 8192):
        results = sp.read_h5(write_large_job(f"{steps}.h5", 64, steps))
        tracemalloc.start()
        (finding,) = analysis.diagnose(results).findings
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert finding.seconds == approx(steps * 0.003 * 63 / 64, rel=0.05)
    assert peaks[1] < 1.5 * peaks[0]


def test_a_large_timeline_is_read_only_when_asked(sp, analysis, monkeypatch):
    results = sp.read_h5(by_turns(Job.collective).write())
    assert analysis.diagnose(results, timeline=False).findings == []
    monkeypatch.setattr(analysis.diagnosis, "TIMELINE_LIMIT", 100)
    assert "has 196 rows, and is read only with --timeline" in analysis.diagnose(results).notes[0]
    assert len(analysis.diagnose(results, timeline=True).findings) == 1


def test_waits_within_the_clocks_error_or_on_unaligned_clocks_are_not_traced(diagnose):
    assert diagnose(by_turns(Job.collective, clock_error_ns=20 * MS)).findings == []
    job = by_turns(Job.collective, host=["a", "a", "b", "b"])
    job.metadata["clock_alignment"] = "wall"
    diagnosis = diagnose(job)
    assert diagnosis.findings == [] and "clocks were not aligned" in diagnosis.notes[0]


@pytest.mark.parametrize(("table", "column"), [("messages", "lane"), ("events", "path")])
def test_a_damaged_timeline_is_reported(sp, analysis, table, column):
    with h5py.File(file := by_turns(Job.collective).write(), "r+") as h5:
        h5[table][column, 3] = 1000
    with pytest.raises(sp.CorruptProfileError, match=f"/{table} refers to a {column}"):
        analysis.diagnose(sp.read_h5(file))
