"""The commands that change files: patch, edit, batch and write.

1. Each opens its files through ``_open``, which has the guards on paths. It gives its hunks or
   edits to one ``Planner``, which has the guards on lines, and commits all the plans or none.
2. Every section of a patch refers to the files as they stood. So a path may be vacated and filled
   again in one patch, in either order, and two files can swap their names.
3. A patch's reply has one row a file, then notes. It repeats nothing that the caller sent.
4. Then come its loose ends: what it left broken in its files, and in the files that use them. A
   patched file is judged by its planned text, so that ``check`` finds the same. The tree is
   searched only for a definition that went, moved or changed its parameters.

Lines count from 0, until they are printed.
"""

from __future__ import annotations

import json
import os
import re
import sys
from collections import defaultdict
from contextlib import suppress
from functools import lru_cache, partial
from itertools import chain, islice
from typing import TYPE_CHECKING, Collection, Iterable, Iterator, Mapping, NamedTuple, Sequence

from fstate_call import Call, File, News, Purpose, Row, Style
from fstate_files import (
    Fault,
    Globs,
    Refusal,
    Skip,
    Skipped,
    Text,
    as_utf8,
    bare,
    checkouts,
    codec_name,
    is_inside,
    new_text,
    printable,
    read_bytes,
    sha1,
    texts_holding,
    tracked_but_ignored,
    walk,
)
from fstate_history import EditResult, FileChange, Saved, commit, preview, report_edits, undo_last
from fstate_languages import Kind, find_words, regex
from fstate_outline import (
    BARE_NAME,
    TYPE_HEAD,
    Code,
    Definition,
    Import,
    NameUse,
    Revision,
    family_of,
    has_places,
    list_items,
)
from fstate_patch import (
    MAX_FILES,
    Dialect,
    Edit,
    FileAction,
    Hunk,
    Patch,
    Section,
    Sending,
    Sweep,
    Target,
    Verb,
    make_edit,
    parse_again,
    parse_patch,
)
from fstate_plan import (
    GAP,
    MOST_FAILURES,
    REGEX,
    RENAME,
    Failure,
    FilePlan,
    Landing,
    NeedsLook,
    Planner,
    Renaming,
    Settings,
    Sheet,
    Substitution,
    Unseen,
    add_edit,
    add_hunk,
    add_overwrite,
    check_deletion,
    ending_at,
    find_landing,
    sweep_scope,
    to_utf8,
    words_in,
)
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
    count,
    listed_names,
    notice,
    placed,
    some,
    spell,
)

if TYPE_CHECKING:
    from fstate_search import Substituter

__all__: list[str] = []

_MAX_BATCH_FILES = 100
_MOST_KEPT = 1_000_000  # characters of a patch, for `again`
_WORTH_KEEPING = 400  # a shorter patch costs little more than the advice
_LABELLED_PAIRS = 6
_MOST_RANGES = 20  # in one file's row
_MOST_NAMES = 3  # of files, in one note
_SAMPLES = 3  # of a sweep's lines
_SAMPLE_CHARS = 120
_LEAST_ROOM = 400  # for one more file's row, or one more failure

# Loose ends
_MOST_EDITED = 200  # files that are checked, of those that hunks changed
_MOST_SWEPT = 20  # and of those that only a sweep changed, all of them alike
_MOST_WALKED = 50_000  # files, in search of uses
_MOST_WARNINGS = 10
_MOST_QUOTED = 8  # lines, for one warning
_WARNING_ROOM = 500
# Rows that may belong to a definition's head. If a patch changes none, no file is scanned.
_HEAD_ROW = (
    r"(?m)^[^\s})]|^\t\w+(?:[\t\x20]+[\w.*\[\]]+)?[\t\x20]*(?:=|//|\r?$)|[(,]\r?$"
    r"|^(?![\t\x20}]*(?:if|else|for|while|switch|try|return)\x20)[^\n]*(?:\{|=>)"
    r"|\b(?:def|class|fn|type|const|static|public|private|protected)\b"
)
_HAS_BASE = r"\bextends\b|\bclass\s \w+ (?:[(:]|<\s) (?!object\b)\w"
# What may stand before a definition's name, on its line.
_PYTHON_LEAD = r"| (?:async )?(?:def|class)\s "
_OTHER_LEAD = r" (?!return\b|import\b)(?:func \(.*\))?(?:[^=(.]|exports\.|prototype\.)*"
_OTHER_BINDINGS = (r"NAME (?:=(?![=>])|\??:(?![:=]) \w)", r"\bas\s NAME", r"\n\tNAME\x20")
_CONSTRUCTORS = ("__init__", "constructor", "__construct")
_BEFORE_PARAMETERS = r"(?<![\w$])%s (?:= (?:async\b )?(?:function\b )?)?(?:<.*?> |\[.*?\] )?\("
_NO_ARGUMENT = r"(?:(?:&(?:'\w+)? )?(?:mut )?self|cls|this|void|/)(?: :.*)?"
_OPTIONAL = r"[\w$]+\?|\*\Z|&\w+\Z|(?:[^{]|\{.*\})*?=(?!>)"
# A word of Go that is imported, declared or a parameter, as far as one row shows.
_GO_BOUND_WORD = r'(?<![\w.])([a-z]\w*)(?="\n|(?:,\x20\w+)*\x20:=|\x20[\w*.]+[,)])'
# Methods that a language's own types have. Such a name says nothing about what it is called on.
_COMMON_METHODS = {*dir(str), *dir(dict), *dir(list), *dir(set)} | set(
    "call close concat delete filter flush has length log map next push read set size slice "
    "then write Close Error Len Read String Write".split()
)


# patch


def patch(call: Call, *, patch: str, force: bool, check: bool, undo: bool) -> None:
    if undo:
        if patch.strip() or check:
            raise Refusal(Fault.INVALID, "undo takes no patch and no check; send it alone")
        undo_last(call, path="")
        return
    kept = _Kept(call)
    parsed = kept.parse(patch)
    try:
        has_landed = _carry_out(call, _with_definers(call, parsed), kept, force, check)
    except Refusal:
        kept.keep()
        raise
    if has_landed:
        kept.forget()


def _carry_out(call: Call, parsed: Patch, kept: _Kept, force: bool, check: bool) -> bool:
    """Reply to a patch, and say whether it was written."""
    # 1. Find the files that the sweeps reach, and lock them with those that the patch names.
    survey = _Survey(call, parsed)
    files = _open_for_patch(call, parsed, survey, force)
    by_path = {file.path: file for file in files.values()}

    # 2. Plan.
    planner = _planner(call, by_path.values(), force, is_patch=True)
    router = _Router(call, planner, files)
    changes = router.plan(parsed, survey)
    if planner.failures:
        advice = kept.advice(planner.failures) if kept.keep() else ""
        with call.reserving(call.door.cost(advice)):
            _refuse_hunks(call, planner.failures, by_path)
        if advice and call.door.cost(advice) <= call.room:
            call.say(advice, error=True)
        return False
    notes = [*survey.notes(router.sheets), *router.notes()]

    # 3. Save, and reply.
    carried = _carried_unseen(changes, by_path)
    reply = _Reply(call, changes, check)
    file_changes = [each.change for each in changes]
    results = preview(file_changes) if check else commit(call, file_changes)
    for file, start, stop in () if check else carried:
        file.view.mark_carried(start, stop)
    with call.reserving(min(_LEAST_ROOM * 2, call.room // 4)):
        reply.send(notes)
    call.release()
    _LooseEnds(call, results, check).send(parsed.sweeps)
    advice = kept.advice([]) if check and kept.keep() else ""
    if advice and call.door.cost(advice) <= call.room:
        call.say(advice)
    return not check


def _planner(call: Call, files: Iterable[File], force: bool, is_patch: bool = False) -> Planner:
    remembers = any(file.is_remembered for file in files)
    return Planner(Settings(call.door.strict, force, remembers, is_patch))


class _CutOff(Refusal):
    """A hunk that seems cut off. Its message has its own advice about ``*** again``."""


class _Kept:
    """The last patch that didn't land, so that ``*** again`` can save retyping it."""

    def __init__(self, call: Call) -> None:
        self._call = call
        # Its paths mean something only in the folder that it was sent from.
        self._key = f"patch {call.session.memory.conversation.key} {call.workspace.folder}"
        self._stored = ""
        self._paths: list[str] = []

    def parse(self, text: str) -> Patch:
        exists = self._call.workspace.exists
        try:
            again = parse_again(text, exists)
            sendings = [*self._earlier(again.name), again.sending] if again else [Sending(text)]
            parsed = parse_patch(sendings, exists)
        except Refusal:
            if not text.lstrip().startswith("*** again"):
                self.forget()  # or a later `again` would stand for an older patch
            raise
        self._stored = json.dumps(sendings)
        self._paths = parsed.paths
        return parsed

    def _earlier(self, name: str) -> list[Sending]:
        own_name, _, stored = self._call.cache.note(self._key).partition(" ")
        if own_name != _name_of(stored) or name not in ("", own_name):
            raise Refusal(Fault.INVALID, "that patch is no longer kept; send it whole")
        return [Sending(*each) for each in json.loads(stored)]

    def keep(self) -> bool:
        cache = self._call.cache
        folder = self._call.workspace.folder
        paths = [os.path.normpath(os.path.join(folder, name)) for name in self._paths]
        if len(self._stored) > _MOST_KEPT or not all(map(cache.holds_text_of, [folder, *paths])):
            self.forget()
            return False
        cache.keep_note(self._key, f"{_name_of(self._stored)} {self._stored}")
        return True

    def forget(self) -> None:
        if self._call.cache.note(self._key):
            self._call.cache.keep_note(self._key, "")

    def advice(self, failures: Sequence[Failure]) -> str:
        """The row to send next, if that is worth a sentence."""
        wrong = [each.number or 0 for each in failures if not isinstance(each.refusal, NeedsLook)]
        is_advised = any(isinstance(each.refusal, _CutOff) for each in failures)
        if len(self._stored) < _WORTH_KEEPING or 0 in wrong or is_advised:
            return ""
        row = f"*** again {_name_of(self._stored)}"
        if not wrong:
            return notice(f"to resend it as it is, the whole patch is: {row}")
        numbers = _spell_numbers(wrong, MOST_FAILURES)
        return notice(f"don't retype the rest: send `{row} without {numbers}`, then new hunks")


def _name_of(stored: str) -> str:
    """A kept patch has a name, so that agents who share a conversation can't resend another's."""
    return "@" + sha1(stored.encode())[:4]


def _spell_numbers(numbers: Iterable[int], most: int) -> str:
    return spell(RangeSet.of((number - 1, number) for number in numbers).ranges(), most)


# Which files


def _open(
    call: Call, names: Sequence[str], anchored: Collection[str], force: bool, may_be_absent: bool
) -> dict[str, File]:
    """Lock the files that a command will change, unless a path is not what it seems.

    ``force`` passes a symlink that has been retargeted since it was read, as text must still match.
    It doesn't for the ``anchored`` names: an anchor could fit an identical line in the new target.
    """
    for name in names:
        if may_be_absent and os.path.basename(name) in ("", os.curdir):
            raise Refusal(Fault.INVALID, f"{printable(name)} names a folder; add the file's name")
        paths = (os.path.normpath(call.workspace.spelled(name)), call.workspace.resolve(name))
        if not force and any(".git" in path.lower().split(os.sep) for path in paths):
            problem = f"{printable(name)} is inside .git, which is git's own; use a git command"
            raise Refusal(Fault.INVALID, problem, "force")
    files = call.open_all(names, may_be_absent)
    for name, file in files.items():
        if (name in anchored or not force) and file.is_retargeted(name):
            problem = f"{printable(name)} leads to another file than when you read it"
            override = "" if name in anchored else "force"
            raise Refusal(Fault.STALE, f"{problem}, a change from outside; read it again", override)
    return files


def _open_for_patch(call: Call, parsed: Patch, survey: _Survey, force: bool) -> dict[str, File]:
    """The patch's files by name, in its order, and then the sweeps'."""
    names = list(dict.fromkeys([*parsed.paths, *map(call.name_of, survey.reached)]))
    if len(names) > MAX_FILES:
        raise Refusal(Fault.TOO_LARGE, f"the patch would change over {MAX_FILES} files; split it")
    for section in parsed.sections:
        leaves = section.action is FileAction.DELETE or section.new_path
        if leaves and os.path.islink(call.workspace.spelled(section.path)):
            problem = f"{printable(section.path)} is a symlink, which a patch can't delete or move"
            raise Refusal(Fault.INVALID, f"{problem}; use rm or mv")
    places = [hunk.place for hunk in parsed.hunks if hunk.place]
    places += [hunk.target.place for hunk in parsed.hunks if hunk.target]
    anchored = {place.path for place in places if place.anchors}
    return _open(call, names, anchored, force, may_be_absent=True)


def _with_definers(call: Call, parsed: Patch) -> Patch:
    """The patch, with each ``folder::name`` narrowed to the one file that defines the name."""

    def narrowed(hunk: Hunk) -> Hunk:
        if hunk.place:
            place = _in_its_file(call, hunk.place, f"hunk {hunk.number}")
            hunk = hunk._replace(place=place, path=place.path)
        if hunk.target:
            place = _in_its_file(call, hunk.target.place, f"hunk {hunk.number}")
            hunk = hunk._replace(target=hunk.target._replace(place=place))
        return hunk

    def narrowed_sweep(sweep: Sweep) -> Sweep:
        places = (_in_its_file(call, place, f"patch row {sweep.row}") for place in sweep.places)
        return sweep._replace(places=tuple(places))

    sections = [each._replace(hunks=tuple(map(narrowed, each.hunks))) for each in parsed.sections]
    return Patch(sections, list(map(narrowed_sweep, parsed.sweeps)))


def _in_its_file(call: Call, place: Place, part: str) -> Place:
    if not place.name or not os.path.isdir(call.workspace.resolve(place.path)):
        return place
    from fstate_search import definitions_under  # few patches search, and it is slow to load

    try:
        found = [
            each
            for name in listed_names(place.name)
            for each in definitions_under(call, place.path, name, Skipped())
        ]
    except Refusal as refusal:
        raise refusal.within(part) from None
    if len({path for path, _ in found}) == 1:
        # The name may have had folders in front, which mean nothing within the file.
        name = found[0][1].qualified if len(found) == 1 else place.name
        return Place(call.name_of(found[0][0]), name=name if name in place.name else place.name)
    places = some([f"{call.name_of(path)}::{each.qualified}" for path, each in found], 8)
    problem = f"{place.name} has {len(found)} definitions; name one: {places}"
    raise Refusal(Fault.INVALID, f"{part}: {problem}")


class _Survey:
    """Which files a patch's renames and regexes reach. Paths are real ones."""

    def __init__(self, call: Call, parsed: Patch) -> None:
        self._call = call
        self._parsed = parsed
        self._skipped = Skipped()
        self._substituters: dict[int, Substituter] = {}  # by row
        self._users: dict[str, dict[str, None]] = {}  # by new word: the files that had it already
        self.reached: dict[str, dict[int, list[Place]]] = {}  # by path, then by the sweep's row
        for sweep in parsed.sweeps:
            try:
                self._add(sweep)
            except Refusal as refusal:
                raise refusal.within(f"patch row {sweep.row}") from None

    def _add(self, sweep: Sweep) -> None:
        call = self._call
        if sweep.pattern:
            from fstate_search import Substituter  # few patches search, and it is slow to load

            self._substituters[sweep.row] = Substituter(sweep.pattern, sweep.template)
        moved = {each.new_path: each.path for each in self._parsed.sections if each.new_path}
        roots = []
        for place in sweep.places:
            name = place.path if call.workspace.exists(place.path) else moved.get(place.path, "")
            if not name and place.path in self._parsed.paths:
                continue  # the patch makes this file, so it has no old text
            if place == Place(place.path):
                roots.append(name or place.path)
            else:
                self._reach(call.roots([name or place.path])[0], sweep, place)
        globs = Globs(sweep.globs, call.workspace.folder) if sweep.globs else None
        reals = call.roots(roots) if roots else []
        for path in walk(reals, call.workspace.allows, self._skipped, sweeping=True, globs=globs):
            if self._has_a_match(path, sweep):
                self._reach(path, sweep, Place())

    def _reach(self, path: str, sweep: Sweep, place: Place) -> None:
        self.reached.setdefault(path, {}).setdefault(sweep.row, []).append(place)
        if len(self.reached) > MAX_FILES:
            problem = f"it would change over {MAX_FILES} files"
            raise Refusal(Fault.TOO_LARGE, f"{problem}; do a few folders at a time")

    def _has_a_match(self, path: str, sweep: Sweep) -> bool:
        data = read_bytes(path, self._skipped, is_patient=True) or b""
        body = as_utf8(data)
        if body is None:
            has_word = any(word.encode() in data for word in sweep.pairs)
            self._skipped.add(Skip.BINARY_MATCH if has_word else Skip.BINARY, path)
            return False
        if sweep.pattern:
            return self._substituters[sweep.row].matches_in(body, self._call.name_of(path))
        for new in set(sweep.pairs.values()):
            if _has_word(path, body, [new]):
                self._users.setdefault(new, {})[path] = None
        return _has_word(path, body, sweep.pairs)

    def add_sweeps(self, sheet: Sheet) -> None:
        for sweep in self._parsed.sweeps:
            places = self.reached.get(sheet.path, {}).get(sweep.row)
            if not places:
                continue
            try:
                scope = sweep_scope(sheet, places)
            except Refusal as refusal:
                raise refusal.within(f"patch row {sweep.row}") from None
            if sweep.pattern:
                apply = partial(self._substituters[sweep.row].apply, name=sheet.doc.name)
                sheet.substitutions.append(Substitution(sweep.row, scope, apply))
                continue
            sheet.renamings.append(Renaming(sweep.row, scope, sweep.pairs))
            if Place() not in places:  # the walk has looked at whole files
                for new in words_in(sheet, sweep.pairs.values(), scope):
                    self._users.setdefault(new, {})[sheet.path] = None

    def notes(self, sheets: Iterable[Sheet]) -> list[str]:
        """What the sweeps didn't find, or skipped. Refuses one whose count is wrong."""
        sweeps = self._parsed.sweeps
        made = {sweep.row: 0 for sweep in sweeps}
        found = set()  # old words
        for sheet in sheets:
            for (row, old), number in sheet.replaced.items():
                made[row] += number
                found.add(old)
        olds = dict.fromkeys(old for sweep in sweeps for old in sweep.pairs)
        idle = ", ".join(old for old in olds if old not in found)
        skipped = self._skipped.notice(self._call.name_of, found=not idle and all(made.values()))
        for sweep in sweeps:
            if problem := self._miscount(sweep, made[sweep.row], "" if any(found) else idle):
                clauses = filter(None, [f"patch row {sweep.row}: {problem}", skipped])
                raise Refusal(Fault.INVALID, "; ".join(clauses))
        notes = [f"warning: rename found no {idle}"] if idle else []
        for new, paths in sorted(self._users.items()):
            if new not in olds:
                users = some(list(map(self._call.name_of, paths)), _MOST_NAMES)
                notes.append(f"{new} was already in use, in {users}")
        return [*notes, f"{'rename' if olds else 'regex'} {skipped}"] if skipped else notes

    def _miscount(self, sweep: Sweep, made: int, all_idle: str) -> str:
        where = "the paths and the globs" if sweep.globs else "the paths"
        if not made and sweep.pattern:
            return f"its regex matches no line there; check the regex and {where}"
        if all_idle and not self._parsed.sections and not self._substituters:
            return f"no file there has {all_idle} as a whole word; check the word and {where}"
        if sweep.expect in (None, made):
            return ""
        paths = [path for path, rows in self.reached.items() if sweep.row in rows]
        files = some(list(map(self._call.name_of, paths)), 8) or "no file"
        problem = f"it would make {count(made, 'replacement')}, not {sweep.expect}, in {files}"
        return f"{problem}; narrow it, or write `expect {made}`"


def _has_word(path: str, body: bytes, words: Iterable[str]) -> bool:
    likely = [word for word in words if word.encode() in body]
    return bool(likely and next(find_words(path, body.decode(), likely), None))


# Sections to changes


class _Route:
    """One text on its way: the file that it starts as, and the file that it ends up in."""

    def __init__(self, sheet: Sheet, source: File | None, target: File | None) -> None:
        self.sheet = sheet
        self.source = source  # None for a new text
        self.target = target  # None if it is deleted
        self.executable: bool | None = None
        self.is_spelled_out = False  # a deletion's hunks give all the lines
        self.is_diff = False  # its rows give the very bytes


class _Changed(NamedTuple):
    change: FileChange
    sheet: Sheet


class _Router:
    """Works out which texts a patch edits, makes, moves and deletes, and has each planned."""

    def __init__(self, call: Call, planner: Planner, files: Mapping[str, File]) -> None:
        """``files`` are by name, as typed."""
        self._call = call
        self._planner = planner
        self._files = files
        self._old: dict[File, _Route] = {}
        self._new: dict[File, _Route] = {}
        self._copies: dict[tuple[str, str], _Route] = {}  # by both names
        self._appended_to_nothing: dict[str, None] = {}

    @property
    def _routes(self) -> list[_Route]:
        return [*self._old.values(), *self._new.values(), *self._copies.values()]

    @property
    def sheets(self) -> list[Sheet]:
        return [route.sheet for route in self._routes]

    def plan(self, parsed: Patch, survey: _Survey) -> list[_Changed]:
        """Each file's change, in the patch's order. Nothing, if the planner has failures."""
        planner = self._planner
        for section in parsed.sections:
            with planner.attempt(None, self._files[section.path].path):
                self._route_file(section)
        if planner.failures:
            return []
        for section in parsed.sections:
            for hunk in section.hunks:
                with planner.attempt(hunk.number, self._files[hunk.path].path):
                    self._add(section, hunk)
                if planner.gave_up:
                    return []
        for file in self._files.values():
            if file.path in survey.reached and file.exists:
                self._old_route(file)
        for route in self._routes:
            route.sheet.is_deleted = not route.target
            with planner.attempt(None, route.sheet.path):
                if route.source:
                    survey.add_sweeps(route.sheet)
        plans = planner.finish()
        self._check_targets()
        return [] if planner.failures else self._changes(plans, _label_of(parsed.sweeps))

    def _old_route(self, file: File) -> _Route:
        if not file.exists:
            raise self._call.workspace.missing(file.name)
        if file not in self._old:
            self._old[file] = _Route(self._planner.sheet(file, file.path), file, file)
        return self._old[file]

    def _new_route(self, file: File) -> _Route:
        if file not in self._new:
            blank = Document(file.name, Text(b"", "utf-8"), View.first(ABSENT, "utf-8", 0))
            self._new[file] = _Route(self._planner.sheet(blank, file.path), None, file)
        return self._new[file]

    def _route_file(self, section: Section) -> None:
        file = self._files[section.path]
        if section.action is FileAction.CREATE:
            route = self._new_route(file)
        elif section.action is FileAction.COPY:
            self._old_route(file)
            sheet = self._planner.sheet(file, file.path)
            route = _Route(sheet, file, self._files[section.new_path])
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
        if route.source and len(section.blob) >= 7:  # git's id tells if the diff is of these bytes
            data = file.source.data or b""
            blob = sha1(b"blob %d\0" % len(data) + data)
            route.sheet.trusts_numbers = blob.startswith(section.blob)

    def _route_for(self, file: File, only_adds: bool) -> _Route:
        """Rows that name no old line make a new file, if the path is free."""
        is_vacated = file in self._old and self._old[file].target is None
        if only_adds and (is_vacated or not file.exists):
            return self._new_route(file)
        return self._old_route(file)

    def _add(self, section: Section, hunk: Hunk) -> None:
        if hunk.fault:
            raise (_CutOff if hunk.shortfall else Refusal)(Fault.INVALID, hunk.fault)
        file = self._files[hunk.path]
        if section.action is FileAction.CREATE:
            route = self._new_route(file)
        elif section.action is FileAction.COPY:
            route = self._copies[section.path, section.new_path]
        else:
            route = self._route_for(file, hunk.only_adds and _may_create(hunk))
        # A count that is too high is no slip if git made it, or if it fits the file.
        size = len(file.text.lines)
        fits = 0 < hunk.counted_stop <= size or 0 < hunk.counted_last == size
        if hunk.shortfall and (route.sheet.trusts_numbers or fits):
            raise _CutOff(Fault.INVALID, hunk.shortfall)
        if hunk.verb is Verb.END and not file.exists:  # as likely a misspelt path
            self._appended_to_nothing[file.source.name] = None
        if not route.target and section.action is not FileAction.DELETE:
            if not any(each.target for each in section.hunks):  # else it may change moved lines
                raise Refusal(Fault.INVALID, "the patch also deletes this file; keep one")
        if hunk is section.hunks[0]:
            route.sheet.rows.restart()
        route.is_diff = hunk.dialect is Dialect.UNIFIED
        landing = self._landing(hunk.number, hunk.target) if hunk.target else None
        add_hunk(route.sheet, _in_utf8(hunk, file.text.encoding), landing)

    def _landing(self, number: int, target: Target) -> Landing | None:
        """A fault here is collected, so that one refusal tells of both ends of a move."""
        file = self._files[target.place.path]
        with self._planner.attempt(number, file.path):
            route = self._route_for(file, target.verb is Verb.END)
            if not route.target:
                raise Refusal(Fault.INVALID, "the patch also deletes this file; keep one")
            return find_landing(route.sheet, target)
        return None

    def _check_targets(self) -> None:
        """No file is deleted unseen, and none is overwritten."""
        planner = self._planner
        failed = {failure.path for failure in planner.failures}
        taken = set()
        for route in self._routes:
            target = route.target
            if not target:
                with planner.attempt(None, route.sheet.path):
                    if route.sheet.path not in failed:
                        check_deletion(route.sheet, route.is_spelled_out)
                continue
            is_occupied = target.exists and target not in self._old and route.source is not target
            if is_occupied or target in taken:
                problem = "it exists; change it by hunks, or put `*** Delete File:` first"
                if not target.exists:
                    problem = "the patch makes it twice; keep one"
                planner.fail(None, target.path, Refusal(Fault.INVALID, problem))
            taken.add(target)

    def _changes(self, plans: Mapping[Sheet, FilePlan], rename_label: str) -> list[_Changed]:
        by_file = {
            file: _Changed(FileChange(file, None), route.sheet) for file, route in self._old.items()
        }
        for route in self._routes:
            if route.target:
                route.sheet.labels[RENAME] = rename_label
                change = self._change(route, route.target, plans[route.sheet])
                by_file[route.target] = _Changed(change, route.sheet)
        return [by_file[file] for file in dict.fromkeys(self._files.values()) if file in by_file]

    def _change(self, route: _Route, target: File, plan: FilePlan) -> FileChange:
        is_moved = route.source not in (None, target) and route not in self._copies.values()
        if route.source is not target and not is_moved:
            plan = _as_new_file(route, target, plan)
        mode = route.source.source.mode if route.source else None
        if route.executable is not None:  # whoever may read the file may run it, or nobody may
            mode = mode or _usual_mode()
            mode = mode | (mode & 0o444) >> 2 if route.executable else mode & ~0o111
        moved_from = route.source if is_moved else None
        return _file_change(target, route.sheet, plan)._replace(mode=mode, renamed_from=moved_from)

    def notes(self) -> list[str]:
        """What the caller may not expect: new files, what `...`s took, and carried changes."""
        taken = sorted(each for sheet in self.sheets for each in sheet.taken)
        carrying = sorted(number for sheet in self.sheets for number in sheet.carried_outside)
        notes = [f"{name} did not exist, and is new" for name in self._appended_to_nothing]
        if taken:
            sizes = [f"{count(size, 'line')} in hunk {number}" for number, size in taken]
            notes.append(f"... took {some(sizes, _MOST_RANGES)}")
        if carrying:
            notes.append(f"hunk {_spell_numbers(carrying, _MOST_RANGES)} carried an outside change")
        return notes


def _file_change(file: File, sheet: Sheet, plan: FilePlan) -> FileChange:
    return FileChange(
        file, plan.text, plan.splices, sheet.notes, inserts=sheet.digest, labels=sheet.labels
    )


def _as_new_file(route: _Route, target: File, plan: FilePlan) -> FilePlan:
    """A new text or a copy, as a change to whatever its path holds now."""
    text, splices = plan
    old = target.text.lines
    if route.source:
        return FilePlan(text, [Splice(0, len(old), text.lines)])
    if not target.exists or route.is_diff:
        text = new_text(text.body, "utf-8")
    else:  # it stands in for the deleted file, and is spelled as that was
        ending = ending_at(old, 0)
        lines = [line.replace(b"\r\n", b"\n").replace(b"\n", ending) for line in text.lines]
        text = target.text.with_lines(lines)
    if not old:
        return FilePlan(text, splices)
    below = [splice._replace(start=len(old), stop=len(old)) for splice in splices]
    return FilePlan(text, [Splice(0, len(old), []), *below])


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
    return hunk._replace(rows=tuple(rows), landmarks=())  # its heading may be cut mid-character


def _usual_mode() -> int:
    mask = os.umask(0o077)
    os.umask(mask)
    return 0o666 & ~mask


def _label_of(sweeps: Sequence[Sweep]) -> str:
    """How ``changes`` tells of all a patch's renames, in one row."""
    pairs = [f"{old}={new}" for sweep in sweeps for old, new in sweep.pairs.items()]
    more = f" and {len(pairs) - _LABELLED_PAIRS} more" if len(pairs) > _LABELLED_PAIRS else ""
    return f"renamed {' '.join(pairs[:_LABELLED_PAIRS])}{more}"


def _carried_unseen(
    changes: Sequence[_Changed], files: Mapping[str, File]
) -> list[tuple[File, int, int]]:
    """Where lines that were never shown will stand, if the view can't follow them by itself."""
    carried = []
    for change, _ in changes:
        for splice, opcode in placed(change.splices):
            view = files.get(splice.origin_file, change.base).view
            if splice.kind is SpliceKind.MATCHED:  # the caller gave only a part of these lines
                if view.unshown(splice.start, splice.stop):
                    carried.append((change.file, opcode.new_start, opcode.new_stop))
            elif splice.kind is not SpliceKind.WRITTEN and splice.edit != GAP:
                if splice.origin_file or change.renamed_from:
                    origin = splice.start if splice.origin is None else splice.origin
                    drift = opcode.new_start - origin
                    for start, stop in view.unshown(origin, origin + opcode.added):
                        carried.append((change.file, start + drift, stop + drift))
    return carried


# A patch's reply


def _refuse_hunks(call: Call, failures: list[Failure], files: Mapping[str, File]) -> None:
    def send(at: int) -> None:
        number, path, refusal = failures[at]
        file = files[path]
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
            return
        with call.reserving(spare):
            call.refuse(refusal, file, counts=isinstance(refusal, Unseen) or not refusal.override)

    def rest(left: int) -> str:
        numbers = [each.number for each in failures[-left:] if each.number]
        return f"{left} more failed too: hunks {_spell_numbers(numbers, _MOST_RANGES)}"

    call.fill(range(len(failures)), rest, send=send, least=_LEAST_ROOM, error=True)
    if len(failures) >= MOST_FAILURES:
        call.say(notice("later hunks were not checked"), error=True)


def _how_to_see(call: Call, file: File, guard: Unseen) -> str:
    if guard.show:
        return "check them and resend"
    lines = f"{guard.lines[0][0] + 1}-{guard.lines[-1][1]}"
    return f"look with `{call.suggest('show', f'{file.name}:{lines}')}`"


class _Reply:
    """Made before the save, while the files still have their old text."""

    def __init__(self, call: Call, changes: list[_Changed], is_check: bool) -> None:
        self._call = call
        self._changes = changes
        self._is_check = is_check
        self._unchanged = {change.file for change, _ in changes if change.is_empty}
        self._moved = {change.renamed_from for change, _ in changes}
        self._samples = self._sample_rows(REGEX) + (self._sample_rows(RENAME) if is_check else [])

    def send(self, notes: list[str]) -> None:
        call = self._call
        for change, _ in self._changes:
            about = f"{change.file.source.name}: " if len(self._changes) > 1 else ""
            notes = notes + [about + note for note in change.notes]
        if self._is_check:
            notes = ["check only: nothing was written", *notes]
        closing = [*self._samples, *map(notice, notes)]
        more = "" if self._is_check else f"; next: {call.suggest('changes', stat=True)}"
        with call.reserving(min(sum(map(call.door.cost, closing)), call.room // 2)):
            call.fill(
                self._changes,
                lambda left: count(left, "more file") + more,
                send=self._row,
                least=_LEAST_ROOM,
            )
        call.fill(closing, lambda left: f"{count(left, 'more note')} left out", force_first=False)

    def _row(self, changed: _Changed) -> None:
        call = self._call
        change, sheet = changed
        file = change.file
        name = file.source.name
        if file in self._moved and not change.text:
            call.say(f"{name} moved")
        elif not change.text:
            # Where a host may have cut what we sent, the size shows up a file that wasn't all seen.
            size = f" ({count(len(sheet.lines), 'line')})" if call.door.needs_receipt else ""
            call.say(f"{name} deleted{size}")
        elif file in self._unchanged:
            call.say(f"{name} no change")
        else:
            self._changed_row(change, _tally(sheet))

    def _changed_row(self, change: FileChange, tally: str) -> None:
        call = self._call
        file = change.file
        ranges = RangeSet.of(_changed_ranges(change)).ranges()
        if self._is_check or (tally and not ranges):  # no anchor, so no tag
            call.say(" ".join(filter(None, [file.source.name, spell(ranges, _MOST_RANGES), tally])))
            return
        page = call.page(file, Purpose.ECHO, style=Style.NUMBERED, label=file.name)
        file.issue_numbers([])  # under a tag that is known, a counted number is refused
        words = [page.label, "@" + file.view.tag, page.spell_ends(ranges, _MOST_RANGES), tally]
        page.set_header([" ".join(filter(None, [*words, *page.traits]))])
        for splice, opcode in placed(change.splices):
            if splice.kind is SpliceKind.WRITTEN:
                page.delivered.add(opcode.new_start, min(opcode.new_stop, len(change.lines)))
        call.send(page, file)

    def _sample_rows(self, sweep: int) -> list[str]:
        """A few lines as a sweep leaves them, from as many files as can be, to show up a slip."""
        by_file = [list(islice(_samples(*each, sweep), _SAMPLES)) for each in self._changes]
        in_turn = [rows[at] for at in range(_SAMPLES) for rows in by_file if at < len(rows)]
        return in_turn[:_SAMPLES]


def _samples(change: FileChange, sheet: Sheet, sweep: int) -> Iterator[str]:
    for splice, opcode in placed(change.splices):
        if splice.edit == sweep and splice.lines:
            text = bare(splice.lines[0]).decode().strip()
            same = len(os.path.commonprefix([text, sheet.texts[splice.start].decode().strip()]))
            start = max(same - _SAMPLE_CHARS // 3, 0) if len(text) > _SAMPLE_CHARS else 0
            stop = start + _SAMPLE_CHARS
            part = ("…" if start else "") + text[start:stop] + ("…" if stop < len(text) else "")
            yield f"{change.file.source.name}:{opcode.new_start + 1}: {part}"


def _tally(sheet: Sheet) -> str:
    renamed = sum(number for (_, old), number in sheet.replaced.items() if old)
    counts = {"renamed": renamed, "replaced": sum(sheet.replaced.values()) - renamed}
    words = [f"{number} {verb}" for verb, number in counts.items() if number]
    return f"({', '.join(words)})" if words else ""


def _changed_ranges(change: FileChange) -> Iterator[Range]:
    """Where the hunks are now, without the gaps at their seams. A deletion is the line after it."""
    size = len(change.lines)
    for splice, opcode in placed(change.splices):
        if splice.edit in (RENAME, REGEX, GAP):
            continue
        if opcode.added:
            yield opcode.new_start, min(opcode.new_stop, size)
        elif size:
            yield min(opcode.new_start, size - 1), min(opcode.new_start + 1, size)


# edit, batch and write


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
    edits = [each._replace(path=each.path or path) for each in edits]
    names = list(dict.fromkeys(each.path for each in edits))
    if len(names) > _MAX_BATCH_FILES:
        problem = f"a batch may change at most {_MAX_BATCH_FILES} files"
        raise Refusal(Fault.TOO_LARGE, f"{problem}; split it")
    anchored = {each.path for each in edits if each.anchor}
    files = _open(call, names, anchored, force, may_be_absent=False)
    planner = _planner(call, files.values(), force)
    sheets = {file: planner.sheet(file, file.path) for file in dict.fromkeys(files.values())}
    for each in edits:
        with planner.attempt(each.position, files[each.path].path):
            add_edit(sheets[files[each.path]], each)
    plans = planner.finish()
    if planner.failures:
        _refuse_edits(call, planner.failures, list(sheets))
        return
    for file, sheet in sheets.items():
        if file.news is not News.NONE:
            how = call.suggest("read", file.name, mode="diff" if file.view.pending else "")
            sheet.notes.append(f"the file has also changed outside; next: {how}")
    changes = [_file_change(file, sheet, plans[sheet]) for file, sheet in sheets.items()]
    if check:
        report_edits(call, preview(changes), EditResult.WOULD_CHANGE, path, len(edits))
    else:
        report_edits(call, commit(call, changes), EditResult.CHANGED, path, len(edits))


def _refuse_edits(call: Call, failures: list[Failure], files: list[File]) -> None:
    """One refusal for each file, which takes in all its edits' own."""
    refusals: dict[str, Refusal] = {}
    for number, path, refusal in failures:
        refusal.edit = number
        if refusals.setdefault(path, refusal) is not refusal:
            refusals[path].absorb(refusal)

    def send(file: File) -> None:
        refusal = refusals[file.path]
        if len(files) > 1:
            refusal.within(file.source.name)
        call.refuse(refusal, file, counts=refusal.override != "force")

    def rest(left: int) -> str:
        return f"edits to {count(left, 'more file')} failed too; send fewer files"

    failed = [file for file in files if file.path in refusals]
    call.fill(failed, rest, send=send, least=_LEAST_ROOM, error=True)


def write(
    call: Call, *, path: str, content: str | None, mkdir: bool, allow_empty: bool, force: bool
) -> None:
    if content is None:
        sources = call.door.sources("write", "content")
        raise Refusal(Fault.INVALID, f"write needs the file's whole text as {sources}")
    if not content and not (allow_empty or force):
        raise Refusal(Fault.INVALID, "the content is empty; give some", "allow_empty")
    file = _open(call, [path], (), force, may_be_absent=True)[path]
    if file.exists:
        planner = _planner(call, [file], force)
        sheet = planner.sheet(file, file.path)
        try:
            add_overwrite(sheet, content)
        except Refusal as refusal:
            call.refuse(refusal, file, counts=False)
            return
        change = _file_change(file, sheet, planner.finish()[sheet])
    elif mkdir or force or os.path.isdir(os.path.dirname(file.path)):
        encoding = codec_name(call.common.encoding or "utf-8")
        change = FileChange(file, new_text(to_utf8(content, encoding), encoding))
    else:
        problem = f"the folder for {file.source.name} does not exist; check the path"
        raise Refusal(Fault.IO, problem, "mkdir")
    result = EditResult.WRITTEN if file.exists else EditResult.CREATED
    saved = commit(call, [change], Author.WHOLE)
    file.accept_target()
    report_edits(call, saved, result, path)


# Loose ends


class _Warning(NamedTuple):
    message: str
    places: Sequence[tuple[Code, int]]  # each is a file and one of its lines
    more_files: int = 0  # that hold the name, and were not looked into


class _Altered(NamedTuple):
    """A definition that its users may no longer find, or call as they did."""

    name: str  # the word by which it is used: a constructor's is that of its class
    old: Definition
    home: str  # the path that it had
    new_home: str  # "" if it is gone
    new: Definition | None = None  # if only its parameters changed


class _LooseEnds:
    """The warnings about a patch. Each quotes its lines as anchors, so the fix needs no read."""

    def __init__(self, call: Call, results: Sequence[Saved], is_check: bool) -> None:
        self._call = call
        self._results = results
        self._is_check = is_check
        self._revisions: dict[str, Revision] = {}  # by path
        self._origins: dict[str, Revision] = {}  # by the path before the patch
        for saved in results:
            change = saved.change
            new = change.text or Text(b"", "utf-8")
            revision = Revision(change.file.path, saved.old, new, saved.hunks)
            self._revisions[change.file.path] = self._origins[change.base.path] = revision

    def send(self, sweeps: Sequence[Sweep]) -> None:
        call = self._call
        edited: list[Saved] = []
        swept: list[Saved] = []
        for saved in self._results:
            kinds = {splice.kind for splice in saved.change.splices}
            (swept if kinds == {SpliceKind.DERIVED} else edited).append(saved)
        checked = edited[:_MOST_EDITED] + swept[:_MOST_SWEPT]
        unchecked = edited[_MOST_EDITED:] + swept[_MOST_SWEPT:]
        left = sum(has_places(each.change.file.path) for each in unchecked)
        closing = notice(f"{count(left, 'file')} not checked for loose ends") if left else ""

        found = []
        for saved in checked:
            revision = self._revisions[saved.change.file.path]
            if saved.change.text:
                offered = {**self._go_packages(revision), **self._carried_names(saved)}
                for end in revision.loose_ends(offered):
                    found.append(_Warning(end.message, [(revision.after, at) for at in end.lines]))
        for sweep in sweeps:
            found += self._old_words(sweep)
        found += islice(self._users_left_behind(checked), _MOST_WARNINGS + 1)
        with call.reserving(call.door.cost(closing)):
            call.fill(
                found[:_MOST_WARNINGS],
                lambda number: f"at least {count(number, 'more warning')}",
                send=self._send_warning,
                least=_WARNING_ROOM,
                total=len(found),
                force_first=False,
            )
        if closing:
            call.say(closing)

    def _send_warning(self, warning: _Warning) -> None:
        call = self._call
        places = list(dict.fromkeys(warning.places))
        few = places[:_MOST_QUOTED]
        message = f"warning: {warning.message[:300]}"
        if self._is_check:  # nothing was written, so these numbers are no anchors
            spots = [f"{call.name_of(code.path)}:{line + 1}" for code, line in few]
            call.say(notice(f"{message}; at {', '.join(spots)}"))
            sent = len(few)
        else:
            call.say(notice(message))
            quoted = {code: [line for each, line in few if each is code] for code, _ in few}
            with call.reserving(80):
                sent = sum(self._quote_lines(code, lines) for code, lines in quoted.items())
        rest = [count(len(places) - sent, "more line")] if len(places) > max(sent, 1) else []
        if warning.more_files:
            rest.append(f"the name is in {count(warning.more_files, 'more file')}")
        if rest:
            call.say(notice("; ".join(rest)))

    def _quote_lines(self, code: Code, lines: list[int]) -> int:
        """Send a file's lines, unless it has changed since it was judged. Returns how many went."""
        call = self._call
        sent = 0
        with suppress(Refusal):
            file = call.open(call.name_of(code.path))
            if Code(code.path, file.text.body.decode()).text == code.text:
                page = call.page(file, Purpose.GLANCE, label=file.name, named=True)
                sent = page.add_rows([Row("", at) for at in lines if at < len(file.text.lines)])
                if sent:
                    page.head("")
                    call.send(page, file)
        call.release()
        return sent

    def _carried_names(self, saved: Saved) -> dict[str, str]:
        """What moved rows could use in the file that they came from, and the imports for it."""
        names = {}
        for path in {splice.origin_file for splice in saved.change.splices} & self._origins.keys():
            origin = self._origins[path]
            if origin.before.family == ".js":
                defined = origin.after.scan.definitions
                names.update({each.name: "" for each in defined if not each.depth})
            for each in origin.before.imports:
                statement = f'"{each.source}"' if origin.before.family == ".go" else each.statement
                names[each.name] = " ".join(statement.split())[:120]
        return names

    def _go_packages(self, revision: Revision) -> dict[str, str]:
        """Words that new rows use as a package's name, which no file of their folder defines."""
        folder = os.path.dirname(revision.path)
        if family_of(revision.path) != ".go" or not os.path.isdir(folder):
            return {}
        names = set(regex(r"(?<![\w.])([a-z]\w*)\.[A-Z]").findall("".join(revision.added)))
        if names:
            names -= set(regex(_GO_BOUND_WORD).findall(revision.after.text))
        if names:
            paths = [os.path.join(folder, name) for name in os.listdir(folder)]
            paths += [path for path in self._revisions if os.path.dirname(path) == folder]
            paths = [path for path in paths if path.endswith(".go") and not os.path.islink(path)]
            for code in _files_using(sorted(names), paths, self._revisions):
                names -= {each.name for each in code.scan.definitions}
        return dict.fromkeys(names, "")

    def _old_words(self, sweep: Sweep) -> Iterator[_Warning]:
        """Outside a rename that was narrowed to lines or by globs, the old word may be meant."""
        words = [old for old in sweep.pairs if old not in sweep.pairs.values()]
        wholes = [each.path for each in sweep.places if not (each.name or each.first or each.tail)]
        roots = list(map(self._call.workspace.resolve, wholes))
        if not words or not roots or sweep.globs:
            return
        written = [
            (self._revisions[saved.change.file.path].after, range(hunk.new_start, hunk.new_stop))
            for saved in self._results
            if any(is_inside(saved.change.file.path, root) for root in roots)
            for splice, hunk in placed(saved.change.splices)
            if splice.kind in (SpliceKind.WRITTEN, SpliceKind.MATCHED)
        ]
        paths = tracked_but_ignored([*filter(os.path.exists, roots)], self._call.workspace.allows)
        holders = _files_using(words, paths, self._revisions)
        ignored = [(code, range(len(code.lines))) for code in holders]
        for parts, where in ((written, "in + rows"), (ignored, "where git tracks an ignored file")):
            for word in words:
                left = [
                    (code, at)
                    for code, lines in parts
                    for at in lines
                    if _has_word(code.path, "".join(code.lines[at : at + 1]).encode(), [word])
                ]
                if left:
                    yield _Warning(f"{word} was not renamed {where}", left)

    def _users_left_behind(self, results: Sequence[Saved]) -> Iterator[_Warning]:
        """A module that went is told of as a whole, and not by each of its names."""
        call = self._call
        revisions = self._revisions
        gone = [each.change.file.path for each in results if not each.change.text]
        gone = [path for path in gone if family_of(path) in (".py", ".js")]
        altered = _altered_definitions(results, revisions)
        altered = [each for each in altered if each.home not in gone]
        homes = [*gone, *(each.home for each in altered)]
        if not homes:
            return
        roots = _project_roots(call, homes)
        walked = walk(roots, call.workspace.allows, Skipped(), skip_vendor=True, limit=_MOST_WALKED)
        families = set(map(family_of, homes))
        paths = list(dict.fromkeys([*revisions, *walked]))
        paths = [path for path in paths if family_of(path) in families]
        modules = {path: _module_of(path) for path in gone}
        words = {*(each.name for each in altered), *map(os.path.basename, modules.values())}
        files = list(_files_using(sorted(words), paths, revisions))

        others = {_module_of(path) for path in paths if path not in modules} if gone else set()
        for path, module in modules.items():
            word = os.path.basename(module)
            importers = [
                (code, each.lines[-1] if code.family == ".js" else each.lines[0])
                for code in files
                if code.family == family_of(path) and word in code.text
                for each in code.imports
                if any(_leads_to(code, source, path) for source in _sources_of(code, each))
            ]
            if importers and module not in others:  # as when `a.js` has become `a.ts`
                yield _Warning(f"{call.name_of(path)}: gone, but still imported", importers)
        for each in altered:
            holders = [code for code in files if code.family == family_of(each.home)]
            yield from self._uses_warning(each, holders)

    def _uses_warning(self, altered: _Altered, files: list[Code]) -> Iterator[_Warning]:
        """Uses are told of only if nothing else in the tree has that name."""
        holders = [code for code in files if altered.name in code.text]
        namesakes = (each for code in holders for each in _definitions_of(code, altered.name))
        if len(list(islice(namesakes, 2))) > bool(altered.new_home):
            return
        places: list[tuple[Code, int]] = []
        while holders and len(places) < _MOST_QUOTED:
            code = holders.pop(0)
            places += [(code, line) for line in _broken_uses(code, altered, self._revisions)]
        if altered.new:
            problem = f"these calls don't fit {altered.new.signature}"
        elif altered.new_home:
            new_home = self._call.name_of(altered.new_home)
            problem = f"moved to {new_home}, but still sought where it was"
        else:
            problem = "gone, but still used"
        if places:
            yield _Warning(f"{altered.old.qualified}: {problem}", places, len(holders))


def _files_using(
    names: Sequence[str], paths: Sequence[str], revisions: dict[str, Revision]
) -> Iterator[Code]:
    """Those among the paths that hold any of the names, as they are after the patch."""
    needles = [name.encode() for name in names]
    untouched = [path for path in paths if path not in revisions]
    for path, body in texts_holding(untouched, os.path.commonprefix(needles) or b"", Skipped()):
        if _has_word(path, body, names):
            yield Code(path, body.decode())
    for path in paths:
        if path in revisions and any(name in revisions[path].after.text for name in names):
            yield revisions[path].after


def _project_roots(call: Call, paths: list[str]) -> list[str]:
    """Each file's repository, if we may look there; or else the working folder."""
    roots = []
    for folder in dict.fromkeys(map(os.path.dirname, paths)):
        checkout = next(checkouts(folder), None)
        if checkout and call.workspace.allows(checkout.top):
            roots.append(checkout.top)
        elif is_inside(folder, call.workspace.folder):
            roots.append(call.workspace.folder)
    return roots


# Definitions that went, moved or changed their parameters


def _altered_definitions(
    results: Sequence[Saved], revisions: dict[str, Revision]
) -> list[_Altered]:
    vacated = {saved.change.renamed_from for saved in results}
    changes = [
        change
        for change in (saved.change for saved in results)
        if family_of(change.file.path) and (change.text or change.file not in vacated)
    ]
    before: dict[tuple[str, str], list[tuple[str, Definition]]] = defaultdict(list)
    after: dict[tuple[str, str], list[tuple[str, Definition]]] = defaultdict(list)
    for change in changes:
        revision = revisions[change.file.path]
        may_lose = change.renamed_from or _may_alter_heads(revision)
        if may_lose and not (revision.after.scan.bracket_fault or revision.after.scan.too_large):
            for each in chain(*revision.before.reachable.values()):
                before[revision.before.family, each.qualified].append((change.base.path, each))
    for change in changes if before else ():
        code = revisions[change.file.path].after
        for each in chain(*code.reachable.values()):
            after[code.family, each.qualified].append((code.path, each))

    altered = []
    for (family, qualified), ((home, old), *namesakes) in before.items():
        now = after.get((family, qualified), [])
        if namesakes or len(now) > 1 or home not in revisions:
            continue
        new_home, new = now[0] if now else ("", None)
        owner = qualified.rpartition(".")[0]
        if new and new_home == home:
            if new.signature != old.signature and _parameters(home, old) != _parameters(home, new):
                name = owner.rpartition(".")[2] if old.name in _CONSTRUCTORS else old.name
                altered.append(_Altered(name, old, home, home, new))
        elif _is_bound_otherwise(revisions[home].after, old):
            continue
        elif not owner or (not new and (family, owner) in after):  # a type stands for its members
            altered.append(_Altered(old.name, old, home, new_home))
    return [each for each in altered if each.name[:2] != "__" and each.name not in _CONSTRUCTORS]


def _is_bound_otherwise(code: Code, old: Definition) -> bool:
    """Whether a member became a field, or another name an alias or a variable under an `if`."""
    uses = code.find(old.name, *_OTHER_BINDINGS)
    is_member = old.qualified != old.name
    return any(is_member or not code.scan.enclosing(line + 1) for line, _ in uses)


def _may_alter_heads(revision: Revision) -> bool:
    above = [revision.old.lines[start - 1] for start, _, _, _ in revision.hunks if start]
    may_be_parameters = any(line.rstrip().endswith((b"(", b",")) for line in above)
    return may_be_parameters or any(map(regex(_HEAD_ROW).search, revision.removed))


def _definitions_of(code: Code, name: str) -> list[Definition]:
    """A file is scanned only if the name stands where a definition's might."""
    starts = (found.start() for found in re.finditer(rf"{re.escape(name)}\b", code.text))
    leads = (code.text[code.text.rfind("\n", 0, start) + 1 : start] for start in starts)
    may_define = regex(_PYTHON_LEAD if code.family == ".py" else _OTHER_LEAD).fullmatch
    is_possible = any(len(lead) < 200 and may_define(lead) for lead in leads)
    return code.reachable.get(name, []) if is_possible else []


# Where a definition is used


def _broken_uses(code: Code, altered: _Altered, revisions: dict[str, Revision]) -> list[int]:
    imports: list[Import] = []
    if altered.name == altered.old.name != altered.old.qualified:
        uses = _member_uses(code, altered)
    elif code.family == ".go":
        uses = _go_uses(code, altered)
    elif code.family in (".py", ".js"):
        imports, uses = _module_uses(code, altered, revisions[altered.home].after)
    else:  # we can't tell where a name leads, so a move may be harmless
        is_moved = altered.new_home not in ("", altered.home)
        uses = [] if is_moved else code.find(altered.name, r"(?<!\.)(?<!->)NAME")
    if altered.new:
        touched = revisions[code.path].touched if code.path in revisions else set()
        head = altered.new.line - 1 if code.path == altered.home else -1
        calls = [use for use in uses if use.line != head]
        return [line for line, end in calls if _misfits(code, end, altered, line in touched)]
    lines = [each.line for each in imports]
    return lines if lines and altered.new_home else [*lines, *(line for line, _ in uses)]


def _member_uses(code: Code, altered: _Altered) -> list[NameUse]:
    """Each `x.name`, where the name, the file or `x` suggests that `x` is of the member's type."""
    name, parent = altered.name, altered.old.parent
    owner = altered.old.qualified.split(".")[-2].lower()
    may_inherit = not altered.new and parent and regex(_HAS_BASE).search(parent.signature)
    is_telling = regex(r"\A_|[a-z\d](?:_[a-z]|[A-Z])").search(name)
    if not is_telling and (may_inherit or owner not in code.text.lower()):
        return []
    uses = []
    for use, receiver in code.member_uses(name):
        is_own = receiver.lower().endswith(("self", "this", owner))
        imported = code.imported.get(receiver)
        is_module = imported and not imported.original and not is_own
        if (is_own or name not in _COMMON_METHODS) and not is_module and receiver != "super":
            uses.append(use)
    if code.path == altered.home and code.family in (".java", ".cs", ".c", ".rb"):
        uses += code.find(name, rf"{BARE_NAME} \(")
    return sorted(uses)


def _go_uses(code: Code, altered: _Altered) -> list[NameUse]:
    name, folder = altered.name, os.path.dirname(altered.home)
    if not altered.new and os.path.dirname(altered.new_home) == folder:
        return []
    for each in code.imports:
        if os.path.basename(folder) in (each.source.split("/")[-1], each.name):
            return [use for use, receiver in code.member_uses(name) if receiver == each.name]
    if os.path.dirname(code.path) != folder:
        return []
    # A word before a type or a colon is a field, a parameter or a variable of its own.
    others = {*code.declares(name), *code.find(name, r"NAME(?::|[\t\x20]+\*?[\w\[])")}
    if others and name[0].islower() and not altered.new:
        return []
    return [use for use in code.uses(name) if use not in others]


def _module_uses(code: Code, altered: _Altered, home: Code) -> tuple[list[Import], list[NameUse]]:
    """The imports and uses of a top-level name that lead to the module where it was."""
    name = altered.name
    if not altered.new and any(each.name in (name, "*") for each in home.imports):
        return [], []  # that module still offers it
    if code.path == altered.home:
        is_known = code.family == ".py" or code.binds(name)  # Python's parser has told of these
        return [], [] if is_known and not altered.new else code.uses(name)
    module = os.path.basename(_module_of(home.path))
    if not any(module in found[0] or name in found[0] for found in code.import_statements):
        return [], []
    # While the definition is there, a package above it that has the name must be passing it on.
    leads_home = partial(_leads_to, code, path=home.path, or_above=bool(altered.new))
    prefixes = []
    for each in code.imports:
        if each.original == name and leads_home(each.source):
            return [each], code.uses(each.name)
        if leads_home(_sources_of(code, each)[-1]):
            prefixes += [each.name, each.source]
    return [], [use for use, receiver in code.member_uses(name) if receiver in prefixes]


def _module_of(path: str) -> str:
    return regex(r"(?:[/\\](?:__init__|index))?\.\w+\Z").sub("", path)


def _sources_of(code: Code, imported: Import) -> list[str]:
    """The modules that an import may name: `from a import b` has `a`, and perhaps `a.b`."""
    source = imported.source
    if code.family != ".py" or not imported.original:
        return [source]
    return [source, f"{source}{'' if source.endswith('.') else '.'}{imported.original}"]


def _leads_to(code: Code, source: str, path: str, or_above: bool = False) -> bool:
    """Whether a module, as this file spells it, is the file at `path` or a package above it."""
    if code.family == ".py":
        dots = len(source) - len(source.lstrip("."))
        source = ("./" + "../" * (dots - 1) if dots else "") + source[dots:].replace(".", "/")
    elif not source.startswith((".", "@/", "~/", "src/")):
        return False  # an installed package
    source = regex(r"\A[@~]/|(?:/index)?(?:\.(?:[cm]?[jt]sx?|vue|svelte))?\Z").sub("", source)
    if source.startswith("."):
        source = os.path.join(os.path.dirname(code.path), source)
    spelled = os.path.join(os.path.normpath(source), "")
    tail = spelled if os.path.isabs(spelled) else os.sep + spelled
    top, found, below = os.path.join(_module_of(path), "").rpartition(tail)
    # Inside a package, `import json` doesn't mean the package's own json.py.
    is_inner = bool(top) and os.path.exists(os.path.join(top, "__init__.py"))
    return bool(found) and (or_above or not below) and not is_inner


# Whether a call fits its parameters


class _Parameters(NamedTuple):
    required: list[str]  # as written
    most: int  # arguments without a keyword
    keywords: set[str]  # "**" stands for any

    def accepts(self, arguments: list[str], has_keywords: bool) -> bool:
        found = map(regex(r"(\w+) =(?!=)").match, arguments if has_keywords else ())
        named = {each[1] for each in found if each}
        unnamed = len(arguments) - len(named)
        missing = {_first_word(each) for each in self.required[unnamed:]} - named
        unknown = set() if "**" in self.keywords else named - self.keywords
        return unnamed <= self.most and not missing and not unknown


def _misfits(code: Code, at: int, altered: _Altered, is_touched: bool) -> bool:
    """Whether the call whose name ends at this offset fits only the old parameters."""
    assert altered.new
    was, now = _parameters(altered.home, altered.old), _parameters(altered.home, altered.new)
    opening = regex(r"(?:<[^()]{1,99}>)?\(").match(code.masked, at)
    arguments = list_items(code.masked, opening.end(), "([{") if opening else None
    if not was or not now or arguments is None or _any_variadic(arguments, code.family):
        return False
    has_keywords = code.family == ".py"
    is_reordered = was.required != now.required and sorted(was.required) == sorted(now.required)
    is_stale = is_reordered and not is_touched and "=" not in "".join(arguments)
    fits = now.accepts(arguments, has_keywords) and not is_stale
    return was.accepts(arguments, has_keywords) and not fits


@lru_cache(maxsize=8)
def _parameters(path: str, definition: Definition) -> _Parameters | None:
    family = family_of(path)
    signature = regex(r""""[^"]*"|'[^']*'""").sub('""', definition.signature)
    opening = regex(_BEFORE_PARAMETERS % re.escape(definition.name)).search(signature)
    if not opening or definition.kind is not Kind.CODE or regex(TYPE_HEAD).match(signature):
        return None
    items = list_items(signature, opening.end(), "([{" if family == ".py" else "([{<") or []
    items = [each for each in items if not regex(_NO_ARGUMENT).fullmatch(each)]
    keywords = {"**" if each.startswith("**") else _first_word(each) for each in items}
    items = [each for each in items if not each.startswith("**")]
    required = [
        each
        for each in items
        if not regex(_OPTIONAL).match(each) and not _any_variadic([each], family)
    ]
    most = sys.maxsize if _any_variadic(items, family) else [*items, "*"].index("*")
    return _Parameters(required, most, keywords if family == ".py" else set())


def _any_variadic(items: list[str], family: str) -> bool:
    starred = r"|\A\*\*?[\w(\[{]" if family in (".py", ".rb") else ""
    variadic = regex(rf"\A(?:\w+\s)?\.\.\.|\.\.\.(?:\s\w+)?\Z|\Aparams\s\w{starred}")
    return any(map(variadic.search, items))


def _first_word(text: str) -> str:
    return regex(r"\W").split(text)[0]
