"""read, diff, state, hot and reset: the operations on what is remembered of a file."""

from __future__ import annotations

import os
from contextlib import suppress
from typing import Iterator, NamedTuple

import fstate_news as news
from fstate_cache import MAX_DAYS
from fstate_file import Fault, Refusal, Source, printable, sha1
from fstate_place import Place, parse_place
from fstate_reply import (
    Page,
    Purpose,
    changed_lines,
    count,
    diff_rows,
    notice,
    passages_of,
    spell,
)
from fstate_session import Call, File, News, ServerMemory
from fstate_views import Range, RangeSet, diff, ending_change

__all__: list[str] = []

_RANGE_LINES = 200  # of a range with no end
_FOR_WHOLE_FILES = ("start", "end", "column", "grep", "mode")  # a symbol or a place overrides them
_LEAST_ROOM = 1500  # for one more file in a reply


class _Request(NamedTuple):
    """A read's options. Lines count from 1, and 0 is "not given"."""

    mode: str
    start: int
    end: int
    max_lines: int
    column: int
    grep: str
    context: int
    since: str

    @property
    def is_ranged(self) -> bool:
        return bool(self.start or self.end or self.column) or self.mode == "range"


def read(
    call: Call,
    *,
    paths: list[str],
    mode: str,
    start: int,
    end: int,
    max_lines: int,
    column: int,
    grep: str,
    context: int,
    symbol: str,
    since: str,
) -> None:
    request = _Request(mode, start, end, max_lines, column, grep, context, since)
    if since and not (symbol or grep or request.is_ranged) and _vouch(call, paths[0], since):
        return
    _note_unused(call, paths, symbol, grep)
    for at, text in enumerate(paths):
        rest = ""
        if len(paths) > 1:
            more = call.suggest("read", *paths[at:][:20], **_as_given(request), symbol=symbol)
            rest = notice(f"{count(len(paths) - at, 'file')} left out; next: {more}")
        reserve = call.door.cost(rest) if paths[at + 1 :] else 0
        if at and call.room < min(_LEAST_ROOM, call.door.budget.chars // 2) + reserve:
            call.say(rest)
            return
        try:
            _read_place(call, text, symbol, request, reserve, alone=len(paths) == 1)
        except Refusal as refusal:
            call.refuse(refusal)
        call.release()  # never hold two locks in an order that a batch could cross


def _note_unused(call: Call, paths: list[str], symbol: str, grep: str) -> None:
    if symbol:
        call.ignore(*_FOR_WHOLE_FILES)
    if symbol or not grep:
        call.ignore("context")
    if len(paths) > 1:
        call.ignore("label")


def _as_given(request: _Request) -> dict[str, object]:
    options: dict[str, object] = dict(request._asdict())
    if request.mode == "auto":
        del options["mode"]
    if not request.grep:
        del options["context"]
    return options


def _vouch(call: Call, name: str, since: str) -> bool:
    """Answer a receipt for a whole, unchanged file without the cache, to outrun a plain re-read."""
    memory = call.session.memory
    if call.common.encoding or not isinstance(memory, ServerMemory):
        return False
    with suppress(Refusal):
        real = call.workspace.resolve(name)
        view = memory.peek(os.path.normpath(call.workspace.spelled(name)), real)
        receipt = news.parse_receipt(view, since) if view else None
        if not view or not receipt or receipt.lines.edges != [0, view.now.size]:
            return False
        source = Source(real, "")
        try:
            data = source.read() or b""
        finally:
            source.close()
        if receipt.sha == view.now.sha == sha1(data) and receipt.encoding == view.now.encoding:
            unchanged = notice(f"unchanged; receipt {view.tag}:1-{view.now.size}")
            call.say(view.history.remember(unchanged))
            memory.count_read(real, len(data))
            return True
    return False


def _read_place(
    call: Call, text: str, symbol: str, request: _Request, reserve: int, alone: bool
) -> None:
    place = Place(text) if symbol else parse_place(text, call.workspace.exists)
    if place == Place(text) and not symbol:
        file = call.open(text)
        purpose = Purpose.GLANCE if request.grep else Purpose.READ
        page = call.page(file, purpose, room=call.room - reserve, label="" if alone else text)
        _read_file(call, file, page, request)
        return
    import fstate_show  # it brings the outlines, which would slow every plain read

    if not symbol:
        call.ignore(*_FOR_WHOLE_FILES)
    unsent = []
    for at, (file, (start, stop)) in enumerate(_ranges_at(call, place, symbol)):
        room = call.room - reserve
        if place.name:  # it may have more definitions than fit, and they must be counted
            room -= call.door.budget.chars // 5
        if at and room < _LEAST_ROOM:
            unsent.append(f"{file.name}:{start + 1}-{stop}")
            continue
        label = "" if alone else file.name
        page = call.page(file, Purpose.READ, room=room, label=label, named=file.name != place.path)
        _read_lines(call, file, page, (start, stop), request)
    if unsent:
        call.say(fstate_show.left_out(call, unsent))


def _ranges_at(call: Call, place: Place, symbol: str) -> Iterator[tuple[File, Range]]:
    """Each file stays open until its last range has been taken."""
    import fstate_show

    if symbol:
        file = call.open(fstate_show.holder(call, place.path, symbol))
        yield file, fstate_show.only_definition(file, symbol)
        return
    for name in fstate_show.files_for(call, place):
        file = call.open(name)
        yield from ((file, section.lines) for section in fstate_show.sections(file, place))
        call.release()


def _read_lines(call: Call, file: File, page: Page, lines: Range, request: _Request) -> None:
    limit = request.max_lines or call.door.max_lines
    spared = _add_since(page, file, request, lines, limit)
    if spared is None:
        news.add_range(page, lines, limit)
    _finish(call, file, page, bool(spared))


def _read_file(call: Call, file: File, page: Page, request: _Request) -> None:
    size = file.view.now.size
    start = max(request.start - 1, 0)
    if start >= max(size, 1) or 0 < request.end < request.start:
        asked = f"{request.start}-{request.end or ''}"
        raise Refusal(Fault.RANGE, f"lines {asked} are not in 1-{size}; ask within that")
    limit = request.max_lines or (size if request.mode == "full" else call.door.max_lines)
    spared = False
    if request.grep:
        news.add_matches(page, request.grep, request.context, (start, request.end or size), limit)
    elif request.mode == "cached":
        page.head(news.status(file.view), essential=True)
    elif call.door.receipts and request.mode != "diff":
        spared = _add_by_receipt(page, file, request, limit)
    else:
        spared = _add_by_view(call, page, file, request, limit)
    _finish(call, file, page, spared)


def _add_by_view(call: Call, page: Page, file: File, request: _Request, limit: int) -> bool:
    """Says whether the body was spared."""
    start = max(request.start - 1, 0)
    wants_anchors = call.door.hashed and request.mode == "auto"
    if request.is_ranged:
        stop = request.end or start + (request.max_lines or _RANGE_LINES)
        news.add_range(page, (start, stop), limit, request.column, to_end=not request.end)
    elif request.mode == "full" or wants_anchors or call.session.memory.conversation.relayed:
        news.add_range(page, (0, file.view.now.size), limit, to_end=True)
    else:
        return news.add_news(page, request.mode, limit, file.news.value, file.is_remembered)
    return False


def _add_by_receipt(page: Page, file: File, request: _Request, limit: int) -> bool:
    """Says whether the body was spared."""
    start = max(request.start - 1, 0)
    stop = request.end or file.view.now.size
    wanted = (start, min(stop, start + request.max_lines) if request.max_lines else stop)
    spared = _add_since(page, file, request, wanted, limit)
    if spared is None:
        news.add_range(page, (start, stop), limit, request.column, to_end=not request.end)
    return bool(spared)


def _add_since(page: Page, file: File, request: _Request, wanted: Range, limit: int) -> bool | None:
    """What the caller's receipt doesn't cover. Says if it has all the rest; None if it's no use."""
    receipt = news.parse_receipt(file.view, request.since)
    if not receipt or request.column or file.news is News.RETARGETED:
        return None
    held: RangeSet | None = receipt.lines
    if (receipt.sha, receipt.encoding) != (file.sha, file.text.encoding):
        old = file.version(receipt.sha, receipt.encoding)
        held = None
        if old and old.bom == file.text.bom:
            held = news.add_diff_since(page, old.lines, receipt.lines, limit)
        if held is None:
            why = ending_change(old.lines, file.text.lines) if old else "no baseline"
            page.add(notice("; ".join(filter(None, ["changed, so sent afresh", why]))))
    if held is None:
        return None
    news.add_since(page, held, wanted, limit)
    return held.edges == [0, file.view.now.size]


def _finish(call: Call, file: File, page: Page, spared: bool) -> None:
    if call.door.receipts:
        news.add_receipt(page)
    call.send(page, file)
    saved = len(file.text.body) - sum(map(len, page.rows)) if spared else 0
    file.entry.count_reads(1, max(saved, 0))


def last_change(call: Call, *, path: str, start: int) -> None:
    file = call.open(path)
    record = file.entry.record
    page = call.page(file, Purpose.GLANCE)
    old = file.version(record.previous, file.text.encoding) or file.version(record.previous, "")
    if not old:
        lost = "no baseline: the earlier version is not kept"
        page.note(lost if record.previous else "no change on record")
        page.head("")
        call.send(page, file)
        return
    passages = passages_of(old.lines, diff(old.lines, file.text.lines), 2)
    rows = diff_rows(file.text.lines, passages)
    done = max(start - 1, 0)
    done += page.add_rows(rows[done:], excerpts=False)
    if done < len(rows):
        page.note(f"{done}/{len(rows)} rows; next: {call.suggest('diff', path, start=done + 1)}")
    reason = f" ({printable(record.reason[:80])})" if record.reason else ""
    changed = spell(changed_lines(passages), 6) or "only its encoding"
    page.head(f"version {record.version}{reason}: changed {changed}", essential=True)
    call.send(page, file)


def state(call: Call, *, path: str) -> None:
    file = call.open(path)
    call.release(store=False)  # a look leaves no trace
    record = file.entry.record
    view = file.view
    is_new_version = file.sha_on_record != file.sha
    has_moved = file.sha_on_record and is_new_version
    is_behind = has_moved or file.news is not News.NONE or view.unseen
    delivered = view.undelivered().gaps(0, view.now.size) if view.has_read else []
    facts = [
        f"version {record.version - 1 if is_new_version else record.version}",
        f"SHA-1 {file.sha}",
        f"{file.text.encoding} with BOM" if file.text.bom else file.text.encoding,
        count(view.now.size, "line"),
        count(record.reads, "read"),
        f"delivered {spell(delivered, 20) or 'none'}",
        "disk has changed since" if is_behind else "disk matches",
    ]
    if record.reason:
        facts.append(f"reason {record.reason[:200]!r}")
    call.say(f"{printable(call.common.label or path)}: {', '.join(facts)}")


def reset(call: Call, *, paths: list[str], conversation: bool, all: bool, hook: bool) -> None:
    if not (paths or conversation or all or hook):
        remedy = "name a file, or pass --conversation or --all"
        raise Refusal(Fault.INVALID, f"reset got 0 operands, and needs more; {remedy}")
    if conversation or hook:
        call.cache.end_epoch(call.session.memory.conversation)
    if conversation and not hook:  # what a hook prints goes into the model's context
        call.say("forgot what this conversation was delivered")
    for name in paths:
        call.cache.forget_file(call.workspace.resolve(name))
        call.say(f"forgot {printable(name)}")
    if all:
        call.cache.forget_everything()
        call.say("forgot everything")


def hot(call: Call, *, n: int) -> None:
    usage = sorted(call.cache.usage(), key=lambda item: (-item[0].reads, -item[1]))
    used = _kilobytes(sum(size for _, size in usage))
    saved = sum(record.saved for record, _ in usage)
    limit = f"limit {call.cache.limit >> 20} MB, {MAX_DAYS} days"
    call.say(f"{count(len(usage), 'file')}, {used} cached ({limit}), {saved} characters saved")
    for at, (record, size) in enumerate(usage):
        name = printable(call.name_of(record.path))
        row = f"{name}: {count(record.reads, 'read')}, {_kilobytes(size)}, {record.saved} saved"
        if at >= n or call.door.cost(row) > call.room - 200:
            call.say(notice(f"{len(usage) - at} more; next: {call.suggest('hot', n=len(usage))}"))
            return
        call.say(row)


def _kilobytes(size: int) -> str:
    return f"{-(-size // 1024)} KB"
