import re
import shutil
import sys
from pathlib import Path

import pytest

from support.harness import PREFIX, PYTHON, PYTHON_PACKAGE, SOURCE, make, run

SITE = Path(f"lib/python3.{sys.version_info.minor}/site-packages")


def make_into(target, destination):
    return make(target, f"DESTDIR={destination}")


def test_the_import_loads_little(each_python):
    script = """
import io, os, sys, time
before = set(sys.modules)
import scope_profiler
print(*set(sys.modules) - before)
"""
    done = run(
        each_python.program, "-S", "-c", script, env={"PYTHONPATH": each_python.package_folder}
    )
    ours = {name for name in done.stdout.split() if name.startswith("scope_profiler")}
    others = set(done.stdout.split()) - ours
    assert others <= {"__future__", "_functools", "_operator", "atexit", "types"}
    # finalize() returns results, so their classes are loaded, and what holds on to their file.
    needed = r"scope_profiler($|\.(_|base|recording|compat|results))"
    assert {name for name in ours if not re.match(needed, name)} == set()
    assert "scope_profiler.results.files" not in ours
    modes = {"concurrency", "lines", "memray", "script", "torch_compile", "tracing"}
    assert not {f"scope_profiler.recording.{name}" for name in modes} & ours


def test_exported_names_are_plain_attributes(sp):
    assert set(sp.__all__) <= set(vars(sp)) and "__getattr__" not in vars(sp)
    assert {"Region", "region", "plot_gantt", "testing"} <= set(sp.__all__)
    assert not {"sys", "deferred", "TYPE_CHECKING", "recording"} & set(sp.__all__)


def test_a_deferred_name_passes_for_what_it_stands_for(python):
    python.run("""
        import inspect, pickle, pydoc
        scripts, testing = sp.plotting_scripts, sp.testing
        assert "scope_profiler.plotting_scripts" not in sys.modules
        assert "filepath" in inspect.signature(sp.plot_gantt).parameters
        assert "plot_gantt(profiling_data" in pydoc.plain(pydoc.render_doc(sp.plot_gantt))
        assert pickle.loads(pickle.dumps(sp.plot_gantt)) is scripts.plot_gantt
        assert testing.recorded_region_names() == ()
        for name in sp.__all__:
            assert repr(getattr(sp, name))
    """)


def test_the_installed_package_is_the_whole_source():
    def modules(folder):
        return {path.relative_to(folder) for path in folder.glob("scope_profiler/**/*.py*")}

    source = {path for path in modules(SOURCE / "python") if path.suffix != ".pyc"}
    assert source <= modules(PYTHON_PACKAGE)
    assert {path.name.partition("-")[0] for path in PYTHON_PACKAGE.iterdir()} == {"scope_profiler"}


def test_a_moved_installation_works_from_site_packages():
    moved = shutil.copytree(PREFIX, Path("moved").resolve(), symlinks=True)
    script = """
import scope_profiler as sp
with sp.session(output="p.h5"):
    print(open("/proc/self/maps").read())
"""
    done = run(PYTHON, "-c", script, env={"PYTHONPATH": moved / SITE})
    assert f"{moved}/lib/libscope_profiler.so" in done.stdout and str(PREFIX) not in done.stdout
    assert Path("p.h5").exists()


def test_a_copied_installation_uses_nothing_of_the_original():
    moved = shutil.copytree(PREFIX, Path("moved").resolve(), symlinks=True)
    maps = run(moved / "bin/scope-launch", "-q", "cat", "/proc/self/maps").stdout
    assert f"{moved}/lib/libscope_profiler.so" in maps and str(PREFIX) not in maps
    assert str(PREFIX) not in run("readelf", "-d", *moved.rglob("*.so")).stdout
    script = run(moved / "bin/scope-profiler", "sbatch", "--", "true").stdout
    assert f"\nPATH=$PATH:'{moved}/bin'\n" in script and str(PREFIX) not in script


def test_uninstall_removes_all_and_another_package_is_left_alone(tmp_path):
    prefix = tmp_path / PREFIX.relative_to("/")
    stale = tmp_path / PYTHON_PACKAGE.relative_to("/") / "scope_profiler/of_an_earlier_release.py"
    stale.parent.mkdir(parents=True)
    stale.touch()
    make_into("install-python", tmp_path)
    assert (prefix / SITE / "scope_profiler/__init__.py").exists() and not stale.exists()
    make_into("uninstall-python", tmp_path)
    assert [path for path in prefix.rglob("*") if path.is_symlink() or path.is_file()] == []

    other = prefix / SITE / "scope_profiler"
    other.mkdir()
    assert "another package" in make_into("install-python", tmp_path).stderr
    make_into("uninstall-python", tmp_path)
    assert list(other.iterdir()) == []


@pytest.mark.parametrize(
    ("option", "status", "expected"),
    [
        ("PYTHON=/no/python", 1, "/no/python cannot be run"),
        ("--without-python", 0, "Python      no\n"),
    ],
)
def test_configure(option, status, expected):
    done = run(SOURCE / "configure", "-q", option, status=status, timeout=300)
    assert expected in done.stdout + done.stderr
