"""Lists the profiles in a folder, oldest first, or one region's time across them.

A job that has died and left only journals is merged. A file that cannot be read
gets a line on standard error.
"""

from __future__ import annotations

import argparse
import dataclasses
import os
from difflib import get_close_matches

from ..base.snapshots import Snapshot
from ..base.terminal import say
from ..base.words import counted, listed
from ..format.isolation import read_each
from ..results.profile import journalled_output, open_profile
from .common import CommandError, explain, print_json
from .history_text import print_history
from .records import Record, read_record, read_region, running_job, survey
from .values import positive


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        nargs="?",
        metavar="DIR",
        help="default: $SCOPE_PROFILER_ARCHIVE, or else the working folder",
    )
    parser.add_argument("--region", metavar="NAME", help="show this region's time in each profile")
    parser.add_argument("--label", metavar="TEXT", help="only runs with this label or job name")
    parser.add_argument("--user", metavar="NAME", help="only this user's runs")
    parser.add_argument("--last", type=positive, metavar="N", help="only the newest N runs")
    parser.add_argument("--json", action="store_true", help="print JSON")


@dataclasses.dataclass
class _History:
    records: list[Record] = dataclasses.field(default_factory=list)
    skipped: list[dict[str, str]] = dataclasses.field(default_factory=list)
    merged: dict[str, Snapshot] = dataclasses.field(default_factory=dict)

    def open(self, path: str) -> Snapshot:
        return self.merged.get(path) or Snapshot(path)

    def skip(self, path: str, error: OSError) -> None:
        say(f"skipped: {explain(error)}")
        self.skipped.append({"file": path, "reason": explain(error)})


def run(arguments: argparse.Namespace) -> int:
    folder = arguments.folder or os.environ.get("SCOPE_PROFILER_ARCHIVE") or "."
    history = _read(folder)
    records = _select(history.records, arguments)
    if arguments.region is not None:
        _add_region(history, records, arguments.region)
    if arguments.json:
        profiles = [dataclasses.asdict(record) for record in records]
        document = {"folder": folder, "region": arguments.region, "profiles": profiles}
        print_json(document | {"skipped": history.skipped})
    elif not records:
        say(f"no profile in {folder} matches" if history.records else f"no profiles in {folder}")
    else:
        print_history(records, arguments.region)
    return 0


def _read(folder: str) -> _History:
    history = _History()
    profiles, others = survey(folder)
    files = []
    for path in profiles:
        try:
            if running := running_job(path):
                history.records.append(running)
                files += [path] if os.path.exists(path) else []
            elif journalled_output(path):
                file = open_profile(path)
                history.merged[file.path] = file
                files.append(file.path)
            else:
                files.append(path)
        except OSError as error:
            history.skip(path, error)
    still_running = {record.run_id for record in history.records}
    files = list(dict.fromkeys(files))
    results = read_each(lambda path: read_record(history.open(path)), files)
    for path, result in zip(files, results, strict=True):
        if isinstance(result, OSError):
            history.skip(path, result)
        elif result.run_id not in still_running:
            history.records.append(result)
    if others:
        names = listed([os.path.basename(path) for path in others])
        say(f"skipped: {counted(len(others), 'other file')}: {names}")
        history.skipped += [{"file": path, "reason": "not an HDF5 file"} for path in others]
    return history


def _select(records: list[Record], arguments: argparse.Namespace) -> list[Record]:
    chosen = [
        record
        for record in sorted(records, key=lambda record: record.start_time_ns)
        if (arguments.label is None or arguments.label in (record.label, record.job_name))
        and (arguments.user is None or arguments.user == record.user)
    ]
    return chosen[-arguments.last :] if arguments.last else chosen


def _add_region(history: _History, records: list[Record], region: str) -> None:
    written = [record for record in records if record.status != "running"]
    files = [record.file for record in written]
    results = read_each(lambda path: read_region(history.open(path), region), files)
    known: set[str] = set()
    for record, result in zip(written, results, strict=True):
        if isinstance(result, OSError):
            history.skip(record.file, result)
            records.remove(record)
        else:
            record.region, names = result
            known.update(names)
    if known and region not in known:
        (nearest,) = get_close_matches(region, known, 1, 0)
        raise CommandError(f"no profile has a region {region!r}; the nearest is {nearest!r}")
