"""A job with little of a resource ends as its plain run does, and its profile survives.

Each test goes through the last steps of one resource. The first and the last step are always
tried, and a seeded choice of those between. To try more, or others:

    SP_SWEEP_STEPS=30 SP_SWEEP_SEED=2 pytest tests/ends/test_resources.py
"""

import functools
import os
import random
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest

from support.harness import PREFIX, mpirun, run
from support.profile import Profile

pytestmark = pytest.mark.root

STEPS = int(os.environ.get("SP_SWEEP_STEPS", "3"))
SEED = os.environ.get("SP_SWEEP_SEED", "1")
CALLS = 2000
MIB = 1024
OUTPUT = "profiling_data.h5"

# What is left by the end of programs/squeezed.c.
AT_THE_END = {
    "disk": [*range(0, 64, 4), *range(64, 512, 32)],
    "files": range(24),
    "tmpdir": [0, 4, 8, 16, 64, MIB, 4 * MIB, 4 * MIB + 4],
    "shm": [0, 4, 8, 16, 64, MIB, 4 * MIB, 4 * MIB + 4],
    "address": [*range(0, 3 * MIB, 256), *range(3 * MIB, 160 * MIB, 6 * MIB)],
    "data": [*range(0, 3 * MIB, 256), *range(3 * MIB, 160 * MIB, 6 * MIB)],
    "descriptors": range(20),
    "processes": range(12),
    "stack": [*range(12, 32, 4), *range(32, 160, 16)],
}
# Without MPI, and with it. Sizes in NEEDS are on top of what the plain run takes.
FROM_THE_START = {
    "disk": 2 * [range(0, 640, 16)],
    "files": 2 * [range(32)],
    "tmpdir": [[0], range(64, 6 * MIB, 256)],
    "shm": [[0], range(4 * MIB + 256, 6 * MIB, 256)],
    "address": 2 * [range(4 * MIB, 160 * MIB, 2 * MIB)],
    "descriptors": [range(4, 16), range(24, 48)],
    "processes": [range(1, 6), range(10, 16)],
    "stack": [range(32, 192, 8), range(64, 256, 8)],
    "first-stack": [range(16, 96, 4), range(48, 160, 8)],
}
NEEDS = ["address", "tmpdir", "shm"]
LIMITS = {
    "address": ("--as", 1024),
    "descriptors": ("--nofile", 1),
    "processes": ("--nproc", 1),
    "stack": ("--stack", 1024),
}
FOLDERS = {"disk": "disk", "tmpdir": "tmp", "shm": "/dev/shm"}

# With less from the start there may be no journal, and then a warning says so.
FOR_JOURNALS = {"disk": 512, "files": 24, "address": 8 * MIB}
# The loader gives the whole path of a program that it cannot start.
OUR_LINE = re.compile(r"(/\S+/)?scope-(profiler|launch|merge): ")
UNFIT = "the plain run fails too"

# Runs the job on small disks of its own, then makes room and merges the journals that are left.
SCRIPT = f"""
mkdir disk tmp && mount -t tmpfs -o size=32m,nr_inodes=256 tmpfs disk &&
    mount -t tmpfs -o size=64m tmpfs tmp && mount -t tmpfs -o size=64m tmpfs /dev/shm || exit 99
fill() {{ fallocate -l $(($(stat -f -c '%a * %S' "$1") - $2 * 1024)) "$1/filler"; }}
leave_files() {{ touch $(seq -f disk/filler-%g $(($(stat -f -c %d disk) - $1))); }}
eval "$0"
(cd disk && TMPDIR=$OLDPWD/tmp HOME=$OLDPWD/tmp exec "$@")
status=$?
rm -f disk/filler* tmp/filler /dev/shm/filler
[ -e disk/{OUTPUT}.journal ] &&
    (cd disk && "$1" "$2" "$3" "$4" "$MERGE" -q {OUTPUT}) >merge.log 2>&1
cp disk/{OUTPUT} . 2>/dev/null
exit $status
"""


@pytest.fixture(scope="module")
def public():
    """An installation that a user other than root can reach; root has no limit of processes."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        ignored = shutil.ignore_patterns("python", "share")
        shutil.copytree(PREFIX, Path(name) / "prefix", symlinks=True, ignore=ignored)
        yield Path(name)


class Outcome(NamedTuple):
    seen: tuple  # the exit status, the output, and the lines of stderr that are not ours
    warnings: tuple = ()
    profile: Profile | None = None


class Job:
    """`kind` is "mpi" or "serial", and then "-session" for a run of the program's own."""

    def __init__(self, build, public, kind):
        self.public = public
        self.ranks = 2 if kind.startswith("mpi") else 1
        self.is_session = kind.endswith("session")
        self.flawless = (0, self.ranks * "result saved\n", [])
        compiler, *flags = ["mpicc", "-DUSE_MPI"] if self.ranks > 1 else ["cc"]
        flags += ["-DUSE_SESSION"] if self.is_session else []
        self.programs = {}
        for name, extra in {"profiled": [], "plain": ["-DSP_DISABLE_PROFILING"]}.items():
            built = build("ends/programs/squeezed.c", *flags, *extra, compiler=compiler)
            self.programs[name] = shutil.copy(built, public / f"{kind}-{name}")
        measured = self.run("plain", ["measure", 0], 0).seen[1].replace("result saved", "")
        self.needs = dict(zip(NEEDS, map(int, measured.split()), strict=True))

    def command(self, name, arguments, limit, rank):
        words = [self.programs[name], *arguments, rank]
        if name == "profiled" and not self.is_session:
            words = [self.public / "prefix/bin/scope-launch", *words]
        if self.ranks == 1:
            return [*limit, *words]
        first, second = ([*limit, *words] if rank in (-1, own) else words for own in (0, 1))
        return [*mpirun(1), *first, ":", "-n", 1, *second]

    def run(self, name, arguments, rank, limit=(), prepare=""):
        user = 3_000_000 + os.getpid()
        folder = Path(tempfile.mkdtemp(dir=self.public))
        folder.chmod(0o755)
        as_user = ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]
        command = [
            "unshare",
            "-mpf",
            "--mount-proc",
            "--kill-child",
            "sh",
            "-c",
            SCRIPT,
            prepare,
            *as_user,
        ]
        command += self.command(name, arguments, limit, rank)
        env = {
            "MERGE": self.public / "prefix/bin/scope-merge",
            "LD_LIBRARY_PATH": self.public / "prefix/lib",
            "SCOPE_PROFILER_QUIET": 1,
            # As across nodes, where MPI-IO keeps a file of its own on the output's disk.
            "OMPI_MCA_sharedfp": "lockedfile" if arguments[0] in ("disk", "files") else None,
            "MALLOC_ARENA_MAX": 1,  # or each of MPI's threads takes 64 MiB, if it can
        }
        try:
            done = run(*command, env=env, cwd=folder, status=None, timeout=30)
        except subprocess.TimeoutExpired:
            return Outcome(("hangs", "", []))
        lines = done.stderr.splitlines()
        ours = tuple(line for line in lines if OUR_LINE.match(line))
        seen = (done.returncode, done.stdout, [line for line in lines if line not in ours])
        return Outcome(seen, ours, Profile(folder / OUTPUT) if (folder / OUTPUT).exists() else None)

    def find_fault(self, *how, may_lose_profile=False, **more):
        """Returns None, or what went wrong, or UNFIT if the plain run stumbles too."""
        seen, warnings, profile = self.run("profiled", *how, **more)
        if seen != self.flawless:
            is_fit = self.run("plain", *how, **more).seen == self.flawless
            return f"{seen} {warnings}" if is_fit else UNFIT
        calls = profile and profile.region_calls().get("work")
        if calls != self.ranks * CALLS and not (may_lose_profile and warnings):
            return f"the profile has {calls} calls {warnings}"
        return None


@pytest.fixture(scope="module")
def jobs(build, public):
    return functools.cache(functools.partial(Job, build, public))


def steps(job, amounts, seed):
    """Amounts, each with the rank that it is for, or -1 for all."""
    chance = random.Random(f"{SEED} {seed}")
    first, *others = amounts
    between = chance.sample(others[:-1], max(0, min(STEPS - 2, len(others) - 1)))
    chosen = [first, *sorted(between), *others[-1:]]
    if job.ranks == 1:
        return [(amount, -1) for amount in chosen]
    turns = [chance.randrange(job.ranks), -1]
    return [(first, -1)] + [(amount, turns[i % 2]) for i, amount in enumerate(chosen)]


def check(faults):
    lines = [f"{amount} on rank {rank}: {fault}" for (amount, rank), fault in faults.items()]
    is_sound = set(faults.values()) <= {None, UNFIT}
    assert is_sound, "\n".join(lines)
    assert None in faults.values(), "the plain run fails at every step"


each_kind = pytest.mark.parametrize("kind", ["mpi", "mpi-session", "serial", "serial-session"])


@each_kind
@pytest.mark.parametrize("resource", AT_THE_END)
def test_a_resource_runs_short_by_the_end(jobs, kind, resource):
    job = jobs(kind)
    faults = {}
    for amount, rank in steps(job, AT_THE_END[resource], (kind, resource)):
        squeezer = 0 if resource in {*FOLDERS, "files"} and rank < 0 else rank
        faults[amount, rank] = job.find_fault([resource, amount], squeezer)
    check(faults)


@each_kind
@pytest.mark.parametrize("resource", FROM_THE_START)
def test_a_resource_is_short_from_the_start(jobs, kind, resource):
    job = jobs(kind)
    faults = {}
    for spare, rank in steps(job, FROM_THE_START[resource][job.ranks - 1], (kind, resource)):
        amount = spare + job.needs.get(resource, 0)
        how = {"may_lose_profile": spare < FOR_JOURNALS.get(resource, 0)}
        if resource in LIMITS:
            option, unit = LIMITS[resource]
            how["limit"] = ["prlimit", f"{option}={amount * unit}"]
        elif resource in FOLDERS:
            how["prepare"] = f"fill {FOLDERS[resource]} {amount}"
        elif resource == "files":
            how["prepare"] = f"leave_files {amount}"
        arguments = [resource if resource == "first-stack" else "nothing", amount]
        # Processes are counted for the user, so a limit on one rank alone means nothing.
        limited = -1 if resource == "processes" else rank
        faults[spare, limited] = job.find_fault(arguments, limited, **how)
    check(faults)


@pytest.mark.parametrize("kind", ["mpi", "mpi-session"])
@pytest.mark.parametrize(
    ("resource", "amount"), [("address", 160 * MIB), ("descriptors", 20), ("stack", 32)]
)
def test_a_limit_that_leaves_enough_keeps_the_write_collective(jobs, kind, resource, amount):
    seen, warnings, profile = jobs(kind).run("profiled", [resource, amount], -1)
    assert (seen, warnings) == (jobs(kind).flawless, ())
    assert profile.attrs["writer"] == "collective"


@pytest.mark.parametrize(
    ("amount", "rank"), [(0, 0), (128, 1), (256, 0), (384, 1), (512, 0), (768, 1)]
)
def test_a_session_does_not_wait_for_a_rank_that_has_no_memory_to_record(jobs, amount, rank):
    job = jobs("mpi-session")
    seen, _, profile = job.run("profiled", ["address-at-init", amount], rank)
    assert seen == job.flawless
    assert profile.region_calls(1 - rank)["work"] == CALLS
    assert (
        profile.region_calls().get("work") == 2 * CALLS
        or profile.ranks[rank]["status"] == "missing"
    )


@pytest.mark.parametrize("kind", ["serial", "serial-session"])
def test_if_not_even_a_merge_can_run_one_warning_says_so(jobs, kind):
    seen, warnings, profile = jobs(kind).run("profiled", ["processes", 0], -1)
    assert seen == jobs(kind).flawless and profile.attrs["writer"] == "merge"
    assert len(warnings) == 1 and "its journals are kept for: scope-merge" in warnings[0]


def in_cgroup(version, free_mib, cached_mib):
    """A job that uses all but so much of a limit on its parent cgroup. Only the kernel's files are
    simulated: a test must not depend on the machine's own limits, or change them."""
    limit, usage, total = [
        ("limit_in_bytes", "usage_in_bytes", "total_"),
        ("max", "current", ""),
    ][version - 1]
    job = Path("cgroup", "memory" if version == 1 else "", "job")
    (job / "task").mkdir(parents=True)
    (job / f"task/memory.{limit}").write_text("9223372036854771712\n" if version == 1 else "max\n")
    (job / f"memory.{limit}").write_text(f"{1 << 30}\n")
    (job / f"memory.{usage}").write_text(f"{(1024 - free_mib) << 20}\n")
    half = cached_mib << 19
    stat = f"anon 1\n{total}inactive_file {half}\n{total}active_file {half}\n"
    (job / "memory.stat").write_text(stat)
    Path("own").write_text("4:memory:/job/task\n0::/\n" if version == 1 else "0::/job/task\n")
    script = 'mount --bind cgroup /sys/fs/cgroup && mount --bind own /proc/$$/cgroup && exec "$@"'
    return ["sh", "-c", script, "sh"]


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    ("free", "cached", "writer"), [(0, 60, "collective"), (24, 0, "merge"), (4, 4, None)]
)
def test_the_write_stays_under_a_cgroups_limit(play_mpi, version, free, cached, writer):
    rank = [*in_cgroup(version, free, cached), "scope-launch", "-q", play_mpi]
    done = run("unshare", "-m", *mpirun(2), *rank, "mpi:init", "calls:5:a", "mpi:finalize")
    assert Path(OUTPUT).exists() == bool(writer)
    assert ("its journals are kept for: scope-merge" in done.stderr) == (not writer)
    run("scope-merge", OUTPUT)
    assert Profile(OUTPUT).attrs["writer"] == (writer or "merge")
    assert Profile(OUTPUT).region_calls()["a"] == 10
