"""Stands for a Python command under help2man, and gives its subcommands' help too.

Building needs no Python package, so those that the commands import are mocked.
"""

import argparse
import os
import re
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from pathlib import Path
from unittest.mock import MagicMock


class MockImporter:
    def __init__(self, packages: set[str]) -> None:
        self._packages = packages

    def find_spec(self, name: str, *others: object) -> ModuleSpec | None:
        is_mocked = name.partition(".")[0] in self._packages
        return ModuleSpec(name, self, is_package=True) if is_mocked else None

    def create_module(self, spec: ModuleSpec) -> MagicMock:
        return MagicMock(__path__=[], __spec__=spec)

    def exec_module(self, module: MagicMock) -> None:
        pass


def print_help(parser: argparse.ArgumentParser) -> None:
    """help2man wants `Usage:` for the synopsis, an item's text on the line of its name, and each
    line of an example as a paragraph."""
    parser.description = (parser.description or "").replace("\n  ", "\n\n  ")
    text = re.sub(r"(?<=\S)\n {12,}(?=\S)", "  ", parser.format_help())
    print(text if " " in parser.prog else text.replace("usage:", "Usage:", 1))
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command in dict.fromkeys(action.choices.values()):
                print(f"\n*{command.prog}*\n")  # a section, for help2man
                print_help(command)


def main(command: str, version: str, option: str) -> None:
    if option == "--version":
        return print(command, version)
    sources = str(Path(__file__).resolve().parents[2] / "python")
    metadata = Path(sources, "packaging/METADATA.in").read_text()
    packages = set(re.findall(r"^Requires-Dist: (\w+)", metadata, re.MULTILINE))
    sys.meta_path.insert(0, MockImporter(packages))
    sys.path.insert(0, sources)
    os.environ |= {"COLUMNS": "1000", "NO_COLOR": "1"}
    scripts = Path(sources, "packaging/entry_points.txt").read_text()
    (module,) = re.findall(rf"^{command} = (.*):", scripts, re.MULTILINE)
    print_help(import_module(module).build_parser())


if __name__ == "__main__":
    main(*sys.argv[1:])
