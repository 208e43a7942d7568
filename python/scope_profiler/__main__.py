import os
import sys

if __name__ == "__main__":
    is_safe = sys.flags.isolated or getattr(sys.flags, "safe_path", False)
    if sys.argv[1:2] == ["run"] and not is_safe:
        # The working folder may have the script's own argparse.py. `run` takes this entry off.
        sys.path[0] = os.devnull

    from .cli import main

    sys.exit(main())
