"""Single calls, tables, printing and counters of the results."""

import io
import json
import re
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from pytest import approx

from support.constructed import Job
from support.harness import SOURCE, mpirun, run
from support.profile import ROOT, Profile
from support.workload import FILE, launch, region, work

FIXTURE = SOURCE / "tests/formats/1/finished.h5"


def two_steps(**options):
    """Two ranks, in milliseconds. Rank 0: step 1-7 (a 1-3, b 3-7 (a 6-7)), and again 7-13."""
    job = Job(2)
    job.work(None, 1)
    for _ in range(2):
        with job.region("step"):
            job.work("a", [2, 4])
            with job.region("b"):
                job.work(None, 3)
                job.work("a", 1)
    return job.write(**options)


@pytest.fixture
def results(sp):
    return sp.read_h5(two_steps())


def printed(results, **options):
    results.print_summary(stream=(stream := io.StringIO()), **options)
    lines = stream.getvalue().rpartition("─\n")[2].splitlines()
    return [re.split(r"(?<=\S)  +", line) for line in lines]


def test_instants_of_the_run(results):
    assert (results.run_start_time, results.time_origin, results.startup_time) == (0, 0, 0)
    assert results.finalize_time == results.maximum_end_time == results.time_span == 0.017


def test_events(results):
    events = results.events(include="a|b", ranks=1, origin=0.001)
    assert [
        (e["name"], e["rank"], e["call_index"], e["call_id"], e["parent_id"]) for e in events
    ] == [
        *[("a", 1, 0, 2, 1), ("a", 1, 1, 4, 3), ("a", 1, 2, 6, 5), ("a", 1, 3, 8, 7)],
        *[("b", 1, 0, 3, 1), ("b", 1, 1, 7, 5)],
    ]
    assert [events[1][key] for key in ("start", "end", "duration")] == approx([0.007, 0.008, 0.001])
    assert len(results.events()) == 18 and results.events(ranks=[5]) == []
    frame = results.to_events_dataframe(include="a|b", ranks=iter([1]), origin=0.001)
    assert list(frame) == ["name", "rank", "call_index", "start", "end", "duration"]
    assert frame.to_dict("records") == [{key: event[key] for key in frame} for event in events]
    assert list(results.to_events_dataframe(include="none")) == list(frame)


def test_call_stack_and_graph(sp, results):
    stack = results.call_stack()
    assert [call["name"] for call in stack] == [ROOT, *["step", "a", "b", "a"] * 2]
    assert [call["depth"] for call in stack] == [0, *[1, 2, 2, 3] * 2]
    assert [call["exclusive_duration"] * 1e3 for call in stack] == approx([1, *[0, 2, 3, 1] * 2])
    assert stack[4]["call_path"] == f"{ROOT} > step > b > a"
    assert sp.call_stack_roots(stack) == [0]
    assert sp.call_stack_children(stack) == [[1, 5], [2, 3], [], [4], [], [6, 7], [], [8], []]
    assert sp.build_call_stack(results, 0) == stack and results.call_stack(rank=2) == []

    thinned = results.call_stack(include=["step", "a"])
    assert [call["parent"] for call in thinned] == [None, 0, 0, None, 3, 3]
    assert thinned[0]["exclusive_duration"] == approx(0.003)
    graph = results.call_graph(exclude="scope|b")
    assert [(call["call_id"], call["parent_id"]) for call in graph[:4]] == [
        (1, None),
        (2, 1),
        (4, 1),
        (5, None),
    ]
    with pytest.raises(ValueError, match="different results"):
        sp.build_call_arrays([results["a"], sp.read_h5("job.h5")["b"]], 0)


def test_calls_of_no_duration_keep_their_callers(sp):
    job = Job(1)
    for _ in range(2):
        with job.region("a"), job.region("b"):
            pass
    results = sp.read_h5(job.write())
    assert sorted(results["b"][0].parent_ids) == sorted(results["a"][0].call_ids)


def test_calls_inside_one_that_never_ended_are_roots(sp):
    job = Job(1)
    with job.region("outer"):
        job.work("inner", 1)
    job.begin("outer", 0)
    job.work("inner", 1)
    results = sp.read_h5(job.write(dead=[0]))
    assert [call["parent"] for call in results.call_stack()] == [None, 0, None]
    assert printed(results, columns=["region", "percent"])[2] == ["    inner", "100.0%"]


def test_dataframes(results):
    frame = results.to_dataframe(exclude="scope").set_index("name")
    assert list(frame["num_calls"]) == [4, 8, 4] and frame["p50_duration"]["a"] == approx(0.0015)
    assert frame["rank_imbalance"]["a"] == approx(1.25)
    by_rank = results.to_dataframe(include="a", per_rank=True)
    assert list(by_rank["rank"]) == [0, 1] and list(by_rank["total_duration"]) == approx(
        [0.006, 0.01]
    )
    assert results.to_dataframe(include="none").empty


def test_the_printed_summary(results, capsys):
    assert printed(results)[1:3] == [
        ["  step", "2", "4", "93.3%", "28.0 ms", "0 ns", "7.00 ms", "+14%"],
        ["    a", "2", "4", "40.0%", "12.0 ms", "12.0 ms", "3.00 ms", "+33%"],
    ]
    options = {"columns": ["region", "parent_percent", "p50"], "exclude": "scope", "ranks": [0]}
    assert printed(results, sort="total", percentage_mode="exclusive", **options) == [
        ["step", "-", "6.00 ms"],
        ["  b", "50.0%", "4.00 ms"],
        ["    a", "25.0%", "1.00 ms"],
        ["  a", "33.3%", "2.00 ms"],
    ]
    assert printed(results, include="step|a", columns="region,calls") == [
        ["step", "4"],
        ["  a", "8"],
    ]
    results.print_summary(title="Mine", include="none")
    assert capsys.readouterr().out == "Mine\nNo region was recorded.\n"
    for option in {"sort": "x"}, {"columns": ["x"]}, {"percentage_mode": "x"}:
        with pytest.raises(ValueError, match="'x'; there are"):
            results.print_summary(**option)


def test_a_recursion_is_one_row_and_names_stay_text(sp):
    job = Job(1)
    with job.region("f"), job.region("\x1b[2J\n"), job.region("f"):
        job.work("leaf", 2)
    assert printed(sp.read_h5(job.write()), exclude="scope", columns="region,calls,total") == [
        ["f (recursive)", "2", "2.00 ms"],
        ["  \\x1b[2J\\n", "1", "2.00 ms"],
        ["  leaf", "1", "2.00 ms"],
    ]


def test_two_regions_that_call_each_other_are_a_row_each(sp):
    job = Job(1)
    with job.region("f"), job.region("g"), job.region("f"), job.region("g"):
        job.work("leaf", 2)
    rows = printed(sp.read_h5(job.write()), exclude="scope", columns="region,calls")
    assert rows == [["f (recursive)", "2"], ["  g (recursive)", "2"], ["    leaf", "1"]]


def test_no_summary_reads_the_timeline(sp, monkeypatch):
    shutil.copy(FIXTURE, "p.h5")
    with h5py.File("p.h5", "r+") as h5:
        h5["events"][:, "path"] = 10**6
    results, whole = sp.read_h5("p.h5"), sp.read_h5(FIXTURE)
    assert results.summary() == whole.summary() and printed(results) == printed(whole)
    assert results.get_perf_events() == whole.get_perf_events()
    with pytest.raises(sp.CorruptProfileError, match=r"p\.h5 is damaged: /events"):
        results.events()
    assert sp.read_h5_summary("p.h5").to_dataframe()["p95_duration"].isna().all()


def test_reading_only_the_summary(sp):
    results = sp.read_h5_summary(two_steps(), regions=["a", "ste"], ranks=1)
    assert results.region_names == ["a"] and results["a"].total_durations() == approx({1: 0.01})
    assert not results.has_event_data and results["a"].p50_duration is None
    for member in results.events, results.call_stack, results.call_graph, results["a"].events:
        with pytest.raises(sp.EventDataUnavailableError, match=r"use read_h5\(\)"):
            member()
    back = sp.load(sp.write_profile(results, "back.h5"))
    assert back.summary() == results.summary() and not back.has_event_data


def test_without_a_timeline_there_are_no_calls(sp):
    results = sp.read_h5(two_steps(timeline=False))
    assert results.events() == results.call_stack() == [] and results.time_span == 0.017
    assert printed(results, include="a", columns=["calls", "p95"]) == [["    8", "-"]]


def test_statistics_and_metadata_as_plain_data(sp, results, capsys):
    statistics = sp.write_region_statistics_json([results, results], "s.json", 1, exclude="s")
    assert json.loads(Path("s.json").read_text()) == statistics
    assert statistics["common_regions"] == ["a", "b"]
    assert [file["label"] for file in statistics["files"]] == ["job", "job (2)"]
    a = statistics["files"][0]["region_statistics"]["a"]
    assert (a["count"], a["first_duration_seconds"], list(a["per_rank"])) == (4, 0.004, ["1"])
    assert sp.collect_file_metadata(results)["files"][0]["metadata"] == results.metadata
    sp.inspect_file("job.h5", include="b", source="b")
    assert re.search(
        r"wall_time_ns +17000000\n.*\nb +2 +4 .*Source of b\nThe profile does not have",
        capsys.readouterr().out,
        re.S,
    )


def test_other_ranks_get_empty_results_that_do_nothing(python):
    script = """
        from mpi4py import MPI
        with sp.session(output=None, verbose=False, return_results=True) as session:
            pass
        results = session.results
        assert results.is_root == (MPI.COMM_WORLD.rank == 0)
        if not results.is_root:
            results.print_summary()
            results.print_likwid_summary()
            sp.write_profile(results, "p.json")
            sp.write_region_statistics_json(results, "s.json")
            assert results.summary() == results.events() == results.call_stack() == []
            assert results.to_dataframe().empty and results.to_events_dataframe().empty
            assert results.time_span == len(results) == 0 and not results.has_perf_events
    """
    assert python.run(script, under=mpirun(2)).stdout == ""
    assert [path.name for path in Path().iterdir()] == ["app.py"]


def test_metrics_over_ranks_and_paths_come_from_summed_counts(sp, python):
    script = """
        from mpi4py import MPI
        with sp.session(output="p.h5", group="OS", verbose=False):
            for caller in "ab":
                with sp.region(caller), sp.region("touch"):
                    bytes([1]) * (40_000_000 + MPI.COMM_WORLD.rank * 10_000_000)
    """
    python.run(script, under=mpirun(2))
    results = sp.read_h5("p.h5")
    touch = results["touch"]
    for part, seconds in (
        (touch, max(touch.total_durations().values())),
        (touch[1], touch[1].total_duration),
    ):
        faults = part.counters["MINOR_FAULTS"] + part.counters["MAJOR_FAULTS"]
        assert faults > 0 and part.metrics["Page faults [1/s]"] == approx(faults / seconds)
    totals = results.get_perf_events(1)["touch"]
    assert (totals.calls, totals.values) == (2, touch[1].counters) and not results.has_likwid
    frame = results.to_dataframe(include="touch", per_rank=True)
    assert frame["CPU time [s]"][1] == touch[1].metrics["CPU time [s]"]
    assert results["a"][0].metrics == Profile("p.h5").values("metric", 0, (ROOT, "a"))


def test_a_count_that_one_rank_lacks_gives_no_pooled_metric(sp):
    shutil.copy(FIXTURE, "p.h5")
    with h5py.File("p.h5", "r+") as h5:
        rows, names = h5["counters"][()], h5["counter_names"]["name"]
        del h5["counters"]
        h5["counters"] = rows[~((names[rows["counter"]] == b"USER_TIME") & (rows["rank"] == 1))]
    metrics = sp.read_h5("p.h5")[ROOT].metrics
    assert "CPU time [s]" not in metrics and np.isfinite(metrics["Page faults [1/s]"])


@pytest.mark.parametrize("backend", ["likwid", "papi"])
def test_hardware_counts_and_metrics_over_two_paths(sp, pmu, workload, backend, capsys):
    steps = [*region("a", *region("x", *work(1000, 500, 40))), *region("x", *work(1000, 2500, 60))]
    options = ["--counters", backend, "--likwid-access", "direct", "-g", "FLOPS_DP"]
    run(*launch(*options, workload, *steps), env=pmu.environment())
    results = sp.read_h5(FILE)
    x = results["x"]
    assert [path.metrics["CPI"] for path in x[0].call_paths] == [0.5, 2.5]
    assert x.metrics["CPI"] == 1.5 and x.metrics["DP [MFLOP/s]"] == approx(1e-4 / x.total_duration)
    assert (results.has_likwid, results.has_perf_events) == (backend == "likwid", backend == "papi")
    if backend == "papi":
        assert results.get_perf_events(0)["x"].values["PAPI_FP_OPS"] == 100
        with pytest.raises(KeyError, match="LIKWID counted no region 'x'"):
            results.get_likwid_region("x")
        return
    assert x.metrics["Runtime unhalted [s]"] == approx(3e-3 / x.metrics["Clock [MHz]"])
    marker = results.get_likwid_region("x")
    assert (results.likwid_ranks, marker.group_name, list(marker.call_counts)) == (
        [0],
        "FLOPS_DP",
        [2],
    )
    assert marker.events[marker.event_names.index("RETIRED_INSTRUCTIONS"), 0] == 2000
    assert results.likwid_to_dataframe().set_index("region")["CPI"]["x"] == 1.5
    results.print_likwid_summary()
    assert re.search(r"x on rank 0.*\nCPI +1.5\n", capsys.readouterr().out, re.S)
    assert not sp.read_h5_summary(FILE, include_likwid=False).has_likwid
