"""Check `patch` on every named place in real trees, through the MCP server, on scratch copies.

1. A place that is replaced by its own text, with and without its comment, changes no byte.
2. A Python definition that is moved to the end of its file leaves a file that parses, with the
   same top-level statements. (Members stay where they are: a move does not re-indent.)

A refusal is right only for a name with several definitions, or one that shares its lines. The
exit status is 1 if anything else went wrong; each such case is listed on stderr.
"""

from __future__ import annotations

import argparse
import ast
import collections
import json
import os
import random
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from typing import NamedTuple

from outlines import SUFFIXES, print_row, source_files

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))
from fstate_languages import Kind  # noqa: E402
from fstate_outline import Definition, lookup, named_places  # noqa: E402

LANGUAGES = {**SUFFIXES, "Vue, Svelte": (".vue", ".svelte"), "reStructuredText": (".rst",)}
COLUMNS = ("files", "places", "same bytes", "ambiguous", "shares lines", "moved", "failed")


class Answer(NamedTuple):
    text: str
    is_refusal: bool


class Server:
    """A server whose workspace is a scratch folder."""

    def __init__(self, scratch: Path) -> None:
        self.workspace = scratch / "work"
        self.workspace.mkdir()
        self._process = subprocess.Popen(
            [sys.executable, str(ROOT / "mcp_stdio.py"), "--tools", "split"],
            env={
                **os.environ,
                "HLEDIT_CWD": str(self.workspace),
                "FSTATE_HOME": str(scratch / "cache"),
            },
            cwd=self.workspace,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )

    def patch(self, **arguments: object) -> Answer:
        call = {"name": "patch", "arguments": arguments}
        request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
        self._process.stdin.write(json.dumps(request).encode() + b"\n")
        self._process.stdin.flush()
        result = json.loads(self._process.stdout.readline())["result"]
        return Answer(result["content"][0]["text"], result["isError"])

    def close(self) -> None:
        self._process.communicate()


def statements(source: bytes) -> list[str] | None:
    """The top-level statements, in no order; None if it doesn't parse."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return sorted(map(ast.dump, ast.parse(source).body))
    except (SyntaxError, ValueError):
        return None


class FileCheck:
    def __init__(self, server: Server, path: str, counts: collections.Counter[str]) -> None:
        self._server = server
        self._path = path
        self._counts = counts
        self._original = Path(path).read_bytes()
        self._text = self._original.decode("utf-8-sig")
        self._lines = self._text.replace("\r\n", "\n").split("\n")
        self._copy = server.workspace / f"{counts['files']}{Path(path).suffix}"

    def run(self, most: int) -> None:
        places = named_places(self._path, self._text)
        if most and len(places) > most:
            places = random.Random(len(places)).sample(places, most)
        before = statements(self._original) if self._path.endswith(".py") else None
        self._counts["files"] += 1
        self._copy.write_bytes(self._original)
        for place in places:
            self._counts["places"] += 1
            outcome = self._replace(place)
            self._counts[outcome] += 1
            is_outermost = not self._lines[place.line - 1][:1].isspace()
            if before and outcome == "same bytes" and place.kind is Kind.CODE and is_outermost:
                self._counts[self._move(place, before)] += 1
        self._copy.unlink()

    def _patch(self, rows: list[str]) -> tuple[Answer, bytes]:
        """The answer and the bytes that it left. Forced, since nothing was read; then undone."""
        text = "".join(row + "\n" for row in [f"*** {self._copy.name}", *rows])
        answer = self._server.patch(patch=text, force=True)
        after = self._copy.read_bytes()
        if after != self._original:
            undone = self._server.patch(undo=True)
            if self._copy.read_bytes() != self._original:
                sys.exit(f"undo did not restore {self._path}: {undone.text}")
        return answer, after

    def _replace(self, place: Definition) -> str:
        for first in sorted({place.top, place.start}):
            own_rows = ["+" + line for line in self._lines[first - 1 : place.end]]
            answer, after = self._patch([f"@@ ::{place.qualified}", *own_rows])
            if after != self._original:
                return self._fail(place, f"changed by its own text from line {first}", answer)
            if not answer.is_refusal:
                continue
            if len(lookup(self._path, self._text, place.qualified)) > 1:
                return "ambiguous"
            if place.shares_lines:
                return "shares lines"
            return self._fail(place, "refused", answer)
        return "same bytes"

    def _move(self, place: Definition, before: list[str]) -> str:
        answer, after = self._patch([f"@@ move ::{place.qualified} to {self._copy.name}"])
        if answer.is_refusal:
            return self._fail(place, "move refused", answer)
        if statements(after) != before:
            return self._fail(place, "broken by a move", answer)
        return "moved"

    def _fail(self, place: Definition, problem: str, answer: Answer) -> str:
        where = f"{self._path}:{place.top}-{place.end} {place.qualified}"
        print(f"{problem}: {where}: {answer.text[:200]!r}", file=sys.stderr)
        return "failed"


def check(server: Server, paths: list[str], most: int) -> collections.Counter[str]:
    counts: collections.Counter[str] = collections.Counter()
    for path in paths:
        try:
            file_check = FileCheck(server, path, counts)
        except UnicodeDecodeError:
            print(f"skipped, not UTF-8: {path}", file=sys.stderr)
            continue
        file_check.run(most)
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folders", nargs="+", metavar="FOLDER")
    parser.add_argument("--language", action="append", choices=LANGUAGES, help="repeatable")
    parser.add_argument(
        "--most", type=int, default=0, help="of a file with more places, take this many at random"
    )
    options = parser.parse_args()
    print_row(["language", *COLUMNS])
    print_row(["---"] * (len(COLUMNS) + 1))
    failures = 0
    with tempfile.TemporaryDirectory() as scratch:
        server = Server(Path(scratch).resolve())
        for language in options.language or LANGUAGES:
            if paths := list(source_files(options.folders, LANGUAGES[language])):
                counts = check(server, paths, options.most)
                print_row([language, *(f"{counts[column]:,}" for column in COLUMNS)])
                failures += counts["failed"]
        server.close()
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
