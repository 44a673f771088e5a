"""Where the caller points, and what a conversation knows of each line. Pure.

1. Every line has an *id*, taken from a counter that only rises, so an id is also a time.
2. Our own edits say exactly which ids go. For an outside change ``match`` decides, and keeps an id
   only where the bytes leave no doubt: a line wrongly taken for new costs a refusal, but the
   opposite costs a wrong edit.
3. Removed lines leave a *scar*: a run of no lines, with an id of its own. So a deletion can be
   unshown, newer than an anchor or inside a range, just as a line can.
4. An anchor is stored with the id that it named. Its hash decides only if it was never printed in
   this conversation. One that would equal an earlier anchor for another line gets other letters.

Glossary. These are the only words for what a caller has seen:

- *printed*: the line's anchor or number went out. Only such an anchor can be followed.
- *shown*: the line went out, whole or clipped, other than as the echo of an edit. An edit may drop
  only lines that were shown, or that the caller wrote. This outlasts a compaction.
- *delivered*: the line's whole text is in the model's context now. ``read`` doesn't send it again.
- *pending*: a change, made after the first read, of which no read has told. It is the next diff.
- *outside*: a change that someone else made.
- *carried*: an unshown line that our own move, indent or rename gave a new id. It stays unshown.

Lines count from 0 and a range stops before its end, but a ``number`` or a ``Place`` counts from 1.
"""

from __future__ import annotations

import re
from array import array
from bisect import bisect_left, bisect_right
from enum import Enum
from itertools import accumulate
from typing import TYPE_CHECKING, Callable, Iterable, Iterator, NamedTuple, Sequence, Tuple

from fstate_files import Fault, Refusal, Text, printable

if TYPE_CHECKING:
    from fstate_outline import Definition, Scan

__all__ = ["line_hash"]

Range = Tuple[int, int]

ABSENT = "-"  # in place of a SHA-1: there is no such file
NEVER_PRINTED = "no such line was printed under that tag"

_MAX_PLACE_CHARS = 4096
_LISTED_DEFINITIONS = 12
_NUMBER = r"[0-9]{1,9}"
_LABEL = r"\ ?(?:@[0-9a-fA-F]{4,40}|\#[0-9A-Za-z]{3})"  # a header has a space before its tag
_ROW_TEXT = r"(?:\ *:.*)?"  # an anchor gets copied with the rest of its row
_ANCHOR = rf"(?s)\+*({_NUMBER})({_LABEL}){_ROW_TEXT}"
_LINES = rf"""(?sx)
      - (?P<tail> {_NUMBER} )
    | \+* (?P<first> {_NUMBER} )
      (?: (?: : (?P<column> {_NUMBER} ) )? :?
        | (?P<first_label> {_LABEL} )?
          (?: (?P<dash> - ) (?: (?P<last> {_NUMBER} ) (?P<last_label> {_LABEL} )? )? )?
          (?P<text> {_ROW_TEXT} )
      )
"""
# Other tools' spellings of a location, and ours for each.
_FOREIGN_LINES = {
    r"\((\d+)(?:, ?\d+)*\):?$": r":\1",  # tsc, MSBuild
    r":\[(\d+)(?:, ?\d+)?\]:?$": r":\1",  # Maven
    r"#L(\d+)(?:C\d+)?-L?(\d+)(?:C\d+)?$": r":\1-\2",  # GitHub
    r"#L(\d+)(?:C\d+)?$": r":\1",
}

_KEPT_VERSIONS = 8
_KEPT_PER_LINE = 16  # hashed anchors of one line number that can still be followed
_KEPT_TAGS = 256
_KEPT_TAG_RUNS = 4000
_KEPT_NOTICES = 32
_KEPT_RECEIPTS = 8
_KEPT_UNDO_STEPS = 5
_TAG_LENGTH = 6
_HAS_READ = 0  # no line's id; in ``delivered``, it says that a read of the file has begun

_OFFSET = 0x1DC5
_PRIME = 0x193
_MASK = 0x7FFF
_NEXT_CODE = 1057  # odd, so it reaches every code; and it changes all three letters
_ALPHABET = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789"
# Go's IsSpace. Python's own strip() also takes U+001C to U+001F.
_SPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000"
_SPACE += "".join(map(chr, range(0x2000, 0x200B)))
_NOT_ALNUM = bytes(byte for byte in range(128) if not chr(byte).isalnum())


# Places


class Place(NamedTuple):
    """Where the caller points. Lines count from 1, ``last`` is inclusive, and 0 is "not given"."""

    path: str = ""  # empty for ``::name``, and for numbers or anchors that stand alone
    first: int = 0
    last: int = 0
    tail: int = 0  # how many lines, from the file's end
    column: int = 0
    name: str = ""
    anchors: tuple[str, ...] = ()  # none, or the spellings for ``first`` and ``last``
    is_location: bool = False  # one line with no anchor: a reader wants what is around it


class Located(NamedTuple):
    """A place's lines, and what named them."""

    start: int
    stop: int
    definition: Definition | None = None
    anchors: tuple[Anchor, ...] = ()  # none, or the first line's and the last's


def parse_place(text: str, exists: Callable[[str], bool]) -> Place:
    """Read a place, for any command. ``exists`` says whether a path is a file or folder.

        a.py  src/                  a file; a folder
        a.py:10-40  a.py:10-        those lines; from there to the end
        a.py:-20                    the last 20 lines
        a.py:17  a.py:17:5          a location; also a.ts(17,5), A.java:[17,5] and a.py#L17-L20
        a.py::Class.method  ::name  a definition, constant, heading or key
        a.py::f,g  ::add(String)    several names; one overload
        12-15@a1b2c3  12#K7Q        anchors, with or without ``a.py:`` in front

    A path that exists as typed wins over any other reading. Text that fits no form is a path.
    """
    if not text or len(text) > _MAX_PLACE_CHARS:
        problem = f"a place is empty or over {_MAX_PLACE_CHARS} characters"
        raise Refusal(Fault.INVALID, f"{problem}; give FILE, FILE:10-40 or ::name")
    if exists(text):
        return Place(text)
    # In "C:\\x" the colon is a drive's, even beside a folder named C.
    splits = [(text[: at.start()], text[at.end() :]) for at in re.finditer(r":(?![\\/])", text)]
    real = [(path, rest) for path, rest in splits if path and exists(path)]
    for path, rest in [*real, ("", text), *splits]:
        if rest.startswith(":") and rest is not text:
            return _named(path, rest[1:])
        if place := _numbered(path, rest):
            return place
    for foreign, ours in _FOREIGN_LINES.items():
        respelled = re.sub(foreign, ours, text, flags=re.ASCII)
        if respelled != text:
            return parse_place(respelled, exists)
    if real and real[-1] == splits[-1]:
        remedy = f"write {real[-1][0]}:10-40 for lines, or {real[-1][0]}::name"
        raise Refusal(Fault.INVALID, f"{text[:200]!r} is no place; {remedy}")
    return Place(text)


def _named(path: str, name: str) -> Place:
    if not name.strip():
        raise Refusal(Fault.INVALID, f"a name must follow {path}::, as in {path}::Class.method")
    return Place(path, name=name.strip())


def _numbered(path: str, text: str) -> Place | None:
    numbers = re.fullmatch(_LINES, text)
    if not numbers:
        return None
    has_label = numbers["first_label"] or numbers["last_label"]
    if numbers["text"] and not has_label:
        return None
    if any(numbers[group] and int(numbers[group]) == 0 for group in ("tail", "first", "last")):
        raise Refusal(Fault.RANGE, f"{numbers[0]!r} has a 0; lines count from 1")
    if numbers["tail"]:
        return Place(path, tail=int(numbers["tail"]))
    first = int(numbers["first"])
    last = int(numbers["last"] or 0) if numbers["dash"] else first
    if has_label:
        return Place(path, first, last, anchors=_anchors(numbers, first, last))
    if 0 < last < first:
        raise Refusal(Fault.RANGE, f"{numbers[0]!r} ends before it starts; write {last}-{first}")
    column = int(numbers["column"] or 0)
    return Place(path, first, last, column=column, is_location=not numbers["dash"])


def _anchors(numbers: re.Match[str], first: int, last: int) -> tuple[str, str]:
    """Both ends' spellings. One tag serves both, whereas each line has its own letters."""
    first_label = (numbers["first_label"] or numbers["last_label"]).strip()
    last_label = (numbers["last_label"] or numbers["first_label"]).strip()
    shares_label = numbers["dash"] and not (numbers["first_label"] and numbers["last_label"])
    if not last or (shares_label and first_label.startswith("#")):
        problem = f"{numbers[0]!r} needs an anchor at each end"
        raise Refusal(Fault.INVALID, f"{problem}; write 12-15@TAG or 12#K7Q-15#M9A")
    return f"{first}{first_label}", f"{last}{last_label}"


def listed_names(name: str) -> list[str]:
    """``f,add(int, int)`` as two names. A title may have commas too, so try the whole first."""
    names = [""]
    depth = 0
    for char in name:
        depth += (char in "([<") - (char in ")]>")
        if char == "," and depth <= 0:
            names.append("")
        else:
            names[-1] += char
    stripped = (each.strip().lstrip(":") for each in names)
    return list(dict.fromkeys(filter(None, stripped))) or [name]


def separate(doc: Document, place: Place) -> list[Place]:
    """A place for each name that this one lists."""
    if "," not in place.name or any("," in each.qualified for each in doc.scan.find(place.name)):
        return [place]
    names = listed_names(place.name)
    if not any(map(doc.scan.find, names)):  # as likely a misspelt title
        return [place]
    return [place._replace(name=name) for name in names]


def resolve(
    doc: Document, place: Place, strict: bool = False, with_prototypes: bool = False
) -> list[Located]:
    """The lines that a place names in this file: one range, or one for each definition.

    A definition includes its comment and decorators. A stale anchor gives where its line stood,
    so an edit must check the anchors itself. ``strict`` is as for ``locate``.
    """
    size = doc.view.now.size
    if place.name:
        names = [each.name for each in separate(doc, place)]
        found = [each for name in names for each in _definitions(doc, name, with_prototypes)]
        return [Located(*lines_of(doc, each), each) for each in found]
    if place.anchors:
        anchors = tuple(locate(doc, spelling, strict) for spelling in place.anchors)
        ends = [max(vicinity(doc.view, anchor), 0) for anchor in anchors]
        return [Located(min(ends), min(max(ends) + 1, size), anchors=anchors)]
    if place.tail:
        return [Located(max(size - place.tail, 0), size)]
    if not place.first or not size:
        return [Located(0, size)]
    if place.first > size:
        problem = f"{printable(doc.name)}: it has {count(size, 'line')}, so no line {place.first}"
        raise Refusal(Fault.RANGE, f"{problem}; ask within 1-{size}")
    return [Located(place.first - 1, min(place.last or size, size))]


def resolve_one(doc: Document, place: Place, strict: bool = False) -> Located:
    """As ``resolve``, but a name with several definitions is refused, with a place for each."""
    first, *others = found = resolve(doc, place, strict)
    if not others:
        return first
    listed = found[:_LISTED_DEFINITIONS]
    tag = doc.view.tag
    places = [
        f"{_name_of(doc.scan, definition)} {start + 1}-{stop}@{tag}"
        for start, stop, definition, _ in listed
        if definition
    ]
    more = f" and {len(found) - len(listed)} more" if found[len(listed) :] else ""
    problem = f"{printable(doc.name)}: ::{place.name[:80]} has {len(found)} definitions"
    ends = [(at, at + 1) for each in listed for at in (each.start, each.stop - 1)]
    raise Refusal(Fault.INVALID, f"{problem}; name one: {', '.join(places)}{more}", show=ends)


def lines_of(doc: Document, definition: Definition) -> Range:
    """A definition's lines, from its comment to the last that is not blank."""
    stop = definition.end
    while stop > definition.line and not doc.text.lines[stop - 1].strip():
        stop -= 1
    return definition.top - 1, stop


def _definitions(doc: Document, name: str, with_prototypes: bool) -> list[Definition]:
    scan = doc.scan
    if found := scan.find(name, with_prototypes):
        return found
    if scan.why_no_names:
        problem = f"{scan.why_no_names}; use grep, or rows"
    else:
        near = scan.nearest(name)
        places = [f"{_name_of(scan, each)} {each.start}-{each.end}" for each in near]
        remedy = f"nearest: {', '.join(places)}" if near else "try grep"
        problem = f"nothing here is named {printable(name[:80])}; {remedy}"
    raise Refusal(Fault.INVALID, f"{printable(doc.name)}: {problem}")


def _name_of(scan: Scan, definition: Definition) -> str:
    return "::" + printable(scan.unique_name(definition) or definition.qualified)


# Anchors


class Document:
    """A file as one conversation knows it."""

    def __init__(self, name: str, text: Text, view: View) -> None:
        self.name = name
        self.text = text
        self.view = view
        self._scanned: tuple[Text, Scan] | None = None

    @property
    def scan(self) -> Scan:
        """What the text defines. The outliner is large, so it loads only when this is asked."""
        from fstate_outline import scan

        if not self._scanned or self._scanned[0] is not self.text:
            self._scanned = self.text, scan(self.name, self.text.body.decode())
        return self._scanned[1]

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

    def issue_numbers(self, ranges: Sequence[Range]) -> None:
        """Put on record that these lines' numbers were printed under the present tag."""
        view = self.view
        runs = [run for start, stop in ranges for run in view.now.runs(start, stop)]
        view.anchors.issue_tag(view.now.sha, runs, view.clock)


class Anchor(NamedTuple):
    """``N#HHH`` or ``N@TAG``, and the line it names now."""

    name: str
    shown_at: int  # the line that its number means
    at: int | None = None  # None if the line is gone
    fault: str = ""  # why it is stale
    line_id: int = 0  # 0 if the view doesn't know it
    time: int = 0  # when it was issued
    printed_with: Run | None = None  # the lines printed with it, if the file has those very bytes

    @property
    def moved(self) -> bool:
        return self.at not in (None, self.shown_at)


def locate(doc: Document, spelling: str, strict: bool = False) -> Anchor:
    """Look an anchor up. With ``strict``, it does not follow the conversation's own edits."""
    found = re.fullmatch(_ANCHOR, spelling.strip())
    if not found or not int(found[1]):
        remedy = "copy one from a read, as 12#K7Q or 12@TAG"
        raise Refusal(Fault.INVALID, f"{spelling[:40]!r} is no anchor; {remedy}")
    label = found[2].strip()
    anchor = Anchor(found[1] + label, int(found[1]) - 1)
    if label.startswith("#"):
        anchor = _by_letters(doc, anchor, label[1:].upper())
    else:
        anchor = _by_tag(doc.view, anchor, label[1:].lower())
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
        return anchor._replace(fault="its line has changed or is gone")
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


def _changes_between(view: View, first: Anchor, last: Anchor, is_stale: bool) -> list[Range]:
    """What has changed inside a range, and may be news to the caller."""
    start = vicinity(view, first)
    end = vicinity(view, last)
    if start >= end or (first.printed_with and first.printed_with == last.printed_with):
        return []
    since = max([anchor.time for anchor in (first, last) if anchor.line_id] or [view.clock])
    if is_stale:
        since = view.began  # the retry's anchors may date from any time
    return view.unshown_changes(start, end + 1, since)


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


# What a conversation knows of a file


class View:
    """One conversation's knowledge of one file: a set of ids for each word of the glossary."""

    def __init__(self, versions: list[Version], clock: int, began: int, epoch: str = "") -> None:
        self.now = versions[-1]
        self.kept = versions[:-1]
        self.clock = clock  # the next id
        self.began = began  # the first id that stands for a change
        self.epoch = epoch  # the context that ``delivered`` holds for
        self.history = History()
        self.anchors = Anchors()
        self.delivered = RangeSet()
        self.shown = RangeSet()
        self.pending = RangeSet()
        self.outside = RangeSet()
        self.carried = RangeSet()
        self.gone: dict[int, bytes] = {}  # the text that stood at each pending scar
        self.clipped: dict[int, int] = {}  # over-long lines: how many characters went out
        self.shifts: list[Shift] = []

    @classmethod
    def first(cls, sha: str, encoding: str, size: int) -> View:
        return cls([Version(sha, encoding, [1], [size])], clock=size + 2, began=size + 2)

    @property
    def id_sets(self) -> dict[str, RangeSet]:
        """By the names that the cache stores them under."""
        return {
            "delivered": self.delivered,
            "reviewed": self.shown,
            "unseen": self.pending,
            "outside": self.outside,
            "carried": self.carried,
        }

    @property
    def has_read(self) -> bool:
        return _HAS_READ in self.delivered

    @property
    def tag(self) -> str:
        return self.anchors.tag_for(self.now.sha)

    def enter(self, epoch: str) -> None:
        """``epoch`` is ``CONTEXT`` or ``CONTEXT/LOSSES``, each a value that stands for a count.

        In a new context nothing is delivered. After a loss nothing is shown either, as the host
        dropped replies before the model saw them, and we can't tell which.
        """
        if epoch.partition("/")[2] != self.epoch.partition("/")[2]:
            self.shown = RangeSet()
        if epoch != self.epoch:
            self.epoch = epoch
            self.forget_delivery()
            self.history.receipts.clear()  # a summary may keep one, without the text

    def forget_delivery(self) -> None:
        self.delivered = RangeSet()
        self.pending = RangeSet()
        self.gone = {}
        self.clipped = dict.fromkeys(self.clipped, 0)

    def restart(self) -> None:
        """The file is gone: nothing is owed of it, and nothing in it can be overwritten."""
        self.forget_delivery()
        self.carried.update(self.outside.ranges())  # an undo may bring them back, still unshown
        self.outside = RangeSet()

    def advance(
        self, sha: str, encoding: str, splices: Sequence[Splice], old: list[bytes], author: Author
    ) -> None:
        """Move on to a new version. ``old`` is the last one's lines, if they are known."""
        before = self.now
        born = self.clock
        owes_diff = author is not Author.EDIT and self.has_read
        firsts: list[int] = []
        sizes: list[int] = []
        done = 0
        derives = any(splice.kind is SpliceKind.DERIVED for splice in splices)
        unshown = RangeSet.of(self.unshown(0, before.size) if derives else [])
        for splice in splices:
            before.copy_into(firsts, sizes, done, splice.start)
            for run in self._replace(splice, old if owes_diff else [], unshown):
                firsts.append(run.first)
                sizes.append(run.size)
            done = splice.stop
        before.copy_into(firsts, sizes, done, before.size + 1)
        self.now = Version(sha, encoding, firsts, sizes)
        if owes_diff:
            self.pending.add(born, self.clock)
        if author is Author.OUTSIDE:
            self.outside.add(born, self.clock)
            self._note_shift(Shift(born, _displaced(before, splices)))
        same = [kept for kept in self.kept if (kept.sha, kept.encoding) == (sha, encoding)]
        others = [kept for kept in self.kept if kept not in same]
        self.kept = [*others, before][-_KEPT_VERSIONS:]
        if same and author is Author.WHOLE:
            self._restore(same[-1])
        elif same:
            self._revive(same[-1], born if author is Author.EDIT else 0)

    def _note_shift(self, shift: Shift) -> None:
        self.shifts.append(shift)
        if len(self.shifts) > _KEPT_VERSIONS:  # dating old shifts later can only cause a refusal
            oldest = self.shifts.pop(0)
            self.shifts[0].ids.update(oldest.ids.ranges())

    def _new_run(self, size: int) -> Run:
        run = Run(0, self.clock, size)
        self.clock += size or 1
        return run

    def _replace(self, splice: Splice, old: list[bytes], unshown: RangeSet) -> list[Run]:
        """The runs that take a splice's place. With ``old``, scars keep the text that goes."""
        runs: list[Run] = []
        # Unless a diff is owed or an outside change unshown, what goes leaves nothing behind.
        leaves_traces = old or self.pending or self.outside
        for run in self.now.runs(splice.start, splice.stop) if leaves_traces else ():
            if run.size:
                runs += self._scars_for(run, old) if old else ()
                self.pending.remove(*run.ids)
            elif run.first in self.pending or self._is_unshown_outside(run.first):
                runs.append(run)
        if splice.origin is not None and not splice.origin_file:
            moved = self.now.runs(splice.origin, splice.origin + len(splice.lines))
            return [self._new_run(0), *(run for run in moved if run.size), self._new_run(0)]
        new = self._new_run(len(splice.lines))
        if splice.kind is SpliceKind.DERIVED:
            offset = new.first - splice.start
            for start, stop in unshown.parts(splice.start, splice.stop):
                self.carried.add(start + offset, stop + offset)
        return [*runs, new]

    def _is_unshown_outside(self, line_id: int) -> bool:
        return line_id in self.outside and line_id not in self.shown

    def _scars_for(self, run: Run, old: list[bytes]) -> Iterator[Run]:
        """Scars that hold a run's text, but for lines that came and went while still pending."""
        for start, stop, delivered in list(self.delivered.split(*run.ids)):
            for low, high in [(start, stop)] if delivered else self.pending.gaps(start, stop):
                scar = self._new_run(0)
                self.gone[scar.first] = b"".join(old[slice(*run.part(low, high).lines)])
                self.delivered.assign(*scar.ids, delivered)
                yield scar

    def _revive(self, kept: Version, written_from: int) -> None:
        """Give the lines the ids they had when the file last held these bytes.

        An edit of our own knows better than the bytes, so it renames only the lines it wrote.
        """
        lines = [run for run in kept.runs(0, kept.size) if run.size]
        offsets: dict[Range, int] = {}  # current ids, and what to add to them
        for former in lines:
            for run in self.now.runs(*former.lines):
                former_id = former.first + run.start - former.start
                if run.size and former_id != run.first:
                    offsets[run.ids] = former_id - run.first
        if any(first < written_from for first, _ in offsets):
            return
        for id_set in self.id_sets.values():
            _renumber(id_set, offsets)
        unscarred = Version("", "", [run.first for run in lines], [run.size for run in lines])
        self.now = _with_scars(unscarred, self.now)

    def _restore(self, kept: Version) -> None:
        """``_revive`` for an undo, after which each line is shown or not, as it was before."""
        spans = [run.ids for run in kept.runs(0, kept.size) if run.size]
        shown = [part for span in spans for part in self.shown.parts(*span)]
        either = RangeSet.of(self.carried.ranges() + self.outside.ranges())
        foreign = [part for span in spans for part in either.parts(*span)]
        self._revive(kept, 0)
        self.shown.update(shown)
        self.carried.update(foreign)

    def _runs_by(self, pick: Callable[[int, int], list[Range]], lines: Range) -> Iterator[Run]:
        """The runs of these lines, cut down to the ids that a set's ``parts`` or ``gaps`` pick."""
        return (run.part(*ids) for run in self.now.runs(*lines) for ids in pick(*run.ids))

    def delivered_lines(self) -> RangeSet:
        runs = self._runs_by(self.delivered.parts, (0, self.now.size))
        return RangeSet.of(run.lines for run in runs)

    def undelivered(self) -> list[Range]:
        return self.delivered_lines().gaps(0, self.now.size)

    def unshown(self, start: int, stop: int) -> list[Range]:
        """Lines in a range that the conversation was never shown, and did not write itself."""
        lines = RangeSet()
        for run in self._runs_by(self.shown.gaps, (start, stop)):
            low, high = run.ids
            original = [(low, min(high, self.began))] if low < self.began else []
            foreign = self.outside.parts(low, high) + self.carried.parts(low, high)
            lines.update(run.part(*ids).lines for ids in original + foreign)
        return lines.ranges()

    def mark_carried(self, start: int, stop: int) -> None:
        """Note that these lines came here unshown, from another file."""
        self.carried.update(run.ids for run in self.now.runs(start, stop))

    def changes(self) -> list[Change]:
        found: list[Change] = []
        if not self.pending:
            return found
        for run in self._runs_by(self.pending.parts, (0, self.now.size + 1)):
            if not found or found[-1].stop != run.start:
                found.append(Change(run.start, run.start, b"", True))
            start, stop, old, old_delivered = found[-1]
            if run.first in self.gone:
                old += self.gone[run.first]
                old_delivered = old_delivered and run.first in self.delivered
            found[-1] = Change(start, stop + run.size, old, old_delivered)
        return found

    def missed_outside_change(self) -> bool:
        if self.has_read and not self.pending and not self.undelivered():
            return False
        unshown = self._runs_by(self.shown.gaps, (0, self.now.size + 1))
        return any(self.outside.parts(*run.ids) for run in unshown)

    def unshown_changes(self, start: int, stop: int, since: int) -> list[Range]:
        """Changes in a range that its editor may not know of: others', and ours ``since`` then."""
        found = []
        for run in self._runs_by(self.shown.gaps, (start, stop)):
            if not run.size and run.start == start:
                continue  # a deletion just above the range
            first, end = run.ids
            news = [*self.outside.parts(first, min(end, since)), (max(first, since), end)]
            found += [run.part(low, high).lines for low, high in news if low < high]
        return found

    def _told(self, delivery: Delivery) -> Iterator[Run]:
        """The runs that a reply told of. A scar needs the lines on both its sides, or a diff."""
        for start, stop in delivery.shown.ranges():
            for run in self._runs_with_last_scar(start, stop):
                if run.size or start < run.start < stop or run.start in (0, self.now.size):
                    yield run
        for start, stop in delivery.diffed:
            yield from self._runs_with_last_scar(start, stop)

    def _runs_with_last_scar(self, start: int, stop: int) -> Iterator[Run]:
        yield from self.now.runs(start, stop)
        yield from (run for run in self.now.runs(stop, stop + 1) if not run.size)

    def review(self, delivery: Delivery) -> None:
        self.shown.update(run.ids for run in self._told(delivery))

    def deliver(self, delivery: Delivery, lines: list[bytes]) -> None:
        """Record a reply that arrived. ``lines`` are the file's."""
        if delivery.is_read:
            self.delivered.add(_HAS_READ, _HAS_READ + 1)
        if self.pending or self.gone:
            still_owed = self._half_told(delivery, lines)
            for run in self._told(delivery):
                if not still_owed.parts(run.start, run.start + (run.size or 1)):
                    self.pending.remove(*run.ids)
                    self.gone.pop(run.first, None)
        for start, stop in delivery.delivered.ranges():
            for _, first, size in self.now.runs(start, stop):
                if self.has_read:
                    self.delivered.add(first, first + size)
                for line_id in [each for each in self.clipped if first <= each < first + size]:
                    del self.clipped[line_id]

    def _half_told(self, delivery: Delivery, lines: list[bytes]) -> RangeSet:
        """Changes that removed text, and that this reply left in doubt.

        Part of a change doesn't tell how much was removed, and only a diff tells of line endings.
        """
        diffed = RangeSet.of((start, stop + 1) for start, stop in delivery.diffed)
        half_told = RangeSet()
        for start, stop, old, _ in self.changes():
            if old and start not in diffed:
                hidden = delivery.shown.gaps(max(start - 1, 0), min(stop + 1, self.now.size))
                if hidden or ending_change([old], lines[start:stop]) or not delivery.is_read:
                    half_told.add(start, stop + 1)
        return half_told

    def settle(self, lines: list[bytes]) -> None:
        """A change that was taken back before it was shown is no change."""
        same = [
            (start, stop)
            for start, stop, old, old_delivered in self.changes()
            if old_delivered and old == b"".join(lines[start:stop])
        ]
        if same:
            delivery = Delivery(RangeSet(), RangeSet.of(same), same, is_read=False)
            self.review(delivery)
            self.deliver(delivery, lines)


def _displaced(version: Version, splices: Sequence[Splice]) -> RangeSet:
    """The ids of the lines that these splices remove, or give another number."""
    ids = RangeSet()
    done = drift = 0
    for splice in [*splices, Splice(version.size + 1, version.size + 1, [])]:
        for run in version.runs(done if drift else splice.start, splice.stop):
            ids.add(run.first, run.first + run.size)
        done = splice.stop
        drift += len(splice.lines) - (splice.stop - splice.start)
    return ids


def _renumber(ids: RangeSet, offsets: dict[Range, int]) -> None:
    parts = [(offset, part) for span, offset in offsets.items() for part in ids.split(*span)]
    for _, (start, stop, _) in parts:
        ids.remove(start, stop)
    for offset, (start, stop, inside) in parts:
        ids.assign(start + offset, stop + offset, inside)


def _with_scars(lines: Version, scarred: Version) -> Version:
    """``scarred``, but with the line ids of ``lines``."""
    firsts: list[int] = []
    sizes: list[int] = []
    done = 0
    for run in scarred.runs(0, scarred.size + 1):
        if not run.size:
            lines.copy_into(firsts, sizes, done, run.start)
            firsts.append(run.first)
            sizes.append(0)
            done = run.start
    lines.copy_into(firsts, sizes, done, lines.size)
    return Version(scarred.sha, scarred.encoding, firsts, sizes)


class Run(NamedTuple):
    """Neighbouring lines whose ids count up from ``first``. With no lines, a scar."""

    start: int
    first: int
    size: int

    @property
    def lines(self) -> Range:
        return self.start, self.start + self.size

    @property
    def ids(self) -> Range:
        return self.first, self.first + (self.size or 1)

    def part(self, low: int, high: int) -> Run:
        """The lines with these ids."""
        return Run(self.start + low - self.first, low, min(high - low, self.size))


class Version:
    """One content of the file. Its runs of line ids are two lists: first ids, and sizes."""

    def __init__(self, sha: str, encoding: str, firsts: list[int], sizes: list[int]) -> None:
        self.sha = sha
        self.encoding = encoding
        self.firsts = firsts
        self.sizes = sizes
        self._starts = [0, *accumulate(sizes)]
        self.size = self._starts[-1]

    def runs(self, start: int, stop: int) -> Iterator[Run]:
        """These lines, with the scar in front of any of them."""
        for at in range(max(bisect_left(self._starts, start) - 1, 0), len(self.firsts)):
            low = max(self._starts[at], start)
            high = min(self._starts[at + 1], stop)
            if low >= stop:
                break
            if low < high or (low == high and not self.sizes[at]):
                yield Run(low, self.firsts[at] + low - self._starts[at], high - low)

    def id_at(self, index: int) -> int:
        at = bisect_right(self._starts, index) - 1
        return self.firsts[at] + index - self._starts[at]

    def find(self, line_id: int) -> int | None:
        for start, first, size in zip(self._starts, self.firsts, self.sizes):
            if first <= line_id < first + size:
                return start + line_id - first
        return None

    def copy_into(self, firsts: list[int], sizes: list[int], start: int, stop: int) -> None:
        """Append what ``runs`` gives. Whole runs go by slice, so a long history costs little."""
        low = bisect_left(self._starts, start)
        high = bisect_left(self._starts, stop)
        if low and start < min(self._starts[low], stop):
            firsts.append(self.id_at(start))
            sizes.append(min(self._starts[low], stop) - start)
        firsts += self.firsts[low:high]
        sizes += self.sizes[low:high]
        if low < high <= len(self.firsts):
            sizes[-1] -= self._starts[high] - stop


class SpliceKind(str, Enum):
    WRITTEN = "written"  # whole lines that the caller gave
    MATCHED = "matched"  # found by comparing texts, so it may hold twins that did not change
    MOVED = "moved"  # lines taken from ``origin``; with none, the place they left, or a seam
    DERIVED = "derived"  # each line made from the one it replaces, as by an indent or a rename


class Splice(NamedTuple):
    """Lines ``start`` to ``stop`` give way to ``lines``."""

    start: int
    stop: int
    lines: list[bytes]
    edit: int = 0  # the edit or hunk that it comes from
    kind: SpliceKind = SpliceKind.WRITTEN
    origin: int | None = None  # where moved lines stood. From this file, they keep their ids
    origin_file: str = ""  # the real path that they come from, if that is another file


class Author(Enum):
    EDIT = "edit"  # this conversation, line by line
    WHOLE = "whole"  # this conversation, by writing or restoring the whole file
    OUTSIDE = "outside"


class Change(NamedTuple):
    """The lines of a pending change, and the text that stood there before."""

    start: int
    stop: int
    old: bytes
    old_delivered: bool


class Shift(NamedTuple):
    """The lines that an outside change moved, and when."""

    time: int
    ids: RangeSet


class Issued(NamedTuple):
    """A hashed anchor that went out: its letters as a number, the line it named, and when."""

    code: int
    line_id: int
    time: int


class FirstRead(NamedTuple):
    """The hashed anchors of a file's first read, at 2 bytes a line where ``Issued`` takes 300."""

    run: Run
    codes: Sequence[int]
    time: int


class Tag(NamedTuple):
    """A version's SHA-1, and when each run of its lines was first printed under the tag."""

    sha: str
    printed: dict[Run, int]


class Receipt(NamedTuple):
    """The lines of one version that reads have delivered, and given a receipt for."""

    sha: str
    encoding: str
    lines: RangeSet


class UndoStep(NamedTuple):
    """One save that ``undo`` can take back."""

    before: str  # SHA-1, or ABSENT
    after: str
    batch: str  # shared by all the files of one save
    companions: tuple[str, ...] = ()  # real paths; following them reaches every file of the save
    mode: int | None = None  # the file's mode before, if the save changed that or removed the file
    new_folders: int = 0  # how many of the folders above the file the save made


class Delivery(NamedTuple):
    """What one reply told of a file, by line."""

    shown: RangeSet
    delivered: RangeSet
    diffed: list[Range]  # changes of which a diff told, with the text that they removed
    is_read: bool  # whether it counts as a read of the file


class Anchors:
    """The anchors that went out for one file. It forgets only in ways that lead to a refusal."""

    def __init__(self) -> None:
        self._first = FirstRead(Run(0, 0, 0), [], 0)
        self._later: dict[int, list[Issued]] = {}  # by line number, from 1. It overrides _first
        self.retired: dict[int, int] = {}  # by line number: a bit for each code no longer followed
        self.tags: dict[str, Tag] = {}  # least recently used first

    @property
    def has_hashed(self) -> bool:
        return bool(self._first.codes or self._later or self.retired)

    def hashed_numbers(self) -> list[int]:
        start, stop = self._first.run.lines
        return sorted({*range(start + 1, stop + 1), *self._later})

    def hashed(self, number: int) -> list[Issued]:
        """The anchors of one line number that can be followed, oldest first."""
        if number in self._later:
            return self._later[number]
        run, codes, time = self._first
        offset = number - 1 - run.start
        return [Issued(codes[offset], run.first + offset, time)] if 0 <= offset < run.size else []

    def find(self, number: int, code: int) -> Issued | None:
        return next((each for each in self.hashed(number) if each.code == code), None)

    def was_issued(self, number: int, code: int) -> bool:
        return bool(self.find(number, code) or self.retired.get(number, 0) >> code & 1)

    def issue_first(self, run: Run, codes: list[int], time: int) -> None:
        """The fast path: ``issue`` for a whole run, while no hashed anchor has gone out."""
        self._first = FirstRead(run, array("H", codes), time)

    def issue(self, number: int, anchor: Issued) -> None:
        entries = self._later.setdefault(number, self.hashed(number))
        entries.append(anchor)
        if len(entries) > _KEPT_PER_LINE:
            self.retire(number, entries.pop(0).code)

    def retire(self, number: int, code: int) -> None:
        self.retired[number] = self.retired.get(number, 0) | 1 << code

    def tag_for(self, sha: str) -> str:
        length = _TAG_LENGTH
        while sha[:length] in self.tags and self.tags[sha[:length]].sha != sha:
            length += 1
        return sha[:length]

    def use_tag(self, name: str) -> Tag:
        self.tags[name] = self.tags.pop(name)
        return self.tags[name]

    def issue_tag(self, sha: str, runs: Iterable[Run], time: int) -> None:
        """An old tag can be dropped: unknown, it fits only a file that has its very bytes."""
        name = self.tag_for(sha)
        self.tags.setdefault(name, Tag(sha, {}))
        printed = self.use_tag(name).printed
        for run in runs:
            if run.size:
                printed.setdefault(run, time)
        kept_runs = sum(len(tag.printed) for tag in self.tags.values())
        while len(self.tags) > _KEPT_TAGS or (kept_runs > _KEPT_TAG_RUNS and len(self.tags) > 8):
            # The most fragmented of the older half goes, so that a first read's tag lasts long.
            older = list(self.tags)[: len(self.tags) // 2]
            costliest = max(older, key=lambda name: len(self.tags[name].printed))
            dropped = costliest if kept_runs > _KEPT_TAG_RUNS else older[0]
            kept_runs -= len(self.tags.pop(dropped).printed)


class History:
    """What a conversation did to a file, and what stood in for its text."""

    def __init__(self) -> None:
        self.undo: list[UndoStep] = []
        self.notices: list[str] = []
        self.receipts: dict[str, Receipt] = {}  # by tag
        self.last_insert = ""  # a digest of the last save's inserts
        self.is_journaled = False  # the journal has this file, so it needs outside changes

    def saved(self, step: UndoStep, inserts: str) -> None:
        self.undo = [*self.undo, step][-_KEPT_UNDO_STEPS:]
        self.last_insert = inserts
        self.is_journaled = True

    def undone(self) -> None:
        self.undo.pop()
        self.last_insert = ""

    def remember(self, notice: str) -> str:
        """Keep a notice, so that it can't be written into the file by mistake."""
        if notice not in self.notices and "\n" not in notice:
            self.notices = [*self.notices, notice][-_KEPT_NOTICES:]
        return notice

    def vouch(self, tag: str, receipt: Receipt) -> None:
        earlier = self.receipts.pop(tag, None)
        if earlier and earlier.encoding == receipt.encoding:
            receipt.lines.update(earlier.lines.ranges())
        self.receipts[tag] = receipt
        if len(self.receipts) > _KEPT_RECEIPTS:
            del self.receipts[next(iter(self.receipts))]

    def needed_versions(self) -> list[str]:
        return [*(step.before for step in self.undo), *(r.sha for r in self.receipts.values())]


# Matching two versions


class Opcode(NamedTuple):
    """Lines of the old version, and those of the new that stand in their place."""

    old_start: int
    old_stop: int
    new_start: int
    new_stop: int

    @property
    def old(self) -> slice:
        return slice(self.old_start, self.old_stop)

    @property
    def new(self) -> slice:
        return slice(self.new_start, self.new_stop)

    @property
    def removed(self) -> int:
        return self.old_stop - self.old_start

    @property
    def added(self) -> int:
        return self.new_stop - self.new_start

    def shifted(self, old: int, new: int) -> Opcode:
        old_start, old_stop, new_start, new_stop = self
        return Opcode(old_start + old, old_stop + old, new_start + new, new_stop + new)


def placed(splices: Iterable[Splice]) -> Iterator[tuple[Splice, Opcode]]:
    """Each splice, with the lines that it takes up once all are applied."""
    drift = 0
    for splice in splices:
        start = splice.start + drift
        yield splice, Opcode(splice.start, splice.stop, start, start + len(splice.lines))
        drift += len(splice.lines) - (splice.stop - splice.start)


def untouched(hunks: Iterable[Opcode], size: int) -> Iterator[tuple[int, int, int]]:
    """Each stretch of the ``size`` old lines that lies between hunks, and how far it moves."""
    done = drift = 0
    for hunk in hunks:
        yield done, hunk.old_start, drift
        done = hunk.old_stop
        drift = hunk.new_stop - hunk.old_stop
    yield done, size, drift


def splices_between(
    old: list[bytes], new: list[bytes], start: int = 0, edit: int = 0
) -> list[Splice]:
    """Splices that turn ``old``, which begins at line ``start``, into ``new``."""
    return [
        Splice(
            start + hunk.old_start, start + hunk.old_stop, new[hunk.new], edit, SpliceKind.MATCHED
        )
        for hunk in match(old, new)
    ]


def ending_change(old: list[bytes], new: list[bytes]) -> str:
    was = _endings(b"".join(old))
    now = _endings(b"".join(new))
    return f"line ending was {was}, is {now}" if was and now and was != now else ""


def _endings(text: bytes) -> str:
    kinds = []
    if text.count(b"\n") > text.count(b"\r\n"):
        kinds.append("LF")
    if b"\r\n" in text:
        kinds.append("CRLF")
    if text and not text.endswith(b"\n"):
        kinds.append("no final newline")
    return "/".join(kinds)


def _unique(lines: list[bytes]) -> dict[bytes, int]:
    last = dict(zip(lines, range(len(lines))))
    if len(last) == len(lines):
        return last
    first = dict(zip(reversed(lines), range(len(lines) - 1, -1, -1)))
    return {line: index for line, index in last.items() if first[line] == index}


def _unique_pairs(old: list[bytes], new: list[bytes]) -> tuple[list[Range], set[bytes]]:
    """Of the lines that stand once on each side: the most that keep their order, and the rest."""
    in_old = _unique(old)
    in_new = _unique(new)
    shared = [line for line in in_old if line in in_new]
    least_ends: list[int] = []  # of a rising sequence of each length
    lengths = []
    for line in shared:
        length = bisect_left(least_ends, in_new[line])
        if length == len(least_ends):
            least_ends.append(0)
        least_ends[length] = in_new[line]
        lengths.append(length)
    ordered: list[bytes] = []
    for line, length in zip(reversed(shared), reversed(lengths)):
        if length == len(least_ends) - len(ordered) - 1:
            ordered.append(line)
    pairs = [(in_old[line], in_new[line]) for line in reversed(ordered)]
    return pairs, set(shared).difference(ordered)


def _gaps(pairs: list[Range], old_size: int, new_size: int) -> Iterator[Opcode]:
    old_start = new_start = 0
    for old_stop, new_stop in [*pairs, (old_size, new_size)]:
        if old_start < old_stop or new_start < new_stop:
            yield Opcode(old_start, old_stop, new_start, new_stop)
        old_start = old_stop + 1
        new_start = new_stop + 1


def _common_head(old: list[bytes], new: list[bytes]) -> int:
    differences = (at for at, (was, now) in enumerate(zip(old, new)) if was != now)
    return next(differences, min(len(old), len(new)))


def _undisputed_head(side: list[bytes], head: int, stop: int) -> int:
    """How many of the ``head`` common lines a match made from the other end would leave alone."""
    for at in range(stop - 1, 0, -1):
        if not 0 < head <= at:
            break
        if side[at] == side[head - 1]:
            head -= 1
    return head


def _sure_ends(was: list[bytes], now: list[bytes]) -> tuple[int, int]:
    """How many lines at the head and at the tail are the same, whichever end is matched first."""
    head = _common_head(was, now)
    tail = _common_head(was[::-1], now[::-1])
    if len(was) == len(now) == head + tail + 1:  # one line rewritten in place is just that
        return head, tail
    shorter = min(len(was), len(now))
    heads = []
    tails = []
    for side in (was, now):
        heads.append(_undisputed_head(side, min(head, shorter - tail), len(side) - tail))
        tails.append(_undisputed_head(side[::-1], min(tail, shorter - head), len(side) - head))
    return min(heads), min(tails)


def match(old: list[bytes], new: list[bytes]) -> list[Opcode]:
    """The hunks outside which every line is surely the same line as before.

    Unique lines pin the two sides together. Between them a twin is kept only if it hangs on to a
    pin, and if matching head-first and tail-first agree on it. Where code has moved, none is kept.
    """
    pairs, moved = _unique_pairs(old, new)
    hunks = []
    for gap in _gaps(pairs, len(old), len(new)):
        was = old[gap.old]
        now = new[gap.new]
        if was == now:
            continue
        head = tail = 0
        if moved.isdisjoint(was) and moved.isdisjoint(now):
            head, tail = _sure_ends(was, now)
        old_start, old_stop, new_start, new_stop = gap
        hunks.append(Opcode(old_start + head, old_stop - tail, new_start + head, new_stop - tail))
    return hunks


def diff(old: list[bytes], new: list[bytes], depth: int = 4) -> list[Opcode]:
    """Small hunks for a reader, who doesn't care which twin is which. Linear at each depth."""
    head = _common_head(old, new)
    tail = _common_head(old[head:][::-1], new[head:][::-1])
    old = old[head : len(old) - tail]
    new = new[head : len(new) - tail]
    pairs = []
    if depth and not set(old).isdisjoint(new):
        pairs = _unique_pairs(old, new)[0] or _twin_pairs(old, new)
    if not pairs:
        return [Opcode(head, head + len(old), head, head + len(new))] if old or new else []
    return [
        hunk.shifted(head + gap.old_start, head + gap.new_start)
        for gap in _gaps(pairs, len(old), len(new))
        for hunk in diff(old[gap.old], new[gap.new], depth - 1)
    ]


def _twin_pairs(old: list[bytes], new: list[bytes]) -> list[Range]:
    if len(old) * len(new) <= 900:  # difflib is quadratic or worse
        from difflib import SequenceMatcher  # seldom needed, and it slows the start

        blocks = SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks()
        return [(block.a + step, block.b + step) for block in blocks for step in range(block.size)]
    shared = set(old) & set(new)
    in_old = [at for at, line in enumerate(old) if line in shared]
    in_new = [at for at, line in enumerate(new) if line in shared]
    alike = _common_head([old[at] for at in in_old], [new[at] for at in in_new])
    return list(zip(in_old, in_new))[:alike]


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


# Ranges, and wording


class RangeSet:
    """A set of integers, held as the sorted edges of its ranges."""

    def __init__(self, edges: Iterable[int] = ()) -> None:
        self.edges = list(edges)

    @classmethod
    def of(cls, ranges: Iterable[Range]) -> RangeSet:
        numbers = cls()
        numbers.update(ranges)
        return numbers

    def __bool__(self) -> bool:
        return bool(self.edges)

    def __contains__(self, value: int) -> bool:
        return bisect_right(self.edges, value) % 2 == 1

    def add(self, start: int, stop: int) -> None:
        self.assign(start, stop, True)

    def update(self, ranges: Iterable[Range]) -> None:
        for start, stop in ranges:
            self.assign(start, stop, True)

    def remove(self, start: int, stop: int) -> None:
        self.assign(start, stop, False)

    def assign(self, start: int, stop: int, inside: bool) -> None:
        if start >= stop:
            return
        low = bisect_left(self.edges, start)
        high = bisect_right(self.edges, stop)
        edges = []
        if low % 2 != inside:
            edges.append(start)
        if high % 2 != inside:
            edges.append(stop)
        self.edges[low:high] = edges

    def ranges(self) -> list[Range]:
        return list(zip(self.edges[::2], self.edges[1::2]))

    def split(self, start: int, stop: int) -> Iterator[tuple[int, int, bool]]:
        """Cut a range into the parts inside and outside this set."""
        at = bisect_right(self.edges, start)
        while start < stop:
            end = min(self.edges[at], stop) if at < len(self.edges) else stop
            yield start, end, at % 2 == 1
            start = end
            at += 1

    def parts(self, start: int, stop: int) -> list[Range]:
        """The parts of a range that are in this set."""
        return [(low, high) for low, high, inside in self.split(start, stop) if inside]

    def gaps(self, start: int, stop: int) -> list[Range]:
        """The parts of a range that are not."""
        return [(low, high) for low, high, inside in self.split(start, stop) if not inside]


def total(ranges: Iterable[Range]) -> int:
    return sum(stop - start for start, stop in ranges)


def spell(ranges: Sequence[Range], most: int) -> str:
    """Ranges as line numbers: ``3,7-9``."""
    words = [
        f"{start + 1}-{stop}" if stop > start + 1 else str(start + 1)
        for start, stop in ranges[:most]
    ]
    return ",".join(words) + (f" and {len(ranges) - most} more" if len(ranges) > most else "")


def count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def some(names: Sequence[str], most: int) -> str:
    """The first few names, and a count of the rest."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(printable, names[:most])) + more


def notice(text: str) -> str:
    return f"-- {text} --"
