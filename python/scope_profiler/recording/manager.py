"""Managers: their regions, and the choice of what is recorded. lifecycle.py has their runs."""

from __future__ import annotations

import os
import sys
from _weakref import ref

from .. import _core
from ..base.filters import Words, as_tuple
from . import torch_import, workers
from .decorator import decorate
from .lifecycle import Lifecycle
from .tags import (
    Library,
    RegionFactory,
    Sampler,
    callers_place,
    instrument,
    opt_in_tags,
    register_opt_in_tag,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping
    from contextlib import AbstractContextManager
    from typing import Any, TypeVar, overload

    Function = TypeVar("Function", bound=Callable[..., Any])
    CallMetadata = Mapping[str, Any] | Callable[..., Mapping[str, Any] | None]


_managers: dict[str, ref[Manager]] = {}
_unpickled: list[Manager] = []


class Manager(Lifecycle):
    """`key` names the manager in all processes of the program."""

    def __init__(self, key: str) -> None:
        super().__init__(key)
        _managers[key] = ref(self, lambda _: _managers.pop(key, None))
        self.region = self.profile_region = self._recorder.region
        self.is_active = self._recorder.is_active

    def __reduce__(self) -> tuple[Any, ...]:
        return _find_manager, (self._key, workers.addresses(self._key))

    # Regions

    if TYPE_CHECKING:

        @overload
        def profile(
            self,
            region_name: Function,
            recursive: bool | None = None,
            metadata: CallMetadata | None = None,
            record_outcome: bool = False,
            tags: Words | None = None,
        ) -> Function: ...
        @overload
        def profile(
            self,
            region_name: str | None = None,
            recursive: bool | None = None,
            metadata: CallMetadata | None = None,
            record_outcome: bool = False,
            tags: Words | None = None,
        ) -> Callable[[Function], Function]: ...

    def profile(
        self,
        region_name: Any = None,
        recursive: bool | None = None,
        metadata: CallMetadata | None = None,
        record_outcome: bool = False,
        tags: Words | None = None,
    ) -> Any:
        """Times each call of the decorated function, by default under its __name__.

        `metadata` is a dict, or a function of the call's arguments that returns one.
        """
        options = tags, recursive, metadata, record_outcome
        if region_name is not None and not isinstance(region_name, str):
            return decorate(self._recorder, region_name, None, *options)
        return lambda function: decorate(self._recorder, function, region_name, *options)

    def define_region(
        self,
        region_name: str,
        functions: Iterable[Callable[..., Any]] | None = None,
        tags: Words | None = None,
    ) -> _core.ProfileRegion:
        """Like region(), and every later run has it among its registered regions."""
        self._recorder.region_at(region_name, tags, *callers_place(), True)
        return self._recorder.region(region_name, functions)

    def region_factory(self, region_name: str, *, tags: Words | None = None) -> RegionFactory:
        """Returns what makes a `with` block of this region, with its keywords as metadata."""
        return RegionFactory(self._recorder.region_at(region_name, tags, *callers_place(), True))

    def get_all_regions(self) -> dict[str, _core.ProfileRegion]:
        """The regions that are decorated, or were asked for or recorded since the run started."""
        calls = self._recorder.count_calls()
        known = list(self._recorder.regions.items())
        regions = {name: it for name, it in known if it._is_registered or name in calls}
        unknown = (name for name in calls if name not in regions)  # such as those of C
        return regions | {name: self._recorder.region_at(name, None, "", -1) for name in unknown}

    def get_region(self, region_name: str) -> _core.ProfileRegion | None:
        region = self._recorder.regions.get(region_name)
        if region and region._is_registered:
            return region
        return self.get_all_regions().get(region_name)

    def registered_regions(self) -> tuple[str, ...]:
        return tuple(self.get_all_regions())

    def recorded_regions(self) -> tuple[str, ...]:
        """The regions with a completed call on this rank, and a session's root."""
        return tuple(self._recorder.count_calls())

    # Selection

    def tracing(
        self,
        enabled: bool = True,
        *,
        include: Words | None = None,
        exclude: Words | None = None,
        only_user_code: bool | None = None,
    ) -> AbstractContextManager[None]:
        """Records each Python call in a `with` block, or with False exempts the block from that."""
        # A relative import would run code of importlib, which would be traced.
        from scope_profiler.recording.tracing import trace_block

        return trace_block(self._recorder, enabled, include, exclude, only_user_code)

    def metadata(self, /, **values: Any) -> AbstractContextManager[dict[str, Any]]:
        """Adds these values to the metadata of the calls that begin in a `with` block."""
        from scope_profiler.recording.metadata import Metadata

        return Metadata(self._recorder, values)

    def pause(self) -> None:
        """Until resume(), calls that begin on any thread are not recorded."""
        self._set_paused(True)

    def resume(self) -> None:
        self._set_paused(False)

    def sample_every(self, every: int, start: int = 0) -> Sampler:
        """`with sample_every(10) as step:`, then `with step(i):` records steps 0, 10, 20..."""
        return Sampler(self._set_paused, every, start)

    def instrument(
        self,
        module: Any,
        *,
        include: Words = ("*",),
        exclude: Words = (),
        prefix: str | None = None,
        tags: Words | None = None,
    ) -> dict[str, Any]:
        """Decorates the functions of a module or class whose names match, and returns them."""
        globs = as_tuple(include), as_tuple(exclude)
        return instrument(self._recorder, module, *globs, prefix, as_tuple(tags) or None)

    def library(self, tag: str) -> Library:
        """For a library's own regions, which are off until a run enables `tag`."""
        return Library(self._recorder, tag)

    register_opt_in_tag = staticmethod(register_opt_in_tag)
    opt_in_tags = staticmethod(opt_in_tags)


def _find_manager(key: str, runs: str) -> Manager:
    """Gives an unpickled manager, which records into the runs of the process that sent it."""
    if not (manager := _managers[key]() if key in _managers else None):
        _unpickled.append(manager := Manager(key))
    manager._join(workers.served_here(runs))
    return manager


def _new_key() -> str:
    """A module's manager has the same key in each process that imports the module."""
    frame = sys._getframe(2)
    place = os.fsencode(os.path.realpath(frame.f_code.co_filename))
    key = f"{place.hex()}:{frame.f_lineno}"
    is_unique = frame.f_code.co_name == "<module>" and key not in _managers
    return key if is_unique else os.urandom(8).hex()


def join_runs(runs: str) -> None:
    """Has every manager of a multiprocessing worker record into its parent's runs."""
    workers.inherit(runs)
    for reference in list(_managers.values()):
        if manager := reference():
            manager._join(runs)


_default = Manager(workers.DEFAULT_KEY)
if _core.CAN_RECORD:
    torch_import.watch()


class ProfileManager:
    """Calls on the class go to the process's manager, which also records C regions.

    An instance is independent: it has its own regions, settings and output.
    """

    # Bound methods, so that a call through the class reaches C with no Python in between.
    define_region = _default.define_region
    finalize = _default.finalize
    get_all_regions = _default.get_all_regions
    get_config = _default.get_config
    get_region = _default.get_region
    instrument = _default.instrument
    is_active = _default.is_active
    is_configured = _default.is_configured
    last_results = _default.last_results
    library = _default.library
    metadata = _default.metadata
    opt_in_tags = _default.opt_in_tags
    pause = _default.pause
    profile = _default.profile
    profile_command = _default.profile_command
    profile_region = _default.profile_region
    profile_script = _default.profile_script
    read_results = _default.read_results
    recorded_regions = _default.recorded_regions
    region = _default.region
    region_factory = _default.region_factory
    register_opt_in_tag = _default.register_opt_in_tag
    registered_regions = _default.registered_regions
    reset = _default.reset
    resume = _default.resume
    run = _default.run
    run_script = _default.run_script
    sample_every = _default.sample_every
    session = _default.session
    set_config = _default.set_config
    setup = _default.setup
    setup_from_env = _default.setup_from_env
    tracing = _default.tracing

    def __init__(self) -> None:
        manager = Manager(_new_key())
        manager._join(workers.inherited())
        for name in vars(ProfileManager):
            if not name.startswith("_"):
                setattr(self, name, getattr(manager, name))
