"""A file's own layout, and how a patch keeps to it: indentation, heads and gaps. No I/O.

- A definition's *head* is the comment and the decorators above its signature.
- A *seam* is where inserted lines meet the file's, or where the file closes over a deletion. Only
  blank lines are ever added or taken there, and never one that the caller sent.

Lines count from 0 here, and a range stops before its end.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import Counter
from enum import Enum, auto
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple, Sequence

from fstate_file import bare
from fstate_match import indent_of, is_blank
from fstate_outline import Definition, Kind, has_places, named_places
from fstate_views import Splice, SpliceKind, placed
from hledit_core import ending_at, spliced

__all__: list[str] = []

GAP = -1  # the edit number of the splices that space a seam
_PYTHON_SUFFIXES = (".py", ".pyi", ".pyw")
_DECORATOR = rb"\s*(?:@(?!interface\b)|#\[|\[)"
_LINE_COMMENT = rb"\s*(?://|#(?!\[))"
_IMPORT = rb"(?:import[ ({]|from \S+ import |(?:pub )?use |using [\w.]+;|#include|require[ (_])"
_CLOSER = rb"\s*(?:[)\]}]|end\s*$)"


def indent_unit(path: str, texts: list[bytes]) -> bytes:
    """The step by which the file most often indents."""
    steps: Counter[bytes] = Counter()
    previous = b""
    for text in texts:
        if is_blank(text) or text.lstrip().startswith(b"*"):  # a block comment's margin is no step
            continue
        margin = text[: indent_of(text)]
        if len(margin) > len(previous) and margin.startswith(previous):
            steps[margin[len(previous) :]] += 1
        previous = margin
    if steps:
        return max(steps, key=lambda step: (steps[step], -len(step)))
    return b"\t" if path.endswith((".go", "Makefile", ".mk")) else b"    "


# Heads


class Replacement(NamedTuple):
    start: int
    stop: int
    texts: list[bytes]


def around_head(
    texts: list[bytes], definition: Definition, stop: int, new: list[bytes]
) -> list[Replacement]:
    """Where new rows go, so that a definition keeps what they don't bring of its head."""
    top = definition.top - 1
    decorators = definition.start - 1
    signature = _signature_start(texts, definition)
    if top == signature:
        return [Replacement(top, stop, new)]
    own_start = _own_start(texts[definition.line - 1], definition.name, new)
    head = new[own_start:]
    if texts[signature].lstrip().startswith(b"#"):  # `#define` or a `#private` method: no comment
        head = list(takewhile(lambda text: not text.lstrip().startswith(b"#"), head))
    comment_stop = own_start + _comment_length(head)
    if new[own_start : own_start + decorators - top] == texts[top:decorators]:
        comment_stop = max(comment_stop, own_start + decorators - top)
    has_comment = comment_stop > own_start
    rest = new[comment_stop:]
    has_decorators = bool(rest) and bool(re.match(_DECORATOR, rest[0]))
    rest_start = decorators if has_decorators else signature
    head_stop = decorators if has_comment else top
    if head_stop == rest_start:
        return [Replacement(top, stop, new)]
    parts = [Replacement(top, head_stop, new[:comment_stop]), Replacement(rest_start, stop, rest)]
    return [part for part in parts if part.texts or part.start < part.stop]


def _signature_start(texts: list[bytes], definition: Definition) -> int:
    """A signature may begin above its name, as a return type or ``template`` does."""
    first = definition.start - 1
    if definition.kind is not Kind.CODE or not re.match(_DECORATOR, texts[first]):
        return first
    if texts[first].strip().endswith(b"overload"):
        return first  # it belongs to the first of several signatures, not to the function
    index = definition.line - 1
    margin = texts[index][: indent_of(texts[index])]
    while index > first and re.match(re.escape(margin) + rb"\w", texts[index - 1]):
        index -= 1
    return index


def _own_start(name_line: bytes, name: str, new: list[bytes]) -> int:
    """Where the definition begins among new rows, which may put a helper in front of it."""
    opening, found, _ = name_line.partition(name.encode())
    pattern = re.compile(re.escape(opening + found) + rb"\b")
    index = next((at for at, text in enumerate(new) if pattern.match(text)), None)
    if index is None:
        index = next((at for at, text in enumerate(new) if not is_blank(text)), 0)
    start = 0
    for at in range(index):
        is_outer = indent_of(new[at + 1]) <= indent_of(name_line) and not is_blank(new[at + 1])
        if is_blank(new[at]) and is_outer and not _is_only_head(new[start:at]):
            start = at + 1
    return start


def _is_only_head(texts: list[bytes]) -> bool:
    """Whether these rows are an open comment or decorators, so that a blank line ends nothing."""
    if not texts or not re.match(_DECORATOR + rb"|\s*/\*", texts[0]):
        return False
    code = texts[_comment_length(texts) :]
    margin = indent_of(texts[0])
    return not any(indent_of(text) == margin and re.match(rb"\s*\w", text) for text in code)


def _comment_length(texts: list[bytes]) -> int:
    is_open = False
    for count, text in enumerate(texts):
        if is_open or text.lstrip().startswith(b"/*"):
            is_open = b"*/" not in text
            if not is_open and not text.rstrip().endswith(b"*/"):
                return count
        elif not re.match(_LINE_COMMENT, text):
            return count
    return len(texts)


# Seams


class Spacing(Enum):
    LITERAL = auto()  # no blank line is added or taken
    IF_BLOCK = auto()  # as USUAL, if the new lines turn out to be whole functions or classes
    IF_NAMED = auto()  # the same, for anything that has a name
    USUAL = auto()


class Piece(NamedTuple):
    """A splice, and whether its seams are ours to space. A spaced one only inserts or deletes."""

    splice: Splice
    spacing: Spacing = Spacing.LITERAL


class _Shape(NamedTuple):
    """Definitions of one shape usually have one gap between them."""

    kind: Kind
    is_nested: bool
    is_long: bool


class _Seam(NamedTuple):
    """A run of blank lines in the draft, which may be empty, and the pieces that meet at it."""

    start: int
    stop: int
    above: list[int]  # inserted pieces that end here
    below: list[int]  # inserted pieces that begin here
    closers: list[int]  # deleting pieces, over which the text closes here


def are_imports(texts: Sequence[bytes]) -> bool:
    outermost = [text for text in texts if text.strip() and not re.match(rb"[\s)}]", text)]
    return bool(outermost) and all(re.match(_IMPORT, text) for text in outermost)


def with_gaps(path: str, lines: list[bytes], pieces: list[Piece]) -> list[Splice]:
    """The pieces' splices, in order, and those that leave the usual gap at each seam."""
    splices = [piece.splice for piece in pieces]
    if all(piece.spacing is Spacing.LITERAL for piece in pieces):
        return splices
    draft = _Draft(path, lines, pieces)
    before: dict[int, Splice] = {}
    after: dict[int, Splice] = {}
    removals = []
    for seam in draft.seams():
        kept = draft.kept_blanks(seam)
        missing = draft.wanted_blanks(seam) - (seam.stop - seam.start)
        kinds = {splices[at].kind for at in (*seam.above, *seam.below, *seam.closers)}
        kind = SpliceKind.MOVED if kinds == {SpliceKind.MOVED} else SpliceKind.WRITTEN
        if missing < 0:
            removals += [Splice(index, index + 1, [], GAP, kind) for index in kept[missing:]]
        elif missing and seam.below:
            splice = splices[seam.below[0]]
            before[seam.below[0]] = _blanks(lines, splice.start, missing, kind)
        elif missing and seam.above:
            splice = splices[seam.above[0]]
            after[seam.above[0]] = _blanks(lines, splice.stop, missing, kind)
    spaced = []
    for at, splice in enumerate(splices):
        spaced += [each for each in (before.get(at), splice, after.get(at)) if each]
    return sorted(spaced + removals, key=lambda splice: (splice.start, splice.stop))


def _blanks(lines: list[bytes], index: int, count: int, kind: SpliceKind) -> Splice:
    return Splice(index, index, [ending_at(lines, max(index - 1, 0))] * count, GAP, kind)


class _Draft:
    """The new text, before its seams are spaced."""

    def __init__(self, path: str, lines: list[bytes], pieces: list[Piece]) -> None:
        splices = [piece.splice for piece in pieces]
        self._path = path
        self._old = lines
        self._pieces = pieces
        self._hunks = [hunk for _, hunk in placed(splices)]
        self._starts = [hunk.new_start for hunk in self._hunks]
        self._texts = [bare(line) for line in spliced(lines, splices)]

    @cached_property
    def _definitions(self) -> list[Definition]:
        return named_places(self._path, b"\n".join(self._texts).decode() + "\n")

    @cached_property
    def _by_edge(self) -> dict[int, list[Definition]]:
        """The definitions by the numbers of their head's lines, and of their last line."""
        by_edge: dict[int, list[Definition]] = {}
        for each in self._definitions:
            for number in {*range(each.top, each.line + 1), each.end}:
                by_edge.setdefault(number, []).append(each)
        return by_edge

    def _with_edges(self, *numbers: int) -> list[Definition]:
        return [each for number in numbers for each in self._by_edge.get(number, [])]

    def seams(self) -> list[_Seam]:
        seams: dict[int, _Seam] = {}

        def seam_at(index: int) -> _Seam:
            start = stop = index
            while start and is_blank(self._texts[start - 1]):
                start -= 1
            while stop < len(self._texts) and is_blank(self._texts[stop]):
                stop += 1
            return seams.setdefault(start, _Seam(start, stop, [], [], []))

        for at, (piece, hunk) in enumerate(zip(self._pieces, self._hunks)):
            if piece.spacing is Spacing.LITERAL:
                continue
            if not hunk.added:
                seam_at(hunk.new_start).closers.append(at)
            elif self._is_spaced(piece.spacing, hunk.new_start, hunk.new_stop):
                seam_at(hunk.new_start).below.append(at)
                seam_at(hunk.new_stop).above.append(at)
        return list(seams.values())

    def _is_spaced(self, spacing: Spacing, start: int, stop: int) -> bool:
        filled = [index for index in range(start, stop) if not is_blank(self._texts[index])]
        if not filled or not has_places(self._path):
            return False
        if spacing is Spacing.USUAL:
            return True
        named = self._with_edges(filled[0] + 1, filled[-1] + 1)
        if spacing is Spacing.IF_BLOCK:
            named = [each for each in named if each.kind is Kind.CODE]
        begins = any(each.top <= filled[0] + 1 <= each.start for each in named)
        return begins and any(
            filled[-1] < each.end <= stop and each.start > start for each in named
        )

    def _old_index(self, index: int) -> int | None:
        """Where a line of the draft stood, if it was the file's."""
        passed = bisect_right(self._starts, index)
        if not passed:
            return index
        hunk = self._hunks[passed - 1]
        return None if index < hunk.new_stop else index - hunk.new_stop + hunk.old_stop

    def kept_blanks(self, seam: _Seam, start: int = 0, stop: int | None = None) -> list[int]:
        """The file's own blank lines at a seam, as they stood; or those in a part of the draft."""
        within = range(max(seam.start, start), seam.stop if stop is None else stop)
        return [index for index in map(self._old_index, within) if index is not None]

    def wanted_blanks(self, seam: _Seam) -> int:
        kept = len(self.kept_blanks(seam))
        brought = seam.stop - seam.start - kept
        upper = lower = kept
        if seam.closers:
            upper = len(self.kept_blanks(seam, stop=self._starts[seam.closers[0]]))
            lower = len(self.kept_blanks(seam, start=self._starts[seam.closers[-1]]))
        if brought:
            return max(brought, upper, lower)
        if seam.stop == len(self._texts):
            return lower
        if not seam.start:
            return upper
        previous = self._texts[seam.start - 1]
        following = self._texts[seam.stop]
        if re.match(_CLOSER, following):
            return lower
        if _opens(previous, following):
            return upper
        if not seam.above and not seam.below:
            return max(upper, lower)
        if kept > 1 and are_imports([previous, following]):
            return 0  # that gap set the imports off from the code, and is made again below them
        return max(upper, lower, self._usual_gap(seam))

    def _usual_gap(self, seam: _Seam) -> int:
        previous = self._texts[seam.start - 1]
        following = self._texts[seam.stop]
        number = seam.stop + 1
        neighbours = []
        for each in self._with_edges(seam.start, number):
            if seam.above and not seam.below and each.top < number <= each.line:
                return 0  # the new rows are its comment or decorator
            begins_here = each.top == number or (seam.below and each.top < number == each.start)
            ends_here = each.end == seam.start and each.kind is not Kind.HEADING
            is_level = indent_of(self._texts[each.line - 1]) == indent_of(following)
            if begins_here or (ends_here and is_level):
                neighbours.append(each)
        gaps = [self._gap_for(_shape(each, self._texts)) for each in neighbours]
        if self._is_data:
            return max(gaps, default=0)
        ends_imports = self._ends_import(seam.start - 1) and not are_imports([following])
        # A block that no outline knows, such as test("...", () => {...}), is set off too.
        ends_block = bool(re.match(_CLOSER, previous)) and not neighbours
        if ends_imports or (ends_block and not self._ends_import(seam.start - 1)):
            gaps.append(1)
        return max(gaps, default=0)

    def _ends_import(self, index: int) -> bool:
        while index and re.match(rb"[\s)}]", self._texts[index]):
            index -= 1
        return are_imports([self._texts[index]])

    @cached_property
    def _is_data(self) -> bool:
        return any(each.kind in (Kind.KEY, Kind.HEADING) for each in self._definitions)

    @cached_property
    def _habits(self) -> dict[_Shape, Counter[int]]:
        """The gaps that the file had between neighbours of each shape."""
        old = self._old
        definitions = named_places(self._path, b"".join(old).decode())
        ends = {(each.end, _shape(each, old)) for each in definitions}
        habits: dict[_Shape, Counter[int]] = {}
        for each in definitions:
            shape = _shape(each, old)
            previous = each.top - 1
            while previous and is_blank(old[previous - 1]):
                previous -= 1
            if previous and (each.kind is Kind.HEADING or (previous, shape) in ends):
                habits.setdefault(shape, Counter())[each.top - 1 - previous] += 1
        return habits

    def _gap_for(self, shape: _Shape) -> int:
        habit = self._habits.get(shape)
        if habit:
            return habit.most_common(1)[0][0]
        if shape.kind is Kind.KEY:
            is_table = self._path.endswith(".toml") and shape.is_long and not shape.is_nested
            return 1 if is_table else 0
        if shape.kind is Kind.VARIABLE:
            return 1 if shape.is_long else 0
        if shape.kind is Kind.CODE and not shape.is_long:
            return self._gap_for(shape._replace(is_long=True))
        return 2 if self._path.endswith(_PYTHON_SUFFIXES) and not shape.is_nested else 1


def _opens(previous: bytes, following: bytes) -> bool:
    """Whether the following line is the first inside a block."""
    if previous.rstrip().endswith((b"{", b"(", b"[")):
        return True
    return indent_of(following) > indent_of(previous) and not re.match(_CLOSER, previous)


def _shape(definition: Definition, lines: list[bytes]) -> _Shape:
    if definition.kind is Kind.HEADING:
        return _Shape(Kind.HEADING, is_nested=False, is_long=True)
    is_nested = definition.depth > 0 or indent_of(lines[definition.line - 1]) > 0
    return _Shape(definition.kind, is_nested, is_long=definition.end > definition.start)
