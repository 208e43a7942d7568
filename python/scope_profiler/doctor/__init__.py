"""The checks of `scope-profiler doctor`. Each tries the real thing, and reads what came of it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from . import counters, modes, mpi, node, software
from .bench import Bench, Outcome, Verdict

CHECKS: dict[str, Callable[[Bench], Verdict]] = {
    "python": software.check_python,
    "packages": software.check_packages,
    "launch": software.check_launch,
    "mpi": mpi.check_mpi,
    "hdf5": mpi.check_hdf5,
    "mpi4py": mpi.check_mpi4py,
    "pmix": mpi.check_pmix,
    "likwid": partial(counters.check, "likwid"),
    "papi": partial(counters.check, "papi"),
    "os": partial(counters.check, "os"),
    **modes.CHECKS,
    "clock": node.check_clock,
    "pinning": node.check_pinning,
    "journal": node.check_journal,
}


def examine(name: str, bench: Bench) -> Verdict:
    try:
        return CHECKS[name](bench)
    except Outcome as outcome:
        return outcome.verdict
    except OSError as error:
        return Verdict("failed", f"the check could not be made: {error}")
