"""Tells the processes that a program starts of its runs, so that they record into them.

`runs` is a text with a line for each: the key of its manager, a space, and its address. It travels
in the environment, where the library finds the default manager's as it is loaded. It also goes with
each new process of multiprocessing. Workers that are older get it with their tasks, and with
pickled regions.
"""

from __future__ import annotations

import os
import sys
from _weakref import ref
from types import FunctionType

from .. import _core

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Protocol

    class Run(Protocol):
        _recorder: _core.Recorder
        _finalized: bool
        _loss_notes: list[str]
        _pid: int


DEFAULT_KEY = "default"
_VARIABLE = "SCOPE_PROFILER_RUNS"
_MOST_WORDS = 32  # of a command, that are looked up as programs

# A worker that cannot import this package must still start.
_JOIN = """
try:
    from scope_profiler.recording.manager import join_runs
except ImportError:
    pass
else:
    join_runs(runs)
"""

_inherited = os.environ.get(_VARIABLE, "")
_published: dict[ref[Run], str] = {}  # with the key of its manager
_exported = _inherited


def inherited() -> str:
    return _inherited


def inherit(runs: str) -> None:
    global _inherited
    _inherited = runs
    _export()


def addresses(key: str | None = None, *, is_needed_now: bool = True) -> str:
    """The runs of one manager, or of all."""
    lines = _inherited.split("\n")
    for reference, owner in list(_published.items()):
        run = reference() if key in (None, owner) else None
        if run and (address := run._recorder.address(is_needed_now)):
            lines.append(f"{owner} {address}")
    return "\n".join(line for line in lines if line and key in (None, line.partition(" ")[0]))


def join(recorder: _core.Recorder, key: str, runs: str) -> None:
    for line in runs.split("\n"):
        owner, _, address = line.partition(" ")
        if owner == key:
            recorder.join(os.fsencode(address))


def _export() -> None:
    global _exported
    if _exported := addresses(is_needed_now=False):
        os.environ[_VARIABLE] = _exported
    else:
        os.environ.pop(_VARIABLE, None)


class _JoinWhenUnpickled:
    """Multiprocessing pickles this along with each process that it does not fork itself."""

    def __reduce__(self) -> tuple[Any, ...]:
        return (exec, (_JOIN, {"runs": runs})) if (runs := addresses()) else (tuple, ())


def _open_next_intervals() -> list[Run]:
    """Returns this process's runs. After a checkpoint, a child cannot open their next intervals."""
    runs = [run for it in list(_published) if (run := it()) and run._pid == os.getpid()]
    if any(run._finalized for run in runs):
        addresses()
    return runs


def _has_only_system_tools(words: list[str]) -> bool:
    """Whether a command runs only the system's tools, which have no regions. Every word counts,
    since `sh` or `timeout` may start it."""
    from shutil import which

    for word in words[:_MOST_WORDS]:
        path = which(word)
        if word.startswith(("./", "../")) or word.endswith((".py", ".sh")):
            return False
        if path or word == words[0]:
            folder, name = os.path.split(path or "")
            if folder not in ("/bin", "/usr/bin") or name.startswith("python"):
                return False
    return True


def _clears_variable(words: list[str]) -> bool:
    """Whether the command has `env -i`, `env -u` for our variable, or their like."""
    from itertools import pairwise

    for word, following in pairwise(words):
        if os.path.basename(word) == "env" and following.startswith(("-i", "--ignore-env")):
            return True
        if (word, following) in (("env", "-"), ("-u", _VARIABLE), ("unset", _VARIABLE)):
            return True
    return False


def before_spawn(program: Any, arguments: Any, variables: Any) -> None:
    """Notes in the profile if a program is about to start without knowing of the runs.
    `variables` is its environment, or None for this process's."""
    frame = sys._getframe(1)
    while frame.f_globals.get("__name__") == "subprocess" and frame.f_back:
        frame = frame.f_back
    caller = str(frame.f_globals.get("__name__"))
    if not _published or caller.startswith(("scope_profiler.", "ctypes.util")):
        return
    variables = os.environ if variables is None else variables
    words = " ".join(map(os.fsdecode, [program, *(arguments or ())])).split()
    is_told = not _clears_variable(words) and any(
        os.fsdecode(name) == _VARIABLE and os.fsdecode(variables[name]) == _exported
        for name in list(variables.keys())
    )
    note = (
        f"{os.path.basename(os.fsdecode(program).partition(' ')[0])} was started without the "
        f"present {_VARIABLE} in its environment, so any regions in it may be missing"
    )
    for run in _open_next_intervals():
        if not (is_told or note in run._loss_notes or _has_only_system_tools(words)):
            run._loss_notes.append(note)


def _join_with_task(pickler: Any, value: Any) -> Any:
    """The first function in a message of multiprocessing has the receiver join as it is loaded."""
    if type(value) not in (FunctionType, _core.ProfiledFunction) or "sent_runs" in vars(pickler):
        return NotImplemented
    import pickle

    pickler.sent_runs = True
    if not _open_next_intervals():
        return NotImplemented
    # The message may come back to its sender, and to join again would cost ten times a small task.
    knows = f"getpid() == {os.getpid()} or getenv({_VARIABLE!r}) == runs"
    names = {"join": _JOIN, "runs": _exported, "loads": pickle.loads, "task": pickle.dumps(value)}
    names |= {"getpid": os.getpid, "getenv": os.getenv}
    return eval, (f"({knows} or exec(join), loads(task))[1]", names)


def publish(run: Run, key: str) -> None:
    """Has the processes that start from now on join this run."""
    _core.watch_spawns()
    _published[ref(run, lambda dead: _published.pop(dead, None))] = key
    _export()
    # If it is imported later, its fork server too starts with this run in its environment.
    if process := getattr(sys.modules.get("multiprocessing.process"), "_current_process", None):
        process._config["scope_profiler"] = _JoinWhenUnpickled()


def withdraw(run: Run) -> None:
    _published.pop(ref(run), None)
    _export()
    if not _published and getattr(_task_pickler(), "reducer_override", None) is _join_with_task:
        del _task_pickler().reducer_override


def _task_pickler() -> Any:
    return getattr(sys.modules.get("multiprocessing.reduction"), "ForkingPickler", None)


def _read(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:  # the process has ended
        return b""


def _descends_from(ancestor: int) -> bool:
    pid = os.getppid()
    while pid not in (ancestor, 0):
        status = _read(f"/proc/{pid}/stat")
        pid = int(status.rpartition(b")")[2].split()[1]) if status else 0
    return pid == ancestor


def _opener(line: str) -> int:
    """The process that has the run: the third number of runtime/run/address.c. -1 if the line is
    no such address, as in another release's pickle."""
    numbers = line.partition(" ")[2].partition("\t")[0].split(":")
    return int(numbers[2]) if len(numbers) > 2 else -1


def served_here(runs: str) -> str:
    """The runs of a pickle that this process works for. It may be another job, which has loaded a
    checkpoint."""
    if "distributed.worker" in sys.modules:  # a job script may have started Dask's workers
        return runs
    lines = (line for line in runs.split("\n") if line)
    return "\n".join(line for line in lines if _descends_from(_opener(line)))


def _could_record(pid: str) -> bool:
    """Whether a child is Python or has our library, and is no helper of ours or of a pool."""
    command, maps = _read(f"/proc/{pid}/cmdline"), _read(f"/proc/{pid}/maps")
    helpers = b"resource_tracker", b"forkserver", b"scope_profiler.recording."
    if any(name in command for name in helpers):
        return False
    try:  # unlike its mappings, this is right as soon as Popen() has returned
        is_python = os.path.basename(os.readlink(f"/proc/{pid}/exe")).startswith("python")
    except OSError:
        return False
    return is_python or (b"/libscope_profiler" in maps and not _core.is_launched())


def _children() -> list[str]:
    threads = os.listdir("/proc/self/task") if os.path.isdir("/proc/self/task") else ()
    return b" ".join(_read(f"/proc/self/task/{it}/children") for it in threads).decode().split()


def tell_older_workers() -> list[str]:
    """Has workers that are running already join with their next task. Returns a note for the
    profile if there are any, since some may get no task."""
    if getattr(sys.modules.get("multiprocessing.process"), "active_children", list)():
        if _task_pickler() and not hasattr(_task_pickler(), "reducer_override"):
            _task_pickler().reducer_override = _join_with_task
    elif not any(map(_could_record, _children())):
        return []
    return [
        "worker processes were started before this run or its last finalize(), "
        "so some of their calls may be missing"
    ]
