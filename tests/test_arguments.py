"""An argument that would change a call's meaning is honoured or refused by name, never dropped."""

from tests.support import InProcessProject, numbered

ABC = "a\nb\nc\n"


class McpArguments(InProcessProject):
    def setUp(self):
        super().setUp()
        self.door = self.mcp()

    def start(self):
        return self.door.read(self.put("f", ABC)).anchors

    def assertHonouredOrRefused(self, reply, names, honoured):
        """``honoured`` is the file if the call was obeyed; None if only a refusal will do."""
        if reply.failed or honoured is None:
            self.refused(reply)
            self.assertTrue(any(name in reply.text for name in names), reply.text)
            self.assertFile("f", ABC)
        else:
            self.assertFile("f", honoured)

    def test_a_range_in_one_value(self):
        server = self.mcp()
        self.put("r", "a\nb\nc\n")
        self.assertEqual(server.read("r", view_range=[2, -1]).lines, {2: "b", 3: "c"})
        self.assertEqual(server.read("r", lines="1-2").lines, {1: "a", 2: "b"})
        self.assertIn("ignored here: offset", server.tool("show", places=["r"], offset=2).text)

    def test_a_remark_passes_in_an_edit_and_a_count_is_not_dropped(self):
        server = self.mcp()
        self.ok(server.batch(self.put("r", "a\n"), [{"old": "a", "new": "b", "explanation": "x"}]))
        self.refused(server.call("undo", "r", steps=2), "steps")
        self.assertIn("ignored here: tail", server.read("r", tail=1).text)
        self.assertFile("r", "b\n")

    def test_a_dry_run_says_that_it_wrote_nothing(self):
        reply = self.mcp().edit(self.put("r", "a\n"), "x", old="a", dry_run=True)
        self.assertIn("nothing was written", reply.text)
        self.assertFile("r", "a\n")

    def test_write(self):
        for extra, honoured in (
            ({"append": True}, ABC + "x\n"),
            ({"append": "true"}, ABC + "x\n"),
            ({"mode": "append"}, ABC + "x\n"),
            ({"prepend": True}, "x\n" + ABC),
            ({"old": "b\n"}, "a\nx\nc\n"),
            ({"old_string": "b\n"}, "a\nx\nc\n"),
            ({"dry_run": True}, ABC),
            ({"check": True}, ABC),
            ({"overwrite": False}, None),
            ({"offset": 2}, None),
            ({"edits": [{"old": "a", "content": "y"}]}, None),
        ):
            with self.subTest(extra):
                self.start()
                self.assertHonouredOrRefused(self.door.write("f", "x\n", **extra), extra, honoured)

    def test_write_with_an_anchor(self):
        reply = self.door.write("f", "x\n", anchor=self.start()[2])
        self.assertHonouredOrRefused(reply, ["anchor"], "a\nx\nc\n")

    def test_edit_by_anchor(self):
        at = self.start()
        for extra, honoured in (
            ({"dry_run": True}, ABC),
            ({"dryRun": True}, ABC),
            ({"check": True}, ABC),
            ({"preview": True}, ABC),
            ({"insert": "after"}, "a\nx\nb\nc\n"),
            ({"insert": "before"}, "x\na\nb\nc\n"),
            ({"position": "after"}, "a\nx\nb\nc\n"),
            ({"before": True}, "x\na\nb\nc\n"),
            ({"endAnchor": at[2]}, "x\nc\n"),
            ({"end-anchor": at[2]}, "x\nc\n"),
            ({"end_line": 2}, "x\nc\n"),
            ({"content": "", "new_string": "x"}, "x\nb\nc\n"),
            ({"content": "", "newText": "x"}, "x\nb\nc\n"),
            ({"content": "", "lines": ["x"]}, "x\nb\nc\n"),
            ({"content": "", "replacement": "x"}, "x\nb\nc\n"),
            ({"new_string": "y"}, None),
        ):
            with self.subTest(extra):
                arguments = {"anchor": self.start()[1], "content": "x", **extra}
                reply = self.door.call("edit", "f", **arguments)
                self.assertHonouredOrRefused(reply, extra.keys() - {"content"}, honoured)

    def test_a_dry_run_of_any_change(self):
        for op, arguments in (
            ("batch", {"edits": [{"old": "a", "content": "x"}]}),
            ("edit", {"old": "a", "content": "x"}),
        ):
            self.start()
            reply = self.door.call(op, "f", dry_run=True, **arguments)
            self.assertHonouredOrRefused(reply, ["dry_run"], ABC)
        self.ok(self.door.edit(self.put("f", "z\nb\nc\n"), "a", old="z"))
        self.assertHonouredOrRefused(self.door.call("undo", "f", dry_run=True), ["dry_run"], ABC)
        reply = self.door.tool("patch", patch="*** f\n@@\n-a\n+x\n", dry_run=True)
        self.assertHonouredOrRefused(reply, ["dry_run"], ABC)
        self.door.write("new", "x\n", dry_run=True)
        self.assertFalse((self.work / "new").exists())

    def test_a_harmless_extra_passes(self):
        for extra in (
            {"explanation": "tidy up"},
            {"description": "tidy up"},
            {"reason": "tidy up"},
            {"dry_run": False},
            {"append": False, "endAnchor": "", "new_string": None},
        ):
            with self.subTest(extra):
                self.ok(self.door.edit("f", "x", anchor=self.start()[1], **extra))
                self.assertFile("f", "x\nb\nc\n")
                self.ok(self.door.write("f", "y\n", **extra))
                self.assertFile("f", "y\n")

    def test_other_tools_names_for_a_range_are_understood(self):
        self.put("f", numbered(9))
        for arguments, numbers in (
            ({"start_line": 3, "end_line": 5}, [3, 4, 5]),
            ({"startLine": "3", "endLine": "5"}, [3, 4, 5]),
            ({"start": 3, "end": 5}, [3, 4, 5]),
            ({"start_line": 8}, [8, 9]),
            ({"end_line": 2}, [1, 2]),
        ):
            with self.subTest(arguments):
                self.assertEqual(list(self.ok(self.door.read("f", **arguments)).lines), numbers)

    def test_other_tools_names_for_an_edit_are_understood(self):
        for arguments in (
            {"file_path": "f", "old_string": "b", "new_string": "x"},
            {"filePath": "f", "oldString": "b", "newString": "x"},
            {"path": "f", "old_str": "b", "new_str": "x"},
            {"path": "f", "old": "b", "new": "x"},
        ):
            with self.subTest(arguments):
                self.start()
                self.ok(self.door.tool("hledit", op="edit", **arguments))
                self.assertFile("f", "a\nx\nc\n")
        self.ok(self.door.edit(self.put("f", "a a\n"), "x", old_string="a", replace_all=True))
        self.assertEqual(self.door.tool("hledit", op="read", file_path="f").lines, {1: "x x"})

    def test_two_paths_that_disagree_are_refused(self):
        self.start()
        self.put("g", ABC)
        self.refused(self.door.write("f", "x\n", file_path="g"), "path")
        self.assertEqual([self.get("f"), self.get("g")], [ABC.encode()] * 2)


class CommandLineFlags(InProcessProject):
    def setUp(self):
        super().setUp()
        self.door = self.cli()
        self.put("f.py", numbered(300, "#") + "def f():\n    pass\n" + numbered(700, "#"))

    def test_a_flag_is_honoured_or_ignored_with_a_note(self):
        for flags, flag, numbers in (
            ("--symbol f --context 9", "--context", range(292, 312)),
            ("--start 1 --max-lines 500", "--max-lines", range(1, 501)),
            ("--start 5 --end 6 --context 1", "--context", range(4, 8)),
            ("--symbol f --grep pass --context 0", "--grep", [302]),
            ("--symbol f --start 302", "--start", [302]),
        ):
            with self.subTest(flags):
                reply = self.ok(self.door.run("read", "f.py", *flags.split()))
                notes = [row for row in reply.text.split("\n") if "next:" not in row]
                if list(reply.lines) != list(numbers):
                    self.assertIn(flag, "\n".join(notes))

    def test_a_flag_that_a_command_has_no_use_for_is_noted(self):
        self.assertRegex(
            self.ok(self.door.run("reset", "f.py", "--label", "X1")).text, "X1|--label"
        )
        self.assertIn("--label", self.ok(self.door.run("hot", "--label", "X1")).text)
        self.assertIn("--encoding", self.ok(self.door.run("hot", "--encoding", "gbk")).text)

    def test_a_suggested_call_keeps_the_callers_options(self):
        for number in range(30):
            self.put(f"use{number}.py", "def load():\n    pass\n")
        self.put("f", numbered(900, "привет").encode("cp1251"))
        for command, kept in (
            ("explore load --brief --min-score 64", ["--brief", "--min-score 64"]),
            ("digest . --brief --all-ext --max-chars 300", ["--brief", "--all-ext"]),
            ("read f --anchors --start 5 --encoding cp1251", ["--anchors"]),
            ("read f --anchors --grep 1 --context 1 --max-lines 9", ["--anchors", "--context 1"]),
            ("grep -wi LOAD|pass|привет -g *.py --max-chars 300", ["*.py"]),
        ):
            with self.subTest(command):
                reply = self.ok(self.door.run(*command.split()))
                again = reply.row(f"fstate.py {command.split()[0]} ")
                for flag in kept:
                    self.assertIn(flag, again.advice)
                self.ok(self.door.follow(again))
