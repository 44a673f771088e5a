"""Places: the one grammar that says where, for reading and for editing. No I/O.

    a.py  src/                  a file; a folder
    a.py:10-40  a.py:10-        those lines; from there to the end
    a.py:-20                    the last 20 lines
    a.py:17  a.py:17:5          a location, as compilers print it
    a.py::Class.method  ::name  a definition, constant, heading or key
    12-15@a1b2c3  12#K7Q        anchors, with or without ``a.py:`` in front

A path that exists as typed wins over any reading of its colons. Whether the rest exists is for the
caller to find out: text that fits none of these forms is a path.
"""

from __future__ import annotations

import re
from typing import Callable, NamedTuple

from fstate_file import Fault, Refusal

__all__: list[str] = []

_MAX_CHARS = 4096
_NUMBER = r"[0-9]{1,9}"
_TAG = r"\ ?@[0-9a-fA-F]{4,40}"  # a header has a space before its tag, and gets copied so
_LABEL = rf"(?:{_TAG}|\#[0-9A-Za-z]{{3}})"
_LINES = rf"""
    (?: (?P<path> .*? ) : )??
    (?: - (?P<tail> {_NUMBER} )
      | (?P<first> {_NUMBER} )
        (?: (?: : (?P<column> {_NUMBER} ) )? :?
          | (?P<first_label> {_LABEL} )?
            (?: (?P<dash> - ) (?: (?P<last> {_NUMBER} ) (?P<last_label> {_LABEL} )? )? )?
        )
    )
"""


class Place(NamedTuple):
    """Where the caller points. Lines count from 1, ``last`` is inclusive, and 0 is "not given"."""

    path: str = ""  # empty for ``::name``, and for numbers or anchors that stand alone
    first: int = 0
    last: int = 0
    tail: int = 0  # how many lines, from the file's end
    column: int = 0
    name: str = ""
    anchors: tuple[str, ...] = ()  # none, or the spellings for ``first`` and ``last``
    is_location: bool = False  # one line with no anchor: a reader wants what is around it


def parse_place(text: str, exists: Callable[[str], bool]) -> Place:
    """Read a place. ``exists`` says whether a path, as typed, is a file or folder."""
    if not text or len(text) > _MAX_CHARS:
        raise Refusal(
            Fault.INVALID,
            f"a place is empty or over {_MAX_CHARS} characters; give FILE, FILE:10-40 or ::name",
        )
    if exists(text):
        return Place(text)
    for colon in re.finditer(":", text):
        path = text[: colon.start()]
        # "C:" is a drive, even beside a folder named C.
        if path and not text.startswith(("\\", "/"), colon.end()) and exists(path):
            place = _within(path, text[colon.start() :])
            if place:
                return place
    if "::" in text:
        path, _, name = text.partition("::")
        return _named(path, name)
    numbers = re.fullmatch(_LINES, text, re.VERBOSE)
    if numbers:
        return _numbered(numbers["path"] or "", numbers)
    path, _, rest = text.rpartition(":")
    if path and not rest.startswith(("\\", "/")) and exists(path):
        raise Refusal(
            Fault.INVALID,
            f"{text[:200]!r} is no place; write {path}:10-40 for lines, or {path}::name",
        )
    return Place(text)


def _within(path: str, suffix: str) -> Place | None:
    """The place that a suffix such as ``:10-40`` or ``::name`` names in this path, if it is one."""
    if suffix.startswith("::"):
        return _named(path, suffix[2:])
    numbers = re.fullmatch(_LINES, suffix[1:], re.VERBOSE)
    if numbers and numbers["path"] is None:
        return _numbered(path, numbers)
    return None


def _named(path: str, name: str) -> Place:
    if not name.strip():
        raise Refusal(Fault.INVALID, f"a name must follow {path}::, as in {path}::Class.method")
    return Place(path, name=name.strip())


def _numbered(path: str, numbers: re.Match[str]) -> Place:
    if any(numbers[group] and int(numbers[group]) == 0 for group in ("tail", "first", "last")):
        raise Refusal(Fault.RANGE, f"{numbers[0]!r} has a 0; lines count from 1")
    if numbers["tail"]:
        return Place(path, tail=int(numbers["tail"]))
    first = int(numbers["first"])
    last = int(numbers["last"] or 0) if numbers["dash"] else first
    if numbers["first_label"] or numbers["last_label"]:
        return Place(path, first, last, anchors=_anchors(numbers, first, last))
    if 0 < last < first:
        raise Refusal(Fault.RANGE, f"{numbers[0]!r} ends before it starts; write {last}-{first}")
    column = int(numbers["column"] or 0)
    return Place(path, first, last, column=column, is_location=not numbers["dash"])


def _anchors(numbers: re.Match[str], first: int, last: int) -> tuple[str, str]:
    """Both ends' spellings. One tag serves both, whereas each line has its own letters."""
    first_label = (numbers["first_label"] or numbers["last_label"]).strip()
    last_label = (numbers["last_label"] or numbers["first_label"]).strip()
    shares_label = numbers["dash"] and not (numbers["first_label"] and numbers["last_label"])
    if not last or (shares_label and first_label.startswith("#")):
        raise Refusal(
            Fault.INVALID,
            f"{numbers[0]!r} needs an anchor at each end; write 12-15@TAG or 12#K7Q-15#M9A",
        )
    return f"{first}{first_label}", f"{last}{last_label}"
