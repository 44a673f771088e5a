"""changes: all that one conversation has changed, as one diff.

The journal lists each save of ours, and each outside change to a file that we had saved. Replaying
it gives every present line a ``_Cell``: who wrote it, what we removed just above it, and whether we
moved, indented or renamed it. A moved line takes its cell along, so an earlier edit still shows.

Lines count from 0.
"""

from __future__ import annotations

from enum import Enum
from typing import Iterable, Iterator, NamedTuple, Sequence

from fstate_cache import Event, Happening, LoggedFile, LoggedSplice
from fstate_file import Refusal, is_inside, printable, split_lines
from fstate_reply import Purpose, Row, Style, count, notice, spell
from fstate_session import Call, File
from fstate_views import ABSENT, Range, RangeSet, SpliceKind, diff, total

__all__: list[str] = []

_CONTEXT = 1
_LISTED_FILES = 12  # in the row of one rename
_UNKEPT = b"(the old text is not kept)"


class _Writer(Enum):
    """Who wrote a line, as the mark in front of its row."""

    OTHERS = " "
    US = "+"
    BOTH = "~"  # we did, and then someone else rewrote it


class _Label(NamedTuple):
    """What we did to lines without writing them."""

    verb: str
    source: str = ""  # for a move: the file, and the lines in it
    lines: Range = (0, 0)


class _Cell(NamedTuple):
    writer: _Writer = _Writer.OTHERS
    removed: tuple[bytes, ...] = ()
    labels: tuple[_Label, ...] = ()


class _Track(NamedTuple):
    """One file, replayed up to the version ``sha``."""

    sha: str
    cells: list[_Cell]  # and one more, for what was removed at the end
    existed: bool = True  # before our first save
    former_path: str = ""
    is_whole: bool = True  # no step of its history is missing
    is_taken: bool = False  # someone else deleted it
    displaced: tuple[str, ...] = ()  # files that we deleted, and whose paths this one then took


class _Diff(NamedTuple):
    """One file's part of the reply."""

    summary: str
    rows: list[Row]


def changes(call: Call, *, paths: list[str], stat: bool, start: int) -> None:
    roots = [call.workspace.resolve(path) for path in paths]
    _notice_outside_changes(call)
    replayed = sorted(_replay(call.journal()).items())
    tracks = {real: track for real, track in replayed if call.workspace.allows(real)}
    pager = _Pager(call, max(start - 1, 0))
    for real, track in tracks.items():
        if _is_asked_for(roots, real, track.former_path):
            _add_file(call, pager, real, track, stat)
    for label, by_file in _labelled_lines(tracks).items():
        places = [
            _place_of(call, real, lines)
            for real, lines in by_file.items()
            if _is_asked_for(roots, label.source, real)
        ]
        for where in _in_rows(call, places, stat):
            pager.add_row(notice(f"{where} {_describe(call, label)}"))
    if not pager.total:
        call.roots(paths)  # a misspelt path must not pass for a clean one
        call.say("no changes on record there" if paths else "no changes on record")
    elif pager.sent < pager.total:
        more = call.suggest("changes", *paths, start=pager.sent + 1)
        call.say(notice(f"{count(pager.total - pager.sent, 'more row')}; next: {more}"))
    elif start > pager.total:
        call.say(f"the changes end at row {pager.total}")


def _is_asked_for(roots: Sequence[str], *paths: str) -> bool:
    return not roots or any(is_inside(path, root) for path in paths for root in roots)


def _add_file(call: Call, pager: _Pager, real: str, track: _Track, stat: bool) -> None:
    for path in track.displaced:
        pager.add_row(f"{printable(call.name_of(path))} deleted")
    try:
        file = call.open(call.name_of(real), may_be_absent=True)
        summary, rows = _diff_of(call, file, track)
        pager.add_file(file, summary, [] if stat else rows)
    except Refusal as refusal:
        pager.add_row(notice(refusal.message))
    call.release()


def _notice_outside_changes(call: Call) -> None:
    """Opening a file brings the journal up to date."""
    for real in dict.fromkeys(file.path for event in call.journal() for file in event.files):
        try:
            call.open(call.name_of(real), may_be_absent=True)
        except Refusal:
            continue  # the reply says so, where the file's diff would be
        finally:
            call.release()


def _labelled_lines(tracks: dict[str, _Track]) -> dict[_Label, dict[str, RangeSet]]:
    found: dict[_Label, dict[str, RangeSet]] = {}
    for real, track in tracks.items():
        for index, cell in enumerate(track.cells):
            for label in cell.labels:
                found.setdefault(label, {}).setdefault(real, RangeSet()).add(index, index + 1)
    return found


def _place_of(call: Call, real: str, lines: RangeSet) -> str:
    ranges = lines.ranges()
    where = f":{spell(ranges, 2)}" if len(ranges) <= 2 else f" ({total(ranges)} lines)"
    return printable(call.name_of(real)) + where


def _in_rows(call: Call, places: list[str], stat: bool) -> list[str]:
    """A wide rename is one row, which counts most of its files. ``stat`` names them all."""
    starts = range(0, len(places), _LISTED_FILES)
    rows = [" ".join(places[at : at + _LISTED_FILES]) for at in starts]
    if stat or len(rows) <= 1:
        return rows
    unlisted = count(len(places) - _LISTED_FILES, "more file")
    return [f"{rows[0]} and {unlisted} (see {call.door.option('changes', 'stat')})"]


def _describe(call: Call, label: _Label) -> str:
    if not label.source:
        return label.verb
    return f"{label.verb} from {printable(call.name_of(label.source))}:{spell([label.lines], 1)}"


class _Pager:
    """Sends the rows from number ``first`` on, while they fit, and counts them all."""

    def __init__(self, call: Call, first: int) -> None:
        self._call = call
        self._first = first
        self.sent = first
        self.total = 0

    def add_row(self, row: str) -> None:
        is_next = self.total == self.sent
        if is_next and (self._call.door.cost(row) < self._call.room - 200 or self._is_at_first):
            self._call.say(row[: max(self._call.room - 200, 100)])
            self.sent += 1
        self.total += 1

    @property
    def _is_at_first(self) -> bool:
        return self.sent == self._first

    def add_file(self, file: File, summary: str, rows: list[Row]) -> None:
        header = f"{file.source.name} {summary}"
        if not rows:
            if summary:
                self.add_row(header)
            return
        skipped = self.sent - self.total
        self.total += len(rows)
        if 0 <= skipped < len(rows):
            page = self._call.page(file, Purpose.GLANCE, style=Style.BARE)
            page.reserve(len(summary) + 50)
            added = page.add_rows(rows[skipped:])
            if added:
                page.set_header([header])
                self._call.send(page, file)
            elif self._is_at_first:
                self._call.say(f"{header}\n{notice('a row is too long for this budget')}")
                added = 1
            self.sent += added


# Replaying the journal


def _standing(events: Iterable[Event]) -> list[Event]:
    """The events without the saves that were undone, and what others did in between."""
    kept: list[Event] = []
    for event in events:
        if event.happening is not Happening.UNDONE:
            kept.append(event)
            continue
        at = next((at for at, each in enumerate(kept) if each.batch == event.batch), None)
        if at is not None:
            paths = {file.path for file in kept[at].files}
            kept[at:] = [each for each in kept[at + 1 :] if not _is_outside_in(each, paths)]
    return kept


def _is_outside_in(event: Event, paths: set[str]) -> bool:
    return event.happening is Happening.OUTSIDE and event.files[0].path in paths


def _replay(events: Iterable[Event]) -> dict[str, _Track]:
    tracks: dict[str, _Track] = {}
    for event in _standing(events):
        if event.happening is Happening.SAVED:
            _replay_save(tracks, event)
        elif event.files[0].path in tracks:
            logged = event.files[0]
            track = _before(tracks, logged)
            cells = _after_outside_change(track.cells, logged.splices)
            is_gone = logged.after == ABSENT
            tracks[logged.path] = track._replace(sha=logged.after, cells=cells, is_taken=is_gone)
    return tracks


def _before(tracks: dict[str, _Track], logged: LoggedFile) -> _Track:
    track = tracks.get(logged.path)
    if track and track.sha == logged.before and len(track.cells) == logged.size + 1:
        return track
    cells = [_Cell()] * (logged.size + 1)
    return _Track(logged.before, cells, logged.before != ABSENT, is_whole=track is None)


def _before_save(tracks: dict[str, _Track], event: Event) -> dict[str, _Track]:
    """Each path's track as the save found it."""
    before = {file.path: _before(tracks, file) for file in event.files if not file.renamed_from}
    shas = {file.path: file.before for file in event.files}
    for file in event.files:
        path = file.renamed_from
        if path and path not in before:  # another file took that path, so only this one tells of it
            before[path] = _before(tracks, file._replace(path=path, before=shas[path]))
    return before


def _replay_save(tracks: dict[str, _Track], event: Event) -> None:
    before = _before_save(tracks, event)
    departures = _departures(event)
    leaving = {file.renamed_from for file in event.files}
    for file in event.files:
        track = before[file.renamed_from or file.path]
        if file.renamed_from:
            former_path = track.former_path or file.renamed_from
            track = track._replace(former_path=former_path if track.existed else "")
            if file.path not in leaving:
                track = track._replace(displaced=track.displaced + _displaced_by(file, tracks))
        cells = _after_save(track.cells, file, before, departures)
        tracks[file.path] = track._replace(sha=file.after, cells=cells, is_taken=False)
    for file in event.files:
        if file.renamed_from and tracks[file.renamed_from].sha == ABSENT:
            del tracks[file.renamed_from]


def _departures(event: Event) -> set[tuple[str, int]]:
    """The file and the line at which each block began that a save moved."""
    return {
        (splice.origin_file or file.renamed_from or file.path, splice.origin)
        for file in event.files
        for splice in file.splices
        if splice.origin is not None
    }


def _displaced_by(file: LoggedFile, tracks: dict[str, _Track]) -> tuple[str, ...]:
    """The first paths of the files that stood where this one is moved to."""
    there = tracks.get(file.path) or _Track(file.before, [], file.before != ABSENT)
    if there.existed:
        return (*there.displaced, there.former_path or file.path)
    return there.displaced


class _Cells:
    """A new version's cells, from the top down. What was removed hangs on the next line."""

    def __init__(self) -> None:
        self.cells: list[_Cell] = []
        self.removed: list[bytes] = []

    def extend(self, cells: list[_Cell]) -> None:
        if cells and self.removed:
            first = cells[0]._replace(removed=(*self.removed, *cells[0].removed))
            cells = [first, *cells[1:]]
            self.removed = []
        self.cells += cells


def _after_save(
    old: list[_Cell], file: LoggedFile, files: dict[str, _Track], departures: set[tuple[str, int]]
) -> list[_Cell]:
    new = _Cells()
    done = 0
    for splice in file.splices:
        new.extend(old[done : splice.start])
        taken = old[splice.start : splice.stop]
        if splice.origin is not None:
            source = files[splice.origin_file].cells if splice.origin_file else old
            lines = (splice.origin, splice.origin + splice.added)
            label = _Label("moved", splice.origin_file or file.path, lines)
            new.extend(_labelled(source[slice(*lines)], label))
        elif splice.kind is SpliceKind.MOVED:  # where they were, or blank lines at a seam
            if (file.renamed_from or file.path, splice.start) not in departures:
                new.removed += [line for cell in taken for line in cell.removed]
            new.extend([_Cell()] * splice.added)
        elif splice.kind is SpliceKind.DERIVED and len(taken) == splice.added:
            new.extend(_labelled(taken, _Label(splice.label)))
        else:
            new.removed += _removed_lines(taken, splice.old)
            new.extend([_Cell(_Writer.US)] * splice.added)
        done = splice.stop
    new.extend(old[done:])
    return new.cells


def _labelled(cells: Iterable[_Cell], label: _Label) -> list[_Cell]:
    return [cell._replace(labels=(*cell.labels, label)) for cell in cells]


def _removed_lines(cells: Sequence[_Cell], text: str | None) -> Iterator[bytes]:
    lines = [_UNKEPT] * len(cells) if text is None else split_lines(text.encode())
    for cell, line in zip(cells, lines):
        yield from cell.removed
        if cell.writer is _Writer.OTHERS:
            yield line


def _after_outside_change(old: list[_Cell], splices: Sequence[LoggedSplice]) -> list[_Cell]:
    new = _Cells()
    done = 0
    for splice in splices:
        new.extend(old[done : splice.start])
        taken = list(map(_rewritten, old[splice.start : splice.stop]))
        if len(taken) != splice.added:
            new.removed += [line for cell in taken for line in cell.removed]
            ours = [cell._replace(removed=()) for cell in taken if cell.writer is _Writer.BOTH]
            others = [cell._replace(removed=()) for cell in taken[:1]]
            taken = (ours or others or [_Cell()])[:1] * splice.added
        new.extend(taken)
        done = splice.stop
    new.extend(old[done:])
    return new.cells


def _rewritten(cell: _Cell) -> _Cell:
    return cell._replace(writer=_Writer.BOTH) if cell.writer is _Writer.US else cell


# One file's diff


class _Hunk(NamedTuple):
    removed: list[bytes]
    start: int
    stop: int


def _diff_of(call: Call, file: File, track: _Track) -> _Diff:
    lines = file.text.lines
    if track.sha != file.sha or len(track.cells) != len(lines) + 1:
        return _Diff("changed, but the record of how is lost", [])
    if track.is_taken:
        return _Diff("is gone: someone else deleted or moved it after your change", [])
    if not file.exists:
        removed = len(track.cells[0].removed)
        was = f"was {printable(call.name_of(track.former_path))}, " if track.former_path else ""
        return _Diff(f"{was}deleted -{removed}" if track.existed else "", [])
    hunks = list(_hunks(track.cells, lines))
    added = sum(hunk.stop - hunk.start for hunk in hunks)
    removed = sum(len(hunk.removed) for hunk in hunks)
    facts = []
    if track.former_path:
        facts.append(f"was {printable(call.name_of(track.former_path))}")
    if not track.existed:
        facts.append("new")
    if hunks:
        facts.append(f"+{added} -{removed}")
    rows = list(_rows(hunks, track.cells))
    if any(row.mark == _Writer.BOTH.value for row in rows):
        facts.append("(~ marks your lines that someone else has since changed)")
    if not track.is_whole:
        facts.append("(the record of earlier changes is lost)")
    return _Diff(" ".join(facts), rows)


def _hunks(cells: list[_Cell], lines: list[bytes]) -> Iterator[_Hunk]:
    """What we changed, without the lines that we only wrote again."""
    for start, stop in _stretches(cells):
        removed = [line for cell in cells[start : stop + 1] for line in cell.removed]
        for hunk in diff(removed, lines[start:stop]):
            yield _Hunk(removed[hunk.old], start + hunk.new_start, start + hunk.new_stop)


def _stretches(cells: list[_Cell]) -> Iterator[Range]:
    """Each run of our lines, and each place where we only removed some."""
    start = 0
    for index, cell in enumerate(cells):
        if cell.writer is _Writer.OTHERS:
            if start < index or cell.removed:
                yield start, index
            start = index + 1


def _rows(hunks: Sequence[_Hunk], cells: list[_Cell]) -> Iterator[Row]:
    limits = [*(hunk.start for hunk in hunks[1:]), len(cells) - 1]
    done = -1
    for (removed, start, stop), limit in zip(hunks, limits):
        first = max(start - _CONTEXT, done, 0)
        if first > done:
            yield Row(f"@@ {first + 1}")
        yield from (Row(" ", index) for index in range(first, start))
        yield from (Row("-", removed=line) for line in removed)
        yield from (Row(cells[index].writer.value, index) for index in range(start, stop))
        done = min(stop + _CONTEXT, limit)
        yield from (Row(" ", index) for index in range(stop, done))
