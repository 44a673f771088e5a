"""Changing files: edit, batch, write and undo, and the one commit that patch uses too.

An operation opens its files, works out a ``FileChange`` for each, and hands them to ``commit``.
That saves all or none, moves the views along, and records the way back and the journal.
"""

from __future__ import annotations

import os
from contextlib import suppress
from enum import Enum
from typing import Iterator, Mapping, NamedTuple, Sequence

from fstate_cache import SHADOW_BYTES, Event, Happening, LoggedFile, LoggedSplice
from fstate_file import (
    Fault,
    Refusal,
    Save,
    Text,
    codec_name,
    new_text,
    printable,
    save_all,
)
from fstate_reply import Page, Passage, Purpose, count, diff_rows, notice, spell
from fstate_session import Call, File, News
from fstate_syntax import syntax_warning
from fstate_views import (
    ABSENT,
    Author,
    Hunk,
    Range,
    RangeSet,
    Splice,
    SpliceKind,
    UndoStep,
    View,
    diff,
    placed,
    splices_between,
    untouched,
)
from hledit_core import Document, Edit, make_edit, plan_edits, plan_overwrite, to_utf8

__all__: list[str] = []

MAX_BATCH_FILES = 100
_LEAST_ROOM = 700  # for one more file in a reply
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
    hunks: list[Hunk]  # what really differs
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
    old_modes = [change.file.source.mode for change in real]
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
            file.source.folders_made if author is Author.EDIT else 0,  # write was asked to mkdir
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
    save_all([Save(each.file.source, _encoded(each), each.new_mode) for each in changes])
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


def _real_hunks(old: list[bytes], splices: Sequence[Splice]) -> Iterator[Hunk]:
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


# edit and batch


def edit(
    call: Call,
    *,
    path: str,
    new: str | None,
    old: str,
    all: bool,
    word: bool,
    anchor: str,
    end_anchor: str,
    insert: str,
    action: str,
    after: bool,
    to: str,
    check: bool,
    force: bool,
) -> None:
    if new is None and not (action or to):
        flag = call.door.option("edit", "new")
        raise Refusal(Fault.INVALID, f"{flag} is missing; to delete, give it as an empty string")
    one = make_edit(
        action=action,
        content=new,
        anchor=anchor,
        end_anchor=end_anchor,
        to=to,
        after=after,
        insert=insert,
        old=old,
        all=all,
        word=word,
    )
    batch(call, path=path, edits=[one], check=check, force=force)


def batch(call: Call, *, path: str, edits: list[Edit], check: bool, force: bool) -> None:
    if not edits:
        raise Refusal(Fault.INVALID, "edits must be a list of one or more edits")
    names = list(dict.fromkeys(each.path or path for each in edits))
    if len(names) > MAX_BATCH_FILES:
        problem = f"a batch may change at most {MAX_BATCH_FILES} files"
        raise Refusal(Fault.TOO_LARGE, f"{problem}; split it")
    files = call.open_all(names)
    by_file: dict[File, list[Edit]] = {}
    for each in edits:
        name = each.path or path
        by_file.setdefault(files[name], []).append(each._replace(path=name))
    changes = _plan_all(call, by_file, force)
    if call.errors:
        return
    if check:
        _report(call, preview(changes), _Verb.WOULD_CHANGE, path, len(edits))
    else:
        _report(call, commit(call, changes), _Verb.CHANGED, path, len(edits))


def _plan_all(call: Call, by_file: dict[File, list[Edit]], force: bool) -> list[FileChange]:
    """Each file's change. Those that are refused go into the reply."""
    changes = []
    untold = 0
    for file, edits in by_file.items():
        try:
            names = {each.path for each in edits if each.anchor}
            if any(map(file.is_retargeted, names)):
                problem = "the name leads to another file than when you read it"
                raise Refusal(Fault.STALE, f"{problem}; read it again")
            plan = plan_edits(file, edits, call.door.strict, force)
        except Refusal as refusal:
            if call.errors and call.room < _LEAST_ROOM:
                untold += 1
                continue
            if len(by_file) > 1:
                refusal.within(file.source.name)
            call.refuse(refusal, file, counts=refusal.override != "force")
            continue
        notes = list(plan.notes)
        if file.news is not News.NONE:
            how = call.suggest("read", file.name, mode="diff" if file.view.unseen else "")
            notes.append(f"the file has also changed outside; next: {how}")
        changes.append(FileChange(file, plan.text, plan.splices, notes, inserts=plan.inserts))
    if untold:
        failed = f"edits to {count(untold, 'more file')} failed too"
        call.say(notice(f"{failed}; send fewer files"), error=True)
    return changes


# write


def write(
    call: Call, *, path: str, content: str | None, mkdir: bool, allow_empty: bool, force: bool
) -> None:
    if content is None:
        sources = call.door.sources("write", "content")
        raise Refusal(Fault.INVALID, f"write needs the file's whole text as {sources}")
    if not content and not (allow_empty or force):
        raise Refusal(Fault.INVALID, "the content is empty; give some", "allow_empty")
    file = call.open(path, writing=True, may_be_absent=True)
    try:
        if file.exists:
            change = _overwritten(file, content, force)
        else:
            change = _created(file, content, call.common.encoding, mkdir or force)
    except Refusal as refusal:
        call.refuse(refusal, file, counts=False)
        return
    verb = _Verb.WRITTEN if file.exists else _Verb.CREATED
    saved = commit(call, [change], Author.WHOLE)
    file.accept_target()
    _report(call, saved, verb, path)


def _overwritten(file: File, content: str, force: bool) -> FileChange:
    if file.news is News.RETARGETED and not force:
        problem = "the name leads to another file than when you read it"
        raise Refusal(Fault.STALE, f"{problem}, a change from outside; read it and merge", "force")
    plan = plan_overwrite(file, content, force)
    return FileChange(file, plan.text, plan.splices, plan.notes)


def _created(file: File, content: str, encoding: str, mkdir: bool) -> FileChange:
    name = file.source.name
    if not os.path.basename(file.name):
        raise Refusal(Fault.INVALID, f"{name} names a folder; add the file's name")
    if not mkdir and not os.path.isdir(os.path.dirname(file.path)):
        raise Refusal(Fault.IO, f"the folder for {name} does not exist; check the path", "mkdir")
    encoding = codec_name(encoding or "utf-8")
    return FileChange(file, new_text(to_utf8(content, encoding), encoding))


# undo


def undo(call: Call, *, path: str) -> None:
    """Take back the last save that changed this file; with no file, the last save of all."""
    name = path or _last_saved(call)
    batch, names = _files_of_last_save(call, name)
    files = list(dict.fromkeys(call.open_all(names, may_be_absent=True).values()))
    changes = [_way_back(file, batch) for file in files]
    steps = [file.view.history.undo[-1] for file in files]
    described = list(map(_describe, changes)) if path else []  # the brief reply has no diff
    _save(changes, Author.WHOLE)
    for file in files:
        file.view.history.undone()
    _remove_new_folders(files, steps)
    call.log(Event(Happening.UNDONE, batch, []))
    if path:
        _report(call, described, _Verb.UNDONE, path)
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


class _Verb(Enum):
    CHANGED = "changed"
    WOULD_CHANGE = "would change"
    WRITTEN = "written"
    CREATED = "created"
    UNDONE = "undone"


def _report(call: Call, results: Sequence[Saved], verb: _Verb, named: str, edits: int = 1) -> None:
    """``named`` is the file that the caller gave for the whole call."""
    for line in call.door.success(call.op, edits):
        call.say(line)
    if verb is _Verb.WOULD_CHANGE and call.door.receipts:  # that door's header has no verb
        call.say(notice("check only: nothing was written"))
    for at, saved in enumerate(results):
        file = saved.change.file
        left = len(results) - at
        least = _LEAST_ROOM + 3 * len(file.name)
        if at and call.room < least + 200:
            fetch = call.suggest("diff", file.name)
            call.say(notice(f"{count(left, 'more file')} {verb.value}; next: {fetch}, and so on"))
            return
        if not saved.change.text:
            call.say(f"{file.source.name} removed, as the write had created it")
            continue
        room = min(max(call.room // left, least), call.room - (200 if left > 1 else 0))
        is_named = len(results) > 1 or file.name != named
        if verb is _Verb.WOULD_CHANGE:
            text = saved.change.text
            future = Document(file.name, text, View.first("", text.encoding, len(text.lines)))
            page = call.page(future, Purpose.PREVIEW, room=room, named=is_named)
        else:
            purpose = Purpose.GLANCE if verb is _Verb.UNDONE else Purpose.ECHO
            page = call.page(file, purpose, room=room, named=is_named)
        _fill(call, page, saved, verb)
        call.send(page, None if verb is _Verb.WOULD_CHANGE else file)


def _fill(call: Call, page: Page, saved: Saved, verb: _Verb) -> None:
    """The exact range and the diff, under anchors that the next edit can use."""
    change = saved.change
    departures = _departures(saved)
    hunks = [hunk for hunk in saved.hunks if hunk not in departures]
    page.reserve(150)
    for note in [*change.notes, *saved.warnings]:
        page.add(notice(note))
    if departures:
        page.add(notice(f"moved from {spell(_old_ranges(departures), 6)}"))
    if verb in (_Verb.WRITTEN, _Verb.CREATED):
        page.number(0, len(change.lines))  # the caller knows them all, so it needs no rows
    else:
        _add_diff(call, page, saved, hunks)
    if verb is _Verb.UNDONE and not page.full:
        page.explained.extend((hunk.new_start, hunk.new_stop) for hunk in saved.hunks)
    page.set_header(_header(call, page, saved, hunks, verb))


def _departures(saved: Saved) -> list[Hunk]:
    """The places that moved lines have left."""
    origins = {splice.origin for splice in saved.change.splices}
    return [hunk for hunk in saved.hunks if hunk.old_start in origins and not hunk.added]


def _header(call: Call, page: Page, saved: Saved, hunks: list[Hunk], verb: _Verb) -> list[str]:
    added = sum(hunk.added for hunk in saved.hunks)
    removed = sum(hunk.removed for hunk in saved.hunks)
    ranges = _new_ranges(hunks, len(saved.change.lines)) if added else _old_ranges(saved.hunks)
    is_same = not saved.change.splices and saved.existed
    outcome = "no change; it has that text" if is_same else verb.value
    return call.door.edit_head(page, outcome, ranges, f"+{added} -{removed}")


def _old_ranges(hunks: Sequence[Hunk]) -> list[Range]:
    return [(hunk.old_start, hunk.old_stop) for hunk in hunks]


def _new_ranges(hunks: Sequence[Hunk], size: int) -> list[Range]:
    """Where hunks lie now. A deletion counts as the line after it."""
    ranges = RangeSet()
    for hunk in hunks:
        if hunk.added:
            ranges.add(hunk.new_start, hunk.new_stop)
        else:
            ranges.add(min(hunk.new_start, size - 1), min(hunk.new_start + 1, size))
    return ranges.ranges()


def _add_diff(call: Call, page: Page, saved: Saved, hunks: list[Hunk]) -> None:
    door = call.door
    old = saved.old.lines
    new = saved.change.lines
    is_preview = page.purpose is Purpose.PREVIEW
    # As in a rename, the caller knows the old text.
    is_terse = door.receipts or (len(saved.hunks) > _MANY_HUNKS and not is_preview)
    is_long = any(hunk.removed > _MOST_REMOVED for hunk in hunks)
    if (is_terse or is_long) and not is_preview and not door.receipts:
        page.add(notice(f"the old lines: {call.suggest('diff', page.doc.name)}"))
    block = door.diff_block(old, new, saved.hunks, page.room // 2)
    page.reserve(sum(map(door.cost, block)))
    rows = diff_rows(
        new,
        [passage for hunk in hunks for passage in _passages(saved, hunk)],
        mark="" if door.receipts else "+",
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


def _passages(saved: Saved, hunk: Hunk) -> list[Passage]:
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
