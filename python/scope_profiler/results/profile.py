"""A profile as the user sees it. numpy and h5py are imported when it is first used."""

from __future__ import annotations

import os

from ..base.filters import Patterns, Ranks, as_patterns, as_ranks, is_chosen
from ..base.light import cached_property
from ..base.optional import reading, require
from ..base.snapshots import Snapshot, Source
from . import calls
from .counters import ResultsOfCounters
from .measurements import ResultsOfMeasurements
from .regions import MPIRegion

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterable, Iterator
    from pathlib import Path
    from typing import Any, TextIO

    from ..format.document import Document
    from ..format.tables import Tables
    from ..model.view import View

    FilePath = str | os.PathLike[str]


def read_h5(file_path: FilePath, verbose: bool = False) -> ProfilingResults:
    """Reads a profile's statistics. Its timeline is read when something needs it.

    If its journals hold a newer run, or more, they are merged first, with a line on standard error.
    """
    with reading():
        from ..format.formats import from_h5

    file = open_profile(file_path)
    return ProfilingResults([from_h5(file)], file.path)._announce(verbose)


def names_json(file_path: FilePath) -> bool:
    return os.fsdecode(file_path).lower().endswith((".json", ".json.gz"))


def names_html(file_path: FilePath) -> bool:
    return os.fsdecode(file_path).lower().endswith((".html", ".htm"))


def journalled_output(path: str) -> str | None:
    """The output that has journals for this name, if any has."""
    folder = path.rstrip("/")
    if folder.endswith(".journal") and os.path.isdir(folder):
        return folder.removesuffix(".journal")
    # A run whose output is JSON records for NAME.json.h5.
    native = [f"{path}.h5"] if names_json(path) else []
    names = path, *native, os.path.realpath(path)
    return next((name for name in names if os.path.isdir(f"{name}.journal")), None)


def open_profile(file_path: FilePath) -> Snapshot:
    """The newest run of a name that a user gave, merged from its journals if need be."""
    with reading():
        from ..format.formats import vetted

    path = os.fsdecode(file_path)
    if (output := journalled_output(path)) is None:
        return vetted(Snapshot(path))
    from ..format.merging import newest_profile

    return newest_profile(output if os.path.isdir(path) else path, output)


class ProfilingResults(ResultsOfCounters, ResultsOfMeasurements):
    """The regions of a run, by name. Times are seconds; instants count from the run's start."""

    def __init__(
        self,
        sources: Iterable[Source] = (),
        file_path: str | None = None,
        *,
        is_root: bool = True,
        note: str | None = None,
    ) -> None:
        self.is_root = is_root
        self._sources = tuple(sources)
        self._file_path = file_path
        self._note = note

    @staticmethod
    def from_h5(file_path: FilePath, verbose: bool = False) -> ProfilingResults:
        return read_h5(file_path, verbose)

    @cached_property
    def view(self) -> View:  # type: ignore[override]
        """All of the profile, for the analysis and the front ends."""
        with reading():
            from ..format.combine import combine
            from ..format.document import Document
            from ..model.view import View

        source = self._sources[0] if self._sources else Document.empty().image("in memory")
        if len(self._sources) > 1:
            source = combine(list(map(Document.read, self._sources))).image(source.path)
        return View.of(source, self._file_path)

    @property
    def _tables(self) -> Tables | None:
        """None where there is no profile, as on most ranks. Those need not load numpy and h5py."""
        return self.view.tables if self._sources else None

    def _announce(self, verbose: bool) -> ProfilingResults:
        _ = self.view  # reads the file, so that damage is met now
        if verbose:
            self.print_summary()
        return self

    def _document(self, without: Collection[str] = ()) -> Document:
        """A copy of all that these results hold, but for the rows of these tables."""
        view = self.view
        from ..format.document import Document

        tables = view.tables
        document = Document.read(tables.source, tables.timelines if tables.is_summary else without)
        document.metadata = dict(self.metadata)
        if tables.is_summary:
            document.metadata["aggregation_mode"] = 1
            document.keep(view.is_shown, view.has_rank)
        return document

    @cached_property
    def _regions(self) -> dict[str, MPIRegion]:
        if not self._tables:
            return {}
        totals = self.view.regions
        return {name: MPIRegion(totals, row) for row, name in enumerate(totals.names)}

    def __len__(self) -> int:
        return len(self._regions)

    def __iter__(self) -> Iterator[MPIRegion]:
        return iter(self._regions.values())

    def __contains__(self, region_name: object) -> bool:
        return region_name in self._regions

    def __getitem__(self, region_name: str) -> MPIRegion:
        return self.get_region(region_name)

    def __repr__(self) -> str:
        place = repr(self._file_path) if self._file_path else "in memory"
        if self._sources and "view" not in vars(self):
            return f"<ProfilingResults {place}>"
        return f"<ProfilingResults {place}: {len(self)} regions, {self.num_ranks} ranks>"

    def get_region(self, region_name: str) -> MPIRegion:
        if region_name not in self:
            from difflib import get_close_matches

            nearest = get_close_matches(str(region_name), self.region_names, 1, 0)
            hint = f"the nearest is {nearest[0]!r}" if nearest else "there are none"
            raise KeyError(f"no region {region_name!r}; {hint}")
        return self._regions[region_name]

    def get_regions(self, include: Patterns = None, exclude: Patterns = None) -> list[MPIRegion]:
        """Regions in the order of their first entry. The filters match at a name's start."""
        include, exclude = as_patterns(include), as_patterns(exclude)
        return [region for region in self if is_chosen(region.name, include, exclude)]

    def summary(self, include: Patterns = None, exclude: Patterns = None) -> list[dict[str, Any]]:
        """One dict of statistics per region."""
        return [region._summary_row() for region in self.get_regions(include, exclude)]

    def to_dataframe(
        self, include: Patterns = None, exclude: Patterns = None, per_rank: bool = False
    ) -> Any:
        """A row per region, or per region and rank, with its counts and metrics if it has any."""
        rows = []
        for region in self.get_regions(include, exclude):
            for part in region.regions.values() if per_rank else [region]:
                rows.append(part._table_row())
        return require("pandas", "a DataFrame").DataFrame(
            rows, columns=None if rows else ["name", "num_calls", "total_duration"]
        )

    def default_title(self) -> str:
        place = " - ".join(filter(None, [self.label, self._file_path])) or "in memory"
        return f"{place} ({self.num_ranks} rank{'s' * (self.num_ranks != 1)})"

    def print_summary(
        self,
        include: Patterns = None,
        exclude: Patterns = None,
        ranks: Ranks = None,
        sort: str = "start",
        title: str | None = None,
        stream: TextIO | None = None,
        suppress_notes: bool = False,
        columns: Iterable[str] | None = None,
        percentage_mode: str = "coverage",
    ) -> None:
        """Prints the call tree, and then what was lost or not measured."""
        if not self.is_root:
            return
        with reading():
            from ..model.text import print_sections
            from .summary import summary_section

        view, title = self.view.select(include, exclude, ranks), title or self.default_title()
        notes = () if suppress_notes else self.notes
        section = summary_section(view, title, notes, sort, columns, percentage_mode)
        print_sections([section], stream)

    def _require_events(self) -> None:
        if self._tables:
            self._tables.require_events()

    def _origin(self, relative: bool, origin: float | None) -> float:
        self._require_events()
        return origin if origin is not None else self.time_origin if relative else 0.0

    def events(
        self,
        include: Patterns = None,
        exclude: Patterns = None,
        ranks: Ranks = None,
        relative: bool = True,
        origin: float | None = None,
    ) -> list[dict[str, Any]]:
        """One dict per call: region by region, then rank by rank."""
        origin, ranks = self._origin(relative, origin), as_ranks(ranks)
        regions = self.get_regions(include, exclude)
        return [event for region in regions for event in region.events(ranks, origin)]

    def to_events_dataframe(
        self,
        include: Patterns = None,
        exclude: Patterns = None,
        ranks: Ranks = None,
        relative: bool = True,
        origin: float | None = None,
    ) -> Any:
        pandas = require("pandas", "a DataFrame")
        origin, ranks = self._origin(relative, origin), as_ranks(ranks)
        frames = [
            pandas.DataFrame({"name": part.name, "rank": part.rank} | part._event_columns(origin))
            for region in self.get_regions(include, exclude)
            for part in region._parts(ranks)
        ]
        if not frames:
            return pandas.DataFrame(
                columns=["name", "rank", "call_index", "start", "end", "duration"]
            )
        return pandas.concat(frames, ignore_index=True)

    def call_stack(
        self,
        rank: int = 0,
        include: Patterns = None,
        exclude: Patterns = None,
        relative: bool = True,
        origin: float | None = None,
    ) -> list[dict[str, Any]]:
        """A rank's calls in the order of their start, each with its `depth` and `parent`."""
        origin = self._origin(relative, origin)
        return calls.build_call_stack(self.get_regions(include, exclude), rank, origin)

    def call_graph(
        self, rank: int = 0, include: Patterns = None, exclude: Patterns = None
    ) -> list[dict[str, Any]]:
        """Like call_stack(), with no times, and with ids that do not depend on the filters."""
        self._require_events()
        return calls.build_call_graph(self.get_regions(include, exclude), rank)

    @property
    def region_names(self) -> list[str]:
        return list(self._regions)

    @property
    def file_path(self) -> Path | None:
        from pathlib import Path

        return Path(self._file_path) if self._file_path else None

    @cached_property
    def metadata(self) -> dict[str, Any]:
        return self._tables.metadata if self._tables else {}

    @property
    def label(self) -> str | None:
        return self.metadata.get("label") or None

    @label.setter
    def label(self, label: str | None) -> None:
        self.metadata["label"] = label

    @property
    def display_label(self) -> str:
        return self.label or (self.file_path.stem if self.file_path else "profile")

    @property
    def num_ranks(self) -> int:
        return len(self._tables.rank_info) if self._tables else 0

    @property
    def num_nodes(self) -> int | None:
        return self.metadata.get("num_nodes", 1 if self.num_ranks == 1 else None)

    @property
    def total_time(self) -> float | None:
        """From the first rank's start to the last one's end."""
        return self.view.wall_seconds if self._tables else None

    @property
    def run_start_time(self) -> float | None:
        """0, but in the pure-Python package's files, whose instants are clock readings."""
        if "clock_origin_ns" not in self.metadata:
            return 0.0 if self._tables else None
        nanoseconds = self.metadata.get("start_time_ns")
        return None if nanoseconds is None else nanoseconds / 1e9

    @property
    def finalize_time(self) -> float | None:
        start, total = self.run_start_time, self.total_time
        return None if start is None or total is None else start + total

    @property
    def minimum_start_time(self) -> float:
        return self.view.tree.span_ns[0] / 1e9 if self._sources else 0.0

    @property
    def maximum_end_time(self) -> float:
        return self.view.tree.span_ns[1] / 1e9 if self._sources else 0.0

    @property
    def time_span(self) -> float:
        return self.maximum_end_time - self.minimum_start_time

    @property
    def time_origin(self) -> float:
        """What relative instants count from."""
        return self.minimum_start_time if self.run_start_time is None else self.run_start_time

    @property
    def startup_time(self) -> float:
        """From the run's start to its first call."""
        return self.minimum_start_time - self.time_origin

    @property
    def has_event_data(self) -> bool:
        """Whether the profile has a timeline."""
        return bool(self._tables and self.view.event_count)

    @property
    def rank_info(self) -> list[dict[str, Any]]:
        """By rank: its status, host, CPUs, losses and use of resources. Unknown is None."""
        return self._tables.describe_ranks() if self._tables else []

    @property
    def notes(self) -> dict[str, list[int]]:
        """What was lost or could not be measured, each with the ranks that it concerns."""
        if self._tables:
            return self._tables.describe_notes()
        return {self._note: []} if self._note else {}
