"""The official MCP clients, each behind one function: ``call`` gives ``(failed, text)``."""

import json
import subprocess
from contextlib import contextmanager
from pathlib import Path

from anyio import fail_after
from anyio.from_thread import start_blocking_portal
from harness import SERVER, TOOLS
from mcp import Client, StdioServerParameters, types


@contextmanager
def python_client(mode, env, *options, roots=None):
    """Yields the tools' names, the protocol version agreed, and ``call``.

    ``roots`` is a list of folders. A call with ``seconds`` is cancelled after that long.
    """

    async def list_roots(_context):
        return types.ListRootsResult(roots=[types.Root(uri=root.as_uri()) for root in roots])

    server = StdioServerParameters(
        command=SERVER[0], args=[*SERVER[1:], *options], env=env, cwd=env.get("PWD")
    )
    callback = list_roots if roots else None
    connection = Client(server, mode=mode, read_timeout_seconds=60, list_roots_callback=callback)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(connection) as client:

        async def call_tool(tool, arguments, seconds):
            with fail_after(seconds):
                return await client.call_tool(tool, arguments)

        def call(tool="hledit", seconds=None, **arguments):
            result = portal.call(call_tool, tool, arguments, seconds)
            return result.is_error, result.content[0].text

        yield (
            [tool.name for tool in portal.call(client.list_tools).tools],
            client.protocol_version,
            call,
        )


@contextmanager
def node_client(env):
    """Yields the tools' names, and ``call``. That takes ``seconds``, and new ``roots`` too."""
    command = ["node", Path(__file__).with_name("relay.cjs"), *SERVER]
    env = {**env, "NODE_PATH": str(TOOLS / "clients/node_modules")}
    with subprocess.Popen(
        command,
        env=env,
        cwd=env.get("PWD"),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        encoding="utf-8",
    ) as node:

        def call(**arguments):
            print(json.dumps(arguments), file=node.stdin, flush=True)
            result = json.loads(node.stdout.readline())
            if "timedOut" in result:
                raise TimeoutError
            return result["isError"], result["content"][0]["text"]

        yield json.loads(node.stdout.readline()), call
