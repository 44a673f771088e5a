"""What each hunk does to its file's lines, and the guards on that. No I/O.

1. Every hunk is resolved against the file as it stood, and claims the lines that it changes.
2. Rows that spell a line out are their own proof. To drop any other line, the caller must have been
   shown it as it is now. A move or an indent drops nothing, and so needs no look.
3. New lines take their neighbour's ending. A unified diff that has the old endings right is taken
   at its word about the new ones.

Lines count from 0 here, and a range stops before its end.
"""

from __future__ import annotations

import codecs
import re
from enum import IntEnum, auto
from functools import cached_property
from itertools import groupby
from typing import NamedTuple, Sequence

from fstate_file import Fault, Refusal, bare, split_lines
from fstate_match import (
    FEW_LINES,
    Lines,
    Located,
    PlaceFinder,
    RowFinder,
    indent_of,
    is_blank,
    texts_of,
)
from fstate_patch import ELLIPSIS, FOLD_NOTICE, Dialect, Hunk, Mark, Row, Target, Verb
from fstate_place import Place
from fstate_rename import Renamer
from fstate_reply import count, spell
from fstate_shape import Piece, Spacing, around_head, indent_unit
from fstate_views import Range, RangeSet, Splice, SpliceKind, diff, total
from hledit_core import Anchor, Document, ending_at, refuse_clipped, refuse_echo

__all__: list[str] = []


class Settings(NamedTuple):
    """What holds for every hunk of a patch."""

    dialect: Dialect
    strict: bool
    force: bool


class Unseen(Refusal):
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
        self.notes: list[str] = []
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
        return RowFinder(self.doc, self.index, self.settings.dialect)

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
            sheet.notes.append(f"hunk {hunk.number}: ... took {count(stop - start, 'line')}")
    as_sent = sheet.settings.dialect is Dialect.UNIFIED and all(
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
    is_diff = sheet.settings.dialect is Dialect.UNIFIED and sheet.doc.text.encoding == "utf-8"
    if not is_diff or hunk.stated_start != 0:
        return hunk
    rows = list(hunk.rows)
    old = next(at for at, row in enumerate(rows) if row.mark is not Mark.NEW)
    new = next((at for at, row in enumerate(rows) if row.mark is not Mark.OLD), None)
    marked = {at for at in (old, new) if at is not None and rows[at].text.startswith(mark)}
    if not marked or (old in marked and not sheet.bom):
        return hunk
    sheet.bom = mark if new in marked else b""
    for at in marked:
        rows[at] = rows[at]._replace(text=rows[at].text[len(mark) :])
    return hunk._replace(rows=tuple(rows))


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
    parts = [(located.start, located.stop, new)]
    if located.definition and new:
        parts = list(around_head(sheet.index.texts, located.definition, located.stop, new))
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


def _carried_steps(sheet: Sheet, hunk: Hunk) -> list[_Step]:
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
    carried = [step for step in steps if step.row.mark is Mark.OLD]
    if changed := _changed_outside(sheet, carried[0].start, carried[-1].stop):
        size = count(len(changed), "outside change")
        sheet.notes.append(f"hunk {hunk.number} carried {size} that you have not seen")
    return steps


def _shift(sheet: Sheet, hunk: Hunk) -> None:
    unit = indent_unit(sheet.doc.name, sheet.index.texts)
    sheet.labels[hunk.number] = f"{hunk.verb.value}ed"
    blocks = _blocks(_carried_steps(sheet, hunk))
    for block in blocks:
        splices = []
        for mark, run in groupby(block, lambda step: step.row.mark):
            steps = list(run)
            start = steps[0].start
            stop = steps[-1].stop
            if mark is Mark.NEW:
                lines = sheet.ended(start, stop, [step.row.text for step in steps])
                splices.append(Splice(start, stop, lines, hunk.number))
            else:
                lines = [_shifted(sheet, index, unit, hunk.verb) for index in range(start, stop)]
                lines = sheet.renamer.renamed(lines)
                splices.append(Splice(start, stop, lines, hunk.number, SpliceKind.DERIVED))
        sheet.claim(Spot(block[0].start, block[-1].stop), hunk.number, list(map(Piece, splices)))
    if any(row.may_skip for row in hunk.rows):
        size = count(sum(block[-1].stop - block[0].start for block in blocks), "line")
        sheet.notes.append(f"hunk {hunk.number}: {sheet.labels[hunk.number]} {size}")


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
    block, *others = _blocks(_carried_steps(sheet, hunk))
    if others:
        raise Refusal(Fault.INVALID, "it has context among its - rows; move each part by itself")
    start = block[0].start
    stop = block[-1].stop
    if destination is sheet and start < spot.start < stop:
        raise Refusal(Fault.RANGE, "its target lies inside the lines to move; name one outside")
    spacing = Spacing.USUAL if sheet.places.are_definitions(start, stop) else Spacing.LITERAL
    if destination is sheet and _is_there_already(sheet, (start, stop), spot, spacing):
        sheet.notes.append(f"hunk {hunk.number}: the lines are there already")
        return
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


def _is_there_already(sheet: Sheet, moved: Range, spot: Spot, spacing: Spacing) -> bool:
    start, stop = moved
    between = sheet.lines[min(stop, spot.start) : max(start, spot.start)]
    if spacing is Spacing.LITERAL and between:
        return False
    is_alone = not any(claim.spot.start == spot.start for claim in sheet.claims)
    return is_alone and all(map(is_blank, between))


# Guards


def require_known(sheet: Sheet, lost: list[Range], changed: list[Range]) -> None:
    """Refuse to drop the ``lost`` lines over others' ``changed`` ones, or without a look."""
    view = sheet.doc.view
    unseen = [each for start, stop in lost for each in view.unshown(start, stop)]
    if changed:
        show = changed + unseen if total(unseen) <= FEW_LINES else changed
        problem = "someone else changed lines that it would drop; check them and resend"
        raise Refusal(Fault.STALE, problem, show=show)
    if sheet.settings.force:
        return
    if not all(is_blank(line) for start, stop in unseen for line in sheet.lines[start:stop]):
        raise Unseen(RangeSet.of(unseen).ranges())
    for start, stop in lost:
        refuse_clipped(sheet.doc, start, stop)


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
