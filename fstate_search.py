"""Searching a tree: ``grep``, finding a name, ``explore`` and ``digest``; then grep's patterns.

1. A search takes no lock, and holds one file's text at a time. Each file whose lines go out is then
   opened, so that those lines are anchors.
2. What a limit or the budget leaves out is counted, with the call that fetches it.
3. ``_each_definer`` is the one finder of a name, and ``Pattern.matching_lines`` the one way to
   match a text. Each first looks for what any result must hold, to rule out most of the work.
4. ``re`` can't be interrupted from every thread. So it gets only work that is sure to be quick, a
   matcher of our own gets the rest, and both stop when the pattern's time is up.
5. The outliner is imported where it is used, as a plain ``grep`` does without it.

grep counts lines from 0. The others count from 1, as a ``Definition`` does.
"""

from __future__ import annotations

import functools
import importlib
import os
import re
import sys
import time
from collections import Counter
from contextlib import contextmanager
from enum import Enum, auto
from itertools import accumulate, compress, repeat, takewhile
from typing import TYPE_CHECKING, Any, Callable, Iterable, Iterator, NamedTuple, Sequence, Tuple

from fstate_call import EXCERPT, Call, Page, Purpose, Row
from fstate_files import (
    POSIX_CLASSES,
    VENDOR_FOLDERS,
    Fault,
    Globs,
    Refusal,
    Skip,
    Skipped,
    as_utf8,
    bare,
    from_os,
    is_inside,
    printable,
    read_bytes,
    texts_holding,
    walk,
)
from hledit_core import Place, count, listed_names, notice, parse_place, some, spell

if TYPE_CHECKING:
    from fstate_languages import Kind
    from fstate_outline import Definition, Scan

__all__: list[str] = []

# grep
_ROWS = 80  # in a first reply; one that goes on from ``start`` is bounded only by the budget
_MORE_ROWS = 160  # with context, or of file names: the caller has asked for those
_SLACK = 1.25  # a reply runs this far over its rows, if that completes it
_LONG_LINE = 500  # beyond this a line is data: grep gives an excerpt, and explore doesn't rank it
_COUNTED_FILES = 40  # named in the count of the rest
_COUNTS_ROOM = 90  # for that notice, beside its names and its call
_STRAY_NULS = 8  # with no more, a binary file is damaged text, and a match in it is told of
_BY_RULE = (Skip.IGNORED, Skip.INSTALLED, Skip.WORKTREE)  # what no_ignore takes in

# Finding a name
_SPELLING_SCAN = 3_000  # files in which to look for a name's right spelling
_NEAREST = 6  # definitions suggested for a name that names none
_WHOLE_WORD = r"NAME(?<![^\W_]NAME)(?![^\W_])"
# Wherever Python's grammar lets a name be defined: as a head, before an annotation, or as a target.
_PYTHON_BINDING = (
    r"NAME(?<![\w.]NAME)\b" r"(?:(?<=def NAME)|(?<=class NAME)|[\s\\]*[(\[:]|[\s\\)\]]*[=,#])"
)
_PROSE_SUFFIXES = (".md", ".markdown", ".mdx", ".rst", ".txt")
_TEST_PATH = r"[/_.-](?:tests?|specs?|testdata|fixtures|mocks|conftest)[/_.]|[a-z]Tests?[/.]"
_GENERATED_PATH = r"/(?:dist|generated)/|[._](?:min|pb|pb2|gen|generated)\.|\.(?:map|lock)$|-lock\."

# explore: the best score for each way to match. A file keeps 85% of it or more (``_worth``), so a
# test's exact name still beats a loose match in source.
_NAME = 100
_RESPELLED = 0.9  # what a name keeps when the query spells it in another style
_DECLARED = 89  # a constant, attribute, prototype or key
_DOC_START = 80
_PHRASE = 70  # inside a name or docstring
_LITERAL = 64
_WORDS = 58  # in any order, within a definition's name, signature and docstring
_LINE_WORDS = 40  # in any order, on one line
_CLEAR_LEAD = 5  # points ahead of the next hit, for a definition to be shown alone

_RANKED_BYTES = 2_000_000  # of the most promising files, in which loose words are ranked
_ALL_WORDS = 0.99  # shares of a query's weight, short of 1 for the sake of rounding
_MOST_WORDS = 0.6
_SOME_WORDS = 0.3
_HITS = 3
_NAMESAKES = 20  # with the best score, beyond which explore looks for no more definitions
_SNIPPET_LINES = 3  # of the first hit; the others get one
_USES_AS_TEXT = 15  # a rename's worth; more are given by line number
_USE_FILES = 6
_LINES_AFTER = 20  # in the suggested read of a hit that is no definition
_USES_ROOM = 100  # for the notice of what was left out, beside its call
_BINARY_SUFFIXES = tuple(
    ".pyc .so .o .a .dll .exe .class .jar .zip .gz .png .jpg .gif .pdf .woff2 .mo .wasm".split()
)
_KEYWORD = r"(?:def|class|func|function|fn|type|interface|struct|enum|trait|namespace|#define)"
_DECLARATION = (  # of a NAME that no outline has
    rf"\s*(?:\w+ )?(?:{_KEYWORD}|const|let|var) +NAME\b"
    r"|(?:\s*(?:self\.|this\.|@))?NAME *(?::[^=]+)?=(?!=)"
)
_FILLER = frozenset(
    "a an and are by do does for from how in is it of on or that the this to what where which"
    " with".split()
)
_PUNCTUATION = bytes(byte for byte in range(128) if not chr(byte).isalnum())
_LOWER_CASE = bytes(range(256)).lower()
_FIRST_CJK = "\u2e80"  # scripts from here up put no space between words

# Patterns
_PATIENCE = 3.0  # seconds of matching, beyond what the text's size earns
_SECONDS_PER_BYTE = 1e-6  # a sound pattern is ten times as fast, or more
_SECONDS_PER_MATCH = 2e-5  # what a replacement earns
_QUICK_STEPS = 1e8  # what ``re`` may be given between two looks at the clock: about a second
_BATCH = 128  # lines whose work is bounded together
_STEPS_PER_LOOK = 16  # in our own matcher, where one step may pass over a whole line
_MOST_OPEN_CHOICES = 300_000  # there too, which bounds its memory
_SPARSE = 120  # bytes of text for each occurrence; with fewer, it is faster to try every line
_SURELY_RARE = 3  # bytes of required text, from which its occurrences are not worth counting
_TOKEN = r"""(?xs)
    \\ (?: [xuU]\{\w*} | b\{[a-z-]+} | . )
  | \[ \^? ]? (?: \[:\^?\w+:] | \\. | [^]\\] )* ]?
  | \(\? (?: <\w+> | [a-zA-Z]+\) )?
  | (?: [*+?] | \{ \s*\d+\s* (?:,\s*\d*\s*)? } | \{,\d*} ) [?+]?
  | .
"""
_NAMED_CLASSES = {**POSIX_CLASSES, "ascii": r"\x00-\x7f", "space": r"\t-\r ", "word": "0-9A-Za-z_"}
_WORD_EDGES = {  # W stands for a character of a word
    r"\b": "(?=(?<=W)(?!W)|(?<!W)(?=W))",
    r"\B": "(?!(?<=W)(?!W)|(?<!W)(?=W))",
    r"\<": "(?<!W)(?=W)",
    r"\>": "(?<=W)(?!W)",
    r"\b{start}": "(?<!W)(?=W)",
    r"\b{end}": "(?<=W)(?!W)",
    r"\b{start-half}": "(?<!W)",
    r"\b{end-half}": "(?!W)",
}
_ASCII = frozenset(map(chr, range(128))) - {"\n"}
_ANY_UNICODE = b"\xff"  # as required text: some character outside ASCII. No UTF-8 holds this byte.
_FOLDS_TO_ASCII = "\u212a\u017f"  # the Kelvin sign and the long s
_TURKISH_AS_CASELESS = {0x130: 0x1C0, 0x131: 0x1C1}  # to letters that have no other case
# Only ``re``'s own parser is sure to read a pattern as ``re`` does.
_IS_RE_A_PACKAGE = sys.version_info >= (3, 11)
_RE_PARSER = importlib.import_module("re._parser" if _IS_RE_A_PACKAGE else "sre_parse")
_RE_COMPILER = importlib.import_module("re._compiler" if _IS_RE_A_PACKAGE else "sre_compile")

Choice = Tuple[bytes, ...]  # texts, of which a matching line holds at least one
Marks = Tuple[int, ...]  # where a match starts and ends, then each group; -1 for one that is unset


# grep


def grep(
    call: Call,
    *,
    pattern: str | None,
    paths: list[str],
    regexp: list[str],
    word: bool,
    ignore_case: bool,
    fixed: bool,
    files_only: bool,
    count: bool,
    glob: list[str],
    context: int,
    after: int | None,
    before: int | None,
    no_ignore: bool,
    start: int,
    invert: bool,
    show_function: bool,
) -> None:
    """With ``regexp``, ``pattern`` is a path. ``start`` counts matches, or files, from 1."""
    operands = paths if pattern is None else [pattern, *paths]
    if pattern is None and not regexp:
        raise Refusal(Fault.INVALID, "the pattern is missing; ^ matches every line")
    sources = regexp or operands[:1]
    option = call.door.option("grep", "fixed")
    patterns = [Pattern(source, fixed, ignore_case, word, option) for source in sources]
    roots, faults = _roots(call, operands if regexp else paths)
    search = _Search(call, patterns, invert)
    globs = Globs(glob, call.workspace.folder) if glob else None
    walked = walk(roots, call.workspace.allows, search.skipped, no_ignore=no_ignore, globs=globs)
    search.run(walked, max(start - 1, 0), by_file=files_only or count)
    if globs:
        faults += _glob_faults(globs, glob, search.walked)
    if not search.kept:
        hints = [] if fixed or invert else _hints(sources, search.met_crlf)
        call.say("; ".join([*_no_match(call, search), *hints, *faults]))
        return

    def resume(sent: int) -> str:
        return call.suggest("grep", *operands, start=search.passed + sent + 1)

    def gaps() -> str:
        return "; ".join(filter(None, [search.skipped.notice(call.name_of, found=True), *faults]))

    call.reserve(call.door.cost(notice(gaps())))
    if files_only or count:
        _send_names(call, search, not files_only, start > 0, resume)
    else:
        above, below = (context if lines is None else lines for lines in (before, after))
        _MatchRows(call, search, above, below, show_function).send(start > 0, resume)
    if gaps():
        call.say(notice(gaps()))


def _roots(call: Call, names: list[str]) -> tuple[list[str], list[str]]:
    """The roots to walk, and what is wrong with the other names. One bad name loses no others."""
    roots = []
    refusals = []
    for name in names or ["."]:
        try:
            roots += call.roots([name])
        except Refusal as refusal:
            if "*" in name:
                remedy = f"give a glob to {call.door.option('grep', 'glob')}"
                refusal.message = f"{printable(name)}: No such file or directory; {remedy}"
            refusals.append(refusal)
    if not roots:
        raise refusals[0]
    faults = [refusal.message for refusal in refusals[:3]]
    if refusals[3:]:
        faults.append(count(len(refusals) - 3, "more bad path"))
    return roots, faults


class _Matches(NamedTuple):
    """How many of one file's lines match."""

    path: str
    left: int  # not yet sent
    passed: int = 0  # sent before, by this reply or an earlier one


class _Search:
    """The lines that a grep asks for, and their counts in one walk."""

    def __init__(self, call: Call, patterns: list[Pattern], invert: bool) -> None:
        self._call = call
        self._patterns = patterns
        self._invert = invert
        self._timer = Timer(call.name_of)
        self.skipped = Skipped()
        self.walked = 0  # files
        self.searched = 0  # those among them that are text
        self.met_crlf = False  # in a file that holds the text of a pattern with a $
        self.kept: list[_Matches] = []  # of as many files as a reply could name
        self.unkept_files = 0
        self.unkept_lines = 0
        self.passed = 0  # lines, or files, before the start

    def lines(self, path: str, body: bytes) -> list[int]:
        found: set[int] = set()
        for pattern in self._patterns:
            found.update(pattern.matching_lines(body, self._timer, path))
        if self._invert:
            return [index for index in range(_line_count(body)) if index not in found]
        return sorted(found)

    def column(self, path: str, line: str) -> int:
        """Where a line first matches, or 0."""
        with self._timer.running(path, len(line)):
            found = (marks for each in self._patterns for marks in each.matches(line, self._timer))
            return next(found, (0,))[0]

    def run(self, paths: Iterable[str], to_pass: int, by_file: bool) -> None:
        most = self._call.room // 8
        for path in paths:
            self._call.door.stop_if_cancelled()
            self.walked += 1
            lines = self._count(path)
            size = min(lines, 1) if by_file else lines
            passed = min(to_pass - self.passed, size)
            self.passed += passed
            if passed == size:
                continue
            if len(self.kept) < most:
                self.kept.append(_Matches(path, lines - passed, passed))
            else:
                self.unkept_files += 1
                self.unkept_lines += lines

    def _count(self, path: str) -> int:
        data = read_bytes(path, self.skipped)
        if data is None:
            return 0
        body = as_utf8(data)
        if body is None:
            has_match = data.count(b"\0") <= _STRAY_NULS and self.lines(path, data)
            self.skipped.add(Skip.BINARY_MATCH if has_match else Skip.BINARY, path)
            return 0
        self.searched += 1
        for pattern in self._patterns:
            self.met_crlf |= pattern.has_line_end and b"\r\n" in body and pattern.may_match(body)
        return len(self.lines(path, body))


def _line_count(body: bytes) -> int:
    return body.count(b"\n") + (1 if body and not body.endswith(b"\n") else 0)


def _glob_faults(globs: Globs, given: list[str], walked: int) -> list[str]:
    faults = [f"the glob {each[:80]!r} was read as a list" for each in globs.lists[:1]]
    if globs.left_out and not walked:
        faults.append(f"no file fits the glob {some(given, 3)}")
    return faults


def _no_match(call: Call, search: _Search) -> list[str]:
    searched = count(search.searched, "file")
    if search.passed:
        return [f"no more after the first {search.passed}, in {searched}"]
    clauses = [f"no match in {searched}"]
    if gaps := search.skipped.notice(call.name_of):
        clauses.append(gaps)
    if any(reason in search.skipped.counts for reason in _BY_RULE):
        clauses.append(f"see {call.door.option('grep', 'no_ignore')}")
    return clauses


def _hints(sources: list[str], met_crlf: bool) -> list[str]:
    """Why a pattern may not mean what its writer thought."""
    escapes = " ".join(sources).replace("\\\\", "")
    hints = []
    if r"\|" in escapes:
        hints.append(r'\| is a literal bar here: write a|b for "or"')
    if r"\<" in escapes or r"\>" in escapes:
        hints.append(r"\< and \> are a word's edges: write < and > for the signs")
    if met_crlf:
        hints.append(r"some lines end in CRLF: write \r?$")
    return hints


def _allowance(rows: int, total: int, is_paged: bool) -> int:
    return sys.maxsize if is_paged or total <= rows * _SLACK else rows


def _send_names(
    call: Call, search: _Search, with_counts: bool, is_paged: bool, resume: Callable[[int], str]
) -> None:
    total = len(search.kept) + search.unkept_files
    rows = [
        printable(call.name_of(path)) + (f":{lines}" if with_counts else "")
        for path, lines, _ in search.kept[: _allowance(_MORE_ROWS, total, is_paged)]
    ]
    call.fill(rows, lambda n: f"{count(n, 'more file')}; next: {resume(total - n)}", total=total)


class _MatchRows:
    """Sends matching lines and their context, file by file, until the rows or the room run out.

    A reply may end inside a file, and counts lines rather than files, so ``Call.fill`` won't do.
    """

    def __init__(self, call: Call, search: _Search, above: int, below: int, labelled: bool) -> None:
        self._call = call
        self._search = search
        self._above = above
        self._below = below
        self._labelled = labelled
        self._rows_left = 0
        self._sent = 0  # matching lines

    def send(self, is_paged: bool, resume: Callable[[int], str]) -> None:
        call = self._call
        search = self._search
        context = self._above + self._below
        total = sum(each.left for each in search.kept) + search.unkept_lines
        most = _MORE_ROWS if context else _ROWS
        self._rows_left = _allowance(most, total * (1 + context), is_paged)
        call.reserve(call.door.cost(resume(0)) + _COUNTS_ROOM)
        with call.reserving(min(call.room // 8, 30 * _COUNTED_FILES) if search.kept[1:] else 0):
            rest = [self._send_file(each) if self._rows_left > 0 else each for each in search.kept]
        rest = [each for each in rest if each.left]
        if rest or search.unkept_files:
            call.say(notice(f"{self._counts_by_file(rest)}; next: {resume(self._sent)}"))
        elif not self._sent:
            call.say("no match: the files changed during the search")

    def _send_file(self, found: _Matches) -> _Matches:
        """Match again, as the file may have changed since it was counted. Returns what is left."""
        call = self._call
        try:
            try:
                file = call.open(call.name_of(found.path))
            except Refusal:
                self._search.skipped.add(Skip.UNREADABLE, found.path)
                return found._replace(left=0)
            every_match = self._search.lines(found.path, file.text.body)
            earlier = every_match[: found.passed]
            matches = every_match[found.passed :]
            page = call.page(file, Purpose.GLANCE, named=True)
            done = self._add_matches(page, found.path, matches, earlier[-1] + 1 if earlier else 0)
            if done:
                page.head("")
                call.send(page, file)
            if done < len(matches):
                self._rows_left = 0
            return _Matches(found.path, len(matches) - done, found.passed + done)
        finally:
            call.release()

    def _add_matches(self, page: Page, path: str, matches: list[int], reached: int) -> int:
        """Returns how many of the matches went out. No context starts before ``reached``."""
        stops = [*matches[1:], len(page.doc.text.lines)]
        labels = _labels(path, page.doc.text.body, matches) if self._labelled else iter(())
        for done, (match, limit) in enumerate(zip(matches, stops)):
            if self._rows_left <= 0:
                return done
            start = max(match - self._above, reached)
            stop = min(match + self._below + 1, limit)
            if label := next(labels, ""):
                page.add(notice(label))
            reached = self._add_lines(page, path, range(start, stop), match)
            self._rows_left -= reached - start
            if reached <= match and self._sent:  # the next reply starts with it
                return done
            self._sent += 1
            if reached < stop:
                fetch = page.call(start=reached + 1, end=stop)
                page.note(f"no room for {spell([(reached, stop)], 1)}; more: {fetch}")
                self._rows_left = 0
        return len(matches)

    def _add_lines(self, page: Page, path: str, indexes: range, match: int) -> int:
        """Returns the first line that didn't fit."""
        for index in indexes:
            text = bare(page.doc.text.lines[index]).decode()
            if len(text) > _LONG_LINE:
                column = self._search.column(path, text) if index == match else 0
                page.clip(index, max(column - EXCERPT // 3, 0), EXCERPT)
            else:
                page.show(index, index + 1, focus=0)
            if page.full:
                return index
        return indexes.stop

    def _counts_by_file(self, rest: list[_Matches]) -> str:
        """As in ``31 more (a.py 20, b.py 5, and 6 in 2 more files)``."""
        call = self._call
        parts = [f"{printable(call.name_of(path))} {n}" for path, n, _ in rest[:_COUNTED_FILES]]
        sizes = accumulate(call.door.cost(part) + 1 for part in parts)
        parts = [part for part, size in zip(parts, sizes) if size <= call.room]
        total = sum(each.left for each in rest) + self._search.unkept_lines
        unnamed_files = len(rest) - len(parts) + self._search.unkept_files
        if not parts:
            return f"{total} more in {count(unnamed_files, 'file')}"
        if unnamed_files:
            lines = total - sum(each.left for each in rest[: len(parts)])
            parts.append(f"and {lines} in {count(unnamed_files, 'more file')}")
        return f"{total} more ({', '.join(parts)})"


def _labels(path: str, body: bytes, indexes: list[int]) -> Iterator[str]:
    """For each line, the definition around it; "" where that is the same as for the last."""
    from fstate_outline import scan

    scanned = scan(path, body.decode())
    last = None
    for index in indexes:
        around = scanned.enclosing(index + 1)
        while around and around.start == around.end:  # the row itself shows it
            around = around.parent
        if around is last:
            yield ""
        else:
            yield f"in {_spanned(around)}" if around else "at the top level"
        last = around


def _spanned(definition: Definition | Summary) -> str:
    return f"{printable(definition.qualified)} {definition.start}-{definition.end}"


# Finding a name


def definitions_under(
    call: Call,
    folder: str,
    name: str,
    skipped: Skipped,
    best_only: bool = False,
    with_prototypes: bool = False,
) -> list[tuple[str, Summary]]:
    """What ``folder::name`` names, best first, with each file's real path. Refuses if nothing."""
    (root,) = call.roots([folder])
    paths = walk([root], call.workspace.allows, skipped, follow_links=True)
    found = _each_definer(name, root, paths, skipped, with_prototypes)
    ranked = [(each.rank, each.path, Summary.of(each.definition)) for each in found]
    ranked.sort(key=lambda entry: entry[0])
    if not ranked:
        raise _undefined(call, root, name, skipped)
    best = ranked[0][0]
    return [
        (path, summary)
        for rank, path, summary in ranked
        if (rank == best or not best_only)
        and (with_prototypes or best.is_prototype or not rank.is_prototype)
    ]


def definers(
    name: str, root: str, allows: Callable[[str], bool], skipped: Skipped
) -> list[tuple[str, Summary]]:
    """As ``definitions_under``, for a real path, in no order and with no refusal."""
    found = _each_definer(name, root, walk([root], allows, skipped, follow_links=True), skipped)
    return [(each.path, Summary.of(each.definition)) for each in found]


class _Precedence(NamedTuple):
    """The least is the best."""

    is_prose: bool  # a heading or a key
    is_prototype: bool
    loss: float  # 1 less its file's worth
    depth: int


class _Definer(NamedTuple):
    path: str
    scan: Scan
    definition: Definition
    rank: _Precedence


class Summary(NamedTuple):
    """What is kept of each of many definitions, as a ``Definition`` keeps its file's whole scan."""

    name: str
    qualified: str
    signature: str
    kind: Kind
    top: int
    start: int
    line: int
    end: int
    depth: int
    is_private: bool

    @classmethod
    def of(cls, each: Definition) -> Summary:
        from fstate_languages import Kind

        signature = each.signature
        if each.kind is Kind.KEY:  # with the dots of a TOML table, and without the value
            signature = each.path[len(each.parent.path) + 1 :] if each.parent else each.path
        lines = (each.top, each.start, each.line, each.end)
        return cls(
            each.name, each.qualified, signature, each.kind, *lines, each.depth, each.private
        )


def _each_definer(
    name: str, root: str, paths: Iterable[str], skipped: Skipped, with_prototypes: bool = False
) -> Iterator[_Definer]:
    """The finder. It scans each file that holds the name's words, where they could define it."""
    from fstate_languages import Kind
    from fstate_outline import family_of, has_places, name_parts, scan, split_overload

    parts = name_parts(split_overload(name)[0])
    if not parts:
        return
    # A heading has several words, and a list's index is not in the text.
    words = [word for word in re.findall(r"\w+", " ".join(parts)) if not word.isdigit()]
    needle = max((word for word in words if word in parts[-1]), key=len, default="")
    for path, body in texts_holding(filter(has_places, paths), needle.encode(), skipped):
        text = _text_of(body)
        short_path = _path_under(root, path)
        is_python = needle == parts[-1] and family_of(path) == ".py"
        standing = _PYTHON_BINDING if is_python else _WHOLE_WORD
        if needle and not re.search(standing.replace("NAME", needle), text):
            continue
        if any(word not in text and word not in short_path for word in words):
            continue
        scanned = scan(path, text)
        if scanned.too_large:
            skipped.add(Skip.TOO_LARGE, path)
        worth = _worth(short_path, text)
        spellings = _spellings_within(short_path, name, parts)
        found = (scanned.find(spelling, with_prototypes) for spelling in spellings)
        for each in next(filter(None, found), ()):
            is_prose = each.kind in (Kind.HEADING, Kind.KEY)
            rank = _Precedence(is_prose, each.kind is Kind.PROTOTYPE, 1 - worth, each.depth)
            yield _Definer(path, scanned, each, rank)


def _spellings_within(short_path: str, name: str, parts: list[str]) -> Iterator[str]:
    """The name; then without each leading part that is one of the file's folders, or its module."""
    yield name
    path_words = re.split(r"[^\w$]+", short_path)
    for part in takewhile(path_words.__contains__, parts[:-1]):
        name = name.partition(part)[2].lstrip(".:#")
        yield name


def _undefined(call: Call, root: str, name: str, skipped: Skipped) -> Refusal:
    from fstate_outline import MAX_CHARS

    clauses = [f"{name[:80]!r} is defined in 0 files", skipped.notice(call.name_of)]
    if Skip.TOO_LARGE in skipped.counts:
        clauses.append(f"the size limit for names is {MAX_CHARS:,} characters")
    near = [
        f"{call.name_of(path)}::{scanned.unique_name(each) or each.qualified}"
        for path, scanned, each, _ in _nearest(name, root, call.workspace.allows)
    ]
    clauses.append(f"nearest: {some(near, _NEAREST)}" if near else "try grep")
    return Refusal(Fault.INVALID, "; ".join(filter(None, clauses)))


def _nearest(name: str, root: str, allows: Callable[[str], bool]) -> list[_Definer]:
    """Definitions of a name's last part, with any owner or parameters; or of words much like it."""
    import difflib
    import heapq

    from fstate_outline import has_places, name_parts, split_overload

    paths = list(filter(has_places, walk([root], allows, Skipped(), limit=_SPELLING_SCAN)))

    def defining(spelling: str) -> list[_Definer]:
        found = _each_definer(spelling, root, paths, Skipped())
        return heapq.nsmallest(_NEAREST, found, key=lambda each: each.rank)

    bare_name, overload = split_overload(name[:80])
    if overload and (overloads := defining(bare_name)):
        return overloads
    word = "".join(name_parts(bare_name)[-1:])
    head = re.escape(word[:2].encode("utf-8", "replace"))
    tail = re.escape(word[-2:].encode("utf-8", "replace"))
    alike = re.compile(rb"(?i)\b(?:_*%s\w{0,60}|\w{0,60}%s)\b" % (head, tail))
    words: set[bytes] = set()
    for _, body in texts_holding(paths, b"", Skipped()):
        words.update(alike.findall(body[:200_000]))
    spellings = [each.decode(errors="replace") for each in words]
    close = difflib.get_close_matches(word, spellings, 4, 0.7)
    return [each for spelling in close for each in defining(spelling)][:_NEAREST]


def _worth(short_path: str, text: str) -> float:
    """The share of its score that a hit in this file keeps."""
    if short_path.endswith(_PROSE_SUFFIXES):
        return 0.85
    if not VENDOR_FOLDERS.isdisjoint(short_path.split("/")):
        return 0.88
    if re.search(_GENERATED_PATH, short_path) or "DO NOT EDIT" in text[:500]:
        return 0.9
    return 0.92 if re.search(_TEST_PATH, short_path) else 1


def _path_under(root: str, path: str) -> str:
    """A path from the root down, with forward slashes and one in front."""
    return "/" + (path[len(root) :] or os.path.basename(path)).replace(os.sep, "/").lstrip("/")


def _text_of(body: bytes) -> str:
    return body.decode().replace("\r\n", "\n")


def _numbers(text: str, offsets: list[int]) -> list[int]:
    """The lines of these ascending offsets, each once."""
    gaps = (text.count("\n", low, high) for low, high in zip([0, *offsets], offsets))
    return list(dict.fromkeys(index + 1 for index in accumulate(gaps)))


# explore


def explore(
    call: Call,
    *,
    query: list[str],
    root: str,
    brief: bool,
    max_files: int,
    max_hits: int,
    max_sigs: int,
    snippet_lines: int,
    max_scan: int,
    min_score: float,
) -> None:
    text = " ".join(query).strip().replace("\r\n", "\n")
    if not text:
        remedy = "give a name, some words or a piece of text"
        raise Refusal(Fault.INVALID, f"the query is empty; {remedy}")
    (folder,) = call.roots([root or "."])
    caps = _Caps(max_files, max_hits, max_sigs, snippet_lines, brief)
    ranking = _Ranking(call, text, folder, max_scan, min_score, caps)
    if ranking.hits:
        _Report(call, ranking, caps).send()
    else:
        searched = f"no match in {count(len(ranking.paths), 'file')}"
        call.say("; ".join([searched, *ranking.unsearched(found=False)]))


class _Caps(NamedTuple):
    """The caller's limits on a reply. 0 leaves one to its default."""

    files: int
    hits: int
    hits_in_a_file: int
    snippet_lines: int
    brief: bool


class _Hit(NamedTuple):
    path: str
    line: int
    score: float
    definition: Summary | None = None
    name: str = ""  # the name that it was found by, if any
    is_loose: bool = False  # it holds the query's words, but not as a phrase

    def order(self) -> tuple[float, bool, int]:
        """Among equal scores, a function assigned to a property comes last; outer before inner."""
        found = self.definition
        is_assigned = bool(found and found.depth and re.match(r"[\w$.]+ ?[=:]", found.signature))
        return -self.score, is_assigned, found.depth if found else 0


class _Ranking:
    """A query's hits, best first. Its words are sought only if no code defines it as a name."""

    def __init__(
        self, call: Call, query: str, root: str, max_scan: int, min_score: float, caps: _Caps
    ) -> None:
        self._call = call
        self._min_score = min_score
        self._caps = caps
        self._most = caps.hits or _HITS
        self.query = query
        self.root = root
        self.skipped = Skipped()
        self.paths = list(self._walk(max_scan))
        self.unkept = 0  # literal hits beyond the ``most`` of a file
        self.has_unscanned = False  # files that could only add more namesakes
        self.unranked = 0  # files that hold the words, beyond ``_RANKED_BYTES``
        self.absent: list[str] = []  # words that no file holds
        self.is_partial = False  # no hit holds most of the words
        self.uses: dict[str, dict[str, list[int]]] = {}  # by name and path, source files first
        self.hits = self._ranked()

    def _walk(self, limit: int) -> Iterator[str]:
        allows = self._call.workspace.allows
        for path in walk([self.root], allows, self.skipped, follow_links=True, limit=limit):
            if path.endswith(_BINARY_SUFFIXES):  # a name in compiled code is not worth telling of
                self.skipped.add(Skip.BINARY, path)
            else:
                yield path

    def _ranked(self) -> list[_Hit]:
        query = self.query
        parts = _as_name(query)
        needle = (parts[-1] if parts else query.partition("\n")[0]).encode("utf-8", "replace")
        holders = [path for path, _ in texts_holding(self.paths, needle, self.skipped)]
        hits, is_in_code = self._name_hits(parts, holders, 1) if parts else ([], False)
        if not is_in_code:
            hits += self._word_hits()
            hits += self._literal_hits(holders, {(hit.path, hit.line) for hit in hits})
        best: dict[tuple[str, int], _Hit] = {}
        for hit in sorted(hits, key=_Hit.order):
            best.setdefault((hit.path, hit.line), hit)
        return [hit for hit in best.values() if hit.score >= self._min_score]

    def unsearched(self, found: bool) -> list[str]:
        gaps = [self.skipped.notice(self._call.name_of, found)]
        if self.unranked and not any(hit.name for hit in self.hits):
            gaps.append(f"{count(self.unranked, 'less likely file')} not ranked; name a subfolder")
        return [gap for gap in gaps if gap]

    def _texts(self, paths: Iterable[str]) -> Iterator[tuple[str, str, float]]:
        """Files that were read before, each with its text and worth."""
        for path, body in texts_holding(paths, b"", Skipped()):
            self._call.door.stop_if_cancelled()
            text = _text_of(body)
            yield path, text, _worth(_path_under(self.root, path), text)

    def _name_hits(
        self, parts: list[str], paths: list[str], share: float
    ) -> tuple[list[_Hit], bool]:
        """What the finder finds, and whether any is code. If not, lines that seem to declare it."""
        from fstate_languages import Kind, find_words

        # 1. List the uses, and order the files: the worthiest first, then those likely to have an
        #    outer definition.
        name = parts[-1]
        holders = []
        for path, text, worth in self._texts(paths):
            offsets = [start for start, _ in find_words(path, text, [name])]
            is_outer = any(not text[text.rfind("\n", 0, at) + 1].isspace() for at in offsets)
            holders.append((path, worth, is_outer, _numbers(text, offsets)))
        holders.sort(key=lambda each: -each[1])
        uses = self.uses[name] = {path: numbers for path, _, _, numbers in holders if numbers}
        holders.sort(key=lambda each: (-each[1], not each[2]))

        # 2. Scan them, until the rest could only add to the count.
        hits = []
        scores: list[float] = []  # of the hits in code
        for path, worth, _, _ in holders:
            if self._is_settled(scores, worth * _NAME):
                self.has_unscanned = True
                break
            for _, _, each, rank in _each_definer(".".join(parts), self.root, [path], Skipped()):
                score = worth * (_NAME if each.kind in (Kind.CODE, Kind.HEADING) else _DECLARED)
                hits.append(_Hit(path, each.line, score * share, Summary.of(each), name))
                if not rank.is_prose:
                    scores.append(score)
        if scores:
            return hits, True

        # 3. Look for a declaration that no outline has.
        declares = re.compile(_DECLARATION.replace("NAME", re.escape(name))).match
        declared = []
        for path, text, worth in self._texts(uses):
            if all(part in text for part in parts):
                rows = text.split("\n")
                numbers = [n for n in uses[path] if declares(rows[n - 1][:_LONG_LINE])]
                declared += [_Hit(path, n, worth * _DECLARED * share, None, name) for n in numbers]
        return hits + declared, bool(declared)

    def _is_settled(self, scores: list[float], best_left: float) -> bool:
        """Whether these hits make the reply, if no other can score more than ``best_left``."""
        if self._caps.files or self._caps.hits_in_a_file:  # they may pass over any number
            return False
        ahead = [score for score in scores if score > best_left]
        is_clear = len(ahead) == 1 and ahead[0] - best_left >= _CLEAR_LEAD
        is_common = scores.count(best_left) > max(self._most, _NAMESAKES)
        return is_clear or is_common or len(ahead) > self._most

    def _literal_hits(self, paths: list[str], taken: set[tuple[str, int]]) -> Iterator[_Hit]:
        """Beyond a file's first few they are only counted, unless ``taken`` by another hit."""
        for path, text, worth in self._texts(paths):
            offsets = [found.start() for found in re.finditer(re.escape(self.query), text)]
            for at, number in enumerate(_numbers(text, offsets)):
                if at < self._most or (path, number) in taken:
                    yield _Hit(path, number, worth * _LITERAL)
                elif worth * _LITERAL >= self._min_score:
                    self.unkept += 1

    def _word_hits(self) -> list[_Hit]:
        """Names that are the query in another style; then what holds most of its words, or some."""
        words = _Words(self.query, self.paths)
        self.absent = words.absent
        hits = []
        for name in words.respellings():
            share = _RESPELLED if _words(name) == _words(self.query) else _RESPELLED - 0.01
            hits += self._name_hits([name], words.phrase_holders, share)[0]
        size = _RANKED_BYTES // 10 if hits else _RANKED_BYTES  # after a name, these are runners-up
        for least in words.thresholds:
            paths, self.unranked = words.most_promising(least, size)
            for path, text, worth in self._texts(paths):
                found = words.hits(path, _path_under(self.root, path), text, least)
                hits += [hit._replace(score=hit.score * worth) for hit in found]
            if hits:
                self.is_partial = least == _SOME_WORDS
                break
        return hits


def _as_name(query: str) -> list[str]:
    """The parts of the name that a query spells, its owners first; none if it is no name."""
    from fstate_outline import name_parts

    # "class Reader" asks for Reader, but "class name" for class_name.
    query = re.sub(rf"^(?:def |{_KEYWORD} (?=.*[A-Z_]))", "", query)
    parts = name_parts(query)
    if not parts or not query.startswith(parts[0]) or query.endswith((".", ":")):
        return []  # ".load" is literal text
    if all(part.replace("$", "_").rstrip("?!").isidentifier() for part in parts):
        return parts
    return []


def _squash(text: str) -> bytes:
    """Lower case with no spaces or punctuation: one form for every case style and line wrap."""
    return text.lower().encode("utf-8", "replace").translate(None, _PUNCTUATION)


def _words(text: str) -> list[str]:
    """The words of prose or of names in any style. Chinese yields overlapping pairs."""
    words = []
    for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\x00-\x7f]+", text):
        if word >= _FIRST_CJK:
            words += [word[at : at + 2] for at in range(max(len(word) - 1, 1))]
        else:
            words.append(word.lower())
    return words


class _Words:
    """A query's words, weighed by how few of a tree's files hold each. The weights add up to 1."""

    def __init__(self, query: str, paths: list[str]) -> None:
        self._query = query
        self._phrase = _squash(query)
        words = [word for word in _words(query) if word not in _FILLER] or _words(query)
        ending = r"(?<=...)(?:ing|ed|ies|es|(?<!s)s|e|y)$"
        self._stems = {word: _squash(re.sub(ending, "", word)) for word in words}
        self.phrase_holders = []
        self._held = {}  # the words in each file that has any
        for path, body in texts_holding(paths if words else [], b"", Skipped()):
            squashed = self._squashed(body)
            if held := [word for word, stem in self._stems.items() if stem in squashed]:
                self._held[path] = held
            if held and self._phrase in squashed:
                self.phrase_holders.append(path)
        holders = Counter(word for held in self._held.values() for word in held)
        # Prose may have a word or so that the tree lacks. The others are then the query.
        is_prose = " " in query and 2 * len(holders) >= len(self._stems)
        self.absent = [word for word in self._stems if is_prose and word not in holders]
        # The shares of the weight that a hit may hold, to be tried in turn.
        self.thresholds = [_MOST_WORDS, _SOME_WORDS] if is_prose else [_MOST_WORDS]
        if " " not in query and query.isascii():
            self.thresholds = [_ALL_WORDS]
        rarities = {
            word: 1 + ((len(self._held) + 1) / (holders[word] + 1)) ** 0.25
            for word in self._stems
            if word not in self.absent
        }
        self._weights = {word: rarity / sum(rarities.values()) for word, rarity in rarities.items()}

    def _squashed(self, body: bytes) -> bytes:
        """As ``_squash``. For a query in ASCII, the case of other letters doesn't matter."""
        if self._phrase.isascii():
            return body.translate(_LOWER_CASE, _PUNCTUATION)
        return _squash(body.decode())

    def _weight_in(self, squashed: bytes) -> float:
        return sum(
            weight for word, weight in self._weights.items() if self._stems[word] in squashed
        )

    def respellings(self) -> list[str]:
        """The words in the tree that are the whole query, in another case style."""
        if not (self._phrase.isalnum() and re.fullmatch(r"[\w -]{1,200}", self._query)):
            return []
        letters = "_*".join(self._phrase.decode()).encode()
        spelling = re.compile(rb"\b_*" + letters + rb"_*\b", re.IGNORECASE)
        bodies = (body for _, body in texts_holding(self.phrase_holders, b"", Skipped()))
        return sorted({name.decode() for body in bodies for name in spelling.findall(body)})

    def most_promising(self, least: float, size: int) -> tuple[list[str], int]:
        """About ``size`` bytes of the files in which the words stand closest; and how many more."""
        weigh = self._weights.__getitem__
        enough = [path for path, held in self._held.items() if sum(map(weigh, held)) >= least]
        files = []
        for path, body in texts_holding(enough, b"", Skipped()):
            squashed = self._squashed(body)
            rarest = re.escape(self._stems[max(self._held[path], key=weigh)])
            places = [found.start() for found in re.finditer(rarest, squashed)]
            near = (squashed[max(at - 100, 0) : at + 100] for at in places)
            promise = max(map(self._weight_in, near), default=0) + (self._phrase in squashed)
            files.append((-promise, len(body), path))
        files.sort()
        spent = accumulate([0, *(length for _, length, _ in files)])
        chosen = sorted(path for (_, _, path), before in zip(files, spent) if before < size)
        return chosen, len(files) - len(chosen)

    def hits(self, path: str, short_path: str, text: str, least: float) -> Iterator[_Hit]:
        """Definitions that the words describe; then lines that hold all of them, or else some."""
        from fstate_outline import scan, supports

        for each in scan(path, text).outline if supports(path) else ():
            if score := self._score(each, short_path, least):
                whole = each.whole or each  # overloads make one hit
                line = each.line if each.doc else whole.line  # where the words were found
                yield _Hit(path, line, score, Summary.of(whole), is_loose=score <= _WORDS)
        in_a_line = _ALL_WORDS if least >= _MOST_WORDS else _MOST_WORDS
        rarest = self._stems[max(self._weights, key=self._weights.__getitem__)]
        for number, row in enumerate(text.split("\n"), 1):
            squashed = _squash(row) if len(row) < _LONG_LINE else b""
            if rarest in squashed and self._weight_in(squashed) >= in_a_line:
                share = self._coverage([(row, 1)])
                if share >= 0.75 * in_a_line:
                    yield _Hit(path, number, _LINE_WORDS * share**2, is_loose=True)

    def _score(self, found: Definition, short_path: str, least: float) -> float:
        everything = f"{found.qualified} {found.doc} {found.signature}"
        if self._weight_in(_squash(everything)) < least / 2:  # the path may hold the rest
            return 0
        tokens = self._query.lower().split()
        if len(tokens) > 2 and found.doc.lower().split()[: len(tokens)] == tokens:
            return _DOC_START
        if self._coverage([(everything + short_path, 1)], akin=1) < least:
            return 0
        summary = found.doc.partition("\n")[0]
        fields = [
            (found.name, 1),
            (summary, 1),
            (found.doc, 0.9),
            (found.qualified, 0.85),
            (found.signature, 0.7),
            (short_path, 0.6),
        ]
        share = self._coverage(fields)
        size = len(self._weights)
        brevity = size / (size + len(_words(found.name)) + len(summary) / 40)
        if share > 0.85 and any(self._phrase in _squash(text) for text in (found.name, found.doc)):
            return _PHRASE - 5 + 5 * brevity
        return (_WORDS - 3 + 3 * brevity) * share**2

    def _coverage(self, fields: Sequence[tuple[str, float]], akin: float = 0.75) -> float:
        """The weight in some texts, each with its worth. Another form of a word counts as akin."""
        best = dict.fromkeys(self._weights, 0.0)
        for text, worth in fields:
            held = {*_words(text), *re.findall("[a-z]+", text.lower())}
            for word in best:
                stem = self._stems[word].decode()
                if any(each.startswith(stem) for each in held):
                    best[word] = max(best[word], worth if word in held else worth * akin)
        return sum(weight * best[word] for word, weight in self._weights.items())


class _Report:
    """The reply to a query that has hits: the best few, the winner's uses, and what to read."""

    def __init__(self, call: Call, ranking: _Ranking, caps: _Caps) -> None:
        self._call = call
        self._ranking = ranking
        self._caps = caps
        self._root = call.name_of(ranking.root)
        self._winner = winner = ranking.hits[0]
        self._is_full = False
        self._uses = {}  # by path, without the winner's own line
        for path, lines in ranking.uses.get(winner.name, {}).items():
            if others := [line for line in lines if (path, line) != (winner.path, winner.line)]:
                self._uses[path] = others

    def send(self) -> None:
        call = self._call
        winner = self._winner
        notes = [notice(text) for text in self._caveats()]
        most = max(5 * self._caps.hits, min(len(self._uses) + 30, 200))
        lifted = {"max_hits": most, "max_files": 0, "max_sigs": 0}
        wider = call.suggest("explore", self._ranking.query, root=self._root, **lifted)
        follow = f"next: {self._read_call()}"
        call.reserve(sum(map(call.door.cost, [*notes, wider, follow])) + _USES_ROOM)

        is_clear = self._is_clear()
        hits = self._ranking.hits
        if is_clear:
            hits = [winner, *filter(self._is_rival, hits[1:])]
        is_alone = is_clear and winner.name and not self._caps.hits
        chosen = [winner] if is_alone else self._capped(hits)
        shown = [hit for hit in chosen if self._show_hit(hit)]
        left = {
            "more hit": len(hits) + self._ranking.unkept - len(shown),
            "more use": sum(map(len, self._uses.values())) - self._show_uses(shown),
        }
        if counts := [count(number, noun) for noun, number in left.items() if number]:
            remedy = self._way_past_the_budget() if self._is_full else f"more: {wider}"
            bound = "at least " if self._ranking.has_unscanned and not is_clear else ""
            notes.append(notice(f"{bound}{' and '.join(counts)}; {remedy}"))
        call.say("\n".join([*notes, follow]))

    def _read_call(self) -> str:
        path, line, _, found, *_ = self._winner
        start, end = (found.start, found.end) if found else (line, line + _LINES_AFTER)
        return self._call.suggest("read", self._call.name_of(path), start=start, end=end)

    def _caveats(self) -> list[str]:
        ranking = self._ranking
        winner = self._winner
        is_missing = ranking.query.isidentifier() and winner.name != ranking.query
        may_be_ignored = is_missing and Skip.IGNORED in ranking.skipped.counts
        caveats = ranking.unsearched(found=not may_be_ignored)
        if is_missing and (winner.name or winner.definition or winner.is_loose):
            caveats.append("nothing is defined under that exact name")
        if ranking.absent:
            caveats.append(f"no file has {some(ranking.absent, 5)}")
        if ranking.is_partial and winner.is_loose:
            caveats.append("these hold only some of the words")
        return caveats

    def _is_clear(self) -> bool:
        """Whether the first hit is a definition so far ahead that loose hits are left out."""
        winner, *others = self._ranking.hits
        if not (winner.name or winner.definition) or winner.score <= _WORDS - _CLEAR_LEAD:
            return False
        return all(hit.score <= winner.score - _CLEAR_LEAD for hit in others[:1])

    def _is_rival(self, hit: _Hit) -> bool:
        """Namesakes are among a clear winner's uses, and its own lines in the suggested read."""
        winner = self._winner
        found = winner.definition
        is_inside = found and hit.path == winner.path and found.top <= hit.line <= found.end
        return not (hit.is_loose or is_inside or (hit.name and hit.name == winner.name))

    def _capped(self, hits: list[_Hit]) -> list[_Hit]:
        caps = self._caps
        chosen = []
        by_file: Counter[str] = Counter()
        for hit in hits:
            if hit.path not in by_file and 0 < caps.files <= len(by_file):
                continue
            by_file[hit.path] += 1
            if not 0 < caps.hits_in_a_file < by_file[hit.path]:
                chosen.append(hit)
        return chosen[: caps.hits or _HITS]

    def _way_past_the_budget(self) -> str:
        """A wider call would be cut at the same place. ``grep`` pages, where the caller has it."""
        winner = self._winner
        name = winner.name
        query = self._ranking.query
        is_literal = not (winner.definition or winner.is_loose or "\n" in query)
        if self._call.door.is_hledit_tool or not (name or is_literal):
            return "no room for them; name a subfolder"
        grep = self._call.suggest("grep", name or query, self._root, fixed=True, word=bool(name))
        return f"more: {grep}"

    def _show_hit(self, hit: _Hit) -> bool:
        is_first = hit is self._winner
        lines = self._caps.snippet_lines or (_SNIPPET_LINES if is_first else 1)
        found = hit.definition
        last = min(found.end, hit.line + lines - 1) if found else hit.line
        about = _spanned(found) if found and (found.depth or not is_first) else ""
        numbers = list(range(hit.line, max(last, hit.line) + 1))
        label = self._call.name_of(hit.path)
        return self._excerpt(hit.path, label, numbers, not self._caps.brief, about)

    def _show_uses(self, hits: list[_Hit]) -> int:
        """Returns how many lines were listed."""
        caps = self._caps
        files = caps.hits - len(hits) if caps.hits else _USE_FILES
        if caps.files:
            files = min(files, caps.files - len({hit.path for hit in hits}))
        if not self._uses or files <= 0:
            return 0
        few = max(_USES_AS_TEXT, 3 * caps.hits)
        is_few = sum(map(len, self._uses.values())) <= few and len(self._uses) <= files
        is_under_root = len(self._root) > 12 and len(self._uses) > 1  # a long one is spelled once
        self._call.say(f"uses, under {printable(self._root)}:" if is_under_root else "uses:")
        listed = 0
        for path, lines in list(self._uses.items())[:files]:
            under_root = from_os(_path_under(self._ranking.root, path)[1:])
            label = under_root if is_under_root else self._call.name_of(path)
            if not self._excerpt(path, label, lines[: 2 * few], is_few and not caps.brief):
                break
            listed += len(lines[: 2 * few])
        return listed

    def _excerpt(
        self, path: str, label: str, numbers: list[int], as_text: bool, about: str = ""
    ) -> bool:
        """Add ``path:line``, and these lines or else their numbers. False if neither fits."""
        call = self._call
        row = f"{printable(label)}:{','.join(map(str, numbers))} {about}".rstrip()
        if call.door.cost(row) > call.room:
            self._is_full = True
            return False
        if not (as_text and self._send_lines(path, label, numbers, about)):
            call.say(row)
        return True

    def _send_lines(self, path: str, label: str, numbers: list[int], about: str) -> bool:
        call = self._call
        try:
            file = call.open(call.name_of(path))
            place = f"{printable(label)}:{numbers[0]}"
            page = call.page(file, Purpose.GLANCE, label=place, named=True)
            page.reserve(len(about))
            size = len(file.text.lines)
            page.add_rows([Row("", number - 1) for number in numbers if number <= size])
            if page.full:
                return False
            page.head(about)
            call.send(page, file)
            return True
        except Refusal:  # it has gone since the scan
            return False
        finally:
            call.release()


# digest


def digest(
    call: Call,
    *,
    paths: list[str],
    brief: bool,
    max_files: int,
    max_sigs: int,
    max_scan: int,
    all_ext: bool,
    start: int,
) -> None:
    """Each file's definitions as ``start-end signature``. ``start`` pages one file by line."""
    from fstate_outline import supports

    skipped = Skipped()
    wanted = []
    folders = []
    for text in paths:
        place = parse_place(text, call.workspace.exists) if "::" in text else Place(text)
        if place.name:
            wanted += _named(call, place, skipped)
        else:
            folders.append(text)
    roots = call.roots(folders) if folders or not wanted else []
    allows = call.workspace.allows
    walked = list(walk(roots, allows, skipped, skip_vendor=True, follow_links=True, limit=max_scan))
    wanted += [
        _Wanted(path)
        for path in walked
        if path in roots or supports(path) or (all_ext and _is_text(path))
    ]
    gaps = skipped.notice(call.name_of, found=bool(wanted))
    if not wanted:
        others = f"{count(len(walked), 'file')} of other kinds" if walked else ""
        call.say(notice("; ".join(filter(None, ["no source files here", others, gaps]))))
        return

    files = []
    room = call.room
    for each in wanted[: max_files or None]:
        files.append(_outlined(call, each, start, with_keys=each.path in roots or bool(each.name)))
        room -= len(files[-1].title)
        if room < 0:  # not even the titles fit
            break
    with call.reserving(call.door.cost(notice(gaps)) if gaps else 0):
        call.say(_Digest(call, roots, wanted, files, brief, max_sigs, start).fitted())
    if gaps:
        call.say(notice(gaps))


class _Wanted(NamedTuple):
    """A file to outline, or one definition in it."""

    path: str
    lines: range = range(sys.maxsize)
    name: str = ""


class _Outlined(NamedTuple):
    wanted: _Wanted
    title: str
    definitions: list[Summary]


def _named(call: Call, place: Place, skipped: Skipped) -> list[_Wanted]:
    """What a name names in code; or else the headings and keys that it names."""
    from fstate_languages import Kind

    names = [place.name] if " " in place.name else listed_names(place.name)
    folder = place.path or "."
    found = [each for name in names for each in definitions_under(call, folder, name, skipped)]
    code = [(path, each) for path, each in found if each.kind not in (Kind.HEADING, Kind.KEY)]
    return [
        _Wanted(path, range(each.start, each.end + 1), each.qualified)
        for path, each in code or found
    ]


def _is_text(path: str) -> bool:
    """One that can't be read counts as text, so that its title tells of it."""
    data = read_bytes(path, Skipped())
    return data is None or bool(as_utf8(data))


def _outlined(call: Call, wanted: _Wanted, start: int, with_keys: bool) -> _Outlined:
    from fstate_outline import scan, supports

    name = printable(call.name_of(wanted.path))
    data = read_bytes(wanted.path, Skipped())
    body = as_utf8(data or b"")
    if data is None or body is None:
        return _Outlined(wanted, f"{name} ({'binary' if data else 'too large or unreadable'})", [])
    title = f"{name} ({_line_count(body)} lines"
    if not (with_keys or supports(wanted.path)):
        return _Outlined(wanted, f"{title})", [])
    scanned = scan(wanted.path, _text_of(body))
    if scanned.too_large:
        return _Outlined(wanted, f"{title}, too large to outline)", [])
    listed = [
        Summary.of(each)
        for each in (scanned.definitions if wanted.name else scanned.outline)
        if each.start >= start
        # A method in Go or Rust stands outside its type's lines.
        and (each.start in wanted.lines or each.qualified.startswith(wanted.name + "."))
    ]
    return _Outlined(wanted, f"{title})", listed)


def _row(each: Summary, with_signature: bool) -> str:
    span = f"{each.start}-{each.end}" if each.end > each.start else each.start
    return f"{span} {' ' * each.depth}{each.signature if with_signature else each.name}"


def _by_importance(outlines: Iterable[list[Summary]]) -> list[Summary]:
    """Public before private, outer before inner, and the files in turn. Parents precede members."""
    ranked = []
    for definitions in outlines:
        private: list[bool] = []  # of each enclosing definition
        for position, each in enumerate(definitions):
            private[each.depth :] = [each.is_private]
            ranked.append(((any(private), each.depth, position), each))
    ranked.sort(key=lambda entry: entry[0])
    return [each for _, each in ranked]


def _widest_folder(path: str, shown: str, roots: list[str]) -> str:
    """The widest folder around a path that does not also hold the last file shown."""
    parent = os.path.dirname(path)
    if path in roots or parent in ("", path) or is_inside(shown, parent):
        return path
    return _widest_folder(parent, shown, roots)


class _Digest:
    """A digest grows in steps: each title, then each definition, then each file's signatures.

    The reply is the most steps that fit.
    """

    def __init__(
        self,
        call: Call,
        roots: list[str],
        wanted: list[_Wanted],
        files: list[_Outlined],
        brief: bool,
        max_sigs: int,
        start: int,
    ) -> None:
        """``files`` are the first of those ``wanted``."""
        self._call = call
        self._roots = roots
        self._wanted = wanted
        self._files = files
        self._brief = brief
        self._is_capped = max_sigs > 0
        self._is_paged = start > 0
        if self._is_paged:
            self._order = [each for file in files for each in file.definitions]
        else:
            self._order = _by_importance(
                _by_importance([file.definitions])[: max_sigs or None] for file in files
            )

    def fitted(self) -> str:
        room = self._call.room
        steps = 2 * len(self._files) + len(self._order)
        fits = 0
        over = steps + 1
        while over - fits > 1:  # try everything first, then bisect
            if self._call.door.cost(self._text(steps)) <= room:
                fits = steps
            else:
                over = steps
            steps = (fits + over) // 2
        return self._text(fits)[: room - 1]

    def _text(self, steps: int) -> str:
        shown = self._files[:steps]
        order = self._order[: max(steps - len(self._files), 0)]
        signed_files = steps - len(self._files) - len(self._order)
        kept = set(map(id, order))  # definitions in two files can be alike
        rows = []
        lost: Counter[str] = Counter()
        partial = []
        for index, (wanted, title, definitions) in enumerate(shown):
            is_signed = not self._brief and (self._is_paged or index < signed_files)
            listed = [_row(each, is_signed) for each in definitions if id(each) in kept]
            rows += [title, *listed]
            unsigned = 0 if is_signed or self._brief else len(listed)
            unlisted = len(definitions) - len(listed)
            lost.update(signatures=unsigned, definitions=unlisted)
            if unsigned or unlisted:
                partial.append(wanted)
        if partial:
            what = " and ".join(f"{number} {noun}" for noun, number in lost.items() if number)
            rows.append(notice(f"left out {what}; {self._detail_advice(partial, len(order))}"))
        if len(shown) < len(self._wanted):
            rows.append(self._files_notice(len(shown)))
        return "\n".join(rows)

    def _detail_advice(self, partial: list[_Wanted], listed: int) -> str:
        """A call that has more room for these files: fewer of them, or one by line."""
        if not self._is_capped and len(partial) == len(self._wanted):
            if len(partial) == 1:
                rest = self._order[listed:] if self._is_paged else []
                return "next: " + self._suggest(partial, start=rest[0].start if rest else 1)
            return self._advice(partial, len(partial) // 2, max_sigs=0)
        return self._advice(partial, len(partial), max_sigs=0)

    def _files_notice(self, shown: int) -> str:
        rest = self._wanted[shown:]
        last = self._wanted[shown - 1].path
        wider = (
            each if each.name else _Wanted(_widest_folder(each.path, last, self._roots))
            for each in rest
        )
        places = list(dict.fromkeys(wider))
        return notice(f"left out {len(rest)} files; {self._advice(places, len(places))}")

    def _advice(self, paths: list[_Wanted], most: int, **options: object) -> str:
        """A digest of as many of the paths as make a short call. The others are counted."""
        most = 1 if self._call.door.is_hledit_tool else min(most, 99)  # the tool takes one path
        longest = self._call.room // 8
        while most > 1 and len(self._suggest(paths[:most], **options)) >= longest:
            most -= 1
        text = "next: " + self._suggest(paths[:most], **options)
        return f"for {most} of {len(paths)} paths, {text}" if most < len(paths) else text

    def _suggest(self, paths: list[_Wanted], **options: object) -> str:
        names = [self._call.name_of(path) + (name and f"::{name}") for path, _, name in paths]
        return self._call.suggest("digest", *names, **{"start": 0, **options})


# Patterns
#
# The syntax is Python's, and the lines found are ripgrep's. So a pattern sees one line at a time,
# without its "\n" but with any "\r"; accents and vowel signs are letters of a word; and ignoring
# case does not make the Turkish İ and ı an i. What Python would misread is translated or refused.


class Substituter:
    r"""Replaces a pattern's matches within lines. One serves a whole sweep, and keeps its time.

    A template has ``\1``, ``\g<name>``, ``\0`` for the match, ``\t`` and ``\n``. As in sed, a
    backslash makes any sign literal.
    """

    def __init__(self, pattern: str, template: str) -> None:
        self._pattern = Pattern(pattern, fixed_option="", whole_match=True)
        self._timer = Timer(str)
        tokens = re.findall(r"(?s)\\(?:g<\w*>|\d\d?|.|$)|\$\d|\$\{\w+}|.", template)
        self._parts = [self._part(token) for token in tokens]
        if not any(isinstance(part, int) for part in self._parts):
            for token in tokens:
                name = token[1:].strip("{}")
                if token[0] == "$" and name != "0" and name in self._pattern.groups:
                    remedy = rf"write \g<{name}> for the group, or \{token} for that text"
                    raise Refusal(Fault.INVALID, f"{token} is no group reference here; {remedy}")

    def _part(self, token: str) -> str | int:
        """Text, or the number of a group."""
        if not token.startswith("\\"):
            return token
        name = token[3:-1] if token.startswith(r"\g<") else token[1:]
        if token.startswith(r"\g<") or name.isdigit():
            if name not in self._pattern.groups:
                known = some(list(self._pattern.groups), 12)
                problem = f"bad group reference {token[:80]}: the pattern's groups are {known}"
                raise Refusal(Fault.INVALID, rf"{problem}; write \g<1>0 for a group, then a digit")
            return self._pattern.groups[name]
        if name in ("t", "n") or (name and not name.isalpha()):
            return {"t": "\t", "n": "\n"}.get(name, name)
        problem = f"bad escape {token} in the replacement"
        raise Refusal(Fault.INVALID, rf"{problem}; write \\ for a backslash")

    def matches_in(self, body: bytes, name: str) -> bool:
        """Whether ``apply`` would replace anything in this UTF-8."""
        return bool(self._pattern.matching_lines(body.replace(b"\r\n", b"\n"), self._timer, name))

    def apply(self, lines: Sequence[str], name: str) -> tuple[list[str], int]:
        """The new lines, and how many matches were replaced. ``name`` is their file's."""
        new_lines = list(lines)
        replaced = 0
        body = "\n".join([*lines, ""]).encode("utf-8", "replace")
        indexes = self._pattern.matching_lines(body, self._timer, name)
        with self._timer.running(name, len(body)):
            for index in indexes:
                new_lines[index], matches = self._substitute(lines[index])
                replaced += matches
        return new_lines, replaced

    def _substitute(self, line: str) -> tuple[str, int]:
        pieces: list[str] = []
        copied = matches = 0
        for marks in self._pattern.matches(line, self._timer):
            pieces.append(line[copied : marks[0]])
            pieces += [
                part if isinstance(part, str) else line[marks[2 * part] : marks[2 * part + 1]]
                for part in self._parts
            ]
            copied = marks[1]
            matches += 1
            self._timer.earn(_SECONDS_PER_MATCH)
        return "".join(pieces) + line[copied:], matches


class Pattern:
    """One pattern. ``fixed_option`` is how the caller would ask for ``fixed``, for refusals.

    Without ``whole_match``, a match may be found without the ``.*`` that the pattern starts with.
    """

    def __init__(
        self,
        source: str,
        fixed: bool = False,
        ignore_case: bool = False,
        word: bool = False,
        fixed_option: str = "-F",
        whole_match: bool = False,
    ) -> None:
        regex = re.escape(source) if fixed else source
        tokens = re.findall(_TOKEN, regex)
        if "\n" in source or r"\n" in tokens:
            remedy = "search for one line, and ask for context to see the next"
            raise Refusal(Fault.INVALID, f"a pattern can't match a line break; {remedy}")
        self.has_line_end = "$" in tokens
        self._folds_case = ignore_case or bool(re.search(r"\(\?[a-zA-Z]*i", regex))
        self._word = word
        try:
            self._flags = re.IGNORECASE if ignore_case else 0
            while tokens and _sets_flags(tokens[0]):
                self._flags |= re.compile(tokens.pop(0)).flags
            _refuse_misreadings(tokens, is_verbose=bool(re.search(r"\(\?[a-zA-Z]*x", regex)))
            re.compile("".join(_in_python(token, r"\w") for token in tokens), self._flags)
            if tokens[:2] in ([".", "*"], [".", "*?"]) and not whole_match:
                # ".*x" matches the same lines as "x", but takes quadratic time on the others.
                tokens = ["^", *tokens] if word else tokens[2:]
            self._tokens = tokens
            self._for_ascii = self._regex(tokens, r"\w")
            choices = _required(self._for_ascii.nodes, self._folds_case)
        except (re.error, OverflowError, RecursionError, ValueError) as error:
            problem = f"bad pattern {source[:80]!r}: {error}"
            raise Refusal(Fault.INVALID, f"{problem}; {_remedy(source, fixed_option)}") from None
        self._choices = sorted(choices, key=_strength, reverse=True)[:3]
        # For plain text that is sought line by line, each line that holds it is a match.
        is_text = all(node.literal and node.literal.isascii() for node in self._for_ascii.nodes)
        is_rare = any(_strength(choice) >= _SURELY_RARE for choice in choices)
        self._is_plain = is_text and is_rare and not self._folds_case
        compiled = self._for_ascii.compiled
        self.groups = {str(n): n for n in range(compiled.groups + 1)}  # by number or name
        self.groups.update(compiled.groupindex)

    def _regex(self, tokens: list[str], letters: str) -> _Regex:
        if self._flags & re.VERBOSE:
            tokens = [*tokens, "\n"]  # ends any comment
        if self._word:  # as ripgrep's -w: no letter on either side, whatever the match's ends are
            tokens = [r"\b{start-half}", "(?:", *tokens, ")", r"\b{end-half}"]
        return _Regex("".join(_in_python(token, letters) for token in tokens), self._flags)

    @functools.cached_property
    def _for_unicode(self) -> _Regex:
        """Slower to compile and to run, so it is kept for the lines that need it."""
        letters = r"\w"
        if self._word or re.search(r"\\[wWbB<>]", "".join(self._tokens)):
            from fstate_languages import word_character

            letters = word_character("")[1:-1]
        return self._regex(list(map(self._caseless, self._tokens)), letters)

    def _caseless(self, text: str) -> str:
        return text.translate(_TURKISH_AS_CASELESS) if self._folds_case else text

    def may_match(self, body: bytes) -> bool:
        """False if this UTF-8 lacks text that every match holds."""
        return bool(self._candidates(body)[0])

    def _candidates(self, body: bytes) -> tuple[Sequence[int], list[str]]:
        """The indexes and text of the lines that hold the strongest choice; or of all lines."""
        choices = self._choices
        if self._folds_case and not body.isascii():
            choices = [choice for choice in choices if _ANY_UNICODE not in choice]
            if any(odd.encode() in body for odd in _FOLDS_TO_ASCII):
                choices = []
        haystack = body.lower() if self._folds_case else body
        if not all(any(map(haystack.__contains__, choice)) for choice in choices):
            return [], []
        return _lines_holding(choices[0] if choices else (), body, haystack)

    def matching_lines(self, body: bytes, timer: Timer, path: str) -> list[int]:
        indexes, lines = self._candidates(body)
        if not lines or self._is_plain:
            return list(indexes)
        found: list[object] = []
        with timer.running(path, len(body)):
            for low in range(0, len(lines), _BATCH):
                batch = lines[low : low + _BATCH]
                if all(map(str.isascii, batch)):
                    found += self._for_ascii.search_each(batch, timer)
                else:
                    found += self._for_unicode.search_each(list(map(self._caseless, batch)), timer)
        return list(compress(indexes, found))

    def matches(self, line: str, timer: Timer) -> Iterator[Marks]:
        """As in ripgrep and sed, an empty match straight after another match is none."""
        if line.isascii():
            return self._for_ascii.matches(line, timer)
        return self._for_unicode.matches(self._caseless(line), timer)


def _remedy(source: str, fixed_option: str) -> str:
    if re.search(r"\\[pP]", source):
        return r"Python has no \p classes: use [^\W\d_] for a letter, or a range"
    if source.startswith("*"):
        return "the pattern is a regex, not a glob: write .* for any text"
    escape = "escape ( ) [ { * + ? with a backslash"
    return f"{escape}, or pass {fixed_option} for literal text" if fixed_option else escape


# From ripgrep's spelling to Python's


def _sets_flags(token: str) -> bool:
    return token.startswith("(?") and token.endswith(")")


def _refuse_misreadings(tokens: list[str], is_verbose: bool) -> None:
    """Raise for what ripgrep and some Python would each take, with another meaning."""
    for at, token in enumerate(tokens):
        if _sets_flags(token):
            raise ValueError(f"{token} must come first, or be written {token[:-1]}:...)")
        if token[0] in "*+?{" and token[1:].endswith("+"):
            raise ValueError(f"{token} repeats a repeat")
        if token[0] != "[":
            continue
        members = re.sub(r"\\.|\[:\^?\w+:]", "_", token[1:])
        if re.search("&&|--|~~", members) or ("[" in members and _nests("".join(tokens[at:]))):
            remedy = r"write (?![aeiou])[a-z] to subtract, and \& \- \~ \[ for those signs"
            raise ValueError(f"a class can't hold a class or a set operation ({remedy})")
        if is_verbose and re.search(r"[\s#]", members):
            raise ValueError("with (?x), a space or # in a class needs a backslash")


def _nests(source: str) -> bool:
    """Whether a class closes if, as for ripgrep, each ``[`` in it opens another."""
    brackets = re.findall(r"\\.|(\[\^?]?|])", source)
    return 0 in accumulate(-1 if bracket == "]" else 1 for bracket in brackets if bracket)


def _in_python(token: str, letters: str) -> str:
    """``letters`` are those of a word, as the inside of a class."""
    if token == r"\b" and letters == r"\w":
        return token
    if token in _WORD_EDGES:
        return _WORD_EDGES[token].replace("W", f"[{letters}]")
    if token.startswith(r"\b{"):
        raise ValueError(f"{token} is none of {', '.join(_WORD_EDGES)}")
    if re.fullmatch(r"\\[xuU]\{\w+}", token):
        return r"\U" + token[3:-1].zfill(8)
    if token.startswith("(?<"):
        return "(?P" + token[2:]
    if token.startswith("{"):
        return "".join(token.split())
    if negated := re.fullmatch(r"\[\[:\^(\w+:]])", token):
        token = "[^[:" + negated[1]
    if token.startswith("["):
        members = r"\[:\^?\w+:]|\\[xuU]\{\w+}|\\.|[\[|]"
        inside = re.sub(r"(\[:\w+:])-", r"\1\\-", token[1:])  # a named class starts no range
        return "[" + re.sub(members, lambda found: _member(found[0], letters), inside)
    return {r"\z": r"\Z", r"\w": f"[{letters}]", r"\W": f"[^{letters}]"}.get(token, token)


def _member(member: str, letters: str) -> str:
    """One member of a class, for Python."""
    if member.startswith("[:"):
        if member[2:-2] not in _NAMED_CLASSES:
            names = " ".join(sorted(_NAMED_CLASSES))
            raise ValueError(f"{member} is none of {names}; a negated one must stand alone")
        return _NAMED_CLASSES[member[2:-2]]
    if member in ("[", "|"):  # Python warns that it may give them a meaning
        return "\\" + member
    if member == r"\w":
        return letters
    return _in_python(member, letters) if member.endswith("}") else member


# A pattern's parse tree


class _Op(Enum):
    CHARACTER = auto()
    EDGE = auto()  # such as ^ or \b
    MARK = auto()  # the start or end of a group
    BRANCH = auto()
    REPEAT = auto()
    LOOK = auto()  # ahead, or ``width`` characters behind
    LOOK_NOT = auto()
    ATOMIC = auto()
    BACK_REFERENCE = auto()
    CONDITION = auto()


class _Node(NamedTuple):
    op: _Op
    parts: Sequence[list[_Node]] = ()
    regex: re.Pattern[str] = re.compile("")  # for a character or an edge
    literal: str = ""  # the character, if it is a plain one
    mark: int = 0  # the index in ``Marks`` that it sets, or of the group that it refers to
    width: int = 0  # the fewest characters in one turn of a repeat
    least: int = 0
    most: int = 0
    is_lazy: bool = False
    run: re.Pattern[str] | None = None  # for a repeat of one character: all that it can take


def _nodes(tree: Any, flags: int) -> list[_Node]:
    """``re``'s parse tree in our terms. A group becomes two marks, and ``x?`` a branch."""
    nodes = []
    for op, value in tree:
        if op.name == "SUBPATTERN":
            group, added, removed, inner = value
            parts = _nodes(inner, _RE_COMPILER._combine_flags(flags, added, removed))
            marks = [_Node(_Op.MARK, mark=2 * group + side) for side in (0, 1)] if group else []
            nodes += [*marks[:1], *parts, *marks[1:]]
        else:
            nodes.append(_node(op, value, flags))
    return nodes


def _node(op: Any, value: Any, flags: int) -> _Node:
    if op.name == "BRANCH":
        return _Node(_Op.BRANCH, [_nodes(part, flags) for part in value[1]])
    if op.name in ("MAX_REPEAT", "MIN_REPEAT"):
        return _repeat_node(value, op.name == "MIN_REPEAT", flags)
    if op.name in ("ASSERT", "ASSERT_NOT"):
        direction, inner = value
        kind = _Op.LOOK if op.name == "ASSERT" else _Op.LOOK_NOT
        behind = inner.getwidth()[0] if direction < 0 else 0
        return _Node(kind, [_nodes(inner, flags)], width=behind)
    if op.name == "ATOMIC_GROUP":
        return _Node(_Op.ATOMIC, [_nodes(value, flags)])
    if op.name == "GROUPREF":
        return _Node(_Op.BACK_REFERENCE, regex=re.compile("", flags), mark=2 * value)
    if op.name == "GROUPREF_EXISTS":
        parts = [_nodes(part or [], flags) for part in value[1:]]
        return _Node(_Op.CONDITION, parts, mark=2 * value[0])
    leaf = _RE_PARSER.SubPattern(_RE_PARSER.State(), [(op, value)])
    kind = _Op.CHARACTER if leaf.getwidth()[0] else _Op.EDGE
    literal = chr(value) if op.name == "LITERAL" else ""
    return _Node(kind, regex=_RE_COMPILER.compile(leaf, flags), literal=literal)


def _repeat_node(value: Any, is_lazy: bool, flags: int) -> _Node:
    least, most, inner = value
    body = _nodes(inner, flags)
    if (least, most) == (0, 1):
        return _Node(_Op.BRANCH, [[], body] if is_lazy else [body, []])
    run = None
    if [node.op for node in body] == [_Op.CHARACTER]:
        greedy = [(_RE_PARSER.MAX_REPEAT, (0, most, inner))]
        run = _RE_COMPILER.compile(_RE_PARSER.SubPattern(_RE_PARSER.State(), greedy), flags)
    width = inner.getwidth()[0]
    return _Node(_Op.REPEAT, [body], width=width, least=least, most=most, is_lazy=is_lazy, run=run)


# The text that every match must hold. ``bytes.find`` is many times as fast as ``re``.


def _required(nodes: list[_Node], folds_case: bool) -> list[Choice]:
    """Choices that a matching line satisfies, every one. They are lower case if case is folded."""
    choices: list[Choice] = []
    runs = [""]  # of literal characters
    for node in nodes:
        literal = node.literal
        if folds_case and not literal.isascii() and literal.lower() != literal.upper():
            if literal not in _FOLDS_TO_ASCII + "İı":
                choices.append((_ANY_UNICODE,))  # its other cases have other bytes
            literal = ""
        if literal:
            runs[-1] += literal.lower() if folds_case else literal
        elif node.op is not _Op.MARK:
            runs.append("")
        if node.op is _Op.REPEAT and node.least:
            choices += _required(node.parts[0], folds_case)
        elif node.op is _Op.BRANCH:
            branches = [_required(part, folds_case) for part in node.parts]
            if all(branches):
                strongest = [max(branch, key=_strength) for branch in branches]
                choices.append(sum(strongest, ()))
    return choices + [(run.encode("utf-8", "replace"),) for run in runs if run]


def _strength(choice: Choice) -> int:
    return min(len(text.strip()) for text in choice)


def _lines_holding(choice: Choice, body: bytes, haystack: bytes) -> tuple[Sequence[int], list[str]]:
    """All lines, if that is faster. ``haystack`` is the body, in lower case if case is folded."""
    short = [text for text in choice if len(text.strip()) < _SURELY_RARE]
    if not choice or sum(map(haystack.count, short)) * _SPARSE > len(body):
        lines = body.decode("utf-8", "replace").split("\n")
        return range(len(lines) if lines[-1] else len(lines) - 1), lines
    held = {}  # by each line's start
    for text in choice:
        at = haystack.find(text)
        while at >= 0:
            start = body.rfind(b"\n", 0, at) + 1
            end = body.find(b"\n", at) + 1 or len(body) + 1
            held[start] = body[start : end - 1].decode("utf-8", "replace")
            at = haystack.find(text, end)
    starts = sorted(held)
    gaps = map(body.count, repeat(b"\n"), [0, *starts], starts)
    return list(accumulate(gaps)), list(map(held.__getitem__, starts))


# Matching that can be stopped


class Timer:
    """The processor time that a call's matching has left, so that a busy machine stops nothing.

    ``name_of`` spells a path for the refusal.
    """

    def __init__(self, name_of: Callable[[str], str]) -> None:
        self._name_of = name_of
        self._patience = _PATIENCE
        self._deadline = 0.0

    @contextmanager
    def running(self, path: str, size: int) -> Iterator[None]:
        self._deadline = time.process_time() + self._patience + size * _SECONDS_PER_BYTE
        try:
            yield
            self.check()
        except (TimeoutError, RecursionError):
            problem = f"the pattern ran away in {printable(self._name_of(path))}"
            remedy = "avoid nested or overlapping repeats such as (a+)+, or leave that file out"
            raise Refusal(Fault.INVALID, f"{problem}; {remedy}") from None
        self._patience = min(max(self._deadline - time.process_time(), 0.1), _PATIENCE)

    def earn(self, seconds: float) -> None:
        self._deadline += seconds

    def check(self) -> None:
        if time.process_time() > self._deadline:
            raise TimeoutError


class _Regex:
    """A regex in Python's spelling, which gives ``re`` as much at a time as is sure to be quick."""

    def __init__(self, source: str, flags: int) -> None:
        self.compiled = re.compile(source, flags)
        self.nodes = _nodes(_RE_PARSER.parse(source, flags), self.compiled.flags)
        self._steps_by_size: dict[tuple[int, bool], float] = {}

    def search_each(self, lines: list[str], timer: Timer) -> Iterator[object]:
        """For each line, something true if it matches."""
        longest = max(map(len, lines))
        steps = (longest + 1) * self._steps("\n".join(lines), longest)
        if steps > _QUICK_STEPS:
            yield from (next(self.matches(line, timer), None) for line in lines)
            return
        at_once = int(_QUICK_STEPS / steps)
        for low in range(0, len(lines), at_once):
            timer.check()
            yield from map(self.compiled.search, lines[low : low + at_once])

    def _steps(self, text: str, longest: int) -> float:
        """The most steps that ``re`` can take from one start, in lines no longer than this."""
        size = 2 ** longest.bit_length()
        key = (size, text.isascii())
        if key not in self._steps_by_size:
            bound = _Bound(size, _ASCII if text.isascii() else frozenset())
            self._steps_by_size[key] = bound.of_sequence(self.nodes, _END).steps
        if size * self._steps_by_size[key] <= _QUICK_STEPS:
            return self._steps_by_size[key]
        alphabet = _ASCII if text.isascii() else frozenset(text) - {"\n"}
        return _Bound(size, alphabet, text).of_sequence(self.nodes, _END).steps

    def matches(self, line: str, timer: Timer) -> Iterator[Marks]:
        starts = len(line) + 1
        steps = self._steps(line, len(line))
        at = 0
        last_end = -1
        while at < starts and (marks := self._find(line, at, steps, timer)):
            if marks[1] > last_end:
                yield marks
            last_end = marks[1]
            at = max(last_end, marks[0] + 1)

    def _find(self, line: str, at: int, steps: float, timer: Timer) -> Marks | None:
        """The first match from ``at`` on. To try one start takes ``re`` at most ``steps``."""
        timer.check()
        starts = len(line) + 1
        if starts * steps <= _QUICK_STEPS:
            return _marks(self.compiled.search(line, at))

        # Try a few starts at a time. If that proves slow, our own matcher may be faster.
        if steps <= _QUICK_STEPS:
            width = int(_QUICK_STEPS / steps)
            window = re.compile(f".{{0,{width}}}?(?={self.compiled.pattern})", self.compiled.flags)
            give_up = time.process_time() + 0.2 + len(line) * _SECONDS_PER_BYTE / 2
            while at < starts and time.process_time() < give_up:
                if before := window.match(line, at):
                    return _marks(self.compiled.match(line, before.end()))
                at += width + 1
        return _Backtracker(self, line, timer).find(at)


def _marks(match: re.Match[str] | None) -> Marks | None:
    return sum(match.regs, ()) if match else None


class _Work(NamedTuple):
    """The most that backtracking can do in a part of a regex, from one position."""

    first: frozenset[str]  # the characters that it, or else what follows it, can take first
    miss: float  # steps to fail at any other character
    steps: float = 1.0  # to try every way through it
    ways: float = 1.0  # how many of those can get past the first character of what follows


_END = _Work(frozenset(), miss=1.0)


class _Bound:
    r"""Bounds the work on a line of at most ``size`` characters, all of them in ``alphabet``.

    A choice multiplies the ways only if both sides can take the same next character. So
    ``(\w+\.)+`` is polynomial, and ``(\w+)+`` is not. An empty alphabet assumes that they all can.
    Given the ``text``, a repeat is no longer than the longest run there of what it can take.
    """

    def __init__(self, size: int, alphabet: frozenset[str], text: str = "") -> None:
        self._size = size
        self._text = text
        self._alphabet = "".join(alphabet)
        self._any = alphabet or frozenset("?")
        self._entries: dict[int, _Work] = {}  # of each repeat's body, by the node's id
        self._longest = functools.lru_cache(maxsize=None)(self._longest_run)

    def of_sequence(self, nodes: list[_Node], after: _Work) -> _Work:
        work = _Work(after.first, after.miss)
        for node in reversed(nodes):
            own = self._of_node(node, work)
            work = own._replace(steps=own.steps + own.ways * work.steps, ways=own.ways * work.ways)
        return work

    def _of_node(self, node: _Node, after: _Work) -> _Work:
        if node.op is _Op.CHARACTER:
            return _Work(self._taken_by(node), miss=1.0)
        if node.op is _Op.REPEAT:
            return self._of_repeat(node, after)
        if node.op is _Op.BACK_REFERENCE:
            return _Work(self._any, after.miss + self._size, steps=self._size)
        if node.op in (_Op.BRANCH, _Op.CONDITION, _Op.ATOMIC):
            firsts, misses, steps, ways = zip(*(self.of_sequence(p, after) for p in node.parts))
            first = frozenset().union(*firsts)
            if len(first) == sum(map(len, firsts)):  # the next character leaves only one of them
                return _Work(first, sum(misses), max(steps) + sum(misses), max(ways))
            return _Work(first, sum(misses), sum(steps), sum(ways))
        test = self.of_sequence(node.parts[0], _END).steps if node.parts else 1.0  # it takes none
        return _Work(after.first, after.miss + test, test)

    def _of_repeat(self, node: _Node, after: _Work) -> _Work:
        if not node.width:  # its turns can take nothing, in any number of ways
            return _Work(self._any, float("inf"), float("inf"), float("inf"))
        if id(node) not in self._entries:
            self._entries[id(node)] = self.of_sequence(node.parts[0], _END)
        entry = self._entries[id(node)]
        either = _Work(entry.first | after.first, entry.miss + after.miss)  # what follows a turn
        body = self.of_sequence(node.parts[0], either)
        turns = min(node.most, self._longest(self._taken_by(node)) // node.width)
        if body.ways > 1:  # the caps only keep the power from overflowing
            paths = ways = 2 * min(body.ways, _QUICK_STEPS) ** min(turns, 30)
        else:
            paths = turns + 1
            ways = max(paths - node.least, 1) if entry.first & after.first else 1
        first, miss, _, _ = entry if node.least else either
        return _Work(first, miss, paths * (body.steps + either.miss), ways)

    def _taken_by(self, node: _Node) -> frozenset[str]:
        if node.op is _Op.BACK_REFERENCE or not self._alphabet:
            return self._any
        if node.op is _Op.CHARACTER:
            return frozenset(node.regex.findall(self._alphabet))
        return frozenset().union(*(self._taken_by(each) for part in node.parts for each in part))

    def _longest_run(self, characters: frozenset[str]) -> int:
        if not (self._text and characters):
            return self._size
        runs = re.findall(f"[{re.escape(''.join(sorted(characters)))}]+", self._text)
        return max(map(len, runs), default=0)


class _Todo(NamedTuple):
    """What is left to match, as a linked list."""

    node: _Node
    rest: _Todo | None
    turns: int = 0  # that a repeat has had
    turn_start: int = -1  # where the last of them began
    in_repeat: bool = False


_State = Tuple[int, Marks, "_Todo | None"]


def _then(nodes: list[_Node], rest: _Todo | None, in_repeat: bool) -> _Todo | None:
    for node in reversed(nodes):
        rest = _Todo(node, rest, in_repeat=in_repeat)
    return rest


class _Backtracker:
    """Finds in one line what ``re`` would, but counts its steps and looks at the clock.

    Where a run such as ``.*`` is in no other repeat, what follows it is always the same. So the
    ends that failed once are not tried again, which makes ``a.*b.*c`` linear on a minified line.
    """

    def __init__(self, regex: _Regex, line: str, timer: Timer) -> None:
        self._regex = regex
        self._line = line
        self._timer = timer
        self._steps = 0
        self._failed: dict[int, range] = {}  # ends of a run, by the node's id

    def find(self, at: int) -> Marks | None:
        compiled = self._regex.compiled
        # What follows a run is not always the same if it can depend on a group.
        refers_back = bool(re.search(r"\\[1-9]|\(\?P=|\(\?\(", compiled.pattern))
        todo = _then(self._regex.nodes, None, in_repeat=refers_back)
        unset = (-1,) * (2 * compiled.groups + 1)
        starts = self._fitting(range(at, len(self._line) + 1), todo)
        found = self._first((start, (start, *unset), todo) for start in starts)
        return (found[1][0], found[0], *found[1][2:]) if found else None

    def _first(self, states: Iterable[_State]) -> tuple[int, Marks] | None:
        """The end and the marks of the first state from which all that is left to do matches."""
        open_choices = [iter(states)]
        while open_choices:
            self._steps += 1
            if not self._steps % _STEPS_PER_LOOK:
                self._timer.check()
            state = next(open_choices[-1], None)
            if state is None:
                open_choices.pop()
                continue
            at, marks, todo = state
            while todo and todo.node.op in (_Op.CHARACTER, _Op.EDGE):
                found = todo.node.regex.match(self._line, at)
                if not found:
                    break
                at, todo = found.end(), todo.rest
            else:
                if not todo:
                    return at, marks
                if len(open_choices) > _MOST_OPEN_CHOICES:
                    raise TimeoutError
                open_choices.append(self._choices(at, marks, todo))
        return None

    def _choices(self, at: int, marks: Marks, todo: _Todo) -> Iterator[_State]:
        """The states that the next node can lead to, in the order that ``re`` tries them."""
        node, rest, turns, turn_start, in_repeat = todo
        if node.op is _Op.MARK:
            yield at, (*marks[: node.mark], at, *marks[node.mark + 1 :]), rest
        elif node.op is _Op.BRANCH:
            yield from ((at, marks, _then(part, rest, in_repeat)) for part in node.parts)
        elif node.run:
            ends = self._ends(node, node.run, at, in_repeat)
            yield from ((end, marks, rest) for end in self._fitting(ends, rest))
        elif node.op is _Op.REPEAT:
            choices = [rest] if turns >= node.least else []
            if turns < node.least or (turns < node.most and at != turn_start):
                again = _then(node.parts[0], _Todo(node, rest, turns + 1, at), in_repeat=True)
                choices.insert(len(choices) if node.is_lazy else 0, again)
            yield from ((at, marks, choice) for choice in choices)
        elif node.op is _Op.CONDITION:
            is_set = marks[node.mark + 1] >= 0
            yield at, marks, _then(node.parts[0 if is_set else 1], rest, in_repeat)
        elif node.op is _Op.BACK_REFERENCE:
            start, end = marks[node.mark : node.mark + 2]
            texts = [self._line[start:end], self._line[at : at + end - start]]
            if node.regex.flags & re.IGNORECASE:
                texts = [text.lower() for text in texts]
            if end >= 0 and texts[0] == texts[1]:
                yield at + end - start, marks, rest
        else:
            inner = (at - node.width, marks, _then(node.parts[0], None, in_repeat))
            found = self._first([inner]) if at >= node.width else None
            if found and node.op is not _Op.LOOK_NOT:
                yield found[0] if node.op is _Op.ATOMIC else at, found[1], rest
            elif not found and node.op is _Op.LOOK_NOT:
                yield at, marks, rest

    def _fitting(self, positions: Iterable[int], todo: _Todo | None) -> Iterable[int]:
        """Leaves out, many times as fast, those at which the next character would fail."""
        while todo and todo.node.op is _Op.MARK:
            todo = todo.rest
        if todo and todo.node.op is _Op.CHARACTER:
            return filter(functools.partial(todo.node.regex.match, self._line), positions)
        return positions

    def _ends(self, node: _Node, run: re.Pattern[str], at: int, in_repeat: bool) -> Iterator[int]:
        """Where a run from ``at`` can end, but for the ends that are known to fail."""
        failed = self._failed.get(id(node), range(0))
        if at + node.least in failed:
            return
        taken = run.match(self._line, at, failed.start - 1 if failed.start > at else sys.maxsize)
        ends = range(at + node.least, (taken.end() if taken else at) + 1)
        yield from ends if node.is_lazy else reversed(ends)
        if ends and not in_repeat and node.most >= len(self._line):
            adjoins = ends.stop == failed.start
            self._failed[id(node)] = range(ends.start, failed.stop if adjoins else ends.stop)
