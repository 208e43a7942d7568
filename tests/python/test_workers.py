"""Processes that a program starts anew record into its runs."""

import textwrap
from pathlib import Path

import pytest

from support.harness import PREFIX, run
from support.profile import ROOT, Profile

WORK = """
    import multiprocessing, subprocess
    import sys
    import scope_profiler as sp
    @sp.profile
    def task(n): return helper(n)
    def helper(n): return n
    def work(method, tasks):
        with multiprocessing.get_context(method).Pool(2) as pool:
            pool.map(task, range(tasks))
    def child():
        code = "import scope_profiler as sp\\nwith sp.region('child'): pass"
        subprocess.run([sys.executable, "-c", code], check=True)
"""


@pytest.mark.parametrize("options", [[], ["--recursive", "--include", "*.helper"]])
def test_the_run_command_follows_workers_and_children(python, options):
    main = "if __name__ == '__main__':\n    work('spawn', 3), work('forkserver', 4), child()\n"
    Path("app.py").write_text(textwrap.dedent(WORK) + main)
    command = "scope-profiler", "run", "-q", "-o", "p.h5", *options, "app.py"
    assert run(*command, env={"PYTHONPATH": python.package_folder}).stderr == ""
    traced = {"app.py": 1, "__main__.helper": 7} if options else {}
    assert Profile("p.h5").check().region_calls() == {"task": 7, "child": 1} | traced


def test_each_session_gets_its_own_workers_calls(python):
    done = python.run(f"""{WORK}
    if __name__ == "__main__":
        variables = dict(os.environ)
        for tasks in 3, 4:
            with sp.session(output=f"{{tasks}}.h5", verbose=False):
                work("forkserver", tasks), child()
        assert os.environ == variables
        work("forkserver", 5), child()
    """)
    assert done.stderr == "" and not list(Path().glob("*.journal"))
    for tasks in 3, 4:
        assert Profile(f"{tasks}.h5").check().region_calls() == {ROOT: 1, "task": tasks, "child": 1}


def test_workers_record_after_a_checkpoint(python):
    python.run(f"""{WORK}
    if __name__ == "__main__":
        sp.setup(output="p.h5")
        sp.finalize(verbose=False)
        work("spawn", 3), child()
        sp.finalize(verbose=False)
    """)
    assert Profile("p.h5").check().region_calls() == {"task": 3, "child": 1}


@pytest.mark.parametrize(
    "start",
    [
        "subprocess.run(command)",
        "os.system(shlex.join(command))",
        "os.waitpid(os.posix_spawn(command[0], command, os.environ), 0)",
    ],
)
def test_a_child_records_right_after_a_checkpoint(python, start):
    done = python.run(f"""
        import shlex, subprocess
        command = [sys.executable, "-c", "import scope_profiler as sp; sp.profile(int)()"]
        sp.setup(output="p.h5")
        sp.finalize(verbose=False)
        assert not os.path.exists("p.h5.journal")
        {start}
        sp.finalize(verbose=False)
    """)
    assert Profile("p.h5").check().region_calls() == {"int": 1} and "missing" not in done.stderr


def test_a_child_without_the_variable_gets_a_note(each_python):
    done = each_python.run("""
        import ctypes.util, subprocess
        earlier = dict(os.environ)
        os.symlink("/bin/true", "solver")
        with sp.session(output="p.h5", verbose=False):
            for _ in range(30):  # until the interpreter has specialized the calls
                subprocess.run(["/bin/true"], env={})
            subprocess.run("/bin/ls / >/dev/null", shell=True, env=earlier)
            subprocess.run(["/usr/bin/env", sys.executable, "-V"], env={}, capture_output=True)
            subprocess.run(["./solver"], env=earlier)
            subprocess.run([sys.executable, "-Sc", ""], env=os.environb)
            os.system("timeout 9 env -i ./solver")
            subprocess.run(["nice", "env", "-u", "SCOPE_PROFILER_RUNS", "./solver"])
            subprocess.run(["stdbuf", "-oL", "env", "A=1", "./solver"])
            ctypes.util.find_library("m")
    """)
    notes = Profile("p.h5").notes().splitlines()
    assert [note.split()[0] for note in notes] == ["env", "solver", "timeout", "nice"]
    assert done.stdout == ""
    assert all("without the present SCOPE_PROFILER_RUNS" in note for note in notes)


def test_the_watched_functions_are_still_found_in_sets(each_python):
    each_python.run("""
        functions = [os.system, os.posix_spawn, os.posix_spawnp, sys.audit]
        forbidden = set(functions)
        with sp.session(output="p.h5", verbose=False):
            assert all(function in forbidden for function in functions)
    """)


def test_a_worker_that_outlives_its_session_leaves_no_files(python):
    done = python.run("""
        import multiprocessing
        def calls(count):
            for _ in range(count):
                with sp.region("call"): pass
        with sp.session(output="p.h5", verbose=False):
            pool = multiprocessing.get_context("fork").Pool(1)
            pool.apply(calls, [1])
        pool.apply(calls, [500_000]), pool.close(), pool.join()
    """)
    assert done.stderr == "" and not Path("p.h5.journal").exists()
    assert Profile("p.h5").check().region_calls()["call"] == 1


def test_sampling_goes_on_after_a_checkpoint(python, sp):
    python.run("""
        sp.setup(output="p.h5", sample=True)
        sp.finalize(verbose=False)
        end = time.process_time() + 0.3
        while time.process_time() < end: pass
        sp.finalize(verbose=False)
    """)
    assert sp.load("p.h5").samples.time > 0.2


def test_a_c_program_records_into_its_parents_session(python):
    Path("c.c").write_text(
        '#include <scope_profiler.h>\nint main(void) { int r = sp_region("c"); '
        "sp_begin(r); sp_end(r); }"
    )
    library = f"-L{PREFIX}/lib", f"-Wl,-rpath,{PREFIX}/lib", "-lscope_profiler"
    run("cc", f"-I{PREFIX}/include", "c.c", *library)
    assert python.profile("os.system('./a.out')").region_calls() == {ROOT: 1, "c": 1}


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_pools_that_are_older_than_the_run_join_with_their_tasks(python, method):
    python.run(f"""{WORK}
    from concurrent.futures import ProcessPoolExecutor
    def plain(n):
        with sp.region("plain"): return n
    if __name__ == "__main__":
        context = multiprocessing.get_context("{method}")
        with context.Pool(2) as pool, ProcessPoolExecutor(1, context) as executor:
            executor.submit(int).result()
            sp.setup(output="p.h5")
            for tasks in 3, 4:
                assert pool.map(plain, range(tasks)) == list(executor.map(task, range(tasks)))
                sp.finalize(verbose=False), os.rename("p.h5", f"{{tasks}}.h5")
            (queue := context.SimpleQueue()).put(plain)
            assert queue.get() is plain
            sp.reset()
            assert "SCOPE_PROFILER_RUNS" not in os.environ
    """)
    for tasks in 3, 4:
        profile = Profile(f"{tasks}.h5").check()
        assert profile.region_calls() == {"plain": tasks, "task": tasks}
        assert "worker processes" in profile.notes()


def test_a_subprocess_that_is_older_than_the_run_gets_a_note_if_it_could_record(python):
    python.run("""
        import subprocess
        for name, command in ("cat", ["cat"]), ("python", [sys.executable, "-"]):
            with subprocess.Popen(command, stdin=subprocess.PIPE):
                with sp.session(output=f"{name}.h5", verbose=False): pass
    """)
    assert "worker processes" in Profile("python.h5").notes() and not Profile("cat.h5").notes()
