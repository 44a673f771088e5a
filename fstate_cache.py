"""The cache: each file's record, shadows and views, and each conversation's journal.

The cache is disposable and untrusted. Nothing here fails an operation: what can't be read, or
doesn't match its SHA-1, is absent, and what can't be written is removed, so that no outdated state
is left to be believed. The folder may belong to someone else, so we touch only ``v1/`` and follow
no link in it::

    v1/tally-DAY                 one byte per 4 KB written since the last sweep
    v1/CONVERSATION.talk         a random token for the present context, touched by each call
    v1/CONVERSATION.journal      what it changed, one JSON line a save
    v1/NAME.link                 the file that a name led to when a conversation last read it
    v1/NAME.note                 for a day: news of the host, or after "@" a patch that didn't land
    v1/saving/CONVERSATION.BATCH marks a save that is under way, or whose process was killed
    v1/FILE/record               version number, SHA-1, encoding, counts, who needs which shadow
    v1/FILE/CONVERSATION.view    what that conversation was shown
    v1/FILE/SHA1.shadow          the bytes of one version

A record or view is UTF-8 rows under the SHA-1 of those rows. It is written in place, under the
lock on the file it describes. A row of an unknown kind is passed over.

A file's text is kept only where it is needed and may be: a look at a file of secrets leaves no
shadow, a cache inside a workspace gets no text from outside it, and ``forget_file`` removes all.
"""

from __future__ import annotations

import json
import os
import re
import stat
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from enum import Enum
from typing import Any, Callable, Iterator, NamedTuple

from fstate_files import (
    NO_FOLLOW,
    RAW,
    Refusal,
    Source,
    Text,
    Workspace,
    checkout_top,
    decode,
    hold,
    is_held,
    is_inside,
    is_junction,
    is_private,
    is_wide,
    remove,
    sha1,
    write_all,
)
from hledit_core import (
    ABSENT,
    History,
    Issued,
    RangeSet,
    Receipt,
    Run,
    Shift,
    SpliceKind,
    Tag,
    UndoStep,
    Version,
    View,
    code_of,
    count,
    letters_of,
    some,
)

__all__: list[str] = []


SHADOW_BYTES = 2 * 1024 * 1024
DEFAULT_MEGABYTES = 256
MAX_DAYS = 14
IDLE_SECONDS = 30 * 60
LOCAL_FOLDER = ".fstate-cache"
_DAY_SECONDS = 86400
_BLOCK = 4096
_MAX_READ = 64 * 1024 * 1024
_HOLDERS = 16  # conversations whose shadows one file keeps
_SAVING = "saving"
_SECRET_PATH = r"""(?ix) (?: ^ | [/\\] ) (?:
    [^/\\]* \. (?: env | pem | key | p8 | ppk | ovpn | tfvars | tfstate | kubeconfig )
  | (?: \.env | \.envrc | \.dev\.vars | id_(?:rsa|dsa|ecdsa|ed25519) ) (?: [._-] [^/\\]* )?
  | [._] (?: netrc | npmrc | pypirc | pgpass | my\.cnf | htpasswd | git-credentials | vault-token )
  | \.? (?: credentials | secrets? | kubeconfig ) (?: \. (?: json | ya?ml | toml | ini ) )?
  | (?: client_secret [^/\\]* | auth ) \.json
  | \. (?: ssh | aws | gnupg | kube | docker | azure ) [/\\] .*
) $"""
_PRIVATE_KEY = rb"PRIVATE\ KEY(?:\ BLOCK)?-----"


def key_for(text: str) -> str:
    return sha1(text.encode("utf-8", "surrogatepass"))[:20]


# The folder


class Conversation(NamedTuple):
    """Whose memory this is."""

    key: str
    generation: str = ""  # the host changes it when it compacts the context
    lapses: bool = False  # nothing tells of compaction, so a long pause stands for one
    relayed: bool = False  # a program reads the output, not the model


class Cache:
    """The ``v1`` folder for one operation. ``root`` is empty if there is none."""

    def __init__(self, fallbacks: list[str]) -> None:
        """``fallbacks`` are folders that may hold the cache if its usual place can't."""
        megabytes = os.environ.get("FSTATE_MAX_MB", "")
        self.limit = (int(megabytes[:9]) if megabytes.isdecimal() else DEFAULT_MEGABYTES) << 20
        self.root = ""
        self.trouble = ""  # for the caller to know
        self._workspace = ""  # the fallback in use
        self._growth = 0  # in blocks
        self._tally = ""
        self._tallied = 0
        dsh_home = os.environ.get("DSH_HOME") or os.path.join("~", ".dsh")
        home = os.environ.get("FSTATE_HOME") or os.path.join(dsh_home, "fstate-cache")
        self._home = os.path.expanduser(home)
        try:
            self._adopt(self._home)
        except OSError as error:
            self._fall_back(fallbacks, _unwritable(error))

    def _fall_back(self, folders: list[str], trouble: str) -> None:
        for folder in folders:
            local = os.path.join(folder, LOCAL_FOLDER)
            is_new = not os.path.lexists(local)
            with suppress(OSError):
                if not os.path.islink(local) and _prepare_local(local):
                    self._adopt(local)
                    self._workspace = os.path.realpath(folder)
                    self.trouble = f"{trouble}; using {LOCAL_FOLDER}" if is_new else ""
                    return
        self.trouble = f"{trouble}; nothing is remembered until FSTATE_HOME names a writable folder"

    def _adopt(self, folder: str) -> None:
        root = os.path.join(folder, "v1")
        if not os.path.isdir(folder):
            os.makedirs(folder, 0o700, exist_ok=True)
        _make_folder(root)
        self._tally = os.path.join(root, f"tally-{int(time.time() // _DAY_SECONDS)}")
        # A sandbox shows itself only on a write.
        fd, self._tallied = _open(self._tally, os.O_WRONLY | os.O_CREAT)
        os.close(fd)
        self.root = root

    def holds_text_of(self, real: str) -> bool:
        """A cache inside the workspace may be packed with it: it gets no text from elsewhere."""
        return bool(self.root) and (not self._workspace or is_inside(real, self._workspace))

    def folder_for(self, real: str) -> str:
        """A file's own folder, made if need be. Empty if there can be none."""
        if not self.root:
            return ""
        folder = os.path.join(self.root, key_for(real))
        try:
            _make_folder(folder)
        except OSError as error:
            self.trouble = _unwritable(error)
            return ""
        return folder

    def write(self, path: str, data: bytes, append: bool = False) -> None:
        try:
            fd, size = _open(path, os.O_WRONLY | os.O_CREAT | (os.O_APPEND if append else 0))
            new_size = size + len(data) if append else len(data)
            try:
                write_all(fd, data)
                if new_size < size:
                    os.ftruncate(fd, new_size)
            finally:
                os.close(fd)
        except OSError as error:
            remove(path)
            self.trouble = f"{_unwritable(error)}; this call may not be remembered"
        else:
            self._growth += _blocks(new_size) - _blocks(size)

    def discard(self, path: str) -> None:
        with suppress(OSError):
            self._growth -= _blocks(os.lstat(path).st_size)
            os.unlink(path)

    def close(self) -> None:
        """Sweep once a day, and whenever a sixteenth of the limit has been written."""
        if not self.root or (self._growth <= 0 and self._tallied):
            return
        marks = self._growth
        if not self._tallied or (self._tallied + self._growth) * _BLOCK > self.limit // 16:
            self._sweep()
            marks = 1
        with suppress(OSError):
            fd, _ = _open(self._tally, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
            with open(fd, "wb") as stream:
                stream.write(b"." * marks)

    def _folders(self) -> list[str]:
        return [path for path, status in _listing(self.root).items() if _is_folder(status)]

    def _sweep(self) -> None:
        """Shadows go first: losing one costs a re-read, but keeps every tombstone."""
        remove(self._tally)
        folders = self._folders()
        files = _listing(self.root)
        for folder in folders:
            files.pop(folder, None)
            files.update(_listing(folder))
        blocks = len(folders) + sum(_blocks(status.st_size) for status in files.values())
        excess = blocks * _BLOCK - self.limit * 7 // 8
        now = time.time()
        thinned = set()
        for path in sorted(files, key=lambda p: (not p.endswith(".shadow"), files[p].st_mtime)):
            days = 1 if path.endswith(".note") else MAX_DAYS
            if excess > 0 or files[path].st_mtime < now - days * _DAY_SECONDS:
                _erase(path)
                excess -= _blocks(files[path].st_size) * _BLOCK
                thinned.add(os.path.dirname(path))
        for folder in thinned - {self.root}:
            if not _listing(folder):
                _erase(folder)

    @contextmanager
    def locked(self, real: str) -> Iterator[Entry | None]:
        """The file's entry while its lock is held; None if it can't be locked."""
        try:
            lock = Source(real, "")
        except Refusal:
            yield None
            return
        try:
            yield Entry(self, real)
        finally:
            lock.close()

    def forget_file(self, real: str) -> None:
        """Remove all of a file's text, also from under the names that it was moved from or to."""
        stored = _listing(self.root) if self.root else {}
        journals = {path: _events(path) for path in stored if path.endswith(".journal")}
        files = [file for events in journals.values() for event in events for file in event.files]
        moves = [{file.path, file.renamed_from} for file in files if file.renamed_from]
        names = {real}
        while more := [move for move in moves if len(move - names) == 1]:
            names.update(*more)
        for name in names if self.root else []:
            _erase(os.path.join(self.root, key_for(name)))
        for path, events in journals.items():
            if any(names.intersection(event.paths) for event in events):
                self.write(path, b"".join(_event_row(_blanked(each, names)) for each in events))
        for path in stored:  # a kept patch may quote the file without naming it
            if path.endswith(".note") and _read(path).startswith(b"@"):
                _erase(path)

    def forget_everything(self) -> None:
        for path in _listing(self.root):
            _erase(path)
        self.root = ""

    def usage(self) -> list[tuple[Record, int]]:
        """Each remembered file's record, and the bytes that it takes here."""
        found = []
        for folder in self._folders():
            if os.path.basename(folder) != _SAVING:
                size = sum(status.st_size for status in _listing(folder).values())
                found.append((_parse_record(_rows(os.path.join(folder, "record"))), size))
        return found

    def has_view(self, conversation: Conversation, real: str) -> bool:
        path = os.path.join(self.root, key_for(real), conversation.key + ".view")
        return bool(self.root) and os.path.exists(path)

    def views(self, conversation: Conversation) -> Iterator[View]:
        """This conversation's views of all files. They are not locked, so only look at them."""
        for folder in self._folders():
            if view := _parse_view(_rows(os.path.join(folder, conversation.key + ".view"))):
                yield view

    def epoch(self, conversation: Conversation) -> str:
        """A value that changes whenever the model may have lost what it was sent."""
        if not self.root:
            return ""
        path = os.path.join(self.root, conversation.key + ".talk")
        token = _read(path)
        now = time.time()
        try:
            if not token or (
                conversation.lapses and abs(now - os.lstat(path).st_mtime) > IDLE_SECONDS
            ):
                token = os.urandom(8).hex().encode()
                self.write(path, token)
            else:
                os.utime(path, (now, now))
        except OSError:
            token = os.urandom(8)
        return key_for(token.hex() + conversation.generation)

    def end_epoch(self, conversation: Conversation) -> None:
        if self.root:
            _erase(os.path.join(self.root, conversation.key + ".talk"))

    def _link_path(self, conversation: Conversation, name: str) -> str:
        return os.path.join(self.root, key_for(conversation.key + name) + ".link")

    def link(self, conversation: Conversation, name: str) -> str:
        return os.fsdecode(_read(self._link_path(conversation, name))) if self.root else ""

    def store_link(self, conversation: Conversation, name: str, real: str) -> None:
        if self.root:
            self.write(self._link_path(conversation, name), os.fsencode(real))

    def note(self, name: str) -> str:
        """A sandboxed shell can still read what the server has noted in the usual folder."""
        for root in filter(None, [self.root, os.path.join(self._home, "v1")]):
            if data := _read(_note_path(root, name)):
                return data.decode("utf-8", "replace")
        return ""

    def keep_note(self, name: str, text: str) -> None:
        """A note has no lock, so it is replaced in one step."""
        if self.root:
            draft = _note_path(self.root, f"{name} {os.getpid()}")
            self.write(draft, text.encode())
            try:
                os.replace(draft, _note_path(self.root, name))
            except OSError:
                _erase(_note_path(self.root, name))

    def extend_note(self, name: str, text: str) -> None:
        if self.root:
            self.write(_note_path(self.root, name), text.encode(), append=True)

    def _journal_path(self, conversation: Conversation) -> str:
        return os.path.join(self.root, conversation.key + ".journal")

    def log(self, conversation: Conversation, event: Event) -> None:
        if self.root:
            self.write(self._journal_path(conversation), _event_row(event), append=True)

    def journal(self, conversation: Conversation) -> list[Event]:
        return _events(self._journal_path(conversation)) if self.root else []

    def drop_journal(self, conversation: Conversation) -> None:
        if self.root:
            self.discard(self._journal_path(conversation))

    @contextmanager
    def saving(self, conversation: Conversation, batch: str) -> Iterator[None]:
        """Mark a batch as under way during the block, so that it is found if the process dies."""
        mark = os.path.join(self.root, _SAVING, f"{conversation.key}.{batch}")
        with ExitStack() as stack:
            with suppress(OSError):
                if self.root:
                    _make_folder(os.path.dirname(mark))
                    fd, _ = _open(mark, os.O_WRONLY | os.O_CREAT)
                    stack.callback(remove, mark)
                    stack.callback(os.close, fd)
                    stack.callback(os.ftruncate, fd, 0)
                    hold(fd)
                    write_all(fd, b".")  # a mark counts only while it isn't empty
            yield

    def unfinished(self, workspace: Workspace) -> list[Intent]:
        """The killed saves in the caller's checkout, oldest first."""
        folder = os.path.join(self.root, _SAVING)
        marks = {}
        with suppress(OSError):
            marks = _listing(folder) if self.root and _is_folder(os.lstat(folder)) else {}
        found = []
        for mark in sorted(marks, key=lambda path: marks[path].st_mtime):
            if is_held(mark) or not _size(mark):
                continue
            key, _, batch = os.path.basename(mark).partition(".")
            events = self.journal(Conversation(key))
            event = next((each for each in events if each.batch == batch), None)
            if not event:
                _erase(mark)
            elif event.is_within(workspace) and event.is_in_checkout(workspace):
                saved = [file.path for file in event.files if self._survey(file, batch)]
                found.append(Intent(event, Conversation(key), mark, saved))
        return found

    def _survey(self, file: LoggedFile, batch: str) -> bool:
        """Whether a killed save got to this file. Its staged copy goes, and its shadows stay."""
        with suppress(Refusal), closing(Source(file.path, "")) as source:
            source.remove_leftovers(batch)
            entry = Entry(self, file.path)
            entry.record.holders[batch] = [file.before, file.after]
            entry.store_record()
            data = source.read()
            return not file.is_as_before(ABSENT if data is None else sha1(data), source.mode)
        return True


def _prepare_local(folder: str) -> bool:
    """Make a cache in a workspace. A checkout can bring a ready-made one, but not a private one."""
    os.makedirs(folder, 0o700, exist_ok=True)
    with suppress(FileExistsError), open(os.path.join(folder, ".gitignore"), "xb") as stream:
        stream.write(b"*\n")
    return is_private(_make_folder(os.path.join(folder, "v1")))


# One file's entry


class Pin(Enum):
    """Why a file's encoding isn't guessed."""

    NONE = ""
    GIVEN = "given"
    FORCED = "forced"  # given against the evidence of the bytes


class Record(NamedTuple):
    """What all conversations share about one file."""

    holders: dict[str, list[str]]  # by conversation, least recent first: versions it may need
    path: str = ""
    sha: str = ""
    previous: str = ""
    encoding: str = ""
    pin: Pin = Pin.NONE
    version: int = 0
    reads: int = 0
    saved: int = 0  # characters that did not have to be sent
    reason: str = ""

    def needs(self) -> set[str]:
        return {self.sha, self.previous}.union(*self.holders.values())


def _evident_encoding(data: bytes, former: str = "") -> str:
    """The encoding that the bytes all but prove: by a BOM, UTF-8 sequences, or not being wide."""
    try:
        text = decode(data)
    except Refusal:
        return ""
    is_telling = text.encoding == "utf-8" and (not data.isascii() or is_wide(former))
    return text.encoding if text.bom or is_telling else ""


class Entry:
    """One file's part of the cache. Use it only while holding that file's lock."""

    def __init__(self, cache: Cache, real: str) -> None:
        self._cache = cache
        self.folder = cache.folder_for(real)
        self._holds_text = bool(self.folder) and cache.holds_text_of(real)
        self._loaded: dict[str, list[str]] = {}
        self._versions: dict[str, bytes] = {}  # seen in this call
        self._is_edited = False  # in this call
        self._is_unsure = False  # of its encoding
        self.record = _parse_record(self._load("record"))._replace(path=real)
        self._needed = self.record.needs()

    def _load(self, name: str) -> list[str]:
        self._loaded[name] = _rows(os.path.join(self.folder, name)) if self.folder else []
        return self._loaded[name]

    def _store(self, name: str, rows: list[str]) -> None:
        if self.folder and rows != self._loaded.get(name):
            data = "\n".join(rows).encode("utf-8", "replace")
            self._cache.write(os.path.join(self.folder, name), sha1(data).encode() + b"\n" + data)

    def load_view(self, conversation: Conversation) -> View | None:
        return _parse_view(self._load(conversation.key + ".view"))

    def store_view(self, conversation: Conversation, view: View) -> None:
        self._store(conversation.key + ".view", _view_rows(view))

    def store_record(self) -> None:
        self._store("record", _record_rows(self.record))

    def decode(self, data: bytes, sha: str, given: str) -> Text:
        """Decode by the encoding given, else a remembered one that still fits, else the guess."""
        record = self.record
        if given:
            text = decode(data, given)
            is_forced = _evident_encoding(data) not in ("", text.encoding)
            self.record = record._replace(pin=Pin.FORCED if is_forced else Pin.GIVEN)
            return text
        if record.pin is not Pin.NONE:
            settled = sha == record.sha or record.pin is Pin.FORCED
            if settled or not _evident_encoding(data, record.encoding):
                with suppress(Refusal, LookupError):
                    return decode(data, record.encoding)
            self.record = record._replace(pin=Pin.NONE)
        text = decode(data)
        self._is_unsure = bool(text.unsure)
        return text

    def keep_encoding(self, data: bytes) -> None:
        """Remember a sure guess if our own edit has removed the evidence for it."""
        if self.record.encoding == "utf-8" or self.record.pin is not Pin.NONE or self._is_unsure:
            return
        with suppress(Refusal):
            text = decode(data)
            if text.encoding == self.record.encoding and not text.unsure:
                return
        self.record = self.record._replace(pin=Pin.GIVEN)

    def observe(self, data: bytes | None, sha: str, encoding: str, reason: str = "") -> None:
        """Note the file's present content, or that it has none."""
        record = self.record._replace(encoding=encoding)
        if sha != record.sha:
            version = record.version if data is None else record.version + 1
            record = record._replace(previous=record.sha, sha=sha, reason=reason, version=version)
        if data is None:
            record = record._replace(pin=Pin.NONE)
        else:
            self._versions[sha] = data
        self.record = record

    def count_reads(self, reads: int, saved: int) -> None:
        record = self.record
        self.record = record._replace(reads=record.reads + reads, saved=record.saved + saved)

    def _shadow_path(self, sha: str) -> str:
        if self._holds_text and sha.isalnum():
            return os.path.join(self.folder, sha + ".shadow")
        return ""

    def shadow(self, sha: str) -> bytes | None:
        if sha == ABSENT:
            return b""
        data = self._versions[sha] if sha in self._versions else _read(self._shadow_path(sha))
        if sha1(data) == sha:
            return data
        remove(self._shadow_path(sha))
        return None

    def keep_for_undo(self, sha: str, data: bytes) -> None:
        """Store a version ahead of a save, whatever its size, and even if it holds secrets."""
        self._is_edited = True
        path = self._shadow_path(sha)
        if path and _size(path) != len(data):
            self._cache.write(path, data)

    def save(self, conversation: Conversation, needs: list[str]) -> None:
        """Store the record and the shadows that someone needs, and drop those that no one does."""
        holders = self.record.holders
        holders.pop(conversation.key, None)
        holders[conversation.key] = needs
        for key in list(holders)[:-_HOLDERS]:
            del holders[key]
        needed = self.record.needs()
        spare = list(
            filter(None, map(self._shadow_path, {*self._needed, *self._versions} - needed))
        )
        for sha, data in self._versions.items():
            path = self._shadow_path(sha)
            if path and sha in needed and _size(path) != len(data) and self._may_keep(data):
                # Reusing a file takes half the time of removing one and making another.
                self._cache.write(draft := spare[0] if spare else path, data)
                with suppress(OSError):
                    os.replace(draft, path)
        for path in spare:
            self._cache.discard(path)
        self.store_record()

    def _may_keep(self, data: bytes) -> bool:
        if len(data) > SHADOW_BYTES:
            return False
        return self._is_edited or not (
            re.search(_SECRET_PATH, self.record.path) or re.search(_PRIVATE_KEY, data)
        )


# The journal


class Happening(Enum):
    SAVED = "saved"
    UNDONE = "undone"
    OUTSIDE = "outside"


class LoggedSplice(NamedTuple):
    """A splice with the text that it removed, in place of the text that it added."""

    start: int
    stop: int
    added: int
    kind: SpliceKind = SpliceKind.MATCHED
    old: str | None = None  # None if that text is not kept
    origin: int | None = None
    origin_file: str = ""
    label: str = ""  # for a derived splice: what was done


class LoggedFile(NamedTuple):
    path: str
    before: str  # SHA-1, or ABSENT
    after: str
    size: int  # in lines, before
    splices: list[LoggedSplice]
    renamed_from: str = ""  # the splices apply to that file's lines
    old_mode: int | None = None  # as an UndoStep's ``mode``
    new_folders: int = 0

    def is_as_before(self, sha: str, mode: int | None) -> bool:
        return sha == self.before and self.old_mode in (None, mode)


class Event(NamedTuple):
    """A save is logged before it begins. If it then fails, it is logged as undone."""

    happening: Happening
    batch: str
    files: list[LoggedFile]
    origin: str = ""  # of a save: the caller's checkout, or outside git its folder

    @property
    def paths(self) -> list[str]:
        return [file.path for file in self.files]

    def is_in_checkout(self, workspace: Workspace) -> bool:
        """Whether a save was made from the caller's checkout, or changed a file in it."""
        top = checkout_top(workspace.folder)
        if not top:  # then the caller's folder stands for it
            is_from_above = bool(self.origin) and is_inside(workspace.folder, self.origin)
            return is_from_above or any(is_inside(path, workspace.folder) for path in self.paths)
        if self.origin and is_inside(self.origin, top):
            return is_inside(top, self.origin)  # if not, it is from a checkout nested in this one
        return any(checkout_top(os.path.dirname(path)) == top for path in self.paths)

    def is_within(self, workspace: Workspace) -> bool:
        """A stored path is not trusted: it must be allowed, and still lead through no link."""
        return all(
            workspace.allows(path) and os.path.realpath(path).lower() == path.lower()
            for path in self.paths
        )


class Intent(NamedTuple):
    """A save that was logged, and whose process was killed before it ended."""

    event: Event
    owner: Conversation
    mark: str  # the path of the file that tells of it
    saved: list[str]  # the files that it had changed by then
    is_last: bool = True  # no other save has followed it

    def describe(self, name_of: Callable[[str], str]) -> str:
        paths = self.event.paths
        names = some(list(map(name_of, self.saved or paths)), 3)
        progress = f"{len(self.saved)} of {count(len(paths), 'file')} changed ({names})"
        undo = "undo" if self.is_last else "a second undo"
        return f"a patch is unfinished, as its process was killed: {progress}; {undo} takes it back"


def _blanked(event: Event, paths: set[str]) -> Event:
    """The event without the text of these files. A label may quote it too."""
    for file in event.files:
        if file.path in paths:
            file.splices[:] = [each._replace(old=None, label="edited") for each in file.splices]
    return event


# Plain files, and nothing else


def _blocks(size: int) -> int:
    return -(-size // _BLOCK)


def _size(path: str) -> int | None:
    try:
        return os.lstat(path).st_size
    except OSError:
        return None


def _is_folder(status: os.stat_result) -> bool:
    return stat.S_ISDIR(status.st_mode) and not is_junction(status)


def _listing(folder: str) -> dict[str, os.stat_result]:
    try:
        return {entry.path: entry.stat(follow_symlinks=False) for entry in os.scandir(folder)}
    except OSError:
        return {}


def _erase(path: str) -> None:
    with suppress(OSError):
        if _is_folder(os.lstat(path)):
            for child in _listing(path):
                _erase(child)
            os.rmdir(path)
        else:
            os.unlink(path)


def _make_folder(path: str) -> os.stat_result:
    with suppress(OSError):
        if _is_folder(status := os.lstat(path)):
            return status
    remove(path)
    os.makedirs(path, 0o700, exist_ok=True)
    return os.lstat(path)


def _open(path: str, flags: int) -> tuple[int, int]:
    """A plain file's descriptor and size. Anything else in its place is erased."""
    with suppress(FileNotFoundError):
        status = os.lstat(path)
        if not stat.S_ISREG(status.st_mode) or (status.st_nlink > 1 and flags & os.O_CREAT):
            _erase(path)
    fd = os.open(path, flags | NO_FOLLOW | RAW, 0o600)
    return fd, os.fstat(fd).st_size


def _read(path: str) -> bytes:
    try:
        fd, size = _open(path, os.O_RDONLY)
        try:
            os.lseek(fd, max(size - _MAX_READ, 0), os.SEEK_SET)  # a journal's end matters most
            return os.read(fd, min(size, _MAX_READ))
        finally:
            os.close(fd)
    except OSError:
        return b""


def _rows(path: str) -> list[str]:
    checksum, _, rows = _read(path).partition(b"\n")
    return rows.decode("utf-8", "replace").split("\n") if checksum == sha1(rows).encode() else []


def _note_path(root: str, name: str) -> str:
    return os.path.join(root, key_for(name) + ".note")


def _unwritable(error: OSError) -> str:
    return f"the cache can't be written ({error.strerror})"


# Stored rows


def _event_row(event: Event) -> bytes:
    data = json.dumps(event, separators=(",", ":"), default=lambda member: member.value).encode()
    # The newline goes first, so that a row torn by a kill spoils no other.
    return b"\n" + sha1(data)[:8].encode() + data


def _events(journal: str) -> list[Event]:
    events = []
    for row in _read(journal).split(b"\n"):
        if row[:8] != sha1(row[8:])[:8].encode():
            continue
        with suppress(ValueError, TypeError, IndexError, RecursionError):
            happening, batch, stored, *rest = json.loads(row[8:])
            files = [
                LoggedFile(path, before, after, size, list(map(_parse_splice, splices)), *others)
                for path, before, after, size, splices, *others in stored
            ]
            events.append(Event(Happening(happening), batch, files, *rest))
    return events


def _parse_splice(fields: list[Any]) -> LoggedSplice:
    fields[3] = SpliceKind(fields[3])
    return LoggedSplice(*fields)


def _record_rows(record: Record) -> list[str]:
    return [
        f"{record.sha} {record.previous} {record.encoding} {record.pin.value}",
        f"{record.version} {record.reads} {record.saved}",
        record.path.encode("utf-8", "surrogatepass").hex(),
        record.reason.encode("utf-8", "surrogatepass").hex(),
        *(" ".join([key, *shas]) for key, shas in record.holders.items()),
    ]


def _parse_record(rows: list[str]) -> Record:
    try:
        sha, previous, encoding, pin = rows[0].split(" ")
        version, reads, saved = map(int, rows[1].split())
        path, reason = (bytes.fromhex(row).decode("utf-8", "surrogatepass") for row in rows[2:4])
        holders = {key: shas for key, *shas in map(str.split, rows[4:])}
        return Record(
            holders, path, sha, previous, encoding, Pin(pin), version, reads, saved, reason
        )
    except (ValueError, IndexError):
        return Record({})


def _row(*fields: object) -> str:
    return " ".join(map(str, fields))


def _view_rows(view: View) -> list[str]:
    history = view.history
    rows = [_row("head", view.clock, view.began, view.epoch, history.last_insert)]
    for version in [*view.kept, view.now]:
        rows.append(_row("version", version.sha, version.encoding, *version.firsts, *version.sizes))
    rows += [_row("spans", name, *ids.edges) for name, ids in view.id_sets.items()]
    rows += [_row("shift", shift.time, *shift.ids.edges) for shift in view.shifts]
    rows += [_row("gone", scar, text.hex()) for scar, text in view.gone.items()]
    rows += [_row("clipped", line_id, sent) for line_id, sent in view.clipped.items()]
    rows += map(_undo_row, history.undo)
    rows += [_row("notice", notice) for notice in history.notices]
    for tag, receipt in history.receipts.items():
        rows.append(_row("receipt", tag, receipt.sha, receipt.encoding, *receipt.lines.edges))
    if history.is_journaled:
        rows.append("journaled")
    return [*rows, *_anchor_rows(view)]


def _undo_row(step: UndoStep) -> str:
    mode = "" if step.mode is None else f"{step.mode:o}"
    batch = f"{step.batch}:{mode}:{step.new_folders or ''}".rstrip(":")
    companions = [os.fsencode(path).hex() for path in step.companions]
    return _row("undo", step.before, step.after, batch, *companions)


def _anchor_rows(view: View) -> Iterator[str]:
    for number in view.anchors.hashed_numbers():
        issued = view.anchors.hashed(number)
        entries = [f"{letters_of(code)}:{line_id}:{time}" for code, line_id, time in issued]
        yield _row("letters", number, "", *entries)
    for number, bits in view.anchors.retired.items():
        # The runs of zeros between the set bits, from the lowest up.
        yield _row("retired", number, *map(len, f"{bits:b}".split("1")[:0:-1]))
    for name, tag in view.anchors.tags.items():
        runs = [
            f"{at + 1}:{first}:{size}:{time}" for (at, first, size), time in tag.printed.items()
        ]
        yield _row("tag", name, tag.sha, *runs)


def _parse_view(rows: list[str]) -> View | None:
    by_kind: dict[str, list[str]] = {}
    for row in rows:
        kind, _, rest = row.partition(" ")
        by_kind.setdefault(kind, []).append(rest)
    try:
        clock, began, epoch, last_insert = by_kind["head"][0].split(" ")
        history = History(last_insert, is_journaled="journaled" in by_kind)
        history.notices.extend(by_kind.get("notice", []))
        versions = list(map(_parse_version, by_kind["version"]))
        view = View(versions, int(clock), int(began), epoch, history)
        for kind, parse in _VIEW_ROWS.items():
            for rest in by_kind.get(kind, []):
                parse(view, *rest.split())
    except (ValueError, LookupError, TypeError):
        return None
    return view


def _parse_version(row: str) -> Version:
    sha, encoding, *fields = row.split()
    numbers = list(map(int, fields))
    half = len(numbers) // 2
    return Version(sha, encoding, numbers[:half], numbers[half:])


def _parse_spans(view: View, name: str, *edges: str) -> None:
    if name in view.id_sets:
        view.id_sets[name].edges.extend(map(int, edges))


def _parse_shift(view: View, time: str, *edges: str) -> None:
    view.shifts.append(Shift(int(time), RangeSet(map(int, edges))))


def _parse_gone(view: View, scar: str, text: str = "") -> None:
    view.gone[int(scar)] = bytes.fromhex(text)


def _parse_clipped(view: View, line_id: str, sent: str) -> None:
    view.clipped[int(line_id)] = int(sent)


def _parse_undo(view: View, before: str, after: str, batch: str, *companions: str) -> None:
    batch, mode, folders = f"{batch}::".split(":")[:3]
    paths = tuple(os.fsdecode(bytes.fromhex(path)) for path in companions)
    old_mode = int(mode, 8) if mode else None
    view.history.undo.append(UndoStep(before, after, batch, paths, old_mode, int(folders or 0)))


def _parse_receipt(view: View, tag: str, sha: str, encoding: str, *edges: str) -> None:
    view.history.receipts[tag] = Receipt(sha, encoding, RangeSet(map(int, edges)))


def _parse_letters(view: View, number: str, *entries: str) -> None:
    for entry in entries:
        letters, line_id, time = entry.split(":")
        code = code_of(letters)
        if code is not None:
            view.anchors.issue(int(number), Issued(code, int(line_id), int(time)))


def _parse_retired(view: View, number: str, *zeros: str) -> None:
    code = -1
    for gap in zeros:
        code += int(gap) + 1
        view.anchors.retire(int(number), code & 0x7FFF)


def _parse_tag(view: View, name: str, sha: str, *runs: str) -> None:
    printed = {}
    for run in runs:
        number, first, size, time = map(int, run.split(":"))
        printed[Run(number - 1, first, size)] = time
    view.anchors.tags[name] = Tag(sha, printed)


_VIEW_ROWS: dict[str, Callable[..., None]] = {
    "spans": _parse_spans,
    "shift": _parse_shift,
    "gone": _parse_gone,
    "clipped": _parse_clipped,
    "undo": _parse_undo,
    "receipt": _parse_receipt,
    "letters": _parse_letters,
    "retired": _parse_retired,
    "tag": _parse_tag,
}
