"""Runs a Python script or module as Python would, and records its regions.

Options come before the script; all after it are the script's own. The exit status is the script's.
Under mpirun or srun, all ranks write one file.
"""

from __future__ import annotations

import argparse
import atexit
import os
import sys
from types import TracebackType

from .. import _core
from ..base import no_extension
from ..base.installation import IMPORTED_FROM, PACKAGES_FOLDER
from ..base.terminal import say
from ..recording.manager import _default
from ..recording.options import resolve
from ..recording.run import ProfilingRun
from ..recording.script import Program
from ..recording.settings import SETTINGS, Settings
from .common import CommandError, Handover, UsageError
from .preload import preload_memory
from .shadowing import Shadowing


class _Respelled(str):
    """`--sample=HZ` as the parser must see it. The script gets its own as `typed`."""

    typed: str

    @classmethod
    def of(cls, word: str) -> str:
        if not word.startswith("--sample="):
            return word
        respelled = cls(word.replace("=", "-hz=", 1))
        respelled.typed = word
        return respelled


def _hertz(word: str) -> int | str:
    """The setting refuses what is no number, and under the name that was typed."""
    return int(word) if word.isdecimal() else word


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] (SCRIPT | -m MODULE) [ARGUMENT ...]"
    add = parser.add_argument
    add("script", nargs=argparse.REMAINDER, help="the script, and its arguments")
    add("-m", dest="module", nargs=argparse.REMAINDER, help="run a module instead")
    output = parser.add_mutually_exclusive_group().add_argument
    output("-o", "--outfile", metavar="FILE", help="the profile: .h5, .json, .json.gz or .html")
    output("--no-output", action="store_true", help="leave no file")
    add("-q", "--quiet", action="store_true", help="print no summary")
    add("--config", metavar="FILE", help="take settings from this TOML file")
    add("--label", metavar="TEXT", help="a name for the run")
    _add_selection(parser)
    _add_tracing(parser)
    add("--buffer-limit", type=int, metavar="N", help="no effect: memory is bounded")
    add("--suppress-notes", action="store_true", help="no effect: notes on losses always show")


def _add_selection(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("what is recorded").add_argument
    for flag, setting, text in (
        ("--tag", "region_tags", "only regions with one of these tags"),
        ("--enable-tag", "enable_tags", "also the regions behind this opt-in tag; * is all"),
    ):
        add(flag, dest=setting, action="extend", type=_split, metavar="TAG", help=text)
    for flag, setting, text in (
        *((f"--{it.option}", name, it.help) for name, it in SETTINGS.items() if it.help),
        ("--line-profile", "use_line_profiler", "also each line, through line_profiler"),
        ("--memory-profile", "use_memray", "also allocations, through Memray"),
    ):
        add(flag, dest=setting, action="store_const", const=True, help=text)
    sampling = "also the hottest lines, from 100 samples a second, or --sample=HZ"
    add("--sample", action="store_const", const=True, help=sampling)
    add("--sample-hz", dest="sample", type=_hertz, help=argparse.SUPPRESS)
    # An optional value would take the script for it, so the two forms are two options.
    parser.set_defaults(_respell=_Respelled.of)
    either = argparse.BooleanOptionalAction
    add("--mpi-calls", dest="profile_mpi_calls", action=either, help="also MPI calls")


def _add_tracing(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("recursive tracing").add_argument
    add("--recursive", action=argparse.BooleanOptionalAction, help="record each function's calls")
    add("--all", action="store_true", help="as --recursive, and installed packages too")
    add("--include", action="append", metavar="GLOB", help="only functions with such a name")
    add("--exclude", action="append", metavar="GLOB", help="no functions with such a name")
    add("--entrypoint", metavar="NAME", help="record the script's function NAME under that name")


def _split(tags: str) -> list[str]:
    return tags.split(",")


def _program(arguments: argparse.Namespace) -> Program:
    is_module = arguments.module is not None
    words = [getattr(it, "typed", it) for it in (*(arguments.module or ()), *arguments.script)]
    if not is_module and words[:1] == ["--"]:
        del words[0]
    if not words:
        raise UsageError("name a script, or a module after -m")
    return Program(words[0], words[1:], is_module=is_module)


def _start(arguments: argparse.Namespace) -> tuple[ProfilingRun, bool]:
    """Returns the run, and whether to trace."""
    keywords = {name: value for name, value in vars(arguments).items() if name in SETTINGS}
    keywords["recursive_profile"] = arguments.all or arguments.recursive
    if arguments.entrypoint and arguments.recursive is None:
        keywords["recursive_profile"] = True
    if arguments.no_output or arguments.outfile is not None:
        keywords["output"] = arguments.outfile
    try:
        settings = resolve(None, arguments.config, keywords)
        if Settings(settings).memory:
            preload_memory()
        traces = bool(Settings(settings).get("recursive_profile"))
        # The whole script is traced, not only its decorated functions.
        run = _default._start_outer(Settings(settings | {"recursive_profile": None}))
    except (TypeError, ValueError) as error:
        raise UsageError(str(error)) from None
    except (ImportError, RuntimeError) as error:
        raise CommandError(str(error)) from None
    return run, traces


def _leave_search_path() -> None:
    """Takes off what starting this command has put first. Spawned processes need the package."""
    if sys.modules["__main__"].__spec__ is None and sys.path[0] == IMPORTED_FROM:
        del sys.path[0]
    if not sys.flags.isolated and not getattr(sys.flags, "safe_path", False):
        del sys.path[0]
    if not any(os.path.isdir(os.path.join(folder, "scope_profiler")) for folder in sys.path):
        sys.path.append(IMPORTED_FROM)


def _trace_children(arguments: argparse.Namespace) -> None:
    """Has the Python processes that the script starts trace themselves, as scope-launch does."""
    folders = [f"{PACKAGES_FOLDER}-startup", os.environ.get("PYTHONPATH"), PACKAGES_FOLDER]
    os.environ.update(
        PYTHONPATH=os.pathsep.join(filter(None, folders)),
        SCOPE_PROFILER_TRACE_INCLUDE=",".join(arguments.include or ()),
        SCOPE_PROFILER_TRACE_EXCLUDE=",".join(arguments.exclude or ()),
        SCOPE_PROFILER_TRACE_ALL=str(int(arguments.all)),
    )


def _never_started(error: BaseException) -> bool:
    """Whether the program was not found, or did not compile."""
    entry = error.__traceback__
    while entry:
        if entry.tb_frame.f_globals.get("__name__") == "__main__":
            return False
        entry = entry.tb_next
    return isinstance(error, SyntaxError) or type(error.__context__).__module__ == "runpy"


def _hide_own_frames() -> None:
    """The interpreter is about to report an exception of the script's."""
    hook = sys.excepthook

    def report(kind: type[BaseException], error: BaseException, at: TracebackType | None) -> None:
        sys.excepthook = hook
        entry = at
        while entry:
            if entry.tb_frame.f_code is Program.execute.__code__:
                at = entry.tb_next
                break
            entry = entry.tb_next
        sys.last_traceback = at
        hook(kind, error.with_traceback(at), at)

    sys.excepthook = report


def run(arguments: argparse.Namespace) -> int:
    if not _core.CAN_RECORD:
        raise CommandError(no_extension.cause())
    if arguments.all and arguments.recursive is False:
        raise UsageError("--all contradicts --no-recursive")
    program = _program(arguments)
    profiling, traces = _start(arguments)
    profiling._verbose_at_exit = not arguments.quiet
    filters = {name: getattr(arguments, name) for name in ("include", "exclude", "entrypoint")}
    if not traces and (unused := [name for name, value in filters.items() if value]):
        say(f"--{unused[0]} has no effect without --recursive")

    def execute() -> None:
        if traces:
            _default._trace(program, None, only_user_code=not arguments.all, **filters)
            _trace_children(arguments)
        _leave_search_path()
        if program.search_folder:
            # Runs after the program's exit handlers, and before the one that writes.
            atexit.register(Shadowing(program.search_folder).undo)
        program.enter()
        try:
            program.execute()
        except BaseException as error:
            if _never_started(error):
                profiling._close()  # an earlier profile stays
            profiling._note_failure(error)
            if not isinstance(error, SystemExit):
                _hide_own_frames()
            raise

    raise Handover(execute)
