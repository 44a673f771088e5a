"""``grep``: every line that matches, as anchors, and a count of what the reply has no room for.

1. A scan counts each file's matching lines. It takes no lock and keeps no text.
2. Each file whose rows go out is then opened, one at a time, and matched again: it may have changed
   since the scan, and its rows must be those of the version that the tag names.
3. A first reply stops at about ``_ROWS`` rows. The call that it suggests has ``start``, and is
   bounded only by the budget.

Lines count from 0.
"""

from __future__ import annotations

import signal
import sys
import time
from contextlib import contextmanager
from typing import Callable, Iterable, Iterator, NamedTuple, TypeVar

from fstate_file import Fault, Refusal, bare, printable
from fstate_pattern import Pattern
from fstate_reply import EXCERPT, Page, Purpose, count, notice, spell
from fstate_session import Call
from fstate_walk import BYTE_ORDER_MARKS, Globs, Skip, Skipped, as_utf8, read_bytes, walk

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
