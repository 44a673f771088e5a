"""The host that a model works in: `x`, which takes one turn's tool calls, and `t`, the tests.

It follows Claude Code, whose limits are in docs/hosts.md. Each call of a turn is run in order and
cut on its own, whether or not the one before it failed. fstate gets the variables that this host
sets and a cache of its own. It is not put on PATH, and no hook tells it anything.
"""

from __future__ import annotations

import fcntl
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import relay
from runs import Call, Progress, Run, Turn

CALL_HEADER = re.compile(r"^@call +(\w+)", re.M)
# The argument that a call may give as plain lines, below its JSON.
PLAIN_ARGUMENT = {f"{relay.PREFIX}patch": "patch", "Write": "content"}

SHELL_BYTES = 30_000
FAILED_SHELL_CHARS = 10_000
TOOL_CHARS = 50_000
PREVIEW_CHARS = 2_000
SHELL_SECONDS = 500
PAGE_BYTES = 28_000  # The agent's own shell, in which it runs x, would cut more.
# For these, exit code 1 is an answer and not a failure.
ANSWERS_WITH_1 = re.compile(r"(grep|rg|diff|find|test|\[) ")

# Before each simple command, Bash notes how much output there is so far, and the command's text.
TRACE = r"""
unset BASH_ENV
exec 18>>"$TRACE_FILE" 19>&1
unset TRACE_FILE
set -o functrace
trap '_last=$_; read -r _ _at </proc/self/fdinfo/19
printf "%s %s\0" "$_at" "$BASH_COMMAND" >&18; : "$_last"' DEBUG
"""


def main() -> int:
    """Only a run's launchers call this, and they pass a model's words untouched."""
    folder, program, *args = sys.argv[1:]
    run = Run(folder)
    if program == "t":
        return run_tests(run, args)
    if program == "relay":
        relay.serve(run.rig, relay.Server(run.server, run.repo, environment(run)))
    elif args == ["more"]:
        print_page(run, run.load("unprinted") or "There is no more.")
    elif args or not (text := sys.stdin.read()).strip():
        sys.exit("x takes its calls on standard input.")
    else:
        take_turn(run, text)
    return 0


# A turn


def take_turn(run: Run, text: str) -> None:
    with run.log.open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        changed_before = run.changed_files()
        progress = run.progress()
        run.save("progress", progress._replace(turns=progress.turns + 1))
        calls = [make_call(run, tool, body) for tool, body in split_calls(text)]
        run.remember_tree()
        run.add_turn(Turn(progress.tasks_given, calls, changed_before))
        if len(calls) == 1:
            print_page(run, calls[0].reply)
        else:
            print_page(run, "\n".join(f"@reply {call.tool}\n{call.reply}" for call in calls))


def split_calls(text: str) -> list[tuple[str, str]]:
    """Each call's tool and text. Text before any header is a shell call."""
    first, *rest = CALL_HEADER.split(text)
    named = list(zip(rest[::2], rest[1::2]))
    return [("Bash", first), *named] if first.strip() else named


def print_page(run: Run, text: str) -> None:
    page = text.encode()[:PAGE_BYTES].decode(errors="ignore")
    if page != text:
        page = page[: page.rfind("\n") + 1] or page
    run.save("unprinted", text[len(page) :])
    print(page.rstrip("\n"))
    if page != text:
        print(f"@more: run `{run.folder}/x more` now, for the rest of this reply.")


def make_call(run: Run, tool: str, body: str) -> Call:
    if tool == "Bash":
        return call_shell(run, body.strip())
    names = run.settings().tool_names
    if relay.PREFIX + tool in names:
        tool = relay.PREFIX + tool
    text = tool + body
    try:
        if tool not in names:
            raise ValueError(f"no such tool: {tool}")
        arguments = parse_arguments(tool, body)
        text = relay.compact({"name": tool, "arguments": arguments})
        if tool in OWN_TOOLS:
            reply, failed = OWN_TOOLS[tool](run, **arguments), False
        else:
            reply, failed = relay.call(run, tool, arguments)
    except (OSError, TypeError, ValueError) as error:
        reply, failed = f"Error: {error}", True
    is_long = len(reply) > TOOL_CHARS
    return Call(tool, text, set_aside(run, reply) if is_long else reply, failed, is_long, [])


def parse_arguments(tool: str, body: str) -> dict[str, Any]:
    arguments: dict[str, Any] = {}
    if body.lstrip(" ").startswith("{") or (body.strip() and tool not in PLAIN_ARGUMENT):
        body = body.lstrip()
        try:
            arguments, end = json.JSONDecoder(strict=False).raw_decode(body)
        except ValueError as error:
            raise ValueError(f"the arguments of {tool} aren't JSON: {error}") from error
        body = body[end:]
    if not isinstance(arguments, dict):
        raise ValueError(f"the arguments of {tool} must be a JSON object")
    if body.strip():
        if tool not in PLAIN_ARGUMENT:
            raise ValueError(f"text follows the JSON of {tool}; start a command with `@call Bash`")
        arguments[PLAIN_ARGUMENT[tool]] = re.sub(r"\A *\n", "", body)
    return arguments


def set_aside(run: Run, output: str) -> str:
    """Saves an output that is too long, and returns what the model gets in its place."""
    folder = run.folder / "outputs"
    folder.mkdir(exist_ok=True)
    path = folder / f"{len(os.listdir(folder)) + 1}.txt"
    path.write_text(output, "utf-8")
    return (
        f"Output too large ({len(output.encode()) / 1024:.1f}KB). Full output saved to: {path}\n\n"
        f"Preview (first 2KB):\n{output[:PREVIEW_CHARS]}\n..."
    )


# The shell


def environment(run: Run) -> dict[str, str]:
    """That of a developer who has activated the project's environment and started the host."""
    folders = [run.rig / "bin", Path(run.settings().packages, "bin"), Path(sys.executable).parent]
    kept = {name: os.environ[name] for name in ("HOME", "LANG", "TMPDIR") if name in os.environ}
    return {
        **kept,
        "PATH": os.pathsep.join([*map(str, folders), os.environ["PATH"]]),
        "PYTHONPATH": str(run.repo / "src"),
        "CLAUDE_CODE_SESSION_ID": "session",
        "FSTATE_HOME": str(run.rig / "cache"),
    }


def call_shell(run: Run, text: str) -> Call:
    status, output, commands = run_traced(run, text)
    is_answer = status == 1 and commands and ANSWERS_WITH_1.match(commands[-1][0])
    failed = status != 0 and not is_answer
    whole = reply = output.rstrip("\n")
    if failed and len(whole) > FAILED_SHELL_CHARS:
        half = FAILED_SHELL_CHARS // 2
        notice = f"... [{len(whole) - 2 * half} characters truncated] ..."
        reply = f"{whole[:half]}\n\n{notice}\n\n{whole[-half:]}"
    elif not failed and len(whole.encode()) > SHELL_BYTES:
        reply = set_aside(run, whole)
    was_cut = reply != whole
    if failed:
        reply = f"Exit code {status}\n{reply}"
    return Call("Bash", text, reply or "(no output)", failed, was_cut, commands)


def run_traced(run: Run, text: str) -> tuple[int, str, list[tuple[str, str]]]:
    """Returns the exit code, the output, and each simple command with its part of the output."""
    with tempfile.TemporaryFile() as sink, tempfile.NamedTemporaryFile() as trace:
        tracing = {"BASH_ENV": str(run.rig / "trace.sh"), "TRACE_FILE": trace.name}
        shell = subprocess.Popen(
            ["bash", "-c", text],
            cwd=run.repo,
            env={**environment(run), **tracing},
            stdin=subprocess.DEVNULL,
            stdout=sink,
            stderr=sink,
            start_new_session=True,
        )
        try:
            shell.wait(SHELL_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(shell.pid, signal.SIGKILL)
            shell.wait()
            os.write(sink.fileno(), b"\nCommand timed out")
        sink.seek(0)
        output = sink.read()
        rows = re.findall(r"(\d+) ([^\0]*)\0", trace.read().decode(errors="replace"))
    starts = [int(start) for start, _ in rows]
    commands = [
        (command, output[start:stop].decode(errors="replace"))
        for (_, command), start, stop in zip(rows, starts, [*starts[1:], len(output)])
    ]
    return shell.returncode, output.decode(errors="replace"), commands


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
    run.save("progress", Progress(progress.turns, progress.tasks_given + 1, progress.turns))
    if task.before:
        run.in_set(task.before)
    print(task.text, end="")
    return 0


# The host's own tools


def load_skill(run: Run, skill: str) -> str:
    fields, body = read_skill(run.skill)
    if skill != fields["name"]:
        raise ValueError(f"unknown skill: {skill}")
    return f"Base directory for this skill: {run.skill}\n\n{body}"


def read_skill(folder: Path) -> tuple[dict[str, str], str]:
    """SKILL.md's front matter, which must have one line for each field, and its body."""
    _, front, body = (folder / "SKILL.md").read_text("utf-8").split("---\n", 2)
    return dict(re.findall(r"^([\w-]+): *(.*)$", front, re.M)), body.strip()


def read_file(run: Run, file_path: str, offset: int = 1, limit: int = 2000) -> str:
    first = max(offset, 1)
    lines = (run.repo / file_path).read_text("utf-8").splitlines()[first - 1 :][:limit]
    return "\n".join(f"{number}\t{line}" for number, line in enumerate(lines, first))


def write_file(run: Run, file_path: str, content: str) -> str:
    path = run.repo / file_path
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content, "utf-8")
    return "File written."


def edit_file(
    run: Run, file_path: str, old_string: str, new_string: str, replace_all: bool = False
) -> str:
    path = run.repo / file_path
    text = path.read_text("utf-8")
    found = text.count(old_string)
    if found == 0 or (found > 1 and not replace_all):
        raise ValueError(f"found {found} matches of old_string.")
    path.write_text(text.replace(old_string, new_string), "utf-8")
    return f"The file {file_path} has been updated."


OWN_TOOLS = {"Skill": load_skill, "Read": read_file, "Write": write_file, "Edit": edit_file}

if __name__ == "__main__":
    sys.exit(main())
