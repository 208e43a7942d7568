import shutil
from pathlib import Path

from support.harness import PREFIX, PYTHON, PYTHON_PACKAGE, run


def test_a_moved_installation_runs_through_a_link():
    moved = shutil.copytree(PREFIX, Path("moved here").resolve(), symlinks=True)
    Path("link").symlink_to(moved / "bin/scope-profiler")
    done = run("./link", "--version", env={"PYTHONVERBOSE": "1"})
    assert done.stdout.split() == [
        "scope-profiler",
        run("scope-merge", "--version").stdout.split()[1],
    ]
    assert f"{moved}/lib/scope-profiler/python/scope_profiler/cli" in done.stderr


def test_help_loads_no_large_library():
    env = {"PYTHONPATH": PYTHON_PACKAGE}
    done = run(PYTHON, "-X", "importtime", "-m", "scope_profiler", "--help", env=env)
    imported = {line.split()[-1] for line in done.stderr.splitlines()}
    assert done.stdout.startswith("usage: scope-profiler") and "argparse" in imported
    assert not imported & {"numpy", "h5py", "rich"}


def test_a_wrong_command_line_has_status_2():
    assert "required: COMMAND" in run("scope-profiler", status=2).stderr
    assert "invalid choice: 'wach'" in run("scope-profiler", "wach", status=2).stderr
