"""`python -m scope_profiler.mcp_server`, for a Python other than the installation's."""

import sys

from . import main

if __name__ == "__main__":
    sys.exit(main())
