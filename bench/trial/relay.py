"""Speaks to fstate's MCP server as a host would, and keeps it alive from one turn to the next.

A run's relay starts with its first MCP call. It ends when the run is scored as passed, or after
an idle hour.
"""

from __future__ import annotations

import json
import os
import socket
import subprocess
import sys
from pathlib import Path
from typing import Any

from runs import Run

PREFIX = "mcp__fstate__"  # that a host puts before the names of the server's tools
IDLE_SECONDS = 3600
SOCKET = "relay"


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def call(run: Run, tool: str, arguments: dict[str, Any]) -> tuple[str, bool]:
    """Returns the tool's reply, and whether it is an error."""
    params = {"name": tool[len(PREFIX) :], "arguments": arguments}
    try:
        answer = ask(run, params)
    except (FileNotFoundError, ConnectionRefusedError):
        start(run)
        answer = ask(run, params)
    text, failed = json.loads(answer)
    return text, failed


def start(run: Run) -> None:
    with (run.rig / "relay.log").open("a") as log:
        relay = subprocess.Popen(
            [sys.executable, run.rig / "host.py", run.folder, "relay"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            start_new_session=True,
        )
    assert relay.stdout
    if not relay.stdout.readline():
        raise OSError("the MCP server didn't start")


def stop(run: Run) -> None:
    try:
        ask(run, None)
    except (FileNotFoundError, ConnectionRefusedError):
        pass  # It never started, or has ended.


def ask(run: Run, params: dict[str, Any] | None) -> str:
    with socket.socket(socket.AF_UNIX) as link:
        link.connect(str(run.rig / SOCKET))
        link.sendall(json.dumps(params).encode() + b"\n")
        return link.makefile().read()


def serve(folder: Path, server: Server) -> None:
    (folder / SOCKET).unlink(missing_ok=True)
    with server.process, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(os.fspath(folder / SOCKET))
        listener.listen()
        listener.settimeout(IDLE_SECONDS)
        print("ready", flush=True)
        while answer_one(listener, server):
            pass


def answer_one(listener: socket.socket, server: Server) -> bool:
    """Returns whether to go on."""
    try:
        link, _ = listener.accept()
    except socket.timeout:
        return False
    with link:
        params = json.loads(link.makefile().readline())
        if params is None:
            return False
        link.sendall(json.dumps(server.call(params)).encode())
    return True


class Server:
    def __init__(self, product: Path, project: Path, env: dict[str, str]) -> None:
        self.process = subprocess.Popen(
            [sys.executable, product / "mcp_stdio.py", "--tools", "split"],
            cwd=project,
            env={**env, "CLAUDE_PROJECT_DIR": str(project)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        )
        self.last_id = 0
        client = {"name": "claude-code", "version": "2"}
        about = self.request(
            "initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client
        )
        self.instructions: str = about.get("instructions", "")
        self.send(method="notifications/initialized")

    def tools(self) -> list[dict[str, Any]]:
        """As a host lists them for its model."""
        return [
            {
                "name": PREFIX + tool["name"],
                "description": tool["description"],
                "input_schema": tool["inputSchema"],
            }
            for tool in self.request("tools/list")["tools"]
        ]

    def call(self, params: dict[str, Any]) -> tuple[str, bool]:
        try:
            result = self.request("tools/call", **params)
        except (OSError, ValueError) as error:
            return f"Error: {error}", True
        return "\n".join(block["text"] for block in result["content"]), bool(result.get("isError"))

    def request(self, method: str, **params: Any) -> Any:
        self.last_id += 1
        self.send(id=self.last_id, method=method, params=params)
        assert self.process.stdout
        for line in self.process.stdout:
            message = json.loads(line)
            if message.get("id") != self.last_id or "method" in message:
                continue
            if "error" in message:
                raise ValueError(message["error"]["message"])
            return message["result"]
        raise BrokenPipeError("the MCP server exited")

    def send(self, **message: Any) -> None:
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.process.stdin, flush=True)
