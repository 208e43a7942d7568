"""Time regions of a Python program, on one process or many MPI ranks, and read the profile.

import scope_profiler as sp

with sp.session(file_path="profile.h5"):
    with sp.region("solve"):
        ...

sp.read_h5("profile.h5")["solve"].total_duration
"""

# Every rank of a job imports this. So the modules below import numpy, h5py, typing and the like
# only inside the functions that need them, and what only presents a profile is deferred.
# ruff: noqa: I001, F403
import sys

from .base import deferred

if sys.hexversion < 0x030A0000:
    from .base.old_python import replace_modules

    replace_modules()
    del replace_modules

from . import _core, recording
from .base.errors import (
    CorruptProfileError as CorruptProfileError,
    EventDataUnavailableError as EventDataUnavailableError,
    JSONProfileError as JSONProfileError,
    NestingError as NestingError,
)
from .compat.mpi import (
    MPIRegionMetadata as MPIRegionMetadata,
    ProfiledMPIComm as ProfiledMPIComm,
    ProfiledMPIRequest as ProfiledMPIRequest,
    format_mpi_region as format_mpi_region,
    message_nbytes as message_nbytes,
    parse_mpi_region as parse_mpi_region,
    profile_mpi4py as profile_mpi4py,
    profile_mpi_comm as profile_mpi_comm,
)
from .compat.settings import (
    GPUOptions as GPUOptions,
    HDF5Options as HDF5Options,
    MemrayOptions as MemrayOptions,
    PerfEventError as PerfEventError,
)
from .recording import gpu as _gpu  # noqa: F401 (it adds its settings)
from .recording.manager import ProfileManager as ProfileManager
from .recording.options import ProfilingOptions as ProfilingOptions
from .recording.run import ProfilingRun as ProfilingRun
from .recording.tags import RegionFactory as RegionFactory
from .results.calls import (
    CallArrays as CallArrays,
    build_call_arrays as build_call_arrays,
    build_call_stack as build_call_stack,
    call_stack_children as call_stack_children,
    call_stack_roots as call_stack_roots,
)
from .results.counters import (
    LikwidRegionResult as LikwidRegionResult,
    PerfEventTotals as PerfEventTotals,
)
from .results.profile import ProfilingResults as ProfilingResults, read_h5 as read_h5
from .results.regions import MPIRegion as MPIRegion, Region as Region

__version__ = _core.VERSION
RegionHandle = _core.ProfileRegion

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

_DEFERRED = {
    "results.files": """
        load merge_results read_h5_summary read_json read_profile sniff_profile_format
    """,
    "export.functions": """
        export_chrome_trace export_cube export_flamegraph_svg export_folded export_json export_otf2
        export_prof export_speedscope export_tables load_prof to_pstats write_json write_profile
    """,
    "export.overview": """
        collect_file_metadata collect_region_statistics write_region_statistics_json
    """,
    "render.printing": "inspect_file",
    "render.report": "create_html_report",
    "plotting_scripts": """
        plot_communication_matrix plot_counters plot_duration_histogram plot_duration_timeseries
        plot_durations plot_flame plot_flame_chart plot_flame_graph plot_gantt plot_imbalance
        plot_likwid plot_perf_events plot_rank_heatmap plot_roofline plot_scaling_efficiency
        plot_speedup plot_timeline_density plot_weak_scaling plot_weak_scaling_efficiency
    """,
}

TYPE_CHECKING = False
if TYPE_CHECKING:
    from . import plotting_scripts as plotting_scripts, testing as testing
    from .export.functions import *
    from .export.overview import *
    from .plotting_scripts import *
    from .render.printing import inspect_file as inspect_file
    from .render.report import create_html_report as create_html_report
    from .results.files import (
        load as load,
        merge_results as merge_results,
        read_h5_summary as read_h5_summary,
        read_json as read_json,
        read_profile as read_profile,
        sniff_profile_format as sniff_profile_format,
    )
else:
    for _module, _names in _DEFERRED.items():
        for _name in _names.split():
            globals()[_name] = deferred.Deferred(f"{__name__}.{_module}", _name)
    testing = deferred.Deferred(f"{__name__}.testing")
    __all__ = sorted(
        name
        for name, value in globals().items()
        if not name.startswith(("_", "TYPE_CHECKING")) and not isinstance(value, type(sys))
    )
    __all__.append("__version__")
    plotting_scripts = deferred.Deferred(f"{__name__}.plotting_scripts")


def _results_html(results: ProfilingResults) -> "str | None":
    try:
        from .ipython_magics.views import results_html
    except ImportError:  # a notebook then shows the text
        return None
    return results_html(results) if results.is_root else None


# A notebook shows results through a front end, which the results themselves must not depend on.
ProfilingResults._repr_html_ = _results_html  # type: ignore[attr-defined]

# Users' checkpoints hold pickled regions, managers and sessions under these names.
for _name in "manager", "options", "run", "settings":
    sys.modules[f"{__name__}._{_name}"] = getattr(recording, _name)
sys.modules[f"{__name__}._selection"] = recording.tags
