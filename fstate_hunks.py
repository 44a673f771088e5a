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
from bisect import bisect_right
from collections import Counter
from enum import Enum, IntEnum, auto
from functools import cached_property
from itertools import groupby, takewhile
from typing import Iterator, Mapping, NamedTuple, Sequence

from fstate_file import Fault, Refusal, bare, split_lines
from fstate_match import (
    FEW_LINES,
    Lines,
    Located,
    NeedsLook,
    PlaceFinder,
    RowFinder,
    indent_of,
    is_blank,
    texts_of,
)
from fstate_outline import Definition, Kind, has_places, named_places
from fstate_patch import ELLIPSIS, FOLD_NOTICE, Dialect, Hunk, Mark, Row, Target, Verb
from fstate_place import Place
from fstate_reply import count, spell
from fstate_syntax import word_pattern
from fstate_views import Range, RangeSet, Splice, SpliceKind, diff, placed, total
from hledit_core import Anchor, Document, ending_at, refuse_clipped, refuse_echo, spliced

__all__: list[str] = []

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

    row: Row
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


def _laid_out(rows: Sequence[Row], spans: list[Range]) -> list[_Step]:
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


def _new_lines(sheet: Sheet, start: int, stop: int, rows: list[Row], as_sent: bool) -> list[bytes]:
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


def _first_without(mark: Mark, rows: list[Row]) -> int | None:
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
            rows = (*rows, Row(Mark.OLD, ELLIPSIS))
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


def _wraps_as_a_diff(rows: Sequence[Row]) -> bool:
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
