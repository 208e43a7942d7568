"""Hardware and OS counters, and the metrics that are derived from them."""
