"""show: the text at places, as bare rows that can be copied into a patch.

It always gives text, whatever the conversation was sent before. Only the numbers that it prints,
in a header or a fold's notice, become anchors. A folded line is not delivered.

Lines count from 0 here; a ``Place`` and a ``Definition`` count them from 1.
"""

from __future__ import annotations

import difflib
import os
import re
from typing import Iterable, NamedTuple, Sequence

from fstate_file import Fault, Refusal, from_os, printable, sha1
from fstate_news import note_traits
from fstate_outline import Definition, Kind, has_places, lookup, name_parts, named_places, nearest
from fstate_place import Place, parse_place
from fstate_rank import definers
from fstate_reply import LONG_LINE, Page, Purpose, Style, count, notice, quote, some
from fstate_session import Call, File
from fstate_views import Range
from fstate_walk import Skipped, read_bytes, texts_holding, walk
from hledit_core import locate, vicinity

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


class Section(NamedTuple):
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


def sections(file: File, place: Place) -> list[Section]:
    size = file.view.now.size
    if place.name:
        return [Section((each.top - 1, each.end), True) for each in _definitions(file, place.name)]
    if place.tail:
        return [Section((max(size - place.tail, 0), size))]
    if not place.first or not size:
        return [Section((0, size), may_fold=True)]
    if place.anchors:  # a reader wants what is there now, however stale they are
        ends = [max(vicinity(file.view, locate(file, anchor)), 0) for anchor in place.anchors]
        return [Section((min(ends), min(max(ends) + 1, size)))]
    if place.first > size:
        problem = f"{file.source.name} has {count(size, 'line')}, so no line {place.first}"
        raise Refusal(Fault.RANGE, f"{problem}; ask within 1-{size}")
    if place.column and len(file.text.lines[place.first - 1]) > LONG_LINE:
        return [Section((place.first - 1, place.first), column=place.column)]
    if place.is_location:
        return [Section(_around(file, place.first))]
    return [Section((place.first - 1, min(place.last or size, size)))]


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


def _show_section(call: Call, file: File, section: Section, full: bool) -> None:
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
