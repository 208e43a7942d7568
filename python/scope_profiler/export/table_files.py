"""A table as a CSV or Parquet file, written in batches."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Mapping
from functools import lru_cache
from importlib import import_module
from itertools import chain
from typing import Any, BinaryIO

import numpy as np

from ..base.optional import require
from ..base.output_files import replacing

# Columns of one length by name, each a list or an array. None, NaN and masked values are unknown.
Batch = Mapping[str, Any]

_STARTS_A_FORMULA = ("=", "+", "-", "@", "\t", "\r", "'")


def write_table(path: str, batches: Iterable[Batch]) -> None:
    """Parquet if the name ends in .parquet, else CSV. There must be a batch, if an empty one."""
    write = _write_parquet if path.lower().endswith(".parquet") else _write_csv
    if write is _write_parquet:
        require("pyarrow", "Parquet")
    remaining = iter(batches)
    first = next(remaining)
    with replacing(path) as file:
        write(file, first, remaining)


@lru_cache(1 << 12)
def _inert(text: str) -> str:
    """A spreadsheet takes what follows an apostrophe for text."""
    return "'" * text.startswith(_STARTS_A_FORMULA) + text.replace("\0", "\\x00")


def _csv_cells(column: Any) -> list[Any]:
    if isinstance(column, np.ndarray):
        if column.dtype.kind in "iub":
            return column.tolist()  # type: ignore[no-any-return]
        column = column.tolist()
    return [
        _inert(cell) if isinstance(cell, str) else cell if cell == cell else None for cell in column
    ]


def _write_csv(file: BinaryIO, first: Batch, others: Iterable[Batch]) -> None:
    with io.TextIOWrapper(file, "utf-8", "backslashreplace", newline="") as text:
        writer = csv.writer(text)
        writer.writerow(map(_inert, first))
        for batch in chain([first], others):
            writer.writerows(zip(*map(_csv_cells, batch.values()), strict=True))


def _arrow_table(arrow: Any, batch: Batch) -> Any:
    def typed(column: Any) -> Any:
        try:
            values = arrow.array(column, from_pandas=True)
        except UnicodeEncodeError:  # a label from a file's name
            values = arrow.array(
                [text and text.encode(errors="backslashreplace").decode() for text in column]
            )
        return values.cast(arrow.string()) if values.type == arrow.null() else values

    return arrow.table({name: typed(column) for name, column in batch.items()})


def _write_parquet(file: BinaryIO, first: Batch, others: Iterable[Batch]) -> None:
    arrow = import_module("pyarrow")
    table = _arrow_table(arrow, first)
    with import_module("pyarrow.parquet").ParquetWriter(file, table.schema) as writer:
        writer.write_table(table)
        for batch in others:
            writer.write_table(_arrow_table(arrow, batch).cast(table.schema))
