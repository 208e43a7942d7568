"""Files that releases of the pure-Python scope-profiler write, against what its own reader says."""

import json
import shutil
from pathlib import Path

import h5py
import pytest

from support.harness import SOURCE, mpirun, run
from support.namesake import its_numbers, run_release
from support.plain_results import numbers_of

OURS = SOURCE / "tests/formats/1/finished.h5"
WORK = """
    import os, time
    from scope_profiler import ProfileManager as manager

    def descend(depth):
        with manager.profile_region("descend"):
            with manager.profile_region("leaf é"):
                time.sleep(0.0005)
            if depth:
                descend(depth - 1)

    def work(depth=2):
        rank = int(os.environ.get("OMPI_COMM_WORLD_RANK", 0))
        with manager.profile_region("solve"):
            for _ in range(2 + rank):
                descend(depth)
        with manager.profile_region(f"only on {rank}"):
            pass
"""
OLD = """
    manager.setup(file_path="{}.h5")
    work(0)
    manager.finalize()
"""
NEW = """
    import asyncio, threading, numpy as np, scope_profiler as sp

    def session(name, **settings):
        return sp.session(file_path=f"{name}.h5", verbose=False, **settings)

    with session("plain", label="a label", capture_region_source=True, metadata_detail="full"):
        work()
        with manager.metadata(step=1, kind="x"), sp.region("a/b", tags=["io", "slow"]):
            pass
    with session("packed", hdf5_compression="gzip", hdf5_chunk_size=4):
        work()
    with session("aggregate", aggregation_mode=True):
        work()
    with session("lines", use_line_profiler=True):
        sp.profile(work)()

    async def job(index):
        with sp.region("job"):
            await asyncio.sleep(0.002)
            with sp.region("after"):
                pass

    async def jobs():
        await asyncio.gather(*map(job, range(3)))

    with session("tasks", track_async=True):
        asyncio.run(jobs())
        (thread := threading.Thread(target=work)).start()
        thread.join()

    plain = sp.read_h5("plain.h5")
    sp.write_json(sp.read_h5("tasks.h5"), "tasks.json")
    sp.write_json(plain, "plain.json.gz")

    def made(name, regions, **more):
        regions = {key: sp.MPIRegion(key, {0: region}) for key, region in regions.items()}
        results = sp.ProfilingResults(regions, metadata=plain.metadata, num_ranks=1, **more)
        sp.write_profile(results, name)

    starts = plain["solve"][0].start_times_ns[0] + np.array([0, 100])
    marker = sp.LikwidRegionResult(
        "k", 0, "MEM", [4, 5], np.array([1.0, 2.0]), np.array([2, 2]), ["A", "B", "B"],
        ["PMC0", "M0", "M1"], np.arange(6.0).reshape(3, 2), ["CPI"], np.array([[0.5, 0.7]]))
    regions = {"k": sp.Region(starts, starts + 50, gpu_durations=np.array([7, 9]))}
    perf = {0: {"k": sp.PerfEventTotals(2, {"cycles": 5})}}
    made("hardware.h5", regions, likwid={0: {"k": marker}}, perf_events=perf)
    made("hardware.json", regions, likwid={0: {"k": marker}})
"""
FILES = [
    *("0.1.11.h5", "0.2.1.h5", "0.5.2.h5", "ranks.h5", "plain.h5", "packed.h5", "plain.json.gz"),
    *("hardware.h5", "hardware.json", "lines.h5", "tasks.h5", "tasks.json"),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("namesake")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for release in "0.1.11", "0.2.1", "0.5.2":
            run_release(WORK + OLD.format(release), release)
        run_release(WORK + OLD.format("ranks"), under=mpirun(3))
        run_release(WORK + NEW)
    (folder / "app.py").unlink()
    return folder


@pytest.fixture(scope="module")
def expected(folder):
    numbers = its_numbers(*(folder / file for file in (*FILES, "aggregate.h5")))
    return {Path(file).name: value for file, value in numbers.items()}


def differences(ours, theirs, place=""):
    """It subtracts clock readings in seconds, which costs it up to nanoseconds."""
    if isinstance(theirs, dict) and isinstance(ours, dict):
        pairs = [(key, ours.get(key, "absent"), value) for key, value in theirs.items()]
    elif isinstance(theirs, list) and isinstance(ours, list) and len(ours) == len(theirs):
        pairs = [(index, *pair) for index, pair in enumerate(zip(ours, theirs, strict=True))]
    else:
        wanted = pytest.approx(theirs, rel=0, abs=1e-8) if isinstance(theirs, float) else theirs
        return [] if ours == wanted else [f"{place}: {ours} is not {theirs}"]
    return [line for key, *pair in pairs for line in differences(*pair, f"{place}/{key}")]


def test_the_files_are_of_each_schema(folder):
    schemas = []
    for file in FILES[:4]:
        with h5py.File(folder / file) as h5:
            schemas.append(h5.attrs.get("scope_profiler_schema"))
    assert schemas == [None, None, 2, 3]


@pytest.mark.parametrize("file", FILES)
def test_we_give_its_numbers(sp, folder, expected, file):
    results = sp.load(folder / file)
    found = differences(numbers_of(results), expected[file])
    assert expected[file]["regions"] and found == []
    assert sorted(results.region_names) == sorted(expected[file]["regions"])
    back = sp.load(sp.write_profile(results, f"{Path(file).stem}.json"))
    assert numbers_of(back) == numbers_of(results)


def test_the_last_call_is_that_of_the_rank_which_ends_last(sp):
    with h5py.File("p.h5", "w") as h5:
        for rank, times in enumerate([([0, 10], [2, 100]), ([1, 20], [4, 25])]):
            h5[f"rank{rank}/regions/a/start_times"], h5[f"rank{rank}/regions/a/end_times"] = times
    assert sp.load("p.h5")["a"].last_duration == 90e-9


@pytest.mark.parametrize("file", ["aggregate.h5", "ranks.h5", "plain.h5", "0.2.1.h5"])
def test_totals_without_calls(sp, folder, expected, file):
    rows = sp.read_h5_summary(folder / file).summary()
    assert len(rows) == len(expected[file]["regions"])
    for row in rows:
        theirs = expected[file]["regions"][row["name"]]
        assert not differences(
            row, {key: theirs[key] for key in row.keys() & theirs.keys() - {"tags"}}
        )


def test_a_summary_reads_no_calls_if_totals_are_stored(sp, folder):
    with h5py.File(shutil.copy(folder / "plain.h5", "p.h5"), "r+") as h5:
        del h5["events"]
    assert sp.read_h5_summary("p.h5", fallback=False)["descend"].num_calls == 6
    with pytest.raises(sp.EventDataUnavailableError, match="no stored totals"):
        sp.read_h5_summary(folder / "0.2.1.h5", fallback=False)


def test_a_slash_in_a_name_of_schema_1(sp):
    run_release(WORK.replace('"leaf é"', '"solve/leaf"') + OLD.format("p"), "0.2.1")
    assert [call["name"] for call in sp.read_h5("p.h5").call_stack()[:3]] == [
        *("solve", "descend", "solve/leaf")
    ]


def test_history_and_inspect(folder, expected):
    done = run("scope-profiler", "history", folder, "--json", "--region", "solve")
    profiles = {Path(row["file"]).name: row for row in json.loads(done.stdout)["profiles"]}
    assert profiles.keys() == expected.keys() and done.stderr == ""
    for name, row in profiles.items():
        assert abs(row["start_time_ns"] / 1e9 - (folder / name).stat().st_mtime) < 300
        solve = expected[name]["regions"].get("solve")
        assert (row["region"] and row["region"]["calls"]) == (solve and solve["num_calls"])
    for name in "ranks.h5", "aggregate.h5":
        report = json.loads(run("scope-profiler", "inspect", "--json", folder / name).stdout)
        (node,) = (node for node in report["call_tree"] if node["path"][-1] == "descend")
        assert node["calls"] == expected[name]["regions"]["descend"]["num_calls"]
    (session,) = (row for row in report["regions"] if "session" in row["name"])
    assert session["run_pct"] == pytest.approx(100)
    changed = json.loads(run("scope-profiler", "diff", "--json", folder / "plain.h5", OURS).stdout)
    absent = [change["name"] for change in changed["environment"] if change["candidate"] == [None]]
    assert absent == ["converted_from"]
    assert "    leaf é" in run("scope-profiler", "inspect", folder / "0.1.11.h5").stdout


def test_its_files_merge_with_each_other_and_with_ours(sp, python, folder):
    python.run("sp.setup(output='p.h5')\nwith sp.region('ours'): pass\nsp.finalize(verbose=False)")
    plain, hardware = (sp.read_h5(folder / name) for name in ("plain.h5", "hardware.h5"))
    theirs = sp.merge_results(hardware, plain)
    assert list(theirs["descend"][0].start_times_ns) == list(plain["descend"][0].start_times_ns)
    mixed = sp.merge_results(sp.read_h5("p.h5"), theirs)
    assert mixed["a/b"][0].event_metadata == ({"step": 1, "kind": "x"},) and mixed.has_likwid
    assert 0 <= mixed["solve"].first_start_time < mixed["ours"].first_start_time < 600


def test_its_counters_are_plotted(folder):
    """Over its threads, counts add up and a ratio is averaged."""
    with h5py.File(shutil.copy(folder / "hardware.h5", "."), "r+") as h5:
        h5["rank0/perf_events/k/values"] = [5]  # which its write_profile() leaves out
        h5["rank0/perf_events/k"].attrs.update(calls=2, event_names=["cycles"])
    for metric, value in (("CPI", 0.6), ("A", 1), ("cycles", 5)):
        options = "-o", ".", "-p", "counters", "--metric", metric, "--format", "json"
        run("scope-profiler", "export", "plot-data", "hardware.h5", *options)
        (bar,) = json.loads(Path("counters_data.json").read_text())["bars"]
        assert (bar["region"], bar["value"]) == ("k", pytest.approx(value))


def _replace(h5, name, change):
    rows = change(h5[name][()])
    del h5[name]
    h5[name] = rows


@pytest.mark.parametrize(
    ("damage", "text"),
    [
        (lambda h5: h5.attrs.modify("scope_profiler_schema", 4), "has schema 4"),
        (lambda h5: h5.attrs.modify("storage_layout", "new"), "layout 'new'"),
        (lambda h5: h5["metadata"].attrs.modify("mpi_size", 2**40), "out of range"),
        (lambda h5: h5.pop("region_table"), "damaged"),
        (lambda h5: _replace(h5, "events/durations", lambda rows: rows[:-1]), "beyond /events"),
        (lambda h5: _replace(h5, "events/durations", lambda rows: -rows), "do not match"),
        (lambda h5: _replace(h5, "rank_region_index/event_offsets", lambda r: r * 0), "overlap"),
        (lambda h5: _replace(h5, "rank_region_index/region_ids", lambda r: r + 1), "a name that"),
    ],
)
def test_a_damaged_or_newer_file_is_reported(sp, folder, damage, text):
    with h5py.File(shutil.copy(folder / "plain.h5", "p.h5"), "r+") as h5:
        damage(h5)
    with pytest.raises(sp.CorruptProfileError, match=f"p.h5.*{text}"):
        sp.read_h5("p.h5")


def test_calls_that_cross_have_totals_and_no_tree(sp):
    script = """
        from scope_profiler import ProfileManager as manager
        manager.setup(file_path="p.h5")
        a, b = manager.profile_region("a"), manager.profile_region("b")
        a.__enter__(), b.__enter__(), a.__exit__(None, None, None), b.__exit__(None, None, None)
        manager.finalize()
    """
    run_release(script, "0.2.1")
    results = sp.read_h5("p.h5")
    assert results["a"].num_calls == results["b"].num_calls == 1 and "overlap" in str(results.notes)
    with pytest.raises(sp.NestingError, match="on rank 0"):
        results.call_stack()
