"""`scope-launch --recursive` puts this first on PYTHONPATH. Any version of Python may run it."""

import os
import sys


def start_tracing():
    try:
        from scope_profiler.recording.launched import trace_launched

        trace_launched()
    except Exception as error:
        sys.stderr.write(
            "scope-profiler: " + sys.executable + " is not traced: " + str(error) + "\n"
        )


def give_way(this_module):
    """Imports the sitecustomize that this one hides."""
    folder = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != folder]
    del sys.modules[__name__]
    try:
        __import__(__name__)
    except ImportError as error:
        if getattr(error, "name", __name__) != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this_module)
        start_tracing()


give_way(sys.modules[__name__])
