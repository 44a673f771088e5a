"""Hunks to splices: what each does to its file's lines, and the guards on that. No I/O.

1. Every hunk is resolved against the file as it stood, and claims the lines that it changes.
2. Rows that spell a line out are their own proof. To drop any other line, the caller must have been
   shown it as it is now. A move or an indent drops nothing, and so needs no look.
3. New lines take their neighbour's ending. A unified diff that has the old endings right is taken
   at its word about the new ones.
4. A definition's *head* is the comment and the decorators above its signature. It stays, unless the
   new rows bring their own.
5. A *seam* is where inserted lines meet the file's, or where the file closes over a deletion. Only
   blank lines are ever added or taken there, and never one that the caller sent.

Lines count from 0 here, and a range stops before its end.
"""

from __future__ import annotations

import codecs
import re
from bisect import bisect_left, bisect_right
from collections import Counter
from difflib import SequenceMatcher
from enum import Enum, IntEnum, auto
from functools import cached_property
from itertools import groupby, islice, takewhile
from typing import Iterable, Iterator, Mapping, NamedTuple, Sequence, TypeVar

from fstate_call import count, spell
from fstate_files import Fault, Refusal, Text, bare, sha1, split_lines
from fstate_languages import Kind, word_pattern
from fstate_outline import Definition, has_places, lookup_among, name_parts, named_places, nearest
from fstate_patch import (
    ELLIPSIS,
    FOLD_NOTICE,
    Action,
    Dialect,
    Edit,
    Hunk,
    Mark,
    PatchRow,
    Target,
    Verb,
)
from hledit_core import (
    _LISTED_MATCHES,
    MAX_MATCHES,
    NEVER_PRINTED,
    Anchor,
    Change,
    Document,
    Place,
    Range,
    RangeSet,
    Splice,
    SpliceKind,
    View,
    anchor_notes,
    code_of,
    diff,
    locate,
    placed,
    splices_between,
    total,
    verify,
    vicinity,
)

__all__: list[str] = []


# Finding the lines that a hunk means, by its rows or by its place. No I/O.
#
# Rows match whole lines, exactly, without their endings. Where they match more than once, only what
# the hunk itself says may choose: a line to search past, or a unified header's number. Anything
# less is refused with the candidates.
#
# Lines count from 0 here, and a range stops before its end.


FEW_LINES = 40  # a refusal shows this many whole
_LISTED = 8
_FEW_SCANS = 8
_MOST_MATCHED_LINES = 1_000_000  # over all of one hunk's matches; then none is chosen
_CLEARLY_NEARER = 3  # a header's number picks a match if the next is this many times as far


class NeedsLook(Refusal):
    """The same hunk will land, once the caller has seen the lines in question."""


class Match(NamedTuple):
    """The lines that each old row stands for: one line, or any number for a ``...``."""

    spans: list[Range]

    @property
    def start(self) -> int:
        return self.spans[0][0]

    @property
    def stop(self) -> int:
        return self.spans[-1][1]


class Located(NamedTuple):
    """A place's lines, and what named them."""

    start: int
    stop: int
    definition: Definition | None = None
    anchors: tuple[Anchor, ...] = ()


def texts_of(body: bytes) -> list[bytes]:
    """The lines without their endings."""
    texts = with_lf(body).split(b"\n")
    return texts if texts[-1] else texts[:-1]


def is_blank(line: bytes) -> bool:
    return not line.strip(b" \t\r\n")


def indent_of(line: bytes) -> int:
    return len(line) - len(line.lstrip(b" \t"))


def numbers(start: int, stop: int) -> str:
    """A range as the caller counts it."""
    return f"{start + 1}-{stop}" if stop > start + 1 else str(start + 1)


def whole_or_ends(start: int, stop: int) -> list[Range]:
    """What a refusal shows of a range."""
    if stop - start <= FEW_LINES:
        return [(start, stop)]
    return [(start, start + 1), (stop - 1, stop)]


class Lines:
    """One version of a file, searchable by whole lines."""

    def __init__(self, texts: list[bytes]) -> None:
        self.texts = texts
        self._scans = 0

    @cached_property
    def _indexes(self) -> dict[bytes, list[int]]:
        indexes: dict[bytes, list[int]] = {}
        for index, text in enumerate(self.texts):
            indexes.setdefault(text, []).append(index)
        return indexes

    def starts(self, run: list[bytes], start: int, stop: int) -> Iterator[int]:
        """Where these neighbouring lines stand, within a range."""
        offset, rarest = self._rare_line(run)
        for at in range(bisect_left(rarest, start + offset), len(rarest)):
            first = rarest[at] - offset
            if first + len(run) > stop:
                return
            if self.texts[first : first + len(run)] == run:
                yield first

    def _rare_line(self, run: list[bytes]) -> tuple[int, list[int]]:
        """Which of these lines to search by, and where it stands.

        Most files get one or two hunks, and a few scans cost less than the index.
        """
        self._scans += 1
        longest = max(run, key=len)
        if self._scans <= _FEW_SCANS and self.texts.count(longest) == 1:
            return run.index(longest), [self.texts.index(longest)]
        candidates = [self._indexes.get(text, []) for text in run]
        offset = min(range(len(run)), key=lambda at: len(candidates[at]))
        return offset, candidates[offset]

    def matches(self, rows: Sequence[PatchRow], start: int, stop: int) -> Iterator[Match]:
        """Each way that old rows fit, from the top."""
        head, *later = _runs(rows)
        for first in self.starts(head, start, stop):
            match = self._continued(_single_lines(first, len(head)), later, stop)
            if match:
                yield match
            elif ELLIPSIS not in self._indexes:
                return  # what doesn't follow this start follows no later one

    def _continued(self, spans: list[Range], runs: list[list[bytes]], stop: int) -> Match | None:
        """Add the runs that each follow a ``...``."""
        for run in runs:
            at = spans[-1][1]
            if self.texts[at : at + 1] == [ELLIPSIS]:
                following = self.starts(run, at + 1, min(at + 1 + len(run), stop))
            else:
                following = self.starts(run, at, stop)
            first = next(following, None)
            if first is None:
                return None
            spans += [(at, first), *_single_lines(first, len(run))]
        return Match(spans)


def _runs(rows: Sequence[PatchRow]) -> list[list[bytes]]:
    """The rows' texts, cut at each ``...``. One that follows another can only be itself."""
    runs: list[list[bytes]] = [[]]
    for row in rows:
        if row.may_skip and runs[-1]:
            runs.append([])
        else:
            runs[-1].append(row.text)
    return runs


def _single_lines(start: int, count: int) -> list[Range]:
    return [(index, index + 1) for index in range(start, start + count)]


class RowFinder:
    """Matches one file's hunks by their rows, in the patch's order."""

    def __init__(self, doc: Document, lines: Lines) -> None:
        self._doc = doc
        self._lines = lines
        self._done = 0  # where the last hunk ended
        self._drift = 0  # how far the last hunk was from its header's number

    def restart(self) -> None:
        """A new section's hunks are in an order of their own."""
        self._done = 0
        self._drift = 0

    def find(self, hunk: Hunk, scope: Located | None, trusts_numbers: bool) -> Match:
        """``trusts_numbers`` says that the diff was made from these very bytes."""
        rows = hunk.old_rows
        match = self._at_number(hunk, rows) if trusts_numbers else None
        if not match:
            match = self._choose(hunk, self._candidates(hunk, rows, scope))
            self._refuse_twin(rows, match)
            self._refuse_new_block(match)
        self._done = match.stop
        if hunk.stated_start is not None:
            self._drift = match.start - hunk.stated_start
        return match

    def insertion_point(self, hunk: Hunk, trusts_numbers: bool) -> int:
        """Where a hunk with no old rows goes, in a file that has lines."""
        size = len(self._lines.texts)
        stated = hunk.stated_start
        if stated is not None and trusts_numbers and stated <= size:
            return stated
        if stated is not None:
            problem = "a line number alone proves nothing; add a context row"
            raise Refusal(
                Fault.INVALID, problem, show=[(max(stated - 1, 0), min(stated + 1, size))]
            )
        if hunk.landmarks:
            return self._only(hunk, self._landmarks(hunk), "its @@ line occurs") + 1
        if hunk.at_end or hunk.dialect is Dialect.OPENAI:
            return size
        raise Refusal(
            Fault.INVALID,
            "the file exists, so say where: add context rows, or use `@@ end`."
            " To replace it whole, put `*** Delete File:` first",
        )

    def _at_number(self, hunk: Hunk, rows: list[PatchRow]) -> Match | None:
        start = hunk.stated_start
        if start is None or self._lines.texts[start : start + len(rows)] != _runs(rows)[0]:
            return None
        return Match(_single_lines(start, len(rows)))

    def _candidates(self, hunk: Hunk, rows: list[PatchRow], scope: Located | None) -> list[Match]:
        size = len(self._lines.texts)
        start, stop = scope[:2] if scope else (0, size)
        ends_the_file = hunk.at_end or not rows[-1].ending
        found = self._lines.matches(rows, start, stop)
        if ends_the_file:
            found = (match for match in found if match.stop == size)
        most = _LISTED + 1 + (_MOST_MATCHED_LINES // len(rows) if self._can_choose(hunk) else 0)
        candidates = list(islice(found, most))
        if len(candidates) == most:
            self._only(hunk, [match.start for match in candidates], "its rows match")
        if not candidates and scope:
            # Context claims nothing, so it may reach out of the place.
            candidates = [
                match
                for match in self._lines.matches(rows, max(start - len(rows), 0), size)
                if _changes_within(rows, match, scope)
            ]
        if not candidates:
            raise self._no_match(hunk, start, stop, ends_the_file)
        return candidates

    def _can_choose(self, hunk: Hunk) -> bool:
        has_hint = bool(hunk.landmarks or hunk.loose_blanks) or hunk.stated_start is not None
        return has_hint or hunk.dialect is not Dialect.OURS

    def _choose(self, hunk: Hunk, matches: list[Match]) -> Match:
        by_start = {match.start: match for match in matches}
        starts = list(by_start)
        if hunk.landmarks:
            starts = self._past_landmarks(hunk, starts)
        elif len(starts) > 1 and hunk.stated_start is not None:
            starts = self._near_number(hunk.stated_start, starts)
        elif hunk.dialect is not Dialect.OURS:
            starts = [start for start in starts if start >= self._done] or starts
        if len(starts) > 1 and hunk.loose_blanks:
            texts = self._lines.texts
            stops = {start: by_start[start].stop for start in starts}
            starts = [at for at in starts if texts[stops[at] : stops[at] + 1] == [b""]] or starts
        return by_start[self._only(hunk, starts, "its rows match")]

    def _only(self, hunk: Hunk, starts: list[int], subject: str) -> int:
        if len(starts) == 1:
            return starts[0]
        where = ", ".join(str(start + 1) for start in starts[:_LISTED])
        if len(starts) > _LISTED:
            where += " and further on"
        remedy = "add context rows"
        if hunk.dialect is Dialect.OURS:
            remedy += ", or use `@@ in PLACE`"
        show = [(start, start + 1) for start in starts[:_LISTED]]
        raise Refusal(Fault.INVALID, f"{subject} at lines {where}; {remedy}", show=show)

    def _near_number(self, stated: int, starts: list[int]) -> list[int]:
        view = self._doc.view
        changed = view.unreviewed(0, starts[-1] + 1, view.clock)
        if changed:  # a twin may have slid under the number
            raise Refusal(
                Fault.STALE,
                "its rows match more than once, and the file changed outside; check its number",
                show=changed + [(start, start + 1) for start in starts[:_LISTED]],
            )
        expected = stated + self._drift
        exact = [start for start in starts if start in (stated, expected)]
        if exact:
            return exact
        nearer, further = sorted(starts, key=lambda start: abs(start - expected))[:2]
        if abs(nearer - expected) * _CLEARLY_NEARER <= abs(further - expected):
            return [nearer]
        return starts

    def _past_landmarks(self, hunk: Hunk, starts: list[int]) -> list[int]:
        """The first match after each line that the ``@@`` rows could mean."""
        firsts = {bisect_left(starts, index) for index in self._landmarks(hunk)}
        chosen = [starts[at] for at in sorted(firsts) if at < len(starts)]
        if not chosen:
            problem = f"its rows match at line {starts[-1] + 1}, above its @@ line; drop that line"
            raise Refusal(Fault.INVALID, problem, show=[(starts[-1], starts[-1] + 1)])
        return chosen

    def _landmarks(self, hunk: Hunk) -> list[int]:
        """The lines that the last of the ``@@`` rows could mean."""
        outermost, *inner = hunk.landmarks
        indexes = self._lines_headed(outermost)
        if hunk.dialect is Dialect.OPENAI and indexes[-1] >= self._done:
            # The last hunk may have been under the same line; then the search goes on from its end.
            indexes = [index for index in indexes if index >= self._done]
        for landmark in inner:
            later = self._lines_headed(landmark)
            firsts = sorted({bisect_left(later, index + 1) for index in indexes})
            indexes = [later[at] for at in firsts if at < len(later)]
        if not indexes:
            raise Refusal(Fault.INVALID, "its @@ lines are not in that order; drop one")
        return indexes

    def _lines_headed(self, landmark: bytes) -> list[int]:
        """The lines that are this text or, failing that, open with it, as with ``class A``."""
        stripped = [text.strip() for text in self._lines.texts]
        indexes = [index for index, text in enumerate(stripped) if text == landmark]
        if not indexes:
            opening = re.compile(re.escape(landmark) + rb"(?![\w\x80-\xff])")
            indexes = [index for index, text in enumerate(stripped) if opening.match(text)]
        if not indexes:
            raise no_match(self._doc.text.lines, landmark + b"\n", "the line after its @@")
        return indexes

    def _no_match(self, hunk: Hunk, start: int, stop: int, ends_the_file: bool) -> Refusal:
        rows = hunk.old_rows
        size = len(self._lines.texts)
        elsewhere = next(self._lines.matches(rows, 0, size), None)
        if elsewhere:
            bound = "at the file's end" if ends_the_file else f"within {numbers(start, stop)}"
            problem = f"its rows match at line {elsewhere.start + 1}, not {bound}"
            return Refusal(Fault.INVALID, problem, show=[elsewhere.spans[0]])
        if hunk.dialect is Dialect.OURS and ELLIPSIS in (rows[0].text, rows[-1].text):
            return Refusal(Fault.INVALID, "a `...` needs a - or context row on each side")
        if any(re.fullmatch(FOLD_NOTICE, row.text) for row in rows):
            return Refusal(Fault.INVALID, "a fold notice is no line of the file; put `...` for it")
        for run in _runs(rows):
            first = next(self._lines.starts(run, start, stop), None)
            if first is None:
                break
            start = first + len(run)
        earlier = next(self._lines.starts(run, 0, size), None)
        if earlier is not None:
            problem = f"the rows after its `...` are at line {earlier + 1}, out of its reach"
            return Refusal(Fault.INVALID, problem, show=[(earlier, earlier + 1)])
        lines = self._doc.text.lines
        in_reach = lines[start:stop] or lines
        offset = start if start < stop else 0
        return no_match(in_reach, b"\n".join(run) + b"\n", "its text", offset)

    def _refuse_twin(self, rows: list[PatchRow], match: Match) -> None:
        """Refuse if the caller meant lines that have since changed, and never saw these."""
        view = self._doc.view
        if not view.outside or not view.unshown(match.start, match.stop):
            return
        changes = [change for change in view.changes() if change.old]
        meant = [
            (change.start, change.stop)
            for change in _changes_under(rows, self._lines.texts, changes)
            if not self._only_shifted(change, match)
        ]
        # After a mere search, the old text isn't kept: any line that it showed may be the one.
        if not changes and view.unshown(match.start, match.stop) == [(match.start, match.stop)]:
            meant = _changes_to_shown_lines(view)
        # A line that was rewritten to what the rows say is no twin.
        meant = [
            (start, stop) for start, stop in meant if not match.start <= start < stop <= match.stop
        ]
        if meant:
            raise Refusal(
                Fault.STALE,
                f"the lines that you saw at {meant[0][0] + 1} have changed; its rows now"
                f" match only at {match.start + 1}, which you have not seen",
                show=[*meant[:_LISTED], *whole_or_ends(match.start, match.stop)],
            )

    def _refuse_new_block(self, match: Match) -> None:
        """Refuse if the lines now stand under an opening line that someone else put in.

        When a function's last line is rewritten, and a new function below ends in the old text,
        the bytes read as one insertion: from inside the first function to inside the second.
        """
        view = self._doc.view
        texts = self._lines.texts
        if not view.outside or is_blank(texts[match.start]):
            return
        margin = indent_of(texts[match.start])
        above = (at for at in reversed(range(match.start)) if not is_blank(texts[at]))
        opener = next((at for at in above if indent_of(texts[at]) < margin), None)
        if opener is None or not view.unreviewed(opener, opener + 1, view.clock):
            return
        for start, stop, old, _ in view.changes():
            is_inserted = not old and start <= opener < stop <= match.start
            if is_inserted and indent_of(texts[start]) > indent_of(texts[opener]):
                raise Refusal(
                    Fault.STALE,
                    f"its rows now match under line {opener + 1}, which someone else added;"
                    " check that you mean these",
                    show=[*whole_or_ends(start, stop), (opener, opener + 1), match.spans[0]],
                )

    def _only_shifted(self, change: Change, match: Match) -> bool:
        """Whether this change is a block that was cut, and pasted whole where the match is."""
        block = texts_of(change.old.strip(b"\r\n"))
        if change.start < change.stop or not block:
            return False
        old = texts_of(change.old)
        if self._lines.texts[change.start : change.start + len(old)] == old:
            return True  # the caller has put it back
        view = self._doc.view
        return any(
            view.unreviewed(start, start + len(block), view.clock)
            for start in self._lines.starts(block, 0, len(self._lines.texts))
            if start < match.stop and match.start < start + len(block)
        )


def _changes_to_shown_lines(view: View) -> list[Range]:
    """Others' changes, not shown yet, that took away a line which was."""
    present = RangeSet.of(run.ids for run in view.now.runs(0, view.now.size))
    shown = [
        part
        for shift in view.shifts
        for ids in shift.ids.ranges()
        for part in view.reviewed.parts(*ids)
    ]
    gone = [first for ids in shown for first, _ in present.gaps(*ids)]
    spots = [vicinity(view, Anchor("", 0, line_id=line_id)) for line_id in gone[-FEW_LINES:]]
    return [change for at in spots for change in view.unreviewed(at - 2, at + 3, view.clock)]


def _changes_within(rows: list[PatchRow], match: Match, scope: Located) -> bool:
    claimed = [span for row, span in zip(rows, match.spans) if row.mark is Mark.OLD]
    return bool(claimed) and scope.start <= claimed[0][0] and claimed[-1][1] <= scope.stop


def _changes_under(
    rows: list[PatchRow], texts: list[bytes], changes: list[Change]
) -> Iterator[Change]:
    """The changes that hit a match of these rows, in the text as the caller last knew it."""
    former: list[bytes] = []
    spans = []
    done = 0
    for change in changes:
        former += texts[done : change.start]
        spans.append((len(former), len(former) + len(split_lines(change.old))))
        former += texts_of(change.old)
        done = change.stop
    former += texts[done:]
    for match in islice(Lines(former).matches(rows, 0, len(former)), _LISTED):
        spelled = [span[0] for row, span in zip(rows, match.spans) if not row.may_skip]
        for change, (start, stop) in zip(changes, spans):
            if any(start <= index < stop for index in spelled):
                yield change


class PlaceFinder:
    """Resolves one file's names and anchors."""

    def __init__(self, doc: Document, lines: Lines, path: str, strict: bool) -> None:
        self._doc = doc
        self._texts = lines.texts
        self._path = path
        self._strict = strict

    @cached_property
    def _source(self) -> str:
        return self._doc.text.body.decode()

    @cached_property
    def definitions(self) -> list[Definition]:
        return named_places(self._path, self._source)

    @cached_property
    def _by_last_part(self) -> dict[str, list[Definition]]:
        """So that many hunks in a large file don't each try all its names."""
        index: dict[str, list[Definition]] = {}
        for each in self.definitions:
            for part in {
                "".join(name_parts(name)[-1:]) for name in (each.qualified, *each.aliases)
            }:
                index.setdefault(part, []).append(each)
        return index

    def find(self, place: Place, replacing: bool) -> Located:
        """Only when ``replacing`` must the caller know what lies between two anchors."""
        if place.name:
            return self._by_name(place.name)
        if place.anchors:
            return self._by_anchors(place, replacing)
        size = len(self._texts)
        start = max(size - place.tail, 0) if place.tail else place.first - 1
        if start >= size:
            raise Refusal(Fault.RANGE, f"the file has only {size} lines; use `@@ end` to append")
        stop = min(place.last or size, size)
        problem = f"line numbers need a tag; {self._respelling(start, stop)}"
        raise Refusal(Fault.INVALID, problem, show=whole_or_ends(start, stop))

    def _respelling(self, start: int, stop: int) -> str:
        return f"if these are the lines, write {numbers(start, stop)}@{self._doc.view.tag}"

    def lines_of(self, definition: Definition) -> Range:
        stop = definition.end
        while stop > definition.line and is_blank(self._texts[stop - 1]):
            stop -= 1
        return definition.top - 1, stop

    def are_definitions(self, start: int, stop: int) -> bool:
        """Whether these lines begin with one definition and end with one."""
        return start in self._tops and self._starts_by_stop.get(stop, -1) >= start

    @cached_property
    def _tops(self) -> set[int]:
        return {number - 1 for each in self.definitions for number in (each.top, each.start)}

    @cached_property
    def _starts_by_stop(self) -> dict[int, int]:
        """Where the innermost definition that ends at each line begins."""
        return {self.lines_of(each)[1]: each.start - 1 for each in self.definitions}

    def _by_name(self, name: str) -> Located:
        likely = self._by_last_part.get("".join(name_parts(name)[-1:]), [])
        found = lookup_among(likely, name) or lookup_among(self.definitions, name)
        if len(found) == 1:
            return Located(*self.lines_of(found[0]), found[0])
        if found:
            spans = [self.lines_of(definition) for definition in found[:_LISTED]]
            tag = self._doc.view.tag
            places = [
                f"::{definition.qualified} {numbers(*span)}@{tag}"
                for definition, span in zip(found, spans)
            ]
            ends = [(at, at + 1) for start, stop in spans for at in (start, stop - 1)]
            problem = f"::{name} has {len(found)} definitions; name one: {', '.join(places)}"
            raise Refusal(Fault.INVALID, problem, show=ends)
        if not has_places(self._path):
            raise Refusal(Fault.INVALID, "names aren't known in this kind of file; use rows")
        close = [f"::{each.qualified}" for each in nearest(self._path, self._source, name)]
        remedy = f"nearest: {', '.join(close)}" if close else "check the file, or use rows"
        raise Refusal(Fault.INVALID, f"nothing here is named {name}; {remedy}")

    def _by_anchors(self, place: Place, replacing: bool) -> Located:
        doc = self._doc
        first = locate(doc, place.anchors[0], self._strict)
        last = locate(doc, place.anchors[1], self._strict and replacing)
        if not replacing and not first.fault and last.at is not None:
            last = last._replace(fault="")  # only a change inside can have moved it
        if NEVER_PRINTED in (first.fault, last.fault) and place.first <= len(self._texts):
            number = place.first if first.fault else place.last
            stop = min(max(place.first, place.last), len(self._texts))
            raise self._never_printed(place, number, stop)
        if replacing or first.fault or last.fault:
            self._verify(first, last, replacing)
        assert first.at is not None and last.at is not None
        if last.at < first.at:
            problem = f"the range ends at line {last.at + 1}, before its start at {first.at + 1}"
            raise Refusal(Fault.RANGE, f"{problem}; swap them")
        return Located(first.at, last.at + 1, anchors=(first, last))

    def _never_printed(self, place: Place, number: int, stop: int) -> Refusal:
        problem = f"line {number} was never printed under that tag"
        show = whole_or_ends(place.first - 1, stop)
        if place.last > stop:
            problem += f", and the file has {stop} lines"
        elif all(anchor.endswith("@" + self._doc.view.tag) for anchor in place.anchors):
            return NeedsLook(Fault.STALE, f"{problem}; check it and resend", show=show)
        remedy = self._respelling(place.first - 1, stop)
        return Refusal(Fault.STALE, f"{problem}; {remedy}", show=show)

    def _verify(self, first: Anchor, last: Anchor, replacing: bool) -> None:
        """Where an end has only shifted, the refusal spells the range anew."""
        try:
            verify(self._doc.view, first, last)
        except Refusal as refusal:
            if first.at is not None and last.at is not None and (first.fault or last.fault):
                refusal.message += f"; {self._respelling(first.at, last.at + 1)}"
                refusal.show += [(first.at, first.at + 1), (last.at, last.at + 1)]
            if first.at is not None and last.at is not None and replacing:
                unseen = self._doc.view.unshown(first.at, last.at + 1)  # they would stop the retry
                if total(unseen) <= FEW_LINES:
                    refusal.show += unseen
            raise


GAP = -1  # the edit number of the splices that space a seam
_PYTHON_SUFFIXES = (".py", ".pyi", ".pyw")
_DECORATOR = rb"\s*(?:@(?!interface\b)|#\[|\[)"
_LINE_COMMENT = rb"\s*(?://|#(?!\[))"
_IMPORT = rb"(?:import[ ({]|from \S+ import |(?:pub )?use |using [\w.]+;|#include|require[ (_])"
_CLOSER = rb"\s*(?:[)\]}]|end\s*$)"


class Settings(NamedTuple):
    """What holds for every hunk of a patch."""

    strict: bool
    force: bool
    remembers: bool  # without a cache, nothing tells what the caller was shown


class Unseen(NeedsLook):
    """The guard on lines that were never delivered. It shows them if they are few."""

    def __init__(self, lines: list[Range]) -> None:
        size = total(lines)
        problem = f"it would drop {count(size, 'line')} that you have not seen ({spell(lines, 4)})"
        super().__init__(Fault.INVALID, problem, "force", show=lines if size <= FEW_LINES else [])
        self.lines = lines


class Rank(IntEnum):
    """The order of insertions at one point: each stays beside what it was told to stand by."""

    UNDER_CONTEXT = auto()
    AFTER = auto()
    END = auto()
    BEFORE = auto()
    OVER_CONTEXT = auto()


class Spot(NamedTuple):
    """Lines to replace or, with none, a point to insert at. Spots sort as their text will stand."""

    start: int
    stop: int
    rank: Rank = Rank.UNDER_CONTEXT
    nesting: int = 0  # what goes after a method comes above what goes after its class


class Spacing(Enum):
    LITERAL = auto()  # no blank line is added or taken
    IF_BLOCK = auto()  # as USUAL, if the new lines turn out to be whole functions or classes
    IF_NAMED = auto()  # the same, for anything that has a name
    USUAL = auto()


class Piece(NamedTuple):
    """A splice, and whether its seams are ours to space. A spaced one only inserts or deletes."""

    splice: Splice
    spacing: Spacing = Spacing.LITERAL


class Claim(NamedTuple):
    """What one hunk does at one spot. No two claims may overlap."""

    spot: Spot
    number: int
    pieces: list[Piece]


class _Step(NamedTuple):
    """A row and the lines that it stands for. A + row has none, but has its position."""

    row: PatchRow
    start: int
    stop: int


class Renamer:
    """The pairs that hold in one file, and a count of what they replaced.

    All apply at once. Where one old word begins with another, as ``a.b`` does, the longer wins.
    """

    def __init__(self, path: str, pairs: Mapping[str, str]) -> None:
        self._path = path
        self.pairs = pairs
        self.counts: Counter[str] = Counter()  # by old word

    def renamed(self, lines: list[bytes]) -> list[bytes]:
        if not self.pairs:
            return lines
        body = b"".join(lines)
        words = sorted((old for old in self.pairs if old.encode() in body), key=len, reverse=True)
        if not words:
            return lines
        pattern = re.compile("|".join(word_pattern(self._path, word) for word in words))
        return [pattern.sub(self._new_word, line.decode()).encode() for line in lines]

    def _new_word(self, found: re.Match[str]) -> str:
        self.counts[found[0]] += 1
        return self.pairs[found[0]]


class Sheet:
    """One file's lines as they stood, and what the hunks so far make of them."""

    def __init__(self, doc: Document, path: str, settings: Settings, renamer: Renamer) -> None:
        self.doc = doc
        self.path = path
        self.settings = settings
        self.renamer = renamer
        self.lines = doc.text.lines
        self.claims: list[Claim] = []
        self.anchors: list[Anchor] = []
        self.taken: list[tuple[int, int]] = []  # a hunk's number, and how many lines a `...` took
        self.unchecked: list[int] = []  # the hunks that carry others' changes
        self.inserts: list[Hunk] = []  # those that would land again, if they were sent again
        self.ranges: list[Splice] = []  # those whose ends the caller gave by number
        self.labels: dict[int, str] = {}
        self.bom = doc.text.bom
        self.trusts_numbers = False  # the diff was made from these very bytes
        self.spells_final_newline = False  # a hunk says whether the file is to end in one

    @cached_property
    def index(self) -> Lines:
        return Lines(texts_of(self.doc.text.body))

    @cached_property
    def rows(self) -> RowFinder:
        return RowFinder(self.doc, self.index)

    @cached_property
    def places(self) -> PlaceFinder:
        return PlaceFinder(self.doc, self.index, self.doc.name, self.settings.strict)

    @cached_property
    def has_crlf(self) -> bool:
        return b"\r\n" in self.doc.text.body

    def locate(self, place: Place, replacing: bool = False) -> Located:
        located = self.places.find(place, replacing)
        self.anchors += located.anchors
        return located

    def claim(self, spot: Spot, number: int, pieces: list[Piece]) -> None:
        self.claims.append(Claim(spot, number, pieces))

    def ended(self, start: int, stop: int, new: list[bytes]) -> list[bytes]:
        """New texts as lines for this range. One that was there keeps its own ending."""
        if not self.has_crlf:
            return [text + b"\n" for text in new]
        sources: list[int] = []
        done = start
        for hunk in diff(self.index.texts[start:stop], new):
            sources += range(done, start + hunk.old_start)
            done = start + hunk.old_stop
            first = start + hunk.old_start
            sources += [max(min(first + step, done - 1), 0) for step in range(hunk.added)]
        sources += range(done, stop)
        return [text + ending_at(self.lines, source) for text, source in zip(new, sources)]


class Landing(NamedTuple):
    """Where a move's lines go."""

    sheet: Sheet
    spot: Spot


def find_landing(sheet: Sheet, target: Target) -> Landing:
    return Landing(sheet, _insertion(sheet, target.verb, target.place)[0])


def add_hunk(sheet: Sheet, hunk: Hunk, landing: Landing | None) -> None:
    """Add a hunk's claims, or refuse it. Only a move has a ``landing``."""
    if not sheet.settings.force:
        _refuse_own_output(sheet, hunk)
    if landing:
        _move(sheet, hunk, *landing)
    elif hunk.verb in (Verb.INDENT, Verb.DEDENT):
        _shift(sheet, hunk)
    elif hunk.verb in (Verb.BEFORE, Verb.AFTER, Verb.END):
        spot, spacing = _insertion(sheet, hunk.verb, hunk.place)
        _insert(sheet, hunk, spot, spacing)
        sheet.inserts.append(hunk._replace(number=0))
    elif hunk.place and not hunk.old_rows:
        _replace(sheet, hunk, hunk.place)
    elif hunk.old_rows and (sheet.lines or not hunk.only_adds):
        _change_rows(sheet, _without_bom(sheet, hunk))
    else:
        at = sheet.rows.insertion_point(hunk, sheet.trusts_numbers) if sheet.lines else 0
        _insert(sheet, hunk, Spot(at, at), Spacing.LITERAL)


# Text


def _steps(sheet: Sheet, hunk: Hunk) -> list[_Step]:
    scope = sheet.locate(hunk.place) if hunk.place else None
    return _laid_out(hunk.rows, sheet.rows.find(hunk, scope, sheet.trusts_numbers).spans)


def _laid_out(rows: Sequence[PatchRow], spans: list[Range]) -> list[_Step]:
    steps = []
    pending = spans[::-1]
    at = spans[0][0]
    for row in rows:
        start, at = (at, at) if row.mark is Mark.NEW else pending.pop()
        steps.append(_Step(row, start, at))
    return steps


def _blocks(steps: list[_Step]) -> list[list[_Step]]:
    """The runs of - and + rows."""
    runs = groupby(steps, lambda step: step.row.mark is Mark.CONTEXT)
    return [list(run) for is_context, run in runs if not is_context]


def _change_rows(sheet: Sheet, hunk: Hunk) -> None:
    steps = _steps(sheet, hunk)
    for row, start, stop in steps:
        is_literal = stop == start + 1 and sheet.index.texts[start] == ELLIPSIS
        if row.may_skip and row.mark is Mark.OLD and not is_literal:
            # The rows on both sides count: a new line there could have ended the `...` early.
            require_known(sheet, [(start, stop)], _changed_outside(sheet, start - 1, stop + 1))
            sheet.taken.append((hunk.number, stop - start))
    as_sent = hunk.dialect is Dialect.UNIFIED and all(
        sheet.lines[start] == row.text + row.ending for row, start, stop in steps if start < stop
    )
    _note_final_newline(sheet, hunk, steps[-1].stop)
    for block in _blocks(steps):
        start = block[0].start
        stop = block[-1].stop
        rows = [step.row for step in block if step.row.mark is Mark.NEW]
        lines = _new_lines(sheet, start, stop, rows, as_sent)
        rank = Rank.OVER_CONTEXT if block[0] is steps[0] else Rank.UNDER_CONTEXT
        sheet.claim(Spot(start, stop, rank), hunk.number, _written(sheet, start, stop, lines, hunk))


def _written(sheet: Sheet, start: int, stop: int, lines: list[bytes], hunk: Hunk) -> list[Piece]:
    if lines == sheet.lines[start:stop]:
        return []
    return [Piece(Splice(start, stop, lines, hunk.number))]


def _new_lines(
    sheet: Sheet, start: int, stop: int, rows: list[PatchRow], as_sent: bool
) -> list[bytes]:
    if as_sent:
        return [row.text + row.ending for row in rows]
    lines = sheet.ended(start, stop, [row.text for row in rows])
    return [line if row.ending else row.text for row, line in zip(rows, lines)]


def _note_final_newline(sheet: Sheet, hunk: Hunk, stop: int) -> None:
    r"""Take in a ``\ No newline`` under a - or + row."""
    new_side = [row for row in hunk.rows if row.mark is not Mark.OLD]
    unended = [at for at, row in enumerate(new_side) if not row.ending]
    if unended and (unended[0] < len(new_side) - 1 or stop < len(sheet.lines)):
        raise Refusal(Fault.INVALID, r"its `\ No newline` is not at the file's end; drop that row")
    if any(not row.ending and row.mark is not Mark.CONTEXT for row in hunk.rows):
        sheet.spells_final_newline = True


def _without_bom(sheet: Sheet, hunk: Hunk) -> Hunk:
    """To a diff program, a BOM is part of the first line."""
    mark = codecs.BOM_UTF8
    is_diff = hunk.dialect is Dialect.UNIFIED and sheet.doc.text.encoding == "utf-8"
    if not is_diff or hunk.stated_start != 0:
        return hunk
    rows = list(hunk.rows)
    old = _first_without(Mark.NEW, rows)
    new = _first_without(Mark.OLD, rows)
    marked = {at for at in (old, new) if at is not None and rows[at].text.startswith(mark)}
    if not marked or (old in marked and not sheet.bom):
        return hunk
    sheet.bom = mark if new in marked else b""
    for at in marked:
        rows[at] = rows[at]._replace(text=rows[at].text[len(mark) :])
    return hunk._replace(rows=tuple(rows))


def _first_without(mark: Mark, rows: list[PatchRow]) -> int | None:
    return next((at for at, row in enumerate(rows) if row.mark is not mark), None)


# Places


def _whole_lines(sheet: Sheet, place: Place, replacing: bool = False) -> Located:
    located = sheet.locate(place, replacing)
    if located.definition and located.definition.shares_lines:
        problem = f"::{place.name} shares its lines with something else; change it by - and + rows"
        raise Refusal(Fault.INVALID, problem, show=[(located.start, located.start + 1)])
    return located


def _replace(sheet: Sheet, hunk: Hunk, place: Place) -> None:
    located = _whole_lines(sheet, place, replacing=True)
    new = hunk.new_texts
    parts = [_Replacement(located.start, located.stop, new)]
    if located.definition and new:
        parts = _around_head(sheet.index.texts, located.definition, located.stop, new)
    _guard_replacement(sheet, located, parts)
    _note_final_newline(sheet, hunk, located.stop)
    for start, stop, texts in parts:
        lines = sheet.ended(start, stop, texts)
        if stop == located.stop and hunk.rows and not hunk.rows[-1].ending:
            lines[-1:] = texts[-1:]
        pieces = _written(sheet, start, stop, lines, hunk)
        if not located.definition:
            sheet.ranges += [piece.splice for piece in pieces]
        elif not new:
            pieces = [piece._replace(spacing=Spacing.USUAL) for piece in pieces]
        sheet.claim(Spot(start, stop, Rank.OVER_CONTEXT), hunk.number, pieces)


def _insertion(sheet: Sheet, verb: Verb, place: Place | None) -> tuple[Spot, Spacing]:
    if verb is Verb.END or not place:
        return Spot(len(sheet.lines), len(sheet.lines), Rank.END), Spacing.IF_NAMED
    located = _whole_lines(sheet, place)
    spacing = Spacing.USUAL if located.definition else Spacing.IF_BLOCK
    if verb is Verb.BEFORE:
        return Spot(located.start, located.start, Rank.BEFORE, -located.stop), spacing
    return Spot(located.stop, located.stop, Rank.AFTER, -located.start), spacing


def _insert(sheet: Sheet, hunk: Hunk, spot: Spot, spacing: Spacing) -> None:
    _note_final_newline(sheet, hunk, spot.stop)
    as_sent = sheet.trusts_numbers or not sheet.lines
    lines = _new_lines(sheet, spot.start, spot.stop, list(hunk.rows), as_sent)
    splice = Splice(spot.start, spot.stop, lines, hunk.number)
    sheet.claim(spot, hunk.number, [Piece(splice, spacing)])


# Indents and moves


def carried_steps(sheet: Sheet, hunk: Hunk) -> list[_Step]:
    """The hunk's rows, in which the - rows are the lines to carry."""
    rows = hunk.rows
    if not any(row.mark is Mark.OLD for row in rows):  # then context can mean nothing else
        rows = tuple(
            row._replace(mark=Mark.OLD) if row.mark is Mark.CONTEXT else row for row in rows
        )
    if hunk.place and [row.text for row in hunk.old_rows] in ([], [ELLIPSIS]):
        if not hunk.old_rows:
            rows = (*rows, PatchRow(Mark.OLD, ELLIPSIS))
        located = _whole_lines(sheet, hunk.place)
        steps = _laid_out(rows, [(located.start, located.stop)])
    else:
        steps = _steps(sheet, hunk._replace(rows=rows))
    _note_outside_change(sheet, hunk, [step for step in steps if step.row.mark is Mark.OLD])
    return steps


def _note_outside_change(sheet: Sheet, hunk: Hunk, carried: list[_Step]) -> None:
    if _changed_outside(sheet, carried[0].start, carried[-1].stop):
        sheet.unchecked.append(hunk.number)


def _shift(sheet: Sheet, hunk: Hunk) -> None:
    unit = _indent_unit(sheet.doc.name, sheet.index.texts)
    sheet.labels[hunk.number] = f"{hunk.verb.value}ed"
    if _wraps_as_a_diff(hunk.rows):
        shifted = Mark.CONTEXT
        blocks = [_steps(sheet, hunk)]
        _note_outside_change(sheet, hunk, blocks[0])
    else:
        shifted = Mark.OLD
        blocks = _blocks(carried_steps(sheet, hunk))
    if any(all(step.row.mark is Mark.NEW for step in block) for block in blocks):
        problem = "here - rows are shifted, not deleted, and context parts them from a + row"
        remedy = "give all the lines to shift the same mark, and delete in another patch"
        raise Refusal(Fault.INVALID, f"{problem}; {remedy}")
    for block in blocks:
        if hunk.verb is Verb.INDENT and not sheet.settings.force:
            _refuse_shallow_wrapping(sheet, block)
        pieces = map(Piece, _shift_splices(sheet, hunk, block, shifted, unit))
        sheet.claim(Spot(block[0].start, block[-1].stop), hunk.number, list(pieces))


def _wraps_as_a_diff(rows: Sequence[PatchRow]) -> bool:
    """Whether + rows wrap context and spelled-out - rows. Then those are deleted, as in a diff."""
    inner = [row for row in rows if row.mark is not Mark.NEW]
    deleted = [row for row in inner if row.mark is Mark.OLD]
    if not deleted or any(row.may_skip for row in deleted):
        return False
    return rows[0].mark is rows[-1].mark is Mark.NEW and inner[0].mark is Mark.CONTEXT


def _shift_splices(
    sheet: Sheet, hunk: Hunk, block: list[_Step], shifted: Mark, unit: bytes
) -> Iterator[Splice]:
    for mark, run in groupby(block, lambda step: step.row.mark):
        steps = list(run)
        start = steps[0].start
        stop = steps[-1].stop
        if mark is Mark.NEW:
            lines = sheet.ended(start, stop, [step.row.text for step in steps])
            yield Splice(start, stop, lines, hunk.number)
        elif mark is shifted:
            lines = [_shifted(sheet, index, unit, hunk.verb) for index in range(start, stop)]
            yield Splice(start, stop, sheet.renamer.renamed(lines), hunk.number, SpliceKind.DERIVED)
        else:
            yield Splice(start, stop, [], hunk.number)


def _refuse_shallow_wrapping(sheet: Sheet, block: list[_Step]) -> None:
    """``+try:`` is literal too. At the margin it ends the enclosing block, and may even parse."""
    wrapped = sheet.index.texts[block[0].start : block[-1].stop]
    first = next((text for text in wrapped if not is_blank(text)), b"")
    margin = first[: indent_of(first)]
    rows = [step.row.text for step in block if step.row.mark is Mark.NEW]
    shallow = [text for text in rows if not is_blank(text) and indent_of(text) < len(margin)]
    if shallow:
        needed = count(len(margin), "tab" if margin.startswith(b"\t") else "space")
        problem = f"+ rows are literal, and {shallow[0].decode()[:40]!r} is left of what it wraps"
        raise Refusal(Fault.INVALID, f"{problem}; indent the wrapping rows by {needed}", "force")


def _indent_unit(path: str, texts: list[bytes]) -> bytes:
    """The step by which the file most often indents."""
    steps: Counter[bytes] = Counter()
    previous = b""
    for text in texts:
        if is_blank(text) or text.lstrip().startswith(b"*"):  # a block comment's margin is no step
            continue
        margin = text[: indent_of(text)]
        if len(margin) > len(previous) and margin.startswith(previous):
            steps[margin[len(previous) :]] += 1
        previous = margin
    if steps:
        return max(steps, key=lambda step: (steps[step], -len(step)))
    return b"\t" if path.endswith((".go", "Makefile", ".mk")) else b"    "


def _shifted(sheet: Sheet, index: int, unit: bytes, verb: Verb) -> bytes:
    line = sheet.lines[index]
    if is_blank(line):
        return line
    if verb is Verb.INDENT:
        return unit + line
    if not line.startswith(unit):
        problem = f"line {index + 1} doesn't begin with the file's indent, {unit.decode()!r}"
        raise Refusal(Fault.INVALID, f"{problem}; leave it out", show=[(index, index + 1)])
    return line[len(unit) :]


def _move(sheet: Sheet, hunk: Hunk, destination: Sheet, spot: Spot) -> None:
    block, *others = _blocks(carried_steps(sheet, hunk))
    if others:
        raise Refusal(Fault.INVALID, "it has context among its - rows; move each part by itself")
    start = block[0].start
    stop = block[-1].stop
    if destination is sheet and start < spot.start < stop:
        raise Refusal(Fault.RANGE, "its target lies inside the lines to move; name one outside")
    spacing = Spacing.USUAL if sheet.places.are_definitions(start, stop) else Spacing.LITERAL
    old = sheet.lines[start:stop]
    lines = sheet.renamer.renamed(old)
    if lines != old:
        destination.labels[hunk.number] = "moved, with the rename"
    # Only lines that arrive just as they were, in their own file, are still the same lines.
    origin_file = "" if destination is sheet and lines == old else sheet.path
    if destination is not sheet:
        lines = destination.ended(spot.start, spot.stop, list(map(bare, lines)))
    elif not lines[-1].endswith(b"\n"):
        lines = [*lines[:-1], lines[-1] + ending_at(sheet.lines, stop - 1)]
    departure = Splice(start, stop, [], hunk.number, SpliceKind.MOVED)
    arrival = Splice(*spot[:2], lines, hunk.number, SpliceKind.MOVED, start, origin_file)
    sheet.claim(Spot(start, stop), hunk.number, [Piece(departure, spacing)])
    destination.claim(spot, hunk.number, [Piece(arrival, spacing)])


# Guards


def require_known(sheet: Sheet, lost: list[Range], changed: list[Range]) -> None:
    """Refuse to drop the ``lost`` lines over others' ``changed`` ones, or without a look."""
    view = sheet.doc.view
    unseen = [each for start, stop in lost for each in view.unshown(start, stop)]
    if changed:
        show = changed + unseen if total(unseen) <= FEW_LINES else changed
        problem = "someone else changed lines that it would drop; check them and resend"
        raise Refusal(Fault.STALE, problem, show=show)
    if sheet.settings.force or not sheet.settings.remembers:
        return
    if not all(is_blank(line) for start, stop in unseen for line in sheet.lines[start:stop]):
        raise Unseen(RangeSet.of(unseen).ranges())
    for start, stop in lost:
        refuse_clipped(sheet.doc, start, stop)


def _guard_replacement(sheet: Sheet, located: Located, parts: list[_Replacement]) -> None:
    """A line that the new rows repeat is spelled out, and so not lost."""
    lost = [
        (start + difference.old_start, start + difference.old_stop)
        for start, stop, texts in parts
        for difference in diff(sheet.index.texts[start:stop], texts)
    ]
    if located.definition:
        changed = [each for part in parts for each in _changed_in_definition(sheet, *part[:2])]
        require_known(sheet, lost, changed)
    elif all(anchor.line_id for anchor in located.anchors):  # else only the hash is known
        require_known(sheet, lost, [])


def _changed_outside(sheet: Sheet, start: int, stop: int) -> list[Range]:
    view = sheet.doc.view
    return view.unreviewed(start, stop, view.clock)


def _changed_in_definition(sheet: Sheet, start: int, stop: int) -> list[Range]:
    """Others' changes to these lines, and what they deleted of its first or last ones."""
    changed = _changed_outside(sheet, start, stop)
    gone = {change.start: split_lines(change.old) for change in sheet.doc.view.changes()}
    margin = indent_of(sheet.lines[start])
    if (stop, stop) in _changed_outside(sheet, stop - 1, stop + 1):
        below = [line for line in gone.get(stop, []) if not is_blank(line)]
        if not gone.get(stop) or (below and indent_of(below[0]) > margin):
            changed.append((stop, stop))
    above = b"".join(gone.get(start, [])[-1:])
    if re.match(rb"\s*(?:@|#|//)", above) and not changed:
        changed += [each for each in _changed_outside(sheet, -1, start + 1) if each[0] == start]
    return changed


def _refuse_own_output(sheet: Sheet, hunk: Hunk) -> None:
    new = hunk.new_texts
    for text in new:
        if re.fullmatch(FOLD_NOTICE, text) and text not in sheet.index.texts:
            problem = f"{text.decode().strip()!r} is a fold notice, not the file's text"
            raise Refusal(Fault.INVALID, f"{problem}; write out those lines", "force")
    anchor = hunk.place.anchors[0] if hunk.place and hunk.place.anchors else ""
    refuse_echo(sheet.doc, b"\n".join(new).decode(), anchor=anchor)


# Heads


class _Replacement(NamedTuple):
    start: int
    stop: int
    texts: list[bytes]


def _around_head(
    texts: list[bytes], definition: Definition, stop: int, new: list[bytes]
) -> list[_Replacement]:
    """Where new rows go, so that a definition keeps what they don't bring of its head."""
    top = definition.top - 1
    decorators = definition.start - 1
    signature = _signature_start(texts, definition)
    if top == signature:
        return [_Replacement(top, stop, new)]
    name_line = texts[definition.line - 1]
    if name_line.lstrip().startswith(b"}"):  # a typedef's name comes after its body
        name_line = texts[signature]
    own_start = _own_start(name_line, definition.name, new)
    head = new[own_start:]
    if texts[signature].lstrip().startswith(b"#"):  # `#define` or a `#private` method: no comment
        head = list(takewhile(lambda text: not text.lstrip().startswith(b"#"), head))
    comment_stop = own_start + _comment_length(head)
    if new[own_start : own_start + decorators - top] == texts[top:decorators]:
        comment_stop = max(comment_stop, own_start + decorators - top)
    has_comment = comment_stop > own_start
    rest = new[comment_stop:]
    has_decorators = bool(rest) and bool(re.match(_DECORATOR, rest[0]))
    rest_start = decorators if has_decorators else signature
    head_stop = decorators if has_comment else top
    if head_stop == rest_start:
        return [_Replacement(top, stop, new)]
    parts = [_Replacement(top, head_stop, new[:comment_stop]), _Replacement(rest_start, stop, rest)]
    return [part for part in parts if part.texts or part.start < part.stop]


def _signature_start(texts: list[bytes], definition: Definition) -> int:
    """A signature may begin above its name, as a return type or ``template`` does."""
    first = definition.start - 1
    if definition.kind is not Kind.CODE or not re.match(_DECORATOR, texts[first]):
        return first
    if texts[first].strip().endswith(b"overload"):
        return first  # it belongs to the first of several signatures, not to the function
    index = definition.line - 1
    margin = texts[index][: indent_of(texts[index])]
    while index > first and re.match(re.escape(margin) + rb"\w", texts[index - 1]):
        index -= 1
    return index


def _own_start(name_line: bytes, name: str, new: list[bytes]) -> int:
    """Where the definition begins among new rows, which may put a helper in front of it."""
    opening, found, _ = name_line.partition(name.encode())
    pattern = re.compile(re.escape(opening + found) + rb"\b")
    index = next((at for at, text in enumerate(new) if pattern.match(text)), None)
    if index is None:
        index = next((at for at, text in enumerate(new) if not is_blank(text)), 0)
    start = 0
    for at in range(index):
        is_outer = indent_of(new[at + 1]) <= indent_of(name_line) and not is_blank(new[at + 1])
        if is_blank(new[at]) and is_outer and not _is_only_head(new[start:at]):
            start = at + 1
    return start


def _is_only_head(texts: list[bytes]) -> bool:
    """Whether these rows are an open comment or decorators, so that a blank line ends nothing."""
    if not texts or not re.match(_DECORATOR + rb"|\s*/\*", texts[0]):
        return False
    code = texts[_comment_length(texts) :]
    margin = indent_of(texts[0])
    return not any(indent_of(text) == margin and re.match(rb"\s*\w", text) for text in code)


def _comment_length(texts: list[bytes]) -> int:
    is_open = False
    for length, text in enumerate(texts):
        if is_open or text.lstrip().startswith(b"/*"):
            is_open = b"*/" not in text
            if not is_open and not text.rstrip().endswith(b"*/"):
                return length
        elif not re.match(_LINE_COMMENT, text):
            return length
    return len(texts)


# Seams


class _Shape(NamedTuple):
    """Definitions of one shape usually have one gap between them."""

    kind: Kind
    is_nested: bool
    is_long: bool


class _Seam(NamedTuple):
    """A run of blank lines in the draft, which may be empty, and the pieces that meet at it."""

    start: int
    stop: int
    above: list[int]  # inserted pieces that end here
    below: list[int]  # inserted pieces that begin here
    closers: list[int]  # deleting pieces, over which the text closes here


def _are_imports(texts: Sequence[bytes]) -> bool:
    outermost = [text for text in texts if text.strip() and not re.match(rb"[\s)}]", text)]
    return bool(outermost) and all(re.match(_IMPORT, text) for text in outermost)


def with_gaps(path: str, lines: list[bytes], pieces: list[Piece]) -> list[Splice]:
    """The pieces' splices, in order, and those that leave the usual gap at each seam."""
    splices = [piece.splice for piece in pieces]
    if all(piece.spacing is Spacing.LITERAL for piece in pieces):
        return splices
    draft = _Draft(path, lines, pieces)
    before: dict[int, Splice] = {}
    after: dict[int, Splice] = {}
    removals = []
    for seam in draft.seams():
        kept = draft.kept_blanks(seam)
        missing = draft.wanted_blanks(seam) - (seam.stop - seam.start)
        kind = _gap_kind(seam, splices)
        if missing < 0:
            removals += [Splice(index, index + 1, [], GAP, kind) for index in kept[missing:]]
        elif missing and seam.below:
            splice = splices[seam.below[0]]
            before[seam.below[0]] = _blanks(lines, splice.start, missing, kind)
        elif missing and seam.above:
            splice = splices[seam.above[0]]
            after[seam.above[0]] = _blanks(lines, splice.stop, missing, kind)
    spaced = []
    for at, splice in enumerate(splices):
        spaced += [each for each in (before.get(at), splice, after.get(at)) if each]
    return sorted(spaced + removals, key=lambda splice: (splice.start, splice.stop))


def _gap_kind(seam: _Seam, splices: list[Splice]) -> SpliceKind:
    """Where only moves meet, the blank lines are part of them, and ``changes`` leaves them out."""
    kinds = {splices[at].kind for at in (*seam.above, *seam.below, *seam.closers)}
    return SpliceKind.MOVED if kinds == {SpliceKind.MOVED} else SpliceKind.WRITTEN


def _blanks(lines: list[bytes], index: int, size: int, kind: SpliceKind) -> Splice:
    return Splice(index, index, [ending_at(lines, max(index - 1, 0))] * size, GAP, kind)


class _Draft:
    """The new text, before its seams are spaced."""

    def __init__(self, path: str, lines: list[bytes], pieces: list[Piece]) -> None:
        splices = [piece.splice for piece in pieces]
        self._path = path
        self._old = lines
        self._pieces = pieces
        self._hunks = [hunk for _, hunk in placed(splices)]
        self._starts = [hunk.new_start for hunk in self._hunks]
        self._texts = [bare(line) for line in spliced(lines, splices)]

    @cached_property
    def _definitions(self) -> list[Definition]:
        return named_places(self._path, b"\n".join(self._texts).decode() + "\n")

    @cached_property
    def _by_edge(self) -> dict[int, list[Definition]]:
        """The definitions by the numbers of their head's lines, and of their last line."""
        by_edge: dict[int, list[Definition]] = {}
        for each in self._definitions:
            for number in {*range(each.top, each.line + 1), each.end}:
                by_edge.setdefault(number, []).append(each)
        return by_edge

    def _with_edges(self, *numbers: int) -> list[Definition]:
        return [each for number in numbers for each in self._by_edge.get(number, [])]

    def seams(self) -> list[_Seam]:
        seams: dict[int, _Seam] = {}

        def seam_at(index: int) -> _Seam:
            start = stop = index
            while start and is_blank(self._texts[start - 1]):
                start -= 1
            while stop < len(self._texts) and is_blank(self._texts[stop]):
                stop += 1
            return seams.setdefault(start, _Seam(start, stop, [], [], []))

        for at, (piece, hunk) in enumerate(zip(self._pieces, self._hunks)):
            if piece.spacing is Spacing.LITERAL:
                continue
            if not hunk.added:
                seam_at(hunk.new_start).closers.append(at)
            elif self._is_spaced(piece.spacing, hunk.new_start, hunk.new_stop):
                seam_at(hunk.new_start).below.append(at)
                seam_at(hunk.new_stop).above.append(at)
        return list(seams.values())

    def _is_spaced(self, spacing: Spacing, start: int, stop: int) -> bool:
        filled = [index for index in range(start, stop) if not is_blank(self._texts[index])]
        if not filled or not has_places(self._path):
            return False
        if spacing is Spacing.USUAL:
            return True
        named = self._with_edges(filled[0] + 1, filled[-1] + 1)
        if spacing is Spacing.IF_BLOCK:
            named = [each for each in named if each.kind is Kind.CODE]
        begins = any(each.top <= filled[0] + 1 <= each.start for each in named)
        return begins and any(
            filled[-1] < each.end <= stop and each.start > start for each in named
        )

    def _old_index(self, index: int) -> int | None:
        """Where a line of the draft stood, if it was the file's."""
        passed = bisect_right(self._starts, index)
        if not passed:
            return index
        hunk = self._hunks[passed - 1]
        return None if index < hunk.new_stop else index - hunk.new_stop + hunk.old_stop

    def kept_blanks(self, seam: _Seam, start: int = 0, stop: int | None = None) -> list[int]:
        """The file's own blank lines at a seam, as they stood; or those in a part of the draft."""
        within = range(max(seam.start, start), seam.stop if stop is None else stop)
        return [index for index in map(self._old_index, within) if index is not None]

    def wanted_blanks(self, seam: _Seam) -> int:
        kept = len(self.kept_blanks(seam))
        brought = seam.stop - seam.start - kept
        upper = lower = kept
        if seam.closers:
            upper = len(self.kept_blanks(seam, stop=self._starts[seam.closers[0]]))
            lower = len(self.kept_blanks(seam, start=self._starts[seam.closers[-1]]))
        if brought:
            return max(brought, upper, lower)
        if seam.stop == len(self._texts):
            return lower
        if not seam.start:
            return upper
        previous = self._texts[seam.start - 1]
        following = self._texts[seam.stop]
        if re.match(_CLOSER, following):
            return lower
        if _opens(previous, following):
            return upper
        if not seam.above and not seam.below:
            return max(upper, lower)
        if kept > 1 and _are_imports([previous, following]):
            return 0  # that gap set the imports off from the code, and is made again below them
        return max(upper, lower, self._usual_gap(seam))

    def _usual_gap(self, seam: _Seam) -> int:
        following = self._texts[seam.stop]
        number = seam.stop + 1
        neighbours = []
        for each in self._with_edges(seam.start, number):
            if seam.above and not seam.below and each.top < number <= each.line:
                return 0  # the new rows are its comment or decorator
            begins_here = each.top == number or (seam.below and each.top < number == each.start)
            ends_here = each.end == seam.start and each.kind is not Kind.HEADING
            is_level = indent_of(self._texts[each.line - 1]) == indent_of(following)
            if begins_here or (ends_here and is_level):
                neighbours.append(each)
        gaps = [self._gap_for(_shape(each, self._texts)) for each in neighbours]
        if self._is_data:
            return max(gaps, default=0)
        return max([*gaps, self._least_gap(seam, has_neighbours=bool(neighbours))])

    def _least_gap(self, seam: _Seam, has_neighbours: bool) -> int:
        """Imports are set off. So is a block that no outline knows, such as a callback."""
        if self._ends_import(seam.start - 1):
            return 0 if _are_imports([self._texts[seam.stop]]) else 1
        return 1 if re.match(_CLOSER, self._texts[seam.start - 1]) and not has_neighbours else 0

    def _ends_import(self, index: int) -> bool:
        while index and re.match(rb"[\s)}]", self._texts[index]):
            index -= 1
        return _are_imports([self._texts[index]])

    @cached_property
    def _is_data(self) -> bool:
        return any(each.kind in (Kind.KEY, Kind.HEADING) for each in self._definitions)

    @cached_property
    def _habits(self) -> dict[_Shape, Counter[int]]:
        """The gaps that the file had between neighbours of each shape."""
        old = self._old
        definitions = named_places(self._path, b"".join(old).decode())
        ends = {(each.end, _shape(each, old)) for each in definitions}
        habits: dict[_Shape, Counter[int]] = {}
        for each in definitions:
            shape = _shape(each, old)
            previous = each.top - 1
            while previous and is_blank(old[previous - 1]):
                previous -= 1
            if previous and (each.kind is Kind.HEADING or (previous, shape) in ends):
                habits.setdefault(shape, Counter())[each.top - 1 - previous] += 1
        return habits

    def _gap_for(self, shape: _Shape) -> int:
        habit = self._habits.get(shape)
        if habit:
            return habit.most_common(1)[0][0]
        if shape.kind is Kind.KEY:
            is_table = self._path.endswith(".toml") and shape.is_long and not shape.is_nested
            return 1 if is_table else 0
        if shape.kind is Kind.VARIABLE:
            return 1 if shape.is_long else 0
        if shape.kind is Kind.CODE and not shape.is_long:
            return self._gap_for(shape._replace(is_long=True))
        return 2 if self._path.endswith(_PYTHON_SUFFIXES) and not shape.is_nested else 1


def _opens(previous: bytes, following: bytes) -> bool:
    """Whether the following line is the first inside a block."""
    if previous.rstrip().endswith((b"{", b"(", b"[")):
        return True
    return indent_of(following) > indent_of(previous) and not re.match(_CLOSER, previous)


def _shape(definition: Definition, lines: list[bytes]) -> _Shape:
    if definition.kind is Kind.HEADING:
        return _Shape(Kind.HEADING, is_nested=False, is_long=True)
    is_nested = definition.depth > 0 or indent_of(lines[definition.line - 1]) > 0
    return _Shape(definition.kind, is_nested, is_long=definition.end > definition.start)


# Edits


class EditClaim(NamedTuple):
    """The lines that one edit relies on, and what it does to them. No two claims may overlap."""

    start: int
    stop: int
    edit: int
    splices: list[Splice]

    @classmethod
    def of(cls, splice: Splice) -> EditClaim:
        return cls(splice.start, splice.stop, splice.edit, [splice])


class Plan(NamedTuple):
    """A file's new text, the splices that lead to it, and notes for the caller."""

    text: Text
    splices: list[Splice]
    notes: list[str]
    inserts: str = ""  # a digest, to tell when the same insert comes twice


class _Occurrence(NamedTuple):
    """One occurrence of an edit's old text, by offsets in the file with LF endings."""

    start: int
    stop: int
    edit: int
    new: bytes


_Spanning = TypeVar("_Spanning", EditClaim, _Occurrence)


def plan_edits(doc: Document, edits: Sequence[Edit], strict: bool, force: bool) -> Plan:
    """What these edits do to one file. One refusal tells of all that can't land."""
    plain = with_lf(doc.text.body) if any(edit.old for edit in edits) else b""
    matches: list[_Occurrence] = []
    claims: list[EditClaim] = []
    anchors: list[Anchor] = []
    refusals = []
    for edit in edits:
        try:
            new = with_lf(to_utf8(edit.content, doc.text.encoding))
            if edit.old:
                matches += _find(doc, plain, edit, new)
            else:
                located = _locate_all(doc, edit, strict)
                claims += map(EditClaim.of, _place(doc, edit, located, new, force))
                anchors += located
            if not force:
                refuse_echo(doc, edit.content, edit.old, edit.anchor)
        except Refusal as refusal:
            refusals.append(refusal.of_edit(edit.position))
    if refusals:
        for later in refusals[1:]:
            refusals[0].absorb(later)
        raise refusals[0]
    claims += _claim_matches(doc.text.lines, plain, matches)
    text, splices = apply(doc.text, in_order(claims))
    inserts = _digest_inserts(edits)
    return Plan(text, splices, anchor_notes(anchors) + repetitions(doc, splices, inserts), inserts)


def plan_overwrite(doc: Document, content: str, force: bool) -> Plan:
    """The whole file as ``content``, in the file's own encoding and line endings."""
    old = doc.text.lines
    body = to_utf8(content[1:] if content.startswith("\ufeff") else content, doc.text.encoding)
    if b"\n" in doc.text.body:
        splices = rewrite(old, 0, len(old), with_lf(body))
    else:
        splices = [Splice(0, len(old), split_lines(body))]
    text = doc.text.with_lines(spliced(old, splices))
    if not force and text.body != doc.text.body:
        refuse_echo(doc, content)
        for splice in splices:
            refuse_clipped(doc, splice.start, splice.stop)
        if doc.view.missed_outside_change():
            problem = "the file changed outside since you read it; read it and merge"
            changed = [(change.start, change.stop) for change in doc.view.changes()]
            raise Refusal(Fault.STALE, problem, "force", show=changed)
    return Plan(text, splices, _unread_losses(doc, splices))


def _unread_losses(doc: Document, splices: list[Splice]) -> list[str]:
    lost = sum(total(doc.view.unshown(splice.start, splice.stop)) for splice in splices)
    if not lost or not doc.view.reviewed:  # to replace a file that was never opened is no slip
        return []
    lines = "1 line" if lost == 1 else f"{lost} lines"
    return [f"warning: this dropped {lines} that you had not read; undo brings them back"]


def to_utf8(text: str, encoding: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:
        problem = f"{encoding} cannot hold a lone surrogate or stray byte"
        raise Refusal(Fault.INVALID, f"{problem}; send valid text") from None


def with_lf(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n")


def ending_at(lines: list[bytes], index: int) -> bytes:
    """The ending of this line or, if it is an unended last line, of the one before."""
    near = [line for line in lines[max(index - 1, 0) : index + 1] if line.endswith(b"\n")]
    return b"\r\n" if near and near[-1].endswith(b"\r\n") else b"\n"


def rewrite(lines: list[bytes], start: int, stop: int, text: bytes, edit: int = 0) -> list[Splice]:
    """Splices that turn these lines into ``text``, whose endings are LF.

    Lines that stay keep their ending and their identity.
    """
    old = lines[start:stop]
    wanted = split_lines(text)
    new = []
    done = 0
    for hunk in diff([with_lf(line) for line in old], wanted):
        new += old[done : hunk.old_start]
        for step, line in enumerate(wanted[hunk.new]):
            neighbour = start + min(hunk.old_start + step, hunk.old_stop - 1)
            new.append(line.replace(b"\n", ending_at(lines, max(neighbour, 0))))
        done = hunk.old_stop
    return splices_between(old, new + old[done:], start, edit)


def _locate_all(doc: Document, edit: Edit, strict: bool) -> list[Anchor]:
    """An edit's first line, last line and target, all sound. None, for an edit with no anchor."""
    if not edit.anchor:
        return []
    spellings = (edit.anchor, edit.end_anchor or edit.anchor, edit.to or edit.anchor)
    located = {spelling: locate(doc, spelling, strict) for spelling in dict.fromkeys(spellings)}
    anchors = [located[spelling] for spelling in spellings]
    verify(doc.view, *anchors)
    return anchors


def _place(
    doc: Document, edit: Edit, anchors: list[Anchor], new: bytes, force: bool
) -> list[Splice]:
    lines = doc.text.lines
    if not anchors:
        if lines:
            remedy = "give an anchor from a read, or the exact old text"
            raise Refusal(Fault.INVALID, f"say where: {remedy}")
        return [Splice(0, 0, split_lines(new), edit.position)]
    start, end, target = (vicinity(doc.view, anchor) for anchor in anchors)
    if end < start:
        problem = f"the range ends at line {end + 1}, before its start at {start + 1}"
        raise Refusal(Fault.RANGE, f"{problem}; swap them")
    if edit.action is Action.MOVE:
        return _move_lines(
            lines, start, end + 1, target + 1 if edit.after else target, edit.position
        )
    rows = split_lines(new if new.endswith(b"\n") or not new else new + b"\n")
    if any(line.endswith(b"\r\n") for line in lines[max(start - 1, 0) : end + 1]):
        rows = [row[:-1] + ending_at(lines, min(at, end)) for at, row in enumerate(rows, start)]
    if edit.action is Action.INSERT:
        at = start + 1 if edit.after else start
        return [Splice(at, at, rows, edit.position)]
    if not force:
        refuse_clipped(doc, start, end + 1)
    return [Splice(start, end + 1, rows, edit.position)]


def _move_lines(lines: list[bytes], start: int, stop: int, to: int, edit: int) -> list[Splice]:
    if start < to < stop:
        raise Refusal(Fault.RANGE, "`to` lies inside the lines to move; name a line outside them")
    if to in (start, stop):
        return []
    return [
        Splice(start, stop, [], edit, SpliceKind.MOVED),
        Splice(to, to, lines[start:stop], edit, SpliceKind.MOVED, origin=start),
    ]


def _find(doc: Document, plain: bytes, edit: Edit, new: bytes) -> list[_Occurrence]:
    old = with_lf(to_utf8(edit.old, doc.text.encoding))
    most = MAX_MATCHES if edit.all else _LISTED_MATCHES
    offsets = list(islice(_occurrences(doc.name, plain, old, edit), most + 1))
    if not offsets and old in plain:
        raise Refusal(Fault.INVALID, "the old text is no whole word")
    if not offsets:
        raise no_match(doc.text.lines, old)
    if edit.all and len(offsets) > most:
        problem = f"the old text occurs over {MAX_MATCHES} times"
        raise Refusal(Fault.TOO_LARGE, f"{problem}; use a stream tool such as sed")
    if len(offsets) > 1 and not edit.all:
        indexes = sorted({plain.count(b"\n", 0, offset) for offset in offsets[:most]})
        where = ", ".join(str(index + 1) for index in indexes)
        times = len(offsets)
        if times > most:
            where += " and further on"
            times = max(times, plain.count(old))
        problem = f"the old text occurs {times} times, on lines {where}; extend it"
        raise Refusal(Fault.INVALID, problem, "all", show=[(at, at + 1) for at in indexes])
    return [_Occurrence(offset, offset + len(old), edit.position, new) for offset in offsets]


def _occurrences(path: str, text: bytes, old: bytes, edit: Edit) -> Iterator[int]:
    """Without ``all``, an overlapping second match counts, as it makes the edit ambiguous too."""
    from fstate_languages import word_pattern  # it brings the languages, which no read needs

    word = re.compile(word_pattern(path, old.decode())) if edit.word else None
    at = text.find(old)
    while at >= 0:
        counts = word is None or _matches_at(word, text, at, at + len(old))
        if counts:
            yield at
        at = text.find(old, at + (len(old) if edit.all and counts else 1))


def _matches_at(pattern: re.Pattern[str], text: bytes, start: int, stop: int) -> bool:
    before = text[max(start - 8, 0) : start].decode(errors="ignore")
    rest = text[start : stop + 8].decode(errors="ignore")
    return bool(pattern.match(before + rest, len(before)))


def _claim_matches(
    lines: list[bytes], plain: bytes, matches: list[_Occurrence]
) -> Iterator[EditClaim]:
    """Matches that touch the same lines become one rewrite of those lines."""
    matches = sorted(matches)
    _refuse_overlap(matches)
    pending = matches[::-1]
    index = counted = 0
    while pending:
        edit = pending[-1].edit
        begin = plain.rfind(b"\n", 0, pending[-1].start) + 1
        index += plain.count(b"\n", counted, begin)
        counted = begin
        text, end = _take_matches(plain, begin, pending)
        stop = index + plain.count(b"\n", begin, end - 1) + 1
        yield EditClaim(index, stop, edit, rewrite(lines, index, stop, text, edit))


def _take_matches(plain: bytes, begin: int, pending: list[_Occurrence]) -> tuple[bytes, int]:
    """Apply the matches that touch the line at ``begin``, or a line that they join to it.

    Returns the new text of those lines, and the offset at which they end.
    """
    text = bytearray()
    done = begin
    end = plain.find(b"\n", begin) + 1 or len(plain)
    while pending and pending[-1].start < end:
        match = pending.pop()
        text += plain[done : match.start] + match.new
        done = match.stop
        ends_a_line = not text or text.endswith(b"\n")
        last_needed = done - 1 if ends_a_line else done
        if last_needed >= end:
            end = plain.find(b"\n", last_needed) + 1 or len(plain)
    return bytes(text) + plain[done:end], end


def in_order(claims: Iterable[EditClaim]) -> list[Splice]:
    """The claims' splices from top to bottom, each claim's in one piece."""
    ordered = sorted(claims, key=lambda claim: (claim.start, claim.stop, claim.edit))
    _refuse_overlap(ordered)
    return [splice for claim in ordered for splice in claim.splices]


def spliced(old: list[bytes], splices: Sequence[Splice]) -> list[bytes]:
    lines = []
    done = 0
    for splice in splices:
        lines += old[done : splice.start]
        lines += splice.lines
        done = splice.stop
    lines += old[done:]
    return lines


def apply(text: Text, splices: list[Splice]) -> tuple[Text, list[Splice]]:
    """The text after these splices, and the splices as they came out.

    A missing final newline stays missing, unless exact text says otherwise.
    """
    old = text.lines
    lines = spliced(old, splices)
    if not old or old[-1].endswith(b"\n") or not lines:
        return text.with_lines(lines), splices
    ending = ending_at(old, len(old) - 1)
    lines = [line if line.endswith(b"\n") else line + ending for line in lines[:-1]] + lines[-1:]
    if not any(_spells_final_newline(splice, len(old)) for splice in splices):
        lines[-1] = bare(lines[-1]) if b"\r\n" in text.body else lines[-1].rstrip(b"\n")
        if not lines[-1]:  # an empty line without an ending is no line
            return text.with_lines(lines[:-1]), _without_last_line(splices)
    return text.with_lines(lines), splices


def _spells_final_newline(splice: Splice, size: int) -> bool:
    if splice.kind is not SpliceKind.MATCHED or splice.stop != size:
        return False
    return not splice.lines or splice.lines[-1].endswith(b"\n")


def _without_last_line(splices: list[Splice]) -> list[Splice]:
    splices = list(splices)
    at = len(splices) - 1
    while not splices[at].lines and at and splices[at - 1].stop == splices[at].start:
        at -= 1
    last = splices[at]
    if last.lines:
        splices[at] = last._replace(lines=last.lines[:-1])
    else:
        splices[at] = last._replace(start=last.start - 1)
    return splices


# Guards and warnings


def _refuse_overlap(ordered: Sequence[_Spanning]) -> None:
    for one, other in zip(ordered, ordered[1:]):
        if other.start < one.stop:
            low, high = sorted((one.edit, other.edit))
            raise Refusal(
                Fault.INVALID, f"edits {low} and {high} overlap; make them one", edit=high
            )


def refuse_echo(doc: Document, content: str, old: str = "", anchor: str = "") -> None:
    """Refuse new text that is really our own output: a notice, or a line with its prefix."""
    echoes = [notice for notice in doc.view.history.notices if notice in content]
    number, at_sign, _ = anchor.partition("@")
    if at_sign and content.startswith(number + ":"):
        echoes.append(number + ":")
    for row in re.finditer(r"^\+*(([0-9]{1,9})(?:[#@](\w+))?:)(.*)", content, re.MULTILINE):
        if _was_printed(doc, int(row[2]), row[3], row[4]):
            echoes.append(row[1])
    for echo in echoes:
        starts_a_line = b"\n" + echo.encode("utf-8", "replace") in b"\n" + doc.text.body
        if echo not in old and not starts_a_line:
            problem = f"the new text holds fstate's own output, {echo[:60]!r}"
            raise Refusal(Fault.INVALID, f"{problem}; take that out", "force")


def _was_printed(doc: Document, number: int, label: str | None, text: str) -> bool:
    anchors = doc.view.anchors
    if label:
        code = code_of(label)
        return label in anchors.tags or (code is not None and anchors.was_issued(number, code))
    there = b"".join(doc.text.lines[number - 1 : number]).decode()
    return bool(anchors.tags and text.strip()) and there.rstrip() == text.rstrip()


def refuse_clipped(doc: Document, start: int, stop: int) -> None:
    for index in map(doc.view.now.find, doc.view.clipped):
        if index is not None and start <= index < stop:
            problem = f"line {index + 1} went out clipped"
            raise Refusal(Fault.INVALID, f"{problem}; change part of it by its old text", "force")


def _digest_inserts(edits: Sequence[Edit]) -> str:
    inserts = [edit for edit in edits if edit.action is Action.INSERT]
    spelled = "".join(f"{edit.anchor}{edit.after}{edit.content!r}" for edit in inserts)
    return sha1(spelled.encode("utf-8", "replace"))[:12] if inserts else ""


def repetitions(doc: Document, splices: list[Splice], inserts: str) -> list[str]:
    if inserts and inserts == doc.view.history.last_insert:
        return ["warning: the same insert as last time; it is now there twice"]
    repeats = [splice.stop + 1 for splice in splices if _repeats_next(doc.text.lines, splice)]
    warning = "warning: the new last line repeats the one after it (was line {})"
    return [warning.format(number) for number in repeats[:3]]


def _repeats_next(lines: list[bytes], splice: Splice) -> bool:
    if splice.kind is not SpliceKind.WRITTEN or not splice.lines:
        return False
    if not splice.start < splice.stop < len(lines):
        return False
    last = splice.lines[-1].rstrip()
    return bool(last) and lines[splice.stop].rstrip() == last != lines[splice.stop - 1].rstrip()


def no_match(
    lines: list[bytes], old: bytes, subject: str = "the old text", offset: int = 0
) -> Refusal:
    """Point at the lines most like ``old``, and spell out the first that differs.

    ``offset`` is where in the file ``lines`` begin.
    """
    problem = f"{subject} is not in the file"
    wanted = [bare(row) for row in split_lines(old)]
    start = _nearest_start(lines, wanted)
    if start is None:
        return Refusal(Fault.INVALID, problem)
    near = [bare(line) for line in lines[start : start + len(wanted)]]
    at = next((at for at, line in enumerate(near) if line != wanted[at]), 0)
    has, given = (repr(side[at].decode()[:160]) for side in (near, wanted))
    start += offset
    problem += f"; nearest is line {start + at + 1}, which has {has} for your {given}"
    window = (start + max(at - 3, 0), start + min(at + 4, len(near)))
    return Refusal(Fault.INVALID, problem, show=[window])


def _nearest_start(lines: list[bytes], wanted: list[bytes]) -> int | None:
    stripped = [line.strip() for line in lines]
    offsets = {row.strip(): at for at, row in enumerate(wanted) if row.strip()}
    if not lines or not offsets:
        return None
    votes: Counter[int] = Counter()
    for index, line in enumerate(stripped):
        if line in offsets:
            votes[index - offsets[line]] += len(line)
    if votes:
        return max(votes.most_common(1)[0][0], 0)
    key = max(offsets, key=len)
    words = [*key.split()[:8], key[:6], key[-6:]]
    likely = sorted(range(len(lines)), key=lambda at: -sum(w in stripped[at] for w in words))[:30]
    best = max(likely, key=lambda at: SequenceMatcher(None, key[:200], stripped[at][:200]).ratio())
    return max(best - offsets[key], 0)
