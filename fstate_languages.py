r"""How each language is scanned. Pure.

The module has five parts, and each builds on those before it.

1. The table: one `Language` of patterns for each. `language_of` picks it by a file's name.
2. Masks: `masked_source` hides a text's comments and literals, so that they fool no scanner.
3. Scanners: `find_spans` gives the definitions, headings or keys of a masked text, in offsets.
4. Syntax: `syntax_checks` gives the checks of JSON, YAML or TOML. They pass what they don't know.
5. Words: `find_words` gives a word's whole occurrences, but not the `n` of `\n` or the `s` of `%s`.

In every pattern here a space stands for any run of whitespace and comments, and a real space is
`\x20`. A dot matches a line break too. Work is linear: a pattern that can run far either cannot
fail or has a bound, and no scanner recurses.
"""

from __future__ import annotations

import bisect
import collections
import enum
import functools
import itertools
import json
import os
import re
import unicodedata
from typing import Any, Callable, Iterable, Iterator, NamedTuple

__all__: list[str] = []

REMARK = "\x1f"  # whitespace to patterns and to `str.strip`, yet still recognisable as a comment
MAX_LABEL = 200  # characters of a title, or of the line that stands for a value
_MAX_WRAPPERS = 4  # calls around a function, as in `memo(forwardRef(() => {}))`
_PASSAGE_CHARS = 200  # searched for notation after a word, so that close words share a search
_SHORT_WORD = 4  # characters; notation touches a longer word only after `_LONG_NOTATION`
_FILE = -1  # the offset of an imagined bracket that opens the whole file
_NEVER = "(?!)"
_STRAY_QUOTE = r"""(?<!")"(?!")|(?<!\w)'"""  # in a mask; but not the quote in 1'000


# 1. The table


class Scanner(enum.Enum):
    """How a language's definitions are found."""

    BRACES = enum.auto()
    PYTHON = enum.auto()
    RUBY = enum.auto()
    MARKDOWN = enum.auto()
    RESTRUCTURED = enum.auto()
    JSON = enum.auto()
    YAML = enum.auto()
    TOML = enum.auto()
    NONE = enum.auto()


class Scope(enum.Flag):
    """What kind of block a statement stands in."""

    TOP = enum.auto()  # a file or namespace; in C++ and Rust also a type's body
    TYPE = enum.auto()
    CODE = enum.auto()  # any other pair of braces
    TYPE_GROUP = enum.auto()  # Go's `type (...)`
    VALUE_GROUP = enum.auto()  # Go's `const (...)` and `var (...)`


class Rule(NamedTuple):
    """One form of definition. Of the rules for a statement's scope, the first that matches wins.

    The pattern sees one masked statement with its brackets folded shut, as in `func () Name() {}`.
    It may capture these groups. With no name it defines nothing, but still opens a scope.

    name, owner   the name, and the type or namespace written before it
    body          where the signature ends, if not at the statement's last braces
    arguments     the `(` of a call, which must be given a function
    title         empty: that call's first argument is the name
    prototype     empty: it declares a function that is defined elsewhere
    impl          the trait and type of a Rust `impl`
    test          the `(` of a C++ test macro, whose arguments are another name for it
    tag           the `struct tag` of a typedef, which is another name for it
    interface     the interface that a C# member names
    sigil         the `$` of a variable
    others        text that may declare more variables, each after a comma
    first, later  mark the first and a later variable of JavaScript's `let a = 1, b = 2`
    """

    scopes: Scope
    pattern: str
    opens: Scope = Scope.CODE  # the scope of its body


class Setting(enum.Enum):
    """What surrounds a letter."""

    CODE = enum.auto()
    AFTER_A_LITERAL = enum.auto()  # code that touches a literal's end
    STRING = enum.auto()
    RAW_STRING = enum.auto()
    REGEX = enum.auto()
    PROSE = enum.auto()  # a comment, or text that needs no quotes


class Notation(NamedTuple):
    """A pattern whose group `letters` is no word in these settings, as the `n` of `\\n` is none."""

    settings: tuple[Setting, ...]
    pattern: str
    may_start_a_word: bool = False  # `\\data` may be a folder, or a digit and then "ata"
    is_code_in_a_hole: bool = False  # `%s` is an operator and a variable in `f"{a %s}"`


class Language(NamedTuple):
    """One language's patterns. Most are meant for its mask, in which a literal is a run of quotes.

    `noise` may capture these groups, to say what an indent does to a literal of several lines.

    tag       the word that ends a heredoc, whose body starts on the next line
    indented  empty: that word may be indented
    margin    empty: the lines' common indentation is no part of the value
    scalar    empty: a YAML block scalar starts on the next line
    markup    empty: its indentation does not matter
    """

    scanner: Scanner
    noise: str  # a comment, a literal or a directive
    after_tag: str = r"(?=[\n)])"  # what follows the word that ends a heredoc
    raw: str = _NEVER  # matches where a literal without escapes opens
    has_holes: str = ""  # matches where a literal that may hold code opens
    hole: str = _NEVER  # the start of such code, up to the end of what is searched
    notations: tuple[Notation, ...] = ()  # beside those that all languages have
    template: str = r"\{%[-+]?\s|<%"  # starts a line that a template engine replaces
    stray_quote: str = _STRAY_QUOTE  # opens a string that its line doesn't close
    binding_comment: str = _NEVER  # belongs to the next definition, even across blank lines
    parameter: str = r"(?P<name>[^:]+):(?P<type>.+)"
    private: str = _NEVER  # sought in two lines: the parent's signature, then "name signature"
    statement_end: str = ""
    decorator: str = _NEVER
    rules: tuple[Rule, ...] = ()
    variables: tuple[Rule, ...] = ()  # tried after the rules
    needs_semicolon: bool = False  # a variable's value runs on to one, past any braces
    brackets: str = "()[]{}"  # those that always come in pairs
    is_outlined: bool = True  # if not, it only has places to be named
    is_prose: bool = False  # a line of `=======` may underline a title
    has_bare_text: bool = False  # text needs no quotes
    has_generics: bool = False  # `<` and `>` can be brackets
    has_directives: bool = False  # `#if` and `#define`
    has_access_labels: bool = False  # `private` holds for the members below it
    is_javascript: bool = False
    has_jsx: bool = False
    has_markup: bool = False  # the code is inside `<script>` elements


@functools.lru_cache(maxsize=None)
def regex(pattern: str) -> re.Pattern[str]:
    # The lookahead keeps neighbouring spaces from sharing out one run in every possible way.
    return re.compile(pattern.replace(" ", r"\s*(?!\s)"), re.DOTALL)


def skip(pattern: str, code: str, at: int) -> int:
    """The offset after `pattern` if it matches at `at`; otherwise `at`."""
    found = regex(pattern).match(code, at)
    return found.end() if found else at


def either(*patterns: str) -> str:
    return "|".join(patterns)


def _any_of(*patterns: str) -> str:
    return f"(?:{either(*patterns)})"


def until(opening: str, closing: str) -> str:
    return rf"{opening}.*?(?:{closing}|\Z)"


def _quoted(quote: str, stop: str = r"\n") -> str:
    """A string with backslash escapes. An escaped quote opens none, which keeps scanning linear."""
    plain = rf"[^{quote}\\{stop}]*"
    return rf"{quote}(?<!\\{quote}){plain}(?:\\.{plain})*{quote}"


def _triple_quoted(quote: str) -> str:
    plain = rf"[^{quote}\\]*"
    escape_or_lone_quote = rf"\\.|{quote}(?!{quote}{quote})"
    return rf"{quote * 3}{plain}(?:(?:{escape_or_lone_quote}){plain})*(?:{quote * 3})?"


# Shared by several languages

WORD = r"[\w$]{1,300}(?![\w$])"
_NAME = rf"(?P<name>{WORD})"
INDENT = r"[\t\x20]*"

_DOUBLE = _quoted('"')
_SINGLE = _quoted("'")
_LONG_DOUBLE = _quoted('"', stop="") + "?"  # unclosed, it runs to the end
_LONG_SINGLE = _quoted("'", stop="") + "?"
_TRIPLE = either(_triple_quoted('"'), _triple_quoted("'"))
_CHARACTER = r"'(?:[^'\\\n]|\\.[\w{}]{0,9})'"  # not a Rust lifetime, nor the quote in 1'000
_TAG = r"""(?:(?P<quote>['"])|\\)?(?P<tag>[A-Za-z_](?(quote)[^'"\n]|\w){0,80})(?(quote)['"])"""

_HASH_COMMENT = r"#[^\n]*"
_STAR_COMMENT = until(r"/\*", r"\*/")
_SLASH_COMMENT = rf"//[^\n]*|{_STAR_COMMENT}"
COMMENT_MARKER = either(
    rf"\n{INDENT}(?:#![^\n]*|//[/!]*|#+|/\*(?:[*!](?!/))*|\*+(?![*/]))",
    r"(?<!\*)\*+/",
)

# Comments that are more than prose. Each pattern is matched at a comment's start, in the text.

_COMMENT_START = r"(?://[/!]?|/\*[*!]?|#+)[\s*]*"
_COMMENT_ROW = r"(?:.{0,9999}?\n)??[^\w\n@©]{0,80}"  # the start of any of its lines
_FILE_DIRECTIVE = either(
    r"go:(?:build|debug)\b|\+build\b|(?:#|(?<=#))region\b|region\x20[A-Z]|#?endregion\b|%%|-\*-|vim:",
    r"eslint-(?:disable(?!-)|enable|env)|(?:biome-ignore-all|deno-lint-ignore-file|@ts-(?:no)?check)\b",
    r"(?:fmt:|clang-format|yapf:|isort:|rubocop:|@formatter:)\x20?(?:off|on|enable|disable)\b",
    r"(?:ruff|flake8):\x20?noqa|frozen_string_literal:|yaml-language|SPDX-|NOLINT(?:BEGIN|END)",
)
# It speaks for the whole file or a region of it, wherever it stands.
FILE_COMMENT = either(
    r"#!|//!|///\x20?<reference|#:schema|#\x20///|/\*\x20?(?:globals?|eslint|jshint)\x20",
    rf"{_COMMENT_START}(?:{_FILE_DIRECTIVE})",
)
# A tool applies it to the definition below.
DIRECTIVE_COMMENT = _COMMENT_START + _any_of(
    r"(?<=//)(?:go:\w|export\x20|nolint\b|lint:)|\+[a-z][\w-]*:|\+optional|#nosec|nosemgrep|NOLINT",
    r"[\w:-]+-(?:disable-next-line|ignore|suppress)\b|@(?:ts-expect-error|[\w-]+-(?:ignore|suppress))",
    r"(?:istanbul|c8|v8)\x20ignore|[@#]__(?:PURE|NO_SIDE_EFFECTS)__|\$Flow[A-Z]|phpcs:ignore",
    r"type:\x20?ignore|noqa\b|(?:pylint|pyright|pragma|renovate):|noinspection\x20|cppcheck-suppress",
    r"shellcheck\x20(?:disable|source)=|yamllint\x20disable-line|ReSharper\x20disable\x20once",
)
# The rest hold only above a file's first definition. A licence may run on over several comments.
LICENCE_TEXT = r"(?i).{0,9999}?\b" + _any_of(
    r"licen[sc]ed\s(?:under|to)\b|permission\sis\shereby|redistribution\sand\suse|free\ssoftware",
    r"use\sof\sthis\ssource|subject\sto\sthe\sterms|without\s(?:any\s)?warrant",
    r"(?:see|in)\s(?:the\s)?(?:accompanying\s)?(?-i:LICEN[SC]E|COPYING)\b",
    r"(?:MIT|BSD|ISC|Apache|L?GPL|Public)(?:-style)?\slicen[sc]e|this\sfile\sis\spart\sof",
)
HEADER_COMMENT = rf"/\*!|{_COMMENT_ROW}" + _any_of(
    r"(?i:copyright\b[^\n]{0,40}?(?:\(c\)|©|\d{4})|all\srights\sreserved|licen[sc]e:|c\)\x20\d{4})|©",
    r"Copyright:?\x20(?:[A-Z]|the\x20)|COPYRIGHT\b|SPDX-|(?:Code\sg|Auto-?g|G)enerated\sby\b",
    r"@(?:license|copyright|preserve|file\w*|module|packageDocumentation|generated|format|(?:no)?flow)\b",
    r"@(?:jsx\w*|\w+-environment)\b|pylint:\x20?skip-file|mypy:|typed:|shellcheck\x20shell=",
    r"yamllint\x20(?:disable|enable)(?!-)|pyright:\x20?(?:strict|basic|standard)",
)
# What may follow one of those, and is still the header's.
HEADER_DETAIL = r"(?i)\W*(?:\Z|(?:authors?|maintainer|see\slicen[sc]e|https?)\b)"
# On one of the first two lines: `#cloud-config`, `# syntax=docker/dockerfile:1`, `# coding: gbk`.
PRAGMA_COMMENT = either(
    r"#[a-z][\w:-]+\Z|#(?:compdef|autoload|include|SBATCH|PBS)\b|#[%@]|#[^\n]*coding[:=]",
    r"(?:#|//|/\*)\x20?@(?!deprecated|internal|param|returns?\b|type\b)[\w-]+(?:\x20\S+){0,2}\Z",
    r"(?:#|//)\x20?[a-z][\w.-]{0,40}(?:\x20?=\x20?|:\x20?)\S+\Z",
    r"#\x20?(?:pylint|pyright|type):|#\x20?shellcheck\x20",
)

# Letters that are no words

_SUFFIX = (Setting.AFTER_A_LITERAL,)
_CODE = (Setting.CODE, *_SUFFIX)
_ESCAPING = (Setting.STRING, Setting.REGEX)
_LITERAL = (*_ESCAPING, Setting.RAW_STRING)
_TEXT = (*_LITERAL, Setting.PROSE)
_NUMBERED_ESCAPE = r"x[\da-fA-F]{2}|u[\da-fA-F]{4}|U[\da-fA-F]{8}|[upPN]\{[^}\n]{1,80}\}|[0-7]{1,3}"
_PERCENT = r"%(?:\(\w*\)|<\w+>|\[\d+\]|\d+\$)?[-+#^:,']{0,3}(?:\d+|\*)?(?:\.(?:\d*|\*))?"
_LONG_NOTATION = r"[\\%/\[][\w{}]*\Z"  # the start of an escape, a specifier, regex flags or a set
_COMMON_NOTATIONS = (
    # Escapes. A doubled backslash is matched too, so that its second half starts none.
    Notation(_ESCAPING, r"\\(?:\\|(?P<letters>[abefnrtv]))"),
    Notation(_LITERAL, rf"\\(?:\\|(?P<letters>{_NUMBERED_ESCAPE}))"),
    Notation(_TEXT, r"\\(?P<letters>[a-zA-Z])(?!\w)"),
    Notation(_LITERAL, r"\\(?P<letters>[bdsw]|(?<!\\\\)[nrt]|(?<!\w\\)(?<!\\\\)[ABDSW])", True),
    # printf and strftime
    Notation(
        _TEXT,
        rf"{_PERCENT}(?P<letters>[a-zA-Z]{{1,2}}|(?:ll|hh)[a-zA-Z])(?![a-zA-Z])",
        is_code_in_a_hole=True,
    ),
    Notation(_LITERAL, r"%(?<![\w)]%)(?<![\w)]\x20%)\x20(?P<letters>[dif])\b"),
    # The end of "don't"
    Notation(_TEXT, r"['’](?<=[a-zA-Z].)(?<!\b[rbfu].)(?P<letters>[stdm]|re|ve|ll)(?![\w'])"),
    # Regexes
    Notation(_TEXT, r"(?P<letters>a-[fz]|A-[FZ])(?=[^\[\]\s]{0,40}\])"),
    Notation(_LITERAL, r"\(\?(?P<letters>[a-zA-Z]{1,4})(?=[):<=])"),
    Notation((Setting.REGEX,), r"\[(?<!\\\[)(?P<letters>[^\]\n]{1,40})\]"),
)
# The `r` and `d` of `{x!r}` and `{0:d}`, and the `x` that fills `{:x>8}`.
_FIELD_SPECIFIER = r":(?:[^{}\n]?[<>^=])?[-+#\d,_.*]{0,12}(?:(?:\{\w*\}|\w+\$)[.,]?){0,2}"
_FIELDS = (
    Notation(_TEXT, r"!(?P<letters>[rsa])(?=[:}])"),
    Notation(_TEXT, rf"{_FIELD_SPECIFIER}(?P<letters>[a-zA-Z]\d{{0,2}})\??\}}"),
    Notation(_TEXT, r":(?P<letters>[a-zA-Z])[<>^=][^\s:]{0,20}\}"),
)
_CHARACTER_LETTER = Notation((Setting.STRING,), r"'(?P<letters>\w)'")
_FLOAT_LETTERS = Notation(_CODE, r"\.(?<=\d\.)(?<![a-zA-Z_]\d\.)(?P<letters>[eE]\d*|[fFdDjJL])\b")
_HOLE_CODE = r"""(?:[^{}'":\n]|'[^'\n]*'|"[^"\n]*")*\Z"""
_BRACED_HOLE = rf"(?<!\{{)\{{(?!\{{){_HOLE_CODE}"


def _prefix(letters: str) -> Notation:
    return Notation(_CODE, rf"""\b(?P<letters>{letters})(?=#*["'])""")


# Tried just after a slash: it opens a regex only where no value stands before it.
_NOT_DIVISION = either(
    r"(?<=[(,=:\[!&|?{;]/)",
    r"(?<=[(,=:\[&|?{;~]\s/)",
    r"(?<=[^+]\+/)|(?<=[^+]\+\s/)",
    r"(?:(?<=[\s>]\s/)|(?<=return\s/)|(?<=\n/))(?![\s>])",
)
_REGEX_TEXT = r"(?:[^/\\\[\n]+|\\.|\[(?:[^\]\\\n]+|\\.)*\]?)*/?"

_ANNOTATION = r"@(?!interface\b)[\w$.]+(?:<>)?(?:\(\))?"
_BLOCK_END = r";|(?<=\})"
_LINE_END = r'(?<=[\w$)\]}>"!])(?<!=>)(?:\+\+|--)?(?=[^\S\n]*\n)'  # where a semicolon is implied
_FUNCTION_VALUE = r"function\b|async\b|(?:\(\)|\w+) =>"  # after a key that looks like a label
_LABEL = rf"(?:case\s[^:]{{1,99}}|default|public|private|protected) :(?!:| (?:{_FUNCTION_VALUE}))"
_ACCESS_LABEL = rf"\n{INDENT}(public|protected|private)(?=:|[^\S\n]*\n)"
_OTHER_VARIABLE = rf", [*&$]* {_NAME}(?= (?:[=,;\[]|\Z))"

_UNDERSCORED = r"\n_(?!_\w*__\s)"  # but not __init__
_SAYS_PRIVATE = r"\n\S+\s(?:\w+\s){0,3}private\s"

# One word or sign of what stands before a name in Java, C# and C: `static`, `List`, `<>`, `*`.
_TYPE_PART = rf'(?:(?:{WORD}|<>|\[\]|\(\)|::|[*&?.@]|"+(?!")) )'
_TYPE_PARTS = rf"{_TYPE_PART}{{1,30}}?"
_CALLABLE = rf"(?P<name>operator\b(?: \(\))?[^()]{{0,60}}?|~?{WORD}) (?:<> )?\(\) "
_DECLARATORS = rf"{_NAME} (?:\[\] )*(?=[=;,])(?P<others>.*)"  # `a[] = {}, b;`

_TOP_OR_CODE = Scope.TOP | Scope.CODE
_ANYWHERE = Scope.TOP | Scope.TYPE | Scope.CODE


def _line_starting_with(head: str) -> str:
    # Matching the indentation in a lookahead spares a retry at each of its spaces.
    return rf"\n\f*(?=(?P<indent>[\t\x20]{{0,200}}))(?P=indent)(?:{head})"


# Python

_PYTHON_KEYWORD = r"(?:def|class|async[\t\x20]+def)[\t\x20]+"
_PYTHON_PLAIN_SIGNATURE = r"(?P<signature>\([^()\n]{0,200}\)[^][():\n]{0,99}(?=:))"  # found at once
_PYTHON_HEAD = _line_starting_with(rf"@|{_PYTHON_KEYWORD}{_NAME}{_PYTHON_PLAIN_SIGNATURE}?")
_PYTHON_NEXT_DEFINITION = rf"\n{INDENT}(?:{_PYTHON_KEYWORD}|@[\w.]+[\n(])"
_PYTHON_SIGNATURE_END = either(":", _PYTHON_NEXT_DEFINITION)
PYTHON_DOCSTRING = r' (?:(?P<raw>[rR])|[uU])?(?P<literal>"+)(?=[^\S\n]*[\n;])'
PYTHON_OVERLOAD = r"@(?:\w+\.)?overload\b"
_PYTHON_TARGETS = rf"[(\[]? \*?{WORD}(?: , \*?{WORD}){{0,99}} ,? [)\]]?"  # `a` or `(a, *b)`
_PYTHON_ASSIGNMENT = either(
    rf"(?!(?:else|try|except|finally|lambda)\b)(?P<annotated>{WORD}){INDENT}:",
    rf"type[\t\x20]+(?P<alias>{WORD}){INDENT}[=\[]",
    rf"(?=[^\n]{{0,300}}=|[(\[])(?P<targets>(?:{_PYTHON_TARGETS} =(?!=) ){{1,20}})",
)
_PYTHON = Language(
    Scanner.PYTHON,
    noise=either(_HASH_COMMENT, _TRIPLE, _DOUBLE, _SINGLE, r"\\\n"),
    raw=r"(?<=\b[rR])|(?<=\b[rR][bBfF]|\b[bBfF][rR])",
    has_holes=r"(?<=[fFt])|(?<=[fFt][rR])",
    hole=_BRACED_HOLE,
    notations=(*_FIELDS, _FLOAT_LETTERS, _prefix("[rRbBfFuUt]|[rR][bBfFt]|[bBfFt][rR]")),
    template=r"\{%|<%|(?<=\n)\{\{",
    private=_UNDERSCORED,
)

# JavaScript and TypeScript

_TEMPLATE_TEXT = r"(?:[^`\\$]+|\\.|\$(?!\{))*(?:`|\$\{)?"  # up to its end, or its next hole
_JS_REGEX = rf"/(?:{_NOT_DIVISION}){_REGEX_TEXT}"
_JS_NOISE = either(_SLASH_COMMENT, _DOUBLE, _SINGLE, f"`{_TEMPLATE_TEXT}", _JS_REGEX, r"#![^\n]*")

_JS_INFIX = r"(?:extends|implements|as|satisfies|instanceof|in)\s (?![(:<])"
_JS_CARRIES_ON = rf"[-+*/%.,?:|&={{]|{_JS_INFIX}"  # at the start of the next line
_JS_END = either(
    ";",
    r",(?![\w$.<>,\s]{0,200}\{)",  # but not in the list after `extends` or `implements`
    rf"(?<=\}})(?= [\w$*#@])(?! {_JS_INFIX})",
    rf"{_LINE_END}(?<!\bextends)(?<!\bimplements)(?! (?:{_JS_CARRIES_ON}))",
)

_JS_KEYWORD = r"export|default|declare|abstract|async|const|let|var|return|module\.exports ="
_JS_LEAD = rf"(?:(?:{_JS_KEYWORD})\s ){{0,4}}"
_JS_MODIFIER = r"public|private|protected|static|abstract|override|readonly|async|[gs]et"
_JS_MODIFIERS = rf'(?:(?:{_JS_MODIFIER})\b (?=[\w$#*\["])){{0,5}}'
_JS_KEY = rf'\*? (?P<name>#?{WORD}|\[\]|"{{1,200}})[?!]? '
_JS_OWNER = rf"(?:(?:module\.)?exports\.|this\.)?(?P<owner>(?:{WORD}\.){{0,5}}?)(?:prototype\.)?"
_JS_TARGET = rf"{_JS_LEAD}{_JS_OWNER}(?P<name>#?{WORD}) "
_JS_EQUALS = r"(?::(?:[^=]|=>){1,300})?= "  # with the declared type before it
_JS_NAMESPACE = r"namespace\s|module\s|declare (?=global\b)"
_JS_CONTROL = r"return\b|new\b|(?:if|for|while|switch|catch|with|function) \(\) [^:]"

_JS_RETURN_TYPE = r":(?:[^=]|=>(?=.{0,99}=>)){1,300}?"
_JS_ARROW = rf"(?:async\b )?(?:(?:<> )?\(\) (?:{_JS_RETURN_TYPE})??|{WORD} )=> "
_JS_FUNCTION = r"(?:async )?function\b"
_JS_CODE = rf"(?:{_JS_FUNCTION}|class\b|{_JS_ARROW}(?P<body>))"

# A function that is handed to a call, as in `memo(() => {})` or `it("adds", () => {})`.
_JS_CALLEE = rf"{WORD}(?:\.{WORD}){{0,3}} (?:<> )?(?:\(\))?"
_JS_CALL = r"(?P<arguments>\()\) (?:(?:as|satisfies)\s.*)?[;,]?$"
_JS_GIVES_DATA = either(
    r"[\w$.]{1,300}\.(?:map|flatMap|filter|find\w*|reduce\w*|some|every|sort|from|then|catch)\(",
    r"set(?:Timeout|Interval|Immediate)\b",
)
_JS_WRAPPED = rf"(?!{_JS_GIVES_DATA}){_JS_CALLEE}{_JS_CALL}"
# Inside a function most calls that take a callback give data, so only these count there.
_JS_WRAPPER = r"(?:\w+\.)?(?:useCallback|memo|forwardRef|observer|debounce|throttle|memoize)\b"
_JS_TEST = r"(?:Deno\.|t\.(?=test))?[fx]?(?:describe|it|test|suite|context|specify|bench)\b"
_JS_TEST_CALL = rf'(?:await )?{_JS_TEST}(?:\.\w+(?:<>)?(?:\(\)|"+)??){{0,3}}(?P<title>){_JS_CALL}'
_JS_HOOK = rf"(?:test\.)?(?P<name>(?:before|after)(?:Each|All)?){_JS_CALL}"
_JS_ROUTE = rf"(?:app|router)\.(?P<owner>get|post|put|patch|delete|all)(?P<title>){_JS_CALL}"
_TITLE_ARGUMENTS = r" (?P<title>[^,]{1,999}), (?:(?:\{\}|\[\]|[\w.]{1,99}) , )?"  # then options
_LABEL_ARGUMENT = r' (?:"+ , )?'
_FUNCTION_ARGUMENT = rf"(?:(?:{_JS_FUNCTION}|class\b)[^{{]{{0,300}}|{_JS_ARROW})"
_WRAPPER_ARGUMENT = rf"{_JS_CALLEE}\("

_JS_DECLARES = r"(?:(?:export|declare)\s ){0,2}(?P<first>const|let|var)\b "
_JS_IMPORTED = r" = (?:require|await import)\b"
_DESTRUCTURED_VARIABLE = rf"[{{\[,:.] {_NAME}(?= [=,}}\]])"

_TYPESCRIPT = Language(
    Scanner.BRACES,
    noise=_JS_NOISE,
    notations=(Notation(_SUFFIX, r"/(?P<letters>[dgimsuvy]+)\b"), _FLOAT_LETTERS),
    private=rf"\n[#_]|{_SAYS_PRIVATE}",
    statement_end=_JS_END,
    decorator=_ANNOTATION,
    rules=(
        Rule(_TOP_OR_CODE, rf"{_JS_LEAD}(?:class|interface)\s (?!{_JS_INFIX}){_NAME}", Scope.TYPE),
        Rule(_TOP_OR_CODE, rf"{_JS_LEAD}(?:function\b \*?|enum\s) {_NAME}"),
        Rule(_TOP_OR_CODE, rf"{_JS_LEAD}type\s {_NAME} (?:<> )?(?P<body>=)"),
        Rule(
            _TOP_OR_CODE,
            rf'{_JS_LEAD}(?:{_JS_NAMESPACE}) (?P<name>[\w$."]{{1,200}}) \{{',
            Scope.TOP,
        ),
        Rule(Scope.TOP, rf"export (?P<name>default) (?:{_JS_CODE}|{_JS_WRAPPED})"),
        Rule(
            Scope.TYPE,
            rf"{_JS_MODIFIERS}(?!new\b){_JS_KEY}"
            rf"(?:(?:<> )?\(\)|{_JS_EQUALS}(?:{_JS_CODE}|{_JS_WRAPPED}))",
        ),
        # Members of an object or a type literal. `key: () => T` may be a type: it needs a block.
        Rule(Scope.CODE, rf"(?!{_JS_CONTROL}){_JS_MODIFIERS}{_JS_KEY}(?:<> )?\(\) [:{{]"),
        Rule(Scope.CODE, rf"{_JS_KEY}: (?:{_JS_FUNCTION}|{_JS_ARROW}\{{\}} ,?$)"),
        Rule(Scope.TOP, rf"{_JS_TARGET}{_JS_EQUALS}(?:{_JS_CODE}|{_JS_WRAPPED})"),
        Rule(Scope.CODE, rf"{_JS_TARGET}{_JS_EQUALS}(?:{_JS_CODE}|(?={_JS_WRAPPER}){_JS_WRAPPED})"),
        Rule(_TOP_OR_CODE, _JS_TEST_CALL),
        Rule(_TOP_OR_CODE, _JS_HOOK),
        Rule(_TOP_OR_CODE, _JS_ROUTE),
    ),
    variables=(
        Rule(Scope.TOP, rf"{_JS_DECLARES}(?P<name>{WORD}|(?:\{{\}}|\[\])(?!{_JS_IMPORTED}))"),
        Rule(Scope.TOP, rf"(?:module\.(?=exports\b))?(?:exports\.|(?=exports =)){_NAME} =(?!=)"),
        Rule(Scope.TOP, r"export (?P<name>default)\b"),
        Rule(Scope.TOP, rf"(?P<later>){_NAME} (?:[=:,;]|$)"),
        Rule(Scope.TYPE, rf"(?:declare\s )?{_JS_MODIFIERS}(?!\[){_JS_KEY}(?:[=:;]|$)"),
    ),
    has_generics=True,
    is_javascript=True,
)
_JAVASCRIPT = _TYPESCRIPT._replace(has_jsx=True)  # in a .ts file, `<T>x` is a cast
_COMPONENT = _JAVASCRIPT._replace(has_markup=True)


# Go

_GO_NAMES = rf"{_NAME}(?P<others>(?: , {WORD})*)"
# In a `const (...)`: `iota`, or a member that repeats the value of the one before.
GO_IMPLIED_VALUE = rf"\biota\b|[(;\n]{INDENT}{WORD}(?:,{INDENT}{WORD})*[^\S\n]*[;\n)]"
_GO = Language(
    Scanner.BRACES,
    noise=either(_SLASH_COMMENT, _DOUBLE, _SINGLE, "`[^`]*`?"),
    raw="`",
    notations=(_CHARACTER_LETTER, _FLOAT_LETTERS),
    binding_comment=r"//go:(?:embed|no[a-z]+)\b",
    private=r"\n[a-z_]",
    statement_end=either(";", _LINE_END),
    rules=(
        Rule(Scope.TOP, rf"func\b (?P<owner>\(\))? {_NAME}"),
        Rule(_TOP_OR_CODE, rf"type\s {_NAME}"),
        Rule(_TOP_OR_CODE, r"type (?P<body>\(\))", Scope.TYPE_GROUP),
        Rule(Scope.TYPE_GROUP, _NAME),
        Rule(Scope.TOP, r"(?:const|var) (?P<body>\(\))", Scope.VALUE_GROUP),
    ),
    variables=(
        Rule(Scope.TOP, rf"(?:const|var)\s {_GO_NAMES}"),
        Rule(Scope.VALUE_GROUP, _GO_NAMES),
    ),
)

# Rust

_RUST_COMMENT = rf"//[^\n]*|/\*(?:[^*/]+|{_STAR_COMMENT}|\*(?!/)|/)*(?:\*/)?"  # they nest
_RUST_RAW_STRING = until('r(?P<fence>#{0,255})"', '"(?P=fence)')
_RUST_LEAD = r'(?:(?:pub\b(?: \(\))?|const|async|unsafe|default|auto|extern|"+(?!")) ){0,6}'
_RUST_ITEM = r"(?:fn|struct|enum|union|trait|mod|type)\s|macro_rules!"
_RUST_TRAIT = r".{1,300}?\bfor\s"
_RUST_TYPE = r"(?:<>\s|&|'\w+\s|mut\s|dyn\s|\w+::)*(?P<owner>\w*)(?:(?!\bwhere\b)[^{;]){0,300}"
_RUST_OUTSIDE_A_TRAIT = r"\A(?![^\n]*\b(?:trait|for)\s)[^\n]*"
_RUST = Language(
    Scanner.BRACES,
    noise=either(_RUST_COMMENT, _RUST_RAW_STRING, _LONG_DOUBLE, _CHARACTER),
    raw="r",
    stray_quote=_NEVER,
    notations=(*_FIELDS, _CHARACTER_LETTER, _prefix("[bc]?r|[bc]")),
    binding_comment=r"///(?!/)|/\*\*(?![*/])",
    private=rf"{_RUST_OUTSIDE_A_TRAIT}\n(?!impl\s)\S+\s(?!pub\b|macro_rules)",
    statement_end=either(_BLOCK_END, r"(?<=#!\[\])"),
    decorator=r"#\[\]",
    rules=(
        Rule(_TOP_OR_CODE, rf"{_RUST_LEAD}(?:{_RUST_ITEM}) (?:r#)?{_NAME}"),
        Rule(
            _TOP_OR_CODE, rf"{_RUST_LEAD}impl\b (?:<> )?(?P<impl>(?:{_RUST_TRAIT})? {_RUST_TYPE})"
        ),
    ),
    variables=(
        Rule(_TOP_OR_CODE, rf"{_RUST_LEAD}(?:const|static)\s (?:(?:mut|ref)\s )?{_NAME} :"),
    ),
    needs_semicolon=True,
    has_generics=True,
)

# Java and C#, which share their rules

_JAVA_TYPE = r"(?:class|@?interface|enum|struct|record(?! struct| class))"
_JAVA_CONTROL = (
    r"if|for|foreach|while|switch|catch|using|lock|return|throw|yield|await|new|else|case"
)
_CSHARP_INTERFACE = rf"(?:(?P<interface>{WORD})(?:<>)?\.)?"
_JAVA_TEXT_BLOCK = _triple_quoted('"') + "(?P<margin>)"
# A type and then a name. A prototype may leave the name out, as in `unsigned int` or `const T`.
_TYPED_PARAMETER = (
    r"(?!(?:const|struct|enum)\x20\w+\Z)(?P<type>.*[\x20*&>\].?])"
    r"(?!(?:int|char|short|long|double|const)\b)(?P<name>\w+)(?P<size>(?:\[\w*\])*)"
)
_JAVA = Language(
    Scanner.BRACES,
    noise=either(_SLASH_COMMENT, _JAVA_TEXT_BLOCK, _DOUBLE, _SINGLE),
    notations=(_CHARACTER_LETTER, _FLOAT_LETTERS),
    binding_comment=r"/\*\*(?![*/])",
    parameter=_TYPED_PARAMETER,
    private=_SAYS_PRIVATE,
    statement_end=rf"{_BLOCK_END}(?! [,;=.?+|&])",
    decorator=_ANNOTATION,
    rules=(
        Rule(_TOP_OR_CODE, r"namespace\s (?P<name>[\w.]{1,200})"),
        Rule(_ANYWHERE, rf"(?:[\w-]+\s ){{0,6}}{_JAVA_TYPE}\s {_NAME} (?![=,]|in\b)", Scope.TYPE),
        # A method.
        Rule(
            Scope.TYPE,
            rf"{_TYPE_PARTS}{_CSHARP_INTERFACE}{_CALLABLE}"
            r"(?:(?P<body>=>)|[;{:\[]|throws|where|default)",
        ),
        # A constructor, but not an enum constant with a body.
        Rule(Scope.TYPE, rf"{_CALLABLE}(?:[{{:]|throws|(?P<body>=>))(?!\}} [,;])"),
        # A C# property.
        Rule(Scope.TYPE, rf"{_TYPE_PARTS}{_NAME} (?P<body>\{{|=>)"),
        # A local function, or a method of an anonymous class.
        Rule(
            _TOP_OR_CODE, rf"(?!(?:{_JAVA_CONTROL})\b){_TYPE_PARTS}(?<!\.){_CALLABLE}(?:\{{|throws)"
        ),
        Rule(_TOP_OR_CODE, rf"(?:\w+\s ){{0,3}}delegate\s {_TYPE_PARTS}{_CALLABLE}"),
    ),
    variables=(Rule(Scope.TYPE, _TYPE_PARTS + _DECLARATORS),),
    needs_semicolon=True,
    has_generics=True,
)
_CSHARP_VERBATIM = r'@\$?(?:"[^"]*"?)+'
_CSHARP_RAW = until('"""(?P<quotes>"*)', '"""(?P=quotes)') + "(?P<margin>)"
_CSHARP_DIRECTIVE = either(_HASH_COMMENT, r"\[(?:assembly|module):[^\n]*\](?=[^\n\]]*\n)")
_CSHARP = _JAVA._replace(
    noise=either(
        _SLASH_COMMENT, _CSHARP_DIRECTIVE, _CSHARP_VERBATIM, _CSHARP_RAW, _DOUBLE, _SINGLE
    ),
    raw='@|"""',
    has_holes=r"(?<=\$)|@\$",
    hole=_BRACED_HOLE,
    notations=(*_FIELDS, _CHARACTER_LETTER),
    binding_comment=r"///\x20?</?[a-z]",
    decorator=r"\[\]",
    has_directives=True,
)

# C and C++

_C_DIRECTIVE_TEXT = rf"(?:[^\n\\/]+|\\.|{_SLASH_COMMENT}|/)*"
_C_DEFINE = rf"\n{INDENT}(?P<hash>#){INDENT}define[\t\x20]+{_NAME}{_C_DIRECTIVE_TEXT}"
_C_DEAD_CODE = until(r"# if 0\b", r"# (?:endif|else|elif[^\n]*)")
_C_RAW_STRING = until(r'R"(?P<fence>[^\s()"]{0,16})\(', r'\)(?P=fence)"')
_C_MACRO = r"(?:(?:[A-Z_][A-Z\d_]+\b|__\w+\b|alignas|\[\])(?: \(\))? )"  # or an attribute
_C_POINTER = r" (?:__\w+ \(\) )?\** "
_C_END = either(
    rf"{_BLOCK_END}(?! \{{|{_C_POINTER}(?:{WORD} )?[;,=])",  # but not in `struct {} name;`
    r"(?<=[A-Z)])(?=\n\n)(?! [{:])",  # a macro with no semicolon, before a blank line
)
_C_LEAD = rf"{_TYPE_PART}{{0,30}}?"
_C_OWNER = rf"(?P<owner>(?:{WORD} (?:<> )?:: ){{0,9}})"
_C_TYPE_WORD = r"(?:class|struct|union|enum(?: class| struct)?)\s "
_C_TYPE = rf"{_C_TYPE_WORD}{_C_MACRO}{{0,3}}{_C_OWNER}(?!final\b){_NAME} (?:<> )?"
_C_BASES = rf"(?:final |{_C_MACRO})?(?::[^{{]{{1,999}})?"
_C_QUALIFIER = r"const|volatile|noexcept|throw|override|final|try|&"
_C_QUALIFIERS = rf"(?:(?:{_C_QUALIFIER})(?: \(\))? |{_C_MACRO}){{0,6}}"
_C_HAS_A_BODY = r"(?=.*\};?$)"
_C_NAMESPACE = rf"namespace\b (?P<name>[\w:]{{1,200}}\b)? {_C_MACRO}?"
_C_ONLY_DECLARES = either(
    r"(?:typedef|using|extern|friend|namespace|template|return)\b",
    rf"{_C_TYPE_WORD}{WORD} ;",
    r"[^=]{0,999}\(\) (?:\w+\b ){0,9}(?:;|= (?:0|default|delete) ;)",  # a prototype
)
_C_PROTOTYPE = (
    rf"(?!(?:typedef|using|friend|return|static_assert)\b){_C_LEAD}{_C_OWNER}(?![A-Z\d_]+ \(|__)"
    rf"{_CALLABLE}{_C_QUALIFIERS}(?:->[^;={{]{{1,300}})?(?:= (?:0|default|delete) )?;"
    r"(?P<prototype>)"
)
_C_TEST_MACRO = r"(?P<name>(?:TYPED_)?TEST(?:_F|_P|_CASE)?|BOOST_AUTO_TEST_CASE|SCENARIO)"
_C_INLINE_TYPE = r"[\w\s]{1,200}\{\} "
_C = Language(
    Scanner.BRACES,
    noise=either(
        _SLASH_COMMENT, _C_DEAD_CODE, f"#{_C_DIRECTIVE_TEXT}", _DOUBLE, _CHARACTER, _C_RAW_STRING
    ),
    raw="R",
    notations=(
        *_FIELDS,
        _CHARACTER_LETTER,
        _FLOAT_LETTERS,
        _prefix("(?:u8|[uUL])R?|R"),
        Notation(_SUFFIX, r'"(?P<letters>sv?)\b'),
    ),
    parameter=_TYPED_PARAMETER,
    private=r"\A(?:private|(?:template[^\n]*>\s)?class|\n\S+\sstatic)\b",
    statement_end=_C_END,
    decorator=r"\[\]",
    rules=(
        Rule(Scope.TOP, rf'{_C_LEAD}(?:extern "+|{_C_NAMESPACE}) \{{', Scope.TOP),
        Rule(
            Scope.TOP,
            rf"typedef\s(?P<tag>[\w\s]{{1,200}})(?P<body>\{{\}}){_C_POINTER}{_NAME}",
            Scope.TOP,
        ),
        Rule(_TOP_OR_CODE, rf"{_C_LEAD}{_C_TYPE}{_C_BASES}(?P<body>\{{)", Scope.TOP),
        Rule(Scope.TOP, rf"{_C_TEST_MACRO} (?P<test>\(\)) \{{"),
        # A function. A constructor's body starts at the colon of its initialisers.
        Rule(
            Scope.TOP,
            rf"{_C_HAS_A_BODY}{_C_LEAD}{_C_OWNER}{_CALLABLE}{_C_QUALIFIERS}"
            r"(?:\{|(?P<body>:)|->|requires)",
        ),
        # A typedef. The name of a function pointer is inside its first parentheses.
        Rule(
            Scope.TOP,
            rf"typedef\s {_C_LEAD}(?P<name>\(\)(?= \()|{WORD}(?! \(\) \()) (?:\[\] |\(\) )*[;,]",
        ),
        Rule(Scope.TOP, rf"(?:template <> )?using\s {_NAME} ="),
        Rule(Scope.TOP, _C_PROTOTYPE),
    ),
    variables=(
        Rule(Scope.TOP, rf"(?!{_C_ONLY_DECLARES}){_TYPE_PARTS}(?!operator\b){_DECLARATORS}"),
        Rule(Scope.TOP, rf"(?!{_C_ONLY_DECLARES}){_C_INLINE_TYPE}{_C_LEAD}{_DECLARATORS}"),
    ),
    needs_semicolon=True,
    has_generics=True,
    has_directives=True,
    has_access_labels=True,
)

# PHP

_PHP_HTML = until(r"(?:\A|\?>)", r"<\?(?:php)?") + "(?P<markup>)"
_PHP_COMMENT = rf"{_SLASH_COMMENT}|#(?!\[)[^\n]*"  # `#[` opens an attribute
_PHP_HEREDOC = rf"<<<{INDENT}{_TAG}(?=\n)(?P<indented>)(?P<margin>)"
_PHP_LEAD = r"(?!use\b)(?:[a-z]+\s ){0,4}"
_PHP_VARIABLE = r"(?P<sigil>\$)(?P<name>\w{1,300})"
_PHP = Language(
    Scanner.BRACES,
    noise=either(_PHP_HTML, _PHP_COMMENT, _LONG_DOUBLE, _LONG_SINGLE, _PHP_HEREDOC),
    after_tag=r"\b",
    raw="'",
    private=_SAYS_PRIVATE,
    statement_end=either(_BLOCK_END, '"+'),  # HTML, which is masked like a string, ends one too
    decorator=r"#\[\]",
    rules=(
        Rule(_ANYWHERE, rf"{_PHP_LEAD}function\s &? {_NAME}"),
        Rule(_ANYWHERE, rf"{_PHP_LEAD}(?:class|interface|trait|enum)\s {_NAME}", Scope.TYPE),
        Rule(Scope.TOP, r"namespace\b [\w\\]{0,200} \{", Scope.TOP),
    ),
    variables=(
        Rule(Scope.TOP | Scope.TYPE, rf"{_PHP_LEAD}(?:const|case)\s (?:\w+\s )?{_DECLARATORS}"),
        Rule(Scope.TOP, r"define (?P<name>\(\))"),
        Rule(Scope.TOP, rf"{_PHP_VARIABLE} =(?!=)"),
        Rule(Scope.TYPE, rf"[\w\s?|\\]{{1,200}}{_PHP_VARIABLE} (?=[=;,])(?P<others>.*)"),
    ),
    needs_semicolon=True,
)

# Shell

_SHELL_COMMENT = r"#(?<![^\s;]#)[^\n]*"  # but not in `$#`
_SHELL_SUBSTITUTION = r"""\$\((?:[^()"'\\]+|\\.|"[^"]*"|'[^']*'|\([^()]*\))*"""
_SHELL_STRING = rf""""(?:[^"\\$]+|\\.|{_SHELL_SUBSTITUTION}|\$)*"?|'[^']*'?"""
# But not the shift in `$((1<<n))`.
_SHELL_HEREDOC = rf"<<(?<!<<<)(?P<indented>-)?{INDENT}(?![^\n(]{{0,80}}\)\)){_TAG}"
_SHELL_DECLARES = r"(?:export|readonly|declare|typeset)\s (?:-\w+\s ){0,3}"
_SHELL_VALUE = r"(?:`[^`]*`|[^\s`]|\x20\x20(?=\"))*"  # one word: `A=1 make` defines nothing
_SHELL = Language(
    Scanner.BRACES,
    noise=either(_SHELL_COMMENT, r"\\.", rf"\${_SINGLE}", _SHELL_STRING, _SHELL_HEREDOC),
    raw="",
    hole=r"\(\((?:(?!\)\))[^\n])*\Z",
    notations=(Notation(_TEXT, r"\x20-(?P<letters>[a-zA-Z]{1,2})\b", is_code_in_a_hole=True),),
    has_bare_text=True,
    private=_UNDERSCORED,
    statement_end=either(";", r"(?<=\S)(?=[^\S\n]*\n)(?! [{(])", r"(?<=\})(?=\s)"),
    rules=(
        Rule(
            _TOP_OR_CODE,
            r"(?!(?:then|else|do)\s)"
            r"(?P<keyword>function\s )?(?P<name>[\w:.+@/-]{1,200}) (?(keyword)|\(\) )[{(]",
        ),
    ),
    variables=(Rule(Scope.TOP, rf"(?:{_SHELL_DECLARES})?{_NAME}={_SHELL_VALUE} ;?$"),),
    brackets="{}",  # a pattern in `case` has only its closing parenthesis
)

# Ruby


def _ruby_list(opening: str, closing: str) -> str:
    """A literal such as `%w(a b)`, which may hold pairs of its own brackets."""
    inner = rf"\{opening}[^{opening}\{closing}]*\{closing}"
    return rf"%[qQwWirx]?\{opening}(?:[^{opening}\{closing}\\]+|\\.|{inner})*\{closing}?"


_RUBY_NOISE = either(
    _HASH_COMMENT,
    r"""[$?](?<![\w)].)["'#/]|\?(?<=[\s(]\?)[][(){}](?!\w)""",  # `$'`, or a character: `?"`
    r'"(?:[^"\\#]+|\\.|#\{[^{}\n]*\}|#)*"?',
    _LONG_SINGLE,
    # An extended regex, which may span lines.
    r"/(?<=[\s(=~,]/)(?!(?<=[\w)\]]\x20/)[\x20(])"
    r"(?:[^/\\]|\\.){1,5000}/(?=[imo]{0,3}x[imo]{0,3}\b)",
    rf"/(?:{_NOT_DIVISION}|(?<=\w\s/)(?<!def\s/)(?![\s=])){_REGEX_TEXT}",  # also in `split /x/`
    _ruby_list("(", ")"),
    _ruby_list("{", "}"),
    _ruby_list("[", "]"),
    r"""%(?<!\w%)[qQwWirx](?P<delimiter>[|!/"'^~@])(?:(?!(?P=delimiter))[^\\]|\\.)*.?""",
    rf"""<<(?<![\w)]<<)(?:(?P<indented>-|~(?P<margin>))|(?=['"A-Z])){_TAG}""",
    until(r"_(?<=\n_)_END__\n", _NEVER) + "(?P<markup>)",
    until(r"=(?<=\n=)begin", r"\n=end"),
)
_RUBY_KEYWORD = r"(?:\w+\x20)?(?:def|module|class(?! <<))\x20+(?:self\.|::|@)?"
_RUBY_OWNER = rf"(?P<owner>(?:{WORD}(?:\.|::)){{0,9}})"
_RUBY_NAME = r"(?P<name>\w{1,200}[?!=]?|[-+*/%<>=!~^&|\[\]]{1,3}@?)"
_RUBY_TEST = r"(?:RSpec\.)?(?:describe|context|it|test|specify|feature|scenario)[\x20(]"
_RUBY_TITLE = r'(?P<title>"+(?!")|[A-Z][\w:]{0,200})(?=[^\n]{0,200}\bdo\b)'
_RUBY_HEAD = _line_starting_with(
    either(_RUBY_KEYWORD + _RUBY_OWNER + _RUBY_NAME, _RUBY_TEST + _RUBY_TITLE)
)
# A constant at any depth, or any variable that is not indented.
_RUBY_ASSIGNMENT = _line_starting_with(r"(?P<name>[A-Z]\w*|(?<=\n)\$?\w+)\x20*(?:\|\|)?=(?![=~>])")
# These stand at a definition's own indentation, and yet inside it.
_RUBY_CLAUSE = r"(?:rescue|ensure|else|private|protected|public)\b(?!\x20(?:def|class|module))"
_RUBY_VALUE_CLAUSE = r"(?:rescue|ensure|else|elsif|when|in)\b|\.\w"
_RUBY_SIG = _line_starting_with(r"sig\b(?=\x20(?:\{|do\b))")  # Sorbet's, above a method
_RUBY_NEEDS_NO_END = either(
    r"[^\n]*(?:\bend|\})[^\S\n]*\Z",  # all on one line
    r"(?:\w+\x20)?def\x20[^\s(]+(?:\([^)]*\)\x20*|\x20+)=",  # `def size = 1`
)
_RUBY = Language(
    Scanner.RUBY,
    noise=_RUBY_NOISE,
    raw="'|%[qwi]",
    hole=rf"#\{{{_HOLE_CODE}",
    notations=(Notation(_SUFFIX, r"[/}](?P<letters>[imxounes]+)\b"),),
    private=r"\Aprivate|\sprivate\s",
    has_access_labels=True,
)

# Markdown and reStructuredText

_FRONT_MATTER = r"\A\n---\n.*?\n---"
_FENCED_CODE = until(
    rf"\n{INDENT}(?P<fence>`{{3,99}}(?![^\n]*`)|~{{3,99}})",
    rf"\n{INDENT}(?P=fence)[`~\t\x20]*(?=\n)",
)
_HASH_HEADING = r"(?P<hashes>#{1,6})[\t\x20]+\S[^\n]*"
_UNDERLINED_HEADING = rf'[^\s>|*"-][^\n]*\n(?P<rule>=+|--+){INDENT}(?=\n)'
_MARKDOWN_HEADING = rf"\n\x20{{0,3}}(?:{_HASH_HEADING}|{_UNDERLINED_HEADING})"
_MARKDOWN = Language(
    Scanner.MARKDOWN,
    noise=_any_of(_FRONT_MATTER, _FENCED_CODE, until(r"\n<!--", "-->")) + "(?P<markup>)",
    raw="",
    template=_NEVER,
    stray_quote=_NEVER,
    brackets="",
    is_prose=True,
    has_bare_text=True,
)

_HEADING_LABEL = r"""(?:\.\.\x20_[^:]+:|\([\w:.-]+\)=|<a\x20(?:id|name)=[^<>]+>(?:</a>)?) \Z"""
_LINK_DEFINITION = r"(?<=\n)(?:\[|\.\.\x20_)(?P<label>[^]:\n]{1,200})\]?:\x20+\S"
_LINK_USE = r"[\[`]([^][`\n]{1,200})(?:\]|`_)|\b([\w.-]{1,80})_\b"

_ADORNMENT = r"""[-=~^"'`#*+.:_]"""
_RESTRUCTURED_HEADING = (
    rf"(?<![^\n]\n)(?<=\n)(?:(?P<overline>{_ADORNMENT}{{2,}})\n{INDENT})?"
    rf"(?P<title>\S[^\n]*)\n(?P<rule>(?P<sign>{_ADORNMENT})(?P=sign)+){INDENT}(?=\n)"
)
_RESTRUCTURED = _MARKDOWN._replace(scanner=Scanner.RESTRUCTURED, noise=_NEVER, is_outlined=False)

# JSON, YAML and TOML. Their scanners read the text itself, not its mask.

_END_OF_ROW = r"[\t\x20]*(?:#[^\n]*)?(?=\n|\Z)"
_BLANK_ROWS = r"(?:\n[\t\x20]*(?=\n))*"
_DATA_TEMPLATE = r"\{[{%]|<%"
OPEN_ENTRY = r"""(?:[:-]|\s[&!]\S*|\A \[.*)\Z"""  # a key, item or table whose value is to follow


def _flow_token(key: str, separator: str, comment: str, scalar: str) -> str:
    """The next token inside `{...}` or `[...]`, a style that all three formats have."""
    token = either(
        rf"(?P<comment>{comment})",
        rf"(?P<key>{key}){INDENT}{separator}",
        r"(?P<sign>[][{},])",
        scalar,
        r"\S",
    )
    return rf" (?P<token>{token})"


_JSON_TOKEN = _flow_token(
    key=either(_DOUBLE, _SINGLE, WORD),
    separator=" :",
    comment=_SLASH_COMMENT,
    scalar=either(_DOUBLE, _SINGLE, r"[\w.+-]+"),
)
_JSON_LAST_COMMA = r"(?<=[^\s,\[{]) ,(?= [\]}])"
_JSON_WITH_COMMENTS = r"(?:[jt]sconfig[^/]*|\.vscode/\w+|devcontainer|\.eslintrc)\.json$|\.jsonc$"
_JSON = Language(
    Scanner.JSON,
    noise=either(_SLASH_COMMENT, _DOUBLE, _SINGLE),
    template=_DATA_TEMPLATE,
    is_outlined=False,
)

_YAML_COMMENT = r"#(?<!\S#)[^\n]*"
_YAML_STRING = either(_quoted('"', stop=""), "'[^']*(?:''[^']*)*'")
_YAML_PLAIN_ITEM = r"(?:[^][{},\s:]|:(?!\s)|\x20+(?=[^][{},\s#:]))+"
_YAML_TOKEN = _flow_token(
    key=either(_YAML_STRING, r"[\w./-]{1,300}(?=:\s)"),
    separator=":",
    comment=_YAML_COMMENT,
    scalar=either(_YAML_STRING, r"[?:](?=\s)|[&!][^][{},\s]*", _YAML_PLAIN_ITEM),
)
_YAML_PROPERTIES = r"(?:[&!]\S*(?!\S)[\t\x20]*){0,2}"  # an anchor and a tag
_YAML_PLAIN_KEY = r"""[^][{}\s#"'|>&!](?:[^\n#]|(?<=\S)#){0,999}?"""
_YAML_KEY = rf"(?P<key>{_DOUBLE}|(?:'[^'\n]*')+|{_YAML_PLAIN_KEY}){INDENT}:(?=\s)"
_YAML_ENTRY = rf"(?:(?P<dash>-)(?=\s)|{_YAML_PROPERTIES}{_YAML_KEY}){INDENT}"
_YAML_NO_VALUE = rf"{_YAML_PROPERTIES}(?:{_YAML_COMMENT})?(?=\n)"
_YAML_PLAIN_ROW = r"(?:[^\n:#]|:(?!\s)|(?<=\S)#)*"
_YAML_ALIAS = either(_YAML_STRING, _YAML_COMMENT, r"(?:\A|[\[{,]|:\s) \*([\w-]+)(?![^\s,\]}])")
# A complex or an empty key, a directive, or a template.
_YAML_UNCHECKED = r"(?:[&!]\S*\s+)*(?:\?\s|\{[{%#]|[%<](?!<))|(?:[&!]\S*\s+)+:\s"
_YAML_NEW_DOCUMENT = r"(?<=\n)(?:---|\.\.\.)(?=\s)"
_YAML_TEMPLATE = either(until(r"\{\{", r"\}\}"), until(r"\{%", r"%\}"), until("<%", "%>"))
_YAML_GAP = rf"(?:\s+|{_YAML_COMMENT})*"
_BEFORE_A_YAML_VALUE = r"(?:(?<=[-:,\[{\s]\s.)|(?<=[,\[{\n].))"  # tried after its first sign
_YAML_SCALAR_HEADER = rf"[|>](?<=\s.)[-+\d]{{0,2}}(?={INDENT}(?:\x20#[^\n]*)?\n)(?P<scalar>)"
_YAML = Language(
    Scanner.YAML,
    noise=either(
        _YAML_COMMENT,
        rf'"{_BEFORE_A_YAML_VALUE}(?:[^"\\\n]|\\.)*"',
        rf"'{_BEFORE_A_YAML_VALUE}(?:[^'\n]|'')*'",
        _YAML_SCALAR_HEADER,
    ),
    raw='[^"]',
    stray_quote=_NEVER,
    template=_DATA_TEMPLATE,
    brackets="",
    is_outlined=False,
    has_bare_text=True,
)

_TOML_STRING = either(_triple_quoted('"') + '"{0,2}', until("'''", "'{3,5}"), _DOUBLE, r"'[^'\n]*'")
_TOML_KEY_PART = either(_DOUBLE, r"'[^'\n]*'", r"[\w-]{1,300}(?![\w-])")
_TOML_KEY = rf"(?:{_TOML_KEY_PART})(?:{INDENT}\.{INDENT}(?:{_TOML_KEY_PART})){{0,40}}"
_TOML_ENTRY = either(
    rf"\[(?P<array>\[)?{INDENT}(?P<table>{_TOML_KEY}){INDENT}\]\]?",
    rf"(?P<key>{_TOML_KEY}){INDENT}={INDENT}",
)
_TOML_SCALAR = either(_TOML_STRING, r"[^\n#]*")
_TOML_ESCAPE = r'\\(?:[befnrt"\\]|[xuU][\da-fA-F]{2})'
_TOML_PLAIN_VALUE = either(
    rf'"""(?:[^"\\]|{_TOML_ESCAPE}|\\\s|"(?!""))*"{{3,5}}',
    "'''.*?'{3,5}",
    rf'"(?!"")(?:[^"\\\n]|{_TOML_ESCAPE})*"',
    r"'(?!'')[^'\n]*'",
    r"\d{4}-\d\d-\d\d(?:[Tt\x20]\d\d:[\d:.Zz+-]+)?|\d\d:[\d:.]+",
    r"true|false|0[xob][\da-fA-F_]+|[+-]?(?:inf|nan|\d[\d_]*(?:\.[\d_]+)?(?:[eE][+-]?[\d_]+)?)",
)
_TOML_TOKEN = _flow_token(
    key=_TOML_KEY,
    separator="=",
    comment=_HASH_COMMENT,
    scalar=either(_TOML_STRING, r"[\w.:+-]+"),
)
# Comments directly below a table's last key, and then a blank line.
_TOML_CLOSING_COMMENTS = rf"[^\n]*(?:\n{INDENT}{_HASH_COMMENT})+(?=\n{INDENT}(?:\n|\Z))"
_TOML_GAP = rf"(?:\s+|{_HASH_COMMENT})*"
_TOML = Language(
    Scanner.TOML,
    noise=either(_HASH_COMMENT, _TOML_STRING),
    raw="'",
    template=_DATA_TEMPLATE,
    is_outlined=False,
)

# Files that have no names. We still need to know their literals.

_PLAIN_TEXT = Language(
    Scanner.NONE, noise=_DOUBLE, notations=_FIELDS, brackets="", is_prose=True, has_bare_text=True
)
_OTHER_HEREDOC = rf"""<<(?P<indented>[-~])?(?=['"]?[A-Z]+['"]?[;)]*\n){_TAG}"""
_OTHER_CODE = Language(
    Scanner.NONE,
    noise=either(_SLASH_COMMENT, _TRIPLE, _DOUBLE, _SINGLE, _OTHER_HEREDOC),
    hole=rf"(?:[$#]\{{|\\\((?![^)]*\))){_HOLE_CODE}",
    brackets="",
)
_OTHER_CODE_SUFFIXES = frozenset(
    ".kt .kts .scala .sc .groovy .gradle .swift .dart .m .mm .cu .zig .nim .d .v .sol .lua .pl .pm "
    ".r .jl .ex .exs .erl .hs .ml .fs .clj .elm .cr .tf .hcl .pyx .bzl .gd .astro .proto".split()
)
_INTERPRETER = r"#![^\n]{0,200}?\b(python|node|ruby|(?:ba|z|da|k)?sh)[\d.]*(?!\S)"
_INTERPRETED = {"python": _PYTHON, "node": _JAVASCRIPT, "ruby": _RUBY}

# Where `$el` is one name. In PHP, shell or a Kotlin string it is a sigil before the name `el`.
_DOLLAR_SUFFIXES = ".js .jsx .mjs .cjs .ts .tsx .mts .cts .vue .svelte .astro .html .htm .java .sol"

# The parts of Unicode that hold marks. Looking through all of it would take 25 times as long.
_BLOCKS_WITH_MARKS = (
    range(0x300, 0x3100),
    range(0xA600, 0xAC00),
    range(0xFB00, 0xFF00),
    range(0x10100, 0x12000),
    range(0x13400, 0x13500),
    range(0x16100, 0x17000),
    range(0x1BC00, 0x1F000),
    range(0xE0100, 0xE0200),
)
_JOINERS = "\u200c\u200d"  # invisible, inside Persian and Indic words

_SUFFIXES = {
    ".py .pyi .pyw": _PYTHON,
    ".js .jsx .mjs .cjs .tsx": _JAVASCRIPT,
    ".ts .mts .cts": _TYPESCRIPT,
    ".vue .svelte": _COMPONENT,
    ".html .htm": _COMPONENT._replace(is_outlined=False),
    ".go": _GO,
    ".rs": _RUST,
    ".java": _JAVA,
    ".cs": _CSHARP,
    ".c .h .cc .cpp .cxx .hh .hpp .hxx": _C,
    ".php": _PHP,
    ".sh .bash .zsh": _SHELL,
    ".rb .rake": _RUBY,
    ".md .markdown .mdx": _MARKDOWN,
    ".rst": _RESTRUCTURED,
    ".json .jsonc .json5": _JSON,
    ".yaml .yml": _YAML,
    ".toml": _TOML,
}
_LANGUAGES = {
    suffix: language for suffixes, language in _SUFFIXES.items() for suffix in suffixes.split()
}


def language_of(path: str) -> Language | None:
    return _LANGUAGES.get(path[path.rfind(".") :].lower())


def lexicon_of(path: str, text: str) -> Language:
    """The language by which to tell a file's literals, even if it has no names."""
    if language := language_of(path):
        return language
    if os.path.splitext(path)[1].lower() in _OTHER_CODE_SUFFIXES:
        return _OTHER_CODE
    script = regex(_INTERPRETER).match(text)
    return _INTERPRETED.get(script[1], _SHELL) if script else _PLAIN_TEXT


# 2. Masks
#
# A mask is as long as its text, so an offset means the same in both. A literal becomes quotes, a
# comment becomes `REMARK` and a directive becomes spaces, line breaks included. JSX markup is a
# literal; the code in its braces is kept. Of `#if` branches that each open or close the same
# bracket, only one is kept.

_FILLERS = {"//": REMARK, "/*": REMARK, "#": REMARK, "\\": " "}  # by how a token starts
_DIRECTIVE_FILLERS = {**_FILLERS, "#": " ", "[": " "}

_JSX_NAME = r"[\w$.:-]*"
_JSX_OPENING = r"<(?:(?<![\w$)\]<]<)|(?<=return<))(?=[^\W\d]|[$>])"
_JSX_TAG = rf"<(?P<name>{_JSX_NAME})(?:<[^<>]{{0,200}}(?:<[^<>]{{0,200}}>[^<>]{{0,200}}){{0,9}}>)?"
_JSX_CLOSING_TAG = rf"</ (?P<name>{_JSX_NAME}) >"
_JSX_ATTRIBUTE_PART = rf"""[\w$\s.:=-]+|(?P<value>"[^"]*"|'[^']*')|{_SLASH_COMMENT}"""
_JSX_ATTRIBUTES = f"(?:{_JSX_ATTRIBUTE_PART})*"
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
    # The offsets of literals that an indent leaves alone: always, or if all their lines shift.
    shiftable: list[tuple[int, int]]
    text_blocks: list[tuple[int, int]]


def masked_source(text: str, language: Language) -> Masked:
    """`text`, which starts and ends with a line break, without its comments and literals."""
    masker = _JavaScriptMasker if language.is_javascript else _Masker
    source = masker(text, language).masked()
    if language.has_directives:
        return source._replace(code=_without_rival_branches(text, source.code))
    return source


class _Masker:
    """Masks each match of a language's `noise`, and the lines that a heredoc's opening claims."""

    def __init__(self, text: str, language: Language) -> None:
        self._text = text
        self._language = language
        self._at = 0
        self._pieces: list[str] = []
        self._shiftable: list[tuple[int, int]] = []
        self._text_blocks: list[tuple[int, int]] = []

    def masked(self) -> Masked:
        text = self._text
        while opening := self._next_opening(len(text)):
            # The rest of its line is still code, and may open more.
            line_end = text.index("\n", self._at)
            openings = [opening]
            while opening := self._next_opening(line_end):
                openings.append(opening)
            for opening in openings:
                self._fill_body(opening)
        code = "".join(self._pieces)
        return Masked(text, code, self._language, self._shiftable, self._text_blocks)

    def _keep(self, end: int) -> None:
        self._pieces.append(self._text[self._at : end])
        self._at = end

    def _fill(self, end: int) -> None:
        self._pieces.append('"' * (end - self._at))
        self._at = end

    def _next_opening(self, stop: int) -> re.Match[str] | None:
        """Mask up to `stop`, or only as far as a token whose body starts on the next line."""
        text, pieces, at = self._text, self._pieces, self._at
        fillers = _DIRECTIVE_FILLERS if self._language.has_directives else _FILLERS
        for found in regex(self._language.noise).finditer(text, at, stop):
            start, end = found.span()
            filler = fillers.get(text[start]) or fillers.get(text[start : start + 2], '"')
            pieces += (text[at:start], filler * (end - start))
            at = end
            if not found.lastindex:
                continue
            groups = _groups(found)
            if "tag" in groups or "scalar" in groups:
                self._at = at
                return found
            if "margin" in groups:
                self._text_blocks.append(found.span())
            elif "markup" in groups:
                self._shiftable.append(found.span())
        self._at = at
        self._keep(stop)
        return None

    def _fill_body(self, opening: re.Match[str]) -> None:
        start, groups = self._at, _groups(opening)
        if "scalar" in groups:
            end = _block_scalar_end(self._text, opening.start(), start)
        else:
            indent = INDENT if "indented" in groups else ""
            terminator = rf"\n{indent}{re.escape(groups['tag'])}{self._language.after_tag}"
            found = re.compile(terminator).search(self._text, start)
            end = found.end() if found else len(self._text)
        if "scalar" in groups or "margin" in groups:
            self._text_blocks.append((start, end))
        self._fill(end)


def _groups(found: re.Match[str]) -> dict[str, str]:
    """The named groups that took part in a match."""
    return {name: text for name, text in found.groupdict().items() if text is not None}


def _block_scalar_end(text: str, header: int, line_end: int) -> int:
    """A YAML block scalar has the lines that are deeper than its key or dash."""
    at = line_start = text.rfind("\n", 0, header) + 1
    column = -1
    while found := regex(_YAML_ENTRY).match(text, skip(INDENT, text, at), line_end + 1):
        column, at = found.start() - line_start, found.end()
        if found["key"]:
            break
    if not regex(rf"(?:---)?{INDENT}{_YAML_PROPERTIES}").fullmatch(text, at, header):
        return line_end  # the sign only ends a plain value, as in `run: ls |`
    if column < 0:  # its key is on an earlier line
        column = max(skip(INDENT, text, line_start) - line_start - 1, 0)
    # The first line sets the margin. A comment that is less deep is no part of the text.
    first = regex(rf"{_BLANK_ROWS}\n(\x20*)").match(text, line_end)
    margin = len(first[1]) if first else 0
    if margin <= column:
        return line_end
    if any(sign.isdigit() for sign in text[header : header + 3]):  # unless the header does
        margin = column + 1
    return skip(rf"(?:{_BLANK_ROWS}\n\x20{{{margin}}}{INDENT}\S[^\n]*)*", text, line_end)


class _Inside(enum.Enum):
    """What the JavaScript masker is in the middle of."""

    BRACES = enum.auto()
    TEMPLATE_HOLE = enum.auto()
    JSX_TAG = enum.auto()
    JSX_CHILDREN = enum.auto()


class _JavaScriptMasker(_Masker):
    """Masks a language whose literals hold code: template strings and JSX elements."""

    def __init__(self, text: str, language: Language) -> None:
        self._written = text
        if language.has_markup:  # `;000;` stands for it, to part two scripts and define nothing
            text = regex(_MARKUP).sub(lambda m: f";{'0' * (len(m[0]) - 2)};"[: len(m[0])], text)
        super().__init__(text, language)
        self._nesting: list[_Inside] = []
        self._noise = language.noise
        self._closed_tags: set[str] = set()
        if language.has_jsx and ("</" in text or "/>" in text):
            self._noise = either(language.noise, _JSX_OPENING)
            self._closed_tags = set(regex(_JSX_CLOSING_TAG).findall(text))

    def masked(self) -> Masked:
        while self._at < len(self._text):
            inside = self._nesting[-1] if self._nesting else None
            if inside is _Inside.JSX_TAG:
                self._attributes()
            elif inside is _Inside.JSX_CHILDREN:
                self._children()
            else:
                self._code()
        return Masked(self._written, "".join(self._pieces), self._language, self._shiftable, [])

    def _fill_markup(self, end: int) -> None:
        if self._text.find("\n", self._at, end) >= 0:
            self._shiftable.append((self._at, end))
        self._fill(end)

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
            self._fill(skip(_TEMPLATE_TEXT, self._text, self._at + 1))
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
        self._fill_markup(skip(_JSX_TAG, self._text, self._at))

    def _attributes(self) -> None:
        end = skip(_JSX_ATTRIBUTES, self._text, self._at)
        for found in regex(_JSX_ATTRIBUTE_PART).finditer(self._text, self._at, end):
            if found["value"] and "\n" in found[0]:
                self._fill_markup(found.start())
                self._fill(found.end())
        self._fill_markup(end)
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
        self._fill_markup(skip(_JSX_TEXT, self._text, self._at))
        after_closing_tag = skip(_JSX_CLOSING_TAG, self._text, self._at)
        if self._text.startswith("{", self._at):
            self._open_braces()
        elif self._text.startswith("<", self._at) and after_closing_tag == self._at:
            self._open_tag()
        else:  # its closing tag; or a `}`, which shows that it was never closed
            self._nesting.pop()
            self._fill_markup(after_closing_tag)


def _without_rival_branches(text: str, code: str) -> str:
    """Blank the branches of `#if` that repeat a brace which another branch opens or closes."""
    for neighbours_are_rivals in (False, True):
        chosen = code
        for directive, end, _ in _rival_branches(text, code, neighbours_are_rivals):
            chosen = chosen[: directive.end()].ljust(end) + chosen[end:]
        if not _net_brackets(chosen):
            return chosen
    return chosen if _net_brackets(code) else code


def _net_brackets(code: str) -> int:
    """The brackets that it leaves open. A parenthesis counts too, but never offsets a brace."""
    return 1000 * (code.count("{") - code.count("}")) + code.count("(") - code.count(")")


class _Branch(NamedTuple):
    """The text from one conditional directive to the next of its `#if`."""

    directive: re.Match[str]
    end: int
    opened: int  # its `_net_brackets`

    def is_taken(self, settings: dict[str, bool]) -> bool:
        """A test that is not yet among the settings is set so that this branch is taken."""
        test = regex(r"\bdefined\b|[\s()]").sub("", self.directive["test"])
        wanted = not (self.directive["word"].endswith("ndef") or test.startswith("!"))
        return not test or settings.setdefault(test.lstrip("!"), wanted) == wanted


def _rival_branches(text: str, code: str, neighbours_are_rivals: bool) -> Iterator[_Branch]:
    """The unbalanced branches that one consistent setting of the tests leaves out.

    Two `#if`s in one block may also exclude each other by tests that look unrelated, as with
    `#ifdef WINDOWS` and `#ifdef UNIX`. `neighbours_are_rivals` takes them so.
    """
    settings = {"0": False}
    # For each open `#if`: its depth, its finished branches, and the directive of the present one.
    open_ifs: list[tuple[int, list[_Branch], re.Match[str]]] = []
    previous: _Branch | None = None
    depth = counted = 0
    for directive in conditionals(text, code, 0, len(text)):
        depth += _net_brackets(code[counted : directive.start()])
        counted = directive.start()
        if directive["word"].startswith("if"):
            open_ifs.append((depth, [], directive))
        elif open_ifs:
            outer_depth, branches, opening = open_ifs.pop()
            branches.append(_Branch(opening, counted, depth - outer_depth))
            depth = outer_depth
            if directive["word"] != "endif":
                open_ifs.append((depth, branches, directive))
            elif unbalanced := [branch for branch in branches if branch.opened]:
                taken = kept = next((each for each in branches if each.is_taken(settings)), None)
                if neighbours_are_rivals and taken and previous and previous.opened == taken.opened:
                    is_apart = regex("[{}]").search(code, previous.end, taken.directive.end())
                    kept = taken if is_apart else None
                previous = taken or previous
                yield from (branch for branch in unbalanced if branch is not kept)
                depth += kept.opened if kept else 0


def conditionals(text: str, code: str, start: int, end: int) -> Iterator[re.Match[str]]:
    """Each `#if`, `#elif`, `#else` and `#endif` that is in no comment or string."""
    found = regex(_C_CONDITIONAL).finditer(text, start, end)
    return (each for each in found if code[each.start("word")] == " ")


# 3. Scanners
#
# A language with braces is read block by block, with the inner brackets folded shut. One pattern
# cuts a block into statements, and a definition is a statement that starts like one. Python and
# Ruby end a definition by indentation, which survives a syntax error. A heading's span is its
# section. A key's span is the key and its value, and an item of a list is named by its index.


class Kind(enum.Enum):
    CODE = enum.auto()
    PROTOTYPE = enum.auto()
    VARIABLE = enum.auto()
    HEADING = enum.auto()
    KEY = enum.auto()


class Role(enum.Enum):
    PLAIN = enum.auto()
    ONE_OF_SEVERAL = enum.auto()  # its statement declares other names too
    ACCESS_LABEL = enum.auto()
    IMPL = enum.auto()  # its members belong to its owner
    GROUP = enum.auto()  # Go's `const (...)`, `var (...)` or `type (...)`
    DAMAGE = enum.auto()  # marks what the scanner could not make out; `owner` says what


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


def dotted(owner: str, name: str) -> str:
    return f"{owner}.{name}" if owner and name else owner or name


def find_spans(source: Masked) -> list[Span]:
    """All that a text defines, in no particular order."""
    spans = list(_SCANNERS[source.language.scanner](source))
    text, code = source.text, source.code
    for found in regex(_C_DEFINE).finditer(text) if source.language.has_directives else ():
        start = found.start("hash")
        if code[start] == " ":  # not in a comment or a string
            end = _trimmed_end(text, start, found.end())
            spans.append(_value_span(text, start, end, found["name"], Kind.VARIABLE))
    for found in regex(_ACCESS_LABEL).finditer(code) if source.language.has_access_labels else ():
        start, end = found.span(1)
        spans.append(Span(start, start, start, end, end, "", role=Role.ACCESS_LABEL))
    return spans


def _damage(at: int, what: str) -> Span:
    return Span(at, at, at, at, at, "", what, role=Role.DAMAGE)


def _value_span(text: str, start: int, end: int, name: str, kind: Kind, owner: str = "") -> Span:
    """A variable or a key, whose first line stands for a signature."""
    body = start + len(text[start : min(end, start + MAX_LABEL)].partition("\n")[0])
    return Span(start, start, start, body, end, name, owner, kind)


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


class _BraceScanner:
    """Finds the statements that match a language's rules, from the outer blocks inward."""

    def __init__(self, source: Masked) -> None:
        self._text = source.text
        self._code = source.code
        self._language = source.language
        self._pairs = _pair_brackets(source.code, source.language.has_generics)
        if len(source.code) - 1 in self._pairs.values():  # supply the missing brace
            self._code = source.code[:-1] + "}"
        self._openings = [*sorted(self._pairs), len(source.code)]
        self._scopes = {_FILE: Scope.TOP}  # by opening bracket; any other brace opens CODE
        self._lead = regex(rf" (?:{_LABEL} )*((?:{source.language.decorator} )*)")
        self._statement_end = regex(source.language.statement_end)

    def spans(self) -> Iterator[Span]:
        every_rule = self._language.rules + self._language.variables
        rules = {scope: [each for each in every_rule if scope in each.scopes] for scope in Scope}
        for opening in self._openings[:-1]:
            if self._code[opening] == "{" or opening in self._scopes:
                scope = self._scopes.get(opening, Scope.CODE)
                yield from self._block_spans(self._block(opening), rules[scope])

    def _block(self, opening: int) -> _Block:
        return _Block(self._code, opening, self._pairs, self._openings)

    def _block_spans(self, block: _Block, rules: list[Rule]) -> Iterator[Span]:
        code = block.code
        end = 0
        while (lead := self._lead.match(code, end)) and lead.end() < len(code):
            head = lead.end()
            ending = self._statement_end.search(code, head if code[head] == ";" else head + 1)
            end = ending.end() if ending else len(code.rstrip())
            for rule in rules:
                found = regex(rule.pattern).match(code, head, end)
                if not found:
                    continue
                statement = _Statement(block, lead.start(1), found, _groups(found))
                if rule in self._language.variables:
                    if self._language.needs_semicolon:
                        end = skip("[^;]*;?", code, end - 1)
                    yield from self._variables(statement, end)
                    break
                if span := self._span(statement):
                    if rule.opens is not Scope.CODE and span.body in self._pairs:
                        self._scopes[span.body] = rule.opens
                    yield span
                    break

    def _span(self, statement: _Statement) -> Span | None:
        block, start, found, groups = statement
        start = block.offset(start)
        signature = block.code[found.start() : found.endpos].rstrip(";,").rstrip()
        if "{" in signature[-2:]:
            signature = signature.rstrip("{}")
        body = found.start("body") if "body" in groups else found.start() + len(signature)
        span = Span(
            start=start,
            head=block.offset(found.start()),
            name_at=statement.offset_of("name") if "name" in groups else start,
            body=block.offset(body),
            end=block.end_offset(found.endpos),
            name=self._name(statement),
            owner=self._owner(statement),
        )
        if "arguments" in groups:
            return self._around_a_function(span, statement)
        if "prototype" in groups:
            return span._replace(kind=Kind.PROTOTYPE)
        if groups.get("body") == "()":
            return span._replace(role=Role.GROUP)
        if "impl" in groups:
            return _impl_span(span, statement.written(self._text, "impl"))
        if "test" in groups:  # `(Suite, Case)` is `Suite.Case`; `("title", "[tag]")` the title
            words, *titles = statement.written(self._text, "test").split('"')
            name = _title(titles[0]) if titles else ".".join(regex(WORD).findall(words))
            return span._replace(aliases=(name,))
        if "tag" in groups:
            return span._replace(aliases=tuple(groups["tag"].split()[1:]))
        if "interface" in groups:
            return span._replace(aliases=(dotted(groups["interface"], span.name),))
        return span

    def _name(self, statement: _Statement) -> str:
        name = statement.groups.get("name", "")
        if name.startswith(('"', "[")):  # a quoted or a computed key
            name = statement.written(self._text, "name")[:MAX_LABEL].strip("\"'")
        elif name == "()":  # a function pointer, as in `(CALLBACK *name)`
            name = statement.written(self._text, "name")[:MAX_LABEL].rpartition("*")[2].strip("()")
        return " ".join(name.replace("::", ".").split())

    def _owner(self, statement: _Statement) -> str:
        owner = statement.groups.get("owner", "")
        if owner == "()":  # a Go receiver: its type is the last word before any type parameters
            receiver = statement.written(self._code, "owner").partition("[")[0]
            return "".join(regex(WORD).findall(receiver)[-1:])
        return ".".join(regex(WORD).findall(owner))

    def _around_a_function(self, span: Span, statement: _Statement) -> Span | None:
        """The span, with the body of the function that its call is given. None if there is none."""
        opening = statement.offset_of("arguments")
        before = _TITLE_ARGUMENTS if "title" in statement.groups else _LABEL_ARGUMENT
        for _ in range(_MAX_WRAPPERS):
            if opening not in self._pairs:
                break
            block = self._block(opening)
            lead = regex(before).match(block.code)
            if not lead:
                break
            if before == _TITLE_ARGUMENTS:
                first, last = map(block.offset, lead.span("title"))
                span = span._replace(name=_title(self._text[first:last]))
            if found := regex(_FUNCTION_ARGUMENT).match(block.code, lead.end()):
                return span._replace(body=block.offset(found.end()))
            wrapper = regex(_WRAPPER_ARGUMENT).match(block.code, lead.end())
            if not wrapper:
                break
            opening = block.offset(wrapper.end() - 1)
            before = _LABEL_ARGUMENT
        return None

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
        if (commented := skip(rf"[\t\x20]*{REMARK}+", self._code, end)) > end:  # it may run on
            end = _with_deeper_comments(self._code, head, commented)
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
            return regex(_DESTRUCTURED_VARIABLE).findall(destructured)
        if name == "()":  # PHP's `define("NAME", 1)`
            return regex(WORD).findall(statement.written(self._text, "name"))[:1]
        others = regex(_OTHER_VARIABLE).findall(statement.groups.get("others", ""))
        return [self._name(statement), *others]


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


# Python and Ruby


def _unbracketed(pattern: str, code: str, at: int) -> int:
    """Where `pattern` next matches outside brackets. A definition ends an unclosed one."""
    search = regex(pattern).search
    depth = 0
    found = search(code, at)
    while found:
        stop = found.start()
        if regex(_PYTHON_NEXT_DEFINITION).match(code, stop):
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


def _trimmed_end(code: str, start: int, end: int) -> int:
    return start + len(code[start:end].rstrip())


def _with_deeper_comments(code: str, start: int, end: int) -> int:
    """The end of a span, with the comment lines below it that are deeper than its start."""
    next_comment = regex(rf"[^\S\n]*{_BLANK_ROWS}\n({INDENT}){REMARK}+").match
    while found := next_comment(code, end):
        if len(found[1]) < start - code.rfind("\n", max(start - MAX_LABEL, 0), start):
            break
        end = found.end()
    return end


def _python_spans(source: Masked) -> list[Span]:
    definitions = list(_python_definitions(source.code))
    return [*definitions, *_python_variables(source, definitions)]


def _python_definitions(code: str) -> Iterator[Span]:
    first_decorator = 0
    after_decorators = 0
    for found in regex(_PYTHON_HEAD).finditer(code):
        head = found.end("indent")
        if head < after_decorators:
            continue
        start = first_decorator if head == after_decorators else head
        if not found["name"]:
            first_decorator = start
            after_decorators = skip(" ", code, _unbracketed(r"\n", code, head))
            continue
        is_plain = found["signature"]
        body = found.end() if is_plain else _unbracketed(_PYTHON_SIGNATURE_END, code, head)
        stop = _unbracketed(_dedent(len(found["indent"])), code, body)
        end = _trimmed_end(code, head, stop)
        if REMARK in code[end:stop]:
            end = _with_deeper_comments(code, head, end)
        yield Span(start, head, found.start("name"), body, end, found["name"])


def _python_variables(source: Masked, definitions: list[Span]) -> Iterator[Span]:
    """The assignments outside functions: a module's variables, and a class's attributes."""
    code = source.code
    resume = {}  # by the start of a definition: where the statements go on
    for span in definitions:
        resume[span.start] = span.body + 1 if code.startswith("class", span.head) else span.end
    at = 0
    next_statement = regex(r"[^\s;]").search
    while statement := next_statement(code, at):
        start = statement.start()
        if start in resume:
            at = max(resume[start], start + 1)
            continue
        at = max(_unbracketed(r"[;\n]", code, start), start + 1)
        found = regex(_PYTHON_ASSIGNMENT).match(code, start, at)
        if not found:
            continue
        names = regex(WORD).findall(found["annotated"] or found["alias"] or found["targets"])
        role = Role.ONE_OF_SEVERAL if len(names) > 1 else Role.PLAIN
        end = _with_deeper_comments(code, start, _trimmed_end(code, start, at))
        for name in names:
            yield _value_span(source.text, start, end, name, Kind.VARIABLE)._replace(role=role)


def _ruby_spans(source: Masked) -> Iterator[Span]:
    code = source.code
    starts = dict(_sorbet_signatures(code))
    for found in regex(_RUBY_HEAD).finditer(code):
        head = found.end("indent")
        indent = len(found["indent"])
        body = _unbracketed(r"[;\n]", code, head)
        end = _trimmed_end(code, head, _ruby_end(code, body, indent, _RUBY_CLAUSE))
        if not _ruby_is_closed(code, head, end, indent):
            yield _damage(head, "the block with no `end` at its own indentation")
        if found["title"]:
            title = _title(source.text[found.start("title") : found.end("title")])
            yield Span(head, head, head, body, end, title)
        else:
            owner = found["owner"].replace("::", ".").rstrip(".")
            start = starts.get(head, head)
            yield Span(start, head, found.start("name"), body, end, found["name"], owner)
    yield from _ruby_variables(source)


def _sorbet_signatures(code: str) -> Iterator[tuple[int, int]]:
    """For each `sig`, which types the next method: the offset of that code, and its own."""
    end = 0
    for found in regex(_RUBY_SIG).finditer(code):
        start = found.end("indent")
        if start >= end:
            end = _ruby_end(code, _unbracketed(r"\n", code, start), len(found["indent"]), _NEVER)
            yield skip(" ", code, end), start


def _ruby_is_closed(code: str, head: int, end: int, indent: int) -> bool:
    if regex(_RUBY_NEEDS_NO_END).match(code, head, end):
        return True
    goes_on = regex(rf"\s*\n[\t\x20]{{{indent + 1},}}\w").match(code, end)
    return code.endswith("end", 0, end) and code[end - 4 - indent] == "\n" and not goes_on


def _ruby_end(code: str, body: int, indent: int, clause: str) -> int:
    """The offset after the `end` at this indentation; or, with none, after the indented lines."""
    dedent = _dedent(indent)
    last = skip(rf"(?:(?!{dedent}(?!{clause})).[^\n]*)*", code, body)
    end = skip(rf"\n[\t\x20]{{{indent}}}end\b", code, last)
    return end if end > last else _unbracketed(dedent, code, body)


def _ruby_variables(source: Masked) -> Iterator[Span]:
    code = source.code
    end = 0
    for found in regex(_RUBY_ASSIGNMENT).finditer(code):
        start = found.start("name")
        if start < end:
            continue
        end = _unbracketed(r"\n", code, start)
        end = _ruby_end(code, end, len(found["indent"]), _RUBY_VALUE_CLAUSE)
        end = _trimmed_end(code, start, skip(r"[^\n]*", code, end))  # as in `end.freeze`
        yield _value_span(source.text, start, end, found["name"], Kind.VARIABLE)


# Headings


class _Heading(NamedTuple):
    level: int
    head: int  # with any line over the title
    title_at: int
    title: str


def _sections(source: Masked, headings: list[_Heading]) -> Iterator[Span]:
    """Each heading, with its link targets and the text up to the next of its level or higher."""
    text = source.text
    later = [(-1, len(text))]  # the level and start of those that could end an earlier section
    links = _above(_LINK_DEFINITION, text, len(text))
    for level, head, at, title in reversed(headings):
        while later[-1][0] > level:
            later.pop()
        start = _above(_HEADING_LABEL, source.code, head)
        end = _trimmed_end(text, start, later[-1][1])
        if at < links < end and _are_used_above(text, links, start):
            end = _trimmed_end(text, start, links)
        yield Span(start, head, at, text.index("\n", at), end, title, kind=Kind.HEADING)
        later.append((level, start))


def _above(pattern: str, code: str, line_start: int) -> int:
    """The start of the lines directly above that match, blank ones aside; or else `line_start`."""
    start = at = line_start
    while at > 1:
        end, at = at - 1, code.rfind("\n", 0, at - 1) + 1
        if regex(pattern).match(code, at, end):
            start = at
        elif code[at:end].strip():
            break
    return start


def _are_used_above(text: str, links: int, section: int) -> bool:
    """Link definitions that earlier sections use are the document's, not the last section's."""
    defined = {found["label"].lower() for found in regex(_LINK_DEFINITION).finditer(text, links)}
    used = regex(_LINK_USE).findall(text, 0, section)
    return any(label.lower() in defined for pair in used for label in pair)


def _markdown_spans(source: Masked) -> Iterator[Span]:
    headings = []
    for found in regex(_MARKDOWN_HEADING).finditer(source.code):
        level = len(found["hashes"] or "") or (1 if "=" in found["rule"] else 2)
        start = found.start() + 1
        row = source.text[start : source.text.index("\n", start)][:MAX_LABEL].strip()
        headings.append(_Heading(level, start, start, regex(r"\A#+\s|\s#+\Z").sub("", row).strip()))
    return _sections(source, headings)


def _restructured_spans(source: Masked) -> Iterator[Span]:
    headings = []
    levels: dict[tuple[str, bool], int] = {}  # a style's level is the order of its first use
    for found in regex(_RESTRUCTURED_HEADING).finditer(source.text):
        title = found["title"].strip()
        if len(found["rule"]) >= min(len(title), 4):
            level = levels.setdefault((found["sign"], bool(found["overline"])), len(levels))
            headings.append(_Heading(level, found.start(), found.start("title"), title[:MAX_LABEL]))
    return _sections(source, headings)


# Keys


def _unquoted(key: str) -> str:
    if key.startswith('"') and "\\" in key:
        try:
            return str(json.loads(key))
        except ValueError:
            pass  # an escape that JSON lacks: the key goes by its spelling
    if key.startswith("'"):
        return key[1:-1].replace("''", "'")
    return key[1:-1] if key.startswith('"') else key


def _key_span(text: str, start: int, path: list[str], end: int) -> Span:
    return _value_span(text, start, end, path[-1], Kind.KEY, ".".join(path[:-1]))


class _Collection:
    """An open `{` or `[`, and the entry in it that is being read."""

    def __init__(self, bracket: str, path: list[str]) -> None:
        self.is_list = bracket == "["
        self.path = path  # its indexes, if it is a list in a list, which has no span
        self.index = 0
        self.entry: tuple[int, list[str]] | None = None  # its start and its path


def _bracketed_entries(text: str, at: int, token_pattern: str) -> tuple[list[Span], int]:
    """The entries of the first `{...}` or `[...]` from `at`, at every depth; and where it ends."""
    spans: list[Span] = []
    nesting: list[_Collection] = []
    match = regex(token_pattern).match
    value_end = at
    while token := match(text, at):
        start, at = token.span("token")
        sign = token["sign"]
        inner = nesting[-1] if nesting else None
        if token["comment"]:
            continue
        if sign in ("{", "["):
            path = []
            if inner and inner.is_list and not inner.entry:
                path = [*inner.path[:MAX_LABEL], str(inner.index)]
                inner.entry = (start, path) if sign == "{" else None
            nesting.append(_Collection(sign, path))
        elif inner and token["key"]:
            if inner.entry:
                spans.append(_damage(start, "the key with no comma before it"))
            inner.entry = inner.entry or (start, [_unquoted(token["key"])])
        elif inner and sign:
            if inner.entry:
                spans.append(_key_span(text, *inner.entry, value_end))
            inner.entry = None
            inner.index += 1
            if sign != ",":
                nesting.pop()
            if not nesting:
                break
        value_end = at
    for start, path in filter(None, (each.entry for each in nesting)):
        spans.append(_key_span(text, start, path, value_end))
        spans.append(_damage(start, "the entry that is never closed"))
    return spans, len(text) if nesting else at


class _YamlEntry(NamedTuple):
    """A key or an item whose end is still to be found."""

    start: int
    column: int
    key: str  # as it is spelled; an item's index
    is_item: bool
    siblings: set[str]  # their keys so far, with its own


class _YamlScanner:
    """Reads entries by their columns. A list's dashes may stand in the column of its key.

    A strict one raises a `SyntaxFault` at a plain break, until it meets what it can't judge.
    """

    def __init__(self, source: Masked, is_strict: bool = False) -> None:
        self._text = source.text
        self._code = source.code
        self._is_strict = is_strict
        self._open: list[_YamlEntry] = []
        self._spans: list[Span] = []
        self._end = 0  # of all that has been read, less any comment or template lines
        self._needs_value = True

    def spans(self) -> list[Span]:
        text, at = self._text, 0
        while (at := skip(_YAML_GAP, text, at)) < len(text):
            after_template = skip(_YAML_TEMPLATE, text, at)
            if regex(_YAML_NEW_DOCUMENT).match(text, at):
                self._close(-1)
                self._needs_value = True
                self._is_strict &= bool(regex(_END_OF_ROW).match(text, at + len("---")))
                self._end = at = text.index("\n", at)
            elif after_template > at and not text.startswith(":", after_template):  # not a key
                self._is_strict = False
                at = skip(r"[^\n]*", text, after_template)  # it is no entry's last line
            else:
                self._end = at = skip(r"[^\n]*", text, self._read_line(at))
        self._close(-1)
        return self._spans

    def _require(self, holds: object, at: int, problem: str) -> None:
        if self._is_strict and not holds:
            raise SyntaxFault(self._text, at, problem)

    def _stop_if_unchecked(self, at: int) -> None:
        self._is_strict = self._is_strict and not regex(_YAML_UNCHECKED).match(self._text, at)

    def _read_line(self, at: int) -> int:
        """A line may open several entries, as `- name: x` does, and then hold a value."""
        text = self._text
        line_start = text.rfind("\n", 0, at) + 1
        self._stop_if_unchecked(at)
        found = regex(_YAML_ENTRY).match(text, at)
        if found:
            self._require("\t" not in text[line_start:at], at, "a tab in the indent")
        else:  # a value on its own line, or `? key`, which ends the entries as deep
            closed = self._close(at - line_start)
            is_due = self._needs_value and not (closed and text[at].isalnum())
            may_be_a_key = closed and text[at] in "[{&!"
            self._require(is_due or may_be_a_key, at, "a bad indent, or a key with no colon")
            self._is_strict &= bool(self._open) and not closed and text[at] not in "|>&!"
        while found:
            self._enter(found, at - line_start)
            at = found.end()
            found = None if found["key"] else regex(_YAML_ENTRY).match(text, at)
        if regex(_YAML_NO_VALUE).match(text, at):
            return at
        self._needs_value = False
        self._stop_if_unchecked(at)
        return self._read_value(skip(_YAML_PROPERTIES, text, at))

    def _enter(self, found: re.Match[str], column: int) -> None:
        at, is_item = found.start(), bool(found["dash"])
        self._stop_if_unchecked(at)
        before = self._close(column, is_item)
        siblings: set[str] = set()
        if before and (before.column, before.is_item) == (column, is_item):
            siblings = before.siblings
        self._require(siblings or (self._needs_value and not before), at, "a bad indent")
        key = found["key"] or str(len(siblings))
        self._require(key == "<<" or key not in siblings, at, f"the key {key} is there twice")
        siblings.add(key)
        self._open.append(_YamlEntry(at, column, key, is_item, siblings))
        self._needs_value = True

    def _close(self, column: int, is_item: bool = False) -> _YamlEntry | None:
        """End the entries that a new one in this column ends. Gives the outermost of them."""
        last = None
        while self._open and self._open[-1].column >= column:
            if is_item and self._open[-1].column == column and not self._open[-1].is_item:
                break
            last = self._open.pop()
            if not self._is_strict:
                end = _with_deeper_comments(self._code, last.start, self._end)
                self._spans.append(_key_span(self._text, last.start, [_unquoted(last.key)], end))
        return last

    def _read_value(self, at: int) -> int:
        """An offset in the last line of the scalar or bracketed value that starts at `at`."""
        text = self._text
        if text[at] in "|>":  # a block of text, which the mask has measured
            end = skip('"*', self._code, text.index("\n", at))
            self._is_strict &= self._code[at] == '"'
            if "+" in text[at : at + 3] and regex(r"\n[\t\x20]*\n").match(text, end):
                self._spans.append(_damage(at, "the `+`, which keeps the blank lines below,"))
            return end
        if text[at] in "\"'":
            end = self._closed(at, skip(_YAML_STRING, text, at), "\"'", "string")
        elif text[at] in "{[" and not text.startswith("{{", at):  # not a template
            spans, end = _bracketed_entries(text, at, _YAML_TOKEN)
            self._spans += spans
            end = self._closed(at, end, "]}", "bracket")
        elif self._open:
            deeper = rf"{_BLANK_ROWS}\n\x20{{{self._open[-1].column + 1}}}{INDENT}(?=[^\s#])"
            end = skip(rf"[^\n]*(?:{deeper}[^\n]*)*", text, at)
            if self._is_strict:
                stop = skip(rf"{_YAML_PLAIN_ROW}(?:{deeper}{_YAML_PLAIN_ROW})*", text, at)
                is_whole = regex(_END_OF_ROW).match(text, stop) and "\n" not in text[stop:end]
                self._require(is_whole, stop, "a bad indent, or a value that needs quotes")
        else:
            return at
        if self._is_strict and text[at] in "*{[":
            for alias in filter(None, regex(_YAML_ALIAS).findall(text[at:end])):
                is_known = text.find(f"&{alias}", 0, end) >= 0
                self._require(is_known, at, f"no anchor &{alias} comes before this")
        return end

    def _closed(self, start: int, end: int, closers: str, what: str) -> int:
        """Flag a value that never closes, or that ran on to a later line's bracket or quote."""
        text = self._text
        is_closed = end > start and text[end - 1] in closers
        ends_its_line = regex(_END_OF_ROW).match(text, end)
        if not is_closed or (text.find("\n", start, end) >= 0 and not ends_its_line):
            self._spans.append(_damage(start, f"the unclosed {what}"))
        if is_closed and what == "bracket" and text.startswith(":", skip(INDENT, text, end)):
            self._is_strict = False  # it is a key
        self._require(is_closed and ends_its_line, start, f"an open {what}, or text after its end")
        return end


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
    while (at := skip(_TOML_GAP, text, end)) < len(text):
        found = regex(_TOML_ENTRY).match(text, at)
        if not found:
            end = text.index("\n", at)
            continue
        path = list(map(_unquoted, regex(_TOML_KEY_PART).findall(found[0])))
        if found["table"]:
            while tables and path[:-1][: len(tables[-1].path)] != tables[-1].path:
                yield _closed_table(text, tables, end)
            array = (tables[-1].start if tables else 0, ".".join(path))
            tables.append(_Table(at, path, counts[array] if found["array"] else None))
            counts[array] += 1
            end = found.end()
            continue
        if text.startswith(("{", "["), found.end()):
            inner, end = _bracketed_entries(text, found.end(), _TOML_TOKEN)
            yield from inner
        else:
            end = skip(_TOML_SCALAR, text, found.end())
        yield _key_span(text, at, path, end)
    while tables:
        yield _closed_table(text, tables, end)


def _closed_table(text: str, tables: list[_Table], end: int) -> Span:
    """Take the innermost table off the list. Its name is relative to the one around it."""
    table = tables.pop()
    path = table.path[len(tables[-1].path) :] if tables else table.path
    span = _key_span(text, table.start, path, skip(_TOML_CLOSING_COMMENTS, text, end))
    if table.number is None:
        return span
    return span._replace(aliases=(".".join([*path, str(table.number)]),))


_SCANNERS: dict[Scanner, Callable[[Masked], Iterable[Span]]] = {
    Scanner.BRACES: lambda source: _BraceScanner(source).spans(),
    Scanner.PYTHON: _python_spans,
    Scanner.RUBY: _ruby_spans,
    Scanner.MARKDOWN: _markdown_spans,
    Scanner.RESTRUCTURED: _restructured_spans,
    Scanner.JSON: lambda source: _bracketed_entries(source.text, 0, _JSON_TOKEN)[0],
    Scanner.YAML: lambda source: _YamlScanner(source).spans(),
    Scanner.TOML: _toml_spans,
}


# 4. Syntax


class SyntaxFault(Exception):
    def __init__(self, text: str, at: int, problem: str) -> None:
        self.line = text.count("\n", 0, min(at, len(text) - 1))
        self.problem = problem


def syntax_checks(path: str, language: Language) -> list[Callable[[str], object]]:
    """Functions that raise a `SyntaxFault`, the strictest first. Texts are as in `Masked`."""
    if language.scanner is Scanner.YAML:
        return [lambda text: _YamlScanner(masked_source(text, language), is_strict=True).spans()]
    if language.scanner is Scanner.TOML:
        return [_check_toml]
    if language.scanner is not Scanner.JSON or path.endswith(".json5"):
        return []
    has_comments = regex(_JSON_WITH_COMMENTS).search(path.replace("\\", "/"))
    return [_check_commented_json] if has_comments else [_check_json, _check_commented_json]


def _check_json(text: str) -> None:
    try:
        json.loads(text, parse_int=float)  # `int` refuses very long numbers
    except json.JSONDecodeError as error:
        raise SyntaxFault(text, error.pos, error.msg) from None


def _check_commented_json(text: str) -> None:
    for extra in (_SLASH_COMMENT, _JSON_LAST_COMMA):
        blank = regex(either(f"({_DOUBLE})", extra)).sub
        text = blank(lambda found: found[1] or " " + "\n" * found[0].count("\n"), text)
    _check_json(text)


def _check_toml(text: str) -> None:
    """A table is a dict of its keys, with how it was defined under None. A value is None."""
    root: dict[str | None, Any] = {}
    table = root
    at = 0
    while (at := skip(_TOML_GAP, text, at)) < len(text):
        entry = regex(_TOML_ENTRY).match(text, at)
        if not entry or not entry["table"]:
            at = _toml_pair(text, at, table)
        elif entry[0].endswith("]]") != bool(entry["array"]):
            raise SyntaxFault(text, at, "a table's brackets don't match")
        else:
            parent, last = _toml_parent(text, at, root, entry["table"])
            how = "array" if entry["array"] else "table"
            known = parent.setdefault(last, {})
            if known is None or known.get(None) not in (None, entry["array"] and how):
                raise SyntaxFault(text, at, f"{entry['table']} is defined twice")
            table = parent[last] = {**({} if entry["array"] else known), None: how}
            at = entry.end()
        if not regex(_END_OF_ROW).match(text, at):
            raise SyntaxFault(text, at, "expected the end of the line")


def _toml_parent(text: str, at: int, table: Any, key: str) -> tuple[Any, str]:
    """The table that holds a dotted key's last part, and that part."""
    parts = list(map(_unquoted, regex(_TOML_KEY_PART).findall(key)))
    for part in parts[:-1]:
        table = table.setdefault(part, {})
        if table is None:
            raise SyntaxFault(text, at, f"{part} is defined twice")
    return table, parts[-1]


def _toml_pair(text: str, at: int, table: dict[str | None, Any]) -> int:
    entry = regex(_TOML_ENTRY).match(text, at)
    if not entry or not entry["key"]:
        raise SyntaxFault(text, at, "expected `key = value`")
    parent, last = _toml_parent(text, at, table, entry["key"])
    if last in parent:
        raise SyntaxFault(text, at, f"{entry['key']} is defined twice")
    parent[last] = None
    return _toml_value(text, entry.end())


def _toml_value(text: str, at: int) -> int:
    """Returns its end. An inline table may span lines, as it may since TOML 1.1."""
    closing = {"[": "]", "{": "}"}.get(text[at : at + 1])
    if not closing:
        if found := regex(_TOML_PLAIN_VALUE).match(text, at):
            return found.end()
        raise SyntaxFault(text, at, "an invalid value")
    keys: dict[str | None, Any] = {}
    at += 1
    while not text.startswith(closing, at := skip(_TOML_GAP, text, at)):
        end = _toml_value(text, at) if closing == "]" else _toml_pair(text, at, keys)
        at = skip(_TOML_GAP, text, end)
        if not text.startswith((",", closing), at):
            raise SyntaxFault(text, end, f"expected ',' or '{closing}'")
        at += text[at] == ","
    return at + 1


# 5. Words
#
# A word is a run of letters, digits, marks and underscores, in any script.


def find_words(path: str, text: str, words: Iterable[str]) -> Iterator[tuple[int, int]]:
    """The offsets of each whole occurrence of these words. Of two at one offset, the longer wins.

    A letter of an escape, a format specifier or a literal's prefix is no word, so a word may
    start straight after one.
    """
    sought = sorted({word for word in words if word and word in text}, key=len, reverse=True)
    if sought:
        letter = word_character(path)
        pattern = re.compile(either(*(_whole_word(word, letter) for word in sought)))
        blanked = _without_notation(text, lexicon_of(path, text), sought)
        yield from map(re.Match.span, pattern.finditer(blanked))


def _without_notation(text: str, language: Language, words: list[str]) -> str:
    """The text, with a NUL for each letter of notation that touches a word (longest first)."""
    any_word = re.compile(either(*map(re.escape, words)))
    phrases = [word for word in words if not regex(r"\w+").fullmatch(word)]
    passages = list(_passages(text, any_word))
    has_holes = regex(language.has_holes).match
    setting_at = None  # most texts need no mask
    characters: list[str] = []
    for notation in (*_COMMON_NOTATIONS, *language.notations) if passages else ():
        find = functools.partial(regex(notation.pattern).finditer, text)
        for found in itertools.chain.from_iterable(itertools.starmap(find, passages)):
            # 1. It must touch a word. A phrase that spells it out, as `"%s" % a` does, may match.
            start, end = found.span("letters")
            if start < 0 or (characters and characters[end - 1] == "\0"):
                continue
            near = any_word.search(text, start, end + len(words[0]))
            if not near or near.start() > end:
                continue
            if phrases and any(
                each in text[max(end - len(each), 0) : found.start() + len(each)]
                for each in phrases
            ):
                continue

            # 2. It must be notation where it stands.
            setting_at = setting_at or _settings(text, language)
            setting, opening = setting_at(start)
            if setting not in notation.settings:
                continue
            if notation.may_start_a_word and text[start : skip(WORD, text, start)] in words:
                continue
            if notation.is_code_in_a_hole and has_holes(text, opening):
                if regex(language.hole).search(text, max(opening, start - MAX_LABEL), start):
                    continue
            characters = characters or list(text)
            characters[start:end] = "\0" * (end - start)
    return "".join(characters) or text


def _passages(text: str, any_word: re.Pattern[str]) -> Iterator[tuple[int, int]]:
    """The runs of lines in which notation, which never spans two lines, could touch a word."""
    at = end = 0
    while found := any_word.search(text, at):
        start, at = found.span()
        if at - start <= _SHORT_WORD or regex(_LONG_NOTATION).search(text, start - 20, start):
            start = max(text.rfind("\n", end, start), end)
            at = end = text.find("\n", at + _PASSAGE_CHARS) + 1 or len(text)
            yield start, end


def _settings(text: str, language: Language) -> Callable[[int], tuple[Setting, int]]:
    """A function that tells what surrounds an offset, and where its literal opens."""
    rows = text.replace("\\\r\n", " \\\n").replace("\r", "\n")  # as long as the text
    code = masked_source(f"\n{rows}\n", language).code[1:]
    openings = list(map(re.Match.start, regex('"+').finditer(code)))
    is_raw = regex(language.raw).match

    def setting_at(at: int) -> tuple[Setting, int]:
        if code[at] == '"':
            opening = openings[bisect.bisect_right(openings, at) - 1]
            if opening == at:  # a prefix, as in `r"..."`
                return Setting.CODE, at
            if text.startswith(("/", "%r"), opening):
                return Setting.REGEX, opening
            return Setting.RAW_STRING if is_raw(text, opening) else Setting.STRING, opening
        # A directive is masked as spaces, with any strings in it.
        if code[at].isspace() or language.has_bare_text:
            return Setting.PROSE, 0
        return Setting.AFTER_A_LITERAL if code[at - 1 : at] == '"' else Setting.CODE, at

    return setting_at


@functools.lru_cache(maxsize=None)
def _marks() -> str:
    """Accents, vowel signs and the like, as ranges for a character class: `\\w` lacks them."""
    characters = map(chr, itertools.chain(*_BLOCKS_WITH_MARKS))
    runs = itertools.groupby(characters, lambda each: unicodedata.category(each)[0] == "M")
    marks = ["".join(run) for is_mark, run in runs if is_mark]
    return "".join(f"{run[0]}-{run[-1]}" for run in marks)


def word_character(path: str) -> str:
    """Regex source, with no groups, for one character of a word in this file's language."""
    letter = rf"[\w{_JOINERS}{_marks()}]"
    if os.path.splitext(path)[1].lower() in _DOLLAR_SUFFIXES.split():
        return rf"(?:{letter}|\$(?!\{{))"  # `${` opens a hole in a template string
    return letter


def _whole_word(word: str, letter: str) -> str:
    """Regex source for a word. An edge that is no letter needs no boundary: `.load` in `a.load`."""
    pattern = literal = re.escape(word)  # first, so that `re` can skip ahead to it
    if re.match(letter, word[0]):
        pattern += f"(?<!{letter}{literal})"
    if re.match(letter, word[-1]):
        pattern += f"(?!{letter})"
    return pattern
