"""One call: the files that it locks, the reply that it fills, and what that reply delivered.

1. ``Call.open`` locks and reads a file, and moves the conversation's view along if it has changed.
2. A reply stays within the door's budget. ``Call.fill`` adds the items that fit, and a ``Page``
   the rows of one file. Each keeps room for a notice that counts the rest and says how to get it.
3. Anchors are issued only for rows that were added, and are stored before the lock is released.
4. Lines count as shown or delivered only in ``Call.arrived``, which a door calls once the reply is
   out. So a reply that was lost, cut or cancelled leaves no trace of having been read.

``hledit_core`` has the glossary. Lines count from 0, until they are printed.
"""

from __future__ import annotations

import json
import os
from abc import ABC, abstractmethod
from bisect import bisect_right
from contextlib import ExitStack, contextmanager
from enum import Enum
from functools import cached_property, partial
from itertools import accumulate, groupby
from typing import Any, Callable, Iterable, Iterator, Mapping, NamedTuple, Sequence

from fstate_cache import (
    Entry,
    Event,
    Happening,
    Intent,
    LoggedFile,
    LoggedSplice,
    Memory,
    ServerMemory,
)
from fstate_files import (
    DiskPath,
    Fault,
    Refusal,
    Source,
    Text,
    Workspace,
    bare,
    codec_name,
    decode,
    from_os,
    is_inside,
    printable,
    sha1,
    split_lines,
    switched_on,
)
from hledit_core import (
    ABSENT,
    Author,
    Delivery,
    Document,
    Opcode,
    Range,
    RangeSet,
    Receipt,
    Splice,
    View,
    count,
    diff,
    ending_change,
    match,
    notice,
    spell,
)

__all__: list[str] = []

LONG_LINE = 2000  # beyond this, a line that wasn't asked for as text is shown as an excerpt
EXCERPT = 300
_NOTICE = 130  # the most that a notice takes, beside the call that it names
_DIGITS = 8  # by which a notice's numbers may grow
_LEAST_PART = 40  # of a clipped line
_FEW_LINES = 10  # of a change, for a refusal to quote what stood there before


# The call


class Common(NamedTuple):
    """The options that a call applies itself, whatever the operation."""

    encoding: str = ""
    label: str = ""
    reason: str = ""
    anchors: bool = False
    max_chars: int = 0


class Session:
    """One conversation, and the workspace that it is in now: what outlives a call."""

    def __init__(self, workspace: Workspace, memory: Memory) -> None:
        self.workspace = workspace
        self.memory = memory
        self.trouble = ""  # the cache's, as last told, so that it is told once


class _Sent(NamedTuple):
    """A page that went into the reply, and the state of the view that it was made from."""

    page: Page
    file: File
    sha: str
    clock: int


class Call:
    """One operation in progress. Afterwards ``text`` is its reply, and ``errors`` its refusals."""

    def __init__(
        self,
        session: Session,
        door: Door,
        op: str,
        common: Common,
        given: Mapping[str, object],
        repeated: Mapping[str, object],
    ) -> None:
        """``given`` are the options that the caller set; suggestions have those ``repeated``."""
        self.session = session
        self.workspace = session.workspace
        self.memory = session.memory
        self.cache = self.memory.open_cache(self.workspace.folder)
        self.door = door
        self.op = op
        self.common = common
        self.text: list[str] = []
        self.errors: list[str] = []
        self.saved_versions: dict[str, str] = {}  # SHA-1 or ABSENT, by real path
        self.on_release = ExitStack()  # closed once the views are stored and the files unlocked
        self.unfinished: list[Intent] = []  # saves that a kill interrupted; undo removes its own
        self._given = dict(given)
        self._repeated = repeated
        self._spent = 0
        self._sources: list[Source] = []
        self._files: list[File] = []
        self._sent: list[_Sent] = []
        self._replaced: list[int] = []  # descriptors; closing one is slow, so the reply goes first
        self._notes: list[str] = []
        self._known_folders = {} if self.workspace.doubt else {self.workspace.folder: "."}

    def run(self, operation: Callable[[], None]) -> None:
        try:
            self.unfinished = self.cache.unfinished(self.workspace)
            self.reserve(sum(self.door.cost(row) + _DIGITS for row in self._unfinished_notes()))
            operation()
        except Refusal as refusal:
            self.refuse(refusal)
        except MemoryError:
            remedy = "use a stream tool such as sed on this file"
            self.refuse(Refusal(Fault.TOO_LARGE, f"out of memory; {remedy}"))
        finally:
            self.release()
            self.cache.close()
        if self.cache.trouble not in ("", self.session.trouble):
            self._notes.append(notice(self.cache.trouble))
        self.session.trouble = self.cache.trouble
        (self.errors or self.text).extend([*self._notes, *self._unfinished_notes()])

    def _unfinished_notes(self) -> list[str]:
        return [notice(each.describe(self.name_of)) for each in self.unfinished]

    def arrived(self, whole: bool = True) -> None:
        """The reply is out. It counts as delivered, unless the host will cut it."""
        while self._replaced:
            os.close(self._replaced.pop())
        # Each file refers to this call, and a cycle would keep its text alive.
        sent, self._sent = self._sent if whole else [], []
        for real, pages in groupby(sent, lambda each: each.file.path):
            self.memory.update(self.cache, real, partial(self._confirm, pages))
        for page, file, _, _ in sent:
            if page.purpose is Purpose.READ:
                file.accept_target()

    def _confirm(self, pages: Iterable[_Sent], view: View) -> None:
        """If a parallel call has moved the view on, a page is simply not counted."""
        for page, _, sha, clock in pages:
            if (view.now.sha, view.clock, view.epoch) == (sha, clock, self.epoch):
                page.confirm(view, self.memory.conversation.relayed)

    @cached_property
    def epoch(self) -> str:
        return self.memory.epoch(self.cache)

    def known_versions(self) -> dict[str, str]:
        """The SHA-1 of each file that this call saved or sent whole, by real path."""
        whole = {sent.file.path: sent.sha for sent in self._sent if sent.page.spans_file}
        return {**whole, **self.saved_versions}

    def log(self, event: Event) -> None:
        self.cache.log(self.memory.conversation, event)

    def journal(self) -> list[Event]:
        return self.cache.journal(self.memory.conversation)

    # Files

    def open(self, name: str, writing: bool = False, may_be_absent: bool = False) -> File:
        """Lock and read a file. To hold several at once without a deadlock, use ``open_all``."""
        return self._open(name, DiskPath(self.workspace.resolve(name)), writing, may_be_absent)

    def _open(self, name: str, path: DiskPath, writing: bool, may_be_absent: bool) -> File:
        stop = self.door.stop_if_cancelled
        stop()
        source = Source(
            path.real, printable(name), writing, while_waiting=stop, is_vacant=path.is_vacant
        )
        self._sources.append(source)
        if source.read() is None and not may_be_absent:
            raise self.workspace.missing(name)
        self._files.append(File(self, name, source))
        return self._files[-1]

    def open_all(self, names: Iterable[str], may_be_absent: bool = False) -> dict[str, File]:
        """Lock files for writing, in the order that all processes share.

        Names for one real path lead to the same File.
        """
        paths = self.workspace.resolve_all(names)
        first_names = {path: name for name, path in reversed(paths.items())}
        files = {
            path: self._open(name, path, writing=True, may_be_absent=may_be_absent)
            for path, name in sorted(first_names.items())
        }
        return {name: files[path] for name, path in paths.items()}

    def release(self, store: bool = True) -> None:
        """Store the views of the open files, and unlock them."""
        try:
            while self._files:
                file = self._files.pop()
                if store:
                    file.store()
        finally:
            while self._sources:
                self._replaced += self._sources.pop().close()
            self.on_release.close()

    def roots(self, names: Sequence[str]) -> list[str]:
        """The real paths of files or folders to walk; by default, the working folder."""
        roots = {self.workspace.resolve(name): name for name in names or ["."]}
        for real, name in roots.items():
            if not os.path.exists(real):
                raise self.workspace.missing(name)
            self._known_folders.setdefault(real, name)
        return list(roots)

    def name_of(self, path: str) -> str:
        """A name for a file that the caller didn't give: from the working folder, or a root."""
        for real, name in self._known_folders.items():
            if is_inside(path, real):
                relative = from_os(path[len(real) :].lstrip(os.sep))
                return os.path.normpath(os.path.join(name, relative)).replace(os.sep, "/")
        return from_os(path)

    # The reply

    @property
    def room(self) -> int:
        trouble = self.cache.trouble
        spare = self.door.budget.chars - self._spent
        return spare - self.door.cost(notice(trouble)) if trouble else spare

    def reserve(self, size: int) -> None:
        self._spent += size

    @contextmanager
    def reserving(self, size: int) -> Iterator[None]:
        """Keep room for what will be said after the block."""
        self._spent += size
        try:
            yield
        finally:
            self._spent -= size

    def fill(
        self,
        items: Iterable[Any],
        rest: Callable[[int], str],
        *,
        send: Callable[[Any], None] | None = None,
        least: int = 0,
        total: int = 0,
        force_first: bool = True,
        error: bool = False,
    ) -> int:
        """Add items to the reply while they fit, count the others, and return how many went.

        An item is a row of text. Or ``send`` adds it, in the room that it finds, provided that
        this is at least ``least``. ``rest(n)`` words the notice for the last ``n`` items, and room
        is kept for it. ``total`` includes items that were not passed. Unless ``force_first`` is
        off, the first item always goes, so that the call which the notice names gets further.
        """
        items = list(items)
        total = max(total, len(items))
        cost = self.door.cost
        # Rows may be many, so their notice is measured once. Only its numbers vary.
        for_rows = 0 if send or not items else cost(notice(rest(total))) + _DIGITS
        sent = 0
        for item in items:
            later = total - sent - 1
            spare = later and (for_rows or cost(notice(rest(later))))
            needed = least if send else cost(item)
            if needed + spare > self.room and (sent or not force_first):
                break
            if send:
                with self.reserving(spare):
                    send(item)
            else:
                self.say(item, error)
            sent += 1
        if sent < total:
            self.say(notice(rest(total - sent)), error)
        return sent

    def suggest(self, op: str, *operands: str, **options: object) -> str:
        """A call for the reply to name, by the table's names, with the caller's own options."""
        repeated = {
            name: value
            for name, value in self._repeated.items()
            if name not in options and (op == self.op or name in Common._fields)
        }
        return self.door.call(op, operands, {**options, **repeated})

    def ignore(self, *names: str) -> None:
        """Say so, if the caller gave any of these options, which have no effect here."""
        given = [name for name in names if self._given.pop(name, None) is not None]
        self.note_ignored([self.door.option(self.op, name) for name in given])

    def note_ignored(self, spellings: Sequence[str]) -> None:
        if spellings:
            self._notes.append(notice(f"ignored here: {', '.join(spellings)[:200]}"))
            self.reserve(self.door.cost(self._notes[-1]))

    def page(
        self,
        doc: Document,
        purpose: Purpose,
        *,
        room: int = 0,
        style: Style | None = None,
        label: str = "",
        named: bool = False,
    ) -> Page:
        style = style or (Style.HASHED if self.door.hashed else Style.NUMBERED)
        label = label or self.common.label
        return Page(self.door, doc, room or self.room, purpose, style, self.suggest, label, named)

    def say(self, text: str, error: bool = False) -> None:
        (self.errors if error else self.text).append(text)
        self._spent += self.door.cost(text)

    def send(self, page: Page, file: File | None, error: bool = False) -> None:
        """Add a page to the reply. With its ``file``, it will count once it has arrived."""
        if page.header or page.rows:
            self.say(page.text(), error)
        if file and page.tells_anything:
            self._sent.append(_Sent(page, file, file.sha, file.view.clock))

    def refuse(self, refusal: Refusal, file: File | None = None, counts: bool = True) -> None:
        """Add a refusal, and the lines of ``file`` that it names: as shown, if ``counts``."""
        refusal = refusal.with_traceback(None)  # its frames would keep a large file in memory
        message = refusal.message
        if refusal.override:
            message += f", or pass {self.door.option(self.op, refusal.override)}"
        if len(message) > self.room // 2 > 100:
            message = f"{message[: self.room // 4]}…{message[-self.room // 4 :]}"
        self.say("\n".join(self.door.failure(self.op, refusal, message)), error=True)
        if not file:
            return
        page = self.page(file, Purpose.GLANCE)
        if page.room > 0 or len(self.errors) == 1:  # only the first may overrun, to name its read
            _show_remaps(page, refusal)
            _show_current(page, refusal)
        if page.rows:
            page.head("now")
        self.send(page, file if counts else None, error=True)


def _show_remaps(page: Page, refusal: Refusal) -> None:
    remaps = list(dict(refusal.remaps).items())
    most = max(page.room // 120, 1)
    if remaps:
        page.add("Remaps:")
    for name, index in remaps[:most]:
        page.add(f"- {name} -> {page.anchor(index)}")
    if len(remaps) > most:
        page.add(notice(f"{len(remaps) - most} more remaps left out; send fewer edits"))


def _show_current(page: Page, refusal: Refusal) -> None:
    """The lines that the retry has to see, under what a small outside change removed there."""
    view = page.doc.view
    windows = RangeSet.of(
        (max(start - 1, 0), min(stop + 1, view.now.size)) for start, stop in refusal.show
    )
    removed = {
        change.start: split_lines(change.old)
        for change in view.changes()
        if max(change.stop - change.start, len(split_lines(change.old))) < _FEW_LINES
    }
    rows = []
    for start, stop in windows.ranges():
        for index in range(start, stop):
            rows += [Row("-", removed=line) for line in removed.get(index, [])]
            rows.append(Row("", index))
    if left := page.add_or_leave(rows):
        fetch = page.call(start=left[0] + 1, end=left[-1] + 1)
        page.note(f"{count(len(left), 'more line')} to see; next: {fetch}")


# The door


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

    needs_receipt = False  # the host may drop text unannounced, so the caller says what it has
    is_hledit_tool = False  # replies keep hledit's wording, and a call takes one path
    max_lines = 400

    def __init__(self, budget: Budget, hashed: bool = False) -> None:
        self.budget = budget
        self.cost = budget.cost
        self.hashed = hashed  # rows are ``12#K7Q:text``, not ``12:text`` under a tag
        self.strict = switched_on("HLEDIT_STRICT")
        # Raises if the caller has withdrawn this call. Asked while waiting, and before a save.
        self.stop_if_cancelled: Callable[[], None] = lambda: None

    @abstractmethod
    def option(self, op: str, name: str) -> str:
        """How the caller spells an option of the table."""

    @abstractmethod
    def takes_edits(self, op: str) -> bool:
        """Whether a command takes a list of edits, so that a refusal must say which one failed."""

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
        if refusal.edit is not None and self.takes_edits(op):
            message = f"edit {refusal.edit}: {message}"
        return [f"ERROR: {refusal.kind.value}: {message}"]

    def diff_block(
        self, old: list[bytes], new: list[bytes], hunks: list[Opcode], room: int
    ) -> list[str]:
        """Rows that a door adds below an edit's own."""
        return []


def quote(word: str) -> str:
    """A word as a POSIX shell takes it."""
    if word and all(char.isalnum() or char in "_./:@%+=,-" for char in word):
        return word
    return "'" + word.replace("'", "'\"'\"'") + "'"


# An open file


class News(Enum):
    """What opening a file found."""

    NONE = ""
    CHANGED = "changed"
    NO_BASELINE = "changed, no baseline to diff against"
    RETARGETED = "now another file"


class File(Document):
    """A document with its lock held and its view brought up to date. It may not exist yet."""

    def __init__(self, call: Call, name: str, source: Source) -> None:
        self._call = call
        self.source = source
        self.path = source.path
        self.entry = Entry(call.cache, source.path)
        self.sha = ABSENT if source.data is None else sha1(source.data)
        self.sha_on_record = self.entry.record.sha
        text = self._decode()
        view = call.memory.load(self.entry)
        super().__init__(name, text, view or View.first(self.sha, text.encoding, len(text.lines)))
        self.entry.observe(source.data, self.sha, text.encoding)
        self.view.enter(call.epoch)
        self.news = News.NONE
        self.unlogged: Event | None = None  # the journal must keep in step with the stored view
        if (self.view.now.sha, self.view.now.encoding) != (self.sha, text.encoding):
            self._catch_up()
        if self.is_retargeted(name):
            self.news = News.RETARGETED
            self.view.forget_delivery()

    @property
    def exists(self) -> bool:
        return self.source.data is not None

    @property
    def is_remembered(self) -> bool:
        """Whether the view will outlast this call."""
        return isinstance(self._call.memory, ServerMemory) or bool(self.entry.folder)

    def _decode(self) -> Text:
        if self.source.data is None:
            return Text(b"", "utf-8")
        given = self._call.common.encoding and codec_name(self._call.common.encoding)
        try:
            return self.entry.decode(self.source.data, self.sha, given)
        except Refusal as refusal:
            raise refusal.within(self.source.name) from None

    def is_retargeted(self, name: str) -> bool:
        """Whether this name led to another file when the conversation last read it."""
        memory, cache = self._call.memory, self._call.cache
        spelled = os.path.normpath(self._call.workspace.spelled(name))
        last = memory.link(cache, spelled)
        if last or spelled == self.path:
            return last not in ("", self.path)
        if memory.has_view(cache, spelled):  # a link has taken a file's place
            return True
        memory.store_link(cache, spelled, self.path)
        return False

    def accept_target(self) -> None:
        """The conversation now knows which file this name leads to."""
        if self.news is News.RETARGETED:
            spelled = os.path.normpath(self._call.workspace.spelled(self.name))
            self._call.memory.store_link(self._call.cache, spelled, self.path)

    def knows_from_another_file(self, number: int, code: int) -> bool:
        views = self._call.memory.views(self._call.cache)
        return any(view.anchors.was_issued(number, code) for view in views)

    def version(self, sha: str, encoding: str) -> Text | None:
        data = self._call.memory.recent(sha) or self.entry.shadow(sha)
        try:
            return None if data is None else decode(data, encoding)
        except Refusal:
            return None

    def earlier_version(self, sha: str) -> Text | None:
        """In the file's present encoding if that fits, or else in its own."""
        return self.version(sha, self.text.encoding) or self.version(sha, "")

    def _catch_up(self) -> None:
        view = self.view
        was = view.now
        lines = self.text.lines
        old = self.version(was.sha, was.encoding)
        hunks = match(old.lines, lines) if old else [Opcode(0, was.size, 0, len(lines))]
        self.news = News.CHANGED if old else News.NO_BASELINE
        if not old or not hunks or old.bom != self.text.bom:
            view.forget_delivery()
        splices = [Splice(hunk.old_start, hunk.old_stop, lines[hunk.new]) for hunk in hunks]
        splices = splices or [Splice(0, 0, [])]  # only the encoding changed, which needs a scar too
        view.advance(
            self.sha, self.text.encoding, splices, old.lines if old else [], Author.OUTSIDE
        )
        view.settle(lines)
        if not self.exists:
            view.restart()
        if view.history.is_journaled:
            logged = [
                LoggedSplice(hunk.old_start, hunk.old_stop, hunk.added)
                for hunk in (diff(old.lines, lines) if old else hunks)
            ]
            file = LoggedFile(self.path, was.sha, self.sha, was.size, logged)
            self.unlogged = Event(Happening.OUTSIDE, "", [file])

    def log_outside_change(self) -> None:
        if self.unlogged:
            self._call.log(self.unlogged)
            self.unlogged = None

    def saved(self, text: Text | None, splices: Sequence[Splice], author: Author) -> None:
        """Follow a save of our own. With no ``text``, the file has gone."""
        self.log_outside_change()
        old = self.text
        data = self.source.data
        self.text = text or Text(b"", "utf-8")
        self.sha = ABSENT if data is None else sha1(data)
        self._call.saved_versions[self.path] = self.sha
        self.view.advance(self.sha, self.text.encoding, splices, old.lines, author)
        self.entry.observe(data, self.sha, self.text.encoding, self._call.common.reason)
        if data is None:
            self.view.restart()
        else:
            self.entry.keep_encoding(data)

    def store(self) -> None:
        self.log_outside_change()
        self._call.memory.store(self.entry, self.view, self.source.data)
        needs = [self.view.now.sha, *self.view.history.needed_versions()]
        self.entry.save(self._call.memory.conversation, needs)


# A page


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
    """The rows of one file in a reply, and which of its lines they tell of."""

    def __init__(
        self,
        door: Door,
        doc: Document,
        room: int,
        purpose: Purpose,
        style: Style,
        suggest: Callable[..., str],
        label: str,
        named: bool,
    ) -> None:
        self.door = door
        self.doc = doc
        self.purpose = purpose
        self.style = style
        self.label = printable(label or doc.name)
        self.named = named  # the caller can't tell the file without its name
        self._suggest = suggest
        reserved = door.cost(self.label + self.call()) + _NOTICE
        self.room = room - reserved
        self.capacity = max(door.budget.chars - reserved - 16, _LEAST_PART)  # of an empty page
        self.full = False
        self.header: list[str] = []
        self.rows: list[str] = []
        self.traits = [] if doc.text.encoding == "utf-8" else [doc.text.encoding]
        self.shown = RangeSet()  # lines that have a row
        self.delivered = RangeSet()  # those that are whole, and lines that the caller has already
        self.diffed: list[Range] = []  # changes of which the page tells in full
        self.folded: list[Range] = []  # lines for which a fold's notice stands
        self.receipt: Receipt | None = None  # to honour, once the page has arrived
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
        return bool(self.shown or self.delivered or self.diffed or self.receipt)

    @property
    def spans_file(self) -> bool:
        """Whether every line has a row, or a fold's notice."""
        told = RangeSet.of([*self.shown.ranges(), *self.folded])
        return self.purpose is Purpose.READ and not told.gaps(0, len(self.doc.text.lines))

    def call(self, **options: object) -> str:
        """A read of this file, to suggest."""
        return self._suggest("read", self.doc.name, **options)

    def reserve(self, size: int) -> None:
        self.room -= size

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
            self.delivered.add(start, start + len(texts))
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
        return bool(self.shown) or self.purpose is not Purpose.READ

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
        self.shown.add(start, stop)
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
            self.delivered.add(index, index + 1)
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
            reached = self.show(line, line + run, mark, focus if excerpts or not mark else None)
            done += reached - line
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
        delivered = RangeSet(self.delivered.edges)
        for index, (column, end) in self._clipped.items():
            line_id = view.now.id_at(index)
            if line_id not in view.delivered:
                sent = view.clipped.get(line_id, 0)
                if column <= sent and not relayed:
                    sent = max(sent, end)
                view.clipped[line_id] = sent
                if sent >= len(bare(self.doc.text.lines[index]).decode()):
                    delivered.add(index, index + 1)
        delivery = Delivery(self.shown, delivered, self.diffed, self.purpose is Purpose.READ)
        if self.purpose is not Purpose.ECHO:
            view.review(delivery)
        if not relayed:
            view.deliver(delivery, self.doc.text.lines if view.gone else [])
        if self.receipt:
            view.history.vouch(view.tag, self.receipt)


# The rows of a diff


def passages_of(
    old: list[bytes], hunks: Iterable[Opcode], context: int, offset: int = 0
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
