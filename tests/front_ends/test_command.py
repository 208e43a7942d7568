import shutil
from pathlib import Path

import pytest

from support.commands import command
from support.constructed import Job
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


def job(file="job.h5", **metadata):
    job = Job(2)
    job.work("a", 1)
    job.metadata |= metadata
    return job.write(file)


@pytest.mark.parametrize("words", ["inspect -r 0", "report -i a b", "export csv -o out -e a"])
def test_a_file_that_a_list_swallows_is_named(words):
    errors = command(*words.split(), job(), status=2).errors
    assert errors.endswith("takes a list, so put job.h5 before it\n")


@pytest.mark.parametrize("package", ["numpy", "h5py"])
def test_a_missing_package_comes_with_its_install_line(package):
    hidden = f"import sys; sys.modules[{package!r}] = None"
    code = f"{hidden}; from scope_profiler.cli import main; sys.exit(main())"
    done = run(PYTHON, "-c", code, "inspect", job(), env={"PYTHONPATH": PYTHON_PACKAGE}, status=1)
    (line,) = done.stderr.splitlines()
    assert line.endswith(f" -m pip install {package}")


def test_check_gives_its_status_with_the_output_closed():
    assert not run("sh", "-c", f"scope-profiler check {job()} job.h5 >&-").stderr


def test_a_label_that_the_locale_lacks_still_names_a_file():
    files = job("1.h5", label="温度 a"), job("2.h5", label="b")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    run("scope-profiler", "report", *files, "--no-charts", env=ascii_only)
    run("scope-profiler", "export", "json", *files, "-o", ".", env=ascii_only)
    assert Path("report__a.html").exists() and Path("profile__a.json").exists()
