"""Tries each part of the profiler on this node, and says how to mend what does not work.

A part is ok, limited (jobs get a profile without it), failed or skipped. The exit status is 1 if
one has failed. A login node can differ from a compute node, so also run this inside a job.
"""

from __future__ import annotations

import argparse
import os
import platform
import shutil
import sys
import textwrap

from .._core import VERSION
from ..base.terminal import printable
from ..doctor import CHECKS, examine
from ..doctor.bench import Verdict, bench_in
from .common import CommandError, UsageError, print_json
from .values import seconds

_INDENT = " " * 18


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    checks = add("checks", nargs="*", metavar="CHECK", help=f"only these: {', '.join(CHECKS)}")
    checks.completions = list(CHECKS)  # type: ignore[attr-defined]
    add("--folder", default=".", metavar="DIR", help="where your jobs write (default: here)")
    add("--timeout", type=seconds, default=60, metavar="SECONDS", help="for each program (60)")
    add("--json", action="store_true", help="print JSON")


def _print(name: str, verdict: Verdict) -> None:
    """Without rich, which may be what is missing. A remedy stays one line, to be pasted."""
    text = f"{verdict.status:8}{name:10}{printable(verdict.found)}"
    if sys.stdout.isatty():
        width = max(shutil.get_terminal_size().columns, 40)
        text = textwrap.fill(
            text, width, subsequent_indent=_INDENT, break_long_words=False, break_on_hyphens=False
        )
    if verdict.remedy:
        text += f"\n{_INDENT}-> {printable(verdict.remedy)}"
    print(text, flush=True)


def run(arguments: argparse.Namespace) -> int:
    if unknown := [name for name in arguments.checks if name not in CHECKS]:
        raise UsageError(f"'{unknown[0]}' is none of the checks: {', '.join(CHECKS)}")
    if not os.path.isdir(arguments.folder):
        raise CommandError(f"{arguments.folder} is not a folder")
    if not arguments.json:
        print(f"scope-profiler {VERSION} on {printable(platform.node())}\n", flush=True)
    verdicts = {}
    with bench_in(os.path.abspath(arguments.folder), arguments.timeout) as bench:
        for name in dict.fromkeys(arguments.checks or CHECKS):
            verdicts[name] = examine(name, bench)
            if not arguments.json:
                _print(name, verdicts[name])
    is_ok = all(verdict.status != "failed" for verdict in verdicts.values())
    if arguments.json:
        checks = {name: verdict._asdict() for name, verdict in verdicts.items()}
        print_json({"version": VERSION, "host": platform.node(), "ok": is_ok, "checks": checks})
    return 0 if is_ok else 1
