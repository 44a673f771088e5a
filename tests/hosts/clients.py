"""The official MCP clients, each behind one function: ``call`` gives ``(failed, text)``."""

import json
import subprocess
from contextlib import contextmanager
from pathlib import Path

from anyio.from_thread import start_blocking_portal
from harness import SERVER, TOOLS
from mcp import Client, StdioServerParameters


@contextmanager
def python_client(mode, env, *options):
    """Yields the tools' names, the protocol version agreed, and ``call``."""
    server = StdioServerParameters(command=SERVER[0], args=[*SERVER[1:], *options], env=env)
    connection = Client(server, mode=mode, read_timeout_seconds=60)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(connection) as client:

        def call(tool="hledit", **arguments):
            result = portal.call(client.call_tool, tool, arguments)
            return result.is_error, result.content[0].text

        yield (
            [tool.name for tool in portal.call(client.list_tools).tools],
            client.protocol_version,
            call,
        )


@contextmanager
def node_client(env):
    """Yields the tools' names, and ``call``."""
    command = ["node", Path(__file__).with_name("relay.cjs"), *SERVER]
    env = {**env, "NODE_PATH": str(TOOLS / "clients/node_modules")}
    with subprocess.Popen(
        command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8"
    ) as node:

        def call(**arguments):
            print(json.dumps(arguments), file=node.stdin, flush=True)
            result = json.loads(node.stdout.readline())
            return result["isError"], result["content"][0]["text"]

        yield json.loads(node.stdout.readline()), call
