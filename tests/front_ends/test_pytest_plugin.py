"""pytest --scope-profile, in a pytest of its own."""

from pathlib import Path

import pytest

from support.harness import PYTHON, PYTHON_PACKAGE, run

SUITE = """
import os, time
import pytest
import scope_profiler as sp

@pytest.fixture
def slow():
    time.sleep(0.05)

def test_slow_fixture(slow):
    pass

@pytest.mark.parametrize("name", ["a/b", "[red]"])
def test_named(name):
    pass

def test_fails():
    time.sleep(0.05)
    assert False

def test_own_session(tmp_path):
    os.chdir(tmp_path)
    with sp.session(output=None, verbose=False, return_results=True) as session, sp.region("own"):
        pass
    assert session.results.region_names == ["scope_profiler.session", "own"]
    sp.reset()
"""
TESTS = ["slow_fixture", "named[a/b]", "named[[red]]", "fails", "own_session"]


def names(*phases, tests=TESTS):
    return {f"pytest::test_it.py::test_{test}::{phase}" for test in tests for phase in phases}


def suite(*options, source=SUITE, status=1):
    Path("test_it.py").write_text(source)
    command = [PYTHON, "-B", "-m", "pytest", "-p", "no:cacheprovider", "-p", "xdist.plugin"]
    env = {"PYTHONPATH": PYTHON_PACKAGE, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return run(*command, "-p", "scope_profiler.pytest_plugin", *options, env=env, status=status)


def files():
    return {path.name for path in Path().iterdir()} - {"test_it.py", "__pycache__"}


def test_nothing_is_recorded_unasked():
    assert "1 failed, 4 passed" in suite().stdout
    assert files() == set()


def test_each_test_is_a_region(sp):
    done = suite("--scope-profile")
    results = sp.load("pytest-profile.h5")
    assert set(results.region_names) == names("call")
    assert results["pytest::test_it.py::test_fails::call"].total_duration >= 0.05
    assert "1 failed, 4 passed" in done.stdout
    assert " s  pytest::test_it.py::test_fails::call" in done.stdout


def test_all_phases_with_settings(sp):
    Path("p.toml").write_text('[profiling]\nlabel = "nightly"\n')
    options = ["--scope-profile-phases=all", "--scope-profile-config=p.toml"]
    suite("--scope-profile", "--scope-profile-out=p.json", *options)
    results = sp.load("p.json")
    assert set(results.region_names) == names("setup", "call", "teardown")
    assert results["pytest::test_it.py::test_slow_fixture::setup"].total_duration >= 0.05
    assert results.label == "nightly"


def test_workers_give_one_file_even_if_one_crashes(sp):
    crash = "\ndef test_crash():\n    os.kill(os.getpid(), 9)\n"
    suite("--scope-profile", "-n", "2", source=SUITE + crash)
    results = sp.load("pytest-profile.h5")
    assert {region.name for region in results if region.num_calls == 1} == names("call")
    assert {region.name for region in results if region.open_calls} == names(
        "call", tests=["crash"]
    )
    assert files() == {"pytest-profile.h5"}


@pytest.mark.parametrize("workers", ["0", "2"])
def test_a_wrong_setting_stops_it_before_the_tests(workers):
    Path("p.toml").write_text("[profiling]\nlable = 'x'\n")
    done = suite("--scope-profile", "--scope-profile-config=p.toml", "-n", workers, status=4)
    assert "label" in done.stderr and "Traceback" not in done.stderr
    assert files() == {"p.toml"}


def test_it_is_loaded_once_beside_the_other_packages_entry_point_and_by_name():
    other = Path("other/scope_profiler-9.dist-info")
    other.mkdir(parents=True)
    (other / "METADATA").write_text("Name: scope-profiler\nVersion: 9\n")
    (other / "entry_points.txt").write_text(
        "[pytest11]\nscope_profiler = scope_profiler.pytest_plugin\n"
    )
    env = {"PYTHONPATH": f"{PYTHON_PACKAGE}:{other.parent.resolve()}"}
    done = run(PYTHON, "-m", "pytest", "-p", "scope_profiler.pytest_plugin", "--help", env=env)
    assert "--scope-profile-out" in done.stdout


@pytest.mark.parametrize(
    ("change", "line", "is_written"),
    [
        ("sys.modules['h5py'] = None", "the slowest tests are not listed: ", True),
        ("scope_profiler._core.CAN_RECORD = False", "nothing was recorded: ", False),
    ],
)
def test_a_python_that_lacks_a_part_keeps_the_suites_status(change, line, is_written):
    Path("conftest.py").write_text(f"import sys, scope_profiler\n{change}\n")
    said = suite("--scope-profile", source="def test_it(): pass", status=0).stdout
    assert f"\n{line}" in said
    assert ("\nwrote " in said) == ("pytest-profile.h5" in files()) == is_written
