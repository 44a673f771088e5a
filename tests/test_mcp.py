"""The MCP server's own surface: both protocol eras, loose arguments, and the workspace."""

import json
import os
import re
import signal
import subprocess
import time
from functools import partial

from tests.support import (
    ROOT,
    InProcessProject,
    Project,
    needs_flock,
    needs_signals,
    needs_symlinks,
    numbered,
)

META = "io.modelcontextprotocol/"
MODERN = {META + "protocolVersion": "2026-07-28", META + "clientCapabilities": {}}
PING = {"jsonrpc": "2.0", "id": 0, "method": "ping"}


class Protocol(Project):
    def setUp(self):
        super().setUp()
        self.server = self.mcp()

    def test_legacy_handshake(self):
        for asked, given in (
            ("2024-11-05",) * 2,
            ("2025-06-18",) * 2,
            ("1999", "2025-11-25"),
            ([], "2025-11-25"),
        ):
            self.assertEqual(
                self.server.request("initialize", protocolVersion=asked)["result"][
                    "protocolVersion"
                ],
                given,
            )
        self.server.send({"jsonrpc": "2.0", "method": "notifications/initialized"})
        self.server.send({"jsonrpc": "2.0", "method": "tools/call", "params": 7})
        self.server.send({"jsonrpc": "2.0", "id": 5, "result": {}})
        self.assertEqual(self.server.ask(PING), {"jsonrpc": "2.0", "id": 0, "result": {}})
        self.assertEqual(list(self.scratch.rglob("*")), [self.work])

    def test_modern_era(self):
        for method in ("server/discover", "tools/list"):
            result = self.server.request(method, _meta=MODERN)["result"]
            self.assertEqual(
                (result["resultType"], result["_meta"][META + "serverInfo"]["name"]),
                ("complete", "fstate"),
            )
            self.assertLessEqual({"ttlMs", "cacheScope"}, set(result))
        self.assertEqual(self.server.request("ping", _meta=MODERN)["error"]["code"], -32601)
        error = self.server.request(
            "tools/list", _meta={**MODERN, META + "protocolVersion": "2030"}
        )["error"]
        self.assertEqual(
            (error["code"], error["data"]),
            (-32022, {"supported": ["2026-07-28"], "requested": "2030"}),
        )
        bare = {META + "protocolVersion": "2026-07-28"}
        self.assertEqual(self.server.request("tools/list", _meta=bare)["error"]["code"], -32602)
        listening = self.server.request(
            "subscriptions/listen", _meta=MODERN, notifications={"toolsListChanged": True}
        )
        self.assertEqual(
            listening["params"], {"notifications": {}, "_meta": {META + "subscriptionId": 1}}
        )

    def test_the_schema_is_flat(self):
        (tool,) = self.mcp(arguments=()).request("tools/list")["result"]["tools"]
        self.assertEqual((tool["name"], tool["title"]), ("hledit", "Hashline Edit"))
        self.assertEqual(tool["inputSchema"]["required"], ["op", "path"])
        self.assertLess(len(tool["description"]), 1024)
        nodes = [
            tool["inputSchema"] for tool in self.server.request("tools/list")["result"]["tools"]
        ]
        for node in nodes:
            self.assertIsInstance(node["type"], str)
            self.assertLessEqual(
                set(node), {"type", "description", "enum", "items", "properties", "required"}
            )
            nodes += (
                [node["items"]] if node["type"] == "array" else node.get("properties", {}).values()
            )

    def test_the_split_tools_are_listed_on_request(self):
        tools = self.mcp(arguments=("--tools", "split")).request("tools/list")["result"]["tools"]
        only_looks = {tool["name"]: tool["annotations"]["readOnlyHint"] for tool in tools}
        self.assertEqual(only_looks, {"show": True, "grep": True, "patch": False, "changes": True})
        self.assertEqual(len(self.server.request("tools/list")["result"]["tools"]), 5)

    def test_bad_messages_get_their_code_and_the_server_goes_on(self):
        for message, code, has_id in (
            (b"{", -32700, False),
            (b"\xff", -32700, False),
            (b'{"id": NaN}', -32700, False),
            (b"[" * 100_000, -32700, False),
            (b"[" * 70 + b"]" * 70, -32700, False),
            (b" " * (11 << 20) + b"1", -32600, False),
            (b"9" * 1_000_000, -32600, False),
            ([], -32600, False),
            ({**PING, "id": True}, -32600, False),
            ({**PING, "id": None}, -32600, False),
            ({**PING, "id": "\ud800"}, -32600, False),
            ({**PING, "jsonrpc": "1"}, -32600, True),
            ({**PING, "method": "fly"}, -32601, True),
            ({**PING, "params": 3}, -32602, True),
            ({**PING, "method": "tools/list", "params": {"cursor": "nowhere"}}, -32602, True),
            (
                {**PING, "method": "tools/call", "params": {"name": [], "_meta": MODERN}},
                -32602,
                True,
            ),
            ({**PING, "method": "tools/call", "params": {"name": "other"}}, -32602, True),
        ):
            answer = self.server.ask(message)
            self.assertEqual(
                (answer["error"]["code"], "id" in answer), (code, has_id), str(message)[:50]
            )
        answers = self.server.ask([{**PING, "id": "a"}, {"jsonrpc": "2.0", "method": "ping"}, 1])
        self.assertEqual([answer.get("id") for answer in answers], ["a", None])
        self.server.process.stdin.close()
        self.assertEqual(self.server.process.wait(), 0)
        self.server.process.stdin = None


def tool_call(request_id, name, **arguments):
    params = {"name": name, "arguments": arguments}
    return {"jsonrpc": "2.0", "id": request_id, "method": "tools/call", "params": params}


def cancellation(request_id):
    params = {"requestId": request_id}
    return {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": params}


class Cancellation(Project):
    OURS = "*** a.py\n@@ ::f\n+def f():\n+    return 'ours'\n"

    def setUp(self):
        super().setUp()
        self.server = self.mcp()
        self.server.show(self.put("a.py", "def f():\n    return 1\n"))

    def assertSilent(self):
        self.assertEqual(self.server.ask(PING)["id"], 0)

    def assertTheirEditIsUnseen(self):
        self.refused(self.server.patch(self.OURS), "theirs")
        self.assertIn(b"theirs", self.get("a.py"))
        self.ok(self.server.patch(self.OURS))

    @needs_flock
    def test_a_patch_that_waits_for_a_lock_gives_up_with_those_queued_behind_it(self):
        import fcntl

        before = self.tree()
        with open(self.work / "a.py") as holder:
            fcntl.flock(holder, fcntl.LOCK_EX)
            self.server.send(tool_call("waits", "patch", patch=self.OURS))
            self.server.send(tool_call(2, "patch", patch="*** b.py\n+b = 1\n"))
            time.sleep(0.3)
            self.server.send(cancellation(2))
            self.server.send(cancellation("waits"))
            began = time.monotonic()
            self.assertSilent()
            self.assertLess(time.monotonic() - began, 15)  # so it did not wait out its 20 seconds
        self.assertSilent()
        self.assertEqual(self.tree(), before)
        self.ok(self.server.patch(self.OURS))

    def test_a_cancelled_show_is_not_answered_or_delivered(self):
        self.swap("a.py", "1", "'theirs'")
        self.server.send([tool_call(2, "show", places=["a.py"]), cancellation(2)])
        self.assertSilent()
        self.assertTheirEditIsUnseen()

    def test_a_reply_that_crossed_its_cancellation_is_not_delivered(self):
        self.swap("a.py", "1", "'theirs'")
        self.assertIn("result", self.server.ask(tool_call(2, "show", places=["a.py"])))
        self.server.send(cancellation(2))
        self.assertTheirEditIsUnseen()

    def test_a_cancellation_of_no_request_changes_nothing(self):
        for request_id in (2, "1", True, 1.0, None, [1]):
            self.server.send(cancellation(request_id))
        self.server.send({**cancellation(1), "params": 1})
        answer = self.server.ask(tool_call(2, "patch", patch=self.OURS))
        self.assertFalse(answer["result"]["isError"], json.dumps(answer))


@needs_signals
class Signals(Project):
    def test_the_server_ends_cleanly(self):
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            # The suite may itself run with a signal ignored, and a child would inherit that.
            restore = partial(signal.signal, number, signal.SIG_DFL)
            server = self.mcp(popen={"stderr": subprocess.PIPE, "preexec_fn": restore})
            self.ok(server.patch(f"*** {number.name}\n+text\n"))
            server.process.send_signal(number)
            self.assertEqual(server.process.wait(30), 0)  # though its input is still open
            self.assertEqual(server.process.communicate(), (b"", b""))


class Tool(InProcessProject):
    def test_reply_formats(self):
        door = self.mcp()
        a = door.read(self.put("f", "count = 1\nb\nc\n")).anchors
        self.assertEqual(
            door.edit("f", "count = 2", anchor=a[1]).text,
            "Edit ok.\nChanged line: 1\nLines: +1 -1\n1#NFB:count = 2",
        )
        reply = door.batch("f", [{"op": "replace", "anchor": a[2], "lines": ["x", "y"]}])
        self.assertTrue(
            reply.text.startswith(
                "Batch ok.\nEdits applied: 1\nChanged lines: 2-3\nLines: +2 -1\n2#"
            )
        )
        self.swap("f", "x\ny\n", "")
        self.assertRegex(
            door.batch(
                "f", [{"old": "count", "content": "n"}, {"op": "delete", "anchor": a[3]}]
            ).text,
            rf"\ABatch failed.\nError: stale\nMessage: .+\nFailed edit: 1\n"
            rf"Remaps:\n- {a[3]} -> 2#{a[3][2:]}\n",
        )

    def test_actions_and_content(self):
        door = self.mcp()
        for arguments, result in (
            ({"content": "x\n"}, "x\nb\n"),
            ({"content": "\n"}, "\nb\n"),
            ({"content": ""}, "b\n"),
            ({"action": "delete"}, "b\n"),
            ({"content": "x", "after": "true"}, "a\nx\nb\n"),
            ({"content": "x", "action": "insert"}, "x\na\nb\n"),
            (
                {
                    "content": "x",
                    "action": "",
                    "end_anchor": "",
                    "old": "",
                    "edits": [],
                    "after": 0,
                    "to": None,
                },
                "x\nb\n",
            ),
            ({"content": "x", "limit": "junk", "novel": 1}, "x\nb\n"),
            ({}, None),
            ({"content": None}, None),
            ({"content": 0}, None),
            ({"content": ["x"]}, None),
            ({"content": "x", "action": "replace-range"}, None),
            ({"content": "x", "action": "append"}, None),
        ):
            anchor = door.read(self.put("f", "a\nb\n")).anchors[1]
            self.assertEqual(
                door.call("edit", "f", anchor=anchor, **arguments).failed, result is None, arguments
            )
            self.assertFile("f", result or "a\nb\n")

    def test_loose_read_arguments(self):
        door = self.mcp()
        self.put("f", numbered(9))
        self.assertEqual(
            list(door.read("f", offset="3", limit=2.0, grep="", since=None, symbol=0).lines), [3, 4]
        )
        self.assertEqual(
            len(door.read("f", offset=0, limit=0, context="", content="", edits=[]).lines), 9
        )
        for arguments in ({"offset": -1}, {"limit": 1.5}, {"offset": "many"}, {"grep": {}}):
            self.refused(door.read("f", **arguments), *arguments)
        self.refused(door.call("fly", "f"), "op must be")

    def test_the_diff_block(self):
        def block(old="line 5", new="```", **env):
            door = self.mcp(
                HLEDIT_MCP_DIFF="yes",
                **{"HLEDIT_MCP_DIFF_" + key: value for key, value in env.items()},
            )
            text = door.edit(self.put("f", numbered(9)), new, old=old).text
            found = re.search(r"^(`{3,})diff\n(.*)\n\1$", text, re.S | re.M)
            return (found[1], found[2].split("\n")) if found else text

        self.assertEqual(block(CONTEXT="0"), ("``````", ["-5 line 5", "+5 ```"]))
        self.assertEqual(
            block(CONTEXT="-1", MAX_LINES="2")[1],
            [" 3 line 3", " 4 line 4", "-5 line 5", "+5 ```", " 6 line 6", " 7 line 7"],
        )
        self.assertEqual(
            block(MAX_LINES="3")[1],
            [" 3 line 3", " 4 line 4", "... 4 more rows omitted; see op=diff"],
        )
        self.assertIn("diff omitted", block(MAX_CELLS="1"))


class Workspace(InProcessProject):
    @needs_symlinks
    def test_no_path_leaves_it(self):
        secret = "def hidden(): pass\n"
        self.put("../app-old/x.py", secret)
        os.symlink("../app-old", self.work / "out")
        os.symlink("../app-old/x.py", self.work / "link.py")
        door = self.mcp()
        for path in (
            "../app-old/x.py",
            str(self.scratch / "app-old/x.py"),
            "out/x.py",
            "link.py",
            "out/new",
            "..",
        ):
            moves = [{"path": path, "old": "def", "content": ""}]
            for reply in (
                door.read(path),
                door.write(path, "x"),
                door.digest(path),
                door.batch(".", moves),
            ):
                self.refused(reply, "outside the workspace")
        self.assertIn("no match", door.explore("hidden").text)
        self.assertNotIn("hidden", door.digest(".").text)
        self.assertFile("../app-old/x.py", secret)
        self.ok(
            self.mcp(HLEDIT_ALLOW=os.pathsep.join(["absent", str(self.scratch / "app-old")])).read(
                "link.py"
            )
        )

    def test_it_comes_from_the_variables_or_a_sensible_folder(self):
        self.put("f", "a\n")
        home = self.scratch / "home"
        home.mkdir()
        self.ok(self.mcp(HLEDIT_CWD=None).read(str(self.work / "f")))
        self.ok(
            self.mcp(home, HLEDIT_CWD="${workspaceFolder}", CLAUDE_PROJECT_DIR=str(self.work)).read(
                "f"
            )
        )
        for folder, env in (
            (home, {"HLEDIT_CWD": None, "USERPROFILE": str(home)}),
            (self.scratch.anchor, {"HLEDIT_CWD": None}),
            (self.work, {"HLEDIT_CWD": "${workspaceFolder}"}),
            (self.work, {"HLEDIT_CWD": str(home / "absent")}),
            (ROOT, {"HLEDIT_CWD": None}),
        ):
            self.refused(self.mcp(folder, **env).read("f"), "set HLEDIT_CWD")
