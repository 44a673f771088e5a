"""Hiding a text's comments and literals, so that they fool no scanner. Pure.

1. A mask is as long as its text, so an offset means the same in both.
2. A literal becomes quotes, a comment becomes `REMARK` and a directive becomes spaces, line breaks
   included. JSX markup is a literal; the code in its braces is kept.
3. Of `#if` branches that each open or close the same brace, only one is kept.
"""

from __future__ import annotations

import enum
import re
from typing import Iterator, NamedTuple

from fstate_languages import (
    INDENT,
    REMARK,
    SLASH_COMMENT,
    TEMPLATE_TEXT,
    Language,
    Scanner,
    either,
    regex,
    skip,
    until,
)

__all__: list[str] = []

_FILLERS = {"//": REMARK, "/*": REMARK, "#": REMARK, "\\": " "}  # by how a token starts
_DIRECTIVE_FILLERS = {**_FILLERS, "#": " "}

_JSX_NAME = r"[\w$.:-]*"
_JSX_OPENING = r"<(?:(?<![\w$)\]<]<)|(?<=return<))(?=[^\W\d]|[$>])"
_JSX_TAG = rf"<(?P<name>{_JSX_NAME})(?:<[^<>]{{0,200}}(?:<[^<>]{{0,200}}>[^<>]{{0,200}}){{0,9}}>)?"
_JSX_CLOSING_TAG = rf"</ (?P<name>{_JSX_NAME}) >"
_JSX_ATTRIBUTES = rf"""(?:[\w$\s.:=-]+|"[^"]*"|'[^']*'|{SLASH_COMMENT})*"""
_JSX_TEXT = r"[^<{}]*"
_BEFORE_A_VALUE = (*"(,=:?[{&|;", "=>", "return", "default", "yield", "await")
_SCRIPT_TAG = r"""<script\b(?:[^<>"']|"[^"]{0,999}"|'[^']{0,999}'){0,999}(?<!/)>"""
_MARKUP = rf"(?:\A|</script>)(?:[^<]+|{until('<!--', '-->')}|(?!{_SCRIPT_TAG})<)*(?:{_SCRIPT_TAG})?"

_C_CONDITIONAL = rf"\n{INDENT}#{INDENT}(?P<word>(?:el)?if(?:n?def)?|else|endif)\b(?P<test>[^\n/]*)"


class Masked(NamedTuple):
    """What a scanner reads. Both texts start and end with a line break, so no line is special."""

    text: str
    code: str  # the mask of `text`
    language: Language


def mask(text: str, language: Language) -> str:
    """`text`, which starts and ends with a line break, without its comments and literals."""
    if language.has_markup:
        text = regex(_MARKUP).sub(_as_one_statement, text)
    if language.is_javascript:
        return _JavaScriptMasker(text, language).mask()
    if language.scanner is Scanner.PYTHON:
        return _mask_python(text, language)
    fillers = _DIRECTIVE_FILLERS if language.has_directives else _FILLERS

    def fill(found: re.Match[str]) -> str:
        token = found[0]
        return (fillers.get(token[:1]) or fillers.get(token[:2], '"')) * len(token)

    code = regex(language.noise).sub(fill, text)
    if language.has_directives:
        return _without_rival_branches(text, code)
    return code


def _mask_python(text: str, language: Language) -> str:
    """The fast path of `mask`: it makes no match object for each token."""
    parts = regex(f"({language.noise})").split(text)
    parts[1::2] = [_FILLERS.get(token[0], '"') * len(token) for token in parts[1::2]]
    return "".join(parts)


def _as_one_statement(markup: re.Match[str]) -> str:
    """A stand-in that separates two scripts, and defines nothing."""
    size = len(markup[0])
    return (";" + "0" * (size - 2) + ";")[:size]


class _Inside(enum.Enum):
    """What the JavaScript masker is in the middle of."""

    BRACES = enum.auto()
    TEMPLATE_HOLE = enum.auto()
    JSX_TAG = enum.auto()
    JSX_CHILDREN = enum.auto()


class _JavaScriptMasker:
    """Masks a language whose literals hold code: template strings and JSX elements."""

    def __init__(self, text: str, language: Language) -> None:
        self._text = text
        self._at = 0
        self._pieces: list[str] = []
        self._nesting: list[_Inside] = []
        self._noise = language.noise
        self._closed_tags: set[str] = set()
        if language.has_jsx and ("</" in text or "/>" in text):
            self._noise = either(language.noise, _JSX_OPENING)
            self._closed_tags = set(regex(_JSX_CLOSING_TAG).findall(text))

    def mask(self) -> str:
        while self._at < len(self._text):
            inside = self._nesting[-1] if self._nesting else None
            if inside is _Inside.JSX_TAG:
                self._attributes()
            elif inside is _Inside.JSX_CHILDREN:
                self._children()
            else:
                self._code()
        return "".join(self._pieces)

    def _keep(self, end: int) -> None:
        self._pieces.append(self._text[self._at : end])
        self._at = end

    def _fill(self, end: int, filler: str = '"') -> None:
        self._pieces.append(filler * (end - self._at))
        self._at = end

    def _code(self) -> None:
        """Go on to the next token that changes the nesting. Braces matter only inside a literal."""
        noise = either(self._noise, "[{}]") if self._nesting else self._noise
        for found in regex(noise).finditer(self._text, self._at):
            token = found[0]
            self._pieces.append(self._text[self._at : found.start()])
            if token[0] in "`{}<":
                self._at = found.start()
                self._nest(token)
                return
            is_comment = token.startswith(("//", "/*", "#"))
            self._pieces.append((REMARK if is_comment else '"') * len(token))
            self._at = found.end()
        self._keep(len(self._text))

    def _nest(self, token: str) -> None:
        if token == "{":
            self._open_braces()
        elif token == "<":
            self._element_or_operator()
        elif token == "}" and self._nesting.pop() is _Inside.BRACES:
            self._keep(self._at + 1)
        else:  # a template string starts, or goes on after a hole
            self._fill(skip(TEMPLATE_TEXT, self._text, self._at + 1))
            if self._text.endswith("${", 0, self._at):
                self._nesting.append(_Inside.TEMPLATE_HOLE)

    def _open_braces(self) -> None:
        self._nesting.append(_Inside.BRACES)
        self._keep(self._at + 1)

    def _element_or_operator(self) -> None:
        """A `<` opens an element where a value is due, unless it opens type parameters."""
        before = next(filter(None, map(str.rstrip, reversed(self._pieces))), ";")
        tag = regex(_JSX_TAG).match(self._text, self._at)
        if tag and before.endswith(_BEFORE_A_VALUE):
            after = skip(_JSX_ATTRIBUTES, self._text, tag.end())
            has_a_value = "=" in self._text[tag.end() : after].replace(" = ", "")
            is_empty = self._text.startswith("/>", after)
            is_spread = self._text.startswith("{...", after)
            if tag["name"] in self._closed_tags or has_a_value or is_empty or is_spread:
                self._open_tag()
                return
        self._keep(self._at + 1)

    def _open_tag(self) -> None:
        self._nesting.append(_Inside.JSX_TAG)
        self._fill(skip(_JSX_TAG, self._text, self._at))

    def _attributes(self) -> None:
        self._fill(skip(_JSX_ATTRIBUTES, self._text, self._at))
        if self._text.startswith("{", self._at):
            self._open_braces()
            return
        if self._text.startswith("=<", self._at - 1):  # an element as an attribute's value
            self._open_tag()
            return
        self._nesting.pop()
        if self._text.startswith("/>", self._at):
            self._fill(self._at + len("/>"))
        elif self._text.startswith(">", self._at):
            self._nesting.append(_Inside.JSX_CHILDREN)
            self._fill(self._at + len(">"))

    def _children(self) -> None:
        self._fill(skip(_JSX_TEXT, self._text, self._at))
        after_closing_tag = skip(_JSX_CLOSING_TAG, self._text, self._at)
        if self._text.startswith("{", self._at):
            self._open_braces()
        elif self._text.startswith("<", self._at) and after_closing_tag == self._at:
            self._open_tag()
        else:  # its closing tag; or a `}`, which shows that it was never closed
            self._nesting.pop()
            self._fill(after_closing_tag)


class _Branch(NamedTuple):
    """The text from one conditional directive to the next of its `#if`."""

    start: int
    end: int
    test: str  # in its positive form; "" for `#else`
    wanted: bool  # the value of the test that chooses this branch
    opened: int  # the braces that it opens, less those that it closes


def _branch(directive: re.Match[str], end: int, opened: int) -> _Branch:
    test = regex(r"\bdefined\b|[\s()]").sub("", directive["test"])
    is_negated = directive["word"].endswith("ndef") or test.startswith("!")
    return _Branch(directive.end(), end, test.lstrip("!"), not is_negated, opened)


def _net_braces(code: str) -> int:
    return code.count("{") - code.count("}")


def _without_rival_branches(text: str, code: str) -> str:
    """Blank the branches of `#if` that repeat a brace which another branch opens or closes."""
    for neighbours_are_rivals in (False, True):
        pieces = []
        done = 0
        for rival in sorted(_rival_branches(text, code, _Build(code, neighbours_are_rivals))):
            if rival.start >= done:
                pieces += [code[done : rival.start], " " * (rival.end - rival.start)]
                done = rival.end
        chosen = "".join(pieces) + code[done:]
        if not _net_braces(chosen):
            return chosen
    return chosen if _net_braces(code) else code


class _Build:
    """One consistent setting of the tests, made up as they are met.

    Two `#if`s in one block may also exclude each other by tests that look unrelated, as with
    `#ifdef WINDOWS` and `#ifdef UNIX`. `neighbours_are_rivals` takes them so.
    """

    def __init__(self, code: str, neighbours_are_rivals: bool) -> None:
        self._code = code
        self._neighbours_are_rivals = neighbours_are_rivals
        self._settings = {"0": False}
        self._previous: _Branch | None = None

    def choose(self, branches: list[_Branch]) -> _Branch | None:
        """The branch of one `#if` that this build compiles."""
        chosen = next(filter(self._allows, branches), None)
        if chosen is None:
            return None
        is_rival = self._neighbours_are_rivals and self._repeats_the_previous(chosen)
        self._previous = chosen
        return None if is_rival else chosen

    def _allows(self, branch: _Branch) -> bool:
        if not branch.test:
            return True
        return self._settings.setdefault(branch.test, branch.wanted) == branch.wanted

    def _repeats_the_previous(self, branch: _Branch) -> bool:
        if self._previous is None or self._previous.opened != branch.opened:
            return False
        between = self._code[self._previous.end : branch.start]
        return "{" not in between and "}" not in between


class _OpenIf(NamedTuple):
    """An `#if` whose `#endif` is still to come."""

    depth: int  # of braces, where each of its branches starts
    finished: list[_Branch]
    directive: re.Match[str]  # that starts the present branch


def _rival_branches(text: str, code: str, build: _Build) -> Iterator[_Branch]:
    """The unbalanced branches that this build leaves out."""
    open_ifs: list[_OpenIf] = []
    depth = 0
    counted = 0
    for directive in regex(_C_CONDITIONAL).finditer(text):
        if code[directive.start("word")] != " ":
            continue  # in a comment or a string
        depth += _net_braces(code[counted : directive.start()])
        counted = directive.start()
        if directive["word"].startswith("if"):
            open_ifs.append(_OpenIf(depth, [], directive))
            continue
        if not open_ifs:
            continue

        current = open_ifs.pop()
        branches = current.finished
        branches.append(_branch(current.directive, counted, depth - current.depth))
        depth = current.depth
        if directive["word"] != "endif":
            open_ifs.append(current._replace(directive=directive))
        elif unbalanced := [branch for branch in branches if branch.opened]:
            chosen = build.choose(branches)
            yield from (branch for branch in unbalanced if branch is not chosen)
            if chosen:
                depth += chosen.opened
