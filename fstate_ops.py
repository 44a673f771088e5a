"""The table of operations, and checking their arguments.

An operation is declared here once. The command line's parser and help, the MCP schemas, the checks
on arguments and the calls that replies suggest all come from its entry. Its function takes a
``Call`` and one keyword argument for each option, except those that the call applies itself
(``fstate_session.Common``).
"""

from __future__ import annotations

import importlib
from enum import Enum
from typing import Any, Mapping, NamedTuple, Sequence

from fstate_file import Fault, Refusal
from fstate_reply import Door
from fstate_session import Call, Common, Session
from hledit_core import Edit

__all__: list[str] = []

VERSION = "0.2.0"


class Offer(Enum):
    """Where an option can be given."""

    BOTH = "on the command line, and in the MCP schema"
    UNLISTED = "on the command line; MCP takes it, but its schema spends no tokens on it"
    SHELL = "only on the command line"
    MCP = "only over MCP"


class Option(NamedTuple):
    name: str  # the function's parameter. With dashes for underscores, the flag
    kind: type  # str, int, float, bool, list (of text) or Edit (a list of them)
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
    # Over MCP
    mcp_name: str = ""  # if that is not its name
    mcp_help: str | None = None  # if that is not ``help``; "" where the name says it all
    aliases: tuple[str, ...] = ()  # what other tools call it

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
        return [] if self.kind is Edit else self.kind()

    @property
    def is_zero_a_choice(self) -> bool:
        """Whether 0 is allowed, and differs from leaving the option out."""
        return self.least == 0 and bool(self.unset)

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
    run: str  # "module.function". A command loads only its own module, and so starts sooner
    options: tuple[Option, ...]
    writes: bool = False  # it may change the user's files
    ignored_letters: str = ""  # short flags that other tools have, and that change nothing here

    def option(self, name: str) -> Option | None:
        return next((option for option in self.options if option.name == name), None)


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
    "fstate_show.show",
    (
        Option(
            "places",
            list,
            "a.py, src/, a.py:10-40, a.py:-20, a.py:17, a.py::Class.method, src::name or ::name",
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


def _grep_number(name: str, letter: str, text: str, flag: str, offer: Offer = Offer.BOTH) -> Option:
    return _grep_switch(name, letter, text, flag, offer)._replace(kind=int, least=0)


GREP = Operation(
    "grep",
    "every line that matches a regex, as rg finds them",
    "fstate_grep.grep",
    (
        Option(
            "pattern",
            str,
            "A Python regex",
            default=None,
            operand="[PATTERN]",
            mcp_help="",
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
        _grep_switch("files_only", "l", "Only the files' names", "files_with_matches"),
        _grep_switch("count", "c", "Only a count for each file", "count", Offer.UNLISTED),
        _grep_switch("glob", "g", "Only such files; !GLOB leaves them out", "include")._replace(
            kind=list, aliases=("globs", "include")
        ),
        _grep_number("context", "C", "Lines around each match", "context"),
        _grep_number("after", "A", "Lines after each match", "after_context"),
        _grep_number("before", "B", "Lines before each match", "before_context", Offer.UNLISTED),
        _grep_switch("no_ignore", "", "Search ignored files too", "no_ignore", Offer.UNLISTED),
        Option("start", int, "The first match to give, from 1", offer=Offer.UNLISTED),
        MAX_CHARS,
        ANCHORS,
    ),
    ignored_letters="nrEHRIh",
)

PATCH = Operation(
    "patch",
    "change any number of files, all or nothing",
    "fstate_apply.patch",
    (
        Option(
            "patch",
            str,
            "Ours, a unified diff, or OpenAI's form",
            file_flag="file",
            piped=True,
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
)

CHANGES = Operation(
    "changes",
    "all that this conversation has changed, as one diff",
    "fstate_review.changes",
    (
        _PATHS._replace(help="Only these files or folders"),
        Option("stat", bool, "Only counts, by file", repeated=True, mcp_help=""),
        Option("start", int, "The first row to give, from 1", offer=Offer.UNLISTED),
        MAX_CHARS,
    ),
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
            offer=Offer.MCP,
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
)

EDIT = Operation(
    "edit",
    "replace exact text, or lines named by anchor",
    "fstate_change.edit",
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
        Option("to", str, "move: goes before this anchor, or after", offer=Offer.MCP),
        Option(
            "old",
            str,
            "Exact text, unique unless all",
            file_flag="old-file",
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
        ),
        _CHECK._replace(help="Show the diff, and write nothing"),
        _FORCE,
        *COMMON,
        _REASON,
    ),
    writes=True,
)

BATCH = Operation(
    "batch",
    "a JSON list of edits, all or nothing",
    "fstate_change.batch",
    (
        _OPTIONAL_FILE._replace(help="The file of each edit that names none"),
        Option(
            "edits",
            Edit,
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
)

WRITE = Operation(
    "write",
    "a whole file, in its own encoding and line endings",
    "fstate_change.write",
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
        Option("mkdir", bool, "Make missing folders", offer=Offer.UNLISTED),
        Option("allow_empty", bool, "Allow empty content", offer=Offer.UNLISTED),
        _FORCE,
        *COMMON,
        _REASON,
    ),
    writes=True,
)

UNDO = Operation(
    "undo",
    "take back this conversation's last patch, edit, batch or write",
    "fstate_change.undo",
    (_OPTIONAL_FILE._replace(help="Take back the last change to this file"), *COMMON, _REASON),
    writes=True,
)

DIFF = Operation(
    "diff",
    "a file's last change, whoever made it",
    "fstate_read.last_change",
    (_FILE, Option("start", int, "The first row to give, from 1", mcp_name="offset"), *COMMON),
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
)

DIGEST = Operation(
    "digest",
    "signatures and line ranges, for many files",
    "fstate_search.digest",
    (
        _PATHS._replace(mcp_name="path"),
        _BRIEF,
        _MAX_FILES,
        _MAX_SIGS,
        _MAX_SCAN,
        Option("all_ext", bool, "List files with no outline too", repeated=True, offer=Offer.SHELL),
        Option("start", int, "Where a cut digest goes on", mcp_name="offset"),
        MAX_CHARS,
    ),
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
