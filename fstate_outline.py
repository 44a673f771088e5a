r"""The named places in a file, with their lines: definitions, variables, headings and keys. Pure.

1. A scanner (`fstate_scan`, `fstate_keys`) gives spans, in offsets. Only offsets become line
   numbers, so a line ends at "\n" whatever the language thinks.
2. A span inside another is its member, and is named after it: `Class.method`.
3. The comment directly above a span belongs to it, unless it speaks for the whole file.
"""

from __future__ import annotations

import bisect
import collections
import difflib
import enum
import functools
import itertools
import json
import operator
from typing import Callable, Iterable, Iterator, NamedTuple

import fstate_languages as patterns
from fstate_languages import (
    MAX_DEPTH,
    MAX_LABEL,
    REMARK,
    Kind,
    Language,
    Masked,
    Role,
    Scanner,
    Span,
    code_spans,
    dotted,
    fits_ast,
    language_of,
    mask,
    parsed_python_spans,
    regex,
    skip,
    trimmed_end,
    value_span,
)

__all__: list[str] = []


MAX_CHARS = 3_000_000  # dense generated code beyond this takes many seconds
_MAX_SUGGESTIONS = 5


class Definition(NamedTuple):
    """A named place. Lines count from 1, and `end` is inclusive."""

    name: str
    qualified: str  # with its owners, as in `Class.method`
    aliases: tuple[str, ...]  # other qualified names, such as a Rust method's by its trait
    kind: Kind
    signature: str
    doc: str  # its docstring, or else the comment directly above
    top: int  # the first line of that comment, or else `start`
    start: int  # the first line, with decorators
    line: int  # the line that holds the name
    body: int  # the first line after the signature; beyond `end` if there is none
    end: int
    docstring: tuple[int, int] | None  # the first and last line of a docstring in the body
    depth: int
    private: bool
    shares_lines: bool  # its lines or its statement hold something else too, as in `a, b = 1, 2`
    whole: Definition | None = None  # for an overload: all the function's signatures, and its body


def supports(path: str) -> bool:
    """Whether a file of this name has an outline."""
    language = language_of(path)
    return language is not None and language.is_outlined


def has_places(path: str) -> bool:
    """Whether `::name` can name anything in a file of this name."""
    return language_of(path) is not None


def outline(path: str, text: str, quick: bool = False) -> list[Definition]:
    """Definitions and headings, in source order. `quick` scans Python instead of parsing it."""
    language = language_of(path)
    if language is None or not language.is_outlined or len(text) > MAX_CHARS:
        return []
    source = _MaskedLines(text, language)
    if language.scanner is Scanner.PYTHON and not quick and fits_ast(source.code):
        return _definitions(source, parsed_python_spans(source.masked))
    return _definitions(source, _scanned_spans(source.masked, with_variables=False))


def named_places(path: str, text: str) -> list[Definition]:
    """All that `::name` can name, in source order, with overloads joined into one."""
    language = language_of(path)
    if language is None or len(text) > MAX_CHARS:
        return []
    return list(_places(text, language))


@functools.lru_cache(maxsize=2)  # a patch asks about a file and its draft many times over
def _places(text: str, language: Language) -> tuple[Definition, ...]:
    source = _MaskedLines(text, language)
    places: list[Definition] = []
    for each in _definitions(source, _scanned_spans(source.masked, with_variables=True)):
        if each.whole is None:
            places.append(each)
        elif each.line == each.whole.line and each.whole not in places[-1:]:
            places.append(each.whole)
    return tuple(places)


def _scanned_spans(source: Masked, with_variables: bool) -> Iterable[Span]:
    if source.language.scanner in SCANNERS:
        return SCANNERS[source.language.scanner](source)
    return code_spans(source, with_variables)


def name_parts(name: str) -> list[str]:
    """The one normaliser: `A::b`, `A.b`, `A#b` and `A.b()` all give ["A", "b"]."""
    name = _unadorned(name)
    if name.startswith("<"):  # Rust's `<Type as Trait>::method`
        name = regex(r"<(.{1,200}?)\sas\s(.{1,200})>(?=::)").sub(r"\1.\2", name)
    if "[" in name:  # `steps[0]` is `steps.0`
        name = regex(r"\[(\d+)\]").sub(r".\1", name)
    parts = regex(r"::|\.|(?<=\w)#(?=\w)").split(name)
    return list(filter(None, map(str.strip, parts)))


def _unadorned(name: str) -> str:
    return name.replace("()", "").replace("`", "").replace('"', "")


class _Fit(enum.IntEnum):
    """How well a name fits a place. Only the best fit in a file counts."""

    NONE = enum.auto()
    VARIABLE_SUFFIX = enum.auto()  # a field does not make another class's method ambiguous
    SUFFIX = enum.auto()
    EXACT = enum.auto()
    AS_TYPED = enum.auto()


def lookup(path: str, text: str, name: str) -> list[Definition]:
    """The places that `name` names. An exact qualified name wins over a suffix."""
    return lookup_among(named_places(path, text), name)


def lookup_among(places: list[Definition], name: str) -> list[Definition]:
    """As `lookup`, for a caller that has a file's `named_places` already."""
    parts = name_parts(name)
    by_fit = collections.defaultdict(list)
    for place in places:
        by_fit[_fit(place, name, parts)].append(place)
    by_fit[_Fit.NONE] = []
    return by_fit[max(by_fit)]


def _fit(place: Definition, name: str, parts: list[str]) -> _Fit:
    if place.qualified == name:
        return _Fit.AS_TYPED
    if place.kind is Kind.HEADING and name.startswith("#") and place.signature == name:
        return _Fit.AS_TYPED
    names = (place.qualified, *place.aliases)
    if not parts or parts[-1] not in _unadorned("\n".join(names)):  # spares splitting most names
        return _Fit.NONE
    return _fit_by_parts(place, list(map(name_parts, names)), parts)


def _fit_by_parts(place: Definition, spellings: list[list[str]], parts: list[str]) -> _Fit:
    if not any(spelling[-len(parts) :] == parts for spelling in spellings):
        return _Fit.NONE
    if parts in spellings:
        return _Fit.EXACT
    # The dots in a title separate nothing: `json` does not name the heading "package.json".
    is_title = place.kind is not Kind.CODE or regex("[\"'`]").search(place.signature)
    if is_title and len(parts) < len(name_parts(place.name)):
        return _Fit.NONE
    return _Fit.VARIABLE_SUFFIX if place.kind is Kind.VARIABLE else _Fit.SUFFIX


def nearest(path: str, text: str, name: str) -> list[Definition]:
    """A few places to suggest for a name that names none, best first."""
    places = named_places(path, text)
    by_name = collections.defaultdict(list)
    for place in places:
        by_name[place.name.lower()].append(place)
    whole = name[:80].lower()
    last = "".join(name_parts(whole)[-1:])
    close = difflib.get_close_matches(last, by_name, _MAX_SUGGESTIONS)
    if whole != last:  # a title may have dots of its own
        close += difflib.get_close_matches(whole, by_name, _MAX_SUGGESTIONS)
    found = [place for each in close for place in by_name[each]]
    found.sort(key=lambda place: -_likeness(whole, place))

    # Then those that hold it: a longer title, or the tables under TOML's unwritten `[tool]`.
    if len(whole) > 2:
        found += [place for place in places if whole in place.name.lower()]
        found += [place for place in places if place.qualified.lower().startswith(whole + ".")]
    if len(last) > 2:
        found += [place for place in places if last in place.name.lower()]
    return list(dict.fromkeys(found))[:_MAX_SUGGESTIONS]


def _likeness(name: str, place: Definition) -> float:
    """Compares as many parts as the name has, so that `B.rnu` suggests `B.run` before `A.run`."""
    parts = name_parts(name)
    tail = name_parts(place.qualified.lower())[-len(parts) :]
    return difflib.SequenceMatcher(None, ".".join(parts), ".".join(tail)[:MAX_LABEL]).ratio()


# From spans to definitions


class _MaskedLines:
    """A file's text and its mask, with the questions that a definition asks of them."""

    def __init__(self, text: str, language: Language) -> None:
        # With a break before the first line and after the last, no line is special.
        padded = "\n" + text.lstrip("\ufeff").rstrip().replace("\r\n", "\n") + "\n"
        self.language = language
        self.text = padded.replace("\r", "\n")  # to a parser, a lone CR ends a line
        self.code = mask(self.text, language)
        self.masked = Masked(self.text, self.code, language)
        self._line_starts = list(itertools.accumulate([len(row) + 1 for row in padded.split("\n")]))
        self.line_of = functools.partial(bisect.bisect_right, self._line_starts)  # of an offset

    def own_line_start(self, offset: int, line: int) -> int | None:
        """Where its line starts, or a comment that runs into that line. None if code precedes."""
        start = self._line_starts[line - 1]
        if skip(" ", self.code, start) < offset:
            return None
        if self.code[start - 1] != REMARK:
            return start
        start = self.code.rfind("\n", 0, start) + 1
        return start if skip(" ", self.code, start) >= offset else None

    def ends_its_line(self, offset: int, line: int) -> bool:
        """Whether nothing follows on its line, but for a comment that ends there too."""
        line_break = self._line_starts[line] - 1
        if self.code[line_break] == REMARK:
            return False
        return offset >= line_break or skip(r"[\s;,]{0,999}", self.code, offset) >= line_break

    def signature(self, span: Span) -> str:
        """The text from its head to its body, on one line and without comments."""
        written = self.text[span.head : span.body]
        masked = self.code[span.head : span.body]
        if REMARK in masked:
            written = "".join(char for char, filler in zip(written, masked) if filler != REMARK)
        if "\n" in written:  # join the lines as if they had never been wrapped
            rows = [row.rstrip("\\").strip() for row in written.split("\n")]
            written = "\n".join(filter(None, rows))
            written = regex(r"(?<=[(\[<])\n|,?\n(?=[)\]>])").sub("", written)
        return " ".join(written.split())

    def first_body_line(self, span: Span) -> int:
        if self.code.startswith(("{", ":"), span.body):
            return self.line_of(span.body) + 1
        signature = self.text[span.head : span.body].rstrip()
        return self.line_of(span.head + len(signature)) + 1

    def docstring_lines(self, span: Span, first_body_line: int) -> tuple[int, int] | None:
        found = regex(patterns.PYTHON_DOCSTRING).match(self.code, span.body)
        if not found or self.line_of(found.start("literal")) < first_body_line:
            return None
        return self.line_of(found.start("literal")), self.line_of(found.end("literal") - 1)

    def comment_above(self, line_start: int, start: int, floor: int) -> tuple[int, str]:
        """The offset and text of the comment lines directly above `start`, and after `floor`."""
        top = bottom = line_start - 1
        while top > floor:
            above = self.code.rfind("\n", 0, top)
            row = self.code[above + 1 : top]
            if REMARK not in row or not row.isspace():
                break
            indent = row.index(REMARK)
            if self._speaks_of_other_code(above + 1 + indent, indent > start - line_start):
                break
            top = above
        if top == bottom:
            return line_start, ""
        return top + 1, regex(patterns.COMMENT_MARKER).sub("\n", self.text[top:bottom])

    def _speaks_of_other_code(self, comment: int, is_indented_further: bool) -> bool:
        if is_indented_further and self.language.scanner in (Scanner.PYTHON, Scanner.YAML):
            return True  # it ends the block above
        if self.line_of(comment) <= 2 and regex(patterns.ENCODING_COMMENT).match(
            self.text, comment
        ):
            return True
        return regex(patterns.FILE_COMMENT).match(self.text, comment) is not None


class _Parent(NamedTuple):
    """What the spans up to the offset `end` inherit."""

    end: int
    qualified: str
    aliases: tuple[str, ...]
    depth: int
    access: str  # its signature, or its latest access label


def _definitions(source: _MaskedLines, spans: Iterable[Span]) -> list[Definition]:
    definitions = []
    named_spans = []
    parents = [_Parent(len(source.text), "", (), 0, "")]
    previous_end = 0
    for span in sorted(spans, key=operator.attrgetter("start")):
        while parents[-1].end <= span.start:
            previous_end = parents.pop().end
        if len(parents) > MAX_DEPTH:
            continue
        parent = parents[-1]
        signature = source.signature(span)
        if span.role is Role.ACCESS_LABEL:
            parents[-1] = parent._replace(access=signature)
            continue
        as_parent = _as_parent(span, parent, signature)
        if span.name:
            definitions.append(
                _definition(source, span, parent, as_parent, signature, previous_end)
            )
            named_spans.append(span)
        if span.kind is not Kind.VARIABLE:
            parents.append(as_parent)
        elif span.role is Role.PLAIN:
            # A method in an object keeps the name that the outline gives it, and gains another.
            aliases = (*parent.aliases, as_parent.qualified)
            parents.append(parent._replace(end=span.end, aliases=aliases))

    if len({each.qualified for each in definitions}) < len(definitions):
        _join_overloads(source, named_spans, definitions)
        _tell_namesakes_apart(definitions)
    return definitions


def _as_parent(span: Span, parent: _Parent, signature: str) -> _Parent:
    path = span.owner if span.role is Role.IMPL else dotted(span.owner, span.name)
    aliases = []
    for alias in parent.aliases:
        aliases.append(dotted(alias, path))
    for alias in span.aliases:
        aliases.append(dotted(parent.qualified, alias))
    depth = parent.depth + 1 if span.name else parent.depth
    qualified = dotted(parent.qualified, path)
    return _Parent(span.end, qualified, tuple(aliases), depth, signature[:MAX_LABEL])


def _definition(
    source: _MaskedLines,
    span: Span,
    parent: _Parent,
    own: _Parent,
    signature: str,
    previous_end: int,
) -> Definition:
    start = source.line_of(span.start)
    end = source.line_of(span.end - 1)
    body = source.first_body_line(span)

    top = start
    comment = ""
    line_start = source.own_line_start(span.start, start)
    if line_start is not None:
        comment_at, comment = source.comment_above(line_start, span.start, previous_end)
        top = source.line_of(comment_at)
    doc = (span.doc or comment).strip()
    is_alone = span.kind is Kind.HEADING or (
        line_start is not None and source.ends_its_line(span.end, end)
    )

    qualified = own.qualified
    aliases = own.aliases
    if span.role is Role.IMPL:  # the type's name is the type's, so an `impl` goes by its header
        qualified = dotted(parent.qualified, span.name)
        aliases = tuple(alias for alias in aliases if " for " in alias)

    privacy = f"{parent.access}\n{span.name} {signature}"
    return Definition(
        name=span.name,
        qualified=qualified,
        aliases=aliases,
        kind=span.kind,
        signature=signature,
        doc="\n".join(map(str.strip, doc.split("\n"))),
        top=top,
        start=start,
        line=source.line_of(span.name_at),
        body=body,
        end=end,
        docstring=source.docstring_lines(span, body) if span.doc else None,
        depth=parent.depth,
        private=regex(source.language.private).search(privacy) is not None,
        shares_lines=span.role is Role.ONE_OF_SEVERAL or not is_alone,
    )


def _join_overloads(source: _MaskedLines, spans: list[Span], definitions: list[Definition]) -> None:
    """Give each signature of an overloaded function, and its body, the `whole` that they make."""
    latest_run: dict[str, list[int]] = {}  # by qualified name, the indexes of adjoining overloads
    runs = []
    for index, each in enumerate(definitions):
        run = latest_run.get(each.qualified)
        if run and _is_overload_of(source, spans[run[-1]], spans[index]):
            run.append(index)
        else:
            latest_run[each.qualified] = [index]
            runs.append(latest_run[each.qualified])
    for run in runs:
        if len(run) == 1:
            continue
        last = definitions[run[-1]]
        whole = definitions[run[0]]._replace(body=last.body, end=last.end, docstring=last.docstring)
        for index in run:
            definitions[index] = definitions[index]._replace(whole=whole)


def _is_overload_of(source: _MaskedLines, earlier: Span, later: Span) -> bool:
    """Whether `earlier` is only a signature, directly above `later`."""
    code = source.code
    if earlier.kind is not Kind.CODE or skip(" ", code, earlier.end) != later.start:
        return False
    if source.language.scanner is Scanner.PYTHON:
        return bool(regex(patterns.PYTHON_OVERLOAD).search(code, earlier.start, earlier.head))
    if not source.language.is_javascript:
        return False
    # A type literal as the return type has been taken for the body.
    returns_braces = code[earlier.head : earlier.body].rstrip().endswith((":", "|", "&"))
    return returns_braces or skip(" [;,]? ", code, earlier.body) >= earlier.end


def _tell_namesakes_apart(definitions: list[Definition]) -> None:
    """Where several have one qualified name, each goes by its first alias that is its alone."""
    uses = collections.Counter(each.qualified for each in definitions)
    uses.update(alias for each in definitions for alias in each.aliases)
    for index, each in enumerate(definitions):
        if not each.aliases or uses[each.qualified] == 1:
            continue
        for alias in each.aliases:
            if uses[alias] == 1:
                aliases = (each.qualified, *each.aliases)
                definitions[index] = each._replace(qualified=alias, aliases=aliases)
                break


# Finding the headings of a document, and the keys of JSON, YAML and TOML, as spans. Pure.
#
# 1. A heading's span is its section. A key's span is the key and its value.
# 2. An item of a list is named by its index, from 0, if it can hold keys.
# 3. Nothing is validated: a damaged file still gives the keys that can be made out.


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


class _OpenKey(NamedTuple):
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
        self._entry: _OpenKey | None = None

    def open_key(self, start: int, key: str) -> None:
        if self._entry is None:
            self._entry = _OpenKey(start, _unquoted(key))

    def open_item(self, start: int) -> None:
        if self._is_list and self._entry is None:
            self._entry = _OpenKey(start, str(self._commas))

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
    entry: _OpenKey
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
                self._open.append(_YamlEntry(_OpenKey(at, str(index)), column, index))
            else:
                self._open.append(_YamlEntry(_OpenKey(at, _unquoted(found["key"])), column, None))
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
        yield _OpenKey(at, path[-1]).ending_at(text, end)._replace(owner=".".join(path[:-1]))
    while tables:
        yield _closed_table(text, tables, end)


def _is_under(path: list[str], parent: list[str]) -> bool:
    return len(path) > len(parent) and path[: len(parent)] == parent


def _closed_table(text: str, tables: list[_Table], end: int) -> Span:
    """Take the innermost table off the list. Its name is relative to the one around it."""
    table = tables.pop()
    path = table.path[len(tables[-1].path) :] if tables else table.path
    span = _OpenKey(table.start, path[-1]).ending_at(text, end)._replace(owner=".".join(path[:-1]))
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
