"""Names for programs that ask for their MPI calls. The runtime's own wrappers record those."""

from __future__ import annotations

from types import SimpleNamespace

from ..recording.manager import _default

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class MPIRegionMetadata(SimpleNamespace):
    """What a region's name tells of an MPI call. -1 is unknown."""

    def __init__(
        self,
        operation: str,
        kind: str,
        bytes: int = -1,
        peer: int = -1,
        root: int = -1,
        tag: int = -1,
        communicator: int = -1,
        request: str | None = None,
    ) -> None:
        super().__init__(operation=operation, kind=kind, bytes=bytes, peer=peer, root=root)
        self.tag, self.communicator, self.request = tag, communicator, request


class profile_mpi4py:
    """Inside this `with` block, the program's run records MPI calls."""

    def __init__(
        self, mpi_module: Any = None, *, pickle_object_sizes: bool = False, lazy: bool = False
    ) -> None:
        self._was_on = False

    def __enter__(self) -> None:
        self._was_on = _default._record_mpi_calls(True)

    def __exit__(self, *exception: object) -> None:
        _default._record_mpi_calls(self._was_on)


class _StandIn:
    _inner: Any = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)


class ProfiledMPIComm(_StandIn):
    """Stands for `communicator`. From now on the program's runs record all MPI calls."""

    def __init__(self, communicator: Any, *, pickle_object_sizes: bool = False) -> None:
        self.communicator = self._inner = communicator
        _default._record_mpi_calls(True)


class ProfiledMPIRequest(_StandIn):
    """Stands for `request`, whose message the runtime knows without the other arguments."""

    def __init__(self, request: Any, **message: Any) -> None:
        self._inner = request
        _default._record_mpi_calls(True)


def profile_mpi_comm(communicator: Any, *, pickle_object_sizes: bool = False) -> ProfiledMPIComm:
    if isinstance(communicator, ProfiledMPIComm):
        return communicator
    return ProfiledMPIComm(communicator)


def _kind(operation: str) -> str:
    if operation.startswith(("wait", "test")):
        return "wait"
    is_pairwise = any(word in operation for word in ("send", "recv", "probe"))
    return "point-to-point" if is_pairwise else "collective"


def format_mpi_region(
    operation: str,
    *,
    bytes: int = -1,
    peer: int = -1,
    root: int = -1,
    tag: int = -1,
    communicator: int = -1,
    request: str | None = None,
) -> str:
    """The name that the pure-Python package gives to such a call."""
    fields = f"bytes={bytes} peer={peer} root={root} tag={tag} comm={communicator}"
    name = f"mpi:{operation} kind={_kind(operation)} {fields}"
    return f"{name} request={request}" if request else name


def parse_mpi_region(name: str) -> MPIRegionMetadata | None:
    """Reads such a name, or one of ours such as MPI_Send, which has no numbers: those are -1."""
    import re

    if match := re.fullmatch(r"MPI_(\w+)", name):
        return MPIRegionMetadata(match[1].lower(), _kind(match[1].lower()))
    numbers = " ".join(rf"{key}=(-?\d+)" for key in ("bytes", "peer", "root", "tag", "comm"))
    match = re.fullmatch(rf"mpi:(\S+) kind=(\S+) {numbers}(?: request=(\S+))?", name)
    if not match:
        return None
    size, peer, root, tag, communicator = map(int, match.groups()[2:7])
    return MPIRegionMetadata(match[1], match[2], size, peer, root, tag, communicator, match[8])


def message_nbytes(value: Any, *, pickle_objects: bool = True) -> int:
    """The size of a buffer, or else of the pickled object; -1 if it is not known."""
    import pickle

    try:
        return memoryview(value).nbytes
    except (TypeError, ValueError):
        if value is None or not pickle_objects:
            return -1
    try:
        return len(pickle.dumps(value, pickle.HIGHEST_PROTOCOL))
    except Exception:  # objects raise what they like
        return -1
