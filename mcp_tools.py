"""The MCP tools: their schemas, built from the table of operations, and their wording.

``hledit`` is one tool with an ``op``, and answers as the server that it replaces did. The split
tools are one operation each, and answer as the command line does.
"""

from __future__ import annotations

import json
import os
from typing import Iterable, Iterator, Sequence

from fstate_arguments import EDIT_OPTIONS, Arguments, Json, read_arguments
from fstate_file import Fault, Refusal, bare, switched_on
from fstate_ops import OPERATIONS, Offer, Operation, Option, suggested
from fstate_reply import Budget, Door, Page, notice, spell
from fstate_views import Hunk, Range
from hledit_core import Edit

__all__: list[str] = []

HLEDIT = "hledit"
_HLEDIT_OPS = ("read", "edit", "batch", "write", "undo", "diff", "explore", "digest")
_JSON_TYPES = {str: "string", int: "integer", bool: "boolean", list: "array", Edit: "array"}
_HLEDIT_DESCRIPTION = """\
Read, find and edit text files. Edits name lines by anchor. A stale anchor is refused: retry with \
its remap.
read: {rows}, then a receipt.
edit: anchor (+end_anchor) or old, plus content. Returns fresh anchors, and earlier ones stay \
valid: don't re-read.
batch: edits, all or nothing; each may have its own path. Also moves lines.
explore: finds query's definition and uses. digest: outlines. Both take a folder as path.
write: whole file. undo: your last change to path. diff: the last change."""
_SPLIT_DESCRIPTIONS = {
    "show": """\
Read places: ::name (anywhere), a.py::Class.method, a.py:10-40, a.py:-20 (the last 20), a.py, \
src/. A name may be a constant, heading, key or test title. Make all the calls you can foresee at \
once, but ask for little: names or short ranges, not whole files. \
To add code you need only the file's imports and a neighbour's name.""",
    "grep": "Exact regex search, as rg.",
    "patch": """\
Edit any files, all or nothing. Hunks see the files as they were before it. Don't re-read before \
or after: a refusal shows what you need.
*** a.py
@@
 context, only if the rows would not be unique
-first old line
-...
-last old line
+new
@@ in ::Class.method (the same, within it)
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
*** rename old=new f=g src docs""",
    "changes": "One diff of all your edits.",
}
SPLIT_TOOLS = tuple(_SPLIT_DESCRIPTIONS)


def setting(name: str, default: int, least: int) -> int:
    value = os.environ.get(name, "").strip()
    is_number = value.isdecimal() and len(value) < 12
    return int(value) if is_number and int(value) >= least else default


def _is_hashed() -> bool:
    return os.environ.get("HLEDIT_FORMAT", "").strip().lower() != "plain"


# Schemas


def describe_tool(name: str, read_only: bool) -> Json:
    """A tool as ``tools/list`` gives it."""
    if name == HLEDIT:
        return _describe_hledit(read_only)
    operation = OPERATIONS[name]
    schema: Json = {"type": "object", "properties": _properties(operation.options)}
    if required := _required(operation):
        schema["required"] = required
    return {
        "name": name,
        "description": _SPLIT_DESCRIPTIONS[name],
        "inputSchema": schema,
        "annotations": _annotations(operation.writes),
    }


def _required(operation: Operation) -> list[str]:
    """The command line can do without grep's pattern, for -e, and without undo's file."""
    operands = [option for option in operation.options if option.operand]
    if operation.name in ("grep", "undo"):
        return [operands[0].key]
    return [option.key for option in operands if not option.operand.startswith("[")]


def _annotations(writes: bool) -> Json:
    if writes:
        return {"readOnlyHint": False, "destructiveHint": True, "openWorldHint": False}
    return {"readOnlyHint": True, "openWorldHint": False}


def _hledit_operations(read_only: bool) -> list[Operation]:
    operations = [OPERATIONS[name] for name in _HLEDIT_OPS]
    return [operation for operation in operations if not (read_only and operation.writes)]


def _describe_hledit(read_only: bool) -> Json:
    operations = _hledit_operations(read_only)
    options = [
        option._replace(kind=str) if option.kind is list else option
        for operation in operations
        for option in operation.options
        if option.name != "to"  # it is for a batch's edits
    ]
    properties = {"op": {"type": "string", "enum": [operation.name for operation in operations]}}
    properties.update(_properties(options))
    rows = "numbered lines under a TAG (line 12's anchor is 12@TAG)"
    if _is_hashed():
        rows = "lines as ANCHOR:text"
    description = _HLEDIT_DESCRIPTION.format(rows=rows)
    if read_only:
        _, reading, _, _, exploring, _ = description.split("\n")
        description = "\n".join(["Read and find text files.", reading, exploring])
    return {
        "name": HLEDIT,
        "title": "Hashline Edit",
        "description": description,
        "inputSchema": {"type": "object", "properties": properties, "required": ["op", "path"]},
        "annotations": _annotations(writes=not read_only),
    }


def _properties(options: Iterable[Option]) -> Json:
    properties: Json = {}
    for option in options:
        if option.offer in (Offer.BOTH, Offer.MCP):
            properties.setdefault(option.key, _property(option))
    return properties


def _property(option: Option) -> Json:
    schema: Json = {"type": _JSON_TYPES[option.kind]}
    description = option.help if option.mcp_help is None else option.mcp_help
    if description:
        schema["description"] = description
    if option.choices:
        schema["enum"] = list(option.choices)
    if option.kind is list:
        schema["items"] = {"type": "string"}
    if option.kind is Edit:
        fields = [
            each if each.name == "to" else each._replace(mcp_help="") for each in EDIT_OPTIONS
        ]
        lines = Option("lines", list, "")
        schema["items"] = {"type": "object", "properties": _properties([*fields, lines])}
    return schema


# Calls


def operation_of(tool: str, arguments: Json, read_only: bool) -> Operation:
    if tool != HLEDIT:
        return OPERATIONS[tool]
    offered = {operation.name: operation for operation in _hledit_operations(read_only)}
    op = str(arguments.get("op"))
    if op in offered:
        return offered[op]
    why = "this server is read-only, so " if op in _HLEDIT_OPS else ""
    raise Refusal(Fault.INVALID, f"{why}op must be one of {', '.join(offered)}")


def arguments_of(tool: str, operation: Operation, arguments: Json) -> Arguments:
    if tool == HLEDIT:
        arguments = {key: value for key, value in arguments.items() if key != "op"}
    found = read_arguments(operation, arguments, lists=tool != HLEDIT)
    required = _required(operation)
    for option in operation.options:
        if option.key in required and option.name not in found.values:
            raise Refusal(Fault.INVALID, f"{option.key} is missing; {_remedy(option)}")
    return found


def _remedy(option: Option) -> str:
    if option.key == "path":
        return "name a file in the workspace"
    return f"give {option.help[:1].lower()}{option.help[1:]}"


def door_for(tool: str, budget: Budget) -> Door:
    return _HleditDoor(budget, _is_hashed()) if tool == HLEDIT else _SplitDoor(budget)


def _spelled(op: str, operands: Sequence[str], options: dict[str, object], lists: bool) -> str:
    """A call as ``read path="a.py" offset=3``."""
    arguments: Json = {}
    takers = [option for option in OPERATIONS[op].options if option.operand]
    for at, option in enumerate(takers[: len(operands)]):
        takes_list = lists and option.kind is list
        arguments[option.key] = list(operands[at:]) if takes_list else operands[at]
    for option, value in suggested(op, options):
        if option.offer is not Offer.SHELL:
            arguments[option.key] = value
    words = [
        f"{key}={json.dumps(value, ensure_ascii=False, separators=(',', ':'))}"
        for key, value in arguments.items()
    ]
    return " ".join([op, *words])


class _McpDoor(Door):
    def option(self, op: str, name: str) -> str:
        option = OPERATIONS[op].option(name)
        if name in ("allow_empty", "mkdir"):  # the schema lists only force, which implies them
            return "force"
        return option.key if option else name


class _SplitDoor(_McpDoor):
    def call(self, op: str, operands: Sequence[str], options: dict[str, object]) -> str:
        if op == "read":
            place = operands[0]
            if options.get("column"):
                place += f":{options['start']}:{options['column']}"
            elif options.get("start"):
                place += f":{options['start']}-{options.get('end') or ''}"
            return _spelled("show", [place], {}, lists=True)
        return _spelled(op, operands, options, lists=True)


class _HleditDoor(_McpDoor):
    receipts = True
    max_lines = 2000

    def call(self, op: str, operands: Sequence[str], options: dict[str, object]) -> str:
        options = dict(options)
        options.pop("max_lines", None)  # here a limit says which lines, not how large a page is
        start = options.get("start")
        end = options.pop("end", 0)
        is_range = not options.get("column") and not options.get("grep")
        if is_range and end and isinstance(start, int) and isinstance(end, int):
            options["max_lines"] = end - start + 1
        if op == "explore":
            operands = [" ".join(operands)]
            options.setdefault("root", ".")
        return _spelled(op, operands, options, lists=False)

    def head(self, page: Page, summary: str, essential: bool = False) -> list[str]:
        if page.named:
            return super().head(page, summary)
        return self._facts(page, summary if essential else "")

    def _facts(self, page: Page, summary: str = "") -> list[str]:
        facts = [f"anchors are N@{page.tag}"] if page.tag else []
        facts += [trait for trait in page.traits if trait == page.doc.text.encoding]
        if summary:
            facts.append(summary)
        return [notice("; ".join(facts))] if facts else []

    def edit_head(self, page: Page, verb: str, ranges: list[Range], counts: str) -> list[str]:
        rows = [f"File: {page.label}"] if page.named else []
        if ranges and ranges[-1][1]:
            span = spell([(ranges[0][0], ranges[-1][1])], 1)
            rows.append(f"Changed lines: {span}" if "-" in span else f"Changed line: {span}")
        else:
            rows.append(verb.capitalize() + ".")
        return [*rows, f"Lines: {counts}", *self._facts(page)]

    def success(self, op: str, edits: int) -> list[str]:
        rows = [f"{op.capitalize()} ok."]
        if op == "batch":
            rows.append(f"Edits applied: {edits}")
        return rows

    def failure(self, op: str, refusal: Refusal, message: str) -> list[str]:
        rows = [f"{op.capitalize()} failed.", f"Error: {refusal.kind.value}", f"Message: {message}"]
        if op == "batch" and refusal.edit is not None:
            rows.append(f"Failed edit: {refusal.edit}")
        return rows

    def diff_block(
        self, old: list[bytes], new: list[bytes], hunks: list[Hunk], room: int
    ) -> list[str]:
        if not hunks or not switched_on("HLEDIT_MCP_DIFF"):
            return []
        context = setting("HLEDIT_MCP_DIFF_CONTEXT", 2, 0)
        cells = sum(
            min(hunk.removed + 2 * context, len(old)) * min(hunk.added + 2 * context, len(new))
            for hunk in hunks
        )
        if cells > setting("HLEDIT_MCP_DIFF_MAX_CELLS", 40_000, 1):
            why = f"{cells} cells is over HLEDIT_MCP_DIFF_MAX_CELLS"
            return [notice(f"diff omitted: {why}; see op=diff")]
        rows = _cut(list(_numbered_diff(old, new, hunks, context)), room - 100)
        fence = "```"
        while any(fence in row for row in rows):
            fence *= 2
        return [fence + "diff", *rows, fence]


def _numbered_diff(
    old: list[bytes], new: list[bytes], hunks: list[Hunk], context: int
) -> Iterator[str]:
    limits = [*(hunk.new_start for hunk in hunks[1:]), len(new)]
    done = 0
    for hunk, limit in zip(hunks, limits):
        first = max(hunk.new_start - context, done)
        done = min(hunk.new_stop + context, limit)
        for mark, side, start, stop in (
            (" ", new, first, hunk.new_start),
            ("-", old, hunk.old_start, hunk.old_stop),
            ("+", new, hunk.new_start, hunk.new_stop),
            (" ", new, hunk.new_stop, done),
        ):
            for index in range(start, stop):
                yield f"{mark}{index + 1} {bare(side[index]).decode()}"


def _cut(rows: list[str], room: int) -> list[str]:
    """The rows that fit, where the line limit includes the row that counts the rest."""
    most = setting("HLEDIT_MCP_DIFF_MAX_LINES", 80, 3)
    kept = rows[: most if len(rows) <= most else most - 1]
    while kept and sum(map(len, kept)) + len(kept) > room:
        kept.pop()
    if len(kept) < len(rows):
        return [*kept, f"... {len(rows) - len(kept)} more rows omitted; see op=diff"]
    return kept
