"""A scratch project, and both doors behind one small interface.

A door is a real subprocess, or the same program called in this process through the one supported
seam: ``main`` with streams in place of the standard ones. Tests of what the engine does may take
the quicker seam; tests of the process itself (signals, limits, locale, parallel writers) may not.
"""

import contextlib
import importlib
import io
import itertools
import json
import os
import queue
import random
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
import unittest
from collections import Counter, namedtuple
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))  # The seam imports the doors while it stands in another folder.
# The checkout whose programs are started. Another one serves to record, or to compare releases.
PRODUCT = Path(os.environ.get("FSTATE_TEST_PRODUCT", ROOT))
ROW = re.compile(r"^\+?(\d+)(#\w{3})?:(.*)$")
TAG = re.compile(r"[ N]@([0-9a-f]{6,})")
# So that a thousand starts compile once, outside the checkout.
OWN_BYTECODE = tempfile.TemporaryDirectory()
BYTECODE = os.environ.get("FSTATE_TEST_BYTECODE", OWN_BYTECODE.name)
PYTHON = [sys.executable, "-S"]  # The product needs no site-packages, and starts sooner without.
ALL_TOOLS = ("--tools", "split,hledit")
SPLIT_TOOLS = ("show", "grep", "patch", "changes")
POSIX = os.name == "posix"


def not_on_windows(reason):
    return unittest.skipUnless(POSIX, reason)


needs_symlinks = not_on_windows("Wine makes no symbolic links, and Windows wants a privilege")
needs_modes = not_on_windows("Windows has no modes or owners of this kind")
needs_limits = not_on_windows("Windows has no setrlimit")
needs_signals = not_on_windows("Windows has no fork, and no signals of this kind")
needs_flock = not_on_windows("Windows has no flock")
needs_sh = not_on_windows("Windows has no sh")
needs_posix_names = not_on_windows("Windows forbids these file names, or reads them as paths")
windows_only = unittest.skipIf(POSIX, "only for Windows; `bash .ci/wine test_all.py` runs it")
needs_proc = unittest.skipUnless(sys.platform == "linux", "only Linux has /proc")
needs_git = unittest.skipUnless(shutil.which("git"), "no git is installed for this system")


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
    ours = ("FSTATE_", "HLEDIT_", "DSH_", "CLAUDE_", "CODEX_", "CURSOR_", "GEMINI_", "PLUGIN_")
    env = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith((*ours, "PYTHONDONTWRITE", "MSYSTEM", "BASH_MAX_", "MAX_MCP_"))
    }
    return {**env, "PYTHONPYCACHEPREFIX": BYTECODE}


def suggested_call(advice):
    """The name and arguments of an MCP suggestion such as ``show places=["a.py:3-9"]``."""
    name, _, rest = advice.partition(" ")
    arguments = {}
    while found := re.match(r"\s*(\w+)=", rest):
        arguments[found[1]], end = json.JSONDecoder().raw_decode(rest, found.end())
        rest = rest[end:]
    return name, arguments


def as_printed(command):
    """The words that run a suggested command. Wine has no PowerShell, so we read its quotes."""
    return ["sh", "-c", command] if POSIX else words_of(command)


def words_of(command):
    """A suggested command's words, as this system's shell would pass them."""
    if POSIX:
        return shlex.split(command)
    assert not command.startswith("'"), f"PowerShell takes this for a string: {command}"
    words = re.findall(r"'((?:[^']|'')*)'|(\S+)", re.sub(r"^& ", "", command))
    return [bare or re.sub("(['\u2018-\u201b])\\1", r"\1", quoted) for quoted, bare in words]


def given(**arguments):
    """The arguments that differ from leaving them out."""
    return {name: value for name, value in arguments.items() if value}


class Cli:
    name = "cli"
    program = (*PYTHON, str(PRODUCT / "fstate.py"))

    def __init__(self, folder, env):
        self.folder = folder
        self.env = {name: value for name, value in env.items() if value is not None}

    def execute(self, words, stdin, **options):
        """The exit code, standard output and standard error."""
        done = subprocess.run(
            [*self.program, *words],
            input=stdin,
            capture_output=True,
            cwd=self.folder,
            env=self.env,
            timeout=60,
            **options,
        )
        return done.returncode, done.stdout, done.stderr

    def run(self, *words, stdin=b"", **options):
        stdin = stdin.encode() if isinstance(stdin, str) else stdin
        code, stdout, stderr = self.execute([str(word) for word in words], stdin, **options)
        text = (stdout + stderr).decode()
        assert code in (0, 2) and "Traceback" not in text and "stopped by" not in text, text
        assert (code == 2) == stderr.startswith(b"ERROR: "), text
        return Reply(text[:-1], code == 2)

    def follow(self, reply):
        """Run a reply's suggested command as printed."""
        done = subprocess.run(
            as_printed(reply.advice), capture_output=True, cwd=self.folder, env=self.env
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


@contextlib.contextmanager
def standing_in(folder, env, started_as=str(ROOT / "fstate.py")):
    """Give this process the folder and the variables that a door's own process would have."""
    before = dict(os.environ)
    former_folder = os.getcwd()
    former_argv = sys.argv

    def become(old, new):
        for name in old.keys() - new.keys():
            del os.environ[name]
        os.environ.update(new.items() - old.items())

    become(before, env)
    os.chdir(folder)
    sys.argv = [started_as]
    try:
        yield
    finally:
        sys.argv = former_argv
        os.chdir(former_folder)
        become(dict(os.environ), before)


class InProcessCli(Cli):
    started_as = str(ROOT / "fstate.py")

    def execute(self, words, stdin, **options):
        if options or "LC_ALL" in self.env or PRODUCT != ROOT:  # Only a new process has these.
            return super().execute(words, stdin, **options)
        main = importlib.import_module("fstate").main
        stdout = io.BytesIO()
        stderr = io.BytesIO()
        with standing_in(self.folder, self.env, self.started_as):
            code = main(words, stdin=io.BytesIO(stdin), stdout=stdout, stderr=stderr)
        return code, stdout.getvalue(), stderr.getvalue()

    def follow(self, reply):
        words = words_of(reply.advice)
        program = next(at for at, word in enumerate(words) if Path(word).stem == "fstate")
        return self.run(*words[program + 1 :])


class InProcessMcp(Mcp):
    """The server runs in a thread, with queues for streams. It and the test never run at once."""

    def __init__(self, folder, env, arguments=ALL_TOOLS):
        self.folder = folder
        self.env = {name: value for name, value in env.items() if value is not None}
        self.requests = queue.SimpleQueue()
        self.answers = queue.SimpleQueue()
        self.thread = threading.Thread(target=self.serve, args=[list(arguments)], daemon=True)
        with standing_in(self.folder, self.env):
            self.thread.start()
            self.settle()

    def serve(self, arguments):
        stdin = SimpleNamespace(readline=lambda _limit: self.requests.get())
        stdout = SimpleNamespace(write=self.answers.put, flush=lambda: None)
        try:
            importlib.import_module("mcp_stdio").main(arguments, stdin=stdin, stdout=stdout)
        finally:
            self.answers.put(b"")

    def settle(self):
        """The answers so far. Once a ping is answered, all that came before it is dealt with."""
        self.requests.put(b'{"jsonrpc": "2.0", "id": "settle", "method": "ping"}\n')
        answers = []
        while line := self.answers.get(timeout=60):
            answer = json.loads(line.decode("ascii"))
            if answer.get("id") == "settle":
                return answers
            answers.append(answer)
        raise AssertionError("the server has ended")

    def ask(self, message):
        with standing_in(self.folder, self.env):
            self.requests.put(json.dumps(message).encode() + b"\n")
            (answer,) = self.settle()
        return answer

    def close(self):
        with standing_in(self.folder, self.env):
            self.requests.put(b"")
            self.thread.join(60)


class Project(unittest.TestCase):
    """For tests of the processes themselves. Each of its doors is a real one."""

    cli_class = Cli

    def setUp(self):
        self.scratch = Path(os.path.realpath(tempfile.mkdtemp()))
        self.addCleanup(shutil.rmtree, self.scratch, ignore_errors=True)
        self.work = self.scratch / "app"
        self.cache = self.scratch / "cache"
        self.work.mkdir()
        home = str(self.scratch / "home")
        homes = {"HOME": home, "USERPROFILE": home, "FSTATE_HOME": str(self.cache)}
        self.env = {
            **clean_environment(),
            **homes,
            "FSTATE_SESSION": "one",
            "HLEDIT_CWD": str(self.work),
        }

    def cli(self, **env):
        return self.cli_class(self.work, {**self.env, **env})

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

    def tree(self):
        """Every file in the project, with its bytes."""
        paths = [path for path in sorted(self.work.rglob("*")) if path.is_file()]
        return {path.relative_to(self.work).as_posix(): path.read_bytes() for path in paths}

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


class InProcessProject(Project):
    """For tests of the engine, whose doors need no process of their own, nor to wait for disks."""

    cli_class = InProcessCli

    def setUp(self):
        super().setUp()
        no_sync = mock.patch("os.fsync", lambda _: None)
        no_sync.start()
        self.addCleanup(no_sync.stop)

    def mcp(self, folder=None, popen=None, arguments=ALL_TOOLS, **env):
        if popen or "LC_ALL" in env or PRODUCT != ROOT:  # Only a new process has these.
            return super().mcp(folder, popen, arguments, **env)
        server = InProcessMcp(folder or self.work, {**self.env, **env}, arguments)
        self.addCleanup(server.close)
        return server


class ModelWorld:
    """What each of the model tests' seeded worlds starts with."""

    def __init__(self, test, rng, tally):
        self.test = test
        self.rng = rng
        self.tally = tally
        self.ids = itertools.count()
        self.ending = rng.choice(["\n", "\r\n"])


class Untraceable(Exception):
    """An anchor landed on a twin that the bytes can't tell from its line. That world ends."""


class ModelCase(InProcessProject):
    """Plays seeded worlds, each in a project of its own. A failure quotes the last of ``log``."""

    world = None  # made from this case, a Random and a tally; it has STEPS, step() and close()

    def play(self, steps, seed=0):
        tally = Counter()
        while tally["steps"] < steps:
            self.play_world(seed, tally)
            seed += 1
        return tally

    def play_world(self, seed, tally):
        for folder in (self.work, self.cache):
            shutil.rmtree(folder, ignore_errors=True)
        self.work.mkdir()
        self.log = []
        with contextlib.closing(self.world(self, random.Random(seed), tally)) as world:
            try:
                for _ in range(world.STEPS):
                    tally["steps"] += 1
                    world.step()
            except Untraceable:
                tally["excused"] += 1
            except AssertionError as error:
                self.fail("\n".join([f"{error} (seed {seed}), after:", *self.log[-12:]]))

    def play_as_asked(self, steps):
        """FSTATE_MODEL_STEPS and FSTATE_MODEL_SEED make another run, which prints its counts."""
        asked = os.environ.get("FSTATE_MODEL_STEPS")
        tally = self.play(int(asked or steps), int(os.environ.get("FSTATE_MODEL_SEED", 0)))
        if asked:
            print(type(self).__name__, dict(tally))
        return tally

    def assertCaught(self, fault, seed=0):
        """The oracle must notice a broken promise.

        ``seed`` is a world that shows it soon. Should that one cease to, later ones are tried.
        """
        with self.assertRaisesRegex(AssertionError, f"^[^\\n]*({fault})"):
            self.play(20_000, seed)


@contextlib.contextmanager
def forcing_every_patch():
    """Both doors pass ``force``, asked or not."""

    def forced(door_class):
        patch = door_class.patch
        return mock.patch.object(
            door_class, "patch", lambda door, text, force=False: patch(door, text, force=True)
        )

    with forced(Cli), forced(Mcp):
        yield


def through_both_doors(mixin):
    """Make two test cases of a class whose tests use ``self.door``."""
    module = sys.modules[mixin.__module__]
    for name in ("cli", "mcp"):

        def setUp(self, name=name):
            InProcessProject.setUp(self)
            self.new_door = getattr(self, name)
            self.door = self.new_door()

        members = {"setUp": setUp, "__module__": module.__name__}
        case = type(mixin.__name__ + name.title(), (mixin, InProcessProject), members)
        setattr(module, case.__name__, case)
    return mixin
