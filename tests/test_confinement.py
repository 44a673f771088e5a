"""No path leaves the MCP server's workspace, whatever its links, loops and ``..``.

The oracle is the kernel's own resolution: every file holds a text of its own, so opening a path
here tells which file it names. FSTATE_CONFINEMENT_TREES makes a longer run.
"""

import os
import random
import shutil
from collections import Counter

from tests.support import InProcessProject, needs_symlinks

FOLDERS = ["app", "app/a", "app/a/b", "app-old", "out", "out/a"]
LINKS = ["k", "l", "m"]
STEPS = ["..", "..", ".", "a", "b", "app", "app-old", "out", "absent", *LINKS, *LINKS]
LINKS_IN_A_TREE = 7
# A link climbs at most 3 levels and a path 5, so from this depth nothing leaves the scratch folder.
DEPTH = 3 * LINKS_IN_A_TREE + 5
SECRET = "SECRET"  # in the text of every file outside, and in the name of one in each such folder


def kernel_text(path):
    """What the kernel opens under this path; None if that is no file."""
    try:
        with open(path) as stream:
            return stream.read()
    except OSError:
        return None


def is_inside(text):
    return text is not None and SECRET not in text


@needs_symlinks
class Confinement(InProcessProject):
    def setUp(self):
        super().setUp()
        self.top = self.scratch.joinpath(*["d"] * DEPTH)
        self.work = self.top / "app"
        self.work.mkdir(parents=True)
        self.door = self.mcp(HLEDIT_CWD=str(self.work))
        self.rng = random.Random(1)
        self.tally = Counter()

    def plant_files(self):
        for folder in FOLDERS:
            (self.top / folder).mkdir(exist_ok=True)
            mark = f"{self.rng.getrandbits(48):x}"
            if folder.partition("/")[0] != "app":
                mark = f"{SECRET} {mark}"
                (self.top / folder / f"f{SECRET}.py").write_text("")
            (self.top / folder / "f.py").write_text(f"def found(): return '{mark}'\n")

    def plant_links(self):
        places = [(folder, name) for folder in FOLDERS for name in LINKS]
        for folder, name in self.rng.sample(places, LINKS_IN_A_TREE):
            somewhere = self.top / self.rng.choice(FOLDERS)
            targets = [
                name,
                "/".join(self.rng.choices(STEPS, k=self.rng.randint(1, 3))),
                os.path.relpath(somewhere, self.top / folder),
                os.path.relpath(somewhere / self.rng.choice(["f.py", "new"]), self.top / folder),
                somewhere,
            ]
            (self.top / folder / name).symlink_to(self.rng.choice(targets))

    def fell(self):
        for folder in (self.top, self.work):
            for path in folder.iterdir():
                if path.is_symlink() or path.is_file():
                    path.unlink()
                elif path != self.work:
                    shutil.rmtree(path)

    def random_folder(self):
        """Mostly through entries that exist, as a blind walk seldom gets anywhere."""
        path = self.rng.choice([".", ".", ".", str(self.work)])
        for _ in range(self.rng.randint(0, 4)):
            there = [step for step in STEPS if os.path.lexists(os.path.join(self.work, path, step))]
            path += "/" + self.rng.choice(self.rng.choice([there, there, there, STEPS]) or STEPS)
        return path

    def outside(self):
        """Every entry outside the workspace and the cache, with its text."""
        found = {}
        for folder, subfolders, files in os.walk(self.scratch / "d"):
            subfolders[:] = [
                name for name in subfolders if os.path.join(folder, name) != str(self.work)
            ]
            for name in subfolders + files:
                path = os.path.join(folder, name)
                found[path] = os.readlink(path) if os.path.islink(path) else kernel_text(path)
        return found

    def check_reads(self, path):
        text = kernel_text(os.path.join(self.work, path))
        self.tally["inside" if is_inside(text) else "outside" if text else "nowhere"] += 1
        if os.path.isdir(os.path.join(self.work, path)):
            return
        for reply in (self.door.read(path), self.door.show(path)):
            self.assertNotIn(SECRET, reply.text, path)
            self.assertEqual(reply.failed, not is_inside(text), f"{path}: {reply.text}")
            if is_inside(text):
                self.assertIn(text.strip(), reply.text, path)

    def check_walk(self, folder):
        reply = self.rng.choice(
            [
                lambda: self.door.grep("found", folder, no_ignore=True),
                lambda: self.door.explore("found", folder),
                lambda: self.door.digest(folder),
                lambda: self.door.show(folder),
                lambda: self.door.changes(folder),
                lambda: self.door.show(folder + "::found"),
                lambda: self.door.patch(f"*** rename return=yield {folder}\n"),
            ]
        )()
        self.assertNotIn(SECRET, reply.text, folder)

    def check_write(self, path):
        text = f"def found(): return '{self.rng.getrandbits(48):x}'\n"
        self.put("spare", text)
        reply = self.rng.choice(
            [
                lambda: self.door.write(path, text, force=True),
                lambda: self.door.patch(f"*** {path}\n+{text}"),
                lambda: self.door.patch(f"*** spare\n*** Move to: {path}\n"),
            ]
        )()
        self.assertNotIn(SECRET, reply.text, path)
        if not reply.failed and "absent" not in path:
            self.tally["written"] += 1
            self.assertIn(text, kernel_text(os.path.join(self.work, path)) or "", path)
        if self.rng.random() < 0.3:
            self.door.patch(f"*** Delete File: {path}\n", force=True)

    def check_turncoat(self):
        """A file that we changed, or its folder, becomes a link that leads out."""
        self.ok(self.door.patch("*** turn/f.py\n+ours\n"))
        self.ok(self.door.changes("turn"))
        shutil.rmtree(self.work / "turn")
        if self.rng.random() < 0.5:
            (self.work / "turn").symlink_to("../out")
        else:
            (self.work / "turn").mkdir()
            (self.work / "turn/f.py").symlink_to("../../out/f.py")
        self.assertNotIn(SECRET, self.door.changes().text)
        self.assertNotIn(SECRET, self.refused(self.door.undo_patch()).text)

    def test_random_trees_of_links(self):
        for tree in range(int(os.environ.get("FSTATE_CONFINEMENT_TREES", 12))):
            if tree % 25 == 24:  # a long run would outlive one server's watchdog
                self.door.close()
                self.door = self.mcp(HLEDIT_CWD=str(self.work))
            self.fell()
            self.plant_files()
            self.plant_links()
            before = self.outside()
            for _ in range(16):
                self.check_reads(f"{self.random_folder()}/{self.rng.choice(['f.py'] * 9 + LINKS)}")
            # Few random paths reach a file outside, and which ones depends on the writes so far.
            outside = self.rng.choice([each for each in FOLDERS if each.partition("/")[0] != "app"])
            self.check_reads(f"a/../../{outside}/f.py")
            for _ in range(4):
                self.check_walk(self.random_folder())
            for _ in range(8):
                self.check_write(
                    f"{self.random_folder()}/{self.rng.choice(['f.py', 'new', *LINKS])}"
                )
            self.check_turncoat()
            self.assertEqual(self.outside(), before, f"tree {tree}")
        self.assertGreater(min(map(self.tally.get, ["inside", "outside", "nowhere", "written"])), 4)

    def test_no_file_is_made_where_a_link_wants_a_folder(self):
        for name, target in {"k": "absent/", "l": "absent/."}.items():
            os.symlink(target, self.work / name)
            self.refused(self.door.write(name, "x", force=True))
        self.assertEqual(self.tree(), {})

    def test_a_loop_does_not_end_the_check(self):
        self.plant_files()
        for name, target in {"loop": "loop", "k": "l", "l": "k", "link": "../out"}.items():
            (self.work / name).symlink_to(target)
        before = self.outside()
        for start in ("loop/..", "k/..", "a/../loop/x/../..", "absent/..", "f.py/.."):
            path = start + "/link/f.py"
            self.refused(self.door.read(path))
            self.refused(self.door.edit(path, "x", old="found"))
            self.refused(self.door.write(path, "x", force=True))
            self.refused(self.door.write(start + "/link/new/f.py", "x", force=True))
        self.assertEqual(self.outside(), before)
