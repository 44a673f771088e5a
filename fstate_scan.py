"""Finding the definitions and variables in source code, as spans of its mask. Pure.

1. A language with braces is read block by block, with the inner brackets folded shut. One pattern
   cuts a block into statements, and a definition is a statement that starts like one.
2. Ruby, and Python when `ast` is not used, end a definition by indentation, which survives a
   syntax error.
3. Work is linear, and nothing recurses.
"""

from __future__ import annotations

import ast
import bisect
import enum
import functools
import itertools
import re
import warnings
from typing import Iterator, NamedTuple

import fstate_languages as patterns
from fstate_languages import REMARK, WORD, Scanner, Scope, regex, skip
from fstate_mask import Masked

__all__: list[str] = []

MAX_DEPTH = 40  # deeper definitions are dropped, since each level costs another pass over the text
MAX_LABEL = 200  # characters of a title, or of the line that stands for a value
_MAX_AST_CHARS = 100_000  # a longer Python file is scanned, with the same result
_MAX_WRAPPERS = 4  # calls around a function, as in `memo(forwardRef(() => {}))`
_FILE = -1  # the offset of an imagined bracket that opens the whole file


class Kind(enum.Enum):
    CODE = enum.auto()
    VARIABLE = enum.auto()
    HEADING = enum.auto()
    KEY = enum.auto()


class Role(enum.Enum):
    PLAIN = enum.auto()
    ONE_OF_SEVERAL = enum.auto()  # its statement declares other names too
    ACCESS_LABEL = enum.auto()
    IMPL = enum.auto()  # its members belong to its owner


class Span(NamedTuple):
    """What a scanner found, in offsets. `end` is exclusive. One with no name is only a scope."""

    start: int  # of the first decorator
    head: int  # of the signature
    name_at: int
    body: int  # where the signature ends
    end: int
    name: str
    owner: str = ""
    kind: Kind = Kind.CODE
    role: Role = Role.PLAIN
    aliases: tuple[str, ...] = ()  # other spellings of `owner.name`
    doc: str = ""


def dotted(owner: str, name: str) -> str:
    return f"{owner}.{name}" if owner and name else owner or name


def code_spans(source: Masked, with_variables: bool) -> list[Span]:
    """The definitions in source code, in no particular order."""
    language = source.language
    if language.scanner is Scanner.PYTHON:
        spans = list(_python_spans(source))
        if with_variables:
            spans += list(_python_variables(source, spans))
    elif language.scanner is Scanner.RUBY:
        spans = list(_ruby_spans(source))
        if with_variables:
            spans += _ruby_variables(source)
    else:
        spans = list(_BraceScanner(source, with_variables).spans())
        if with_variables and language.has_directives:
            spans += _macros(source)
    if language.has_access_labels:
        spans += _access_labels(source)
    return spans


def _access_labels(source: Masked) -> Iterator[Span]:
    for found in regex(patterns.ACCESS_LABEL).finditer(source.code):
        start, end = found.span(1)
        yield Span(start, start, start, end, end, "", role=Role.ACCESS_LABEL)


def value_span(text: str, start: int, end: int, name: str, kind: Kind) -> Span:
    """A variable or a key, whose first line stands for a signature."""
    body = start + len(text[start : min(end, start + MAX_LABEL)].partition("\n")[0])
    return Span(start, start, start, body, end, name, kind=kind)


def _title(written: str) -> str:
    """A test's title or a quoted key, as a name."""
    return " ".join(written[:MAX_LABEL].strip().strip("\"'`").split())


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

    def __init__(self, source: Masked, with_variables: bool) -> None:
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

    def spans(self) -> Iterator[Span]:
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

    def _block_spans(self, block: _Block, rules: list[_CompiledRule]) -> Iterator[Span]:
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

    def _span(self, statement: _Statement) -> Span | None:
        block, start, found, groups = statement
        start = block.offset(start)
        span = Span(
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
        if "test" in groups:
            return span._replace(aliases=(_test_name(statement.written(self._text, "test")),))
        if "tag" in groups:
            return span._replace(aliases=tuple(groups["tag"].split()[1:]))
        if "interface" in groups:
            return span._replace(aliases=(dotted(groups["interface"], span.name),))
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
        if name.startswith(('"', "[")):  # a quoted or a computed key
            name = statement.written(self._text, "name")[:MAX_LABEL].strip("\"'")
        elif name == "()":  # a function pointer, as in `(CALLBACK *name)`
            name = statement.written(self._text, "name")[:MAX_LABEL].rpartition("*")[2].strip("()")
        return " ".join(name.replace("::", ".").split())

    def _owner(self, statement: _Statement) -> str:
        owner = statement.groups.get("owner")
        if not owner:
            return ""
        if owner == "()":  # a Go receiver: its type is the last word before any type parameters
            receiver = statement.written(self._code, "owner").partition("[")[0]
            return "".join(regex(WORD).findall(receiver)[-1:])
        return ".".join(regex(WORD).findall(owner))

    def _around_a_function(self, span: Span, statement: _Statement) -> Span | None:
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

    def _variables(self, statement: _Statement, end: int) -> Iterator[Span]:
        block, start, found, groups = statement
        names = self._variable_names(statement)
        written = block.code[found.start() : end].rstrip()
        # JavaScript's `let a = 1, b = 2` comes as two statements.
        follows_a_comma = block.code[max(start - MAX_LABEL, 0) : start].rstrip().endswith(",")
        if "later" in groups and not follows_a_comma:
            return
        is_listed = "later" in groups or ("first" in groups and written.endswith(","))
        role = Role.ONE_OF_SEVERAL if len(names) > 1 or is_listed else Role.PLAIN

        head = block.offset(found.start())
        end = block.end_offset(found.start() + len(written))
        end = skip(rf"[\t\x20]*{REMARK}+", self._code, end)  # a comment may run on for lines
        name_at = statement.offset_of("name")
        for name in names:
            span = value_span(self._text, head, end, name, Kind.VARIABLE)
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


def _test_name(arguments: str) -> str:
    """`(Suite, Case)` gives `Suite.Case`, and `("a title", "[tag]")` gives the title."""
    if '"' in arguments:
        return _title(arguments.split('"')[1])
    return ".".join(regex(WORD).findall(arguments))


def _impl_span(span: Span, header: str) -> Span:
    """A Rust `impl`. Its methods can be named by their type, by their trait, or by its header."""
    header = " ".join(header[:MAX_LABEL].split())
    aliases = [f"impl {header}"]
    trait, has_trait, _ = header.partition(" for ")
    if has_trait:
        bare_trait = trait.partition("<")[0].rpartition("::")[2]
        short_header = f"{bare_trait} for {span.owner}"
        by_trait = [dotted(span.owner, bare_trait), dotted(span.owner, trait)]
        aliases = [*by_trait, *aliases, header, short_header, f"impl {short_header}"]
    elif "<" in header:
        aliases.insert(0, header)
    return span._replace(
        name=f"impl {header}", role=Role.IMPL, aliases=tuple(dict.fromkeys(aliases))
    )


def _macros(source: Masked) -> Iterator[Span]:
    for found in regex(patterns.C_DEFINE).finditer(source.text):
        start = found.start("hash")
        if source.code[start] == " ":  # not in a comment or a string
            end = start + len(source.text[start : found.end()].rstrip())
            yield value_span(source.text, start, end, found["name"], Kind.VARIABLE)


# Python and Ruby


def _unbracketed(pattern: str, code: str, at: int) -> int:
    """Where `pattern` next matches outside brackets. A definition ends an unclosed one."""
    search = regex(pattern).search
    starts_a_definition = regex(patterns.PYTHON_NEXT_DEFINITION).match
    depth = 0
    found = search(code, at)
    while found:
        stop = found.start()
        if starts_a_definition(code, stop):
            return stop
        count = code[at:stop].count
        depth += count("(") + count("[") + count("{") - count(")") - count("]") - count("}")
        if depth <= 0:
            return stop
        at = stop
        found = search(code, at + 1)
    return len(code)


@functools.lru_cache(maxsize=None)
def _dedent(indent: int) -> str:
    """A pattern for the start of a line of code that is indented by `indent` or less."""
    return rf"\n(?![\t\x20]{{{indent + 1}}})[\f\t\x20]*(?=\S)"


def trimmed_end(code: str, start: int, end: int) -> int:
    return start + len(code[start:end].rstrip())


class _Nesting:
    """The definitions that are still open, so that a scanner can pass over those too deep."""

    def __init__(self) -> None:
        self._ends: list[int] = []

    def has_room_at(self, offset: int) -> bool:
        while self._ends and self._ends[-1] < offset:
            self._ends.pop()
        return len(self._ends) < MAX_DEPTH

    def open_until(self, end: int) -> None:
        self._ends.append(end)


def _python_spans(source: Masked) -> Iterator[Span]:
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
        body = _unbracketed(patterns.PYTHON_SIGNATURE_END, code, head)
        end = _unbracketed(_dedent(len(found["indent"])), code, body)
        nesting.open_until(end)
        end = trimmed_end(code, head, end)
        doc = _python_docstring(source, body)
        yield Span(start, head, found.start("name"), body, end, found["name"], doc=doc)


def _python_docstring(source: Masked, body: int) -> str:
    found = regex(patterns.PYTHON_DOCSTRING).match(source.code, body)
    if not found:
        return ""
    literal = source.text[found.start("literal") : found.end("literal")]
    doc = literal[3:-3] if literal.startswith(('"""', "'''")) else literal[1:-1]
    if found["raw"] or "\\" not in doc:
        return doc
    escapes = {"\n": "", "n": "\n", "t": "\t"}
    return regex(r"""\\([\n\\'"nt])""").sub(lambda escape: escapes.get(escape[1], escape[1]), doc)


def _python_variables(source: Masked, definitions: list[Span]) -> Iterator[Span]:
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
        role = Role.ONE_OF_SEVERAL if len(names) > 1 else Role.PLAIN
        end = trimmed_end(code, start, at)
        for name in names:
            yield value_span(source.text, start, end, name, Kind.VARIABLE)._replace(role=role)


def fits_ast(code: str) -> bool:
    """An older `ast` crashes on a very long chain like a+a+a, and prints about deep brackets."""
    if len(code) > _MAX_AST_CHARS:
        return False
    steps = [1 if bracket in "([{" else -1 for bracket in regex(r"[][(){}]").findall(code)]
    return max(itertools.accumulate(steps), default=0) < MAX_DEPTH


def parsed_python_spans(source: Masked) -> Iterator[Span]:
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
        yield Span(
            start=start,
            head=head,
            name_at=skip(r"(?:async )?\w+ ", code, head),
            body=_unbracketed(":", code, head),
            end=line_starts[(node.end_lineno or 0) + 1] - 1,
            name=node.name,
            doc=ast.get_docstring(node, clean=False) or "",
        )


def _ruby_spans(source: Masked) -> Iterator[Span]:
    code = source.code
    nesting = _Nesting()
    for found in regex(patterns.RUBY_HEAD).finditer(code):
        head = found.end("indent")
        if not nesting.has_room_at(head):
            continue
        body = _unbracketed(r"[;\n]", code, head)
        end = _ruby_end(code, body, len(found["indent"]), patterns.RUBY_CLAUSE)
        nesting.open_until(end)
        end = trimmed_end(code, head, end)
        if found["title"]:
            title = _title(source.text[found.start("title") : found.end("title")])
            yield Span(head, head, head, body, end, title)
        else:
            owner = found["owner"].replace("::", ".").rstrip(".")
            yield Span(head, head, found.start("name"), body, end, found["name"], owner)


def _ruby_end(code: str, body: int, indent: int, clause: str) -> int:
    """The offset after the `end` at this indentation; or, with none, after the indented lines."""
    dedent = _dedent(indent)
    last = skip(rf"(?:(?!{dedent}(?!{clause})).[^\n]*)*", code, body)
    end = skip(rf"\n[\t\x20]{{{indent}}}end\b", code, last)
    return end if end > last else _unbracketed(dedent, code, body)


def _ruby_variables(source: Masked) -> Iterator[Span]:
    code = source.code
    end = 0
    for found in regex(patterns.RUBY_ASSIGNMENT).finditer(code):
        start = found.start("name")
        if start < end:
            continue
        end = _unbracketed(r"\n", code, start)
        end = _ruby_end(code, end, len(found["indent"]), patterns.RUBY_VALUE_CLAUSE)
        end = trimmed_end(code, start, skip(r"[^\n]*", code, end))  # as in `end.freeze`
        yield value_span(source.text, start, end, found["name"], Kind.VARIABLE)
