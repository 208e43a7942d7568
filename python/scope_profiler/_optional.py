"""Packages that only some modes need."""

from __future__ import annotations

import sys
from importlib import import_module
from typing import Any


def require(package: str, purpose: str) -> Any:
    """Imports a package, or raises an ImportError that says how to get it."""
    try:
        return import_module(package)
    except ModuleNotFoundError as error:
        if error.name != package:
            raise
    line = f"{sys.executable} -m pip install {package}"
    raise ImportError(f"{purpose} needs the package {package}; install it with: {line}")
