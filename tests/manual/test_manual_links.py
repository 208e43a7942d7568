"""What the manual's sentences and tables refer to exists: pages, headings, commands and flags."""

import argparse
import functools
import importlib
import re

import pytest

from support import manual
from support.harness import PREFIX, SOURCE, run

# The flags of configure, pip, Slurm, mpirun, Apptainer, pytest, scope_run and our plugins.
OTHER_FAMILIES = ("--with", "--scope")
OTHER_FLAGS = """--bind-to --cleanenv --config-settings --containall --container --cpu-bind
    --define-prefix --dist --editable --export --mpi --multi-prog --name --no-cache-dir --password
    --prefix --signal --target"""
PAGES = [*manual.PAGES, SOURCE / "CHANGELOG.md"]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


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


def test_a_flag_that_stands_alone_belongs_to_a_command(subcommands):
    ours = flags_of("scope-launch").union(flags_of("scope-merge"), *subcommands.values())
    alone = [span for page in manual.PAGES for span in manual.spans(page) if span.startswith("--")]
    named = {flag for flag in flags_in(" ".join(alone)) if not flag.startswith(OTHER_FAMILIES)}
    assert named - ours - flags_in(OTHER_FLAGS) == set()


def test_one_page_lists_every_command(subcommands):
    programs = {file.name for file in (PREFIX / "bin").iterdir() if not file.suffix}
    commands = programs | {f"scope-profiler {name}" for name in subcommands}
    assert commands - set(manual.spans(SOURCE / "docs/cli.md")) == set()


def test_the_manual_names_everything_that_the_package_exports(sp):
    code = " ".join(span for page in manual.PAGES for span in manual.spans(page))
    # The plots' names follow one rule, which the manual states.
    names = {name for name in sp.__all__ if not name.startswith(("plot_", "__"))}
    assert names - set(re.findall(r"\w+", code)) == set()


@pytest.fixture(scope="module")
def sources():
    """The text of each file that is not a page."""
    folders = "runtime", "counters", "mpi", "slurm", "python", "m4", "examples", "docs/man"
    files = [SOURCE / "configure.ac", *(it for top in folders for it in (SOURCE / top).rglob("*"))]
    return {file: file.read_text(errors="replace") for file in files if _is_source(file)}


def _is_source(file):
    return file.is_file() and "__pycache__" not in file.parts


def test_the_source_refers_only_to_pages_that_exist(sources):
    named = {name for text in sources.values() for name in re.findall(r"docs/[\w-]+\.md", text)}
    assert named and {name for name in named if not (SOURCE / name).exists()} == set()


def test_troubleshooting_quotes_messages_that_exist(sources):
    literals_joined = re.sub(r'"[\s\\]+f?"', "", "".join(sources.values()))
    rows = re.findall(r"^\| (.*?) \|", (SOURCE / "docs/troubleshooting.md").read_text(), re.M)
    quoted = re.findall(r'"(.*?)"', "\n".join(rows))
    parts = [part.strip() for message in quoted for part in message.split("…")]
    assert parts and [part for part in parts if part not in literals_joined] == []
