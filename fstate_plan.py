"""A whole patch as changes to files: which are edited, made, moved and deleted. No I/O.

Every section refers to the files as they stood. So a path may be vacated and filled again in one
patch, in either order, and two files can swap their names.
"""

from __future__ import annotations

from collections import Counter
from contextlib import suppress
from typing import Callable, Mapping, NamedTuple

from fstate_change import FileChange
from fstate_file import Fault, Refusal, Text, new_text, sha1
from fstate_hunks import Claim, Settings, Sheet, add_hunk, find_landing, require_known
from fstate_patch import Action, Dialect, Hunk, Patch, Section, Verb
from fstate_rename import Renamer, label_of
from fstate_session import File
from fstate_shape import with_gaps
from fstate_views import ABSENT, RangeSet, Splice, SpliceKind, View
from hledit_core import Document, anchor_notes, apply, ending_at, repetitions, spliced

__all__: list[str] = []

MOST_FAILURES = 100  # each costs a search for the nearest text
RENAME = 0  # the edit number of a rename's splices; hunks count from 1


class Failure(NamedTuple):
    number: int  # of the hunk; 0 for what concerns a whole file
    file: File
    refusal: Refusal


class Outcome(NamedTuple):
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


class Planner:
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
        self._copies: dict[int, _Route] = {}  # by the section's row
        self._rename_label = ""
        self.failures: list[Failure] = []

    def plan(self, patch: Patch) -> list[Outcome]:
        self._rename_label = label_of(patch.renames)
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
        if len(self.failures) >= MOST_FAILURES:
            return
        try:
            step(*given)
        except _Elsewhere as elsewhere:
            self.failures.append(Failure(number, elsewhere.file, elsewhere.refusal))
        except Refusal as refusal:
            self.failures.append(Failure(number, file, refusal.with_traceback(None)))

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
        if section.action is Action.CREATE:
            route = self._new_route(file)
        elif section.action is Action.COPY:
            self._old_route(file)
            route = _Route(self._sheet(file, file), file, self._files[section.new_path])
            self._copies[section.row] = route
        elif section.action is Action.DELETE or section.new_path:
            route = self._old_route(file)
            if route.target is not file:
                raise Refusal(Fault.INVALID, "it is deleted or moved twice; keep one")
            route.target = self._files[section.new_path] if section.new_path else None
            route.is_spelled_out = section.action is Action.DELETE and bool(section.hunks)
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
        file = self._files[hunk.path]
        if section.action is Action.CREATE:
            route = self._new_route(file)
        elif section.action is Action.COPY:
            route = self._copies[section.row]
        else:
            route = self._route_for(file, hunk.only_adds and self._may_create(hunk))
        if not route.target and not hunk.target and section.action is not Action.DELETE:
            raise Refusal(Fault.INVALID, "the patch also deletes this file; keep one")
        landing = None
        if hunk.target:
            other = self._files[hunk.target.place.path]
            try:
                sheet = self._route_for(other, hunk.target.verb is Verb.END).sheet
                landing = find_landing(sheet, hunk.target)
            except Refusal as refusal:
                raise _Elsewhere(other, refusal) from None
            if sheet.lines and not self._old[other].target:
                raise Refusal(Fault.INVALID, "the patch also deletes its target; keep one")
        add_hunk(route.sheet, _in_utf8(hunk, file.text.encoding), landing)

    def _may_create(self, hunk: Hunk) -> bool:
        """A diff and OpenAI's form each have their own way to say "new"."""
        if self._settings.dialect is Dialect.UNIFIED:
            return hunk.stated_start == 0
        return self._settings.dialect is Dialect.OURS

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
                self.failures.append(Failure(high, file, Refusal(Fault.INVALID, problem)))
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
                self.failures.append(Failure(0, target, Refusal(Fault.INVALID, problem)))
            taken.add(target)

    def _outcomes(self, routes: list[_Route]) -> list[Outcome]:
        outcomes = {
            route.target: Outcome(self._change(route, route.target), route.sheet.renamer.counts)
            for route in routes
            if route.target
        }
        for file, route in self._old.items():
            if file not in outcomes:
                gone = FileChange(file, None, notes=route.sheet.notes if not route.target else ())
                outcomes[file] = Outcome(gone, Counter())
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
            [*warnings, *sheet.notes, *anchor_notes(sheet.anchors)],
            mode,
            route.source if is_moved else None,
            inserts,
            {**sheet.labels, RENAME: self._rename_label},
        )

    def _as_new_file(
        self, route: _Route, target: File, text: Text, splices: list[Splice]
    ) -> tuple[Text, list[Splice]]:
        """A new text or a copy, as a change to whatever its path holds now."""
        old = target.text.lines
        if route.source:
            return text, [Splice(0, len(old), text.lines)]
        if not target.exists or self._settings.dialect is Dialect.UNIFIED:
            text = new_text(text.body, "utf-8")
        else:  # it stands in for the deleted file, and is spelled as that was
            ending = ending_at(old, 0)
            lines = [line.replace(b"\r\n", b"\n").replace(b"\n", ending) for line in text.lines]
            text = target.text.with_lines(lines)
        if not old:
            return text, splices
        below = [splice._replace(start=len(old), stop=len(old)) for splice in splices]
        return text, [Splice(0, len(old), []), *below]


class _Elsewhere(Exception):
    """A move's refusal that concerns its target's file."""

    def __init__(self, file: File, refusal: Refusal) -> None:
        super().__init__(refusal.message)
        self.file = file
        self.refusal = refusal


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
    if not sheet.settings.force:
        view = sheet.doc.view
        changed = [
            each for start, stop in lost for each in view.unreviewed(start, stop, view.clock)
        ]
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
    if text.body == old.body and all(splice.kind is not SpliceKind.MOVED for splice in splices):
        return text, []
    return text, splices


def _renamings(sheet: Sheet, splices: list[Splice]) -> list[Splice]:
    """The rename's splices, in the lines that no hunk touches. None spans an insertion."""
    spots = [claim.spot[:2] for claim in sheet.claims] + [splice[:2] for splice in splices]
    renamings = []
    for start, stop in RangeSet.of(spots).gaps(0, len(sheet.lines)):
        for index, line in enumerate(sheet.renamer.renamed(sheet.lines[start:stop]), start):
            if line != sheet.lines[index]:
                renamings.append(Splice(index, index + 1, [line], RENAME, SpliceKind.DERIVED))
    return renamings
