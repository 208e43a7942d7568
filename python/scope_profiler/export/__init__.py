"""Writes profiles in other tools' formats. docs/report.md describes them."""
