"""No lost write, and a cache that fails no operation: races, kills, full disks and damage."""

import os
import random
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

from tests.support import (
    POSIX,
    InProcessProject,
    Project,
    needs_flock,
    needs_limits,
    needs_modes,
    numbered,
)

if POSIX:
    import fcntl
    import resource


# Under a limit on file size, Python would leave cut-off bytecode for other tests to trip on.
NO_BYTECODE = {"PYTHONDONTWRITEBYTECODE": "1"}


def limit(kind, value):
    return {"preexec_fn": lambda: resource.setrlimit(getattr(resource, kind), (value, value))}


class Writers(Project):
    def test_parallel_writers_lose_nothing(self):
        """Both doors, each writer with a cache of its own."""
        self.put("f", "".join(f"slot {n} empty\n" for n in range(48)))
        makers = [self.cli, self.mcp, self.mcp] * 2
        doors = [make(FSTATE_HOME=str(self.scratch / f"cache{n}")) for n, make in enumerate(makers)]

        def write(number):
            for slot in range(number, 48, len(doors)):
                anchor = doors[number].read("f", grep=f"slot {slot} ", context=0).anchors[slot + 1]
                self.ok(doors[number].edit("f", f"slot {slot} full", anchor=anchor))

        with ThreadPoolExecutor(len(doors)) as pool:
            list(pool.map(write, range(len(doors))))
        self.assertFile("f", "".join(f"slot {n} full\n" for n in range(48)))
        self.assertEqual(os.listdir(self.work), ["f"])

    def test_parallel_patches_over_the_same_files_lose_nothing(self):
        for name in "fg":
            self.put(name, "".join(f"slot_{number}\n" for number in range(60)))
        doors = [self.mcp(FSTATE_HOME=str(self.scratch / f"cache{number}")) for number in range(3)]

        def write(number):
            for slot in range(number, 60, len(doors)):
                hunk = f"@@\n-slot_{slot}\n+full_{slot}\n"
                patches = [
                    f"*** f\n{hunk}*** g\n{hunk}",
                    f"*** g\n{hunk}*** f\n{hunk}",
                    f"*** rename slot_{slot}=full_{slot}\n",
                ]
                self.assertNotIn("skipped", self.ok(doors[number].patch(patches[number])).text)

        with ThreadPoolExecutor(len(doors)) as pool:
            list(pool.map(write, range(len(doors))))
        full = "".join(f"full_{number}\n" for number in range(60)).encode()
        self.assertEqual(self.tree(), {"f": full, "g": full})

    def test_batches_that_cross_do_not_deadlock(self):
        doors = {self.put("f", "end\n") + self.put("g", "end\n"): self.mcp(), "gf": self.mcp()}

        def write(order):
            for _ in range(40):
                self.ok(
                    doors[order].batch(
                        ".", [{"path": name, "old": "end", "content": "x\nend"} for name in order]
                    )
                )

        with ThreadPoolExecutor(2) as pool:
            list(pool.map(write, doors))
        self.assertEqual([self.get("f"), self.get("g")], [b"x\n" * 80 + b"end\n"] * 2)

    @needs_flock
    def test_a_foreign_lock_does_not_stop_a_read(self):
        with open(self.work / self.put("f", "a\n")) as held:
            fcntl.flock(held, fcntl.LOCK_EX)
            self.assertEqual(self.mcp().read("f").lines, {1: "a"})


class FailedSaves(Project):
    def setUp(self):
        super().setUp()
        self.env.update(NO_BYTECODE)

    @needs_limits
    def test_a_failed_write_leaves_every_file_whole(self):
        small = limit("RLIMIT_FSIZE", 2000)
        big = "x" * 3000
        for name in "abc":
            self.put(name, "old\n")
        os.link(self.work / "c", self.scratch / "link")
        door = self.mcp(popen=small)
        for failing in "bc":
            edits = [
                {"path": "a", "old": "old", "content": "new"},
                {"path": failing, "old": "old", "content": big},
            ]
            self.refused(door.batch(".", edits), "Error: io", "too large", "nothing was written")
        self.refused(door.write("d", big), "too large")
        self.refused(self.cli().run("write", "a", "--content", big, **small), "nothing was written")
        self.assertEqual(
            {name: self.get(name) for name in os.listdir(self.work)}, dict.fromkeys("abc", b"old\n")
        )

    @needs_limits
    def test_a_failed_patch_leaves_every_file_as_it_was(self):
        door = self.mcp(popen=limit("RLIMIT_FSIZE", 2000))
        for name in "abcz":
            self.put(name, "old\n")
        before = self.tree()
        sound = "*** a\n@@ end\n+new\n*** Delete File: b\n*** c\n*** Move to: d\n*** e\n+made\n"
        for failing in ("*** z\n@@ end\n", "*** y\n"):
            self.refused(door.patch(f"{sound}{failing}+{'x' * 3000}\n", force=True), "too large")
            self.assertEqual(self.tree(), before)

    def test_a_closed_pipe_delivers_nothing(self):
        door = self.cli()
        reader, writer = os.pipe()
        os.close(reader)
        command = [*door.program, "read", self.put("f", numbered(9))]
        done = subprocess.run(
            command, cwd=self.work, env=door.env, stdout=writer, stderr=subprocess.PIPE
        )
        os.close(writer)
        self.assertEqual((done.returncode, done.stderr[:6]), (2, b"ERROR:"))
        self.assertEqual(len(door.read("f").lines), 9)

    @needs_limits
    def test_oversized_input_is_refused_within_512_megabytes(self):
        cap = limit("RLIMIT_AS", 512 << 20)
        door = self.mcp(popen=cap)
        for message in (
            b"[" * (9 << 20),
            b"[" + b"{}," * 3_000_000 + b"1]",
            b'"' + b"x" * (200 << 20),
        ):
            self.assertIn(door.ask(message)["error"]["code"], (-32700, -32600))
        self.put("f", "x\n" * 4_000_000)
        self.refused(door.edit("f", "y", old="x", all=True), "over 100000")
        self.assertEqual(door.read("f", offset=4_000_000).lines, {4_000_000: "x"})
        self.refused(self.cli().run("batch", "f", stdin=b" " * (20 << 20), **cap), "toolarge")


class Secrets(InProcessProject):
    def assertNotCached(self, text):
        for path in filter(os.path.isfile, self.cache.rglob("*")):
            for spelling in (text.encode(), text.encode().hex().encode()):
                self.assertNotIn(spelling, path.read_bytes(), path)

    def test_a_look_at_a_file_of_secrets_leaves_no_copy(self):
        names = (
            ".env .env.local prod.env id_ed25519 tls.key .npmrc .aws/config secrets.yaml".split()
        )
        files = dict.fromkeys(names, "PORT=1\nTOKEN=hunter2\n")
        files["plain.json"] = "PORT=1\n-----BEGIN RSA PRIVATE " + "KEY-----\nhunter2\n"
        for door in (self.cli(), self.mcp()):
            for name, text in files.items():
                self.put(name, text)
                for reply in (door.read(name), door.grep("PORT", name), door.show(name)):
                    self.assertIn("PORT=1", reply.text)
                self.swap(name, "hunter2", "hunter3")
                self.assertIn("hunter3", door.read(name).text)
        self.assertNotCached("hunter")

    def test_an_edit_of_such_a_file_can_still_be_undone(self):
        door = self.cli()
        self.ok(door.edit(self.put(".env", "PORT=1\n"), "2", old="1"))
        self.ok(door.undo_patch())
        self.assertFile(".env", "PORT=1\n")

    def test_reset_leaves_none_of_a_file_s_text(self):
        door, other = self.cli(), self.cli(FSTATE_SESSION="two")
        self.put("first", "token = hunter2\nkey = hunter3\nhunter4\n")
        self.ok(door.edit(self.put("unrelated", "a\n"), "b", old="a"))
        self.ok(other.patch("*** first\n-token = hunter2\n+token = env\n"))
        self.ok(door.patch("*** rename hunter4=gone first\n"))
        self.ok(door.patch("*** first\n*** Move to: conf\n"))
        self.refused(other.patch("*** conf\n-key = hunter3\n-absent\n"))
        self.ok(door.run("reset", "conf"))
        self.assertNotCached("hunter")
        self.assertIn("-a\n+b", door.changes().text)


class DamagedCache(InProcessProject):
    def files(self):
        return [path for path in sorted(self.cache.rglob("*")) if path.is_file()]

    def test_no_damage_fails_an_operation_or_hides_a_change(self):
        rng = random.Random(1)

        def flip(path):
            data = bytearray(path.read_bytes() or b"x")
            data[rng.randrange(len(data))] ^= 1 << rng.randrange(8)
            path.write_bytes(data)

        damages = [
            flip,
            flip,
            lambda path: path.unlink(),
            lambda path: path.write_bytes(path.read_bytes()[: rng.randrange(60)]),
            lambda path: path.write_bytes(bytes(rng.randrange(256) for _ in range(200))),
            lambda path: (path.unlink(), path.mkdir()),
            lambda path: shutil.rmtree(self.cache),
        ]
        for door in (self.cli(), self.mcp()):
            for trial in range(21):
                door.body(self.put("f", numbered(20)))
                for path in [path for path in self.files() if rng.random() < 0.5]:
                    if path.exists():
                        damages[trial % len(damages)](path)
                self.swap("f", "line 9\n", f"nine {trial}\n")
                read = self.ok(door.read("f"))
                self.assertEqual(read.lines[9], f"nine {trial}")
                self.ok(door.edit("f", "line 9", anchor=read.anchors[9]))
                self.assertFile("f", numbered(20))
        self.ok(self.cli().run("hot"))

    @needs_modes
    def test_it_is_private_and_touches_only_its_own_folder(self):
        door = self.cli()
        precious = self.scratch / "precious"
        precious.mkdir()
        (precious / "record").write_text("keep")
        door.read(self.put("f", "a\n"))
        self.assertEqual(
            {path.stat().st_mode & 0o777 for path in [self.cache, *self.cache.rglob("*")]},
            {0o600, 0o700},
        )
        (self.cache / "theirs.json").write_text("keep")
        for plant in (os.symlink, os.link, lambda _, path: os.mkfifo(path)):
            for path in self.files():
                if path.parent != self.cache:
                    path.unlink()
                    plant(precious / "record", path)
            self.assertEqual(door.read("f").lines, {1: "a"})
        for folder in (next(self.cache.rglob("record")).parent, self.cache / "v1"):
            shutil.rmtree(folder)
            os.symlink(precious, folder)
            self.ok(door.read("f"))
        os.symlink(precious, self.cache / "v1" / "planted")
        self.ok(door.run("reset", "--all"))
        self.assertEqual(
            [path.read_text() for path in [*precious.iterdir(), *self.files()]], ["keep", "keep"]
        )

    def test_an_unwritable_cache_moves_into_the_workspace(self):
        door = self.cli(FSTATE_HOME=None, DSH_HOME=str(self.work / self.put("../a-file", "")))
        (self.work / ".git").mkdir()
        self.assertIn(".fstate-cache", door.read(self.put("sub/f", "a\n")).text)
        door.read(self.put("../elsewhere", "secret\n"))
        door.folder = self.work / "sub"
        self.assertIn("unchanged", door.read("f").text)
        self.assertFile(".fstate-cache/.gitignore", "*\n")
        self.assertEqual([path.read_text() for path in self.work.rglob("*.shadow")], ["a\n"])

    def test_with_no_cache_at_all_a_read_gives_the_body_and_says_why(self):
        door = self.cli(FSTATE_HOME=str(self.work / self.put(".fstate-cache", "") / "x"))
        for _ in range(2):
            reply = door.read(self.put("f", numbered(500)))
            self.assertEqual(len(reply.lines), 400)
            self.assertIn("FSTATE_HOME", reply.text)
        self.assertIn("--start 401", reply.advice)
        self.assertIn("hash only", self.ok(door.edit("f", "x", anchor=reply.anchors[1])).text)

    @needs_limits
    def test_a_full_disk_leaves_no_outdated_view(self):
        door = self.cli(**NO_BYTECODE)
        door.read(self.put("f", numbered(30)))
        self.swap("f", "line 5", "five")
        self.assertIn("five", door.run("read", "f", **limit("RLIMIT_FSIZE", 10)).text)
        self.assertIn("line 5", door.read(self.put("f", numbered(30))).text)

    def test_size_and_age_are_bounded(self):
        door = self.mcp(FSTATE_MAX_MB="2")
        for number in range(60):
            door.read(self.put(f"f{number}", numbered(100, f"{number:1000}")), limit=1)
            self.assertLess(sum(path.stat().st_size for path in self.files()), 2 << 20)
        for path in self.files():
            os.utime(path, (time.time() - 15 * 86400,) * 2)
        next(self.cache.glob("v1/tally-*")).rename(self.cache / "v1/tally-0")
        door.read(self.put("fresh", "a\n"))
        self.assertEqual(len(self.files()), 3)

    def test_one_file_keeps_few_shadows(self):
        door = self.mcp()
        self.put("f", "n0\n")
        for number in range(60):
            door.edit("f", f"n{number + 1}", old=f"n{number}")
        self.assertEqual(len(list(self.cache.rglob("*.shadow"))), 6)
