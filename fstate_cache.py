"""The cache: each file's record, shadows and views, and each conversation's journal.

A ``Cache`` is the folder, an ``Entry`` one file's part of it, and a ``Memory`` one conversation's.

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
from itertools import accumulate
from typing import Any, Callable, Iterable, Iterator, NamedTuple

from fstate_files import (
    NO_FOLLOW,
    RAW,
    Refusal,
    Source,
    Text,
    Workspace,
    checkout_top,
    decode,
    folders_up,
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
    Anchors,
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
_RECENT_VERSIONS = 32  # that a server keeps in memory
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
    losses: str = ""  # changes each time the host is seen to have cut a reply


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

    def path(self, *names: str) -> str:
        """A path in the folder. With no cache it is "", which reads as empty and takes no write."""
        return self.root and os.sep.join([self.root, *names])

    def holds_text_of(self, real: str) -> bool:
        """A cache inside the workspace may be packed with it: it gets no text from elsewhere."""
        return bool(self.root) and (not self._workspace or is_inside(real, self._workspace))

    def folder_for(self, real: str) -> str:
        """A file's own folder, made if need be. Empty if there can be none."""
        try:
            if folder := self.path(key_for(real)):
                _make_folder(folder)
        except OSError as error:
            self.trouble = _unwritable(error)
            return ""
        return folder

    def write(self, path: str, data: bytes, append: bool = False) -> None:
        if not path:
            return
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
        self.write(self._tally, b"." * marks, append=True)

    def folders(self) -> list[str]:
        return [path for path, status in _listing(self.root).items() if _is_folder(status)]

    def _sweep(self) -> None:
        """Shadows go first: losing one costs a re-read, but keeps every tombstone."""
        remove(self._tally)
        folders = self.folders()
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

    def forget_file(self, real: str) -> None:
        """Remove all of a file's text, also from under the names that it was moved from or to."""
        stored = _listing(self.root)
        journals = {path: _events(path) for path in stored if path.endswith(".journal")}
        files = [file for events in journals.values() for event in events for file in event.files]
        moves = [{file.path, file.renamed_from} for file in files if file.renamed_from]
        names = {real}
        while more := [move for move in moves if len(move - names) == 1]:
            names.update(*more)
        for name in names:
            _erase(self.path(key_for(name)))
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
        for folder in self.folders():
            if os.path.basename(folder) != _SAVING:
                size = sum(status.st_size for status in _listing(folder).values())
                found.append((_parse_record(_rows(os.path.join(folder, "record"))), size))
        return found

    def end_epoch(self, conversation: Conversation) -> None:
        _erase(self.path(conversation.key + ".talk"))

    def note(self, name: str) -> str:
        """A sandboxed shell can still read what the server has noted in the usual folder."""
        base = key_for(name) + ".note"
        data = _read(self.path(base)) or _read(os.path.join(self._home, "v1", base))
        return data.decode("utf-8", "replace")

    def keep_note(self, name: str, text: str) -> None:
        """A note has no lock, so it is replaced in one step."""
        path = self.path(key_for(name) + ".note")
        draft = self.path(key_for(f"{name} {os.getpid()}") + ".note")
        self.write(draft, text.encode())
        try:
            os.replace(draft, path)
        except OSError:
            _erase(path)

    def extend_note(self, name: str, text: str) -> None:
        self.write(self.path(key_for(name) + ".note"), text.encode(), append=True)

    def log(self, conversation: Conversation, event: Event) -> None:
        self.write(self.path(conversation.key + ".journal"), _event_row(event), append=True)

    def journal(self, conversation: Conversation) -> list[Event]:
        return _events(self.path(conversation.key + ".journal"))

    @contextmanager
    def saving(self, conversation: Conversation, batch: str) -> Iterator[None]:
        """Mark a batch as under way during the block, so that it is found if the process dies."""
        mark = self.path(_SAVING, f"{conversation.key}.{batch}")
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
        marks = _listing(self.path(_SAVING))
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
            entry.store("record", _record_rows(entry.record))
            data = source.read()
            return not file.is_as_before(ABSENT if data is None else sha1(data), source.mode)
        return True


def _prepare_local(folder: str) -> bool:
    """Make a cache in a workspace. A checkout can bring a ready-made one, but not a private one."""
    os.makedirs(folder, 0o700, exist_ok=True)
    with suppress(FileExistsError), open(os.path.join(folder, ".gitignore"), "xb") as stream:
        stream.write(b"*\n")
    return is_private(_make_folder(os.path.join(folder, "v1")))


# One conversation's memory


class Memory:
    """Keeps a conversation's views between calls: in the cache, as each command is a process."""

    def __init__(self, conversation: Conversation) -> None:
        self.conversation = conversation
        self._view_name = conversation.key + ".view"
        self._losses_note = f"losses {conversation.key}"
        self._cache: Cache | None = None

    def open_cache(self, folder: str) -> Cache:
        self._cache = self._cache or Cache(_project_folders(folder))
        return self._cache

    def epoch(self, cache: Cache) -> str:
        """Changes whenever the model may have lost what it was sent. See ``View.enter``."""
        path = cache.path(self.conversation.key + ".talk")
        token = _read(path)
        now = time.time()
        try:
            if self.conversation.lapses and abs(now - os.lstat(path).st_mtime) > IDLE_SECONDS:
                token = b""
            os.utime(path, (now, now))
        except OSError:
            token = b""
        if not token:
            token = os.urandom(8).hex().encode()
            cache.write(path, token)
        context = key_for(token.hex() + self.conversation.generation)
        losses = cache.note(self._losses_note) + self.conversation.losses
        return f"{context}/{key_for(losses)}" if losses else context

    def lose_replies(self) -> None:
        """The host has dropped or cut a reply, and we can't tell which earlier ones went too."""
        if self._cache:
            self._cache.keep_note(self._losses_note, os.urandom(8).hex())

    def load(self, entry: Entry) -> View | None:
        return _parse_view(entry.load(self._view_name))

    def store(self, entry: Entry, view: View, data: bytes | None) -> None:
        entry.store(self._view_name, _view_rows(view))

    def update(self, cache: Cache, real: str, change: Callable[[View], None]) -> None:
        """Change the view of a file that is no longer open."""
        with suppress(Refusal), closing(Source(real, "")):
            entry = Entry(cache, real)
            if view := self.load(entry):
                change(view)
                self.store(entry, view, None)

    def views(self, cache: Cache) -> Iterable[View]:
        """Of all files. They are not locked, so only look at them."""
        paths = (os.path.join(folder, self._view_name) for folder in cache.folders())
        return filter(None, (_parse_view(_rows(path)) for path in paths))

    def has_view(self, cache: Cache, real: str) -> bool:
        return os.path.exists(cache.path(key_for(real), self._view_name))

    def link(self, cache: Cache, name: str) -> str:
        """The file that a name led to when it was last read, if that was not the name itself."""
        return os.fsdecode(_read(self._link_path(cache, name)))

    def store_link(self, cache: Cache, name: str, real: str) -> None:
        cache.write(self._link_path(cache, name), os.fsencode(real))

    def _link_path(self, cache: Cache, name: str) -> str:
        return cache.path(key_for(self.conversation.key + name) + ".link")

    def recent(self, sha: str) -> bytes | None:
        """A version that is at hand without the cache."""
        return None


def _project_folders(folder: str) -> list[str]:
    """Where a shell that has wandered into ``folder`` may keep its cache, best first."""
    if named := os.environ.get("DSH_FSTATE_WORKSPACE"):
        return [named, folder]
    for top in folders_up(folder):
        if any(os.path.lexists(os.path.join(top, mark)) for mark in (LOCAL_FOLDER, ".git")):
            return [top, folder]
    return [folder]


class ServerMemory(Memory):
    """One caller's in a server: its views end with the process, and it can do without a cache."""

    def __init__(self, recent: dict[str, bytes]) -> None:
        """``recent`` holds versions by SHA-1, for all the server's callers."""
        super().__init__(Conversation(os.urandom(10).hex()))
        self._views: dict[str, View] = {}
        self._links: dict[str, str] = {}
        self._recent = recent
        self._losses = 0

    def open_cache(self, folder: str) -> Cache:
        return Cache([folder])

    def epoch(self, cache: Cache) -> str:
        return f"/{self._losses}"  # it has one context, as a caller's receipts say what it has

    def lose_replies(self) -> None:
        self._losses += 1

    def load(self, entry: Entry) -> View | None:
        return self._views.get(entry.record.path)

    def store(self, entry: Entry, view: View, data: bytes | None) -> None:
        self._views[entry.record.path] = view
        if data is not None:
            recent = self._recent
            recent[view.now.sha] = recent.pop(view.now.sha, data)
            while len(recent) > _RECENT_VERSIONS or sum(map(len, recent.values())) > SHADOW_BYTES:
                del recent[next(iter(recent))]

    def update(self, cache: Cache, real: str, change: Callable[[View], None]) -> None:
        if real in self._views:
            change(self._views[real])

    def views(self, cache: Cache) -> Iterable[View]:
        return self._views.values()

    def has_view(self, cache: Cache, real: str) -> bool:
        return real in self._views

    def link(self, cache: Cache, name: str) -> str:
        return self._links.get(name, "")

    def store_link(self, cache: Cache, name: str, real: str) -> None:
        self._links[name] = real

    def recent(self, sha: str) -> bytes | None:
        return self._recent.get(sha)

    def close(self, folder: str) -> None:
        cache = self.open_cache(folder)
        cache.discard(cache.path(self.conversation.key + ".journal"))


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
        self._holds_text = cache.holds_text_of(real)
        self._loaded: dict[str, list[str]] = {}
        self._versions: dict[str, bytes] = {}  # seen in this call
        self._is_edited = False  # in this call
        self._is_unsure = False  # of its encoding
        self.record = _parse_record(self.load("record"))._replace(path=real)
        self._needed = self.record.needs()

    def _path(self, name: str) -> str:
        return self.folder and self.folder + os.sep + name

    def load(self, name: str) -> list[str]:
        self._loaded[name] = _rows(self._path(name))
        return self._loaded[name]

    def store(self, name: str, rows: list[str]) -> None:
        if rows != self._loaded.get(name):
            data = "\n".join(rows).encode("utf-8", "replace")
            self._cache.write(self._path(name), sha1(data).encode() + b"\n" + data)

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
        return self._path(sha + ".shadow") if self._holds_text and sha.isalnum() else ""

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
        if _size(path) != len(data):
            self._cache.write(path, data)

    def save(self, conversation: Conversation, needs: list[str]) -> None:
        """Store the record and the shadows that someone needs, and drop those that no one does."""
        holders = self.record.holders
        holders.pop(conversation.key, None)
        holders[conversation.key] = needs
        for key in list(holders)[:-_HOLDERS]:
            del holders[key]
        needed = self.record.needs()
        unneeded = {*self._needed, *self._versions} - needed
        spare = list(filter(None, map(self._shadow_path, unneeded)))
        for sha, data in self._versions.items():
            path = self._shadow_path(sha)
            if path and sha in needed and _size(path) != len(data) and self._may_keep(data):
                # Reusing a file takes half the time of removing one and making another.
                self._cache.write(draft := spare[0] if spare else path, data)
                with suppress(OSError):
                    os.replace(draft, path)
        for path in spare:
            self._cache.discard(path)
        self.store("record", _record_rows(self.record))

    def _may_keep(self, data: bytes) -> bool:
        if len(data) > SHADOW_BYTES:
            return False
        return self._is_edited or not (
            re.search(_SECRET_PATH, self.record.path) or re.search(_PRIVATE_KEY, data)
        )


# The journal


class Happening(str, Enum):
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
    """What a folder holds. A link to one holds nothing."""
    with suppress(OSError):
        if _is_folder(os.lstat(folder)):
            return {entry.path: entry.stat(follow_symlinks=False) for entry in os.scandir(folder)}
    return {}


def _erase(path: str) -> None:
    for child in _listing(path):
        _erase(child)
    remove(path)
    with suppress(OSError):
        os.rmdir(path)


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
            if size > _MAX_READ:  # a journal's end matters most
                os.lseek(fd, -_MAX_READ, os.SEEK_END)
            return os.read(fd, min(size, _MAX_READ))
        finally:
            os.close(fd)
    except OSError:
        return b""


def _rows(path: str) -> list[str]:
    checksum, _, rows = _read(path).partition(b"\n")
    return rows.decode("utf-8", "replace").split("\n") if checksum == sha1(rows).encode() else []


def _unwritable(error: OSError) -> str:
    return f"the cache can't be written ({error.strerror})"


# Stored rows


def _event_row(event: Event) -> bytes:
    data = json.dumps(event, separators=(",", ":")).encode()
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
    fields = [row.split(" ") for row in rows]
    try:
        _, clock, began, epoch, last_insert = fields[0]
        versions = [_parse_version(*row[1:]) for row in fields if row[0] == "version"]
        view = View(versions, int(clock), int(began), epoch)
        view.history.last_insert = last_insert
        for kind, *rest in fields:
            _parse_line_row(view, kind, rest)
            _parse_history_row(view.history, kind, rest)
            _parse_anchor_row(view.anchors, kind, rest)
    except (ValueError, LookupError, TypeError):
        return None
    return view


def _parse_version(sha: str, encoding: str, *fields: str) -> Version:
    numbers = list(map(int, fields))
    half = len(numbers) // 2
    return Version(sha, encoding, numbers[:half], numbers[half:])


def _parse_line_row(view: View, kind: str, fields: list[str]) -> None:
    if kind == "spans" and fields[0] in view.id_sets:
        view.id_sets[fields[0]].edges.extend(map(int, fields[1:]))
    elif kind == "shift":
        view.shifts.append(Shift(int(fields[0]), RangeSet(map(int, fields[1:]))))
    elif kind == "gone":
        view.gone[int(fields[0])] = bytes.fromhex(fields[1])
    elif kind == "clipped":
        view.clipped[int(fields[0])] = int(fields[1])


def _parse_history_row(history: History, kind: str, fields: list[str]) -> None:
    if kind == "undo":
        before, after, save, *companions = fields
        batch, mode, folders = f"{save}::".split(":")[:3]
        paths = tuple(os.fsdecode(bytes.fromhex(path)) for path in companions)
        old_mode = int(mode, 8) if mode else None
        history.undo.append(UndoStep(before, after, batch, paths, old_mode, int(folders or 0)))
    elif kind == "notice":
        history.notices.append(" ".join(fields))
    elif kind == "receipt":
        tag, sha, encoding, *edges = fields
        history.receipts[tag] = Receipt(sha, encoding, RangeSet(map(int, edges)))
    elif kind == "journaled":
        history.is_journaled = True


def _parse_anchor_row(anchors: Anchors, kind: str, fields: list[str]) -> None:
    if kind == "letters":
        for entry in filter(None, fields[1:]):
            letters, line_id, time = entry.split(":")
            if (code := code_of(letters)) is not None:
                anchors.issue(int(fields[0]), Issued(code, int(line_id), int(time)))
    elif kind == "retired":
        for position in accumulate(int(zeros) + 1 for zeros in fields[1:]):
            anchors.retire(int(fields[0]), (position - 1) & 0x7FFF)
    elif kind == "tag":
        runs = (map(int, run.split(":")) for run in fields[2:])
        printed = {Run(number - 1, first, size): time for number, first, size, time in runs}
        anchors.tags[fields[0]] = Tag(fields[1], printed)
