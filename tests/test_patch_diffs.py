"""What models already write: unified diffs and OpenAI's form. Then random edits in each dialect."""

import difflib
import os
import random

from tests.support import InProcessProject, needs_modes, through_both_doors
from tests.test_patch import OneServer, Patching

NO_NEWLINE = "\\ No newline at end of file\n"
TWINS = "def a():\n    x\n    y\n\ndef b():\n    x\n    y\n"


@through_both_doors
class Unified(Patching):
    def test_numbers_only_choose_between_exact_matches(self):
        head = "--- a/a.py\n+++ b/a.py\n"
        self.put("a.py", TWINS)
        self.rejected(head + "@@ -2 +2 @@\n-   x\n+    z\n", "nearest")
        self.rejected(head + "@@ -4 +4 @@\n-    x\n+    z\n", "2, 6")
        self.rejected(head + "@@ -4,0 +5 @@\n+z\n", "context")
        self.patch(
            head + "@@ -90,7 +1,0 @@\n-def a():\n+def c():\n@@ -6,9 +6,9 @@\n-    x\n+    z\n"
        )
        self.assertFile("a.py", "def c():\n    x\n    y\n\ndef b():\n    z\n    y\n")

    def test_our_keywords_and_ellipsis_mean_nothing(self):
        self.shown("a.txt", "a\nb\nc\n")
        for text in ("--- a.txt\n+++ a.txt\n{}", "*** Begin Patch\n*** Update File: a.txt\n{}"):
            closing = "*** End Patch\n" if text.startswith("*") else ""
            self.rejected(text.format("@@\n-a\n-...\n-c\n") + closing)
            self.rejected(text.format("@@ indent\n") + closing)

    def test_gits_new_deleted_renamed_and_copied_files(self):
        self.put("old.txt", "a\nb\n")
        self.put("gone.txt", "-- x\n")
        self.put("kept.txt", "k\n")
        before = self.tree()
        self.patch(
            "diff --git a/old.txt b/d/new.txt\nsimilarity index 50%\nrename from old.txt\n"
            "rename to d/new.txt\n--- a/old.txt\n+++ b/d/new.txt\n@@ -1,2 +1,2 @@\n a\n-b\n+c\n"
            "diff --git a/gone.txt b/gone.txt\ndeleted file mode 100644\n"
            "--- a/gone.txt\n+++ /dev/null\n@@ -1 +0,0 @@\n--- x\n"
            'diff --git "a/\\303\\251" "b/\\303\\251"\nnew file mode 100644\n'
            '--- /dev/null\n+++ "b/\\303\\251"\n@@ -0,0 +1 @@\n+e\n'
            "diff --git a/no text b/no text\nnew file mode 100644\nindex 0000000..e69de29\n"
            "diff --git a/kept.txt b/twin.txt\ncopy from kept.txt\ncopy to twin.txt\n"
        )
        made = {"d/new.txt": b"a\nc\n", "é": b"e\n", "no text": b"", "twin.txt": b"k\n"}
        self.assertEqual(self.tree(), {"kept.txt": b"k\n", **made})
        self.ok(self.door.undo_patch())
        self.assertEqual(self.tree(), before)

    def test_a_deletion_must_spell_out_the_whole_file(self):
        self.put("a", "x\ntheirs\n")
        self.rejected("--- a/a\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\n", "theirs", force=True)

    def test_what_only_git_can_apply(self):
        head = "diff --git a/a b/a\n"
        self.rejected(head + "index 1..2 100644\nBinary files a/a and b/a differ\n", "binary")
        self.rejected(head + "index 1..2 160000\n", "submodule")
        self.rejected(head + "new file mode 120000\n", "symlink")

    @needs_modes
    def test_modes(self):
        path = self.work / self.put("a", "x\n")
        path.chmod(0o640)
        self.patch("diff --git a/a b/a\nold mode 100644\nnew mode 100755\n")
        self.assertEqual(os.stat(path).st_mode & 0o777, 0o750)
        self.ok(self.door.undo_patch())
        self.assertEqual(os.stat(path).st_mode & 0o777, 0o640)


class RawBytes(Patching, InProcessProject):
    def test_a_diff_may_quote_a_file_in_its_own_encoding(self):
        self.door = self.cli()
        self.put("a", "价格 = 1\n".encode("gbk"))
        self.put("b", "x\n")
        self.rejected("--- b\n+++ b\n@@ -1 +1 @@\n-x\n+价格\n".encode("gbk"), "UTF-8")
        self.rejected("*** a\n-价格 = 1\n".encode("gbk"), "row 2", "UTF-8")
        self.patch("--- a\n+++ a\n@@ -1 +1 @@\n-价格 = 1\n+价格 = 二\n".encode("gbk"))
        self.assertFile("a", "价格 = 二\n".encode("gbk"))

    def test_a_patch_file_from_powershell(self):
        self.put("a", "x\n")
        self.put("p", "*** a\r\n-x\r\n+价\r\n".encode("utf-16"))
        self.ok(self.cli().run("patch", "--file", "p"))
        self.assertFile("a", "价\n")


def envelope(text):
    return f"*** Begin Patch\n{text}*** End Patch\n"


@through_both_doors
class OpenAi(Patching):
    def test_all_its_headers(self):
        self.put("a.py", TWINS)
        self.shown("gone", "x\n")
        self.patch(
            envelope(
                "*** Add File: new\n+n\n*** Delete File: gone\n"
                "*** Update File: a.py\n*** Move to: b.py\n@@ def a():\n-    x\n+    1\n"
                "@@\n-    y\n+    2\n*** End of File\n"
            )
        )
        after = b"def a():\n    1\n    y\n\ndef b():\n    x\n    2\n"
        self.assertEqual(self.tree(), {"new": b"n\n", "b.py": after})

    def test_no_guess_and_no_fuzz(self):
        self.put("a.py", TWINS)
        update = "*** Update File: a.py\n"
        self.rejected(envelope(update + "@@\n-    x\n"), "2, 6")
        self.rejected(envelope(update + "@@\n-def a(): \n"), "nearest")
        self.rejected(envelope(update + "@@ def c():\n-    x\n"), "@@")
        self.rejected(envelope("*** Update File: b.py\n@@\n+x\n"), "a.py")
        self.rejected(f"*** Begin Patch\n{update}-def a():\n", "End Patch")


def unified(name, old, new):
    rows = difflib.unified_diff(old, new, f"a/{name}", f"b/{name}")
    return "".join(row if row.endswith("\n") else f"{row}\n{NO_NEWLINE}" for row in rows)


def ours(name, old, new, chance):
    """One hunk a change, shuffled. Each has the context to be unique, and may skip its middle."""
    hunks = []
    matcher = difflib.SequenceMatcher(None, old, new, autojunk=False)
    for kind, start, stop, new_start, new_stop in matcher.get_opcodes():
        if kind == "equal":
            continue
        removed = old[start:stop]
        if len(removed) > 2 and all(old.count(line) == 1 for line in (removed[0], removed[-1])):
            removed = [removed[0], "...\n", removed[-1]]
        top = max((at for at in range(start) if old.count(old[at]) == 1), default=0)
        rows = [" " + line for line in old[top:start]] + ["-" + line for line in removed]
        hunks.append("@@\n" + "".join(rows + ["+" + line for line in new[new_start:new_stop]]))
    chance.shuffle(hunks)
    return f"*** {name}\n" + "".join(hunks)


def random_lines(chance, size):
    twins = ["\n", "}\n", "    return None\n", "-- x\n", "++ y\n", "@@\n", "*** z\n", "价\x0c\n"]
    return [
        chance.choice(twins) if chance.random() < 0.5 else f"line {chance.getrandbits(40)}\n"
        for _ in range(size)
    ]


def edited(chance, old):
    """The first line stays, so that our dialect always has a unique line to hold on to."""
    new = list(old)
    for _ in range(chance.randint(1, 4)):
        start = chance.randint(1, len(new))
        new[start : start + chance.randint(0, 6)] = random_lines(chance, chance.randint(0, 3))
    return new if new != old else [*old, "more\n"]


class RandomEdits(OneServer):
    def rounds(self, write_patch, spell):
        for seed in range(40):
            chance = random.Random(seed)
            text = ""
            expected = {}
            for name in ("a.txt", "b.txt"):
                old = ["first\n", *random_lines(chance, chance.randint(0, 30))]
                section, before, after = spell(write_patch, name, old, edited(chance, old), chance)
                self.ok(self.door.show(self.put(name, before)))
                expected[name] = after
                text += section
            start = self.tree()
            self.patch(text)
            self.assertEqual(self.tree(), expected, f"seed {seed}\n{text}")
            self.ok(self.door.undo_patch())
            self.assertEqual(self.tree(), start, f"seed {seed}")

    def test_a_diff_of_the_very_bytes(self):
        def spell(write_patch, name, old, new, chance):
            for lines in (old, new):
                at = chance.randrange(len(lines))
                lines[at] = lines[at].replace("\n", "\r\n")
                if chance.random() < 0.3:
                    lines.append(f"unended {chance.random()}")
            return write_patch(name, old, new), "".join(old).encode(), "".join(new).encode()

        self.rounds(unified, spell)

    def test_our_dialect_in_any_encoding_and_ending(self):
        def spell(write_patch, name, old, new, chance):
            ending = chance.choice(["\n", "\r\n"])
            encoding = chance.choice(["utf-8", "utf-8-sig", "utf-16"])
            sides = ["".join(lines).replace("\n", ending).encode(encoding) for lines in (old, new)]
            return write_patch(name, old, new, chance), *sides

        self.rounds(ours, spell)


class ManyCases(OneServer):
    def test_the_final_newline(self):
        for before, rows, after in (
            ("a\nb", f"-b\n{NO_NEWLINE}+b\n", "a\nb\n"),
            ("a\nb\n", f"-b\n+b\n{NO_NEWLINE}", "a\nb"),
            ("a\nb", f" a\n-b\n{NO_NEWLINE}", "a\n"),
            ("a\nb", f"-a\n+c\n b\n{NO_NEWLINE}", "c\nb"),
            ("a\nb", "-b\n+c\n", "a\nc"),
        ):
            self.put("a", before)
            self.patch(f"--- a/a\n+++ b/a\n@@ -1 +1 @@\n{rows}")
            self.assertFile("a", after)
        self.rejected(f"--- a/a\n+++ b/a\n@@ -1 +1 @@\n-a\n+b\n{NO_NEWLINE}", "file's end")

    def test_line_endings_and_a_bom_as_git_writes_them(self):
        for before, rows, after in (
            ("a\r\nb\r\n", " a\n-b\n+c\n", "a\r\nc\r\n"),
            ("a\r\nb\r\n", " a\r\n-b\r\n+b\n", "a\r\nb\n"),
            ("\ufeffa\nb\n", " \ufeffa\n-b\n+c\n", "\ufeffa\nc\n"),
            ("\ufeffa\n", "-\ufeffa\n+a\n", "a\n"),
            ("a\n", "-a\n+\ufeffa\n", "\ufeffa\n"),
        ):
            self.put("a", before)
            self.patch(f"--- a/a\n+++ b/a\n@@ -1,2 +1,2 @@\n{rows}")
            self.assertFile("a", after)
