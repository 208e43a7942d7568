"""Managers, each with its own regions and at most one run."""

from __future__ import annotations

import os

from . import _core, _selection
from ._decorator import decorate
from ._files import load
from ._filters import as_tuple
from ._options import resolve
from ._results import ProfilingResults
from ._run import ProfilingRun, Session, lock_of
from ._selection import RegionFactory, callers_place
from ._settings import DEFAULT_FILE, Settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping, Sequence
    from contextlib import AbstractContextManager
    from subprocess import CompletedProcess
    from typing import Any, TypeVar, overload

    from ._options import ProfilingOptions
    from ._results import FilePath
    from ._script import Program

    Function = TypeVar("Function", bound=Callable[..., Any])
    Result = TypeVar("Result")
    Words = str | Iterable[str]
    CallMetadata = Mapping[str, Any] | Callable[..., Mapping[str, Any] | None]


def _variable(name: str) -> str | None:
    return os.environ.get(f"SCOPE_PROFILER_{name}") or None


def _flag_variable(name: str) -> bool | None:
    value = _variable(name)
    return None if value is None else value.strip().lower() in ("1", "true", "yes", "on")


class Manager:
    def __init__(self, *, is_default: bool) -> None:
        self._recorder = _core.Recorder(is_default)
        self._run: ProfilingRun | None = None
        self._outer: ProfilingRun | None = None  # of `scope-profiler run`
        self._last_results: ProfilingResults | None = None
        self._is_paused = False
        self._wants_mpi_calls = False
        self._script_regions: set[str] = set()
        self.region = self.profile_region = self._recorder.region
        self.is_active = self._recorder.is_active

    # Runs

    def setup(
        self,
        options: ProfilingOptions | None = None,
        *,
        auto_finalize: bool = False,
        replace: bool = False,
        config_path: FilePath | None = None,
        **settings: Any,
    ) -> ProfilingRun:
        """Starts a run, and returns its handle. Not collective.

        With `auto_finalize` the run is written at exit, unless finalize() was called. An earlier
        run that was never finalized is a RuntimeError, unless `replace` drops it.
        """
        checked = Settings(resolve(options, config_path, settings, ("auto_finalize", "replace")))
        run = self._start(checked, replace=replace, is_session=False)
        run._watch_exit(auto_finalize)
        return run

    def setup_from_env(self, **overrides: Any) -> ProfilingRun:
        """setup(), with SCOPE_PROFILER_CONFIG, _OUTPUT, _RECURSIVE and _AUTO_FINALIZE."""
        found = {
            "config_path": _variable("CONFIG"),
            "recursive_profile": _flag_variable("RECURSIVE"),
            "auto_finalize": _flag_variable("AUTO_FINALIZE"),
        }
        # Under scope-launch the variable names the launcher's profile.
        if not _core.is_launched() and not {"file_path", "deactivate_file_output"} & set(overrides):
            found["output"] = _variable("OUTPUT")
        given: dict[str, Any] = {name: value for name, value in found.items() if value is not None}
        return self.setup(**given | overrides)

    def _start(self, settings: Settings, *, replace: bool, is_session: bool) -> ProfilingRun:
        with lock_of(self._recorder):
            if self._run and self._run._is_unfinalized and not replace:
                raise RuntimeError(
                    "a run is being recorded; finalize it first, or pass replace=True"
                )
            self._drop_run()
            if self._outer and self._outer._recorder is self._recorder:
                self._outer._move_to(_core.Recorder(True))
            self._recorder.forget(True)
            run = self._run = ProfilingRun(self._recorder, settings, is_session=is_session)
            run._on_results = self._keep_results
            self._recorder.has_root = is_session and settings.enabled
            settings.paused = False
            if self._wants_mpi_calls:
                self._recorder.record_mpi_calls(True)
            return run

    def _drop_run(self) -> None:
        if self._run:
            self._run._close()
            self._run = None
        self._recorder.has_root = False
        self._set_paused(False)

    def _start_outer(self, settings: Settings) -> ProfilingRun:
        """A run until exit. Like the launcher's, it goes on around the program's own."""
        outer = self._start(settings, replace=False, is_session=False)
        self._outer, self._run = outer, None
        outer._before_exit = self._return_to_outer
        outer._watch_exit(True)
        return outer

    def _return_to_outer(self) -> None:
        """Its modes write through this recorder."""
        if self._outer and (spare := self._outer._recorder) is not self._recorder:
            if self._run and not self._run._is_unfinalized:
                self._drop_run()
            self._outer._move_to(self._recorder)
            if self._run:
                self._run._recorder = spare

    def _keep_results(self, results: ProfilingResults) -> None:
        self._last_results = results

    def finalize(
        self,
        verbose: bool = True,
        return_results: bool = False,
        native_traces: object = None,
        verbose_line_profiler: bool = False,
        suppress_notes: bool = False,
    ) -> ProfilingResults | None:
        """Writes the profile, and goes on recording. Collective; harmless without a run.

        A file covers the calls since the last finalize(); a run in memory keeps all of them.
        """
        with lock_of(self._recorder):
            if not self._run:
                return ProfilingResults() if return_results else None
            results = self._run._write(verbose=verbose, return_results=return_results)
            self._run._report(native_traces, verbose_line_profiler)
            return results

    def session(
        self,
        options: ProfilingOptions | None = None,
        *,
        verbose: bool = True,
        return_results: bool = False,
        replace: bool = False,
        config_path: FilePath | None = None,
        native_traces: object = None,
        verbose_line_profiler: bool = False,
        suppress_notes: bool = False,
        **settings: Any,
    ) -> Session:
        """Profiles a `with` block, or each call of a function, under one root region."""
        parameters = ("verbose", "return_results", "replace", "verbose_line_profiler")
        checked = Settings(resolve(options, config_path, settings, parameters))
        report = native_traces, verbose_line_profiler

        def start() -> ProfilingRun:
            return self._start(checked, replace=replace, is_session=True)

        return Session(start, self._set_paused, verbose, return_results, report)

    def run(self, func: Callable[..., Result], *args: Any, **session_options: Any) -> Result:
        """Calls func(*args) in a quiet session, whose results last_results() then gives."""
        with self.session(**{"verbose": False, "return_results": True, **session_options}):
            return func(*args)

    def reset(self) -> None:
        """Drops the run and what it has not written. Decorated functions join the next one."""
        with lock_of(self._recorder):
            self._drop_run()
            self._recorder.forget(False)
            self._last_results = None
            self._wants_mpi_calls = False

    def is_configured(self) -> bool:
        """Whether a run was started, even one that is switched off or has ended."""
        return bool(self._run or self._outer)

    def get_config(self) -> Settings:
        """The latest run's settings, as attributes."""
        run = self._run or self._outer
        return run._settings if run else Settings({})

    def set_config(self, config: Settings | ProfilingOptions) -> None:
        """Starts a run in place of any other, with options or with what get_config() gave."""
        settings = config if isinstance(config, Settings) else Settings(resolve(config, None, {}))
        self._start(settings, replace=True, is_session=False)._watch_exit(False)

    def last_results(self) -> ProfilingResults | None:
        """Those that run(), a session or finalize() last returned."""
        return self._last_results

    def read_results(self) -> ProfilingResults:
        """Reads what the latest run has written."""
        if file := self.get_config().file:
            from ._converted_output import readable_file

            return load(readable_file(file))
        if self._recorder.kept_results is None:
            raise RuntimeError("this run has no file, and has not been finalized on rank 0")
        results: ProfilingResults = self._recorder.kept_results
        return results

    # Scripts

    def run_script(
        self,
        script_path: FilePath,
        script_args: Iterable[str] | None = None,
        region_name: str | None = None,
        only_user_code: bool = True,
        recursive: bool = True,
        include_patterns: Words = (),
        exclude_patterns: Words = (),
        entrypoint: str | None = None,
    ) -> None:
        """Executes a script as `__main__`, in the run that is open."""
        from ._script import Borrowed, Program

        program = Program(os.fsdecode(script_path), script_args or ())
        filters = {
            "include": include_patterns,
            "exclude": exclude_patterns,
            "entrypoint": entrypoint,
        }
        if recursive:
            self._trace(program, region_name, only_user_code=only_user_code, **filters)
        with Borrowed(program):
            program.execute()

    def _trace(self, program: Program, region_name: str | None, **filters: Any) -> None:
        self._script_regions.add(name := region_name or program.name)
        program.add_tracing(self._recorder, name, **filters)

    def profile_script(
        self, script_path: FilePath, *, script_args: Iterable[str] | None = None, **settings: Any
    ) -> ProfilingResults | None:
        """Executes a script in a quiet run of its own, which `recursive_profile` makes trace it."""
        os.stat(script_path)
        verbose = settings.pop("verbose", False)
        run = self.setup(**settings)
        try:
            self.run_script(script_path, script_args, recursive=run._settings.recursive_profile)
        except BaseException as error:
            if not isinstance(error, SystemExit) or error.code not in (None, 0):
                run._end(verbose=verbose, return_results=True, alone=True)
                raise
        return run._end(verbose=verbose, return_results=True, alone=False)

    def profile_command(
        self,
        command: str | Sequence[FilePath],
        *,
        output: FilePath | None = None,
        recursive: bool = False,
        all: bool = False,
        mpi_calls: bool = False,
    ) -> CompletedProcess[bytes]:
        """Runs a script and its arguments in a new process. The result has `profile_results`."""
        from ._script import run_command

        flags = {"--recursive": recursive, "--all": all, "--mpi-calls": mpi_calls}
        chosen = [flag for flag, is_on in flags.items() if is_on]
        return run_command(command, os.fsdecode(output or DEFAULT_FILE), chosen)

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
        """Those that are decorated, or were asked for or recorded since the run started."""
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
        """Those with a completed call on this rank, and a session's root."""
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
        from scope_profiler._tracing import trace_block

        return trace_block(self._recorder, enabled, include, exclude, only_user_code)

    def metadata(self, /, **values: Any) -> AbstractContextManager[dict[str, Any]]:
        """Adds these values to the metadata of the calls that begin in a `with` block."""
        from scope_profiler._metadata import Metadata

        if self._run and self._run.is_active and self._run._settings.aggregation_mode:
            raise RuntimeError("metadata belongs to single calls, which aggregation_mode drops")
        return Metadata(self._recorder, values)

    def pause(self) -> None:
        """Until resume(), calls that begin on any thread are not recorded."""
        inside = [
            name for name in self._recorder.open_regions() if name not in self._script_regions
        ]
        if inside and not self._is_paused:
            raise RuntimeError(f"cannot pause while the region {inside[0]!r} is active")
        self._set_paused(True)

    def resume(self) -> None:
        self._set_paused(False)

    def _set_paused(self, is_paused: bool) -> bool:
        """Returns whether it was."""
        was_paused, self._is_paused = self._is_paused, is_paused
        if was_paused != is_paused:
            self._recorder.set_paused(is_paused)
            self.get_config().paused = is_paused
        return was_paused

    def sample_every(self, every: int, start: int = 0) -> _selection.Sampler:
        """`with sample_every(10) as step:`, then `with step(i):` records steps 0, 10, 20..."""
        return _selection.Sampler(self._set_paused, every, start)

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
        return _selection.instrument(self._recorder, module, *globs, prefix, as_tuple(tags) or None)

    def library(self, tag: str) -> _selection.Library:
        """For a library's own regions, which are off until a run enables `tag`."""
        return _selection.Library(self._recorder, tag)

    def _record_mpi_calls(self, is_wanted: bool) -> bool:
        """In this run and later ones. Returns whether that was so."""
        with lock_of(self._recorder):
            was_wanted, self._wants_mpi_calls = self._wants_mpi_calls, is_wanted
            run = self._run or self._outer
            is_set = bool(run and run._settings.profile_mpi_calls)
            self._recorder.record_mpi_calls(is_wanted or is_set)
            return was_wanted

    register_opt_in_tag = staticmethod(_selection.register_opt_in_tag)
    opt_in_tags = staticmethod(_selection.opt_in_tags)


_default = Manager(is_default=True)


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
        manager = Manager(is_default=False)
        for name in vars(ProfileManager):
            if not name.startswith("_"):
                setattr(self, name, getattr(manager, name))
