"""The commands `on` and `off`: they find a running job's journals, and switch each."""

from __future__ import annotations

import argparse
import os
import pwd
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .. import _core
from ..base.subreaper import descendants
from ..base.terminal import say
from ..base.words import counted
from ..format.journals import SUFFIX, Run, profile_name
from .common import CommandError, UsageError
from .filters import add_rank_filter, chosen_ranks
from .values import positive

_MAPPED_JOURNAL = re.compile(rb" (/.*/rank-\d+/\d+-\d+\.journal)$", re.MULTILINE)
_NO_GROUP = 65534


def add_arguments(parser: argparse.ArgumentParser) -> None:
    target = parser.add_mutually_exclusive_group(required=True).add_argument
    target("file", nargs="?", metavar="FILE", help="the profile that the job will write")
    target("--pid", type=positive, metavar="N", help="this process and its descendants")
    add_rank_filter(parser.add_argument, "all on this node")


def _journals_of_process(pid: int) -> dict[Path, int]:
    """Each with the user that it is of."""
    journals: dict[Path, int] = {}
    for member in (pid, *descendants(pid)):
        try:
            mappings = Path(f"/proc/{member}/maps").read_bytes()
            owner = os.stat(f"/proc/{member}").st_uid
        except (FileNotFoundError, ProcessLookupError):
            if member == pid:
                raise CommandError(f"there is no process {pid} on this node") from None
        except PermissionError:
            if member == pid:
                raise CommandError(f"process {pid} is another user's") from None
        else:
            # The kernel spells a line break in a path this way.
            paths = (path.replace(b"\\012", b"\n") for path in _MAPPED_JOURNAL.findall(mappings))
            journals |= {Path(os.fsdecode(path)): owner for path in paths}
    return journals


def _journals_of_run(run: Run, ranks: list[int] | None) -> dict[Path, int]:
    folders = ["*"] if ranks is None else ranks
    found = (Path(run.local_folder).glob(f"rank-{rank}/*{SUFFIX}") for rank in folders)
    return dict.fromkeys((path for paths in found for path in paths), run.owner)


def _rank_of(journal: Path) -> str:
    return journal.parent.name


@contextmanager
def _as_user(uid: int) -> Iterator[None]:
    """A switch leaves a mark where the job says, so root does it with the rights of the job."""
    if os.geteuid() != 0 or uid == 0:
        yield
        return
    own_gid, own_groups, gid, groups = os.getegid(), os.getgroups(), _NO_GROUP, []
    with suppress(KeyError):
        user = pwd.getpwuid(uid)
        gid, groups = user.pw_gid, os.getgrouplist(user.pw_name, user.pw_gid)
    try:
        os.setgroups(groups)
        os.setegid(gid)
        os.seteuid(uid)
        yield
    finally:
        os.seteuid(0)
        os.setegid(own_gid)
        os.setgroups(own_groups)


def _switch_all(journals: dict[Path, int], is_off: bool) -> Iterator[tuple[Path, bool | None]]:
    for path, owner in journals.items():
        with _as_user(owner):
            result = _core.switch(os.fsencode(path), is_off)
        yield path, result


def switch(arguments: argparse.Namespace, position: str) -> int:
    wanted = 0
    if arguments.pid:
        if arguments.ranks:
            raise UsageError("--ranks goes with a profile's name, and not with --pid")
        journals = _journals_of_process(arguments.pid)
        nothing = f"neither process {arguments.pid} nor one below it is being profiled"
    else:
        run = Run(profile_name(arguments.file))
        ranks = chosen_ranks(arguments.ranks, run.rank_count)
        journals, wanted = _journals_of_run(run, ranks), len(ranks or range(run.rank_count))
        nothing = f"no such rank of {run.profile} is running on this node"
    results = dict(_switch_all(journals, position == "off"))
    reached = {_rank_of(path) for path, result in results.items() if result is not None}
    if not reached:
        raise CommandError(nothing)
    verb = "is now" if any(results.values()) else "was already"
    print(f"recording {verb} {position} for {counted(len(reached), 'rank')}")
    if wanted > len(reached):
        say(
            f"not switched: {counted(wanted - len(reached), 'rank')} not running on this node; "
            "reach the others with srun --overlap --jobid=ID --nodes=N --ntasks-per-node=1"
        )
    return 0
