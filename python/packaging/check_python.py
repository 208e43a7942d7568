"""Fails, with the cause, if the extension cannot be built for this Python, of any version."""

import os
import platform
import sys
import sysconfig

version = tuple(map(int, platform.python_version_tuple()[:2]))
is_cpython = platform.python_implementation() == "CPython"
if version < (3, 10) or not is_cpython or sysconfig.get_config_var("Py_GIL_DISABLED"):
    sys.exit(sys.executable + " is not CPython 3.10 or newer with the GIL")
if not os.path.exists(os.path.join(sysconfig.get_path("include"), "Python.h")):
    sys.exit(sys.executable + " has no Python.h (on Debian it is in python3-dev)")
