#!/usr/bin/env python3
"""fstate's MCP server: one JSON-RPC message a line, on standard input and output.

Each request picks its own protocol era. A handshake, if there is one, only tells who the client is
and whether it can list its roots.
"""

# Old Pythons must get as far as the check below, so no annotation here may need __future__.
import sys

_OLDEST: tuple = (3, 8)  # type: ignore[type-arg]  # ERROR: fstate needs Python 3.8 or newer
if sys.version_info < _OLDEST:
    sys.stderr.write("ERROR: fstate needs Python 3.8 or newer; install one, and run this with it\n")
    sys.exit(2)

import argparse
import json
import os
import re
import sys
import threading
import time
from collections import deque
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any, BinaryIO, Deque, Dict, Iterable, Iterator, List, Optional, Sequence, Tuple

from fstate_call import Budget, Call, Door, Page, ServerMemory, Session
from fstate_commands import (
    EDIT_OPTIONS,
    OPERATIONS,
    VERSION,
    Arguments,
    Json,
    Offer,
    Operation,
    Option,
    loads,
    perform,
    read_arguments,
    suggested,
)
from fstate_files import Fault, Refusal, bare, switched_on
from fstate_hosts import CODEX_FOLDERS, HOOK_TOOL, LEAST_BUDGET, Client
from fstate_patch import Edit
from hledit_core import Opcode, Range, notice, spell

__all__ = ["main"]


# The MCP tools: their schemas, built from the table of operations, and their wording.
#
# ``hledit`` is one tool with an ``op``, and answers as the server that it replaces did. The split
# tools are one operation each, and answer as the command line does.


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
    required = _required(operation)
    if required:
        schema["required"] = required
    return {
        "name": name,
        "description": _SPLIT_DESCRIPTIONS[name],
        "inputSchema": schema,
        "annotations": _annotations(operation.writes),
    }


def _required(operation: Operation) -> List[str]:
    """The command line can do without grep's pattern, for -e, and without undo's file."""
    operands = [option for option in operation.options if option.operand]
    if operation.name in ("grep", "undo"):
        return [operands[0].key]
    return [option.key for option in operands if not option.operand.startswith("[")]


def _annotations(writes: bool) -> Json:
    if writes:
        return {"readOnlyHint": False, "destructiveHint": True, "openWorldHint": False}
    return {"readOnlyHint": True, "openWorldHint": False}


def _hledit_operations(read_only: bool) -> List[Operation]:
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


def _spelled(op: str, operands: Sequence[str], options: Dict[str, object], lists: bool) -> str:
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
    def call(self, op: str, operands: Sequence[str], options: Dict[str, object]) -> str:
        if op == "read":
            place = operands[0]
            if options.get("column"):
                place += f":{options['start']}:{options['column']}"
            elif options.get("start"):
                place += f":{options['start']}-{options.get('end') or ''}"
            return _spelled("show", [place], {}, lists=True)
        return _spelled(op, operands, options, lists=True)


class _HleditDoor(_McpDoor):
    needs_receipt = True
    is_hledit_tool = True
    receipts = True
    max_lines = 2000

    def call(self, op: str, operands: Sequence[str], options: Dict[str, object]) -> str:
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

    def head(self, page: Page, summary: str, essential: bool = False) -> List[str]:
        if page.named:
            return super().head(page, summary)
        return self._facts(page, summary if essential else "")

    def _facts(self, page: Page, summary: str = "") -> List[str]:
        facts = [f"anchors are N@{page.tag}"] if page.tag else []
        facts += [trait for trait in page.traits if trait == page.doc.text.encoding]
        if summary:
            facts.append(summary)
        return [notice("; ".join(facts))] if facts else []

    def edit_head(self, page: Page, verb: str, ranges: List[Range], counts: str) -> List[str]:
        rows = [f"File: {page.label}"] if page.named else []
        if ranges and ranges[-1][1]:
            span = spell([(ranges[0][0], ranges[-1][1])], 1)
            rows.append(f"Changed lines: {span}" if "-" in span else f"Changed line: {span}")
        else:
            rows.append(verb.capitalize() + ".")
        return [*rows, f"Lines: {counts}", *self._facts(page)]

    def success(self, op: str, edits: int) -> List[str]:
        rows = [f"{op.capitalize()} ok."]
        if op == "batch":
            rows.append(f"Edits applied: {edits}")
        return rows

    def failure(self, op: str, refusal: Refusal, message: str) -> List[str]:
        rows = [f"{op.capitalize()} failed.", f"Error: {refusal.kind.value}", f"Message: {message}"]
        if op == "batch" and refusal.edit is not None:
            rows.append(f"Failed edit: {refusal.edit}")
        return rows

    def diff_block(
        self, old: List[bytes], new: List[bytes], hunks: List[Opcode], room: int
    ) -> List[str]:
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
    old: List[bytes], new: List[bytes], hunks: List[Opcode], context: int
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


def _cut(rows: List[str], room: int) -> List[str]:
    """The rows that fit, where the line limit includes the row that counts the rest."""
    most = setting("HLEDIT_MCP_DIFF_MAX_LINES", 80, 3)
    kept = rows[: most if len(rows) <= most else most - 1]
    while kept and sum(map(len, kept)) + len(kept) > room:
        kept.pop()
    if len(kept) < len(rows):
        return [*kept, f"... {len(rows) - len(kept)} more rows omitted; see op=diff"]
    return kept


_MAX_MESSAGE_BYTES = 10 * 1024 * 1024
_MAX_REPLY_CHARS = _MAX_MESSAGE_BYTES // 13  # a character takes up to 12 bytes when escaped
_MAX_BATCH = 100
_MAX_CALLERS = 1000
_ROOTS_SECONDS = 2.0  # that a call waits for the client's roots
_LEGACY = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
_MODERN = "2026-07-28"
_META = "io.modelcontextprotocol/"
_SERVER = {"name": "fstate", "version": VERSION}
_CACHEABLE = {"ttlMs": 3_600_000, "cacheScope": "private"}
_LIST_ROOTS = {"method": "roots/list"}
_NO_RECEIPT = "\n-- no receipt, as this is more than the host passes on whole --"

_PARSE_ERROR = -32700
_INVALID_REQUEST = -32600
_METHOD_NOT_FOUND = -32601
_INVALID_PARAMS = -32602
_INTERNAL_ERROR = -32603
_UNSUPPORTED_VERSION = -32022


class _RpcError(Exception):
    def __init__(self, code: int, message: str, **data: object) -> None:
        self.error: Json = {"code": code, "message": message}
        if data:
            self.error["data"] = data

    def answer(self, request_id: object = None) -> Json:
        if request_id is None:
            return {"jsonrpc": "2.0", "error": self.error}
        return {"jsonrpc": "2.0", "id": request_id, "error": self.error}


def _safe(text: str, most: int = 80) -> str:
    return text[:most].encode("utf-8", "replace").decode()


def _readable_id(message: Json) -> object:
    value = message.get("id")
    is_text = isinstance(value, str) and _safe(value, 4096) == value
    return value if is_text or type(value) is int else None


def _is_modern(params: Json) -> bool:
    meta = params.get("_meta")
    if not isinstance(meta, dict) or _META + "protocolVersion" not in meta:
        return False
    version = meta[_META + "protocolVersion"]
    if isinstance(version, str) and version != _MODERN:
        message = "Unsupported protocol version"
        raise _RpcError(
            _UNSUPPORTED_VERSION, message, supported=[_MODERN], requested=_safe(version)
        )
    if version != _MODERN or not isinstance(meta.get(_META + "clientCapabilities"), dict):
        message = f"_meta needs {_META}protocolVersion and {_META}clientCapabilities"
        raise _RpcError(_INVALID_PARAMS, message)
    return True


class _Wire:
    """The lines that come in, and the messages that go out."""

    def __init__(self, stdin: BinaryIO, stdout: BinaryIO) -> None:
        self._stdin = stdin
        self._stdout = stdout
        self._lines: Deque[bytes] = deque()  # read, but not yet served
        self._reader: Optional[threading.Thread] = None

    def send(self, message: object) -> None:
        self._stdout.write(json.dumps(message, separators=(",", ":")).encode() + b"\n")
        self._stdout.flush()

    def _read(self) -> None:
        """One line; of one that is over the limit, only enough to tell. An empty one is the end."""
        line = rest = self._stdin.readline(_MAX_MESSAGE_BYTES + 1)
        while len(rest) > _MAX_MESSAGE_BYTES and not rest.endswith(b"\n"):
            rest = self._stdin.readline(_MAX_MESSAGE_BYTES + 1)
        self._lines.append(line)

    def next_line(self) -> bytes:
        if self._reader and not self._lines:
            self._reader.join()
        if not self._lines:
            self._read()
        return self._lines.popleft()

    def await_answer(self, request_id: str, seconds: float) -> Optional[Json]:
        """Look ahead for the answer to a request of ours. Each line is still served in turn."""
        deadline = time.monotonic() + seconds
        looked = 0
        while True:
            is_reading = self._reader and self._reader.is_alive()
            while looked < len(self._lines):
                if not self._lines[looked]:
                    return None
                answer = _answer_to(request_id, self._lines[looked])
                if answer:
                    return answer
                looked += 1
            if time.monotonic() > deadline:
                return None
            if not self._reader or not is_reading:
                # On Windows, only a thread can wait on a pipe with a time limit.
                self._reader = threading.Thread(target=self._read, daemon=True)
                self._reader.start()
            self._reader.join(deadline - time.monotonic())


def _answer_to(request_id: str, line: bytes) -> Optional[Json]:
    with suppress(ValueError):
        message = loads(line.decode("utf-8-sig"), strict=True)
        if isinstance(message, dict) and "method" not in message:
            return message if message.get("id") == request_id else None
    return None


def _offers_roots(capabilities: object) -> bool:
    return isinstance(capabilities, dict) and isinstance(capabilities.get("roots"), dict)


class _Roots:
    """Keeps a client's roots up to date, if it offers them.

    After a handshake we ask, and again when told of a change. In the modern era nothing tells of a
    change and we may send no request, so each call is sent back to be repeated with the roots.
    """

    def __init__(self, wire: _Wire, client: Client) -> None:
        self._wire = wire
        self._client = client
        self._is_offered = False
        self._requests = 0
        self._awaited = ""  # the last request's id, until it is answered
        self._is_worth_waiting = False

    def offer(self, capabilities: object) -> None:
        self._is_offered = _offers_roots(capabilities)

    def ask(self) -> None:
        if self._is_offered:
            self._requests += 1
            self._awaited = f"roots-{self._requests}"
            self._is_worth_waiting = True
            self._wire.send({"jsonrpc": "2.0", "id": self._awaited, **_LIST_ROOTS})

    def hear(self, answer: Json) -> None:
        if self._awaited and answer.get("id") == self._awaited:
            self._awaited = ""
            self._client.take_roots(answer.get("result"))

    def come_with(self, params: Json) -> bool:
        """Take the roots from a modern call. False if the client has yet to be asked for them."""
        if not _offers_roots(params["_meta"][_META + "clientCapabilities"]):
            return True
        answers = params.get("inputResponses")
        if isinstance(answers, dict):
            self._client.take_roots(answers.get("roots"))
        return isinstance(answers, dict)

    def settle(self) -> None:
        """A call may overtake the answer. A client that never answers holds up only one call."""
        if self._awaited and self._is_worth_waiting:
            self._is_worth_waiting = False
            self.hear(self._wire.await_answer(self._awaited, _ROOTS_SECONDS) or {})


class _Server:
    def __init__(self, wire: _Wire, tools: Sequence[str], read_only: bool) -> None:
        self._tools = tools
        self._read_only = read_only
        self._client = Client()
        self._roots = _Roots(wire, self._client)
        self._sessions: Dict[str, Tuple[Session, ServerMemory]] = {}  # by caller, latest last
        self._recent: Dict[str, bytes] = {}
        self._unconfirmed: List[Tuple[Call, bool]] = []  # not yet written out; whether each fits

    def answer_line(self, line: bytes) -> Any:
        if len(line) > _MAX_MESSAGE_BYTES:
            problem = "The message is over the limit of 10 MiB; split the work"
            return _RpcError(_INVALID_REQUEST, problem).answer()
        if not line.strip():
            return None
        try:
            message = loads(line.decode("utf-8-sig"), strict=True)
        except ValueError as error:
            problem = f"Parse error: {error}; send one JSON message a line, in UTF-8"
            return _RpcError(_PARSE_ERROR, problem).answer()
        if not isinstance(message, list):
            return self._answer(message)
        if not 0 < len(message) <= _MAX_BATCH:
            return _RpcError(_INVALID_REQUEST, f"A batch holds 1 to {_MAX_BATCH} messages").answer()
        return [answer for answer in map(self._answer, message) if answer]

    def answers_arrived(self) -> None:
        while self._unconfirmed:
            call, is_whole = self._unconfirmed.pop(0)
            call.arrived(is_whole)

    def close(self) -> None:
        for session, memory in self._sessions.values():
            memory.close(session.workspace.folder)

    def _answer(self, message: object) -> Optional[Json]:
        fields = message if isinstance(message, dict) else {}
        method = fields.get("method")
        params = fields.get("params")
        is_sound = fields.get("jsonrpc") == "2.0" and isinstance(method, str)
        is_response = method is None and ("result" in fields or "error" in fields)
        if is_response or (is_sound and "id" not in fields):
            self._hear(fields)
            return None
        request_id = _readable_id(fields)
        if not is_sound or request_id is None:
            needs = "jsonrpc 2.0, a method, and a string or integer id"
            return _RpcError(_INVALID_REQUEST, f"Invalid request: it needs {needs}").answer(
                request_id
            )
        if not isinstance(params, (dict, type(None))):
            return _RpcError(_INVALID_PARAMS, "params must be an object").answer(request_id)
        return self._guarded(str(method), params or {}, request_id)

    def _hear(self, message: Json) -> None:
        """A notification, or an answer."""
        method = message.get("method")
        if method in ("notifications/initialized", "notifications/roots/list_changed"):
            self._roots.ask()
        elif method is None:
            self._roots.hear(message)

    def _guarded(self, method: str, params: Json, request_id: object) -> Json:
        """Whatever goes wrong in one request, the next is served."""
        try:
            return {"jsonrpc": "2.0", **self._dispatch(method, params, request_id)}
        except _RpcError as error:
            return error.answer(request_id)
        except Exception as error:
            if switched_on("FSTATE_DEBUG"):
                sys.excepthook(type(error), error, error.__traceback__)
            return _RpcError(_INTERNAL_ERROR, _safe(repr(error), 300)).answer(request_id)

    def _dispatch(self, method: str, params: Json, request_id: object) -> Json:
        """The members of the answer, beside ``jsonrpc``."""
        if not _is_modern(params):
            return {"id": request_id, "result": self._legacy_result(method, params)}
        self._client.introduce(params["_meta"].get(_META + "clientInfo"))
        if method == "subscriptions/listen":  # it stays open, so this is all that it gets
            acknowledged = {"notifications": {}, "_meta": {_META + "subscriptionId": request_id}}
            return {"method": "notifications/subscriptions/acknowledged", "params": acknowledged}
        result = self._modern_result(method, params)
        result = {"resultType": "complete", **result, "_meta": {_META + "serverInfo": _SERVER}}
        return {"id": request_id, "result": result}

    def _legacy_result(self, method: str, params: Json) -> Json:
        if method == "initialize":
            self._client.introduce(params.get("clientInfo"))
            self._roots.offer(params.get("capabilities"))
            asked = params.get("protocolVersion")
            version = asked if asked in _LEGACY else _LEGACY[-1]
            return {"protocolVersion": version, "serverInfo": _SERVER, **self._about()}
        if method == "ping":
            return {}
        return self._tools_result(method, params)

    def _modern_result(self, method: str, params: Json) -> Json:
        if method == "server/discover":
            return {"supportedVersions": [_MODERN], **self._about(), **_CACHEABLE}
        is_call = method == "tools/call" and params.get("name") in self._tools
        if is_call and not self._roots.come_with(params):
            return {"resultType": "input_required", "inputRequests": {"roots": _LIST_ROOTS}}
        result = self._tools_result(method, params)
        return {**result, **_CACHEABLE} if method == "tools/list" else result

    def _about(self) -> Json:
        tools = "the hledit tool" if self._tools == [HLEDIT] else "these tools"
        verbs = "Read and find" if self._read_only else "Read, find and edit"
        capabilities: Json = {"tools": {}}
        if self._client.is_codex:
            capabilities["experimental"] = {CODEX_FOLDERS: {}}
        return {"capabilities": capabilities, "instructions": f"{verbs} text files with {tools}."}

    def _tools_result(self, method: str, params: Json) -> Json:
        if method == "tools/list":
            return {"tools": [describe_tool(name, self._read_only) for name in self._tools]}
        if method != "tools/call":
            raise _RpcError(_METHOD_NOT_FOUND, f"Method not found: {_safe(method)}")
        tool = params.get("name")
        arguments = params.get("arguments") or {}
        meta = params.get("_meta")
        if tool == HOOK_TOOL and self._client.hear_hook(arguments, meta):
            return _tool_result("", failed=False)  # any text would go into the model's context
        if tool not in self._tools or not isinstance(arguments, dict):
            problem = "Unknown tool, or its arguments are no object"
            raise _RpcError(_INVALID_PARAMS, f"{problem}; the tools are {', '.join(self._tools)}")
        return self._call_tool(str(tool), arguments, meta)

    def _call_tool(self, tool: str, arguments: Json, meta: object) -> Json:
        chosen = min(setting("HLEDIT_MAX_CHARS", 0, LEAST_BUDGET), _MAX_REPLY_CHARS)
        door = door_for(tool, self._client.budget(meta, chosen))
        op = "call"
        try:
            operation = operation_of(tool, arguments, self._read_only)
            op = operation.name
            values, ignored = arguments_of(tool, operation, arguments)
            session = self._session(meta)
        except Refusal as refusal:
            return _tool_result("\n".join(door.failure(op, refusal, refusal.message)), failed=True)
        call = perform(session, door, operation, values, ignored)
        reply = "\n".join(call.text + call.errors)
        is_whole = self._client.fits(reply, meta)
        self._unconfirmed.append((call, is_whole))
        if door.needs_receipt and not is_whole:  # it would survive a cut in the middle
            reply = re.sub(r"\n-- receipt \S+ --$", _NO_RECEIPT, reply, flags=re.MULTILINE)
        return _tool_result(reply, failed=bool(call.errors))

    def _session(self, meta: object) -> Session:
        self._roots.settle()
        workspace = self._client.workspace(meta)
        caller = self._client.caller(meta)
        if caller in self._sessions:
            session, memory = self._sessions.pop(caller)
            session.move_to(workspace)
        else:
            memory = ServerMemory(self._recent)
            session = Session(workspace, memory)
        self._sessions[caller] = (session, memory)
        if len(self._sessions) > _MAX_CALLERS:
            del self._sessions[next(iter(self._sessions))]
        return session


def _tool_result(reply: str, failed: bool) -> Json:
    text = reply.encode("utf-8", "backslashreplace").decode()
    return {"content": [{"type": "text", "text": text}], "isError": failed}


def _tool_names(text: str) -> List[str]:
    groups = {"split": SPLIT_TOOLS, HLEDIT: (HLEDIT,)}
    words = [word.strip() for word in text.split(",")]
    if not set(words) <= set(groups):
        raise argparse.ArgumentTypeError("give split, hledit or split,hledit")
    return list(dict.fromkeys(name for word in words for name in groups[word]))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="fstate-mcp",
        description="fstate's MCP server, on standard input and output, in HLEDIT_CWD",
        # Without a width, argparse imports shutil and three compressors to ask the terminal's.
        formatter_class=partial(argparse.HelpFormatter, width=100),
        allow_abbrev=False,
    )
    parser.add_argument(
        "--tools",
        type=_tool_names,
        default=HLEDIT,
        help="split (show, grep, patch and changes), hledit (the default) or split,hledit",
    )
    parser.add_argument("--read-only", action="store_true", help="offer nothing that writes")
    parser.add_argument("--version", action="version", version=f"fstate-mcp {VERSION}")
    return parser


def main(
    argv: Optional[List[str]] = None,
    *,
    stdin: Optional[BinaryIO] = None,
    stdout: Optional[BinaryIO] = None,
) -> int:
    """Serve until the input ends. The streams default to the process's own."""
    options, others = _parser().parse_known_args(argv)
    # Hosts add arguments of their own, but a misspelt --read-only must not pass for one.
    for word in others:
        if word.lstrip("-").startswith(("read", "tool")):
            _parser().error(f"unrecognized argument {word}")
    tools = options.tools
    if options.read_only:
        tools = [name for name in tools if name not in OPERATIONS or not OPERATIONS[name].writes]
    # Closing our own stream drops what a client that has gone could not take.
    with suppress(OSError, KeyboardInterrupt), ExitStack() as stack:
        stdout = stdout or stack.enter_context(open(sys.stdout.fileno(), "wb", closefd=False))
        # Not sys.stdin: at exit Python would stop on its lock, if a thread is still reading.
        wire = _Wire(stdin or open(sys.stdin.fileno(), "rb", closefd=False), stdout)
        server = _Server(wire, tools, options.read_only)
        stack.callback(server.close)
        for line in iter(wire.next_line, b""):
            answer = server.answer_line(line)
            if answer:
                wire.send(answer)
            server.answers_arrived()
    return 0


if __name__ == "__main__":
    sys.exit(main())
