"""Sections as one JSON document."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

from ..model.blocks import Section, Table

Document = dict[str, Any]


def finite(value: Any) -> Any:
    """A document with null for what JSON cannot say: NaN and infinity."""
    if isinstance(value, dict):
        return {key: finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _rows(table: Table) -> list[Document]:
    columns = {
        it.value if isinstance(it.value, str) else f"{it.heading} {it.over}".strip(): it
        for it in table.columns
        if it.unit != "spread"
    }
    return [{key: it.cell(row).value for key, it in columns.items()} for row in table.rows]


def as_document(sections: Iterable[Section]) -> Document:
    document: Document = {}
    for section in sections:
        if section.data is not None:
            document |= section.data
        elif tables := [block for block in section.blocks if isinstance(block, Table)]:
            document[section.id] = {table.title: _rows(table) for table in tables}
    return {key: finite(value) for key, value in document.items()}
