"""Merges on demand: a profile's name stands for its newest run, and for all that run recorded."""

from __future__ import annotations

import os
import subprocess
import tempfile
from collections import Counter
from typing import TYPE_CHECKING

from ..base.errors import CorruptProfileError
from ..base.installation import COMMANDS_FOLDER
from ..base.snapshots import Snapshot
from ..base.terminal import say
from ..base.words import counted
from .journals import SUFFIX, Rank, Run, run_folders

if TYPE_CHECKING:
    from .tables import Tables

_PROGRAM = os.path.join(COMMANDS_FOLDER, "scope-merge")
# No more than these, or inside a job the merge would be profiled, and take itself for a rank.
_PASSED_VARIABLES = ("LD_LIBRARY_PATH", "LANG", "LC_", "HDF5_")
_TIMELINE_PENDING = "the timeline is not in the profile yet"
_LATER_NS = 250_000_000  # more than the clocks' alignment moves a rank's end


def newest_profile(path: str, output: str) -> Snapshot:
    """What to read for `path`, given the journals of `output`. Says what it does.

    The two differ if `path` is a link, or the JSON that is made of `output`.
    """
    if not os.path.exists(path):
        try:
            run = Run(output)
        except OSError as error:
            if os.path.exists(path):  # another reader has merged it meanwhile
                return newest_profile(path, output)
            raise type(error)(f"{path} does not exist, and {error}") from None
        say(f"{path} exists only as journals; merging them")
        return merge_run(run)
    try:
        return _file_or_journals(path, output)
    except FileNotFoundError:
        if os.path.exists(output + SUFFIX):
            raise
        return _vetted(path)  # the job has ended meanwhile, and written it


def _vetted(path: str) -> Snapshot:
    from .formats import vetted

    return vetted(Snapshot(path))


def _file_or_journals(path: str, output: str) -> Snapshot:
    from .formats import without_calls
    from .tables import Tables, started_ns

    written_ns = os.stat(path).st_mtime_ns
    try:
        run = Run(output)
    except OSError:
        run = None
    try:
        file = _vetted(path)
        tables = Tables(without_calls(file))
    except CorruptProfileError:
        if not run or run.created_ns <= written_ns:
            raise
        say(f"{path} is no profile; reading the journals that a later run of that name has left")
        return _merge_aside(run)
    metadata = tables.metadata
    _refuse_hidden_runs(path, output, metadata.get("run_id"), written_ns)
    is_same_job = run is not None and metadata.get("job_key") == run.job_key
    if not run or (is_same_job and run.has_process(os.getpid())):
        return file
    ranks = run.read_ranks()
    is_later = run.created_ns > (started_ns(metadata) or written_ns)
    if metadata.get("run_id") == run.id and not _began_after(run, tables):
        return _refreshed(run, file) if _lacks_something(tables, ranks) else file
    # After finalize() a program has a new run, which is no news unless it died in that.
    if not is_later or (is_same_job and not any(r.steps and r.status != "finished" for r in ranks)):
        return file
    say(
        f"{path} is from an earlier run; reading the newest from its journals. "
        f"To replace the file, run scope-merge {output}"
    )
    return _merge_aside(run)


def _began_after(run: Run, tables: Tables) -> bool:
    """A job may use an id again once the run that had it is over."""
    start, wall = (tables.metadata.get(key, 0) for key in ("start_time_ns", "wall_time_ns"))
    return bool(run.created_ns > start + wall)


def _refuse_hidden_runs(path: str, output: str, run_id: object, written_ns: int) -> None:
    """Journals that cannot be read still show when they were made."""
    for folder in run_folders(output):
        try:
            if folder.name != run_id and folder.stat().st_mtime_ns > written_ns:
                Run(output, folder.name)
        except FileNotFoundError:
            continue
        except OSError as error:
            raise OSError(f"{path} is from an earlier run than {folder.path}; {error}") from None


def _lacks_something(tables: Tables, ranks: list[Rank]) -> bool:
    """Whether the journals of a profile's own run know more than it does."""
    import numpy as np

    is_over = not any(rank.running for rank in ranks)
    is_pending = any(note.startswith(_TIMELINE_PENDING) for note in tables.describe_notes())
    # The ranks remove their journals as they exit, so one of them has not got that far.
    if is_over and (tables.writer == "collective" or is_pending):
        return True
    stats, start_ns = tables.stats, tables.metadata.get("start_time_ns", 0)
    steps = np.bincount(stats["rank"], 2 * stats["calls"] + stats["open_calls"], len(ranks))
    known = tables.rank_info[["status", "exit_status", "end_ns"]].tolist()
    return any(
        rank.steps > count
        or rank.end_ns > start_ns + end_ns + _LATER_NS
        or rank.exit_status > max(exit_status, 0)
        or rank.status not in ("missing", status.decode())
        for rank, count, (status, exit_status, end_ns) in zip(ranks, steps, known, strict=False)
    )


def _refreshed(run: Run, file: Snapshot) -> Snapshot:
    say(f"the journals of {file.path} have grown since it was written; merging them again")
    try:
        return merge_run(run)
    except OSError as error:
        say(f"{error}; reading it as it is")
        return file


def merge_run(run: Run) -> Snapshot:
    """Writes the run's profile or, where that cannot be done, a temporary one."""
    try:
        file = _merge(run)
    except OSError as error:
        try:
            return _merge_aside(run)
        except OSError:
            raise error from None
    return _vetted(run.profile if os.path.realpath(file) == os.path.realpath(run.profile) else file)


def _merge_aside(run: Run) -> Snapshot:
    """Changes nothing beside the journals. The snapshot outlives its file."""
    with tempfile.TemporaryDirectory(prefix="scope-profiler-") as folder:
        if os.geteuid() == 0:  # scope-merge takes the rights of the run's owner
            os.chown(folder, run.owner, -1)
        try:
            snapshot = Snapshot(_merge(run, "--into", os.path.join(folder, "profile.h5")))
        except OSError as error:
            raise OSError(f"cannot read the newest run of {run.profile}: {error}") from None
    snapshot.path = run.profile
    return snapshot


def _merge(run: Run, *options: str) -> str:
    """Returns the file that scope-merge wrote."""
    ranks = run.read_ranks()
    done = subprocess.run(
        [_PROGRAM, "--quiet", "--print-file", *options, "--run", run.id, "--", run.profile],
        env={key: value for key, value in os.environ.items() if key.startswith(_PASSED_VARIABLES)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    remarks = [
        line.removeprefix("scope-profiler: ") for line in os.fsdecode(done.stderr).splitlines()
    ]
    # The application may have reaped the child, so its status says nothing.
    if not done.stdout:
        failure = f"scope-merge ended with status {done.returncode} on {run.profile}"
        raise OSError("; ".join(remarks) or failure)
    for remark in remarks:
        say(remark)
    states = Counter(
        "still running" if rank.running else rank.status
        for rank in ranks
        if rank.status != "finished"
    )
    if states:
        counts = ", ".join(f"{count} {state}" for state, count in states.items())
        say(f"the profile is partial: of {counted(len(ranks), 'rank')}, {counts}")
    return os.fsdecode(done.stdout).removesuffix("\n")
