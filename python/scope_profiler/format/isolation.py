"""Reads files in a child process, since HDF5 can crash or loop forever on a damaged one."""

from __future__ import annotations

import faulthandler
import os
import pickle
import resource
import signal
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import BinaryIO, NoReturn, TypeVar

from h5py._objects import phil

from ..base.errors import CorruptProfileError

Result = TypeVar("Result")

# Processor time, which a slow file system does not use up.
_CPU_SECONDS = 2
_BYTES_PER_FURTHER_SECOND = 1e6
_FATAL_SIGNALS = (signal.SIGPROF, signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT, signal.SIGFPE)


def allow_time_for(size: float) -> None:
    """From now on, the child has the time to read this many bytes."""
    signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS + size / _BYTES_PER_FURTHER_SECOND)


def read_each(read: Callable[[str], Result], paths: Sequence[str]) -> Iterator[Result | OSError]:
    """For each path in turn, what `read` returns, or why it failed."""
    done = 0
    while done < len(paths):
        for result in _read_in_child(read, paths[done:]):
            done += 1
            yield result
        if done < len(paths):
            cause = "the HDF5 library crashed or hung on it"
            yield CorruptProfileError(f"{paths[done]} is damaged: {cause}")
            done += 1


def _fork() -> int:
    # The child would wait forever for h5py's lock if another thread had it.
    with phil, warnings.catch_warnings():
        # Python warns of any other thread, such as an idle one of numpy's BLAS.
        warnings.simplefilter("ignore", DeprecationWarning)
        return os.fork()


def _read_in_child(read: Callable[[str], Result], paths: Sequence[str]) -> Iterator[Result]:
    read_end, write_end = os.pipe()
    with open(read_end, "rb") as results:
        with open(write_end, "wb") as sink:
            if (child := _fork()) == 0:
                results.close()
                _serve(read, paths, sink)
        try:
            for _ in paths:
                yield pickle.load(results)
        except (EOFError, pickle.UnpicklingError):
            return
        finally:
            with suppress(ChildProcessError, ProcessLookupError):  # the program may reap its own
                if os.waitpid(child, os.WNOHANG)[0] == 0:
                    os.kill(child, signal.SIGKILL)
                    os.waitpid(child, 0)


def _die_quietly() -> None:
    """No core file, no handler of the program's, and no last words of the C library."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    faulthandler.disable()
    for number in _FATAL_SIGNALS:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _FATAL_SIGNALS)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


def _serve(read: Callable[[str], object], paths: Sequence[str], sink: BinaryIO) -> NoReturn:
    try:
        _die_quietly()
        for path in paths:
            pickle.dump(_attempt(read, path), sink)
            sink.flush()
    finally:
        os._exit(0)


def _attempt(read: Callable[[str], object], path: str) -> object:
    try:
        allow_time_for(os.stat(path).st_size if os.path.exists(path) else 0)
        return read(path)
    except OSError as error:
        return error
    except Exception as error:
        return CorruptProfileError(f"{path} is damaged: {error}")
