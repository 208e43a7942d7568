"""scope-profiler plot and export plot-data: files, errors, odd names and odd profiles."""

import inspect
import json
import shutil
import sys
import warnings
from pathlib import Path
from xml.etree import ElementTree

import pandas
import pytest

from support.browser import chromium
from support.commands import command
from support.constructed import Job, write_large_job, write_tables
from support.harness import SOURCE
from support.namesake import run_release
from support.plotting import NAMES, legend, named_oddly, notes, row_names, solver
from support.profile import ROOT

FORMATS = SOURCE / "tests/formats/1"
FROM_TOTALS = {"flame_graph", "durations", "imbalance", "rank_heatmap"}
FROM_CALLS = {"gantt", "flame_chart", "timeline_density", "duration_timeseries", "histogram"}


def files_in(folder):
    return {path.name for path in Path(folder).iterdir()}


def test_the_default_plots_and_the_statistics(sp):
    file = solver().write()
    shown = command("plot", file, "-o", "out", "-r", "1", "-e", "b")
    names = ["gantt_plot.png", "durations_plot.png", "region_statistics.json"]
    assert (shown.lines, shown.errors) == ([f"out/{name}" for name in names], "")
    assert files_in("out") == set(names)
    assert Path("out/gantt_plot.png").read_bytes().startswith(b"\x89PNG")
    written = json.loads(Path("out/region_statistics.json").read_text())
    assert written.items() >= sp.collect_region_statistics(sp.load(file), [1], None, ["b"]).items()
    assert written["files"][0]["region_statistics"]["a"]["total_duration_seconds"] == 0.018


def test_the_statistics_of_a_large_run_come_from_its_totals():
    command(
        "export", "plot-data", write_large_job("large.h5", 4000, 2), "-o", ".", "-p", "durations"
    )
    (file,) = json.loads(Path("region_statistics.json").read_text())["files"]
    refine = file["region_statistics"]["refine"]
    assert (refine["count"], refine["total_duration_seconds"]) == (8000, pytest.approx(8.006))
    assert (refine["std_duration_seconds"], refine["per_rank"]) == (None, {})
    assert "no per_rank" in file["note"]


def test_a_flame_graph_of_many_paths_keeps_the_widest():
    job = Job(1)
    for length in range(1, 2011):
        job.work(f"r{length}", length)
    shown = command("export", "plot-data", job.write(), "-o", ".", "-p", "flame_graph")
    assert "The 2,000 widest of 2,011 call paths." in shown.errors
    rows = pandas.read_csv("flame_graph_data.csv")
    assert list(rows["call_path"][1:]) == [f"{ROOT} > r{length}" for length in range(2010, 11, -1)]
    assert list(rows["start_seconds"][2:]) == pytest.approx(list(rows["end_seconds"][1:-1]))


def test_one_kind_goes_to_a_file_and_each_metric_to_its_own():
    words = "plot", "durations", "-o", "d.svg", solver().write(), "--metrics", "avg", "max"
    shown = command(*words)
    assert (shown.lines, shown.errors) == (["d_avg.svg", "d_max.svg"], "")
    assert files_in(".") == {"job.h5", "d_avg.svg", "d_max.svg"}
    assert ElementTree.parse("d_max.svg").getroot().tag.endswith("svg")


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ("callgraph job.h5", 2, "no plot 'callgraph'"),
        ("gannt job.h5", 2, "no plot 'gannt'"),
        ("gantt", 2, "needs a profile"),
        ("all job.h5 -o x.png", 2, "can hold one kind"),
        ("job.h5 --label a --label b", 2, "once for each file"),
        ("job.h5 --backend plotext", 1, "no back end 'plotext'; there are: matplotlib, plotly"),
        ("job.h5 --cmap pink2", 1, "no colour map 'pink2'"),
        ("job.h5 -i nothing", 1, "no region that passes the filters"),
        ("job.h5 -r 7", 1, "the profile has ranks 0-1"),
        ("gantt job.h5 -o x.html", 1, "plotly writes .html"),
        ("gantt job.h5 -o job.h5/x.png", 1, "job.h5"),
        ("durations job.h5 --metric fast", 1, "no metric 'fast'"),
        ("durations job.h5 --metric max --stack-children", 1, "only total and avg"),
        ("speedup job.h5", 1, "at least two profiles"),
        ("roofline job.h5", 1, "no counters"),
        ("communication_matrix job.h5", 1, "no point-to-point"),
        ("half.h5", 1, "half.h5 is damaged"),
        ("absent.h5", 1, "absent.h5"),
        ("empty.h5", 1, "has no regions"),
    ],
)
def test_what_cannot_be_plotted_gets_its_cause(words, status, cause):
    content = Path(solver().write()).read_bytes()
    Path("half.h5").write_bytes(content[: len(content) // 2])
    write_tables("empty.h5", {}, {})
    shown = command("plot", *words.split(), status=status)
    errors = shown.errors.splitlines()
    assert shown == ""
    assert cause in errors[-1]
    assert len(errors) == status  # a wrong command line has its usage too
    assert files_in(".") == {"job.h5", "half.h5", "empty.h5"}


def test_a_missing_package_is_named_with_its_install_line(monkeypatch):
    monkeypatch.setitem(sys.modules, "plotly", None)
    shown = command("plot", solver().write(), "--backend", "plotly", status=1)
    (error,) = shown.errors.splitlines()
    assert error.endswith("-m pip install plotly")
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    command("export", "plot-data", "job.h5", "-o", "data")


def test_the_profile_is_never_replaced(sp):
    content = sp.write_json(sp.load(solver().write()), "durations_data.json").read_bytes()
    words = "durations_data.json", "-o", ".", "--format", "json", "-p", "durations"
    command("export", "plot-data", *words, status=1)
    assert Path("durations_data.json").read_bytes() == content


def of_the_pure_python_package():
    run_release("""
        import scope_profiler as sp
        with sp.session(file_path="old.h5", verbose=False):
            for _ in range(3):
                with sp.region("a"):
                    pass
    """)
    return "old.h5"


def without_time():
    job = Job(1)
    with job.region("a"):
        pass
    return job.write()


ODD_PROFILES = {
    "aggregated": (lambda: solver().write(timeline=False), FROM_TOTALS),
    "recovered": (lambda: shutil.copy(FORMATS / "killed-merged.h5", "."), FROM_TOTALS | FROM_CALLS),
    "foreign": (of_the_pure_python_package, FROM_TOTALS | FROM_CALLS),
    "timeless": (without_time, {"durations", "histogram"}),
}


@pytest.mark.parametrize("case", ODD_PROFILES)
def test_an_odd_profile_gives_each_plot_or_its_cause(case):
    write, expected = ODD_PROFILES[case]
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        shown = command("export", "plot-data", write(), "-o", "d", "-p", "all")
    assert files_in("d") >= {f"{name}_data.csv" for name in expected}
    causes = [line for line in shown.errors.splitlines() if line.startswith("scope-profiler: no ")]
    assert len(shown.lines) - 1 + len(causes) == 12


def test_a_killed_job_is_drawn_in_every_way():
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)  # such as a layout that does not fit
        command("plot", "all", FORMATS / "killed-merged.h5", "-o", "p", "--top-n", 2)
    assert files_in("p") >= {f"{name}_plot.png" for name in FROM_TOTALS | FROM_CALLS}


def read_json_rows(file):
    return pandas.DataFrame(json.loads(Path(file).read_text())["bars"])


@pytest.mark.parametrize(
    ("suffix", "read"),
    [("csv", pandas.read_csv), ("parquet", pandas.read_parquet), ("json", read_json_rows)],
)
def test_plot_data_has_the_profiles_totals(sp, suffix, read):
    file = named_oddly().write()
    command("export", "plot-data", file, "-o", "d", "--format", suffix)
    table = read(f"d/durations_data.{suffix}")
    totals = {region.name: region.total_duration for region in sp.load(file)}
    if suffix == "csv":
        totals["'=1+1"] = totals.pop("=1+1")
    assert dict(zip(table["region"], table["value_seconds"], strict=True)) == pytest.approx(totals)
    assert files_in("d") >= {f"gantt_data.{suffix}", "region_statistics.json"}


def test_binned_plot_data_adds_up_to_the_own_times(sp):
    file = write_large_job("large.h5", 128, 4)
    shown = command("export", "plot-data", file, "-o", ".", "-p", "gantt")
    table = pandas.read_csv("gantt_data.csv").query("region == 'refine'")
    mean_of_two = ((table["end_seconds"] - table["start_seconds"]) * table["coverage"]).sum()
    assert 2 * mean_of_two == pytest.approx(sp.load(file)["refine"].total_duration)
    assert "binned" in shown.errors.splitlines()[0]


@pytest.mark.parametrize("name", ["durations", "gantt", "flame_graph", "imbalance"])
def test_names_stay_text_in_matplotlib(draw, name):
    figure, panels = draw(name, named_oddly().write("$\\oops{$.h5"), ranks=[0, 1])
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)  # a missing glyph; TeX would raise too
        figure.draw_without_rendering()
    titles = [axes.get_title("left").partition("\n")[0] for axes in panels]
    shown = {*titles, *row_names(panels[0]), *(legend(figure) if figure.legends else ())}
    assert {text.replace("\\u6e29\\u5ea6", "温度") for text in shown} >= set(NAMES)


def test_a_letter_that_no_font_has_is_spelled_out(draw):
    job = Job(1)
    job.work("\U00030edd\x1b", 1)
    figure, (axes,) = draw("durations", job.write())
    assert row_names(axes) == [ROOT, "\\U00030edd\\x1b"]
    assert "no installed font" in notes(figure)


@pytest.mark.browser
def test_plotly_pages_work_offline_and_keep_names_as_text():
    file = named_oddly().write()
    for kind in ("durations", "gantt"):
        command("plot", kind, file, "--backend", "plotly", "-o", ".")
    with chromium() as browser:
        browser.open("durations_plot.html")
        assert set(browser.texts(".ytick text")) == {ROOT, *NAMES}
        lengths = browser.script("return document.querySelector('.js-plotly-plot').data[0].x")
        assert lengths[1:3] == pytest.approx([0.040, 0.044])
        browser.open("gantt_plot.html")
        assert set(browser.texts(".legendtext")) == {ROOT, *NAMES}
        assert browser.complaints() == []


def test_the_functions_take_the_pure_python_packages_arguments(sp):
    theirs = run_release("""
        import inspect, json
        import scope_profiler as sp
        from scope_profiler import plotting_scripts as scripts
        print(json.dumps({
            name: [[key, p.kind == p.KEYWORD_ONLY]
                   for key, p in inspect.signature(f).parameters.items()]
            for name, f in vars(scripts).items() if inspect.isfunction(f) and name[0] != "_"
        }))
    """)
    signatures = json.loads(theirs.stdout)
    del signatures["plot_callgraph"]
    assert len(signatures) > 20
    for name, parameters in signatures.items():
        ours = list(inspect.signature(getattr(sp.plotting_scripts, name)).parameters)
        positional = [parameter for parameter, is_keyword in parameters if not is_keyword]
        assert ours[: len(positional)] == positional, name
        assert set(ours) >= {parameter for parameter, _ in parameters}, name


def test_what_the_functions_write_and_return(sp, capsys):
    results = sp.load(solver().write())
    files = sp.plot_durations(results, filepath=Path("d.pdf"), data_filepath="d.csv", top_n=1)
    assert (files, capsys.readouterr().out) == (["d.pdf"], "Wrote d.pdf\nWrote d.csv\n")
    assert pandas.read_csv("d.csv").values.tolist() == [["job", ROOT, "total", 0.048]]
    figure = sp.plot_rank_heatmap(results, include="a", backend="plotly", return_fig=True)
    assert list(figure.data[0].z[0]) == pytest.approx([0.006, 0.018])
    assert sp.plot_gantt(sp.ProfilingResults(is_root=False), filepath="g.png") is None
    assert files_in(".") == {"job.h5", "d.pdf", "d.csv"}
