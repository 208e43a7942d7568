"""What a module's table says of itself, in its attributes. docs/file-format.md has the words."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Description:
    """`kind` is "totals", "log" or "series". `meanings` and `folds` are by column."""

    module: str
    kind: str
    title: str
    meanings: dict[str, str]
    folds: dict[str, str]

    @staticmethod
    def of(table: str, columns: Sequence[str], attributes: Mapping[str, Any]) -> Description:
        meanings, folds = (str(attributes[key]).split(",") for key in ("meanings", "folds"))
        if not len(meanings) == len(folds) == len(columns):
            raise ValueError(f"the meanings and folds of /{table} do not match its columns")
        module, kind, title = (str(attributes[key]) for key in ("module", "kind", "title"))
        meaning_of, fold_of = (dict(zip(columns, it, strict=True)) for it in (meanings, folds))
        return Description(module, kind, title, meaning_of, fold_of)

    def attributes(self, columns: Sequence[str]) -> dict[str, str]:
        """A column that another release has added to the table is a plain key."""
        return {
            **{"module": self.module, "kind": self.kind, "title": self.title},
            "meanings": ",".join(self.meanings.get(column, "plain") for column in columns),
            "folds": ",".join(self.folds.get(column, "key") for column in columns),
        }
