"""Choosing what is recorded, and what calls carry besides their times."""

import json
import signal
from pathlib import Path

from support.harness import mpirun, run
from support.profile import Profile
from support.pythons import with_profilers

ROOT = "scope_profiler.session"


def test_opt_in_tags(each_python):
    each_python.run("""
        def work():
            for tags in ["a"], ["a", "b"], ["b"], ["c"], []:
                with sp.region("+".join(tags) or "plain", tags=tags):
                    pass

        def recorded(**settings):
            sp.setup(output=None, replace=True, **settings)
            work()
            return set(sp.recorded_regions()) - {"plain", "c"}

        assert recorded() == {"a", "a+b", "b"}
        with sp.region("a"):
            sp.register_opt_in_tag("a", "b")
        work()
        assert [sp.region(name).num_calls for name in ("a", "b", "c")] == [2, 1, 2]
        assert sp.opt_in_tags() == ("a", "b")
        assert recorded() == set()
        assert recorded(enable_tags=["a"]) == recorded(region_tags=["a"]) == {"a", "a+b"}
        assert recorded(enable_tags="*") == {"a", "a+b", "b"}
        os.environ["SCOPE_PROFILER_ENABLE_TAGS"] = "x, b"
        assert recorded() == {"a+b", "b"}
        assert recorded(enable_tags=["a"]) == {"a", "a+b", "b"}
        with raises(ValueError, "comma"):
            sp.register_opt_in_tag("x,y")
    """)


LIBRARY = """
    lib = sp.library("fft")

    @lib.profile
    def forward():
        with lib.region("plan", tags=["slow"]), sp.region("public"):
            pass

    backward = lib.profile("back", record_outcome=True)(lambda: None)
    forward()
    backward()
"""


def test_a_library_and_its_tests(each_python):
    each_python.run(f"""{LIBRARY}
    from scope_profiler import testing

    assert testing.recorded_region_names(forward) == ("public",)
    with testing.fresh_profiler(enable_tags=["fft"]):
        forward()
        backward()
        names = set(testing.recorded_region_names())
        assert names == {{"fft.forward", "fft.plan", "fft.back", "public"}}
    assert not sp.is_configured() and lib.region("plan").tags == ("fft", "slow")
    testing.assert_opt_in_tag("fft", forward)
    with raises(AssertionError, "not an opt-in tag"):
        testing.assert_opt_in_tag("slow")
    with raises(AssertionError, "no region"):
        testing.assert_opt_in_tag("fft", lambda: None)
    assert os.listdir() == ["app.py"]
    """)


def test_the_command_lists_opt_in_tags(tmp_path):
    for name in "announced", "quiet":
        Path(f"{name}.py").write_text(f"import scope_profiler as sp\nsp.library('{name}')\nprint()")
    Path("lib-1.dist-info").mkdir()
    Path("lib-1.dist-info/METADATA").write_text("Name: lib\nVersion: 1\n")
    entries = "[scope_profiler.opt_in_tags]\na = announced\nb = absent\n"
    Path("lib-1.dist-info/entry_points.txt").write_text(entries)

    def tags(*words, **options):
        return run("scope-profiler", "tags", *words, env={"PYTHONPATH": tmp_path}, **options)

    done = tags("--import", "quiet")
    assert done.stdout == "announced\nquiet\n" and "cannot import absent" in done.stderr
    assert json.loads(tags("--no-entry-points", "--json").stdout) == {"tags": []}
    assert "cannot import absent" in tags("--import", "absent", status=1).stderr


def test_the_launcher_follows_opt_in_tags_and_pauses(python):
    script = f"""{LIBRARY}
    with sp.ProfileManager.sample_every(4) as step:
        for i in range(8):
            with step(i), sp.region("step"):
                pass
    """
    python.run(script, under=["scope-launch", "-q", "-o", "off.h5"])
    assert Profile("off.h5").check().region_calls() == {ROOT: 1, "public": 1, "step": 2}
    python.run(script, under=["scope-launch", "-q", "-o", "on.h5", "--enable-tags", "fft"])
    assert {"fft.forward", "fft.plan", "fft.back"} < Profile("on.h5").region_calls().keys()


def test_pausing(each_python):
    profile = each_python.profile("""
        import threading
        manager = sp.ProfileManager
        with sp.region("outer"):
            manager.pause()
        manager.resume()

        entered, leave = threading.Event(), threading.Event()
        @sp.profile
        def other_thread():
            entered.set()
            leave.wait()
        thread = threading.Thread(target=other_thread)
        thread.start()
        entered.wait()
        manager.pause()
        manager.pause()
        leave.set()
        thread.join()
        with sp.region("r"):
            manager.resume()
            with sp.region("r"):
                pass
        with sp.region("r"):
            pass

        with sp.region("loop"), manager.sample_every(3, start=4) as step:
            for i in range(9):
                with step(i) as is_recorded, sp.region("step"):
                    assert is_recorded == (i in (4, 7))
                with sp.region("between"):
                    pass
        with raises(ValueError, "positive"):
            manager.sample_every(0)
    """)
    calls = {"outer": 1, "other_thread": 1, "r": 2, "loop": 1, "step": 2}
    assert profile.region_calls() == {ROOT: 1} | calls
    assert profile.ranks[0]["unmatched_ends"] == 0
    assert "paused" in str(profile.notes())


def test_a_pause_lasts_over_a_checkpoint_and_is_one_managers(python):
    python.run("""
        own = sp.ProfileManager()
        own.setup(output=None)
        sp.setup(output=None)
        own.pause()
        own.finalize(verbose=False)
        with own.region("a"), sp.region("a"):
            pass
        assert (own.recorded_regions(), sp.recorded_regions()) == ((), ("a",))
        own.setup(output=None)
        with own.region("a"):
            pass
        assert own.recorded_regions() == ("a",)
    """)


def test_mpi_calls_can_be_asked_for_late_and_paused(python, sp):
    python.run(
        """
        from mpi4py import MPI
        world = MPI.COMM_WORLD
        with sp.session(output="p.h5", verbose=False):
            world.Barrier()
            with sp.profile_mpi4py():
                world.Bcast(bytearray(8))
            world.Barrier()
            comm = sp.profile_mpi_comm(world)
            assert comm.communicator is world and comm.size == 2
            with sp.ProfileManager.sample_every(2) as step:
                for i in range(4):
                    with step(i):
                        comm.Sendrecv(bytearray(16), 1 - comm.rank, recvbuf=bytearray(16))
        """,
        under=mpirun(2),
    )
    assert Profile("p.h5").check().region_calls() == {ROOT: 2, "MPI_Bcast": 2, "MPI_Sendrecv": 4}
    assert sp.read_h5("p.h5").message_matrix() == {(0, 1): (2, 32), (1, 0): (2, 32)}


def test_the_names_of_mpi_calls(sp):
    name = sp.format_mpi_region("wait", bytes=8, peer=1, communicator=0, request="isend")
    assert name == "mpi:wait kind=wait bytes=8 peer=1 root=-1 tag=-1 comm=0 request=isend"
    assert sp.parse_mpi_region(name) == sp.MPIRegionMetadata(
        "wait", "wait", 8, 1, -1, -1, 0, "isend"
    )
    assert sp.parse_mpi_region("MPI_Irecv") == sp.MPIRegionMetadata("irecv", "point-to-point")
    assert sp.parse_mpi_region("solve") is None
    assert [sp.message_nbytes(value) for value in (b"abc", None, [1, 2])] == [3, -1, 20]
    assert sp.message_nbytes([1, 2], pickle_objects=False) == -1


def test_instrument(each_python):
    Path("solver.py").write_text(
        "def _inner(): pass\ndef step(): _inner()\ndef other(): pass\n"
        "class Grid:\n  @classmethod\n  def make(cls): return cls()\n  def size(self): return 3\n"
    )
    profile = each_python.profile("""
        import pickle, solver
        for _ in range(2):
            wrapped = sp.instrument(solver, exclude="oth*", tags=["numerics"])
        assert wrapped == {"_inner": solver._inner, "step": solver.step}
        assert pickle.loads(pickle.dumps(solver.step)) is solver.step
        sp.instrument(solver.Grid, prefix="grid")
        solver.step(), solver.other(), solver.Grid.make().size()
        with raises(TypeError, "module"):
            sp.instrument("solver")
    """)
    names = "solver.step", "solver._inner", "grid.make", "grid.size"
    assert profile.region_calls() == dict.fromkeys((ROOT, *names), 1)


def test_live_regions(python):
    python.run("""
        manager = sp.ProfileManager
        sp.region("early")
        handle = sp.define_region("defined")
        sp.profile("decorated")(print)
        assert not sp.is_configured()
        for output in "p.h5", None:
            sp.setup(output=output)
            assert sp.registered_regions()[:2] == ("defined", "decorated")
            assert manager.get_region("early") is None and sp.recorded_regions() == ()
            for pause in 0.02, 0:
                with handle:
                    time.sleep(pause)
            for _ in range(20_000):
                with sp.region("many", tags=[str(output)]):
                    pass
            assert len(sp.region("many").get_durations_numpy()) == 20_000
            assert 2e7 <= handle.get_durations_numpy()[0] < 2e10
            assert handle.get_end_times_numpy()[0] <= handle.get_start_times_numpy()[1]
            sp.finalize(verbose=False)
            with handle:
                pass
            assert manager.get_region("defined").num_calls == 3
            assert len(handle.get_durations_numpy()) == (1 if output else 3)
            assert manager.read_results()["many"].tags == (str(output),)
        sp.reset()
        assert (sp.registered_regions(), sp.is_configured(), sp.is_active()) == ((), False, False)
    """)


def metadata_of(sp, file):
    return {region.name: list(region[0].event_metadata) for region in sp.read_h5(file)}


def test_metadata_and_outcomes(each_python, sp):
    each_python.profile("""
        import asyncio

        @sp.profile(metadata=lambda n: {"n": n}, record_outcome=True)
        def solve(n):
            with sp.region("inner"):
                return 1 / n

        @sp.profile(metadata={"kind": "stream"}, record_outcome=True)
        def items():
            yield 1
            raise KeyError

        async def task(number):
            with sp.metadata(task=number):
                await asyncio.sleep(0)
                with sp.region(f"task {number}"):
                    pass

        async def tasks():
            await asyncio.gather(task(0), task(1))

        with sp.metadata(step=1, odd=[None, b"x", "\\0é"]):
            with sp.metadata(step=2, odd=0), sp.region("r"):
                solve(1)
            with sp.region("r"):
                pass
        with raises(ZeroDivisionError):
            solve(0)
        with sp.region_factory("made")(size=3):
            pass
        with raises(KeyError):
            for _ in items():
                with sp.region("r"):
                    pass
        asyncio.run(tasks())
    """)
    outer, stream = {"step": 2, "odd": 0}, {"kind": "stream"}
    assert metadata_of(sp, "p.h5") == {
        ROOT: [{}],
        "r": [outer, {"step": 1, "odd": [None, "b'x'", "\0é"]}, {}],
        "solve": [
            outer | {"n": 1, "status": "ok"},
            {"n": 0, "status": "error", "exception": "ZeroDivisionError"},
        ],
        "inner": [outer | {"n": 1}, {"n": 0}],
        "made": [{"size": 3}],
        "items": [stream, stream | {"status": "error", "exception": "KeyError"}],
        "task 0": [{"task": 0}],
        "task 1": [{"task": 1}],
    }


def test_metadata_never_harms_the_program(python, sp):
    done = python.run("""
        failing = sp.profile("failing", metadata=lambda: print("asked") or 1 / 0)(lambda: 5)
        assert failing() == 5
        with sp.session(output="p.h5", verbose=False):
            assert failing() == 5
            loop = []
            loop.append(loop)
            with sp.metadata(a=1), sp.metadata(loop=loop), sp.metadata(long="x" * 20_000):
                with sp.region("r"):
                    pass
        with sp.session(output=None, verbose=False, aggregation_mode=True):
            assert sp.profile(metadata={"a": 1}, record_outcome=True)(lambda: 5)() == 5
            with sp.metadata(a=1) as values:
                assert values == {"a": 1}
    """)
    assert done.stdout == "asked\n" and done.stderr.count("is left out") == 3
    assert metadata_of(sp, "p.h5") == {ROOT: [{}], "failing": [{}], "r": [{"a": 1}]}


def test_metadata_is_bounded(python):
    done = python.run("""
        with sp.session(output="p.h5", verbose=False):
            for step in range(5000):
                with sp.metadata(step=step, text="x" * 16_000), sp.region("r"):
                    pass
    """)
    profile = Profile("p.h5")
    assert "later calls have none" in done.stderr and profile.region_calls()["r"] == 5000
    assert 4000 < len(profile.tables["annotation_texts"]) < 4200
    assert profile.tables["annotations"][-1]["text"] == -1


SOURCE = """\
@sp.profile
@staticmethod
def decorated():
    with sp.region(
        "block"
    ), sp.metadata(a=1), sp.region("annotated"):
        pass
"""


def test_source_text_and_metadata_survive_a_kill(each_python, sp):
    start = 'sp.setup(output="p.h5", capture_region_source=True)'
    script = f"{SOURCE}{start}\ndecorated()\nos.kill(os.getpid(), 9)\n"
    each_python.run(script, status=-signal.SIGKILL)
    run("scope-merge", "p.h5", status=None)
    results = sp.read_h5("p.h5")
    assert results["decorated"].source_text == SOURCE
    assert results["block"].source_text == SOURCE[SOURCE.index("    with") :]
    assert results["annotated"][0].event_metadata == ({"a": 1},)


def test_source_text_is_in_each_checkpoint_and_only_on_request(python, sp):
    python.run(f"""{SOURCE}
for capture in True, False:
    with sp.session(output=f"{{capture}}.h5", capture_region_source=capture, verbose=False):
        decorated()
        sp.finalize(verbose=False)
        with sp.metadata(part=2):
            decorated()
""")
    assert sp.read_h5("True.h5")["decorated"].source_text == SOURCE
    assert sp.read_h5("False.h5")["decorated"].source_text is None
    texts = Profile("True.h5").tables["annotation_texts"]
    assert [json.loads(row["text"]) for row in texts] == [{"part": 2}, {"part": 2, "a": 1}]


def test_members_of_live_regions_and_runs(python):
    python.run(
        """
        def work():
            return 1
        manager, root = sp.ProfileManager, "scope_profiler.session"
        with sp.session(output="p.h5", verbose=False, use_line_profiler=True):
            region = sp.define_region("a")
            region.add_function(work)
            with region:
                work()
            assert sp.region("b").wrap(work)() == 1 and sp.region("b").num_calls == 1
            assert len(region.start_times) == 1 and region.start_times < region.end_times
            assert region.has_source and "define_region" in region.source_text
            assert sp.recorded_regions() == (root, "a", "b")
            assert manager.get_region(root).num_calls == 1
            assert not manager.get_region(root).has_source
            config = manager.get_config()
            manager.pause()
            assert config.paused and config.comm is None
            manager.resume()
            assert not config.paused
        assert root in sp.recorded_regions()
        results = sp.load("p.h5")
        assert results[root].num_calls == 1
        assert {entry["function"] for entry in results.line_profile[0]} == {"work"}
        assert isinstance(sp.setup(output=None), sp.ProfilingRun) and not sp.recorded_regions()
        assert isinstance(region, sp.RegionHandle)
        assert isinstance(sp.region_factory("f"), sp.RegionFactory)

        paths = sp.export_json([results] * 2, "e.json.gz", include="^a$", verbose=False)
        assert [path.name for path in paths] == ["e_p.json.gz", "e_p_2.json.gz"]
        assert sp.load(paths[1]).region_names == ["a"]
        assert [sp.sniff_profile_format(it) for it in (paths[0], "p.h5")] == ["json", "hdf5"]
        from mpi4py import MPI
        assert config.comm is MPI.COMM_WORLD
    """,
        env=with_profilers(python),
    )
