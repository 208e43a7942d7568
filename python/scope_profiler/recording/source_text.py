"""capture_region_source: keeps the text of each region's function or `with` block."""

from __future__ import annotations

import ast
import warnings

from .. import _core
from .modes import Mode
from .source_files import SourceFiles, read_lines

_CUT = b"\n# ... the rest is left out\n"


def _extents(lines: list[str]) -> dict[int, tuple[int, int]]:
    """The first and last line of the statement that each line of a heading belongs to."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the program has had them
            tree = ast.parse("".join(lines))
    except (SyntaxError, ValueError, RecursionError):
        return {}
    extents = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.With | ast.AsyncWith):
            first = node.lineno
            heading_end = node.items[-1].context_expr.end_lineno or first
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            first = node.decorator_list[0].lineno if node.decorator_list else node.lineno
            heading_end = node.lineno
        else:
            continue
        for line in range(first, heading_end + 1):
            extents[line] = first, node.end_lineno or first
    return extents


def read_statement(file: str, line: int) -> str | None:
    lines = (read_lines(file) or []) if line > 0 else []
    first, last = _extents(lines).get(line, (line, line))
    return "".join(lines[first - 1 : last]) or None


class SourceCapture(Mode):
    """A region's text is read when the run first meets it, so a kill does not lose it."""

    def start(self) -> None:
        self._files: dict[str, tuple[list[str], dict[int, tuple[int, int]]]] = {}
        self._sources = SourceFiles(self.recorder)
        self._earlier_hook = self.recorder.on_new_region
        self.recorder.on_new_region = self._keep
        self._kept: set[_core.ProfileRegion] = set()
        self._keep_all()

    def checkpoint(self) -> None:
        self._keep_all()

    def resume(self) -> None:
        self._kept.clear()

    def stop(self) -> None:
        self.recorder.on_new_region = self._earlier_hook

    def _keep_all(self) -> None:
        calls = self.recorder.count_calls()
        for name, region in list(self.recorder.regions.items()):
            if region._is_registered or name in calls:
                self._keep(region)

    def _keep(self, region: _core.ProfileRegion) -> None:
        file, line = region.source_file, region.source_lineno
        if region in self._kept or line < 1:
            return
        self._kept.add(region)
        lines = self._sources.lines(file)
        if file not in self._files or self._files[file][0] is not lines:
            self._files[file] = lines, _extents(lines)
        lines, extents = self._files[file]
        first, last = extents.get(line, (line, line))
        text = "".join(lines[first - 1 : last]).replace("\0", "").encode(errors="backslashreplace")
        if len(text) > _core.MAX_ANNOTATION:
            text = text[: _core.MAX_ANNOTATION - len(_CUT)].rpartition(b"\n")[0] + _CUT
        self.recorder.keep_source(region, text)
