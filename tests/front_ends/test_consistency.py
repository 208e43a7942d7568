"""What several front ends do, each of them does in the same way."""

import json
import os
import pickle
from pathlib import Path

import pytest

from support.commands import command
from support.constructed import Job
from support.harness import SOURCE, installed, run
from support.reports import Page, solver


def test_filters_may_be_generators(sp):
    runs = [sp.load(solver().write(file)) for file in ("a.h5", "b.h5")]
    names = ["matvec", "precond"]

    def filters():
        return {"include": iter(names[::-1]), "exclude": iter(["x"]), "ranks": iter([2])}

    assert [region.name for region in runs[0].get_regions(iter(names[::-1]))] == names
    assert sp.collect_region_statistics(runs, **filters())["common_regions"] == names
    assert list(sp.to_pstats(runs, **filters())) == [("a", 2), ("b", 2)]
    for file in sp.export_json(runs, "out.json", **filters()):
        assert [(region.name, region.ranks) for region in sp.load(file)] == [
            (n, [2]) for n in names
        ]
    folded = [file.read_text() for file in sp.export_folded(runs, "out", **filters())]
    assert folded == ["matvec 210000000\nprecond 400000000\n"] * 2
    sp.plot_durations(runs, data_filepath="bars.json", data_format="json", **filters())
    bars = json.loads(Path("bars.json").read_text())["bars"]
    assert sorted(bar["region"] for bar in bars) == sorted(names * 2)


@pytest.mark.parametrize("name", ["modes-merged", "sampled-merged", "partial-merged"])
def test_results_can_be_pickled_after_any_use(sp, name):
    def use(results):
        spots = results.samples.lines(), results.memory.lines(), results.line_profile
        return repr((results.summary(), results.events(), results.call_stack(), *spots))

    results = sp.load(SOURCE / f"tests/formats/1/{name}.h5")
    values = use(results)
    sp.create_html_report(results, "report.html")
    assert use(pickle.loads(pickle.dumps(results))) == values


@pytest.mark.parametrize("target", ["p.json", "link.json"])
def test_no_function_replaces_the_profile_that_it_reads(sp, target):
    content = sp.write_json(sp.load(solver().write()), "p.json").read_bytes()
    os.symlink("p.json", "link.json")
    results = sp.load("p.json")
    for write in (
        lambda: sp.write_region_statistics_json(results, target),
        lambda: sp.plot_durations(results, data_filepath=target, data_format="json"),
        lambda: sp.plot_durations(results, filepath=target, backend="plotly"),
        lambda: sp.export_json(results, target),
    ):
        with pytest.raises(ValueError, match="is being read"):
            write()
    assert Path("p.json").read_bytes() == content


def test_runs_whose_labels_collide_all_keep_their_statistics(sp):
    runs = [sp.load(solver().write()) for _ in range(3)]
    for results, label in zip(runs, ("a", "a", "a_2"), strict=True):
        results.label = label
    assert [label for label, _ in sp.to_pstats(runs)] == ["a", "a_2", "a_2_2"]
    statistics = sp.collect_region_statistics(runs, labels=["x", "x", "y"])
    assert [file["label"] for file in statistics["files"]] == ["x", "x (2)", "y"]


def test_a_file_name_is_spelled_out_when_json_is_written(sp, capsys):
    sp.export_json(sp.load(solver().write()), "\x1b[2J.json")
    assert capsys.readouterr().out == "Wrote \\x1b[2J.json\n"


@pytest.mark.parametrize("words", ["inspect job.h5", "export flamegraph job.h5 -o out"])
def test_a_percentage_is_written_in_one_way(words):
    solver().write()
    for share in ("5%", "1e-2"):
        command(*words.split(), "--threshold", share)
    assert "from 0 to 100" in command(*words.split(), "--threshold", "101", status=2).errors


def test_every_finding_without_a_cost_has_a_figure_in_the_report():
    job = Job(4, numa_nodes=2)
    job.work("a", 2000)
    command("report", job.write(), "--no-charts")
    assert "2 NUMA nodes" in Page().text["findings"]
    report = installed("scope_profiler.views.findings")
    for kind, values, figure in (
        ("missing_ranks", {}, 2),
        ("gpu_shared", {"most_ranks": 4}, 4),
    ):
        finding = report.Finding(kind, None, [1, 3], None, "", [], "", values)
        assert report.card(finding, None).cost.value == figure


def test_only_the_commands_own_sample_flag_takes_a_rate():
    Path("app.py").write_text("import sys; print(*sys.argv[1:])")
    own = "--sample=50", "--label=--sample=1"
    done = run("scope-profiler", "run", "-q", *own, "-m", "app", "--sample=3", "--sample-hz=4")
    assert done.stdout == "--sample=3 --sample-hz=4\n"
    metadata = installed("scope_profiler").load("profiling_data.h5").metadata
    assert (metadata["option_sample"], metadata["label"]) == ("50", "--sample=1")
    assert "sample must be" in run("scope-profiler", "run", "--sample=x", "app.py", status=2).stderr
