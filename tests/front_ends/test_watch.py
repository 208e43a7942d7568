"""scope-profiler watch, on jobs that hang, die and end."""

import json
import os
import re
import signal
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from support.cluster import USER
from support.harness import PYTHON, PYTHON_PACKAGE, mpirun, run, started, wait_until
from support.profile import ROOT
from support.terminal import on_terminal
from support.writing import OUTPUT, as_rank, files, load

WATCH = ["scope-profiler", "watch"]
TWO_BY_TWO = ["-N2", "-n4", "--ntasks-per-node=2"]
HANG = [
    *("mpi:init", "+solve", "calls:5:step", "@2:+precond", "touch:in", "@2:await:go"),
    *("@2:-precond", "mpi:barrier", "-solve", "mpi:finalize"),
]


def look(*options, run=run):
    return json.loads(run(*WATCH, "--once", "--json", *options).stdout)


def groups(view, *keys):
    return [tuple(group[key] for key in keys) for group in view["groups"]]


def await_ranks(count):
    wait_until(lambda: len(list(Path().glob("in[0-9]*"))) == count)


def await_hang(run=run):
    def is_hung():
        view = look("--stall=0.2", run=run)
        return groups(view, "ranks", "stalled") == [([2], True), ([0, 1, 3], True)] and view

    await_ranks(4)
    return wait_until(is_hung)


@pytest.fixture
def start_rank(play):
    """Starts one rank of a job without MPI, and waits until it has played its script."""
    with ExitStack() as stack:

        def start(rank, size, *script, launch=()):
            command = ["scope-launch", "-q", *launch, play, *script, "touch:in", "await:go"]
            process = stack.enter_context(started(*command, env=as_rank(rank, size)))
            wait_until(lambda: Path(f"in{rank}").exists() or process.poll() is not None)
            return process

        yield start


def test_the_stuck_rank_of_a_hung_job_stands_out_and_the_job_goes_on(play_mpi):
    began = time.time()
    with started(*mpirun(4), "scope-launch", "-q", "--label", "melt", play_mpi, *HANG) as job:
        view = await_hang()
        assert groups(view, "state", "stands_out") == [("running", True), ("running", False)]
        stack = view["ranks"][2]["stack"]
        assert [frame["region"] for frame in stack] == [ROOT, "solve", "precond"]
        assert time.time() - began > stack[0]["seconds"] > stack[2]["seconds"] >= 0.2
        assert began - 1 < stack[2]["since_ns"] / 1e9 < os.stat("in2").st_mtime + 1

        shown = run(*WATCH, "--once", "--stall=0.2").stdout
        assert re.match(
            rf"{OUTPUT}: melt, started \S+ ago\n4 ranks: 4 stalled\n\n"
            r"rank 2 on \S+: stalled for \S+  <-- stands out\n +\S+  solve\n +\S+    precond\n\n"
            r"3 ranks \(0-1,3\) on \S+: stalled for \S+\n.*  solve\n",
            shown,
        )
        with started(*WATCH, "--json", "--interval=0.05") as watcher:
            assert not json.loads(watcher.stdout.readline())["ended"]
            Path("go").touch()
            assert job.communicate(timeout=60) == ("", "") and job.returncode == 0
            views = watcher.communicate(timeout=30)[0].splitlines()
            assert watcher.returncode == 0 and json.loads(views[-1])["ended"]
    assert load().region_calls()["step"] == 20 and load().attrs["writer"] == "collective"
    assert f"has ended; its profile is {OUTPUT}" in run(*WATCH, OUTPUT).stderr


@pytest.mark.parametrize("step", ["mpi:finalize", "repeat:10000:threads:1:file:poll"])
@pytest.mark.timing
def test_a_rank_that_is_not_stalled_stands_out_among_those_that_wait(play_mpi, step):
    Path("poll").write_text("calls:1:poll\nsleep:20\n")
    script = ["mpi:init", "touch:in", f"@1:{step}", "mpi:barrier"]
    with started(*mpirun(3), "scope-launch", play_mpi, *script):
        await_ranks(3)
        expected = [([1], False, True), ([0, 2], True, False)]
        wait_until(lambda: groups(look("--stall=1"), "ranks", "stalled", "stands_out") == expected)


def test_of_two_stalled_ranks_the_one_outside_mpi_stands_out(play_mpi):
    script = ["mpi:init", "touch:in", "@1:await:go", "mpi:barrier"]
    with started(*mpirun(2), "scope-launch", play_mpi, *script):
        await_ranks(2)
        expected = [([1], True, [ROOT]), ([0], False, [ROOT, "MPI_Barrier"])]
        wait_until(lambda: groups(look("--stall=0.2"), "ranks", "stands_out", "stack") == expected)
        assert "(in no region)" in run(*WATCH, "--once").stdout


def test_each_state_is_told_apart(start_rank):
    start_rank(0, 6, "+solve")
    start_rank(1, 6, "+solve", "+io", "kill:9").wait(30)
    start_rank(2, 6, "exit:3").wait(30)
    start_rank(3, 6, "exit:0").wait(30)
    start_rank(4, 6, "kill:9").wait(30)
    (journal,) = Path().glob("*.journal/*/rank-4/*.journal")
    journal.write_bytes(b"nonsense" * 100)
    view = look()
    states = ["running", "dead", "finished", "finished", "damaged", "missing"]
    assert [rank["state"] for rank in view["ranks"]] == states and not view["ended"]
    assert [frame["seconds"] for frame in view["ranks"][1]["stack"]] == [None] * 3
    shown = run(*WATCH, "--once").stdout
    assert re.search(r"\n\nrank 1 on \S+: dead, last heard from \S+ ago  <-- stands out\n", shown)
    for part in ("was in    io", "finished with status 3", "rank 5: missing", "rank 4: journal"):
        assert part in shown


@pytest.mark.parametrize("options", [[], ["--aggregation-mode"]])
@pytest.mark.timing
def test_a_rank_that_stays_in_a_region_is_told_from_those_that_pass_through(start_rank, options):
    Path("pass").write_text("-solve\n+solve\nsleep:10\n")
    start_rank(0, 2, "+solve", launch=options)
    start_rank(1, 2, "+solve", "touch:in", "repeat:100000:file:pass", launch=options)
    wait_until(lambda: groups(look("--stall=1"), "ranks", "stalled") == [([0], True), ([1], False)])


def test_threads_children_recursion_and_odd_names_at_80_columns(start_rank):
    Path("child").write_text("+worker\ntouch:child\nawait:go\n")
    Path("thread").write_text("+io\ntouch:thread\nawait:go\n")
    deep = ["+f"] * 50 + [f"+level {n}" for n in range(30)] + ["+[bold]\x1b[2J\n" + "é" * 90]
    others = ["background:file:thread", "await:thread0", "background:fork:file:child"]
    start_rank(0, 1, *others, "await:child0", *deep)
    threads = look()["ranks"][0]["threads"]
    found = {(thread["kind"], thread["stack"][-1]["region"]) for thread in threads}
    assert found == {("thread", "io"), ("process", "worker")}
    shown = on_terminal(*WATCH, "--once")
    assert max(map(len, shown.splitlines())) <= 80 and shown.count("é") == 90
    for part in ("f (50 deep)", "(21 more)", r"[bold]\x1b[2J\n", "1 other thread:", "worker"):
        assert part in shown


def test_a_live_view_ends_with_the_death_of_the_job(start_rank):
    start_rank(0, 1, "+solve", "touch:in", "sleep:1000", "kill:9")
    assert "1 rank: 1 dead" in on_terminal(*WATCH, "--interval=0.1")
    assert files() == ["in0", f"{OUTPUT}.journal"]


def test_a_session_is_followed_over_its_checkpoints():
    script = """if True:
        import sys, scope_profiler as sp
        sp.setup()
        with sp.region("outer"):
            for name in ("first", "second"):
                with sp.region(name):
                    print(flush=True)
                    sys.stdin.readline()
                sp.finalize(verbose=False)
    """
    with started(PYTHON, "-c", script, env={"PYTHONPATH": PYTHON_PACKAGE}, stdin=-1) as job:
        job.stdout.readline()
        with started(*WATCH, "--json", "--interval=1") as watcher:
            assert groups(json.loads(watcher.stdout.readline()), "stack") == [(["outer", "first"],)]
            print(file=job.stdin, flush=True)
            assert any('["outer", "second"]' in line for line in watcher.stdout)


def test_thousands_of_ranks_cost_a_few_pages_each(start_rank):
    size = 2048
    start_rank(0, size, "calls:100000:step", "+solve", launch=["--max-size=1G"])
    (first,) = Path().glob("*.journal/*/rank-0")
    for rank in range(1, size):
        (folder := first.with_name(f"rank-{rank}")).mkdir()
        for file in first.iterdir():
            os.link(file, folder / file.name)
    script = '"$@" >view && grep rchar /proc/$$/io'
    read = run("sh", "-c", script, "sh", *WATCH, "--once", "--stall=1000").stdout.split()[1]
    assert int(read) / size < 40_000 < sum(file.stat().st_size for file in first.iterdir()) / 20
    assert "2048 ranks (0-2047) on" in Path("view").read_text()
    assert len(Path("view").read_text().splitlines()) == 5


def test_the_newest_job_is_chosen_and_the_others_are_named(play):
    for name, region in (("a.h5", "+one"), ("b.h5", "+two"), ("b.h5", "+three")):
        run("scope-launch", "-o", f"out/{name}", play, region, "kill:9", status=-signal.SIGKILL)
    done = run(*WATCH, "out")
    assert "three" in done.stdout and "there are also: out/a.h5" in done.stderr
    older = re.search(r"1 older run, for --run: (\S+)", done.stderr)[1]
    assert "two" in run(*WATCH, "out/b.h5.journal/", "--run", older).stdout


def test_what_a_kill_left_of_a_removal_is_no_run_and_goes_with_the_next(play):
    launch = ("scope-launch", "-o", "p.h5", play)
    run(*launch, "calls:1:whole")
    ended = run(*WATCH, "p.h5").stdout
    run(*launch, "+one", "kill:9", status=-signal.SIGKILL)
    (folder,) = Path("p.h5.journal").iterdir()
    folder.rename(folder.with_name(f".removed-{folder.name}"))
    assert run(*WATCH, "p.h5").stdout == ended
    run(*launch, "+two", "kill:9", status=-signal.SIGKILL)
    done = run(*WATCH, "p.h5")
    assert "two" in done.stdout and "older run" not in done.stderr
    run("scope-merge", "p.h5")
    assert os.listdir() == ["p.h5"]


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ([], 1, "no job has journals in"),
        (["p.h5"], 1, "there are no journals in"),
        ([__file__], 1, "is not an HDF5 file"),
        (["--interval=0"], 2, "'0' is not a number of seconds"),
        (["--stall=nan"], 2, "'nan' is not a number of seconds"),
    ],
)
def test_refusals(options, status, message):
    assert message in run(*WATCH, *options, status=status).stderr


def test_a_hung_job_on_slurm_is_seen_from_the_login_node_until_it_is_cancelled(cluster, play_mpi):
    script = f"srun --mpi=pmix scope-launch {play_mpi} {' '.join(HANG)}"
    with cluster.submitted(*TWO_BY_TWO, "--wrap", script) as job:
        view = await_hang(cluster.run)
        assert (view["profile"], view["job_id"]) == (f"profile-{job.id}.0.h5", str(job.id))
        assert [rank["host"] for rank in view["ranks"]] == ["n1", "n1", "n2", "n2"]
        assert groups(view, "state", "stands_out") == [("running", True), ("running", False)]
    assert groups(look(run=cluster.run), "ranks", "state") == [([2], "dead"), ([0, 1, 3], "dead")]
    assert groups(look_without_slurm(cluster), "state") == [("unknown",), ("unknown",)]


def look_without_slurm(cluster):
    program = run("which", "scope-profiler").stdout.strip()
    command = ["env", "PATH=/nowhere", program, "watch", "--once", "--json"]
    return json.loads(cluster.run(*command).stdout)


def test_a_rank_that_dies_on_another_node_is_known_by_its_lock(cluster, play):
    script = ["+solve", "touch:in", "@3:kill:9", "await:go"]
    with cluster.started("srun", *TWO_BY_TWO, "scope-launch", play, *script):
        await_ranks(4)
        expected = [([3], "dead"), ([0, 1, 2], "running")]
        wait_until(lambda: groups(look_without_slurm(cluster), "ranks", "state") == expected)


def test_node_local_journals_are_seen_from_their_own_node(cluster, play):
    script = f"srun scope-launch --journal-dir {cluster.local} {play} +solve touch:in await:go"
    with cluster.submitted(*TWO_BY_TWO, "--wrap", script) as job:
        await_ranks(4)
        shown = cluster.run(*WATCH, "--once").stdout
        assert "4 ranks (0-3): unseen" in shown and "run watch there" in shown
        step = [f"--jobid={job.id}", "--overlap", "-N1", "-n1", "--nodelist=n2"]
        view = look(run=lambda *command: cluster.srun(*step, *command))
        assert groups(view, "ranks", "state") == [([2, 3], "running"), ([0, 1], "unseen")]
        Path("go").touch()
        job.wait()


def test_another_users_job_is_said_to_be_private(cluster, play):
    folder = cluster.user_folder()
    run("scope-launch", play, "kill:9", cwd=folder, status=-signal.SIGKILL)
    watched = cluster.run(*WATCH, OUTPUT, user=USER, cwd=folder, status=1)
    listed = cluster.run("scope-profiler", "history", user=USER, cwd=folder)
    for done in (watched, listed):
        assert f"only the job's owner can read {OUTPUT}.journal" in done.stderr
