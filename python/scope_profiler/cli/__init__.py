"""The command `scope-profiler`.

Each subcommand is a module here, with `add_arguments(parser)` and `run(arguments) -> int`. Its
docstring is the description in its help. It fails by raising OSError, ExplainedError or UsageError.
It may set the default `_respell`, a function that each word goes through before it is parsed.
"""

from __future__ import annotations

import argparse
import io
import os
import signal
import sys
from collections.abc import Collection, Sequence
from importlib import import_module

from .._core import VERSION
from ..base.errors import ExplainedError
from ..base.optional import lack_of
from ..base.terminal import say
from .common import CommandError, Handover, UsageError, explain, files_read, unforeseen

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

_EXPLAINED = (OSError, ExplainedError, ModuleNotFoundError, Handover)

COMMANDS: dict[str, str] = {
    "run": "profile a Python script or module",
    "inspect": "show what slowed a run down, and an overview",
    "report": "write one HTML file with the findings and interactive views",
    "diff": "compare two runs, or two sets of repeated runs",
    "check": "fail if a run is slower than its baseline",
    "benchmark": "time repeated runs, and keep or reject a change",
    "line-profile": "show the time of each source line",
    "plot": "draw timelines, durations, ranks, counters and scaling",
    "export": "write a profile in the format of another tool",
    "sbatch": "print a batch script that profiles a command",
    "watch": "show where each rank of a running job is",
    "on": "switch a running job's recording on",
    "off": "switch it off",
    "history": "list the profiles in a folder, or a region's trend",
    "tags": "list the opt-in tags of the installed libraries",
    "doctor": "try each part on this node, and say how to mend it",
}


class _Parser(argparse.ArgumentParser):
    """Says so if the cause of an error may be that an option's list has swallowed a file."""

    _words: Sequence[str] = ()

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        self._words = args or ()
        if respell := self.get_default("_respell"):
            args = list(map(respell, args))
        return super().parse_known_args(args, namespace)

    def error(self, message: str) -> NoReturn:
        lists = {flag for it in self._actions if it.nargs == "+" for flag in it.option_strings}
        option = ""
        for word in self._words:
            if word.startswith("-"):
                option = word
            elif option in lists and (os.path.isfile(word) or word.endswith(".h5")):
                message += f"; {option} takes a list, so put {word} before it"
                break
        super().error(message)


def build_parser(commands: Collection[str] = COMMANDS) -> argparse.ArgumentParser:
    """Lists every subcommand, but imports only `commands` for their arguments."""
    parser = _Parser(
        prog="scope-profiler",
        description="Look at the profiles of jobs that ran under scope-launch.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {VERSION}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        subparser = subparsers.add_parser(
            name,
            help=summary,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        if name in commands:
            module = import_module(f"{__name__}.{name.replace('-', '_')}")
            subparser.description = module.__doc__
            subparser.set_defaults(_run=module.run, _parser=subparser)
            module.add_arguments(subparser)
    return parser


def _dispatch(words: Sequence[str]) -> int:
    if words and words[0] == "--complete":
        from .completion import complete

        print(*complete(build_parser(words[1:-1][:1]), words[1:]), sep="\n")
        return 0
    arguments = build_parser(words[:1]).parse_args(words)
    files = files_read(vars(arguments))
    try:
        status: int = arguments._run(arguments)
    except UsageError as error:
        arguments._parser.error(explain(error))
    except _EXPLAINED:
        raise
    except Exception as error:
        if not files:
            raise
        raise CommandError(unforeseen(error, files)) from None
    return status


def main(argv: Sequence[str] | None = None) -> int:
    """Returns the exit status. A wrong command line raises SystemExit(2)."""
    errors = _set_output_errors("backslashreplace")
    try:
        return _run_command(argv)
    except Handover as handover:
        action = handover.action
    _set_output_errors(errors)
    action()
    return 0


def _set_output_errors(errors: str | None) -> str | None:
    """Returns the earlier way to handle them."""
    if not isinstance(sys.stdout, io.TextIOWrapper):
        return None
    earlier = sys.stdout.errors
    sys.stdout.reconfigure(errors=errors)
    return earlier


def _run_command(argv: Sequence[str] | None) -> int:
    try:
        try:
            return _dispatch(sys.argv[1:] if argv is None else argv)
        finally:
            _flush_output()
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except ModuleNotFoundError as error:
        say(lack_of((error.name or "").partition(".")[0], "this command"))
    except (OSError, ExplainedError) as error:
        say(explain(error))
    return 1


def _flush_output() -> None:
    try:
        print(end="", flush=True)
    except OSError:
        # Python would try again at exit, and print a traceback.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise
