"""Hardware and OS counters, and the metrics that are derived from them."""

from .section import sections as sections
