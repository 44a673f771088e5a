"""The official MCP clients against the server. The file's bytes are the judge."""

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
