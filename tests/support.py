"""A scratch project, and both doors as real subprocesses behind one small interface."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import unittest
from collections import namedtuple
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# The checkout whose programs are started. Another one serves to record, or to compare releases.
PRODUCT = Path(os.environ.get("FSTATE_TEST_PRODUCT", ROOT))
ROW = re.compile(r"^\+?(\d+)(#\w{3})?:(.*)$")
TAG = re.compile(r"[ N]@([0-9a-f]{6,})")
# So that a thousand starts compile once, outside the checkout.
BYTECODE = tempfile.TemporaryDirectory()
PYTHON = [sys.executable, "-S"]  # The product needs no site-packages, and starts sooner without.
ALL_TOOLS = ("--tools", "split,hledit")
SPLIT_TOOLS = ("show", "grep", "patch", "changes")
POSIX = os.name == "posix"
posix_only = unittest.skipUnless(POSIX, "needs POSIX")


class Reply(namedtuple("Reply", "text failed")):
    def _rows(self):
        return [found for found in map(ROW.match, self.text.split("\n")) if found]

    @property
    def lines(self):
        """Text by line number."""
        return {int(row[1]): row[3] for row in self._rows()}

    @property
    def anchors(self):
        """Anchors by line number, in whichever spelling the reply uses."""
        tags = TAG.findall(self.text)
        return {int(row[1]): row[1] + (row[2] or "@" + tags[-1]) for row in self._rows()}

    @property
    def remaps(self):
        return dict(re.findall(r"^- (\S+) -> (\S+)$", self.text, re.M))

    @property
    def receipt(self):
        return re.search(r"receipt (\S+) --$", self.text)[1]

    @property
    def advice(self):
        return re.findall(r"(?:next|more): ((?:'[^']*'|.)*?)(?: --)?$", self.text, re.M)[-1]

    def row(self, word):
        """The first row that holds this word, as a reply of its own: say, to follow its advice."""
        return self._replace(text=next(row for row in self.text.split("\n") if word in row))


def numbered(count, prefix="line"):
    return "".join(f"{prefix} {number}\n" for number in range(1, count + 1))


def clean_environment():
    ours = ("FSTATE_", "HLEDIT_", "DSH_", "CLAUDE_", "CODEX_", "CURSOR_", "PLUGIN_")
    env = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith((*ours, "PYTHONDONTWRITE"))
    }
    return {"PYTHONPYCACHEPREFIX": BYTECODE.name, **env}


def suggested_call(advice):
    """The name and arguments of an MCP suggestion such as ``show places=["a.py:3-9"]``."""
    name, _, rest = advice.partition(" ")
    arguments = {}
    while found := re.match(r"\s*(\w+)=", rest):
        arguments[found[1]], end = json.JSONDecoder().raw_decode(rest, found.end())
        rest = rest[end:]
    return name, arguments


def given(**arguments):
    """The arguments that differ from leaving them out."""
    return {name: value for name, value in arguments.items() if value}


class Cli:
    name = "cli"
    program = (*PYTHON, str(PRODUCT / "fstate.py"))

    def __init__(self, folder, env):
        self.folder, self.env = (
            folder,
            {name: value for name, value in env.items() if value is not None},
        )

    def run(self, *words, stdin=b"", **options):
        command = [*self.program, *map(str, words)]
        stdin = stdin.encode() if isinstance(stdin, str) else stdin
        done = subprocess.run(
            command,
            input=stdin,
            capture_output=True,
            cwd=self.folder,
            env=self.env,
            timeout=60,
            **options,
        )
        text = (done.stdout + done.stderr).decode()
        assert done.returncode in (0, 2) and "Traceback" not in text and "stopped by" not in text, (
            text
        )
        assert (done.returncode == 2) == done.stderr.startswith(b"ERROR: "), text
        return Reply(text[:-1], done.returncode == 2)

    def follow(self, reply):
        """Run a reply's suggested command as printed."""
        done = subprocess.run(
            ["sh", "-c", reply.advice], capture_output=True, cwd=self.folder, env=self.env
        )
        return Reply((done.stdout + done.stderr).decode()[:-1], bool(done.returncode))

    @staticmethod
    def flags(options):
        """Options as words. True is a bare flag, False is none, and a list repeats its flag."""
        words = []
        for name, value in options.items():
            flag = "--" + name.replace("_", "-")
            if value is True:
                words.append(flag)
            elif isinstance(value, list):
                for item in value:
                    words += [flag, item]
            elif value is not False:
                words += [flag, value]
        return words

    def read(self, path, **options):
        return self.run("read", path, *self.flags(options))

    def body(self, path, **options):
        return self.read(path, mode="full", **options)

    def lines(self, path, first, last, **options):
        return self.read(path, start=first, end=last, **options)

    def edit(self, path, content, insert=False, **options):
        return self.run("edit", path, "--new", content, *self.flags({**options, "insert": insert}))

    def batch(self, path, edits, **options):
        return self.run(
            "batch",
            path,
            *self.flags(options),
            stdin=edits if isinstance(edits, str) else json.dumps(edits),
        )

    def write(self, path, content, **options):
        return self.run("write", path, "--stdin", *self.flags(options), stdin=content)

    def undo(self, path):
        return self.run("undo", path)

    def diff(self, path):
        return self.run("diff", path)

    def explore(self, query, root="."):
        return self.run("explore", query, "--root", root)

    def digest(self, path):
        return self.run("digest", path)

    def show(self, *places, full=False):
        return self.run("show", *places, *self.flags({"full": full}))

    def grep(self, pattern, *paths, **options):
        words = ["-e", pattern] if pattern.startswith("-") else [pattern]
        return self.run("grep", *words, *paths, *self.flags(options))

    def patch(self, text, force=False, check=False):
        return self.run("patch", *self.flags({"force": force, "check": check}), stdin=text)

    def undo_patch(self):
        return self.run("undo")

    def changes(self, *paths, stat=False):
        return self.run("changes", *paths, *self.flags({"stat": stat}))


class Mcp:
    name = "mcp"

    def __init__(self, folder, env, arguments=ALL_TOOLS, **options):
        env = {name: value for name, value in env.items() if value is not None}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen(
            [*PYTHON, str(PRODUCT / "mcp_stdio.py"), *arguments],
            cwd=folder,
            env=env,
            **pipes,
            **options,
        )
        self.watchdog = threading.Timer(100, self.process.kill)
        self.watchdog.daemon = True
        self.watchdog.start()

    def close(self):
        self.watchdog.cancel()
        if self.process.returncode is None:
            self.process.communicate()

    def send(self, message):
        self.process.stdin.write(
            (message if isinstance(message, bytes) else json.dumps(message).encode()) + b"\n"
        )
        self.process.stdin.flush()

    def ask(self, message):
        self.send(message)
        return json.loads(self.process.stdout.readline().decode("ascii"))

    def request(self, method, **params):
        return self.ask({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})

    def tool(self, name, /, **arguments):
        answer = self.request("tools/call", name=name, arguments=arguments)
        assert "result" in answer, answer
        return Reply(answer["result"]["content"][0]["text"], answer["result"]["isError"])

    def call(self, op, path, **arguments):
        return self.tool("hledit", op=op, path=path, **arguments)

    def follow(self, reply):
        """Make a reply's suggested call as printed."""
        name, arguments = suggested_call(reply.advice)
        if name in SPLIT_TOOLS:
            return self.tool(name, **arguments)
        return self.tool("hledit", op=name, **arguments)

    def read(self, path, **options):
        return self.call("read", path, **options)

    body = read

    def lines(self, path, first, last, **options):
        return self.read(path, offset=first, limit=last - first + 1, **options)

    def edit(self, path, content, insert=False, **options):
        options.update({"action": "insert", "after": insert == "after"} if insert else {})
        return self.call("edit", path, content=content, **options)

    def batch(self, path, edits, **options):
        return self.call("batch", path, edits=edits, **options)

    def write(self, path, content, **options):
        return self.call("write", path, content=content, **options)

    def undo(self, path):
        return self.call("undo", path)

    def diff(self, path):
        return self.call("diff", path)

    def explore(self, query, root="."):
        return self.call("explore", root, query=query)

    def digest(self, path):
        return self.call("digest", path)

    def show(self, *places, full=False):
        return self.tool("show", places=list(places), **given(full=full))

    def grep(self, pattern, *paths, **options):
        return self.tool("grep", pattern=pattern, **given(paths=list(paths)), **options)

    def patch(self, text, force=False, check=False):
        return self.tool("patch", patch=text, **given(force=force, check=check))

    def undo_patch(self):
        return self.tool("patch", undo=True)

    def changes(self, *paths, stat=False):
        return self.tool("changes", **given(paths=list(paths), stat=stat))


class Project(unittest.TestCase):
    def setUp(self):
        self.scratch = Path(os.path.realpath(tempfile.mkdtemp()))
        self.addCleanup(shutil.rmtree, self.scratch, ignore_errors=True)
        self.work, self.cache = self.scratch / "app", self.scratch / "cache"
        self.work.mkdir()
        homes = {"HOME": str(self.scratch / "home"), "FSTATE_HOME": str(self.cache)}
        self.env = {
            **clean_environment(),
            **homes,
            "FSTATE_SESSION": "one",
            "HLEDIT_CWD": str(self.work),
        }

    def cli(self, **env):
        return Cli(self.work, {**self.env, **env})

    def mcp(self, folder=None, popen=None, arguments=ALL_TOOLS, **env):
        server = Mcp(folder or self.work, {**self.env, **env}, arguments, **(popen or {}))
        self.addCleanup(server.close)
        return server

    def put(self, name, data):
        (self.work / name).parent.mkdir(parents=True, exist_ok=True)
        (self.work / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return name

    def get(self, name):
        return (self.work / name).read_bytes()

    def swap(self, name, old, new):
        """An outside change."""
        self.assertIn(old.encode(), self.get(name))
        self.put(name, self.get(name).replace(old.encode(), new.encode(), 1))

    def assertFile(self, name, data):
        self.assertEqual(self.get(name), data.encode() if isinstance(data, str) else data)

    def ok(self, reply):
        self.assertFalse(reply.failed, reply.text)
        return reply

    def refused(self, reply, *causes):
        self.assertTrue(reply.failed, reply.text)
        for cause in causes:
            self.assertIn(cause, reply.text)
        return reply


def through_both_doors(mixin):
    """Make two test cases of a class whose tests use ``self.door``."""
    module = sys.modules[mixin.__module__]
    for name in ("cli", "mcp"):

        def setUp(self, name=name):
            Project.setUp(self)
            self.new_door = getattr(self, name)
            self.door = self.new_door()

        case = type(
            mixin.__name__ + name.title(),
            (mixin, Project),
            {"setUp": setUp, "__module__": module.__name__},
        )
        setattr(module, case.__name__, case)
    return mixin
