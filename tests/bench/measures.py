"""The measures. To add one, write a function that yields Rows, and list it here."""

from .counters import counters
from .export import export_memory
from .gpu import gpu_region
from .inspecting import inspect
from .plots import plots
from .recording import c_region, mpi_call, python_import, python_region, tracing
from .report import html_report
from .scale import scale_events, scale_merge, scale_ranks, scale_regions, scale_threads
from .scale_counts import scale_calls, scale_files
from .scale_huge import scale_huge
from .slowdown import allocations, lammps, sampling
from .writing import file_size, finalize, launch, memory

MEASURES = {
    "c": c_region,
    "python": python_region,
    "import": python_import,
    "tracing": tracing,
    "launch": launch,
    "memory": memory,
    "allocations": allocations,
    "finalize": finalize,
    "size": file_size,
    "mpi": mpi_call,
    "counters": counters,
    "gpu": gpu_region,
    "lammps": lammps,
    "export": export_memory,
    "sampling": sampling,
    "report": html_report,
    "inspect": inspect,
    "plots": plots,
    "scale-events": scale_events,
    "scale-regions": scale_regions,
    "scale-threads": scale_threads,
    "scale-ranks": scale_ranks,
    "scale-merge": scale_merge,
    "scale-huge": scale_huge,
    "scale-calls": scale_calls,
    "scale-files": scale_files,
}
