"""What the benchmarks share: real code to work on, the programs to compare, and an MCP client."""

import functools
import itertools
import json
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
STDLIB = Path(sysconfig.get_path("stdlib"))
PACKAGES = ["gpt-tokenizer@4.1.2", "@modelcontextprotocol/server-filesystem@2026.8.31"]
COUNT_TOKENS = """
const { encode } = require("gpt-tokenizer/encoding/o200k_base");
require("readline").createInterface({ input: process.stdin }).on("line", (line) =>
  console.log(encode(JSON.parse(line), { disallowedSpecial: new Set() }).length));
"""
# As pip installs it, so that the commands which replies suggest are as long as a user's.
LAUNCHER = f"""#!{sys.executable}
import sys
sys.path[0] = {str(ROOT)!r}
import fstate
sys.exit(fstate.main())
"""
HOSTS = ("CLAUDE_", "CODEX_", "CURSOR_", "DSH_", "GEMINI_")
ROOMY = "400000"  # a reply budget, in characters, that cuts nothing here


@functools.lru_cache(maxsize=None)
def modules(least=0, most=sys.maxsize):
    """The standard library's public top-level modules with that many lines: text, by name."""
    paths = sorted(STDLIB.glob("[!_]*.py"))
    texts = {path.name: path.read_text("utf-8") for path in paths}
    return {name: text for name, text in texts.items() if least <= text.count("\n") <= most}


@functools.lru_cache(maxsize=None)
def source(size):
    """That many lines of real Python. The last statement may be cut short."""
    lines = "".join(modules(200).values()).replace("\f", "").split("\n")
    return "".join(line + "\n" for line in itertools.islice(itertools.cycle(lines), size))


def copy_tree(target, every=1):
    """Copy the standard library's Python files, or one in ``every``. Returns how many."""
    names = [path.relative_to(STDLIB) for path in sorted(STDLIB.rglob("*.py"))]
    names = [name for name in names if "site-packages" not in name.parts][::every]
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(STDLIB / name, target / name)
    return len(names)


class Server:
    """A running MCP server. A refusal stops the benchmark, so that none is taken for work done."""

    def __init__(self, command, env):
        self._command = command
        self._env = env
        self._start()

    def _start(self):
        self.process = subprocess.Popen(
            self._command,
            env=self._env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        greeting = self._request(
            "initialize",
            protocolVersion="2025-06-18",
            capabilities={},
            clientInfo={"name": "bench", "version": "1"},
        )
        self._send(method="notifications/initialized")
        self.instructions = greeting.get("instructions", "")
        self.tools = self._request("tools/list")["tools"]

    def _send(self, **message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def _request(self, method, **params):
        self._send(id=1, method=method, params=params)
        line = self.process.stdout.readline()
        if not line:
            raise BrokenPipeError(f"{self._command} has ended")
        return json.loads(line)["result"]

    def call(self, tool="hledit", **arguments):
        """The reply's text."""
        result = self._request("tools/call", name=tool, arguments=arguments)
        text = result["content"][0]["text"]
        assert not result.get("isError"), text
        assert " failed." not in text[:20], text  # hledit-mcp does not set isError
        return text

    def resident_mib(self):
        kib = subprocess.check_output(["ps", "-o", "rss=", "-p", str(self.process.pid)])
        return int(kib) / 1024

    def close(self):
        self.process.kill()
        self.process.wait()


class RestartingServer(Server):
    """hledit-mcp now and then ends in mid-call, more so under load. The median absorbs that."""

    def call(self, tool="hledit", **arguments):
        for _ in range(30):
            with suppress(BrokenPipeError):
                return super().call(tool, **arguments)
            self.close()
            self._start()
        return super().call(tool, **arguments)


class Rig:
    """A scratch folder with a workspace, a cache, the npm packages and ``fstate`` on PATH."""

    def __init__(self, scratch, hledit_command):
        self.work = scratch / "work"
        self.work.mkdir()
        self.hledit_command = shlex.split(hledit_command or "")
        self._node = scratch / "node"
        install = ["npm", "install", "--silent", "--ignore-scripts", "--prefix", self._node]
        subprocess.run([*install, *PACKAGES], check=True)
        launcher = scratch / "fstate"
        launcher.write_text(LAUNCHER, "utf-8")
        launcher.chmod(0o755)
        self.env = {
            # A host's variables would bring its limits and receipts, if an agent runs this.
            **{name: value for name, value in os.environ.items() if not name.startswith(HOSTS)},
            "FSTATE_HOME": str(scratch / "cache"),
            "FSTATE_SESSION": "bench",
            "GIT_CONFIG_GLOBAL": os.devnull,
            "HLEDIT_CWD": str(self.work),
            "HLEDIT_MAX_CHARS": ROOMY,
            "PATH": f"{scratch}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPYCACHEPREFIX": str(scratch / "bytecode"),
        }
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)
        self.env.pop("RIPGREP_CONFIG_PATH", None)

    @functools.cached_property
    def _tokenizer(self):
        """It ends with its input, when this process does."""
        return subprocess.Popen(
            ["node", "-e", COUNT_TOKENS],
            cwd=self._node,
            text=True,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )

    def tokens(self, text):
        print(json.dumps(text), file=self._tokenizer.stdin, flush=True)
        return int(self._tokenizer.stdout.readline())

    def run(self, *command):
        """The output of a command that succeeds in the workspace."""
        done = subprocess.run(
            list(map(str, command)),
            cwd=self.work,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        assert not done.returncode, (command, done.stderr)
        return done.stdout.decode()

    def script(self, *words):
        return self.run(sys.executable, ROOT / "fstate.py", *words)

    def put(self, name, text):
        path = self.work / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
        return name

    def get(self, name):
        return (self.work / name).read_text("utf-8")

    def fstate(self, *options, **env):
        return Server([sys.executable, ROOT / "mcp_stdio.py", *options], {**self.env, **env})

    def hledit(self):
        return RestartingServer(self.hledit_command, self.env)

    def filesystem(self):
        package = self._node / "node_modules/@modelcontextprotocol/server-filesystem"
        return Server(["node", package / "dist/index.js", self.work], self.env)
