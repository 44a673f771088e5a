"""Check `patch` against what we didn't write, as a Markdown table. Exits 1 if anything is wrong.

commits      Replays each repository's latest commits from `git diff`, to git's own bytes and modes,
             and then undoes them. A refusal must have a stated reason, and write nothing.
definitions  In each tree, replaces every definition by its own text, which must change no byte, and
             moves top-level Python definitions to the end, which must leave the same statements.
"""

from __future__ import annotations

import argparse
import ast
import os
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Dict, Iterator, NamedTuple, Tuple

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))
from fstate_outline import Definition, has_places, lookup_among, named_places  # noqa: E402

Tree = Dict[str, Tuple[bytes, bool]]  # by path: the bytes, and whether it is executable

STATED_REASONS = {
    "binary": "ERROR: binary",
    "symlink or submodule": "symlink or submodule",
    "not UTF-8": "is not UTF-8",
    "past a limit": "ERROR: toolarge",
}
WRONG = "WRONG"
MOVES_A_FILE = 3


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
        return {
            path.relative_to(self.work).as_posix(): (path.read_bytes(), os.access(path, os.X_OK))
            for path in self.work.rglob("*")
            if path.is_file()
        }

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


def sides(repository: Path, commit: str) -> tuple[Tree, Tree]:
    """The regular files that a commit touches, before and after."""
    raw = git(repository, "diff", "--raw", "-z", "--no-abbrev", "--no-renames", f"{commit}^!")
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


def check_commits(repository: Path, most: int, without_ids: bool) -> Iterator[tuple[str, str]]:
    listing = git(repository, "rev-list", "--no-merges", "--min-parents=1", f"-{most}", "HEAD")
    for commit in listing.decode().split():
        diff = git(repository, "diff", "-M", "--no-ext-diff", "--no-color", f"{commit}^!")
        if without_ids:
            diff = re.sub(rb"(?m)^index \w+\.\.\w+( 100\d+)?\n", b"", diff)
        if diff:
            with tempfile.TemporaryDirectory() as scratch:
                yield commit, replay(Folder(Path(scratch)), diff, *sides(repository, commit))


def nameable(name: str, text: str) -> list[Definition]:
    """The definitions that a patch can name."""
    places = named_places(name, text)
    return [
        each
        for each in places
        if not each.shares_lines
        and not each.qualified.startswith(("'", '"'))
        and lookup_among(places, each.qualified) == [each]
    ]


def replace_each(folder: Folder, name: str, data: bytes) -> Iterator[str]:
    text = data.decode("utf-8-sig")
    lines = text.replace("\r\n", "\n").split("\n")
    pending = nameable(name, text)
    while pending:
        batch: list[Definition] = []  # one patch takes only definitions that don't overlap
        for each in pending:
            if not batch or each.top > batch[-1].end:
                batch.append(each)
        pending = [each for each in pending if each not in batch]
        rows = [f"*** {name}"]
        for each in batch:
            own = "\n".join(lines[each.top - 1 : each.end]).rstrip("\n")
            rows += [f"@@ ::{each.qualified}", *("+" + line for line in own.split("\n"))]
        folder.fill({name: (data, False)})
        refusal = folder.fstate("patch", stdin="\n".join(rows).encode())
        is_same = not refusal and folder.tree()[name][0] == data
        yield from ["replaced" if is_same else f"{WRONG}: {refusal[:300]}"] * len(batch)


def statements(data: bytes) -> list[str]:
    try:
        return sorted(map(ast.dump, ast.parse(data).body))
    except SyntaxError:
        return []


def move_some(folder: Folder, name: str, data: bytes) -> Iterator[str]:
    text = data.decode("utf-8-sig")
    lines = text.split("\n")
    outermost = [each for each in nameable(name, text) if not lines[each.line - 1][0].isspace()]
    for each in random.Random(name).sample(outermost, min(MOVES_A_FILE, len(outermost))):
        folder.fill({name: (data, False)})
        hunk = f"*** {name}\n@@ move ::{each.qualified} to {name}\n"
        refusal = folder.fstate("patch", stdin=hunk.encode())
        is_same = not refusal and statements(folder.tree()[name][0]) == statements(data)
        yield "moved" if is_same else f"{WRONG}: moving {each.qualified} {refusal[:300]}"


def check_definitions(tree: Path, most: int) -> Iterator[tuple[str, str]]:
    paths = [path for path in sorted(tree.rglob("*")) if path.is_file() and has_places(path.name)]
    for path in random.Random(0).sample(paths, min(most, len(paths))):
        data = path.read_bytes()
        if len(data) > 100_000 or b"\0" in data or data.decode(errors="ignore").encode() != data:
            continue
        with tempfile.TemporaryDirectory() as scratch:
            folder = Folder(Path(scratch))
            outcomes = list(replace_each(folder, path.name, data))
            if path.suffix == ".py" and statements(data):
                outcomes += move_some(folder, path.name, data)
        yield from ((str(path), outcome) for outcome in outcomes)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("check", choices=["commits", "definitions"])
    parser.add_argument("folders", nargs="+", type=Path, help="git repositories, or source trees")
    parser.add_argument("--most", type=int, default=500, help="commits or files, of each")
    parser.add_argument(
        "--without-ids", action="store_true", help="drop the `index` rows, as a model would"
    )
    options = parser.parse_args()
    wrong = 0
    print("| source | outcome | count |\n| --- | --- | --- |")
    for folder in options.folders:
        if options.check == "commits":
            outcomes = check_commits(folder, options.most, options.without_ids)
        else:
            outcomes = check_definitions(folder, options.most)
        tally: Counter[str] = Counter()
        told = set()
        for subject, outcome in outcomes:
            if outcome.startswith(WRONG) and subject not in told:
                told.add(subject)
                print(subject, outcome, file=sys.stderr)
            tally[WRONG if outcome.startswith(WRONG) else outcome] += 1
        for outcome, number in sorted(tally.items()):
            print(f"| {folder} | {outcome} | {number} |", flush=True)
        wrong += tally[WRONG]
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
