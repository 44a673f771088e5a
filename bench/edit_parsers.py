"""What each language's own parser sees in a text. Nothing here uses fstate's scanner.

Lines count from 1, and a span includes its last line.
"""

from __future__ import annotations

import ast
import functools
import io
import json
import keyword
import re
import subprocess
import tokenize
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Callable, NamedTuple, Tuple

ORACLES = Path(__file__).resolve().parent / "oracles"
Span = Tuple[int, int]


class Place(NamedTuple):
    """A definition, a variable or a key."""

    path: tuple[str, ...]  # its owners' names, then its own
    family: str  # places of one family can stand side by side; one with none is never edited
    group: object  # equal for the members of one block
    start: int  # its first decorator's line, if it has one
    line: int  # its name's
    end: int
    body: Span | None = None


@dataclass
class Reading:
    places: list[Place] = field(default_factory=list)
    blocks: list[list[Span]] = field(default_factory=list)  # statements that could be wrapped
    fixed: set[int] = field(default_factory=set)  # lines that begin in a string, and can't shift
    loose: set[int] = field(default_factory=set)  # those that can: a docstring's, a YAML scalar's
    comments: set[int] = field(default_factory=set)  # lines that hold only a comment
    strings: list[str] = field(default_factory=list)  # values, in order
    names: list[str] = field(default_factory=list)  # identifiers or keys, in order
    shape: object = None  # equal for texts whose statements nest alike


def lines_of(text: str) -> list[str]:
    return text.split("\n")[:-1]


def _with_hash_comments(reading: Reading, lines: list[str]) -> Reading:
    hashes = {number for number, line in enumerate(lines, 1) if line.lstrip().startswith("#")}
    reading.comments = hashes - reading.fixed - reading.loose
    return reading


# Python

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class _PythonReader:
    def __init__(self, text: str) -> None:
        self.lines = lines_of(text)
        self.reading = Reading(shape=[])

    def visit(self, node: ast.AST, path: tuple[str, ...], depth: int) -> None:
        if isinstance(node, (ast.Constant, ast.JoinedStr)):
            self._note_string_lines(node)
            self._note_values(node)
        elif _is_docstring(node):
            self.reading.loose.update(range(node.lineno + 1, node.end_lineno + 1))
            self.reading.strings.append(re.sub(r"\n[ \t]*", "\n", node.value.value))
        else:
            self._visit_fields(node, path, depth)

    def _visit_fields(self, node: ast.AST, path: tuple[str, ...], depth: int) -> None:
        for _, value in ast.iter_fields(node):
            children = value if isinstance(value, list) else [value]
            if children and isinstance(children[0], ast.stmt):
                self._visit_block(children, node, path, depth)
                continue
            for child in children:
                if isinstance(child, str):
                    self.reading.names += child.split(".")
                elif isinstance(child, ast.AST) and child._fields:
                    self.visit(child, path, depth)

    def _visit_block(
        self, block: list[ast.stmt], parent: ast.AST, path: tuple[str, ...], depth: int
    ) -> None:
        has_own_lines = all(map(self._opens_line, block))
        statements = [_span(each) for each in block if not _is_docstring(each)]
        is_elif = self.lines[block[0].lineno - 1].lstrip().startswith("elif")
        if has_own_lines and statements and not is_elif:
            self.reading.blocks.append(statements)
        for statement in block:
            self.reading.shape.append((type(statement).__name__, depth))
            start, end = _span(statement)
            place = Place(path, "", id(block), start, statement.lineno, end)
            if isinstance(statement, _DEFINITIONS):
                body = (_span(statement.body[0])[0], end)
                place = place._replace(
                    path=(*path, statement.name),
                    family="definition",
                    body=body if self._opens_line(statement.body[0]) else None,
                )
                self.reading.places.append(place)
            for name in _assigned_names(statement):
                is_member = has_own_lines and isinstance(parent, (ast.Module, ast.ClassDef))
                family = "variable" if is_member and _assigns_one(statement) else ""
                self.reading.places.append(place._replace(path=(*path, name), family=family))
            self.visit(statement, place.path, depth + 1)

    def _opens_line(self, node: ast.AST) -> bool:
        return not self.lines[node.lineno - 1].encode()[: node.col_offset].strip()

    def _note_values(self, node: ast.AST) -> None:
        if isinstance(node, ast.JoinedStr):
            for part in node.values:
                self._note_values(part)
        elif isinstance(node, ast.FormattedValue):
            self.reading.names += _names_in(node.value)
            for part in node.format_spec.values if node.format_spec else []:
                if isinstance(part, ast.Constant):
                    self.reading.strings.append(f"{{:{part.value}}}")
                else:
                    self._note_values(part)
        elif isinstance(node.value, bytes):
            self.reading.strings.append(node.value.decode("latin-1"))
        elif isinstance(node.value, str):
            self.reading.strings.append(node.value)

    def _note_string_lines(self, node: ast.AST) -> None:
        """The tree joins adjacent literals, so only the tokens tell where a line begins in one."""
        if node.lineno == node.end_lineno:
            return
        rows = [line.encode() for line in self.lines[node.lineno - 1 : node.end_lineno]]
        rows[-1] = rows[-1][: node.end_col_offset]
        source = (b"(" + b"\n".join(rows)[node.col_offset :] + b")").decode()
        tokens = tokenize.generate_tokens(io.StringIO(source).readline)
        between = {token.start[0] for token in tokens if token.type == tokenize.NL}
        self.reading.fixed.update(node.lineno + n for n in range(1, len(rows)) if n not in between)


def _is_docstring(node: ast.AST) -> bool:
    is_constant = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_constant and isinstance(node.value.value, str)


def _span(statement: ast.stmt) -> Span:
    first = (getattr(statement, "decorator_list", None) or [statement])[0]
    return first.lineno, statement.end_lineno


def _names_in(expression: ast.AST) -> list[str]:
    nodes = [node for node in ast.walk(expression) if not isinstance(node, ast.Constant)]
    return [value for node in nodes for _, value in ast.iter_fields(node) if isinstance(value, str)]


def _targets(statement: ast.stmt) -> list[ast.expr]:
    if isinstance(statement, ast.AnnAssign):
        return [statement.target]
    return statement.targets if isinstance(statement, ast.Assign) else []


def _assigned_names(statement: ast.stmt) -> list[str]:
    names = [each for target in _targets(statement) for each in getattr(target, "elts", [target])]
    return [name.id for name in names if isinstance(name, ast.Name)]


def _assigns_one(statement: ast.stmt) -> bool:
    return [type(target) for target in _targets(statement)] == [ast.Name]


def read_python(name: str, text: str) -> Reading | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(text)
    except (SyntaxError, ValueError):
        return None
    reader = _PythonReader(text)
    reader.visit(tree, (), 0)
    return _with_hash_comments(reader.reading, reader.lines)


# YAML


class _YamlReader:
    def __init__(self, text: str) -> None:
        self.lines = lines_of(text)
        self.reading = Reading(shape=[])
        self._seen: set[int] = set()

    def visit(self, node: Any, path: tuple[str, ...]) -> None:
        if id(node) in self._seen:
            raise ValueError("an alias has no lines of its own")
        self._seen.add(id(node))
        self.reading.shape.append((node.id, len(path)))
        if node.id == "scalar":
            self.reading.strings.append(node.value)
            self.reading.loose.update(range(node.start_mark.line + 2, self._last_line(node) + 1))
        elif node.id == "sequence":
            for index, item in enumerate(node.value):
                self.visit(item, (*path, f"[{index}]"))
        else:
            self._visit_mapping(node, path)

    def _visit_mapping(self, node: Any, path: tuple[str, ...]) -> None:
        if len({str(key.value) for key, _ in node.value}) < len(node.value):
            raise ValueError("a duplicate key")
        block = []
        for key, value in node.value:
            line = key.start_mark.line + 1
            end = max(line, self._last_line(value))
            has_own_lines = not node.flow_style and self._opens_line(key)
            is_nest = value.id != "scalar" and not value.flow_style and self._opens_line(value)
            body = (value.start_mark.line + 1, end) if is_nest else None
            inner = (*path, str(key.value))
            family = "key" if has_own_lines else ""
            self.reading.places.append(Place(inner, family, id(node), line, line, end, body))
            self.reading.names.append(str(key.value))
            if has_own_lines:
                block.append((line, end))
            self.visit(value, inner)
        if block:
            self.reading.blocks.append(block)

    def _opens_line(self, node: Any) -> bool:
        return not self.lines[node.start_mark.line][: node.start_mark.column].strip()

    def _last_line(self, node: Any) -> int:
        while node.id != "scalar" and not node.flow_style:
            node = node.value[-1][1] if node.id == "mapping" else node.value[-1]
        last = node.end_mark.line + bool(node.end_mark.column)
        while not self.lines[last - 1].strip():
            last -= 1
        return last


def read_yaml(name: str, text: str) -> Reading | None:
    import yaml

    reader = _YamlReader(text)
    try:
        root = yaml.compose(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        if root is not None:
            reader.visit(root, ())
    except (yaml.YAMLError, ValueError):
        return None
    return _with_hash_comments(reader.reading, reader.lines)


# TOML


def _toml(text: str) -> dict[str, Any] | None:
    import tomllib

    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return None


def _toml_path(statement: str) -> tuple[str, ...]:
    """The dotted key of a table's header, or of a key and value."""
    key = re.match(r"""\s*\[*((?:"[^"]*"|'[^']*'|[^]="'])+)""", statement)[1]
    path, table = [], _toml(f"{key} = 0")
    while isinstance(table, dict):
        ((name, table),) = table.items()
        path.append(name)
    return tuple(path)


def _toml_strings(value: object) -> list[str]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [string for item in value for string in _toml_strings(item)]
    return [value] if isinstance(value, str) else []


def _toml_statements(lines: list[str]) -> list[Span]:
    """`tomllib` reports no positions: a statement ends where its text so far parses."""
    statements, first = [], 1
    for last in range(1, len(lines) + 1):
        parsed = _toml("\n".join(lines[first - 1 : last]))
        if parsed:
            statements.append((first, last))
        if parsed is not None:
            first = last + 1
    return statements


def read_toml(name: str, text: str) -> Reading | None:
    data = _toml(text)
    if data is None:
        return None
    lines = lines_of(text)
    reading = Reading(strings=_toml_strings(data), shape=data)
    tables: list[int] = []  # the indexes of the places that are still open, outermost first
    for first, last in _toml_statements(lines):
        written = lines[first - 1].lstrip()
        path = _toml_path(written)
        reading.names += path
        reading.fixed.update(range(first + 1, last + 1))
        if written.startswith("["):
            tables = [at for at in tables if _is_subtable(path, reading.places[at].path)]
            in_array = written.startswith("[[") or any(
                not reading.places[at].family for at in tables
            )
            tables.append(len(reading.places))
            place = Place(path, "" if in_array else "table", "file", first, first, last)
        elif tables:
            table = reading.places[tables[-1]]
            reading.places[tables[-1]] = table._replace(body=((table.body or [first])[0], last))
            place = Place(table.path + path, table.family and "key", table.line, first, first, last)
        else:
            place = Place(path, "key", 0, first, first, last)
        reading.places.append(place)
        for at in tables:
            reading.places[at] = reading.places[at]._replace(end=last)
    return _with_hash_comments(reading, lines)


def _is_subtable(path: tuple[str, ...], owner: tuple[str, ...]) -> bool:
    return len(path) > len(owner) and path[: len(owner)] == owner


# Parsers in other languages


class _Program:
    """A parser in bench/oracles. It starts when first asked, and ends with this process."""

    def __init__(self, *command: str) -> None:
        self._command = command

    @functools.cached_property
    def _process(self) -> subprocess.Popen[bytes]:
        return subprocess.Popen(self._command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def read(self, name: str, text: str) -> Reading | None:
        self._process.stdin.write(json.dumps({"name": name, "text": text}).encode() + b"\n")
        self._process.stdin.flush()
        fields = json.loads(self._process.stdout.readline())
        if fields is None:
            return None
        reading = Reading(**fields)
        reading.places = [
            Place(**{**place, "path": tuple(place["path"])}) for place in reading.places
        ]
        reading.fixed = set(reading.fixed)
        reading.comments = set(reading.comments)
        return reading


class Language(NamedTuple):
    """A parser, and the few spellings that an edit needs."""

    name: str
    suffixes: tuple[str, ...]
    read: Callable[[str, str], Reading | None]
    comment: str
    statement: str = ""  # none in a language of keys
    opener: str = ""  # the row above a wrapped block, if there are blocks
    closer: str = ""  # the row below
    keywords: frozenset[str] = frozenset()  # the words that are a name only in some positions
    printer: str = ""  # a definition with short names beside escapes and format specifiers


_PYTHON_PRINTER = r"""def print_row(n, s, d, t, r, f):
    print("%s\t%5d\n" % (s, d), "{:d} {!r}\r".format(n, r), f"{d:d} {s!s}\n", r"\d+\s", t, f)
"""
_SCRIPT_PRINTER = r"""function printRow(n, s, d, t, g) {
  console.log('%s\t%d\n', s, d, `${n}\n`, /\d+\s/g.test(t), g);
}
"""
_GO_PRINTER = r"""func printRow(n, d int, s, t, v, q string) {
	fmt.Printf("%s\t%5d %+v %q\n", s, d, v, q, n, t, '\n', `\d+\s`)
}
"""
_SCRIPT_KEYWORDS = frozenset(
    """abstract accessor any as assert asserts async await bigint boolean break case catch class
    const constructor continue debugger declare default delete do else enum export extends false
    finally for from function get global if implements import in infer instanceof interface is
    keyof let module namespace never new null number object of out override package private
    protected public readonly require return satisfies set static string super switch symbol this
    throw true try type typeof undefined unique unknown using var void while with yield""".split()
)

PYTHON = Language(
    "Python",
    (".py",),
    read_python,
    "#",
    "trace(1)",
    "if enabled:",
    keywords=frozenset([*keyword.kwlist, "match", "case", "type", "_"]),
    printer=_PYTHON_PRINTER,
)
_TYPESCRIPT = Language(
    "TypeScript",
    (".ts", ".tsx"),
    _Program("node", str(ORACLES / "typescript_reading.cjs")).read,
    "//",
    "trace(1);",
    "if (enabled) {",
    "}",
    _SCRIPT_KEYWORDS,
    _SCRIPT_PRINTER,
)
_GO = Language(
    "Go",
    (".go",),
    _Program("go", "run", str(ORACLES / "golang_reading.go")).read,
    "//",
    "trace(1)",
    "if enabled {",
    "}",
    printer=_GO_PRINTER,
)
_YAML = Language(
    "YAML", (".yml", ".yaml"), read_yaml, "#", opener="nested:", printer='n: "a\\n"\nt: "\\t"\n'
)
_TOML = Language("TOML", (".toml",), read_toml, "#", printer='[row]\nn = "a\\n"\nt = "\\t"\n')
_JAVASCRIPT = _TYPESCRIPT._replace(name="JavaScript", suffixes=(".js", ".jsx", ".mjs"))
LANGUAGES = {each.name: each for each in (PYTHON, _TYPESCRIPT, _JAVASCRIPT, _GO, _YAML, _TOML)}
