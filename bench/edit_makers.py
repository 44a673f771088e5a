"""Seeded edits of real files: each a patch as a model would send it, and the result that it means.

A maker draws places from the parser's reading, and splices the right result by the parser's line
numbers. It raises `Unfit` if its draw makes no fair edit, and is then asked again. An edit is fair
if the name that it uses has one definition with lines of its own, if the right result parses and
differs from the file, and if every place outside the edit still has its name there.
"""

from __future__ import annotations

import difflib
import functools
import itertools
import random
import re
from collections import Counter
from typing import Callable, NamedTuple, Sequence, TypeVar

from edit_judge import Text, bound_letters, difference, margin_of, rename_fault
from edit_parsers import Place, Span

T = TypeVar("T")

_LICENCE = re.compile(r"copyright|licen[sc]e|SPDX", re.I)
_DIRECTIVE = re.compile(
    r"go:|lint|@ts-|@jsx|prettier|noqa|type:|pragma|fmt:|ignore|__PURE__|\$schema"
)
_MAIN_GUARD = re.compile(r"if __name__ == .__main__.:")


class Unfit(Exception):
    """This draw makes no fair edit."""


class Edit(NamedTuple):
    files: list[Text]
    patch: str
    right: list[Text]  # what each file should become; empty if nothing but a refusal is right
    with_margins: bool = True  # see `difference`
    rename: tuple[str, str] | None = None

    def fault(self, texts: list[str]) -> str:
        """What is wrong with these texts as the files' state after the patch has landed."""
        if self.rename:
            return rename_fault(self.files[0], texts[0], *self.rename)
        if not self.right:
            return "it should have been refused"
        faults = map(difference, self.right, texts, itertools.repeat(self.with_margins))
        return next(filter(None, faults), "")


class Splice(NamedTuple):
    """New rows for lines ``first`` to ``last``. With ``last`` one less, they go above ``first``."""

    first: int
    last: int
    rows: list[str]


def require(condition: object) -> None:
    if not condition:
        raise Unfit


def _joined(rows: Sequence[str]) -> str:
    return "".join(row + "\n" for row in rows)


def _marked(mark: str, rows: Sequence[str]) -> list[str]:
    return [mark + row for row in rows]


def _overlap(one: Place, other: Place) -> bool:
    return one.start <= other.end and other.start <= one.end


class Source(Text):
    """A file that parses, and the places in it that can fairly be edited."""

    @functools.cached_property
    def names(self) -> dict[int, str]:
        """By line, how a patch can name each such place."""
        tails = Counter(place.path[-n:] for place in self.reading.places for n in _lengths(place))
        spellings = ((place.line, self._name(place, tails)) for place in self._plain_places())
        return {line: name for line, name in spellings if name}

    def _name(self, place: Place, tails: Counter[tuple[str, ...]]) -> str:
        """The shortest tail that fits one place. Keys are spelled in full, as a model does."""
        lengths = _lengths(place)[:2] if self.language.statement else [len(place.path)]
        tail = next((place.path[-n:] for n in lengths if tails[place.path[-n:]] == 1), ())
        if not all(re.fullmatch(r"\w[\w ,-]*\w|[^\W_]|\[\d+\]", part) for part in tail):
            return ""
        return ".".join(tail).replace(".[", "[")

    def _plain_places(self) -> list[Place]:
        return [place for place in self.reading.places if place.family and self._is_plain(place)]

    def _is_plain(self, place: Place) -> bool:
        """Whether it is beyond dispute which comments belong to this place."""
        top = self.top(place)
        margin = self.margin(place.line)
        if top < place.start:
            comment = self.rows(top, place.start - 1)
            if not any(self.rows(1, top - 1)) or _LICENCE.search("\n".join(comment)):
                return False
            if self.margin(top) != margin or not all(row.startswith(margin) for row in comment):
                return False
        below = next((row for row in self.lines[place.end :] if row.strip()), "")
        is_comment = below.lstrip().startswith((self.language.comment, "/*"))
        if is_comment and self.lines[place.end] and place.family == "table":
            return False
        return not is_comment or len(margin_of(below)) <= len(margin)

    @functools.cached_property
    def targets(self) -> list[Place]:
        return [place for place in self.reading.places if place.family and place.line in self.names]

    @functools.cached_property
    def unit(self) -> str:
        """The step by which all its bodies are indented, or "" if they disagree."""
        steps = {
            self.margin(place.body[0])[len(self.margin(place.line)) :]
            for place in self.reading.places
            if place.body and place.family
        }
        return steps.pop() if len(steps) == 1 else ""

    def at(self, place: Place) -> str:
        return "::" + self.names[place.line]

    def siblings(self, place: Place) -> list[Place]:
        return [
            other
            for other in self.targets
            if (other.group, other.family) == (place.group, place.family)
            and not _overlap(place, other)
        ]

    def shifted(self, first: int, last: int, old: str, new: str) -> list[str]:
        """These lines with another margin, but for those that begin inside a string."""
        rows = self.rows(first, last)
        for at, row in enumerate(rows):
            if row.strip() and first + at not in self.reading.fixed:
                require(row.startswith(old))
                rows[at] = new + row[len(old) :]
        return rows

    def spliced(self, *splices: Splice) -> Text:
        """The right result of an edit, which must pass for a fair one."""
        lines = list(self.lines)
        for first, last, rows in sorted(splices, reverse=True):
            lines[first - 1 : last] = rows
        result = self.changed_to(_joined(lines))
        require(list(filter(None, lines)) != list(filter(None, self.lines)) and result.reading)
        kept = Counter(
            place.path
            for place in self.reading.places
            if not any(first <= place.line <= last for first, last, _ in splices)
        )
        require(not kept - Counter(result.owners()))
        return result

    def holds_once(self, rows: list[str]) -> bool:
        starts = [at for at, line in enumerate(self.lines) if line == rows[0]]
        return sum(self.lines[at : at + len(rows)] == rows for at in starts) == 1

    def patch(self, *rows: str) -> str:
        return _joined([f"*** {self.name}", *rows])


def _lengths(place: Place) -> range:
    return range(1, len(place.path) + 1)


class Draw:
    """One attempt at an edit of ``file``. A move may take ``other`` as its destination."""

    def __init__(self, chance: random.Random, file: Source, other: Source) -> None:
        self.chance = chance
        self.file = file
        self.other = other
        self.language = file.language

    def pick(self, choices: Sequence[T]) -> T:
        require(choices)
        return self.chance.choice(choices)

    def toss(self) -> bool:
        return self.chance.random() < 0.5

    def place(self, fits: Callable[[Place], object] = lambda place: True) -> Place:
        return self.pick([place for place in self.file.targets if fits(place)])

    def prefer(self, choices: Sequence[T], is_hard: Callable[[T], object]) -> T:
        """Half the time, one of the hard choices if there are any."""
        hard = [choice for choice in choices if is_hard(choice)]
        return self.pick(hard if hard and self.toss() else choices)

    def reworded(self, line: int) -> str:
        """A line with one word or number changed."""
        row = self.file.lines[line - 1]
        word = self.pick(list(re.finditer(r"(?<![\\\w])\w+", row)))
        require(word[0] not in self.language.keywords and line not in self.file.reading.comments)
        return row[: word.end()] + "2" + row[word.end() :]

    def rewritten(self, place: Place, rows: list[str]) -> list[str]:
        """A place's rows from its name on, at any margin, with a real change."""
        starts = [first for block in self.file.reading.blocks for first, _ in block]
        starts = [first for first in starts if place.line < first <= place.end]
        if starts and self.language.statement and self.toss():
            at = self.pick(starts) - place.line
            return [*rows[:at], margin_of(rows[at]) + self.language.statement, *rows[at:]]
        line = self.chance.randint(place.line, place.end)
        at = line - place.line
        return [*rows[:at], margin_of(rows[at]) + self.reworded(line).lstrip(), *rows[at + 1 :]]

    def rewritten_twice(self, place: Place, margin: str) -> tuple[list[str], list[str]]:
        """The same change, at the place's own margin and at another."""
        own = self.file.rows(place.line, place.end)
        shifted = self.file.shifted(place.line, place.end, self.file.margin(place.line), margin)
        state = self.chance.getstate()
        right = self.rewritten(place, own)
        self.chance.setstate(state)
        return right, self.rewritten(place, shifted)

    def replaced(self, place: Place, rows: list[str], first: int = 0) -> Text:
        """The file with new rows from ``first`` or the place's name on. It keeps that name."""
        right = self.file.spliced(Splice(first or place.line, place.end, rows))
        require(right.owners().count(place.path) == 1)
        return right

    def copy_of(self, place: Place, margin: str | None = None) -> list[str]:
        """A new definition: this one's rows under another name, without its head."""
        own = self.file.margin(place.line)
        rows = self.file.shifted(place.line, place.end, own, own if margin is None else margin)
        name = place.path[-1]
        words = list(re.finditer(rf"(?<![\w-]){re.escape(name)}(?![\w-])", rows[0]))
        require(len(words) == 1 and name not in self.language.keywords)
        rows[0] = rows[0][: words[0].start()] + "spare_" + rows[0][words[0].start() :]
        return rows

    def wrong_margin(self, place: Place) -> str:
        margin, unit = self.file.margin(place.line), self.file.unit
        require(unit)
        return self.pick(sorted({"", margin[len(unit) :], margin + unit} - {margin}))

    def edit(self, rows: list[str], right: Text | None, with_margins: bool = True) -> Edit:
        return Edit([self.file], self.file.patch(*rows), [right] if right else [], with_margins)


def _beside(file: Source, side: str, place: Place, rows: list[str]) -> Splice:
    line = file.top(place) if side == "before" else place.end + 1
    return Splice(line, line - 1, ["", *rows, ""])


def _removal(file: Source, place: Place) -> Splice:
    return Splice(file.top(place), place.end, [""])


# Right edits


def replace(draw: Draw) -> Edit:
    """New rows for a place. They bring all of its head, its decorators, a new comment or none."""
    file = draw.file
    place = draw.prefer(file.targets, lambda place: file.top(place) < place.line)
    top = file.top(place)
    rows = draw.rewritten(place, file.rows(place.line, place.end))
    if draw.chance.random() < 0.2:
        require(not _DIRECTIVE.search("\n".join(file.rows(top, place.start - 1))) and top > 1)
        comment = f"{file.margin(place.line)}{draw.language.comment} Reworked."
        right = draw.replaced(place, [comment, *file.rows(place.start, place.line - 1), *rows], top)
        head = [comment]
    else:
        right = draw.replaced(place, rows)
        head = file.rows(draw.pick([top, place.start, place.line]), place.line - 1)
    return draw.edit([f"@@ {file.at(place)}", *_marked("+", head + rows)], right)


def insert(draw: Draw) -> Edit:
    file = draw.file
    place = draw.place()
    rows = draw.copy_of(draw.pick([place, *file.siblings(place)]), file.margin(place.line))
    side = draw.pick(["before", "after"])
    right = file.spliced(_beside(file, side, place, rows))
    return draw.edit([f"@@ {side} {file.at(place)}", *_marked("+", rows)], right)


def delete(draw: Draw) -> Edit:
    file = draw.file
    place = draw.place()
    require(file.siblings(place))
    return draw.edit([f"@@ {file.at(place)}"], file.spliced(_removal(file, place)))


def _move(draw: Draw, destination: Source, keeps_depth: bool) -> Edit:
    """A place goes before or after another of its family."""
    file = draw.file
    place = _movable(draw, file.targets)
    margin = file.margin(place.line)
    target = draw.pick(
        [
            target
            for target in destination.targets
            if target.family == place.family
            and (destination.margin(target.line) == margin) == keeps_depth
            and not (destination is file and _overlap(place, target))
        ]
    )
    require(" to " not in destination.at(target))
    require(destination is file or not place.family.startswith("member of"))
    side = draw.pick(["before", "after"])
    rows = file.shifted(file.top(place), place.end, margin, destination.margin(target.line))
    arrival = _beside(destination, side, target, rows)
    if destination is not file:
        return _move_out(draw, place, f"{side} {destination.name}{destination.at(target)}", arrival)
    right = file.spliced(_removal(file, place), arrival)
    return draw.edit([f"@@ move {file.at(place)} to {side} {file.at(target)}"], right)


def _movable(draw: Draw, places: list[Place]) -> Place:
    place = draw.prefer(places, lambda place: _has_string_lines(draw.file, place.start, place.end))
    require(draw.file.siblings(place) and " to " not in draw.file.at(place) + " ")
    return place


def _has_string_lines(file: Source, first: int, last: int) -> bool:
    return any(first <= line <= last for line in file.reading.fixed or file.reading.loose)


def _move_out(draw: Draw, place: Place, where: str, arrival: Splice) -> Edit:
    file, other = draw.file, draw.other
    require(all(path[-1] != place.path[-1] for path in other.owners()))
    right = [file.spliced(_removal(file, place)), other.spliced(arrival)]
    return Edit([file, other], file.patch(f"@@ move {file.at(place)} to {where}"), right)


def move(draw: Draw) -> Edit:
    return _move(draw, draw.file, keeps_depth=True)


def move_to_file(draw: Draw) -> Edit:
    """Beside a place of the other file, or to its end, which is above a main guard."""
    file, other = draw.file, draw.other
    if draw.toss():
        return _move(draw, other, keeps_depth=True)
    place = _movable(draw, [place for place in file.targets if not file.margin(place.line)])
    require(draw.language.name != "TOML" or place.family == "table")
    require(any(not other.margin(target.line) for target in other.targets))
    guards = [number for number, row in enumerate(other.lines, 1) if _MAIN_GUARD.match(row)]
    line = guards[0] if guards else len(other.lines) + 1
    require(
        not guards or (guards == [other.reading.blocks[0][-1][0]] and not other.lines[line - 2])
    )
    rows = ["", *file.rows(file.top(place), place.end), ""]
    return _move_out(draw, place, other.name, Splice(line, line - 1, rows))


def _quoted(draw: Draw, mark: str, first: int, last: int) -> list[str]:
    """Old rows that match these lines and no others, often with `...` for the middle."""
    rows = draw.file.rows(first, last)
    require("..." not in draw.file.lines and draw.file.holds_once(rows))
    can_skip = len(rows) > 3 and draw.file.holds_once(rows[:1]) and rows[-1] not in rows[:-1]
    return _marked(mark, [rows[0], "...", rows[-1]] if can_skip and draw.toss() else rows)


def _wrapping(draw: Draw, margin: str) -> tuple[list[str], list[str]]:
    closer = draw.language.closer
    return [margin + draw.language.opener], [margin + closer] if closer else []


def _wrapped(draw: Draw, first: int, last: int) -> Text:
    file = draw.file
    require(file.unit)
    above, below = _wrapping(draw, file.margin(first))
    rows = file.shifted(first, last, "", file.unit)
    right = file.spliced(Splice(first, last, [*above, *rows, *below]))
    require(right.reading.strings == file.reading.strings)
    return right


def _run_of_statements(draw: Draw) -> Span:
    runs = [
        (block[at][0], last)
        for block in draw.file.reading.blocks
        for at in range(len(block))
        for _, last in block[at : at + 3]
    ]
    first, last = draw.prefer(runs, lambda run: _has_string_lines(draw.file, *run))
    require(last - first < 80 and first - 1 not in draw.file.reading.comments)
    require(
        not re.search(r"^(export|from __future__) ", _joined(draw.file.rows(first, last)), re.M)
    )
    return first, last


def indent(draw: Draw) -> Edit:
    """Wrap a few statements, or a named place, in a new block."""
    file = draw.file
    if draw.chance.random() < 0.25:
        place = draw.place(lambda place: place.family in ("definition", "key", "statement"))
        require(not file.lines[place.line - 1].lstrip().startswith("export"))
        first, last = file.top(place), place.end
        header, old = f"@@ indent {file.at(place)}", ["-..."]
    else:
        first, last = _run_of_statements(draw)
        header, old = "@@ indent", _quoted(draw, draw.pick(" -"), first, last)
    above, below = _wrapping(draw, file.margin(first))
    rows = [header, *_marked("+", above), *old, *_marked("+", below)]
    return draw.edit(rows, _wrapped(draw, first, last))


def dedent(draw: Draw) -> Edit:
    """Take a block out of its `if`, loop or key."""
    file = draw.file
    closes = int(bool(draw.language.closer))
    statements = {tuple(span) for block in file.reading.blocks for span in block}
    bodies = [(block[0][0], block[-1][1]) for block in file.reading.blocks]
    bodies = [(first, last) for first, last in bodies if (first - 1, last + closes) in statements]
    first, last = draw.prefer(bodies, lambda body: _has_string_lines(file, *body))
    opener = file.lines[first - 2]
    require(not draw.language.statement or re.match(r"\s*(if|for|with|while) ", opener))
    require(file.unit and file.margin(first) == margin_of(opener) + file.unit)
    require(file.holds_once(file.rows(first - 1, last + closes)))
    right = file.spliced(Splice(first - 1, last + closes, file.shifted(first, last, file.unit, "")))
    require(right.reading.strings == file.reading.strings or draw.language.statement)
    if closes:
        old = ["-" + opener, *_marked(" ", file.rows(first, last)), "-" + file.lines[last]]
        return draw.edit(["@@ dedent", *old], right)
    removal = ["@@", "-" + opener, *_marked(" ", file.rows(first, last))]
    return draw.edit([*removal, "@@ dedent", *_quoted(draw, "-", first, last)], right)


def rename(draw: Draw) -> Edit:
    """Half the time, the file first gains a definition with short names beside escapes."""
    file = draw.file
    if draw.toss():
        file = Source(draw.language, file.name, f"{file.text}\n{draw.language.printer}")
        require(file.reading)
    names = sorted(set(file.reading.names) - draw.language.keywords)
    letters = {*bound_letters(file.reading), *re.findall(r"\\([a-z])", file.text)}
    old = draw.prefer(names, letters.__contains__)
    new = "fresh_word"
    word = re.compile(rf"\b{re.escape(old)}\b")
    require(re.fullmatch(r"[A-Za-z]\w*", old, re.ASCII) and new not in file.text)
    require(not any(word.search(name) for name in names if name != old))
    return Edit([file], f"*** rename {old}={new} {file.name}\n", [], rename=(old, new))


class _Change(NamedTuple):
    """One line of a definition's body, reworded."""

    place: Place
    line: int
    rows: list[str]
    right: Text


def _change_in_body(draw: Draw, has_twin: bool) -> _Change:
    """The line's text is not elsewhere in the definition, nor between it and the next one."""
    file = draw.file
    place = draw.place(lambda place: place.body)
    later = [other.line for other in file.siblings(place) if other.line > place.end and other.body]
    reach = file.rows(place.line, min(later, default=len(file.lines)))
    lines = range(place.body[0], place.body[1] + 1)
    lines = [line for line in lines if reach.count(file.lines[line - 1]) == 1]
    line = draw.pick([n for n in lines if (file.lines.count(file.lines[n - 1]) > 1) == has_twin])
    new = draw.reworded(line)
    right = file.spliced(Splice(line, line, [new]))
    return _Change(place, line, ["-" + file.lines[line - 1], "+" + new], right)


def _heading(draw: Draw, place: Place) -> str:
    row = draw.file.lines[place.line - 1]
    require(sum(row.strip() in line for line in draw.file.lines) == 1)
    return draw.pick([row, row.strip()])


def _headed(draw: Draw, heading: str, rows: list[str], right: Text | None) -> Edit:
    """A hunk under a heading, in fstate's dialect or OpenAI's."""
    edit = draw.edit([f"@@ {heading}", *rows], right)
    if draw.language.statement and draw.toss():
        return edit
    opening = ["*** Begin Patch", f"*** Update File: {draw.file.name}", f"@@ {heading}"]
    return edit._replace(patch=_joined([*opening, *rows, "*** End Patch"]))


def _diff(file: Source, right: Text) -> list[str]:
    """A unified diff, headed as by git: by the last line above that opens with a word."""
    names = f"a/{file.name}", f"b/{file.name}"
    rows = list(difflib.unified_diff(file.lines, right.lines, *names, lineterm=""))
    for at, row in enumerate(rows):
        if numbers := re.match(r"@@ -(\d+)", row):
            above = reversed(file.rows(1, int(numbers[1]) - 1))
            heading = next((line for line in above if re.match(r"[A-Za-z_$]", line)), "")
            rows[at] = f"{row} {heading[:80]}".rstrip()
    return rows


def hunk(draw: Draw) -> Edit:
    """A changed line, which often has a twin, under its definition's heading or in a diff."""
    change = _change_in_body(draw, has_twin=draw.toss())
    form = draw.pick(["heading", "heading", "place", "diff"])
    if form == "heading":
        return _headed(draw, _heading(draw, change.place), change.rows, change.right)
    if form == "place":
        return draw.edit([f"@@ in {draw.file.at(change.place)}", *change.rows], change.right)
    return Edit([draw.file], _joined(_diff(draw.file, change.right)), [change.right])


# Slips


def wrong_depth(draw: Draw) -> Edit:
    """Rows for a replacement, an insertion or a wrapping, at another depth than their place's."""
    if draw.language.name == "TOML":
        return draw.pick([_table_among_keys, _key_after_subtables])(draw)
    return draw.pick([_replace_at_depth, _replace_at_depth, _insert_at_depth, _wrap_at_depth])(draw)


def _replace_at_depth(draw: Draw) -> Edit:
    place = draw.place()
    rows, sent = draw.rewritten_twice(place, draw.wrong_margin(place))
    right = draw.replaced(place, rows)
    return draw.edit([f"@@ {draw.file.at(place)}", *_marked("+", sent)], right, with_margins=False)


def _insert_at_depth(draw: Draw) -> Edit:
    """Only between two members: at a block's end, other depths have a meaning of their own."""
    file = draw.file
    place = draw.place(lambda place: file.margin(place.line))
    margin = draw.wrong_margin(place)
    require(len(margin) < len(file.margin(place.line)))
    require(any(other.line > place.line for other in file.siblings(place)))
    right = file.spliced(_beside(file, "after", place, draw.copy_of(place)))
    rows = [f"@@ after {file.at(place)}", *_marked("+", draw.copy_of(place, margin))]
    return draw.edit(rows, right, with_margins=False)


def _wrap_at_depth(draw: Draw) -> Edit:
    first, last = _run_of_statements(draw)
    require(draw.file.margin(first))
    above, below = _wrapping(draw, "")
    rows = [*_marked("+", above), *_quoted(draw, " ", first, last), *_marked("+", below)]
    return draw.edit(["@@ indent", *rows], _wrapped(draw, first, last), with_margins=False)


def _table_among_keys(draw: Draw) -> Edit:
    """TOML has no margins: a table that is put among keys takes those below it."""
    file = draw.file
    key = draw.place(lambda place: place.family == "key")
    later = [other for other in file.siblings(key) if other.line > key.line]
    require(later)
    rows = [f"[{draw.pick(['spare', 'spare.inner'])}]", *draw.copy_of(key)]
    side = draw.pick(["before", "after"])
    edit = draw.edit([f"@@ {side} {file.at(key)}", *_marked("+", rows)], None)
    if side == "before":
        return edit
    table = [place for place in file.reading.places if place.group == key.group]
    return edit._replace(right=[file.spliced(_beside(file, side, table[-1], rows))])


def _key_after_subtables(draw: Draw) -> Edit:
    """A key that follows a table is meant for it, and not for the table's last subtable."""
    file = draw.file
    table = draw.place(lambda place: place.body and place.body[1] < place.end)
    rows = draw.copy_of(draw.place(lambda place: place.group == table.line))
    right = file.spliced(Splice(table.body[1] + 1, table.body[1], rows))
    return draw.edit([f"@@ after {file.at(table)}", *_marked("+", rows)], right)


def move_to_depth(draw: Draw) -> Edit:
    """A move that must shift to fit."""
    return _move(draw, draw.pick([draw.file, draw.file, draw.other]), keeps_depth=False)


def no_head(draw: Draw) -> Edit:
    """A new body for a definition, without its signature. It can only mean the body."""
    file = draw.file
    place = draw.place(lambda place: place.body and place.body[1] >= place.end - 1)
    first, last = place.body
    above = file.lines[first - 2].strip()
    require(above and not above.startswith(draw.language.comment) and not above.endswith("*/"))
    line = draw.chance.randint(first, last)
    rows = [*file.rows(first, line - 1), draw.reworded(line), *file.rows(line + 1, last)]
    right = file.spliced(Splice(first, last, rows))
    return draw.edit([f"@@ {file.at(place)}", *_marked("+", rows)], right)


def helper_in_front(draw: Draw) -> Edit:
    """A helper, then the definition, and neither brings the head that the definition has."""
    file = draw.file
    place = draw.place(lambda place: file.top(place) < place.line)
    helper = draw.copy_of(draw.pick(file.siblings(place) or [place]), file.margin(place.line))
    helper += [""] * draw.pick([0, 1, 1, 2])
    rows = draw.rewritten(place, file.rows(place.line, place.end))
    if draw.toss():
        rows[0] = re.sub(r"^(\s*(?:export )?)(def|function) ", r"\1async \2 ", rows[0])
    head = file.rows(file.top(place), place.line - 1)
    right = draw.replaced(place, [*helper, *head, *rows], file.top(place))
    return draw.edit([f"@@ {file.at(place)}", *_marked("+", helper + rows)], right)


def wrong_heading(draw: Draw) -> Edit:
    """A heading that is stale, that names a neighbour, or that disagrees with a diff's numbers."""
    file = draw.file
    form = draw.pick(["stale", "neighbour", "neighbour", "numbers"])
    change = _change_in_body(draw, has_twin=form == "numbers")
    if form == "stale":
        return _headed(draw, draw.copy_of(change.place)[0].strip(), change.rows, change.right)
    if form == "neighbour":
        neighbour = draw.pick([other for other in file.siblings(change.place) if other.body])
        return _headed(draw, _heading(draw, neighbour), change.rows, None)
    twins = [n for n, row in enumerate(file.lines, 1) if row == file.lines[change.line - 1]]
    guess = draw.pick([twin for twin in twins if twin != change.line])
    require(guess < change.place.line)
    rows = [f"@@ -{guess},2 +{guess},2 @@ {_heading(draw, change.place)}", *change.rows]
    require(file.rows(guess + 1, guess + 1) == file.rows(change.line + 1, change.line + 1) != [])
    rows = [f"--- a/{file.name}", f"+++ b/{file.name}", *rows, " " + file.lines[change.line]]
    return Edit([file], _joined(rows), [change.right])


def cut_off(draw: Draw) -> Edit:
    """A diff that ends inside its hunk. It may land only if just context is missing.

    Its counts must show the loss: a few lines less on both sides look like a model's miscount.
    """
    file = draw.file
    place = draw.place(lambda place: 0 < place.end - place.line < 40)
    rows = draw.rewritten(place, file.rows(place.line, place.end))
    line = draw.chance.randint(place.line, place.end)
    rows = [draw.reworded(line) if row == file.lines[line - 1] else row for row in rows]
    right = draw.replaced(place, rows)
    diff = _diff(file, right)
    opening = max(at for at, row in enumerate(diff) if row.startswith("@@"))
    changed = [at for at, row in enumerate(diff) if at > opening and row[0] in "+-"]
    stop = draw.pick([at + 1 for at in range(changed[0], changed[-1] + 1) if at + 1 < len(diff)])
    lost = Counter(row[0] for row in diff[stop:])
    could_be_miscounted = lost["-"] == lost["+"] > 0 and lost["-"] + lost[" "] <= 3
    require(not could_be_miscounted)
    return Edit([file], _joined(diff[:stop]), [right])


def conflict(draw: Draw) -> Edit:
    """A place is replaced or deleted while a line in it, or in a neighbour, is in conflict."""
    file = draw.file
    place = draw.place(file.siblings)
    holder = draw.pick([place, place, draw.pick(file.siblings(place))])
    lines = range(holder.line, holder.end + 1)
    line = draw.prefer(lines, lambda line: file.lines[line - 1].endswith(("{", "(", "[", ":")))
    inside = file.reading.fixed | file.reading.loose
    require(line not in inside and line + 1 not in inside)
    theirs = draw.reworded(line)
    require(file.spliced(Splice(line, line, [theirs])).owners() == file.owners())
    sides = [file.lines[line - 1], "=======", theirs]
    markers = Splice(line, line, ["<<<<<<< HEAD", *sides, ">>>>>>> topic"])
    rows = draw.rewritten(place, file.rows(place.line, place.end)) if draw.toss() else []
    change = Splice(place.line, place.end, rows) if rows else _removal(file, place)
    right = file.spliced(change) if holder is place else file.spliced(change, markers)
    require(not rows or place.path in right.owners())
    edit = draw.edit([f"@@ {file.at(place)}", *_marked("+", rows)], right)
    return edit._replace(files=[file.spliced(markers)])


class Kind(NamedTuple):
    make: Callable[[Draw], Edit]
    is_slip: bool  # a slip may be refused
    not_in: tuple[str, ...] = ()  # the languages that have no such edit


KINDS = {
    "replace": Kind(replace, False),
    "insert": Kind(insert, False),
    "delete": Kind(delete, False),
    "move": Kind(move, False),
    "move-to-file": Kind(move_to_file, False),
    "indent": Kind(indent, False, ("TOML",)),
    "dedent": Kind(dedent, False, ("TOML",)),
    "rename": Kind(rename, False),
    "hunk": Kind(hunk, False),
    "wrong-depth": Kind(wrong_depth, True),
    "move-to-depth": Kind(move_to_depth, True, ("Go", "TOML")),
    "no-head": Kind(no_head, True),
    "helper-in-front": Kind(helper_in_front, True),
    "wrong-heading": Kind(wrong_heading, True),
    "cut-off": Kind(cut_off, True),
    "conflict": Kind(conflict, True),
}
