"""A page of rows within a budget. No I/O.

A ``Page`` is one file's part of a reply. Rows are added only while they fit, anchors are issued
only for rows that were added, and the page lists what went out whole, to be recorded once the reply
has arrived. Room for the header and the closing notices is set aside first, so whatever is cut can
always be counted, with the call that fetches it. A ``Door`` holds what the doors word differently.

Lines count from 0, until they are printed.
"""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from bisect import bisect_right
from enum import Enum
from itertools import accumulate
from typing import Callable, Iterable, NamedTuple, Sequence

from fstate_file import Refusal, bare, printable, switched_on
from fstate_views import Delivery, Hunk, Range, RangeSet, View, ending_change
from hledit_core import Document

__all__: list[str] = []

LONG_LINE = 2000  # beyond this, a line that wasn't asked for as text is shown as an excerpt
EXCERPT = 300
_NOTICE = 130  # the most that a notice takes, beside the call that it names
_LEAST_PART = 40  # of a clipped line


class Budget(NamedTuple):
    """The most that one reply may take."""

    chars: int
    bytes: int = 0  # of UTF-8; 0 if they don't count. If they do, ``chars`` are UTF-16 units.
    quoted: bool = False  # the host measures the text as a JSON string

    def cost(self, row: str) -> int:
        """A row's share of ``chars``, with its newline."""
        if self.quoted:
            row = json.dumps(row, ensure_ascii=False)[1:]  # the last quote stands for a backslash
        if row.isascii() or not self.bytes:
            return len(row) + 1
        units = len(row.encode("utf-16-le", "surrogatepass")) // 2
        size = len(row.encode("utf-8", "backslashreplace")) + 1
        return max(units + 1, -(-size * self.chars // self.bytes))


class Door(ABC):
    """A door's settings and wording. What is not abstract is the command line's."""

    receipts = False  # "unchanged" needs the caller's receipt, as we can't know what it still has
    max_lines = 400

    def __init__(self, budget: Budget, hashed: bool = False) -> None:
        self.budget = budget
        self.cost = budget.cost
        self.hashed = hashed  # rows are ``12#K7Q:text``, not ``12:text`` under a tag
        self.strict = switched_on("HLEDIT_STRICT")

    @abstractmethod
    def option(self, op: str, name: str) -> str:
        """How the caller spells an option of the table."""

    def sources(self, op: str, name: str) -> str:
        """All the ways to give an option's text."""
        return self.option(op, name)

    @abstractmethod
    def call(self, op: str, operands: Sequence[str], options: dict[str, object]) -> str:
        """A call to suggest, without the options that the operation lacks or that say nothing."""

    def head(self, page: Page, summary: str, essential: bool = False) -> list[str]:
        """A page's header. The rows don't tell what an ``essential`` summary does."""
        words = [page.label]
        if page.tag:
            words.append("@" + page.tag)
        words.append(", ".join(filter(None, [summary, *page.traits])))
        return [" ".join(words).rstrip()]

    def edit_head(self, page: Page, verb: str, ranges: list[Range], counts: str) -> list[str]:
        return self.head(page, f"{verb} {spell(ranges, 12)} ({counts})" if ranges else verb)

    def success(self, op: str, edits: int) -> list[str]:
        return []

    def failure(self, op: str, refusal: Refusal, message: str) -> list[str]:
        if op == "batch" and refusal.edit is not None:
            message = f"edit {refusal.edit}: {message}"
        return [f"ERROR: {refusal.kind.value}: {message}"]

    def diff_block(
        self, old: list[bytes], new: list[bytes], hunks: list[Hunk], room: int
    ) -> list[str]:
        """Rows that a door adds below an edit's own."""
        return []


def quote(word: str) -> str:
    """A word as a POSIX shell takes it."""
    if word and all(char.isalnum() or char in "_./:@%+=,-" for char in word):
        return word
    return "'" + word.replace("'", "'\"'\"'") + "'"


def spell(ranges: Sequence[Range], most: int) -> str:
    """Ranges as line numbers: ``3,7-9``."""
    words = [
        f"{start + 1}-{stop}" if stop > start + 1 else str(start + 1)
        for start, stop in ranges[:most]
    ]
    return ",".join(words) + (f" and {len(ranges) - most} more" if len(ranges) > most else "")


def count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def some(names: Sequence[str], most: int) -> str:
    """The first few names, and a count of the rest."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(printable, names[:most])) + more


def notice(text: str) -> str:
    return f"-- {text} --"


class Purpose(Enum):
    """What it means for a page to have arrived."""

    READ = "read"  # its lines count toward having read the file
    GLANCE = "glance"  # its lines have been looked at, as in a search or a refusal
    ECHO = "echo"  # it confirms the caller's own edit
    PREVIEW = "preview"  # its lines are not the file's, so they get no anchors


class Style(Enum):
    HASHED = "hashed"  # 12#K7Q:text
    NUMBERED = "numbered"  # 12:text, under a tag
    BARE = "bare"  # text; only the numbers in the header and the notices are anchors


class Row(NamedTuple):
    """One row to add: a current line, else a removed line, else ``mark`` alone."""

    mark: str
    line: int | None = None
    removed: bytes = b""
    focus: int = 0  # the column that an excerpt must include


class Passage(NamedTuple):
    """Current lines, what stood there before, and how many neighbours to show."""

    removed: list[bytes]
    start: int
    stop: int
    context: int = 0


class Page:
    def __init__(
        self,
        door: Door,
        doc: Document,
        room: int,
        purpose: Purpose,
        style: Style,
        suggest: Callable[..., str],
        label: str = "",
        named: bool = False,
    ) -> None:
        self.door = door
        self.doc = doc
        self.purpose = purpose
        self.style = style
        self.label = printable(label or doc.name)
        self.named = named  # the caller can't tell the file without its name
        self._suggest = suggest
        reserved = door.cost(self.label + self.call()) + _NOTICE
        if door.receipts:
            reserved += min(door.budget.chars // 8, 300)
        self.room = room - reserved
        self.capacity = max(door.budget.chars - reserved - 16, _LEAST_PART)  # of an empty page
        self.full = False
        self.header: list[str] = []
        self.rows: list[str] = []
        self.traits = [] if doc.text.encoding == "utf-8" else [doc.text.encoding]
        self.printed = RangeSet()  # lines that have a row
        self.shown = RangeSet()  # those among them that are whole
        self.implied: list[Range] = []  # lines with no row, whose text the conversation has
        self.explained: list[Range] = []  # changes that a diff told in full
        self._numbered = RangeSet()  # lines whose number went out
        self._tagged = False  # a number went out that needs the tag, whatever the style
        self._clipped: dict[int, Range] = {}  # the columns that went out of each clipped line

    @property
    def tag(self) -> str:
        """The tag, if the page has a number that needs it."""
        needed = self._tagged or (self._numbered and self.style is not Style.HASHED)
        return self.doc.view.tag if needed and self.purpose is not Purpose.PREVIEW else ""

    @property
    def tells_anything(self) -> bool:
        return bool(self.printed or self.explained or self.implied)

    def call(self, **options: object) -> str:
        """A read of this file, to suggest."""
        return self._suggest("read", self.doc.name, **options)

    def reserve(self, size: int) -> None:
        self.room -= size

    def close(self) -> None:
        self.full = True

    def set_header(self, rows: list[str]) -> None:
        self.header = rows

    def head(self, summary: str, essential: bool = False) -> None:
        self.header = self.door.head(self, summary, essential)

    def add(self, row: str) -> bool:
        cost = self.door.cost(row)
        if cost > self.room:
            self.full = True
        if not self.full:
            self.rows.append(row)
            self.room -= cost
        return not self.full

    def note(self, text: str) -> None:
        """A closing notice, for which room is set aside."""
        self.rows.append(self.doc.view.history.remember(notice(text)))

    def anchor(self, index: int) -> str:
        self.printed.add(index, index + 1)
        self._numbered.add(index, index + 1)
        if self.style is Style.HASHED:
            return f"{index + 1}#{self.doc.issue_letters(index, index + 1)[0]}"
        return f"{index + 1}@{self.doc.view.tag}"

    def number(self, start: int, stop: int) -> None:
        """Make these lines' numbers anchors under the tag, though they may have no row."""
        self._numbered.add(start, stop)
        self._tagged = self._tagged or start < stop

    def spell_ends(self, ranges: Sequence[Range], most: int = 1) -> str:
        """``spell``, where each number that it prints becomes an anchor."""
        for start, stop in ranges[:most]:
            self.number(start, start + 1)
            self.number(max(stop - 1, start), stop)
        return spell(ranges, most)

    def show(self, start: int, stop: int, mark: str = "", focus: int | None = None) -> int:
        """Add lines while they fit, and return the next. A ``focus`` makes long ones excerpts."""
        longest = self.capacity if focus is None else min(LONG_LINE, self.capacity)
        prefix = len(mark) + self._prefix_width(stop)
        while start < stop and not self.full:
            texts = self._take_in_bulk(start, stop, prefix, longest)
            texts += self._take_one_by_one(start + len(texts), stop, prefix, longest)
            self._print(start, texts, mark)
            self.shown.add(start, start + len(texts))
            start += len(texts)
            if start < stop:
                size = self.door.cost(bare(self.doc.text.lines[start]).decode())
                if size <= longest and self._may_stop:
                    self.full = True
                elif self.clip(start, max((focus or 0) - EXCERPT // 3, 0), EXCERPT, mark):
                    start += 1
        return start

    @property
    def _may_stop(self) -> bool:
        """A read that sent nothing could never get further, so its first line is clipped to fit."""
        return bool(self.printed) or self.purpose is not Purpose.READ

    def _prefix_width(self, number: int) -> int:
        if self.style is Style.BARE:
            return 0
        return len(f"{number}#ABC:" if self.style is Style.HASHED else f"{number}:")

    def _take_one_by_one(self, start: int, stop: int, prefix: int, longest: int) -> list[str]:
        texts = []
        for index in range(start, stop):
            text = bare(self.doc.text.lines[index]).decode()
            size = self.door.cost(text)
            if size > longest or size + prefix > self.room:
                break
            self.room -= size + prefix
            texts.append(text)
        return texts

    def _take_in_bulk(self, start: int, stop: int, prefix: int, longest: int) -> list[str]:
        """The first of those lines at once, for long reads. A line never costs over its bytes."""
        if stop - start < 8 or self.door.budget.quoted:
            return []
        lines = self.doc.text.lines[start : min(stop, start + max(self.room, 0) // (prefix + 1))]
        sizes = list(accumulate(len(line) + prefix + 1 for line in lines))
        lines = lines[: bisect_right(sizes, self.room)]
        if not lines or max(map(len, lines)) >= longest:
            return []
        text = b"".join(lines).decode().replace("\r\n", "\n")
        texts = text.split("\n")[: len(lines)]
        size = len(text) + 1 if text.isascii() else sum(map(self.door.cost, texts))
        self.room -= size + prefix * len(lines)
        return texts

    def _print(self, start: int, texts: list[str], mark: str) -> None:
        stop = start + len(texts)
        self.printed.add(start, stop)
        if self.style is Style.BARE:
            self.rows += [mark + text for text in texts]
            return
        self._numbered.add(start, stop)
        numbers = range(start + 1, stop + 1)
        if self.style is Style.HASHED and self.purpose is not Purpose.PREVIEW:
            rows = zip(numbers, self.doc.issue_letters(start, stop), texts)
            self.rows += [f"{mark}{number}#{letters}:{text}" for number, letters, text in rows]
        else:
            self.rows += [f"{mark}{number}:{text}" for number, text in zip(numbers, texts)]

    def clip(self, index: int, column: int, width: int, mark: str = "") -> bool:
        """Add part of one line. Any ``width`` but an excerpt's means that it is being paged."""
        text = bare(self.doc.text.lines[index]).decode()
        room = self.room - self.door.cost(self.call()) - _NOTICE
        part = text[column : column + max(min(width, room), _LEAST_PART)]
        while len(part) > _LEAST_PART and self.door.cost(part) > room:
            part = part[: len(part) * 9 // 10]
        if self.full or (self.door.cost(part) > room and self._may_stop):
            self.full = True
            return False
        end = column + len(part)
        rows_before = len(self.rows)
        lead = "…" if column else ""
        trail = "…" if end < len(text) else ""
        self._print(index, [lead + part + trail], mark)
        self._clipped[index] = (column, end)
        if part == text:
            self.shown.add(index, index + 1)
        resume = 0 if column and width == EXCERPT else end
        if resume < len(text):
            fetch = self.call(start=index + 1, end=index + 1, column=resume + 1)
            sent = f"characters {column + 1}-{end} of {len(text)}"
            self.note(f"line {index + 1} clipped to {sent}; more: {fetch}")
        self.room -= sum(map(self.door.cost, self.rows[rows_before:]))
        return True

    def add_rows(self, rows: Sequence[Row], excerpts: bool = True) -> int:
        """Add rows while they fit, and return how many did. Long context is always an excerpt."""
        done = 0
        while done < len(rows) and not self.full:
            mark, line, removed, focus = rows[done]
            if line is None:
                if self.add(mark + self._removed_text(removed, focus, excerpts)):
                    done += 1
                continue
            run = 1
            while done + run < len(rows) and rows[done + run] == (mark, line + run, b"", focus):
                run += 1
            done += (
                self.show(line, line + run, mark, focus if excerpts or not mark else None) - line
            )
        return done

    def _removed_text(self, line: bytes, focus: int, excerpts: bool) -> str:
        text = bare(line).decode()
        longest = min(LONG_LINE, self.capacity // 3) if excerpts else self.capacity
        if len(line) < longest or self.door.cost(text) <= longest:
            return text
        at = max(focus - EXCERPT // 3, 0)
        lead = "…" if at else ""
        return f"{lead}{text[at : at + min(EXCERPT, longest)]}… ({len(text)} characters)"

    def add_or_leave(self, rows: Sequence[Row]) -> list[int]:
        """As ``add_rows``, but returns the current lines that didn't fit."""
        return [row.line for row in rows[self.add_rows(rows) :] if row.line is not None]

    def text(self) -> str:
        """The finished page. Its numbers are anchors from now on."""
        if self._numbered and self.purpose is not Purpose.PREVIEW:
            self.doc.issue_numbers(self._numbered.ranges())
        return "\n".join(self.header + self.rows)

    def confirm(self, view: View, relayed: bool) -> None:
        """Record that this page arrived. What went to a program, not the model, is no delivery."""
        shown = RangeSet.of([*self.shown.ranges(), *((at, at + 1) for at in self._clipped)])
        held = RangeSet.of([*self.shown.ranges(), *self.implied])
        for index, (column, end) in self._clipped.items():
            line_id = view.now.id_at(index)
            if line_id not in view.delivered:
                sent = view.clipped.get(line_id, 0)
                if column <= sent and not relayed:
                    sent = max(sent, end)
                view.clipped[line_id] = sent
                if sent >= len(bare(self.doc.text.lines[index]).decode()):
                    held.add(index, index + 1)
        delivery = Delivery(shown, held, self.explained, self.purpose is Purpose.READ)
        if self.purpose is not Purpose.ECHO:
            view.review(delivery)
        if not relayed:
            view.deliver(delivery, self.doc.text.lines if view.gone else [])


# Diffs


def passages_of(
    old: list[bytes], hunks: Iterable[Hunk], context: int, offset: int = 0
) -> list[Passage]:
    return [
        Passage(old[hunk.old], offset + hunk.new_start, offset + hunk.new_stop, context)
        for hunk in hunks
    ]


def changed_lines(passages: Iterable[Passage]) -> list[Range]:
    """Where the passages are. A deletion counts as the line after it."""
    return RangeSet.of((each.start, max(each.stop, each.start + 1)) for each in passages).ranges()


def diff_rows(
    lines: list[bytes],
    passages: Sequence[Passage],
    mark: str = "+",
    most_removed: int | None = None,
    with_removed: bool = True,
) -> list[Row]:
    """The rows for passages that are in order. Over ``most_removed`` lines are only counted."""
    rows: list[Row] = []
    done = 0
    limits = [passage.start for passage in passages[1:]] + [len(lines)]
    for (removed, start, stop, context), limit in zip(passages, limits):
        focus = _first_difference(removed, lines[start:stop])
        rows += [Row("", index) for index in range(max(start - context, done), start)]
        if endings := ending_change(removed, lines[start:stop]):
            rows.append(Row(notice(endings)))
        if with_removed and most_removed is not None and len(removed) > most_removed:
            rows.append(Row(notice(f"{len(removed)} old lines removed at line {start + 1}")))
        elif with_removed:
            rows += [Row("-", None, line, focus) for line in removed]
        end = max(min(stop + context, limit), stop)
        for index in range(max(start, done), min(end, len(lines))):
            rows.append(Row(mark if index < stop else "", index, b"", focus))
        done = max(done, end)
    return rows


def _first_difference(old: list[bytes], new: list[bytes]) -> int:
    """The column at which a long line starts to differ."""
    if not old or not new or len(new[0]) <= LONG_LINE:
        return 0
    pairs = zip(old[0].decode(), new[0].decode())
    return next((at for at, (was, now) in enumerate(pairs) if was != now), 0)
