"""Send the patches in other programs' own tests to `patch`, and compare the files that result.

    python bench/check_fixtures.py --codex CHECKOUT --git BUILT_CHECKOUT

Codex's apply-patch scenarios are folders of input, patch and expected files. Git's t41xx tests are
run with a stand-in for `git`, which records each plain `git apply`: the files before, the patch,
and the files after. Each difference must be a refusal that writes nothing, or one of the stated
choices below. The exit status is 1 if there is any other.
"""

from __future__ import annotations

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Iterator

from check_patch import Folder, Tree, tree_of

# Options that don't change what `git apply` does to the files. A call with any other is left out.
PLAIN_OPTIONS = {"-v", "--verbose", "--index", "--apply", "--recount", "--unidiff-zero", "-"}

# Why `patch` lands what the peer refuses, or lands it otherwise: by how the case's name begins.
STATED_CHOICES = {
    "014_update_file_appends_trailing_newline": "a missing final newline stays missing",
    "t4111-apply-subdir": "git's index is not consulted",
    "t4140-apply-ita": "git's index is not consulted",
    "t4119-apply-config": "git's settings are not read",
    "t4122-apply-symlink-inside": "a path may lead through a symlink",
    "t4129-apply-samemode": "no mode comes from git's index, and rows with no `@@` are not ignored",
    "t4135-apply-weird-filenames": "a name may begin with a quote; git marks that as its own fault",
}
OTHER = "OTHER RESULT"


def record_git_apply(git: str, cases: Path, words: list[str]) -> int:
    """Run `git apply`, and keep the call as a folder of the kind that Codex's scenarios are."""
    names = [word for word in words if not word.startswith("-")]
    options = set(words) - set(names)
    if options - PLAIN_OPTIONS or len(names) > 1 or not all(map(os.path.isfile, names)):
        return subprocess.call([git, "apply", *words])
    patch = Path(names[0]).read_bytes() if names else sys.stdin.buffer.read()
    case = cases / f"{os.environ['FIXTURE_SCRIPT']}.{len(os.listdir(cases)):03}"
    skipping_git = shutil.ignore_patterns(".git")
    shutil.copytree(".", case / "input", symlinks=True, ignore=skipping_git)
    # Its output is held back, since a test may send that to a file in this folder.
    done = subprocess.run([git, "apply", *words], input=patch, capture_output=True)
    shutil.copytree(".", case / "expected", symlinks=True, ignore=skipping_git)
    (case / "patch.txt").write_bytes(patch)
    sys.stdout.buffer.write(done.stdout)
    sys.stderr.buffer.write(done.stderr)
    return done.returncode


def record_gits_tests(checkout: Path, cases: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        git = str(checkout / "bin-wrappers" / "git")
        recorder = shlex.join(
            [sys.executable, os.path.abspath(__file__), "record", git, str(cases)]
        )
        stand_in = Path(scratch, "git")
        stand_in.write_text(
            f'#!/bin/sh\nif [ "$1" = apply ]; then shift; exec {recorder} "$@"; fi\n'
            f'exec {shlex.quote(git)} "$@"\n'
        )
        stand_in.chmod(0o755)
        for script in sorted(checkout.glob("t/t41*-apply-*.sh")):
            env = {**os.environ, "GIT_TEST_INSTALLED": scratch, "FIXTURE_SCRIPT": script.stem}
            command = ["sh", script.name, f"--root={scratch}"]
            subprocess.run(command, cwd=script.parent, env=env, capture_output=True)


def outcome_of(case: Path) -> tuple[str, str]:
    """How `patch` compares with the peer on one case, and its refusal if it gave one."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Folder(Path(scratch))
        if (case / "input").is_dir():
            shutil.copytree(case / "input", folder.work, symlinks=True)
        folder.work.mkdir(exist_ok=True)
        before: Tree = folder.tree()
        patch = (case / "patch.txt").read_bytes()
        named = [name for name in before if f"File: {name}\n".encode() in patch]
        if named:  # a file that was never shown can't be deleted
            folder.fstate("show", "--full", *named)
        refusal = folder.fstate("patch", stdin=patch)
        after = folder.tree()
    if after == tree_of(case / "expected") and "stopped by" not in refusal:
        return "the same files", refusal
    if refusal.startswith("ERROR: ") and "stopped by" not in refusal and after == before:
        return "refused", refusal
    reasons = [why for name, why in STATED_CHOICES.items() if case.name.startswith(name)]
    return f"by choice: {reasons[0]}" if reasons else OTHER, refusal


def case_folders(options: argparse.Namespace, scratch: Path) -> Iterator[tuple[str, Path]]:
    if options.codex:
        yield "Codex", options.codex / "codex-rs/apply-patch/tests/fixtures/scenarios"
    if options.git:
        cases = options.keep or scratch
        cases.mkdir(exist_ok=True)
        if not os.listdir(cases):
            record_gits_tests(options.git.resolve(), cases.resolve())
        yield "git", cases


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--codex", type=Path, help="a checkout of openai/codex")
    parser.add_argument("--git", type=Path, help="a checkout of git/git, after `make`")
    parser.add_argument("--keep", type=Path, help="a folder for git's cases, reused if it has some")
    options = parser.parse_args()
    tally: Counter[tuple[str, str]] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        for peer, cases in case_folders(options, Path(scratch)):
            for patch in sorted(cases.glob("*/patch.txt")):
                outcome, refusal = outcome_of(patch.parent)
                tally[peer, outcome] += 1
                if outcome != "the same files":
                    first_row = refusal.partition("\n")[0][:200]
                    print(patch.parent.name, outcome, first_row, file=sys.stderr)
    if not tally:
        parser.error("no cases were found")
    print("| peer | outcome | cases |\n| --- | --- | --- |")
    for (peer, outcome), number in sorted(tally.items()):
        print(f"| {peer} | {outcome} | {number} |")
    return 1 if any(outcome == OTHER for _, outcome in tally) else 0


if __name__ == "__main__":
    if sys.argv[1:2] == ["record"]:
        sys.exit(record_git_apply(sys.argv[2], Path(sys.argv[3]), sys.argv[4:]))
    sys.exit(main())
