"""The C, C++ and Fortran interfaces, and their examples."""

import re
import shlex
import signal
from pathlib import Path

import pytest

from support.harness import PREFIX, SOURCE, mpirun, run
from support.play import merged
from support.profile import ROOT
from support.writing import files, load

PROGRAMS = SOURCE / "tests/regions/programs"
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]
THREADS = {"OMP_NUM_THREADS": 3, "OMP_WAIT_POLICY": "passive"}
INACTIVE, UNSUPPORTED = 1, 7


def pkg_config(*options):
    return shlex.split(run("pkg-config", *options, "scope-profiler").stdout)


def build_example(name):
    """With the command at its top, and in the environment that the modulefile makes."""
    source = (SOURCE / "examples" / name).read_text()
    Path(name).write_text(source)
    command = re.search(r" {4}(\S.*pkg-config.*)", source)[1]
    run("sh", "-c", f"{command} {shlex.join(STRICT)}", env={"CPATH": PREFIX / "include"})


def own_calls(profile, rank=None):
    calls = profile.region_calls(rank)
    return {name: calls[name] for name in calls if name != ROOT and not name.startswith("MPI_")}


def lane_calls(profile, region):
    return [row["calls"] for row in profile.stats if profile.paths[row["path"]][-1] == region]


def source_place(profile, name):
    (region,) = (row for row in profile.tables["regions"] if row["name"] == name)
    return region["file"], region["line"]


def source_line(profile, name):
    file, line = source_place(profile, name)
    return Path(file).read_text().splitlines()[line - 1].strip()


def test_c_example():
    build_example("heat.c")
    plain = run("./heat", env=THREADS)
    assert run("scope-launch", "./heat", env=THREADS).stdout == plain.stdout != ""
    profile = load()
    assert profile.calls() == {
        (ROOT,): 1,
        (ROOT, "step"): 100,
        (ROOT, "step", "stencil"): 100,
        ("stencil",): 200,
    }
    assert lane_calls(profile, "stencil") == [100, 100, 100]
    assert source_line(profile, "step") == 'int step_region = SP_REGION_AT("step");'


def test_cpp_example():
    build_example("sort.cpp")
    assert run("scope-launch", "./sort", env=THREADS).stdout == "8 lists are sorted\n"
    profile = load()
    assert own_calls(profile) == {"fill": 8, "merge_sort": 8 * 7, "merge": 8 * 3}
    assert sorted(lane_calls(profile, "fill")) == [2, 3, 3]
    assert source_line(profile, "merge_sort") == "SP_PROFILE_FUNCTION();"


def test_fortran_example():
    build_example("pi.f90")
    assert run(*mpirun(2), "scope-launch", "./pi", env=THREADS).stdout == "pi is 3.14159265\n"
    profile = load()
    assert profile.attrs["writer"] == "collective"
    assert own_calls(profile, 0) == own_calls(profile, 1) == {"level": 6, "integrate": 18}
    assert lane_calls(profile, "integrate") == [6] * 6


def test_every_c_call(build):
    result = run(build("regions/programs/every_call.c", "-std=c99", "-pedantic"))
    assert result.stdout == f"before: \nearly: 1 1 1\nafter: {Path.cwd() / 'own.h5'}\n"
    assert (files(), own_calls(load("own.h5"))) == (["own.h5"], {"early": 1})


def test_the_output_path_is_the_launchers_until_the_program_has_its_own(build):
    result = run("scope-launch", "-o", "job.h5", build("regions/programs/every_call.c"))
    assert re.findall(r"\w+\.h5", result.stdout) == ["job.h5", "own.h5"]


def test_no_function_is_left_out_of_the_programs_that_use_them_all():
    header = (PREFIX / "include/scope_profiler.h").read_text()
    declared = set(re.findall(r"^(?:SP_API|static inline) .*?(sp_\w+)\(", header, re.MULTILINE))
    used = set(re.findall(r"sp_\w+", (PROGRAMS / "every_call.c").read_text()))
    assert declared - used == {"sp_region_at", "sp_internal"}  # through its macro; reserved


@pytest.mark.parametrize(("compiler", "standard"), [("g++", "c++11"), ("clang++", "c++20")])
def test_scopes(build, compiler, standard):
    flags = [f"-std={standard}", "-pedantic", "-Wshadow", "-Wconversion", "-Wold-style-cast"]
    result = run(build("regions/programs/scopes.cpp", *flags, compiler=compiler))
    assert result.stdout == "1\n"
    profile = load("own.h5")
    assert profile.calls() == {
        ("fail",): 3,
        ("fail", "failing"): 3,
        ("caught",): 3,
        ("stage 0",): 3,
        ("stage 1",): 2,
        ("text 0",): 3,
        ("text 1",): 2,
        ("counted",): 1,
        ("generic",): 2,
        ("moved",): 1,
        ("moved", "inner"): 1,
        ("past finalize",): 1,
    }
    assert (profile.ranks[0]["unmatched_ends"], profile.notes()) == (0, "")


@pytest.mark.parametrize(
    ("compiler", "source", "output"),
    [
        (["cc", "-std=c99"], "every_call.c", "before: \n: 0 0 0\nafter: \n"),
        (["cc"], "every_call.c", "before: \n: 0 0 0\nafter: \n"),
        (["c++", "-std=c++11"], "scopes.cpp", "0\n"),
    ],
    ids=["c99", "c", "c++"],
)
def test_compiled_out_programs_need_no_library_and_record_nothing(compiler, source, output):
    flags = ["-DSP_DISABLE_PROFILING", "-O2", *STRICT, *pkg_config("--cflags")]
    run(*compiler, *flags, PROGRAMS / source)
    assert not re.search(r"\bsp_(?!now_ns)|\bsp::", run("nm", "--demangle", "a.out").stdout)
    assert run("scope-launch", "./a.out").stdout == output
    assert (files(), load().calls()) == (["a.out", "profiling_data.h5"], {(ROOT,): 1})


def test_files_with_and_without_profiling_link_together():
    function = '#include <scope_profiler.hpp>\nvoid {0}() {{ sp::Scope scope("{0}"); }}\n'
    Path("off.cpp").write_text("#define SP_DISABLE_PROFILING\n" + function.format("off"))
    Path("on.cpp").write_text(function.format("on") + "void off(); int main() { off(); on(); }")
    run("c++", "off.cpp", "on.cpp", *pkg_config("--cflags", "--libs"))
    run("scope-launch", "./a.out")
    assert own_calls(load()) == {"on": 1}


@pytest.mark.parametrize("module", ["installed", "from source"])
def test_every_fortran_call(module):
    flags = ["-std=f2003", "-fopenmp", "-fcheck=all", *STRICT]
    if module == "installed":
        run("gfortran", *flags, PROGRAMS / "every_call.f90", *pkg_config("--cflags", "--libs"))
    else:
        sources = [*pkg_config("--variable=fortran_source"), PROGRAMS / "every_call.f90"]
        libraries = [flag for flag in pkg_config("--libs") if "fortran" not in flag]
        run("gfortran", *flags, "-fdefault-integer-8", *sources, *libraries)
    run("./a.out", env=THREADS)
    profile = load("own.h5")
    long_name = ("long " * 100).rstrip()
    assert own_calls(profile) == {"padded": 3, long_name: 3, "thread 0": 2000, "thread 1": 2000}
    assert source_place(profile, "padded") == ("solver.f90", 12)
    assert source_place(profile, "thread 0") == ("", -1)


def test_a_cmake_project_finds_the_fortran_module():
    Path("CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.19)
        project(app Fortran)
        find_package(scope-profiler REQUIRED)
        add_executable(app {PROGRAMS / "every_call.f90"})
        target_link_libraries(app scope-profiler::fortran)
    """)
    run("cmake", "-B", "out", f"-DCMAKE_PREFIX_PATH={PREFIX}")
    run("make", "-C", "out")
    run("out/app")
    assert own_calls(load("own.h5"))["padded"] == 3


def test_fortran_has_the_statuses_of_c():
    c, fortran = (
        dict(re.findall(r"(SP_OK|SP_ERR_\w+) = (\d+)", (PREFIX / "include" / name).read_text()))
        for name in ("scope_profiler.h", "scope_profiler.f90")
    )
    assert fortran == c | {"SP_ERR_DEPTH": "9"}


def test_c_programs_do_not_depend_on_fortran(play):
    assert "fortran" not in run("ldd", play).stdout


def statistics(result):
    lines = result.stdout.splitlines()
    return [[int(word) for word in line.split()] for line in lines if ":" not in line]


@pytest.mark.parametrize("options", [[], ["--aggregation-mode", "--group", "OS"]], ids=str)
def test_live_statistics_are_those_of_the_profile(play, options):
    nested = ["+r7", "sleep:20", "+b", "+r7", "sleep:10", "-r7", "-b", "-r7"]
    steps = ["stats:r7", *nested, "threads:3:calls:100:r7", "square:60", "stats:r7"]
    before, after = statistics(run("scope-launch", *options, play, *steps))
    profile = load()
    rows = [row for row in profile.stats if profile.paths[row["path"]][-1] == "r7"]
    outermost = [row for row in rows if profile.paths[row["path"]].count("r7") == 1]
    total = sum(row["total_ns"] for row in outermost)
    extremes = [min(row["min_ns"] for row in rows), max(row["max_ns"] for row in rows)]
    assert before == [0] * 6
    assert after[:3] == [0, 2 + 300 + 61, 2 + 300 + 61]
    assert after[3:] == pytest.approx([total, *extremes], rel=1e-3, abs=2)


def test_live_statistics_are_of_the_programs_own_run_while_it_has_one(play):
    steps = ["calls:2:a", "sp:init own", "calls:3:a", "stats:a", "sp:finalize", "stats:a"]
    assert [row[:2] for row in statistics(run("scope-launch", play, *steps))] == [[0, 3], [0, 5]]
    assert [row[:2] for row in statistics(run(play, *steps))] == [[0, 3], [INACTIVE, -1]]


def test_reset_on_one_rank_drops_its_calls_and_keeps_open_regions(play_mpi):
    steps = ["mpi:init", "sp:init own", "+open", "calls:20000:a", "threads:2:calls:1:a"]
    steps += ["@1:sp:reset", "calls:5:a", "-open", "sp:finalize", "mpi:finalize"]
    run(*mpirun(2), "scope-launch", "-o", "job.h5", play_mpi, *steps)
    own, job = load("own.h5"), load("job.h5")
    assert files() == ["job.h5", "own.h5"]
    assert own.calls(1) == {("open",): 1, ("open", "a"): 5}
    assert own_calls(own, 0) == own_calls(job, 1) == {"open": 1, "a": 20007}
    assert (own.attrs["writer"], own.notes()) == ("collective", "")


def test_reset_and_flush_without_a_run_of_the_programs_own(play):
    assert run(play, "sp:reset", "sp:flush").stdout == f"reset: {INACTIVE}\nflush: {INACTIVE}\n"
    result = run("scope-launch", play, "calls:2:a", "sp:reset", "sp:flush")
    assert (result.stdout, own_calls(load())) == (f"reset: {UNSUPPORTED}\nflush: 0\n", {"a": 2})


def test_flush_brings_a_lost_journal_up_to_date(play):
    steps = ["sp:init own", "calls:3:a", "sh:rm own.h5.journal/*/*/*.journal", "calls:4:a"]
    run(play, *steps, "sp:flush", f"kill:{signal.SIGKILL}", status=-signal.SIGKILL)
    assert own_calls(merged("own.h5")) == {"a": 7}
