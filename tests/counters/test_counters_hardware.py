"""LIKWID and PAPI, the real libraries, on the simulated PMU."""

import os
import re
import shlex
import signal
from pathlib import Path

import pytest

from support.harness import mpirun, run, started, wait_until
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
    mpi_workload,
    region,
    seconds,
    work,
)

CPUS = sorted(os.sched_getaffinity(0))
two_cpus = pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")

LIKWID = ["--counters", "likwid", "--likwid-access", "direct"]
DAEMON = ["--counters", "likwid", "--likwid-access", "daemon"]
both = pytest.mark.parametrize("backend", [LIKWID, PAPI], ids=["likwid", "papi"])


def pinned_ranks(*command):
    """Two ranks, each on a CPU of its own."""
    script = 'shift "$OMPI_COMM_WORLD_RANK"; cpu=$1; shift $((2 - OMPI_COMM_WORLD_RANK)); '
    script += 'exec taskset -c "$cpu" "$@"'
    return [*mpirun(2, "--bind-to", "none"), "sh", "-c", script, "sh", *CPUS[:2], *command]


@two_cpus
@pytest.mark.parametrize("backend", [LIKWID, DAEMON, PAPI], ids=["direct", "daemon", "papi"])
def test_nested_regions_on_two_ranks(pmu, build, backend):
    inner = region("inner", *work(1000, 500, 4000))
    steps = [*work(7, 7, 7), *region("outer", *work(2000, 7000, 1000), *inner, *inner)]
    command = launch(*backend, "-g", "FLOPS_DP", mpi_workload(build), *steps)
    result = run(*pinned_ranks(*command), env=pmu.environment())
    profile = Profile(FILE).check()

    names = ["RETIRED_INSTRUCTIONS", "CPU_CLOCKS_UNHALTED", "RETIRED_SSE_AVX_FLOPS_ALL"]
    if backend == PAPI:
        names = ["PAPI_TOT_INS", "PAPI_TOT_CYC", "PAPI_FP_OPS"]
    by_hand = [
        (0, INNER, [2000, 1000, 8000], 0.5),
        (0, OUTER, [4000, 8000, 9000], 2.0),
        (1, INNER, [4000, 2000, 16000], 0.5),
        (1, OUTER, [8000, 16000, 18000], 2.0),
    ]
    for rank, path, raw, cpi in by_hand:
        assert [counts(profile, path, rank)[name] for name in names] == raw
        derived = metrics(profile, path, rank)
        assert derived["CPI"] == cpi
        rate = raw[2] / seconds(profile, path, rank) / 1e6
        assert derived["DP [MFLOP/s]"] == pytest.approx(rate, rel=1e-3)
    assert [counts(profile, (ROOT,))[name] for name in names] == [4007, 8007, 9007]
    assert profile.attrs["writer"] == "collective"
    assert "MERGE" not in counts(profile, OUTER)
    assert "[MFLOP/s]" in result.stderr
    assert result.stdout == ""
    assert pmu.programmed() == []
    assert ("PAPI_FP_OPS stands in for PAPI_DP_OPS" in profile.notes()) == (backend == PAPI)


def test_likwid_clock_is_the_cycle_counters(pmu, workload):
    steps = region("outer", *work(1, 10**9, 0))
    run(*launch(*LIKWID, "-g", "FLOPS_DP", workload, *steps), env=pmu.environment())
    derived = metrics(Profile(FILE), OUTER)
    assert 500 < derived["Clock [MHz]"] < 8000
    assert derived["Runtime unhalted [s]"] == pytest.approx(1000 / derived["Clock [MHz]"])


def test_likwid_counts_past_a_wrap_of_the_register(pmu, workload):
    step = region("inner", *work(2**47 + 5, 1, 0))
    steps = region("outer", *step, *step, *step)
    run(*launch(*LIKWID, "-g", "CPI", workload, *steps), env=pmu.environment())
    # LIKWID drops one count per wrap.
    assert instructions(counts(Profile(FILE), OUTER)) == pytest.approx(3 * (2**47 + 5), abs=1)


@two_cpus
def test_likwid_notices_wraps_on_one_cpu_while_a_thread_reads_another(pmu, workload):
    # The second region is the proof that the helper has had its turn after the first.
    step = [*work(2**47 + 5, 1, 0), "thread", "bind", 1, *region("task") * 2, "join"]
    steps = ["bind", 0, *region("outer", *step * 3)]
    run(*launch(*LIKWID, "-g", "CPI", workload, *steps), env=pmu.environment(SIMULATED_PMU_HASTE=1))
    assert instructions(counts(Profile(FILE), OUTER)) == pytest.approx(3 * (2**47 + 5), abs=1)


@two_cpus
@both
def test_main_thread_includes_openmp_workers(pmu, build, backend):
    program = build("counters/programs/workload.c", "-fopenmp")
    env = pmu.environment(OMP_PROC_BIND="spread", OMP_PLACES="threads")
    run(*launch(*backend, "-g", "CPI", program, *region("outer", "parallel", 500)), env=env)
    assert instructions(counts(Profile(FILE), OUTER, scope="rank")) == 1000


@two_cpus
@both
def test_another_thread_counts_itself(pmu, workload, backend):
    task = ["thread", "bind", 1, *region("task", *work(30, 1, 0)), "join"]
    steps = ["bind", 0, *region("outer", *work(100, 1, 0), *task, *task)]
    run(*launch(*backend, "-g", "CPI", workload, *steps), env=pmu.environment())
    profile = Profile(FILE)
    assert instructions(counts(profile, OUTER, scope="rank")) == 160
    assert sum(map(instructions, lane_counts(profile, "task", scope="thread"))) == 60


@pytest.mark.parametrize("binding", [[], ["bind", 0]], ids=["unbound", "on-main-cpu"])
def test_likwid_gives_no_counts_to_a_thread_without_its_own_cpu(pmu, workload, binding):
    run(*launch(*LIKWID, "-g", "CPI", workload, *binding, *THREADED), env=pmu.environment())
    profile = Profile(FILE)
    assert instructions(counts(profile, OUTER)) == 130
    assert lane_counts(profile, "task") == []
    assert "without a CPU of its own" in profile.notes()


@two_cpus
def test_one_rank_owns_the_socket(pmu, build):
    traffic = ["barrier", "memory", 1000, "barrier"]
    steps = region("outer", *work(10, 20, 0), *traffic)
    command = launch(*LIKWID, "-g", "MEM1", mpi_workload(build), *steps)
    run(*pinned_ranks(*command), env=pmu.environment())
    profile = Profile(FILE)
    owned = [counts(profile, OUTER, rank, scope="socket") for rank in (0, 1)]
    assert sorted(values.get("DRAM_CHANNEL_0", -1) for values in owned) == [-1, 3000]
    assert [instructions(counts(profile, OUTER, rank)) for rank in (0, 1)] == [10, 20]
    owner = next(rank for rank in (0, 1) if owned[rank])
    volume = "Memory data volume (channels 0-3) [GBytes]"
    assert metrics(profile, OUTER, owner)[volume] == pytest.approx(3000 * 64e-9)
    assert volume not in metrics(profile, OUTER, 1 - owner)
    assert pmu.programmed() == []


def test_a_memory_channel_that_the_machine_lacks_is_left_out_of_sums(pmu, workload):
    Path("mine.txt").write_text(
        "EVENTSET\nDFC0 DRAM_CHANNEL_0\nDFC9 DRAM_CHANNEL_0\nMETRICS\nLines DFC0+DFC9\n"
    )
    steps = region("outer", "memory", 70)
    run(*launch(*LIKWID, "-g", "mine.txt", workload, *steps), env=pmu.environment())
    profile = Profile(FILE)
    assert counts(profile, OUTER) == {"DRAM_CHANNEL_0:DFC0": 70}
    assert metrics(profile, OUTER) == {"Lines": 70}
    assert "lacks their units: DRAM_CHANNEL_0:DFC9" in profile.notes()


def test_energy_that_is_not_measured_is_absent(pmu, workload):
    steps = region("outer", *work(4, 8, 0))
    run(*launch(*LIKWID, "-g", "ENERGY", workload, *steps), env=pmu.environment())
    profile = Profile(FILE)
    assert metrics(profile, OUTER)["CPI"] == 2
    assert not any("ENERGY" in name for name in counts(profile, OUTER))
    assert "does not measure that energy" in profile.notes()


def test_groups_are_dealt_round_the_ranks(pmu, workload):
    steps = region("outer", *work(10, 20, 30), "branch", 4, 1)
    command = launch("-g", "FLOPS_DP, branch,OS", "--pin", "none", workload, *steps)
    run(*mpirun(4, "--bind-to", "none"), *command, env=pmu.environment())
    values = [counts(Profile(FILE), OUTER, rank) for rank in range(4)]
    # These ranks share their CPUs, so auto passes LIKWID over.
    assert values[0]["PAPI_FP_OPS"] == 30
    assert values[1]["PAPI_BR_INS"] == 8
    assert "USER_TIME" in values[2]
    assert values[3]["PAPI_FP_OPS"] == 120


def test_auto_prefers_likwid(pmu, workload):
    run(*launch("-g", "CPI", workload, *region("outer", *work(4, 8, 0))), env=pmu.environment())
    assert counts(Profile(FILE), OUTER)["RETIRED_INSTRUCTIONS"] == 4


def test_unknown_cpu_runs_and_says_why(pmu, workload):
    command = launch("-g", "FLOPS_DP", workload, *region("outer", "print", "result"))
    result = run(*command, env=pmu.environment(known_cpu=False))
    assert result.stdout == "result\n"
    profile = Profile(FILE)
    assert counts(profile, OUTER) == {}
    assert {"CPU_TIME", "PEAK_RSS"} <= set(counts(profile, (ROOT,)))
    for text in (result.stderr, profile.notes()):
        assert "LIKWID: does not know this CPU (family 99, model 99)" in text
        assert "PAPI: cannot use this CPU" in text
    assert "ERROR" not in result.stderr


def test_a_likwid_group_of_another_cpu_is_unavailable_not_unknown(pmu, workload):
    run(*launch("-g", "TMA", workload), env=pmu.environment())
    assert "LIKWID: has no such group for this CPU (zen3)" in Profile(FILE).notes()


@pytest.mark.parametrize("access", [LIKWID, DAEMON], ids=["direct", "daemon"])
@pytest.mark.parametrize(("fault", "reason"), [("disconnect", "not work"), ("occupy", "is in use")])
def test_dead_or_busy_counters_give_a_reason(pmu, workload, access, fault, reason):
    getattr(pmu, fault)()
    before = pmu.programmed()
    command = launch(*access, "-g", "CPI", workload, "print", "ran")
    result = run(*command, env=pmu.environment())
    assert result.stdout == "ran\n"
    assert re.match(f".*: no counters: cannot count CPI .LIKWID: .*{reason}.*\n", result.stderr)
    assert pmu.programmed() == before


def test_auto_falls_back_when_likwid_finds_the_counters_busy(pmu, workload):
    pmu.occupy()
    run(*launch("-g", "CPI", workload, *region("outer", *work(4, 8, 0))), env=pmu.environment())
    assert counts(Profile(FILE), OUTER)["PAPI_TOT_INS"] == 4


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ("retired_instructions:pmc0", {"RETIRED_INSTRUCTIONS": 4}),
        ("papi_tot_ins,PAPI_TOT_CYC", {"PAPI_TOT_INS": 4, "PAPI_TOT_CYC": 8}),
        ("RETIRED_SSE_AVX_FLOPS:ANY", {"RETIRED_SSE_AVX_FLOPS:ANY": 6}),
        (
            "RETIRED_INSTRUCTIONS:PMC0,RETIRED_INSTRUCTIONS:PMC1",
            {"RETIRED_INSTRUCTIONS:PMC0": 4, "RETIRED_INSTRUCTIONS:PMC1": 4},
        ),
    ],
)
def test_events(pmu, workload, events, expected):
    steps = region("outer", *work(4, 8, 6))
    run(*launch("--events", events, workload, *steps), env=pmu.environment())
    assert counts(Profile(FILE), OUTER) == expected


def test_user_group_for_likwid(pmu, workload):
    Path("mine.txt").write_text(
        "EVENTSET\nPMC0 RETIRED_INSTRUCTIONS\nTMP0 TEMP_CORE\n"
        "METRICS\nPer socket  PMC0 / num_sockets\nTemperature TMP0\n"
    )
    steps = region("outer", *work(40, 8, 6))
    run(*launch("-g", "mine.txt", workload, *steps), env=pmu.environment())
    profile = Profile(FILE)
    assert counts(profile, OUTER) == {"RETIRED_INSTRUCTIONS": 40}
    assert list(metrics(profile, OUTER)) == ["Per socket"]
    assert "a level has no total over a region: TEMP_CORE:TMP0" in profile.notes()


@both
def test_behind_a_wrapper_script(pmu, workload, backend):
    steps = region("outer", *work(4, 8, 0))
    command = launch(*backend, "-g", "CPI", "bash", "-c", '"$@"; "$@"; true', "-", workload, *steps)
    run(*command, env=pmu.environment())
    assert sum(map(instructions, lane_counts(Profile(FILE), "outer"))) == 8
    assert pmu.programmed() == []


@both
def test_exec_chain(pmu, workload, backend):
    first, second = region("first", *work(4, 8, 0)), region("second", *work(5, 8, 0))
    command = launch(*backend, "-g", "CPI", workload, *first, "exec", "env", workload, *second)
    run(*command, env=pmu.environment())
    profile = Profile(FILE)
    assert [*map(instructions, lane_counts(profile, "first"))] == [4]
    assert [*map(instructions, lane_counts(profile, "second"))] == [5]
    assert pmu.programmed() == []


@both
def test_session_without_a_launcher(pmu, workload, backend):
    env = pmu.environment(SCOPE_PROFILER_GROUP="CPI", SCOPE_PROFILER_COUNTERS=backend[1])
    steps = ["print", "once", "init", "own", "childless", *region("outer", *work(4, 8, 0))]
    result = run(workload, *steps, "finalize", env=env)
    assert result.stdout == "once\n"
    assert [*map(instructions, lane_counts(Profile("own.h5"), "outer"))] == [4]
    assert pmu.programmed() == []


@both
def test_the_environment_stays_as_it_was(pmu, workload, backend):
    def variables(*options):
        lines = run(*launch(*options, workload, "exec", "env"), env=pmu.environment()).stdout
        return {line for line in lines.splitlines() if not line.startswith("SCOPE_PROFILER_")}

    assert variables(*backend, "-g", "CPI") == variables()


def test_a_killed_rank_leaves_nothing_programmed(pmu, workload):
    command = launch(*DAEMON, "-g", "CPI", workload, *region("outer", "kill"))
    run(*command, env=pmu.environment(), status=-signal.SIGKILL)
    wait_until(lambda: pmu.programmed() == [])


def test_the_job_outlives_likwids_helper_and_takes_its_registers_over(pmu, workload):
    def helpers():
        mark = f"SIMULATED_PMU={pmu.registers}\0".encode()
        for process in Path("/proc").glob("[0-9]*"):
            try:
                name, variables = (process / "comm").read_text(), (process / "environ").read_bytes()
            except OSError:
                continue
            if name == "counter-helper\n" and mark in variables:
                yield int(process.name)

    steps = [*region("before", *work(4, 8, 0)), "pause", *region("outer", *work(4, 8, 0))]
    steps += ["exec", workload, *region("successor", *work(6, 8, 0))]
    with started(*launch(*LIKWID, "-g", "CPI", workload, *steps), env=pmu.environment()) as job:
        os.waitid(os.P_PID, job.pid, os.WSTOPPED)
        (helper,) = helpers()
        os.kill(helper, signal.SIGKILL)
        job.send_signal(signal.SIGCONT)
        assert job.wait(60) == 0
    profile = Profile(FILE)
    assert instructions(counts(profile, (ROOT, "before"))) == 4
    assert counts(profile, OUTER) == {}
    assert [*map(instructions, lane_counts(profile, "successor"))] == [6]
    assert pmu.programmed() == []


@both
def test_a_program_that_reuses_every_descriptor(pmu, workload, backend):
    steps = ["reuse", *region("outer", *work(4, 8, 0)), "check-reuse"]
    run(*launch(*backend, "-g", "CPI", workload, *steps), env=pmu.environment())
    profile = Profile(FILE)
    assert instructions(counts(profile, OUTER)) == (4 if backend == LIKWID else None)
    assert ("closed its descriptors" in profile.notes()) == (backend == PAPI)


@both
def test_a_forked_child_leaves_the_counters_running(pmu, workload, backend):
    steps = ["fork", *region("child"), "wait", *region("outer", *work(4, 8, 0))]
    run(*launch(*backend, "-g", "CPI", workload, *steps), env=pmu.environment())
    assert instructions(counts(Profile(FILE), OUTER)) == 4


def marker_results(pmu, cpus, *command):
    """Each marker region's calls and instructions, per CPU, as likwid-perfctr prints them."""
    measure = ["likwid-perfctr", "-c", ",".join(map(str, cpus)), "-g", "CPI", "-m", "-O"]
    # likwid-perfctr would split the command's words anew.
    Path("job.sh").write_text(f"exec {shlex.join(map(str, command))}")
    output = run(*measure, "sh", "job.sh", env=pmu.environment()).stdout
    regions = {}
    for table in re.split("^TABLE,Region ", output, flags=re.MULTILINE)[1:]:
        rows = {row.split(",")[0]: row.rstrip(",").split(",")[1:] for row in table.splitlines()}
        if "call count" in rows:
            calls, (_, *raw) = rows["call count"], rows["RETIRED_INSTRUCTIONS"]
            regions[table.split(",")[0]] = [*zip(map(int, calls), map(float, raw), strict=True)]
    return regions


@two_cpus
def test_markers_under_likwid_perfctr(pmu, workload):
    long = "x" * 150
    steps = [
        *("bind", 0),
        *region("outer", *work(1, 1, 0), *region("outer", *region("two words", *work(20, 1, 0)))),
        *region(long + "a", *work(300, 1, 0)),
        *region(long + "b", *work(4000, 1, 0)),
        *("thread", "bind", 1, *region("task", *work(5, 1, 0)), "join"),
    ]
    regions = marker_results(pmu, CPUS[:2], *launch("-g", "CPI", workload, *steps))
    assert regions["outer"] == [(1, 21), (0, 0)]
    assert regions["two words"] == [(1, 20), (0, 0)]
    assert regions["task"] == [(0, 0), (1, 5)]
    assert sorted(rows[0] for tag, rows in regions.items() if "xxx" in tag) == [(1, 300), (1, 4000)]
    assert "likwid-perfctr -m holds the counters" in Profile(FILE).notes()


@pytest.mark.parametrize("backend", ["likwid", "papi"])
def test_on_a_real_pmu(build, workload, backend):
    if run(build("counters/programs/has_pmu.c", instrumented=False), status=None).returncode != 0:
        pytest.skip("this machine offers no hardware counters")
    steps = [*region("short", "spin", 20), *region("long", "spin", 200)]
    result = run(*launch("--counters", backend, "-g", "BRANCH", workload, *steps), status=None)
    if re.search("no access to the CPU's counters|(not know|cannot use) this CPU", result.stderr):
        pytest.skip(result.stderr.strip())
    assert result.returncode == 0, result.stderr
    profile = Profile(FILE)
    short, long = (sum(counts(profile, (ROOT, name)).values()) for name in ("short", "long"))
    assert 0 < short < long
    assert 0 < metrics(profile, (ROOT, "long"))["Branch rate"] < 1


def test_the_helper_starts_from_a_program_with_thread_sanitizer(pmu, build):
    play = build("support/programs/play.c", "-fsanitize=thread")
    run(*launch(*LIKWID, "-g", "FLOPS_DP", play, "threads:2:calls:5:a"), env=pmu.environment())
    profile = Profile(FILE)
    assert profile.region_calls()["a"] == 10
    assert "RETIRED_INSTRUCTIONS" in counts(profile, (ROOT,))
