"""`srun --scope`, with the SPANK plugin loaded into a real two-node Slurm cluster."""

import json
import os
import shutil
from pathlib import Path

import pytest

from support.cluster import USER
from support.harness import PREFIX, PYTHON, run
from support.jobs import TWO_BY_TWO, calls, groups, profiles
from support.modules import BARE
from support.play import statuses
from support.profile import ROOT

MPI_STEPS = ["mpi:init", "calls:7:solve", "@3:calls:2:solve", "mpi:finalize"]


@pytest.fixture(autouse=True)
def _plugin(cluster):
    cluster.plugstack.write_text(f"required {cluster.prefix}/lib/scope-profiler/spank.so\n")
    yield
    cluster.plugstack.write_text("")


def test_an_mpi_job_needs_only_the_flag(cluster, play_mpi):
    flags = ["--mpi=pmix", *TWO_BY_TWO, "--scope=OS"]
    result = cluster.srun(*flags, play_mpi, *MPI_STEPS, env=BARE)
    ((name, profile),) = profiles().items()
    assert (calls(profile), groups(profile)) == ([7, 7, 7, 9], {"OS"})
    assert [rank["host"] for rank in profile.ranks] == ["n1", "n1", "n2", "n2"]
    assert profile.attrs["writer"] == "collective"
    assert result.stderr.rstrip().endswith(name)
    assert os.listdir() == [name]


def test_without_the_flag_nothing_changes(cluster):
    assert "profile the tasks with scope-profiler" in cluster.run("srun", "--help").stdout
    result = cluster.srun("env")
    assert "SCOPE_PROFILER" not in result.stdout and "LD_PRELOAD" not in result.stdout
    assert (result.stderr, os.listdir()) == ("", [])


def test_a_command_on_path_keeps_its_arguments_and_status(cluster):
    words = ["a b", "", "it's", '"$HOME"', "*", "--", "--group", "x\ny", "é"]
    script = (
        "import json, sys, scope_profiler as sp\n"
        "with sp.region('solve'): print(json.dumps(sys.argv[1:]))\n"
        "sys.exit(3)"
    )
    env = {"PATH": f"{Path(PYTHON).parent}:/usr/bin"}
    result = cluster.srun("--scope", Path(PYTHON).name, "-c", script, *words, env=env, status=3)
    assert json.loads(result.stdout) == words
    (profile,) = profiles().values()
    assert (calls(profile), groups(profile), statuses(profile)) == ([1], set(), ["finished"])


@pytest.mark.parametrize(
    ("flag", "variable"),
    [("--scope", "GROUP=OS"), ("--scope=OS", "GROUP=NO_SUCH"), ("--scope=OS", "EVENTS=NO_SUCH")],
)
def test_variables_give_the_rest_and_the_flag_wins(cluster, play, flag, variable):
    env = dict([f"SCOPE_PROFILER_{variable}".split("="), ("SCOPE_PROFILER_OUTPUT", "my file.h5")])
    cluster.srun(flag, play, "calls:2:solve", env=env)
    assert groups(profiles()["my file.h5"]) == {"OS"}


@pytest.mark.parametrize(("flag", "expected"), [("--scope", set()), ("--scope=OS", {"OS"})])
def test_sbatch_hands_the_flag_to_each_step(cluster, play, flag, expected):
    script = f"{play} calls:1:solve; srun {play} calls:2:solve; srun {play} calls:3:solve"
    job = cluster.sbatch(flag, "-N2", "--wrap", script)
    assert {name: (calls(p), groups(p)) for name, p in profiles().items()} == {
        f"profile-{job.id}.0.h5": ([2, 2], expected),
        f"profile-{job.id}.1.h5": ([3, 3], expected),
    }


def test_a_template_and_its_merge_are_not_profiled_twice(cluster, play):
    template = PREFIX / "share/scope-profiler/sbatch/mpi.sbatch"
    env = {"SCOPE_PROFILER_JOURNAL_DIR": cluster.local / "spank"}
    cluster.sbatch("--scope=OS", template, play, "calls:4:solve", "exit:6", env=env, status=6)
    (profile,) = profiles().values()
    assert (calls(profile), calls(profile, ROOT), groups(profile)) == ([4, 4], [1, 1], {"OS"})


def test_the_daemons_of_mpirun_are_no_ranks(cluster, play_mpi):
    script = f"mpirun --bind-to none scope-launch {play_mpi} {' '.join(MPI_STEPS)}"
    job = cluster.sbatch("--scope", *TWO_BY_TWO, "--wrap", script)
    assert {name: calls(profile) for name, profile in profiles().items()} == {
        f"profile-{job.id}.batch.h5": [7, 7, 7, 9]
    }


def test_the_profile_is_written_by_the_user(cluster):
    folder = cluster.user_folder()
    result = cluster.srun(
        "-N2", "--scope=OS", "--export=NONE", "/usr/bin/whoami", user=USER, cwd=folder
    )
    assert result.stdout.split() == [USER] * 2
    ((name, profile),) = profiles(folder).items()
    assert (calls(profile, ROOT), (folder / name).owner()) == ([1, 1], USER)


@pytest.mark.parametrize("target", ["copy", ""])
def test_a_broadcast_program_is_profiled(cluster, play, target):
    cluster.srun("-N2", "--scope", f"--bcast={cluster.local}/{target}", play, "calls:5:solve")
    assert [calls(profile) for profile in profiles().values()] == [[5, 5]]


def test_a_task_prolog_still_runs_first(cluster, play):
    prolog = Path("prolog").absolute()
    prolog.write_text("#!/bin/sh\necho export SCOPE_PROFILER_OUTPUT=prolog.h5\n")
    prolog.chmod(0o755)
    cluster.srun("--scope", f"--task-prolog={prolog}", play, "calls:5:solve")
    assert calls(profiles()["prolog.h5"]) == [5]


def test_multi_prog_runs_on_and_says_what_to_do(cluster):
    Path("tasks").write_text("0 echo first\n1 echo second\n")
    result = cluster.srun("-n2", "--scope", "--multi-prog", "tasks")
    assert sorted(result.stdout.split()) == ["first", "second"]
    assert result.stderr.count("put scope-launch in front of each") == 1


@pytest.mark.parametrize(
    ("flag", "env", "cause"),
    [
        ("--scope=NO_SUCH", {}, "NO_SUCH"),
        ("--scope=" + "X" * 5000, {}, "unknown counter group 'XXX"),
        ("--scope", {"SCOPE_PROFILER_MAX_SIZE": "lots"}, "SCOPE_PROFILER_MAX_SIZE"),
        ("--scope", {"SCOPE_PROFILER_GROUP": "OS", "SCOPE_PROFILER_EVENTS": "X"}, "not both"),
        ("--scope", {"SCOPE_PROFILER_OUTPUT": "/dev/null/p.h5"}, "Not a directory"),
        ("--scope", {"SCOPE_PROFILER_JOURNAL_DIR": "/dev/null"}, "cannot keep journals"),
    ],
    ids=["group", "long-group", "variable", "both", "output", "journals"],
)
def test_a_mistake_is_said_once_and_the_job_is_profiled(cluster, play, flag, env, cause):
    env = env | {"SCOPE_PROFILER_QUIET": 1}
    result = cluster.srun("-N2", flag, play, "calls:5:solve", env=env)
    (line,) = result.stderr.splitlines()
    assert cause in line
    assert [calls(profile) for profile in profiles().values()] == [[5, 5]]


def test_a_missing_command_is_said_once(cluster):
    result = cluster.srun("-N2", "--scope", "./no-app", status=127)
    assert (result.stderr.count("no-app"), os.listdir()) == (1, [])


@pytest.mark.parametrize("parts", [["spank.so"], ["spank.so", "spank-task"]])
def test_an_incomplete_installation_does_not_harm_the_job(cluster, parts):
    folder = Path("lib/scope-profiler").absolute()
    folder.mkdir(parents=True)
    for part in parts:
        shutil.copy(PREFIX / "lib/scope-profiler" / part, folder)
    cluster.plugstack.write_text(f"required {folder}/spank.so\n")
    result = cluster.srun("--scope", "sh", "-c", "echo ran; exit 4", status=4)
    assert result.stdout == "ran\n"
    assert "--scope has no effect: cannot run" in result.stderr


def test_slurms_daemons_load_no_other_library_with_it():
    headers = run("objdump", "-p", PREFIX / "lib/scope-profiler/spank.so").stdout
    needed = {line.split()[1] for line in headers.splitlines() if "NEEDED" in line}
    assert {name for name in needed if not name.startswith("ld-")} == {"libc.so.6"}
