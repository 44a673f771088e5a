"""The official MCP clients against the server. The file's bytes are the judge."""

import fcntl
import re

from clients import node_client, python_client
from harness import HostTest


class Clients(HostTest):
    def setUp(self):
        super().setUp()
        self.env["HLEDIT_CWD"] = str(self.project)

    def assert_session_works(self, tools, call):
        self.assertEqual(tools, ["hledit"])
        path = self.project / "模块.py"
        path.write_bytes(b"def a():\r\n    return None\r\ndef b():\r\n    return None\r\n# end")

        def hledit(op, fails=False, **arguments):
            failed, reply = call(op=op, path=path.name, **arguments)
            self.assertEqual(failed, fails, reply)
            return reply

        anchors = re.findall(r"^(\d#\w{3}):", hledit("read"), re.M)
        self.assertEqual(len(anchors), 5)
        hledit("edit", anchor=anchors[0], content="def 甲():")
        self.assertEqual(
            path.read_bytes().decode(),
            "def 甲():\r\n    return None\r\ndef b():\r\n    return None\r\n# end",
        )

        edits = [
            {"op": "insert", "anchor": anchors[4], "lines": ["b()"]},
            {"op": "delete", "anchor": anchors[4]},
        ]
        hledit("batch", edits=edits)
        batched = "def 甲():\r\n    return None\r\ndef b():\r\n    return None\r\nb()"
        self.assertEqual(path.read_bytes().decode(), batched)

        # This slides the first "return None" under the second one's number, where its hash fits.
        outside = "import os\r\nimport re\r\n" + batched
        path.write_bytes(outside.encode())
        refusal = hledit("edit", fails=True, anchor=anchors[3], content="    return 2")
        self.assertIn("Error: stale", refusal)
        self.assertEqual(path.read_bytes().decode(), outside)

        hledit(
            "edit", anchor=re.search(rf"{anchors[3]} -> (\S+)", refusal)[1], content="    return 2"
        )
        self.assertEqual(path.read_bytes().decode(), outside.replace("None\r\nb()", "2\r\nb()"))

    def test_python_legacy(self):
        with python_client("legacy", self.env) as (tools, version, call):
            self.assertEqual(version, "2025-11-25")
            self.assert_session_works(tools, call)

    def test_python_modern(self):
        for mode in ("2026-07-28", "auto"):
            with self.subTest(mode), python_client(mode, self.env) as (tools, version, call):
                self.assertEqual(version, "2026-07-28")
                self.assert_session_works(tools, call)

    def test_node(self):
        with node_client(self.env) as (tools, call):
            self.assert_session_works(tools, call)

    def assert_cancels(self, call):
        path = self.project / "a.txt"
        path.write_text("old\n")
        with path.open() as holder:
            fcntl.flock(holder, fcntl.LOCK_EX)
            with self.assertRaises(TimeoutError):
                call(op="edit", path="a.txt", old="old", content="new", seconds=1)
            self.assertIn("a.txt", call(op="explore", path=".", query="old", seconds=10)[1])
        self.assertRegex(call(op="read", path="a.txt")[1], "^1#...:old")
        self.assertEqual(path.read_text(), "old\n")

    def test_an_edit_that_times_out_is_never_written(self):
        for mode in ("legacy", "2026-07-28"):
            with self.subTest(mode), python_client(mode, self.env) as (_, _, call):
                self.assert_cancels(call)
        with node_client(self.env) as (_, call):
            self.assert_cancels(call)

    def test_a_relative_path_is_in_the_clients_root(self):
        env = {**self.env, "HLEDIT_CWD": "", "PWD": str(self.project)}
        first, second = self.tmp / "first", self.tmp / "second"
        first.mkdir()
        second.mkdir()
        for mode in ("legacy", "2026-07-28"):
            with python_client(mode, env, roots=[first]) as (_, _, call):
                call(op="write", path=mode, content="x")
        with node_client(env) as (_, call):
            for root in (first, second):
                call(op="write", path="node", content="x", roots=[root.as_uri()])
        names = [
            sorted(path.name for path in each.iterdir()) for each in (self.project, first, second)
        ]
        self.assertEqual(names, [[], ["2026-07-28", "legacy", "node"], ["node"]])
