"""Output files. None takes another's place before it is whole, nor that of a profile being read."""

from __future__ import annotations

import io
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, TextIO

from .errors import CorruptProfileError


def is_among(path: str, files: Iterable[str | os.PathLike[str] | None]) -> bool:
    """Whether `path` is one of the files, under any name. They need not exist yet."""

    def is_same(file: str | os.PathLike[str]) -> bool:
        with suppress(OSError):
            return os.path.samefile(file, path)
        return os.path.realpath(file) == os.path.realpath(path)

    return any(map(is_same, filter(None, files)))


def refuse_inputs(path: str, inputs: Iterable[str | os.PathLike[str] | None]) -> str:
    """Returns `path`, or raises a ValueError if it is one of the inputs."""
    if is_among(path, inputs):
        raise ValueError(f"{path} is a profile that is being read, and would be overwritten")
    return path


@contextmanager
def replacing(path: str) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole."""
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    target = os.path.realpath(path)
    if os.path.exists(target) and not os.path.isfile(target):
        raise OSError(f"{path} is not a file")
    unfinished = os.path.join(os.path.dirname(target), f".{os.urandom(8).hex()}.tmp")
    try:
        with open(unfinished, "x+b") as file:
            yield file
        os.replace(unfinished, target)
    except CorruptProfileError:  # of a file that was being read
        raise
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), path) from None
    finally:
        with suppress(FileNotFoundError):
            os.unlink(unfinished)


@contextmanager
def text_file(path: str) -> Iterator[TextIO]:
    with (
        replacing(path) as file,
        io.TextIOWrapper(file, "utf-8", "backslashreplace", newline="") as text,
    ):
        yield text
