"""The templates when one rank fails, and under the options that sbatch passes on to srun."""

import contextlib
import os

import pytest

from support.cluster import running_cluster
from support.harness import PREFIX
from support.jobs import calls, profiles

TEMPLATES = PREFIX / "share/scope-profiler/sbatch"


@pytest.fixture(scope="module")
def gpu_cluster():
    with running_cluster(8, "GresTypes=gpu", "NodeName=DEFAULT Gres=gpu:2") as started:
        yield started


@pytest.mark.timing
def test_ranks_that_outlast_a_failure_for_long_are_ended(cluster):
    """The jobs run side by side, since each takes the ten seconds that the ranks are given."""
    jobs = {
        "exit": ("exit 3", "exec sleep 600", {}, 3),
        "crash": ("kill -SEGV $$", "exec sleep 600", {}, 139),
        "finishing": ("exit 3", "sleep 1; echo done >&2", {}, 3),
        "independent": ("exit 3", "sleep 11; echo done >&2", {"SLURM_KILL_BAD_EXIT": 0}, 3),
    }
    with contextlib.ExitStack() as stack:
        submitted = {}
        for name, (failure, other, env, _) in jobs.items():
            os.mkdir(name)
            script = f"if ((SLURM_PROCID == 1)); then {failure}; else {other}; fi"
            command = ["--mem=100", TEMPLATES / "mpi.sbatch", "bash", "-c", script]
            submitted[name] = stack.enter_context(cluster.submitted(*command, cwd=name, env=env))
        for name, job in submitted.items():
            job.wait(90, status=jobs[name][3])
            was_ended = "the others are ended" in job.output()
            assert was_ended == ("600" in jobs[name][1]) != ("done" in job.output().split())
            (profile,) = profiles(name).values()
            assert "missing" not in [rank["status"] for rank in profile.ranks]


@pytest.mark.parametrize(
    ("template", "options", "ranks"),
    [
        ("mpi", "--gpus=4 --ntasks-per-gpu=1", [4]),
        ("scaling", "--gpus=2 --ntasks-per-gpu=2", [1, 2, 4]),
        ("scaling", "--gres=gpu:2 --ntasks-per-gpu=1", [1, 2, 4]),
    ],
)
def test_node_local_journals_are_merged_under_gpu_options(
    gpu_cluster, play, template, options, ranks
):
    command = [TEMPLATES / f"{template}.sbatch", play, "calls:5:solve", "kill:9"]
    env = {"SCOPE_PROFILER_JOURNAL_DIR": gpu_cluster.local}
    gpu_cluster.sbatch(*options.split(), *command, env=env, status=137)
    assert [calls(profile) for profile in profiles().values()] == [[5] * n for n in ranks]
