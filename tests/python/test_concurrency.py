"""Threads, asyncio tasks and greenlets, as the file has them, on each CPython."""

import os
import re

import pytest

from support.concurrency import AWAITING, BOTH_WAYS, TRACKED, lanes_of, own_calls, record, script
from support.profile import ROOT


def test_threads_get_names_and_cpu_time(each_python):
    profile = record(
        each_python,
        """
        from concurrent.futures import ThreadPoolExecutor

        def worker(index):
            with sp.region("worker"):
                time.sleep(0.001)

        original = threading.Thread._bootstrap_inner
        go = threading.Event()
        early = threading.Thread(target=go.wait, name="early", daemon=True)
        early.start()
        spin(0.1)
        with sp.session(track_threads=True, verbose=False, output="p.h5"):
            with ThreadPoolExecutor(max_workers=2, thread_name_prefix="pool") as pool:
                list(pool.map(worker, range(4)))
            for name, work in (("busy é", spin), ("idle", time.sleep)):
                thread = threading.Thread(target=work, args=[0.05], name=name)
                thread.start()
                thread.join()
        assert threading.Thread._bootstrap_inner is original
        """,
    )
    threads = {lane["name"]: lane for lane in lanes_of(profile, "thread")}
    pool = [lane for name, lane in threads.items() if name.startswith("pool_")]
    assert sum(lane["calls"].get("worker", 0) for lane in pool) == 4
    assert 50e6 <= threads["busy é"]["cpu_ns"] < 90e6
    idle = threads["idle"]
    assert 0 <= idle["cpu_ns"] < 20e6 and idle["end_ns"] - idle["start_ns"] >= 49e6
    assert (threads["early"]["daemon"], threads["early"]["end_ns"], idle["daemon"]) == (1, -1, 0)
    (main,) = lanes_of(profile, "main")
    assert main["name"] == "MainThread" and 0 < main["cpu_ns"] < 90e6


def test_tracked_runs_in_memory_follow_one_another(each_python):
    body = """
        from concurrent.futures import ThreadPoolExecutor

        def worker(index):
            with sp.region("worker"):
                time.sleep(0.001)

        async def main():
            with sp.region("task"):
                await asyncio.sleep(0.001)

        async def notebook():
            with sp.session(track_threads=True, output=None):
                with ThreadPoolExecutor(max_workers=2) as pool:
                    list(pool.map(worker, range(4)))
            with sp.session(track_async=True, output=None):
                await main()

        asyncio.run(notebook(), debug=True)
    """
    summaries = each_python.run(script(body)).stderr
    assert re.search(r"(?s)\n  worker +4 .*\n    task +1 .*\n      \(awaiting\) +1 ", summaries)
    assert os.listdir() == ["app.py"]


INTERLEAVED = """
    async def job(index):
        with sp.region("ab"[index % 2]):
            await asyncio.sleep(0.002 * (3 - index))
            with sp.region("inner"):
                await asyncio.sleep(0)

    async def main():
        with sp.region("main"):
            await asyncio.gather(*map(job, range(4)))

    with sp.region("outer"):
        asyncio.run(main())
    with sp.region("after"):
        pass
"""
INTERLEAVED_CALLS = {
    **{("outer",): 1, ("outer", "main"): 1, ("after",): 1},
    **{("outer", name, *inner): 2 for name in "ab" for inner in ((), ("inner",))},
}


@BOTH_WAYS
def test_interleaved_tasks_keep_their_own_trees(each_python, settings):
    profile = record(each_python, INTERLEAVED, settings)
    assert own_calls(profile) == INTERLEAVED_CALLS
    assert (AWAITING in profile.region_calls()) == bool(settings)
    with_calls = [lane for lane in lanes_of(profile, "task") if lane["calls"]]
    assert [lane["hides_awaits"] for lane in with_calls] == [not settings] * 5


@pytest.mark.parametrize("loop", ["asyncio", "uvloop"])
def test_a_task_splits_into_running_and_awaiting(each_python, loop):
    profile = record(
        each_python,
        f"""
        import {loop}

        async def job():
            with sp.region("job"):
                spin(0.01)
                await asyncio.sleep(0.05)

        async def hog():
            await asyncio.sleep(0)
            spin(0.08)

        async def main():
            await asyncio.gather(asyncio.create_task(job(), name="first"), hog())

        {loop}.run(main())
        """,
        TRACKED,
    )
    tasks = {lane["coroutine"]: lane for lane in lanes_of(profile, "task")}
    job, hog = tasks["job"], tasks["hog"]
    assert (job["name"], job["steps"], job["calls"]) == ("first", 2, {"job": 1, AWAITING: 1})
    assert (hog["steps"], hog["calls"]) == (2, {})
    assert job["awaiting_ns"] >= hog["running_ns"] >= 79e6
    assert job["seconds"][AWAITING] * 1e9 == pytest.approx(job["awaiting_ns"], abs=1000)
    assert 0.0099 < job["seconds"]["job"] - job["seconds"][AWAITING] <= job["running_ns"] / 1e9
    assert job["running_ns"] + job["awaiting_ns"] <= job["end_ns"] - job["start_ns"] + 1000


@BOTH_WAYS
def test_a_session_inside_a_running_task_as_in_a_notebook(each_python, settings):
    profile = record(
        each_python,
        f"""
        original = asyncio.BaseEventLoop.call_soon

        async def main():
            with sp.region("task"):
                await asyncio.sleep(0.02)

        async def cell():
            with sp.session(verbose=False, output="p.h5", {settings}):
                await main()

        asyncio.run(cell())
        assert asyncio.BaseEventLoop.call_soon is original
        """,
    )
    assert own_calls(profile) == {("task",): 1}
    if settings:
        (task,) = lanes_of(profile, "task")
        assert task["calls"] == {"task": 1, AWAITING: 1} and task["steps"] == 2
    else:
        assert [lane["kind"] for lane in profile.lanes] == ["main"]


@BOTH_WAYS
def test_tasks_that_end_badly(each_python, settings):
    profile = record(
        each_python,
        """
        async def sleeper():
            with sp.region("cancelled"):
                await asyncio.sleep(60)

        async def failing():
            with sp.region("failed"):
                await asyncio.sleep(0)
                raise KeyError("mine")

        async def rows():
            with sp.region("abandoned"):
                yield 1

        async def first_row(generator):
            return await anext(generator)

        async def main():
            task = asyncio.create_task(sleeper())
            with raises(KeyError, "mine"):
                await asyncio.create_task(failing())
            task.cancel()
            generator = rows()
            await asyncio.create_task(first_row(generator))
            await generator.aclose()

        asyncio.run(main())
        """,
        settings,
    )
    assert own_calls(profile) == {("cancelled",): 1, ("failed",): 1, ("abandoned",): 1}


@BOTH_WAYS
def test_greenlets(each_python, settings):
    profile = record(
        each_python,
        """
        from greenlet import getcurrent, greenlet

        @sp.profile
        def pause():
            getcurrent().parent.switch()

        def play(name):
            with sp.region(name):
                pause()
                pause()

        first, second, dropped = greenlet(play), greenlet(play), greenlet(play)
        with sp.region("outer"):
            first.switch("a"), second.switch("b"), dropped.switch("c")
            with sp.region("between"):
                time.sleep(0.02)
                first.switch(), second.switch(), first.switch()
        second.switch()
        del dropped
        """,
        settings,
    )
    assert own_calls(profile) == {
        **{("outer", name): 1 for name in ("a", "b", "c", "between")},
        **{("outer", "a", "pause"): 2, ("outer", "b", "pause"): 2, ("outer", "c", "pause"): 1},
        ("outer",): 1,
    }
    lanes = lanes_of(profile, "greenlet")
    assert len(lanes) == 3
    if settings:
        assert [(lane["coroutine"], lane["steps"]) for lane in lanes] == [
            ("play", steps) for steps in (3, 3, 2)
        ]
        assert all(lane["seconds"][AWAITING] > 0.019 and lane["end_ns"] > 0 for lane in lanes)


@BOTH_WAYS
def test_loops_in_threads_and_greenlets_in_tasks(each_python, settings):
    profile = record(
        each_python,
        """
        from greenlet import getcurrent, greenlet

        def blocking():
            with sp.region("blocking"):
                getcurrent().parent.switch()

        async def job():
            with sp.region("job"):
                helper = greenlet(blocking)
                helper.switch()
                await asyncio.sleep(0)
                helper.switch()
                with sp.region("last"):
                    await asyncio.sleep(0)

        async def main():
            await asyncio.gather(*(job() for _ in range(50)))

        sys.setswitchinterval(1e-5)
        targets = [lambda: asyncio.run(main()), lambda: greenlet(asyncio.run).switch(main())] * 2
        threads = [threading.Thread(target=target) for target in targets]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
        """,
        settings,
    )
    calls = {path: count for path, count in profile.calls().items() if path[-1] != AWAITING}
    assert calls == {(ROOT,): 1, ("job",): 200, ("job", "last"): 200, ("blocking",): 200}
    assert len({lane["tid"] for lane in lanes_of(profile, "task")}) == 4


def test_the_tasks_of_trio_keep_their_own_trees(each_python):
    profile = record(
        each_python,
        """
        import trio

        async def job(name, seconds):
            with sp.region(name):
                await trio.sleep(seconds)

        async def main():
            async with trio.open_nursery() as nursery:
                for index, name in enumerate("aba"):
                    nursery.start_soon(job, name, 0.002 * index)

        trio.run(main)
        """,
        "",
    )
    assert own_calls(profile) == {("a",): 2, ("b",): 1}


def test_tasks_in_python_and_eager_tasks(each_python):
    profile = record(
        each_python,
        """
        async def job():
            with sp.region("job"):
                await asyncio.sleep(0.001)

        async def main():
            loop = asyncio.get_running_loop()
            loop.set_task_factory(getattr(asyncio, "eager_task_factory", None))
            with sp.region("main"):
                task = asyncio.create_task(job())
                spin(0.05)
                await task
            loop.set_task_factory(None)
            await asyncio.tasks._PyTask(job())

        asyncio.run(main())
        """,
        TRACKED,
    )
    assert own_calls(profile) == {("main",): 1, ("job",): 2}
    tasks = lanes_of(profile, "task")
    (main,) = (lane for lane in tasks if lane["coroutine"] == "main")
    assert main["running_ns"] > 49e6
    assert [lane["calls"] for lane in tasks if lane["coroutine"] == "job"] == [
        {"job": 1, AWAITING: 1}
    ] * 2


@BOTH_WAYS
def test_a_checkpoint_and_a_fork_carry_suspended_regions_over(each_python, settings):
    profile = record(
        each_python,
        f"""
        async def job(go):
            with sp.region("held"):
                await go.wait()
                with sp.region("later"):
                    pass

        async def main():
            go = asyncio.Event()
            task = asyncio.create_task(job(go), name="holder")
            await asyncio.sleep(0)
            with sp.region("around"):
                sp.finalize(verbose=False)
                with sp.region("later"):
                    await asyncio.sleep(0)
                if (pid := os.fork()) == 0:
                    with sp.region("child"):
                        pass
                    os._exit(0)
                assert os.waitpid(pid, 0)[1] == 0
            go.set()
            await task

        sp.setup(output="p.h5", {settings})
        asyncio.run(main())
        sp.finalize(verbose=False)
        """,
    )
    calls = profile.region_calls()
    assert calls.pop(AWAITING, 0) == (2 if settings else 0)
    assert calls == {"held": 1, "later": 2, "around": 1, "child": 1}
    assert ("held", "later") in profile.calls()
    assert not settings or "holder" in [lane["name"] for lane in profile.lanes]
