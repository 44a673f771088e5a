"""Compare grep with ``rg --hidden`` on real trees, for seeded patterns made from their own text.

    python bench/check_grep.py TREE...

It needs ripgrep 14 or later. For each pattern, the files, line numbers and text of all rows must
agree, with -v and context too; for -c and -l, the files and their counts. The one difference
allowed is in files that grep counts as skipped, or that it decodes (they are not UTF-8) where rg
sees raw bytes. Those are left out on both sides, and counted.
"""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path

PRODUCT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(PRODUCT))

from fstate_files import (  # noqa: E402
    MAX_BYTES,  # noqa: E402
    Skipped,
    as_utf8,
    walk,
)

RG = ["rg", "--no-config", "--hidden"]
NOT_GIT = ["-g", "!.git"]
SHAPES = r"""
    {a}  {a}\b  \b{a}  ^{a}  {a}$  ^\s*{a}  {a}\s*$  {a}\s+\w+  {a}\s  \s{a}\S  {a}.*{b}  .*{a}
    {a}|{b}  ({a}|{b})\(  {a}[^a-z]  [^\w]{a}[^;]*$  {a}\w*\(  \w+_{a}  {a}\W+{b}  {a}s?\.  {a}.$
    (?i){a}  {a}({b})?\b  {a}\d+  [[:upper:]]{a}  {a}.{{20,}}{b}  \B{a}  (?:{a})+,  \A{a}  {a}\r$
    \<{a}  {a}\>  \b{{start}}{a}\b{{end}}  \b{{start-half}}{a}  {a}[[:word:]]  [[:^alpha:]]{a}
    {a}\w{{1,3}}\b  (\w+\.)+{a}  .*{a}.*{b}  {a}.*\(.*{b}  (\w+,\s*)+{a}  ({a}|{b}|\W)+$
""".split()
WITHOUT_WORDS = r"""
    ^\s+$  [\t\x20]+$  \d{7,}  [A-Z]{12,}  [^\x00-\x7f]{3}  ^.{300,}$  \t\x20  \r  ^\W{9}$  é|ü
    0x[0-9a-f]{8}\b  \w{40}  [а-я]+  ^[{}]{2}  \?\?|!!  (\w+\.){3,}\w+  ^\B$  [^[:ascii:]]
    \w+\s*\(\w+\);
""".split()


def tree_files(tree):
    """All that rg would search, and those among them on which the two are known to differ."""
    listed = run([*RG, "--files", "-0", *NOT_GIT], tree).split("\0")[:-1]
    skipped = Skipped()
    walked = {os.path.relpath(path, tree) for path in walk([tree], bool, skipped)}
    unlike = {name for name in listed if name not in walked or not is_plain_text(tree, name)}
    print(f"{tree}: {len(listed)} files, {len(unlike)} left out; {skipped.notice() or 'no skips'}")
    return sorted(set(listed) - unlike), unlike


def is_plain_text(tree, name):
    data = Path(tree, name).read_bytes()
    text = as_utf8(data)
    is_marked = data.startswith((b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff"))
    return len(data) <= MAX_BYTES and text is not None and (text == data or is_marked)


def some_line(rng, tree, names):
    while True:
        lines = as_utf8(Path(tree, rng.choice(names)).read_bytes()).decode().split("\n")
        line = rng.choice(lines)[:200].strip()
        if len(re.findall(r"[^\W\d]{3,}", line)) >= 2:
            return line


def some_arguments(rng, tree, names):
    """Flags and patterns that rg and grep both take."""
    line = some_line(rng, tree, names)
    first, second = re.findall(r"[^\W\d]{3,}", line)[-2:]
    flags = rng.choice([[], [], [], ["-i"], ["-w"], ["-w", "-i"]])
    if rng.random() < 0.3:
        flags += rng.choice([["-c"], ["-l"], ["-C2"], ["-C1", "-A0"], ["-B0", "-C1"], ["-A3"]])
    if rng.random() < 0.25:
        flags.append("-v")
    if rng.random() < 0.15:
        suffix = os.path.splitext(rng.choice(names))[1]
        folder = rng.choice(names).split("/")[0]
        flags += ["-g", rng.choice([f"*{suffix}", f"!*{suffix}", f"{folder}/**", "*.{py,ts,md}"])]
    kind = rng.random()
    if kind < 0.2:
        start = rng.randrange(len(line) - 5)
        return [*flags, "-F", "-e", line[start : start + rng.randint(5, 20)]]
    if kind < 0.3:
        return [*flags, "-e", rng.choice(WITHOUT_WORDS)]
    if kind < 0.35:
        return [*flags, "-e", first, "-e", second + r"\("]
    return [*flags, "-e", rng.choice(SHAPES).format(a=first, b=second)]


def run(command, tree, env=None):
    done = subprocess.run(command, cwd=tree, env=env, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode > 1 and b"No files were searched" not in done.stderr:
        raise SystemExit(f"{command} failed: {done.stderr.decode()}")
    return done.stdout.decode("utf-8", "surrogateescape")


def lists_files(arguments):
    return bool({"-c", "-l"} & {*arguments[: arguments.index("-e")]})


def file_rows(output):
    """The rows of -c or -l, as if each were a file's line 0."""
    rows = [row for row in output.split("\n")[:-1] if not row.startswith(("-- ", "no match"))]
    return {(re.sub(r":\d+$", "", row), 0): row for row in rows}


def rg_rows(arguments, tree):
    if lists_files(arguments):
        return file_rows(run([*RG, *arguments, *NOT_GIT], tree))
    rows = {}
    for event in map(json.loads, run([*RG, "--json", *arguments, *NOT_GIT], tree).split("\n")[:-1]):
        if event["type"] in ("match", "context"):
            match = event["data"]
            text = re.sub(r"\r?\n\Z", "", match["lines"].get("text", ""))
            rows[match["path"]["text"], match["line_number"]] = text
    return rows


def grep_rows(arguments, tree, cache):
    env = {**os.environ, "FSTATE_HOME": cache, "FSTATE_SESSION": "check"}
    everything = ["--start", "1", "--max-chars", "90000000"]
    command = [sys.executable, PRODUCT / "fstate.py", "grep", *everything, *arguments]
    output = run(command, tree, env)
    if lists_files(arguments):
        return file_rows(output)
    rows = {}
    name = None
    for row in output.split("\n")[:-1]:
        if numbered := re.match(r"(\d+):(.*)", row, re.DOTALL):
            rows[name, int(numbered[1])] = numbered[2]
        elif not row.startswith(("-- ", "no match")):
            name = row.rpartition(" @")[0]
    return rows


def agree(ours, theirs):
    if ours is None or theirs is None:
        return False
    is_excerpt = len(theirs) > len(ours) and "…" in ours and ours.strip("…") in theirs
    return ours == theirs or is_excerpt


def check(tree, options, cache):
    names, unlike = tree_files(tree)
    rng = random.Random(options.seed)
    failures = 0
    sizes = []
    for _ in range(options.patterns):
        arguments = some_arguments(rng, tree, names)
        theirs = rg_rows(arguments, tree)
        if not theirs:  # a second draw, as too many would match nothing
            arguments = some_arguments(rng, tree, names)
            theirs = rg_rows(arguments, tree)
        ours = grep_rows(arguments, tree, cache)
        keys = [key for key in {*ours, *theirs} if key[0] not in unlike]
        wrong = sorted(key for key in keys if not agree(ours.get(key), theirs.get(key)))
        sizes.append(len(keys))
        if wrong:
            failures += 1
            rows = [(key, ours.get(key), theirs.get(key)) for key in wrong[:3]]
            print(f"  DIFFERS {arguments}: {str(rows)[:400]}", flush=True)
    print(f"  {options.patterns - failures} of {options.patterns} patterns agree")
    print(f"  {sum(sizes)} lines; {sizes.count(0)} patterns had none", flush=True)
    return failures


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("trees", nargs="+", metavar="TREE", help="the top of a git checkout")
    parser.add_argument("--patterns", type=int, default=200, help="for each tree (200)")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as cache:
        failures = sum(check(os.path.realpath(tree), options, cache) for tree in options.trees)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
