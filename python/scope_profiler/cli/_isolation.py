"""Reads files in a child process, since HDF5 can crash or loop forever on a damaged one."""

from __future__ import annotations

import os
import pickle
import signal
from collections.abc import Callable, Iterator, Sequence
from typing import BinaryIO, NoReturn, TypeVar

from ._common import explain

Result = TypeVar("Result")

# Processor time, which a slow file system does not use up.
_CPU_SECONDS = 2
_BYTES_PER_FURTHER_SECOND = 1e6


def read_each(read: Callable[[str], Result], paths: Sequence[str]) -> Iterator[Result | OSError]:
    """For each path in turn, what `read` returns, or why it failed."""
    done = 0
    while done < len(paths):
        for result in _read_in_child(read, paths[done:]):
            done += 1
            yield result
        if done < len(paths):
            yield OSError(f"{paths[done]} is damaged: the HDF5 library crashed or hung on it")
            done += 1


def _read_in_child(read: Callable[[str], Result], paths: Sequence[str]) -> Iterator[Result]:
    read_end, write_end = os.pipe()
    with open(read_end, "rb") as results:
        with open(write_end, "wb") as sink:
            if (child := os.fork()) == 0:
                results.close()
                _serve(read, paths, sink)
        try:
            while True:
                yield pickle.load(results)
        except (EOFError, pickle.UnpicklingError):
            return
        finally:
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)


def _serve(read: Callable[[str], object], paths: Sequence[str], sink: BinaryIO) -> NoReturn:
    import resource

    try:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        for path in paths:
            pickle.dump(_attempt(read, path), sink)
            sink.flush()
    finally:
        os._exit(0)


def _attempt(read: Callable[[str], object], path: str) -> object:
    try:
        allowance = _CPU_SECONDS + os.stat(path).st_size / _BYTES_PER_FURTHER_SECOND
        signal.setitimer(signal.ITIMER_PROF, allowance)
        return read(path)
    except OSError as error:
        return OSError(explain(error))
    except Exception as error:
        return OSError(f"{path} is damaged: {error}")
