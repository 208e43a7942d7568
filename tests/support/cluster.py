"""A private Slurm cluster of two nodes, n1 and n2, and the fixtures that start and stop it.

Its processes have ids of their own, so signal them with scancel, or from inside a job.
"""

import contextlib
import pwd
import re
import select
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from support import harness

SCRIPT = Path(__file__).with_name("slurm-cluster.sh")
USER = "nobody"


class Cluster:
    """Runs commands on the login node, in the test's working folder.

    `local` is another folder on each host, under one path; local_on() shows it from outside.
    `prefix` is the installation, at a path that every user can reach.
    """

    def __init__(self, folder, pid):
        self.folder = folder
        self.local = folder / "local"
        self.plugstack = folder / "plugstack.conf"
        self.prefix = folder / "prefix"
        self._namespaces = Path(f"/proc/{pid}/ns")

    def local_on(self, host):
        return self.folder / "hosts.d" / host

    def user_folder(self):
        """A new folder of USER's, who cannot enter the test's own."""
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        shutil.chown(folder, USER)
        return folder

    def started(self, *command, user=None, env=None, cwd=".", **popen):
        """As harness.started()."""
        inside = self._enter(user, cwd)
        return harness.started(*inside, *command, env=self._environment(user, env), **popen)

    def run(self, *command, user=None, env=None, cwd=".", **options):
        """As harness.run()."""
        inside = self._enter(user, cwd)
        return harness.run(*inside, *command, env=self._environment(user, env), **options)

    def srun(self, *arguments, **options):
        return self.run("srun", "--quiet", *arguments, **options)

    @contextlib.contextmanager
    def submitted(self, *arguments, cwd=".", wrapper=(), **options):
        """Submits a batch job, and cancels what is left of it on leaving the block."""
        answer = self.run(*wrapper, "sbatch", "--parsable", *arguments, cwd=cwd, **options)
        job = Job(self, int(answer.stdout), Path(cwd).resolve())
        try:
            yield job
        finally:
            if job.is_queued():
                self.run("scancel", job.id, status=None)
                job.wait(status=None)

    def sbatch(self, *arguments, timeout=60, status=0, **options):
        """Runs a batch job to its end and checks its exit status, unless `status` is None."""
        with self.submitted(*arguments, **options) as job:
            job.wait(timeout, status)
        return job

    def _enter(self, user, cwd):
        harness.require_mark("slurm")
        kinds = {"net": "net", "mount": "mnt", "uts": "uts", "pid": "pid_for_children"}
        command = ["nsenter", *(f"--{k}={self._namespaces / name}" for k, name in kinds.items())]
        command += ["env", f"--chdir={Path(cwd).resolve()}"]
        if user:
            group = pwd.getpwnam(user).pw_gid
            command += ["setpriv", f"--reuid={user}", f"--regid={group}", "--clear-groups"]
        return command

    def _environment(self, user, extra):
        env = {
            "SLURM_CONF": self.folder / "slurm.conf",
            "TMPDIR": self.local,
            "OMPI_MCA_btl": "self,vader,tcp",
            "OMPI_MCA_btl_tcp_if_include": "lo",
        }
        if user:
            path = f"{self.prefix / 'bin'}:/usr/bin:/bin:/usr/sbin"
            env |= {"PATH": path, "HOME": pwd.getpwnam(user).pw_dir, "USER": user}
        return env | (extra or {})


@dataclass
class Job:
    cluster: Cluster
    id: int
    folder: Path

    def field(self, name):
        """What scontrol shows, such as JobState or ExitCode."""
        text = self.cluster.run("scontrol", "show", "job", self.id).stdout
        return re.search(rf"\b{name}=(\S*)", text)[1]

    def output(self):
        """The job's stdout and stderr so far, if they go to Slurm's default files."""
        files = sorted(self.folder.glob(f"slurm-{self.id}[._]*"))
        return "".join(file.read_text(errors="backslashreplace") for file in files)

    def is_queued(self):
        listed = self.cluster.run("squeue", "--noheader", "--format=%F").stdout
        return str(self.id) in listed.split()

    def wait(self, timeout=60, status=0):
        # sbatch --wait takes seconds to notice the end.
        deadline = time.monotonic() + timeout
        while self.is_queued():
            assert time.monotonic() < deadline, f"job {self.id} timed out\n{self.output()}"
            time.sleep(0.1)
        code = self.field("ExitCode")
        assert status is None or code == f"{status}:0", f"job ended with {code}\n{self.output()}"


@contextlib.contextmanager
def running_cluster(cpus=8, *configuration):
    """See slurm-cluster.sh for the arguments. It stops even if this process is killed."""
    harness.require_mark("slurm")
    # pytest's folders are private, and their paths too long for sockets.
    with tempfile.TemporaryDirectory(prefix="sp-slurm-", dir="/tmp") as name:
        folder = Path(name)
        folder.chmod(0o755)
        command = [SCRIPT, folder, cpus, *configuration]
        with harness.started(*command, stdin=subprocess.PIPE, cwd="/") as process:
            try:
                assert select.select([process.stdout], [], [], 120)[0], "Slurm did not start"
                assert process.stdout.readline() == "ready\n", process.stderr.read()
                cluster = Cluster(folder, process.pid)
                shutil.copytree(harness.PREFIX, cluster.prefix, symlinks=True)
                yield cluster
            finally:
                process.stdin.close()
                process.wait(30)


@pytest.fixture(scope="session")
def cluster():
    """Each node claims eight CPUs, and srun binds nothing."""
    with running_cluster() as started:
        yield started


@pytest.fixture(scope="session")
def binding_cluster():
    """Each node has this machine's CPUs, and srun binds tasks to them."""
    with running_cluster("real") as started:
        yield started
