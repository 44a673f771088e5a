"""Finding the headings of a document, and the keys of JSON, YAML and TOML, as spans. Pure.

1. A heading's span is its section. A key's span is the key and its value.
2. An item of a list is named by its index, from 0, if it can hold keys.
3. Nothing is validated: a damaged file still gives the keys that can be made out.
"""

from __future__ import annotations

import collections
import json
from typing import Callable, Iterable, Iterator, NamedTuple

import fstate_languages as patterns
from fstate_languages import Scanner, regex, skip
from fstate_mask import Masked
from fstate_scan import MAX_LABEL, Kind, Span, trimmed_end, value_span

__all__: list[str] = []


# Headings


class _Heading(NamedTuple):
    level: int
    start: int
    title_at: int
    title: str


def _sections(text: str, headings: list[_Heading]) -> Iterator[Span]:
    """Each heading, with the text up to the next one of its level or a higher one."""
    later: list[_Heading] = []
    for heading in reversed(headings):
        while later and later[-1].level > heading.level:
            later.pop()
        end = trimmed_end(text, heading.start, later[-1].start if later else len(text))
        at = heading.title_at
        body = text.index("\n", at)
        yield Span(heading.start, at, at, body, end, heading.title, kind=Kind.HEADING)
        later.append(heading)


def _markdown_spans(source: Masked) -> Iterator[Span]:
    headings = []
    for found in regex(patterns.MARKDOWN_HEADING).finditer(source.code):
        if found["hashes"]:
            level = len(found["hashes"])
        else:
            level = 1 if "=" in found["rule"] else 2
        start = found.start() + 1
        row = source.text[start : source.text.index("\n", start)][:MAX_LABEL].strip()
        title = regex(r"\A#+\s|\s#+\Z").sub("", row).strip()
        headings.append(_Heading(level, start, start, title))
    return _sections(source.text, headings)


def _restructured_spans(source: Masked) -> Iterator[Span]:
    headings = []
    levels: dict[tuple[str, bool], int] = {}  # a style's level is the order of its first use
    for found in regex(patterns.RESTRUCTURED_HEADING).finditer(source.text):
        title = found["title"].strip()
        if len(found["rule"]) < min(len(title), 4):
            continue
        level = levels.setdefault((found["sign"], bool(found["overline"])), len(levels))
        headings.append(_Heading(level, found.start(), found.start("title"), title[:MAX_LABEL]))
    return _sections(source.text, headings)


# Keys


def _unquoted(key: str) -> str:
    if key.startswith('"') and "\\" in key:
        try:
            return str(json.loads(key))
        except ValueError:
            pass  # an escape that JSON lacks: the key goes by its spelling
    return key[1:-1] if key.startswith(('"', "'")) else key


class _Entry(NamedTuple):
    """A key or an item whose end is still to be found."""

    start: int
    name: str

    def ending_at(self, text: str, end: int) -> Span:
        return value_span(text, self.start, end, self.name, Kind.KEY)


class _Collection:
    """An open `{` or `[`, and the entry in it that is being read."""

    def __init__(self, bracket: str) -> None:
        self._is_list = bracket == "["
        self._commas = 0
        self._entry: _Entry | None = None

    def open_key(self, start: int, key: str) -> None:
        if self._entry is None:
            self._entry = _Entry(start, _unquoted(key))

    def open_item(self, start: int) -> None:
        if self._is_list and self._entry is None:
            self._entry = _Entry(start, str(self._commas))

    def close_entry(self, text: str, end: int) -> list[Span]:
        spans = [self._entry.ending_at(text, end)] if self._entry else []
        self._entry = None
        self._commas += 1
        return spans


def _bracketed_entries(text: str, at: int, token_pattern: str) -> tuple[list[Span], int]:
    """The entries of the first `{...}` or `[...]` from `at`, at every depth; and where it ends."""
    spans: list[Span] = []
    nesting: list[_Collection] = []
    match = regex(token_pattern).match
    value_end = at
    while token := match(text, at):
        at = token.end()
        sign = token["sign"]
        if token["comment"]:
            continue
        if sign in ("{", "["):
            if nesting and sign == "{":
                nesting[-1].open_item(token.start("token"))
            nesting.append(_Collection(sign))
        elif nesting and token["key"]:
            nesting[-1].open_key(token.start("token"), token["key"])
        elif nesting and sign:
            spans += nesting[-1].close_entry(text, value_end)
            if sign != ",":
                nesting.pop()
            if not nesting:
                break
        value_end = at
    return spans, at


def _json_spans(source: Masked) -> list[Span]:
    spans, _ = _bracketed_entries(source.text, 0, patterns.JSON_TOKEN)
    return spans


class _YamlEntry(NamedTuple):
    entry: _Entry
    column: int
    number: int | None  # of an item; None for a key


class _YamlScanner:
    """Reads entries by their columns. A list's dashes may stand in the column of its key."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._open: list[_YamlEntry] = []
        self._spans: list[Span] = []
        self._end = 0  # of all that has been read, less any comment lines

    def spans(self) -> list[Span]:
        text = self._text
        while (at := skip(patterns.YAML_GAP, text, self._end)) < len(text):
            if regex(patterns.YAML_NEW_DOCUMENT).match(text, at):
                self._close(column=-1, is_item=False)
                self._end = text.index("\n", at)
            else:
                self._read_line(at)
        self._close(column=-1, is_item=False)
        return self._spans

    def _read_line(self, at: int) -> None:
        """A line may open several entries, as `- name: x` does, and then hold a value."""
        text = self._text
        line_start = text.rfind("\n", 0, at) + 1
        while found := regex(patterns.YAML_ENTRY).match(text, at):
            column = at - line_start
            index = self._close(column, is_item=bool(found["dash"]))
            if found["dash"]:
                self._open.append(_YamlEntry(_Entry(at, str(index)), column, index))
            else:
                self._open.append(_YamlEntry(_Entry(at, _unquoted(found["key"])), column, None))
            at = found.end()
            if found["key"]:
                break
        if not regex(patterns.YAML_NO_VALUE).match(text, at):
            at = self._read_value(skip(patterns.YAML_VALUE_START, text, at))
        self._end = skip(r"[^\n]*", text, at)

    def _read_value(self, at: int) -> int:
        """An offset in the last line of the scalar or bracketed value that starts at `at`."""
        text = self._text
        if text.startswith(("{", "["), at) and not text.startswith("{{", at):  # not a template
            spans, end = _bracketed_entries(text, at, patterns.YAML_TOKEN)
            self._spans += spans
            return end
        if text.startswith(('"', "'"), at):
            return skip(patterns.YAML_STRING, text, at)
        if not self._open:
            return at
        # In a block of text, even a line that starts with "#" is text.
        first_sign = r"\S" if text.startswith(("|", ">"), at) else r"[^\s#]"
        deeper = rf"\x20{{{self._open[-1].column + 1}}}[\t\x20]*{first_sign}"
        return skip(rf"[^\n]*(?:(?:\n[\t\x20]*(?=\n))*\n{deeper}[^\n]*)*", text, at)

    def _close(self, column: int, is_item: bool) -> int:
        """End the entries that a new one in this column ends. Gives the new one's index."""
        index = 0
        while self._open and self._open[-1].column >= column:
            last = self._open[-1]
            if is_item and last.column == column:
                if last.number is None:
                    break
                index = last.number + 1
            self._spans.append(self._open.pop().entry.ending_at(self._text, self._end))
        return index


def _yaml_spans(source: Masked) -> list[Span]:
    return _YamlScanner(source.text).spans()


class _Table(NamedTuple):
    start: int
    path: list[str]
    number: int | None  # in an array of tables


def _toml_spans(source: Masked) -> Iterator[Span]:
    """Keys, and tables. A table takes in the tables under it that follow it directly."""
    text = source.text
    tables: list[_Table] = []
    counts: collections.Counter[tuple[int, str]] = collections.Counter()
    end = 0
    while (at := skip(patterns.TOML_GAP, text, end)) < len(text):
        found = regex(patterns.TOML_ENTRY).match(text, at)
        if not found:
            end = text.index("\n", at)
            continue
        path = list(map(_unquoted, regex(patterns.TOML_KEY_PART).findall(found[0])))
        if found["table"]:
            while tables and not _is_under(path, tables[-1].path):
                yield _closed_table(text, tables, end)
            array = (tables[-1].start if tables else 0, ".".join(path))
            tables.append(_Table(at, path, counts[array] if found["array"] else None))
            counts[array] += 1
            end = found.end()
            continue
        if text.startswith(("{", "["), found.end()):
            inner, end = _bracketed_entries(text, found.end(), patterns.TOML_TOKEN)
            yield from inner
        else:
            end = skip(patterns.TOML_SCALAR, text, found.end())
        yield _Entry(at, path[-1]).ending_at(text, end)._replace(owner=".".join(path[:-1]))
    while tables:
        yield _closed_table(text, tables, end)


def _is_under(path: list[str], parent: list[str]) -> bool:
    return len(path) > len(parent) and path[: len(parent)] == parent


def _closed_table(text: str, tables: list[_Table], end: int) -> Span:
    """Take the innermost table off the list. Its name is relative to the one around it."""
    table = tables.pop()
    path = table.path[len(tables[-1].path) :] if tables else table.path
    span = _Entry(table.start, path[-1]).ending_at(text, end)._replace(owner=".".join(path[:-1]))
    if table.number is None:
        return span
    return span._replace(aliases=(".".join([*path, str(table.number)]),))


SCANNERS: dict[Scanner, Callable[[Masked], Iterable[Span]]] = {
    Scanner.MARKDOWN: _markdown_spans,
    Scanner.RESTRUCTURED: _restructured_spans,
    Scanner.JSON: _json_spans,
    Scanner.YAML: _yaml_spans,
    Scanner.TOML: _toml_spans,
}
