"""A run whose output is JSON. The runtime writes HDF5, which stays if anything goes wrong."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from importlib.util import find_spec

from . import _core
from ._files import write_profile
from ._results import read_h5
from ._sources import AwaitedFile

_SUFFIX = ".h5"
# With these the child would pose as the rank, and some builds of h5py would start MPI.
_JOB_VARIABLES = ("OMPI_", "PMI", "MPI_", "SLURM_", "SCOPE_PROFILER_", "LD_PRELOAD")


def native_file(file: str) -> str:
    for package in ("numpy", "h5py"):
        if not find_spec(package):
            raise ModuleNotFoundError(f"writing {file} needs the package {package}", name=package)
    return file + _SUFFIX


def convert(source: AwaitedFile, *, waits: bool, verbose: bool) -> str:
    """Returns the file that holds the profile.

    Another process does it: h5py crashes one that first imports it in an exit handler.
    """
    try:
        if not waits:
            raise OSError("a failing rank waits for no other")
        source.open().close()
        _convert_in_child(source.path)
    except OSError as error:
        _core.warn(f"no JSON was written ({error}); the profile is {source.path}")
        return source.path
    if verbose:
        _core.warn(f"converted to {_json_file(source.path)}")
    return _json_file(source.path)


def _json_file(native: str) -> str:
    """The runtime puts the run's id before the suffix if the name is taken."""
    stem = native.removesuffix(_SUFFIX)
    return stem if stem.lower().endswith((".json", ".json.gz")) else f"{stem}.json"


def _convert_in_child(native: str) -> None:
    variables = {
        name: os.environ[name] for name in os.environ if not name.startswith(_JOB_VARIABLES)
    }
    # By default `-c` would let a file in the working directory take a module's place.
    start = f"import sys; sys.path[:] = sys.argv[2:]; import {__name__} as m; m.main(sys.argv[1])"
    folders = [os.path.dirname(os.path.dirname(__file__)), *map(str, sys.path)]
    child = os.posix_spawn(
        sys.executable, [sys.executable, "-c", start, native, *folders], variables
    )
    with suppress(ChildProcessError):  # if the program ignores SIGCHLD, after the wait
        os.waitpid(child, 0)
    if os.path.exists(native):
        raise OSError("the conversion failed")


def main(native: str) -> None:
    try:
        write_profile(read_h5(native), _json_file(native))
        os.unlink(native)
    except (OSError, ImportError, MemoryError) as error:
        _core.warn(str(error))
