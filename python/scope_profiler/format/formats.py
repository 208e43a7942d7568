"""Tells the formats apart. All reach the reader as an HDF5 file in our layout."""

from __future__ import annotations

import gzip
import io
import json
import zlib
from collections.abc import Iterable, Mapping
from typing import Any

from ..base.errors import EventDataUnavailableError, JSONProfileError
from ..base.output_files import replacing
from ..base.snapshots import Snapshot, Source
from . import json_file
from .document import Document
from .foreign import layouts
from .foreign.conversion import convert
from .tables import FORMAT_VERSION, READ_ERRORS, Rows, Tables, opened
from .vetting import vet

_JSON_ERRORS: tuple[type[Exception], ...] = (*READ_ERRORS, EOFError, zlib.error)
_JSON_FORMATS = {"scope-profiler": FORMAT_VERSION, "scope-profiler-profile": 1}
_GZIP_SIGNATURE = b"\x1f\x8b"


def is_json(source: Source) -> bool:
    with source.open() as file:
        start = file.read(256)
    return start.startswith(_GZIP_SIGNATURE) or start.lstrip().startswith(b"{")


def vetted(file: Snapshot) -> Snapshot:
    """Returns a file that will not crash the HDF5 library, or raises CorruptProfileError."""
    if not is_json(file):
        vet(file)
    return file


def _json_document(content: Any) -> Document:
    if not isinstance(content, dict) or content.get("format") not in _JSON_FORMATS:
        raise ValueError("it is JSON, but not a profile")
    if (version := content["format_version"]) > (newest := _JSON_FORMATS[content["format"]]):
        raise ValueError(f"it has format version {version}, and this release reads up to {newest}")
    return json_file.read(content) if content["format"] == "scope-profiler" else convert(content)


def from_json(source: Source) -> Source:
    with source.open() as file:
        data = file.read()
    try:
        content = json.loads(gzip.decompress(data) if data.startswith(_GZIP_SIGNATURE) else data)
        image = _json_document(content).image(source.path)
        Tables(image)
    except _JSON_ERRORS as error:
        reason = f"{error} is missing" if isinstance(error, KeyError) else error
        raise JSONProfileError(f"cannot read {source.path} as a JSON profile: {reason}") from None
    return image


def from_h5(source: Source, *, with_calls: bool = True, fallback: bool = True) -> Source:
    """Ours as it is. Of the pure-Python package's, the calls are read to find their tree.

    Without `with_calls` the totals that it has stored serve, and then there is no tree. If it has
    none, `fallback` says whether to read the calls after all.
    """
    with opened(source) as h5:
        if not layouts.is_foreign(h5):
            return source
        if with_calls or fallback or layouts.has_totals(h5):
            return convert(layouts.read(h5, source.path, with_calls)).image(source.path)
    raise EventDataUnavailableError(f"{source.path} has no stored totals; pass fallback=True")


def without_calls(source: Source) -> Source:
    """Any format, for its metadata and totals."""
    return from_json(source) if is_json(source) else from_h5(source, with_calls=False)


def write_json(
    document: Document,
    summary: list[dict[str, Any]],
    path: str,
    indent: int | None,
    streamed: Mapping[str, Iterable[Rows]],
) -> None:
    with replacing(path) as file:
        packed: Any = gzip.GzipFile("", "wb", 6, file) if path.lower().endswith(".gz") else file
        with io.TextIOWrapper(packed, "ascii") as text:
            json_file.write(document, summary, text, indent, streamed)


def write_h5(document: Document, path: str) -> None:
    content = io.BytesIO()  # HDF5 does not survive a full disk
    document.write(content)
    with replacing(path) as file:
        file.write(content.getbuffer())
