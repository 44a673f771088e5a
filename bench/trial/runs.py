"""A run's folder, and what is recorded in it.

The model sees BRIEF.md, x, repo/ and perhaps skills/. All else is under .rig/, with copies of the
rig and the set, so that no later edit to a checkout disturbs the run.
"""

from __future__ import annotations

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple


class Settings(NamedTuple):
    """What was chosen when the run was prepared."""

    round: int
    task_set: str
    arm: str
    product: str  # its commit; "" in the arms without fstate
    tool_names: list[str]
    manual: str  # what the arm adds to the context before the first turn
    upstream: str
    packages: str  # the folder that the set's install() filled


class Progress(NamedTuple):
    turns: int = 0  # begun so far
    tasks_given: int = 1
    turns_at_last_task: int = 0


class Task(NamedTuple):
    before: str  # shell text that runs when the task is given out
    text: str


class Call(NamedTuple):
    """One use of a tool."""

    tool: str
    text: str  # as it is billed: a shell call's text, or any other call's JSON
    reply: str  # as the model got it, after any cut
    failed: bool
    was_cut: bool
    commands: list[tuple[str, str]]  # each simple command that a shell call ran, and its output


class Turn(NamedTuple):
    task: int
    calls: list[Call]
    changed_before: list[str]  # files that changed since the last turn, and so not through x


class Run:
    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).resolve()
        self.repo = self.folder / "repo"
        self.skill = self.folder / "skills/fstate"
        self.rig = self.folder / ".rig"
        self.server = self.rig / "product"
        self.log = self.rig / "log.jsonl"

    def load(self, name: str) -> Any:
        return json.loads((self.rig / f"{name}.json").read_text("utf-8"))

    def save(self, name: str, value: object) -> None:
        (self.rig / f"{name}.json").write_text(json.dumps(value), "utf-8")

    def settings(self) -> Settings:
        return Settings(**self.load("settings"))

    def progress(self) -> Progress:
        return Progress(*self.load("progress"))

    def tasks(self) -> list[Task]:
        text = (self.rig / "set/tasks.md").read_text("utf-8")
        first, *rest = re.split(r"^----(?: (.*))?\n", text, flags=re.M)
        later = [Task(before or "", task) for before, task in zip(rest[::2], rest[1::2])]
        return [Task("", first), *later]

    def turns(self) -> list[Turn]:
        rows = map(json.loads, self.log.read_text("utf-8").splitlines())
        return [Turn(task, [Call(*call) for call in calls], files) for task, calls, files in rows]

    def add_turn(self, turn: Turn) -> None:
        with self.log.open("a", encoding="utf-8") as log:
            print(json.dumps(turn), file=log)

    def tree(self) -> dict[str, str]:
        """The size and time of each file that git doesn't ignore."""
        names = git(self.repo, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
        stamps = {}
        for name in filter(None, names.split("\0")):
            try:
                status = os.lstat(os.path.join(self.repo, name))
            except (FileNotFoundError, NotADirectoryError):
                continue
            stamps[name] = f"{status.st_size} {status.st_mtime_ns}"
        return stamps

    def remember_tree(self) -> None:
        self.save("tree", self.tree())

    def changed_files(self) -> list[str]:
        """Those that differ from the tree last remembered."""
        return sorted({name for name, _ in self.tree().items() ^ self.load("tree").items()})

    def in_set(self, code: str, *args: str, **options: Any) -> subprocess.CompletedProcess[str]:
        """Runs shell text in the repository, with the set's functions defined."""
        settings = self.settings()
        variables = {"TOOLS": settings.packages, "UPSTREAM": settings.upstream}
        return set_shell(self.rig / "set", variables, code, *args, cwd=self.repo, **options)


def set_shell(
    task_set: Path, variables: dict[str, str], code: str, *args: str, **options: Any
) -> subprocess.CompletedProcess[str]:
    env = {**os.environ, **variables, "SET": str(task_set), "PYTHON": sys.executable}
    common = Path(__file__).resolve().with_name("common.sh")
    script = f'. {shlex.quote(str(common))}; . "$SET/set.sh"; {code}'
    command = ["bash", "-c", script, "t", *args]
    return subprocess.run(command, env=env, stdin=subprocess.DEVNULL, text=True, **options)


def git(folder: Path, *args: str) -> str:
    return subprocess.check_output(["git", "-C", str(folder), *args], text=True).strip()
