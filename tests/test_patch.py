"""Our own dialect, through both doors: what each kind of hunk does to the bytes, and the reply."""

import os
import re

from tests.support import InProcessProject, needs_symlinks, numbered, through_both_doors

IMPORTS = "import os\n\n\n"
ADD = "    def add(self, item):\n        self.items.append(item)\n        return self\n"
HEAD = "    # What there is to pay.\n    @property\n"
TOTAL = "    def total(self):\n        net = sum(self.items)\n        return self\n"
CLASS = f"class Cart:\n{ADD}\n{HEAD}{TOTAL}"
TIDY = "def tidy(text):\n    return text.strip()\n"
LAST = "def last():\n    return os.sep\n"
CART = f"{IMPORTS}{CLASS}\n\n{TIDY}\n\n{LAST}"


def tag_of(reply):
    return re.search(r"@([0-9a-f]{6,})", reply.text)[1]


class Patching:
    def patch(self, text, **options):
        return self.ok(self.door.patch(text, **options))

    def shown(self, name, data):
        """Make a file that the conversation has read, and return its tag."""
        return tag_of(self.ok(self.door.show(self.put(name, data), full=True)))

    def printed(self, name, data):
        """The same, with every line's number printed."""
        return tag_of(self.ok(self.door.grep("^", self.put(name, data))))

    def within(self, budget, text):
        if self.door.name == "cli":
            return self.door.run("patch", "--max-chars", budget, stdin=text)
        return self.new_door(HLEDIT_MAX_CHARS=str(budget)).patch(text)

    def tree(self):
        files = (path for path in self.work.rglob("*") if path.is_file())
        return {path.relative_to(self.work).as_posix(): path.read_bytes() for path in files}

    def rejected(self, text, *causes, **options):
        before = self.tree()
        reply = self.refused(self.door.patch(text, **options), *causes)
        self.assertEqual(self.tree(), before)
        return reply


class OneServer(Patching, InProcessProject):
    """For tests of many calls, which would be slow with a process for each."""

    def setUp(self):
        super().setUp()
        self.new_door = self.mcp
        self.door = self.mcp()


@through_both_doors
class ByText(Patching):
    def test_the_reply_is_one_row_a_file_and_its_ends_are_anchors(self):
        self.put("a.txt", numbered(9))
        self.put("b.txt", "one\n")
        reply = self.patch(
            "*** a.txt\n@@\n-line 2\n+two\n+TWO\n+2\n@@\n line 7\n-line 8\n+eight\n"
            "*** b.txt\n-one\n+1\n"
        )
        self.assertRegex(reply.text, r"\Aa\.txt @\w{6} 2-4,10\nb\.txt @\w{6} 1\Z")
        self.rejected(f"*** a.txt\n@@ 3@{tag_of(reply)}\n+x\n", "never printed", "3")
        self.patch(f"*** a.txt\n@@ 2-4@{tag_of(reply)}\n+x\n")
        self.assertFile("a.txt", numbered(9).replace("line 2", "x").replace("line 8", "eight"))

    def test_rows_are_whole_lines_that_match_once(self):
        self.put("a.py", CART)
        self.rejected("*** a.py\n-import\n+x\n", "nearest", "import os")
        self.rejected("*** a.py\n-        return self\n+x\n", "7, 13", "@@ in")
        self.patch("*** a.py\n@@ in ::Cart.add\n-        return self\n+        return 1\n")
        self.assertFile("a.py", CART.replace("return self", "return 1", 1))

    def test_hunks_refer_to_the_file_as_it_stood_and_context_claims_nothing(self):
        self.put("a.txt", "a\nb\nc\n")
        self.patch("*** a.txt\n@@\n b\n-c\n+a\n@@\n-a\n+b\n b\n@@\n a\n-b\n+c\n")
        self.assertFile("a.txt", "b\nc\na\n")
        self.rejected("*** a.txt\n@@\n-b\n-c\n@@\n-c\n+x\n", "hunk 2", "overlaps hunk 1")

    def test_an_empty_row_is_blank_context(self):
        self.put("a.txt", "a\nx\n\nx\n")
        self.patch("*** a.txt\n@@\n\n-x\n+y\n\n@@\n\n+z\n")
        self.assertFile("a.txt", "a\nx\n\nz\ny\n")

    def test_an_ellipsis_ends_where_all_the_following_rows_first_match(self):
        self.shown("a.txt", "a\n1\nend\n2\nend\nz\nend\nz\n")
        reply = self.patch("*** a.txt\n-a\n-...\n-end\n z\n+...\n")
        self.assertFile("a.txt", "z\n...\nend\nz\n")
        self.assertIn("took 3 lines", reply.text)

    def test_an_ellipsis_is_literal_where_the_file_has_one_or_it_is_indented(self):
        self.shown("a.txt", "a\n...\nb\nc\n")
        self.rejected("*** a.txt\n-a\n-...\n-c\n")
        self.rejected("*** a.txt\n-a\n-  ...\n-b\n")
        self.patch("*** a.txt\n-a\n-...\n-b\n")
        self.assertFile("a.txt", "c\n")

    def test_an_ellipsis_in_context_keeps_its_lines(self):
        self.put("a.txt", "a\n1\nx\nb\n2\nx\n")
        self.rejected("*** a.txt\n-a\n+A\n...\n-b\n", "`-...` to delete")
        self.patch("*** a.txt\n b\n ...\n-x\n+y\n")
        self.assertFile("a.txt", "a\n1\nx\nb\n2\ny\n")

    def test_check_writes_nothing(self):
        self.put("a.py", "a = 1\n")
        reply = self.patch("*** a.py\n-a = 1\n+a = (\n*** new/b.py\n+b\n", check=True)
        self.assertEqual(os.listdir(self.work), ["a.py"])
        self.assertFile("a.py", "a = 1\n")
        self.assertIn("no longer parses", reply.text)
        self.assertNotIn("@", reply.text)

    def test_every_other_byte_stays(self):
        cases = {
            "crlf": (b"a\r\nb\r\nc\r\n", b"a\r\nx\r\ny\r\nc\r\nz\r\n"),
            "mixed": (b"a\nb\r\nc\n", b"a\nx\r\ny\r\nc\nz\n"),
            "unended": (b"a\r\nb\r\nc", b"a\r\nx\r\ny\r\nc\r\nz"),
            "latin": (b"caf\xe9\nb\n", b"caf\xe9\nx\ny\nz\n"),
        }
        for encoding in ("gbk", "utf-16", "utf-8-sig"):
            cases[encoding] = ("价格\nb\n".encode(encoding), "价格\nx\ny\nz\n".encode(encoding))
        self.patch(
            "".join(
                f"*** {self.put(name, before)}\n-b\n+x\n+y\n@@ end\n+z\n"
                for name, (before, _) in cases.items()
            )
        )
        self.assertEqual(self.tree(), {name: after for name, (_, after) in cases.items()})
        self.rejected("*** crlf\n-x\n*** latin\n-x\n+价\n", "latin-1")

    def test_wrappers_and_a_shells_line_endings_change_nothing(self):
        clean = "*** a.txt\n@@\n a\n\n-b\n+c\n"
        for text in (
            clean.replace("\n", "\r\n"),
            "\ufeff" + clean,
            clean.rstrip(),
            f"\n```diff\n{clean}```\n",
            f"apply_patch <<'EOF'\n{clean}EOF\n",
            f"```sh\nfstate patch <<EOF\n{clean}*** End Patch\nEOF\n```",
        ):
            self.put("a.txt", "a\n\nb\n")
            self.patch(text)
            self.assertFile("a.txt", "a\n\nc\n")


@through_both_doors
class ByPlace(Patching):
    def test_its_own_text_changes_no_byte(self):
        mixed = CART.replace("text):\n", "text):\r\n").rstrip()
        self.put("a.py", mixed)
        rows = re.sub("(?m)^(?=.)", "+", f"{TIDY}@@ ::last\n{LAST}").replace("+@@", "@@")
        self.assertEqual(self.patch(f"*** a.py\n@@ ::tidy\n{rows}").text, "a.py no change")
        self.assertFile("a.py", mixed)

    def test_headings_keys_and_names_in_a_folder(self):
        self.shown("a.md", "# A\n\n## Use\n\nold\n\n## End\n")
        self.shown("b.toml", "[tool]\nname = 1\nsize = 2\n")
        self.shown("src/c.py", "LIMIT = 1\nOTHER = 2\n")
        self.patch(
            "*** a.md\n@@ ::Use\n+## Use\n+new\n@@ end\n+## More\n"
            "@@ b.toml::tool.name\n@@ src::LIMIT\n+LIMIT = 3\n"
        )
        self.assertFile("a.md", "# A\n\n## Use\nnew\n\n## End\n\n## More\n")
        self.assertFile("b.toml", "[tool]\nsize = 2\n")
        self.assertFile("src/c.py", "LIMIT = 3\nOTHER = 2\n")

    def test_a_name_must_be_one_definition_with_lines_of_its_own(self):
        self.shown("a.py", "class A:\n    def f(): 1\nclass B:\n    def f(): 2\nx, y = 1, 2\n")
        self.rejected("*** a.py\n@@ ::f\n", "::A.f", "::B.f")
        self.rejected("*** a.py\n@@ ::x\n", "shares its lines")
        self.rejected("*** a.py\n@@ ::A.ff\n", "nearest", "A.f")
        self.rejected("*** b.py\n@@ ::f\n", "a.py")

    def test_anchors_of_both_kinds(self):
        tag = self.printed("a.txt", numbered(5))
        hashed = self.door.read("a.txt", **({"anchors": True} if self.door.name == "cli" else {}))
        self.patch(f"*** a.txt\n@@ 1-2@{tag}\n+x\n@@ after 3@{tag}\n+y\n@@ {hashed.anchors[5]}\n")
        self.assertFile("a.txt", "x\nline 3\ny\nline 4\n")

    def test_indent_and_dedent_use_the_files_unit(self):
        before = "f() {\r\n\ta\r\n\r\n\tb\r\n}"
        tag = self.printed("a.c", before)
        reply = self.patch(f"*** a.c\n@@ indent 2-4@{tag}\n")
        self.assertFile("a.c", before.replace("\t", "\t\t"))
        self.put("a.c", before)
        self.rejected("*** a.c\n@@ dedent\n-f() {\n-\ta\n", "line 1")
        self.patch("*** a.c\n@@ dedent\n-\ta\n-...\n-\tb\n")
        self.assertFile("a.c", before.replace("\t", ""))
        self.assertNotIn("\t", reply.text)

    def test_new_rows_wrap_an_indent(self):
        after = "def f():\n  try:\n    a\n    b\n    c\n  finally:\n    d\n"
        for place, rows in (("", "-  a\n-...\n-  c\n"), (" 2-4@{}", "-...\n")):
            tag = self.printed("a.py", "def f():\n  a\n  b\n  c\n")
            self.patch(
                f"*** a.py\n@@ indent{place.format(tag)}\n+  try:\n{rows}+  finally:\n+    d\n"
            )
            self.assertFile("a.py", after)

    def test_among_wrapped_context_a_minus_row_deletes(self):
        before = "a\r\n\r\nb\r\nc\r\nd\r\n"
        self.put("a.py", before)
        self.rejected("*** a.py\n@@ indent\n+try:\n a\n\n-b\n-...\n-d\n+done\n", "not deleted")
        self.patch("*** a.py\n@@ indent\n+try:\n a\n ...\n b\n-c\n+finally:\n+    c\n")
        self.assertFile("a.py", "try:\r\n    a\r\n\r\n    b\r\nfinally:\r\n    c\r\nd\r\n")
        self.assertIn("\n-c\n+finally:\n", self.door.changes().text)
        self.ok(self.door.undo_patch())
        self.assertFile("a.py", before)

    def test_a_move_within_a_file(self):
        for target, expected in (
            ("a.py", f"{IMPORTS}{CLASS}\n\n{LAST}\n\n{TIDY}"),
            ("after ::last", f"{IMPORTS}{CLASS}\n\n{LAST}\n\n{TIDY}"),
            ("before ::Cart", f"{IMPORTS}{TIDY}\n\n{CLASS}\n\n{LAST}"),
            ("before ::last", CART),
        ):
            self.put("a.py", CART)
            self.patch(f"*** a.py\n@@ move ::tidy to {target}\n")
            self.assertFile("a.py", expected)
        self.rejected("*** a.py\n@@ move ::Cart to after ::Cart.add\n", "inside")
        self.rejected("*** a.py\n@@ move ::tidy to b.py\n@@ indent ::tidy\n", "overlaps")

    def test_a_move_to_other_files(self):
        self.put("a.py", CART)
        self.put("my b.py", "def one():\r\n    pass\r\n")
        reply = self.patch(
            '*** a.py\n@@ move ::tidy to before "my b.py"::one\n'
            "@@ move to lib/util.py\n-def last():\n-    return os.sep\n"
            "*** lib/util.py\n+import os\n"
        )
        self.assertFile("a.py", IMPORTS + CLASS)
        self.assertFile("my b.py", f"{TIDY}\n\ndef one():\n    pass\n".replace("\n", "\r\n"))
        self.assertFile("lib/util.py", IMPORTS + LAST)
        self.assertIn("os: imported but no longer used", reply.text)


@through_both_doors
class WholeFiles(Patching):
    def test_undo_takes_back_files_made_moved_and_deleted(self):
        self.put("a.txt", "a\r\nb\r\n")
        self.shown("b.txt", "gone\n")
        before = self.tree()
        reply = self.patch(
            "*** a.txt\n*** Move to: x/y/c.txt\n-b\n+c\n*** Delete File: b.txt\n"
            "*** new file.txt\n+one\n\n+two\n*** Add File: empty\n"
        )
        after = {"x/y/c.txt": b"a\r\nc\r\n", "new file.txt": b"one\n\ntwo\n", "empty": b""}
        self.assertEqual(self.tree(), after)
        self.assertEqual(len(reply.text.split("\n")), 5)
        self.ok(self.door.undo_patch())
        self.assertEqual(self.tree(), before)

    def test_nothing_is_overwritten_unless_it_is_deleted_first(self):
        self.shown("a.txt", "a\r\n")
        self.put("b.txt", "b\n")
        self.rejected("*** a.txt\n+new\n", "@@ end")
        self.rejected("*** Add File: a.txt\n+new\n", "exists")
        self.rejected("*** b.txt\n*** Move to: a.txt\n", "exists")
        self.rejected("*** Delete File: a.txt\n*** a.txt\n-a\n+b\n", "also deletes")
        self.patch("*** Delete File: a.txt\n*** a.txt\n+new\n")
        self.assertFile("a.txt", "new\r\n")
        self.patch("*** a.txt\n*** Move to: b.txt\n*** b.txt\n*** Move to: a.txt\n")
        self.assertEqual(self.tree(), {"a.txt": b"b\n", "b.txt": b"new\r\n"})

    def test_a_file_can_be_emptied_by_moves_and_deleted(self):
        self.put("a.py", f"{TIDY}\n\n{LAST}")
        self.patch(
            "*** a.py\n@@ move ::last to b.py\n@@ move ::tidy to b.py\n*** Delete File: a.py\n"
        )
        self.assertEqual(self.tree(), {"b.py": f"{LAST}\n\n{TIDY}".encode()})

    @needs_symlinks
    def test_a_symlink_is_edited_through_but_never_deleted_or_moved(self):
        self.shown("a.txt", "a\n")
        os.symlink("a.txt", self.work / "link")
        self.rejected("*** Delete File: link\n", "symlink", force=True)
        self.rejected("*** link\n*** Move to: b\n", "symlink")
        self.patch("*** link\n-a\n+b\n*** a.txt\n@@ end\n+c\n")
        self.assertFile("a.txt", "b\nc\n")
        self.assertTrue((self.work / "link").is_symlink())


@through_both_doors
class Renaming(Patching):
    def test_what_was_not_found_comes_with_what_was_skipped(self):
        self.put(".git/HEAD", "")
        self.put(".gitignore", "gen/\n")
        self.put("gen/a.py", "def totals(): pass\n")
        self.put("b.py", "def total(): pass\n")
        self.rejected("*** b.py\n@@ .::totals\n", "1 ignored", "nearest: b.py::total")
        self.assertIn("1 ignored", self.patch("*** rename total=a totals=b\n").text)

    def test_another_process_s_staged_bytes_are_left_alone(self):
        staged = self.put(".fstate-0123456789ab.tmp", "old\n")
        self.put("a", "old\n")
        self.patch("*** rename old=new\n")
        self.assertEqual(self.tree(), {staged: b"old\n", "a": b"new\n"})

    def test_whole_words_all_pairs_at_once_and_counted_by_file(self):
        self.put("src/a.py", "a = b + ab + a_b + größe.a\r\n")
        self.put("src/w.txt", "a 价\n".encode("utf-16"))
        self.put("src/vendor/v.py", "a\n")
        self.put("other.py", "a\n")
        reply = self.patch("*** rename a=b b=a gr=x src\n")
        self.assertFile("src/a.py", "b = a + ab + a_b + größe.b\r\n")
        self.assertFile("src/w.txt", "b 价\n".encode("utf-16"))
        self.assertFile("src/vendor/v.py", "a\n")
        self.assertFile("other.py", "a\n")
        self.assertRegex(reply.text, r"src/a.py \(3 renamed\)")
        self.assertIn("1 vendored", reply.text)
        self.assertIn("found no gr", reply.text)
        self.assertNotIn("in use", reply.text)

    def test_it_reaches_moved_and_indented_lines_but_not_new_rows(self):
        self.put("a.py", "def old():\n    return old\n\n\nif old:\n    old()\nold(1)\n")
        self.put("c.py", "new = 1\n")
        reply = self.patch(
            "*** a.py\n@@ move ::old to b.py\n@@ indent\n-old(1)\n@@\n if old:\n+    old(2)\n"
            "*** rename old=new\n"
        )
        self.assertFile("a.py", "if new:\n    old(2)\n    new()\n    new(1)\n")
        self.assertFile("b.py", "def new():\n    return new\n")
        self.assertIn("new was already in use, in c.py", reply.text)

    def test_changes_gives_one_row_for_a_move_and_one_for_a_rename(self):
        self.put("a.py", CART)
        self.put("b.py", "os = Cart\n")
        self.patch("*** a.py\n@@ move ::tidy to before ::Cart\n*** rename os=sys items=goods\n")
        rows = self.ok(self.door.changes()).text.split("\n")
        self.assertEqual(len(rows), 2, rows)
        for word in ("moved", "renamed"):
            self.assertEqual(sum(word in row for row in rows), 1, rows)

    def test_a_rename_that_finds_nothing_is_refused(self):
        self.put("a.py", "loader\n")
        self.rejected("*** rename load=fetch\n", "load")
        self.rejected("*** rename loader=fetch nowhere\n", "row 1", "nowhere")


class ManyCases(OneServer):
    def test_a_malformed_patch_names_the_row(self):
        self.put("a.py", CART)
        good = "*** a.py\n-import os\n+import re\n"
        for rest, row in (
            ("@@\nno mark\n", 5),
            ("@@ after ::tidy\n", 4),
            ("@@ end\n-x\n", 4),
            ("@@ move ::tidy\n", 4),
            ("@@ move ::tidy to b.py\n+x\n", 4),
            ("@@ indent ::tidy\n+try:\n+finally:\n", 4),
            ("@@ shove ::tidy\n", 4),
            ("*** rename tidy\n", 4),
            ("*** b.py\n", 4),
            ("*** a.py::tidy\n+x\n", 4),
            ("*** Delete File: b.py\n-x\n", 5),
        ):
            self.rejected(good + rest, f"row {row}")
        self.rejected("change a.py\n", "row 1", "*** PATH")
        self.rejected("\n")

    def test_too_many_hunks_are_refused(self):
        self.rejected("*** a\n" + "@@ end\n+x\n" * 10_001, "10000 hunks")

    def test_a_definition_keeps_its_head_unless_the_rows_bring_one(self):
        new = "    def total(self):\n        return 0\n"
        for head, expected in (
            ("", HEAD),
            ("    @cached\n", "    # What there is to pay.\n    @cached\n"),
            ("    # Nothing.\n", "    # Nothing.\n    @property\n"),
            ("    # Nothing.\n    @cached\n", "    # Nothing.\n    @cached\n"),
        ):
            self.shown("a.py", CART)
            self.patch("*** a.py\n@@ ::Cart.total\n" + re.sub("(?m)^ ", "+ ", head + new))
            self.assertFile("a.py", CART.replace(HEAD + TOTAL, expected + new))

    def test_each_seam_gets_the_usual_gap(self):
        function = "+def new():\n+    pass\n"
        method = "+    def new(self):\n+        pass\n"
        new = "def new():\n    pass\n"
        for hunk, expected in (
            ("@@ ::tidy\n", CART.replace(TIDY + "\n\n", "")),
            ("@@ ::last\n", CART.replace("\n\n" + LAST, "")),
            ("@@ ::Cart.add\n", CART.replace(ADD + "\n", "")),
            ("@@ ::Cart.total\n", CART.replace("\n" + HEAD + TOTAL, "")),
            ("@@ ::tidy\n@@ ::last\n", IMPORTS + CLASS),
            (f"@@ after ::tidy\n{function}", CART.replace(LAST, f"{new}\n\n{LAST}")),
            (f"@@ before ::last\n{function}", CART.replace(LAST, f"{new}\n\n{LAST}")),
            (f"@@ end\n{function}", f"{CART}\n\n{new}"),
            (f"@@ end\n+\n{function}", f"{CART}\n{new}"),
            ("@@ end\n+    # more\n", f"{CART}    # more\n"),
            ("@@ before ::last\n+@cached\n", CART.replace(LAST, "@cached\n" + LAST)),
            (
                f"@@ after ::Cart\n{function}@@ after ::Cart.total\n{method}",
                CART.replace(TOTAL, f"{TOTAL}\n{method.replace('+', '')}\n\n{new}"),
            ),
        ):
            with self.subTest(hunk):
                self.shown("a.py", CART)
                self.patch("*** a.py\n" + hunk)
                self.assertFile("a.py", expected)

    def test_many_files_are_counted_and_too_many_refused(self):
        for number in range(2001):
            self.put(f"{'few' if number < 60 else 'many'}/{number}.txt", "old\n")
        self.rejected("*** rename old=new\n", "2000 files")
        reply = self.ok(self.within(1000, "*** rename old=new few\n"))
        self.assertRegex(reply.text, r"\d+ more files")
        self.assertFile("few/29.txt", "new\n")
