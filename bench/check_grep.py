"""Compare grep with ``rg --hidden`` on real trees, for seeded patterns made from the trees' own text.

    python bench/check_grep.py TREE...

For each pattern, every file's count of matching lines must agree, and so must the numbers and the
text of the rows. Rows are compared up to --rows for a pattern; the summary says how often that was
all of them. The one difference allowed is in files that grep says it skipped, or that it decodes
(they are not UTF-8) where rg sees raw bytes. Those are left out on both sides, and counted.
"""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

PRODUCT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(PRODUCT))

from fstate_file import MAX_BYTES  # noqa: E402
from fstate_walk import Skipped, as_utf8, walk  # noqa: E402

RG = ["rg", "--no-config", "--hidden"]
NOT_GIT = ["-g", "!.git"]
SHAPES = r"""
    {a}  {a}\b  \b{a}  ^{a}  {a}$  ^\s*{a}  {a}\s*$  {a}\s+\w+  {a}\s  \s{a}\S  {a}.*{b}  .*{a}
    {a}|{b}  ({a}|{b})\(  {a}[^a-z]  [^\w]{a}[^;]*$  {a}\w*\(  \w+_{a}  {a}\W+{b}  {a}s?\.  {a}.$
    (?i){a}  {a}({b})?\b  {a}\d+  [[:upper:]]{a}  {a}.{{20,}}{b}  \B{a}  (?:{a})+,  \A{a}  {a}\r$
""".split()
WITHOUT_WORDS = r"""
    ^\s+$  [\t\x20]+$  \d{7,}  [A-Z]{12,}  [^\x00-\x7f]{3}  ^.{300,}$  \t\x20  \r  ^\W{9}$  é|ü
    0x[0-9a-f]{8}\b  \w{40}  [а-я]+  ^[{}]{2}  \?\?|!!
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
    if done.returncode > 1:
        raise SystemExit(f"{command} failed: {done.stderr.decode()}")
    return done.stdout.decode("utf-8", "surrogateescape")


def rg_rows(arguments, tree):
    rows = {}
    for event in map(json.loads, run([*RG, "--json", *arguments, *NOT_GIT], tree).split("\n")[:-1]):
        if event["type"] == "match":
            match = event["data"]
            text = re.sub(r"\r?\n\Z", "", match["lines"].get("text", ""))
            rows[match["path"]["text"], match["line_number"]] = text
    return rows


def grep(arguments, tree, cache):
    env = {**os.environ, "FSTATE_HOME": cache, "FSTATE_SESSION": "check"}
    command = [sys.executable, PRODUCT / "fstate.py", "grep", "--max-chars", "9000000", *arguments]
    rows = run(command, tree, env).split("\n")[:-1]
    return [row for row in rows if not row.startswith(("-- ", "no match"))]


def grep_rows(arguments, tree, cache):
    rows = {}
    for row in grep(arguments, tree, cache):
        numbered = re.match(r"(\d+):(.*)", row, re.DOTALL)
        if numbered:
            rows[name, int(numbered[1])] = numbered[2]  # noqa: F821
        else:
            name = row.rpartition(" @")[0]  # noqa: F841
    return rows


def differences(arguments, tree, unlike, cache, most_rows):
    """What the two disagree on, and how many lines rg found."""
    expected = {key: text for key, text in rg_rows(arguments, tree).items() if key[0] not in unlike}
    counted = [row.rpartition(":") for row in grep(["-c", "--limit", "999999", *arguments], tree, cache)]
    counts = {name: int(count) for name, _, count in counted if name not in unlike}
    wrong = sorted(counts.items() ^ Counter(name for name, _ in expected).items())
    for key, text in grep_rows(["--limit", str(most_rows), *arguments], tree, cache).items():
        theirs = expected.get(key)
        is_excerpt = theirs is not None and "…" in text and text.strip("…") in theirs
        if key[0] not in unlike and text != theirs and not is_excerpt:
            wrong.append((key, text, theirs))
    return wrong, len(expected)


def check(tree, options, cache):
    names, unlike = tree_files(tree)
    rng = random.Random(options.seed)
    failures = 0
    sizes = []
    for _ in range(options.patterns):
        arguments = some_arguments(rng, tree, names)
        wrong, size = differences(arguments, tree, unlike, cache, options.rows)
        sizes.append(size)
        if wrong:
            failures += 1
            print(f"  DIFFERS {arguments}: {str(wrong[:3])[:400]}", flush=True)
    whole = sum(size <= options.rows for size in sizes)
    print(f"  {options.patterns - failures} of {options.patterns} patterns agree")
    print(f"  {sum(sizes)} lines; {sizes.count(0)} patterns had none; all rows compared for {whole}")
    return failures


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("trees", nargs="+", metavar="TREE", help="the top of a git checkout")
    parser.add_argument("--patterns", type=int, default=200, help="for each tree (200)")
    parser.add_argument("--rows", type=int, default=1000, help="compared for each pattern (1000)")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as cache:
        failures = sum(check(os.path.realpath(tree), options, cache) for tree in options.trees)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
