r"""Loose ends: what an edit left broken in one text. Pure.

1. Only what was sound before and is broken now is told of. Where we are unsure, nothing is.
2. Cost follows the edit. The changed rows are looked at first (in Python, the definitions around
   them), and the whole text only if they gain or lose something that the rest can depend on.
3. Python is parsed by `symtable`, which stops at a depth where `ast` would crash Python 3.8.

Lines count from 0, until they are worded.
"""

from __future__ import annotations

import bisect
import builtins
import functools
import itertools
import json
import os
import re
import symtable
import sys
import warnings
from typing import Any, Callable, Iterable, Iterator, Mapping, NamedTuple, Sequence

import fstate_languages as languages
from fstate_files import Text
from fstate_languages import MAX_DEPTH, Kind, Language, Scanner, either, language_of, regex, skip
from fstate_outline import MAX_CHARS, Definition, Scan, scan

__all__: list[str] = []

_MAX_PARSED_BYTES = 1024 * 1024  # parsing more takes seconds and hundreds of megabytes
_ANY_CONFLICT_MARKER = r"(?m)^[<>|=]{7}"

# By suffix, an import statement. In Go, `names` holds each package's path.
_JS_NAMES = r"(?:[\w$]+ , )?(?:[\w$]+|\*(?: as\s [\w$]+)?|\{[^{}]*\})"
_JS_IMPORT = (
    rf"(?:import|export|const|let|var)\b (?:type\s )?(?P<names>{_JS_NAMES}) "
    r"""(?:from|= require\() ['"](?P<source>[^'"\n]*)['"](?!\) [.(])\)?;?"""
)
_IMPORT_STATEMENTS = {
    ".py": r"(?:from\s (?P<source>[\w.]+) )?import\b"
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
_LEAD = 200  # characters before a name that a pattern can look at
_MOST_ENDS = 20  # in one file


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
        self.text = text.replace("\r\n", "\n")
        self.family = family_of(path)

    @functools.cached_property
    def scan(self) -> Scan:
        return scan(self.path, self.text)

    @functools.cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @functools.cached_property
    def masked(self) -> str:
        """As long as `text`, so that an offset means the same in both."""
        rows = zip(itertools.chain(self.scan.masked, itertools.repeat("")), self.lines)
        return "\n".join([masked.ljust(len(line)) for masked, line in rows])

    @functools.cached_property
    def _line_ends(self) -> list[int]:
        return list(itertools.accumulate(len(line) + 1 for line in self.lines))

    def _line_at(self, offset: int) -> int:
        return bisect.bisect_right(self._line_ends, offset)

    @functools.cached_property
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

    @functools.cached_property
    def import_statements(self) -> list[re.Match[str]]:
        """All that look like one, even in a comment or a string."""
        statement = _IMPORT_STATEMENTS.get(self.family, "(?!)")
        starts_line = regex(r"(?m)^[\t\x20]*\Z").search
        found = regex(statement).finditer(self.text)
        return [
            each for each in found if starts_line(self.text, each.start() - _LEAD, each.start())
        ]

    @functools.cached_property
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

    @functools.cached_property
    def imported(self) -> dict[str, Import]:
        """By the name that each binds. A re-export in JavaScript binds none."""
        return {each.name: each for each in self.imports if not each.statement.startswith("export")}

    @functools.cached_property
    def _import_lines(self) -> set[int]:
        return {line for lines in {each.lines for each in self.imports} for line in lines}

    def find(self, name: str, *patterns: str, is_raw: bool = False) -> list[NameUse]:
        """Where the whole word stands as NAME does in one of the patterns, outside imports.

        Comments and literals are left out, unless `is_raw`.
        """
        if name not in self.text:
            return []
        text = self.text if is_raw else self.masked
        sides = [pattern.split("NAME") for pattern in patterns]
        tests = [(regex(rf"{lead}\Z").search, regex(trail).match) for lead, trail in sides]
        uses = []
        for found in re.finditer(rf"{re.escape(name)}(?![\w$])", text):
            start, end = found.span()
            if start and regex(r"[\w$]").match(text, start - 1):
                continue
            if any(trail(text, end) and lead(text, start - _LEAD, start) for lead, trail in tests):
                uses.append(NameUse(self._line_at(start), end))
        return [use for use in uses if use.line not in self._import_lines]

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

    @functools.cached_property
    def before(self) -> Code:
        return Code(self.path, self.old.body.decode())

    @functools.cached_property
    def after(self) -> Code:
        return Code(self.path, self.new.body.decode())

    @functools.cached_property
    def touched(self) -> set[int]:
        return {line for _, _, start, stop in self.hunks for line in range(start, stop)}

    def loose_ends(self, offered: Mapping[str, str] = {}) -> list[LooseEnd]:
        """`offered` are names that new rows may use by mistake, each with a hint or ""."""
        language = language_of(".json" if self.path.endswith(".ipynb") else self.path)
        if self.size > MAX_CHARS or not self.hunks:
            return []
        if (conflicts := _conflicts_left(self)) or not language:
            return conflicts
        if language.scanner is Scanner.PYTHON:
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


def _conflicts_left(revision: Revision) -> list[LooseEnd]:
    if not any(map(regex(_ANY_CONFLICT_MARKER).search, revision.removed)):
        return []
    was, now = revision.before.markers, revision.after.markers
    is_partial = revision.before.scan.conflicts and 0 < len(now) < len(was)
    return [LooseEnd("conflict markers remain", now)] if is_partial else []


# Imports, in the languages that we can't parse


def _import_ends(
    revision: Revision, language: Language, offered: Mapping[str, str]
) -> Iterator[LooseEnd]:
    family = family_of(revision.path)
    if language.has_markup or family not in _IMPORT_STATEMENTS:
        return
    before, after = revision.before, revision.after
    words = regex(r"[\w$]+").findall
    added = set(words("".join(revision.added)))
    imported = set()
    if family in (".go", ".js"):
        imported = {word for found in before.import_statements for word in words(found[0])}
    if family == ".go":
        offered = {**dict.fromkeys(_GO_STANDARD.split(), ""), **offered}
    for name in sorted({*added, *words("".join(revision.removed))} & {*imported, *offered}):
        was = name in imported and name in before.imported
        now = after.imported.get(name)
        if was and now:
            yield from _unused_or_shadowed(revision, now)
        elif not now and "*" not in after.imported and (was or name in offered):
            uses = _unbound_uses(after, name)
            # A new row may bind a name whose import went in a way that we can't see.
            is_left = was and (name not in added or family == ".go")
            if uses and (is_left or (name in offered and not _unbound_uses(before, name))):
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

_BUILTINS = {*dir(builtins), "WindowsError", "aiter", "anext", "reveal_type"} | {
    *"BaseExceptionGroup EncodingWarning ExceptionGroup PythonFinalizationError".split()
}
_PYTHON_HEADS = (b"def ", b"async def ", b"class ")
_BINDS_UNSEEN = r"\bimport\s \*|\bglobals\(\)(?:\[|\.update)|\bexcept\s \(?NameError"
# Symbol tables miss a name in `__all__`, in a quoted annotation and in a type comment.
_QUOTED_USES = (
    r"""["'](?:[\w.,|\[\]\x20]*[\[,|]\x20?)?NAME(?:["'\[\],.]|\x20\|)""",
    r"# type:[^\n]*NAME",
)
_OUTERMOST_BINDINGS = (r"\n(?:(?:async )?def|class)\s NAME", r"\nNAME [:=]")
# A comment, a number, or the text of a plain string.
_NAMELESS = r"""(?<!\x20)\x20*#[^\n"']*(?=\n)|\b\d+\b|(?<=[\x20(\[]")[\w\x20.]+(?="[,)\]\n])"""
_MOST_EXCERPTS = 30  # from here on, to parse the whole file is the cheaper way
_MOST_LOOKUPS = 2_000_000  # `symtable` goes through all of a scope's children for each name
_NEWER_SYNTAX = r" (?:match\b.*:|type\s \w|(?:async )?(?:def|class)\s \w+\[|except \*|with \()"


class _PythonNames:
    """What a text does with its names, or those `wanted`. A scope goes by its dotted path."""

    def __init__(self, table: symtable.SymbolTable, wanted: set[str] | None = None) -> None:
        self._wanted = wanted
        self.is_complete = True
        self.global_reads: set[tuple[str, str]] = set()  # each is a scope and a name
        self.imports: set[tuple[str, str]] = set()
        self.idle_imports: set[tuple[str, str]] = set()
        self.assignments: set[tuple[str, str]] = set()
        self.globals: set[str] = set()
        self.reads = self._visit(table, "")  # with `date: date` in a class, which reads a global

    def _visit(self, table: symtable.SymbolTable, scope: str) -> set[str]:
        """Record a scope and those inside it. Returns the names that it may take from outside."""
        reads: set[str] = set()
        children = table.get_children()
        names = set(table.get_identifiers())
        names &= names if self._wanted is None else self._wanted
        if len(children) * len(names) > _MOST_LOOKUPS or scope.count(".") > MAX_DEPTH:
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

    def unlike(self, other: _PythonNames) -> set[str]:
        """The names that code elsewhere in the file could tell the two texts apart by."""
        pairs = self.global_reads ^ other.global_reads
        pairs |= (self.imports ^ other.imports) | (self.idle_imports ^ other.idle_imports)
        pairs |= {
            (scope, name) for scope, name in self.assignments ^ other.assignments if not scope
        }
        names = (self.globals ^ other.globals) | (self.reads ^ other.reads)
        return names | {name for _, name in pairs}


def _parsed(source: bytes) -> symtable.SymbolTable | LooseEnd:
    # Under `from __future__ import annotations`, the table would leave out their names.
    text = source.decode().replace("from __future__ import", "from future import")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return symtable.symtable(text, "", "exec")
    except SyntaxError as error:
        return _no_longer_parses((error.lineno or 1) - 1, error.msg)
    except ValueError as error:
        return _no_longer_parses(0, str(error))
    except (RecursionError, MemoryError):
        return _no_longer_parses(0, "nested too deeply")


def _python_ends(
    revision: Revision, language: Language, offered: Mapping[str, str]
) -> Iterable[LooseEnd]:
    suspects = _python_suspects(revision) if revision.size < _MAX_PARSED_BYTES else set()
    if suspects == set():
        return []
    table = _parsed(revision.new.body)
    if isinstance(table, LooseEnd):
        row = "".join(revision.after.lines[table.lines[0] :][:1])
        may_be_newer = sys.version_info < (3, 12) and regex(_NEWER_SYNTAX).match(row)
        if may_be_newer or isinstance(_parsed(revision.old.body), LooseEnd):
            return _broken_syntax(revision, language)  # brackets need no parser
        return [table]
    now = _PythonNames(table, suspects)
    hidden = {name for _, name in now.assignments if ("", name) in now.imports}
    if not now.is_complete or not (now.undefined - _BUILTINS or now.idle_imports or hidden):
        return []
    old_table = _parsed(revision.old.body)
    if isinstance(old_table, LooseEnd):
        return []
    was = _PythonNames(old_table, suspects)
    undefined = _python_undefined(revision, now.undefined - was.undefined - _BUILTINS, offered)
    return itertools.chain(undefined, _python_imports(revision, was, now))


def _python_suspects(revision: Revision) -> set[str] | None:
    """The names whose use changed around the hunks. None if only the whole file can tell.

    The text is cut where an outermost function or class starts, or a method of such a class. A
    method comes under the first line of its class, and a stub stands for the definition below the
    cut, so that an indent or a decorator that leads into that is checked too.
    """
    if len(revision.hunks) > _MOST_EXCERPTS:
        return None
    code_of = functools.partial(regex(_NAMELESS).sub, "")
    keeps_names = [*map(code_of, revision.removed)] == [*map(code_of, revision.added)]
    suspects: set[str] = set()
    old, new = revision.old.lines, revision.new.lines
    hunks = list(reversed(revision.hunks))
    while hunks:
        # 1. Cut around the next hunk, and any that the cut then takes in.
        old_start, old_stop, new_start, new_stop = hunks.pop()
        start, owner, indent = _cut_above(old, old_start)
        stop = _cut_below(old, old_stop, indent)
        while hunks and hunks[-1][0] <= stop:
            _, old_stop, _, new_stop = hunks.pop()
            stop = _cut_below(old, max(old_stop, stop), indent)
        before = b"".join(old[start:stop])
        after = b"".join(new[start + new_start - old_start : stop + new_stop - old_stop])

        # 2. The cuts must lie outside strings, and two that are indented in the same class.
        offset = sum(map(len, old[:start]))
        for quotes in (b'"""', b"'" * 3):
            above = revision.old.body.count(quotes, 0, offset) if quotes in before + after else 0
            if above % 2 or before.count(quotes) % 2:
                return None
        ends_in_class = bool(indent) and b"".join(old[stop : stop + 1]).startswith(indent)
        if ends_in_class and re.search(rb"\n[^\s#]", before + after):
            return None

        # 3. It must parse. Then compare its names with the old text's, unless they can't differ.
        stub = b"\n" + (indent if ends_in_class else b"") + b"def _(): pass\n"
        now = _parsed(owner + after + stub)
        was = now if keeps_names else _parsed(owner + before + stub)
        if isinstance(was, LooseEnd) or isinstance(now, LooseEnd):
            return None
        if not keeps_names:
            suspects |= _PythonNames(was).unlike(_PythonNames(now))
    return suspects - _BUILTINS


def _cut_above(lines: list[bytes], at: int) -> tuple[int, bytes, bytes]:
    """The head above a line. For a method, also its class's first line, and its indent."""
    method, indent = 0, b""
    for index in range(at - 1, -1, -1):
        line = lines[index]
        if not line.lstrip().startswith(_PYTHON_HEADS):
            continue
        depth = len(line) - len(line.lstrip())
        if not depth:
            is_class = line.startswith(b"class") and line.rstrip().endswith(b":")
            return (method, line, indent) if method and is_class else (index, b"", b"")
        if not method or depth < len(indent):
            method, indent = index, line[:depth]
    return 0, b"", b""


def _cut_below(lines: list[bytes], at: int, indent: bytes) -> int:
    heads = (*_PYTHON_HEADS, *(indent + head for head in _PYTHON_HEADS))
    return next((i for i in range(at, len(lines)) if lines[i].startswith(heads)), len(lines))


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


# Syntax, in all the languages but Python

_ALLOWS_COMMENTS = r"(?:[jt]sconfig[^/]*|\.vscode/\w+|devcontainer|\.eslintrc)\.json$|\.jsonc$"
_JSON_STRING = r'("(?:[^"\\\n]|\\.)*"?)'
_JSON_COMMENT = r"//[^\n]*|/\*.*?(?:\*/|\Z)"
_JSON_LAST_COMMA = r"(?<=[^\s,\[{]) ,(?= [\]}])"
_NOT_A_SIGN = r"[\w\t\x20\r.,;:=+&|!-]+"  # these open and close nothing, and hide nothing that does
_EMPTY_PAIR = r"""\(\)|\[\]|\{\}|(?<!["\\])""(?!")|(?<!['\\])''(?!')"""


class _SyntaxFault(Exception):
    def __init__(self, text: str, at: int, problem: str) -> None:
        self.end = _no_longer_parses(text.count("\n", 0, at), problem)


def _no_longer_parses(line: int, problem: str) -> LooseEnd:
    return LooseEnd(f"no longer parses, line {line + 1}: {problem}", [line])


def _broken_syntax(revision: Revision, language: Language) -> list[LooseEnd]:
    """The new text is held to the strictest check that the old one passes."""
    suffix = os.path.splitext(revision.path)[1].lower()
    checks: list[Callable[[str], None]] = []
    if language.scanner is Scanner.JSON and suffix != ".json5":
        is_strict = not re.search(_ALLOWS_COMMENTS, revision.path.replace("\\", "/"))
        checks = [_check_json, _check_commented_json] if is_strict else [_check_commented_json]
    elif language.scanner is Scanner.TOML and revision.size < _MAX_PARSED_BYTES:
        checks = [_check_toml]
    elif language.scanner is Scanner.YAML and revision.size < _MAX_PARSED_BYTES:
        checks = [_check_yaml]
    for check in checks:
        fault = _fault_of(check, revision.after.text)
        if not fault or not _fault_of(check, revision.before.text):
            return fault
    if (
        not language.brackets
        or (checks and not revision.old.body.strip())
        or _keeps_signs(revision)
    ):
        return []
    problem = revision.after.scan.bracket_fault
    if not problem or revision.before.scan.bracket_fault:
        return []
    number, _, problem = problem[len("line ") :].partition(": ")
    return [_no_longer_parses(int(number) - 1, problem)]


def _fault_of(check: Callable[[str], None], text: str) -> list[LooseEnd]:
    try:
        check(text)
    except _SyntaxFault as fault:
        return [fault.end]
    except (RecursionError, MemoryError):
        return [_no_longer_parses(0, "nested too deeply")]
    return []


def _keeps_signs(revision: Revision) -> bool:
    """Whether each hunk has the brackets, quotes and comment marks that it had, but for pairs."""

    def signs(rows: str) -> list[str]:
        rows = regex(_NOT_A_SIGN).sub("", rows)
        for _ in range(3):
            rows = regex(_EMPTY_PAIR).sub("", rows)
        return rows.split()

    has_heredoc = re.search(rb"<<[-~<'\"A-Z]", revision.new.body)  # it ends at a bare word
    return not has_heredoc and [*map(signs, revision.removed)] == [*map(signs, revision.added)]


def _check_json(text: str) -> None:
    try:
        json.loads(text, parse_int=float)  # `int` refuses very long numbers
    except json.JSONDecodeError as error:
        raise _SyntaxFault(text, error.pos, error.msg) from None


def _check_commented_json(text: str) -> None:
    for extra in (_JSON_COMMENT, _JSON_LAST_COMMA):
        blank = regex(either(_JSON_STRING, extra)).sub
        text = blank(lambda found: found[1] or " " + "\n" * found[0].count("\n"), text)
    _check_json(text)


_TOML_ESCAPE = r'\\(?:[befnrt"\\]|[xuU][\da-fA-F]{2})'
_TOML_PLAIN_VALUE = either(
    rf'"""(?:[^"\\]|{_TOML_ESCAPE}|\\\s|"(?!""))*"{{3,5}}',
    "'''.*?'{3,5}",
    rf'"(?!"")(?:[^"\\\n]|{_TOML_ESCAPE})*"',
    r"'(?!'')[^'\n]*'",
    r"\d{4}-\d\d-\d\d(?:[Tt\x20]\d\d:[\d:.Zz+-]+)?|\d\d:[\d:.]+",
    r"true|false|0[xob][\da-fA-F_]+|[+-]?(?:inf|nan|\d[\d_]*(?:\.[\d_]+)?(?:[eE][+-]?[\d_]+)?)",
)
_END_OF_ROW = r"[\t\x20]*(?:#[^\n]*)?(?=\n|\Z)"
_HOW_DEFINED = None  # the key under which a table notes this; no key of TOML's equals it


def _check_toml(text: str) -> None:
    """A table is a dict of its keys. A value, which can't be extended, is None."""
    root: dict[str | None, Any] = {}
    table = root
    at = 0
    while (at := skip(languages.TOML_GAP, text, at)) < len(text):
        entry = regex(languages.TOML_ENTRY).match(text, at)
        if not entry or not entry["table"]:
            at = _toml_pair(text, at, table)
        elif entry[0].endswith("]]") != bool(entry["array"]):
            raise _SyntaxFault(text, at, "a table's brackets don't match")
        else:
            parent, last = _toml_parent(text, at, root, entry["table"])
            how = "array" if entry["array"] else "table"
            known = parent.setdefault(last, {})
            if known is None or known.get(_HOW_DEFINED) not in (None, entry["array"] and how):
                raise _SyntaxFault(text, at, f"{entry['table']} is defined twice")
            table = parent[last] = {**({} if entry["array"] else known), _HOW_DEFINED: how}
            at = entry.end()
        if not regex(_END_OF_ROW).match(text, at):
            raise _SyntaxFault(text, at, "expected the end of the line")


def _toml_parent(text: str, at: int, table: Any, key: str) -> tuple[Any, str]:
    """The table that holds a dotted key's last part, and that part."""
    parts = [
        re.sub(r"""^(["'])(.*)\1$""", r"\2", part)
        for part in regex(languages.TOML_KEY_PART).findall(key)
    ]
    for part in parts[:-1]:
        table = table.setdefault(part, {})
        if table is None:
            raise _SyntaxFault(text, at, f"{part} is defined twice")
    return table, parts[-1]


def _toml_pair(text: str, at: int, table: dict[str | None, Any]) -> int:
    entry = regex(languages.TOML_ENTRY).match(text, at)
    if not entry or not entry["key"]:
        raise _SyntaxFault(text, at, "expected `key = value`")
    parent, last = _toml_parent(text, at, table, entry["key"])
    if last in parent:
        raise _SyntaxFault(text, at, f"{entry['key']} is defined twice")
    parent[last] = None
    return _toml_value(text, entry.end())


def _toml_value(text: str, at: int) -> int:
    """Returns its end. An inline table may span lines, as it may since TOML 1.1."""
    closing = {"[": "]", "{": "}"}.get(text[at : at + 1])
    if not closing:
        if found := regex(_TOML_PLAIN_VALUE).match(text, at):
            return found.end()
        raise _SyntaxFault(text, at, "an invalid value")
    keys: dict[str | None, Any] = {}
    at += 1
    while not text.startswith(closing, at := skip(languages.TOML_GAP, text, at)):
        end = _toml_value(text, at) if closing == "]" else _toml_pair(text, at, keys)
        at = skip(languages.TOML_GAP, text, end)
        if not text.startswith((",", closing), at):
            raise _SyntaxFault(text, end, f"expected ',' or '{closing}'")
        at += text[at] == ","
    return at + 1


_YAML_BEYOND_US = r"\?\s|\{[{%#]|[%<]"  # a complex key, a directive or a template
_YAML_PLAIN_TEXT = r"(?:[^\n:#]|:(?!\s)|(?<=\S)#)*"
_YAML_FLOW_PART = either(
    r"[\s,:]+|#[^\n]*|(?P<opening>[\[{])|(?P<closing>[\]}])|[&!][^][{},\s]*",
    r"\*(?P<alias>[^][{},\s]+)",
    languages.YAML_STRING,
    r"""[^"'](?:[^][{},:#]|:(?![\s,])|(?<=\S)#)*""",
)


class _YamlBlock(NamedTuple):
    column: int
    keys: set[str] | None  # None for a list


def _check_yaml(text: str) -> None:
    """Finds plain breaks only, and stops at the first construct that it doesn't know."""
    text += "\n"
    blocks: list[_YamlBlock] = []
    needs_value = True
    at = 0
    while (at := skip(languages.YAML_GAP, text, at)) < len(text):
        line_start = text.rfind("\n", 0, at) + 1
        if at == line_start and regex(r"(?:---|\.\.\.)\s").match(text, at):
            blocks.clear()
            needs_value = True
            at += 3
            continue
        while (entry := regex(languages.YAML_ENTRY).match(text, at)) and entry["key"] != "?":
            if entry["key"] != "<<" and regex(_YAML_BEYOND_US).match(text, at):
                return
            if text.startswith("\t", skip(r"\x20*", text, line_start)):
                raise _SyntaxFault(text, at, "a tab in the indent")
            if problem := _enter_yaml(blocks, at - line_start, entry["key"], needs_value):
                raise _SyntaxFault(text, at, problem)
            needs_value = True
            at = entry.end()
            if entry["key"]:
                break
        if no_value := regex(languages.YAML_NO_VALUE).match(text, at):
            at = no_value.end()
            continue
        at = skip(languages.YAML_VALUE_START, text, at)
        if not blocks or regex(_YAML_BEYOND_US).match(text, at):
            return
        if not needs_value or (at - line_start <= blocks[-1].column and text[at].isalnum()):
            raise _SyntaxFault(text, at, "a bad indent, or a key with no colon")
        end = _yaml_value(text, at, blocks[-1].column)
        if text[at] in "[{" and text.startswith(":", end):
            return
        if not regex(_END_OF_ROW).match(text, end):
            if text[at] in "\"'":
                raise _SyntaxFault(text, at, "an open quote, or text after the closing one")
            raise _SyntaxFault(text, end, "a bad indent, or a value that needs quotes")
        needs_value = False
        at = end


def _enter_yaml(blocks: list[_YamlBlock], column: int, key: str | None, needs_value: bool) -> str:
    """Take in a key, or a list's dash. Returns what is wrong with it, if anything."""
    # A list's dashes may stand in the column of its key.
    while blocks and (
        blocks[-1].column > column or (key and blocks[-1] == _YamlBlock(column, None))
    ):
        blocks.pop()
        needs_value = False
    if not blocks or blocks[-1].column < column or (not key and blocks[-1].keys is not None):
        if not needs_value:
            return "a bad indent"
        blocks.append(_YamlBlock(column, set() if key else None))
    keys = blocks[-1].keys
    if key and keys is not None and key != "<<":
        if key in keys:
            return f"the key {key} is there twice"
        keys.add(key)
    return ""


def _yaml_value(text: str, at: int, column: int) -> int:
    """The end of a value, whose key or dash is in that column."""
    deeper = rf"(?:\n[\t\x20]*(?=\n))*\n\x20{{{column + 1}}}"
    if block := regex(rf"[|>][-+]?(?P<digit>\d)?[^\n]*(?={deeper}(?P<more>\x20*)|)").match(
        text, at
    ):
        more = 0 if block["digit"] else len(block["more"] or "")  # its first line sets the indent
        return skip(rf"(?:{deeper}\x20{{{more}}}[^\n]*)*", text, block.end())
    if text[at] not in "[{*\"'":
        return skip(
            rf"{_YAML_PLAIN_TEXT}(?:{deeper}[\t\x20]*(?![\s#]){_YAML_PLAIN_TEXT})*", text, at
        )
    end, depth = at, 0
    while end == at or depth > 0:
        part = regex(_YAML_FLOW_PART).match(text, end)
        if not part:
            raise _SyntaxFault(text, at, "an open bracket" if end == len(text) else "an open quote")
        if part["alias"] and text.find(f"&{part['alias']}", 0, end) < 0:
            raise _SyntaxFault(text, end, f"no anchor &{part['alias']} comes before this")
        depth += bool(part["opening"]) - bool(part["closing"])
        end = part.end()
    return end
