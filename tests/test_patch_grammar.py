"""The parser, judged by the files: what programs print, what models mistype, and cut-off diffs."""

import difflib
import itertools
import os
import random
import re

from tests.support import InProcessProject, needs_modes, numbered
from tests.test_patch import Patching

HEAD = "--- a/a.py\n+++ b/a.py\n"
HUNK = "@@ -1 +1 @@\n-a\n+b\n"
GITS = "diff --git a/a.py b/a.py\nindex 1111111..2222222 100644\n" + HEAD
STAT = " a.py | 2 +-\n 1 file changed, 1 insertion(+), 1 deletion(-)\n\n"
NEW = "@@ -0,0 +1 @@\n+n\n"
NOW = "2026-01-01 10:00:00.000000000 +0000"


def mail(diff):
    return (
        "From 1234abcd Mon Sep 17 00:00:00 2001\nFrom: A <a@example.com>\nSubject: [PATCH] B\n\n"
        f"- why\n+ and why not\ndiff -u would do\n---\n{STAT}{diff}-- \n2.39.5\n\n"
    )


def logged(diff):
    return f"commit 1234abcd (HEAD)\nAuthor: A\n\n    Why\n\n    @@ -1 +1 @@\n\n{diff}\n"


class Cases(Patching, InProcessProject):
    def setUp(self):
        super().setUp()
        self.sessions = itertools.count()
        self.start_with({})

    def start_with(self, files):
        """These files alone, and a conversation that has seen no others."""
        self.door = self.cli(FSTATE_SESSION=str(next(self.sessions)))
        for name in self.tree():
            (self.work / name).unlink()
        for folder in sorted(self.work.rglob("*"), reverse=True):
            folder.rmdir()
        for name, text in files.items():
            self.put(name, text)

    def gives(self, before, text, after):
        with self.subTest(text):
            self.start_with(before)
            self.patch(text)
            self.assertEqual(self.tree(), {name: data.encode() for name, data in after.items()})

    def fails(self, before, text, *causes):
        with self.subTest(text):
            self.start_with(before)
            self.rejected(text, *causes)


class WhatProgramsPrint(Cases):
    def test_what_stands_around_a_diff(self):
        for text in (
            mail(GITS + HUNK),
            mail(GITS + HUNK + "\nbase-commit: 1234abcd\n").replace("2.39.5", "Ann"),
            logged(GITS + HUNK) + logged(""),
            STAT + GITS + HUNK,
            f"{HEAD}-a\n+b\n",
            f"Here is the fix:\n- it uses b\n\n```diff\n{HEAD}{HUNK}```\nThat is all.\n",
            f"*** Begin Patch\n{HEAD}{HUNK}*** End Patch\n",
            f"*** Begin Patch\n*** Update File: a.py\n{HEAD}{HUNK}*** End Patch\n",
            f"*** a.py\n{GITS}{HUNK}",
            " *** Begin Patch \n  *** Update File: a.py\n@@\n-a\n+b\n *** End Patch\n",
            "*** Begin Patch\n*** a.py\n-a\n+b\n*** End of Patch\n",
            f"Only in .: x\ndiff -ru ../old/a.py ./a.py\n"
            f"--- ../old/a.py\t{NOW}\n+++ ./a.py\t{NOW}\n"
            f"{HUNK}Only in ../old: y\nCommon subdirectories: ../old/d and ./d\n",
            f"Index: a.py\n{'=' * 67}\n--- a.py\t(revision 3)\n+++ a.py\t(working copy)\n{HUNK}",
            f"# HG changeset patch\n# User A\nWhy\n\ndiff -r 1234abcd a.py\n{HEAD}{HUNK}",
        ):
            self.gives({"a.py": "a\n"}, text, {"a.py": "b\n"})

    def test_nothing_that_asks_for_a_change_is_passed_over(self):
        for text, cause in (
            (f"a.py\n-a\n+c\n{HEAD}{HUNK}", "row 2"),
            (f"Binary files a/x and b/x differ\n{HEAD}{HUNK}", "binary"),
            (f"{HEAD}{HUNK}Binary files a/x and b/x differ\n", "binary"),
            (f"{HEAD}{HUNK}... and so on\n", "row 6"),
            (f"```\n{HEAD}{HUNK}```\n+c\n", "row 8"),
            (f"Index: empty\n====\nIndex: a.py\n====\n{HEAD}{HUNK}", "row 1"),
            (f"diff --cc a.py\n{HEAD}@@@ -1 -1 +1 @@@\n--a\n++b\n", "merge"),
            (f"*** a.py\t{NOW}\n--- a.py\t{NOW}\n***************\n", "diff -u"),
            ("rename a=b\n*** a.py\n-a\n+b\n", "row 2"),
        ):
            self.fails({"a.py": "a\n"}, text, cause)

    def test_a_row_that_only_looks_like_a_marker_is_text(self):
        before = {"a.py": "a\n*** End Patch\n- \n"}
        rows = "-a\n+b\n *** End Patch\n"
        after = {"a.py": "b\n*** End Patch\n- \n"}
        self.gives(before, f"*** Begin Patch\n*** Update File: a.py\n{rows}*** End Patch\n", after)
        text = mail(f"{GITS}@@ -1,3 +1,2 @@\n{rows}-- \n")
        self.gives(before, text, {"a.py": "b\n*** End Patch\n"})

    def test_the_names_of_a_changed_file(self):
        others = {"x.py": "a\n", "src/x.py.orig": "a\n"}
        for old, new in (
            ("src/x.py", "src/x.py"),
            ("a/src/x.py", "a/src/x.py"),
            ("i/src/x.py", "w/src/x.py"),
            ("../old/src/x.py", "./src/x.py"),
            ("./src/x.py", "../new/src/x.py"),
            ("/tmp/x.py", "src/x.py"),
            ("/tmp/one/old/src/x.py", "/tmp/new/src/x.py"),
            ("src.orig/x.py", "src/x.py"),
            ("src/x.py.orig", "src/x.py"),
            (f"a/src/x.py {NOW}", "b/src/x.py  Thu Jan  1 10:00:00 2026"),
        ):
            kept = {} if old.startswith("src.") else others
            text = f"--- {old}\n+++ {new}\n{HUNK}"
            self.gives({"src/x.py": "a\n", **kept}, text, {"src/x.py": "b\n", **kept})
        text = f"Index: src/x.py\n====\nRCS file: x.py,v\ndiff -u x.py\n--- x.py\n+++ x.py\n{HUNK}"
        self.gives({"src/x.py": "a\n", **others}, text, {"src/x.py": "b\n", **others})

    def test_two_names_of_different_files_are_refused(self):
        before = {"src/x.py": "a\n", "x.py": "a\n"}
        self.fails(before, f"--- a/src/x.py\n+++ b/lib/x.py\n{HUNK}", "rename from")
        self.fails({"src/x.py": "a\n"}, f"--- src/x.py\n+++ lib/x.py\n{HUNK}")
        self.fails({}, f"diff --git a/n b/n\n--- /dev/null\n+++ b/m\n{NEW}", "different files")

    def test_a_real_folder_named_a_or_b(self):
        before = {"b/x": "a\n"}
        create = "--- /dev/null\n+++ {}\n" + NEW
        for text, made in (
            (create.format("b/n") + f"--- b/x\n+++ b/x\n{HUNK}", "b/n"),
            (create.format("b/n") + f"--- a/b/x\n+++ b/b/x\n{HUNK}", "n"),
            (create.format("new/b/n") + f"--- old/b/x\n+++ new/b/x\n{HUNK}", "b/n"),
            ("diff --git a/n b/n\n" + create.format("b/n") + "*** b/x\n-a\n+b\n", "n"),
            ("diff --git b/n b/n\n" + create.format("b/n") + "*** b/x\n-a\n+b\n", "b/n"),
            (create.format("./b/n") + "*** b/x\n-a\n+b\n", "b/n"),
        ):
            self.gives(before, text, {"b/x": "b\n", made: "n\n"})
        self.fails(before, create.format("b/n"), "./b/n", "./n")
        delete = "--- a/x\n+++ /dev/null\n@@ -1 +0,0 @@\n-a\n"
        self.gives({"a/x": "a\n"}, delete, {})
        self.gives({"a/y": "a\n", "x": "a\n"}, delete, {"a/y": "a\n"})
        self.fails({"a/x": "a\n", "x": "a\n"}, delete, "./a/x")

    def test_a_stamp_says_whether_the_file_is_there(self):
        for stamp, after in (
            ("1970-01-01 00:00:00.000000000 +0000", {}),
            ("1969-12-31 16:00:00 -08:00", {}),
            ("1969-12-31 20:30:00 -0330", {}),
            ("(nonexistent)", {}),
            ("1970-01-01 09:00:00.000000000 +0000", {"a.py": ""}),
            (NOW, {"a.py": ""}),
        ):
            text = f"--- a/a.py\t{NOW}\n+++ b/a.py\t{stamp}\n@@ -1 +0,0 @@\n-a\n"
            self.gives({"a.py": "a\n"}, text, after)
        epoch = "1970-01-01 00:00:00 +0000"
        self.gives({"x": "a\n"}, f"--- a/x\t{epoch}\n+++ b/x\t{epoch}\n{HUNK}", {"x": "b\n"})

    @needs_modes
    def test_any_mode_that_its_owner_may_run_is_executable(self):
        path = self.work / self.put("a", "x\n")
        for mode, runs in (("100775", True), ("100664", False), ("100700", True)):
            self.patch(f"diff --git a/a b/a\nold mode 100644\nnew mode {mode}\n")
            self.assertEqual(bool(os.stat(path).st_mode & 0o100), runs)
        self.rejected("diff --git a/a b/a\nold mode 100644\nnew mode rwx\n", "100755")

    def test_a_hunk_of_context_alone_passes_if_it_fits(self):
        before = {"a.py": "x\ny\na\n"}
        change = "@@ -3 +3 @@\n-a\n+b\n"
        self.gives(before, f"{HEAD}@@ -1 +1 @@\n x\n{change}", {"a.py": "x\ny\nb\n"})
        self.fails(before, f"{HEAD}@@ -1 +1,2 @@\n x\n unmarked\n{change}", "hunk 1")
        self.fails(before, f"{HEAD}@@ -1 +1 @@\n x\n", "changes nothing")


def gits_diff(name, old, new, version, context=3):
    rows = difflib.unified_diff(old, new, f"a/{name}", f"b/{name}", n=context)
    blobs = f"{version + 1:07}..{version + 2:07}"
    return f"diff --git a/{name} b/{name}\nindex {blobs} 100644\n" + "".join(rows)


def changed(chance, old):
    new = list(old)
    for _ in range(chance.randint(1, 3)):
        start = chance.randint(0, len(new))
        fresh = [f"new {chance.getrandbits(40)}\n" for _ in range(chance.randint(0, 3))]
        new[start : start + chance.randint(0, 3)] = fresh
    return new if new != old else [*old, f"more {len(old)}\n"]


class SeveralCommits(Cases):
    def test_a_series_gives_its_last_version_in_either_order(self):
        for seed in range(25):
            chance = random.Random(seed)
            versions = [numbered(30).splitlines(keepends=True)]
            for _ in range(chance.randint(2, 4)):
                versions.append(changed(chance, versions[-1]))
            diffs = [
                gits_diff("a", old, new, at, chance.randint(1, 3))
                for at, (old, new) in enumerate(zip(versions, versions[1:]))
            ]
            text = chance.choice(
                ["".join(map(mail, diffs)), "".join(map(logged, diffs[::-1])), "".join(diffs)]
            )
            self.gives({"a": "".join(versions[0])}, text, {"a": "".join(versions[-1])})

    def test_a_file_is_made_renamed_and_deleted_on_the_way(self):
        make = "diff --git a/n b/n\nnew file mode 100644\n--- /dev/null\n+++ b/n\n" + NEW
        edit = "diff --git a/n b/n\n--- a/n\n+++ b/n\n@@ -1 +1,2 @@\n n\n+o\n"
        move = "diff --git a/n b/m\nsimilarity index 100%\nrename from n\nrename to m\n"
        drop = "--- a/m\n+++ /dev/null\n@@ -1,2 +0,0 @@\n-n\n-o\n"
        self.gives({}, "".join(map(mail, (make, edit, move))), {"m": "n\no\n"})
        self.gives({"n": "n\n"}, "".join(map(mail, (edit, move, drop))), {})
        self.gives({"n": "n\n"}, mail(move) + mail(make), {"n": "n\n", "m": "n\n"})
        self.fails({"a.py": "a\n"}, mail(GITS + HUNK) * 2, "commit before")


class Headers(Cases):
    def test_a_word_beside_the_path_is_no_part_of_it(self):
        for title in (
            "Add n.py",
            "Create: n.py",
            "New file n.py",
            "add file: `n.py`",
            "File: n.py",
            "n.py (new file)",
            "Add File: n.py [new]",
            "n.py ***",
            "Add File: n.py\n+++ b/n.py\n@@ -0,0 +1 @@",
            "Add File: n.py\n--- /dev/null\n+++ n.py",
        ):
            self.gives({}, f"*** {title}\n+n\n", {"n.py": "n\n"})
        for title in ("Update a.py", "Edit File: a.py", "a.py (modified)"):
            self.gives({"a.py": "a\n"}, f"*** {title}\n-a\n+b\n", {"a.py": "b\n"})
        for name in (f"b/n.py {NOW}", "b/n.py (new file)", "n.py "):
            self.gives({}, f"--- /dev/null\n+++ {name}\n{NEW}", {"n.py": "n\n"})

    def test_a_doubtful_new_name_is_refused_until_it_is_quoted(self):
        for title in (
            "Change log.md",
            "n.py - a helper",
            "n.py, m.py",
            "a -> b",
            "Makefile (for CI)",
        ):
            self.fails({}, f"*** {title}\n+n\n", "row 1", "quotes")
        for title in (
            "new n.py",
            "n.py:",
            "n.py::f",
            "n.py:1-5",
            "Write File: n.py",
            "Add File: n.py # new",
        ):
            self.fails({}, f"*** {title}\n+n\n", "row 1")
        self.fails({"a": "a\n"}, "*** a\n*** Move to: b.py (renamed)\n", "row 2")
        self.fails({}, f"*** Add File: n\n+++ b/m\n{NEW}", "keep one")
        self.gives({}, '*** "notes (1).md"\n+n\n', {"notes (1).md": "n\n"})
        for name in ("Release notes.md", "app/(shop)/[id]/page.tsx", "icon@2x.svg", "add.py"):
            self.gives({}, f"*** {name}\n+n\n", {name: "n\n"})
        self.gives({"Add n.py": "a\n"}, "*** Add n.py\n-a\n+b\n", {"Add n.py": "b\n"})

    def test_punctuation_between_pairs_is_no_part_of_a_word(self):
        before = {"a.py": "old = x\n"}
        for row in (
            "rename old=new, x=y",
            "rename old=new,x=y; a.py,",
            "Rename: old=new and x=y in a.py",
            "rename `old`=`new` \"x\"='y'",
        ):
            self.gives(before, f"*** {row}\n", {"a.py": "new = y\n"})
        for pair in ("old=>new", "old=new.", "old==new", "old=new)", "old:=new", "old->new"):
            self.fails(before, f"*** rename {pair}\n", "OLD=NEW")
        self.gives(before, "*** rename x=self.size()\n", {"a.py": "old = self.size()\n"})

    def test_a_malformed_sweep_or_sub_names_its_row(self):
        for text, cause in (
            ("*** regex\n-a\n", "+REPLACEMENT"),
            ("*** regex\n+b\n", "-PATTERN"),
            ("*** regex expect many\n-a\n+b\n", "expect N"),
            ("*** regex -g\n-a\n+b\n", "glob"),
            ("*** regex -i\n-a\n+b\n", "the options"),
            ("*** regex *.py\n-a\n+b\n", "-g GLOB"),
            ("*** regex\n-a\n+b\n-c\n+d\n", "row 4"),
            ("*** a.py\n@@ sub\n+b\n", "row 2"),
            ("*** a.py\n@@ sub\n-\n+b\n", "row 2"),
            ("*** a.py\n@@ sub\n x\n-a\n+b\n", "in PLACE"),
        ):
            self.fails({"a.py": "a\n"}, text, cause)

    def test_places_with_commas_and_spaces_reach_a_sweep(self):
        java = "class A {\n  void add(String s, int n) { %s; }\n  void add(int n) { x; }\n}\n"
        text = "*** rename x=y A.java::add(String, int) expect 1\n"
        self.gives({"A.java": java % "x"}, text, {"A.java": java % "y"})
        python = "def f(): {0}\ndef g(): {0}\ndef h(): x\n"
        for place in ("a.py::f,g", "a.py::f, g", '"a.py"::f a.py::g -g *.py'):
            text = f"*** regex {place}\n-x\n+y\n"
            self.gives({"a.py": python.format("x")}, text, {"a.py": python.format("y")})

    def test_the_spellings_of_sub(self):
        text = "def f(): {}\ndef g(): x, z\n"
        for rows, body in (
            ("@@ sub all in ::f\n-x\n+y\n", "y, y, z"),
            ("@@ sub in ::f all\n-x\n+y\n", "y, y, z"),
            ("@@ sub ::f\n-x, x\n+y\n\n-z\n+w\n", "y, w"),
            ("@@ sub\n-x, x, \n", "z"),
        ):
            before = {"a.py": text.format("x, x, z")}
            self.gives(before, f"*** a.py\n{rows}", {"a.py": text.format(body)})

    def test_a_perl_function_is_a_heading(self):
        text = "sub f {\n  1;\n}\nsub g {\n  %s;\n}\n"
        self.gives({"a.pl": text % 1}, "*** a.pl\n@@ sub g {\n-  1;\n+  2;\n", {"a.pl": text % 2})


class CutOff(Cases):
    BEFORE = {"a.py": "x\na\nb\nc\n"}

    def test_a_diff_that_stops_short_is_refused(self):
        make = "diff --git a/n b/n\nnew file mode 100644\nindex 0000000..1234567\n"
        for text in (
            HEAD + "@@ -1,4 +1,4 @@\n x\n-a\n",
            HEAD + "@@ -1,4 +1 @@\n x\n-a\n-b\n",
            HEAD + "@@ -1,2 +1,4 @@\n x\n-a\n+A\n+B\n",
            HEAD + "@@ -1,3 +1,3 @@\n x\n-a\n+tota",
            HEAD + "@@ -1,2 +1,2 @@\n x\n-a\n+total(1,",
            HEAD + "@@ -1,2 +1,2 @@\n x\n-a\n@@ -4 +4 @@\n-c\n+C\n",
            HEAD + "@@ -1 +1 @@\n-x\n+X\n@@ -3,2 +3,2 @@\n b\n",
            "*** a.py\n@@ -1,4 +1,6 @@\n x\n-a\n",
            "--- /dev/null\n+++ b/n\n@@ -0,0 +1,3 @@\n+1\n+2\n",
            "--- /dev/null\n+++ b/n\n",
            make,
        ):
            self.fails(self.BEFORE, text, "cut off")

    def test_a_miscounted_diff_lands(self):
        for rows, after in (
            ("@@ -1,7 +1,7 @@\n x\n-a\n+A\n", "x\nA\nb\nc\n"),
            ("@@ -1,7 +1,9 @@\n x\n-a\n+A\n b\n", "x\nA\nb\nc\n"),
            ("@@ -1,2 +1,2 @@\n x\n-a\n+A\n+B\n", "x\nA\nB\nb\nc\n"),
            ("@@ -1,3 +1,3 @@\n x\n-a\n b\n", "x\nb\nc\n"),
            ("@@ -1,2 +1,1 @@\n x\n-a\n-b\n", "x\nc\n"),
            ("@@ -1,2 +1,2 @@\n x\n-a\n+f(1)", "x\nf(1)\nb\nc\n"),
            ("@@ -1 +1,3 @@\n-x\n+X\n@@ -4 +4,3 @@\n c\n+d\n", "X\na\nb\nc\nd\n"),
            ("@@ -4 +4,3 @@\n c\n+d\n*** End Patch\n", "x\na\nb\nc\nd\n"),
        ):
            self.gives(self.BEFORE, HEAD + rows, {"a.py": after})

    def test_at_line_one_the_files_length_tells_a_cut_from_a_miscount(self):
        text = HEAD + "@@ -1,9 +1,9 @@\n-line 1\n+one\n line 2\n"
        self.fails({"a.py": numbered(9)}, text, "cut off")
        self.gives({"a.py": numbered(2)}, text, {"a.py": "one\nline 2\n"})

    def test_at_the_files_end_its_length_tells_a_cut_from_a_miscount(self):
        text = HEAD + "@@ -2,7 +2,8 @@\n line 2\n line 3\n line 4\n-line 5\n+five\n line 6\n"
        self.fails({"a.py": numbered(8)}, text, "cut off")
        self.gives({"a.py": numbered(9)}, text, {"a.py": numbered(9).replace("line 5", "five")})

    def test_both_remedies_land_a_diff_that_was_whole(self):
        text = "--- /dev/null\n+++ b/n\n@@ -0,0 +1,3 @@\n+1\n+2\n"
        for which in (0, 1):
            self.start_with({})
            again, header = re.findall("`(.*?)`", self.rejected(text).text)[:2]
            self.patch([again, text.replace("@@ -0,0 +1,3 @@", header)][which])
            self.assertFile("n", "1\n2\n")

    def test_the_remedy_for_a_long_diff_that_was_whole_lands_too(self):
        rows = "".join(f"+line {number}\n" for number in range(1, 100))
        refusal = self.rejected(f"--- /dev/null\n+++ b/n\n@@ -0,0 +1,100 @@\n{rows}")
        self.patch(re.search("`(.*?)`", refusal.text)[1])
        self.assertFile("n", numbered(99))

    def test_no_cut_inside_a_run_of_changes_lands(self):
        old = numbered(30).splitlines(keepends=True)
        self.put("a", "".join(old))
        for seed in range(12):
            text = gits_diff("a", old, changed(random.Random(seed), old), 0)
            for cut in re.finditer(r"(?m)^[-+](?:line|new).*\n(?=[-+])", text):
                self.rejected(text[: cut.end()], "cut off")
                self.rejected(text[: cut.end() - 3], "cut off")
