"""Merges on demand: has scope-merge build a profile that is asked for from its journals."""

from __future__ import annotations

import os
import subprocess
from collections import Counter

from ._installation import COMMANDS_FOLDER
from ._journals import Run, profile_name
from ._sources import Snapshot
from ._terminal import say
from ._words import counted

_PROGRAM = os.path.join(COMMANDS_FOLDER, "scope-merge")
# No more than these, or inside a job the merge would be profiled, and take itself for a rank.
_PASSED_VARIABLES = ("LD_LIBRARY_PATH", "LANG", "LC_", "HDF5_")


def merged_if_needed(path: str) -> str:
    """Returns the profile to read for `path`. Says on standard error what it does."""
    path = profile_name(path)
    try:
        run = Run(path)
    except OSError as error:
        if os.path.exists(path):
            return path
        raise type(error)(f"{path} does not exist, and {error}") from None
    if os.path.exists(path):
        return _refreshed(run)
    say(f"{path} exists only as journals; merging them")
    return merge_run(run)


def _refreshed(run: Run) -> str:
    """A profile with journals beside it may be an early look at their run, or an older run's."""
    from ._reader.formats import without_calls
    from ._reader.tables import Tables, started_ns

    path = run.profile
    tables = Tables(without_calls(Snapshot(path)))
    metadata = tables.metadata
    if metadata.get("run_id") != run.id:
        if metadata.get("job_key") != run.job_key and run.created_ns > (started_ns(metadata) or 0):
            say(f"{path} is from an earlier run; scope-merge replaces it with the newest one's")
        return path
    steps = 2 * int(tables.stats["calls"].sum()) + int(tables.stats["open_calls"].sum())
    is_whole = (tables.rank_info["status"] == b"finished").all()
    if is_whole or sum(rank.steps for rank in run.read_ranks()) <= steps:
        return path
    say(f"the journals of {path} have grown since it was written; merging them again")
    try:
        return merge_run(run)
    except OSError as error:
        say(f"{error}; reading it as it is")
        return path


def merge_run(run: Run) -> str:
    ranks = run.read_ranks()
    done = subprocess.run(
        [_PROGRAM, "--quiet", "--print-file", "--run", run.id, "--", run.profile],
        env={key: value for key, value in os.environ.items() if key.startswith(_PASSED_VARIABLES)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    remarks = [
        line.removeprefix("scope-profiler: ") for line in os.fsdecode(done.stderr).splitlines()
    ]
    # The application may have reaped the child, so its status says nothing.
    if not done.stdout:
        raise OSError("; ".join(remarks) or f"scope-merge ended with status {done.returncode}")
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
    file = os.fsdecode(done.stdout).removesuffix("\n")
    return run.profile if os.path.realpath(file) == os.path.realpath(run.profile) else file
