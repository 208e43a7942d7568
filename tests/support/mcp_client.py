"""Talks to the server given as arguments through the SDK's client, and prints what it saw."""

import json
import os
import sys

import anyio
from mcp import Client, StdioServerParameters
from processes import announced, survivors


async def until(condition):
    with anyio.fail_after(60):
        while not condition():
            await anyio.sleep(0.05)


async def call(client, name, arguments):
    result = await client.call_tool(name, arguments)
    (block,) = result.content
    if result.is_error:
        return block.text
    assert json.loads(block.text) == result.structured_content
    return result.structured_content


async def cancel_a_run(client):
    """Returns the job's state, asked for while it runs."""
    arguments = {"script_path": "stubborn.py", "output_path": "cancelled.h5"}
    async with anyio.create_task_group() as group:
        group.start_soon(client.call_tool, "run_profile", arguments)
        await until(lambda: len(announced()) == 2)
        status = await call(client, "job_status", {"path": "cancelled.h5"})
        group.cancel_scope.cancel()
    await until(lambda: not survivors(expected=2))
    return status


async def main():
    server = StdioServerParameters(command=sys.argv[1], args=sys.argv[2:], env=dict(os.environ))
    async with Client(server) as client:
        listed = (await client.list_tools()).tools
        seen = {"tools": {tool.name: tool.model_dump() for tool in listed}}
        seen["status"] = await cancel_a_run(client)
        for key, (name, arguments) in json.load(sys.stdin).items():
            seen[key] = await call(client, name, arguments)
    print(json.dumps(seen))


anyio.run(main)
