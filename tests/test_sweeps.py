"""Parts of lines: `@@ sub`, `*** regex`, and a rename within a place or a glob."""

import random
import re

from tests.support import through_both_doors
from tests.test_patch import OneServer, Patching

TWO = "def one(n):\n    return size(n) + size(n)\n\n\ndef two(n):\n    return size(n)\n"
SIZE = "*** regex{}\n-size\\((\\w+)\\)\n+\\1.size()\n"


@through_both_doors
class Sub(Patching):
    def test_literal_text_changes_anywhere_in_a_line(self):
        line = "Use (the) context wisely. " * 40
        self.put("a.md", f"top\r\n{line}End.*\r\nlast")
        self.patch("*** a.md\n@@ sub\n-End.*\n+\\1 & $0\n@@ sub\n-las\n+a\n+b\n")
        self.assertFile("a.md", f"top\r\n{line}\\1 & $0\r\na\r\nbt")

    def test_it_must_match_once_and_each_remedy_lands(self):
        self.put("a.py", TWO)
        self.rejected("*** a.py\n@@ sub\n-size\n+len\n", "3 times", "sub in PLACE", "sub all")
        self.rejected("*** a.py\n@@ sub in ::two\n-one\n+1\n", "line 1, not within 5-6")
        self.rejected("*** a.py\n@@ sub\n-sise(n)\n+x\n", "nearest")
        self.patch(
            "*** a.py\n@@ sub in ::two\n-size\n+len\n@@ sub all in ::one\n-size(\n+len(0, \n"
        )
        self.assertFile("a.py", TWO.replace("size(", "len(0, ", 2).replace("size", "len"))

    def test_several_share_a_line_with_a_rename_but_do_not_overlap(self):
        self.put("a.py", "a = f(b, c)\n")
        self.rejected("*** a.py\n@@ sub\n-f(b\n@@ sub\n-b, c\n", "overlaps hunk 1")
        self.patch("*** a.py\n@@ sub\n-f(\n+g(b, \n@@ sub\n-c)\n+d)\n*** rename b=x c=y\n")
        self.assertFile("a.py", "a = g(b, x, d)\n")

    def test_a_row_that_is_part_of_a_line_is_refused_with_the_sub_to_send(self):
        self.put("a.md", "Use the context wisely.\n")
        rows = "\n-context wisely\n+context sparingly\n"
        self.rejected("*** a.md\n@@" + rows, "`@@ sub`", "Use the context wisely.")
        self.patch("*** a.md\n@@ sub" + rows)
        self.assertFile("a.md", "Use the context sparingly.\n")

    def test_an_unseen_twin_of_a_changed_line_is_stale(self):
        self.put("a.txt", "on = 1\n" + "x\n" * 30 + "also on = 1\n")
        self.ok(self.door.show("a.txt:1-3"))
        self.swap("a.txt", "on = 1", "on = 2")
        self.rejected("*** a.txt\n@@ sub\n-on = 1\n+on = 0\n", "stale", "on = 2")

    def test_the_rest_of_its_line_stays_unseen(self):
        self.put("a.txt", "a secret\n")
        self.put("b.txt", "b secret\n")
        self.patch("*** a.txt\n@@ sub\n-a \n*** regex b.txt\n-^b \n+\n")
        self.rejected("*** Delete File: a.txt\n", "not seen")
        self.rejected("*** Delete File: b.txt\n", "not seen")


@through_both_doors
class Regex(Patching):
    def test_the_reply_counts_by_file_and_gives_results_and_undo_takes_all_back(self):
        self.put("src/a.py", TWO)
        self.put("src/b.java", "size(x)\r\nend")
        self.put("other.py", "size(y)\n")
        before = self.tree()
        reply = self.patch(SIZE.format(" src expect 4"))
        self.assertFile("src/a.py", TWO.replace("size(n)", "n.size()"))
        self.assertFile("src/b.java", "x.size()\r\nend")
        self.assertFile("other.py", "size(y)\n")
        for row in ("src/a.py (3 replaced)", "src/b.java (1 replaced)", "src/b.java:1: x.size()"):
            self.assertIn(row, reply.text)
        self.assertIn("+x.size()", self.door.changes().text)
        self.ok(self.door.undo_patch())
        self.assertEqual(self.tree(), before)

    def test_a_slip_is_refused_with_its_row_and_nothing_is_written(self):
        self.put("a.py", TWO)
        good = "*** a.py\n-def one(n):\n+def uno(n):\n"
        self.rejected(good + SIZE.format(" expect 2"), "row 4", "3 replacements", "expect 3")
        self.rejected(good + "*** regex\n-absent\n+x\n", "row 4", "matches no line")
        self.rejected(good + "*** regex\n-size(\n+x\n", "row 4")
        self.rejected(good + "*** regex\n-(size)\n+\\2\n", "row 4", "group")
        self.rejected(good + SIZE.format(" -g *.js"), "row 4", "globs")

    def test_places_and_globs_narrow_both_sweeps(self):
        self.put("a.py", TWO)
        self.put("b.md", "n size(n)\n")
        self.patch(SIZE.format(" a.py::two") + "*** rename n=count ::one\n")
        one, two = TWO.split("\n\n\n")
        self.assertFile(
            "a.py", re.sub(r"\bn\b", "count", one) + "\n\n\n" + two.replace("size(n)", "n.size()")
        )
        self.patch("*** rename n=k -g !*.py\n")
        self.assertFile("b.md", "k size(k)\n")
        self.assertIn(b"two(n)", self.get("a.py"))
        self.assertIn(
            "count was already in use", self.patch("*** rename size=count a.py::one\n").text
        )

    def test_generated_files_are_skipped_and_counted_unless_named(self):
        skipped = ["package-lock.json", "app.min.js", "sub/a.js"]
        for name in ("a.js", "sub/.git/HEAD", *skipped):
            self.put(name, "debug\n")
        self.put(".git/HEAD", "")
        for text in ("*** rename debug=a\n", "*** regex\n-debug\n+a\n"):
            self.assertIn("lock file", self.patch(text).text)
            self.assertEqual(
                [name for name, data in self.tree().items() if data == b"a\n"], ["a.js"]
            )
            self.ok(self.door.undo_patch())
        self.patch(f"*** rename debug=b {' '.join(skipped)}\n")
        self.assertEqual(list(self.tree().values()).count(b"b\n"), 3)

    def test_check_gives_sample_lines(self):
        self.put("a.py", TWO)
        self.assertIn("a.py:1: def one(k):", self.patch("*** rename n=k\n", check=True).text)
        self.assertFile("a.py", TWO)

    def test_it_reaches_moved_and_shifted_lines_but_not_new_rows(self):
        self.put("a.py", TWO)
        self.patch(
            "*** a.py\n@@ move ::two to b.py\n"
            "@@ indent\n+    if size(k):\n-    return size(n) + size(n)\n" + SIZE.format("")
        )
        self.assertFile(
            "a.py", "def one(n):\n    if size(k):\n        return n.size() + n.size()\n"
        )
        self.assertFile("b.py", "def two(n):\n    return n.size()\n")

    def test_each_sweep_sees_the_line_as_it_stood(self):
        self.put("a.txt", "a\nb\nsize(n)\n")
        self.patch(
            "*** regex\n-^a$\n+b\n*** regex\n-^b$\n+a\n+c\n*** rename n=k\n" + SIZE.format("")
        )
        self.assertFile("a.txt", "b\na\nc\nk.size()\n")
        self.rejected("*** rename size=len\n*** regex\n-size\\(\\)\n+size\n", "both change line 4")


class AgainstPython(OneServer):
    def test_random_subs_and_regexes_give_the_bytes_of_replace_and_sub(self):
        rng = random.Random(7)
        for _ in range(120):
            ending = rng.choice(["\n", "\r\n"])
            lines = ["".join(rng.choices("ab é", k=rng.randrange(1, 6))) for _ in range(4)]
            last = rng.choice([ending, ""])
            self.put("a.txt", ending.join(lines) + last)
            old = rng.choice(lines)[:2]
            if rng.random() < 0.5:
                self.patch(f"*** a.txt\n@@ sub all\n-{old}\n+<\\1>\n")
                lines = [line.replace(old, "<\\1>") for line in lines]
            else:
                self.patch(f"*** regex\n-({old})a*\n+<\\1>\n")
                lines = [re.sub(f"({old})a*", "<\\1>", line) for line in lines]
            self.assertFile("a.txt", ending.join(lines) + last)
