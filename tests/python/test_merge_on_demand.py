import json
import os
import signal
from pathlib import Path

import pytest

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


def test_reading_never_replaces_an_earlier_runs_profile(sp, play, capsys):
    run("scope-launch", play, "calls:7:work")
    leave_journals(play)
    assert sp.read_h5(OUTPUT)["work"].num_calls == 7
    assert f"{OUTPUT} is from an earlier run; scope-merge" in capsys.readouterr().err
    assert files() == [OUTPUT, f"{OUTPUT}.journal"]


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
