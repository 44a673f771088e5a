"""The promises, for a patch: what is refused, what is stale, and that each retry lands."""

import re

from tests.support import InProcessProject, Project, needs_limits, numbered, through_both_doors
from tests.test_patch import CART, LAST, TIDY, OneServer, Patching, tag_of

BODY = "".join(f"    step_{number}()\n" for number in range(6))
TWO = f"def one():\n{BODY}\n\ndef two():\n    pass\n"
DOCUMENTED = 'def f():\n    """Top.\n' + numbered(60, "    prose") + '    """\n    return 1\n'


@through_both_doors
class Numbers(Patching):
    def test_a_counted_number_is_refused_and_the_retry_lands(self):
        tag = self.shown("a.txt", numbered(9))
        text = f"*** a.txt\n@@ 4-5@{tag}\n+x\n"
        self.assertEqual(self.rejected(text, "never printed", force=True).lines[5], "line 5")
        self.patch(text)
        self.assertFile("a.txt", numbered(9).replace("line 4\nline 5", "x"))

    def test_anchors_follow_own_patches_and_hold_by_hash_elsewhere(self):
        tag = self.printed("a.txt", numbered(3))
        self.patch("*** a.txt\n+top\n line 1\n")
        reply = self.patch(f"*** a.txt\n@@ 2@{tag}\n+two\n")
        self.assertIn("moved", reply.text)
        other = self.new_door(FSTATE_SESSION="two")
        reply = self.ok(other.patch(f"*** a.txt\n@@ 3@{tag_of(reply)}\n+2\n"))
        self.assertIn("checked by hash only", reply.text)
        self.assertFile("a.txt", "top\nline 1\n2\nline 3\n")


@through_both_doors
class OutsideChanges(Patching):
    def test_a_twin_at_the_end_of_a_new_function_is_stale(self):
        self.shown("a.py", "def a():\n    return 1\n")
        self.put("a.py", "def a():\n    return 2\n\n\ndef b():\n    return 1\n")
        text = "*** a.py\n-    return 1\n+    return 3\n"
        self.assertEqual(self.rejected(text, "stale").lines[5], "def b():")
        self.patch(text)
        self.assertFile("a.py", "def a():\n    return 2\n\n\ndef b():\n    return 3\n")

    def test_rows_under_a_renamed_function_land(self):
        self.shown("a.py", "def a():\n    return 1\n")
        self.swap("a.py", "def a", "def z():\n    pass\n\n\ndef b")
        self.patch("*** a.py\n-    return 1\n+    return 3\n")
        self.assertFile("a.py", "def z():\n    pass\n\n\ndef b():\n    return 3\n")

    def test_shifted_rows_land(self):
        self.shown("a.py", TWO)
        self.put("a.py", "import os\n" + TWO)
        self.patch("*** a.py\n-    step_1()\n-...\n-    step_4()\n@@ ::two\n+def two(): 2\n")
        steps = "    step_0()\n    step_5()\n"
        self.assertFile("a.py", f"import os\ndef one():\n{steps}\n\ndef two(): 2\n")

    def test_an_unseen_twin_is_stale(self):
        self.put("a.txt", "[a]\non = 1\n" + numbered(30) + "[b]\non = 1\n")
        self.ok(self.door.show("a.txt:1-3"))
        self.swap("a.txt", "on = 1", "on = 2")
        self.rejected("*** a.txt\n-on = 1\n+on = 0\n", "stale", "on = 2", force=True)

    def test_a_twin_of_a_line_that_only_a_search_showed_is_stale(self):
        self.put("a.txt", "[a]\non = 1\n" + numbered(30) + "[b]\non = 0\n")
        self.ok(self.door.grep("on = 1"))
        self.swap("a.txt", "on = 1", "on = 2")
        self.swap("a.txt", "on = 0", "on = 1")
        self.rejected("*** a.txt\n-on = 1\n+on = 3\n", "stale")

    def test_a_definition_that_lost_its_last_line_is_stale_but_not_its_neighbour(self):
        self.shown("a.py", TWO)
        self.swap("a.py", "    step_5()\n", "")
        self.patch("*** a.py\n@@ ::two\n+def two(): 2\n")
        self.rejected("*** a.py\n@@ ::one\n+def one(): 1\n", "stale", "step_5")
        self.patch("*** a.py\n@@ ::one\n+def one(): 1\n")
        self.assertFile("a.py", "def one(): 1\n\n\ndef two(): 2\n")

    def test_a_move_or_indent_carries_the_present_text(self):
        tag = self.printed("a.py", TWO)
        self.swap("a.py", "step_2()", "theirs()\n    more()")
        theirs = self.get("a.py").decode().partition("\n\n")[0] + "\n"
        reply = self.patch(f"*** a.py\n@@ move 1-7@{tag} to b.py\n")
        self.assertIn("outside change", reply.text)
        self.assertFile("b.py", theirs)
        self.swap("b.py", "more", "again")
        self.assertIn("outside change", self.patch("*** b.py\n@@ indent ::one\n").text)
        self.assertIn(b"        again()\n", self.get("b.py"))

    def test_a_file_that_changed_is_not_deleted_unseen(self):
        self.shown("a.py", TWO)
        self.swap("a.py", "step_2", "theirs")
        self.rejected("*** Delete File: a.py\n", "stale", "theirs")
        self.patch("*** Delete File: a.py\n")
        self.assertEqual(self.tree(), {})


@through_both_doors
class Guards(Patching):
    def test_wrapping_rows_left_of_their_block_need_force(self):
        self.put("a.py", "def f():\n    a()\n")
        text = "*** a.py\n@@ indent\n+try:\n-    a()\n+finally:\n+    b()\n"
        self.rejected(text, "'try:'", "4 spaces", "force")
        self.patch(text, force=True)
        self.assertFile("a.py", "def f():\ntry:\n        a()\nfinally:\n    b()\n")

    def test_lines_that_undo_put_back_are_still_known(self):
        self.shown("a.py", TWO)
        self.patch("*** a.py\n-    step_1()\n+    other()\n")
        self.ok(self.door.undo_patch())
        self.patch("*** a.py\n@@ ::one\n")
        self.assertFile("a.py", "def two():\n    pass\n")

    def test_undo_makes_no_unread_line_known(self):
        self.put("a.py", TWO)
        self.patch("*** a.py\n@@ ::one\n", force=True)
        self.ok(self.door.undo_patch())
        self.rejected("*** a.py\n@@ ::one\n", "not seen")

    def test_appending_to_a_missing_file_says_that_it_is_new(self):
        self.assertIn("did not exist", self.patch("*** typo.py\n@@ end\n+x = 1\n").text)

    def test_a_refusal_tells_what_is_really_there(self):
        tag = self.shown("a.py", TWO)
        self.rejected("*** a.py\n@@ in ::two\n-zz\n", "line 10, which has 'def two():'")
        self.rejected(f"*** a.py\n@@ 1-99@{tag}\n+x\n", "has 11 lines", f"write 1-11@{tag}")
        self.rejected('*** a.py\n@@ move ::two to "b.py\n', "close the quote")
        self.rejected("*** a.py\n@@ after\n+x\n", "give a place")
        self.put("old.txt", b"caf\xe9 x\n")
        self.rejected("*** rename x=价\n", "old.txt: latin-1")

    def test_a_few_unseen_lines_are_shown_and_the_retry_lands(self):
        for at, text in enumerate(
            (
                "*** {}\n@@ ::one\n",
                "*** {}\n-def one():\n-...\n-    step_5()\n",
                "*** Delete File: {}\n",
            )
        ):
            name = self.put(f"{at}.py", TWO)
            self.rejected(text.format(name), "force", "step_3")
            self.patch(text.format(name))
            self.assertNotIn(b"step", self.tree().get(name, b""))

    def test_folded_lines_need_a_look_or_force(self):
        text = "*** a.py\n@@ ::f\n+def f():\n+    return 2\n"
        self.put("a.py", DOCUMENTED)
        self.ok(self.door.show("a.py::f"))
        self.assertNotIn("prose 30", self.rejected(text, "force", "show").text)
        self.rejected(text, "force")
        self.patch(text, force=True)
        self.assertFile("a.py", "def f():\n    return 2\n")

    def test_lines_that_were_only_carried_stay_unseen(self):
        self.put("a.py", CART)
        self.patch("*** a.py\n@@ move ::tidy to b.py\n@@ indent ::last\n*** Move to: c.py\n")
        self.rejected("*** b.py\n@@ ::tidy\n", "force", TIDY.split("\n")[1])
        self.rejected("*** c.py\n@@ ::last\n", "force", LAST.split("\n")[1])

    def test_a_repeated_insert_or_last_line_is_written_with_a_warning(self):
        tag = self.printed("a.txt", "a\nb\n")
        self.assertIn("repeats", self.patch(f"*** a.txt\n@@ 1@{tag}\n+x\n+b\n").text)
        self.assertNotIn("warning", self.patch("*** a.txt\n@@ end\n+c\n").text)
        self.assertIn("twice", self.patch("*** a.txt\n@@ end\n+c\n").text)
        self.assertFile("a.txt", "x\nb\nb\nc\nc\n")

    def test_own_rows_count_as_seen(self):
        self.patch("*** a.py\n+def f():\n+    return 1\n+def g(): 2\n")
        self.patch("*** a.py\n@@ ::f\n")
        self.patch("*** Delete File: a.py\n")
        self.assertEqual(self.tree(), {})

    def test_a_fold_notice_is_not_written(self):
        self.put("a.py", DOCUMENTED)
        fold = self.ok(self.door.show("a.py::f")).row("docstring").text
        self.rejected(f"*** a.py\n@@ end\n+{fold}\n", "force")
        self.rejected(f"*** b.py\n+{fold}\n", "force")
        self.rejected(f"*** a.py\n-{fold}\n", "fold notice")
        self.patch(f"*** b.py\n+{fold}\n", force=True)
        self.patch("*** c.sql\n+-- 1-2 are taken --\n")
        self.assertFile("b.py", fold + "\n")

    def test_gits_own_folder(self):
        self.put(".git/config", "a\n")
        self.put("a.py", CART)
        self.rejected("*** .git/config\n-a\n+b\n", "force", ".git")
        self.rejected("*** a.py\n@@ move ::tidy to .git/hooks/x\n", "force")
        self.rejected("*** rename a=b .git\n", "force")
        self.patch("*** .git/config\n-a\n+b\n", force=True)
        self.assertFile(".git/config", "b\n")

    def test_all_failing_hunks_are_reported_with_the_nearest_text(self):
        self.put("a.py", CART)
        self.put("b.txt", "alpha beta\n")
        reply = self.rejected(
            "*** a.py\n@@\n-import  os\n@@\n-def last():\n+def end():\n@@ ::tidyy\n"
            "*** b.txt\n-alpha bet\n*** c.txt\n-x\n",
            *("hunk 1", "import os", "hunk 3", "::tidy", "hunk 4", "alpha beta", "hunk 5"),
        )
        self.assertNotIn("hunk 2", reply.text)

    def test_failures_beyond_the_budget_are_counted(self):
        self.put("a.txt", numbered(90))
        text = "*** a.txt\n" + "".join(f"@@\n-line {number} \n" for number in range(1, 91))
        reply = self.refused(self.within(2000, text), "hunk 1", "-90")
        self.assertLessEqual(len(reply.text), 2000)


GOOD = "*** a.txt\n@@\n-line 1\n+" + "long " * 90 + "\n"
LANDED = numbered(9).replace("line 1", "long " * 90)


def again(reply):
    return re.search(r"\*\*\* again @\w+(?: without [\d,-]+)?", reply.text)[0] + "\n"


@through_both_doors
class Again(Patching):
    def test_a_patch_that_only_needed_a_look_is_resent_by_one_row(self):
        tag = self.shown("a.txt", numbered(9))
        row = again(self.rejected(f"{GOOD}@@ 4-5@{tag}\n"))
        self.assertNotIn("without", row)
        self.patch(row)
        self.assertFile("a.txt", LANDED.replace("line 4\nline 5\n", ""))
        self.rejected(row, "no longer kept")

    def test_failed_and_malformed_hunks_are_rewritten_and_keep_their_numbers(self):
        self.put("a.txt", numbered(9))
        self.put("b.txt", "b\n")
        row = again(self.rejected(f"*** b.txt\n-c\n@@\nb\n+x\n{GOOD}", "hunk 1", "hunk 2", "row 4"))
        self.assertIn("without 1-2", row)
        self.rejected("*** again without 9\n", "no hunk 9")
        self.rejected("*** again but 1\n", "row 1")
        row = again(self.rejected(row + "@@\n-d\n", "hunk 4: b.txt"))
        self.patch(row + "--- b.txt\n+++ b.txt\n@@ -1 +1 @@\n-b\n+B\n")
        self.assertEqual(self.tree(), {"a.txt": LANDED.encode(), "b.txt": b"B\n"})

    def test_a_checked_patch_is_checked_afresh(self):
        self.put("a.txt", numbered(9))
        self.patch(GOOD, check=True)
        self.swap("a.txt", "line 1", "theirs")
        self.rejected("*** again\n", "hunk 1")
        self.swap("a.txt", "theirs", "line 1")
        self.patch("*** again\n")
        self.assertFile("a.txt", LANDED)

    def test_it_never_stands_for_another_patch(self):
        self.put("a.txt", numbered(9))
        row = again(self.patch(GOOD, check=True))
        self.refused(self.new_door(FSTATE_SESSION="two").patch(row), "no longer kept")
        self.patch("*** a.txt\n-line 2\n", check=True)
        self.rejected(row, "no longer kept")
        self.rejected("no patch\n")
        self.rejected("*** again\n", "no longer kept")


class ManyCases(OneServer):
    def test_a_change_inside_what_is_replaced_is_stale_and_the_retry_lands(self):
        hunks = ("@@\n-def one():\n-...\n-    step_5()\n", "@@ ::one\n", "@@ 1-7@{}\n")
        changes = (
            ("step_2", "theirs"),
            ("    step_3()\n", ""),
            ("step_3()", "step_3()\n    new()"),
        )
        for at, (hunk, (old, new)) in enumerate((h, c) for h in hunks for c in changes):
            with self.subTest(hunk=hunk, new=new):
                name = f"{at}.py"
                self.shown(name, TWO)
                tag = self.printed(name, TWO)
                self.swap(name, old, new)
                text = f"*** {name}\n{hunk.format(tag)}+def one(): 1\n"
                reply = self.rejected(text, "stale", new.split("\n")[-1] or old.strip(), force=True)
                for place in re.findall(r"write (\S+@\w+)", reply.text):
                    text = text.replace(f"1-7@{tag}", place)
                self.patch(text)
                self.assertFile(name, "def one(): 1\n\n\ndef two():\n    pass\n")

    def test_a_number_with_no_tag_is_refused_showing_the_lines(self):
        self.shown("a.txt", numbered(9))
        for header in ("4-5", "after 4", "indent 4-5", "move 4 to b.txt", "a.txt:4"):
            rows = "" if header.startswith(("indent", "move")) else "+x\n"
            reply = self.rejected(f"*** a.txt\n@@ {header}\n{rows}", "tag", force=True)
            self.assertEqual(reply.lines[4], "line 4")
        self.patch(f"*** a.txt\n@@ 4-5@{tag_of(reply)}\n+x\n")
        self.assertFile("a.txt", numbered(9).replace("line 4\nline 5", "x"))


class AfterAnUndo(InProcessProject):
    def test_lines_are_as_seen_or_unseen_as_before(self):
        door = self.cli()
        self.put("a", "one\ntwo\nthree\n")
        self.ok(door.patch("*** a\n*** Move to: b\n"))
        self.ok(door.patch("*** Delete File: b\n", force=True))
        self.ok(door.undo_patch())
        self.refused(door.patch("*** Delete File: b\n"), "not seen")
        for _ in range(2):
            self.ok(door.patch("*** Delete File: b\n"))
            self.ok(door.undo_patch())


class ShortOfMeans(Project):
    def test_with_no_cache_a_name_is_replaced_but_a_deletion_needs_force(self):
        self.put(".fstate-cache", "")
        door = self.cli(FSTATE_HOME=str(self.work / self.put("a.py", TWO)))
        self.ok(door.patch("*** a.py\n@@ ::one\n"))
        self.assertFile("a.py", "def two():\n    pass\n")
        self.refused(door.patch("*** Delete File: a.py\n"), "no cache", "force")
        self.ok(door.patch("*** Delete File: a.py\n", force=True))
        self.assertNotIn("a.py", self.tree())

    @needs_limits
    def test_too_few_descriptors_are_refused_with_the_number_that_fits(self):
        import resource

        def limited():
            resource.setrlimit(resource.RLIMIT_NOFILE, (32, 128))

        names = [self.put(f"{number}.txt", "a\n") for number in range(70)]
        reply = self.cli().run("patch", stdin="*** rename a=b\n", preexec_fn=limited)
        self.refused(reply, "ulimit -n", "32 at a time")
        text = f"*** rename a=b {' '.join(names[:32])}\n"
        self.ok(self.cli().run("patch", stdin=text, preexec_fn=limited))
        self.assertEqual(list(self.tree().values()).count(b"b\n"), 32)
