"""One call of a tool, in a process of its own: a request on standard input, an answer on output.

So a call can be cancelled at any point, a damaged file cannot crash the server, and the memory
that a large profile took is given back.
"""

from __future__ import annotations

import ctypes
import json
import os
import signal
import sys

_PR_SET_PDEATHSIG = 1


def command() -> list[str]:
    """Unlike with -m, no module in the user's folder takes the place of a standard one."""
    code = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import main; main()"
    return [sys.executable, "-c", code, str(os.getpid()), *sys.path]


def main() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    if os.getppid() != int(sys.argv[1]):
        return
    from . import tools

    name, arguments = json.load(sys.stdin)
    with open(os.dup(1), "w") as answers:
        os.dup2(2, 1)
        try:
            answer = {"result": getattr(tools, name)(**arguments)}
        except tools.ToolError as error:
            answer = {"error": str(error)}
        json.dump(answer, answers)
