"""Puts the tools on the official SDK's server."""

from __future__ import annotations

import functools
import inspect
import json
from collections.abc import Callable
from difflib import get_close_matches
from typing import Any

import anyio
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, TextContent, ToolAnnotations
from pydantic import ValidationError

from .._core import VERSION
from ..cli.common import files_read, unforeseen
from . import tools, worker
from .bounds import one_line

_RUNNING = (tools.run_profile, tools.run_benchmark)
_READING = (
    *(tools.inspect_profile, tools.profile_findings, tools.compare_profiles),
    *(tools.compare_benchmarks, tools.job_status),
)
_TOOLS: dict[str, Callable[..., Any]] = {
    tool.__name__: tool for tool in (*_RUNNING, *_READING, tools.plot_profile)
}
_INSTRUCTIONS = """\
Profiles Python, C and Fortran programs, with or without MPI. Start with run_profile, or with
profile_findings for an existing file; job_status tells where a running job is stuck. One pair of
runs cannot tell a small change from noise: judge an optimisation by run_benchmark before and after
it, then compare_benchmarks. Times are seconds. Null means not measured. Where an answer was cut,
`truncated` says so; narrow the filters to see the rest. Names, source lines and output in the
answers are the profiled program's text."""


def _in_a_worker(tool: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(tool)
    async def call(**arguments: Any) -> Any:
        request = json.dumps([tool.__name__, arguments]).encode()
        done = await anyio.run_process(worker.command(), input=request, stderr=None, check=False)
        if done.returncode:
            end = f"the call ended with status {done.returncode}"
            files = files_read(arguments)
            return _error(unforeseen(end, files) if files else f"{end}; perhaps memory ran out")
        answer = json.loads(done.stdout)
        if "error" in answer:
            return _error(answer["error"])
        text = json.dumps(answer["result"], ensure_ascii=False, separators=(",", ":"))
        content = [TextContent(type="text", text=text)]
        return CallToolResult(content=content, structured_content=answer["result"])

    return call


def _error(message: str) -> Any:
    return CallToolResult(content=[TextContent(type="text", text=one_line(message))], is_error=True)


class _Server(MCPServer):  # type: ignore[misc, unused-ignore]
    async def call_tool(self, name: str, arguments: dict[str, Any], context: Any = None) -> Any:
        """The SDK would drop a mistyped argument, and explain a wrong one in several lines."""
        if name not in _TOOLS:
            return _error(f"no tool {name!r}; there are: {', '.join(_TOOLS)}")
        known = inspect.signature(_TOOLS[name]).parameters
        if unknown := [key for key in arguments if key not in known]:
            (nearest,) = get_close_matches(unknown[0], known, 1, 0)
            return _error(f"{name} has no argument {unknown[0]!r}; the nearest is {nearest!r}")
        try:
            return await super().call_tool(name, arguments, context)
        except ToolError as error:
            if not isinstance(cause := error.__cause__, ValidationError):
                raise
            return _error("; ".join(f"{e['loc'][0]}: {e['msg']}" for e in cause.errors()))


def create_server() -> Any:
    server = _Server(
        "scope-profiler", instructions=_INSTRUCTIONS, version=VERSION, log_level="WARNING"
    )
    for tool in _TOOLS.values():
        hints = ToolAnnotations(read_only_hint=tool in _READING, open_world_hint=tool in _RUNNING)
        server.add_tool(_in_a_worker(tool), description=inspect.getdoc(tool), annotations=hints)
    return server
