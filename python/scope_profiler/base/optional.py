"""Packages that only some modes need, or only the reading of a profile."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def lack_of(package: str | None, purpose: str) -> str:
    line = f"{sys.executable} -m pip install {package}"
    return f"{purpose} needs the package {package}; install it with: {line}"


def require(package: str, purpose: str) -> Any:
    """Imports a package, or raises an ImportError that says how to get it."""
    from importlib import import_module

    try:
        return import_module(package)
    except ModuleNotFoundError as error:
        if error.name != package:
            raise
    raise ImportError(lack_of(package, purpose))


class reading:  # contextlib is slow to import
    """Around the import of a module that needs the packages for reading."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, ModuleNotFoundError):
            raise ModuleNotFoundError(
                f"reading a profile needs numpy and h5py, and {error.name} is not installed",
                name=error.name,
            ) from None
