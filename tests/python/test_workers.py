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


def test_a_c_program_records_into_its_parents_session(python):
    Path("c.c").write_text(
        '#include <scope_profiler.h>\nint main(void) { int r = sp_region("c"); '
        "sp_begin(r); sp_end(r); }"
    )
    library = f"-L{PREFIX}/lib", f"-Wl,-rpath,{PREFIX}/lib", "-lscope_profiler"
    run("cc", f"-I{PREFIX}/include", "c.c", *library)
    assert python.profile("os.system('./a.out')").region_calls() == {ROOT: 1, "c": 1}


def test_workers_that_are_older_than_the_run_get_a_note(python, sp):
    python.run(f"""{WORK}
    with multiprocessing.Pool(1) as pool, sp.session(output="p.h5", verbose=False):
        pool.map(task, range(3))
    """)
    assert any("worker processes" in str(note) for note in sp.load("p.h5").notes)
