"""Walking a tree: the one walker behind every command, and the record of what it skipped.

1. Git's ignore rules hold: ``.gitignore`` files, ``info/exclude`` and the global excludes. A nested
   repository starts afresh with its own. As in ripgrep, ``.ignore`` and ``.rgignore`` outrank
   them, and the caller's globs outrank all.
2. Linked worktrees, ``node_modules``, virtual environments and caches are skipped too.
3. What the caller names is walked, whatever the rules say of it.
4. A link is followed only on request, only to somewhere new, and only where ``allows`` agrees.
5. Nothing is skipped in silence but version control's own folders and our cache. All else is
   counted in a ``Skipped``, which also words it.

Rules are matched against a *place*: an absolute path with forward slashes, which ends in a slash if
it is a folder.
"""

from __future__ import annotations

import os
import re
from enum import Enum
from itertools import groupby
from typing import Callable, Iterable, Iterator, NamedTuple, Sequence

from fstate_file import MAX_BYTES, RAW, Refusal, decode, from_os, is_inside, printable

__all__: list[str] = []

VENDOR_FOLDERS = frozenset(
    ["vendor", "_vendor", "bower_components", "site-packages", "dist-packages"]
)
_NEVER_WALKED = frozenset([".git", ".hg", ".svn", ".bzr", ".jj", ".fstate-cache", "fstate-cache"])
_OUR_SIBLING = r"\.fstate-[0-9a-f.]+\.(?:tmp|lock)"  # another process is saving, or was killed
_INSTALLED_MARKS = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")  # held by an environment or a cache
_SEARCH_IGNORE_FILES = (".ignore", ".rgignore")  # weakest first
_EXAMPLES = 2  # paths named for each reason
_MAX_INCLUDE_DEPTH = 5  # git configuration files may include each other
BYTE_ORDER_MARKS = (b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff")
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
_GLOB_TOKEN = r"""(?xs)
    \\.
  | \[ (?P<negated>[!^])? (?P<members> (?(negated)|(?![!^]))
        (?:\[:\w+:]|\\.|[^\\]) (?:\[:\w+:]|\\.|[^]\\])* ) ]
  | (?<![^/]) (?P<deep>\*\*+) (?:/|$)
  | \*+
  | .
"""


class Skip(Enum):
    """Why something was not searched. The value is how a reply says it."""

    BINARY_MATCH = "binary with a match"
    TOO_LARGE = "too large"
    UNREADABLE = "unreadable"
    LINK = "linked from outside"
    WORKTREE = "worktree"
    INSTALLED = "installed"
    VENDORED = "vendored"
    IGNORED = "ignored"
    BINARY = "binary"


_EXPECTED = (Skip.IGNORED, Skip.BINARY)  # nobody is surprised that a search leaves these out


class Skipped:
    """What a walk, and the reading of its files, left out. A folder counts as one."""

    def __init__(self) -> None:
        self.counts: dict[Skip, int] = {}
        self.stopped_at = 0  # the limit on files, if the walk met it
        self._examples: dict[Skip, list[tuple[str, str]]] = {}  # a path, and "/" for a folder

    def add(self, reason: Skip, path: str, is_folder: bool = False) -> None:
        self.counts[reason] = self.counts.get(reason, 0) + 1
        examples = self._examples.setdefault(reason, [])
        worth_naming = reason not in _EXPECTED or (is_folder and not _is_clutter(path))
        if worth_naming and len(examples) < _EXAMPLES:
            examples.append((path, "/" if is_folder else ""))

    def stop(self, limit: int) -> None:
        self.stopped_at = limit

    def notice(self, name: Callable[[str], str] | None = None, found: bool = False) -> str:
        """As in ``skipped 1 too large (a.log), 3 ignored (build/, …)``, or "" for nothing.

        ``name`` spells a path for the caller. A reply that has ``found`` something leaves out what
        is ignored or plainly binary.
        """
        told = [reason for reason in Skip if reason in self.counts]
        if found:
            told = [reason for reason in told if reason not in _EXPECTED]
        clauses = []
        if told:
            phrases = [self._phrase(reason, name or _base_name) for reason in told]
            clauses.append("skipped " + ", ".join(phrases))
        if self.stopped_at:
            clauses.append(f"the scan stopped at {self.stopped_at} files; name a subfolder")
        return "; ".join(clauses)

    def _phrase(self, reason: Skip, name: Callable[[str], str]) -> str:
        phrase = f"{self.counts[reason]} {reason.value}"
        names = [printable(name(path) + slash) for path, slash in self._examples[reason]]
        if not names:
            return phrase
        if len(names) < self.counts[reason]:
            names.append("…")
        return f"{phrase} ({', '.join(names)})"


def _base_name(path: str) -> str:
    return from_os(os.path.basename(path))


def _is_clutter(folder: str) -> bool:
    """Whether a folder is a tool's cache, which nobody would search."""
    name = os.path.basename(folder)
    return name == "__pycache__" or name.endswith("_cache")


# Reading what a walk finds


def read_bytes(path: str, skipped: Skipped) -> bytes | None:
    """A file's bytes, read without a lock. None if it is unreadable or too large, and counted."""
    try:
        handle = os.open(path, os.O_RDONLY | RAW)
        try:
            size = os.fstat(handle).st_size
            if size <= MAX_BYTES:
                return os.read(handle, size)
            head = os.read(handle, 8192)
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


def _read_setting(path: str) -> str:
    """The text of an ignore or configuration file; "" if there is none."""
    data = read_bytes(path, Skipped()) or b""
    return os.fsdecode(data).lstrip("\ufeff").replace("\r\n", "\n")


# Ignore rules


class Rule(NamedTuple):
    """Neighbouring patterns of one sign, from one ignore file."""

    offset: int  # the length of the place that the patterns are relative to
    by_name: re.Pattern[str]  # those without a slash, which match a name at any depth
    by_path: re.Pattern[str]
    ignores: bool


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


def _compile_rule(patterns: Iterable[str], folder_place: str, ignores: bool) -> Rule:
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
    return Rule(
        offset=len(folder_place),
        by_name=re.compile("|".join(by_name) or _NOTHING, re.DOTALL),
        by_path=re.compile("|".join(by_path) or _NOTHING, re.DOTALL),
        ignores=ignores,
    )


def _compile_rules(patterns: Sequence[str], folder_place: str) -> tuple[Rule, ...]:
    """The last pattern comes first, since it is the one that decides."""
    rules = []
    for negated, run in groupby(reversed(patterns), lambda pattern: pattern.startswith("!")):
        bodies = [pattern[1:] if negated else pattern for pattern in run]
        rules.append(_compile_rule(bodies, folder_place, ignores=not negated))
    return tuple(rules)


def _without_trailing_spaces(line: str) -> str:
    trimmed = line.rstrip(" ")
    backslashes = len(trimmed) - len(trimmed.rstrip("\\"))
    return line[: len(trimmed) + backslashes % 2]  # an escaped space stays


def _file_rules(path: str, folder_place: str) -> tuple[Rule, ...]:
    lines = map(_without_trailing_spaces, _read_setting(path).split("\n"))
    patterns = [line for line in lines if line and not line.startswith("#")]
    return _compile_rules(patterns, folder_place)


def _verdict(rules: Sequence[Rule], place: str, name: str) -> bool | None:
    """Whether the rules ignore a place; None if none speaks of it. ``name`` is its last part."""
    for offset, by_name, by_path, ignores in rules:
        if by_name.fullmatch(name) or by_path.fullmatch(place, offset):
            return ignores
    return None


def _is_never_walked(name: str) -> bool:
    if name in _NEVER_WALKED:
        return True
    return name.startswith(".fstate-") and bool(re.fullmatch(_OUR_SIBLING, name))


def _folder_place(folder: str) -> str:
    return os.path.join(folder, "").replace(os.sep, "/")


def _expand_braces(glob: str) -> list[str]:
    """``*.{c,h}`` as ``*.c`` and ``*.h``."""
    globs = [""]
    for at, part in enumerate(re.split(r"(?<!\\)\{([^{}]*)}", glob)):
        choices = part.split(",") if at % 2 else [part]
        globs = [head + choice for head in globs for choice in choices][:1000]
    return globs


class Globs:
    """As rg's ``-g``: the last glob that matches decides; one that starts with ``!`` excludes.

    A glob with a slash is relative to ``folder``, or to the root of a walk that lies outside it.
    """

    def __init__(self, globs: Sequence[str], folder: str) -> None:
        self._folder = folder
        self._selects = any(not glob.startswith("!") for glob in globs)
        # A glob says the opposite of the same line in an ignore file.
        self._patterns = [
            glob[1:] if glob.startswith("!") else "!" + glob
            for given in globs
            for glob in _expand_braces(re.sub(r"^(!?)\./", r"\1/", given))
        ]
        self._rules: tuple[Rule, ...] = ()

    def start_at(self, root: str) -> None:
        base = self._folder if is_inside(root, self._folder) else root
        self._rules = _compile_rules(self._patterns, _folder_place(base))

    def exclude(self, place: str, name: str) -> bool | None:
        """None leaves it to the ignore rules."""
        verdict = _verdict(self._rules, place, name)
        if verdict is None and self._selects and not place.endswith("/"):
            return True
        return verdict


# Repositories


def _git_folder(top: str) -> str:
    """A repository's ``.git``, or the folder that a ``.git`` file points to."""
    dot_git = os.path.join(top, ".git")
    key, _, target = _read_setting(dot_git).partition(":")
    if key != "gitdir" or "\0" in target:
        return dot_git
    return os.path.normpath(os.path.join(top, target.strip()))


def _is_linked_worktree(top: str) -> bool:
    parts = _git_folder(top).split(os.sep)
    is_submodule = parts[-3:-2] == ["modules"]
    return parts[-2:-1] == ["worktrees"] and parts[-1] != ".git" and not is_submodule


def _configured_excludes(config: str, depth: int = 0) -> str | None:
    """The last ``core.excludesFile`` in a git configuration file and those that it includes."""
    excludes = None
    section = ""
    for line in _read_setting(config).replace("\0", "").split("\n"):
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


def _repository_rules(top: str) -> tuple[Rule, ...]:
    """The rules that hold throughout a repository, beside its ``.gitignore`` files."""
    git_folder = _git_folder(top)
    if _is_linked_worktree(top):  # it shares the main checkout's
        git_folder = os.path.dirname(os.path.dirname(git_folder))
    place = _folder_place(top)
    local = _file_rules(os.path.join(git_folder, "info", "exclude"), place)
    return local + _file_rules(os.path.join(top, _global_excludes(git_folder)), place)


class Rules(NamedTuple):
    """The ignore rules that hold in one folder, strongest first."""

    search: tuple[Rule, ...] = ()  # from .ignore and .rgignore
    git: tuple[Rule, ...] = ()

    def entering(self, folder: str, holds: Callable[[str], bool]) -> Rules:
        """These rules and a folder's own. ``holds`` says whether it has an entry of some name."""

        def own(name: str) -> tuple[Rule, ...]:
            if not holds(name) or os.path.islink(os.path.join(folder, name)):  # as git does
                return ()
            return _file_rules(os.path.join(folder, name), _folder_place(folder))

        search = self.search
        for name in _SEARCH_IGNORE_FILES:
            search = own(name) + search
        inherited = _repository_rules(folder) if holds(".git") else self.git
        return Rules(search, own(".gitignore") + inherited)


def _holder_test(folder: str) -> Callable[[str], bool]:
    return lambda name: os.path.exists(os.path.join(folder, name))


def _chain_to(root: str) -> list[str]:
    """The folders from the top of root's repository, or else of the disk, down to root."""
    chain = [root]
    while not _holder_test(chain[0])(".git") and os.path.dirname(chain[0]) != chain[0]:
        chain.insert(0, os.path.dirname(chain[0]))
    return chain


def _is_installed(folder: str, holds: Callable[[str], bool]) -> bool:
    return os.path.basename(folder) == "node_modules" or any(map(holds, _INSTALLED_MARKS))


def _inherited_rules(chain: list[str]) -> Rules:
    """The rules that reach the last folder of a chain from above."""
    rules = Rules()
    if not _holder_test(chain[0])(".git"):
        return rules
    for parent, folder in zip(chain, chain[1:]):
        rules = rules.entering(parent, _holder_test(parent))
        name = os.path.basename(folder) + "/"
        if _verdict(rules.search + rules.git, _folder_place(folder), name):
            rules = Rules()  # the caller asked for an ignored folder by name
    return rules


# The walk


class _Walker:
    """One walk. Its arguments are those of ``walk``."""

    def __init__(
        self,
        roots: Sequence[str],
        allows: Callable[[str], bool],
        skipped: Skipped,
        no_ignore: bool,
        skip_vendor: bool,
        follow_links: bool,
        globs: Globs | None,
    ) -> None:
        self._allows = allows
        self._skipped = skipped
        self._no_ignore = no_ignore
        self._skip_vendor = skip_vendor
        self._follow_links = follow_links
        self._globs = globs
        self._covered = list(roots)  # real paths that the walk reaches one way or another
        self._left_alone = set(roots)  # a root inside another is walked once, in its own turn
        if os.environ.get("FSTATE_HOME"):
            cache = os.path.realpath(os.path.expanduser(os.environ["FSTATE_HOME"]))
            self._left_alone.add(os.path.join(cache, "v1"))

    def files(self, root: str) -> Iterator[str]:
        if os.path.isfile(root):
            yield root
            return
        if self._globs:
            self._globs.start_at(root)
        chain = _chain_to(root)
        # Whoever names an environment wants all of it, though its own ignore file says "*".
        takes_all = self._no_ignore or any(_is_installed(up, _holder_test(up)) for up in chain)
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
            self._skipped.add(Skip.UNREADABLE, folder, os.path.isdir(folder))
            return {}

    def _passes_over(self, folder: str, entries: dict[str, os.DirEntry[str]]) -> bool:
        """Whether a folder that no rule ignores is skipped all the same. If so, it is counted."""
        name = os.path.basename(folder)
        if name == "__pycache__":
            reason = Skip.IGNORED
        elif _is_installed(folder, entries.__contains__):
            reason = Skip.IGNORED if ".gitignore" in entries else Skip.INSTALLED
        elif ".git" in entries and _is_linked_worktree(folder):
            reason = Skip.WORKTREE
        elif self._skip_vendor and name in VENDOR_FOLDERS:
            reason = Skip.VENDORED
        else:
            return False
        self._skipped.add(reason, folder, is_folder=True)
        return True

    def _sift(
        self, folder: str, entries: dict[str, os.DirEntry[str]], rules: Rules
    ) -> tuple[list[str], list[str]]:
        """The files and the subfolders to take from one folder, by name."""
        files = []
        folders = []
        place = _folder_place(folder)
        in_force = rules.search + rules.git
        for name in sorted(entries):
            entry = entries[name]
            if _is_never_walked(name) or entry.path in self._left_alone:
                continue
            if (in_force or self._globs) and self._is_excluded(entry, place, in_force):
                continue
            if entry.is_symlink() and not self._follows(entry.path):
                continue
            if entry.is_file():
                files.append(entry.path)
            elif entry.is_dir():
                folders.append(entry.path)
        return files, folders

    def _is_excluded(self, entry: os.DirEntry[str], parent: str, rules: Sequence[Rule]) -> bool:
        is_folder = entry.is_dir(follow_symlinks=False)
        name = entry.name + "/" if is_folder else entry.name
        by_glob = self._globs.exclude(parent + name, name) if self._globs else None
        if by_glob is not None:
            return by_glob
        if _verdict(rules, parent + name, name):
            self._skipped.add(Skip.IGNORED, entry.path, is_folder)
            return True
        return False

    def _follows(self, link: str) -> bool:
        # realpath gives up at a loop, so it is trusted only once the kernel has resolved the link.
        if not os.path.exists(link):
            return False
        real = os.path.realpath(link)
        if any(is_inside(real, known) for known in self._covered):
            return False
        leads_up = any(is_inside(known, real) for known in self._covered)
        if leads_up or not self._follow_links or not self._allows(real):
            self._skipped.add(Skip.LINK, link)
            return False
        self._covered.append(real)
        return True


def walk(
    roots: Sequence[str],
    allows: Callable[[str], bool],
    skipped: Skipped,
    *,
    no_ignore: bool = False,
    skip_vendor: bool = False,
    follow_links: bool = False,
    globs: Globs | None = None,
    limit: int = 0,
) -> Iterator[str]:
    """The regular files under ``roots``, each once, by name, a folder's own before its subfolders'.

    ``roots`` are real paths of files or folders. ``no_ignore`` takes in all that rules 1 and 2
    leave out, and ``skip_vendor`` leaves out ``VENDOR_FOLDERS`` as well. A ``limit`` other than 0
    ends the walk after that many files. ``skipped`` is complete once the walk has ended.
    """
    walker = _Walker(roots, allows, skipped, no_ignore, skip_vendor, follow_links, globs)
    count = 0
    for root in dict.fromkeys(roots):
        for path in walker.files(root):
            if limit and count == limit:
                skipped.stop(limit)
                return
            count += 1
            yield path
