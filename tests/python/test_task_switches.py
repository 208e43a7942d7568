"""MPI calls, C regions and samples count for the task that runs, also without track_async."""

import pytest

from support.concurrency import own_calls, record

# ctypes lets go of the GIL, as mpi4py does.
NATIVE = """
    import contextvars, ctypes
    library = ctypes.CDLL(sp._core.__file__)  # which leads to the library
    def native(name):
        library.sp_begin(region := library.sp_region(name.encode()))
        library.sp_end(region)
    async def holder(name, call, sleep):
        with sp.region(name):
            for _ in range(3):
                await sleep(0)
                contextvars.copy_context().run(call, f"in {name}")
    async def bare(call, sleep):
        for _ in range(3):
            await sleep(0)
            call("bare")
"""

LOOPS = {
    "asyncio": """
    async def main():
        jobs = [holder(name, call, asyncio.sleep) for name in "ab"]
        await asyncio.gather(*jobs, bare(call, asyncio.sleep))
    asyncio.run(main())
    """,
    "trio": """
    import trio
    async def main():
        async with trio.open_nursery() as nursery:
            nursery.start_soon(bare, call, trio.sleep)
            for name in "ab":
                nursery.start_soon(holder, name, call, trio.sleep)
    trio.run(main)
    """,
    "greenlet": """
    import greenlet
    main = greenlet.getcurrent()
    def hold(name):
        with sp.region(name):
            for _ in range(3):
                main.switch()
                call(f"in {name}")
    workers = [greenlet.greenlet(lambda name=name: hold(name)) for name in "ab"]
    for turn in range(4):
        for worker in workers:
            worker.switch()
        if turn < 3:
            call("bare")
    """,
}


@pytest.mark.parametrize("loop", LOOPS)
def test_c_regions_are_inside_the_regions_of_their_own_task(each_python, loop):
    profile = record(each_python, f"{NATIVE}\n    call = native{LOOPS[loop]}", "")
    inner = {("a", "in a"): 3, ("b", "in b"): 3, ("bare",): 3}
    assert own_calls(profile) == {("a",): 1, ("b",): 1} | inner


def test_a_context_may_be_entered_inside_itself(python):
    body = """
    import greenlet
    def hold():
        with sp.region("held"):
            main.switch()
    main, worker = greenlet.getcurrent(), greenlet.greenlet(hold)
    worker.switch(), contextvars.copy_context()
    main.gr_context.run(native, "bare")
    worker.switch()
    """
    assert own_calls(record(python, NATIVE + body, "")) == {("held",): 1, ("bare",): 1}


@pytest.mark.timing
def test_so_are_mpi_calls_and_samples(python, sp):
    call = """
    from mpi4py import MPI
    def call(name):
        if name == "in a":
            MPI.COMM_WORLD.Barrier()
        spin(0.1 if name == "in b" else 0)
    """
    profile = record(
        python, NATIVE + call + LOOPS["asyncio"], "profile_mpi_calls=True, sample=True"
    )
    barriers = {path: count for path, count in own_calls(profile).items() if "MPI_Barrier" in path}
    assert barriers == {("a", "MPI_Barrier"): 3}
    samples = sp.load("p.h5").samples
    assert samples.select("^b$").time > 0.2 > 0.05 > samples.select("^a$").time
