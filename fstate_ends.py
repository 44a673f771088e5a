"""Loose ends of a patch: what it left broken in its files, and in the files that use them.

1. They are sought once the patch is saved and its files are unlocked. A patched file is judged by
   its planned text, so that `check` finds the same.
2. The tree is searched only for a definition that went, moved or changed its parameters, and its
   uses are told of only if nothing else in the tree has that name.
3. Each warning quotes its lines under their file's tag, so that the fix needs no read.

Lines count from 0, until they are printed.
"""

from __future__ import annotations

import functools
import itertools
import os
import re
import sys
from collections import defaultdict
from contextlib import suppress
from typing import Iterator, NamedTuple, Sequence

from fstate_call import Call, Purpose, Row
from fstate_files import Refusal, Skipped, Text, checkouts, is_inside, tracked_but_ignored, walk
from fstate_history import Saved
from fstate_languages import Kind, find_words, regex
from fstate_outline import Definition
from fstate_patch import Sweep
from fstate_syntax import BARE_NAME, TYPE_HEAD, Code, Import, NameUse, Revision, family_of
from hledit_core import SpliceKind, count, notice, placed

__all__: list[str] = []

_MOST_EDITED = 200  # files that are checked, of those that hunks changed
_MOST_SWEPT = 20  # and of those that only a sweep changed, all of them alike
_MOST_WALKED = 50_000  # files, in search of uses
_MOST_WARNINGS = 10
_MOST_QUOTED = 8  # lines, for one warning
_WARNING_ROOM = 500
# Rows that may belong to a definition's head. If a patch changes none, no file is scanned.
_HEAD_ROW = (
    r"(?m)^[^\s})]|^\t\w+(?:[\t\x20]+[\w.*\[\]]+)?[\t\x20]*(?:=|//|\r?$)|\{|=>|[(,]\r?$"
    r"|\b(?:def|class|fn|type|const|static|public|private|protected)\b"
)
_HAS_BASE = r"\bextends\b|\bclass\s \w+ (?:[(:]|<\s) (?!object\b)\w"
# What may stand before a definition's name, on its line.
_PYTHON_LEAD = r"| (?:async )?(?:def|class)\s "
_OTHER_LEAD = r" (?!return\b|import\b)(?:func \(.*\))?(?:[^=(.]|exports\.|prototype\.)*"
_OTHER_BINDINGS = (r"NAME (?:=(?![=>])|\??:(?![:=]) \w)", r"\bas\s NAME", r"\n\tNAME\x20")
_CONSTRUCTORS = ("__init__", "constructor", "__construct")
_BEFORE_PARAMETERS = r"(?<![\w$])%s (?:= (?:async\b )?(?:function\b )?)?(?:<.*?> |\[.*?\] )?\("
_NO_ARGUMENT = r"(?:(?:&(?:'\w+)? )?(?:mut )?self|cls|this|void|/)(?: :.*)?"
_OPTIONAL = r"[\w$]+\?|\*\Z|&\w+\Z|(?:[^{]|\{.*\})*?=(?!>)"
# A word of Go that is imported, declared or a parameter, as far as one row shows.
_GO_BOUND_WORD = r'(?<![\w.])([a-z]\w*)(?="\n|(?:,\x20\w+)*\x20:=|\x20[\w*.]+[,)])'
# Methods that a language's own types have. Such a name says nothing about what it is called on.
_COMMON_METHODS = {*dir(str), *dir(dict), *dir(list), *dir(set)} | set(
    "call close concat delete filter flush has length log map next push read set size slice "
    "then write Close Error Len Read String Write".split()
)


class _Warning(NamedTuple):
    message: str
    places: Sequence[tuple[Code, int]]  # each is a file and one of its lines
    more_files: int = 0  # that hold the name, and were not looked into


def report_loose_ends(
    call: Call, results: Sequence[Saved], sweeps: Sequence[Sweep], is_check: bool
) -> None:
    """Add the warnings to a patch's reply. The patch's files are unlocked first."""
    call.release()
    revisions = {each.change.file.path: _revision(each) for each in results}
    by_old_path = {each.change.base.path: revisions[each.change.file.path] for each in results}
    swept = [each for each in results if _is_only_swept(each)]
    edited = [each for each in results if not _is_only_swept(each)]
    checked = edited[:_MOST_EDITED] + swept[:_MOST_SWEPT]
    found = []
    for saved in checked:
        revision = revisions[saved.change.file.path]
        if saved.change.text:
            offered = _go_packages(call, revision, revisions)
            for end in revision.loose_ends({**offered, **_carried_names(saved, by_old_path)}):
                found.append(_Warning(end.message, [(revision.after, at) for at in end.lines]))
    for sweep in sweeps:
        found += _old_words(call, sweep, results, revisions)
    found += itertools.islice(_users_left_behind(call, checked, revisions), _MOST_WARNINGS + 1)
    call.fill(
        found[:_MOST_WARNINGS],
        lambda number: f"at least {count(number, 'more warning')}",
        send=lambda warning: _send_warning(call, warning, is_check),
        least=_WARNING_ROOM,
        total=len(found),
        force_first=False,
    )


def _is_only_swept(saved: Saved) -> bool:
    return {splice.kind for splice in saved.change.splices} == {SpliceKind.DERIVED}


def _revision(saved: Saved) -> Revision:
    new = saved.change.text or Text(b"", "utf-8")
    return Revision(saved.change.file.path, saved.old, new, saved.hunks)


def _send_warning(call: Call, warning: _Warning, is_check: bool) -> None:
    places = list(dict.fromkeys(warning.places))
    quoted = defaultdict(list)
    for code, line in places[:_MOST_QUOTED]:
        quoted[code].append(line)
    message = f"warning: {warning.message[:300]}"
    if is_check:  # nothing was written, so these numbers are no anchors
        spots = [f"{call.name_of(code.path)}:{line + 1}" for code, line in places[:_MOST_QUOTED]]
        call.say(notice(f"{message}; at {', '.join(spots)}"))
        sent = len(spots)
    else:
        call.say(notice(message))
        with call.reserving(80):
            sent = sum(_quote_lines(call, code, lines) for code, lines in quoted.items())
    rest = [count(len(places) - sent, "more line")] if len(places) > max(sent, 1) else []
    if warning.more_files:
        rest.append(f"the name is in {count(warning.more_files, 'more file')}")
    if rest:
        call.say(notice("; ".join(rest)))


def _quote_lines(call: Call, code: Code, lines: list[int]) -> int:
    """Send a file's lines, unless it has changed since it was judged. Returns how many went."""
    sent = 0
    with suppress(Refusal):
        file = call.open(call.name_of(code.path))
        if Code(code.path, file.text.body.decode()).text == code.text:
            page = call.page(file, Purpose.GLANCE, label=file.name, named=True)
            sent = page.add_rows([Row("", at) for at in lines if at < len(file.text.lines)])
            if sent:
                page.head("")
                call.send(page, file)
    call.release()
    return sent


def _files_using(
    names: Sequence[str], paths: Sequence[str], revisions: dict[str, Revision]
) -> Iterator[Code]:
    """Those among the paths that hold any of the names, as they are after the patch."""
    from fstate_search import uses_of  # most patches search nothing

    for uses in uses_of(names, [path for path in paths if path not in revisions], Skipped()):
        yield Code(uses.path, uses.text)
    for path in paths:
        if path in revisions and any(name in revisions[path].after.text for name in names):
            yield revisions[path].after


# Names that new rows may use, though their file lacks them


def _carried_names(saved: Saved, by_old_path: dict[str, Revision]) -> dict[str, str]:
    """What moved rows could use in the file that they came from, with the imports that did it."""
    names = {}
    for path in {splice.origin_file for splice in saved.change.splices} & by_old_path.keys():
        origin = by_old_path[path]
        if origin.before.family == ".js":
            names.update(
                {each.name: "" for each in origin.after.scan.definitions if not each.depth}
            )
        for each in origin.before.imports:
            statement = f'"{each.source}"' if origin.before.family == ".go" else each.statement
            names[each.name] = " ".join(statement.split())[:120]
    return names


def _go_packages(call: Call, revision: Revision, revisions: dict[str, Revision]) -> dict[str, str]:
    """Words that new rows use as a package's name, which no file of their folder defines."""
    folder = os.path.dirname(revision.path)
    if family_of(revision.path) != ".go" or not os.path.isdir(folder):
        return {}
    names = set(regex(r"(?<![\w.])([a-z]\w*)\.[A-Z]").findall("".join(revision.added)))
    if names:
        names -= set(regex(_GO_BOUND_WORD).findall(revision.after.text))
    if names:
        beside = {*revisions, *(os.path.join(folder, name) for name in os.listdir(folder))}
        paths = [path for path in beside if os.path.dirname(path) == folder]
        paths = [path for path in paths if path.endswith(".go") and not os.path.islink(path)]
        for code in _files_using(sorted(names), paths, revisions):
            names -= {each.name for each in code.scan.definitions}
    return dict.fromkeys(names, "")


# Renamed words that remain


def _old_words(
    call: Call, sweep: Sweep, results: Sequence[Saved], revisions: dict[str, Revision]
) -> Iterator[_Warning]:
    """Outside a rename that was narrowed to lines or by globs, the old word may be meant."""
    words = [old for old in sweep.pairs if old not in sweep.pairs.values()]
    wholes = [each.path for each in sweep.places if not (each.name or each.first or each.tail)]
    roots = list(map(call.workspace.resolve, wholes))
    if not words or not roots or sweep.globs:
        return
    written = [
        (revisions[saved.change.file.path].after, range(hunk.new_start, hunk.new_stop))
        for saved in results
        if any(is_inside(saved.change.file.path, root) for root in roots)
        for splice, hunk in placed(saved.change.splices)
        if splice.kind in (SpliceKind.WRITTEN, SpliceKind.MATCHED)
    ]
    paths = tracked_but_ignored([*filter(os.path.exists, roots)], call.workspace.allows)
    ignored = [(code, range(len(code.lines))) for code in _files_using(words, paths, revisions)]
    for parts, where in ((written, "in + rows"), (ignored, "where git tracks an ignored file")):
        for word in words:
            left = [
                (code, at)
                for code, lines in parts
                for at in lines
                if _line_has_word(code, at, word)
            ]
            if left:
                yield _Warning(f"{word} was not renamed {where}", left)


def _line_has_word(code: Code, line: int, word: str) -> bool:
    row = "".join(code.lines[line : line + 1])
    return word in row and any(find_words(code.path, row, [word]))


# Definitions that went, moved or changed their parameters


class _Altered(NamedTuple):
    """A definition that its users may no longer find, or call as they did."""

    name: str  # the word by which it is used: a constructor's is that of its class
    old: Definition
    home: str  # the path that it had
    new_home: str  # "" if it is gone
    new: Definition | None = None  # if only its parameters changed


def _altered_definitions(
    results: Sequence[Saved], revisions: dict[str, Revision]
) -> list[_Altered]:
    vacated = {saved.change.renamed_from for saved in results}
    changes = [
        change
        for change in (saved.change for saved in results)
        if family_of(change.file.path) and (change.text or change.file not in vacated)
    ]
    before: dict[tuple[str, str], list[tuple[str, Definition]]] = defaultdict(list)
    after: dict[tuple[str, str], list[tuple[str, Definition]]] = defaultdict(list)
    for change in changes:
        revision = revisions[change.file.path]
        may_lose = change.renamed_from or _may_alter_heads(revision)
        if may_lose and not (revision.after.scan.bracket_fault or revision.after.scan.too_large):
            for each in itertools.chain(*revision.before.reachable.values()):
                before[revision.before.family, each.qualified].append((change.base.path, each))
    for change in changes if before else ():
        code = revisions[change.file.path].after
        for each in itertools.chain(*code.reachable.values()):
            after[code.family, each.qualified].append((code.path, each))

    altered = []
    for (family, qualified), ((home, old), *namesakes) in before.items():
        now = after.get((family, qualified), [])
        if namesakes or len(now) > 1 or home not in revisions:
            continue
        new_home, new = now[0] if now else ("", None)
        owner = qualified.rpartition(".")[0]
        if new and new_home == home:
            if new.signature != old.signature and _parameters(home, old) != _parameters(home, new):
                name = owner.rpartition(".")[2] if old.name in _CONSTRUCTORS else old.name
                altered.append(_Altered(name, old, home, home, new))
        elif _is_bound_otherwise(revisions[home].after, old):
            continue
        elif not owner or (not new and (family, owner) in after):  # a type stands for its members
            altered.append(_Altered(old.name, old, home, new_home))
    return [each for each in altered if each.name[:2] != "__" and each.name not in _CONSTRUCTORS]


def _is_bound_otherwise(code: Code, old: Definition) -> bool:
    """Whether a member became a field, or another name an alias or a variable under an `if`."""
    uses = code.find(old.name, *_OTHER_BINDINGS)
    is_member = old.qualified != old.name
    return any(is_member or not code.scan.enclosing(line + 1) for line, _ in uses)


def _may_alter_heads(revision: Revision) -> bool:
    above = [revision.old.lines[start - 1] for start, _, _, _ in revision.hunks if start]
    may_be_parameters = any(line.rstrip().endswith((b"(", b",")) for line in above)
    return may_be_parameters or any(map(regex(_HEAD_ROW).search, revision.removed))


def _users_left_behind(
    call: Call, results: Sequence[Saved], revisions: dict[str, Revision]
) -> Iterator[_Warning]:
    """A module that went is told of as a whole, and not by each of its names."""
    gone = [each.change.file.path for each in results if not each.change.text]
    gone = [path for path in gone if family_of(path) in (".py", ".js")]
    altered = [each for each in _altered_definitions(results, revisions) if each.home not in gone]
    homes = [*gone, *(each.home for each in altered)]
    if not homes:
        return
    roots = _project_roots(call, homes)
    walked = walk(roots, call.workspace.allows, Skipped(), skip_vendor=True, limit=_MOST_WALKED)
    families = set(map(family_of, homes))
    paths = [path for path in dict.fromkeys([*revisions, *walked]) if family_of(path) in families]
    modules = {path: _module_of(path) for path in gone}
    words = {*(each.name for each in altered), *map(os.path.basename, modules.values())}
    files = list(_files_using(sorted(words), paths, revisions))

    others = {_module_of(path) for path in paths if path not in modules} if gone else set()
    for path, module in modules.items():
        word = os.path.basename(module)
        importers = [
            (code, each.lines[-1] if code.family == ".js" else each.lines[0])
            for code in files
            if code.family == family_of(path) and word in code.text
            for each in code.imports
            if any(_leads_to(code, source, path) for source in _sources_of(code, each))
        ]
        if importers and module not in others:  # as when `a.js` has become `a.ts`
            yield _Warning(f"{call.name_of(path)}: gone, but still imported", importers)
    for each in altered:
        holders = [code for code in files if code.family == family_of(each.home)]
        yield from _uses_warning(call, each, holders, revisions)


def _uses_warning(
    call: Call, altered: _Altered, files: list[Code], revisions: dict[str, Revision]
) -> Iterator[_Warning]:
    holders = [code for code in files if altered.name in code.text]
    namesakes = (each for code in holders for each in _definitions_of(code, altered.name))
    if len(list(itertools.islice(namesakes, 2))) > bool(altered.new_home):
        return
    places: list[tuple[Code, int]] = []
    while holders and len(places) < _MOST_QUOTED:
        code = holders.pop(0)
        places += [(code, line) for line in _broken_uses(code, altered, revisions)]
    if altered.new:
        problem = f"these calls don't fit {altered.new.signature}"
    elif altered.new_home:
        problem = f"moved to {call.name_of(altered.new_home)}, but still sought where it was"
    else:
        problem = "gone, but still used"
    if places:
        yield _Warning(f"{altered.old.qualified}: {problem}", places, len(holders))


def _definitions_of(code: Code, name: str) -> list[Definition]:
    """A file is scanned only if the name stands where a definition's might."""
    starts = (found.start() for found in re.finditer(rf"{re.escape(name)}\b", code.text))
    leads = (code.text[code.text.rfind("\n", 0, start) + 1 : start] for start in starts)
    may_define = regex(_PYTHON_LEAD if code.family == ".py" else _OTHER_LEAD).fullmatch
    is_possible = any(len(lead) < 200 and may_define(lead) for lead in leads)
    return code.reachable.get(name, []) if is_possible else []


def _project_roots(call: Call, paths: list[str]) -> list[str]:
    """Each file's repository, if we may look there; or else the working folder."""
    roots = []
    for folder in dict.fromkeys(map(os.path.dirname, paths)):
        checkout = next(checkouts(folder), None)
        if checkout and call.workspace.allows(checkout.top):
            roots.append(checkout.top)
        elif is_inside(folder, call.workspace.folder):
            roots.append(call.workspace.folder)
    return roots


def _broken_uses(code: Code, altered: _Altered, revisions: dict[str, Revision]) -> list[int]:
    imports: list[Import] = []
    if altered.name == altered.old.name != altered.old.qualified:
        uses = _member_uses(code, altered)
    elif code.family == ".go":
        uses = _go_uses(code, altered)
    elif code.family in (".py", ".js"):
        imports, uses = _module_uses(code, altered, revisions[altered.home].after)
    else:  # we can't tell where a name leads, so a move may be harmless
        is_moved = altered.new_home not in ("", altered.home)
        uses = [] if is_moved else code.find(altered.name, r"(?<!\.)(?<!->)NAME")
    if altered.new:
        touched = revisions[code.path].touched if code.path in revisions else set()
        head = altered.new.line - 1 if code.path == altered.home else -1
        calls = [use for use in uses if use.line != head]
        return [line for line, end in calls if _misfits(code, end, altered, line in touched)]
    lines = [each.line for each in imports]
    return lines if lines and altered.new_home else [*lines, *(line for line, _ in uses)]


def _member_uses(code: Code, altered: _Altered) -> list[NameUse]:
    """Each `x.name`, where the name, the file or `x` suggests that `x` is of the member's type."""
    name, parent = altered.name, altered.old.parent
    owner = altered.old.qualified.split(".")[-2].lower()
    may_inherit = not altered.new and parent and regex(_HAS_BASE).search(parent.signature)
    is_telling = regex(r"\A_|[a-z\d](?:_[a-z]|[A-Z])").search(name)
    if not is_telling and (may_inherit or owner not in code.text.lower()):
        return []
    uses = []
    for use, receiver in code.member_uses(name):
        is_own = receiver.lower().endswith(("self", "this", owner))
        imported = code.imported.get(receiver)
        is_module = imported and not imported.original and not is_own
        if (is_own or name not in _COMMON_METHODS) and not is_module and receiver != "super":
            uses.append(use)
    if code.path == altered.home and code.family in (".java", ".cs", ".c", ".rb"):
        uses += code.find(name, rf"{BARE_NAME} \(")
    return sorted(uses)


def _go_uses(code: Code, altered: _Altered) -> list[NameUse]:
    name, folder = altered.name, os.path.dirname(altered.home)
    if not altered.new and os.path.dirname(altered.new_home) == folder:
        return []
    for each in code.imports:
        if os.path.basename(folder) in (each.source.split("/")[-1], each.name):
            return [use for use, receiver in code.member_uses(name) if receiver == each.name]
    if os.path.dirname(code.path) != folder:
        return []
    # A word before a type or a colon is a field, a parameter or a variable of its own.
    others = {*code.declares(name), *code.find(name, r"NAME(?::|[\t\x20]+\*?[\w\[])")}
    if others and name[0].islower() and not altered.new:
        return []
    return [use for use in code.uses(name) if use not in others]


def _module_uses(code: Code, altered: _Altered, home: Code) -> tuple[list[Import], list[NameUse]]:
    """The imports and uses of a top-level name that lead to the module where it was."""
    name = altered.name
    if not altered.new and any(each.name in (name, "*") for each in home.imports):
        return [], []  # that module still offers it
    if code.path == altered.home:
        is_known = code.family == ".py" or code.binds(name)  # Python's parser has told of these
        return [], [] if is_known and not altered.new else code.uses(name)
    module = os.path.basename(_module_of(home.path))
    if not any(module in found[0] or name in found[0] for found in code.import_statements):
        return [], []
    # While the definition is there, a package above it that has the name must be passing it on.
    leads_home = functools.partial(_leads_to, code, path=home.path, or_above=bool(altered.new))
    prefixes = []
    for each in code.imports:
        if each.original == name and leads_home(each.source):
            return [each], code.uses(each.name)
        if leads_home(_sources_of(code, each)[-1]):
            prefixes += [each.name, each.source]
    return [], [use for use, receiver in code.member_uses(name) if receiver in prefixes]


def _module_of(path: str) -> str:
    return regex(r"(?:[/\\](?:__init__|index))?\.\w+\Z").sub("", path)


def _sources_of(code: Code, imported: Import) -> list[str]:
    """The modules that an import may name: `from a import b` has `a`, and perhaps `a.b`."""
    source = imported.source
    if code.family != ".py" or not imported.original:
        return [source]
    return [source, f"{source}{'' if source.endswith('.') else '.'}{imported.original}"]


def _leads_to(code: Code, source: str, path: str, or_above: bool = False) -> bool:
    """Whether a module, as this file spells it, is the file at `path` or a package above it."""
    if code.family == ".py":
        dots = len(source) - len(source.lstrip("."))
        source = ("./" + "../" * (dots - 1) if dots else "") + source[dots:].replace(".", "/")
    elif not source.startswith((".", "@/", "~/", "src/")):
        return False  # an installed package
    source = regex(r"\A[@~]/|(?:/index)?(?:\.(?:[cm]?[jt]sx?|vue|svelte))?\Z").sub("", source)
    if source.startswith("."):
        source = os.path.join(os.path.dirname(code.path), source)
    spelled = os.path.join(os.path.normpath(source), "")
    tail = spelled if os.path.isabs(spelled) else os.sep + spelled
    top, found, below = os.path.join(_module_of(path), "").rpartition(tail)
    # Inside a package, `import json` doesn't mean the package's own json.py.
    is_inner = bool(top) and os.path.exists(os.path.join(top, "__init__.py"))
    return bool(found) and (or_above or not below) and not is_inner


class _Parameters(NamedTuple):
    required: list[str]  # as written
    most: int  # arguments without a keyword
    keywords: set[str]  # "**" stands for any

    def accepts(self, arguments: list[str], has_keywords: bool) -> bool:
        found = map(regex(r"(\w+) =(?!=)").match, arguments if has_keywords else ())
        named = {each[1] for each in found if each}
        unnamed = len(arguments) - len(named)
        missing = {_first_word(each) for each in self.required[unnamed:]} - named
        unknown = set() if "**" in self.keywords else named - self.keywords
        return unnamed <= self.most and not missing and not unknown


def _misfits(code: Code, at: int, altered: _Altered, is_touched: bool) -> bool:
    """Whether the call whose name ends at this offset fits only the old parameters."""
    assert altered.new
    was, now = _parameters(altered.home, altered.old), _parameters(altered.home, altered.new)
    opening = regex(r"(?:<[^()]{1,99}>)?\(").match(code.masked, at)
    arguments = _list_items(code.masked, opening.end(), "([{") if opening else None
    if not was or not now or arguments is None or _any_variadic(arguments, code.family):
        return False
    has_keywords = code.family == ".py"
    is_reordered = was.required != now.required and sorted(was.required) == sorted(now.required)
    is_stale = is_reordered and not is_touched and "=" not in "".join(arguments)
    fits = now.accepts(arguments, has_keywords) and not is_stale
    return was.accepts(arguments, has_keywords) and not fits


@functools.lru_cache(maxsize=8)
def _parameters(path: str, definition: Definition) -> _Parameters | None:
    family = family_of(path)
    signature = regex(r""""[^"]*"|'[^']*'""").sub('""', definition.signature)
    opening = regex(_BEFORE_PARAMETERS % re.escape(definition.name)).search(signature)
    if not opening or definition.kind is not Kind.CODE or regex(TYPE_HEAD).match(signature):
        return None
    items = _list_items(signature, opening.end(), "([{" if family == ".py" else "([{<") or []
    items = [each for each in items if not regex(_NO_ARGUMENT).fullmatch(each)]
    keywords = {"**" if each.startswith("**") else _first_word(each) for each in items}
    items = [each for each in items if not each.startswith("**")]
    required = [
        each
        for each in items
        if not regex(_OPTIONAL).match(each) and not _any_variadic([each], family)
    ]
    most = sys.maxsize if _any_variadic(items, family) else [*items, "*"].index("*")
    return _Parameters(required, most, keywords if family == ".py" else set())


def _any_variadic(items: list[str], family: str) -> bool:
    starred = r"|\A\*\*?[\w(\[{]" if family in (".py", ".rb") else ""
    return any(
        map(regex(rf"\A(?:\w+\s)?\.\.\.|\.\.\.(?:\s\w+)?\Z|\Aparams\s\w{starred}").search, items)
    )


def _first_word(text: str) -> str:
    return regex(r"\W").split(text)[0]


def _list_items(code: str, at: int, openings: str) -> list[str] | None:
    """The items of a bracketed list in masked code, from `at` to its closing bracket."""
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
