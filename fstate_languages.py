r"""What we know of each language, as a table of patterns. Pure.

1. In every pattern here a space stands for any run of whitespace and comments; a real space is
   `\x20`. A dot matches a line break too.
2. Most patterns are meant for a mask (see `fstate_mask`), in which a literal is a run of quotes.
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
