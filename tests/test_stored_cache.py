"""A cache that release 0.1.0 wrote carries on: "unchanged", anchors in both spellings, and undo.

data/cache-v1 holds the files and the cache that one conversation left. What it did to each:

    twins        read a, x, b, x, c..g with hashed anchors; deleted the first two lines
    tagged       read lines 1-10 of 30; inserted a line at the top
    left, right  read both; changed line 5 of both in one batch
    created      wrote it anew
    cyrillic     read it as cp1251
    outside      read it; someone else deleted line 20; edited line 2
"""

import hashlib
import os
import shutil

from tests.support import ROOT, InProcessProject, numbered

SAMPLE = ROOT / "tests/data/cache-v1"
WRITTEN_IN = b"/tmp/fxmz4miu9a/w/"
FIRST_TAG = hashlib.sha1(numbered(30).encode()).hexdigest()[:6]


def relocated(stored, folder):
    """A record or view for files in another folder: its paths are hex, under a checksum."""
    rows = stored.partition(b"\n")[2]
    here = os.fsencode(os.path.join(folder, ""))
    rows = rows.replace(WRITTEN_IN.hex().encode(), here.hex().encode())
    return hashlib.sha1(rows).hexdigest().encode() + b"\n" + rows


class StoredCache(InProcessProject):
    def setUp(self):
        super().setUp()
        self.door = self.cli()
        root = self.cache / "v1"
        root.mkdir(parents=True, mode=0o700)
        for path in (SAMPLE / "cache").glob("*.talk"):
            shutil.copyfile(path, root / path.name)
        for file in (SAMPLE / "files").iterdir():
            self.put(file.name, file.read_bytes())
            entry = root / hashlib.sha1(os.fsencode(self.work / file.name)).hexdigest()[:20]
            entry.mkdir()
            for path in (SAMPLE / "cache" / file.name).iterdir():
                data = path.read_bytes()
                if path.suffix != ".shadow":
                    data = relocated(data, self.work)
                (entry / path.name).write_bytes(data)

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
