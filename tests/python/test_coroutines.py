"""Decorated coroutines and async generators, whose calls last across their awaits."""

from support.concurrency import AWAITING, BOTH_WAYS, own_calls, record
from support.profile import ROOT, Profile
from support.pythons import with_profilers


@BOTH_WAYS
def test_a_decorated_coroutine_equals_one_block(each_python, settings):
    body = """
        import gc
        def as_block(function):
            async def wrapper(*args):
                with sp.region(function.__name__):
                    return await function(*args)
            return wrapper
        decorate = %s
        @decorate
        async def inner(fails):
            await asyncio.sleep(0.01)
            if fails:
                raise KeyError
        @decorate
        async def outer(fails):
            with sp.region("block"):
                await asyncio.sleep(0)
                await inner(fails)
            return 5
        @decorate
        async def forever():
            with sp.region("waiting"):
                await asyncio.Event().wait()
        @decorate
        async def dropped():
            with sp.region("waiting"):
                await asyncio.sleep(0)
        async def main():
            answers = await asyncio.gather(*map(outer, (0, 1, 0)), return_exceptions=True)
            assert answers[::2] == [5, 5] and isinstance(answers[1], KeyError)
            tasks = [asyncio.create_task(forever()) for _ in range(3)]
            tasks[0].cancel()
            await asyncio.sleep(0)
            tasks[1].cancel(), tasks[2].cancel()
            await asyncio.wait(tasks)
            asyncio.get_running_loop().set_exception_handler(lambda *_: None)
            asyncio.create_task(forever())
            await asyncio.sleep(0)
            gc.collect()
        asyncio.run(main())
        dropped().close()
        dropped().send(None)
        with sp.region("after"):
            pass
    """
    expected = record(each_python, body % "as_block", settings).calls()
    profile = record(each_python, body % "sp.profile", settings)
    assert profile.calls() == expected
    assert own_calls(profile) == {
        **{("outer",): 3, ("outer", "block"): 3, ("outer", "block", "inner"): 3},
        **{("forever",): 3, ("forever", "waiting"): 3},
        **{("dropped",): 1, ("dropped", "waiting"): 1, ("after",): 1},
    }
    assert profile.region_calls(column="total_ns")["inner"] > 27e6
    if settings:
        assert expected[ROOT, "outer", "block", "inner", AWAITING] == 3


@BOTH_WAYS
def test_an_async_generator_has_a_call_per_value(each_python, settings):
    body = """
        @sp.profile
        async def stream():
            with sp.region("held"):
                for value in range(3):
                    await asyncio.sleep(0.005)
                    await asyncio.sleep(0.005)
                    yield value
        async def consume(last):
            async for value in stream():
                with sp.region("consume"):
                    await asyncio.sleep(0)
                if value == last:
                    break
        async def main():
            await asyncio.gather(consume(0), consume(None), consume(None))
        asyncio.run(main())
    """
    profile = record(each_python, body, settings)
    assert own_calls(profile) == {("stream",): 9, ("stream", "held"): 9, ("consume",): 7}
    assert profile.region_calls(column="total_ns")["stream"] > 63e6
    if settings:
        assert profile.calls()[ROOT, "stream", "held", AWAITING] == 14


@BOTH_WAYS
def test_tasks_of_trio_and_of_a_loop_in_a_greenlet(each_python, settings):
    body = """
        import greenlet, trio
        @sp.profile
        async def job(sleep):
            await sleep(0.001)
            with sp.region("block"):
                await sleep(0.001)
        async def in_trio():
            async with trio.open_nursery() as nursery:
                for _ in range(3):
                    nursery.start_soon(job, trio.sleep)
        async def in_asyncio():
            await asyncio.gather(job(asyncio.sleep), job(asyncio.sleep))
        trio.run(in_trio)
        greenlet.greenlet(asyncio.run).switch(in_asyncio())
    """
    assert own_calls(record(each_python, body, settings)) == {("job",): 5, ("job", "block"): 5}


def test_metadata_outcomes_and_awaits_belong_to_the_call(each_python, sp):
    body = """
        import gc
        gc.disable()  # or the task that nothing refers to may be collected at once
        @sp.profile(metadata=lambda n: {"n": n}, record_outcome=True)
        async def solve(n):
            await (asyncio.Event().wait() if n > 1 else rest(0.01))
            with sp.region("inner"):
                return 1 / n
        async def main():
            asyncio.get_running_loop().set_exception_handler(lambda *_: None)
            cancelled = asyncio.create_task(solve(2))
            asyncio.create_task(solve(3))
            await asyncio.gather(solve(0), solve(1), return_exceptions=True)
            cancelled.cancel()
            with sp.metadata(mine=1):
                gc.collect()
                with sp.region("after"):
                    pass
        asyncio.run(main())
    """
    record(each_python, body, "track_async=True")
    results = sp.read_h5("p.h5")
    calls = results["solve"][0]
    assert sorted(calls.event_metadata, key=lambda values: values["n"]) == [
        {"n": 0, "status": "error", "exception": "ZeroDivisionError"},
        {"n": 1, "status": "ok"},
        {"n": 2, "status": "error", "exception": "CancelledError"},
        {"n": 3},
    ]
    assert all(calls.await_times > 0.009) and all(calls.await_times <= calls.durations)
    assert sorted(values["n"] for values in results["inner"][0].event_metadata) == [0, 1]
    assert results["after"][0].event_metadata == ({"mine": 1},)


@BOTH_WAYS
def test_tracing_follows_the_task(each_python, settings):
    body = """
        def leaf(): pass
        def hidden(): pass
        @sp.profile(recursive=True)
        async def child():
            for _ in range(4):
                await asyncio.sleep(0)
                leaf()
        @sp.profile(recursive=True)
        async def parent():
            task = asyncio.create_task(child())
            await asyncio.sleep(0)
            leaf()
            return task
        async def other():
            for _ in range(4):
                await asyncio.sleep(0)
                hidden()
        async def main():
            task, _ = await asyncio.gather(parent(), other())
            await task
        asyncio.run(main())
        hidden()
    """
    profile = record(each_python, body, settings)
    calls = own_calls(profile)
    assert (calls["parent",], calls["child",]) == (1, 1)
    assert (calls["parent", "__main__.leaf"], calls["child", "__main__.leaf"]) == (1, 4)
    assert "__main__.hidden" not in profile.region_calls()


def test_lines_of_interleaved_coroutines(each_python, sp):
    done = each_python.run(
        """
        import asyncio
        @sp.profile
        async def work(count):
            for _ in range(count):
                await asyncio.sleep(0)
                count += 0
            return count
        async def main():
            await asyncio.gather(work(2), work(5))
        with sp.session(output="p.h5", verbose=False, use_line_profiler=True):
            asyncio.run(main())
        """,
        env=with_profilers(each_python),
    )
    assert done.stderr == "" and Profile("p.h5").check().region_calls()["work"] == 2
    (lines,) = sp.read_h5("p.h5").line_profile[0]
    assert list(lines["hits"][-2:]) == [7, 2]
