"""A signal around every system call that could change a file.

SIGKILL leaves each file old or new, and the patch can be undone. Other signals leave all or none.
A patch is tried at only some of its calls, unless FSTATE_KILL_EVERYWHERE is set.
"""

import json
import os
import shutil
import signal
import subprocess
import threading
from unittest import mock

from tests.support import (
    PRODUCT,
    PYTHON,
    Cli,
    InProcessMcp,
    InProcessProject,
    needs_signals,
    numbered,
)

# For each order on its input, forks a door that gets a signal just before or just after its Nth
# call that could change a file. A large write is cut short, as a real one may be.
KILLER = """
import io, json, os, signal, sys
sys.path.insert(0, sys.argv[1])
import fstate, fstate_edit, fstate_history, fstate_search, fstate_read, mcp_stdio  # only once

# The suite may run with these ignored, as under nohup, and we would inherit that.
signal.signal(signal.SIGHUP, signal.SIG_DFL)
signal.signal(signal.SIGINT, signal.default_int_handler)

def fsync(fd):
    "A kill loses nothing that was written, so the disk need not be waited for."

os.fsync = fsync

def tick():
    global left
    left -= 1
    if not left:
        os.kill(os.getpid(), number)

def deadly(call):
    def wrapper(*args, **options):
        tick()
        if call.__name__ == "write":
            args = args[0], args[1][: len(args[1]) // 2 + 4000]
        result = call(*args, **options)
        tick()
        return result
    return wrapper

class Output(io.BytesIO):
    def write(self, data):
        tick()
        return os.write(report, data)

for order in sys.stdin:
    left, number, words, text, path = json.loads(order)
    if not os.fork():
        report = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
        for name in "write fsync fchmod replace rename link ftruncate unlink mkdir rmdir".split():
            setattr(os, name, deadly(getattr(os, name)))
        os.dup2(report, 2)
        main = mcp_stdio.main if "--tools" in words else fstate.main
        try:
            main(words, stdin=io.BytesIO(text.encode()), stdout=Output())
        finally:
            os._exit(left <= 0)
    print(os.wait()[1], flush=True)
"""
BEFORE = {
    "edited": numbered(1500),
    "giver": "stays\nprecious\n",
    "taker": "has\n",
    "alms": "none\n",
    "old name": "travels\n",
    "deleted": "goes\n",
    "phrase": "a red door\n",
    "calls": "size(a)\n",
    "left": "west\n",
    "right": "east\n",
}
PATCH = """\
*** edited
@@
-line 2
+two
*** giver
@@ move to taker
-precious
*** old name
*** Move to: renamed
*** Delete File: deleted
*** left
*** Move to: right
*** right
*** Move to: left
*** sub/created
+new
*** rename none=some alms
*** phrase
@@ sub
-red
+blue
*** regex calls
-size\\((\\w+)\\)
+\\1.size()
"""
AFTER = {
    "edited": numbered(1500).replace("line 2\n", "two\n"),
    "giver": "stays\n",
    "taker": "has\nprecious\n",
    "alms": "some\n",
    "phrase": "a blue door\n",
    "calls": "a.size()\n",
    "renamed": "travels\n",
    "sub/created": "new\n",
    "left": "east\n",
    "right": "west\n",
}
CALL = {"name": "patch", "arguments": {"patch": PATCH, "force": True}}
REQUEST = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": CALL}) + "\n"
BY_DOOR = {"cli": (["patch", "--force"], PATCH), "mcp": (["--tools", "split"], REQUEST)}


@needs_signals
class Kills(InProcessProject):
    def setUp(self):
        super().setUp()
        self.door = self.cli()
        self.killer = subprocess.Popen(
            [*PYTHON, "-c", KILLER, str(PRODUCT)],
            cwd=self.work,
            env=self.door.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.addCleanup(self.killer.communicate)

    def kill_at_each_step(self, prepare, words, stdin="", number=9, every=1):
        """Yield what the command had printed, after each signal and at last after a whole run."""
        printed = self.scratch / "printed"
        for step in range(1, 2000, 1 if os.environ.get("FSTATE_KILL_EVERYWHERE") else every):
            shutil.rmtree(self.cache, ignore_errors=True)
            shutil.rmtree(self.work / "sub", ignore_errors=True)
            for name in os.listdir(self.work):
                (self.work / name).unlink()
            prepare()
            order = [step, number, words, stdin, str(printed)]
            print(json.dumps(order), file=self.killer.stdin, flush=True)
            status = int(self.killer.stdout.readline())
            yield printed.read_text()
            if status == 0:
                self.assertGreater(step, 2)
                return
        self.fail("the command never finished")

    def put_before(self):
        for name, text in BEFORE.items():
            self.put(name, text)

    def put_before_and_patch_another_file(self):
        self.put_before()
        self.ok(self.door.edit(self.put("../earlier", "a\n"), "b", old="a"))

    def texts(self):
        return {name: data.decode() for name, data in self.tree().items()}

    def tree_without_leftovers(self):
        return {name: text for name, text in self.texts().items() if ".fstate-" not in name}

    def assertWholeAndNothingLost(self):
        tree = self.tree_without_leftovers()
        for name in {*tree, *BEFORE, *AFTER}:
            self.assertIn(tree.get(name), (BEFORE.get(name), AFTER.get(name)), name)
        for moved in ("precious", "travels"):
            self.assertTrue(any(moved in text for text in tree.values()), f"{moved} is in no file")
        kept = [*tree.values(), *(path.read_text() for path in self.cache.rglob("*.shadow"))]
        self.assertLessEqual({"west\n", "east\n"}, set(kept))

    def test_an_edit_leaves_the_old_file_or_the_new(self):
        def prepare():
            self.door.read(self.put("f", BEFORE["edited"]), end=9)

        seen = set()
        for _ in self.kill_at_each_step(prepare, ["edit", "f", "--old=line 2\n", "--new=two\n"]):
            seen.add(self.get("f").decode())
            self.ok(self.door.edit("f", "three\n", old="line 3\n"))
            self.assertEqual(os.listdir(self.work), ["f"])
        self.assertEqual(seen, {BEFORE["edited"], AFTER["edited"]})

    def test_undo_after_a_killed_edit_never_skips_it(self):
        for _ in self.kill_at_each_step(
            self.put_before_and_patch_another_file,
            ["edit", "alms", "--old=none", "--new=x"],
            every=3,
        ):
            has_landed = self.get("alms") == b"x\n"
            self.assertEqual("+x" in self.door.changes().text, has_landed)
            if has_landed:
                self.ok(self.door.undo_patch())
                self.assertEqual((self.texts(), self.get("../earlier")), (BEFORE, b"b\n"))

    def test_a_killed_patch_is_told_of_and_undone_whole(self):
        told = 0
        for _ in self.kill_at_each_step(
            self.put_before_and_patch_another_file, *BY_DOOR["cli"], every=7
        ):
            self.assertWholeAndNothingLost()
            left = self.texts()
            if "unfinished" in self.ok(self.door.grep("absent")).text:
                told += 1
                self.assertEqual(self.texts(), self.tree_without_leftovers())
                changed = [name for name in AFTER if left.get(name) != BEFORE.get(name)]
                listed = self.door.changes().text
                self.assertEqual([name for name in changed if name not in listed], [])
            elif left == BEFORE:
                continue  # it had not begun
            else:
                self.assertEqual(left, AFTER)
            self.ok(self.door.undo_patch())
            self.assertEqual((self.texts(), self.get("../earlier")), (BEFORE, b"b\n"))
            self.assertFalse((self.work / "sub").exists())
            self.assertRegex(self.door.changes(stat=True).text, r"^\S*earlier [+]1 -1$")
        self.assertGreater(told, 8)

    def half_saved(self, door):
        """Yield after some kills that left some files new, and some old."""
        for _ in self.kill_at_each_step(self.put_before, *BY_DOOR[door], every=9):
            if self.tree_without_leftovers() not in (BEFORE, AFTER):
                yield

    def test_a_restarted_server_tells_of_it_and_undoes_it(self):
        undos = [lambda server: server.undo_patch(), lambda server: server.undo("alms")]
        for at, _ in enumerate(self.half_saved("mcp")):
            server = InProcessMcp(self.work, self.env)
            self.assertIn("unfinished", server.read("alms").text)
            self.ok(undos[at % 2](server))
            self.assertEqual(self.texts(), BEFORE)
            self.assertNotIn("unfinished", server.read("alms").text)
            server.close()
        self.assertGreater(at, 1)

    def test_a_later_patch_is_undone_first_and_no_change_since_is_lost(self):
        next(self.half_saved("cli"))
        self.assertIn("a second undo", self.ok(self.door.patch("*** later\n+a\n")).text)
        self.assertNotIn("unfinished", self.door.read("later").text)
        self.ok(self.door.undo_patch())
        left = self.texts()
        self.put("edited", "someone else's\n")
        self.refused(self.door.undo_patch(), "edited has changed")
        self.put("edited", left["edited"])
        self.assertEqual(self.texts(), left)
        self.ok(self.door.undo_patch())
        self.assertEqual(self.texts(), BEFORE)

    def test_another_checkout_neither_hears_of_it_nor_undoes_it(self):
        next(self.half_saved("cli"))
        self.put("../other/.git/HEAD", "")
        self.door.folder = self.scratch / "other"
        self.assertNotIn("unfinished", self.refused(self.door.undo_patch()).text)

    def test_a_hard_linked_file_that_a_kill_tore_is_undone(self):
        def prepare():
            os.link(self.work / self.put("f", BEFORE["edited"]), self.work / "twin")

        seen = set()
        for _ in self.kill_at_each_step(prepare, ["edit", "f", "--old=line 2\n", "--new=two\n"]):
            seen.add(self.get("f"))
            self.door.undo_patch()
            self.assertFile("twin", BEFORE["edited"])
        self.assertGreater(len(seen), 2)

    def test_a_killed_undo_loses_no_moved_text_and_the_next_one_finishes_it(self):
        def prepare():
            self.put_before_and_patch_another_file()
            self.ok(self.door.patch(PATCH, force=True))

        for _ in self.kill_at_each_step(prepare, ["undo"], every=17):
            self.assertWholeAndNothingLost()
            if "unfinished" in self.door.read("alms").text or self.texts() != BEFORE:
                self.ok(self.door.undo_patch())
            self.assertEqual((self.texts(), self.get("../earlier")), (BEFORE, b"b\n"))

    def test_a_signal_to_stop_leaves_all_or_none(self):
        for door, number in [
            ("cli", signal.SIGTERM),
            ("cli", signal.SIGINT),
            ("mcp", signal.SIGHUP),
        ]:
            outcomes = set()
            for _ in self.kill_at_each_step(self.put_before, *BY_DOOR[door], number, every=29):
                self.assertIn(self.texts(), (BEFORE, AFTER))
                outcomes.add(self.texts() == AFTER)
                self.assertNotIn("unfinished", self.door.read("alms").text)
                if door == "cli" and self.texts() == AFTER:
                    self.ok(self.door.undo_patch())
                    self.assertEqual(self.texts(), BEFORE)
            self.assertEqual(outcomes, {False, True})

    def test_a_reply_that_never_went_out_is_not_delivered(self):
        def prepare():
            self.put("f", numbered(9))

        for words in (["read", "f"], ["show", "f"], ["grep", "line", "f"]):
            for printed in self.kill_at_each_step(prepare, words):
                again = self.ok(self.door.read("f"))
                if "line 9" not in printed:
                    self.assertEqual(len(again.lines), 9, words)


class OnAnySystem(InProcessProject):
    def test_a_process_that_dies_after_one_rename_is_told_of_and_undone(self):
        dying = (
            "import os, fstate; replace = os.replace\n"
            "os.replace = lambda *paths: (replace(*paths), os._exit(9))\n"
            "fstate.main(['patch'])"
        )
        door = self.cli()
        before = {self.put(name, "old\n"): b"old\n" for name in "fgh"}
        env = {**door.env, "PYTHONPATH": str(PRODUCT)}
        subprocess.run(
            [*PYTHON, "-c", dying], input=b"*** rename old=new\n", cwd=self.work, env=env
        )
        self.assertIn("1 of 3 files changed (f)", door.read("h").text)
        self.ok(door.undo_patch())
        self.assertEqual(self.tree(), before)

    def test_a_save_in_a_thread_lands_and_is_not_taken_for_a_killed_one(self):
        self.put("f", "a\n")
        self.put("g", "b\n")
        heard = []

        def look_from_another_process(_):
            heard.append(Cli(self.work, self.env).read("g").text)

        with mock.patch("os.fsync", look_from_another_process):
            thread = threading.Thread(target=self.cli().patch, args=["*** f\n-a\n+c\n"])
            thread.start()
            thread.join()
        self.assertFile("f", "c\n")
        self.assertEqual(["unfinished" in text for text in heard], [False])
