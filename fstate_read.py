"""The commands that send a file's text, show and read, and those that tell what is remembered.

1. ``show`` always gives text, as bare rows that can be copied into a patch. Only the numbers in a
   header or a fold's notice become anchors, and a folded line is neither shown nor delivered.
2. ``read`` gives numbered rows, and only what is new to the reader: a diff of what has changed,
   then the lines that it doesn't have.
3. What a reader has is known from the conversation's view. Where the host may drop text without
   telling us, only the reader can know, and it says so by passing back a read's *receipt*.
4. Both take the same places, and one bad place doesn't lose the others.

``hledit_core`` has the glossary. Lines count from 0, but from 1 in a ``Place`` or ``Definition``.
"""

from __future__ import annotations

import os
import re
from functools import partial
from typing import TYPE_CHECKING, Callable, Iterable, NamedTuple, Sequence, TypeVar

from fstate_cache import MAX_DAYS
from fstate_call import (
    LONG_LINE,
    Call,
    File,
    News,
    Page,
    Passage,
    Purpose,
    Row,
    Style,
    changed_lines,
    diff_rows,
    passages_of,
    quote,
)
from fstate_files import (
    Fault,
    Refusal,
    Skipped,
    from_os,
    printable,
    read_bytes,
    sha1,
    split_lines,
    walk,
)
from hledit_core import (
    Change,
    Located,
    Place,
    Range,
    RangeSet,
    Receipt,
    count,
    diff,
    ending_change,
    listed_names,
    notice,
    parse_place,
    resolve,
    resolve_one,
    separate,
    some,
    spell,
    total,
    untouched,
)

if TYPE_CHECKING:
    from fstate_outline import Definition

__all__: list[str] = []

_PATH_SCAN = 20_000  # files among which to look for one that was named in part
_AROUND = 10  # lines on each side of a location that is in no short definition
_SHORT_DEFINITION = 50
_SHOW_ROOM = 400  # for one more place in a reply
_READ_ROOM = 1500

_LEAST_FOLD = 4  # fewer lines cost less than the notice
_LEAST_PROSE_FOLD = 15  # a shorter docstring costs less than the call that would fetch it
_LEAST_TESTS = 5
_WHOLE_CHARS = 8_000  # a longer file or class costs more than a call for the bodies that matter
_FUNCTION_CHARS = 18_000  # a function asked for by name is wanted whole, unless it is huge
_LISTING_CHARS = 3_000
_LOOKS_LIKE_OURS = rb"(?m)^(?:-- .* --|\S.*:\d+(?:-\d+)? @[0-9a-f]{6,40}\b.*|ERROR: .*)\r?$"

_RANGE_LINES = 200  # of a range with no end
_FOR_WHOLE_FILES = ("start", "end", "column", "grep", "mode")  # a symbol or a place overrides them
_BRIDGED = 2  # lines between two missing ranges that are cheaper to send again than to explain
_RECEIPT = r"\b([0-9a-f]{6,40}):((?:[ ,]*\d{1,9}(?:-\d{1,9})?(?![\w:]))+)"
_RECEIPT_RANGES = 16

_Item = TypeVar("_Item")
_Sender = Callable[[File, Located], None]


# show


def show(call: Call, *, places: list[str], full: bool) -> None:
    last_path = ""

    def show_place(text: str) -> None:
        nonlocal last_path
        place = parse_place(text, call.workspace.exists)
        if not place.path and not place.name:  # numbers alone go on in the last file
            place = place._replace(path=last_path)
        place = _with_full_path(call, place)
        last_path = place.path
        if place == Place(place.path) and os.path.isdir(call.workspace.resolve(place.path)):
            _list_folder(call, place.path, full)
        else:
            _send_place(call, place, partial(_show_lines, call, place, full), _SHOW_ROOM)

    _fill_places(call, places, places, partial(_attempt, call, show_place), _SHOW_ROOM)


def _show_lines(call: Call, place: Place, full: bool, file: File, located: Located) -> None:
    start, stop = located[:2]
    lines = file.text.lines
    page = call.page(file, Purpose.READ, style=_style(call, lines[start:stop]), named=True)
    doubt = located.definition and file.scan.doubt(located.definition)
    doubt = doubt and f"{doubt}; edit it by rows, not by name"
    page.reserve(call.door.cost(notice(doubt)) if doubt else 0)
    column = _column(file, place)
    if stop - start == 1 and (column or len(lines[start]) > page.capacity):
        reached = start + page.clip(start, max(column - 1, 0), page.capacity)
    else:
        may_fold = not full and (place.name or place == Place(place.path))
        reached = _add_folded(page, start, stop, _folds(page, located) if may_fold else [])
    if reached < stop:
        more = call.suggest("show", f"{file.name}:{reached + 1}-{stop}")
        page.note(f"{count(stop - reached, 'more line')}; next: {more}")
    if doubt:
        page.note(doubt)
    if not lines:
        page.diffed.append((0, 0))
        page.set_header([f"{page.label} is empty"])
    elif reached > start:
        _note_traits(page)
        numbers = page.spell_ends([(start, reached)])
        page.set_header([" ".join([f"{page.label}:{numbers} @{page.tag}", *page.traits])])
    call.send(page, file)
    file.entry.count_reads(1, 0)


def _style(call: Call, lines: list[bytes]) -> Style:
    """Numbered, if a bare row could be taken for a header or a notice, or may be clipped."""
    longest = max(map(len, lines), default=0)
    if longest > min(call.room // 2, LONG_LINE) or re.search(_LOOKS_LIKE_OURS, b"".join(lines)):
        return Style.NUMBERED
    return Style.BARE


# Folds


class _Fold(NamedTuple):
    start: int
    stop: int
    what: str


def _add_folded(page: Page, start: int, stop: int, folds: Sequence[_Fold]) -> int:
    """Add lines and the notices of their folds while they fit. Returns the next line."""
    for fold in folds:
        start = page.show(start, fold.start)
        row = notice(f"{fold.start + 1}-{fold.stop} {fold.what}")
        if start < fold.start or not page.add(row):
            return start
        page.spell_ends([(fold.start, fold.stop)])
        page.doc.view.history.remember(row)
        page.folded.append((fold.start, fold.stop))
        start = fold.stop
    return page.show(start, stop)


def _folds(page: Page, located: Located) -> list[_Fold]:
    """Long docstrings, and tests; then, if it is still too large, bodies."""
    start, stop = located[:2]
    if stop - start < _LEAST_PROSE_FOLD:
        return []
    lines = page.doc.text.lines
    inside = [
        each
        for each in page.doc.scan.definitions
        if start < each.end <= stop and start < each.top and _is_code(each)
    ]
    members = _leaves(inside, (start, stop))

    def chars(folds: Iterable[_Fold]) -> int:
        hidden = sum(len(line) for fold in folds for line in lines[fold.start : fold.stop])
        return sum(map(len, lines[start:stop])) - hidden

    tests = _leaves(list(filter(_is_test, inside)), (start, stop))
    # Among many tests, a reader wants their names, and one example to follow.
    unwanted = tests[:-1] if len(tests) >= _LEAST_TESTS else []
    prose = [fold for each in inside for fold in _prose_folds(each, _LEAST_PROSE_FOLD)]
    folds = _outermost([*prose, *map(_body_fold, unwanted)])
    bodies = list(map(_body_fold, members))
    if located.definition and chars(folds) > _WHOLE_CHARS:
        comments = [fold for each in members for fold in _prose_folds(each, _LEAST_FOLD)]
        outline = _outermost([*folds, *bodies, *comments])
        if 2 * chars(outline) < chars(folds):  # else it is a long function, or mostly fields
            return outline
    most = min(page.capacity, _FUNCTION_CHARS if located.definition else _WHOLE_CHARS)
    for least in (40, 20, 10, _LEAST_FOLD):
        if chars(folds) <= most:
            break
        folds = _outermost([*folds, *(body for body in bodies if body.stop - body.start >= least)])
    return folds


def _is_code(definition: Definition) -> bool:
    from fstate_languages import Kind  # loaded by now, which it must not be for a plain read

    return definition.kind is Kind.CODE


def _is_test(definition: Definition) -> bool:
    is_call = re.match(r"(?:it|test)[.(]", definition.signature)
    return bool(is_call or re.match(r"[Tt]est(?![a-z])", definition.name))


def _body_fold(definition: Definition) -> _Fold:
    return _Fold(definition.body - 1, definition.end, "body")


def _prose_folds(definition: Definition, least: int) -> list[_Fold]:
    """All but the first line of what documents a definition."""
    folds = [_Fold(definition.top + 1, definition.start - 1, "comment")]
    if definition.docstring and definition.docstring[1] < definition.end:  # else it is all there is
        folds.append(_Fold(*definition.docstring, "docstring"))
    return [fold for fold in folds if fold.stop - fold.start >= least]


def _leaves(definitions: Sequence[Definition], lines: Range) -> list[Definition]:
    """Those that hold no other, and that are not the very thing asked for."""
    followers = [*(each.top for each in definitions[1:]), lines[1] + 1]
    return [
        each
        for each, follower in zip(definitions, followers)
        if follower > each.end and (each.top - 1, each.end) != lines
    ]


def _outermost(folds: Iterable[_Fold]) -> list[_Fold]:
    kept: list[_Fold] = []
    for fold in sorted(folds, key=lambda fold: (fold.start, -fold.stop)):
        if fold.stop - fold.start >= _LEAST_FOLD and (not kept or kept[-1].stop <= fold.start):
            kept.append(fold)
    return kept


# A folder


def _list_folder(call: Call, name: str, full: bool) -> None:
    (root,) = call.roots([name])
    skipped = Skipped()
    folders: dict[tuple[str, ...], list[str]] = {}
    for path in walk([root], call.workspace.allows, skipped):
        *parts, base = from_os(os.path.relpath(path, root)).split(os.sep)
        folders.setdefault(tuple(parts), []).append(base)
    prefix = "" if os.path.normpath(name) == os.curdir else name.rstrip("/") + "/"
    unlisted = skipped.notice(call.name_of, found=bool(folders))

    def rest(left: int) -> str:
        files = count(sum(map(len, folders.values())), "file")
        more = call.suggest("grep", "^", name, files_only=True)
        return f"{count(left, 'row')} left out, of {files}; next: {more}"

    with call.reserving(call.door.cost(notice(unlisted))):
        room = call.room - call.door.cost(notice(rest(len(folders))))
        for depth in range(max(map(len, folders), default=0), -1, -1):
            rows = _listing(folders, prefix, depth)
            if sum(map(call.door.cost, rows)) <= (room if full else min(room, _LISTING_CHARS)):
                break
        call.fill(rows or [f"{printable(name)} has no files"], rest, force_first=False)
    if unlisted:
        call.say(notice(unlisted))


def _listing(folders: dict[tuple[str, ...], list[str]], prefix: str, depth: int) -> list[str]:
    """A row of names for each folder down to ``depth``, and a count for each one just below."""
    rows = {}
    counts: dict[tuple[str, ...], int] = {}
    for parts, names in folders.items():
        if len(parts) <= depth:
            rows[parts] = " ".join(quote(printable(name)) for name in names)
        else:
            counts[parts[: depth + 1]] = counts.get(parts[: depth + 1], 0) + len(names)
    rows.update({parts: f"({count(number, 'file')})" for parts, number in counts.items()})
    return [
        f"{printable(prefix + ''.join(part + '/' for part in parts)) or './'} {rows[parts]}"
        for parts in sorted(rows)
    ]


# From a place to files and lines, for both commands


def _attempt(call: Call, send: Callable[[_Item], None], place: _Item) -> None:
    """Send one place, or its refusal."""
    try:
        send(place)
    except Refusal as refusal:
        call.refuse(refusal)
    call.release()  # never hold two locks in an order that a batch could cross


def _fill_places(
    call: Call, items: Sequence[_Item], places: list[str], send: Callable[[_Item], None], least: int
) -> None:
    """Send items while ``least`` room is left. ``places`` spell them, for the call that goes on."""

    def rest(left: int) -> str:
        first = len(places) - left
        for most in range(min(left, call.door.budget.chars // 500) or 1, 0, -1):
            more = call.suggest(call.op, *places[first : first + most])
            text = f"{count(left, 'place')} left out; next: {more}"
            if call.door.cost(notice(text)) <= call.room:
                break
        return text

    # These loops nest. An inner one that forced an item might leave its notice no room.
    force_first = len(items) == 1 or not call.text
    call.fill(items, rest, send=send, least=least, force_first=force_first)


def _send_place(call: Call, place: Place, send: _Sender, least: int) -> None:
    """Send each range that a place names while ``least`` room is left, and count the others."""
    if not place.path and not place.name:
        place = place._replace(path=_tagged_file(call, place))
    if not place.name or not os.path.isdir(call.workspace.resolve(place.path or ".")):
        _send_ranges(call, call.open(place.path), place, send, least)
        return
    found = _in_tree(call, place)
    places = [f"{each.path}::{each.name}" for each in found]

    def send_one(each: Place) -> None:
        file = call.open(each.path)
        _send_ranges(call, file, each._replace(name=_without_module(file, each.name)), send, least)

    _fill_places(call, found, places, partial(_attempt, call, send_one), least)


def _send_ranges(call: Call, file: File, place: Place, send: _Sender, least: int) -> None:
    found: list[Located] = []
    refusals = []
    for each in separate(file, place):
        try:
            found += resolve(file, each, with_prototypes=True)
        except Refusal as refusal:
            refusals.append(refusal)
    if place.is_location and not _column(file, place):
        found = [_around(file, each) for each in found]
    call.fill(refusals, lambda left: f"{left} more names failed too", send=call.refuse, least=least)
    _fill_ranges(call, file, found, send, least)


def _fill_ranges(call: Call, file: File, found: list[Located], send: _Sender, least: int) -> None:
    places = [f"{file.name}:{each.start + 1}-{each.stop}" for each in found]
    _fill_places(call, found, places, partial(send, file), least)


def _column(file: File, place: Place) -> int:
    """Where to resume a line that was clipped. On a short line, a column is a compiler's."""
    line = b"".join(file.text.lines[place.first - 1 : place.first])
    return place.column if len(line) > LONG_LINE else 0


def _around(file: File, line: Located) -> Located:
    holder = file.scan.enclosing(line.start + 1)
    while holder:
        if _is_code(holder) and 0 < holder.end - holder.top < _SHORT_DEFINITION:
            return Located(holder.top - 1, holder.end)
        holder = holder.parent
    return Located(max(line.start - _AROUND, 0), min(line.stop + _AROUND, file.view.now.size))


def _with_full_path(call: Call, place: Place) -> Place:
    """A path that lacks its folders means the one file that ends in it, unless it was a file."""
    real = place.path and call.workspace.resolve(place.path)
    if not real or os.path.lexists(real) or call.session.memory.has_view(call.cache, real):
        return place
    ending = "/" + place.path.replace(os.sep, "/")
    paths = walk(call.roots([]), call.workspace.allows, Skipped(), limit=_PATH_SCAN)
    fitting = [name for name in map(call.name_of, paths) if name.endswith(ending)]
    if len(fitting) > 1:
        problem = f"{printable(place.path)}: No such file or directory"
        raise Refusal(Fault.IO, f"{problem}; did you mean one of {some(fitting, 5)}?")
    return place._replace(path=fitting[0]) if fitting else place


def _tagged_file(call: Call, place: Place) -> str:
    """A tag is the start of its file's hash, so ``12-15@a1b2c3`` needs no path."""
    tag = "".join(place.anchors[:1]).partition("@")[2].lower()
    paths = walk(call.roots([]), call.workspace.allows, Skipped(), limit=_PATH_SCAN) if tag else []
    found = [path for path in paths if sha1(read_bytes(path, Skipped()) or b"").startswith(tag)]
    if len(found) != 1:
        raise Refusal(Fault.INVALID, "these line numbers have no file; write FILE:10-40")
    return call.name_of(found[0])


def _in_tree(call: Call, place: Place) -> list[Place]:
    """A place in each file of a folder that defines the name, or one of the listed names."""
    from fstate_search import definers

    names = listed_names(place.name)
    if len(names) == 1:
        return _defining(call, place._replace(name=names[0]))
    (root,) = call.roots([place.path or "."])
    titles = definers(place.name, root, call.workspace.allows, Skipped())
    if any("," in each.qualified for _, each in titles):
        return _defining(call, place)
    found: list[Place] = []

    def find(name: str) -> None:
        found.extend(_defining(call, place._replace(name=name)))

    places = [f"{place.path}::{name}" for name in names]
    _fill_places(call, names, places, partial(_attempt, call, find), _SHOW_ROOM)
    return found


def _defining(call: Call, place: Place) -> list[Place]:
    from fstate_languages import Kind
    from fstate_search import definitions_under

    skipped = Skipped()
    found = definitions_under(call, place.path or ".", place.name, skipped, with_prototypes=True)
    prose = [(path, each) for path, each in found if each.kind in (Kind.HEADING, Kind.KEY)]
    code = [(path, each) for path, each in found if each.kind not in (Kind.HEADING, Kind.KEY)]
    if code and prose:
        listed = some([f"{call.name_of(path)}:{each.line}" for path, each in prose], 3)
        call.say(notice(f"also a heading or key at {listed}"))
    if unsearched := skipped.notice(call.name_of, found=True):
        call.say(notice(unsearched))
    paths = dict.fromkeys(path for path, _ in code or prose)
    return [place._replace(path=call.name_of(path)) for path in paths]


def _without_module(file: File, name: str) -> str:
    """In a tree, a name may begin with its file's folders and module, as ``web.headers.parse``."""
    endings = [name[at.end() :] for at in re.finditer(r"^|::|[./]", name)]
    return next(filter(file.scan.find, endings), name)


def _only_definer(call: Call, folder: str, symbol: str) -> str:
    from fstate_search import definitions_under

    found = definitions_under(call, folder, symbol, Skipped(), best_only=True)
    files = {file for file, _ in found}
    if len(files) > 1:
        listed = some([f"{call.name_of(file)}:{each.line}" for file, each in found], 10)
        problem = f"{symbol[:80]!r} is defined in {len(files)} files"
        raise Refusal(Fault.INVALID, f"{problem}; candidates: {listed}")
    return call.name_of(files.pop())


# read


class _Request(NamedTuple):
    """A read's options. Lines count from 1, and 0 is "not given"."""

    mode: str
    start: int
    end: int
    max_lines: int
    column: int
    grep: str
    context: int
    symbol: str
    since: str

    @property
    def is_ranged(self) -> bool:
        return bool(self.start or self.end or self.column) or self.mode == "range"

    def as_given(self) -> dict[str, object]:
        mode = "" if self.mode == "auto" else self.mode
        options = {**self._asdict(), "mode": mode}
        if not self.grep:
            del options["context"]
        return options


def read(
    call: Call,
    *,
    paths: list[str],
    mode: str,
    start: int,
    end: int,
    max_lines: int,
    column: int,
    grep: str,
    context: int,
    symbol: str,
    since: str,
) -> None:
    request = _Request(mode, start, end, max_lines, column, grep, context, symbol, since)
    if symbol:
        call.ignore(*_FOR_WHOLE_FILES)
    if symbol or not grep:
        call.ignore("context")
    if len(paths) > 1:
        call.ignore("label")

    def rest(left: int) -> str:
        more = call.suggest("read", *paths[-left:][:20], **request.as_given())
        return f"{count(left, 'file')} left out; next: {more}"

    send = partial(_read_place, call, request, len(paths) == 1)
    least = min(_READ_ROOM, call.door.budget.chars // 2)
    call.fill(paths, rest, send=partial(_attempt, call, send), least=least)


def _read_place(call: Call, request: _Request, is_alone: bool, text: str) -> None:
    given = Place(text) if request.symbol else parse_place(text, call.workspace.exists)
    place = _with_full_path(call, given)

    def send(file: File, located: Located | None) -> None:
        purpose = Purpose.GLANCE if request.grep and not located else Purpose.READ
        label = "" if is_alone else file.name
        page = call.page(file, purpose, label=label, named=file.name != given.path)
        _Reading(call, file, page, request).send(located)

    if request.symbol:
        is_folder = os.path.isdir(call.workspace.resolve(place.path))
        file = call.open(_only_definer(call, text, request.symbol) if is_folder else place.path)
        name = _without_module(file, request.symbol) if is_folder else request.symbol
        found = [resolve_one(file, each) for each in separate(file, Place(name=name))]
        _fill_ranges(call, file, found, send, _READ_ROOM)
    elif given == Place(text):
        send(call.open(place.path), None)
    else:
        call.ignore(*_FOR_WHOLE_FILES)
        _send_place(call, place, send, _READ_ROOM)


class _Edited(NamedTuple):
    """A change, and the lines in it that really differ."""

    change: Change
    passages: list[Passage]


class _Known(NamedTuple):
    """What a reader has of a file, by the view or by its receipt."""

    lines: RangeSet | None = None  # current lines; None if there is no earlier read to build on
    changes: Sequence[_Edited] = ()  # since that read
    clipped: Sequence[int] = ()  # lines too long for any page, of which it has the start
    remark: str = ""  # why an earlier read is of no use


class _Reading:
    """One page of a read."""

    def __init__(self, call: Call, file: File, page: Page, request: _Request) -> None:
        self._call = call
        self._file = file
        self._page = page
        self._request = request
        self._lines = file.text.lines
        self._size = file.view.now.size
        self._by_receipt = call.door.needs_receipt or bool(request.since)
        self._limit = request.max_lines or call.door.max_lines
        self._has_spared_text = False

    def send(self, located: Located | None) -> None:
        """Send these lines or, with none, what the options ask of the whole file."""
        page = self._page
        if self._by_receipt:
            page.reserve(min(page.door.budget.chars // 8, 300))
        if not located:
            self._add_file()
        elif known := self._known_by_receipt():
            self._add_news(known, located[:2], "auto")
        else:
            self._add_range(located.start, located.stop, located.stop)
        saved = len(self._file.text.body) - sum(map(len, page.rows))
        self._file.entry.count_reads(1, max(saved, 0) if self._has_spared_text else 0)
        if self._by_receipt:
            self._add_receipt()
        self._call.send(page, self._file)

    def _add_file(self) -> None:
        request = self._request
        size = self._size
        start = max(request.start - 1, 0)
        end = min(request.end or size, size)
        if start >= max(size, 1) or 0 < request.end < request.start:
            asked = f"{request.start}-{request.end or ''}"
            raise Refusal(Fault.RANGE, f"lines {asked} are not in 1-{size}; ask within that")
        if request.mode == "full":
            self._limit = request.max_lines or size
        stop = end
        if not request.end and self._page.door.is_hledit_tool:  # its limit says which lines
            stop = min(start + (request.max_lines or size), size)
        elif not request.end and request.is_ranged:
            stop = min(start + (request.max_lines or _RANGE_LINES), size)
        if request.grep:
            self._add_matches(start, end)
        elif request.mode == "cached":
            self._page.head(self._status(), essential=True)
        elif known := self._known():
            self._add_news(known, (start, stop), request.mode)
        else:
            self._add_range(start, stop, end, request.column)

    def _status(self) -> str:
        view = self._file.view
        lines = view.delivered_lines() if view.has_read else None
        has_changed = bool(view.pending)
        if self._by_receipt:
            receipt = self._receipt()
            if not receipt:
                return f"{count(self._size, 'line')}; {self._receipt_wanted()}"
            lines = receipt.lines
            has_changed = not self._is_current(receipt)
        if lines is None:
            return f"not read in this conversation ({count(self._size, 'line')})"
        if has_changed:
            return "changed since it was read"
        if missing := total(lines.gaps(0, self._size)):
            return f"{self._size - missing}/{self._size} lines read"
        return "unchanged"

    # What the reader has

    def _known(self) -> _Known | None:
        """None if the reader is to get text, whatever it has."""
        request = self._request
        view = self._file.view
        if request.mode == "full" or request.column:
            return None
        if self._by_receipt:
            known = self._known_by_receipt()
            if known or request.mode != "diff" or request.is_ranged:
                return known
            # An edit's reply names this mode for an outside change, which is news to any reader.
            return self._known_by_view() if view.pending else _Known(remark=self._receipt_wanted())
        wants_anchors = self._page.door.hashed and request.mode == "auto"
        if request.is_ranged or wants_anchors or self._call.session.memory.conversation.relayed:
            return None
        return self._known_by_view()

    def _known_by_view(self) -> _Known:
        view = self._file.view
        if not view.has_read:
            return _Known(remark=self._file.news.value)
        changes = []
        for change in view.changes():
            old = split_lines(change.old)
            hunks = diff(old, self._lines[change.start : change.stop])
            changes.append(_Edited(change, passages_of(old, hunks, 1, change.start)))
        if not self._prefers_diff(changes):
            view.forget_delivery()
            return self._rewritten(changes)
        begun = [view.now.find(line_id) for line_id, sent in view.clipped.items() if sent]
        delivered = view.delivered_lines()
        clipped = [
            index
            for index in begun
            if index is not None and index not in delivered
            if len(self._lines[index]) > self._page.capacity
        ]
        return _Known(delivered, changes, sorted(clipped))

    def _known_by_receipt(self) -> _Known | None:
        receipt = self._receipt()
        if not receipt:
            return None
        known = _Known(receipt.lines) if self._is_current(receipt) else self._known_since(receipt)
        for start, stop in known.lines.ranges() if known.lines else []:
            self._page.delivered.add(start, stop)  # so that the next receipt has them too
            self._page.diffed.append((start, stop))
        return known

    def _known_since(self, receipt: Receipt) -> _Known:
        """By a receipt for an earlier version. It can't record half a diff, so all must fit."""
        old = self._file.version(receipt.sha, receipt.encoding)
        if not old:
            return _Known(remark=News.NO_BASELINE.value)
        hunks = diff(old.lines, self._lines)
        changes = [
            _Edited(Change(each.start, each.stop, b"".join(each.removed), True), [each])
            for each in passages_of(old.lines, hunks, 1)
        ]
        fits = self._count_fitting(changes) == len(changes) and self._prefers_diff(changes)
        if not changes or not fits or old.bom != self._file.text.bom:
            return self._rewritten(changes)
        kept = RangeSet.of(
            (start + drift, stop + drift)
            for low, high, drift in untouched(hunks, len(old.lines))
            for start, stop in receipt.lines.parts(low, high)
        )
        return _Known(kept, changes)

    def _prefers_diff(self, changes: Sequence[_Edited]) -> bool:
        """Whether the diff is shorter than the body, or so short that its length is no matter."""
        prefix = 9 if self._page.style is Style.HASHED else 5
        changed = sum(
            sum(map(len, removed + self._lines[start:stop])) + prefix * (stop - start)
            for each in changes
            for removed, start, stop, _ in each.passages
        )
        body = len(self._file.text.body) + prefix * self._size
        return self._request.mode == "diff" or changed < max(body, 80)

    def _rewritten(self, changes: Sequence[_Edited]) -> _Known:
        endings = (
            ending_change([change.old], self._lines[change.start : change.stop])
            for change, _ in changes
        )
        return _Known(remark=next((f"changed, {each}" for each in endings if each), "changed"))

    # What is new to it

    def _add_news(self, known: _Known, wanted: Range, mode: str) -> None:
        """A diff of what changed, then the wanted lines that the reader doesn't have."""
        page = self._page
        is_first = known.lines is None
        summary = self._add_changes(known.changes)
        if mode == "diff" and is_first:
            remark = known.remark or "no baseline to compare with"
            page.head(f"{remark}; read it first", essential=True)
            return
        if mode in ("diff", "changed") and not is_first:
            page.head(summary or "no change since the last read", essential=True)
            self._has_spared_text = True
            return
        had = RangeSet.of([*page.shown.ranges(), *page.delivered.ranges()])
        for start, stop in known.lines.ranges() if known.lines else []:
            had.add(start, stop)
        missing = RangeSet.of(had.gaps(*wanted))
        self._has_spared_text = not is_first and not page.full and bool(summary or not missing)
        if missing and not page.full:
            self._add_missing(missing, known.clipped)
        if summary:
            _note_traits(page)
            page.head(summary, essential=True)
        elif page.rows or is_first:
            self._head_body(known.remark)
        elif not self._by_receipt:
            unchanged = f"{page.label} unchanged ({page.door.option('read', 'mode')} full resends)"
            page.set_header([self._file.view.history.remember(unchanged)])

    def _add_changes(self, changes: Sequence[_Edited]) -> str:
        """Add whole changes while they fit, and return their summary."""
        if not changes:
            return ""
        page = self._page
        whole = self._count_fitting(changes)
        passages = [passage for each in changes[:whole] for passage in each.passages]
        for change, differing in changes[:whole]:
            page.diffed.append((change.start, change.stop))
            if change.old_delivered and not self._by_receipt:  # it has the lines that stayed
                rewritten = RangeSet.of((each.start, each.stop) for each in differing)
                for start, stop in rewritten.gaps(change.start, change.stop):
                    page.delivered.add(start, stop)
        if whole:
            page.add_rows(diff_rows(self._lines, passages), excerpts=False)
        else:  # the first is too large for a page, so count what went, and page what came
            start, stop, old, _ = changes[0].change
            passages = [Passage(split_lines(old), start, stop)]
            rows = diff_rows(self._lines, passages, most_removed=0)
            page.add_rows(rows[: max(self._limit, 3)], excerpts=False)
            page.diffed.append((start, start))
            whole = 0 if page.shown.gaps(start, stop) else 1
        if rest := [each.change for each in changes[whole:]]:
            page.full = True
            lines = sum(total(page.shown.gaps(change.start, change.stop)) for change in rest)
            more = page.call(mode=self._request.as_given()["mode"])
            to_come = f"{count(len(rest), 'change')} with {count(lines, 'line')} to come"
            page.note(f"{to_come}; next: {more}")
        return f"changed {spell(changed_lines(passages), 6)}" if passages else ""

    def _count_fitting(self, changes: Sequence[_Edited]) -> int:
        """How many of the changes surely fit, by the most that their rows can take."""
        room = self._page.room - 150
        limit = self._limit
        for at, each in enumerate(changes):
            for removed, start, stop, context in each.passages:
                current = self._lines[max(start - context, 0) : stop + context]
                room -= sum(map(len, removed + current)) + 2 * len(removed) + 14 * len(current)
                room -= len(ending_change(removed, self._lines[start:stop])) + 8
                limit -= len(removed) + len(current)
            if room < 0 or limit < 0:
                return at
        return len(changes)

    def _add_missing(self, missing: RangeSet, clipped: Sequence[int]) -> None:
        """A ``clipped`` line is continued on request, as to start it again would never end."""
        page = self._page
        view = self._file.view
        for index in clipped:
            missing.remove(index, index + 1)
        limit = self._limit - len(page.rows)
        reached = 0
        for start, stop in missing.ranges():
            if page.full or limit <= 0:
                break
            skips_clipped = any(reached <= index < start for index in clipped)
            if reached and start - reached <= _BRIDGED and not skips_clipped:
                start = reached
            elif reached:
                page.add(notice(f"{spell([(reached, start)], 1)} sent before"))
            reached = page.show(start, min(stop, start + limit))
            limit -= reached - start
        if left := missing.parts(reached, self._size):
            goes_on = self._file.is_remembered and not self._by_receipt  # from the view
            more = page.call() if goes_on else self._next_read(left[0][0], left[-1][1])
            page.note(f"{self._size - total(left)}/{self._size} lines; next: {more}")
        elif clipped:
            sent = view.clipped[view.now.id_at(clipped[0])]
            more = page.call(start=clipped[0] + 1, end=clipped[0] + 1, column=sent + 1)
            numbers = spell([(index, index + 1) for index in clipped], 3)
            page.note(f"line {numbers} went out clipped; more: {more}")

    # Text, whatever it has

    def _add_range(self, start: int, stop: int, end: int, column: int = 0) -> None:
        """These lines. The next read is named if any before ``end`` is left."""
        page = self._page
        is_one_long_line = stop - start == 1 and len(self._lines[start]) > page.capacity
        if self._size and (column or is_one_long_line):
            reached = start + page.clip(start, max(column - 1, 0), page.capacity)
        else:
            reached = page.show(start, min(stop, start + self._limit))
        if reached < end:
            page.note(f"{reached}/{self._size} lines; next: {self._next_read(reached, end)}")
        self._head_body()

    def _next_read(self, start: int, stop: int) -> str:
        """With this page's receipt in it, the next one's will cover both pages."""
        page = self._page
        has_one_range = len(page.delivered.ranges()) == 1
        passes_on = self._by_receipt and has_one_range and not page.door.is_hledit_tool
        since = self._spelled(page.delivered) if passes_on else ""
        return page.call(start=start + 1, end=stop, since=since)

    def _add_matches(self, start: int, stop: int) -> None:
        page = self._page
        lines = self._lines
        needle = self._request.grep
        context = self._request.context
        key = needle.encode("utf-8", "surrogatepass")
        matches = [index for index in range(start, stop) if key in lines[index]]
        before = min(context, (self._limit - 1) // 2)
        wanted = RangeSet.of((at - before, at + context + 1) for at in matches).parts(0, self._size)
        indexes = [index for low, high in wanted for index in range(low, high)][: self._limit]
        page.add_rows(
            [Row("", at, focus=max(lines[at].decode().find(needle), 0)) for at in indexes]
        )
        if left := [index for index in matches if index not in page.shown]:
            end = stop if stop < self._size else 0
            more = page.call(grep=needle, context=context, start=left[0] + 1, end=end)
            page.note(f"{len(left)} of {len(matches)} matching lines left out; next: {more}")
        elif not matches and re.search(r"[|*+?^$\\\[]", needle):
            page.note("no line matches; the search was literal, not a regex")
        elif not matches:
            page.note("no line matches")
        page.head(count(len(matches), "matching line"))

    def _head_body(self, remark: str = "") -> None:
        """The header of a page of plain lines."""
        page = self._page
        size = self._size
        edges = page.shown.edges
        if edges == [0, size] or not size:
            summary = count(size, "line")
        elif edges:
            summary = f"lines {edges[0] + 1}-{edges[-1]}/{size}"
        else:
            summary = f"0/{size} lines"
        if not size:
            page.diffed.append((0, 0))
        _note_traits(page)
        page.head(f"{summary}, {remark}" if remark else summary, essential=bool(remark) or not size)

    # Receipts, which read ``TAG:1-40,52-60``

    def _receipt(self) -> Receipt | None:
        """The lines of this file that ``since`` names, as far as reads really delivered them."""
        if self._file.news is News.RETARGETED:
            return None
        given = self._file.view.history.receipts
        named = [each for each in re.findall(_RECEIPT, self._request.since) if each[0] in given]
        if not named:
            return None
        newest = max((tag for tag, _ in named), key=list(given).index)
        spelled = ",".join(ranges for tag, ranges in named if tag == newest)
        lines = RangeSet.of(
            part
            for first, last in re.findall(r"(\d+)(?:-(\d+))?", spelled)
            for part in given[newest].lines.parts(int(first) - 1, int(last or first))
        )
        return given[newest]._replace(lines=lines)

    def _is_current(self, receipt: Receipt) -> bool:
        return (receipt.sha, receipt.encoding) == (self._file.sha, self._file.text.encoding)

    def _receipt_wanted(self) -> str:
        return f"to compare, {self._page.door.option('read', 'since')} needs a read's receipt"

    def _add_receipt(self) -> None:
        page = self._page
        view = self._file.view
        most = min(page.door.budget.chars // 150, _RECEIPT_RANGES)
        lines = RangeSet.of(page.delivered.ranges()[:most])
        if not lines and (page.header or page.rows) and self._size:
            return
        view.anchors.issue_tag(view.now.sha, [], view.clock)
        page.receipt = Receipt(view.now.sha, view.now.encoding, lines)
        name = "" if page.door.is_hledit_tool and not page.named else f"{page.label} "
        unchanged = "" if page.header or page.rows else f"{name}unchanged; "
        page.note(f"{unchanged}receipt {self._spelled(lines)}")

    def _spelled(self, lines: RangeSet) -> str:
        ranges = ",".join(f"{start + 1}-{stop}" for start, stop in lines.ranges())
        return f"{self._file.view.tag}:{ranges or '0-0'}"


def _note_traits(page: Page) -> None:
    """Name in the header what rows of text can't show."""
    text = page.doc.text
    if text.bom:
        page.traits.append("BOM")
    if b"\r\n" in text.body:
        page.traits.append("CRLF")
    if page.doc.view.now.size - 1 in page.shown and not text.body.endswith(b"\n"):
        page.traits.append("no final newline")


# diff, state, reset and hot


def last_change(call: Call, *, path: str, start: int) -> None:
    file = call.open(path)
    record = file.entry.record
    page = call.page(file, Purpose.GLANCE)
    old = file.earlier_version(record.previous)
    if not old:
        lost = "no baseline: the earlier version is not kept"
        page.note(lost if record.previous else "no change on record")
        page.head("")
        call.send(page, file)
        return
    passages = passages_of(old.lines, diff(old.lines, file.text.lines), 2)
    rows = diff_rows(file.text.lines, passages)
    done = max(start - 1, 0)
    done += page.add_rows(rows[done:], excerpts=False)
    if done < len(rows):
        page.note(f"{done}/{len(rows)} rows; next: {call.suggest('diff', path, start=done + 1)}")
    reason = f" ({printable(record.reason[:80])})" if record.reason else ""
    changed = spell(changed_lines(passages), 6) or "only its encoding"
    page.head(f"version {record.version}{reason}: changed {changed}", essential=True)
    call.send(page, file)


def state(call: Call, *, path: str) -> None:
    file = call.open(path)
    call.release(store=False)  # a look leaves no trace
    record = file.entry.record
    view = file.view
    is_new_version = file.sha_on_record != file.sha
    has_moved = file.sha_on_record and is_new_version
    is_behind = has_moved or file.news is not News.NONE or view.pending
    delivered = view.delivered_lines().ranges() if view.has_read else []
    facts = [
        f"version {record.version - 1 if is_new_version else record.version}",
        f"SHA-1 {file.sha}",
        f"{file.text.encoding} with BOM" if file.text.bom else file.text.encoding,
        count(view.now.size, "line"),
        count(record.reads, "read"),
        f"delivered {spell(delivered, 20) or 'none'}",
        "disk has changed since" if is_behind else "disk matches",
    ]
    if record.reason:
        facts.append(f"reason {record.reason[:200]!r}")
    call.say(f"{printable(call.common.label or path)}: {', '.join(facts)}")


def reset(call: Call, *, paths: list[str], conversation: bool, all: bool, hook: bool) -> None:
    if not (paths or conversation or all or hook):
        remedy = "name a file, or pass --conversation or --all"
        raise Refusal(Fault.INVALID, f"reset got 0 operands, and needs more; {remedy}")
    if conversation or hook:
        call.cache.end_epoch(call.session.memory.conversation)
    if conversation and not hook:  # what a hook prints goes into the model's context
        call.say("forgot what this conversation was delivered")
    for name in paths:
        call.cache.forget_file(call.workspace.resolve(name))
        call.say(f"forgot {printable(name)}")
    if all:
        call.cache.forget_everything()
        call.say("forgot everything")


def hot(call: Call, *, n: int) -> None:
    usage = sorted(call.cache.usage(), key=lambda item: (-item[0].reads, -item[1]))
    used = _kilobytes(sum(size for _, size in usage))
    saved = sum(record.saved for record, _ in usage)
    limit = f"limit {call.cache.limit >> 20} MB, {MAX_DAYS} days"
    call.say(f"{count(len(usage), 'file')}, {used} cached ({limit}), {saved} characters saved")
    rows = [
        f"{printable(call.name_of(record.path))}: {count(record.reads, 'read')},"
        f" {_kilobytes(size)}, {record.saved} saved"
        for record, size in usage[:n]
    ]
    more = call.suggest("hot", n=len(usage))
    call.fill(rows, lambda left: f"{left} more; next: {more}", total=len(usage), force_first=False)


def _kilobytes(size: int) -> str:
    return f"{-(-size // 1024)} KB"
