"""Finding the lines that a hunk means, by its rows or by its place. No I/O.

Rows match whole lines, exactly, without their endings. Where they match more than once, only what
the hunk itself says may choose: a line to search past, or a unified header's number. Anything less
is refused with the candidates.

Lines count from 0 here, and a range stops before its end.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from functools import cached_property
from itertools import islice
from typing import Iterator, NamedTuple, Sequence

from fstate_file import Fault, Refusal, split_lines
from fstate_outline import Definition, has_places, lookup_among, name_parts, named_places, nearest
from fstate_patch import ELLIPSIS, FOLD_NOTICE, Dialect, Hunk, Mark, Row
from fstate_place import Place
from fstate_views import Change, Range, RangeSet, View, total
from hledit_core import NEVER_PRINTED, Anchor, Document, locate, no_match, verify, vicinity, with_lf

__all__: list[str] = []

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

    def matches(self, rows: Sequence[Row], start: int, stop: int) -> Iterator[Match]:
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


def _runs(rows: Sequence[Row]) -> list[list[bytes]]:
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

    def _at_number(self, hunk: Hunk, rows: list[Row]) -> Match | None:
        start = hunk.stated_start
        if start is None or self._lines.texts[start : start + len(rows)] != _runs(rows)[0]:
            return None
        return Match(_single_lines(start, len(rows)))

    def _candidates(self, hunk: Hunk, rows: list[Row], scope: Located | None) -> list[Match]:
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

    def _refuse_twin(self, rows: list[Row], match: Match) -> None:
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


def _changes_within(rows: list[Row], match: Match, scope: Located) -> bool:
    claimed = [span for row, span in zip(rows, match.spans) if row.mark is Mark.OLD]
    return bool(claimed) and scope.start <= claimed[0][0] and claimed[-1][1] <= scope.stop


def _changes_under(rows: list[Row], texts: list[bytes], changes: list[Change]) -> Iterator[Change]:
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
