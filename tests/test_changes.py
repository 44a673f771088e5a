"""changes gives what this conversation changed here, and nothing else; undo keeps to the same."""

import os
import random
import re
import shutil

from tests.support import InProcessProject, needs_modes, numbered, through_both_doors

TWO = "def one():\n    return 1\n\n\ndef two():\n    return 2\n"


@through_both_doors
class Changes:
    def rows(self, *paths, **options):
        return self.ok(self.door.changes(*paths, **options)).text.split("\n")

    def test_files_that_take_each_others_names(self):
        self.put("a", "1\n")
        self.put("b", "2\n3\n")
        self.ok(self.door.patch("*** b\n-3\n+4\n"))
        self.ok(self.door.patch("*** a\n*** Move to: b\n*** b\n*** Move to: a\n"))
        self.assertEqual(self.rows(), ["a was b +1 -1", "@@ 1", " 2", "-3", "+4", "b was a"])

    def test_a_deletion_still_shows_after_a_move_takes_the_gap_below_it(self):
        self.put("a.py", "import os\n\n\n" + TWO.replace("1\n", "1\n    dead()\n"))
        self.ok(self.door.patch("*** a.py\n-    dead()\n"))
        self.ok(self.door.patch("*** a.py\n@@ move ::one to b.py\n"))
        self.assertEqual(self.rows().count("-    dead()"), 1)

    def test_a_formatter_s_change_to_a_retyped_line_is_not_ours(self):
        self.ok(self.door.show(self.put("a.py", "def f():\n    a=1\n    b()\n    c()\n")))
        self.ok(self.door.patch("*** a.py\n@@ ::f\n+def f():\n+    a=1\n+    b()\n+    d()\n"))
        self.swap("a.py", "a=1", "a = 1")
        self.assertEqual(self.rows(), ["a.py +1 -1", "@@ 3 f", "     b()", "-    c()", "+    d()"])

    def test_another_s_deletion_is_not_ours(self):
        self.ok(self.door.edit(self.put("f", "a\n"), "x", old="a"))
        (self.work / "f").unlink()
        self.assertIn("someone else deleted", self.rows()[0])

    def test_stat_names_every_file_of_a_wide_rename(self):
        names = [self.put(f"f{number}", "a\n") for number in range(15)]
        self.ok(self.door.patch("*** rename a=b\n"))
        self.assertRegex(self.rows()[0], "3 more files.*stat")
        listed = " ".join(self.rows(stat=True))
        self.assertEqual([name for name in names if f" {name}:1 " not in listed], [])
        self.assertEqual(self.rows("f9"), ["-- f9:1 renamed a=b --"])

    def test_a_misspelt_path_is_not_called_clean(self):
        self.ok(self.door.edit(self.put("cart.py", "a\n"), "x", old="a"))
        self.refused(self.door.changes("crat.py"), "cart.py")

    def test_several_edits_are_one_diff_with_each_gap_marked(self):
        self.put("f", numbered(20))
        self.ok(self.door.edit("f", "draft", old="line 3"))
        self.ok(self.door.patch("*** f\n@@\n-draft\n+three\n@@\n-line 15\n"))
        self.assertEqual(
            self.rows(),
            ["f +1 -2", "@@ 2", " line 2", "-line 3", "+three", " line 4"]
            + ["@@ 14", " line 14", "-line 15", " line 16"],
        )
        self.assertEqual(self.rows(stat=True), ["f +1 -2"])

    def test_others_changes_are_left_out(self):
        self.put("f", numbered(9))
        self.ok(self.door.edit("f", "mine", old="line 5"))
        self.swap("f", "line 1\n", "theirs\nand more\n")
        self.ok(self.new_door(FSTATE_SESSION="two").edit("f", "another's", old="line 8"))
        self.assertEqual(self.rows(), ["f +1 -1", "@@ 5", " line 4", "-line 5", "+mine", " line 6"])

    def test_a_line_of_ours_that_someone_rewrote_is_marked(self):
        self.put("f", "a\nb\n")
        self.ok(self.door.edit("f", "x=1", old="b"))
        self.swap("f", "x=1", "x = 1")
        self.assertEqual(self.rows()[1:], ["@@ 1", " a", "-b", "~x = 1"])

    def test_lines_that_were_only_written_again_do_not_show(self):
        self.door.show(self.put("a.py", TWO))
        self.ok(self.door.patch("*** a.py\n@@ ::two\n+def two():\n+    return 3\n"))
        self.assertEqual(self.rows()[2:], [" def two():", "-    return 2", "+    return 3"])

    def test_a_move_is_one_row_and_an_earlier_edit_to_it_still_shows(self):
        self.put("a.py", TWO)
        self.put("b.py", "def zero():\n    return 0\n")
        self.ok(self.door.patch("*** a.py\n@@\n-    return 2\n+    return 22\n"))
        self.ok(self.door.patch("*** a.py\n@@ move ::two to b.py\n"))
        move = "-- b.py:5-6 moved from a.py:5-6 --"
        self.assertEqual(
            self.rows(),
            ["b.py +1 -1", "@@ 5 two", " def two():", "-    return 2", "+    return 22", move],
        )
        self.assertEqual(self.rows("a.py"), [move])

    def test_a_move_that_shifts_its_lines_shows_only_the_hunk_inside_it(self):
        method = "    def f(x):\n        a()\n        b()\n"
        self.door.show(self.put("a.py", f"class K:\n    size = 1\n\n{method}"))
        self.ok(
            self.door.patch("*** a.py\n@@ move ::K.f to b.py\n@@\n-        a()\n+        c()\n")
        )
        self.assertFile("b.py", "def f(x):\n    c()\n    b()\n")
        rows = self.rows()
        self.assertEqual(
            [row for row in rows if re.match("[-+] ", row)], ["-        a()", "+    c()"]
        )
        self.assertIn("moved from a.py", rows[-1])

    def test_an_indent_and_a_rename_are_one_row_each(self):
        self.put("a.py", TWO)
        self.put("b.py", "one()\n")
        self.ok(self.door.patch("*** a.py\n@@ indent ::two\n"))
        self.ok(self.door.patch("*** rename one=uno\n"))
        self.assertCountEqual(
            self.rows(), ["-- a.py:5-6 indented --", "-- a.py:1 b.py:1 renamed one=uno --"]
        )

    def test_files_made_moved_and_deleted(self):
        self.door.show(self.put("old", "a\nb\n"), self.put("gone", "g\n"))
        patch = "*** old\n*** Move to: new\n@@\n-b\n+c\n*** Delete File: gone\n*** made\n+m\n"
        self.ok(self.door.patch(patch))
        self.assertEqual(
            self.rows(stat=True), ["gone deleted -1", "made new +1 -0", "new was old +1 -1"]
        )

    def test_what_was_undone_or_edited_back_is_no_change(self):
        self.put("f", "a\nb\n")
        self.ok(self.door.edit("f", "x", old="a"))
        self.ok(self.door.edit("f", "a", old="x"))
        self.ok(self.door.patch("*** g\n+new\n"))
        self.ok(self.door.undo_patch())
        self.assertEqual(self.rows(), ["no changes on record"])

    def test_paths_narrow_it(self):
        self.ok(self.door.patch("*** src/a\n+a\n*** src-old/b\n+b\n"))
        self.assertEqual(self.rows("src", stat=True), ["src/a new +1 -0"])

    def test_following_the_cuts_gives_every_row_once(self):
        for name in "fg":
            self.ok(self.door.write(name, numbered(4000, name)))
        reply = self.door.changes()
        got = reply.text.split("\n")
        while "next:" in reply.text:
            reply = self.ok(self.door.follow(reply))
            got += reply.text.split("\n")
        added = "".join(row[1:] + "\n" for row in got if row.startswith("+"))
        self.assertEqual(added, numbered(4000, "f") + numbered(4000, "g"))

    def test_a_hunk_s_header_names_the_definition_that_it_is_in(self):
        body = "".join(
            f"    def {name}(self):\n        {name}1\n        {name}2\n\n" for name in "fgh"
        )
        self.door.show(self.put("a.py", f"top()\n\n\nclass K:\n{body}    size = 1\n"))
        self.ok(
            self.door.patch(
                "*** a.py\n@@\n-top()\n+up()\n@@\n-        f2\n@@\n-        h1\n+        h0\n"
            )
        )
        headers = [row for row in self.rows() if row.startswith("@@")]
        self.assertEqual(headers, ["@@ 1", "@@ 6 K.f", "@@ 12 K.h"])

    def test_of_a_long_line_only_the_changed_parts_come(self):
        for name, words in {"en": numbered(150, " word"), "zh": numbered(150, "中文")}.items():
            line = words.replace("\n", ",")
            self.put(name, f"{line}\r\n{line}!\r\n")
            new = line.replace(" 50,", " fifty,").replace(" 120,", "")
            self.ok(self.door.edit(name, new + "!", old=line + "!"))
            _, _, context, removed, added = self.rows(name)
            self.assertRegex(context, "^ .{20,60}…$")
            self.assertRegex(removed, "^-….{5,40} 50,.{5,40}….{5,40} 120,.{5,40}…$")
            self.assertRegex(added, "^[+]….{5,40} fifty,.{5,40}….{5,80}…$")

    def test_it_follows_a_stash_and_a_pop(self):
        self.door.show(self.put("a.py", TWO), self.put("gone", "g\n"), self.put("old", "o\n"))
        clean = self.tree()
        patch = "*** a.py\n-    return 2\n+    return 3\n*** Delete File: gone\n*** made\n+m\n"
        self.ok(self.door.patch(patch + "*** old\n*** Move to: new\n*** rename one=uno a.py\n"))
        dirty = self.tree()
        rows = self.rows()
        for looks in (self.door.changes, lambda: self.door.show("a.py")):
            self.check_out(clean)
            looks()
            self.check_out(dirty)
            self.assertEqual(self.rows(), rows)
        self.check_out(clean)
        self.assertEqual(self.rows(), ["no changes on record"])
        self.check_out(dirty)
        self.ok(self.door.undo_patch())
        self.assertEqual(self.tree(), clean)

    def check_out(self, tree):
        for name in self.tree():
            (self.work / name).unlink()
        for name, data in tree.items():
            self.put(name, data)

    def test_a_checkout_of_a_version_that_we_never_saw_leaves_nothing(self):
        rng = random.Random(1)
        for trial in range(12):
            name = self.put(f"f{trial}", numbered(20) + "uncommitted\n")
            first, second, third = (f"line {n}\n" for n in rng.sample(range(2, 19, 2), 3))
            hunks = f"@@\n-{first}@@\n-{second}+new\n+newer\n@@\n {third}+more\n"
            self.ok(self.door.patch(f"*** {name}\n{hunks}"))
            self.ok(self.door.patch(f"*** rename {rng.choice(['line', 'new'])}=other {name}\n"))
            self.put(name, numbered(20))
            self.assertEqual(self.rows(name), ["no changes on record there"], trial)

    @needs_modes
    def test_a_change_of_mode_shows_while_it_lasts(self):
        os.chmod(self.work / self.put("run", "a\n"), 0o644)
        self.ok(self.door.patch("diff --git a/run b/run\nold mode 100644\nnew mode 100755\n"))
        self.assertEqual(self.rows(), ["run mode 644 -> 755"])
        os.chmod(self.work / "run", 0o644)
        self.assertEqual(self.rows(), ["no changes on record"])

    def test_a_patch_with_a_file_of_3_megabytes_is_undone(self):
        self.put("large", "old\n" + ("x" * 999 + "\n") * 3000)
        self.put("small", "old\n")
        before = self.tree()
        self.ok(self.door.patch("*** rename old=new\n"))
        self.ok(self.door.undo_patch())
        self.assertEqual(self.tree(), before)

    def test_an_emptied_cache_fails_nothing(self):
        self.ok(self.door.edit(self.put("f", "a\nb\n"), "x", old="a"))
        shutil.rmtree(self.cache)
        self.ok(self.door.edit("f", "y", old="b"))
        self.assertEqual(self.rows()[-2:], ["-b", "+y"])


class Checkouts(InProcessProject):
    """With no session id, all callers share one conversation."""

    def standing(self, folder):
        (self.work / folder).mkdir(parents=True, exist_ok=True)
        door = self.cli(FSTATE_SESSION=None)
        door.folder = self.work / folder
        return door

    def test_undo_and_changes_keep_to_the_caller_s_checkout(self):
        self.put("a/.git/HEAD", "")
        self.put("b/.git/HEAD", "")
        self.put("a/trees/w/.git", "gitdir: ../../.git/worktrees/w\n")
        folders = ["a", "b", "a/trees/w", "plain", "other"]
        for folder in folders:
            self.refused(self.standing(folder).undo_patch(), "no change left")
            self.ok(self.standing(folder).patch("*** f\n+new\n"))
        for at, folder in enumerate(folders):
            door = self.standing(folder + "/sub")
            self.assertRegex(
                door.changes(stat=True).text, f"^[^\n]*{os.path.basename(folder)}.f new [+]1 -0$"
            )
            self.ok(door.undo_patch())
            self.assertEqual(
                [each for each in folders if f"{each}/f" in self.tree()], folders[at + 1 :]
            )

    def test_a_change_made_from_here_or_named_is_ours_wherever_it_lies(self):
        self.put("a/.git/HEAD", "")
        self.put("b/.git/HEAD", "")
        self.ok(self.standing("a").patch("*** ../b/f\n+new\n"))
        self.ok(self.standing("b").patch("*** g\n+new\n"))
        self.assertIn("g new", self.standing("a").changes("../b").text)
        self.ok(self.standing("a").undo_patch())
        self.assertEqual([name in self.tree() for name in ("b/f", "b/g")], [False, True])
        self.ok(self.standing("a").undo("../b/g"))
        self.assertNotIn("b/g", self.tree())


class AfterCompaction(InProcessProject):
    def test_it_still_works(self):
        self.ok(self.cli(DSH_FSTATE_EPOCH="1").edit(self.put("f", "a\n"), "x", old="a"))
        self.cli().run("reset", "--conversation")
        self.assertIn("-a\n+x", self.cli(DSH_FSTATE_EPOCH="2").changes().text)
