"""Names that mislead: retargeted links, renamed files, foreign paths and look-alike characters."""

import hashlib
import importlib
import os
import shutil
from unittest import mock

from tests.support import (
    InProcessProject,
    needs_posix_names,
    needs_symlinks,
    numbered,
    through_both_doors,
    windows_only,
)

TWINS = "def a():\n    return None\ndef b():\n    return None\n"


def point(link, target):
    if link.is_symlink():
        link.unlink()
    link.symlink_to(target)


@needs_symlinks
class RetargetedReads(InProcessProject):
    def test_a_name_is_never_unchanged_after_it_gave_another_files_text(self):
        door = self.cli()
        for stage in ("dev", "prod"):
            self.put(f"{stage}/conf", numbered(9) + f"stage = {stage}\n")
            self.put(f"{stage}/env", numbered(9) + f"stage = {stage}\n")
        for link, target, name in (("app.conf", "{}/conf", "app.conf"), ("now", "{}", "now/env")):
            for stage in ("dev", "prod", "dev", "prod"):
                point(self.work / link, target.format(stage))
                self.assertEqual(door.read(name).lines.get(10), f"stage = {stage}", name)
                self.assertIn("unchanged", door.read(name).text)

    def test_a_receipt_is_for_the_text_that_it_came_with(self):
        door = self.mcp()
        receipt = ""
        for stage in ("dev", "prod", "dev"):
            point(self.work / "app.conf", self.put(stage, numbered(9) + f"stage = {stage}\n"))
            reply = door.read("app.conf", since=receipt)
            self.assertEqual(reply.lines.get(10), f"stage = {stage}")
            receipt = reply.receipt


@through_both_doors
class FileNames:
    def read_then_retarget(self):
        point(self.work / "app.conf", self.put("dev", "[dev]\non=1\n"))
        anchors = self.door.read("app.conf").anchors
        point(self.work / "app.conf", self.put("prod", "[prod]\non=1\n"))
        return anchors

    @needs_symlinks
    def test_a_write_after_a_retarget_meets_the_outside_change_guard(self):
        self.read_then_retarget()
        self.refused(self.door.write("app.conf", "[dev]\non=0\n"), "force")
        self.assertFile("prod", "[prod]\non=1\n")
        self.door.read("app.conf")
        self.ok(self.door.write("app.conf", "[prod]\non=0\n"))
        point(self.work / "app.conf", "dev")
        self.refused(self.door.write("app.conf", "[prod]\non=2\n"), "force")
        self.assertFile("dev", "[dev]\non=1\n")
        self.ok(self.door.write("app.conf", "[prod]\non=2\n", force=True))
        self.assertFile("dev", "[prod]\non=2\n")

    @needs_symlinks
    def test_an_anchor_does_not_follow_a_link_to_another_file(self):
        anchors = self.read_then_retarget()
        self.refused(self.door.edit("app.conf", "on=0", anchor=anchors[2]), "stale")
        self.assertFile("prod", "[prod]\non=1\n")

    @needs_symlinks
    def test_nor_to_a_twin_that_was_shown_there_under_the_same_letters(self):
        hashed = {"anchors": True} if self.door.name == "cli" else {}
        self.door.read(self.put("prod", "[prod]\non=1\n"), **hashed)
        point(self.work / "app.conf", self.put("dev", "[dev]\non=1\n"))
        anchor = self.door.read("app.conf", **hashed).anchors[2]
        point(self.work / "app.conf", "prod")
        self.refused(self.door.edit("app.conf", "on=0", anchor=anchor), "another file")
        hunk = f"*** app.conf\n@@ {anchor}\n+on=0\n"
        self.refused(self.door.patch(hunk, force=True), "another file")
        self.refused(self.door.patch(f"*** prod\n@@ end\n+x\n{hunk}"), "another file")
        edits = [{"old": "[prod]", "content": "x"}]
        edits.append({"path": "app.conf", "op": "delete", "anchor": anchor})
        self.refused(self.door.batch("prod", edits), "another file")
        self.assertFile("prod", "[prod]\non=1\n")
        self.door.body("app.conf")
        self.ok(self.door.edit("app.conf", "on=0", anchor=anchor))

    def test_an_anchor_known_from_another_file_is_refused(self):
        for number, carry in enumerate((os.rename, shutil.copyfile)):
            old, new = f"a{number}.py", f"b{number}.py"
            anchors = self.door.read(self.put(old, TWINS)).anchors
            self.put(old, "import os\nimport re\n" + TWINS)
            carry(self.work / old, self.work / new)
            refusal = self.refused(self.door.edit(new, "    return 2", anchor=anchors[4]), "stale")
            self.assertFile(new, "import os\nimport re\n" + TWINS)
            self.ok(self.door.edit(new, "    return 1", anchor=refusal.anchors[4]))
            self.assertFile(new, "import os\nimport re\n" + TWINS.replace("None", "1", 1))

    def test_a_hashed_anchor_from_another_file_is_refused_in_a_batch(self):
        hashed = {"anchors": True} if self.door.name == "cli" else {}
        anchor = self.door.read(self.put("a.py", TWINS), **hashed).anchors[4]
        self.put("b.py", "import os\nimport re\n" + TWINS)
        edits = [{"path": "b.py", "op": "delete", "anchor": anchor}]
        for _ in range(2):  # The refusal must not make that very anchor good.
            self.refused(self.door.batch(".", edits), "stale")
        self.assertFile("b.py", "import os\nimport re\n" + TWINS)

    def test_the_nearest_name_is_suggested(self):
        for real, asked in (
            ("Shot 9.41\u202fAM.txt", "Shot 9.41 AM.txt"),
            ("docs/a\u00a0b.md", "docs/a b.md"),
            ("it\u2019s.txt", "it's.txt"),
            ("src/handlers.py", "src/handler.py"),
        ):
            with self.subTest(asked):
                self.put(real, "a\n")
                escaped = ascii(real)[1:-1]
                for reply in (self.door.read(asked), self.door.edit(asked, "b", old="a")):
                    text = self.refused(reply).text
                    self.assertTrue(real in text or escaped in text, text)
                self.assertFile(real, "a\n")


@needs_posix_names
class ForeignPaths(InProcessProject):
    def test_a_write_goes_to_the_path_meant_or_is_refused(self):
        door = self.mcp(HOME=str(self.work / "home"))
        for folder in ("src", "home"):
            (self.work / folder).mkdir()
        for path, meant in (
            ("~/a.md", "home/a.md"),
            ("src\\a.py", "src/a.py"),
            (".\\src\\b.py", "src/b.py"),
            ("C:\\p\\a.py", None),
            ("C:/p/a.py", None),
            ("\\\\server\\share\\a.py", None),
        ):
            for make in (
                lambda path: door.write(path, "x\n", force=True),
                lambda path: door.patch(f"*** {path}\n+x\n"),
            ):
                with self.subTest(path):
                    reply = make(path)
                    if not reply.failed:
                        self.assertIsNotNone(meant, reply.text)
                        self.assertFile(meant, "x\n")
                        (self.work / meant).unlink()
                    left = sorted(entry.name for entry in self.work.rglob("*"))
                    self.assertEqual(left, ["home", "src"])

    def test_a_home_outside_the_workspace_stays_out_of_reach(self):
        self.put("../home/a.md", "private\n")
        door = self.mcp()
        self.refused(door.read("~/a.md"))
        self.refused(door.write("~/a.md", "x\n", force=True))
        self.assertFile("../home/a.md", "private\n")
        self.assertEqual(os.listdir(self.work), [])

    def test_a_file_that_really_has_such_a_name_is_reachable(self):
        door = self.mcp()
        for name in ("a\\b.txt", "~$draft.txt", "~/odd.txt"):
            self.ok(door.edit(self.put(name, "a\n"), "b", old="a"))
            self.assertFile(name, "b\n")


@through_both_doors
class Case:
    def test_a_move_may_change_only_the_case_and_be_undone(self):
        self.put("readme.md", "a\nb\n")
        self.ok(self.door.patch("*** readme.md\n*** Move to: README.md\n@@\n-b\n+c\n"))
        self.assertEqual(self.tree(), {"README.md": b"a\nc\n"})
        self.assertEqual(self.door.changes(stat=True).text, "README.md was readme.md +1 -1")
        self.ok(self.door.undo_patch())
        self.assertEqual(self.tree(), {"readme.md": b"a\nb\n"})

    def test_the_nearest_name_has_forward_slashes(self):
        self.put("src/cart.py", "")
        self.refused(self.door.read("src/crat.py"), "did you mean src/cart.py?")


@windows_only
class OnWindows(InProcessProject):
    def test_a_suggested_command_is_quoted_for_powershell(self):
        name = self.put("it's ‘a’,$b.txt", numbered(500))
        with mock.patch("sys.executable", "C:/Program Files/py.exe"):
            reply = self.cli().read(name)
        self.assertTrue(reply.advice.startswith("& 'C:/Program Files/py.exe' "), reply.advice)
        self.assertIn(" read 'it''s ‘‘a’’,$b.txt'", reply.advice)
        self.assertIn(500, self.cli().follow(reply).lines)

    def test_paths_and_globs_may_have_backslashes(self):
        for name in ("src/a.py", "src/b.txt", "c.py"):
            self.put(name, "needle\n")
        found = self.cli().run("grep", "-l", "needle", "-g", "src\\*.py")
        self.assertEqual(found.text, "src/a.py")
        self.ok(self.mcp().patch("*** src\\a.py\n-needle\n+pin\n"))
        self.assertFile("src/a.py", "pin\n")

    def test_a_lock_file_that_a_crash_left_blocks_nothing(self):
        self.put(f".fstate-{hashlib.sha1(b'f').hexdigest()[:12]}.lock", "")
        self.ok(self.cli().edit(self.put("f", "a\n"), "b", old="a"))
        self.assertEqual(self.tree(), {"f": b"b\n"})

    def test_a_junction_is_a_link(self):
        self.put("../outside/f", "needle\n")
        try:
            importlib.import_module("_winapi").CreateJunction(
                str(self.scratch / "outside"), str(self.work / "out")
            )
            (self.work / "out/f").read_bytes()
        except OSError:
            self.skipTest("Wine makes no junctions")
        self.assertIn("1 linked from outside", self.mcp().grep("needle").text)
