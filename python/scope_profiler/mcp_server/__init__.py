"""Serves profiles, profiled runs and benchmarks to a coding agent, by the Model Context Protocol.

The agent's client starts this command, and talks to it on standard input and output. Its tools
run programs and read files as the user who started it.
"""

from __future__ import annotations

import argparse
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from .._core import VERSION
from ..base.optional import require
from ..base.terminal import say


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="scope-profiler-mcp", description=__doc__, allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {VERSION}")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    build_parser().parse_args(argv)
    try:
        for package in "mcp", "numpy", "h5py", "rich":
            require(package, "scope-profiler-mcp")
        server = import_module(f"{__name__}.server")
    except ImportError as error:
        upgrade = f"{sys.executable} -m pip install --upgrade mcp"
        is_old = (error.name or "").partition(".")[0] == "mcp"
        say(f"the package mcp is older than 2.4; run: {upgrade}" if is_old else str(error))
        return 1
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # nothing here needs cleaning up
    server.create_server().run("stdio")
    return 0
