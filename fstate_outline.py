r"""Definitions with their line ranges. Pure: text in, definitions out.

1. Comments and literals are masked first, by filler of the same length. No later step can be fooled by
   them, and an offset means the same in the mask as in the text. Only offsets become line numbers, so a
   line ends at "\n" whatever the language thinks.
2. A block is read with its inner brackets folded shut, as in `func () Name() error {}`. So one pattern
   cuts it into statements, and a definition is a statement that starts like one and ends where it ends.
3. Ruby, and Python when `ast` is not used, end a definition by indentation, which survives a syntax error.
4. Work is linear. Nothing recurses, and a pattern that can run far either cannot fail or has a bound.

In every pattern here a space stands for any run of whitespace and comments; a real space is `\x20`.
"""

from __future__ import annotations

import difflib
import enum
import re
from bisect import bisect_left, bisect_right

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Iterator

    # The offsets of the first decorator, signature, name, body and end; then owner, name and docstring.
    Span = tuple[int, int, int, int, int, str, str, str]

__all__: list[str] = []

MAX_CHARS = 3_000_000  # dense generated code beyond this takes many seconds
_MAX_DEPTH = 40  # deeper definitions are dropped, since each level costs another pass over the text
_MAX_AST = 100_000  # characters; a longer Python file is scanned, with the same result
_REMARK = "\x1f"  # masks a comment: whitespace to patterns, yet still recognisable as documentation
_LANGUAGES: dict[str, _Language] = {}
_COMPILED: dict[str, re.Pattern[str]] = {}


class Kind(enum.Enum):
    CODE = enum.auto()
    VARIABLE = enum.auto()
    HEADING = enum.auto()
    KEY = enum.auto()


class Definition:
    """Lines are 1-based and inclusive. `start` includes decorators; `line` holds the name."""

    __slots__ = ("name", "qualified", "signature", "start", "line", "end", "depth", "doc", "private", "whole")
    __slots__ += ("top", "body", "docstring", "kind")

    def __init__(self, name: str, qualified: str, signature: str, lines: list[int], depth: int, doc: str) -> None:
        self.name, self.qualified, self.signature, self.depth, self.doc = name, qualified, signature, depth, doc
        self.start, self.line, self.end = lines
        self.private = False
        self.top = self.start
        self.body = self.line + 1
        self.docstring: tuple[int, int] | None = None
        self.kind = Kind.CODE
        self.whole: Definition | None = None  # for an overload: all of the function's signatures, and its body


class _Language:
    """Patterns for a comment or literal, for a private definition, for a statement's end and for a decorator."""

    def __init__(self, suffixes: str, noise: str, private: str, end: str = "", decorator: str = "(?!)") -> None:
        self.noise, self.private, self.end, self.decorator = noise, private, end, decorator
        self.rules: dict[str, list[tuple[str, str]]] = {}
        _LANGUAGES.update(dict.fromkeys(suffixes.split(), self))

    def rule(self, scopes: str, pattern: str, opens: str = "code") -> None:
        """Try `pattern` on each statement in `scopes`: the file's top, a type's body or any other code.

        The first match wins. It captures `name`, `owner` and where the `body` starts, each if it can.
        With no name it is no definition, but still gives its owner and the scope it `opens` to its body.
        """
        for scope in scopes.split():
            self.rules.setdefault(scope, []).append((pattern, opens))


def _quoted(quote: str, stop: str = r"\n") -> str:
    """A string with backslash escapes. An escaped quote opens none, so an unclosed one is scanned once."""
    return rf"{quote}(?<!\\{quote})[^{quote}\\{stop}]*(?:\\.[^{quote}\\{stop}]*)*{quote}"


def _until(opening: str, closing: str) -> str:
    return rf"{opening}.*?(?:{closing}|\Z)"


_DOUBLE, _SINGLE, _LONG_DOUBLE, _LONG_SINGLE = _quoted('"'), _quoted("'"), _quoted('"', ""), _quoted("'", "")
_TRIPLE = "|".join(rf"{q * 3}[^{q}\\]*(?:(?:\\.|{q}(?!{q}{q}))[^{q}\\]*)*(?:{q * 3})?" for q in "\"'")
_CHARACTER, _HASH, _STARS = r"'(?:[^'\\\n]|\\.[\w{}]{0,9})'", r"#[^\n]*", _until(r"/\*", r"\*/")
_SLASHES, _INDENT = rf"//[^\n]*|{_STARS}", r"[\t\x20]*"
_COMMENT_MARKER = rf"\n{_INDENT}(?:#![^\n]*|//[/!]*|#+|/\*(?:[*!](?!/))*|\*+(?![*/]))|(?<!\*)\*+/"
_HEREDOC = _until(r"""['"\\]?(?P<tag>[A-Za-z_]\w{0,80})\b""", rf"\n{_INDENT}(?P=tag)\b")
_NOT_DIVISION = r"(?<=[(,=:\[!&|?{;]/)|(?<=[(,=:\[&|?{;~]\s/)|(?:(?<=[\s>]\s/)|(?<=return\s/)|(?<=\n/))(?![\s>])"
_REGEX_TEXT = r"(?:[^/\\\[\n]+|\\.|\[(?:[^\]\\\n]+|\\.)*\]?)*/?"
_WORD = r"[\w$]{1,300}(?![\w$])"
_NAME, _ANNOTATION = rf"(?P<name>{_WORD})", r"@(?!interface\b)[\w$.]+(?:<>)?(?:\(\))?"
_CONTROL = r"(?:if|for|foreach|while|switch|catch|using|lock|return|throw|yield|await|new|else|case)\b"
_BLOCK_END, _LINE_END = r";|(?<=\})", r'(?<=[\w$)\]}>"!])(?<!=>)(?:\+\+|--)?(?=[^\S\n]*\n)'
# Privacy is judged on two lines: the parent's signature or latest access label, then "name signature".
_UNDERSCORED, _SAYS_PRIVATE = r"\n_(?!_\w*__\s)", r"\n\S+\s(?:\w+\s){0,3}private\s"
_ACCESS_LABEL = rf"\n{_INDENT}(public|protected|private)(?=:|[^\S\n]*\n)"

_PYTHON = _Language(".py .pyi .pyw", rf"{_HASH}|{_TRIPLE}|{_DOUBLE}|{_SINGLE}|\\\n", _UNDERSCORED)
_PYTHON_KEYWORD = r"(?:def|class|async[\t\x20]+def)[\t\x20]+"
_NEXT_DEFINITION = rf"\n{_INDENT}(?:{_PYTHON_KEYWORD}|@[\w.]+[\n(])"

_TEMPLATE_TEXT = r"(?:[^`\\$]+|\\.|\$(?!\{))*(?:`|\$\{)?"
_JSX_APOSTROPHE = r"'(?<=\w')(?:[stdm]|re|ll|ve)\s"
_JS_REGEX = rf"/(?:{_NOT_DIVISION}){_REGEX_TEXT}"
_JS_NOISE = rf"{_SLASHES}|{_JSX_APOSTROPHE}|{_DOUBLE}|{_SINGLE}|`{_TEMPLATE_TEXT}|{_JS_REGEX}|#![^\n]*"
_JS_INFIX = r"(?:extends|implements|as|satisfies|instanceof|in)\s (?![(:<])"  # carries a statement on
_JS_CONTROL = r"return\b|new\b|(?:if|for|while|switch|catch|with|function) \(\) [^:]"
_JS_NO_SEMICOLON = rf"{_LINE_END}(?<!\bextends)(?<!\bimplements)(?! (?:[-+*/%.,?:|&={{]|{_JS_INFIX}))"
# A comma ends a statement too, unless it is in the list after `extends` or `implements`.
_JS_END = rf";|,(?![\w$.<>,\s]{{0,200}}\{{)|(?<=\}})(?= [\w$*#@])(?! {_JS_INFIX})|{_JS_NO_SEMICOLON}"
_JS_LEAD = r"(?:(?:export|default|declare|abstract|async|const|let|var|return|module\.exports =)\s ){0,4}"
_JS_MEMBER = r'(?:(?:public|private|protected|static|abstract|override|readonly|async|[gs]et)\b (?=[\w$#*\["])){0,5}'
_JS_KEY = rf'\*? (?P<name>#?{_WORD}|\[\]|"{{1,200}}) [?!]? '
_JS_ARROW = rf"(?:async\b )?(?:(?:<> )?\(\) (?::(?:[^=]|=>(?=.{{0,99}}=>)){{1,300}}?)??|{_WORD} )=> "
_JS_CODE = rf"(?:(?:async )?function\b|class\b|{_JS_ARROW}(?P<body>))"
_JS_OWNER = rf"(?:(?:module\.)?exports\.|this\.)?(?P<owner>(?:{_WORD}\.){{0,5}}?)(?:prototype\.)?"
_JS_ASSIGNED = rf"(?::(?:[^=]|=>){{1,300}})?= {_JS_CODE}"
_JS = _Language(".js .jsx .mjs .cjs .ts .tsx .mts .cts", _JS_NOISE, rf"\n[#_]|{_SAYS_PRIVATE}", _JS_END, _ANNOTATION)
_JS.rule("top code", rf"{_JS_LEAD}(?:class|interface)\s (?!{_JS_INFIX}){_NAME}", opens="type")
_JS.rule("top code", rf"{_JS_LEAD}(?:function\b \*?|enum\s|declare (?=global\b)) {_NAME}")
_JS.rule("top code", rf"{_JS_LEAD}type\s {_NAME} (?:<> )?(?P<body>=)")
_JS.rule("top code", rf'{_JS_LEAD}(?:namespace|module)\s (?P<name>[\w$."]{{1,200}}) \{{')
_JS.rule("top", rf"export (?P<name>default) {_JS_CODE}")
_JS.rule("type", rf"{_JS_MEMBER}(?!new\b){_JS_KEY}(?:(?:<> )?\(\)|{_JS_ASSIGNED})")
# Members of an object literal or a type literal. `key: () => T` may be a type, so an arrow needs a block.
_JS.rule("code", rf"(?!{_JS_CONTROL}){_JS_MEMBER}{_JS_KEY}(?:<> )?\(\) [:{{]")
_JS.rule("code", rf"{_JS_KEY}: (?:(?:async )?function\b|{_JS_ARROW}\{{\}} ,?$)")
_JS.rule("top code", rf"{_JS_LEAD}{_JS_OWNER}(?P<name>#?{_WORD}) {_JS_ASSIGNED}")

_GO = _Language(".go", rf"{_SLASHES}|{_DOUBLE}|{_SINGLE}|`[^`]*`?", r"\n[a-z_]", rf";|{_LINE_END}")
_GO.rule("top", rf"func\b (?P<owner>\(\))? {_NAME}")
_GO.rule("top code", rf"type\s {_NAME}")
_GO.rule("top code", r"type (?P<body>\(\))", opens="group")
_GO.rule("group", _NAME)

_RUST_COMMENT = rf"//[^\n]*|/\*(?:[^*/]+|{_STARS}|\*(?!/)|/)*(?:\*/)?"
_RUST_NOISE = "|".join((_RUST_COMMENT, _until('r(?P<fence>#{0,255})"', '"(?P=fence)'), _LONG_DOUBLE, _CHARACTER))
_RUST_PRIVATE = r"\A(?![^\n]*\b(?:trait|for)\s)[^\n]*\n\S+\s(?!pub\b|macro_rules)"
_RUST_LEAD = r'(?:(?:pub\b(?: \(\))?|const|async|unsafe|default|auto|extern|"+(?!")) ){0,6}'
_RUST = _Language(".rs", _RUST_NOISE, _RUST_PRIVATE, rf"{_BLOCK_END}|(?<=#!\[\])", r"#\[\]")
_RUST.rule("top code", rf"{_RUST_LEAD}(?:(?:fn|struct|enum|union|trait|mod|type)\s|macro_rules!) (?:r#)?{_NAME}")
_RUST.rule("top code", rf"{_RUST_LEAD}impl\b(?:.{{1,300}}?\bfor\s)? (?:<>\s|&|'\w+\s|mut\s|dyn\s|\w+::)*(?P<owner>\w*)")

_TYPE_PART = rf'(?:(?:{_WORD}|<>|\[\]|\(\)|::|[*&?.@]|"+(?!")) )'
_CALLABLE = rf"(?P<name>operator\b(?: \(\))?[^()]{{0,60}}?|~?{_WORD}) (?:<> )?\(\) "
_CSHARP_NOISE = "|".join((_SLASHES, _HASH, r'@\$?(?:"[^"]*"?)+', _until('"""', '"{3,}'), _DOUBLE, _SINGLE))
_JAVA_END, _JAVA_TYPE = rf"{_BLOCK_END}(?! [,;=])", r"(?:class|@?interface|enum|struct|record(?! struct| class))"
_JAVA = _Language(".java", rf"{_SLASHES}|{_TRIPLE}|{_DOUBLE}|{_SINGLE}", _SAYS_PRIVATE, _JAVA_END, _ANNOTATION)
_JAVA.rule("top code", r"namespace\s (?P<name>[\w.]{1,200})")
_JAVA.rule("top type code", rf"(?:[\w-]+\s ){{0,6}}{_JAVA_TYPE}\s {_NAME} (?![=,]|in\b)", opens="type")
_JAVA.rule("type", rf"{_TYPE_PART}{{1,30}}?{_CALLABLE}(?:(?P<body>=>)|[;{{:\[]|throws|where|default)")
_JAVA.rule("type", rf"{_CALLABLE}(?:[{{:]|throws|(?P<body>=>))(?!\}} [,;])")  # a constructor, not an enum constant
_JAVA.rule("type", rf"{_TYPE_PART}{{1,30}}?{_NAME} (?P<body>\{{|=>)")  # a C# property
_JAVA.rule("top code", rf"(?!{_CONTROL}){_TYPE_PART}{{1,30}}?(?<!\.){_CALLABLE}(?:\{{|throws)")
_JAVA.rule("top code", rf"(?:\w+\s ){{0,3}}delegate\s {_TYPE_PART}{{1,30}}?{_CALLABLE}")
_CSHARP = _Language(".cs", _CSHARP_NOISE, _SAYS_PRIVATE, _JAVA_END, r"\[\]")
_CSHARP.rules = _JAVA.rules

# Besides `#if 0`, drop an #else that opens a brace: it repeats the one that its #if opened.
_C_DEAD = _until(r"# if 0\b", r"# (?:endif|else|elif[^\n]*)") + r"|# el(?:se|if)[^{}#]*\{[^{}#]*(?=#)"
_C_RAW = _until(r'R"(?P<fence>[^\s()"]{0,16})\(', r'\)(?P=fence)"')
_C_NOISE = rf"{_SLASHES}|{_C_DEAD}|#(?:[^\n\\/]+|\\.|{_SLASHES}|/)*|{_DOUBLE}|{_CHARACTER}|{_C_RAW}"
_C_MACRO, _C_DECLARATOR = r"(?:(?:[A-Z_][A-Z\d_]+\b|__\w+\b|alignas|\[\])(?: \(\))? )", r" (?:__\w+ \(\) )?\** "
_C_END = rf"{_BLOCK_END}(?! \{{|{_C_DECLARATOR}(?:{_WORD} )?[;,=])|(?<=[A-Z)])(?=\n\n)(?! [{{:])"  # or a bare macro
_C_LEAD, _C_OWNER = rf"{_TYPE_PART}{{0,30}}?", rf"(?P<owner>(?:{_WORD} (?:<> )?:: ){{0,9}})"
_C_TYPE = rf"(?:class|struct|union|enum(?: class| struct)?)\s {_C_MACRO}{{0,3}}{_C_OWNER}(?!final\b){_NAME}"
_C_SUFFIX = rf"(?:(?:const|volatile|noexcept|throw|override|final|try|&)(?: \(\))? |{_C_MACRO}){{0,6}}"
_C_PRIVATE = r"\A(?:private|(?:template[^\n]*>\s)?class|\n\S+\sstatic)\b"
_C = _Language(".c .h .cc .cpp .cxx .hh .hpp .hxx", _C_NOISE, _C_PRIVATE, _C_END, r"\[\]")
_C.rule("top", rf'{_C_LEAD}(?:extern "+|namespace\b (?P<name>[\w:]{{1,200}}\b)? {_C_MACRO}?) \{{', opens="top")
_C.rule("top", rf"typedef\s[\w\s]{{1,200}}(?P<body>\{{\}}){_C_DECLARATOR}{_NAME}", opens="top")
_C.rule("top code", rf"{_C_LEAD}{_C_TYPE} (?:<> )?(?:final |{_C_MACRO})?(?::[^{{]{{1,999}})?(?P<body>\{{)", opens="top")
_C.rule("top", rf"(?=.*\}};?$){_C_LEAD}{_C_OWNER}{_CALLABLE}{_C_SUFFIX}(?:\{{|(?P<body>:)|->|requires)")
_C.rule("top", rf"typedef\s {_C_LEAD}(?P<name>\(\)(?= \()|{_WORD}(?! \(\) \()) (?:\[\] |\(\) )*[;,]")
_C.rule("top", rf"(?:template <> )?using\s {_NAME} =")

_PHP_HTML = _until(r"(?:\A|\?>)", r"<\?(?:php)?")
_PHP_NOISE = rf"{_PHP_HTML}|{_SLASHES}|#(?!\[)[^\n]*|{_LONG_DOUBLE}|{_LONG_SINGLE}|<<< {_HEREDOC}"
_PHP = _Language(".php", _PHP_NOISE, _SAYS_PRIVATE, rf'{_BLOCK_END}|"+', r"#\[\]")
_PHP.rule("top code", rf"(?!use\b)(?:[a-z]+\s ){{0,4}}(?:function\s &?|(?:class|interface|trait|enum)\s) {_NAME}")

_SHELL_STRING = r""""(?:[^"\\$]+|\\.|\$\((?:[^()"'\\]+|\\.|"[^"]*"|'[^']*'|\([^()]*\))*|\$)*"?|'[^']*'?"""
_SHELL_NOISE = rf"#(?<![^\s;]#)[^\n]*|\\.|\${_SINGLE}|{_SHELL_STRING}|<<(?<!<<<)-? (?![^\n]{{0,80}}\)\)){_HEREDOC}"
_SHELL = _Language(".sh .bash .zsh", _SHELL_NOISE, _UNDERSCORED, r";|(?<=\S)(?=[^\S\n]*\n)(?! [{(])|(?<=\})(?=\s)")
_SHELL.rule("top code", r"(?P<keyword>function\s )?(?P<name>[\w:.+@/-]{1,200}) (?(keyword)|\(\) )[{(]")

_RUBY_REGEX = rf"/(?:{_NOT_DIVISION}|(?<=\w\s/)(?<!def\s/)(?![\s=])){_REGEX_TEXT}"  # also as in `split /x/`
_RUBY_STRING = rf"""[$?](?<!\w.)["'#]|"(?:[^"\\#]+|\\.|#\{{[^{{}}\n]*\}}|#)*"?|{_LONG_SINGLE}|{_RUBY_REGEX}"""
_RUBY_LISTS = [rf"%[qQwWirx]?\{a}(?:[^{a}\{b}\\]+|\\.|\{a}[^{a}\{b}]*\{b})*\{b}?" for a, b in ("()", "{}", "[]")]
_RUBY_BLOCKS = rf"""<<(?:[-~]|(?=['"A-Z])){_HEREDOC}|""" + _until(r"=(?<=\n=)begin", r"\n=end")
_RUBY = _Language(".rb .rake", "|".join((_HASH, _RUBY_STRING, *_RUBY_LISTS, _RUBY_BLOCKS)), r"\Aprivate|\sprivate\s")
_RUBY_NAME = r"(?P<name>\w{1,200}[?!=]?|[-+*/%<>=!~^&|\[\]]{1,3}@?)"
_RUBY_HEAD = rf"(?:\w+\x20)?(?:def|module|class(?! <<))\x20+(?:self\.|::|@)?(?P<owner>(?:{_WORD}(?:\.|::)){{0,9}})"
_RUBY_CLAUSE = r"(?:rescue|ensure|else|private|protected|public)\b(?!\x20(?:def|class|module))"

_FENCE = _until(rf"\n{_INDENT}(?P<fence>`{{3,99}}(?![^\n]*`)|~{{3,99}})", rf"\n{_INDENT}(?P=fence)[`~\t\x20]*(?=\n)")
_MARKDOWN = _Language(".md .markdown", rf"\A\n---\n.*?\n---|{_FENCE}|" + _until(r"\n<!--", "-->"), "(?!)")
_HEADING = r'\n\x20{0,3}(?:(?P<hashes>#{1,6})[\t\x20]+\S[^\n]*|[^\s>|*"-][^\n]*\n(?P<rule>=+|--+)[\t\x20]*(?=\n))'


def _regex(pattern: str) -> re.Pattern[str]:
    if pattern not in _COMPILED:  # (?!\s) keeps neighbouring spaces from sharing out one run in every way
        _COMPILED[pattern] = re.compile(pattern.replace(" ", r"\s*(?!\s)"), re.DOTALL)
    return _COMPILED[pattern]


def _skip(pattern: str, code: str, at: int) -> int:
    return found.end() if (found := _regex(pattern).match(code, at)) else at


def _mask(text: str, language: _Language) -> str:
    """Fill literals with quotes, comments with _REMARK and directives with spaces, line breaks included."""
    fills = {"\\": " ", "//": _REMARK, "/*": _REMARK, "#": " " if language in (_C, _CSHARP) else _REMARK}
    if language is _PYTHON:  # the same as below, without a match object for each token
        parts = _regex(f"({language.noise})").split(text)
        parts[1::2] = [fills.get(token[0], '"') * len(token) for token in parts[1::2]]
        return "".join(parts)
    pieces: list[str] = []
    holes: list[str] = []  # the braces open inside a template literal: "${" or "{"
    at, noise = 0, _regex(language.noise)
    while found := (_regex(language.noise + "|[{}]") if holes else noise).search(text, at):
        (start, end), token = found.span(), found[0]
        if token == "}" and holes.pop() == "${":
            end = _skip(_TEMPLATE_TEXT, text, end)
        if language is _JS and token[0] in "`{}" and text[end - 1] == "{":
            holes.append(text[start:end][-2:])
        fill = fills.get(token[0]) or fills.get(token[:2], '"')
        pieces += text[at:start], token if end - start == 1 and token in "{}" else fill * (end - start)
        at = end
    return "".join(pieces) + text[at:]


def _pair_brackets(code: str, generics: bool) -> dict[int, int]:
    """Map each opening bracket to its partner. Braces outrank the rest; an unclosed one runs to the end."""
    pairs, stack = {-1: len(code)}, [-1]
    angles = r"|<(?![\x20<=])(?<!<<)(?<!operator<)|>(?<![-=]>)|;" if generics else ""
    for found in _regex(r"\(|\)|\[|\]|\{|\}" + angles).finditer(code):
        if (bracket := found[0]) in "([{<":
            stack.append(found.start())
            continue
        unpaired = "" if bracket == ">" else "([<" if bracket == "}" else "<"  # such a "<" was a comparison
        while code[stack[-1]] in unpaired:
            stack.pop()
        if code[stack[-1]] + bracket in ("()", "[]", "{}", "<>"):
            pairs[stack.pop()] = found.start()
    return {**pairs, **{at: len(code) - 1 for at in stack if code[at] == "{"}}


class _Block:
    """The code between a pair of brackets, with the pairs inside it folded shut."""

    def __init__(self, code: str, opening: int, pairs: dict[int, int], openings: list[int]) -> None:
        pieces, self.folded, self.unfolded = [], [0], [opening + 1]  # where each piece starts, here and in the file
        while (inner := openings[bisect_left(openings, self.unfolded[-1])]) < pairs[opening]:
            pieces.append(code[self.unfolded[-1] : inner + 1])
            self.folded.append(self.folded[-1] + len(pieces[-1]))
            self.unfolded.append(pairs[inner])
        self.code = "".join(pieces) + code[self.unfolded[-1] : pairs[opening]]

    def offset(self, at: int) -> int:
        piece = bisect_right(self.folded, at) - 1
        return self.unfolded[piece] + at - self.folded[piece]


def _statements(code: str, language: _Language) -> Iterator[tuple[int, int, int]]:
    """Where each statement starts, where its decorators end, and where it ends."""
    label = r"(?:case\s[^:]{1,99}|default(?!: function)|public|private|protected) :(?!:)"
    at, lead, ends = 0, _regex(rf" (?:{label} )*((?:{language.decorator} )*)"), _regex(language.end)
    while (found := lead.match(code, at)) and found.end() < len(code):
        end = ends.search(code, found.end() + (code[found.end()] != ";"))
        at = end.end() if end else len(code.rstrip())
        yield found.start(1), found.end(), at


def _braced_spans(text: str, code: str, language: _Language) -> Iterator[Span]:
    pairs = _pair_brackets(code, generics=language not in (_GO, _SHELL, _PHP))
    if len(code) - 1 in pairs.values():  # supply the missing brace
        code = code[:-1] + "}"
    openings, scopes = [*sorted(pairs), len(code)], {-1: "top"}
    for opening in (at for at in openings[:-1] if code[at] == "{" or scopes.get(at) == "group" or at < 0):
        block = _Block(code, opening, pairs, openings)
        for start, head, end in _statements(block.code, language):
            for pattern, opens in language.rules[scopes.get(opening, "code")]:
                if found := _regex(pattern).match(block.code, head, end):
                    yield (span := _matched_span(text, code, block, start, found))
                    scopes[span[3]] = opens
                    break


def _matched_span(text: str, code: str, block: _Block, start: int, found: re.Match[str]) -> Span:
    at = {group: found.start(group) for group, value in found.groupdict().items() if value is not None}
    statement = block.code[found.start() : found.endpos].rstrip(";,").rstrip()
    body = at.get("body", found.start() + len(statement.rstrip("{}") if "{" in statement[-2:] else statement))
    start, head, name_at, body = map(block.offset, (start, found.start(), at.get("name", start), body))
    name, owner = (found[group] if group in at else "" for group in ("name", "owner"))
    if name[:1] in ('"', "[", "("):  # a quoted key, computed key or function pointer: masked or folded
        name = text[name_at : block.offset(found.end("name") - 1) + 1][:200].strip("\"'(*)")
    owners = _regex(_WORD).findall(owner)
    if owner == "()":  # a Go receiver: its type is the last word before any type parameters
        owners = _regex(_WORD).findall(code[head + len("func") : name_at].partition("[")[0])[-1:]
    end = block.offset(found.endpos - 1) + 1
    return start, head, name_at, body, end, ".".join(owners), " ".join(name.replace("::", ".").split()), ""


def _unbracketed(pattern: str, code: str, at: int) -> int:
    """Where `pattern` next matches outside brackets. An unclosed bracket reaches only to the next definition."""
    depth, regex = 0, _regex(pattern)
    while found := regex.search(code, at + (depth > 0)):
        counted, at = at, found.start()
        if _regex(_NEXT_DEFINITION).match(code, at):
            return at
        count = code[counted:at].count
        depth += count("(") + count("[") + count("{") - count(")") - count("]") - count("}")
        if depth <= 0:
            return at
    return len(code)


def _docstring(text: str, code: str, body: int) -> str:
    if not (found := _regex(r': (?:([rR])|[uU])?("+)[^\S\n]*[\n;]').match(code, body)):
        return ""
    literal, escapes = text[found.start(2) : found.end(2)], {"\n": "", "n": "\n", "t": "\t"}
    doc = literal[3:-3] if literal.startswith(('"""', "'''")) else literal[1:-1]
    return doc if found[1] else _regex(r"""\\([\n\\'"nt])""").sub(lambda m: escapes.get(m[1], m[1]), doc)


def _indented_spans(text: str, code: str, language: _Language) -> Iterator[Span]:
    heads = rf"@|{_PYTHON_KEYWORD}{_NAME}" if language is _PYTHON else _RUBY_HEAD + _RUBY_NAME
    decorator_start, decorator_end, ends = 0, 0, [len(code)]
    # Matching the indentation in a lookahead spares a retry at each of its spaces, on every line of the file.
    for found in _regex(rf"\n\f*(?=(?P<indent>[\t\x20]{{0,200}}))(?P=indent)(?:{heads})").finditer(code):
        head, indent = found.end("indent"), len(found["indent"])
        while ends[-1] < head:
            ends.pop()
        if head < decorator_end or len(ends) > _MAX_DEPTH:
            continue
        start = decorator_start if head == decorator_end else head
        dedent = rf"\n(?![\t\x20]{{{indent + 1}}})[\f\t\x20]*(?=\S)"
        if not found["name"]:
            decorator_start, decorator_end = start, _skip(" ", code, _unbracketed(r"\n", code, head))
            continue
        if language is _PYTHON:
            body = _unbracketed(rf":|{_NEXT_DEFINITION}", code, head)
            end, owner, doc = _unbracketed(dedent, code, body), "", _docstring(text, code, body)
        else:
            body, owner, doc = _unbracketed(r"[;\n]", code, head), found["owner"].replace("::", ".")[:-1], ""
            last = _skip(rf"(?:(?!{dedent}(?!{_RUBY_CLAUSE})).[^\n]*)*", code, body)
            end = _skip(rf"\n[\t\x20]{{{indent}}}end\b", code, last)
            if end == last:  # written without `end`, or on one line
                end = _unbracketed(dedent, code, body)
        ends.append(end)
        yield start, head, found.start("name"), body, head + len(code[head:end].rstrip()), owner, found["name"], doc


def _fits_ast(code: str) -> bool:
    """An older `ast` crashes on a very long chain like a+a+a, and writes to stderr about deep brackets."""
    depth, brackets = 0, _regex(r"[][(){}]").findall(code, 0, _MAX_AST)
    return len(code) <= _MAX_AST and all((depth := depth + (1 if b in "([{" else -1)) < _MAX_DEPTH for b in brackets)


def _parsed_spans(text: str, code: str) -> Iterator[Span]:
    import ast
    import warnings

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            nodes: list[ast.AST] = [ast.parse(text)]
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        yield from _indented_spans(text, code, _PYTHON)
        return
    lines = [0, 0, *(found.end() for found in _regex(r"\n").finditer(text))]  # where each of ast's lines starts
    for node in nodes:
        nodes += (child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.expr))
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
            start = head = lines[node.lineno] + node.col_offset
            if node.decorator_list:  # the "@" may be lines above its expression
                start = code.rfind("@", 0, lines[node.decorator_list[0].lineno] + node.decorator_list[0].col_offset)
            name_at, end = _skip(r"(?:async )?\w+ ", code, head), lines[(node.end_lineno or 0) + 1] - 1
            doc = ast.get_docstring(node, clean=False) or ""
            yield start, head, name_at, _unbracketed(":", code, head), end, "", node.name, doc


def _heading_spans(text: str, code: str) -> Iterator[Span]:
    ends = [len(code)] * 7  # by level: where the next heading of that level or a higher one starts
    for found in reversed(list(_regex(_HEADING).finditer(code))):
        level = len(found["hashes"]) if found["hashes"] else 1 if "=" in found["rule"] else 2
        start, body = found.start() + 1, text.index("\n", found.start() + 1)
        name = _regex(r"\A#+\s|\s#+\Z").sub("", text[start:body][:200].strip()).strip()
        yield start, start, start, body, start + len(text[start : ends[level]].rstrip()), "", name, ""
        ends[level:] = [start] * (7 - level)


def _comment_above(text: str, code: str, start: int) -> str:
    top = bottom = code.rfind("\n", 0, start)
    while top > 0 and _REMARK in (line := code[code.rfind("\n", 0, top) + 1 : top]) and line.isspace():
        top -= len(line) + 1
    return _regex(_COMMENT_MARKER).sub("\n", text[top:bottom]) if top < bottom else ""


def _signature(text: str, code: str, head: int, body: int) -> str:
    source = text[head:body]
    if _REMARK in code[head:body]:
        source = "".join(char for char, masked in zip(source, code[head:body]) if masked != _REMARK)
    if "\n" in source:  # join the lines as if they had never been wrapped
        source = "\n".join(filter(None, (line.rstrip("\\").strip() for line in source.split("\n"))))
        source = _regex(r"(?<=[(\[<])\n|,?\n(?=[)\]>])").sub("", source)
    return " ".join(source.split())


def _spans(text: str, code: str, language: _Language, quick: bool) -> list[Span]:
    if language is _MARKDOWN:
        return sorted(_heading_spans(text, code))
    if language is _PYTHON and not quick and _fits_ast(code):
        return sorted(_parsed_spans(text, code))
    labels = _regex(_ACCESS_LABEL).finditer(code) if language in (_C, _RUBY) else ()
    endless = [(m.start(1), m.start(1), 0, m.end(1), 0, "", "", "") for m in labels]  # all signature, no end
    return sorted([*endless, *(_braced_spans if language.rules else _indented_spans)(text, code, language)])


def _is_overload(code: str, language: _Language, start: int, head: int, body: int, end: int) -> bool:
    """Whether this is only a signature, in a language where several of them share one body."""
    if language is _PYTHON:
        return start < head and bool(_regex(r"@(?:\w+\.)?overload\b").search(code, start, head))
    returns_braces = code[head:body].rstrip().endswith((":", "|", "&"))  # a type literal, taken for the body
    return language is _JS and (returns_braces or _skip(" [;,]? ", code, body) >= end)


def _join(earlier: Definition, later: Definition) -> None:
    lines = [earlier.start, earlier.line, earlier.end]
    whole = earlier.whole or Definition(earlier.name, earlier.qualified, earlier.signature, lines, earlier.depth, "")
    whole.top, whole.body, whole.docstring = (earlier.whole or earlier).top, later.body, later.docstring
    whole.end, earlier.whole, later.whole = later.end, whole, whole


def supports(path: str) -> bool:
    return path[path.rfind(".") :].lower() in _LANGUAGES


def outline(path: str, text: str, quick: bool = False) -> list[Definition]:
    """The definitions in `text`, in source order. `quick` scans Python instead of parsing it."""
    if len(text) > MAX_CHARS or not (language := _LANGUAGES.get(path[path.rfind(".") :].lower())):
        return []
    # With a break before the first line and after the last, no line is special, and breaks count lines.
    real = "\n" + text.lstrip("\ufeff").rstrip().replace("\r\n", "\n") + "\n"
    text = real.replace("\r", "\n")  # to a parser a lone CR is a line end
    code, counted, first = _mask(text, language), 0, 0
    definitions: list[Definition] = []
    namesakes: dict[str, tuple[Definition, tuple[int, int, int, int]]] = {}  # the latest of each name, and its offsets
    parents = [(len(text), "", 0, "")]  # the end, and what children inherit: prefix, depth, access
    for start, head, name_at, body, end, owner, name, doc in _spans(text, code, language, quick):
        while parents[-1][0] <= start:
            parents.pop()
        if len(parents) > _MAX_DEPTH:
            continue
        (parent_end, prefix, depth, access), signature = parents[-1], _signature(text, code, head, body)
        qualified = ".".join(filter(None, (prefix, owner, name)))
        parents.append((end, qualified, depth + bool(name), signature[:200]))
        if not end:  # an access label, which holds for its later siblings
            parents[-2] = (parent_end, prefix, depth, signature)
        if name:
            if not doc and text.find("\n", counted, start) >= 0:  # only the first on its line owns the comment
                doc = _comment_above(text, code, start)
            counted, first = start, first + real.count("\n", counted, start)
            lines = [first, first + real.count("\n", start, name_at), first + real.count("\n", start, end - 1)]
            doc = "\n".join(map(str.strip, doc.strip().split("\n")))
            definitions.append(Definition(name, qualified, signature, lines, depth, doc))
            definitions[-1].private = bool(_regex(language.private).search(f"{access}\n{name} {signature}"))
            definitions[-1].body = first + real.count("\n", start, body) + 1
            if language is _MARKDOWN:
                definitions[-1].kind = Kind.HEADING
            top = code.rfind("\n", 0, start)
            while top > 0 and _REMARK in (row := code[code.rfind("\n", 0, top) + 1 : top]) and row.isspace():
                if text.startswith("#!", top - len(row)):
                    break
                top -= len(row) + 1
            definitions[-1].top = first - real.count("\n", top + 1, start)
            if language is _PYTHON and (quoted := _regex(r': [rRuU]?("+)[^\S\n]*\n').match(code, body)):
                above, below = (first + real.count("\n", start, at) for at in quoted.span(1))
                definitions[-1].docstring = (above, below) if above >= definitions[-1].body else None
            if qualified in namesakes:
                earlier, offsets = namesakes[qualified]
                if _skip(" ", code, offsets[-1]) == start and _is_overload(code, language, *offsets):
                    _join(earlier, definitions[-1])
            namesakes[qualified] = definitions[-1], (start, head, body, end)
    return definitions


def has_places(path: str) -> bool:
    return supports(path)


def name_parts(name: str) -> list[str]:
    """The one normaliser: `A::b`, `A.b`, `A#b` and `A.b()` all give ["A", "b"]."""
    return [part for part in re.split(r"::|\.|(?<=\w)#(?=\w)", name.replace("()", "")) if part]


def named_places(path: str, text: str) -> list[Definition]:
    """All that `::name` can name, in source order, with overloads joined into one."""
    return list(dict.fromkeys(each.whole or each for each in outline(path, text, quick=True)))


def lookup(path: str, text: str, name: str) -> list[Definition]:
    """The places that `name` names. An exact qualified name wins over a suffix."""
    parts = name_parts(name)
    places = named_places(path, text)
    found = [each for each in places if name_parts(each.qualified)[-len(parts) :] == parts]
    return [each for each in found if name_parts(each.qualified) == parts] or found


def nearest(path: str, text: str, name: str) -> list[Definition]:
    """Up to five places to suggest for a name that names none."""
    places = named_places(path, text)
    last = "".join(name_parts(name)[-1:])[:80]
    close = difflib.get_close_matches(last, {each.name for each in places}, 5)
    return [each for each in places if each.name in close][:5]
