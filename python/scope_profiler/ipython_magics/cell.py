"""The body of a cell magic, run as IPython would run it without the magic."""

from __future__ import annotations

import ast
import inspect
import re
import warnings
from collections.abc import Iterator
from types import CodeType, FunctionType, TracebackType
from typing import Any

from IPython.core.getipython import get_ipython

_VALUE = "_scope_profiler_value"
_MAGIC_CALL = re.compile(r"get_ipython\(\)\.run_cell_magic(\('scope(_\w+)?', .*\))\n")


def cell_numbers(shell: Any) -> dict[str, int]:
    """By the file name that a cell's code has."""
    numbers: dict[str, int] = shell.compile._filename_map
    return numbers


def _code_within(code: CodeType) -> Iterator[CodeType]:
    """But for lambdas and comprehensions, whose lines are counted already."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType) and constant.co_name.isidentifier():
            yield from _code_within(constant)


def _awaits(code: CodeType) -> bool:
    return bool(code.co_flags & inspect.CO_COROUTINE)


def _source(shell: Any, body: str, heading: str) -> str:
    """The heading stays as a comment, so that lines keep their numbers."""
    blank = body[: len(body) - len(body.lstrip())].count("\n")  # transform_cell() drops these
    return f"# {' '.join(heading.split())}\n" + "\n" * blank + str(shell.transform_cell(body))


def _compile(shell: Any, source: str | ast.Module, file: str) -> CodeType:
    with shell.compile.extra_flags(ast.PyCF_ALLOW_TOP_LEVEL_AWAIT * shell.autoawait):
        code: CodeType = compile(source, file, "exec", shell.compile.flags, dont_inherit=True)
    return code


def prepare_call(lines: list[str]) -> list[str]:
    """An input transformer, for what only IPython itself can do: await what the magic of an
    awaiting cell returns, and show a syntax error without the magic's frames."""
    if len(lines) != 1 or not (call := _MAGIC_CALL.fullmatch(lines[0])):
        return lines
    try:
        name, line, body = ast.literal_eval(call[1])
    except (SyntaxError, ValueError):  # typed by hand, with variables
        return lines
    shell: Any = get_ipython()
    source = _source(shell, body, f"%%{name} {line}")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the magic compiles it again
            code = _compile(shell, source, "<cell>")
    except SyntaxError:
        return source.splitlines(keepends=True)
    return [f"await {lines[0]}"] if _awaits(code) else lines


class Cell:
    """`heading` is the magic's line above the body, if it has one: it counts as line 1."""

    def __init__(self, shell: Any, body: str, heading: str | None = None) -> None:
        self._shell = shell
        source = _source(shell, body, heading) if heading else shell.transform_cell(body)
        number = getattr(shell.displayhook.exec_result, "execution_count", None)
        file = shell.compile.cache(source, number or shell.execution_count)
        tree = shell.transform_ast(shell.compile.ast_parse(source, file))
        last = tree.body[-1] if tree.body else None
        if isinstance(last, ast.Expr) and not _ends_in_semicolon(source, last):
            keeping = ast.Assign([ast.Name(_VALUE, ast.Store())], last.value)
            tree.body[-1] = ast.fix_missing_locations(ast.copy_location(keeping, last))
        self.code = _compile(shell, tree, file)
        self.awaits = _awaits(self.code)

    @property
    def arguments(self) -> tuple[CodeType, dict[str, Any], dict[str, Any]]:
        """For eval(), which returns a coroutine if the cell awaits."""
        return self.code, self._shell.user_global_ns, self._shell.user_ns

    def take_value(self) -> Any:
        """Of the last expression."""
        return self._shell.user_ns.pop(_VALUE, None)

    def functions(self) -> list[Any]:
        """Its own code, and the functions and methods that earlier cells have defined."""
        own = list(_code_within(self.code))
        redefined, files = {code.co_name for code in own}, cell_numbers(self._shell)
        values = [value for name, value in self._shell.user_ns.items() if name not in redefined]
        classes = [value for value in values if issubclass(type(value), type)]
        values += [member for kind in classes for member in vars(kind).values()]
        plain = (value for value in values if type(value) is FunctionType)
        return [*own, *(function for function in plain if function.__code__.co_filename in files)]

    def hide_callers(self, error: BaseException) -> None:
        """Has IPython begin the traceback at the cell. The error itself goes on as it is."""
        traceback: TracebackType | None = error.__traceback__
        while traceback and traceback.tb_frame.f_code is not self.code:
            traceback = traceback.tb_next
        if not traceback or hasattr(error, "_render_traceback_"):
            return

        def render() -> Any:
            vars(error).pop("_render_traceback_", None)
            formatter = self._shell.InteractiveTB
            return formatter.structured_traceback(type(error), error, traceback, tb_offset=0)

        vars(error)["_render_traceback_"] = render


def _ends_in_semicolon(source: str, last: ast.Expr) -> bool:
    line = source.split("\n")[(last.end_lineno or last.lineno) - 1]
    return line.encode()[last.end_col_offset :].lstrip().startswith(b";")
