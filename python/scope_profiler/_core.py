"""Stands in for the C extension, which Python prefers to this file wherever it has one.

Profiles can be read, and a program that marks regions runs unharmed: it is told once that they are
not recorded. _core.pyi describes both.
"""

from __future__ import annotations

import os
from importlib.metadata import distributions

from .base.formula import evaluate as evaluate
from .base.no_extension import decline, is_launched
from .base.no_extension import job_rank as job_rank
from .base.terminal import say

CAN_RECORD = False
MAX_ANNOTATION = 0
PACKAGE_TO_BIN = "../../../../bin"
VERSION = next((found.version for found in distributions(name="scope-profiler")), "unknown")


def _nothing(*arguments: object, **keywords: object) -> None:
    pass


warn = say
module_options = list
set_opt_in_tags = ProfiledFunction = _nothing


def join_tags(tags: list[str]) -> bytes:
    return os.fsencode(tags if isinstance(tags, str) else ",".join(tags))


def without_secrets(previous: bytes, word: bytes, flag: int) -> tuple[bytes, int]:
    return b"***", flag


def _reduce(self: object) -> object:
    from ._pickling import reduce

    return reduce(self)


def open_journals(output: bytes, run_id: bytes) -> None:
    if not os.path.isdir(output + b".journal"):
        raise FileNotFoundError("it has no journals")
    raise OSError("without the C extension only scope-merge can read its journals")


class ProfileRegion:
    source_file = ""
    source_lineno = -1
    functions = ()
    _is_registered = True

    def __init__(self, recorder: Recorder, name: str, tags: tuple[str, ...]) -> None:
        self._recorder = recorder
        self.region_name = name
        self.tags = tags

    def __getattr__(self, name: str) -> object:
        from .compat.live_regions import attribute

        return attribute(self, name)

    def __enter__(self) -> ProfileRegion:
        return self

    __exit__ = get_stats = print_stats = _would_record = _nothing
    __reduce__ = _reduce


class Recorder:
    manager = listeners = on_new_region = kept_results = None
    has_root = False

    def __init__(self, is_default: bool) -> None:
        self.regions: dict[str, ProfileRegion] = {}
        self.locks: dict[int, object] = {}

    def region(self, region_name: str, functions: object = None, tags: object = None) -> object:
        return self.regions.get(region_name) or self.region_at(region_name, tags)

    def region_at(self, name: str, tags: object, *place: object) -> ProfileRegion:
        if is_launched():
            decline()
        tags = (tags,) if isinstance(tags, str) else tuple(tags or ())
        return self.regions.setdefault(name, ProfileRegion(self, name, tags))

    def is_active(self) -> bool:
        return False

    def count_calls(self) -> dict[str, int]:
        return {}

    def timeline(self, region: ProfileRegion) -> bytearray:
        return bytearray()

    close = join = forget = record_mpi_calls = set_paused = swap_run = _nothing
    __reduce__ = _reduce


class TraceFilter:
    __init__ = _nothing


class TraceBlock:
    __init__ = close = _nothing

    @staticmethod
    def current() -> None:
        if is_launched():
            decline()
