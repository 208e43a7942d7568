"""Starts this process anew with the library of --memory preloaded."""

from __future__ import annotations

import os
import sys

from ..base.installation import PLUGINS_FOLDER

_EARLIER = "SCOPE_PROFILER_EARLIER_PRELOAD"


def preload_memory() -> None:
    """Returns in the new process, with the environment as it was. Where it cannot be done, the run
    loads the library itself."""
    if (earlier := os.environ.pop(_EARLIER, None)) is not None:
        os.environ.pop("LD_PRELOAD", None)
        os.environ.update({"LD_PRELOAD": earlier} if earlier else {})
        return
    library = os.path.join(PLUGINS_FOLDER, "memory.so")
    earlier = os.environ.get("LD_PRELOAD", "")
    # Another program that calls main() would be run twice.
    program = getattr(sys.modules["__main__"], "__file__", "")
    is_command = program.endswith(("/scope-profiler", "/scope_profiler/__main__.py"))
    if (
        is_command
        and library not in earlier
        and os.path.exists(library)
        and not {*": "} & {*library}
    ):
        preload = f"{library}:{earlier}" if earlier else library
        variables = os.environ | {"LD_PRELOAD": preload, _EARLIER: earlier}
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], variables)
