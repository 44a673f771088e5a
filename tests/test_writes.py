"""Whole-file writes, undo, and the warnings that come with a change that landed."""

import os
import re

from tests.support import numbered, through_both_doors


@through_both_doors
class Writes:
    def test_write_creates_and_undo_removes(self):
        self.refused(self.door.write("new/f", "a\r\n"), "folder")
        self.refused(self.door.write("f", ""), "empty")
        self.assertEqual(os.listdir(self.work), [])
        self.ok(self.door.write("new/f", "价\r\n", mkdir=True, encoding="gbk"))
        self.assertFile("new/f", "价\r\n".encode("gbk"))
        self.assertIn("+1:价", re.sub("#...", "", self.door.diff("new/f").text))
        self.ok(self.door.undo("new/f"))
        self.assertEqual(os.listdir(self.work / "new"), [])

    def test_write_does_not_overwrite_an_unseen_outside_change(self):
        self.door.read(self.put("f", numbered(30)))
        self.ok(self.door.write("f", numbered(20)))
        self.ok(self.door.write("f", numbered(21)))
        for options in ({"force": True}, {}):
            self.swap("f", "line 5\n", "")
            for _ in range(2):
                self.refused(self.door.write("f", numbered(21)), "force")
            if not options:
                self.door.read("f")
            self.ok(self.door.write("f", numbered(21), **options))

    def test_dropping_unread_lines_lands_with_a_warning_that_counts_them(self):
        lines = numbered(1000).splitlines(True)
        for name, start, end in (("head", 1, 400), ("middle", 301, 550)):
            self.door.lines(self.put(name, numbered(1000)), start, end)
            kept = "".join(lines[start - 1 : end])
            unread = 1000 - (end - start + 1)
            self.assertRegex(self.ok(self.door.write(name, kept)).text, rf"warning.*\b{unread}\b")
            self.assertFile(name, kept)

    def test_dropping_lines_that_were_read_needs_no_warning(self):
        self.door.read(self.put("f", numbered(100)))
        self.assertNotIn("warning", self.ok(self.door.write("f", numbered(40))).text)

    def test_keeping_unread_lines_needs_no_warning(self):
        self.door.lines(self.put("f", numbered(100)), 1, 10)
        self.assertNotIn("warning", self.ok(self.door.write("f", "top\n" + numbered(100))).text)

    def test_the_tag_in_the_reply_to_a_write_is_enough_to_edit(self):
        self.door.read(self.put("existing", "a\n"))
        for name in ("new", "existing"):
            written = self.ok(self.door.write(name, numbered(5)))
            (tag,) = set(re.findall(r"@([0-9a-f]{6,})", written.text))
            self.assertNotIn(
                "hash only", self.ok(self.door.edit(name, "x", anchor="3@" + tag)).text
            )
            self.ok(self.door.edit(name, "y", anchor="4@" + tag, end_anchor="5@" + tag))
            self.assertFile(name, "line 1\nline 2\nx\ny\n")

    def test_an_edit_that_changes_nothing_makes_no_version(self):
        inode = os.stat(self.work / self.put("f", "a\n")).st_ino
        self.assertIn("no change", self.ok(self.door.edit("f", "a", old="a")).text.lower())
        self.assertEqual(os.stat(self.work / "f").st_ino, inode)
        self.assertIn("no change on record", self.door.diff("f").text)


@through_both_doors
class Undo:
    def test_undo_steps_back_and_restores_anchors(self):
        anchors = self.door.read(self.put("f", numbered(5))).anchors
        self.door.edit("f", "x", anchor=anchors[2])
        self.door.write("f", "all new\n")
        self.refused(self.new_door(FSTATE_SESSION="two").undo("f"), "no change")
        self.ok(self.door.undo("f"))
        self.assertEqual(self.ok(self.door.undo("f")).lines[2], "line 2")
        self.assertFile("f", numbered(5))
        self.refused(self.door.undo("f"), "no change")
        self.ok(self.door.edit("f", "y", anchor=anchors[1], end_anchor=anchors[3]))

    def test_undo_refuses_if_any_file_changed_since(self):
        self.door.batch(
            ".", [{"path": self.put(name, "a\n"), "old": "a", "content": "b"} for name in "fg"]
        )
        self.put("g", "outside\n")
        self.refused(self.door.undo("f"), "g has changed")
        self.assertEqual((self.get("f"), self.get("g")), (b"b\n", b"outside\n"))


@through_both_doors
class BrokenSyntax:
    def test_breaking_the_syntax_lands_with_a_warning_once(self):
        for name, text, old in (
            ("s.py", "class Square:\n    def area(self):\n        return self.a**2\n", "self.a**2"),
            ("j.json", '{\n"a": 1,\n"b": 2\n}\n', "2"),
        ):
            line = text[: text.index(old)].count("\n") + 1
            reply = self.ok(self.door.edit(self.put(name, text), "1 +* 9", old=old))
            self.assertIn(f"no longer parses, line {line}", reply.text)
            self.assertNotIn("warning", self.door.edit(name, "+* 8", old="+* 9").text)
