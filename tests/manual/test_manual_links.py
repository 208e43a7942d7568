"""What the manual's sentences and tables refer to exists: pages, headings, commands and flags."""

import argparse
import functools
import importlib
import re

import pytest

from support import manual
from support.harness import PREFIX, SOURCE, run

each_page = pytest.mark.parametrize("page", manual.PAGES, ids=lambda page: page.name)


@pytest.fixture(scope="module")
def subcommands(sp):
    """The flags of each, with those of its own subcommands."""

    def choices(parser):
        nested = [it for it in parser._actions if isinstance(it, argparse._SubParsersAction)]
        return nested[0].choices if nested else {}

    def flags(parser):
        own = {flag for action in parser._actions for flag in action.option_strings}
        return own.union(*map(flags, choices(parser).values()))

    parser = importlib.import_module("scope_profiler.cli").build_parser()
    return {name: flags(subparser) for name, subparser in choices(parser).items()}


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text))


@functools.cache
def flags_of(program):
    return flags_in(run(program, "--help").stdout)


@each_page
def test_links_lead_somewhere(page):
    for file, anchor in manual.links(page):
        assert file.exists() and file.is_relative_to(SOURCE)
        assert not anchor or anchor in manual.anchors(file), f"{file.name} has no #{anchor}"


def test_the_readme_links_every_page():
    linked = {file for file, _ in manual.links(manual.README)}
    assert set(manual.PAGES) - linked == {manual.README}


@each_page
def test_commands_in_sentences_have_those_flags(page, subcommands):
    for span in manual.spans(page):
        if match := re.search(r"(?:^|srun .*|mpirun .*)(scope-launch|scope-merge) (-.*)", span):
            assert flags_in(match[2]) <= flags_of(match[1]), span
        elif match := re.match(r"(?:srun .*)?scope-profiler ([a-z][\w-]*)(.*)", span):
            assert match[1] in subcommands and flags_in(match[2]) <= subcommands[match[1]], span


def test_one_page_lists_every_command(subcommands):
    programs = {file.name for file in (PREFIX / "bin").iterdir() if not file.suffix}
    commands = programs | {f"scope-profiler {name}" for name in subcommands}
    assert commands - set(manual.spans(SOURCE / "docs/cli.md")) == set()


@pytest.mark.parametrize("name", ["launch", "merge"])
def test_a_programs_page_has_all_its_options(name):
    text = (SOURCE / f"docs/{name}.md").read_text()
    assert flags_of(f"scope-{name}") - flags_in(text) == set()
