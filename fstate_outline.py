r"""What a text defines, and what an edit left broken in it. Pure.

`scan` gives the definitions of one version. Its line numbers count from 1.

1. A version is scanned once, and each fact is worked out when asked for.
2. A scanner in `fstate_languages` gives spans, in offsets. Only offsets become line numbers, so a
   line ends at "\n" whatever the language thinks.
3. A span inside another is its member, and is named after it: `Class.method`.
4. The comment directly above a span belongs to it, unless it speaks for the whole file.
5. A text with conflict markers is scanned twice, once with each side.
6. A damaged text still has definitions. `Scan.doubt` says whose bounds can't be trusted.

`Revision.loose_ends` compares two versions. Its lines count from 0, until they are worded.

7. Only what was sound before and is broken now is told of. Where we are unsure, nothing is.
8. Cost follows the edit. The lines around each hunk are looked at first, and the whole text only
   if they can't show that the hunk is harmless. Only the whole text gives a warning.
"""

from __future__ import annotations

import bisect
import builtins
import collections
import difflib
import enum
import functools
import itertools
import operator
import re
import symtable
import sys
import warnings
from functools import cached_property
from typing import Callable, Container, Iterable, Iterator, Mapping, NamedTuple, Sequence

import fstate_languages as languages
from fstate_files import Text
from fstate_languages import (
    MAX_LABEL,
    REMARK,
    Kind,
    Language,
    Role,
    Scanner,
    Span,
    dotted,
    either,
    find_spans,
    language_of,
    masked_source,
    regex,
    skip,
)

__all__: list[str] = []

MAX_CHARS = 3_000_000  # dense generated code beyond this takes many seconds
_MAX_DEPTH = 40  # deeper definitions are dropped, since each level lengthens every name
_MAX_SUGGESTIONS = 5
_MAX_PARSED_BYTES = 1024 * 1024  # parsing more takes seconds and hundreds of megabytes
_MAX_PREAMBLE = 20_000  # bytes at the top of a file, in which an edit's imports are sought
_MOST_EXCERPTS = 30  # from here on, to parse the whole file is the cheaper way
_MOST_LOOKUPS = 2_000_000  # `symtable` goes through all of a scope's children for each name
_MOST_ENDS = 20  # in one file
_LEAD = 200  # characters before a name that a pattern can look at

_PAIRS = ("()", "[]", "{}")
_CONFLICT_MARKER = r"\n(?P<sign>[<|=>])(?P=sign){6,}(?P<label>\x20[^\n]*)?(?=\n)"

_OUTERMOST_FUNCTION = rb"\n(?:async |export )*(?:def|class|func|function) "
# By suffix, an import statement. In Go, `names` holds each package's path.
_JS_NAMES = r"(?:[\w$]+ , )?(?:[\w$]+|\*(?: as\s [\w$]+)?|\{[^{}]*\})"
_JS_IMPORT = (
    rf"(?:import|export|const|let|var)\b (?:type\s )?(?P<names>{_JS_NAMES}) "
    r"""(?:from|= require\() ['"](?P<source>[^'"\n]*)['"](?!\) [.(])\)?;?"""
)
_IMPORT_STATEMENTS = {
    ".py": r"(?:from\s (?P<source>[\w.]+) import|import)\b"
    r"(?P<names>\x20*\((?:[^)#]|#[^\n]*\n)*\)|(?:[^\n;\\]|\\\n)*)",
    ".go": r'import\b (?P<names>\((?:[^)/"]|"[^"\n]*"|//[^\n]*\n)*\)|[\w.]* "[^"\n]*")',
    ".java": r"import\s (?:static\s )?(?P<names>[\w.*]+);",
    ".rs": r"(?:pub(?:\(\w+\))?\s )?use\s (?P<names>[\w:{},*\s]+);",
    ".php": r"(?<=\n)use\s (?:function\s )?(?P<names>[\w\\{},\s]+);",
    ".js": _JS_IMPORT,
}
_IMPORTED_NAME = r"(?<![\w$.*])(?P<path>[\w$.*]+)(?:(?:\s as\s| :) (?P<alias>[\w$]+))? (?=[,})]|\Z)"
_GO_PACKAGE = r'(?P<alias>[\w.]+)?[\t\x20]*"(?P<path>[^"\n]*?(?P<last>[\w-]+)(?:[./]v\d+)?)"'
# No other file of a Go package is likely to have a variable of such a name, as it may have `log`.
_GO_STANDARD = "bufio bytes context errors filepath fmt http io json os sort strconv strings time"
TYPE_HEAD = r"[^(]*\b(?:class|struct|impl|enum|module|namespace|trait|record)\b"
# Patterns for `Code.find`.
BARE_NAME = r"(?<!(?<!\.)\.)(?<!::)(?<!->)NAME"
_DECLARATIONS = (
    r"\b(?:const|let|var|func|function|fn|class|struct|enum|interface|trait|type)[\s*]+NAME",
    r"\b(?:const|let|var) [{\[][^=;]*NAME",
    r"NAME(?:, \w+)* :=",
)
_PLAIN_USE = r"""\n(?! (?:import|from|def|class)\b)[^\n"'`#/*]*(?<!\.)NAME[.(]"""

# Python
_BUILTINS = {*dir(builtins), "WindowsError", "aiter", "anext", "reveal_type"} | {
    *"BaseExceptionGroup EncodingWarning ExceptionGroup PythonFinalizationError".split()
}
_PYTHON_HEADS = (b"class ", b"def ", b"async def ")
_FIRST_METHOD = rb"\n(class .*:\r?\n)(?:.*\n)*?([\t ]+)(?:class|def|async def) "
_BINDS_UNSEEN = r"\bimport\s \*|\bglobals\(\)(?:\[|\.update)|\bexcept\s \(?NameError"
# Symbol tables miss a name in `__all__`, in a quoted annotation and in a type comment.
_QUOTED_USES = (
    r"""["'](?:[\w.,|\[\]\x20]*[\[,|]\x20?)?NAME(?:["'\[\],.]|\x20\|)""",
    r"# type:[^\n]*NAME",
)
_OUTERMOST_BINDINGS = (r"\n(?:(?:async )?def|class)\s NAME", r"\nNAME [:=]")
# A comment, a number, or the text of a plain string.
_NAMELESS = r"""(?<!\x20)\x20*#[^\n"']*(?=\n)|\b\d+\b|(?<=[\x20(\[]")[\w\x20.]+(?="[,)\]\n])"""
_NEWER_SYNTAX = r" (?:match\b.*:|type\s \w|(?:async )?(?:def|class)\s \w+\[|except \*|with \()"

# Group 1 is a bracket, or what can hide one. Strings and comments with no brackets are passed over.
_SIGN = either(
    r"""(?<!")"(?:[^][(){}"`\\\n]|\\\w)*"(?!")|(?<!')'[^][(){}"'`\\\n]*'(?!')""",
    r"""(?://|#\x20)[^][(){}"`\\*?\n]*(?=\n)""",
    r"""([][(){}"'`\\]|(?://|#)[^\n]*|/\*|\*/|<<|</?script|<\?|\?>|(?<![^\n])\s*[A-Z_]+;?\s*\n)""",
)
# Rows of YAML or TOML: one that opens an entry; the last word of a key; one that matters far off.
_ENTRY_ROW = rb'\s*(?:-\s|\[+[\w"]|[^\s#].*?(?::\s|=))'
_KEY_WORD = rb"""(?!\s*(?:-\s|\[\[))[^:=#]*?([^\s"'.\[:=]{1,200})["']? *[:=\]]"""
_ANCHOR_OR_DIVIDER = r"(?m)(?<![\w&])&[\w-]|^---"


def scan(path: str, text: str) -> Scan:
    """The scan of a file's text, in the language that its name implies."""
    return _cached_scan(language_of(path), languages.lexicon_of(path, text), text)


@functools.lru_cache(maxsize=4)  # a patch asks about a file and its draft many times over
def _cached_scan(language: Language | None, lexicon: Language, text: str) -> Scan:
    return Scan(language, lexicon, text)


def supports(path: str) -> bool:
    """Whether a file of this name is code or Markdown, whose outline a folder's digest lists."""
    language = language_of(path)
    return language is not None and language.is_outlined


def has_places(path: str) -> bool:
    """Whether `::name` can name anything in a file of this name."""
    return language_of(path) is not None


class Conflict(NamedTuple):
    """The lines of one merge conflict's markers. Without a `|||||||`, `base` is `divider`."""

    start: int
    base: int
    divider: int
    end: int


class Group(NamedTuple):
    """The lines of a Go `const (...)`, `var (...)` or `type (...)`."""

    keyword: str
    top: int  # with its comment
    opening: int
    end: int
    is_ordered: bool  # its values depend on the order of its members, as with `iota`


class Flaw(NamedTuple):
    line: int
    problem: str


class Scan:
    """One version of a text. Line numbers count from 1, and line indexes from 0."""

    def __init__(self, language: Language | None, lexicon: Language, text: str) -> None:
        self.language = language
        self._lexicon = lexicon
        self.too_large = len(text) > MAX_CHARS
        self._text = text

    @property
    def why_no_names(self) -> str:
        """What keeps this text from having any names, for a refusal; or ""."""
        if self.language is None:
            return "names aren't known in this kind of file"
        if self.too_large:
            return f"it has over {MAX_CHARS:,} characters, the limit for names"
        return ""

    # Definitions

    @cached_property
    def definitions(self) -> list[Definition]:
        """All that `::name` can name, in source order, with overloaded signatures joined."""
        return list(dict.fromkeys(each.whole or each for each in self._found))

    @cached_property
    def outline(self) -> list[Definition]:
        """What a digest lists: no variables or prototypes, and each overloaded signature."""
        return [each for each in self._found if each.kind not in (Kind.VARIABLE, Kind.PROTOTYPE)]

    @cached_property
    def _found(self) -> list[Definition]:
        if self.why_no_names:
            return []
        if len(self._sides) == 1:
            return _definitions(self._sides[0])
        return _merged(self._sides, self.conflicts)

    def enclosing(self, number: int) -> Definition | None:
        """The innermost definition that holds a line, in its comment or below."""
        after = bisect.bisect_right(self._starts, number)
        if after < len(self.definitions) and self.definitions[after].top <= number:
            return self.definitions[after]
        around = self.definitions[after - 1] if after else None
        while around and around.end < number:
            around = around.parent
        return around and (around.whole or around)

    @cached_property
    def _starts(self) -> list[int]:
        return [each.start for each in self.definitions]

    # Names

    def find(self, name: str, with_prototypes: bool = False) -> list[Definition]:
        """The definitions that fit `name` best, in source order.

        `add(String)` picks among overloads. A prototype counts only if no definition fits as
        well, if the name ends in ";", or if `with_prototypes` asks for both.
        """
        bare, overload = split_overload(name)
        found = self._best_fits(name)
        if overload and not found:
            found = _with_signature(self._best_fits(bare), overload)
        elif overload and len(found) > 1:  # `add()` is any `add`, unless one has no parameters
            found = _with_signature(found, overload) or found
        defined = [each for each in found if each.kind is not Kind.PROTOTYPE]
        if with_prototypes:  # but not a constructor's, beside its class
            types = set(defined)
            return [each for each in found if each in types or each.parent not in types]
        return defined or found

    def _best_fits(self, name: str) -> list[Definition]:
        parts = name_parts(name)
        by_fit = collections.defaultdict(list)
        for each in self._by_last_part.get(_last_part(name), ()):
            by_fit[_fit(each, name, parts)].append(each)
        by_fit[_Fit.NONE] = []
        return by_fit[max(by_fit)]

    @cached_property
    def _by_last_part(self) -> dict[str, list[Definition]]:
        index = collections.defaultdict(list)
        for each in self.definitions:
            if each.name.isidentifier() and not each.aliases and each.kind is not Kind.HEADING:
                index[each.name].append(each)
                continue
            names = [each.qualified, *each.aliases]
            if each.kind is Kind.HEADING:
                names.append(each.signature)
            for part in set(map(_last_part, names)):
                index[part].append(each)
        return index

    def unique_name(self, definition: Definition) -> str:
        """A name for which `find` gives just this definition; or "" if it has a true twin."""
        name = definition.qualified
        names = [name]
        if definition.kind in (Kind.CODE, Kind.PROTOTYPE) and definition.parameters is not None:
            call = f"{name}({','.join(each.type for each in definition.parameters)})"
            names += [call, call + "const"]
        if definition.kind is Kind.PROTOTYPE:
            names = [each + ";" for each in names]
        return next((each for each in names if self.find(each) == [definition]), "")

    def nearest(self, name: str) -> list[Definition]:
        """A few definitions to suggest for a name that names none, best first."""
        bare, overload = split_overload(name)
        if overload and (overloads := self.find(bare)):
            return overloads[:_MAX_SUGGESTIONS]

        # 1. Those whose names are spelled nearly alike.
        by_name = collections.defaultdict(list)
        for each in self.definitions:
            by_name[each.name.lower()].append(each)
        whole = name[:80].lower()
        last = _last_part(whole)
        close = difflib.get_close_matches(last, by_name, _MAX_SUGGESTIONS)
        if whole != last:  # a title may have dots of its own
            close += difflib.get_close_matches(whole, by_name, _MAX_SUGGESTIONS)
        found = [each for spelling in close for each in by_name[spelling]]
        found.sort(key=lambda each: -_likeness(whole, each))

        # 2. Those that hold it: a longer title, or the tables under TOML's unwritten `[tool]`.
        every = self.definitions
        if len(whole) > 2:
            found += [each for each in every if whole in each.name.lower()]
            found += [each for each in every if each.qualified.lower().startswith(whole + ".")]
        if len(last) > 2:
            found += [each for each in every if last in each.name.lower()]
        return list(dict.fromkeys(found))[:_MAX_SUGGESTIONS]

    # Literals

    @cached_property
    def masked(self) -> list[str]:
        """Each line without its ending, with literals as quotes and comments as `REMARK`."""
        rows = [side.masked_rows for side in self._sides]
        return rows[0] if len(rows) == 1 else [ours or theirs for ours, theirs in zip(*rows)]

    @cached_property
    def string_lines(self) -> frozenset[int]:
        """The indexes of lines that begin inside a literal whose value an indent would change."""
        return frozenset(index for side in self._sides for index in side.string_lines())

    @cached_property
    def text_blocks(self) -> list[range]:
        """The line indexes of each literal that keeps its value if all its lines shift alike."""
        blocks = (
            side.later_lines(*block) for side in self._sides for block in side.masked.text_blocks
        )
        return list(dict.fromkeys(filter(None, blocks)))

    # Damage

    def doubt(self, definition: Definition) -> str:
        """Why a definition's bounds are unsure, with a line number; or "" if they are sure."""
        if definition.conflict:
            return f"the conflict marker on line {definition.conflict} leaves its bounds unsure"
        damage = next(_damage_to(definition, self.stray_markers), None)
        return f"{damage.problem} on line {damage.line} leaves its bounds unsure" if damage else ""

    @property
    def bracket_fault(self) -> Flaw | None:
        """The first bracket of the text that has no partner."""
        return next(filter(None, (side.bracket_fault for side in self._sides)), None)

    @property
    def brace_fault(self) -> Flaw | None:
        """The same, of braces alone. Macros can leave parentheses uneven in a sound file."""
        return self._sides[0].unpaired("{}", 0, len(self._sides[0].code))

    @property
    def conflicts(self) -> list[Conflict]:
        return self._markers[0]

    @property
    def stray_markers(self) -> list[int]:
        """The lines of conflict markers that are no part of a whole conflict."""
        return self._markers[1]

    @cached_property
    def _markers(self) -> tuple[list[Conflict], list[int]]:
        if not any(sign * 7 in self._text for sign in "<|=>"):  # then no mask is needed
            return [], []
        return _conflict_markers(self._whole)

    @cached_property
    def _whole(self) -> _Side:
        return _Side(self._text, self._lexicon)

    @cached_property
    def _sides(self) -> list[_Side]:
        """The text itself; or, if it has conflict markers, the text with each side taken."""
        if not self.conflicts and not self.stray_markers:
            return [self._whole]
        not_ours = set(self.stray_markers)
        not_theirs = set(self.stray_markers)
        for start, base, divider, end in self.conflicts:
            not_ours.update([start, *range(base, end + 1)])
            not_theirs.update([*range(start, divider + 1), end])
        return [_Side(self._text, self._lexicon, lines) for lines in (not_ours, not_theirs)]


class Definition:
    """A named place. Its lines count from 1, and come in this order.

    top     the first line of the comment directly above it, or else `start`
    start   the first line, with decorators and attributes
    head    the first line of the signature
    line    the line that holds the name
    body    the first line after the signature; beyond `end` if there is none
    end     the last line
    """

    whole: Definition | None = None  # for an overloaded signature: all of them, and the body
    conflict = 0  # the line of a conflict marker that makes its bounds unsure

    def __init__(self, source: _Side, span: Span, scope: _Enclosure) -> None:
        self.source = source
        self.span = span
        self.last_span = span  # of overloaded signatures, the one with the body
        self.scope = scope
        self.name = span.name
        self.kind = span.kind
        # `path` has its owners, as in `Class.method`. So has each of its other names.
        self.path, self.aliases = scope.names_of(span)
        if span.role is Role.IMPL:  # the type's name is the type's, so an `impl` goes by its header
            self.path = dotted(scope.path, span.name)
            self.aliases = tuple(alias for alias in self.aliases if " for " in alias)
        self.qualified = self.path  # or an alias, where that tells it from a namesake
        self.parent = scope.definition  # the one that lexically holds it
        self.depth = scope.depth
        self.start = source.line_of(span.start)
        self.head = source.line_of(span.head)
        self.line = source.line_of(span.name_at)
        self.end = source.line_of(span.end - 1)

    def __repr__(self) -> str:
        return f"<{self.qualified} {self.start}-{self.end}>"

    @property
    def owner(self) -> str:
        return self.parent.qualified if self.parent else ""

    @cached_property
    def _comments(self) -> list[_Comment]:
        return _comments_above(self.source, self.span)

    @property
    def top(self) -> int:
        return self.source.line_of(self._comments[0].start) if self._comments else self.start

    @property
    def directives(self) -> tuple[int, ...]:
        """The lines of its comment that a tool acts on, such as `//go:embed`."""
        is_directive = regex(languages.DIRECTIVE_COMMENT).match
        found = (each for each in self._comments if is_directive(each.text))
        return tuple(self.source.line_of(each.start) for each in found if "\n" not in each.text)

    @cached_property
    def signature(self) -> str:
        return self.source.signature(self.span)

    @cached_property
    def parameters(self) -> list[_Parameter] | None:
        """Those in its signature's first parentheses. None if it has none."""
        signature = self.source.code[self.span.name_at : self.span.body]
        opening = regex(r"(?<!operator)\(").search(signature)
        if not opening:
            return None
        parameters = []
        for written in _split_parameters(signature[opening.start() :]):
            found = regex(self.source.language.parameter).fullmatch(written)
            parts = found.groupdict("") if found else {"type": written, "name": written}
            type_ = parts["type"].strip() + parts.get("size", "")
            parameters.append(_Parameter(written, type_, parts["name"]))
        return parameters

    @property
    def body(self) -> int:
        source, span = self.source, self.last_span
        if source.code.startswith(("{", ":"), span.body):
            return source.line_of(span.body) + 1
        return source.line_of(span.head + len(source.text[span.head : span.body].rstrip())) + 1

    @cached_property
    def doc(self) -> str:
        """Its docstring, or else the comment directly above."""
        doc = ""
        if found := self.source.docstring(self.span):
            literal = self.source.text[found.start("literal") : found.end("literal")]
            doc = literal[3:-3] if literal.startswith(('"""', "'''")) else literal[1:-1]
            if not found["raw"]:
                escapes = {"\n": "", "n": "\n", "t": "\t"}
                doc = regex(r"""\\([\n\\'"nt])""").sub(lambda m: escapes.get(m[1], m[1]), doc)
        if not doc:
            comment = "".join("\n" + each.text for each in self._comments)
            doc = regex(languages.COMMENT_MARKER).sub("\n", comment)
        return "\n".join(map(str.strip, doc.strip().split("\n")))

    @property
    def docstring(self) -> tuple[int, int] | None:
        """The first and last line of a docstring in the body."""
        found = self.source.docstring(self.last_span)
        if not found or self.source.line_of(found.start("literal")) < self.body:
            return None
        return self.source.line_of(found.start("literal")), self.source.line_of(found.end() - 1)

    @cached_property
    def private(self) -> bool:
        access = self.source.signature(self.scope.access)[:MAX_LABEL] if self.scope.access else ""
        subject = f"{access}\n{self.name} {self.signature}"
        return regex(self.source.language.private).search(subject) is not None

    @property
    def shares_lines(self) -> bool:
        """Whether its lines or its statement hold something else too, as in `a, b = 1, 2`."""
        source, end = self.source, self.last_span.end
        if self.kind is Kind.HEADING:
            return False
        if self.span.role is Role.ONE_OF_SEVERAL or source.own_line_start(self.span.start) is None:
            return True
        line_break = source.line_starts[source.line_of(end - 1)] - 1
        has_more = skip(r"[\s;,]{0,999}", source.code, end) < line_break
        return has_more or source.code[line_break] == REMARK  # a comment that runs on

    @property
    def group(self) -> Group | None:
        return self.source.groups.get(self.scope.access) if self.scope.access else None


# Names


def name_parts(name: str) -> list[str]:
    """The one normaliser: `A::b`, `A.b`, `A#b` and `A.b()` all give ["A", "b"]."""
    name = name.replace("()", "").replace("`", "").replace('"', "")
    if name.startswith("<"):  # Rust's `<Type as Trait>::method`
        name = regex(r"<(.{1,200}?)\sas\s(.{1,200})>(?=::)").sub(r"\1.\2", name)
    if "[" in name:  # `steps[0]` is `steps.0`
        name = regex(r"\[(\d+)\]").sub(r".\1", name)
    parts = regex(r"::|\.|(?<=\w)#(?=\w)").split(name)
    return list(filter(None, map(str.strip, parts)))


def _last_part(name: str) -> str:
    return "".join(name_parts(name)[-1:])


def split_overload(name: str) -> tuple[str, str]:
    """A name, and what picks among its overloads: `add(String);` gives "add" and "(String);"."""
    found = regex(r"(?<!operator)\(.*\) (?:const )?;?\Z|;\Z").search(name[:1000])
    return (name[: found.start()], found[0]) if found and found.start() else (name, "")


class _Fit(enum.IntEnum):
    """How well a name fits a definition. Only the best fit in a file counts."""

    NONE = enum.auto()
    VARIABLE_SUFFIX = enum.auto()  # a field does not make another class's method ambiguous
    SUFFIX = enum.auto()
    EXACT = enum.auto()
    AS_TYPED = enum.auto()


def _fit(definition: Definition, name: str, parts: list[str]) -> _Fit:
    kind = definition.kind
    if definition.qualified == name:
        return _Fit.AS_TYPED
    if kind is Kind.HEADING and name.startswith("#") and definition.signature == name:
        return _Fit.AS_TYPED
    spellings = list(map(name_parts, (definition.qualified, *definition.aliases)))
    if not parts or not any(spelling[-len(parts) :] == parts for spelling in spellings):
        return _Fit.NONE
    if parts in spellings:
        return _Fit.EXACT
    # The dots in a title separate nothing: `json` does not name the heading "package.json".
    if len(parts) < len(name_parts(definition.name)) and (
        kind is not Kind.CODE or regex("[\"'`]").search(definition.signature)
    ):
        return _Fit.NONE
    return _Fit.VARIABLE_SUFFIX if kind is Kind.VARIABLE else _Fit.SUFFIX


def _likeness(name: str, definition: Definition) -> float:
    """Compares as many parts as the name has, so that `B.rnu` suggests `B.run` before `A.run`."""
    parts = name_parts(name)
    tail = name_parts(definition.qualified.lower())[-len(parts) :]
    return difflib.SequenceMatcher(None, ".".join(parts), ".".join(tail)[:MAX_LABEL]).ratio()


# Overloads


class _Parameter(NamedTuple):
    written: str
    type: str  # or else its name
    name: str


def list_items(code: str, at: int, openings: str) -> list[str] | None:
    """The items of a bracketed list in masked code, from `at` to its closing bracket.

    `openings` is "([{", or "([{<" where `<` is a bracket. None if the list is never closed.
    """
    closings = ")]}>"[: len(openings)]
    items = []
    depth = 0
    for sign in regex(r"[-=]>|[][(){}<>,]").finditer(code, at):
        depth += (sign[0] in openings) - (sign[0] in closings)
        if depth < 0 or (not depth and sign[0] == ","):
            items.append(code[at : sign.start()].strip())
            at = sign.end()
        if depth < 0:
            return list(filter(None, items))
    return None


def _split_parameters(code: str) -> list[str]:
    """The entries of the parentheses that `code` starts with."""
    items = list_items(code, 1, "([{<") or list_items(code, 1, "([{") or []
    return [entry for entry in map(_essentials, items) if entry not in ("", "void")]


def _essentials(parameter: str) -> str:
    """A parameter without its attributes, annotations, default and needless spaces."""
    extras = r"\A \[[^]]*\]|@[\w.]+(?:\([^)]*\))?|\bfinal\b|=(?!>).*"
    words = regex(extras).sub("", parameter[:MAX_LABEL]).split()
    return regex(r"\x20(?!\w)|(?<!\w)\x20").sub("", " ".join(words))


def _erased(type_: str) -> str:
    """A type as people shorten it: `java.util.List<T>` gives `List`."""
    extras = r"<.*>|\b(?:const|struct|params)\b|\w+(?:\.(?!\.)|::)|[&?\x20]"
    return regex(extras).sub("", type_).replace("...", "[]")


def _with_signature(found: list[Definition], overload: str) -> list[Definition]:
    """Those that `(String, int)`, `()const` or `;` picks. Exact types win over shortened ones."""
    if overload.endswith(";"):
        found = [each for each in found if each.kind is Kind.PROTOTYPE]
    if not overload.startswith("("):
        return found
    wanted = _split_parameters(overload)
    exact, loose = [], []
    for each in found:
        if each.parameters is None or len(each.parameters) != len(wanted):
            continue
        pairs = list(zip(wanted, each.parameters))
        if all(given in (own.written, own.type) for given, own in pairs):
            exact.append(each)
        elif all(_is_short_for(given, own) for given, own in pairs):
            loose.append(each)
    is_const = regex(r"\) const\b[^()]*\Z").search
    found = exact or loose
    alike = [each for each in found if bool(is_const(each.signature)) == bool(is_const(overload))]
    return alike or found


def _is_short_for(given: str, parameter: _Parameter) -> bool:
    """`List` is short for `List<B>`, but `List<A>` is not."""
    arguments = regex("<.*>").findall
    if arguments(given) not in ([], arguments(parameter.type)):
        return False
    return _erased(given) in map(_erased, parameter)


# The text and its mask


class _Side:
    """A text, or one side of a conflicted text, with its mask and its spans.

    The lines in `left_out` are the other side of a conflict. They take up no offsets, so every
    offset still gives a line number of the file.
    """

    def __init__(self, text: str, language: Language, left_out: Container[int] = ()) -> None:
        self.language = language
        # With a break before the first line and after the last, no line is special.
        text = text.lstrip("\ufeff").replace("\r\n", "\n")
        rows = ["", *text.split("\n")]
        if not rows[-1]:
            rows.pop()
        sizes = [len(row) + 1 for row in rows]
        if left_out:
            sizes = [0 if number in left_out else size for number, size in enumerate(sizes)]
        self.line_starts = list(itertools.accumulate(sizes))
        self.line_of = functools.partial(bisect.bisect_right, self.line_starts)  # of an offset
        # To a parser, a lone CR ends a line.
        self.text = "\n".join(itertools.compress(rows, sizes)).replace("\r", "\n") + "\n"
        self.masked = masked_source(self.text, language)
        self.code = self.masked.code

    @cached_property
    def spans(self) -> list[Span]:
        return sorted(find_spans(self.masked), key=operator.attrgetter("start"))

    def _rows(self, text: str) -> list[str]:
        starts = self.line_starts
        return [text[start : max(start, after - 1)] for start, after in zip(starts, starts[1:])]

    @cached_property
    def masked_rows(self) -> list[str]:
        return self._rows(self.code)

    @cached_property
    def rows(self) -> list[str]:
        return self._rows(self.text)

    def later_lines(self, start: int, end: int) -> range:
        """The indexes of the lines that follow a line break between two offsets."""
        return range(self.line_of(start), self.line_of(min(end, len(self.text) - 1)))

    def string_lines(self) -> set[int]:
        code = self.code
        starts = self.line_starts[:-1]
        inside = {index for index, start in enumerate(starts) if code[start - 1] == '"'}
        shiftable = [*self.masked.text_blocks, *self.masked.shiftable]
        if inside and self.language.scanner is Scanner.PYTHON:
            of_module = regex(languages.PYTHON_DOCSTRING).match(code)
            docstrings = filter(None, [of_module, *map(self.docstring, self.spans)])
            shiftable += [found.span("literal") for found in docstrings]
        return inside.difference(*(self.later_lines(*extent) for extent in shiftable))

    def is_quoted(self, offset: int) -> bool:
        """Whether an offset is in a comment, a string or fenced code. Markup is not quoted."""
        if self.code[offset] not in ('"', REMARK):
            return False
        markup = [] if self.language.is_prose else self.masked.shiftable
        after = bisect.bisect_right(markup, (offset + 1,))
        return not after or markup[after - 1][1] <= offset

    @cached_property
    def unclosed(self) -> int | None:
        """The offset of a literal or a comment that the text ends in."""
        filler, markup = self.code[-1], self.masked.shiftable
        ends_in_markup = markup and markup[-1][1] == len(self.code)
        if filler not in ('"', REMARK) or (ends_in_markup and not self.language.is_prose):
            return None
        return len(self.code.rstrip(filler))

    @cached_property
    def flags(self) -> list[Span]:
        """What the scanner could not make out."""
        return [span for span in self.spans if span.role is Role.DAMAGE]

    @cached_property
    def bracket_fault(self) -> Flaw | None:
        return self.unpaired(self.language.brackets, 0, len(self.code))

    def unpaired(self, brackets: str, start: int, end: int) -> Flaw | None:
        """The first of these brackets, outside comments and literals, that has no partner."""
        code, line_of = self.code, self.line_of
        openings: list[int] = []
        for found in (
            regex(f"[{re.escape(brackets)}]").finditer(code, start, end) if brackets else ()
        ):
            bracket, at = found[0], found.start()
            if bracket in "([{":
                openings.append(at)
            elif not openings:
                return Flaw(line_of(at), f"unmatched '{bracket}'")
            elif code[(opening := openings.pop())] + bracket not in _PAIRS:
                partner = f"'{code[opening]}' on line {line_of(opening)}"
                return Flaw(line_of(at), f"'{bracket}' does not match {partner}")
        if openings:
            return Flaw(line_of(openings[-1]), f"'{code[openings[-1]]}' was never closed")
        return None

    def indent(self, number: int) -> int:
        row = self.rows[number - 1]
        return len(row[: len(row) - len(row.lstrip())].expandtabs())

    # The parts of a span

    def own_line_start(self, offset: int) -> int | None:
        """Where its line starts, or a comment that runs into that line. None if code precedes."""
        start = self.line_starts[self.line_of(offset) - 1]
        if skip(" ", self.code, start) < offset:
            return None
        if self.code[start - 1] != REMARK:
            return start
        start = self.code.rfind("\n", 0, start) + 1
        return start if skip(" ", self.code, start) >= offset else None

    def signature(self, span: Span) -> str:
        """The text from its head to its body, on one line and without comments."""
        head = span.name_at if span.kind is Kind.HEADING else span.head
        written = self.text[head : span.body]
        masked = self.code[head : span.body]
        if REMARK in masked:
            written = "".join(char for char, filler in zip(written, masked) if filler != REMARK)
        if "\n" in written:  # join the lines as if they had never been wrapped
            rows = [row.rstrip("\\").strip() for row in written.split("\n")]
            written = "\n".join(filter(None, rows))
            written = regex(r"(?<=[(\[<])\n|,?\n(?=[)\]>])").sub("", written)
        return " ".join(written.split())

    def docstring(self, span: Span) -> re.Match[str] | None:
        if self.language.scanner is not Scanner.PYTHON or span.kind is not Kind.CODE:
            return None
        return regex(languages.PYTHON_DOCSTRING).match(self.code, span.body + 1)

    def next_code_line(self, number: int) -> int:
        """The first line after this one that holds code; or the line after the last."""
        return self.line_of(skip(" ", self.code, self.line_starts[number]))

    @cached_property
    def first_start(self) -> int:
        """The offset of the first definition."""
        return next((span.start for span in self.spans if span.name), 0)

    @cached_property
    def groups(self) -> dict[Span, Group]:
        return {span: self._group(span) for span in self.spans if span.role is Role.GROUP}

    def _group(self, span: Span) -> Group:
        keyword = self.code[span.head : span.body].strip()
        comments = _comments_above(self, span)
        implied = regex(languages.GO_IMPLIED_VALUE).search(self.code, span.body, span.end)
        return Group(
            keyword,
            top=self.line_of(comments[0].start if comments else span.start),
            opening=self.line_of(span.body),
            end=self.line_of(span.end - 1),
            is_ordered=keyword == "const" and bool(implied),
        )


# The comment above a definition


class _Comment(NamedTuple):
    """A comment with no code on its lines."""

    start: int  # an offset
    column: int
    text: str


def _comments_above(source: _Side, span: Span) -> list[_Comment]:
    """The comments that belong to a span, from the top down."""
    line_start = source.own_line_start(span.start)
    if line_start is None:
        return []
    code, language = source.code, source.language
    column = span.start - line_start
    comments: list[_Comment] = []

    # 1. Go up from the span itself, as far as code, a blank line or a comment on other code.
    end = span.start
    is_apart = False
    while end > 0:
        start = code.rfind("\n", 0, end) + 1
        row = code[start:end]
        if row.strip():
            if REMARK in row:  # comments that are deeper than the span go on from this one
                while comments and comments[-1].column > column:
                    comments.pop()
            break
        if REMARK in row:
            at = start + row.index(REMARK)
            comment = _Comment(at, at - start, source.text[at:end].rstrip())
            if is_apart and not regex(language.binding_comment).match(comment.text):
                break
            if comment.column > column and language.scanner in (Scanner.PYTHON, Scanner.YAML):
                break  # it ends the block above
            if regex(languages.FILE_COMMENT).match(comment.text):
                break
            comments.append(comment)
        elif source.text[start:end].strip():  # a directive
            break
        is_apart = REMARK not in row and end < span.start
        end = start - 1
    comments.reverse()

    # 2. Above the first definition, leave the file's own header out.
    if comments and span.start <= source.first_start:
        del comments[: _header_size(source, comments)]
    return comments


def _header_size(source: _Side, comments: list[_Comment]) -> int:
    """How many of these comments are a licence or a directive for the file, or precede one."""
    size = 0
    licence_marker = ""  # while the text of a licence runs on, in line comments of one style
    for count, (start, _, text) in enumerate(comments, 1):
        marker = text[: skip(r"//[/!]?|#+", text, 0)]
        is_licence = regex(languages.LICENCE_TEXT).match(text)
        if is_licence or marker != licence_marker:
            licence_marker = marker if is_licence else ""
        is_pragma = source.line_of(start) <= 2 and regex(languages.PRAGMA_COMMENT).match(text)
        is_detail = size == count - 1 > 0 and regex(languages.HEADER_DETAIL).match(text)
        if is_licence or is_detail or regex(languages.HEADER_COMMENT).match(text):
            size = count
        elif (licence_marker or is_pragma) and not regex(languages.DIRECTIVE_COMMENT).match(text):
            size = count
    return size


# Damage


def _damage_to(definition: Definition, stray_markers: list[int]) -> Iterator[Flaw]:
    """Signs that a definition may not end where the scanner ended it, the plainest first."""
    source, language = definition.source, definition.source.language
    text, code, line_of = source.text, source.code, source.line_of
    start, end = definition.span.start, definition.last_span.end
    below = source.next_code_line(definition.end)

    # 1. A conflict marker inside it or next to it: half a conflict may still be there.
    index = bisect.bisect_left(stray_markers, definition.top - 1)
    if index < len(stray_markers) and stray_markers[index] <= below:
        yield Flaw(stray_markers[index], "the conflict marker")

    # 2. A template line inside it; or directly below, unless it is a key that has its value.
    stop = source.line_starts[min(below, len(source.rows))]
    if found := regex(rf"\n[\t\x20]*(?:{language.template})").search(code, start, stop):
        number = line_of(found.start() + 1)
        if (
            definition.kind is Kind.CODE
            or not definition.head == definition.end < number
            or source.indent(number) > source.indent(definition.head)
            or regex(languages.OPEN_ENTRY).search(source.masked_rows[definition.end - 1])
        ):
            yield Flaw(number, "the template")

    # 3. An unclosed literal. An earlier quote may be the missing one: it inverts each later pair.
    if (opening := source.unclosed) is not None:
        is_long = text.count("\n", start, end) > code.count("\n", start, end)
        is_near = is_long or skip(" ", code, end) > opening
        if end > opening or (is_near and not _layout_agrees(definition, source.rows)):
            yield Flaw(line_of(opening), "the unclosed string or comment")
    for found in regex(language.stray_quote).finditer(code, start, end):
        if text[found.start()] == found[0]:  # a string that its line doesn't close is not masked
            yield Flaw(line_of(found.start()), "the unclosed string")

    # 4. What the scanner itself could not make out.
    index = bisect.bisect_left(source.flags, (start,))
    if index < len(source.flags) and source.flags[index].start < end:
        yield Flaw(line_of(source.flags[index].start), source.flags[index].owner)

    # 5. An unpaired bracket in it; or elsewhere, if it may have paired up with the wrong one.
    if fault := source.unpaired(language.brackets, start, end):
        yield Flaw(fault.line, "the unpaired bracket")
    if language.scanner in (Scanner.BRACES, Scanner.JSON) and source.bracket_fault:
        if not _layout_agrees(definition, source.masked_rows):
            yield Flaw(source.bracket_fault.line, "the unpaired bracket")

    # 6. An `#if` that opens outside it and closes inside, or the reverse.
    open_ifs = []
    for found in languages.conditionals(text, code, start, end) if language.has_directives else ():
        if found["word"].startswith("if"):
            open_ifs.append(Flaw(line_of(found.start("word")), "the #if"))
        elif not open_ifs:
            yield Flaw(line_of(found.start("word")), f"the #{found['word']}")
        elif found["word"] == "endif":
            open_ifs.pop()
    yield from open_ifs


def _layout_agrees(definition: Definition, rows: list[str]) -> bool:
    """Whether indentation, a second witness, ends a definition where the scanner did."""
    source = definition.source
    indent = source.indent(definition.head)

    def closes(number: int) -> bool:
        return rows[number - 1].lstrip().startswith((")", "]", "}"))

    for number in range(definition.body, definition.end + 1):
        if number == definition.end and closes(number):
            if source.indent(number) != indent:
                return False
        elif rows[number - 1].strip() and source.indent(number) <= indent:
            return False
    after = source.next_code_line(definition.end)
    if after > len(rows) or source.indent(after) < indent:
        return True
    return source.indent(after) == indent and not closes(after)


# From spans to definitions


class _Enclosure(NamedTuple):
    """What the spans up to the offset `end` inherit."""

    end: int
    path: str
    aliases: tuple[str, ...]
    depth: int
    access: Span | None  # the span that opened it, or its latest access label
    definition: Definition | None

    def names_of(self, span: Span) -> tuple[str, tuple[str, ...]]:
        """A member's path, and its aliases."""
        own = span.owner if span.role is Role.IMPL else dotted(span.owner, span.name)
        if not self.aliases and not span.aliases:
            return dotted(self.path, own), ()
        aliases = [dotted(alias, own) for alias in self.aliases]
        aliases += [dotted(self.path, alias) for alias in span.aliases]
        return dotted(self.path, own), tuple(aliases)

    def inside(self, span: Span, definition: Definition | None) -> _Enclosure:
        path, aliases = self.names_of(span)
        if span.kind is Kind.VARIABLE:
            # A method in an object keeps the name that the outline gives it, and gains another.
            return self._replace(end=span.end, aliases=(*self.aliases, path), definition=definition)
        depth = self.depth + 1 if span.name else self.depth
        return _Enclosure(span.end, path, aliases, depth, span, definition)


def _definitions(source: _Side) -> list[Definition]:
    spans = source.spans
    definitions = []
    scopes = [_Enclosure(len(source.text), "", (), 0, None, None)]
    next_starts = [*(span.start for span in spans[1:]), len(source.text)]
    for span, next_start in zip(spans, next_starts):
        while scopes[-1].end <= span.start:
            scopes.pop()
        scope = scopes[-1]
        if len(scopes) > _MAX_DEPTH:
            continue
        if span.name:
            definitions.append(Definition(source, span, scope))
        elif span.role is Role.ACCESS_LABEL:
            scopes[-1] = scope._replace(access=span)
        if next_start < span.end and span.role is not Role.ONE_OF_SEVERAL:
            scopes.append(scope.inside(span, definitions[-1] if span.name else scope.definition))

    if len({each.qualified for each in definitions}) < len(definitions):
        _join_overloads(definitions)
        _tell_namesakes_apart(definitions)
    return definitions


def _join_overloads(definitions: list[Definition]) -> None:
    """Give each signature of an overloaded function, and its body, the `whole` that they make."""
    latest: dict[str, Definition] = {}  # by qualified name
    for each in definitions:
        if each.parent and each.parent.whole:
            each.parent = each.parent.whole
        earlier = latest.get(each.qualified)
        latest[each.qualified] = each
        if not earlier or not _is_signature_above(earlier, each):
            continue
        if not earlier.whole:
            earlier.whole = Definition(earlier.source, earlier.span, earlier.scope)
            earlier.whole.head = earlier.start  # an `@overload` is part of what it defines
            earlier.whole.parent = earlier.parent
        each.whole = earlier.whole
        each.whole.last_span = each.span
        each.whole.end = each.end


def _is_signature_above(earlier: Definition, later: Definition) -> bool:
    code, language, span = earlier.source.code, earlier.source.language, earlier.span
    if earlier.kind is not Kind.CODE or skip(" ", code, span.end) != later.span.start:
        return False
    if language.scanner is Scanner.PYTHON:
        return bool(regex(languages.PYTHON_OVERLOAD).search(code, span.start, span.head))
    if not language.is_javascript:
        return False
    # A type literal as the return type has been taken for the body.
    returns_braces = code[span.head : span.body].rstrip().endswith((":", "|", "&"))
    return returns_braces or skip(" [;,]? ", code, span.body) >= span.end


def _tell_namesakes_apart(definitions: list[Definition]) -> None:
    """Where several have one qualified name, each goes by its first alias that is its alone."""
    uses = collections.Counter(each.qualified for each in definitions)
    uses.update(alias for each in definitions for alias in each.aliases)
    for each in definitions:
        if uses[each.qualified] == 1:
            continue
        if alias := next((alias for alias in each.aliases if uses[alias] == 1), ""):
            each.aliases = (each.qualified, *each.aliases)
            each.qualified = alias


# Conflicts


def _conflict_markers(source: _Side) -> tuple[list[Conflict], list[int]]:
    """A text's whole conflicts, and the lines of its other conflict markers."""
    is_prose = source.language.is_prose
    runs: list[list[re.Match[str]]] = [[]]  # each starts at a `<<<<<<<`, or after a `>>>>>>>`
    for marker in regex(_CONFLICT_MARKER).finditer(source.text):
        # Git labels each marker but the divider. In prose, a bare row of signs is an underline.
        if marker["sign"] == "=" and (marker["label"] or is_prose and marker[0] != "\n======="):
            continue
        if marker["sign"] != "=" and is_prose and not marker["label"]:
            continue
        if marker["sign"] == "<":
            runs.append([])
        runs[-1].append(marker)
        if marker["sign"] == ">":
            runs.append([])

    conflicts = []
    strays = []
    for run in runs:
        in_code = [each for each in run if not source.is_quoted(each.start())]
        signs = "".join(each["sign"] for each in run)
        numbers = [source.line_of(each.end() - 1) for each in run]
        if in_code and signs in ("<=>", "<|=>"):
            conflicts.append(Conflict(numbers[0], numbers[1], numbers[-2], numbers[-1]))
        else:
            in_code = [each for each in in_code if not (is_prose and each["sign"] == "=")]
            strays += [source.line_of(each.end() - 1) for each in in_code]
    return conflicts, strays


def _merged(sides: list[_Side], conflicts: list[Conflict]) -> list[Definition]:
    """The definitions of both sides, each once, with `conflict` set on those that are unsure."""
    # 1. Pair the two versions of each definition, by the line of its name.
    versions = collections.defaultdict(list)
    for side in sides:
        seen: collections.Counter[tuple[int, str]] = collections.Counter()
        for each in dict.fromkeys(each.whole or each for each in _definitions(side)):
            seen[each.line, each.name] += 1
            versions[each.line, each.name, seen[each.line, each.name]].append(each)

    # 2. Keep the first of each pair.
    kept = {each: pair[0] for pair in versions.values() for each in pair}
    for pair in versions.values():
        first = pair[0]
        if first.parent:
            first.parent = kept[first.parent]
        if conflicts:
            _settle_bounds(pair, conflicts)
    return sorted((pair[0] for pair in versions.values()), key=operator.attrgetter("start"))


def _settle_bounds(versions: list[Definition], conflicts: list[Conflict]) -> None:
    """A definition is sure if it lies within one side, or if both sides give it the same bounds."""
    first = versions[0]
    top, end = min(each.top for each in versions), max(each.end for each in versions)

    # 1. Find the conflicts that these lines touch.
    stop = bisect.bisect_right(conflicts, (end + 1,))
    start = bisect.bisect_right(conflicts, (top,))
    if start and conflicts[start - 1].end > top:
        start -= 1
    if start == stop:
        if len(versions) == 1 or any(each.top != top or each.end != end for each in versions):
            first.conflict = conflicts[max(start - 1, 0)].start  # it hides or extends this one
        return
    opening, closing = conflicts[start], conflicts[stop - 1]
    if opening.start < top and end < opening.end:
        return

    # 2. One that ends in a conflict has all of it, if neither side holds anything more.
    if end < closing.end:
        if any(any(map(str.strip, each.source.rows[each.end : closing.end])) for each in versions):
            first.conflict = closing.start
        first.end = closing.end
    elif any(each.end != end for each in versions):
        first.end = end
        first.conflict = closing.start

    # 3. Its comment, its decorators and its name must not depend on the side.
    if len(versions) == 1 or opening.start < first.line:
        first.conflict = opening.start


# Loose ends


class LooseEnd(NamedTuple):
    problem: str
    lines: Sequence[int]  # of the new text: those that the fix needs
    names: Sequence[str] = ()
    hints: Sequence[str] = ()  # the imports that moved rows had

    @property
    def message(self) -> str:
        subject = f"{', '.join(self.names)}: " if self.names else ""
        return subject + self.problem + (f" (was: {'; '.join(self.hints)})" if self.hints else "")


class Import(NamedTuple):
    name: str  # the name that it binds; "*" for all that the source has
    original: str  # that name in the source; "" if it stands for the source itself
    source: str  # the module or package, as spelled
    line: int  # the one that holds the name
    lines: range  # of the whole statement
    statement: str


class NameUse(NamedTuple):
    line: int
    end: int  # the offset after the name


class Code:
    """One version of a source file, with its imports and the places where it uses a name."""

    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self.text = text.replace("\r\n", "\n") if "\r" in text else text  # `in` is far quicker
        self.family = family_of(path)

    @cached_property
    def scan(self) -> Scan:
        return scan(self.path, self.text)

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def masked(self) -> str:
        """As long as `text`, so that an offset means the same in both."""
        rows = zip(itertools.chain(self.scan.masked, itertools.repeat("")), self.lines)
        return "\n".join([masked.ljust(len(line)) for masked, line in rows])

    @cached_property
    def _line_ends(self) -> list[int]:
        return list(itertools.accumulate(len(line) + 1 for line in self.lines))

    def _line_at(self, offset: int) -> int:
        return bisect.bisect_right(self._line_ends, offset)

    @cached_property
    def reachable(self) -> dict[str, list[Definition]]:
        """By name, what other code can name. Not fields: they may be set where no outline looks."""
        by_name: dict[str, list[Definition]] = {}
        for each in self.scan.definitions:
            kinds = (Kind.CODE,) if each.parent else (Kind.CODE, Kind.VARIABLE)
            is_local = each.parent and not regex(TYPE_HEAD).match(each.parent.signature)
            if each.kind in kinds and not is_local and regex(r"[\w$]+").fullmatch(each.name):
                by_name.setdefault(each.name, []).append(each)
        return by_name

    @property
    def markers(self) -> list[int]:
        """The lines that mark a merge conflict."""
        numbers = itertools.chain(self.scan.stray_markers, *self.scan.conflicts)
        return sorted({number - 1 for number in numbers if number})

    @cached_property
    def import_statements(self) -> list[re.Match[str]]:
        """All that look like one, even in a comment or a string."""
        statement = _IMPORT_STATEMENTS.get(self.family, "(?!)")
        starts_line = regex(r"(?m)^[\t\x20]*\Z").search
        found = regex(statement).finditer(self.text)
        return [
            each for each in found if starts_line(self.text, each.start() - _LEAD, each.start())
        ]

    @cached_property
    def import_words(self) -> set[str]:
        """All the names that it could import. They cost no mask, as `imports` does."""
        names = " ".join(found["names"] for found in self.import_statements)
        return set(regex(r"[\w$]+").findall(names))

    @cached_property
    def imports(self) -> list[Import]:
        imports = []
        for found in self.import_statements:
            if not self.masked[found.start()].isalpha():
                continue
            lines = range(self._line_at(found.start()), self._line_at(found.end()) + 1)
            for at, name, original, source in self._imported_names(found):
                imports.append(Import(name, original, source, self._line_at(at), lines, found[0]))
        return imports

    def _imported_names(self, statement: re.Match[str]) -> Iterator[tuple[int, str, str, str]]:
        """Each name's offset, and the first three fields of its `Import`."""
        start, end = statement.span("names")
        if self.family == ".go":
            for found in regex(_GO_PACKAGE).finditer(self.text, start, end):
                if self.masked[found.start("path")] == '"':
                    yield found.start("path"), found["alias"] or found["last"], "", found["path"]
            return
        source = statement.groupdict().get("source") or ""
        for found in regex(_IMPORTED_NAME).finditer(self.masked, start, end):
            parts = found["path"].split(".")
            if self.family == ".py" and not source:  # `import a.b` binds `a`
                yield found.start(), found["alias"] or parts[0], "", found["path"]
            elif self.family == ".js" and self.masked.find("{", start, found.start()) < 0:
                yield found.start(), found["alias"] or parts[0], "", source
            elif parts != ["self"]:
                yield found.start(), found["alias"] or parts[-1], parts[-1], source

    @cached_property
    def imported(self) -> dict[str, Import]:
        """By the name that each binds. A re-export in JavaScript binds none."""
        return {each.name: each for each in self.imports if not each.statement.startswith("export")}

    @cached_property
    def _import_lines(self) -> set[int]:
        return {line for lines in {each.lines for each in self.imports} for line in lines}

    def find(self, name: str, *patterns: str, is_raw: bool = False) -> list[NameUse]:
        """Where the whole word stands as NAME does in one of the patterns, outside imports.

        Comments and literals are left out, unless `is_raw`.
        """
        if name not in self.text:
            return []
        ends = _occurrences(self.text if is_raw else self.masked, name, *patterns)
        uses = [NameUse(self._line_at(end), end) for end in ends]
        return [use for use in uses if use.line not in self._import_lines]

    def plainly_has(self, name: str, *patterns: str) -> bool:
        """Like `find`, with no mask. It counts quotes, so it may miss a use that is there."""
        text = self.text
        quotes = ('"""', "'''") if self.family == ".py" else ("`",)
        return any(
            not any(text.count(quote, 0, at) % 2 for quote in quotes)
            and (self.family == ".py" or text.rfind("/*", 0, at) <= text.rfind("*/", 0, at))
            for at in itertools.islice(_occurrences(text, name, *patterns), 5)
        )

    def uses(self, name: str) -> list[NameUse]:
        """Where a name stands by itself, and not as a member of something or as a key."""
        if self.family == ".js":
            as_tag = self.find(name, "<NAME", is_raw=True)  # markup is masked
            return sorted({*as_tag, *self.find(name, rf"{BARE_NAME}(?!\??:)", r"\bcase\s NAME")})
        if self.family == ".py":
            in_f_string = self.find(name, r"""\b[fF]r?["'][^\n]*(?<!\{)\{NAME""", is_raw=True)
            return sorted({*in_f_string, *self.find(name, rf"{BARE_NAME}(?!=[^=])")})
        return self.find(name, BARE_NAME)

    def member_uses(self, name: str) -> Iterator[tuple[NameUse, str]]:
        """Each `a.b.name`, with the names in front of it: here "a.b"."""
        for use in self.find(name, r"(?:(?<!\.)\.|->|::)NAME"):
            lead = self.masked[max(use.end - len(name) - _LEAD, 0) : use.end - len(name)]
            yield use, regex(r"[^\w$.]").split(lead.rstrip("()?.->:"))[-1]

    def declares(self, name: str) -> list[NameUse]:
        return self.find(name, *_DECLARATIONS)

    def binds(self, name: str) -> bool:
        """Whether the file declares this name somewhere, or has a parameter of that name."""
        return bool(self.find(name, *_DECLARATIONS, r"[(,] NAME (?:\??:[^:]|\)? =>)"))


def _occurrences(text: str, name: str, *patterns: str) -> Iterator[int]:
    """The end of each whole word that stands as NAME does in one of the patterns."""
    sides = [pattern.split("NAME") for pattern in patterns]
    tests = [(regex(rf"{lead}\Z").search, regex(trail).match) for lead, trail in sides]
    is_letter = regex(r"[\w$]").match
    start = -1
    while (start := text.find(name, start + 1)) >= 0:
        end = start + len(name)
        if not is_letter(text, end) and not (start and is_letter(text, start - 1)):
            if any(trail(text, end) and lead(text, start - _LEAD, start) for lead, trail in tests):
                yield end


def family_of(path: str) -> str:
    """One suffix for all the files that can use each other's names; "" if it is not code."""
    language = language_of(path)
    if not language or language.scanner not in (Scanner.BRACES, Scanner.PYTHON, Scanner.RUBY):
        return ""
    if language.is_javascript:
        return ".js"
    usual = (".py", ".go", ".java", ".cs", ".rs", ".php", ".rb", ".c", ".sh")
    return next((suffix for suffix in usual if language_of(suffix) == language), "")


class Revision:
    """A text before and after an edit. Each hunk is the old lines' range, then the new lines'."""

    def __init__(
        self, path: str, old: Text, new: Text, hunks: Sequence[tuple[int, int, int, int]]
    ) -> None:
        self.path = path
        self.old = old
        self.new = new
        self.hunks = hunks
        self.size = max(len(old.body), len(new.body))
        self.removed = [b"".join(old.lines[start:stop]).decode() for start, stop, _, _ in hunks]
        self.added = [b"".join(new.lines[start:stop]).decode() for _, _, start, stop in hunks]

    @cached_property
    def before(self) -> Code:
        return Code(self.path, self.old.body.decode())

    @cached_property
    def after(self) -> Code:
        return Code(self.path, self.new.body.decode())

    @cached_property
    def touched(self) -> set[int]:
        return {line for _, _, start, stop in self.hunks for line in range(start, stop)}

    @cached_property
    def preambles(self) -> list[Code]:
        """The top of the old text and of the new, up to the first function after the imports."""
        tops = []
        for body in (self.old.body[:_MAX_PREAMBLE], self.new.body[:_MAX_PREAMBLE]):
            last_import = max(body.rfind(b"import"), body.rfind(b"require("))
            function = re.compile(_OUTERMOST_FUNCTION).search(body, last_import)
            tops.append(body[: function.start() + 1] if function else body)
        return [Code(self.path, top.decode(errors="ignore")) for top in tops]

    def imported_of(self, names: set[str]) -> set[str]:
        """Those of the names that the old text imports at its top."""
        top = self.preambles[0]
        return {name for name in names if name in top.import_words and name in top.imported}

    def loose_ends(self, offered: Mapping[str, str] = {}) -> list[LooseEnd]:
        """`offered` are names that new rows may use by mistake, each with a hint or ""."""
        language = language_of(".json" if self.path.endswith(".ipynb") else self.path)
        if self.size > MAX_CHARS or not self.hunks:
            return []
        if any(map(regex(r"(?m)^[<>|=]{7}").search, self.removed)) and self.before.scan.conflicts:
            if 0 < len(self.after.markers) < len(self.before.markers):
                return [LooseEnd("conflict markers remain", self.after.markers)]
        if not language:
            return []
        if language.scanner is Scanner.PYTHON and self.size < _MAX_PARSED_BYTES:
            ends = _python_ends(self, language, offered)
        else:
            ends = _broken_syntax(self, language) or _import_ends(self, language, offered)
        return _merged_ends(itertools.islice(ends, _MOST_ENDS))


def _merged_ends(ends: Iterable[LooseEnd]) -> list[LooseEnd]:
    """One for each problem, with all its names."""
    merged: dict[str, LooseEnd] = {}
    for problem, lines, names, hints in ends:
        known = merged.get(problem, LooseEnd(problem, ()))
        hints = list(dict.fromkeys([*known.hints, *hints]))
        lines = sorted({*known.lines, *lines})
        names = list(dict.fromkeys([*known.names, *names]))
        merged[problem] = LooseEnd(problem, lines, names, hints)
    return list(merged.values())


# Imports, in the languages that we can't parse


def _import_ends(
    revision: Revision, language: Language, offered: Mapping[str, str]
) -> Iterator[LooseEnd]:
    family = family_of(revision.path)
    if language.has_markup or family not in _IMPORT_STATEMENTS:
        return
    rows = "\n" + "".join(revision.added)
    words = regex(r"[\w$]+").findall
    added = set(words(rows))
    changed = {*added, *words("".join(revision.removed))}
    imported = revision.imported_of(changed) if family in (".go", ".js") else set()
    if family == ".go":
        old, new = revision.old.body, revision.new.body
        has_package = re.compile(rb"(?m)^[\t ]*package\s").search
        if not has_package(new) and new.strip() and (not old or has_package(old)):
            yield LooseEnd("a Go file needs a `package` line above this", [0])
        offered = {**{name: "" for name in _GO_STANDARD.split() if f"{name}." in rows}, **offered}
    for name in sorted(imported | (changed & offered.keys())):
        after = revision.after
        if name in imported and name in revision.preambles[1].imported:
            is_declared = any(_occurrences(rows, name, *_DECLARATIONS))
            if is_declared or not after.plainly_has(name, _PLAIN_USE):
                yield from _unused_or_shadowed(revision, revision.preambles[1].imported[name])
        elif name not in after.imported and "*" not in after.imported:
            uses = _unbound_uses(after, name)
            # A new row may bind a name whose import went in a way that we can't see.
            is_left = name in imported and (name not in added or family == ".go")
            if uses and (is_left or (name in offered and not _unbound_uses(revision.before, name))):
                yield _undefined(after, name, uses, offered)


def _unbound_uses(code: Code, name: str) -> list[int]:
    if code.family != ".go":
        return [] if code.binds(name) else [line for line, _ in code.uses(name)]
    if code.scan.find(name) or any(f"-{name}" in each.name for each in code.imports):
        return []
    # A package's name stands only before a dot. In a function where it doesn't, it is a variable.
    dotted = code.find(name, rf"{BARE_NAME}\.[A-Z]")
    binders = {code.scan.enclosing(line + 1) for line, _ in {*code.uses(name)} - {*dotted}}
    return [line for line, _ in dotted if code.scan.enclosing(line + 1) not in binders]


def _undefined(code: Code, name: str, uses: list[int], offered: Mapping[str, str]) -> LooseEnd:
    """Its lines are the first use, and the import that a new one would follow."""
    outermost = [each for each in code.imports if not code.lines[each.lines[0]][0].isspace()]
    anchor = [each.line if code.family == ".go" else each.lines[-1] for each in outermost[-1:]]
    hints = [offered[name]] if offered.get(name) else []
    return LooseEnd("not defined or imported", [*anchor, uses[0]], [name], hints)


def _unused(imported: Import) -> LooseEnd:
    return LooseEnd("imported but no longer used", [imported.line], [imported.name])


def _shadowed(name: str, lines: list[int]) -> LooseEnd:
    return LooseEnd("now hides an import that is still used", lines, [name])


def _unused_or_shadowed(revision: Revision, imported: Import) -> Iterator[LooseEnd]:
    before, after = revision.before, revision.after
    name = imported.name
    uses = after.find(name, rf"{BARE_NAME}\." if after.family == ".go" else BARE_NAME)
    if not uses and not after.find(name, "<NAME", is_raw=True):
        is_implied = name in ("React", "h") and ("</" in after.text or "/>" in after.text)
        if before.uses(name) and not is_implied:
            yield _unused(imported)
    elif not before.declares(name):
        for line, at in after.declares(name):
            # `for (const a of b)` and `if a := b; c` declare for a block that is yet to open.
            is_header = regex(r" (?:\} else )?(?:for|if|switch)\b").match(after.lines[line])
            end = _block_end(after.masked, after.masked.find("{", at) + 1 if is_header else at)
            hidden = [row for row, to in uses if at < to < end and row not in revision.touched]
            if hidden:
                yield _shadowed(name, [line, hidden[0]])


def _block_end(code: str, at: int) -> int:
    depth = 0
    for brace in regex("[{}]").finditer(code, at):
        depth += 1 if brace[0] == "{" else -1
        if depth < 0:
            return brace.start()
    return len(code)


# Python


class _PythonNames:
    """What a text does with its names, or those `wanted`. A scope goes by its dotted path."""

    def __init__(self, tables: list[symtable.SymbolTable], wanted: set[str] | None = None) -> None:
        self._wanted = wanted
        self.is_complete = True
        self.global_reads: set[tuple[str, str]] = set()  # each is a scope and a name
        self.imports: set[tuple[str, str]] = set()
        self.idle_imports: set[tuple[str, str]] = set()
        self.assignments: set[tuple[str, str]] = set()
        self.globals: set[str] = set()
        # Unlike `global_reads`, this has the global that `date: date` reads in a class.
        self.reads = {name for table in tables for name in self._visit(table, "")}

    def _visit(self, table: symtable.SymbolTable, scope: str) -> set[str]:
        """Record a scope and those inside it. Returns the names that it may take from outside."""
        reads: set[str] = set()
        children = table.get_children()
        names = set(table.get_identifiers())
        names &= names if self._wanted is None else self._wanted
        if len(children) * len(names) > _MOST_LOOKUPS or scope.count(".") > _MAX_DEPTH:
            self.is_complete = False
            return reads
        for child in children:
            reads |= self._visit(child, f"{scope}.{child.get_name()}")
        for symbol in map(table.lookup, names):
            name = symbol.get_name()
            is_assigned = symbol.is_assigned() or symbol.is_parameter()
            is_bound = is_assigned or symbol.is_imported()
            is_global = not scope or symbol.is_declared_global()
            if symbol.is_referenced():
                reads.add(name)
                if is_global or not (is_bound or symbol.is_free()):
                    self.global_reads.add((scope, name))
            if is_assigned:
                self.assignments.add((scope, name))
            if symbol.is_imported():
                self.imports.add((scope, name))
                if name not in reads and not (scope and is_global):
                    self.idle_imports.add((scope, name))
            if is_bound and is_global:
                self.globals.add(name)
            elif is_bound and isinstance(table, symtable.Function) and not symbol.is_nonlocal():
                reads.discard(name)
        return reads

    @property
    def undefined(self) -> set[str]:
        return {name for _, name in self.global_reads} - self.globals


def _parsed(source: bytes) -> symtable.SymbolTable | LooseEnd:
    """By `symtable`, which stops at a depth where `ast` would crash Python 3.8."""
    # Under `from __future__ import annotations`, the table would leave out their names.
    text = source.decode().replace("from __future__ import", "from future import")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return symtable.symtable(text, "", "exec")
    except SyntaxError as error:
        return _no_longer_parses(error.lineno or 1, error.msg)
    except ValueError as error:
        return _no_longer_parses(1, str(error))
    except (RecursionError, MemoryError):
        return _no_longer_parses(1, "nested too deeply")


def _python_ends(
    revision: Revision, language: Language, offered: Mapping[str, str]
) -> Iterable[LooseEnd]:
    suspects = _python_suspects(revision)
    if suspects == set():
        return []
    table = _parsed(revision.new.body)
    if isinstance(table, LooseEnd):
        row = "".join(revision.after.lines[table.lines[0] :][:1])
        may_be_newer = sys.version_info < (3, 12) and regex(_NEWER_SYNTAX).match(row)
        if may_be_newer or isinstance(_parsed(revision.old.body), LooseEnd):
            return _broken_syntax(revision, language)  # brackets need no parser
        return [table]
    now = _PythonNames([table], suspects)
    hidden = {name for _, name in now.assignments if ("", name) in now.imports}
    if not now.is_complete or not (now.undefined - _BUILTINS or now.idle_imports or hidden):
        return []
    old_table = _parsed(revision.old.body)
    if isinstance(old_table, LooseEnd):
        return []
    was = _PythonNames([old_table], suspects)
    undefined = _python_undefined(revision, now.undefined - was.undefined - _BUILTINS, offered)
    return itertools.chain(undefined, _python_imports(revision, was, now))


def _python_suspects(revision: Revision) -> set[str] | None:
    """The names that the hunks may have left undefined, unused or hidden. None if any may be."""
    # 1. The definitions around the hunks must parse. Compare their names, unless they can't differ.
    new_tables = _python_excerpts(revision.new, [hunk[2:] for hunk in revision.hunks])
    code_of = functools.partial(regex(_NAMELESS).sub, "")
    if new_tables and [*map(code_of, revision.removed)] == [*map(code_of, revision.added)]:
        return set()
    old_tables = _python_excerpts(revision.old, [hunk[:2] for hunk in revision.hunks])
    if not old_tables or not new_tables:
        return None
    was, now = _PythonNames(old_tables), _PythonNames(new_tables)
    suspects = {name for scope, name in now.idle_imports - was.idle_imports if scope}

    # 2. A name that is newly read, or no longer bound here, must be bound somewhere else.
    needed = {name for _, name in now.global_reads - was.global_reads} | was.globals
    for name in needed - now.globals - _BUILTINS:
        top, code = revision.preambles[1], revision.after
        imported = top.imported.get(name) if name in top.import_words else None
        if not imported or top.lines[imported.lines[0]][0].isspace():
            if name in code.text and not code.plainly_has(name, *_OUTERMOST_BINDINGS):
                suspects.add(name)

    # 3. An import must not be assigned to, and if it lost a use it must have another.
    assigned = {name for _, name in now.assignments - was.assignments}
    for name in revision.imported_of(assigned | (was.reads - now.reads)):
        if name in assigned or not revision.after.plainly_has(name, _PLAIN_USE):
            suspects.add(name)
    return suspects - _BUILTINS


def _python_excerpts(text: Text, hunks: list[tuple[int, int]]) -> list[symtable.SymbolTable]:
    """The parsed definitions around these ranges of lines; or none, if one can't stand alone.

    The text is cut where an outermost function or class starts, or a method of such a class. A
    method comes under the first line of its class, and a stub stands for the definition below the
    cut, so that an indent or a decorator that leads into that is checked too.
    """
    lines = text.lines
    tables = []
    stop = -1
    for first, last in hunks if len(hunks) <= _MOST_EXCERPTS else ():
        if last < stop:
            continue
        above = b"".join([b"\n", *lines[:first]])
        start = _last_head(above, b"", 0)
        owner, indent = b"", b""
        if found := re.compile(_FIRST_METHOD).match(above, start):
            owner, indent = found.groups()
            start = _last_head(above, indent, start)
        heads = (*_PYTHON_HEADS, *(indent + head for head in _PYTHON_HEADS))
        stop = next((i for i in range(last, len(lines)) if lines[i].startswith(heads)), len(lines))
        rows = above[start + 1 :] + b"".join(lines[first:stop])

        # The cuts must lie outside strings, and two that are indented in the same class.
        if any(quotes in rows and above.count(quotes, 0, start) % 2 for quotes in (b'"""', b"'''")):
            return []
        if not b"".join(lines[stop : stop + 1]).startswith(indent):
            indent = b""
        table = _parsed(owner + rows + b"\n" + indent + b"def __stub__(): pass\n")
        if isinstance(table, LooseEnd) or (indent and re.search(rb"\n[^\s#]", rows)):
            return []
        tables.append(table)
    return tables


def _last_head(source: bytes, indent: bytes, start: int) -> int:
    """The line break before the last function or class with this indent; or else `start`."""
    for head in _PYTHON_HEADS:
        start = max(start, source.rfind(b"\n" + indent + head, start))
    return start


def _python_undefined(
    revision: Revision, names: set[str], offered: Mapping[str, str]
) -> Iterator[LooseEnd]:
    code = revision.after
    if not names or regex(_BINDS_UNSEEN).search(code.masked):
        return
    for name in sorted(names):
        uses = [line for line, _ in code.uses(name) or code.find(name, "NAME", is_raw=True)]
        if uses and not name.startswith("__"):
            uses.sort(key=lambda line: line not in revision.touched)
            yield _undefined(code, name, uses, offered)


def _python_imports(revision: Revision, was: _PythonNames, now: _PythonNames) -> Iterator[LooseEnd]:
    code = revision.after
    told = set(_BUILTINS)
    for scope, name in sorted(now.assignments - was.assignments):
        if name in told or ("", name) not in was.imports or ("", name) not in now.imports:
            continue
        lines = _lines_of(code, scope)
        uses = [line for line, _ in code.uses(name) if line in lines]
        if scope:
            is_captured = (scope, name) in was.global_reads
            binders = [line for line in uses if is_captured and line in revision.touched]
        else:  # not under `except ImportError`, nor made from the import, as in `a = wrap(a)`
            binders = [at for at, _ in code.find(name, *_OUTERMOST_BINDINGS) if uses.count(at) == 1]
        hidden = [line for line in uses if line not in revision.touched]
        if binders and hidden:
            told.add(name)
            yield _shadowed(name, [binders[0], hidden[0]])

    if revision.path.endswith(("__init__.py", ".pyi")):
        return
    for scope, name in sorted(now.idle_imports & (was.imports - was.idle_imports)):
        lines = _lines_of(code, scope)
        imported = next(
            (one for one in code.imports if one.name == name and one.line in lines), None
        )
        if not imported or name in told or code.find(name, *_QUOTED_USES, is_raw=True):
            continue
        rows = "".join(code.lines[imported.lines[0] : imported.line + 1])
        if f"{name} as {name}" not in rows and "noqa" not in rows:  # these mark a re-export
            yield _unused(imported)


def _lines_of(code: Code, scope: str) -> range:
    if not scope:
        return range(len(code.lines))
    found = code.scan.find(scope[1:])
    return range(found[0].line - 1, found[-1].end) if found else range(0)


# Syntax, where Python's parser can't tell


def _no_longer_parses(number: int, problem: str) -> LooseEnd:
    return LooseEnd(f"no longer parses, line {number}: {problem}", [number - 1])


def _broken_syntax(revision: Revision, language: Language) -> list[LooseEnd]:
    """The new text is held to the strictest check that the old one passes."""
    checks = languages.syntax_checks(revision.path, language)
    if checks and language.scanner is not Scanner.JSON:  # `json` is quick enough for any file
        if revision.size >= _MAX_PARSED_BYTES:
            checks = []
        elif _entries_pass(revision, checks[0]):
            return []
    for check in checks:
        fault = _fault_of(check, revision.new.body)
        if not fault or not _fault_of(check, revision.old.body):
            return [_no_longer_parses(*fault)] if fault else []

    is_new_data = checks and not revision.old.body.strip()
    keeps_signs = [*map(_open_signs, revision.removed)] == [*map(_open_signs, revision.added)]
    if not language.brackets or is_new_data or keeps_signs:
        return []
    before, after = revision.before.scan, revision.after.scan
    fault = after.bracket_fault
    if fault and before.bracket_fault:
        fault = None if before.brace_fault else after.brace_fault
    return [_no_longer_parses(*fault)] if fault else []


def _fault_of(check: Callable[[str], object], body: bytes) -> Flaw | None:
    try:
        check("\n" + body.decode().replace("\r\n", "\n").rstrip("\n") + "\n")
    except languages.SyntaxFault as fault:
        return Flaw(fault.line, fault.problem)
    except (RecursionError, MemoryError):
        return Flaw(1, "nested too deeply")
    return None


def _open_signs(rows: str) -> list[str]:
    """The brackets, quotes and comment marks that these rows don't pair among themselves."""
    signs: list[str] = []
    for sign in filter(None, regex(_SIGN).findall(rows)):
        if signs and signs[-1] + sign in _PAIRS:
            signs.pop()
        else:
            signs.append(sign)
    return signs


def _entries_pass(revision: Revision, check: Callable[[str], object]) -> bool:
    """Whether the YAML or TOML entries around each hunk are sound by themselves, old and new."""
    old, new = revision.old.lines, revision.new.lines
    is_far_reaching = any(map(regex(_ANCHOR_OR_DIVIDER).search, revision.removed))
    if is_far_reaching or len(revision.hunks) > _MOST_EXCERPTS:
        return False
    for old_start, old_stop, new_start, new_stop in revision.hunks:
        # 1. Start at the depth of its outermost row. If a new key there may have a twin, go out.
        sides = old[old_start:old_stop], new[new_start:new_stop]
        depth = min((_depth(row) for rows in sides for row in rows if row.strip()), default=_LEAD)
        had, has = (
            {key[1] for row in rows if _depth(row) == depth and (key := re.match(_KEY_WORD, row))}
            for rows in sides
        )
        keys = (re.escape(key) + rb"""["']? *[:=.\]]""" for key in has - had)
        if len(has) > _MOST_EXCERPTS or any(re.findall(key, revision.new.body)[1:] for key in keys):
            depth -= 1

        # 2. Go further out while the old lines can't stand alone, as inside brackets.
        while _fault_of(check, _entries_around(old, old_start, old_stop, depth)):
            if depth < 0:
                return False
            depth = (depth - 1) // 2
        if _fault_of(check, _entries_around(new, new_start, new_stop, depth)):
            return False
    return True


def _depth(row: bytes) -> int:
    """In one column, a TOML table holds keys, and a YAML key holds dashes."""
    entry = row.lstrip()
    rank = 0 if entry.startswith(b"[") else 2 if entry.startswith(b"- ") else 1
    return 3 * (len(row) - len(entry)) + rank


def _entries_around(lines: list[bytes], start: int, stop: int, depth: int) -> bytes:
    """From the entry above that is no deeper than `depth`, to the first line of the next one."""

    def opens_entry(index: int) -> bool:
        return _depth(lines[index]) <= depth and bool(re.match(_ENTRY_ROW, lines[index]))

    start = next(filter(opens_entry, range(start - 1, -1, -1)), 0)
    stop = next(filter(opens_entry, range(stop, len(lines))), len(lines))
    if stop < len(lines) and (not start or _depth(lines[stop]) >= _depth(lines[start])):
        stop += 1
    return b"".join(lines[start:stop])
