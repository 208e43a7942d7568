"""The half of a manager that starts, writes and ends its runs, around scripts too."""

from __future__ import annotations

import os

from .. import _core
from ..base.light import partial
from ..results.profile import ProfilingResults
from . import workers
from .options import resolve
from .run import ProfilingRun, Session, lock_of
from .settings import DEFAULT_FILE, Settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence
    from subprocess import CompletedProcess
    from typing import Any, TypeVar

    from ..base.filters import Words
    from ..results.profile import FilePath
    from .options import ProfilingOptions
    from .script import Program

    Result = TypeVar("Result")


def _variable(name: str) -> str | None:
    return os.environ.get(f"SCOPE_PROFILER_{name}") or None


def _flag_variable(name: str) -> bool | None:
    value = _variable(name)
    return None if value is None else value.strip().lower() in ("1", "true", "yes", "on")


class Lifecycle:
    """A manager has at most one run of the program's at a time."""

    def __init__(self, key: str) -> None:
        self._key = key
        self._recorder = _core.Recorder(key == workers.DEFAULT_KEY)
        self._recorder.manager = self
        self._run: ProfilingRun | None = None
        self._outer: ProfilingRun | None = None  # of `scope-profiler run`
        self._last_results: ProfilingResults | None = None
        self._is_paused = False
        self._wants_mpi_calls = False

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
            self._recorder.close()  # a run that it has joined
            self._recorder.forget(True)
            run = self._run = ProfilingRun(self._recorder, settings, is_session=is_session)
            run._on_results = self._keep_results
            self._recorder.has_root = is_session and run.is_active
            settings.paused = False
            if self._wants_mpi_calls:
                self._recorder.record_mpi_calls(True)
            return run

    def _join(self, runs: str) -> None:
        """Only the default manager can record into several runs. Another keeps one of its own."""
        with lock_of(self._recorder):
            if self._key == workers.DEFAULT_KEY or not self._recorder.address(False):
                workers.join(self._recorder, self._key, runs)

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
        """Moves the outer run back to this manager's recorder, through which its modes write."""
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
        start = partial(self._start, checked, replace=replace, is_session=True)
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
        """The results that run(), a session or finalize() last returned."""
        return self._last_results

    def read_results(self) -> ProfilingResults:
        """Reads what the latest run has written."""
        run = self._run or self._outer
        if file := run._file if run else DEFAULT_FILE:
            from ..results.files import load
            from .converted_output import readable_file

            return load(readable_file(file))
        if self._recorder.kept_results is None:
            raise RuntimeError("this run has no file, and has not been finalized on rank 0")
        results: ProfilingResults = self._recorder.kept_results
        return results

    def _set_paused(self, is_paused: bool) -> bool:
        """Returns whether recording was paused before."""
        was_paused, self._is_paused = self._is_paused, is_paused
        if was_paused != is_paused:
            self._recorder.set_paused(is_paused)
            self.get_config().paused = is_paused
        return was_paused

    def _record_mpi_calls(self, is_wanted: bool) -> bool:
        """Switches MPI calls on or off, in this run and later ones. Returns the earlier choice."""
        with lock_of(self._recorder):
            was_wanted, self._wants_mpi_calls = self._wants_mpi_calls, is_wanted
            run = self._run or self._outer
            is_set = bool(run and run._settings.profile_mpi_calls)
            self._recorder.record_mpi_calls(is_wanted or is_set)
            return was_wanted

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
        from .script import AsMain, Program

        program = Program(os.fsdecode(script_path), script_args or ())
        filters = {
            "include": include_patterns,
            "exclude": exclude_patterns,
            "entrypoint": entrypoint,
        }
        if recursive:
            self._trace(program, region_name, only_user_code=only_user_code, **filters)
        with AsMain(program):
            program.execute()

    def _trace(self, program: Program, region_name: str | None, **filters: Any) -> None:
        program.add_tracing(self._recorder, region_name or program.name, **filters)

    def profile_script(
        self, script_path: FilePath, *, script_args: Iterable[str] | None = None, **settings: Any
    ) -> ProfilingResults | None:
        """Executes a script in a quiet run of its own, which `recursive_profile` makes trace it."""
        os.stat(script_path)
        verbose = settings.pop("verbose", False)
        run = self.setup(**settings)
        try:
            self._run_inside(run, script_path, script_args)
        except BaseException as error:
            if not isinstance(error, SystemExit) or error.code not in (None, 0):
                run._end(verbose=verbose, return_results=True, alone=True)
                raise
        return run._end(verbose=verbose, return_results=True, alone=False)

    def _run_inside(self, run: ProfilingRun, path: FilePath, args: Iterable[str] | None) -> None:
        """Executes a script in `run`. It may start runs of its own."""
        earlier, self._outer, self._run = self._outer, run, None
        try:
            self.run_script(path, args, recursive=run._settings.recursive_profile)
        finally:
            self._return_to_outer()
            self._outer, self._run = earlier, run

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
        from .script import run_command

        flags = {"--recursive": recursive, "--all": all, "--mpi-calls": mpi_calls}
        chosen = [flag for flag, is_on in flags.items() if is_on]
        return run_command(command, os.fsdecode(output or DEFAULT_FILE), chosen)
