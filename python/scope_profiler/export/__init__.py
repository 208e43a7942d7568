"""Writes profiles in other tools' formats. docs/export.md describes them."""
