"""Names that exist only because the pure-Python scope-profiler documents them."""
