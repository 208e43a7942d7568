"""The test cluster gives what the tests on it rely on."""

from pathlib import Path

import pytest

from support.cluster import USER, running_cluster
from support.harness import run, wait_until


def test_each_node_has_its_own_local_folder(cluster):
    cluster.srun("-N2", "sh", "-c", 'hostname > "$0/host"', cluster.local)
    for node in ("n1", "n2"):
        assert (cluster.local_on(node) / "host").read_text() == f"{node}\n"


def test_batch_job_of_another_user_keeps_its_output_and_status(cluster):
    script = "id -un; srun scope-launch --version; exit 3"
    job = cluster.sbatch("--wrap", script, user=USER, cwd=cluster.user_folder(), status=3)
    assert job.output().split()[:2] == [USER, "scope-launch"]
    assert job.field("JobState") == "FAILED"


def test_job_is_cancelled_when_it_times_out(cluster):
    with pytest.raises(AssertionError, match="timed out"):
        cluster.sbatch("--wrap", "sleep 600", timeout=0.2)
    assert cluster.run("squeue", "--noheader").stdout == ""


@pytest.mark.slurm
def test_stopping_ends_running_jobs():
    with running_cluster(1) as cluster:
        cluster.run("sbatch", "--wrap", "exec 3>held; flock 3; touch running; exec sleep 600")
        wait_until(Path("running").exists)
        run("flock", "--nonblock", "held", "true", status=1)
    run("flock", "--nonblock", "held", "true", status=0)
    assert not cluster.folder.exists()
