"""Time grep, show ::name and patch through the server, beside rg and git. Needs both on PATH.

The tree is the standard library's Python files, and then ten copies of them. Contenders take turns
within one run, each figure is a median, and every reply is checked before it counts.
"""

import argparse
import functools
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from rig import ROOT, Server, copy_tree
from speed import race

COPIES = 10
PATCHED_FILES = 50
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
        finally:
            small.server.close()
            large.server.close()


if __name__ == "__main__":
    main()
