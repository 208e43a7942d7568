"""Prints a batch script that profiles a command, and saves the profile however the job ends.

  scope-profiler sbatch hybrid -n 4 -c 8 -g OS -- ./app >job.sbatch
  sbatch job.sbatch

Arguments that sbatch is given after the script's name replace the command.
"""

from __future__ import annotations

import argparse
import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from ..base.installation import COMMANDS_FOLDER, PLUGINS_FOLDER
from .common import CommandError, UsageError
from .values import positive

_DEFAULT_TEMPLATE = "mpi"
_SETUP_LINE = "# Load modules and set SCOPE_PROFILER_* variables here.\n"
_PATH_LINE = re.compile(r"^PATH=\$PATH:'.*'(?=\nsource scope-job)", re.MULTILINE)
_DIRECTIVE_NAME = re.compile(r"#SBATCH --([a-z-]+)")


def _time_limit(text: str) -> str:
    if not re.fullmatch(r"([0-9]+-)?[0-9]+(:[0-9]+){0,2}|(?i:infinite|unlimited)", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a time such as 90, 1:30:00 or 2-12")
    return text


def _one_line(text: str) -> str:
    if not text or not text.isprintable():
        raise argparse.ArgumentTypeError(f"an #SBATCH line cannot hold {text!r}")
    return text


def _directive(text: str) -> tuple[str, str | None]:
    name, equals, value = text.removeprefix("--").partition("=")
    if not re.fullmatch(r"[a-z][a-z-]+", name):
        raise argparse.ArgumentTypeError(f"{text!r} is not a long option of sbatch, like mem=4G")
    return name, _one_line(value) if equals else None


_SLURM_OPTIONS = [
    ("-N", "nodes", "N", positive, "nodes"),
    ("-n", "ntasks", "N", positive, "ranks in all"),
    ("-c", "cpus-per-task", "N", positive, "CPUs for each rank"),
    ("-t", "time", "TIME", _time_limit, "the time limit"),
    ("-J", "job-name", "NAME", _one_line, "the job's name"),
    ("-A", "account", "NAME", _one_line, "the account to charge"),
    ("-p", "partition", "NAME", _one_line, "the partition"),
    ("-a", "array", "INDICES", _one_line, "the tasks of a job array, such as 0-9"),
]
_PROFILE_OPTIONS = [
    (["-g"], "group", "G[,G...]", "counter groups; a sweep runs once for each"),
    (["-o"], "output", "FILE", "the profile; %%j is the job, %%s the step, %%x its name"),
    ([], "label", "TEXT", "a name for the run"),
    ([], "journal-dir", "DIR", "keep journals here, such as on a node-local disk"),
    ([], "archive", "DIR", "also leave a small profile in this folder"),
]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [TEMPLATE] [options] [-- command [argument...]]"
    parser.epilog = f"TEMPLATE is one of those that --list prints (default {_DEFAULT_TEMPLATE})."
    parser.add_argument("words", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    parser.add_argument("--list", action="store_true", help="print the templates")
    parser.add_argument(
        "-m", "--module", action="append", default=[], help="load this module; can be repeated"
    )
    slurm = parser.add_argument_group("for Slurm")
    for letter, name, value, check, summary in _SLURM_OPTIONS:
        slurm.add_argument(letter, f"--{name}", dest=name, metavar=value, type=check, help=summary)
    slurm.add_argument(
        "--slurm",
        action="append",
        default=[],
        type=_directive,
        metavar="OPTION[=VALUE]",
        help="any other long option of sbatch, such as mem=4G; can be repeated",
    )
    profile = parser.add_argument_group("for the profile")
    for letters, name, value, summary in _PROFILE_OPTIONS:
        profile.add_argument(*letters, f"--{name}", dest=name, metavar=value, help=summary)


def run(arguments: argparse.Namespace) -> int:
    templates = _find_templates()
    name, command = _split_words(arguments)
    if arguments.list:
        for name, file in templates.items():
            summary = re.search(r"^# (.*)", file.read_text(), re.MULTILINE)
            print(f"{name:<9} {summary[1]}" if summary else name)
    elif name in templates:
        print(_fill(templates[name], arguments, command), end="")
    else:
        raise UsageError(
            f"'{name}' is none of the templates ({', '.join(templates)}); a command goes after --"
        )
    return 0


def _find_templates() -> dict[str, Path]:
    # The installation links this to its templates, wherever it keeps its data.
    folder = Path(PLUGINS_FOLDER, "sbatch").resolve()
    templates = {file.stem: file for file in sorted(folder.glob("*.sbatch"))}
    if not templates:
        raise CommandError(f"this installation has no templates in {folder}")
    return templates


def _split_words(arguments: argparse.Namespace) -> tuple[str, list[str]]:
    """Returns the template and the command, and parses the options between the two."""
    name = _DEFAULT_TEMPLATE
    if arguments.words and arguments.words[0] != "--":
        name, *rest = arguments.words
        arguments._parser.parse_args(rest, arguments)
    # Without this, `python app.py` would pass for the template python.
    if arguments.words and arguments.words[0] != "--":
        raise UsageError(f"unexpected '{arguments.words[0]}'; a command goes after --")
    return name, arguments.words[1:]


def _fill(template: Path, arguments: argparse.Namespace, command: list[str]) -> str:
    # The installation may not be where it was built for.
    commands = COMMANDS_FOLDER.replace("'", "'\\''")
    text = _PATH_LINE.sub(lambda _: f"PATH=$PATH:'{commands}'", template.read_text())
    head, setup, tail = text.partition(_SETUP_LINE)
    lines = head.splitlines(keepends=True)
    places = [index for index, line in enumerate(lines) if line.startswith("#SBATCH")]
    if not setup or not places:
        raise CommandError(f"{template} needs an #SBATCH line, and then: {_SETUP_LINE.strip()}")
    directives = _directives(arguments)
    kept = [
        line
        for line in lines[: places[-1] + 1]
        if not ((match := _DIRECTIVE_NAME.match(line)) and match[1] in directives)
    ]
    added = [_directive_line(name, value) for name, value in directives.items()]
    settings = _setup_lines(arguments, command)
    return "".join([*kept, *added, *lines[places[-1] + 1 :], setup, *settings, tail])


def _directives(arguments: argparse.Namespace) -> dict[str, str | None]:
    given = {name: getattr(arguments, name) for _, name, *_ in _SLURM_OPTIONS}
    # Slurm would warn that the template has more nodes than there are ranks.
    if given["ntasks"] == 1 and not given["nodes"]:
        given["nodes"] = 1
    return {name: str(value) for name, value in given.items() if value} | dict(arguments.slurm)


def _directive_line(name: str, value: str | None) -> str:
    """sbatch has quoting of its own, in which a backslash works inside any quotes."""
    if value is None:
        return f"#SBATCH --{name}\n"
    if shlex.quote(value) != value:
        value = '"' + re.sub(r'["\\]', r"\\\g<0>", value) + '"'
    return f"#SBATCH --{name}={value}\n"


def _setup_lines(arguments: argparse.Namespace, command: list[str]) -> Iterator[str]:
    if arguments.module:
        # A job that inherits no environment has no command `module`.
        yield "type module &>/dev/null || source /etc/profile\n"
    for module in arguments.module:
        yield f"module load {_shell_word(module)} || exit\n"
    for _, name, *_ in _PROFILE_OPTIONS:
        if (value := getattr(arguments, name)) is not None:
            yield f"export SCOPE_PROFILER_{name.upper().replace('-', '_')}={_shell_word(value)}\n"
    if command:
        yield "\n# The command, unless sbatch is given one.\n"
        yield f"(($#)) || set -- {' '.join(map(_shell_word, command))}\n"


def _shell_word(text: str) -> str:
    """Control codes are spelled out: they would act on a terminal, and sbatch refuses CR LF."""
    if text.isprintable():
        return shlex.quote(text)
    plain = set(range(ord(" "), ord("~") + 1)) - set(b"'\\")
    spelled = (chr(byte) if byte in plain else f"\\x{byte:02x}" for byte in os.fsencode(text))
    return f"$'{''.join(spelled)}'"
