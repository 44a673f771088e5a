"""A patch's ``rename``: finding the files that hold its words, and replacing them in lines.

All pairs apply at once, so two names can be swapped. Where one old word begins with another, as
``a.b`` does with ``a``, the longer one wins.
"""

from __future__ import annotations

import functools
import re
from collections import Counter
from typing import Callable, Iterable, Mapping, Sequence

from fstate_file import Fault, Refusal
from fstate_patch import MAX_FILES, Rename
from fstate_syntax import word_pattern
from fstate_walk import Skip, Skipped, as_utf8, read_bytes, walk

__all__: list[str] = []

_LABELLED_PAIRS = 6


def _words_in(path: str, words: Iterable[str], body: bytes) -> list[str]:
    candidates = [word for word in words if word.encode() in body]
    text = body.decode() if candidates else ""
    return [word for word in candidates if _pattern(word_pattern(path, word)).search(text)]


@functools.lru_cache(maxsize=1024)
def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source)


def label_of(renames: Sequence[Rename]) -> str:
    """How ``changes`` tells of all these renames, in one row."""
    pairs = [f"{old}={new}" for rename in renames for old, new in rename.pairs.items()]
    more = f" and {len(pairs) - _LABELLED_PAIRS} more" if len(pairs) > _LABELLED_PAIRS else ""
    return f"renamed {' '.join(pairs[:_LABELLED_PAIRS])}{more}"


class Renamer:
    """The pairs that hold in one file, and a count of what they replaced."""

    def __init__(self, path: str, pairs: Mapping[str, str]) -> None:
        self._path = path
        self.pairs = pairs
        self.counts: Counter[str] = Counter()  # by old word

    def renamed(self, lines: list[bytes]) -> list[bytes]:
        if not self.pairs:
            return lines
        body = b"".join(lines)
        words = sorted((old for old in self.pairs if old.encode() in body), key=len, reverse=True)
        if not words:
            return lines
        pattern = _pattern("|".join(word_pattern(self._path, word) for word in words))
        return [pattern.sub(self._new_word, line.decode()).encode() for line in lines]

    def _new_word(self, found: re.Match[str]) -> str:
        self.counts[found[0]] += 1
        return self.pairs[found[0]]


class Survey:
    """Which files a patch's renames concern. Paths are real ones."""

    def __init__(self, allows: Callable[[str], bool]) -> None:
        self._allows = allows
        self.skipped = Skipped()
        self.pairs: dict[str, dict[str, str]] = {}  # by file: those whose old word it holds
        self.users: dict[str, dict[str, None]] = {}  # by new word: the files that had it already

    def scan(self, roots: Sequence[str], pairs: Mapping[str, str]) -> None:
        fresh = [new for new in dict.fromkeys(pairs.values()) if new not in pairs]
        for path in walk(roots, self._allows, self.skipped, skip_vendor=True):
            body = self._text(path, pairs)
            for old in _words_in(path, pairs, body):
                self.pairs.setdefault(path, {})[old] = pairs[old]
            for new in _words_in(path, fresh, body):
                self.users.setdefault(new, {})[path] = None
            if len(self.pairs) > MAX_FILES:
                problem = f"the rename would change over {MAX_FILES} files"
                raise Refusal(Fault.TOO_LARGE, f"{problem}; do a few folders at a time")

    def _text(self, path: str, words: Iterable[str]) -> bytes:
        data = read_bytes(path, self.skipped) or b""
        body = as_utf8(data)
        if body is None:
            has_word = any(word.encode() in data for word in words)
            self.skipped.add(Skip.BINARY_MATCH if has_word else Skip.BINARY, path)
        return body or b""
