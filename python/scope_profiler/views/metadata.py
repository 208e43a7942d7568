"""The metadata."""

from __future__ import annotations

from collections.abc import Iterator

from ..model.blocks import Fields, Note, Section, more
from .run import Run

_LONGEST_VALUE = 100
_OF_FIRST_INTEREST = (
    *("timestamp", "command", "working_directory", "user", "job_id", "step_id", "job_name"),
    *("cpu_model", "chip_information", "modules", "omp_num_threads", "mpi_version"),
    *("python_version", "scope_profiler_version", "archive_of"),
)


def metadata(run: Run) -> Iterator[Section]:
    found, options = dict(sorted(run.results.metadata.items())), run.options
    is_whole = options.is_full or options.is_page
    keys = found if is_whole or options.is_named else [k for k in _OF_FIRST_INTEREST if k in found]
    texts = {key: str(found[key]) for key in keys}
    for key, text in texts.items():
        if not is_whole and len(text) > _LONGEST_VALUE:
            texts[key] = f"{text[:_LONGEST_VALUE]}..."
    if options.is_page and (path := run.results.file_path):
        texts = {"profile": path.name} | texts
    fields = Fields("Metadata", texts, more(len(found) - len(keys), "key"))
    block = fields if found else Note("Metadata is absent", "bold")
    yield Section("metadata", "Metadata", [block], data={"metadata": found})
