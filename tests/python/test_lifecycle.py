import os
from pathlib import Path

import h5py
import pytest

from support.harness import run
from support.profile import ROOT, Profile

STEP = """
        def step(name, manager=sp):
            with manager.region(name):
                pass
"""


def files():
    return sorted(set(os.listdir()) - {"app.py"})


def test_nothing_happens_without_setup(each_python):
    done = each_python.run(f"""{STEP}
        step("a")
        assert not sp.is_active() and sp.finalize() is None
        assert len(sp.finalize(return_results=True)) == 0
    """)
    assert (done.stderr, files()) == ("", [])


def test_a_session_writes_the_default_file_and_a_summary(each_python):
    done = each_python.run(f"""{STEP}
        with sp.ProfileManager.session() as session:
            assert sp.is_active()
            step("solve")
        assert session.results is None and not sp.is_active()
        step("late")
        sp.finalize()
        assert not {{"numpy", "h5py", "mpi4py"}} & set(sys.modules)
    """)
    assert files() == ["profiling_data.h5"]
    assert Profile("profiling_data.h5").check().calls() == {(ROOT,): 1, (ROOT, "solve"): 1}
    assert done.stdout == "" and "solve" in done.stderr


def test_a_session_decorates_each_call(python):
    python.run(f"""{STEP}
        import asyncio, inspect
        session = sp.session(output=None, verbose=False, return_results=True)
        @session
        def plain(name):
            "Doc."
            step(name)
            return name
        @session
        def generator(name):
            yield step(name)
        @session
        async def coroutine(name):
            await asyncio.sleep(0)
            step(name)
        assert plain.__doc__ == "Doc." and inspect.iscoroutinefunction(coroutine)
        assert plain("z") == "z"
        for call in plain, lambda n: list(generator(n)), lambda n: asyncio.run(coroutine(n)):
            call("a")
            assert session.results.region_names == ["{ROOT}", "a"]
            assert session.results["a"].num_calls == 1
    """)


@pytest.mark.parametrize(("leave", "status"), [("KeyError('mine')", 1), ("SystemExit(5)", 5)])
def test_a_session_is_written_when_an_exception_leaves_it(python, leave, status):
    script = f"""
        with sp.session(output="p.h5", verbose=False), sp.region("a"):
            raise {leave}
    """
    done = python.run(script, status=status)
    assert done.stderr.endswith("KeyError: 'mine'\n") if status == 1 else done.stderr == ""
    assert Profile("p.h5").calls() == {(ROOT,): 1, (ROOT, "a"): 1}


def test_a_failed_write_does_not_reach_the_application(python):
    done = python.run("""
        with raises(KeyError, "mine"), sp.session(output="p.h5", return_results=True) as session:
            os.makedirs("p.h5/in the way")
            raise KeyError("mine")
        assert len(session.results) == 0 and "not be written" in str(session.results.notes)
    """)
    assert "p.h5" in done.stderr


def test_finalize_is_a_checkpoint(python):
    python.run(f"""{STEP}
        run = sp.setup(file_path="p.h5")
        assert (run.file_path, run.is_active, run.results) == ("p.h5", True, None)
        step("a")
        first = sp.finalize(False, True)
        assert sp.is_active() and run.is_active
        step("b"), step("b")
        os.mkdir("elsewhere"), os.chdir("elsewhere")
        second = run.finalize(verbose=False)
        assert run.results is second
        assert (first.region_names, len(first["a"].durations)) == (["a"], 1)
        assert (second.region_names, len(second["b"].durations)) == (["b"], 2)
    """)
    _, _, earlier = files()
    assert Profile(earlier).calls() == {("a",): 1}
    assert Profile("p.h5").calls() == {("b",): 2}


@pytest.mark.parametrize("setting", ["output=None", "deactivate_file_output=True"])
def test_a_run_in_memory_accumulates_and_leaves_nothing(python, setting, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("scratch")
    script = f"""{STEP}
        sp.setup({setting}, label="mine")
        step("a")
        first = sp.finalize(verbose=False, return_results=True)
        step("b")
        sp.finalize(verbose=False)
        with sp.region("b"):
            step("a")
        last = sp.finalize(verbose=False, return_results=True)
        assert {{r.name: r.num_calls for r in first}} == {{"a": 1}}
        assert {{r.name: r.num_calls for r in last}} == {{"a": 2, "b": 2}}
        a, b = last["a"][0], last["b"][0]
        assert a.end_times[0] < b.start_times[0] < b.start_times[1] < a.start_times[1]
        assert a.end_times[1] <= last.total_time
        assert abs(b.exclusive_durations.sum() - b.exclusive_duration) < 1e-7
        assert (last.label, last.file_path, last.num_ranks) == ("mine", None, 1)
    """
    python.run(script, env={"TMPDIR": scratch})
    assert files() == [] and list(scratch.glob("*/*")) == []


def test_setup_replaces_only_when_told_or_finalized(python):
    python.run(f"""{STEP}
        dropped = sp.setup(output="dropped.h5", auto_finalize=True)
        with raises(RuntimeError, "replace=True"):
            sp.setup()
        with raises(RuntimeError, "replace=True"), sp.session():
            pass
        sp.setup(output="first.h5", replace=True)
        assert not dropped.is_active
        with raises(RuntimeError, "replaced"):
            dropped.finalize()
        step("a")
        sp.finalize(verbose=False)
        with sp.session(output="second.h5", verbose=False):
            step("b")
    """)
    assert files() == ["first.h5", "second.h5"]
    assert Profile("first.h5").region_calls() == {"a": 1}
    assert Profile("second.h5").region_calls() == {ROOT: 1, "b": 1}


@pytest.mark.parametrize(
    ("ending", "status"), [("", 0), ("1 / 0", 1), ("sp.finalize(); step('late')", 0)]
)
def test_auto_finalize_writes_once(python, ending, status):
    script = f"""{STEP}
        sp.setup(output="p.h5", auto_finalize=True)
        step("a")
        {ending}
    """
    python.run(script, status=status)
    assert files() == ["p.h5"] and Profile("p.h5").calls() == {("a",): 1}


def test_a_run_that_is_never_finalized_leaves_its_journal(python):
    python.run(f"""{STEP}
        manager = sp.ProfileManager()
        manager.setup(output="p.h5")
        step("a", manager)
    """)
    run("scope-merge", "p.h5")
    assert Profile("p.h5").calls() == {("a",): 1}


def test_managers_are_independent(each_python):
    each_python.run(f"""{STEP}
        one, two = sp.ProfileManager(), sp.ProfileManager()
        @two.profile
        def early(): pass
        with sp.session(output="default.h5", verbose=False):
            assert not one.is_active()
            one.setup(output="one.h5")
            with two.session(output="two.h5", verbose=False), one.profile_region("shared"):
                step("shared"), step("shared", two), step("shared", two), early()
            one.finalize(verbose=False)
            assert one.is_active() and not two.is_active()
    """)
    assert Profile("default.h5").calls() == {(ROOT,): 1, (ROOT, "shared"): 1}
    assert Profile("one.h5").calls() == {("shared",): 1}
    assert Profile("two.h5").calls() == {(ROOT,): 1, (ROOT, "shared"): 2, (ROOT, "early"): 1}


def test_threads_record_and_finalize_at_once(python):
    python.run(f"""{STEP}
        from concurrent.futures import ThreadPoolExecutor
        sp.setup(output=None)
        def work(_):
            for _ in range(20_000):
                step("a")
            sp.finalize(verbose=False)
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(work, range(6)))
        calls = sp.finalize(verbose=False, return_results=True)["a"].num_calls
        # A call that another thread has open at a checkpoint counts on each side of it.
        assert 120_000 <= calls <= 120_000 + 6 * 2, calls
    """)


def test_settings_reach_the_run(python):
    python.run(f"""{STEP}
        from pathlib import Path
        def record(output, **settings):
            with sp.session(output=output, verbose=False, **settings):
                with sp.region("io", tags=["disk"]):
                    for _ in range(5000):
                        step("plain")
        record(Path("100%s é.hdf5"), label="läuft", hdf5_compression="gzip", journal_dir="j")
        record("aggregated.h5", aggregation_mode=True, label=None, wait=5.0)
        record("tagged.h5", region_tags=["disk", "net"])
        record("untagged.h5", region_tags=[])
        record("short.h5", max_size=2000, compress=False)
        record("counted.h5", group=["OS"], counters="os", use_likwid=False)
        record("off.h5", deactivate_profiling=True)
    """)
    assert Profile("100%s é.hdf5").metadata["label"] == "läuft"
    with h5py.File("100%s é.hdf5") as h5:
        assert h5["events"].compression == "gzip"
    aggregated = Profile("aggregated.h5")
    assert (len(aggregated.events), aggregated.region_calls()["plain"]) == (0, 5000)
    assert Profile("tagged.h5").region_calls().keys() - {ROOT} == {"io"}
    assert Profile("untagged.h5").region_calls().keys() <= {ROOT}
    assert Profile("short.h5").ranks[0]["dropped_events"] >= 4900
    assert Profile("counted.h5").values("counter", 0, (ROOT, "io"))
    assert not Path("off.h5").exists()


def test_bad_settings_are_refused_before_anything_starts(python):
    python.run("""
        for settings, kind, text in [
            (dict(lable="x"), TypeError, "'lable'; the nearest is 'label'"),
            (dict(filepath="x.h5"), TypeError, "the nearest is 'file_path'"),
            (dict(replce=True), TypeError, "the nearest is 'replace'"),
            (dict(output="a.h5", file_path="b.h5"), TypeError, "cannot be combined"),
            (dict(output=None, deactivate_file_output=True), TypeError, "cannot be combined"),
            (dict(aggregation_mode="no"), TypeError, "True or False"),
            (dict(file_path=3), TypeError, "must be a path"),
            (dict(group=3), TypeError, "must be a str"),
            (dict(output="p.py"), ValueError, "not .py"),
            (dict(output=""), ValueError, "not a valid path"),
            (dict(label="a\\0b"), ValueError, "NUL"),
            (dict(label="x" * 5000), ValueError, "longer than"),
            (dict(hdf5_compression="zip"), ValueError, "gzip"),
            (dict(hdf5_compression="gzip", compress=False), ValueError, "contradicts"),
            (dict(use_likwid=True, counters="papi"), ValueError, "contradicts"),
            (dict(pin="core"), ValueError, "cores"),
            (dict(max_size="big"), ValueError, "'big'"),
            (dict(wait=-1), ValueError, "seconds"),
            (dict(likwid_access="root"), ValueError, "daemon"),
            (dict(group="NO_SUCH_GROUP"), ValueError, "NO_SUCH_GROUP"),
            (dict(output="app.py/p.h5"), OSError, "app.py"),
        ]:
            with raises(kind, text):
                sp.setup(**settings)
            with raises(kind, text), sp.session(**settings):
                pass
            assert not sp.is_active()
    """)
    assert files() == []


def test_dropped_managers_give_their_runs_back(python):
    python.run("""
        import gc
        gc.disable()
        for _ in range(40):
            manager = sp.ProfileManager()
            manager.setup(output=None)
            manager.finalize(verbose=False)
    """)


def test_peak_memory_is_not_added_over_checkpoints(python):
    python.run(f"""
        with sp.session(output=None, verbose=False, return_results=True) as session:
            sp.finalize(verbose=False)
        peak = session.results["{ROOT}"].counters["PEAK_RSS"]
        assert peak == session.results.rank_info[0]["peak_rss_bytes"]
    """)
