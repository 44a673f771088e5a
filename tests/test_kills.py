"""SIGKILL around every system call that could change a file: each is old or new, never torn."""

import json
import os
import shutil
import subprocess
from unittest import mock

from tests.support import PRODUCT, PYTHON, InProcessProject, numbered, posix_only

# For each order on its input, forks a command line that dies just before or just after its Nth
# call that could change a file. A large write is cut short, as a real one may be.
KILLER = """
import io, json, os, sys
sys.path.insert(0, sys.argv[1])
import fstate, fstate_edit, fstate_history, fstate_search, fstate_read  # once, not in every fork

def fsync(fd):
    "A kill loses nothing that was written, so the disk need not be waited for."

os.fsync = fsync

def tick():
    global left
    left -= 1
    if not left:
        os.kill(os.getpid(), 9)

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
    left, words, text, path = json.loads(order)
    if not os.fork():
        report = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
        for name in "write fsync fchmod replace rename link ftruncate unlink mkdir rmdir".split():
            setattr(os, name, deadly(getattr(os, name)))
        os._exit(fstate.main(words, stdin=io.BytesIO(text.encode()), stdout=Output()))
    print(os.wait()[1], flush=True)
"""
BEFORE = {
    "edited": numbered(1500),
    "giver": "stays\nprecious\n",
    "taker": "has\n",
    "alms": "none\n",
    "old name": "travels\n",
    "deleted": "goes\n",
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
*** sub/created
+new
*** rename none=some alms
"""
AFTER = {
    "edited": numbered(1500).replace("line 2\n", "two\n"),
    "giver": "stays\n",
    "taker": "has\nprecious\n",
    "alms": "some\n",
    "renamed": "travels\n",
    "sub/created": "new\n",
}


@posix_only
class Kills(InProcessProject):
    def setUp(self):
        super().setUp()
        self.door = self.cli()
        no_sync = mock.patch("os.fsync", lambda _: None)
        no_sync.start()
        self.addCleanup(no_sync.stop)
        self.killer = subprocess.Popen(
            [*PYTHON, "-c", KILLER, str(PRODUCT)],
            cwd=self.work,
            env=self.door.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.addCleanup(self.killer.communicate)

    def kill_at_each_step(self, prepare, *words, stdin=""):
        """Yield what the command had printed, after each kill and at last after a whole run."""
        printed = self.scratch / "printed"
        for step in range(1, 1000):
            shutil.rmtree(self.cache, ignore_errors=True)
            shutil.rmtree(self.work / "sub", ignore_errors=True)
            for name in os.listdir(self.work):
                (self.work / name).unlink()
            prepare()
            print(
                json.dumps([step, words, stdin, str(printed)]), file=self.killer.stdin, flush=True
            )
            status = int(self.killer.stdout.readline())
            self.assertIn(status, (0, 9))
            yield printed.read_text()
            if status == 0:
                self.assertGreater(step, 2)
                return
        self.fail("the command never finished")

    def put_before(self):
        for name, text in BEFORE.items():
            self.put(name, text)

    def tree_without_leftovers(self):
        return {name: data.decode() for name, data in self.tree().items() if ".fstate-" not in name}

    def assertWholeAndNothingLost(self):
        tree = self.tree_without_leftovers()
        for name in {*tree, *BEFORE, *AFTER}:
            self.assertIn(tree.get(name), (BEFORE.get(name), AFTER.get(name)), name)
        for moved in ("precious", "travels"):
            self.assertTrue(any(moved in text for text in tree.values()), f"{moved} is in no file")

    def test_an_edit_leaves_the_old_file_or_the_new(self):
        def prepare():
            self.door.read(self.put("f", BEFORE["edited"]), end=9)

        seen = set()
        for _ in self.kill_at_each_step(prepare, "edit", "f", "--old=line 2\n", "--new=two\n"):
            seen.add(self.get("f").decode())
            self.ok(self.door.edit("f", "three\n", old="line 3\n"))
            self.assertEqual(os.listdir(self.work), ["f"])
        self.assertEqual(seen, {BEFORE["edited"], AFTER["edited"]})

    def test_a_patch_tears_no_file_and_loses_no_moved_text(self):
        for _ in self.kill_at_each_step(self.put_before, "patch", "--force", stdin=PATCH):
            self.assertWholeAndNothingLost()
            self.ok(self.door.changes())
        self.assertEqual(self.tree_without_leftovers(), AFTER)

    def test_the_undo_of_a_patch_tears_no_file_and_loses_no_moved_text(self):
        def prepare():
            self.put_before()
            self.ok(self.door.patch(PATCH, force=True))

        for _ in self.kill_at_each_step(prepare, "undo"):
            self.assertWholeAndNothingLost()
        self.assertEqual(self.tree_without_leftovers(), BEFORE)

    def test_a_reply_that_never_went_out_is_not_delivered(self):
        def prepare():
            self.put("f", numbered(9))

        for words in (["read", "f"], ["show", "f"], ["grep", "line", "f"]):
            for printed in self.kill_at_each_step(prepare, *words):
                again = self.ok(self.door.read("f"))
                if "line 9" not in printed:
                    self.assertEqual(len(again.lines), 9, words)
