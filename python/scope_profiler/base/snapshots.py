"""Holds on to one version of a profile, which a later checkpoint or run may replace."""

from __future__ import annotations

import io
import os
import time
from stat import S_ISREG

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, BinaryIO

# A file up to this size is copied to memory, so that a sweep's results need no descriptors.
_SMALL_FILE = 1 << 20


def identity(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns


class Source:
    """A profile's bytes in memory. `path` is what errors call it."""

    def __init__(self, path: str, content: bytes = b"") -> None:
        self.path = path
        self._content = content

    def open(self) -> BinaryIO:
        return io.BytesIO(self._content)


class Snapshot(Source):
    """The file that is at `path` now. It stays readable if that is replaced or removed."""

    _descriptor: int | None = None

    def __init__(self, path: str, *, in_memory: bool = False) -> None:
        self.path = path
        if not S_ISREG(os.stat(path).st_mode):
            raise OSError(f"{path} is not a file")
        with open(path, "rb") as file:
            self._stamp = self._stamp_of(file)
            if in_memory or self._stamp[0] <= _SMALL_FILE:
                self._content = file.read()
            else:
                self._descriptor = os.dup(file.fileno())

    @staticmethod
    def _stamp_of(file: BinaryIO) -> tuple[int, int]:
        status = os.fstat(file.fileno())
        return status.st_size, status.st_mtime_ns

    def open(self) -> BinaryIO:
        if self._descriptor is None:
            return super().open()
        # Unlike dup(), this gives a position that no thread or forked child shares.
        file = open(f"/proc/self/fd/{self._descriptor}", "rb")  # noqa: SIM115
        if self._stamp_of(file) != self._stamp:
            file.close()
            raise OSError("it was overwritten after it was opened")
        return file

    def __getstate__(self) -> dict[str, Any]:
        with self.open() as file:
            return {"path": self.path, "_content": file.read()}

    def __del__(self, close: Any = os.close) -> None:
        if self._descriptor is not None:
            close(self._descriptor)


class AwaitedFile(Source):
    """The file of a finalize(), which a slower rank may still have to write.

    `earlier` is the identity of a file at `path` that is not the one meant. Creating this never
    fails or waits; opening it waits up to `patience` seconds.
    """

    def __init__(
        self, path: str, *, earlier: tuple[int, int] | None, patience: float, remove: bool
    ) -> None:
        self.path = path
        self._earlier = earlier
        self._patience = patience
        self._remove = remove
        self._snapshot: Snapshot | None = None
        try:  # noqa: SIM105 (contextlib is slow to import)
            self._take()
        except OSError:
            pass  # open() meets it again

    def _take(self) -> Snapshot | None:
        if not self._snapshot and identity(self.path) not in (None, self._earlier):
            self._snapshot = Snapshot(self.path, in_memory=self._remove)
            if self._remove:
                os.unlink(self.path)
        return self._snapshot

    def open(self) -> BinaryIO:
        deadline = time.monotonic() + self._patience
        while not (snapshot := self._take()):
            if time.monotonic() >= deadline:
                raise FileNotFoundError(
                    f"{self.path} has not been written; the last rank to finalize does that"
                )
            time.sleep(0.02)
        return snapshot.open()
