"""Shared by the tests that need real clients, hosts or registries. Run them through .ci/run.

Nothing here skips: a tool that is missing is an error.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

sys.path.append(str(Path(__file__).resolve().parents[2]))
from tests.test_packaging import ROOT, Scratch, copy_files  # noqa: E402

TOOLS = Path(os.environ.get("FSTATE_TOOLS") or sys.exit("Run this through .ci/run."))
PROGRAMS = TOOLS / "clients/node_modules/.bin"
PYTHON = TOOLS / "3.8.20/bin/python"  # fstate always runs on the oldest Python that it supports
SERVER = [str(PYTHON), str(ROOT / "mcp_stdio.py")]
FSTATE = shlex.join([str(PYTHON), str(ROOT / "fstate.py")])

CART = "RATE = 2\n\n\ndef total(items):\n    return sum(items)\n"
PATCH = "*** cart.py\n@@\n-    return sum(items)\n+    return RATE * sum(items)\n"
DELETION = "*** Delete File: short.txt"
PATCHED = CART.replace("sum(items)", "RATE * sum(items)")
# Any host cuts this file. Its lines differ in length by characters, UTF-16 units and bytes.
LONG = [f"row {number} 行 😀 of a file that is too long for one reply" for number in range(1, 2001)]


class Use(NamedTuple):
    """A model's turn that calls a tool. A turn that only speaks is a string."""

    tool: str
    arguments: dict
    tokens: int = 100  # how full the model says that its context is


def use(tool, **arguments):
    return Use(tool, arguments)


def text_of(content):
    """A tool's result, which may come in parts."""
    if isinstance(content, str):
        return content
    return "\n".join(part.get("text", "") for part in content)


def receipt_of(reply):
    return re.findall(r"-- receipt (\S+) --", reply)[-1]


def server_sent(*events):
    """Events that are named after their ``type``."""
    return [f"event: {event['type']}\ndata: {json.dumps(event)}" for event in events]


class HostTest(Scratch):
    def setUp(self):
        super().setUp()
        self.env["FSTATE_PYTHON"] = str(PYTHON)

    def checkout(self, name="fstate"):
        """A copy of the work tree, so that no installer writes into the real one."""
        listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
        names = subprocess.check_output(listing, cwd=ROOT, encoding="utf-8").split("\0")
        return copy_files([name for name in names if (ROOT / name).is_file()], self.tmp / name)

    def commit(self, folder):
        author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        self.call("git", "init", cwd=folder)
        self.call("git", "add", ".", cwd=folder)
        self.call("git", *author, "commit", "-m.", cwd=folder)

    def git_url(self):
        folder = self.checkout("fstate.git")
        self.commit(folder)
        return "git+" + folder.as_uri()


class ScriptedHost(HostTest):
    """A real host whose model is a generator, served on loopback.

    The generator yields the model's turns, and is sent the last tool result before each. A
    sub-agent's turns come from the same generator, so it must run in the foreground.
    """

    def setUp(self):
        super().setUp()
        self.url = self._serve()
        programs = self.tmp / "bin"
        programs.mkdir()
        (programs / "python3").symlink_to(PYTHON)
        (self.tmp / "tmp").mkdir()
        self.env.update(
            PATH=os.pathsep.join([str(programs), str(PROGRAMS), self.env["PATH"]]),
            TMPDIR=str(self.tmp / "tmp"),
            # Whatever else a host tries to reach ends at the mock, which turns it down.
            HTTP_PROXY=self.url,
            HTTPS_PROXY=self.url,
            NO_PROXY="127.0.0.1",
        )
        self.added = self.tmp / "added 文件夹"  # for the host to add to the workspace
        self.added.mkdir()
        (self.added / "notes.txt").write_text("in an added folder\n")
        (self.tmp / "outside.txt").write_text("out of reach\n")
        (self.project / "cart.py").write_text(CART)
        (self.project / "long.txt").write_text("\n".join(LONG) + "\n")
        self.commit(self.project)
        self.turns = 0  # also numbers the tool calls
        self.request = {}  # the last one that the script was asked to answer

    def answer(self, path, headers, request):
        """A status, and a JSON object or a list of server-sent events."""
        raise NotImplementedError

    def _serve(self):
        test = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                status, reply = test.answer(self.path, self.headers, request)
                if isinstance(reply, list):
                    kind, body = "text/event-stream", "".join(f"{event}\n\n" for event in reply)
                else:
                    kind, body = "application/json", json.dumps(reply)
                self.send_response(status)
                self.send_header("Content-Type", kind)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body.encode())

            def log_message(self, *_):
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        return f"http://127.0.0.1:{server.server_port}"

    def next_turn(self, request, results):
        """The script's next turn. ``results`` are those of the tool calls in ``request``."""
        self.request = request
        self.turns += 1
        try:
            if self._script.gi_suspended:
                return self._script.send(results[-1] if results else "")
            return next(self._script)
        except StopIteration:
            self._finished = True
        except Exception as failure:  # it belongs to the test's thread
            self._failure = failure
        return "Done."

    def play(self, script, *command, **options):
        """Run the host's command, with ``script`` for its model."""
        self._script = script
        self._finished = False
        self._failure = None
        done = self.call(*command, **options)
        if self._failure:
            raise self._failure
        self.assertTrue(self._finished, f"the host stopped early\n{done.stdout}\n{done.stderr}")

    def documented(self, heading, language, index=0):
        """A code block under a heading of docs/hosts.md, with this copy's path in it."""
        page = (ROOT / "docs/hosts.md").read_text()
        section = page.split(f"\n## {heading}\n")[1].split("\n## ")[0]
        block = re.findall(rf"^```{language}\n(.*?)^```$", section, re.S | re.M)[index]
        if "<git URL>" in block:
            return block.replace("<git URL>", self.git_url().removeprefix("git+"))
        return block.replace("/path/to/fstate", str(self.checkout()))

    def show_grep_patch(self, tool):
        """A small task over MCP. ``tool(name, **arguments)`` makes a turn."""
        self.assertIn("    return sum(items)", (yield tool("show", places=["cart.py::total"])))
        self.assertIn("1:RATE = 2", (yield tool("grep", pattern="RATE")))
        reply = yield tool("patch", patch=PATCH)
        self.assertEqual((self.project / "cart.py").read_text(), PATCHED, reply)

    def reach_and_budget(self, tool):
        """The added folder can be read and its parent can't; a long reply arrives whole."""
        reply = yield tool("show", places=[str(self.added / "notes.txt")])
        self.assertIn("in an added folder", reply)
        self.assertIn("outside the workspace", (yield tool("show", places=["../outside.txt"])))
        self.assert_arrived_whole((yield tool("show", places=["long.txt:1-2000"])))

    def assert_arrived_whole(self, reply, least=50):
        """fstate cut ``LONG`` and said so, and the host cut nothing."""
        numbers = [int(number) for number in re.findall(r"row (\d+) 行 😀 of .*? one reply", reply)]
        self.assertGreater(len(numbers), least, reply)
        self.assertEqual(numbers, list(range(1, len(numbers) + 1)))
        self.assertIn("next: ", reply)

    def shown_in_part(self, show):
        """A file that the usual limit would let through is cut by fstate, and not by the host."""
        (self.project / "short.txt").write_text("\n".join(LONG[:130]) + "\n")
        reply = yield show
        self.assert_arrived_whole(reply, least=15)
        self.assertNotRegex(reply, "(?i)truncated|omitted|too large|exceeds")

    def assert_not_deleted(self, reply):
        self.assertTrue((self.project / "short.txt").exists(), reply)
        self.assertIn("force", reply)

    def tools_under_a_lowered_limit(self, tool):
        yield from self.shown_in_part(tool("show", places=["short.txt"]))
        self.assert_not_deleted((yield tool("patch", patch=DELETION)))

    def shell_under_a_lowered_limit(self, shell):
        yield from self.shown_in_part(shell(f"{FSTATE} show short.txt"))
        self.assert_not_deleted((yield shell(f"echo '{DELETION}' | {FSTATE} patch")))

    def read_by_receipt(self, shell):
        read = f"{FSTATE} read cart.py"
        first = yield shell(read)
        self.assertIn("1:RATE = 2", (yield shell(read)))
        reply = yield shell(f"{read} --since {receipt_of(first)}")
        self.assertIn("unchanged", reply)
        self.assertNotIn("RATE", reply)

    def crowded_shell_call(self, shell):
        """Four long reads in one call. ``shell(command)`` makes a turn."""
        for name in "abcd":
            (self.project / f"{name}.txt").write_text("\n".join(LONG[:280]) + f"\nend of {name}\n")
        reply = yield shell("; ".join(f"{FSTATE} read {name}.txt" for name in "abcd"))
        self.assertNotRegex(reply, "truncated|omitted|too large")
        self.assertIn("next: ", reply)
        self.assertNotIn("end of d", reply)

    def read_what_was_crowded_out(self, shell):
        yield from self.crowded_shell_call(shell)
        self.assertIn(LONG[20], (yield shell(f"{FSTATE} read d.txt")))
