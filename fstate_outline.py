r"""The named places in a file, with their lines: definitions, variables, headings and keys. Pure.

1. Comments and literals are masked first (see `fstate_languages`), so that they fool no scanner.
2. A scanner gives spans, in offsets. Only offsets become line numbers, so a line ends at "\n"
   whatever the language thinks. A span inside another is its member.
3. A language with braces is read block by block, with the inner brackets folded shut. One pattern
   cuts a block into statements, and a definition is a statement that starts like one.
4. Ruby, and Python when `ast` is not used, end a definition by indentation, which survives a
   syntax error.
5. Work is linear, and nothing recurses.
"""

from __future__ import annotations

import ast
import bisect
import collections
import difflib
import enum
import itertools
import json
import operator
import re
import warnings
from typing import Callable, Iterable, Iterator, NamedTuple

import fstate_languages as patterns
from fstate_languages import REMARK, WORD, Language, Scanner, Scope, language_of, mask, regex, skip

__all__: list[str] = []

MAX_CHARS = 3_000_000  # dense generated code beyond this takes many seconds
_MAX_DEPTH = 40  # deeper definitions are dropped, since each level costs another pass over the text
_MAX_AST_CHARS = 100_000  # a longer Python file is scanned, with the same result
_MAX_LABEL = 200  # characters of a title, or of the line that stands for a value
_MAX_WRAPPERS = 4  # calls around a function, as in `memo(forwardRef(() => {}))`
_MAX_SUGGESTIONS = 5
_FILE = -1  # the offset of an imagined bracket that opens the whole file


class Kind(enum.Enum):
    CODE = enum.auto()
    VARIABLE = enum.auto()
    HEADING = enum.auto()
    KEY = enum.auto()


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
    source = _Source(text, language)
    if language.scanner is Scanner.PYTHON and not quick and _fits_ast(source.code):
        return _definitions(source, _parsed_python_spans(source))
    return _definitions(source, _scanned_spans(source, with_variables=False))


def named_places(path: str, text: str) -> list[Definition]:
    """All that `::name` can name, in source order, with overloads joined into one."""
    language = language_of(path)
    if language is None or len(text) > MAX_CHARS:
        return []
    source = _Source(text, language)
    places: list[Definition] = []
    for each in _definitions(source, _scanned_spans(source, with_variables=True)):
        if each.whole is None:
            places.append(each)
        elif each.line == each.whole.line and each.whole not in places[-1:]:
            places.append(each.whole)
    return places


def name_parts(name: str) -> list[str]:
    """The one normaliser: `A::b`, `A.b`, `A#b` and `A.b()` all give ["A", "b"]."""
    name = name.replace("()", "").replace("`", "")
    if name.startswith("<"):  # Rust's `<Type as Trait>::method`
        name = regex(r"<(.{1,200}?)\sas\s(.{1,200})>(?=::)").sub(r"\1.\2", name)
    if "[" in name:  # `steps[0]` is `steps.0`
        name = regex(r"\[(\d+)\]").sub(r".\1", name)
    parts = regex(r"::|\.|(?<=\w)#(?=\w)").split(name)
    return list(filter(None, map(str.strip, parts)))


class _Fit(enum.IntEnum):
    """How well a name fits a place. Only the best fit in a file counts."""

    NONE = enum.auto()
    VARIABLE_SUFFIX = enum.auto()  # a field does not make another class's method ambiguous
    SUFFIX = enum.auto()
    EXACT = enum.auto()
    AS_TYPED = enum.auto()


def lookup(path: str, text: str, name: str) -> list[Definition]:
    """The places that `name` names. An exact qualified name wins over a suffix."""
    parts = name_parts(name)
    by_fit = collections.defaultdict(list)
    for place in named_places(path, text):
        by_fit[_fit(place, name, parts)].append(place)
    by_fit[_Fit.NONE] = []
    return by_fit[max(by_fit)]


def _fit(place: Definition, name: str, parts: list[str]) -> _Fit:
    if place.qualified == name:
        return _Fit.AS_TYPED
    spellings = [name_parts(each) for each in (place.qualified, *place.aliases)]
    if not parts or not any(spelling[-len(parts) :] == parts for spelling in spellings):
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
    by_name = collections.defaultdict(list)
    for place in named_places(path, text):
        by_name[place.name.lower()].append(place)
    whole = name[:80].lower()
    last = "".join(name_parts(whole)[-1:])
    close = difflib.get_close_matches(last, by_name, _MAX_SUGGESTIONS)
    if whole != last:  # a title may have dots of its own
        close += difflib.get_close_matches(whole, by_name, _MAX_SUGGESTIONS)
    if len(last) > 2:
        close += [each for each in by_name if last in each]
    places = [place for each in dict.fromkeys(close) for place in by_name[each]]
    return places[:_MAX_SUGGESTIONS]


# From spans to definitions


class _Role(enum.Enum):
    PLAIN = enum.auto()
    ONE_OF_SEVERAL = enum.auto()  # its statement declares other names too
    ACCESS_LABEL = enum.auto()
    IMPL = enum.auto()  # its members belong to its owner


class _Span(NamedTuple):
    """What a scanner found, in offsets. `end` is exclusive. One with no name is only a scope."""

    start: int  # of the first decorator
    head: int  # of the signature
    name_at: int
    body: int  # where the signature ends
    end: int
    name: str
    owner: str = ""
    kind: Kind = Kind.CODE
    role: _Role = _Role.PLAIN
    aliases: tuple[str, ...] = ()  # other spellings of `owner.name`
    doc: str = ""


class _Source:
    """A file's text and its mask, with the questions that a definition asks of them."""

    def __init__(self, text: str, language: Language) -> None:
        # With a break before the first line and after the last, no line is special.
        padded = "\n" + text.lstrip("\ufeff").rstrip().replace("\r\n", "\n") + "\n"
        self.language = language
        self.text = padded.replace("\r", "\n")  # to a parser, a lone CR ends a line
        self.code = mask(self.text, language)
        self._line_starts = list(itertools.accumulate([len(row) + 1 for row in padded.split("\n")]))

    def line_of(self, offset: int) -> int:
        return bisect.bisect_right(self._line_starts, offset)

    def starts_its_line(self, offset: int, line: int) -> bool:
        return skip(" ", self.code, self._line_starts[line - 1]) >= offset

    def ends_its_line(self, offset: int, line: int) -> bool:
        line_break = self._line_starts[line] - 1
        return skip(r"[\s;,]{0,999}", self.code, offset) >= line_break

    def signature(self, span: _Span) -> str:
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

    def first_body_line(self, span: _Span) -> int:
        if self.code.startswith(("{", ":"), span.body):
            return self.line_of(span.body) + 1
        signature = self.text[span.head : span.body].rstrip()
        return self.line_of(span.head + len(signature)) + 1

    def docstring_lines(self, span: _Span, first_body_line: int) -> tuple[int, int] | None:
        found = regex(patterns.PYTHON_DOCSTRING).match(self.code, span.body)
        if not found or self.line_of(found.start("literal")) < first_body_line:
            return None
        return self.line_of(found.start("literal")), self.line_of(found.end("literal") - 1)

    def comment_above(self, start: int, floor: int) -> tuple[int, str]:
        """The offset and text of the comment lines directly above `start`, and after `floor`."""
        top = bottom = self.code.rfind("\n", 0, start)
        while top > floor:
            above = self.code.rfind("\n", 0, top)
            row = self.code[above + 1 : top]
            if REMARK not in row or not row.isspace():
                break
            indent = row.index(REMARK)
            if self._speaks_of_other_code(above + 1 + indent, indent > start - bottom - 1):
                break
            top = above
        if top == bottom:
            return start, ""
        return top + 1, regex(patterns.COMMENT_MARKER).sub("\n", self.text[top:bottom])

    def _speaks_of_other_code(self, comment: int, is_indented_further: bool) -> bool:
        if is_indented_further and self.language.scanner in (Scanner.PYTHON, Scanner.YAML):
            return True  # it ends the block above
        if (
            self.line_of(comment) <= 2
            and skip(patterns.ENCODING_COMMENT, self.text, comment) > comment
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


def _dotted(owner: str, name: str) -> str:
    return f"{owner}.{name}" if owner and name else owner or name


def _definitions(source: _Source, spans: Iterable[_Span]) -> list[Definition]:
    definitions = []
    named_spans = []
    parents = [_Parent(len(source.text), "", (), 0, "")]
    previous_end = 0
    for span in sorted(spans, key=operator.attrgetter("start")):
        while parents[-1].end <= span.start:
            previous_end = parents.pop().end
        if len(parents) > _MAX_DEPTH:
            continue
        parent = parents[-1]
        signature = source.signature(span)
        if span.role is _Role.ACCESS_LABEL:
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
        elif span.role is _Role.PLAIN:
            # A method in an object keeps the name that the outline gives it, and gains another.
            aliases = (*parent.aliases, as_parent.qualified)
            parents.append(parent._replace(end=span.end, aliases=aliases))

    if len({each.qualified for each in definitions}) < len(definitions):
        _join_overloads(source, named_spans, definitions)
        _tell_namesakes_apart(definitions)
    return definitions


def _as_parent(span: _Span, parent: _Parent, signature: str) -> _Parent:
    path = span.owner if span.role is _Role.IMPL else _dotted(span.owner, span.name)
    aliases = [_dotted(alias, path) for alias in parent.aliases]
    aliases += [_dotted(parent.qualified, alias) for alias in span.aliases]
    depth = parent.depth + 1 if span.name else parent.depth
    qualified = _dotted(parent.qualified, path)
    return _Parent(span.end, qualified, tuple(aliases), depth, signature[:_MAX_LABEL])


def _definition(
    source: _Source, span: _Span, parent: _Parent, own: _Parent, signature: str, previous_end: int
) -> Definition:
    start = source.line_of(span.start)
    end = source.line_of(span.end - 1)
    body = source.first_body_line(span)

    top = start
    comment = ""
    is_first = source.starts_its_line(span.start, start)
    if is_first:
        comment_at, comment = source.comment_above(span.start, previous_end)
        top = source.line_of(comment_at)
    doc = (span.doc or comment).strip()
    is_alone = is_first and source.ends_its_line(span.end, end)

    qualified = own.qualified
    aliases = own.aliases
    if span.role is _Role.IMPL:  # the type's name is the type's, so an `impl` goes by its header
        qualified = _dotted(parent.qualified, span.name)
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
        shares_lines=span.role is _Role.ONE_OF_SEVERAL or not is_alone,
    )


def _join_overloads(source: _Source, spans: list[_Span], definitions: list[Definition]) -> None:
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


def _is_overload_of(source: _Source, earlier: _Span, later: _Span) -> bool:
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
            if uses[alias] == 1 and alias.endswith(each.name):
                aliases = (each.qualified, *each.aliases)
                definitions[index] = each._replace(qualified=alias, aliases=aliases)
                break


def _scanned_spans(source: _Source, with_variables: bool) -> list[_Span]:
    language = source.language
    if language.scanner is Scanner.BRACES:
        spans = list(_BraceScanner(source, with_variables).spans())
    else:
        spans = list(_SCANNERS[language.scanner](source))
    if language.has_access_labels:
        spans += _access_labels(source)
    if with_variables:
        if language.scanner is Scanner.PYTHON:
            spans += list(_python_variables(source, spans))
        elif language.scanner is Scanner.RUBY:
            spans += _ruby_variables(source)
        elif language.has_directives:
            spans += _macros(source)
    return spans


def _access_labels(source: _Source) -> Iterator[_Span]:
    for found in regex(patterns.ACCESS_LABEL).finditer(source.code):
        start, end = found.span(1)
        yield _Span(start, start, start, end, end, "", role=_Role.ACCESS_LABEL)


def _value_span(text: str, start: int, end: int, name: str, kind: Kind) -> _Span:
    """A variable or a key, whose first line stands for a signature."""
    body = start + len(text[start : min(end, start + _MAX_LABEL)].partition("\n")[0])
    return _Span(start, start, start, body, end, name, kind=kind)


def _title(written: str) -> str:
    """A test's title or a quoted key, as a name."""
    return " ".join(written[:_MAX_LABEL].strip().strip("\"'`").split())


# Languages with braces


def _pair_brackets(code: str, has_generics: bool) -> dict[int, int]:
    """Each opening bracket's partner. Braces outrank the rest; an unclosed one runs to the end."""
    brackets = r"\(|\)|\[|\]|\{|\}"
    if has_generics:
        brackets += r"|<(?![\x20<=])(?<!<<)(?<!operator<)|>(?<![-=]>)|;"
    # The openings that each sign shows to be unpaired: such a "<" was a comparison.
    abandoned = {">": "", "}": "([<", ")": "<", "]": "<", ";": "<"}
    pairs = {_FILE: len(code)}
    stack = [_FILE]
    for found in regex(brackets).finditer(code):
        bracket = found[0]
        if bracket in "([{<":
            stack.append(found.start())
            continue
        while code[stack[-1]] in abandoned[bracket]:
            stack.pop()
        if code[stack[-1]] + bracket in ("()", "[]", "{}", "<>"):
            pairs[stack.pop()] = found.start()
    for opening in stack:
        if code[opening] == "{":
            pairs[opening] = len(code) - 1
    return pairs


class _Block:
    """The code between a pair of brackets, with the pairs inside it folded shut."""

    def __init__(self, code: str, opening: int, pairs: dict[int, int], openings: list[int]) -> None:
        closing = pairs[opening]
        pieces = []
        at = opening + 1
        size = 0
        self._starts_here = [size]  # of each piece
        self._starts_in_file = [at]
        while (inner := openings[bisect.bisect_left(openings, at)]) < closing:
            pieces.append(code[at : inner + 1])
            size += inner + 1 - at
            at = pairs[inner]
            self._starts_here.append(size)
            self._starts_in_file.append(at)
        self.code = "".join(pieces) + code[at:closing]

    def offset(self, at: int) -> int:
        """The offset in the file of an offset in `code`."""
        piece = bisect.bisect_right(self._starts_here, at) - 1
        return self._starts_in_file[piece] + at - self._starts_here[piece]

    def end_offset(self, end: int) -> int:
        return self.offset(end - 1) + 1


class _Statement(NamedTuple):
    """A statement that a rule matched. `start`, before any decorator, is an offset in `block`."""

    block: _Block
    start: int
    found: re.Match[str]
    groups: dict[str, str]  # those of the pattern that took part

    def offset_of(self, group: str) -> int:
        return self.block.offset(self.found.start(group))

    def written(self, text: str, group: str) -> str:
        """A group as it stands in `text`, unfolded."""
        return text[self.offset_of(group) : self.block.end_offset(self.found.end(group))]


class _CompiledRule(NamedTuple):
    pattern: re.Pattern[str]
    opens: Scope
    is_variable: bool


class _BraceScanner:
    """Finds the statements that match a language's rules, from the outer blocks inward."""

    def __init__(self, source: _Source, with_variables: bool) -> None:
        self._text = source.text
        self._code = source.code
        self._language = source.language
        self._with_variables = with_variables
        self._pairs = _pair_brackets(source.code, source.language.has_generics)
        if len(source.code) - 1 in self._pairs.values():  # supply the missing brace
            self._code = source.code[:-1] + "}"
        self._openings = [*sorted(self._pairs), len(source.code)]
        self._scopes = {_FILE: Scope.TOP}  # by opening bracket; any other brace opens CODE
        self._rules: dict[Scope, list[_CompiledRule]] = {}
        self._lead = regex(rf" (?:{patterns.LABEL} )*((?:{source.language.decorator} )*)")
        self._statement_end = regex(source.language.statement_end)

    def spans(self) -> Iterator[_Span]:
        for opening in self._openings[:-1]:
            if self._code[opening] == "{" or opening in self._scopes:
                rules = self._rules_for(self._scopes.get(opening, Scope.CODE))
                if rules:
                    yield from self._block_spans(self._block(opening), rules)

    def _block(self, opening: int) -> _Block:
        return _Block(self._code, opening, self._pairs, self._openings)

    def _rules_for(self, scope: Scope) -> list[_CompiledRule]:
        if scope not in self._rules:
            variables = self._language.variables if self._with_variables else ()
            self._rules[scope] = [
                _CompiledRule(regex(rule.pattern), rule.opens, rule in variables)
                for rule in self._language.rules + variables
                if scope in rule.scopes
            ]
        return self._rules[scope]

    def _block_spans(self, block: _Block, rules: list[_CompiledRule]) -> Iterator[_Span]:
        code = block.code
        end = 0
        while (lead := self._lead.match(code, end)) and lead.end() < len(code):
            head = lead.end()
            ending = self._statement_end.search(code, head if code[head] == ";" else head + 1)
            end = ending.end() if ending else len(code.rstrip())
            for rule in rules:
                found = rule.pattern.match(code, head, end)
                if not found:
                    continue
                groups = {key: text for key, text in found.groupdict().items() if text is not None}
                statement = _Statement(block, lead.start(1), found, groups)
                if rule.is_variable:
                    end = self._value_end(statement)
                    yield from self._variables(statement, end)
                    break
                span = self._span(statement)
                if span:
                    if rule.opens is not Scope.CODE and span.body in self._pairs:
                        self._scopes[span.body] = rule.opens
                    yield span
                    break

    def _span(self, statement: _Statement) -> _Span | None:
        block, start, found, groups = statement
        start = block.offset(start)
        span = _Span(
            start=start,
            head=block.offset(found.start()),
            name_at=statement.offset_of("name") if "name" in groups else start,
            body=block.offset(self._signature_end(statement)),
            end=block.end_offset(found.endpos),
            name=self._name(statement),
            owner=self._owner(statement),
        )
        if "arguments" in groups:
            return self._around_a_function(span, statement)
        if "impl" in groups:
            return _impl_span(span, statement.written(self._text, "impl"))
        if "interface" in groups:
            return span._replace(aliases=(_dotted(groups["interface"], span.name),))
        return span

    @staticmethod
    def _signature_end(statement: _Statement) -> int:
        found = statement.found
        if "body" in statement.groups:
            return found.start("body")
        code = statement.block.code[found.start() : found.endpos].rstrip(";,").rstrip()
        if "{" in code[-2:]:
            code = code.rstrip("{}")
        return found.start() + len(code)

    def _name(self, statement: _Statement) -> str:
        name = statement.groups.get("name", "")
        if name.startswith(('"', "[", "(")):  # a quoted key, a computed key or a function pointer
            name = statement.written(self._text, "name")[:_MAX_LABEL].strip("\"'(*)")
        return " ".join(name.replace("::", ".").split())

    def _owner(self, statement: _Statement) -> str:
        owner = statement.groups.get("owner")
        if not owner:
            return ""
        if owner == "()":  # a Go receiver: its type is the last word before any type parameters
            receiver = statement.written(self._code, "owner").partition("[")[0]
            return "".join(regex(WORD).findall(receiver)[-1:])
        return ".".join(regex(WORD).findall(owner))

    def _around_a_function(self, span: _Span, statement: _Statement) -> _Span | None:
        """The span, with the body of the function that its call is given. None if there is none."""
        opening = statement.offset_of("arguments")
        before = (
            patterns.TITLE_ARGUMENTS if "title" in statement.groups else patterns.LABEL_ARGUMENT
        )
        for _ in range(_MAX_WRAPPERS):
            if opening not in self._pairs:
                break
            block = self._block(opening)
            lead = regex(before).match(block.code)
            if not lead:
                break
            if before == patterns.TITLE_ARGUMENTS:
                first, last = map(block.offset, lead.span("title"))
                span = span._replace(name=_title(self._text[first:last]))
            if found := regex(patterns.FUNCTION_ARGUMENT).match(block.code, lead.end()):
                return span._replace(body=block.offset(found.end()))
            wrapper = regex(patterns.WRAPPER_ARGUMENT).match(block.code, lead.end())
            if not wrapper:
                break
            opening = block.offset(wrapper.end() - 1)
            before = patterns.LABEL_ARGUMENT
        return None

    def _value_end(self, statement: _Statement) -> int:
        """The offset in its block at which a variable's statement ends."""
        end = statement.found.endpos
        if self._language.needs_semicolon:
            return skip("[^;]*;?", statement.block.code, end - 1)
        return end

    def _variables(self, statement: _Statement, end: int) -> Iterator[_Span]:
        block, start, found, groups = statement
        names = self._variable_names(statement)
        written = block.code[found.start() : end].rstrip()
        # JavaScript's `let a = 1, b = 2` comes as two statements.
        follows_a_comma = block.code[max(start - _MAX_LABEL, 0) : start].rstrip().endswith(",")
        if "later" in groups and not follows_a_comma:
            return
        is_listed = "later" in groups or ("first" in groups and written.endswith(","))
        role = _Role.ONE_OF_SEVERAL if len(names) > 1 or is_listed else _Role.PLAIN

        head = block.offset(found.start())
        end = block.end_offset(found.start() + len(written))
        end = skip(rf"[\t\x20]*{REMARK}+", self._code, end)  # a comment may run on for lines
        name_at = statement.offset_of("name")
        for name in names:
            span = _value_span(self._text, head, end, name, Kind.VARIABLE)
            aliases = ("$" + name,) if "sigil" in groups else ()
            yield span._replace(
                start=block.offset(start), name_at=name_at, role=role, aliases=aliases
            )

    def _variable_names(self, statement: _Statement) -> list[str]:
        name = statement.groups["name"]
        if name in ("{}", "[]"):
            destructured = statement.written(self._code, "name")
            return regex(patterns.DESTRUCTURED_VARIABLE).findall(destructured)
        if name == "()":  # PHP's `define("NAME", 1)`
            return regex(WORD).findall(statement.written(self._text, "name"))[:1]
        others = regex(patterns.OTHER_VARIABLE).findall(statement.groups.get("others", ""))
        return [self._name(statement), *others]


def _impl_span(span: _Span, header: str) -> _Span:
    """A Rust `impl`. Its methods can be named by their type, by their trait, or by its header."""
    header = " ".join(header[:_MAX_LABEL].split())
    aliases = [f"impl {header}"]
    trait, has_trait, _ = header.partition(" for ")
    if has_trait:
        bare_trait = trait.partition("<")[0].rpartition("::")[2]
        short_header = f"{bare_trait} for {span.owner}"
        by_trait = [_dotted(span.owner, bare_trait), _dotted(span.owner, trait)]
        aliases = [*by_trait, *aliases, header, short_header, f"impl {short_header}"]
    return span._replace(
        name=f"impl {header}", role=_Role.IMPL, aliases=tuple(dict.fromkeys(aliases))
    )


def _macros(source: _Source) -> Iterator[_Span]:
    for found in regex(patterns.C_DEFINE).finditer(source.text):
        start = found.start("hash")
        if source.code[start] == " ":  # not in a comment or a string
            end = start + len(source.text[start : found.end()].rstrip())
            yield _value_span(source.text, start, end, found["name"], Kind.VARIABLE)


# Python and Ruby


def _unbracketed(pattern: str, code: str, at: int) -> int:
    """Where `pattern` next matches outside brackets. A definition ends an unclosed one."""
    search = regex(pattern).search
    depth = 0
    found = search(code, at)
    while found:
        count = code[at : found.start()].count
        depth += count("(") + count("[") + count("{") - count(")") - count("]") - count("}")
        at = found.start()
        if depth <= 0 or regex(patterns.PYTHON_NEXT_DEFINITION).match(code, at):
            return at
        found = search(code, at + 1)
    return len(code)


def _dedent(indent: int) -> str:
    """A pattern for the start of a line of code that is indented by `indent` or less."""
    return rf"\n(?![\t\x20]{{{indent + 1}}})[\f\t\x20]*(?=\S)"


def _trimmed_end(code: str, start: int, end: int) -> int:
    return start + len(code[start:end].rstrip())


class _Nesting:
    """The definitions that are still open, so that a scanner can pass over those too deep."""

    def __init__(self) -> None:
        self._ends: list[int] = []

    def has_room_at(self, offset: int) -> bool:
        while self._ends and self._ends[-1] < offset:
            self._ends.pop()
        return len(self._ends) < _MAX_DEPTH

    def open_until(self, end: int) -> None:
        self._ends.append(end)


def _python_spans(source: _Source) -> Iterator[_Span]:
    code = source.code
    nesting = _Nesting()
    first_decorator = 0
    after_decorators = 0
    for found in regex(patterns.PYTHON_HEAD).finditer(code):
        head = found.end("indent")
        if head < after_decorators or not nesting.has_room_at(head):
            continue
        start = first_decorator if head == after_decorators else head
        if not found["name"]:
            first_decorator = start
            after_decorators = skip(" ", code, _unbracketed(r"\n", code, head))
            continue
        body = _unbracketed(f":|{patterns.PYTHON_NEXT_DEFINITION}", code, head)
        end = _unbracketed(_dedent(len(found["indent"])), code, body)
        nesting.open_until(end)
        end = _trimmed_end(code, head, end)
        doc = _python_docstring(source, body)
        yield _Span(start, head, found.start("name"), body, end, found["name"], doc=doc)


def _python_docstring(source: _Source, body: int) -> str:
    found = regex(patterns.PYTHON_DOCSTRING).match(source.code, body)
    if not found:
        return ""
    literal = source.text[found.start("literal") : found.end("literal")]
    doc = literal[3:-3] if literal.startswith(('"""', "'''")) else literal[1:-1]
    if found["raw"] or "\\" not in doc:
        return doc
    escapes = {"\n": "", "n": "\n", "t": "\t"}
    return regex(r"""\\([\n\\'"nt])""").sub(lambda escape: escapes.get(escape[1], escape[1]), doc)


def _python_variables(source: _Source, definitions: list[_Span]) -> Iterator[_Span]:
    """The assignments outside functions: a module's variables, and a class's attributes."""
    code = source.code
    resume = {}  # by the start of a definition: where the statements go on
    for span in definitions:
        resume[span.start] = span.body + 1 if code.startswith("class", span.head) else span.end
    at = 0
    while (start := skip(r"[\s;]*", code, at)) < len(code):
        if start in resume:
            at = max(resume[start], start + 1)
            continue
        at = max(_unbracketed(r"[;\n]", code, start), start + 1)
        found = regex(patterns.PYTHON_ASSIGNMENT).match(code, start, at)
        if not found:
            continue
        names = regex(WORD).findall(found["annotated"] or found["alias"] or found["targets"])
        role = _Role.ONE_OF_SEVERAL if len(names) > 1 else _Role.PLAIN
        end = _trimmed_end(code, start, at)
        for name in names:
            yield _value_span(source.text, start, end, name, Kind.VARIABLE)._replace(role=role)


def _fits_ast(code: str) -> bool:
    """An older `ast` crashes on a very long chain like a+a+a, and prints about deep brackets."""
    if len(code) > _MAX_AST_CHARS:
        return False
    steps = [1 if bracket in "([{" else -1 for bracket in regex(r"[][(){}]").findall(code)]
    return max(itertools.accumulate(steps), default=0) < _MAX_DEPTH


def _parsed_python_spans(source: _Source) -> Iterator[_Span]:
    code = source.code
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            nodes: list[ast.AST] = [ast.parse(source.text)]
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        yield from _python_spans(source)
        return
    # By `ast`'s line numbers, which count the padding and any lone CR.
    line_starts = [0, 0, *(found.end() for found in regex(r"\n").finditer(source.text))]
    for node in nodes:
        nodes += (child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.expr))
        if not isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
            continue
        start = head = line_starts[node.lineno] + node.col_offset
        if node.decorator_list:  # the "@" may be lines above its expression
            first = node.decorator_list[0]
            start = code.rfind("@", 0, line_starts[first.lineno] + first.col_offset)
        yield _Span(
            start=start,
            head=head,
            name_at=skip(r"(?:async )?\w+ ", code, head),
            body=_unbracketed(":", code, head),
            end=line_starts[(node.end_lineno or 0) + 1] - 1,
            name=node.name,
            doc=ast.get_docstring(node, clean=False) or "",
        )


def _ruby_spans(source: _Source) -> Iterator[_Span]:
    code = source.code
    nesting = _Nesting()
    for found in regex(patterns.RUBY_HEAD).finditer(code):
        head = found.end("indent")
        if not nesting.has_room_at(head):
            continue
        body = _unbracketed(r"[;\n]", code, head)
        end = _ruby_end(code, body, len(found["indent"]), patterns.RUBY_CLAUSE)
        nesting.open_until(end)
        end = _trimmed_end(code, head, end)
        if found["title"]:
            title = _title(source.text[found.start("title") : found.end("title")])
            yield _Span(head, head, head, body, end, title)
        else:
            owner = found["owner"].replace("::", ".").rstrip(".")
            yield _Span(head, head, found.start("name"), body, end, found["name"], owner)


def _ruby_end(code: str, body: int, indent: int, clause: str) -> int:
    """The offset after the `end` at this indentation; or, with none, after the indented lines."""
    dedent = _dedent(indent)
    last = skip(rf"(?:(?!{dedent}(?!{clause})).[^\n]*)*", code, body)
    end = skip(rf"\n[\t\x20]{{{indent}}}end\b", code, last)
    return end if end > last else _unbracketed(dedent, code, body)


def _ruby_variables(source: _Source) -> Iterator[_Span]:
    code = source.code
    end = 0
    for found in regex(patterns.RUBY_ASSIGNMENT).finditer(code):
        start = found.start("name")
        if start < end:
            continue
        end = _unbracketed(r"\n", code, start)
        end = _ruby_end(code, end, len(found["indent"]), patterns.RUBY_VALUE_CLAUSE)
        end = _trimmed_end(code, start, skip(r"[^\n]*", code, end))  # as in `end.freeze`
        yield _value_span(source.text, start, end, found["name"], Kind.VARIABLE)


# Headings


class _Heading(NamedTuple):
    level: int
    start: int
    title_at: int
    title: str


def _sections(text: str, headings: list[_Heading]) -> Iterator[_Span]:
    """Each heading, with the text up to the next one of its level or a higher one."""
    later: list[_Heading] = []
    for heading in reversed(headings):
        while later and later[-1].level > heading.level:
            later.pop()
        end = _trimmed_end(text, heading.start, later[-1].start if later else len(text))
        at = heading.title_at
        body = text.index("\n", at)
        yield _Span(heading.start, at, at, body, end, heading.title, kind=Kind.HEADING)
        later.append(heading)


def _markdown_spans(source: _Source) -> Iterator[_Span]:
    headings = []
    for found in regex(patterns.MARKDOWN_HEADING).finditer(source.code):
        if found["hashes"]:
            level = len(found["hashes"])
        else:
            level = 1 if "=" in found["rule"] else 2
        start = found.start() + 1
        row = source.text[start : source.text.index("\n", start)][:_MAX_LABEL].strip()
        title = regex(r"\A#+\s|\s#+\Z").sub("", row).strip()
        headings.append(_Heading(level, start, start, title))
    return _sections(source.text, headings)


def _restructured_spans(source: _Source) -> Iterator[_Span]:
    headings = []
    levels: dict[tuple[str, bool], int] = {}  # a style's level is the order of its first use
    for found in regex(patterns.RESTRUCTURED_HEADING).finditer(source.text):
        title = found["title"].strip()
        if len(found["rule"]) < min(len(title), 4):
            continue
        level = levels.setdefault((found["sign"], bool(found["overline"])), len(levels))
        headings.append(_Heading(level, found.start(), found.start("title"), title[:_MAX_LABEL]))
    return _sections(source.text, headings)


# Keys. An item of a list is named by its index, from 0.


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

    def ending_at(self, text: str, end: int) -> _Span:
        return _value_span(text, self.start, end, self.name, Kind.KEY)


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

    def close_entry(self, text: str, end: int) -> list[_Span]:
        spans = [self._entry.ending_at(text, end)] if self._entry else []
        self._entry = None
        self._commas += 1
        return spans


def _bracketed_entries(text: str, at: int, token_pattern: str) -> tuple[list[_Span], int]:
    """The entries of the first `{...}` or `[...]` from `at`, at every depth; and where it ends."""
    spans: list[_Span] = []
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


def _json_spans(source: _Source) -> list[_Span]:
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
        self._spans: list[_Span] = []
        self._end = 0  # of all that has been read, less any comment lines

    def spans(self) -> list[_Span]:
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


def _yaml_spans(source: _Source) -> list[_Span]:
    return _YamlScanner(source.text).spans()


class _Table(NamedTuple):
    start: int
    path: list[str]
    number: int | None  # in an array of tables


def _toml_spans(source: _Source) -> Iterator[_Span]:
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


def _closed_table(text: str, tables: list[_Table], end: int) -> _Span:
    """Take the innermost table off the list. Its name is relative to the one around it."""
    table = tables.pop()
    path = table.path[len(tables[-1].path) :] if tables else table.path
    span = _Entry(table.start, path[-1]).ending_at(text, end)._replace(owner=".".join(path[:-1]))
    if table.number is None:
        return span
    return span._replace(aliases=(".".join([*path, str(table.number)]),))


_SCANNERS: dict[Scanner, Callable[[_Source], Iterable[_Span]]] = {
    Scanner.PYTHON: _python_spans,
    Scanner.RUBY: _ruby_spans,
    Scanner.MARKDOWN: _markdown_spans,
    Scanner.RESTRUCTURED: _restructured_spans,
    Scanner.JSON: _json_spans,
    Scanner.YAML: _yaml_spans,
    Scanner.TOML: _toml_spans,
}
