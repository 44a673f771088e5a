"""The replies of ``explore`` and ``digest``: rankings and outlines, within a budget.

Neither holds a lock while it scans. ``explore`` then opens each file whose lines go out, so that
they are anchors. Whatever a limit or the budget leaves out is counted, with the call that gets it.

Lines count from 1.
"""

from __future__ import annotations

import os
from collections import Counter
from typing import Iterable, NamedTuple

from fstate_file import Fault, Refusal, from_os, is_inside, printable
from fstate_outline import MAX_CHARS, Definition, outline, supports
from fstate_rank import Findings, Hit, Limits, Uses, rank
from fstate_reply import Purpose, Row, count, notice
from fstate_session import Call
from fstate_walk import Skip, Skipped, as_utf8, read_bytes, walk

__all__: list[str] = []

_HITS = 3
_SNIPPET_LINES = 3  # of the first hit; the others get one
_USES_AS_TEXT = 15  # a rename's worth; more are given by line number
_USE_FILES = 6
_LINES_AFTER = 20  # in the suggested read of a hit that is no definition
_COUNTS_ROOM = 100  # for the notice of what was left out, beside its call
_QUICK_FROM = 50  # files in a digest, from which Python is scanned and not parsed


# explore


class _Caps(NamedTuple):
    """The caller's limits on a reply. 0 leaves one to its default."""

    files: int
    hits: int
    hits_in_a_file: int
    snippet_lines: int
    brief: bool

    @property
    def uses_as_text(self) -> int:
        return max(_USES_AS_TEXT, 3 * self.hits)


def explore(
    call: Call,
    *,
    query: list[str],
    root: str,
    brief: bool,
    max_files: int,
    max_hits: int,
    max_sigs: int,
    snippet_lines: int,
    max_scan: int,
    min_score: float,
) -> None:
    text = " ".join(query).strip().replace("\r\n", "\n")
    if not text:
        remedy = "give a name, some words or a piece of text"
        raise Refusal(Fault.INVALID, f"the query is empty; {remedy}")
    (folder,) = call.roots([root or "."])
    caps = _Caps(max_files, max_hits, max_sigs, snippet_lines, brief)
    limits = Limits(max(max_hits or _HITS, max_files), 2 * caps.uses_as_text, max_scan, min_score)
    findings = rank(text, folder, call.workspace.allows, limits)
    if findings.hits:
        _Report(call, text, folder, caps, findings).send()
        return
    clauses = [f"no match in {count(findings.scanned, 'file')}", *_gaps(call, findings, False)]
    call.say("; ".join(clauses))


def _gaps(call: Call, findings: Findings, found: bool) -> list[str]:
    """Where the search did not look."""
    gaps = [findings.skipped.notice(call.name_of, found)]
    if findings.unranked and not any(hit.name for hit in findings.hits):
        unranked = count(findings.unranked, "less likely file")
        gaps.append(f"{unranked} not ranked; name a subfolder")
    return [gap for gap in gaps if gap]


def _spells(hit: Hit, name: str) -> bool:
    """Whether a hit's line holds a name as it was typed."""
    if hit.name:
        return name in hit.name
    if hit.definition:
        return name in hit.definition.signature
    return not hit.is_loose


class _Report:
    """The reply to a query that has hits."""

    def __init__(self, call: Call, query: str, root: str, caps: _Caps, findings: Findings) -> None:
        self._call = call
        self._query = query
        self._root = root
        self._caps = caps
        self._findings = findings
        self._winner = findings.hits[0]
        self._is_full = False

    def send(self) -> None:
        call = self._call
        findings = self._findings
        notes = [notice(text) for text in self._caveats()]
        wider = self._wider_call()
        follow = f"next: {self._read_call()}"
        call.reserve(sum(map(call.door.cost, [*notes, wider, follow])) + _COUNTS_ROOM)

        hits = [hit for hit in self._chosen_hits() if self._show_hit(hit)]
        unlisted = sum(uses.total for uses in findings.uses) - self._show_uses(hits)
        left = {"more hit": self._hits_left(hits), "more use": unlisted}
        counts = [count(number, noun) for noun, number in left.items() if number]
        if counts:
            remedy = self._way_past_the_budget() if self._is_full else f"more: {wider}"
            notes.append(notice(f"{' and '.join(counts)}; {remedy}"))
        call.say("\n".join([*notes, follow]))

    def _caveats(self) -> list[str]:
        is_name = self._query.isidentifier()
        is_missing = is_name and self._winner.name != self._query
        may_be_ignored = is_missing and Skip.IGNORED in self._findings.skipped.counts
        caveats = _gaps(self._call, self._findings, found=not may_be_ignored)
        if is_name and not _spells(self._winner, self._query):
            caveats.append("nothing is defined under that exact name")
        return caveats

    def _wider_call(self) -> str:
        """It lifts the caps that could have left something out, and keeps the other options."""
        most = max(5 * self._caps.hits, min(len(self._findings.uses) + 30, 200))
        root = self._call.name_of(self._root)
        return self._call.suggest(
            "explore", self._query, root=root, max_hits=most, max_files=0, max_sigs=0
        )

    def _way_past_the_budget(self) -> str:
        """A wider call would be cut at the same place. ``grep`` pages, where the caller has it."""
        name = self._winner.name
        is_literal = not (self._winner.definition or self._winner.is_loose or "\n" in self._query)
        if self._call.door.receipts or not (name or is_literal):
            return "no room for them; name a subfolder"
        root = self._call.name_of(self._root)
        grep = self._call.suggest("grep", name or self._query, root, fixed=True, word=bool(name))
        return f"more: {grep}"

    def _read_call(self) -> str:
        path, line, _, found, *_ = self._winner
        start, end = (found.start, found.end) if found else (line, line + _LINES_AFTER)
        return self._call.suggest("read", self._call.name_of(path), start=start, end=end)

    def _is_rival(self, hit: Hit) -> bool:
        """Whether a hit matters beside a clear winner. Namesakes are among its uses."""
        is_namesake = bool(hit.name) and hit.name == self._winner.name
        return hit is not self._winner and not hit.is_loose and not is_namesake

    def _is_inside_winner(self, hit: Hit) -> bool:
        """Such as the docstring's line that holds the phrase. The suggested read has it."""
        found = self._winner.definition
        return bool(found and hit.path == self._winner.path and found.top <= hit.line <= found.end)

    def _chosen_hits(self) -> list[Hit]:
        caps = self._caps
        hits = self._findings.hits
        if self._findings.is_clear:
            if self._winner.name and not caps.hits:
                return [self._winner]
            rivals = filter(self._is_rival, hits)
            hits = [self._winner, *(hit for hit in rivals if not self._is_inside_winner(hit))]
        chosen = []
        by_file: Counter[str] = Counter()
        for hit in hits:
            if hit.path not in by_file and 0 < caps.files <= len(by_file):
                continue
            by_file[hit.path] += 1
            if not 0 < caps.hits_in_a_file < by_file[hit.path]:
                chosen.append(hit)
        return chosen[: caps.hits or _HITS]

    def _hits_left(self, shown: list[Hit]) -> int:
        findings = self._findings
        if not findings.is_clear or not shown:
            return findings.total - len(shown)
        rivals = findings.phrase_total
        if not (self._winner.name or self._winner.is_loose):
            rivals -= 1  # the winner itself
        told = [*shown, *filter(self._is_inside_winner, findings.hits)]
        return rivals - sum(map(self._is_rival, told))

    def _show_hit(self, hit: Hit) -> bool:
        is_first = hit is self._winner
        lines = self._caps.snippet_lines or (_SNIPPET_LINES if is_first else 1)
        found = hit.definition
        last = min(found.end, hit.line + lines - 1) if found else hit.line
        about = ""
        if found and (found.depth or not is_first):
            about = f"{found.qualified} {found.start}-{found.end}"
        numbers = list(range(hit.line, max(last, hit.line) + 1))
        label = self._call.name_of(hit.path)
        return self._excerpt(hit.path, label, numbers, not self._caps.brief, about)

    def _show_uses(self, hits: list[Hit]) -> int:
        """Returns how many lines were listed."""
        caps = self._caps
        files = caps.hits - len(hits) if caps.hits else _USE_FILES
        if caps.files:
            files = min(files, caps.files - len({hit.path for hit in hits}))
        everywhere = self._findings.uses
        if not everywhere[:files]:
            return 0
        is_few = sum(uses.total for uses in everywhere) <= caps.uses_as_text
        as_text = is_few and len(everywhere) <= files and not caps.brief
        prefix = self._head_uses(everywhere)
        listed = 0
        for path, _, lines in everywhere[:files]:
            numbers = lines[: 2 * caps.uses_as_text]
            label = from_os(path[len(prefix) :]) if prefix else self._call.name_of(path)
            if not self._excerpt(path, label, numbers, as_text):
                break
            listed += len(numbers)
        return listed

    def _head_uses(self, everywhere: list[Uses]) -> str:
        """A long root is spelled once, here. Returns the prefix that the rows then leave out."""
        root = self._call.name_of(self._root)
        if len(root) > 12 and len(everywhere) > 1:
            self._call.say(f"uses, under {printable(root)}:")
            return os.path.join(self._root, "")
        self._call.say("uses:")
        return ""

    def _excerpt(
        self, path: str, label: str, numbers: list[int], as_text: bool, about: str = ""
    ) -> bool:
        """Add ``path:line``, and these lines or else their numbers. False if neither fits."""
        call = self._call
        row = f"{printable(label)}:{','.join(map(str, numbers))} {about}".rstrip()
        if call.door.cost(row) > call.room:
            self._is_full = True
            return False
        if not (as_text and self._send_lines(path, label, numbers, about)):
            call.say(row)
        return True

    def _send_lines(self, path: str, label: str, numbers: list[int], about: str) -> bool:
        call = self._call
        try:
            file = call.open(call.name_of(path))
            place = f"{printable(label)}:{numbers[0]}"
            page = call.page(file, Purpose.GLANCE, label=place, named=True)
            page.reserve(len(about))
            size = len(file.text.lines)
            page.add_rows([Row("", number - 1) for number in numbers if number <= size])
            if page.full:
                return False
            page.head(about)
            call.send(page, file)
            return True
        except Refusal:  # it has gone since the scan
            return False
        finally:
            call.release()


# digest


class _Outlined(NamedTuple):
    path: str
    title: str
    definitions: list[Definition]


def digest(
    call: Call,
    *,
    paths: list[str],
    brief: bool,
    max_files: int,
    max_sigs: int,
    max_scan: int,
    all_ext: bool,
    start: int,
) -> None:
    """Each file's definitions as ``start-end signature``. ``start`` pages one file by line."""
    roots = call.roots(paths)
    skipped = Skipped()
    allows = call.workspace.allows
    walked = list(walk(roots, allows, skipped, skip_vendor=True, follow_links=True, limit=max_scan))
    named = set(roots)
    wanted = [
        path for path in walked if path in named or supports(path) or (all_ext and _is_text(path))
    ]
    gaps = skipped.notice(call.name_of, found=bool(wanted))
    if not wanted:
        others = f"{count(len(walked), 'file')} of other kinds" if walked else ""
        call.say(notice("; ".join(filter(None, ["no source files here", others, gaps]))))
        return

    files = []
    room = call.room
    for path in wanted[: max_files or None]:
        files.append(_outlined(call, path, start, quick=len(wanted) > _QUICK_FROM))
        room -= len(files[-1].title)
        if room < 0:  # not even the titles fit
            break
    if gaps:
        call.reserve(call.door.cost(notice(gaps)))
    call.say(_Digest(call, roots, wanted, files, brief, max_sigs, start).fitted())
    if gaps:
        call.say(notice(gaps))


def _is_text(path: str) -> bool:
    """One that can't be read counts as text, so that its title tells of it."""
    data = read_bytes(path, Skipped())
    return data is None or bool(as_utf8(data))


def _outlined(call: Call, path: str, start: int, quick: bool) -> _Outlined:
    name = printable(call.name_of(path))
    data = read_bytes(path, Skipped())
    if data is None:
        return _Outlined(path, f"{name} (too large or unreadable)", [])
    body = as_utf8(data)
    if body is None:
        return _Outlined(path, f"{name} (binary)", [])
    text = body.decode().replace("\r\n", "\n")
    lines = text.count("\n")
    if text and not text.endswith("\n"):
        lines += 1
    if len(text) > MAX_CHARS and supports(path):
        return _Outlined(path, f"{name} ({lines} lines, too large to outline)", [])
    definitions = [each for each in outline(path, text, quick=quick) if each.start >= start]
    return _Outlined(path, f"{name} ({lines} lines)", definitions)


def _row(definition: Definition, with_signature: bool) -> str:
    label = definition.signature if with_signature else definition.name
    span = str(definition.start)
    if definition.end > definition.start:
        span += f"-{definition.end}"
    return f"{span} {' ' * definition.depth}{label}"


def _by_importance(outlines: Iterable[list[Definition]]) -> list[Definition]:
    """Public before private, outer before inner, and the files in turn. Parents precede members."""
    ranked = []
    for definitions in outlines:
        private: list[bool] = []  # of each enclosing definition
        for position, each in enumerate(definitions):
            private[each.depth :] = [each.private]
            ranked.append(((any(private), each.depth, position), each))
    ranked.sort(key=lambda entry: entry[0])
    return [each for _, each in ranked]


def _widest_folder(path: str, shown: str, roots: list[str]) -> str:
    """The widest folder around a path that does not also hold the last file shown."""
    parent = os.path.dirname(path)
    if path in roots or parent in ("", path) or is_inside(shown, parent):
        return path
    return _widest_folder(parent, shown, roots)


class _Digest:
    """A digest grows in steps: each title, then each definition, then each file's signatures.

    The reply is the most steps that fit.
    """

    def __init__(
        self,
        call: Call,
        roots: list[str],
        wanted: list[str],
        files: list[_Outlined],
        brief: bool,
        max_sigs: int,
        start: int,
    ) -> None:
        """``files`` are the first of those ``wanted``."""
        self._call = call
        self._roots = roots
        self._wanted = wanted
        self._files = files
        self._brief = brief
        self._is_capped = max_sigs > 0
        self._is_paged = start > 0
        if self._is_paged:
            self._order = [each for file in files for each in file.definitions]
        else:
            self._order = _by_importance(
                _by_importance([file.definitions])[: max_sigs or None] for file in files
            )

    def fitted(self) -> str:
        room = self._call.room
        steps = 2 * len(self._files) + len(self._order)
        fits = 0
        over = steps + 1
        while over - fits > 1:  # try everything first, then bisect
            if self._call.door.cost(self._text(steps)) <= room:
                fits = steps
            else:
                over = steps
            steps = (fits + over) // 2
        return self._text(fits)[: room - 1]

    def _text(self, steps: int) -> str:
        shown = self._files[:steps]
        order = self._order[: max(steps - len(self._files), 0)]
        signed_files = steps - len(self._files) - len(self._order)
        kept = set(map(id, order))  # definitions in two files can be alike
        rows = []
        lost: Counter[str] = Counter()
        partial = []
        for index, (path, title, definitions) in enumerate(shown):
            is_signed = not self._brief and (self._is_paged or index < signed_files)
            listed = [_row(each, is_signed) for each in definitions if id(each) in kept]
            rows += [title, *listed]
            unsigned = 0 if is_signed or self._brief else len(listed)
            unlisted = len(definitions) - len(listed)
            lost.update(signatures=unsigned, definitions=unlisted)
            if unsigned or unlisted:
                partial.append(path)
        if partial:
            what = " and ".join(f"{number} {noun}" for noun, number in lost.items() if number)
            rows.append(notice(f"left out {what}; {self._detail_advice(partial, len(order))}"))
        if len(shown) < len(self._wanted):
            rows.append(self._files_notice(len(shown)))
        return "\n".join(rows)

    def _detail_advice(self, partial: list[str], listed: int) -> str:
        """A call that has more room for these files: fewer of them, or one by line."""
        if not self._is_capped and len(partial) == len(self._wanted):
            if len(partial) == 1:
                rest = self._order[listed:] if self._is_paged else []
                return "next: " + self._suggest(partial, start=rest[0].start if rest else 1)
            return self._advice(partial, len(partial) // 2, max_sigs=0)
        return self._advice(partial, len(partial), max_sigs=0)

    def _files_notice(self, shown: int) -> str:
        rest = self._wanted[shown:]
        last = self._wanted[shown - 1]
        places = list(dict.fromkeys(_widest_folder(path, last, self._roots) for path in rest))
        return notice(f"left out {len(rest)} files; {self._advice(places, len(places))}")

    def _advice(self, paths: list[str], most: int, **options: object) -> str:
        """A digest of as many of the paths as make a short call. The others are counted."""
        most = 1 if self._call.door.receipts else min(most, 99)  # the tool takes one path
        longest = self._call.room // 8
        while most > 1 and len(self._suggest(paths[:most], **options)) >= longest:
            most -= 1
        text = "next: " + self._suggest(paths[:most], **options)
        return f"for {most} of {len(paths)} paths, {text}" if most < len(paths) else text

    def _suggest(self, paths: list[str], **options: object) -> str:
        names = map(self._call.name_of, paths)
        return self._call.suggest("digest", *names, **{"start": 0, **options})
