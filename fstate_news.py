"""What a read has to tell: lines asked for, changes since the last read, lines never sent. No I/O.

On the command line the view says what the conversation has (``add_news``). Over MCP the caller
says so itself, with a receipt (``add_since``). Lines count from 0.
"""

from __future__ import annotations

import re
from typing import NamedTuple, Sequence

from fstate_file import split_lines
from fstate_reply import (
    Page,
    Passage,
    Row,
    Style,
    changed_lines,
    count,
    diff_rows,
    notice,
    passages_of,
    spell,
)
from fstate_views import (
    Change,
    Range,
    RangeSet,
    Receipt,
    View,
    diff,
    ending_change,
    total,
    untouched,
)

__all__: list[str] = []

_BRIDGED = 2  # lines between two missing ranges that are cheaper to send again than to explain


def note_traits(page: Page) -> None:
    """Name in the header what rows of text can't show."""
    text = page.doc.text
    if text.bom:
        page.traits.append("BOM")
    if b"\r\n" in text.body:
        page.traits.append("CRLF")
    if page.doc.view.now.size - 1 in page.printed and not text.body.endswith(b"\n"):
        page.traits.append("no final newline")


def head_body(page: Page, *remarks: str) -> None:
    """The header of a page of plain lines."""
    size = page.doc.view.now.size
    edges = page.printed.edges
    if edges == [0, size] or not size:
        summary = count(size, "line")
    elif edges:
        summary = f"lines {edges[0] + 1}-{edges[-1]}/{size}"
    else:
        summary = f"0/{size} lines"
    if not size:
        page.explained.append((0, 0))
    note_traits(page)
    page.head(", ".join([summary, *filter(None, remarks)]), essential=not size)


def add_range(page: Page, wanted: Range, limit: int, column: int = 0, to_end: bool = False) -> None:
    """These lines, always as text. With ``to_end``, the next read is named even if none was cut."""
    size = page.doc.view.now.size
    start = wanted[0]
    stop = min(wanted[1], size)
    is_one_long_line = stop - start == 1 and len(page.doc.text.lines[start]) > page.capacity
    if size and (column or is_one_long_line):
        reached = start + page.clip(start, max(column - 1, 0), page.capacity)
    else:
        reached = page.show(start, min(stop, start + limit))
    end = size if to_end else stop
    if reached < end:
        page.note(f"{reached}/{size} lines; next: {page.call(start=reached + 1, end=end)}")
    head_body(page)


def add_matches(page: Page, needle: str, context: int, within: Range, limit: int) -> None:
    lines = page.doc.text.lines
    start, stop = within
    key = needle.encode("utf-8", "surrogatepass")
    matches = [index for index in range(start, min(stop, len(lines))) if key in lines[index]]
    before = min(context, (limit - 1) // 2)
    wanted = RangeSet.of((max(at - before, 0), min(at + context + 1, len(lines))) for at in matches)
    indexes = [index for low, high in wanted.ranges() for index in range(low, high)][:limit]
    page.add_rows([Row("", at, focus=max(lines[at].decode().find(needle), 0)) for at in indexes])
    left = [index for index in matches if index not in page.printed]
    if left:
        end = stop if stop < len(lines) else 0
        more = page.call(grep=needle, context=context, start=left[0] + 1, end=end)
        page.note(f"{len(left)} of {len(matches)} matching lines left out; next: {more}")
    elif not matches and re.search(r"[|*+?^$\\\[]", needle):
        page.note("no line matches; the search was literal, not a regex")
    elif not matches:
        page.note("no line matches")
    page.head(count(len(matches), "matching line"))


def status(view: View) -> str:
    if not view.has_read:
        return f"not read in this conversation ({count(view.now.size, 'line')})"
    if view.unseen:
        return "changed since it was read"
    if missing := total(view.undelivered().ranges()):
        return f"{view.now.size - missing}/{view.now.size} lines read"
    return "unchanged"


# By the view


class _Edited(NamedTuple):
    """A change, and the lines in it that really differ."""

    change: Change
    passages: list[Passage]


def _edited(page: Page) -> list[_Edited]:
    lines = page.doc.text.lines
    found = []
    for change in page.doc.view.changes():
        old = split_lines(change.old)
        hunks = diff(old, lines[change.start : change.stop])
        found.append(_Edited(change, passages_of(old, hunks, 1, change.start)))
    return found


def _all_passages(edited: Sequence[_Edited]) -> list[Passage]:
    return [passage for each in edited for passage in each.passages]


def add_news(page: Page, mode: str, limit: int, news: str, is_remembered: bool) -> bool:
    """A diff of what changed, then the lines never sent. Says whether that spared the body.

    ``news`` is what opening the file found.
    """
    view = page.doc.view
    missing = view.undelivered()
    summary = ""
    if view.has_read and view.unseen:
        edited = _edited(page)
        if mode == "diff" or _beats_body(page, _all_passages(edited)):
            summary = _add_changes(page, edited, mode, limit)
        else:
            news = _describe_rewrite(page, edited)
            view.forget_delivery()
    spared = view.has_read and not page.full and bool(summary or not missing)
    if mode != "auto" and view.has_read:
        page.head(summary or "no change since the last read", essential=True)
    elif mode == "diff":
        page.head("no baseline to compare with; read it first", essential=True)
    elif view.has_read:
        _add_rest(page, missing, limit, summary, is_remembered)
    else:
        _add_missing(
            page, RangeSet([0, view.now.size] if view.now.size else []), limit, is_remembered
        )
        head_body(page, news)
    return spared


def _add_rest(page: Page, missing: RangeSet, limit: int, summary: str, is_remembered: bool) -> None:
    for start, stop in [*page.printed.ranges(), *page.implied]:
        missing.remove(start, stop)
    if missing and not page.full:
        _add_missing(page, missing, limit - len(page.rows), is_remembered)
    if summary and page.rows:
        note_traits(page)
        page.head(summary)
    elif page.rows:
        head_body(page)
    else:
        unchanged = f"{page.label} unchanged ({page.door.option('read', 'mode')} full resends)"
        page.set_header([page.doc.view.history.remember(unchanged)])


def _describe_rewrite(page: Page, edited: Sequence[_Edited]) -> str:
    lines = page.doc.text.lines
    for change, _ in edited:
        if endings := ending_change([change.old], lines[change.start : change.stop]):
            return f"changed, {endings}"
    return "changed"


def _stuck_lines(page: Page, missing: RangeSet) -> list[int]:
    """Lines that went out clipped. They are fetched on request: to start again would never end."""
    view = page.doc.view
    indexes = [view.now.find(line_id) for line_id, sent in view.clipped.items() if sent]
    present = [index for index in indexes if index is not None and index in missing]
    return sorted(index for index in present if len(page.doc.text.lines[index]) > page.capacity)


def _add_missing(page: Page, missing: RangeSet, limit: int, is_remembered: bool) -> None:
    view = page.doc.view
    size = view.now.size
    stuck = _stuck_lines(page, missing)
    for index in stuck:
        missing.remove(index, index + 1)
    reached = _add_ranges(page, missing.ranges(), stuck, limit)
    if left := missing.parts(reached, size):
        more = page.call() if is_remembered else page.call(start=left[0][0] + 1, end=size)
        page.note(f"{size - total(left)}/{size} lines; next: {more}")
    elif stuck:
        number = stuck[0] + 1
        sent = view.clipped[view.now.id_at(stuck[0])]
        more = page.call(start=number, end=number, column=sent + 1)
        page.note(f"line {spell([(at, at + 1) for at in stuck], 3)} went out clipped; more: {more}")


def _add_ranges(page: Page, ranges: list[Range], stuck: list[int], limit: int) -> int:
    reached = 0
    for start, stop in ranges:
        if page.full or limit <= 0:
            break
        skips_stuck = any(reached <= index < start for index in stuck)
        if reached and start - reached <= _BRIDGED and not skips_stuck:
            start = reached
        elif reached:
            page.add(notice(f"{spell([(reached, start)], 1)} sent before"))
        reached = page.show(start, min(stop, start + limit))
        limit -= reached - start
    return reached


class _Weight(NamedTuple):
    """The most that a diff can take."""

    chars: int
    rows: int


def _weigh(page: Page, passages: Sequence[Passage]) -> _Weight:
    lines = page.doc.text.lines
    chars = rows = 0
    for removed, start, stop, context in passages:
        current = lines[max(start - context, 0) : stop + context]
        chars += sum(map(len, removed)) + 2 * len(removed)
        chars += sum(map(len, current)) + 14 * len(current)
        chars += len(ending_change(removed, lines[start:stop])) + 8
        rows += len(removed) + len(current)
    return _Weight(chars, rows)


def _beats_body(page: Page, passages: Sequence[Passage]) -> bool:
    """A few lines of diff say more than a tiny file's body does, even if they are no shorter."""
    lines = page.doc.text.lines
    prefix = 9 if page.style is Style.HASHED else 5
    changed = sum(
        sum(map(len, removed + lines[start:stop])) + prefix * (stop - start)
        for removed, start, stop, _ in passages
    )
    return changed < max(len(page.doc.text.body) + prefix * len(lines), 80)


def _add_changes(page: Page, edited: Sequence[_Edited], mode: str, limit: int) -> str:
    """Add whole changes while they fit, and return their summary."""
    if not edited:
        return ""
    whole = _count_fitting(page, edited, limit)
    if whole:
        passages = _add_whole_changes(page, edited[:whole])
    else:
        change = edited[0].change
        passages = _add_part_of_change(page, change, limit)
        whole = 0 if page.printed.gaps(change.start, change.stop) else 1
    if rest := [each.change for each in edited[whole:]]:
        page.close()
        lines = sum(total(page.printed.gaps(change.start, change.stop)) for change in rest)
        more = page.call(mode="" if mode == "auto" else mode)
        page.note(f"{count(len(rest), 'change')} with {count(lines, 'line')} to come; next: {more}")
    return f"changed {spell(changed_lines(passages), 6)}" if passages else ""


def _count_fitting(page: Page, edited: Sequence[_Edited], limit: int) -> int:
    room = page.room - 150
    for at, (_, passages) in enumerate(edited):
        weight = _weigh(page, passages)
        room -= weight.chars
        limit -= weight.rows
        if room < 0 or limit < 0:
            return at
    return len(edited)


def _add_whole_changes(page: Page, edited: Sequence[_Edited]) -> list[Passage]:
    for change, passages in edited:
        page.explained.append((change.start, change.stop))
        if change.old_delivered:
            differing = RangeSet.of((passage.start, passage.stop) for passage in passages)
            page.implied.extend(differing.gaps(change.start, change.stop))
    passages = _all_passages(edited)
    page.add_rows(diff_rows(page.doc.text.lines, passages), excerpts=False)
    return passages


def _add_part_of_change(page: Page, change: Change, limit: int) -> list[Passage]:
    """For a change too large for a page: count what went, and page what came."""
    passages = [Passage(split_lines(change.old), change.start, change.stop)]
    rows = diff_rows(page.doc.text.lines, passages, most_removed=0)
    page.add_rows(rows[: max(limit, 3)], excerpts=False)
    page.explained.append((change.start, change.start))
    return passages


# By a receipt


def parse_receipt(view: View, since: str) -> Receipt | None:
    """What a caller's receipt names, as far as a read really vouched for it."""
    tag, _, spelled = since.replace("--", "").replace("receipt", "").strip().partition(":")
    vouched = view.history.receipts.get(tag)
    parts = [re.fullmatch(r" *(\d{1,9})(?:-(\d{1,9}))? *", part) for part in spelled.split(",")]
    if not vouched:
        return None
    lines = RangeSet()
    for part in parts:
        if not part:
            return None
        for start, stop in vouched.lines.parts(int(part[1]) - 1, int(part[2] or part[1])):
            lines.add(start, stop)
    return vouched._replace(lines=lines)


def add_diff_since(page: Page, old: list[bytes], held: RangeSet, limit: int) -> RangeSet | None:
    """The diff from a version of which the caller has the lines ``held``.

    Returns the lines that it then holds; or None, with the page untouched, if the body is better.
    """
    hunks = diff(old, page.doc.text.lines)
    passages = passages_of(old, hunks, 1)
    weight = _weigh(page, passages)
    fits = weight.rows <= limit and weight.chars <= page.room - 100
    if not hunks or not fits or not _beats_body(page, passages):
        return None
    page.add(notice(f"changed {spell(changed_lines(passages), 6)}"))
    page.add_rows(diff_rows(page.doc.text.lines, passages), excerpts=False)
    now_held = RangeSet.of(page.shown.ranges())
    for low, high, drift in untouched(hunks, len(old)):
        for start, stop in held.parts(low, high):
            now_held.add(start + drift, stop + drift)
    return now_held


def add_since(page: Page, held: RangeSet, wanted: Range, limit: int) -> None:
    """The wanted lines that the caller doesn't hold."""
    size = page.doc.view.now.size
    reached = wanted[0]
    stop = min(wanted[1], size)
    page.implied.extend(held.ranges())
    page.explained.extend(held.ranges())
    limit -= len(page.rows)
    for low, high in held.gaps(reached, stop):
        if limit > 0 and not page.full:
            reached = page.show(low, min(high, low + limit))
            limit -= reached - low
    if left := held.gaps(reached, stop):
        page.note(f"{size - total(left)}/{size} lines; next: {page.call(start=left[0][0] + 1)}")
    if page.rows:
        head_body(page)


def add_receipt(page: Page) -> None:
    view = page.doc.view
    held = RangeSet.of([*page.shown.ranges(), *page.implied])
    ranges = held.ranges()[: min(page.door.budget.chars // 150, 16)]
    view.anchors.issue_tag(view.now.sha, [], view.clock)
    view.history.vouch(view.tag, Receipt(view.now.sha, view.now.encoding, RangeSet.of(ranges)))
    spelled = ",".join(f"{start + 1}-{stop}" for start, stop in ranges) or "0-0"
    unchanged = "" if page.header or page.rows else "unchanged; "
    page.note(f"{unchanged}receipt {view.tag}:{spelled}")
