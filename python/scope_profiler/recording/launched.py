"""What `scope-launch --recursive` has a Python process do as it starts."""

import atexit
import os

from .manager import _default
from .tracing import trace_program


def trace_launched() -> None:
    """Traces the process until it exits."""

    def globs(name: str) -> list[str]:
        return [glob for glob in os.environ.get(f"SCOPE_PROFILER_{name}", "").split(",") if glob]

    tracing = trace_program(
        _default._recorder,
        include=globs("TRACE_INCLUDE"),
        exclude=globs("TRACE_EXCLUDE"),
        only_user_code=globs("TRACE_ALL") != ["1"],
    )
    atexit.register(tracing.__exit__)
    tracing.__enter__()
