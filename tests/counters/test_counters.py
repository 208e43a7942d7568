"""The OS back end, group files, and the choice of a group. Nothing here is simulated."""

from pathlib import Path

import pytest

from support.harness import PREFIX, PYTHON, PYTHON_PACKAGE, mpirun, run
from support.profile import ROOT, Profile
from support.workload import FILE, counts, lane_counts, launch, metrics, region, seconds

OUTER = (ROOT, "outer")

GROUP = """SHORT Bytes moved
EVENTSET
IN   READ_BYTES
OUT  WRITE_BYTES
METRICS
Moved [kB]  (IN + OUT) / 1000
Ratio       IN/OUT
SUMMARY
Moved [kB]
"""
TRAFFIC = region("outer", "read", 3000, "write", 1000)


def refusal(*options, env=None):
    result = run(*launch(*options, "echo", "ran"), env=env, status=None)
    assert result.returncode != 0
    assert result.stdout == ""
    assert result.stderr.count("\n") == 1
    return result.stderr


def test_os_group(workload):
    steps = region("outer", "touch", 2000, "spin", 50, "read", 3000, "write", 1000)
    result = run(*launch("-g", "OS", workload, *steps))
    profile = Profile(FILE).check()
    values = counts(profile, OUTER, scope="rank")
    cpu_time = values["USER_TIME"] + values["SYSTEM_TIME"]
    assert 2000 <= values["MINOR_FAULTS"] < 2050
    assert 0.049 <= cpu_time <= seconds(profile, OUTER) + 0.01
    assert (values["READ_BYTES"], values["WRITE_BYTES"]) == (3000, 1000)
    utilisation = 100 * cpu_time / seconds(profile, OUTER)
    assert metrics(profile, OUTER)["CPU utilisation [%]"] == pytest.approx(utilisation, rel=0.01)
    assert "CPU utilisation" in result.stderr


def test_reading_the_counters_is_not_counted_as_io(workload):
    inner = region("inner") * 100
    task = ["thread", *region("task", *inner, "read", 77), "join"]
    run(*launch("-g", "OS", workload, *region("outer", *inner, *task)))
    profile = Profile(FILE)
    assert counts(profile, OUTER)["READ_BYTES"] == 77
    assert [values["READ_BYTES"] for values in lane_counts(profile, "task")] == [77]
    assert counts(profile, (*OUTER, "inner"))["READ_BYTES"] == 0


def test_writing_the_timeline_is_not_counted_as_io(workload):
    run(*launch("-g", "OS", workload, *region("outer", "loop", 40000, "write", 5)))
    profile = Profile(FILE)
    assert len(profile.events) > 40000
    assert counts(profile, OUTER)["WRITE_BYTES"] == 5


def test_a_thread_counts_itself_and_the_main_thread_counts_all(workload):
    task = ["thread", *region("task", "touch", 1000, "spin", 2, "write", 10), "join"]
    run(*launch("-g", "OS", workload, *region("outer", "touch", 3000, "write", 5, *task)))
    profile = Profile(FILE)
    (own,) = lane_counts(profile, "task", scope="thread")
    assert 1000 <= own["MINOR_FAULTS"] < 1050
    assert own["USER_TIME"] + own["SYSTEM_TIME"] >= 0.0019
    assert own["WRITE_BYTES"] == 10
    assert counts(profile, OUTER)["MINOR_FAULTS"] >= 4000
    assert counts(profile, OUTER)["WRITE_BYTES"] >= 15


def test_a_wrapper_scripts_root_covers_its_program(workload):
    run(*launch("-g", "OS", "bash", "-c", '"$@"; true', "-", workload, "touch", 9000, "spin", 50))
    values = counts(Profile(FILE), (ROOT,), scope="rank")
    assert values["MINOR_FAULTS"] >= 9000
    assert values["USER_TIME"] + values["SYSTEM_TIME"] >= 0.049


def test_a_forked_child_has_its_own_counts(workload):
    steps = [*TRAFFIC, "fork", *region("child", "read", 55), "wait"]
    run(*launch("-g", "OS", workload, *steps))
    assert [values["READ_BYTES"] for values in lane_counts(Profile(FILE), "child")] == [55]


def test_a_program_that_reuses_every_descriptor(workload):
    run(*launch("-g", "OS", workload, "reuse", *TRAFFIC, "check-reuse"))
    assert counts(Profile(FILE), OUTER)["READ_BYTES"] == 3000


def test_os_events(workload):
    run(*launch("--events", "write_bytes,READ_BYTES", workload, *TRAFFIC))
    assert counts(Profile(FILE), OUTER) == {"READ_BYTES": 3000, "WRITE_BYTES": 1000}


def test_python_session_with_a_group():
    program = (
        "import os, scope_profiler as sp\n"
        "with sp.session(file_path='own.h5', group='OS'), sp.region('outer'):\n"
        "    os.write(1, b'12345')\n"
    )
    run(PYTHON, "-c", program, env={"PYTHONPATH": PYTHON_PACKAGE})
    assert counts(Profile("own.h5"), OUTER)["WRITE_BYTES"] == 5


@pytest.mark.parametrize("name", ["my groups/Moved.txt", "moved"], ids=["path", "name"])
def test_user_group_survives_a_change_of_directory(workload, name):
    Path("my groups").mkdir()
    Path("my groups/Moved.txt").write_text(GROUP, encoding="utf-8-sig", newline="\r\n")
    command = launch("-g", name, "sh", "-c", 'cd / && exec "$@"', "-", workload, *TRAFFIC)
    result = run(*command, env={"SCOPE_PROFILER_GROUP_PATH": "/nowhere::my groups"})
    assert metrics(Profile(FILE), OUTER) == {"Moved [kB]": 4, "Ratio": 3}
    assert "[kB]" in result.stderr
    assert "Ratio" not in result.stderr


def test_a_faulty_metric_costs_one_warning(workload):
    Path("typo.txt").write_text(GROUP.replace("IN/OUT", "IN/OUTT"))
    result = run(*mpirun(2), *launch("-q", "-g", "typo.txt", workload, *TRAFFIC))
    (warning,) = result.stderr.splitlines()
    assert "typo.txt:7: unknown symbol 'OUTT'" in warning
    assert metrics(Profile(FILE), OUTER) == {"Moved [kB]": 4}
    assert "'OUTT'" in Profile(FILE).notes()


def test_a_named_back_end_that_cannot_count_costs_a_warning():
    result = run(*launch("--counters", "papi", "--events", "perf::CONTEXT-SWITCHES", "true"))
    assert "use the group OS" in result.stderr and "no counters" in Profile(FILE).notes()


def test_faulty_group_files_are_refused():
    Path("typo.txt").write_text(GROUP.replace("OUT  WRITE_BYTES", "OUT"))
    Path("wide.txt").write_text(GROUP, encoding="utf-16")
    assert "typo.txt:4: expected a symbol and an event" in refusal("-g", "typo.txt")
    assert "save it as UTF-8" in refusal("-g", "wide.txt")
    assert "absent.txt: No such file" in refusal("-g", "absent.txt")
    assert "not a regular file" in refusal("-g", "/dev/zero")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-g", "FLOP_DP"], "unknown counter group 'FLOP_DP'; the nearest are FLOPS_DP, FLOPS_SP"),
        (["-g", "OS,BRNCH"], "unknown counter group 'BRNCH'; the nearest are BRANCH"),
        (["-g", ","], "names no group"),
        (["-g", "OS", "--events", "USER_TIME"], "group or events, not both"),
        (["--events", "PAPI_TOT_INZ"], "no preset PAPI_TOT_INZ"),
        (["--counters", "os", "-g", "FLOPS_DP"], "cannot count FLOPS_DP (OS: has no such group)"),
        (["--counters", "papi", "-g", "OS"], "cannot count OS (PAPI: has no such group)"),
    ],
)
def test_refusals(options, message):
    assert message in refusal(*options)


def test_every_rank_checks_the_whole_list():
    result = run(*mpirun(2), *launch("-g", "OS,OS,NOPE", "echo", "ran"), status=None)
    assert result.returncode != 0
    assert "ran" not in result.stdout.split()


def test_list_groups(pmu):
    Path("Moved.txt").write_text(GROUP)
    env = pmu.environment(SCOPE_PROFILER_GROUP_PATH=".")
    listed = {}
    for line in run("scope-launch", "--list-groups", env=env).stdout.splitlines():
        if line.startswith(" "):
            listed[next(reversed(listed))].append(line.split()[0])
        else:
            listed[line] = []
    assert listed["SCOPE_PROFILER_GROUP_PATH:"] == ["Moved"]
    assert {"FLOPS_DP", "MEM1", "ENERGY"} <= set(listed["LIKWID (zen3):"])
    assert listed["PAPI:"] == ["BRANCH", "CACHE", "CPI", "FLOPS_DP", "FLOPS_SP", "MEM", "TLB"]
    assert listed["OS:"] == ["OS"]


@pytest.mark.parametrize("plugin", ["counters.so", "likwid-markers.so"])
def test_what_every_program_loads_brings_no_counter_library(plugin):
    libraries = run("ldd", PREFIX / "lib/scope-profiler" / plugin).stdout
    assert "libc.so" in libraries
    assert not any(name in libraries for name in ("liblikwid", "libpapi", "libhwloc"))
