"""Prints the help of scope-profiler and of each subcommand, from a build that is not installed.

Its arguments are the folder that holds the package's sources, and the built extension.
"""

import contextlib
import importlib.util
import os
import sys


def use_build(sources: str, extension: str) -> None:
    spec = importlib.util.spec_from_file_location("scope_profiler._core", extension)
    assert spec
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.insert(0, sources)


def print_help() -> None:
    from scope_profiler.cli import COMMANDS, build_parser

    os.environ |= {"COLUMNS": "1000", "NO_COLOR": "1"}
    build_parser([]).print_help()
    for name in COMMANDS:
        try:
            with contextlib.suppress(SystemExit):
                build_parser([name]).parse_args([name, "--help"])
        except ModuleNotFoundError as error:
            # Building needs no Python packages; the Python that runs the command may have them.
            print(f"usage: scope-profiler {name} --help\n\nThis prints the command's options.")
            print(f"warning: without {error.name}, the page lacks {name}", file=sys.stderr)


if __name__ == "__main__":
    use_build(*sys.argv[1:])
    print_help()
