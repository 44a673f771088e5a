"""A cache that an earlier release wrote carries on: "unchanged", anchors, undo and the journal.

data/cache-v1 holds the files and the cache that one conversation left. What it did to each:

    twins        read a, x, b, x, c..g with hashed anchors; deleted the first two lines
    tagged       read lines 1-10 of 30; inserted a line at the top
    left, right  read both; changed line 5 of both in one batch
    created      wrote it anew
    cyrillic     read it as cp1251
    outside      read it; someone else deleted line 20; edited line 2

data/cache-patches is from commit 2509f82, after three patches:

    1. edited a.py, moved old to new, deleted gone, and created made
    2. moved the function two from a.py to a new c.py
    3. renamed one to uno, in a.py and b.py
"""

import hashlib
import json
import os

from tests.support import ROOT, InProcessProject, numbered

FIRST_TAG = hashlib.sha1(numbered(30).encode()).hexdigest()[:6]


def sha1(data):
    return hashlib.sha1(data).hexdigest()


class Sample(InProcessProject):
    """Sets up a sample as if it had been written in this project's folder."""

    sample = None
    written_in = None

    def setUp(self):
        super().setUp()
        self.door = self.cli()
        root = self.cache / "v1"
        root.mkdir(parents=True, mode=0o700)
        for file in (self.sample / "files").iterdir():
            self.put(file.name, file.read_bytes())
        for stored in (self.sample / "cache").iterdir():
            if stored.is_file():
                (root / stored.name).write_bytes(self.relocated(stored))
                continue
            entry = root / sha1(os.fsencode(self.work / stored.name))[:20]
            entry.mkdir()
            for path in stored.iterdir():
                (entry / path.name).write_bytes(self.relocated(path))

    def relocated(self, path):
        """Paths are JSON in a journal and hex in a record or view, under checksums."""
        data = path.read_bytes()
        here = os.path.join(self.work, "")
        if path.suffix in (".shadow", ".talk"):
            return data
        if path.suffix == ".journal":
            data = data.replace(self.written_in, json.dumps(here)[1:-1].encode())
            return b"".join(
                b"\n" + sha1(row[8:])[:8].encode() + row[8:] for row in data.splitlines()[1:]
            )
        rows = data.partition(b"\n")[2]
        rows = rows.replace(self.written_in.hex().encode(), os.fsencode(here).hex().encode())
        return sha1(rows).encode() + b"\n" + rows


class StoredPatches(Sample):
    sample = ROOT / "tests/data/cache-patches"
    written_in = b"/tmp/fstate-sample/w/"

    def test_the_journal_is_whole_and_goes_on(self):
        self.ok(self.door.patch("*** made\n-fresh\n+newer\n"))
        self.assertEqual(
            self.door.changes().text.split("\n"),
            ["c.py new +1 -1", "@@ 1 two", " def two():", "-    return 2", "+    return 22"]
            + ["gone deleted -1", "made new +1 -0", "@@ 1", "+newer", "new was old"]
            + ["-- a.py:1 b.py:3 renamed one=uno --", "-- c.py:1-2 moved from a.py:5-6 --"],
        )

    def test_each_patch_is_undone_in_turn(self):
        self.ok(self.door.undo_patch())
        self.assertFile("b.py", "import a\n\nprint(a.one())\n")
        self.ok(self.door.undo_patch())
        self.assertEqual(list(self.tree()), ["a.py", "b.py", "made", "new"])
        self.ok(self.door.undo_patch())
        self.assertEqual(
            self.tree(),
            {
                "a.py": b"def one():\n    return 1\n\n\ndef two():\n    return 2\n",
                "b.py": b"import a\n\nprint(a.one())\n",
                "gone": b"goes\n",
                "old": b"travels\n",
            },
        )
        self.assertEqual(self.door.changes().text, "no changes on record")

    def test_its_patches_stay_in_their_checkout(self):
        self.put("../other/.git/HEAD", "")
        self.door.folder = self.scratch / "other"
        self.refused(self.door.undo_patch(), "checkout")


class StoredCache(Sample):
    sample = ROOT / "tests/data/cache-v1"
    written_in = b"/tmp/fxmz4miu9a/w/"

    def test_what_was_delivered_is_not_sent_again(self):
        for name in ("twins", "left", "cyrillic"):
            self.assertIn("unchanged", self.door.read(name).text)
        self.assertEqual(list(self.door.read("tagged").lines), list(range(12, 32)))

    def test_an_outside_change_is_still_owed(self):
        self.refused(self.door.write("outside", "all new\n"), "--force")
        self.assertIn("\n-line 20\n", self.door.read("outside").text)

    def test_a_later_change_comes_as_a_diff(self):
        self.swap("left", "left 8", "eight")
        self.assertIn("\n-left 8\n+8:eight\n", self.door.read("left").text)

    def test_the_record_is_kept(self):
        self.assertRegex(self.door.run("state", "twins").text, "version 2.*tidy")
        self.assertIn("\n-left 5\n+5:five\n", self.door.diff("left").text)
        self.assertEqual(self.door.body("cyrillic").lines, {1: "привет"})

    def test_hashed_anchors(self):
        self.refused(self.door.edit("twins", "y", anchor="2#WEH"), "stale")
        self.assertNotIn("hash only", self.ok(self.door.edit("twins", "y", anchor="4#WEH")).text)
        self.assertFile("twins", "b\ny\nc\nd\ne\nf\ng\n")

    def test_tagged_anchors(self):
        self.refused(self.door.edit("tagged", "x", anchor="25@" + FIRST_TAG), "printed")
        self.ok(self.door.edit("tagged", "x", anchor="5@" + FIRST_TAG))
        self.assertFile("tagged", "top\n" + numbered(30).replace("line 5\n", "x\n"))

    def test_undo_brings_the_bytes_and_the_anchors_back(self):
        self.ok(self.door.undo("twins"))
        self.ok(self.door.edit("twins", "y", anchor="2#WEH"))
        self.assertFile("twins", "a\ny\nb\nx\nc\nd\ne\nf\ng\n")

    def test_undo_of_a_batch_takes_back_both_files(self):
        self.ok(self.door.undo("right"))
        self.assertFile("left", numbered(9, "left"))
        self.assertFile("right", numbered(9, "right"))

    def test_undo_removes_a_created_file(self):
        self.ok(self.door.undo("created"))
        self.assertFalse((self.work / "created").exists())
