"""Compare `*** regex` with `sed -E` and `perl -pe`, and time a large sweep against rg and sed.

    python bench/check_regex.py TREE...     seeded patterns made from each tree's own text
    python bench/check_regex.py --time      a sweep of 2,000 files

Both sides get a copy of the files that a sweep would reach, less those that aren't plain UTF-8 with
LF endings, since sed would treat a BOM or a CR as text. All the bytes must then agree. The exit
status is 1 if they don't, or if the sweep takes more than three times as long as the shell's.
"""

from __future__ import annotations

import argparse
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import rig
from check_patch import Folder, Tree

sys.path.insert(0, str(rig.ROOT))

from fstate_files import Skipped, as_utf8, walk  # noqa: E402

# A pattern and its replacement, where {a} and {b} are two words from one line of the tree.
SED_SHAPES = [
    (r"{a}", r"{b}"),
    (r"\b{a}\b", r"{a}_2"),
    (r"{a}", r""),
    (r"^( *){a}", r"\1\1{b}"),
    (r"{a}(.*){b}", r"{b}\1{a}"),
    (r"({a})([^a-z]+)([a-z]+)", r"\3\2\1"),
    (r"([A-Za-z_]+)\.{b}\(", r"{b}(\1, "),
    (r"{a}[[:space:]]*$", r"{a};"),
    (r".*{a}", r"# gone"),
    (r"{b}[^ ]{{2,5}}", r"<\0>"),
    (r"(x)?{a}", r"[\1]"),
    (r"{a} +", r"{a}\n\t"),
    (r"^(.*{b}.*)$", r"\1 \\ é"),
]
PERL_SHAPES = [
    (r"(?i){a}", r"{b}"),
    (r"{a}\W+(\w+)", r"\1 {a}"),
    (r"(\w+)\s+{b}\b", r"{b} \1"),
    (r"{a}(.*?)\s", r"\1_"),
    (r"({a}|{b})(\w*)", r"\2\1"),
    (r"(?P<word>{a})\B", r"\g<word>-"),
    (r"^\s*(\S+).*{b}", r"\1"),
    (r"(?:{a})+(\d*)", r"\g<1>0"),
]
SWEPT_FILES = 2000
MOST_RATIO = 3


def swept_files(top: Path) -> Tree:
    files = {}
    for path in walk([str(top.resolve())], bool, Skipped(), sweeping=True):
        data = Path(path).read_bytes()
        is_plain = as_utf8(data) == data and b"\r" not in data
        if is_plain and not os.path.basename(path).endswith("ignore"):
            files[Path(os.path.relpath(path, top.resolve())).as_posix()] = (data, False)
    return files


def two_words(rng: random.Random, files: Tree) -> dict[str, str]:
    while True:
        line = rng.choice(files[rng.choice(sorted(files))][0].decode().split("\n"))
        words = re.findall("[A-Za-z]{3,}", line[:200])
        if len(set(words[-2:])) == 2:
            return dict(zip("ab", words[-2:]))


def shell_command(program: str, pattern: str, template: str) -> list[str]:
    if program == "sed":
        return ["sed", "-E", "-i", f"s~{pattern}~{template}~g"]
    template = re.sub(r"\\g<(\D\w*)>", r"$+{\1}", template)
    template = re.sub(r"\\(?:g<)?(\d)>?", r"${\1}", template)
    script = f'my $end = chomp() ? "\\n" : ""; s~{pattern}~{template}~g; $_ .= $end'
    return ["perl", "-CSD", "-i", "-pe", script]


def compare(top: Path, patterns: int, seed: int, scratch: Path) -> int:
    files = swept_files(top)
    ours, theirs = Folder(scratch / "ours"), Folder(scratch / "theirs")
    for folder in (ours, theirs):
        folder.scratch.mkdir()
        folder.fill(files)
    rng = random.Random(seed)
    failures = changed = idle = 0
    for _ in range(patterns):
        program, shapes = rng.choice([("sed", SED_SHAPES), ("perl", PERL_SHAPES)])
        words = two_words(rng, files)
        pattern, template = (text.format(**words) for text in rng.choice(shapes))
        command = [*shell_command(program, pattern, template), "--", *files]
        env = {**os.environ, "LC_ALL": "C.UTF-8"}
        subprocess.run(command, cwd=theirs.work, env=env, check=True)
        refusal = ours.fstate("patch", stdin=f"*** regex .\n-{pattern}\n+{template}\n".encode())
        got, wanted = ours.tree(), theirs.tree()
        wrong = [name for name in files if got[name] != wanted[name]]
        if wrong or "stopped by" in refusal:
            failures += 1
            print(f"  DIFFERS from {program}: -{pattern} +{template} {wrong[:3]} {refusal[:200]}")
        for folder, tree in ((ours, got), (theirs, wanted)):
            folder.fill({name: files[name] for name in files if tree[name] != files[name]})
        changed += sum(wanted[name] != files[name] for name in files)
        idle += wanted == files
    print(f"{top}: {patterns - failures} of {patterns} patterns agree, on {len(files)} files")
    print(f"  {changed} changed files compared; {idle} patterns changed none", flush=True)
    return failures


def time_sweep(rounds: int, scratch: Path) -> float:
    """The ratio of each side's best time. A file has 100 lines of real code, and one match."""
    lines = rig.source(100 * SWEPT_FILES).splitlines(keepends=True)
    files = {
        f"{at % 40}/{at}.txt": (
            ("".join(lines[at * 100 : at * 100 + 100]) + "girth(box)\n").encode(),
            False,
        )
        for at in range(SWEPT_FILES)
    }
    pipeline = (
        r"rg -l0 'girth\((\w+)\)' . > ../names;"
        r" xargs -0 sed -E -i 's/girth\((\w+)\)/\1.girth()/g' < ../names; xargs -0 sync < ../names"
    )
    times = []
    for _ in range(rounds):
        ours, theirs = Folder(scratch / "ours"), Folder(scratch / "theirs")
        for folder in (ours, theirs):
            shutil.rmtree(folder.scratch, ignore_errors=True)
            folder.scratch.mkdir()
            folder.fill(files)
        os.sync()
        began = time.perf_counter()
        subprocess.run(["sh", "-ec", pipeline], cwd=theirs.work, check=True)
        between = time.perf_counter()
        refusal = ours.fstate("patch", stdin=b"*** regex .\n-girth\\((\\w+)\\)\n+\\1.girth()\n")
        seconds = time.perf_counter() - between
        assert ours.tree() == theirs.tree() != files, refusal
        print(f"  patch {seconds:.2f} s; rg, sed and sync {between - began:.2f} s", flush=True)
        times.append((seconds, between - began))
    best, shells_best = map(min, zip(*times))
    print(f"a sweep of {SWEPT_FILES} files: {best / shells_best:.1f} times the shell's time")
    return best / shells_best


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("trees", nargs="*", type=Path)
    parser.add_argument("--patterns", type=int, default=200, help="for each tree")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--time", action="store_true", help="time a large sweep")
    parser.add_argument("--rounds", type=int, default=3, help="of the timing")
    options = parser.parse_args()
    if not options.trees and not options.time:
        parser.error("give a tree, or --time")
    failures = 0
    for top in options.trees:
        with tempfile.TemporaryDirectory() as scratch:
            failures += compare(top, options.patterns, options.seed, Path(scratch))
    if options.time:
        with tempfile.TemporaryDirectory() as scratch:
            failures += time_sweep(options.rounds, Path(scratch)) > MOST_RATIO
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
