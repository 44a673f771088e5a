"""Compare outlines with each language's own parser or Universal Ctags, as a Markdown table.

Go needs `go`; TypeScript and JavaScript need `node`, with typescript 5.x on NODE_PATH; YAML needs
PyYAML; TOML needs Python 3.11. Python is scanned and compared with this interpreter's `ast`. The
other languages need `ctags`, with JSON output.
"""

from __future__ import annotations

import argparse
import ast
import collections
import functools
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, Callable, Iterator, NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from fstate_outline import Definition, scan  # noqa: E402

ORACLES = Path(__file__).resolve().parent / "oracles"
SUFFIXES = {
    "TypeScript": (".ts", ".tsx"),
    "JavaScript": (".js", ".jsx", ".mjs"),
    "Go": (".go",),
    "Python": (".py",),
    "Rust": (".rs",),
    "Java": (".java",),
    "C#": (".cs",),
    "C/C++": (".c", ".h", ".cc", ".cpp", ".hpp"),
    "Ruby": (".rb",),
    "PHP": (".php",),
    "Shell": (".sh",),
    "Markdown": (".md",),
    "JSON": (".json",),
    "YAML": (".yml", ".yaml"),
    "TOML": (".toml",),
}
COLUMNS = ("language", "reference", "files", "places", "found", "right end", "precision", "MB/s")
TAILS = {
    **dict.fromkeys((".py", ".yml", ".yaml"), r"\s*(?:#|$)"),
    ".md": r"\s*$|\[[^]]+\]: |\(\S+\)=$|<a (?:id|name)=[^<>]+>(?:</a>)?\s*$",
}
SKIPPED_FOLDERS = {".git", "node_modules", "site-packages", "testdata", "dist"}

CTAGS = "ctags --quiet --options=NONE --output-format=json --fields=+neK --extras=-{anonymous} -L -"
CTAGS_KINDS = set(
    "alias annotation class enum func function generator interface method module namespace "
    "singletonMethod struct trait type typedef union "
    "chapter section subsection subsubsection l4subsection l5subsection".split()
)
EXTRA_KINDS = {"C#": {"property"}, "Rust": {"macro"}}
# Imports and second names, which define nothing.
OTHER_KINDS = {"C#": {"typedef"}, "PHP": {"alias", "namespace"}, "Ruby": {"alias"}}
# Definitions of ours that ctags has no notion of: a Rust `impl`'s header, and Ruby's test blocks.
UNKNOWN_TO_CTAGS = re.compile(
    r"(unsafe )?impl\b|(RSpec\.)?(describe|context|it|test|specify|feature|scenario)[ (]"
)


class Entry(NamedTuple):
    path: str
    name: str
    line: int
    end: int  # 0 if the reference gives none

    @property
    def key(self) -> tuple[str, str, int]:
        """Tools spell `a::b`, `a.b` and `operator +` differently, so only a name's end counts."""
        return self.path, re.split(r"::|\.|\\", self.name.replace(" ", ""))[-1], self.line


class Reference(NamedTuple):
    judge: str
    paths: list[str]  # those that it could parse
    entries: list[Entry]


def source_files(folders: list[str], suffixes: tuple[str, ...]) -> Iterator[str]:
    for top in folders:
        for folder, subfolders, names in os.walk(top):
            subfolders[:] = sorted(set(subfolders) - SKIPPED_FOLDERS)
            for name in sorted(names):
                path = os.path.join(folder, name)
                if name.endswith(suffixes) and os.path.isfile(path):
                    yield path


def read(path: str) -> str:
    return Path(path).read_bytes().decode("utf-8-sig", "replace")


def run(command: list[str], paths: list[str]) -> list[str]:
    output = subprocess.check_output(
        command, input="\n".join(paths), encoding="utf-8", errors="replace"
    )
    return output.split("\n")[:-1]


def without_tail(path: str, end: int) -> int:
    """The last line that is more than a tail, which no reference places as we do.

    A parser leaves out the comments that we give to the block above them. To ctags a section runs
    to the next heading, past that heading's link target and the whole file's link definitions.
    """
    tail = TAILS.get(os.path.splitext(path)[1])
    rows = rows_of(path)
    while tail and end > 1 and re.match(tail, rows[end - 1]):
        end -= 1
    return end


@functools.lru_cache(maxsize=1)
def rows_of(path: str) -> list[str]:
    return [*read(path).split("\n"), ""]


def by_ctags(language: str, paths: list[str]) -> Reference:
    kinds = (CTAGS_KINDS | EXTRA_KINDS.get(language, set())) - OTHER_KINDS.get(language, set())
    entries = []
    for tag in map(json.loads, run([*CTAGS.split(), "--sort=no", "-f", "-"], paths)):
        if tag.get("kind") not in kinds:
            continue
        end = without_tail(tag["path"], tag.get("end", 0))
        entries.append(Entry(tag["path"], tag["name"], tag["line"], end))
    return Reference("ctags", paths, entries)


def by_program(judge: str, command: list[str], paths: list[str]) -> Reference:
    rows = [line.split("\t") for line in run(command, paths)]
    unparsed = {row[0] for row in rows if len(row) == 1}
    entries = [Entry(row[0], row[1], int(row[2]), int(row[3])) for row in rows if len(row) == 4]
    return Reference(judge, [path for path in paths if path not in unparsed], entries)


def by_parser(judge: str, parse: Callable[[str], Iterator[Entry]], paths: list[str]) -> Reference:
    reference = Reference(judge, [], [])
    for path in paths:
        try:
            entries = list(parse(path))
        except (SyntaxError, ValueError):
            continue
        reference.paths.append(path)
        reference.entries.extend(entries)
    return reference


def python_entries(path: str) -> Iterator[Entry]:
    for node in ast.walk(ast.parse(Path(path).read_bytes())):
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
            yield Entry(path, node.name, node.lineno, without_tail(path, node.end_lineno or 0))


def yaml_entries(path: str) -> Iterator[Entry]:
    """Keys with their lines. JSON is read as YAML too, since `json` reports no positions."""
    import yaml

    def last_line(node: Any) -> int:
        while isinstance(node, yaml.CollectionNode) and not node.flow_style:
            node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
        return without_tail(path, node.end_mark.line + bool(node.end_mark.column))

    try:
        nodes = list(yaml.compose_all(read(path)))
    except yaml.YAMLError as error:
        raise ValueError(path) from error
    seen = set()  # an alias gives its anchor's node again
    for node in nodes:
        if id(node) in seen:
            continue
        seen.add(id(node))
        if isinstance(node, yaml.SequenceNode):
            nodes += node.value
        elif isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                nodes.append(value)
                line = key.start_mark.line + 1
                yield Entry(path, str(key.value), line, max(line, last_line(value)))


def toml_entries(path: str) -> Iterator[Entry]:
    """`tomllib` reports no positions: a statement ends where the text so far parses again."""
    import tomllib

    text = read(path)
    tomllib.loads(text)
    statement = ""
    for number, row in enumerate(text.split("\n"), 1):
        statement += row + "\n"
        try:
            parsed = tomllib.loads(statement)
        except tomllib.TOMLDecodeError:
            continue
        if parsed:
            written = statement.strip()
            is_table = written.startswith("[")
            name = re.match(r"""\[*((?:"[^"]*"|'[^']*'|[^]="'])+)""", written)[1].strip(" \"'")
            first = number - statement.count("\n") + 1
            yield Entry(path, re.split(r"""\.["']""", name)[-1], first, 0 if is_table else number)
        statement = ""


TYPESCRIPT = functools.partial(by_program, "typescript", ["node", str(ORACLES / "typescript.cjs")])
REFERENCES = {
    "TypeScript": TYPESCRIPT,
    "JavaScript": TYPESCRIPT,
    "Go": functools.partial(by_program, "go/ast", ["go", "run", str(ORACLES / "golang.go")]),
    "Python": functools.partial(by_parser, "ast", python_entries),
    "JSON": functools.partial(by_parser, "PyYAML", yaml_entries),
    "YAML": functools.partial(by_parser, "PyYAML", yaml_entries),
    "TOML": functools.partial(by_parser, "tomllib", toml_entries),
}


def our_entries(path: str, places: list[Definition], judge: str) -> Iterator[Entry]:
    """Our places, less those of a kind that the judge doesn't report."""
    for place in places:
        if judge == "ctags" and UNKNOWN_TO_CTAGS.match(place.signature):
            continue
        is_item = place.name.isdigit() and place.signature.startswith(("-", "{"))
        is_inline = place.shares_lines or is_item
        if (judge == "PyYAML" and is_item) or (judge == "tomllib" and is_inline):
            continue
        yield Entry(path, place.name, place.line, without_tail(path, place.end))


def share(part: int, whole: int) -> str:
    """Rounded down, so that 100% means all."""
    return f"{part * 10000 // whole / 100:.2f}%" if whole else "-"


def compare(language: str, paths: list[str], verbose: bool) -> list[str]:
    judge, paths, truth = REFERENCES.get(language, functools.partial(by_ctags, language))(paths)
    texts = {path: read(path) for path in paths}
    began = time.process_time()
    outlines = {path: scan(path, texts[path]).outline for path in paths}
    seconds = time.process_time() - began
    ours = [entry for path in paths for entry in our_entries(path, outlines[path], judge)]

    ends = collections.defaultdict(set)
    for entry in ours:
        ends[entry.key].add(entry.end)
    known = {entry.key for entry in truth}
    with_end = [entry for entry in truth if entry.end]
    faults = {
        "missed": [entry for entry in truth if entry.key not in ends],
        "end": [entry for entry in with_end if entry.end not in ends.get(entry.key, ())],
        "extra": [entry for entry in ours if entry.key not in known],
    }
    if verbose:
        report(faults, texts)
    return [
        language,
        judge,
        f"{len(paths):,}",
        f"{len(truth):,}",
        share(len(truth) - len(faults["missed"]), len(truth)),
        share(len(with_end) - len(faults["end"]), len(with_end)),
        share(len(ours) - len(faults["extra"]), len(ours)),
        f"{sum(map(os.path.getsize, paths)) / 1e6 / seconds:.1f}",
    ]


def report(faults: dict[str, list[Entry]], texts: dict[str, str]) -> None:
    for fault, entries in faults.items():
        for path, name, line, end in entries:
            source = texts[path].split("\n")[line - 1].strip()[:100]
            print(f"{fault} {path}:{line}-{end} {name}: {source}", file=sys.stderr)


def print_row(cells: list[str]) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", metavar="FOLDER")
    parser.add_argument("--language", action="append", choices=SUFFIXES, help="repeatable")
    parser.add_argument("--verbose", action="store_true", help="list each disagreement on stderr")
    options = parser.parse_args()
    print_row(list(COLUMNS))
    print_row(["---"] * len(COLUMNS))
    for language in options.language or SUFFIXES:
        if paths := list(source_files(options.folders, SUFFIXES[language])):
            print_row(compare(language, paths, options.verbose))


if __name__ == "__main__":
    main()
