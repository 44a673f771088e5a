"""Anchors: making them, resolving them, and turning edits into splices. No I/O.

An anchor that this conversation was given is looked up in its view, which knows the very line it
named; the hash decides only for one that was never shown here. A new anchor that would equal an
earlier one for another line gets other letters, so a twin can't answer for it.

All edits of a batch are resolved against the file as it stands. New text is never searched for,
repaired or unescaped: only its line endings adapt, to those of the lines it replaces or follows.

An ``index`` counts lines from 0, and a ``number`` from 1.
"""

from __future__ import annotations

import re
from collections import Counter
from difflib import SequenceMatcher
from enum import Enum
from itertools import islice
from typing import Iterable, Iterator, NamedTuple, Sequence, TypeVar

from fstate_file import Fault, Refusal, Text, bare, sha1, split_lines
from fstate_views import (
    Issued,
    Run,
    Splice,
    SpliceKind,
    Version,
    View,
    diff,
    splices_between,
    total,
)

__all__ = ["line_hash"]

MAX_MATCHES = 100_000
NEVER_PRINTED = "no such line was printed under that tag"
_GONE = "its line has changed or is gone"
_LISTED_MATCHES = 10
_OFFSET = 0x1DC5
_PRIME = 0x193
_MASK = 0x7FFF
_NEXT_CODE = 1057  # odd, so it reaches every code; and it changes all three letters
_ALPHABET = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789"
# Go's IsSpace. Python's own strip() also takes U+001C to U+001F.
_SPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000"
_SPACE += "".join(map(chr, range(0x2000, 0x200B)))
_NOT_ALNUM = bytes(byte for byte in range(128) if not chr(byte).isalnum())


# The hash


def _hashed_part(number: int, line: bytes) -> bytes:
    if line.isascii() and line.strip(_NOT_ALNUM):  # plain code, with a letter or digit
        return line.rstrip()
    text = line.decode().rstrip(_SPACE)
    if any(char.isalpha() or char.isdecimal() for char in text):
        return text.encode()
    return number.to_bytes((number.bit_length() + 7) // 8, "little") + text.encode()


def _fnv(data: bytes) -> int:
    """FNV-1a's low 15 bits, which depend on no higher bit of its offset, prime or state."""
    state = _OFFSET
    for byte in data:
        state = (state ^ byte) * _PRIME & _MASK
    return state


def _fnv_in_bulk(rows: list[bytes]) -> list[int]:
    """``_fnv`` of each row, three times as fast. A hashed read needs it to beat hledit's Go.

    One long integer holds all the states, 32 bits apart. Rows are padded with zero bytes; each of
    those only multiplies the state by the prime, which is undone at the end.
    """
    if len(rows) < 64:
        return list(map(_fnv, rows))
    width = min(max(map(len, rows)), 88)
    grid = b"".join([row.ljust(width, b"\0")[:width] for row in rows])
    lanes = bytearray(4 * len(rows))
    ones = int.from_bytes(b"\1\0\0\0" * len(rows), "little")
    states = ones * _OFFSET
    masks = ones * _MASK
    for column in range(width):
        lanes[::4] = grid[column::width]
        states = (states ^ int.from_bytes(lanes, "little")) * _PRIME & masks
    unpad = [pow(_PRIME, size - width, _MASK + 1) for size in range(width + 1)]
    packed = states.to_bytes(len(lanes), "little")
    return [
        (low | high << 8) * unpad[len(row)] & _MASK if len(row) <= width else _fnv(row)
        for row, low, high in zip(rows, packed[::4], packed[1::4])
    ]


def letters_of(code: int) -> str:
    return _ALPHABET[code >> 10] + _ALPHABET[code >> 5 & 31] + _ALPHABET[code & 31]


def code_of(letters: str) -> int | None:
    places = [_ALPHABET.find(letter) for letter in letters]
    if len(places) != 3 or -1 in places:
        return None
    return places[0] << 10 | places[1] << 5 | places[2]


def line_hash(number: int, text: str) -> str:
    """The three letters of hledit's anchor for this text on this line, counted from 1."""
    return letters_of(_fnv(_hashed_part(number, text.encode())))


# Anchors


class Document:
    """A file as one conversation knows it."""

    def __init__(self, name: str, text: Text, view: View) -> None:
        self.name = name
        self.text = text
        self.view = view

    def knows_from_another_file(self, number: int, code: int) -> bool:
        """Whether the conversation was given this hashed anchor for some other file."""
        return False

    def issue_letters(self, start: int, stop: int) -> list[str]:
        """The hashed anchors' letters for these lines, now on record."""
        view = self.view
        runs = [run for run in view.now.runs(start, stop) if run.size]
        numbers = range(start + 1, stop + 1)
        hashes = _fnv_in_bulk(list(map(_hashed_part, numbers, self.text.lines[start:stop])))
        if len(runs) == 1 and not view.anchors.has_hashed:
            view.anchors.issue_first(runs[0], hashes, view.clock)
            return list(map(letters_of, hashes))
        ids = [line_id for run in runs for line_id in range(*run.ids)]
        return list(map(letters_of, map(self._code_for, numbers, ids, hashes)))

    def _code_for(self, number: int, line_id: int, code: int) -> int:
        anchors = self.view.anchors
        issued = anchors.hashed(number)
        if issued or number in anchors.retired:
            for earlier in issued:
                if earlier.line_id == line_id:
                    return earlier.code
            code = self._free_code(number, code)
        anchors.issue(number, Issued(code, line_id, self.view.clock))
        return code

    def _free_code(self, number: int, code: int) -> int:
        anchors = self.view.anchors
        if not anchors.was_issued(number, code):
            return code
        if issued := anchors.hashed(number):
            code = issued[-1].code  # going on from the latest skips all earlier twins
        for _ in range(_MASK):
            code = (code + _NEXT_CODE) & _MASK
            if not anchors.was_issued(number, code):
                return code
        problem = f"line {number} has used up its anchors"
        raise Refusal(Fault.RANGE, f"{problem}; start a new conversation")

    def issue_numbers(self, ranges: Sequence[tuple[int, int]]) -> None:
        """Put on record that these lines' numbers were printed under the present tag."""
        view = self.view
        runs = [run for start, stop in ranges for run in view.now.runs(start, stop)]
        view.anchors.issue_tag(view.now.sha, runs, view.clock)


class Anchor(NamedTuple):
    """``N#HHH`` or ``N@TAG``, and the line it names now."""

    name: str
    shown_at: int
    at: int | None = None  # None if the line is gone
    fault: str = ""  # why it is stale
    line_id: int = 0  # 0 if the view doesn't know it
    time: int = 0  # when it was issued
    printed_with: Run | None = None  # the lines shown with it, if the file has those very bytes

    @property
    def moved(self) -> bool:
        return self.at not in (None, self.shown_at)


def locate(doc: Document, spelling: str, strict: bool = False) -> Anchor:
    """Look an anchor up. With ``strict``, it does not follow the conversation's own edits."""
    name = spelling.strip().lstrip("+").partition(":")[0].strip()
    found = re.fullmatch(r"([0-9]{1,9})(?:#([0-9A-Za-z]{3})|@([0-9A-Fa-f]{4,40}))", name)
    if not found or not int(found[1]):
        remedy = "copy one from a read, as 12#K7Q or 12@TAG"
        raise Refusal(Fault.INVALID, f"{spelling[:40]!r} is no anchor; {remedy}")
    anchor = Anchor(name, int(found[1]) - 1)
    if found[2]:
        anchor = _by_letters(doc, anchor, found[2].upper())
    else:
        anchor = _by_tag(doc.view, anchor, found[3].lower())
    if strict and anchor.moved and not anchor.fault:
        return anchor._replace(fault="your own edit moved its line")
    return anchor


def _by_letters(doc: Document, anchor: Anchor, letters: str) -> Anchor:
    number = anchor.shown_at + 1
    code = code_of(letters)
    if code is None:
        return _by_hash(anchor, fits=False)
    if issued := doc.view.anchors.find(number, code):
        return _follow(doc.view, anchor, issued.line_id, issued.time)
    if doc.view.anchors.was_issued(number, code):
        return anchor._replace(fault="it is too old to follow")
    there = doc.text.lines[anchor.shown_at : number]
    fits = bool(there) and _fnv(_hashed_part(number, there[0])) == code
    if fits and doc.knows_from_another_file(number, code):
        doc.view.anchors.retire(number, code)  # or the refusal would show a twin under it
        return anchor._replace(fault="it was shown for another file")
    return _by_hash(anchor, fits)


def _by_tag(view: View, anchor: Anchor, name: str) -> Anchor:
    index = anchor.shown_at
    if name not in view.anchors.tags:
        return _by_hash(anchor, fits=view.now.sha.startswith(name) and index < view.now.size)
    tag = view.anchors.use_tag(name)
    for run, time in reversed(tag.printed.items()):
        if index in range(*run.lines):
            if tag.sha == view.now.sha and index < view.now.size:
                return _follow(view, anchor._replace(printed_with=run), view.now.id_at(index), time)
            return _follow(view, anchor, run.first + index - run.start, time)
    return anchor._replace(fault=NEVER_PRINTED)


def _by_hash(anchor: Anchor, fits: bool) -> Anchor:
    if fits:
        return anchor._replace(at=anchor.shown_at)
    return anchor._replace(fault="it doesn't fit the file as it is now")


def _follow(view: View, anchor: Anchor, line_id: int, time: int) -> Anchor:
    anchor = anchor._replace(at=view.now.find(line_id), line_id=line_id, time=time)
    if anchor.at is None:
        return anchor._replace(fault=_GONE)
    if anchor.moved and any(shift.time >= time and line_id in shift.ids for shift in view.shifts):
        return anchor._replace(fault="an outside change moved its line")
    return anchor


def vicinity(view: View, anchor: Anchor) -> int:
    """Where the anchor's line is, or else where it stood among the neighbours that are left."""
    if anchor.at is not None:
        return anchor.at
    guesses = (_among_neighbours(view, kept, anchor.line_id) for kept in reversed(view.kept))
    index = next((guess for guess in guesses if guess is not None), anchor.shown_at)
    return min(max(index, 0), view.now.size - 1)


def _among_neighbours(view: View, version: Version, line_id: int) -> int | None:
    was = version.find(line_id)
    if was is None:
        return None
    for step in sorted(range(-49, 50), key=abs):
        if 0 <= was + step < version.size:
            neighbour = view.now.find(version.id_at(was + step))
            if neighbour is not None:
                return neighbour - max(-3, min(step, 3))
    return None


def verify(view: View, first: Anchor, last: Anchor, *others: Anchor) -> None:
    """Refuse unless every anchor holds, and the caller knows what lies from first to last."""
    anchors = list({anchor.name: anchor for anchor in (first, last, *others)}.values())
    faults = [f"{anchor.name}: {anchor.fault}" for anchor in anchors if anchor.fault]
    inside = _changes_between(view, first, last, is_stale=bool(faults))
    if not faults and not inside:
        return
    doubtful = [vicinity(view, anchor) for anchor in anchors if anchor.fault or anchor.moved]
    raise Refusal(
        Fault.STALE,
        "; ".join(faults) or f"lines between {first.name} and {last.name} have changed",
        remaps=[(anchor.name, vicinity(view, anchor)) for anchor in anchors if anchor.moved],
        show=inside + [(index, index + 1) for index in doubtful],
    )


def _changes_between(
    view: View, first: Anchor, last: Anchor, is_stale: bool
) -> list[tuple[int, int]]:
    """What has changed inside a range, and may be news to the caller."""
    start = vicinity(view, first)
    end = vicinity(view, last)
    if start >= end or (first.printed_with and first.printed_with == last.printed_with):
        return []
    since = max([anchor.time for anchor in (first, last) if anchor.line_id] or [view.clock])
    if is_stale:
        since = view.began  # the retry's anchors may date from any time
    return view.unreviewed(start, end + 1, since)


def anchor_notes(anchors: Sequence[Anchor]) -> list[str]:
    """What the caller should know about anchors that held."""
    notes = []
    moves = list({f"{a.name} to line {(a.at or 0) + 1}": a for a in anchors if a.moved})
    if moves:
        more = " and more" if len(moves) > 3 else ""
        notes.append(f"your own edits had moved {', '.join(moves[:3])}{more}")
    if not all(anchor.line_id for anchor in anchors):
        notes.append("checked by hash only")
    return notes


# Edits


class Action(Enum):
    REPLACE = "replace"
    INSERT = "insert"
    DELETE = "delete"
    MOVE = "move"


class Edit(NamedTuple):
    """One change, as either door asks for it."""

    action: Action
    content: str = ""
    anchor: str = ""
    end_anchor: str = ""
    to: str = ""
    after: bool = False
    old: str = ""
    all: bool = False
    word: bool = False
    path: str = ""
    position: int = 0  # in its batch


def make_edit(
    *,
    action: str = "",
    content: str | None = None,
    anchor: str = "",
    end_anchor: str = "",
    to: str = "",
    after: bool = False,
    insert: str = "",
    old: str = "",
    all: bool = False,
    word: bool = False,
) -> Edit:
    """An edit from a caller's arguments, unless they contradict each other."""
    if insert and (action not in ("", "insert") or (after and insert == "before")):
        raise Refusal(Fault.INVALID, f"insert {insert} contradicts action or after; give just one")
    if action == "replace-range" and not end_anchor:
        raise Refusal(Fault.INVALID, "replace-range needs end_anchor")
    chosen = _action(action or ("insert" if insert else ""), to, after and not end_anchor)
    if content is None and chosen in (Action.REPLACE, Action.INSERT):
        raise Refusal(Fault.INVALID, "content is missing; to delete, give it as an empty string")
    after = after or insert == "after"
    return _checked(Edit(chosen, content or "", anchor, end_anchor, to, after, old, all, word))


def _action(name: str, to: str, after: bool) -> Action:
    if not name and to:
        return Action.MOVE
    if not name:
        return Action.INSERT if after else Action.REPLACE
    try:
        return Action("replace" if name == "replace-range" else name)
    except ValueError:
        remedy = "use replace, insert, delete or move"
        raise Refusal(Fault.INVALID, f"unknown action {name[:40]!r}; {remedy}") from None


def _checked(edit: Edit) -> Edit:
    verb = edit.action.value
    inserts = edit.action is Action.INSERT
    moves = edit.action is Action.MOVE
    if edit.old and (edit.anchor or edit.end_anchor):
        problem = "give an anchor or the old text, not both"
    elif edit.old and (inserts or moves):
        problem = f"to {verb}, give an anchor in place of the old text"
    elif edit.content and edit.action in (Action.DELETE, Action.MOVE):
        problem = f"{verb} takes no content; leave it out, or use replace"
    elif inserts and not edit.content:
        problem = "insert needs content; a lone newline is one blank line"
    elif inserts and edit.end_anchor:
        problem = "insert takes one anchor; leave out the end anchor"
    elif moves != bool(edit.to):
        problem = "move needs `to`, the anchor to go to; nothing else takes it"
    else:
        return edit
    raise Refusal(Fault.INVALID, problem)


class Claim(NamedTuple):
    """The lines that one edit relies on, and what it does to them. No two claims may overlap."""

    start: int
    stop: int
    edit: int
    splices: list[Splice]

    @classmethod
    def of(cls, splice: Splice) -> Claim:
        return cls(splice.start, splice.stop, splice.edit, [splice])


class Plan(NamedTuple):
    """A file's new text, the splices that lead to it, and notes for the caller."""

    text: Text
    splices: list[Splice]
    notes: list[str]
    inserts: str = ""  # a digest, to tell when the same insert comes twice


class _Match(NamedTuple):
    """One occurrence of an edit's old text, by offsets in the file with LF endings."""

    start: int
    stop: int
    edit: int
    new: bytes


_Spanning = TypeVar("_Spanning", Claim, _Match)


def plan_edits(doc: Document, edits: Sequence[Edit], strict: bool, force: bool) -> Plan:
    """What these edits do to one file. One refusal tells of all that can't land."""
    plain = with_lf(doc.text.body) if any(edit.old for edit in edits) else b""
    matches: list[_Match] = []
    claims: list[Claim] = []
    anchors: list[Anchor] = []
    refusals = []
    for edit in edits:
        try:
            new = with_lf(to_utf8(edit.content, doc.text.encoding))
            if edit.old:
                matches += _find(doc, plain, edit, new)
            else:
                located = _locate_all(doc, edit, strict)
                claims += map(Claim.of, _place(doc, edit, located, new, force))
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
        return _move(lines, start, end + 1, target + 1 if edit.after else target, edit.position)
    rows = split_lines(new if new.endswith(b"\n") or not new else new + b"\n")
    if any(line.endswith(b"\r\n") for line in lines[max(start - 1, 0) : end + 1]):
        rows = [row[:-1] + ending_at(lines, min(at, end)) for at, row in enumerate(rows, start)]
    if edit.action is Action.INSERT:
        at = start + 1 if edit.after else start
        return [Splice(at, at, rows, edit.position)]
    if not force:
        refuse_clipped(doc, start, end + 1)
    return [Splice(start, end + 1, rows, edit.position)]


def _move(lines: list[bytes], start: int, stop: int, to: int, edit: int) -> list[Splice]:
    if start < to < stop:
        raise Refusal(Fault.RANGE, "`to` lies inside the lines to move; name a line outside them")
    if to in (start, stop):
        return []
    return [
        Splice(start, stop, [], edit, SpliceKind.MOVED),
        Splice(to, to, lines[start:stop], edit, SpliceKind.MOVED, origin=start),
    ]


def _find(doc: Document, plain: bytes, edit: Edit, new: bytes) -> list[_Match]:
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
    return [_Match(offset, offset + len(old), edit.position, new) for offset in offsets]


def _occurrences(path: str, text: bytes, old: bytes, edit: Edit) -> Iterator[int]:
    """Without ``all``, an overlapping second match counts, as it makes the edit ambiguous too."""
    from fstate_syntax import word_pattern  # it brings the languages, which no read needs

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


def _claim_matches(lines: list[bytes], plain: bytes, matches: list[_Match]) -> Iterator[Claim]:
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
        yield Claim(index, stop, edit, rewrite(lines, index, stop, text, edit))


def _take_matches(plain: bytes, begin: int, pending: list[_Match]) -> tuple[bytes, int]:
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


def in_order(claims: Iterable[Claim]) -> list[Splice]:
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
