r"""How each language is scanned. Pure.

The module has four parts, and each builds on those before it.

1. The table: one `Language` of patterns for each. `language_of` picks it by a file's name.
2. Masks: `masked_source` hides a text's comments and literals, so that they fool no scanner.
3. Scanners: `find_spans` gives the definitions, headings or keys of a masked text, in offsets.
4. Words: `find_words` gives a word's whole occurrences, but not the `n` of `\n` or the `s` of `%s`.

In every pattern here a space stands for any run of whitespace and comments, and a real space is
`\x20`. A dot matches a line break too. Work is linear: a pattern that can run far either cannot
fail or has a bound, and nothing recurses.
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
from typing import Callable, Iterable, Iterator, NamedTuple

__all__: list[str] = []

REMARK = "\x1f"  # whitespace to patterns and to `str.strip`, yet still recognisable as a comment
MAX_DEPTH = 40  # deeper definitions are dropped, since each level costs another pass over the text
MAX_LABEL = 200  # characters of a title, or of the line that stands for a value
_MAX_WRAPPERS = 4  # calls around a function, as in `memo(forwardRef(() => {}))`
_PASSAGE_CHARS = 200  # searched for notation after a word, so that close words share a search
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
_JSON = Language(
    Scanner.JSON,
    noise=either(_SLASH_COMMENT, _DOUBLE, _SINGLE),
    template=_DATA_TEMPLATE,
    is_outlined=False,
)

_YAML_COMMENT = r"#(?<!\S#)[^\n]*"
YAML_STRING = either(_quoted('"', stop=""), "'[^']*(?:''[^']*)*'")
_YAML_TOKEN = _flow_token(
    key=either(YAML_STRING, r"[\w./-]{1,300}(?=:\s)"),
    separator=":",
    comment=_YAML_COMMENT,
    scalar=either(YAML_STRING, r"[^][{},\s]+(?:\x20+[^][{},\s#]+)*"),
)
_YAML_PROPERTIES = r"(?:[&!]\S*[\t\x20]*){0,2}"  # an anchor and a tag
_YAML_PLAIN_KEY = r"""[^][{}\s#"'|>](?:[^\n#]|(?<=\S)#){0,999}?"""
_YAML_KEY = rf"(?P<key>{_DOUBLE}|'[^'\n]*'|{_YAML_PLAIN_KEY}){INDENT}:(?=\s)"
YAML_ENTRY = rf"(?:(?P<dash>-)(?=\s)|{_YAML_PROPERTIES}{_YAML_KEY}){INDENT}"
YAML_VALUE_START = _YAML_PROPERTIES
YAML_NO_VALUE = rf"{_YAML_PROPERTIES}(?:{_YAML_COMMENT})?(?=\n)"
_YAML_NEW_DOCUMENT = r"(?<=\n)(?:---|\.\.\.)(?=\s)"
_YAML_TEMPLATE = either(until(r"\{\{", r"\}\}"), until(r"\{%", r"%\}"), until("<%", "%>"))
YAML_GAP = rf"(?:\s+|{_YAML_COMMENT})*"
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
TOML_KEY_PART = either(_DOUBLE, r"'[^'\n]*'", r"[\w-]{1,300}(?![\w-])")
_TOML_KEY = rf"(?:{TOML_KEY_PART})(?:{INDENT}\.{INDENT}(?:{TOML_KEY_PART})){{0,40}}"
TOML_ENTRY = either(
    rf"\[(?P<array>\[)?{INDENT}(?P<table>{_TOML_KEY}){INDENT}\]\]?",
    rf"(?P<key>{_TOML_KEY}){INDENT}={INDENT}",
)
_TOML_SCALAR = either(_TOML_STRING, r"[^\n#]*")
_TOML_TOKEN = _flow_token(
    key=_TOML_KEY,
    separator="=",
    comment=_HASH_COMMENT,
    scalar=either(_TOML_STRING, r"[\w.:+-]+"),
)
# Comments directly below a table's last key, and then a blank line.
_TOML_CLOSING_COMMENTS = rf"[^\n]*(?:\n{INDENT}{_HASH_COMMENT})+(?=\n{INDENT}(?:\n|\Z))"
TOML_GAP = rf"(?:\s+|{_HASH_COMMENT})*"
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
    if _suffix(path) in _OTHER_CODE_SUFFIXES:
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

    def unclosed(self) -> int | None:
        """The offset of a literal or a comment that the text ends in."""
        filler = self.code[-1]
        ends_in_markup = self.shiftable and self.shiftable[-1][1] == len(self.code)
        if filler not in ('"', REMARK) or (ends_in_markup and not self.language.is_prose):
            return None
        return len(self.code.rstrip(filler))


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
            if _took_part(found, "tag") or _took_part(found, "scalar"):
                self._at = at
                return found
            if _took_part(found, "margin"):
                self._text_blocks.append(found.span())
            elif _took_part(found, "markup"):
                self._shiftable.append(found.span())
        self._at = at
        self._keep(stop)
        return None

    def _fill_body(self, opening: re.Match[str]) -> None:
        start = self._at
        if _took_part(opening, "scalar"):
            end = _block_scalar_end(self._text, opening.start(), start)
        else:
            indent = INDENT if _took_part(opening, "indented") else ""
            terminator = re.compile(
                rf"\n{indent}{re.escape(opening['tag'])}{self._language.after_tag}"
            )
            found = terminator.search(self._text, start)
            end = found.end() if found else len(self._text)
        if _took_part(opening, "scalar") or _took_part(opening, "margin"):
            self._text_blocks.append((start, end))
        self._fill(end)


def _took_part(found: re.Match[str], group: str) -> bool:
    return group in found.re.groupindex and found[group] is not None


def _block_scalar_end(text: str, header: int, line_end: int) -> int:
    """A YAML block scalar has the lines that are deeper than its key or dash."""
    at = line_start = text.rfind("\n", 0, header) + 1
    column = -1
    while found := regex(YAML_ENTRY).match(text, skip(INDENT, text, at), line_end + 1):
        column, at = found.start() - line_start, found.end()
        if found["key"]:
            break
    if not regex(rf"(?:---)?{INDENT}{_YAML_PROPERTIES}").fullmatch(text, at, header):
        return line_end  # the sign only ends a plain value, as in `run: ls |`
    if column < 0:  # its key is on an earlier line
        column = max(skip(INDENT, text, line_start) - line_start - 1, 0)
    # The first line sets the margin. A comment that is less deep is no part of the text.
    first = regex(r"(?:\n[\t\x20]*(?=\n))*\n(\x20*)").match(text, line_end)
    margin = len(first[1]) if first else 0
    if margin <= column:
        return line_end
    if any(sign.isdigit() for sign in text[header : header + 3]):  # unless the header does
        margin = column + 1
    return skip(rf"(?:(?:\n[\t\x20]*(?=\n))*\n\x20{{{margin}}}[\t\x20]*\S[^\n]*)*", text, line_end)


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


class _JavaScriptMasker(_Masker):
    """Masks a language whose literals hold code: template strings and JSX elements."""

    def __init__(self, text: str, language: Language) -> None:
        self._written = text
        if language.has_markup:
            text = regex(_MARKUP).sub(_as_one_statement, text)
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


class _Branch(NamedTuple):
    """The text from one conditional directive to the next of its `#if`."""

    start: int
    end: int
    test: str  # in its positive form; "" for `#else`
    wanted: bool  # the value of the test that chooses this branch
    opened: int  # its `_net_brackets`


def _branch(directive: re.Match[str], end: int, opened: int) -> _Branch:
    test = regex(r"\bdefined\b|[\s()]").sub("", directive["test"])
    is_negated = directive["word"].endswith("ndef") or test.startswith("!")
    return _Branch(directive.end(), end, test.lstrip("!"), not is_negated, opened)


def _net_brackets(code: str) -> int:
    """The brackets that it leaves open. A parenthesis counts too, but never offsets a brace."""
    return 1000 * (code.count("{") - code.count("}")) + code.count("(") - code.count(")")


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
        if not _net_brackets(chosen):
            return chosen
    return chosen if _net_brackets(code) else code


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


def conditionals(text: str, code: str, start: int, end: int) -> Iterator[re.Match[str]]:
    """Each `#if`, `#elif`, `#else` and `#endif` that is in no comment or string."""
    for found in regex(_C_CONDITIONAL).finditer(text, start, end):
        if code[found.start("word")] == " ":
            yield found


def _rival_branches(text: str, code: str, build: _Build) -> Iterator[_Branch]:
    """The unbalanced branches that this build leaves out."""
    open_ifs: list[_OpenIf] = []
    depth = 0
    counted = 0
    for directive in conditionals(text, code, 0, len(text)):
        depth += _net_brackets(code[counted : directive.start()])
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
    if source.language.has_directives:
        spans += _macros(source)
    if source.language.has_access_labels:
        spans += _access_labels(source)
    return spans


def _damage(at: int, what: str) -> Span:
    return Span(at, at, at, at, at, "", what, role=Role.DAMAGE)


def _access_labels(source: Masked) -> Iterator[Span]:
    for found in regex(_ACCESS_LABEL).finditer(source.code):
        start, end = found.span(1)
        yield Span(start, start, start, end, end, "", role=Role.ACCESS_LABEL)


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


class _CompiledRule(NamedTuple):
    pattern: re.Pattern[str]
    opens: Scope
    is_variable: bool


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
        self._rules: dict[Scope, list[_CompiledRule]] = {}
        self._lead = regex(rf" (?:{_LABEL} )*((?:{source.language.decorator} )*)")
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
            variables = self._language.variables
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
        if "prototype" in groups:
            return span._replace(kind=Kind.PROTOTYPE)
        if groups.get("body") == "()":
            return span._replace(role=Role.GROUP)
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
    for found in regex(_C_DEFINE).finditer(source.text):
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


def _with_deeper_comments(code: str, start: int, end: int) -> int:
    """The end of a span, with the comment lines below it that are deeper than its start."""
    next_comment = regex(rf"[^\S\n]*(?:\n{INDENT}(?=\n))*\n({INDENT}){REMARK}+").match
    while found := next_comment(code, end):
        if len(found[1]) < start - code.rfind("\n", max(start - MAX_LABEL, 0), start):
            break
        end = found.end()
    return end


def _python_spans(source: Masked) -> list[Span]:
    definitions = list(_python_definitions(source.code))
    return [*definitions, *_python_variables(source, definitions)]


def _python_definitions(code: str) -> Iterator[Span]:
    nesting = _Nesting()
    first_decorator = 0
    after_decorators = 0
    for found in regex(_PYTHON_HEAD).finditer(code):
        head = found.end("indent")
        if head < after_decorators or not nesting.has_room_at(head):
            continue
        start = first_decorator if head == after_decorators else head
        if not found["name"]:
            first_decorator = start
            after_decorators = skip(" ", code, _unbracketed(r"\n", code, head))
            continue
        indent = len(found["indent"])
        body = (
            found.end() if found["signature"] else _unbracketed(_PYTHON_SIGNATURE_END, code, head)
        )
        stop = _unbracketed(_dedent(indent), code, body)
        nesting.open_until(stop)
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
    nesting = _Nesting()
    starts = dict(_sorbet_signatures(code))
    for found in regex(_RUBY_HEAD).finditer(code):
        head = found.end("indent")
        if not nesting.has_room_at(head):
            continue
        indent = len(found["indent"])
        body = _unbracketed(r"[;\n]", code, head)
        end = _ruby_end(code, body, indent, _RUBY_CLAUSE)
        nesting.open_until(end)
        end = _trimmed_end(code, head, end)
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
    start: int  # with the link targets that name it
    head: int  # with any line over the title
    title_at: int
    title: str


def _sections(text: str, headings: list[_Heading]) -> Iterator[Span]:
    """Each heading, with the text up to the next one of its level or a higher one."""
    later: list[_Heading] = []
    links = _above(_LINK_DEFINITION, text, len(text))
    for heading in reversed(headings):
        while later and later[-1].level > heading.level:
            later.pop()
        end = _trimmed_end(text, heading.start, later[-1].start if later else len(text))
        if heading.title_at < links < end and _are_used_above(text, links, heading.start):
            end = _trimmed_end(text, heading.start, links)
        at = heading.title_at
        body = text.index("\n", at)
        yield Span(heading.start, heading.head, at, body, end, heading.title, kind=Kind.HEADING)
        later.append(heading)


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
        if found["hashes"]:
            level = len(found["hashes"])
        else:
            level = 1 if "=" in found["rule"] else 2
        start = found.start() + 1
        row = source.text[start : source.text.index("\n", start)][:MAX_LABEL].strip()
        title = regex(r"\A#+\s|\s#+\Z").sub("", row).strip()
        headings.append(
            _Heading(level, _above(_HEADING_LABEL, source.code, start), start, start, title)
        )
    return _sections(source.text, headings)


def _restructured_spans(source: Masked) -> Iterator[Span]:
    headings = []
    levels: dict[tuple[str, bool], int] = {}  # a style's level is the order of its first use
    for found in regex(_RESTRUCTURED_HEADING).finditer(source.text):
        title = found["title"].strip()
        if len(found["rule"]) < min(len(title), 4):
            continue
        level = levels.setdefault((found["sign"], bool(found["overline"])), len(levels))
        start = _above(_HEADING_LABEL, source.code, found.start())
        headings.append(
            _Heading(level, start, found.start(), found.start("title"), title[:MAX_LABEL])
        )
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
    owner: str = ""

    def ending_at(self, text: str, end: int) -> Span:
        return _value_span(text, self.start, end, self.name, Kind.KEY, self.owner)


class _Collection:
    """An open `{` or `[`, and the entry in it that is being read."""

    def __init__(self, bracket: str, owner: str) -> None:
        self._is_list = bracket == "["
        self._owner = owner  # its indexes, if it is a list in a list, which has no span
        self._commas = 0
        self._entry: _OpenKey | None = None

    def open_key(self, start: int, key: str) -> list[Span]:
        if self._entry:
            return [_damage(start, "the key with no comma before it")]
        self._entry = _OpenKey(start, _unquoted(key))
        return []

    def open_item(self, start: int) -> None:
        if self._is_list and self._entry is None:
            self._entry = _OpenKey(start, str(self._commas), self._owner)

    def owner_of_inner_list(self) -> str:
        if self._entry or not self._is_list:
            return ""
        return dotted(self._owner, str(self._commas))[:MAX_LABEL]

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
            nesting.append(_Collection(sign, nesting[-1].owner_of_inner_list() if nesting else ""))
        elif nesting and token["key"]:
            spans += nesting[-1].open_key(token.start("token"), token["key"])
        elif nesting and sign:
            spans += nesting[-1].close_entry(text, value_end)
            if sign != ",":
                nesting.pop()
            if not nesting:
                break
        value_end = at
    for unclosed in nesting:
        for span in unclosed.close_entry(text, value_end):
            spans += (span, _damage(span.start, "the entry that is never closed"))
    return spans, at


def _json_spans(source: Masked) -> list[Span]:
    spans, _ = _bracketed_entries(source.text, 0, _JSON_TOKEN)
    return spans


class _YamlEntry(NamedTuple):
    entry: _OpenKey
    column: int
    number: int | None  # of an item; None for a key


class _YamlScanner:
    """Reads entries by their columns. A list's dashes may stand in the column of its key."""

    def __init__(self, source: Masked) -> None:
        self._text = source.text
        self._code = source.code
        self._at = 0
        self._open: list[_YamlEntry] = []
        self._spans: list[Span] = []
        self._end = 0  # of all that has been read, less any comment or template lines

    def spans(self) -> list[Span]:
        text = self._text
        while (at := skip(YAML_GAP, text, self._at)) < len(text):
            if regex(_YAML_NEW_DOCUMENT).match(text, at):
                self._close(column=-1, is_item=False)
                self._end = self._at = text.index("\n", at)
            elif self._is_template(at):  # it ends no entry, and is no entry's last line
                self._at = skip(r"[^\n]*", text, skip(_YAML_TEMPLATE, text, at))
            else:
                self._read_line(at)
        self._close(column=-1, is_item=False)
        return self._spans

    def _is_template(self, at: int) -> bool:
        """Whether a line is a template's alone. In `{{ name }}: 1` the template is a key."""
        if not self._text.startswith(("{{", "{%", "<%"), at):
            return False
        return not self._text.startswith(":", skip(_YAML_TEMPLATE, self._text, at))

    def _read_line(self, at: int) -> None:
        """A line may open several entries, as `- name: x` does, and then hold a value."""
        text = self._text
        line_start = text.rfind("\n", 0, at) + 1
        if not regex(YAML_ENTRY).match(text, at):  # `? key`, say: it ends the entries as deep
            self._close(at - line_start, is_item=False)
        while found := regex(YAML_ENTRY).match(text, at):
            column = at - line_start
            index = self._close(column, is_item=bool(found["dash"]))
            if found["dash"]:
                self._open.append(_YamlEntry(_OpenKey(at, str(index)), column, index))
            else:
                self._open.append(_YamlEntry(_OpenKey(at, _unquoted(found["key"])), column, None))
            at = found.end()
            if found["key"]:
                break
        if not regex(YAML_NO_VALUE).match(text, at):
            at = self._read_value(skip(YAML_VALUE_START, text, at))
        self._end = self._at = skip(r"[^\n]*", text, at)

    def _read_value(self, at: int) -> int:
        """An offset in the last line of the scalar or bracketed value that starts at `at`."""
        text = self._text
        if text.startswith(("{", "["), at) and not text.startswith("{{", at):  # not a template
            spans, end = _bracketed_entries(text, at, _YAML_TOKEN)
            self._spans += spans
            return self._checked(at, end, "the unclosed bracket", closers=("]", "}"))
        if text.startswith(('"', "'"), at):
            return self._checked(at, skip(YAML_STRING, text, at), "the unclosed string", ('"', "'"))
        line_end = text.index("\n", at)
        if text.startswith(("|", ">"), at):  # a block of text, which the mask has measured
            end = skip('"*', self._code, line_end)
            if "+" in text[at : at + 3] and regex(r"\n[\t\x20]*\n").match(text, end):
                self._spans.append(_damage(at, "the `+`, which keeps the blank lines below,"))
            return end
        if not self._open:
            return at
        deeper = rf"\x20{{{self._open[-1].column + 1}}}[\t\x20]*[^\s#]"
        return skip(rf"(?:(?:\n[\t\x20]*(?=\n))*\n{deeper}[^\n]*)*", text, line_end)

    def _checked(self, start: int, end: int, problem: str, closers: tuple[str, ...]) -> int:
        """Flag a value that never closes, or that ran on to a later line's bracket or quote."""
        is_closed = end > start and self._text.endswith(closers, 0, end)
        is_long = self._text.find("\n", start, end) >= 0
        ends_its_line = regex(YAML_NO_VALUE).match(self._text, skip(INDENT, self._text, end))
        if not is_closed or (is_long and not ends_its_line):
            self._spans.append(_damage(start, problem))
        return end

    def _close(self, column: int, is_item: bool) -> int:
        """End the entries that a new one in this column ends. Gives the new one's index."""
        index = 0
        while self._open and self._open[-1].column >= column:
            last = self._open[-1]
            if is_item and last.column == column:
                if last.number is None:
                    break
                index = last.number + 1
            end = _with_deeper_comments(self._code, last.entry.start, self._end)
            self._spans.append(self._open.pop().entry.ending_at(self._text, end))
        return index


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
    while (at := skip(TOML_GAP, text, end)) < len(text):
        found = regex(TOML_ENTRY).match(text, at)
        if not found:
            end = text.index("\n", at)
            continue
        path = list(map(_unquoted, regex(TOML_KEY_PART).findall(found[0])))
        if found["table"]:
            while tables and not _is_under(path, tables[-1].path):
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
        yield _OpenKey(at, path[-1], ".".join(path[:-1])).ending_at(text, end)
    while tables:
        yield _closed_table(text, tables, end)


def _is_under(path: list[str], parent: list[str]) -> bool:
    return len(path) > len(parent) and path[: len(parent)] == parent


def _closed_table(text: str, tables: list[_Table], end: int) -> Span:
    """Take the innermost table off the list. Its name is relative to the one around it."""
    table = tables.pop()
    path = table.path[len(tables[-1].path) :] if tables else table.path
    end = skip(_TOML_CLOSING_COMMENTS, text, end)
    span = _OpenKey(table.start, path[-1], ".".join(path[:-1])).ending_at(text, end)
    if table.number is None:
        return span
    return span._replace(aliases=(".".join([*path, str(table.number)]),))


_SCANNERS: dict[Scanner, Callable[[Masked], Iterable[Span]]] = {
    Scanner.BRACES: lambda source: _BraceScanner(source).spans(),
    Scanner.PYTHON: _python_spans,
    Scanner.RUBY: _ruby_spans,
    Scanner.MARKDOWN: _markdown_spans,
    Scanner.RESTRUCTURED: _restructured_spans,
    Scanner.JSON: _json_spans,
    Scanner.YAML: lambda source: _YamlScanner(source).spans(),
    Scanner.TOML: _toml_spans,
}


# 4. Words
#
# A word is a run of letters, digits, marks and underscores, in any script.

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


def find_words(path: str, text: str, words: Iterable[str]) -> Iterator[tuple[int, int]]:
    """The offsets of each whole occurrence of these words. Of two at one offset, the longer wins.

    A letter of an escape, a format specifier or a literal's prefix is no word, so a word may
    start straight after one.
    """
    sought = sorted(set(filter(None, words)), key=lambda word: (-len(word), word))
    if not any(word in text for word in sought):
        return
    letter = word_character(path)
    pattern = re.compile(either(*(_whole_word(word, letter) for word in sought)))
    for found in pattern.finditer(_NotationFinder(path, text, sought).blanked()):
        yield found.span()


class _NotationFinder:
    """Finds the letters of notation that touch some words. Only those make it mask the text."""

    def __init__(self, path: str, text: str, words: list[str]) -> None:
        self._text = text
        self._language = lexicon_of(path, text)
        self._words = set(words)
        self._phrases = [word for word in words if not regex(r"\w+").fullmatch(word)]
        self._any_word = re.compile(either(*map(re.escape, words)))
        self._longest = len(words[0])

    def blanked(self) -> str:
        """The text, with a NUL for each of those letters."""
        ends: dict[int, int] = {}
        passages = list(self._passages())
        for notation in (*_COMMON_NOTATIONS, *self._language.notations):
            find = functools.partial(regex(notation.pattern).finditer, self._text)
            for found in itertools.chain.from_iterable(itertools.starmap(find, passages)):
                start, end = found.span("letters")
                is_new = start >= 0 and ends.get(start, 0) < end
                if is_new and self._touches_a_word(found) and self._holds(notation, start):
                    ends[start] = end
        pieces: list[str] = []
        at = 0
        for start in sorted(ends):
            if ends[start] > at:
                pieces += (self._text[at:start], "\0" * (ends[start] - max(start, at)))
                at = ends[start]
        return "".join(pieces) + self._text[at:]

    def _passages(self) -> Iterator[tuple[int, int]]:
        """The runs of lines that hold a word's text. Notation never spans two lines."""
        text = self._text
        end = 0
        while found := self._any_word.search(text, end):
            start = max(text.rfind("\n", end, found.start()), end)
            end = text.find("\n", found.end() + _PASSAGE_CHARS) + 1 or len(text)
            yield start, end

    def _touches_a_word(self, notation: re.Match[str]) -> bool:
        """One that spells the notation out, as `"%s" % a` does, is matched as it stands."""
        start, end = notation.span("letters")
        near = self._any_word.search(self._text, start, end + self._longest)
        if not near or near.start() > end:
            return False
        return not self._phrases or not any(
            self._text.find(phrase, max(end - len(phrase), 0), notation.start() + len(phrase)) >= 0
            for phrase in self._phrases
        )

    def _holds(self, notation: Notation, at: int) -> bool:
        text, language = self._text, self._language
        setting, opening = self._setting(at)
        if setting not in notation.settings:
            return False
        if notation.may_start_a_word and text[at : skip(WORD, text, at)] in self._words:
            return False
        return not (
            notation.is_code_in_a_hole
            and regex(language.hole).search(text, max(opening, at - MAX_LABEL), at)
            and regex(language.has_holes).match(text, opening)
        )

    def _setting(self, at: int) -> tuple[Setting, int]:
        """What surrounds an offset, and where the literal opens, if it is in one."""
        code = self._code
        if code[at] == '"':
            opening = self._openings[bisect.bisect_right(self._openings, at) - 1]
            if opening == at:  # a prefix, as in `r"..."`
                return Setting.CODE, at
            if self._text.startswith(("/", "%r"), opening):
                return Setting.REGEX, opening
            is_raw = regex(self._language.raw).match(self._text, opening)
            return Setting.RAW_STRING if is_raw else Setting.STRING, opening
        # A directive is masked as spaces, with any strings in it.
        if code[at].isspace() or self._language.has_bare_text:
            return Setting.PROSE, 0
        is_suffix = code[at - 1 : at] == '"'
        return Setting.AFTER_A_LITERAL if is_suffix else Setting.CODE, at

    @functools.cached_property
    def _code(self) -> str:
        """The mask, at the text's own offsets. A CR counts as a line break."""
        text = self._text.replace("\\\r\n", " \\\n").replace("\r", "\n")
        return masked_source(f"\n{text}\n", self._language).code[1:]

    @functools.cached_property
    def _openings(self) -> list[int]:
        return [found.start() for found in regex('"+').finditer(self._code)]


def _suffix(path: str) -> str:
    return os.path.splitext(path)[1].lower()


@functools.lru_cache(maxsize=None)
def _marks() -> str:
    """Accents, vowel signs and the like, as ranges for a character class: `\\w` lacks them."""
    runs: list[list[int]] = []
    for block in _BLOCKS_WITH_MARKS:
        for point in block:
            if unicodedata.category(chr(point))[0] != "M":
                continue
            if runs and runs[-1][1] == point - 1:
                runs[-1][1] = point
            else:
                runs.append([point, point])
    return "".join(f"{chr(first)}-{chr(last)}" for first, last in runs)


def word_character(path: str) -> str:
    """Regex source, with no groups, for one character of a word in this file's language."""
    letter = rf"[\w{_JOINERS}{_marks()}]"
    if _suffix(path) in _DOLLAR_SUFFIXES.split():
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
