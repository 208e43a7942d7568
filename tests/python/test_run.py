"""`scope-profiler run`, and the manager's ways to run a script."""

import py_compile
import signal
import zipfile
from pathlib import Path

import pytest

from support.harness import mpirun, run
from support.profile import Profile

SELF_PORTRAIT = """\
import atexit, pickle, sys
class Point: pass
def later():
    print(type(pickle.loads(pickle.dumps(Point()))) is Point)
atexit.register(later)
print(sys.argv, sys.path[0], __name__, __file__, __package__, __spec__ and __spec__.name)
print(sorted(globals()), type(__loader__).__name__, type(__builtins__), sys.stdout.errors)
print(vars(sys.modules["__main__"]) is globals())
"""


def both_ways(python, *words, command=None):
    env = {"PYTHONPATH": python.package_folder}
    command = command or (python.program, "-m", "scope_profiler")
    plain = run(python.program, *words, env=env, status=None)
    profiled = run(*command, "run", "-q", *words, env=env, status=None)
    assert (profiled.stdout, profiled.stderr) == (plain.stdout, plain.stderr)
    assert profiled.returncode == plain.returncode
    return plain


def test_a_script_sees_what_python_gives_it(each_python):
    Path("real").mkdir()
    Path("real/app.py").write_text(SELF_PORTRAIT)
    Path("link.py").symlink_to("real/app.py")
    assert both_ways(each_python, "link.py", "-q", "--", "-o", "a b").stdout.endswith(
        "True\nTrue\n"
    )
    both_ways(each_python, "-m", "real.app", "--label", "--", "x")


def test_the_other_things_that_python_runs(python):
    Path("folder").mkdir()
    Path("folder/__main__.py").write_text(SELF_PORTRAIT)
    py_compile.compile("folder/__main__.py", "app.pyc")
    with zipfile.ZipFile("app.zip", "w") as archive:
        archive.write("folder/__main__.py", "__main__.py")
    for target in "folder", "app.zip", "app.pyc", "./folder/__main__.py":
        assert both_ways(python, target, "x", command=["scope-profiler"]).returncode == 0


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("raise OSError(2, 'mine') from KeyError()", 1),
        ("sys.exit(7)", 7),
        ("sys.exit('a message')", 1),
        ("raise KeyboardInterrupt", -signal.SIGINT),
        ("sys.excepthook = lambda *e: print(e[2].tb_frame.f_code.co_name); 1 / 0", 1),
    ],
)
def test_a_script_ends_as_under_python(python, ending, status):
    Path("app.py").write_text(
        f"import sys, scope_profiler as sp\ndef f():\n  with sp.region('r'): {ending}\nf()\n"
    )
    assert both_ways(python, "app.py").returncode == status
    assert Profile("profiling_data.h5").region_calls() == {"r": 1}


def test_tracebacks_have_no_frame_of_ours(each_python):
    Path("app.py").write_text("def f():\n    return 1 / 0\nf()\n")
    Path("bad.py").write_text("def f(:\n")
    assert "ZeroDivisionError" in both_ways(each_python, "app.py").stderr
    assert "SyntaxError" in both_ways(each_python, "bad.py").stderr
    assert "No module named" in both_ways(each_python, "-m", "absent").stderr
    assert Profile("profiling_data.h5").metadata["command"].endswith("app.py")


def test_threads_exit_handlers_and_spawned_workers_are_recorded(python):
    Path("app.py").write_text("""\
import atexit, multiprocessing, threading, time
import scope_profiler as sp

@sp.profile
def late():
    time.sleep(0.1)

def square(x):
    return x * x

if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(pool.map(square, [3]))
    atexit.register(late)
    threading.Timer(0.1, late).start()
""")
    done = run("scope-profiler", "run", "app.py")
    assert done.stdout == "[9]\n" and "profiling_data.h5" in done.stderr
    assert Profile("profiling_data.h5").region_calls() == {"late": 2}


def test_a_script_keeps_its_own_runs(python):
    Path("app.py").write_text("""\
import scope_profiler as sp
with sp.region("before"): pass
sp.finalize()
with sp.session(output="session.h5", verbose=False), sp.region("inside"): pass
sp.setup(output="setup.h5")
with sp.region("later"): pass
sp.finalize(verbose=False)
""")
    assert run("scope-profiler", "run", "-q", "app.py").stderr == ""
    assert Profile("profiling_data.h5").region_calls() == {"before": 1, "inside": 1, "later": 1}
    assert Profile("session.h5").region_calls() == {"scope_profiler.session": 1, "inside": 1}
    assert Profile("setup.h5").region_calls() == {"later": 1}


@pytest.mark.parametrize(
    ("words", "status", "text"),
    [
        ("absent.py", 1, "absent.py: No such file"),
        ("", 2, "name a script"),
        ("-o app.py app.py", 2, "not .py"),
        ("-o app.py/p.h5 app.py", 1, "app.py"),
        ("-o p.h5 --no-output app.py", 2, "not allowed with"),
        ("--config absent.toml app.py", 2, "absent.toml"),
        ("--all --no-recursive app.py", 2, "contradicts"),
    ],
)
def test_a_wrong_command_is_refused_before_the_script_starts(words, status, text):
    Path("app.py").write_text("print('started')")
    done = run("scope-profiler", "run", *words.split(), status=status)
    assert text in done.stderr and "Traceback" not in done.stderr and done.stdout == ""
    assert [path.name for path in Path().iterdir()] == ["app.py"]


def test_flags_win_over_the_file_of_settings():
    Path("app.py").write_text("""\
import scope_profiler as sp
def f():
    sp.ProfileManager.pause()
    sp.ProfileManager.resume()
    with sp.library("lib").region("x"): pass
f()
""")
    Path("c.toml").write_text('[profiling]\nrecursive_profile = true\nfile_path = "c.h5"\n')
    command = "scope-profiler", "run", "-q", "--config", "c.toml"
    run(*command, "--buffer-limit", "8", "--suppress-notes", "app.py")
    assert Profile("c.h5").region_calls().keys() == {"app.py", "__main__.<module>", "__main__.f"}
    run(*command, "--no-recursive", "--enable-tag", "*", "-o", "flag.h5", "app.py")
    assert Profile("flag.h5").region_calls() == {"lib.x": 1}


def test_ranks_write_one_file_with_their_mpi_calls(sp):
    Path("app.py").write_text("""\
import scope_profiler as sp
from mpi4py import MPI
with sp.metadata(rank=MPI.COMM_WORLD.rank), sp.region("r"):
    MPI.COMM_WORLD.Barrier()
""")
    run(*mpirun(2), "scope-profiler", "run", "-q", "--mpi-calls", "-o", "p.json", "app.py")
    results = sp.load("p.json")
    assert results["MPI_Barrier"].num_calls_per_rank() == {0: 1, 1: 1}
    assert {path.name for path in Path().iterdir()} == {"app.py", "p.json"}
    assert [results["MPI_Barrier"][rank].event_metadata for rank in (0, 1)] == [
        ({"rank": 0},),
        ({"rank": 1},),
    ]


def test_the_manager_runs_scripts(python):
    Path("s.py").write_text(
        "import sys, scope_profiler as sp\n"
        "def main():\n  with sp.region(sys.argv[1]): pass\n"
        "main()\nsys.exit(int(sys.argv[2])) if sys.argv[2:] else None\n"
    )
    python.run("""
        before = sys.argv[:], sys.path[:], sys.modules["__main__"]
        results = sp.profile_script("s.py", script_args=["a", "0"], output=None)
        assert results.region_names == ["a"] and sp.last_results() is results
        results = sp.profile_script("s.py", script_args=["b"], recursive_profile=True)
        assert results.region_names == ["s.py", "__main__.<module>", "__main__.main", "b"]
        with raises(SystemExit, "3"):
            sp.profile_script("s.py", script_args=["failed", "3"], output="failed.h5")
        assert sp.read_h5("failed.h5").region_names == ["failed"]
        with raises(FileNotFoundError):
            sp.profile_script("absent.py", output="absent.h5")

        sp.setup(output=None)
        sp.ProfileManager.run_script("s.py", ["c"], "top", exclude_patterns=["*<module>"])
        assert set(sp.recorded_regions()) == {"top", "__main__.main", "c"}
        assert before == (sys.argv, sys.path, sys.modules["__main__"])

        done = sp.profile_command([sys.executable, "s.py", "d", "5"], output="d.h5")
        assert (done.returncode, done.profile_results.region_names) == (5, ["d"])
        assert sp.profile_command("absent.py", output="d.h5").profile_results is None
    """)


def test_tracing_everything_leaves_out_our_start(each_python):
    Path("app.py").write_text("pass\n")
    words = each_python.program, "-m", "scope_profiler", "run", "--all", "app.py"
    run(*words, env={"PYTHONPATH": each_python.package_folder})
    assert Profile("profiling_data.h5").region_calls() == {"app.py": 1, "__main__.<module>": 1}


@pytest.mark.parametrize("name", ["main", "__main__.main", "decorated", "mian"])
def test_an_entrypoint_that_matches_nothing_is_reported(name):
    Path("app.py").write_text(
        "import sys, scope_profiler as sp\n@sp.profile\ndef decorated(): pass\n"
        "def main(): decorated()\nsys.exit(main())\n"
    )
    done = run("scope-profiler", "run", "-q", "--entrypoint", name, "app.py")
    assert (f"{name!r} matched no function" in done.stderr) == (name == "mian")


def test_modules_beside_a_script_win_over_those_of_the_command(python):
    names = "argparse, gettext, json, locale, numbers, random, shutil, signal"
    for name in [*names.split(", "), "os", "time"]:
        Path(f"{name}.py").write_text("OWN = True\n")
    Path("app.py").write_text(
        f"import os, time, {names}\nprint([hasattr(m, 'OWN') for m in (os, time, {names})])\n"
    )
    assert both_ways(python, "app.py").stdout == f"{[False] * 2 + [True] * 8}\n"
    both_ways(python, "-m", "app", command=["scope-profiler"])
    done = run("scope-profiler", "run", "-q", "--recursive", "-o", "p.json", "app.py")
    assert done.stderr == "" and "app.py" in Path("p.json").read_text()
