"""The members of results that tell of lines, samples, memory, GPUs and MPI messages."""

from __future__ import annotations

from ..base.light import cached_property
from ..base.optional import reading

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..format.tables import Rows, Tables
    from ..measurements.memory.data import Memory
    from ..measurements.samples.data import Samples
    from ..model.stacks import Stacks


class ResultsOfMeasurements:
    _tables: Tables | None

    def _load(self) -> ResultsOfMeasurements:
        raise NotImplementedError

    @property
    def num_ranks(self) -> int:
        raise NotImplementedError

    @cached_property
    def line_profile(self) -> dict[int, list[dict[str, Any]]]:
        """By rank, a dict for each function that was line-profiled in a region."""
        from ..measurements.lines.data import line_profile

        tables = self._load()._tables
        return line_profile(tables) if tables else {}

    @cached_property
    def _stacks(self) -> Stacks | None:
        if not (tables := self._load()._tables):
            return None
        from ..model.stacks import Stacks

        return Stacks(tables)

    @cached_property
    def samples(self) -> Samples:
        """The hottest lines and functions, and whole stacks. It is false without --sample."""
        with reading():
            from ..measurements.samples.data import read_samples

        return read_samples(self._load()._tables, self._stacks)

    @cached_property
    def memory(self) -> Memory:
        """Allocations by line and region, and RSS over time. It is false without --memory."""
        with reading():
            from ..measurements.memory.data import Memory
            from ..measurements.memory.tables import read_memory

        tables = self._load()._tables
        file = read_memory(tables, lambda: self._stacks) if tables else None
        return Memory.of(file) if file else Memory()

    def _checked_rank(self, rank: int | None) -> int | None:
        if rank is not None and rank not in range(self.num_ranks):
            raise KeyError(f"no rank {rank!r}; the profile has {self.num_ranks}")
        return rank

    @property
    def gpu_devices(self) -> list[dict[str, Any]]:
        """For each rank and GPU that it used: its utilisation and memory. Unknown is None."""
        from ..measurements.gpu.data import devices

        tables = self._load()._tables
        return devices(tables) if tables else []

    def gpu_samples(self, rank: int | None = None) -> Rows:
        """Utilisation and memory over time, of one rank or of all, as a structured array."""
        from ..measurements.gpu.data import samples

        return samples(self._load()._tables, self._checked_rank(rank))

    def messages(self, rank: int | None = None) -> Rows:
        """The MPI messages of one rank or of all, as a structured array. They are timeline."""
        from ..measurements.mpi.data import messages

        return messages(self._load()._tables, self._checked_rank(rank))

    def path_names(self, path: int) -> tuple[str, ...]:
        """The regions of a message's `path` or `end_path`, from the outermost to the MPI call."""
        tables = self._load()._tables
        if not tables or not 0 <= path < len(tables.paths):
            raise KeyError(f"no path {path!r}")
        return tables.path_names(path)

    def communicators(self) -> list[dict[str, Any]]:
        """By a message's `communicator`: its name, size and world ranks."""
        from ..measurements.mpi.data import communicators

        tables = self._load()._tables
        return communicators(tables) if tables else []

    def message_matrix(self) -> dict[tuple[int, int], tuple[int, int]]:
        """(messages, bytes) of point-to-point sends, for each (sender, receiver) that has any."""
        from ..measurements.mpi.data import matrix

        tables = self._load()._tables
        return matrix(tables) if tables else {}

    def message_sizes(self, rank: int | None = None) -> dict[tuple[int, int], int]:
        """The number of point-to-point sends for each range of (least, most) bytes."""
        from ..measurements.mpi.data import sizes

        tables = self._load()._tables
        return sizes(tables, self._checked_rank(rank)) if tables else {}
