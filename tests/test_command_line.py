"""The command line's own surface: arguments, exit codes, and the commands that only it has."""

import hashlib
import re

from tests.support import Cli, InProcessProject, numbered


class CommandLine(InProcessProject):
    def setUp(self):
        super().setUp()
        self.run_ = self.cli().run
        self.put("f", numbered(9))

    def test_usage_errors_name_the_cause(self):
        for words, cause in (
            ([], "unknown command"),
            (["fly"], "unknown command"),
            (["read"], "operands"),
            (["reset"], "operands"),
            (["read", "f", "--strat", "1"], "no option --strat"),
            (["read", "f", "--start"], "needs a value"),
            (["read", "f", "--mode", "fast"], "--mode"),
            (["read", "f", "--max-chars", "5"], "--max-chars"),
            (["edit", "f", "--old", "line 1"], "--new is missing"),
            (["edit", "f", "--new", "x"], "say where"),
            (["edit", "f", "--old", "line 1", "--new", "a", "--new", "b"], "twice"),
            (["edit", "f", "--old", "line 1", "--new-file", "absent"], "absent"),
            (
                ["edit", "f", "--anchor", "1#AAA", "--insert", "above", "--new", "x"],
                "before or after",
            ),
            (["write", "f"], "--content-file"),
            (["write", "d/", "--content", "x"], "folder"),
            (["explore", "x", "--min-score", "nan"], "--min-score"),
        ):
            self.refused(self.run_(*words), cause)
        self.refused(self.run_("batch", stdin='{"old": "line 1", "content": ""}'), "path")
        self.refused(self.run_("write", "f", "--stdin", stdin=b"\xff"), "not UTF-8")
        self.assertFile("f", numbered(9))

    def test_help_and_version(self):
        self.assertIn("--end-anchor", self.ok(self.run_("edit", "--help")).text)
        self.assertRegex(self.run_("--version").text, r"^fstate \d+\.\d+\.\d+$")

    def test_options_go_anywhere_and_values_may_begin_with_a_dash(self):
        self.ok(self.run_("edit", "--old=line 1", "--new", "--help", "f"))
        self.ok(self.run_("edit", "--old", "--help", "--new", "-h", "--", "f"))
        self.assertTrue(self.get("f").startswith(b"-h\n"))

    def test_text_from_files_and_standard_input(self):
        self.put("old", "\ufeffline 1\r\nline 2\r\n")
        self.ok(self.run_("edit", "f", "--old-file", "old", "--stdin", stdin="é\n"))
        self.ok(
            self.run_("edit", "f", "--stdin", "--new-file", self.put("new", "ü"), stdin="line 3")
        )
        self.assertTrue(self.get("f").startswith("é\nü\nline 4".encode()))
        self.ok(self.run_("write", "f", "--content-file", self.put("empty", ""), "--allow-empty"))
        self.assertFile("f", "")

    def test_any_text_may_be_utf_16_as_powershell_writes_it(self):
        for codec in ("utf-16-le", "utf-16-be"):

            def wide(name, text, codec=codec):
                return self.put(name, ("\ufeff" + text).encode(codec))

            self.ok(self.run_("write", codec, "--content-file", wide("content", "中 a\n")))
            old, new = wide("old", "中"), wide("new", "é")
            self.ok(self.run_("edit", codec, "--old-file", old, "--new-file", new))
            self.ok(self.run_("patch", "--file", wide("patch", f"*** {codec}\n@@ end\n+文\n")))
            self.ok(self.run_("edit", codec, "--old", "a", "--stdin", stdin=self.get(old)))
            self.assertFile(codec, "é 中\n文\n")
        self.refused(self.run_("write", "f", "--stdin", stdin=b"\xff\xfea"), "save it as UTF-8")

    def test_a_look_loads_nothing_that_writes(self):
        door = Cli(self.work, {**self.env, "PYTHONPROFILEIMPORTTIME": "1"})
        for words in (["read", "f"], ["grep", "line"]):
            loaded = door.execute(words, b"")[2].decode()
            self.assertIn("fstate_commands", loaded)
            self.assertNotRegex(loaded, "fstate_(patch|plan|edit)|mcp_stdio")

    def test_an_edit_gives_its_diff_and_exact_range(self):
        reply = self.run_(
            "edit", "f", "--old", "line 3\nline 4\nline 5", "--new", "line 3\nfour\n4\nline 5"
        )
        self.assertRegex(
            reply.text, r"\Af @\w{6} changed 4-5 \(\+2 -1\)\n-line 4\n\+4:four\n\+5:4\Z"
        )
        self.ok(self.run_("edit", "f", "--anchor", reply.anchors[5], "--new", ""))

    def test_check_writes_nothing_and_issues_no_anchor(self):
        for more in ([], ["--anchors"]):
            reply = self.ok(
                self.run_("edit", "f", "--old", "line 3", "--new", "x", "--check", *more)
            )
            self.assertEqual(reply.text, "f would change 3 (+1 -1)\n-line 3\n+3:x")
        self.refused(
            self.run_("edit", self.put("g", b"\xe9 \n"), "--old", " ", "--new", "价", "--check"),
            "latin-1",
        )
        self.assertFile("f", numbered(9))

    def test_the_options_that_narrow_explore(self):
        for name in "abc":
            self.put(f"{name}.py", "def go():\n    pass\n\n\ndef go():\n    pass\n")

        def places(*options):
            return re.findall(r"^\w\.py:\d", self.run_("explore", "go", *options).text, re.M)

        self.assertEqual(places("--max-hits", 2), ["a.py:1", "a.py:5"])
        self.assertEqual(places("--max-hits", 2, "--max-sigs", 1), ["a.py:1", "b.py:1"])
        self.assertEqual(places("--max-files", 1), ["a.py:1", "a.py:5"])
        self.assertEqual(self.run_("explore", "go", "--brief").lines, {})
        self.assertIn("stopped at 1 files", self.run_("explore", "go", "--max-scan", 1).text)

    def test_state_diff_and_hot(self):
        self.run_("read", "f", "--end", "4")
        self.run_("edit", "f", "--old", "line 2", "--new", "two", "--reason", "spell it")
        state = self.run_("state", "f").text
        sha = hashlib.sha1(self.get("f")).hexdigest()
        for fact in (
            "version 2",
            sha,
            "utf-8",
            "1 read",
            "delivered 1-4",
            "disk matches",
            "spell it",
        ):
            self.assertIn(fact, state)
        self.assertIn("\n-line 2\n+2:two\n", self.run_("diff", "f").text)
        self.swap("f", "two", "2")
        for _ in range(2):
            self.assertIn("disk has changed", self.run_("state", "f").text)
        for _ in range(3):
            self.run_("read", self.put("g", numbered(100)))
        rows = self.run_("hot", "--n", "1").text.split("\n")
        self.assertRegex(rows[1], rf"^g: 3 reads, \d KB, {2 * len(numbered(100))} saved")
        self.assertIn("1 more", rows[2])
