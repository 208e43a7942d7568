"""The command `scope-profiler inspect`. Times of constructed profiles are milliseconds."""

import json
from pathlib import Path

import pytest
from pytest import approx

from support.commands import command
from support.constructed import Job, write_tables
from support.harness import SOURCE, mpirun, started, wait_until
from support.profile import ROOT
from support.terminal import on_terminal
from support.writing import OUTPUT

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
FINISHED = SOURCE / "tests/formats/1/finished.h5"


def solver(name="precond", file="job.h5", **options):
    job = Job(4, startup=390)
    job.metadata |= {"command": "./solver", "num_nodes": 1}
    for _ in range(10):
        job.work("matvec", 21)
        job.work(name, [10, 10, 40, 10])
        job.collective()
    job.count([name], FLOPS=[1, 2, 3, 4])
    return job.write(file, **options)


@pytest.fixture
def inspect(sp):
    return lambda *words, **options: command("inspect", *words, **options)


def names(document):
    return [region["name"] for region in document["regions"]]


def test_findings_come_first_and_then_the_overview(inspect):
    assert inspect(solver(), "--top", "3").lines == [
        "1. Imbalance: rank 2 spends 400 ms in precond, 4.0 times the others' 100 ms "
        "(costs 225 ms, 37% of the run)",
        "Ranks 0-1,3 wait up to 300 ms longer in MPI_Allreduce.",
        "Next: Spread the work in precond evenly over the ranks.",
        "./solver",
        "4 ranks on 1 node, wall time 1.00 s, 610 ms after start-up, "
        "37% of that in MPI calls and polling",
        "Efficiency over all ranks",
        "efficiency of ranks time parallel load balance communication",
        "compared max",
        "the run after start-up 4 610 ms 63% 63% 100%",
        "precond 4 400 ms 44% 44% 100%",
        "matvec 4 210 ms 100% 100% 100%",
        "Call tree over ranks 0-3",
        "call path calls ranks time time slowest",
        "sum entered mean max rank",
        f"{ROOT} 4 4 1.00 s 1.00 s 0",
        "precond 40 4 175 ms 400 ms 2",
        "MPI_Allreduce 40 4 225 ms 300 ms 0",
        "... and 1 shorter call path; see --top",
        "Regions over ranks 0-3",
        "region calls of run time own time call call call call call imbalance",
        "sum sum sum sum mean p50 p95 p99 max max/mean",
        f"{ROOT} 4 100.0% 4.00 s 1.56 s 1.00 s 1.00 s 1.00 s 1.00 s 1.00 s +0%",
        "MPI_Allreduce 40 22.5% 900 ms 900 ms 22.5 ms 30.0 ms 30.0 ms 30.0 ms 30.0 ms +33%",
        "matvec 40 21.0% 840 ms 840 ms 21.0 ms 21.0 ms 21.0 ms 21.0 ms 21.0 ms +0%",
        "... and 1 more region; see --top",
        "Counts over ranks 0-3",
        "region FLOPS",
        "sum",
        "precond 10",
        "Placement over the ranks of each row",
        "ranks host CPUs status CPU time without CPU peak memory",
        "mean max max",
        *(f"{rank} n1 {rank} finished 610 ms 0 ns -" for rank in range(4)),
        "Metadata",
        "command ./solver",
        "... and 4 more keys; see --full",
    ]


def test_json(inspect):
    document = inspect(solver(), "--json").json
    (finding,) = document["findings"]
    assert {key: finding[key] for key in ("kind", "region", "ranks", "seconds")} == {
        "kind": "imbalance",
        "region": "precond",
        "ranks": [2],
        "seconds": 0.225,
    }
    assert finding["message"].startswith("rank 2 spends") and finding["next_step"]
    assert (document["num_ranks"], document["wall_clock_seconds"]) == (4, 1.0)
    assert document["efficiency"]["load_balance"] == approx(385 / 610)
    assert [row["region"] for row in document["region_efficiencies"]] == ["precond", "matvec"]
    assert document["call_tree"][1]["path"] == [ROOT, "precond"]


def test_filters_reach_every_section(inspect):
    shown = inspect(solver(), "-r", "1-2", "-e", "scope", "MPI")
    assert shown.lines.count("Regions over ranks 1-2") == 1
    document = inspect("job.h5", "-r", "1-2", "-e", "scope", "MPI", "--json").json
    assert [node["path"] for node in document["call_tree"]] == [["precond"], ["matvec"]]
    precond = document["regions"][0]
    assert [precond[key] for key in ("calls", "total_seconds", "slowest_rank")] == [20, 0.5, 2]
    assert (precond["p50_seconds"], precond["run_pct"]) == (0.025, 25)
    assert document["counter_groups"][0]["regions"][0]["counters"] == {"FLOPS": 5}
    assert [place["ranks"] for place in document["placement"]] == [[1], [2]]
    assert len(document["findings"]) == 1


@pytest.mark.parametrize("words", [("-r", "0"), ("-i", "matvec")])
def test_a_finding_that_the_filters_hide_is_counted(inspect, words):
    lines = inspect(solver(), *words).lines
    assert lines[:2] == [
        "No findings.",
        "Note: The filters hide 1 finding on other regions or ranks.",
    ]


def test_sorting_and_columns(inspect):
    def order(*words):
        return names(inspect("job.h5", "--json", "-e", "scope", *words).json)

    solver()
    assert order() == ["MPI_Allreduce", "matvec", "precond"]
    assert order("--sort", "start") == ["matvec", "precond", "MPI_Allreduce"]
    assert order("--sort", "start", "--top", "2") == ["matvec", "MPI_Allreduce"]
    assert order("--sort", "name") == ["MPI_Allreduce", "matvec", "precond"]
    assert order("--sort", "p99") == ["precond", "MPI_Allreduce", "matvec"]
    assert order("--sort", "imbalance", "--top", "1") == ["precond"]
    columns = "min,std", "parent_percent", "rank_max", "gpu_total"
    lines = inspect("job.h5", "--sections", "regions", "--columns", *columns).lines
    assert "precond 10.0 ms 13.0 ms 17.5% 400 ms -" in lines
    own = inspect("job.h5", "--json", "--percentage-mode", "exclusive").json["regions"][0]
    assert (own["name"], own["run_pct"]) == (ROOT, 39)


def test_percentiles_of_a_large_timeline_must_be_asked_for(inspect, monkeypatch):
    def median(*words):
        document = inspect("job.h5", "--json", "-i", "matvec", *words).json
        return document["regions"][0]["p50_seconds"] or document["percentiles_note"]

    solver()
    assert median("--no-timeline") == "No percentiles: the timeline was not to be read."
    monkeypatch.setattr("scope_profiler.views.regions.TIMELINE_LIMIT", 100)
    assert "has 124 events, and is read only with --timeline" in median()
    assert median("--timeline") == median("--columns", "p95") == median("-r", "0") == 0.021
    solver(timeline=False)
    assert median("--timeline") == "No percentiles: the profile has no timeline."


def test_counters_and_metrics_are_those_of_the_results(sp, inspect):
    (group,) = inspect(FINISHED, "--json").json["counter_groups"]
    assert (group["group"], group["ranks"]) == ("OS", [0, 1])
    solve, row = sp.read_h5(FINISHED)["solve"], group["regions"][1]
    assert (row["name"], row["counters"], row["metrics"]) == (
        "solve",
        solve.counters,
        solve.metrics,
    )
    shown = inspect(FINISHED, "--sections", "counters")
    assert all(name in shown for name in (*solve.counters, *solve.metrics))


def test_many_ranks_are_placed_by_node_with_the_troubled_nodes_first(inspect):
    job = Job(40, host=[f"n{rank // 2}" for rank in range(40)])
    job.work("solve", 1)
    lines = inspect(job.write(dead=[39]), "--sections", "placement").lines
    assert lines[3].startswith("38-39 n19 38-39 1 finished, 1 unfinished")
    assert lines[-1] == "... and 4 more nodes; see --full"
    assert len(inspect("job.h5", "--sections", "placement", "--full").lines) == 3 + 40


def test_metadata(inspect):
    job = Job(1)
    job.metadata |= {"modules": "x" * 150, "odd": float("nan")}
    lines = inspect(job.write(), "--metadata-only").lines
    assert lines[0] == "Metadata" and f"modules {'x' * 100}..." in lines and "odd nan" in lines
    assert f"modules {'x' * 150}" in inspect("job.h5", "--full").lines
    assert "Metadata" not in inspect("job.h5", "--regions-only").lines
    assert inspect("job.h5", "-q", "--export-metadata", "out/m.json") == ""
    (file,) = json.loads(Path("out/m.json").read_text())["files"]
    assert (file["num_ranks"], file["metadata"]["odd"]) == (1, None)
    Path("link.h5").symlink_to("job.h5")
    assert "would replace" in inspect("job.h5", "--export-metadata", "link.h5", status=1).errors


def test_source(python, inspect):
    python.run("""
        with sp.session(file_path="p.h5", capture_region_source=True, verbose=False):
            with sp.region("solve"):
                text = '[red]'
    """)
    lines = inspect("p.h5", "--source", "solve").lines
    assert lines[-4].startswith("Source of solve (") and lines[-1].endswith(" text = '[red]'")
    shown = inspect("p.h5", "--source", "solv", status=1)
    assert shown == "" and "the nearest is 'solve'" in shown.errors


def test_several_files_go_on_past_a_bad_one(inspect):
    for file in ("run10.h5", "run2.h5", "run[3].h5"):
        solver(file=file)
    Path("run5.h5").write_text("no profile")
    shown = inspect("run[0-9]*.h5", "run[3].h5", "--json", status=1)
    assert [file["file_path"] for file in shown.json["files"]] == [
        "run2.h5",
        "run10.h5",
        "run[3].h5",
    ]
    assert shown.errors.count("\n") == 1 and "run5.h5 is damaged" in shown.errors
    assert "==> run10.h5 <==" in inspect("run2.h5", "run10.h5").lines


NAMES = [
    "</script><b>",
    "$x_1$",
    "[red]{0}[/red]",
    "=1+1",
    "a;b/c",
    "温度",
    "a\x1b[2J\nb",
    ":smile:",
]


@pytest.mark.parametrize("name", NAMES)
def test_a_name_stays_text(inspect, name):
    shown = inspect(solver(name))
    assert shown.count(name.replace("\x1b", "\\x1b").replace("\n", "\\n")) == 6
    assert "\x1b" not in shown
    document = inspect("job.h5", "--json").json
    assert document["findings"][0]["region"] == name and name in names(document)


def test_a_narrow_terminal_gets_fewer_columns_and_whole_numbers():
    lines = on_terminal("scope-profiler", "inspect", solver(), columns=80).splitlines()
    assert max(map(len, lines)) <= 80
    assert any(line.split()[:3] == ["precond", "40", "17.5%"] and "+129%" in line for line in lines)


@pytest.mark.parametrize("ranks", [[], [("missing", "", "", *[-1] * 15)]])
def test_a_profile_with_nothing_in_it(inspect, ranks):
    file = write_tables("empty.h5", {"rank_info": ranks}, {})
    assert "No region was recorded." in inspect(file).lines
    assert len(inspect(file, "--json").json["findings"]) == len(ranks)


def test_bad_input_gets_one_line(inspect):
    Path("cut.h5").write_bytes(Path(solver()).read_bytes()[:3000])
    write_tables("odd.h5", {}, {"wall_time_ns": "long"})
    for words, cause in (
        (["odd.h5"], "wall_time_ns in /metadata is no number"),
        (["cut.h5"], "cut.h5 is damaged"),
        (["absent.h5"], "absent.h5: No such file"),
        (["absent*.h5"], "no file matches absent*.h5"),
        (["job.h5", "-r", "9"], "the profile has ranks 0-3"),
    ):
        (line,) = inspect(*words, status=1).errors.splitlines()
        assert cause in line
    assert "a whole number from 1" in inspect("job.h5", "--top", "0", status=2).errors
    assert "no column 'p90'" in inspect("job.h5", "--columns", "p90", status=2).errors
    assert "No region matches." in inspect("job.h5", "-i", "absent").lines


def test_a_running_job_gives_an_interim_result_and_a_killed_one_a_finding(play, inspect):
    script = ["calls:2:work", "+solve", "touch:a", "await:go", "kill:9"]
    with started(*mpirun(2), "scope-launch", "-q", play, *script) as job:
        wait_until(lambda: Path("a0").exists() and Path("a1").exists())
        document = inspect(OUTPUT, "--json").json
        assert (document["state"], document["running_ranks"]) == ("running", [0, 1])
        assert "dead_ranks" not in [finding["kind"] for finding in document["findings"]]
        assert [place["status"] for place in document["placement"]] == [{"running": 1}] * 2
        assert {region["name"]: region["calls"] for region in document["regions"]}["work"] == 4
        assert document["call_tree"][1]["open_seconds"] >= 0
        assert "This is an interim result: ranks 0-1 are still running." in inspect(OUTPUT)
        Path("go").touch()
        job.communicate(timeout=60)
    wait_until(lambda: inspect(OUTPUT, "--json").json["state"] == "unfinished")
    assert inspect(OUTPUT).startswith("1. Dead ranks: ranks 0-1 stopped in solve")
