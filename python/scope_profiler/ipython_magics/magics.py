"""The magics, and their arguments."""

from __future__ import annotations

import argparse
import os
import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import wraps
from typing import Any

from IPython.core.error import UsageError
from IPython.core.magic import Magics, cell_magic, line_magic, magics_class, no_var_expand
from IPython.core.magic_arguments import argument, magic_arguments
from IPython.display import display

from ..analysis import compare
from ..analysis.comparison import METRICS, ORDERS
from ..base.terminal import printable, say
from ..cli.common import MISTAKES, explain
from ..cli.values import pattern, positive
from ..format.journals import profile_name
from ..plotting_scripts import plot_durations
from ..render.notebook import Output
from ..results.files import load
from ..views.comparison import comparison_sections
from .cell import Cell, cell_numbers
from .export import FORMATS, export
from .recording import Recording, with_cell_sources
from .runs import Run, Runs
from .views import run_output

_REGEX: dict[str, Any] = {"type": pattern, "action": "append", "metavar": "REGEX"}
_FILTERS = (
    argument("--include", help="only regions whose name starts with a match", **_REGEX),
    argument("--exclude", help="no regions whose name starts with a match", **_REGEX),
)
_TOP = argument("--top", type=positive, default=20, metavar="N", help="show N rows of each table")
_SHOWN = (argument("-p", "--plot", action="store_true", help="plot the durations"), *_FILTERS, _TOP)
_QUIET = argument("-q", "--quiet", action="store_true", help="show no summary")
_OF_A_CELL = (argument("name", nargs="?", default="cell", help="of the run"), _QUIET, *_SHOWN)
_WHICH = argument("-n", "--name", help="the run (default: the latest)")
_TIMEIT_OPTION = re.compile(r"\s*(-q|--quiet|-n\s*\S+)(\s+|$)")


def _takes(*arguments: Any) -> Callable[[Any], Any]:
    def decorate(magic: Any) -> Any:
        for add in reversed(arguments):
            magic = add(magic)
        return magic_arguments()(magic)

    return decorate


@contextmanager
def _explained() -> Iterator[None]:
    """IPython shows a UsageError in one line."""
    try:
        yield
    except MISTAKES as error:
        raise UsageError(printable(explain(error))) from None


def _parse(magic: Any, line: str) -> argparse.Namespace:
    """Quotes are the shell's. A backslash stays, for regular expressions."""
    words = shlex.shlex(line, posix=True)
    words.whitespace_split, words.escape, words.commenters = True, "", ""
    with _explained():
        arguments: argparse.Namespace = magic.parser.parse_args(list(words))
    arguments.heading = f"%%{magic.__name__} {line}"
    return arguments


def _on_arguments(method: Callable[..., Any]) -> Any:
    """A line magic that runs no code of the user's. It gets its line parsed."""

    @wraps(method)
    def magic(self: Any, line: str) -> Any:
        with _explained():
            return method(self, _parse(getattr(self, method.__name__), line))

    return line_magic(magic)


def _filters(arguments: argparse.Namespace) -> dict[str, Any]:
    return {"include": arguments.include, "exclude": arguments.exclude}


def _show(run: Run, arguments: argparse.Namespace) -> None:
    if not run.results.is_root:
        return
    options = vars(arguments)
    has_summary = not options.get("quiet")
    has_lines = not options.get("quiet_lines", not has_summary)
    if has_summary or has_lines:
        parts = {"has_summary": has_summary, "has_lines": has_lines, "top": arguments.top}
        display(run_output(run, **parts, **_filters(arguments)))
    if arguments.plot:
        filters = run.without_root(_filters(arguments))
        plot_durations(run.results, top_n=arguments.top, show=True, **filters)


@magics_class
class ScopeMagics(Magics):
    def __init__(self, shell: Any) -> None:
        super().__init__(shell)
        self._runs = Runs()

    @contextmanager
    def _recorded(
        self, cell: Cell, arguments: argparse.Namespace, settings: dict[str, Any]
    ) -> Iterator[tuple[AbstractContextManager[object], AbstractContextManager[object]]]:
        """Yields what is to be around the cell's code. However that ends, the run is kept."""
        name = arguments.name
        functions = cell.functions() if settings.get("use_line_profiler") else None
        with _explained():
            recording = Recording({**settings, "label": name})
        ending = ""
        try:
            tracing = recording.tracing(not arguments.all) if "all" in arguments else nullcontext()
            yield recording.region(name, functions), tracing
        except BaseException as error:
            ending = "interrupted" if isinstance(error, KeyboardInterrupt) else "failed"
            cell.hide_callers(error)
            raise
        finally:
            try:
                results = recording.end(has_failed=bool(ending))
                results = with_cell_sources(results, cell_numbers(self.shell))
                self._runs.add(run := Run(name, results, name, "repeats" in arguments, ending))
                _show(run, arguments)
            except MISTAKES as error:  # the cell's own value or error counts
                say(explain(error))

    def _run_cell(self, arguments: argparse.Namespace, body: str, **settings: Any) -> Any:
        if not arguments.name:
            raise UsageError("the name of a run cannot be empty")
        cell = Cell(self.shell, body, arguments.heading)
        if cell.awaits:
            return self._await_cell(cell, arguments, settings)
        with self._recorded(cell, arguments, settings) as (region, tracing), region, tracing:
            eval(*cell.arguments)
        return cell.take_value()

    async def _await_cell(
        self, cell: Cell, arguments: argparse.Namespace, settings: dict[str, Any]
    ) -> Any:
        settings |= {"track_async": True}
        with self._recorded(cell, arguments, settings) as (region, tracing), region, tracing:
            await eval(*cell.arguments)
        return cell.take_value()

    @_takes(*_OF_A_CELL)
    @cell_magic
    def scope(self, line: str, cell: str) -> Any:
        """Times the cell, and the regions that it enters."""
        return self._run_cell(_parse(self.scope, line), cell)

    @_takes(*_OF_A_CELL, argument("-Q", "--quiet-lines", action="store_true", help="show no lines"))
    @cell_magic
    def scope_line(self, line: str, cell: str) -> Any:
        """Times each line of the cell, of functions defined in cells, and of regions."""
        return self._run_cell(_parse(self.scope_line, line), cell, use_line_profiler=True)

    @_takes(*_OF_A_CELL, argument("--all", action="store_true", help="installed packages' too"))
    @cell_magic
    def scope_recursive(self, line: str, cell: str) -> Any:
        """Times each call of your own Python functions."""
        return self._run_cell(_parse(self.scope_recursive, line), cell)

    @_takes(*_OF_A_CELL)
    @cell_magic
    def scope_agg(self, line: str, cell: str) -> Any:
        """Like %%scope, but keeps totals and no timeline: for very many calls."""
        return self._run_cell(_parse(self.scope_agg, line), cell, aggregation_mode=True)

    @_takes(
        *_OF_A_CELL,
        argument("--hz", type=positive, help="samples per CPU second"),
        argument("--no-memory", action="store_true", help="sample only the CPU"),
    )
    @cell_magic
    def scope_sample(self, line: str, cell: str) -> Any:
        """Samples the CPU time and the memory of each line, at little cost."""
        arguments = _parse(self.scope_sample, line)
        settings = {"sample": arguments.hz or True, "memory": not arguments.no_memory}
        return self._run_cell(arguments, cell, **settings)

    @no_var_expand
    @_takes(
        argument("-n", dest="repeats", type=positive, default=7, metavar="N", help="(default: 7)"),
        _QUIET,
        argument("statement", nargs="?"),
    )
    @line_magic
    def scope_timeit(self, line: str) -> None:
        """Runs a statement N times, each as a call of the region `timeit`."""
        start = 0
        while option := _TIMEIT_OPTION.match(line, start):
            start = option.end()
        defaults = vars(_parse(self.scope, "timeit"))
        arguments = argparse.Namespace(**defaults | vars(_parse(self.scope_timeit, line[:start])))
        if not line[start:].strip():
            raise UsageError("%scope_timeit needs a statement")
        if (cell := Cell(self.shell, line[start:])).awaits:
            raise UsageError("%scope_timeit cannot await; write the loop in a %%scope cell")
        code = cell.arguments
        with self._recorded(cell, arguments, {}) as (region, _):
            for _repeat in range(arguments.repeats):
                with region:
                    eval(*code)
                cell.take_value()

    @_takes(
        argument("path", help="a profile; a killed job's journals are merged"),
        argument("-n", "--name", help="for the run (default: the file's, without its ending)"),
        _QUIET,
        *_SHOWN,
    )
    @_on_arguments
    def scope_load(self, arguments: argparse.Namespace) -> None:
        """Opens a job's profile as a run, and shows its findings."""
        path = os.path.expanduser(arguments.path)
        file = os.path.basename(profile_name(path)).removesuffix(".gz")
        results = load(path)
        self._runs.add(run := Run(arguments.name or os.path.splitext(file)[0], results))
        _show(run, arguments)

    @_takes(
        argument("name", nargs="?", help="the run (default: the latest)"),
        argument("-o", "--results", action="store_true", help="return its ProfilingResults"),
        *_SHOWN,
    )
    @_on_arguments
    def scope_last(self, arguments: argparse.Namespace) -> Any:
        """Shows a run again."""
        run = self._runs.get(arguments.name)
        arguments.quiet = arguments.results
        _show(run, arguments)
        return run.results if arguments.results else None

    @_takes(
        _WHICH,
        argument("--per-rank", action="store_true", help="a row for each region and rank"),
        argument("--events", action="store_true", help="a row for each call"),
        *_FILTERS,
    )
    @_on_arguments
    def scope_df(self, arguments: argparse.Namespace) -> Any:
        """Returns a run as a DataFrame, with a row for each region."""
        results = self._runs.get(arguments.name).results
        if arguments.events:
            if len(results) and not results.has_event_data:
                raise ValueError("--events needs a timeline, and this run has only totals")
            return results.to_events_dataframe(**_filters(arguments))
        return results.to_dataframe(per_rank=arguments.per_rank, **_filters(arguments))

    @_takes(
        argument("baseline", nargs="?", help="(default: the run before the latest)"),
        argument("candidate", nargs="?", help="(default: the latest)"),
        argument("--metric", action="append", help=f"{', '.join(METRICS)}, or a counter"),
        argument("--sort", choices=ORDERS, default="delta"),
        *_FILTERS,
        _TOP,
    )
    @_on_arguments
    def scope_compare(self, arguments: argparse.Namespace) -> None:
        """Compares two runs, region by region."""
        old, new = self._runs.pair(arguments.baseline, arguments.candidate)
        if old.region and new.region and old.region != new.region:  # one gone and one new: no news
            names = (f"{re.escape(name)}$" for name in (old.region, new.region))
            arguments.exclude = [*(arguments.exclude or ()), *names]
        options = {"sort": arguments.sort, **_filters(arguments)}
        found = compare(old.results, new.results, arguments.metric or "total", **options)
        before = replace(found.baseline, files=[old.title])
        after = replace(found.candidate, files=[new.title])
        found = replace(found, baseline=before, candidate=after)
        display(Output(comparison_sections(found, found.changes, arguments.top)))

    @_takes(
        argument("path"),
        _WHICH,
        argument("--format", choices=FORMATS, help="(default: by the file's ending, else prof)"),
        argument("--no-call-paths", action="store_true", help="one entry for each region"),
        *_FILTERS,
    )
    @_on_arguments
    def scope_export(self, arguments: argparse.Namespace) -> None:
        """Writes a run to a file."""
        results, path = self._runs.get(arguments.name).results, os.path.expanduser(arguments.path)
        call_paths = not arguments.no_call_paths
        files = export(results, path, arguments.format, call_paths, **_filters(arguments))
        for file in files:
            print(printable(f"Wrote {file}"))

    @_takes(argument("name", nargs="?", help="the run (default: all)"))
    @_on_arguments
    def scope_reset(self, arguments: argparse.Namespace) -> None:
        """Forgets a run, or all of them."""
        self._runs.drop(arguments.name)
