r"""The grammar of patches and edits: text and arguments to records. No I/O.

    patch   = [again] (file | sweep | diff)+, which "*** Begin Patch" and "*** End Patch" may wrap
    again   = "*** again" [NAME] ["whole"] ["without" NUMBERS]
    file    = "*** " ["Update File: "] PATH, ["*** Move to: " PATH], hunk*
            | "*** Add File: " PATH, "+" rows
            | "*** Delete File: " PATH
    sweep   = "*** rename" (OLD "=" NEW)+ scope
            | "*** regex" scope, "-" PATTERN, "+" TEMPLATE
    scope   = (PATH | PLACE | "-g" GLOB | "expect" N)*
    diff    = [prose], ["diff --git", git's header rows], ["--- " PATH, "+++ " PATH, hunk+]
    hunk    = ("@@" [order | "-A,B +C,D @@" [HEADING] | HEADING])*, row*, ["*** End of File"]
    order   = PLACE | ("in" | "before" | "after") PLACE | "end" | "sub" ["all"] ["in" PLACE]
            | ("indent" | "dedent") [PLACE]
            | "move" [PLACE] "to" (FILE | ("before" | "after") PLACE)
    row     = (" " | "-" | "+") TEXT | "..." | "\ No newline at end of file" | an empty row

A comma there is a new row, and ``hledit_core`` has the grammar of a PLACE.

1. A hunk is in one of three dialects. Under a diff's header it is unified; between ``*** Begin
   Patch`` and ``*** End Patch``, OpenAI's; otherwise ours. Orders and ``...`` are ours alone.
2. No row that could ask for a change is ignored. It becomes part of a record, or is refused with
   its number and the remedy. A spelling with one meaning is accepted, even if the manual lacks it.
3. A malformed hunk becomes a record with a ``fault``, so that all failing hunks are told at once.
4. A header's counts never say where a hunk ends, since models miscount. They are evidence that it
   was cut off: see ``_is_cut_off``.
5. Every hunk refers to its file as it stood, so several commits' diffs of one file are made one.
6. ``*** again`` stands for the patch that was sent before, whose hunks keep their numbers.

Rows count from 1, and so do hunks, across the whole patch.
"""

from __future__ import annotations

import codecs
import enum
import posixpath
import re
from contextlib import contextmanager
from typing import Callable, Iterator, NamedTuple, Sequence

from fstate_files import Fault, Refusal
from hledit_core import Place, parse_place

__all__: list[str] = []

MAX_PATCH_BYTES = 8 * 1024 * 1024
MAX_HUNKS = 10_000
MAX_FILES = 2_000  # that one patch may change, those of a sweep included
MAX_PAIRS = 200

ELLIPSIS = b"..."
FOLD_NOTICE = rb"\s*-- \d+(?:-\d+)? (?:docstring|body|comment) --\s*"

_AGAIN = (
    r"\*\*\* ?again(?: (?P<name>@[0-9a-f]{4}))?(?P<whole> whole)?"
    r"(?: without(?: hunks?)?(?P<without>(?:[ ,]+\d{1,5}(?:-\d{1,5})?){1,200}))?"
)
_BEGIN = r"(?i)\s*\*\*\* ?Begin Patch[\s*]*$"
_END = r"(?i)\s*\*\*\* ?End (?:of )?Patch[\s*]*$"
_FENCE = r"(`{3,}|~{3,})[\w-]*"
_HEREDOC = r"""[\w ./-]{0,200}patch[\w -]{0,200}<<-? ?['"]?(\w+)['"]?"""
_NUMBERS = r"-(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))?(?: ?@@(.*))?"
_QUOTED = r""""[^"]*"|'[^']*'|`[^`]*`"""
_LOOKS_LIKE_A_PLACE = r"""[0-9"':]|\S+(?:::|:[0-9])"""
_SYNONYMS = {"append": "end", "delete": "replace", "remove": "replace", "unindent": "dedent"}
_MOST_HEADER_CHARS = 100_000
_MOST_HEADINGS = 20  # of one hunk
_MOST_COMMITS = 100  # that change one file
_USUAL_CONTEXT = 3  # rows that a diff program puts on each side of a change

# A place may hold spaces: in quotes, in an overload's brackets, and after a comma between names.
_SWEEP_WORD = (
    rf"""(?:{_QUOTED}|[^\s=:"']*)::"""
    r"""(?:"[^"]*"|\([^=() ]* [^=()]*\)|, (?=\w[\w.]*(?:[,( ]|$))|[^\s="])+(?!\S)"""
    rf"""|(?:{_QUOTED})\S*|\S+"""
)

# The words that a `***` row may have before its path, or in brackets after it.
_CREATING = "add|added|create|created|new"
_DELETING = "delete|deleted|remove|removed"
_FILE_WORD = f"{_CREATING}|{_DELETING}|update|updated|edit|modify|modified|change|patch|file"
# What shows that a new file's name has more in it than the name.
_MORE_THAN_A_NAME = (
    r"\.[A-Za-z]\w*[,;]? |: |::|:[0-9-]+$| ?@[0-9a-f]{6,}$|[:,;*]$|->| [(\[#-]|^[\"'`*]"
    rf"|^(?:{_FILE_WORD}|move|copy|write|replace|append|overwrite) (?!file\.)"
)

_NO_FILE = "/dev/null"
_EMPTY_BLOBS = ("e69de29", "473a0f4")  # git's ids for no bytes, by SHA-1 and by SHA-256
_GIT_QUOTED = r'"(?:[^"\\]|\\.)*"'
_GIT_HEADER = (
    r"(diff --git|index|(?:old|new|new file|deleted file) mode|(?:rename|copy) (?:from|to)"
    r"|(?:dis)?similarity index|---|\+\+\+) (.*)"
)
# After a path: a time as POSIX or ctime writes it, or Subversion's remark.
_STAMP = (
    r"\t(?:[\d(]|\w{3},? ).*|\t[^\t]*$"
    r"|(?<! ) +(?:\d{4}-\d\d-\d\d[ T]\d\d:\d\d.*|\w{3} \w{3} +\d\d? \d\d:\d\d:\d\d \d{4}.*"
    r"|\((?:revision \d+|working copy|nonexistent|new|new file|deleted)\))$"
)
_EPOCH = r"(1970-01-01|1969-12-31) (\d\d):(\d\d):00(?:\.0+)? ([-+]\d\d):?(\d\d)"
# What programs print between two files' diffs.
_COMMIT = (
    r"commit [0-9a-f]{7,}(?: \(|\r?$)|From \S+ Mon Sep 17 |# HG changeset patch|changeset: +\d+:"
)
_ONE_LINE_COMMIT = r"[0-9a-f]{7,64} \S"
_ASIDE = r"diff -|Index: |Only in .*: |Common subdirectories: |base-commit: |Files .* identical$"
_BINARY = (
    r"(?:Binary files|Files) .* differ$|GIT binary patch|Cannot display: |Binary file .* changed"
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


class FileAction(enum.Enum):
    """What a section does with its file."""

    EDIT = enum.auto()  # or create, if the file is missing and only gains rows
    CREATE = enum.auto()
    DELETE = enum.auto()
    COPY = enum.auto()


_MAKING = (FileAction.CREATE, FileAction.COPY)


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
    landmarks: tuple[bytes, ...] = ()  # the headings in its ``@@`` rows
    every: bool = False  # ``@@ sub all``
    at_end: bool = False  # ``*** End of File``
    loose_blanks: int = 0  # empty rows after the last one: context, or only a separator
    fault: str = ""  # why it is malformed; it then fails like any other hunk
    shortfall: str = ""  # why it may be cut off; a fault, if git made the diff of this very file
    counted_stop: int = 0  # if not 0, also a fault if the file has this many lines
    counted_last: int = 0  # if not 0, also a fault if this is the file's last line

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
    says_whole: bool = False  # no earlier text was cut off, whatever its counts say


class Again(NamedTuple):
    """A text that begins with ``*** again``."""

    name: str  # of the earlier patch, if it gives one
    sending: Sending  # with that row left empty, so that the others keep their numbers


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
    return Again(found["name"] or "", Sending(reader.rest(), sorted(without), bool(found["whole"])))


def parse_patch(sendings: Sequence[Sending], exists: Callable[[str], bool]) -> Patch:
    """Read a patch. ``exists`` says whether a path, as typed, is a file or folder."""
    patch = Patch([], [])
    numbered = 0
    for at, sending in enumerate(sendings):
        path = _only_path(patch, sending.without)
        patch = _without(patch, set(sending.without))
        if not at or sending.text.strip():
            is_whole = any(later.says_whole for later in sendings[at + 1 :])
            parser = _Parser(_Reader(sending.text), exists, numbered, is_whole)
            more = parser.parse(path)
            numbered = parser.numbered
            patch = Patch(patch.sections + more.sections, patch.sweeps + more.sweeps)
    if not patch.sections and not patch.sweeps:
        raise _invalid("the patch changes no file; begin with `*** PATH`")
    if len(patch.paths) > MAX_FILES:
        raise _too_many(MAX_FILES, "files")
    if len(patch.hunks) > MAX_HUNKS:
        raise _too_many(MAX_HUNKS, "hunks")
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
        raise _invalid(f"{problem}; give the numbers that its refusal gave")
    sections = [
        section._replace(hunks=tuple(hunk for hunk in section.hunks if hunk.number not in numbers))
        for section in patch.sections
    ]
    return Patch([section for section in sections if not section.is_idle], patch.sweeps)


def _invalid(remedy: str) -> Refusal:
    return Refusal(Fault.INVALID, remedy)


def _too_many(limit: int, things: str) -> Refusal:
    return Refusal(Fault.TOO_LARGE, f"the patch has over {limit} {things}; split it")


# Rows


class _Reader:
    """The patch's rows, one at a time, without what a shell or a chat put around them."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_PATCH_BYTES or len(_encoded(text, "surrogateescape")) > MAX_PATCH_BYTES:
            raise Refusal(Fault.TOO_LARGE, "the patch is over the limit of 8 MB; split it")
        rows = text.lstrip("\ufeff").split("\n")
        filled = [index for index, row in enumerate(rows) if row.strip()]
        if not filled:
            raise _invalid("the patch is empty; begin with `*** PATH`")
        if rows[filled[0]].endswith("\r"):  # the shell's doing: no dialect ends a header so
            rows = [_without_return(row) for row in rows]
        if not rows[-1]:
            del rows[-1]
        self.is_wrapped = False
        while len(filled) > 2 and _wraps(rows[filled[0]], rows[filled[-1]]):
            del rows[filled[-1] :]
            filled = filled[1:-1]
            self.is_wrapped = True
        first, last = filled[0], filled[-1]
        # Anywhere else, an indented end marker is a context row.
        if re.match(_BEGIN, rows[first]) and re.match(_END, rows[last]):
            rows[last] = rows[last].strip()
        self.ends_within_a_row = not text.endswith("\n") and not self.is_wrapped
        self._index = first
        self._rows = rows
        self._unchecked = text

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
    def at_diff(self) -> bool:
        is_pair = self.row.startswith("--- ") and self.ahead(1).startswith("+++ ")
        return is_pair or self.row.startswith("diff --git ")

    @property
    def goes_on(self) -> bool:
        """Whether a header, an end marker or a mail's signature is still to come."""
        later = (self._rows[index] for index in range(self._index, len(self._rows)))
        return any(row.startswith(("@@", "***", "diff --git ")) or row == "-- " for row in later)

    def ahead(self, distance: int) -> str:
        index = self._index + distance
        return self._rows[index] if index < len(self._rows) else ""

    def take(self) -> str:
        row = self.row
        self._index += 1
        return row

    def take_header(self) -> str:
        if len(self.row) > _MOST_HEADER_CHARS:
            problem = f"a header may have {_MOST_HEADER_CHARS} characters; split it"
            raise self.error(problem, fault=Fault.TOO_LARGE)
        return self.take()

    def rest(self) -> str:
        """The text after the present row, under as many empty rows as came before."""
        return "\n" * self.number + "".join(row + "\n" for row in self._rows[self.number :])

    def require_utf8(self) -> None:
        _encoded(self._unchecked, "strict")
        self._unchecked = ""

    def error(self, remedy: str, number: int = 0, fault: Fault = Fault.INVALID) -> Refusal:
        """A refusal of the row with this number, or else of the present one."""
        number = number or self.number
        row = self.ahead(number - self.number)
        return Refusal(fault, f"patch row {number}, {row[:60]!r}: {remedy}")

    @contextmanager
    def blaming(self, number: int) -> Iterator[None]:
        """Make a refusal that is raised inside one of this row."""
        try:
            yield
        except Refusal as refusal:
            raise self.error(refusal.message, number, refusal.kind) from None


def _encoded(text: str, errors: str) -> bytes:
    try:
        return text.encode("utf-8", errors)
    except UnicodeEncodeError as error:
        number = text.count("\n", 0, error.start) + 1
        problem = f"patch row {number} is not UTF-8; send UTF-8, whatever the file's is"
        raise _invalid(problem) from None


def _wraps(first: str, last: str) -> bool:
    """Whether these rows open and close a Markdown fence, or a shell's here-document."""
    opening = re.fullmatch(_FENCE, first.strip()) or re.fullmatch(_HEREDOC, first.strip())
    return bool(opening and opening[1] == last.rstrip())


def _without_return(row: str) -> str:
    return row[:-1] if row.endswith("\r") else row


def _unquoted(text: str) -> str:
    """Without the quotes around a whole place, or around its path. A backslash escapes nothing."""
    quoted = re.match(_QUOTED, text)
    return quoted[0][1:-1] + text[quoted.end() :] if quoted else text


# The patch


class _Parser:
    """Reads one text, from its first row to its last."""

    def __init__(
        self, reader: _Reader, exists: Callable[[str], bool], numbered: int, is_whole: bool
    ) -> None:
        self.numbered = numbered  # hunks so far, those of earlier texts included
        self._reader = reader
        self._exists = exists
        self._is_whole = is_whole  # the caller has since said that nothing was cut off
        self._sections: list[Section] = []
        self._diffs: list[_FileDiff] = []
        self._sweeps: list[Sweep] = []
        self._is_open = False  # after `*** Begin Patch`
        self._is_fenced = reader.is_wrapped
        self._commit = 0
        self._announced = ""  # the path in the latest `Index:` row
        self._miscount = 0  # the most that an earlier header's counts were out by

    def parse(self, path: str) -> Patch:
        """``path`` is the file for hunks that come before any header, if there is one."""
        reader = self._reader
        first = reader.number
        if path and reader.row.startswith(("@@", " ", "-", "+")) and not reader.at_diff:
            reader.require_utf8()
            self._read_file(Section(first, path), Dialect.OURS)
        elif not reader.row.lstrip().startswith("***"):
            self._skip_prose()
            if reader.done:
                openings = "`*** PATH`, `diff --git`, `--- PATH` or `*** Begin Patch`"
                raise reader.error(f"begin with {openings}", first)
        while not reader.done:
            self._read_part()
            if len(self._sections) + len(self._diffs) > MAX_HUNKS:
                raise _too_many(MAX_FILES, "files")
        if self._is_open:
            remedy = "the patch stops here; close it with `*** End Patch`"
            raise reader.error(remedy, reader.number - 1)
        sections = self._sections + _sections_of(self._diffs, reader, self._exists)
        patch = Patch(sorted(sections, key=lambda section: section.row), self._sweeps)
        self._refuse_idle(patch)
        return patch

    def _read_part(self) -> None:
        reader = self._reader
        if not reader.row.strip():
            reader.take()
        elif re.match(_BEGIN, reader.row) or re.match(_END, reader.row):
            self._is_open = bool(re.match(_BEGIN, reader.take()))
        elif reader.row.lstrip().startswith("***"):
            self._read_starred()
        elif reader.at_diff:
            self._read_diff()
        elif self._at_prose():
            self._skip_prose()
        else:
            raise reader.error("name its file first, with `*** PATH`")

    def _refuse_idle(self, patch: Patch) -> None:
        targets = {hunk.target.place.path for hunk in patch.hunks if hunk.target}
        for section in patch.sections:
            if section.is_idle and section.path not in targets:
                remedy = "begin one with `@@`, or write `*** Add File:` or `*** Delete File:`"
                raise self._reader.error(f"this file has no hunk; {remedy}", section.row)
        acts_on_a_file = any(not each._replace(hunks=()).is_idle for each in patch.sections)
        kinds = {(hunk.verb, *{row.mark for row in hunk.rows}) for hunk in patch.hunks}
        if kinds == {(Verb.TEXT, Mark.CONTEXT)} and not (patch.sweeps or acts_on_a_file):
            raise self._reader.error("it changes nothing; add - or + rows", patch.sections[0].row)

    def _read_starred(self) -> None:
        reader = self._reader
        row = reader.number
        reader.require_utf8()
        title = reader.take_header().lstrip()[3:].strip()
        keyword, _, rest = title.partition(" ")
        keyword = keyword.rstrip(":").lower()
        if keyword in ("rename", "regex") and not (rest and self._exists(title)):
            with reader.blaming(row):
                sweep = _sweep(row, keyword, rest, self._exists)
                pairs = [pair for each in (*self._sweeps, sweep) for pair in each.pairs.items()]
                _check_pairs(pairs)
            if len(self._sweeps) >= MAX_PAIRS:
                raise _too_many(MAX_PAIRS, "sweeps")
            self._sweeps.append(sweep if keyword == "rename" else self._with_pattern(sweep))
            return
        with reader.blaming(row):
            action, path = _file_header(title, self._exists)
        is_openai = self._is_open and title != path
        self._read_file(Section(row, path, action), Dialect.OPENAI if is_openai else Dialect.OURS)

    def _with_pattern(self, sweep: Sweep) -> Sweep:
        reader = self._reader
        if reader.row.rstrip() == "@@":
            reader.take()
        pattern = _without_return(reader.take())
        template = []
        while reader.row.startswith("+"):
            template.append(_without_return(reader.take())[1:])
        if not re.match("-.", pattern) or not template:
            remedy = "follow it with one -PATTERN row and a +REPLACEMENT row, which may be just +"
            raise reader.error(remedy, sweep.row)
        if reader.row.startswith(("-", "@@")) and not reader.at_diff:
            raise reader.error("give each pattern a `*** regex` row of its own")
        return sweep._replace(pattern=pattern[1:], template="\n".join(template))

    def _read_file(self, section: Section, dialect: Dialect) -> None:
        """The rows under a ``***`` header."""
        reader = self._reader
        hunks: list[Hunk] = []
        self._skip_second_header(section.path)
        while not reader.done and not self._at_next_diff():
            may_move = section.action is FileAction.EDIT and not section.new_path
            if may_move and reader.row.lower().startswith("*** move to:"):
                with reader.blaming(reader.number):
                    new_path = _path(reader.row.partition(":")[2].strip(), self._exists)
                section = section._replace(new_path=new_path)
                reader.take()
            elif reader.row.startswith("***"):
                break
            elif reader.row in ("", "\r"):
                reader.take()
            elif section.action is FileAction.DELETE:
                raise reader.error("a deleted file takes no rows; name the next with `*** PATH`")
            else:
                hunks += _each_substitution(self._hunk(section.path, dialect, {}))
        if section.action is FileAction.CREATE and not all(hunk.only_adds for hunk in hunks):
            raise reader.error("begin each row of a new file with +", section.row)
        self._sections.append(section._replace(hunks=tuple(hunks)))

    def _skip_second_header(self, path: str) -> None:
        """Pass a diff's header rows, if they only repeat the ``***`` row above them."""
        reader = self._reader
        size = 0
        while re.match(r"diff --git |index |new file mode 100644|--- |\+\+\+ ", reader.ahead(size)):
            size += 1
        last = reader.ahead(size - 1)
        if not size or not last.startswith("+++ "):
            return
        if posixpath.basename(_stamped(last[4:]).path) == posixpath.basename(path):
            for _ in range(size):
                reader.take()
        elif reader.ahead(size).startswith("@@ -"):
            raise reader.error("this header differs from the one above it; keep one")

    def _read_diff(self) -> None:
        reader = self._reader
        row = reader.number
        headers: dict[str, str] = {}
        while "+++" not in headers:
            header = re.fullmatch(_GIT_HEADER, _without_return(reader.row))
            if not header or header[1] in headers:
                break
            if header[1].endswith(("index", "mode")) and header[2].endswith(("120000", "160000")):
                raise reader.error("a symlink or submodule can't be patched; use git")
            headers[header[1]] = header[2]
            reader.take_header()
        self._refuse_binary()
        if ("---" in headers) != ("+++" in headers):
            raise reader.error("expected `--- PATH`, then `+++ PATH`")
        if reader.row.startswith("@@@"):
            raise reader.error("a merge's combined diff can't be applied; diff against one parent")
        while not reader.done and not reader.row.strip("\r"):
            reader.take()
        hunks = []
        if "+++" in headers and reader.row.startswith(("-", "+", " ")) and not reader.at_diff:
            hunks.append(self._hunk("", Dialect.UNIFIED, headers))  # its `@@` row was left out
        while reader.row.startswith("@@"):
            hunks.append(self._hunk("", Dialect.UNIFIED, headers))
        if not hunks and _promises_hunks(headers, reader.goes_on):
            remedy = "send them too; for an empty file, write `*** Add File: PATH`"
            raise reader.error(f"this file's hunks are missing, as if cut off; {remedy}", row)
        is_exact = not self._miscount
        self._diffs.append(_FileDiff(row, headers, hunks, self._announced, self._commit, is_exact))
        self._announced = ""
        if reader.row.rstrip() == "--":  # a mail's signature
            self._skip_prose()

    def _refuse_binary(self) -> None:
        if re.match(_BINARY, self._reader.row):
            raise self._reader.error("a binary file can't be patched; use git", fault=Fault.BINARY)

    def _at_prose(self) -> bool:
        row = self._reader.row
        if self._is_fenced and re.fullmatch(_FENCE, row.rstrip()):
            return True
        return bool(re.match(f"{_COMMIT}|{_ONE_LINE_COMMIT}|{_ASIDE}|{_BINARY}", row))

    def _skip_prose(self) -> None:
        """Pass what stands before a diff, unless it may be part of a change."""
        reader = self._reader
        in_message = False  # a commit's message may have any row but a hunk's header
        announcement = 0
        while not (reader.done or reader.at_diff or re.match(_BEGIN, reader.row)):
            row = reader.row.rstrip()
            if self._is_open and re.match(_END, row):
                break
            self._refuse_binary()
            stray = r"@@ -\d" if in_message else r"@@|\*\*\*|\+|-(?! \S|-+$)|[<>] |Submodule "
            if re.match(stray, row):
                raise reader.error("name its file first: `*** PATH`, or `--- PATH` and `+++ PATH`")
            if re.match(f"{_COMMIT}|{_ONE_LINE_COMMIT}", row):
                self._commit += 1
                in_message = in_message or bool(re.match(_COMMIT, row))
            elif re.fullmatch(_FENCE, row):
                self._is_fenced = True
            elif row.startswith("Index: ") and reader.ahead(1).startswith("==="):
                if self._announced:
                    break  # the file before has no diff
                self._announced = row[len("Index: ") :]
                announcement = reader.number
            elif row.startswith("diff -") and not in_message:
                announcement = reader.number
            reader.take()
        if announcement and not reader.at_diff:
            raise reader.error("no unified diff follows it; add one, or drop it", announcement)

    def _hunk(self, path: str, dialect: Dialect, headers: dict[str, str]) -> Hunk:
        reader = self._reader
        row = reader.number
        self.numbered += 1
        if self.numbered > MAX_HUNKS:
            raise _too_many(MAX_HUNKS, "hunks")
        hunk = Hunk(self.numbered, path, dialect)
        body = _Body()
        try:
            hunk = self._headed(hunk, body)
            while not self._at_hunks_end(dialect, body):
                body.add(reader, dialect)
            hunk = hunk._replace(at_end=self._takes_end_of_file(), loose_blanks=body.loose_blanks)
            hunk = self._counted(hunk, body, headers)
            with reader.blaming(row):
                return hunk if hunk.fault else _with_rows(hunk, body)
        except Refusal as refusal:
            while reader.number == row or not self._at_hunks_end(dialect, _Body()):
                reader.take()
            self._takes_end_of_file()
            return hunk._replace(fault=refusal.message)

    def _headed(self, hunk: Hunk, body: _Body) -> Hunk:
        """The hunk, with what its ``@@`` rows say. They stack, to narrow the search in steps."""
        reader = self._reader
        first = reader.number
        while reader.row.startswith("@@") and hunk.verb is Verb.TEXT:
            row = reader.number
            text = reader.take_header()[2:].strip()
            numbers = re.fullmatch(_NUMBERS, text)
            if numbers:
                body.counts = _Counts(*(int(number or 1) for number in numbers.groups()[:4]))
                hunk = hunk._replace(stated_start=body.counts.stated_start)
                text = numbers[5] or ""
            elif hunk.dialect is Dialect.UNIFIED:
                text = re.sub(r"^[-+.,\d\s]*(?:@@|$)", "", text)  # as in `@@ ... @@`
            text = text[:-2].strip() if text.endswith("@@") and not numbers else text.strip()
            ordered = None
            if hunk.dialect is Dialect.OURS and not numbers:
                with reader.blaming(row):
                    ordered = _ordered(hunk, text, reader.row, self._exists)
            if ordered and ordered.verb is not Verb.TEXT and row > first:
                raise reader.error("it has no rows; add - and + rows, or drop it", first)
            if len(hunk.landmarks) >= _MOST_HEADINGS:
                raise reader.error(f"a hunk may have {_MOST_HEADINGS} `@@` rows; drop some", first)
            if ordered:
                hunk = ordered
            elif text and (not body.counts or body.counts.old_start):  # a new file has no heading
                landmark = text.encode("utf-8", "surrogateescape")
                hunk = hunk._replace(landmarks=(*hunk.landmarks, landmark))
        return hunk

    def _takes_end_of_file(self) -> bool:
        is_there = self._reader.row.rstrip().lower() == "*** end of file"
        if is_there:
            self._reader.take()
        return is_there

    def _at_hunks_end(self, dialect: Dialect, body: _Body) -> bool:
        reader = self._reader
        row = reader.row
        if reader.done or row.startswith(("@@", "***")):
            return True
        if not row or (row[0] in " -+" and not row.startswith("--")):
            return False
        if dialect is not Dialect.UNIFIED:
            return self._at_next_diff()
        if reader.at_diff and row.startswith("--- "):
            # These may be a hunk's last rows, which turn `-- x` into `++ y`.
            could_be_rows = not reader.ahead(2).startswith("@@") or body.missing == (1, 1)
            return self._at_next_diff() or not could_be_rows
        if row.rstrip() == "--":  # a mail's signature, unless it deletes a line
            has_text = bool(re.match(r"[^-+ @\\*]", reader.ahead(1)))
            has_version = bool(re.match(r"\d+\.\d", reader.ahead(1)))
            return has_version or (has_text and body.missing == (0, 0))
        return reader.at_diff or self._at_prose()

    def _at_next_diff(self) -> bool:
        """Whether a diff's header stands here, which can't be taken for a hunk's rows."""
        reader = self._reader
        if not reader.at_diff or reader.row.startswith("diff "):
            return reader.at_diff
        old, new = (_stamped(reader.ahead(at)[4:]).path for at in (0, 1))
        is_one_file = _NO_FILE in (old, new) or posixpath.basename(old) == posixpath.basename(new)
        return is_one_file and (not reader.ahead(2).strip() or reader.ahead(2).startswith("@@"))

    def _counted(self, hunk: Hunk, body: _Body, headers: dict[str, str]) -> Hunk:
        """The hunk, with a fault if it seems cut off, and with a doubt if it may be."""
        if not body.counts or not body.missing or not body.rows:
            return hunk
        reader = self._reader
        is_short = min(body.missing) >= 0 and max(body.missing) > self._miscount
        is_last = not reader.goes_on
        self._miscount = max(self._miscount, *map(abs, body.missing))
        if self._is_whole or headers.get("+++") == _NO_FILE:  # a deletion is checked by its file
            return hunk
        old, new = body.sizes
        header = f"@@ -{body.counts.old_start},{old} +{body.counts.new_start},{new} @@"
        is_torn = reader.done and reader.ends_within_a_row and not body.loose_blanks
        mend = f"write `{header}`" if any(body.missing) else "end its last row with a newline"
        problem = (
            f"it seems cut off, after {old} old and {new} new rows; send all of it."
            f" If that is all, send `*** again whole`, or {mend}"
        )
        stops_short = is_last and is_short
        # At line 1 a diff program has no room for its usual context, so other signs must tell.
        is_suspect = stops_short and body.counts.old_start == 1 and _lacks_more_than_context(body)
        if _is_cut_off(body, stops_short, is_torn) or (is_suspect and "index" in headers):
            return hunk._replace(fault=problem, shortfall=problem)
        if not stops_short:
            return hunk
        # Nor has it at the file's end, where counts that differ by side tell of a missing change.
        if body.missing[0] != body.missing[1] and body.marks.startswith(" " * _USUAL_CONTEXT):
            hunk = hunk._replace(counted_last=body.counts.old_start + body.counts.old - 1)
        return hunk._replace(shortfall=problem, counted_stop=body.counts.old if is_suspect else 0)


# A file's header


def _file_header(title: str, exists: Callable[[str], bool]) -> tuple[FileAction, str]:
    """What a ``***`` row does, and to which file."""
    if title and exists(title):
        return FileAction.EDIT, title
    if re.match(r"(?i)move to:|end of file$", title):
        raise _invalid("put it under the `*** PATH` of a file that exists")
    if not title.strip("* "):
        raise _invalid("the path is missing; if this is a context diff, send one from `diff -u`")
    title = re.sub(r" \*+$", "", title)
    word = ""
    before = re.match(rf"(?i)({_FILE_WORD})(?:(?: file)? ?:| file )", title)
    # A bare word may begin a name, as in `Change log.md`, unless the rest is a file that exists.
    if re.fullmatch(r"(?i)(?:add|create) \S+", title) or exists(title.split(" ", 1)[-1]):
        before = before or re.match(rf"(?i)({_FILE_WORD}) ", title)
    if before:
        word, title = before[1], title[before.end() :].strip()
    after = re.search(rf"(?i) [(\[]({_FILE_WORD})(?: file)?[)\]]$", title)
    if after and not exists(title):
        word, title = word or after[1], title[: after.start()].strip()
    actions = {_CREATING: FileAction.CREATE, _DELETING: FileAction.DELETE}
    named = (action for words, action in actions.items() if word.lower() in words.split("|"))
    return next(named, FileAction.EDIT), _path(title, exists)


def _path(text: str, exists: Callable[[str], bool]) -> str:
    """A header's path. One that doesn't exist must not be a name with something else attached."""
    if not text:
        raise _invalid("the path is missing")
    if exists(text):
        return text
    if re.fullmatch(_QUOTED, text):
        return text[1:-1]
    if not re.search(_MORE_THAN_A_NAME, text, re.IGNORECASE):
        return text
    name = re.split(r":(?![\\/])| ?@[0-9a-f]{6,}$", text)[0]
    if name and exists(name):
        raise _invalid(f"write `*** {name}`, and any place after `@@`")
    raise _invalid(
        "write the path alone, as `*** PATH`, `*** Add File: PATH` or `*** Move to: PATH`;"
        " if all that is its name, put it in quotes"
    )


# Sweeps


def _sweep(row: int, keyword: str, text: str, exists: Callable[[str], bool]) -> Sweep:
    """A ``*** rename`` or ``*** regex`` row, from the text after its keyword."""
    pairs: list[tuple[str, str]] = []
    places = []
    globs = []
    expect = re.search(r"(?:^| )expect[ =]([0-9]{1,9})(?= |$)", text)
    if expect:
        text = text[: expect.start()] + text[expect.end() :]
    words = iter(re.findall(_SWEEP_WORD, text))
    for word in words:
        if word in ("-g", "--glob"):
            globs.append(_unquoted(next(words, "")))
        elif keyword == "rename" and "=" in re.sub(_QUOTED, "", word):
            pairs += _pairs(word)
        elif not exists(word) and re.match(r"""-|expect$|[^:"']*\*""", word):
            raise _invalid(f"{word[:60]} is no path; the options are `-g GLOB` and `expect N`")
        elif exists(word) or word not in ("in", "and"):
            place = parse_place(word if exists(word) else _unquoted(word.rstrip(",;")), exists)
            places.append(place._replace(path=place.path or "."))
    if "" in globs:
        raise _invalid("give a glob after -g, as `-g *.py`")
    if keyword == "rename" and not pairs:
        remedy = "for a file, put `*** Move to: NEW` under `*** OLD`"
        raise _invalid(f"write `*** rename OLD=NEW [PATH...]`; {remedy}")
    _check_pairs(pairs)
    count = int(expect[1]) if expect else None
    return Sweep(row, tuple(places or [Place(".")]), tuple(globs), count, dict(pairs))


def _pairs(word: str) -> Iterator[tuple[str, str]]:
    """The pairs in a word such as ``a=b``, ``"a"="b",`` or ``a=b,c=d``."""
    for pair in re.split(r"[,;](?=[^,;=]+=)", word) if word.count("=") > 1 else [word]:
        old, _, new = pair.partition("=")
        if not old.endswith((",", ";")):
            new = new.rstrip(",;")
        old, new = _unquoted(old), _unquoted(new)
        if not old or not new or old == new or "=" in new:
            raise _invalid(f"write {pair[:60]!r} as OLD=NEW, with two different words")
        if _loose_punctuation(old) != _loose_punctuation(new):
            raise _invalid(f"{pair[:60]!r} has stray marks; write OLD=NEW, or use `*** regex`")
        yield old, new


def _loose_punctuation(word: str) -> tuple[list[str], int]:
    """The marks at a word's ends that belong to prose, and how many brackets it leaves open."""
    return re.findall(r"""^[>,;`"']|[.:`"]$""", word), _open_brackets(word)


def _open_brackets(text: str) -> int:
    return sum(map(text.count, "([{")) - sum(map(text.count, ")]}"))


def _check_pairs(pairs: Sequence[tuple[str, str]]) -> None:
    names = dict(pairs)
    if len(names) > MAX_PAIRS:
        raise _too_many(MAX_PAIRS, "pairs")
    for old, new in pairs:
        if names[old] != new:
            raise _invalid(f"{old} is given two new names; keep one")


# A hunk's order


def _ordered(hunk: Hunk, text: str, next_row: str, exists: Callable[[str], bool]) -> Hunk | None:
    """The hunk under one of our own ``@@`` rows, or None if the text is only a heading."""

    def at(hunk: Hunk, text: str) -> Hunk:
        place = _place(text, hunk.path, exists)
        return hunk._replace(place=place, path=place.path)

    keyword, _, rest = re.sub(r"^insert (?=before |after )", "", text).partition(" ")
    rest = rest.strip()
    if keyword in ("delete", "remove") and next_row.startswith("+"):
        raise _invalid("a deletion takes no + rows; write `@@ PLACE` to replace")
    keyword = _SYNONYMS.get(keyword, keyword)
    if keyword == "end" and not rest:
        return hunk._replace(verb=Verb.END)
    if keyword == "sub":
        rest, every = re.subn(r"^all(?: +|$)| all$", "", rest)
        if rest and not re.match(f"in |{_LOOKS_LIKE_A_PLACE}", rest):
            return None  # a Perl function's heading
        hunk = hunk._replace(every=bool(every))
    if keyword == "move":
        rest, target = _split_move(rest, hunk.path, exists)
        hunk = hunk._replace(target=target)
    if keyword in ("indent", "dedent", "move", "sub"):
        rest = re.sub("^in +", "", rest)
        hunk = hunk._replace(verb=Verb(keyword))
        return at(hunk, rest) if rest else hunk
    if keyword in ("in", "before", "after", "replace"):
        return at(hunk._replace(verb=Verb(keyword)), rest)
    if re.match(_LOOKS_LIKE_A_PLACE, text):
        return at(hunk._replace(verb=Verb.REPLACE), text)
    return None


def _place(text: str, current_path: str, exists: Callable[[str], bool]) -> Place:
    place = parse_place(_unquoted(text), exists) if text else Place()
    if not (place.name or place.first or place.tail):
        raise _invalid("give a place: ::name, or lines as 12-15@TAG")
    return place._replace(path=place.path or current_path)


def _split_move(text: str, current_path: str, exists: Callable[[str], bool]) -> tuple[str, Target]:
    """What moves, and where to. A heading's name may itself hold the word "to"."""
    masked = re.sub(r'"[^"]*"', lambda quoted: "_" * len(quoted[0]), text)
    beside = re.search(r"(?:^| )to (before|after) ", masked)
    if beside:
        place = _place(text[beside.end() :].strip(), current_path, exists)
        return text[: beside.start()].strip(), Target(Verb(beside[1]), place)
    to_end = re.match(r"(.* |)to (?:end of )?(?=\S)", masked)
    if to_end:
        name = text[to_end.end() :]
        if name.startswith('"') and name.count('"') == 1:
            raise _invalid("close the quote around its file")
        place = parse_place(current_path if name == "end" else _unquoted(name), exists)
        if place == Place(place.path):
            path = current_path if name == "end" else _path(name, exists)
            return text[: to_end.end(1)].strip(), Target(Verb.END, Place(path))
    raise _invalid("end it with `to FILE`, `to before PLACE` or `to after PLACE`")


# A hunk's rows


class _Counts(NamedTuple):
    """A unified header's numbers."""

    old_start: int
    old: int
    new_start: int
    new: int

    @property
    def stated_start(self) -> int:
        """With no old rows, the header names the line before them."""
        return max(self.old_start - 1, 0) if self.old else self.old_start


class _Body:
    """A hunk's rows, as they are read."""

    def __init__(self) -> None:
        self.counts: _Counts | None = None
        self.rows: list[PatchRow] = []
        self.loose_blanks = 0
        self._tally = dict.fromkeys(Mark, 0)

    @property
    def marks(self) -> str:
        return "".join(row.mark.value for row in self.rows)

    @property
    def sizes(self) -> tuple[int, int]:
        """How many rows each side has."""
        return len(self.rows) - self._tally[Mark.NEW], len(self.rows) - self._tally[Mark.OLD]

    @property
    def missing(self) -> tuple[int, int] | None:
        """How many more old and new rows the header counts. Loose blanks count if that helps."""
        if not self.counts:
            return None
        old, new = self.counts.old - self.sizes[0], self.counts.new - self.sizes[1]
        if not self.counts.old and not self._tally[Mark.OLD]:  # a new file's empty rows are its own
            return 0, new - max(min(self.loose_blanks, new), 0)
        blanks = max(min(self.loose_blanks, old, new), 0)
        return old - blanks, new - blanks

    def add(self, reader: _Reader, dialect: Dialect) -> None:
        """Move the reader's present row here."""
        row = reader.row
        text = _without_return(row)
        if not text:
            self.loose_blanks += 1
        elif row[0] in " -+":
            ending = b"\n" if text == row else b"\r\n"
            content = text[1:].encode("utf-8", "surrogateescape")
            self._append(PatchRow(Mark(row[0]), content, ending))
        elif dialect is Dialect.OURS and row.rstrip() == "...":
            self._append(PatchRow(Mark.CONTEXT, ELLIPSIS, is_unmarked=True))
        elif not row.startswith("\\ "):
            raise reader.error("begin each row of a hunk with a space (context), - or +")
        elif not self.rows or not self.rows[-1].ending:
            raise reader.error("put it straight after the row that has no newline")
        else:
            last = self.rows[-1]
            # With no newline after it, a carriage return is content.
            self.rows[-1] = PatchRow(last.mark, last.text + last.ending[:-1], b"")
        reader.take()

    def _append(self, row: PatchRow) -> None:
        if self.loose_blanks:
            self.rows += [PatchRow(Mark.CONTEXT, b"", is_unmarked=True)] * self.loose_blanks
            self.loose_blanks = 0
        self.rows.append(row)
        self._tally[row.mark] += 1


def _is_cut_off(body: _Body, stops_short: bool, is_torn: bool) -> bool:
    """Whether a hunk with counts lacks some of its changes, and isn't merely miscounted.

    ``stops_short``: the patch ends with it, and neither side has more rows than are counted.
    ``is_torn``: the text ends in its last row, with no newline.
    """
    assert body.missing
    old, new = body.missing
    last = body.rows[-1]
    if last.mark is Mark.OLD and new > max(old, 0):
        return True  # the + rows that were counted never came
    if last.mark is not Mark.OLD and not last.ending:
        return False  # it reaches the file's end
    if is_torn and last.mark is Mark.NEW and (stops_short or _ends_inside_a_line(body.rows)):
        return True
    if not stops_short:
        return False
    marks = body.marks
    if not marks.strip() or last.mark is Mark.OLD or (last.mark is Mark.NEW and new > old):
        return True
    # What is left looks like a model's miscount, unless it opens as a diff program's hunk does.
    leading = len(marks) - len(marks.lstrip())
    return leading == _USUAL_CONTEXT and _lacks_more_than_context(body)


def _lacks_more_than_context(body: _Body) -> bool:
    """Whether the missing rows have room for a change and for the usual context after it."""
    assert body.missing
    old, new = body.missing
    has_context = body.marks.endswith(" ")
    return min(old, new) >= _USUAL_CONTEXT and (old != new or old > _USUAL_CONTEXT or has_context)


def _ends_inside_a_line(rows: Sequence[PatchRow]) -> bool:
    """Whether the + rows leave a bracket or a string open that the - rows didn't."""
    old, new = (
        b"".join(row.text for row in rows if row.mark is mark).decode("latin-1")
        for mark in (Mark.OLD, Mark.NEW)
    )
    has_odd_quote = rows[-1].text.count(b'"') % 2 and (old + new).count('"') % 2
    return _open_brackets(new) > _open_brackets(old) or bool(has_odd_quote)


def _with_rows(hunk: Hunk, body: _Body) -> Hunk:
    """The hunk with its rows, unless its verb has no use for some of them, or needs others."""
    rows = tuple(body.rows)
    if hunk.verb not in (Verb.TEXT, Verb.SUB, *_CARRYING) and _are_additions(rows):
        rows = _as_additions(rows)
    elif hunk.verb is Verb.SUB:
        rows = tuple(row for row in rows if row.text or not row.is_unmarked)
    elif hunk.dialect is Dialect.OURS:
        rows = _with_skips(rows)
    hunk = hunk._replace(rows=rows)
    is_empty_file = not rows and body.counts and not body.counts.old and not body.counts.new
    remedy = "" if is_empty_file else _misfit(hunk)
    if remedy:
        raise _invalid(remedy)
    return hunk


def _are_additions(rows: Sequence[PatchRow]) -> bool:
    return all(row.mark is Mark.NEW or (row.is_unmarked and not row.text) for row in rows)


def _as_additions(rows: Sequence[PatchRow]) -> tuple[PatchRow, ...]:
    return tuple(PatchRow(Mark.NEW, row.text, row.ending) for row in rows)


def _with_skips(given: Sequence[PatchRow]) -> tuple[PatchRow, ...]:
    """The rows, with each ``...`` that stands between two old rows marked as such."""
    rows = list(given)
    old = [index for index, row in enumerate(rows) if row.mark is not Mark.NEW]
    for index in old[1:-1]:
        if rows[index].text != ELLIPSIS:
            continue
        mark = rows[index].mark
        if rows[index].is_unmarked:
            mark = rows[index - 1].mark
            if mark is Mark.NEW or mark is not rows[index + 1].mark:
                raise _invalid("write its `...` as `-...` to delete, or ` ...` to keep")
        rows[index] = PatchRow(mark, ELLIPSIS, may_skip=True)
    return tuple(rows)


def _misfit(hunk: Hunk) -> str:
    """What to send, if the rows don't suit the verb."""
    marks = "".join(row.mark.value for row in hunk.rows)
    if hunk.verb is Verb.TEXT:
        return _text_misfit(hunk, marks)
    if hunk.verb in _CARRYING:
        return _carrying_misfit(hunk)
    if hunk.verb is Verb.SUB:
        if re.fullmatch(r"-|(?:-\++)+", marks) and all(row.text for row in hunk.old_rows):
            return ""
        return (
            "`sub` takes a - row, with text from one line, and a + row; for where, add `in PLACE`"
        )
    if hunk.verb is Verb.REPLACE:
        return "begin each new row with +" if marks and not marks.strip() else ""
    if set(marks) != {"+"}:
        return f"`{hunk.verb.value}` takes + rows, and no others; for context, use `@@` alone"
    return ""


def _text_misfit(hunk: Hunk, marks: str) -> str:
    if not marks:  # context alone passes, in a patch that has other changes
        return "it changes nothing; add - or + rows. To delete a definition, write `@@ ::name`"
    if hunk.place and not hunk.old_rows:
        return "add a context row to say where, or use `@@ after PLACE`"
    if hunk.landmarks and not hunk.old_rows and hunk.dialect is Dialect.OURS:
        return "write `@@ ::name`, `@@ 12-15@TAG`, `@@ after PLACE`, `@@ end`, or `@@` with context"
    is_placed = hunk.old_rows or hunk.stated_start is not None
    if hunk.landmarks and not is_placed and hunk.dialect is Dialect.UNIFIED:
        return "add a context row to say where"
    return ""


def _carrying_misfit(hunk: Hunk) -> str:
    new = hunk.new_texts
    if not hunk.place and not hunk.old_rows:
        return f"say what to {hunk.verb.value}: a place, or the rows -first, -..., -last"
    if hunk.verb is Verb.MOVE and new:
        return "a move takes no + rows; insert them with a hunk of their own"
    opens_a_block = len(new) == 1 and new[0].rstrip().endswith(b":")
    if new and not hunk.old_rows and not opens_a_block:
        return "put a `-...` row among its + rows, where the place's lines go"
    return ""


def _each_substitution(hunk: Hunk) -> list[Hunk]:
    """Several pairs of rows under one ``@@ sub`` are hunks that share its number."""
    if hunk.verb is not Verb.SUB or hunk.fault:
        return [hunk]
    starts = [at for at, row in enumerate(hunk.rows) if row.mark is Mark.OLD]
    stops = [*starts[1:], len(hunk.rows)]
    return [hunk._replace(rows=hunk.rows[start:stop]) for start, stop in zip(starts, stops)]


# A diff's files


class _FileDiff(NamedTuple):
    """One file's part of a diff, before its path is known."""

    row: int
    headers: dict[str, str]  # by keyword
    hunks: list[Hunk]
    announced: str  # the path in its `Index:` row
    commit: int
    is_exact: bool  # all counts so far were right


class _Stamped(NamedTuple):
    """A ``---`` or ``+++`` row."""

    path: str
    is_absent: bool  # its name or its stamp says that there is no such file


def _blobs(headers: dict[str, str]) -> tuple[str, str]:
    """How git's ids for the old and the new bytes begin."""
    old, _, new = headers.get("index", "").partition(" ")[0].partition("..")
    return old, new


def _promises_hunks(headers: dict[str, str], goes_on: bool) -> bool:
    """Whether these header rows say that text changes. A deleted file's needn't be given."""
    if "deleted file mode" in headers or headers.get("+++") == _NO_FILE:
        return False
    if "+++" in headers or headers.get("similarity index", "100%") != "100%":
        return not goes_on
    old, new = _blobs(headers)
    return old != new and not new.startswith(_EMPTY_BLOBS)


def _sections_of(
    diffs: list[_FileDiff], reader: _Reader, exists: Callable[[str], bool]
) -> list[Section]:
    pairs = [_names(diff.headers) for diff in diffs]
    prefixes = {_prefixes(*pair) for pair in pairs if not any(map(_is_outside, pair))}
    named = []
    for diff, (old, new) in zip(diffs, pairs):
        with reader.blaming(diff.row):
            section = _section_of(diff)
            path = section.path or _diff_path(old, new, prefixes, exists)
        if diff.announced.endswith("/" + path):  # CVS names a file within its own folder
            path = diff.announced
        hunks = tuple(hunk._replace(path=path) for hunk in section.hunks)
        named.append((diff, section._replace(path=path, hunks=hunks)))
    return _as_one_commit(named, reader)


def _section_of(diff: _FileDiff) -> Section:
    """What a file's diff does. The section has a path only if it is a rename or a copy."""
    headers = diff.headers
    mode = headers.get("new mode", headers.get("new file mode"))
    if mode is not None and not re.fullmatch("(?:100|0)?[0-7]{3} *", mode):
        raise _invalid(f"{mode[:20]!r} is no file's mode; write 100644 or 100755")
    hunks = tuple(hunk for hunk in diff.hunks if hunk.rows or hunk.fault)
    executable = bool(int(mode, 8) & 0o100) if mode else None
    section = Section(diff.row, "", hunks=hunks, executable=executable, blob=_blobs(headers)[0])
    for word, action in (("rename", FileAction.EDIT), ("copy", FileAction.COPY)):
        source, target = (_git_name(headers.get(f"{word} {end}", "")) for end in ("from", "to"))
        if source and target:
            return section._replace(path=source, new_path=target, action=action)
    old, new = (_stamped(headers.get(side, "")) for side in ("---", "+++"))
    gits = _gits_names(headers)
    basenames = {posixpath.basename(name) for name in (*gits, old.path, new.path)}
    if _NO_FILE in (old.path, new.path) and len(basenames - {"", "null"}) > 1:
        raise _invalid("its header rows name different files; give them one path")
    # A real file may be dated 1970, so a stamp counts only if the rows agree.
    rows = [row for hunk in hunks for row in hunk.rows]
    only_adds = _are_additions(rows)
    if "new file mode" in headers or old.path == _NO_FILE or (old.is_absent and only_adds):
        if not only_adds:
            raise _invalid("begin each row of a new file with +")
        hunks = tuple(hunk._replace(rows=_as_additions(hunk.rows), landmarks=()) for hunk in hunks)
        return section._replace(action=FileAction.CREATE, hunks=hunks)
    only_deletes = all(row.mark is Mark.OLD for row in rows)
    if "deleted file mode" in headers or new.path == _NO_FILE or (new.is_absent and only_deletes):
        return section._replace(action=FileAction.DELETE)
    return section


def _names(headers: dict[str, str]) -> tuple[str, str]:
    """The old and the new name, with their prefixes. Git's own row stands in for /dev/null."""
    gits = _gits_names(headers)
    if "---" not in headers:
        return gits
    old, new = _stamped(headers["---"]).path, _stamped(headers["+++"]).path
    is_repeated = (old, new) in ((_NO_FILE, gits[1]), (gits[0], _NO_FILE))
    return gits if is_repeated else (old, new)


def _gits_names(headers: dict[str, str]) -> tuple[str, str]:
    """The two names after ``diff --git``, if they are of one length. Only a rename's differ."""
    names = headers.get("diff --git", "")
    middle = len(names) // 2
    if names[middle : middle + 1] != " ":
        return "", ""
    return _git_name(names[:middle]), _git_name(names[middle + 1 :])


def _stamped(text: str) -> _Stamped:
    stamp = re.search(_STAMP, text)
    path = _git_name(text[: stamp.start()] if stamp else text.rstrip())
    if re.fullmatch(r"(?:[ab]?/)?dev/null|nul|NUL", path):
        return _Stamped(_NO_FILE, is_absent=True)
    remark = stamp[0].strip() if stamp else ""
    time = re.match(_EPOCH, remark)  # `diff -N` dates a missing file to 1970, in local time
    if not time:
        return _Stamped(path, remark in ("(nonexistent)", "(revision 0)"))
    minutes = int(time[2]) * 60 + int(time[3]) - (24 * 60 if time[1] == "1969-12-31" else 0)
    return _Stamped(path, minutes == int(time[4]) * 60 + int(time[4][0] + time[5]))


def _git_name(text: str) -> str:
    """Git quotes an unusual name as C would."""
    if not re.fullmatch(_GIT_QUOTED, text):
        return text
    try:
        raw = codecs.decode(text[1:-1].encode(), "unicode_escape").encode("latin-1")
    except UnicodeError:
        return text
    return raw.decode("utf-8", "surrogateescape")


def _is_outside(name: str) -> bool:
    return name.startswith(("/", "../"))


def _prefixes(old: str, new: str) -> tuple[str, str] | None:
    """What sets two names of one file apart: a folder each, such as ``a/`` and ``b/``, or none."""
    if old == new:
        return ("", "") if old else None
    old_top, _, old_rest = old.partition("/")
    new_top, _, new_rest = new.partition("/")
    return (old_top + "/", new_top + "/") if old_rest and old_rest == new_rest else None


def _diff_path(
    old: str, new: str, prefixes: set[tuple[str, str] | None], exists: Callable[[str], bool]
) -> str:
    """The file that a diff's two names mean. ``prefixes`` are those of all its files."""
    if old == new and old not in ("", _NO_FILE):
        is_mistyped = old.startswith(("a/", "b/")) and not exists(old) and exists(old[2:])
        return old[2:] if is_mistyped else old
    # As in `diff -ru ../old .`, a name that leads out of the tree is only the other copy's.
    if old != new and (old == _NO_FILE or not _is_outside(new) and _is_outside(old)):
        return _lone_path(new, 1, prefixes, exists)
    if old != new and (new == _NO_FILE or not _is_outside(old) and _is_outside(new)):
        return _lone_path(old, 0, prefixes, exists)
    tail = posixpath.commonprefix([name.split("/")[::-1] for name in (old, new)])
    bare = "/".join(reversed(tail))
    if old.startswith("a/") and new.startswith("b/"):
        old, new = old[2:], new[2:]
    elif bare and old != new and (_is_outside(old) or _prefixes(old, new)):
        return new if exists(new) and not exists(old) and not exists(bare) else bare
    # As in `diff -u x.orig x`.
    is_backup = re.fullmatch(re.escape(new) + r"(?:\.(?:orig|old|bak)|~)", old)
    if new not in ("", _NO_FILE) and (old == new or is_backup or exists(new) and not exists(old)):
        return new
    raise _invalid("give --- and +++ the same path, or add `rename from` and `rename to` rows")


def _lone_path(
    name: str, side: int, prefixes: set[tuple[str, str] | None], exists: Callable[[str], bool]
) -> str:
    """The old (0) or the new (1) name alone. The other files, or the disk, must show its prefix."""
    top, _, bare = name.partition("/")
    if top == "." or any(pair and pair[side] == top + "/" for pair in prefixes):
        return bare
    is_usual = top == "ab"[side]
    is_unprefixed = ("", "") in prefixes and (exists(top) or not is_usual)
    if top not in ("a", "b") or not bare or is_unprefixed:
        return name
    if not exists(posixpath.dirname(name) if side else name):
        return bare
    if not is_usual or not (side or exists(bare)):
        return name
    raise _invalid(f"{top} is a real folder here; write ./{name}, or ./{bare}")


# Several commits


def _as_one_commit(named: list[tuple[_FileDiff, Section]], reader: _Reader) -> list[Section]:
    """The sections, with each that goes on from an earlier one's result merged into that."""
    blobs = [_blobs(diff.headers) for diff, _ in named]
    makers = {new: at for at, (_, new) in enumerate(blobs) if new.strip("0")}
    orders = {makers[old] < at for at, (old, _) in enumerate(blobs) if makers.get(old, at) != at}
    if orders == {False}:  # `git log` gives the newest first
        named = sorted(named, key=lambda each: -each[0].commit)
    sections: dict[int, Section] = {}  # by row
    # By the path that it leads to: a section's row, and the diffs that are merged in it.
    writers: dict[str, tuple[int, list[_FileDiff]]] = {}
    for diff, section in named:
        row, earlier = writers.get(section.path, (0, []))
        if earlier and _goes_on_from(earlier[-1], diff):
            del writers[section.path]
            if len(earlier) >= _MOST_COMMITS:
                raise _too_many(_MOST_COMMITS, "commits of one file")
            with reader.blaming(diff.row):
                if not (diff.is_exact and earlier[-1].is_exact) or section.action in _MAKING:
                    raise _invalid("an earlier commit changes this file too; send one diff of all")
                merged = _merged(sections.pop(row), section)
            if not merged:
                continue
            section = merged
        else:
            earlier = []
        sections[section.row] = section
        if section.action is not FileAction.DELETE:
            writers[section.new_path or section.path] = (section.row, [*earlier, diff])
    return list(sections.values())


def _goes_on_from(first: _FileDiff, second: _FileDiff) -> bool:
    """Two diffs in one commit both refer to the file as it stood, unless git's ids say not."""
    made = _blobs(first.headers)[1]
    return first.commit != second.commit or (bool(made) and made == _blobs(second.headers)[0])


def _merged(first: Section, second: Section) -> Section | None:
    """One section that does what these do in turn, or None if that is nothing."""
    end = second.new_path or second.path
    executable = first.executable if second.executable is None else second.executable
    merged = first._replace(new_path="" if end == first.path else end, executable=executable)
    if second.action is FileAction.DELETE:
        if first.action in _MAKING:
            return None
        merged = first._replace(action=FileAction.DELETE, new_path="", executable=None)
    elif first.action is FileAction.CREATE:
        merged = merged._replace(path=end, new_path="")
    numbers = sorted(hunk.number for hunk in first.hunks + second.hunks)
    hunks = [
        Hunk(number, merged.path, Dialect.UNIFIED, rows=tuple(rows), stated_start=start)
        for number, (start, rows) in zip(numbers, _merged_rows(first.hunks, second.hunks))
        if any(row.mark is not Mark.CONTEXT for row in rows)
    ]
    merged = merged._replace(hunks=tuple(hunks), blob=first.blob if first.hunks else second.blob)
    return None if merged.is_idle else merged


def _merged_rows(first: Sequence[Hunk], second: Sequence[Hunk]) -> list[tuple[int, list[PatchRow]]]:
    """Each start and its rows, for two diffs in turn. They are laid over the text between them."""
    removed, made = _laid_over(first, Mark.OLD)
    added, used = _laid_over(second, Mark.NEW)
    hunks: list[tuple[int, list[PatchRow]]] = []
    growth = 0  # how many lines the first diff has added so far, on balance
    following = -1
    for index in sorted({*removed, *made, *added, *used}):
        if index != following:
            hunks.append((index - growth, []))
        rows = hunks[-1][1]
        rows += removed.get(index, []) + added.get(index, [])
        pair = [side[index] for side in (made, used) if index in side]
        if len({row.text for row in pair}) > 1:
            raise _invalid("it doesn't fit the commit before it; send one diff of all")
        changes = [row for row in pair if row.mark is not Mark.CONTEXT]
        if len(changes) < 2:  # otherwise the line came and went
            rows += changes or pair[:1]
        growth += sum(row.mark is Mark.NEW for row in pair) - len(removed.get(index, []))
        following = index + 1 if pair else index
    return hunks


def _laid_over(
    hunks: Sequence[Hunk], absent: Mark
) -> tuple[dict[int, list[PatchRow]], dict[int, PatchRow]]:
    """By line of the side that lacks the ``absent`` rows: those above it, and its own row."""
    above: dict[int, list[PatchRow]] = {}
    own = {}
    growth = 0
    for hunk in hunks:
        if hunk.stated_start is None or hunk.fault:
            problem = "another commit changes this file too; send one diff of all"
            raise _invalid(hunk.fault or problem)
        index = hunk.stated_start + growth
        for row in hunk.rows:
            if row.mark is absent:
                above.setdefault(index, []).append(row)
            else:
                own[index] = row
                index += 1
        if absent is Mark.OLD:
            growth += len(hunk.new_texts) - sum(row.mark is Mark.OLD for row in hunk.rows)
    return above, own


# Edits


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
        raise _invalid(f"insert {insert} contradicts action or after; give just one")
    if action == "replace-range" and not end_anchor:
        raise _invalid("replace-range needs end_anchor")
    inserts = insert or (after and not end_anchor and not to)
    implied = "insert" if inserts else "move" if to else "replace"
    try:
        chosen = Action("replace" if action == "replace-range" else action or implied)
    except ValueError:
        remedy = "use replace, insert, delete or move"
        raise _invalid(f"unknown action {action[:40]!r}; {remedy}") from None
    if content is None and chosen in (Action.REPLACE, Action.INSERT):
        raise _invalid("content is missing; to delete, give it as an empty string")
    after = after or insert == "after"
    return _checked(Edit(chosen, content or "", anchor, end_anchor, to, after, old, all, word))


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
    raise _invalid(problem)
