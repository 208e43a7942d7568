"""The command `scope-profiler inspect`, on constructed profiles."""

import json
from pathlib import Path

import pytest

from support.constructed import Job, write_tables
from support.harness import run
from support.profile import ROOT


def solver(name="precond"):
    job = Job(4, startup=390)
    job.metadata |= {"command": "./solver", "num_nodes": 1}
    for _ in range(10):
        job.work("matvec", 21)
        job.work(name, [10, 10, 40, 10])
        job.collective()
    return job.write()


def inspect(*words, **options):
    return run("scope-profiler", "inspect", *words, **options)


def test_findings_come_first_and_then_the_overview():
    lines = [" ".join(line.split()) for line in inspect(solver(), "--top", "3").stdout.splitlines()]
    assert [line for line in lines if line.strip("─")] == [
        "1. Imbalance: rank 2 spends 400 ms in precond, 4.0 times the others' 100 ms "
        "(costs 225 ms, 37% of the run)",
        "Ranks 0-1,3 wait up to 300 ms longer in MPI_Allreduce.",
        "Next: Spread the work in precond evenly over the ranks.",
        "./solver",
        "4 ranks on 1 node, wall time 1.00 s, 610 ms after start-up, 37% of that in MPI calls",
        "Efficiencies over all ranks",
        "efficiency of ranks time parallel load balance communication",
        "compared max",
        "the run 4 610 ms 63% 63% 100%",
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
        "Placement over the ranks of each row",
        "ranks host CPUs status CPU time without CPU peak memory",
        "mean max max",
        *(f"{rank} n1 {rank} finished 610 ms 0 ns -" for rank in range(4)),
        "Metadata",
        "command ./solver",
        "... and 4 more keys; see --full",
    ]


def test_json():
    document = json.loads(inspect(solver(), "--json").stdout)
    (finding,) = document["findings"]
    assert {key: finding[key] for key in ("kind", "region", "ranks", "seconds")} == {
        "kind": "imbalance",
        "region": "precond",
        "ranks": [2],
        "seconds": 0.225,
    }
    assert finding["message"].startswith("rank 2 spends") and finding["next_step"]
    assert (document["num_ranks"], document["wall_clock_seconds"]) == (4, 1.0)
    assert document["efficiency"]["load_balance"] == pytest.approx(385 / 610)
    assert [row["region"] for row in document["region_efficiencies"]] == ["precond", "matvec"]
    assert document["call_tree"][1]["path"] == [ROOT, "precond"]


@pytest.mark.parametrize("name", ["[red]{0}</b>温度", "a\x1b[2J\nb"])
def test_a_name_stays_text(name):
    shown = inspect(solver(name)).stdout
    assert shown.count(name.replace("\x1b", "\\x1b").replace("\n", "\\n")) == 5
    assert "\x1b" not in shown
    assert json.loads(inspect("job.h5", "--json").stdout)["findings"][0]["region"] == name


@pytest.mark.parametrize("ranks", [[], [("missing", "", "", *[-1] * 14)]])
def test_a_profile_with_nothing_in_it(ranks):
    file = write_tables("empty.h5", {"rank_info": ranks}, {})
    assert "No region was recorded." in inspect(file).stdout
    assert len(json.loads(inspect(file, "--json").stdout)["findings"]) == len(ranks)


def test_bad_input_gets_one_line():
    Path("cut.h5").write_bytes(Path(solver()).read_bytes()[:3000])
    for file, cause in (("cut.h5", "is damaged"), ("absent.h5", "No such file")):
        (line,) = inspect(file, status=1).stderr.splitlines()
        assert file in line and cause in line
    assert "a whole number from 1" in inspect("job.h5", "--top", "0", status=2).stderr
