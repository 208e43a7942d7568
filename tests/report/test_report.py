"""What the report says, and how its command and function behave. No browser is needed."""

import os
import shutil
import sys
from pathlib import Path

import h5py
import pytest

from support import namesake
from support.commands import command
from support.constructed import Job, write_tables
from support.harness import PYTHON, PYTHON_PACKAGE, SOURCE, mpirun, run
from support.profile import ROOT
from support.reports import Page, solver

FORMATS = SOURCE / "tests/formats/1"
pytestmark = pytest.mark.usefixtures("sp")


def page_of(*words):
    command("report", "--charts-cdn", *words)
    return Page()


def test_findings_and_efficiencies_come_first_and_the_numbers_are_the_runs():
    assert command("report", "--charts-cdn", solver().write()) == "Wrote report.html\n"
    page = Page()
    assert list(page.text)[1:] == [
        *("findings", "efficiency", "tree", "flame", "timeline", "ranks", "communication"),
        *("placement", "details"),
    ]
    for words in "rank 2 spends 400 ms in precond", "225 ms 37% of the run":
        assert words in page.text["findings"]
    assert page.row("efficiency", "precond") == ["4", "400 ms", "44%", "44%", "100%"]
    numbers = ["28.7%", "175 ms", "400 ms", "2", "+129%", "700 ms", "40", "17.5 ms", "4"]
    assert page.row("tree", "precond") == numbers
    assert page.row("communication", "MPI_Allreduce") == ["225 ms", "40", "22.5 ms", "320 B"]
    assert {link[1:] for link in page.links if link.startswith("#")} <= set(page.text)
    assert "use --group" in page.text["details"]


def test_the_classes_of_message_sizes_are_round():
    charts = str(page_of(SOURCE / "tests/formats/1/archived.h5").data["communication"])
    assert "from 512 B to under 1 KiB" in charts and "from 8 KiB to under 16 KiB" in charts


def test_only_the_flag_makes_it_refer_to_the_network():
    file = solver().write()
    (address,) = [link for link in page_of(file).links if "//" in link]
    assert address.startswith("https://cdn.plot.ly/plotly-")
    small = Path("report.html").stat().st_size
    command("report", file)
    assert [link for link in Page().links if not link.startswith(("#", "data:"))] == []
    assert Path("report.html").stat().st_size > small + 1e6


def test_no_charts_leaves_tables_and_no_dead_link():
    page = page_of(solver().write(), "--no-charts")
    assert not page.data and not {"flame", "timeline", "ranks"} & set(page.text)
    assert {link[1:] for link in page.links if link != "data:,"} <= set(page.text)


def test_filters_columns_and_order():
    columns = "region", "total", "parent_percent", "min", "max", "p50", "gpu_total"
    options = "-e", "step", "-r", "1-2", "--sort", "total", "--columns", *columns
    page = page_of(solver().write(), *options)
    assert [row[0] for row in page.rows["tree"][1:]] == [ROOT, "precond", "matvec", "MPI_Allreduce"]
    assert page.row("tree", "precond") == [
        "500 ms",
        "41.0%",
        "10.0 ms",
        "40.0 ms",
        "25.0 ms",
        "\u2013",
    ]
    assert "only ranks 1-2 · no regions that match step" in page.text["header"]
    assert [track["label"] for track in page.data["timeline"][0]["tracks"]] == ["rank 1", "rank 2"]


def test_a_span_of_time():
    page = page_of(solver().write(), "--start-time", 0.07, "--end-time", 0.08)
    (timeline,) = page.data["timeline"]
    assert timeline["span"] == [70_000_000, 80_000_000]
    regions = timeline["tracks"][0]["calls"]["region"]
    assert [timeline["names"][region] for region in regions] == [ROOT, "step", "matvec"]


def test_a_recursion_is_one_row():
    job = Job(1)
    with job.region("f"), job.region("f"), job.region("f"):
        job.work("leaf", 5)
    page = page_of(job.write(), "--columns", "total", "calls")
    assert page.rows["tree"][2:] == [["f (recursive)", "5.00 ms", "3"], ["leaf", "5.00 ms", "1"]]


def test_many_paths_are_added_up_and_not_cut_off():
    job = Job(1)
    for number in range(999):
        job.work(f"long {number}", 10)
    for number in range(50):
        with job.region(f"short {number}"):
            job.work("inner", 2)
    page = page_of(job.write(), "--columns", "total", "exclusive", "calls")
    assert page.rows["tree"][-1] == ["(100 shorter paths)", "100 ms", "100 ms", "100"]
    assert len(page.rows["tree"]) == 1002 and "the rest are added up" in page.text["tree"]


def test_the_heatmap_has_the_culprit_however_many_regions_are_longer():
    job = Job(64)
    for _ in range(3):
        for number in range(31):
            job.work(f"even {number}", 20)
        job.work("culprit", [400] + [1] * 63)
        job.collective()
    view = page_of(job.write(timeline=False)).data["ranks"][0][0]
    row = view["layout"]["yaxis"]["ticktext"].index("culprit")
    assert view["data"][0]["z"][row][0] == pytest.approx(1.2 - (1.2 + 63 * 0.003) / 64)


def test_placement_shows_shared_and_unused_cpus():
    job = Job(3, cpus=["0", "0", "2-3"], node_cpus=6)
    job.work("solve", 100)
    page_of(job.write())
    html = Path("report.html").read_text()
    spans = [("shared", "CPU 0: ranks 0-1"), ("free", "CPU 1: no rank")]
    for kind, hint in [*spans, ("used", "CPUs 2-3: rank 2"), ("free", "CPUs 4-5: no rank")]:
        (line,) = [line for line in html.splitlines() if f'title="{hint}"' in line]
        assert f'class="{kind}"' in line


def scaling_runs():
    for size in 1, 2, 8:
        job = Job(size)
        job.metadata["modules"] = f"gcc/12:mpi/{size}"
        job.work("parallel", 800 / size)
        job.work("serial", 200)
        job.write(f"n{size}.h5")


def test_several_files_are_compared_and_each_gets_a_report():
    scaling_runs()
    page = page_of("n*.h5")
    own = ["report_n1.html", "report_n2.html", "report_n8.html"]
    assert [link for link in page.links if link.endswith(".html")] == own
    assert Page(own[2]).row("tree", "parallel")[1] == "100 ms"
    assert page.row("runs", "n8")[3:5] == ["300 ms", "\u221270%"]
    assert page.row("regions", "parallel") == [
        "800 ms",
        "400 ms",
        "\u221250%",
        "100 ms",
        "\u221288%",
    ]
    assert ["modules", "n8", "mpi/1", "mpi/8"] in page.rows["environment"]
    strong, weak = (
        {line["name"]: line["y"] for line in views[0]["data"]} for views in page.data["scaling"]
    )
    assert strong["ideal"] == [1, 2, 8] and strong[ROOT] == pytest.approx([1, 1 / 0.6, 1 / 0.3])
    assert weak["serial"] == weak["ideal"] == [1, 1, 1]


def test_options_of_the_comparison():
    scaling_runs()
    page = page_of("n1.h5", "n8.h5", "--no-individual-reports", "--scaling", "weak")
    assert list(Path().glob("*.html")) == [Path("report.html")]
    assert "Weak" in page.text["scaling"] and "Strong" not in page.text["scaling"]
    page = page_of("n1.h5", "n8.h5", "--speedup-x", "threads")
    assert "do not differ in their threads" in page.text["scaling"]
    assert "scaling" not in page_of("n2.h5", "n2.h5").text
    assert len(list(Path().glob("report_n2*.html"))) == 2


def test_a_filter_may_leave_nothing_of_one_run():
    files = solver().write("old.h5"), solver(precond="multigrid").write("new.h5")
    page = page_of(*files, "-i", "multigrid")
    assert page.rows["regions"][1:] == [["multigrid", "\u2013", "400 ms", "new"]]
    assert [link for link in page.links if link.endswith(".html")] == ["report_new.html"]


def test_an_aggregated_run_says_why_it_has_no_timeline():
    page = page_of(solver().write(timeline=False))
    assert "timeline" not in page.text and "has no timeline" in page.text["details"]


def test_journals_json_and_the_files_of_the_pure_python_package(sp):
    shutil.copytree(FORMATS / "killed.h5.journal", "killed.h5.journal", symlinks=True)
    page = page_of("killed.h5")
    assert "Dead ranks" in page.text["findings"] and "2 did not finish" in page.text["header"]
    sp.write_json(sp.load(FORMATS / "finished.h5"), "p.json")
    assert page_of("p.json").rows == page_of(FORMATS / "finished.h5").rows
    namesake.run_release("""
        from scope_profiler import ProfileManager as M
        with M.session(file_path="old.h5"), M.region("outer"), M.region("inner"):
            pass
    """)
    page = page_of("old.h5", "--columns", "calls")
    assert page.rows["tree"][1:] == [[ROOT, "1"], ["outer", "1"], ["inner", "1"]]
    assert page.data["timeline"][0]["tracks"][0]["calls"]["depth"] == [0, 1, 2]


def bad_files():
    whole = Path(solver().write("whole.h5")).read_bytes()
    Path("cut.h5").write_bytes(whole[: len(whole) // 2])
    Path("nothing.h5").touch()
    write_tables("empty.h5", {}, {})
    h5py.File("foreign.h5", "w").close()
    with h5py.File(shutil.copy("whole.h5", "events.h5"), "r+") as h5:
        h5["events"][3] = 0, 0, 99


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("cut.h5", "cut.h5 is damaged"),
        ("nothing.h5", "nothing.h5"),
        ("empty.h5", "empty has no regions"),
        ("empty.h5 empty.h5", "no run has a region"),
        ("foreign.h5", "not a profile"),
        ("events.h5", "refers to a path that does not exist"),
        ("absent.h5", "No such file"),
        ("absent*.h5", "no file matches"),
        ("whole.h5 -i none", "no region that passes the filters"),
        ("whole.h5 -r 9", "--ranks matches nothing"),
        ("whole.h5 -o whole.h5", "the name of a profile"),
        ("whole.h5 -o .", "not a file"),
    ],
)
def test_a_failure_is_one_line_and_changes_no_file(words, cause):
    bad_files()
    Path("report.html").write_text("earlier")
    before = {file: file.read_bytes() for file in Path().iterdir()}
    (line,) = command("report", "--charts-cdn", *words.split(), status=1).errors.splitlines()
    assert cause in line
    assert {file: file.read_bytes() for file in Path().iterdir()} == before


def test_an_empty_run_can_be_compared():
    page = page_of(solver().write(), write_tables("empty.h5", {}, {}))
    assert page.row("regions", "precond") == ["400 ms", "\u2013", "gone"]


def test_a_missing_package_is_named_with_its_install_line(monkeypatch):
    monkeypatch.setitem(sys.modules, "plotly", None)
    assert "-m pip install plotly" in command("report", solver().write(), status=1).errors
    command("report", "job.h5", "--no-charts")


def test_show_opens_the_file():
    Path("viewer").write_text('#!/bin/sh\necho "$1" >opened\n')
    Path("viewer").chmod(0o755)
    words = solver().write(), "--no-charts", "--show"
    run("scope-profiler", "report", *words, env={"BROWSER": Path("viewer").absolute()})
    assert Path("opened").read_text().strip() == Path("report.html").absolute().as_uri()


def test_the_function_takes_results_and_paths(sp):
    file, options = solver().write(), {"include_charts": False}
    assert sp.create_html_report(Path(file), "a/b.html", ranks=2, **options) == Path("a/b.html")
    assert Page("a/b.html").row("tree", "precond")[1] == "400 ms"
    sp.create_html_report([sp.load(file), file], "c.html", individual_reports=False, **options)
    assert len(Page("c.html").rows["runs"]) == 3
    sp.write_profile(sp.load(file), "d.html", columns="calls", **options)
    assert Page("d.html").row("tree", "precond") == ["40"]
    for wrong in {"sort": "size"}, {"columns": ["x"]}, {"scaling": "x"}, {"peak_flops": -1}:
        with pytest.raises(ValueError, match=r"there are|positive"):
            sp.create_html_report(file, "e.html", **wrong)
    sp.create_html_report(sp.ProfilingResults(is_root=False), "e.html")
    assert not os.path.exists("e.html")


def test_a_session_on_two_ranks_writes_a_report_and_keeps_its_profile(python):
    script = """
        from mpi4py import MPI
        with sp.session(output="p.html", return_results=True) as run, sp.region("solve"):
            pass
        if run.results.is_root:
            assert run.results.file_path.name == "p.html.h5"
            assert sp.ProfileManager.read_results()["solve"].num_calls == 2
    """
    python.run(script, under=mpirun(2))
    assert sorted(os.listdir()) == ["app.py", "p.html", "p.html.h5"]
    assert Page("p.html").row("tree", "solve")[-3] == "2"


def test_run_writes_a_report_with_the_lines_of_the_source():
    Path("app.py").write_text(
        "import scope_profiler as sp\n@sp.profile\ndef work():\n"
        "    for _ in range(7):\n        text = '</td><b>'\nwork()\n"
    )
    words = "run", "--line-profile", "-o", "p.html", "app.py"
    done = run(PYTHON, "-m", "scope_profiler", *words, env=namesake.using(PYTHON_PACKAGE))
    assert done.stderr.endswith("/p.html\n")
    lines = [(row[0], *row[-2:]) for row in Page("p.html").rows["source"][1:]]
    assert lines[1:] == [
        ("", "3", "def work():"),
        ("8", "4", "    for _ in range(7):"),
        ("7", "5", "        text = '</td><b>'"),
    ]
