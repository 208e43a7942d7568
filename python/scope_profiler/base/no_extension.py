"""Says why this Python records nothing. Python 3.6 can import this."""

import os
import sys

from .terminal import say

_PACKAGE = os.path.dirname(os.path.dirname(__file__))
_RANK_AND_SIZE = (
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
)
_has_told = False
_mismatch = ""


def disable(extension: object, mismatch: bytes) -> None:
    """Called by an extension that cannot use the process's library, to be filled from _core.py."""
    global _mismatch
    _mismatch = os.fsdecode(mismatch)
    source = os.path.join(_PACKAGE, "_core.py")
    with open(source, "rb") as file:
        exec(compile(file.read(), source, "exec"), vars(extension))


def cause() -> str:
    """Why this Python cannot record, and what to do about it."""
    if _mismatch:
        return _mismatch
    if sys.hexversion < 0x030A0000:
        return f"scope_profiler needs CPython 3.10 or newer, and {sys.executable} is older"
    files = sorted(os.listdir(_PACKAGE))
    built = [name.split(".")[1] for name in files if name.startswith("_core.cpython")]
    if not built:
        return "this installation of scope-profiler only reads profiles; see docs/install.md"
    return (
        f"this installation has no C extension for {sys.executable} "
        f"({sys.implementation.cache_tag}), only for {', '.join(built)}; "
        f"add it with `make install-python PYTHON={sys.executable}` in the build folder"
    )


def is_launched() -> bool:
    return "SCOPE_PROFILER_LAUNCH" in os.environ


def job_rank() -> "tuple[int, int]":
    for rank, size in _RANK_AND_SIZE:
        if os.environ.get(rank, "").isdigit() and os.environ.get(size, "").isdigit():
            return int(os.environ[rank]), int(os.environ[size])
    return 0, 1


def _tell_launcher(text: str) -> bool:
    """Has the launcher's library warn, which puts the sentence in the profile too."""
    try:
        from ctypes import CDLL, CFUNCTYPE, POINTER, c_bool, c_char_p

        entry = CDLL(None).sp_internal
    except (ImportError, AttributeError):
        return False
    entry.restype = POINTER(CFUNCTYPE(c_bool, c_char_p))  # the start of runtime/internal/table.h
    return bool(entry()[0](os.fsencode(text)))


def decline() -> None:
    """Warns, once for the job, that Python regions are not recorded."""
    global _has_told
    if _has_told:
        return
    _has_told = True
    text = f"Python regions are not recorded: {cause()}"
    if not (is_launched() and _tell_launcher(text)) and job_rank()[0] == 0:
        say(text)
