"""The ``patch`` operation: opening a patch's files, saving all or none, and the reply.

The reply has one row a file, then notes. It repeats nothing that the caller sent, and prints a
line's number only where that is an anchor.
"""

from __future__ import annotations

import os
from collections import Counter
from typing import Iterator, Mapping, NamedTuple, Sequence

from fstate_change import FileChange, Saved, commit, preview
from fstate_change import undo as undo_last
from fstate_file import Fault, Refusal, printable
from fstate_hunks import Settings, Unseen
from fstate_match import is_blank
from fstate_patch import MAX_FILES, Action, Hunk, Patch, parse_patch
from fstate_place import Place
from fstate_plan import MOST_FAILURES, RENAME, Failure, Outcome, Planner
from fstate_rank import definers
from fstate_rename import Survey
from fstate_reply import Purpose, Style, count, notice, spell
from fstate_session import Call, File, News
from fstate_shape import GAP
from fstate_views import Range, RangeSet, SpliceKind, placed
from fstate_walk import Skipped

__all__: list[str] = []

_MOST_RANGES = 20  # in one file's row
_MOST_NAMES = 3  # of files, in one note
_NEIGHBOUR = 40  # characters of the line beside a seam
_LEAST_ROOM = 400  # for one more row or failure, and for counting the rest


def patch(call: Call, *, patch: str, force: bool, check: bool, undo: bool) -> None:
    if undo:
        if patch.strip() or check:
            raise Refusal(Fault.INVALID, "undo takes no patch and no check; send it alone")
        undo_last(call, path="")
        return
    parsed = _with_definers(call, parse_patch(patch, call.workspace.exists))
    survey = _survey(call, parsed)
    files = _open(call, parsed, survey, force)
    settings = Settings(parsed.dialect, call.door.strict, force)
    planner = Planner(files, settings, survey.pairs, call.workspace.missing, _usual_mode())
    outcomes = planner.plan(parsed)
    if planner.failures:
        _refuse_all(call, planner.failures)
        return
    notes = _rename_notes(call, parsed, survey)
    changes = [outcome.change for outcome in outcomes]
    carried = _carried_unseen(changes, files)
    unchanged = {change.file for change in changes if change.is_empty}
    results = preview(changes) if check else commit(call, changes)
    if not check:
        for file, start, stop in carried:
            file.view.mark_carried(start, stop)
    _Reply(call, outcomes, unchanged, check).send(results, notes)


def _usual_mode() -> int:
    mask = os.umask(0o077)
    os.umask(mask)
    return 0o666 & ~mask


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
    found = definers(place.name, call.roots([place.path])[0], call.workspace.allows, Skipped())
    if len({path for path, _ in found}) == 1:
        return place._replace(path=call.name_of(found[0][0]))
    problem = f"nothing in {printable(place.path)} is named {place.name}; name its file"
    if found:
        places = [f"{call.name_of(path)}::{each.qualified}" for path, each in found[:8]]
        problem = f"{place.name} has {len(found)} definitions; name one: {', '.join(places)}"
    raise Refusal(Fault.INVALID, f"hunk {number}: {problem}")


def _survey(call: Call, parsed: Patch) -> Survey:
    survey = Survey(call.workspace.allows)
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


def _open(call: Call, parsed: Patch, survey: Survey, force: bool) -> dict[str, File]:
    """The patch's files by name, in its order, and then the rename's."""
    names = list(dict.fromkeys([*parsed.paths, *map(call.name_of, survey.pairs)]))
    if len(names) > MAX_FILES:
        raise Refusal(Fault.TOO_LARGE, f"the patch would change over {MAX_FILES} files; split it")
    for section in parsed.sections:
        leaves = section.action is Action.DELETE or section.new_path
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
    for name, file in files.items():
        if file.news is News.RETARGETED and not force:
            problem = f"{printable(name)} leads to another file than when you read it"
            raise Refusal(Fault.STALE, f"{problem}; read it again", "force")
    return files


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


# Refusals


def _refuse_all(call: Call, failures: list[Failure]) -> None:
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
    if len(failures) >= MOST_FAILURES:
        call.say(notice("later hunks were not checked"), error=True)


def _how_to_see(call: Call, file: File, guard: Unseen) -> str:
    if guard.show:
        return "check them and resend"
    lines = f"{guard.lines[0][0] + 1}-{guard.lines[-1][1]}"
    return f"look with `{call.suggest('show', f'{file.name}:{lines}')}`"


# The reply


def _rename_notes(call: Call, parsed: Patch, survey: Survey) -> list[str]:
    pairs = {old: new for rename in parsed.renames for old, new in rename.pairs.items()}
    found = {old for each in survey.pairs.values() for old in each}
    idle = ", ".join(old for old in pairs if old not in found)
    skipped = survey.skipped.notice(call.name_of, found=bool(found))
    if not found and not parsed.sections:
        problem = f"no file there has {idle} as a whole word; check the word and the paths"
        raise Refusal(Fault.INVALID, f"{problem}; {skipped}" if skipped else problem)
    notes = [f"warning: rename found no {idle}"] if idle else []
    for new, paths in survey.users.items():
        if new not in pairs:
            names = ", ".join(printable(call.name_of(path)) for path in list(paths)[:_MOST_NAMES])
            more = f" and {len(paths) - _MOST_NAMES} more" if len(paths) > _MOST_NAMES else ""
            notes.append(f"{new} was already in use, in {names}{more}")
    return [*notes, f"rename {skipped}"] if skipped else notes


class _Seam(NamedTuple):
    """Where a move's lines arrived, or with none, where they left."""

    change: FileChange
    start: int
    stop: int


class _Reply:
    def __init__(
        self, call: Call, outcomes: list[Outcome], unchanged: set[File], is_check: bool
    ) -> None:
        self._call = call
        self._outcomes = outcomes
        self._unchanged = unchanged
        self._is_check = is_check
        self._moved = {outcome.change.renamed_from for outcome in outcomes}
        self._seams: dict[int, list[_Seam]] = {}  # by hunk
        for change, _ in outcomes:
            for splice, hunk in placed(change.splices):
                if splice.kind is SpliceKind.MOVED and splice.edit != GAP:
                    seam = _Seam(change, hunk.new_start, hunk.new_stop)
                    self._seams.setdefault(splice.edit, []).append(seam)

    def send(self, results: list[Saved], last_notes: list[str]) -> None:
        call = self._call
        warnings = [self._about(each.change, text) for each in results for text in each.warnings]
        notes = [self._about(each.change, text) for each in results for text in each.change.notes]
        notes += [_move_note(number, self._seams[number]) for number in sorted(self._seams)]
        closing = [notice(text) for text in [*warnings, *last_notes, *notes]]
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
        if len(self._outcomes) == 1 or text.startswith("hunk "):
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
        if self._is_check:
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
        if splice.edit in (RENAME, GAP):
            continue
        if hunk.added:
            yield hunk.new_start, min(hunk.new_stop, size)
        elif size:
            yield min(hunk.new_start, size - 1), min(hunk.new_start + 1, size)


def _move_note(number: int, seams: list[_Seam]) -> str:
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
            words = ["moved:", _quoted(seam.change, above), _gap(start - above - 1), moved]
            words.append(_gap(below - stop))
        else:
            words = ["left:", _quoted(seam.change, above), _gap(below - above - 1)]
        parts.append(" ".join(filter(None, [*words, _quoted(seam.change, below)])))
    return f"hunk {number} {'; '.join(parts)}"


def _gap(blanks: int) -> str:
    return f"({blanks} blank)" if blanks else ""


def _quoted(change: FileChange, index: int) -> str:
    if index < 0:
        return "top"
    if index >= len(change.lines):
        return "EOF"
    for splice, hunk in placed(change.splices):
        if splice.kind is SpliceKind.WRITTEN and hunk.new_start <= index < hunk.new_stop:
            return f"hunk {splice.edit}"
    text = change.lines[index].decode().rstrip()
    return repr(text if len(text) <= _NEIGHBOUR else text[:_NEIGHBOUR] + "…")
