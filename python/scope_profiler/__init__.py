"""Time regions of a Python program, on one process or many MPI ranks, and read the profile.

import scope_profiler as sp

with sp.session(file_path="profile.h5"):
    with sp.region("solve"):
        ...

sp.read_h5("profile.h5")["solve"].total_duration
"""

# Every rank of a job imports this, often from a parallel file system. So the modules imported
# here load nothing that Python's own start has not, and the rest comes on first use.
from __future__ import annotations

try:
    from ._core import VERSION as __version__
except ModuleNotFoundError:
    from ._errors import no_extension

    raise no_extension() from None

from ._manager import ProfileManager

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._errors import CorruptProfileError, EventDataUnavailableError
    from ._reader.regions import MPIRegion, Region
    from ._results import ProfilingResults, read_h5

setup = ProfileManager.setup
finalize = ProfileManager.finalize
session = ProfileManager.session
region = ProfileManager.region
profile = ProfileManager.profile
is_active = ProfileManager.is_active

__all__ = [
    "CorruptProfileError",
    "EventDataUnavailableError",
    "MPIRegion",
    "ProfileManager",
    "ProfilingResults",
    "Region",
    "__version__",
    "finalize",
    "is_active",
    "profile",
    "read_h5",
    "region",
    "session",
    "setup",
]

_LAZY = {
    "CorruptProfileError": "._errors",
    "EventDataUnavailableError": "._errors",
    "MPIRegion": "._reader.regions",
    "ProfilingResults": "._results",
    "Region": "._reader.regions",
    "read_h5": "._results",
}


def __getattr__(name: str) -> object:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(_LAZY[name], __name__), name)


def __dir__() -> list[str]:
    return __all__
