"""The package's errors. A Python that is too old for the rest can still import this."""

import os
import sys


class CorruptProfileError(OSError):
    """The file is damaged, is no profile, or has a format newer than this release reads."""


class EventDataUnavailableError(RuntimeError):
    """The timeline of a profile cannot be read."""


class JSONProfileError(CorruptProfileError, ValueError):
    """The file is not JSON, is no profile, or has a format newer than this release reads."""


class NestingError(ValueError):
    """Two calls of one thread overlap, and neither is inside the other."""


class PerfEventError(RuntimeError):
    """For programs that catch it. Here, events that cannot be counted are a warning and a note."""


def no_extension() -> ImportError:
    folder = os.path.dirname(__file__)
    files = sorted(os.listdir(folder))
    built = [name.split(".")[1] for name in files if name.startswith("_core.cpython")]
    return ImportError(
        f"scope_profiler in {folder} has no C extension for {sys.executable} "
        f"({sys.implementation.cache_tag}); it has: {', '.join(built) or 'none'}. "
        f"For CPython 3.10 or newer, run `make install-python PYTHON={sys.executable}` "
        "in scope-profiler's build folder"
    )
