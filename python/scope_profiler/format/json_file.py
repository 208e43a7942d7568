"""A profile as JSON: the tables of the HDF5 file, row by row."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Mapping
from typing import Any, TextIO

import h5py
import numpy as np

from .descriptions import Description
from .document import TEXT, Document
from .tables import Rows, columns_of, plain

_ROWS_AT_ONCE = 1 << 15


def _strict(value: Any) -> Any:
    """JSON has no numbers that are not finite."""
    return str(value) if isinstance(value, float) and not math.isfinite(value) else plain(value)


def _describe(name: str, dtype: np.dtype[Any]) -> dict[str, Any]:
    column: dict[str, Any] = {"name": name, "type": "string" if dtype.kind == "O" else dtype.name}
    if members := h5py.check_enum_dtype(dtype):
        column["enum"] = members
    return column


def _write_rows(parts: Iterable[Rows], file: TextIO, line: str) -> None:
    pieces = (
        it[at : at + _ROWS_AT_ONCE] for it in parts for at in range(0, len(it), _ROWS_AT_ONCE)
    )
    for index, rows in enumerate(pieces):
        piece = rows.tolist()
        if any(rows.dtype[name].kind not in "iu" for name in columns_of(rows)):
            piece = [[_strict(value) for value in row] for row in piece]
        text = f",{line}".join(map(json.dumps, piece)) if line else json.dumps(piece)[1:-1]
        file.write("," * (index > 0) + line + text)


def write(
    document: Document,
    summary: list[dict[str, Any]],
    file: TextIO,
    indent: int | None,
    streamed: Mapping[str, Iterable[Rows]],
) -> None:
    """`summary` is for people and scripts, and is not read back.

    A table in `streamed` gets those rows, and only its columns from the document.
    """

    def line(depth: int) -> str:
        return "" if indent is None else "\n" + " " * indent * depth

    metadata = {
        key: _strict(value) for key, value in document.metadata.items() if value is not None
    }
    head = document.attributes | {"metadata": metadata, "regions": summary}
    file.write(json.dumps(head, indent=indent)[:-1].rstrip() + f',{line(1)}"tables": {{')
    for index, (name, rows) in enumerate(document.tables.items()):
        columns = json.dumps([_describe(column, rows.dtype[column]) for column in columns_of(rows)])
        file.write(
            f'{"," * (index > 0)}{line(2)}{json.dumps(name)}: {{{line(3)}"columns": {columns},'
        )
        if attributes := document.attributes_of(name):
            file.write(f'{line(3)}"attributes": {json.dumps(attributes)},')
        file.write(f'{line(3)}"rows": [')
        _write_rows(streamed.get(name, [rows]), file, line(4))
        file.write(f"{line(3)}]{line(2)}}}")
    file.write(f"{line(1)}}}{line(0)}}}\n")


def _type_of(column: dict[str, Any]) -> Any:
    if column["type"] == "string":
        return TEXT
    if np.dtype(column["type"]).kind not in "iufb":
        raise ValueError(f"no column has the type {column['type']!r}")
    return h5py.enum_dtype(column["enum"], column["type"]) if "enum" in column else column["type"]


def _read_table(name: str, table: dict[str, Any]) -> Rows:
    dtype = np.dtype([(column["name"], _type_of(column)) for column in table["columns"]])
    width = len(table["columns"])
    if any(len(row) != width for row in table["rows"]):
        raise ValueError(f"a row of the table {name} does not have {width} values")
    rows = np.zeros(len(table["rows"]), dtype)
    for index, column in enumerate(columns_of(rows)):
        values = [row[index] for row in table["rows"]]
        rows[column] = [text.encode() for text in values] if dtype[column].kind == "O" else values
    return rows


def read(content: dict[str, Any]) -> Document:
    tables = {name: _read_table(name, table) for name, table in content["tables"].items()}
    return Document(
        {key: value for key, value in content.items() if isinstance(value, str | int)},
        dict(content["metadata"]),
        tables,
        {
            name: Description.of(name, columns_of(tables[name]), table["attributes"])
            for name, table in content["tables"].items()
            if "attributes" in table
        },
    )
