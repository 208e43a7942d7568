"""One run, from setup() or the start of a session to its end."""

from __future__ import annotations

import atexit
import os
import sys
from _thread import RLock
from stat import S_ISDIR

from .. import _core
from ..base.light import CO_ASYNC_GENERATOR, CO_COROUTINE, CO_GENERATOR, suspension_flag
from ..base.snapshots import AwaitedFile, Source, identity
from ..results.profile import ProfilingResults, names_html, names_json
from . import workers
from .modes import Modes, compiled_away
from .settings import Settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar

    Function = TypeVar("Function", bound=Callable[..., Any])

_run_numbers = iter(range(sys.maxsize))


def lock_of(recorder: _core.Recorder) -> RLock:
    """Held to open, write or close. A forked child must not wait for its parent's threads."""
    return recorder.locks.setdefault(os.getpid(), RLock())


def _scratch_file() -> str:
    """Where a run without a file is written: the same path on all ranks, which all can reach."""
    key, spans_nodes = _core.job()
    name = f".scope-profiler-{key}.{next(_run_numbers)}.h5"  # the summary keeps quiet about these
    if spans_nodes:
        return name
    folder = os.path.join(os.environ.get("TMPDIR") or "/tmp", f"scope-profiler-{os.geteuid()}")
    os.makedirs(folder, 0o700, exist_ok=True)
    status = os.lstat(folder)
    if not S_ISDIR(status.st_mode) or status.st_uid != os.geteuid():
        raise PermissionError(f"{folder} is not a folder of yours; set TMPDIR to another place")
    return os.path.join(folder, name)


def _open(recorder: _core.Recorder, options: tuple[bytes, ...], *flags: bool) -> str:
    try:
        return recorder.open(options, *flags)
    except RuntimeError:
        # Few runs can be open at once, and a dropped manager keeps its own until it is collected.
        import gc

        gc.collect()
    return recorder.open(options, *flags)


def unwritten_run(
    recorder: _core.Recorder, file_path: str | None, results: ProfilingResults | None
) -> ProfilingRun:
    """A handle that writes nothing, as a pickled one: only the original writes the run."""
    run = ProfilingRun(recorder, Settings({"deactivate_profiling": True}), is_session=False)
    run.file_path, run.results = file_path, results
    return run


class ProfilingRun:
    """The handle that setup() returns.

    `file_path` is None for a run in memory. `results` are those that finalize() last returned.
    """

    def __init__(self, recorder: _core.Recorder, settings: Settings, *, is_session: bool) -> None:
        if settings.enabled and not _core.CAN_RECORD:
            from ..base.no_extension import decline

            decline()
            settings.enabled = False
        self.file_path = settings.file
        self._file = settings.file  # None also if it cannot be written
        self.results: ProfilingResults | None = None
        self._recorder = recorder
        self._settings = settings
        self._pid = os.getpid()
        self._finalized = False
        self._has_opened = False
        self._closed = False
        self._loss_notes: list[str] = []
        self._auto_finalize = False
        self._verbose_at_exit = True
        self._exit_status = -1  # unless it ends by a failure
        self._on_results: Callable[[ProfilingResults], None] = lambda results: None
        self._before_exit: Callable[[], None] = lambda: None
        self._in_memory: list[Source] = []
        self._modes = Modes(recorder, settings)
        if settings.enabled and self._file:
            self._try_to_open(self._file, is_session)
        if settings.enabled and not self._has_opened:  # the program still gets its results
            self._file = None
            self._try_to_open(None, is_session)
        if self._has_opened:
            self._modes.start()
            self._begin_interval()

    def _try_to_open(self, file: str | None, is_session: bool) -> None:
        """Opens the run, or warns that it cannot. Raises only for a mistake in the settings."""
        has_warned = not file and bool(self.file_path)
        if file and (names_json(file) or names_html(file)):
            from .converted_output import native_file

            file = native_file(file)
        try:
            options = self._settings.for_runtime(file or _scratch_file(), is_kept=bool(file))
            self._output = _open(self._recorder, options, is_session, has_warned)
        except (OSError, RuntimeError) as error:
            if file and isinstance(error, OSError):
                raise
            if not has_warned and _core.job_rank()[0] == 0:
                _core.warn(f"no profile will be written: {error}")
        self._has_opened = bool(self._recorder.address(False))
        if not self._has_opened:
            self._recorder.close()

    def _begin_interval(self) -> None:
        """An interval lasts until the next write. Workers that are older may not record into it."""
        manager = self._modes.recorder.manager
        workers.publish(self, manager._key)
        self._loss_notes = workers.tell_older_workers()
        self._loss_notes += [
            note for it, note in compiled_away.items() if it._recorder.manager is manager
        ]

    def __reduce__(self) -> tuple[Any, ...]:
        return unwritten_run, (self._modes.recorder, self.file_path, self.results)

    def __deepcopy__(self, memo: object = None) -> ProfilingRun:
        return self

    __copy__ = __deepcopy__

    @property
    def is_active(self) -> bool:
        """Whether this run is recording."""
        return self._has_opened and not self._closed

    def finalize(
        self,
        *,
        verbose: bool = True,
        return_results: bool = True,
        native_traces: object = None,
        verbose_line_profiler: bool = False,
        suppress_notes: bool = False,
    ) -> ProfilingResults | None:
        """Like the manager's finalize(), but returns the results unless told not to."""
        with lock_of(self._recorder):
            if self._closed:
                raise RuntimeError("this run has been replaced by a later setup() or session()")
            results = self._write(verbose=verbose, return_results=return_results)
        self._report(native_traces, verbose_line_profiler)
        return results

    def _report(self, native_traces: object, verbose_line_profiler: bool) -> None:
        if native_traces:
            _core.warn("native_traces is ignored: C and Fortran regions are in the profile already")
        if verbose_line_profiler:
            self._modes.call("print_stats")

    @property
    def _is_unfinalized(self) -> bool:
        return self.is_active and not self._finalized and self._pid == os.getpid()

    def _write(
        self, *, verbose: bool, return_results: bool, alone: bool = False, last: bool = False
    ) -> ProfilingResults | None:
        self._finalized = True
        atexit.unregister(self._at_exit)
        if self.is_active:
            results = self._write_active(verbose, return_results, alone, last)
        else:
            results = ProfilingResults()
        if not return_results:
            return None
        self.results = results
        self._on_results(results)
        return results

    def _write_active(
        self, verbose: bool, return_results: bool, alone: bool, last: bool
    ) -> ProfilingResults:
        if last:
            self._modes.stop()
        self._modes.call("checkpoint")
        for note in self._loss_notes if self._pid == os.getpid() else ():
            _core.report(self._recorder, note)
        earlier_file = identity(self._output)
        failed, is_root, written, file = self._recorder.write(
            not verbose, alone, last, self._exit_status
        )
        if not last:
            self._modes.call("resume")
            self._begin_interval()
        if failed:
            return ProfilingResults(is_root=is_root, note="The profile could not be written.")
        if not is_root or self._pid != os.getpid():
            return ProfilingResults(is_root=False)
        is_converted = names_json(self._file or "") or names_html(self._file or "")
        if self._file and not is_converted and not return_results:
            return ProfilingResults()
        source = AwaitedFile(
            file or self._output,
            earlier=None if written else earlier_file,
            patience=0 if written else self._settings.wait_seconds,
            remove=not self._file,
        )
        if not self._file:
            self._in_memory.append(source)
            results = self._recorder.kept_results = ProfilingResults(self._in_memory)
            return results
        if not is_converted:
            return ProfilingResults([source], self._file)
        from .converted_output import convert

        return ProfilingResults(
            [source], convert(source, self._file, waits=written or not alone, verbose=verbose)
        )

    def _close(self) -> None:
        atexit.unregister(self._at_exit)
        if self.is_active:
            self._modes.stop()
            workers.withdraw(self)
            self._recorder.close()
        self._closed = True
        self._in_memory = []

    def _end(self, *, verbose: bool, return_results: bool, alone: bool) -> ProfilingResults | None:
        with lock_of(self._recorder):
            try:
                return self._write(
                    verbose=verbose, return_results=return_results, alone=alone, last=True
                )
            finally:
                self._close()

    def _move_to(self, recorder: _core.Recorder) -> None:
        """Moves this run to that recorder, and that recorder's run to this one's."""
        self._recorder.swap_run(recorder)
        self._recorder = recorder

    def _note_failure(self, error: object) -> None:
        """Keeps the status with which Python would exit for this exception."""
        code = error.code if isinstance(error, SystemExit) else 1
        if error is not None and not isinstance(error, GeneratorExit) and code not in (None, 0):
            self._exit_status = code & 0xFF if isinstance(code, int) else 1

    def _watch_exit(self, auto_finalize: bool) -> None:
        """Python's exit handlers run before mpi4py's MPI_Finalize, so they can be collective."""
        self._auto_finalize = auto_finalize
        if auto_finalize or not self._file:
            atexit.register(self._at_exit)

    def _at_exit(self) -> None:
        self._before_exit()
        if self._auto_finalize:
            if hasattr(sys, "last_value") and not hasattr(sys, "ps1"):
                self._note_failure(sys.last_value)
            crashed = self._exit_status > 0
            self._end(verbose=self._verbose_at_exit, return_results=False, alone=crashed)
        else:  # nobody could find the journal of a run in memory
            with lock_of(self._recorder):
                self._close()


class Session:
    """What session() returns. With return_results, `results` is set when it ends."""

    ROOT_REGION_NAME = "scope_profiler.session"

    def __init__(
        self,
        start: Callable[[], ProfilingRun],
        set_paused: Callable[[bool], bool],
        verbose: bool,
        return_results: bool,
        report: tuple[object, bool],
    ) -> None:
        self.results: ProfilingResults | None = None
        self._start = start
        self._set_paused = set_paused
        self._verbose = verbose
        self._return_results = return_results
        self._report = report
        self._runs: list[ProfilingRun] = []

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_runs": []}

    def __deepcopy__(self, memo: object = None) -> Session:
        return self

    __copy__ = __deepcopy__

    def __enter__(self) -> Session:
        self._runs.append(self._start())
        return self

    def __exit__(self, kind: type[BaseException] | None, error: object, *details: object) -> None:
        run = self._runs.pop()
        run._note_failure(error)
        try:
            self.results = run._end(
                verbose=self._verbose, return_results=self._return_results, alone=kind is not None
            )
            self._set_paused(False)
            run._report(*self._report)
        except Exception as ours:  # such as MemoryError; the application's own must stay
            _core.warn(f"the session could not be finalized: {ours!r}")

    def __call__(self, function: Function) -> Function:
        from functools import wraps

        def plain(*args: Any, **kwargs: Any) -> Any:
            with self:
                return function(*args, **kwargs)

        def generator(*args: Any, **kwargs: Any) -> Any:
            with self:
                return (yield from function(*args, **kwargs))

        async def coroutine(*args: Any, **kwargs: Any) -> Any:
            with self:
                return await function(*args, **kwargs)

        kind = suspension_flag(function)
        if kind == CO_ASYNC_GENERATOR:
            raise TypeError("session() cannot decorate an async generator; use `with` inside it")
        wrapper: Any = {CO_GENERATOR: generator, CO_COROUTINE: coroutine}.get(kind, plain)
        return wraps(function)(wrapper)  # type: ignore[return-value]
