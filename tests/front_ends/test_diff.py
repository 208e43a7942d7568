"""The commands `diff` and `check`. Times of constructed profiles are milliseconds."""

import importlib
import math
from pathlib import Path

import h5py
import pytest
from pytest import approx

from support.commands import command
from support.constructed import Job, write_tables
from support.harness import SOURCE, mpirun, run
from support.profile import ROOT

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
FORMATS = SOURCE / "tests/formats/1"


def job(file, solve=100, other="io", size=2, metadata=(), dead=(), timeline=True, **rank_info):
    job = Job(size, **rank_info)
    job.metadata |= dict(metadata)
    job.work("solve", solve)
    job.work(other, 10)
    job.work("setup", 1)
    return job.write(file, dead=dead, timeline=timeline)


def repeats(stem, times):
    for number, milliseconds in enumerate(times):
        job(f"{stem}{number}.h5", milliseconds, size=1)
    return f"{stem}*.h5"


def by_region(shown, key="changes"):
    return {change["region"]: change for change in shown.json[key]}


def test_diff_shows_the_largest_change_first_and_then_the_environment():
    job("a.h5", metadata={"modules": "gcc/12:fftw/3", "job_id": "1", "option_group": "OS"})
    new = {"modules": "gcc/13:fftw/3", "job_id": "2"}
    job("b.h5", [100, 150], "output", metadata=new, cpus=["0", "0"])
    assert command("diff", "a.h5", "b.h5", "-e", "scope").lines == [
        "Baseline: a.h5 (2 ranks)",
        "Candidate: b.h5 (2 ranks)",
        "Wall time: 111 ms -> 161 ms, +45.0%",
        "total: time, summed over ranks (ranks 0-1); lower is better",
        "region baseline candidate change % verdict",
        "solve 200 ms 250 ms +50.0 ms +25.0% worse",
        "io 20.0 ms - - - gone",
        "output - 20.0 ms - - new",
        "setup 2.00 ms 2.00 ms 0 0 same",
        "What changed in the environment",
        "modules: gcc/12 -> gcc/13",
        "cpus: [0], [1] -> [0]",
        "option_group: OS -> not set",
    ]


def test_metrics_ranks_order_and_threshold():
    files = job("a.h5"), job("b.h5", [80, 150])

    def solve(*words):
        changes = command("diff", *files, "--json", "-i", "solve", *words).json["changes"]
        return [(c["rank"], c["baseline"], approx(c["candidate"]), c["status"]) for c in changes]

    assert solve("-r", "0") == [(None, 0.1, 0.08, "better")]
    assert solve("--by-rank") == [(1, 0.1, 0.15, "worse"), (0, 0.1, 0.08, "better")]
    metrics = "rank_max", "rank_mean", "min", "p95", "calls", "imbalance", "gpu_total"
    found = solve(*(word for name in metrics for word in ("--metric", name)))
    assert [row[2] for row in found] == [0.15, 0.115, 0.08, 0.1465, 2, 100 * (150 / 115 - 1)]

    def order(*words):
        return list(by_region(command("diff", *files, "--json", *words)))

    assert order("--sort", "name") == ["io", ROOT, "setup", "solve"]
    assert order("--sort", "pct", "--top", "2") == ["solve", ROOT]
    assert order("--threshold", "14") == ["solve"]
    assert (
        "No region changed by 50% or more." in command("diff", *files, "--threshold", "50%").lines
    )


def test_repeated_runs_give_a_noise_band():
    before = repeats("a", [90, 100, 110])
    for times, noise, status in (
        # Student's quantiles for 4, 2.04 and 2 degrees of freedom
        ([100, 110, 120], 2.776 * math.sqrt(200 / 3), "noise"),
        ([129, 130, 131], 4.223 * math.sqrt(101 / 3), "worse"),
        ([120], 4.303 * math.sqrt(100 / 3 + 100), "noise"),
    ):
        after = repeats(f"b{len(times)}{status}", times)
        solve = by_region(command("diff", before, after, "--json"))["solve"]
        assert (solve["baseline"], solve["noise"]) == (approx(0.1), approx(noise / 1e3, 0.003))
        assert solve["status"] == status
        command("check", before, after, status=int(status == "worse"))
    assert (
        "solve 100 ms 120 ms +20.0 ms +20.0% ±49.8 ms noise" in command("diff", before, after).lines
    )


def test_check_fails_only_beyond_its_limits():
    files = job("a.h5"), job("b.h5", 110, "output")
    shown = command("check", *files, "--max-regression", "9.5", status=1)
    assert shown.lines[-1] == "FAILED: 1 region is worse by more than 9.5%."
    assert "solve 200 ms 220 ms +20.0 ms +10.0% worse" in shown.lines
    assert command("check", *files, "--max-regression", "10").lines[-1] == (
        "Passed: of 3 regions, none is worse by more than 10%. "
        "New, and not compared: output. Gone, and not compared: io."
    )
    command("check", *files, "--max-regression", "0", status=1)
    command("check", *files, "--min-change", "0.01", status=1)
    command("check", *files, "--min-change", "0.03")
    command("check", *files[::-1])
    shown = command("check", *files, "--max-regression", "10", "--fail-on-new", "--json", status=1)
    assert not shown.json["passed"] and list(by_region(shown, "violations")) == ["output"]
    document = command("check", *files, "--min-change=0", "--top=1", "--json", status=1).json
    assert (len(document["violations"]), document["violations_left_out"]) == (1, 1)


def test_check_never_passes_on_what_it_could_not_compare():
    job("a.h5")
    empty = write_tables("empty.h5", {}, {})
    for words, cause in (
        ([job("dead.h5", 50, dead=[1])], "not every rank finished in dead.h5"),
        ([job("totals.h5", timeline=False), "-m", "p95"], "no region has p95 on both sides"),
        (["a.h5", "-i", "misspelt"], "no region has total on both sides"),
        ([empty], "no region has total on both sides"),
    ):
        assert command("check", "a.h5", *words, status=1).lines[-1] == f"FAILED: {cause}."
        command("diff", "a.h5", *words)
    assert "There is no region to compare." in command("diff", empty, empty).lines


def test_counters_and_derived_metrics_know_their_direction(sp):
    before = FORMATS / "finished.h5"
    Path("b.h5").write_bytes(before.read_bytes())
    with h5py.File("b.h5", "r+") as h5:
        h5["counters"]["value"] = h5["counters"]["value"] / 2
    for metric, status in (("user_time", "better"), ("CPU utilisation", "worse")):
        solve = by_region(command("diff", before, "b.h5", "-m", metric, "--json"))["solve"]
        assert (solve["pct"], solve["status"]) == (approx(-50), status)
    assert solve["baseline"] == sp.read_h5(before)["solve"].metrics["CPU utilisation [%]"]
    command("check", before, "b.h5", "-m", "cpu utilisation", status=1)
    command("check", before, "b.h5", "-m", "cpu utilisation", "--better", "lower")


def test_the_direction_of_each_metric_of_the_groups(sp):
    pattern = importlib.import_module(
        "scope_profiler.measurements.counters.quantities"
    )._MORE_IS_BETTER
    higher = ["DP [MFLOP/s]", "IPC", "FLOP per cycle", "Memory bandwidth [MBytes/s]", "Clock [MHz]"]
    lower = ["CPI", "Page faults [1/s]", "L2 miss ratio", "Memory data volume [GBytes]"]
    assert list(filter(pattern.search, higher + lower)) == higher


@pytest.mark.parametrize("name", ["</script><b>", "[red]x[/red]", "温度", "a\x1b[2J\nb"])
def test_a_name_stays_text(name):
    files = job("a.h5"), job("b.h5", other=name, metadata={"command": name})
    for shown in (command("diff", *files), command("check", *files)):
        assert shown.count(name.replace("\x1b", "\\x1b").replace("\n", "\\n")) == 2
    assert by_region(command("diff", *files, "--json"))[name]["status"] == "new"


@pytest.mark.parametrize("verb", ["diff", "check"])
def test_bad_input_gets_one_line(verb):
    Path("cut.h5").write_bytes(Path(job("a.h5")).read_bytes()[:3000])
    for words, cause in (
        (["cut.h5"], "cut.h5 is damaged"),
        (["b*.h5"], "no file matches b*.h5"),
        (["a.h5", "-m", "speed"], "no metric 'speed'; there are: total,"),
        (["a.h5", "-r", "2"], "the profile has ranks 0-1"),
    ):
        (line,) = command(verb, "a.h5", *words, status=1).errors.splitlines()
        assert cause in line
    limit = "--threshold" if verb == "diff" else "--max-regression"
    assert "a number from 0" in command(verb, "a.h5", "a.h5", limit, "nan", status=2).errors
    assert "quote it" in command(verb, "a.h5", "a.h5", "a.h5", status=2).errors


def test_real_jobs_differ_only_in_what_was_changed(play):
    for file, calls, options in (("a.h5", 5, []), ("b.h5", 6, ["--group", "OS"])):
        run(*mpirun(2), "scope-launch", "-q", "-o", file, *options, play, f"calls:{calls}:work")
    shown = command("check", "a.h5", "b.h5", "-m", "calls", "--json", status=1)
    assert [(c["region"], c["pct"]) for c in shown.json["violations"]] == [("work", 20)]
    assert [change["name"] for change in shown.json["environment"]] == ["command", "option_group"]


def test_what_one_side_lacks_is_said_and_not_called_a_change():
    files = FORMATS / "finished.h5", FORMATS / "killed-merged.h5"
    shown = command("diff", *files, "-m", "gpu_total")
    assert "Wall time: 1.87 s -> at least 1.42 s" in shown.lines
    assert "There is no data of --gpu in" in shown and "mpi_version" not in shown
    shown = command("diff", job("two.h5"), job("one.h5", size=1), "-r", "1", status=1)
    assert "has only rank 0" in shown.errors


@pytest.mark.parametrize("metric", ["total", "rank_mean", "rank_max"])
@pytest.mark.parametrize("options", [[], ["--by-rank", "-r", "1"]])
def test_a_call_that_never_ended_can_only_show_that_it_took_longer(metric, options):
    def status(*files):
        return by_region(command("diff", *files, "-m", metric, *options, "--json"))[ROOT]["status"]

    dead, short, long = job("dead.h5", 100, dead=[1]), job("short.h5", 10), job("long.h5", 500)
    assert (status(long, dead), status(dead, long)) == ("unmeasured", "unmeasured")
    assert (status(short, dead), status(dead, short)) == ("worse", "better")
    assert status(dead, dead) == "same"


def test_a_new_quantity_of_the_registry_is_compared(sp, monkeypatch):
    from scope_profiler.measurements import QUANTITIES
    from scope_profiler.model.quantities import Quantity

    words = "joules", "", "energy", "sum", "energy, summed over ranks"
    monkeypatch.setitem(
        QUANTITIES, "joules", Quantity(*words, lambda totals: 50 * totals.total, is_usual=True)
    )
    files = job("a.h5"), job("b.h5", 200)
    found = command("diff", *files, "-i", "solve", "--json").json["changes"]
    assert [(it["metric"], it["candidate"]) for it in found] == [("total", 0.4), ("joules", 20)]
    assert "solve" in by_region(
        command("check", *files, "-m", "joules", "--json", status=1), "violations"
    )
