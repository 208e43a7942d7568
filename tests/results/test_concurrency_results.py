"""Threads and tasks, as the results show them."""

import pytest
from pytest import approx

from support.concurrency import AWAITING, record
from support.harness import mpirun
from support.profile import ROOT

WORK = """
    def worker():
        with sp.region("worker"):
            spin(0.01)

    async def job(seconds):
        with sp.region("job"):
            await rest(seconds)
            with sp.region("inner"):
                spin(0.005)
                await asyncio.sleep(0)

    async def main():
        await asyncio.gather(asyncio.create_task(job(0.05), name="slow"), job(0.01))

    worker()
    thread = threading.Thread(target=lambda: [worker(), worker()], name="helper")
    thread.start()
    thread.join()
    asyncio.run(main())
"""


def results_of(sp, python, settings, **options):
    record(python, WORK, settings, **options)
    return sp.read_h5("p.h5")


def test_threads(sp, python):
    results = results_of(sp, python, "track_threads=True", under=mpirun(2))
    assert list(results.threads) == [0, 1] and results.tasks == {}
    main, helper = results.threads[1]
    assert (main.rank, main.index, main.name, main.alive) == (1, 0, "MainThread", True)
    assert (helper.name, helper.alive, helper.daemon) == ("helper", False, False)
    assert main.native_id != helper.native_id and main.ident != helper.ident
    assert main.wall_time is None and 0.0199 < helper.cpu_time <= helper.wall_time + 0.001
    worker = results["worker"][1]
    assert (worker.thread_ids.tolist(), worker.threads) == ([0, 1, 1], [0, 1])
    assert worker.for_thread(1).durations.tolist() == worker.durations[1:].tolist()
    nobody = worker.for_thread(7)
    assert (nobody.num_calls, nobody.total_duration, len(nobody.durations)) == (0, 0, 0)
    assert results["job"][1].thread_ids.tolist() == [0, 0]
    assert results["job"][1].await_times is None and worker.task_ids is None
    summary = results.thread_summary(rank=1)
    assert [(row["name"], row["num_calls"]) for row in summary] == [
        ("MainThread", 6),
        ("helper", 2),
    ]
    assert summary[1]["region_time"] == approx(worker.for_thread(1).total_duration)
    assert [results.lane_label(lane, 1) for lane in (-3, -4, -1, 0)] == [
        *("helper", "thread 2", "unknown lane", "task 0")
    ]


def test_tasks(sp, python):
    results = results_of(sp, python, "track_async=True")
    assert sorted(results.region_names) == ["inner", "job", ROOT, "worker"]
    main, slow, fast, *_ = results.tasks[0]
    assert (main.coro_name, slow.name, slow.kind, slow.steps) == ("main", "slow", "task", 3)
    assert slow.done and slow.created_time < fast.created_time and slow.thread_index == 0
    assert slow.running_time + slow.awaiting_time <= slow.wall_time + 1e-6
    job, inner = results["job"][0], results["inner"][0]
    assert job.task_ids.tolist() == [slow.index, fast.index]
    assert job.await_times == approx([slow.awaiting_time, fast.awaiting_time], abs=1e-6)
    assert job.await_times[0] > 0.049 and (job.durations - job.await_times > 0.0049).all()
    assert 0 < inner.total_await_duration == approx(inner.await_times.sum())
    assert job.total_await_duration == approx(job.await_times.sum())
    assert job.exclusive_duration + inner.exclusive_duration == approx(job.total_duration)
    assert results["worker"][0].await_times.tolist() == [0, 0, 0]
    calls = results.call_stack()
    assert AWAITING not in {call["name"] for call in calls}
    first_job = next(call for call in calls if call["name"] == "job")
    assert results.lane_label(first_job["lane"]) == "slow (job) on MainThread"


def test_awaiting_needs_no_timeline_and_is_no_part_of_a_metric(sp, python):
    results = results_of(sp, python, "track_async=True, aggregation_mode=True, group='OS'")
    job = results["job"][0]
    assert job.total_await_duration > 0.059
    seconds = 100 * job.metrics["CPU time [s]"] / job.metrics["CPU utilisation [%]"]
    assert seconds == approx(job.total_duration - job.total_await_duration)


def test_without_tracking_nothing_is_made_up(sp, python):
    results = results_of(sp, python, "")
    assert (results.threads, results.tasks, results.thread_summary()) == ({}, {}, [])
    job = results["job"][0]
    assert job.num_calls == 2 and job.max_duration > 0.049
    assert (job.thread_ids, job.await_times, job.total_await_duration) == (None, None, None)
    with pytest.raises(ValueError, match="track_threads"):
        job.for_thread(0)


def test_a_thread_stays_one_across_checkpoints(python):
    python.run("""
        sp.setup(output=None, track_threads=True)
        for _ in range(2):
            end = time.thread_time() + 0.02
            with sp.region("work"):
                while time.thread_time() < end:
                    pass
            results = sp.finalize(verbose=False, return_results=True)
        (main,) = results.threads[0]
        assert main.cpu_time > 0.039 and results["work"][0].thread_ids.tolist() == [0, 0]
    """)
