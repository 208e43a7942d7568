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
        "efficiency of ranks max time parallel load balance communication",
        "the run 4 610 ms 63% 63% 100%",
        "precond 4 400 ms 44% 44% 100%",
        "matvec 4 210 ms 100% 100% 100%",
        "call tree all calls ranks mean time max time slowest",
        f"{ROOT} 4 4 1.00 s 1.00 s 0",
        "precond 40 4 175 ms 400 ms 2",
        "MPI_Allreduce 40 4 225 ms 300 ms 0",
        "... and 1 shorter call path; see --top",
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
    assert shown.count(name.replace("\x1b", "\\x1b").replace("\n", "\\n")) == 4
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
