"""Time grep, show ::name and patch through the server, beside rg and git. Needs both on PATH.

The tree is the standard library's Python files, and then ten copies of them. Contenders take turns
within one run, each figure is a median, and every reply is checked before it counts.
A second table has patches of one file: by the number of hunks, and by name against ``ast.parse``.
"""

import argparse
import ast
import functools
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from rig import ROOT, Server, copy_tree
from speed import race, sound_source

COPIES = 10
PATCHED_FILES = 50
HUNKS = 100
HUNK_GAP = 10  # lines
NAMED_LINES = 5000
SEARCHES = [  # what it is, the pattern, whether it ignores case, the target
    ("a rare literal", "parse_intermixed_args", False, 5),
    ("a common literal", "ValueError", False, 5),
    ("a literal, ignoring case", "deprecated since", True, 5),
    ("a regex", r"def \w+_header\(", False, 10),
    ("a regex of alternatives", r"\b(TODO|FIXME|XXX)\b", False, 10),
    ("a regex with no literal", r"[A-Z]{12,}\d", False, 10),
]
NAMES = ["parse_intermixed_args", "ArgumentParser.add_subparsers", "DEFAULT_BUFFER_SIZE"]


class Tree:
    """A git checkout, and a server that works in it."""

    def __init__(self, folder, copies):
        self.folder = folder / "tree"
        self.files = copies * copy_tree(self.folder / "copy0")
        for number in range(1, copies):
            shutil.copytree(self.folder / "copy0", self.folder / f"copy{number}")
        self.run("git", "init", "-q")
        os.sync()
        env = {
            **os.environ,
            "FSTATE_HOME": str(folder / "cache"),
            "HLEDIT_CWD": str(self.folder),
            "PYTHONPYCACHEPREFIX": str(folder / "bytecode"),
        }
        env.pop("PYTHONDONTWRITEBYTECODE", None)
        self.server = Server([sys.executable, ROOT / "mcp_stdio.py", "--tools", "split"], env)

    def run(self, *command, stdin=b""):
        done = subprocess.run(command, cwd=self.folder, input=stdin, capture_output=True)
        assert not done.returncode, (command, done.stderr)
        return done.stdout

    def rg(self, *words):
        self.run("rg", "--no-config", "--hidden", "-n", *words, ".")

    def grep(self, pattern, ignore_case):
        reply = self.server.call("grep", pattern=pattern, ignore_case=ignore_case)
        assert " @" in reply, reply

    def show(self, name):
        reply = self.server.call("show", places=[f"::{name}"])
        assert name.rpartition(".")[2] in reply and " @" in reply, reply


def searches():
    """Each piece of work, its target, and how we and rg do it in a tree."""
    for work, pattern, ignore_case, target in SEARCHES:
        flags = ["-i"] if ignore_case else []
        yield f"grep {work}", target, (Tree.grep, pattern, ignore_case), (Tree.rg, *flags, pattern)
    for name in NAMES:
        yield f"show ::{name}", 5, (Tree.show, name), (Tree.rg, "-w", name.rpartition(".")[2])


def contender(tree, function, *arguments):
    """Work that needs no preparing, as ``race`` takes it."""
    return lambda: functools.partial(function, tree, *arguments)


class Patches:
    """Unified diffs that each change one line in the middle of many files."""

    def __init__(self, tree, paths):
        self._tree = tree
        self._paths = paths
        self._turn = 0

    def _next_diff(self):
        self._turn += 1
        rows = []
        for path in self._paths:
            lines = path.read_text("utf-8").split("\n")
            middle = len(lines) // 2
            at = next(n for n in range(middle, len(lines)) if lines[n].lstrip().startswith("# "))
            name = path.relative_to(self._tree.folder).as_posix()
            rows += [f"--- a/{name}", f"+++ b/{name}", f"@@ -{at - 2},7 +{at - 2},7 @@"]
            rows += [" " + line for line in lines[at - 3 : at]]
            rows += ["-" + lines[at], f"+{lines[at]} {self._turn}"]
            rows += [" " + line for line in lines[at + 1 : at + 4]]
        return "\n".join(rows) + "\n"

    def by_server(self):
        return functools.partial(self._tree.server.call, "patch", patch=self._next_diff())

    def by_git(self):
        return functools.partial(self._apply_and_sync, self._next_diff().encode())

    def _apply_and_sync(self, diff):
        self._tree.run("git", "apply", stdin=diff)
        for path in self._paths:
            with open(path, "rb") as file:
                os.fsync(file.fileno())


def has_a_late_comment(path):
    lines = path.read_text("utf-8").split("\n")
    return any(line.lstrip().startswith("# ") for line in lines[len(lines) // 2 : -5])


def patchers(tree):
    """The server's turn, and git's on copies of the same files."""
    paths = list(filter(has_a_late_comment, sorted((tree.folder / "copy0").glob("[a-z]*.py"))))
    ours = paths[:PATCHED_FILES]
    assert len(ours) == PATCHED_FILES
    twins = [Path(shutil.copy(path, path.with_suffix(".twin.py"))) for path in ours]
    return Patches(tree, ours).by_server, Patches(tree, twins).by_git


class OnePatch:
    """A contender that patches a new copy of one file each turn, and checks its bytes."""

    def __init__(self, tree, suffix, old, hunks, new, shown=""):
        """``shown`` are lines that the caller must have seen. By name, show would scan for us."""
        self._tree = tree
        self._shown = shown
        self._suffix = suffix
        self._texts = (old, hunks, new)

    def __call__(self):
        old, hunks, new = self._texts
        name = os.urandom(6).hex()
        path = self._tree.folder / f"{name}{self._suffix}"
        ending = f"# {name}\n"  # so that the server has seen no such text before
        path.write_text(old + ending, "utf-8")
        if self._shown:
            self._tree.server.call("show", places=[f"{path.name}:{self._shown}"])
        is_diff = hunks.startswith("@@ -")
        header = f"--- {path.name}\n+++ {path.name}" if is_diff else f"*** {path.name}"

        def work():
            self._tree.server.call("patch", patch=f"{header}\n{hunks}")
            assert path.read_text("utf-8") == new + ending

        return work


def many_hunks(tree, hunks, size, is_repeated):
    """A diff that changes lines at even gaps, in a file of ``size`` lines."""
    old = ["same" if is_repeated else f"line {index}" for index in range(size)]
    new = list(old)
    rows = []
    for at in range(HUNK_GAP // 2, size, size // hunks):
        new[at] = f"changed {at}"
        rows += [f"@@ -{at},3 +{at},3 @@", f" {old[at - 1]}", f"-{old[at]}", f"+{new[at]}"]
        rows.append(f" {old[at + 1]}")
    return OnePatch(tree, ".txt", *("\n".join(lines) + "\n" for lines in (old, rows, new)))


def by_name(tree):
    """A patch that replaces a function in the middle of real Python, and a parse of that file."""
    text = sound_source(NAMED_LINES)
    middle = text.index("\n\ndef ", len(text) // 2)
    old, new = (
        f"{text[:middle]}\n\ndef measured(x):\n    return {value}\n{text[middle:]}"
        for value in ("x", "x + 1")
    )
    hunk = "@@ ::measured\n+def measured(x):\n+    return x + 1\n"
    line = text.count("\n", 0, middle) + 3
    patch = OnePatch(tree, ".py", old, hunk, new, f"{line}-{line + 1}")
    return patch, lambda: functools.partial(ast.parse, old)


def measure_patches(tree, rounds):
    many = COPIES * HUNKS
    rows = []
    for lines, is_repeated in (("distinct", False), ("repeated", True)):
        for where, size in (("one file", many), ("a file a tenth as long", HUNKS)):
            work = f"{many:,} hunks on {lines} lines, against {HUNKS} in {where}"
            ours = many_hunks(tree, many, many * HUNK_GAP, is_repeated)
            rows.append((work, COPIES, ours, many_hunks(tree, HUNKS, size * HUNK_GAP, is_repeated)))
    work = f"a patch by name in {NAMED_LINES:,} lines of Python, against one `ast.parse`"
    rows.append((work, 3, *by_name(tree)))
    print()
    print_row("work", "ms", "against, ms", "ratio")
    print_row(*["---"] * 4)
    for work, target, ours, other in rows:
        times = race(rounds, {"ours": ours, "other": other})
        ratio = verdict(times["ours"] / times["other"], target)
        print_row(work, f"{times['ours']:.0f}", f"{times['other']:.0f}", ratio)


def verdict(ratio, target):
    return f"{ratio:.1f} ({'met' if ratio <= target else '**missed**'}: {target})"


def print_row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def time_row(work, target, rounds, ours, theirs, ours_large):
    contenders = {"ours": ours, "theirs": theirs, "large": ours_large}
    race(1, contenders)  # the first call imports its modules
    times = race(rounds, contenders)
    ratio = verdict(times["ours"] / times["theirs"], target)
    growth = verdict(times["large"] / times["ours"], COPIES)
    print_row(work, f"{times['ours']:.0f}", f"{times['theirs']:.0f}", ratio, growth)


def peak_mib(server):
    """The most that it has held, where the system says; else what it holds now."""
    status = Path(f"/proc/{server.process.pid}/status")
    if not status.exists():
        return server.resident_mib()
    return int(status.read_text().partition("VmHWM:")[2].split()[0]) / 1024


def measure(small, large, rounds):
    print(f"{small.files} files, and {large.files}; medians of {rounds} rounds\n")
    print_row("work", "fstate, ms", "rg or git, ms", "ratio", f"time at {COPIES} times the tree")
    print_row(*["---"] * 5)
    for work, target, ours, theirs in searches():
        turns = [contender(small, *ours), contender(small, *theirs), contender(large, *ours)]
        time_row(work, target, rounds, *turns)
    peaks = [peak_mib(tree.server) for tree in (small, large)]
    time_row(f"patch {PATCHED_FILES} files", 3, rounds, *patchers(small), patchers(large)[0])
    print(f"\nThe server's peak memory in the searches: {peaks[0]:.0f} and {peaks[1]:.0f} MiB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as scratch:
        small = Tree(Path(scratch, "small").resolve(), 1)
        large = Tree(Path(scratch, "large").resolve(), COPIES)
        try:
            measure(small, large, rounds)
            measure_patches(small, rounds)
        finally:
            small.server.close()
            large.server.close()


if __name__ == "__main__":
    main()
