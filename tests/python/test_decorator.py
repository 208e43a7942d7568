from support.profile import ROOT

MILLISECOND = 1_000_000


def test_every_spelling_and_kind_of_method(each_python):
    profile = each_python.profile("""
        import functools
        @sp.profile
        def bare(a, *, b=2): return a + b
        @sp.profile()
        def empty(): raise KeyError
        @sp.ProfileManager.profile("named")
        def other(): pass
        @sp.profile(region_name="outer")
        @sp.profile
        def twice(): pass
        class Solver:
            @sp.profile
            def method(self, x): return self, x
            @classmethod
            @sp.profile
            def class_below(cls): return cls
            @sp.profile
            @classmethod
            def class_above(cls): return cls
            @staticmethod
            @sp.profile
            def static_below(x): return x
            @sp.profile
            @staticmethod
            def static_above(x): return x
            @property
            @sp.profile
            def value(self): return 5
        class Derived(Solver): pass

        solver = Derived()
        assert bare(1, b=3) == 4 and sp.profile(functools.partial(bare, 1))() == 3
        with raises(KeyError):
            empty()
        other(), twice()
        bound = solver.method
        assert solver.method(1) == bound(x=1) == Solver.method(solver, 1) == (solver, 1)
        assert solver.class_below() is Derived.class_above() is Derived
        assert solver.static_below(1) == solver.static_above(1) == 1 and solver.value == 5
        with raises(TypeError, "decorates a function"):
            sp.profile(3)
    """)
    once = [ROOT, "empty", "named", "outer", "twice", "value"]
    once += [f"{kind}_{place}" for kind in ("class", "static") for place in ("below", "above")]
    assert profile.region_calls() == dict.fromkeys(once, 1) | {"bare": 3, "method": 3}


def test_a_decorated_function_looks_like_the_original(each_python):
    each_python.profile("""
        import asyncio, copy, inspect, pickle, typing, weakref
        @sp.profile
        def solve(a: int, *, b: str = "x") -> float:
            "Solves."
        class Solver:
            @sp.profile
            def step(self, dt): pass
        @sp.profile
        def generator(): yield
        @sp.profile
        async def coroutine(): pass
        @sp.profile
        async def stream(): yield

        assert (solve.__name__, solve.__doc__, solve.__module__) == ("solve", "Solves.", "__main__")
        assert str(inspect.signature(solve)) == "(a: int, *, b: str = 'x') -> float"
        assert str(inspect.signature(Solver().step)) == "(dt)"
        assert typing.get_type_hints(solve) == {"a": int, "b": str, "return": float}
        assert inspect.isfunction(solve) and "def solve" in inspect.getsource(solve)
        for function in solve, Solver.step, coroutine:
            assert pickle.loads(pickle.dumps(function)) is function
            assert copy.deepcopy(function) is weakref.ref(function)() is function
        assert pickle.loads(pickle.dumps(Solver().step)).__func__ is Solver.step
        tests = inspect.isgeneratorfunction, inspect.iscoroutinefunction, inspect.isasyncgenfunction
        for function, kind in (solve, None), (generator, 0), (coroutine, 1), (stream, 2):
            assert [test(function) for test in tests] == [i == kind for i in range(3)]
        assert inspect.isgenerator(generator()) and inspect.isasyncgen(stream())
        assert inspect.getgeneratorstate(generator()) == "GEN_CREATED"
        started = coroutine()
        assert inspect.iscoroutine(started) and asyncio.iscoroutine(started)
        started.close()
        with raises(TypeError, "positional"):
            generator(1)
    """)


def test_a_generator_is_timed_only_while_it_runs(each_python):
    done = each_python.profile("""
        @sp.profile
        def produce():
            with sp.region("held"):
                for _ in range(2):
                    time.sleep(0.005)
                    yield
        for _ in produce():
            with sp.region("consume"):
                time.sleep(0.005)
    """)
    assert done.calls() == {
        (ROOT,): 1,
        (ROOT, "produce"): 3,
        (ROOT, "produce", "held"): 3,
        (ROOT, "consume"): 2,
    }
    totals = done.region_calls(column="total_ns")
    assert totals["held"] > 9.9 * MILLISECOND
    assert totals["produce"] + totals["consume"] <= totals[ROOT]


def test_the_generator_protocol_is_kept(each_python):
    profile = each_python.profile("""
        import contextlib, gc, threading
        log = []
        @sp.profile
        def echo():
            try:
                with sp.region("held"):
                    log.append((yield 1))
                    try:
                        yield 2
                    except KeyError:
                        yield 3
                return 4, 5
            finally:
                log.append("end")
        def delegate():
            log.append((yield from echo()))

        for make, last in (echo, "end"), (delegate, (4, 5)):
            steps = make()
            assert (next(steps), steps.send("sent"), steps.throw(KeyError())) == (1, 2, 3)
            assert list(steps) == list(steps) == [] and log[0] == "sent" and log[-1] == last
        steps = echo()
        next(steps), next(steps)
        try:
            next(steps)
        except StopIteration as stop:
            assert stop.value == (4, 5)

        log.clear()
        closed, abandoned = echo(), echo()
        next(closed)
        thread = threading.Thread(target=next, args=[abandoned])
        thread.start(), thread.join()
        closed.close()
        del abandoned
        assert log == ["end", "end"]

        @sp.profile
        def reenter(): yield next(again)
        again = reenter()
        with raises(ValueError, "already executing"):
            next(again)
    """)
    assert profile.calls() == {
        (ROOT,): 1,
        (ROOT, "echo"): 13,
        (ROOT, "echo", "held"): 13,
        (ROOT, "reenter"): 1,
        ("echo",): 1,
        ("echo", "held"): 1,
    }


def test_interleaved_coroutines_keep_the_tree(each_python):
    profile = each_python.profile("""
        import asyncio, types
        @sp.profile
        @types.coroutine
        def pause(): yield
        @sp.profile
        async def task(name):
            with sp.region(name):
                await pause()
            return name
        @sp.profile
        async def stream():
            with sp.region("open"):
                try:
                    assert (yield 1) == "sent"
                    await asyncio.sleep(0)
                    yield 2
                finally:
                    await asyncio.sleep(0)
        async def main():
            assert await asyncio.gather(task("a"), task("b")) == ["a", "b"]
            values = stream()
            assert (await anext(values), await values.asend("sent")) == (1, 2)
            await values.aclose()
            assert [value async for value in values] == []
        asyncio.run(main())
    """)
    assert profile.calls() == {
        (ROOT,): 1,
        (ROOT, "task"): 2,
        (ROOT, "task", "a"): 1,
        (ROOT, "task", "a", "pause"): 1,
        (ROOT, "task", "b"): 1,
        (ROOT, "task", "b", "pause"): 1,
        (ROOT, "stream"): 3,
        (ROOT, "stream", "open"): 3,
    }


def test_cancelled_and_abandoned_coroutines_end_cleanly(each_python):
    profile = each_python.profile("""
        import asyncio
        log = []
        @sp.profile
        async def forever():
            with sp.region("waiting"):
                await asyncio.Event().wait()
        @sp.profile
        async def stream():
            try:
                with sp.region("open"):
                    yield
            finally:
                await asyncio.sleep(0)
                log.append("closed")
        async def main():
            global kept
            running = asyncio.create_task(forever())
            await asyncio.sleep(0)
            unstarted = asyncio.create_task(forever())
            for task in running, unstarted:
                task.cancel()
            for task in running, unstarted:
                with raises(asyncio.CancelledError):
                    await task
            await anext(kept := stream())
        asyncio.run(main())
        assert log == ["closed"]
    """)
    assert profile.region_calls() == {ROOT: 1, "forever": 1, "waiting": 1, "stream": 1, "open": 1}


def test_a_coroutine_behind_a_plain_wrapper_is_timed(python):
    profile = python.profile("""
        import asyncio, functools
        def logged(function):
            return functools.wraps(function)(lambda: function())
        @sp.profile
        @logged
        async def work():
            with sp.region("inside"):
                pass
        asyncio.run(work())
    """)
    assert profile.calls()[ROOT, "work", "inside"] == 1


def test_implicit_class_and_static_methods(each_python):
    profile = each_python.profile("""
        import enum
        class Base:
            @sp.profile
            def __init_subclass__(cls, size): cls.size = size
            @sp.profile
            def __class_getitem__(cls, item): return cls, item
            @sp.profile
            def __new__(cls): return super().__new__(cls)
        class Derived(Base, size=3):
            @classmethod
            @sp.profile("explicit")
            def __class_getitem__(cls, item): return super().__class_getitem__(item)
        class Color(enum.Enum):
            @sp.profile("member")
            def __new__(cls, value): return object.__new__(cls)
            RED = 1
        assert Derived.size == 3 and Derived[1] == (Derived, 1)
        assert type(Derived().__new__(Base)) is Base
    """)
    calls = profile.region_calls()
    names = "__init_subclass__", "__class_getitem__", "__new__", "explicit", "member"
    assert [calls[name] for name in names] == [1, 1, 2, 1, 1]
