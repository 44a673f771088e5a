"""Changing files: edit, batch, write and undo, and the one commit that patch uses too.

An operation opens its files, works out a ``FileChange`` for each, and hands them to ``commit``.
That saves all or none, moves the views along, and records the way back and the journal.
"""

from __future__ import annotations

import os
from contextlib import suppress
from enum import Enum
from typing import Iterable, Iterator, Mapping, NamedTuple, Sequence

from fstate_cache import SHADOW_BYTES, Event, Happening, LoggedFile, LoggedSplice
from fstate_call import (
    Call,
    File,
    Page,
    Passage,
    Purpose,
    Row,
    Style,
    count,
    diff_rows,
    notice,
    spell,
)
from fstate_files import (
    Fault,
    Refusal,
    Save,
    Text,
    is_inside,
    missing_folders,
    printable,
    save_all,
    split_lines,
)
from fstate_syntax import syntax_warning
from hledit_core import (
    ABSENT,
    Author,
    Document,
    Opcode,
    Range,
    RangeSet,
    Splice,
    SpliceKind,
    UndoStep,
    View,
    diff,
    placed,
    splices_between,
    total,
    untouched,
)

__all__: list[str] = []


_FILE_ROOM = 700  # for one more file in a reply
_MOST_REMOVED = 20  # old lines that an edit's reply quotes in one place
_MANY_HUNKS = 8


class FileChange(NamedTuple):
    """What is to become of one file, which may appear, change or go."""

    file: File
    text: Text | None  # None removes the file
    splices: Sequence[Splice] = ()  # they lead to ``text``; a file that appears or goes needs none
    notes: Sequence[str] = ()
    mode: int | None = None  # None keeps the file's own
    renamed_from: File | None = None  # then the splices apply to that file's lines
    inserts: str = ""  # a digest, to tell when the same insert comes twice
    labels: Mapping[int, str] = {}  # by edit: what its derived splices did, such as "indented"

    @property
    def base(self) -> File:
        return self.renamed_from or self.file

    @property
    def lines(self) -> list[bytes]:
        return self.text.lines if self.text else []

    @property
    def new_mode(self) -> int | None:
        return self.base.source.mode if self.mode is None else self.mode

    @property
    def steps(self) -> Sequence[Splice]:
        """The splices from the lines of ``base`` to the new ones."""
        if self.text and (self.base.exists or self.splices):
            return self.splices
        return [Splice(0, len(self.base.text.lines), self.lines)]

    @property
    def is_empty(self) -> bool:
        if self.file.exists and self.text:
            return (
                not (self.splices or self.renamed_from) and self.new_mode == self.file.source.mode
            )
        return not self.file.exists and not self.text


class Saved(NamedTuple):
    """A change, with what a reply needs to know of the file as it was."""

    change: FileChange
    old: Text
    hunks: list[Opcode]  # what really differs
    warnings: list[str]
    existed: bool


def preview(changes: Sequence[FileChange]) -> list[Saved]:
    """What ``commit`` would return, and the refusals that it would raise before it writes."""
    for change in changes:
        _encoded(change)
    return list(map(_describe, changes))


def commit(call: Call, changes: Sequence[FileChange], author: Author = Author.EDIT) -> list[Saved]:
    """Save all the changes or none, as one step that ``undo`` can take back."""
    described = list(map(_describe, changes))
    real = [change for change in changes if not change.is_empty]
    logged = [_logged(call, change) for change in real]
    folders = {change.file: len(missing_folders(change.file.path)) for change in real}
    old_modes = [change.file.source.mode for change in real]
    call.door.stop_if_cancelled()
    _save(real, author)
    batch = os.urandom(4).hex()
    for change, entry, old_mode in zip(real, logged, old_modes):
        file = change.file
        # The first file lists all the others, and they list the first.
        companions = real[1:] if change is real[0] else real[:1]
        step = UndoStep(
            entry.before,
            file.sha,
            batch,
            tuple(each.file.path for each in companions),
            None if old_mode == file.source.mode else old_mode,
            folders[file] if author is Author.EDIT else 0,  # write was asked to mkdir
        )
        file.view.history.saved(step, change.inserts)
    if real:
        files = [entry._replace(after=change.file.sha) for entry, change in zip(logged, real)]
        call.log(Event(Happening.SAVED, batch, files))
    return described


def _encoded(change: FileChange) -> bytes | None:
    try:
        return change.text.encode() if change.text else None
    except Refusal as refusal:
        raise refusal.within(change.file.source.name) from None


def _save(changes: Sequence[FileChange], author: Author) -> None:
    unread = [_unread_after_rename(change) for change in changes]
    splices = [_splices_of_file(change) for change in changes]
    save_all(
        [Save(each.file.source, _encoded(each), each.new_mode) for each in changes],
        os.urandom(4).hex(),
        lambda: None,
    )
    for change, steps, ranges in zip(changes, splices, unread):
        change.file.saved(change.text, steps, author)
        for start, stop in ranges:
            change.file.view.mark_carried(start, stop)


def _splices_of_file(change: FileChange) -> Sequence[Splice]:
    if change.renamed_from:
        return [Splice(0, len(change.file.text.lines), change.lines)]
    return change.steps


def _unread_after_rename(change: FileChange) -> list[Range]:
    """The lines of a renamed file that the conversation never saw under the old name."""
    if not change.renamed_from:
        return []
    view = change.renamed_from.view
    hunks = [hunk for _, hunk in placed(change.splices)]
    return [
        (start + drift, stop + drift)
        for low, high, drift in untouched(hunks, view.now.size)
        for start, stop in view.unshown(low, high)
    ]


def _describe(change: FileChange) -> Saved:
    old = change.base.text
    hunks = list(_real_hunks(old.lines, change.steps))
    warning = ""
    if change.text and hunks:
        warning = syntax_warning(change.file.name, old.lines, change.text.lines, hunks)
    return Saved(change, old, hunks, [warning] if warning else [], change.file.exists)


def _real_hunks(old: list[bytes], splices: Sequence[Splice]) -> Iterator[Opcode]:
    for splice, hunk in placed(splices):
        if splice.kind is SpliceKind.MATCHED:
            for part in diff(old[hunk.old], splice.lines):
                yield part.shifted(hunk.old_start, hunk.new_start)
        elif hunk.removed or hunk.added:
            yield hunk


def _without_repeats(old: list[bytes], splices: Sequence[Splice]) -> Iterator[Splice]:
    """A line that was only typed again is not ours, and nor is what a formatter does to it."""
    for splice in splices:
        start, stop, lines = splice[:3]
        if splice.kind not in (SpliceKind.WRITTEN, SpliceKind.MATCHED) or start == stop:
            yield splice
            continue
        for hunk in diff(old[start:stop], lines):
            yield splice._replace(
                start=start + hunk.old_start, stop=start + hunk.old_stop, lines=lines[hunk.new]
            )


def _logged(call: Call, change: FileChange) -> LoggedFile:
    base = change.base
    splices = []
    for splice in _without_repeats(base.text.lines, change.steps):
        removed = b"".join(base.text.lines[splice.start : splice.stop])
        needs_text = splice.kind is not SpliceKind.MOVED and len(removed) <= SHADOW_BYTES
        splices.append(
            LoggedSplice(
                splice.start,
                splice.stop,
                len(splice.lines),
                splice.kind,
                removed.decode() if needs_text and call.cache.holds_text_of(base.path) else None,
                splice.origin,
                splice.origin_file,
                change.labels.get(splice.edit, ""),
            )
        )
    former_path = base.path if change.renamed_from else ""
    size = len(base.text.lines)
    return LoggedFile(change.file.path, change.file.sha, "", size, splices, former_path)


# undo


def undo_last(call: Call, *, path: str) -> None:
    """Take back the last save that changed this file; with no file, the last save of all."""
    name = path or _last_saved(call)
    batch, names = _files_of_last_save(call, name)
    files = list(dict.fromkeys(call.open_all(names, may_be_absent=True).values()))
    changes = [_way_back(file, batch) for file in files]
    steps = [file.view.history.undo[-1] for file in files]
    described = list(map(_describe, changes)) if path else []  # the brief reply has no diff
    call.door.stop_if_cancelled()
    _save(changes, Author.WHOLE)
    for file in files:
        file.view.history.undone()
    _remove_new_folders(files, steps)
    call.log(Event(Happening.UNDONE, batch, []))
    if path:
        report_edits(call, described, EditResult.UNDONE, path)
    else:
        _report_briefly(call, changes)


def _last_saved(call: Call) -> str:
    saves = {}
    for event in call.journal():
        if event.happening is Happening.SAVED and event.files:
            saves[event.batch] = event.files[0].path
        elif event.happening is Happening.UNDONE:
            saves.pop(event.batch, None)
    if not saves:
        raise Refusal(Fault.INVALID, "this conversation has no change left to undo")
    return call.name_of(saves.popitem()[1])


def _files_of_last_save(call: Call, name: str) -> tuple[str, list[str]]:
    """The batch of a file's last save, and the names of all the files in it.

    A stored path only nominates a file: its own view must hold that batch too, and the workspace
    must allow it.
    """
    step = _last_step(call, name)
    if not step:
        problem = f"this conversation has no change to {printable(name)} left to undo"
        raise Refusal(Fault.INVALID, problem)
    paths = list(step.companions)
    if len(paths) == 1 and (first := _last_step(call, call.name_of(paths[0]))):
        paths += first.companions if first.batch == step.batch else []
    return step.batch, [name, *map(call.name_of, paths)]


def _last_step(call: Call, name: str) -> UndoStep | None:
    steps = call.open(name, may_be_absent=True).view.history.undo
    call.release()
    return steps[-1] if steps else None


def _way_back(file: File, batch: str) -> FileChange:
    steps = file.view.history.undo
    name = file.source.name
    if not steps or (steps[-1].after, steps[-1].batch) != (file.sha, batch):
        raise Refusal(Fault.STALE, f"{name} has changed since that edit; edit it back instead")
    step = steps[-1]
    if step.before == ABSENT:
        return FileChange(file, None)
    old = file.version(step.before, file.text.encoding) or file.version(step.before, "")
    if old is None:
        problem = f"no earlier version of {name} is kept (over 2 MB, or cache emptied)"
        raise Refusal(Fault.IO, problem)
    return FileChange(file, old, splices_between(file.text.lines, old.lines), mode=step.mode)


def _remove_new_folders(files: Sequence[File], steps: Sequence[UndoStep]) -> None:
    folders = []
    for file, step in zip(files, steps):
        folder = file.path
        for _ in range(min(step.new_folders, folder.count(os.sep))):
            folder = os.path.dirname(folder)
            folders.append(folder)
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):  # someone has put a file there since
            os.rmdir(folder)


def _report_briefly(call: Call, undone: Sequence[FileChange]) -> None:
    for at, change in enumerate(undone):
        if at and call.room < 200:
            call.say(notice(f"{count(len(undone) - at, 'more file')} undone"))
            return
        outcome = "restored" if change.text else "removed"
        call.say(f"{change.file.source.name} {outcome}")


# The reply


class EditResult(Enum):
    CHANGED = "changed"
    WOULD_CHANGE = "would change"
    WRITTEN = "written"
    CREATED = "created"
    UNDONE = "undone"


def report_edits(
    call: Call, results: Sequence[Saved], verb: EditResult, named: str, edits: int = 1
) -> None:
    """``named`` is the file that the caller gave for the whole call."""
    for line in call.door.success(call.op, edits):
        call.say(line)
    if (
        verb is EditResult.WOULD_CHANGE and call.door.is_hledit_tool
    ):  # that door's header has no verb
        call.say(notice("check only: nothing was written"))
    for at, saved in enumerate(results):
        file = saved.change.file
        left = len(results) - at
        least = _FILE_ROOM + 3 * len(file.name)
        if at and call.room < least + 200:
            fetch = call.suggest("diff", file.name)
            call.say(notice(f"{count(left, 'more file')} {verb.value}; next: {fetch}, and so on"))
            return
        if not saved.change.text:
            call.say(f"{file.source.name} removed, as the write had created it")
            continue
        room = min(max(call.room // left, least), call.room - (200 if left > 1 else 0))
        is_named = len(results) > 1 or file.name != named
        if verb is EditResult.WOULD_CHANGE:
            text = saved.change.text
            future = Document(file.name, text, View.first("", text.encoding, len(text.lines)))
            page = call.page(future, Purpose.PREVIEW, room=room, named=is_named)
        else:
            purpose = Purpose.GLANCE if verb is EditResult.UNDONE else Purpose.ECHO
            page = call.page(file, purpose, room=room, named=is_named)
        _fill(call, page, saved, verb)
        call.send(page, None if verb is EditResult.WOULD_CHANGE else file)


def _fill(call: Call, page: Page, saved: Saved, verb: EditResult) -> None:
    """The exact range and the diff, under anchors that the next edit can use."""
    change = saved.change
    departures = _departures(saved)
    hunks = [hunk for hunk in saved.hunks if hunk not in departures]
    page.reserve(150)
    for note in [*change.notes, *saved.warnings]:
        page.add(notice(note))
    if departures:
        page.add(notice(f"moved from {spell(_old_ranges(departures), 6)}"))
    if verb in (EditResult.WRITTEN, EditResult.CREATED):
        page.number(0, len(change.lines))  # the caller knows them all, so it needs no rows
    else:
        _add_diff(call, page, saved, hunks)
    if verb is EditResult.UNDONE and not page.full:
        page.explained.extend((hunk.new_start, hunk.new_stop) for hunk in saved.hunks)
    page.set_header(_header(call, page, saved, hunks, verb))


def _departures(saved: Saved) -> list[Opcode]:
    """The places that moved lines have left."""
    origins = {splice.origin for splice in saved.change.splices}
    return [hunk for hunk in saved.hunks if hunk.old_start in origins and not hunk.added]


def _header(
    call: Call, page: Page, saved: Saved, hunks: list[Opcode], verb: EditResult
) -> list[str]:
    added = sum(hunk.added for hunk in saved.hunks)
    removed = sum(hunk.removed for hunk in saved.hunks)
    ranges = _new_ranges(hunks, len(saved.change.lines)) if added else _old_ranges(saved.hunks)
    is_same = not saved.change.splices and saved.existed
    outcome = "no change; it has that text" if is_same else verb.value
    return call.door.edit_head(page, outcome, ranges, f"+{added} -{removed}")


def _old_ranges(hunks: Sequence[Opcode]) -> list[Range]:
    return [(hunk.old_start, hunk.old_stop) for hunk in hunks]


def _new_ranges(hunks: Sequence[Opcode], size: int) -> list[Range]:
    """Where hunks lie now. A deletion counts as the line after it."""
    ranges = RangeSet()
    for hunk in hunks:
        if hunk.added:
            ranges.add(hunk.new_start, hunk.new_stop)
        else:
            ranges.add(min(hunk.new_start, size - 1), min(hunk.new_start + 1, size))
    return ranges.ranges()


def _add_diff(call: Call, page: Page, saved: Saved, hunks: list[Opcode]) -> None:
    door = call.door
    old = saved.old.lines
    new = saved.change.lines
    is_preview = page.purpose is Purpose.PREVIEW
    # As in a rename, the caller knows the old text.
    is_terse = door.is_hledit_tool or (len(saved.hunks) > _MANY_HUNKS and not is_preview)
    is_long = any(hunk.removed > _MOST_REMOVED for hunk in hunks)
    if (is_terse or is_long) and not is_preview and not door.is_hledit_tool:
        page.add(notice(f"the old lines: {call.suggest('diff', page.doc.name)}"))
    block = door.diff_block(old, new, saved.hunks, page.room // 2)
    page.reserve(sum(map(door.cost, block)))
    rows = diff_rows(
        new,
        [passage for hunk in hunks for passage in _passages(saved, hunk)],
        mark="" if door.is_hledit_tool else "+",
        most_removed=None if is_preview else _MOST_REMOVED,
        with_removed=not is_terse,
    )
    left = page.add_or_leave(rows)
    if page.full:
        fetch = call.suggest("diff", page.doc.name)
        if left:
            fetch = page.call(start=left[0] + 1, end=left[-1] + 1)
        page.note(f"{count(len(left), 'more line')} left out; next: {fetch}")
    page.rows.extend(block)


def _passages(saved: Saved, hunk: Opcode) -> list[Passage]:
    """Neighbours show where an insert or a deletion fell, and its ends where a moved block did."""
    old = saved.old.lines
    if not hunk.added:
        return [Passage(old[hunk.old], hunk.new_start, hunk.new_stop, context=2)]
    if hunk.removed:
        return [Passage(old[hunk.old], hunk.new_start, hunk.new_stop)]
    splices = saved.change.splices if hunk.added > 2 else []
    if any(each.start == hunk.old_start and each.origin is not None for each in splices):
        return [Passage([], edge, edge, context=1) for edge in (hunk.new_start, hunk.new_stop)]
    return [Passage([], hunk.new_start, hunk.new_stop, context=1)]


# changes: all that one conversation has changed, as one diff.
#
# The journal lists each save of ours, and each outside change to a file that we had saved.
# Replaying it gives every present line a ``_Cell``: who wrote it, what we removed just above it,
# and whether we moved, indented or renamed it. A moved line takes its cell along, so an earlier
# edit still shows.
#
# Lines count from 0.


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
            pager.add_row(notice(f"{where} {_label_text(call, label)}"))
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


def _label_text(call: Call, label: _Label) -> str:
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
    departures = _moved_blocks(event)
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


def _moved_blocks(event: Event) -> set[tuple[str, int]]:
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


class _Difference(NamedTuple):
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


def _hunks(cells: list[_Cell], lines: list[bytes]) -> Iterator[_Difference]:
    """What we changed, without the lines that we only wrote again."""
    for start, stop in _stretches(cells):
        removed = [line for cell in cells[start : stop + 1] for line in cell.removed]
        for hunk in diff(removed, lines[start:stop]):
            yield _Difference(removed[hunk.old], start + hunk.new_start, start + hunk.new_stop)


def _stretches(cells: list[_Cell]) -> Iterator[Range]:
    """Each run of our lines, and each place where we only removed some."""
    start = 0
    for index, cell in enumerate(cells):
        if cell.writer is _Writer.OTHERS:
            if start < index or cell.removed:
                yield start, index
            start = index + 1


def _rows(hunks: Sequence[_Difference], cells: list[_Cell]) -> Iterator[Row]:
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
