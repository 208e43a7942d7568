"""The modulefile, under real Lmod and real Environment Modules."""

import json
import re
import shutil
from pathlib import Path

import pytest

from support.harness import PREFIX, PYTHON, SOURCE, run
from support.jobs import calls, groups
from support.modules import BARE, SYSTEMS, VERSION, module_shell, site_copy
from support.profile import ROOT, Profile

PROGRAM = SOURCE / "tests/support/programs/launched.c"
SHOW = f"{PYTHON} -Ic 'import json, os; print(json.dumps(dict(os.environ)))'"
FORTRAN = """
use scope_profiler
call sp_begin(sp_region("solve"))
call sp_end(sp_region("solve"))
end
"""
BOOKKEEPING = re.compile(r"_|LOADEDMODULES$|LMOD_|MODULES_")


@pytest.fixture(params=SYSTEMS)
def shell(request):
    def run_script(script, env=None, status=0, **where):
        command = module_shell(script, request.param, **where)
        return run(*command, env=BARE | (env or {}), status=status)

    return run_script


def environments(result):
    return [
        {name: value for name, value in json.loads(line).items() if not BOOKKEEPING.match(name)}
        for line in result.stdout.splitlines()
    ]


def solve_calls():
    return Profile("profiling_data.h5").check().calls()[ROOT, "solve"]


def test_load_gives_the_commands_and_the_python_package(shell):
    result = shell(f"""
        if command -v scope-launch || {PYTHON} -c 'import scope_profiler'; then exit 1; fi
        module load scope-profiler
        scope-launch -q {PYTHON} -c 'import scope_profiler as sp; sp.profile("solve")(int)()'
        scope-merge -q --print-file profiling_data.h5
        scope-profiler --version
        {PYTHON} -c 'import scope_profiler; print(scope_profiler.__file__)'
        module whatis scope-profiler
        module help scope-profiler
    """)
    assert solve_calls() == 1
    assert result.stdout.splitlines()[:3] == [
        str(Path("profiling_data.h5").absolute()),
        f"scope-profiler {VERSION}",
        f"{PREFIX}/lib/scope-profiler/python/scope_profiler/__init__.py",
    ]
    assert "Region profiler" in result.stderr
    assert "srun scope-launch" in result.stderr


@pytest.mark.parametrize(
    "flags", ["-lscope_profiler", "$(pkg-config --cflags --libs scope-profiler)"]
)
def test_a_program_builds_and_runs(shell, flags):
    shell(f"""
        module load scope-profiler/{VERSION}
        cc {PROGRAM} -o app {flags}
        ./app inert 1
        scope-launch ./app solve 7
    """)
    assert solve_calls() == 7


def test_a_fortran_program_finds_its_module(shell):
    """pkg-config leaves out the folders in CPATH, where gfortran looks for no module."""
    Path("app.f90").write_text(FORTRAN)
    shell("""
        module load scope-profiler
        gfortran app.f90 -o app $(pkg-config --cflags --libs scope-profiler)
        scope-launch ./app
    """)
    assert solve_calls() == 1


def test_a_cmake_project_finds_the_package():
    Path("CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.19)
        project(app C)
        foreach(request 99 0.0.1...0.0.2 0.0.1...<{VERSION})
          find_package(scope-profiler ${{request}} QUIET)
          if(scope-profiler_FOUND)
            message(FATAL_ERROR "found version ${{request}}")
          endif()
        endforeach()
        find_package(scope-profiler {VERSION} EXACT REQUIRED)
        find_package(scope-profiler 0.0.1 REQUIRED)
        add_executable(app {PROGRAM})
        target_link_libraries(app scope-profiler::scope-profiler)
    """)
    # The compiler's own search paths must not stand in for the package's.
    script = "module load scope-profiler; unset CPATH LIBRARY_PATH; cmake -B out; make -C out"
    run(*module_shell(script), env=BARE, timeout=180)
    run("out/app", "inert", 1)
    run("scope-launch", "out/app", "solve", 5)
    assert solve_calls() == 5


def test_man_finds_our_pages_and_still_the_systems(shell):
    script = """
        module load scope-profiler
        # man also looks beside each folder of PATH.
        PATH=/usr/bin man -w scope-launch scope-merge scope-profiler sp_begin
        manpath -q
    """
    *pages, folders = shell(script).stdout.splitlines()
    names = ["1/scope-launch.1", "1/scope-merge.1", "1/scope-profiler.1", "3/scope_profiler.3"]
    assert pages == [f"{PREFIX}/share/man/man{name}" for name in names]
    assert "/usr/share/man" in folders.split(":")


def manual(name):
    script = f"module load scope-profiler; MANWIDTH=2000 man --warnings {name}"
    result = run(*module_shell(script), env=BARE | {"LC_ALL": "C.UTF-8"})
    assert result.stderr == ""
    assert f"scope-profiler {VERSION}" in result.stdout
    return " ".join(result.stdout.split())


@pytest.mark.parametrize(
    "command", ["scope-launch", "scope-merge", "scope-profiler", "scope-profiler-mcp"]
)
def test_a_page_says_all_that_help_says(command):
    page = manual(command)
    wide = {"COLUMNS": 1000}
    text = run(command, "--help", env=wide).stdout
    subcommands = re.findall(r"^    (\w[\w-]*)", text, re.MULTILINE)
    assert ("sbatch" in subcommands) == (command == "scope-profiler")
    for name in subcommands:
        text += run(command, name, "--help", env=wide).stdout
    for line in text.splitlines():
        if not line.endswith(":"):
            assert " ".join(re.sub(r"^[Uu]sage: ", "", line).split()) in page


def test_the_page_of_the_c_interface_has_every_function():
    page = manual("3 scope_profiler")
    header = (PREFIX / "include/scope_profiler.h").read_text()
    declarations = re.findall(r"^SP_API (.*?(sp_\w+)\(.*?;)", header, re.MULTILINE | re.DOTALL)
    assert "int sp_begin(int region); Enters a region" in page
    assert len(declarations) >= 9
    for declaration, name in declarations:
        assert " ".join(declaration.split()) in page
        assert (PREFIX / f"share/man/man3/{name}.3").exists()


@pytest.mark.parametrize("manpath", ["unset MANPATH", "export MANPATH=:/opt/man"])
def test_unload_undoes_everything(shell, manpath):
    modulefiles = site_copy(GROUP="OS", JOURNAL_DIR="/tmp/journals-$user", ARCHIVE="{/a b}")
    script = f"""
        {manpath}; {SHOW}
        module load scope-profiler; {SHOW}
        module unload scope-profiler; {SHOW}
    """
    mine = {"PYTHONPATH": "/opt/python", "LD_LIBRARY_PATH": "/opt/lib"}
    before, loaded, after = environments(shell(script, mine, modulefiles=modulefiles))
    assert loaded["SCOPE_PROFILER_GROUP"] == "OS"
    assert loaded["SCOPE_PROFILER_JOURNAL_DIR"] == f"/tmp/journals-{run('whoami').stdout.strip()}"
    assert loaded["SCOPE_PROFILER_ARCHIVE"] == "/a b"
    assert loaded["PATH"].startswith(f"{PREFIX}/bin:")
    assert after == before


def test_a_users_own_values_outlast_the_sites_defaults(shell):
    modulefiles = site_copy(GROUP="OS", JOURNAL_DIR="/tmp/journals", ARCHIVE="/archive")
    script = f"""
        export SCOPE_PROFILER_GROUP=CPI SCOPE_PROFILER_ARCHIVE=
        module load scope-profiler; {SHOW}
        export SCOPE_PROFILER_JOURNAL_DIR=/mine
        module load scope-profiler; {SHOW}
        module unload scope-profiler; {SHOW}
    """
    shown = environments(shell(script, modulefiles=modulefiles))
    names = ["GROUP", "ARCHIVE", "JOURNAL_DIR"]
    assert [[env.get(f"SCOPE_PROFILER_{name}") for name in names] for env in shown] == [
        ["CPI", "", "/tmp/journals"],
        ["CPI", "", "/mine"],
        ["CPI", "", "/mine"],
    ]


def test_a_job_follows_the_sites_defaults(shell, tmp_path):
    modulefiles = site_copy(
        GROUP="OS", JOURNAL_DIR=tmp_path / "journals", ARCHIVE=tmp_path / "kept"
    )
    script = f"""
        module load scope-profiler
        cc {PROGRAM} -o app -lscope_profiler
        scope-launch ./app solve 3 'ls journals'
    """
    assert shell(script, modulefiles=modulefiles).stdout == "profiling_data.h5.journal\n"
    assert solve_calls() == 3
    assert groups(Profile("profiling_data.h5")) == {"OS"}
    assert [calls(Profile(file)) for file in Path("kept").iterdir()] == [[3]]


def test_events_displace_the_default_group(shell):
    script = f"module load scope-profiler; {SHOW}"
    result = shell(script, {"SCOPE_PROFILER_EVENTS": "X"}, modulefiles=site_copy(GROUP="OS"))
    assert "SCOPE_PROFILER_GROUP" not in environments(result)[0]


def test_the_modulefile_follows_a_moved_installation(shell, tmp_path):
    moved = shutil.copytree(PREFIX, tmp_path / "moved", symlinks=True)
    script = "module load scope-profiler; command -v scope-launch"
    result = shell(script, modulefiles=moved / "share/modulefiles")
    assert result.stdout == f"{moved}/bin/scope-launch\n"
