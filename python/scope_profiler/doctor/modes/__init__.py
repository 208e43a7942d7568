"""What is measured on request. Each module here has a `check`, which goes by the module's name."""

from importlib import import_module
from pkgutil import iter_modules

CHECKS = {it.name: import_module(f"{__name__}.{it.name}").check for it in iter_modules(__path__)}
