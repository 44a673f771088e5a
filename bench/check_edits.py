"""Make seeded edits of real files through the MCP server, and judge each by the language's parser.

Half the edits are right, and must land. Half carry a model's slip: each may be refused, or land as
the one thing that it can mean. A refusal must write nothing. The exit status is 1 if any edit lands
wrong, or if over 1% of the right ones are refused. The folders are only read.

Go needs `go`; TypeScript and JavaScript need `node`, with typescript 5.x on NODE_PATH; YAML needs
PyYAML; TOML needs Python 3.11.
"""

from __future__ import annotations

import argparse
import difflib
import itertools
import json
import os
import random
import subprocess
import sys
import tempfile
import textwrap
from collections import Counter
from contextlib import suppress
from enum import Enum
from pathlib import Path
from typing import Iterable, Iterator, Mapping, NamedTuple, Sequence

from edit_makers import KINDS, Draw, Edit, Source, Unfit
from edit_parsers import LANGUAGES, Language

ROOT = Path(__file__).resolve().parent.parent
SHARES = {"Python": 30, "TypeScript": 22, "JavaScript": 12, "Go": 18, "YAML": 12, "TOML": 6}
SKIPPED_FOLDERS = {".git", "node_modules", "site-packages", "testdata", "dist"}
MAX_DRAWS = 300  # for one edit; then its files are taken to have no more of that kind
EDITS_PER_SERVER = 250  # then a fresh cache, so that no edit pays for a long history
MAX_REFUSED = 0.01


class Outcome(Enum):
    LANDED = "landed right"
    REFUSED = "refused"
    WRONG = "landed wrong"


class Case(NamedTuple):
    language: str
    kind: str
    origins: list[Path]
    edit: Edit


class Result(NamedTuple):
    case: Case
    outcome: Outcome
    fault: str
    reply: str
    texts: list[str]

    @property
    def is_slip(self) -> bool:
        return KINDS[self.case.kind].is_slip

    @property
    def is_failure(self) -> bool:
        return self.outcome is Outcome.WRONG or (
            self.outcome is Outcome.REFUSED and not self.is_slip
        )


# Making edits


def find_files(folders: Sequence[Path], language: Language, max_bytes: int) -> list[Path]:
    found = []
    for top in folders:
        for folder, subfolders, names in os.walk(top):
            subfolders[:] = sorted(set(subfolders) - SKIPPED_FOLDERS)
            found += [
                Path(folder, name) for name in sorted(names) if name.endswith(language.suffixes)
            ]
    return [path for path in found if path.is_file() and path.stat().st_size <= max_bytes]


def read_sources(paths: Iterable[Path], language: Language) -> dict[Path, Source]:
    """Those that the parser can read and that have a place, with LF endings and short names."""
    sources = {}
    for number, path in enumerate(paths):
        with suppress(UnicodeDecodeError):
            text = path.read_text("utf-8-sig").rstrip("\n") + "\n"
            source = Source(language, f"f{number}{path.suffix}", text)
            if len(text.splitlines()) == len(source.lines) and source.reading and source.targets:
                sources[path] = source
    return sources


def make_cases(
    sources: Mapping[str, dict[Path, Source]], kinds: Sequence[str], seed: int
) -> Iterator[Case]:
    """Distinct edits, right and slipped in turn, for as long as the files yield any."""
    pools = [_weighted_kinds(sources, kinds, is_slip) for is_slip in (False, True)]
    made: set[str] = set()
    for number in itertools.count():
        pools = [pool for pool in pools if pool]
        if not pools:
            return
        chance = random.Random(f"{seed} {number}")
        pool = pools[len(made) % len(pools)]
        [(language, kind)] = chance.choices(list(pool), list(pool.values()))
        case = _new_case(chance, sources[language], kind, made)
        if case:
            made.add(_identity(case.edit))
            yield case
        else:
            del pool[language, kind]


def _weighted_kinds(
    languages: Iterable[str], kinds: Sequence[str], is_slip: bool
) -> dict[tuple[str, str], int]:
    return {
        (language, kind): SHARES[language]
        for language in languages
        for kind in kinds
        if KINDS[kind].is_slip == is_slip and language not in KINDS[kind].not_in
    }


def _identity(edit: Edit) -> str:
    return f"{hash(edit.files[0].text)} {edit.patch}"


def _new_case(
    chance: random.Random, sources: dict[Path, Source], kind: str, made: set[str]
) -> Case | None:
    paths = list(sources)
    weights = [len(source.targets) ** 0.5 for source in sources.values()]
    for _ in range(MAX_DRAWS):
        origins = chance.choices(paths, weights, k=2)
        file, other = (sources[path] for path in origins)
        if file is other:
            continue
        with suppress(Unfit):
            edit = KINDS[kind].make(Draw(chance, file, other))
            if _identity(edit) not in made:
                return Case(file.language.name, kind, origins[: len(edit.files)], edit)
    return None


# Sending them


class Server:
    """The product's MCP server, with a scratch workspace and cache."""

    def __init__(self, product: Path, scratch: Path, environment: Mapping[str, str]) -> None:
        self.workspace = scratch / "work"
        self.workspace.mkdir()
        self._process = subprocess.Popen(
            [sys.executable, "-S", str(product / "mcp_stdio.py"), "--tools", "split"],
            env={
                **environment,
                "FSTATE_HOME": str(scratch / "cache"),
                "HLEDIT_CWD": str(self.workspace),
                "HLEDIT_MAX_CHARS": "400000",
            },
            cwd=self.workspace,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )

    def call(self, tool: str, **arguments: object) -> tuple[str, bool]:
        """The reply, and whether it is a refusal."""
        call = {"name": tool, "arguments": arguments}
        request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
        self._process.stdin.write(json.dumps(request).encode() + b"\n")
        self._process.stdin.flush()
        response = json.loads(self._process.stdout.readline())
        if "error" in response:
            return f"stopped by {response['error']['message']}", True
        result = response["result"]
        return result["content"][0]["text"], result["isError"]

    def close(self) -> None:
        self._process.communicate()


def play(server: Server, case: Case, folder: str) -> Result:
    """Show the files and send the patch. Each edit has a new folder, and so files with no past."""
    edit = case.edit
    (server.workspace / folder).mkdir()
    names = [f"{folder}/{file.name}" for file in edit.files]
    patch = edit.patch
    for name, file in zip(names, edit.files):
        (server.workspace / name).write_bytes(file.text.encode())
        patch = patch.replace(file.name, name)
    shown, is_refused = server.call("show", places=names, full=True)
    assert not is_refused, shown
    reply, is_refused = server.call("patch", patch=patch)
    texts = [(server.workspace / name).read_bytes().decode() for name in names]
    if "stopped by" in reply.partition("\n")[0]:
        fault = "the product crashed"
    elif is_refused:
        fault = "" if texts == [file.text for file in edit.files] else "a refusal changed the file"
    else:
        fault = edit.fault(texts)
    outcome = Outcome.WRONG if fault else Outcome.REFUSED if is_refused else Outcome.LANDED
    return Result(case, outcome, fault, reply, texts)


def play_all(
    cases: Iterator[Case], product: Path, environment: Mapping[str, str]
) -> Iterator[Result]:
    while batch := list(itertools.islice(cases, EDITS_PER_SERVER)):
        with tempfile.TemporaryDirectory() as scratch:
            server = Server(product, Path(scratch).resolve(), environment)
            try:
                yield from (play(server, case, f"e{at}") for at, case in enumerate(batch))
            finally:
                server.close()


# Reporting


def _clipped(rows: Sequence[str], most: int) -> str:
    if len(rows) > most:
        rows = [*rows[: most - 4], f"[{len(rows) - most} more rows]", *rows[-4:]]
    return textwrap.indent("\n".join(row[:200] for row in rows), "    ")


def _delta(old: str, new: str) -> list[str]:
    return list(difflib.unified_diff(old.split("\n"), new.split("\n"), n=2, lineterm=""))[2:]


def describe(result: Result) -> str:
    """A short reproduction."""
    case, edit = result.case, result.case.edit
    parts = [f"{result.outcome.value.upper()}: {case.language} {case.kind}: {result.fault}"]
    for origin, file in zip(case.origins, edit.files):
        parts.append(f"  {file.name} is {origin}")
        if delta := _delta(origin.read_text("utf-8-sig").rstrip("\n") + "\n", file.text):
            parts += ["  but for:", _clipped(delta, 14)]
    parts += ["  patch:", _clipped(edit.patch.splitlines(), 16)]
    parts += ["  reply:", _clipped(result.reply.splitlines(), 6)]
    for baseline, text in zip(edit.right or edit.files, result.texts):
        if result.outcome is Outcome.WRONG and text != baseline.text:
            parts.append(f"  from {'the right' if edit.right else 'the old'} {baseline.name}:")
            parts.append(_clipped(_delta(baseline.text, text), 24))
    return "\n".join(parts) + "\n"


def keep(result: Result, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "patch.txt").write_bytes(result.case.edit.patch.encode())
    for file in result.case.edit.files:
        (folder / file.name).write_bytes(file.text.encode())


class Tally:
    """Outcomes by language and kind."""

    def __init__(self) -> None:
        self._counts: Counter[tuple[str, str, Outcome]] = Counter()

    def add(self, result: Result) -> None:
        self._counts[result.case.language, result.case.kind, result.outcome] += 1

    def count(self, languages: Iterable[str], kinds: Iterable[str], *outcomes: Outcome) -> int:
        cells = itertools.product(languages, kinds, outcomes or Outcome)
        return sum(self._counts[cell] for cell in cells)

    def _cell(self, languages: Sequence[str], kinds: Sequence[str]) -> str:
        counts = [self.count(languages, kinds, outcome) for outcome in Outcome]
        return " / ".join(f"{count:,}" for count in counts) if any(counts) else "-"

    def table(self) -> str:
        languages = [name for name in LANGUAGES if self.count([name], KINDS)]
        columns = [*([name] for name in languages), languages]
        rows = [[" / ".join(outcome.value for outcome in Outcome), *languages, "all"]]
        rows.append(["---"] * len(rows[0]))
        for label, kinds in (("**right edits**", RIGHT_KINDS), ("**slips**", SLIPS)):
            for name, chosen in [*((kind, [kind]) for kind in kinds), (label, kinds)]:
                if self.count(languages, chosen):
                    rows.append([name, *(self._cell(column, chosen) for column in columns)])
        return "".join(f"| {' | '.join(row)} |\n" for row in rows)


RIGHT_KINDS = [name for name, kind in KINDS.items() if not kind.is_slip]
SLIPS = [name for name, kind in KINDS.items() if kind.is_slip]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("folders", nargs="+", type=Path, metavar="FOLDER")
    add("--product", type=Path, default=ROOT, help="the folder of the fstate to check")
    add("--seed", type=int, default=1)
    add("--edits", type=int, default=20000, help="default: %(default)s")
    add("--language", action="append", choices=LANGUAGES, help="repeatable")
    add("--kind", action="append", choices=KINDS, help="repeatable")
    add("--max-bytes", type=int, default=32000, help="skip larger files (default: %(default)s)")
    add("--verbose", action="store_true", help="reproduce each wrong landing and wrong refusal")
    add("--keep", type=Path, metavar="FOLDER", help="save their files and patches here")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    sources = {}
    for name in options.language or LANGUAGES:
        paths = find_files(options.folders, LANGUAGES[name], options.max_bytes)
        if found := read_sources(paths, LANGUAGES[name]):
            sources[name] = found
    cases = make_cases(sources, options.kind or list(KINDS), options.seed)
    results = play_all(
        itertools.islice(cases, options.edits), options.product.resolve(), os.environ
    )
    tally = Tally()
    for number, result in enumerate(results, 1):
        tally.add(result)
        if result.is_failure and options.verbose:
            print(f"#{number} {describe(result)}", flush=True)
        if result.is_failure and options.keep:
            keep(result, options.keep / str(number))
    edits = tally.count(sources, KINDS)
    right = tally.count(sources, RIGHT_KINDS)
    wrong = tally.count(sources, KINDS, Outcome.WRONG)
    refused = tally.count(sources, RIGHT_KINDS, Outcome.REFUSED)
    print(tally.table())
    print(f"{edits:,} edits of {sum(map(len, sources.values())):,} files: {wrong:,} landed wrong;")
    print(f"{refused:,} of {right:,} right ones were refused ({refused / max(right, 1):.2%})")
    return 1 if wrong or refused > right * MAX_REFUSED or not edits else 0


if __name__ == "__main__":
    sys.exit(main())
