"""All that the source can store is in a stored file, and in the manual.

What is new here needs a new file from a real run, beside the others; see test_formats.py.
"""

import re
import struct
from pathlib import Path

import h5py
import pytest

from support.harness import SOURCE

STORED = Path(__file__).parent
JOURNALS = sorted(STORED.glob("[0-9]*/*.journal/*/rank-*/*.journal"))
FORMAT = "".join(path.read_text() for path in sorted(SOURCE.glob("runtime/journal/*format.h")))
WRITER = "".join(path.read_text() for path in sorted(SOURCE.glob("mpi/writer/**/*.c")))
HEADER_SIZE, STATE_OFFSET = 256, 12
BLOCKS_OF_MODULES = {72, 73, *range(88, 93)}
# Only the processes of a running job, or the tasks of one merge, read these.
MARKS_OF_THE_LIVING = {"claim-", "gathered-", "merge-interim", "shed"}


def enumeration(name):
    """The members of a C enumeration, by value."""
    body = re.search(rf"enum {name} {{(.*?)}};", re.sub(r"/\*.*?\*/", "", FORMAT, flags=re.S), re.S)
    members, value = {}, -1
    for member, given in re.findall(r"(\w+)(?: = (\d+))?", body[1]):
        value = int(given) if given else value + 1
        members[value] = member
    return members


def heads(path, start, layout, size_of):
    """The first field of each record in a file."""
    content = path.read_bytes()
    while start < len(content) and size_of(head := struct.unpack_from(layout, content, start)):
        yield head[0]
        start += size_of(head)


def quoted_in(page):
    return set(re.findall(r"[\w-]+", " ".join(re.findall("`([^`\n]+)`", page.read_text()))))


@pytest.fixture(scope="module")
def profiles():
    files = [h5py.File(path) for path in STORED.glob("[0-9]*/*.h5")]
    yield files
    for file in files:
        file.close()


def columns_of(array):
    """The names in one of the writer's lists of columns."""
    body = re.search(rf"struct sp_column {array}\[\] = {{(.*?)}};", WRITER, re.S)[1]
    names = re.findall(r'(?:NAMED\(|{)"(\w+)"', body)
    names += re.findall(r"\w+", ",".join(re.findall(r"COLUMNS\(\w+,([^)]*)", body)))
    volumes = re.findall(r'VOLUME\("(\w+)"', body)
    return {*names, *(it + end for it in volumes for end in ("_messages", "_bytes"))}


def tables_of_modules():
    code = "".join(path.read_text() for path in SOURCE.glob("runtime/modules/*/description.c"))
    for name, rest in re.findall(r'\.name = "(\w+)"(.*?)\n};', code, re.S):
        columns = set(re.findall(r'{(?:.name = )?"(\w+)"', rest))
        if "is_private" not in rest:
            yield (
                name,
                {"rank", *columns, *(["lane", "path"] if columns & {"path", "stack"} else [])},
            )


def test_every_column_of_every_table_has_rows(profiles):
    # The properties only travel between ranks, and become attributes.
    names = set(re.findall(r"{TABLE\((\w+)", WRITER)) - {"properties"}
    stored = {}
    for name, table in (item for file in profiles for item in file.items()):
        if name != "ranks" and len(table):
            stored.setdefault(name, set()).update(table.dtype.names)
    assert stored == {name: columns_of(name) for name in names} | dict(tables_of_modules())
    assert any(len(file["ranks"]) for file in profiles)
    columns = set().union(*stored.values())
    volumes = {name for name in columns if re.fullmatch("[a-z]+_(messages|bytes)", name)}
    assert stored.keys() | (columns - volumes) <= quoted_in(SOURCE / "docs/file-format.md")


def test_every_attribute_has_a_value(profiles):
    names = set(re.findall(r'\badd(?:_text|_number)?\(&?attributes, "(\w+)"', WRITER))
    names |= set(
        re.findall(r'"(\w+)"', re.search(r"properties\[\] = {\s*(\".*?)}", WRITER, re.S)[1])
    )
    stored = {name for file in profiles for part in (file, *file.values()) for name in part.attrs}
    assert {name for name in stored if not name.startswith("option_")} == names
    assert names <= quoted_in(SOURCE / "docs/file-format.md")


def test_every_way_to_write_and_every_kind_of_row_is_stored(profiles):
    def column(table, name):
        return {value for file in profiles for value in file[table][name]}

    ways = {(file.attrs["writer"], file["events"].compression) for file in profiles}
    assert ways == {(by, how) for by in ("collective", "merge") for how in ("gzip", None)}
    assert column("rank_info", "status") == {b"finished", b"unfinished", b"missing"}
    assert column("lanes", "kind") == {b"main", b"thread", b"process", b"task", b"greenlet"}
    assert column("messages", "kind") == set(range(len(enumeration("sp_message_kind")) - 1))


def test_every_type_of_block_and_state_of_a_journal_is_stored():
    types, states = enumeration("sp_block_type"), enumeration("sp_journal_state")
    found = {kind for path in JOURNALS for kind in heads(path, HEADER_SIZE, "II", lambda h: h[1])}
    assert found == types.keys() | BLOCKS_OF_MODULES
    found = {struct.unpack_from("I", path.read_bytes(), STATE_OFFSET)[0] for path in JOURNALS}
    assert {states[state] for state in found} == set(states.values())


def test_every_type_of_block_is_explained_where_it_is_declared():
    explained = set(re.findall(r"(SP_BLOCK_\w+)(?: = \d+)?, +/\* \w", FORMAT))
    assert set(enumeration("sp_block_type").values()) <= explained


def test_every_kind_of_chunk_is_stored():
    bits = {1 << int(bit) for bit in re.findall(r"SP_\w+_CHUNK = 1 << (\d+)", FORMAT)}
    files = [path for journal in JOURNALS if (path := journal.with_suffix(".events")).exists()]
    lanes = {lane for path in files for lane in heads(path, 0, "IIQ", lambda h: 24 + 8 * h[2])}
    assert {lane & sum(bits) for lane in lanes} == {0, *bits} and len(bits) >= 2


def test_every_mark_is_stored():
    header = (SOURCE / "runtime/run/marks.h").read_text()
    marks = set(re.findall(r'#define SP_MARK_\w+ "(.+)"', header))
    runs = STORED.glob("[0-9]*/*.journal/*")
    files = {path.name for run in runs for path in run.rglob("*") if not path.is_dir()}
    found = {re.sub(r"-(\d+|on|off)$", "-", name) for name in files}
    assert marks - MARKS_OF_THE_LIVING <= found and marks > MARKS_OF_THE_LIVING


def test_every_mark_is_declared_in_one_place():
    sources = [
        path for part in ("runtime", "mpi", "slurm") for path in SOURCE.glob(f"{part}/**/*.c")
    ]
    code = "".join(path.read_text() for path in sources)
    calls = re.findall(r"sp_(?:run_mark|rank_mark|run_publish)\(([^()]*)", code)
    assert len(calls) > 10 and [call for call in calls if '"' in call] == []
