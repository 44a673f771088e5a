"""The disk: where a name leads, bytes to text and back, the lock, the atomic save, and the walk.

Text. The engine works on UTF-8 bytes, whatever the file's own encoding. A line ends at ``\\n`` and
keeps its ending, so joining the lines and encoding them gives back the very bytes that were read.

Locks. The lock is on the file itself, so that processes with different caches exclude each other.
A save replaces the file, which leaves waiters holding a dead inode: whoever gets the lock checks
that the path still leads to it. All that differs on Windows is in this module.

Walks. One walker serves every command:

1. Git's ignore rules hold: ``.gitignore`` files, ``info/exclude`` and the global excludes. A nested
   repository starts afresh with its own. As in ripgrep, ``.ignore`` and ``.rgignore`` outrank them,
   and the caller's globs outrank all.
2. Linked worktrees, ``node_modules``, virtual environments and caches are skipped too.
3. What the caller names is walked, whatever the rules say of it.
4. A link is followed only on request, only to somewhere new, and only where ``allows`` agrees.
5. Nothing is skipped in silence but version control's own folders and our cache. All else is
   counted in a ``Skipped``, which also words it.

Rules are matched against a *slashed* path: an absolute one with forward slashes, which ends in a
slash if it is a folder's.
"""

from __future__ import annotations

import codecs
import errno
import hashlib
import io
import os
import re
import stat
import sys
import time
from contextlib import contextmanager, suppress
from enum import Enum
from functools import partial
from itertools import groupby, islice, takewhile
from typing import Callable, Iterable, Iterator, NamedTuple, Sequence, TypeVar

if sys.platform != "win32":
    import fcntl
    import resource

__all__: list[str] = []


WINDOWS = sys.platform == "win32"
MAX_BYTES = 8 * 1024 * 1024
EDIT_WAIT_SECONDS = 20.0
READ_WAIT_SECONDS = 2.0  # then a read goes on unlocked: some daemons hold their files for good
# Never translate line endings, and never wait for the other end of a pipe.
RAW = getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)
NO_FOLLOW = getattr(os, "O_NOFOLLOW", 0)

_LONG_REFUSAL = 600  # characters
_MAX_LINKS = 40  # as in Linux
_BOMS = {  # UTF-32 first: its little-endian mark begins with UTF-16's
    "utf-32-le": codecs.BOM_UTF32_LE,
    "utf-32-be": codecs.BOM_UTF32_BE,
    "utf-8": codecs.BOM_UTF8,
    "utf-16-le": codecs.BOM_UTF16_LE,
    "utf-16-be": codecs.BOM_UTF16_BE,
}
BYTE_ORDER_MARKS = tuple(_BOMS.values())
_ALIASES = {"utf-8-sig": "utf-8", "iso8859-1": "latin-1"}
_CONTROL_BYTES = bytes(set(range(32)) - set(b"\t\n\f\r\x1b"))
# GB 2312's punctuation, and the 3,755 characters of which nearly all Chinese text is made.
_COMMON_IN_GBK = rb"[\xa1\xa3\xb0-\xd7][\xa1-\xfe]"
_GUESS_SAMPLE = 500  # characters
_STOP_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")

VENDOR_FOLDERS = frozenset(
    ["vendor", "_vendor", "bower_components", "site-packages", "dist-packages"]
)
_NEVER_WALKED = frozenset([".git", ".hg", ".svn", ".bzr", ".jj", ".fstate-cache", "fstate-cache"])
_OUR_SIBLING = r"\.fstate-[0-9a-f.]+\.(?:tmp|lock)"  # another process is saving, or was killed
_INSTALLED_MARKS = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")  # held by an environment or a cache
_SEARCH_IGNORE_FILES = (".ignore", ".rgignore")  # weakest first
_LOCK_FILE = r"""(?x)
    .+\.lock(?:b|file|\.json|\.hcl)? | .+-lock\.(?:json|ya?ml) | pylock\.(?:.+\.)?toml
  | go\.(?:work\.)?sum | npm-shrinkwrap\.json | Package\.resolved
"""
_MINIFIED_FILE = r".+(?:[.-]min\.(?:[cm]?js|css)|\.(?:[cm]?[jt]s|css)\.map)"
_MINIFIABLE = (".js", ".mjs", ".cjs", ".css")
_MINIFIED_LINE = 500  # bytes, on average
_HEAD_BYTES = 8192  # enough to tell what kind of file it is
_OPENING_COMMENTS = rb"""(?xs)
    (?: \xef\xbb\xbf | \s+ | /\*.*?\*/ | <!--.*?--> | \"{3}.*?\"{3} | (?://|\#|--|;|<\?)[^\n]* )*
"""
_GENERATED_MARK = rb"""(?xis)
    @generated\b | <auto-?generated
  | generated\b.{0,200}do\ not\ (?:edit|modify) | do\ not\ (?:edit|modify).{0,200}generated\b
"""
_EXAMPLES = 2  # paths named for each reason
_MAX_INCLUDE_DEPTH = 5  # git configuration files may include each other
_NOTHING = "(?!)"
POSIX_CLASSES = {
    "alnum": "A-Za-z0-9",
    "alpha": "A-Za-z",
    "blank": r" \t",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": r"!-/:-@\[-`{-~",
    "space": r" \t\n\r",
    "upper": "A-Z",
    "xdigit": "0-9A-Fa-f",
}
# A comma outside braces and brackets, in front of what has a wildcard of its own.
_GLOB_SEPARATOR = r",\ ?(?=[^,]*\*)(?![^{]*})(?![^[]*])"
_GLOB_TOKEN = r"""(?xs)
    \\.
  | \[ (?P<negated>[!^])? (?P<members> (?(negated)|(?![!^]))
        (?:\[:\w+:]|\\.|[^\\]) (?:\[:\w+:]|\\.|[^]\\])* ) ]
  | (?<![^/]) (?P<deep>\*\*+) (?:/|$)
  | \*+
  | .
"""

_Result = TypeVar("_Result")


class Fault(Enum):
    """Why an operation was refused, by the word that both doors print."""

    STALE = "stale"
    INVALID = "invalid"
    RANGE = "range"
    IO = "io"
    BINARY = "binary"
    TOO_LARGE = "toolarge"


class Refusal(Exception):
    """An operation that was not carried out, and what a retry needs. Lines count from 0."""

    def __init__(
        self,
        kind: Fault,
        message: str,
        override: str = "",
        *,
        edit: int | None = None,
        remaps: Sequence[tuple[str, int]] = (),
        show: Sequence[tuple[int, int]] = (),
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.message = message
        self.override = override  # the option, such as "force", that lets it through
        self.edit = edit  # which edit of a batch
        self.remaps = list(remaps)  # an anchor, and where its line is now
        self.show = list(show)  # ranges of current lines that the caller has to see
        self._is_full = False  # its message takes in no more

    def of_edit(self, index: int) -> Refusal:
        self.edit = index
        return self.with_traceback(None)  # its frames would keep a large file in memory

    def within(self, place: str) -> Refusal:
        self.message = f"{place}: {self.message}"
        return self

    def absorb(self, later: Refusal) -> None:
        """Take in another edit's refusal, so that one retry can mend them all."""
        if len(self.message) < _LONG_REFUSAL:
            self.message += f". Edit {later.edit}: {later.message}"
        elif not self._is_full:
            self.message += ". Later edits failed too"
            self._is_full = True
        self.remaps += later.remaps
        self.show += later.show


def io_refusal(name: str, error: OSError) -> Refusal:
    remedy = "fix that and retry"
    if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
        remedy = "check the path"
    elif isinstance(error, PermissionError):
        remedy = "check its permissions"
    return Refusal(Fault.IO, f"{name}: {error.strerror or error}; {remedy}")


def sha1(data: bytes) -> str:
    return hashlib.sha1(data).hexdigest()


def switched_on(variable: str) -> bool:
    return os.environ.get(variable, "").strip().lower() in ("1", "true", "yes")


# Paths


def from_os(name: str) -> str:
    """An argument or file name as UTF-8 text, whatever the locale."""
    return os.fsencode(name).decode("utf-8", "surrogateescape")


def printable(name: str) -> str:
    return name if name.isprintable() else repr(name)


def is_inside(path: str, folder: str) -> bool:
    prefix = os.path.normcase(folder).rstrip(os.sep) + os.sep
    return (os.path.normcase(path) + os.sep).startswith(prefix)


def folders_up(folder: str) -> Iterator[str]:
    """A folder, then each one above it."""
    yield folder
    while os.path.dirname(folder) != folder:
        folder = os.path.dirname(folder)
        yield folder


def is_junction(status: os.stat_result) -> bool:
    """Windows' link to a folder, which ``lstat`` and ``scandir`` report as a plain folder."""
    return sys.platform == "win32" and status.st_reparse_tag == stat.IO_REPARSE_TAG_MOUNT_POINT


def is_private(status: os.stat_result) -> bool:
    return sys.platform == "win32" or (status.st_uid == os.geteuid() and not status.st_mode & 0o077)


def real_path(path: str) -> str:
    """Where an absolute path leads, or would once its last parts exist. Raises OSError if nowhere.

    ``os.path.realpath`` gives up at a loop of links, and returns a path that still has links in it.
    """
    if WINDOWS:
        return os.path.realpath(path)
    real = ""
    pending = path.split("/")[::-1]
    links = 0
    needs_folder = False  # the path ends in a link to ``name/``, where no file can be made
    while pending:
        part = pending.pop()
        step = f"{real}/{part}"
        try:
            is_link = stat.S_ISLNK(os.lstat(step).st_mode)
        except FileNotFoundError:
            if part == "..":
                raise
            is_link = False
        if is_link:
            links += 1
            if links > _MAX_LINKS:
                raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
            parts = os.readlink(step).split("/")
            real = real if parts[0] else ""
            needs_folder = needs_folder or (not pending and parts[-1] in ("", "."))
            pending += reversed(parts)
        elif part == "..":
            real = real.rpartition("/")[0]
        elif part not in ("", "."):
            real = step
    if needs_folder:
        os.stat(real or "/")
    return real or "/"


class DiskPath(NamedTuple):
    """Where a name leads. All processes lock files in the order in which these sort."""

    real: str
    is_vacant: bool = False  # the disk finds a file here, but that file's name has another case


class Workspace:
    """Turns the caller's names into real paths. With ``roots``, none may lead outside them."""

    def __init__(self, folder: str, roots: list[str] | None = None, doubt: str = "") -> None:
        self.folder = folder
        self.roots = roots
        self.doubt = doubt  # why the caller may mean a relative name to lead somewhere else

    def allows(self, real: str) -> bool:
        return self.roots is None or any(is_inside(real, root) for root in self.roots)

    def spelled(self, name: str) -> str:
        """The absolute path that a name means, with its links not yet followed."""
        if not name or len(name) > 4096 or "\0" in name:
            problem = "the path is empty, over 4096 characters or holds a NUL"
            raise Refusal(Fault.INVALID, f"{problem}; give a file's path")
        try:
            native = os.fsdecode(name.encode("utf-8", "surrogateescape"))
        except UnicodeError:
            problem = "the path is not valid Unicode"
            raise Refusal(Fault.INVALID, f"{problem}; give a file's path") from None
        first = native.partition("/")[0]
        if first.startswith("~") and not os.path.lexists(os.path.join(self.folder, first)):
            native = os.path.expanduser(native)
        if self.doubt and not os.path.isabs(native):
            raise Refusal(Fault.INVALID, f"{self.doubt}; give full paths")
        return os.path.join(self.folder, native)

    def resolve(self, name: str) -> str:
        try:
            real = real_path(self.spelled(name))
        except OSError as error:
            raise io_refusal(printable(name), error) from None
        if not self.allows(real):
            remedy = "the user can add its folder to HLEDIT_ALLOW"
            raise Refusal(Fault.INVALID, f"{printable(name)} is outside the workspace; {remedy}")
        if not os.path.lexists(real):
            _refuse_foreign_spelling(name)
        return real

    def resolve_all(self, names: Iterable[str]) -> dict[str, DiskPath]:
        """The paths of files to change together. Names of one file get equal ones.

        The exception is a file's name in another case, where the disk ignores case. That is a
        vacant path, so that the file can move there.
        """
        paths = {name: DiskPath(self.resolve(name)) for name in names}
        by_file: dict[tuple[int, int], list[str]] = {}
        for name, (real, _) in paths.items() if len(paths) > 1 else []:
            with suppress(OSError):
                if (status := os.stat(real)).st_ino:
                    by_file.setdefault((status.st_dev, status.st_ino), []).append(name)
        for aliases in by_file.values():
            if len(aliases) > 1:
                paths.update(self._tell_apart({name: paths[name].real for name in aliases}))
        _allow_open_files(len(set(paths.values())))
        return paths

    def _tell_apart(self, reals: dict[str, str]) -> dict[str, DiskPath]:
        """``resolve_all`` for several names of one file."""
        first = next(iter(reals.values()))
        folder, own = os.path.split(first)
        cases = {name: os.path.basename(self.spelled(name)) for name in reals}
        cases = {name: base for name, base in cases.items() if base.lower() == own.lower()}
        listed = set(cases.values())
        if len(listed) > 1:
            listed = listed.intersection(os.listdir(folder)) or {next(iter(cases.values()))}
        paths = {name: DiskPath(real) for name, real in reals.items()}
        for name, base in cases.items():
            if base not in listed and reals[name].lower() == first.lower():
                paths[name] = DiskPath(os.path.join(folder, base), is_vacant=True)
        if len({path for path in paths.values() if not path.is_vacant}) > 1:
            # Each would wait for the other's lock.
            problem = "two of the paths are links to one file, or differ only in case"
            raise Refusal(Fault.INVALID, f"{problem}; use one of them")
        return paths

    def exists(self, name: str) -> bool:
        try:
            return os.path.lexists(self.resolve(name))
        except Refusal:
            return False

    def missing(self, name: str) -> Refusal:
        """The refusal for a name that leads to nothing, with the nearest name that does."""
        nearest = self._nearest(name)
        remedy = f"did you mean {printable(nearest)}?" if nearest else "check the path"
        return Refusal(Fault.IO, f"{printable(name)}: No such file or directory; {remedy}")

    def _nearest(self, name: str) -> str:
        import difflib  # only a refusal needs it, and it slows the start

        if self.exists(name):
            return name
        folder, base = os.path.split(name.rstrip("/"))
        parent = self._nearest(folder) if folder and folder != name else ""
        if folder and not parent:
            return ""
        try:
            siblings = map(from_os, os.listdir(self.resolve(parent or os.curdir)))
        except (OSError, Refusal):
            return ""
        by_folded = {sibling.casefold(): sibling for sibling in sorted(siblings)}
        close = difflib.get_close_matches(base.casefold(), by_folded, 1, 0.7)
        return os.path.join(parent, by_folded[close[0]]).replace(os.sep, "/") if close else ""


def _refuse_foreign_spelling(name: str) -> None:
    """Such a name would make a file called ``src\\a.py``, or a folder called ``$HOME``."""
    if re.match(r"\w+://|\$HOME\b|\$PWD\b|\$\{\w+\}|%\w+%|~[^/]+/", name):
        problem = "starts with a URL scheme, variable or user that nothing here expands"
    elif not WINDOWS and re.match(r"[A-Za-z]:[\\/]", name):
        problem = "is a Windows path, and this is not Windows"
    elif not WINDOWS and "\\" in name:
        problem = "has a backslash, where this system separates folders with /"
    else:
        return
    raise Refusal(Fault.INVALID, f"{printable(name)} {problem}; give a path such as src/a.py")


# Text


def is_wide(encoding: str) -> bool:
    return encoding.startswith(("utf-16", "utf-32"))


def _with_byte_order(encoding: str) -> str:
    """Without one, the codec would write a BOM of its own."""
    return encoding + "-le" if encoding in ("utf-16", "utf-32") else encoding


def split_lines(body: bytes) -> list[bytes]:
    return io.BytesIO(body).readlines()


def bare(line: bytes) -> bytes:
    """The line without its ending. A ``\\r`` with no ``\\n`` after it is content."""
    if line.endswith(b"\r\n"):
        return line[:-2]
    return line[:-1] if line.endswith(b"\n") else line


class Text:
    """A file's content as UTF-8 without a BOM, and how to turn it back into the file's bytes."""

    def __init__(
        self,
        body: bytes,
        encoding: str,
        bom: bytes = b"",
        lines: list[bytes] | None = None,
        irregular: bytes = b"",
        unsure: bytes = b"",
    ) -> None:
        self.body = body
        self.encoding = encoding
        self.bom = bom
        self._lines = lines
        self._irregular = irregular  # the bytes read, if the codec would not give them back
        self.unsure = unsure  # the bytes read, if another encoding fits them about as well

    @property
    def lines(self) -> list[bytes]:
        if self._lines is None:
            self._lines = split_lines(self.body)
        return self._lines

    def with_lines(self, lines: list[bytes]) -> Text:
        return Text(b"".join(lines), self.encoding, self.bom, lines, self._irregular, self.unsure)

    def encode(self) -> bytes:
        """The bytes to save. Refuses what could not be read back as this same text."""
        data = self.bom + (self.body if self.encoding == "utf-8" else self._transcoded())
        if len(data) > MAX_BYTES:
            problem = "the result would be over the limit of 8 MB"
            raise Refusal(Fault.TOO_LARGE, f"{problem}; split the file")
        if b"\0" in data and not is_wide(self.encoding):
            problem = "the new text holds a NUL, which would make the file binary"
            raise Refusal(Fault.BINARY, f"{problem}; escape it")
        if not self.bom and data.startswith(BYTE_ORDER_MARKS):
            problem = "the file has no BOM and would gain one"
            raise Refusal(Fault.INVALID, f"{problem}; take U+FEFF off the new text")
        return data

    def _transcoded(self) -> bytes:
        text = self.body.decode()
        if self.unsure:
            known = set(self.unsure.decode(self.encoding))
            if new := sorted(char for char in set(text) - known if not char.isascii()):
                problem = f"it may be GBK or Western text, which spell {new[0]!r} differently"
                raise Refusal(Fault.INVALID, f"{problem}; read it once with encoding gbk or cp1252")
        encoded = text.encode(self.encoding, "replace")
        if self._irregular:
            encoded = _spelled_as_before(self.lines, self._irregular, self.encoding)
        back = encoded.decode(self.encoding, "replace")  # some codecs swap a character for its like
        if back != text:
            lost = next((char for char, got in zip(text, back) if char != got), text[-1])
            problem = f"{self.encoding} cannot hold {lost!r}"
            raise Refusal(Fault.INVALID, f"{problem}; escape it or convert the file")
        return encoded


def codec_name(encoding: str) -> str:
    try:
        "a".encode(encoding, "replace")  # unlike lookup(), this turns down codecs such as hex
        name = codecs.lookup(encoding).name
    except (LookupError, ValueError):
        remedy = "use a name such as utf-8, gbk, cp1252"
        raise Refusal(Fault.INVALID, f"unknown encoding {encoding[:40]!r}; {remedy}") from None
    return _ALIASES.get(name, name)


def decode(data: bytes, encoding: str = "") -> Text:
    """``encoding`` decides, else a BOM. Other text is UTF-8 if it can be, else GBK or Latin-1."""
    for name, bom in _BOMS.items():
        if data.startswith(bom) and name.startswith(encoding):
            return _decode_as(data[len(bom) :], name, bom)
    if encoding:
        return _decode_as(data, _with_byte_order(encoding))
    with suppress(Refusal):
        return _decode_as(data, "utf-8")
    if b"\0" not in data and len(data.translate(None, _CONTROL_BYTES)) < 0.95 * len(data):
        problem = "binary file (not UTF-8, and thick with control bytes)"
        raise Refusal(Fault.BINARY, f"{problem}; use another tool")
    encoding, is_sure = _guess_legacy_encoding(data)
    text = _decode_as(data, encoding)
    text.unsure = b"" if is_sure else data
    return text


def _guess_legacy_encoding(data: bytes) -> tuple[str, bool]:
    """GBK or Latin-1, and whether that is sure.

    Western text is often valid GBK, but as rare characters in the middle of Latin words. Chinese
    text has many common characters, and some next to each other.
    """
    if data.decode("gbk", "replace").encode("gbk", "replace") != data:
        return "latin-1", True
    pairs = islice(re.finditer(rb"[\x81-\xfe].", data), _GUESS_SAMPLE)
    letters = {}  # by each character's position: the Latin letters that it holds or touches
    common = set()
    for pair in pairs:
        at = pair.start()
        letters[at] = len(re.findall(rb"[A-Za-z]", data[max(at - 1, 0) : at + 3]))
        if letters[at] < 2 and re.match(_COMMON_IN_GBK, pair[0]):
            common.add(at)
    if any(at + 2 in common for at in common):
        return "gbk", True
    if any({at + 2, at + 4, at + 6} <= letters.keys() for at in letters):  # as in traditional text
        return "gbk", bool(common)
    if 3 * len(common) >= len(letters):
        return "gbk", not all(letters[at] for at in common)
    is_in_words = all(letters.values()) and sum(letters.values()) > len(letters)
    return "latin-1", is_in_words and not common


def _decode_as(data: bytes, encoding: str, bom: bytes = b"") -> Text:
    if b"\0" in data and not is_wide(encoding):
        remedy = "if it is UTF-16 with no BOM, name its encoding"
        raise Refusal(Fault.BINARY, f"binary file (it holds a NUL); {remedy}")
    if encoding == "utf-8" and data.isascii():
        return Text(data, encoding, bom)
    with suppress(UnicodeError):
        text = data.decode(encoding)
        if encoding == "utf-8":
            return Text(data, encoding, bom)
        if text.encode(encoding) == data:
            return Text(text.encode(), encoding, bom)
        if len(text.encode(encoding)) == len(data):  # other codes for some characters, no more
            return Text(text.encode(), encoding, bom, irregular=data)
    remedy = "name the right encoding (latin-1 opens any text)"
    raise Refusal(Fault.INVALID, f"not valid {encoding}; {remedy}")


def new_text(body: bytes, encoding: str) -> Text:
    """A new file has a BOM if its content brings one, or if it could not be read back without."""
    encoding = _with_byte_order(encoding)
    if body.startswith(codecs.BOM_UTF8):
        return Text(body[len(codecs.BOM_UTF8) :], encoding, _BOMS.get(encoding, b""))
    return Text(body, encoding, _BOMS[encoding] if is_wide(encoding) else b"")


def _spelled_as_before(lines: list[bytes], original: bytes, encoding: str) -> bytes:
    """Encode lines the way ``original`` does: cp932 and others have two codes for one character."""
    decoder = codecs.getincrementaldecoder(encoding)()
    spellings: dict[str, set[bytes]] = {}  # of each whole line, and of each character
    for raw in set(split_lines(original)):
        spellings.setdefault(raw.decode(encoding, "replace"), set()).add(raw)
        start = 0
        for stop in range(1, len(raw) + 1):
            if char := decoder.decode(raw[stop - 1 : stop]):
                spellings.setdefault(char, set()).add(raw[start:stop])
                start = stop
    encoded: list[bytes] = []
    for line in map(bytes.decode, lines):
        for piece in [line] if line in spellings else line:
            choices = spellings.get(piece) or {piece.encode(encoding, "replace")}
            if len(choices) > 1:
                problem = f"the file spells {piece[:40]!r} in two ways, and one could be lost"
                raise Refusal(Fault.INVALID, f"{problem}; convert the file to UTF-8 first")
            encoded += choices
    return b"".join(encoded)


# Locking and saving


class Save(NamedTuple):
    source: Source
    data: bytes | None  # None removes the file
    mode: int | None  # None gives a new file the usual mode


def save_all(saves: Sequence[Save], batch: str, go_on: Callable[[], None]) -> None:
    """Save every file or none: a failure puts back those already saved.

    ``batch`` names the save. ``go_on`` may raise to stop it, and is last asked before the first
    file changes.
    """
    way_back: list[Save] = []
    try:
        for source, data, mode in saves:
            source.stage(data, mode, batch)
            go_on()
        for source, _, _ in saves:  # only now, so that the disk can take them all together
            source.sync()
            go_on()
        for source, _, mode in _in_safe_order(saves):
            before = Save(source, source.data, source.mode)
            source.commit(mode)
            way_back.append(before)
    except OSError as error:
        problem = f"cannot save {source.name}: {error.strerror or error}"
        outcome = _put_back(way_back, batch)
        raise Refusal(Fault.IO, f"{problem}; {outcome}. Fix that and retry") from None
    except BaseException:
        _put_back(way_back, batch)
        raise


class Source:
    """One real path: a regular file, locked until ``close``, or the place for a new one.

    A save is ``stage``, ``sync`` and ``commit``, so that a batch takes each step for all its files.
    """

    def __init__(
        self,
        path: str,
        name: str,
        writing: bool = False,
        while_waiting: Callable[[], None] = lambda: None,
        is_vacant: bool = False,
    ) -> None:
        """``while_waiting`` may raise to give up on the lock. For ``is_vacant``, see DiskPath."""
        self.path = path
        self.name = name
        self.is_vacant = is_vacant
        self.data: bytes | None = None  # None while there is no file
        self._status: os.stat_result | None = None
        self._held: list[int] = []
        self._replaced: list[int] = []
        self._staged: bytes | None = None
        self._temp = ""
        self._new_folders: list[str] = []
        try:
            if not is_vacant:
                self._lock(writing, while_waiting)
        except FileNotFoundError:
            self.close()
        except OSError as error:
            self.close()
            raise io_refusal(name, error) from None

    @property
    def mode(self) -> int | None:
        return stat.S_IMODE(self._status.st_mode) if self._status else None

    @property
    def is_hard_linked(self) -> bool:
        """Then it is saved in place, as a rename would part it from its other names."""
        return bool(self._status and self._status.st_nlink > 1)

    def _lock(self, writing: bool, while_waiting: Callable[[], None]) -> None:
        deadline = time.monotonic() + (EDIT_WAIT_SECONDS if writing else READ_WAIT_SECONDS)
        pause = 0.0002
        while True:
            self._check_kind(writing)
            if self._try_lock(writing):
                return
            self.close()
            if time.monotonic() > deadline:
                break
            while_waiting()
            time.sleep(pause)
            pause = min(pause * 1.5, 0.005)
        if writing:
            holder = f" ({os.path.basename(self._sibling('lock'))})" if WINDOWS else ""
            problem = f"{self.name} is locked by another process{holder}"
            raise Refusal(Fault.IO, f"{problem}; retry when it is done")

    def _check_kind(self, writing: bool) -> None:
        mode = os.lstat(self.path).st_mode
        if stat.S_ISDIR(mode):
            raise Refusal(Fault.IO, f"{self.name} is a folder; name a file, or list it with show")
        if not stat.S_ISREG(mode):
            raise Refusal(Fault.IO, f"{self.name} is a pipe or device; name a regular file")
        if writing and not (mode & 0o222 and os.access(self.path, os.W_OK)):
            raise Refusal(Fault.IO, f"{self.name} is read-only; make it writable first")

    def _try_lock(self, writing: bool) -> bool:
        if sys.platform != "win32":
            self._held.append(os.open(self.path, os.O_RDONLY | RAW | NO_FOLLOW))
            try:
                fcntl.flock(self._held[0], fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
            except OSError:  # NFS locks only what is open for writing
                if writing:
                    self._held.append(os.open(self.path, os.O_RDWR | RAW | NO_FOLLOW))
                    try:
                        fcntl.flock(self._held[1], fcntl.LOCK_EX | fcntl.LOCK_NB)
                    except BlockingIOError:
                        return False
            return os.path.samestat(os.fstat(self._held[0]), os.stat(self.path))
        # An open file can't be replaced, so the lock is a sibling that goes with its handle.
        flags = os.O_CREAT | os.O_EXCL | os.O_TEMPORARY
        try:
            self._held.append(os.open(self._sibling("lock"), flags))
        except FileExistsError:
            # A plain open fails while the lock has a holder. One that opens was left by a crash.
            with suppress(OSError):
                os.close(os.open(self._sibling("lock"), os.O_RDONLY))
                os.unlink(self._sibling("lock"))
            return False
        except PermissionError:  # the last lock is being deleted, or the folder is read-only
            return not writing
        return True

    def _sibling(self, suffix: str) -> str:
        # One name per file, so that the next save clears what a killed process left.
        folder, base = os.path.split(self.path)
        digest = sha1(os.fsencode(os.path.normcase(base)))[:12]
        return os.path.join(folder, f".fstate-{digest}.{suffix}")

    def remove_leftovers(self, batch: str) -> None:
        """Remove what a killed save had staged."""
        remove(self._sibling(f"{batch}.tmp"))
        if self._held:  # or it may be another process's, which is saving now
            remove(self._sibling("tmp"))

    def read(self) -> bytes | None:
        if self.is_vacant:
            return None
        try:
            fd = _patiently(lambda: os.open(self.path, os.O_RDONLY | RAW | NO_FOLLOW))
            with open(fd, "rb") as stream:
                self._status = os.fstat(fd)
                size = self._status.st_size
                data = b"" if size > MAX_BYTES else stream.read(size + 1)
                if len(data) > size:  # it is growing, or lives in /proc
                    data += stream.read(MAX_BYTES)
        except FileNotFoundError:
            return None
        except OSError as error:
            raise io_refusal(self.name, error) from None
        if max(size, len(data)) > MAX_BYTES:
            problem = f"{self.name} is too large (over 8 MB)"
            raise Refusal(Fault.TOO_LARGE, f"{problem}; use a stream tool such as sed or rg")
        self.data = data
        return data

    def stage(self, data: bytes | None, mode: int | None, batch: str) -> None:
        """Put the new bytes beside the file. Raises OSError with the file untouched."""
        self._staged = data
        if data is None or self.is_hard_linked:
            return
        if self._status:
            self._temp = self._sibling("tmp")
            remove(self._temp)
        else:  # no lock guards the name
            self._new_folders = missing_folders(self.path)
            os.makedirs(os.path.dirname(self.path), exist_ok=True)
            self._temp = self._sibling(f"{batch}.tmp")
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | RAW
        fd = os.open(self._temp, flags, 0o666 if mode is None else 0o600)
        self._held.append(fd)
        write_all(fd, data)
        if sys.platform != "win32":
            if self._status:
                _copy_attributes(self.path, self._status, fd)
            if mode is not None:
                os.fchmod(fd, mode)  # last, as chown clears setuid
            fcntl.flock(fd, fcntl.LOCK_EX)  # so that the lock outlives the rename
        if sys.platform == "linux":
            with suppress(OSError):  # only a hint, which starts the write to the disk
                os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)

    def sync(self) -> None:
        """Wait until the staged bytes are on the disk."""
        if self._temp:
            os.fsync(self._held[-1])
            if WINDOWS:
                os.close(self._held.pop())

    def commit(self, mode: int | None) -> None:
        """Make the staged bytes the file's. Raises OSError with the file as it was."""
        if self._status is None:
            _publish(self._temp, self.path)
        elif _fingerprint(os.stat(self.path)) != _fingerprint(self._status):
            raise OSError("another program changed it during the save")
        elif self._staged is None:
            _patiently(lambda: os.unlink(self.path))
        elif self._temp:
            _patiently(lambda: os.replace(self._temp, self.path))
            if not WINDOWS:
                self._replaced.append(self._held.pop(0))
        else:
            self._overwrite(self._staged, self.data or b"")
            if mode is not None and mode != self.mode:
                os.chmod(self.path, mode)
        self._temp = ""
        self.data = self._staged
        self._status = None if self.data is None else os.stat(self.path)

    def _overwrite(self, new: bytes, old: bytes) -> None:
        fd = os.open(self.path, os.O_WRONLY | RAW | NO_FOLLOW)
        try:
            write_all(fd, new)
            os.ftruncate(fd, len(new))
            os.fsync(fd)
        except BaseException:
            os.lseek(fd, 0, os.SEEK_SET)
            try:
                write_all(fd, old)
            finally:
                os.ftruncate(fd, len(old))
            raise
        finally:
            os.close(fd)

    def close(self) -> list[int]:
        """Unlock. Returns the descriptors of replaced files, for the caller to close.

        That frees their blocks, which takes a tenth of an edit's time and can follow the reply.
        """
        if self._temp:
            if WINDOWS and len(self._held) > bool(self._status):  # it is open, beside any lock
                os.close(self._held.pop())
            remove(self._temp)
            self._temp = ""
        while self._held:
            os.close(self._held.pop())
        if self.data is None:
            remove_empty_folders(self._new_folders)
        replaced = self._replaced
        self._replaced = []
        return replaced


def _copy_attributes(path: str, status: os.stat_result, fd: int) -> None:
    """Owner, group and, on Linux, extended attributes, where we may."""
    if sys.platform != "win32":
        for owner in (status.st_uid, -1):
            with suppress(OSError):
                os.fchown(fd, owner, status.st_gid)
                break
    if sys.platform == "linux":
        with suppress(OSError):
            for key in os.listxattr(path):
                os.setxattr(fd, key, os.getxattr(path, key))


def _patiently(action: Callable[[], _Result]) -> _Result:
    """On Windows, opening or replacing a file fails for a moment while a scanner holds it."""
    if WINDOWS:
        for _ in range(50):
            with suppress(PermissionError):
                return action()
            time.sleep(0.02)
    return action()


def _publish(temp: str, path: str) -> None:
    """Make a new file appear whole. Raises FileExistsError if another process got there first."""
    try:
        os.link(temp, path)
    except OSError:
        if os.path.lexists(path):
            raise
        os.rename(temp, path)  # a file system without hard links
    remove(temp)


def _in_safe_order(saves: Sequence[Save]) -> Sequence[Save]:
    """A kill in the middle of a move must leave a copy, not a hole.

    So a file goes after those that gain its lines, and removals go last. Where files trade lines,
    or a name changes only its case, no order is safe, and the cache's copy keeps the text.
    """
    if len(saves) < 2:
        return saves
    writes = [save for save in saves if save.data is not None]
    waits_for = dict(enumerate(_takers(writes)))
    ordered = []
    while waits_for:
        ready = [at for at, others in waits_for.items() if waits_for.keys().isdisjoint(others)]
        for at in ready or [min(waits_for)]:
            ordered.append(writes[at])
            del waits_for[at]
    wanted = {save.source.path.lower() for save in writes if save.source.is_vacant}
    removals = [save for save in saves if save.data is None]
    in_the_way = [save for save in removals if save.source.path.lower() in wanted]
    return in_the_way + ordered + [save for save in removals if save not in in_the_way]


def _takers(saves: Sequence[Save]) -> list[set[int]]:
    """For each save, the indexes of those that gain a line which it loses."""
    losses = []
    gainers: dict[bytes, int] = {}
    for at, (source, data, _) in enumerate(saves):
        old = set((source.data or b"").splitlines())
        new = set((data or b"").splitlines())
        losses.append(old - new)
        gainers.update(dict.fromkeys(new - old, at))
    return [{gainers[line] for line in lost if line in gainers} for lost in losses]


def _put_back(saves: list[Save], batch: str) -> str:
    outcome = "nothing was written"
    for source, data, mode in reversed(saves):
        try:
            source.stage(data, mode, batch)
            source.sync()
            source.commit(mode)
        except OSError:
            outcome = f"{source.name} was saved and could not be put back"
    return outcome


def write_all(fd: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(fd, rest) :]


def remove(path: str) -> None:
    with suppress(OSError):
        os.unlink(path)


def missing_folders(path: str) -> list[str]:
    """The folders to make before this file can be, innermost first."""
    return list(takewhile(lambda up: not os.path.isdir(up), folders_up(os.path.dirname(path))))


def remove_empty_folders(folders: Iterable[str]) -> None:
    for folder in sorted(set(folders), reverse=True):
        with suppress(OSError):
            os.rmdir(folder)


def hold(fd: int) -> None:
    """Mark a file as in use until this descriptor closes, as it does when the process dies."""
    if sys.platform != "win32":
        with suppress(OSError):
            fcntl.flock(fd, fcntl.LOCK_EX)


def is_held(path: str) -> bool:
    try:
        if sys.platform == "win32":
            os.rename(path, path)  # which fails for an open file
        else:
            with open(os.open(path, os.O_RDONLY | RAW | NO_FOLLOW), "rb", buffering=0) as stream:
                fcntl.flock(stream, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, (BlockingIOError, PermissionError))
    return False


@contextmanager
def signals_deferred() -> Iterator[list[int]]:
    """List the signals that ask us to stop, and deliver them only when the block ends."""
    import signal  # only a save needs it, and it slows the start

    caught: list[int] = []
    handlers = {}
    with suppress(ValueError):  # not the main thread, which no handler can interrupt
        for number in filter(None, (getattr(signal, name, None) for name in _STOP_SIGNALS)):
            if signal.getsignal(number) not in (None, signal.SIG_IGN):
                handlers[number] = signal.signal(number, lambda which, _: caught.append(which))
    try:
        yield caught
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for number in dict.fromkeys(caught):
            signal.raise_signal(number)


def _allow_open_files(count: int) -> None:
    """Make room to lock and stage this many files at once, or refuse."""
    if sys.platform != "win32":
        needed = 2 * count + 64
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 128 <= hard < 2 * count + 8:
            problem = f"{count} files need `ulimit -n {needed}`, and the hard limit is {hard}"
            raise Refusal(Fault.TOO_LARGE, f"{problem}; change {(hard - 64) // 2} at a time")
        if 0 <= soft < needed:
            with suppress(OSError, ValueError):
                most = min(needed, hard) if hard > 0 else needed
                resource.setrlimit(resource.RLIMIT_NOFILE, (most, hard))


def _fingerprint(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_ino, status.st_size, status.st_mtime_ns


# Walking a tree


def walk(
    roots: Sequence[str],
    allows: Callable[[str], bool],
    skipped: Skipped,
    *,
    no_ignore: bool = False,
    skip_vendor: bool = False,
    sweeping: bool = False,
    follow_links: bool = False,
    globs: Globs | None = None,
    limit: int = 0,
) -> Iterator[str]:
    """The regular files under ``roots``, each once, by name, a folder's own before its subfolders'.

    ``roots`` are real paths of files or folders. ``no_ignore`` takes in all that rules 1 and 2
    leave out, and ``skip_vendor`` leaves out ``VENDOR_FOLDERS`` as well. ``sweeping`` is for an
    edit of every file: it leaves out those, nested repositories, and lock, minified and generated
    files. A ``limit`` other than 0 ends the walk after that many files. ``skipped`` is complete
    once the walk has ended.
    """
    left_alone = set(roots)
    if cache := os.environ.get("FSTATE_HOME"):
        left_alone.add(os.path.join(os.path.realpath(os.path.expanduser(cache)), "v1"))
    options = no_ignore, skip_vendor or sweeping, sweeping, follow_links, globs
    walker = _Walker(allows, skipped, *options, list(roots), left_alone)
    count = 0
    for root in dict.fromkeys(roots):
        for path in walker.files(root):
            if limit and count == limit:
                skipped.stopped_at = limit
                return
            count += 1
            yield path


def tracked_but_ignored(roots: Sequence[str], allows: Callable[[str], bool]) -> list[str]:
    """The files under ``roots`` that git tracks, but a walk skips as an ignore rule matches."""
    skipped = Skipped()
    for _ in walk(roots, allows, skipped, skip_vendor=True):
        pass
    tops = set(map(checkout_top, set(map(os.path.dirname, skipped.ignored)))) - {""}
    tracked = {path for top in tops for path in _tracked(_checkout_at(top))}
    ignored = [path for path in sorted(tracked) if not skipped.ignored.isdisjoint(folders_up(path))]
    # The index may be out of date, so a path may now be gone, or lead through a link.
    return [path for path in ignored if os.path.isfile(path) and os.path.realpath(path) == path]


class Skip(Enum):
    """Why something was not searched. The value is how a reply says it."""

    BINARY_MATCH = "binary with a match"
    TOO_LARGE = "too large"
    UNREADABLE = "unreadable"
    LINK = "linked from outside"
    WORKTREE = "worktree"
    INSTALLED = "installed"
    VENDORED = "vendored"
    NESTED = "in another repository"
    LOCK_FILE = "lock file"
    GENERATED = "generated or minified"
    IGNORED = "ignored"
    BINARY = "binary"


_EXPECTED = (Skip.IGNORED, Skip.BINARY)  # nobody is surprised that a search leaves these out


class Skipped:
    """What a walk, and the reading of its files, left out. A folder counts as one."""

    def __init__(self) -> None:
        self.counts: dict[Skip, int] = {}
        self.stopped_at = 0  # the limit on files, if the walk met it
        self.ignored: set[str] = set()  # each file or folder that an ignore rule matched
        self._examples: dict[Skip, list[tuple[str, str]]] = {}  # a path, and "/" for a folder

    def add(self, reason: Skip, path: str, is_folder: bool = False) -> None:
        self.counts[reason] = self.counts.get(reason, 0) + 1
        examples = self._examples.setdefault(reason, [])
        worth_naming = reason not in _EXPECTED or (is_folder and not _is_clutter(path))
        if worth_naming and len(examples) < _EXAMPLES:
            examples.append((path, "/" if is_folder else ""))

    def notice(self, name: Callable[[str], str] = os.path.basename, found: bool = False) -> str:
        """As in ``skipped 1 too large (a.log), 3 ignored (build/, …)``, or "" for nothing.

        ``name`` spells a path for the caller. A reply that has ``found`` something leaves out what
        is ignored or plainly binary.
        """
        told = [each for each in Skip if each in self.counts and not (found and each in _EXPECTED)]
        clauses = []
        if told:
            phrases = [self._phrase(reason, name) for reason in told]
            clauses.append("skipped " + ", ".join(phrases))
        if self.stopped_at:
            clauses.append(f"the scan stopped at {self.stopped_at} files; name a subfolder")
        return "; ".join(clauses)

    def _phrase(self, reason: Skip, name: Callable[[str], str]) -> str:
        plural = "s" if reason is Skip.LOCK_FILE and self.counts[reason] > 1 else ""
        phrase = f"{self.counts[reason]} {reason.value}{plural}"
        names = [printable(name(path) + slash) for path, slash in self._examples[reason]]
        if not names:
            return phrase
        if len(names) < self.counts[reason]:
            names.append("…")
        return f"{phrase} ({', '.join(names)})"


def _is_clutter(folder: str) -> bool:
    """Whether a folder is a tool's cache, which nobody would search."""
    name = os.path.basename(folder)
    return name == "__pycache__" or name.endswith("_cache")


class _Walker(NamedTuple):
    """One walk: the arguments of ``walk``, and where it has been."""

    allows: Callable[[str], bool]
    skipped: Skipped
    no_ignore: bool
    skip_vendor: bool
    sweeping: bool
    follow_links: bool
    globs: Globs | None
    covered: list[str]  # real paths that the walk reaches one way or another
    left_alone: set[str]  # our cache, and the roots: one inside another is walked in its own turn

    def files(self, root: str) -> Iterator[str]:
        if os.path.isfile(root):
            yield root
            return
        if self.globs:
            self.globs.start_at(root)
        chain = _chain_to(root)
        # Whoever names an environment wants all of it, though its own ignore file says "*".
        takes_all = self.no_ignore or any(_is_installed(up, _holder_test(up)) for up in chain)
        stack = [(root, None if takes_all else _inherited_rules(chain))]
        while stack:
            folder, rules = stack.pop()
            entries = self._entries(folder)
            if rules is not None:
                if folder != root and self._passes_over(folder, entries):
                    continue
                rules = rules.entering(folder, entries.__contains__)
            files, folders = self._sift(folder, entries, rules or Rules())
            yield from files
            stack += [(each, rules) for each in reversed(folders)]

    def _entries(self, folder: str) -> dict[str, os.DirEntry[str]]:
        try:
            with os.scandir(folder) as listing:
                return {entry.name: entry for entry in listing}
        except OSError:
            self.skipped.add(Skip.UNREADABLE, folder, os.path.isdir(folder))
            return {}

    def _passes_over(self, folder: str, entries: dict[str, os.DirEntry[str]]) -> bool:
        """Whether a folder that no rule ignores is skipped all the same. If so, it is counted."""
        name = os.path.basename(folder)
        if name == "__pycache__":
            reason = Skip.IGNORED
        elif _is_installed(folder, entries.__contains__):
            reason = Skip.IGNORED if ".gitignore" in entries else Skip.INSTALLED
        elif ".git" in entries and _checkout_at(folder).is_linked_worktree:
            reason = Skip.WORKTREE
        elif self.sweeping and ".git" in entries:
            reason = Skip.NESTED
        elif self.skip_vendor and name in VENDOR_FOLDERS:
            reason = Skip.VENDORED
        else:
            return False
        self.skipped.add(reason, folder, is_folder=True)
        return True

    def _sift(
        self, folder: str, entries: dict[str, os.DirEntry[str]], rules: Rules
    ) -> tuple[list[str], list[str]]:
        """The files and the subfolders to take from one folder, by name."""
        files = []
        folders = []
        slashed = _slashed(folder)
        in_force = rules.search + rules.git
        for name in sorted(entries):
            entry = entries[name]
            if _is_never_walked(name) or entry.path in self.left_alone:
                continue
            if (in_force or self.globs) and self._is_excluded(entry, slashed, in_force):
                continue
            if _is_link(entry) and not self._follows(entry.path):
                continue
            if entry.is_file():
                if self.sweeping and (reason := _made_by_a_tool(entry)):
                    self.skipped.add(reason, entry.path)
                else:
                    files.append(entry.path)
            elif entry.is_dir():
                folders.append(entry.path)
        return files, folders

    def _is_excluded(
        self, entry: os.DirEntry[str], parent: str, rules: Sequence[IgnoreRule]
    ) -> bool:
        is_folder = entry.is_dir(follow_symlinks=False)
        name = entry.name + "/" if is_folder else entry.name
        by_glob = self.globs.exclude(parent + name, name) if self.globs else None
        if by_glob is not None:
            return by_glob
        if _verdict(rules, parent + name, name):
            self.skipped.add(Skip.IGNORED, entry.path, is_folder)
            self.skipped.ignored.add(entry.path)
            return True
        return False

    def _follows(self, link: str) -> bool:
        # realpath gives up at a loop, so it is trusted only once the kernel has resolved the link.
        if not os.path.exists(link):
            return False
        real = os.path.realpath(link)
        if any(is_inside(real, known) for known in self.covered):
            return False
        leads_up = any(is_inside(known, real) for known in self.covered)
        if leads_up or not self.follow_links or not self.allows(real):
            self.skipped.add(Skip.LINK, link)
            return False
        self.covered.append(real)
        return True


def _is_never_walked(name: str) -> bool:
    if name in _NEVER_WALKED:
        return True
    return name.startswith(".fstate-") and bool(re.fullmatch(_OUR_SIBLING, name))


def _is_link(entry: os.DirEntry[str]) -> bool:
    return entry.is_symlink() or (WINDOWS and is_junction(entry.stat(follow_symlinks=False)))


def _made_by_a_tool(entry: os.DirEntry[str]) -> Skip | None:
    """Why a sweep leaves this file alone, if it does."""
    if re.fullmatch(_LOCK_FILE, entry.name):
        return Skip.LOCK_FILE
    try:
        with open(entry.path, "rb", buffering=0) as stream:
            head = stream.read(_HEAD_BYTES)
    except OSError:
        return None  # whoever reads it next counts it as unreadable
    has_long_lines = len(head) > _MINIFIED_LINE * (head.count(b"\n") + 1)
    if re.fullmatch(_MINIFIED_FILE, entry.name) or (
        has_long_lines and entry.name.endswith(_MINIFIABLE)
    ):
        return Skip.GENERATED
    comments = re.match(_OPENING_COMMENTS, head)
    return Skip.GENERATED if comments and re.search(_GENERATED_MARK, comments[0]) else None


# Reading what a walk finds


def read_bytes(path: str, skipped: Skipped, is_patient: bool = False) -> bytes | None:
    """A file's bytes, read without a lock. None if it is unreadable or too large, and counted.

    ``is_patient`` waits for a file that is being saved on Windows, at a second for each denied one.
    """
    try:
        opener = partial(os.open, path, os.O_RDONLY | RAW)
        handle = _patiently(opener) if is_patient else opener()
        try:
            size = os.fstat(handle).st_size
            if size <= MAX_BYTES:
                return os.read(handle, size)
            head = os.read(handle, _HEAD_BYTES)
        finally:
            os.close(handle)
    except OSError:
        skipped.add(Skip.UNREADABLE, path)
        return None
    is_binary = b"\0" in head and not head.startswith(BYTE_ORDER_MARKS)
    skipped.add(Skip.BINARY if is_binary else Skip.TOO_LARGE, path)
    return None


def as_utf8(data: bytes) -> bytes | None:
    """A file's text as UTF-8 without a BOM, decoded as a read would. None if it is binary."""
    if data.isascii():
        return None if b"\0" in data else data
    try:
        return decode(data).body
    except Refusal:
        return None


def texts_holding(
    paths: Iterable[str], needle: bytes, skipped: Skipped
) -> Iterator[tuple[str, bytes]]:
    """Each text file that holds ``needle``, and its text. Both are UTF-8.

    ASCII is spelled alike in every encoding that has no BOM, so most files are never decoded.
    """
    is_ascii = needle.isascii()
    for path in paths:
        data = read_bytes(path, skipped)
        if data is None:
            continue
        if is_ascii and needle not in data and not data.startswith(BYTE_ORDER_MARKS):
            if b"\0" in data:
                skipped.add(Skip.BINARY, path)
            continue
        body = as_utf8(data)
        if body is None:
            skipped.add(Skip.BINARY_MATCH if needle and needle in data else Skip.BINARY, path)
        elif needle in body:
            yield path, body


def read_setting(path: str) -> str:
    """The text of an ignore or configuration file; "" if there is none."""
    data = read_bytes(path, Skipped()) or b""
    text = data.decode(sys.getfilesystemencoding(), "surrogateescape")
    return text.lstrip("\ufeff").replace("\r\n", "\n")


# Ignore rules


class IgnoreRule(NamedTuple):
    """Neighbouring patterns of one sign, from one ignore file."""

    offset: int  # the length of the slashed path that the patterns are relative to
    by_name: re.Pattern[str]  # those without a slash, which match a name at any depth
    by_path: re.Pattern[str]
    ignores: bool


class Rules(NamedTuple):
    """The ignore rules that hold in one folder, strongest first."""

    search: tuple[IgnoreRule, ...] = ()  # from .ignore and .rgignore
    git: tuple[IgnoreRule, ...] = ()

    def entering(self, folder: str, holds: Callable[[str], bool]) -> Rules:
        """These rules and a folder's own. ``holds`` says whether it has an entry of some name."""

        def own(name: str) -> tuple[IgnoreRule, ...]:
            if not holds(name) or os.path.islink(os.path.join(folder, name)):  # as git does
                return ()
            return _file_rules(os.path.join(folder, name), _slashed(folder))

        search = self.search
        for name in _SEARCH_IGNORE_FILES:
            search = own(name) + search
        inherited = _repository_rules(folder) if holds(".git") else self.git
        return Rules(search, own(".gitignore") + inherited)


def _holder_test(folder: str) -> Callable[[str], bool]:
    return lambda name: os.path.exists(os.path.join(folder, name))


def _chain_to(root: str) -> list[str]:
    """The folders from the top of root's repository, or else of the disk, down to root."""
    top = checkout_top(root)
    return [up for up in folders_up(root) if len(up) >= len(top)][::-1]


def _is_installed(folder: str, holds: Callable[[str], bool]) -> bool:
    return os.path.basename(folder) == "node_modules" or any(map(holds, _INSTALLED_MARKS))


def _inherited_rules(chain: list[str]) -> Rules:
    """The rules that reach the last folder of a chain from above."""
    rules = Rules()
    for parent, folder in zip(chain, chain[1:]):
        rules = rules.entering(parent, _holder_test(parent))
        name = os.path.basename(folder) + "/"
        if _verdict(rules.search + rules.git, _slashed(folder), name):
            rules = Rules()  # the caller asked for an ignored folder by name
    return rules


class Globs:
    """As rg's ``-g``: the last glob that matches decides; one that starts with ``!`` excludes.

    A glob with a slash is relative to ``folder``, or to the root of a walk that lies outside it.
    Unlike rg, it takes ``*.ts,*.tsx`` for two globs, and on Windows ``\\`` separates folders.
    """

    def __init__(self, globs: Sequence[str], folder: str) -> None:
        self._folder = folder
        self.left_out = 0  # files and folders, so that a reply can blame the globs
        self.lists = [glob for glob in globs if re.search(_GLOB_SEPARATOR, glob)]  # were split
        globs = [
            part.replace(os.sep, "/") for glob in globs for part in re.split(_GLOB_SEPARATOR, glob)
        ]
        self._selects = any(not glob.startswith("!") for glob in globs)
        # A glob says the opposite of the same line in an ignore file.
        self._patterns = [
            glob[1:] if glob.startswith("!") else "!" + glob
            for given in globs
            for glob in _expand_braces(re.sub(r"^(!?)\./", r"\1/", given))
        ]
        self._rules: tuple[IgnoreRule, ...] = ()

    def start_at(self, root: str) -> None:
        base = self._folder if is_inside(root, self._folder) else root
        self._rules = _compile_rules(self._patterns, _slashed(base))

    def exclude(self, slashed: str, name: str) -> bool | None:
        """None leaves it to the ignore rules."""
        verdict = _verdict(self._rules, slashed, name)
        if verdict is None and self._selects and not slashed.endswith("/"):
            verdict = True
        self.left_out += bool(verdict)
        return verdict


def _expand_braces(glob: str) -> list[str]:
    """``*.{c,h}`` as ``*.c`` and ``*.h``."""
    globs = [""]
    for at, part in enumerate(re.split(r"(?<!\\)\{([^{}]*)}", glob)):
        choices = part.split(",") if at % 2 else [part]
        globs = [head + choice for head in globs for choice in choices][:1000]
    return globs


def _bracket_member(found: re.Match[str]) -> str:
    named, low, high = found.groups("")
    if named:
        return POSIX_CLASSES.get(named, r"\x00")
    return f"{re.escape(low)}-{re.escape(max(low, high))}"


def _token_regex(found: re.Match[str]) -> str:
    token = found[0]
    if found["members"]:
        members = re.sub(r"\[:(\w+):]|\\?(.)(?:-\\?(.))?", _bracket_member, found["members"])
        return f"[^/{members}]" if found["negated"] else f"(?!/)[{members}]"
    if found["deep"]:
        return "(?:.*/)?" if token.endswith("/") else ".*"
    if token.startswith("*"):
        return "[^/]*"
    if token == "?":
        return "[^/]"
    if token in ("[", "\\"):  # left open, so git matches nothing
        return _NOTHING
    return re.escape(token[-1])


def _compile_rule(patterns: Iterable[str], base: str, ignores: bool) -> IgnoreRule:
    by_name: list[str] = []
    by_path: list[str] = []
    for pattern in patterns:
        only_folders = pattern.endswith("/")
        body = pattern[:-1] if only_folders else pattern
        group = by_path if "/" in body else by_name
        if body.startswith("/"):
            body = body[1:]
        regex = re.sub(_GLOB_TOKEN, _token_regex, body)
        group.append(regex + ("(?<!/)/" if only_folders else "(?<!/)/?"))
    return IgnoreRule(
        offset=len(base),
        by_name=re.compile("|".join(by_name) or _NOTHING, re.DOTALL),
        by_path=re.compile("|".join(by_path) or _NOTHING, re.DOTALL),
        ignores=ignores,
    )


def _compile_rules(patterns: Sequence[str], base: str) -> tuple[IgnoreRule, ...]:
    """The last pattern comes first, since it is the one that decides."""
    rules = []
    for negated, run in groupby(reversed(patterns), lambda pattern: pattern.startswith("!")):
        bodies = [pattern[1:] if negated else pattern for pattern in run]
        rules.append(_compile_rule(bodies, base, ignores=not negated))
    return tuple(rules)


def _without_trailing_spaces(line: str) -> str:
    trimmed = line.rstrip(" ")
    backslashes = len(trimmed) - len(trimmed.rstrip("\\"))
    return line[: len(trimmed) + backslashes % 2]  # an escaped space stays


def _file_rules(path: str, base: str) -> tuple[IgnoreRule, ...]:
    lines = map(_without_trailing_spaces, read_setting(path).split("\n"))
    patterns = [line for line in lines if line and not line.startswith("#")]
    return _compile_rules(patterns, base)


def _verdict(rules: Sequence[IgnoreRule], slashed: str, name: str) -> bool | None:
    """Whether the rules ignore a path; None if none speaks of it. ``name`` is its last part."""
    for offset, by_name, by_path, ignores in rules:
        if by_name.fullmatch(name) or by_path.fullmatch(slashed, offset):
            return ignores
    return None


def _slashed(folder: str) -> str:
    return os.path.join(folder, "").replace(os.sep, "/")


# Repositories


class Checkout(NamedTuple):
    """A folder with a ``.git``: a clone, a submodule or a linked worktree."""

    top: str
    git_folder: str  # its ``.git``, or the folder that a ``.git`` file points to
    repository: str  # the git folder that all its worktrees share

    @property
    def is_linked_worktree(self) -> bool:
        return self.git_folder != self.repository


def checkouts(folder: str) -> Iterator[Checkout]:
    """The checkouts that hold a folder, innermost first."""
    return map(_checkout_at, _checkout_tops(folder))


def checkout_top(folder: str) -> str:
    """The top of the innermost checkout that holds a folder, or "" outside git."""
    return next(_checkout_tops(folder), "")


def _checkout_tops(folder: str) -> Iterator[str]:
    return (up for up in folders_up(folder) if os.path.exists(os.path.join(up, ".git")))


def _checkout_at(top: str) -> Checkout:
    git_folder = os.path.join(top, ".git")
    key, _, target = read_setting(git_folder).partition(":")
    if key == "gitdir" and "\0" not in target:
        git_folder = os.path.join(top, target.strip())
    git_folder = os.path.realpath(git_folder)
    parts = git_folder.split(os.sep)
    is_submodule = parts[-3:-2] == ["modules"]
    if parts[-2:-1] == ["worktrees"] and parts[-1] != ".git" and not is_submodule:
        return Checkout(top, git_folder, os.sep.join(parts[:-2]))
    return Checkout(top, git_folder, git_folder)


def _tracked(checkout: Checkout) -> Iterator[str]:
    """The paths in git's index, of version 2, 3 or 4. See gitformat-index(5)."""
    try:
        with open(os.open(os.path.join(checkout.git_folder, "index"), RAW), "rb") as stream:
            index = stream.read()
    except OSError:
        return
    config = read_setting(os.path.join(checkout.repository, "config"))
    flags_at = 72 if re.search(r"(?i)objectformat\s*=\s*sha256", config) else 60
    is_compressed = index[4:8] == b"\0\0\0\4"
    start = 12
    name = b""
    with suppress(IndexError, ValueError):  # a damaged index lists no more
        for _ in range(int.from_bytes(index[8:12], "big")):
            has_more_flags = index[start + flags_at] & 0x40
            at = start + flags_at + (4 if has_more_flags else 2)
            dropped = len(name)
            if is_compressed:  # a name replaces only the end of the one before
                dropped, at = _read_varint(index, at)
            end = index.index(b"\0", at)
            name = name[: len(name) - dropped] + index[at:end]
            start = end + 1 if is_compressed else end + 8 - (end - start) % 8
            yield os.path.normpath(os.path.join(checkout.top, os.fsdecode(name)))


def _read_varint(data: bytes, at: int) -> tuple[int, int]:
    """A number in git's offset encoding, and where it ends."""
    number = data[at] & 0x7F
    while data[at] & 0x80:
        at += 1
        number = (number + 1) << 7 | data[at] & 0x7F
    return number, at + 1


def _configured_excludes(config: str, depth: int = 0) -> str | None:
    """The last ``core.excludesFile`` in a git configuration file and those that it includes."""
    excludes = None
    section = ""
    for line in read_setting(config).replace("\0", "").split("\n"):
        header = re.match(r"\s*\[([^]]*)]", line)
        if header:
            section = header[1].strip().lower()
            line = line[header.end() :]
        setting = re.match(r'\s*(\w+)\s*=((?:"[^"]*"|[^"#;])*)', line)
        if not setting:
            continue
        key = f"{section}.{setting[1].lower()}"
        value = os.path.expanduser(setting[2].strip().replace('"', "").replace("\\\\", "\\"))
        if key == "core.excludesfile":
            excludes = value
        elif key == "include.path" and depth < _MAX_INCLUDE_DEPTH:
            included = _configured_excludes(os.path.join(os.path.dirname(config), value), depth + 1)
            excludes = excludes if included is None else included
    return excludes


def _global_excludes(git_folder: str) -> str:
    home = os.path.expanduser("~")
    settings = os.environ.get("XDG_CONFIG_HOME") or os.path.join(home, ".config")
    configs = [os.path.join(git_folder, "config")]  # strongest first
    if "GIT_CONFIG_GLOBAL" in os.environ:
        configs.append(os.environ["GIT_CONFIG_GLOBAL"])
    else:
        configs += [os.path.join(home, ".gitconfig"), os.path.join(settings, "git", "config")]
    if not os.environ.get("GIT_CONFIG_NOSYSTEM"):
        configs.append(os.environ.get("GIT_CONFIG_SYSTEM", "/etc/gitconfig"))
    for config in configs:
        excludes = _configured_excludes(config)
        if excludes is not None:
            return excludes
    return os.path.join(settings, "git", "ignore")


def _repository_rules(top: str) -> tuple[IgnoreRule, ...]:
    """The rules that hold throughout a repository, beside its ``.gitignore`` files."""
    git_folder = _checkout_at(top).repository
    slashed = _slashed(top)
    local = _file_rules(os.path.join(git_folder, "info", "exclude"), slashed)
    return local + _file_rules(os.path.join(top, _global_excludes(git_folder)), slashed)
