"""The tools as plain functions. test_mcp_server.py has them behind the protocol."""

import contextlib
import importlib
import json
import os
from pathlib import Path

import pytest

from support.commands import command
from support.constructed import Job, write_large_job
from support.harness import PYTHON, PYTHON_PACKAGE, environment, mpirun, started, wait_until
from support.processes import STUBBORN, announced, survivors

MOST_BYTES = 48_000


@pytest.fixture
def tools(sp, monkeypatch, tmp_path):
    for name, value in environment().items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    return importlib.import_module("scope_profiler.mcp_server.tools")


def solver(file="job.h5", slowest=400):
    job = Job(4)
    job.work("solve", [100, 100, slowest, 100])
    job.collective()
    job.work("output", 10)
    return job.write(file)


def test_inspection(tools):
    answer = tools.inspect_profile(solver(), exclude=["scope"], ranks=[1, 2], top_n=2)
    assert (answer["num_ranks"], answer["num_regions"], answer["likwid"]) == (4, 4, None)
    assert answer["total_time_seconds"] == answer["wall_clock_seconds"] == 0.41
    regions = answer["regions"]
    assert (regions["returned"], regions["total_matching_filter"]) == (2, 3)
    first = regions["items"][0]
    assert [first[key] for key in ("name", "num_ranks", "total", "max")] == ["solve", 2, 0.5, 0.4]
    assert first["imbalance"] == pytest.approx(60)
    assert "other" not in answer["metadata"] and "truncated" not in answer
    full = tools.inspect_profile("job.h5", full_metadata=True)["metadata"]
    assert full["other"]["event_cost_ns"] == 25


def test_findings_are_those_of_the_command(tools):
    findings = tools.profile_findings(solver())["findings"]
    assert (findings[0]["region"], findings[0]["ranks"]) == ("solve", [2])
    assert findings == command("inspect", "job.h5", "--json").json["findings"]


def test_comparison(tools):
    answer = tools.compare_profiles(solver("a.h5"), solver("b.h5", 195), include=["solve|out"])
    assert answer["overall"]["faster"] is True
    assert answer["overall"]["speedup"] == pytest.approx(2)
    assert [row["name"] for row in answer["improvements"]] == ["solve"]
    assert (answer["regressions"], answer["regions"]["total"]) == ([], 2)
    assert tools.compare_profiles("a.h5", "b.h5", ["solve"], threshold_pct=30)["improvements"] == []
    both = tools.compare_profiles("[ab].h5", "b.h5")["baseline"]
    assert (both["num_runs"], both["total_time_seconds"]) == (2, pytest.approx(0.3075))


def test_a_plot(tools):
    (path,) = tools.plot_profile(solver(), "durations", "-odd.png", include=["solve"])["paths"]
    assert Path(path) == Path("-odd.png/durations_plot.png").absolute()
    assert Path(path).read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("inspect_profile", {"file_path": "a\nb.h5"}, "a b.h5: No such file"),
        ("inspect_profile", {"file_path": "x" * 50_000}, "xxx"),
        ("inspect_profile", {"file_path": "app.py"}, "app.py"),
        ("inspect_profile", {"file_path": "job.h5", "sort": "slow"}, "no sort key 'slow'"),
        ("inspect_profile", {"file_path": "job.h5", "include": ["("]}, "no regular expression"),
        ("inspect_profile", {"file_path": "job.h5", "ranks": [9]}, "has ranks 0-3"),
        ("inspect_profile", {"file_path": "job.h5", "top_n": -1}, "top_n must be"),
        ("plot_profile", {"file_paths": "job.h5", "plot_type": "pie"}, "there are: gantt"),
        ("job_status", {}, "no job has journals"),
        ("run_benchmark", {"config_path": "b.toml"}, "No such file"),
        ("run_profile", {"script_path": "absent.py"}, "there is no script"),
        ("run_profile", {"script_path": "app.py"}, "ValueError: bad mesh (its profile is "),
        ("run_profile", {"script_path": "true", "output_path": "app.py"}, "must end in .h5"),
        ("run_profile", {"script_path": "true", "launcher": ["absent"]}, "cannot run absent"),
        ("run_profile", {"script_path": "true", "timeout_seconds": 0}, "above 0"),
        (
            "run_profile",
            {"script_path": "cat", "script_args": ["job.h5"], "output_path": "job.h5"},
            "would replace",
        ),
        (
            "run_profile",
            {"script_path": "true", "launch_options": ["--smaple"], "output_path": "job.h5"},
            "left no profile; it exited with status 2",
        ),
    ],
)
def test_an_error_is_one_line(tools, tool, arguments, cause):
    solver()
    Path("app.py").write_text("raise ValueError('bad mesh')")
    with pytest.raises(tools.ToolError) as raised:
        getattr(tools, tool)(**arguments)
    (line,) = str(raised.value).splitlines()
    assert cause in line and len(line) < 1300


@pytest.mark.parametrize("name", ["r{}", "温" * 3000 + "{}"], ids=["many", "long"])
def test_answers_on_many_regions_are_bounded(tools, name):
    job = Job(2)
    for number in range(300):
        job.work(name.format(number), [1, 2 + number])
    job.metadata |= {f"{'k' * 2000}{number}": "v" * 2000 for number in range(100)}
    answer = tools.inspect_profile(job.write(), top_n=None, full_metadata=True)
    assert len(json.dumps(answer)) <= MOST_BYTES
    regions = answer["regions"]
    assert 5 <= regions["returned"] == len(regions["items"]) < regions["total_matching_filter"]
    assert answer["truncated"]["regions.items"] == 200 - regions["returned"]
    for other in tools.profile_findings("job.h5"), tools.compare_profiles("job.h5", "job.h5"):
        assert len(json.dumps(other)) <= MOST_BYTES


def test_answers_on_many_ranks_are_bounded(tools):
    answer = tools.profile_findings(write_large_job("job.h5", 4096, 2), ranks=list(range(4000)))
    assert answer["truncated"]["selected_ranks"] == 4000 - len(answer["selected_ranks"])
    assert len(json.dumps(answer)) <= MOST_BYTES


def test_arguments_meet_no_shell_and_floods_are_cut(tools):
    Path("my app.py").write_text(
        "import os, sys\n"
        "for stream in 1, 2: os.write(stream, b'\\xff\\0' * 5_000_000)\n"
        "print(sys.argv[1:], repr(sys.stdin.read()))"
    )
    words = ["$HOME; touch x", "*", "--help"]
    answer = tools.run_profile("my app.py", words, output_path="50%j/p.json")
    assert answer["stdout_tail"].endswith(f"{words} ''\n")
    assert len(json.dumps(answer)) <= MOST_BYTES
    assert answer["file_path"] == os.path.abspath("50%j/p.json")
    assert tools.inspect_profile("50%j/p.json")["num_ranks"] == 1


def test_the_hottest_line_and_traced_functions(tools):
    Path("app.py").write_text(
        "import time\ndef spin():\n    while time.process_time() < 0.3: pass\nspin()"
    )
    answer = tools.run_profile("app.py", launch_options=["--sample=500", "--recursive"])
    assert answer["samples"]["lines"][0]["place"].endswith("app.py:3")
    assert "__main__.spin" in [row["name"] for row in answer["regions"]["items"]]


def test_the_line_that_allocates(tools):
    Path("app.py").write_text("import time\nfield = bytearray(200_000_000)\ntime.sleep(0.05)")
    memory = tools.run_profile("app.py", launch_options=["--memory"])["memory"]
    first = memory["lines"][0]
    assert (Path(first["file"]).name, first["line"]) == ("app.py", 2)


def test_a_failed_rank_is_quoted_and_not_mpirun(tools):
    words = ["-c", "echo no mesh >&2; exit 3"]
    with pytest.raises(tools.ToolError, match=r"^sh exited with status 3: no mesh") as raised:
        tools.run_profile("sh", words, num_ranks=2, launcher=mpirun(2)[:2])
    assert "mpirun" not in str(raised.value)


@pytest.mark.timing
def test_a_timeout_ends_all_of_a_job_and_keeps_its_profile(tools):
    Path("app.py").write_text(STUBBORN)
    solver("p.h5")
    job = {"output_path": "p.h5", "num_ranks": 2, "launcher": mpirun(2)[:2]}
    with started("sleep", 600) as bystander:
        for seconds in 3, 15, 75:  # until the job has had the time to get stuck
            for file in Path().glob("*.pid"):
                file.unlink()
            with contextlib.suppress(tools.ToolError):  # it had not even begun to record
                answer = tools.run_profile("app.py", timeout_seconds=seconds, **job)
            if len(announced()) == 4:
                break
        assert bystander.poll() is None
    assert survivors(expected=4) == []
    assert (answer["timed_out"], answer["state"], answer["num_ranks"]) == (True, "unfinished", 2)
    regions = {row["name"]: row for row in answer["regions"]["items"]}
    assert (regions["step"]["calls"], regions["stuck"]["open_calls"]) == (2, 2)


def test_what_a_finished_program_left_running_is_ended(tools):
    answer = tools.run_profile("sh", ["-c", "setsid sleep 100 & touch $!.pid"])
    assert (answer["exit_status"], answer["timed_out"]) == (0, False)
    assert survivors(expected=1) == []


def test_srun_as_the_launcher(cluster):
    Path("app.py").write_text("from mpi4py import MPI; MPI.COMM_WORLD.Barrier()")
    agent = (
        "import json; from scope_profiler.mcp_server.tools import run_profile\n"
        "print(json.dumps(run_profile('app.py', output_path='p.h5', num_ranks=2,"
        " launcher=['srun', '--mpi=pmix', '-N2'])))"
    )
    answer = json.loads(cluster.run(PYTHON, "-c", agent, env={"PYTHONPATH": PYTHON_PACKAGE}).stdout)
    assert (answer["state"], answer["num_ranks"], answer["num_nodes"]) == ("finished", 2, 2)
    assert "MPI_Barrier" in {region["name"] for region in answer["regions"]["items"]}


def test_an_installation_that_only_reads_says_so(tools, monkeypatch):
    monkeypatch.setattr("scope_profiler.benchmark.launching.COMMANDS_FOLDER", "absent")
    with pytest.raises(tools.ToolError, match="only reads profiles"):
        tools.run_profile("true", num_ranks=2)


def test_a_running_job(tools):
    Path("app.py").write_text(
        "import pathlib, sys, scope_profiler as sp\n"
        "with sp.region('read'): pathlib.Path('there').touch(); sys.stdin.read()"
    )
    python = tools.program_words("app.py")
    with started("scope-launch", "-o", "p.h5", *python, stdin=-1) as job:
        wait_until(Path("there").exists)
        answer = tools.job_status(stall_seconds=1e-6)
        job.communicate(timeout=30)
    (group,) = answer["groups"]
    assert (answer["ended"], group["state"], group["stalled"]) == (False, "running", True)
    assert group["stack"][-1] == answer["ranks"][0]["stack"][-1]["region"] == "read"
    assert tools.job_status("p.h5")["ended"] is True
