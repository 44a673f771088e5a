r"""What we know of each language, as a table of patterns. Pure.

1. In every pattern here a space stands for any run of whitespace and comments; a real space is
   `\x20`. A dot matches a line break too.
2. Most patterns are meant for a mask (see `fstate_mask`), in which a literal is a run of quotes.
3. A `Rule` sees one masked statement with its brackets folded shut, as in `func () Name() {}`.
4. Work is linear: a pattern that can run far either cannot fail or has a bound.
"""

from __future__ import annotations

import ast
import bisect
import enum
import functools
import itertools
import os
import re
import unicodedata
import warnings
from typing import Iterator, NamedTuple

__all__: list[str] = []


REMARK = "\x1f"  # whitespace to patterns and to `str.strip`, yet still recognisable as a comment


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


class Scope(enum.Flag):
    """What kind of block a statement stands in."""

    TOP = enum.auto()  # a file or namespace; in C++ and Rust also a type's body
    TYPE = enum.auto()
    CODE = enum.auto()  # any other pair of braces
    TYPE_GROUP = enum.auto()  # Go's `type (...)`
    VALUE_GROUP = enum.auto()  # Go's `const (...)` and `var (...)`


class Rule(NamedTuple):
    """One form of definition. Of the rules for a statement's scope, the first that matches wins.

    The pattern may capture these groups. With no name it defines nothing, but still opens a scope.

    name, owner   the name, and the type or namespace written before it
    body          where the signature ends, if not at the statement's last braces
    arguments     the `(` of a call, which must be given a function
    title         empty: that call's first argument is the name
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


class Language(NamedTuple):
    scanner: Scanner
    noise: str  # a comment, a literal or a directive
    private: str = "(?!)"  # sought in two lines: the parent's signature, then "name signature"
    statement_end: str = ""
    decorator: str = "(?!)"
    rules: tuple[Rule, ...] = ()
    variables: tuple[Rule, ...] = ()  # tried after the rules, when variables are wanted
    needs_semicolon: bool = False  # a variable's value runs on to one, past any braces
    brackets: str = "()[]{}"  # those that always come in pairs
    is_outlined: bool = True  # if not, it only has places to be named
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
_LONG_DOUBLE = _quoted('"', stop="")
_LONG_SINGLE = _quoted("'", stop="")
_TRIPLE = either(_triple_quoted('"'), _triple_quoted("'"))
_CHARACTER = r"'(?:[^'\\\n]|\\.[\w{}]{0,9})'"  # not a Rust lifetime, nor the quote in 1'000
_HEREDOC = until(r"""['"\\]?(?P<tag>[A-Za-z_]\w{0,80})\b""", rf"\n{INDENT}(?P=tag)\b")

_HASH_COMMENT = r"#[^\n]*"
_STAR_COMMENT = until(r"/\*", r"\*/")
SLASH_COMMENT = rf"//[^\n]*|{_STAR_COMMENT}"
COMMENT_MARKER = either(
    rf"\n{INDENT}(?:#![^\n]*|//[/!]*|#+|/\*(?:[*!](?!/))*|\*+(?![*/]))",
    r"(?<!\*)\*+/",
)
# A comment that speaks for the whole file, and so belongs to no definition below it.
FILE_COMMENT = r"#!|//!|///\x20?<reference|#\x20?frozen_string_literal:|#:schema|#\x20yaml-language"
ENCODING_COMMENT = r"#[^\n]*coding[:=]"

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
LABEL = rf"(?:case\s[^:]{{1,99}}|default|public|private|protected) :(?!:| (?:{_FUNCTION_VALUE}))"
ACCESS_LABEL = rf"\n{INDENT}(public|protected|private)(?=:|[^\S\n]*\n)"
OTHER_VARIABLE = rf", [*&$]* {_NAME}(?= (?:[=,;\[]|\Z))"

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
PYTHON_HEAD = _line_starting_with(rf"@|{_PYTHON_KEYWORD}{_NAME}")
PYTHON_NEXT_DEFINITION = rf"\n{INDENT}(?:{_PYTHON_KEYWORD}|@[\w.]+[\n(])"
PYTHON_SIGNATURE_END = either(":", PYTHON_NEXT_DEFINITION)
PYTHON_DOCSTRING = r': (?:(?P<raw>[rR])|[uU])?(?P<literal>"+)[^\S\n]*[\n;]'
PYTHON_OVERLOAD = r"@(?:\w+\.)?overload\b"
_PYTHON_TARGETS = rf"[(\[]? \*?{WORD}(?: , \*?{WORD}){{0,99}} ,? [)\]]?"  # `a` or `(a, *b)`
PYTHON_ASSIGNMENT = either(
    rf"(?!(?:else|try|except|finally|lambda)\b)(?P<annotated>{WORD}){INDENT}:",
    rf"type[\t\x20]+(?P<alias>{WORD}){INDENT}[=\[]",
    rf"(?=[^\n]{{0,300}}=|[(\[])(?P<targets>(?:{_PYTHON_TARGETS} =(?!=) ){{1,20}})",
)
_PYTHON = Language(
    Scanner.PYTHON,
    noise=either(_HASH_COMMENT, _TRIPLE, _DOUBLE, _SINGLE, r"\\\n"),
    private=_UNDERSCORED,
)

# JavaScript and TypeScript

TEMPLATE_TEXT = r"(?:[^`\\$]+|\\.|\$(?!\{))*(?:`|\$\{)?"  # up to its end, or its next hole
_JS_REGEX = rf"/(?:{_NOT_DIVISION}){_REGEX_TEXT}"
_JS_NOISE = either(SLASH_COMMENT, _DOUBLE, _SINGLE, f"`{TEMPLATE_TEXT}", _JS_REGEX, r"#![^\n]*")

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
TITLE_ARGUMENTS = r" (?P<title>[^,]{1,999}), (?:(?:\{\}|\[\]|[\w.]{1,99}) , )?"  # then options
LABEL_ARGUMENT = r' (?:"+ , )?'
FUNCTION_ARGUMENT = rf"(?:(?:{_JS_FUNCTION}|class\b)[^{{]{{0,300}}|{_JS_ARROW})"
WRAPPER_ARGUMENT = rf"{_JS_CALLEE}\("

_JS_DECLARES = r"(?:(?:export|declare)\s ){0,2}(?P<first>const|let|var)\b "
_JS_IMPORTED = r" = (?:require|await import)\b"
DESTRUCTURED_VARIABLE = rf"[{{\[,:.] {_NAME}(?= [=,}}\]])"

_TYPESCRIPT = Language(
    Scanner.BRACES,
    noise=_JS_NOISE,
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
_GO = Language(
    Scanner.BRACES,
    noise=either(SLASH_COMMENT, _DOUBLE, _SINGLE, "`[^`]*`?"),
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
_JAVA = Language(
    Scanner.BRACES,
    noise=either(SLASH_COMMENT, _TRIPLE, _DOUBLE, _SINGLE),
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
_CSHARP_RAW = until('"""', '"{3,}')
_CSHARP = _JAVA._replace(
    noise=either(SLASH_COMMENT, _HASH_COMMENT, _CSHARP_VERBATIM, _CSHARP_RAW, _DOUBLE, _SINGLE),
    decorator=r"\[\]",
    has_directives=True,
)

# C and C++

_C_DIRECTIVE_TEXT = rf"(?:[^\n\\/]+|\\.|{SLASH_COMMENT}|/)*"
C_DEFINE = rf"\n{INDENT}(?P<hash>#){INDENT}define[\t\x20]+{_NAME}{_C_DIRECTIVE_TEXT}"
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
    r"[^=]{0,999}\(\) (?:\w+ ){0,9}(?:;|= (?:0|default|delete) ;)",  # a prototype
)
_C_TEST_MACRO = r"(?P<name>(?:TYPED_)?TEST(?:_F|_P|_CASE)?|BOOST_AUTO_TEST_CASE|SCENARIO)"
_C_INLINE_TYPE = r"[\w\s]{1,200}\{\} "
_C = Language(
    Scanner.BRACES,
    noise=either(
        SLASH_COMMENT, _C_DEAD_CODE, f"#{_C_DIRECTIVE_TEXT}", _DOUBLE, _CHARACTER, _C_RAW_STRING
    ),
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

_PHP_HTML = until(r"(?:\A|\?>)", r"<\?(?:php)?")
_PHP_COMMENT = rf"{SLASH_COMMENT}|#(?!\[)[^\n]*"  # `#[` opens an attribute
_PHP_LEAD = r"(?!use\b)(?:[a-z]+\s ){0,4}"
_PHP_VARIABLE = r"(?P<sigil>\$)(?P<name>\w{1,300})"
_PHP = Language(
    Scanner.BRACES,
    noise=either(_PHP_HTML, _PHP_COMMENT, _LONG_DOUBLE, _LONG_SINGLE, f"<<< {_HEREDOC}"),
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
_SHELL_HEREDOC = rf"<<(?<!<<<)-? (?![^\n]{{0,80}}\)\)){_HEREDOC}"  # but not in `$((1<<n))`
_SHELL_DECLARES = r"(?:export|readonly|declare|typeset)\s (?:-\w+\s ){0,3}"
_SHELL_VALUE = r"(?:`[^`]*`|[^\s`]|\x20\x20(?=\"))*"  # one word: `A=1 make` defines nothing
_SHELL = Language(
    Scanner.BRACES,
    noise=either(_SHELL_COMMENT, r"\\.", rf"\${_SINGLE}", _SHELL_STRING, _SHELL_HEREDOC),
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
    r"""[$?](?<!\w.)["'#]""",  # a special variable or a character, as in `$'` and `?"`
    r'"(?:[^"\\#]+|\\.|#\{[^{}\n]*\}|#)*"?',
    _LONG_SINGLE,
    rf"/(?:{_NOT_DIVISION}|(?<=\w\s/)(?<!def\s/)(?![\s=])){_REGEX_TEXT}",  # also in `split /x/`
    _ruby_list("(", ")"),
    _ruby_list("{", "}"),
    _ruby_list("[", "]"),
    rf"""<<(?:[-~]|(?=['"A-Z])){_HEREDOC}""",
    until(r"=(?<=\n=)begin", r"\n=end"),
)
_RUBY_KEYWORD = r"(?:\w+\x20)?(?:def|module|class(?! <<))\x20+(?:self\.|::|@)?"
_RUBY_OWNER = rf"(?P<owner>(?:{WORD}(?:\.|::)){{0,9}})"
_RUBY_NAME = r"(?P<name>\w{1,200}[?!=]?|[-+*/%<>=!~^&|\[\]]{1,3}@?)"
_RUBY_TEST = r"(?:RSpec\.)?(?:describe|context|it|test|specify|feature|scenario)[\x20(]"
_RUBY_TITLE = r'(?P<title>"+(?!")|[A-Z][\w:]{0,200})(?=[^\n]{0,200}\bdo\b)'
RUBY_HEAD = _line_starting_with(
    either(_RUBY_KEYWORD + _RUBY_OWNER + _RUBY_NAME, _RUBY_TEST + _RUBY_TITLE)
)
# A constant at any depth, or any variable that is not indented.
RUBY_ASSIGNMENT = _line_starting_with(r"(?P<name>[A-Z]\w*|(?<=\n)\$?\w+)\x20*(?:\|\|)?=(?![=~>])")
# These stand at a definition's own indentation, and yet inside it.
RUBY_CLAUSE = r"(?:rescue|ensure|else|private|protected|public)\b(?!\x20(?:def|class|module))"
RUBY_VALUE_CLAUSE = r"(?:rescue|ensure|else|elsif|when|in)\b|\.\w"
_RUBY = Language(
    Scanner.RUBY, noise=_RUBY_NOISE, private=r"\Aprivate|\sprivate\s", has_access_labels=True
)

# Markdown and reStructuredText

_FRONT_MATTER = r"\A\n---\n.*?\n---"
_FENCED_CODE = until(
    rf"\n{INDENT}(?P<fence>`{{3,99}}(?![^\n]*`)|~{{3,99}})",
    rf"\n{INDENT}(?P=fence)[`~\t\x20]*(?=\n)",
)
_HASH_HEADING = r"(?P<hashes>#{1,6})[\t\x20]+\S[^\n]*"
_UNDERLINED_HEADING = rf'[^\s>|*"-][^\n]*\n(?P<rule>=+|--+){INDENT}(?=\n)'
MARKDOWN_HEADING = rf"\n\x20{{0,3}}(?:{_HASH_HEADING}|{_UNDERLINED_HEADING})"
_MARKDOWN = Language(
    Scanner.MARKDOWN,
    noise=either(_FRONT_MATTER, _FENCED_CODE, until(r"\n<!--", "-->")),
    brackets="",
)

_ADORNMENT = r"""[-=~^"'`#*+.:_]"""
RESTRUCTURED_HEADING = (
    rf"(?<![^\n]\n)(?<=\n)(?:(?P<overline>{_ADORNMENT}{{2,}})\n{INDENT})?"
    rf"(?P<title>\S[^\n]*)\n(?P<rule>(?P<sign>{_ADORNMENT})(?P=sign)+){INDENT}(?=\n)"
)
_RESTRUCTURED = Language(Scanner.RESTRUCTURED, noise="(?!)", brackets="", is_outlined=False)

# JSON, YAML and TOML. Their scanners read the text itself, not its mask.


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


JSON_TOKEN = _flow_token(
    key=either(_DOUBLE, _SINGLE, WORD),
    separator=" :",
    comment=SLASH_COMMENT,
    scalar=either(_DOUBLE, _SINGLE, r"[\w.+-]+"),
)
_JSON = Language(Scanner.JSON, noise=either(SLASH_COMMENT, _DOUBLE, _SINGLE), is_outlined=False)

_YAML_COMMENT = r"#(?<!\S#)[^\n]*"
YAML_STRING = either(_LONG_DOUBLE, "'[^']*(?:''[^']*)*'")
YAML_TOKEN = _flow_token(
    key=either(YAML_STRING, r"[\w./-]{1,300}(?=:\s)"),
    separator=":",
    comment=_YAML_COMMENT,
    scalar=either(YAML_STRING, r"[^][{},\s]+(?:\x20+[^][{},\s#]+)*"),
)
_YAML_PROPERTIES = r"(?:[&!]\S*[\t\x20]*){0,2}"  # an anchor and a tag
_YAML_PLAIN_KEY = r"""[^][{}\s#"'|>](?:[^\n#]|(?<=\S)#){0,999}?"""
_YAML_KEY = rf"(?P<key>{_DOUBLE}|'[^'\n]*'|{_YAML_PLAIN_KEY}){INDENT}:(?=\s)"
YAML_ENTRY = rf"(?:(?P<dash>-)(?=\s)|{_YAML_PROPERTIES}{_YAML_KEY}){INDENT}"
YAML_NO_VALUE = rf"{_YAML_PROPERTIES}(?:{_YAML_COMMENT})?(?=\n)"
YAML_VALUE_START = _YAML_PROPERTIES
YAML_NEW_DOCUMENT = r"(?<=\n)(?:---|\.\.\.)(?=\s)"
YAML_GAP = rf"(?:\s+|{_YAML_COMMENT})*"
_YAML = Language(Scanner.YAML, noise=_YAML_COMMENT, brackets="", is_outlined=False)

_TOML_STRING = either(_triple_quoted('"') + '"{0,2}', until("'''", "'{3,5}"), _DOUBLE, r"'[^'\n]*'")
TOML_KEY_PART = either(_DOUBLE, r"'[^'\n]*'", r"[\w-]{1,300}(?![\w-])")
_TOML_KEY = rf"(?:{TOML_KEY_PART})(?:{INDENT}\.{INDENT}(?:{TOML_KEY_PART})){{0,40}}"
TOML_ENTRY = either(
    rf"\[(?P<array>\[)?{INDENT}(?P<table>{_TOML_KEY}){INDENT}\]\]?",
    rf"(?P<key>{_TOML_KEY}){INDENT}={INDENT}",
)
TOML_SCALAR = either(_TOML_STRING, r"[^\n#]*")
TOML_TOKEN = _flow_token(
    key=_TOML_KEY,
    separator="=",
    comment=_HASH_COMMENT,
    scalar=either(_TOML_STRING, r"[\w.:+-]+"),
)
TOML_GAP = rf"(?:\s+|{_HASH_COMMENT})*"
_TOML = Language(Scanner.TOML, noise=either(_HASH_COMMENT, _TOML_STRING), is_outlined=False)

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


# Hiding a text's comments and literals, so that they fool no scanner. Pure.
#
# 1. A mask is as long as its text, so an offset means the same in both.
# 2. A literal becomes quotes, a comment becomes `REMARK` and a directive becomes spaces, line
#    breaks included. JSX markup is a literal; the code in its braces is kept.
# 3. Of `#if` branches that each open or close the same brace, only one is kept.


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


# Finding the definitions and variables in source code, as spans of its mask. Pure.
#
# 1. A language with braces is read block by block, with the inner brackets folded shut. One pattern
#    cuts a block into statements, and a definition is a statement that starts like one.
# 2. Ruby, and Python when `ast` is not used, end a definition by indentation, which survives a
#    syntax error.
# 3. Work is linear, and nothing recurses.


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
    for found in regex(ACCESS_LABEL).finditer(source.code):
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
        self._lead = regex(rf" (?:{LABEL} )*((?:{source.language.decorator} )*)")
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
        before = TITLE_ARGUMENTS if "title" in statement.groups else LABEL_ARGUMENT
        for _ in range(_MAX_WRAPPERS):
            if opening not in self._pairs:
                break
            block = self._block(opening)
            lead = regex(before).match(block.code)
            if not lead:
                break
            if before == TITLE_ARGUMENTS:
                first, last = map(block.offset, lead.span("title"))
                span = span._replace(name=_title(self._text[first:last]))
            if found := regex(FUNCTION_ARGUMENT).match(block.code, lead.end()):
                return span._replace(body=block.offset(found.end()))
            wrapper = regex(WRAPPER_ARGUMENT).match(block.code, lead.end())
            if not wrapper:
                break
            opening = block.offset(wrapper.end() - 1)
            before = LABEL_ARGUMENT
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
            return regex(DESTRUCTURED_VARIABLE).findall(destructured)
        if name == "()":  # PHP's `define("NAME", 1)`
            return regex(WORD).findall(statement.written(self._text, "name"))[:1]
        others = regex(OTHER_VARIABLE).findall(statement.groups.get("others", ""))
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
    for found in regex(C_DEFINE).finditer(source.text):
        start = found.start("hash")
        if source.code[start] == " ":  # not in a comment or a string
            end = start + len(source.text[start : found.end()].rstrip())
            yield value_span(source.text, start, end, found["name"], Kind.VARIABLE)


# Python and Ruby


def _unbracketed(pattern: str, code: str, at: int) -> int:
    """Where `pattern` next matches outside brackets. A definition ends an unclosed one."""
    search = regex(pattern).search
    starts_a_definition = regex(PYTHON_NEXT_DEFINITION).match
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
    for found in regex(PYTHON_HEAD).finditer(code):
        head = found.end("indent")
        if head < after_decorators or not nesting.has_room_at(head):
            continue
        start = first_decorator if head == after_decorators else head
        if not found["name"]:
            first_decorator = start
            after_decorators = skip(" ", code, _unbracketed(r"\n", code, head))
            continue
        body = _unbracketed(PYTHON_SIGNATURE_END, code, head)
        end = _unbracketed(_dedent(len(found["indent"])), code, body)
        nesting.open_until(end)
        end = trimmed_end(code, head, end)
        doc = _python_docstring(source, body)
        yield Span(start, head, found.start("name"), body, end, found["name"], doc=doc)


def _python_docstring(source: Masked, body: int) -> str:
    found = regex(PYTHON_DOCSTRING).match(source.code, body)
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
        found = regex(PYTHON_ASSIGNMENT).match(code, start, at)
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
    for found in regex(RUBY_HEAD).finditer(code):
        head = found.end("indent")
        if not nesting.has_room_at(head):
            continue
        body = _unbracketed(r"[;\n]", code, head)
        end = _ruby_end(code, body, len(found["indent"]), RUBY_CLAUSE)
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
    for found in regex(RUBY_ASSIGNMENT).finditer(code):
        start = found.start("name")
        if start < end:
            continue
        end = _unbracketed(r"\n", code, start)
        end = _ruby_end(code, end, len(found["indent"]), RUBY_VALUE_CLAUSE)
        end = trimmed_end(code, start, skip(r"[^\n]*", code, end))  # as in `end.freeze`
        yield value_span(source.text, start, end, found["name"], Kind.VARIABLE)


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


def _dollar_is_a_letter(path: str) -> bool:
    return _suffix(path) in _DOLLAR_SUFFIXES.split()


def word_character(path: str) -> str:
    """Regex source, with no groups, for one character of a word in this file's language."""
    letter = rf"[\w{_JOINERS}{_marks()}]"
    if _dollar_is_a_letter(path):
        return rf"(?:{letter}|\$(?!\{{))"  # `${` opens a hole in a template string
    return letter


def _is_word_character(path: str, character: str) -> bool:
    if character == "$":
        return _dollar_is_a_letter(path)
    if character.isalnum() or character in "_" + _JOINERS:
        return True
    return unicodedata.category(character).startswith("M")


def word_pattern(path: str, word: str) -> str:
    """Regex source, with no groups, that matches the literal `word` only as a whole word.

    An edge that is not itself a word character needs no boundary: `.load` is whole in `a.load()`.
    """
    literal = re.escape(word)
    pattern = literal  # first, so that `re` can skip ahead to it
    if word and _is_word_character(path, word[0]):
        pattern += f"(?<!{word_character(path)}{literal})"
    if word and _is_word_character(path, word[-1]):
        pattern += f"(?!{word_character(path)})"
    return pattern
