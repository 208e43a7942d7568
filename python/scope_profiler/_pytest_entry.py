"""The entry point for pytest, which stops if it meets one module under two names.

The pure-Python scope-profiler's entry point has the same name as this one, so only the first on the
path is loaded. The plugin keeps its module's name, which `-p` and `pytest_plugins` use.
"""

pytest_plugins = ["scope_profiler.pytest_plugin"]
