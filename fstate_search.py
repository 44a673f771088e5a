"""``grep``: every line that matches, as anchors, and a count of what the reply has no room for.

1. A scan counts each file's matching lines. It takes no lock and keeps no text.
2. Each file whose rows go out is then opened, one at a time, and matched again: it may have changed
   since the scan, and its rows must be those of the version that the tag names.
3. A first reply stops at about ``_ROWS`` rows. The call that it suggests has ``start``, and is
   bounded only by the budget.

Lines count from 0.
"""

from __future__ import annotations

import functools
import os
import re
import signal
import sys
import time
import warnings
from collections import Counter
from contextlib import contextmanager
from enum import IntEnum
from itertools import accumulate, compress
from typing import Callable, Iterable, Iterator, NamedTuple, Tuple, TypeVar

from fstate_call import EXCERPT, Call, Page, Purpose, Row, count, notice, spell
from fstate_files import (
    BYTE_ORDER_MARKS,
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
from fstate_languages import Kind, word_character, word_pattern
from fstate_outline import MAX_CHARS, Definition, has_places, lookup, name_parts, outline, supports

__all__: list[str] = []


_ROWS = 80
_MORE_ROWS = 160  # with context, or of file names: the caller has asked for those
_SLACK = 1.25  # a reply runs this far over its rows, if that completes it
_LONG_LINE = 500  # beyond this, a row is an excerpt around the match
_COUNTED_FILES = 40  # named in the count of the rest
_COUNTS_ROOM = 90  # for that notice, beside its names and its call
_STRAY_NULS = 8  # with no more, a binary file is damaged text, and a match in it is told of
_PATIENCE = 3.0  # seconds of matching, beyond what the text's size earns
_SECONDS_PER_BYTE = 1e-6  # a sound pattern is ten times as fast, or more
_BY_RULE = (Skip.IGNORED, Skip.INSTALLED, Skip.WORKTREE)  # what no_ignore takes in

_Result = TypeVar("_Result")


class _Runaway(Exception):
    """A pattern has used up its time."""


def _stop(number: int, frame: object) -> None:
    raise _Runaway


@contextmanager
def _alarm_handled() -> Iterator[None]:
    if sys.platform == "win32":
        yield
        return
    previous = signal.signal(signal.SIGALRM, _stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGALRM, previous)


def _set_alarm(seconds: float) -> None:
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_REAL, seconds)


class _Matcher:
    """A call's patterns, of which a line must match one, and the time that they have left."""

    def __init__(
        self, call: Call, sources: list[str], *, fixed: bool, ignore_case: bool, word: bool
    ) -> None:
        option = call.door.option("grep", "fixed")
        self._call = call
        self._patterns = [
            Pattern(source, fixed=fixed, ignore_case=ignore_case, word=word, fixed_option=option)
            for source in sources
        ]
        self._patience = _PATIENCE
        self._has_line_end = any(pattern.has_line_end for pattern in self._patterns)
        self.met_crlf = False  # in a file that held the text of a pattern with a "$"

    def rules_out(self, data: bytes) -> bool:
        if data.startswith(BYTE_ORDER_MARKS):
            return False
        return all(pattern.rules_out(data) for pattern in self._patterns)

    def count(self, path: str, body: bytes) -> int:
        if self._has_line_end and b"\r\n" in body:
            self.met_crlf = True
        if len(self._patterns) > 1:
            return len(self.lines(path, body))
        return self._timed(self._patterns[0].count_lines, path, body)

    def lines(self, path: str, body: bytes) -> list[int]:
        found = (self._timed(pattern.matching_lines, path, body) for pattern in self._patterns)
        return sorted(set().union(*found))

    def _timed(self, work: Callable[[bytes], _Result], path: str, body: bytes) -> _Result:
        allowed = self._patience + len(body) * _SECONDS_PER_BYTE
        began = time.monotonic()
        try:
            try:
                _set_alarm(allowed)
                result = work(body)
            finally:
                _set_alarm(0)
        except _Runaway:
            problem = f"the pattern ran away in {printable(self._call.name_of(path))}"
            remedy = "avoid nested or overlapping repeats such as (a+)+, or leave that file out"
            raise Refusal(Fault.INVALID, f"{problem}; {remedy}") from None
        self._patience = min(max(allowed - (time.monotonic() - began), 0.1), _PATIENCE)
        return result

    def column(self, line: str) -> int:
        """Where a line that is known to match does so."""
        matches = (pattern.search(line) for pattern in self._patterns)
        return next((match.start() for match in matches if match), 0)


class _Found(NamedTuple):
    """One file's matching lines."""

    path: str
    left: int  # not yet sent
    passed: int = 0  # sent before, by this reply or an earlier one


class _Scan:
    """The counts of one walk. Only as many files are kept as a reply could name."""

    def __init__(self, matcher: _Matcher, skipped: Skipped) -> None:
        self._matcher = matcher
        self.skipped = skipped
        self.searched = 0
        self.kept: list[_Found] = []
        self.unkept_files = 0
        self.unkept_lines = 0
        self.passed = 0  # lines, or files, before the start

    def run(self, paths: Iterable[str], to_pass: int, by_file: bool, most: int) -> None:
        for path in paths:
            lines = self._count(path)
            size = min(lines, 1) if by_file else lines
            passed = min(to_pass - self.passed, size)
            self.passed += passed
            if passed == size:
                continue
            if len(self.kept) < most:
                self.kept.append(_Found(path, lines - passed, passed))
            else:
                self.unkept_files += 1
                self.unkept_lines += lines

    def _count(self, path: str) -> int:
        data = read_bytes(path, self.skipped)
        if data is None:
            return 0
        if not self._matcher.rules_out(data):
            return self._count_candidate(path, data)
        if b"\0" in data:
            self.skipped.add(Skip.BINARY, path)
        else:
            self.searched += 1
        return 0

    def _count_candidate(self, path: str, data: bytes) -> int:
        body = as_utf8(data)
        if body is not None:
            self.searched += 1
            return self._matcher.count(path, body)
        has_match = data.count(b"\0") <= _STRAY_NULS and self._matcher.count(path, data)
        self.skipped.add(Skip.BINARY_MATCH if has_match else Skip.BINARY, path)
        return 0


class _Rows:
    """Sends matching lines and their context, file by file, until the rows or the room run out."""

    def __init__(
        self, call: Call, matcher: _Matcher, scan: _Scan, before: int, after: int, rows: float
    ) -> None:
        self._call = call
        self._matcher = matcher
        self._scan = scan
        self._before = before
        self._after = after
        self._rows_left = rows
        self.sent = 0  # matching lines

    def send(self) -> list[_Found]:
        """Returns what is left of the files that the scan kept."""
        kept = self._scan.kept
        for index, found in enumerate(kept):
            rest = self._send_file(found) if self._rows_left > 0 else found
            if rest.left:
                return [rest, *kept[index + 1 :]]
        return []

    def _send_file(self, found: _Found) -> _Found:
        call = self._call
        try:
            try:
                file = call.open(call.name_of(found.path))
            except Refusal:
                self._scan.skipped.add(Skip.UNREADABLE, found.path)
                return found._replace(left=0)
            every_match = self._matcher.lines(found.path, file.text.body)
            earlier = every_match[: found.passed]
            matches = every_match[found.passed :]
            page = call.page(file, Purpose.GLANCE, named=True)
            done = self._fill(page, matches, earlier[-1] + 1 if earlier else 0)
            if done:
                page.head("")
                call.send(page, file)
            return _Found(found.path, len(matches) - done, found.passed + done)
        finally:
            call.release()

    def _fill(self, page: Page, matches: list[int], reached: int) -> int:
        """Returns how many of the matches went out. No context starts before ``reached``."""
        stops = [*matches[1:], len(page.doc.text.lines)]
        for done, (match, limit) in enumerate(zip(matches, stops)):
            if self._rows_left <= 0:
                return done
            start = max(match - self._before, reached)
            stop = min(match + self._after + 1, limit)
            reached = self._add_lines(page, start, stop, match)
            self._rows_left -= reached - start
            if reached <= match and self.sent:  # the next reply starts with it
                return done
            self.sent += 1
            if reached < stop:
                fetch = page.call(start=reached + 1, end=stop)
                page.note(f"no room for {spell([(reached, stop)], 1)}; more: {fetch}")
                self._rows_left = 0
        return len(matches)

    def _add_lines(self, page: Page, start: int, stop: int, match: int) -> int:
        """Returns the first line that didn't fit."""
        for index in range(start, stop):
            text = bare(page.doc.text.lines[index]).decode()
            if len(text) > _LONG_LINE:
                column = self._matcher.column(text) if index == match else 0
                page.clip(index, max(column - EXCERPT // 3, 0), EXCERPT)
            else:
                page.show(index, index + 1, focus=0)
            if page.full:
                return index
        return stop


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
    after: int,
    before: int,
    no_ignore: bool,
    start: int,
) -> None:
    """With ``regexp``, ``pattern`` is a path. ``start`` counts matches, or files, from 1."""
    operands = paths if pattern is None else [pattern, *paths]
    if pattern is None and not regexp:
        raise Refusal(Fault.INVALID, "the pattern is missing; ^ matches every line")
    sources = regexp or operands[:1]
    names = operands if regexp else paths
    matcher = _Matcher(call, sources, fixed=fixed, ignore_case=ignore_case, word=word)
    roots, faults = _roots(call, names)
    skipped = Skipped()
    globs = Globs(glob, call.workspace.folder) if glob else None
    walked = walk(roots, call.workspace.allows, skipped, no_ignore=no_ignore, globs=globs)
    scan = _Scan(matcher, skipped)

    def resume(sent: int) -> str:
        return call.suggest("grep", *operands, start=scan.passed + sent + 1)

    with _alarm_handled():
        scan.run(walked, max(start - 1, 0), files_only or count, most=call.room // 8)
        if not scan.kept:
            hints = [] if fixed else _hints(sources, matcher.met_crlf)
            call.say("; ".join([*_no_match(call, scan), *hints, *faults]))
            return
        call.reserve(call.door.cost(resume(0)) + _COUNTS_ROOM)
        call.reserve(call.door.cost(_gaps(call, skipped, faults)))
        if files_only or count:
            _send_names(call, scan, not files_only, start > 0, resume)
        else:
            around = (before or context, after or context)
            _send_rows(call, matcher, scan, around, start > 0, resume)
    if gaps := _gaps(call, skipped, faults):
        call.say(gaps)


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


def _gaps(call: Call, skipped: Skipped, faults: list[str]) -> str:
    """What a reply that has matches says of where it did not look."""
    text = "; ".join(filter(None, [skipped.notice(call.name_of, found=True), *faults]))
    return notice(text) if text else ""


def _no_match(call: Call, scan: _Scan) -> list[str]:
    searched = count(scan.searched, "file")
    if scan.passed:
        return [f"no more after the first {scan.passed}, in {searched}"]
    clauses = [f"no match in {searched}"]
    if gaps := scan.skipped.notice(call.name_of):
        clauses.append(gaps)
    if any(reason in scan.skipped.counts for reason in _BY_RULE):
        clauses.append(f"see {call.door.option('grep', 'no_ignore')}")
    return clauses


def _hints(sources: list[str], met_crlf: bool) -> list[str]:
    """Why a pattern may not mean what its writer thought."""
    escapes = " ".join(sources).replace("\\\\", "")
    hints = []
    if r"\|" in escapes:
        hints.append(r'\| is a literal bar here: write a|b for "or"')
    if r"\<" in escapes or r"\>" in escapes:
        hints.append(r"\< and \> are literal here: write \b")
    if met_crlf:
        hints.append(r"some lines end in CRLF: write \r?$")
    return hints


def _allowance(rows: int, total: int, is_paged: bool) -> float:
    return float("inf") if is_paged or total <= rows * _SLACK else rows


def _send_names(
    call: Call, scan: _Scan, with_counts: bool, is_paged: bool, resume: Callable[[int], str]
) -> None:
    total = len(scan.kept) + scan.unkept_files
    most = _allowance(_MORE_ROWS, total, is_paged)
    sent = 0
    for path, lines, _ in scan.kept:
        name = printable(call.name_of(path))
        row = f"{name}:{lines}" if with_counts else name
        if sent >= most or (sent and call.door.cost(row) > call.room):
            break
        call.say(row)
        sent += 1
    if sent < total:
        call.say(notice(f"{count(total - sent, 'more file')}; next: {resume(sent)}"))


def _send_rows(
    call: Call,
    matcher: _Matcher,
    scan: _Scan,
    around: tuple[int, int],
    is_paged: bool,
    resume: Callable[[int], str],
) -> None:
    """``around`` is the lines of context before a match, and after it."""
    matches = sum(found.left for found in scan.kept) + scan.unkept_lines
    most = _MORE_ROWS if any(around) else _ROWS
    names_room = min(call.room // 8, 30 * _COUNTED_FILES) if scan.kept[1:] else 0
    call.reserve(names_room)
    allowance = _allowance(most, matches * (1 + sum(around)), is_paged)
    rows = _Rows(call, matcher, scan, *around, allowance)
    rest = rows.send()
    if rest or scan.unkept_files:
        counts = _counts_by_file(call, scan, rest, names_room + max(call.room, 0))
        call.say(notice(f"{counts}; next: {resume(rows.sent)}"))
    elif not rows.sent:
        call.say("no match: the files changed during the search")


def _counts_by_file(call: Call, scan: _Scan, rest: list[_Found], room: int) -> str:
    """As in ``31 more (a.py 20, b.py 5, and 6 in 2 more files)``."""
    total = sum(found.left for found in rest) + scan.unkept_lines
    unnamed_files = len(rest) + scan.unkept_files
    unnamed_lines = total
    parts = []
    for path, lines, _ in rest[:_COUNTED_FILES]:
        part = f"{printable(call.name_of(path))} {lines}"
        room -= call.door.cost(part) + 1
        if room < 0:
            break
        parts.append(part)
        unnamed_files -= 1
        unnamed_lines -= lines
    if not parts:
        return f"{total} more in {count(unnamed_files, 'file')}"
    if unnamed_files:
        parts.append(f"and {unnamed_lines} in {count(unnamed_files, 'more file')}")
    return f"{total} more ({', '.join(parts)})"


# A grep pattern: which lines of a text it matches. Pure.
#
# 1. The syntax is Python's, and the lines found are ripgrep's. So a pattern sees one line at a
#    time, without its ``\n`` but with any ``\r``; ``\w``, ``\b`` and whole words count accents and
#    vowel signs as letters; and ignoring case does not make the Turkish ``İ`` and ``ı`` an ``i``.
# 2. Ripgrep's spellings that Python would misread, such as ``[[:alpha:]]``, are translated. What
#    can't be translated is refused, with the remedy.
# 3. ``re`` is slow and ``bytes.find`` is fast. So the pattern is read for text that every match
#    must hold, and ``re`` sees only the lines that hold it. That is a filter: it never decides a
# match.
#
# Text is UTF-8, and lines count from 0.


Choice = Tuple[bytes, ...]  # texts, of which a matching line holds at least one

_QUANTIFIER = r"(?:[*+?]|\{\d+}|\{\d*,\d*})[?+]?"
_TOKEN = rf"""(?xs)
    \\ (?: [xN]\{{[^}}]*}} | x\w{{2}} | u\w{{4}} | U\w{{8}} | \d{{1,3}} | . )
  | \[ \^? ]? (?: \[:\w+:] | \\. | [^]\\] )* ]
  | \(\? (?: P?<\w+> | P=\w+\) | <?[=!] | > | [a-zA-Z-]*[:)] )
  | {_QUANTIFIER}
  | .
"""
_LOOKAROUNDS = ("(?=", "(?!", "(?<=", "(?<!")
_ANY_UNICODE = b"\xff"  # in a choice: some character outside ASCII. No UTF-8 holds this byte.
_FOLDS_TO_ASCII = "\u212a\u017f"  # the Kelvin sign and the long s
_TURKISH_AS_CASELESS = {0x130: 0x1C0, 0x131: 0x1C1}  # to letters that have no other case
_SPARSE = 120  # bytes of text for each occurrence; with fewer, it is faster to try every line
_SURELY_RARE = 3  # bytes of required text, from which its occurrences are not worth counting


# What every match must hold


def _character_of(token: str) -> str:
    """The one character that a token spells, or ""."""
    if len(token) == 1:
        return "" if token in ".^$(" else token
    if re.fullmatch(r"\\(?:x\w{2}|u\w{4}|U\w{8})", token):
        return chr(int(token[2:], 16))
    if len(token) == 2 and token[0] == "\\" and not token[1].isalnum():
        return token[1]
    return {r"\t": "\t", r"\r": "\r"}.get(token, "")


def _strength(choice: Choice) -> int:
    return min(len(text.strip()) for text in choice)


class _Requirements:
    """Reads a valid pattern's tokens for choices. A matching line satisfies them all."""

    def __init__(self, tokens: list[str], folds_case: bool) -> None:
        self._unread = tokens[::-1]
        self._folds_case = folds_case

    def of_alternatives(self) -> list[Choice]:
        """Reads to the end of the group, or of the pattern."""
        branches = [self._of_sequence()]
        while self._unread and self._unread.pop() == "|":
            branches.append(self._of_sequence())
        if len(branches) == 1:
            return branches[0]
        if not all(branches):
            return []
        return [tuple(text for branch in branches for text in max(branch, key=_strength))]

    def _of_sequence(self) -> list[Choice]:
        choices = []
        runs = [""]  # of literal characters
        while self._unread and self._unread[-1] not in ("|", ")"):
            literal, inner = self._of_atom()
            quantifier = self._take_quantifier()
            if not re.match(r"[*?]|\{0*[,}]", quantifier):  # it occurs at least once
                choices += inner
                runs[-1] += literal
            if quantifier or not literal:
                runs.append("")
        return choices + [(run.encode("utf-8", "replace"),) for run in runs if run]

    def _of_atom(self) -> tuple[str, list[Choice]]:
        """A character that can be sought as bytes, or else what the atom requires."""
        token = self._unread.pop()
        if token.startswith("(") and not token.endswith(")"):
            inner = self.of_alternatives()
            return "", [] if token in _LOOKAROUNDS else inner
        character = _character_of(token)
        if not self._folds_case:
            return character, []
        if character.isascii() or character.lower() == character.upper():
            return character.lower(), []
        if character in _FOLDS_TO_ASCII + "İı":
            return "", []
        return "", [(_ANY_UNICODE,)]  # its other cases have other bytes

    def _take_quantifier(self) -> str:
        if self._unread and re.fullmatch(_QUANTIFIER, self._unread[-1]):
            return self._unread.pop()
        return ""


def _required(source: str, folds_case: bool) -> list[Choice]:
    """The strongest few choices, strongest first."""
    if re.search(r"\(\?(?:[#(]|[a-zA-Z]*x)", source):  # comments and conditions aren't read here
        return []
    choices = _Requirements(re.findall(_TOKEN, source), folds_case).of_alternatives()
    strong = [choice for choice in choices if _strength(choice) >= _SURELY_RARE]
    return sorted(strong or choices, key=_strength, reverse=True)[:3]


# From ripgrep's spelling to Python's


def _in_python(token: str) -> str:
    if token == r"\z":
        return r"\Z"
    if re.fullmatch(r"\\x\{[0-9a-fA-F]+}", token):
        return r"\U" + token[3:-1].zfill(8)
    if re.fullmatch(r"\(\?<\w+>", token):
        return "(?P" + token[2:]
    if token.startswith("["):
        inside = re.sub(r"\[:(\w+):]", lambda name: POSIX_CLASSES.get(name[1], name[0]), token[1:])
        return "[" + inside
    return token


def _with_marks(token: str) -> str:
    """A token in which a word's letters include marks, which Python's ``\\w`` lacks."""
    letter = word_character("")  # one character class
    if token.startswith("["):
        return re.sub(r"\\.", lambda part: letter[1:-1] if part[0] == r"\w" else part[0], token)
    spellings = {
        r"\w": letter,
        r"\W": f"[^{letter[1:]}",
        r"\b": f"(?:(?<={letter})(?!{letter})|(?<!{letter})(?={letter}))",
        r"\B": f"(?:(?<={letter})(?={letter})|(?<!{letter})(?!{letter}))",
    }
    return spellings.get(token, token)


def _compile(source: str, flags: int) -> re.Pattern[str]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # "[[" is a plain bracket today
        warnings.simplefilter("error", DeprecationWarning)  # what a newer Python refuses
        return re.compile(source, flags)


def _remedy(source: str, fixed_option: str) -> str:
    if re.search(r"\\[pP]", source):
        return r"Python has no \p classes: use [^\W\d_] for a letter, or a range"
    if source.startswith("*"):
        return "the pattern is a regex, not a glob: write .* for any text"
    return f"escape ( ) [ {{ * + ? with a backslash, or pass {fixed_option} for literal text"


class Pattern:
    """One pattern. ``fixed_option`` is how the caller would ask for ``fixed``, for refusals."""

    def __init__(
        self,
        source: str,
        *,
        fixed: bool = False,
        ignore_case: bool = False,
        word: bool = False,
        fixed_option: str = "-F",
    ) -> None:
        tokens = re.findall(_TOKEN, re.escape(source) if fixed else source)
        if "\n" in source or r"\n" in tokens:
            remedy = "search for one line, and ask for context to see the next"
            raise Refusal(Fault.INVALID, f"a pattern can't match a line break; {remedy}")
        regex = "".join(map(_in_python, tokens))
        self._flags = re.IGNORECASE if ignore_case else 0
        self._folds_case = ignore_case or bool(re.search(r"\(\?[a-zA-Z]*i", regex))
        self.has_line_end = "$" in tokens
        try:
            _compile(regex, self._flags)
            self._choices = _required(regex, self._folds_case)
            # ".*x" matches the same lines as "x", but takes quadratic time on the others.
            regex = re.sub(r"^\.\*\??(?![+{])", "^.*" if word else "", regex)
            self._regex = _as_whole_word(regex) if word else regex
            self._for_ascii = _compile(self._regex, self._flags)
        except (re.error, DeprecationWarning, OverflowError, RecursionError, ValueError) as error:
            problem = f"bad pattern {source[:80]!r}: {error}"
            raise Refusal(Fault.INVALID, f"{problem}; {_remedy(source, fixed_option)}") from None

    @functools.cached_property
    def _for_unicode(self) -> re.Pattern[str]:
        """Slower to compile and to run, so it is kept for the lines that need it."""
        regex = self._regex.translate(_TURKISH_AS_CASELESS) if self._folds_case else self._regex
        try:
            return _compile("".join(map(_with_marks, re.findall(_TOKEN, regex))), self._flags)
        except re.error:
            return self._for_ascii

    def search(self, line: str) -> re.Match[str] | None:
        if line.isascii():
            return self._for_ascii.search(line)
        if self._folds_case:
            line = line.translate(_TURKISH_AS_CASELESS)
        return self._for_unicode.search(line)

    def rules_out(self, data: bytes) -> bool:
        """Whether a file surely has no match, from its bytes in any encoding that extends ASCII."""
        if not self._choices:
            return False
        choice = self._choices[0]
        if self._folds_case or not all(map(bytes.isascii, choice)):
            if not data.isascii():
                return False
            data = data.lower() if self._folds_case else data
        return not any(text in data for text in choice)

    def matching_lines(self, body: bytes) -> list[int]:
        starts = self._sparse_matches(body)
        if starts is None:
            return self._dense_matches(body)
        ordered = sorted(starts)
        gaps = (body.count(b"\n", low, high) for low, high in zip([0, *ordered], ordered))
        return list(accumulate(gaps))

    def count_lines(self, body: bytes) -> int:
        """Faster than numbering them."""
        starts = self._sparse_matches(body)
        return len(self._dense_matches(body) if starts is None else starts)

    def _sparse_matches(self, body: bytes) -> set[int] | None:
        """The offsets of the matching lines; None if no required text is rare in this body."""
        haystack = body.lower() if self._folds_case else body
        choice = self._rare_choice(body, haystack)
        if not choice:
            return None
        starts = set()
        for text in choice:
            at = haystack.find(text)
            while at >= 0:
                start = body.rfind(b"\n", 0, at) + 1
                end = body.find(b"\n", at)
                if end < 0:
                    end = len(body)
                if self.search(body[start:end].decode("utf-8", "replace")):
                    starts.add(start)
                at = haystack.find(text, end + 1)
        return starts

    def _rare_choice(self, body: bytes, haystack: bytes) -> Choice:
        """``haystack`` is the body, lowered if case is ignored."""
        choices = self._choices
        if self._folds_case and not body.isascii():
            if any(odd.encode() in body for odd in _FOLDS_TO_ASCII):
                return ()
            choices = [choice for choice in choices if _ANY_UNICODE not in choice]
        if not choices:
            return ()
        if len(choices) == 1 and _strength(choices[0]) >= _SURELY_RARE:
            return choices[0]
        occurrences, rarest = min((sum(map(haystack.count, choice)), choice) for choice in choices)
        return rarest if occurrences * _SPARSE <= len(body) else ()

    def _dense_matches(self, body: bytes) -> list[int]:
        lines = body.decode("utf-8", "replace").split("\n")
        if not lines[-1]:
            lines.pop()
        search = self._for_ascii.search if body.isascii() else self.search
        return list(compress(range(len(lines)), map(search, lines)))


def _as_whole_word(regex: str) -> str:
    """As ripgrep's ``-w``: no letter on either side, whatever the match begins and ends with."""
    body = re.sub(r"^(?:\(\?[a-zA-Z]+\))+", "", regex)
    flags = regex[: len(regex) - len(body)]  # they must stay in front
    return rf"{flags}(?<!\w)(?:{body})(?!\w)"


# The replies of ``explore`` and ``digest``: rankings and outlines, within a budget.
#
# Neither holds a lock while it scans. ``explore`` then opens each file whose lines go out, so that
# they are anchors. Whatever a limit or the budget leaves out is counted, with the call that gets
# it.
#
# Lines count from 1.


_HITS = 3
_SNIPPET_LINES = 3  # of the first hit; the others get one
_USES_AS_TEXT = 15  # a rename's worth; more are given by line number
_USE_FILES = 6
_LINES_AFTER = 20  # in the suggested read of a hit that is no definition
_USES_ROOM = 100  # for the notice of what was left out, beside its call
_QUICK_FROM = 50  # files in a digest, from which Python is scanned and not parsed


# explore


class _Caps(NamedTuple):
    """The caller's limits on a reply. 0 leaves one to its default."""

    files: int
    hits: int
    hits_in_a_file: int
    snippet_lines: int
    brief: bool

    @property
    def uses_as_text(self) -> int:
        return max(_USES_AS_TEXT, 3 * self.hits)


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
    limits = Limits(max(max_hits or _HITS, max_files), 2 * caps.uses_as_text, max_scan, min_score)
    findings = rank(text, folder, call.workspace.allows, limits)
    if findings.hits:
        _Report(call, text, folder, caps, findings).send()
        return
    clauses = [
        f"no match in {count(findings.scanned, 'file')}",
        *_unsearched(call, findings, False),
    ]
    call.say("; ".join(clauses))


def _unsearched(call: Call, findings: Findings, found: bool) -> list[str]:
    """Where the search did not look."""
    gaps = [findings.skipped.notice(call.name_of, found)]
    if findings.unranked and not any(hit.name for hit in findings.hits):
        unranked = count(findings.unranked, "less likely file")
        gaps.append(f"{unranked} not ranked; name a subfolder")
    return [gap for gap in gaps if gap]


def _spells(hit: Hit, name: str) -> bool:
    """Whether a hit's line holds a name as it was typed."""
    if hit.name:
        return name in hit.name
    if hit.definition:
        return name in hit.definition.signature
    return not hit.is_loose


class _Report:
    """The reply to a query that has hits."""

    def __init__(self, call: Call, query: str, root: str, caps: _Caps, findings: Findings) -> None:
        self._call = call
        self._query = query
        self._root = root
        self._caps = caps
        self._findings = findings
        self._winner = findings.hits[0]
        self._is_full = False

    def send(self) -> None:
        call = self._call
        findings = self._findings
        notes = [notice(text) for text in self._caveats()]
        wider = self._wider_call()
        follow = f"next: {self._read_call()}"
        call.reserve(sum(map(call.door.cost, [*notes, wider, follow])) + _USES_ROOM)

        hits = [hit for hit in self._chosen_hits() if self._show_hit(hit)]
        unlisted = sum(uses.total for uses in findings.uses) - self._show_uses(hits)
        left = {"more hit": self._hits_left(hits), "more use": unlisted}
        counts = [count(number, noun) for noun, number in left.items() if number]
        if counts:
            remedy = self._way_past_the_budget() if self._is_full else f"more: {wider}"
            notes.append(notice(f"{' and '.join(counts)}; {remedy}"))
        call.say("\n".join([*notes, follow]))

    def _caveats(self) -> list[str]:
        is_name = self._query.isidentifier()
        is_missing = is_name and self._winner.name != self._query
        may_be_ignored = is_missing and Skip.IGNORED in self._findings.skipped.counts
        caveats = _unsearched(self._call, self._findings, found=not may_be_ignored)
        if is_name and not _spells(self._winner, self._query):
            caveats.append("nothing is defined under that exact name")
        return caveats

    def _wider_call(self) -> str:
        """It lifts the caps that could have left something out, and keeps the other options."""
        most = max(5 * self._caps.hits, min(len(self._findings.uses) + 30, 200))
        root = self._call.name_of(self._root)
        return self._call.suggest(
            "explore", self._query, root=root, max_hits=most, max_files=0, max_sigs=0
        )

    def _way_past_the_budget(self) -> str:
        """A wider call would be cut at the same place. ``grep`` pages, where the caller has it."""
        name = self._winner.name
        is_literal = not (self._winner.definition or self._winner.is_loose or "\n" in self._query)
        if self._call.door.receipts or not (name or is_literal):
            return "no room for them; name a subfolder"
        root = self._call.name_of(self._root)
        grep = self._call.suggest("grep", name or self._query, root, fixed=True, word=bool(name))
        return f"more: {grep}"

    def _read_call(self) -> str:
        path, line, _, found, *_ = self._winner
        start, end = (found.start, found.end) if found else (line, line + _LINES_AFTER)
        return self._call.suggest("read", self._call.name_of(path), start=start, end=end)

    def _is_rival(self, hit: Hit) -> bool:
        """Whether a hit matters beside a clear winner. Namesakes are among its uses."""
        is_namesake = bool(hit.name) and hit.name == self._winner.name
        return hit is not self._winner and not hit.is_loose and not is_namesake

    def _is_inside_winner(self, hit: Hit) -> bool:
        """Such as the docstring's line that holds the phrase. The suggested read has it."""
        found = self._winner.definition
        return bool(found and hit.path == self._winner.path and found.top <= hit.line <= found.end)

    def _chosen_hits(self) -> list[Hit]:
        caps = self._caps
        hits = self._findings.hits
        if self._findings.is_clear:
            if self._winner.name and not caps.hits:
                return [self._winner]
            rivals = filter(self._is_rival, hits)
            hits = [self._winner, *(hit for hit in rivals if not self._is_inside_winner(hit))]
        chosen = []
        by_file: Counter[str] = Counter()
        for hit in hits:
            if hit.path not in by_file and 0 < caps.files <= len(by_file):
                continue
            by_file[hit.path] += 1
            if not 0 < caps.hits_in_a_file < by_file[hit.path]:
                chosen.append(hit)
        return chosen[: caps.hits or _HITS]

    def _hits_left(self, shown: list[Hit]) -> int:
        findings = self._findings
        if not findings.is_clear or not shown:
            return findings.total - len(shown)
        rivals = findings.phrase_total
        if not (self._winner.name or self._winner.is_loose):
            rivals -= 1  # the winner itself
        told = [*shown, *filter(self._is_inside_winner, findings.hits)]
        return rivals - sum(map(self._is_rival, told))

    def _show_hit(self, hit: Hit) -> bool:
        is_first = hit is self._winner
        lines = self._caps.snippet_lines or (_SNIPPET_LINES if is_first else 1)
        found = hit.definition
        last = min(found.end, hit.line + lines - 1) if found else hit.line
        about = ""
        if found and (found.depth or not is_first):
            about = f"{found.qualified} {found.start}-{found.end}"
        numbers = list(range(hit.line, max(last, hit.line) + 1))
        label = self._call.name_of(hit.path)
        return self._excerpt(hit.path, label, numbers, not self._caps.brief, about)

    def _show_uses(self, hits: list[Hit]) -> int:
        """Returns how many lines were listed."""
        caps = self._caps
        files = caps.hits - len(hits) if caps.hits else _USE_FILES
        if caps.files:
            files = min(files, caps.files - len({hit.path for hit in hits}))
        everywhere = self._findings.uses
        if not everywhere[:files]:
            return 0
        is_few = sum(uses.total for uses in everywhere) <= caps.uses_as_text
        as_text = is_few and len(everywhere) <= files and not caps.brief
        prefix = self._head_uses(everywhere)
        listed = 0
        for path, _, lines in everywhere[:files]:
            numbers = lines[: 2 * caps.uses_as_text]
            label = from_os(path[len(prefix) :]) if prefix else self._call.name_of(path)
            if not self._excerpt(path, label, numbers, as_text):
                break
            listed += len(numbers)
        return listed

    def _head_uses(self, everywhere: list[Uses]) -> str:
        """A long root is spelled once, here. Returns the prefix that the rows then leave out."""
        root = self._call.name_of(self._root)
        if len(root) > 12 and len(everywhere) > 1:
            self._call.say(f"uses, under {printable(root)}:")
            return os.path.join(self._root, "")
        self._call.say("uses:")
        return ""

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


class _Outlined(NamedTuple):
    path: str
    title: str
    definitions: list[Definition]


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
    roots = call.roots(paths)
    skipped = Skipped()
    allows = call.workspace.allows
    walked = list(walk(roots, allows, skipped, skip_vendor=True, follow_links=True, limit=max_scan))
    named = set(roots)
    wanted = [
        path for path in walked if path in named or supports(path) or (all_ext and _is_text(path))
    ]
    gaps = skipped.notice(call.name_of, found=bool(wanted))
    if not wanted:
        others = f"{count(len(walked), 'file')} of other kinds" if walked else ""
        call.say(notice("; ".join(filter(None, ["no source files here", others, gaps]))))
        return

    files = []
    room = call.room
    for path in wanted[: max_files or None]:
        files.append(_outlined(call, path, start, quick=len(wanted) > _QUICK_FROM))
        room -= len(files[-1].title)
        if room < 0:  # not even the titles fit
            break
    if gaps:
        call.reserve(call.door.cost(notice(gaps)))
    call.say(_Digest(call, roots, wanted, files, brief, max_sigs, start).fitted())
    if gaps:
        call.say(notice(gaps))


def _is_text(path: str) -> bool:
    """One that can't be read counts as text, so that its title tells of it."""
    data = read_bytes(path, Skipped())
    return data is None or bool(as_utf8(data))


def _outlined(call: Call, path: str, start: int, quick: bool) -> _Outlined:
    name = printable(call.name_of(path))
    data = read_bytes(path, Skipped())
    if data is None:
        return _Outlined(path, f"{name} (too large or unreadable)", [])
    body = as_utf8(data)
    if body is None:
        return _Outlined(path, f"{name} (binary)", [])
    text = body.decode().replace("\r\n", "\n")
    lines = text.count("\n")
    if text and not text.endswith("\n"):
        lines += 1
    if len(text) > MAX_CHARS and supports(path):
        return _Outlined(path, f"{name} ({lines} lines, too large to outline)", [])
    definitions = [each for each in outline(path, text, quick=quick) if each.start >= start]
    return _Outlined(path, f"{name} ({lines} lines)", definitions)


def _row(definition: Definition, with_signature: bool) -> str:
    label = definition.signature if with_signature else definition.name
    span = str(definition.start)
    if definition.end > definition.start:
        span += f"-{definition.end}"
    return f"{span} {' ' * definition.depth}{label}"


def _by_importance(outlines: Iterable[list[Definition]]) -> list[Definition]:
    """Public before private, outer before inner, and the files in turn. Parents precede members."""
    ranked = []
    for definitions in outlines:
        private: list[bool] = []  # of each enclosing definition
        for position, each in enumerate(definitions):
            private[each.depth :] = [each.private]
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
        wanted: list[str],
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
        for index, (path, title, definitions) in enumerate(shown):
            is_signed = not self._brief and (self._is_paged or index < signed_files)
            listed = [_row(each, is_signed) for each in definitions if id(each) in kept]
            rows += [title, *listed]
            unsigned = 0 if is_signed or self._brief else len(listed)
            unlisted = len(definitions) - len(listed)
            lost.update(signatures=unsigned, definitions=unlisted)
            if unsigned or unlisted:
                partial.append(path)
        if partial:
            what = " and ".join(f"{number} {noun}" for noun, number in lost.items() if number)
            rows.append(notice(f"left out {what}; {self._detail_advice(partial, len(order))}"))
        if len(shown) < len(self._wanted):
            rows.append(self._files_notice(len(shown)))
        return "\n".join(rows)

    def _detail_advice(self, partial: list[str], listed: int) -> str:
        """A call that has more room for these files: fewer of them, or one by line."""
        if not self._is_capped and len(partial) == len(self._wanted):
            if len(partial) == 1:
                rest = self._order[listed:] if self._is_paged else []
                return "next: " + self._suggest(partial, start=rest[0].start if rest else 1)
            return self._advice(partial, len(partial) // 2, max_sigs=0)
        return self._advice(partial, len(partial), max_sigs=0)

    def _files_notice(self, shown: int) -> str:
        rest = self._wanted[shown:]
        last = self._wanted[shown - 1]
        places = list(dict.fromkeys(_widest_folder(path, last, self._roots) for path in rest))
        return notice(f"left out {len(rest)} files; {self._advice(places, len(places))}")

    def _advice(self, paths: list[str], most: int, **options: object) -> str:
        """A digest of as many of the paths as make a short call. The others are counted."""
        most = 1 if self._call.door.receipts else min(most, 99)  # the tool takes one path
        longest = self._call.room // 8
        while most > 1 and len(self._suggest(paths[:most], **options)) >= longest:
            most -= 1
        text = "next: " + self._suggest(paths[:most], **options)
        return f"for {most} of {len(paths)} paths, {text}" if most < len(paths) else text

    def _suggest(self, paths: list[str], **options: object) -> str:
        names = map(self._call.name_of, paths)
        return self._call.suggest("digest", *names, **{"start": 0, **options})


# Finding definitions in a tree: ``explore``'s ranking, and ``definers`` for an exact name.
#
# Scores run from 0 to 100, in the tiers below. A test, generated, vendored or prose file keeps 85
# to
# 92% of its score: it loses to source within a tier, yet its exact name beats any loose match.
#
# Reading a file is cheap and outlining it is not. So a pass looks at raw bytes first, and outlines
# the most promising files until ``OUTLINE_CHARS`` is spent. Uses and literal lines need no outline,
# so they are complete. No pass keeps a file's text: a later one reads it again, and memory does not
# grow with the tree.
#
# Lines count from 1.


# The best score for each way to match.
NAME = 100
DECLARED = 89  # a line that declares the name, such as a constant
DOC_START = 80
PHRASE = 70  # inside a name or docstring
LITERAL = 64
WORDS = 58  # in any order, within a definition's name, signature and docstring
LINE_WORDS = 40  # in any order, on one line

OUTLINE_CHARS = 2_000_000
_RESPELLED = 0.9  # what a name keeps when the query spells it in another style
_CLEAR_LEAD = 5  # points ahead of the next hit
_LONG_RANKED_LINE = 500  # beyond this a line is data, not code

_BINARY_SUFFIXES = tuple(
    ".pyc .so .o .a .dll .exe .class .jar .zip .gz .png .jpg .gif .pdf .woff2 .mo .wasm".split()
)
_PROSE_SUFFIXES = (".md", ".markdown", ".mdx", ".rst", ".txt")
_PYTHON_SUFFIXES = (".py", ".pyi", ".pyw")
_SCRIPT_SUFFIXES = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts")
_TEST_PATH = r"[/_.-](?:tests?|specs?|testdata|fixtures|mocks|conftest)[/_.]|[a-z]Tests?[/.]"
_GENERATED_PATH = r"/(?:dist|generated)/|[._](?:min|pb|pb2|gen|generated)\.|\.(?:map|lock)$|-lock\."
_KEYWORDS = frozenset(
    "def class func function fn type interface struct enum trait namespace #define".split()
)
_MODIFIERS = frozenset(
    "const let var export default declare async pub public private abstract".split()
)
_SCRIPT_KEYWORDS = (
    b"function class interface type enum namespace module const let var declare export"
)
_FILLER = frozenset(
    "a an and are by do does for from how in is it of on or that the this to what where which"
    " with".split()
)
_PUNCTUATION = bytes(byte for byte in range(128) if not chr(byte).isalnum())
_LOWER_CASE = bytes(range(256)).lower()
_FIRST_CJK = "\u2e80"  # scripts from here up put no space between words


class Hit(NamedTuple):
    path: str
    line: int
    score: float
    definition: Definition | None
    name: str  # the name that it was found by, if any
    is_loose: bool  # it holds the query's words, but not as a phrase
    is_assignment: bool  # a function assigned to a property, not declared


class Uses(NamedTuple):
    """The lines of one file that hold a name as a whole word."""

    path: str
    total: int
    lines: list[int]  # the first of them


class Limits(NamedTuple):
    """How much to look at and to keep. What is not kept is still counted."""

    hits: int = 3
    lines_of_use: int = 30  # in each file
    files_scanned: int = 20_000  # 0 for all
    min_score: float = 0


class Findings(NamedTuple):
    hits: list[Hit]  # best first: at least the best ``Limits.hits`` of as many files
    total: int  # hits, kept or not
    phrase_total: int  # those that are neither loose nor among the winner's uses
    uses: list[Uses]  # of the winner, if it was found by name; source files first
    scanned: int
    unranked: int  # files that hold the words, left when ``OUTLINE_CHARS`` was spent
    skipped: Skipped

    @property
    def is_clear(self) -> bool:
        """Whether the first hit is a definition so far ahead that it is shown alone."""
        winner = self.hits[0]
        if not (winner.name or winner.definition) or winner.score <= WORDS - _CLEAR_LEAD:
            return False
        return all(hit.score <= winner.score - _CLEAR_LEAD for hit in self.hits[1:2])


# One file


def _path_under(root: str, path: str) -> str:
    """A path from the root down, with forward slashes and one in front."""
    return "/" + (path[len(root) :] or os.path.basename(path)).replace(os.sep, "/").lstrip("/")


def _path_words(path: str) -> set[str]:
    return set(re.split(r"[^\w$]+", path))


class _Searched:
    """A text file under a root. Its ``worth`` is the share of a score that its hits keep."""

    def __init__(self, root: str, path: str, body: bytes) -> None:
        self.path = path
        self.short_path = _path_under(root, path)
        self.text = body.decode().replace("\r\n", "\n")
        self.worth = self._worth()

    @classmethod
    def read_again(cls, root: str, path: str) -> _Searched:
        """A file that an earlier pass has read. It is empty if it has gone since."""
        return cls(root, path, _body_again(path))

    def _worth(self) -> float:
        if self.path.endswith(_PROSE_SUFFIXES):
            return 0.85
        if not VENDOR_FOLDERS.isdisjoint(self.short_path.split("/")):
            return 0.88
        if re.search(_GENERATED_PATH, self.short_path) or "DO NOT EDIT" in self.text[:500]:
            return 0.9
        if re.search(_TEST_PATH, self.short_path):
            return 0.92
        return 1

    def lines_matching(self, pattern: str) -> Iterator[tuple[int, str, int]]:
        """For each line on which a match starts: its number, its text and the match's column."""
        text = self.text + "\n"
        search = re.compile(pattern).search
        number = 1
        counted = 0
        found = search(text)
        while found:
            at = found.start()
            number += text.count("\n", counted, at)
            counted = at
            start = text.rfind("\n", 0, at) + 1
            end = text.find("\n", at)
            yield number, text[start:end], at - start
            found = search(text, end + 1)

    def hit(self, line: int, score: float, name: str = "", is_loose: bool = False) -> Hit:
        return Hit(self.path, line, round(score * self.worth, 1), None, name, is_loose, False)

    def definition_hit(
        self, found: Definition, text: str, score: float, name: str = "", is_loose: bool = False
    ) -> Hit:
        """``text`` is the line that holds the definition's name."""
        whole = found.whole or found  # overloads make one hit
        is_assignment = bool(re.match(r"\s+[\w$.]+ ?[=:]", text))
        line = found.line if found.doc and not name else whole.line  # where the words were found
        hit = self.hit(line, score, name, is_loose)
        return hit._replace(definition=whole, is_assignment=is_assignment)


def _body_again(path: str) -> bytes:
    return as_utf8(read_bytes(path, Skipped()) or b"") or b""


def _rank(hit: Hit) -> tuple[float, bool, int]:
    """Among equal scores, an assigned function comes last, and outer before inner."""
    depth = hit.definition.depth if hit.definition else 0
    return -hit.score, hit.is_assignment, depth


class _Tally:
    """The best hits so far, one a line, and a count of all of them."""

    def __init__(self, limits: Limits) -> None:
        self._min_score = limits.min_score
        self._most = limits.hits + 1  # the runner-up tells whether the winner is clear
        self._best: dict[str, list[Hit]] = {}  # by path
        self.total = 0
        self.phrases: Counter[str] = Counter()  # hits that are not loose, by their name or ""
        self.names: set[str] = set()  # found at all, whatever their score

    def add(self, path: str, hits: Iterable[Hit]) -> None:
        earlier = self._best.get(path, [])
        by_line: dict[int, Hit] = {}
        for hit in sorted([*earlier, *hits], key=_rank):
            if hit.name:
                self.names.add(hit.name)
            if hit.score >= self._min_score:
                by_line.setdefault(hit.line, hit)
        if not by_line:
            return
        self.total += len(by_line) - len(earlier)
        self.phrases.subtract(hit.name for hit in earlier if not hit.is_loose)
        self.phrases.update(hit.name for hit in by_line.values() if not hit.is_loose)
        self._best[path] = list(by_line.values())[: self._most]
        if len(self._best) > 2 * self._most + 100:
            leaders = sorted(self._best.items(), key=lambda item: _rank(item[1][0]))
            self._best = dict(leaders[: self._most])

    def ranked(self) -> list[Hit]:
        return sorted((hit for hits in self._best.values() for hit in hits), key=_rank)


# By name


class _FileRole(IntEnum):
    """What a line seems to do with a name."""

    USES = 0
    MAY_DEFINE = 1
    ASSIGNS = 2  # as a constant or an attribute
    DEFINES = 3  # by a keyword


def _role(line: str, column: int, name: str) -> _FileRole:
    before = line[:column][:_LONG_RANKED_LINE]
    after = line[column + len(name) : _LONG_RANKED_LINE].lstrip()
    lead = set(before.split())
    is_indented = line[0].isspace()
    assignment = r"=(?!=)" if is_indented else r"=(?!=)|:.*\w"
    is_assigned = "var" in lead or bool(re.match(assignment, after))

    starts_no_statement = lead & {"import", "//", "*"} or any(mark in before for mark in ".=\"'`")
    if starts_no_statement or len(line) > _LONG_RANKED_LINE:
        return _role_in_expression(lead, after, is_assigned)

    if lead & _KEYWORDS and lead <= _KEYWORDS | _MODIFIERS:
        is_sentence = re.match("[a-z]+ [a-z]+ ", after)  # one can start with "class" too
        return _FileRole.MAY_DEFINE if is_sentence else _FileRole.DEFINES

    looks_constant = name[0].isupper() or not is_indented
    if is_assigned and looks_constant and (lead <= _MODIFIERS or "static" in lead):
        return _FileRole.ASSIGNS
    return _FileRole.MAY_DEFINE


def _role_in_expression(lead: set[str], after: str, is_assigned: bool) -> _FileRole:
    """``lead`` is the words before the name, and ``after`` the text that follows it."""
    if is_assigned and lead in ({"self."}, {"this."}):
        return _FileRole.ASSIGNS
    is_function = "def" in lead or after.startswith("= function") or "=>" in after
    return _FileRole.MAY_DEFINE if is_function else _FileRole.USES


def _mentions(file: _Searched, name: str) -> Iterator[tuple[int, str, _FileRole]]:
    """The lines that hold a name as a whole word: number, text and role."""
    for number, line, column in file.lines_matching(word_pattern(file.path, name)):
        yield number, line, _role(line, column, name)


class _Lead(NamedTuple):
    """A file that mentions a name."""

    uses: Uses
    worth: float
    role: _FileRole  # the strongest of its lines'
    has_owners: bool  # it mentions the classes or modules that the query puts the name in


def _name_leads(files: Iterable[_Searched], name: str, owners: list[str], most: int) -> list[_Lead]:
    leads = []
    for file in files:
        lines = []
        strongest = _FileRole.USES
        for number, _, role in _mentions(file, name):
            lines.append(number)
            strongest = max(strongest, role)
        if lines:
            has_owners = all(owner in file.text or owner in file.short_path for owner in owners)
            uses = Uses(file.path, len(lines), lines[: most + 1])  # one may be the definition
            leads.append(_Lead(uses, file.worth, strongest, has_owners))
    return leads


def _name_hits(
    file: _Searched, name: str, owners: list[str], share: float, outlining: bool
) -> list[Hit]:
    """One file's definitions of a name, and its lines that declare it."""
    texts = {}
    hits = {}
    for number, text, role in _mentions(file, name):
        texts[number] = text
        if role >= _FileRole.ASSIGNS and not owners:
            hits[number] = file.hit(number, DECLARED * share, name)
    definitions = outline(file.path, file.text, quick=True) if outlining else []
    for each in definitions:
        line = (each.whole or each).line
        if each.name != name or line not in texts:
            continue
        if _path_words(f"{file.short_path} {each.qualified[: -len(name)]}").issuperset(owners):
            hits.pop(each.line, None)
            hits[line] = file.definition_hit(each, texts[line], NAME * share, name)
    return list(hits.values())


def _deserves_outline(lead: _Lead, best_worth: float, spent: int) -> bool:
    """``best_worth`` is that of the best file found to define the name so far, or 0."""
    if lead.uses.path.endswith(".py"):
        needed = _FileRole.DEFINES  # a keyword always precedes
    else:
        needed = _FileRole.MAY_DEFINE if best_worth else _FileRole.USES
    allowance = OUTLINE_CHARS / 40 if lead.worth < best_worth else OUTLINE_CHARS
    return lead.role >= needed and spent < allowance and supports(lead.uses.path)


def _tally_name(
    tally: _Tally, root: str, leads: list[_Lead], name: str, owners: list[str], share: float
) -> None:
    """Score a name's definitions. Each owner must be a class, module or folder around it."""
    spent = 0
    best_worth = 0.0
    for lead in sorted(leads, key=lambda lead: (-lead.role, -lead.worth)):
        outlining = _deserves_outline(lead, best_worth, spent)
        if not lead.has_owners or not (outlining or lead.role >= _FileRole.ASSIGNS):
            continue
        file = _Searched.read_again(root, lead.uses.path)
        hits = _name_hits(file, name, owners, share, outlining)
        tally.add(file.path, hits)
        if outlining:
            spent += len(file.text)
        if any(hit.definition for hit in hits):
            best_worth = max(best_worth, file.worth)


def _uses_beside(winner: Hit, leads: list[_Lead]) -> list[Uses]:
    """A name's uses but for the winning line itself, source files first."""
    found = []
    for lead in sorted(leads, key=lambda lead: -lead.worth):
        path, total, lines = lead.uses
        if path == winner.path:
            total -= 1
            lines = [line for line in lines if line != winner.line]
        if total:
            found.append(Uses(path, total, lines))
    return found


def _as_name(query: str) -> list[str]:
    """The parts of the name that a query spells, its owners first; none if it is no name."""
    keyword, _, rest = query.partition(" ")
    # "class Reader" asks for Reader, but "class name" for class_name.
    if rest and keyword in _KEYWORDS and (keyword == "def" or re.search("[A-Z_]", rest)):
        query = rest
    parts = name_parts(query)
    if not parts or not query.startswith(parts[0]) or query.endswith((".", ":")):
        return []  # ".load" is literal text
    if all(part.replace("$", "_").rstrip("?!").isidentifier() for part in parts):
        return parts
    return []


# By words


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


def _stem(word: str) -> str:
    return re.sub(r"(?<=...)(?:ing|ed|ies|es|(?<!s)s|e|y)$", "", word)


class _Term(NamedTuple):
    """One word of a query."""

    word: str
    stem: str
    squashed: bytes  # the stem, as it stands in squashed text
    weight: float  # rare words weigh more; a query's weights add up to 1


class _Candidate(NamedTuple):
    """A file that holds some of a query's words."""

    path: str
    size: int
    words: tuple[str, ...]
    has_phrase: bool  # in some spelling


def _coverage(terms: list[_Term], fields: list[tuple[str, float]], akin: float = 0.75) -> float:
    """The share of the query's weight that the fields hold. A field is a text and its worth.

    Another form of a word counts as ``akin``.
    """
    vocabularies = [
        ({*_words(text), *re.findall("[a-z]+", text.lower())}, worth) for text, worth in fields
    ]
    share = 0.0
    for term in terms:
        best = 0.0
        for words, worth in vocabularies:
            if term.word in words:
                best = max(best, worth)
            elif any(word.startswith(term.stem) for word in words):
                best = max(best, worth * akin)
        share += term.weight * best
    return share


class _LooseQuery:
    """A query that is no defined name, and the files that hold its words, once weighed."""

    def __init__(self, text: str, paths: Iterable[str], skipped: Skipped) -> None:
        self.text = text
        self.phrase = _squash(text)
        words = _words(text)
        telling = [word for word in words if word not in _FILLER] or words
        self._stems = {word: _squash(_stem(word)) for word in telling}
        self.candidates = list(self._survey(paths, skipped))
        self.terms = self._weigh()
        # The share of the weight that a hit must hold: prose may miss a word, a name may not.
        self._least = 0.99 if " " not in text and text.isascii() else 0.6

    def _squash_file(self, body: bytes) -> bytes:
        if self.text.isascii():
            return body.translate(_LOWER_CASE, _PUNCTUATION)
        return _squash(body.decode("utf-8", "replace"))

    def _survey(self, paths: Iterable[str], skipped: Skipped) -> Iterator[_Candidate]:
        literal = (_as_name(self.text) or [self.text])[-1].encode("utf-8", "replace")
        for path in paths:
            data = read_bytes(path, skipped)
            if data is None:
                continue
            body = as_utf8(data)
            if body is None:
                matches = literal in data or (
                    self.phrase and self.phrase in self._squash_file(data)
                )
                skipped.add(Skip.BINARY_MATCH if matches else Skip.BINARY, path)
                continue
            squashed = self._squash_file(body)
            held = tuple(word for word, stem in self._stems.items() if stem in squashed)
            if held or not self._stems:
                yield _Candidate(path, len(body), held, self.phrase in squashed)

    def _weigh(self) -> list[_Term]:
        holders = Counter(word for each in self.candidates for word in each.words)
        files = len(self.candidates)
        rarities = {word: 1 + ((files + 1) / (holders[word] + 1)) ** 0.25 for word in self._stems}
        total = sum(rarities.values())
        return [
            _Term(word, _stem(word), self._stems[word], rarity / total)
            for word, rarity in rarities.items()
        ]

    def phrase_holders(self) -> list[str]:
        return [each.path for each in self.candidates if each.has_phrase]

    def respellings(self) -> list[str]:
        """The names in the tree that are this query in some case style."""
        could_be_name = self.phrase.isalnum() and re.fullmatch(r"[\w -]+", self.text)
        if not could_be_name or len(self.phrase) >= 200:
            return []
        letters = "_*".join(self.phrase.decode()).encode()
        spelling = re.compile(rb"\b_*" + letters + rb"_*\b", re.IGNORECASE)
        names = set()
        for path in self.phrase_holders():
            names.update(spelling.findall(_body_again(path)))
        return sorted(name.decode() for name in names)

    def most_promising(self) -> list[_Candidate]:
        """The files that hold enough of the words, those in which they stand closest first."""
        weights = {term.word: term.weight for term in self.terms}
        enough = [
            each
            for each in self.candidates
            if sum(weights[word] for word in each.words) >= self._least
        ]
        if sum(each.size for each in enough) < OUTLINE_CHARS / 10:  # all will have their turn
            return enough
        return sorted(enough, key=lambda each: (-self._promise(each), each.path))

    def _promise(self, candidate: _Candidate) -> float:
        """The most weight that stands close together anywhere in a file, plus 1 for the phrase."""
        squashed = self._squash_file(_body_again(candidate.path))
        held = [term for term in self.terms if term.word in candidate.words]
        rarest = max(held, key=lambda term: term.weight).squashed
        best = 0.0
        at = squashed.find(rarest)
        while at >= 0 and best < 1.99:
            near = squashed[max(at - 400, 0) : at + 400]
            nearer = squashed[max(at - 60, 0) : at + 70]
            weight = 0.0
            for term in held:
                if term.squashed in near:
                    weight += 2 * term.weight if term.squashed in nearer else term.weight
            best = max(best, weight)
            at = squashed.find(rarest, at + 40)
        return best + 1 if candidate.has_phrase else best

    def literal_hits(self, file: _Searched) -> list[Hit]:
        lines = file.lines_matching(re.escape(self.text))
        return [file.hit(number, LITERAL) for number, _, _ in lines]

    def word_hits(self, file: _Searched) -> Iterator[Hit]:
        """Definitions that the query describes, then lines that hold all of its words."""
        lines = file.text.split("\n")
        for each in outline(file.path, file.text, quick=True):
            hit = self._described(file, each, lines[each.line - 1])
            if hit:
                yield hit
        rarest = max(self.terms, key=lambda term: term.weight).stem
        for number, line in enumerate(lines, 1):
            if rarest not in line.lower() or len(line) >= _LONG_RANKED_LINE:
                continue
            squashed = _squash(line)
            if all(term.squashed in squashed for term in self.terms):
                share = _coverage(self.terms, [(line, 1)])
                if share > 0.74:
                    yield file.hit(number, LINE_WORDS * share**2, is_loose=True)

    def _described(self, file: _Searched, found: Definition, line: str) -> Hit | None:
        everything = f"{found.qualified} {found.doc} {found.signature}"
        squashed = _squash(everything)
        held = sum(term.weight for term in self.terms if term.squashed in squashed)
        if held < self._least / 2:  # the path may hold the rest
            return None

        tokens = self.text.lower().split()
        if len(tokens) > 2 and found.doc.lower().split()[: len(tokens)] == tokens:
            return file.definition_hit(found, line, DOC_START)

        summary = found.doc.strip().partition("\n")[0]
        fields = [
            (found.name, 1),
            (summary, 1),
            (found.doc, 0.9),
            (found.qualified, 0.85),
            (found.signature, 0.7),
            (file.short_path, 0.6),
        ]
        share = _coverage(self.terms, fields)
        brevity = len(self.terms) / (len(self.terms) + len(_words(found.name)) + len(summary) / 40)
        has_phrase = self.phrase in _squash(found.name) or self.phrase in _squash(found.doc)
        if has_phrase and share > 0.85:
            return file.definition_hit(found, line, PHRASE - 5 + 5 * brevity)

        if _coverage(self.terms, [(everything + file.short_path, 1)], akin=1) < self._least:
            return None
        score = (WORDS - 3 + 3 * brevity) * share**2
        return file.definition_hit(found, line, score, is_loose=not has_phrase)


class _Exploration:
    """One query's passes over a tree."""

    def __init__(self, root: str, allows: Callable[[str], bool], limits: Limits) -> None:
        self._root = root
        self._allows = allows
        self._limits = limits
        self._tally = _Tally(limits)
        self._leads: dict[str, list[_Lead]] = {}  # by name
        self._skipped = Skipped()
        self._scanned = 0
        self._unranked = 0

    def _start_walk(self) -> list[str]:
        """Each pass over the tree counts afresh what it skips."""
        self._skipped = Skipped()
        limit = self._limits.files_scanned
        paths = []
        for path in walk([self._root], self._allows, self._skipped, follow_links=True, limit=limit):
            if path.endswith(_BINARY_SUFFIXES):  # not worth reading to find out
                self._skipped.add(Skip.BINARY, path)
            else:
                paths.append(path)
        self._scanned = len(paths)
        return paths

    def _seek_name(
        self, paths: list[str], skipped: Skipped, parts: list[str], share: float = 1
    ) -> None:
        *owners, name = parts
        holders = texts_holding(paths, name.encode(), skipped)
        files = (_Searched(self._root, path, body) for path, body in holders)
        self._leads[name] = _name_leads(files, name, owners, self._limits.lines_of_use)
        _tally_name(self._tally, self._root, self._leads[name], name, owners, share)

    def _seek_loosely(self, text: str) -> None:
        paths = self._start_walk()
        query = _LooseQuery(text, paths, self._skipped)
        for name in query.respellings():
            share = _RESPELLED if _words(name) == _words(text) else _RESPELLED - 0.01
            self._seek_name(query.phrase_holders(), Skipped(), [name], share)

        # After a name, the rest are only runners-up.
        allowance = OUTLINE_CHARS / 10 if self._tally.names else OUTLINE_CHARS
        chosen = set()
        for path, size, _, _ in query.most_promising():
            if allowance > 0:
                chosen.add(path)
                allowance -= size if supports(path) else size // 10
            else:
                self._unranked += 1

        for path, _, _, has_phrase in query.candidates:
            if has_phrase or path in chosen:
                file = _Searched.read_again(self._root, path)
                hits = query.literal_hits(file)
                if path in chosen:
                    hits += query.word_hits(file)
                self._tally.add(path, hits)

    def run(self, query: str) -> Findings:
        parts = _as_name(query)
        if parts:
            paths = self._start_walk()
            self._seek_name(paths, self._skipped, parts)
        if not self._tally.names:
            self._seek_loosely(query)

        hits = self._tally.ranked()
        phrase_total = sum(self._tally.phrases.values())
        uses = []
        if hits and hits[0].name:
            uses = _uses_beside(hits[0], self._leads[hits[0].name])
            phrase_total -= self._tally.phrases[hits[0].name]
        return Findings(
            hits=hits,
            total=self._tally.total,
            phrase_total=phrase_total,
            uses=uses,
            scanned=self._scanned,
            unranked=self._unranked,
            skipped=self._skipped,
        )


def rank(query: str, root: str, allows: Callable[[str], bool], limits: Limits) -> Findings:
    """The definitions and lines under ``root`` that match a query, which is literal text."""
    return _Exploration(root, allows, limits).run(query)


# By exact name


def _might_define(path: str, body: bytes, name: str) -> bool:
    """False only if the file surely just uses the name, which saves outlining it."""
    if not (name.isascii() and name.isidentifier()):
        return True
    if path.endswith(_PYTHON_SUFFIXES):
        before = rb"(?:def|class|type)[\s\\]+\Z"
        after = rb"(?<!\.NAME)(?:[ \t]*:|[ \t)\]]*(?:,[\w\s,*()\[\]]*)?=(?!=))"
    elif path.endswith(_SCRIPT_SUFFIXES):
        before = rb"(?:%s)[\s*]+\Z" % b"|".join(_SCRIPT_KEYWORDS.split())
        after = rb"""[\s?!]*(?:=(?!=)|[:<'"`;]|/\*)|(?<![.(!]NAME)(?<![=&|] NAME)[\s?]*\("""
    else:
        return True
    word = name.encode()
    follows_keyword = re.compile(before).search
    starts_definition = re.compile(after.replace(b"NAME", word)).match
    for found in re.finditer(word + rb"(?<!\w" + word + rb")\b", body):
        start, end = found.span()
        if starts_definition(body, end) or follows_keyword(body, max(start - 80, 0), start):
            return True
    return False


def _named_in(file: _Searched, name: str) -> list[Definition]:
    """What a name names in one file. Its first parts may be the file's folders and module."""
    parts = name_parts(name)
    path_words = _path_words(file.short_path)
    found = lookup(file.path, file.text, name)
    while not found and len(parts) > 1 and parts.pop(0) in path_words:
        found = lookup(file.path, file.text, ".".join(parts))
    return found


def definers(
    name: str, root: str, allows: Callable[[str], bool], skipped: Skipped, best_only: bool = False
) -> list[tuple[str, Definition]]:
    """Every definition that ``root::name`` names, with its file's path.

    The best come first: code before headings and keys, source before tests and vendored code, and
    outer before inner.
    """
    parts = name_parts(name)
    if not parts:
        return []
    paths = filter(has_places, walk([root], allows, skipped, follow_links=True))
    needle = max(re.findall(r"\w+", parts[-1]), key=len, default="")  # a heading has several words
    ranked = []
    for path, body in texts_holding(paths, needle.encode(), skipped):
        if not _might_define(path, body, parts[-1]):
            continue
        file = _Searched(root, path, body)
        if len(file.text) > MAX_CHARS:
            skipped.add(Skip.TOO_LARGE, path)
        for each in _named_in(file, name):
            is_code = each.kind in (Kind.CODE, Kind.VARIABLE)
            ranked.append(((not is_code, -file.worth, each.depth), path, each))
    ranked.sort(key=lambda entry: entry[0])
    return [(path, each) for rank, path, each in ranked if not best_only or rank == ranked[0][0]]
