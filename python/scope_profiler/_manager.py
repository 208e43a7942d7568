"""Managers, each with its own regions and at most one run, and their sessions."""

from __future__ import annotations

from functools import wraps

from . import _core
from ._decorator import CO_ASYNC_GENERATOR, CO_COROUTINE, CO_GENERATOR, decorate, suspension_flag
from ._results import ProfilingResults
from ._run import ProfilingRun, lock_of
from ._settings import Settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from contextlib import AbstractContextManager
    from typing import Any, TypeVar, overload

    Function = TypeVar("Function", bound=Callable[..., Any])


class Manager:
    def __init__(self, *, is_default: bool) -> None:
        self._recorder = _core.Recorder(is_default)
        self._run: ProfilingRun | None = None
        self.region = self.profile_region = self._recorder.region
        self.is_active = self._recorder.is_active

    def setup(
        self, *, auto_finalize: bool = False, replace: bool = False, **settings: Any
    ) -> ProfilingRun:
        """Starts a run, and returns its handle. Not collective.

        With `auto_finalize` the run is written at exit, unless finalize() was called. An earlier
        run that was never finalized is a RuntimeError, unless `replace` drops it.
        """
        checked = Settings(settings, ("auto_finalize", "replace"))
        run = self._start(checked, replace=replace, is_session=False)
        run._watch_exit(auto_finalize)
        return run

    def _start(self, settings: Settings, *, replace: bool, is_session: bool) -> ProfilingRun:
        with lock_of(self._recorder):
            if self._run:
                if self._run._is_unfinalized and not replace:
                    raise RuntimeError(
                        "a run is being recorded; finalize it first, or pass replace=True"
                    )
                self._run._close()
                self._run = None
            self._run = ProfilingRun(self._recorder, settings, is_session=is_session)
            return self._run

    def finalize(
        self, verbose: bool = True, return_results: bool = False
    ) -> ProfilingResults | None:
        """Writes the profile, and goes on recording. Collective; harmless without a run.

        A file covers the calls since the last finalize(); a run in memory keeps all of them.
        """
        with lock_of(self._recorder):
            if self._run:
                return self._run._write(verbose=verbose, return_results=return_results)
        return ProfilingResults() if return_results else None

    def session(
        self,
        *,
        verbose: bool = True,
        return_results: bool = False,
        replace: bool = False,
        **settings: Any,
    ) -> Session:
        """Profiles a `with` block, or each call of a function, under one root region."""
        checked = Settings(settings, ("verbose", "return_results", "replace"))
        return Session(self, checked, verbose, return_results, replace)

    def tracing(
        self,
        enabled: bool = True,
        *,
        include: str | Iterable[str] | None = None,
        exclude: str | Iterable[str] | None = None,
        only_user_code: bool | None = None,
    ) -> AbstractContextManager[None]:
        """Records each Python call in a `with` block, or with False exempts the block from that."""
        # A relative import would run code of importlib, which would be traced.
        from scope_profiler._tracing import trace_block

        return trace_block(self._recorder, enabled, include, exclude, only_user_code)

    if TYPE_CHECKING:

        @overload
        def profile(
            self,
            region_name: Function,
            recursive: bool | None = None,
            *,
            tags: Iterable[str] | None = None,
        ) -> Function: ...
        @overload
        def profile(
            self,
            region_name: str | None = None,
            recursive: bool | None = None,
            *,
            tags: Iterable[str] | None = None,
        ) -> Callable[[Function], Function]: ...
        def profile(
            self, region_name: Any = None, recursive: Any = None, *, tags: Any = None
        ) -> Any: ...

    else:

        def profile(self, region_name=None, recursive=None, *, tags=None):
            """Times each call of the decorated function, by default under its __name__."""
            if region_name is not None and not isinstance(region_name, str):
                return decorate(self._recorder, region_name, None, tags, recursive)
            return lambda function: decorate(self._recorder, function, region_name, tags, recursive)


class Session:
    """What session() returns. With return_results, `results` is set when it ends."""

    def __init__(
        self,
        manager: Manager,
        settings: Settings,
        verbose: bool,
        return_results: bool,
        replace: bool,
    ) -> None:
        self.results: ProfilingResults | None = None
        self._manager = manager
        self._settings = settings
        self._verbose = verbose
        self._return_results = return_results
        self._replace = replace
        self._runs: list[ProfilingRun] = []

    def __enter__(self) -> Session:
        start = self._manager._start
        self._runs.append(start(self._settings, replace=self._replace, is_session=True))
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        try:
            self.results = self._runs.pop()._end(
                verbose=self._verbose, return_results=self._return_results, alone=kind is not None
            )
        except Exception as error:  # such as MemoryError; the application's own must stay
            _core.warn(f"the session could not be finalized: {error!r}")

    def __call__(self, function: Function) -> Function:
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


_default = Manager(is_default=True)


class ProfileManager:
    """Calls on the class go to the process's manager, which also records C regions.

    An instance is independent: it has its own regions, settings and output.
    """

    # Bound methods, so that a call through the class reaches C with no Python in between.
    setup = _default.setup
    finalize = _default.finalize
    session = _default.session
    region = _default.region
    profile_region = _default.profile_region
    profile = _default.profile
    tracing = _default.tracing
    is_active = _default.is_active

    def __init__(self) -> None:
        manager = Manager(is_default=False)
        for name in vars(ProfileManager):
            if not name.startswith("_"):
                setattr(self, name, getattr(manager, name))
