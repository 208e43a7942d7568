"""A rank's other processes are cheap, and none is absent without a word."""

import signal
from pathlib import Path

import pytest

from support.harness import PYTHON, PYTHON_PACKAGE, run, wait_until
from support.play import assert_every_call_is_an_event, merged
from support.writing import OUTPUT, files, load


def leave_workers(play, *script):
    run("scope-launch", play, *script, "kill:9", status=-signal.SIGKILL)
    (folder,) = Path().glob("*.journal/*/rank-0")
    return folder


def test_short_lived_workers_share_one_small_file(play):
    folder = leave_workers(play, "repeat:300:fork:threads:1:calls:3:task", "fork:calls:30000:long")
    assert len(files(folder)) < 8
    assert (folder / "ended.pack").stat().st_size < 300 * 1536 + (128 << 10)
    profile = merged()
    assert profile.region_calls() == {"task": 900, "long": 30_000}
    assert len(profile.lanes) == 302 and profile.notes() == ""
    assert_every_call_is_an_event(profile)


@pytest.mark.parametrize("end", ["os.kill(os.getpid(), 15)", "os.execlp('true', 'true')"])
def test_so_do_workers_that_are_killed_or_exec(end):
    code = f"""
import glob, os, time, scope_profiler as sp
for _ in range(20):
    if not os.fork():
        with sp.region("task"):
            pass
        {end}
    os.wait()
while len(glob.glob("*.journal/*/rank-0/*.journal")) > 1:
    time.sleep(0.05)
"""
    run("scope-launch", PYTHON, "-c", code)
    assert load().region_calls()["task"] == 20
    assert_every_call_is_an_event(load())


def test_workers_that_end_together_do_not_mix(play):
    run("scope-launch", play, "threads:8:repeat:25:fork:calls:3:task")
    assert load().region_calls()["task"] == 600


def test_a_worker_makes_few_calls_on_the_runs_folder(play):
    def calls_on_the_folder(workers):
        run("strace", "-f", "-o", "calls", "scope-launch", play, f"repeat:{workers}:fork:calls:1:a")
        return sum(".journal/" in line for line in Path("calls").read_text().splitlines())

    assert (calls_on_the_folder(21) - calls_on_the_folder(1)) / 20 <= 11


def test_a_torn_entry_of_the_pack_costs_only_its_own_worker(play):
    pack = leave_workers(play, "repeat:3:fork:calls:5:task") / "ended.pack"
    content = pack.read_bytes()
    pack.write_bytes(content[:512] + content[content.index(b"SPPACKED", 64) :])
    profile = merged()
    assert profile.region_calls() == {"task": 10}
    assert "damaged" in profile.notes() and pack.exists()


@pytest.mark.parametrize(
    "command",
    [
        ["bash", "-c", 'env -i "$0" calls:1:a; true'],
        [PYTHON, "-c", "import subprocess, sys; subprocess.run(sys.argv[1:], env={})"],
        [PYTHON, "-c", "import os, sys; os.posix_spawn(sys.argv[1], ['x'], {}); os.wait()"],
    ],
    ids=["env", "vfork", "posix_spawn"],
)
def test_a_program_that_is_started_without_our_variables_gets_a_note(play, command):
    run("scope-launch", *command, play)
    assert "play was started without scope-launch's LD_PRELOAD" in load().notes()


@pytest.mark.parametrize("script", ['"$0"', 'PATH="${0%/*}:$PATH" timeout 60 "${0##*/}"'])
def test_so_does_a_static_program_in_a_wrapper_script(build, script):
    program = build("support/programs/unmodified.c", "-static", instrumented=False)
    run("scope-launch", "sh", "-c", f"{script}; /bin/true", program)
    assert f"{Path(program).name} is statically linked" in load().notes()
    assert load().notes().count("not recorded") == 1


def test_so_does_the_shell_of_system():
    run("scope-launch", PYTHON, "-c", "import os; os.environ.clear(); os.system(':')")
    assert "sh was started without scope-launch's LD_PRELOAD" in load().notes()


def test_looking_for_a_library_gets_no_note():
    run("scope-launch", PYTHON, "-c", "import ctypes.util; assert ctypes.util.find_library('m')")
    assert load().notes() == ""


@pytest.mark.parametrize("options", [[], ["--journal-dir", "local"]], ids=" ".join)
def test_a_child_that_outlives_the_rank_completes_the_profile(play, options):
    child = f"{play} calls:3:a touch:at await:go calls:20000:a >/dev/null 2>&1 &"
    run("scope-launch", *options, play, f"sh:{child}", "await:at0")
    assert load().region_calls()["a"] == 3
    Path("go").touch()
    wait_until(lambda: not Path(f"{OUTPUT}.journal").exists())
    assert load().region_calls()["a"] == 20_003
    assert {rank["status"] for rank in load().ranks} == {"finished"}


def test_a_child_that_begins_after_the_ranks_end_says_so(play):
    run("scope-launch", play, f"sh:{play} await:go calls:1:a touch:done >/dev/null 2>said &")
    Path("go").touch()
    wait_until(Path("done0").exists)
    assert "play began its regions after the launched program had ended" in Path("said").read_text()


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_pool_that_starts_after_a_sessions_checkpoint(method):
    Path("app.py").write_text(f"""
import multiprocessing, scope_profiler as sp
def task(_):
    with sp.region("task"): pass
if __name__ == "__main__":
    with sp.session(file_path="own.h5"):
        sp.finalize()
        with multiprocessing.get_context("{method}").Pool(2) as pool:
            pool.map(task, range(10))
""")
    run(PYTHON, "app.py", env={"PYTHONPATH": PYTHON_PACKAGE})
    assert load("own.h5").region_calls()["task"] == 10
