"""A program that runs a command, and leaves none of its processes behind.

It ends them when the command has exited, or when its own standard input is closed: by the caller,
or by the caller's death. As their subreaper it remains the ancestor of those that leave their
parent, group or session, so it finds them all, and no others.
"""

import ctypes
import os
import select
import signal
import sys
import time

_PR_SET_CHILD_SUBREAPER = 36
_GRACE_SECONDS = 3  # mpirun and srun need about one to end the ranks of other nodes
_KILL_SECONDS = 5  # a process that waits for a dead file server cannot be killed
_NOT_STARTED = 127


def descendants(ancestor: int) -> list[int]:
    children: dict[int, list[int]] = {}
    for name in filter(str.isdecimal, os.listdir("/proc")):
        try:
            with open(f"/proc/{name}/stat", "rb") as file:
                parent = int(file.read().rpartition(b")")[2].split()[1])
        except (OSError, IndexError):
            continue
        children.setdefault(parent, []).append(int(name))
    found = [ancestor]
    for pid in found:
        found += children.pop(pid, [])
    return found[1:]


class _Family:
    def __init__(self, first: int) -> None:
        self._first = first
        self.status: int | None = None

    def reap(self) -> bool:
        """Returns whether any process is left."""
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self._first:
                    self.status = os.waitstatus_to_exitcode(ended[1])
        except ChildProcessError:
            return False
        return True

    def signal(self, number: int) -> None:
        for pid in descendants(os.getpid()) if self.reap() else ():
            try:
                os.kill(pid, number)
            except OSError:
                continue

    def end(self) -> None:
        self.signal(signal.SIGTERM)
        began = time.monotonic()
        while self.reap() and time.monotonic() - began < _GRACE_SECONDS + _KILL_SECONDS:
            if time.monotonic() - began > _GRACE_SECONDS:
                self.signal(signal.SIGKILL)
            time.sleep(0.02)


def main(command: list[str]) -> int:
    """Returns the command's exit status, as a shell would."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    signals, wakeup = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
    for number in signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP:
        signal.signal(number, lambda *_: None)
    try:
        first = os.posix_spawnp(
            command[0],
            command,
            os.environ,
            file_actions=[(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)],
            setpgroup=0,
            setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),
        )
    except OSError as error:
        print(f"cannot run {command[0]}: {error.strerror}", file=sys.stderr)
        return _NOT_STARTED
    family = _Family(first)
    while family.reap() and family.status is None:
        is_dismissed = 0 in select.select([0, signals], [], [])[0]
        if is_dismissed or set(os.read(signals, 4096)) != {signal.SIGCHLD}:
            break
    family.end()
    status = -signal.SIGKILL if family.status is None else family.status
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
