"""Writes profiles in other tools' formats. docs/report.md describes them."""

TABLES = (
    *("regions", "paths", "ranks", "counters", "metrics", "events", "messages"),
    *("samples", "memory", "stacks", "rss"),
)
