"""Tokens, calls and replies both, against the leanest native way to do the same thing.

Every agent does a flow on the same files, and its replies and the bytes that it leaves are checked.
An agent whose tools have nothing for a step lacks that method, and sits the flow out.
"""

import ast
import functools
import json
import random
import re
import shutil
from collections import Counter
from contextlib import closing, contextmanager
from typing import Callable, List, NamedTuple

from rig import ROOMY, ROOT, modules

NATIVE = "native"
COMMAND_LINE = "command line"


class Change(NamedTuple):
    """One line, rewritten."""

    number: int  # from 1
    old: str
    new: str


class Function(NamedTuple):
    path: str
    name: str
    size: int  # in lines
    changes: List[Change]  # that could be made in it


def as_json(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


# The agents


class Agent:
    def __init__(self, rig, server=None):
        self.rig = rig
        self.server = server
        self.spent = 0

    def pay(self, call, reply):
        self.spent += self.rig.tokens(as_json(call)) + self.rig.tokens(reply)
        return reply

    def shell(self, command):
        return self.pay({"command": command}, self.rig.run("sh", "-c", command))

    def call(self, tool, **arguments):
        return self.pay(arguments, self.server.call(tool, **arguments))

    @contextmanager
    def unpaid(self):
        spent = self.spent
        yield
        self.spent = spent

    def close(self):
        if self.server:
            self.server.close()


class Native(Agent):
    """A shell, and an exact-text replace that takes many edits and answers ``ok``."""

    def locate(self, name):
        return self.shell(rf"rg -n 'def {name}\b' lib")

    def read_function(self, function):
        """It is told the function's length, which a real agent has to guess."""
        return self.shell(rf"rg --heading -A{function.size - 1} 'def {function.name}\b' lib")

    def read(self, path):
        return self.shell(f"cat {path}")

    def edit(self, path, changes):
        edits = [{"old": change.old.strip(), "new": change.new.strip()} for change in changes]
        for edit in edits:
            self.rig.put(path, self.rig.get(path).replace(edit["old"], edit["new"]))
        arguments = {"edits": edits} if len(edits) > 1 else edits[0]
        self.pay({"path": path, **arguments}, "ok")

    def review(self):
        return self.shell("git diff -U0")

    def catch_up(self, path):
        return self.shell("git diff -U0")

    def outline(self, folder):
        return self.shell(rf"rg -n --heading '^\s*(async def|def|class) ' {folder}")

    def rename(self, old, new):
        self.shell(rf"sed -i 's/\b{old}\b/{new}/g' $(rg -lw {old} lib)")


def patch_for(path, changes):
    hunks = [f"@@\n-{change.old}\n+{change.new}" for change in changes]
    return "\n".join([f"*** {path}", *hunks])


class CommandLine(Agent):
    def _patch(self, patch):
        self.shell(f"fstate patch <<'EOF'\n{patch}\nEOF")

    def locate(self, name):
        return self.shell(rf"fstate grep 'def {name}\b' lib")

    def read_function(self, function):
        return self.shell(f"fstate show ::{function.name}")

    def read(self, path):
        return self.shell(f"fstate show {path} --full")

    def edit(self, path, changes):
        self._patch(patch_for(path, changes))

    def review(self):
        return self.shell("fstate changes")

    def catch_up(self, path):
        return self.shell(f"fstate read {path}")

    def outline(self, folder):
        return self.shell(f"fstate digest {folder} --max-chars {ROOMY}")

    def rename(self, old, new):
        self._patch(f"*** rename {old}={new} lib")


class SplitTools(Agent):
    def locate(self, name):
        return self.call("grep", pattern=rf"def {name}\b", paths=["lib"])

    def read_function(self, function):
        return self.call("show", places=[f"::{function.name}"])

    def read(self, path):
        return self.call("show", places=[path], full=True)

    def edit(self, path, changes):
        self.call("patch", patch=patch_for(path, changes))

    def review(self):
        return self.call("changes")

    def rename(self, old, new):
        self.call("patch", patch=f"*** rename {old}={new} lib")


class HleditMcp(Agent):
    """It edits by the anchors of its last read, which hold as no edit here moves a line."""

    def __init__(self, rig, server):
        super().__init__(rig, server)
        self._anchors = {}

    def _read(self, path, **options):
        reply = self.call("hledit", op="read", path=path, **options)
        tag = re.search(r"[ N](@[0-9a-f]{6})", reply)
        for number, letters in re.findall(r"^(\d+)(#\w+)?:", reply, re.M):
            self._anchors[int(number)] = number + (letters or tag[1])
        return reply

    def read_function(self, function):
        path, number, _ = self.shell(rf"rg -n 'def {function.name}\b' lib").split(":", 2)
        return self._read(path, offset=int(number), limit=function.size)

    def read(self, path):
        return self._read(path)

    def edit(self, path, changes):
        edits = [
            {"op": "replace", "anchor": self._anchors[change.number], "lines": [change.new]}
            for change in changes
        ]
        if len(edits) > 1:
            self.call("hledit", op="batch", path=path, edits=edits)
            return
        anchor = edits[0]["anchor"]
        self.call("hledit", op="edit", path=path, anchor=anchor, content=changes[0].new)


class HleditTool(HleditMcp):
    """fstate's tool of that name."""

    def __init__(self, rig, server):
        super().__init__(rig, server)
        self._receipts = {}

    def locate(self, name):
        return self.call("hledit", op="explore", path="lib", query=name)

    def read_function(self, function):
        return self._read("lib", symbol=function.name)

    def read(self, path):
        reply = self._read(path)
        self._receipts[path] = re.findall(r"receipt (\S+)", reply)[-1]
        return reply

    def catch_up(self, path):
        return self._read(path, since=self._receipts[path])

    def outline(self, folder):
        return self.call("hledit", op="digest", path=folder)


def agents(rig):
    """How to start each agent afresh, by name."""
    starts = {
        NATIVE: lambda: Native(rig),
        COMMAND_LINE: lambda: CommandLine(rig),
        "split tools": lambda: SplitTools(rig, rig.fstate("--tools", "split")),
        "hledit tool": lambda: HleditTool(rig, rig.fstate()),
        "hledit tool, plain": lambda: HleditTool(rig, rig.fstate(HLEDIT_FORMAT="plain")),
    }
    if rig.hledit_command:
        starts["hledit-mcp"] = lambda: HleditMcp(rig, rig.hledit())
    return starts


# What they work on


def possible_changes(text, first, last):
    """A comment added to a simple statement whose text occurs once. Lines count from 1."""
    lines = text.split("\n")[first - 1 : last]
    return [
        Change(number, line, line + "  # checked")
        for number, line in enumerate(lines, first)
        if re.match(r"\s*(return |[\w.]+ = ).*[^\\]$", line) and text.count(line.strip()) == 1
    ]


@functools.lru_cache(maxsize=None)
def functions():
    """The functions of 5 to 60 lines whose name nothing else among the modules is given."""
    everything = "".join(modules().values())
    definitions = Counter(re.findall(r"\b(?:def|class) (\w+)", everything))
    definitions.update(re.findall(r"(\w+) = ", everything))
    found = []
    for name, text in modules().items():
        for node in ast.walk(ast.parse(text)):
            if not isinstance(node, ast.FunctionDef) or definitions[node.name] > 1:
                continue
            size = node.end_lineno - node.lineno + 1
            last_statement = node.body[-1].lineno  # so that no change falls in the docstring
            changes = possible_changes(text, last_statement, node.end_lineno)
            if 5 <= size <= 60 and changes:
                found.append(Function(f"lib/{name}", node.name, size, changes))
    return found


def put_library(rig):
    for name, text in modules().items():
        rig.put(f"lib/{name}", text)


def fresh_files(agent, rng):
    """Eight modules of about 400 lines in turn, each as git has it. Yields path and text."""
    fit = [
        (name, text)
        for name, text in modules(300, 500).items()
        if len(possible_changes(text, 1, 500)) >= 10
    ]
    for name, text in rng.sample(fit, 8):
        agent.rig.script("reset", "--all")
        path = agent.rig.put(f"lib/{name}", text)
        agent.rig.run("git", "add", path)
        yield path, text
        agent.rig.run("git", "rm", "-qf", path)


def known_files(agent, rng):
    """The same, already read. Yields the path, and ten changes in the order of their lines."""
    for path, text in fresh_files(agent, rng):
        with agent.unpaid():
            agent.read(path)
        yield path, sorted(rng.sample(possible_changes(text, 1, 500), 10))


def changed(text, changes):
    lines = text.split("\n")
    for change in changes:
        lines[change.number - 1] = change.new
    return "\n".join(lines)


def edit(agent, path, changes):
    wanted = changed(agent.rig.get(path), changes)
    agent.edit(path, changes)
    assert agent.rig.get(path) == wanted, path


# The flows. Each yields once for every case that it has done.


def locate(agent, rng):
    put_library(agent.rig)
    for function in rng.sample(functions(), 30):
        assert f"def {function.name}" in agent.locate(function.name)
        yield


def read_and_edit(agent, rng):
    put_library(agent.rig)
    by_path = {function.path: function for function in rng.sample(functions(), 100)}
    for function in list(by_path.values())[:30]:
        change = rng.choice(function.changes)
        assert change.old in agent.read_function(function)
        edit(agent, function.path, [change])
        yield


def read_file(agent, rng):
    for path, text in fresh_files(agent, rng):
        assert text.rstrip().rpartition("\n")[2] in agent.read(path)
        yield


def edit_one_by_one(agent, rng):
    for path, changes in known_files(agent, rng):
        for change in changes:
            edit(agent, path, [change])
        yield


def edit_at_once(agent, rng):
    for path, changes in known_files(agent, rng):
        edit(agent, path, changes)
        yield


def review(agent, rng):
    for path, changes in known_files(agent, rng):
        with agent.unpaid():
            edit(agent, path, changes)
        assert agent.review().count("# checked") >= len(changes)
        yield


def catch_up(agent, rng):
    for path, changes in known_files(agent, rng):
        agent.rig.put(path, changed(agent.rig.get(path), changes[:3]))
        assert agent.catch_up(path).count("# checked") >= 3
        yield


def outline(agent, rng):
    for folder in ("one", "two", "three"):
        for name, text in rng.sample(list(modules(50, 2000).items()), 20):
            agent.rig.put(f"{folder}/{name}", text)
        assert "; next: " not in agent.outline(folder)
        yield


def rename(agent, rng):
    put_library(agent.rig)
    words = Counter(re.findall(r"\w+", "".join(modules().values())))
    fit = [each for each in functions() if "_" in each.name[1:] and words[each.name] >= 4]
    for function in rng.sample(fit, 10):
        agent.rename(function.name, function.name + "2")
        assert f"def {function.name}2(" in agent.rig.get(function.path)
        yield


class Flow(NamedTuple):
    name: str
    run: Callable
    needs: str  # the method without which an agent sits it out


FLOWS = [
    Flow("locate a definition", locate, "locate"),
    Flow("read a function by name, edit a line", read_and_edit, "read_function"),
    Flow("read a file", read_file, "read"),
    Flow("ten edits, a call each", edit_one_by_one, "edit"),
    Flow("ten edits in one call", edit_at_once, "edit"),
    Flow("review ten edits", review, "review"),
    Flow("see three lines changed outside", catch_up, "catch_up"),
    Flow("the structure of 20 files", outline, "outline"),
    Flow("rename a function", rename, "rename"),
]


def empty_workspace(rig):
    shutil.rmtree(rig.work)
    rig.work.mkdir()
    rig.script("reset", "--all")


def measure(rig, seed):
    """Each flow's name, and the mean tokens of a case by agent."""
    for flow in FLOWS:
        spent = {}
        for who, start in agents(rig).items():
            empty_workspace(rig)
            rig.run("git", "init", "-q")
            with closing(start()) as agent:
                if hasattr(agent, flow.needs):
                    cases = list(flow.run(agent, random.Random(seed)))
                    spent[who] = agent.spent / len(cases)
        yield flow.name, spent
    empty_workspace(rig)


def manuals(rig):
    """What each agent but the native one must be told once in a conversation, in tokens."""
    costs = {COMMAND_LINE: rig.tokens((ROOT / "SKILL.md").read_text("utf-8"))}
    for who, start in agents(rig).items():
        with closing(start()) as agent:
            if agent.server:
                costs[who] = rig.tokens(agent.server.instructions + as_json(agent.server.tools))
    return costs
