"""Replace every named place in real trees by its own text, through the MCP server, on copies.

With or without the place's comment, that must change no byte. This covers every outlined language;
check_edits.py makes real changes, in the languages whose own parser it can ask.

A refusal is right only for a name with several definitions, one that shares its lines, or one whose
bounds are unsure. The exit status is 1 if anything else went wrong; each case is listed on stderr.
"""

from __future__ import annotations

import argparse
import collections
import os
import random
import sys
import tempfile
from pathlib import Path

from check_edits import Server
from outlines import SUFFIXES, print_row, source_files

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))
from fstate_outline import Definition, scan  # noqa: E402

LANGUAGES = {**SUFFIXES, "Vue, Svelte": (".vue", ".svelte"), "reStructuredText": (".rst",)}
COLUMNS = ("files", "places", "same bytes", "ambiguous", "shares lines", "unsure bounds", "failed")


class FileCheck:
    def __init__(self, server: Server, path: str, counts: collections.Counter[str]) -> None:
        self._server = server
        self._path = path
        self._counts = counts
        self._original = Path(path).read_bytes()
        text = self._original.decode("utf-8-sig")
        self._scan = scan(path, text)
        self._lines = text.replace("\r\n", "\n").split("\n")
        self._copy = server.workspace / f"{counts['files']}{Path(path).suffix}"

    def run(self, most: int) -> None:
        places = self._scan.definitions
        if most and len(places) > most:
            places = random.Random(len(places)).sample(places, most)
        self._counts["files"] += 1
        self._copy.write_bytes(self._original)
        for place in places:
            self._counts["places"] += 1
            self._counts[self._replace(place)] += 1
        self._copy.unlink()

    def _replace(self, place: Definition) -> str:
        name = self._scan.unique_name(place)
        for first in sorted({place.top, place.start}):
            rows = [f"*** {self._copy.name}", f"@@ ::{name or place.qualified}"]
            rows += ["+" + line for line in self._lines[first - 1 : place.end]]
            patch = "".join(row + "\n" for row in rows)
            reply, is_refused = self._server.call("patch", patch=patch, force=True)  # it is unread
            if self._copy.read_bytes() != self._original:
                self._server.call("patch", undo=True)
                return self._fail(place, f"changed by its own text from line {first}", reply)
            if not is_refused:
                continue
            if not name:
                return "ambiguous"
            if place.shares_lines:
                return "shares lines"
            if self._scan.doubt(place):
                return "unsure bounds"
            return self._fail(place, "refused", reply)
        return "same bytes"

    def _fail(self, place: Definition, problem: str, reply: str) -> str:
        where = f"{self._path}:{place.top}-{place.end} {place.qualified}"
        print(f"{problem}: {where}: {reply[:200]!r}", file=sys.stderr)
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
        server = Server(ROOT, Path(scratch).resolve(), os.environ)
        for language in options.language or LANGUAGES:
            if paths := list(source_files(options.folders, LANGUAGES[language])):
                counts = check(server, paths, options.most)
                print_row([language, *(f"{counts[column]:,}" for column in COLUMNS)])
                failures += counts["failed"]
        server.close()
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
