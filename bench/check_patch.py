"""Replay repositories' latest commits through `patch`, from `git diff`, as a Markdown table.

With --series N, each case is N commits in a row, in turn from `git format-patch` and `git log -p`.
Each must give git's own bytes and modes, and then be undone. A refusal must have a stated reason,
and write nothing. The exit status is 1 if anything else happened; each such commit is on stderr.
"""

from __future__ import annotations

import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from itertools import cycle
from pathlib import Path
from typing import Dict, Iterator, NamedTuple, Tuple

ROOT = Path(__file__).resolve().parent.parent

Tree = Dict[str, Tuple[bytes, bool]]  # by path: the bytes, and whether it is executable

STATED_REASONS = {
    "binary": "ERROR: binary",
    "symlink or submodule": "symlink or submodule",
    "not UTF-8": "is not UTF-8",
    "past a limit": "ERROR: toolarge",
}
WRONG = "WRONG"


def tree_of(top: Path) -> Tree:
    return {
        path.relative_to(top).as_posix(): (path.read_bytes(), os.access(path, os.X_OK))
        for path in top.rglob("*")
        if path.is_file()
    }


class Folder(NamedTuple):
    """A scratch project with a conversation of its own."""

    scratch: Path

    @property
    def work(self) -> Path:
        return self.scratch / "work"

    def fill(self, tree: Tree) -> None:
        self.work.mkdir(exist_ok=True)
        for name, (data, is_executable) in tree.items():
            path = self.work / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
            path.chmod(0o755 if is_executable else 0o644)

    def tree(self) -> Tree:
        return tree_of(self.work)

    def fstate(self, *words: str, stdin: bytes = b"") -> str:
        """The refusal, or nothing."""
        env = {**os.environ, "FSTATE_HOME": str(self.scratch / "cache"), "FSTATE_SESSION": "check"}
        env.pop("PYTHONDONTWRITEBYTECODE", None)  # thousands of starts need compile only once
        command = [sys.executable, "-S", str(ROOT / "fstate.py"), *words]
        done = subprocess.run(command, input=stdin, capture_output=True, cwd=self.work, env=env)
        return done.stderr.decode(errors="replace") if done.returncode else ""


def git(repository: Path, *words: str) -> bytes:
    command = ["git", "-C", str(repository), *words]
    return subprocess.run(command, capture_output=True, check=True).stdout


def sides(repository: Path, commits: str) -> tuple[Tree, Tree]:
    """The regular files that a range of commits changes, before and after."""
    raw = git(repository, "diff", "--raw", "-z", "--no-abbrev", "--no-renames", commits)
    fields = os.fsdecode(raw).split("\0")
    trees: tuple[Tree, Tree] = ({}, {})
    for entry, name in zip(fields[::2], fields[1::2]):
        words = entry[1:].split()
        for tree, mode, blob in zip(trees, words[:2], words[2:4]):
            if mode.startswith("100"):
                tree[name] = (git(repository, "cat-file", "blob", blob), mode == "100755")
    return trees


def replay(folder: Folder, diff: bytes, before: Tree, after: Tree) -> str:
    folder.fill(before)
    refusal = folder.fstate("patch", stdin=diff)
    if refusal:
        reasons = [reason for reason, words in STATED_REASONS.items() if words in refusal]
        if reasons and folder.tree() == before:
            return f"refused: {reasons[0]}"
        return f"{WRONG}: {refusal[:300]}"
    if folder.tree() != after:
        return f"{WRONG}: other bytes or modes"
    refusal = folder.fstate("undo")
    return "landed" if folder.tree() == before else f"{WRONG}: not undone {refusal[:300]}"


def check_commits(repository: Path, options: argparse.Namespace) -> Iterator[tuple[str, str]]:
    listing = git(repository, "rev-list", "--no-merges", "--min-parents=1", "HEAD").decode().split()
    printers = cycle(
        [["format-patch", "--stdout"], ["log", "-p"]] if options.series else [["diff"]]
    )
    size = options.series or 1
    for commit in listing[: options.most * size : size]:
        commits = f"{commit}~{size}..{commit}"
        if git(repository, "rev-list", "--merges", commits):
            continue
        diff = git(repository, *next(printers), "-M", "--no-ext-diff", "--no-color", commits)
        if options.without_ids:
            diff = re.sub(rb"(?m)^index \w+\.\.\w+( 100\d+)?\n", b"", diff)
        before, after = sides(repository, commits)
        if before != after:
            with tempfile.TemporaryDirectory() as scratch:
                yield commit, replay(Folder(Path(scratch)), diff, before, after)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("repositories", nargs="+", type=Path)
    parser.add_argument("--most", type=int, default=500, help="cases from each")
    parser.add_argument("--series", type=int, default=0, help="commits in a case")
    parser.add_argument(
        "--without-ids", action="store_true", help="drop the `index` rows, as a model would"
    )
    options = parser.parse_args()
    wrong = 0
    print("| repository | outcome | count |\n| --- | --- | --- |")
    for repository in options.repositories:
        tally: Counter[str] = Counter()
        for commit, outcome in check_commits(repository, options):
            if outcome.startswith(WRONG):
                print(commit, outcome, file=sys.stderr)
            tally[WRONG if outcome.startswith(WRONG) else outcome] += 1
        for outcome, number in sorted(tally.items()):
            print(f"| {repository} | {outcome} | {number} |", flush=True)
        wrong += tally[WRONG]
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
