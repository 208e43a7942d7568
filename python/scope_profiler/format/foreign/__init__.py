"""The files of the pure-Python scope-profiler, which are converted when they are read."""
