r"""What we know of each language: a table of patterns, and the masking of comments and literals.

1. A mask is as long as its text, so an offset means the same in both. A literal becomes quotes, a
   comment becomes `REMARK` and a directive becomes spaces, line breaks included.
2. In every pattern here a space stands for any run of whitespace and comments; a real space is
   `\x20`. A dot matches a line break too.
3. A `Rule` sees one masked statement with its brackets folded shut, as in `func () Name() {}`.
4. Work is linear: a pattern that can run far either cannot fail or has a bound.
"""

from __future__ import annotations

import enum
import functools
import re
from typing import NamedTuple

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


def _either(*patterns: str) -> str:
    return "|".join(patterns)


def _until(opening: str, closing: str) -> str:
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
_INDENT = r"[\t\x20]*"

_DOUBLE = _quoted('"')
_SINGLE = _quoted("'")
_LONG_DOUBLE = _quoted('"', stop="")
_LONG_SINGLE = _quoted("'", stop="")
_TRIPLE = _either(_triple_quoted('"'), _triple_quoted("'"))
_CHARACTER = r"'(?:[^'\\\n]|\\.[\w{}]{0,9})'"  # not a Rust lifetime, nor the quote in 1'000
_HEREDOC = _until(r"""['"\\]?(?P<tag>[A-Za-z_]\w{0,80})\b""", rf"\n{_INDENT}(?P=tag)\b")

_HASH_COMMENT = r"#[^\n]*"
_STAR_COMMENT = _until(r"/\*", r"\*/")
_SLASH_COMMENT = rf"//[^\n]*|{_STAR_COMMENT}"
COMMENT_MARKER = _either(
    rf"\n{_INDENT}(?:#![^\n]*|//[/!]*|#+|/\*(?:[*!](?!/))*|\*+(?![*/]))",
    r"(?<!\*)\*+/",
)
# A comment that speaks for the whole file, and so belongs to no definition below it.
FILE_COMMENT = r"#!|//!|///\x20?<reference|#\x20?frozen_string_literal:|#:schema|#\x20yaml-language"
ENCODING_COMMENT = r"#[^\n]*coding[:=]"

# Tried just after a slash: it opens a regex only where no value stands before it.
_NOT_DIVISION = _either(
    r"(?<=[(,=:\[!&|?{;]/)",
    r"(?<=[(,=:\[&|?{;~]\s/)",
    r"(?:(?<=[\s>]\s/)|(?<=return\s/)|(?<=\n/))(?![\s>])",
)
_REGEX_TEXT = r"(?:[^/\\\[\n]+|\\.|\[(?:[^\]\\\n]+|\\.)*\]?)*/?"

_ANNOTATION = r"@(?!interface\b)[\w$.]+(?:<>)?(?:\(\))?"
_BLOCK_END = r";|(?<=\})"
_LINE_END = r'(?<=[\w$)\]}>"!])(?<!=>)(?:\+\+|--)?(?=[^\S\n]*\n)'  # where a semicolon is implied
LABEL = r"(?:case\s[^:]{1,99}|default(?!: function)|public|private|protected) :(?!:)"
ACCESS_LABEL = rf"\n{_INDENT}(public|protected|private)(?=:|[^\S\n]*\n)"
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
PYTHON_NEXT_DEFINITION = rf"\n{_INDENT}(?:{_PYTHON_KEYWORD}|@[\w.]+[\n(])"
PYTHON_DOCSTRING = r': (?:(?P<raw>[rR])|[uU])?(?P<literal>"+)[^\S\n]*[\n;]'
PYTHON_OVERLOAD = r"@(?:\w+\.)?overload\b"
_PYTHON_TARGETS = rf"[(\[]? \*?{WORD}(?: , \*?{WORD}){{0,99}} ,? [)\]]?"  # `a` or `(a, *b)`
PYTHON_ASSIGNMENT = _either(
    rf"(?!(?:else|try|except|finally|lambda)\b)(?P<annotated>{WORD}){_INDENT}:",
    rf"type[\t\x20]+(?P<alias>{WORD}){_INDENT}[=\[]",
    rf"(?=[^\n]{{0,300}}=|[(\[])(?P<targets>(?:{_PYTHON_TARGETS} =(?!=) ){{1,20}})",
)
_PYTHON = Language(
    Scanner.PYTHON,
    noise=_either(_HASH_COMMENT, _TRIPLE, _DOUBLE, _SINGLE, r"\\\n"),
    private=_UNDERSCORED,
)

# JavaScript and TypeScript

_TEMPLATE_TEXT = r"(?:[^`\\$]+|\\.|\$(?!\{))*(?:`|\$\{)?"  # up to its end, or its next hole
_JS_REGEX = rf"/(?:{_NOT_DIVISION}){_REGEX_TEXT}"
_JS_NOISE = _either(_SLASH_COMMENT, _DOUBLE, _SINGLE, f"`{_TEMPLATE_TEXT}", _JS_REGEX, r"#![^\n]*")

_JS_INFIX = r"(?:extends|implements|as|satisfies|instanceof|in)\s (?![(:<])"
_JS_CARRIES_ON = rf"[-+*/%.,?:|&={{]|{_JS_INFIX}"  # at the start of the next line
_JS_END = _either(
    ";",
    r",(?![\w$.<>,\s]{0,200}\{)",  # but not in the list after `extends` or `implements`
    rf"(?<=\}})(?= [\w$*#@])(?! {_JS_INFIX})",
    rf"{_LINE_END}(?<!\bextends)(?<!\bimplements)(?! (?:{_JS_CARRIES_ON}))",
)

_JS_KEYWORD = r"export|default|declare|abstract|async|const|let|var|return|module\.exports ="
_JS_LEAD = rf"(?:(?:{_JS_KEYWORD})\s ){{0,4}}"
_JS_MODIFIER = r"public|private|protected|static|abstract|override|readonly|async|[gs]et"
_JS_MODIFIERS = rf'(?:(?:{_JS_MODIFIER})\b (?=[\w$#*\["])){{0,5}}'
_JS_KEY = rf'\*? (?P<name>#?{WORD}|\[\]|"{{1,200}}) [?!]? '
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
_JS_GIVES_DATA = _either(
    r"[\w$.]{1,300}\.(?:map|flatMap|filter|find\w*|reduce\w*|some|every|sort|from|then|catch)\(",
    r"set(?:Timeout|Interval|Immediate)\b",
)
_JS_WRAPPED = rf"(?!{_JS_GIVES_DATA}){_JS_CALLEE}{_JS_CALL}"
# Inside a function most calls that take a callback give data, so only these count there.
_JS_WRAPPER = r"(?:\w+\.)?(?:useCallback|memo|forwardRef|observer|debounce|throttle|memoize)\b"
_JS_TEST = r"(?:Deno\.)?[fx]?(?:describe|it|test|suite|context|specify|bench)\b"
_JS_TEST_CALL = rf'(?:await )?{_JS_TEST}(?:\.\w+(?:<>)?(?:\(\)|"+)??){{0,3}}(?P<title>){_JS_CALL}'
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

_JSX_NAME = r"[\w$.:-]*"
_JSX_OPENING = r"<(?:(?<![\w$)\]<]<)|(?<=return<))(?=[A-Za-z_$>])"
_JSX_TAG = rf"<(?P<name>{_JSX_NAME})(?:<[^<>]{{0,200}}(?:<[^<>]{{0,200}}>[^<>]{{0,200}}){{0,9}}>)?"
_JSX_CLOSING_TAG = rf"</ (?P<name>{_JSX_NAME}) >"
_JSX_ATTRIBUTES = rf"""(?:[\w$\s.:=-]+|"[^"]*"|'[^']*'|{_SLASH_COMMENT})*"""
_JSX_TEXT = r"[^<{}]*"
_BEFORE_A_VALUE = (*"(,=:?[{&|;", "=>", "return", "default", "yield", "await")
_SCRIPT_TAG = r"""<script\b(?:[^<>"']|"[^"]{0,999}"|'[^']{0,999}'){0,999}(?<!/)>"""
_MARKUP = (
    rf"(?:\A|</script>)(?:[^<]+|{_until('<!--', '-->')}|(?!{_SCRIPT_TAG})<)*(?:{_SCRIPT_TAG})?"
)

# Go

_GO_NAMES = rf"{_NAME}(?P<others>(?: , {WORD})*)"
_GO = Language(
    Scanner.BRACES,
    noise=_either(_SLASH_COMMENT, _DOUBLE, _SINGLE, "`[^`]*`?"),
    private=r"\n[a-z_]",
    statement_end=_either(";", _LINE_END),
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
_RUST_RAW_STRING = _until('r(?P<fence>#{0,255})"', '"(?P=fence)')
_RUST_LEAD = r'(?:(?:pub\b(?: \(\))?|const|async|unsafe|default|auto|extern|"+(?!")) ){0,6}'
_RUST_ITEM = r"(?:fn|struct|enum|union|trait|mod|type)\s|macro_rules!"
_RUST_TRAIT = r".{1,300}?\bfor\s"
_RUST_TYPE = r"(?:<>\s|&|'\w+\s|mut\s|dyn\s|\w+::)*(?P<owner>\w*)(?:(?!\bwhere\b)[^{;]){0,300}"
_RUST_OUTSIDE_A_TRAIT = r"\A(?![^\n]*\b(?:trait|for)\s)[^\n]*"
_RUST = Language(
    Scanner.BRACES,
    noise=_either(_RUST_COMMENT, _RUST_RAW_STRING, _LONG_DOUBLE, _CHARACTER),
    private=rf"{_RUST_OUTSIDE_A_TRAIT}\n(?!impl\s)\S+\s(?!pub\b|macro_rules)",
    statement_end=_either(_BLOCK_END, r"(?<=#!\[\])"),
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
    noise=_either(_SLASH_COMMENT, _TRIPLE, _DOUBLE, _SINGLE),
    private=_SAYS_PRIVATE,
    statement_end=rf"{_BLOCK_END}(?! [,;=])",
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
_CSHARP_RAW = _until('"""', '"{3,}')
_CSHARP = _JAVA._replace(
    noise=_either(_SLASH_COMMENT, _HASH_COMMENT, _CSHARP_VERBATIM, _CSHARP_RAW, _DOUBLE, _SINGLE),
    decorator=r"\[\]",
    has_directives=True,
)

# C and C++

_C_DIRECTIVE_TEXT = rf"(?:[^\n\\/]+|\\.|{_SLASH_COMMENT}|/)*"
C_DEFINE = rf"\n{_INDENT}(?P<hash>#){_INDENT}define[\t\x20]+{_NAME}{_C_DIRECTIVE_TEXT}"
_C_CONDITIONAL = (
    rf"\n{_INDENT}#{_INDENT}(?P<word>(?:el)?if(?:n?def)?|else|endif)\b(?P<test>[^\n/]*)"
)
_C_DEAD_CODE = _until(r"# if 0\b", r"# (?:endif|else|elif[^\n]*)")
_C_RAW_STRING = _until(r'R"(?P<fence>[^\s()"]{0,16})\(', r'\)(?P=fence)"')
_C_MACRO = r"(?:(?:[A-Z_][A-Z\d_]+\b|__\w+\b|alignas|\[\])(?: \(\))? )"  # or an attribute
_C_POINTER = r" (?:__\w+ \(\) )?\** "
_C_END = _either(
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
_C_ONLY_DECLARES = _either(
    r"(?:typedef|using|extern|friend|namespace|template|return)\b",
    rf"{_C_TYPE_WORD}{WORD} ;",
    r"[^=]{0,999}\(\) (?:\w+ ){0,9}(?:;|= (?:0|default|delete) ;)",  # a prototype
)
_C_INLINE_TYPE = r"[\w\s]{1,200}\{\} "
_C = Language(
    Scanner.BRACES,
    noise=_either(
        _SLASH_COMMENT, _C_DEAD_CODE, f"#{_C_DIRECTIVE_TEXT}", _DOUBLE, _CHARACTER, _C_RAW_STRING
    ),
    private=r"\A(?:private|(?:template[^\n]*>\s)?class|\n\S+\sstatic)\b",
    statement_end=_C_END,
    decorator=r"\[\]",
    rules=(
        Rule(Scope.TOP, rf'{_C_LEAD}(?:extern "+|{_C_NAMESPACE}) \{{', Scope.TOP),
        Rule(Scope.TOP, rf"typedef\s[\w\s]{{1,200}}(?P<body>\{{\}}){_C_POINTER}{_NAME}", Scope.TOP),
        Rule(_TOP_OR_CODE, rf"{_C_LEAD}{_C_TYPE}{_C_BASES}(?P<body>\{{)", Scope.TOP),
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

_PHP_HTML = _until(r"(?:\A|\?>)", r"<\?(?:php)?")
_PHP_COMMENT = rf"{_SLASH_COMMENT}|#(?!\[)[^\n]*"  # `#[` opens an attribute
_PHP_LEAD = r"(?!use\b)(?:[a-z]+\s ){0,4}"
_PHP_VARIABLE = r"(?P<sigil>\$)(?P<name>\w{1,300})"
_PHP = Language(
    Scanner.BRACES,
    noise=_either(_PHP_HTML, _PHP_COMMENT, _LONG_DOUBLE, _LONG_SINGLE, f"<<< {_HEREDOC}"),
    private=_SAYS_PRIVATE,
    statement_end=_either(_BLOCK_END, '"+'),  # HTML, which is masked like a string, ends one too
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
    noise=_either(_SHELL_COMMENT, r"\\.", rf"\${_SINGLE}", _SHELL_STRING, _SHELL_HEREDOC),
    private=_UNDERSCORED,
    statement_end=_either(";", r"(?<=\S)(?=[^\S\n]*\n)(?! [{(])", r"(?<=\})(?=\s)"),
    rules=(
        Rule(
            _TOP_OR_CODE,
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


_RUBY_NOISE = _either(
    _HASH_COMMENT,
    r"""[$?](?<!\w.)["'#]""",  # a special variable or a character, as in `$'` and `?"`
    r'"(?:[^"\\#]+|\\.|#\{[^{}\n]*\}|#)*"?',
    _LONG_SINGLE,
    rf"/(?:{_NOT_DIVISION}|(?<=\w\s/)(?<!def\s/)(?![\s=])){_REGEX_TEXT}",  # also in `split /x/`
    _ruby_list("(", ")"),
    _ruby_list("{", "}"),
    _ruby_list("[", "]"),
    rf"""<<(?:[-~]|(?=['"A-Z])){_HEREDOC}""",
    _until(r"=(?<=\n=)begin", r"\n=end"),
)
_RUBY_KEYWORD = r"(?:\w+\x20)?(?:def|module|class(?! <<))\x20+(?:self\.|::|@)?"
_RUBY_OWNER = rf"(?P<owner>(?:{WORD}(?:\.|::)){{0,9}})"
_RUBY_NAME = r"(?P<name>\w{1,200}[?!=]?|[-+*/%<>=!~^&|\[\]]{1,3}@?)"
_RUBY_TEST = r"(?:RSpec\.)?(?:describe|context|it|test|specify|feature|scenario)[\x20(]"
_RUBY_TITLE = r'(?P<title>"+(?!")|[A-Z][\w:]{0,200})(?=[^\n]{0,200}\bdo\b)'
RUBY_HEAD = _line_starting_with(
    _either(_RUBY_KEYWORD + _RUBY_OWNER + _RUBY_NAME, _RUBY_TEST + _RUBY_TITLE)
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
_FENCED_CODE = _until(
    rf"\n{_INDENT}(?P<fence>`{{3,99}}(?![^\n]*`)|~{{3,99}})",
    rf"\n{_INDENT}(?P=fence)[`~\t\x20]*(?=\n)",
)
_HASH_HEADING = r"(?P<hashes>#{1,6})[\t\x20]+\S[^\n]*"
_UNDERLINED_HEADING = rf'[^\s>|*"-][^\n]*\n(?P<rule>=+|--+){_INDENT}(?=\n)'
MARKDOWN_HEADING = rf"\n\x20{{0,3}}(?:{_HASH_HEADING}|{_UNDERLINED_HEADING})"
_MARKDOWN = Language(
    Scanner.MARKDOWN,
    noise=_either(_FRONT_MATTER, _FENCED_CODE, _until(r"\n<!--", "-->")),
    brackets="",
)

_ADORNMENT = r"""[-=~^"'`#*+.:_]"""
RESTRUCTURED_HEADING = (
    rf"(?<![^\n]\n)(?<=\n)(?:(?P<overline>{_ADORNMENT}{{2,}})\n{_INDENT})?"
    rf"(?P<title>\S[^\n]*)\n(?P<rule>(?P<sign>{_ADORNMENT})(?P=sign)+){_INDENT}(?=\n)"
)
_RESTRUCTURED = Language(Scanner.RESTRUCTURED, noise="(?!)", brackets="", is_outlined=False)

# JSON, YAML and TOML. Their scanners read the text itself, not its mask.


def _flow_token(key: str, separator: str, comment: str, scalar: str) -> str:
    """The next token inside `{...}` or `[...]`, a style that all three formats have."""
    token = _either(
        rf"(?P<comment>{comment})",
        rf"(?P<key>{key}){_INDENT}{separator}",
        r"(?P<sign>[][{},])",
        scalar,
        r"\S",
    )
    return rf" (?P<token>{token})"


JSON_TOKEN = _flow_token(
    key=_either(_DOUBLE, _SINGLE, WORD),
    separator=" :",
    comment=_SLASH_COMMENT,
    scalar=_either(_DOUBLE, _SINGLE, r"[\w.+-]+"),
)
_JSON = Language(Scanner.JSON, noise=_either(_SLASH_COMMENT, _DOUBLE, _SINGLE), is_outlined=False)

_YAML_COMMENT = r"#(?<!\S#)[^\n]*"
YAML_STRING = _either(_LONG_DOUBLE, "'[^']*(?:''[^']*)*'")
YAML_TOKEN = _flow_token(
    key=_either(YAML_STRING, r"[\w./-]{1,300}(?=:\s)"),
    separator=":",
    comment=_YAML_COMMENT,
    scalar=_either(YAML_STRING, r"[^][{},\s]+(?:\x20+[^][{},\s#]+)*"),
)
_YAML_PROPERTIES = r"(?:[&!]\S*[\t\x20]*){0,2}"  # an anchor and a tag
_YAML_PLAIN_KEY = r"""[^][{}\s#"'|>](?:[^\n#]|(?<=\S)#){0,999}?"""
_YAML_KEY = rf"(?P<key>{_DOUBLE}|'[^'\n]*'|{_YAML_PLAIN_KEY}){_INDENT}:(?=\s)"
YAML_ENTRY = rf"(?:(?P<dash>-)(?=\s)|{_YAML_PROPERTIES}{_YAML_KEY}){_INDENT}"
YAML_NO_VALUE = rf"{_YAML_PROPERTIES}(?:{_YAML_COMMENT})?(?=\n)"
YAML_VALUE_START = _YAML_PROPERTIES
YAML_NEW_DOCUMENT = r"(?<=\n)(?:---|\.\.\.)(?=\s)"
YAML_GAP = rf"(?:\s+|{_YAML_COMMENT})*"
_YAML = Language(Scanner.YAML, noise=_YAML_COMMENT, brackets="", is_outlined=False)

_TOML_STRING = _either(
    _triple_quoted('"') + '"{0,2}', _until("'''", "'{3,5}"), _DOUBLE, r"'[^'\n]*'"
)
TOML_KEY_PART = _either(_DOUBLE, r"'[^'\n]*'", r"[\w-]{1,300}(?![\w-])")
_TOML_KEY = rf"(?:{TOML_KEY_PART})(?:{_INDENT}\.{_INDENT}(?:{TOML_KEY_PART})){{0,40}}"
TOML_ENTRY = _either(
    rf"\[(?P<array>\[)?{_INDENT}(?P<table>{_TOML_KEY}){_INDENT}\]\]?",
    rf"(?P<key>{_TOML_KEY}){_INDENT}={_INDENT}",
)
TOML_SCALAR = _either(_TOML_STRING, r"[^\n#]*")
TOML_TOKEN = _flow_token(
    key=_TOML_KEY,
    separator="=",
    comment=_HASH_COMMENT,
    scalar=_either(_TOML_STRING, r"[\w.:+-]+"),
)
TOML_GAP = rf"(?:\s+|{_HASH_COMMENT})*"
_TOML = Language(Scanner.TOML, noise=_either(_HASH_COMMENT, _TOML_STRING), is_outlined=False)

_SUFFIXES = {
    ".py .pyi .pyw": _PYTHON,
    ".js .jsx .mjs .cjs .tsx": _JAVASCRIPT,
    ".ts .mts .cts": _TYPESCRIPT,
    ".vue .svelte": _COMPONENT,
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


# Masking

_FILLERS = {"//": REMARK, "/*": REMARK, "#": REMARK, "\\": " "}  # by how a token starts
_DIRECTIVE_FILLERS = {**_FILLERS, "#": " "}


def mask(text: str, language: Language) -> str:
    """`text`, which starts and ends with a line break, without its comments and literals."""
    if language.has_markup:
        text = regex(_MARKUP).sub(_as_one_statement, text)
    if language.is_javascript:
        return _JavaScriptMasker(text, language).mask()
    if language.scanner is Scanner.PYTHON:
        return _mask_python(text)
    fillers = _DIRECTIVE_FILLERS if language.has_directives else _FILLERS

    def fill(found: re.Match[str]) -> str:
        token = found[0]
        return (fillers.get(token[:1]) or fillers.get(token[:2], '"')) * len(token)

    code = regex(language.noise).sub(fill, text)
    if language.has_directives:
        return _without_rival_branches(text, code)
    return code


def _mask_python(text: str) -> str:
    """The fast path of `mask`: it makes no match object for each token."""
    parts = regex(f"({_PYTHON.noise})").split(text)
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
            self._noise = _either(language.noise, _JSX_OPENING)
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
        noise = _either(self._noise, "[{}]") if self._nesting else self._noise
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
        self._fill(skip(_JSX_TAG, self._text, self._at))

    def _attributes(self) -> None:
        self._fill(skip(_JSX_ATTRIBUTES, self._text, self._at))
        if self._text.startswith("{", self._at):
            self._open_braces()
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
    test: str  # without a leading "!"; "" for `#else`
    wanted: bool  # the value of the test that chooses this branch
    opened: int  # the braces that it opens, less those that it closes


def _branch(directive: re.Match[str], opened: int) -> _Branch:
    test = regex(r"\bdefined\b|[\s()]").sub("", directive["test"])
    is_negated = directive["word"].endswith("ndef") or test.startswith("!")
    return _Branch(directive.end(), directive.end(), test.lstrip("!"), not is_negated, opened)


def _without_rival_branches(text: str, code: str) -> str:
    """Blank the branches of `#if` that repeat a brace which another branch opens or closes."""
    for neighbours_are_rivals in (False, True):
        pieces = []
        done = 0
        for rival in sorted(_rival_branches(text, code, neighbours_are_rivals)):
            if rival.start >= done:
                pieces += [code[done : rival.start], " " * (rival.end - rival.start)]
                done = rival.end
        chosen = "".join(pieces) + code[done:]
        if chosen.count("{") == chosen.count("}"):
            return chosen
    return code if code.count("{") == code.count("}") else chosen


def _rival_branches(text: str, code: str, neighbours_are_rivals: bool) -> list[_Branch]:
    """The unbalanced branches that one consistent setting of the tests leaves out.

    Two `#if`s in a row may also exclude each other by tests that look unrelated, as with
    `#ifdef WINDOWS` and `#ifdef UNIX`. `neighbours_are_rivals` takes them so.
    """
    rivals: list[_Branch] = []
    settings = {"0": False}
    open_ifs: list[list[_Branch]] = []  # the last branch of each holds the depth at its start
    previous = _Branch(0, 0, "", True, 0)
    depth = 0
    counted = 0
    for directive in regex(_C_CONDITIONAL).finditer(text):
        word = directive["word"]
        if code[directive.start("word")] != " " or not (open_ifs or word.startswith("if")):
            continue  # in a comment or a string, or stray
        between = code[counted : directive.start()]
        depth += between.count("{") - between.count("}")
        counted = directive.start()
        if word.startswith("if"):
            open_ifs.append([])
        else:
            branch = open_ifs[-1].pop()
            open_ifs[-1].append(branch._replace(end=counted, opened=depth - branch.opened))
            depth = branch.opened
        if word != "endif":
            open_ifs[-1].append(_branch(directive, depth))
            continue
        branches = open_ifs.pop()
        if not any(branch.opened for branch in branches):
            continue
        chosen = _choose(branches, settings)
        if chosen and neighbours_are_rivals and _repeats(code, previous, chosen):
            previous = chosen
            chosen = None
        rivals += [branch for branch in branches if branch.opened and branch is not chosen]
        if chosen:
            previous = chosen
            depth += chosen.opened
    return rivals


def _choose(branches: list[_Branch], settings: dict[str, bool]) -> _Branch | None:
    """The first branch that the settings allow. A test met for the first time is set to suit."""
    for branch in branches:
        if not branch.test or settings.setdefault(branch.test, branch.wanted) == branch.wanted:
            return branch
    return None


def _repeats(code: str, earlier: _Branch, later: _Branch) -> bool:
    return earlier.opened == later.opened and code[earlier.end : later.start].isspace()
