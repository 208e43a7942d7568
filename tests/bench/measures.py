"""The measures. To add one, write a function that yields Rows, and list it here."""

from .counters import counters
from .export import export_memory
from .gpu import gpu_region
from .inspecting import inspect
from .plots import plots
from .recording import c_region, mpi_call, python_import, python_region, tracing
from .report import html_report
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
}
