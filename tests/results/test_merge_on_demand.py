import json
import os
import shutil
import signal
from pathlib import Path

import pytest

from support.commands import command
from support.harness import PYTHON, PYTHON_PACKAGE, mpirun, run, started, wait_until
from support.writing import OUTPUT, as_rank, files

READ = "import scope_profiler as sp; print(sp.read_h5('dead.h5')['work'].num_calls)"


def leave_journals(play, calls=3, output=OUTPUT, env=None):
    script = [f"calls:{calls}:work", "+stuck", "kill:9"]
    run("scope-launch", f"--output={output}", play, *script, env=env, status=-signal.SIGKILL)


@pytest.mark.parametrize("suffix", ["", ".journal", ".journal/"])
def test_a_dead_job_is_merged_once_and_that_is_said(sp, play, capsys, suffix):
    name = "-a $(b) 'c'.h5"
    leave_journals(play, output=name, env=as_rank(0, 1))
    results = sp.read_h5(name + suffix)
    assert (results["work"].num_calls, results["stuck"].open_calls) == (3, 1)
    assert results.file_path == Path(name) and files() == [name]
    assert capsys.readouterr() == (
        "",
        f"scope-profiler: {name} exists only as journals; merging them\n"
        "scope-profiler: the profile is partial: of 1 rank, 1 unfinished\n",
    )
    assert sp.read_h5(name)["work"].num_calls == 3 and not capsys.readouterr().err


def test_a_running_job_is_merged_again_only_when_it_has_moved_on(sp, play, capsys):
    script = ["calls:2:work", "touch:a", "await:go", "calls:3:work", "touch:b", "await:end"]
    with started("scope-launch", "-q", play, *script, "calls:4:work") as job:
        wait_until(Path("a0").exists)
        assert sp.read_h5(OUTPUT)["work"].num_calls == 2
        assert "of 1 rank, 1 still running" in capsys.readouterr().err
        assert sp.read_h5(OUTPUT)["work"].num_calls == 2 and not capsys.readouterr().err
        Path("go").touch()
        wait_until(Path("b0").exists)
        assert sp.read_h5(OUTPUT)["work"].num_calls == 5
        assert "merging them again" in capsys.readouterr().err
        Path("end").touch()
        assert job.communicate(timeout=60) == ("", "") and job.returncode == 0
    assert sp.read_h5(OUTPUT)["work"].num_calls == 9 and not capsys.readouterr().err


def test_a_name_stands_for_its_newest_run_and_the_earlier_file_stays(sp, play, capsys):
    run("scope-launch", play, "calls:7:work")
    earlier = Path(shutil.copy(OUTPUT, "base.h5")).read_bytes()
    leave_journals(play)
    os.symlink(OUTPUT, "latest.h5")
    for read in (sp.load, sp.read_h5, sp.read_h5_summary):
        assert read(OUTPUT)["work"].num_calls == 3
        assert f"{OUTPUT} is from an earlier run" in capsys.readouterr().err
    assert sp.load("latest.h5")["work"].num_calls == 3
    assert "not every rank finished" in command("check", "base.h5", OUTPUT, status=1)
    listed = command("history", "--json").json["profiles"]
    assert {row["status"] for row in listed if row["file"] == OUTPUT} == {"unfinished"}
    assert Path(OUTPUT).read_bytes() == earlier

    run("scope-launch", play, "calls:9:work")
    assert sp.load(OUTPUT)["work"].num_calls == 9


def test_a_newer_run_that_still_goes_is_shown(play):
    run("scope-launch", play, "calls:7:work")
    with started("scope-launch", "-q", play, "calls:2:work", "touch:a", "await:end"):
        wait_until(Path("a0").exists)
        document = command("inspect", OUTPUT, "--json", "-i", "work").json
        assert (document["state"], document["regions"][0]["calls"]) == ("running", 2)


@pytest.mark.parametrize("has_earlier_file", [False, True])
@pytest.mark.root
def test_journals_on_a_read_only_file_system_are_read(play, has_earlier_file):
    os.mkdir("kept")
    if has_earlier_file:
        run("scope-launch", "-o", "kept/dead.h5", play, "calls:7:work")
    leave_journals(play, output="kept/dead.h5")
    script = 'mount --bind -o ro kept kept && cd kept && exec "$@"'
    words = ["unshare", "--mount", "sh", "-c", script, "sh", PYTHON, "-c", READ]
    assert run(*words, env={"PYTHONPATH": PYTHON_PACKAGE}).stdout == "3\n"


@pytest.mark.parametrize("output", ["p.h5", "p.json"])
def test_a_later_session_that_was_killed_is_the_newest(sp, output):
    program = f"""
import os, scope_profiler as sp
for name in ("first", "second"):
    with sp.session(output={output!r}, verbose=False), sp.region(name):
        if name == "second":
            assert "first" in sp.load({output!r})
            os.kill(os.getpid(), 9)
"""
    run(PYTHON, "-c", program, env={"PYTHONPATH": PYTHON_PACKAGE}, status=-signal.SIGKILL)
    assert sp.load(output)["second"].open_calls == 1


def test_what_a_child_records_after_the_job_is_merged_although_it_is_killed(sp, play):
    child = f"{play} calls:2:late touch:a await:go calls:5:late touch:b kill:9"
    script = f"setsid {child} >/dev/null 2>&1 & until [ -e a0 ]; do sleep 0.05; done"
    try:
        run("scope-launch", "-q", "sh", "-c", script)
        assert sp.load(OUTPUT)["late"].num_calls == 2
    finally:
        Path("go").touch()
    wait_until(Path("b0").exists)
    assert sp.load(OUTPUT)["late"].num_calls == 7


def test_the_ranks_of_a_profiled_job_can_all_ask_at_once(play):
    leave_journals(play, output="dead.h5")
    done = run(*mpirun(3), "scope-launch", "-q", PYTHON, "-c", READ)
    assert "".join(done.stdout.split()) == "333" and files() == ["dead.h5", OUTPUT]


def test_a_merge_that_fails_names_the_cause_and_keeps_the_journals(play):
    leave_journals(play, output="dead.h5")
    env = {"PYTHONPATH": PYTHON_PACKAGE}
    done = run("prlimit", "--fsize=4096", PYTHON, "-c", READ, env=env, status=1)
    assert "OSError: cannot write" in done.stderr and "File too large" in done.stderr
    assert run(PYTHON, "-c", READ, env=env).stdout == "3\n"


def test_a_folder_without_journals_is_no_profile(sp):
    os.mkdir("p.h5.journal")
    with pytest.raises(FileNotFoundError, match=r"p\.h5 does not exist, and there are no journals"):
        sp.read_h5("p.h5")


def test_a_command_merges_without_spoiling_its_json(play):
    leave_journals(play)
    done = run("scope-profiler", "inspect", "--json", OUTPUT)
    assert "findings" in json.loads(done.stdout) and "exists only as journals" in done.stderr
