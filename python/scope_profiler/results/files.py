"""Reads profiles, from HDF5 or JSON, and merges results."""

from __future__ import annotations

import os

from ..base.filters import Ranks, as_tuple
from ..base.optional import reading
from ..base.snapshots import Snapshot
from .profile import ProfilingResults, journalled_output, names_json, open_profile, read_h5

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from .profile import FilePath


def sniff_profile_format(path: FilePath) -> str:
    """Either "json" or "hdf5", by the file's first bytes and not by its name."""
    with reading():
        from ..format.formats import is_json

    return "json" if is_json(Snapshot(os.fsdecode(path))) else "hdf5"


def load(path: FilePath, verbose: bool = False) -> ProfilingResults:
    """Reads a profile of any format, whatever its name."""
    with reading():
        from ..format.formats import from_h5, from_json, is_json

    file = open_profile(path)
    source = from_json(file) if is_json(file) else from_h5(file)
    return ProfilingResults([source], file.path)._announce(verbose)


def read_profile(file_path: FilePath, verbose: bool = False) -> ProfilingResults:
    """Reads JSON if the name ends in .json or .json.gz, and else HDF5."""
    return (read_json if names_json(file_path) else read_h5)(file_path, verbose)


def read_json(file_path: FilePath, verbose: bool = False) -> ProfilingResults:
    with reading():
        from ..format.formats import from_json

    path = os.fsdecode(file_path)
    if journalled_output(path):
        return load(path, verbose)
    return ProfilingResults([from_json(Snapshot(path))], path)._announce(verbose)


def read_h5_summary(
    file_path: FilePath,
    regions: str | Iterable[str] | None = None,
    ranks: Ranks = None,
    include_likwid: bool = True,
    include_line_profile: bool = True,
    fallback: bool = True,
    *,
    verbose: bool = False,
) -> ProfilingResults:
    """Results that never read the timeline. `regions` are whole names."""
    with reading():
        from ..format.formats import from_h5

    file = open_profile(file_path)
    source = from_h5(file, with_calls=False, fallback=fallback)
    results = ProfilingResults([source], file.path)
    if not include_likwid:
        results._likwid = {}
    if not include_line_profile:
        results.line_profile = {}
    view = results.view.select(ranks=ranks)
    view.tables.forget_timeline()
    results.view = view if regions is None else view.named(set(as_tuple(regions)))
    return results._announce(verbose)


def merge_results(
    *result_sets: ProfilingResults, label: str | None = None, file_path: FilePath | None = None
) -> ProfilingResults:
    """The regions of several results, which must share no name. No file is written."""
    if not result_sets:
        raise ValueError("merge_results() needs some results to merge")
    if not all(results.is_root for results in result_sets):
        return ProfilingResults(is_root=False)
    seen: set[str] = set()
    for results in result_sets:
        if shared := seen.intersection(results.region_names):
            raise ValueError(f"the region {min(shared)!r} is in more than one of the results")
        seen.update(results.region_names)
    with reading():
        from ..format.combine import combine

    path = result_sets[0]._file_path if file_path is None else os.fsdecode(file_path)
    whole = combine([results._document() for results in result_sets])
    if label is not None:
        whole.metadata["label"] = label
    return ProfilingResults([whole.image(path or "the merged results")], path)
