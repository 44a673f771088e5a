"""Compare outlines with each language's own parser and with Universal Ctags, and print a Markdown table.

Needs `ctags` (with JSON output) on PATH; for Go, `go`; for TypeScript and JavaScript, `node` with
typescript 5.x on NODE_PATH. Python is scanned (`quick=True`) and compared with this interpreter's `ast`.
"""

from __future__ import annotations

import argparse
import ast
import json
import os
import re
import subprocess
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path
from typing import Iterator, NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from fstate_outline import outline  # noqa: E402

ORACLES = Path(__file__).resolve().parent / "oracles"
SUFFIXES = {
    "TypeScript": ".ts .tsx",
    "JavaScript": ".js",
    "Go": ".go",
    "Python": ".py",
    "Rust": ".rs",
    "Java": ".java",
    "C#": ".cs",
    "C/C++": ".c .h .cc .cpp .hpp",
    "Ruby": ".rb",
    "PHP": ".php",
    "Shell": ".sh",
    "Markdown": ".md",
}
COLUMNS = "language,reference,files,definitions,found,right end,precision,ctags tags,confirmed tags,MB/s".split(
    ","
)
SKIPPED_FOLDERS = {"node_modules", "site-packages", "testdata", "dist"}
LOOKED_UP_KINDS = set(
    "alias class enum func function generator interface method struct type".split()
)
CTAGS_KINDS = LOOKED_UP_KINDS | set(
    "annotation module namespace singletonMethod trait typedef union "
    "chapter section subsection subsubsection l4subsection l5subsection".split()
)
EXTRA_KINDS = {"C#": {"property"}, "Rust": {"macro"}}
OTHER_KINDS = {
    "C#": {"typedef"},
    "PHP": {"alias", "namespace"},
    "Ruby": {"alias"},
}  # imports and second names


class Entry(NamedTuple):
    path: str
    name: str
    line: int
    end: int  # 0 if the reference gives none

    @property
    def key(self) -> tuple[str, str, int]:
        """Tools spell `a::b`, `a.b` and `operator +` differently, so only the last part of a name counts."""
        return self.path, re.split(r"::|\.|\\", self.name.replace(" ", ""))[-1], self.line


def source_files(folders: list[str], language: str) -> Iterator[str]:
    for top in folders:
        for folder, subfolders, names in os.walk(top):
            subfolders[:] = sorted(set(subfolders) - SKIPPED_FOLDERS)
            paths = (os.path.join(folder, name) for name in sorted(names))
            yield from (
                p
                for p in paths
                if p.endswith(tuple(SUFFIXES[language].split())) and os.path.isfile(p)
            )


def read(path: str) -> str:
    return Path(path).read_bytes().decode("utf-8", "replace")


def run(command: list[str], paths: list[str]) -> list[str]:
    output = subprocess.check_output(
        command, input="\n".join(paths), encoding="utf-8", errors="replace"
    )
    return output.split("\n")[:-1]


def by_ctags(paths: list[str], kinds: set[str]) -> list[Entry]:
    options = "--quiet --options=NONE --output-format=json --fields=+neK --extras=-{anonymous} --sort=no -L - -f -"
    tags = map(json.loads, run(["ctags", *options.split()], paths))
    return [
        Entry(t["path"], t["name"], t["line"], t.get("end", 0))
        for t in tags
        if t.get("kind") in kinds
    ]


def by_program(command: list[str], paths: list[str]) -> tuple[list[str], list[Entry]]:
    rows = [line.split("\t") for line in run(command, paths)]
    unparsed = {row[0] for row in rows if len(row) == 1}
    entries = [Entry(row[0], row[1], int(row[2]), int(row[3])) for row in rows if len(row) == 4]
    return [path for path in paths if path not in unparsed], entries


def by_ast(paths: list[str]) -> tuple[list[str], list[Entry]]:
    parsed, entries, seconds = [], [], 0.0
    for path in paths:
        source, began = Path(path).read_bytes(), time.process_time()
        try:
            tree = ast.parse(source)
        except (SyntaxError, ValueError):
            continue
        seconds += time.process_time() - began
        parsed.append(path)
        for node in ast.walk(tree):
            if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
                entries.append(Entry(path, node.name, node.lineno, node.end_lineno or 0))
    print(
        f"ast.parse alone: {sum(map(os.path.getsize, parsed)) / 1e6 / seconds:.1f} MB/s",
        file=sys.stderr,
    )
    return parsed, entries


def without_blank_tail(section: Entry) -> Entry:
    """Ctags counts the blank lines before the next heading; outlines do not."""
    return section._replace(
        end="\n".join(read(section.path).split("\n")[: section.end]).rstrip().count("\n") + 1
    )


def reference(language: str, paths: list[str]) -> tuple[str, list[str], list[Entry]]:
    """Who judges this language, the files it could parse, and the definitions it found."""
    if language in ("TypeScript", "JavaScript"):
        return ("typescript", *by_program(["node", str(ORACLES / "typescript.js")], paths))
    if language == "Go":
        return ("go/ast", *by_program(["go", "run", str(ORACLES / "golang.go")], paths))
    if language == "Python":
        return ("ast", *by_ast(paths))
    entries = by_ctags(
        paths, (CTAGS_KINDS | EXTRA_KINDS.get(language, set())) - OTHER_KINDS.get(language, set())
    )
    return (
        "ctags",
        paths,
        list(map(without_blank_tail, entries)) if language == "Markdown" else entries,
    )


def share(part: int, whole: int) -> str:
    """Rounded down, so that 100% means all."""
    return f"{part * 10000 // whole / 100:.2f}%" if whole else "-"


def compare(language: str, paths: list[str], verbose: bool) -> list[str]:
    judge, paths, truth = reference(language, paths)
    texts, began = {path: read(path) for path in paths}, time.process_time()
    outlines = {path: outline(path, text, quick=True) for path, text in texts.items()}
    speed = sum(map(os.path.getsize, paths)) / 1e6 / (time.process_time() - began)
    ours = [Entry(path, d.name, d.line, d.end) for path, found in outlines.items() for d in found]
    ends, known = defaultdict(set), {entry.key for entry in truth}
    for entry in ours:
        ends[entry.key].add(entry.end)
    with_end = [entry for entry in truth if entry.end]
    tags = (
        [tag for tag in by_ctags(paths, LOOKED_UP_KINDS) if tag.name.isidentifier()]
        if judge != "ctags"
        else []
    )
    faults = [("missed", e) for e in truth if e.key not in ends] + [
        ("extra", e) for e in ours if e.key not in known
    ]
    faults += [("end", e) for e in with_end if e.end not in ends.get(e.key, {e.end})]
    faults += [("tag" if t.key in known else "tag-only", t) for t in tags if t.key not in ends]
    for fault, entry in faults if verbose else []:
        source = texts[entry.path].split("\n")[entry.line - 1].strip()[:100]
        print(
            f"{fault} {entry.path}:{entry.line}-{entry.end} {entry.name}: {source}", file=sys.stderr
        )
    count, confirmed = Counter(fault for fault, _ in faults), sum(tag.key in known for tag in tags)
    return [
        language,
        judge,
        f"{len(paths):,}",
        f"{len(truth):,}",
        share(len(truth) - count["missed"], len(truth)),
        share(sum(entry.end in ends.get(entry.key, ()) for entry in with_end), len(with_end)),
        share(len(ours) - count["extra"], len(ours)),
        share(len(tags) - count["tag"] - count["tag-only"], len(tags)),
        share(confirmed - count["tag"], confirmed),
        f"{speed:.1f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", metavar="FOLDER")
    parser.add_argument(
        "--language", action="append", choices=SUFFIXES, help="only this one; repeatable"
    )
    parser.add_argument("--verbose", action="store_true", help="list every disagreement on stderr")
    args = parser.parse_args()
    print("| " + " | ".join(COLUMNS) + " |\n" + "| --- " * len(COLUMNS) + "|")
    for language in args.language or SUFFIXES:
        if paths := list(source_files(args.folders, language)):
            print("| " + " | ".join(compare(language, paths, args.verbose)) + " |", flush=True)


if __name__ == "__main__":
    main()
