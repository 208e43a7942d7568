"""The tarball, a wheel that pip builds from it, and builds that lack things.

test_release.py has the ways to install that would take CI too long.
"""

import ast
import configparser
import importlib.metadata
import json
import re
import shutil
import sys
import tarfile
from pathlib import Path

import pytest

from support import installations
from support.harness import PREFIX, PYTHON, PYTHON_PACKAGE, SOURCE, make, run
from support.installations import LONG, QUICK, files_in, in_prefix, pip
from support.modules import BARE, VERSION
from support.profile import ROOT, Profile

OPTIONAL_PARTS = ("mpi", "likwid", "papi", "fortran", "python", "slurm", "stacks")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("packaging")


@pytest.fixture(scope="module")
def tarball(folder):
    return installations.make_tarball(folder)


@pytest.fixture(scope="module")
def venv(folder):
    """It sees Debian's numpy, h5py, rich and mpi4py."""
    return installations.make_venv(folder / "venv", "--system-site-packages")


@pytest.fixture(scope="module")
def wheel(folder, tarball, venv):
    pip(venv, "wheel", "--no-index", "--no-deps", "--wheel-dir", folder / "wheels", tarball)
    (built,) = (folder / "wheels").iterdir()
    return built


@pytest.fixture
def installed(venv, wheel):
    before = files_in(venv)
    pip(venv, "install", "--no-index", "--no-deps", "--no-compile", wheel)
    yield files_in(venv) - before
    pip(venv, "uninstall", "--yes", "scope-profiler")
    assert files_in(venv) == before


def test_the_tarball_has_every_file_of_the_checkout(tarball):
    with tarfile.open(tarball) as archive:
        names = {name.partition("/")[2] for name in archive.getnames()}
    listed = run("git", "-c", "safe.directory=*", "ls-files", "-z", cwd=SOURCE).stdout.split("\0")
    wanted = {name for name in listed if not (SOURCE / name).is_symlink()}
    assert wanted - names == {".ci/run", ".gitignore"}
    assert not [name for name in names if name.endswith(".pyc")]


def test_a_wheel_gives_all_that_make_install_does(venv, installed):
    installations.assert_main_job_runs(venv)
    installations.assert_programs_build(venv)
    where = in_prefix(venv, "python", "-c", "import scope_profiler as s; print(s._core.__file__)")
    assert where.stdout.startswith(f"{venv}/") and where.stdout.endswith(".so\n")
    assert f"'{venv}/bin'" in in_prefix(venv, "scope-profiler", "sbatch").stdout

    moved_or_needless = re.compile(r"\.la$|site-packages/|\.dist-info/|/sbatch$")
    assert {
        name for name in files_in(PREFIX) - installed if not moved_or_needless.search(name)
    } == set()
    page = "share/man/man1/scope-profiler.1"
    assert (venv / page).read_text() == (PREFIX / page).read_text()


def test_a_laptop_reads_and_reports_with_no_compiler(folder, tarball, venv):
    run("scope-launch", "-q", "--group", "OS", "-o", "p.h5", PYTHON, "-c", "pass")
    command = [venv / "bin/python", "-m", "pip", "install", "--no-index", "--no-deps", tarball]
    command += ["--no-cache-dir", "--no-compile", "--target", "laptop"]
    nothing = BARE | {"PATH": "/nonexistent"}
    assert "--config-settings reader-only=yes" in run(*command, env=nothing, status=1).stderr
    run(*command, "--config-settings", "reader-only=yes", env=nothing, timeout=300)
    assert not list(Path("laptop").rglob("*.so"))

    def profiler(*arguments):
        env = nothing | {"PYTHONPATH": "laptop"}
        return run("laptop/bin/scope-profiler", *arguments, env=env).stdout

    assert profiler("--version") == f"scope-profiler {VERSION}\n"
    profiler("report", "p.h5", "-o", "report.html")
    assert "CPU utilisation" in Path("report.html").read_text()
    assert profiler("inspect", "p.h5") == run("scope-profiler", "inspect", "p.h5").stdout
    assert json.loads(profiler("doctor", "--json", "launch"))["checks"]["launch"] == {
        "status": "skipped",
        "found": "this installation only reads profiles",
        "remedy": None,
    }


def test_a_build_without_any_optional_part(tarball, tmp_path):
    source, prefix = installations.unpack(tarball, tmp_path), tmp_path / "prefix"
    options = [f"--without-{part}" for part in OPTIONAL_PARTS] + ["HELP2MAN=no"]
    run("./configure", f"--prefix={prefix}", *options, cwd=source, env=QUICK, timeout=LONG)
    run("make", "-j2", "install", cwd=source, env=QUICK, timeout=LONG)
    shutil.rmtree(source)
    assert files_in(prefix / "share/man/man1") == {"scope-launch.1", "scope-merge.1"}
    needed = run("ldd", prefix / "bin/scope-merge", *prefix.rglob("*.so")).stdout
    assert "libhdf5_serial" in needed and not re.search(r"lib(mpi|likwid|papi|python)", needed)
    installations.assert_programs_build(prefix)
    in_prefix(prefix, "scope-launch", "--group", "OS", "-o", "os.h5", "true")
    assert Profile("os.h5").check().values("counter", 0, (ROOT,))["MINOR_FAULTS"] > 0


def test_destdir_gets_everything_and_uninstall_leaves_nothing(tmp_path):
    make("install", f"DESTDIR={tmp_path}")
    staged = tmp_path / PREFIX.relative_to("/")
    assert len(files_in(tmp_path)) == len(files_in(staged)) and files_in(staged) == files_in(PREFIX)
    assert run("grep", "-rlF", tmp_path, staged, status=1).stdout == ""
    make("uninstall", f"DESTDIR={tmp_path}")
    assert [path for path in tmp_path.rglob("*") if path.is_symlink() or path.is_file()] == []


def test_the_entry_points_are_installed_and_load():
    declared = configparser.ConfigParser()
    declared.read(SOURCE / "python/packaging/entry_points.txt")
    script = """
from importlib.metadata import distribution
print(*(entry.name for entry in distribution("scope-profiler").entry_points if entry.load()))
"""
    for folder in PYTHON_PACKAGE, *PREFIX.glob("lib/python*/site-packages"):
        names = run(PYTHON, "-c", script, env={"PYTHONPATH": folder}).stdout.split()
        assert names == [name for group in declared.sections() for name in declared[group]]


def imported_packages():
    for file in (SOURCE / "python/scope_profiler").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            match node:
                case ast.Import(names):
                    yield from (alias.name for alias in names)
                case ast.ImportFrom(module, level=0):
                    yield module
                case ast.Call(ast.Name("require"), [ast.Constant(package), *_]):
                    yield package


def test_the_metadata_names_every_package_that_is_imported():
    (ours,) = importlib.metadata.distributions(path=[str(PYTHON_PACKAGE)])
    declared = {re.match(r"[\w-]+", line)[0].replace("-", "_").lower() for line in ours.requires}
    # They come with a declared one, or belong to the user's program or files.
    incidental = {"scope_profiler", "markupsafe", "mpl_toolkits", "hdf5plugin", "_otf2"}
    incidental |= {"anyio", "pydantic", "torch"}
    imported = {name.partition(".")[0].lower() for name in imported_packages()}
    assert imported - sys.stdlib_module_names - declared - incidental == set()


def test_nothing_sends_users_to_the_other_package_on_pypi():
    pattern = r"""pip3? install( +-[^ ]+)* +['"]?scope[-_]profiler($|[^-_/.])"""
    places = [SOURCE / name for name in ("README.md", "docs", "examples", "python", "slurm")]
    assert run("grep", "-rnIE", pattern, *places, status=None).stdout == ""
