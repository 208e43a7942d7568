"""Programs give the same regions and counts here and with the pure-Python scope-profiler."""

import textwrap
from pathlib import Path

import pytest

from support.harness import PYTHON, PYTHON_PACKAGE, mpirun, run
from support.namesake import release_folder, using

PRELUDE = """
import asyncio, os, sys, threading, time
import scope_profiler as sp
from scope_profiler import ProfileManager

def session(**settings):
    return sp.session(file_path="p.h5", verbose=False, **settings)
"""

PROGRAMS = {
    "overview": """
        with ProfileManager.session(file_path="p.h5"):
            @ProfileManager.profile("compute")
            def compute():
                return sum(i * i for i in range(100_000))
            compute()
    """,
    "recursion and exceptions": """
        @sp.profile
        def fib(n):
            return n if n < 2 else fib(n - 1) + fib(n - 2)

        @sp.profile(record_outcome=True, metadata=lambda n: {"n": n})
        def risky(n):
            with sp.region("check / é"):
                return 1 / n

        with session():
            fib(9)
            for n in 2, 0, 1:
                try:
                    risky(n)
                except ZeroDivisionError:
                    fib(1)
    """,
    "methods": """
        class Grid:
            @sp.profile
            def refine(self):
                return self.size(), Grid.make()
            @staticmethod
            @sp.profile("Grid.size")
            def size():
                return 3
            @classmethod
            @sp.profile()
            def make(cls):
                return cls()

        Grid().refine()
        with session():
            [Grid().refine() for _ in range(4)]
    """,
    "checkpoints": """
        sp.setup(file_path="p.h5")
        for names in "aab", "bcc":
            for name in names:
                with sp.region(name):
                    pass
            sp.finalize(verbose=False)
    """,
    "at exit": """
        sp.setup(sp.ProfilingOptions(file_path="p.h5", label="x"), auto_finalize=True)
        halo = ProfileManager.region_factory("halo")
        for side in "lr":
            with halo(side=side), ProfileManager.define_region("pack"):
                pass
    """,
    "tags": """
        sp.register_opt_in_tag("debug", "fft")
        sp.setup(file_path="p.h5", region_tags=["solver", "io"], enable_tags=["fft"])
        tags_of = dict(a=["solver"], b=["x"], c=None, d=["io", "debug"], e=["io", "fft"])
        for name, tags in tags_of.items():
            with sp.region(name, tags=tags), sp.region("inner", tags=["io"]):
                pass
        sp.finalize(verbose=False)
    """,
    "pauses and samples": """
        with session():
            with ProfileManager.sample_every(10, start=3) as step:
                for index in range(100):
                    with step(index), sp.region("step"):
                        pass
            for action in ProfileManager.pause, ProfileManager.resume:
                action()
                with sp.region(action.__name__):
                    pass
    """,
    "instrument": """
        import colorsys
        with session():
            ProfileManager.instrument(colorsys, include=["rgb_*", "hls_*", "_v"], exclude=["*yiq"])
            for red in 0.1, 0.5:
                colorsys.hls_to_rgb(*colorsys.rgb_to_hls(red, 0.2, 0.3))
                colorsys.rgb_to_yiq(red, 0, 0)
    """,
    "two managers": """
        own = ProfileManager()
        own.setup(file_path="own.h5")
        def main(count):
            for _ in range(count):
                with sp.region("shared"), own.region("own"):
                    pass
        sp.run(main, 3, output="p.h5")
        own.finalize(verbose=False)
    """,
    "aggregation": """
        @sp.session(file_path="p.h5", verbose=False, aggregation_mode=True)
        def main():
            for index in range(3000):
                with sp.region(f"bucket {index % 7}"):
                    pass
        main()
    """,
    "threads": """
        from concurrent.futures import ThreadPoolExecutor
        def worker(index):
            with sp.region("worker"), sp.region("odd" if index % 2 else "even"):
                time.sleep(0.001)
        with session(track_threads=True), ThreadPoolExecutor(3) as pool:
            list(pool.map(worker, range(11)))
    """,
    "tasks": """
        async def job(index):
            with sp.region("job"):
                for _ in range(index):
                    with sp.region("wait"):
                        await asyncio.sleep(0.001)
        async def main():
            await asyncio.gather(*map(job, range(5)))
        with session(track_async=True):
            asyncio.run(main())
    """,
    "lines": """
        @sp.profile
        def total(n):
            with sp.region("loop"):
                return sum(range(n))
        with session(use_line_profiler=True):
            total(5), total(6)
    """,
    "a traced function": """
        def leaf():
            return 1
        def middle():
            return leaf() + leaf()
        @sp.profile("top", recursive=True)
        def top():
            return middle() + leaf()
        with session():
            top(), top(), middle()
    """,
    "ranks": """
        from mpi4py import MPI
        with session():
            for _ in range(MPI.COMM_WORLD.rank + 1):
                with sp.region("all"), sp.region(f"rank {MPI.COMM_WORLD.rank}"):
                    pass
    """,
}

APP = """
    import helper

    class Solver:
        def step(self, n):
            with sp.region("linear_solve", tags=["solver"]):
                return helper.norm(n)

    def write_output():
        with sp.region("write_output", tags=["io"]):
            try:
                helper.fail()
            except ValueError:
                pass

    def main():
        for n in range(int(sys.argv[1])):
            Solver().step(n)
        write_output()

    if __name__ == "__main__":
        main()
"""
HELPER = "def norm(n):\n    return n and norm(n - 1)\n\ndef fail():\n    raise ValueError\n"


def recorded(package, *arguments, under=(), sp):
    """Calls by file, region and rank."""
    run(*under, PYTHON, *arguments, env=using(package))
    found = {}
    for file in Path().glob("*.h5"):
        if ".session." not in file.name:  # an earlier checkpoint, which only we keep
            found[file.name] = {r.name: r.num_calls_per_rank() for r in sp.read_h5(file)}
        file.unlink()
    return found


def assert_the_same(*arguments, **options):
    theirs = recorded(release_folder(), *arguments, **options)
    assert theirs["p.h5"] and recorded(PYTHON_PACKAGE, *arguments, **options) == theirs


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program(sp, name):
    Path("app.py").write_text(PRELUDE + textwrap.dedent(PROGRAMS[name]))
    assert_the_same("app.py", under=mpirun(2) if name == "ranks" else (), sp=sp)


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--tag io",
        "--recursive",
        "--recursive --entrypoint main",
        "--recursive --include helper.* --include *Solver* --exclude *fail",
    ],
)
def test_the_run_command(sp, options):
    Path("app.py").write_text("import sys\nimport scope_profiler as sp\n" + textwrap.dedent(APP))
    Path("helper.py").write_text(HELPER)
    command = ["-m", "scope_profiler", "run", "-q", "-o", "p.h5", *options.split()]
    assert_the_same(*command, "app.py", "4", sp=sp)
