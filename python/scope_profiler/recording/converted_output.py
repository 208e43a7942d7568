"""Output as JSON or as a report. The runtime writes HDF5, which stays if anything goes wrong."""

from __future__ import annotations

import gzip
import os
import re
import sys
import zlib
from contextlib import suppress
from importlib.util import find_spec
from itertools import count

from .. import _core
from ..base.installation import IMPORTED_FROM
from ..base.snapshots import AwaitedFile, identity
from ..export.functions import write_profile
from ..results.profile import names_html, names_json, read_h5

_SUFFIX = ".h5"
# With these the child would pose as the rank, and some builds of h5py would start MPI.
_JOB_VARIABLES = ("OMPI_", "PMI", "MPI_", "SLURM_", "SCOPE_PROFILER_", "LD_PRELOAD")
_OUR_MARK = rb'"format":\s*"scope-profiler|<meta name="generator" content="scope-profiler'

# The identity of each file that this process has converted a profile to.
_written: dict[str, tuple[int, int] | None] = {}


def native_file(file: str) -> str:
    for package in ("numpy", "h5py", *(("jinja2", "plotly") if names_html(file) else ())):
        if not find_spec(package):
            raise ModuleNotFoundError(f"writing {file} needs the package {package}", name=package)
    return file + _SUFFIX


def readable_file(output: str) -> str:
    """Where the profile of a run with that output is in the end."""
    return output + _SUFFIX if names_html(output) else output


def convert(source: AwaitedFile, wanted: str, *, waits: bool, verbose: bool) -> str:
    """Converts a profile to JSON or a report, and returns the file that holds the profile.

    Another process does it: h5py crashes one that first imports it in an exit handler.
    """
    is_report, target = names_html(wanted), _target(source.path, wanted)
    try:
        if not waits:
            raise OSError("a failing rank waits for no other")
        source.open().close()
        target = _make_room(target, verbose)
        _convert_in_child(source.path, target)
        _written[target] = identity(target)
    except OSError as error:
        kind = "report" if is_report else "JSON"
        _core.warn(f"no {kind} was written ({error}); the profile is {source.path}")
        return source.path
    if verbose:
        _core.warn(f"the report is {target}" if is_report else f"converted to {target}")
    return source.path if is_report else target


def _target(native: str, wanted: str) -> str:
    """The output's name follows `native`, with the run's id if its name was taken."""
    stem = native.removesuffix(_SUFFIX)
    if names_html(wanted):
        return stem if names_html(stem) else f"{stem}.html"
    return stem if names_json(stem) else f"{stem}.json"


def _is_foreign(file: str) -> bool:
    """Whether the file holds something that is no profile or report."""
    if not os.path.isfile(file):
        return False
    try:
        with (gzip.open if file.lower().endswith(".gz") else open)(file, "rb") as content:
            start = content.read(4096)
    except (OSError, EOFError, zlib.error):
        return True
    return bool(start) and not re.search(_OUR_MARK, start)


def _free_name(file: str) -> str:
    stem, suffix = os.path.splitext(file)
    if suffix.lower() == ".gz":
        stem, suffix = os.path.splitext(stem)[0], os.path.splitext(stem)[1] + suffix
    return next(name for n in count(1) if not os.path.lexists(name := f"{stem}.{n}{suffix}"))


def _make_room(target: str, verbose: bool) -> str:
    """Returns the name to write. Only the output of an earlier process is replaced."""
    if target in _written and _written[target] == identity(target):
        os.rename(target, aside := _free_name(target))
        if verbose:
            _core.warn(f"the earlier profile is now {aside}")
    elif _is_foreign(target):
        taken, target = target, _free_name(target)
        _core.warn(f"{taken} is no profile, so it stays, and the output is {target}")
    return target


def _convert_in_child(native: str, target: str) -> None:
    variables = {
        name: os.environ[name] for name in os.environ if not name.startswith(_JOB_VARIABLES)
    }
    # By default `-c` would let a file in the working directory take a module's place.
    start = (
        f"import sys; sys.path[:] = sys.argv[3:]; import {__name__} as m; m.main(*sys.argv[1:3])"
    )
    folders = [IMPORTED_FROM, *map(str, sys.path)]
    earlier = identity(target)
    child = os.posix_spawn(
        sys.executable, [sys.executable, "-c", start, native, target, *folders], variables
    )
    with suppress(ChildProcessError):  # if the program ignores SIGCHLD, after the wait
        os.waitpid(child, 0)
    if identity(target) == earlier:
        raise OSError("the conversion failed")


def main(native: str, target: str) -> None:
    try:
        write_profile(read_h5(native), target)
        if not names_html(target):  # a report cannot be read back
            os.unlink(native)
    except (OSError, ImportError, MemoryError, ValueError) as error:
        _core.warn(str(error))
