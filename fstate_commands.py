"""The commands and their arguments: one table, which both doors read. No I/O.

- A command is declared here once. Its flags and help, its MCP schema, the checks on its arguments
  and the calls that replies suggest all come from its entry, so no door knows a command by name.
- Its function takes a ``Call``, and one keyword argument for each option but those that the call
  applies itself (``fstate_call.Common``). ``perform`` loads that function's module, and no other.
- JSON arguments are taken as models really send them: see ``read_arguments``.
"""

from __future__ import annotations

import importlib
import json
import re
from enum import Enum
from typing import TYPE_CHECKING, Any, Dict, Mapping, NamedTuple, Sequence

from fstate_call import Call, Common, Door, Session
from fstate_files import Fault, Refusal

if TYPE_CHECKING:
    from fstate_patch import Edit

__all__: list[str] = []

VERSION = "0.3.0"
# For a host's system prompt. Most of what fstate saves in the trial comes from this advice.
HOW_TO_READ = """\
Each call, and each line that you read, is paid for again on every later turn. So make all the \
calls you can foresee at once, and run the tests in the same turn as the edit. But ask for little: \
a function or a short range, not a whole file or class. To add code you need only the file's \
imports and a neighbour's name."""
MAX_NESTING = 64
MAX_EDITS = 1000
Json = Dict[str, Any]


class Offer(Enum):
    """Where an option can be given."""

    BOTH = "on the command line, and in the MCP schema"
    UNLISTED = "on the command line; MCP takes it, but its schema spends no tokens on it"
    SHELL = "only on the command line"
    MCP = "only over MCP"
    EDITS = "only over MCP, whose schema lists it only for a batch's edits"

    @property
    def in_shell(self) -> bool:
        return self not in (Offer.MCP, Offer.EDITS)


class Option(NamedTuple):
    name: str  # the function's parameter. With dashes for underscores, the flag
    kind: type  # str, int, float, bool, list (of text) or dict (a list of edits, each an object)
    help: str
    default: object = ...  # else the kind's empty value
    least: int = 1  # of a number. Unless this is 0, MCP takes 0 for "not given"
    choices: tuple[str, ...] = ()
    repeated: bool = False  # the calls that a reply suggests have it too
    offer: Offer = Offer.BOTH
    # On the command line
    operand: str = ""  # how usage shows it, if it is no flag; in brackets if it may be left out
    flag: str = ""  # if that is not its name
    short: str = ""  # a letter
    file_flag: str = ""  # a flag that names a file to take the text from
    piped: bool = False  # unless it is given, it is read from standard input
    needless_with: str = ""  # an option beside which standard input does not stand for this one
    keeps_bytes: bool = False  # its text may quote a file's own bytes, which need not be UTF-8
    # Over MCP
    mcp_name: str = ""  # if that is not its name
    mcp_help: str | None = None  # if that is not ``help``; "" where the name says it all
    mcp_required: bool = False  # though the command line can do without this operand
    implied_by: str = ""  # the listed option that a refusal names in place of this unlisted one
    aliases: tuple[str, ...] = ()  # what other tools call it
    range_aliases: tuple[str, ...] = ()  # what they call it and ``end``, given as one value
    lines_alias: str = ""  # what they call its text, given as a list of lines

    @property
    def key(self) -> str:
        return self.mcp_name or self.name

    @property
    def long_flag(self) -> str:
        return "--" + (self.flag or self.name).replace("_", "-")

    @property
    def unset(self) -> object:
        if self.default is not ...:
            return self.default
        return [] if self.kind is dict else self.kind()

    @property
    def is_needed_operand(self) -> bool:
        return bool(self.operand) and not self.operand.startswith("[")

    @property
    def is_zero_a_choice(self) -> bool:
        """Whether 0 is allowed, and differs from leaving the option out."""
        return self.least == 0 and self.unset != 0

    def checked(self, value: object, spelling: str) -> object:
        """The value, which is of this option's kind, unless it is out of range."""
        if self.choices and value not in self.choices:
            *others, last = self.choices
            raise Refusal(Fault.INVALID, f"{spelling} takes {', '.join(others)} or {last}")
        if self.kind is int and isinstance(value, int) and value < self.least:
            raise self.not_a_number(str(value), spelling)
        return value

    def not_a_number(self, text: str, spelling: str) -> Refusal:
        wanted = "a number from 0 to 100"
        if self.kind is int:
            wanted = f"a whole number from {self.least} up"
        return Refusal(Fault.RANGE, f"{spelling} takes {wanted}, not {text[:40]!r}")


class Operation(NamedTuple):
    name: str
    summary: str
    run: str  # "module.function"
    options: tuple[Option, ...]
    writes: bool = False  # it may change the user's files
    replaces_file: bool = False  # all of it, so an argument that names some lines is a mistake
    ignored_letters: str = ""  # short flags that other tools have, and that change nothing here
    tool_help: str = ""  # its description as a tool of its own, if it is one
    hledit_help: str = ""  # its line in the hledit tool's description, if it is one of its ops
    as_place: str = ""  # the tool that stands in for it, with its file and lines as one place

    @property
    def takes_edits(self) -> bool:
        return any(option.kind is dict for option in self.options)

    def option(self, name: str) -> Option | None:
        return next((option for option in self.options if option.name == name), None)


# The table

_PATH_ALIASES = ("file_path", "file", "filename", "file_name", "target_file")
_FILE = Option("path", str, "The file", operand="FILE", mcp_help="", aliases=_PATH_ALIASES)
_OPTIONAL_FILE = _FILE._replace(operand="[FILE]")
_PATHS = Option(
    "paths",
    list,
    "Files or folders; by default, the working folder",
    operand="[PATH...]",
    mcp_help="",
    aliases=("path", "files", *_PATH_ALIASES),
)
_FORCE = Option("force", bool, "Only when a refusal names it")
_CHECK = Option(
    "check",
    bool,
    "Write nothing",
    offer=Offer.UNLISTED,
    aliases=("dry_run", "dryrun", "preview"),
)
_BRIEF = Option("brief", bool, "Names and places only", repeated=True, offer=Offer.SHELL)
_MAX_FILES = Option("max_files", int, "The most files to give", repeated=True, offer=Offer.SHELL)
_MAX_SIGS = Option(
    "max_sigs", int, "The most entries for one file", repeated=True, offer=Offer.SHELL
)
_MAX_SCAN = Option(
    "max_scan", int, "The most files to look at", default=20_000, repeated=True, offer=Offer.SHELL
)

# Every command takes these four. Where its entry lacks one, the reply says that it did nothing.
MAX_CHARS = Option(
    "max_chars", int, "The reply's budget (20000)", least=200, repeated=True, offer=Offer.SHELL
)
ENCODING = Option(
    "encoding",
    str,
    "The file's, if the guess is wrong. It is remembered",
    repeated=True,
    mcp_help="",
)
LABEL = Option("label", str, "Stands for the path in the reply", offer=Offer.SHELL)
ANCHORS = Option("anchors", bool, "Prefix lines with N#HHH", repeated=True, offer=Offer.SHELL)
COMMON = (MAX_CHARS, ENCODING, LABEL, ANCHORS)
_REASON = Option("reason", str, "A note to keep with the new version", offer=Offer.SHELL)
_QUIET_ENCODING = ENCODING._replace(offer=Offer.UNLISTED)

SHOW = Operation(
    "show",
    "the text of files, ranges, definitions and folders",
    "fstate_read.show",
    (
        Option(
            "places",
            list,
            "a.py, src/, a.py:10-40, a.py:-20, a.py::Class.method, a.py::f,g, src::name or ::name",
            operand="PLACE...",
            mcp_help="",
            aliases=("place", "path", "paths", *_PATH_ALIASES),
        ),
        Option(
            "full",
            bool,
            "Fold nothing",
            repeated=True,
            mcp_help="Costly; ask for a fold's lines instead",
        ),
        MAX_CHARS,
        _QUIET_ENCODING,
    ),
    tool_help="""\
Read places: ::name (anywhere), a.py::Class.method, a.py::f,g, a.py:10-20, a.py:-8 (the last 8), \
a small file, src/. A name may be a constant, heading, key or test title. Ask for little.""",
)


def _grep_switch(name: str, letter: str, text: str, flag: str, offer: Offer = Offer.BOTH) -> Option:
    return Option(
        name,
        bool,
        text,
        repeated=True,
        offer=offer,
        flag=flag,
        short=letter,
        mcp_help="",
        aliases=(flag,),
    )


def _grep_side(name: str, letter: str, text: str, flag: str, offer: Offer = Offer.BOTH) -> Option:
    """One side's context. Even 0 overrides -C, so None stands for not given."""
    return _grep_switch(name, letter, text, flag, offer)._replace(kind=int, least=0, default=None)


GREP = Operation(
    "grep",
    "every line that matches a regex, as rg finds them",
    "fstate_search.grep",
    (
        Option(
            "pattern",
            str,
            "A Python regex",
            default=None,
            operand="[PATTERN]",
            mcp_help="",
            mcp_required=True,
            aliases=("query", "regex"),
        ),
        _PATHS,
        Option(
            "regexp",
            list,
            "A pattern; may be repeated",
            repeated=True,
            offer=Offer.SHELL,
            short="e",
        ),
        _grep_switch("word", "w", "Whole words only", "word_regexp"),
        _grep_switch("ignore_case", "i", "Ignore case", "ignore_case"),
        _grep_switch("fixed", "F", "The pattern is plain text", "fixed_strings"),
        _grep_switch("invert", "v", "The lines that do not match", "invert_match"),
        _grep_switch(
            "show_function", "p", "Name the definition around each match", "show_function"
        ),
        _grep_switch("files_only", "l", "Only the files' names", "files_with_matches"),
        _grep_switch("count", "c", "Only a count for each file", "count", Offer.UNLISTED),
        _grep_switch("glob", "g", "Only such files; !GLOB leaves them out", "include")._replace(
            kind=list, aliases=("globs", "include")
        ),
        _grep_switch("context", "C", "Lines around each match", "context")._replace(
            kind=int, least=0
        ),
        _grep_side("after", "A", "Lines after each match", "after_context"),
        _grep_side("before", "B", "Lines before each match", "before_context", Offer.UNLISTED),
        _grep_switch("no_ignore", "", "Search ignored files too", "no_ignore", Offer.UNLISTED),
        Option("start", int, "The first match to give, from 1", offer=Offer.UNLISTED),
        MAX_CHARS,
        ANCHORS,
    ),
    ignored_letters="nrEHRIh",
    tool_help="Exact regex search, as rg.",
)

PATCH = Operation(
    "patch",
    "change any number of files, all or nothing",
    "fstate_edit.patch",
    (
        Option(
            "patch",
            str,
            "In fstate's own rows (docs/patch.md), a unified diff, or OpenAI's form",
            file_flag="file",
            piped=True,
            needless_with="undo",
            keeps_bytes=True,
            mcp_help="",
            aliases=("input", "diff", "text", "content"),
        ),
        _FORCE._replace(mcp_help=""),
        _CHECK._replace(offer=Offer.BOTH, mcp_help=""),
        Option("undo", bool, "Take back the last patch", mcp_help=""),
        MAX_CHARS,
        _QUIET_ENCODING,
        _REASON,
    ),
    writes=True,
    tool_help="""\
Edit any files, all or nothing. Hunks see the files as they were before it. Send the fewest rows \
that are unique. Don't read or grep to check it: the reply warns of anything left broken.
*** a.py
@@
 context, only if the rows would not be unique
-first old line
-...
-last old line
+new
@@ in ::Class.method (the same, within it)
@@ sub (or sub all, sub in ::name)
-part of a line
+new part
@@ ::name (+ rows replace it; none deletes)
@@ 12@TAG (replace a row that grep printed as 12:. A number you counted is refused)
@@ after ::name (insert; or before)
@@ end
@@ indent (or dedent)
+    try:
     first line
 ...
     last line
+    finally:
@@ move ::name to b.py
*** new.py
+rows
*** rename old=new f=g src a.py::name -g !*.md
*** regex src -g *.py (optionally: expect 23)
-size\\((\\w+)\\)
+\\1.size()""",
)

CHANGES = Operation(
    "changes",
    "all that this conversation has changed, as one diff",
    "fstate_history.changes",
    (
        _PATHS._replace(help="Only these files or folders"),
        Option("stat", bool, "Only counts, by file", repeated=True, mcp_help=""),
        Option("start", int, "The first row to give, from 1", offer=Offer.UNLISTED),
        MAX_CHARS,
    ),
    tool_help="Review all your edits: shorter than git diff.",
)

READ = Operation(
    "read",
    "the body, numbered; later one line if unchanged, or the diff",
    "fstate_read.read",
    (
        _PATHS._replace(help="Files, or places as for show", operand="FILE...", mcp_name="path"),
        Option(
            "start",
            int,
            "First line, from 1",
            mcp_name="offset",
            aliases=("start", "start_line", "from_line", "line_start"),
            range_aliases=("view_range", "line_range", "range", "lines"),
        ),
        Option(
            "end",
            int,
            "Last line; without it, --start gives 200",
            offer=Offer.UNLISTED,
            aliases=("end_line", "to_line", "line_end"),
        ),
        Option(
            "max_lines",
            int,
            "The most lines to give (400)",
            repeated=True,
            mcp_name="limit",
            mcp_help="Lines, or explore's hits",
            aliases=("max_lines",),
        ),
        Option("column", int, "Resumes a clipped line"),
        Option("grep", str, "Only lines with this substring"),
        Option("context", int, "Lines around each grep match", default=2, least=0),
        Option("symbol", str, "One definition, as Class.method; path may be a folder"),
        Option(
            "since",
            str,
            "Receipt of a read whose text you still have: returns only what is new",
        ),
        Option(
            "mode",
            str,
            "full: the body. changed: the diff, or the body if shorter. cached: the status",
            default="auto",
            choices=("auto", "full", "range", "changed", "diff", "cached"),
            offer=Offer.UNLISTED,
        ),
        *COMMON,
    ),
    hledit_help="{rows}, then a receipt.",
    as_place="show",
)

EDIT = Operation(
    "edit",
    "replace exact text, or lines named by anchor",
    "fstate_edit.edit",
    (
        _FILE,
        Option(
            "action",
            str,
            "",
            choices=("replace", "insert", "delete", "replace-range", "move"),
            offer=Offer.MCP,
        ),
        Option("anchor", str, "Like 12@TAG or 12#K7Q", aliases=("start_anchor",)),
        Option("end_anchor", str, "The range's last line", mcp_help="Inclusive"),
        Option("after", bool, "Insert after the anchor, not before", offer=Offer.MCP),
        Option(
            "insert",
            str,
            "Insert beside the anchor",
            choices=("before", "after"),
            offer=Offer.UNLISTED,
            aliases=("position",),
        ),
        Option("to", str, "move: goes before this anchor, or after", offer=Offer.EDITS),
        Option(
            "old",
            str,
            "Exact text, unique unless all",
            file_flag="old-file",
            needless_with="anchor",
            aliases=("old_string", "old_str", "old_text"),
        ),
        Option("all", bool, "Replace every match", mcp_help="", aliases=("replace_all",)),
        Option("word", bool, "Match old only as a whole word", aliases=("whole_word",)),
        Option(
            "new",
            str,
            "New text, without anchors; empty deletes",
            default=None,
            file_flag="new-file",
            mcp_name="content",
            aliases=("new", "new_string", "new_str", "new_text", "new_content", "replacement"),
            lines_alias="lines",
        ),
        _CHECK._replace(help="Show the diff, and write nothing"),
        _FORCE,
        *COMMON,
        _REASON,
    ),
    writes=True,
    hledit_help="anchor (+end_anchor) or old, plus content. Returns fresh anchors, and earlier ones"
    " stay valid: don't re-read.",
)

BATCH = Operation(
    "batch",
    "a JSON list of edits, all or nothing",
    "fstate_edit.batch",
    (
        _OPTIONAL_FILE._replace(help="The file of each edit that names none"),
        Option(
            "edits",
            dict,
            'Each has "anchor" (and "end_anchor") or "old" ("all", "word"), and "content";'
            ' optionally "path", "op" (replace, insert, delete, move), "to" and "after"',
            piped=True,
            mcp_help="",
        ),
        _CHECK._replace(help="Show the diff, and write nothing"),
        _FORCE,
        *COMMON,
        _REASON,
    ),
    writes=True,
    hledit_help="edits, all or nothing; each may have its own path. Also moves lines.",
)

WRITE = Operation(
    "write",
    "a whole file, in its own encoding and line endings",
    "fstate_edit.write",
    (
        _FILE,
        Option(
            "content",
            str,
            "The text",
            default=None,
            file_flag="content-file",
            aliases=("contents", "text", "file_text"),
        ),
        Option("mkdir", bool, "Make missing folders", offer=Offer.UNLISTED, implied_by="force"),
        Option(
            "allow_empty", bool, "Allow empty content", offer=Offer.UNLISTED, implied_by="force"
        ),
        _FORCE,
        *COMMON,
        _REASON,
    ),
    writes=True,
    replaces_file=True,
    hledit_help="whole file.",
)

UNDO = Operation(
    "undo",
    "take back this conversation's last patch, edit, batch or write",
    "fstate_history.undo_last",
    (
        _OPTIONAL_FILE._replace(help="Take back the last change to this file", mcp_required=True),
        *COMMON,
        _REASON,
    ),
    writes=True,
    hledit_help="your last change to path.",
)

DIFF = Operation(
    "diff",
    "a file's last change, whoever made it",
    "fstate_read.last_change",
    (_FILE, Option("start", int, "The first row to give, from 1", mcp_name="offset"), *COMMON),
    hledit_help="the last change.",
)

EXPLORE = Operation(
    "explore",
    "ranked definitions and uses, for a name or a few words",
    "fstate_search.explore",
    (
        Option("query", list, "A name, words or literal text", operand="QUERY..."),
        Option("root", str, "The folder to search", default=".", mcp_name="path"),
        _BRIEF,
        Option("max_hits", int, "The most hits to give", mcp_name="limit"),
        _MAX_FILES,
        _MAX_SIGS,
        Option("snippet_lines", int, "Lines of each hit", repeated=True, offer=Offer.SHELL),
        _MAX_SCAN,
        Option("min_score", float, "From 0 to 100", repeated=True, offer=Offer.SHELL),
        MAX_CHARS,
        ANCHORS,
    ),
    hledit_help="finds query's definition and uses; path may be a folder.",
)

DIGEST = Operation(
    "digest",
    "signatures and line ranges, for many files",
    "fstate_search.digest",
    (
        _PATHS._replace(help="Files, folders or classes (a.py::Cart, ::Cart)", mcp_name="path"),
        _BRIEF,
        _MAX_FILES,
        _MAX_SIGS,
        _MAX_SCAN,
        Option("all_ext", bool, "List files with no outline too", repeated=True, offer=Offer.SHELL),
        Option("start", int, "Where a cut digest goes on", mcp_name="offset"),
        MAX_CHARS,
    ),
    hledit_help="outlines a file or folder.",
)

STATE = Operation(
    "state",
    "what is remembered of a file",
    "fstate_read.state",
    (_FILE, MAX_CHARS, ENCODING, LABEL),
)

RESET = Operation(
    "reset",
    "forget files, what this conversation was delivered, or everything",
    "fstate_read.reset",
    (
        _PATHS._replace(help="Files to forget", operand="[FILE...]"),
        Option("conversation", bool, "Forget what this conversation was delivered"),
        Option("all", bool, "Empty the cache"),
        Option("hook", bool, "As --conversation, for the Claude Code event on standard input"),
        MAX_CHARS,
    ),
)

HOT = Operation(
    "hot",
    "the most-read files, and what the cache has saved",
    "fstate_read.hot",
    (Option("n", int, "How many to list", default=15), MAX_CHARS),
)

_ALL = (SHOW, GREP, PATCH, CHANGES, READ, EDIT, BATCH, WRITE, UNDO, DIFF, EXPLORE, DIGEST)
OPERATIONS = {operation.name: operation for operation in (*_ALL, STATE, RESET, HOT)}
# The keys of one of a batch's edits. There, `op` is the action.
EDIT_OPTIONS = tuple(
    option._replace(mcp_name="op", aliases=("action",)) if option.name == "action" else option
    for option in EDIT.options
    if option.offer is not Offer.SHELL and option.name not in ("check", "force", "encoding")
)


# Running a command


def perform(
    session: Session,
    door: Door,
    operation: Operation,
    given: Mapping[str, Any],
    ignored: Sequence[str] = (),
) -> Call:
    """Run an operation on checked values, by option name. ``ignored`` is for the reply to note."""
    values = {option.name: given.get(option.name, option.unset) for option in operation.options}
    common = Common(**{name: values.pop(name) for name in Common._fields if name in values})
    repeated = {
        option.name: given[option.name]
        for option in operation.options
        if option.repeated and option.name in given
    }
    module, _, function = operation.run.partition(".")
    run = getattr(importlib.import_module(module), function)
    call = Call(session, door, operation.name, common, given, repeated)
    call.note_ignored(ignored)
    call.run(lambda: run(call, **values))
    return call


def suggested(op: str, options: Mapping[str, object]) -> list[tuple[Option, object]]:
    """Those of these values that the operation takes, and that differ from leaving them out."""
    found = []
    for name, value in options.items():
        option = OPERATIONS[op].option(name)
        if option and (value or (value == 0 and option.is_zero_a_choice)):
            found.append((option, value))
    return found


# JSON arguments

# An unknown argument with one of these words in its name is an instruction, not a remark.
_TELLING_WORDS = frozenset(
    """action after all anchor anchors append apply at backup before case check column command
    content contents count create delete dest destination diff dry edit edits end expected file
    first flags from fuzzy hash head if indent index insert last length line lines match max method
    mode move n new newline nth number occurrence occurrences offset old only operation overwrite
    patch path paths pattern pos position prepend preview range regex regexp remove rename replace
    replacement replacements save scope search simulate start steps strategy string symbol tail
    target text times to type undo validate value write""".split()
)
_IMPLIED = ("apply", "create", "overwrite", "save", "write")  # only `false` would say anything
# Some models fill in every field of the schema. These can't move an edit that has one place.
_READING_KEYS = ("offset", "symbol", "grep", "limit", "column", "context", "since", "query")
_REMARKS = ("description", "explanation", "rationale", "reason")  # no misspelling of an edit's key


class Arguments(NamedTuple):
    values: dict[str, Any]  # by option name
    ignored: list[str]


def read_arguments(operation: Operation, arguments: Json, lists: bool) -> Arguments:
    """One call's arguments. Without ``lists``, the schema has one string where we take several.

    Loose types are accepted where they have one meaning, and so are other tools' names for an
    option. Filler (``null``, ``""``, ``[]``, ``0``, ``false``) counts as not given. A call that
    only looks notes an argument that is left over. A call that writes refuses it by name if it
    could have meant anything: a misspelt key must not become a deletion.
    """
    options = [option for option in operation.options if option.offer is not Offer.SHELL]
    values, rest = _take(options, arguments) if lists else _take_singly(options, arguments)
    if not operation.writes:
        noted = [key[:40] for key in rest if _is_worth_a_note(key, rest[key], lists)]
        return Arguments(values, noted)
    for key, value in rest.items():
        if _could_change_meaning(operation, values, _plain(key), value):
            known = ", ".join(option.key for option in options)
            problem = f"{operation.name} does not understand {key[:40]!r}, so nothing was written"
            raise Refusal(Fault.INVALID, f"{problem}; it takes {known}")
    return Arguments(values, [])


def _plain(key: str) -> str:
    """``endAnchor`` and ``end-anchor`` as ``end_anchor``."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[- ]", "_", key[:80].lstrip("-")).lower()


def _take(options: Sequence[Option], arguments: Json) -> tuple[dict[str, Any], Json]:
    """The values of these options, and the arguments that are left."""
    by_key = {alias: option for option in options for alias in option.aliases}
    by_key.update({"-" + option.short: option for option in options if option.short})
    by_key.update({option.key: option for option in options})
    values: dict[str, Any] = {}
    spellings: dict[str, str] = {}
    rest = {}
    for key, raw in arguments.items():
        option = by_key.get(key) or by_key.get(_plain(key))
        if option is None:
            rest[key] = raw
            continue
        value = _converted(option, key, raw)
        if value is None or (value == "" and option.name in values):
            continue
        if values.get(option.name) not in (None, "", value):
            problem = f"{spellings[option.name]} and {key} disagree"
            raise Refusal(Fault.INVALID, f"{problem}; give only {option.key}")
        values[option.name] = value
        spellings[option.name] = key
    for option in options:
        if option.lines_alias:
            _take_lines(option, values, rest)
        if option.range_aliases:
            _take_range(option, values, rest)
    return values, rest


def _take_singly(options: list[Option], arguments: Json) -> tuple[dict[str, Any], Json]:
    plural = {option.name for option in options if option.kind is list}
    singular = [each._replace(kind=str) if each.name in plural else each for each in options]
    values, rest = _take(singular, arguments)
    return {name: [value] if name in plural else value for name, value in values.items()}, rest


def _take_lines(option: Option, values: dict[str, Any], rest: Json) -> None:
    """Make an edit's ``lines`` its content."""
    lines = rest.pop(option.lines_alias, None)
    if isinstance(lines, str):
        listed = _as_list(lines)
        if listed is not None:
            lines = listed
        else:
            lines = [re.sub(r"\n\Z", "", lines)] if lines else None
    if lines is None or lines == 0:
        return
    if not isinstance(lines, list) or not all(isinstance(line, str) for line in lines):
        raise Refusal(Fault.INVALID, "lines must be a list of strings")
    if lines and values.get(option.name):
        raise Refusal(Fault.INVALID, "give lines or content, not both")
    if not values.get(option.name):
        values[option.name] = "\n".join(lines if values.get("old") else [*lines, ""])


def _take_range(option: Option, values: dict[str, Any], rest: Json) -> None:
    """Other tools give a read's first and last line as one value: ``[10, 40]`` or ``"10-40"``."""
    for key in list(rest):
        if _plain(key) not in option.range_aliases or values.keys() & {option.name, "end"}:
            continue
        ends = re.fullmatch(r"\[?([0-9]{1,9}) ?[-,:] ?(?:([0-9]{1,9})|-1)\]?", str(rest[key]))
        if ends:
            values.update({option.name: int(ends[1]), "end": int(ends[2] or 0)})
            del rest[key]


def _is_filler(value: object) -> bool:
    if isinstance(value, str):
        return value.strip().lower() in ("", "false", "null", "0", "[]")
    return value in (None, False, [])


def _converted(option: Option, key: str, value: object) -> object:
    """The value in the option's kind; None if it is filler. Where it matters, "" and 0 are not."""
    if option.kind is str and isinstance(value, str):
        if not value:
            return "" if option.unset is None else None
        return option.checked(value, key)
    if option.kind is list and value:
        return _texts(key, value)
    if option.kind is int and option.least == 0 and value is not False and value in (0, "0"):
        return 0
    if _is_filler(value):
        return None
    if option.kind is dict:
        return parse_edits(value)
    return _number_or_switch(option, key, value)


def _number_or_switch(option: Option, key: str, value: object) -> object:
    word = value.strip().lower() if isinstance(value, str) else json.dumps(value)[:40]
    if option.kind is int:
        if not re.fullmatch(r"[0-9]{1,19}(\.0)?", word):
            raise Refusal(Fault.RANGE, f"{key} must be a whole number, 0 or more, not {word[:40]}")
        return int(word.partition(".")[0]) or None
    if option.kind is bool and word in ("true", "1"):
        return True
    wanted = "true or false" if option.kind is bool else "text"
    raise Refusal(Fault.INVALID, f"{key} must be {wanted}, not {word[:40]}")


def _as_list(text: str) -> list[object] | None:
    try:
        value = loads(text)
    except ValueError:
        return None
    return value if isinstance(value, list) else None


def _texts(key: str, value: object) -> list[str] | None:
    if isinstance(value, str):
        listed = _as_list(value)
        is_list = listed is not None and all(isinstance(item, str) for item in listed)
        value = listed if is_list else [value]
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise Refusal(Fault.INVALID, f"{key} must be a list of strings")
    return [item for item in value if item] or None


def _is_worth_a_note(key: str, value: object, has_own_schema: bool) -> bool:
    """Only in the schema that all operations share can a reading key be a filled-in blank."""
    may_be_blank = _plain(key) in _READING_KEYS and not has_own_schema
    return not may_be_blank and _is_instruction(_plain(key), value)


def _is_instruction(key: str, value: object) -> bool:
    if key in _IMPLIED:
        return value is False or value == "false"
    if _is_filler(value) or (key, value) == ("action", "replace") or key == "force":
        return False
    if value is True or value == "true" or not _TELLING_WORDS.isdisjoint(key.split("_")):
        return True
    options = [option for each in OPERATIONS.values() for option in each.options]
    return any(key == option.key for option in options if option.offer is not Offer.SHELL)


def _could_change_meaning(
    operation: Operation, values: Mapping[str, Any], key: str, value: object
) -> bool:
    if key not in _READING_KEYS:
        return _is_instruction(key, value)
    narrows = (
        key in ("offset", "symbol", "grep") and not _is_filler(value) and value not in (1, "1")
    )
    edits_all = values.get("all") or any(edit.all for edit in values.get("edits", []))
    return narrows and (operation.replaces_file or edits_all)


# A batch's edits


def parse_edits(value: object) -> list[Edit]:
    """A batch's edits, from a list or one object, either of which may come as JSON text."""
    items = _decoded(value)
    if isinstance(items, dict):
        items = [items]
    if not items or not isinstance(items, list):
        raise Refusal(Fault.INVALID, "edits must be a list of one or more edits")
    if len(items) > MAX_EDITS:
        problem = f"a batch holds at most {MAX_EDITS} edits, not {len(items)}"
        raise Refusal(Fault.TOO_LARGE, f"{problem}; split it")
    edits = []
    for position, item in enumerate(items):
        try:
            edits.append(_edit(_decoded(item))._replace(position=position))
        except Refusal as refusal:
            raise refusal.of_edit(position) from None
    return edits


def _decoded(value: object) -> object:
    try:
        return loads(value) if isinstance(value, str) else value
    except ValueError as error:
        problem = f"the edits are not valid JSON ({error})"
        raise Refusal(Fault.INVALID, f"{problem}; send a list of objects") from None


def _edit(fields: object) -> Edit:
    from fstate_patch import make_edit  # here, so that a command that only looks does not load it

    if not isinstance(fields, dict):
        raise Refusal(Fault.INVALID, "an edit must be a JSON object")
    values, rest = _take(EDIT_OPTIONS, fields)
    if unknown := rest.keys() - _REMARKS:
        known = ", ".join([*(option.key for option in EDIT_OPTIONS), "lines"])
        raise Refusal(Fault.INVALID, f"unknown key {min(unknown)[:40]!r} in an edit; use {known}")
    path = values.pop("path", "")
    return make_edit(content=values.pop("new", None), **values)._replace(path=path)


# JSON text


def loads(text: str, strict: bool = False) -> Any:
    """Raises ValueError unless it is JSON within our limits. Strings may hold raw newlines."""

    def integer(digits: str) -> float:
        return int(digits) if len(digits) < 100 else float(digits)  # a long int is quadratic

    try:
        value = json.loads(text, strict=strict, parse_int=integer, parse_constant=int)
        if _is_shallow(value):
            return value
    except (RecursionError, MemoryError):
        pass
    raise ValueError(f"nested over {MAX_NESTING} levels deep, or too large")


def _is_shallow(value: object, levels: int = MAX_NESTING) -> bool:
    if not isinstance(value, (dict, list)):
        return True
    children = value.values() if isinstance(value, dict) else value
    return levels > 0 and all(_is_shallow(child, levels - 1) for child in children)
