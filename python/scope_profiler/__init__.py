"""Time regions of a Python program, on one process or many MPI ranks, and read the profile.

import scope_profiler as sp

with sp.session(file_path="profile.h5"):
    with sp.region("solve"):
        ...

sp.read_h5("profile.h5")["solve"].total_duration
"""

# Every rank of a job imports this, so the modules below import numpy, h5py, typing and the like
# only inside the functions that need them. A module __getattr__ for lazy names is no option: it
# stops CPython from caching the lookup of `sp.region`, which adds a third to a region's cost.
try:
    from ._core import VERSION as __version__
except ModuleNotFoundError:
    from ._errors import no_extension

    raise no_extension() from None

from ._errors import CorruptProfileError, EventDataUnavailableError, JSONProfileError
from ._files import (
    load,
    merge_results,
    read_h5_summary,
    read_json,
    read_profile,
    write_json,
    write_profile,
)
from ._manager import ProfileManager
from ._regions import MPIRegion, Region
from ._results import ProfilingResults, read_h5

setup = ProfileManager.setup
finalize = ProfileManager.finalize
session = ProfileManager.session
region = ProfileManager.region
profile = ProfileManager.profile
tracing = ProfileManager.tracing
is_active = ProfileManager.is_active

__all__ = [
    "CorruptProfileError",
    "EventDataUnavailableError",
    "JSONProfileError",
    "MPIRegion",
    "ProfileManager",
    "ProfilingResults",
    "Region",
    "__version__",
    "finalize",
    "is_active",
    "load",
    "merge_results",
    "profile",
    "read_h5",
    "read_h5_summary",
    "read_json",
    "read_profile",
    "region",
    "session",
    "setup",
    "tracing",
    "write_json",
    "write_profile",
]
