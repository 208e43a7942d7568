"""The installed command, behind the SDK's client."""

import json
from pathlib import Path

import pytest

from support.harness import BUILD, PREFIX, PYTHON, SOURCE, mpirun, run, started, wait_until
from support.processes import STUBBORN, announced, survivors

SERVER = PREFIX / "bin/scope-profiler-mcp"
WITH_SDK = {"PYTHONPATH": BUILD / "mcp"}
FILTERS = ["include", "exclude", "ranks"]

RANKS = """\
import os, sys, scope_profiler as sp
from mpi4py import MPI
os.write(1, b'{"jsonrpc": "2.0", "id": 1, "result": {}}\\n' + sys.stdin.read().encode())
with sp.region("温度\\x1b"): MPI.COMM_WORLD.Barrier()
"""
TWO_RANKS = {"num_ranks": 2, "launcher": mpirun(2)[:2], "output_path": "p.h5"}
MANIFEST = ".scope-profiler/b/old/benchmark.json"
CALLS = {
    "run": ("run_profile", {"script_path": "app/ranks.py", **TWO_RANKS}),
    "cancelled": ("profile_findings", {"file_path": "cancelled.h5"}),
    "benchmark": ("run_benchmark", {"config_path": "b.toml", "label": "old"}),
    "verdict": ("compare_benchmarks", {"baseline_path": MANIFEST, "candidate_path": MANIFEST}),
    "missing": ("inspect_profile", {"file_path": "absent.h5"}),
    "mistyped": ("inspect_profile", {"file_path": "p.h5", "topn": 3}),
    "wrong": ("inspect_profile", {"top_n": "many"}),
    "unknown": ("profile", {}),
}


def test_a_session_with_the_sdks_client():
    Path("app").mkdir()
    Path("app/ranks.py").write_text(RANKS)
    Path("stubborn.py").write_text(STUBBORN)
    Path("numpy.py").write_text("raise SystemExit('a module of the user')")
    Path("b.toml").write_text("[benchmark]\ncommand = 'true'\nruns = 2")
    Path("calls").write_text(json.dumps(CALLS))
    with open("calls") as calls:
        client = [PYTHON, SOURCE / "tests/support/mcp_client.py"]
        done = run(*client, SERVER, env=WITH_SDK, stdin=calls, timeout=300)
    seen = json.loads(done.stdout)

    assert "Traceback" not in done.stderr
    assert len(seen["tools"]) == 8 and all(t["description"] for t in seen["tools"].values())
    schema = seen["tools"]["inspect_profile"]["input_schema"]
    assert list(schema["properties"]) == ["file_path", *FILTERS, "sort", "top_n", "full_metadata"]
    assert schema["required"] == ["file_path"]
    assert seen["tools"]["run_profile"]["annotations"]["read_only_hint"] is False

    assert seen["status"]["groups"][0]["stack"][-1] == "stuck"
    assert seen["cancelled"]["findings"][0]["kind"] == "dead_ranks"
    calls = {row["name"]: row["calls"] for row in seen["run"]["regions"]["items"]}
    assert calls["温度\x1b"] == calls["MPI_Barrier"] == seen["run"]["num_ranks"] == 2
    assert seen["run"]["stdout_tail"].count("jsonrpc") == 2
    assert seen["benchmark"]["correctness"]["passed"] is True
    assert seen["verdict"]["decision"] == "reject"

    assert seen["missing"] == "absent.h5: No such file or directory"
    assert seen["mistyped"].endswith("the nearest is 'top_n'")
    assert seen["wrong"].startswith("file_path: Field required; top_n: ")
    assert "run_profile" in seen["unknown"]


@pytest.mark.parametrize("end", ["killed", "closed"])
def test_a_job_does_not_outlive_the_server(end):
    Path("app.py").write_text(STUBBORN)
    client = {"name": "test", "version": "1"}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    call = {"name": "run_profile", "arguments": {"script_path": "app.py", "output_path": "p.h5"}}
    with started(SERVER, env=WITH_SDK, stdin=-1) as server:

        def send(**message):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)

        send(id=1, method="initialize", params=hello)
        send(method="notifications/initialized")
        send(id=2, method="tools/call", params=call)
        wait_until(lambda: len(announced()) == 2, 90)
        server.kill() if end == "killed" else server.stdin.close()
        wait_until(lambda: not survivors(expected=2))
        assert server.wait(30) == (-9 if end == "killed" else 0)


def test_a_missing_sdk_is_named():
    done = run(PYTHON, "-S", SERVER, status=1)
    (line,) = done.stderr.splitlines()
    assert line.endswith(f"install it with: {PYTHON} -m pip install mcp") and not done.stdout


def test_an_old_sdk_is_named():
    Path("old/mcp").mkdir(parents=True)
    Path("old/mcp/__init__.py").touch()
    done = run(SERVER, env={"PYTHONPATH": f"old:{BUILD / 'mcp'}"}, status=1)
    assert done.stderr.endswith("-m pip install --upgrade mcp\n")
