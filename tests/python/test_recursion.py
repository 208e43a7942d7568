"""A decorated function recurses as deep as the bare one."""

import pytest

from support.harness import BUILD

KINDS = """
    import asyncio, contextlib
    def kinds(profile):
        @profile
        def function(n): return n and 1 + function(n - 1)
        class Tree:
            @profile
            def method(self, n): return n and 1 + self.method(n=n - 1)
        @profile
        def generator(n):
            if n:
                yield from generator(n - 1)
            else:
                yield
        @profile
        async def coroutine(n):
            await (coroutine(n - 1) if n else asyncio.sleep(0))
        def exhaust(n): assert list(generator(n)) == [None]
        def close(n):
            next(steps := generator(n))
            steps.close()
        def cancel(n):
            (steps := coroutine(n)).send(None)
            with contextlib.suppress(KeyError):
                steps.throw(KeyError())
        return function, Tree().method, exhaust, close, cancel
"""


@pytest.mark.parametrize(
    "decorator, run",
    [
        ("sp.profile", "contextlib.nullcontext()"),
        ("sp.profile", "sp.session(verbose=False)"),
        ("sp.profile(metadata={'a': 1}, recursive=True)", "sp.session(verbose=False)"),
    ],
)
def test_the_recursion_limit_is_met_at_the_same_depth(each_python, decorator, run):
    done = each_python.run(f"""{KINDS}
    def deepest(call):
        for depth in range(300, 0, -1):
            with contextlib.suppress(RecursionError):
                call(depth)
                return depth
    with {run}:
        bare, decorated = kinds(lambda function: function), kinds({decorator})
        sys.setrecursionlimit(300)
        for plain, timed in zip(bare, decorated):
            assert 280 < deepest(plain) <= deepest(timed) < 300, (plain, deepest(timed))
    """)
    assert done.stderr == ""


def test_recursion_goes_beyond_the_c_stack(each_python):
    done = each_python.run(f"""{KINDS}
    from concurrent.futures import ThreadPoolExecutor
    import threading
    sys.setrecursionlimit(10**6)
    def descend():
        for call in kinds(sp.profile):
            assert call(30_000) in (30_000, None)
    descend()
    threading.stack_size(1 << 20)
    with sp.session(verbose=False, output=None), ThreadPoolExecutor() as pool:
        pool.submit(descend).result()
        assert sp.region("function").num_calls == sp.region("method").num_calls == 30_001
    """)
    assert done.stderr == ""


def test_greenlets_switch_in_a_deep_recursion(each_python):
    folders = f"{each_python.package_folder}:{BUILD / 'concurrency' / each_python.version}"
    script = """
        import greenlet, resource, threading
        limit = resource.getrlimit(resource.RLIMIT_STACK)
        sys.setrecursionlimit(10**6)
        @sp.profile
        def descend(n): return 1 + descend(n - 1) if n else greenlet.getcurrent().parent.switch()
        (deep := greenlet.greenlet(descend)).switch(100_000)
        assert deep.switch(0) == 100_000 and resource.getrlimit(resource.RLIMIT_STACK) == limit
        def in_thread():  # whose stack cannot grow
            with raises(RecursionError, "C stack"):
                descend(900_000)
            print("refused")
        threading.Thread(target=in_thread).start()
    """
    assert each_python.run(script, env={"PYTHONPATH": folders}).stdout == "refused\n"
