"""The planner: from hunks, edits and sweeps to each file's new text, with every guard. No I/O.

1. Each hunk or edit is resolved against the file as it stood, and *claims* the lines that it
   changes. No two claims may overlap.
2. Rows that spell a line out are their own proof. To drop any other line, the caller must have been
   shown it as it is now. A move or an indent drops nothing, and so needs no look.
3. New text is literal. Only its line endings adapt, to those of its neighbours, unless a unified
   diff has the old endings right and so is taken at its word about the new ones.
4. A definition's *head* is the comment and the decorators above its signature. When the definition
   is replaced, it keeps each part of its head that the new rows don't bring.
5. A *seam* is where inserted lines meet the file's, or where the file closes over a deletion. Only
   blank lines, and JSON's commas, are added or taken there.
6. After a change by name, a move or an indent, the planned text is scanned and compared with the
   old. If anything else would have another owner, or become part of a string, the hunk is refused.

Lines count from 0 here, and a range stops before its end. A ``Definition`` counts them from 1.
"""

from __future__ import annotations

import codecs
import re
from bisect import bisect_left, bisect_right
from collections import Counter
from contextlib import contextmanager
from difflib import SequenceMatcher
from enum import Enum, IntEnum, auto
from functools import cached_property
from itertools import accumulate, groupby, islice
from typing import Callable, Iterable, Iterator, Mapping, NamedTuple, Sequence, Tuple

from fstate_files import Fault, Refusal, Text, bare, sha1, split_lines
from fstate_languages import Kind, Scanner, find_words
from fstate_outline import Definition, Scan, scan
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
    NEVER_PRINTED,
    Anchor,
    Change,
    Document,
    Located,
    Place,
    Range,
    RangeSet,
    Splice,
    SpliceKind,
    View,
    anchor_notes,
    code_of,
    count,
    diff,
    lines_of,
    locate,
    placed,
    resolve,
    resolve_one,
    separate,
    spell,
    splices_between,
    total,
    verify,
    vicinity,
)

__all__: list[str] = []

GAP = -1  # in place of a hunk's number: the splices that space a seam
RENAME = -2  # and those of a rename, or of a regex
REGEX = -3
MOST_FAILURES = 100
_MOST_MATCHES = 100_000  # of exact text in one file; and of the separate lines that a sweep changes
_MOST_MATCHED_LINES = 1_000_000  # over all of one hunk's matches; then none is chosen
_FEW_LINES = 40  # a refusal shows this many whole
_LISTED = 8
_FEW_SEARCHES = 8  # of one file; for more, an index pays
_LONGEST_KEY = 32  # neighbouring lines, in that index
_CLEARLY_NEARER = 3  # a header's number picks a match if the next is this many times as far
_MISCOUNT = 3  # lines by which a model's number may be off
_CUT_HEADING = 38  # diff programs cut a heading, but never to fewer bytes than this
_IMPORT = rb"(?:import[ ({]|from \S+ import |(?:pub )?use |using [\w.]+;|#include|require[ (_])"
_CLOSER = rb"\s*(?:[)\]}]|end\s*$)"
_OPENER = rb".*(?:[:{(\[]|\b(?:then|do|else|begin|rescue|ensure))\s*$"
_MAIN_GUARD = rb"if +\(?(?:__name__ *==|.__main__. *== *__name__)"
_GO_KEYWORD = rb"\s*(?:func|const|var|type)\b"
_MEMBERS_ONLY = r"(?:public|private|protected)\s[^=(]*\(|[^(]*\([&'\w\s]*\bself\b"

# The names of the definitions that hold a line, outermost first.
_Owners = Tuple[str, ...]


class Settings(NamedTuple):
    """What holds for a whole call."""

    strict: bool
    force: bool
    remembers: bool  # without a cache, nothing tells what the caller was shown
    is_patch: bool  # else its parts are edits, numbered from 0


class Failure(NamedTuple):
    number: int | None  # of the hunk or edit; None for what concerns a whole file
    path: str
    refusal: Refusal


class FilePlan(NamedTuple):
    """A file's new text, and the splices that lead to it."""

    text: Text
    splices: list[Splice]


class NeedsLook(Refusal):
    """The same hunk will land, once the caller has seen the lines in question."""


class Unseen(NeedsLook):
    """The guard on lines that were never shown. It shows them if they are few."""

    def __init__(self, lines: list[Range]) -> None:
        size = total(lines)
        problem = f"it would drop {count(size, 'line')} that you have not seen ({spell(lines, 4)})"
        super().__init__(Fault.INVALID, problem, "force", show=lines if size <= _FEW_LINES else [])
        self.lines = lines


class Renaming(NamedTuple):
    """One ``*** rename`` row, for one file."""

    row: int
    scope: RangeSet
    pairs: Mapping[str, str]


class Substitution(NamedTuple):
    """One ``*** regex`` row, for one file."""

    row: int
    scope: RangeSet
    apply: Callable[[list[str]], tuple[list[str], int]]  # gives the new texts, and the matches


class _Rank(IntEnum):
    """The order of insertions at one point: each stays beside what it was told to stand by."""

    UNDER_CONTEXT = auto()
    AFTER = auto()
    END = auto()
    BEFORE = auto()
    OVER_CONTEXT = auto()


class _Spot(NamedTuple):
    """Lines to replace or, with none, a point to insert at. Spots sort as their text will stand."""

    start: int
    stop: int
    rank: _Rank = _Rank.UNDER_CONTEXT
    nesting: int = 0  # what goes after a method comes above what goes after its class


class _Spacing(Enum):
    LITERAL = auto()  # no blank line is added or taken
    IF_BLOCK = auto()  # as USUAL, if the new lines turn out to be whole functions or classes
    IF_NAMED = auto()  # the same, for anything that has a name
    USUAL = auto()


class _Effect(Enum):
    """What a claim does, which decides what is checked afterwards."""

    SPELLED = auto()  # the caller gave the rows and their very place, so nothing is
    REMOVES = auto()
    SHIFTS = auto()
    INSERTS = auto()
    REPLACES = auto()
    ARRIVES = auto()


class _Claim(NamedTuple):
    """What one hunk or edit does at one spot."""

    spot: _Spot
    number: int
    splices: list[Splice]
    effect: _Effect = _Effect.SPELLED
    spacing: _Spacing = _Spacing.LITERAL  # a claim that is spaced only inserts, or only deletes
    beside: Definition | None = None  # its lines belong at this one's depth
    definitions: int = 0  # how many arrive, not counting their members
    string_lines: int = 0  # how many of the arriving lines begin inside a string


class _Step(NamedTuple):
    """A row and the lines that it stands for. A + row has none, but has its position."""

    row: PatchRow
    start: int
    stop: int


class _Occurrence(NamedTuple):
    """Exact text to replace, by its offsets in the file with LF endings."""

    start: int
    stop: int
    number: int
    new: bytes


class Landing(NamedTuple):
    """Where a move's lines go."""

    sheet: Sheet
    spot: _Spot
    beside: Definition | None = None


class _Move(NamedTuple):
    start: int
    stop: int
    number: int
    landing: Landing
    departure: _Claim  # its splices are added when the lines are carried
    moved: list[Definition]  # the outermost, if the lines are whole definitions
    riders: list[_Claim]  # text hunks within the lines


class Planner:
    """Plans one call. Its sheets take the hunks, edits and sweeps; then ``finish`` joins them."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.failures: list[Failure] = []
        self._sheets: list[Sheet] = []

    def sheet(self, doc: Document, path: str) -> Sheet:
        self._sheets.append(Sheet(self, doc, path))
        return self._sheets[-1]

    @property
    def gave_up(self) -> bool:
        return len(self.failures) >= MOST_FAILURES

    def fail(self, number: int | None, path: str, refusal: Refusal) -> None:
        if not self.gave_up:
            # The traceback's frames would keep a large file in memory.
            self.failures.append(Failure(number, path, refusal.with_traceback(None)))

    @contextmanager
    def attempt(self, number: int | None, path: str) -> Iterator[None]:
        """Collect a refusal and go on, so that one reply tells of all that can't land."""
        try:
            yield
        except Refusal as refusal:
            self.fail(number, path, refusal)

    def finish(self) -> dict[Sheet, FilePlan]:
        """Each sheet's plan. They mean nothing if there are ``failures``."""
        # 1. Settle each file's own claims: exact text, overlaps, heads, and what the sweeps reach.
        sheets = [sheet for sheet in self._sheets if _settle(sheet)]

        # 2. Carry the moved lines, as they now are, to where they land.
        for sheet in sheets:
            for move in sheet.moves:
                with self.attempt(move.number, sheet.path):
                    _carry(sheet, move)

        # 3. Space the seams, check the outcome, and build the text.
        plans = {sheet: _plan(sheet) for sheet in sheets}
        self.failures.sort(key=lambda failure: failure.number or 0)
        while self._sheets:
            self._sheets.pop().close()
        return plans


class Sheet:
    """One file's lines as they stood, and what the call so far makes of them."""

    def __init__(self, planner: Planner, doc: Document, path: str) -> None:
        self.planner = planner
        self.settings = planner.settings
        self.doc = doc
        self.path = path
        self.lines = doc.text.lines
        self.bom = doc.text.bom
        self.is_deleted = False
        self.trusts_numbers = False  # the diff was made from these very bytes
        self.spells_final_newline = False  # a hunk says whether the file is to end in one
        # What is to be done
        self.claims: list[_Claim] = []
        self.occurrences: list[_Occurrence] = []
        self.moves: list[_Move] = []
        self.renamings: list[Renaming] = []
        self.substitutions: list[Substitution] = []
        self.swept: dict[int, Splice] = {}  # by line: what the sweeps make of it
        # What the reply and the journal tell
        self.anchors: list[Anchor] = []
        self.notes: list[str] = []
        self.labels: dict[int, str] = {}
        self.taken: list[tuple[int, int]] = []  # a hunk's number, and how many lines a `...` took
        self.carried_outside: list[int] = []  # the hunks that carry others' changes
        self.replaced: Counter[tuple[int, str]] = Counter()  # by a sweep's row, and the old word
        self.repeatable: list[object] = []  # what could land again, if it were sent again

    @cached_property
    def plain(self) -> bytes:
        return _with_lf(self.doc.text.body)

    @cached_property
    def texts(self) -> list[bytes]:
        return _texts_of(self.plain)

    @cached_property
    def offsets(self) -> list[int]:
        """Where each line begins in ``plain``, and one more."""
        return [0, *accumulate(len(text) + 1 for text in self.texts)]

    @cached_property
    def rows(self) -> _RowFinder:
        return _RowFinder(self)

    @cached_property
    def edges(self) -> _Edges:
        return _Edges(self.doc.scan)

    @cached_property
    def has_crlf(self) -> bool:
        return b"\r\n" in self.doc.text.body

    @cached_property
    def indent_unit(self) -> bytes:
        return _indent_unit(self)

    @cached_property
    def digest(self) -> str:
        """Tells when the same hunks or inserts come twice."""
        return sha1(ascii(self.repeatable).encode())[:12] if self.repeatable else ""

    def close(self) -> None:
        """Let go of what refers back to this sheet, or a server would keep a large file's lines."""
        self.moves.clear()
        vars(self).pop("rows", None)

    def margin_of(self, definition: Definition) -> bytes:
        return _margin(self.lines[definition.head - 1])

    def ended(self, start: int, stop: int, new: list[bytes]) -> list[bytes]:
        """New texts as lines for this range. One that was there keeps its own ending."""
        if not self.has_crlf:
            return [text + b"\n" for text in new]
        sources: list[int] = []
        done = start
        for opcode in diff(self.texts[start:stop], new):
            first = start + opcode.old_start
            sources += range(done, first)
            done = start + opcode.old_stop
            sources += [max(min(first + step, done - 1), 0) for step in range(opcode.added)]
        sources += range(done, stop)
        return [text + ending_at(self.lines, source) for text, source in zip(new, sources)]

    def rewritten(self, start: int, stop: int, text: bytes, number: int) -> list[Splice]:
        """Splices that turn these lines into ``text``. Lines that stay keep their identity."""
        texts = _texts_of(text)
        new = self.ended(start, stop, texts)
        if texts and not text.endswith(b"\n"):
            new[-1] = texts[-1]
        return splices_between(self.lines[start:stop], new, start, number)


def _settle(sheet: Sheet) -> bool:
    """Make the sheet's claims final. Says whether they are free of overlaps."""
    words = _words_to_rename(sheet) if sheet.renamings else {}
    if not _are_apart(sheet, [(each[0], each[1], each.number) for each in sheet.occurrences]):
        return False
    spelled_in_part = list(_claim_occurrences(sheet, words))
    sheet.claims += spelled_in_part
    _board_riders(sheet)
    if not _claims_are_apart(sheet):
        return False
    _settle_heads(sheet)
    if sheet.renamings or sheet.substitutions:
        with sheet.planner.attempt(None, sheet.path):
            _sweep(sheet, words, spelled_in_part)
    return True


def _claims_are_apart(sheet: Sheet, claims: list[_Claim] | None = None) -> bool:
    claims = sheet.claims if claims is None else claims
    claims.sort(key=lambda claim: (claim.spot, claim.number))
    return _are_apart(sheet, [(*claim.spot[:2], claim.number) for claim in claims])


def _are_apart(sheet: Sheet, spans: list[tuple[int, int, int]]) -> bool:
    """Refuse each start, stop and number that overlaps an earlier one."""
    are_apart = True
    reach = earlier = 0
    for start, stop, number in sorted(spans):
        if start >= reach:
            reach, earlier = stop, number
            continue
        low, high = sorted((earlier, number))
        problem = f"it overlaps hunk {low}; make them one, or send it in a second patch"
        if not sheet.settings.is_patch:
            problem = f"edits {low} and {high} overlap; make them one"
        sheet.planner.fail(high, sheet.path, Refusal(Fault.INVALID, problem))
        are_apart = False
    return are_apart


def _plan(sheet: Sheet) -> FilePlan:
    old = sheet.doc.text
    if not _claims_are_apart(sheet) or sheet.is_deleted:
        return FilePlan(old, [])
    claims = _with_commas(sheet, _with_gaps(sheet, [each for each in sheet.claims if each.splices]))
    if not sheet.settings.force:
        _check_outcome(sheet, claims)
    if sheet.planner.failures:
        return FilePlan(old, [])
    splices = _splices_of(claims)
    if sheet.swept:
        splices = _with_sweeps(sheet, splices)
    text, splices = _applied(sheet, splices)
    if sheet.bom != old.bom:
        return FilePlan(Text(text.body, text.encoding, sheet.bom), splices or [Splice(0, 0, [])])
    if text.body == old.body and not _moves_between_files(splices):
        return FilePlan(text, [])
    _note_repetition(sheet)
    return FilePlan(text, splices)


def _splices_of(claims: Iterable[_Claim]) -> list[Splice]:
    return [splice for claim in claims for splice in claim.splices]


def _spliced(old: list[bytes], splices: Iterable[Splice]) -> list[bytes]:
    lines = []
    done = 0
    for splice in splices:
        lines += old[done : splice.start]
        lines += splice.lines
        done = splice.stop
    return lines + old[done:]


def _applied(sheet: Sheet, splices: list[Splice]) -> tuple[Text, list[Splice]]:
    """The text after these splices, and the splices as they came out.

    A missing final newline stays missing, unless the caller's text says otherwise.
    """
    text = sheet.doc.text
    old = sheet.lines
    lines = _spliced(old, splices)
    is_unended = bool(old) and not old[-1].endswith(b"\n")
    if not lines or not (is_unended or sheet.spells_final_newline):
        return text.with_lines(lines), splices
    ending = ending_at(old, len(old) - 1)
    lines[:-1] = [line if line.endswith(b"\n") else line + ending for line in lines[:-1]]
    if sheet.spells_final_newline:
        return text.with_lines(lines if lines[-1] else lines[:-1]), splices
    if not any(_ends_the_last_line(splice, len(old)) for splice in splices):
        lines[-1] = bare(lines[-1]) if sheet.has_crlf else lines[-1].rstrip(b"\n")
        if not lines[-1]:  # an empty line without an ending is no line
            return text.with_lines(lines[:-1]), _without_last_line(splices)
    return text.with_lines(lines), splices


def _ends_the_last_line(splice: Splice, size: int) -> bool:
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


def _moves_between_files(splices: list[Splice]) -> bool:
    moved = [each for each in splices if each.kind is SpliceKind.MOVED and each.edit != GAP]
    arriving = {each.edit for each in moved if each.lines}
    return arriving != {each.edit for each in moved if not each.lines}


# Hunks


def add_hunk(sheet: Sheet, hunk: Hunk, landing: Landing | None) -> None:
    """Add a hunk's claims, or refuse it. A move has no ``landing`` if that was refused."""
    if not sheet.settings.force:
        _refuse_own_output(sheet, hunk)
    if hunk.verb in (Verb.TEXT, Verb.SUB) or not hunk.place:
        _add_at_one_place(sheet, hunk, landing)
        return
    places = separate(sheet.doc, hunk.place)
    if len(places) > 1 and hunk.rows:
        raise Refusal(Fault.INVALID, "its rows can't stand at several names; give each a hunk")
    for place in places:
        _add_at_one_place(sheet, hunk._replace(place=place), landing)


def _add_at_one_place(sheet: Sheet, hunk: Hunk, landing: Landing | None) -> None:
    if hunk.verb is Verb.MOVE:
        _move_by_hunk(sheet, hunk, landing)
    elif hunk.verb in (Verb.INDENT, Verb.DEDENT):
        _shift(sheet, hunk)
    elif hunk.verb is Verb.SUB:
        _sub(sheet, hunk)
    elif hunk.verb in (Verb.BEFORE, Verb.AFTER, Verb.END):
        _insert_beside(sheet, hunk)
    elif hunk.place and not hunk.old_rows:
        _replace(sheet, hunk, hunk.place)
    elif hunk.old_rows and (sheet.lines or not hunk.only_adds):
        _change_rows(sheet, _without_bom(sheet, hunk))
    else:
        at = sheet.rows.insertion_point(hunk) if sheet.lines else 0
        sheet.claims.append(_inserted(sheet, hunk, _Spot(at, at)))


def _steps(sheet: Sheet, hunk: Hunk) -> list[_Step]:
    return _laid_out(hunk.rows, sheet.rows.find(hunk, _scopes(sheet, hunk.place)))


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
    as_sent = hunk.dialect is Dialect.UNIFIED and all(
        sheet.lines[start] == row.text + row.ending for row, start, stop in steps if start < stop
    )
    _note_final_newline(sheet, hunk, steps[-1].stop)
    claims = []
    for block in _blocks(steps):
        start = block[0].start
        stop = block[-1].stop
        rows = [step.row for step in block if step.row.mark is Mark.NEW]
        _guard_skipped_lines(sheet, hunk, block, [row.text for row in rows])
        lines = _new_lines(sheet, start, stop, rows, as_sent)
        splices = _written(sheet, start, stop, lines, hunk.number)
        rank = _Rank.OVER_CONTEXT if block[0] is steps[0] else _Rank.UNDER_CONTEXT
        claims.append(_Claim(_Spot(start, stop, rank), hunk.number, splices))
    sheet.claims += claims
    if not claims and hunk.dialect is Dialect.OURS:
        sheet.notes.append(f"hunk {hunk.number} has only context, and changed nothing")
    if hunk.stated_start is not None or hunk.landmarks:  # these choose between twins
        sheet.repeatable.append(hunk._replace(number=0))


def _guard_skipped_lines(sheet: Sheet, hunk: Hunk, block: list[_Step], new: list[bytes]) -> None:
    """A ``-...`` drops lines that no row spells out."""
    for row, start, stop in block:
        if row.may_skip and sheet.texts[start:stop] != [ELLIPSIS]:
            lost = RangeSet.of(_lost(sheet, block[0].start, block[-1].stop, new)).parts(start, stop)
            # The rows on both sides count: a new line there could have ended the `...` early.
            require_known(sheet, lost, _changed_outside(sheet, start - 1, stop + 1))
            sheet.taken.append((hunk.number, stop - start))


def _written(sheet: Sheet, start: int, stop: int, lines: list[bytes], number: int) -> list[Splice]:
    return [] if lines == sheet.lines[start:stop] else [Splice(start, stop, lines, number)]


def _new_lines(
    sheet: Sheet, start: int, stop: int, rows: Sequence[PatchRow], as_sent: bool = False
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
    old = next((at for at, row in enumerate(rows) if row.mark is not Mark.NEW), None)
    new = next((at for at, row in enumerate(rows) if row.mark is not Mark.OLD), None)
    marked = {at for at in (old, new) if at is not None and rows[at].text.startswith(mark)}
    if not marked or (old in marked and not sheet.bom):
        return hunk
    sheet.bom = mark if new in marked else b""
    for at in marked:
        rows[at] = rows[at]._replace(text=rows[at].text[len(mark) :])
    return hunk._replace(rows=tuple(rows))


# Places


def _locate(sheet: Sheet, place: Place, replacing: bool = False) -> Located:
    """The lines of a place, which must be whole and sure. ``replacing`` them needs a look."""
    located = resolve_one(sheet.doc, place, sheet.settings.strict and replacing)
    definition = located.definition
    if not definition:
        return _proven(sheet, place, located, replacing)
    show = [(located.start, located.start + 1)]
    if definition.shares_lines:
        problem = f"::{place.name} shares its lines with something else; use `@@ sub`"
        raise Refusal(Fault.INVALID, f"{problem}, or - and + rows", show=show)
    if doubt := sheet.doc.scan.doubt(definition):
        problem = f"::{place.name}: {doubt}; change it by - and + rows"
        raise Refusal(Fault.INVALID, problem, show=_whole_or_ends(located.start, located.stop))
    return located


def _scopes(sheet: Sheet, place: Place | None) -> list[Range]:
    """Where rows are sought: in each definition of a name. Unsure bounds narrow nothing."""
    whole = [(0, len(sheet.lines))]
    if not place:
        return whole
    if not place.name:
        return [_locate(sheet, place)[:2]]
    found = resolve(sheet.doc, place)
    if any(each.definition and sheet.doc.scan.doubt(each.definition) for each in found):
        return whole
    return RangeSet.of(each[:2] for each in found).ranges()


def sweep_scope(sheet: Sheet, places: Iterable[Place]) -> RangeSet:
    """The lines that a sweep may change. A place with no name or number is the whole file."""
    scope = RangeSet()
    for place in places:
        if place.name:
            for each in resolve(sheet.doc, place):
                if doubt := each.definition and sheet.doc.scan.doubt(each.definition):
                    raise Refusal(Fault.INVALID, f"::{place.name}: {doubt}; mend that first")
                scope.add(each.start, each.stop)
        elif place.first or place.tail:
            scope.add(*_locate(sheet, place)[:2])
        else:
            scope.add(0, len(sheet.lines))
    return scope


def _proven(sheet: Sheet, place: Place, located: Located, replacing: bool) -> Located:
    """Lines by number are an edit's to change only if the caller was shown those numbers."""
    start, stop = located[:2]
    if not located.anchors:
        problem = f"line numbers need a tag; {_respelling(sheet, start, stop)}"
        raise Refusal(Fault.INVALID, problem, show=_whole_or_ends(start, stop))
    first, last = located.anchors
    if not replacing and not first.fault and last.at is not None:
        last = last._replace(fault="")  # only a change inside can have moved it
    if NEVER_PRINTED in (first.fault, last.fault) and place.first <= len(sheet.lines):
        raise _never_printed(sheet, place, place.first if first.fault else place.last)
    if replacing or first.fault or last.fault:
        _verify_range(sheet, first, last, replacing)
    sheet.anchors += [first, last]
    return Located(*_between(sheet.doc.view, first, last), anchors=(first, last))


def _between(view: View, first: Anchor, last: Anchor) -> Range:
    start = vicinity(view, first)
    end = vicinity(view, last)
    if end < start:
        problem = f"the range ends at line {end + 1}, before its start at {start + 1}"
        raise Refusal(Fault.RANGE, f"{problem}; swap them")
    return start, end + 1


def _respelling(sheet: Sheet, start: int, stop: int) -> str:
    return f"if these are the lines, write {spell([(start, stop)], 1)}@{sheet.doc.view.tag}"


def _never_printed(sheet: Sheet, place: Place, number: int) -> Refusal:
    stop = min(max(place.first, place.last), len(sheet.lines))
    problem = f"line {number} was never printed under that tag"
    show = _whole_or_ends(place.first - 1, stop)
    is_current = all(anchor.endswith("@" + sheet.doc.view.tag) for anchor in place.anchors)
    if place.last > stop:
        problem += f", and the file has {stop} lines"
    elif is_current:
        return NeedsLook(Fault.INVALID, f"{problem}; check it and resend", show=show)
    remedy = _respelling(sheet, place.first - 1, stop)
    return Refusal(Fault.RANGE if is_current else Fault.STALE, f"{problem}; {remedy}", show=show)


def _verify_range(sheet: Sheet, first: Anchor, last: Anchor, replacing: bool) -> None:
    """Where an end has only shifted, the refusal spells the range anew."""
    try:
        verify(sheet.doc.view, first, last)
    except Refusal as refusal:
        if first.at is None or last.at is None:
            raise
        if first.fault or last.fault:
            refusal.message += f"; {_respelling(sheet, first.at, last.at + 1)}"
            refusal.show += [(first.at, first.at + 1), (last.at, last.at + 1)]
        unseen = sheet.doc.view.unshown(first.at, last.at + 1)
        if replacing and total(unseen) <= _FEW_LINES:  # they would stop the retry
            refusal.show += unseen
        raise


def _replace(sheet: Sheet, hunk: Hunk, place: Place) -> None:
    located = _locate(sheet, place, replacing=True)
    start, stop = located[:2]
    definition = located.definition
    _note_final_newline(sheet, hunk, stop)
    if definition and not hunk.rows:
        _delete(sheet, hunk, definition)
        return
    if definition:  # its head stays for now; the scan of the new rows settles that
        start = definition.head - 1
    elif all(anchor.line_id for anchor in located.anchors):  # else only the hash is known
        require_known(sheet, _lost(sheet, start, stop, hunk.new_texts), [])
    splice = Splice(start, stop, _new_lines(sheet, start, stop, hunk.rows), hunk.number)
    spot = _Spot(start, stop, _Rank.OVER_CONTEXT)
    if definition:
        claim = _Claim(spot, hunk.number, [splice], _Effect.REPLACES, beside=definition)
    else:
        claim = _Claim(spot, hunk.number, _written(sheet, start, stop, splice.lines, hunk.number))
        _note_repeated_last_line(sheet, splice)
    sheet.claims.append(claim)


def _delete(sheet: Sheet, hunk: Hunk, definition: Definition) -> None:
    start, stop = lines_of(sheet.doc, definition)
    require_known(sheet, [(start, stop)], _changed_in_definition(sheet, start, stop))
    group = definition.group
    if group and group.is_ordered:
        heirs = [each for each in _members(sheet, definition) if each.start > definition.end]
        if heirs:
            sheet.notes.append(
                f"{heirs[0].name} and the constants after it may now have other values"
            )
        is_needed = heirs and "=" in definition.signature and "=" not in heirs[0].signature
        if is_needed and not sheet.settings.force:
            problem = f"::{heirs[0].name} takes its value from ::{definition.name}"
            remedy = "change both by - and + rows"
            show = [(start, heirs[0].end)]
            raise Refusal(Fault.INVALID, f"{problem}; {remedy}", "force", show=show)
    splices = [Splice(start, stop, [], hunk.number)]
    spot = _Spot(start, stop, _Rank.OVER_CONTEXT)
    sheet.claims.append(_Claim(spot, hunk.number, splices, _Effect.REMOVES, _Spacing.USUAL))


def _members(sheet: Sheet, member: Definition) -> list[Definition]:
    """All that one Go group declares."""
    return [each for each in sheet.doc.scan.definitions if each.group == member.group]


def _beside(verb: Verb, start: int, stop: int) -> _Spot:
    if verb is Verb.BEFORE:
        return _Spot(start, start, _Rank.BEFORE, -stop)
    return _Spot(stop, stop, _Rank.AFTER, -start)


def find_landing(sheet: Sheet, target: Target) -> Landing:
    if target.verb is Verb.END:
        return Landing(sheet, _Spot(len(sheet.lines), len(sheet.lines), _Rank.END))
    located = _locate(sheet, target.place)
    return Landing(sheet, _beside(target.verb, located.start, located.stop), located.definition)


def _outside_its_group(landing: Landing) -> Landing:
    """Beside the Go group that the landing is in, if it is in one."""
    group = landing.beside and landing.beside.group
    if not group:
        return landing
    verb = Verb.BEFORE if landing.spot.rank is _Rank.BEFORE else Verb.AFTER
    return Landing(landing.sheet, _beside(verb, group.top - 1, group.end))


def _insert_beside(sheet: Sheet, hunk: Hunk) -> None:
    landing = find_landing(sheet, Target(hunk.verb, hunk.place or Place()))
    spacing = _Spacing.IF_BLOCK if hunk.place else _Spacing.IF_NAMED
    if landing.beside:
        spacing = _Spacing.USUAL
    if any(re.match(_GO_KEYWORD, text) for text in hunk.new_texts):
        landing = _outside_its_group(landing)
    effect = _Effect.INSERTS if landing.beside else _Effect.SPELLED
    claim = _inserted(sheet, hunk, landing.spot)
    sheet.claims.append(claim._replace(effect=effect, spacing=spacing, beside=landing.beside))
    sheet.repeatable.append(hunk._replace(number=0))


def _inserted(sheet: Sheet, hunk: Hunk, spot: _Spot) -> _Claim:
    _note_final_newline(sheet, hunk, spot.stop)
    as_sent = sheet.trusts_numbers or not sheet.lines
    lines = _new_lines(sheet, spot.start, spot.stop, hunk.rows, as_sent)
    return _Claim(spot, hunk.number, [Splice(spot.start, spot.stop, lines, hunk.number)])


# Heads


def _settle_heads(sheet: Sheet) -> None:
    """Give each replaced definition its head, and guard the lines that it then loses."""
    replacing = [claim for claim in sheet.claims if claim.effect is _Effect.REPLACES]
    if not replacing:
        return
    draft = _Draft(sheet, sheet.claims)
    claims = []
    for claim, (start, stop) in zip(draft.claims, draft.spans):
        if claim.effect is not _Effect.REPLACES:
            claims.append(claim)
            continue
        with sheet.planner.attempt(claim.number, sheet.path):
            claims += _around_head(sheet, claim, draft, start, stop)
    sheet.claims = claims


def _around_head(sheet: Sheet, claim: _Claim, draft: _Draft, start: int, stop: int) -> list[_Claim]:
    """The claims that put new rows around what is kept. ``start`` is where the draft has them."""
    definition = claim.beside
    assert definition
    rows = claim.splices[0].lines
    top = definition.top - 1
    kept = _kept_head(sheet, definition, draft, start, stop) if top < claim.spot.start else []

    # Each kept range comes with the row that it goes above. Between them the rows replace the rest.
    parts = []
    done = used = 0
    for row, low, high in [*kept, (len(rows), claim.spot.stop, claim.spot.stop)]:
        if max(done, top) < low or used < row:
            parts.append((max(done, top), low, rows[used:row]))
        done, used = high, row

    lost = [each for low, high, new in parts for each in _lost(sheet, low, high, map(bare, new))]
    changed = [each for low, high, _ in parts for each in _changed_in_definition(sheet, low, high)]
    require_known(sheet, lost, changed)
    claims = []
    for low, high, new in parts:
        lines = sheet.ended(low, high, list(map(bare, new)))
        if new and not new[-1].endswith(b"\n"):
            lines[-1] = new[-1]
        splices = _written(sheet, low, high, lines, claim.number)
        claims.append(
            claim._replace(spot=claim.spot._replace(start=low, stop=high), splices=splices)
        )
    return claims


def _kept_head(
    sheet: Sheet, old: Definition, draft: _Draft, start: int, stop: int
) -> list[tuple[int, int, int]]:
    """The old head's lines that stay: for each range, the row that it goes above, and the range."""
    comment = (old.top - 1, old.start - 1)
    decorators = (old.start - 1, old.head - 1)
    directives = [(number - 1, number) for number in old.directives]
    heir = _heir(old, draft.defined_in(start, stop))
    if heir:
        top = max(heir.top - 1, start)
        signature = heir.head - 1
    elif (old.directives or old.start < old.head) and not sheet.settings.force:
        raise _headless(sheet, old, draft, start, stop)
    else:
        top = start
        signature = next((at for at in range(start, stop) if draft.is_code(at)), stop)
    comment_stop = next((at for at in range(top, signature) if draft.is_code(at)), signature)

    kept = []
    if all(_is_blank(text) for text in draft.texts[top:comment_stop]):
        kept.append((comment_stop - start, *comment))
    elif not (heir and any(number > start for number in heir.directives)):
        own = {text.strip() for text in draft.texts[top:comment_stop]}
        lacking = [each for each in directives if sheet.texts[each[0]].strip() not in own]
        kept += [(comment_stop - start, *each) for each in lacking]
    if comment_stop == signature:
        is_nested = heir and _margin(draft.texts[signature]) != _margin(draft.texts[start])
        if is_nested and old.start < old.head and not _is_blank(draft.texts[start]):
            problem = f"the new ::{old.name} is inside a block, so give its decorators in the rows"
            raise Refusal(Fault.INVALID, problem)
        kept.append((signature - start, *decorators))
    return [each for each in kept if each[1] < each[2]]


def _heir(old: Definition, defined: list[Definition]) -> Definition | None:
    """The new definition that takes over the old one's head: its namesake, or the only one."""
    if old.start < old.head and old.kind is Kind.CODE:  # a variable takes no function's decorator
        defined = [each for each in defined if each.kind is Kind.CODE]
    namesakes = [each for each in defined if each.name == old.name]
    overloads = [each for each in namesakes if each.signature == old.signature]
    alike = [each for each in defined if each.kind is old.kind]
    for candidates in (overloads, namesakes):
        if candidates:
            return candidates[0]
    return (alike or defined)[0] if len(alike or defined) == 1 else None


def _headless(sheet: Sheet, old: Definition, draft: _Draft, start: int, stop: int) -> Refusal:
    head = sheet.texts[old.start - 1 if old.start < old.head else old.directives[0] - 1]
    if not draft.defined_in(start, stop):
        return _defines_nothing(old)
    problem = f"none of its definitions is named {old.name}, so which keeps {_quoted(head)}?"
    remedy = "Replace it by that one alone, and add the others with `@@ before` or `@@ after`"
    return Refusal(Fault.INVALID, f"{problem} {remedy}", "force")


def _defines_nothing(old: Definition) -> Refusal:
    problem = f"its rows replace all of ::{old.qualified}, but don't begin a definition"
    remedy = f"begin with {_quoted(old.signature.encode())}, or change a part with `@@ in PLACE`"
    return Refusal(Fault.INVALID, f"{problem}; {remedy}", "force")


# Indents


def _carried_steps(sheet: Sheet, hunk: Hunk) -> list[_Step]:
    """The hunk's rows, in which the - rows are the lines to shift or move."""
    rows = hunk.rows
    if not any(row.mark is Mark.OLD for row in rows):
        rows = _with_context_carried(rows)
    if hunk.place and [row.text for row in hunk.old_rows] in ([], [ELLIPSIS]):
        if not hunk.old_rows:
            rows = (*rows, PatchRow(Mark.OLD, ELLIPSIS))
        return _laid_out(rows, [_locate(sheet, hunk.place)[:2]])
    return _steps(sheet, hunk._replace(rows=rows))


def _with_context_carried(rows: tuple[PatchRow, ...]) -> tuple[PatchRow, ...]:
    """With no - rows, the context that + rows wrap is carried; failing that, all of it."""
    wrapped = _wrapped(rows)
    return tuple(
        row._replace(mark=Mark.OLD) if at in wrapped and row.mark is Mark.CONTEXT else row
        for at, row in enumerate(rows)
    )


def _wrapped(rows: Sequence[PatchRow]) -> range:
    """Which rows lie between + rows, or under a last one that opens a block."""
    new = [at for at, row in enumerate(rows) if row.mark is Mark.NEW]
    inner = [at for at, row in enumerate(rows) if row.mark is Mark.CONTEXT and new and at > new[0]]
    if not inner:
        return range(len(rows))
    is_open = inner[0] > new[-1] or re.match(_OPENER, rows[new[-1]].text)
    return range(new[0], len(rows) if is_open else new[-1])


def _shifted_context(hunk: Hunk) -> set[int]:
    """The context rows to shift, if the hunk reads as a diff. Then its - rows are deleted.

    That is so where + rows wrap context, and where a dedent's - row opens the context below it.
    """
    rows = hunk.rows
    deleted = [at for at, row in enumerate(rows) if row.mark is Mark.OLD]
    if not deleted or any(rows[at].may_skip for at in deleted):
        return set()
    if hunk.verb is Verb.INDENT:
        wrapped = [at for at in _wrapped(rows) if rows[at].mark is Mark.CONTEXT]
        wraps = wrapped and any(row.mark is Mark.NEW for row in rows[: wrapped[0]])
        return set(wrapped) if wraps and wrapped[0] < deleted[0] else set()
    margin = len(_margin(rows[deleted[0]].text))
    inside = set()
    for at in range(deleted[0], len(rows)):
        row = rows[at]
        if row.mark is not Mark.CONTEXT:
            continue
        if at > deleted[-1] and not row.may_skip and 0 < len(row.text.strip()):
            if len(_margin(row.text)) <= margin and not rows[at - 1].may_skip:
                break
        inside.add(at)
    filled = [rows[at].text for at in sorted(inside) if not _is_blank(rows[at].text)]
    return inside if filled and len(_margin(filled[0])) > margin else set()


def _shift(sheet: Sheet, hunk: Hunk) -> None:
    # 1. Mark as - rows the lines to shift, and note which lines are deleted.
    deleted: set[int] = set()
    if shifted := _shifted_context(hunk):
        steps = _steps(sheet, hunk)
        deleted = {step.start for step in steps if step.row.mark is Mark.OLD}
        for at in shifted:
            steps[at] = steps[at]._replace(row=steps[at].row._replace(mark=Mark.OLD))
    else:
        steps = _carried_steps(sheet, hunk)
    blocks = _blocks(steps)
    if any(all(step.row.mark is Mark.NEW for step in block) for block in blocks):
        problem = "here - rows are shifted, not deleted, and context parts them from a + row"
        remedy = "give all the lines to shift the same mark, and delete in another patch"
        raise Refusal(Fault.INVALID, f"{problem}; {remedy}")

    # 2. Shift each block, between its + rows.
    claims = []
    for block in blocks:
        if hunk.verb is Verb.INDENT and not sheet.settings.force:
            _refuse_shallow_wrapping(sheet, block)
        spot = _Spot(block[0].start, block[-1].stop)
        splices = list(_shift_splices(sheet, hunk, block, deleted))
        claims.append(_Claim(spot, hunk.number, splices, _Effect.SHIFTS))
    sheet.claims += claims
    sheet.labels[hunk.number] = f"{hunk.verb.value}ed"
    if _changed_outside(sheet, blocks[0][0].start, blocks[-1][-1].stop):
        sheet.carried_outside.append(hunk.number)


def _shift_splices(
    sheet: Sheet, hunk: Hunk, block: list[_Step], deleted: set[int]
) -> Iterator[Splice]:
    fixed = _fixed_lines(sheet.doc.scan, block[0].start, block[-1].stop)
    for (is_new, is_deleted), run in groupby(
        block, lambda step: (step.row.mark is Mark.NEW, step.start in deleted)
    ):
        steps = list(run)
        start = steps[0].start
        stop = steps[-1].stop
        if is_new:
            lines = sheet.ended(start, stop, [step.row.text for step in steps])
            yield Splice(start, stop, lines, hunk.number)
        elif is_deleted:
            yield Splice(start, stop, [], hunk.number)
        else:
            lines = [
                sheet.lines[index] if index in fixed else _shifted(sheet, index, hunk.verb)
                for index in range(start, stop)
            ]
            yield Splice(start, stop, lines, hunk.number, SpliceKind.DERIVED)


def _fixed_lines(scanned: Scan, start: int, stop: int) -> set[int]:
    """The lines in a range that can't shift without changing a string's value.

    If the whole range lies in a string, then to change that string is what the caller asks.
    """
    fixed = {index for index in range(start, stop) if index in scanned.string_lines}
    for block in scanned.text_blocks:  # these may shift, but only whole
        if block.start < start or block.stop > stop:
            fixed.update(range(max(block.start, start), min(block.stop, stop)))
    return fixed if len(fixed) < stop - start else set()


def _shifted(sheet: Sheet, index: int, verb: Verb) -> bytes:
    line = sheet.lines[index]
    unit = sheet.indent_unit
    if _is_blank(line):
        return line
    if verb is Verb.INDENT:
        return unit + line
    if line.startswith(unit):
        return line[len(unit) :]
    if not "".join(sheet.doc.scan.masked[index : index + 1]).strip(' "\t\x1f'):
        return line  # a comment, directive or docstring that stands left of its code
    problem = f"line {index + 1} doesn't begin with the file's indent, {unit.decode()!r}"
    raise Refusal(Fault.INVALID, f"{problem}; leave it out", show=[(index, index + 1)])


def _refuse_shallow_wrapping(sheet: Sheet, block: list[_Step]) -> None:
    """``+try:`` is literal too. At the margin it ends the enclosing block, and may even parse."""
    wrapped = sheet.texts[block[0].start : block[-1].stop]
    margin = _margin(next((text for text in wrapped if not _is_blank(text)), b""))
    for row, _, _ in block:
        is_new = row.mark is Mark.NEW and not _is_blank(row.text)
        if is_new and len(_margin(row.text)) < len(margin):
            problem = f"+ rows are literal, and {_quoted(row.text)} is left of what it wraps"
            remedy = f"indent the wrapping rows by {_width(margin)}"
            raise Refusal(Fault.INVALID, f"{problem}; {remedy}", "force")


def _indent_unit(sheet: Sheet) -> bytes:
    """The step by which the file's code most often indents a block."""
    scanned = sheet.doc.scan
    in_blocks = {index for block in scanned.text_blocks for index in block}
    steps: Counter[tuple[bool, bytes]] = Counter()
    previous = b""
    opens = False
    for index, (text, code) in enumerate(zip(sheet.texts, scanned.masked)):
        margin = _margin(text)
        is_in_literal = code[:1] == '"' and text[:1] != b'"'
        if not code.strip() or is_in_literal or index in in_blocks or text.lstrip()[:1] == b"*":
            continue
        if len(margin) > len(previous) and margin.startswith(previous):
            steps[opens, margin[len(previous) :]] += 1
        previous = margin
        opens = code.rstrip().endswith((":", "{"))
    # A line that is continued may be indented in any way, so an opened block counts first.
    if steps:
        return max(steps, key=lambda step: (step[0], steps[step], -len(step[1])))[1]
    return b"\t" if sheet.doc.name.endswith((".go", "Makefile", ".mk")) else b"    "


# Moves


def _move_by_hunk(sheet: Sheet, hunk: Hunk, landing: Landing | None) -> None:
    block, *others = _blocks(_carried_steps(sheet, hunk))
    if others:
        raise Refusal(Fault.INVALID, "it has context among its - rows; move each part by itself")
    if _changed_outside(sheet, block[0].start, block[-1].stop):
        sheet.carried_outside.append(hunk.number)
    if landing:
        _move(sheet, block[0].start, block[-1].stop, hunk.number, landing)


def _move(sheet: Sheet, start: int, stop: int, number: int, landing: Landing) -> None:
    """Claim the lines. They are carried later, once all that changes them is known."""
    moved = sheet.edges.definitions_filling(sheet.texts, start, stop)
    is_tight = not (_is_blank(sheet.texts[start]) or _is_blank(sheet.texts[stop - 1]))
    is_spaced = moved and is_tight and sheet.settings.is_patch
    group = moved[0].group if moved else None
    if group and (group.is_ordered or moved == _members(sheet, moved[0])):
        start, stop = group.top - 1, group.end
        if any(
            earlier[:2] == (start, stop) and earlier.landing == landing for earlier in sheet.moves
        ):
            return
        sheet.notes.append(f"the whole {group.keyword} group moved")
        landing = _outside_its_group(landing)
        moved = []
    elif moved:
        landing = _fitting_landing(sheet, moved[0], landing)
    if landing.sheet is sheet and start < landing.spot.start < stop:
        raise Refusal(Fault.RANGE, "its target lies inside the lines to move; name one outside")
    spacing = _Spacing.USUAL if is_spaced else _Spacing.LITERAL
    departure = _Claim(_Spot(start, stop), number, [], _Effect.REMOVES, spacing)
    sheet.moves.append(_Move(start, stop, number, landing, departure, moved, []))


def _fitting_landing(sheet: Sheet, moved: Definition, landing: Landing) -> Landing:
    """Where a definition can stand, when it is sent to a file or to a line."""
    target = landing.sheet
    if landing.spot.rank is _Rank.END:
        landing = _landing_in_file(sheet, moved, landing)
    elif not landing.beside:
        near = target.edges.neighbours(target.texts, landing.spot)
        level = [each for each in near if target.margin_of(each) == sheet.margin_of(moved)]
        landing = landing._replace(beside=next(iter(level + near), None))
    group = landing.beside and landing.beside.group
    if group and (group.is_ordered or not moved.group or moved.group.keyword != group.keyword):
        return _outside_its_group(landing)
    return landing


def _landing_in_file(sheet: Sheet, moved: Definition, landing: Landing) -> Landing:
    """At the file's end; but above Python's main guard, and a Java or C# member inside the type."""
    target = landing.sheet
    scanned = target.doc.scan
    if _scanner(scanned) is Scanner.PYTHON:
        for index, text in enumerate(target.texts):
            if re.match(_MAIN_GUARD, text) and scanned.masked[index].startswith("if"):
                while index and target.texts[index - 1].startswith(b"#"):
                    index -= 1
                return Landing(target, _Spot(index, index, _Rank.END))
    if not target.doc.name.endswith((".java", ".cs")) or not moved.parent or _is_type(moved):
        return landing
    types = [each for each in scanned.definitions if _is_type(each)]
    outermost = [each for each in types if each.parent not in types]
    members = [each for each in scanned.definitions if [each.parent] == outermost]
    if len(outermost) == 1 and not members and outermost[0].line < outermost[0].end:
        return Landing(target, _beside(Verb.BEFORE, outermost[0].end - 1, outermost[0].end))
    if not members:
        problem = f"::{moved.qualified} can only stand in a type, and which one is unclear"
        raise Refusal(Fault.INVALID, f"{problem}; move it `to after FILE::member`")
    return Landing(target, _beside(Verb.AFTER, *lines_of(target.doc, members[-1])), members[-1])


def _is_type(definition: Definition) -> bool:
    return bool(re.match(r"[^(=]*\b(?:class|interface|enum|struct|record)\s", definition.signature))


def _board_riders(sheet: Sheet) -> None:
    """Text hunks within moved lines go along with them. Each move claims its lines."""
    moves = sorted(sheet.moves, key=lambda move: move.start)
    starts = [move.start for move in moves]
    claims = [move.departure for move in moves]
    for claim in sheet.claims:
        start, stop, rank, _ = claim.spot
        # An insertion at the lines' edge rides along if its context is among them.
        line = start - 1 if start == stop and rank in (_Rank.UNDER_CONTEXT, _Rank.AFTER) else start
        at = bisect_right(starts, line) - 1
        is_inside = at >= 0 and line < moves[at].stop and stop <= moves[at].stop
        is_beside = start == stop and rank not in (_Rank.UNDER_CONTEXT, _Rank.OVER_CONTEXT)
        if is_inside and is_beside and start in moves[at][:2]:
            is_inside = False
        rides = is_inside and claim.effect is _Effect.SPELLED and sheet.settings.is_patch
        (moves[at].riders if rides else claims).append(claim)
    sheet.claims = claims


def _carry(sheet: Sheet, move: _Move) -> None:
    """Claim the lines' departure and their arrival, with the text hunks and sweeps in them."""
    target, spot, beside = move.landing
    if not _claims_are_apart(sheet, move.riders):
        return

    # 1. Cut the lines into the runs that are carried, and the rows that text hunks put between.
    departures = []
    arrivals = []
    done = move.start
    for splice in [*_splices_of(move.riders), Splice(move.stop, move.stop, [])]:
        if done < splice.start:
            lines = _swept_lines(sheet, done, splice.start)
            departures.append(Splice(done, splice.start, [], move.number, SpliceKind.MOVED))
            arrivals.append(Splice(*spot[:2], lines, move.number, SpliceKind.MOVED, done))
        if splice.start < splice.stop:
            departures.append(Splice(splice.start, splice.stop, [], splice.edit))
        if splice.lines:
            arrivals.append(Splice(*spot[:2], splice.lines, splice.edit))
        done = splice.stop

    # 2. Fit the text to its new depth and file.
    texts = [bare(line) for splice in arrivals for line in splice.lines]
    scanned = sheet.doc.scan
    if move.riders:
        edited = sheet.texts[: move.start] + texts + sheet.texts[move.stop :]
        scanned = _scan_of(sheet, edited)
    fixed = [index in scanned.string_lines for index in range(move.start, move.start + len(texts))]
    if move.moved:
        texts = _fitted(sheet, move, texts, fixed)
    pending = target.ended(spot.start, spot.stop, texts)[::-1]
    for at, splice in enumerate(arrivals):
        lines = [pending.pop() for _ in splice.lines]
        old = (
            [] if splice.origin is None else sheet.lines[splice.origin : splice.origin + len(lines)]
        )
        if target is sheet and list(map(bare, lines)) == list(map(bare, old)):
            # Only lines that arrive just as they were, in their own file, are still the same lines.
            lines = [was if was.endswith(b"\n") else line for was, line in zip(old, lines)]
        elif old:
            splice = splice._replace(origin_file=sheet.path)
        arrivals[at] = splice._replace(lines=lines)

    move.departure.splices.extend(departures)
    arrival = _Claim(spot, move.number, arrivals, _Effect.ARRIVES, move.departure.spacing, beside)
    counted = [] if move.riders else [each for each in move.moved if each.kind is not Kind.VARIABLE]
    target.claims.append(arrival._replace(definitions=len(counted), string_lines=sum(fixed)))


def _fitted(sheet: Sheet, move: _Move, texts: list[bytes], fixed: list[bool]) -> list[bytes]:
    """Moved definitions at their new margin. Out of its Go group, a member needs the keyword."""
    target, spot, beside = move.landing
    first = move.moved[0]
    old = sheet.margin_of(first)
    if beside:
        new = target.margin_of(beside)
    else:
        new = b"" if spot.rank is _Rank.END or first.group else old
    is_free = _scanner(target.doc.scan) is Scanner.BRACES and not (beside and beside.parent)
    if (
        is_free
        and first.parent
        and re.match(_MEMBERS_ONLY, first.signature)
        and not _is_type(first)
    ):
        if not sheet.settings.force:
            problem = f"::{first.qualified} is written as a member, and would stand in no type"
            raise Refusal(Fault.INVALID, f"{problem}; move it `to after` a member", "force")
    texts = [
        new + text[len(old) :] if text.strip() and text.startswith(old) and not is_fixed else text
        for text, is_fixed in zip(texts, fixed)
    ]
    if first.group and not (beside and beside.group):
        if move.riders:
            problem = "it leaves its Go group, and other hunks change it; send those afterwards"
            raise Refusal(Fault.INVALID, problem)
        for each in move.moved:
            at = each.head - 1 - move.start
            texts[at] = new + first.group.keyword.encode() + b" " + texts[at].lstrip()
    return texts


# Edits, and exact text


def add_edit(sheet: Sheet, edit: Edit) -> None:
    """Add the claims of one edit of a batch, or refuse it."""
    new = _with_lf(to_utf8(edit.content, sheet.doc.text.encoding))
    if edit.old:
        _replace_old_text(sheet, edit, new)
    elif edit.anchor:
        _edit_at_anchors(sheet, edit, new)
    elif sheet.lines:
        raise Refusal(Fault.INVALID, "say where: give an anchor from a read, or the exact old text")
    else:
        splice = Splice(0, 0, split_lines(new), edit.position)
        sheet.claims.append(_Claim(_Spot(0, 0), edit.position, [splice]))
    if not sheet.settings.force:
        _refuse_echo(sheet.doc, edit.content, edit.old, edit.anchor)


def _edit_at_anchors(sheet: Sheet, edit: Edit, new: bytes) -> None:
    doc = sheet.doc
    spellings = (edit.anchor, edit.end_anchor or edit.anchor, edit.to or edit.anchor)
    located = {each: locate(doc, each, sheet.settings.strict) for each in dict.fromkeys(spellings)}
    first, last, target = (located[each] for each in spellings)
    verify(doc.view, first, last, target)
    sheet.anchors += [first, last, target]
    start, stop = _between(doc.view, first, last)
    if edit.action is Action.MOVE:
        to = vicinity(doc.view, target)
        spot = _beside(Verb.AFTER if edit.after else Verb.BEFORE, to, to + 1)
        if spot.start not in (start, stop):
            _move(sheet, start, stop, edit.position, Landing(sheet, spot))
        return
    lines = [
        text + ending_at(sheet.lines, min(index, stop - 1))
        for index, text in enumerate(_texts_of(new), start)
    ]
    if edit.action is Action.INSERT:
        start = stop = stop if edit.after else start
        sheet.repeatable.append((edit.anchor, edit.after, edit.content))
    elif not sheet.settings.force:
        _refuse_clipped(doc, start, stop)
    splice = Splice(start, stop, lines, edit.position)
    _note_repeated_last_line(sheet, splice)
    sheet.claims.append(_Claim(_Spot(start, stop), edit.position, [splice]))


def add_overwrite(sheet: Sheet, content: str) -> None:
    """Make ``content`` the whole file, in the file's own encoding and line endings."""
    doc = sheet.doc
    size = len(sheet.lines)
    body = to_utf8(content[1:] if content.startswith("\ufeff") else content, doc.text.encoding)
    if b"\n" in doc.text.body:
        splices = sheet.rewritten(0, size, _with_lf(body), 0)
    else:
        splices = [] if body == doc.text.body else [Splice(0, size, split_lines(body))]
    if splices and not sheet.settings.force:
        _refuse_echo(doc, content)
        for splice in splices:
            _refuse_clipped(doc, splice.start, splice.stop)
        if doc.view.missed_outside_change():
            problem = "the file changed outside since you read it; read it and merge"
            changed = [(change.start, change.stop) for change in doc.view.changes()]
            raise Refusal(Fault.STALE, problem, "force", show=changed)
    lost = sum(total(doc.view.unshown(splice.start, splice.stop)) for splice in splices)
    if lost and doc.view.shown:  # to replace a file that was never opened is no slip
        warning = f"warning: this dropped {count(lost, 'line')} that you had not read"
        sheet.notes.append(f"{warning}; undo brings them back")
    sheet.spells_final_newline = True
    sheet.claims.append(_Claim(_Spot(0, size), 0, splices))


def _replace_old_text(sheet: Sheet, edit: Edit, new: bytes) -> None:
    old = _with_lf(to_utf8(edit.old, sheet.doc.text.encoding))
    if edit.word:
        offsets: Iterable[int] = (start for start, _ in _word_offsets(sheet, [old.decode()]))
    else:
        offsets = _text_offsets(sheet.plain, old, 0, len(sheet.plain), edit.all)
    found = list(islice(offsets, _MOST_MATCHES + 1))
    if not found and old in sheet.plain:
        raise Refusal(Fault.INVALID, "the old text is no whole word")
    if not found:
        raise sheet.rows.nearest(_texts_of(old), "the old text")
    if len(found) > 1 and not edit.all:
        problem, show = _occurs_often(sheet, found)
        raise Refusal(Fault.INVALID, f"the old text {problem}; extend it", "all", show=show)
    _add_occurrences(sheet, found, old, new, edit.position)


def _sub(sheet: Sheet, hunk: Hunk) -> None:
    old = hunk.old_rows[0].text
    scopes = _scopes(sheet, hunk.place)
    offsets = (
        offset
        for start, stop in scopes
        for offset in _text_offsets(
            sheet.plain, old, sheet.offsets[start], sheet.offsets[stop], hunk.every
        )
    )
    found = list(islice(offsets, _MOST_MATCHES + 1))
    if not found and old in sheet.plain:
        index = _line_at(sheet, sheet.plain.index(old))
        problem = f"its text is at line {index + 1}, not within {spell(scopes, 3)}"
        raise Refusal(Fault.INVALID, problem, show=[(index, index + 1)])
    if not found:
        raise sheet.rows.nearest([old], "its text")
    if len(found) > 1 and not hunk.every:
        problem, show = _occurs_often(sheet, found)
        remedy = "extend it, or use `@@ sub in PLACE` or `@@ sub all`"
        raise Refusal(Fault.INVALID, f"its text {problem}; {remedy}", show=show)
    if not hunk.every:
        index = _line_at(sheet, found[0])
        sheet.rows.refuse_twin(index, index + 1, lambda all: [c for c in all if old in c.old])
    _add_occurrences(sheet, found, old, b"\n".join(hunk.new_texts), hunk.number)


def _text_offsets(text: bytes, old: bytes, start: int, stop: int, every: bool) -> Iterator[int]:
    """Unless ``every`` one is replaced, an overlapping second counts, as it leaves a doubt."""
    at = text.find(old, start, stop)
    while at >= 0:
        yield at
        at = text.find(old, at + (len(old) if every else 1), stop)


def _word_offsets(sheet: Sheet, words: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Each whole word among these, with its offset in ``plain``."""
    text = sheet.plain.decode()
    offset = counted = 0
    for start, stop in find_words(sheet.doc.name, text, words):
        offset += len(text[counted:start].encode())
        counted = start
        yield offset, text[start:stop]


def _line_at(sheet: Sheet, offset: int) -> int:
    return bisect_right(sheet.offsets, offset) - 1


def _occurs_often(sheet: Sheet, offsets: list[int]) -> tuple[str, list[Range]]:
    indexes = sorted({_line_at(sheet, offset) for offset in offsets[:10]})
    where = ", ".join(str(index + 1) for index in indexes)
    further = " and further on" if len(offsets) > 10 else ""
    times = f"over {_MOST_MATCHES}" if len(offsets) > _MOST_MATCHES else len(offsets)
    return f"occurs {times} times, on lines {where}{further}", [(at, at + 1) for at in indexes]


def _add_occurrences(sheet: Sheet, offsets: list[int], old: bytes, new: bytes, number: int) -> None:
    if len(offsets) > _MOST_MATCHES:
        problem = f"the old text occurs over {_MOST_MATCHES} times"
        raise Refusal(Fault.TOO_LARGE, f"{problem}; use a stream tool such as sed")
    sheet.occurrences += [_Occurrence(at, at + len(old), number, new) for at in offsets]


def _claim_occurrences(sheet: Sheet, words: Mapping[int, list[_Word]]) -> Iterator[_Claim]:
    """Occurrences that touch the same lines become one rewrite of those lines.

    A rename reaches the rest of such a line, so its ``words`` there are replaced too.
    """
    plain = sheet.plain if sheet.occurrences else b""
    pending = sorted([*sheet.occurrences, *_words_beside_occurrences(sheet, words)], reverse=True)
    index = counted = 0
    while pending:
        begin = plain.rfind(b"\n", 0, pending[-1].start) + 1
        index += plain.count(b"\n", counted, begin)
        counted = done = begin
        end = plain.find(b"\n", begin) + 1 or len(plain)
        number = RENAME
        text = bytearray()
        while pending and pending[-1].start < end:
            occurrence = pending.pop()
            number = occurrence.number if number == RENAME else number
            text += plain[done : occurrence.start] + occurrence.new
            done = occurrence.stop
            # If it took a line's ending and gave none, the next line joins this one.
            last_needed = done - 1 if not text or text.endswith(b"\n") else done
            if last_needed >= end:
                end = plain.find(b"\n", last_needed) + 1 or len(plain)
        stop = index + plain.count(b"\n", begin, end - 1) + 1
        splices = sheet.rewritten(index, stop, bytes(text) + plain[done:end], number)
        yield _Claim(_Spot(index, stop), number, splices)


# Sweeps


class _Word(NamedTuple):
    """A word to rename, by its offset in the file with LF endings."""

    start: int
    old: str
    renaming: Renaming

    @property
    def occurrence(self) -> _Occurrence:
        stop = self.start + len(self.old.encode())
        return _Occurrence(self.start, stop, RENAME, self.renaming.pairs[self.old].encode())


def _words_to_rename(sheet: Sheet) -> dict[int, list[_Word]]:
    """By line. All pairs apply at once, so that two words can be swapped."""
    words: dict[int, list[_Word]] = {}
    olds = {old for renaming in sheet.renamings for old in renaming.pairs}
    for offset, old in _word_offsets(sheet, olds):
        index = _line_at(sheet, offset)
        for renaming in sheet.renamings:
            if old in renaming.pairs and index in renaming.scope:
                words.setdefault(index, []).append(_Word(offset, old, renaming))
                break
        if len(words) > _MOST_MATCHES:
            problem = f"the rename would change over {_MOST_MATCHES} of its lines"
            refusal = Refusal(Fault.TOO_LARGE, f"{problem}; use a stream tool such as sed")
            sheet.planner.fail(None, sheet.path, refusal)
            return {}
    return words


def words_in(sheet: Sheet, words: Iterable[str], scope: RangeSet) -> set[str]:
    return {word for at, word in _word_offsets(sheet, words) if _line_at(sheet, at) in scope}


def _words_beside_occurrences(sheet: Sheet, words: Mapping[int, list[_Word]]) -> list[_Occurrence]:
    if not words or not sheet.occurrences:
        return []
    taken = RangeSet.of(each[:2] for each in sheet.occurrences)
    lines = {_line_at(sheet, each.start) for each in sheet.occurrences}
    beside = [word for index in lines for word in words.get(index, [])]
    free = [word for word in beside if not taken.parts(*word.occurrence[:2])]
    sheet.replaced.update((word.renaming.row, word.old) for word in free)
    return [word.occurrence for word in free]


def _sweep(sheet: Sheet, words: Mapping[int, list[_Word]], spelled_in_part: list[_Claim]) -> None:
    """Work out what the sweeps make of each line that stays, is shifted or is moved."""
    reach = RangeSet([] if sheet.is_deleted else [0, len(sheet.lines)])
    for claim in sheet.claims:
        reach.remove(*claim.spot[:2])
        for splice in claim.splices:
            if splice.kind is SpliceKind.DERIVED:
                reach.add(splice.start, splice.stop)
    for move in sheet.moves:
        reach.add(move.start, move.stop)
        for rider in move.riders:
            reach.remove(*rider.spot[:2])

    texts = {}
    for index, in_line in words.items():
        if index in reach:
            texts[index] = (RENAME, _renamed(sheet, index, in_line))
            sheet.replaced.update((word.renaming.row, word.old) for word in in_line)
    for substitution in sheet.substitutions:
        _refuse_regex_on_sub(sheet, substitution, spelled_in_part)
        for index, text in _substituted(sheet, substitution, reach, texts):
            texts[index] = (REGEX, text)

    for index, (number, text) in texts.items():
        ending = sheet.lines[index][len(sheet.texts[index]) :]
        lines = split_lines(text.replace(b"\n", ending_at(sheet.lines, index)) + ending)
        kind = SpliceKind.DERIVED if number == RENAME else SpliceKind.MATCHED
        sheet.swept[index] = Splice(index, index + 1, lines, number, kind)


def _renamed(sheet: Sheet, index: int, words: list[_Word]) -> bytes:
    pieces = []
    done = sheet.offsets[index]
    for start, stop, _, new in (word.occurrence for word in words):
        pieces += [sheet.plain[done:start], new]
        done = stop
    return b"".join(pieces) + sheet.plain[done : sheet.offsets[index + 1] - 1]


def _substituted(
    sheet: Sheet,
    substitution: Substitution,
    reach: RangeSet,
    earlier: Mapping[int, tuple[int, bytes]],
) -> list[tuple[int, bytes]]:
    """The lines that a regex changes. It sees them as they stood, like every hunk."""
    parts = (part for scope in substitution.scope.ranges() for part in reach.parts(*scope))
    indexes = [index for start, stop in parts for index in range(start, stop)]
    old = [sheet.texts[index].decode() for index in indexes]
    new, matches = substitution.apply(old)
    sheet.replaced[substitution.row, ""] += matches
    changed = []
    for index, was, now in zip(indexes, old, new):
        if was == now:
            continue
        if index in earlier:  # both can land only if the earlier one left this one's matches alone
            (now,), matches = substitution.apply([earlier[index][1].decode()])
            if matches != substitution.apply([was])[1]:
                raise _sweeps_collide(substitution, index, "another sweep")
        changed.append((index, now.encode()))
    return changed


def _refuse_regex_on_sub(sheet: Sheet, substitution: Substitution, claims: list[_Claim]) -> None:
    for claim in claims:
        index = claim.spot.start
        if index in substitution.scope and substitution.apply([sheet.texts[index].decode()])[1]:
            raise _sweeps_collide(substitution, index, f"hunk {claim.number}")


def _sweeps_collide(substitution: Substitution, index: int, other: str) -> Refusal:
    problem = f"the regex in row {substitution.row} and {other} both change line {index + 1}"
    remedy = "retype that line with - and + rows, or send one in a second patch"
    return Refusal(Fault.INVALID, f"{problem}; {remedy}", show=[(index, index + 1)])


def _swept_lines(sheet: Sheet, start: int, stop: int) -> list[bytes]:
    """Lines to move or shift, as the sweeps leave them. They are no longer the sweeps' to write."""
    lines = sheet.lines[start:stop]
    for index in range(start, stop) if sheet.swept else ():
        if splice := sheet.swept.pop(index, None):
            if len(splice.lines) != 1:
                problem = f"a regex splits line {index + 1}, which it carries"
                raise Refusal(Fault.INVALID, f"{problem}; send that in a second patch")
            lines[index - start] = splice.lines[0]
    return lines


def _with_sweeps(sheet: Sheet, splices: list[Splice]) -> list[Splice]:
    """The hunks' splices and the sweeps', in order. Shifted lines take the sweeps in."""
    merged = []
    for splice in splices:
        if splice.kind is SpliceKind.DERIVED:
            with sheet.planner.attempt(splice.edit, sheet.path):
                old = sheet.lines[splice.start : splice.stop]
                swept = _swept_lines(sheet, splice.start, splice.stop)
                splice = splice._replace(lines=list(map(_shifted_alike, swept, old, splice.lines)))
        for index in range(splice.start, splice.stop):  # a blank line that a seam gives up
            sheet.swept.pop(index, None)
        merged.append(splice)
    return sorted([*merged, *sheet.swept.values()], key=lambda splice: splice[:2])


def _shifted_alike(line: bytes, old: bytes, shifted: bytes) -> bytes:
    added = len(shifted) - len(old)
    return shifted[:added] + line if added >= 0 else line[min(-added, len(_margin(line))) :]


# The planned text


class _Edges:
    """A text's definitions, by the lines on which they begin and end."""

    def __init__(self, scanned: Scan) -> None:
        self._by_top: dict[int, list[Definition]] = {}  # outermost first
        self._by_end: dict[int, list[Definition]] = {}
        for each in scanned.definitions:
            for number in range(each.top, each.line + 1):
                self._by_top.setdefault(number - 1, []).append(each)
            self._by_end.setdefault(each.end - 1, []).append(each)

    def beginning(self, index: int) -> list[Definition]:
        """Those that have this line in their head or signature."""
        return self._by_top.get(index, [])

    def ending(self, index: int) -> list[Definition]:
        return self._by_end.get(index, [])

    def definitions_filling(self, texts: list[bytes], start: int, stop: int) -> list[Definition]:
        """The outermost definitions in a range, if it begins with one and ends with one."""
        filled = [index for index in range(start, stop) if not _is_blank(texts[index])]
        found: list[Definition] = []
        for index in filled:
            if not found or index >= found[-1].end:
                whole = [
                    each for each in self.beginning(index) if start < each.start <= each.end <= stop
                ]
                found += whole[:1]
        if found and found[0].top <= filled[0] + 1 <= found[0].start and found[-1].end > filled[-1]:
            return found
        return []

    def neighbours(self, texts: list[bytes], spot: _Spot) -> list[Definition]:
        """Those that end above a point or begin below it; first on the side that was named."""
        above, below = _blank_run(texts, spot.start)
        upper = self.ending(above - 1)
        lower = [each for each in self.beginning(below) if each.top - 1 == below]
        near = lower + upper if spot.rank is _Rank.BEFORE else upper + lower
        return [each for each in near if not each.shares_lines]


class _Draft:
    """The text that some claims lead to. They must be in order."""

    def __init__(self, sheet: Sheet, claims: list[_Claim]) -> None:
        self.sheet = sheet
        self.claims = claims
        self.spans: list[Range] = []  # of each claim's new lines
        drift = 0
        for claim in claims:
            start = claim.spot.start + drift
            drift += sum(len(each.lines) - (each.stop - each.start) for each in claim.splices)
            self.spans.append((start, claim.spot.stop + drift))
        self.splices = _splices_of(claims)
        self._opcodes = [opcode for _, opcode in placed(self.splices)]
        self._starts = [opcode.new_start for opcode in self._opcodes]
        bare_splices = [each._replace(lines=list(map(bare, each.lines))) for each in self.splices]
        self.texts = _spliced(sheet.texts, bare_splices)

    @cached_property
    def scan(self) -> Scan:
        return _scan_of(self.sheet, self.texts)

    @cached_property
    def edges(self) -> _Edges:
        return _Edges(self.scan)

    def is_code(self, index: int) -> bool:
        return _is_code(self.scan, index)

    def origin(self, index: int) -> tuple[int | None, int]:
        """The splice that a line comes from, and its offset there; or None, and where it stood."""
        at = bisect_right(self._starts, index) - 1
        if at < 0:
            return None, index
        opcode = self._opcodes[at]
        if index < opcode.new_stop:
            return at, index - opcode.new_start
        return None, index - opcode.new_stop + opcode.old_stop

    @cached_property
    def _name_lines(self) -> list[int]:
        return [each.line - 1 for each in self.scan.definitions]

    def defined_in(self, start: int, stop: int) -> list[Definition]:
        """The outermost definitions whose names are in these lines."""
        names = self._name_lines
        inside = self.scan.definitions[bisect_left(names, start) : bisect_left(names, stop)]
        members = set(inside)
        return [each for each in inside if each.parent not in members]


def _scan_of(sheet: Sheet, texts: list[bytes]) -> Scan:
    return scan(sheet.doc.name, b"\n".join([*texts, b""]).decode())


def _scanner(scanned: Scan) -> Scanner | None:
    return scanned.language.scanner if scanned.language else None


def _is_code(scanned: Scan, index: int) -> bool:
    return index < len(scanned.masked) and bool(scanned.masked[index].strip())


# The check on the outcome


def _check_outcome(sheet: Sheet, claims: list[_Claim]) -> None:
    """Refuse each hunk that would change more than it names."""
    checked = [claim for claim in claims if claim.effect is not _Effect.SPELLED]
    if not checked or not sheet.doc.scan.language:
        return
    faults = _Outcome(_Draft(sheet, claims)).faults()
    if faults and len(checked) < len(claims):
        # Rows that the caller spelled out may nest or rename anything, so judge without them.
        faults = _Outcome(_Draft(sheet, checked)).faults()
    for number, refusal in faults.items():
        sheet.planner.fail(number, sheet.path, refusal)


class _Outcome:
    """A draft's scan, set against the old text's."""

    def __init__(self, draft: _Draft) -> None:
        self._draft = draft
        self._sheet = draft.sheet
        self._old = _Ownership(draft.sheet.doc.scan, lambda index: index)
        self._new = _Ownership(draft.scan, self._old_index)

    def _old_index(self, index: int) -> int | None:
        at, offset = self._draft.origin(index)
        if at is None:
            return offset
        splice = self._draft.splices[at]
        return splice.start + offset if splice.kind is SpliceKind.DERIVED else None

    def faults(self) -> dict[int, Refusal]:
        """By hunk."""
        faults: dict[int, Refusal] = {}
        pairs = zip(self._draft.claims, self._draft.spans)
        # A replacement is in several parts if it keeps some of its head.
        for _, run in groupby(pairs, lambda pair: (pair[0].number, pair[0].effect, pair[0].beside)):
            parts = list(run)
            claim = parts[0][0]
            spans = [span for _, span in parts]
            if claim.effect is _Effect.REPLACES:
                parts, spans = parts[:1], [(spans[0][0], spans[-1][1])]
            for (claim, _), (start, stop) in zip(parts, spans):
                if fault := self._misplacement(claim, start, stop):
                    faults.setdefault(claim.number, fault)
        for number, fault in self._side_effects():
            faults.setdefault(number, fault)
        return faults

    def _misplacement(self, claim: _Claim, start: int, stop: int) -> Refusal | None:
        """Whether a claim's own lines are not what, or not where, the hunk says."""
        if claim.effect not in (_Effect.INSERTS, _Effect.REPLACES, _Effect.ARRIVES):
            return None
        draft = self._draft
        code = [index for index in range(start, stop) if draft.is_code(index)]
        defined = draft.defined_in(start, stop)
        if claim.effect is _Effect.ARRIVES:
            if fault := self._changed_by_arrival(claim, defined, range(start, stop)):
                return fault
        if not code or not (claim.beside or (claim.definitions and claim.spot.rank is _Rank.END)):
            return None
        if claim.beside and claim.effect is _Effect.REPLACES:
            if not self._is_a_replacement(claim.beside, code, defined):
                return _defines_nothing(claim.beside)
        if claim.beside and (problem := self._wrong_margin(claim, draft.texts[code[0]], defined)):
            return Refusal(Fault.INVALID, problem, "force")
        for index in code:
            holder = self._holder(index, claim, start, stop)
            if not self._may_hold(holder, claim):
                where = f"beside ::{claim.beside.qualified}" if claim.beside else "at the top level"
                problem = (
                    f"{_quoted(draft.texts[index])} would stand {_inside(holder)}, not {where}"
                )
                remedy = "mend the rows' depth, or name a place at the depth that you mean"
                return Refusal(Fault.INVALID, f"{problem}; {remedy}", "force")
        return None

    def _changed_by_arrival(
        self, claim: _Claim, defined: list[Definition], lines: range
    ) -> Refusal | None:
        scanned = self._draft.scan
        if sum(index in scanned.string_lines for index in lines) != claim.string_lines:
            problem = "the lines would move into a string, or out of one"
        elif sum(each.kind is not Kind.VARIABLE for each in defined) < claim.definitions:
            problem = "what it moves would be no definition there"
        else:
            return None
        return Refusal(Fault.INVALID, f"{problem}; name another target, or retype it", "force")

    def _is_a_replacement(
        self, old: Definition, code: list[int], defined: list[Definition]
    ) -> bool:
        """Whether the rows are more than the old definition's body or value."""
        first = self._draft.texts[code[0]]
        if old.group and re.match(_GO_KEYWORD, first):
            return False
        names = {each.name for each in defined}
        if old.name in names:
            return True
        is_table = (
            self._sheet.texts[old.head - 1].lstrip().startswith(b"[") and old.kind is Kind.KEY
        )
        if is_table and not first.lstrip().startswith(b"["):
            return False
        members = (each.name for each in self._sheet.doc.scan.definitions if each.parent is old)
        if len(_margin(first)) > len(self._sheet.margin_of(old)) or names.intersection(members):
            return False
        if old.kind is Kind.CODE and any(each.kind is Kind.VARIABLE for each in defined):
            defined = [each for each in defined if each.kind is Kind.CODE or each.end > code[-1]]
        return bool(defined or re.match(_IMPORT + rb"|export\b|pass\b", first.lstrip()))

    def _wrong_margin(self, claim: _Claim, first: bytes, defined: list[Definition]) -> str:
        """Why the rows' indentation says that they were meant for another depth, if it does."""
        place = claim.beside
        assert place
        scanner = _scanner(self._draft.scan)
        margin = self._sheet.margin_of(place)
        heads = [self._draft.texts[each.head - 1] for each in defined]
        wrong = [first] if _margin(first) != margin else []
        if scanner in (Scanner.PYTHON, Scanner.YAML, Scanner.RUBY):
            wrong += [text for text in heads if not text.startswith(margin)]
        elif scanner is not Scanner.BRACES or claim.effect is not _Effect.INSERTS:
            wrong = []
        elif defined and len(_margin(first)) < len(margin):  # the braces hold it at the depth
            wrong = []
        if wrong:
            members = [each for each in self._sheet.doc.scan.definitions if each.parent is place]
            remedy = "name a place at the depth that you mean"
            if members and _margin(wrong[0]) == self._sheet.margin_of(members[-1]):
                remedy = f"make it a member with `@@ after ::{members[-1].qualified}`"
            problem = f"+ rows are literal, and {_quoted(wrong[0])} is not at the depth of"
            return f"{problem} ::{place.qualified}; indent it by {_width(margin)}, or {remedy}"
        if scanner is Scanner.YAML and _is_item(first) != _is_item(
            self._sheet.texts[place.head - 1]
        ):
            return f"{_quoted(first)} can't stand beside ::{place.qualified}; only one is an item"
        # Ruby's scan goes by indentation, and so can't see a definition that is left open.
        for each in defined if scanner is Scanner.RUBY else ():
            is_open = not re.search(rb"\bend\b|\}", self._draft.texts[each.end - 1])
            if each.kind is Kind.CODE and each.line < each.end and is_open:
                return f"::{each.name} has no `end` at its own depth; add one"
        return ""

    def _holder(self, index: int, claim: _Claim, start: int, stop: int) -> Definition | None:
        """The innermost definition around a new line that is not itself new."""
        holder = self._new.holders[index]
        if holder and claim.beside and index < holder.head - 1 and holder.name == claim.beside.name:
            return holder.parent  # the line is a decorator for the place that was named
        while holder and start <= holder.line - 1 < stop:
            holder = holder.parent
        return holder

    def _may_hold(self, holder: Definition | None, claim: _Claim) -> bool:
        owners = self._new.of(holder)
        place = claim.beside
        if owners == self._old.of(place and place.parent):
            return True
        if not place:
            return _scanner(self._draft.scan) in (Scanner.MARKDOWN, Scanner.RESTRUCTURED)
        if place.kind is Kind.HEADING:  # prose has no end mark, so what follows a section is in it
            return claim.effect is not _Effect.REPLACES
        if _scanner(self._draft.scan) is not Scanner.TOML:
            return False
        # So it is with a key under a table's rows; and a table's header names its own owner.
        is_after = claim.spot.rank is _Rank.AFTER and owners == self._old.of(place)
        return is_after or self._begins_a_table(claim)

    def _begins_a_table(self, claim: _Claim) -> bool:
        rows = (line.lstrip() for splice in claim.splices for line in splice.lines)
        return next((row for row in rows if row and row[:1] != b"#"), b"").startswith(b"[")

    def _side_effects(self) -> Iterator[tuple[int, Refusal]]:
        """For each stretch between claims: its first line that would have another owner."""
        draft = self._draft
        was = self._old.by_line()
        now = self._new.by_line()
        size = len(self._sheet.lines)
        end = _Claim(_Spot(size, size), GAP, [])
        causes = [claim for claim in draft.claims if claim.effect is not _Effect.SPELLED]
        done = drift = 0
        for claim, (_, new_stop) in zip([*draft.claims, end], [*draft.spans, (0, 0)]):
            stop = claim.spot.start
            if claim.effect is _Effect.REPLACES and claim.beside:  # its head has been settled
                stop = max(min(stop, claim.beside.top - 1), done)
            if was[done:stop] != now[done + drift : stop + drift]:
                differing = [at for at in range(done, stop) if was[at] != now[at + drift]]
                index = next((at for at in differing if was[at] is not None), differing[0])
                yield _cause(causes, index, self._old.holders[index]), self._passes(index, drift)
            done = claim.spot.stop
            drift = new_stop - done

    def _passes(self, index: int, drift: int) -> Refusal:
        line = f"line {index + 1}, {_quoted(self._sheet.texts[index])},"
        was = self._old.holders[index]
        now = self._new.holders[index + drift]
        if was and now and was.line - 1 == index and was.name == now.name:
            was, now = was.parent, now.parent
        if self._old.of(was) == self._new.of(now) or not self._draft.is_code(index + drift):
            problem = f"{line} would pass into a string or comment, or out of one"
        else:
            problem = f"{line} would stand {_inside(now)}, not {_inside(was)}"
        remedy = "check the hunk's depth, its brackets and quotes, and where it begins and ends"
        return Refusal(Fault.INVALID, f"{problem}; {remedy}", "force", show=[(index, index + 1)])


class _Ownership:
    """Who holds each line of one text, by names that mean the same before and after an edit."""

    def __init__(self, scanned: Scan, old_index: Callable[[int], int | None]) -> None:
        self._scan = scanned
        self._owners: dict[Definition | None, _Owners] = {None: ()}
        self.holders: list[Definition | None] = [None] * len(scanned.masked)
        is_toml = _scanner(scanned) is Scanner.TOML
        for each in scanned.definitions:
            if is_toml:  # a table's header gives its whole name, wherever it stands
                parts = each.qualified.split(".")
                self._owners[each] = tuple(part for part in parts if not part.isdigit())
            else:  # a list's item has a number for a name, which changes with its neighbours
                name = f"item {old_index(each.line - 1)}" if each.name.isdigit() else each.name
                self._owners[each] = (*self._owners.get(each.parent, ()), name)
            self.holders[each.start - 1 : each.end] = [each] * (each.end - each.start + 1)
            for number in each.directives:
                self.holders[number - 1] = each

    def of(self, definition: Definition | None) -> _Owners:
        return self._owners[definition]

    def by_line(self) -> list[_Owners | None]:
        """None for a blank line or a plain comment. A string counts as an owner."""
        owners = self._owners
        by_line = [
            owners[holder] if code.strip() else None
            for holder, code in zip(self.holders, self._scan.masked)
        ]
        for each in self._scan.definitions:
            for number in each.directives:
                by_line[number - 1] = owners[each]
        for index in self._scan.string_lines:
            by_line[index] = (*owners[self.holders[index]], '"')
        return by_line


def _cause(claims: list[_Claim], index: int, holder: Definition | None) -> int:
    """The hunk to blame for a line's new owner: the one above; for a decorator, the one below."""
    numbered = [claim for claim in claims if claim.number != GAP]
    above = [claim for claim in numbered if claim.spot.stop <= index]
    below = numbered[len(above) :]
    is_decorator = (
        holder and index < holder.head - 1 and below and below[0].spot.start < holder.line
    )
    return below[0].number if is_decorator or not above else above[-1].number


def _inside(holder: Definition | None) -> str:
    return f"in ::{holder.qualified}" if holder else "at the top level"


def _is_item(text: bytes) -> bool:
    return text.split()[:1] == [b"-"]


# Seams


class _Shape(NamedTuple):
    """Definitions of one shape usually have one gap between them."""

    kind: Kind
    is_nested: bool
    is_long: bool


class _Seam(NamedTuple):
    """A run of blank lines in the draft, which may be empty, and the claims that meet at it."""

    start: int
    stop: int
    above: list[int]  # inserting claims that end here
    below: list[int]  # inserting claims that begin here
    closers: list[int]  # deleting claims, over which the text closes here


def _with_gaps(sheet: Sheet, claims: list[_Claim]) -> list[_Claim]:
    """The claims, with the blank lines added or taken that leave the usual gap at each seam."""
    if all(claim.spacing is _Spacing.LITERAL for claim in claims):
        return claims
    spacer = _Spacer(_Draft(sheet, claims))
    spaced = list(claims)
    for seam in spacer.seams():
        missing = spacer.wanted_blanks(seam) - (seam.stop - seam.start)
        # Where only moves meet, the blank lines are part of them, and `changes` leaves them out.
        meeting = _splices_of(claims[at] for at in (*seam.above, *seam.below, *seam.closers))
        only_moves = all(splice.kind is SpliceKind.MOVED for splice in meeting)
        kind = SpliceKind.MOVED if only_moves else SpliceKind.WRITTEN
        if missing < 0:
            for index in spacer.kept_blanks(seam)[missing:]:
                removal = Splice(index, index + 1, [], GAP, kind)
                spaced.append(_Claim(_Spot(index, index + 1), GAP, [removal], _Effect.REMOVES))
        elif missing and (seam.below or seam.above):
            at = (seam.below or seam.above)[0]
            index = claims[at].spot.start
            blanks = [ending_at(sheet.lines, max(index - 1, 0))] * missing
            gap = [Splice(index, index, blanks, GAP, kind)]
            splices = spaced[at].splices
            spaced[at] = spaced[at]._replace(splices=gap + splices if seam.below else splices + gap)
    return sorted(spaced, key=lambda claim: claim.spot[:2])


def _with_commas(sheet: Sheet, claims: list[_Claim]) -> list[_Claim]:
    """The claims, with a comma at each seam between a list's entries. JSON has none at the end."""
    named = [at for at, claim in enumerate(claims) if _is_in_a_list(sheet, claim)]
    if not named:
        return claims
    draft = _Draft(sheet, claims)
    codes = [code.strip() for code in draft.scan.masked]
    filled = [index for index, code in enumerate(codes) if code]
    old_code = "".join(sheet.doc.scan.masked)
    may_trail = _scanner(draft.scan) is not Scanner.JSON or re.search(r",\s*[\]}]", old_code)
    mended = [claim._replace(splices=list(claim.splices)) for claim in claims]
    holders = [(claim.splices, at) for claim in mended for at in range(len(claim.splices))]
    seams = {bisect_left(filled, edge): claims[at] for at in named for edge in draft.spans[at]}
    for at, claim in seams.items():
        if not 0 < at < len(filled) or codes[filled[at - 1]][-1] in "{[:":
            continue
        index = filled[at - 1]
        has_comma = codes[index].endswith(",")
        is_last = codes[filled[at]][0] in "]},"
        if has_comma != is_last or (is_last and may_trail):
            continue
        text = draft.texts[index].decode()
        end = len(draft.scan.masked[index].rstrip())
        new = (text[: end - 1] + text[end:] if has_comma else f"{text[:end]},{text[end:]}").encode()
        source, offset = draft.origin(index)
        if source is None:
            spot = _Spot(offset, offset + 1)
            splice = Splice(*spot[:2], sheet.ended(*spot[:2], [new]), claim.number)
            mended.append(_Claim(spot, claim.number, [splice], _Effect.SHIFTS))
            continue
        splices, at = holders[source]
        lines = list(splices[at].lines)
        lines[offset] = new + lines[offset][len(draft.texts[index]) :]
        splices[at] = splices[at]._replace(lines=lines)
        if (
            splices[at].origin is not None and not splices[at].origin_file
        ):  # no longer the same line
            splices[at] = splices[at]._replace(origin_file=sheet.path)
    return sorted(mended, key=lambda claim: claim.spot[:2])


def _is_in_a_list(sheet: Sheet, claim: _Claim) -> bool:
    """Whether a claim by name is among JSON's entries, or the methods of a JavaScript object."""
    if claim.effect is _Effect.SPELLED:
        return False
    scanned = sheet.doc.scan
    if not claim.beside or not scanned.language or not scanned.language.is_javascript:
        return _scanner(scanned) is Scanner.JSON
    above, _ = _blank_run(sheet.texts, claim.beside.top - 1)
    peers = [claim.beside, *sheet.edges.ending(above - 1)[:1]]
    return any(scanned.masked[each.end - 1].rstrip().endswith(",") for each in peers)


class _Spacer:
    """Finds a draft's seams, and the gap that each should have."""

    def __init__(self, draft: _Draft) -> None:
        self._draft = draft
        self._texts = draft.texts
        self._sheet = draft.sheet

    def seams(self) -> list[_Seam]:
        seams: dict[int, _Seam] = {}

        def seam_at(index: int) -> _Seam:
            start, stop = _blank_run(self._texts, index)
            return seams.setdefault(start, _Seam(start, stop, [], [], []))

        for at, (claim, (start, stop)) in enumerate(zip(self._draft.claims, self._draft.spans)):
            if claim.spacing is _Spacing.LITERAL:
                continue
            if start == stop:
                seam_at(start).closers.append(at)
            elif self._is_spaced(claim.spacing, start, stop):
                seam_at(start).below.append(at)
                seam_at(stop).above.append(at)
        return list(seams.values())

    def _is_spaced(self, spacing: _Spacing, start: int, stop: int) -> bool:
        if not self._draft.scan.language or all(map(_is_blank, self._texts[start:stop])):
            return False
        if spacing is _Spacing.USUAL:
            return True
        named = self._draft.edges.definitions_filling(self._texts, start, stop)
        if named and spacing is _Spacing.IF_BLOCK:
            return named[0].kind is named[-1].kind is Kind.CODE
        return bool(named)

    def kept_blanks(self, seam: _Seam, start: int = 0, stop: int | None = None) -> list[int]:
        """The file's own blank lines at a seam, as they stood; or those in a part of the draft."""
        within = range(max(seam.start, start), seam.stop if stop is None else stop)
        return [index for at, index in map(self._draft.origin, within) if at is None]

    def wanted_blanks(self, seam: _Seam) -> int:
        kept = len(self.kept_blanks(seam))
        brought = seam.stop - seam.start - kept
        upper = lower = kept
        if seam.closers:
            upper = len(self.kept_blanks(seam, stop=self._draft.spans[seam.closers[0]][0]))
            lower = len(self.kept_blanks(seam, start=self._draft.spans[seam.closers[-1]][0]))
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
        edges = self._draft.edges
        number = seam.stop + 1
        neighbours = []
        for each in edges.beginning(seam.stop):
            if seam.above and not seam.below and each.top < number:
                return 0  # the new rows are its comment or decorator
            if each.top == number or (seam.below and number == each.start):
                neighbours.append(each)
        for each in edges.ending(seam.start - 1):
            is_level = _margin(self._texts[each.line - 1]) == _margin(self._texts[seam.stop])
            if is_level and each.kind is not Kind.HEADING:
                neighbours.append(each)
        gaps = [self._gap_for(_shape(each, self._texts)) for each in neighbours]
        if _scanner(self._draft.scan) not in (Scanner.BRACES, Scanner.PYTHON, Scanner.RUBY):
            return max(gaps, default=0)
        return max([*gaps, self._least_gap(seam, has_neighbours=bool(neighbours))])

    def _least_gap(self, seam: _Seam, has_neighbours: bool) -> int:
        """Imports are set off. So is a block that no outline knows, such as a callback."""
        index = seam.start - 1
        while index and re.match(rb"[\s)}]", self._texts[index]):
            index -= 1
        if _are_imports([self._texts[index]]):
            return 0 if _are_imports([self._texts[seam.stop]]) else 1
        closes = re.match(_CLOSER, self._texts[seam.start - 1])
        return 1 if (closes or self._texts[seam.stop].endswith(b"(")) and not has_neighbours else 0

    @cached_property
    def _habits(self) -> dict[_Shape, Counter[int]]:
        """The gaps that the file had between neighbours of each shape."""
        old = self._sheet.texts
        definitions = self._sheet.doc.scan.definitions
        ends = {(each.end, _shape(each, old)) for each in definitions}
        habits: dict[_Shape, Counter[int]] = {}
        for each in definitions:
            shape = _shape(each, old)
            previous, _ = _blank_run(old, each.top - 1)
            if previous and (each.kind is Kind.HEADING or (previous, shape) in ends):
                habits.setdefault(shape, Counter())[each.top - 1 - previous] += 1
        return habits

    def _gap_for(self, shape: _Shape) -> int:
        if habit := self._habits.get(shape):
            return habit.most_common(1)[0][0]
        scanner = _scanner(self._draft.scan)
        if shape.kind is Kind.KEY:
            return 1 if scanner is Scanner.TOML and shape.is_long and not shape.is_nested else 0
        if shape.kind in (Kind.VARIABLE, Kind.PROTOTYPE):
            return 1 if shape.is_long else 0
        if shape.kind is Kind.CODE and not shape.is_long:
            return self._gap_for(shape._replace(is_long=True))
        return 2 if scanner is Scanner.PYTHON and not shape.is_nested else 1


def _blank_run(texts: list[bytes], index: int) -> Range:
    """The blank lines on both sides of a point."""
    start = stop = index
    while start and _is_blank(texts[start - 1]):
        start -= 1
    while stop < len(texts) and _is_blank(texts[stop]):
        stop += 1
    return start, stop


def _are_imports(texts: Sequence[bytes]) -> bool:
    outermost = [text for text in texts if text.strip() and not re.match(rb"[\s)}]", text)]
    return bool(outermost) and all(re.match(_IMPORT, text) for text in outermost)


def _opens(previous: bytes, following: bytes) -> bool:
    """Whether the following line is the first inside a block."""
    if previous.rstrip().endswith((b"{", b"(", b"[")):
        return True
    return len(_margin(following)) > len(_margin(previous)) and not re.match(_CLOSER, previous)


def _shape(definition: Definition, texts: list[bytes]) -> _Shape:
    if definition.kind is Kind.HEADING:
        return _Shape(Kind.HEADING, is_nested=False, is_long=True)
    is_nested = definition.depth > 0 or bool(_margin(texts[definition.line - 1]))
    return _Shape(definition.kind, is_nested, is_long=definition.end > definition.start)


# Guards on what the caller has seen, and on what it sends


def check_deletion(sheet: Sheet, is_spelled_out: bool) -> None:
    """Refuse to delete a file with lines that no hunk takes, unless the caller knows them."""
    lost = RangeSet.of(claim.spot[:2] for claim in sheet.claims).gaps(0, len(sheet.lines))
    if is_spelled_out and lost:
        problem = "it has lines that the diff doesn't delete; add them, or use `*** Delete File:`"
        raise Refusal(Fault.STALE, problem, show=lost)
    if sheet.settings.force:
        return
    if lost and not sheet.settings.remembers:
        raise Refusal(Fault.INVALID, "with no cache, undo can't bring it back; use rm", "force")
    require_known(sheet, lost, [each for part in lost for each in _changed_outside(sheet, *part)])


def require_known(sheet: Sheet, lost: list[Range], changed: list[Range]) -> None:
    """Refuse to drop the ``lost`` lines over others' ``changed`` ones, or without a look."""
    view = sheet.doc.view
    unseen = [each for start, stop in lost for each in view.unshown(start, stop)]
    if changed:
        show = changed + unseen if total(unseen) <= _FEW_LINES else changed
        problem = "someone else changed lines that it would drop; check them and resend"
        raise Refusal(Fault.STALE, problem, show=show)
    if sheet.settings.force or not sheet.settings.remembers:
        return
    if not all(_is_blank(line) for start, stop in unseen for line in sheet.lines[start:stop]):
        raise Unseen(RangeSet.of(unseen).ranges())
    for start, stop in lost:
        _refuse_clipped(sheet.doc, start, stop)


def _lost(sheet: Sheet, start: int, stop: int, new: Iterable[bytes]) -> list[Range]:
    """The lines of a range that new rows don't repeat. A repeated line is spelled out."""
    repeats = Counter(new)
    lost = RangeSet()
    for index in range(start, stop):
        repeats[sheet.texts[index]] -= 1
        if repeats[sheet.texts[index]] < 0:
            lost.add(index, index + 1)
    return lost.ranges()


def _changed_outside(sheet: Sheet, start: int, stop: int) -> list[Range]:
    view = sheet.doc.view
    return view.unshown_changes(start, stop, view.clock) if view.outside else []


def _changed_in_definition(sheet: Sheet, start: int, stop: int) -> list[Range]:
    """Others' changes to these lines, and what they deleted of its first or last ones."""
    if not sheet.doc.view.outside:
        return []
    changed = _changed_outside(sheet, start, stop)
    gone = {change.start: split_lines(change.old) for change in sheet.doc.view.changes()}
    margin = len(_margin(sheet.lines[start]))
    if (stop, stop) in _changed_outside(sheet, stop - 1, stop + 1):
        below = [line for line in gone.get(stop, []) if not _is_blank(line)]
        if not gone.get(stop) or (below and len(_margin(below[0])) > margin):
            changed.append((stop, stop))
    above = b"".join(gone.get(start, [])[-1:])
    if re.match(rb"\s*(?:@|#|//)", above) and not changed:
        changed += [each for each in _changed_outside(sheet, -1, start + 1) if each[0] == start]
    return changed


def _refuse_clipped(doc: Document, start: int, stop: int) -> None:
    for index in map(doc.view.now.find, doc.view.clipped):
        if index is not None and start <= index < stop:
            problem = f"line {index + 1} went out clipped"
            raise Refusal(Fault.INVALID, f"{problem}; change part of it by its old text", "force")


def _refuse_own_output(sheet: Sheet, hunk: Hunk) -> None:
    new = hunk.new_texts
    for text in new:
        if re.fullmatch(FOLD_NOTICE, text) and text not in sheet.texts:
            problem = f"{text.decode().strip()!r} is a fold notice, not the file's text"
            raise Refusal(Fault.INVALID, f"{problem}; write out those lines", "force")
    anchor = hunk.place.anchors[0] if hunk.place and hunk.place.anchors else ""
    _refuse_echo(sheet.doc, b"\n".join(new).decode(), anchor=anchor)


def _refuse_echo(doc: Document, content: str, old: str = "", anchor: str = "") -> None:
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


def _note_repeated_last_line(sheet: Sheet, splice: Splice) -> None:
    """A range that ends one line short leaves its last line there twice."""
    lines = sheet.lines
    if splice.lines and splice.start < splice.stop < len(lines) and len(sheet.notes) < 3:
        last = splice.lines[-1].rstrip()
        if last and lines[splice.stop].rstrip() == last != lines[splice.stop - 1].rstrip():
            warning = "warning: the new last line repeats the one after it"
            sheet.notes.append(f"{warning} (was line {splice.stop + 1})")


def _note_repetition(sheet: Sheet) -> None:
    """The same inserts again get a warning. The same diff again would change a twin."""
    history = sheet.doc.view.history
    if sheet.digest and sheet.digest == history.last_insert:
        diffs = [each for each in sheet.repeatable if isinstance(each, Hunk) and each.old_rows]
        is_as_saved = history.undo and history.undo[-1].after == sheet.doc.view.now.sha
        if not diffs:
            sheet.notes[:] = ["warning: the same insert as last time; it is now there twice"]
        elif is_as_saved and not sheet.settings.force:
            problem = "your last patch made this very change; don't send it again"
            sheet.planner.fail(None, sheet.path, Refusal(Fault.INVALID, problem, "force"))
    sheet.notes += anchor_notes(sheet.anchors)


# Finding a hunk's rows


class _Lines:
    """One version of a file, searchable by whole lines."""

    def __init__(self, texts: list[bytes]) -> None:
        self.texts = texts
        self._searches = 0
        self._indexes: dict[int, dict[tuple[bytes, ...], list[int]]] = {}

    def where(self, run: Sequence[bytes]) -> list[int]:
        """Where these neighbouring lines stand, from an index of all runs of that length."""
        width = len(run)
        if width not in self._indexes:
            index = self._indexes[width] = {}
            for at, key in enumerate(zip(*(self.texts[step:] for step in range(width)))):
                index.setdefault(key, []).append(at)
        return self._indexes[width].get(tuple(run), [])

    def starts(self, run: list[bytes], start: int, stop: int) -> Iterator[int]:
        """Where these neighbouring lines stand, within a range."""
        offset, likely = self._rare_part(run)
        for at in range(bisect_left(likely, start + offset), len(likely)):
            first = likely[at] - offset
            if first + len(run) > stop:
                return
            if self.texts[first : first + len(run)] == run:
                yield first

    def _rare_part(self, run: list[bytes]) -> tuple[int, list[int]]:
        """The offset of a part of these lines that is rare in the file, and where it stands."""
        self._searches += 1
        longest = max(run, key=len)
        if self._searches <= _FEW_SEARCHES and self.texts.count(longest) == 1:
            return run.index(longest), [self.texts.index(longest)]
        width = 1
        while True:
            offsets = [*range(0, len(run) - width, width), len(run) - width]
            offset = min(offsets, key=lambda at: len(self.where(run[at : at + width])))
            likely = self.where(run[offset : offset + width])
            if len(likely) <= _LONGEST_KEY or width * 2 > min(len(run), _LONGEST_KEY):
                return offset, likely
            width *= 2

    def matches(self, rows: Sequence[PatchRow], start: int, stop: int) -> Iterator[list[Range]]:
        """Each way that old rows fit, from the top, as the lines that each row stands for."""
        head, *later = _runs(rows)
        for first in self.starts(head, start, stop):
            spans = self._continued(_single_lines(first, len(head)), later, stop)
            if spans:
                yield spans
            elif not self.where([ELLIPSIS]):
                return  # what doesn't follow this start follows no later one

    def _continued(self, spans: list[Range], runs: list[list[bytes]], stop: int) -> list[Range]:
        """Add the runs that each follow a ``...``. Nothing, if one doesn't."""
        for run in runs:
            at = spans[-1][1]
            if self.texts[at : at + 1] == [ELLIPSIS]:
                following = self.starts(run, at + 1, min(at + 1 + len(run), stop))
            else:
                following = self.starts(run, at, stop)
            first = next(following, None)
            if first is None:
                return []
            spans += [(at, first), *_single_lines(first, len(run))]
        return spans


def _runs(rows: Sequence[PatchRow]) -> list[list[bytes]]:
    """The rows' texts, cut at each ``...``. One that follows another can only be itself."""
    runs: list[list[bytes]] = [[]]
    for row in rows:
        if row.may_skip and runs[-1]:
            runs.append([])
        else:
            runs[-1].append(row.text)
    return runs


def _single_lines(start: int, size: int) -> list[Range]:
    return [(index, index + 1) for index in range(start, start + size)]


class _RowFinder:
    """Matches one file's hunks by their rows, in the patch's order.

    Rows match whole lines, exactly, without their endings. Where they match more than once, only
    what the hunk itself says may choose: its place, its heading or its number.
    """

    def __init__(self, sheet: Sheet) -> None:
        self._sheet = sheet
        self._view = sheet.doc.view
        self._texts = sheet.texts
        self._lines = _Lines(sheet.texts)
        self._headed: dict[tuple[tuple[bytes, ...], bool], list[Range]] = {}
        self._misses = 0
        self.restart()

    def restart(self) -> None:
        """A new section's hunks are in an order of their own."""
        self._done = 0  # where the last hunk ended
        self._drift = 0  # how far the last hunk was from its header's number
        self._growth = 0  # how many lines the hunks so far add

    def find(self, hunk: Hunk, scopes: list[Range]) -> list[Range]:
        """The lines that each old row stands for: one line, or any number for a ``...``."""
        rows = hunk.old_rows
        stated = hunk.stated_start
        try:
            if stated is not None and self._sheet.trusts_numbers and self._fits(hunk, stated):
                spans = _single_lines(stated, len(rows))
            else:
                spans = self._choose(hunk, scopes)
                self._refuse_applied(hunk, spans[0][0])
                start, stop = spans[0][0], spans[-1][1]
                self.refuse_twin(start, stop, lambda all: _changes_under(rows, self._texts, all))
                self._refuse_new_block(start)
        finally:
            self._growth += len(hunk.new_texts) - sum(row.mark is Mark.OLD for row in rows)
        self._done = spans[-1][1]
        if stated is not None:
            self._drift = spans[0][0] - stated
        return spans

    def insertion_point(self, hunk: Hunk) -> int:
        """Where a hunk with no old rows goes, in a file that has lines."""
        size = len(self._texts)
        stated = hunk.stated_start
        if stated is not None and self._sheet.trusts_numbers and stated <= size:
            return stated
        if stated is not None:
            problem = "a line number alone proves nothing; add a context row"
            show = [(max(stated - 1, 0), min(stated + 1, size))]
            raise Refusal(Fault.INVALID, problem, show=show)
        if hunk.landmarks:
            lines = [start for start, _ in self._sections(hunk)]
            return self._only(hunk, lines, "its @@ line occurs") + 1
        if hunk.at_end or hunk.dialect is Dialect.OPENAI:
            return size
        raise Refusal(
            Fault.INVALID,
            "the file exists, so say where: add context rows, or use `@@ end`."
            " To replace it whole, put `*** Delete File:` first",
        )

    def _fits(self, hunk: Hunk, start: int) -> bool:
        """Whether the hunk's old rows stand at this line, taken literally."""
        run = [row.text for row in hunk.old_rows]
        stop = start + len(run)
        is_in_place = stop == len(self._texts) or not _ends_the_file(hunk)
        return start >= 0 and self._texts[start:stop] == run and is_in_place

    # Choosing between matches

    def _choose(self, hunk: Hunk, scopes: list[Range]) -> list[Range]:
        stated = hunk.stated_start
        if stated is not None and not hunk.place:
            exact = [at for at in sorted({stated, stated + self._drift}) if self._fits(hunk, at)]
            if exact:
                return _single_lines(self._at_its_number(hunk, exact), len(hunk.old_rows))
        matches = self._matches(hunk, scopes)
        by_start = {spans[0][0]: spans for spans in matches}
        starts = list(by_start)
        if len(starts) > 1 and stated is not None:
            starts = self._near_number(hunk, stated, starts)
        if len(starts) > 1 and hunk.loose_blanks:  # then they were context after all
            stops = {start: by_start[start][-1][1] for start in starts}
            starts = [
                at for at in starts if self._texts[stops[at] : stops[at] + 1] == [b""]
            ] or starts
        return by_start[self._only(hunk, starts, "its rows match")]

    def _matches(self, hunk: Hunk, scopes: list[Range]) -> list[list[Range]]:
        """The matches that the hunk's place, heading and dialect leave to choose from."""
        rows = hunk.old_rows
        size = len(self._texts)
        can_choose = hunk.loose_blanks or hunk.stated_start is not None
        most = _LISTED + 1 + (_MOST_MATCHED_LINES // len(rows) if can_choose else 0)

        def within(ranges: Iterable[Range]) -> Iterator[list[Range]]:
            found = (spans for part in ranges for spans in self._lines.matches(rows, *part))
            return (spans for spans in found if spans[-1][1] == size or not _ends_the_file(hunk))

        found: Iterator[list[Range]]
        if hunk.landmarks and any(within(scopes)):
            found = self._under_heading(hunk, lambda start: within([(start, size)]))
        elif hunk.dialect is not Dialect.OURS and hunk.stated_start is None:
            found = within(
                [(self._done, size)] if next(within([(self._done, size)]), None) else scopes
            )
        else:
            found = within(scopes)
        matches = list(islice(found, most))
        if len(matches) == most:
            self._only(hunk, [spans[0][0] for spans in matches], "its rows match")
        if not matches and hunk.place:  # context claims no line, so it may reach out of the place
            near = within([(max(scopes[0][0] - len(rows), 0), size)])
            matches = [spans for spans in near if _changes_within(rows, spans, scopes)]
        if not matches:
            raise self._no_match(hunk, scopes)
        return matches

    def _only(self, hunk: Hunk, starts: list[int], subject: str) -> int:
        if len(starts) == 1:
            return starts[0]
        where = ", ".join(str(start + 1) for start in starts[:_LISTED])
        if len(starts) > _LISTED:
            where += " and further on"
        remedy = "add context rows"
        if hunk.dialect is Dialect.OURS:
            remedy += ", or use `@@ in PLACE`"
        raise Refusal(Fault.INVALID, f"{subject} at lines {where}; {remedy}", show=_firsts(starts))

    def _at_its_number(self, hunk: Hunk, exact: list[int]) -> int:
        """The match that stands at the hunk's number, unless other evidence disagrees."""
        start = self._only(hunk, exact, "its rows match")
        sections = self._sections(hunk, may_be_absent=True)
        if sections and not _is_in_a_section(start, sections):
            raise self._outside_heading(hunk, start, sections)
        if self._changes_outside or self._view.kept:
            twins = islice(self._lines.matches(hunk.old_rows, 0, len(self._texts)), _LISTED)
            self._refuse_stale_number(hunk, start, [spans[0][0] for spans in twins], sections)
        return start

    def _near_number(self, hunk: Hunk, stated: int, starts: list[int]) -> list[int]:
        expected = stated + self._drift
        nearer, further = sorted(starts, key=lambda start: abs(start - expected))[:2]
        is_clear = abs(nearer - expected) * _CLEARLY_NEARER <= abs(further - expected)
        self._refuse_stale_number(hunk, nearer, starts, self._sections(hunk, may_be_absent=True))
        return [nearer] if is_clear else starts

    @cached_property
    def _changes_outside(self) -> list[Range]:
        return _changed_outside(self._sheet, 0, len(self._texts) + 1)

    def _refuse_stale_number(
        self, hunk: Hunk, chosen: int, starts: list[int], sections: list[Range]
    ) -> None:
        """A number can't choose between twins if the lines have moved since the caller saw them."""
        view = self._view
        changed = [each for each in self._changes_outside if each[0] <= max(*starts, chosen)]
        if len(starts) > 1 and changed:
            problem = (
                "its rows match more than once, and the file changed outside; check its number"
            )
            raise Refusal(Fault.STALE, problem, show=changed + _firsts(starts))
        if len(starts) == 1 or self._has_current_number(chosen):
            return
        stated = hunk.stated_start or 0
        run = _runs(hunk.old_rows)[0]
        for version in view.kept:
            line_id = version.id_at(stated) if stated < version.size else 0
            now = view.now.find(line_id) if line_id in view.shown else None
            if now is None or abs(now - chosen) <= _MISCOUNT and now == stated:
                continue
            near = self._lines.starts(run, max(now - _MISCOUNT, 0), now + _MISCOUNT + len(run))
            meant = min(near, key=lambda start: abs(start - now), default=chosen)
            if meant != chosen and (not sections or _is_in_a_section(meant, sections)):
                problem = (
                    f"its rows match at {chosen + 1}, and at {meant + 1}, which was {stated + 1}"
                )
                remedy = "give the number that it has now"
                show = _firsts([chosen, meant])
                raise Refusal(Fault.STALE, f"{problem} when you saw it; {remedy}", show=show)

    def _has_current_number(self, index: int) -> bool:
        tag = self._view.anchors.tags.get(self._view.tag)
        return bool(tag and any(index in range(*run.lines) for run in tag.printed))

    def _refuse_applied(self, hunk: Hunk, start: int) -> None:
        """Refuse a diff whose outcome already stands at its number."""
        stated = hunk.stated_start
        if stated is None or self._sheet.settings.force:
            return
        outcome = [row.text for row in hunk.rows if row.mark is not Mark.OLD]
        spots = {stated, stated + self._growth}
        if start == stated:  # then only an insertion that has no context below can have been made
            only_adds = len(outcome) == len(hunk.rows) and hunk.rows[-1].mark is Mark.NEW
            spots = {start} if only_adds and not all(map(_is_blank, hunk.new_texts)) else set()
        elif not hunk.new_texts:
            spots.discard(start)
        for at in sorted(spots) if outcome else ():
            if self._texts[at : at + len(outcome)] == outcome:
                problem = f"the file already has its result, at line {at + 1}; drop this hunk"
                show = _whole_or_ends(at, at + len(outcome))
                raise Refusal(Fault.INVALID, problem, "force", show=show)

    # Headings

    def _under_heading(
        self, hunk: Hunk, matches_from: Callable[[int], Iterator[list[Range]]]
    ) -> Iterator[list[Range]]:
        """The matches that begin under the heading. In OpenAI's form, only the first under each."""
        only_first = hunk.dialect is Dialect.OPENAI
        sections = self._sections(hunk)
        last = -1
        for start, stop in sections:
            for spans in matches_from(start if only_first else max(start, last + 1)):
                if spans[0][0] >= stop:
                    break
                if spans[0][0] > last:
                    last = spans[0][0]
                    yield spans
                if only_first:
                    break
        if last < 0:
            raise self._outside_heading(hunk, next(matches_from(0))[0][0], sections)

    def _outside_heading(self, hunk: Hunk, start: int, sections: list[Range]) -> Refusal:
        heading = sections[max(bisect_right(sections, (start, start)) - 1, 0)][0]
        problem = (
            f"its rows match at line {start + 1}, not under its @@ line, which is {heading + 1}"
        )
        remedy = "mend the rows if you mean that definition; otherwise drop the text after @@"
        show = [*_whole_or_ends(start, start + len(hunk.old_rows)), (heading, heading + 1)]
        return Refusal(Fault.INVALID, f"{problem}; {remedy}", show=show)

    def _sections(self, hunk: Hunk, may_be_absent: bool = False) -> list[Range]:
        """Where the hunk's first row may be: under each line that its ``@@`` rows could mean."""
        if not hunk.landmarks:
            return []
        outermost, *inner = hunk.landmarks
        key = (hunk.landmarks, hunk.dialect is Dialect.UNIFIED)
        if key not in self._headed:
            sections = [self._section(hunk, index) for index in self._lines_headed(outermost)]
            for heading in inner:
                later = self._lines_headed(heading)
                firsts = {(bisect_right(later, start), stop) for start, stop in sections}
                inside = {
                    later[at] for at, stop in firsts if at < len(later) and later[at] + 1 < stop
                }
                sections = [self._section(hunk, index) for index in sorted(inside)]
            self._headed[key] = sections
        sections = self._headed[key]
        if not sections and not may_be_absent:
            absent = [each for each in hunk.landmarks if not self._lines_headed(each)]
            if absent:
                refusal = self.nearest(absent[:1], "the line after its @@")
                refusal.message += "; mend that text, or drop it"
                raise refusal
            problem = f"{_quoted(hunk.landmarks[-1])} is not under {_quoted(hunk.landmarks[-2])}"
            raise Refusal(Fault.INVALID, f"{problem}; mend its @@ lines, or drop one")
        if hunk.dialect is Dialect.OPENAI:  # the last hunk may have been under the same line
            return sections[bisect_left(sections, (self._done, 0)) :] or sections
        return sections

    def _section(self, hunk: Hunk, heading: int) -> Range:
        """As in git, a hunk begins no later than the next definition of its heading's depth."""
        margin = len(_margin(self._texts[heading]))
        for index in self._later_heads(heading, hunk.dialect is Dialect.UNIFIED):
            if len(_margin(self._texts[index])) <= margin:
                return heading, index + 1
        return heading, len(self._texts) + 1

    def _later_heads(self, heading: int, is_gits: bool) -> Iterator[int]:
        """The lines that begin something after the block that this line opens, if it opens one."""
        texts = self._texts
        definitions = self._sheet.doc.scan.definitions
        below = range(heading + 1, len(texts))
        if not self._sheet.doc.scan.language:
            if texts[heading].startswith(b"["):  # a section of an INI file
                yield from (at for at in below if texts[at].startswith(b"[") and not is_gits)
            elif self._opens_a_block(heading):
                yield from (at for at in below if re.match(rb"\s*(?!end\b)[A-Za-z_$]", texts[at]))
            return
        named = [each for each in self._sheet.edges.beginning(heading) if each.start <= heading + 1]
        if not named or (named[0].kind is Kind.VARIABLE and named[0].end == named[0].line):
            return
        for at in range(bisect_left(self._name_lines, named[0].end), len(definitions)):
            index = self._name_lines[at]
            # Git's headings begin with a letter, and in some languages pass over variables.
            is_alike = definitions[at].kind is named[0].kind
            if not is_gits or (is_alike and re.match(rb"\s*[A-Za-z_$]", texts[index])):
                yield index

    def _opens_a_block(self, index: int) -> bool:
        below = (self._texts[at] for at in range(index + 1, len(self._texts)))
        body = next((text for text in below if text.strip() not in (b"", b"{")), b"")
        return len(_margin(body)) > len(_margin(self._texts[index]))

    @cached_property
    def _name_lines(self) -> list[int]:
        return [each.line - 1 for each in self._sheet.doc.scan.definitions]

    @cached_property
    def _stripped(self) -> _Lines:
        return _Lines([text.strip() for text in self._texts])

    def _lines_headed(self, heading: bytes) -> list[int]:
        """The lines that are this text; or that open with it; or the definitions that hold it."""
        if indexes := self._stripped.where([heading]):
            return indexes
        boundary = b"" if len(heading) >= _CUT_HEADING else rb"(?:(?<!\w)|(?![\w\x80-\xff]))"
        texts = self._stripped.texts
        opening = re.compile(re.escape(heading) + boundary)
        indexes = [
            at for at, text in enumerate(texts) if text.startswith(heading) and opening.match(text)
        ]
        holding = re.compile(rb"(?<![\w.])" + opening.pattern)
        return indexes or [at for at in self._name_lines if holding.search(texts[at])]

    # Rows that are not there

    def _no_match(self, hunk: Hunk, scopes: list[Range]) -> Refusal:
        rows = hunk.old_rows
        size = len(self._texts)
        if elsewhere := next(self._lines.matches(rows, 0, size), None):
            bound = "at the file's end" if _ends_the_file(hunk) else f"within {spell(scopes, 3)}"
            problem = f"its rows match at line {elsewhere[0][0] + 1}, not {bound}"
            return Refusal(Fault.INVALID, problem, show=elsewhere[:1])
        if hunk.dialect is Dialect.OURS and ELLIPSIS in (rows[0].text, rows[-1].text):
            return Refusal(Fault.INVALID, "a `...` needs a - or context row on each side")
        if any(re.fullmatch(FOLD_NOTICE, row.text) for row in rows):
            return Refusal(Fault.INVALID, "a fold notice is no line of the file; put `...` for it")
        start, stop = scopes[0][0], scopes[-1][1]
        for run in _runs(rows):
            first = next(self._lines.starts(run, start, stop), None)
            if first is None:
                break
            start = first + len(run)
        earlier = next(self._lines.starts(run, 0, size), None)
        if earlier is not None:
            problem = f"the rows after its `...` are at line {earlier + 1}, out of its reach"
            return Refusal(Fault.INVALID, problem, show=_firsts([earlier]))
        within = (start, stop) if start < stop else (0, size)
        return self._part_of_a_line(hunk, *within) or self.nearest(run, "its text", *within)

    def _part_of_a_line(self, hunk: Hunk, start: int, stop: int) -> Refusal | None:
        """The refusal for a - row that is found only inside a longer line."""
        sheet = self._sheet
        for row in hunk.old_rows:
            part = row.text.strip()
            if row.mark is not Mark.OLD or not part or row.may_skip or self._stripped.where([part]):
                continue
            offsets = _text_offsets(
                sheet.plain, part, sheet.offsets[start], sheet.offsets[stop], True
            )
            if indexes := [_line_at(sheet, offset) for offset in islice(offsets, _LISTED)]:
                header = "`@@ sub`" if len(indexes) == 1 else "`@@ sub in PLACE` or `@@ sub all`"
                problem = f"rows match whole lines, and {_quoted(part)} is only part of the nearest"
                remedy = f"to change that part, send its - and + row under {header}"
                if hunk.dialect is not Dialect.OURS:
                    remedy += f" after `*** {sheet.doc.name}`, or give the whole line"
                return Refusal(Fault.INVALID, f"{problem}; {remedy}", show=_firsts(indexes))
        return None

    def nearest(
        self, wanted: list[bytes], subject: str, start: int = 0, stop: int | None = None
    ) -> Refusal:
        """Point at the lines most like those ``wanted``, and spell out the first that differs."""
        problem = f"{subject} is not in the file"
        first = self._nearest_start(wanted, start, len(self._texts) if stop is None else stop)
        if first is None:
            return Refusal(Fault.INVALID, problem)
        near = self._texts[first : first + len(wanted)]
        at = next((at for at, text in enumerate(near) if text != wanted[at]), 0)
        has, given = (repr(side[at].decode(errors="replace")[:160]) for side in (near, wanted))
        problem += f"; nearest is line {first + at + 1}, which has {has} for your {given}"
        window = (first + max(at - 3, 0), first + min(at + 4, len(near)))
        return Refusal(Fault.INVALID, problem, show=[window])

    def _nearest_start(self, wanted: list[bytes], start: int, stop: int) -> int | None:
        texts = self._stripped.texts
        offsets = {text.strip(): at for at, text in enumerate(wanted) if text.strip()}
        if start >= stop or not offsets:
            return None
        votes: Counter[int] = Counter()
        for text, offset in offsets.items():
            indexes = self._stripped.where([text])
            for index in indexes[bisect_left(indexes, start) : bisect_left(indexes, stop)][:1000]:
                votes[index - offset] += len(text)
        if votes:
            return max(max(sorted(votes), key=votes.__getitem__), start)
        self._misses += 1
        if self._misses > _LISTED and self._misses * (stop - start) > _MOST_MATCHES:
            return None  # each such search reads every line, and the reply has no room for more
        key = max(offsets, key=len)
        words = [*key.split()[:8], key[:6], key[-6:]]
        likely = sorted(range(start, stop), key=lambda at: -sum(w in texts[at] for w in words))[:30]
        best = max(likely, key=lambda at: SequenceMatcher(None, key[:200], texts[at][:200]).ratio())
        return max(best - offsets[key], start)

    # Rows that someone else has changed

    def refuse_twin(
        self, start: int, stop: int, hit: Callable[[list[Change]], Iterable[Change]]
    ) -> None:
        """Refuse a match that the caller never saw, if it meant lines that have since changed.

        ``hit`` picks the changes to lines that the hunk would have matched.
        """
        view = self._view
        if not view.outside or not view.unshown(start, stop):
            return
        changes = [change for change in view.changes() if change.old]
        meant = [each[:2] for each in hit(changes) if not self._was_pasted_at(each, start, stop)]
        # After a mere search, the old text isn't kept: any line that it showed may be the one.
        if not changes and view.unshown(start, stop) == [(start, stop)]:
            meant = _changes_to_shown_lines(view)
        # A line that was rewritten to what the rows say is no twin.
        meant = [(low, high) for low, high in meant if not start <= low < high <= stop]
        if meant:
            raise Refusal(
                Fault.STALE,
                f"the lines that you saw at {meant[0][0] + 1} have changed; its rows now"
                f" match only at {start + 1}, which you have not seen",
                show=[*meant[:_LISTED], *_whole_or_ends(start, stop)],
            )

    def _was_pasted_at(self, change: Change, start: int, stop: int) -> bool:
        """Whether this change is a block that was cut, and pasted whole where the match is."""
        block = _texts_of(change.old.strip(b"\r\n"))
        if change.start < change.stop or not block:
            return False
        old = _texts_of(change.old)
        if self._texts[change.start : change.start + len(old)] == old:
            return True  # the caller has put it back
        return any(
            _changed_outside(self._sheet, first, first + len(block))
            for first in self._lines.starts(block, 0, len(self._texts))
            if first < stop and start < first + len(block)
        )

    def _refuse_new_block(self, first: int) -> None:
        """Refuse if the lines now stand under an opening line that someone else put in.

        When a function's last line is rewritten, and a new function below ends in the old text,
        the bytes read as one insertion: from inside the first function to inside the second.
        """
        texts = self._texts
        if not self._view.outside or _is_blank(texts[first]):
            return
        above = (at for at in reversed(range(first)) if not _is_blank(texts[at]))
        opener = next(
            (at for at in above if len(_margin(texts[at])) < len(_margin(texts[first]))), None
        )
        if opener is None or not _changed_outside(self._sheet, opener, opener + 1):
            return
        for start, stop, old, _ in self._view.changes():
            is_inserted = not old and start <= opener < stop <= first
            if is_inserted and len(_margin(texts[start])) > len(_margin(texts[opener])):
                raise Refusal(
                    Fault.STALE,
                    f"its rows now match under line {opener + 1}, which someone else added;"
                    " check that you mean these",
                    show=[*_whole_or_ends(start, stop), *_firsts([opener, first])],
                )


def _ends_the_file(hunk: Hunk) -> bool:
    return hunk.at_end or not hunk.old_rows[-1].ending


def _is_in_a_section(index: int, sections: list[Range]) -> bool:
    return any(
        start <= index < stop
        for start, stop in sections[: bisect_right(sections, (index + 1,))][-_LISTED:]
    )


def _changes_within(rows: list[PatchRow], spans: list[Range], scopes: list[Range]) -> bool:
    claimed = [span for row, span in zip(rows, spans) if row.mark is Mark.OLD]
    return bool(claimed) and any(
        low <= claimed[0][0] and claimed[-1][1] <= high for low, high in scopes
    )


def _changes_to_shown_lines(view: View) -> list[Range]:
    """Others' changes, not shown yet, that took away a line which was."""
    present = RangeSet.of(run.ids for run in view.now.runs(0, view.now.size))
    moved = (ids for shift in view.shifts for ids in shift.ids.ranges())
    shown = [part for ids in moved for part in view.shown.parts(*ids)]
    gone = [first for ids in shown for first, _ in present.gaps(*ids)]
    spots = [vicinity(view, Anchor("", 0, line_id=line_id)) for line_id in gone[-_FEW_LINES:]]
    return [change for at in spots for change in view.unshown_changes(at - 2, at + 3, view.clock)]


def _changes_under(
    rows: list[PatchRow], texts: list[bytes], changes: list[Change]
) -> Iterator[Change]:
    """The changes that hit a match of these rows, in the text as the caller last knew it."""
    former: list[bytes] = []
    olds = []
    done = 0
    for change in changes:
        former += texts[done : change.start]
        olds.append((len(former), len(former) + len(split_lines(change.old))))
        former += _texts_of(change.old)
        done = change.stop
    former += texts[done:]
    for spans in islice(_Lines(former).matches(rows, 0, len(former)), _LISTED):
        spelled = [span[0] for row, span in zip(rows, spans) if not row.may_skip]
        for change, (start, stop) in zip(changes, olds):
            if any(start <= index < stop for index in spelled):
                yield change


# Text


def to_utf8(text: str, encoding: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:
        problem = f"{encoding} cannot hold a lone surrogate or stray byte"
        raise Refusal(Fault.INVALID, f"{problem}; send valid text") from None


def ending_at(lines: list[bytes], index: int) -> bytes:
    """The ending of this line or, if it is an unended last line, of the one before."""
    near = [line for line in lines[max(index - 1, 0) : index + 1] if line.endswith(b"\n")]
    return b"\r\n" if near and near[-1].endswith(b"\r\n") else b"\n"


def _with_lf(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n")


def _texts_of(body: bytes) -> list[bytes]:
    """The lines without their endings."""
    texts = _with_lf(body).split(b"\n")
    return texts if texts[-1] else texts[:-1]


def _is_blank(line: bytes) -> bool:
    return not line.strip(b" \t\r\n")


def _margin(line: bytes) -> bytes:
    return line[: len(line) - len(line.lstrip(b" \t"))]


def _width(margin: bytes) -> str:
    return count(len(margin), "tab" if margin.startswith(b"\t") else "space")


def _quoted(text: bytes) -> str:
    return repr(text.decode(errors="replace").strip()[:40])


def _firsts(starts: list[int]) -> list[Range]:
    """What a refusal shows of several matches."""
    return [(start, start + 1) for start in starts[:_LISTED]]


def _whole_or_ends(start: int, stop: int) -> list[Range]:
    """What a refusal shows of a range."""
    return [(start, stop)] if stop - start <= _FEW_LINES else _firsts([start, stop - 1])
