"""A measurement is one C folder and one line. `toy` is such a folder, built into a copy of ours.

Everything that reads its data here is the installation without it.
"""

import csv
import json
import shutil
import signal
import struct
from pathlib import Path

import h5py
import pytest

from support.commands import command
from support.harness import BUILD, PREFIX, SOURCE, mpirun, run
from support.reports import Page

TEA = "=tea <b>"
SIZES = list(range(1, 101)) * 70
LINE = "include runtime/modules/toy/local.mk\n"


def copy_built_tree(copy):
    """With the times of its files, so that make does only what the new folder needs."""
    built = ("runtime", "counters", "mpi", "slurm", "python", ".libs", ".deps")
    names = [path.name for path in SOURCE.iterdir() if path.name not in (BUILD.name, ".git")]
    run("cp", "-a", *names, copy, cwd=SOURCE)
    (copy / "build").mkdir()
    names = [path.name for path in BUILD.iterdir() if path.is_file() or path.name in built]
    run("flock", "Makefile", "cp", "-a", *names, copy / "build", cwd=BUILD)


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    """The command that launches the program `shelves` with that build."""
    copy = tmp_path_factory.mktemp("toy")
    copy_built_tree(copy)
    shutil.copytree(Path(__file__).parent / "toy", copy / "runtime/modules/toy")
    with open(copy / "Makefile.am", "a") as makefile:
        makefile.write(LINE)
    run("make", "-C", copy / "build", "-j2", "install", f"DESTDIR={copy}/root", timeout=600)
    prefix = copy / "root" / PREFIX.relative_to("/")
    source, program = Path(__file__).parent / "programs/shelves.c", copy / "shelves"
    flags = f"-I{PREFIX}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lscope_profiler"
    run("mpicc", "-O1", "-g", "-Wall", "-Wextra", "-Werror", source, "-o", program, *flags)
    return lambda *options: [prefix / "bin/scope-launch", "-o", "p.h5", *options, program]


@pytest.fixture
def killed(toy):
    run(*toy("--toy"), "kill", status=-signal.SIGKILL)
    assert "kept" not in run("scope-merge", "p.h5").stderr
    assert not Path("p.h5.journal").exists()


def table(name):
    with h5py.File("p.h5") as h5:
        return h5[name][()]


def region_of(path):
    return table("regions")["name"][table("paths")["region"][path]].decode()


def test_totals_survive_a_kill_and_keep_the_rest_in_one_row(killed):
    rows = table("toy_shelves")
    assert [name.decode() for name in rows["shelf"]] == [TEA, "shelf 0", "shelf 1", "shelf 2", ""]
    assert rows["fetches"].tolist() == [6000, 100, 100, 100, 700]
    assert (rows["fetched_bytes"] == rows["fetches"] // 100 * 5050).all()
    assert set(rows[["least_bytes", "most_bytes", "mean_bytes"]].tolist()) == {(1, 100, 50.5)}
    assert [region_of(path) for path in rows["path"][:2]] == ["shopping", "scope_profiler.session"]
    assert rows[["lane", "path", "caller"]][-1].tolist() == (-1, -1, -1)
    caller = table("frames")[rows["caller"][0]]
    assert caller["function"] == b"fetch_all" and b"toy_fetch(shelf" in caller["text"]
    # The toy's wait is the time since the recording began, which its log has too.
    log = table("toy_fetches")
    assert rows["waited_ns"].sum() == pytest.approx(log["at_ns"].sum(), abs=1000 * len(log))


def test_a_log_has_every_row_and_a_series_every_count(killed):
    log, series = table("toy_fetches"), table("toy_rate")
    assert log["fetched_bytes"].tolist() == SIZES
    start, duration = table("events")[["start_ns", "duration_ns"]][0]
    assert (log["at_ns"][:-1] <= log["at_ns"][1:]).all()
    assert start <= log["at_ns"][0] and log["at_ns"][5999] <= start + duration <= log["at_ns"][6000]
    assert 2 < len(series) <= 64 and set(series["start_ns"]) <= set(log["at_ns"])
    assert [series["fetches"][series["is_large"] == it].sum() for it in (0, 1)] == [3500, 3500]


def test_a_module_wraps_calls_of_a_class_and_category_of_its_choice(killed):
    calls = {region_of(row["path"]): row["calls"] for row in table("stats")}
    assert calls["rmdir"] == 10
    assert dict(table("regions")[["name", "category"]].tolist())[b"rmdir"] == b"io"


def test_the_results_inspect_the_report_and_csv_have_its_rows(killed, sp):
    tea = sp.read_h5("p.h5").tables["toy_shelves"].rows
    (tea,) = (row for row in tea if row["shelf"] == TEA)
    assert (tea["fetches"], tea["mean_bytes"]) == (6000, 50.5)
    assert tea["path"].endswith("shopping") and tea["caller"].startswith("fetch_all (shelves.c:")
    shown = json.loads(command("inspect", "--json", "p.h5"))["tables"]
    assert shown["toy_shelves"]["rows"][0] == {
        key: tea[key] for key in tea.keys() - {"rank", "lane"}
    }
    (line,) = (it for it in command("inspect", "p.h5").splitlines() if TEA in it)
    assert "6,000" in line
    command("report", "p.h5", "-o", "p.html")
    (cells,) = (it for it in Page("p.html").rows["tables"] if TEA in it)
    assert "6,000" in cells
    command("export", "csv", "p.h5", "-o", "out")
    with open("out/profile_toy_fetches.csv") as file:
        assert [int(row["fetched_bytes"]) for row in csv.DictReader(file)] == SIZES


def test_the_file_describes_a_table(killed):
    with h5py.File("p.h5") as h5:
        assert dict(h5["toy_rate"].attrs) == {
            "module": "toy",
            "kind": "series",
            "title": "Fetches over time",
            "meanings": "rank,instant,plain,plain",
            "folds": "key,min,key,sum",
        }


def test_each_operation_is_called(killed, toy):
    calls = dict(table("toy_operations")[["operation", "calls"]].tolist())
    assert calls.pop(b"tick") >= 1
    assert calls == {b"open": 1, b"flush": 1, b"open in a child": 1}
    run(*toy("--toy"))
    assert set(table("toy_operations")["operation"]) - {b"tick"} == {b"open", b"flush", b"close"}


def test_ranks_write_a_table_together_though_the_first_has_no_rows(toy):
    run(*mpirun(3), *toy("--toy", "--compress", "--max-size", "100K"))
    with h5py.File("p.h5") as h5:
        assert h5.attrs["writer"] == "collective" and h5["toy_fetches"].compression == "gzip"
        assert h5["metadata"].attrs["option_toy"] == "1"
    totals, log = table("toy_shelves"), table("toy_fetches")
    assert totals["rank"].tolist() == [1] * 5 + [2] * 5 and totals["fetches"].sum() == 14000
    assert (table("lanes")["rank"][log["lane"]] == log["rank"]).all()
    for rank in 1, 2:
        assert 90 << 10 < log[log["rank"] == rank].nbytes <= 100 << 10


def test_rows_that_come_after_the_collective_write_are_added(toy):
    run(*mpirun(1), *toy("--toy"), "late", env={"TOY_WITHOUT_TOTALS": "1"}, status=3)
    assert table("toy_fetches")["fetched_bytes"].tolist() == SIZES[:100]
    assert table("toy_rate")["fetches"].sum() == 100


def test_only_totals_are_kept_without_a_timeline(toy):
    run(*toy("--toy", "--aggregation-mode"), "kill", status=-signal.SIGKILL)
    run(toy()[0].with_name("scope-merge"), "p.h5")
    assert table("toy_shelves")["fetches"].sum() == 7000
    assert len(table("toy_fetches")) == len(table("toy_rate")) == 0


def test_the_option_is_offered_and_off_by_default(toy):
    assert "count the fetches from shelves" in run(toy()[0], "--help").stdout
    run(*toy())
    assert len(table("toy_operations")) == 0


def test_the_option_is_a_setting_and_a_flag_for_python(toy):
    prefix = toy()[0].parents[1]
    Path("app.py").write_text(
        "import scope_profiler as sp\n"
        "with sp.session(toy=True, output='p.h5'), sp.region('r'): pass"
    )
    run(prefix / "bin/scope-profiler", "run", "-o", "outer.h5", "app.py")
    assert b"open" in table("toy_operations")["operation"]
    Path("app.py").write_text("")
    for flags in ["--toy"], []:
        run(prefix / "bin/scope-profiler", "run", *flags, "-o", "p.h5", "app.py")
        assert (len(table("toy_operations")) > 0) == bool(flags)


@pytest.mark.parametrize("change", ["block", "meaning", "name"])
def test_a_merge_that_cannot_place_some_data_says_so_and_keeps_the_journals(toy, change):
    run(*toy("--toy"), "kill", status=-signal.SIGKILL)
    journal = max(Path().glob("p.h5.journal/*/rank-0/*.journal"), key=lambda it: it.stat().st_size)
    content = bytearray(journal.read_bytes())
    name = content.index(b"toy_rate")
    if change == "block":
        struct.pack_into("I", content, name - 32, 1234)
    elif change == "meaning":
        content[content.index(b"is_large") + 29] = 200
    else:
        content[name : name + 8] = b"stats\0\0\0"
    journal.write_bytes(content)
    said = run("scope-merge", "p.h5").stderr
    assert ("has no place" if change == "name" else "does not know") in said
    assert "some could not be read" in said and journal.read_bytes() == content
    assert table("toy_shelves")["fetches"].sum() == 7000
