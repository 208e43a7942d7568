import os
import pickle
import random
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from pytest import approx

from support.constructed import dtype_of
from support.harness import mpirun
from support.profile import ROOT, Profile

# Ranks 0 and 1 have the same tree; rank 2 has no regions.
JOB = """
    from mpi4py import MPI
    rank = MPI.COMM_WORLD.rank
    @sp.profile(tags=["math", "deep"])
    def descend(depth):
        with sp.region("leaf"):
            time.sleep(0.001 * (1 + rank))
        if depth:
            descend(depth - 1)
    with sp.session(output="p.h5", label="three ranks", group="OS", verbose=False):
        if rank < 2:
            with sp.region("solve"):
                for _ in range(2 + rank):
                    descend(2)
            with sp.region("after"), sp.region("leaf"):
                pass
"""


@pytest.fixture(scope="module")
def job_file(python, tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        python.run(JOB, under=mpirun(3))
    return folder / "p.h5"


@pytest.fixture
def results(sp, job_file):
    return sp.read_h5(job_file)


@pytest.fixture
def editable(job_file):
    return shutil.copy(job_file, "copy.h5")


def set_column(file, table, column, value):
    with h5py.File(file, "r+") as h5:
        rows = h5[table][()]
        rows[column] = value
        h5[table][...] = rows


def test_the_container_and_the_run(sp, results, job_file):
    assert results.region_names == [ROOT, "solve", "descend", "leaf", "after"]
    assert [region.name for region in results] == results.region_names and len(results) == 5
    assert "leaf" in results and "lea" not in results
    assert isinstance(results["leaf"], sp.MPIRegion) and isinstance(results["leaf"][1], sp.Region)
    assert [r.name for r in results.get_regions(["s", "lea", "fter"], "scope")] == ["solve", "leaf"]
    with pytest.raises(KeyError, match="the nearest is 'solve'"):
        results["slove"]
    with pytest.raises(KeyError, match="rank 2 never entered"):
        results["solve"][2]
    assert (results.num_ranks, results.num_nodes, results.file_path) == (3, 1, job_file)
    assert results.label == results.display_label == "three ranks"
    results.label = None
    assert results.display_label == "p" and "app.py" in results.metadata["command"]
    assert results.total_time >= results[ROOT].max_duration
    assert [info["status"] for info in results.rank_info] == ["finished"] * 3
    assert results["descend"].tags == ("math", "deep") and results["leaf"].tags == ()
    assert results["descend"].source_file.endswith("app.py")


def test_statistics_equal_those_of_the_raw_tables(results, job_file):
    raw = Profile(job_file)
    leaf = results["leaf"]
    totals = {rank: raw.region_calls(rank, "total_ns")["leaf"] / 1e9 for rank in (0, 1)}
    assert leaf.ranks == list(leaf) == [0, 1] and len(leaf) == 2
    assert leaf.num_calls_per_rank() == {0: 7, 1: 10} and leaf.num_calls == 17
    assert leaf.total_durations() == approx(totals)
    assert leaf.average_durations() == approx({0: totals[0] / 7, 1: totals[1] / 10})
    assert leaf.total_duration == approx(sum(totals.values())) and leaf.total_duration > 0.0239
    assert leaf.rank_imbalance == approx(max(totals.values()) / np.mean([*totals.values()]))
    assert leaf.rank_imbalance_pct == approx(100 * (leaf.rank_imbalance - 1))

    paths = [index for index, path in enumerate(raw.paths) if path[-1] == "leaf"]
    events = raw.events[np.isin(raw.events["path"], paths)]
    durations = events["duration_ns"] / 1e9
    assert list(leaf.durations) == list(durations)
    assert list(leaf[1].start_times_ns) == list(events["start_ns"][7:])
    assert leaf[0].end_times - leaf[0].start_times == approx(durations[:7], abs=1e-12)
    assert (leaf.min_duration, leaf.max_duration) == approx(
        (min(durations), max(durations)), abs=2e-9
    )
    assert leaf.p95_duration == approx(np.percentile(durations, 95))
    assert leaf.std_duration == approx(durations.std())
    assert (leaf[0].first_duration, leaf[0].last_duration) == (durations[0], durations[6])
    with pytest.raises(ValueError, match="0 to 100"):
        leaf.percentile_duration(101)


def test_a_recursion_counts_its_time_once(results, job_file):
    descend = results["descend"]
    outermost = Profile(job_file).calls(column="total_ns")[ROOT, "solve", "descend"] / 1e9
    assert descend.num_calls == 15 and descend.total_duration == approx(outermost)
    assert descend.durations.sum() > descend.total_duration
    assert descend.average_duration == approx(descend.durations.mean(), abs=1e-8)
    for region in results:
        assert region.exclusive_durations.sum() == approx(region.exclusive_duration, abs=1e-7)
    own = descend[0].exclusive_durations[0]
    assert own == approx(
        descend[0].durations[0] - descend[0].durations[1] - results["leaf"][0].durations[0]
    )
    assert sum(r.exclusive_duration for r in results) == approx(results[ROOT].total_duration)


def test_counters_and_metrics(results, job_file):
    raw = Profile(job_file)
    solve = results["solve"]
    for kind, ours in ("counter", solve[1].counters), ("metric", solve[1].metrics):
        assert ours and ours == raw.values(kind, 1, (ROOT, "solve"))
    assert solve.counters == {k: v + solve[1].counters[k] for k, v in solve[0].counters.items()}
    assert set(solve.counter_scopes.values()) == {"rank"}
    assert results["descend"][0].counters == raw.values("counter", 0, (ROOT, "solve", "descend"))
    leaf = results["leaf"][0]
    assert "CPU time [s]" in leaf.metrics and len(leaf.call_paths) == 4
    last = leaf.call_paths[-1]
    assert (last.names, last.num_calls) == ((ROOT, "after", "leaf"), 1)
    stored = raw.values("metric", 0, last.names)
    if last.total_duration < 4 * results.metadata["event_cost_ns"] / 1e9:
        del stored["CPU utilisation [%]"]
    assert last.metrics == stored


def test_counts_of_different_scopes_are_not_added(sp, python):
    python.run("""
        import threading
        work = sp.profile("work")(lambda: time.sleep(0.001))
        with sp.session(output="p.h5", group="OS", verbose=False):
            work()
            (thread := threading.Thread(target=work)).start()
            thread.join()
    """)
    work = sp.read_h5("p.h5")["work"][0]
    on_main, on_thread = work.call_paths
    assert on_thread.counters.keys() & on_main.counters.keys()
    assert work.counters == on_thread.counters | on_main.counters


def test_statistics_never_read_the_timeline(results, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(h5py, "File", None)
        (row,) = results.summary(include="solve")
        assert results["solve"][0].counters and results["solve"].max_durations()
    assert (row["name"], row["num_ranks"], row["num_calls"]) == ("solve", 2, 2)
    assert row["total_duration"] == results["solve"].total_duration
    assert row["p50_duration"] == row["p50"] == results["solve"].p50_duration > 0


def test_what_needs_a_missing_timeline_is_none(sp, python):
    python.run("""
        cases = {"none.h5": dict(aggregation_mode=True), "cut.h5": dict(max_size="1K")}
        for output, settings in cases.items():
            with sp.session(output=output, verbose=False, **settings):
                for _ in range(500):
                    with sp.region("a"):
                        pass
    """)
    aggregated, cut = sp.read_h5("none.h5"), sp.read_h5("cut.h5")
    assert not aggregated.has_event_data and len(aggregated["a"].durations) == 0
    assert cut.rank_info[0]["dropped_events"] > 0 and list(cut.notes.values()) == [[0]]
    for region in aggregated["a"], cut["a"]:
        assert region.num_calls == 500 and region.max_duration > 0 and not region.has_event_data
        assert region.p50_duration is region.std_duration is region.first_start_time is None


def test_a_killed_run_shows_its_open_regions(sp, python):
    script = """
        with sp.session(output="p.h5"), sp.region("stuck"):
            with sp.region("done"):
                pass
            os.kill(os.getpid(), 9)
    """
    python.run(script, status=-9)
    results = sp.read_h5("p.h5")
    stuck, info = results["stuck"], results.rank_info[0]
    assert (stuck.num_calls, stuck.open_calls, stuck.min_duration) == (0, 1, None)
    assert stuck.average_duration is stuck.max_duration is stuck.p50_duration is None
    assert stuck.total_duration == approx(stuck.exclusive_duration + results["done"].total_duration)
    assert len(stuck.exclusive_durations) == 0 and results["done"].num_calls == 1
    assert (info["status"], info["exit_status"]) == ("unfinished", None)


def test_results_outlive_the_replacement_of_a_large_file(sp, python, editable):
    python.profile("for _ in range(100_000):\n    with sp.region('a'): pass")
    shutil.copy("p.h5", "overwritten.h5")
    replaced, overwritten = sp.read_h5("p.h5"), sp.read_h5("overwritten.h5")
    shutil.copyfile(editable, "overwritten.h5")
    os.replace(editable, "p.h5")
    assert len(pickle.loads(pickle.dumps(replaced))["a"].durations) == 100_000
    assert len(replaced["a"].durations) == overwritten["a"].num_calls == 100_000
    with pytest.raises(sp.EventDataUnavailableError, match="overwritten after"):
        overwritten["a"].durations.sum()


def test_files_that_are_no_profile(sp, editable):
    Path("text.h5").write_text("hello")
    Path("cut.h5").write_bytes(Path(editable).read_bytes()[:3000])
    h5py.File("foreign.h5", "w").close()
    with h5py.File(editable, "r+") as h5:
        h5.attrs["format_version"] = 2
    for file, text in [
        ("text.h5", "not an HDF5 file"),
        ("cut.h5", "damaged"),
        ("foreign.h5", "not a profile"),
        (editable, "format version 2"),
    ]:
        with pytest.raises(sp.CorruptProfileError, match=f"{file}.*{text}"):
            sp.read_h5(file)
    with pytest.raises(FileNotFoundError, match=r"absent\.h5"):
        sp.read_h5("absent.h5")
    with pytest.raises(OSError, match="not a file"):
        sp.read_h5(".")


@pytest.mark.parametrize(
    ("table", "column", "value"),
    [
        ("stats", "path", 10**6),
        ("stats", "lane", -1),
        ("paths", "parent", 0),
        ("paths", "region", 10**6),
        ("lanes", "event_count", 10**9),
        ("counters", "counter", 10**6),
    ],
)
def test_inconsistent_tables_are_reported(sp, editable, table, column, value):
    set_column(editable, table, column, value)
    with pytest.raises(sp.CorruptProfileError, match=f"damaged.*/{table}"):
        sp.read_h5(editable)


def test_a_missing_table_is_reported(sp, editable):
    with h5py.File(editable, "r+") as h5:
        del h5["stats"]
    with pytest.raises(sp.CorruptProfileError, match="/stats is missing"):
        sp.read_h5(editable)


@pytest.mark.parametrize("column", ["bytes", "tag", "posted_ns"])
def test_a_missing_column_of_the_messages_is_reported(sp, editable, column):
    kept = [name for name in dtype_of("messages").names if name != column]
    with h5py.File(editable, "r+") as h5:
        h5.pop("messages", None)
        h5["messages"] = np.zeros(1, [(name, "i8") for name in kept])
    with pytest.raises(sp.CorruptProfileError, match=f"/messages has no column {column}"):
        sp.read_h5(editable)


def test_random_trees_give_the_counts_and_times_of_a_direct_walk(sp, python):
    generator = random.Random(1)

    def tree(depth):
        width = generator.randint(1, 3) if depth else 0
        return [(generator.choice("abcd"), tree(depth - 1)) for _ in range(width)]

    forest = tree(7)
    raw = python.profile(f"""
        def walk(forest):
            for name, below in forest:
                with sp.region(name):
                    walk(below)
        walk({forest})
    """)
    durations = iter(raw.events["duration_ns"] / 1e9)
    exclusive, total = {name: [] for name in "abcd"}, dict.fromkeys("abcd", 0)

    def walk(forest, callers):
        spent = 0
        for name, below in forest:
            slot = len(exclusive[name])
            exclusive[name].append(None)
            inside = walk(below, callers + name)
            duration = next(durations)
            exclusive[name][slot] = duration - inside
            total[name] += 0 if name in callers else duration
            spent += duration
        return spent

    walk(forest, "")
    results = sp.read_h5("p.h5")
    for name in "abcd":
        assert list(results[name].exclusive_durations) == approx(exclusive[name], abs=1e-12)
        assert results[name].total_duration == approx(total[name], abs=1e-6)
