"""Where the other parts of this installation are."""

import os

from .. import _core

_PACKAGE = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))

# The entry of sys.path that led here, which may hold only a link to the package.
IMPORTED_FROM = os.path.abspath(os.path.join(__file__, "../../.."))
COMMANDS_FOLDER = os.path.normpath(os.path.join(_PACKAGE, _core.PACKAGE_TO_BIN))
PACKAGES_FOLDER = os.path.dirname(_PACKAGE)
PLUGINS_FOLDER = os.path.dirname(PACKAGES_FOLDER)
