"""The walker, on trees built here, and against git's own list of what it does not ignore."""

import os
import random
import subprocess
from unittest import mock

from fstate_files import MAX_BYTES, Globs, Skipped, texts_holding, tracked_but_ignored, walk
from tests.support import Project, needs_git, needs_posix_names, needs_symlinks


class Tree(Project):
    def setUp(self):
        super().setUp()
        self.home = self.scratch / "home"
        self.home.mkdir()
        settings = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        homes = {"HOME": str(self.home), "USERPROFILE": str(self.home)}
        patch = mock.patch.dict(os.environ, {**settings, **homes}, clear=True)
        patch.start()
        self.addCleanup(patch.stop)

    def touch(self, names):
        for name in names.split():
            self.put(name, "needle\n")

    def name(self, path):
        return os.path.relpath(path, self.work).replace(os.sep, "/")

    def walked(self, *roots, allows=lambda real: True, **options):
        self.skipped = Skipped()
        paths = [str(self.work / root) for root in roots or ["."]]
        return [self.name(path) for path in walk(paths, allows, self.skipped, **options)]

    def notice(self, found=False):
        return self.skipped.notice(self.name, found)

    def git(self, *words, folder="."):
        identity = ["-c", "user.name=a", "-c", "user.email=a@example.com"]
        command = ["git", *identity, *words]
        return subprocess.run(command, cwd=self.work / folder, check=True, capture_output=True)


class IgnoreRules(Tree):
    def setUp(self):
        super().setUp()
        (self.work / ".git").mkdir()

    def test_patterns_of_every_form(self):
        patterns = "# x\n*.log\n!keep.log\n/top  \nbuild/\ndoc/**/*.tmp\nout/**\n!out/kept\n"
        self.put(".gitignore", "\ufeff.gitignore\n" + patterns + "n[[:digit:]]\n\\#x\n[z\n")
        self.put("sub/.gitignore", "own\r\n!again.log\r\n")
        self.touch("a.log sub/b.log top build/x sub/build/x doc/a/b/x.tmp doc/x.tmp out/x")
        self.touch("sub/own n1 #x build/keep.log")
        kept = "keep.log nx own x.tmp other/build out/kept sub/again.log sub/top"
        self.touch(kept)
        self.assertEqual(self.walked(), kept.split())
        self.assertEqual(self.walked("sub"), ["sub/again.log", "sub/top"])

    def test_rules_stop_at_the_top_of_the_repository(self):
        self.put("../.gitignore", "*\n")
        self.put(".git/info/exclude", "b\n")
        self.touch("sub/a sub/b")
        self.assertEqual(self.walked("sub"), ["sub/a"])

    def test_what_is_named_is_walked_and_only_once(self):
        self.put(".gitignore", ".*\nout\n*.js\n")
        self.touch("out/a.js b.js c")
        self.assertEqual(self.walked(".", "out", "b.js", "c", "c"), ["out/a.js", "b.js", "c"])

    def test_global_excludes_from_the_default_file_or_the_configured_one(self):
        self.touch("a b c d")
        self.put("../home/.config/git/ignore", "a\n")
        self.assertEqual(self.walked(), ["b", "c", "d"])
        self.put("../home/my ignores", "b\n")
        self.put("../home/more", '[Core]\n\texcludesFile = "~/my ignores" ; why\n')
        self.put("../home/.gitconfig", "[include]\npath = more\n[other]\nexcludesfile = x\n")
        self.assertEqual(self.walked(), ["a", "c", "d"])
        self.put("../home/local", "c\n")
        self.put(".git/config", "[core] excludesfile=~/local\n")
        self.assertEqual(self.walked(), ["a", "b", "d"])

    def test_a_nested_repository_has_its_own_rules(self):
        self.put(".gitignore", ".*\nlib/\n")
        self.put("inner/.git/info/exclude", "b\n")
        self.put("module/.git", "gitdir: ../.git/modules/module\n")
        self.touch("lib/a inner/lib/a inner/b module/lib/a")
        self.assertEqual(self.walked(), ["inner/lib/a", "module/lib/a"])

    def test_search_ignore_files_outrank_gits(self):
        self.put(".ignore", ".*\n!a\nb\n")
        self.put("sub/.gitignore", "a\n!b\n")
        self.touch("sub/a sub/b")
        self.assertEqual(self.walked(), ["sub/a"])

    def test_globs_outrank_ignore_files(self):
        self.put(".gitignore", "*.log\nout\n")
        self.touch("a.c a.log src/b.h src/deep/c.h out/d.h")

        def chosen(*globs, root="."):
            return self.walked(root, globs=Globs(globs, str(self.work)))

        self.assertEqual(chosen("*.{log,h}", "!deep"), ["a.log", "src/b.h"])
        self.assertEqual(chosen("src/*.h", root="src"), ["src/b.h"])
        self.assertEqual(chosen("!*.h", "!.*"), ["a.c"])
        self.assertEqual(chosen("*.c,src/*.h"), ["a.c", "src/b.h"])
        self.assertEqual(chosen("{*.c,*.log}"), ["a.c", "a.log"])
        self.assertEqual(chosen(os.path.join("src", "*.h")), ["src/b.h"])

    def test_bytes_of_another_encoding_in_a_setting_stop_nothing(self):
        self.put(".gitignore", "# 忽略\n.*\na\n".encode("gbk"))
        self.put("../home/.gitconfig", "[user]\nname = Jürgen\n".encode("cp1252"))
        self.touch("a b")
        self.assertEqual(self.walked(), ["b"])


class OutsideGit(Tree):
    def test_the_rules_above_a_subfolder_hold(self):
        self.put(".ignore", "*.gen\n")
        self.put(".gitignore", "/src/out\n")
        self.touch("src/a src/b.gen src/out/c.gen")
        self.assertEqual(self.walked("src"), ["src/a"])
        self.assertEqual(self.walked("src/out"), ["src/out/c.gen"])


@needs_git
class TrackedFiles(Tree):
    def test_those_that_a_rule_matches_are_found_in_each_form_of_the_index(self):
        forced = ["a.log", "build/" + "long" * 35, "build/z", "src/ü.log"]
        for top, version in {"sha1": "2", "three": "3", "four": "4", "sha256": "4"}.items():
            self.put(f"{top}/.gitignore", "*.log\nbuild\n")
            self.touch(" ".join(f"{top}/{name}" for name in [*forced, "b.log", "build/b", "src/c"]))
            kind = ["--object-format=sha256"] if top == "sha256" else []
            self.git("init", "--template=", *kind, folder=top)
            self.git("add", "-f", *(["-N"] if top == "three" else []), "src", *forced, folder=top)
            self.git("update-index", "--index-version", version, folder=top)
            for root, expected in {top: forced, f"{top}/src": forced[-1:]}.items():
                found = tracked_but_ignored([str(self.work / root)], bool)
                self.assertEqual(list(map(self.name, found)), [f"{top}/{n}" for n in expected])

    def test_a_damaged_index_stops_nothing(self):
        self.put(".gitignore", "*.log\n")
        self.touch("a.log")
        self.put(".git/index", b"DIRC\0\0\0\2" + b"\xff" * 99)
        self.assertEqual(tracked_but_ignored([str(self.work)], bool), [])


class WhatIsSkipped(Tree):
    def test_installed_folders_are_counted_unless_named(self):
        self.touch("node_modules/p/a node_modules/p/node_modules/q/a env/lib/a venv/a .github/a")
        self.touch(".git/a .fstate-cache/a env/pyvenv.cfg")
        self.assertEqual(self.walked(), [".github/a", "venv/a"])
        self.assertEqual(self.notice(found=True), "skipped 2 installed (env/, node_modules/)")
        self.assertEqual(len(self.walked("node_modules/p")), 2)
        self.put("env/.gitignore", "*\n")
        self.assertIn("env/lib/a", self.walked("env"))

    def test_no_ignore_takes_in_all_but_version_control_and_the_cache(self):
        self.put(".gitignore", "*\n")
        self.touch("a node_modules/a .git/a .fstate-cache/a store/v1/a store/own")
        os.environ["FSTATE_HOME"] = str(self.work / "store")
        expected = [".gitignore", "a", "node_modules/a", "store/own"]
        self.assertEqual(self.walked(no_ignore=True), expected)
        self.assertEqual(self.notice(), "")

    def test_vendor_is_walked_unless_the_caller_skips_it(self):
        self.touch("a shop/vendor/b")
        self.assertEqual(self.walked(), ["a", "shop/vendor/b"])
        self.assertEqual(self.walked(skip_vendor=True), ["a"])
        self.assertEqual(self.notice(found=True), "skipped 1 vendored (shop/vendor/)")
        self.assertEqual(self.walked("shop/vendor", skip_vendor=True), ["shop/vendor/b"])

    def test_a_sweep_leaves_what_tools_made_unless_it_is_named(self):
        self.touch("yarn.lock package-lock.json app.min.js inner/.git/HEAD inner/a vendor/a")
        self.put("bundle.js", "/*! licence */\n" + "a=1;" * 600)
        self.put("z.go", "// Licence\n\n// Code generated by mk.go. DO NOT EDIT.\npackage z\n")
        self.put("mk.go", "package main\nconst h = `\n// Code generated by mk. DO NOT EDIT.\n`\n")
        self.put("prose.md", "word " * 600)
        self.assertEqual(self.walked(sweeping=True), ["mk.go", "prose.md"])
        self.assertEqual(
            self.notice(found=True),
            "skipped 1 vendored (vendor/), 1 in another repository (inner/), "
            "2 lock files (package-lock.json, yarn.lock), "
            "3 generated or minified (app.min.js, bundle.js, …)",
        )
        named = ["yarn.lock", "z.go", "inner"]
        self.assertEqual(self.walked(*named, sweeping=True), ["yarn.lock", "z.go", "inner/a"])

    @needs_git
    def test_a_linked_worktree_is_counted_and_shares_the_excludes(self):
        self.touch("a")
        self.git("init")
        self.git("add", "a")
        self.git("commit", "-m", "a")
        self.git("worktree", "add", "trees/old")
        self.put(".git/info/exclude", "b\n")
        self.touch("trees/old/b")
        self.assertEqual(self.walked(), ["a"])
        self.assertEqual(self.notice(found=True), "skipped 1 worktree (trees/old/)")
        self.assertEqual(self.walked("trees/old"), ["trees/old/a"])

    def test_a_reply_with_matches_tells_only_what_would_surprise(self):
        self.put(".gitignore", "*.o\nbuild\n")
        self.touch("a.o build/a text")
        self.put("other.bin", b"\0")
        self.put("one-nul", b"needle\0")
        self.put("big", b"x" * (MAX_BYTES + 1))
        paths = [str(self.work / name) for name in [*self.walked(), "gone"]]
        holders = [self.name(path) for path, _ in texts_holding(paths, b"needle", self.skipped)]
        self.assertEqual(holders, ["text"])
        surprises = (
            "skipped 1 binary with a match (one-nul), 1 too large (big), 1 unreadable (gone)"
        )
        self.assertEqual(self.notice(found=True), surprises)
        self.assertEqual(self.notice(), surprises + ", 2 ignored (build/, …), 1 binary")

    def test_an_unreadable_folder_is_named(self):
        self.touch("a locked/b")
        listing = os.scandir

        def scandir(folder):  # permissions don't stop root
            if folder.endswith("locked"):
                raise PermissionError
            return listing(folder)

        with mock.patch("os.scandir", scandir):
            self.assertEqual(self.walked(), ["a"])
        self.assertEqual(self.notice(found=True), "skipped 1 unreadable (locked/)")

    def test_a_limit_is_told_only_if_it_cut_the_walk(self):
        self.touch("a/z c b")
        self.assertEqual(self.walked(limit=2), ["b", "c"])
        self.assertIn("stopped at 2 files", self.notice(found=True))
        self.assertEqual(self.walked(limit=3), ["b", "c", "a/z"])
        self.assertEqual(self.notice(), "")


@needs_symlinks
class Links(Tree):
    def link(self, targets):
        for name, target in targets.items():
            os.symlink(target, self.work / name)

    def test_pipes_and_loops_stop_nothing(self):
        self.touch("sub/a")
        os.mkfifo(self.work / "pipe")
        os.mkfifo(self.work / ".gitignore")
        self.link({"sub/up": "..", "self": "self", "gone": "nowhere", "twin": "sub/a", "out": ".."})
        self.assertEqual(self.walked(follow_links=True), ["sub/a"])
        self.assertEqual(self.walked("pipe"), [])

    def test_a_link_out_needs_a_request_and_permission(self):
        self.touch("../open/a ../closed/a ../secret plain")
        self.link({"open": "../open", "open/loop": ".", "closed": "../closed", "file": "../secret"})
        self.link({"self": "self", "trick": "self/../closed"})
        self.assertEqual(self.walked(), ["plain"])
        walked = self.walked(follow_links=True, allows=lambda real: real.endswith("open"))
        self.assertEqual(walked, ["plain", "open/a"])
        self.assertEqual(self.notice(found=True), "skipped 2 linked from outside (closed, file)")


@needs_git
@needs_posix_names
class AgainstGit(Tree):
    NAMES = [
        "a",
        "b",
        "ab",
        "a.c",
        "b.o",
        ".h",
        "A",
        "a b",
        "a ",
        "#a",
        "!b",
        "[a]",
        "a*",
        "-",
        "1",
    ]
    PARTS = r"a b ab * ** ? a* *b *.c *.? .* [ab] [!a] [^a]* [a-c]b []a] [a-] [b-a] [!] [a".split()
    PARTS += [r"\#a", r"\!b", r"\[a]", r"a\*", "a b", "a\\ ", "a\\", "[[:upper:][:digit:]]", "a**b"]

    def random_rules(self, rng):
        lines = []
        for _ in range(rng.randint(1, 5)):
            body = "/".join(rng.choices(self.PARTS, k=rng.choice([1, 1, 1, 2, 2, 3])))
            before = rng.choice(["", "", "", "!", "!", "/", "!/", "#"])
            lines.append(before + body + rng.choice(["", "", "", "/", "  ", "\r"]))
        return "\n".join(lines) + "\n"

    def grow(self, rng, folder, depth):
        if rng.random() < 0.6:
            self.put(f"{folder}/.gitignore", self.random_rules(rng))
        for name in rng.sample(self.NAMES, 5):
            if depth and rng.random() < 0.4:
                self.grow(rng, f"{folder}/{name}", depth - 1)
            else:
                self.put(f"{folder}/{name}", "")

    def test_random_trees_and_ignore_files(self):
        for seed in range(int(self.env.get("WALK_SEEDS", 60))):
            rng = random.Random(seed)
            top = f"tree{seed}"
            self.grow(rng, top, 3)
            self.git("init", "--template=", folder=top)
            self.put(f"{top}/.git/info/exclude", self.random_rules(rng) if seed % 2 else "")
            self.put("../home/.config/git/ignore", "" if seed % 3 else self.random_rules(rng))
            listing = self.git("ls-files", "-z", "--others", "--exclude-standard", folder=top)
            expected = [f"{top}/{name}" for name in listing.stdout.decode().split("\0")[:-1]]
            self.assertEqual(sorted(self.walked(top)), sorted(expected), f"seed {seed}")
            for folder in {os.path.dirname(name) for name in expected}:
                inside = [name for name in expected if name.startswith(folder + "/")]
                self.assertEqual(sorted(self.walked(folder)), sorted(inside), f"seed {seed}")
