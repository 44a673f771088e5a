"""A run's folder, and the programs that a model calls in it.

The model sees BRIEF.md, TASKS.md, TOOLS.md, x, t and repo/. All else is under .rig/, with copies
of this module, the set and the product, so that no later edit to a checkout disturbs the run.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import shlex
import socket
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

RELAY_IDLE_SECONDS = 3600

# Bash writes each simple command's text, between marks, ahead of its output. x takes the marks
# out again: they only tell which command a part of the reply came from.
MARK = "\x1e\x1f\x1e"
TRACE = r"""
unset BASH_ENV
exec 19>&1
set -o functrace
trap 'printf "\036\037\036%s\036\037\036" "$BASH_COMMAND" >&19' DEBUG
"""


class Settings(NamedTuple):
    """What setup chose for a run."""

    arm: str
    task_set: str
    started: str
    product: str  # its commit; "" in the arms without fstate
    server_args: list[str]
    upstream: str
    tools: str


class Task(NamedTuple):
    before: str  # shell text that runs when the task is given out
    text: str


class Progress(NamedTuple):
    turns: int = 0  # begun so far
    tasks_given: int = 1
    turns_at_last_task: int = 0


class Run:
    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).resolve()
        self.repo = self.folder / "repo"
        self.manual = self.folder / "TOOLS.md"
        self.rig = self.folder / ".rig"
        self.log = self.rig / "log.jsonl"

    def settings(self) -> Settings:
        return Settings(**json.loads((self.rig / "settings.json").read_text("utf-8")))

    def progress(self) -> Progress:
        return Progress(**json.loads((self.rig / "progress.json").read_text("utf-8")))

    def save(self, record: Settings | Progress) -> None:
        name = type(record).__name__.lower()
        (self.rig / f"{name}.json").write_text(json.dumps(record._asdict()), "utf-8")

    def tasks(self) -> list[Task]:
        text = (self.rig / "set/tasks.md").read_text("utf-8")
        first, *rest = re.split(r"^----(?: (.*))?\n", text, flags=re.M)
        later = [Task(before or "", task) for before, task in zip(rest[::2], rest[1::2])]
        return [Task("", first), *later]

    def in_set(self, code: str, *args: str, **options: Any) -> subprocess.CompletedProcess[str]:
        """Runs shell text in the repository, with the set's functions defined."""
        settings = self.settings()
        variables = {"TOOLS": settings.tools, "UPSTREAM": settings.upstream}
        return set_shell(self.rig / "set", variables, code, *args, cwd=self.repo, **options)


def set_shell(
    task_set: Path, variables: dict[str, str], code: str, *args: str, **options: Any
) -> subprocess.CompletedProcess[str]:
    env = {**os.environ, **variables, "SET": str(task_set), "PYTHON": sys.executable}
    common = Path(__file__).resolve().with_name("common.sh")
    script = f'. {shlex.quote(str(common))}; . "$SET/set.sh"; {code}'
    command = ["bash", "-c", script, "t", *args]
    return subprocess.run(command, env=env, stdin=subprocess.DEVNULL, text=True, **options)


def take_turn(run: Run, args: list[str]) -> int:
    """x: runs the shell text on standard input in the repository, and logs it with its reply."""
    call = sys.stdin.read()
    if args or not call.strip():
        sys.exit("x takes its shell text on standard input.")
    progress = run.progress()
    run.save(progress._replace(turns=progress.turns + 1))
    output = subprocess.run(
        ["bash", "-c", call],
        cwd=run.repo,
        env={**os.environ, "BASH_ENV": str(run.rig / "trace.sh")},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ).stdout.decode(errors="replace")
    pieces = ["", *output.split(MARK)]
    steps = list(zip(pieces[::2], pieces[1::2]))
    reply = "".join(pieces[1::2])
    entry = {"task": progress.tasks_given, "call": call, "reply": reply, "steps": steps}
    with run.log.open("a", encoding="utf-8") as log:
        print(json.dumps(entry), file=log)
    print(reply, end="")
    return 0


def run_tests(run: Run, args: list[str]) -> int:
    """t: the tests, the formatter or the next task."""
    if args == ["next"]:
        return give_next_task(run)
    if args == ["format"]:
        return run.in_set("format").returncode
    return run.in_set('tests "$@"', *args).returncode


def give_next_task(run: Run) -> int:
    tasks = run.tasks()
    progress = run.progress()
    if progress.tasks_given == len(tasks):
        print("No more tasks.")
        return 0
    if progress.turns == progress.turns_at_last_task:
        print("Tasks come one at a time: do the present one first.")
        return 1
    task = tasks[progress.tasks_given]
    run.save(Progress(progress.turns, progress.tasks_given + 1, progress.turns))
    if task.before:
        run.in_set(task.before)
    print(task.text, end="")
    return 0


def host_read(run: Run, args: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="Read")
    parser.add_argument("file", type=Path)
    parser.add_argument("offset", type=int, nargs="?", default=1)
    parser.add_argument("limit", type=int, nargs="?", default=2000)
    options = parser.parse_args(args)
    first = max(options.offset, 1)
    lines = options.file.read_text("utf-8").splitlines()
    for number, line in enumerate(lines[first - 1 :][: options.limit], first):
        print(f"{number}\t{line}")
    return 0


def json_input(*required: str) -> dict[str, Any]:
    given: dict[str, Any] = json.loads(sys.stdin.read(), strict=False)
    if not isinstance(given, dict) or any(name not in given for name in required):
        raise ValueError(f"expected a JSON object with {', '.join(required)}")
    return given


def host_write(run: Run, args: list[str]) -> int:
    given = json_input("file_path", "content")
    path = Path(given["file_path"])
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(given["content"], "utf-8")
    print("File written.")
    return 0


def host_edit(run: Run, args: list[str]) -> int:
    given = json_input("file_path", "old_string", "new_string")
    path = Path(given["file_path"])
    text = path.read_text("utf-8")
    found = text.count(given["old_string"])
    if found == 0 or (found > 1 and not given.get("replace_all")):
        raise ValueError(f"found {found} matches of old_string.")
    path.write_text(text.replace(given["old_string"], given["new_string"]), "utf-8")
    print(f"The file {path} has been updated.")
    return 0


class Server:
    """The product's MCP server, spoken to as a host would."""

    def __init__(self, run: Run) -> None:
        script = run.rig / "product/mcp_stdio.py"
        variables = {"HLEDIT_CWD": str(run.repo), "FSTATE_HOME": str(run.rig / "cache")}
        self.process = subprocess.Popen(
            [sys.executable, script, *run.settings().server_args],
            cwd=run.repo,
            env={**os.environ, **variables},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        )
        self.last_id = 0
        client = {"name": "trial", "version": "1"}
        about = self.request(
            "initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client
        )
        self.instructions: str = about.get("instructions", "")
        self.send(method="notifications/initialized")

    def send(self, **message: Any) -> None:
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.process.stdin, flush=True)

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

    def manual(self) -> str:
        """What a host gives its model."""
        keys = ("name", "description", "inputSchema")
        tools = [{key: tool[key] for key in keys} for tool in self.request("tools/list")["tools"]]
        listing = json.dumps(tools, separators=(",", ":"), ensure_ascii=False)
        return f"{self.instructions}\n{listing}".lstrip()

    def call(self, params: dict[str, Any]) -> dict[str, Any]:
        try:
            result = self.request("tools/call", **params)
        except (OSError, ValueError) as error:
            return {"text": f"Error: {error}", "failed": True}
        text = "\n".join(block["text"] for block in result["content"])
        return {"text": text, "failed": bool(result.get("isError"))}


def serve_relay(run: Run, args: list[str]) -> int:
    """Keeps one MCP server alive between turns, until it is stopped or long idle."""
    server = Server(run)
    run.manual.write_text(server.manual(), "utf-8")
    os.chdir(run.rig)  # A socket's path must be short.
    with server.process, socket.socket(socket.AF_UNIX) as listener:
        listener.bind("relay")
        listener.listen()
        listener.settimeout(RELAY_IDLE_SECONDS)
        print("ready", flush=True)
        while answer_one(listener, server):
            pass
    return 0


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


def ask_relay(run: Run, params: dict[str, Any] | None) -> str:
    """Sends a tool call, or None to stop the relay."""
    os.chdir(run.rig)
    with socket.socket(socket.AF_UNIX) as link:
        link.connect("relay")
        link.sendall(json.dumps(params).encode() + b"\n")
        return link.makefile().read()


def call_tool(run: Run, args: list[str]) -> int:
    if len(args) not in (1, 2):
        raise ValueError("use `tool NAME`, with JSON on standard input")
    text = args[1] if len(args) == 2 else sys.stdin.read()
    arguments = json.loads(text.strip() or "{}", strict=False)
    reply = json.loads(ask_relay(run, {"name": args[0], "arguments": arguments}))
    print(reply["text"])
    return 1 if reply["failed"] else 0


PROGRAMS = {
    "x": take_turn,
    "t": run_tests,
    "Read": host_read,
    "Edit": host_edit,
    "Write": host_write,
    "tool": call_tool,
    "relay": serve_relay,
}


def main() -> int:
    """Only the launchers that setup writes call this, and they pass a model's words untouched."""
    folder, program, *args = sys.argv[1:]
    try:
        return PROGRAMS[program](Run(folder), args)
    except (OSError, ValueError) as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    sys.exit(main())
