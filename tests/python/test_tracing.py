"""Recursive tracing."""

import json
import textwrap
from collections import Counter
from pathlib import Path

import pytest

from support.harness import PYTHON, mpirun, run
from support.profile import ROOT, Profile


def tree(profile):
    """Calls by path, as "f g", without the root and the module __main__."""
    paths = Counter()
    for path, calls in profile.calls().items():
        paths[" ".join(name.removeprefix("__main__.") for name in path if name != ROOT)] += calls
    paths.pop("", None)
    return dict(paths)


def traced(python, definitions, body, block="sp.tracing(only_user_code=True)"):
    body = textwrap.indent(textwrap.dedent(body).strip("\n"), "    ")
    return python.profile(f"{textwrap.dedent(definitions)}\nwith {block}:\n{body}")


def test_a_block_is_traced_and_an_inner_one_exempt(each_python):
    profile = each_python.profile("""
        import json, threading
        def leaf(): pass
        def exempt():
            leaf()
            with sp.region("explicit"), sp.tracing():
                leaf()
        def work():
            leaf()
            with sp.tracing(False):
                exempt()
            json.dumps(1)
        leaf()
        with sp.tracing(exclude="json.encoder.*"):
            work()
        leaf()
        assert sys.getprofile() is None and threading.getprofile() is None
        if sys.version_info >= (3, 12):
            assert not any(map(sys.monitoring.get_tool, range(6)))
    """)
    assert tree(profile) == {
        "work": 1,
        "work leaf": 1,
        "work explicit": 1,
        "work explicit leaf": 1,
        "work json.dumps": 1,
    }


def test_names_are_qualified_and_have_their_place(each_python):
    Path("early.py").write_text(
        "import functools\n"
        "class Grid:\n"
        "    class Cell:\n"
        "        def size(self):\n"
        "            return (lambda: 1)()\n"
        "def outer():\n"
        "    def inner(): pass\n"
        "    return inner\n"
        "closure = outer()\n"
    )
    Path("late.py").write_text("class Late:\n    def method(self): pass\nLate().method()\n")
    profile = traced(
        each_python, "import early", "early.Grid.Cell().size(); early.closure(); import late"
    )
    assert set(profile.region_calls()) - {ROOT} == {
        "early.Grid.Cell.size",
        "early.Grid.Cell.size.<locals>.<lambda>",
        "early.outer.<locals>.inner",
        "late.<module>",
        "late.Late",
        "late.Late.method",
    }
    (row,) = [row for row in profile.tables["regions"] if row["name"] == "early.Grid.Cell.size"]
    assert (Path(row["file"]).name, row["line"]) == ("early.py", 4)


def test_exceptions_generators_and_coroutines(each_python):
    definitions = """
        import types
        def leaf(): pass
        def fail(depth):
            if depth: fail(depth - 1)
            raise KeyError
        def numbers():
            try:
                yield leaf()
            except KeyError:
                yield leaf()
        def delegate():
            yield from numbers()
        @types.coroutine
        def pause():
            yield
        async def task():
            await pause()
            leaf()
        def forever(): forever()
    """
    body = """
        try: fail(2)
        except KeyError: leaf()
        list(delegate())
        steps = numbers(); next(steps); steps.throw(KeyError); next(steps, None)
        list(task().__await__())
        try: forever()
        except RecursionError: leaf()
    """
    found = tree(traced(each_python, definitions, body))
    assert found["forever forever forever"] == 1
    assert {path: calls for path, calls in found.items() if "forever" not in path} == {
        **{"fail": 1, "fail fail": 1, "fail fail fail": 1, "leaf": 2},
        **{"delegate": 2, "delegate numbers": 2, "delegate numbers leaf": 1},
        **{"numbers": 3, "numbers leaf": 2},
        **{"task": 2, "task pause": 2, "task leaf": 1},
    }


def test_regions_that_outlast_a_traced_call(each_python):
    definitions = """
        import contextlib
        def leaf(): pass
        @contextlib.contextmanager
        def timed():
            with sp.region("held"):
                yield
            leaf()
        def walk(depth):
            with timed():
                walk(depth - 1) if depth else time.sleep(0.02)
        def start(): sp.region("by hand").__enter__()
        def stop(): sp.region("by hand").__exit__(None, None, None)
    """
    body = "walk(1); start(); leaf(); stop(); leaf()"
    profile = traced(each_python, definitions, body)
    inner = "walk timed held "
    once = {"walk": 1, "walk timed": 1, "walk timed held": 1, "walk timed leaf": 1}
    once["walk timed held timed"] = 1
    assert tree(profile) == {
        **once,
        **{inner + path: calls for path, calls in once.items()},
        **{"start": 1, "start by hand": 1, "start by hand leaf": 1, "start by hand stop": 1},
        "leaf": 1,
    }
    assert profile.region_calls(column="total_ns")["held"] >= 2 * 20e6

    everything = traced(each_python, definitions, body, "sp.tracing()")
    assert everything.region_calls().items() >= profile.region_calls().items()
    assert everything.calls()[ROOT, "__main__.leaf"] == 1


def test_a_block_that_a_context_manager_opens(each_python):
    profile = each_python.profile("""
        import contextlib
        def leaf(): pass
        @contextlib.contextmanager
        def watched():
            with sp.tracing():
                yield
        with watched():
            leaf()
        with sp.region("after"):
            leaf()
    """)
    assert tree(profile).items() >= {"leaf": 1, "after": 1}.items()
    assert profile.region_calls()["__main__.leaf"] == 1


def test_a_block_covers_the_threads_that_start_in_it(each_python):
    definitions = """
        import threading
        from concurrent.futures import ThreadPoolExecutor
        def leaf(): pass
        def worker(count):
            for _ in range(count): leaf()
        def unrelated():
            go.wait(); leaf()
        go = threading.Event()
        older = threading.Thread(target=unrelated); older.start()
        sys.setswitchinterval(1e-5)
    """
    body = """
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(worker, [5000] * 8))
        go.set(); older.join()
    """
    assert tree(traced(each_python, definitions, body)) == {"worker": 8, "worker leaf": 40000}


@pytest.mark.parametrize("settings", ["", "track_async=True"])
def test_interleaved_tasks(each_python, settings):
    done = each_python.run(f"""
        import asyncio
        def leaf(): pass
        def hidden(): pass
        async def step(name):
            with sp.region(name):
                for _ in range(3):
                    await asyncio.sleep(0)
                    leaf()
            leaf()
        async def quiet():
            with sp.tracing(False):
                for _ in range(3):
                    await asyncio.sleep(0)
                    hidden()
        async def main():
            await asyncio.gather(step("a"), step("b"), quiet())
        with sp.session(output="p.h5", verbose=False, {settings}):
            with sp.tracing(only_user_code=True):
                asyncio.run(main())
                leaf()
    """)
    assert done.stderr == ""
    profile = Profile("p.h5").check()
    calls = profile.region_calls()
    assert [calls[name] for name in ("a", "b", "__main__.step", "__main__.leaf")] == [1, 1, 8, 9]
    assert "__main__.hidden" not in calls
    assert tree(profile)["leaf"] == 1
    for path in profile.calls():
        assert len({"a", "b", "__main__.quiet"} & set(path)) <= 1, path


def test_recursive_decorators(each_python):
    definitions = textwrap.dedent("""
        import posixpath
        def leaf(): pass
        @sp.profile(recursive=True)
        def deep(depth):
            leaf()
            deep(depth - 1) if depth else plain()
        @sp.profile
        def plain(): leaf()
        @sp.profile("flat", False)
        def flat(): leaf()
        @sp.profile(recursive=True)
        def steps():
            yield leaf()
    """)
    calls = "deep(1); plain(); flat(); [leaf() for _ in steps()]\nfor _ in range(5000): leaf()\n"
    expected = {
        **{"deep": 2, "deep leaf": 2, "deep deep": 2, "deep deep leaf": 2, "deep deep plain": 2},
        **{"deep deep plain leaf": 2, "plain": 2, "flat": 2, "steps": 4, "steps leaf": 2},
    }
    assert tree(each_python.profile(definitions + calls * 2)) == expected
    session = 'with sp.session(output="p.h5", verbose=False, recursive_profile=True):\n'
    each_python.run(definitions + calls + session + textwrap.indent(calls * 2, "    "))
    assert tree(Profile("p.h5").check()) == expected | {"plain leaf": 2}


def test_filters_are_asked_once_and_may_change(each_python):
    profile = each_python.profile("""
        from scope_profiler.recording import trace_names
        asked, name_of = [], trace_names.Namer.name_of
        trace_names.Namer.name_of = lambda *all: asked.append(all[1].co_name) or name_of(*all)
        def one(): pass
        def two(): pass
        for glob in ("*.one", "*.two", "*.one"):
            with sp.tracing(include=glob):
                for _ in range(100):
                    one(); two()
        assert (asked.count("one"), asked.count("two")) == (2, 2), asked
        with sp.tracing(include="*.one"):
            two()
            with sp.tracing(include=["*.two"]):
                one(); two()
            one()
        with raises(TypeError, "include must be a glob"):
            sp.tracing(include=[1])
        with raises(TypeError, "True or False"):
            sp.tracing(one)
    """)
    assert tree(profile) == {"one": 201, "two": 101}


def test_an_instance_traces_into_its_own_run(python):
    profile = python.profile("""
        def leaf(): pass
        manager = sp.ProfileManager()
        with manager.session(output="own.h5", verbose=False), manager.tracing():
            leaf()
    """)
    assert (tree(profile), tree(Profile("own.h5"))) == ({}, {"leaf": 1})


def test_checkpoints_and_forks_inside_traced_calls(python):
    done = python.run("""
        def leaf(): pass
        def outer():
            leaf()
            sp.finalize(verbose=False)
            leaf()
            if not (child := os.fork()):
                leaf()
                os._exit(0)
            os.waitpid(child, 0)
            leaf()
        sp.setup(output="p.h5")
        with sp.tracing(only_user_code=True):
            outer(); leaf()
        sp.finalize(verbose=False)
    """)
    assert done.stderr == ""
    assert tree(Profile("p.h5").check()) == {"outer": 1, "outer leaf": 3, "leaf": 1}


def test_cprofile_around_and_inside(each_python):
    done = each_python.run("""
        import cProfile, pstats
        def leaf(): pass
        def leaves(profile):
            profile.dump_stats("result.pstat")
            return [v[1] for k, v in pstats.Stats("result.pstat").stats.items() if k[2] == "leaf"]
        with sp.session(output="p.h5", verbose=False):
            with cProfile.Profile() as around:
                with sp.tracing(include="*.leaf"):
                    leaf()
                leaf()
            with sp.tracing(include="*.leaf"):
                with cProfile.Profile() as inside:
                    leaf()
        assert (leaves(around), leaves(inside)) == ([2], [1])
        print(sys.version_info >= (3, 12))
    """)
    profile, shares = Profile("p.h5").check(), done.stdout == "True\n"
    assert tree(profile) == {"leaf": 1 + shares}
    assert ("tracing stopped early" in profile.notes()) == (not shares)


REAL_PROGRAM = """
    import gc, cProfile, json, threading
    from scope_profiler.recording import trace_names, tracing

    def program():
        import argparse, ast, difflib, email.message, inspect, io, logging, pydoc, tokenize
        for module in (argparse, logging, email.message):
            source = inspect.getsource(module)
            again = ast.unparse(ast.parse(source))
            list(tokenize.generate_tokens(io.StringIO(again).readline))
            list(difflib.unified_diff(source.splitlines(), again.splitlines()))
            pydoc.HTMLDoc().docmodule(module)
        import asyncio, doctest
        assert len(doctest.DocTestFinder().find(difflib)) > 10

    gc.disable()
    if os.environ["TOOL"] == "ours":
        with sp.session(output="p.h5", verbose=False, aggregation_mode=True), sp.tracing():
            program()
    else:
        with sp.session(output="empty.h5", verbose=False), cProfile.Profile(builtins=False) as tool:
            program()
        rows = [(e.code.co_filename, e.code.co_name, e.callcount) for e in tool.getstats()]
        print(json.dumps(rows))
"""


def test_counts_equal_cprofiles_on_a_large_program(each_python):
    def is_compared(file):
        # Generated code is named after the module that it runs in. Each tool sees its own end.
        return (file[0] != "<" or "frozen" in file) and not file.endswith("cProfile.py")

    Path("empty.h5").touch()  # importlib lists a folder again after it has changed
    environment = {"PYTHONHASHSEED": 0, "PYTHONDONTWRITEBYTECODE": 1, "PYTHONSAFEPATH": 1}
    script = "    sys.path[:] = [path for path in sys.path if path != os.getcwd()]" + REAL_PROGRAM
    theirs, ours = Counter(), Counter()
    for file, name, calls in json.loads(
        each_python.run(script, env=environment | {"TOOL": "cProfile"}).stdout
    ):
        theirs[file, name] += calls
    each_python.run(script, env=environment | {"TOOL": "ours"})
    profile = Profile("p.h5").check()
    files = {row["name"]: row["file"] for row in profile.tables["regions"]}
    for name, calls in profile.region_calls().items():
        if name != ROOT:
            ours[files[name], name.rpartition(".")[2]] += calls
    ours, theirs = ({k: n for k, n in c.items() if is_compared(k[0])} for c in (ours, theirs))
    assert ours == theirs
    assert len(ours) > 700 and sum(ours.values()) > 300_000
    print(len(ours), "functions,", sum(ours.values()), "calls")


LAUNCHED = """
import json, sys, threading
def leaf(): json.dumps(1)
def worker(): leaf()
thread = threading.Thread(target=worker); thread.start(); thread.join()
print(getattr(sys.modules["sitecustomize"], "SITE", None), "startup" in str(sys.path))
sys.exit(leaf() or 3)
"""


def test_the_launcher_traces_and_the_sites_customization_runs(each_python):
    Path("site").mkdir()
    Path("site/sitecustomize.py").write_text("SITE = 'cluster'\n")
    Path("app.py").write_text(LAUNCHED)
    launcher = each_python.package_folder.parents[2] / "bin/scope-launch"

    def launch(*options, site=None):
        command = launcher, "-q", "-o", "p.h5", *options, each_python.program, "app.py"
        done = run(*command, env={"PYTHONPATH": site}, status=3)
        assert (done.stdout, done.stderr) == (f"{'cluster' if site else None} False\n", "")
        return Profile("p.h5").check()

    assert tree(launch("--recursive", site="site")) == {
        "<module>": 1,
        "<module> leaf": 1,
        "worker": 1,
        "worker leaf": 1,
    }
    options = (
        "--trace-all",
        "--trace-include=json.dumps,json.*.encode,*.leaf",
        "--trace-exclude=*Encoder*",
    )
    assert tree(launch(*options)) == {"leaf": 2, "leaf json.dumps": 2}


def test_mpi_calls_nest_in_traced_calls_and_a_kill_loses_none():
    Path("app.py").write_text(
        textwrap.dedent("""
            import os, scope_profiler as sp
            from mpi4py import MPI
            def meet(): MPI.COMM_WORLD.Barrier()
            def step():
                with sp.region("exchange"):
                    meet()
            def die(): os.kill(os.getpid(), 9)
            for _ in range(3): step()
            if MPI.COMM_WORLD.rank == 1: die()
        """)
    )
    run(*mpirun(2), "scope-launch", "-q", "--recursive", "-o", "p.h5", PYTHON, "app.py", status=137)
    run("scope-merge", "p.h5")
    profile, module = Profile("p.h5").check(), (ROOT, "__main__.<module>")
    barrier = *module, "__main__.step", "exchange", "__main__.meet", "MPI_Barrier"
    assert profile.calls(1)[barrier] == 3
    assert profile.calls(0)[barrier[:-3]] >= 2
    assert (*module, "__main__.die") in profile.calls(1, "open_calls")
