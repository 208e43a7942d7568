"""The command `scope-profiler export`: its tables and JSON, its files, and bad input."""

import importlib
import json
import os
import resource
import shutil
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import h5py
import pandas
import pytest
from pycubexr import CubexParser

from support.constructed import Job, write_large_job, write_tables
from support.export_profiles import ALL, NAMES
from support.harness import SOURCE, run
from support.namesake import run_release
from support.profile import Profile

FILES = {
    "prof": "profile{}_rank0.prof",
    "flamegraph": "flamegraph{}_rank0.svg",
    "folded": "profile{}_rank0.folded",
    "speedscope": "profile{}.speedscope.json",
    "chrome-trace": "profile{}.trace.json",
    "otf2": "profile{}.otf2",
    "cube": "profile{}.cubex",
    "json": "profile{}.json",
    "csv": "profile{}_regions.csv",
    "parquet": "profile{}_regions.parquet",
}


def read_tables(files):
    tables = {}
    for file in map(Path, files):
        table = pandas.read_csv(file) if file.suffix == ".csv" else pandas.read_parquet(file)
        if file.suffix == ".csv" and "region" in table:
            table["region"] = table["region"].str.removeprefix("'")
        tables[file.stem.removeprefix("profile_")] = table
    return tables


@pytest.mark.parametrize("format", ["csv", "parquet"])
@pytest.mark.parametrize("kind", ALL)
def test_pandas(kind, format, sample, export, sp):
    profile = sample(kind)
    tables = read_tables(export(format, profile.file))
    columns = ["calls", "open_calls", "total_ns", "self_ns"]
    assert tables["regions"].set_index(["rank", "region"])[columns].T.to_dict("list") == {
        (rank, region.name): [
            *(part.num_calls, part.open_calls),
            *(round(time * 1e9) for time in (part.total_duration, part.exclusive_duration)),
        ]
        for region in sp.load(profile.file)
        for rank, part in region.regions.items()
    }
    paths = tables["paths"]
    assert (
        paths.groupby("region")["calls"].sum().loc[lambda n: n > 0].to_dict()
        == profile.region_calls()
    )
    assert paths["min_ns"].isna().equals(paths["calls"] == 0)
    assert list(tables["ranks"]["status"]) == [row["status"] for row in profile.ranks]
    for name in "messages", "counters", "metrics":
        column = "bytes" if name == "messages" else "value"
        found = tables[name][column].tolist() if name in tables else []
        assert found == pytest.approx([row[column] for row in profile.tables.get(name, [])])
    assert ("events" in tables) == (kind != "aggregated")
    if "events" in tables:
        events = tables["events"][["start_ns", "duration_ns", "region"]].itertuples(index=False)
        stored = profile.events[["start_ns", "duration_ns", "path"]].tolist()
        assert Counter(events) == Counter((*row[:2], profile.paths[row[2]][-1]) for row in stored)


def test_tables_can_be_chosen_and_filtered(sample, export):
    words = "--tables", "events", "messages", "-r", 1, "-i", "MPI_Send$"
    tables = read_tables(export("parquet", sample("mpi").file, *words))
    assert tables["events"][["rank", "region"]].values.tolist() == [[1, "MPI_Send"]] * 3
    assert tables["messages"][["kind", "peer", "tag"]].values.tolist() == [
        ["send", 2, n] for n in range(3)
    ]
    export("csv", sample("aggregated").file, "--tables", "events", status=1)
    assert export.said.endswith("has no events to export\n")


def test_csv_holds_no_formula(sample, export):
    (file,) = export("csv", sample("aggregated").file, "--tables", "regions")
    assert set(NAMES) ^ {"=1+1", "'=1+1"} <= set(pandas.read_csv(file)["region"])


@pytest.mark.parametrize("kind", ALL)
def test_json_loses_nothing(kind, sample, export, sp):
    profile = sample(kind)
    (file,) = export("json", profile.file, "--gzip")
    copy = Profile(sp.write_profile(sp.load(file), "copy.h5"))
    assert copy.tables == profile.tables and copy.metadata == profile.metadata
    assert copy.events.tolist() == profile.events.tolist()
    (file,) = export("json", file, "--indent", 1)
    stats = json.loads(Path(file).read_text())["tables"]["stats"]
    frame = pandas.DataFrame(stats["rows"], columns=[column["name"] for column in stats["columns"]])
    assert frame.to_dict("records") == profile.stats
    from_json = Path(*export("folded", file)).read_text()
    assert from_json == Path(*export("folded", profile.file)).read_text()


def test_filtered_json_says_where_its_rows_are(sample, export, sp, monkeypatch):
    monkeypatch.setattr(
        importlib.import_module("scope_profiler.export.json_profile"), "PIECE_ROWS", 5
    )
    (file,) = export("json", sample("mpi").file, "-r", "1-2", "-i", "MPI_Send$", "fetch")
    tables = json.loads(Path(file).read_text())["tables"]
    names = [column["name"] for column in tables["rank_info"]["columns"]]
    info = pandas.DataFrame(tables["rank_info"]["rows"], columns=names)
    places = info[["first_event", "event_count", "first_message", "message_count"]].values.tolist()
    assert places == [[0, 0, 0, 0], [0, 5, 0, 3], [5, 5, 3, 3]]
    filters = {"ranks": [1, 2], "include": ["MPI_Send$", "fetch"]}
    kept, whole = sp.load(file).events(), sp.load(sample("mpi").file).events(**filters)
    keys = ("name", "rank", "start", "end", "metadata")
    assert [list(map(it.get, keys)) for it in kept] == [list(map(it.get, keys)) for it in whole]


def job(name="work", file="job.h5"):
    job = Job(2)
    job.work(name, 1)
    job.send(0, 1)
    return job.write(file)


@pytest.mark.parametrize("kind", FILES)
def test_file_names(kind, export):
    assert export(kind, job())[0] == "out/" + FILES[kind].format("")
    job(file="job2.h5")
    files = export(kind, "job*.h5", "--label", "a/../b", "--label", "温度")
    assert {"out/" + FILES[kind].format(it) for it in ("_a_.._b", "_温度")} <= set(files)
    assert all(map(os.path.isfile, files)) and not list(Path("out").glob(".*"))


@pytest.mark.parametrize(
    "folders, names",
    [
        (("before", "after"), ("before", "after")),
        (("n1/out", "n4/out"), ("n1", "n4")),
        (("a/x", "a/y", "b/x"), ("a_x", "a_y", "b_x")),
        (("a", "a/again"), ("a", "a_again")),
        (("a", "a"), ("job", "job_2")),
    ],
)
def test_files_of_one_name_go_by_their_folders(folders, names, export):
    for folder in folders:
        os.makedirs(folder, exist_ok=True)
    files = [job(file=f"{folder}/job.h5") for folder in folders]
    assert export("json", *files) == [f"out/profile_{name}.json" for name in names]


def test_control_characters_and_bytes_that_are_no_text(export):
    file = job("a\n\x1b\ufffe", os.fsdecode(b"\xff.h5"))
    files = {kind: export(kind, file)[0] for kind in FILES}
    spelled = r"a\n\x1b\ufffe"
    assert f";{spelled} 1000000\n" in Path(files["folded"]).read_text()
    assert spelled in ElementTree.parse(files["flamegraph"]).getroot().itertext()
    assert f'"{spelled}"' in run("otf2-print", files["otf2"]).stdout
    with CubexParser(files["cube"]) as cube:
        assert cube.get_region_by_name(spelled)
    assert "a\n\x1b\ufffe" in set(pandas.read_csv(files["csv"])["region"])


def damaged(table, column, value):
    with h5py.File(job(), "r+") as h5:
        rows = h5[table][()]
        rows[column][1] = value
        h5[table][...] = rows
    return "job.h5"


def assert_cause(export, cause, *words):
    assert export(*words, status=1) == []
    assert export.said.count("\n") == 1 and cause in export.said
    assert not list(Path("out").rglob("*"))


@pytest.mark.parametrize("kind", FILES)
def test_bad_input_gives_one_line_and_no_file(kind, export):
    Path("cut.h5").write_bytes(Path(job()).read_bytes()[:3000])
    assert_cause(export, "cut.h5 is damaged", kind, "cut.h5")
    assert_cause(export, "absent.h5: No such file", kind, "absent.h5")
    assert_cause(export, "--ranks matches nothing", kind, "job.h5", "-r", 2)
    assert_cause(export, "job.h5 is not a folder", kind, "job.h5", "-o", "job.h5")
    if kind != "json":
        assert_cause(export, "no region of job.h5 matches", kind, "job.h5", "-i", "absent")
        assert_cause(export, "empty.h5 has no regions", kind, write_tables("empty.h5", {}, {}))


@pytest.mark.parametrize("kind", ["chrome-trace", "otf2", "speedscope"])
def test_a_timeline_that_cannot_be_exported(kind, sample, export):
    assert_cause(export, "job.h5 is damaged", kind, damaged("events", "path", 99))
    assert_cause(export, "overlap", kind, damaged("events", "start_ns", 500))
    if kind != "speedscope":
        assert_cause(export, "job.h5 is damaged", kind, damaged("messages", "end_path", 99))
        assert_cause(export, "has totals but no timeline", kind, sample("aggregated").file)


def test_foreign_calls_that_overlap_and_foreign_totals(export):
    run_release("""
        import scope_profiler as sp
        with sp.session(file_path="crossed.h5", verbose=False):
            a, b = sp.region("a"), sp.region("b")
            a.__enter__(), b.__enter__(), a.__exit__(None, None, None), b.__exit__(None, None, None)
        with sp.session(file_path="totals.h5", verbose=False, aggregation_mode=True):
            with sp.region("a"), sp.region("b"):
                pass
    """)
    assert_cause(export, "overlap", "otf2", "crossed.h5")
    assert Path(*export("chrome-trace", "crossed.h5")).read_text().count('"ph":"X"') == 3
    for kind in FILES.keys() - {"otf2", "chrome-trace"}:
        assert export(kind, "crossed.h5") and export(kind, "totals.h5")


def test_journals_and_a_missing_rank(export):
    shutil.copytree(SOURCE / "tests/formats/1/killed.h5.journal", "killed.h5.journal", True)
    assert export("otf2", "killed.h5") and "never ended" in export.said
    with h5py.File(Job(2, status=["missing", "finished"]).write(), "r+") as h5:
        stats = h5.pop("stats")[()]
        h5["stats"] = stats[stats["rank"] == 1]
    assert export("prof", "job.h5") == ["out/profile_rank1.prof"]
    assert "1 of the ranks left no data" in export.said


def test_nothing_of_the_users_is_overwritten(export):
    (file,) = export("json", job())
    before = Path(file).read_bytes()
    export("json", file, "-i", "work", status=1)
    assert "would be overwritten" in export.said and Path(file).read_bytes() == before
    export("otf2", "job.h5")
    Path("out/profile/notes.txt").touch()
    export("otf2", "job.h5", status=1)
    assert "out/profile is in the way" in export.said and Path("out/profile/notes.txt").exists()


@pytest.mark.parametrize("kind", ["chrome-trace", "otf2", "json"])
def test_a_failed_write_keeps_the_earlier_export(kind, export):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    (file,) = export(kind, job())
    before = Path(file).read_bytes()
    command = "scope-profiler", "export", kind, write_large_job("large.h5", 1, 3000), "-o", "out"
    done = run(*command, status=1, preexec_fn=limit)
    assert done.stderr.count("\n") == 1 and "too large" in done.stderr
    assert Path(file).read_bytes() == before and not list(Path("out").glob(".*"))


@pytest.mark.parametrize(("kind", "package"), [("parquet", "pyarrow"), ("otf2", "otf2")])
def test_a_missing_package_is_named_with_its_install_line(kind, package, export, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)
    assert_cause(export, f"pip install {package}", kind, job())


def test_a_deep_recursion(export):
    deep = Job(1)
    for _ in range(1100):
        deep.begin("descend", 0)
    deep.work("leaf", 1)
    deep.write()
    for kind in FILES.keys() - {"csv", "parquet"}:
        assert export(kind, "job.h5")
    assert Path("out/profile_rank0.folded").read_text().count(";") == 1101
