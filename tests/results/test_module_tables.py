"""A table that describes itself, of a module that no Python code knows."""

import csv
import json
from pathlib import Path

import h5py
import numpy as np
import pytest

from support.commands import command
from support.constructed import MS, Job
from support.harness import installed
from support.profile import ROOT
from support.reports import Page

TEXT = h5py.string_dtype()
# By table: its kind, and each column's name, type, meaning and fold.
TABLES = {
    "locks": (
        "totals",
        ("rank", "i4", "rank", "key"),
        ("where", "i4", "path", "key"),
        ("lock", TEXT, "string", "key"),
        ("taken", "i8", "plain", "sum"),
        ("waited_ns", "i8", "duration", "sum"),
        ("least_bytes", "i8", "plain", "min"),
        ("region", "i8", "plain", "max"),
        ("load", "f8", "plain", "mean"),
    ),
    "lock_log": (
        "log",
        ("rank", "i4", "rank", "key"),
        ("thread", "i4", "lane", "key"),
        ("when_ns", "i8", "instant", "key"),
        ("site", "i4", "frame", "key"),
    ),
}
SOLVE, OUTPUT = 1, 2  # paths
ODD = "=</b>温度"
LOCKS = [
    (0, SOLVE, ODD, 1, 10 * MS, 4096, 7, 1.0),
    (0, OUTPUT, "b", 5, -1, -1, -1, -1),
    (0, SOLVE, ODD, 3, 20 * MS, -1, 9, 5.0),  # of the rank's second process
    (1, SOLVE, ODD, 4, 50 * MS, 2048, 2, 2.0),
    (1, -1, "", 6, 1 * MS, 1, 1, 0.5),  # the rest
]
LOG = [(0, 0, 5 * MS, 0), (0, 0, 5 * MS, 0), (1, 1, 30 * MS, -1)]
FOLDED = [
    (0, f"{ROOT} > solve", ODD, 4, 30 * MS, 4096, 9, 4.0),
    (0, f"{ROOT} > output", "b", 5, None, None, None, None),
    (1, None, None, 6, 1 * MS, 1, 1, 0.5),
    (1, f"{ROOT} > solve", ODD, 4, 50 * MS, 2048, 2, 2.0),
]
NAMED_LOG = [(0, "main", 5 * MS, "take (lock.c:12)")] * 2 + [(1, "main", 30 * MS, None)]


def profile(file="job.h5", regions=("solve", "output"), module="locks", start_ns=0, **rows):
    job = Job(2)
    job.metadata["start_time_ns"] = start_ns
    for name in regions:
        job.work(name, 100)
    with h5py.File(job.write(file), "r+") as h5:
        names = ("function", "file", "module", "kind", "text")
        frame = [*((name, TEXT) for name in names), ("line", "i4"), ("own", "i4")]
        h5["frames"] = np.array([("take", "src/lock.c", "app", "native", "", 12, 1)], frame)
        for name, content in ({"locks": LOCKS, "lock_log": LOG} | rows).items():
            kind, *columns = TABLES[name]
            h5[name] = np.array(content, [column[:2] for column in columns])
            meanings, folds = (",".join(column[at] for column in columns) for at in (2, 3))
            words = {"meanings": meanings, "folds": folds, "title": f"The {name} <i>"}
            h5[name].attrs.update(module=module, kind=kind, **words)
    return file


def values(table):
    return [tuple(row.values()) for row in table.rows]


def test_the_results_have_it_folded_and_with_names(sp):
    tables = sp.load(profile()).tables
    locks = tables["locks"]
    assert (locks.title, locks.kind) == ("The locks <i>", "totals")
    assert locks.columns == list(locks.rows[0]) == [column[0] for column in TABLES["locks"][1:]]
    assert values(locks) == FOLDED and values(tables["lock_log"]) == NAMED_LOG
    assert locks.to_dataframe()["taken"].tolist() == [4, 5, 6, 4]


def test_an_empty_table_has_no_rows_section_or_file(sp):
    results = sp.load(profile(locks=[], lock_log=[]))
    assert results.tables["locks"].rows == [] == results.tables["lock_log"].rows
    assert "tables" not in command("inspect", "job.h5", "--json").json
    assert "lock" not in str(sp.export_tables(results, "out"))


def test_a_module_with_code_of_its_own_keeps_its_tables(sp):
    assert sp.load(profile(module="gpu")).tables == {}


def test_inspect_folds_it_over_the_ranks():
    found = command("inspect", profile(), "--json").json["tables"]
    assert [tuple(row.values()) for row in found["locks"]["rows"]] == [
        (f"{ROOT} > solve", ODD, 8, 80 * MS, 2048, 9, 3.0),
        (None, None, 6, 1 * MS, 1, 1, 0.5),
        (f"{ROOT} > output", "b", 5, None, None, None, None),
    ]
    lines = command("inspect", "job.h5", "--sections", "tables", "--top", 2).lines
    assert "The locks <i> over ranks 0-1" in lines
    assert f"{ROOT} > solve {ODD} 8 80.0 ms 2.00 KiB 9 3" in lines
    assert "... and 1 more row; see --top" in lines and "0 main 5.00 ms take (lock.c:12)" in lines
    assert "... and later rows; see --top" in lines


@pytest.mark.parametrize(
    ("filters", "taken", "logged"),
    [(["-r", 1], [4, 6], 1), (["-i", "output"], [5], 3), (["-e", "solve"], [6, 5], 3)],
)
def test_the_filters_apply(filters, taken, logged):
    found = command("inspect", profile(), "--json", *filters).json["tables"]
    assert [row["taken"] for row in found["locks"]["rows"]] == taken
    assert len(found["lock_log"]["rows"]) == logged


def test_a_span_of_time_narrows_a_log_and_no_totals(sp):
    view = sp.load(profile()).view.select(start=0.01, end=0.04)
    tables = installed("scope_profiler.measurements.tables").module_tables(view)
    assert values(tables["lock_log"]) == NAMED_LOG[2:] and values(tables["locks"]) == FOLDED


def test_the_report_has_it():
    command("report", profile(), "--no-charts")
    page = Page()
    assert page.row("tables", f"{ROOT} > solve")[:3] == [ODD, "8", "80.0 ms"]
    assert page.row("tables", f"{ROOT} > output") == ["b", "5", *"\N{EN DASH}" * 4]


def test_csv_has_it():
    command("export", "csv", profile(), "-o", "out")
    with open("out/profile_locks.csv") as file:
        rows = list(csv.reader(file))
    cells = [["" if it is None else str(it).replace("=", "'=") for it in row] for row in FOLDED]
    assert rows == [[column[0] for column in TABLES["locks"][1:]], *cells]
    (file,) = command("export", "csv", "job.h5", "-o", "one", "--tables", "lock_log", "-r", 1).lines
    assert Path(file).read_text().splitlines()[1:] == [f"1,main,{30 * MS},"]
    errors = command("export", "csv", "job.h5", "-o", "no", "--tables", "lock", status=1).errors
    assert "no table 'lock'" in errors and "lock_log" in errors and not Path("no").exists()


@pytest.mark.parametrize("copy", ["copy.h5", "copy.json"])
def test_a_copy_still_describes_it(sp, copy):
    tables = sp.load(sp.write_profile(sp.load(profile()), copy)).tables
    assert values(tables["locks"]) == FOLDED and values(tables["lock_log"]) == NAMED_LOG


def test_a_filtered_copy_and_a_summary_keep_their_part(sp):
    sp.write_json(sp.load(profile()), "part.json", include="output", ranks=0)
    assert len(json.loads(Path("part.json").read_text())["tables"]["locks"]["rows"]) == 1
    summary = sp.read_h5_summary("job.h5", ranks=0)
    for results in summary, sp.load(sp.write_profile(summary, "summary.h5")):
        assert values(results.tables["locks"]) == FOLDED[:2] and not results.tables["lock_log"].rows


def test_merged_results_go_by_the_meanings_of_columns(sp):
    first = sp.read_h5_summary(profile("a.h5", locks=[]), ["solve"])
    second = sp.load(profile("b.h5", ("late", "later"), start_ns=1000 * MS))
    tables = sp.merge_results(first, second).tables
    assert [(row["where"], row["region"]) for row in tables["locks"].rows[:2]] == [
        (f"{ROOT} > late", 9),
        (f"{ROOT} > later", None),
    ]
    assert [row["when_ns"] for row in tables["lock_log"].rows] == [1005 * MS] * 2 + [1030 * MS]


def test_damage_is_one_clear_error(sp):
    profile(locks=[(0, 3, "a", 1, 1, 1, 1, 1.0)])
    assert "refers to a where that does not exist" in command("inspect", "job.h5", status=1).errors
    with h5py.File(profile(), "r+") as h5:
        h5["locks"].attrs["folds"] = "key,sum"
    with pytest.raises(sp.CorruptProfileError, match="do not match its columns"):
        sp.load("job.h5")
