"""Whether an edit's result is the right one, by the language's own parser.

A judge gives the first fault that it finds, or "" if there is none. Blank lines outside strings
are never a fault: the gap at a seam is the product's choice.
"""

from __future__ import annotations

import functools
import re
from collections import Counter

from edit_parsers import Language, Place, Reading, lines_of

_CONFLICT = re.compile(r"^<{7} .*\n((?:.*\n)*?)(={7}\n(?:.*\n)*?>{7} .*\n)", re.M)
# One letter that is no word: an escape at a second level, as in a regex; a printf verb; the type or
# conversion in a format field; a regex literal's flag.
_BOUND_LETTER = re.compile(
    r"""(?: \\
          | %(?:\(\w+\)|\[\d+\])?[-+#]*\d*(?:\.\d+)?
          | \{\w*[!:][-+<>^#,.]*(?=[a-zA-Z]\})
          | ^/.+/(?=[dgimsuy]$)
        ) ([a-zA-Z])\b""",
    re.VERBOSE,
)


def margin_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


class Text:
    """A file's text, and what its parser sees there. Of a conflict, the parser sees our side."""

    def __init__(self, language: Language, name: str, text: str) -> None:
        self.language = language
        self.name = name
        self.text = text
        self.lines = lines_of(text)

    def changed_to(self, text: str) -> Text:
        return Text(self.language, self.name, text)

    @functools.cached_property
    def reading(self) -> Reading | None:
        return self.language.read(self.name, _CONFLICT.sub(_our_side, self.text))

    def rows(self, first: int, last: int) -> list[str]:
        return self.lines[first - 1 : last]

    def margin(self, line: int) -> str:
        return margin_of(self.lines[line - 1])

    def top(self, place: Place) -> int:
        """The first line of the comment directly above a place, or else of the place."""
        top = place.start
        while top - 1 in self.reading.comments:
            top -= 1
        return top

    def owners(self) -> list[tuple[str, ...]]:
        return [place.path for place in self.reading.places]

    def heads(self) -> Counter[tuple[tuple[str, ...], str]]:
        """Each row of a comment or a decorator, with the place that it stands on."""
        return Counter(
            (place.path, row.strip())
            for place in self.reading.places
            if place.family
            for row in self.rows(self.top(place), place.line - 1)
            if row.strip()
        )

    def filled_rows(self, with_margins: bool) -> list[str]:
        """A margin inside a string is left out, since the string's value accounts for it."""
        inside = self.reading.fixed | self.reading.loose
        return [
            line if with_margins and number not in inside else line.lstrip()
            for number, line in enumerate(self.lines, 1)
            if line.strip()
        ]


def _our_side(conflict: re.Match[str]) -> str:
    """Blank lines stand in for the rest, so that line numbers hold."""
    return "\n" + conflict[1] + "\n" * conflict[2].count("\n")


def difference(right: Text, text: str, with_margins: bool) -> str:
    """How ``text`` differs from the right result.

    Without margins, rows may stand at any depth that the parser reads the same way.
    """
    if text == right.text:
        return ""
    result = right.changed_to(text)
    if result.reading is None:
        return "it doesn't parse"
    if result.owners() != right.owners():
        return "the owners differ"
    if right.heads() - result.heads():
        return "a comment or decorator left its definition"
    if result.reading.strings != right.reading.strings:
        return "a string's value differs"
    if result.reading.shape != right.reading.shape:
        return "the statements differ"
    if result.filled_rows(with_margins) != right.filled_rows(with_margins):
        return "the rows differ"
    return ""


def rename_fault(before: Text, text: str, old: str, new: str) -> str:
    """What is wrong with ``text`` as a rename to a word that ``before`` doesn't hold.

    Each identifier must be renamed. A word in a comment or a string may be, unless it is the letter
    of an escape or a format specifier.
    """
    if text.replace(new, old) != before.text:
        return "something other than the word changed"
    after = before.changed_to(text).reading
    if after is None:
        return "it doesn't parse"
    if after.names != [new if name == old else name for name in before.reading.names]:
        return "the identifiers differ"
    if [value.replace(new, old) for value in after.strings] != before.reading.strings:
        return "an escape changed"
    if bound_letters(after) != bound_letters(before.reading):
        return "a format specifier or a regex changed"
    return ""


def bound_letters(reading: Reading) -> list[str]:
    return [letter for value in reading.strings for letter in _BOUND_LETTER.findall(value)]
