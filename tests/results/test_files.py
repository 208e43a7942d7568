import gzip
import json
import os
import shutil
from pathlib import Path

import h5py
import pytest

from support.harness import SOURCE, mpirun, run
from support.profile import ROOT, Profile

# Two ranks with threads, counters and messages.
FIXTURE = SOURCE / "tests/formats/1/finished.h5"


def assert_same_file(ours, theirs):
    one, other = Profile(ours).check(), Profile(theirs)
    assert (one.attrs, one.metadata, one.tables) == (other.attrs, other.metadata, other.tables)
    assert one.events.tolist() == other.events.tolist()
    with h5py.File(ours) as a, h5py.File(theirs) as b:
        kinds = [h5py.check_enum_dtype(h5["messages"].dtype["kind"]) for h5 in (a, b)]
        assert kinds[0] == kinds[1]
        for rank in b["ranks"].values():
            for view in rank.values():
                assert a[view.name][()].tolist() == view[()].tolist()


@pytest.mark.parametrize("name", ["p.json", "new/folder/p.JSON.gz", "p.h5", "p"])
def test_writing_loses_nothing(sp, name):
    assert sp.write_profile(sp.read_h5(FIXTURE), name) == Path(name)
    sp.write_profile(sp.read_profile(name), "back.h5")
    assert_same_file("back.h5", FIXTURE)
    shutil.copy(name, "misnamed.dat")
    assert sp.load("misnamed.dat").summary() == sp.read_h5(FIXTURE).summary()


@pytest.mark.parametrize("indent", [None, 2])
def test_json_is_strict_and_leads_with_a_summary(sp, indent):
    shutil.copy(FIXTURE, "p.h5")
    with h5py.File("p.h5", "r+") as h5:
        h5["counters"][0, "value"] = float("inf")
    results = sp.read_h5("p.h5")
    results.label = 'new "label" \x1b é'
    sp.write_json(results, "p.json.gz", indent=indent)
    text = gzip.decompress(Path("p.json.gz").read_bytes())
    content = json.loads(text, parse_constant=pytest.fail)
    assert {row["name"]: row["num_calls"] for row in content["regions"]} == Profile(
        "p.h5"
    ).region_calls()
    back = sp.read_json("p.json.gz")
    assert back.label == results.label
    assert [region.counters for region in back] == [region.counters for region in results]


def test_filters_of_json(sp):
    whole = sp.read_h5(FIXTURE)
    sp.write_profile(whole, "p.json", exclude="MPI_|scope", ranks=1)
    part = sp.load("p.json")
    wanted = [region for region in whole.get_regions(exclude="MPI_|scope") if 1 in region]
    assert wanted and sorted(part.region_names) == sorted(region.name for region in wanted)
    for region in wanted:
        assert part[region.name].ranks == [1]
        assert list(part[region.name].durations) == list(region[1].durations)


def test_inspect_reads_json(sp):
    sp.write_json(sp.read_h5(FIXTURE), "p.json")
    documents = [
        json.loads(run("scope-profiler", "inspect", "--json", file).stdout) | {"file_path": ""}
        for file in (FIXTURE, "p.json")
    ]
    assert documents[0] == documents[1]


@pytest.mark.parametrize(
    ("damage", "text"),
    [
        (lambda content: content.update(format_version=2), "format version 2"),
        (lambda content: content.update(format="x"), "not a profile"),
        (lambda content: content.pop("tables"), "'tables' is missing"),
        (lambda content: content["tables"].pop("stats"), "/stats is missing"),
        (
            lambda content: content["tables"]["paths"]["rows"].pop(),
            "/stats refers to a path that does not exist",
        ),
        (lambda content: content["tables"]["events"]["rows"][0].pop(), "does not have 3 values"),
        (lambda content: content["tables"]["events"]["columns"][0].update(type="O"), "type 'O'"),
        (lambda content: content["tables"]["events"]["rows"].append([1, None, 0]), "None"),
    ],
)
def test_damaged_json_is_reported(sp, damage, text):
    content = json.loads(sp.write_json(sp.read_h5(FIXTURE), "p.json").read_text())
    damage(content)
    Path("p.json").write_text(json.dumps(content))
    with pytest.raises(sp.JSONProfileError, match=f"p.json.*{text}"):
        sp.load("p.json")


@pytest.mark.parametrize("name", ["p.json", "p.json.gz"])
def test_a_cut_json_file_is_reported(sp, name):
    os.truncate(sp.write_profile(sp.read_h5(FIXTURE), name), 2000)
    done = run("scope-profiler", "inspect", name, status=1)
    assert f"cannot read {name} as a JSON profile" in done.stderr and "Traceback" not in done.stderr


def test_a_failed_write_leaves_the_old_file(sp, python):
    python.run(f"""
        import resource, signal
        results = sp.read_h5({str(FIXTURE)!r})
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
        for name in "p.h5", "p.json", "p.json.gz":
            with open(name, "w") as file:
                file.write("old")
            with raises(OSError, name):
                sp.write_profile(results, name)
            assert os.path.getsize(name) == 3
        with raises(TypeError, "indent"):
            sp.write_profile(results, "p.h5", indent=1)
    """)
    assert sorted(os.listdir()) == ["app.py", "p.h5", "p.json", "p.json.gz"]


def test_checkpoints_in_memory_become_one_file_on_rank_0_only(sp, python):
    script = """
        from mpi4py import MPI
        rank = MPI.COMM_WORLD.rank
        sp.setup(output=None, group="OS")
        for names in ["a", "b"], ["b", "c"]:
            for name in names:
                with sp.region(name), sp.region("inner"):
                    pass
            results = sp.finalize(verbose=False, return_results=True)
        for suffix in "h5", "json":
            sp.write_profile(sp.merge_results(results), f"{rank}.{suffix}")
    """
    python.run(script, under=mpirun(2))
    assert sorted(os.listdir()) == ["0.h5", "0.json", "app.py"]
    raw = Profile("0.h5").check()
    assert raw.region_calls(1) == {"a": 1, "b": 2, "c": 1, "inner": 4}
    assert len(set(raw.paths)) == len(raw.paths)
    with h5py.File("0.h5") as h5:
        assert set(h5["ranks/1/stats"]["rank"]) == {1} and len(h5["ranks/1/events"]) == 8
    results = sp.load("0.json")
    assert results["a"][0].end_times[0] < results["b"][0].start_times[1] < results.total_time


def test_merging_results(sp, python):
    python.run("""
        sp.setup(output="later.h5")
        with sp.region("x"), sp.region("y"):
            pass
        sp.finalize(verbose=False)
    """)
    first, later = sp.read_h5(FIXTURE), sp.read_h5("later.h5")
    merged = sp.merge_results(first, later, label="both", file_path="both.h5")
    assert (merged.label, merged.file_path, merged.num_ranks) == ("both", Path("both.h5"), 2)
    assert len(merged) == len(first) + 2 and not Path("both.h5").exists()
    for region in (*first, *later):
        assert merged[region.name].get_summary() == region.get_summary()
        assert list(merged[region.name].durations) == list(region.durations)
    assert merged[ROOT].counters == first[ROOT].counters
    delay = later.metadata["start_time_ns"] - first.metadata["start_time_ns"]
    assert merged["y"][0].start_times_ns - later["y"][0].start_times_ns == max(delay, 0)
    with pytest.raises(ValueError, match="'x' is in more than one"):
        sp.merge_results(merged, later)
