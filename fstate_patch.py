r"""Patch text to records, in three dialects. No I/O.

The first row fixes the dialect: ``*** Begin Patch`` is OpenAI's, ``diff`` or ``---`` a unified
diff, and any other ``***`` row ours. Our keywords and ``...`` mean something only in ours.

No row is ignored: it becomes part of a record, or the patch is refused with that row's number and
the remedy. A spelling with one clear meaning is accepted even where the manual doesn't offer it.
Rows count from 1, and so do hunks, across the whole patch.

A first row ``*** again`` stands for a patch that was sent before. That patch and the rows after it
are parsed apart, each in its own dialect, and the earlier hunks keep their numbers.
"""

from __future__ import annotations

import codecs
import enum
import re
from typing import Callable, NamedTuple, Sequence

from fstate_files import Fault, Refusal
from hledit_core import Place, parse_place

__all__: list[str] = []


MAX_PATCH_BYTES = 8 * 1024 * 1024
MAX_HUNKS = 10_000
MAX_FILES = 2_000  # that one patch may change, those of a rename included
MAX_PAIRS = 200

ELLIPSIS = b"..."
FOLD_NOTICE = rb"\s*-- \d+(?:-\d+)? (?:docstring|body|comment) --\s*"
_AGAIN = (
    r"\*\*\* ?again(?: (?P<name>@[0-9a-f]{4}))?"
    r"(?: without(?: hunks?)?(?P<without>(?:[ ,]+\d{1,5}(?:-\d{1,5})?){1,200}))?"
)
_FENCE = r"(`{3,}|~{3,})[\w-]*"
_HEREDOC = r"""[\w ./-]*patch[\w -]*<<-? ?['"]?(\w+)['"]?"""
_NO_FILE = "/dev/null"
_NUMBERS = r"-(\d{1,9})(?:,(\d{1,9}))? \+\d{1,9}(?:,(\d{1,9}))?(?: ?@@(.*))?"
_QUOTED = r""""[^"]*"|'[^']*'"""
# A place may hold spaces: in quotes, in an overload's brackets, and after a comma between names.
_SWEEP_WORD = (
    rf"""(?:{_QUOTED}|[^\s=:"']*)::(?:"[^"]*"|\([^=]*?\)|, (?=\w[\w.]*(?:[,( ]|$))|[^\s=])+(?!\S)"""
    rf"""|(?:{_QUOTED})\S*|\S+"""
)
_GIT_QUOTED = r'"(?:[^"\\]|\\.)*"'
_GIT_HEADER = (
    r"(index|(?:old|new|new file|deleted file) mode|(?:rename|copy) (?:from|to)"
    r"|(?:dis)?similarity index|---|\+\+\+) (.*)"
)


class Dialect(enum.Enum):
    OURS = enum.auto()
    UNIFIED = enum.auto()
    OPENAI = enum.auto()


class Mark(enum.Enum):
    CONTEXT = " "
    OLD = "-"
    NEW = "+"


class Verb(enum.Enum):
    TEXT = "in"  # the rows say where, within ``place`` if there is one
    REPLACE = "replace"
    BEFORE = "before"
    AFTER = "after"
    END = "end"
    INDENT = "indent"
    DEDENT = "dedent"
    MOVE = "move"
    SUB = "sub"  # its - rows are part of a line


_CARRYING = (Verb.INDENT, Verb.DEDENT, Verb.MOVE)
_SYNONYMS = {"append": "end", "delete": "replace", "remove": "replace", "unindent": "dedent"}


class FileAction(enum.Enum):
    """What a section does with its file."""

    EDIT = enum.auto()  # or create, if the file is missing and only gains rows
    CREATE = enum.auto()
    DELETE = enum.auto()
    COPY = enum.auto()


class PatchRow(NamedTuple):
    mark: Mark
    text: bytes  # without the mark and the ending; UTF-8, unless it is a diff's
    ending: bytes = b"\n"  # as sent; empty if ``\ No newline`` follows
    may_skip: bool = False  # a ``...`` between two old rows
    is_unmarked: bool = False  # an empty row or a ``...`` that came with no mark


class Target(NamedTuple):
    """Where a move lands."""

    verb: Verb  # BEFORE, AFTER or END
    place: Place


class Hunk(NamedTuple):
    number: int
    path: str  # the file that it applies to
    dialect: Dialect
    verb: Verb = Verb.TEXT
    rows: tuple[PatchRow, ...] = ()
    place: Place | None = None
    target: Target | None = None
    stated_start: int | None = None  # where a unified header puts the old rows, from 0
    landmarks: tuple[bytes, ...] = ()  # lines to search past, from ``@@ text``
    every: bool = False  # ``@@ sub all``
    at_end: bool = False  # ``*** End of File``
    loose_blanks: int = 0  # empty rows after the last one: context, or only a separator
    fault: str = ""  # why it is malformed; it then fails like any other hunk

    @property
    def old_rows(self) -> list[PatchRow]:
        return [row for row in self.rows if row.mark is not Mark.NEW]

    @property
    def new_texts(self) -> list[bytes]:
        return [row.text for row in self.rows if row.mark is Mark.NEW]

    @property
    def only_adds(self) -> bool:
        """Whether it could be part of a new file, where an empty row is a blank line."""
        return not (self.place or self.landmarks) and _are_additions(self.rows)


class Section(NamedTuple):
    """The rows under one file's header."""

    row: int
    path: str
    action: FileAction = FileAction.EDIT
    hunks: tuple[Hunk, ...] = ()
    new_path: str = ""  # where it is moved or copied to
    executable: bool | None = None  # None leaves the mode alone
    blob: str = ""  # how git's id for the old bytes begins

    @property
    def is_idle(self) -> bool:
        acts = self.hunks or self.new_path or self.executable is not None
        return self.action is FileAction.EDIT and not acts


class Rename(NamedTuple):
    row: int
    pairs: dict[str, str]  # old word: new word
    paths: tuple[str, ...]


class Sweep(NamedTuple):
    """A ``*** rename``, which has ``pairs``, or a ``*** regex``, which has a ``pattern``."""

    row: int
    places: tuple[Place, ...]  # each has a path, which is "." if the row gave none
    globs: tuple[str, ...]
    expect: int | None  # how many replacements there must be
    pairs: dict[str, str]  # old word: new word
    pattern: str = ""
    template: str = ""


class Patch(NamedTuple):
    sections: list[Section]
    sweeps: list[Sweep]

    @property
    def renames(self) -> list[Rename]:
        return [
            Rename(each.row, each.pairs, tuple(place.path for place in each.places))
            for each in self.sweeps
            if each.pairs
        ]

    @property
    def hunks(self) -> list[Hunk]:
        return [hunk for section in self.sections for hunk in section.hunks]

    @property
    def paths(self) -> list[str]:
        """Each file that a section or hunk names, as typed, in order."""
        names = []
        for section in self.sections:
            names += [section.path, section.new_path]
            for hunk in section.hunks:
                names.append(hunk.path)
                if hunk.target:
                    names.append(hunk.target.place.path)
        return [name for name in dict.fromkeys(names) if name]


class Sending(NamedTuple):
    """One text that the caller sent, and the earlier hunks that it leaves out."""

    text: str
    without: Sequence[int] = ()


class Again(NamedTuple):
    """A text that begins with ``*** again``."""

    name: str  # of the earlier patch, if it gives one
    sending: Sending  # with that row left empty, so that the others keep their numbers


def parse_again(text: str, exists: Callable[[str], bool]) -> Again | None:
    reader = _Reader(text)
    row = reader.row.rstrip()
    if not re.match(r"\*\*\* ?again(?: |$)", row) or exists(row[3:].strip()):
        return None
    found = re.fullmatch(_AGAIN, row)
    if not found:
        raise reader.error("write `*** again`, or `*** again without 4 6`")
    without: set[int] = set()
    for first, last in re.findall(r"(\d+)(?:-(\d+))?", found["without"] or ""):
        without.update(range(int(first), int(last or first) + 1))
    return Again(found["name"] or "", Sending(reader.rest(), sorted(without)))


def parse_patch(sendings: Sequence[Sending], exists: Callable[[str], bool]) -> Patch:
    """Read a patch. ``exists`` says whether a path, as typed, is a file or folder."""
    patch = Patch([], [])
    numbered = 0
    for at, (text, without) in enumerate(sendings):
        path = _only_path(patch, without)
        patch = _without(patch, set(without))
        if not at or text.strip():
            more = _parse_text(_Reader(text, numbered), path, exists)
            numbered += len({hunk.number for hunk in more.hunks})
            patch = Patch(patch.sections + more.sections, patch.sweeps + more.sweeps)
    if not patch.sections and not patch.sweeps:
        raise Refusal(Fault.INVALID, "the patch names no file; begin with `*** PATH`")
    if len(patch.paths) > MAX_FILES:
        raise Refusal(Fault.TOO_LARGE, f"the patch names over {MAX_FILES} files; split it")
    return patch


def _only_path(patch: Patch, numbers: Sequence[int]) -> str:
    """The file that these hunks, or else all, are under. Their rewrites need not name it."""
    paths = {
        section.path
        for section in patch.sections
        if not numbers or any(hunk.number in numbers for hunk in section.hunks)
    }
    return paths.pop() if len(paths) == 1 else ""


def _without(patch: Patch, numbers: set[int]) -> Patch:
    unknown = numbers.difference(hunk.number for hunk in patch.hunks)
    if unknown:
        problem = f"the earlier patch has no hunk {min(unknown)}"
        raise Refusal(Fault.INVALID, f"{problem}; give the numbers that its refusal gave")
    sections = [
        section._replace(hunks=tuple(hunk for hunk in section.hunks if hunk.number not in numbers))
        for section in patch.sections
    ]
    return Patch([section for section in sections if not section.is_idle], patch.sweeps)


def _parse_text(reader: _Reader, path: str, exists: Callable[[str], bool]) -> Patch:
    """``path`` is the file for hunks that come before any ``***`` row, if there is one."""
    first = reader.row
    if first.startswith(("diff ", "--- ")):
        patch = _UnifiedParser(reader, exists).parse()
    elif first.rstrip() == "*** Begin Patch":
        patch = _StarredParser(reader, Dialect.OPENAI, exists).parse()
    elif first.startswith("***") or path:
        patch = _StarredParser(reader, Dialect.OURS, exists).parse(path)
    else:
        raise reader.error("begin with `*** PATH`, `diff --git`, `--- PATH` or `*** Begin Patch`")
    targets = {hunk.target.place.path for hunk in patch.hunks if hunk.target}
    for section in patch.sections:
        if section.is_idle and section.path not in targets:
            remedy = "begin one with `@@`, or write `*** Add File: PATH` or `*** Delete File: PATH`"
            raise reader.error(f"this file has no hunk; {remedy}", section.row)
    return patch


class _Reader:
    """The patch's rows, one at a time."""

    def __init__(self, text: str, earlier_hunks: int = 0) -> None:
        if len(text) > MAX_PATCH_BYTES or len(_encoded(text, "surrogateescape")) > MAX_PATCH_BYTES:
            raise Refusal(Fault.TOO_LARGE, "the patch is over the limit of 8 MB; split it")
        rows = text.lstrip("\ufeff").split("\n")
        filled = [index for index, row in enumerate(rows) if row.strip()]
        if not filled:
            raise Refusal(Fault.INVALID, "the patch is empty; begin with `*** PATH`")
        self._index = filled[0]
        if rows[self._index].endswith("\r"):  # the shell's doing: no dialect ends a header so
            rows = [_without_return(row) for row in rows]
        if not rows[-1]:
            del rows[-1]
        while len(filled) > 2 and _wraps(rows[filled[0]], rows[filled[-1]]):
            del rows[filled[-1] :]
            filled = filled[1:-1]
            self._index = filled[0]
        self._rows = rows
        self._text = text
        self._hunks = earlier_hunks

    @property
    def done(self) -> bool:
        return self._index >= len(self._rows)

    @property
    def number(self) -> int:
        return self._index + 1

    @property
    def row(self) -> str:
        return self.ahead(0)

    @property
    def at_header(self) -> bool:
        return self.row.startswith(("@@", "***"))

    def ahead(self, distance: int) -> str:
        index = self._index + distance
        return self._rows[index] if index < len(self._rows) else ""

    def take(self) -> str:
        row = self.row
        self._index += 1
        return row

    def rest(self) -> str:
        """The text after the present row, under as many empty rows as came before."""
        return "\n" * self.number + "".join(row + "\n" for row in self._rows[self.number :])

    def require_utf8(self) -> None:
        _encoded(self._text, "strict")

    def skip_blanks(self) -> None:
        while not self.done and not self.row.strip():
            self.take()

    def count_hunk(self) -> int:
        self._hunks += 1
        if self._hunks > MAX_HUNKS:
            raise Refusal(Fault.TOO_LARGE, f"the patch has over {MAX_HUNKS} hunks; split it")
        return self._hunks

    def error(self, remedy: str, number: int = 0, fault: Fault = Fault.INVALID) -> Refusal:
        """A refusal of the row with this number, or else of the present one."""
        number = number or self.number
        row = self.ahead(number - self.number)
        return Refusal(fault, f"patch row {number}, {row[:60]!r}: {remedy}")


def _encoded(text: str, errors: str) -> bytes:
    try:
        return text.encode("utf-8", errors)
    except UnicodeEncodeError as error:
        number = text.count("\n", 0, error.start) + 1
        raise Refusal(
            Fault.INVALID, f"patch row {number} is not UTF-8; send UTF-8, whatever the file's is"
        ) from None


def _wraps(first: str, last: str) -> bool:
    """Whether these rows open and close a Markdown fence, or a shell's here-document."""
    opening = re.fullmatch(_FENCE, first.strip()) or re.fullmatch(_HEREDOC, first.strip())
    return bool(opening and opening[1] == last.rstrip())


def _are_additions(rows: Sequence[PatchRow]) -> bool:
    return all(row.mark is Mark.NEW or (row.is_unmarked and not row.text) for row in rows)


def _without_return(row: str) -> str:
    return row[:-1] if row.endswith("\r") else row


class _Body:
    """A hunk's rows, as they are read."""

    def __init__(self, reader: _Reader) -> None:
        self._reader = reader
        self.rows: list[PatchRow] = []
        self.loose_blanks = 0

    def take(self) -> None:
        """Move the reader's present row here."""
        row = self._reader.row
        text = _without_return(row)
        if not text:
            self.loose_blanks += 1
        elif row.startswith("\\ "):
            self._end_without_newline()
        elif row[0] in " -+":
            ending = b"\n" if text == row else b"\r\n"
            self._append(
                PatchRow(Mark(row[0]), text[1:].encode("utf-8", "surrogateescape"), ending)
            )
        else:
            raise self._reader.error("begin each row of a hunk with a space (context), - or +")
        self._reader.take()

    def take_ellipsis(self) -> None:
        self._append(PatchRow(Mark.CONTEXT, ELLIPSIS, is_unmarked=True))
        self._reader.take()

    def _append(self, row: PatchRow) -> None:
        self.rows += [PatchRow(Mark.CONTEXT, b"", is_unmarked=True)] * self.loose_blanks
        self.loose_blanks = 0
        self.rows.append(row)

    def _end_without_newline(self) -> None:
        if not self.rows or not self.rows[-1].ending:
            raise self._reader.error("put it straight after the row that has no newline")
        last = self.rows[-1]
        # With no newline after it, a carriage return is content.
        self.rows[-1] = PatchRow(last.mark, last.text + last.ending[:-1], b"")

    def as_new_rows(self) -> tuple[PatchRow, ...] | None:
        """All the rows as additions, if none but empty ones lack a ``+``."""
        if not _are_additions(self.rows):
            return None
        return tuple(PatchRow(Mark.NEW, row.text, row.ending) for row in self.rows)


class _StarredParser:
    """Our dialect and OpenAI's, which share their ``***`` rows."""

    def __init__(self, reader: _Reader, dialect: Dialect, exists: Callable[[str], bool]) -> None:
        self._reader = reader
        self._dialect = dialect
        self._exists = exists
        self._sweeps: list[Sweep] = []

    def parse(self, path: str = "") -> Patch:
        reader = self._reader
        reader.require_utf8()
        sections = []
        if not reader.row.startswith("***"):
            sections.append(self._section(reader.number, FileAction.EDIT, path))
        is_open = False
        while not reader.done:
            if not reader.row.startswith("***"):
                raise reader.error("name its file first, with `*** PATH`")
            title = reader.row[3:].strip()
            if title in ("Begin Patch", "End Patch"):
                is_open = title == "Begin Patch"
                reader.take()
            elif self._dialect is Dialect.OURS and title.split(" ")[0] in ("rename", "regex"):
                self._sweeps.append(self._sweep(title))
            else:
                action, path = self._file_header(title)
                reader.take()
                sections.append(self._section(reader.number - 1, action, path))
            reader.skip_blanks()
        if is_open:
            raise reader.error(
                "the patch stops here; close it with `*** End Patch`", reader.number - 1
            )
        return Patch(sections, self._sweeps)

    def _sweep(self, title: str) -> Sweep:
        reader = self._reader
        keyword, _, rest = title.partition(" ")
        sweep = Sweep(reader.number, (), (), None, {})
        earlier = {old: new for each in self._sweeps for old, new in each.pairs.items()}
        words = iter(re.findall(_SWEEP_WORD, rest))
        for word in words:
            old, equals, new = word.partition("=")
            if word == "-g":
                sweep = sweep._replace(globs=(*sweep.globs, _unquoted(next(words, ""))))
            elif word == "expect":
                number = next(words, "")
                if not re.fullmatch("[0-9]{1,9}", number):
                    raise reader.error("write `expect N`")
                sweep = sweep._replace(expect=int(number))
            elif word[0] in "\"'" or not equals or keyword == "regex":
                place = parse_place(_unquoted(word), self._exists)
                place = place._replace(path=place.path or ".")
                sweep = sweep._replace(places=(*sweep.places, place))
            elif not old or not new or old == new or "=" in new:
                raise reader.error(f"write {word[:60]!r} as OLD=NEW, with two different words")
            elif sweep.pairs.setdefault(old, new) != new or earlier.get(old, new) != new:
                raise reader.error(f"{old} is given two new names; keep one")
        sweep = sweep._replace(places=sweep.places or (Place("."),))
        if keyword == "rename" and not sweep.pairs:
            raise reader.error("write `*** rename OLD=NEW [PATH...]`")
        if len(sweep.pairs) + len(earlier) > MAX_PAIRS:
            raise reader.error(f"over {MAX_PAIRS} pairs; split it", fault=Fault.TOO_LARGE)
        reader.take()
        if keyword == "rename":
            return sweep
        pattern, template = reader.take(), reader.take()
        if not re.match("-.", pattern) or not template.startswith("+"):
            raise reader.error("follow it with a -PATTERN row and a +REPLACEMENT row", sweep.row)
        return sweep._replace(pattern=pattern[1:], template=template[1:])

    def _section(self, row: int, action: FileAction, path: str) -> Section:
        reader = self._reader
        hunks = []
        new_path = ""
        while not reader.done:
            if reader.row.startswith("*** Move to:") and action is FileAction.EDIT and not new_path:
                new_path = self._path(reader.row.partition(":")[2])
                reader.take()
            elif reader.row.startswith("***"):
                break
            elif reader.row in ("", "\r"):
                reader.take()
            elif action is FileAction.DELETE:
                raise reader.error("a deleted file takes no rows; name the next with `*** PATH`")
            else:
                hunks.append(self._hunk(path))
        if action is FileAction.CREATE and not all(hunk.only_adds for hunk in hunks):
            raise reader.error("begin each row of a new file with +", row)
        return Section(row, path, action, tuple(hunks), new_path)

    def _file_header(self, title: str) -> tuple[FileAction, str]:
        keyword, _, rest = title.partition(":")
        actions = {
            "add file": FileAction.CREATE,
            "create file": FileAction.CREATE,
            "new file": FileAction.CREATE,
            "update file": FileAction.EDIT,
            "delete file": FileAction.DELETE,
        }
        if keyword.lower() in actions:
            return actions[keyword.lower()], self._path(rest)
        if keyword in ("Move to", "End of File"):
            raise self._reader.error("put it under the `*** PATH` of a file that exists")
        if self._dialect is Dialect.OPENAI:
            raise self._reader.error(
                "write `*** Update File: PATH`, `Add File` or `Delete File`;"
                " or drop `*** Begin Patch`, to use fstate's own rows"
            )
        return FileAction.EDIT, self._path(title)

    def _path(self, text: str) -> str:
        path = text.strip()
        if not path:
            raise self._reader.error("the path is missing")
        if re.fullmatch(_QUOTED, path) and not self._exists(path):
            return path[1:-1]
        # Taken as it stands, a copied header would name a new file.
        decorated = re.fullmatch(r"(.+?)(?:::.+|:[0-9-]+|(?::[0-9-]+)? ?@[0-9a-f]{6,}| \*+)", path)
        if decorated and not self._exists(path) and self._exists(decorated[1]):
            raise self._reader.error(f"write `*** {decorated[1]}`, and any place after `@@`")
        return path

    def _hunk(self, path: str) -> Hunk:
        reader = self._reader
        row = reader.number
        hunk = Hunk(reader.count_hunk(), path, self._dialect)
        try:
            return self._filled(hunk)
        except Refusal as refusal:
            while not reader.done and not (reader.number > row and reader.at_header):
                reader.take()
            if reader.row.rstrip() == "*** End of File":
                reader.take()
            return hunk._replace(fault=refusal.message)

    def _filled(self, hunk: Hunk) -> Hunk:
        reader = self._reader
        row = reader.number
        if reader.row.startswith("@@"):
            hunk = self._header(hunk)
            reader.take()
        # Headers stack, to narrow the search step by step.
        while reader.row.startswith("@@") and hunk.verb is Verb.TEXT:
            hunk = self._header(hunk)
            if hunk.verb is not Verb.TEXT:
                raise reader.error("it has no rows; add - and + rows, or drop it", row)
            reader.take()
        body = _Body(reader)
        while not reader.done and not reader.at_header:
            if self._dialect is Dialect.OURS and reader.row.rstrip() == "...":
                body.take_ellipsis()
            else:
                body.take()
        at_end = reader.row.rstrip() == "*** End of File"
        if at_end:
            reader.take()
        hunk = hunk._replace(at_end=at_end, loose_blanks=body.loose_blanks)
        try:
            return self._with_rows(hunk, body)
        except Refusal as refusal:
            raise reader.error(refusal.message, row) from None

    def _with_rows(self, hunk: Hunk, body: _Body) -> Hunk:
        rows = None if hunk.verb in (Verb.TEXT, Verb.SUB, *_CARRYING) else body.as_new_rows()
        if rows is None:
            may_skip = self._dialect is Dialect.OURS and hunk.verb is not Verb.SUB
            rows = _with_skips(body) if may_skip else tuple(body.rows)
        hunk = hunk._replace(rows=rows)
        _check_rows(hunk)
        return hunk

    def _header(self, hunk: Hunk) -> Hunk:
        """The hunk, with what the present ``@@`` row says."""
        text = self._reader.row[2:].strip()
        numbers = re.fullmatch(_NUMBERS, text)
        if numbers:
            landmarks = (*hunk.landmarks, *_heading(numbers[4]))
            return hunk._replace(stated_start=_stated_start(numbers), landmarks=landmarks)
        if text.endswith("@@"):
            text = text[:-2].rstrip()
        if not text:
            return hunk
        if self._dialect is Dialect.OURS:
            try:
                directed = self._directive(hunk, text)
            except Refusal as refusal:
                raise self._reader.error(refusal.message) from None
            if directed:
                return directed
        return hunk._replace(landmarks=(*hunk.landmarks, text.encode()))

    def _directive(self, hunk: Hunk, text: str) -> Hunk | None:
        """The hunk under one of our own headers, or None if this is no such header."""
        keyword, _, rest = re.sub(r"^insert (?=before |after )", "", text).partition(" ")
        rest = rest.strip()
        if keyword in ("delete", "remove") and self._reader.ahead(1).startswith("+"):
            raise Refusal(Fault.INVALID, "a deletion takes no + rows; write `@@ PLACE` to replace")
        keyword = _SYNONYMS.get(keyword, keyword)
        if keyword == "end" and not rest:
            return hunk._replace(verb=Verb.END)
        if keyword == "sub":
            rest, every = re.subn(r"^all(?: +|$)| all$", "", rest)
            rest = re.sub("^in +", "", rest)
            hunk = hunk._replace(verb=Verb.SUB, every=bool(every))
            return self._at(hunk, rest) if rest else hunk
        if keyword == "move":
            rest, target = self._split_move(rest, hunk.path)
            hunk = hunk._replace(target=target)
        if keyword in ("indent", "dedent", "move"):
            hunk = hunk._replace(verb=Verb(keyword))
            if rest.startswith("in "):
                rest = rest[len("in ") :].strip()
            return self._at(hunk, rest) if rest else hunk
        if keyword in ("in", "before", "after", "replace"):
            return self._at(hunk._replace(verb=Verb(keyword)), rest)
        if re.match(r"""[0-9"':]|\S+(?:::|:[0-9])""", text):
            return self._at(hunk._replace(verb=Verb.REPLACE), text)
        return None

    def _at(self, hunk: Hunk, text: str) -> Hunk:
        place = self._place(text, hunk.path)
        return hunk._replace(place=place, path=place.path)

    def _place(self, text: str, current_path: str) -> Place:
        place = parse_place(_unquoted(text), self._exists) if text else Place()
        if not (place.name or place.first or place.tail):
            raise Refusal(Fault.INVALID, "give a place: ::name, or lines as 12-15@TAG")
        return place._replace(path=place.path or current_path)

    def _split_move(self, text: str, current_path: str) -> tuple[str, Target]:
        """What moves, and where to. A heading's name may itself hold the word "to"."""
        masked = re.sub(r'"[^"]*"', lambda quoted: "_" * len(quoted[0]), text)
        beside = re.search(r"(?:^| )to (before|after) ", masked)
        if beside:
            place = self._place(text[beside.end() :].strip(), current_path)
            return text[: beside.start()].strip(), Target(Verb(beside[1]), place)
        to_end = re.match(r"(.* |)to (?:end of )?(?=\S)", masked)
        if to_end:
            name = text[to_end.end() :]
            if name.startswith('"') and name.count('"') == 1:
                raise Refusal(Fault.INVALID, "close the quote around its file")
            place = parse_place(current_path if name == "end" else _unquoted(name), self._exists)
            if place == Place(place.path):
                return text[: to_end.end(1)].strip(), Target(Verb.END, place)
        raise Refusal(Fault.INVALID, "end it with `to FILE`, `to before PLACE` or `to after PLACE`")


def _unquoted(text: str) -> str:
    """Without the quotes around a whole place, or around its path. A backslash escapes nothing."""
    quoted = re.match(_QUOTED, text)
    return quoted[0][1:-1] + text[quoted.end() :] if quoted else text


def _stated_start(numbers: re.Match[str]) -> int:
    """With no old rows, a unified header names the line before them."""
    first = int(numbers[1])
    return first if numbers[2] == "0" else max(first - 1, 0)


def _heading(text: str | None) -> tuple[bytes, ...]:
    heading = (text or "").strip()
    return (heading.encode("utf-8", "surrogateescape"),) if heading else ()


def _with_skips(body: _Body) -> tuple[PatchRow, ...]:
    """The rows, with each ``...`` that stands between two old rows marked as such."""
    rows = list(body.rows)
    old = [index for index, row in enumerate(rows) if row.mark is not Mark.NEW]
    for index in old[1:-1]:
        if rows[index].text != ELLIPSIS:
            continue
        mark = rows[index].mark
        if rows[index].is_unmarked:
            mark = rows[index - 1].mark
            if mark is Mark.NEW or mark is not rows[index + 1].mark:
                raise Refusal(
                    Fault.INVALID, "write its `...` as `-...` to delete, or ` ...` to keep"
                )
        rows[index] = PatchRow(mark, ELLIPSIS, may_skip=True)
    return tuple(rows)


def _check_rows(hunk: Hunk) -> None:
    """Refuse rows that the hunk's verb has no use for, and a hunk that lacks those it needs."""
    remedy = _ROW_CHECKS.get(hunk.verb, _check_carried)(hunk)
    if remedy:
        raise Refusal(Fault.INVALID, remedy)


def _check_text_rows(hunk: Hunk) -> str:
    # In OpenAI's form, context alone moves the search on.
    changes = any(row.mark is not Mark.CONTEXT for row in hunk.rows)
    if not changes and not (hunk.rows and hunk.dialect is Dialect.OPENAI):
        return "it changes nothing; add - or + rows. To delete a definition, write `@@ ::name`"
    if hunk.place and not hunk.old_rows:
        return "add a context row to say where, or use `@@ after PLACE`"
    if hunk.landmarks and not hunk.old_rows and hunk.dialect is Dialect.OURS:
        return "write `@@ ::name`, `@@ 12-15@TAG`, `@@ after PLACE`, `@@ end`, or `@@` with context"
    return ""


def _check_replacement(hunk: Hunk) -> str:
    if hunk.rows and all(row.mark is Mark.CONTEXT for row in hunk.rows):
        return "begin each new row with +"
    return ""


def _check_insertion(hunk: Hunk) -> str:
    if hunk.old_rows or not hunk.rows:
        return f"`{hunk.verb.value}` takes + rows, and no others; for context, use `@@` alone"
    return ""


def _check_carried(hunk: Hunk) -> str:
    if not hunk.place and not hunk.old_rows:
        return f"say what to {hunk.verb.value}: a place, or the rows -first, -..., -last"
    if hunk.verb is Verb.MOVE and hunk.new_texts:
        return "a move takes no + rows; insert them with a hunk of their own"
    new = hunk.new_texts
    opens_a_block = len(new) == 1 and new[0].rstrip().endswith(b":")
    if new and not hunk.old_rows and not opens_a_block:
        return "put a `-...` row among its + rows, where the place's lines go"
    return ""


def _check_substitution(hunk: Hunk) -> str:
    marks = "".join(row.mark.value for row in hunk.rows)
    if not re.fullmatch(r"-\+*", marks) or not hunk.rows[0].text:
        return "`sub` takes one - row, the text to find, and then a + row"
    return ""


_ROW_CHECKS = {
    Verb.SUB: _check_substitution,
    Verb.TEXT: _check_text_rows,
    Verb.REPLACE: _check_replacement,
    Verb.BEFORE: _check_insertion,
    Verb.AFTER: _check_insertion,
    Verb.END: _check_insertion,
}


class _UnifiedParser:
    """A unified diff, with git's extended headers."""

    def __init__(self, reader: _Reader, exists: Callable[[str], bool]) -> None:
        self._reader = reader
        self._exists = exists

    def parse(self) -> Patch:
        sections = []
        while not self._reader.done:
            sections.append(self._section())
            self._reader.skip_blanks()
        return Patch(sections, [])

    def _section(self) -> Section:
        reader = self._reader
        row = reader.number
        if not reader.row.startswith(("diff ", "--- ")):
            raise reader.error("expected `diff --git`, `--- PATH` or `@@`")
        headers = self._headers()
        section = self._named(row, headers)
        hunks = []
        while reader.row.startswith("@@"):
            hunks.append(self._hunk(section))
        if section.action is FileAction.CREATE and any(hunk.old_rows for hunk in hunks):
            raise reader.error("begin each row of a new file with +", row)
        return section._replace(hunks=tuple(hunks))

    def _headers(self) -> dict[str, str]:
        """The rows before a file's first hunk, by their keyword."""
        reader = self._reader
        headers = {}
        if reader.row.startswith("diff "):
            headers["diff"] = reader.take()
        while "+++" not in headers:
            if reader.row.startswith(("Binary files ", "GIT binary patch")):
                raise reader.error("a binary file can't be patched; use git", fault=Fault.BINARY)
            header = re.fullmatch(_GIT_HEADER, reader.row)
            if not header:
                break
            if header[1].endswith(("index", "mode")) and header[2].endswith(("120000", "160000")):
                raise reader.error("a symlink or submodule can't be patched; use git")
            headers[header[1]] = header[2]
            reader.take()
        if ("---" in headers) != ("+++" in headers):
            raise reader.error("expected `--- PATH`, then `+++ PATH`")
        return headers

    def _named(self, row: int, headers: dict[str, str]) -> Section:
        """The section that these headers describe, without its hunks."""
        mode = headers.get("new mode") or headers.get("new file mode")
        section = Section(
            row,
            "",
            executable=mode.endswith("755") if mode else None,
            blob=headers.get("index", "").partition("..")[0],
        )
        for word, action in (("rename", FileAction.EDIT), ("copy", FileAction.COPY)):
            if f"{word} from" in headers and f"{word} to" in headers:
                return section._replace(
                    path=_git_name(headers[f"{word} from"]),
                    new_path=_git_name(headers[f"{word} to"]),
                    action=action,
                )
        old, new = _names(headers)
        if old == _NO_FILE or "new file mode" in headers:
            section = section._replace(path=new, action=FileAction.CREATE)
        elif new == _NO_FILE or "deleted file mode" in headers:
            section = section._replace(path=old, action=FileAction.DELETE)
        elif old == new or (self._exists(new) and not self._exists(old)):
            section = section._replace(path=new)
        if section.path in ("", _NO_FILE):
            raise self._reader.error(
                "give --- and +++ the same path, or add `rename from` and `rename to` rows", row
            )
        return section

    def _hunk(self, section: Section) -> Hunk:
        reader = self._reader
        row = reader.number
        header = reader.take()[2:].strip()
        numbers = re.fullmatch(_NUMBERS, header)
        heading = numbers[4] if numbers else re.sub(r"^[-+.,\d\s]*(?:@@|$)|@@$", "", header)
        body = _Body(reader)
        while not reader.done and not reader.row.startswith(("@@", "diff ")):
            if self._at_file_header() and not _ends_with_this_pair(body, numbers, reader):
                break
            if reader.row.rstrip() == "*** End Patch":
                reader.take()
                break
            body.take()
        if all(row.mark is Mark.CONTEXT for row in body.rows):
            raise reader.error("it changes nothing; add - or + rows", row)
        rows = body.as_new_rows() if section.action is FileAction.CREATE else None
        return Hunk(
            reader.count_hunk(),
            section.path,
            Dialect.UNIFIED,
            rows=rows or tuple(body.rows),
            stated_start=_stated_start(numbers) if numbers else None,
            landmarks=() if rows else _heading(heading),
            loose_blanks=body.loose_blanks,
        )

    def _at_file_header(self) -> bool:
        reader = self._reader
        return (
            reader.row.startswith("--- ")
            and reader.ahead(1).startswith("+++ ")
            and reader.ahead(2).startswith("@@")
        )


def _ends_with_this_pair(body: _Body, numbers: re.Match[str] | None, reader: _Reader) -> bool:
    """Whether ``--- x`` and ``+++ y`` are a hunk's last rows, which turn ``-- x`` into ``++ y``.

    Nothing but the counts can tell them from the next file's header.
    """
    old, new = _names({"---": reader.row[4:], "+++": reader.ahead(1)[4:]})
    if not numbers or old == new or _NO_FILE in (old, new):
        return False
    old_count = sum(row.mark is not Mark.NEW for row in body.rows)
    new_count = sum(row.mark is not Mark.OLD for row in body.rows)
    return old_count + 1 == int(numbers[2] or 1) and new_count + 1 == int(numbers[3] or 1)


def _names(headers: dict[str, str]) -> tuple[str, str]:
    """The old and the new path, without prefixes such as ``a/`` and ``b/``."""
    on_diff_row = _diff_row_names(headers.get("diff", ""))
    if "---" not in headers:
        return _without_prefixes(*on_diff_row)
    old = _git_name(headers["---"])
    new = _git_name(headers["+++"])
    if _NO_FILE not in (old, new):
        return _without_prefixes(old, new)
    name = new if old == _NO_FILE else old
    if name in on_diff_row:
        name = _without_prefixes(*on_diff_row)[1]
    elif name.startswith(("a/", "b/")):
        name = name[2:]
    return (old, name) if old == _NO_FILE else (name, new)


def _diff_row_names(row: str) -> tuple[str, str]:
    """The two names after ``diff --git``. Unless it is a rename, they are of one length."""
    if not row.startswith("diff --git "):
        return "", ""
    names = row[len("diff --git ") :]
    middle = len(names) // 2
    return _git_name(names[:middle]), _git_name(names[middle + 1 :])


def _without_prefixes(old: str, new: str) -> tuple[str, str]:
    old_prefix, _, old_rest = old.partition("/")
    new_prefix, _, new_rest = new.partition("/")
    is_pair = old_rest == new_rest or (old_prefix, new_prefix) == ("a", "b")
    if old_rest and old_prefix != new_prefix and is_pair:
        return old_rest, new_rest
    return old, new


def _git_name(text: str) -> str:
    """A header's path, without a timestamp. Git quotes an unusual one as C would."""
    quoted = re.match(_GIT_QUOTED, text)
    if not quoted:
        return text.partition("\t")[0].rstrip("\r")
    try:
        raw = codecs.decode(quoted[0][1:-1].encode(), "unicode_escape").encode("latin-1")
    except UnicodeError:
        return quoted[0]
    return raw.decode("utf-8", "surrogateescape")


# Edits


class Action(enum.Enum):
    REPLACE = "replace"
    INSERT = "insert"
    DELETE = "delete"
    MOVE = "move"


class Edit(NamedTuple):
    """One change, as either door asks for it."""

    action: Action
    content: str = ""
    anchor: str = ""
    end_anchor: str = ""
    to: str = ""
    after: bool = False
    old: str = ""
    all: bool = False
    word: bool = False
    path: str = ""
    position: int = 0  # in its batch


def make_edit(
    *,
    action: str = "",
    content: str | None = None,
    anchor: str = "",
    end_anchor: str = "",
    to: str = "",
    after: bool = False,
    insert: str = "",
    old: str = "",
    all: bool = False,
    word: bool = False,
) -> Edit:
    """An edit from a caller's arguments, unless they contradict each other."""
    if insert and (action not in ("", "insert") or (after and insert == "before")):
        raise Refusal(Fault.INVALID, f"insert {insert} contradicts action or after; give just one")
    if action == "replace-range" and not end_anchor:
        raise Refusal(Fault.INVALID, "replace-range needs end_anchor")
    chosen = _action(action or ("insert" if insert else ""), to, after and not end_anchor)
    if content is None and chosen in (Action.REPLACE, Action.INSERT):
        raise Refusal(Fault.INVALID, "content is missing; to delete, give it as an empty string")
    after = after or insert == "after"
    return _checked(Edit(chosen, content or "", anchor, end_anchor, to, after, old, all, word))


def _action(name: str, to: str, after: bool) -> Action:
    if not name and to:
        return Action.MOVE
    if not name:
        return Action.INSERT if after else Action.REPLACE
    try:
        return Action("replace" if name == "replace-range" else name)
    except ValueError:
        remedy = "use replace, insert, delete or move"
        raise Refusal(Fault.INVALID, f"unknown action {name[:40]!r}; {remedy}") from None


def _checked(edit: Edit) -> Edit:
    verb = edit.action.value
    inserts = edit.action is Action.INSERT
    moves = edit.action is Action.MOVE
    if edit.old and (edit.anchor or edit.end_anchor):
        problem = "give an anchor or the old text, not both"
    elif edit.old and (inserts or moves):
        problem = f"to {verb}, give an anchor in place of the old text"
    elif edit.content and edit.action in (Action.DELETE, Action.MOVE):
        problem = f"{verb} takes no content; leave it out, or use replace"
    elif inserts and not edit.content:
        problem = "insert needs content; a lone newline is one blank line"
    elif inserts and edit.end_anchor:
        problem = "insert takes one anchor; leave out the end anchor"
    elif moves != bool(edit.to):
        problem = "move needs `to`, the anchor to go to; nothing else takes it"
    else:
        return edit
    raise Refusal(Fault.INVALID, problem)
