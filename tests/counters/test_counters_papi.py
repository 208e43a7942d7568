"""What is peculiar to PAPI, on the simulated PMU and on the kernel's software events."""

from pathlib import Path

import pytest

from support.harness import PYTHON, run
from support.profile import ROOT, Profile
from support.workload import (
    FILE,
    INNER,
    OUTER,
    PAPI,
    THREADED,
    counts,
    instructions,
    lane_counts,
    launch,
    metrics,
    region,
    work,
)


def test_papi_page_faults_equal_the_pages_touched(pmu, workload):
    warm = region("warm", *region("inner", "touch", 1))
    steps = [*warm, *region("outer", "touch", 300, *region("inner", "touch", 2000))]
    command = launch("--events", "perf::PAGE-FAULTS", workload, *steps)
    run(*command, env=pmu.software_environment())
    profile = Profile(FILE)
    assert counts(profile, INNER) == {"perf::PAGE-FAULTS": 2000}
    # A first call makes the recorder touch a few pages, in the region around it.
    assert 2300 <= counts(profile, OUTER)["perf::PAGE-FAULTS"] <= 2310


def test_papi_leaves_closed_standard_streams_closed(pmu):
    code = "import os, sys; sys.exit(os.path.exists('/proc/self/fd/0'))"
    command = launch("--events", "perf::PAGE-FAULTS", PYTHON, "-c", code)
    run("sh", "-c", 'exec "$@" <&-', "sh", *command, env=pmu.software_environment())
    assert counts(Profile(FILE), (ROOT,))["perf::PAGE-FAULTS"] > 0


def test_papi_software_events_say_which_threads_they_cover(pmu, workload):
    steps = region("outer", "thread", *region("task", "touch", 500), "join")
    command = launch("--events", "perf::PAGE-FAULTS", workload, *steps)
    run(*command, env=pmu.software_environment())
    profile = Profile(FILE)
    assert 500 <= lane_counts(profile, "task", scope="thread")[0]["perf::PAGE-FAULTS"] < 510
    if "cannot follow other threads" in profile.notes():
        assert counts(profile, OUTER, scope="thread")["perf::PAGE-FAULTS"] < 500
    else:
        assert counts(profile, OUTER, scope="rank")["perf::PAGE-FAULTS"] >= 500


FAULTS = ["--events", "perf::PAGE-FAULTS,perf::TASK-CLOCK"]


def test_papi_follows_threads_and_children_in_the_real_kernel(pmu, workload):
    others = ["thread", *region("task", "touch", 5000), "join", "fork", "touch", 3000, "wait"]
    command = launch(*FAULTS, workload, *region("outer", "touch", 1000, *others))
    run(*command, env=pmu.software_environment(inherited=True))
    profile = Profile(FILE)
    assert 9000 <= counts(profile, OUTER, scope="rank")["perf::PAGE-FAULTS"] < 9900
    assert 5000 <= lane_counts(profile, "task", scope="thread")[0]["perf::PAGE-FAULTS"] < 5010


@pytest.mark.parametrize("inherited", [False, True])
def test_papi_reads_no_file_that_took_a_real_events_number(pmu, workload, inherited):
    steps = [*region("before", "touch", 5), "reuse", *region("outer"), "check-reuse"]
    run(*launch(*FAULTS, workload, *steps), env=pmu.software_environment(inherited))
    profile = Profile(FILE)
    assert counts(profile, (ROOT, "before"))["perf::PAGE-FAULTS"] >= 5
    assert counts(profile, OUTER) == {}
    assert "closed its descriptors" in profile.notes()


def test_papi_includes_workers_older_than_the_session(pmu, build):
    program = build("counters/programs/workload.c", "-fopenmp")
    steps = ["parallel", 1, "init", "own", *region("outer", "parallel", 500), "finalize"]
    run(program, *steps, env=pmu.environment(SCOPE_PROFILER_EVENTS="PAPI_TOT_INS"))
    assert list(lane_counts(Profile("own.h5"), "outer")) == [{"PAPI_TOT_INS": 1000}]


def test_papi_outlives_the_thread_that_started_it(pmu, workload):
    starter = ["thread", "init", "own", *region("task", *work(3, 1, 0)), "join"]
    steps = [*starter, *region("outer", *work(40, 1, 0)), "finalize"]
    run(workload, *steps, env=pmu.environment(SCOPE_PROFILER_EVENTS="PAPI_TOT_INS"))
    assert list(lane_counts(Profile("own.h5"), "outer")) == [{"PAPI_TOT_INS": 40}]


@pytest.mark.parametrize("cpu", ["amd64_fam17h_zen2", "amd64_fam19h_zen4"])
def test_papi_estimates_memory_traffic_on_other_generations_of_amd(pmu, workload, cpu):
    command = launch(*PAPI, "-g", "MEM", workload, *region("outer"))
    run(*command, env=pmu.environment(LIBPFM_FORCE_PMU=cpu))
    assert any("FILLS_FROM_SYSTEM" in name for name in counts(Profile(FILE), OUTER))


@pytest.mark.parametrize("kinds", [["cpu"], ["cpu_atom", "cpu_core"]], ids=["uniform", "hybrid"])
def test_papi_warns_of_cores_of_two_kinds(pmu, workload, kinds):
    for cpu, kind in enumerate(kinds):
        Path("devices", kind).mkdir(parents=True)
        Path("devices", kind, "cpus").write_text(f"{cpu}\n")
    env = pmu.environment(SIMULATED_PMU_DEVICES=Path("devices").resolve())
    run(*launch(*PAPI, "-g", "CPI", workload), env=env)
    assert ("2 kinds of core" in Profile(FILE).notes()) == (len(kinds) == 2)


def test_papi_keeps_the_rank_whole_when_counters_run_short(pmu, workload):
    env = pmu.environment(SIMULATED_PMU_COUNTERS=3)
    run(*launch(*PAPI, "-g", "CPI", workload, *THREADED), env=env)
    profile = Profile(FILE)
    assert instructions(counts(profile, OUTER)) == 130
    assert lane_counts(profile, "task") == []
    assert "no counters left" in profile.notes()


def test_papi_leaves_out_a_lesser_event_that_does_not_fit(pmu, workload):
    env = pmu.environment(SIMULATED_PMU_COUNTERS=3)
    steps = region("outer", *work(1000, 1, 0), "branch", 200, 50)
    run(*launch(*PAPI, "-g", "BRANCH", workload, *steps), env=env)
    profile = Profile(FILE)
    assert metrics(profile, OUTER) == {
        "Branch misprediction ratio": 0.25,
        "Branch misprediction rate": 0.05,
        "Branch rate": 0.2,
    }
    assert "PAPI_TOT_CYC is absent" in profile.notes()


@pytest.mark.parametrize("group", ["FLOPS_SP", "CACHE", "TLB", "MEM"])
def test_our_papi_groups_start(pmu, workload, group):
    steps = region("outer", *work(1000, 3000, 0))
    run(*launch(*PAPI, "-g", group, workload, *steps), env=pmu.environment())
    assert metrics(Profile(FILE), OUTER)["CPI"] == 3


def test_papi_counts_are_absent_once_another_tool_takes_the_counters(pmu, workload):
    steps = [*region("before", *work(5, 1, 0)), *region("outer", "evict", *work(9, 1, 0))]
    run(*launch(*PAPI, "-g", "CPI", workload, *steps), env=pmu.environment())
    profile = Profile(FILE)
    assert instructions(counts(profile, (ROOT, "before"))) == 5
    assert counts(profile, OUTER) == {}
    assert "counts end early" in profile.notes()


def test_papi_stands_down_for_a_program_that_uses_it(pmu, build):
    program = build("counters/programs/uses_papi.c", "-lpapi")
    result = run(*launch(*PAPI, "-g", "CPI", program), env=pmu.environment())
    assert result.stdout == "42\n"
    assert "the program uses PAPI itself" in Profile(FILE).notes()


def test_a_program_that_loads_papi_later_can_use_it(pmu, build, workload):
    library = build("counters/programs/uses_papi.c", "-lpapi", "-shared", "-fPIC")
    steps = [*region("before", *work(5, 1, 0)), "load", library, *region("outer", *work(9, 1, 0))]
    result = run(*launch(*PAPI, "-g", "CPI", workload, *steps), env=pmu.environment())
    assert result.stdout == "42\n"
    profile = Profile(FILE)
    assert instructions(counts(profile, (ROOT, "before"))) == 5
    assert counts(profile, OUTER) == {}
    assert "shut it down" in profile.notes()
