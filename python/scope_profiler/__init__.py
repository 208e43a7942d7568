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
import sys

if sys.hexversion < 0x030A0000:
    from .base.old_python import replace_modules

    replace_modules()

from . import testing
from ._core import VERSION as __version__
from ._core import ProfileRegion as RegionHandle
from .base.errors import (
    CorruptProfileError,
    EventDataUnavailableError,
    JSONProfileError,
    NestingError,
    PerfEventError,
)
from .compat.mpi import (
    MPIRegionMetadata,
    ProfiledMPIComm,
    ProfiledMPIRequest,
    format_mpi_region,
    message_nbytes,
    parse_mpi_region,
    profile_mpi4py,
    profile_mpi_comm,
)
from .export.functions import (
    export_chrome_trace,
    export_cube,
    export_flamegraph_svg,
    export_folded,
    export_json,
    export_otf2,
    export_prof,
    export_speedscope,
    export_tables,
    load_prof,
    to_pstats,
    write_json,
    write_profile,
)
from .export.overview import (
    collect_file_metadata,
    collect_region_statistics,
    create_html_report,
    inspect_file,
    write_region_statistics_json,
)
from .plotting_scripts import (
    plot_communication_matrix,
    plot_counters,
    plot_duration_histogram,
    plot_duration_timeseries,
    plot_durations,
    plot_flame,
    plot_flame_chart,
    plot_flame_graph,
    plot_gantt,
    plot_imbalance,
    plot_likwid,
    plot_perf_events,
    plot_rank_heatmap,
    plot_roofline,
    plot_scaling_efficiency,
    plot_speedup,
    plot_timeline_density,
    plot_weak_scaling,
    plot_weak_scaling_efficiency,
)
from .recording.manager import ProfileManager
from .recording.options import GPUOptions, HDF5Options, MemrayOptions, ProfilingOptions
from .recording.run import ProfilingRun
from .recording.tags import RegionFactory
from .results.calls import (
    CallArrays,
    build_call_arrays,
    build_call_stack,
    call_stack_children,
    call_stack_roots,
)
from .results.counters import LikwidRegionResult, PerfEventTotals
from .results.files import (
    load,
    merge_results,
    read_h5_summary,
    read_json,
    read_profile,
    sniff_profile_format,
)
from .results.profile import ProfilingResults, read_h5
from .results.regions import MPIRegion, Region


def _results_html(results: ProfilingResults) -> "str | None":
    try:
        from .ipython_magics.views import results_html
    except ImportError:  # a notebook then shows the text
        return None
    return results_html(results) if results.is_root else None


# A notebook shows results through a front end, which the results themselves must not depend on.
ProfilingResults._repr_html_ = _results_html  # type: ignore[attr-defined]

setup = ProfileManager.setup
finalize = ProfileManager.finalize
session = ProfileManager.session
region = ProfileManager.region
profile = ProfileManager.profile
tracing = ProfileManager.tracing
is_active = ProfileManager.is_active
define_region = ProfileManager.define_region
instrument = ProfileManager.instrument
is_configured = ProfileManager.is_configured
last_results = ProfileManager.last_results
library = ProfileManager.library
metadata = ProfileManager.metadata
opt_in_tags = ProfileManager.opt_in_tags
profile_command = ProfileManager.profile_command
profile_script = ProfileManager.profile_script
recorded_regions = ProfileManager.recorded_regions
region_factory = ProfileManager.region_factory
register_opt_in_tag = ProfileManager.register_opt_in_tag
registered_regions = ProfileManager.registered_regions
reset = ProfileManager.reset
run = ProfileManager.run
setup_from_env = ProfileManager.setup_from_env

__all__ = [
    "CallArrays",
    "CorruptProfileError",
    "EventDataUnavailableError",
    "GPUOptions",
    "HDF5Options",
    "JSONProfileError",
    "LikwidRegionResult",
    "MPIRegion",
    "MPIRegionMetadata",
    "MemrayOptions",
    "NestingError",
    "PerfEventError",
    "PerfEventTotals",
    "ProfileManager",
    "ProfiledMPIComm",
    "ProfiledMPIRequest",
    "ProfilingOptions",
    "ProfilingResults",
    "ProfilingRun",
    "Region",
    "RegionFactory",
    "RegionHandle",
    "__version__",
    "build_call_arrays",
    "build_call_stack",
    "call_stack_children",
    "call_stack_roots",
    "collect_file_metadata",
    "collect_region_statistics",
    "create_html_report",
    "define_region",
    "export_chrome_trace",
    "export_cube",
    "export_flamegraph_svg",
    "export_folded",
    "export_json",
    "export_otf2",
    "export_prof",
    "export_speedscope",
    "export_tables",
    "finalize",
    "format_mpi_region",
    "inspect_file",
    "instrument",
    "is_active",
    "is_configured",
    "last_results",
    "library",
    "load",
    "load_prof",
    "merge_results",
    "message_nbytes",
    "metadata",
    "opt_in_tags",
    "parse_mpi_region",
    "plot_communication_matrix",
    "plot_counters",
    "plot_duration_histogram",
    "plot_duration_timeseries",
    "plot_durations",
    "plot_flame",
    "plot_flame_chart",
    "plot_flame_graph",
    "plot_gantt",
    "plot_imbalance",
    "plot_likwid",
    "plot_perf_events",
    "plot_rank_heatmap",
    "plot_roofline",
    "plot_scaling_efficiency",
    "plot_speedup",
    "plot_timeline_density",
    "plot_weak_scaling",
    "plot_weak_scaling_efficiency",
    "profile",
    "profile_command",
    "profile_mpi4py",
    "profile_mpi_comm",
    "profile_script",
    "read_h5",
    "read_h5_summary",
    "read_json",
    "read_profile",
    "recorded_regions",
    "region",
    "region_factory",
    "register_opt_in_tag",
    "registered_regions",
    "reset",
    "run",
    "session",
    "setup",
    "setup_from_env",
    "sniff_profile_format",
    "testing",
    "to_pstats",
    "tracing",
    "write_json",
    "write_profile",
    "write_region_statistics_json",
]
