"""What a conversation has saved: ``commit``, its reply, ``undo`` and ``changes``.

A command works out a ``FileChange`` for each file, and ``commit`` saves them as one *batch*:

1. It stores the versions that it will replace, and logs the batch in the journal.
2. Unless one rename does it all, it marks the batch as under way, and puts off signals to stop.
3. It saves every file or none, moves the views along, and gives each an ``UndoStep``.
4. The mark goes once the views are stored. One that is found later is a killed save's. Every call
   tells of it until another save follows, and ``undo`` takes it back by what the journal says.

``changes`` replays the journal, which also lists each outside change to a file that we had saved.
That gives every present line a ``_Cell``: who wrote it, what we removed just above it, and whether
we moved, indented or renamed it. A file that returns to an earlier version gets that one's cells.

Unless a file is named, both keep to the caller's checkout. Lines count from 0.
"""

from __future__ import annotations

import os
import re
from collections import Counter
from enum import Enum
from typing import Iterable, Iterator, Mapping, NamedTuple, Sequence

from fstate_cache import SHADOW_BYTES, Event, Happening, LoggedFile, LoggedSplice
from fstate_call import Call, File, Page, Passage, Purpose, Row, Style, diff_rows, passages_of
from fstate_files import (
    Fault,
    Refusal,
    Save,
    Text,
    checkout_top,
    folders_up,
    is_inside,
    missing_folders,
    printable,
    remove,
    remove_empty_folders,
    save_all,
    sha1,
    signals_deferred,
    split_lines,
)
from fstate_outline import Revision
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
    count,
    diff,
    notice,
    placed,
    spell,
    splices_between,
    total,
    untouched,
)

__all__: list[str] = []


_FILE_ROOM = 700  # for one more file in a reply
_MOST_REMOVED = 20  # old lines that an edit's reply quotes in one place
_MOST_LOOSE_LINES = 6  # under one warning
_MANY_HUNKS = 8
_CONTEXT = 1  # lines around a hunk of `changes`
_LONG_LINE = 200  # bytes; of such a line, `changes` gives only the parts that changed
_CONTEXT_TOKENS = 10  # words, spaces and signs around each such part
_LISTED_FILES = 12  # in the row of one rename
_KEPT_TRACKS = 64  # earlier versions of one file that a replay can return to
_UNKEPT = b"(the old text is not kept)"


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
        if not (self.file.exists and self.text):
            return not (self.file.exists or self.text)
        return not (self.splices or self.renamed_from) and self.new_mode == self.file.source.mode


class Saved(NamedTuple):
    """A change, with what a reply needs to know of the file as it was."""

    change: FileChange
    old: Text
    hunks: list[Opcode]  # what really differs
    existed: bool


def preview(changes: Sequence[FileChange]) -> list[Saved]:
    """What ``commit`` would return, and the refusals that it would raise before it writes."""
    for change in changes:
        _as_save(change)
    return list(map(_describe, changes))


def commit(call: Call, changes: Sequence[FileChange], author: Author = Author.EDIT) -> list[Saved]:
    """Save all the changes or none, as one batch that ``undo`` can take back."""
    described = list(map(_describe, changes))
    real = [change for change in changes if not change.is_empty]
    if not real:
        return described
    saves = list(map(_as_save, real))
    logged = [_logged(call, change, save, author) for change, save in zip(real, saves)]
    origin = checkout_top(call.workspace.folder) or call.workspace.folder
    event = Event(Happening.SAVED, os.urandom(4).hex(), logged, origin)
    for change, save, entry in zip(real, saves, logged):
        _keep_for_undo(change.file, save, entry)
        change.file.log_outside_change()  # what others did to the file came first
    _set_aside_killed_saves(call)
    call.log(event)
    try:
        _save(call, real, saves, event.batch, author)
    except KeyboardInterrupt:  # it may have come just after a lone rename
        raise
    except BaseException:
        call.log(Event(Happening.UNDONE, event.batch, []))
        raise
    for change, entry in zip(real, logged):
        # The first file lists all the others, and they list the first.
        companions = [each.path for each in (logged[1:] if entry is logged[0] else logged[:1])]
        change.file.view.history.saved(_undo_step(entry, event.batch, companions), change.inserts)
    return described


def _as_save(change: FileChange) -> Save:
    source = change.file.source
    try:
        return Save(source, change.text.encode() if change.text else None, change.new_mode)
    except Refusal as refusal:
        raise refusal.within(source.name) from None


def _undo_step(file: LoggedFile, batch: str, companions: Iterable[str] = ()) -> UndoStep:
    return UndoStep(
        file.before, file.after, batch, tuple(companions), file.old_mode, file.new_folders
    )


def _keep_for_undo(file: File, save: Save, logged: LoggedFile) -> None:
    if file.source.data is not None:
        file.entry.keep_for_undo(logged.before, file.source.data)
    if save.data is not None and file.source.is_hard_linked:  # see _is_torn
        file.entry.keep_for_undo(logged.after, save.data)


def _set_aside_killed_saves(call: Call) -> None:
    """Later calls no longer tell of them, but this conversation's undo comes to them in turn."""
    for at, intent in enumerate(call.unfinished):
        if intent.owner.key != call.memory.conversation.key:
            call.log(intent.event)
        remove(intent.mark)
        call.unfinished[at] = intent._replace(is_last=False)


def _journal(call: Call) -> list[Event]:
    """The batches that are not undone, with killed ones of other conversations at the end."""
    events = _standing(call.journal())
    known = {event.batch for event in events}
    return events + [each.event for each in call.unfinished if each.event.batch not in known]


def _save(
    call: Call, changes: Sequence[FileChange], saves: Sequence[Save], batch: str, author: Author
) -> None:
    # Both depend on the files as they are before the save.
    splices = [_splices_of_file(change) for change in changes]
    unshown = [_unshown_after_move(change) for change in changes]
    signals = []
    by_rename = all(each.file.exists and not each.file.source.is_hard_linked for each in changes)
    if len(changes) > 1 or not by_rename:
        signals = call.on_release.enter_context(signals_deferred())
        call.on_release.enter_context(call.cache.saving(call.memory.conversation, batch))

    def go_on() -> None:
        call.door.stop_if_cancelled()
        if signals:
            raise Refusal(Fault.IO, "a signal stopped the save; nothing was written")

    save_all(saves, batch, go_on)
    for change, steps, ranges in zip(changes, splices, unshown):
        change.file.saved(change.text, steps, author)
        for start, stop in ranges:
            change.file.view.mark_carried(start, stop)


def _splices_of_file(change: FileChange) -> Sequence[Splice]:
    if change.renamed_from:
        return [Splice(0, len(change.file.text.lines), change.lines)]
    return change.steps


def _unshown_after_move(change: FileChange) -> list[Range]:
    """The lines of a moved file that were never shown under the old name."""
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
    return Saved(change, old, list(_real_hunks(old.lines, change.steps)), change.file.exists)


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


def _logged(call: Call, change: FileChange, save: Save, author: Author) -> LoggedFile:
    base = change.base
    room = SHADOW_BYTES if call.cache.holds_text_of(base.path) else -1
    splices = []
    for splice in _without_repeats(base.text.lines, change.steps):
        removed = b"".join(base.text.lines[splice.start : splice.stop])
        is_kept = splice.kind is not SpliceKind.MOVED and len(removed) <= room
        room -= len(removed) if is_kept else 0
        splices.append(
            LoggedSplice(
                splice.start,
                splice.stop,
                len(splice.lines),
                splice.kind,
                removed.decode() if is_kept else None,
                splice.origin,
                splice.origin_file,
                change.labels.get(splice.edit, ""),
            )
        )
    file = change.file
    keeps_mode = save.data is not None and save.mode == file.source.mode
    is_new = not file.exists and author is Author.EDIT  # write makes folders only when asked to
    return LoggedFile(
        file.path,
        file.sha,
        ABSENT if save.data is None else sha1(save.data),
        len(base.text.lines),
        splices,
        base.path if change.renamed_from else "",
        None if keeps_mode else file.source.mode,
        len(missing_folders(file.path)) if is_new else 0,
    )


# undo


def undo_last(call: Call, *, path: str) -> None:
    """Take back the last batch that changed this file; with no file, the last in this checkout."""
    event = _last_batch(call, path)
    others = list(map(call.name_of, event.paths)) if event else _names_by_views(call, path)
    opened = call.open_all([path or others[0], *others], may_be_absent=True)
    files = list(dict.fromkeys(opened.values()))
    batch = event.batch if event else _last_step(files[0]).batch
    killed = next((each for each in call.unfinished if each.event.batch == batch), None)
    steps = {file.path: _last_step(file) for file in files if _last_step(file).batch == batch}
    to_restore = files
    if event and (killed or len(steps) < len(files)):  # a kill kept the views from being stored
        steps = {**{each.path: _undo_step(each, batch) for each in event.files}, **steps}
        logged = {each.path: each for each in event.files}
        to_restore = [file for file in files if not _is_as_before(file, logged.get(file.path))]
    changes = [_way_back(file, steps.get(file.path)) for file in to_restore]
    described = list(map(_describe, changes)) if path else []  # the brief reply has no diff
    _save(call, changes, list(map(_as_save, changes)), batch, Author.WHOLE)
    for file in files:
        if _last_step(file).batch == batch:
            file.view.history.undone()
    remove_empty_folders(
        folder
        for real, step in steps.items()
        for folder in list(folders_up(real))[1 : 1 + step.new_folders]
    )
    call.log(Event(Happening.UNDONE, batch, []))
    if killed:
        call.cache.log(killed.owner, Event(Happening.UNDONE, batch, []))
        call.on_release.callback(remove, killed.mark)
        call.unfinished.remove(killed)
    if described:
        report_edits(call, described, EditResult.UNDONE, path)
        return
    rows = [f"{each.file.source.name} {'restored' if each.text else 'removed'}" for each in changes]
    rows = rows or ["the last change was cut off before it wrote anything; nothing to restore"]
    call.fill(rows, lambda left: f"{count(left, 'more file')} undone")


def _last_batch(call: Call, name: str) -> Event | None:
    """None if a file is named of which the journal knows nothing."""
    saves = [each for each in _journal(call) if each.happening is Happening.SAVED]
    latest_first = reversed(saves + [each.event for each in call.unfinished])
    if name:
        real = call.workspace.resolve(name)
        return next((each for each in latest_first if real in each.paths), None)
    for event in latest_first:
        if event.is_in_checkout(call.workspace):
            return event
    where = " in this checkout; to undo one in another, name its file" if saves else ""
    raise Refusal(Fault.INVALID, f"this conversation has no change left to undo{where}")


def _names_by_views(call: Call, name: str) -> list[str]:
    """The other files of a file's last batch, for a server with no cache or a lost journal."""
    step = _last_step(call.open(name, may_be_absent=True))
    call.release()
    if not step.batch:
        problem = f"this conversation has no change to {printable(name)} left to undo"
        raise Refusal(Fault.INVALID, problem)
    paths = list(step.companions)
    if len(paths) == 1:
        first = _last_step(call.open(call.name_of(paths[0]), may_be_absent=True))
        call.release()
        paths += first.companions if first.batch == step.batch else ()
    return list(map(call.name_of, paths))


def _last_step(file: File) -> UndoStep:
    steps = file.view.history.undo
    return steps[-1] if steps else UndoStep("", "", "")


def _is_as_before(file: File, logged: LoggedFile | None) -> bool:
    return logged is not None and logged.is_as_before(file.sha, file.source.mode)


def _way_back(file: File, step: UndoStep | None) -> FileChange:
    if not step or (file.sha != step.after and not _is_torn(file, step)):
        problem = f"{file.source.name} has changed since that edit"
        raise Refusal(Fault.STALE, f"{problem}; edit it back instead")
    if step.before == ABSENT:
        return FileChange(file, None)
    old = file.earlier_version(step.before)
    if old is None:
        problem = f"the cache no longer has the earlier version of {file.source.name}"
        raise Refusal(Fault.IO, f"{problem}; edit it back instead")
    return FileChange(file, old, splices_between(file.text.lines, old.lines), mode=step.mode)


def _is_torn(file: File, step: UndoStep) -> bool:
    """Whether a kill in a save in place left the head of one version on the tail of the other."""
    data = file.source.data
    if not data or not file.source.is_hard_linked or file.sha == step.before:
        return False
    before, after = file.entry.shadow(step.before), file.entry.shadow(step.after)
    if before is None or after is None:
        return False
    for head, tail in ((after, before), (before, after)):
        written = len(os.path.commonprefix([data, head]))
        if data[written:] == tail[written:]:
            return True
    return False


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
    is_preview = verb is EditResult.WOULD_CHANGE
    if is_preview and call.door.is_hledit_tool:  # its header has no verb
        call.say(notice("check only: nothing was written"))

    def send(at: int) -> None:
        saved = results[at]
        file, text = saved.change.file, saved.change.text
        if not text:
            call.say(f"{file.source.name} removed, as the write had created it")
            return
        room = min(max(call.room // (len(results) - at), least), call.room)
        is_named = len(results) > 1 or file.name != named
        if is_preview:
            future = Document(file.name, text, View.first("", text.encoding, len(text.lines)))
            page = call.page(future, Purpose.PREVIEW, room=room, named=is_named)
        else:
            purpose = Purpose.GLANCE if verb is EditResult.UNDONE else Purpose.ECHO
            page = call.page(file, purpose, room=room, named=is_named)
        _fill(call, page, saved, verb)
        call.send(page, None if is_preview else file)

    def rest(left: int) -> str:
        fetch = call.suggest("diff", results[-left].change.file.name)
        return f"{count(left, 'more file')} {verb.value}; next: {fetch}, and so on"

    least = _FILE_ROOM + 3 * max((len(each.change.file.name) for each in results), default=0)
    call.fill(range(len(results)), rest, send=send, least=least)


def _fill(call: Call, page: Page, saved: Saved, verb: EditResult) -> None:
    """The exact range and the diff, under anchors that the next edit can use."""
    change = saved.change
    departures = _departures(saved)
    hunks = [hunk for hunk in saved.hunks if hunk not in departures]
    page.reserve(150)
    for note in change.notes:
        page.add(notice(note))
    if change.text and verb is not EditResult.UNDONE:
        revision = Revision(page.doc.name, saved.old, change.text, saved.hunks)
        for end in revision.loose_ends():
            page.add(notice(f"warning: {end.message}"))
            others = [
                at for at in end.lines if at < len(change.lines) and at not in revision.touched
            ]
            page.add_rows([Row("", at) for at in others[:_MOST_LOOSE_LINES]])
    if departures:
        page.add(notice(f"moved from {spell(_old_ranges(departures), 6)}"))
    if verb in (EditResult.WRITTEN, EditResult.CREATED):
        page.number(0, len(change.lines))  # the caller knows them all, so it needs no rows
    else:
        _add_diff(call, page, saved, hunks)
    if verb is EditResult.UNDONE and not page.full:
        page.diffed.extend((hunk.new_start, hunk.new_stop) for hunk in saved.hunks)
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


# changes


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
    originals: tuple[bytes, ...] = ()  # others' lines here, before we indented or renamed them
    is_rewritten: bool = False  # by someone else, since our first save


class _Track(NamedTuple):
    """One file, replayed up to the version ``sha``."""

    sha: str
    cells: list[_Cell]  # and one more, for what was removed at the end
    existed: bool = True  # before our first save
    former_path: str = ""
    is_whole: bool = True  # no step of its history is missing
    is_taken: bool = False  # someone else deleted it
    displaced: tuple[str, ...] = ()  # files that we deleted, and whose paths this one then took
    old_mode: int | None = None  # before we first changed the mode


def changes(call: Call, *, paths: list[str], stat: bool, start: int) -> None:
    roots = [call.workspace.resolve(path) for path in paths]
    events = _journal(call)
    replay = _Replay(events)
    pager = _Pager(call, max(start - 1, 0))
    labelled: dict[_Label, dict[str, RangeSet]] = {}
    for real in sorted(replay.tracks.keys() & _paths_to_tell(call, events, roots)):
        is_asked_for = _is_asked_for(roots, real, replay.tracks[real].former_path)
        try:
            file = call.open(call.name_of(real), may_be_absent=True)
            track = replay.caught_up(real, file)
            for at, cell in enumerate(track.cells):
                for label in cell.labels:
                    labelled.setdefault(label, {}).setdefault(real, RangeSet()).add(at, at + 1)
            if is_asked_for:
                _add_file(call, pager, file, track, stat)
        except Refusal as refusal:
            if is_asked_for:
                pager.add_row(notice(refusal.message))
        call.release()
    for label, by_file in labelled.items():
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


def _paths_to_tell(call: Call, events: Iterable[Event], roots: Sequence[str]) -> Iterator[str]:
    for event in events:
        if event.happening is Happening.SAVED and (roots or event.is_in_checkout(call.workspace)):
            yield from filter(call.workspace.allows, event.paths)


def _is_asked_for(roots: Sequence[str], *paths: str) -> bool:
    return not roots or any(is_inside(path, root) for path in paths for root in roots)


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
    """Sends the rows from number ``first`` on, while they fit, and counts them all.

    ``Call.fill`` sends or counts whole items, but a file's rows may be cut and resumed anywhere.
    """

    def __init__(self, call: Call, first: int) -> None:
        self._call = call
        self._first = first
        self.sent = first
        self.total = 0

    def add_row(self, row: str) -> None:
        is_next = self.total == self.sent
        room = self._call.room - 200
        if is_next and (self._call.door.cost(row) < room or self.sent == self._first):
            self._call.say(row[: max(room, 100)])
            self.sent += 1
        self.total += 1

    def add_file(self, file: File, summary: str, rows: list[Row]) -> None:
        header = f"{file.source.name} {summary}"
        if not rows:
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
            elif self.sent == self._first:
                self._call.say(f"{header}\n{notice('a row is too long for this budget')}")
                added = 1
            self.sent += added


# Replaying the journal


def _standing(events: Iterable[Event]) -> list[Event]:
    """The events without the batches that were undone, and what others did in between."""
    kept: list[Event] = []
    for event in events:
        if event.happening is not Happening.UNDONE:
            kept.append(event)
            continue
        at = next((at for at, each in enumerate(kept) if each.batch == event.batch), None)
        if at is not None:
            paths = set(kept[at].paths)
            kept[at:] = [
                each
                for each in kept[at:]
                if each.batch != event.batch
                and not (each.happening is Happening.OUTSIDE and each.files[0].path in paths)
            ]
    return kept


class _Replay:
    """Each saved file's track, by real path, after these events."""

    def __init__(self, events: Iterable[Event]) -> None:
        self.tracks: dict[str, _Track] = {}
        self._earlier: dict[str, dict[str, _Track]] = {}  # by path, then by version
        for event in events:
            if event.happening is Happening.SAVED:
                self._follow_save(event)
            elif event.happening is Happening.OUTSIDE:
                self._follow_outside_change(event.files[0])

    def caught_up(self, path: str, file: File) -> _Track:
        """The track of a file that was just opened, which may have found an outside change.

        It has no cells if the journal doesn't lead to the present version.
        """
        if file.unlogged:
            self._follow_outside_change(file.unlogged.files[0])
        track = self._at_version(path, file.sha)
        if not track or len(track.cells) != len(file.text.lines) + 1:
            return self.tracks[path]._replace(cells=[])
        return track._replace(cells=_without_reverts(track.cells, file.text.lines))

    def _at_version(self, path: str, sha: str) -> _Track | None:
        track = self.tracks.get(path)
        return track if track and track.sha == sha else self._earlier.get(path, {}).get(sha)

    def _before(self, path: str, sha: str, size: int) -> _Track:
        """A file's track as a change found it. It is remembered, as the file may return to it."""
        track = self._at_version(path, sha) if path in self.tracks else None
        if not track or len(track.cells) != size + 1:
            cells = [_Cell()] * (size + 1)
            track = _Track(sha, cells, sha != ABSENT, is_whole=path not in self.tracks)
        earlier = self._earlier.setdefault(path, {})
        if path in self.tracks:  # it differs if a killed save never reached the file
            earlier[self.tracks[path].sha] = self.tracks[path]
        earlier[sha] = track
        while len(earlier) > _KEPT_TRACKS:
            del earlier[list(earlier)[1]]  # the first stays, as a checkout most often returns to it
        return track

    def _follow_outside_change(self, file: LoggedFile) -> None:
        if file.path in self.tracks:
            track = self._before(file.path, file.before, file.size)
            cells = _after_outside_change(track.cells, file.splices)
            track = track._replace(sha=file.after, cells=cells, is_taken=file.after == ABSENT)
            earlier = self._earlier[file.path].get(file.after, track)
            self.tracks[file.path] = earlier._replace(old_mode=track.old_mode)

    def _follow_save(self, event: Event) -> None:
        logged = {file.path: file for file in event.files}
        # A moved file's size is that of the path that it came from.
        sizes = {file.path: 0 for file in event.files if file.before == ABSENT}
        sizes.update((file.renamed_from or file.path, file.size) for file in event.files)
        before = {
            path: self._before(path, logged[path].before, size) for path, size in sizes.items()
        }
        departures = _moved_blocks(event)
        leaving = {file.renamed_from for file in event.files}
        for file in event.files:
            track = before[file.renamed_from or file.path]
            if file.renamed_from:
                former_path = track.former_path or file.renamed_from
                track = track._replace(former_path=former_path if track.existed else "")
                if file.path not in leaving:
                    displaced = track.displaced + _displaced_by(file, self.tracks)
                    track = track._replace(displaced=displaced)
            self.tracks[file.path] = track._replace(
                sha=file.after,
                cells=_after_save(track.cells, file, before, departures),
                is_taken=False,
                old_mode=track.old_mode or logged[file.renamed_from or file.path].old_mode,
            )
        for file in event.files:
            if file.renamed_from and self.tracks[file.renamed_from].sha == ABSENT:
                del self.tracks[file.renamed_from]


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
            if splice.old is not None:
                taken = list(map(_with_original, taken, split_lines(splice.old.encode())))
            new.extend(_labelled(taken, _Label(splice.label)))
        else:
            new.removed += _removed_lines(taken, splice.old)
            new.extend([_Cell(_Writer.US)] * splice.added)
        done = splice.stop
    new.extend(old[done:])
    return new.cells


def _with_original(cell: _Cell, line: bytes) -> _Cell:
    is_first = cell.writer is _Writer.OTHERS and not cell.originals
    return cell._replace(originals=(line,)) if is_first else cell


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
        if len(taken) != splice.added:  # so which line became which is not known
            new.removed += [line for cell in taken for line in cell.removed]
            ours = [cell for cell in taken if cell.writer is _Writer.BOTH]
            model = (ours or taken or [_rewritten(_Cell())])[0]._replace(removed=(), originals=())
            originals = tuple(line for cell in taken for line in cell.originals)
            taken = [model._replace(originals=originals), *[model] * splice.added][: splice.added]
        new.extend(taken)
        done = splice.stop
    new.extend(old[done:])
    return new.cells


def _rewritten(cell: _Cell) -> _Cell:
    if cell.writer is _Writer.OTHERS:
        return cell._replace(is_rewritten=True)
    moves = tuple(label for label in cell.labels if label.source)
    return _Cell(_Writer.BOTH, cell.removed, moves, cell.originals, is_rewritten=True)


def _without_reverts(cells: list[_Cell], lines: list[bytes]) -> list[_Cell]:
    """The cells without what someone has taken back, as by a checkout of a version new to us."""
    cells = list(cells)
    rewritten = RangeSet.of((at, at + 1) for at, cell in enumerate(cells) if cell.is_rewritten)
    for start, stop in rewritten.ranges():
        originals = {line for cell in cells[start:stop] for line in cell.originals}
        removed = Counter(line for cell in cells[start : stop + 1] for line in cell.removed)
        put_back = Counter(lines[start:stop]) & removed
        for at in range(start, stop):
            if lines[at] in originals or lines[at] in removed:
                cells[at] = _Cell(removed=cells[at].removed)
        for at in range(start, stop + 1) if put_back else ():
            kept = []
            for line in cells[at].removed:
                put_back[line] -= 1
                if put_back[line] < 0:
                    kept.append(line)
            cells[at] = cells[at]._replace(removed=tuple(kept))
    return cells


# One file's diff


def _add_file(call: Call, pager: _Pager, file: File, track: _Track, stat: bool) -> None:
    for path in track.displaced:
        pager.add_row(f"{printable(call.name_of(path))} deleted")
    was = f"was {printable(call.name_of(track.former_path))}" if track.former_path else ""
    name = file.source.name
    if not track.cells:
        pager.add_row(f"{name} changed, but the record of how is lost")
    elif track.is_taken:
        pager.add_row(f"{name} is gone: someone else deleted or moved it after your change")
    elif file.exists:
        passages = list(_our_passages(track.cells, file.text.lines))
        if facts := " ".join(filter(None, [was, *_facts(file, track, passages)])):
            pager.add_file(file, facts, [] if stat else list(_rows(file, passages, track.cells)))
    elif track.existed:
        pager.add_row(f"{name} {was and was + ', '}deleted -{len(track.cells[0].removed)}")


def _facts(file: File, track: _Track, passages: Sequence[Passage]) -> Iterator[str]:
    written = [cell for each in passages for cell in track.cells[each.start : each.stop]]
    if not track.existed:
        yield "new"
    if passages:
        yield f"+{len(written)} -{sum(len(each.removed) for each in passages)}"
    if track.old_mode not in (None, file.source.mode):
        yield f"mode {track.old_mode:o} -> {file.source.mode:o}"
    if any(cell.writer is _Writer.BOTH for cell in written):
        yield "(~ marks your lines that someone else has since changed)"
    if not track.is_whole:
        yield "(the record of earlier changes is lost)"


def _our_passages(cells: list[_Cell], lines: list[bytes]) -> Iterator[Passage]:
    """What we changed, without the lines that we only wrote again."""
    for start, stop in _stretches(cells):
        removed = [line for cell in cells[start : stop + 1] for line in cell.removed]
        yield from passages_of(removed, diff(removed, lines[start:stop]), _CONTEXT, start)


def _stretches(cells: list[_Cell]) -> Iterator[Range]:
    """Each run of our lines, and each place where we only removed some."""
    start = 0
    for index, cell in enumerate(cells):
        if cell.writer is _Writer.OTHERS:
            if start < index or cell.removed:
                yield start, index
            start = index + 1


def _rows(file: File, passages: Sequence[Passage], cells: list[_Cell]) -> Iterator[Row]:
    """Each hunk's header and rows. Passages whose context would touch make one hunk."""
    lines = file.text.lines
    hunks: list[list[Passage]] = []
    excerpts: dict[int, bytes] = {}
    for passage in passages:
        if not hunks or passage.start - hunks[-1][-1].stop > 2 * _CONTEXT:
            hunks.append([])
        removed, added = _abridged(passage.removed, lines[passage.start : passage.stop])
        excerpts.update(enumerate(added, passage.start))
        hunks[-1].append(passage._replace(removed=removed))
    for hunk in hunks:
        yield Row(f"@@ {max(hunk[0].start - _CONTEXT, 0) + 1} {_heading(file, hunk[0])}".rstrip())
        for row in diff_rows(lines, hunk):
            if row.line is None:
                yield row
                continue
            line = lines[row.line]
            if row.mark:
                mark, excerpt = cells[row.line].writer.value, excerpts[row.line]
            else:
                mark, excerpt = " ", _opening_of(line)
            yield Row(mark, row.line) if excerpt == line else Row(mark, removed=excerpt)


def _heading(file: File, passage: Passage) -> str:
    """The name of the definition that a change is in."""
    lines = file.text.lines
    if passage.start < passage.stop:
        written = (at for at in range(passage.start, passage.stop) if lines[at].strip())
        definition = file.scan.enclosing(next(written, passage.start) + 1)
        return definition.qualified if definition else ""
    # Lines removed just below a definition were part of it only if they were indented further.
    depth = next((_indent_of(line) for line in passage.removed if line.strip()), 0)
    definition = file.scan.enclosing(passage.start)
    while definition and definition.end == passage.start:
        if depth > _indent_of(lines[definition.head - 1]):
            break
        definition = definition.parent
    return definition.qualified if definition else ""


def _indent_of(line: bytes) -> int:
    return len(line) - len(line.lstrip())


def _opening_of(line: bytes) -> bytes:
    if len(line) <= _LONG_LINE:
        return line
    return f"{line.decode()[: _LONG_LINE // 4]}…".encode()


def _abridged(*sides: list[bytes]) -> list[list[bytes]]:
    """The removed lines and the added ones, with "…" for what the long ones have in common."""
    long_lines = [b"".join(line for line in side if len(line) > _LONG_LINE) for side in sides]
    if not all(long_lines):
        return list(sides)
    # A token is a word, or one character of UTF-8.
    tokens = [re.findall(rb"(?s)\w+|\r\n|.[\x80-\xbf]*", text) for text in long_lines]
    hunks = diff(tokens[0], tokens[1])
    changed = [hunk.old for hunk in hunks], [hunk.new for hunk in hunks]
    abridged = []
    for side, words, parts in zip(sides, tokens, changed):
        kept = RangeSet.of((at.start - _CONTEXT_TOKENS, at.stop + _CONTEXT_TOKENS) for at in parts)
        pieces = []
        for start, stop, is_kept in kept.split(0, len(words)):
            piece = b"".join(words[start:stop])
            pieces.append(piece if is_kept else re.sub(rb"[^\r\n]{20,}", "…".encode(), piece))
        excerpts = iter(split_lines(b"".join(pieces)))
        abridged.append([next(excerpts, b"") if len(line) > _LONG_LINE else line for line in side])
    return abridged
