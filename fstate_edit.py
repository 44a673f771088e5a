"""The ``patch`` operation: which files are edited, made, moved and deleted, and the reply.

Every section refers to the files as they stood. So a path may be vacated and filled again in one
patch, in either order, and two files can swap their names.

The reply has one row a file, then notes. It repeats nothing that the caller sent.
"""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from contextlib import suppress
from typing import Callable, Iterable, Iterator, Mapping, NamedTuple, Sequence

from fstate_call import (
    Call,
    File,
    News,
    Purpose,
    Style,
    count,
    notice,
    some,
    spell,
)
from fstate_ends import loose_end_notes
from fstate_files import (
    Fault,
    Refusal,
    Skip,
    Skipped,
    Text,
    as_utf8,
    codec_name,
    new_text,
    printable,
    read_bytes,
    sha1,
    walk,
)
from fstate_history import (
    _FILE_ROOM,
    EditResult,
    FileChange,
    Saved,
    commit,
    preview,
    report_edits,
    undo_last,
)
from fstate_languages import word_pattern
from fstate_patch import (
    MAX_FILES,
    Dialect,
    Edit,
    FileAction,
    Hunk,
    Patch,
    Rename,
    Section,
    Sending,
    Target,
    Verb,
    make_edit,
    parse_again,
    parse_patch,
)
from fstate_plan import (
    GAP,
    Claim,
    Landing,
    NeedsLook,
    Renamer,
    Settings,
    Sheet,
    Unseen,
    add_hunk,
    apply,
    carried_steps,
    ending_at,
    find_landing,
    is_blank,
    plan_edits,
    plan_overwrite,
    repetitions,
    require_known,
    spliced,
    to_utf8,
    with_gaps,
)
from fstate_read import definitions_under
from hledit_core import (
    ABSENT,
    Author,
    Document,
    Place,
    Range,
    RangeSet,
    Splice,
    SpliceKind,
    View,
    anchor_notes,
    placed,
)

__all__: list[str] = []


_MOST_FAILURES = 100  # each costs a search for the nearest text
_RENAME = 0  # the edit number of a rename's splices; hunks count from 1
_MOST_KEPT = 1_000_000  # characters of a patch, for `again`
_WORTH_KEEPING = 400  # a shorter patch costs little more than the advice
_LABELLED_PAIRS = 6
_MOST_RANGES = 20  # in one file's row
_MOST_NAMES = 3  # of files, in one note
_NEIGHBOUR = 30  # characters of the line beside a seam
_LEAST_ROOM = 400  # for one more row or failure, and for counting the rest


def patch(call: Call, *, patch: str, force: bool, check: bool, undo: bool) -> None:
    if undo:
        if patch.strip() or check:
            raise Refusal(Fault.INVALID, "undo takes no patch and no check; send it alone")
        undo_last(call, path="")
        return
    kept = _Kept(call)
    parsed = kept.parse(patch)
    try:
        failures = _apply(call, _with_definers(call, parsed), force, check)
    except Refusal:
        kept.keep(parsed)
        raise
    if not failures and not check:
        kept.forget()
        return
    advice = kept.advice(failures) if kept.keep(parsed) else ""
    call.reserve(len(advice))
    _refuse_all(call, failures)
    call.reserve(-len(advice))
    if advice and call.door.cost(advice) <= call.room:
        call.say(advice, error=bool(failures))


def _apply(call: Call, parsed: Patch, force: bool, check: bool) -> list[_Failure]:
    """Carry the patch out and reply; or return why not."""
    survey = _survey(call, parsed)
    files = _open(call, parsed, survey, force)
    remembers = any(file.is_remembered for file in files.values())
    settings = Settings(call.door.strict, force, remembers)
    planner = _Planner(files, settings, survey.pairs, call.workspace.missing, _usual_mode())
    outcomes = planner.plan(parsed)
    if planner.failures:
        return planner.failures
    notes = [*_rename_notes(call, parsed, survey), *planner.notes()]
    changes = [outcome.change for outcome in outcomes]
    carried = _carried_unseen(changes, files)
    unchanged = {change.file for change in changes if change.is_empty}
    results = preview(changes) if check else commit(call, changes)
    if not check:
        for file, start, stop in carried:
            file.view.mark_carried(start, stop)
    renamed = {old: new for rename in parsed.renames for old, new in rename.pairs.items()}
    warnings = loose_end_notes(call, results, renamed, check)
    _Reply(call, outcomes, unchanged, check).send(results, [*warnings, *notes])
    return []


def _usual_mode() -> int:
    mask = os.umask(0o077)
    os.umask(mask)
    return 0o666 & ~mask


class _Kept:
    """The last patch that didn't land, so that ``*** again`` can save retyping it."""

    def __init__(self, call: Call) -> None:
        self._call = call
        # Its paths mean something only in the folder that it was sent from.
        self._key = f"patch {call.session.memory.conversation.key} {call.workspace.folder}"
        self._sendings: list[Sending] = []

    def parse(self, text: str) -> Patch:
        exists = self._call.workspace.exists
        try:
            again = parse_again(text, exists)
            self._sendings = (
                [*self._earlier(again.name), again.sending] if again else [Sending(text)]
            )
            return parse_patch(self._sendings, exists)
        except Refusal:
            if not text.lstrip().startswith("*** again"):
                self.forget()  # or a later `again` would stand for an older patch
            raise

    def _earlier(self, name: str) -> list[Sending]:
        note = self._call.cache.note(self._key)
        own_name, _, stored = note.partition(" ")
        if own_name != _name_of(stored) or name not in ("", own_name):
            raise Refusal(Fault.INVALID, "that patch is no longer kept; send it whole")
        return [Sending(*each) for each in json.loads(stored)]

    def keep(self, parsed: Patch) -> bool:
        cache = self._call.cache
        stored = json.dumps(self._sendings)
        folder = self._call.workspace.folder
        paths = [os.path.normpath(os.path.join(folder, name)) for name in parsed.paths]
        if len(stored) > _MOST_KEPT or not all(map(cache.holds_text_of, [folder, *paths])):
            self.forget()
            return False
        cache.keep_note(self._key, f"{_name_of(stored)} {stored}")
        return True

    def forget(self) -> None:
        if self._call.cache.note(self._key):
            self._call.cache.keep_note(self._key, "")

    def advice(self, failures: Sequence[_Failure]) -> str:
        """The row to send next, if that is worth a sentence."""
        stored = json.dumps(self._sendings)
        wrong = [each.number for each in failures if not isinstance(each.refusal, NeedsLook)]
        if len(stored) < _WORTH_KEEPING or 0 in wrong:
            return ""
        row = f"*** again {_name_of(stored)}"
        if not wrong:
            return notice(f"to resend it as it is, the whole patch is: {row}")
        numbers = spell(RangeSet.of((each - 1, each) for each in wrong).ranges(), _MOST_FAILURES)
        return notice(f"don't retype the rest: send `{row} without {numbers}`, then new hunks")


def _name_of(stored: str) -> str:
    """Agents that share a conversation must not resend each other's patch."""
    return "@" + sha1(stored.encode())[:4]


# Which files


def _with_definers(call: Call, parsed: Patch) -> Patch:
    """The patch, with each ``folder::name`` narrowed to the one file that defines the name."""

    def narrowed(hunk: Hunk) -> Hunk:
        if hunk.place:
            place = _in_its_file(call, hunk.place, hunk.number)
            hunk = hunk._replace(place=place, path=place.path)
        if hunk.target:
            place = _in_its_file(call, hunk.target.place, hunk.number)
            hunk = hunk._replace(target=hunk.target._replace(place=place))
        return hunk

    sections = [each._replace(hunks=tuple(map(narrowed, each.hunks))) for each in parsed.sections]
    return parsed._replace(sections=sections)


def _in_its_file(call: Call, place: Place, number: int) -> Place:
    if not place.name or not os.path.isdir(call.workspace.resolve(place.path)):
        return place
    try:
        found = definitions_under(call, place.path, place.name, Skipped())
    except Refusal as refusal:
        raise refusal.within(f"hunk {number}") from None
    if len({path for path, _ in found}) == 1:
        return place._replace(path=call.name_of(found[0][0]))
    places = [f"{call.name_of(path)}::{each.qualified}" for path, each in found[:8]]
    problem = f"{place.name} has {len(found)} definitions; name one: {', '.join(places)}"
    raise Refusal(Fault.INVALID, f"hunk {number}: {problem}")


def _words_in(path: str, words: Iterable[str], body: bytes) -> list[str]:
    candidates = [word for word in words if word.encode() in body]
    text = body.decode() if candidates else ""
    return [word for word in candidates if re.search(word_pattern(path, word), text)]


def _label_of(renames: Sequence[Rename]) -> str:
    """How ``changes`` tells of all these renames, in one row."""
    pairs = [f"{old}={new}" for rename in renames for old, new in rename.pairs.items()]
    more = f" and {len(pairs) - _LABELLED_PAIRS} more" if len(pairs) > _LABELLED_PAIRS else ""
    return f"renamed {' '.join(pairs[:_LABELLED_PAIRS])}{more}"


class _Survey:
    """Which files a patch's renames concern. Paths are real ones."""

    def __init__(self, allows: Callable[[str], bool]) -> None:
        self._allows = allows
        self.skipped = Skipped()
        self.pairs: dict[str, dict[str, str]] = {}  # by file: those whose old word it holds
        self.users: dict[str, dict[str, None]] = {}  # by new word: the files that had it already

    def scan(self, roots: Sequence[str], pairs: Mapping[str, str]) -> None:
        fresh = [new for new in dict.fromkeys(pairs.values()) if new not in pairs]
        for path in walk(roots, self._allows, self.skipped, skip_vendor=True):
            body = self._text(path, pairs)
            for old in _words_in(path, pairs, body):
                self.pairs.setdefault(path, {})[old] = pairs[old]
            for new in _words_in(path, fresh, body):
                self.users.setdefault(new, {})[path] = None
            if len(self.pairs) > MAX_FILES:
                problem = f"the rename would change over {MAX_FILES} files"
                raise Refusal(Fault.TOO_LARGE, f"{problem}; do a few folders at a time")

    def _text(self, path: str, words: Iterable[str]) -> bytes:
        data = read_bytes(path, self.skipped) or b""
        body = as_utf8(data)
        if body is None:
            has_word = any(word.encode() in data for word in words)
            self.skipped.add(Skip.BINARY_MATCH if has_word else Skip.BINARY, path)
        return body or b""


def _survey(call: Call, parsed: Patch) -> _Survey:
    survey = _Survey(call.workspace.allows)
    for rename in parsed.renames:
        # A file that this patch makes has no old words.
        names = [
            name for name in rename.paths if name not in parsed.paths or call.workspace.exists(name)
        ]
        names += [each.path for each in parsed.sections if each.new_path in rename.paths]
        try:
            survey.scan(call.roots(names) if names else [], rename.pairs)
        except Refusal as refusal:
            raise refusal.within(f"patch row {rename.row}") from None
    return survey


def _open(call: Call, parsed: Patch, survey: _Survey, force: bool) -> dict[str, File]:
    """The patch's files by name, in its order, and then the rename's."""
    names = list(dict.fromkeys([*parsed.paths, *map(call.name_of, survey.pairs)]))
    if len(names) > MAX_FILES:
        raise Refusal(Fault.TOO_LARGE, f"the patch would change over {MAX_FILES} files; split it")
    for section in parsed.sections:
        leaves = section.action is FileAction.DELETE or section.new_path
        if leaves and os.path.islink(call.workspace.spelled(section.path)):
            problem = f"{printable(section.path)} is a symlink, which a patch can't delete or move"
            raise Refusal(Fault.INVALID, f"{problem}; use rm or mv")
    for name in names:
        if os.path.basename(name) in ("", os.curdir):
            raise Refusal(Fault.INVALID, f"{printable(name)} names a folder; add the file's name")
        if not force and _is_in_git(call, name):
            problem = f"{printable(name)} is inside .git, which is git's own; use a git command"
            raise Refusal(Fault.INVALID, problem, "force")
    files = call.open_all(names, may_be_absent=True)
    _refuse_retargeted(parsed, files, force)
    return files


def _refuse_retargeted(parsed: Patch, files: Mapping[str, File], force: bool) -> None:
    """Text is its own proof, so it may be forced. An anchor could fit a twin in the other file."""
    hunks = [hunk for section in parsed.sections for hunk in section.hunks]
    anchored = {hunk.path for hunk in hunks if hunk.place and hunk.place.anchors}
    targets = [hunk.target.place for hunk in hunks if hunk.target]
    anchored.update(place.path for place in targets if place.anchors)
    for name, file in files.items():
        if (name in anchored or not force) and file.is_retargeted(name):
            problem = f"{printable(name)} leads to another file than when you read it"
            override = "" if name in anchored else "force"
            raise Refusal(Fault.STALE, f"{problem}; read it again", override)


def _is_in_git(call: Call, name: str) -> bool:
    paths = (os.path.normpath(call.workspace.spelled(name)), call.workspace.resolve(name))
    return any(".git" in path.lower().split(os.sep) for path in paths)


def _carried_unseen(
    changes: Sequence[FileChange], files: Mapping[str, File]
) -> list[tuple[File, int, int]]:
    """Where lines that were never shown will stand, if the view can't follow them by itself."""
    by_path = {file.path: file for file in files.values()}
    carried = []
    for change in changes:
        for splice, hunk in placed(change.splices):
            is_carried = splice.kind in (SpliceKind.MOVED, SpliceKind.DERIVED)
            if splice.edit == GAP or not is_carried:
                continue
            if not (splice.origin_file or change.renamed_from):
                continue
            view = by_path.get(splice.origin_file, change.base).view
            origin = splice.start if splice.origin is None else splice.origin
            drift = hunk.new_start - origin
            for start, stop in view.unshown(origin, origin + hunk.added):
                carried.append((change.file, start + drift, stop + drift))
    return carried


# Sections to changes


class _Failure(NamedTuple):
    number: int  # of the hunk; 0 for what concerns a whole file
    file: File
    refusal: Refusal


class _FileOutcome(NamedTuple):
    change: FileChange
    renamed: Counter[str]  # how often each old word was replaced


class _Route:
    """One text on its way: the file that it starts as, and the file that it ends up in."""

    def __init__(self, sheet: Sheet, source: File | None, target: File | None) -> None:
        self.sheet = sheet
        self.source = source  # None for a new text
        self.target = target  # None if it is deleted
        self.executable: bool | None = None
        self.is_spelled_out = False  # a deletion's hunks give all the lines
        self.is_diff = False  # its rows give the very bytes


class _Planner:
    """Works out one patch. ``plan`` gives nothing if there are ``failures``."""

    def __init__(
        self,
        files: Mapping[str, File],
        settings: Settings,
        pairs: Mapping[str, Mapping[str, str]],
        missing: Callable[[str], Refusal],
        usual_mode: int,
    ) -> None:
        """``files`` are by name as typed, and a rename's ``pairs`` by real path."""
        self._files = files
        self._settings = settings
        self._pairs = pairs
        self._missing = missing
        self._usual_mode = usual_mode
        self._old: dict[File, _Route] = {}
        self._new: dict[File, _Route] = {}
        self._copies: dict[tuple[str, str], _Route] = {}  # by both names
        self._rename_label = ""
        self._appended_to_nothing: dict[str, None] = {}
        self.failures: list[_Failure] = []

    def plan(self, patch: Patch) -> list[_FileOutcome]:
        self._rename_label = _label_of(patch.renames)
        for section in patch.sections:
            self._attempt(0, self._files[section.path], self._route_file, section)
        if self.failures:
            return []
        for section in patch.sections:
            for hunk in section.hunks:
                self._attempt(hunk.number, self._files[hunk.path], self._add, section, hunk)
        for file in self._files.values():
            if file.path in self._pairs and file.exists:
                self._old_route(file)
        routes = [*self._old.values(), *self._new.values(), *self._copies.values()]
        for route in routes:
            self._check(route)
        self._refuse_shared_targets(routes)
        self.failures.sort(key=lambda failure: failure.number)
        return [] if self.failures else self._outcomes(routes)

    def _attempt(self, number: int, file: File, step: Callable[..., None], *given: object) -> None:
        if len(self.failures) >= _MOST_FAILURES:
            return
        try:
            step(*given)
        except Refusal as refusal:
            self.failures.append(_Failure(number, file, refusal.with_traceback(None)))

    def _sheet(self, doc: Document, file: File) -> Sheet:
        renamer = Renamer(file.name, self._pairs.get(file.path, {}))
        return Sheet(doc, file.path, self._settings, renamer)

    def _old_route(self, file: File) -> _Route:
        if not file.exists:
            raise self._missing(file.name)
        if file not in self._old:
            self._old[file] = _Route(self._sheet(file, file), file, file)
        return self._old[file]

    def _new_route(self, file: File) -> _Route:
        if file not in self._new:
            blank = Document(file.name, Text(b"", "utf-8"), View.first(ABSENT, "utf-8", 0))
            self._new[file] = _Route(self._sheet(blank, file), None, file)
        return self._new[file]

    def _route_file(self, section: Section) -> None:
        file = self._files[section.path]
        if section.action is FileAction.CREATE:
            route = self._new_route(file)
        elif section.action is FileAction.COPY:
            self._old_route(file)
            route = _Route(self._sheet(file, file), file, self._files[section.new_path])
            self._copies[section.path, section.new_path] = route
        elif section.action is FileAction.DELETE or section.new_path:
            route = self._old_route(file)
            if route.target is not file:
                raise Refusal(Fault.INVALID, "it is deleted or moved twice; keep one")
            route.target = self._files[section.new_path] if section.new_path else None
            route.is_spelled_out = section.action is FileAction.DELETE and bool(section.hunks)
        elif file.exists or section.executable is not None:
            route = self._old_route(file)
        else:
            return
        if section.executable is not None:
            route.executable = section.executable
        if route.source and len(section.blob) >= 7:
            route.sheet.trusts_numbers = _blob_id(file).startswith(section.blob)

    def _route_for(self, file: File, only_adds: bool) -> _Route:
        """Rows that name no old line make a new file, if the path is free."""
        is_vacated = file in self._old and self._old[file].target is None
        if only_adds and (is_vacated or not file.exists):
            return self._new_route(file)
        return self._old_route(file)

    def _add(self, section: Section, hunk: Hunk) -> None:
        if hunk.fault:
            raise Refusal(Fault.INVALID, hunk.fault)
        file = self._files[hunk.path]
        if section.action is FileAction.CREATE:
            route = self._new_route(file)
        elif section.action is FileAction.COPY:
            route = self._copies[section.path, section.new_path]
        else:
            route = self._route_for(file, hunk.only_adds and _may_create(hunk))
        if hunk.verb is Verb.END and not file.exists:  # as likely a misspelt path
            self._appended_to_nothing[file.source.name] = None
        if not route.target and not hunk.target and section.action is not FileAction.DELETE:
            raise Refusal(Fault.INVALID, "the patch also deletes this file; keep one")
        if hunk is section.hunks[0]:
            route.sheet.rows.restart()
        route.is_diff = hunk.dialect is Dialect.UNIFIED
        landing = self._landing(hunk.number, hunk.target) if hunk.target else None
        if hunk.target and not landing:
            carried_steps(route.sheet, hunk)  # one refusal must tell of both its ends
            return
        add_hunk(route.sheet, _in_utf8(hunk, file.text.encoding), landing)

    def _landing(self, number: int, target: Target) -> Landing | None:
        file = self._files[target.place.path]
        try:
            route = self._route_for(file, target.verb is Verb.END)
            if not route.target:
                raise Refusal(Fault.INVALID, "the patch also deletes this file; keep one")
            return find_landing(route.sheet, target)
        except Refusal as refusal:
            self.failures.append(_Failure(number, file, refusal.with_traceback(None)))
            return None

    def notes(self) -> list[str]:
        """What the caller may not expect: new files, what `...`s took, and carried changes."""
        sheets = [route.sheet for route in self._old.values()]
        taken = sorted(each for sheet in sheets for each in sheet.taken)
        unchecked = sorted(number for sheet in sheets for number in sheet.unchecked)
        notes = [f"{name} did not exist, and is new" for name in self._appended_to_nothing]
        if taken:
            sizes = [f"{count(size, 'line')} in hunk {number}" for number, size in taken]
            if len(sizes) > _MOST_RANGES:
                rest = sum(size for _, size in taken[_MOST_RANGES:])
                sizes[_MOST_RANGES:] = [f"{rest} in later hunks"]
            notes.append(f"... took {', '.join(sizes)}")
        if unchecked:
            notes.append(f"hunk {','.join(map(str, unchecked))} carried an outside change")
        return notes

    def _check(self, route: _Route) -> None:
        file = route.source or route.target
        assert file
        claims = route.sheet.claims
        claims.sort(key=lambda claim: (claim.spot, claim.number))
        reach: Claim | None = None
        for claim in claims:
            if reach and claim.spot.start < reach.spot.stop:
                low, high = sorted((reach.number, claim.number))
                problem = f"it overlaps hunk {low}; make them one, or send it in a second patch"
                self.failures.append(_Failure(high, file, Refusal(Fault.INVALID, problem)))
            else:
                reach = claim
        if not route.target and not any(failure.file is file for failure in self.failures):
            self._attempt(0, file, _check_deletion, route)

    def _refuse_shared_targets(self, routes: list[_Route]) -> None:
        taken = set()
        for route in routes:
            target = route.target
            if not target:
                continue
            is_occupied = target.exists and target not in self._old and route.source is not target
            if is_occupied or target in taken:
                problem = "it exists; change it by hunks, or put `*** Delete File:` first"
                if not target.exists:
                    problem = "the patch makes it twice; keep one"
                self.failures.append(_Failure(0, target, Refusal(Fault.INVALID, problem)))
            taken.add(target)

    def _outcomes(self, routes: list[_Route]) -> list[_FileOutcome]:
        outcomes = {
            route.target: _FileOutcome(
                self._change(route, route.target), route.sheet.renamer.counts
            )
            for route in routes
            if route.target
        }
        for file in self._old:
            outcomes.setdefault(file, _FileOutcome(FileChange(file, None), Counter()))
        return [outcomes[file] for file in dict.fromkeys(self._files.values()) if file in outcomes]

    def _change(self, route: _Route, target: File) -> FileChange:
        sheet = route.sheet
        text, splices = _finished(sheet)
        is_moved = route.source not in (None, target) and route not in self._copies.values()
        if route.source is not target and not is_moved:
            text, splices = self._as_new_file(route, target, text, splices)
        mode = route.source.source.mode if route.source else None
        if route.executable is not None:
            mode = _with_execution(mode or self._usual_mode, route.executable)
        inserts = sha1(ascii(sheet.inserts).encode())[:12] if sheet.inserts else ""
        warnings = repetitions(sheet.doc, sheet.ranges, inserts)
        return FileChange(
            target,
            text,
            splices,
            [*warnings, *anchor_notes(sheet.anchors)],
            mode,
            route.source if is_moved else None,
            inserts,
            {**sheet.labels, _RENAME: self._rename_label},
        )

    def _as_new_file(
        self, route: _Route, target: File, text: Text, splices: list[Splice]
    ) -> tuple[Text, list[Splice]]:
        """A new text or a copy, as a change to whatever its path holds now."""
        old = target.text.lines
        if route.source:
            return text, [Splice(0, len(old), text.lines)]
        if not target.exists or route.is_diff:
            text = new_text(text.body, "utf-8")
        else:  # it stands in for the deleted file, and is spelled as that was
            ending = ending_at(old, 0)
            lines = [line.replace(b"\r\n", b"\n").replace(b"\n", ending) for line in text.lines]
            text = target.text.with_lines(lines)
        if not old:
            return text, splices
        below = [splice._replace(start=len(old), stop=len(old)) for splice in splices]
        return text, [Splice(0, len(old), []), *below]


def _may_create(hunk: Hunk) -> bool:
    """A diff and OpenAI's form each have their own way to say "new"."""
    if hunk.dialect is Dialect.UNIFIED:
        return hunk.stated_start == 0
    return hunk.dialect is Dialect.OURS


def _in_utf8(hunk: Hunk, encoding: str) -> Hunk:
    """A diff program quotes a file's own bytes, whatever their encoding."""
    with suppress(UnicodeError):
        b"\n".join(row.text for row in hunk.rows).decode()
        return hunk
    try:
        rows = [row._replace(text=row.text.decode(encoding).encode()) for row in hunk.rows]
    except UnicodeError:
        problem = "its text is not UTF-8, nor in the file's encoding; send UTF-8"
        raise Refusal(Fault.INVALID, problem) from None
    return hunk._replace(rows=tuple(rows))


def _blob_id(file: File) -> str:
    data = file.source.data or b""
    return sha1(b"blob %d\0" % len(data) + data)


def _with_execution(mode: int, executable: bool) -> int:
    """Whoever may read the file may run it, or nobody may."""
    return mode | (mode & 0o444) >> 2 if executable else mode & ~0o111


def _check_deletion(route: _Route) -> None:
    sheet = route.sheet
    size = len(sheet.lines)
    lost = RangeSet.of(claim.spot[:2] for claim in sheet.claims).gaps(0, size)
    if route.is_spelled_out and lost:
        problem = "it has lines that the diff doesn't delete; add them, or use `*** Delete File:`"
        raise Refusal(Fault.STALE, problem, show=lost)
    if sheet.settings.force:
        return
    if lost and not sheet.settings.remembers:
        raise Refusal(Fault.INVALID, "with no cache, undo can't bring it back; use rm", "force")
    view = sheet.doc.view
    changed = [each for start, stop in lost for each in view.unreviewed(start, stop, view.clock)]
    require_known(sheet, lost, changed)


def _finished(sheet: Sheet) -> tuple[Text, list[Splice]]:
    """The sheet's new text, and the splices that lead to it."""
    old = sheet.doc.text
    pieces = [piece for claim in sheet.claims for piece in claim.pieces]
    splices = with_gaps(sheet.doc.name, sheet.lines, pieces)
    if sheet.renamer.pairs:
        splices += _renamings(sheet, splices)
        splices.sort(key=lambda splice: (splice.start, splice.stop))
    if sheet.spells_final_newline:
        lines = spliced(sheet.lines, splices)
        ending = ending_at(sheet.lines, len(sheet.lines) - 1)
        lines[:-1] = [line if line.endswith(b"\n") else line + ending for line in lines[:-1]]
        text = old.with_lines([line for line in lines if line])
    else:
        text, splices = apply(old, splices)
    if sheet.bom != old.bom:
        return Text(text.body, text.encoding, sheet.bom), splices or [Splice(0, 0, [])]
    if text.body == old.body and not _moves_between_files(splices):
        return text, []
    return text, splices


def _moves_between_files(splices: list[Splice]) -> bool:
    """A move within one file has two splices there."""
    ends = Counter(each.edit for each in splices if each.kind is SpliceKind.MOVED)
    return any(number == 1 for edit, number in ends.items() if edit != GAP)


def _renamings(sheet: Sheet, splices: list[Splice]) -> list[Splice]:
    """The rename's splices, in the lines that no hunk touches. None spans an insertion."""
    spots = [claim.spot[:2] for claim in sheet.claims] + [splice[:2] for splice in splices]
    renamings = []
    for start, stop in RangeSet.of(spots).gaps(0, len(sheet.lines)):
        for index, line in enumerate(sheet.renamer.renamed(sheet.lines[start:stop]), start):
            if line != sheet.lines[index]:
                renamings.append(Splice(index, index + 1, [line], _RENAME, SpliceKind.DERIVED))
    return renamings


# Refusals


def _refuse_all(call: Call, failures: list[_Failure]) -> None:
    for at, (number, file, refusal) in enumerate(failures):
        if at and call.room < _LEAST_ROOM:
            numbers = RangeSet.of((each.number - 1, each.number) for each in failures[at:])
            rest = spell(numbers.parts(0, failures[-1].number), _MOST_RANGES)
            call.say(notice(f"{len(failures) - at} more failed too: hunks {rest}"), error=True)
            break
        if isinstance(refusal, Unseen):
            refusal.message += f"; {_how_to_see(call, file, refusal)}"
        if not refusal.message.startswith(f"{file.source.name}: "):
            refusal.within(file.source.name)
        if number:
            refusal.within(f"hunk {number}")
        spare = _LEAST_ROOM * (len(failures) - at - 1)
        if spare and call.room < spare + _LEAST_ROOM:  # all messages come before any one's lines
            file.issue_numbers([])  # the message may name the tag
            call.refuse(refusal)
            continue
        call.reserve(spare)
        call.refuse(refusal, file, counts=isinstance(refusal, Unseen) or not refusal.override)
        call.reserve(-spare)
    if len(failures) >= _MOST_FAILURES:
        call.say(notice("later hunks were not checked"), error=True)


def _how_to_see(call: Call, file: File, guard: Unseen) -> str:
    if guard.show:
        return "check them and resend"
    lines = f"{guard.lines[0][0] + 1}-{guard.lines[-1][1]}"
    return f"look with `{call.suggest('show', f'{file.name}:{lines}')}`"


# The reply


def _rename_notes(call: Call, parsed: Patch, survey: _Survey) -> list[str]:
    pairs = {old: new for rename in parsed.renames for old, new in rename.pairs.items()}
    found = {old for each in survey.pairs.values() for old in each}
    idle = ", ".join(old for old in pairs if old not in found)
    skipped = survey.skipped.notice(call.name_of, found=not idle)
    if not found and not parsed.sections:
        problem = f"no file there has {idle} as a whole word; check the word and the paths"
        raise Refusal(Fault.INVALID, f"{problem}; {skipped}" if skipped else problem)
    notes = [f"warning: rename found no {idle}"] if idle else []
    for new, paths in survey.users.items():
        if new not in pairs:
            users = some(list(map(call.name_of, paths)), _MOST_NAMES)
            notes.append(f"{new} was already in use, in {users}")
    return [*notes, f"rename {skipped}"] if skipped else notes


class _MoveEnd(NamedTuple):
    """Where a move's lines arrived, or with none, where they left."""

    change: FileChange
    start: int
    stop: int
    writers: Mapping[int, int]  # by line: the hunk whose + row it is


class _Reply:
    def __init__(
        self, call: Call, outcomes: list[_FileOutcome], unchanged: set[File], is_check: bool
    ) -> None:
        self._call = call
        self._outcomes = outcomes
        self._unchanged = unchanged
        self._is_check = is_check
        self._moved = {outcome.change.renamed_from for outcome in outcomes}
        self._seams: dict[int, list[_MoveEnd]] = {}  # by hunk
        for change, _ in outcomes:
            writers: dict[int, int] = {}
            for splice, hunk in placed(change.splices):
                if splice.kind is SpliceKind.WRITTEN:
                    writers.update(dict.fromkeys(range(hunk.new_start, hunk.new_stop), splice.edit))
                elif splice.kind is SpliceKind.MOVED and splice.edit != GAP:
                    seam = _MoveEnd(change, hunk.new_start, hunk.new_stop, writers)
                    self._seams.setdefault(splice.edit, []).append(seam)

    def send(self, results: list[Saved], last_notes: list[str]) -> None:
        call = self._call
        notes = [self._about(each.change, text) for each in results for text in each.change.notes]
        notes += [_move_note(number, self._seams[number]) for number in sorted(self._seams)]
        closing = [notice(text) for text in [*last_notes, *notes]]
        if self._is_check:
            closing.insert(0, notice("check only: nothing was written"))
        spare = min(sum(map(call.door.cost, closing)), call.room // 2)
        for at, outcome in enumerate(self._outcomes):
            if at and call.room < spare + _LEAST_ROOM + len(outcome.change.file.name):
                self._count_files(len(self._outcomes) - at)
                break
            self._row(*outcome)
        for at, row in enumerate(closing):
            if call.door.cost(row) + 40 > call.room:
                call.say(notice(f"{count(len(closing) - at, 'more note')} left out"))
                break
            call.say(row)

    def _count_files(self, left: int) -> None:
        text = count(left, "more file")
        if not self._is_check:
            text += f"; next: {self._call.suggest('changes', stat=True)}"
        self._call.say(notice(text))

    def _about(self, change: FileChange, text: str) -> str:
        if len(self._outcomes) == 1:
            return text
        return f"{change.file.source.name}: {text}"

    def _row(self, change: FileChange, renamed: Counter[str]) -> None:
        call = self._call
        file = change.file
        if not change.text:
            call.say(f"{file.source.name} {'moved' if file in self._moved else 'deleted'}")
            return
        if file in self._unchanged:
            call.say(f"{file.source.name} no change")
            return
        ranges = RangeSet.of(_changed_ranges(change)).ranges()
        tally = f"({sum(renamed.values())} renamed)" if renamed else ""
        if self._is_check or (tally and not ranges):  # no anchor, so no tag
            call.say(" ".join(filter(None, [file.source.name, spell(ranges, _MOST_RANGES), tally])))
            return
        page = call.page(file, Purpose.ECHO, style=Style.NUMBERED, label=file.name)
        file.issue_numbers([])  # under a tag that is known, a counted number is refused
        words = [page.label, "@" + file.view.tag, page.spell_ends(ranges, _MOST_RANGES), tally]
        page.set_header([" ".join(filter(None, [*words, *page.traits]))])
        for splice, hunk in placed(change.splices):
            if splice.kind is SpliceKind.WRITTEN:
                page.implied.append((hunk.new_start, min(hunk.new_stop, len(change.lines))))
        call.send(page, file)


def _changed_ranges(change: FileChange) -> Iterator[Range]:
    """Where the hunks are now, without the gaps at their seams. A deletion is the line after it."""
    size = len(change.lines)
    for splice, hunk in placed(change.splices):
        if splice.edit in (_RENAME, GAP):
            continue
        if hunk.added:
            yield hunk.new_start, min(hunk.new_stop, size)
        elif size:
            yield min(hunk.new_start, size - 1), min(hunk.new_start + 1, size)


def _move_note(number: int, seams: list[_MoveEnd]) -> str:
    """As in ``hunk 1 moved: 'return x' (2 blank) [12 lines] EOF; left: 'import os' EOF``."""
    parts = []
    for seam in sorted(seams, key=lambda seam: seam.start == seam.stop):
        lines = seam.change.lines
        start = min(seam.start, len(lines))
        stop = min(seam.stop, len(lines))
        above = next((at for at in reversed(range(start)) if not is_blank(lines[at])), -1)
        below = next((at for at in range(stop, len(lines)) if not is_blank(lines[at])), len(lines))
        if seam.start < seam.stop:
            moved = f"[{count(stop - start, 'line')}]"
            words = ["moved:", _quoted(seam, above), _gap(start - above - 1), moved]
            words.append(_gap(below - stop))
        else:
            words = ["left:", _quoted(seam, above), _gap(below - above - 1)]
        parts.append(" ".join(filter(None, [*words, _quoted(seam, below)])))
    return f"hunk {number} {'; '.join(parts)}"


def _gap(blanks: int) -> str:
    return f"({blanks} blank)" if blanks else ""


def _quoted(seam: _MoveEnd, index: int) -> str:
    lines = seam.change.lines
    if index < 0:
        return "top"
    if index >= len(lines):
        return "EOF"
    if index in seam.writers:
        return f"hunk {seam.writers[index]}"
    text = lines[index].decode().rstrip()
    return repr(text if len(text) <= _NEIGHBOUR else text[:_NEIGHBOUR] + "…")


MAX_BATCH_FILES = 100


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
        report_edits(call, preview(changes), EditResult.WOULD_CHANGE, path, len(edits))
    else:
        report_edits(call, commit(call, changes), EditResult.CHANGED, path, len(edits))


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
            if call.errors and call.room < _FILE_ROOM:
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
    verb = EditResult.WRITTEN if file.exists else EditResult.CREATED
    saved = commit(call, [change], Author.WHOLE)
    file.accept_target()
    report_edits(call, saved, verb, path)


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
