"""The extension keeps CPython's rules on signals, hooks, copies and interpreters."""

import os
from pathlib import Path

from support.harness import run
from support.profile import Profile

EMBEDDER = """
#include <Python.h>
int main(int count, char **arguments)
{
    for (int i = 1; i < count; i++) {
        Py_Initialize();
        if (PyRun_SimpleString(arguments[i]) != 0 || Py_FinalizeEx() != 0)
            return 1;
    }
}
"""

WORK = """
import asyncio, scope_profiler as sp
def traced(): pass
async def task():
    with sp.region("task"):
        await asyncio.sleep(0)
async def main():
    await asyncio.gather(task(), task())
with sp.session(output="{}", verbose=False):
    with sp.tracing():
        traced()
    asyncio.run(main())
"""
WORK_WITHOUT_TASKS = WORK.replace("asyncio, ", "").replace("asyncio.run(main())", "")

REFUSED = """
try:
    import scope_profiler
except ImportError as error:
    print(error, flush=True)
"""

SUBINTERPRETER = """
def in_subinterpreter(code, is_isolated=False):
    if sys.version_info < (3, 13):
        import _xxsubinterpreters as interpreters
        interpreter = interpreters.create(isolated=is_isolated)
    else:
        import _interpreters as interpreters
        interpreter = interpreters.create("isolated" if is_isolated else "legacy")
    assert interpreters.run_string(interpreter, code) is None
    interpreters.destroy(interpreter)
"""


def ask(python, expression):
    code = f"import sys, sysconfig; var = sysconfig.get_config_var; print({expression})"
    return run(python.program, "-c", code).stdout.split()


def assert_work_is_whole(file, tasks=2):
    profile = Profile(file).check()
    calls = profile.region_calls()
    assert (calls["__main__.traced"], calls.get("task", 0)) == (1, tasks)
    assert [lane["kind"] for lane in profile.lanes] == ["main"] + tasks * ["task"]


def test_what_a_signal_handler_raises_in_our_code_reaches_the_program(each_python):
    done = each_python.run("""
        import signal
        from scope_profiler.recording.manager import _default

        class Interrupted:
            def enter(self, region, function):
                signal.raise_signal(signal.SIGTERM)
            def exit(self, region, function):
                raise LookupError("ours")

        def by_name(number, frame):
            raise error
        def by_position(*arguments):
            raise error

        _default._recorder.set_listeners((Interrupted(),))
        for error in SystemExit(3), KeyboardInterrupt("stop"), TimeoutError("late"):
            for handler in by_name, by_position:
                signal.signal(signal.SIGTERM, handler)
                try:
                    with sp.region("work"):
                        for _ in range(2):
                            len(())
                except BaseException as caught:
                    print(caught is error)
    """)
    assert done.stdout.split() == ["True"] * 6
    assert done.stderr.count("LookupError: ours") == 1 and "late" not in done.stderr


def test_another_tool_hears_all_calls_during_and_after_tracing(each_python):
    profile = each_python.profile("""
        def traced(): pass
        def skipped(): pass
        heard = []
        with sp.tracing(exclude="*skipped"):
            skipped()
            earlier = sys.getprofile()
            if earlier:
                sys.setprofile(lambda *event: earlier(*event))
            traced(), traced(), traced()
            sys.setprofile(earlier)
        if monitoring := getattr(sys, "monitoring", None):
            start = monitoring.events.PY_START
            monitoring.use_tool_id(3, "another")
            monitoring.register_callback(3, start, lambda code, at: heard.append(code.co_name))
            monitoring.set_events(3, start)
            skipped()
            monitoring.set_events(3, 0)
            assert heard == ["skipped"]
    """)
    assert profile.region_calls()["__main__.traced"] == 3


def test_the_next_tool_with_our_id_makes_us_hear_nothing_twice(each_python):
    profile = each_python.profile("""
        def traced(): pass
        with sp.tracing():
            traced()
        if monitoring := getattr(sys, "monitoring", None):
            monitoring.use_tool_id(3, "another")
            monitoring.set_events(3, monitoring.events.PY_START)
        with sp.tracing():
            traced()
    """)
    assert profile.region_calls()["__main__.traced"] == 2


def test_threads_may_end_while_an_audit_hook_runs(each_python):
    script = """
        import threading
        def traced(): pass
        def end_threads(event, arguments):
            if event in ("sys.setprofile", "sys.monitoring.register_callback"):
                may_end.set()
                for thread in threads:
                    thread.join()
        may_end, threads = threading.Event(), []
        sys.addaudithook(end_threads)
        threads += [threading.Thread(target=may_end.wait) for _ in range(2)]
        for thread in threads:
            thread.start()
        with sp.tracing():
            traced()
        assert may_end.is_set()
    """
    profile = each_python.profile(script, env={"PYTHONMALLOC": "debug"})
    assert profile.region_calls()["__main__.traced"] == 1


def test_threads_still_run_after_an_audit_hook_has_refused_tracing(each_python):
    done = each_python.run("""
        import contextlib, threading
        def refuse(event, arguments):
            if event in ("sys.setprofile", "sys.monitoring.register_callback"):
                raise PermissionError("refused")
        with sp.session(output="p.h5", verbose=False):
            sys.addaudithook(refuse)
            with contextlib.suppress(PermissionError), sp.tracing():
                pass
            thread = threading.Thread(target=print, args=["ran"])
            thread.start()
            thread.join()
    """)
    assert done.stdout == "ran\n"


def test_regions_and_any_decorated_callable_can_be_copied(python):
    python.run("""
        import copy, functools, weakref
        for thing in sp.region("kept"), sp.profile(functools.partial(print)):
            assert copy.copy(thing) is copy.deepcopy([thing])[0] is weakref.ref(thing)() is thing
    """)


def test_without_a_run_python_still_knows_its_threads(python):
    """It keeps them under the first key of pthread_key_create(), which is 0."""
    python.run("""
        import ctypes
        with sp.metadata(step=1), sp.region("idle"):
            sp.profile(record_outcome=True)(lambda: None)()
        assert ctypes.pythonapi.PyGILState_Check() == 1
    """)


def test_a_file_name_that_is_not_utf_8_keeps_its_bytes(python):
    name = os.fsdecode(b"caf\xe9.py")
    profile = python.profile(f"""
        code = "def f(): pass\\nwith sp.region('block'), sp.tracing(): f()"
        exec(compile(code, {name!r}, "exec"))
    """)
    files = {row["name"]: row["file"] for row in profile.tables["regions"]}
    assert files["block"] == files["__main__.f"] == r"caf\xe9.py"


def test_a_program_that_embeds_python_can_begin_again(each_python):
    include, folder, version, home = ask(
        each_python, "var('INCLUDEPY'), var('LIBDIR'), var('LDVERSION'), sys.base_prefix"
    )
    Path("embedder.c").write_text(EMBEDDER)
    linking = [f"-L{folder}", f"-Wl,-rpath,{folder}", f"-lpython{version}", "-lm", "-rdynamic"]
    run("cc", "embedder.c", f"-I{include}", *linking, "-o", "embedder")
    files = ["first.h5", "second.h5"]
    env = {"PYTHONHOME": home, "PYTHONPATH": each_python.package_folder}
    # The asyncio of 3.12.1 crashes in a second life, with or without us.
    work, tasks = (WORK_WITHOUT_TASKS, 0) if version == "3.12" else (WORK, 2)
    assert run("./embedder", *map(work.format, files), env=env).stderr == ""
    for file in files:
        assert_work_is_whole(file, tasks)


def test_subinterpreters_record_or_are_refused(each_python):
    Path("app.py").write_text(f"""import sys
{SUBINTERPRETER}
if sys.version_info >= (3, 12):
    in_subinterpreter({REFUSED!r}, is_isolated=True)
in_subinterpreter({WORK.format("sub.h5")!r})
{WORK.format("main.h5")}
with sp.session(output="both.h5", verbose=False), sp.tracing():
    in_subinterpreter({WORK_WITHOUT_TASKS.format("inner.h5")!r})
    traced()
""")
    done = run(each_python.program, "app.py", env={"PYTHONPATH": each_python.package_folder})
    assert_work_is_whole("sub.h5")
    assert_work_is_whole("main.h5")
    assert Profile("both.h5").region_calls()["__main__.traced"] == 1
    has_own_gil = ask(each_python, "sys.version_info >= (3, 12)") == ["True"]
    assert ("does not support loading in subinterpreters" in done.stdout) == has_own_gil
    assert "another interpreter of this process is being traced" in done.stderr


def test_an_exit_in_our_code_stays_in_its_subinterpreter(each_python):
    code = """
import scope_profiler as sp
from scope_profiler.recording.manager import _default
class Exiting:
    def enter(self, region, function): raise SystemExit
    def exit(self, region, function): pass
_default._recorder.set_listeners((Exiting(),))
try:
    with sp.region("work"):
        for _ in range(2):
            len(())
except SystemExit:
    print("inner", flush=True)
"""
    Path("app.py").write_text(
        f"import sys\n{SUBINTERPRETER}\nin_subinterpreter({code!r})\nprint('outer')"
    )
    done = run(each_python.program, "app.py", env={"PYTHONPATH": each_python.package_folder})
    assert done.stdout.split() == ["inner", "outer"]
