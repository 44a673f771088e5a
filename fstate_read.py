"""show: the text at places, as bare rows that can be copied into a patch.

It always gives text, whatever the conversation was sent before. Only the numbers that it prints,
in a header or a fold's notice, become anchors. A folded line is not delivered.

Lines count from 0 here; a ``Place`` and a ``Definition`` count them from 1.
"""

from __future__ import annotations

import difflib
import os
import re
from contextlib import suppress
from typing import Iterable, Iterator, NamedTuple, Sequence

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
    ServerMemory,
    Style,
    changed_lines,
    count,
    diff_rows,
    notice,
    passages_of,
    quote,
    some,
    spell,
)
from fstate_files import (
    Fault,
    Refusal,
    Skipped,
    Source,
    from_os,
    printable,
    read_bytes,
    sha1,
    split_lines,
    texts_holding,
    walk,
)
from fstate_languages import Kind
from fstate_outline import Definition, has_places, lookup, name_parts, named_places, nearest
from fstate_search import definers
from hledit_core import (
    Change,
    Place,
    Range,
    RangeSet,
    Receipt,
    View,
    diff,
    ending_change,
    locate,
    parse_place,
    total,
    untouched,
    vicinity,
)

__all__: list[str] = []


_AROUND = 10  # lines on each side of a location that is in no short definition
_SHORT_DEFINITION = 50
_LEAST_FOLD = 4  # fewer lines cost less than the notice
_LEAST_PROSE_FOLD = 15  # a shorter docstring costs less than the call that would fetch it
_LEAST_TESTS = 5
_WHOLE_CHARS = 18_000  # a file or class above this has its bodies folded
_LISTING_CHARS = 3_000
_LEAST_ROOM = 400  # for one more place in a reply
_PATH_SCAN = 20_000  # files among which to look for a missing one
_SPELLING_SCAN = 3_000  # files in which to look for a name's right spelling
_LOOKS_LIKE_OURS = rb"(?m)^(?:-- .* --|\S.*:\d+(?:-\d+)? @[0-9a-f]{6,40}\b.*|ERROR: .*)\r?$"


class Extent(NamedTuple):
    """Lines that a place names."""

    lines: Range
    may_fold: bool = False
    column: int = 0  # where to resume its one, over-long line; from 1


class _Fold(NamedTuple):
    start: int
    stop: int
    what: str


def show(call: Call, *, places: list[str], full: bool) -> None:
    last_path = ""
    for at, text in enumerate(places):
        if at and call.room < _LEAST_ROOM + call.door.cost(left_out(call, places[at:])):
            call.say(left_out(call, places[at:]))
            return
        reserve = call.door.cost(left_out(call, places[at + 1 :])) if places[at + 1 :] else 0
        call.reserve(reserve)
        try:
            place = parse_place(text, call.workspace.exists)
            if not place.path and not place.name:  # numbers alone go on in the last file
                place = place._replace(path=last_path)
            place = _in_its_folder(call, place)
            last_path = place.path
            _show_place(call, place, full)
        except Refusal as refusal:
            call.refuse(refusal)
        call.release()
        call.reserve(-reserve)


def left_out(call: Call, places: Sequence[str]) -> str:
    listed = places[: max(call.door.budget.chars // 500, 1)]
    return notice(f"{count(len(places), 'place')} left out; next: {call.suggest(call.op, *listed)}")


def _tagged_file(call: Call, place: Place) -> str:
    """A tag is the start of its file's hash, so ``12-15@a1b2c3`` needs no path."""
    tag = "".join(place.anchors[:1]).partition("@")[2].lower()
    if not tag:
        return ""
    paths = walk(call.roots([]), call.workspace.allows, Skipped(), limit=_PATH_SCAN)
    found = [path for path in paths if sha1(read_bytes(path, Skipped()) or b"").startswith(tag)]
    return call.name_of(found[0]) if len(found) == 1 else ""


def _in_its_folder(call: Call, place: Place) -> Place:
    """A path that lacks its folders is an error. But if one file fits, to show it saves a call."""
    if not place.path or os.path.lexists(call.workspace.resolve(place.path)):
        return place
    paths = walk(call.roots([]), call.workspace.allows, Skipped(), limit=_PATH_SCAN)
    fitting = [name for name in map(call.name_of, paths) if name.endswith("/" + place.path)]
    if not fitting:
        return place
    problem = f"{printable(place.path)}: No such file or directory"
    if len(fitting) > 1:
        raise Refusal(Fault.IO, f"{problem}; did you mean one of {some(fitting, 5)}?")
    call.refuse(Refusal(Fault.IO, f"{problem}; did you mean {printable(fitting[0])}? It is shown"))
    return place._replace(path=fitting[0])


def _show_place(call: Call, place: Place, full: bool) -> None:
    if place == Place(place.path) and os.path.isdir(call.workspace.resolve(place.path)):
        _list_folder(call, place.path, full)
        return
    unsent = []
    is_first = True
    for name in files_for(call, place):
        file = call.open(name)
        for section in sections(file, place):
            start, stop = section.lines
            if call.room < _LEAST_ROOM and not is_first:
                unsent.append(f"{name}:{start + 1}-{stop}")
            else:
                _show_section(call, file, section, full)
            is_first = False
        call.release()
    if unsent:
        call.say(left_out(call, unsent))


# From a place to files and lines


def files_for(call: Call, place: Place) -> list[str]:
    """The files that a place lies in, best first."""
    if not place.path and not place.name:
        if path := _tagged_file(call, place):
            return [path]
        raise Refusal(Fault.INVALID, "these line numbers have no file; write FILE:10-40")
    if not place.name or not os.path.isdir(call.workspace.resolve(place.path or ".")):
        return [place.path]
    return _files_defining(call, place)


def _files_defining(call: Call, place: Place) -> list[str]:
    skipped = Skipped()
    found = definitions_under(call, place.path or ".", place.name, skipped)
    code = [path for path, each in found if each.kind in (Kind.CODE, Kind.VARIABLE)]
    names = [call.name_of(path) for path in dict.fromkeys(code or (path for path, _ in found))]
    prose = [f"{call.name_of(path)}:{each.line}" for path, each in found[len(code) :]]
    if code and prose:
        call.say(notice(f"also a heading or key at {some(prose, 3)}"))
    if unsearched := skipped.notice(call.name_of, found=True):
        call.say(notice(unsearched))
    return names


def holder(call: Call, path: str, symbol: str) -> str:
    """The file to look for a symbol in: this one or, given a folder, the one that defines it."""
    if not os.path.isdir(call.workspace.resolve(path)):
        return path
    found = definitions_under(call, path, symbol, Skipped(), best_only=True)
    files = {file for file, _ in found}
    if len(files) > 1:
        listed = some([f"{call.name_of(file)}:{each.line}" for file, each in found], 10)
        problem = f"{symbol[:80]!r} is defined in {len(files)} files"
        raise Refusal(Fault.INVALID, f"{problem}; candidates: {listed}")
    return call.name_of(files.pop())


def definitions_under(
    call: Call, folder: str, name: str, skipped: Skipped, best_only: bool = False
) -> list[tuple[str, Definition]]:
    """What ``folder::name`` names, with each file's real path. Refuses if that is nothing."""
    (root,) = call.roots([folder])
    found = definers(name, root, call.workspace.allows, skipped, best_only)
    if not found:
        raise _undefined(call, root, name, skipped)
    return found


def _undefined(call: Call, root: str, name: str, skipped: Skipped) -> Refusal:
    near = [
        f"{call.name_of(path)}::{each.qualified}"
        for spelling in _spellings(call, root, name)
        for path, each in definers(spelling, root, call.workspace.allows, Skipped())
    ]
    clauses = [f"{name[:80]!r} is defined in 0 files", skipped.notice(call.name_of)]
    clauses.append(f"nearest: {some(near, 4)}" if near else "try grep")
    return Refusal(Fault.INVALID, "; ".join(filter(None, clauses)))


def _spellings(call: Call, root: str, name: str) -> list[str]:
    """Words in the tree that are much like a name's last part."""
    word = "".join(name_parts(name[:80])[-1:])
    head = re.escape(word[:2].encode("utf-8", "replace"))
    tail = re.escape(word[-2:].encode("utf-8", "replace"))
    alike = re.compile(rb"(?i)\b(?:_*%s\w{0,60}|\w{0,60}%s)\b" % (head, tail))
    paths = filter(has_places, walk([root], call.workspace.allows, Skipped(), limit=_SPELLING_SCAN))
    words: set[bytes] = set()
    for _, body in texts_holding(paths, b"", Skipped()):
        words.update(alike.findall(body[:200_000]))
    return difflib.get_close_matches(
        word, [each.decode(errors="replace") for each in words], 4, 0.7
    )


def _definitions(file: File, name: str) -> list[Definition]:
    text = file.text.body.decode()
    if found := lookup(file.name, text, name):
        return found
    near = nearest(file.name, text, name)
    remedy = f"nearest: {_listed(near)}" if near else "try grep"
    raise Refusal(Fault.INVALID, f"{name[:80]!r} is not in {file.source.name}'s outline; {remedy}")


def _listed(definitions: Iterable[Definition]) -> str:
    return some([f"{each.qualified} {each.start}-{each.end}" for each in definitions], 30)


def only_definition(file: File, symbol: str) -> Range:
    found = _definitions(file, symbol)
    if len(found) > 1:
        problem = f"{symbol[:80]!r} has {len(found)} definitions"
        remedy = "ask for one by its full name or its lines"
        raise Refusal(Fault.INVALID, f"{problem}; {remedy}: {_listed(found)}")
    return found[0].start - 1, found[0].end


def sections(file: File, place: Place) -> list[Extent]:
    size = file.view.now.size
    if place.name:
        return [Extent((each.top - 1, each.end), True) for each in _definitions(file, place.name)]
    if place.tail:
        return [Extent((max(size - place.tail, 0), size))]
    if not place.first or not size:
        return [Extent((0, size), may_fold=True)]
    if place.anchors:  # a reader wants what is there now, however stale they are
        ends = [max(vicinity(file.view, locate(file, anchor)), 0) for anchor in place.anchors]
        return [Extent((min(ends), min(max(ends) + 1, size)))]
    if place.first > size:
        problem = f"{file.source.name} has {count(size, 'line')}, so no line {place.first}"
        raise Refusal(Fault.RANGE, f"{problem}; ask within 1-{size}")
    if place.column and len(file.text.lines[place.first - 1]) > LONG_LINE:
        return [Extent((place.first - 1, place.first), column=place.column)]
    if place.is_location:
        return [Extent(_around(file, place.first))]
    return [Extent((place.first - 1, min(place.last or size, size)))]


def _around(file: File, number: int) -> Range:
    holders = [
        (each.top - 1, each.end)
        for each in named_places(file.name, file.text.body.decode())
        if each.kind is Kind.CODE and each.top <= number <= each.end
    ]
    short = [(start, stop) for start, stop in holders if 1 < stop - start <= _SHORT_DEFINITION]
    if short:
        return short[-1]
    return max(number - 1 - _AROUND, 0), min(number + _AROUND, file.view.now.size)


# One section's rows


def _show_section(call: Call, file: File, section: Extent, full: bool) -> None:
    start, stop = section.lines
    lines = file.text.lines
    page = call.page(file, Purpose.READ, style=_style(call, lines[start:stop]), named=True)
    if stop - start == 1 and (section.column or len(lines[start]) > page.capacity):
        reached = start + page.clip(start, max(section.column - 1, 0), page.capacity)
    else:
        folds = _folds(file, section.lines, page.capacity) if section.may_fold and not full else []
        reached = _add_folded(page, start, stop, folds)
    if reached < stop:
        more = call.suggest("show", f"{file.name}:{reached + 1}-{stop}")
        page.note(f"{count(stop - reached, 'more line')}; next: {more}")
    if not lines:
        page.explained.append((0, 0))
        page.set_header([f"{page.label} is empty"])
    elif reached > start:
        note_traits(page)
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


def _add_folded(page: Page, start: int, stop: int, folds: Sequence[_Fold]) -> int:
    """Add lines and the notices of their folds while they fit. Returns the next line."""
    for fold in folds:
        start = page.show(start, fold.start)
        row = notice(f"{fold.start + 1}-{fold.stop} {fold.what}")
        if start < fold.start or not page.add(row):
            return start
        page.spell_ends([(fold.start, fold.stop)])
        page.doc.view.history.remember(row)
        start = fold.stop
    return page.show(start, stop)


def _folds(file: File, lines: Range, capacity: int) -> list[_Fold]:
    """Long docstrings, and tests; then, if it is still too large, the longest bodies."""
    start, stop = lines
    inside = [
        each
        for each in named_places(file.name, file.text.body.decode())
        if each.kind is Kind.CODE and start < each.top and each.end <= stop
    ]
    prose = [fold for each in inside for fold in _prose_folds(each)]
    tests = _leaves(list(filter(_is_test, inside)), lines)
    # Among many tests, a reader wants their names, and one example to follow.
    unwanted = tests[:-1] if len(tests) >= _LEAST_TESTS else []
    folds = _outermost([*prose, *map(_body_fold, unwanted)])
    bodies = list(map(_body_fold, _leaves(inside, lines)))
    for least in (40, 20, 10, _LEAST_FOLD):
        hidden = sum(_chars(file, fold.start, fold.stop) for fold in folds)
        if _chars(file, start, stop) - hidden <= min(capacity, _WHOLE_CHARS):
            break
        folds = _outermost([*folds, *(body for body in bodies if body.stop - body.start >= least)])
    return folds


def _chars(file: File, start: int, stop: int) -> int:
    return sum(map(len, file.text.lines[start:stop]))


def _is_test(definition: Definition) -> bool:
    is_call = re.match(r"(?:it|test)[.(]", definition.signature)
    return bool(is_call or re.match(r"[Tt]est(?![a-z])", definition.name))


def _body_fold(definition: Definition) -> _Fold:
    return _Fold(definition.body - 1, definition.end, "body")


def _prose_folds(definition: Definition) -> list[_Fold]:
    """All but the first line of what documents a definition."""
    folds = [_Fold(definition.top + 1, definition.start - 1, "comment")]
    if definition.docstring and definition.docstring[1] < definition.end:  # else it is all there is
        folds.append(_Fold(*definition.docstring, "docstring"))
    return [fold for fold in folds if fold.stop - fold.start >= _LEAST_PROSE_FOLD]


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
    room = call.room - call.door.cost(unlisted) - 200
    for depth in range(max(map(len, folders), default=0), -1, -1):
        rows = _listing(folders, prefix, depth)
        if sum(map(call.door.cost, rows)) <= (room if full else min(room, _LISTING_CHARS)):
            break
    for at, row in enumerate(rows or [f"{printable(name)} has no files"]):
        if call.door.cost(row) > room:
            files = count(sum(map(len, folders.values())), "file")
            more = call.suggest("grep", "^", name, files_only=True)
            call.say(notice(f"{count(len(rows) - at, 'row')} left out, of {files}; next: {more}"))
            break
        call.say(row)
        room -= call.door.cost(row)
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


# read, diff, state, hot and reset: the operations on what is remembered of a file.


_RANGE_LINES = 200  # of a range with no end
_FOR_WHOLE_FILES = ("start", "end", "column", "grep", "mode")  # a symbol or a place overrides them
_FILE_ROOM = 1500  # for one more file in a reply


class _Request(NamedTuple):
    """A read's options. Lines count from 1, and 0 is "not given"."""

    mode: str
    start: int
    end: int
    max_lines: int
    column: int
    grep: str
    context: int
    since: str

    @property
    def is_ranged(self) -> bool:
        return bool(self.start or self.end or self.column) or self.mode == "range"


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
    request = _Request(mode, start, end, max_lines, column, grep, context, since)
    if since and not (symbol or grep or request.is_ranged) and _vouch(call, paths[0], since):
        return
    _note_unused(call, paths, symbol, grep)
    for at, text in enumerate(paths):
        rest = ""
        if len(paths) > 1:
            more = call.suggest("read", *paths[at:][:20], **_as_given(request), symbol=symbol)
            rest = notice(f"{count(len(paths) - at, 'file')} left out; next: {more}")
        reserve = call.door.cost(rest) if paths[at + 1 :] else 0
        if at and call.room < min(_FILE_ROOM, call.door.budget.chars // 2) + reserve:
            call.say(rest)
            return
        try:
            _read_place(call, text, symbol, request, reserve, alone=len(paths) == 1)
        except Refusal as refusal:
            call.refuse(refusal)
        call.release()  # never hold two locks in an order that a batch could cross


def _note_unused(call: Call, paths: list[str], symbol: str, grep: str) -> None:
    if symbol:
        call.ignore(*_FOR_WHOLE_FILES)
    if symbol or not grep:
        call.ignore("context")
    if len(paths) > 1:
        call.ignore("label")


def _as_given(request: _Request) -> dict[str, object]:
    options: dict[str, object] = dict(request._asdict())
    if request.mode == "auto":
        del options["mode"]
    if not request.grep:
        del options["context"]
    return options


def _vouch(call: Call, name: str, since: str) -> bool:
    """Answer a receipt for a whole, unchanged file without the cache, to outrun a plain re-read."""
    memory = call.session.memory
    if call.common.encoding or not isinstance(memory, ServerMemory):
        return False
    with suppress(Refusal):
        real = call.workspace.resolve(name)
        view = memory.peek(os.path.normpath(call.workspace.spelled(name)), real)
        receipt = parse_receipt(view, since) if view else None
        if not view or not receipt or receipt.lines.edges != [0, view.now.size]:
            return False
        source = Source(real, "")
        try:
            data = source.read() or b""
        finally:
            source.close()
        if receipt.sha == view.now.sha == sha1(data) and receipt.encoding == view.now.encoding:
            unchanged = notice(f"unchanged; receipt {view.tag}:1-{view.now.size}")
            call.say(view.history.remember(unchanged))
            memory.count_read(real, len(data))
            return True
    return False


def _read_place(
    call: Call, text: str, symbol: str, request: _Request, reserve: int, alone: bool
) -> None:
    place = Place(text) if symbol else parse_place(text, call.workspace.exists)
    if place == Place(text) and not symbol:
        file = call.open(text)
        purpose = Purpose.GLANCE if request.grep else Purpose.READ
        page = call.page(file, purpose, room=call.room - reserve, label="" if alone else text)
        _read_file(call, file, page, request)
        return
    if not symbol:
        call.ignore(*_FOR_WHOLE_FILES)
    unsent = []
    for at, (file, (start, stop)) in enumerate(_ranges_at(call, place, symbol)):
        room = call.room - reserve
        if place.name:  # it may have more definitions than fit, and they must be counted
            room -= call.door.budget.chars // 5
        if at and room < _FILE_ROOM:
            unsent.append(f"{file.name}:{start + 1}-{stop}")
            continue
        label = "" if alone else file.name
        page = call.page(file, Purpose.READ, room=room, label=label, named=file.name != place.path)
        _read_lines(call, file, page, (start, stop), request)
    if unsent:
        call.say(left_out(call, unsent))


def _ranges_at(call: Call, place: Place, symbol: str) -> Iterator[tuple[File, Range]]:
    """Each file stays open until its last range has been taken."""
    if symbol:
        file = call.open(holder(call, place.path, symbol))
        yield file, only_definition(file, symbol)
        return
    for name in files_for(call, place):
        file = call.open(name)
        yield from ((file, section.lines) for section in sections(file, place))
        call.release()


def _read_lines(call: Call, file: File, page: Page, lines: Range, request: _Request) -> None:
    limit = request.max_lines or call.door.max_lines
    spared = _add_since(page, file, request, lines, limit)
    if spared is None:
        add_range(page, lines, limit)
    _finish(call, file, page, bool(spared))


def _read_file(call: Call, file: File, page: Page, request: _Request) -> None:
    size = file.view.now.size
    start = max(request.start - 1, 0)
    if start >= max(size, 1) or 0 < request.end < request.start:
        asked = f"{request.start}-{request.end or ''}"
        raise Refusal(Fault.RANGE, f"lines {asked} are not in 1-{size}; ask within that")
    limit = request.max_lines or (size if request.mode == "full" else call.door.max_lines)
    spared = False
    if request.grep:
        add_matches(page, request.grep, request.context, (start, request.end or size), limit)
    elif request.mode == "cached":
        page.head(status(file.view), essential=True)
    elif call.door.needs_receipt and request.mode != "diff":
        spared = _add_by_receipt(page, file, request, limit)
    else:
        spared = _add_by_view(call, page, file, request, limit)
    _finish(call, file, page, spared)


def _add_by_view(call: Call, page: Page, file: File, request: _Request, limit: int) -> bool:
    """Says whether the body was spared."""
    start = max(request.start - 1, 0)
    wants_anchors = call.door.hashed and request.mode == "auto"
    if request.is_ranged:
        stop = request.end or start + (request.max_lines or _RANGE_LINES)
        add_range(page, (start, stop), limit, request.column, to_end=not request.end)
    elif request.mode == "full" or wants_anchors or call.session.memory.conversation.relayed:
        add_range(page, (0, file.view.now.size), limit, to_end=True)
    else:
        return add_news(page, request.mode, limit, file.news.value, file.is_remembered)
    return False


def _add_by_receipt(page: Page, file: File, request: _Request, limit: int) -> bool:
    """Says whether the body was spared."""
    start = max(request.start - 1, 0)
    stop = request.end or file.view.now.size
    wanted = (start, min(stop, start + request.max_lines) if request.max_lines else stop)
    spared = _add_since(page, file, request, wanted, limit)
    if spared is None:
        add_range(page, (start, stop), limit, request.column, to_end=not request.end)
    return bool(spared)


def _add_since(page: Page, file: File, request: _Request, wanted: Range, limit: int) -> bool | None:
    """What the caller's receipt doesn't cover. Says if it has all the rest; None if it's no use."""
    receipt = parse_receipt(file.view, request.since)
    if not receipt or request.column or file.news is News.RETARGETED:
        return None
    held: RangeSet | None = receipt.lines
    if (receipt.sha, receipt.encoding) != (file.sha, file.text.encoding):
        old = file.version(receipt.sha, receipt.encoding)
        held = None
        if old and old.bom == file.text.bom:
            held = add_diff_since(page, old.lines, receipt.lines, limit)
        if held is None:
            why = ending_change(old.lines, file.text.lines) if old else "no baseline"
            page.add(notice("; ".join(filter(None, ["changed, so sent afresh", why]))))
    if held is None:
        return None
    add_since(page, held, wanted, limit)
    return held.edges == [0, file.view.now.size]


def _finish(call: Call, file: File, page: Page, spared: bool) -> None:
    if call.door.needs_receipt:
        add_receipt(page)
    call.send(page, file)
    saved = len(file.text.body) - sum(map(len, page.rows)) if spared else 0
    file.entry.count_reads(1, max(saved, 0))


def last_change(call: Call, *, path: str, start: int) -> None:
    file = call.open(path)
    record = file.entry.record
    page = call.page(file, Purpose.GLANCE)
    old = file.version(record.previous, file.text.encoding) or file.version(record.previous, "")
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
    is_behind = has_moved or file.news is not News.NONE or view.unseen
    delivered = view.undelivered().gaps(0, view.now.size) if view.has_read else []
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
    for at, (record, size) in enumerate(usage):
        name = printable(call.name_of(record.path))
        row = f"{name}: {count(record.reads, 'read')}, {_kilobytes(size)}, {record.saved} saved"
        if at >= n or call.door.cost(row) > call.room - 200:
            call.say(notice(f"{len(usage) - at} more; next: {call.suggest('hot', n=len(usage))}"))
            return
        call.say(row)


def _kilobytes(size: int) -> str:
    return f"{-(-size // 1024)} KB"


# What a read has to tell: lines asked for, changes since the last read, lines never sent. No I/O.
#
# On the command line the view says what the conversation has (``add_news``). Over MCP the caller
# says so itself, with a receipt (``add_since``). Lines count from 0.


_BRIDGED = 2  # lines between two missing ranges that are cheaper to send again than to explain


def note_traits(page: Page) -> None:
    """Name in the header what rows of text can't show."""
    text = page.doc.text
    if text.bom:
        page.traits.append("BOM")
    if b"\r\n" in text.body:
        page.traits.append("CRLF")
    if page.doc.view.now.size - 1 in page.printed and not text.body.endswith(b"\n"):
        page.traits.append("no final newline")


def head_body(page: Page, *remarks: str) -> None:
    """The header of a page of plain lines."""
    size = page.doc.view.now.size
    edges = page.printed.edges
    if edges == [0, size] or not size:
        summary = count(size, "line")
    elif edges:
        summary = f"lines {edges[0] + 1}-{edges[-1]}/{size}"
    else:
        summary = f"0/{size} lines"
    if not size:
        page.explained.append((0, 0))
    note_traits(page)
    page.head(", ".join([summary, *filter(None, remarks)]), essential=not size)


def add_range(page: Page, wanted: Range, limit: int, column: int = 0, to_end: bool = False) -> None:
    """These lines, always as text. With ``to_end``, the next read is named even if none was cut."""
    size = page.doc.view.now.size
    start = wanted[0]
    stop = min(wanted[1], size)
    is_one_long_line = stop - start == 1 and len(page.doc.text.lines[start]) > page.capacity
    if size and (column or is_one_long_line):
        reached = start + page.clip(start, max(column - 1, 0), page.capacity)
    else:
        reached = page.show(start, min(stop, start + limit))
    end = size if to_end else stop
    if reached < end:
        page.note(f"{reached}/{size} lines; next: {page.call(start=reached + 1, end=end)}")
    head_body(page)


def add_matches(page: Page, needle: str, context: int, within: Range, limit: int) -> None:
    lines = page.doc.text.lines
    start, stop = within
    key = needle.encode("utf-8", "surrogatepass")
    matches = [index for index in range(start, min(stop, len(lines))) if key in lines[index]]
    before = min(context, (limit - 1) // 2)
    wanted = RangeSet.of((max(at - before, 0), min(at + context + 1, len(lines))) for at in matches)
    indexes = [index for low, high in wanted.ranges() for index in range(low, high)][:limit]
    page.add_rows([Row("", at, focus=max(lines[at].decode().find(needle), 0)) for at in indexes])
    left = [index for index in matches if index not in page.printed]
    if left:
        end = stop if stop < len(lines) else 0
        more = page.call(grep=needle, context=context, start=left[0] + 1, end=end)
        page.note(f"{len(left)} of {len(matches)} matching lines left out; next: {more}")
    elif not matches and re.search(r"[|*+?^$\\\[]", needle):
        page.note("no line matches; the search was literal, not a regex")
    elif not matches:
        page.note("no line matches")
    page.head(count(len(matches), "matching line"))


def status(view: View) -> str:
    if not view.has_read:
        return f"not read in this conversation ({count(view.now.size, 'line')})"
    if view.unseen:
        return "changed since it was read"
    if missing := total(view.undelivered().ranges()):
        return f"{view.now.size - missing}/{view.now.size} lines read"
    return "unchanged"


# By the view


class _Edited(NamedTuple):
    """A change, and the lines in it that really differ."""

    change: Change
    passages: list[Passage]


def _edited(page: Page) -> list[_Edited]:
    lines = page.doc.text.lines
    found = []
    for change in page.doc.view.changes():
        old = split_lines(change.old)
        hunks = diff(old, lines[change.start : change.stop])
        found.append(_Edited(change, passages_of(old, hunks, 1, change.start)))
    return found


def _all_passages(edited: Sequence[_Edited]) -> list[Passage]:
    return [passage for each in edited for passage in each.passages]


def add_news(page: Page, mode: str, limit: int, news: str, is_remembered: bool) -> bool:
    """A diff of what changed, then the lines never sent. Says whether that spared the body.

    ``news`` is what opening the file found.
    """
    view = page.doc.view
    missing = view.undelivered()
    summary = ""
    if view.has_read and view.unseen:
        edited = _edited(page)
        if mode == "diff" or _beats_body(page, _all_passages(edited)):
            summary = _add_changes(page, edited, mode, limit)
        else:
            news = _describe_rewrite(page, edited)
            view.forget_delivery()
    spared = view.has_read and not page.full and bool(summary or not missing)
    if mode != "auto" and view.has_read:
        page.head(summary or "no change since the last read", essential=True)
    elif mode == "diff":
        page.head("no baseline to compare with; read it first", essential=True)
    elif view.has_read:
        _add_rest(page, missing, limit, summary, is_remembered)
    else:
        _add_missing(
            page, RangeSet([0, view.now.size] if view.now.size else []), limit, is_remembered
        )
        head_body(page, news)
    return spared


def _add_rest(page: Page, missing: RangeSet, limit: int, summary: str, is_remembered: bool) -> None:
    for start, stop in [*page.printed.ranges(), *page.implied]:
        missing.remove(start, stop)
    if missing and not page.full:
        _add_missing(page, missing, limit - len(page.rows), is_remembered)
    if summary and page.rows:
        note_traits(page)
        page.head(summary)
    elif page.rows:
        head_body(page)
    else:
        unchanged = f"{page.label} unchanged ({page.door.option('read', 'mode')} full resends)"
        page.set_header([page.doc.view.history.remember(unchanged)])


def _describe_rewrite(page: Page, edited: Sequence[_Edited]) -> str:
    lines = page.doc.text.lines
    for change, _ in edited:
        if endings := ending_change([change.old], lines[change.start : change.stop]):
            return f"changed, {endings}"
    return "changed"


def _stuck_lines(page: Page, missing: RangeSet) -> list[int]:
    """Lines that went out clipped. They are fetched on request: to start again would never end."""
    view = page.doc.view
    indexes = [view.now.find(line_id) for line_id, sent in view.clipped.items() if sent]
    present = [index for index in indexes if index is not None and index in missing]
    return sorted(index for index in present if len(page.doc.text.lines[index]) > page.capacity)


def _add_missing(page: Page, missing: RangeSet, limit: int, is_remembered: bool) -> None:
    view = page.doc.view
    size = view.now.size
    stuck = _stuck_lines(page, missing)
    for index in stuck:
        missing.remove(index, index + 1)
    reached = _add_ranges(page, missing.ranges(), stuck, limit)
    if left := missing.parts(reached, size):
        more = page.call() if is_remembered else page.call(start=left[0][0] + 1, end=size)
        page.note(f"{size - total(left)}/{size} lines; next: {more}")
    elif stuck:
        number = stuck[0] + 1
        sent = view.clipped[view.now.id_at(stuck[0])]
        more = page.call(start=number, end=number, column=sent + 1)
        page.note(f"line {spell([(at, at + 1) for at in stuck], 3)} went out clipped; more: {more}")


def _add_ranges(page: Page, ranges: list[Range], stuck: list[int], limit: int) -> int:
    reached = 0
    for start, stop in ranges:
        if page.full or limit <= 0:
            break
        skips_stuck = any(reached <= index < start for index in stuck)
        if reached and start - reached <= _BRIDGED and not skips_stuck:
            start = reached
        elif reached:
            page.add(notice(f"{spell([(reached, start)], 1)} sent before"))
        reached = page.show(start, min(stop, start + limit))
        limit -= reached - start
    return reached


class _Weight(NamedTuple):
    """The most that a diff can take."""

    chars: int
    rows: int


def _weigh(page: Page, passages: Sequence[Passage]) -> _Weight:
    lines = page.doc.text.lines
    chars = rows = 0
    for removed, start, stop, context in passages:
        current = lines[max(start - context, 0) : stop + context]
        chars += sum(map(len, removed)) + 2 * len(removed)
        chars += sum(map(len, current)) + 14 * len(current)
        chars += len(ending_change(removed, lines[start:stop])) + 8
        rows += len(removed) + len(current)
    return _Weight(chars, rows)


def _beats_body(page: Page, passages: Sequence[Passage]) -> bool:
    """A few lines of diff say more than a tiny file's body does, even if they are no shorter."""
    lines = page.doc.text.lines
    prefix = 9 if page.style is Style.HASHED else 5
    changed = sum(
        sum(map(len, removed + lines[start:stop])) + prefix * (stop - start)
        for removed, start, stop, _ in passages
    )
    return changed < max(len(page.doc.text.body) + prefix * len(lines), 80)


def _add_changes(page: Page, edited: Sequence[_Edited], mode: str, limit: int) -> str:
    """Add whole changes while they fit, and return their summary."""
    if not edited:
        return ""
    whole = _count_fitting(page, edited, limit)
    if whole:
        passages = _add_whole_changes(page, edited[:whole])
    else:
        change = edited[0].change
        passages = _add_part_of_change(page, change, limit)
        whole = 0 if page.printed.gaps(change.start, change.stop) else 1
    if rest := [each.change for each in edited[whole:]]:
        page.close()
        lines = sum(total(page.printed.gaps(change.start, change.stop)) for change in rest)
        more = page.call(mode="" if mode == "auto" else mode)
        page.note(f"{count(len(rest), 'change')} with {count(lines, 'line')} to come; next: {more}")
    return f"changed {spell(changed_lines(passages), 6)}" if passages else ""


def _count_fitting(page: Page, edited: Sequence[_Edited], limit: int) -> int:
    room = page.room - 150
    for at, (_, passages) in enumerate(edited):
        weight = _weigh(page, passages)
        room -= weight.chars
        limit -= weight.rows
        if room < 0 or limit < 0:
            return at
    return len(edited)


def _add_whole_changes(page: Page, edited: Sequence[_Edited]) -> list[Passage]:
    for change, passages in edited:
        page.explained.append((change.start, change.stop))
        if change.old_delivered:
            differing = RangeSet.of((passage.start, passage.stop) for passage in passages)
            page.implied.extend(differing.gaps(change.start, change.stop))
    passages = _all_passages(edited)
    page.add_rows(diff_rows(page.doc.text.lines, passages), excerpts=False)
    return passages


def _add_part_of_change(page: Page, change: Change, limit: int) -> list[Passage]:
    """For a change too large for a page: count what went, and page what came."""
    passages = [Passage(split_lines(change.old), change.start, change.stop)]
    rows = diff_rows(page.doc.text.lines, passages, most_removed=0)
    page.add_rows(rows[: max(limit, 3)], excerpts=False)
    page.explained.append((change.start, change.start))
    return passages


# By a receipt


def parse_receipt(view: View, since: str) -> Receipt | None:
    """What a caller's receipt names, as far as a read really vouched for it."""
    tag, _, spelled = since.replace("--", "").replace("receipt", "").strip().partition(":")
    vouched = view.history.receipts.get(tag)
    parts = [re.fullmatch(r" *(\d{1,9})(?:-(\d{1,9}))? *", part) for part in spelled.split(",")]
    if not vouched:
        return None
    lines = RangeSet()
    for part in parts:
        if not part:
            return None
        for start, stop in vouched.lines.parts(int(part[1]) - 1, int(part[2] or part[1])):
            lines.add(start, stop)
    return vouched._replace(lines=lines)


def add_diff_since(page: Page, old: list[bytes], held: RangeSet, limit: int) -> RangeSet | None:
    """The diff from a version of which the caller has the lines ``held``.

    Returns the lines that it then holds; or None, with the page untouched, if the body is better.
    """
    hunks = diff(old, page.doc.text.lines)
    passages = passages_of(old, hunks, 1)
    weight = _weigh(page, passages)
    fits = weight.rows <= limit and weight.chars <= page.room - 100
    if not hunks or not fits or not _beats_body(page, passages):
        return None
    page.add(notice(f"changed {spell(changed_lines(passages), 6)}"))
    page.add_rows(diff_rows(page.doc.text.lines, passages), excerpts=False)
    now_held = RangeSet.of(page.shown.ranges())
    for low, high, drift in untouched(hunks, len(old)):
        for start, stop in held.parts(low, high):
            now_held.add(start + drift, stop + drift)
    return now_held


def add_since(page: Page, held: RangeSet, wanted: Range, limit: int) -> None:
    """The wanted lines that the caller doesn't hold."""
    size = page.doc.view.now.size
    reached = wanted[0]
    stop = min(wanted[1], size)
    page.implied.extend(held.ranges())
    page.explained.extend(held.ranges())
    limit -= len(page.rows)
    for low, high in held.gaps(reached, stop):
        if limit > 0 and not page.full:
            reached = page.show(low, min(high, low + limit))
            limit -= reached - low
    if left := held.gaps(reached, stop):
        page.note(f"{size - total(left)}/{size} lines; next: {page.call(start=left[0][0] + 1)}")
    if page.rows:
        head_body(page)


def add_receipt(page: Page) -> None:
    view = page.doc.view
    held = RangeSet.of([*page.shown.ranges(), *page.implied])
    ranges = held.ranges()[: min(page.door.budget.chars // 150, 16)]
    view.anchors.issue_tag(view.now.sha, [], view.clock)
    view.history.vouch(view.tag, Receipt(view.now.sha, view.now.encoding, RangeSet.of(ranges)))
    spelled = ",".join(f"{start + 1}-{stop}" for start, stop in ranges) or "0-0"
    unchanged = "" if page.header or page.rows else "unchanged; "
    page.note(f"{unchanged}receipt {view.tag}:{spelled}")
